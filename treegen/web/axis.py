"""The axis of a column's plot, on which each bin of about equally many rows is one unit wide."""

import math
from bisect import bisect_right

from treegen.rules.runtime.table import to_number
from treegen.shaping.profiles import Profile
from treegen.shaping.sides import Edge


class Axis:
    """Converts between thresholds and positions, which run from 0 to the number of bins."""

    def __init__(self, profile: Profile) -> None:
        self._lows = [to_number(found.low) for found in profile.bins if found.low is not None]
        self._highs = [to_number(found.high) for found in profile.bins if found.high is not None]

    def position(self, edge: Edge) -> float:
        """Return where a threshold is drawn: between two bins, or as far into one as it lies in its range."""
        begun = bisect_right(self._lows, edge.limit)
        if not begun or edge.limit >= self._highs[begun - 1]:
            return begun
        low, high = self._lows[begun - 1], self._highs[begun - 1]
        share = (edge.limit / 2 - low / 2) / (high / 2 - low / 2)
        return begun - 1 + (share if math.isfinite(share) else 0.5)

    def value(self, position: float) -> float:
        """Return the stored value at a position. In a bin of one value, it is in the nearer gap."""
        count = len(self._lows)
        if count < 2:
            return self._lows[0] if count else 0.0
        position = min(max(position, 0), count)
        index = min(int(position), count - 1)
        low, high, share = self._lows[index], self._highs[index], position - index
        if low < high and math.isfinite(low) and math.isfinite(high) and 0 < share < 1:
            return low * (1 - share) + high * share
        gap = min(max(round(position), 1), count - 1)
        around = [value for value in (self._highs[gap - 1], self._lows[gap]) if math.isfinite(value)]
        return sum(value / len(around) for value in around)
