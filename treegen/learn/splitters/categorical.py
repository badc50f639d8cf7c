"""Split search on categorical features: multiway, one value against the rest, or the best subset."""

from functools import cache

import numpy as np

from treegen.learn.growth.statistics import MISSING_LEVEL, Frontier, LevelHistograms, Statistics
from treegen.learn.segments import Array, blocks, group_order
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import (
    NO_GAIN,
    SIZE_SLACK,
    Candidates,
    Constraint,
    ItemStats,
    MissingSide,
    best_cuts,
    is_admissible,
)
from treegen.learn.splitters.criteria import SIZE, SUMS, WEIGHT, Criterion, class_weights, gain_of, x_log_x

_MAX_EXHAUSTIVE_LEVELS = 14
"""With three or more classes, every subset of up to this many levels is tried."""
_MAX_ORDERINGS = 8
MANY_LEVELS = 32
_MAX_COPIES = 2_000_000
"""The limit on copies of fractional rows in one level of the tree. It is at least eight for each row."""


def best_categorical_splits(
    statistics: Statistics,
    criterion: Criterion,
    params: ResolvedParameters,
    constraint: Constraint | None = None,
) -> Candidates:
    """Return candidates for the categorical features. A splitter fills in those of the ordered ones."""
    info, frontier = statistics.info, statistics.frontier
    candidates = Candidates.none(len(info.features), frontier.count)
    copies_per_row = max(8, _MAX_COPIES / info.size)
    for cells in statistics.level_histograms(with_missing=params.missing == "learn"):
        search = _LevelSearch(cells, frontier, criterion, params.min_leaf, constraint)
        if params.categories == "multiway":
            gain, branches = search.multiway(copies_per_row if params.missing == "fractional" else np.inf)
        elif params.categories == "subset":
            gain, branches = search.subset()
        else:
            gain, branches = search.one_vs_rest()
        if params.penalise_many_levels:
            corrected = search.gain_above_chance(gain, is_two_way=params.categories == "subset")
            gain = np.where(info.level_counts[cells.features] > MANY_LEVELS, corrected, gain)
        where = (cells.features, cells.nodes)
        candidates.gain[where] = gain
        # Missing values are a group's last cell. If it has none, `plan_splits` ignores this branch.
        candidates.missing_branch[where] = branches[cells.groups.ends - 1]
        if params.criterion == "gain-ratio":
            candidates.information[where] = search.information(branches)
        candidates.level_branches.append(cells.level_branches(branches))
    return candidates


class _LevelSearch:
    """The ways to split categorical features.

    Each search returns a gain for every group and a branch for every cell.
    """

    def __init__(
        self,
        cells: LevelHistograms,
        frontier: Frontier,
        criterion: Criterion,
        min_size: float,
        constraint: Constraint | None,
    ) -> None:
        self._cells = cells
        self._groups = cells.groups
        self._frontier = frontier
        self._criterion = criterion
        self._min_size = min_size
        self._constraint = constraint
        self._whole = cells.groups.sum(cells.stats)
        self._tolerance = frontier.tolerance[cells.nodes]

    def multiway(self, max_copies_per_row: float) -> tuple[Array, Array]:
        groups, stats = self._groups, self._cells.stats
        gain = groups.sum(self._criterion.purity(stats)) - self._criterion.purity(self._whole)
        is_valid = groups.sum((stats[SIZE] >= self._min_size - SIZE_SLACK).astype(np.intp)) >= 2
        size = self._frontier.totals[SIZE, self._cells.nodes]
        is_valid &= (1 - self._whole[SIZE] / size) * groups.lengths <= max_copies_per_row
        return np.where(is_valid, gain, NO_GAIN), groups.offsets()

    def one_vs_rest(self) -> tuple[Array, Array]:
        groups, stats = self._groups, self._cells.stats
        whole = groups.spread(self._whole)
        is_missing = self._cells.levels == MISSING_LEVEL
        gain, chosen = groups.first_max(self._gains(stats, whole, self._allowed(stats)), self._tolerance)
        branches = np.ones(len(is_missing), np.intp)
        if is_missing.any():
            joined = stats + groups.spread(groups.sum(stats * is_missing))
            gains = np.where(is_missing, NO_GAIN, self._gains(joined, whole, self._allowed(joined)))
            joined_gain, joined_chosen = groups.first_max(gains, self._tolerance)
            joins = joined_gain > gain + self._tolerance
            gain, chosen = np.where(joins, joined_gain, gain), np.where(joins, joined_chosen, chosen)
            branches[is_missing & groups.spread(joins)] = 0
        branches[chosen] = 0
        return gain, branches

    def subset(self) -> tuple[Array, Array]:
        stats, lengths = self._cells.stats, self._groups.lengths
        if self._frontier.classes <= 2:
            # For two classes and for regression the best subset is a prefix of this order (Breiman et al.).
            key = class_weights(stats)[0] if self._frontier.classes else stats[SUMS][0]
            return self._best_prefix(key / stats[WEIGHT])
        gain, branches = np.full(len(lengths), NO_GAIN), np.ones(stats.shape[1], np.intp)
        if lengths.max() > _MAX_EXHAUSTIVE_LEVELS:
            gain, branches = self._best_class_ordering()
        for length in np.unique(lengths[(lengths > 1) & (lengths <= _MAX_EXHAUSTIVE_LEVELS)]).tolist():
            same_length = np.flatnonzero(lengths == length)
            subsets = _subsets(length)
            for block in blocks(len(same_length), subsets.shape[1] * len(stats) // 4):
                groups = same_length[block]
                cells = self._groups.starts[groups, None] + np.arange(length)
                left = stats[:, cells].astype(np.float64) @ subsets
                gains = self._gains(left, self._whole[:, groups, None].astype(np.float64))
                gain[groups] = gains.max(axis=1)
                first = np.argmax(gains >= (gain[groups] - self._tolerance[groups])[:, None], axis=1)
                branches[cells] = 1 - subsets.T[first]
        return gain, branches

    def _best_class_ordering(self) -> tuple[Array, Array]:
        """Find the best prefix when the levels are ordered by their share of each common class in turn."""
        groups, stats = self._groups, self._cells.stats
        shares = np.stack(class_weights(stats)) / stats[WEIGHT]
        commonest = np.argsort(-np.stack(class_weights(self._whole)), axis=0, kind="stable")[:_MAX_ORDERINGS]
        best, best_branches = np.full(len(groups.lengths), NO_GAIN), np.ones(shares.shape[1], np.intp)
        for labels in commonest:
            gain, branches = self._best_prefix(shares[groups.spread(labels), np.arange(shares.shape[1])])
            is_better = gain > best + self._tolerance
            best = np.where(is_better, gain, best)
            best_branches = np.where(groups.spread(is_better), branches, best_branches)
        return best, best_branches

    def _best_prefix(self, key: Array) -> tuple[Array, Array]:
        """Find the best split into a prefix and the rest, with the levels ordered by `key`."""
        groups = self._groups
        order = np.argsort(key.round(12), kind="stable")
        order = order[group_order(groups.spread(np.arange(len(groups.lengths)))[order])]
        stats = self._cells.stats.take(order, axis=1)
        items = ItemStats(stats[SIZE], stats[WEIGHT], stats[SUMS])
        sides = MissingSide(np.zeros_like(self._whole), self._whole, 1)
        allowed = self._allowed(groups.accumulate(stats.copy(), sides.before)) if self._constraint else None
        cuts = best_cuts(items, groups, sides, self._criterion, self._min_size, self._tolerance, allowed)
        branches = np.empty(len(order), np.intp)
        branches[order] = np.arange(len(order)) > groups.spread(cuts.position)
        return cuts.gain, branches

    def _allowed(self, left: Array) -> Array:
        """Tell for each cell whether the constraint lets its column of `left` be split off from its group."""
        if self._constraint is None:
            return np.array(True)
        features, nodes, whole = map(
            self._groups.spread, (self._cells.features, self._cells.nodes, self._whole)
        )
        return self._constraint(features, nodes, left, whole, np.array(False))

    def _gains(self, left: Array, whole: Array, allowed: Array | bool = True) -> Array:
        is_valid = is_admissible(left, whole, self._min_size) & allowed
        return np.where(is_valid, gain_of(self._criterion, left, whole), NO_GAIN)

    def gain_above_chance(self, gain: Array, is_two_way: bool) -> Array:
        """Return the gain, minus the expected gain of assigning the rows at random to as many levels."""
        nodes = self._cells.nodes
        rows = np.maximum(self._frontier.totals[SIZE, nodes] - 1, 1)
        chance = self._frontier.impurity[nodes] * (self._groups.lengths - 1) / rows
        if is_two_way and self._frontier.classes > 2:
            # k classes vary in k - 1 dimensions, and a two-way split captures only one.
            shares = np.stack(class_weights(self._whole)) / self._whole[WEIGHT]
            chance /= np.maximum(1 / np.square(shares).sum(axis=0) - 1, 1)
        gain = gain - chance
        return np.where(gain > self._tolerance, gain, NO_GAIN)

    def information(self, branches: Array) -> Array:
        """Return the split information. Rows with a missing value count as one more branch."""
        groups, weight = self._groups, self._frontier.totals[WEIGHT, self._cells.nodes]
        slots = np.minimum(branches, groups.spread(groups.lengths) - 1) + groups.spread(groups.starts)
        parts = np.bincount(slots, self._cells.stats[WEIGHT], len(branches))
        information: Array = (
            x_log_x(weight) - groups.sum(x_log_x(parts)) - x_log_x(weight - self._whole[WEIGHT])
        )
        return information


@cache
def _subsets(levels: int) -> Array:
    """Return a column for each two-way partition of the levels.

    They are in Gray-code order, so that ties go as in rpart.
    """
    steps = np.arange(1, 1 << (levels - 1))
    members: Array = ((steps ^ (steps >> 1)) >> np.arange(levels)[:, None]) & 1
    return members.astype(np.float64)
