"""What the user must know at export: where an engine needs a setting, or falls short of the rules."""

import re
from collections.abc import Iterable

from treegen.emit.sql.dialects import Dialect
from treegen.errors import warn
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_name

_MOST_NAMED = 5
_NUMBER = re.compile(r"[-+]?[0-9]+(\.[0-9]+)?")


def warn_of_caveats(program: Program, dialect: Dialect, sql: str, *, is_view: bool) -> None:
    if dialect.size_limit and (size := len(sql.encode())) > dialect.size_limit[0]:
        warn(f"{size:,} bytes of SQL may be more than {dialect.title} will take; {dialect.size_limit[1]}")
    elif is_view and dialect.view_size_limit and len(sql) > dialect.view_size_limit:
        warn(
            f"{len(sql):,} characters of SQL are more than the {dialect.view_size_limit:,} that a view holds "
            f"in {dialect.title}; store the result as a table (in dbt, materialized='table')"
        )
    if dialect.slow_jit_branches and sql.count("WHEN ") > dialect.slow_jit_branches:
        warn(
            f"on a large table {dialect.title} would spend far longer compiling this SQL than running it; "
            "SET jit = off"
        )
    _warn_of_retyped_text(program, dialect)


def warn_of_placeholders(dialect: Dialect, columns: Iterable[str]) -> None:
    """Warn of a column's name that holds a client's placeholder.

    Text literals escape whatever a client would replace, but most engines have no escapes in names.
    """
    for name in columns:
        if found := re.search(dialect.text.placeholders, dialect.quote(name)):
            warn(
                f"a client of {dialect.title} may take the {found[0]} in the column {format_name(name)} "
                "for a placeholder; run the SQL with no parameters or templating, or rename the column"
            )
            return


def _warn_of_retyped_text(program: Program, dialect: Dialect) -> None:
    """Warn of text inputs whose values look like booleans or numbers.

    Loaders guess types, and a boolean or a number does not turn back into the text that it came from.
    """
    used = queries.used_names(program)
    at_risk = [
        format_name(name)
        for name, values in queries.known_texts(program).items()
        if name in used and _loses_spelling(set(map(str, values)), dialect)
    ]
    if at_risk:
        named = ", ".join(at_risk[:_MOST_NAMED])
        if len(at_risk) > _MOST_NAMED:
            named += ", ..."
        warn(
            f"the rules compare {named} as text that looks like booleans or numbers; load each such column "
            f"into {dialect.title} as text, or its values may not match"
        )


def _loses_spelling(texts: set[str], dialect: Dialect) -> bool:
    may_be_boolean = not dialect.has_affinity and all(text.lower() in BOOLEAN_WORDS for text in texts)
    return bool(texts) and (may_be_boolean or all(map(_NUMBER.fullmatch, texts)))
