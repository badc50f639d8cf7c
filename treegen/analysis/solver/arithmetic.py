"""Choosing inputs that put `let`s of plain arithmetic where a box wants them, or proving that none do.

The `let`s are compiled to a `Circuit`. Inverting it finds most examples; bisection with interval
arithmetic finds the rest, and gives the proofs.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegen.analysis.solver.axes import MISSING_BIT, Interval, OrderedAxis, plain_number
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.circuit import Circuit, Ranges
from treegen.analysis.solver.formulas import Box
from treegen.analysis.solver.regions import Space
from treegen.rules.ast.nodes import Value
from treegen.rules.runtime.table import Floats, Indices
from treegen.rules.value_sets import ANYTHING, NumberSet, between

_ROUNDS = 6
_BEAM = 256
"""Boxes kept while halving. Once more survive, an example can still be found, but no proof."""
_HALVINGS = 260


def _nearest_interval(allowed: NumberSet, value: float) -> Interval:
    return min(allowed.ranges(), key=lambda interval: max(interval[0] - value, value - interval[1]))


def _clamp(allowed: NumberSet, value: float) -> float:
    low, high = _nearest_interval(allowed, value)
    return min(max(value, low), high)


def _ordinary_value(allowed: NumberSet) -> float:
    """Pick a plain member of the set. Avoid zero, since a zero factor leaves other inputs without effect."""
    if not allowed.has_numbers:
        return math.nan
    low, high = _nearest_interval(allowed, 1.0)
    if low <= 1 <= high:
        return 1.0
    choices = [plain_number(low, high), plain_number(low / 2 + high / 2, high), plain_number(low, high - 1)]
    for choice in choices:
        if low <= choice <= high and 0 < abs(choice) < math.inf:
            return choice
    return choices[0]


def _power_of_two(allowed: NumberSet) -> float:
    """Pick a power of two if one is near, since scaling by it loses no float. Else an ordinary value."""
    value = _ordinary_value(allowed)
    above = math.copysign(2.0 ** min(math.frexp(value)[1], 1023), value)
    return next((power for power in (above, above / 2) if power in allowed), value)


def _overlaps(allowed: NumberSet, ranges: Ranges) -> NDArray[np.bool_]:
    """Tell for each of the ranges whether it has a value in the set."""
    starts, ends = np.array([*allowed.ranges(), (math.nan, math.nan)]).T
    first = np.searchsorted(ends[:-1], ranges.low)
    result: NDArray[np.bool_] = (starts[first] <= ranges.high) | (ranges.may_be_missing & allowed.missing)
    return result


class Solution(NamedTuple):
    """The values found for some inputs. None proves that there are none, unless `let`s are `unsettled`."""

    values: Mapping[str, Value | None] | None
    unsettled: tuple[str, ...] = ()


_NOTHING_TO_SOLVE = Solution({})


class LetSolver:
    """Chooses inputs that put arithmetic `let`s where a box wants them, or proves that none do."""

    def __init__(self, space: Space, work: Work) -> None:
        self._space = space
        self._numbers = {name: axis for name, axis in space.axes.items() if isinstance(axis, OrderedAxis)}
        self._tested = [
            self._numbers[let.name]
            for let in space.program.lets
            if let.name in space.arithmetic and let.name in self._numbers
        ]
        self._work = work
        self._circuits: dict[tuple[str, ...], Circuit] = {}

    def solve(self, box: Box, pins: Mapping[str, Interval]) -> Solution:
        """Find values for the inputs behind the box's arithmetic `let`s.

        `pins` confine some names more closely. With them only inversion is tried, and failure proves
        nothing.
        """
        names = tuple(axis.name for axis in self._tested if axis in box)
        if not names:
            return _NOTHING_TO_SOLVE
        if names not in self._circuits:
            self._circuits[names] = Circuit(self._space.computed_lets, names)
        circuit = self._circuits[names]
        allowed = {name: self._allowed(name, box, pins) for name in (*circuit.inputs, *names)}
        problem = _Problem(circuit, allowed, names, self._work)
        point = problem.by_inverting()
        if point is None and pins:
            point = problem.by_inverting(_power_of_two)
            if point is None:
                return Solution(None, names)
        if point is None:
            point, exhaustive = self._thoroughly(circuit, allowed, names)
            if point is None:
                return Solution(None, () if exhaustive else names)
        if not pins:
            point = problem.shortened(point)
        return Solution({name: None if math.isnan(value) else value + 0.0 for name, value in point.items()})

    def _allowed(self, name: str, box: Box, pins: Mapping[str, Interval]) -> NumberSet:
        axis = self._numbers.get(name)
        if name in pins:
            return between([pins[name]])
        if axis is None or axis not in box:
            return ANYTHING
        return between(axis.intervals(box[axis]), bool(box[axis] & MISSING_BIT))

    def _thoroughly(
        self, circuit: Circuit, allowed: dict[str, NumberSet], names: tuple[str, ...]
    ) -> tuple[dict[str, float] | None, bool]:
        """Search by inversion, then bisection. Return any point found, and whether nothing was skipped."""
        # An input that may be missing, and that no `let` needs, is best missing: that settles its readers.
        needed = {operand for name in names if not allowed[name].missing for operand in circuit.reads[name]}
        absent = {operand for operand in circuit.inputs if allowed[operand].missing and operand not in needed}
        if any(not allowed[operand].has_numbers for operand in needed):
            return None, True
        rest = tuple(name for name in names if absent.isdisjoint(circuit.reads[name]))
        problem = _Problem(Circuit(self._space.computed_lets, rest), allowed, rest, self._work)
        point, exhaustive = problem.by_inverting(), False
        if point is None:
            point, exhaustive = problem.by_halving()
        others = {
            operand: math.nan if operand in absent else _ordinary_value(allowed[operand])
            for operand in circuit.inputs
        }
        return None if point is None else others | point, exhaustive


class _Problem:
    """A circuit, with the values that are allowed for its inputs and `let`s."""

    def __init__(
        self, circuit: Circuit, allowed: dict[str, NumberSet], lets: tuple[str, ...], work: Work
    ) -> None:
        self._circuit = circuit
        self._allowed = allowed
        self._lets = lets
        self._work = work

    def _run(self, point: dict[str, float]) -> list[float]:
        self._work.spend(len(self._circuit.nodes) // 4)
        return self._circuit.run(point)

    def _is_met(self, name: str, values: list[float]) -> bool:
        return values[self._circuit.slot_of[name]] in self._allowed[name]

    def _solves(self, point: dict[str, float]) -> bool:
        values = self._run(point)
        return all(self._is_met(name, values) for name in (*self._circuit.inputs, *self._lets))

    def shortened(self, point: dict[str, float]) -> dict[str, float]:
        """Round a solution to fewer digits, as far as it stays a solution."""
        for name, value in point.items():
            for digits in (2, 4, 8):
                trial = point | {name: float(f"{value:.{digits}g}")}
                if not math.isfinite(value) or trial[name] == value:
                    break
                if self._solves(trial):
                    point = trial
                    break
        return point

    def by_inverting(self, start: Callable[[NumberSet], float] = _ordinary_value) -> dict[str, float] | None:
        """Search by moving one input at a time to where a `let` that is out of place needs it."""
        point = {name: start(self._allowed[name]) for name in self._circuit.inputs}
        values = self._run(point)
        for turn in range(_ROUNDS):
            for let in self._lets:
                reads = self._circuit.reads[let]
                for name in reads[::-1] if turn in (3, 4) else reads:
                    if self._is_met(let, values):
                        break
                    for value in self._moves(let, name, values, turn):
                        point[name] = value
                        values = self._run(point)
                        if self._is_met(let, values):
                            break
            if all(self._is_met(let, values) for let in self._lets):
                return point
        return None

    def _moves(self, let: str, name: str, values: list[float], turn: int) -> Iterator[float]:
        """Yield values to try for the input. The last one stays if none of them works."""
        circuit, wanted, allowed = self._circuit, self._allowed[let], self._allowed[name]
        slot = circuit.slot_of[let]
        if not wanted.has_numbers:
            # The `let` must be missing, which takes a missing operand or a divisor of zero.
            if allowed.missing:
                yield math.nan
            for divisor in circuit.divisors():
                if (value := circuit.invert(values, divisor, 0.0, name)) in allowed:
                    yield value
            yield values[circuit.slot_of[name]]
        elif allowed.has_numbers:
            guess = circuit.invert(values, slot, _target(wanted, values[slot], turn), name)
            if math.isfinite(guess):
                for value in (
                    guess,
                    math.nextafter(guess, math.inf),
                    math.nextafter(guess, -math.inf),
                    guess,
                ):
                    yield _clamp(allowed, value)

    def by_halving(self) -> tuple[dict[str, float] | None, bool]:
        """Search by halving boxes of inputs, and dropping those whose intervals rule them out.

        Returns any point found, and whether no box was skipped. Floats are halved by rank, so 64 halvings
        take any interval down to one value.
        """
        inputs = self._circuit.inputs
        intervals = [list(self._allowed[name].ranges()) for name in inputs]
        low = _to_ranks(np.array([[ranges[0][0] for ranges in intervals]]))
        high = _to_ranks(np.array([[ranges[-1][1] for ranges in intervals]]))
        exhaustive, random = True, np.random.default_rng(0)
        for _ in range(_HALVINGS):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            points = np.concatenate([middle, low, high])
            possible = self._possible(np.concatenate([points, low]), np.concatenate([points, high]))
            if len(hits := np.flatnonzero(possible[: len(points)])):
                point = dict(zip(inputs, _to_floats(points[hits[0]]).tolist(), strict=True))
                if self._solves(point):
                    return point, exhaustive
                exhaustive = False
            alive = np.flatnonzero(possible[len(points) :] & (low != high).any(axis=1))
            if not len(alive):
                return None, exhaustive
            if len(alive) > _BEAM:
                alive, exhaustive = _most_promising(random.permutation(alive), low, high), False
            low, middle, high = low[alive], middle[alive], high[alive]
            widest = (high.view(np.uint64) - low.view(np.uint64)).argmax(axis=1)
            halved = np.arange(len(inputs)) == widest[:, None]
            low = np.concatenate([low, np.where(halved, middle + 1, low)])
            high = np.concatenate([np.where(halved, middle, high), high])
        return None, False

    def _possible(self, low: NDArray[np.int64], high: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Tell for each box of ranks whether its intervals leave a solution possible."""
        circuit = self._circuit
        self._work.spend(len(circuit.nodes) * (30 + len(low) // 30))
        bounds = zip(_to_floats(low).T, _to_floats(high).T, strict=True)
        ranges = circuit.enclose(dict(zip(circuit.inputs, bounds, strict=True)), len(low))
        possible = np.ones(len(low), dtype=np.bool_)
        for name in (*circuit.inputs, *self._lets):
            possible &= _overlaps(self._allowed[name], ranges[circuit.slot_of[name]])
        return possible


def _target(wanted: NumberSet, current: float, turn: int) -> float:
    """Choose where a `let` should land: first on a plain number, then in the middle, and last at the edge."""
    low, high = _nearest_interval(wanted, current)
    if turn > 3:
        return low if math.isnan(current) else _clamp(wanted, current)
    middle = low / 2 + high / 2
    return middle if turn > 0 and math.isfinite(middle) else plain_number(low, high)


def _most_promising(boxes: Indices, low: NDArray[np.int64], high: NDArray[np.int64]) -> Indices:
    """Choose the boxes to keep: mostly those nearest to everyday sizes.

    Nearly all floats are huge or tiny, but few examples are.
    """
    one = _to_ranks(np.array(1.0))
    sizes = np.abs(low[boxes]), np.abs(high[boxes])
    least = np.where((low[boxes] < 0) & (high[boxes] > 0), 0, np.minimum(*sizes))
    # In steps of 2 ** 20, so that within everyday sizes the given order decides.
    remoteness = (np.maximum(0, np.maximum(least - one, one - np.maximum(*sizes))) // (20 << 52)).sum(axis=1)
    others = _BEAM // 4
    nearest = np.argsort(remoteness[others:], kind="stable")[: _BEAM - others]
    return np.concatenate([boxes[:others], boxes[others:][nearest]])


def _to_ranks(numbers: Floats) -> NDArray[np.int64]:
    """Number the floats so that consecutive floats have consecutive ranks."""
    sizes = np.abs(numbers).view(np.int64)
    return np.where(numbers < 0, -sizes, sizes)


def _to_floats(ranks: NDArray[np.int64]) -> Floats:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)
