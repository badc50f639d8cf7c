"""Choosing inputs that put `let`s of plain arithmetic where a box wants them, or proving that none do.

The `let`s are compiled to a `Circuit`. Inverting it finds most examples; bisection with interval
arithmetic finds the rest, and gives the proofs.
"""

import math
import operator
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treegen.analysis.solver.axes import MISSING_BIT, Interval, OrderedAxis, plain_number
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.formulas import Box
from treegen.analysis.solver.regions import Space
from treegen.rules.ast.expressions import fold_expression, names_read
from treegen.rules.ast.functions import DECIMAL_SCALES, FUNCTIONS
from treegen.rules.ast.nodes import Call, Constant, Expression, Let, Reference, Value
from treegen.rules.ast.queries import with_operands
from treegen.rules.runtime.table import Floats, Indices
from treegen.rules.value_sets import ANYTHING, NumberSet, between

Operator: TypeAlias = Literal["+", "-", "*", "/"]
_APPLY: dict[Operator, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_UNDO: dict[Operator, Operator] = {"+": "-", "-": "+", "*": "/", "/": "*"}
_TINY = math.ulp(0.0)
_AS_DECIMAL = FUNCTIONS["as_decimal"]
_SCALE_ENDS = np.array(
    [[0.0], *([end] for limit, _ in DECIMAL_SCALES for end in (math.nextafter(limit, 0), limit))]
)

_ROUNDS = 6
_BEAM = 256
"""Boxes kept while halving. Once more survive, an example can still be found, but no proof."""
_HALVINGS = 260


class Step(NamedTuple):
    """One operation on the values in two earlier slots."""

    op: Operator
    left: int
    right: int


class Unsigned(NamedTuple):
    """The absolute value of an earlier slot, which only the sizes of `decimals` need."""

    left: int


class Settled(NamedTuple):
    """`as_decimal` of an earlier slot, with the slot of its size."""

    left: int
    size: int


_Node: TypeAlias = str | float | Step | Unsigned | Settled


class Ranges(NamedTuple):
    """Bounds on a value in each of many boxes (NaN if always missing), and whether it may be missing."""

    low: Floats
    high: Floats
    may_be_missing: NDArray[np.bool_]


class Circuit:
    """The arithmetic of some `let`s as a flat list of nodes, run forwards, backwards or on intervals.

    The `let`s are among `Space.computed_lets`. Every value has a slot, whose node is an input (its name), a
    constant or an operation on earlier slots.
    """

    def __init__(self, lets: Sequence[Let], wanted: Collection[str]) -> None:
        needed = with_operands(lets, wanted)
        self._slots: dict[_Node, int] = {}
        self.slot_of: dict[str, int] = {}
        self.reads: dict[str, list[str]] = {}
        """The inputs behind each `let`."""
        for let in lets:
            if let.name in needed:
                self.slot_of[let.name] = fold_expression(let.expression, self._add)
                behind = (self.reads.get(name, [name]) for name in names_read(let.expression))
                self.reads[let.name] = list(dict.fromkeys(name for names in behind for name in names))
        self.nodes = list(self._slots)
        self.inputs = [node for node in self.nodes if isinstance(node, str)]

    def _add(self, part: Expression, inner: list[int]) -> int:
        match part:
            case Reference(name):
                if name not in self.slot_of:
                    self.slot_of[name] = self._slot(name)
                return self.slot_of[name]
            case Constant(float(value)):
                return self._slot(value)
            case Call("negate"):
                return self._slot(Step("*", self._slot(-1.0), inner[0]))
            case Call("abs"):
                return self._slot(Unsigned(*inner))
            case Call("as_decimal"):
                size = inner[1] if inner[1:] else self._slot(Unsigned(*inner))
                return self._slot(Settled(inner[0], size))
            case Call(function) if function in _APPLY:
                return self._slot(Step(function, *inner))
        raise TypeError("a circuit takes `queries.arithmetic_lets` only")

    def _slot(self, node: _Node) -> int:
        return self._slots.setdefault(node, len(self._slots))

    def run(self, point: dict[str, float]) -> list[float]:
        """Compute the value of every slot, with NaN where it is missing."""
        values: list[float] = []
        for node in self.nodes:
            if isinstance(node, Step):
                values.append(_apply(node.op, values[node.left], values[node.right]))
            elif isinstance(node, Unsigned):
                values.append(abs(values[node.left]))
            elif isinstance(node, Settled):
                values.append(_AS_DECIMAL.scalar(values[node.left], values[node.size]))
            else:
                values.append(point[node] if isinstance(node, str) else node)
        return values

    def divisors(self) -> Iterator[int]:
        """Yield the slots by which something is divided."""
        slots = (node.right for node in self.nodes if isinstance(node, Step) and node.op == "/")
        return (slot for slot in slots if not isinstance(self.nodes[slot], Unsigned))

    def invert(self, values: list[float], slot: int, target: float, name: str) -> float:
        """Return a value of the input that should bring the slot to the target, or NaN.

        It is a guess: rounding can spoil it, and so can an input that occurs more than once.
        """
        depends: list[bool] = []
        for node in self.nodes[: slot + 1]:
            if isinstance(node, Step):
                depends.append(depends[node.left] or depends[node.right])
            elif isinstance(node, Unsigned | Settled):
                depends.append(depends[node.left])
            else:
                depends.append(node == name)
        if not depends[slot]:
            return math.nan
        while isinstance(step := self.nodes[slot], Step | Settled):
            if isinstance(step, Settled):
                slot = step.left
            elif depends[step.left]:
                slot, target = step.left, _apply(_UNDO[step.op], target, values[step.right])
            elif step.op in "+*":
                slot, target = step.right, _apply(_UNDO[step.op], target, values[step.left])
            else:
                slot, target = step.right, _apply(step.op, values[step.left], target)
        return target

    def enclose(self, inputs: dict[str, tuple[Floats, Floats]], count: int) -> list[Ranges]:
        """Bound every slot over `count` boxes of inputs that are present. For single points it is exact."""
        never = np.zeros(count, dtype=np.bool_)
        ranges: list[Ranges] = []
        with np.errstate(all="ignore"):
            for node in self.nodes:
                if isinstance(node, Step):
                    ranges.append(_enclose(node, ranges[node.left], ranges[node.right]))
                elif isinstance(node, Unsigned):
                    ranges.append(_enclose_unsigned(ranges[node.left]))
                elif isinstance(node, Settled):
                    ranges.append(_enclose_settled(ranges[node.left], ranges[node.size]))
                elif isinstance(node, str):
                    ranges.append(Ranges(*inputs[node], never))
                else:
                    ranges.append(Ranges(np.full(count, node), np.full(count, node), never))
        return ranges


def _apply(op: Operator, left: float, right: float) -> float:
    return math.nan if op == "/" and right == 0 else float(_APPLY[op](left, right))


def _enclose(step: Step, left: Ranges, right: Ranges) -> Ranges:
    """Bound the result of one step.

    Rounding never reverses an order, so the results at the corners bound every result in between.
    """
    may_be_missing = left.may_be_missing | right.may_be_missing
    near, far = right.low, right.high
    if step.op == "/":
        may_be_missing = may_be_missing | _has_zero(right)
        near, far = np.where(near == 0, _TINY, near), np.where(far == 0, -_TINY, far)
    corners = np.array([_APPLY[step.op](a, b) for a in (left.low, left.high) for b in (near, far)])
    undefined = np.isnan(corners)
    may_be_missing = may_be_missing | undefined.any(axis=0)
    absent = np.isnan(left.low) | np.isnan(right.low)
    if step.op in "*/":
        # Beside 0 * inf or inf / inf there may be zeros that no other corner shows.
        points = (left.low == left.high) & (right.low == right.high)
        corners[undefined & ~points] = 0.0
    low, high = np.fmin.reduce(corners), np.fmax.reduce(corners)
    if step.op == "*":
        may_be_missing = (
            may_be_missing
            | (_has_zero(left) & _has_infinity(right))
            | (_has_infinity(left) & _has_zero(right))
        )
    if step.op == "/":
        unbounded = (near < 0) & (far > 0) & ((left.low != 0) | (left.high != 0))
        low, high = np.where(unbounded, -np.inf, low), np.where(unbounded, np.inf, high)
        absent = absent | (near > far)
    if step.left == step.right:
        low, high = _of_itself(step.op, low, high)
    return Ranges(np.where(absent, np.nan, low), np.where(absent, np.nan, high), may_be_missing)


def _enclose_unsigned(number: Ranges) -> Ranges:
    low = np.maximum(0.0, np.maximum(number.low, -number.high))
    return Ranges(low, np.maximum(-number.low, number.high), number.may_be_missing)


def _enclose_settled(number: Ranges, size: Ranges) -> Ranges:
    """Bound a settled number.

    At one size, settling keeps numbers in order. Among the sizes of one scale, a number settles from some
    size on. So the results at the ends of each scale bound all the others.
    """
    # A size that is missing settles nothing, and nor does one that is infinite.
    sizes = np.clip(_SCALE_ENDS, size.low, np.where(size.may_be_missing, np.inf, size.high))
    assert _AS_DECIMAL.numpy is not None
    low, high = (_AS_DECIMAL.numpy(np, end, sizes) for end in (number.low, number.high))
    return Ranges(low.min(axis=0), high.max(axis=0), number.may_be_missing)


def _of_itself(op: Operator, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Tighten the bounds of `x - x`, `x * x` and `x / x`, whose operands cannot differ."""
    least, greatest = {"+": (-np.inf, np.inf), "-": (0.0, 0.0), "*": (0.0, np.inf), "/": (1.0, 1.0)}[op]
    return np.clip(low, least, greatest), np.clip(high, least, greatest)


def _has_zero(ranges: Ranges) -> NDArray[np.bool_]:
    return (ranges.low <= 0) & (ranges.high >= 0)


def _has_infinity(ranges: Ranges) -> NDArray[np.bool_]:
    return np.isinf(ranges.low) | np.isinf(ranges.high)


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
