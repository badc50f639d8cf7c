"""The tree as an SVG picture. A small tree is drawn top-down, and a wide one from left to right.

A scorecard's table stands above it. Positions in the layout are *across* the tree, where siblings stand
side by side, and *along* it, from root to leaves.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

from treegen.display import Block, Grid
from treegen.emit.points import points_blocks
from treegen.emit.svg_text import PADDING, Style, TextBox
from treegen.emit.templates import render
from treegen.emit.tree_view import TreeView, ViewNode
from treegen.emit.words.wording import Wording
from treegen.rules.ast.nodes import Program

N = TypeVar("N")

_MAX_LEAVES = 256
_MAX_DEPTH = 24
"""Without a depth, a tree is folded to this many leaves and levels."""
_MAX_CASES = 25
"""Lines of one definition. A lookup may have thousands."""
_MAX_TOP_DOWN_WIDTH = 1400
_MARGIN = 20
_SPACING = 14
_BEND = 34
"""Room between levels, in which edges fan out."""
_STEM = 10
_BAR = 7
_SWATCH = 18
_LEADING = 2
"""Room above and below the text of a table's cell."""

_HEADING = Style(18, True, "#1c2430", 600, 3)
_NAME = Style(13, True, "#1c2430", 170, 6)
_FIGURES = Style(11, False, "#4d5866", 170, 4)
_CONDITION = Style(12, False, "#1c2430", 156, 12)
_NOTE = Style(12, False, "#4d5866", 600, 12)
_CAPTION = Style(14, True, "#1c2430", 600, 3)
_COLUMN = Style(12, True, "#4d5866", 300, 3)
_CELL = Style(12, False, "#1c2430", 330, 100)


class _PlacedTree(NamedTuple):
    edges: list[str]
    width: float
    bottom: float


class _Tables:
    """Tables and paragraphs, set one under another from `top` down."""

    def __init__(self, blocks: Sequence[Block], top: float) -> None:
        self.boxes: list[TextBox] = []
        self.rules: list[str] = []
        """The lines between rows."""
        self.bottom = top
        for block in blocks:
            if isinstance(block, Grid):
                self._paragraph(block.title, _CAPTION)
                self._grid(block)
            else:
                self._paragraph(block, _NOTE)
            self.bottom += _SPACING

    def _paragraph(self, text: str, style: Style) -> None:
        if text:
            self.boxes.append(TextBox("note", x=_MARGIN - PADDING, y=self.bottom).write(text, style))
            self.bottom += self.boxes[-1].height

    def _grid(self, grid: Grid) -> None:
        """Set a grid, with a line above each row that has a first cell, and one under the last."""
        kinds = ["cell" if column in grid.flush_left else "figure" for column in range(len(grid.header))]
        rows = [
            [TextBox(kind, text).write(text, style) for kind, text in zip(kinds, row, strict=True)]
            for row, style in [(grid.header, _COLUMN), *((row, _CELL) for row in grid.rows)]
        ]
        widths = [max(cell.width for cell in column) for column in zip(*rows, strict=True)]
        lefts = list(accumulate(widths, initial=float(_MARGIN - PADDING)))
        for row in rows:
            if row is not rows[0] and row[0].texts:
                self._rule(lefts[-1] - PADDING)
            for cell, left, width in zip(row, lefts, widths, strict=False):
                cell.x, cell.y, cell.width = left, self.bottom + _LEADING, width
            self.boxes += [cell for cell in row if cell.texts]
            self.bottom += max(cell.height for cell in row) + 2 * _LEADING
        self._rule(lefts[-1] - PADDING)

    def _rule(self, right: float) -> None:
        self.rules.append(f"M{_MARGIN} {self.bottom:.1f}H{right:.1f}")


def to_svg(program: Program, depth: int | None = None, lang: str = "en") -> str:
    """Draw any tables of points, and the tree.

    `depth` folds whatever lies more than that many questions down; by default only huge trees fold.
    """
    tree = TreeView(Wording(program, lang, "a picture"))
    view = tree.shown(_MAX_DEPTH, _MAX_LEAVES) if depth is None else tree.shown(depth)
    cards = {node: _card(tree, node, below) for node, below in view.items()}
    labels = {node: TextBox("condition", node.statement).write(node.edge, _CONDITION) for node in view}
    heading = TextBox("heading", x=_MARGIN - PADDING, y=_MARGIN).write(tree.wording.title(), _HEADING)
    tables = _Tables(points_blocks(tree.wording), heading.y + heading.height + PADDING)
    above = [heading, *tables.boxes, *_legend(tree, tables.bottom)]
    top = max(box.y + box.height for box in above) + _SPACING
    layout = _lay_out(view, cards, labels, top, top_down=True)
    if layout.width > _MAX_TOP_DOWN_WIDTH:
        is_narrower = _lay_out(view, cards, labels, top, top_down=False).width < layout.width
        layout = _lay_out(view, cards, labels, top, top_down=not is_narrower)
    notes = _notes(tree, layout.bottom + _MARGIN)
    return render(
        "diagram/tree.svg.j2",
        lang=lang,
        title=tree.wording.title(),
        width=round(max(layout.width, *(box.x + box.width for box in (*above, *notes))) + _MARGIN),
        height=round((notes[-1].y + notes[-1].height if notes else layout.bottom) + _MARGIN),
        edges=layout.edges,
        rules=tables.rules,
        boxes=[
            *above,
            *(box for node in view for box in (labels[node], cards[node]) if box.height),
            *notes,
        ],
        padding=PADDING,
        bar_height=_BAR,
    )


def _card(tree: TreeView, node: ViewNode, shown: list[ViewNode]) -> TextBox:
    wording = tree.wording
    hidden = sum(child.rules for child in node.children[len(shown) :])
    card = TextBox("folded" if hidden else "question", width=90, height=PADDING - 2)
    names, reason = [node.subject] if shown else [], ""
    if node.leaf:
        card.kind, card.colour = "answer", tree.colour(node.leaf)
        names, reason = wording.answers(node.leaf), wording.reason(node.leaf)
    card.tooltip = "\n".join(filter(None, [*names, *tree.breakdown(node), reason]))
    for name in names:
        card.write(name, _NAME)
    if hidden:
        card.write(f"… {tree.folded(hidden)}", _NAME)
    if parts := tree.shares(node):
        starts = accumulate((share for _, share in parts), initial=0.0)
        card.bar = [(colour, start, share) for (colour, share), start in zip(parts, starts, strict=False)]
        card.bar_top = card.height + 3
        card.height += _BAR + 7
    for text in (*tree.summary(node), reason):
        card.write(text, _FIGURES)
    if not card.texts:
        card.write("?", _NAME)
    card.height += PADDING - 2
    return card


def _legend(tree: TreeView, top: float) -> list[TextBox]:
    boxes: list[TextBox] = []
    x, y = float(_MARGIN), top
    for colour, label in tree.legend():
        box = TextBox("key", label, colour).write(label, _CONDITION)
        if x + box.width > _HEADING.width:
            x, y = _MARGIN, max(placed.y + placed.height for placed in boxes) + 4
        box.x, box.y = x + _SWATCH - PADDING, y
        x += _SWATCH + box.width
        boxes.append(box)
    return boxes


def _notes(tree: TreeView, top: float) -> list[TextBox]:
    """Set the footnotes under the tree."""
    lines: list[str] = []
    for note in tree.footnotes():
        cases = note.split("\n")
        lines += cases[:_MAX_CASES]
        if len(cases) > _MAX_CASES:
            lines.append("  …")
    boxes = []
    for line in lines:
        text = line.lstrip(" ")
        indent = PADDING * (len(line) - len(text))
        boxes.append(TextBox("note", text, x=_MARGIN - PADDING + indent, y=top).write(text, _NOTE))
        top += boxes[-1].height + 2
    return boxes


def _lay_out(
    view: dict[ViewNode, list[ViewNode]],
    cards: dict[ViewNode, TextBox],
    labels: dict[ViewNode, TextBox],
    top: float,
    top_down: bool,
) -> _PlacedTree:
    """Place the cards and labels, and route the edges.

    Each level is a band of conditions and then one of cards, so levels cannot overlap.
    """

    def along(box: TextBox) -> float:
        return box.height if top_down else box.width

    def across(box: TextBox) -> float:
        return box.width if top_down else box.height

    def point(side: float, distance: float) -> tuple[float, float]:
        return (_MARGIN + side, top + distance) if top_down else (_MARGIN + distance, top + side)

    sizes = {node: max(across(cards[node]), across(labels[node])) for node in view}
    centres = _tidy_tree_centres(view, sizes, _SPACING, centred=top_down)
    levels: dict[int, list[ViewNode]] = {}
    for node in view:
        levels.setdefault(node.depth, []).append(node)
    edges: list[str] = []
    exits: dict[ViewNode, float] = {}
    distance = 0.0
    for depth, nodes in levels.items():
        label_start = distance + _BEND
        band = max(along(labels[node]) for node in nodes)
        card_start = label_start + band + _STEM if depth else 0.0
        for node in nodes:
            card, label, centre = cards[node], labels[node], centres[node]
            card.x, card.y = point(centre - across(card) / 2, card_start)
            label.x, label.y = point(centre - across(label) / 2, label_start + (band - along(label)) / 2)
            exits[node] = card_start + along(card)
            if node.parent is not None:
                source, bend = centres[node.parent], distance + _BEND / 2
                corners = [(source, exits[node.parent]), (source, bend), (centre, bend), (centre, card_start)]
                edges.append(" ".join("{:.1f},{:.1f}".format(*point(*corner)) for corner in corners))
        distance = max(exits[node] for node in nodes)
    boxes = [*cards.values(), *(label for label in labels.values() if label.height)]
    return _PlacedTree(
        edges, max(box.x + box.width for box in boxes), max(box.y + box.height for box in boxes)
    )


def _tidy_tree_centres(
    children: Mapping[N, Sequence[N]], sizes: Mapping[N, float], spacing: float, centred: bool
) -> dict[N, float]:
    """Place each node's centre across the tree, after Reingold and Tilford, with nodes of varying size.

    A subtree's contour is its extent at each level, and siblings are pushed together until their contours
    touch. A parent is `centred` on its children, or else in line with the first. `children` must list
    parents before their children.
    """
    contours: dict[N, list[tuple[float, float]]] = {}
    offsets: dict[N, float] = {}
    for node in reversed(list(children)):
        below: list[tuple[float, float]] = []
        for child in children[node]:
            contour = contours.pop(child)
            shift = offsets[child] = max(
                (end + spacing - start for (_, end), (start, _) in zip(below, contour, strict=False)),
                default=0.0,
            )
            for level, (start, end) in enumerate(contour):
                if level < len(below):
                    below[level] = (below[level][0], end + shift)
                else:
                    below.append((start + shift, end + shift))
        middle = offsets[children[node][-1]] / 2 if centred and children[node] else 0.0
        # An edge that is nearly straight looks like a mistake.
        for child in children[node]:
            if abs(offsets[child] - middle) < spacing:
                middle = offsets[child]
                break
        for child in children[node]:
            offsets[child] -= middle
        half = sizes[node] / 2
        contours[node] = [(-half, half), *((start - middle, end - middle) for start, end in below)]
    ((root, contour),) = contours.items()
    centres = {root: -min(start for start, _ in contour)}
    for node, below_it in children.items():
        centres.update({child: centres[node] + offsets[child] for child in below_it})
    return centres
