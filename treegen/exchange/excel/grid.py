"""A workbook's cells, as the program that saved it left them, and faults reported by cell.

The sheets are read into a `RuleText`, so that the one parser checks them and its errors go back to their
cells.
"""

import datetime
import os
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from treegen.errors import ModelImportError, require
from treegen.files import StrPath
from treegen.rules.ast.limits import MAX_ERRORS, MAX_FILE_BYTES
from treegen.rules.ast.nodes import NO_COMMENTS, Comments, Program
from treegen.rules.ast.walk import comment_lines
from treegen.rules.diagnostics import LINE_END, Diagnostic, RuleError, Source
from treegen.rules.syntax.literals import format_number, format_value
from treegen.rules.syntax.parser import parse_program

# What XML cannot hold or a spreadsheet trims or rewrites, its own `_x000D_` escapes among them.
_FRAGILE = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufffe\uffff⟦]|\A\s|\s\Z|(?<=x[0-9A-Fa-f]{4})_"
)
# openpyxl makes a cell for each place in the range of one of these elements.
_FILLED_RANGE = re.compile(rb"""<(?:\w+:)?(?:mergeCell|hyperlink|comment)\s[^>]*?\bref\s*=\s*["']([^"']*)""")
_MAX_CELLS_IN_RANGES = 100_000
SHEET_COLUMNS, SHEET_ROWS = 16_384, 1_048_576
_ESCAPE = re.compile(r"⟦(?:U\+([0-9A-F]{4}))?⟧")


def escape(text: str) -> str:
    """Escape text so that it comes back from any spreadsheet as it went in.

    The empty text gets an escape too, since only an empty cell stands for no text.
    """
    return _FRAGILE.sub(lambda found: f"⟦U+{ord(found[0]):04X}⟧", text) or "⟦⟧"


def _unescape(text: str) -> str:
    lines = text.strip().replace("_x000D_", "").replace("\r\n", "\n")
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else "", lines)


class CellFault(Exception):
    """What is wrong with a cell. `Faults.at` adds which."""


class Cell(NamedTuple):
    place: str
    """Such as `Rules!B7`."""
    value: str | float | bool | datetime.date | datetime.time | datetime.timedelta | None = None
    is_formula: bool = False

    @property
    def text(self) -> str:
        """The value as text, for a cell of words, where a number may stand as well."""
        if isinstance(self.value, float):
            return format_number(self.value)
        return "" if self.value is None else str(self.value)


class Faults:
    """Gathers a workbook's errors, so that one import reports them all."""

    def __init__(self, path: StrPath) -> None:
        self.file = os.fspath(path)
        self._found: dict[str, None] = {}

    def add(self, place: str, message: str) -> None:
        self._found[f"{self.file}: {place}: {message}"] = None
        if len(self._found) >= MAX_ERRORS:
            self.raise_if_any()

    @contextmanager
    def at(self, cell: Cell) -> Iterator[None]:
        """Record a `CellFault` that is raised in the block as this cell's, and go on."""
        try:
            yield
        except CellFault as error:
            self.add(cell.place, str(error))

    @property
    def has_any(self) -> bool:
        return bool(self._found)

    def raise_if_any(self) -> None:
        if self._found:
            raise ModelImportError("\n".join(self._found))


class Sheet:
    """The cells of a worksheet that hold something, so that formats on a million empty rows cost nothing."""

    def __init__(self, source: Any) -> None:
        self.name: str = source.title
        self.flaws: dict[int, list[tuple[str, str]]] = defaultdict(list)
        """By row, the cells whose look says something else than their value."""
        rows: dict[int, dict[int, Cell]] = defaultdict(dict)
        for (row, column), cell in source._cells.items():  # `iter_rows` would create the empty ones.
            if (value := _value(cell.value, cell.data_type == "f")) is not None:
                place = self.place(row, column)
                if isinstance(value, float) and "%" in cell.number_format:
                    # A spreadsheet may divide a typed 1.1% by 100, which gives 0.011000000000000001.
                    value = float(f"{value:.15g}")
                rows[row][column] = Cell(place, value, cell.data_type == "f" and isinstance(value, str))
                if cell.data_type == "e":
                    self.flaws[row].append((place, f"it shows the error {value}; type it again, as text"))
                elif cell.font.strike:
                    self.flaws[row].append((place, "it is struck through; delete it, or remove the stroke"))
                elif struck := _struck_text(cell.value):
                    message = f"{format_value(struck)} is struck through; delete it, or remove the stroke"
                    self.flaws[row].append((place, message))
        # A person reads a cell that is merged downwards as part of each of its rows.
        for merged in source.merged_cells.ranges:
            if first := rows.get(merged.min_row, {}).get(merged.min_col):
                for row in range(merged.min_row + 1, merged.max_row + 1):
                    rows[row][merged.min_col] = first
                if merged.max_col > merged.min_col:
                    self.flaws[merged.min_row].append((first.place, "it spans several columns; unmerge it"))
        self.rows = {row: dict(sorted(rows[row].items())) for row in sorted(rows)}

    def place(self, row: int, column: int) -> str:
        from openpyxl.utils import get_column_letter

        return f"{self.name}!{get_column_letter(column)}{row}"

    def cell(self, row: int, column: int) -> Cell:
        return self.rows.get(row, {}).get(column) or Cell(self.place(row, column))

    def values(self) -> list[dict[int, object]]:
        """Return the values of each row that has any, by column."""
        return [{column: cell.value for column, cell in row.items()} for row in self.rows.values()]

    def find_row(self, word: str) -> int | None:
        """Return the number of the first row with a cell that holds just this word."""
        return next(
            (row for row, cells in self.rows.items() if word in (c.value for c in cells.values())), None
        )

    def rows_below(self, header: int, faults: Faults) -> list[int]:
        """Return the numbers of the filled rows under the header, and report their flaws."""
        below = [row for row in self.rows if row > header]
        for row in below:
            for flaw in self.flaws.get(row, ()):
                faults.add(*flaw)
        return below


def _struck_text(value: Any) -> str:
    """Return the parts of a cell that are struck through. A text in several fonts is a list of parts."""
    parts = value if isinstance(value, list) else ()
    return "".join(part.text for part in parts if not isinstance(part, str) and part.font.strike).strip()


def _value(value: Any, is_formula: bool) -> Any:
    """Convert openpyxl's value of a cell to a `Cell.value`."""
    if isinstance(value, list):
        value = str(value)
    if is_formula and value in ("=TRUE()", "=FALSE()"):  # As LibreOffice saves a truth value.
        return value == "=TRUE()"
    if isinstance(value, str):
        return _unescape(value) if value.strip() else None
    if isinstance(value, datetime.datetime):
        return value.date() if value.time() == datetime.time() else value
    if isinstance(value, bool | datetime.date | datetime.time | datetime.timedelta | None):
        return value
    return float(str(value)) if isinstance(value, int | float) else getattr(value, "text", "=")


def read_sheets(path: StrPath) -> dict[str, Sheet]:
    openpyxl = require("openpyxl", "reading rules from a workbook")
    with open(path, "rb") as stream:
        try:
            _check_limits(zipfile.ZipFile(stream), os.fspath(path))
            # It warns of the features that it would drop in saving.
            with warnings.catch_warnings(action="ignore"):
                book = openpyxl.load_workbook(stream, keep_links=False, rich_text=True)
            return {sheet.title: Sheet(sheet) for sheet in book.worksheets}
        except ModelImportError:
            raise
        except Exception as error:  # A damaged file can fail anywhere in openpyxl.
            raise ModelImportError(
                f"{os.fspath(path)}: it cannot be read as a workbook ({error}); "
                "save it as .xlsx, without a password"
            ) from error


def _check_limits(archive: zipfile.ZipFile, file: str) -> None:
    """Refuse a small file that would take gigabytes to open."""
    from openpyxl.utils import range_boundaries

    if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
        raise ModelImportError(f"{file}: it unpacks to more than the limit of {MAX_FILE_BYTES // 2**20} MB")
    cells = 0
    for part in archive.infolist():
        for place in map(bytes.decode, _FILLED_RANGE.findall(archive.read(part))):
            left, top, right, bottom = range_boundaries(place)
            width, height = (right or SHEET_COLUMNS) - (left or 1), (bottom or SHEET_ROWS) - (top or 1)
            cells += (abs(width) + 1) * (abs(height) + 1)
            if cells > _MAX_CELLS_IN_RANGES:
                raise ModelImportError(
                    f"{file}: with {place}, more than {_MAX_CELLS_IN_RANGES:,} cells are merged or linked, "
                    "which is the limit; unmerge them"
                )


def write_note(*comments: Comments) -> str:
    """Join comments into the text of a cell of notes."""
    return "\n".join(line[1:].strip() for group in comments for line in comment_lines(group)).strip()


def read_note(note: str) -> Comments:
    return Comments(tuple(f"# {line}".rstrip() for line in LINE_END.split(note))) if note else NO_COMMENTS


class RuleText:
    """Rule text that remembers the cell from which each line came."""

    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._pieces: list[str] = []
        self._places: list[str] = []

    def add(self, place: str, text: str) -> None:
        """Add one or more lines. A statement can take a line for each cell, as long as a bracket is open."""
        self._pieces.append(text)
        self._places += [place] * len(LINE_END.split(text))

    @property
    def source(self) -> Source:
        return Source(self._faults.file, "\n".join(self._pieces) + "\n")

    def parse(self, ending: str = "") -> Program:
        """Parse the text with `ending` after it, and report each error at its cell."""
        self._faults.raise_if_any()
        try:
            return parse_program(self.source.text + ending)
        except RuleError as error:
            for diagnostic in error.diagnostics:
                self._faults.add(*self.located(diagnostic))
            self._faults.raise_if_any()
            raise

    def located(self, found: Diagnostic) -> tuple[str, str]:
        """Return a diagnostic's cell, and its message with cells in place of lines."""
        message = f"{found.message}; {found.fix}" if found.fix else found.message

        def as_cell(mention: re.Match[str]) -> str:
            place = self._place(int(mention[2]))
            return f"at {place}" if mention[1] else place

        return self._place(found.line), re.sub(r"\b(on )?lines? ([0-9]+)", as_cell, message)

    def _place(self, line: int) -> str:
        return self._places[min(line, len(self._places)) - 1]
