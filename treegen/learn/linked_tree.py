"""A tree as linked nodes, with the thresholds that will be written.

Error-based pruning edits it, and `to_rules` compiles it.
"""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from treegen.learn.data.dataset import Dataset, DatasetInfo
from treegen.learn.growth.splits import LEVEL_BITS, SplitTable
from treegen.learn.growth.tree import NO_TEST, GrownTree
from treegen.learn.segments import Array
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.presorted import merge_distance

_LARGEST = sys.float_info.max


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
            # A value with no rank goes where a missing one does.
            is_ranked = info.features[node.tests[0].feature].is_ranked
            node.missing_branch, node.unseen_branch = missing, missing if is_ranked else unseen
            start += arity
    return root


def drop_ruled_out_ranks(root: LinkedNode, info: DatasetInfo) -> None:
    """Leave in each test of ranked levels only those that the tests above it let through."""
    pending: list[tuple[LinkedNode, dict[int, list[int]]]] = [(root, {})]
    while pending:
        node, possible = pending.pop()
        test = node.tests[0] if node.children else None
        if not (isinstance(test, CategoryTest) and info.features[test.feature].is_ranked):
            pending += ((child, possible) for child in node.children)
            continue
        left = {rank: test.branch_of[rank] for rank in possible.get(test.feature, test.branch_of)}
        # Only missing values may reach one side, whose test then still needs its levels.
        if len(set(left.values())) > 1:
            test.branch_of = left
        for branch, child in enumerate(node.children):
            ranks = [rank for rank, taken in left.items() if taken == branch]
            pending.append((child, possible | {test.feature: ranks}))


def read_tests(tests: SplitTable, which: Array, writer: "ThresholdWriter") -> Iterator[SplitTest]:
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
            yield writer.test(feature, low, high, int(is_flipped))


class ThresholdWriter:
    """Chooses the number to write for a cut that lies between two training values."""

    def __init__(self, info: DatasetInfo, params: ResolvedParameters) -> None:
        self._info = info
        self._params = params
        self._distinct: dict[int, tuple[Array, float]] = {}

    def test(self, feature: int, low: float, high: float, low_branch: int) -> SplitTest:
        """Return the test for a cut between two values. That of ranked levels names the levels."""
        found = self._info.features[feature]
        if found.is_ranked:
            ranks = range(len(found.levels or ()))
            return CategoryTest(feature, {rank: low_branch ^ (rank > (low + high) / 2) for rank in ranks})
        return ThresholdTest(feature, *self.between(feature, low, high), low_branch)

    def between(self, feature: int, low: float, high: float) -> tuple[float, bool]:
        """Return a finite threshold between `low` and `high`, and whether the test is `<` and not `<=`."""
        if low == -math.inf:
            return (0.0 if high == math.inf else -_short_from(-high) + 0.0), True
        if high == math.inf:
            return _short_from(low), False
        is_date = self._info.features[feature].kind == "date"
        if self._params.thresholds == "observed":
            low, high = self._observed_around_middle(feature, low, high)
            if is_date or _is_short(low):
                return low, False
            # A long value is replaced by a short one that is still below the next value in the table.
            return shortest(low, _interpolate(low, high, 0.1), low), False
        middle = _interpolate(low, high, 0.5)
        if is_date and self._params.thresholds == "midpoint":
            return float(math.ceil(middle)), True
        if is_date:
            return float(math.floor(middle)), False
        if self._params.thresholds == "midpoint":
            rounded = float(f"{middle:.14g}")
            if not (_is_short(rounded) and low < rounded < high):
                rounded = shortest(_interpolate(low, high, 0.499), _interpolate(low, high, 0.501), middle)
            return (rounded if low < rounded <= high else high), True
        rounded = shortest(_interpolate(low, high, 0.25), _interpolate(low, high, 0.75), middle)
        return (rounded if low <= rounded < high else low), False

    def _observed_around_middle(self, feature: int, low: float, high: float) -> tuple[float, float]:
        """Return the last value in the whole table that is not above the midpoint, and the one after it."""
        if feature not in self._distinct:
            assert isinstance(self._info, Dataset), "observed thresholds need the rows"
            column = self._info.matrix[feature]
            self._distinct[feature] = np.unique(column), merge_distance(column) / 10
        values, slack = self._distinct[feature]
        reach = min(_interpolate(low, high, 0.5 + 1e-9) + slack, math.nextafter(high, -math.inf))
        index = int(values.searchsorted(reach, side="right"))
        return float(values[index - 1]), float(values[index])


def _interpolate(low: float, high: float, share: float) -> float:
    """Return the point at `share` of the way from `low` to `high`. It is at least `low`, and below `high`."""
    point = low * (1 - share) + high * share
    return point if low <= point < high else low


def _is_short(number: float) -> bool:
    return float(f"{number:.9g}") == number


def _short_from(number: float) -> float:
    """Return the number, or if it is long a short one a little above it."""
    return number if _is_short(number) else shortest(number, min(number + abs(number) / 10, _LARGEST), number)


def shortest(lower: float, upper: float, preferred: float) -> float:
    """Return a decimal with the fewest digits from `lower` to `upper`; of those, one near `preferred`."""
    if lower <= 0 <= upper:
        return 0.0
    if lower >= upper:  # Rounding can swap the ends of a range that is a few floats wide.
        return lower
    # A range narrower than a step holds at most one of its multiples, so no coarser step need be tried.
    coarsest = -math.floor(math.log10(min(upper - lower, _LARGEST))) - 1
    for decimals in range(coarsest, coarsest + 3):
        for point in (preferred, lower / 2 + upper / 2):
            try:
                rounded = round(point, decimals)
            except OverflowError:
                continue
            if lower <= rounded <= upper:
                return rounded
    return preferred
