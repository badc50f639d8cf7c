"""The condition for one branch of a split. It omits checks for missing values that earlier tests rule out."""

import datetime
from collections.abc import Sequence
from typing import TypeAlias, assert_never

from treegen.learn.data.dataset import Feature
from treegen.learn.to_rules.linked_tree import CategoryTest, LinkedNode, MissingTest, SplitTest, ThresholdTest
from treegen.rules.ast.conditions import all_of, any_of, opposite
from treegen.rules.ast.nodes import Compare, Comparison, Condition, IsMissing, Member, Not, Value

Present: TypeAlias = frozenset[str]
"""The names that are not missing in any row that reaches a node."""

_BELOW: tuple[Comparison, Comparison] = ("<=", "<")
_ABOVE: tuple[Comparison, Comparison] = (">", ">=")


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
