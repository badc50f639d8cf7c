"""Threshold search at the edges of bins. It reads only histograms, so it works with any `Statistics`."""

import numpy as np

from treegen.errors import LearnError
from treegen.learn.growth.segments import Array
from treegen.learn.growth.statistics import BinHistograms, Frontier, Statistics
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import NO_GAIN, Candidates, Constraint
from treegen.learn.splitters.categorical import best_categorical_splits
from treegen.learn.splitters.criteria import SIZE, Criterion, gain_of
from treegen.learn.splitters.scan import MissingSide, is_admissible, missing_sides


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
            for side in search.sides(histograms):
                search.score(histograms, side, constraint)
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
        self, histograms: BinHistograms, side: MissingSide, constraint: Constraint | None = None
    ) -> tuple[Array, Array]:
        """Offer each feature's best edge. Return each node's best gain, and the stats left of every edge."""
        inside = histograms.stats[..., :-1]
        left = np.cumsum(inside, axis=-1)
        if not side.missing_branch:
            left += side.before
        is_allowed = (inside[SIZE] > 0) & is_admissible(left, side.whole, self._params.min_leaf)
        features, nodes = np.broadcast_arrays(histograms.features[:, None], np.arange(self._frontier.count))
        if constraint is not None:
            known = np.cumsum(inside[SIZE], axis=-1)
            is_allowed &= constraint(
                features[..., None], nodes[..., None], left, side.whole, known < known[..., -1:]
            )
        gains = np.where(is_allowed, gain_of(self._criterion, left, side.whole), NO_GAIN)
        gain = gains.max(axis=-1)
        edge = np.argmax(gains >= (gain - self._frontier.tolerance)[..., None], axis=-1)
        threshold = np.take_along_axis(histograms.highest, edge, axis=1)
        self.offer(features, nodes, gain, threshold, side.missing_branch)
        return gain.max(axis=0), left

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
