"""The ways to prune a grown tree.

Cost-complexity (weakest-link) pruning minimises the risk plus alpha for each leaf. Alpha is given as
`cp`, a share of the root's risk, as in rpart.

`Subtrees` finds the best subtree with a limited number of leaves, by dynamic programming (a tree
knapsack).

`ErrorBasedPruner` is C4.5's error-based pruning, with subtree raising.
"""

import math
from collections.abc import Generator, Iterable, Sequence
from itertools import pairwise, zip_longest
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.growth.splits import NO_BRANCH, UNDECIDED
from treegen.learn.growth.tree import GrownTree
from treegen.learn.linked_tree import CategoryTest, LinkedNode, MissingTest, SplitTest
from treegen.learn.segments import Array, group_order
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.criteria import Criterion, stats_of_counts
from treegen.rules.ast.walk import fold
from treegen.rules.runtime.sums import add_up

_SIMPLER_TREE_MARGIN = 0.1 + 1e-6
"""The simpler tree wins unless it is expected to make this many more errors."""
_MIN_MONOTONE_CONFIDENCE = 1e-9
"""From this confidence up, one more row never lowers a leaf's `estimated_errors`."""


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
    """For each size up to `max_leaves`, the subtree whose leaves have the least total `cost`.

    With `open_nodes`, which are leaves that may yet be split, `costs` are lower bounds for the finished tree.
    """

    def __init__(self, tree: GrownTree, cost: Array, max_leaves: int, open_nodes: Iterable[int] = ()) -> None:
        self._tree, self._cost, self._max_leaves = tree, cost, max_leaves
        self._open_nodes = set(open_nodes)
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
        if node in self._open_nodes:
            # At best one split leaves no cost. A little less than none covers ties and rounding.
            return np.append(own, -1e-9 * self._cost[0])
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


class _WeightedRows(NamedTuple):
    rows: Array
    weights: Array


_Pruning: TypeAlias = Generator[tuple[LinkedNode, _WeightedRows], float, float]


def estimated_errors(weight: float, errors: float, confidence: float, z: float) -> float:
    """Return the upper confidence limit of a leaf's errors. `z` is the normal quantile of 1 - confidence."""
    if errors < 1:
        without_errors: float = weight * (1 - confidence ** (1 / weight))
        return without_errors + errors * (estimated_errors(weight, 1, confidence, z) - without_errors)
    if errors + 0.5 >= weight:
        return max(weight, errors)
    rate, squared = (errors + 0.5) / weight, z * z / weight
    spread = z * math.sqrt((rate * (1 - rate) + squared / 4) / weight)
    return weight * (rate + squared / 2 + spread) / (1 + squared)


class ErrorBasedPruner:
    """C4.5's pruning. Each node becomes a leaf, stays, or is replaced by its heaviest branch."""

    def __init__(self, data: Dataset, params: ResolvedParameters, criterion: Criterion) -> None:
        self._data = data
        self._params = params
        self._criterion = criterion
        self._z = NormalDist().inv_cdf(1 - params.confidence)
        has_fractional_rows = params.missing == "fractional" and data.has_missing.any()
        self._raising_only_adds = not has_fractional_rows and params.confidence >= _MIN_MONOTONE_CONFIDENCE
        """Whether the leaves of a raised subtree keep all their rows, and at least their errors."""

    def prune(self, root: LinkedNode, rows: Array) -> None:
        """Prune the tree in place, and count its nodes again on `rows`."""
        weights = np.ones(len(rows)) if self._data.weights is None else self._data.weights[rows]
        # Recursion without the call stack: a generator yields a child to prune, and is sent its errors.
        stack = [self._prune_node(root, _WeightedRows(rows, weights))]
        errors: float | None = None
        while stack:
            try:
                child, sample = next(stack[-1]) if errors is None else stack[-1].send(errors)
                stack.append(self._prune_node(child, sample))
                errors = None
            except StopIteration as finished:
                stack.pop()
                errors = finished.value
        nodes = list(root.walk())
        impurities = -self._criterion.purity(stats_of_counts(np.array([node.prediction for node in nodes])))
        for node, impurity in zip(nodes, impurities.tolist(), strict=True):
            node.impurity = impurity

    def _prune_node(self, node: LinkedNode, sample: _WeightedRows) -> _Pruning:
        """Prune a subtree, children first, and return its estimated errors."""
        node.prediction = self._counts(sample)
        node.weight = add_up(node.prediction)
        as_leaf = self._leaf_errors(node.prediction)
        while node.children:
            parts, errors = self._parts(node, sample, update=True), []
            for child, part in parts:
                errors.append((yield child, part))
            as_tree = add_up(errors)
            least_weight = max(child.weight for child in node.children) - 1e-6
            branch = max(index for index, child in enumerate(node.children) if child.weight >= least_weight)
            heaviest, limit = node.children[branch], as_tree + _SIMPLER_TREE_MARGIN
            if not heaviest.children:
                as_branch = as_leaf
            elif self._raising_only_adds:
                others = [part for child, part in parts if child is not heaviest]
                added = _WeightedRows(*map(np.concatenate, zip(*others, strict=True)))
                as_branch = self._errors_if_raised(heaviest, added, errors[branch], limit)
            else:
                as_branch = self._errors_if_raised(heaviest, sample, 0.0, limit)
            if as_leaf <= min(as_tree, as_branch) + _SIMPLER_TREE_MARGIN:
                node.tests, node.children = [], []
            elif as_branch <= limit:
                node.tests, node.children = heaviest.tests, heaviest.children
                node.missing_branch, node.unseen_branch = heaviest.missing_branch, heaviest.unseen_branch
            else:
                return as_tree
        return as_leaf

    def _errors_if_raised(
        self, root: LinkedNode, sample: _WeightedRows, errors: float, limit: float
    ) -> float:
        """Return the estimated errors of a subtree that takes all of its parent's rows, or any above `limit`.

        If raising only adds, `sample` has the new rows and `errors` are the subtree's so far. Otherwise
        `sample` has all the rows, and the count starts from zero.
        """
        pending = [(root, sample)]
        while pending and errors <= limit:
            node, sample = pending.pop()
            if not len(sample.rows):
                continue
            if node.children:
                # The largest part goes first, since it is likeliest to pass the limit.
                pending += sorted(self._parts(node, sample, update=False), key=lambda pair: len(pair[1].rows))
                continue
            kept = node.prediction if self._raising_only_adds else []
            counts = [old + new for old, new in zip_longest(kept, self._counts(sample), fillvalue=0.0)]
            errors += self._leaf_errors(counts) - self._leaf_errors(kept)
        return errors

    def _counts(self, sample: _WeightedRows) -> list[float]:
        counts = np.bincount(self._data.target.take(sample.rows), sample.weights, len(self._data.labels))
        return list(counts.tolist())

    def _leaf_errors(self, counts: list[float]) -> float:
        weight = add_up(counts)
        if not weight:
            return 0.0
        return estimated_errors(weight, weight - max(counts), self._params.confidence, self._z)

    def _route(self, node: LinkedNode, rows: Array, update: bool) -> tuple[Array, list[LinkedNode]]:
        """Return each row's branch, which is UNDECIDED for a fractional row, and the children.

        Raising can bring levels that a multiway split has no branch for. Each gets a new leaf, which the
        node keeps if `update` is set.
        """
        children, test = node.children, node.tests[0]
        values = self._data.matrix[test.feature].take(rows)
        branches = _branches(test, values)
        for surrogate in node.tests[1:]:
            guesses = _branches(surrogate, self._data.matrix[surrogate.feature].take(rows))
            branches = np.where(branches == UNDECIDED, guesses, branches)
        if isinstance(test, CategoryTest) and (is_new := (branches == UNDECIDED) & ~np.isnan(values)).any():
            branches[is_new] = node.unseen_branch
            if node.unseen_branch == NO_BRANCH:
                levels, offsets = np.unique(values[is_new].astype(np.intp), return_inverse=True)
                branches[is_new] = len(children) + offsets
                children = children + [LinkedNode([], 0, 0) for _ in levels]
                if update:
                    for branch, level in enumerate(levels.tolist(), start=len(node.children)):
                        test.branch_of[level] = branch
                    node.children = children
        if self._params.missing != "fractional":
            branches[branches == UNDECIDED] = node.missing_branch
        return branches, children

    def _parts(
        self, node: LinkedNode, sample: _WeightedRows, update: bool
    ) -> list[tuple[LinkedNode, _WeightedRows]]:
        """Return each child with its rows. With `update`, the node is changed to suit them."""
        branches, children = self._route(node, sample.rows, update)
        # Group 0 holds the UNDECIDED rows, of which every child gets a share.
        groups = branches + 1
        order = group_order(groups)
        rows, weights = sample.rows.take(order), sample.weights.take(order)
        ends = np.bincount(groups, minlength=len(children) + 1).cumsum().tolist()
        parts = [_WeightedRows(rows[start:end], weights[start:end]) for start, end in pairwise(ends)]
        missing = ends[0]
        if missing or (update and self._params.missing == "fractional"):
            child_weights = np.bincount(groups, sample.weights, len(children) + 1)[1:]
            if update:
                node.missing_branch = int(np.argmax(child_weights >= child_weights.max() * (1 - 1e-12)))
            if missing:
                shares = (child_weights / child_weights.sum()).tolist()
                parts = [
                    _WeightedRows(
                        np.concatenate([part.rows, rows[:missing]]),
                        np.concatenate([part.weights, weights[:missing] * share]),
                    )
                    for part, share in zip(parts, shares, strict=True)
                ]
        return list(zip(children, parts, strict=True))


def _branches(test: SplitTest, values: Array) -> Array:
    """Return the branch of each value, or UNDECIDED if it is missing or an unseen level.

    `SplitTable.branches` would not do. It cuts midway between a node's training values, and a raised subtree
    gets new rows, which must fall as the written threshold sends them.
    """
    if isinstance(test, CategoryTest):
        levels = np.fmax(values, -1).astype(np.intp).tolist()
        return np.array([test.branch_of.get(level, UNDECIDED) for level in levels], dtype=np.intp)
    if isinstance(test, MissingTest):
        return np.where(np.isnan(values), UNDECIDED, 0)
    is_low = values < test.value if test.is_strict else values <= test.value
    branches = (is_low if test.low_branch else ~is_low).astype(np.intp)
    branches[np.isnan(values)] = UNDECIDED
    return branches
