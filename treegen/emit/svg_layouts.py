"""The two layouts of a drawn tree: top-down if that fits a printed page, and otherwise an outline."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeVar

from treegen.emit.colours import INK
from treegen.emit.svg_text import PADDING, Style, TextBox
from treegen.emit.tree_nodes import ViewNode
from treegen.emit.tree_view import Look, Shown, TreeView

N = TypeVar("N")

PAGE_WIDTH = 680
"""An A4 page within margins of 14 mm, in pixels."""
MARGIN = 8
BAR_LENGTH, BAR_HEIGHT = 56, 7
SOFT_INK = "#4d5866"
_PAGE_HEIGHT = 860
"""It leaves room for the heading and the footnotes."""
_MAX_TOP_DOWN_NODES = 80
_CARD_WIDTHS = (170, 130, 100, 76)
"""Text is wrapped to each of these in turn, until the tree fits."""
_SPACING = 8
_BEND = 26
"""Room between levels, in which branches fan out."""
_STEM = 8
_INDENT, _MAX_INDENT = 22, 220
_FIGURES_LEFT = 440
_ROW_GAP = 4

_NAME = Style(13, True, INK, 230, 12)
_CONDITION = Style(12, False, INK, 230, 12)
_FIGURES = Style(11, False, INK, 230, 12)


class Branch(NamedTuple):
    path: str
    width: float


class Layout(NamedTuple):
    """A drawn tree, whose top is at 0. `lines` part the rows of an outline."""

    boxes: list[TextBox]
    branches: list[Branch]
    lines: list[str]
    width: float
    height: float


def top_down(tree: TreeView, view: Shown) -> Layout | None:
    """Draw the tree from the top down, if that fits a page with no word broken or left out."""
    if len(view) > _MAX_TOP_DOWN_NODES:
        return None
    looks = {node: tree.look(node) for node in tree.in_order(view)}
    for width in _CARD_WIDTHS:
        cards = {node: _card(tree, node, view, look, width) for node, look in looks.items()}
        condition = _CONDITION._replace(wrap_at=width)
        labels = {node: TextBox("condition", node.statement).write(node.edge, condition) for node in looks}
        layout = _place_levels(view, looks, cards, labels)
        if layout.width <= PAGE_WIDTH and layout.height <= _PAGE_HEIGHT:
            return None if any(box.is_broken for box in layout.boxes) else layout
    return None


def _box(tree: TreeView, node: ViewNode, look: Look, kind: str) -> TextBox:
    tooltip = "\n".join(filter(None, [*tree.breakdown(node), look.reason]))
    return TextBox(kind, tooltip, look.colour, look.shade)


def _card(tree: TreeView, node: ViewNode, view: Shown, look: Look, width: float) -> TextBox:
    folded = tree.folded(node, view)
    card = _box(tree, node, look, "answer" if node.leaf else "folded" if folded else "question")
    card.width, card.height = BAR_LENGTH + 2 * PADDING, PADDING - 2
    for name in look.answers or [folded or node.subject]:
        card.write(name, _NAME._replace(wrap_at=width))
    if look.bar:
        card.bar, card.bar_top = look.bar, card.height + 3
        card.height += BAR_HEIGHT + 7
    for text in (*look.figures, look.reason):
        card.write(text, _FIGURES._replace(wrap_at=width))
    if not card.texts:
        card.write("?", _NAME)
    card.height += PADDING - 2
    return card


def _place_levels(
    view: Shown,
    looks: Mapping[ViewNode, Look],
    cards: Mapping[ViewNode, TextBox],
    labels: Mapping[ViewNode, TextBox],
) -> Layout:
    """Place the cards and labels. Each level is a band of conditions and one of cards, so none overlap."""
    sizes = {node: max(cards[node].width, labels[node].width) for node in view}
    centres = {node: MARGIN + x for node, x in _tidy_tree_centres(view, sizes, _SPACING).items()}
    levels: dict[int, list[ViewNode]] = {}
    sources: dict[ViewNode, float] = {}
    for node, children in view.items():
        levels.setdefault(node.depth, []).append(node)
        # The branches leave a card side by side.
        widths = [looks[child].width for child in children]
        lefts = accumulate(widths, initial=centres[node] - sum(widths) / 2)
        sources |= {
            child: left + looks[child].width / 2 for child, left in zip(children, lefts, strict=False)
        }
    branches, bottom = [], 0.0
    for depth, nodes in levels.items():
        band = max(labels[node].height for node in nodes)
        top = bottom + _BEND + _STEM + band + _STEM if depth else 0.0
        for node in nodes:
            card, label, x = cards[node], labels[node], centres[node]
            card.x, card.y = x - card.width / 2, top
            label.x, label.y = x - label.width / 2, top - _STEM - (band + label.height) / 2
            if node.parent is not None:
                source, above, middle = sources[node], cards[node.parent], bottom + _BEND / 2
                path = (
                    f"M{source:.1f} {above.y + above.height:.1f}V{bottom:.1f}"
                    f"C{source:.1f} {middle:.1f} {x:.1f} {middle:.1f} {x:.1f} {bottom + _BEND:.1f}V{top:.1f}"
                )
                branches.append(Branch(path, looks[node].width))
        bottom = top + max(cards[node].height for node in nodes)
    boxes = [box for node in looks for box in (labels[node], cards[node]) if box.texts]
    return Layout(boxes, branches, [], max(box.x + box.width for box in boxes) + MARGIN, bottom)


def outline(tree: TreeView, view: Shown) -> Layout:
    """Draw a row for each node: its condition, any answer, and its figures in a column of their own."""
    step = min(_INDENT, _MAX_INDENT / max(1, *(node.depth for node in view)))
    boxes: list[TextBox] = []
    branches, lines, bottoms, top = [], [], dict[ViewNode, float](), 0.0
    for node in tree.in_order(view):
        look, left = tree.look(node), MARGIN + node.depth * step
        row = _row(tree, node, view, look, left)
        for box in row:
            box.y += top + _ROW_GAP
        if node.parent is not None:
            y, trunk = top + _ROW_GAP + 10, left - step + PADDING + 4
            branches.append(Branch(f"M{trunk:.1f} {bottoms[node.parent]:.1f}V{y:.1f}", 1))
            branches.append(Branch(f"M{trunk:.1f} {y:.1f}H{left + PADDING - 3:.1f}", look.width))
            lines.append(f"M{left + PADDING:.1f} {top:.1f}H{PAGE_WIDTH - MARGIN}")
        bottoms[node] = row[0].y + row[0].height
        boxes += [box for box in row if box.texts]
        top = max(box.y + box.height for box in row) + _ROW_GAP
    return Layout(boxes, branches, lines, PAGE_WIDTH, top)


def _row(tree: TreeView, node: ViewNode, view: Shown, look: Look, left: float) -> list[TextBox]:
    room = _FIGURES_LEFT - left - 2 * PADDING
    answer = _box(tree, node, look, "answer" if node.leaf else "folded")
    answer.height = 2
    for name in look.answers or [tree.folded(node, view)]:
        answer.write(name, _NAME._replace(size=12, width=room - 2 * PADDING))
    answer.height += 2
    answer.x = _FIGURES_LEFT - answer.width
    beside = room - answer.width
    # The heading already has the root's question.
    words = look.text if node.parent else tree.wording.words.all_cases
    style = _CONDITION._replace(width=room, wrap_at=beside if beside > room / 2 else None)
    text = TextBox("statement", look.text, x=left, y=2).write(words, style)
    if answer.texts and left + text.width > answer.x:
        answer.y = text.y + text.height + 2
    figures = TextBox("counts", x=_FIGURES_LEFT + BAR_LENGTH + PADDING, y=3, bar=look.bar, bar_top=5)
    style = _FIGURES._replace(colour=SOFT_INK, width=PAGE_WIDTH - MARGIN - figures.x - PADDING)
    figures.write_series(look.figures, tree.wording.words.comma, style).write(look.reason, style)
    return [text, answer, figures]


def _tidy_tree_centres(
    children: Mapping[N, Sequence[N]], sizes: Mapping[N, float], spacing: float
) -> dict[N, float]:
    """Place each node's centre across the tree, after Reingold and Tilford, with nodes of varying size.

    A subtree's contour is its extent at each level, and siblings are pushed together until their contours
    touch. A parent is centred on its children. `children` must list parents before their children.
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
        middle = offsets[children[node][-1]] / 2 if children[node] else 0.0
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
