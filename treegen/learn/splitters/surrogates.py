"""CART's surrogate splits: tests on other features that route a row whose primary feature is missing."""

from collections.abc import Iterable

import numpy as np

from treegen.learn.growth.rows import FrontierRows
from treegen.learn.growth.splits import NO_FEATURE, UNDECIDED, SplitTable
from treegen.learn.growth.statistics import Frontier
from treegen.learn.growth.tree import MAX_SURROGATES
from treegen.learn.segments import Array, first_argmax, weighted
from treegen.learn.splitters.base import (
    NO_GAIN,
    Candidates,
)
from treegen.learn.splitters.criteria import SIZE, SUMS, WEIGHT, class_weights
from treegen.learn.splitters.presorted import SortedColumns, ThresholdOptions

_MIN_SURROGATE_SIDE = 2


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
