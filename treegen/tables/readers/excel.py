"""Workbooks, through python-calamine and a look at their XML for what it does not tell."""

from __future__ import annotations

import html
import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from string import ascii_uppercase
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

from treegen.errors import TableError, nearest, option, plural, require, warn
from treegen.tables.cells import RawTable, Valueless, cell_text, joined, shown
from treegen.tables.options import ReadOptions
from treegen.tables.readers.grid import HEAD_ROWS, GridReader, GridRow, Merged, filled_width
from treegen.tables.text import clean

_DAMAGED_FILE_ERRORS = (zipfile.BadZipFile, zlib.error, NotImplementedError, KeyError, ElementTree.ParseError)

_XLSX_TAG = re.compile(rb"<(?:\w+:)?(row|c)\b([^>]*)>")
_REFERENCE = re.compile(rb"""\sr=["']([A-Za-z]{0,9})([0-9]{1,12})""")
_WITHOUT_REFERENCE = re.compile(rb'<(?:\w+:c\b|c\b(?! r="[A-Z]))')
# Only a result that is text may be empty.
_NO_RESULT = re.compile(
    rb'<c r="([A-Z]+)([0-9]+)"(?![^>]* t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)
_ODS_TAG = re.compile(rb"<table:(table-row|table-cell|covered-table-cell)\b([^>]*)>")
_REPEATS = re.compile(rb"""-repeated=["']([0-9]{1,12})""")
_ODS_NAME = re.compile(rb"""table:name=(["'])(.*?)\1""")
_ODS_SPAN = re.compile(rb"""number-(rows|columns)-spanned=["']([0-9]{1,12})""")
_XLSB_ROW, _XLSB_VALUES = 0, range(2, 12)

_MUCH_LONGER = 5
"""A sheet with this many times the rows of another casts doubt on choosing the other."""


def excel_batches(stream: IO[bytes], origin: str, options: ReadOptions) -> Iterator[RawTable]:
    """Yield a sheet as one batch.

    Unless the options name the sheet, another may take its place once columns are asked for.
    """
    book = _Workbook(stream, origin, options)
    if options.sheet is None:
        sheets = [_Sheet(book, name, origin) for name in book.visible_names()]
    else:
        sheets = [_Sheet(book, _named_sheet(book.file.sheet_names, options.sheet, origin), origin)]
    sheets = [sheet for sheet in sheets if not sheet.is_empty()]
    if not sheets:
        raise TableError(f"{origin} is empty; a table needs a header row that names its columns")
    if len(sheets) == 1:
        yield sheets[0].taken()
        return
    for sheet in sheets[1:]:
        sheet.origin = f"{origin}, sheet {shown(sheet.name)}"
    choice = _SheetChoice(sheets, origin)
    yield replace(choice.likeliest.table, sheet_with=choice.sheet_with)


class _Workbook:
    """An open workbook: calamine's `file`, and the zipped `parts` for what that does not tell."""

    def __init__(self, stream: IO[bytes], origin: str, options: ReadOptions) -> None:
        self.calamine = require("python_calamine", "reading a workbook", "python-calamine")
        self.origin, self.options = origin, options
        with self.reading():
            self.parts = _WorkbookParts(stream.read(), origin)
            stream.seek(0)
            self.file = self.calamine.CalamineWorkbook.from_filelike(stream)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (self.calamine.CalamineError, *_DAMAGED_FILE_ERRORS) as error:
            raise TableError(f"{self.origin} cannot be read as a workbook: {error}") from None

    def visible_names(self) -> list[str]:
        visible = self.calamine.SheetVisibleEnum.Visible
        return [sheet.name for sheet in self.file.sheets_metadata if sheet.visible == visible]


class _Sheet:
    """One sheet of a workbook, loaded on demand. Its warnings wait until it is taken."""

    def __init__(self, book: _Workbook, name: str, origin: str) -> None:
        self._book, self.name, self.origin = book, name, origin
        self._warnings: list[str] = []

    def is_empty(self) -> bool:
        """Return whether it has no rows. One that cannot be loaded is not empty, and its error waits."""
        with suppress(TableError):
            return not self.height
        return False

    @property
    def height(self) -> int:
        return int(self._loaded[0].height)

    def count_of(self, names: Collection[str]) -> int | None:
        """Count how many of these columns it has, or return None if it cannot be loaded.

        If it has no plain header, any of its first cells may be one.
        """
        try:
            rows = self._rows(HEAD_ROWS * 4 + (self._book.options.skip_rows or 0))
        except TableError:
            return None
        try:
            titles = self._grid(rows).header
        except TableError:
            titles = [cell_text(cell) for row in rows for cell in row.cells]
        found = {clean(title).casefold() for title in titles}
        return sum(clean(name).casefold() in found for name in names)

    @cached_property
    def table(self) -> RawTable:
        rows = self._rows()
        grid = self._grid(rows)
        for area in self._merged:
            if len(area.columns) == 1 and area.rows.start > grid.header_end:
                _fill_down(rows[area.rows.start - 1 : area.rows.stop - 1], area.columns.start)
        self._warnings.clear()
        return joined(list(grid.batches(self._warnings.append)))

    def taken(self) -> RawTable:
        """Return its table and give its warnings, now that it is the sheet to read."""
        table = self.table
        for message in self._warnings:
            warn(message)
        return table

    @cached_property
    def _loaded(self) -> tuple[Any, list[Any]]:
        """calamine's sheet, and the places of its formulas that were never calculated."""
        book = self._book
        with book.reading():
            uncalculated = book.parts.inspect(self.name, f"{book.origin}, sheet {shown(self.name)}")
            sheet = book.file.get_sheet_by_name(self.name, load_merged_cells=not book.parts.is_ods)
        return sheet, uncalculated

    @cached_property
    def _merged(self) -> list[Merged]:
        if self._book.parts.is_ods:
            return self._book.parts.ods_merged(self.name)
        return [
            Merged(range(top + 1, bottom + 2), range(left, right + 1))
            for (top, left), (bottom, right) in self._loaded[0].merged_cell_ranges
        ]

    def _rows(self, count: int | None = None) -> list[GridRow]:
        sheet, uncalculated = self._loaded
        rows = sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
        error = self._book.calamine.CellError
        for cells in rows:
            if error in map(type, cells):
                cells[:] = [Valueless(cell.value) if type(cell) is error else cell for cell in cells]
        for row, column in uncalculated:
            if row <= len(rows) and column <= len(rows[row - 1]):
                rows[row - 1][column - 1] = Valueless("")
        return [GridRow(number, cells) for number, cells in enumerate(rows, 1)]

    def _grid(self, rows: list[GridRow]) -> GridReader:
        options = self._book.options
        return GridReader(islice(rows, options.skip_rows, None), self.origin, options, merged=self._merged)


class _SheetChoice:
    """Chooses among several sheets by the columns that are asked for."""

    def __init__(self, sheets: list[_Sheet], origin: str) -> None:
        self._sheets, self._origin = sheets, origin
        self.likeliest = _likeliest(sheets)

    def sheet_with(self, names: Collection[str]) -> RawTable:
        """Return the first sheet with the most of these columns. Warn if another could have been meant."""
        found = {sheet: sheet.count_of(names) for sheet in self._sheets}
        counts = {sheet: count for sheet, count in found.items() if count is not None}
        most = max(counts.values(), default=0)
        if most < len(names) and len(counts) < len(found):
            # The columns may be in the sheet that cannot be loaded, so its error is the one to give.
            return next(sheet for sheet in found if sheet not in counts).taken()
        chosen = max(counts, key=counts.__getitem__) if most else self.likeliest
        if most == len(names) == 1:
            self._refuse_if_much_shorter(chosen, [sheet for sheet, count in counts.items() if count], *names)
        # An earlier sheet with most of the columns may be the one that was meant, with a name misspelt.
        earlier = self._sheets[: self._sheets.index(chosen)]
        others = [
            shown(sheet.name)
            for sheet, count in counts.items()
            if sheet is not chosen and (count == most or (2 * count >= most and sheet in earlier))
        ]
        if others:
            picks = f"{option('sheet')} picks another: {', '.join(others)}"
            warn(f"{self._origin}: reading the sheet {shown(chosen.name)}; {picks}")
        return chosen.taken()

    def _refuse_if_much_shorter(self, first: _Sheet, sheets: list[_Sheet], name: str) -> None:
        """Raise if a far longer sheet than the first has this column too.

        One name, such as the target's, may also head a column of notes or of a summary.
        """
        largest = max(sheets, key=lambda sheet: sheet.height)
        if largest.height >= _MUCH_LONGER * first.height:
            sizes = [f"{shown(sheet.name)} ({plural(sheet.height, 'row')})" for sheet in (first, largest)]
            raise TableError(
                f"{self._origin}: the sheets {' and '.join(sizes)} both have a column {shown(name)}; "
                f"pick one with {option('sheet', placeholder='NAME')}"
            )


def _likeliest(sheets: list[_Sheet]) -> _Sheet:
    """Return the first sheet with rows in several columns, or else with any table."""
    readable = []
    for sheet in sheets:
        with suppress(TableError):
            if sheet.table.size and sum(map(bool, sheet.table.header)) > 1:
                return sheet
            readable.append(sheet)
    return (readable or sheets)[0]


def _fill_down(rows: list[GridRow], column: int) -> None:
    """Copy a cell that is merged over several rows into each of them that is not blank."""
    for row in rows[1:]:
        if column < len(row.cells) and filled_width(row.cells):
            row.cells[column] = rows[0].cells[column]


def _named_sheet(names: list[str], wanted: str, origin: str) -> str:
    choices = {str(number): name for number, name in enumerate(names, 1)} | {name: name for name in names}
    if wanted in choices:
        return choices[wanted]
    close = nearest(wanted, names)
    hint = f"did you mean {shown(close)}?" if close else f"it has {', '.join(map(shown, names))}"
    raise TableError(f"{origin} has no sheet {shown(wanted)}; {hint}")


class _CellReference(NamedTuple):
    """The row and column of a cell, counted from 1. It prints in the form B7."""

    row: int
    column: int

    def __str__(self) -> str:
        letters, rest = "", self.column
        while rest:
            rest, digit = divmod(rest - 1, 26)
            letters = ascii_uppercase[digit] + letters
        return f"{letters}{self.row}"


class _WorkbookParts:
    """The files inside a zipped workbook, read for what calamine does not tell.

    calamine holds a sheet as one rectangle, and aborts the process if that does not fit in memory. So a stray
    cell far from the rest is refused first: in any sheet of an .ods or .xlsb file on opening, and in a sheet
    of an .xlsx file by `inspect`.
    """

    def __init__(self, content: bytes, origin: str) -> None:
        is_zipped = content.startswith(b"PK")
        self._zip = zipfile.ZipFile(io.BytesIO(content)) if is_zipped else None
        self._sheets: dict[str, str] = {}
        self._ods_sheets: dict[str, bytes] = {}
        self.is_ods = False
        if self._zip is None:
            return
        names = self._zip.namelist()
        self.is_ods = "content.xml" in names
        if self.is_ods:
            for sheet in re.split(rb"<table:table\s", self._zip.read("content.xml")):
                _refuse_stray((place for place, tag in _ods_cells(sheet) if _has_content(tag)), origin)
                if title := _ODS_NAME.search(sheet):
                    self._ods_sheets[html.unescape(title[2].decode(errors="replace"))] = sheet
        elif "xl/workbook.xml" in names:
            self._sheets = _xlsx_sheets(self._zip)
        for name in names:
            if re.fullmatch(r"xl/worksheets/[^/]+\.bin", name):
                _refuse_stray(_xlsb_places(self._zip.read(name)), origin)

    def inspect(self, sheet: str, origin: str) -> list[_CellReference]:
        """Return the places of a sheet's formulas with no saved result, and refuse a stray cell in .xlsx."""
        ods = self._ods_sheets.get(sheet, b"")
        if b"table:formula" in ods:
            return [
                place for place, tag in _ods_cells(ods) if b"table:formula" in tag and b"value" not in tag
            ]
        if self._zip is None or sheet not in self._sheets:
            return []
        xml = self._zip.read(self._sheets[sheet])
        if not _is_compact(xml):
            _refuse_stray(_xlsx_places(xml), origin)
        return [_CellReference(int(row), _column_number(letters)) for letters, row in _NO_RESULT.findall(xml)]

    def ods_merged(self, sheet: str) -> list[Merged]:
        xml = self._ods_sheets.get(sheet, b"")
        if b"-spanned" not in xml:
            return []
        areas = []
        for (row, column), tag in _ods_cells(xml):
            spans = dict(_ODS_SPAN.findall(tag))
            height, width = int(spans.get(b"rows", 1)), int(spans.get(b"columns", 1))
            if height * width > 1:
                areas.append(Merged(range(row, row + height), range(column - 1, column - 1 + width)))
        return areas


def _is_sparse(spanned: int, filled: int) -> bool:
    return spanned > max(4_000_000, 50 * filled)


def _refuse_stray(places: Iterable[_CellReference], origin: str) -> None:
    """Raise if the filled cells span a huge rectangle that is nearly empty."""
    lowest = rightmost = _CellReference(0, 0)
    count = 0
    for place in places:
        count += 1
        if place.row >= lowest.row:
            lowest = place
        if place.column >= rightmost.column:
            rightmost = place
    if _is_sparse(lowest.row * rightmost.column, count):
        cells = " and ".join(map(str, dict.fromkeys([lowest, rightmost])))
        raise TableError(
            f"{origin}: a sheet spans {lowest.row:,} rows by {plural(rightmost.column, 'column')} and is "
            f"nearly empty; look at {cells}, and delete what lies outside the table"
        )


def _xlsx_sheets(book: zipfile.ZipFile) -> dict[str, str]:
    """Map each sheet's name to its file in the archive."""
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    files = {name.lower(): name for name in book.namelist()}
    sheets = {}
    for entry in ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        for key, link in entry.items():
            if key.endswith("}id") and link in targets:
                path = posixpath.join("/xl", targets[link].removeprefix("xl/")).lstrip("/").lower()
                if path in files:
                    sheets[entry.attrib["name"]] = files[path]
    return sheets


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number


def _is_compact(xml: bytes) -> bool:
    """Return whether a quick look rules out a stray cell. Cells that have only a format count too."""
    if _WITHOUT_REFERENCE.search(xml):
        return False
    columns = map(_column_number, set(re.findall(rb'<c r="([A-Z]{1,9})', xml)))
    rows = map(int, set(re.findall(rb'<c r="[A-Z]+([0-9]{1,12})', xml)))
    return not _is_sparse(max(rows, default=0) * max(columns, default=0), xml.count(b"</c>"))


def _xlsx_places(xml: bytes) -> Iterator[_CellReference]:
    """Yield the place of each filled cell. A row or a cell without a reference follows the one before."""
    row = column = 0
    for tag in _XLSX_TAG.finditer(xml):
        reference = _REFERENCE.search(tag[2])
        if tag[1] == b"row":
            row, column = int(reference[2]) if reference else row + 1, 0
            continue
        column = _column_number(reference[1]) if reference else column + 1
        if not tag[2].endswith(b"/") and not xml.startswith(b"</", tag.end()):
            yield _CellReference(int(reference[2]) if reference else row, column)


def _ods_cells(xml: bytes) -> Iterator[tuple[_CellReference, bytes]]:
    """Yield each cell's place and attributes; of a run of repeated cells or rows, only the last."""
    row = column = 0
    for tag in _ODS_TAG.finditer(xml):
        repeats = _REPEATS.search(tag[2])
        count = int(repeats[1]) if repeats else 1
        if tag[1] == b"table-row":
            row, column = row + count, 0
            continue
        column += count
        yield _CellReference(row, column), tag[2]


def _has_content(attributes: bytes) -> bool:
    return b"office:value" in attributes or b"table:formula" in attributes


def _xlsb_places(records: bytes) -> Iterator[_CellReference]:
    """Yield the place of each filled cell.

    A record has its type and its size, then content that starts with the row or the column.
    """
    row = start = 0
    while start < len(records):
        kind, start = _varint(records, start)
        size, start = _varint(records, start)
        number = int.from_bytes(records[start : start + 4], "little") + 1
        if kind == _XLSB_ROW:
            row = number
        elif kind in _XLSB_VALUES:
            yield _CellReference(row, number)
        start += size


def _varint(records: bytes, start: int) -> tuple[int, int]:
    """Decode a number stored at seven bits a byte. Return it, and where it ends."""
    number = 0
    for index, byte in enumerate(records[start : start + 4]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, start + index + 1
    return number, start + 4
