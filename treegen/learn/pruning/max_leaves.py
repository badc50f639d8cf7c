"""The best subtree with a limited number of leaves, by dynamic programming (a tree knapsack)."""

from collections.abc import Sequence

import numpy as np

from treegen.learn.growth.segments import Array
from treegen.learn.growth.tree import GrownTree
from treegen.rules.ast.walk import fold


def limit_leaves(tree: GrownTree, max_leaves: int) -> GrownTree:
    """Return the subtree of at most `max_leaves` leaves with the least risk, and then the least impurity.

    Best-first growth can miss this tree.
    """
    if tree.leaf_sums(np.ones(len(tree.is_leaf)))[0] <= max_leaves:
        return tree
    return Subtrees(tree, risk_then_impurity(tree), max_leaves).best(max_leaves)


def risk_then_impurity(tree: GrownTree) -> Array:
    """Return a cost for each node, in which impurity only breaks ties."""
    cost: Array = tree.summary.risk + 1e-7 * tree.summary.impurity
    return cost


def share_among_trees(costs: Sequence[Array], max_leaves: int) -> list[int]:
    """Return the size of each tree, given its `Subtrees.costs`, that makes their total cost least."""
    joint, plans = np.zeros(1), []
    for own in costs:
        joint, extras = _share_leaves(joint, own, max_leaves - len(costs) + 1)
        plans.append(extras)
    spare, sizes = int(np.argmin(joint)), []
    for extras in reversed(plans):
        sizes.append(int(extras[spare]) + 1)
        spare -= int(extras[spare])
    return sizes[::-1]


class Subtrees:
    """For each size up to `max_leaves`, the subtree whose leaves have the least total `cost`."""

    def __init__(self, tree: GrownTree, cost: Array, max_leaves: int) -> None:
        self._tree, self._cost, self._max_leaves = tree, cost, max_leaves
        self._first_child = tree.first_child.tolist()
        self._arity = np.where(tree.is_leaf, 0, tree.branching.arity).tolist()
        self._plans: dict[int, list[Array]] = {}
        self.costs = fold(0, self._children, self._least_costs)
        """Item n is the least cost with n + 1 leaves."""

    def _children(self, node: int) -> range:
        first, arity = self._first_child[node], self._arity[node]
        return range(first, first + (arity if arity <= self._max_leaves else 0))

    def _least_costs(self, node: int, below: list[Array]) -> Array:
        own = self._cost[node : node + 1]
        if not below:
            return own
        joint, self._plans[node] = below[0], []
        for costs in below[1:]:
            joint, extras = _share_leaves(joint, costs, self._max_leaves - len(below) + 1)
            self._plans[node].append(extras)
        return np.concatenate([own, np.full(len(below) - 2, np.inf), joint])

    def nodes(self, size: int) -> tuple[list[int], list[int]]:
        """Return the leaves and the inner nodes of the best subtree with at most `size` leaves."""
        leaves, inner = [], []
        pending = [(0, int(np.argmin(self.costs[:size])) + 1)]
        while pending:
            node, count = pending.pop()
            if count == 1:
                leaves.append(node)
                continue
            inner.append(node)
            spare = count - self._arity[node]
            for child, extras in zip(self._children(node)[:0:-1], self._plans[node][::-1], strict=True):
                extra = int(extras[spare])
                pending.append((child, extra + 1))
                spare -= extra
            pending.append((self._first_child[node], spare + 1))
        return leaves, inner

    def best(self, size: int) -> GrownTree:
        """Return the best subtree with at most `size` leaves."""
        is_cut = np.zeros(len(self._cost), bool)
        is_cut[self.nodes(size)[0]] = True
        return self._tree.cut(is_cut)


def _share_leaves(first: Array, second: Array, length: int) -> tuple[Array, Array]:
    """Share spare leaves between two subtrees.

    For each number of them, return the least cost and how many the second subtree gets.
    """
    length = min(length, len(first) + len(second) - 1)
    second = second[:length]
    spare = np.arange(length)[:, None] - np.arange(len(second))
    totals = np.where((spare >= 0) & (spare < len(first)), first.take(spare, mode="clip") + second, np.inf)
    return totals.min(axis=1), totals.argmin(axis=1)
