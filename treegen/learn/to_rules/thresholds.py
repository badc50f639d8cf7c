"""Choosing the number to write for a cut that lies between two training values."""

import math
import sys

import numpy as np

from treegen.learn.data.dataset import Dataset, DatasetInfo
from treegen.learn.growth.segments import Array
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.presorted import merge_distance

_LARGEST = sys.float_info.max


class ThresholdWriter:
    """Chooses the number to write for a cut that lies between two training values."""

    def __init__(self, info: DatasetInfo, params: ResolvedParameters) -> None:
        self._info = info
        self._params = params
        self._distinct: dict[int, tuple[Array, float]] = {}

    def between(self, feature: int, low: float, high: float) -> tuple[float, bool]:
        """Return a finite threshold between `low` and `high`, and whether the test is `<` and not `<=`."""
        if low == -math.inf:
            return (0.0 if high == math.inf else -_short_from(-high) + 0.0), True
        if high == math.inf:
            return _short_from(low), False
        is_date = self._info.features[feature].kind == "date"
        if self._params.thresholds == "observed":
            low, high = self._observed_around_middle(feature, low, high)
            if is_date or _is_short(low):
                return low, False
            # A long value is replaced by a short one that is still below the next value in the table.
            return shortest(low, _interpolate(low, high, 0.1), low), False
        middle = _interpolate(low, high, 0.5)
        if is_date and self._params.thresholds == "midpoint":
            return float(math.ceil(middle)), True
        if is_date:
            return float(math.floor(middle)), False
        if self._params.thresholds == "midpoint":
            rounded = float(f"{middle:.14g}")
            if not (_is_short(rounded) and low < rounded < high):
                rounded = shortest(_interpolate(low, high, 0.499), _interpolate(low, high, 0.501), middle)
            return (rounded if low < rounded <= high else high), True
        rounded = shortest(_interpolate(low, high, 0.25), _interpolate(low, high, 0.75), middle)
        return (rounded if low <= rounded < high else low), False

    def _observed_around_middle(self, feature: int, low: float, high: float) -> tuple[float, float]:
        """Return the last value in the whole table that is not above the midpoint, and the one after it."""
        if feature not in self._distinct:
            assert isinstance(self._info, Dataset), "observed thresholds need the rows"
            column = self._info.matrix[feature]
            self._distinct[feature] = np.unique(column), merge_distance(column) / 10
        values, slack = self._distinct[feature]
        reach = min(_interpolate(low, high, 0.5 + 1e-9) + slack, math.nextafter(high, -math.inf))
        index = int(values.searchsorted(reach, side="right"))
        return float(values[index - 1]), float(values[index])


def _interpolate(low: float, high: float, share: float) -> float:
    """Return the point at `share` of the way from `low` to `high`. It is at least `low`, and below `high`."""
    point = low * (1 - share) + high * share
    return point if low <= point < high else low


def _is_short(number: float) -> bool:
    return float(f"{number:.9g}") == number


def _short_from(number: float) -> float:
    """Return the number, or if it is long a short one a little above it."""
    return number if _is_short(number) else shortest(number, min(number + abs(number) / 10, _LARGEST), number)


def shortest(lower: float, upper: float, preferred: float) -> float:
    """Return a decimal with the fewest digits from `lower` to `upper`; of those, one near `preferred`."""
    if lower <= 0 <= upper:
        return 0.0
    if lower == upper:
        return lower
    # A range narrower than a step holds at most one of its multiples, so no coarser step need be tried.
    coarsest = -math.floor(math.log10(min(upper - lower, _LARGEST))) - 1
    for decimals in range(coarsest, coarsest + 3):
        for point in (preferred, lower / 2 + upper / 2):
            try:
                rounded = round(point, decimals)
            except OverflowError:
                continue
            if lower <= rounded <= upper:
                return rounded
    return preferred
