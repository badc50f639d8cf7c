"""What is known of a value on every row, so that no guard is written where it cannot matter."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from treegen.rules.ast.nodes import Value

_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_MOST = 2.0**53
_WHOLE_NUMBERS = {
    "length": (0.0, _MOST),
    "days": (-_MOST, _MOST),
    "years": (-_MOST, _MOST),
    "year": (-_MOST, _MOST),
    "month": (1.0, 12.0),
    "day": (1.0, 31.0),
    "weekday": (1.0, 7.0),
}


class Range(NamedTuple):
    """Bounds on a number, and the special values that it may be. The defaults know only that it is no NaN."""

    low: float = -math.inf
    high: float = math.inf
    may_be_null: bool = True
    may_be_nan: bool = False
    may_be_minus_zero: bool = True

    @property
    def has_zero(self) -> bool:
        return self.low <= 0 <= self.high

    @property
    def has_infinity(self) -> bool:
        return math.isinf(self.low) or math.isinf(self.high)

    @property
    def is_unsigned(self) -> bool:
        return self.low > 0 or (self.low == 0 and not self.may_be_minus_zero)

    def without_nan(self) -> "Range":
        """Return the range once a NaN has been made NULL."""
        return self._replace(may_be_null=self.may_be_null or self.may_be_nan, may_be_nan=False)


def of_constant(value: Value) -> Range:
    if isinstance(value, float):
        return Range(value, value, may_be_null=False, may_be_minus_zero=False)
    return Range(may_be_null=False)


def either(ranges: Sequence[Range]) -> Range:
    """Return the range of a value that is one of these."""
    lows, highs, nulls, nans, minus_zeros = zip(*ranges, strict=True)
    return Range(min(lows), max(highs), any(nulls), any(nans), any(minus_zeros))


def of_call(function: str, operands: Sequence[Range]) -> Range:
    """Return the range of an operator's or a function's result. What is not listed here is unknown."""
    first, joined = operands[0], either(operands)
    if function in _ARITHMETIC:
        return _of_arithmetic(function, *operands)
    if function in _WHOLE_NUMBERS:
        return Range(*_WHOLE_NUMBERS[function], joined.may_be_null, may_be_minus_zero=False)
    match function:
        case "negate":
            return first._replace(low=-first.high, high=-first.low, may_be_minus_zero=first.has_zero)
        case "coalesce":
            return joined._replace(may_be_null=all(operand.may_be_null for operand in operands))
        case "min" | "max":
            pick = min if function == "min" else max
            low, high = pick(operand.low for operand in operands), pick(operand.high for operand in operands)
            is_signed = joined.may_be_minus_zero and low <= 0 <= high
            return joined._replace(low=low, high=high, may_be_minus_zero=is_signed)
        case "abs":
            return first._replace(low=0.0, high=max(-first.low, first.high), may_be_minus_zero=False)
        case "floor" | "ceil" | "round":
            low = max(0.0, first.low - 1) if first.low >= 0 else first.low * 2 - 1
            high = max(0.0, first.high) * 2 + 1
            return first._replace(low=low, high=high, may_be_minus_zero=not first.is_unsigned)
        case "as_decimal":
            # It passes no whole number.
            low = first.low if math.isinf(first.low) else float(math.floor(first.low))
            high = first.high if math.isinf(first.high) else float(math.ceil(first.high))
            return first._replace(low=low, high=high)
        case "sqrt":
            return Range(low=0.0, may_be_nan=True)
    return Range(may_be_nan=joined.may_be_nan)


def _of_arithmetic(sign: str, left: Range, right: Range) -> Range:
    """Bound the result by its corners, since rounding never reverses an order."""
    may_be_null, may_be_nan = left.may_be_null or right.may_be_null, left.may_be_nan or right.may_be_nan
    if sign == "/" and right.has_zero:
        return Range(may_be_nan=may_be_nan or (left.has_infinity and right.has_infinity))
    corners = [_ARITHMETIC[sign](a, b) for a in (left.low, left.high) for b in (right.low, right.high)]
    is_undefined = any(map(math.isnan, corners))
    if sign == "*":
        is_undefined |= (left.has_zero and right.has_infinity) or (left.has_infinity and right.has_zero)
    low, high = (-math.inf, math.inf) if is_undefined else (min(corners), max(corners))
    if sign == "+":
        is_signed = left.may_be_minus_zero and right.may_be_minus_zero
    elif sign == "-":
        is_signed = left.may_be_minus_zero
    else:
        is_signed = not (left.is_unsigned and right.is_unsigned)
    return Range(low, high, may_be_null, may_be_nan or is_undefined, is_signed and low <= 0 <= high)
