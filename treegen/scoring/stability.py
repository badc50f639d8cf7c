"""The population stability index, and how much of it chance can explain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treegen.rules.runtime.table import Floats

LEVEL = 0.05
"""The accepted chance of a false alarm."""
_MODERATE, _LARGE = 0.1, 0.25
_EMPTY_BIN = 0.5
"""The rows that an empty bin is taken to have, since the index has no value for a share of 0."""
_DRAWS = 400


class Shares(NamedTuple):
    """Each bin's share of the earlier and of the new table, and the effective sizes of the two."""

    before: Floats
    now: Floats
    earlier_rows: int
    rows: int


def psi_parts(before: Floats, now: Floats, larger_size: float) -> Floats:
    """Return each bin's part of the index, from its two shares."""
    low, high = np.minimum(before, now), np.maximum(before, now)
    low = np.where(low > 0, low, np.minimum(_EMPTY_BIN / larger_size, high))
    ratios = np.divide(high, low, out=np.ones_like(high), where=low > 0)
    return np.asarray((high - low) * np.log(ratios))


def psi_by_chance(comparisons: Sequence[Shares]) -> list[float]:
    """Return a limit for each index. If nothing has shifted, the chance that any exceeds its own is `LEVEL`.

    The tables are drawn, since the chi-squared approximation fails where bins have few rows.
    """
    if not comparisons:
        return []
    random = np.random.default_rng(0)
    drawn = np.array([_drawn_indices(shares, random) for shares in comparisons])
    limits = np.quantile(drawn, 1 - LEVEL, axis=1, keepdims=True, method="higher")
    # Among many indices one is likely to pass its own limit, so all the limits rise by one factor.
    worst = np.divide(drawn, limits, out=np.zeros_like(drawn), where=limits > 0).max(axis=0)
    raised: list[float] = (limits[:, 0] * np.quantile(worst, 1 - LEVEL, method="higher")).tolist()
    return raised


def _drawn_indices(shares: Shares, random: np.random.Generator) -> Floats:
    before, now, earlier_rows, rows = shares
    pooled = (before * earlier_rows + now * rows) / (earlier_rows + rows)
    first, second = (random.multinomial(size, pooled, _DRAWS) / size for size in (earlier_rows, rows))
    return np.asarray(psi_parts(first, second, max(earlier_rows, rows)).sum(axis=1))


def is_shift(psi: float, chance: float) -> bool:
    """Whether an index is large enough to matter, and more than chance explains."""
    return psi >= _MODERATE and psi > chance


def verdict_on(psi: float, chance: float) -> str:
    """Say in words how far the rows have moved beyond what chance gives."""
    if not is_shift(psi, chance):
        return "stable" if psi < _MODERATE else "within chance"
    return "a moderate shift" if psi - chance < _LARGE else "a large shift"
