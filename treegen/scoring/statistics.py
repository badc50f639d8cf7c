"""The statistics behind the figures: how well probabilities set one class apart from the rest, and whether
two samples differ by more than chance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from typing import NamedTuple, Self

import numpy as np

from treegen.rules.runtime.table import Floats, Indices

_MAX_CUTOFFS = 20
_EPSILON = float(np.finfo(np.float64).eps)
_ROUNDING = 1e-12
"""Probabilities this close, as a ratio, come from one total of points that was added up in different ways."""

_REACH = 40
"""The standard deviations that `fisher_exact` covers. Beyond them a probability is too small for a float."""


class Cutoff(NamedTuple):
    """What follows from flagging the rows whose probability is `cutoff` or more, and accepting the rest."""

    cutoff: float
    flagged: float
    """Their share of all rows."""
    rate: float
    """The share of them that have the class."""
    lift: float
    """`rate`, as a multiple of the rate in all rows."""
    recall: float
    """Their share of the rows that have the class."""
    accepted: float
    accepted_rate: float | None


@dataclass(frozen=True, eq=False)
class Ranking:
    """Each distinct probability, from the highest, with the weight of its rows in and out of the class."""

    scores: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, scores: Floats, is_positive: np.ndarray, weights: Floats) -> Self:
        distinct, places = np.unique(scores, return_inverse=True)
        positives = np.bincount(places, weights * is_positive).astype(float)
        negatives = np.bincount(places, weights * ~is_positive).astype(float)
        return cls(distinct[::-1], positives[::-1], negatives[::-1])

    @property
    def weights(self) -> Floats:
        return self.positives + self.negatives

    @property
    def has_both(self) -> bool:
        """Whether there are rows in and out of the class, as the ROC curve and its figures need."""
        return bool(self.positives.any() and self.negatives.any())

    def roc(self) -> tuple[Floats, Floats]:
        """Return the false and true positive rates at each cut-off, from (0, 0) to (1, 1)."""
        return cumulative_shares(self.negatives), cumulative_shares(self.positives)

    def gains(self) -> tuple[Floats, Floats]:
        """Return, at each cut-off, the share of all rows that is flagged and the share of the class."""
        return cumulative_shares(self.weights), cumulative_shares(self.positives)

    def auc(self) -> float:
        false, true = self.roc()
        return float(np.trapezoid(true, false))

    def ks(self) -> float:
        false, true = self.roc()
        return float(np.abs(true - false).max())

    def brier(self) -> float:
        squares = self.positives @ (1 - self.scores) ** 2 + self.negatives @ self.scores**2
        return float(squares / self.weights.sum())

    def log_loss(self) -> float:
        scores = np.concatenate([self.scores, 1 - self.scores])
        return log_loss(scores, np.concatenate([self.positives, self.negatives]))

    def cutoffs(self) -> tuple[Cutoff, ...]:
        flagged, recall = self.gains()  # Both begin with the point at which nothing is flagged.
        caught, weights = self.positives.cumsum(), self.weights.cumsum()
        overall = caught[-1] / weights[-1]
        found = []
        for place in self._cutoff_places():
            rest, rate = slice(place + 1, None), caught[place] / weights[place]
            left = self.weights[rest].sum()
            cutoff = _short_decimal(float(self.scores[place]), float(self.scores[rest].max(initial=-1.0)))
            figures = flagged[place + 1], rate, rate / overall, recall[place + 1], left / weights[-1]
            accepted_rate = float(self.positives[rest].sum() / left) if left else None
            found.append(Cutoff._make([cutoff, *map(float, figures), accepted_rate]))
        return tuple(found)

    def _cutoff_places(self) -> list[int]:
        """Return the last entry that each cut-off flags. None parts scores that differ only by rounding."""
        starts = np.flatnonzero(np.append(True, self.scores[1:] < self.scores[:-1] * (1 - _ROUNDING)))
        ends = np.append(starts[1:], len(self.scores)) - 1
        places: list[int] = ends[band_ends(np.add.reduceat(self.weights, starts), _MAX_CUTOFFS)].tolist()
        return places


def log_loss(probabilities: Floats, weights: Floats) -> float:
    """Return the log loss, from each true class's probability, clipped as scikit-learn clips it."""
    return float(-np.average(np.log(probabilities.clip(_EPSILON, 1 - _EPSILON)), weights=weights))


def band_ends(weights: Floats, most: int) -> Indices:
    """Cut the entries into at most so many bands of about equal weight, and return the last of each.

    If there are no more entries than that, each is a band.
    """
    if len(weights) <= most:
        return np.arange(len(weights))
    shares = cumulative_shares(weights)[1:]
    return np.unique(np.searchsorted(shares, np.arange(1, most + 1) / most))


def cumulative_shares(weights: Floats) -> Floats:
    totals = np.concatenate([[0.0], weights.cumsum()])
    shares: Floats = totals / totals[-1]
    return shares


def _short_decimal(score: float, next_lower: float) -> float:
    """Return a cut-off of few digits between the two, which can be copied into a `>` or `>=` test."""
    exact = Decimal(repr(float(np.nextafter(score, 0.0))))
    for places in range(2, 18):
        floor = float(exact.quantize(Decimal(10) ** -places, ROUND_FLOOR))
        if floor > next_lower:
            return floor
    return score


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
