"""Pairs of rows that differ only in one name, which is known in both and higher in the second.

The name and the `let`s that depend on it get a primed twin for the second row. A pair of rows is then one
input of a larger program, which the usual search can find or rule out.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.domains import MISSING_BIT, Axis, OrderedAxis, bits
from treegen.analysis.solver.formulas import Formula, join, within
from treegen.analysis.solver.regions import Region, Space, branches_of
from treegen.analysis.solver.search import Finding, Search
from treegen.analysis.solver.trends import Trend, trend_of
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import map_atoms
from treegen.rules.ast.expressions import computed, names_read, rewritten, rewritten_tree
from treegen.rules.ast.nodes import (
    Branch,
    Call,
    Compare,
    ComputedLeaf,
    Condition,
    Constant,
    Decision,
    Expression,
    Hole,
    Input,
    Leaf,
    Let,
    Lookup,
    Node,
    Program,
    Reference,
    Terminal,
    Value,
)
from treegen.rules.ast.walk import terminals

_MAX_COMPUTED_PAIRS = 2_000


class RulePair(NamedTuple):
    """The pairs of rows that go from the terminal at one index to that at another."""

    low: int
    high: int
    region: Region


class RowPairs:
    """Searches pairs of rows that differ only in one name, which is known in both and higher in the second.

    The name and the `let`s that depend on it get a primed twin for the second row. A pair of rows is then
    one input of a larger program, which the usual search can find or rule out. The program is a single
    tree with one output. If the name is a `let`, it is treated as a free input.
    """

    def __init__(self, program: Program, name: str, work: Work) -> None:
        kind, self._name, self._work = program.kinds[name], name, work
        inputs = {declared.name: declared for declared in program.inputs} | {name: Input(name, kind)}
        lets = tuple(let for let in program.lets if let.name != name)
        self.program = program = replace(program, inputs=tuple(inputs.values()), lets=lets)
        self.ends = list(terminals(program.root))
        self._prime = "'" * (1 + max(taken.count("'") for taken in program.kinds))
        self._lets = queries.used_lets(program)
        self._moved = queries.with_dependents(self._lets, [name])
        self._is_operand = len(self._moved) > 1 or name in names_read(*computed(program.root))
        self._second_root = rewritten_tree(program.root, self._primed)

        low, high = Reference(name, kind), Reference(name + self._prime, kind)
        rise = Call("days", (low, high)) if kind == "date" else Call("-", (high, low))
        self._step = Let("the step" + self._prime, rise)
        self._changes = self._computed_changes()
        helpers = list(self._changes.values())
        if self._is_operand and kind != "boolean":
            helpers.insert(0, self._step)
        # A twin is never anonymous, or the search would take it for the expression that it was copied from.
        twins = (
            Let(let.name + self._prime, rewritten(let.expression, self._primed))
            for let in self._lets
            if let.name in self._moved
        )
        doubled = replace(
            program, inputs=(*program.inputs, Input(high.name, kind)), lets=(*lets, *twins, *helpers)
        )
        signs = [Branch(Compare(let.name, op, 0.0), Hole()) for let in helpers for op in ("<", ">")]
        roots = [program.root, self._second_root, Decision((*signs, Branch(None, Hole())))]
        self._space = Space(doubled, roots, also=[name, high.name])
        self._search = Search(self._space, work)

    def _twin(self, name: str) -> str:
        """Return the name for the second row, which is the same unless its value may differ."""
        return name + self._prime if name in self._moved else name

    def _primed(self, part: Expression) -> Expression:
        """Restate a part of an expression for the second row."""
        if isinstance(part, Condition):
            return map_atoms(part, lambda atom: replace(atom, name=self._twin(atom.name)))
        return replace(part, name=self._twin(part.name)) if isinstance(part, Reference | Lookup) else part

    def _computed_changes(self) -> dict[tuple[int, int], Let]:
        """Define the second row's prediction less the first's, for each two rules of which one computes a
        number.
        """
        values = {index: value for index, end in enumerate(self.ends) if (value := _expression(end))}
        computing = [index for index in values if isinstance(self.ends[index], ComputedLeaf)]
        if not self.program.output.is_regression or len(computing) * len(values) > _MAX_COMPUTED_PAIRS:
            return {}
        pairs = sorted(
            {pair for one in computing for other in values for pair in ((one, other), (other, one))}
        )
        return {
            (low, high): Let(
                f"the prediction {number}{self._prime}",
                Call("-", (rewritten(values[high], self._primed), values[low])),
            )
            for number, (low, high) in enumerate(pairs, 1)
        }

    def rule_pairs(self) -> Iterator[RulePair]:
        """Yield the pairs of rules that the bounds of their conditions do not rule out. Raises
        `OutOfWorkError`.
        """
        low, high = self._axes(self._name)
        first = {id(end): index for index, end in enumerate(terminals(self.program.root))}
        second = {id(end): index for index, end in enumerate(terminals(self._second_root))}
        known = Region().narrow(within(low, low.full ^ MISSING_BIT))
        for start, region in self._reached(self.program.root, known):
            cells = region.box.get(low, low.full)
            lowest = cells & -cells
            above = high.full & -(lowest if self._is_operand else lowest << 1)
            for end, both in self._reached(self._second_root, region.narrow(within(high, above))):
                yield RulePair(first[id(start)], second[id(end)], both)

    def _reached(self, root: Node, start: Region) -> Iterator[tuple[Terminal, Region]]:
        """Yield the ends of the tree that inputs in `start` may reach, each with those inputs."""
        pending = [(root, start)]
        while pending:
            node, region = pending.pop()
            self._work.spend_between_queries(1)
            if region.is_void:
                continue
            if isinstance(node, Decision):
                branches = list(branches_of(self._space, node, None, region))
                pending += [(reach.branch.body, reach.region) for reach in reversed(branches)]
            else:
                yield node, region

    def find(self, pair: RulePair, change: int = 0) -> Finding:
        """Find two rows that reach the pair of rules. `change` asks that a computed result go up (1) or down
        (-1).
        """
        has_step = self._step.name in self._space.axes
        region = pair.region.narrow(_in_order(*self._axes(self._name), pair.region, is_strict=not has_step))
        if has_step:
            region = region.narrow(self._space.formula(Compare(self._step.name, ">", 0.0)))
        trends = self._trends(region) if self._is_operand else {}
        for name in sorted(self._moved - {self._name}):
            if name in self._space.axes and (direction := trends[name].direction):
                low, high = self._axes(name)[::direction]
                unknown = (within(axis, axis.full & MISSING_BIT) for axis in (low, high))
                region = region.narrow(join(False, [_in_order(low, high, region, is_strict=False), *unknown]))
        match self.ends[pair.low], self.ends[pair.high]:
            case ComputedLeaf(first), ComputedLeaf(second) if change and first and first == second:
                direction, output = trend_of(first, trends).direction, self.program.output
                if direction == 0 or (
                    direction == -change and (output.is_regression or output.kind == "boolean")
                ):
                    return Finding()
        if change and (let := self._changes.get((pair.low, pair.high))):
            region = region.narrow(self._space.formula(Compare(let.name, ">" if change > 0 else "<", 0.0)))
        return self._search.find(region)

    def rows(self, finding: Finding) -> list[dict[str, Value | None]]:
        """Return the two rows of a finding. An input that they leave out does not matter."""
        first = self._search.row(finding)
        higher = first.pop(self._name + self._prime, None)
        first = {
            declared.name: first[declared.name] for declared in self.program.inputs if declared.name in first
        }
        return [first, first | {self._name: higher}]

    def _axes(self, name: str) -> tuple[Axis, Axis]:
        return self._space.axes[name], self._space.axes[name + self._prime]

    def _trends(self, region: Region) -> dict[str, Trend]:
        """Work out how each input and `let` moves within the region as the name rises."""
        trends = {}
        for declared in self.program.inputs:
            rises = declared.name == self._name
            trends[declared.name] = Trend(1 if rises else 0, self._sign_of(declared.name, region))
        for let in self._lets:
            direction, sign = trend_of(let.expression, trends)
            trends[let.name] = Trend(direction, sign or self._sign_of(let.name, region))
        return trends

    def _sign_of(self, name: str, region: Region) -> int | None:
        """Return 1 if the number is never negative in either row, and -1 if it is never positive."""
        ends: list[float] = []
        for twin in {name, self._twin(name)}:
            axis = self._space.axes.get(twin)
            if not isinstance(axis, OrderedAxis) or axis.kind != "number" or axis not in region.box:
                return None
            for interval in axis.intervals(region.box[axis]):
                ends += interval
        if all(end >= 0 for end in ends):
            return 1
        return -1 if all(end <= 0 for end in ends) else None


def _expression(end: Terminal) -> Expression | None:
    if isinstance(end, Leaf):
        return Constant(end.value)
    return end.expression if isinstance(end, ComputedLeaf) else None


def _in_order(low: Axis, high: Axis, region: Region, is_strict: bool) -> Formula:
    """Return the formula that both are known and `high` is in a higher cell or, unless strict, the same.

    Twins have equal cells.
    """
    lows, highs = (region.box.get(axis, axis.full) & ~MISSING_BIT for axis in (low, high))
    ways = []
    for cell in bits(highs):
        if below := lows & ((1 if is_strict else 2) << cell) - 1:
            ways.append(join(True, [within(low, below), within(high, highs & -(1 << cell))]))
        if below == lows:
            break
    return join(False, ways)
