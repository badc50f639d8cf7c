"""Pairs of rows that differ in one name, as the inputs of one larger program."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, bits, lowest_bit
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.formulas import Formula, join, within
from treegen.analysis.solver.regions import Region, Space, branches_of
from treegen.analysis.solver.search import Finding, Search
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import map_atoms
from treegen.rules.ast.expressions import (
    computed,
    parts,
    rewritten,
    rewritten_score,
    rewritten_tree,
)
from treegen.rules.ast.nodes import Call, Program, Reference, Value
from treegen.rules.ast.walk import decision, terminals
from treegen.rules.recipe import order_of
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.runtime.table import to_number
from treegen.rules.syntax.literals import unused_name

_PRECISION = 1e-14
"""A computed number counts as falling only by this share of itself or more. Less may be just rounding."""
_LEAST_FALL = 1e-300


class RulePair(NamedTuple):
    """The pairs of rows that go from the terminal at one index to that at another."""

    low: int
    high: int
    region: Region


class RowPairs:
    """Searches pairs of rows that differ only in one name, which is known in both and higher in the second.

    The name, and the `let`s and scores that depend on it, get a primed twin for the second row. So the
    usual search can find a pair of rows or rule it out. If the name is a `let`, it counts as a free input.
    `measured` names what `falls` will be asked about.
    """

    def __init__(self, program: Program, name: str, work: Work, measured: Sequence[str] = ()) -> None:
        program, self._given_name = with_input(program, name), name
        self._order = order_of(program, name)
        if self._order:
            program, name = _with_ranks(program, name, self._order)
        kind, self._name, self._work, self._program = program.kinds[name], name, work, program
        names = [*program.kinds, *(score.name for score in program.scores)]
        self._prime = "'" * (1 + max(taken.count("'") for taken in names))
        self._twins = {name: name + self._prime}
        lets, scores = self._twins_of_dependents()
        self._second_root = rewritten_tree(program.root, self.in_second_row)
        doubled = replace(
            program,
            inputs=(*program.inputs, nodes.Input(self._twins[name], kind)),
            lets=(*program.lets, *lets),
            scores=(*program.scores, *scores),
        )
        also = [twin for each in (name, *measured) for twin in (each, self._twins.get(each, each))]
        self._space = Space(doubled, [program.root, self._second_root], also)
        self._search = Search(self._space, work, to_the_last_digit=False)
        operands = parts(*(let.expression for let in lets), *computed(self._second_root))
        self._is_operand = Reference(self._twins[name], kind) in operands or name in measured
        """Whether a value can matter more closely than by its cell."""

    def _twins_of_dependents(self) -> tuple[list[nodes.Let], list[nodes.Score]]:
        program, twins = self._program, self._twins
        lets = queries.with_dependents(program.lets, twins)
        scores: list[nodes.Score] = []
        while found := [
            each for each in program.scores if each not in scores and lets & queries.names_tested(each)
        ]:
            scores += found
            lets = queries.with_dependents(program.lets, lets.union(*map(number_names, found)))
        for score in scores:
            twin = replace(score, name=score.name + self._prime)
            twins.update(zip(number_names(score), number_names(twin), strict=True))
        moved = [let for let in program.lets if let.name in lets]
        twins.update((let.name, let.name + self._prime) for let in moved)
        # A twin is never anonymous, or it would be taken for the expression that it was copied from.
        twin_lets = [nodes.Let(twins[let.name], self.in_second_row(let.expression)) for let in moved]
        return twin_lets, [
            replace(rewritten_score(score, self._primed), name=score.name + self._prime) for score in scores
        ]

    def in_second_row(self, expression: nodes.Expression) -> nodes.Expression:
        return rewritten(expression, self._primed)

    def _primed(self, part: nodes.Expression) -> nodes.Expression:
        if isinstance(part, nodes.Condition):
            return map_atoms(part, lambda atom: replace(atom, name=self._twins.get(atom.name, atom.name)))
        if isinstance(part, Reference | nodes.Lookup):
            return replace(part, name=self._twins.get(part.name, part.name))
        return part

    def rule_pairs(self) -> Iterator[RulePair]:
        """Yield the pairs of rules that their conditions' bounds allow. Raises `OutOfWorkError`."""
        low, high = self._axes()
        first = {id(end): index for index, end in enumerate(terminals(self._program.root))}
        second = {id(end): index for index, end in enumerate(terminals(self._second_root))}
        known = Region().narrow(within(low, low.full ^ MISSING_BIT))
        for start, region in self._reached(self._program.root, known):
            cells = region.box.get(low, low.full)
            above = _from_cell(high.full, lowest_bit(cells) + (not self._is_operand))
            for end, both in self._reached(self._second_root, region.narrow(within(high, above))):
                yield RulePair(first[id(start)], second[id(end)], both)

    def _reached(self, root: nodes.Node, start: Region) -> Iterator[tuple[nodes.Terminal, Region]]:
        """Yield the ends of the tree that inputs in `start` may reach, each with those inputs."""
        pending = [(root, start)]
        while pending:
            node, region = pending.pop()
            self._work.spend_between_queries(1)
            if region.is_void:
                continue
            if isinstance(node, nodes.Decision):
                branches = list(branches_of(self._space, node, None, region))
                pending += [(reach.branch.body, reach.region) for reach in reversed(branches)]
            else:
                yield node, region

    def falls(self, before: nodes.Expression, after: nodes.Expression) -> Formula:
        """Return the formula that one constant or name is above another."""
        if before == after:
            return False
        is_lower = self._space.ask(Call("<", (after, before), "boolean"))
        if "boolean" in (before.kind, after.kind):
            return is_lower
        size = Call("*", (Call("abs", (before,)), nodes.Constant(_PRECISION)))
        least = Call("+", (size, nodes.Constant(_LEAST_FALL)))
        return join(
            True, [is_lower, self._space.ask(Call(">=", (Call("-", (before, after)), least), "boolean"))]
        )

    def find(self, pair: RulePair, also: Formula = True) -> Finding:
        """Find two rows that reach the pair of rules, and for which the formula holds."""
        low, high = self._axes()
        region = pair.region.narrow(also)
        if self._is_operand:
            rise = Call("<", (Reference(low.name, low.kind), Reference(high.name, high.kind)), "boolean")
            region = region.narrow(self._space.ask(rise))
        return self._search.find(region.narrow(_in_order(low, high, region, is_strict=not self._is_operand)))

    def rows(self, finding: Finding) -> list[dict[str, Value | None]]:
        """Return the two rows of a finding. An input that they leave out does not matter."""
        found = self._search.row(finding)
        first = {
            declared.name: found[declared.name] for declared in self._program.inputs if declared.name in found
        }
        rows = [first, first | {self._name: found[self._twins[self._name]]}]
        if self._order:
            for row in rows:
                rank = math.ceil(min(max(to_number(row.pop(self._name) or 0.0), 0), len(self._order) - 1))
                row[self._given_name] = self._order[rank]
        return rows

    def _axes(self) -> tuple[Axis, Axis]:
        return self._space.axes[self._name], self._space.axes[self._twins[self._name]]


def with_input(program: Program, name: str) -> Program:
    """Return the program with this name as an input, if it is a `let`."""
    if all(let.name != name for let in program.lets):
        return program
    lets = tuple(let for let in program.lets if let.name != name)
    return replace(program, inputs=(*program.inputs, nodes.Input(name, program.kinds[name])), lets=lets)


def _with_ranks(program: Program, name: str, order: Sequence[Value]) -> tuple[Program, str]:
    """Return the program with ordered categories as a `let` of their rank, and the rank's name."""
    rank = unused_name(f"the rank of {name}", program.kinds)
    branches = [
        nodes.Branch(nodes.Compare(rank, "<=", float(place)), nodes.Leaf(value))
        for place, value in enumerate(order[:-1])
    ]
    root = decision([*branches, nodes.Branch(None, nodes.Leaf(order[-1]))])
    inputs = [nodes.Input(rank, "number") if given.name == name else given for given in program.inputs]
    let = nodes.Let(name, nodes.Cases(root, program.kinds[name]))
    return replace(program, inputs=tuple(inputs), lets=(let, *program.lets)), rank


def _from_cell(mask: int, cell: int) -> int:
    """Return the mask without the cells below this one."""
    return mask >> cell << cell


def _in_order(low: Axis, high: Axis, region: Region, is_strict: bool) -> Formula:
    """Return the formula that both are known and `high` is in a higher cell or, unless strict, the same.

    Twins have equal cells.
    """
    lows, highs = (region.box.get(axis, axis.full) & ~MISSING_BIT for axis in (low, high))
    ways = []
    for cell in bits(highs):
        if below := lows ^ _from_cell(lows, cell if is_strict else cell + 1):
            ways.append(join(True, [within(low, below), within(high, _from_cell(highs, cell))]))
        if below == lows:
            break
    return join(False, ways)
