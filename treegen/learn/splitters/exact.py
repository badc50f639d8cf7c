"""The exact splitters for rows in memory. All three find the best split, at different speeds."""

from treegen.errors import LearnError
from treegen.learn.data.binning import MAX_BINS
from treegen.learn.growth.in_memory import MemoryStatistics
from treegen.learn.growth.rows import BinnedRows, FrontierRows
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import Candidates
from treegen.learn.splitters.branch_and_bound import BranchAndBound
from treegen.learn.splitters.categorical import best_categorical_splits
from treegen.learn.splitters.criteria import BoundedCriterion, Criterion
from treegen.learn.splitters.histogram import can_use_histograms
from treegen.learn.splitters.presorted import ThresholdOptions

MIN_BINS = 32
ENTRIES_PER_BIN = 8
MIN_BINNED_ENTRIES = 10_000
MAX_SORTED_SHARE = 0.4
"""Once branch and bound has to sort more of the values than this, presorting them all is cheaper."""


class PresortedSplitter:
    """Scans every cut of every feature. It supports every criterion and option."""

    def __init__(self, params: ResolvedParameters, criterion: Criterion) -> None:
        self._params = params
        self._criterion = criterion
        self._options = ThresholdOptions(
            criterion,
            params.min_leaf,
            learns_missing=params.missing == "learn",
            wants_information=params.criterion == "gain-ratio",
            merge_close_values=params.merge_close_values,
            scale_min_leaf=params.scale_min_leaf,
            penalise_thresholds=params.penalise_thresholds,
        )

    def best_splits(self, statistics: MemoryStatistics) -> Candidates:
        candidates = best_categorical_splits(statistics, self._criterion, self._params)
        statistics.sorted_columns().search(statistics.rows, statistics.frontier, self._options, candidates)
        return candidates


class BranchAndBoundSplitter:
    """Counts the rows into `bins` bins, a power of two, and sorts only those that may hold the best cut."""

    def __init__(self, params: ResolvedParameters, criterion: BoundedCriterion, bins: int = MAX_BINS) -> None:
        if not can_use_histograms(params):
            raise LearnError("branch and bound cannot apply the gain ratio or C4.5's rules for thresholds")
        self._params = params
        self._criterion = criterion
        self._bins = bins

    def best_splits(self, statistics: MemoryStatistics) -> Candidates:
        candidates = best_categorical_splits(statistics, self._criterion, self._params)
        binned = BinnedRows(statistics.rows, self._bins)
        search = BranchAndBound(binned, statistics.frontier, self._criterion, self._params, candidates)
        if search.search() >= MAX_SORTED_SHARE:
            statistics.prefers_sorting = True
        return candidates


class AdaptiveSplitter:
    """The default: branch and bound while nodes are large, then the presorted search."""

    def __init__(self, params: ResolvedParameters, criterion: Criterion) -> None:
        self._params = params
        self._presorted = PresortedSplitter(params, criterion)
        # Sorting pays off sooner when many levels will use the order.
        self._min_bins = MIN_BINS * (2 if params.max_depth is None and params.max_leaves is None else 1)
        # Surrogates need sorted columns in any case.
        may_bin = can_use_histograms(params) and params.missing != "surrogate"
        self._bounded = criterion if may_bin and isinstance(criterion, BoundedCriterion) else None

    def best_splits(self, statistics: MemoryStatistics) -> Candidates:
        bins = 0 if statistics.prefers_sorting else _bins_worth_using(statistics.rows, self._min_bins)
        if self._bounded is None or not bins:
            return self._presorted.best_splits(statistics)
        return BranchAndBoundSplitter(self._params, self._bounded, bins).best_splits(statistics)


def _bins_worth_using(rows: FrontierRows, min_bins: int) -> int:
    """Return how many bins suit nodes of this size, or 0 when sorting is cheaper."""
    entries = len(rows.entries.rows)
    affordable = entries // (rows.node_count * ENTRIES_PER_BIN * max(1, rows.classes // 4))
    if entries < MIN_BINNED_ENTRIES or affordable < min_bins or not len(rows.data.ordered):
        return 0
    return min(MAX_BINS, 1 << (affordable.bit_length() - 1))
