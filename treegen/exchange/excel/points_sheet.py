"""Translating a sheet of points to rule text, with a tree for each band."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from treegen.exchange.excel import layout
from treegen.exchange.excel.cells import ANY, ColumnValues, read_condition, read_points, typed_text
from treegen.exchange.excel.declarations import Statement
from treegen.exchange.excel.grid import Cell, CellFault, Faults, RuleText, Sheet
from treegen.exchange.excel.layout import BAND, CONSTANT, INPUT, NUMBER, PART, POINTS, START, read_amount
from treegen.exchange.excel.rule_sheet import Scope, Subject
from treegen.exchange.excel.sheets import points_header
from treegen.rules.syntax.literals import format_value

_HEADINGS = (NUMBER, INPUT, PART, BAND, POINTS, layout.ROWS, layout.REASON, layout.NOTES)


class PointsRow(NamedTuple):
    """A row of the sheet, with its cells translated to rule text."""

    row: int
    cells: Mapping[str, Cell]
    """By heading, for the columns that the sheet has."""
    subject: Subject | None = None
    """None for the start and for a constant."""
    band: str = ""
    """As it was typed."""
    test: str | None = None
    """None for the band of all other values."""
    points: str = "0"
    cases: float | None = None

    def text(self, heading: str) -> str | None:
        """Return a cell's text, or None if its column is gone."""
        return self.cells[heading].text if heading in self.cells else None


class PointsSheet:
    """Translates the sheet of one scorecard."""

    def __init__(self, sheet: Sheet, scope: Scope, faults: Faults) -> None:
        """Read the headings. The sheet must have a `points_header`."""
        self._sheet, self._scope, self._faults = sheet, scope, faults
        header = points_header(sheet)
        assert header is not None
        self._header = header.row
        self._columns: dict[str, int] = {}
        self._subjects: dict[str, tuple[Subject, ColumnValues]] = {}
        filled = {column for row, cells in sheet.rows.items() if row >= self._header for column in cells}
        for column in sorted(filled):
            with faults.at(cell := sheet.cell(self._header, column)):
                self._add_column(column, POINTS if layout.is_points_heading(cell.text) else cell.text)
        for row, cells in sheet.rows.items():
            if row < self._header and {self._columns[INPUT], self._columns[POINTS]} <= cells.keys():
                message = f"this row is above the headings, which are in row {self._header}; move it below"
                faults.add(cells[self._columns[POINTS]].place, message)

    def _add_column(self, column: int, heading: str) -> None:
        if heading not in _HEADINGS:
            cause = f"a column {heading} is not read" if heading else "the column has no heading"
            raise CellFault(
                f"{cause}; new points go over the old ones, and a remark in the column {layout.NOTES}"
            )
        if self._columns.setdefault(heading, column) != column:
            raise CellFault(f"there is a column {heading} already")

    def read(self, text: RuleText, declared: Statement) -> tuple[PointsRow, list[PointsRow]]:
        """Add the `declared` score to the text, and return the row of its start and those of its bands."""
        assert declared.scorecard
        sheet, faults = self._sheet, self._faults
        idle = {self._columns.get(NUMBER), self._columns.get(layout.NOTES)}
        filled = [row for row in sheet.rows_below(self._header, faults) if not sheet.rows[row].keys() <= idle]
        inputs = [sheet.cell(row, self._columns[INPUT]).text for row in filled]
        rows = [self._row(row, _input_at(inputs, index)) for index, row in enumerate(filled)]
        starts = [row for row in rows if row.cells[INPUT].text.lower() == START]
        bands = [row for row in rows if row.cells[INPUT].text.lower() != START]
        below = sheet.place(self._header + 1, self._columns[INPUT])
        if not starts:
            faults.add(below, f"the row {START} is gone; put it back, with 0 points if there are none")
        for second in starts[1:]:
            faults.add(second.cells[INPUT].place, f"row {starts[0].row} is the {START} already; keep one")
        if not bands:
            faults.add(below, "there are no bands")
        start = starts[0] if starts else PointsRow(0, {})
        text.add(declared.place, f"{declared.text} from {start.points}:  {declared.scorecard.remark or ''}")
        for band in bands:
            _add_tree(text, band)
        return start, bands

    def _row(self, number: int, name: str) -> PointsRow:
        faults = self._faults
        cells = {heading: self._sheet.cell(number, column) for heading, column in self._columns.items()}
        row = PointsRow(number, cells)
        if name.lower() in (START, CONSTANT):
            unread = [BAND, PART, *([layout.ROWS, layout.REASON] if name.lower() == START else [])]
            for heading in filter(row.text, unread):
                faults.add(cells[heading].place, f"the row {name} has only points and notes; clear this cell")
        else:
            row = self._with_band(row, name)
        with faults.at(cells[POINTS]):
            row = row._replace(points=read_points(cells[POINTS]))
        if cases := cells.get(layout.ROWS):
            with faults.at(cases):
                row = row._replace(cases=read_amount(cases))
        if (reason := cells.get(layout.REASON)) and reason.is_formula:
            faults.add(reason.place, "it is a spreadsheet formula; type the reason itself")
        return row

    def _with_band(self, row: PointsRow, name: str) -> PointsRow:
        with self._faults.at(row.cells[INPUT]):
            subject, domain = self._subject(name)
            with self._faults.at(cell := row.cells[BAND]):
                if cell.value is None:
                    raise CellFault(f"the band is empty; for the values that no band takes, write {ANY[0]}")
                test = read_condition(cell, subject.text, domain)
                return row._replace(subject=subject, band=typed_text(cell, domain), test=test)
        return row

    def _subject(self, name: str) -> tuple[Subject, ColumnValues]:
        if not name:
            raise CellFault("the row names no input; fill it in on each row, so that rows can be sorted")
        if name not in self._subjects:
            subject = self._scope.subject(name)
            self._subjects[name] = subject, self._scope.values_of(subject)
        return self._subjects[name]


def _input_at(inputs: Sequence[str], index: int) -> str:
    """Return a row's input. A row that was inserted between two bands of one input need not repeat it."""
    if inputs[index]:
        return inputs[index]
    above = next(filter(None, reversed(inputs[:index])), "")
    return above if above == next(filter(None, inputs[index:]), "") else ""


def _add_tree(text: RuleText, row: PointsRow) -> None:
    """Add a tree that ends in the row's points.

    With an input, it first tests that alone, which shows the name that the parser gives a formula.
    """
    text.add(row.cells[INPUT].place, "    tree:")
    if row.subject:
        text.add(row.cells[INPUT].place, f"        if {row.subject.text} is missing:\n            return 0")
    if row.test:
        text.add(row.cells[BAND].place, f"        if ({row.test}):\n            return 0")
    reason = row.cells.get(layout.REASON)
    because = f" because {format_value(reason.text)}" if reason and reason.value is not None else ""
    text.add(row.cells[POINTS].place, f"        return {row.points}{because}")
