"""`let`s of plain arithmetic as a circuit, which runs forwards, backwards or on intervals."""

import math
import operator
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treegen.rules.ast.expressions import fold_expression, names_read
from treegen.rules.ast.functions import DECIMAL_SCALES, FUNCTIONS
from treegen.rules.ast.nodes import Call, Constant, Expression, Let, Reference
from treegen.rules.ast.queries import with_operands
from treegen.rules.runtime.table import Floats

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

    The `let`s are as `decimals` restates them. Every value has a slot, whose node is an input (its name), a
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
