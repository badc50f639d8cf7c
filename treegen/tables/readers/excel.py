"""Workbooks, through python-calamine."""

import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO
from xml.etree import ElementTree

from treegen.errors import TableError, nearest, option, plural, require, warn
from treegen.tables.cells import RawTable, shown
from treegen.tables.options import ReadOptions
from treegen.tables.readers.grid import Grid, Row

# A cell that is an error, or a formula with no saved result. Only a result that is text may be empty.
_NO_VALUE = re.compile(
    rb'<c r="(\w+)"(?:[^>]* t="e"|(?![^>]* t="str")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>)'
)


def excel_batches(stream: IO[bytes], origin: str, options: ReadOptions) -> Iterator[RawTable]:
    calamine = require("python_calamine", "reading a workbook", "python-calamine")
    try:
        workbook = calamine.CalamineWorkbook.from_filelike(stream)
        if options.sheet is None:
            sheets = workbook.sheets_metadata
            visible = [each.name for each in sheets if each.visible == calamine.SheetVisibleEnum.Visible]
            filled = [
                each for each in visible if workbook.get_sheet_by_name(each, load_merged_cells=False).height
            ]
            name = _first_sheet(filled, origin)
        else:
            name = _named_sheet(workbook.sheet_names, options.sheet, origin)
        cells = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise TableError(f"{origin} cannot be read as a workbook: {error}") from None
    if places := _cells_without_values(stream, name):
        warn(
            f"{origin}: {plural(len(places), 'cell')} with an error such as #DIV/0!, or with a formula that "
            f"was never calculated, read as missing; the first is {places[0].decode()}"
        )
    rows = islice((Row(number, row) for number, row in enumerate(cells, 1)), options.skip_rows, None)
    return Grid(rows, origin, options, is_text=False).batches()


def _first_sheet(filled: list[str], origin: str) -> str:
    if not filled:
        raise TableError(f"{origin} is empty; a table needs a header row that names its columns")
    if others := ", ".join(map(shown, filled[1:])):
        warn(f"{origin}: reading the sheet {shown(filled[0])}; {option('sheet')} picks another: {others}")
    return filled[0]


def _named_sheet(names: list[str], wanted: str, origin: str) -> str:
    choices = {str(number): name for number, name in enumerate(names, 1)} | {name: name for name in names}
    if wanted in choices:
        return choices[wanted]
    close = nearest(wanted, names)
    hint = f"did you mean {shown(close)}?" if close else f"it has {', '.join(map(shown, names))}"
    raise TableError(f"{origin} has no sheet {shown(wanted)}; {hint}")


def _cells_without_values(stream: IO[bytes], sheet: str) -> list[bytes]:
    """calamine gives these as empty cells, so they are looked for in the XML, which .xlsx and .xlsm have."""
    with suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError), zipfile.ZipFile(stream) as book:
        links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
        parts = {link.get("Id"): link.attrib["Target"] for link in links}
        for entry in ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            for key, link in entry.items():
                if entry.get("name") == sheet and key.endswith("}id"):
                    return _NO_VALUE.findall(book.read(posixpath.join("/xl", parts[link])[1:]))
    return []
