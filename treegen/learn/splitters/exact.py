"""The exact splitters for rows in memory. All three find the best split, at different speeds.

Large nodes are searched by branch and bound over histograms. The best gain at a bin edge is a lower bound
for its node. The criterion gives an upper bound for the cuts inside each bin. Only the few bins whose
upper bound reaches the lower bound are sorted and scanned.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from treegen.errors import LearnError
from treegen.learn.data.dataset import FINE_BINS, MAX_BINS
from treegen.learn.growth.in_memory import MemoryStatistics
from treegen.learn.growth.rows import BinnedRows, FrontierRows
from treegen.learn.growth.statistics import BinHistograms, Frontier
from treegen.learn.segments import Array, Segments, sort_within
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import Candidates, MissingSide, best_cuts
from treegen.learn.splitters.categorical import best_categorical_splits
from treegen.learn.splitters.criteria import SIZE, BoundedCriterion, Criterion, Entropy
from treegen.learn.splitters.histogram import EdgeSearch, can_use_histograms
from treegen.learn.splitters.presorted import ThresholdOptions

_MIN_BINS = 32
_ENTRIES_PER_BIN = 8
_MIN_BINNED_ENTRIES = 10_000
_MAX_SORTED_SHARE = 0.4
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
        search = _BranchAndBound(binned, statistics.frontier, self._criterion, self._params, candidates)
        if search.search() >= _MAX_SORTED_SHARE:
            statistics.prefers_sorting = True
        return candidates


class AdaptiveSplitter:
    """The default: branch and bound while nodes are large, then the presorted search."""

    def __init__(self, params: ResolvedParameters, criterion: Criterion) -> None:
        self._params = params
        self._presorted = PresortedSplitter(params, criterion)
        # Sorting pays off sooner when many levels will use the order.
        self._min_bins = _MIN_BINS * (2 if params.max_depth is None and params.max_leaves is None else 1)
        # Surrogates need sorted columns in any case.
        may_bin = can_use_histograms(params) and params.missing != "surrogate"
        self._bounded = criterion if may_bin and isinstance(criterion, BoundedCriterion) else None

    def best_splits(self, statistics: MemoryStatistics) -> Candidates:
        bins = 0 if statistics.prefers_sorting else _bins_worth_using(statistics.rows, self._min_bins)
        if self._bounded is None or not bins:
            return self._presorted.best_splits(statistics)
        return BranchAndBoundSplitter(self._params, self._bounded, bins).best_splits(statistics)


def best_of_each_feature(
    statistics: MemoryStatistics, params: ResolvedParameters, criterion: Criterion
) -> Candidates:
    """Find the exact best split of every feature, also of those that cannot win their node.

    A weak feature's gains are too small for wide bins to rule out any of its cuts, so this takes fine ones.
    """
    rows = statistics.rows
    is_large = len(rows.entries.rows) >= FINE_BINS * rows.node_count * max(4, rows.classes)
    if not (
        is_large
        and len(rows.data.ordered)
        and can_use_histograms(params)
        and isinstance(criterion, BoundedCriterion)
    ):
        return PresortedSplitter(params, criterion).best_splits(statistics)
    candidates = best_categorical_splits(statistics, criterion, params)
    binned = BinnedRows(rows, FINE_BINS)
    _BranchAndBound(binned, statistics.frontier, criterion, params, candidates, by_feature=True).search()
    return candidates


def _bins_worth_using(rows: FrontierRows, min_bins: int) -> int:
    """Return how many bins suit nodes of this size, or 0 when sorting is cheaper."""
    entries = len(rows.entries.rows)
    affordable = entries // (rows.node_count * _ENTRIES_PER_BIN * max(1, rows.classes // 4))
    if entries < _MIN_BINNED_ENTRIES or affordable < min_bins or not len(rows.data.ordered):
        return 0
    return min(MAX_BINS, 1 << (affordable.bit_length() - 1))


class _OpenBins(NamedTuple):
    """Bins that might hold a better cut than any edge, ordered on the last axis by column, node and bin."""

    columns: Array
    nodes: Array
    bins: Array
    upper_bound: Array
    sizes: Array
    before: Array
    whole: Array
    missing: Array
    """The stats of the node's missing values, if those may also go left. Otherwise zero."""

    def take(self, which: Array) -> "_OpenBins":
        return _OpenBins(*(field[..., which] for field in self))


class _BranchAndBound:
    """One frontier's search. Each node's best gain is exact, and with `by_feature` every gain is."""

    def __init__(
        self,
        binned: BinnedRows,
        frontier: Frontier,
        criterion: BoundedCriterion,
        params: ResolvedParameters,
        candidates: Candidates,
        *,
        by_feature: bool = False,
    ) -> None:
        self._binned = binned
        self._own_gains = candidates.gain if by_feature else None
        self._rows = binned.rows
        self._frontier = frontier
        self._criterion = criterion
        self._min_leaf = params.min_leaf
        self._edges = EdgeSearch(frontier, criterion, params, candidates)
        self._lower_bound = np.maximum(candidates.gain.max(axis=0), 0)
        weights = binned.rows.entries.weights
        self._lightest = 1.0 if weights is None else float(weights.min())

    def search(self) -> float:
        """Fill in the candidates, and return the share of the frontier's values that had to be scanned."""
        parts = [self._open_bins(histograms) for histograms in self._binned.histograms()]
        scanned = sum(map(self._scan, self._batches(parts)))
        return scanned / max(1, len(self._rows.entries.rows) * len(self._rows.data.ordered))

    def _gain_to_reach(self) -> Array:
        """Return what a bin must reach, by column and node: just under the lower bound, as a tie can win."""
        ordered = self._rows.data.ordered
        lower_bound = self._lower_bound if self._own_gains is None else self._own_gains[ordered]
        gain = lower_bound - 2 * self._frontier.tolerance
        return np.broadcast_to(gain, (len(ordered), self._frontier.count))

    def _open_bins(self, histograms: BinHistograms) -> _OpenBins:
        """Score the edges, and find the bins whose upper bound reaches the lower bound so far."""
        criterion, bins, inside = self._criterion, self._binned.bins, histograms.stats[..., :-1]
        columns = self._rows.data.ordered.searchsorted(histograms.features)
        squares = np.empty(0) if histograms.squares is None else histograms.squares[..., :-1]
        sides = self._edges.sides(histograms)
        gain, before = self._edges.score(histograms, sides)
        np.maximum(self._lower_bound, gain, out=self._lower_bound)
        before -= inside
        bound = reduce(np.fmax, (self._upper_bound(before, inside, side, squares) for side in sides))
        is_open = bound >= self._gain_to_reach()[columns, :, None]
        is_open &= (inside[SIZE] > 0) & (bins.lowest < bins.highest)[columns, None, :-1]
        cells = np.flatnonzero(is_open)
        column, node, bin_ = np.unravel_index(cells, is_open.shape)
        node_cells = cells // (bins.width - 1)

        def of_node(stats: Array) -> Array:
            return _take_cells(np.broadcast_to(stats, (*before.shape[:-1], 1)), node_cells)

        whole, missing = of_node(sides[0].whole), of_node(sides[-1].before)
        # The histograms have one more bin for each column and node, which holds the missing values.
        histogram_cells = cells + node_cells
        before, inside = _take_cells(before, cells), _take_cells(histograms.stats, histogram_cells)
        # A second bound, tighter at a node's ends: adding rows to a side never lowers its total impurity.
        lefts = [before, before + missing] if len(sides) > 1 else [before]
        purities = (criterion.purity(left) + criterion.purity(whole - left - inside) for left in lefts)
        second = reduce(np.maximum, purities) - criterion.purity(whole)
        if histograms.squares is not None:
            second += histograms.squares.take(histogram_cells)
        upper_bound = np.minimum(bound.take(cells), second)
        return _OpenBins(columns[column], node, bin_, upper_bound, inside[SIZE], before, whole, missing)

    def _upper_bound(self, before: Array, inside: Array, side: MissingSide, squares: Array) -> Array:
        criterion = self._criterion
        if not side.missing_branch:
            before = before + side.before
        with np.errstate(divide="ignore", invalid="ignore"):
            bound = criterion.upper_bound(before, inside, side.whole, self._lightest, squares)
            if self._own_gains is not None and isinstance(criterion, Entropy):
                bound = np.fmin(bound, criterion.bound_of_small_gains(before, inside, side.whole))
        return bound

    def _batches(self, parts: list[_OpenBins]) -> Iterator[_OpenBins]:
        """Yield the bins that reach the final lower bound: together if they hold few rows, else by column."""
        needed = self._gain_to_reach()
        parts = [
            part.take(np.flatnonzero(part.upper_bound >= needed[part.columns, part.nodes])) for part in parts
        ]
        if 0 < sum(part.sizes.sum() for part in parts) <= len(self._rows.entries.rows) / 2:
            yield _OpenBins(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
            return
        for part in parts:
            for column in np.unique(part.columns):
                yield part.take(np.flatnonzero(part.columns == column))

    def _scan(self, batch: _OpenBins) -> int:
        """Score every cut inside these bins, and return how many values that scanned."""
        rows, features = self._rows, self._rows.data.ordered[batch.columns]
        entries, indices = self._binned.entries_in(batch.columns, batch.nodes, batch.bins)
        values = rows.data.values(features.take(indices), rows.entries.rows.take(entries))
        order, values = sort_within(indices, values)
        bins = Segments(np.bincount(indices))
        rises = np.append(values[1:] > values[:-1], False)
        rises[bins.ends - 1] = False
        sides = [MissingSide(batch.before, batch.whole, 1)]
        if batch.missing[SIZE].any():
            sides.append(MissingSide(batch.before + batch.missing, batch.whole, 0))
        entries, tolerance = entries.take(order), self._frontier.tolerance[batch.nodes]
        groups = Segments.of(batch.columns * self._frontier.count + batch.nodes)
        for side in sides:
            cuts = best_cuts(
                rows.items(entries), bins, side, self._criterion, self._min_leaf, tolerance, rises
            )
            gain, best = groups.first_max(cuts.gain, tolerance[groups.starts])
            threshold = values[cuts.position[best]]
            self._edges.offer(features[best], batch.nodes[best], gain, threshold, side.missing_branch)
        return len(entries) * len(sides)


def _take_cells(stats: Array, cells: Array) -> Array:
    """Return the stats of these cells, which are numbered through all the axes but the first."""
    return stats.reshape(len(stats), -1).take(cells, axis=1)
