"""The conditions on the way to each rule, which `explain` reports."""

from typing import NamedTuple

from treegen.rules.ast.nodes import Decision, Guard, Program
from treegen.rules.ast.walk import visit_branches
from treegen.rules.syntax.expression_printer import format_expression


class PathStep(NamedTuple):
    """A condition on the way to a rule, and whether it held."""

    condition: int
    """Its index in `Paths.conditions`."""
    held: bool


class Paths(NamedTuple):
    """The way to every rule. Each step links to the one before, so the size is linear in the tree's."""

    conditions: list[tuple[str, PathStep | None]]
    """The text of each condition, and the step before it."""
    last_steps: list[PathStep | None]
    """The last step on the way to each rule."""


def paths_to_rules(program: Program) -> Paths:
    if not isinstance(program.root, Decision):
        return Paths([], [None])
    paths = Paths([], [])
    # By depth: the step of the rows that take the latest branch, and of those that pass it by.
    taken: dict[int, PathStep] = {}
    passed: dict[int, PathStep] = {}
    for branch, _, place, depth in visit_branches(program.root):
        step = passed[depth] if place > 0 else taken.get(depth - 1)
        if branch.condition is not None:
            is_guard, index = isinstance(branch.body, Guard), len(paths.conditions)
            condition = branch.body.condition if isinstance(branch.body, Guard) else branch.condition
            paths.conditions.append((format_expression(condition, program.anonymous), step))
            step = taken[depth] = PathStep(index, not is_guard)
            passed[depth] = PathStep(index, is_guard)
        if not isinstance(branch.body, Decision):
            paths.last_steps.append(step)
    return paths
