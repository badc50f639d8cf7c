"""What a function's result can be, given ranges for its arguments. Each row of `FUNCTIONS` has its `Bounds`.

Everything here is true of float64 itself, with its rounding and its infinities. A date counts as its
ordinal, and a boolean as 0 or 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, TypeAlias

INF = math.inf
TINY = math.ulp(0.0)
"""The least positive float, and so the least gap between two floats."""


class Range(NamedTuple):
    """The numbers from `low` to `high`, both included, and perhaps the missing value."""

    low: float = -INF
    high: float = INF
    missing: bool = False

    def __and__(self, other: Range) -> Range:
        low, high = max(self.low, other.low), min(self.high, other.high)
        missing = self.missing and other.missing
        return Range(low, high, missing) if low <= high else Range(INF, -INF, missing)

    def __or__(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high), self.missing or other.missing)

    @property
    def has_values(self) -> bool:
        return self.low <= self.high

    @property
    def is_point(self) -> bool:
        """Whether it has just one number."""
        return self.low == self.high

    @property
    def sign(self) -> int | None:
        """1 if no number is negative, -1 if none is positive, and else None."""
        return 1 if self.low >= 0 else -1 if self.high <= 0 else None

    @property
    def size(self) -> float:
        """The greatest absolute value."""
        return max(-self.low, self.high)

    def holds(self, number: float) -> bool:
        return self.low <= number <= self.high

    def with_missing(self, missing: bool) -> Range:
        return Range(self.low, self.high, missing)

    def widened(self, slack: float = 0.0) -> Range:
        """Move each end out by the slack, and then by one more float."""
        return Range(
            math.nextafter(self.low - slack, -INF), math.nextafter(self.high + slack, INF), self.missing
        )


ONLY_MISSING = Range(INF, -INF, missing=True)
Ranges: TypeAlias = Sequence[Range]
Apply: TypeAlias = Callable[..., float]
"""The function on numbers. It gives NaN where the result is missing."""
Slopes: TypeAlias = Sequence[int | None]


def point(number: float) -> Range:
    return ONLY_MISSING if math.isnan(number) else Range(number, number)


class Line(NamedTuple):
    """The inequality `result * RESULT + sum(arguments[i] * ARGUMENT[i]) <= limit`, for finite values.

    RESULT is the function's value before it is rounded.
    """

    result: float | Fraction
    arguments: Sequence[float | Fraction]
    limit: float = 0.0


def _around(arguments: Sequence[float | Fraction], below: float = 0.0, above: float = 0.0) -> list[Line]:
    """Say that the result is at most so far below and above a weighted sum of the arguments."""
    return [Line(1, [-weight for weight in arguments], above), Line(-1, arguments, below)]


class Bounds:
    """The bounds of a function of which only the extent of its results is known.

    Every argument that the methods get has some number, unless it lies past the `needed` ones.
    """

    needed: int | None = None
    """How many arguments must be present for there to be a result. None means all."""
    rounding = 0.0
    """The share of itself by which the result may be rounded."""
    of_itself = Range()
    """The range of the result where both arguments are one and the same number."""

    def __init__(self, least: float = -INF, greatest: float = INF, *, whole: bool = False) -> None:
        self.extent, self._is_whole = Range(least, greatest), whole

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        """Return a range around every result. It has the missing value if some result may be undefined."""
        return self.extent

    def undo(self, result: Range, arguments: Ranges, place: int) -> Range:
        """Return a range around the values of one argument that can give such a result."""
        return Range()

    def slopes(self, arguments: Ranges) -> Slopes:
        """For each argument: 1 if the result never falls as that rises, -1 if it never rises, else None."""
        return [None] * len(arguments)

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        """Yield linear inequalities that hold between the result and the arguments, in these ranges."""
        yield from ()

    def decimals(self, decimals: Sequence[int | None], arguments: Ranges) -> int | None:
        """Return the most decimals that the result has, given those of the arguments. None is any number."""
        return 0 if self._is_whole else None


class Monotone(Bounds):
    """The bounds of a function that always moves one way with each argument.

    `near` says that the result is at most `below` and `above` the sum of the arguments times `weights`.
    """

    def __init__(
        self,
        *slopes: int,
        whole: bool = False,
        near: tuple[Sequence[float | Fraction], float, float] | None = None,
    ) -> None:
        super().__init__(whole=whole)
        self._slopes, self._near = slopes, near

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        ends = [(low, high)[::slope] for (low, high, _), slope in zip(arguments, self._slopes, strict=False)]
        least, greatest = zip(*ends, strict=True)
        return Range(apply(*least), apply(*greatest))

    def slopes(self, arguments: Ranges) -> Slopes:
        return self._slopes[: len(arguments)]

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        if self._near is not None:
            yield from _around(*self._near)


class Anniversaries(Monotone):
    """The bounds of `years`, which counts the anniversaries of one date up to another."""

    def __init__(self) -> None:
        years_a_day = Fraction(400, 146_097)
        super().__init__(-1, 1, whole=True, near=([-years_a_day, years_a_day], 1.01, 0.01))

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        yield from super().lines(result, arguments)
        if result.low >= 0:
            # Over a few years, the lengths of a year say more than their mean.
            yield from (Line(365, [1, -1]), Line(-366, [-1, 1], 365))


class Cyclic(Bounds):
    """The bounds of a part of a date, which counts from 1 to `last`, and takes at least `days` to recur."""

    def __init__(self, last: float, days: int) -> None:
        super().__init__(1.0, last, whole=True)
        self._days = days

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        first, last, _ = arguments[0]
        between = Range(apply(first), apply(last))
        return between if last - first < self._days and between.has_values else self.extent


class Root(Monotone):
    """The bounds of `sqrt`."""

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        low, high, _ = arguments[0]
        return Range(apply(max(low, 0.0)), apply(high), low < 0) if high >= 0 else ONLY_MISSING


class Rounding(Monotone):
    """The bounds of `round`, whose second argument is a constant."""

    rounding = 2.0**-50

    def slopes(self, arguments: Ranges) -> Slopes:
        return [1, None][: len(arguments)]

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        # The nudge adds up to 2**-10 of a step, and scaling a large number up to half a step.
        steps = 0.51 if arguments[0].size * 10 ** self._digits(arguments) < 2.0**40 else 2.0
        slack = steps / 10 ** self._digits(arguments)
        yield from _around([1], slack, slack)

    def decimals(self, decimals: Sequence[int | None], arguments: Ranges) -> int | None:
        return self._digits(arguments)

    @staticmethod
    def _digits(arguments: Ranges) -> int:
        return int(arguments[1].low) if arguments[1:] else 0


class _Selecting(Bounds):
    """The bounds of a function whose result has the digits of one of its arguments."""

    def decimals(self, decimals: Sequence[int | None], arguments: Ranges) -> int | None:
        return most_decimals(decimals)


def most_decimals(decimals: Sequence[int | None]) -> int | None:
    known = [count for count in decimals if count is not None]
    return max(known) if len(known) == len(decimals) else None


class Lenient(_Selecting):
    """The bounds of `coalesce`, whose result is one of its arguments."""

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        return Range(min(each.low for each in arguments), max(each.high for each in arguments))

    def slopes(self, arguments: Ranges) -> Slopes:
        return [1] * len(arguments)


class Extreme(_Selecting):
    """The bounds of `max` (the `side` is 1) or `min` (it is -1)."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        lows, highs, _ = zip(*arguments, strict=True)
        return Range(apply(*lows), apply(*highs))

    def undo(self, result: Range, arguments: Ranges, place: int) -> Range:
        if not any((other & result).has_values for at, other in enumerate(arguments) if at != place):
            return result
        return Range(high=result.high) if self.side > 0 else Range(low=result.low)

    def slopes(self, arguments: Ranges) -> Slopes:
        return [1] * len(arguments)

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        for place in range(len(arguments)):
            yield Line(-self.side, [0] * place + [self.side])


class Signed(_Selecting):
    """The bounds of negation (the `factor` is -1), or of `abs` (it is None, as it follows the sign)."""

    def __init__(self, factor: int | None) -> None:
        super().__init__()
        self._factor = factor

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        (number,), (slope,) = arguments, self.slopes(arguments)
        return Range(0.0, number.size) if slope is None else _times(number, slope)

    def undo(self, result: Range, arguments: Ranges, place: int) -> Range:
        either = (_times(result, -1) & arguments[0]) | (result & arguments[0])
        return either if self._factor is None else _times(result, -1)

    def slopes(self, arguments: Ranges) -> Slopes:
        return [self._factor or arguments[0].sign]

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        (slope,) = self.slopes(arguments)
        yield from [Line(-1, [1]), Line(-1, [-1])] if slope is None else _around([slope])


def _times(numbers: Range, sign: int) -> Range:
    return Range(numbers.low, numbers.high) if sign > 0 else Range(-numbers.high, -numbers.low)


class _Arithmetic(Bounds):
    """The bounds of an operator. Rounding never reverses an order, so the corners bound what lies between."""

    rounding = 2.0**-52

    def decimals(self, decimals: Sequence[int | None], arguments: Ranges) -> int | None:
        return 0 if all(count == 0 for count in decimals) else None


class Addition(_Arithmetic):
    """The bounds of `+` (the `sign` is 1) or `-` (it is -1)."""

    def __init__(self, sign: int) -> None:
        super().__init__()
        self._sign = sign
        self.of_itself = Range() if sign > 0 else point(0.0)

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        return _sum(arguments[0], _times(arguments[1], self._sign))

    def undo(self, result: Range, arguments: Ranges, place: int) -> Range:
        other = _times(arguments[1], self._sign) if place == 0 else arguments[0]
        # An infinite term gives an infinite result whatever is added to it.
        if other.high == result.high == INF or other.low == result.low == -INF:
            return Range()
        term = _sum(result.widened(), _times(other, -1))
        return term if place == 0 else _times(term, self._sign)

    def slopes(self, arguments: Ranges) -> Slopes:
        return [1, self._sign]

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        yield from _around([1, self._sign])


def _sum(left: Range, right: Range) -> Range:
    low, high = left.low + right.low, left.high + right.high
    is_undefined = math.isnan(left.low + right.high) or math.isnan(left.high + right.low)
    # An end is NaN only if one term is a lone infinity, which every defined sum then equals.
    if math.isnan(low):
        return point(high).with_missing(True)
    return Range(low, low if math.isnan(high) else high, is_undefined)


class Product(_Arithmetic):
    """The bounds of `*`."""

    of_itself = Range(low=0.0)

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        return _product(*arguments)

    def undo(self, result: Range, arguments: Ranges, place: int) -> Range:
        return _factor(result.widened(), arguments[1 - place])

    def slopes(self, arguments: Ranges) -> Slopes:
        return [arguments[1].sign, arguments[0].sign]

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        for side, weight in _envelope(arguments[0], arguments[1]):
            yield Line(side, [0, -side * weight])
        for side, weight in _envelope(arguments[1], arguments[0]):
            yield Line(side, [-side * weight])


class Quotient(_Arithmetic):
    """The bounds of `/`."""

    of_itself = point(1.0)

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        return _quotient(*arguments)

    def undo(self, result: Range, arguments: Ranges, place: int) -> Range:
        if place == 1:
            # Any divisor that is large enough gives a quotient that rounds to zero.
            return Range() if result.widened().holds(0.0) else _factor(arguments[0], result.widened())
        if result.holds(0.0) and arguments[1].size == INF:
            return Range()
        return _product(result.widened(), arguments[1])

    def slopes(self, arguments: Ranges) -> Slopes:
        above, below = (each.sign for each in arguments)
        return [below, None if above is None or below is None else -above]

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        # The dividend is the product of the other two.
        for side, weight in _envelope(result.widened(), arguments[1]):
            yield Line(0, [side, -side * weight])
        above, below = (each.sign for each in arguments)
        unrounded = _times(Range(low=0.0), above * below) if above and below else Range()
        for side, weight in _envelope(arguments[1], unrounded):
            yield Line(-side * weight, [side])

    def decimals(self, decimals: Sequence[int | None], arguments: Ranges) -> int | None:
        return None


def _product(left: Range, right: Range) -> Range:
    # Beside a corner of zero times infinity there may be zeros that no other corner shows.
    corners = [a * b if a and b else 0.0 for a in left[:2] for b in right[:2]]
    is_undefined = (left.holds(0.0) and right.size == INF) or (right.holds(0.0) and left.size == INF)
    return Range(min(corners), max(corners), is_undefined)


def _quotient(dividend: Range, divisor: Range) -> Range:
    found = Range(INF, -INF, divisor.holds(0.0) or dividend.size == divisor.size == INF)
    for side in (divisor & Range(high=-TINY), divisor & Range(low=TINY)):
        if side.has_values:
            corners = [0.0 if math.isinf(b) else a / b for a in dividend[:2] for b in side[:2]]
            found |= Range(min(corners), max(corners))
    return found


def _factor(product: Range, other: Range) -> Range:
    """Return a range around the numbers that give such a product with the other factor."""
    if (product.holds(0.0) and other.holds(0.0)) or product.size == other.size == INF:
        return Range()
    return _quotient(product, other)


def _envelope(bounded: Range, signed: Range) -> Iterator[tuple[int, float]]:
    """Yield each `side` and `weight` for which `side * (bounded * signed - weight * signed) <= 0`."""
    sign = 1 if bounded.is_point else signed.sign
    if sign is not None:
        for side, weight in ((-sign, bounded.low), (sign, bounded.high)):
            if abs(weight) < 1e300:
                yield side, weight


LESS, EQUAL, MORE = 1, 2, 4
"""The ways in which one number can stand to another. A set of them is a bit mask."""
ANY_ORDER = LESS | EQUAL | MORE


def orders(left: Range, right: Range) -> int:
    """Return the ways in which a number of one range can stand to a number of the other."""
    if not (left.has_values and right.has_values):
        return 0
    return LESS * (left.low < right.high) | EQUAL * (left & right).has_values | MORE * (left.high > right.low)


def mirrored(ways: int) -> int:
    """Return the same orders, seen from the other number."""
    return ways & EQUAL | MORE * bool(ways & LESS) | LESS * bool(ways & MORE)


class Comparison(Bounds):
    """The bounds of a comparison, which is true if its sides stand in one of these `ways`."""

    def __init__(self, ways: int) -> None:
        super().__init__(0.0, 1.0, whole=True)
        self._ways = ways

    def ways_for(self, result: Range) -> int:
        """Return the ways in which the sides can stand if the comparison has such a result."""
        return self._ways * result.holds(1.0) | (ANY_ORDER ^ self._ways) * result.holds(0.0)

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        possible = orders(*arguments)
        return Range(float(not possible & ~self._ways), float(bool(possible & self._ways)))

    def undo(self, result: Range, arguments: Ranges, place: int) -> Range:
        ways, other = self.ways_for(result), arguments[1 - place]
        ways = mirrored(ways) if place else ways
        return Range(-INF if ways & LESS else other.low, INF if ways & MORE else other.high)

    def slopes(self, arguments: Ranges) -> Slopes:
        slope = bool(self._ways & MORE) - bool(self._ways & LESS)
        return [slope or None, -slope or None]

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        ways = self.ways_for(result)
        gap = 0.0 if ways & EQUAL else TINY
        if not ways & MORE:
            yield Line(0, [1, -1], -gap)
        if not ways & LESS:
            yield Line(0, [-1, 1], -gap)


class Settling(Bounds):
    """The bounds of `as_decimal`, which moves a number by at most 2**-50 of its size.

    `limits` are the sizes at which it changes its scale. From the last one on, it changes no number.
    """

    needed = 1

    def __init__(self, limits: Sequence[float]) -> None:
        super().__init__()
        self._limits = limits

    def enclose(self, apply: Apply, arguments: Ranges) -> Range:
        low, high, _ = arguments[0]
        if len(arguments) == 1:
            return Range(apply(low), apply(high))
        # At one size, settling keeps numbers in order. Among the sizes of one scale, a number settles from
        # some size on. So the results at the ends of each scale bound all the others.
        least, greatest, may_be_missing = arguments[1]
        sizes = [least, greatest] if least <= greatest else []
        for limit in self._limits:
            if least < limit <= greatest:
                sizes += [math.nextafter(limit, 0), limit]
        if may_be_missing:
            sizes.append(INF)
        return Range(min(apply(low, size) for size in sizes), max(apply(high, size) for size in sizes))

    def undo(self, result: Range, arguments: Ranges, place: int) -> Range:
        if place == 1:
            return Range()
        if len(arguments) > 1:
            return result.widened(self._slack(arguments[1]))
        low, high = (min(abs(end), self._limits[-1]) * 2.0**-49 for end in result[:2])
        return Range(result.low - low, result.high + high).widened()

    def slopes(self, arguments: Ranges) -> Slopes:
        return [1, None][: len(arguments)]

    def lines(self, result: Range, arguments: Ranges) -> Iterator[Line]:
        slack = self._slack(arguments[-1])
        yield from _around([1], slack, slack)
        share = Fraction(1, 2**49)
        if len(arguments) > 1:
            yield from (Line(1, [-1, -share]), Line(-1, [1, -share]))
        elif (sign := arguments[0].sign) is not None:
            yield from (Line(1, [-1 - sign * share]), Line(-1, [1 - sign * share]))

    def _slack(self, size: Range) -> float:
        return min(max(size.size, 0.0), self._limits[-1]) * 2.0**-49
