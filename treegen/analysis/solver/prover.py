"""The prover: it finds inputs that give `let`s and scores the values that a region wants, or rules them out.

A `State` is refuted by propagation, the order of its nodes, the laws of text, the totals of its points or
linear inequalities. It is met by an example. Failing both, it is split in two: first by its logic, which
comes to an end, and then for a while by its numbers, which need not.
"""

import math
import sys
from collections import deque
from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from treegen.analysis.solver import linear
from treegen.analysis.solver.axes import MISSING_BIT, OrderedAxis, lowest_bit
from treegen.analysis.solver.examples import plain_example, shapes
from treegen.analysis.solver.formulas import Within, first_test, negation
from treegen.analysis.solver.gates import Call, Choice, Domain, Given
from treegen.analysis.solver.order import Orders
from treegen.analysis.solver.points import FEW_TOTALS, reach_totals
from treegen.analysis.solver.state import State, only_missing
from treegen.analysis.solver.texts import Texts
from treegen.rules.ast.bounds import TINY, Range, point
from treegen.rules.runtime.ensembles import rank, ranked

_FIRST_RETRIES = 60
_LATER_RETRIES = 6
_FEW_OBSTACLES = 4
_MAX_OPEN = 3
"""How many states may be left undecided before the search for an example ends too."""


class Unproved(Enum):
    """The outcomes of the prover, other than an example."""

    EMPTY = "empty"
    UNDECIDED = "undecided"


class Effort(NamedTuple):
    """How far the prover goes before it leaves a state undecided."""

    states: float
    totals: int
    """The most totals of points that are kept at each step."""
    line_nodes: int
    """The most nodes whose linear inequalities are solved together."""
    cutting_steps: int
    """The steps that may go into cutting the numbers of one state."""


QUICK, BRIEF, FULL = (
    Effort(12, FEW_TOTALS, 40, 0),
    Effort(60, FEW_TOTALS, 40, 0),
    Effort(math.inf, 60_000, 150, 60_000),
)


class _Split(NamedTuple):
    """That a state is to be cut in two: by a test, or by whether a node is in one domain or the other."""

    test: Within | None = None
    slot: int = 0
    domains: tuple[Domain, ...] = ()

    def parts(self, state: State) -> list[State]:
        if self.test is not None:
            sides = [state.narrowed(formulas=[side]) for side in (self.test, negation(self.test))]
        else:
            sides = [state.narrowed([(self.slot, domain)]) for domain in self.domains]
        return [side for side in sides if side is not None]


def prove(start: State, effort: Effort, *, to_the_last_digit: bool) -> State | Unproved:
    """Return an example, as a state with a value for each input, or else why there is none.

    `to_the_last_digit` is as for `Orders`.
    """
    if (example := plain_example(start, _LATER_RETRIES)) is not None:
        return example
    pending, still_open, seen = [start], 0, 0
    while pending and still_open < _MAX_OPEN and seen < effort.states:
        state, seen = pending.pop(), seen + 1
        outcome = _examine(
            state, to_the_last_digit, effort, _FIRST_RETRIES if state is start else _LATER_RETRIES
        )
        if outcome is None:
            outcome = _cut_numbers(state, to_the_last_digit, effort)
        if isinstance(outcome, State):
            return outcome
        if isinstance(outcome, _Split):
            pending += reversed(outcome.parts(state))
        still_open += outcome is Unproved.UNDECIDED
    return Unproved.UNDECIDED if pending or still_open else Unproved.EMPTY


def by_tests_of_points(start: State) -> Iterator[State]:
    """Divide a state until no decision that matters is still to test points, so that all is asked of them."""
    circuit, pending = start.circuit, [start]

    def has_points(slot: int) -> bool:
        return any(
            isinstance(circuit.nodes[each], Choice) for each in circuit.cone([slot]) & circuit.discrete
        )

    def splits(state: State) -> Iterator[_Split]:
        for slot in _relevant(state):
            if isinstance(node := circuit.nodes[slot], Choice) and any(map(has_points, node.tested)):
                yield from _by_branch(state, slot)
            elif slot not in circuit.discrete and has_points(slot):
                yield from _by_hole(state, slot)

    while pending:
        state = pending.pop()
        if (split := next(splits(state), None)) is None:
            yield state
        else:
            pending += split.parts(state)


def _examine(
    state: State, to_the_last_digit: bool, effort: Effort, retries: int
) -> State | Unproved | _Split | None:
    """Settle a state, or say how to split its logic. Return None if only its numbers are left to split."""
    orders = Orders(state, to_the_last_digit)
    if orders.clash() or any(shape.is_impossible() for shape in shapes(state).values()):
        return Unproved.EMPTY
    # Splitting on an `or` or a few edited bands is far cheaper than listing each pair of old and new totals.
    obstacles = orders.obstacles()
    can_split = bool(state.choices) or 0 < len(obstacles) <= _FEW_OBSTACLES
    if (totals := reach_totals(state, FEW_TOTALS if can_split else effort.totals)) is not None:
        if totals.is_complete and not totals.boxes:
            return Unproved.EMPTY
        for box in totals.boxes:
            inside = state.inside(box)
            if inside is not None and (example := plain_example(inside, retries // len(totals.boxes))):
                return example
    if (example := plain_example(state, retries)) is not None:
        return example
    relevant = _relevant(state)
    if _has_lines(state, relevant, effort) and linear.is_infeasible(state, relevant):
        return Unproved.EMPTY
    return next(_logical_splits(state, obstacles, relevant), None)


def _has_lines(state: State, relevant: list[int], effort: Effort) -> bool:
    return len(relevant) <= effort.line_nodes and linear.shares_operands(state, relevant)


def _relevant(state: State) -> list[int]:
    """List the unmet nodes and those that they still depend on, from the last to the first."""
    found, pending = set(), list(state.unmet)
    while pending:
        if (slot := pending.pop()) not in found:
            found.add(slot)
            source = state.source(slot)
            pending += state.circuit.nodes[slot].operands if source is None else [source]
    return sorted(found, reverse=True)


def _logical_splits(state: State, obstacles: list[int], relevant: list[int]) -> Iterator[_Split]:
    """Yield the splits that come to an end, the most promising first."""
    circuit = state.circuit
    for slot in obstacles if len(obstacles) <= _FEW_OBSTACLES else ():
        yield from _by_branch(state, slot)
    for choice in sorted(state.choices, key=lambda choice: len(choice.parts)):
        yield _Split(first_test(choice))
    for slot in obstacles:
        yield from _by_branch(state, slot)
    for slot in relevant:
        if slot in state.unmet and state[slot].missing and state[slot].has_values:
            yield _by_presence(state, slot)
    # Points that depend on computed names may be reachable only in ways that those names rule out.
    choices = [slot for slot in relevant if isinstance(circuit.nodes[slot], Choice)]
    for slot in sorted(choices, key=lambda slot: _tests_only_inputs(state, slot)):
        yield from _by_branch(state, slot)
    for slot in relevant:
        yield from _by_branch(state, slot)
        yield from _by_hole(state, slot)
    for slot in relevant:
        domain = state[slot]
        if domain.missing and domain.has_values:
            yield _by_presence(state, slot)
        elif isinstance(domain, Texts) and not domain.is_open and len(domain.listed) > 1:
            half = Texts.of(sorted(domain.listed)[: len(domain.listed) // 2])
            yield _Split(slot=slot, domains=(half, ~half))


def _tests_only_inputs(state: State, slot: int) -> bool:
    choice = state.circuit.nodes[slot]
    assert isinstance(choice, Choice)
    return all(isinstance(state.circuit.nodes[tested], Given) for tested in choice.tested)


def _by_presence(state: State, slot: int) -> _Split:
    return _Split(slot=slot, domains=(state[slot].with_missing(False), only_missing(state[slot])))


def _by_branch(state: State, slot: int) -> Iterator[_Split]:
    """Yield the split that tells which operand a choice, `coalesce`, `min` or `max` passes on."""
    node = state.circuit.nodes[slot]
    if isinstance(node, Choice):
        if (test := state.open_test(node)) is not None:
            yield _Split(test)
    elif isinstance(node, Call) and state.source(slot) is None:
        if node.operation.is_lenient:
            yield _by_presence(state, node.arguments[0])
        elif node.test is not None and not state[node.test].missing:
            yield _Split(slot=node.test, domains=(point(1.0), point(0.0)))


def _by_hole(state: State, slot: int) -> Iterator[_Split]:
    """Yield the split at the first gap in a node's mask, which its range cannot show."""
    for axis in state.circuit.axes_of.get(slot, ()):
        cells = state.box.get(axis, 0) & ~MISSING_BIT
        # Adding its lowest bit clears a mask's first run of bits.
        if isinstance(axis, OrderedAxis) and cells and (later := cells & (cells + (1 << lowest_bit(cells)))):
            yield _Split(Within(axis, later))


def _cut_numbers(start: State, to_the_last_digit: bool, effort: Effort) -> State | Unproved:
    """Cut the numbers into ever smaller pieces: at zero and the infinities, and then in halves."""
    pieces, floor = deque([start]), start.work.left - effort.cutting_steps
    while pieces and start.work.left > floor:
        state = pieces.popleft()
        relevant = [slot for slot in _relevant(state) if isinstance(state[slot], Range)]
        split = next(_by_sign(state, relevant), None) if _has_lines(state, relevant, effort) else None
        is_halving = split is None
        if (split := split or _by_half(state, relevant)) is None:
            return Unproved.UNDECIDED
        for part in split.parts(state):
            if Orders(part, to_the_last_digit).clash():
                continue
            if not is_halving and linear.is_infeasible(part, relevant):
                continue
            if (example := plain_example(part, 1)) is not None:
                return example
            pieces.append(part)
    return Unproved.UNDECIDED if pieces else Unproved.EMPTY


def _by_sign(state: State, relevant: list[int]) -> Iterator[_Split]:
    """Yield splits that leave each number finite or infinite, and then of one sign, as lines need."""
    largest = sys.float_info.max
    for slot in relevant:
        low, high, missing = state[slot]
        if low < high and state[slot].size == math.inf:
            ends = (point(math.inf), point(-math.inf))
            yield _Split(slot=slot, domains=(Range(-largest, largest, missing), *ends))
    for slot in reversed(relevant):
        if state[slot].has_values and state[slot].sign is None:
            yield _Split(slot=slot, domains=(Range(low=0.0, missing=True), Range(high=-TINY)))


def _by_half(state: State, relevant: list[int]) -> _Split | None:
    """Halve the input that has the most values. Floats are halved by rank, so 64 halvings leave one."""
    circuit = state.circuit

    def count(slot: int) -> float:
        low, high, _ = state[slot]
        return high - low if circuit.kinds[slot] != "number" else rank(high) - rank(low)

    givens = [slot for slot in relevant if isinstance(circuit.nodes[slot], Given) and state[slot].has_values]
    if not givens or not count(slot := max(givens, key=count)):
        return None
    low, high, _ = state[slot]
    middle = (low + high) // 2 if circuit.kinds[slot] != "number" else ranked((rank(low) + rank(high)) // 2)
    return _Split(
        slot=slot, domains=(Range(math.nextafter(middle, math.inf), missing=True), Range(high=middle))
    )
