"""Exact threshold search on presorted columns: sort once, then keep the order grouped by node.

The same search finds CART's surrogate splits: tests on other features that route a row whose primary
feature is missing.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.growth.rows import Entries, FrontierRows
from treegen.learn.growth.splits import NO_FEATURE, UNDECIDED, SplitTable
from treegen.learn.growth.statistics import Frontier
from treegen.learn.growth.tree import MAX_SURROGATES
from treegen.learn.segments import Array, Segments, blocks, first_argmax, group_order, sort_within, weighted
from treegen.learn.splitters.base import (
    NO_GAIN,
    Candidates,
    Cuts,
    MissingSide,
    best_cuts,
    missing_sides,
    split_information,
)
from treegen.learn.splitters.criteria import C45_TOLERANCE, SIZE, SUMS, WEIGHT, GainFunction, class_weights

_C45_MERGE_DISTANCE = 1e-5

_MIN_SURROGATE_SIDE = 2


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
        copies = np.bincount(sources, minlength=previous.shape[1])
        first_copy = (np.cumsum(copies) - copies).astype(np.int32)
        self._order = np.empty((len(previous), len(sources)), np.int32)
        if branches.max() <= 1 and copies.max() <= 1:
            side = np.full(len(copies), 2, np.uint8)
            side[sources] = branches
            self._partition(previous, side, first_copy, len(sources) - int(np.count_nonzero(branches)))
            return
        for block in blocks(*self._order.shape):
            order = previous[block].reshape(-1)
            repeats = Segments(copies.take(order))
            moved = (repeats.spread(first_copy.take(order)) + repeats.offsets()).reshape(-1, len(sources))
            self._order[block] = np.take_along_axis(moved, group_order(branches.take(moved)), axis=1)

    def _partition(self, previous: Array, side: Array, renumbered: Array, lefts: int) -> None:
        for block in blocks(*previous.shape):
            order = previous[block].astype(np.intp)
            sides = side.take(order).reshape(-1)
            moved = renumbered.take(order).reshape(-1)
            self._order[block, :lefts] = moved.compress(sides == 0).reshape(len(order), -1)
            self._order[block, lefts:] = moved.compress(sides == 1).reshape(len(order), -1)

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
            values = self._data.values(features[:, None], indices.take(order))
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


class _Agreement:
    """The weight that a cut, flipped if that is better, sends down the same branch as the primary split."""

    def gain(self, left: Array, left_sums: Iterable[Array], whole: Array, sums: Iterable[Array]) -> Array:
        (seconds_on_left,), (seconds,) = left_sums, sums
        agreeing = left - 2 * seconds_on_left + seconds
        agreement: Array = np.maximum(agreeing, whole - agreeing).astype(np.float64)
        return agreement


def find_surrogates(
    rows: FrontierRows,
    frontier: Frontier,
    columns: SortedColumns,
    primary: SplitTable,
    branches: Array,
    min_errors: int,
) -> list[tuple[SplitTable, Array]]:
    """Return each node's best surrogate, then its second best and so on, with every entry's branch."""
    data, entries, nodes = rows.data, rows.entries, np.arange(frontier.count)
    is_decided = (branches != UNDECIDED).astype(np.float64)
    voters = entries._replace(sizes=is_decided, weights=weighted(is_decided, entries.weights))
    # Finding a surrogate is a two-class problem, whose target is the primary split's branch.
    voter_rows = FrontierRows(data, voters, frontier.count, branches > 0, 2)
    imitation = Frontier(voter_rows.totals(), 2, frontier.totals[WEIGHT], frontier.unit)
    candidates = Candidates.none(len(data.features), frontier.count)
    columns.search(
        voter_rows,
        imitation,
        ThresholdOptions(_Agreement(), _MIN_SURROGATE_SIDE, learns_missing=False),
        candidates,
    )
    _search_levels(voter_rows, _second_is_higher(rows, branches), min_errors, candidates)
    candidates.gain[primary.feature, nodes] = NO_GAIN
    candidates.gain[:, primary.feature == NO_FEATURE] = NO_GAIN
    majority = np.maximum(*class_weights(imitation.totals))
    surrogates = []
    for _ in range(MAX_SURROGATES):
        best = first_argmax(candidates.gain, imitation.tolerance)
        is_useful = candidates.gain[best, nodes] > majority + imitation.tolerance
        if not is_useful.any():
            break
        candidates.gain[best, nodes] = NO_GAIN
        tests, guesses = rows.tests_from(candidates, np.where(is_useful, best, NO_FEATURE))
        is_guess = is_useful.take(entries.nodes) & (guesses != UNDECIDED)
        votes = np.where(guesses == branches, 1, -1) * is_guess
        is_flipped = np.bincount(entries.nodes, weighted(votes, voters.weights), frontier.count) < 0
        guesses = np.where(is_guess, guesses ^ is_flipped.take(entries.nodes), UNDECIDED)
        surrogates.append((tests._replace(is_flipped=is_flipped), guesses))
    return surrogates


def _search_levels(
    voter_rows: FrontierRows, second_is_higher: Array, min_errors: int, candidates: Candidates
) -> None:
    """Record the best surrogate on each categorical feature: every level follows its majority."""
    for cells in voter_rows.level_histograms(with_missing=False):
        groups = cells.groups
        firsts, seconds = class_weights(cells.stats)
        lead = groups.sum(seconds - firsts)
        usual = np.where(lead == 0, second_is_higher[cells.nodes], lead > 0)
        branches = np.where(firsts == seconds, groups.spread(usual), seconds > firsts).astype(np.intp)
        agreement = groups.sum(np.maximum(firsts, seconds))
        if min_errors:
            rows_per_weight = cells.stats[SIZE] / cells.stats[WEIGHT]
            errors = groups.sum(np.minimum(firsts, seconds) * rows_per_weight)
            agreement = np.where(errors.round(6) >= min_errors, agreement, NO_GAIN)
        candidates.gain[cells.features, cells.nodes] = agreement
        candidates.level_branches.append(cells.level_branches(branches))


def _second_is_higher(rows: FrontierRows, branches: Array) -> Array:
    """Tell whether branch 1 has the higher mean, or mean class index. That side wins a tied vote."""
    stats = rows.histogram(rows.entries.nodes * 3 + np.clip(branches, -1, 1) + 1, 3 * rows.node_count)
    ranks = np.arange(1, len(stats[SUMS]) + 1)
    means = (ranks @ stats[SUMS] / np.maximum(stats[WEIGHT], 1e-300)).reshape(-1, 3)
    is_higher: Array = means[:, 2] > means[:, 1]
    return is_higher
