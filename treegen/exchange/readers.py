"""Handing a file to the reader of its format, by its suffix."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

from treegen.errors import ModelImportError, option
from treegen.exchange.remainder import Remainder
from treegen.files import StrPath
from treegen.rules.ast.nodes import Program


class ReadRules(NamedTuple):
    """The result of reading a file of another format."""

    program: Program
    report: str
    """What `treegen import` tells the user, in whole sentences."""
    exported: Program | None = None
    """For a file that treegen exported to be edited, the rules as they were then."""
    remainder: Callable[[Sequence[str]], Remainder] | None = None
    """For a query, a function from some of its outputs to all that it says beside their rules."""


class Reader(NamedTuple):
    """A format that `import` reads. Its module is imported only when a file needs it."""

    title: str
    function: str
    """As "module:attribute": a function from a path and the `options` that were given to `ReadRules`."""
    options: tuple[str, ...] = ()
    is_edited_by_hand: bool = False
    """Whether such a file is another form of a rule file, so that its rules are a person's own."""

    def read(self, path: StrPath, options: Mapping[str, object]) -> ReadRules:
        """Read the file, and refuse an option that the format does not take.

        `options` are all those of an import, with None, False or `{}` for one that was not given.
        """
        for name, value in options.items():
            if _is_given(value) and name not in self.options:
                raise ModelImportError(f"{os.fspath(path)}: {option(name)} does not go with {self.title}")
        given = {name: options[name] for name in self.options if options.get(name) is not None}
        result: ReadRules = resolve_name(self.function)(path, **given)
        return result


def target_names(target: str | Sequence[str] | None) -> list[str]:
    """Return the names in `target`: a list in Python, and A,B on the command line."""
    return [name.strip() for name in target.split(",")] if isinstance(target, str) else list(target or ())


def _is_given(value: object) -> bool:
    return bool(value) if isinstance(value, bool | dict) else value is not None


READERS: dict[str, Reader] = {
    ".dmn": Reader("DMN", "treegen.exchange.dmn.reader:read_dmn", ("target", "data", "types")),
    ".sql": Reader("SQL", "treegen.exchange.sql:read_sql", ("dialect", "target", "data", "types", "vars")),
    # `.xls` and `.ods` are listed only to get the "save it as .xlsx" error.
    **dict.fromkeys(
        (".xlsx", ".xlsm", ".xls", ".ods"),
        Reader("a workbook", "treegen.exchange.excel.reader:read_xlsx", is_edited_by_hand=True),
    ),
}


def find_reader(path: StrPath) -> Reader | None:
    """Return the reader for the path's suffix. None for any other file, which may be a trained model."""
    return READERS.get(Path(path).suffix.lower())
