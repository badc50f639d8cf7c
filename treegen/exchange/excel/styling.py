"""Laying out tables on sheets, and saving the workbook."""

import io
import math
import zipfile
from collections.abc import Container, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from treegen.errors import ExportError
from treegen.exchange.excel import layout
from treegen.exchange.excel.grid import SHEET_COLUMNS, SHEET_ROWS, escape
from treegen.rules.ast.nodes import Value, kind_of
from treegen.rules.diagnostics import text_width

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet

_CELL_LENGTH = 32_767
_MAX_RULED_COLUMNS = 30
"""A wider table is mostly empty cells, which are then not written just for their borders."""
_PAGE_WIDTH = 125
"""The width of the instructions, in characters."""
_EPOCH = datetime(1980, 1, 1)
_FORMATS = {"rate": "0.0%", "count": "General", "points": "General"}
_CONSTANT_FORMATS = {"number": "General", "text": "@", "boolean": "General", "date": "yyyy-mm-dd"}
_CONSTANT_COLOUR, _SHADE = "FFF9DB", "EAF1F8"
_COLOURS = {
    # The band, its headings and its cells.
    layout.WHEN: ("1F4E79", "DDEBF7", None),
    layout.THEN: ("375623", "C6E0B4", "EEF6E8"),
    layout.WHY: ("7F6000", "FFF2CC", None),
    layout.EVIDENCE: ("595959", "E7E6E6", "F7F7F7"),
}


class Column(NamedTuple):
    """A column of a table. `band` is the word over its heading, if the table has such."""

    band: str
    heading: str
    cells: Sequence[Value | None]
    style: str
    choices: Sequence[str] = ()
    least_width: int = 10
    constants: Container[int] = ()
    """The places among `cells` that hold a named constant."""
    shaded: Container[int] = ()
    """The places that are set off from the rows round them."""
    colour: str | None = None
    """The band whose colour the heading has, in a table without bands."""


def add_styles(book: "Workbook") -> None:
    from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side

    def add(name: str, fill: str | None = None, form: str = "@", is_boxed: bool = True, **font: Any) -> None:
        line = Side("thin", color="D0D0D0") if is_boxed else Side()
        style = NamedStyle(
            f"treegen {name}", Font(**{"name": "Calibri", "size": 11, **font}), number_format=form
        )
        style.border = Border(line, line, line, line)
        is_centred = name in ("count", "rate")
        style.alignment = Alignment(
            "center" if is_centred else "right" if name == "points" else "left",
            "center",
            wrap_text=is_boxed,
            indent=int(is_boxed and not is_centred),
        )
        if fill:
            style.fill = PatternFill("solid", fgColor=fill)
        book.add_named_style(style)

    add("title", is_boxed=False, size=15, bold=True)
    add("instruction", is_boxed=False, color="404040")
    # In a cell that is formatted as text, a spreadsheet leaves `1-2`, `007` and `= a + b` as they are typed.
    add("text")
    add("shaded text", _SHADE)
    add("points", _COLOURS[layout.THEN][2], "General", bold=True)
    add("answer", _COLOURS[layout.THEN][2], bold=True)
    add("count", _COLOURS[layout.EVIDENCE][2], "General", color="595959")
    add("rate", _COLOURS[layout.EVIDENCE][2], "0.0%", color="595959")
    for kind, form in _CONSTANT_FORMATS.items():
        add(f"{kind} constant", _CONSTANT_COLOUR, form, bold=True)
    for band, (dark, light, _) in _COLOURS.items():
        add(f"{band} band", dark, is_boxed=False, bold=True, color="FFFFFF")
        add(f"{band} heading", light, bold=True)


def write_sheet(
    sheet: "Worksheet", lines: Sequence[str], columns: Sequence[Column], choices: "Worksheet"
) -> int:
    """Write the title and instructions in `lines`, and the table under them. Return the headings' row."""
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    has_bands = any(column.band for column in columns)
    header = len(lines) + 1 + has_bands
    if len(columns) > SHEET_COLUMNS or header + len(columns[0].cells) > SHEET_ROWS:
        raise ExportError(f"a sheet holds at most {SHEET_COLUMNS:,} columns and {SHEET_ROWS:,} rows")
    for row, line in enumerate(lines, 1):
        put(sheet, row, 1, line, "instruction" if row > 1 else "title")
    line_counts: dict[int, int] = {}
    widths = list(map(_width, columns))
    spare = max(0, _PAGE_WIDTH - sum(widths)) // len(widths)
    for place, column in enumerate(columns, 1):
        colour = column.band if column.band in _COLOURS else column.colour or layout.EVIDENCE
        if has_bands:
            is_first = column.band and column.band != columns[place - 2].band
            put(sheet, header - 1, place, column.band if is_first else None, f"{colour} band")
        width = widths[place - 1] + spare
        for row, value in enumerate([column.heading, *column.cells], header):
            if value is not None and row - header - 1 in column.constants:
                put(sheet, row, place, value, f"{kind_of(value)} constant")
            elif row - header - 1 in column.shaded:
                put(sheet, row, place, value, f"shaded {column.style}")
            elif value is not None or len(columns) <= _MAX_RULED_COLUMNS:
                put(sheet, row, place, value, column.style if row > header else f"{colour} heading")
            if isinstance(value, str) and (count := _line_count(value, width)) > line_counts.get(row, 1):
                line_counts[row] = count
        # Empty and new cells take the column's format.
        whole = sheet.column_dimensions[letter := get_column_letter(place)]
        whole.width = width
        whole.number_format = _FORMATS.get(column.style, "@")
        whole.alignment = Alignment("left", "center", wrap_text=True, indent=1)
        if column.choices:
            _add_drop_down(sheet, f"{letter}{header + 1}:{letter}{SHEET_ROWS}", column.choices, choices)
    # LibreOffice does not fit rows to their text as it opens a file.
    for row, count in line_counts.items():
        sheet.row_dimensions[row].height = min(15 * count + 2, 409)
    sheet.row_dimensions[1].height = 24
    sheet.freeze_panes = f"A{header + 1}"
    sheet.print_title_rows = f"{header - has_bands}:{header}"
    sheet.sheet_view.showGridLines = len(columns) > _MAX_RULED_COLUMNS
    sheet.page_setup.orientation, sheet.page_setup.fitToHeight = "landscape", 0
    sheet.page_setup.fitToPage = True
    return header


def _width(column: Column) -> int:
    texts = [cell for cell in column.cells if isinstance(cell, str)]
    longest = max((text_width(line) for text in texts for line in text[:500].split("\n")), default=0)
    # A heading may wrap, but not inside a word.
    words = [*column.heading.split(), column.heading[:16]]
    return min(max(column.least_width, longest + 4, *(text_width(word) + 5 for word in words)), 60)


def _line_count(text: str, width: int) -> int:
    """Estimate the lines that the text wraps to. Wrapped lines seldom fill their width."""
    lengths = map(text_width, text[:2000].split("\n"))
    return sum(1 if length <= width - 4 else math.ceil(length / (width - 8)) for length in lengths)


def put(sheet: "Worksheet", row: int, column: int, value: Value | None, style: str) -> None:
    cell = sheet.cell(row, column)
    cell.style = f"treegen {style}"
    if not isinstance(value, str):
        cell.value = value
        return
    text = escape(value)
    if len(text.encode("utf-16-le")) > 2 * _CELL_LENGTH:
        raise ExportError(
            f"{sheet.title}!{cell.coordinate} would pass a cell's limit of {_CELL_LENGTH:,} characters; "
            "give a long list a name, as in `let codes = {…}`"
        )
    cell.value, cell.data_type = text, "s"  # Never a formula, whatever it starts with.


def _add_drop_down(sheet: "Worksheet", cells: str, values: Sequence[str], choices: "Worksheet") -> None:
    """Offer the values in these cells, from a list that is added to the sheet `choices`."""
    from openpyxl.worksheet.datavalidation import DataValidation

    start = choices.max_row + 1
    if start + len(values) <= SHEET_ROWS:
        for row, value in enumerate(values, start):
            put(choices, row, 1, value, "text")
        source = f"{choices.title}!$A${start}:$A${start + len(values) - 1}"
        # It only offers the values, since a cell may also hold a list of them.
        sheet.add_data_validation(DataValidation("list", source, allow_blank=True, sqref=cells))


def saved(book: "Workbook") -> bytes:
    """Return the workbook's bytes, packed again without times so that the same rules give the same bytes."""
    from openpyxl.writer.excel import ExcelWriter

    book.properties.creator, book.properties.created, book.properties.modified = "treegen", _EPOCH, _EPOCH
    draft, result = io.BytesIO(), io.BytesIO()
    ExcelWriter(book, zipfile.ZipFile(draft, "w")).save()
    # Excel would flag each number that is kept as text, and openpyxl cannot tell it not to.
    unflagged = b'<ignoredErrors><ignoredError sqref="A1:XFD1048576" numberStoredAsText="1"/></ignoredErrors>'
    with zipfile.ZipFile(draft) as parts, zipfile.ZipFile(result, "w") as archive:
        for name in parts.namelist():
            content = parts.read(name).replace(b"</worksheet>", unflagged + b"</worksheet>")
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return result.getvalue()
