"""C4.5's error-based pruning, with subtree raising."""

import math
from collections.abc import Generator, Iterator
from itertools import pairwise
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.growth.segments import Array, group_order
from treegen.learn.growth.split_table import NO_BRANCH, UNDECIDED
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.criteria import Criterion, stats_of_counts
from treegen.learn.to_rules.linked_tree import CategoryTest, LinkedNode, MissingTest, SplitTest
from treegen.rules.runtime.sums import add_up

_SIMPLER_TREE_MARGIN = 0.1 + 1e-6
"""The simpler tree wins unless it is expected to make this many more errors."""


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
            as_tree = 0.0
            for child, part in self._parts(node, sample, update=True):
                as_tree += yield child, part
            heaviest_weight = max(child.weight for child in node.children)
            heaviest = [child for child in node.children if child.weight >= heaviest_weight - 1e-6][-1]
            as_branch = self._errors_if_raised(heaviest, sample) if heaviest.children else as_leaf
            if as_leaf <= min(as_tree, as_branch) + _SIMPLER_TREE_MARGIN:
                node.tests, node.children = [], []
            elif as_branch <= as_tree + _SIMPLER_TREE_MARGIN:
                node.tests, node.children = heaviest.tests, heaviest.children
                node.missing_branch, node.unseen_branch = heaviest.missing_branch, heaviest.unseen_branch
            else:
                return as_tree
        return as_leaf

    def _errors_if_raised(self, root: LinkedNode, sample: _WeightedRows) -> float:
        """Return the estimated errors of a subtree that takes all of its parent's rows."""
        errors, pending = 0.0, [(root, sample)]
        while pending:
            node, sample = pending.pop()
            if node.children:
                pending.extend(self._parts(node, sample, update=False))
            else:
                errors += self._leaf_errors(self._counts(sample))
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
    ) -> Iterator[tuple[LinkedNode, _WeightedRows]]:
        """Yield each child with its rows. With `update`, the node is changed to suit them."""
        branches, children = self._route(node, sample.rows, update)
        # Group 0 holds the UNDECIDED rows, of which every child gets a share.
        groups = branches + 1
        order = group_order(groups)
        rows, weights = sample.rows.take(order), sample.weights.take(order)
        ends = np.bincount(groups, minlength=len(children) + 1).cumsum().tolist()
        child_weights = np.bincount(groups, sample.weights, len(children) + 1)[1:]
        if update and self._params.missing == "fractional":
            node.missing_branch = int(np.argmax(child_weights >= child_weights.max() * (1 - 1e-12)))
        shares = (child_weights / child_weights.sum()).tolist()
        missing = ends[0]
        for child, (start, end), share in zip(children, pairwise(ends), shares, strict=True):
            part = _WeightedRows(rows[start:end], weights[start:end])
            if missing:
                part = _WeightedRows(
                    np.append(part.rows, rows[:missing]), np.append(part.weights, weights[:missing] * share)
                )
            yield child, part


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
    return np.where(np.isnan(values), UNDECIDED, is_low != bool(1 - test.low_branch))
