"""Reading the sheet of rules into a flat program, a branch for each row."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from treegen.errors import nearest
from treegen.exchange.excel import layout
from treegen.exchange.excel.cells import read_answer, read_condition, read_formula
from treegen.exchange.excel.evidence import Evidence, read_amount
from treegen.exchange.excel.grid import Cell, CellFault, Faults, Sheet
from treegen.exchange.excel.rule_text import RuleText
from treegen.exchange.excel.values import (
    ANY,
    MISSING_WORD,
    ColumnValues,
    known_values,
    named_values,
    output_values,
    read_value,
)
from treegen.rules.ast.nodes import Constant, Kind, Output, Program, Value, kind_of
from treegen.rules.diagnostics import RuleError
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.parser import parse_program


class SheetRow(NamedTuple):
    """What a row holds besides its conditions, answers and reason."""

    row: int
    number: str
    note: str | None
    """None if the column is gone."""
    evidence: dict[str, Evidence]
    """By output, for those that have such columns."""


@dataclass
class _SheetColumns:
    """What each column of the sheet of rules is for. Columns are given by their numbers."""

    tests: dict[int, tuple[str, ColumnValues] | None] = field(default_factory=dict)
    """The subject as rule text and its values, or None for conditions that are written in full."""
    answers: dict[str, tuple[int, ColumnValues]] = field(default_factory=dict)
    words: dict[str, int] = field(default_factory=dict)
    evidence: dict[str, dict[int, str | None]] = field(default_factory=dict)
    """By output, the class of each rate, and None for the rows."""


class RuleSheet:
    """Translates the sheet of rules to rule text."""

    def __init__(self, sheet: Sheet, text: RuleText, original: Program | None, faults: Faults) -> None:
        """Read the headings. `text` already holds the declarations."""
        self._sheet, self._text, self._faults = sheet, text, faults
        self._declared = declared = text.parse("learn")
        self._known = named_values(original) if original else {}
        self._labels = output_values(original) if original else {}
        for name, values in known_values(declared).items():
            self._known[name] = (*self._known.get(name, ()), *values)
        bands = sheet.find_row(layout.THEN)
        if bands is None:
            faults.add(
                sheet.place(1, 1), f"the row with {layout.WHEN} and {layout.THEN} is gone; put it back"
            )
            faults.raise_if_any()
        self._header = (bands or 0) + 1
        self._columns = _SheetColumns()
        for column, band, heading in self._headings():
            with faults.at(heading):
                self._add_column(column, band, heading.text)
        for output in declared.outputs:
            if output.name not in self._columns.answers:
                message = f"under {layout.THEN}, there is no column for {format_name(output.name)}"
                faults.add(sheet.place(self._header, 1), message)
        faults.raise_if_any()

    def _headings(self) -> Iterator[tuple[int, str, Cell]]:
        """Yield each filled column's number, band and heading."""
        sheet, band = self._sheet, ""
        filled = {column for row, cells in sheet.rows.items() if row >= self._header for column in cells}
        for column in range(1, max(filled, default=0) + 1):
            band = sheet.cell(self._header - 1, column).text or band
            if column in filled:
                heading = sheet.cell(self._header, column)
                # A column that was inserted before the first condition is left of the word When.
                is_inserted = not band and heading.text != layout.RULE
                yield column, layout.WHEN if is_inserted else band, heading

    def _add_column(self, column: int, band: str, heading: str) -> None:
        columns, declared = self._columns, self._declared
        outputs = {
            layout.heading(declared, declaration.name): declaration for declaration in declared.outputs
        }
        if not heading:
            raise CellFault("the column has no heading; name an input, or move remarks to the column Notes")
        if band == layout.WHEN:
            columns.tests[column] = None if heading == layout.OTHER else self._subject(heading)
        elif band == layout.THEN:
            if (output := outputs.get(heading)) is None or output.name in columns.answers:
                raise CellFault(f"under {band}, each output has one column: {', '.join(outputs)}")
            known = output.values or self._labels.get(output.name, ())
            columns.answers[output.name] = column, self._domain(output.kind, known)
        elif heading in (layout.REASON, layout.NOTES) or not band:
            if columns.words.setdefault(heading, column) != column:
                raise CellFault(f"there is a column {heading} already")
        else:
            owners = [
                candidate
                for candidate in outputs.values()
                if band
                in (layout.EVIDENCE, f"{layout.EVIDENCE} for {layout.heading(declared, candidate.name)}")
            ]
            if not owners or not (heading == layout.ROWS or heading.startswith(layout.RATE)):
                raise CellFault(
                    f"{heading} does not belong under {band}; "
                    f"a condition goes under {layout.WHEN}, and a remark in the column {layout.NOTES}"
                )
            label = None if heading == layout.ROWS else heading.removeprefix(layout.RATE)
            columns.evidence.setdefault(owners[0].name, {})[column] = label

    def _subject(self, heading: str) -> tuple[str, ColumnValues]:
        """Return what a When column tests, as rule text, and the values that it takes."""
        declared = self._declared
        names = {
            layout.heading(declared, name): name for name in declared.kinds if name not in declared.anonymous
        }
        if (name := names.get(heading)) is not None:
            return format_name(name), self._domain(declared.kinds[name], self._known.get(name, ()))
        formula = read_formula(heading)
        try:
            kinds = parse_program(f"{self._text.source.text}let `{layout.WHEN} ` = {formula}\nlearn").kinds
        except RuleError as error:
            guess = nearest(heading, names, 0.7)
            cause = f"did you mean {guess}?" if guess else error.diagnostics[0].message
            raise CellFault(
                f"{heading} is not on the sheet {layout.DECLARATIONS}, nor a formula of what is; {cause}"
            ) from None
        return formula, self._domain(kinds[f"{layout.WHEN} "], self._known.get(heading, ()))

    def _domain(self, kind: Kind, known: tuple[Value, ...]) -> ColumnValues:
        names = {named.name: True for named in self._declared.sets}
        names |= {let.name: False for let in self._declared.lets if isinstance(let.expression, Constant)}
        return ColumnValues(
            kind, tuple(dict.fromkeys(value for value in known if kind_of(value) == kind)), names
        )

    def read(self) -> list[SheetRow]:
        """Add the rules to the text, and return what else each row holds."""
        sheet, columns, text, faults = self._sheet, self._columns, self._text, self._faults
        idle = {columns.words.get(layout.RULE), columns.words.get(layout.NOTES)}
        rows = [row for row in sheet.rows_below(self._header, faults) if not sheet.rows[row].keys() <= idle]
        if not rows:
            faults.add(sheet.place(self._header + 1, 1), "there are no rules")
        for row in rows:
            start, tests = sheet.place(row, 1), list(self._tests(row))
            if tests and row == rows[-1]:
                faults.add(start, "the last rule must have no conditions, so that every case gets an answer")
            elif not tests and row != rows[-1]:
                message = "this rule has no conditions, so the rules below it never apply; move them above it"
                faults.add(start, message)
                faults.raise_if_any()
            if tests:
                text.add(start, "if (")
                for index, (place, test) in enumerate(tests):
                    text.add(place, f"and ({test})" if index else f"({test})")
                text.add(start, "):")
            self._add_return(row, "    " if tests else "")
        return list(map(self._remainder, rows))

    def _tests(self, row: int) -> Iterator[tuple[str, str]]:
        """Yield the place and the rule text of each condition in the row."""
        for column, cell in self._sheet.rows[row].items():
            if column in self._columns.tests:
                test: str | None = "faulty"  # A cell with a fault still counts as a condition.
                with self._faults.at(cell):
                    if subject := self._columns.tests[column]:
                        test = read_condition(cell, *subject)
                    else:
                        test = None if cell.text.lower() in ANY else read_formula(cell.text.removeprefix("="))
                if test:
                    yield cell.place, test

    def _add_return(self, row: int, indent: str) -> None:
        lead, outputs, text = f"{indent}return ", self._declared.outputs, self._text
        for output in outputs:
            column, domain = self._columns.answers[output.name]
            cell, answer = self._sheet.cell(row, column), ""
            with self._faults.at(cell):
                answer = read_answer(cell, domain)
                if answer == MISSING_WORD and MISSING_WORD in self._declared.kinds:
                    raise CellFault(f"no answer can be missing while something is named {MISSING_WORD}")
            assignment = f"{format_name(output.name)} = " if len(outputs) > 1 else ""
            # The bracket stays open, so that the statement can go on in the next cell's line.
            text.add(cell.place, f"{lead}{assignment}({answer}")
            lead = "), "
        reason = self._word(row, layout.REASON)
        if reason and reason.is_formula:
            self._faults.add(reason.place, "it is a spreadsheet formula; type the reason itself")
        if reason and reason.value is not None:
            text.add(cell.place, f") because {format_value(reason.text)}")
        else:
            text.add(cell.place, ")")

    def _word(self, row: int, heading: str) -> Cell | None:
        column = self._columns.words.get(heading)
        return None if column is None else self._sheet.cell(row, column)

    def _remainder(self, row: int) -> SheetRow:
        number, note = self._word(row, layout.RULE), self._word(row, layout.NOTES)
        evidence = {
            output.name: self._evidence(row, output)
            for output in self._declared.outputs
            if output.name in self._columns.evidence
        }
        return SheetRow(row, number.text if number else "", note.text if note else None, evidence)

    def _evidence(self, row: int, output: Output) -> Evidence:
        rows, rates = None, {}
        for column, label in self._columns.evidence[output.name].items():
            with self._faults.at(cell := self._sheet.cell(row, column)):
                amount = read_amount(cell)
                if label is None:
                    rows = amount
                elif amount:
                    value = read_value(label, output.kind)
                    if output.is_regression or value not in (output.values or (value,)):
                        raise CellFault(f"{label} is not a listed value of {format_name(output.name)}")
                    rates[value] = amount
        with self._faults.at(cell):
            Evidence(rows, rates).check()
        return Evidence(rows, rates if any(self._columns.evidence[output.name].values()) else None)
