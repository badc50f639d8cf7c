"""What calamine does not tell of a zipped workbook: how far its cells lie apart, and which have no result.

calamine holds a sheet as one rectangle, and aborts the process if that does not fit in memory.
"""

from __future__ import annotations

import html
import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from string import ascii_uppercase
from typing import NamedTuple
from xml.etree import ElementTree

from treegen.errors import TableError, plural
from treegen.tables.readers.grid import Merged

DAMAGED_FILE_ERRORS = (zipfile.BadZipFile, zlib.error, NotImplementedError, KeyError, ElementTree.ParseError)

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


class WorkbookParts:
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
