"""Sets of values as unions of float64 intervals, and their conversion to and from conditions.

A value that is not a number takes part by a code: see `as_number`.
"""

import datetime
import math
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import groupby
from operator import and_, or_
from typing import NamedTuple

from treegen.rules.ast.conditions import all_of, any_of, fold_condition, negate, without_not
from treegen.rules.ast.nodes import And, Atom, Compare, Condition, IsMissing, Kind, Member, Value

INFINITY = math.inf


def next_below(number: float) -> float:
    return math.nextafter(number, -INFINITY)


def next_above(number: float) -> float:
    # Adding zero turns -0.0 into 0.0.
    return math.nextafter(number, INFINITY) + 0.0


@dataclass(frozen=True, slots=True)
class NumberSet:
    """A set of float64 values, in which NaN stands for a missing value.

    Membership is `lowest` at minus infinity, and flips just above each cut. Cuts rise strictly and lie below
    infinity.
    """

    cuts: tuple[float, ...]
    lowest: bool
    missing: bool

    def __contains__(self, number: float) -> bool:
        if math.isnan(number):
            return self.missing
        return self.lowest != bool(bisect_left(self.cuts, number) % 2)

    def __bool__(self) -> bool:
        return self.missing or self.has_numbers

    def __invert__(self) -> "NumberSet":
        return NumberSet(self.cuts, not self.lowest, not self.missing)

    def __and__(self, other: "NumberSet") -> "NumberSet":
        if len(self.cuts) < len(other.cuts):
            return other & self
        cuts: list[float] = []
        for low, high in other.ranges():
            start, stop = bisect_left(self.cuts, low), bisect_left(self.cuts, high)
            if low > -INFINITY and self.lowest != start % 2:
                cuts.append(next_below(low))
            cuts += self.cuts[start:stop]
            if high < INFINITY and self.lowest != stop % 2:
                cuts.append(high)
        return NumberSet(tuple(cuts), self.lowest and other.lowest, self.missing and other.missing)

    def __or__(self, other: "NumberSet") -> "NumberSet":
        return ~(~self & ~other)

    def __xor__(self, other: "NumberSet") -> "NumberSet":
        return from_cuts(self.cuts + other.cuts, self.lowest != other.lowest, self.missing != other.missing)

    @property
    def has_numbers(self) -> bool:
        return self.lowest or bool(self.cuts)

    def with_missing(self, missing: bool) -> "NumberSet":
        return NumberSet(self.cuts, self.lowest, missing)

    def ranges(self) -> Iterator[tuple[float, float]]:
        """Yield the least and the greatest value of each interval, in order."""
        low, inside = -INFINITY, self.lowest
        for cut in self.cuts:
            if inside:
                yield low, cut
            else:
                low = next_above(cut)
            inside = not inside
        if inside:
            yield low, INFINITY

    def points(self) -> list[float] | None:
        """Return the numbers in the set, or None unless they are all finite and isolated."""
        if self.lowest or len(self.cuts) % 2 or any(low != high for low, high in self.ranges()):
            return None
        return list(self.cuts[1::2])


ANYTHING = NumberSet((), True, True)
NOTHING = ~ANYTHING


def from_cuts(cuts: Iterable[float], lowest: bool, missing: bool) -> NumberSet:
    """Build a set from cuts in any order. Two equal cuts cancel."""
    kept: list[float] = []
    for cut in sorted(cuts):
        if kept and kept[-1] == cut:
            kept.pop()
        elif cut < INFINITY:
            kept.append(cut + 0.0)
    return NumberSet(tuple(kept), lowest, missing)


def at_most(limit: float, missing: bool) -> NumberSet:
    return NumberSet((limit + 0.0,) if limit < INFINITY else (), True, missing)


def between(ranges: Iterable[tuple[float, float]], missing: bool = False) -> NumberSet:
    """Return the union of ranges that do not overlap, both ends included."""
    cuts, lowest = [], False
    for low, high in ranges:
        lowest = lowest or low == -INFINITY
        cuts += [high] if low == -INFINITY else [next_below(low), high]
    return from_cuts(cuts, lowest, missing)


def one_of(numbers: Iterable[float], missing: bool = False) -> NumberSet:
    """Return the set of these numbers, which must be distinct."""
    return between(((number, number) for number in numbers), missing)


def as_number(value: Value) -> float:
    """Return the code of a number, a boolean or a date. A date's is its ordinal, so order is kept."""
    assert not isinstance(value, str), "text has codes only in a list of known values"
    return float(value.toordinal() if isinstance(value, datetime.date) else value)


def from_condition(condition: Condition, code: Callable[[Value], float] = as_number) -> NumberSet:
    """Return the values for which a condition on one name is true."""
    if isinstance(condition, Atom):
        return _from_test(condition, code)

    def combine(part: Condition, operands: list[NumberSet]) -> NumberSet:
        if isinstance(part, Atom):
            return _from_test(part, code)
        return reduce(and_ if isinstance(part, And) else or_, operands)

    return fold_condition(without_not(condition), combine)


def _from_test(test: Atom, code: Callable[[Value], float]) -> NumberSet:
    if isinstance(test, IsMissing):
        return NumberSet((), lowest=test.negated, missing=not test.negated)
    if isinstance(test, Member):
        members = one_of(map(code, test.values))
        return (~members).with_missing(False) if test.negated else members
    number = code(test.value) + 0.0
    if test.op in ("==", "!="):
        return NumberSet((next_below(number), number), lowest=test.op == "!=", missing=False)
    cut = number if test.op in ("<=", ">") else next_below(number)
    return NumberSet((cut,), lowest=test.op in ("<", "<="), missing=False)


def is_simpler_condition(side: NumberSet, other: NumberSet) -> bool:
    """Whether `side` makes a simpler `if` than `other`. An `else` takes missing values without a test."""
    if not (side.has_numbers and other.has_numbers):
        return not side.has_numbers
    if side.missing != other.missing:
        return other.missing
    listed, other_listed = side.points(), other.points()
    return listed is not None and (other_listed is None or len(listed) < len(other_listed))


def to_condition(
    name: str, kind: Kind, chosen: NumberSet, other: NumberSet, values: Mapping[float, Value]
) -> Condition:
    """Return the simplest condition on `name` that is true for `chosen` and not for `other`.

    Neither set is empty, and a value outside both may go either way. `values` gives the text or date that
    each code stands for. Only numbers can be written as ranges: for another kind, one set must be finite.
    """
    if not chosen.has_numbers:
        return IsMissing(name)
    if not other.has_numbers:
        return IsMissing(name, negated=True)
    if (codes := chosen.points()) is not None:
        test = _list_test(name, kind, [values.get(code, code) for code in codes], negated=False)
    elif (codes := other.points()) is not None:
        test = _list_test(name, kind, [values.get(code, code) for code in codes], negated=True)
    else:
        test = _range_tests(name, chosen, other)
    return any_of([test, IsMissing(name)]) if chosen.missing else test


def _list_test(name: str, kind: Kind, values: list[Value], negated: bool) -> Condition:
    if kind == "boolean":
        is_true = Compare(name, "==", True)
        return is_true if bool(values[0]) != negated else negate(is_true)
    if kind == "number" and len(values) == 1:
        return Compare(name, "!=" if negated else "==", values[0])
    return Member(name, tuple(values), negated)


class _Interval(NamedTuple):
    low: float
    high: float
    is_chosen: bool


def _range_tests(name: str, chosen: NumberSet, other: NumberSet) -> Condition:
    """Write one range for each run of chosen intervals. The first and the last run need only one bound."""
    intervals = [_Interval(low, high, True) for low, high in chosen.ranges()]
    intervals += [_Interval(low, high, False) for low, high in other.ranges()]
    runs = [list(run) for _, run in groupby(sorted(intervals), key=lambda interval: interval.is_chosen)]
    tests: list[Condition] = []
    for index, run in enumerate(runs):
        if not run[0].is_chosen:
            continue
        low, high = run[0].low, run[-1].high
        if low == high and abs(low) < INFINITY:
            tests.append(Compare(name, "==", low))
            continue
        bounds = []
        if index > 0:
            bounds.append(_lower_bound(name, low))
        if index < len(runs) - 1:
            bounds.append(_upper_bound(name, high))
        tests.append(all_of(bounds))
    return any_of(tests)


def _lower_bound(name: str, low: float) -> Compare:
    cut = next_below(low)
    return Compare(name, ">=", low) if _is_shorter_above(cut) else Compare(name, ">", cut)


def _upper_bound(name: str, high: float) -> Compare:
    return Compare(name, "<", next_above(high)) if _is_shorter_above(high) else Compare(name, "<=", high)


def _is_shorter_above(cut: float) -> bool:
    """Whether to write a cut as the next float above it. Rules cannot hold an infinity."""
    return cut == -INFINITY or (cut < sys.float_info.max and len(repr(next_above(cut))) + 2 < len(repr(cut)))
