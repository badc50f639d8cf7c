"""Lookahead: near the root, try each node's few best features, and keep the one whose subtree does best."""

from collections.abc import Callable, Sequence

import numpy as np

from treegen.learn.growth.segments import Array
from treegen.learn.growth.tree import GrownTree
from treegen.learn.pruning.cost_complexity import least_costs
from treegen.learn.pruning.max_leaves import Subtrees

LOOKAHEAD_LEVELS = 3
LOOKAHEAD_FEATURES = 3
MOST_LOOKAHEAD_TREES = LOOKAHEAD_LEVELS * LOOKAHEAD_FEATURES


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
    for depth in range(LOOKAHEAD_LEVELS):
        if depth + 2 >= len(tree.level_ends):
            break
        level = slice(tree.level_ends[depth - 1] if depth else 0, tree.level_ends[depth])
        count = level.stop - level.start
        trials = [tree, *(grow([*ranks, np.full(count, rank)]) for rank in range(1, LOOKAHEAD_FEATURES))]
        costs = np.array([least_costs(trial, trial.summary.impurity, price)[level] for trial in trials])
        ranks.append(np.argmax(costs <= costs.min(axis=0) * (1 + 1e-9), axis=0))
        tree = trials[ranks[-1][0]] if len(set(ranks[-1])) == 1 else grow(ranks)
        if (impurity := _least_impurities(tree, leaves)[-1]) < least * (1 - 1e-9):
            best, least = tree, impurity
    return best


def _least_impurities(tree: GrownTree, leaves: int) -> Array:
    return np.minimum.accumulate(Subtrees(tree, tree.summary.impurity, leaves).costs)
