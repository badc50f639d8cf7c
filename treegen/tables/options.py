"""What a user, or a file's name, says about where a table is and how it was saved."""

from __future__ import annotations

import datetime
import io
import numbers
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from treegen.errors import TableError, option
from treegen.files import StrPath
from treegen.rules.ast.nodes import Kind

if TYPE_CHECKING:
    from treegen.tables.cells import RawTable

FORMATS = {
    "csv": (".csv", ".tsv"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
}
LAKE = "a set of Parquet files"
DATABASE = "a database"
_FILES = (*FORMATS, LAKE)
_APPLIES_TO = {
    "encoding": ("csv", "jsonl"),
    "separator": ("csv",),
    "decimal": _FILES,
    "thousands": _FILES,
    "skip_rows": ("csv", "excel", "jsonl"),
    "skip_footer": ("csv", "excel"),
    "header_rows": ("csv", "excel"),
    "sheet": ("excel",),
    "table_format": tuple(FORMATS),
}
_PICK_ROWS = ("skip_rows", "skip_footer", "header_rows", "sheet")
_MAX_SKIPPED = 1_000_000_000
_MAX_HEADER_ROWS = 10


@dataclass(frozen=True)
class ReadOptions:
    """Options for reading a table. The fields match the flags of the commands.

    Args:
        encoding: The text encoding of a CSV or JSON Lines file. It is never detected.
        separator: The character between cells. None detects a comma, semicolon, tab or pipe.
        decimal: The decimal mark, "." or ",", for columns with ambiguous numbers such as `1.200`.
        thousands: The mark that groups digits. "." implies a decimal comma, and any other a decimal point.
        skip_rows: The number of lines above the header. None skips what looks like a title.
        skip_footer: The number of rows at the end that are not data. None skips a row of totals.
        date_format: A `strptime` pattern, tried first on every column of dates.
        drop_time: Has no effect. A timestamp is always read as its date.
        na: Texts that mean missing in every column.
        sheet: The sheet of a workbook: its name, or its number from 1. None finds it by its columns.
        table_format: "csv", "excel", "parquet" or "jsonl", to override the file's extension.
        types: "number", "text", "date" or "boolean" by column name, in place of the inferred type.
        strict: In learning, refuse a file with columns that would be left out or read on an assumption.
        header_rows: The number of rows that name the columns. None means one, and refuses an apparent second.

    Examples:
        >>> options = ReadOptions(date_format="%d/%m/%Y", na=("-999",), types={"amount": "number"})
    """

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    date_format: str | None = None
    drop_time: bool = False
    na: tuple[str, ...] = ()
    sheet: str | None = None
    table_format: str | None = None
    types: Mapping[str, Kind] | None = field(default=None, hash=False)
    strict: bool = False
    header_rows: int | None = None

    def __post_init__(self) -> None:
        def check(name: str, holds: bool, wanted: str) -> None:
            if not holds:
                raise TableError(f"{option(name)} takes {wanted}, not {getattr(self, name)!r}")

        for name in ("encoding", "separator", "date_format"):
            check(name, isinstance(getattr(self, name), str | None), "a str")
        for name in ("skip_rows", "skip_footer"):
            check(name, isinstance(getattr(self, name), numbers.Integral | None), "a whole number")
        check("sheet", isinstance(self.sheet, str | int | None), "a name, or a number from 1")
        is_several = isinstance(self.na, Iterable) and not isinstance(self.na, str)
        check("na", is_several, f"a tuple of texts, such as ({self.na!r},)")
        # A sheet or a mark for missing is naturally given as a number.
        object.__setattr__(self, "sheet", None if self.sheet is None else str(self.sheet))
        object.__setattr__(self, "na", tuple(map(str, self.na)))
        check("encoding", _is_encoding(self.encoding), "a text encoding, such as cp1252, utf-16 or cp932")
        is_character = self.separator is None or (len(self.separator) == 1 and self.separator not in '"\r\n')
        check("separator", is_character, "one character, such as '|' or a tab")
        check("decimal", self.decimal in (None, ".", ","), "a point or a comma")
        is_mark = self.thousands in (None, ".", ",", " ", "'", "_")
        check("thousands", is_mark, "a comma, a point, a space, an apostrophe or an underscore")
        for name in ("skip_rows", "skip_footer"):
            count = getattr(self, name) or 0
            check(name, 0 <= count <= _MAX_SKIPPED, f"a count from 0 to {_MAX_SKIPPED:,}")
        is_count = self.header_rows in (None, *range(1, _MAX_HEADER_ROWS + 1))
        check("header_rows", is_count, f"a count from 1 to {_MAX_HEADER_ROWS}")
        names_a_day = self.date_format is None or _names_a_day(self.date_format)
        check("date_format", names_a_day, "a pattern that names a day, such as %d/%m/%Y")
        check("table_format", self.table_format in (None, *FORMATS), f"one of {', '.join(FORMATS)}")
        types = self.types or {}
        are_kinds = isinstance(types, Mapping) and all(kind in get_args(Kind) for kind in types.values())
        check("types", are_kinds, "number, text, date or boolean for each column that it names")
        if self.thousands == self.decimal_mark:
            raise TableError(f"{option('thousands')} and {option('decimal')} must be different marks")

    def __setstate__(self, state: dict[str, object]) -> None:
        if "header_rows" not in state:  # Older pickles hold 0 for a count that was not given.
            state = state | {name: state[name] or None for name in ("skip_rows", "skip_footer")}
        vars(self).update(state)

    @property
    def decimal_mark(self) -> str:
        return self.decimal or ("," if self.thousands == "." else ".")


@dataclass
class CommandTables:
    """The tables that one run of a command reads."""

    forms: list[str] = field(default_factory=list)
    """How each is read: one of the `FORMATS`, `LAKE` or `DATABASE`."""
    has_checked_types: bool = False


@dataclass(frozen=True)
class CommandOptions(ReadOptions):
    """A command's flags. Each must apply to one of its tables, whereas a program may reuse its options."""

    tables: CommandTables = field(default_factory=CommandTables, compare=False)


def refuse_inapplicable(options: ReadOptions, form: str, origin: str) -> None:
    """Raise for an option that can do nothing to a table of this form."""
    is_command = isinstance(options, CommandOptions)
    forms = {form, *options.tables.forms} if isinstance(options, CommandOptions) else {form}
    for name in _APPLIES_TO if is_command or form == DATABASE else _PICK_ROWS:
        is_given = getattr(options, name) not in (0, getattr(DEFAULT_OPTIONS, name))
        is_parquet = name == "table_format" and options.table_format == "parquet" and form != DATABASE
        if is_given and not is_parquet and forms.isdisjoint(_APPLIES_TO[name]):
            state = "in a database" if form == DATABASE else f"read as {form}"
            raise TableError(f"{origin} is {state}, so {option(name)} does not apply")


def _is_encoding(name: str) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        return False
    return True


def _names_a_day(pattern: str) -> bool:
    """Return whether a date survives printing and parsing by this pattern.

    One with %M for %m, or with no year, would read every cell and get each one wrong.
    """
    moment = datetime.datetime(2024, 11, 1, tzinfo=datetime.UTC)
    try:
        return datetime.datetime.strptime(moment.strftime(pattern), pattern).date() == moment.date()
    except Exception:  # A repeated directive raises re.error, and a bad one ValueError.
        return False


DEFAULT_OPTIONS = ReadOptions()


def suffix_of(path: StrPath) -> str:
    """Return the file's suffix in lower case, ignoring a last `.gz`."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def format_by_name(path: StrPath) -> str:
    return next((name for name, suffixes in FORMATS.items() if suffix_of(path) in suffixes), "csv")


def form_of(path: StrPath, table_format: str | None) -> str:
    """Return how the path is read: as one of the `FORMATS`, or as a `LAKE`."""
    return LAKE if _is_lake(path) else table_format or format_by_name(path)


def is_gzipped(path: StrPath) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _is_lake(path: StrPath) -> bool:
    """Return whether the path is a folder, or a glob that is not itself a file's name."""
    return os.path.isdir(path) or (
        not os.path.exists(path) and any(mark in os.fspath(path) for mark in "*?[")
    )


def names_a_table(path: StrPath) -> bool:
    """Return whether the path looks like a data file. `.json` does not count, as it may be a model."""
    is_known = suffix_of(path) in FORMATS[format_by_name(path)] and suffix_of(path) != ".json"
    return is_known or is_gzipped(path) or _is_lake(path) or os.fspath(path) == "-"


class ExternalTable(ABC):
    """A table that another system holds, and hands over on request.

    Its text is exact, as exported SQL would find it. `str` gives its name for messages.
    """

    @property
    @abstractmethod
    def file(self) -> Path | None:
        """The file that holds it, which no command may write over."""

    @abstractmethod
    def batches(self, needed: Collection[str] = ()) -> Generator[RawTable, None, None]:
        """Yield the rows in at least one batch. Any but the `needed` columns may be left out."""

    def checked_options(self, options: ReadOptions) -> ReadOptions:
        """Return the options, or raise if one of them is only for files."""
        refuse_inapplicable(options, DATABASE, str(self))
        return options
