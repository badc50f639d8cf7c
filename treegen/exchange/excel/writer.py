"""Writing the workbook."""

import io
import math
import re
import zipfile
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from treegen.errors import ExportError, plural, require
from treegen.exchange.excel import layout
from treegen.exchange.excel.cells import (
    ANY,
    fits_cell,
    known_values,
    output_values,
    write_answer,
    write_condition,
    write_constant,
    write_value,
)
from treegen.exchange.excel.declarations import CONTINUED, HEADINGS, ROLES, TYPES, declarations
from treegen.exchange.excel.grid import SHEET_COLUMNS, SHEET_ROWS, escape, write_note
from treegen.exchange.excel.layout import Evidence
from treegen.exchange.excel.original import RuleListing, pack
from treegen.exchange.excel.sheets import named_decisions, sheet_names
from treegen.exchange.first_match import TableRow
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Program, Value, kind_of
from treegen.rules.diagnostics import text_width
from treegen.rules.stamp import has_stale_counts
from treegen.rules.syntax.expression_printer import format_expression

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.worksheet.worksheet import Worksheet

_CELL_LENGTH = 32_767
_MAX_FORMULA_COLUMNS, _MAX_RATE_COLUMNS = 8, 50
_MAX_RULED_COLUMNS = 30
"""A wider table is mostly empty cells, which are then not written just for their borders."""
_PAGE_WIDTH = 125
"""The width of the instructions, in characters."""
_EPOCH = datetime(1980, 1, 1)
_INSTRUCTIONS = (
    "The first row whose When cells all hold gives the answer. An empty cell takes any value. "
    "A new row needs no number.",
    "A cell can say:   > 30   |   10 to 20 (both included)   |   > 10 and <= 20   |   red, blue   |   "
    "not red   |   > 30 or missing",
    "Change, insert, delete or move rows, but keep the last one last. "
    f"Deleted rules stay readable in the hidden sheet {layout.ORIGINAL}.",
)
_ANSWERS = (
    "An answer can say:   250   |   15%   |   missing   |   = 250 + amount * rate   "
    f"(with the names on the sheet {layout.DECLARATIONS})"
)
_CONSTANT_FORMATS = {"number": "General", "text": "@", "boolean": "General", "date": "yyyy-mm-dd"}
_CONSTANT_COLOUR = "FFF9DB"
_COLOURS = {
    # The band, its headings and its cells.
    layout.WHEN: ("1F4E79", "DDEBF7", None),
    layout.THEN: ("375623", "C6E0B4", "EEF6E8"),
    layout.WHY: ("7F6000", "FFF2CC", None),
    layout.EVIDENCE: ("595959", "E7E6E6", "F7F7F7"),
}


class _Column(NamedTuple):
    band: str
    heading: str
    cells: Sequence[Value | None]
    style: str
    choices: Sequence[str] = ()
    least_width: int = 10
    constants: Container[int] = ()
    """The places among `cells` that hold a named constant."""


def to_xlsx(program: Program) -> bytes:
    queries.single_tree(program, "the workbook")
    if program.scores:
        raise ExportError(
            f"the workbook suits a single tree; delete the unused score `{program.scores[0].name}`"
        )
    book: Workbook = require("openpyxl", "writing a workbook").Workbook()
    _add_styles(book)
    rules = book.worksheets[0]
    rules.title = layout.RULES
    decisions = named_decisions(program)
    titles = sheet_names(decisions)
    declared, *others, choices, original = map(
        book.create_sheet, (layout.DECLARATIONS, *titles.values(), layout.CHOICES, layout.ORIGINAL)
    )
    choices.sheet_state = original.sheet_state = "hidden"

    names = ", ".join(output.name for output in program.outputs)
    instructions = [f"Rules for {names}", *_INSTRUCTIONS]
    if guards := queries.split_guards(program)[0]:
        instructions.append(
            f"A case must first meet the {plural(len(guards), 'requirement')} on the sheet "
            f"{layout.DECLARATIONS}, or it gets no answer."
        )
    if has_stale_counts(program):
        instructions.append(f"The {layout.EVIDENCE} was counted before the conditions were edited.")
    known = known_values(program)
    _write_sheet(rules, instructions, list(_rule_columns(program, known, is_main=True)), choices)
    for sheet, (name, decision) in zip(others, decisions.items(), strict=True):
        columns = list(_rule_columns(decision, known, is_main=False))
        _write_sheet(sheet, [f"Rules for the decision {name}", *_INSTRUCTIONS, _ANSWERS], columns, choices)
    about = (
        "What the rules read and give. To test another input, insert a When column and head it with its name."
    )
    columns = _declaration_columns(program, titles)
    if any(column.constants for column in columns):
        about = "What the rules read and give. To change a constant, type over its yellow cell."
    _write_sheet(declared, [layout.DECLARATIONS, about], columns, choices)
    for row, text in enumerate(
        ["The rules as exported, from which treegen tells what changed.", *pack(program)], 1
    ):
        _put(original, row, 1, text, "text")
    return _saved(book)


def _rule_columns(program: Program, known: Mapping[str, Sequence[Value]], is_main: bool) -> Iterator[_Column]:
    """Yield the columns of the main decision, or of one of the `named_decisions`."""
    listing, labels = RuleListing(program), output_values(program)
    rows = _with_few_formulas(listing)
    yield _Column("", layout.RULE, range(1, len(rows) + 1), "count", least_width=6)

    tested = dict.fromkeys(name for row in rows for name in row.when.cells)
    unused = []
    if is_main:
        unused = [
            declared.name for declared in program.inputs if declared.name not in queries.used_names(program)
        ]
    asked: list[tuple[str, list[str | None], Sequence[str]]] = []
    for name in [*tested, *unused]:
        cells = [write_condition(when.cells[name]) if name in when.cells else None for when, _ in rows]
        asked.append((layout.heading(program, name), cells, list(map(write_value, known.get(name, ())))))
    others = [
        format_expression(all_of(when.rest), program.anonymous) if when.rest else None for when, _ in rows
    ]
    if any(others) or not asked:
        asked.append((layout.OTHER, others, ()))
    _, first_cells, _ = asked[0]
    first_cells[-1] = ANY[0]  # The last rule has no conditions, and says so.
    for heading, cells, choices in asked:
        yield _Column(layout.WHEN, heading, cells, "text", choices)

    given = list(zip(program.outputs, zip(*(results(row.rule) for row in rows), strict=True), strict=True))
    for output, answers in given:
        texts = [write_answer(program, answer) for answer in answers]
        choices = list(map(write_value, labels[output.name]))
        yield _Column(layout.THEN, layout.heading(program, output.name), texts, "answer", choices)
    if is_main:
        yield _Column(layout.WHY, layout.REASON, [row.rule.reason for row in rows], "text", least_width=24)
    notes = [listing.note(index) or None for index in range(len(rows))]
    yield _Column(layout.WHY, layout.NOTES, notes, "text", least_width=14)

    for output, answers in given:
        band, evidence = layout.evidence_band(program, output), list(map(Evidence.of, answers))
        if any(counted.rows is not None for counted in evidence):
            yield _Column(band, layout.ROWS, [counted.rows for counted in evidence], "count")
        rated = {label for counted in evidence for label in counted.rates or ()}
        if len(rated) > _MAX_RATE_COLUMNS:
            continue
        for label in labels[output.name]:
            if label not in rated:
                continue
            rates = [counted.rates.get(label, 0.0) if counted.rates else None for counted in evidence]
            yield _Column(band, layout.RATE + write_value(label), rates, "rate")


def _with_few_formulas(listing: RuleListing) -> list[TableRow]:
    """Return the rows, with a column only for the formulas that most rules test.

    Otherwise the table could be as wide as it is long.
    """
    anonymous = listing.program.anonymous
    uses = Counter(name for row in listing.rows for name in row.when.cells if name in anonymous)
    if not (rare := {name for name, _ in uses.most_common()[_MAX_FORMULA_COLUMNS:]}):
        return listing.rows
    return listing.table(lambda atom: atom.name not in rare and fits_cell(atom))


def _declaration_columns(program: Program, sheets: Mapping[str, str]) -> list[_Column]:
    rows: list[tuple[Value | None, ...]] = []
    constants = set()
    for role, name, kind, formula, words, comments, value in declarations(program, sheets):
        first, *more = re.findall(r"(?s).{1,30000}(?=,|\Z)|.{1,30000}", formula or "") or [None]
        if value is not None and not more:
            constants.add(len(rows))
            first = write_constant(value)
        rows.append((role, name, kind, first, words, write_note(comments) or None))
        rows += [(CONTINUED, None, None, piece, None, None) for piece in more]
    roles, names, kinds, formulas, *others = (
        _Column("", heading, cells, "text")
        for heading, cells in zip(HEADINGS, zip(*rows, strict=True), strict=True)
    )
    return [
        roles._replace(choices=ROLES),
        names,
        kinds._replace(choices=TYPES),
        formulas._replace(constants=constants),
        *others,
    ]


def _add_styles(book: "Workbook") -> None:
    from openpyxl.styles import Alignment, Border, Font, NamedStyle, PatternFill, Side

    def add(name: str, fill: str | None = None, form: str = "@", is_boxed: bool = True, **font: Any) -> None:
        line = Side("thin", color="D0D0D0") if is_boxed else Side()
        style = NamedStyle(
            f"treegen {name}", Font(**{"name": "Calibri", "size": 11, **font}), number_format=form
        )
        style.border = Border(line, line, line, line)
        is_centred = name in ("count", "rate")
        style.alignment = Alignment(
            "center" if is_centred else "left",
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
    add("answer", _COLOURS[layout.THEN][2], bold=True)
    add("count", _COLOURS[layout.EVIDENCE][2], "General", color="595959")
    add("rate", _COLOURS[layout.EVIDENCE][2], "0.0%", color="595959")
    for kind, form in _CONSTANT_FORMATS.items():
        add(f"{kind} constant", _CONSTANT_COLOUR, form, bold=True)
    for band, (dark, light, _) in _COLOURS.items():
        add(f"{band} band", dark, is_boxed=False, bold=True, color="FFFFFF")
        add(f"{band} heading", light, bold=True)


def _write_sheet(
    sheet: "Worksheet", lines: Sequence[str], columns: Sequence[_Column], choices: "Worksheet"
) -> None:
    """Write the title and instructions in `lines`, and the table under them."""
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    has_bands = any(column.band for column in columns)
    header = len(lines) + 1 + has_bands
    if len(columns) > SHEET_COLUMNS or header + len(columns[0].cells) > SHEET_ROWS:
        raise ExportError(f"a sheet holds at most {SHEET_COLUMNS:,} columns and {SHEET_ROWS:,} rows")
    for row, line in enumerate(lines, 1):
        _put(sheet, row, 1, line, "instruction" if row > 1 else "title")
    line_counts: dict[int, int] = {}
    widths = list(map(_width, columns))
    spare = max(0, _PAGE_WIDTH - sum(widths)) // len(widths)
    for place, column in enumerate(columns, 1):
        colour = column.band if column.band in _COLOURS else layout.EVIDENCE
        if has_bands:
            is_first = column.band and column.band != columns[place - 2].band
            _put(sheet, header - 1, place, column.band if is_first else None, f"{colour} band")
        width = widths[place - 1] + spare
        for row, value in enumerate([column.heading, *column.cells], header):
            if value is not None and row - header - 1 in column.constants:
                _put(sheet, row, place, value, f"{kind_of(value)} constant")
            elif value is not None or len(columns) <= _MAX_RULED_COLUMNS:
                _put(sheet, row, place, value, column.style if row > header else f"{colour} heading")
            if isinstance(value, str) and (count := _line_count(value, width)) > line_counts.get(row, 1):
                line_counts[row] = count
        # Empty and new cells take the column's format.
        whole = sheet.column_dimensions[letter := get_column_letter(place)]
        whole.width = width
        whole.number_format = {"rate": "0.0%", "count": "General"}.get(column.style, "@")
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


def _width(column: _Column) -> int:
    texts = [cell for cell in column.cells if isinstance(cell, str)]
    longest = max((text_width(line) for text in texts for line in text[:500].split("\n")), default=0)
    # A heading may wrap, but not inside a word.
    words = [*column.heading.split(), column.heading[:16]]
    return min(max(column.least_width, longest + 4, *(text_width(word) + 5 for word in words)), 60)


def _line_count(text: str, width: int) -> int:
    """Estimate the lines that the text wraps to. Wrapped lines seldom fill their width."""
    lengths = map(text_width, text[:2000].split("\n"))
    return sum(1 if length <= width - 4 else math.ceil(length / (width - 8)) for length in lengths)


def _put(sheet: "Worksheet", row: int, column: int, value: Value | None, style: str) -> None:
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
            _put(choices, row, 1, value, "text")
        source = f"{choices.title}!$A${start}:$A${start + len(values) - 1}"
        # It only offers the values, since a cell may also hold a list of them.
        sheet.add_data_validation(DataValidation("list", source, allow_blank=True, sqref=cells))


def _saved(book: "Workbook") -> bytes:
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
