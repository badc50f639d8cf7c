"""The values that a proposal may give an input, and how far each is from the row's own."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np
from numpy.typing import NDArray

from treegen.analysis.solver.axes import MISSING_BIT, Axis, OrderedAxis, bits
from treegen.rules.ast.nodes import Input, Value
from treegen.rules.runtime.table import Column, Floats, to_number

_MAX_DECIMALS = 6
_MAX_CHOICES = 200
_MAX_BORDERS = 24
_QUANTILES = 9


class MutableInput:
    """An input that may be changed: the values that it can be given, and how far each is from another.

    Values are the numbers that a `Column` stores. A number moves in the steps that its column shows, such
    as whole units or cents. Its distance is in standard deviations of the column; a new category, or a
    value in place of a missing one, is 1 away.
    """

    def __init__(self, declared: Input, column: Column, axis: Axis) -> None:
        self.name, self.axis, self._kind = declared.name, axis, declared.kind
        self.is_continuous = declared.kind in ("number", "date") and declared.values is None
        self.stored: Floats = column.data.astype(np.float64)
        known = self.stored[np.isfinite(self.stored)]
        self._levels = _all_levels(column, axis)
        self._typical = float(np.median(known)) if len(known) else 0.0
        self._decimals = _decimals_shown(known)
        self._scale = self._unit_of_distance(known)
        self._choices = None if self.is_continuous else self._listed(declared, known)
        self.candidates = self._spread_out(known) if self._choices is None else self._choices[:_MAX_CHOICES]
        """Values that are worth a try."""

    def _unit_of_distance(self, known: Floats) -> float:
        """Return the column's standard deviation; failing that, the size of its typical number, or 1."""
        with np.errstate(over="ignore"):
            spread = float(known.std()) if len(known) else 0.0
        if 0 < spread < math.inf:
            return spread
        if self._kind == "number" and self._typical != 0:
            return abs(self._typical)
        return 1.0

    def _listed(self, declared: Input, known: Floats) -> Floats:
        """List a discrete input's values, commonest first, so that a tie goes to one that real rows have."""
        if self._kind == "text":
            codes = {level: float(code) for code, level in enumerate(self._levels)}
            allowed = [codes[str(value)] for value in declared.values or self._levels]
        else:
            allowed = list(map(to_number, declared.values or (False, True)))
        values, counts = np.unique(known, return_counts=True)
        rows = dict(zip(values.tolist(), counts.tolist(), strict=True))
        return np.array(sorted(allowed, key=lambda value: -rows.get(value, 0)))

    def _spread_out(self, known: Floats) -> Floats:
        """List values in rising order: both sides of the thresholds, the column's range and beyond."""
        assert isinstance(self.axis, OrderedAxis)
        cells = list(bits(self.axis.full ^ MISSING_BIT))
        chosen = np.unique(np.linspace(0, len(cells) - 1, _MAX_BORDERS).round().astype(int)).tolist()
        found = [
            end for place in chosen for interval in self._intervals(1 << cells[place]) for end in interval
        ]
        if len(known):
            found += np.quantile(known, np.linspace(0, 1, _QUANTILES), method="nearest").tolist()
        if self._kind == "number":
            found += [0.0, 2 * float(known.max(initial=1.0)), 2 * float(known.min(initial=0.0))]
        else:
            first, last = self.axis.intervals(self.axis.full)[0]
            found = [value for value in found if first < value < last]
        return np.unique([value for value in found if math.isfinite(value)])

    def drawn(self, values: Column, random: np.random.Generator) -> Column:
        """Return as many candidates. Half are the lowest or the highest, where most answers change."""
        if not len(self.candidates):
            return values
        size = len(values.data)
        at_an_end = self.is_continuous & (random.random(size) < 0.5)
        ends, others = random.choice(self.candidates[[0, -1]], size), random.choice(self.candidates, size)
        return self.column(np.where(at_an_end, ends, others))

    def column(self, stored: Floats) -> Column:
        return Column(self._kind, stored, self._levels)

    def value(self, stored: float) -> Value:
        value = self.column(self.stored).value_of(stored + 0.0)
        assert value is not None
        return value

    def distance(self, before: Floats, after: Floats) -> Floats:
        if self._kind not in ("number", "date"):
            return np.ones(len(before))
        is_known = np.isfinite(before)
        return np.asarray(np.abs(after - np.where(is_known, before, self._typical)) / self._scale + ~is_known)

    def is_within(self, stored: Floats, mask: int) -> NDArray[np.bool_]:
        if not isinstance(self.axis, OrderedAxis):
            values, places = self.column(stored).distinct()
            return np.array([bool(self.axis.cell(value) & mask) for value in values])[places]
        inside = np.isnan(stored) & bool(mask & MISSING_BIT)
        for low, high in self.axis.intervals(mask):
            inside |= (low <= stored) & (stored <= high)
        return inside

    def nearest(self, stored: Floats, mask: int) -> Floats:
        """Return for each value the closest in the set, or NaN if the set has none that can be given."""
        origin = np.where(np.isfinite(stored), stored, round(self._typical, self._decimals))
        if self._choices is None:
            options = [origin.clip(low, high) for low, high in self._intervals(mask)]
        else:
            allowed = self._choices[self.is_within(self._choices, mask)]
            if self._kind == "text":
                # Categories are all equally far away, and the commonest comes first.
                allowed = allowed[:1]
            options = [np.full(len(stored), value) for value in allowed]
        if not options:
            return np.full(len(stored), np.nan)
        stacked: Floats = np.array(options)
        return np.take_along_axis(stacked, np.abs(stacked - origin).argmin(axis=0)[None], axis=0).ravel()

    def halfway(self, one: Floats, other: Floats) -> Floats:
        """Return the value midway between the two, in the column's steps, or NaN if no step lies between."""
        middle = (one / 2 + other / 2).round(self._decimals)
        return np.where((np.minimum(one, other) < middle) & (middle < np.maximum(one, other)), middle, np.nan)

    def _intervals(self, mask: int) -> list[tuple[float, float]]:
        """Return the set's intervals, each drawn in to the column's steps, or else to finer ones."""
        assert isinstance(self.axis, OrderedAxis)
        intervals = [_drawn_in(low, high, self._decimals) for low, high in self.axis.intervals(mask)]
        return [(low, high) for low, high in intervals if low < math.inf and high > -math.inf]


def _all_levels(column: Column, axis: Axis) -> tuple[str, ...]:
    """List a text column's own values, and then those that only the rules name."""
    if axis.kind != "text":
        return column.levels
    named = (str(axis.pick(1 << cell)) for cell in bits(axis.full ^ MISSING_BIT))
    return tuple(dict.fromkeys([*column.levels, *named]))


def _decimals_shown(known: Floats) -> int:
    with np.errstate(over="ignore"):
        for places in range(_MAX_DECIMALS):
            # Numbers that were once float32 have noise in their last digits.
            if np.allclose(known.round(places), known, rtol=2**-23, atol=0):
                return places
    return _MAX_DECIMALS


def _drawn_in(low: float, high: float, decimals: int) -> tuple[float, float]:
    """Shrink an interval to ends with so many decimals, or with more if it holds no such number."""
    for places in range(decimals, 17):
        first, last = _rounded(low, places, ROUND_CEILING), _rounded(high, places, ROUND_FLOOR)
        if first <= last:
            return first, last
    return low, high


def _rounded(number: float, places: int, direction: str) -> float:
    if not math.isfinite(number):
        return number
    return float(Decimal(repr(number)).scaleb(places).to_integral_value(direction).scaleb(-places))
