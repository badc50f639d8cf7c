"""Folding rows back into the tree that they came from, as far as the edits allow.

The `else` of a block is a row that asks just what the whole block does. So the rows above it that ask at
least as much can stand in its block again, and any row that does not simply ends the block.
"""

from collections.abc import Sequence
from typing import NamedTuple

from treegen.exchange.cell_conditions import conjuncts, intersect
from treegen.exchange.decision_table import When
from treegen.exchange.excel.original import Position
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.nodes import Branch, Comments, Condition, Node, Rule
from treegen.rules.ast.walk import decision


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
        body = decision([*reversed(branches), Branch(None, last.rule, comments=last.otherwise)])
        if blocks:
            parent, siblings = blocks[-1]
            siblings.append(Branch(_condition(last, parent, positions), body, comments=last.above))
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
