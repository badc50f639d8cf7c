"""The game of questions: what has been answered, what follows from it, and what to ask next."""

from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, OrderedAxis
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.circuit import Circuit
from treegen.analysis.solver.formulas import Box, Within
from treegen.analysis.solver.gates import Domain, Given
from treegen.analysis.solver.state import State, hull_of
from treegen.emit.points import linked_figure, tie_note
from treegen.emit.questions.findings import FEW, Finding, deciding, joined
from treegen.emit.questions.plan import Destination, Plan, PlanResult, PlanStep
from treegen.emit.questions.sums import WorkedSum, sum_of, tidy, worked_sum
from treegen.emit.questions.worksheet import Unanswered, Worksheet
from treegen.emit.words.wording import capital, unseen
from treegen.rules.ast.bounds import ONLY_MISSING, Range, point
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import ComputedLeaf, Expression, Input, Result, Value
from treegen.rules.ast.queries import used_tests, with_operands


class Turn(NamedTuple):
    asked: Input | PlanStep
    answer: Value | None


class Settled(NamedTuple):
    """An answer that the remaining questions cannot change."""

    pooled: PlanResult
    """The first of the rules that may still apply, with the counts of them all."""
    rules: list[int]


def _reply(step: PlanStep, answer: Value | None) -> Within:
    """Return what an answer of yes, no or "don't know" says of the step's name."""
    if answer is None:
        return Within(step.axis, step.unknown.values)
    return Within(step.axis, step.yes.values if answer else step.no.values)


class Game:
    """One round of questions, which remembers its answers. `game.js.j2` does the same in the page.

    Each turn asks for the value of an `Input`, or for yes or no to a `PlanStep`. None is "don't know",
    which is about the name, not the question: it sets aside what was said of that name before. So the plan
    is followed from its start after every turn.
    """

    def __init__(self, plan: Plan, yes_no: bool = False) -> None:
        self.plan = plan
        self.turns: list[Turn] = []
        self.earlier: dict[Input | PlanStep, Value | None] = {}
        """The answers that were taken back."""
        self._yes_no, self._axes = yes_no, plan.wording.space.axes
        self._inputs = {declared.name: declared for declared in plan.program.inputs}
        self._arithmetic = plan.wording.space.arithmetic & self._axes.keys()
        self._circuit = Circuit(plan.wording.space)
        self._sheet = Worksheet(plan)
        self._stopped: Settled | None = None
        self.now = self._follow()
        """What to ask next, or the result."""

    def answer(self, value: Value | None) -> None:
        assert not isinstance(self.now, PlanResult)
        self.turns.append(Turn(self.now, value))
        self.now = self._follow()

    def back(self) -> None:
        self.earlier.update([self.turns.pop()])
        self.now = self._follow()

    def settled(self) -> Settled | None:
        """Return the answer if the remaining questions can only refine its confidence."""
        if isinstance(self._at, PlanResult):
            return None
        only, ends = self.plan.only_answers, list[PlanResult]()
        pending: list[Destination] = [self._at]
        seen = set(pending)
        while pending:
            at = pending.pop()
            if isinstance(at, PlanResult):
                ends.append(at)
                if only[at] is None or only[at] != only[ends[0]]:
                    return None
                continue
            targets = {edge.target for edge in at.edges_for(self._sheet.possible(at.axis))} - seen
            seen |= targets
            pending += targets
        ends.sort(key=lambda end: end.rule)
        pooled = self.plan.wording.pooled([end.leaf for end in ends])
        return Settled(PlanResult(ends[0].rule, pooled), [end.rule for end in ends]) if pooled else None

    def stop(self, settled: Settled) -> None:
        """End the game with a settled answer."""
        self._stopped, self.now = settled, settled.pooled

    def details(self, result: PlanResult) -> list[tuple[str, str]]:
        """List the headings and texts that go under the answer."""
        rules = self._stopped.rules if self._stopped else [result.rule]
        return self.plan.wording.details(result.leaf, *rules)

    def is_said_known(self, step: PlanStep) -> bool:
        """Whether "don't know" would set earlier answers aside."""
        return not self._sheet.known.get(step.axis, MISSING_BIT) & MISSING_BIT

    def answers(self, result: PlanResult) -> list[tuple[str, str]]:
        """List each output's heading and value."""
        wording = self.plan.wording
        answers = []
        for heading, given in wording.given(result.leaf):
            if isinstance(given, ComputedLeaf) and given.expression is not None:
                answers.append((heading, wording.prediction(self._sheet.compute(given.expression))))
            else:
                answers.append((heading, wording.result(given)))
        return answers

    def sums(self, result: PlanResult) -> list[WorkedSum | None]:
        """List the sum behind each of the `answers`, where it has one."""
        return [self._sum(given) for _, given in self.plan.wording.given(result.leaf)]

    def _sum(self, given: Result) -> WorkedSum | None:
        if not isinstance(given, ComputedLeaf) or given.expression is None:
            return None
        wording = self.plan.wording
        term, answer = sum_of(wording, given.expression), self._sheet.compute(given.expression)
        if term is None or not isinstance(answer, float):
            return None
        return worked_sum(wording, term, answer, self._sheet.part)

    def totals(self, result: PlanResult) -> list[tuple[str, str]]:
        """List the heading and value of each total behind the result, and of what its link makes of it."""
        wording, lines = self.plan.wording, []
        for name in self._added_up(self._names_behind(result)):
            total, table = wording.totals[name], self.plan.tables[name]
            lines.append((capital(wording.noun(name)), self._total_text(name)))
            if total.linked:
                number = total.number(total.shown, table.computed_total(self._sheet.bands(table)))
                lines.append((capital(wording.noun(total.shown)), linked_figure(total, number)))
        return lines

    def points(self, result: PlanResult) -> list[tuple[str, list[str]]]:
        """List the scorecards behind the result, each as its title and the points that were added."""
        tables = (self.plan.tables[name] for name in self._added_up(self._names_behind(result)))
        return [
            (
                table.title,
                [table.start_line, *map(table.earned, table.characteristics, self._sheet.bands(table))],
            )
            for table in tables
        ]

    def leading_points(self, result: PlanResult) -> list[tuple[str, list[str]]]:
        """List the `points`, but of a long scorecard only the largest."""
        lists = []
        for name, whole in zip(self._added_up(self._names_behind(result)), self.points(result), strict=True):
            table = self.plan.tables[name]
            if len(table.characteristics) <= FEW:
                lists.append(whole)
                continue
            earned = zip(table.characteristics, self._sheet.bands(table), strict=True)
            largest = sorted(earned, key=lambda pair: -abs(pair[1].points))[:FEW]
            title = self.plan.wording.words.largest_points.format(table.title)
            lists.append((title, [table.earned(each, band) for each, band in largest]))
        return lists

    def ties(self, result: PlanResult) -> list[str]:
        """Explain each total behind the result for which rounding decided a test."""
        wording, notes = self.plan.wording, []
        for name in self._added_up(self._names_behind(result)):
            total, added = wording.totals[name], float(self._total_text(name))
            ties = total.ties(used_tests(self.plan.program))
            notes += [tie_note(wording, total, tie) for tie in ties if tie.lowest <= added <= tie.highest]
        return notes

    def total_notes(self, step: PlanStep) -> list[str]:
        """Word the totals that a person needs to answer a question about a formula."""
        return [
            f"{self.plan.wording.noun(name)} = {self._total_text(name)}"
            for name in self._added_up([step.axis.name])
        ]

    def _added_up(self, names: list[str]) -> list[str]:
        """Name the totals behind these names whose bands are all known."""
        return [total for total in self.plan.totals_behind(names) if self._band_question(total) is None]

    def _total_text(self, name: str) -> str:
        table = self.plan.tables[name]
        return table.figure(table.total(self._sheet.bands(table)))

    def _names_behind(self, result: PlanResult) -> list[str]:
        return [*(step.axis.name for step, _ in self._findings), *names_read(*self._formulas(result))]

    def tests(self) -> list[str]:
        """Word what the tests on the path found, joined into one statement for each name."""
        return self._statements(self._findings)

    def deciding_tests(self, result: PlanResult) -> list[str]:
        """Word the few of the `tests` that decided the answer."""
        return self._statements(deciding(self.plan, self._findings, self._taken, result))

    def _statements(self, findings: list[Finding]) -> list[str]:
        return [self.plan.wording.statement(self._plainest(*found)) for found in joined(findings).items()]

    def workings(self, result: PlanResult) -> list[str]:
        """Return the formulas behind the tests and the answers, with their values where those are known."""
        wording, values = self.plan.wording, self._sheet.values
        names = self._names_behind(result)
        names += [
            each.name for total in self._added_up(names) for each in self.plan.tables[total].characteristics
        ]
        needed = with_operands(self.plan.program.lets, names)
        lines = wording.link_definitions(needed) if self._yes_no else []
        for name, let in self.plan.lets.items():
            if name not in needed or not (working := wording.working(let)):
                continue
            if name in values or self.plan.carrier(name) in values:
                value = self._sheet.value(name)
                shown = tidy(value) if isinstance(value, float) else value
                lines.append(f"{working} = {wording.formulas.constant(shown)}")
            elif self._yes_no and not let.anonymous:
                lines.append(wording.definition(let))
        return lines

    def _plainest(self, axis: Axis, mask: int) -> Within:
        """Narrow a test to the category that was given, which says more than those that it is not."""
        if axis.kind == "text" and mask & unseen(axis) and (cell := self._possible(axis)).bit_count() == 1:
            return Within(axis, mask if cell == unseen(axis) else cell)
        return Within(axis, mask)

    def _formulas(self, result: PlanResult) -> list[Expression]:
        results = (given for _, given in self.plan.wording.given(result.leaf))
        return [given.expression for given in results if isinstance(given, ComputedLeaf) and given.expression]

    def _follow(self) -> Input | PlanStep | PlanResult:
        """Follow the plan from its start as far as the answers go. Return what to ask next, or the result."""
        typed = {asked.name: answer for asked, answer in self.turns if isinstance(asked, Input)}
        replies = [_reply(asked, answer) for asked, answer in self.turns if isinstance(asked, PlanStep)]
        self._sheet.start(typed | {axis.name: None for axis, values in replies if values == MISSING_BIT})
        self._findings: list[Finding] = []
        self._taken: set[int] = set()
        self._estimates: Box = {}
        for axis, values in replies:
            self._narrow(axis, values)
        at = self._at = self._advance(self.plan.start)
        if self._yes_no:
            names = [at.axis.name] if isinstance(at, PlanStep) else names_read(*self._formulas(at))
            if question := next(filter(None, map(self._band_question, self.plan.totals_behind(names))), None):
                return question
            if isinstance(at, PlanStep):
                return at
            if names:
                self._sheet.adopt_replies()
        if isinstance(at, PlanStep) and self.plan.is_only_checked(at.axis):
            return at
        try:
            if isinstance(at, PlanStep):
                self._sheet.value(at.axis.name)
            else:
                for formula in self._formulas(at):
                    self._sheet.compute(formula)
        except Unanswered as lacking:
            return self._question_for(lacking.name)
        return at

    def _question_for(self, name: str) -> Input | PlanStep:
        """Ask for an input's value, unless a scorecard needs only to know whether it has one."""
        steps = next(
            filter(None, (self.plan.band_steps.get((total, name)) for total in self.plan.tables)), None
        )
        return steps[0] if steps and self.plan.is_only_checked(steps[0].axis) else self._inputs[name]

    def _band_question(self, total: str) -> PlanStep | None:
        """Return the question that halves the bands left for a scorecard's first open input, if any."""
        for each in self.plan.tables[total].characteristics:
            possible = self._sheet.possible(each.axis)
            if len(each.bands_among(possible)) > 1:
                steps = self.plan.band_steps[total, each.name]
                telling = [
                    step for step in steps if len(step.edges_for(possible & ~MISSING_BIT)) > 1
                ] or steps
                return telling[(len(telling) - 1) // 2]
        return None

    def _narrow(self, axis: Axis, values: int) -> None:
        """Record a reply about a name. It counts for nothing once the name has a value or is unknown."""
        try:
            self._sheet.value(axis.name)
        except Unanswered:
            known = self._sheet.known
            known[axis] = known.get(axis, axis.full) & values or values
            if let := self.plan.lets.get(axis.name):
                # A `let` that has a value has all the operands that it needs.
                for name in self.plan.required(let.expression):
                    if operand := self._axes.get(name):
                        known[operand] = known.get(operand, operand.full) & ~MISSING_BIT

    def _advance(self, at: Destination) -> Destination:
        """Move past each step whose answer is known or makes no difference."""
        jump_targets: dict[Destination, Destination] = {}
        while isinstance(at, PlanStep):
            if at not in jump_targets:
                jump_targets = self._jump_targets(at)
            if jump_targets[at] is at:
                break
            edge, *others = at.edges_for(self._possible(at.axis))
            if not others:
                self._findings.append(Finding(at, edge.values))
            # The last test of a condition that is read is the one that settles it.
            assert at.branch is not None
            if edge.values & at.holding:
                self._taken.add(at.branch)
            else:
                self._taken.discard(at.branch)
            at = edge.target
        return at

    def _jump_targets(self, first: PlanStep) -> dict[Destination, Destination]:
        """Map each remaining step of a condition to where it must lead, or to itself if it matters."""
        jump_targets: dict[Destination, Destination] = {}
        for step in self.plan.steps[first.last_rank : first.rank + 1]:
            targets = {
                jump_targets.get(edge.target, edge.target)
                for edge in step.edges_for(self._possible(step.axis))
            }
            jump_targets[step] = targets.pop() if len(targets) == 1 else step
        return jump_targets

    def _possible(self, axis: Axis) -> int:
        """Return the values that the name can still have."""
        known = self._sheet.possible(axis)
        if axis.name not in self._arithmetic or axis.name in self._sheet.values:
            return known
        if not self._estimates:
            self._estimates = self._estimate_lets()
        return known & self._estimates.get(axis, axis.full) or known

    def _estimate_lets(self) -> Box:
        """Return the values that each tested `let` of plain arithmetic can still have."""
        everywhere = State.of(
            self._circuit, {self._axes[name]: self._axes[name].full for name in self._arithmetic}, [], Work()
        )
        assert everywhere is not None
        nodes = ((slot, self._circuit.nodes[slot]) for slot in sorted(everywhere.cone))
        state = everywhere.narrowed(
            (slot, self._bounds(node.name)) for slot, node in nodes if isinstance(node, Given)
        )
        return {} if state is None else state.box

    def _bounds(self, name: str) -> Domain:
        """Return the values that a number input can still have."""
        axis = self._axes.get(name)
        if name in self._sheet.values:
            value = self._sheet.value(name)
            return point(value) if isinstance(value, float) else ONLY_MISSING
        if not isinstance(axis, OrderedAxis) or axis not in self._sheet.known:
            return Range(missing=True)
        return hull_of(axis, self._sheet.known[axis])
