"""Reading a workbook back. The cells decide every answer; the original adds only what they cannot show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from treegen.analysis.check.checks import check
from treegen.errors import ModelImportError, plural, warn
from treegen.exchange.excel import layout
from treegen.exchange.excel.declarations import HEADINGS, read_declarations
from treegen.exchange.excel.edits import changed_cells, declaration_edits, edit_report, moved_rules
from treegen.exchange.excel.evidence import Evidence
from treegen.exchange.excel.grid import Faults, Sheet, read_sheets
from treegen.exchange.excel.matching import RuleWords, match_rules, normalized
from treegen.exchange.excel.nesting import EditedRule, nest
from treegen.exchange.excel.original import RuleListing, unpack
from treegen.exchange.excel.rule_rows import RuleSheet, SheetRow
from treegen.exchange.excel.rule_text import read_note
from treegen.exchange.readers import ReadRules
from treegen.files import StrPath
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import behind_guards
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import NO_COMMENTS, Leaf, MultiLeaf, Result, Rule
from treegen.rules.diagnostics import RuleError
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program

_WORTH_A_WARNING = ("failed-expect", "unreachable", "long-number")
_MOST_WARNINGS = 10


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
    rows = RuleSheet(sheet, text, original, faults).read()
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
    for finding in findings[:_MOST_WARNINGS]:
        warn(": ".join([faults.file, *text.located(finding)]))
    if len(findings) > _MOST_WARNINGS:
        warn(f"`treegen check` lists {plural(len(findings) - _MOST_WARNINGS, 'more fault')}")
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


class _Revision:
    """The rows of the sheet, each beside the rule that it was."""

    def __init__(self, new: RuleListing, rows: Sequence[SheetRow], old: RuleListing | None) -> None:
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
        above, otherwise, own = read_note(row.note or ""), NO_COMMENTS, NO_COMMENTS
        if origin is not None and row.note in (None, self._old.note(origin)):
            position = self._old.positions[origin]
            above, otherwise = position.comments, position.otherwise
            own = self._old.rows[origin].rule.comments
        elif index == len(self._rows) - 1:
            above, otherwise = NO_COMMENTS, above
        has_same_conditions = origin is not None and self._before[origin].when == self._after[index].when
        rule = replace(self._with_evidence(rule, row, origin), comments=own)
        return EditedRule(normalized(when), rule, origin, has_same_conditions, above, otherwise)

    def _with_evidence(self, rule: Rule, row: SheetRow, origin: int | None) -> Rule:
        """Give the rule the sheet's evidence, or its exact old counts where that was not edited."""

        def renewed(name: str, result: Result) -> Result:
            if not isinstance(result, Leaf):
                return result
            shown, was = row.evidence.get(name), self._old_result(origin, row, name)
            if isinstance(was, Leaf) and (shown is None or shown.is_like(Evidence.of(was))):
                # The evidence in a copied row is that of another rule.
                return result if origin is None else replace(result, counts=was.counts, rows=was.rows)
            return shown.given_to(result) if shown else result

        given = tuple(map(renewed, (output.name for output in self._new.program.outputs), results(rule)))
        return replace(rule, results=given) if isinstance(rule, MultiLeaf) else given[0]

    def _old_result(self, origin: int | None, row: SheetRow, output: str) -> Result | None:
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
