"""The names of columns and tables, and the clashes between them that an engine would not report."""

import re
from collections.abc import Iterator, Sequence

from treegen.emit.sql.dialects.base import Dialect
from treegen.errors import ExportError, option, warn
from treegen.rules.ast.nodes import Input
from treegen.rules.syntax.literals import format_name, numbered_names, printable, unused_name

SOURCE = "input_rows"
"""What a SELECT calls the user's table."""
HELPER_PREFIX = "_tg_"
HELPER_NAME = re.compile(rf"{HELPER_PREFIX}\w+")
_TABLE_PART = re.compile(r'"((?:[^"]|"")+)"|`((?:[^`]|``)+)`|\[((?:[^\]]|\]\])+)\]|([^."`\[][^.]*)')
_TEMPLATE = re.compile(r"\{[{%]|^\s*(ref|source)\s*\(")
_HELD_NEWLINE = "\0"
"""Stands for a line break in a name until the SQL has been indented. No name or literal holds a NUL."""


def quote(dialect: Dialect, name: str, *, fold: bool = True) -> str:
    return dialect.quote(dialect.folded(name) if fold else name).replace("\n", _HELD_NEWLINE)


def with_newlines_in_names(sql: str) -> str:
    return sql.replace(_HELD_NEWLINE, "\n")


def _shown(name: str) -> str:
    return printable("`" + name + "`" if format_name(name) == name else format_name(name))


def quote_table(dialect: Dialect, name: str) -> str:
    """Quote `schema.table`. A part may come quoted in any engine's way, to hold a dot or keep its case."""
    parts = list(_TABLE_PART.finditer(name))
    if any(_TEMPLATE.search(part[4] or "") for part in parts):
        raise ExportError(
            f"{name!r} looks like a template, not a table name; a dbt model needs {option('dbt', True)}, "
            "and takes its ref() or source() as the table"
        )
    if not parts or ".".join(part[0] for part in parts) != name or printable(name) != name:
        raise ExportError(f"{name!r} is not a table name; write it as TABLE or SCHEMA.TABLE")
    return ".".join(
        quote(dialect, part[4] or part[0][1:-1].replace(part[0][-1] * 2, part[0][-1]), fold=bool(part[4]))
        for part in parts
    )


def is_possible(dialect: Dialect, name: str) -> bool:
    """Whether a column can have this name."""
    return 0 < len(name) <= (dialect.longest_name or len(name)) and dialect.legal_name(name) == name


def check_inputs(dialect: Dialect, used: Sequence[Input], all_inputs: Sequence[Input]) -> None:
    """Refuse used inputs that the engine cannot name or tell apart, and warn of unused ones like them."""
    seen: dict[str, str] = {}
    for declared in used:
        if dialect.table_hides_column and declared.name.lower() == SOURCE:
            raise ExportError(
                f"{dialect.title} would take the input {SOURCE} for the table; rename the input"
            )
        if not is_possible(dialect, declared.name):
            raise ExportError(
                f"a column cannot be called {_shown(declared.name)} in {dialect.title}; rename the input"
            )
        if (other := seen.setdefault(dialect.column_key(declared.name), declared.name)) != declared.name:
            raise ExportError(
                f"the inputs {_shown(other)} and {_shown(declared.name)} are one column name in "
                f"{dialect.title}; rename one of them"
            )
    for declared in all_inputs:
        if (other := seen.get(dialect.column_key(declared.name), declared.name)) != declared.name:
            warn(
                f"{_shown(other)} and the unused input {_shown(declared.name)} are one column name in "
                f"{dialect.title}; make sure that the table's column holds {_shown(other)}"
            )


def result_names(
    dialect: Dialect, wanted: Sequence[str], inputs: Sequence[Input], outputs: int = 1
) -> list[str]:
    """Name the added columns, the predictions first. A name that the engine cannot have is changed."""
    has_alias = outputs == 1
    if has_alias and not is_possible(dialect, wanted[0]):
        raise ExportError(
            f"a column cannot be called {_shown(wanted[0])} in {dialect.title}; "
            f"choose another {option('alias')}"
        )
    if has_alias and dialect.column_key(wanted[0]) in map(dialect.column_key, wanted[1:]):
        raise ExportError(
            f"another added column is called {_shown(wanted[0])}; "
            f"change {option('alias')}, or add {option('prefix')}"
        )
    taken = {dialect.column_key(declared.name): declared.name for declared in inputs}
    names: dict[str, str] = {}
    for name in wanted:
        if clash := taken.get(dialect.column_key(name)):
            is_alias = has_alias and not names
            remedy = option("alias", placeholder="NAME") if is_alias else option("prefix", placeholder="TEXT")
            raise ExportError(
                f"the input {_shown(clash)} has the name of a column that the SELECT adds; "
                f"rename the added column with {remedy}"
            )
        chosen = name
        if not is_possible(dialect, name) or dialect.column_key(name) in names:
            stem = dialect.legal_name(name).encode()[:56].decode(errors="ignore")
            # The bare stem counts as taken, so that a changed name always ends in a number.
            chosen = unused_name(stem, names, taken, {dialect.column_key(stem)}, key=dialect.column_key)
            warn(
                f"the column {_shown(name)} is called {_shown(chosen)}, "
                f"as {dialect.title} cannot keep its name"
            )
        names[dialect.column_key(chosen)] = dialect.folded(chosen)
    return list(names.values())


class HelperNames:
    """Names for computed values: readable, distinct on every engine, and unlike the `reserved` ones."""

    def __init__(self, dialect: Dialect, reserved: Sequence[str], *, is_ascii: bool = False) -> None:
        self._dialect = dialect
        self._unfit = r"(?a)\W+" if is_ascii else r"[\W\U00010000-\U0010ffff]+"
        self._taken = {name.lower() for name in reserved}
        self._untried: dict[str, Iterator[str]] = {}
        """By stem, so that the thousandth name does not try the others again."""

    def new(self, label: str) -> str:
        stem = re.sub(self._unfit, "_", label).encode()[:48].decode(errors="ignore")
        untried = self._untried.setdefault(stem, numbered_names(HELPER_PREFIX + stem))
        name = next(name for name in untried if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return name if name.isascii() else quote(self._dialect, name)
