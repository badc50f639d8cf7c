"""Exact threshold search on presorted columns: sort once, then keep the order grouped by node."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.growth.rows import Entries, FrontierRows
from treegen.learn.growth.statistics import Frontier
from treegen.learn.segments import Array, Segments, blocks, group_order, sort_within
from treegen.learn.splitters.base import (
    NO_GAIN,
    Candidates,
    Cuts,
    MissingSide,
    best_cuts,
    missing_sides,
    split_information,
)
from treegen.learn.splitters.criteria import C45_TOLERANCE, SIZE, WEIGHT, GainFunction

_C45_MERGE_DISTANCE = 1e-5


@dataclass(frozen=True)
class ThresholdOptions:
    """How `SortedColumns.search` scores cuts, and which it allows."""

    score: GainFunction
    min_size: float
    learns_missing: bool
    wants_information: bool = False
    # The rest are as in `ResolvedParameters`.
    merge_close_values: bool = False
    scale_min_leaf: bool = False
    penalise_thresholds: bool = False


class SortedColumns:
    """For each ordered feature, a frontier's entries by node and then by value, with missing values last."""

    def __init__(self, data: Dataset, entries: Entries) -> None:
        self._data = data
        self._features = data.ordered
        self._order = np.empty((len(self._features), len(entries.rows)), np.int32)
        self._is_distinct = np.empty(len(self._features), bool)
        node_ends = np.cumsum(np.bincount(entries.nodes))[:-1] - 1
        for column, feature in enumerate(self._features):
            self._order[column], values = sort_within(entries.nodes, data.matrix[feature].take(entries.rows))
            rises = values[1:] > values[:-1]
            rises[node_ends] = True
            self._is_distinct[column] = rises.all() and not data.has_missing[feature]

    @cached_property
    def _merge_distances(self) -> Array:
        return np.array([merge_distance(self._data.matrix[feature]) for feature in self._features])

    def follow(self, sources: Array, branches: Array) -> None:
        """Move to the next level. Its entries are the present ones at `sources`, ascending, down `branches`.

        That level's nodes must be numbered by branch first and by parent second.
        """
        previous = self._order
        if branches.max() <= 1 and (sources[1:] > sources[:-1]).all():
            self._partition(previous, sources, branches)
            return
        self._order = np.empty((len(previous), len(sources)), np.int32)
        copies = np.bincount(sources, minlength=previous.shape[1])
        first_copy = (np.cumsum(copies) - copies).astype(np.int32)
        for block in blocks(*self._order.shape):
            order = previous[block].reshape(-1)
            repeats = Segments(copies.take(order))
            moved = (repeats.spread(first_copy.take(order)) + repeats.offsets()).reshape(-1, len(sources))
            self._order[block] = np.take_along_axis(moved, group_order(branches.take(moved)), axis=1)

    def _partition(self, previous: Array, sources: Array, branches: Array) -> None:
        # One gather gives an entry's new number and its side: negated on the right, and 0 if it is gone.
        signed = np.zeros(previous.shape[1], np.int32)
        signed[sources] = np.arange(1, len(sources) + 1) * (1 - 2 * branches)
        lefts = len(sources) - int(np.count_nonzero(branches))
        # In place, since a second copy of the order would set the peak of memory.
        self._order = previous[:, : len(sources)]
        for block in blocks(*previous.shape):
            moved, order = signed.take(previous[block]).reshape(-1), self._order[block]
            np.subtract(moved.compress(moved > 0).reshape(len(order), -1), 1, out=order[:, :lefts])
            np.invert(moved.compress(moved < 0).reshape(len(order), -1), out=order[:, lefts:])

    def search(
        self, rows: FrontierRows, frontier: Frontier, options: ThresholdOptions, candidates: Candidates
    ) -> None:
        """Record the best cut of every ordered feature in every node in `candidates`."""
        segments = Segments(np.bincount(rows.entries.nodes))
        for block in blocks(*self._order.shape):
            self._search_block(block, rows, frontier, segments, options, candidates)

    def _search_block(
        self,
        block: slice,
        rows: FrontierRows,
        frontier: Frontier,
        segments: Segments,
        options: ThresholdOptions,
        candidates: Candidates,
    ) -> None:
        features, order = self._features[block], self._order[block].astype(np.intp)
        indices, totals = rows.entries.rows, frontier.totals[:, None]
        rises = last_known = missing = None
        if options.merge_close_values or not self._is_distinct[block].all():
            # Rows ascend, so two gathers miss the cache less than one from the whole column.
            values = np.empty(order.shape)
            for feature, entries, out in zip(features, order, values, strict=True):
                self._data.matrix[feature].take(indices).take(entries, out=out, mode="clip")
            rises = np.zeros(order.shape, bool)
            lower = values[:, :-1]
            if options.merge_close_values:
                lower = lower + self._merge_distances[block, None]
            np.greater(values[:, 1:], lower, out=rises[:, :-1])
            if self._data.has_missing[features].any() and (is_missing := np.isnan(values)).any():
                missing = _stats_of_marked(rows, order, segments, is_missing)
                last_known = np.zeros(order.shape, bool)
                np.greater(is_missing[:, 1:], is_missing[:, :-1], out=last_known[:, :-1])
        tolerance = frontier.tolerance
        if options.penalise_thresholds:
            tolerance = C45_TOLERANCE * frontier.totals[WEIGHT]
        best = np.full((len(features), frontier.count), NO_GAIN)
        for side in missing_sides(totals, missing, options.learns_missing):
            allowed = rises
            if last_known is not None and options.learns_missing and side.missing_branch == 1:
                allowed = last_known | rises
            min_size = (
                _scaled_min_size(side, frontier, options) if options.scale_min_leaf else options.min_size
            )
            cuts = best_cuts(rows.items(order), segments, side, options.score, min_size, tolerance, allowed)
            gain = _penalised_gain(cuts, segments, tolerance) if options.penalise_thresholds else cuts.gain
            is_better = gain > best + tolerance
            best = np.where(is_better, gain, best)
            lows = self._data.values(
                features[:, None], indices.take(np.take_along_axis(order, cuts.position, 1))
            )
            updates: list[tuple[Array, Array | int]] = [
                (candidates.threshold, lows),
                (candidates.missing_branch, side.missing_branch),
            ]
            if options.wants_information:
                information = split_information(cuts.left_weight, side.whole[WEIGHT], totals[WEIGHT])
                updates.append((candidates.information, information))
            for table, update in updates:
                table[features] = np.where(is_better, update, table[features])
        candidates.gain[features] = best


def merge_distance(column: Array) -> float:
    """Return the distance within which C4.5 takes values as equal.

    A column of tiny numbers gets 0, or it would be constant.
    """
    spread = float(np.fmax.reduce(column)) - float(np.fmin.reduce(column))
    return _C45_MERGE_DISTANCE if spread > 100 * _C45_MERGE_DISTANCE else 0.0


def _stats_of_marked(rows: FrontierRows, order: Array, segments: Segments, is_marked: Array) -> Array:
    sizes, weights, sums = rows.items(order)
    size = segments.sum(is_marked.astype(np.intp) if sizes is None else sizes * is_marked)
    weight = size if weights is None else segments.sum(weights * is_marked)
    return np.stack([size, weight, *(segments.sum(amounts * is_marked) for amounts in sums)])


def _scaled_min_size(side: MissingSide, frontier: Frontier, options: ThresholdOptions) -> Array:
    """Return C4.5's least size of a side: a tenth of the node's rows per class, up to 25."""
    min_size: Array = np.maximum(options.min_size, np.minimum(0.1 * side.whole[SIZE] / frontier.classes, 25))
    return min_size


def _penalised_gain(cuts: Cuts, segments: Segments, tolerance: Array) -> Array:
    """Subtract from each gain the bits that name one of the possible cuts."""
    choices = segments.sum(cuts.admissible.astype(np.intp))
    gain = cuts.gain - np.log2(np.maximum(choices, 1))
    return np.where(gain > tolerance, gain, NO_GAIN)
