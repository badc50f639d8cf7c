"""The tree as people see it, shared by the picture and the page, and written as an indented outline for the
terminal.

A learned tree writes `elif` wherever it can. Here a chain is split wherever it moves to another name, so
that each node asks about one thing and each edge can be read on its own.
"""

from __future__ import annotations

from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import groupby

from treegen.analysis.solver.axes import Axis, OrderedAxis
from treegen.analysis.solver.formulas import Formula, Within
from treegen.emit.points import points_blocks, total_notes
from treegen.emit.words.wording import Wording, rounded, unseen
from treegen.errors import ExportError, option
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed
from treegen.rules.ast.nodes import Decision, Program, Rule, Value
from treegen.rules.ast.walk import visit_branches
from treegen.rules.runtime.sums import add_up
from treegen.rules.syntax.literals import format_percent

_MAX_REGROUPED_DEPTH = 24
"""A chain that would reach below this level stays one node: a long list is clearer than a staircase."""
# The colour-blind-safe palette of Okabe and Ito, then darker colours from Paul Tol's.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288", "#882255")
_ACTION_PALETTE = ("#0072b2", "#e69f00", "#d55e00", "#cc79a7", "#56b4e9", "#f0e442")
"""It has no green, which would make a refusal look like an approval."""
_GREY = "#999999"


@dataclass(eq=False, repr=False)
class ViewNode:
    """A node of the drawn tree, with the edge that leads to it."""

    parent: ViewNode | None = None
    edge: str = ""
    """The condition, to be read after the parent's `subject`."""
    statement: str = ""
    """The condition, to be read on its own."""
    test: Within | None = None
    """The values that take the edge, if the edge is about one name."""
    subject: str = ""
    """What all the edges below ask about, if that is one name."""
    children: list[ViewNode] = field(default_factory=list)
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


class TreeView:
    """A program's tree, regrouped for drawing and with totals at each node.

    `nodes` are in file order. `branch_sources` has the node that each branch of the rules leaves.
    """

    def __init__(self, wording: Wording) -> None:
        self.wording = wording
        self.root = ViewNode()
        self.nodes = [self.root]
        self.branch_sources: list[ViewNode] = []
        self._build()
        self._add_up()
        labels = queries.labels(wording.main_output)
        if len(labels) > len(PALETTE) and wording.outcome is None:
            commonest = set(sorted(labels, key=lambda label: -self.root.counts[label])[: len(PALETTE)])
            labels = tuple(label for label in labels if label in commonest)
        self._colours = dict(zip(labels, _ACTION_PALETTE if wording.outcome else PALETTE, strict=False))
        self._outcome_colours = dict(zip(wording.rated_outcomes, reversed(PALETTE), strict=False))
        means = [node.mean for node in self.nodes if node.mean is not None]
        self._scale = (min(0.0, *means), max(0.0, *means)) if means else (0.0, 0.0)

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
            top.children = self._ranges(top, axis, run) if axis else self._alternatives(top, run)
            for child in top.children:
                child.depth = top.depth + 1
            branch_nodes[-1].append(top.children[0])
            branch_nodes += ([child] for child in top.children[1:])
            top = top.children[-1]
        return branch_nodes

    def _ranges(self, top: ViewNode, axis: Axis, run: list[Formula]) -> list[ViewNode]:
        """Make the children for a run of tests on one name.

        Each edge gets its values minus those of earlier edges, and the last gets the rest.
        """
        wording, words, left, nodes = self.wording, self.wording.words, axis.full, []
        for mask in (*(test.mask for test in run if isinstance(test, Within)), axis.full):
            test = Within(axis, mask & left)
            left ^= test.mask
            has_unseen = axis.kind == "text" and test.mask & unseen(axis)
            if not test.mask:
                edge = statement = words.never
            elif has_unseen and (listed := wording.listing(axis, test.mask, _possible_at(top, axis))):
                edge, statement = listed, words.statement.format(top.subject, listed)
            elif mask == axis.full and len(run) > 1 and not _is_one_range(axis, test.mask):
                edge = statement = words.otherwise
            else:
                edge, statement = wording.phrase(*test), wording.statement(test)
            nodes.append(ViewNode(top, edge, statement, test))
        return nodes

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
                    node.mean = leaf.value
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

    def shown(self, depth: int | None, max_leaves: int | None = None) -> dict[ViewNode, list[ViewNode]]:
        """Return the visible nodes with their visible children, unfolded breadth-first up to `max_leaves`."""
        if depth is not None and depth < 0:
            raise ExportError(f"{option('depth')} must be 0 or more, not {depth}")
        view: dict[ViewNode, list[ViewNode]] = {}
        room = len(self.nodes) if max_leaves is None else max_leaves - 1
        waiting = deque([self.root])
        while waiting:
            node = waiting.popleft()
            unfolds = bool(node.children) and room > 0 and (depth is None or node.depth < depth)
            view[node] = node.children[: room + 1] if unfolds else []
            room -= max(0, len(view[node]) - 1)
            waiting += view[node]
        return view

    def summary(self, node: ViewNode) -> list[str]:
        """Word the figures of a node, such as "44% Adelie" and "344 cases"."""
        wording, words = self.wording, self.wording.words
        if node.leaf is not None:
            return list(filter(None, [wording.evidence(node.leaf), words.rule.format(node.rule)]))
        if not node.support:
            return []
        if node.has_uncounted:
            return [wording.cases(node.support)]
        if wording.outcome is not None:
            figure = wording.rates(node.counts)
        elif node.mean is not None:
            figure = words.mean.format(rounded(node.mean))
        else:
            ((label, count),) = node.counts.most_common(1)
            figure = words.commonest.format(wording.prediction(label), format_percent(count / node.support))
        heading = wording.output_noun() if len(wording.program.outputs) > 1 else ""
        return [wording.headed(heading, figure), wording.cases(node.support)]

    def breakdown(self, node: ViewNode) -> list[str]:
        """Word the shares of a node's commonest classes, or the rates of its outcomes."""
        wording = self.wording
        if node.has_uncounted or not node.support:
            return []
        if wording.outcome is not None:
            return [wording.rates(node.counts)]
        return [
            wording.words.commonest.format(wording.prediction(label), format_percent(count / node.support))
            for label, count in node.counts.most_common(10)
            if count
        ]

    def folded(self, rules: int) -> str:
        words = self.wording.words
        return (words.more_rule if rules == 1 else words.more_rules).format(f"{rules:,}")

    def footnotes(self) -> list[str]:
        """Return the lines under the tree: its formulas, and notes on totals and on figures out of date."""
        wording = self.wording
        lines = [*wording.definitions(queries.used_names(wording.program)), *total_notes(wording)]
        return [*lines, wording.words.stale_note] if wording.has_stale_counts else lines

    def colour(self, rule: Rule) -> str:
        leaf = self.wording.main_leaf(rule)
        if self._colours:
            return self._colours.get(leaf.value, _GREY) if leaf else _GREY
        return PALETTE[0] if leaf or any(computed(rule)) else _GREY

    def shares(self, node: ViewNode) -> list[tuple[str, float]]:
        """Return the colours and shares of a node's bar: its classes, its outcomes, or its scaled mean."""
        if node.has_uncounted:
            return []
        if self.wording.outcome is not None:
            rated = self._outcome_colours.items() if node.support else ()
            return [(colour, node.counts[value] / node.support) for value, colour in rated]
        if node.mean is not None:
            low, high = (end / 2 for end in self._scale)
            return [(PALETTE[0], (node.mean / 2 - low) / (high - low))] if low < high else []
        if not node.support:
            leaf = node.leaf and self.wording.main_leaf(node.leaf)
            return [(self._colours.get(leaf.value, _GREY), 1.0)] if leaf and self._colours else []
        parts = [(colour, node.counts[label]) for label, colour in self._colours.items()]
        rest = add_up(count for label, count in node.counts.items() if label not in self._colours)
        return [(colour, count / node.support) for colour, count in (*parts, (_GREY, rest)) if count]

    def legend(self) -> list[tuple[str, str]]:
        entries = [(colour, self.wording.prediction(label)) for label, colour in self._colours.items()]
        has_more = len(queries.labels(self.wording.main_output)) > len(entries)
        if has_more:
            entries.append((_GREY, self.wording.words.other))
        if any(node.counts for node in self.nodes):
            rated = self.wording.rated_outcomes
            for value, colour in self._outcome_colours.items():
                entries.append((colour, self.wording.words.share_of.format(rated[value])))
        return entries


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


def to_outline(program: Program, depth: int | None = None, lang: str = "en") -> str:
    """Write any tables of points, and the tree as indented text.

    `depth` folds whatever lies more than that many questions down.
    """
    tree = TreeView(Wording(program, lang, "an outline"))
    view = tree.shown(depth)
    margins: dict[int, str] = {0: ""}
    lines = [f"{block}\n" for block in points_blocks(tree.wording)]
    for node in filter(view.__contains__, tree.nodes):
        if node.parent is None:
            start = tree.wording.title()
        else:
            margin, is_last = margins[node.depth - 1], node is node.parent.children[-1]
            margins[node.depth] = margin + ("   " if is_last else "│  ")
            start = margin + ("└─ " if is_last else "├─ ") + node.statement
        lines.append(_line(tree, node, start, is_folded=not view[node]))
    if footnotes := tree.footnotes():
        lines += ["", *footnotes]
    return "\n".join(lines) + "\n"


def _line(tree: TreeView, node: ViewNode, start: str, is_folded: bool) -> str:
    wording, words = tree.wording, tree.wording.words
    if node.leaf is not None:
        start += f" → {words.comma.join(wording.answers(node.leaf))}"
    elif is_folded:
        start += f" … {tree.folded(node.rules)}"
    figures = tree.summary(node)
    line = words.aside.format(start, words.comma.join(figures)) if figures else start
    reason = node.leaf and wording.reason(node.leaf)
    return words.labelled.format(line, reason) if reason else line
