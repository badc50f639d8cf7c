"""Reading a workbook back. The cells decide every answer; the original adds only what they cannot show."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from treegen.analysis.check.checks import check
from treegen.errors import ModelImportError, plural, warn
from treegen.exchange.excel import edits, layout
from treegen.exchange.excel.declarations import HEADINGS, read_declarations
from treegen.exchange.excel.evidence import Evidence
from treegen.exchange.excel.grid import Faults, Sheet, read_sheets
from treegen.exchange.excel.matching import Wording, match, merged
from treegen.exchange.excel.nesting import Entry, nest
from treegen.exchange.excel.original import Listing, unpack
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

    revision = _Revision(Listing(flat), rows, Listing(original) if original else None)
    opening, revised = f"Imported {plural(len(rows), 'rule')} from {faults.file}", revision.text()
    if original is not None and revised == format_program(original):
        return ReadRules(original, f"{opening}. Nothing has changed since the export.", original)
    try:
        program = parse_program(revised)
    except RuleError:
        # A condition as it was written may name a value that its cell did not show, and that is gone.
        program = parse_program(revision.text(keeps_conditions=False))
    findings = [each for each in check(flat, text.source) if each.code in _WORTH_A_WARNING]
    for each in findings[:_MOST_WARNINGS]:
        warn(": ".join([faults.file, *text.located(each)]))
    if findings[_MOST_WARNINGS:]:
        warn(f"`treegen check` lists {plural(len(findings) - _MOST_WARNINGS, 'more fault')}")
    if original is None:
        return ReadRules(program, f"{opening}. It holds no original to compare them with.")
    found = [*edits.declaration_edits(original, program), *revision.edits()]
    return ReadRules(
        program, f"{opening}. Since the export:\n{edits.report(found, original, program)}", original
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

    def __init__(self, new: Listing, rows: Sequence[SheetRow], old: Listing | None) -> None:
        self._new, self._rows = new, rows
        self._old = old or new
        self._before = [Wording.of(old.program, row) for row in old.rows] if old else []
        self._after = [Wording.of(new.program, row) for row in new.rows]
        self._origins = match(self._before, self._after, [row.number for row in rows])
        self._entries = list(map(self._entry, range(len(rows))))

    def text(self, keeps_conditions: bool = True) -> str:
        """As text, since the old conditions must be parsed again to take the new constants."""
        entries = [each._replace(is_same=each.is_same and keeps_conditions) for each in self._entries]
        old, new = self._old.program, self._new.program
        root = behind_guards(queries.split_guards(new)[0], nest(entries, self._old.positions))
        lets = (*new.lets, *(let for let in old.lets if let.anonymous and let.name not in new.kinds))
        return format_program(replace(new, root=root, lets=lets, heading=old.heading, closing=old.closing))

    def _entry(self, index: int) -> Entry:
        (when, rule), row, origin = self._new.rows[index], self._rows[index], self._origins[index]
        above, otherwise, own = read_note(row.note or ""), NO_COMMENTS, NO_COMMENTS
        if origin is not None and row.note in (None, self._old.note(origin)):
            position = self._old.positions[origin]
            above, otherwise, own = (
                position.comments,
                position.otherwise,
                self._old.rows[origin].rule.comments,
            )
        elif index == len(self._rows) - 1:
            above, otherwise = NO_COMMENTS, above
        is_same = origin is not None and self._before[origin].when == self._after[index].when
        rule = replace(self._with_evidence(rule, row, origin), comments=own)
        return Entry(merged(when), rule, origin, is_same, above, otherwise)

    def _with_evidence(self, rule: Rule, row: SheetRow, origin: int | None) -> Rule:
        def renewed(name: str, result: Result) -> Result:
            if not isinstance(result, Leaf):
                return result
            shown, was = row.evidence.get(name), self._old_result(origin, row, name)
            if isinstance(was, Leaf) and (shown is None or shown.is_like(Evidence.of(was))):
                # The evidence in a copied row is that of another rule.
                return result if origin is None else replace(result, counts=was.counts, rows=was.rows)
            return shown.given_to(result) if shown else result

        given = tuple(map(renewed, (each.name for each in self._new.program.outputs), results(rule)))
        return replace(rule, results=given) if isinstance(rule, MultiLeaf) else given[0]

    def _old_result(self, origin: int | None, row: SheetRow, output: str) -> Result | None:
        if origin is None and row.number.isdecimal() and 0 < float(row.number) <= len(self._before):
            origin = int(row.number) - 1
        if origin is None:
            return None
        names = (each.name for each in self._old.program.outputs)
        return dict(zip(names, results(self._old.rows[origin].rule), strict=True)).get(output)

    def edits(self) -> Iterator[str]:
        moved = edits.moved(self._origins)
        for index, (row, origin) in enumerate(zip(self._rows, self._origins, strict=True)):
            after, rule = self._after[index], self._entries[index].rule
            if origin is None:
                yield f"row {row.row} is a new rule: {_sentence(after)}"
                continue
            before, was = self._before[origin], self._old.rows[origin].rule
            note = self._old.note(origin)
            changes = ["moved"] * (origin in moved)
            changes += edits.changed_cells(before.when, after.when) + edits.changed_cells(
                before.then, after.then
            )
            changes += edits.changed_cells(
                {layout.REASON: was.reason or "", layout.NOTES: note},
                {layout.REASON: rule.reason or "", layout.NOTES: note if row.note is None else row.note},
            )
            if list(map(Evidence.of, results(was))) != list(map(Evidence.of, results(rule))):
                changes.append("other evidence")
            if changes:
                yield f"row {row.row}, rule {origin + 1}: {'; '.join(changes)}"
        for origin in sorted(set(range(len(self._before))).difference(self._origins)):
            yield f"rule {origin + 1} is deleted: {_sentence(self._before[origin])}"


def _sentence(wording: Wording) -> str:
    when, then = ("; ".join(f"{name}: {text}" for name, text in side.items()) for side in wording)
    return f"when {when or 'nothing else holds'}, then {then}"
