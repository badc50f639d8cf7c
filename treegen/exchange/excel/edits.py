"""Matching an edited sheet's rows with the exported rules, nesting them again, and saying what changed.

Rows fold back into the tree that they came from as far as the edits allow. The `else` of a block is a row
that tests just what the whole block does. So the rows above it that test at least as much can stand in
its block again, and any row that does not simply ends the block.

Edits are worded here by sheet, row and cell, as the person who made them saw them, notes and evidence
included. `analysis.edits` words those between two rule files, and both use the same matching and layout.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.analysis.diff import diff
from treegen.analysis.edits import ARROW, contrasted, indented, shortened
from treegen.analysis.matching import Origins, match_equal
from treegen.errors import TreegenError
from treegen.exchange.excel import layout
from treegen.exchange.excel.cells import write_answer, write_condition
from treegen.exchange.excel.declarations import Declaration, declarations
from treegen.exchange.excel.grid import write_note
from treegen.exchange.excel.original import Position
from treegen.exchange.first_match import TableRow, When, conjuncts, intersect
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Branch, Comments, Condition, Node, Program, Rule
from treegen.rules.ast.walk import decision
from treegen.rules.syntax.expression_printer import format_expression

_MATCHING_PASSES = (("number", "when", "then"), ("when", "then"), ("number", "when"), ("when",), ("number",))
"""What two rows must share to be matched, from the most convincing."""

_MAX_REGIONS = 10


class RuleWords(NamedTuple):
    """A rule in words, by heading. A named constant is the same here whatever its value."""

    when: dict[str, str]
    then: dict[str, str]

    @classmethod
    def of(cls, program: Program, row: TableRow) -> "RuleWords":
        when = normalized(row.when)
        asked = {layout.heading(program, name): write_condition(cell) for name, cell in when.cells.items()}
        if when.rest:
            asked[layout.OTHER] = format_expression(all_of(when.rest), program.anonymous)
        given = zip(program.outputs, results(row.rule), strict=True)
        return cls(asked, {output.name: write_answer(program, result) for output, result in given})


def normalized(when: When) -> When:
    """Return a form that is equal for rows with the same conditions, whichever of them have a column."""
    return When().narrowed(condition) if when.rest and (condition := when.condition) else when


def match_rules(old: Sequence[RuleWords], new: Sequence[RuleWords], numbers: Sequence[str]) -> Origins:
    """Return for each new row the index of its old one, or None.

    Content counts before the number in the first column, which people copy, clear and renumber.
    """

    def features(number: str, wording: RuleWords) -> dict[str, Hashable]:
        return {
            "number": number,
            "when": frozenset(wording.when.items()),
            "then": tuple(wording.then.items()),
        }

    before = [features(str(index), words) for index, words in enumerate(old, 1)]
    after = list(map(features, numbers, new))
    origins: Origins = [None] * len(new)
    for names in _MATCHING_PASSES:
        old_keys, new_keys = (
            [tuple(row[name] for name in names) for row in side] for side in (before, after)
        )
        match_equal(origins, old_keys, new_keys)
    return origins


class EditedRule(NamedTuple):
    """A row of the sheet, with the comments of its `if` (`above`) and of its `else` (`otherwise`)."""

    when: When
    rule: Rule
    origin: int | None
    """The index of the rule that it was."""
    has_same_conditions: bool
    """Whether it still tests what that one did."""
    above: Comments
    otherwise: Comments


def nest(entries: Sequence[EditedRule], positions: Sequence[Position]) -> Node:
    """Fold the rows into a tree. The last one must match anything."""
    blocks: list[tuple[EditedRule, list[Branch]]] = []

    def close() -> Node:
        last, branches = blocks.pop()
        was = Position(0) if last.origin is None else positions[last.origin]
        body = decision([*reversed(branches), Branch(None, last.rule, was.growth, comments=last.otherwise)])
        if blocks:
            parent, siblings = blocks[-1]
            branch = Branch(_condition(last, parent, positions), body, comments=last.above)
            if was.branch and was.parent == parent.origin:
                branch = replace(branch, growth=was.branch.growth, under=was.branch.under)
            siblings.append(branch)
        return body

    for entry in reversed(entries):
        while len(blocks) > 1 and not _belongs(entry, blocks[-1][0], positions):
            close()
        blocks.append((entry, []))
    while len(blocks) > 1:
        close()
    return close()


def _belongs(entry: EditedRule, last: EditedRule, positions: Sequence[Position]) -> bool:
    """Whether the row can stand in the block whose `else` is `last`."""
    if last.origin is None or (first := positions[last.origin].first) == last.origin:
        return False
    if entry.origin is not None:
        if entry.origin < first:
            return False
        if entry.origin < last.origin and entry.has_same_conditions and last.has_same_conditions:
            return True
    cells = entry.when.cells
    if not all(condition in entry.when.rest for condition in last.when.rest):
        return False
    return all(
        name in cells and intersect(cells[name], cell) == cells[name]
        for name, cell in last.when.cells.items()
    )


def _condition(entry: EditedRule, parent: EditedRule, positions: Sequence[Position]) -> Condition | None:
    """Return the condition of a row's branch: the original if it is unedited, or what its block leaves."""
    if entry.origin is not None and entry.has_same_conditions and parent.has_same_conditions:
        position = positions[entry.origin]
        if position.branch and position.parent == parent.origin:
            return position.branch.condition
    cells = {}
    for name, cell in entry.when.cells.items():
        settled = conjuncts(parent.when.cells[name]) if name in parent.when.cells else ()
        if parts := [part for part in conjuncts(cell) if part not in settled]:
            cells[name] = all_of(parts)
    rest = tuple(condition for condition in entry.when.rest if condition not in parent.when.rest)
    return When(cells, rest).condition or entry.when.condition


def changed_cells(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Describe each cell whose text differs, by its heading."""
    changes = []
    for heading in {**old, **new}:
        if old.get(heading) != new.get(heading):
            before, after = contrasted(_on_one_line(old.get(heading)), _on_one_line(new.get(heading)))
            changes.append(f"{heading}: {before} {ARROW} {after}")
    return changes


def _on_one_line(text: str | None) -> str:
    return " ".join((text or "(empty)").split())


def declaration_edits(old: Program, new: Program, on_sheets: Iterable[str]) -> Iterator[str]:
    """Describe each declaration that is new, changed or deleted, but not the rules of those `on_sheets`."""

    def title(declaration: Declaration) -> str:
        return f"{declaration.role} {shortened(_on_one_line(declaration.name or declaration.formula))}"

    def cells(declaration: Declaration) -> dict[str, str]:
        texts = {
            "type": declaration.kind,
            "value": declaration.formula,
            "words": declaration.words,
            "notes": write_note(declaration.comments),
        }
        return {heading: text for heading, text in texts.items() if text}

    sheets = dict.fromkeys([*on_sheets, *(name for name in old.kinds if name not in new.kinds)], "")
    before, after = (
        {title(declaration): cells(declaration) for declaration in declarations(side, sheets)}
        for side in (old, new)
    )
    for name in {**before, **after}:
        if name not in before or name not in after:
            yield f"{name} is {'new' if name in after else 'deleted'}"
        elif changes := changed_cells(before[name], after[name]):
            yield f"{name}, {'; '.join(changes)}"


def edit_report(edits: Sequence[str], old: Program, new: Program) -> str:
    """List the edits, and then their effect on the answers."""
    try:
        difference = diff(old, new)
    except TreegenError as error:
        effect = f"The answers cannot be compared: {error}"
    else:
        is_short = len(difference.changes) <= _MAX_REGIONS
        effect = (
            str(difference) if is_short else " ".join([*difference.summary(), "`treegen diff` lists them."])
        )
    return "\n".join([*indented(edits), "", effect])
