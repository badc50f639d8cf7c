"""What the `small` preset works out from the size of the table, and its lookahead.

The constants were chosen on the `choosing` tables of `benchmarks/learner_accuracy.py`. Lookahead tries,
near the root, each node's few best features, and keeps the one whose subtree does best.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.growth.tree import GrownTree
from treegen.learn.prune import Subtrees, least_costs
from treegen.learn.segments import Array
from treegen.learn.settings import ResolvedParameters

_USUAL_LARGEST = 64
MAX_ROWS_FOR_EXACT_FOLDS = 20_000
_LOOKAHEAD_ROWS = range(300, 20_001)
"""On fewer rows lookahead fits noise, and on more it costs too much time."""

_LOOKAHEAD_LEVELS = 3
_LOOKAHEAD_FEATURES = 3
MAX_LOOKAHEAD_TREES = _LOOKAHEAD_LEVELS * _LOOKAHEAD_FEATURES


def largest_size(params: ResolvedParameters, info: DatasetInfo) -> int:
    """Return the most leaves that cross-validation tries."""
    return max(_USUAL_LARGEST, 4 * len(info.labels), params.max_leaves or 0)


def growth_parameters(params: ResolvedParameters, info: DatasetInfo, rows: int) -> ResolvedParameters:
    """Return the parameters to grow with, which add the limits that follow from the table's size."""
    if params.min_leaf_by_rows:
        # There must be room for the leaves that were asked for, and for every class.
        roomy = rows // (4 * max(1, len(info.labels), params.max_leaves or 0))
        min_leaf = max(1, min(round(math.sqrt(rows) / 5), roomy))
        params = replace(params, min_leaf=min_leaf, min_split=max(params.min_split, 2 * min_leaf))
    if params.prune != "size":
        return params
    largest = largest_size(params, info)
    # The limit only ends growth at a depth that its best subtree cannot pass, but lookahead reads further.
    needs_larger = params.scores_other_sizes or looks_ahead(params, info, rows)
    return replace(params, max_leaves=largest if needs_larger else params.max_leaves, splits_followed=largest)


def enough_gain(info: DatasetInfo) -> float:
    """Return the share of the best gain that a size must reach. In regression the rest takes many leaves."""
    return 0.96 if info.is_regression else 0.99


def looks_ahead(params: ResolvedParameters, info: DatasetInfo, rows: int) -> bool:
    """Tell whether to look ahead. Only regression does, since for classes it gains next to nothing."""
    return params.prune == "size" and info.is_regression and rows in _LOOKAHEAD_ROWS


def look_ahead(greedy: GrownTree, grow: Callable[[Sequence[Array]], GrownTree], leaves: int) -> GrownTree:
    """Return a tree whose best subtree of so many leaves is no worse than that of `greedy`.

    `grow` takes the `ranks` of `grow_tree`. One tree tries a rank in all the nodes of a level at once.
    """
    curve = _least_impurities(greedy, leaves)
    if len(curve) < 3:
        return greedy
    # Subtrees of different sizes are compared at the price of a leaf near the wanted size.
    span = max(1, len(curve) // 4)
    price = (curve[-1 - span] - curve[-1]) / span
    best, least, tree = greedy, curve[-1], greedy
    ranks: list[Array] = []
    for depth in range(_LOOKAHEAD_LEVELS):
        if depth + 2 >= len(tree.level_ends):
            break
        level = slice(tree.level_ends[depth - 1] if depth else 0, tree.level_ends[depth])
        count = level.stop - level.start
        trials = [tree, *(grow([*ranks, np.full(count, rank)]) for rank in range(1, _LOOKAHEAD_FEATURES))]
        costs = np.array([least_costs(trial, trial.summary.impurity, price)[level] for trial in trials])
        ranks.append(np.argmax(costs <= costs.min(axis=0) * (1 + 1e-9), axis=0))
        tree = trials[ranks[-1][0]] if len(set(ranks[-1])) == 1 else grow(ranks)
        if (impurity := _least_impurities(tree, leaves)[-1]) < least * (1 - 1e-9):
            best, least = tree, impurity
    return best


def _least_impurities(tree: GrownTree, leaves: int) -> Array:
    return np.minimum.accumulate(Subtrees(tree, tree.summary.impurity, leaves).costs)
