"""The plan of questions behind the printed script, the terminal game and the page.

A step tests one name and has three edges: yes, no and unknown. The plan is a directed acyclic graph, built as
for short-circuit evaluation, so it has at most one step for each test in the rule file.

A scorecard adds no paths. Its total is one more name to test, which is known once each input's band is.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeAlias, assert_never

from treegen.analysis.solver.axes import MISSING_BIT, Axis, bits
from treegen.analysis.solver.formulas import Formula, Junction, Within
from treegen.emit.points import Characteristic, PointsTable
from treegen.emit.words.wording import Wording, unseen
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import atoms
from treegen.rules.ast.expressions import computed, results, strict_operands
from treegen.rules.ast.nodes import (
    Call,
    Compare,
    Decision,
    Expression,
    Guard,
    Input,
    Leaf,
    Member,
    Or,
    Program,
    Reference,
    Rule,
)
from treegen.rules.ast.walk import visit_branches
from treegen.rules.runtime.decimals import in_decimals


@dataclass(frozen=True, slots=True, eq=False)
class PlanResult:
    """An end of the plan: the rule that gives the answer."""

    rule: int
    """The rule's number, which for a guard is 0."""
    leaf: Rule


class Edge(NamedTuple):
    """A set of values, and where they lead."""

    values: int
    target: Destination


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class PlanStep:
    """A test of one name, with its three edges.

    If a step only asks whether the value is known, its `no` is the same edge as its `unknown`.
    """

    axis: Axis
    yes: Edge
    no: Edge
    unknown: Edge
    holding: int
    """The values for which the test holds, as its condition has it."""
    rank: int
    """Its index in `Plan.steps`. It leads only to steps of lower rank."""
    last_rank: int
    """The lowest rank in its condition, whose steps have consecutive ranks."""
    branch: int | None
    """The index of its `if` or `elif` among all the branches, in file order. One of `band_steps` has none."""

    def edges_for(self, values: int) -> list[Edge]:
        """Return the edges that some of these values take."""
        return [edge for edge in dict.fromkeys((self.yes, self.no, self.unknown)) if edge.values & values]


Destination: TypeAlias = PlanStep | PlanResult


class Plan:
    def __init__(self, program: Program, lang: str, target: str) -> None:
        """Plan the questions. `target` names the export, for the error that an ensemble raises."""
        self.wording = wording = Wording(program, lang, target)
        self.program = program = wording.program
        self.results = list(map(PlanResult, wording.rule_numbers, queries.rules(program)))
        self.steps: list[PlanStep] = []
        self.guards: set[int] = set()
        """The branches of the guards."""
        self.exceptions: set[int] = set()
        """The branches that end at once, in a rule with a `because`."""
        self.start = self._build()
        self.tables = {name: PointsTable(wording, total.score) for name, total in wording.totals.items()}
        """The points of each scorecard, by the name of its total."""
        self.band_steps = {
            (name, each.name): [self._band_step(each.axis, values) for values in _band_tests(each)]
            for name, table in self.tables.items()
            for each in table.characteristics
        }
        """By a total and one of its inputs, the yes-or-no questions from which a game finds the band."""
        self.lets = {let.name: let for let in queries.used_lets(program)}
        self._read_whole = {
            part.name for part in queries.used_expressions(program) if isinstance(part, Reference)
        }
        self._required: dict[str, list[str]] = {}
        for name, let in self.lets.items():
            self._required[name] = self.required(let.expression)
        self.computed = restated = in_decimals(program)
        needed = queries.with_operands(restated.lets, queries.used_names(restated) | self.lets.keys())
        self.computed_lets = {let.name: let for let in restated.lets if let.name in needed}
        """The `let`s as they are computed, with the helpers that settle their arithmetic."""
        self.helpers = [let for name, let in self.computed_lets.items() if name not in self.lets]
        for let in self.helpers:
            self._required[let.name] = self.required(let.expression)
        self._results = dict(zip(map(id, computed(program.root)), computed(restated.root), strict=True))

    @cached_property
    def only_answers(self) -> dict[Destination, int | None]:
        """For each step and result, a number for the constant answer that it must lead to, or else None.

        A rule that gives its own reason shares its number with no other, so that no early stop hides it.
        """
        numbers: dict[object, int] = {}
        only: dict[Destination, int | None] = dict.fromkeys(self.results)
        for result in self.results:
            given = results(result.leaf)
            values = tuple(each.value for each in given if isinstance(each, Leaf))
            if len(values) == len(given):
                has_reason = self.wording.has_own_reason(result.leaf)
                only[result] = numbers.setdefault(result if has_reason else values, len(numbers))
        for step in self.steps:
            ahead = {only[edge.target] for edge in step.edges_for(step.axis.full)}
            only[step] = ahead.pop() if len(ahead) == 1 else None
        return only

    def computed_result(self, expression: Expression) -> Expression:
        """Return a rule's formula as it is computed."""
        return self._results[id(expression)]

    def carrier(self, name: str) -> str:
        """Return the name that arithmetic reads in place of a `let`. If that has a value, it was used."""
        match self.computed_lets[name].expression:
            case Call("as_decimal", (Reference(unsettled), *_)):
                return unsettled
        return name

    def required(self, expression: Expression) -> list[str]:
        """Return the names without which the expression is missing, directly or not."""
        names: list[str] = []
        for operand in strict_operands(expression):
            names += [operand, *self._required.get(operand, ())]
        return list(dict.fromkeys(names))

    def totals_behind(self, names: Iterable[str]) -> list[str]:
        """Name the totals that these names are, or are worked out from."""
        if not self.tables:
            return []
        needed = queries.with_operands(self.program.lets, names)
        totals = self.wording.totals.values()
        return [total.name for total in totals if not needed.isdisjoint([total.name, *total.linked])]

    def is_picked(self, declared: Input) -> bool:
        """Whether a text is picked from a list. It is typed if a formula needs the text itself."""
        name = declared.name
        return (
            declared.kind == "text" and name not in self._read_whole and bool(self.wording.categories(name))
        )

    def is_only_checked(self, axis: Axis) -> bool:
        """Whether all that matters about a text is whether it is known."""
        is_input = axis.name not in self.lets and axis.name not in self._read_whole
        return axis.kind == "text" and is_input and not self.wording.categories(axis.name)

    def _band_step(self, axis: Axis, values: int) -> PlanStep:
        """Add a step that leads back to the start, as it only tells a game more about a name."""
        rank = len(self.steps)
        edges = _edges(Within(axis, values), self.start, self.start)
        self.steps.append(PlanStep(axis, *edges, values, rank, rank, None))
        return self.steps[-1]

    def _build(self) -> Destination:
        """Add the steps and return the first. It goes backwards, so that every step's targets exist before it
        does.
        """
        ends = reversed(self.results)
        entry_at_depth: dict[int, Destination] = {}
        for index, (branch, _, _, depth) in reversed(list(enumerate(visit_branches(self.program.root)))):
            entry = entry_at_depth[depth + 1] if isinstance(branch.body, Decision) else next(ends)
            if isinstance(branch.body, Guard):
                self.guards.add(index)
            elif isinstance(branch.body, Rule) and branch.body.reason:
                self.exceptions.add(index)
            if branch.condition is not None:
                formula = self.wording.space.formula(branch.condition)
                entry = self._add(formula, entry, entry_at_depth[depth], index, len(self.steps))
            entry_at_depth[depth] = entry
        return entry_at_depth.get(0, self.results[0])

    def _add(
        self, formula: Formula, holds: Destination, fails: Destination, branch: int, last_rank: int
    ) -> Destination:
        """Add the steps of one formula and return the first.

        It recurses only as deep as parentheses nest, which the language limits.
        """
        if isinstance(formula, bool):
            return holds if formula else fails
        if isinstance(formula, Within):
            edges = _edges(formula, holds, fails)
            self.steps.append(
                PlanStep(formula.axis, *edges, formula.mask, len(self.steps), last_rank, branch)
            )
            return self.steps[-1]
        if not isinstance(formula, Junction):
            assert_never(formula)
        for part in reversed(formula.parts):
            entry = self._add(part, holds, fails, branch, last_rank)
            holds, fails = (entry, fails) if formula.is_and else (holds, entry)
        return entry


def _band_tests(characteristic: Characteristic) -> Iterator[int]:
    """Yield sets of values that together tell the bands apart: categories, or all that is below a threshold.

    If the bands tell no known values apart, the one set is of all those.
    """
    axis = characteristic.axis
    present = [values for band in characteristic.bands if (values := band.values & ~MISSING_BIT)]
    if len(present) == 1:
        yield present[0]
    elif axis.kind == "text":
        yield from (values for values in present if not values & unseen(axis))
    else:
        band_at = {cell: index for index, values in enumerate(present) for cell in bits(values)}
        for below, above in pairwise(sorted(band_at)):
            if band_at[below] != band_at[above]:
                yield (1 << above) - 1 & ~MISSING_BIT


def _edges(test: Within, holds: Destination, fails: Destination) -> tuple[Edge, Edge, Edge]:
    """Return the edges for yes, no and unknown, with yes on the side that is simpler to ask about."""
    axis, mask = test
    unknown = Edge(MISSING_BIT, holds if mask & MISSING_BIT else fails)
    inside, outside = Edge(mask & ~MISSING_BIT, holds), Edge(axis.full & ~mask & ~MISSING_BIT, fails)
    if not inside.values or not outside.values:
        return inside if inside.values else outside, unknown, unknown
    if _difficulty(axis, outside.values) < _difficulty(axis, inside.values):
        return outside, inside, unknown
    return inside, outside, unknown


def _difficulty(axis: Axis, values: int) -> int:
    """Count what makes a question hard to answer: each "or" and each "not"."""
    if axis.kind == "boolean":
        return int(values != axis.cell(True))
    test = axis.condition(values)
    negations = sum(
        (isinstance(atom, Member) and atom.negated) or (isinstance(atom, Compare) and atom.op == "!=")
        for atom in atoms(test)
    )
    return negations + (len(test.operands) - 1 if isinstance(test, Or) else 0)
