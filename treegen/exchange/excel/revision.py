"""The rows of an edited sheet beside the exported rules, which give back what the cells cannot show."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from treegen.analysis.matching import moved
from treegen.exchange.excel import layout
from treegen.exchange.excel.edits import (
    EditedRule,
    RuleWords,
    changed_cells,
    match_rules,
    nest,
    normalized,
)
from treegen.exchange.excel.grid import read_note
from treegen.exchange.excel.layout import Evidence
from treegen.exchange.excel.original import RuleListing
from treegen.exchange.excel.rule_sheet import SheetRow
from treegen.rules.ast import nodes
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Program


class Revision:
    """The rows of one sheet, each beside the rule that it was."""

    def __init__(self, new: Program, rows: Sequence[SheetRow], old: Program | None) -> None:
        """`new` has a branch for each of the rows, and `old` is the same decision as it was exported."""
        self._new, self._rows = RuleListing(new), rows
        self._old = RuleListing(old) if old else self._new
        self._before = [RuleWords.of(old, row) for row in self._old.rows] if old else []
        self._after = [RuleWords.of(new, row) for row in self._new.rows]
        self._origins = match_rules(self._before, self._after, [row.number for row in rows])
        self._entries = list(map(self._entry, range(len(rows))))

    def nested(self, keeps_conditions: bool) -> nodes.Node:
        """Nest the rows as the exported rules were, as far as the edits allow."""
        entries = [
            entry._replace(has_same_conditions=entry.has_same_conditions and keeps_conditions)
            for entry in self._entries
        ]
        return nest(entries, self._old.positions)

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

    def _with_evidence(self, rule: nodes.Rule, row: SheetRow, origin: int | None) -> nodes.Rule:
        """Give the rule the sheet's evidence, or its exact old counts where that was not edited."""

        def renewed(name: str, result: nodes.Result) -> nodes.Result:
            if not isinstance(result, nodes.Leaf):
                return result
            shown, was = row.evidence.get(name), self._old_result(origin, row, name)
            if isinstance(was, nodes.Leaf) and (shown is None or shown.is_like(Evidence.of(was))):
                # The evidence in a copied row is that of another rule.
                if origin is None:
                    return result
                sd = was.sd if isinstance(result.value, float) else None
                return replace(result, counts=was.counts, rows=was.rows, sd=sd)
            return shown.given_to(result) if shown else result

        given = tuple(map(renewed, (output.name for output in self._new.program.outputs), results(rule)))
        return replace(rule, results=given) if isinstance(rule, nodes.MultiLeaf) else given[0]

    def _old_result(self, origin: int | None, row: SheetRow, output: str) -> nodes.Result | None:
        """Return what the exported rule gave an output. A new row goes by the number in its first column."""
        if origin is None and row.number.isdecimal() and 0 < float(row.number) <= len(self._before):
            origin = int(row.number) - 1
        if origin is None:
            return None
        names = (declared.name for declared in self._old.program.outputs)
        return dict(zip(names, results(self._old.rows[origin].rule), strict=True)).get(output)

    def edits(self) -> Iterator[str]:
        """Describe each rule that is new, changed, moved or deleted."""
        elsewhere = moved(self._origins)
        for index, (row, origin) in enumerate(zip(self._rows, self._origins, strict=True)):
            after, rule = self._after[index], self._entries[index].rule
            if origin is None:
                yield f"row {row.row} is a new rule: {_sentence(after)}"
                continue
            before, was = self._before[origin], self._old.rows[origin].rule
            note = self._old.note(origin)
            changes = ["moved"] if origin in elsewhere else []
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
