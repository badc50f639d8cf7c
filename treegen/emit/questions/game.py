"""The game of questions: what has been answered, what follows from it, and what to ask next."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, OrderedAxis
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.circuit import Circuit
from treegen.analysis.solver.formulas import Box, Within
from treegen.analysis.solver.gates import Domain, Given
from treegen.analysis.solver.state import State, hull_of
from treegen.emit.questions.plan import Destination, Plan, PlanResult, PlanStep
from treegen.emit.words.wording import unseen
from treegen.rules.ast.bounds import ONLY_MISSING, Range, point
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import ComputedLeaf, Expression, Input, Kind, Value
from treegen.rules.ast.queries import with_operands
from treegen.rules.runtime.row_expressions import compile_expression, from_portable, to_portable


class _Unanswered(Exception):
    """A formula came to an input that has not been given."""

    def __init__(self, name: str) -> None:
        self.name = name


class _Formula(NamedTuple):
    run: Callable[[dict[str, Any]], Any]
    required: list[str]
    kind: Kind


class Worksheet:
    """Works out formulas from the answers so far, to find which input they need next.

    A formula reads only the branches that it takes, so it asks for no input of the others.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, self._kinds = plan, plan.computed.kinds
        self._lets = {
            name: self._formula(plan.lets.get(name, let).expression, let.expression)
            for name, let in plan.computed_lets.items()
        }
        self.values: dict[str, Any] = {}
        """The values given or worked out so far, as `rules.portable` holds them."""

    def _formula(self, written: Expression, computed: Expression) -> _Formula:
        return _Formula(compile_expression(computed), self._plan.required(written), written.kind)

    def start(self, given: Mapping[str, Value | None]) -> None:
        self.values = {name: to_portable(value, self._kinds[name]) for name, value in given.items()}

    def value(self, name: str) -> Value | None:
        """Return a name's value, working out any `let`s behind it. Raises `_Unanswered` for an input that it
        lacks.
        """
        pending = [name]
        while name not in self.values:
            if pending[-1] not in self._lets:
                raise _Unanswered(pending[-1])
            try:
                self.values[pending[-1]] = self._run(self._lets[pending[-1]])
                pending.pop()
            except KeyError as lacking:
                pending.append(lacking.args[0])
        return from_portable(self.values[name], self._kinds[name])

    def compute(self, expression: Expression) -> Value | None:
        """Work out the formula of a rule."""
        formula = self._formula(expression, self._plan.computed_result(expression))
        while True:
            try:
                return from_portable(self._run(formula), formula.kind)
            except KeyError as lacking:
                self.value(lacking.args[0])

    def _run(self, formula: _Formula) -> Any:
        """Run a formula on the values so far. Raises `KeyError` with the first name that it lacks."""
        known = (self.values[name] for name in formula.required if name in self.values)
        if any(value is None or value != value for value in known):
            return to_portable(None, formula.kind)
        return formula.run(self.values)


class Turn(NamedTuple):
    asked: Input | PlanStep
    answer: Value | None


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
        self.now = self._follow()
        """What to ask next, or the result."""

    def answer(self, value: Value | None) -> None:
        assert not isinstance(self.now, PlanResult)
        self.turns.append(Turn(self.now, value))
        self.now = self._follow()

    def back(self) -> None:
        self.earlier.update([self.turns.pop()])
        self.now = self._follow()

    def is_said_known(self, step: PlanStep) -> bool:
        """Whether "don't know" would set earlier answers aside."""
        return not self._known.get(step.axis, MISSING_BIT) & MISSING_BIT

    def answers(self, result: PlanResult) -> list[tuple[str, str]]:
        """List each output's heading and value. A game of yes and no gives the formula of a computed one."""
        wording = self.plan.wording
        answers = []
        for heading, given in wording.given(result.leaf):
            if isinstance(given, ComputedLeaf) and given.expression is not None and not self._yes_no:
                answers.append((heading, wording.prediction(self._sheet.compute(given.expression))))
            else:
                answers.append((heading, wording.result(given)))
        return answers

    def tests(self) -> list[str]:
        """Word what the tests on the path found, joined into one statement for each name."""
        return [self.plan.wording.statement(self._plainest(*found)) for found in self._found.items()]

    def workings(self, result: PlanResult) -> list[str]:
        """Return the formulas behind the tests and the answers, with their values where those are known."""
        wording, values = self.plan.wording, self._sheet.values
        names = [*(axis.name for axis in self._found), *names_read(*self._formulas(result))]
        if self._yes_no:
            return wording.definitions(names)
        needed = with_operands(self.plan.program.lets, names)
        return [
            f"{working} = {wording.formulas.constant(self._sheet.value(name))}"
            for name, let in self.plan.lets.items()
            if name in needed
            and (name in values or self.plan.carrier(name) in values)
            and (working := wording.working(let))
        ]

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
        self._known: Box = {}
        self._found: Box = {}
        self._estimates: Box = {}
        for axis, values in replies:
            self._narrow(axis, values)
        at = self._advance(self.plan.start)
        if self._yes_no or (isinstance(at, PlanStep) and self.plan.is_only_checked(at.axis)):
            return at
        try:
            if isinstance(at, PlanStep):
                self._sheet.value(at.axis.name)
            else:
                for formula in self._formulas(at):
                    self._sheet.compute(formula)
        except _Unanswered as lacking:
            return self._inputs[lacking.name]
        return at

    def _record(self, axis: Axis, values: int) -> None:
        self._found[axis] = self._found.get(axis, values) & values or values

    def _narrow(self, axis: Axis, values: int) -> None:
        """Record a reply about a name. It counts for nothing once the name has a value or is unknown."""
        try:
            self._sheet.value(axis.name)
        except _Unanswered:
            self._known[axis] = self._known.get(axis, axis.full) & values or values
            if let := self.plan.lets.get(axis.name):
                # A `let` that has a value has all the operands that it needs.
                for name in self.plan.required(let.expression):
                    if operand := self._axes.get(name):
                        self._known[operand] = self._known.get(operand, operand.full) & ~MISSING_BIT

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
                self._record(at.axis, edge.values)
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
        with suppress(_Unanswered):
            return axis.cell(self._sheet.value(axis.name))
        known = self._known.get(axis, axis.full)
        if axis.name not in self._arithmetic:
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
        if not isinstance(axis, OrderedAxis) or axis not in self._known:
            return Range(missing=True)
        return hull_of(axis, self._known[axis])
