"""Cost-complexity (weakest-link) pruning: minimise the risk plus alpha for each leaf.

Alpha is given as `cp`, a share of the root's risk, as in rpart.
"""

import numpy as np

from treegen.learn.growth.segments import Array
from treegen.learn.growth.tree import GrownTree


def prune_at(tree: GrownTree, cp: float) -> GrownTree:
    """Return the smallest subtree with the least cost."""
    return tree.cut(cps_survived(tree, np.array([cp])) == 0)


def prune_in_one_pass(tree: GrownTree, cp: float) -> GrownTree:
    """Prune a binary tree in one pass as rpart does, which sometimes cuts a little more than `prune_at`.

    A node's complexity is the risk that its subtree saves per split. A child of lower complexity, a weaker
    link, counts as a leaf, and still does when the nodes further up are judged.
    """
    risk = tree.summary.risk.astype(np.float64)
    alpha = cp * risk[0]
    complexity, subtree_risk, splits = np.full(len(risk), alpha), risk.copy(), np.zeros(len(risk))
    for level, parents, _ in tree.levels_upward():
        nodes = parents + level.start
        nodes = nodes[~tree.is_leaf[nodes]]
        pair = tree.first_child[nodes] + np.array([[0], [1]])
        below_risk, below_splits = subtree_risk[pair].sum(axis=0), splits[pair].sum(axis=0) + 1
        for child in np.take_along_axis(pair, np.argsort(complexity[pair], axis=0), axis=0):
            is_weaker = (risk[nodes] - below_risk) / below_splits > complexity[child]
            below_risk += is_weaker * (risk[child] - subtree_risk[child])
            below_splits -= is_weaker * splits[child]
        complexity[nodes] = (risk[nodes] - below_risk) / below_splits
        is_kept = complexity[nodes] > alpha + 1e-12 * risk[nodes]
        subtree_risk[nodes[is_kept]], splits[nodes[is_kept]] = below_risk[is_kept], below_splits[is_kept]
    return tree.cut(splits == 0)


def collapse_by_errors(tree: GrownTree) -> GrownTree:
    """Make a leaf of each subtree that has as many training errors as a leaf would, as C4.5 does."""
    return tree.cut(tree.leaf_sums(tree.summary.risk) >= tree.summary.risk - 1e-3)


def collapse_by_impurity(tree: GrownTree) -> GrownTree:
    """Replace each subtree that removes no impurity by a leaf."""
    impurity = tree.summary.impurity
    return tree.cut(tree.leaf_sums(impurity) >= impurity * (1 - 1e-12))


def least_costs(tree: GrownTree, risk: Array, alpha: float) -> Array:
    """Return, for each node, the cost of its best subtree."""
    costs: Array = risk + alpha
    for level, parents, children in tree.levels_upward():
        if len(parents):
            nodes = parents + level.start
            below = children.sum(costs[level.stop : level.stop + children.ends[-1]])
            costs[nodes] = np.where(tree.is_leaf[nodes], costs[nodes], np.minimum(costs[nodes], below))
    return costs


def cps_survived(tree: GrownTree, cps: Array) -> Array:
    """Count, for each node, at how many of the ascending `cps` its subtree costs less than a leaf."""
    risk = tree.summary.risk
    alphas = cps * risk[0]
    survived = np.zeros(len(risk), np.intp)
    costs = np.empty((0, len(cps)))
    for level, parents, children in tree.levels_upward():
        below, costs = costs, risk[level, None] + alphas
        if len(parents):
            nodes = parents + level.start
            kept = np.add.reduceat(below, children.starts, axis=0)
            is_cheaper = (kept < costs[parents] - 1e-12 * risk[nodes, None]) & ~tree.is_leaf[nodes, None]
            survived[nodes] = is_cheaper.sum(axis=1)
            costs[parents] = np.where(is_cheaper, kept, costs[parents])
    return survived
