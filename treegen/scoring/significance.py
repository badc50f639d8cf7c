"""Whether two samples differ by more than chance."""

import math
from collections.abc import Sequence

import numpy as np

_REACH = 40
"""Standard deviations, beyond which a probability is too small for a float."""


def fisher_exact(hits: int, rows: int, other_hits: int, other_rows: int) -> float:
    """Return the two-sided p-value for a difference of two rates."""
    total, all_hits = rows + other_rows, hits + other_hits
    mean = rows * all_hits / total
    reach = _REACH * (math.sqrt(mean * (1 - all_hits / total) * other_rows / total) + _REACH)
    low, high = max(0, all_hits - other_rows, int(mean - reach)), min(rows, all_hits, int(mean + reach))
    if not low <= hits <= high:
        return 0.0
    # Each hypergeometric probability is the one before it times a simple ratio.
    counts = np.arange(low, high, dtype=np.float64)
    ratios = (all_hits - counts) * (rows - counts) / ((counts + 1) * (other_rows - all_hits + counts + 1))
    logs = np.concatenate([[0.0], np.log(ratios).cumsum()])
    chances = np.exp(logs - logs.max())
    return min(1.0, float(chances[logs <= logs[hits - low] + 1e-7].sum() / chances.sum()))


def normal_test(difference: float, standard_error: float) -> float:
    """Return the two-sided p-value for a difference of means."""
    if not standard_error:
        return 0.0 if difference else 1.0
    return math.erfc(abs(difference) / standard_error / math.sqrt(2))


def holm(p_values: Sequence[float], level: float) -> list[bool]:
    """Tell which p-values are significant, with a chance of at most `level` of even one false alarm."""
    passed = [False] * len(p_values)
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        if p_values[place] > level / (len(p_values) - rank):
            break
        passed[place] = True
    return passed


def wilson_interval(rate: float, rows: float) -> tuple[float, float]:
    """Return the 95% confidence interval of a rate."""
    pull = 1.959964**2 / rows
    middle, half = rate + pull / 2, math.sqrt(pull * rate * (1 - rate) + pull**2 / 4)
    low, high = (middle - half) / (1 + pull), (middle + half) / (1 + pull)
    return low if rate > 0 else 0.0, high if rate < 1 else 1.0


def mean_interval(mean: float, deviation: float, rows: int) -> tuple[float, float] | None:
    """Return the 95% confidence interval of a mean, or None for fewer than three rows.

    `deviation` is the standard deviation as of a population.
    """
    if rows < 3:
        return None
    # Student's quantile by its series in the degrees of freedom, which is within 1% from two of them.
    quantile = sum(term / (rows - 1) ** power for power, term in enumerate((1.96, 2.372, 2.823, 2.556, 1.59)))
    half = quantile * deviation / math.sqrt(rows - 1)
    return mean - half, mean + half
