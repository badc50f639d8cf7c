"""A grown tree as arrays, the form that cross-validation and most pruning work on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.growth.splits import NO_BRANCH, UNDECIDED, SplitTable
from treegen.learn.growth.statistics import NodeSummary
from treegen.learn.segments import Array, Segments

NO_TEST = -1
MAX_SURROGATES = 5


class Branching(NamedTuple):
    """How each node splits its rows. A leaf has an arity of 0."""

    arity: Array
    tests: Array
    """A row for each node: the index of its test, then of its surrogates, then NO_TEST."""
    missing_branch: Array
    unseen_branch: Array


@dataclass(frozen=True, eq=False)
class GrownTree:
    """A tree as arrays, with an item for each node.

    Nodes are numbered level by level, and within a level by parent and then by branch.

    Pruning only marks nodes as leaves, so the nodes below them remain but are unreachable.
    """

    level_ends: Array
    summary: NodeSummary
    branching: Branching
    tests: SplitTable
    is_leaf: Array

    @cached_property
    def first_child(self) -> Array:
        first: Array = 1 + np.cumsum(self.branching.arity) - self.branching.arity
        return first

    def children_of(self, nodes: Array) -> Array:
        siblings = Segments(self.branching.arity[nodes])
        children: Array = siblings.spread(self.first_child[nodes]) + siblings.offsets()
        return children

    def cut(self, nodes: Array) -> "GrownTree":
        """Return the tree with the nodes of this mask made leaves."""
        return replace(self, is_leaf=self.is_leaf | nodes)

    def levels_upward(self) -> Iterator[tuple[slice, Array, Segments]]:
        """Yield each level, deepest first, with its parents and their children's places in the next."""
        ends = self.level_ends.tolist()
        for start, end in reversed(list(zip([0, *ends], ends, strict=False))):
            parents = np.flatnonzero(self.branching.arity[start:end])
            yield slice(start, end), parents, Segments(self.branching.arity[start:end][parents])

    def leaf_sums(self, amounts: Array) -> Array:
        """Return, for each node, the sum of `amounts` over the leaves under it."""
        sums = amounts.astype(np.float64)
        for level, parents, children in self.levels_upward():
            if len(parents):
                nodes = parents + level.start
                below = children.sum(sums[level.stop : level.stop + children.ends[-1]])
                sums[nodes] = np.where(self.is_leaf[nodes], sums[nodes], below)
        return sums

    def descend(self, data: Dataset, rows: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Yield, for each level, the rows that reach it, their nodes, and whether they end there."""
        nodes = np.zeros(len(rows), np.intp)
        while len(rows):
            inner = np.flatnonzero(~self.is_leaf[nodes])
            branches = np.full(len(rows), NO_BRANCH)
            if len(inner):
                branches[inner] = self._branches(data, nodes[inner], rows[inner])
            ends = branches == NO_BRANCH
            yield rows, nodes, ends
            rows, nodes = rows[~ends], (self.first_child[nodes] + branches)[~ends]

    def _branches(self, data: Dataset, nodes: Array, rows: Array) -> Array:
        tests = self.branching.tests[nodes]
        branches = np.full(len(rows), UNDECIDED)
        for which in tests.T:
            pending = np.flatnonzero((branches == UNDECIDED) & (which != NO_TEST))
            if len(pending):
                values = data.values(self.tests.feature.take(which[pending]), rows[pending])
                branches[pending] = self.tests.branches(data, which[pending], values)
        is_missing = np.isnan(data.values(self.tests.feature[tests[:, 0]], rows))
        otherwise = np.where(
            is_missing, self.branching.missing_branch[nodes], self.branching.unseen_branch[nodes]
        )
        return np.where(branches == UNDECIDED, otherwise, branches)
