"""Compiling a linked tree to rules, arranged as a person would write them and rounded for reading."""

import datetime
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias, assert_never

import numpy as np

from treegen.learn.data.dataset import DatasetInfo, Feature
from treegen.learn.growth.splits import NO_BRANCH
from treegen.learn.growth.statistics import NodeSummary
from treegen.learn.linked_tree import CategoryTest, LinkedNode, MissingTest, SplitTest, ThresholdTest
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.histogram import node_values
from treegen.rules.ast.conditions import all_of, any_of, opposite
from treegen.rules.ast.nodes import (
    Branch,
    Compare,
    Comparison,
    Condition,
    Decision,
    IsMissing,
    Leaf,
    Member,
    Node,
    Not,
    Value,
)
from treegen.rules.ast.spreads import written_sd
from treegen.rules.runtime.sums import add_up

_MAX_EXTRA_DIGITS = 15

Present: TypeAlias = frozenset[str]
"""The names that are not missing in any row that reaches a node."""

_BELOW: tuple[Comparison, Comparison] = ("<=", "<")
_ABOVE: tuple[Comparison, Comparison] = (">", ">=")

_MAX_PREFERRED_NESTING = 12
"""From this depth on, the deeper branch goes last, as `elif`. That adds at most log2(leaves) levels."""
UNSEEN_REASON = "No training row here had this value"
UNREACHED_REASON = "No training row came here"


def compile_tree(root: LinkedNode, info: DatasetInfo, params: ResolvedParameters, present: Present) -> Node:
    """Write a tree as rules.

    `present` holds the names that are never missing in the rows that reach these rules.
    """
    extra_digits = _digits_that_keep_order(root, info, params.mean_digits) if info.directions.any() else 0
    return _TreeCompiler(info, params, extra_digits).compile(root, present)


class _Compiled(NamedTuple):
    """A leaf, or the branches of a decision in reverse order, so that prepending one is cheap."""

    body: Leaf | list[Branch]
    nesting: int

    def node(self) -> Node:
        return self.body if isinstance(self.body, Leaf) else Decision(tuple(reversed(self.body)))

    def as_else(self) -> list[Branch]:
        return [Branch(None, self.body)] if isinstance(self.body, Leaf) else self.body


class _TreeCompiler:
    def __init__(self, info: DatasetInfo, params: ResolvedParameters, extra_digits: int) -> None:
        self._info = info
        self._extra_digits = extra_digits
        self._params = params
        self._conditions = ConditionBuilder(info.features)

    def compile(self, root: LinkedNode, present: Present) -> Node:
        inner = [(root, present)] if root.children else []
        for node, present in inner:
            for branch, child in enumerate(node.children):
                if child.children:
                    inner.append((child, self._conditions.present_below(node, branch, present)))
        compiled: dict[LinkedNode, _Compiled] = {}
        for node, present in reversed(inner):
            blocks = [
                compiled.pop(child) if child.children else _Compiled(self._leaf(child), 0)
                for child in node.children
            ]
            join = self._join_multiway if node.unseen_branch == NO_BRANCH else self._join_binary
            compiled[node] = join(node, blocks, present)
        return compiled[root].node() if inner else self._leaf(root)

    def _leaf(self, node: LinkedNode) -> Leaf:
        return write_leaf(node, self._info, self._params.mean_digits, self._extra_digits)

    def _join_binary(self, node: LinkedNode, blocks: list[_Compiled], present: Present) -> _Compiled:
        first = self._first_branch(node, blocks, present)
        head, tail = blocks[first], blocks[1 - first]
        branches = tail.as_else()
        branches.append(Branch(self._conditions.condition(node, first, present), head.node()))
        return _Compiled(branches, max(head.nesting + 1, tail.nesting))

    def _first_branch(self, node: LinkedNode, blocks: list[_Compiled], present: Present) -> int:
        """Choose the branch for the `if`. Prefer a short condition, then a leaf, which `elif` can follow."""
        test = node.tests[0]
        shallower = int(blocks[1].nesting < blocks[0].nesting)
        if blocks[1 - shallower].nesting >= _MAX_PREFERRED_NESTING:
            return shallower
        has_one_leaf = blocks[shallower].nesting == 0 and blocks[1 - shallower].nesting > 0
        if isinstance(test, MissingTest):
            return shallower if has_one_leaf else 1
        # If the column has missing values, a longer condition that shows their branch is acceptable.
        may_mention_missing = self._info.features[test.feature].has_missing and len(node.tests) == 1
        is_short = not self._conditions.takes_missing(node, shallower, present)
        if has_one_leaf and (may_mention_missing or is_short):
            return shallower
        if isinstance(test, ThresholdTest):
            return int(self._conditions.takes_missing(node, 0, present))
        if not isinstance(test, CategoryTest):
            assert_never(test)
        is_boolean = self._info.features[test.feature].kind == "boolean"
        return 1 - (node.missing_branch if is_boolean else node.unseen_branch)

    def _join_multiway(self, node: LinkedNode, blocks: list[_Compiled], present: Present) -> _Compiled:
        """Write one branch for each level. Any other level gets the node's own prediction, in the `else`."""
        test = node.tests[0]
        assert isinstance(test, CategoryTest)
        levels: dict[int, list[int]] = defaultdict(list)
        for level, branch in test.branch_of.items():
            levels[branch].append(level)
        feature = self._info.features[test.feature]
        # A branch for missing values alone has no levels, and comes last.
        order = sorted(range(len(blocks)), key=lambda branch: (not levels[branch], levels[branch]))
        if feature.kind == "boolean" and len(test.branch_of) == 2:
            last = max(order, key=lambda branch: (blocks[branch].nesting > 0, branch == node.missing_branch))
            order.remove(last)
            tail = blocks[last]
        else:
            prediction = self._leaf(node).value
            agreeing = [
                branch
                for branch in order
                if isinstance(body := blocks[branch].body, Leaf) and body.value == prediction
            ]
            tail = _Compiled(Leaf(prediction, reason=UNSEEN_REASON), 0)
            if agreeing:
                last = node.missing_branch if node.missing_branch in agreeing else agreeing[-1]
                order.remove(last)
                tail = blocks[last]
        branches = tail.as_else()
        for branch in reversed(order):
            takes_missing = self._conditions.takes_missing(node, branch, present)
            condition = self._conditions.for_levels(feature, levels[branch], takes_missing)
            branches.append(Branch(condition, blocks[branch].node()))
        return _Compiled(branches, max(tail.nesting, *(blocks[branch].nesting + 1 for branch in order)))


def write_leaf(node: LinkedNode, info: DatasetInfo, mean_digits: int, extra_digits: int = 0) -> Leaf:
    """Write a node as a leaf, with its counts or its mean rounded for reading."""
    if info.is_regression:
        (rows,) = round_counts([node.weight * info.weight_unit])
        mean = _round_mean(node, info.target_unit, mean_digits + extra_digits)
        return Leaf(mean, rows=rows, sd=written_sd(_deviation(node, info.target_unit)))
    counts = round_counts([count * info.weight_unit for count in node.prediction], extra_digits)
    listed = tuple((label, count) for label, count in zip(info.labels, counts, strict=True) if count)
    return Leaf(cheapest_answer(listed, dict(zip(info.labels, info.costs, strict=False))), counts=listed)


def root_leaf(summary: NodeSummary, info: DatasetInfo, mean_digits: int) -> Leaf:
    """Write the first node of a summary as a leaf."""
    prediction = summary.prediction[0].astype(float).tolist()
    node = LinkedNode(prediction, float(summary.weight[0]), float(summary.impurity[0]))
    return write_leaf(node, info, mean_digits)


def _digits_that_keep_order(root: LinkedNode, info: DatasetInfo, mean_digits: int) -> int:
    """Return the `extra_digits` with which rounding swaps no two leaves, as a monotone constraint needs."""
    nodes = [node for node in root.walk() if not node.children]
    exact = node_values(np.array([node.prediction for node in nodes]))
    order = np.argsort(exact)
    differs = np.diff(exact[order]) > 1e-14 * np.abs(exact).max()
    for extra in range(_MAX_EXTRA_DIGITS):
        leaves = [write_leaf(nodes[index], info, mean_digits, extra) for index in order]
        written = np.array(
            [leaf.probabilities(info.labels)[1] if info.labels else leaf.value for leaf in leaves]
        )
        if (np.diff(written)[differs] >= 0).all():
            return extra
    return _MAX_EXTRA_DIGITS


def cheapest_answer(counts: Iterable[tuple[Value, float]], costs: Mapping[Value, float]) -> Value:
    """Return the class that it would cost most to get wrong.

    A tie goes to the costlier class, then to the first.
    """

    def cost_if_wrong(counted: tuple[Value, float]) -> tuple[float, float]:
        label, count = counted
        cost = costs.get(label, 1.0)
        return count * cost, cost

    return max(counts, key=cost_if_wrong)[0]


def round_counts(counts: list[float], extra_digits: int = 0) -> list[float]:
    """Round to two decimals, or as many as it takes to show a small total and which count is largest."""
    if all(map(float.is_integer, counts)):
        return counts
    cutoff = max(counts) * (1 - 1e-9)
    winner = next(index for index, count in enumerate(counts) if count >= cutoff)
    minimum = extra_digits + max(2, 2 - math.floor(math.log10(add_up(counts))))
    for decimals in range(minimum, minimum + 10):
        rounded = [round(count, decimals) for count in counts]
        if rounded.index(max(rounded)) == winner:
            break
    return rounded


def _deviation(node: LinkedNode, unit: float) -> float:
    return math.sqrt(node.impurity / node.weight) * unit


def _round_mean(node: LinkedNode, unit: float, digits: int) -> float:
    """Round a node's mean to `digits` digits, or more if its rows differ only in those.

    It stays exact where the rows agree.
    """
    mean = node.prediction[0] * unit + 0.0
    deviation = _deviation(node, unit)
    if not deviation or not math.isfinite(deviation):
        return mean
    decimals = max(
        digits - 1 - math.floor(math.log10(max(abs(mean), deviation))), 3 - math.floor(math.log10(deviation))
    )
    try:
        return round(mean, decimals) + 0.0
    except OverflowError:
        return mean


class ConditionBuilder:
    """Writes the condition of a branch. It omits checks for missing values that earlier tests rule out."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features

    def takes_missing(self, node: LinkedNode, branch: int, present: Present) -> bool:
        """Tell whether the branch's condition has to mention missing values."""
        return branch == node.missing_branch and self._features[node.tests[0].feature].name not in present

    def present_below(self, node: LinkedNode, branch: int, present: Present) -> Present:
        """Return the names that are never missing once a row has taken this branch."""
        feature = self._features[node.tests[0].feature]
        if feature.name in present or branch == node.missing_branch or len(node.tests) > 1:
            return present
        return present | feature.implies | {feature.name}

    def condition(self, node: LinkedNode, branch: int, present: Present) -> Condition:
        """Return the condition for one of two branches.

        With surrogates it is `test or (test is undecided and (surrogate or ...))`.
        """
        if len(node.tests) == 1:
            return self._with_default_branch(node.tests[0], node, branch, present)
        *earlier, last = node.tests
        condition = self._with_default_branch(last, node, branch, present)
        for test in reversed(earlier):
            is_undecided = self._is_undecided(test, branch, present)
            sends = self._sends(test, branch)
            condition = sends if is_undecided is None else any_of([sends, all_of([is_undecided, condition])])
        return condition

    def for_levels(self, feature: Feature, levels: list[int], takes_missing: bool) -> Condition:
        """Return the condition for a branch that takes just these levels, and perhaps missing values."""
        if not levels:
            return IsMissing(feature.name)
        if feature.kind == "boolean" and len(levels) == 2:
            return IsMissing(feature.name, negated=True)
        return _or_missing(_listed(feature, levels), feature, takes_missing)

    def _with_default_branch(
        self, test: SplitTest, node: LinkedNode, branch: int, present: Present
    ) -> Condition:
        """Return the condition of a node's last test.

        Its undecided rows take the missing or unseen branch.
        """
        feature = self._features[test.feature]
        takes_missing = branch == node.missing_branch and feature.name not in present
        if isinstance(test, MissingTest):
            return IsMissing(feature.name, negated=branch == 0)
        if isinstance(test, ThresholdTest):
            return _or_missing(self._sends(test, branch), feature, takes_missing)
        if not isinstance(test, CategoryTest):
            assert_never(test)
        if branch != node.unseen_branch or feature.kind == "boolean":
            return self.for_levels(feature, test.levels_of(branch), takes_missing)
        if others := test.levels_of(1 - branch):
            return _or_missing(_listed(feature, others, negated=True), feature, takes_missing)
        return IsMissing(feature.name, negated=True)

    def _sends(self, test: SplitTest, branch: int) -> Condition:
        """Return the condition under which the test itself sends a row down `branch`."""
        feature = self._features[test.feature]
        if isinstance(test, CategoryTest):
            return _listed(feature, test.levels_of(branch))
        if isinstance(test, MissingTest):
            return IsMissing(feature.name, negated=branch == 0)
        if not isinstance(test, ThresholdTest):
            assert_never(test)
        if feature.kind == "boolean":
            # A boolean with a monotone constraint is an ordered feature.
            is_true = Compare(feature.name, "==", True)
            return Not(is_true) if branch == test.low_branch else is_true
        value: Value = datetime.date.fromordinal(int(test.value)) if feature.kind == "date" else test.value
        return Compare(feature.name, (_BELOW if branch == test.low_branch else _ABOVE)[test.is_strict], value)

    def _is_undecided(self, test: SplitTest, branch: int, present: Present) -> Condition | None:
        """Return the condition for a missing value or an unseen level, or None if there can be neither.

        It need only hold among the rows that the test does not send down `branch`.
        """
        feature = self._features[test.feature]
        may_be_missing = feature.name not in present
        if isinstance(test, CategoryTest) and feature.kind != "boolean":
            return _or_missing(
                _listed(feature, test.levels_of(1 - branch), negated=True), feature, may_be_missing
            )
        return IsMissing(feature.name) if may_be_missing else None


def _or_missing(condition: Condition, feature: Feature, takes_missing: bool) -> Condition:
    return any_of([condition, IsMissing(feature.name)]) if takes_missing else condition


def _listed(feature: Feature, levels: list[int], negated: bool = False) -> Condition:
    assert feature.levels is not None
    values = tuple(feature.levels[level] for level in sorted(levels))
    if feature.kind == "boolean":
        is_true = Compare(feature.name, "==", True)
        return is_true if values[0] else Not(is_true)
    test = Member(feature.name, values) if len(values) > 1 else Compare(feature.name, "==", values[0])
    return opposite(test) if negated else test
