"""What is known of each node of a circuit in a region, and all that follows from it by propagation.

Propagation runs forwards, from operands to results, and backwards. It only ever drops values that no
input in the region gives, so an empty domain proves the region empty.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import assert_never

from treegen.analysis.solver.axes import MISSING_BIT, Axis, OrderedAxis, TextAxis
from treegen.analysis.solver.boxes import propagate
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.circuit import Circuit
from treegen.analysis.solver.formulas import (
    Box,
    Formula,
    Junction,
    Within,
    axes_in,
    first_test,
    negation,
    restrict,
    within,
)
from treegen.analysis.solver.gates import Call, Choice, Domain, Given, Known, Margin, Sum, is_empty
from treegen.analysis.solver.texts import Texts
from treegen.rules.ast.bounds import EQUAL, ONLY_MISSING, Comparison, Extreme, Range
from treegen.rules.runtime.ensembles import rank, ranked

Demand = tuple[int, Domain]
"""That the node in a slot has a value in a domain."""
_SWEEPS = 12
"""Some bounds creep inwards for ever, as for `a < b` beside `b < a`. Other reasoning takes over there."""
_STEPS_PER_VISIT = 4
_GALLOP = (1, 16, 2**16)


class _ConflictError(Exception):
    """No input is left."""


class State:
    """The domains of the nodes in a `cone`, a `box` for the tested names, and the `choices` still open.

    `unmet` holds the nodes whose operands may yet give them a value outside their domain.
    """

    def __init__(self, circuit: Circuit, cone: set[int], work: Work) -> None:
        self.circuit, self.cone, self.work = circuit, cone, work
        self.box: Box = {}
        self.choices: list[Junction] = []
        self.unmet: set[int] = set()
        self._domains: dict[int, Domain] = {}
        self._stale: set[int] = set()
        self._assumed: list[Formula] = []

    @classmethod
    def of(cls, circuit: Circuit, box: Box, formulas: Sequence[Formula], work: Work) -> State | None:
        """Return the state of the inputs in the box that meet the formulas, or None if there are none."""
        axes = dict.fromkeys(box) | axes_in(formulas)
        slots = circuit.slots(axis.name for axis in axes)
        # A name that is an input's alias needs that input to be given a value.
        computed = (
            slot for axis, slot in zip(axes, slots, strict=True) if circuit.nodes[slot] != Given(axis.name)
        )
        empty = cls(circuit, circuit.cone(computed), work)
        for slot in empty.cone & circuit.axes_of.keys():
            empty._confine(slot, empty[slot], is_new=True)
        return empty.narrowed(formulas=[*(within(*bound) for bound in box.items()), *formulas])

    def __getitem__(self, slot: int) -> Domain:
        return self._domains.get(slot) or self.circuit.extents[slot]

    @property
    def is_met(self) -> bool:
        """Whether any inputs within their domains are in the region."""
        return not (self.unmet or self.choices or self._stale)

    def narrowed(self, demands: Iterable[Demand] = (), formulas: Iterable[Formula] = ()) -> State | None:
        """Return the state with these things known too, or None if they cannot hold."""
        state = copy.copy(self)
        state.box, state.unmet, state._domains = self.box.copy(), self.unmet.copy(), self._domains.copy()
        state._stale, state._assumed = self._stale.copy(), list(formulas)
        self.work.spend(1 + len(self._domains) // 50)
        try:
            for slot, domain in demands:
                state._confine(slot, domain)
            state._propagate()
        except _ConflictError:
            return None
        return state

    def inside(self, box: Box) -> State | None:
        return self.narrowed(formulas=[within(*bound) for bound in box.items()])

    def allows(self, slot: int, domain: Domain) -> bool:
        """Whether the node can have some value of the domain, by its own domain and the masks on it."""
        common = self[slot] & domain
        if is_empty(common):
            return False
        return all(
            _cells(axis, common) & self.box.get(axis, -1) for axis in self.circuit.axes_of.get(slot, ())
        )

    def source(self, slot: int) -> int | None:
        """Return the operand whose value the node is known to pass on, if there is one."""
        node = self.circuit.nodes[slot]
        if isinstance(node, Choice):
            test, result = next(self.branches(node))
            return result if test is True else None
        if isinstance(node, Call) and node.operation.is_lenient:
            first, second = node.arguments
            if not self[first].missing:
                return first
            return None if self[first].has_values else second
        if isinstance(node, Call) and node.test is not None and isinstance(node.operation.bounds, Extreme):
            is_in_order: Range = self[node.test]
            if is_in_order.is_point and not is_in_order.missing:
                lesser, greater = node.arguments if is_in_order.low == 1 else node.arguments[::-1]
                return greater if node.operation.bounds.side > 0 else lesser
        return None

    def branches(self, choice: Choice, box: Box | None = None) -> Iterator[tuple[Formula, int]]:
        """Yield the test and the result of each branch that may be taken. The last one's test is true."""
        rest = (self.box if box is None else box).copy()
        self.work.spend(len(choice.tests) // 2)
        for test, result in zip(choice.tests, choice.results, strict=False):
            if (left := restrict(test, rest)) is not False:
                yield left, result
                if left is True:
                    return
                if isinstance(left, Within):
                    rest[left.axis] = rest.get(left.axis, left.axis.full) & ~left.mask
        yield True, choice.results[-1]

    def open_test(self, choice: Choice, box: Box | None = None) -> Within | None:
        """Return a test on which the choice's branch still depends, if there is one."""
        test, _ = next(self.branches(choice, box))
        return None if isinstance(test, bool) else first_test(test)

    def _propagate(self) -> None:
        for sweep in range(_SWEEPS):
            self._impose()
            if not self._stale:
                return
            # Demands come from above, so the first sweep is backwards. The last must be forwards.
            for slot in sorted(self.cone, reverse=sweep % 2 == 0):
                if slot in self._stale:
                    self._visit(slot)
        self._impose()

    def _impose(self) -> None:
        """Narrow the box by the formulas, and the domains by the box."""
        while self._assumed or self.choices:
            settled = propagate(self.box, [*self._assumed, *self.choices], self.work)
            if settled is None:
                raise _ConflictError
            before, (self.box, self.choices), self._assumed = self.box, settled, []
            changed = [axis for axis, mask in self.box.items() if before.get(axis) != mask]
            for axis in changed:
                if (slot := self.circuit.slot_of.get(axis.name)) is not None and slot in self.cone:
                    self._touch(slot)
                    self._confine(slot, hull_of(axis, self.box[axis]), is_new=True)
            if not changed:
                return

    def _touch(self, slot: int) -> None:
        self._stale.add(slot)
        self._stale.update(self.cone.intersection(self.circuit.readers.get(slot, ())))

    def _confine(self, slot: int, domain: Domain, is_new: bool = False) -> None:
        """Narrow a node's domain, and keep it in step with the masks of the node's names."""
        before = self[slot]
        domain = before & domain
        if domain == before and not is_new:
            return
        domain = self._on_grid(slot, domain)
        for axis in self.circuit.axes_of.get(slot, ()):
            if not (mask := self.box.get(axis, axis.full) & _cells(axis, domain)):
                raise _ConflictError
            if mask != axis.full:
                self.box[axis] = mask
                domain &= hull_of(axis, mask)
        if is_empty(domain):
            raise _ConflictError
        self._domains[slot] = self._on_grid(slot, domain)
        self._touch(slot)

    def _on_grid(self, slot: int, domain: Domain) -> Domain:
        """Draw a range in to the numbers with as few decimals as the node has."""
        decimals = self.circuit.decimals[slot]
        if decimals is None or not isinstance(domain, Range) or not domain.has_values:
            return domain
        return domain & Range(_up_to_grid(domain.low, decimals), -_up_to_grid(-domain.high, decimals), True)

    def _visit(self, slot: int) -> None:
        self.work.spend(_STEPS_PER_VISIT)
        node = self.circuit.nodes[slot]
        possible = self._on_grid(slot, self.enclose(slot) & self.circuit.extents[slot])
        self._confine(slot, possible)
        self._stale.discard(slot)
        if isinstance(node, Given) or (self[slot] == possible and not self._has_holes(slot, possible)):
            self.unmet.discard(slot)
            return
        self.unmet.add(slot)
        match node:
            case Call():
                self._undo_call(slot, node)
            case Choice():
                self._undo_choice(slot, node)
            case Sum():
                self._undo_sum(self[slot], node)
            case Margin():
                self._confine(node.rounded, self[slot].widened(node.slack))

    def _has_holes(self, slot: int, possible: Domain) -> bool:
        axes = self.circuit.axes_of.get(slot, ())
        return any(_cells(axis, possible) & ~self.box.get(axis, -1) for axis in axes)

    def enclose(self, slot: int) -> Domain:
        """Return the values that a node can have, going by its operands alone."""
        match node := self.circuit.nodes[slot]:
            case Given() | Known():
                return self[slot]
            case Call():
                possible = node.operation.enclose([self[argument] for argument in node.arguments])
                source = self.source(slot)
                return possible if source is None else possible & self[source]
            case Choice():
                first, *others = (self[result] for _, result in self.branches(node))
                for other in others:
                    first |= other
                return first
            case Sum():
                self.work.spend(len(node.operands))
                return node.enclose([self[term] for term in node.operands])
            case Margin():
                return self[node.exact] & self[node.rounded].widened(node.slack)
        assert_never(node)

    def _undo_choice(self, slot: int, choice: Choice) -> None:
        """Rule out the branches whose results the node cannot have."""
        branches = list(self.branches(choice))
        viable = [place for place, (_, result) in enumerate(branches) if self.allows(slot, self[result])]
        if not viable:
            raise _ConflictError
        self._assumed += (negation(test) for test, _ in branches[: viable[0]])
        if len(viable) == 1:
            test, result = branches[viable[0]]
            self._assumed.append(test)
            self._confine(result, self[slot])
        else:
            self._confine(slot, _union(self[branches[place][1]] & self[slot] for place in viable))

    def _undo_sum(self, wanted: Range, node: Sum) -> None:
        if wanted.missing:
            return self._undo_missing(wanted, node.operands)
        for term in node.operands:
            self._confine(term, Range())
        units = node.units([self[term] for term in node.operands])
        least, most = (node.start + sum(side) for side in zip(*units, strict=True))
        # How far the terms may rise above their least between them, and fall below their most.
        # Half a unit is for a term's rounding to units, and a quarter for that of these products.
        rise, fall = wanted.high * node.scale - least + 0.75, most - wanted.low * node.scale + 0.75
        for term, factor, (low, high) in zip(node.operands, node.factors, units, strict=True):
            if high - low > min(rise, fall):
                ends = (high - fall) / factor, (low + rise) / factor
                self._confine(term, Range(min(ends), max(ends)))
        return None

    def _undo_missing(self, wanted: Domain, operands: Sequence[int]) -> None:
        """If a strict result must be missing and just one operand can be, make it so."""
        causes = {operand for operand in operands if self[operand].missing}
        if not wanted.has_values and len(causes) == 1:
            self._confine(cause := causes.pop(), only_missing(self[cause]))

    def _undo_call(self, slot: int, call: Call) -> None:
        wanted, operation = self[slot], call.operation
        if (source := self.source(slot)) is not None:
            self._confine(source, wanted)
        if operation.is_lenient:
            first, second = call.arguments
            self._confine(first, wanted.with_missing(self.allows(slot, self[second])))
            return None
        needed = call.arguments[: operation.bounds.needed]
        if not wanted.missing:
            for argument in needed:
                self._confine(argument, self[argument].with_missing(False))
        elif not all(self[argument].has_values for argument in needed):
            return None
        elif self._may_be_undefined(call):
            if wanted.has_values or any(self[argument].missing for argument in call.arguments):
                return None
        elif not wanted.has_values:
            return self._undo_missing(wanted, needed)
        for place, argument in enumerate(needed):
            # A missing argument excuses any value of the others.
            if self[argument].is_point or any(self[other].missing for other in needed if other != argument):
                continue
            undo = self._undo_texts if operation.takes == "text" else self._undo_numbers
            self._confine(argument, undo(call, wanted, place).with_missing(True))
            if not self[argument].has_values:
                break
        return None

    def _may_be_undefined(self, call: Call) -> bool:
        if call.operation.function.missing != "partial":
            return False
        return call.operation.of_numbers([self[argument] for argument in call.arguments]).missing

    def _undo_numbers(self, call: Call, wanted: Range, place: int) -> Range:
        """Return the numbers of one argument that can give a wanted result, as a zero divisor gives none."""
        operation, arguments = call.operation, [self[argument] for argument in call.arguments]
        numbers = arguments[place].with_missing(False)
        if wanted.has_values:
            numbers &= operation.bounds.undo(wanted, arguments, place)

        def can_give(low: float, high: float) -> bool:
            self.work.spend(1)
            arguments[place] = Range(low, high)
            result = operation.of_numbers(arguments)
            return max(result.low, wanted.low) <= min(result.high, wanted.high) or (
                wanted.missing and result.missing
            )

        numbers = self._on_grid(call.arguments[place], numbers)
        low, high, _ = numbers
        if not numbers.has_values or not can_give(low, high):
            return ONLY_MISSING
        is_date = operation.takes == "date"
        low = _first_end(lambda end: can_give(numbers.low, end), low, high, is_date)
        high = -_first_end(lambda end: can_give(-end, numbers.high), -high, -low, is_date)
        return Range(low + 0.0, high + 0.0)

    def _undo_texts(self, call: Call, wanted: Domain, place: int) -> Texts:
        """Return the texts of one argument that can give a wanted result."""
        operation = call.operation
        arguments: list[Texts] = [self[argument].with_missing(False) for argument in call.arguments]
        if isinstance(operation.bounds, Comparison):
            ways, other = operation.bounds.ways_for(wanted), arguments[1 - place]
            if ways == EQUAL:
                return other
            return ~other if other.is_point and not ways & EQUAL else Texts()
        if not operation.can_try(arguments):
            return Texts()

        def can_give(text: str) -> bool:
            arguments[place] = Texts.of([text])
            return bool((operation.enclose(arguments) & wanted).has_values)

        self.work.spend(len(arguments[place].listed))
        return Texts.of([text for text in arguments[place].listed if can_give(text)])


def only_missing(domain: Domain) -> Domain:
    return Texts.of([None]) if isinstance(domain, Texts) else ONLY_MISSING


def _union(domains: Iterable[Domain]) -> Domain:
    first, *others = domains
    for other in others:
        first |= other
    return first


def _first_end(holds: Callable[[float], bool], low: float, high: float, is_whole: bool) -> float:
    """Find the least number from `low` on where a false-then-true predicate holds, or else give `high`.

    That is mostly `low` or very near it, so the search gallops from there before it halves.
    """
    if holds(low):
        return low
    index, number = (int, float) if is_whole else (rank, ranked)
    below, above = index(low), index(high)
    steps = iter(_GALLOP)
    while above - below > 1:
        middle = min(below + next(steps, above - below), (below + above) // 2)
        if holds(number(middle)):
            above = middle
        else:
            below = middle
    return number(above)


def _up_to_grid(number: float, decimals: int) -> float:
    """Return the least number of so many decimals that is not below this one."""
    scale = 10.0**decimals
    if not abs(number) * scale < 2.0**50:
        return number
    nearest = round(number * scale)
    return (nearest if nearest / scale >= number else nearest + 1) / scale


def _cells(axis: Axis, domain: Domain) -> int:
    """Return the cells of the axis that have a value of the domain."""
    mask = MISSING_BIT if domain.missing else 0
    if isinstance(axis, TextAxis):
        return mask | axis.cells(domain.listed, domain.is_open)
    assert isinstance(axis, OrderedAxis)
    return axis.full & (mask | axis.cells(domain.low, domain.high) if domain.has_values else mask)


def hull_of(axis: Axis, mask: int) -> Domain:
    """Return the least domain that has all the values of the mask."""
    missing = bool(mask & MISSING_BIT)
    if isinstance(axis, TextAxis):
        return Texts(*axis.listing(mask), missing)
    assert isinstance(axis, OrderedAxis)
    return Range(*axis.hull(mask), missing) if mask >> 1 else ONLY_MISSING
