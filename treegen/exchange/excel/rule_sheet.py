"""Translating a sheet of rules to rule text, with a branch for each row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from treegen.errors import nearest
from treegen.exchange.excel import layout
from treegen.exchange.excel.cells import (
    ANY,
    MISSING_WORD,
    ColumnValues,
    known_values,
    named_values,
    output_values,
    read_answer,
    read_condition,
    read_formula,
    read_value,
)
from treegen.exchange.excel.grid import Cell, CellFault, Faults, RuleText, Sheet
from treegen.exchange.excel.layout import Evidence, read_amount
from treegen.exchange.excel.sheets import headings
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.diagnostics import RuleError
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.scope import A_VALUE

_INDENT = "    "


class Subject(NamedTuple):
    """What a When column tests."""

    name: str
    """The name or formula by which its values are known."""
    text: str
    """As rule text."""
    kind: Kind


class Scope:
    """What the cells of every sheet may name: the declarations, and the values that are known so far."""

    def __init__(self, outline: RuleText, original: Program | None) -> None:
        """Parse `outline`, which holds the declarations and no rules."""
        self._outline = outline.source.text
        self.declared = declared = outline.parse("learn")
        self._known = (
            {name: list(values) for name, values in named_values(original).items()} if original else {}
        )
        for name, values in known_values(declared).items():
            self._add_known(name, values)
        self._computed: list[tuple[str, str, str]] = []
        """Each computed answer of a named decision, after that one's name and the answer's place."""
        self._by_heading = {
            layout.heading(declared, name): name for name in declared.kinds if name not in declared.anonymous
        }
        numbers = (name for score in declared.scores for name in number_names(score))
        self._by_heading |= {layout.heading(declared, name): name for name in numbers}
        self._names = {named.name: True for named in declared.sets}
        self._names |= {
            let.name: False for let in declared.lets if isinstance(let.expression, nodes.Constant)
        }

    def add_answer(self, decision: str, place: str, answer: str) -> None:
        """Take note of the rule text that a row of a named decision returns."""
        if answer.startswith("("):
            self._computed.append((decision, place, answer))
        elif answer.startswith('"') and self.declared.kinds[decision] == "text":
            self._add_known(decision, (read_value(answer, "text"),))

    def check_answers(self, faults: Faults) -> None:
        """Report each computed answer that lacks its decision's type.

        The parser would go by the decision's first answer, and so might blame the others.
        """
        try:
            kinds = self._kinds_of([answer for _, _, answer in self._computed])
        except RuleError:
            return  # Parsing the whole workbook gives these errors their cells.
        for (decision, place, _), kind in zip(self._computed, kinds, strict=True):
            wanted = self.declared.kinds[decision]
            if kind != wanted and (kind, wanted) != ("text", "date"):
                faults.add(
                    place, f"this gives {A_VALUE[kind]}, but {format_name(decision)} is {A_VALUE[wanted]}"
                )

    def _kinds_of(self, formulas: Sequence[str]) -> list[Kind]:
        names = [f" formula {number} " for number in range(len(formulas))]
        lets = "".join(f"let `{name}` = {formula}\n" for name, formula in zip(names, formulas, strict=True))
        kinds = parse_program(f"{self._outline}{lets}learn").kinds if formulas else {}
        return [kinds[name] for name in names]

    def _add_known(self, name: str, values: tuple[Value, ...]) -> None:
        self._known.setdefault(name, []).extend(values)

    def subject(self, heading: str) -> Subject:
        """Return what the When column with this heading tests."""
        if (name := self._by_heading.get(heading)) is not None:
            return Subject(name, format_name(name), self.declared.kinds.get(name, "number"))
        formula = read_formula(heading)
        try:
            (kind,) = self._kinds_of([formula])
        except RuleError as error:
            guess = nearest(heading, self._by_heading, 0.7)
            cause = f"did you mean {guess}?" if guess else error.diagnostics[0].message
            raise CellFault(
                f"{heading} is not on the sheet {layout.DECLARATIONS}, nor a formula of what is; {cause}"
            ) from None
        return Subject(heading, formula, kind)

    def values_of(self, subject: Subject) -> ColumnValues:
        return self.domain(subject.kind, self._known.get(subject.name, ()))

    def domain(self, kind: Kind, known: Iterable[Value]) -> ColumnValues:
        values = tuple(dict.fromkeys(value for value in known if nodes.kind_of(value) == kind))
        return ColumnValues(kind, values, self._names)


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
    """What each column of a sheet of rules is for. Columns are given by their numbers."""

    tests: dict[int, Subject | None] = field(default_factory=dict)
    """None for conditions that are written in full."""
    answers: dict[str, tuple[int, ColumnValues]] = field(default_factory=dict)
    words: dict[str, int] = field(default_factory=dict)
    evidence: dict[str, dict[int, str | None]] = field(default_factory=dict)
    """By output, the class of each rate, and None for the rows."""


class RuleSheet:
    """Translates one sheet of rules to rule text."""

    def __init__(
        self,
        sheet: Sheet,
        scope: Scope,
        original: Program | None,
        faults: Faults,
        decision: str | None = None,
    ) -> None:
        """Read the headings of the main decision's sheet, or those of the `decision` that is named.

        `original` is the same decision as it was exported.
        """
        self._sheet, self._scope, self._faults, self._decision = sheet, scope, faults, decision
        self._declared = scope.declared
        self._outputs = self._declared.outputs
        if decision is not None:
            self._outputs = (nodes.Output(decision, self._declared.kinds[decision]),)
        self._labels = output_values(original) if original else {}
        self._columns = _SheetColumns()
        bands = sheet.find_row(layout.THEN)
        self._header = (bands or 0) + 1
        if bands is None:
            faults.add(
                sheet.place(1, 1), f"the row with {layout.WHEN} and {layout.THEN} is gone; put it back"
            )
            return
        for column, band, heading in headings(sheet):
            with faults.at(heading):
                self._add_column(column, band, heading.text)
        for output in self._outputs:
            if output.name not in self._columns.answers:
                message = f"under {layout.THEN}, there is no column for {format_name(output.name)}"
                faults.add(sheet.place(self._header, 1), message)

    def _add_column(self, column: int, band: str, heading: str) -> None:
        columns, declared = self._columns, self._declared
        outputs = {layout.heading(declared, output.name): output for output in self._outputs}
        if not heading:
            raise CellFault("the column has no heading; name an input, or move remarks to the column Notes")
        if band == layout.WHEN:
            columns.tests[column] = None if heading == layout.OTHER else self._scope.subject(heading)
        elif band == layout.THEN:
            if (output := outputs.get(heading)) is None or output.name in columns.answers:
                owner = "each output" if self._decision is None else "this decision"
                raise CellFault(f"under {band}, {owner} has one column: {', '.join(outputs)}")
            known = output.values or self._labels.get(output.name, ())
            columns.answers[output.name] = column, self._scope.domain(output.kind, known)
        elif self._decision is not None and band and heading != layout.NOTES:
            raise CellFault(
                f"a named decision gives just its value; a condition goes under {layout.WHEN}, "
                f"and a remark in the column {layout.NOTES}"
            )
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

    def read(self, text: RuleText) -> list[SheetRow]:
        """Add the rules to the text, and return what else each row holds. The headings must be faultless."""
        sheet, columns, faults = self._sheet, self._columns, self._faults
        margin = "" if self._decision is None else _INDENT
        idle = {columns.words.get(layout.RULE), columns.words.get(layout.NOTES)}
        rows = [row for row in sheet.rows_below(self._header, faults) if not sheet.rows[row].keys() <= idle]
        if not rows:
            faults.add(sheet.place(self._header + 1, 1), "there are no rules")
        # Taken only now, so that they have the answers of the sheets that were read before.
        domains = {
            column: self._scope.values_of(subject) for column, subject in columns.tests.items() if subject
        }
        for row in rows:
            start, tests = sheet.place(row, 1), list(self._tests(row, domains))
            if tests and row == rows[-1]:
                faults.add(start, "the last rule must have no conditions, so that every case gets an answer")
            elif not tests and row != rows[-1]:
                message = "this rule has no conditions, so the rules below it never apply; move them above it"
                faults.add(start, message)
                faults.raise_if_any()
            if tests:
                text.add(start, f"{margin}if (")
                for index, (place, test) in enumerate(tests):
                    text.add(place, f"and ({test})" if index else f"({test})")
                text.add(start, "):")
            self._add_return(text, row, margin + _INDENT if tests else margin)
        return list(map(self._remainder, rows))

    def _tests(self, row: int, domains: Mapping[int, ColumnValues]) -> Iterator[tuple[str, str]]:
        """Yield the place and the rule text of each condition in the row."""
        for column, cell in self._sheet.rows[row].items():
            if column in self._columns.tests:
                test: str | None = "faulty"  # A cell with a fault still counts as a condition.
                with self._faults.at(cell):
                    if subject := self._columns.tests[column]:
                        test = read_condition(cell, subject.text, domains[column])
                    else:
                        test = None if cell.text.lower() in ANY else read_formula(cell.text.removeprefix("="))
                if test:
                    yield cell.place, test

    def _add_return(self, text: RuleText, row: int, indent: str) -> None:
        lead, outputs = f"{indent}return ", self._outputs
        for output in outputs:
            column, domain = self._columns.answers[output.name]
            cell, answer = self._sheet.cell(row, column), ""
            with self._faults.at(cell):
                answer = read_answer(cell, domain)
                if answer == MISSING_WORD and MISSING_WORD in self._declared.kinds:
                    raise CellFault(f"no answer can be missing while something is named {MISSING_WORD}")
                if self._decision is not None and answer != f"({MISSING_WORD})":
                    self._scope.add_answer(self._decision, cell.place, answer)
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
            for output in self._outputs
            if output.name in self._columns.evidence
        }
        return SheetRow(row, number.text if number else "", note.text if note else None, evidence)

    def _evidence(self, row: int, output: nodes.Output) -> Evidence:
        rows, rates, counted = None, {}, output.outcome or output
        for column, label in self._columns.evidence[output.name].items():
            with self._faults.at(cell := self._sheet.cell(row, column)):
                amount = read_amount(cell)
                if label is None:
                    rows = amount
                elif amount:
                    value = read_value(label, counted.kind)
                    if counted.is_regression or value not in (counted.values or (value,)):
                        raise CellFault(f"{label} is not a listed value of {format_name(counted.name)}")
                    rates[value] = amount
        with self._faults.at(cell):
            Evidence(rows, rates).check()
        return Evidence(rows, rates if any(self._columns.evidence[output.name].values()) else None)
