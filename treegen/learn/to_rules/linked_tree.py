"""A tree as linked nodes with final thresholds. Error-based pruning edits it; the compiler reads it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.growth.segments import Array
from treegen.learn.growth.split_table import LEVEL_BITS, SplitTable
from treegen.learn.growth.tree import NO_TEST, GrownTree
from treegen.learn.settings import ResolvedParameters
from treegen.learn.to_rules.thresholds import ThresholdWriter


@dataclass(slots=True)
class ThresholdTest:
    """A test of an ordered feature. Values below the threshold take `low_branch`."""

    feature: int
    value: float
    is_strict: bool
    """Whether the value itself counts as above."""
    low_branch: int


@dataclass(slots=True)
class MissingTest:
    """A test for a missing value, which takes branch 1. Any other value takes branch 0."""

    feature: int


@dataclass(slots=True)
class CategoryTest:
    """A test of a categorical feature, with the branch of each level that it has seen."""

    feature: int
    branch_of: dict[int, int]

    def levels_of(self, branch: int) -> list[int]:
        return [level for level, taken in self.branch_of.items() if taken == branch]


SplitTest = ThresholdTest | MissingTest | CategoryTest


@dataclass(slots=True, eq=False, repr=False)
class LinkedNode:
    """A node that holds its children, and tests with the thresholds that will be written."""

    prediction: list[float]
    """The weight of each class, or the mean."""
    weight: float
    impurity: float
    tests: list[SplitTest] = field(default_factory=list)
    """The split, then its surrogates."""
    children: list["LinkedNode"] = field(default_factory=list)
    missing_branch: int = 0
    unseen_branch: int = 0

    def walk(self) -> Iterator["LinkedNode"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(node.children)


def link_nodes(tree: GrownTree, info: DatasetInfo, params: ResolvedParameters) -> LinkedNode:
    """Turn the unpruned part of a `GrownTree` into linked nodes, and return the root."""
    writer = ThresholdWriter(info, params)
    summary, branching = tree.summary, tree.branching

    def nodes_at(indices: Array) -> list[LinkedNode]:
        columns = (summary.prediction[indices], summary.weight[indices], summary.impurity[indices])
        return list(map(LinkedNode, *(column.astype(np.float64).tolist() for column in columns)))

    indices = np.zeros(1, np.intp)
    level = nodes_at(indices)
    root = level[0]
    while len(inner := np.flatnonzero(~tree.is_leaf[indices])):
        parents, indices = [level[index] for index in inner.tolist()], indices[inner]
        for which in branching.tests[indices].T:
            having = np.flatnonzero(which != NO_TEST)
            tests = read_tests(tree.tests, which[having], writer)
            for index, test in zip(having.tolist(), tests, strict=True):
                parents[index].tests.append(test)
        arities = branching.arity[indices].tolist()
        missing_branches = branching.missing_branch[indices].tolist()
        unseen_branches = branching.unseen_branch[indices].tolist()
        indices = tree.children_of(indices)
        level, start = nodes_at(indices), 0
        for node, arity, missing, unseen in zip(
            parents, arities, missing_branches, unseen_branches, strict=True
        ):
            node.children = level[start : start + arity]
            node.missing_branch, node.unseen_branch = missing, unseen
            start += arity
    return root


def read_tests(tests: SplitTable, which: Array, writer: ThresholdWriter) -> Iterator[SplitTest]:
    """Yield the tests at these indices of a table, each with its threshold chosen by `writer`."""
    starts = np.searchsorted(tests.keys, which << LEVEL_BITS)
    ends = np.searchsorted(tests.keys, (which + 1) << LEVEL_BITS)
    columns = (
        tests.feature[which],
        tests.low[which],
        tests.high[which],
        tests.is_flipped[which],
        starts,
        ends,
    )
    records = zip(*(column.tolist() for column in columns), strict=True)
    for feature, low, high, is_flipped, start, end in records:
        if start < end:
            levels = tests.keys[start:end] & ((1 << LEVEL_BITS) - 1)
            branches = tests.key_branches[start:end] ^ is_flipped
            yield CategoryTest(feature, dict(zip(levels.tolist(), branches.tolist(), strict=True)))
        elif math.isnan(high):
            yield MissingTest(feature)
        else:
            yield ThresholdTest(feature, *writer.between(feature, low, high), int(is_flipped))
