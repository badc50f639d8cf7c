"""The plan as numbered questions for paper, where nothing remembers earlier answers.

Consecutive steps on the same name are merged into one question with several lines. A line skips the steps
whose answer is known on every path to it (jump threading). Both have a budget, which keeps the script's
size and the time to write it linear in the plan. Once a budget is spent, the remaining steps are simply
asked.
"""

import heapq
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis
from treegen.analysis.solver.formulas import Box
from treegen.emit.questions.plan import Destination, Edge, Plan, PlanResult, PlanStep

_NAMES_REMEMBERED = 64
_COPIES_OF_A_STEP = 4
_SKIPS_PER_STEP = 20
_SPARE_SKIPS = 100_000


class Question(NamedTuple):
    """One numbered question of the script."""

    step: PlanStep
    """The first of the steps that it stands for."""
    possible: int
    """The values that are possible for a reader who reaches it."""
    edges: list[Edge]
    """For the values that are known. A set may include impossible values, where that keeps it simple."""
    unknown: Destination
    only_test: PlanStep | None
    """The step that tells the known values apart, if just one does."""

    @property
    def targets(self) -> set[Destination]:
        return {self.unknown, *(edge.target for edge in self.edges)}


class PaperPlan:
    """The plan as questions for paper. `questions` are in reading order; each leads only to later ones."""

    def __init__(self, plan: Plan) -> None:
        self._copies: Counter[PlanStep] = Counter()
        self._skips = _SPARE_SKIPS + _SKIPS_PER_STEP * len(plan.steps)
        self._known: dict[Destination, Box] = {plan.start: {}}
        asked = []
        for step in reversed(plan.steps):
            # Asking a question records the steps that it leads to, so no other is asked.
            if step in self._known:
                asked.append(self._ask(step, self._known.pop(step)))
        self.questions: list[Question] = []
        # A question whose answers all lead to one place is dropped, and lines to it go onward.
        onward: dict[Destination, Destination] = {}
        for question in reversed(asked):
            edges = _merged(Edge(values, onward.get(target, target)) for values, target in question.edges)
            unknown = onward.get(question.unknown, question.unknown)
            if all(edge.target is unknown for edge in edges):
                onward[question.step] = unknown
            else:
                self.questions.append(question._replace(edges=edges, unknown=unknown))
        self.questions.reverse()
        self.start = onward.get(plan.start, plan.start)

    def settled(self, plan: Plan) -> dict[PlanStep, list[PlanResult]]:
        """Find the first questions on each path that cannot change the answer, with the rules behind them."""
        by_step = {question.step: question for question in self.questions}
        only: dict[Destination, int | None] = {result: plan.only_answers[result] for result in plan.results}
        entries = {self.start}
        for question in reversed(self.questions):
            ahead = {only[target] for target in question.targets}
            only[question.step] = ahead.pop() if len(ahead) == 1 else None
            if only[question.step] is None:
                entries |= question.targets
        return {
            step: _results_behind(step, by_step)
            for step in by_step
            if step in entries and only[step] is not None
        }

    def _ask(self, first: PlanStep, known: Box) -> Question:
        axis = first.axis
        if _settled(first, known.get(axis, axis.full)):
            del known[axis]
        possible = known.get(axis, axis.full)
        exits, tests = self._follow(first, possible | axis.full & MISSING_BIT, known)
        for values, target in exits:
            if isinstance(target, PlanStep):
                self._arrive(target, known, axis, values & possible or MISSING_BIT)
        edges = [
            Edge(values & ~MISSING_BIT, target)
            for values, target in exits
            if values & possible & ~MISSING_BIT
        ]
        # A total is never unknown, so any target will do.
        unknown = next((target for values, target in exits if values & MISSING_BIT), None) or edges[0].target
        return Question(first, possible, edges, unknown, tests[0] if len(tests) == 1 else None)

    def _follow(self, first: PlanStep, possible: int, known: Box) -> tuple[list[Edge], list[PlanStep]]:
        """Follow one name's values from `first` as far as they go. Also returns the steps that split them."""
        axis = first.axis
        arriving: dict[Destination, int] = {first: axis.full}
        waiting = [(-first.rank, first)]
        tests = []

        def send(values: int, target: Destination) -> None:
            if isinstance(target, PlanStep) and target not in arriving:
                heapq.heappush(waiting, (-target.rank, target))
            arriving[target] = arriving.get(target, 0) | values

        while waiting:
            _, step = heapq.heappop(waiting)
            values = arriving[step]
            candidates = values & possible if step.axis is axis else known.get(step.axis, step.axis.full)
            if step is not first and self._skips > 0 and (target := _settled(step, candidates)):
                self._skips -= 1
                send(arriving.pop(step), target)
            elif step is first or (step.axis is axis and self._copies[step] < _COPIES_OF_A_STEP):
                self._copies[step] += 1
                del arriving[step]
                for edge in step.edges_for(candidates):
                    send(values & edge.values, edge.target)
                if len(step.edges_for(candidates & ~MISSING_BIT)) > 1:
                    tests.append(step)
        return [Edge(values, target) for target, values in arriving.items()], tests

    def _arrive(self, step: PlanStep, known: Box, axis: Axis, values: int) -> None:
        """Record a path to the step, keeping only what is known on every such path."""
        recent = [(other, mask) for other, mask in known.items() if other is not axis][-_NAMES_REMEMBERED:]
        box = dict([*recent, (axis, values)])
        if (before := self._known.get(step)) is not None:
            box = {other: mask | before[other] for other, mask in box.items() if other in before}
        self._known[step] = {other: mask for other, mask in box.items() if mask != other.full}


def _results_behind(first: PlanStep, questions: dict[PlanStep, Question]) -> list[PlanResult]:
    pending, seen = [first], set[Destination]()
    while pending:
        targets = questions[pending.pop()].targets - seen
        seen |= targets
        pending += (target for target in targets if isinstance(target, PlanStep))
    return sorted((each for each in seen if isinstance(each, PlanResult)), key=lambda result: result.rule)


def _settled(step: PlanStep, values: int) -> PlanStep | PlanResult | None:
    """Return where all these values go, if they all go to one destination."""
    targets = {edge.target for edge in step.edges_for(values)}
    return targets.pop() if len(targets) == 1 else None


def _merged(edges: Iterable[Edge]) -> list[Edge]:
    values: dict[Destination, int] = {}
    for edge in edges:
        values[edge.target] = values.get(edge.target, 0) | edge.values
    return [Edge(mask, target) for target, mask in values.items()]
