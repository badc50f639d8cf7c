"""Rounding thresholds to short decimals that route a given table's values as the exact ones do."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from treegen.rules.runtime.table import Floats
from treegen.rules.value_sets import INFINITY, NumberSet, from_cuts, next_above, next_below


class ThresholdRounder:
    """Moves one column's cuts, keeping each of the column's values on its side."""

    def __init__(self, values: Floats) -> None:
        self._values = np.unique(values[~np.isnan(values)])

    def tidy(self, numbers: NumberSet) -> NumberSet:
        # Two cuts that enclose a single value test for that value, which is as short as it gets.
        cuts = set(numbers.cuts)
        moved = (
            cut if {next_below(cut), next_above(cut)} & cuts else self._shortest(cut) for cut in numbers.cuts
        )
        return from_cuts(moved, numbers.lowest, numbers.missing)

    def _shortest(self, cut: float) -> float:
        """Return the shortest decimal near the cut that has the same values on each side."""
        index = int(np.searchsorted(self._values, cut, side="right"))
        below = float(self._values[index - 1]) if index else -INFINITY
        above = float(self._values[index]) if index < len(self._values) else INFINITY
        if cut == -INFINITY:
            return cut
        exact = Decimal(repr(cut))
        # Rounding starts at the leading digit, so the cut stays near even where the values are far apart.
        for power in range(max(exact.adjusted(), 0), int(exact.as_tuple().exponent), -1):
            unit = Decimal(1).scaleb(power)
            rounded = (float(exact.quantize(unit, rounding)) for rounding in (ROUND_FLOOR, ROUND_CEILING))
            fitting = [number for number in rounded if below <= number <= above and math.isfinite(number)]
            if fitting:
                best = min(fitting, key=lambda number: (number == above, abs(number - cut)))
                return next_below(best) if best == above else best
        return cut
