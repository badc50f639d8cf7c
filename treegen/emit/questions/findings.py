"""What the tests on a game's path found, and which of that decided the answer. `game.js.j2` does the same."""

from collections.abc import Iterable
from typing import NamedTuple

from treegen.analysis.solver.formulas import Box
from treegen.emit.questions.plan import Plan, PlanResult, PlanStep

FEW = 4
"""How many conditions of written rules, or bands of a scorecard, a result leads with."""


class Finding(NamedTuple):
    """A step that the game passed, and the values of the edge that it took."""

    step: PlanStep
    values: int

    @property
    def held(self) -> bool:
        return bool(self.values & self.step.holding)


def joined(findings: Iterable[Finding]) -> Box:
    """Return the values that are left to each name."""
    box: Box = {}
    for step, values in findings:
        box[step.axis] = box.get(step.axis, values) & values or values
    return box


def deciding(plan: Plan, findings: list[Finding], taken: set[int], result: PlanResult) -> list[Finding]:
    """Pick the findings that lead a result. `taken` has the branches whose conditions held.

    Those that made a condition hold always do. Those that made one fail do unless it is of a guard or an
    exception, or the rule gives its own reason. A rule with counts keeps all that could change the answer.
    """
    telling = [each for each in findings if each.held == (each.step.branch in taken)]
    is_counted = plan.wording.is_counted(result.leaf)
    if is_counted:
        telling = [each for each in telling if plan.only_answers[each.step] is None]
    own = [each for each in telling if each.held]
    if own and result.leaf.reason:
        return own
    failed = [each for each in telling if not each.held and each.step.branch not in plan.guards]
    usual = [each for each in failed if each.step.branch not in plan.exceptions]
    names, kept = {each.step.axis for each in own}, set(own)
    for each in reversed(usual if own or usual else failed):
        if is_counted or len(names) < FEW or each.step.axis in names:
            names.add(each.step.axis)
            kept.add(each)
    return [each for each in telling if each in kept]
