"""The condition for one branch of a split, with no word that the way to it has made needless."""

import datetime
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from treegen.learn.dataset import Feature
from treegen.learn.fitted import FittedNode, Grouping, Presence, Test, Threshold
from treegen.learn.tree import STAYS
from treegen.rules.conditions import all_of, any_of, opposite
from treegen.rules.nodes import Compare, Comparison, Condition, IsMissing, Member, Not, Value


class Context(NamedTuple):
    """What holds for every row that reaches a node."""

    present: frozenset[str] = frozenset()
    """Names that are not missing."""
    ruled_out: Mapping[int, frozenset[int]] = MappingProxyType({})
    """Levels of each feature. Only surrogates need them."""


class Phraser:
    def __init__(self, features: Sequence[Feature], uses_surrogates: bool) -> None:
        self._features = features
        self._uses_surrogates = uses_surrogates

    def takes_gaps(self, node: FittedNode, branch: int, context: Context) -> bool:
        """Whether the branch's condition has to mention missing values."""
        return (
            branch == node.missing_branch
            and self._features[node.tests[0].feature].name not in context.present
        )

    def condition(self, node: FittedNode, branch: int, context: Context) -> Condition:
        test = node.tests[0]
        feature = self._features[test.feature]
        if self._uses_surrogates:
            return self._with_surrogates(node, branch, context)
        if isinstance(test, Presence):
            return IsMissing(feature.name, negated=branch == 0)
        if isinstance(test, Threshold):
            return self._or_missing(self._comparison(test, branch), node, branch, context)
        if branch == node.unseen_branch and feature.kind != "boolean":
            others = [level for level, taken in test.branch_of.items() if taken != branch]
            if not others:
                return IsMissing(feature.name, negated=True)
            return self._or_missing(self._listed(feature, others, negated=True), node, branch, context)
        return self.listing(
            node, [level for level, taken in test.branch_of.items() if taken == branch], branch, context
        )

    def listing(self, node: FittedNode, levels: list[int], branch: int, context: Context) -> Condition:
        """The condition for a branch that takes just these levels, and perhaps gaps."""
        feature = self._features[node.tests[0].feature]
        if not levels:
            return IsMissing(feature.name)
        if feature.kind == "boolean" and len(levels) == 2:
            return IsMissing(feature.name, negated=True)
        return self._or_missing(self._listed(feature, levels), node, branch, context)

    def beyond(self, node: FittedNode, branch: int, context: Context) -> Context:
        """The context of a child."""
        test = node.tests[0]
        feature = self._features[test.feature]
        present, ruled_out = context
        if feature.name not in present and branch != node.missing_branch and len(node.tests) == 1:
            present = present | feature.implies | {feature.name}
        if self._uses_surrogates and isinstance(test, Grouping):
            gone = frozenset(level for level, taken in test.branch_of.items() if taken != branch)
            ruled_out = {**ruled_out, test.feature: gone.union(ruled_out.get(test.feature, ()))}
        return Context(present, ruled_out)

    def _or_missing(self, condition: Condition, node: FittedNode, branch: int, context: Context) -> Condition:
        if not self.takes_gaps(node, branch, context):
            return condition
        return any_of([condition, IsMissing(self._features[node.tests[0].feature].name)])

    def _comparison(self, test: Threshold, branch: int) -> Compare:
        feature = self._features[test.feature]
        value: Value = datetime.date.fromordinal(int(test.value)) if feature.kind == "date" else test.value
        below: tuple[Comparison, Comparison] = ("<=", "<")
        above: tuple[Comparison, Comparison] = (">", ">=")
        return Compare(feature.name, (below if branch == test.low_branch else above)[test.is_strict], value)

    def _listed(self, feature: Feature, levels: list[int], negated: bool = False) -> Condition:
        assert feature.levels is not None
        values = tuple(feature.levels[level] for level in sorted(levels))
        if feature.kind == "boolean" and len(values) == 1:
            is_true = Compare(feature.name, "==", True)
            return is_true if values[0] != negated else Not(is_true)
        test = Member(feature.name, values) if len(values) > 1 else Compare(feature.name, "==", values[0])
        return opposite(test) if negated else test

    def _with_surrogates(self, node: FittedNode, branch: int, context: Context) -> Condition:
        """`primary or (it cannot tell and (surrogate or ...))`, built from the inside out."""
        assert node.unseen_branch != STAYS
        steps: list[tuple[Condition | None, Condition | None]] = []
        for test in node.tests:
            steps.append((self._sends(test, branch), self._cannot_tell(test, context)))
            if steps[-1][1] is None:
                break
        rest: Condition | bool = branch == node.missing_branch
        for sends, cannot_tell in reversed(steps):
            ways = [] if sends is None else [sends]
            if cannot_tell is not None and rest is not False:
                ways.append(cannot_tell if rest is True else all_of([cannot_tell, rest]))
            rest = any_of(ways) if ways else False
        assert not isinstance(rest, bool)
        return rest

    def _sends(self, test: Test, branch: int) -> Condition | None:
        if isinstance(test, Threshold):
            return self._comparison(test, branch)
        assert isinstance(test, Grouping)
        levels = [level for level, taken in test.branch_of.items() if taken == branch]
        return self._listed(self._features[test.feature], levels) if levels else None

    def _cannot_tell(self, test: Test, context: Context) -> Condition | None:
        """A level that no training row brought to the node is treated like a gap."""
        feature = self._features[test.feature]
        ways: list[Condition] = []
        if isinstance(test, Grouping):
            gone = context.ruled_out.get(test.feature, frozenset())
            absent = [
                level
                for level in range(len(feature.levels or ()))
                if level not in test.branch_of and level not in gone
            ]
            if len(absent) > len(test.branch_of):
                ways.append(self._listed(feature, list(test.branch_of), negated=True))
            elif absent:
                ways.append(self._listed(feature, absent))
        if feature.name not in context.present:
            ways.append(IsMissing(feature.name))
        return any_of(ways) if ways else None
