"""Reading a workbook back. The cells decide every answer; the original adds only what they cannot show.

The sheet of rules first becomes a flat program, with a branch for each row.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from treegen.analysis.check import check
from treegen.errors import ModelImportError, nearest, plural, warn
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
from treegen.exchange.excel.declarations import HEADINGS, read_declarations
from treegen.exchange.excel.edits import (
    EditedRule,
    RuleWords,
    changed_cells,
    declaration_edits,
    edit_report,
    match_rules,
    moved_rules,
    nest,
    normalized,
)
from treegen.exchange.excel.grid import Cell, CellFault, Faults, RuleText, Sheet, read_note, read_sheets
from treegen.exchange.excel.layout import Evidence, read_amount
from treegen.exchange.excel.original import RuleListing, unpack
from treegen.exchange.readers import ReadRules
from treegen.files import StrPath
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import behind_guards
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.diagnostics import RuleError
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program

_WORTH_A_WARNING = ("failed-expect", "unreachable", "long-number")
_MAX_WARNINGS = 10


def read_xlsx(path: StrPath) -> ReadRules:
    """Read the rules of a workbook, and report what was edited since its export."""
    sheets, faults = read_sheets(path), Faults(path)
    if layout.DECLARATIONS not in sheets:
        raise ModelImportError(
            f"{faults.file}: it has no sheet {layout.DECLARATIONS}; start from a workbook that "
            "`treegen export --to xlsx` wrote, or learn rules from a table with `treegen fit`"
        )
    original = unpack(sheets[layout.ORIGINAL]) if layout.ORIGINAL in sheets else None
    text = read_declarations(sheets[layout.DECLARATIONS], original, faults)
    sheet = sheets.get(layout.RULES) or next(iter(sheets.values()))
    _refuse_edited_copies(sheets.values(), sheet, (layout.WHEN, layout.THEN), faults)
    _refuse_edited_copies(sheets.values(), sheets[layout.DECLARATIONS], HEADINGS, faults)
    rows = _RuleSheet(sheet, text, original, faults).read()
    flat = text.parse()

    revision = _Revision(RuleListing(flat), rows, RuleListing(original) if original else None)
    revised = revision.text()
    opening = f"Imported {plural(len(rows), 'rule')} from {faults.file}"
    if original is not None and revised == format_program(original):
        return ReadRules(original, f"{opening}. Nothing has changed since the export.", original)
    try:
        program = parse_program(revised)
    except RuleError:
        # A condition as it was written may name a value that its cell did not show, and that is gone.
        program = parse_program(revision.text(keeps_conditions=False))
    findings = [finding for finding in check(flat, text.source) if finding.code in _WORTH_A_WARNING]
    for finding in findings[:_MAX_WARNINGS]:
        warn(": ".join([faults.file, *text.located(finding)]))
    if len(findings) > _MAX_WARNINGS:
        warn(f"`treegen check` lists {plural(len(findings) - _MAX_WARNINGS, 'more fault')}")
    if original is None:
        return ReadRules(program, f"{opening}. It holds no original to compare them with.")
    found = [*declaration_edits(original, program), *revision.edits()]
    return ReadRules(
        program, f"{opening}. Since the export:\n{edit_report(found, original, program)}", original
    )


def _refuse_edited_copies(
    sheets: Iterable[Sheet], read: Sheet, headings: Sequence[str], faults: Faults
) -> None:
    """Report each sheet that has the same headings as the one that is read, and other cells."""
    for sheet in sheets:
        is_copy = any(set(headings) <= set(row.values()) for row in sheet.values())
        if is_copy and sheet.values() != read.values():
            faults.add(
                sheet.name,
                f"this is a copy of the sheet {read.name} that differs from it; "
                f"keep one of the two, under the name {read.name}",
            )


class _SheetRow(NamedTuple):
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


class _RuleSheet:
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
        names |= {
            let.name: False for let in self._declared.lets if isinstance(let.expression, nodes.Constant)
        }
        return ColumnValues(
            kind, tuple(dict.fromkeys(value for value in known if nodes.kind_of(value) == kind)), names
        )

    def read(self) -> list[_SheetRow]:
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

    def _remainder(self, row: int) -> _SheetRow:
        number, note = self._word(row, layout.RULE), self._word(row, layout.NOTES)
        evidence = {
            output.name: self._evidence(row, output)
            for output in self._declared.outputs
            if output.name in self._columns.evidence
        }
        return _SheetRow(row, number.text if number else "", note.text if note else None, evidence)

    def _evidence(self, row: int, output: nodes.Output) -> Evidence:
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


class _Revision:
    """The rows of the sheet, each beside the rule that it was."""

    def __init__(self, new: RuleListing, rows: Sequence[_SheetRow], old: RuleListing | None) -> None:
        self._new, self._rows = new, rows
        self._old = old or new
        self._before = [RuleWords.of(old.program, row) for row in old.rows] if old else []
        self._after = [RuleWords.of(new.program, row) for row in new.rows]
        self._origins = match_rules(self._before, self._after, [row.number for row in rows])
        self._entries = list(map(self._entry, range(len(rows))))

    def text(self, keeps_conditions: bool = True) -> str:
        """Write the nested rules as text. The old conditions must be parsed again to take new constants."""
        entries = [
            entry._replace(has_same_conditions=entry.has_same_conditions and keeps_conditions)
            for entry in self._entries
        ]
        old, new = self._old.program, self._new.program
        root = behind_guards(queries.split_guards(new)[0], nest(entries, self._old.positions))
        lets = (*new.lets, *(let for let in old.lets if let.anonymous and let.name not in new.kinds))
        return format_program(replace(new, root=root, lets=lets, heading=old.heading, closing=old.closing))

    def _entry(self, index: int) -> EditedRule:
        (when, rule), row, origin = self._new.rows[index], self._rows[index], self._origins[index]
        above, otherwise, own = read_note(row.note or ""), nodes.NO_COMMENTS, nodes.NO_COMMENTS
        if origin is not None and row.note in (None, self._old.note(origin)):
            position = self._old.positions[origin]
            above, otherwise = position.comments, position.otherwise
            own = self._old.rows[origin].rule.comments
        elif index == len(self._rows) - 1:
            above, otherwise = nodes.NO_COMMENTS, above
        has_same_conditions = origin is not None and self._before[origin].when == self._after[index].when
        rule = replace(self._with_evidence(rule, row, origin), comments=own)
        return EditedRule(normalized(when), rule, origin, has_same_conditions, above, otherwise)

    def _with_evidence(self, rule: nodes.Rule, row: _SheetRow, origin: int | None) -> nodes.Rule:
        """Give the rule the sheet's evidence, or its exact old counts where that was not edited."""

        def renewed(name: str, result: nodes.Result) -> nodes.Result:
            if not isinstance(result, nodes.Leaf):
                return result
            shown, was = row.evidence.get(name), self._old_result(origin, row, name)
            if isinstance(was, nodes.Leaf) and (shown is None or shown.is_like(Evidence.of(was))):
                # The evidence in a copied row is that of another rule.
                return result if origin is None else replace(result, counts=was.counts, rows=was.rows)
            return shown.given_to(result) if shown else result

        given = tuple(map(renewed, (output.name for output in self._new.program.outputs), results(rule)))
        return replace(rule, results=given) if isinstance(rule, nodes.MultiLeaf) else given[0]

    def _old_result(self, origin: int | None, row: _SheetRow, output: str) -> nodes.Result | None:
        """Return what the exported rule gave an output. A new row goes by the number in its first column."""
        if origin is None and row.number.isdecimal() and 0 < float(row.number) <= len(self._before):
            origin = int(row.number) - 1
        if origin is None:
            return None
        names = (declared.name for declared in self._old.program.outputs)
        return dict(zip(names, results(self._old.rows[origin].rule), strict=True)).get(output)

    def edits(self) -> Iterator[str]:
        """Describe each rule that is new, changed, moved or deleted."""
        moved = moved_rules(self._origins)
        for index, (row, origin) in enumerate(zip(self._rows, self._origins, strict=True)):
            after, rule = self._after[index], self._entries[index].rule
            if origin is None:
                yield f"row {row.row} is a new rule: {_sentence(after)}"
                continue
            before, was = self._before[origin], self._old.rows[origin].rule
            note = self._old.note(origin)
            changes = ["moved"] if origin in moved else []
            changes += changed_cells(before.when, after.when)
            changes += changed_cells(before.then, after.then)
            changes += changed_cells(
                {layout.REASON: was.reason or "", layout.NOTES: note},
                {layout.REASON: rule.reason or "", layout.NOTES: note if row.note is None else row.note},
            )
            if list(map(Evidence.of, results(was))) != list(map(Evidence.of, results(rule))):
                changes.append("other evidence")
            if changes:
                yield f"row {row.row}, rule {origin + 1}: {'; '.join(changes)}"
        for origin in sorted(set(range(len(self._before))).difference(self._origins)):
            yield f"rule {origin + 1} is deleted: {_sentence(self._before[origin])}"


def _sentence(wording: RuleWords) -> str:
    when, then = ("; ".join(f"{name}: {text}" for name, text in side.items()) for side in wording)
    return f"when {when or 'nothing else holds'}, then {then}"
