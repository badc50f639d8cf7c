"""Threshold search at the edges of bins. It reads only histograms, so it works with any `Statistics`.

Under monotone constraints, each node has bounds on its value, which is its mean or the share of the
second class. A split is allowed only if both children lie within them. A split on a constrained feature
must also put its children in order, and then divides the bounds halfway between them. Every node below
the one child therefore stays on its side of every node below the other, so the constraints hold for the
whole tree however it is pruned.
"""

from typing import TypeVar

import numpy as np

from treegen.errors import LearnError
from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.growth.splits import Splits
from treegen.learn.growth.statistics import BinHistograms, Frontier, NodeSummary, Statistics
from treegen.learn.segments import Array, Segments
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import (
    NO_GAIN,
    Candidates,
    Constraint,
    MissingSide,
    is_admissible,
    missing_sides,
)
from treegen.learn.splitters.categorical import best_categorical_splits
from treegen.learn.splitters.criteria import SIZE, SUMS, WEIGHT, Criterion, criterion_named, gain_of

_LEAST_STEP = 1e-6
_MARGIN = 1e-3
"""The share of a step that stays free on each side of its middle, so that rounding cannot cross it."""
_Amount = TypeVar("_Amount", float, Array)


def can_use_histograms(params: ResolvedParameters) -> bool:
    """Tell whether a search by bins can apply the parameters.

    The gain ratio and C4.5's rules for thresholds need to see every value of every feature.
    """
    has_c45_rule = params.merge_close_values or params.scale_min_leaf or params.penalise_thresholds
    return params.criterion != "gain-ratio" and not has_c45_rule


class HistogramSplitter:
    """Cuts only between bins, so it is exact only where each bin holds a single value."""

    def __init__(self, params: ResolvedParameters, criterion: Criterion) -> None:
        if not can_use_histograms(params):
            raise LearnError("a histogram search cannot apply the gain ratio or C4.5's rules for thresholds")
        self._params = params
        self._criterion = criterion

    def best_splits(self, statistics: Statistics, constraint: Constraint | None = None) -> Candidates:
        candidates = best_categorical_splits(statistics, self._criterion, self._params, constraint)
        search = EdgeSearch(statistics.frontier, self._criterion, self._params, candidates)
        for histograms in statistics.bin_histograms():
            search.score(histograms, search.sides(histograms), constraint)
        return candidates


class EdgeSearch:
    """Scores the bin edges of one frontier, and records the best cuts in `candidates`."""

    def __init__(
        self, frontier: Frontier, criterion: Criterion, params: ResolvedParameters, candidates: Candidates
    ) -> None:
        self._frontier = frontier
        self._criterion = criterion
        self._params = params
        self._candidates = candidates

    def sides(self, histograms: BinHistograms) -> list[MissingSide]:
        """Return the placements of the missing values to try."""
        missing = histograms.stats[..., -1:] if histograms.stats[SIZE, ..., -1].any() else None
        return missing_sides(
            self._frontier.totals[:, None, :, None], missing, self._params.missing == "learn"
        )

    def score(
        self, histograms: BinHistograms, sides: list[MissingSide], constraint: Constraint | None = None
    ) -> tuple[Array, Array]:
        """Offer each feature's best edge.

        Return each node's best gain, and the stats left of every edge without the missing values.
        """
        inside = histograms.stats[..., :-1]
        known, is_filled = np.cumsum(inside, axis=-1), inside[SIZE] > 0
        features, nodes = np.broadcast_arrays(histograms.features[:, None], np.arange(self._frontier.count))
        best = np.full(self._frontier.count, NO_GAIN)
        for side in sides:
            left = known if side.missing_branch else known + side.before
            is_allowed = is_filled & is_admissible(left, side.whole, self._params.min_leaf)
            if constraint is not None:
                is_threshold = known[SIZE] < known[SIZE, ..., -1:]
                is_allowed &= constraint(
                    features[..., None], nodes[..., None], left, side.whole, is_threshold
                )
            gains = np.where(is_allowed, gain_of(self._criterion, left, side.whole), NO_GAIN)
            gain = gains.max(axis=-1)
            edge = np.argmax(gains >= (gain - self._frontier.tolerance)[..., None], axis=-1)
            threshold = np.take_along_axis(histograms.highest, edge, axis=1)
            self.offer(features, nodes, gain, threshold, side.missing_branch)
            np.maximum(best, gain.max(axis=0), out=best)
        return best, known

    def offer(
        self, features: Array, nodes: Array, gain: Array, threshold: Array, missing_branch: int
    ) -> None:
        """Keep the better cut. Ties go as when presorted: missing on the right, then the lower cut."""
        candidates, tolerance = self._candidates, self._frontier.tolerance[nodes]
        lead, held = gain - candidates.gain[features, nodes], candidates.missing_branch[features, nodes]
        is_lower = threshold < candidates.threshold[features, nodes]
        wins_tie = (missing_branch > held) | ((missing_branch == held) & is_lower)
        wins = (lead > tolerance) | ((lead >= -tolerance) & wins_tie)
        where = (features[wins], nodes[wins])
        candidates.gain[where], candidates.threshold[where] = gain[wins], threshold[wins]
        candidates.missing_branch[where] = missing_branch


def node_values(prediction: Array) -> Array:
    """Return what a constraint orders: each node's mean, or its share of the second class."""
    values: Array = (
        prediction[:, 0] if prediction.shape[1] == 1 else prediction[:, 1] / prediction.sum(axis=1)
    )
    return values


def divided_at(lower: _Amount, upper: _Amount) -> tuple[_Amount, _Amount]:
    """Return the greatest value allowed below the lower of two siblings, and the least below the upper."""
    step = upper - lower
    return lower + step * (0.5 - _MARGIN), lower + step * (0.5 + _MARGIN)


class MonotoneSplitter:
    """A histogram search that obeys monotone constraints.

    It keeps the bounds of the frontier, so it serves one growing tree.
    """

    def __init__(self, info: DatasetInfo, params: ResolvedParameters, root: NodeSummary) -> None:
        self._info = info
        self._histograms = HistogramSplitter(params, criterion_named(params.criterion, info.size))
        self._move_to(np.array(params.value_bounds)[:, None], root)

    def _move_to(self, bounds: Array, frontier: NodeSummary) -> None:
        self._bounds = self._scaled = bounds
        if self._info.is_regression:
            self._scaled = (bounds - frontier.prediction[:, 0]) / np.sqrt(frontier.variance)

    def best_splits(self, statistics: Statistics) -> Candidates:
        return self._histograms.best_splits(statistics, self._allows)

    def _allows(self, features: Array, nodes: Array, left: Array, whole: Array, is_threshold: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            first, second = (side[SUMS][0] / side[WEIGHT] for side in (left, whole - left))
            sign = self._info.directions[features] * is_threshold
            is_ordered = (sign == 0) | ((second - first) * sign > _LEAST_STEP)
        lowest, highest = self._scaled[:, nodes]
        allowed: Array = (
            is_ordered & (np.minimum(first, second) >= lowest) & (np.maximum(first, second) <= highest)
        )
        return allowed

    def descend(self, splits: Splits, children: NodeSummary, opened: Array) -> None:
        """Pass the bounds on to the children that `Statistics.descend` makes the frontier."""
        tests, is_split = splits.tests[0], splits.arity > 0
        bounds, values = Segments(splits.arity).spread(self._bounds), node_values(children.prediction)
        # A split that only sets the missing values apart says nothing of order.
        sign = (self._info.directions[tests.feature] * ~np.isnan(tests.high))[is_split]
        parents = np.flatnonzero(sign)
        lower, upper = 2 * parents + (sign[parents] < 0), 2 * parents + (sign[parents] > 0)
        bounds[1, lower], bounds[0, upper] = divided_at(values[lower], values[upper])
        self._move_to(bounds[:, opened], children.take(opened))
