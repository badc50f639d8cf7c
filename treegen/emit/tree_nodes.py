"""A program's tree regrouped for reading, with the words of each edge and the totals of each node.

A learned tree writes `elif` wherever it can. Here a chain is split wherever it moves to another name, so
that each node asks about one thing and each edge can be read on its own.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

from treegen.analysis.solver.axes import MISSING_BIT, Axis, OrderedAxis, lowest_bit
from treegen.analysis.solver.formulas import Formula, Within
from treegen.emit.words.wording import Wording, unseen
from treegen.rules.ast.nodes import Decision, Rule, Value
from treegen.rules.ast.spreads import combined_sd
from treegen.rules.ast.walk import visit_branches
from treegen.rules.runtime.sums import add_up

_MAX_REGROUPED_DEPTH = 24
"""A chain that would reach below this level stays one node: a long list is clearer than a staircase."""
UNKNOWN_MARK, UNSEEN_MARK = "*", "†"
"""These mark the edges that also take a missing value, and a category that the rules do not name."""


@dataclass(eq=False, repr=False)
class ViewNode:
    """A node of the drawn tree, with the edge that leads to it."""

    parent: ViewNode | None = None
    edge: str = ""
    """The condition, to be read after the parent's `subject`."""
    statement: str = ""
    """The condition, to be read on its own."""
    marks: str = ""
    """The marks that both of those end in."""
    test: Within | None = None
    """The values that take the edge, if the edge is about one name."""
    subject: str = ""
    """What all the edges below ask about, if that is one name."""
    children: list[ViewNode] = field(default_factory=list)
    """In the order in which they are shown."""
    depth: int = 0
    leaf: Rule | None = None
    rule: int = 0
    # Totals over the rules at or below it.
    rules: int = 0
    support: float = 0.0
    counts: Counter[Value] = field(default_factory=Counter)
    has_uncounted: bool = False
    """Whether some of its cases have only `rows` from an action or a cut-off, which tell no class."""
    mean: float | None = None
    sd: float | None = None


class RegroupedTree:
    """`nodes` are in file order. `branch_sources` has the node that each branch of the rules leaves."""

    def __init__(self, wording: Wording) -> None:
        self.wording = wording
        self.root = ViewNode()
        self.nodes = [self.root]
        self.branch_sources: list[ViewNode] = []
        self._build()
        self._add_up()

    def _build(self) -> None:
        root = self.wording.program.root
        bodies = {-1: self.root}
        branch_nodes: dict[int, list[list[ViewNode]]] = {}
        if isinstance(root, Rule):
            self.root.leaf = root
        for branch, decision, index, depth in visit_branches(root):
            if index == 0:
                branch_nodes[depth] = self._branch_nodes(decision, bodies[depth - 1])
            self.nodes += branch_nodes[depth][index]
            node = bodies[depth] = self.nodes[-1]
            node.leaf = branch.body if isinstance(branch.body, Rule) else None
            self.branch_sources.append(node.parent or self.root)
        ends = (node for node in self.nodes if node.leaf)
        for number, node in zip(self.wording.rule_numbers, ends, strict=True):
            node.rule = number

    def _branch_nodes(self, decision: Decision, top: ViewNode) -> list[list[ViewNode]]:
        """Return the nodes that each branch adds: its own, preceded by a new question's if it starts one."""
        formulas = [
            self.wording.space.formula(branch.condition) for branch in decision.branches if branch.condition
        ]
        runs = [(axis, list(run)) for axis, run in groupby(formulas, _only_axis)]
        if len(runs) > 1 and top.depth + len(runs) > _MAX_REGROUPED_DEPTH:
            runs = [(None, formulas)]
        branch_nodes: list[list[ViewNode]] = [[]]
        for axis, run in runs:
            top.subject = self.wording.heading(axis.name) if axis else ""
            children = self._ranges(top, axis, run) if axis else self._alternatives(top, run)
            for child in children:
                child.depth = top.depth + 1
            branch_nodes[-1].append(children[0])
            branch_nodes += ([child] for child in children[1:])
            top.children = sorted(children, key=self._position)
            top = children[-1]
        return branch_nodes

    def _position(self, node: ViewNode) -> tuple[bool, int]:
        """Order edges by their lowest values, but yes before no. "Otherwise" and the like stay last."""
        if node.test is None or node.edge == self.wording.words.otherwise:
            return True, 1
        axis, present = node.test.axis, node.test.mask & ~MISSING_BIT
        if not present:
            return True, 0
        return False, -lowest_bit(present) if axis.kind == "boolean" else lowest_bit(present)

    def _ranges(self, top: ViewNode, axis: Axis, run: list[Formula]) -> list[ViewNode]:
        """Make the children for a run of tests on one name.

        Each edge gets its values minus those of earlier edges, and the last gets the rest.
        """
        left, possible, nodes = axis.full, _possible_at(top, axis), []
        for mask in (*(test.mask for test in run if isinstance(test, Within)), axis.full):
            test = Within(axis, mask & left)
            left ^= test.mask
            edge, statement, marks = self._words(test, possible, mask == axis.full and len(run) > 1)
            ending = marks and f" {marks}"
            nodes.append(ViewNode(top, edge + ending, statement + ending, marks, test))
        return nodes

    def _words(self, test: Within, possible: int, is_rest: bool) -> tuple[str, str, str]:
        """Return an edge's words after its subject, its words on their own, and its marks."""
        wording, words, (axis, mask) = self.wording, self.wording.words, test
        if not mask:
            return words.never, words.never, ""
        present, others = mask & ~MISSING_BIT, unseen(axis) if axis.kind == "text" else 0
        marks = UNKNOWN_MARK if mask & possible & MISSING_BIT else ""
        # Where the list is cut or absent, unnamed values are ordinary ones, and a mark is too little.
        marked = others if wording.names_every_value(axis.name) else 0
        if present & others and (listed := wording.listing(axis, present ^ marked, possible)):
            marks += UNSEEN_MARK if possible & marked else ""
            return listed, words.statement.format(wording.heading(axis.name), listed), marks
        if is_rest and others and present & possible == others:
            # No named category is left, so the edge is there for the others and perhaps for missing values.
            edge, marks = (words.unknown, UNSEEN_MARK) if marks and marked else (words.other, marks)
            return edge, words.statement.format(wording.heading(axis.name), edge), marks
        if is_rest and present and not _is_one_range(axis, mask):
            return words.otherwise, words.otherwise, ""
        if not present or present | MISSING_BIT == axis.full:
            return wording.phrase(*test), wording.statement(test), ""
        return wording.phrase(axis, present), wording.statement(Within(axis, present)), marks

    def _alternatives(self, top: ViewNode, run: list[Formula]) -> list[ViewNode]:
        words = self.wording.words
        first, *later = map(self.wording.statement, run)
        texts = (first, *map(words.otherwise_if.format, later), words.otherwise)
        return [ViewNode(top, text, text) for text in texts]

    def _add_up(self) -> None:
        is_regression = self.wording.main_output.output.is_regression
        for node in reversed(self.nodes):
            if node.leaf is not None:
                node.rules = 1
                if (leaf := self.wording.main_leaf(node.leaf)) is None:
                    continue
                node.support = leaf.support or 0.0
                if is_regression and isinstance(leaf.value, float):
                    node.mean, node.sd = leaf.value, leaf.sd
                elif leaf.counts or (self.wording.outcome is None and not self.wording.totals):
                    node.counts.update(dict(leaf.counts or [(leaf.value, node.support)]))
                else:
                    node.has_uncounted = bool(node.support)
                continue
            node.rules = sum(child.rules for child in node.children)
            node.support = add_up(child.support for child in node.children)
            for child in node.children:
                node.counts.update(child.counts)
            node.has_uncounted = any(child.has_uncounted for child in node.children)
            if is_regression and node.support:
                node.mean = add_up(
                    (child.mean or 0.0) * (child.support / node.support) for child in node.children
                )
                node.sd = _pooled_sd(node, node.mean)


def _pooled_sd(node: ViewNode, mean: float) -> float | None:
    """Return the standard deviation of all the children's rows, if each child that has rows gives its own."""
    groups = []
    for child in node.children:
        if child.support:
            if child.sd is None or child.mean is None:
                return None
            groups.append((child.support / node.support, child.sd, child.mean - mean))
    return sd if math.isfinite(sd := combined_sd(groups)) else None


def _possible_at(node: ViewNode | None, axis: Axis) -> int:
    possible = axis.full
    while node is not None:
        if node.test is not None and node.test.axis is axis:
            possible &= node.test.mask
        node = node.parent
    return possible


def _only_axis(formula: Formula) -> Axis | None:
    return formula.axis if isinstance(formula, Within) else None


def _is_one_range(axis: Axis, values: int) -> bool:
    return isinstance(axis, OrderedAxis) and len(axis.intervals(values)) <= 1
