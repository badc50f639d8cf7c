"""Compiling a linked tree to rules, arranged as a person would write them."""

from collections import defaultdict
from typing import NamedTuple, assert_never

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.growth.split_table import NO_BRANCH
from treegen.learn.settings import ResolvedParameters
from treegen.learn.to_rules.leaves import digits_that_keep_order, write_leaf
from treegen.learn.to_rules.linked_tree import CategoryTest, LinkedNode, MissingTest, ThresholdTest
from treegen.learn.to_rules.split_conditions import ConditionBuilder, Present
from treegen.rules.ast.nodes import Branch, Decision, Leaf, Node

MAX_PREFERRED_NESTING = 12
"""From this depth on, the deeper branch goes last, as `elif`. That adds at most log2(leaves) levels."""
UNSEEN_REASON = "No training row here had this value"


class _Compiled(NamedTuple):
    """A leaf, or the branches of a decision in reverse order, so that prepending one is cheap."""

    body: Leaf | list[Branch]
    nesting: int

    def node(self) -> Node:
        return self.body if isinstance(self.body, Leaf) else Decision(tuple(reversed(self.body)))

    def as_else(self) -> list[Branch]:
        return [Branch(None, self.body)] if isinstance(self.body, Leaf) else self.body


def compile_tree(root: LinkedNode, info: DatasetInfo, params: ResolvedParameters, present: Present) -> Node:
    """Write a tree as rules.

    `present` holds the names that are never missing in the rows that reach these rules.
    """
    extra_digits = digits_that_keep_order(root, info, params.mean_digits) if info.directions.any() else 0
    return _TreeCompiler(info, params, extra_digits).compile(root, present)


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
        if blocks[1 - shallower].nesting >= MAX_PREFERRED_NESTING:
            return shallower
        has_one_leaf = blocks[shallower].nesting == 0 < blocks[1 - shallower].nesting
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
