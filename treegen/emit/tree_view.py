"""The tree as people see it. The picture, the page, the report and the terminal only lay this view out."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from treegen.emit.colours import BLUE, GREY, INK, WHITE, action_colours, class_colours, shade
from treegen.emit.points import total_notes
from treegen.emit.tree_nodes import UNKNOWN_MARK, UNSEEN_MARK, RegroupedTree, ViewNode
from treegen.emit.words.numbers import common_format
from treegen.emit.words.wording import Wording
from treegen.errors import ExportError, option
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Rule, Value
from treegen.rules.runtime.sums import add_up
from treegen.rules.syntax.literals import format_percent

MAX_DEPTH = 24
"""A drawing folds what lies below this level, unless it is given a depth."""
_THINNEST, _THICKEST = 1.0, 14.0
"""The widths of a branch with no rows and of one with all, in pixels."""
_TICK = 0.05
"""The part of a bar that marks a mean."""
_RAMP = (0.0, 0.25, 0.5, 0.75, 1.0)

Shown: TypeAlias = Mapping[ViewNode, Sequence[ViewNode]]
"""The visible nodes with their visible children, parents first."""


class BarPart(NamedTuple):
    """A stretch of a node's bar, whose whole length is 1."""

    colour: str
    start: float
    length: float


class Look(NamedTuple):
    """All that is drawn for a node."""

    text: str
    """The condition that leads to it, or for the root the model's question."""
    answers: list[str]
    figures: list[str]
    reason: str
    colour: str
    """The colour of a leaf's answer."""
    shade: str
    """A leaf's fill, on which `INK` can be read."""
    width: float
    """Of the branch that leads to it, in pixels."""
    bar: list[BarPart]


class KeyEntry(NamedTuple):
    """The colour of an answer, or the `shades` of a scale."""

    label: str
    colour: str = ""
    shades: Sequence[str] = ()


class TreeView(RegroupedTree):
    """A regrouped tree with its figures, colours, shades and key.

    Of two classes, or given `positive`, every node has the rate of that one class.
    """

    def __init__(self, wording: Wording, positive: object = None) -> None:
        super().__init__(wording.for_reading())
        self._classes = class_colours(wording.written_output, positive)
        self._rated = wording.rated_classes(positive)
        self._answers = self._classes
        if wording.outcome is not None:
            self._answers = action_colours(wording.main_output, self._classes.values())
        leaves = [node for node in self.nodes if node.leaf]
        self._number = common_format(
            [node.mean for node in leaves if node.mean is not None and node.support],
            [node.mean for node in self.nodes if node.mean is not None and node.support],
        )
        levels = [level for node in leaves if (level := self._level(node)) is not None]
        self._levels = (min(levels), max(levels)) if levels else None
        """What the palest and the darkest shade stand for."""
        if levels and not wording.main_output.output.is_regression:
            self._levels = (0.0, max(levels) if self._rated else 1.0)
        ends = [end for node in self.nodes for end in _span(node)]
        self._scale = (min(ends), max(ends)) if ends else None

    # Folding.

    def shown(self, depth: int | None, max_leaves: int | None = None) -> Shown:
        """Unfold the tree breadth-first up to `max_leaves`. One node stands for any siblings left out."""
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
            if unfolds and (rest := node.children[len(view[node]) :]):
                rules, support = sum(each.rules for each in rest), add_up(each.support for each in rest)
                view[node].append(
                    ViewNode(node, depth=node.depth + 1, rules=rules, support=support, has_uncounted=True)
                )
            waiting += view[node]
        return view

    def in_order(self, view: Shown) -> Iterator[ViewNode]:
        """Yield the visible nodes as the rows of an outline."""
        waiting = [self.root]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(view[node])

    def folded(self, node: ViewNode, view: Shown) -> str:
        """Word how many rules a node hides, if it is folded."""
        if node.leaf or view[node]:
            return ""
        words = self.wording.words
        return "… " + (words.more_rule if node.rules == 1 else words.more_rules).format(f"{node.rules:,}")

    # Nodes.

    def look(self, node: ViewNode) -> Look:
        wording, rule = self.wording, node.leaf
        share = node.support / self.root.support if self.root.support else 0.0
        return Look(
            text=node.statement if node.parent else wording.title(),
            answers=self._answer_words(node, rule) if rule else [],
            figures=list(filter(None, self._leaf_figures(node, rule) if rule else self._figures(node))),
            reason=wording.reason(rule) if rule else "",
            colour=self._colour(node) if rule else "",
            shade=self._shade(node) if rule else "",
            width=round(_THINNEST + share * (_THICKEST - _THINNEST), 1),
            bar=[BarPart(colour, round(start, 3), round(size, 3)) for colour, start, size in self._bar(node)],
        )

    def breakdown(self, node: ViewNode) -> list[str]:
        """Word what a node's figures leave out: a leaf's exact answers, and the commonest classes' shares."""
        wording = self.wording
        lines = wording.answers(node.leaf) if node.leaf else []
        if not _is_counted(node):
            return lines
        if wording.outcome is not None:
            return [*lines, wording.rates(node.counts, self._rated)]
        return lines + [self._share(node, label) for label, count in node.counts.most_common(10) if count]

    def _answer_words(self, node: ViewNode, rule: Rule) -> list[str]:
        answers = self.wording.answers(rule)
        if node.mean is not None and node.support:
            answers[0] = self.wording.headed(self.wording.given(rule)[0][0], self._number(node.mean))
        return answers

    def _leaf_figures(self, node: ViewNode, rule: Rule) -> list[str | None]:
        wording, number = self.wording, self.wording.words.rule.format(node.rule)
        if self._rated and _is_counted(node) and self._has_counts(node):
            return [wording.rates(node.counts, self._rated), wording.cases(node.support), number]
        return [self._spread(node), wording.evidence(rule), number]

    def _figures(self, node: ViewNode) -> list[str | None]:
        """Word the figures of an inner node, such as "44% Adelie" and "344 cases"."""
        wording = self.wording
        if not node.support:
            return []
        if node.has_uncounted:
            return [wording.cases(node.support)]
        if self._rated:
            figure = wording.rates(node.counts, self._rated)
        elif node.mean is not None:
            figure = wording.words.mean.format(self._number(node.mean))
        else:
            figure = self._share(node, node.counts.most_common(1)[0][0])
        heading = wording.output_noun() if len(wording.program.outputs) > 1 else ""
        return [wording.headed(heading, figure), self._spread(node), wording.cases(node.support)]

    def _share(self, node: ViewNode, label: Value) -> str:
        share = format_percent(node.counts[label] / node.support)
        return self.wording.words.commonest.format(self.wording.prediction(label), share)

    def _spread(self, node: ViewNode) -> str | None:
        return None if node.sd is None else self.wording.words.spread.format(self._number(node.sd))

    def _leaf(self, node: ViewNode) -> Leaf | None:
        return self.wording.main_leaf(node.leaf) if node.leaf else None

    def _has_counts(self, node: ViewNode) -> bool:
        """Whether a leaf's classes were counted. Its `rows` alone give no rate."""
        leaf = self._leaf(node)
        return bool(leaf and leaf.counts)

    # Colours, shades and bars.

    def _colour(self, node: ViewNode) -> str:
        if node.mean is not None:
            return BLUE
        leaf = self._leaf(node)
        return self._answers.get(leaf.value, GREY) if leaf else GREY

    def _level(self, node: ViewNode) -> float | None:
        """Return what a leaf's shade gives: its value, the one rate, or its own class's share."""
        leaf = self._leaf(node)
        if leaf is None or not (_is_counted(node) and leaf.counts):
            return node.mean
        if len(self._rated) > 1:
            return None
        return node.counts[next(iter(self._rated), leaf.value)] / node.support

    def _shade(self, node: ViewNode) -> str:
        level = self._level(node)
        colour = self._classes[next(iter(self._rated))] if len(self._rated) == 1 else self._colour(node)
        if level is None or self._levels is None or colour == GREY:
            return WHITE
        return shade(colour, _place(level, *self._levels))

    def _bar(self, node: ViewNode) -> list[BarPart]:
        """Return the shares of a node's classes, or its mean and spread on the scale of the whole tree."""
        if node.mean is not None and self._scale is not None:
            if self._scale[0] == self._scale[1]:
                return []
            low, mean, high = (_place(end, *self._scale) for end in _span(node))
            tick = BarPart(BLUE, mean * (1 - _TICK), _TICK)
            return [BarPart(shade(BLUE, 0.7), low, high - low), tick] if low < high else [tick]
        if not _is_counted(node) or (node.leaf and not self._has_counts(node)):
            return []
        counts: list[tuple[str, float]] = [
            (self._classes[each], node.counts[each])
            for each in self._rated or self._classes
            if each in self._classes
        ]
        if not self._rated:
            rest = add_up(count for label, count in node.counts.items() if label not in self._classes)
            counts.append((shade(GREY, 1), rest))
        # A rate of 0% keeps its empty bar.
        shares = [
            (colour, count / node.support) for colour, count in counts if count or len(self._rated) == 1
        ]
        starts = accumulate((share for _, share in shares), initial=0.0)
        return [BarPart(colour, start, share) for (colour, share), start in zip(shares, starts, strict=False)]

    # What stands around the tree.

    def key(self) -> list[KeyEntry]:
        wording, words = self.wording, self.wording.words
        entries = [KeyEntry(wording.prediction(label), colour) for label, colour in self._answers.items()]
        if len(queries.labels(wording.main_output)) > len(entries):
            entries.append(KeyEntry(words.uncoloured, GREY))
        if len(self._rated) > 1 and any(node.counts for node in self.nodes):
            for value, label in self._rated.items():
                if value in self._classes:
                    entries.append(KeyEntry(words.share_of.format(label), shades=[self._classes[value]]))
        if self._levels is None or self._levels[0] == self._levels[1]:
            return entries
        if wording.main_output.output.is_regression:
            subject, colour, ends = wording.output_noun(), BLUE, map(self._number, self._levels)
        else:
            subject, colour, ends = words.own_share, INK, map(format_percent, self._levels)
            for value, label in self._rated.items():
                subject, colour = words.share_of.format(label), self._classes[value]
        label = words.labelled.format(subject, words.stretch.format(*ends))
        return [*entries, KeyEntry(label, shades=[shade(colour, level) for level in _RAMP])]

    def footnotes(self, view: Shown | None = None, *, is_drawn: bool = True) -> list[str]:
        """Return the lines under the tree: its marks, its formulas, and what its figures are.

        Plain text, which is not `is_drawn`, has no widths or bars to explain.
        """
        wording, words = self.wording, self.wording.words
        nodes = self.nodes if view is None else list(view)
        marks = "".join(node.marks for node in nodes)
        meanings = {UNKNOWN_MARK: words.unknown_mark, UNSEEN_MARK: words.unseen_mark}
        figures = []
        if self.root.support:
            figures = [wording.cases_note(), words.width_note if is_drawn and self.root.children else ""]
        if any(node.sd is not None for node in nodes):
            figures.append(words.spread_note)
        if is_drawn and self._scale is not None and self._scale[0] < self._scale[1]:
            has_spread = any(node.sd for node in nodes)
            note = words.spread_bar_note if has_spread else words.bar_note
            figures.append(note.format(*map(self._number, self._scale)))
        lines = [
            " ".join(f"{mark} {meaning}" for mark, meaning in meanings.items() if mark in marks),
            *wording.definitions(queries.used_names(wording.program)),
            *total_notes(wording),
            words.rounded_note if wording.rounds_thresholds() else "",
            words.sentence_gap.join(filter(None, figures)),
            words.stale_note if wording.has_stale_counts else "",
        ]
        return list(filter(None, lines))


def _is_counted(node: ViewNode) -> bool:
    return bool(node.support) and not node.has_uncounted and node.mean is None


def _span(node: ViewNode) -> tuple[float, ...]:
    """Return a node's mean, between the values that are one standard deviation from it."""
    if node.mean is None:
        return ()
    return node.mean - (node.sd or 0.0), node.mean, node.mean + (node.sd or 0.0)


def _place(number: float, low: float, high: float) -> float:
    """Return where a number lies on a scale, from 0 to 1. Halving keeps the differences finite."""
    size = high / 2 - low / 2
    return max(0.0, min(1.0, (number / 2 - low / 2) / size)) if size else 0.0
