"""The tree as an SVG picture that fits the width of a printed page, under any scorecard's table."""

from collections.abc import Sequence
from itertools import accumulate

from treegen.display import Block, Grid
from treegen.emit import svg_layouts
from treegen.emit.colours import INK
from treegen.emit.points import points_blocks
from treegen.emit.svg_layouts import MARGIN, PAGE_WIDTH, SOFT_INK, Layout
from treegen.emit.svg_text import PADDING, Style, TextBox
from treegen.emit.templates import render
from treegen.emit.tree_view import MAX_DEPTH, TreeView
from treegen.emit.words.wording import Wording
from treegen.rules.ast.nodes import Program

_MAX_LEAVES = 256
"""Without a depth, a tree is folded to this many leaves."""
_MAX_CASES = 25
"""Lines of one definition. A lookup may have thousands."""
_SPACING = 14
_SWATCH = 14
_LEADING = 2
"""Room above and below the text of a table's cell."""
_CELL_WIDTHS = (330, 280, 230, 180, 130, 80)
"""A table's cells are wrapped to each of these in turn, until it fits."""

_TEXT_WIDTH = PAGE_WIDTH - 2 * (MARGIN + PADDING)
_HEADING = Style(18, True, INK, _TEXT_WIDTH, 3)
_KEY = Style(12, False, INK, _TEXT_WIDTH - 6 * _SWATCH, 12)
_NOTE = Style(12, False, SOFT_INK, _TEXT_WIDTH, 12)
_CAPTION = Style(14, True, INK, _TEXT_WIDTH, 3)
_COLUMN = Style(12, True, SOFT_INK, _TEXT_WIDTH, 6)
_CELL = Style(12, False, INK, _TEXT_WIDTH, 100)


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
            self.boxes.append(TextBox("note", x=MARGIN, y=self.bottom).write(text, style))
            self.bottom += self.boxes[-1].height

    def _grid(self, grid: Grid) -> None:
        """Set a grid, with a line above each row that has a first cell, and one under the last."""
        kinds = ["cell" if column in grid.flush_left else "figure" for column in range(len(grid.header))]
        styled = [(grid.header, _COLUMN), *((row, _CELL) for row in grid.rows)]
        for limit in _CELL_WIDTHS:
            rows = [
                [
                    TextBox(kind, text).write(text, style._replace(width=limit))
                    for kind, text in zip(kinds, row, strict=True)
                ]
                for row, style in styled
            ]
            widths = [max(cell.width for cell in column) for column in zip(*rows, strict=True)]
            if sum(widths) <= PAGE_WIDTH - 2 * MARGIN:
                break
        else:
            if len(grid.rows) == 1 and len(grid.header) > 2:
                # A scale of long numbers fits only on its side.
                header, *pairs = zip(grid.header, *grid.rows, strict=True)
                self._grid(Grid(header, pairs))
                return
        lefts = list(accumulate(widths, initial=float(MARGIN)))
        for row in rows:
            if row is not rows[0] and row[0].texts:
                self._rule(lefts[-1] - PADDING)
            for cell, left, width in zip(row, lefts, widths, strict=False):
                cell.x, cell.y, cell.width = left, self.bottom + _LEADING, width
            self.boxes += [cell for cell in row if cell.texts]
            self.bottom += max(cell.height for cell in row) + 2 * _LEADING
        self._rule(lefts[-1] - PADDING)

    def _rule(self, right: float) -> None:
        self.rules.append(f"M{MARGIN + PADDING} {self.bottom:.1f}H{right:.1f}")


def to_svg(program: Program, depth: int | None = None, lang: str = "en") -> str:
    """Draw any tables of points, and the tree.

    `depth` folds whatever lies more than that many questions down; by default only huge trees fold.
    """
    tree = TreeView(Wording(program, lang, "a picture"))
    view = tree.shown(MAX_DEPTH, _MAX_LEAVES) if depth is None else tree.shown(depth)
    layout = svg_layouts.top_down(tree, view) or svg_layouts.outline(tree, view)
    heading = TextBox("heading", x=MARGIN, y=_SPACING).write(tree.wording.title(), _HEADING)
    tables = _Tables(points_blocks(tree.wording), heading.y + heading.height + PADDING)
    above = [heading, *tables.boxes, *_key(tree, tables.bottom)]
    top = max(box.y + box.height for box in above) + _SPACING
    notes = _notes(tree.footnotes(view), top + layout.height + _SPACING)
    return _render(tree, layout, top, above, notes, tables.rules)


def bare_svg(tree: TreeView, layout: Layout) -> str:
    """Draw the tree alone, for a page that gives its key and footnotes."""
    return _render(tree, layout, MARGIN)


def _render(
    tree: TreeView,
    layout: Layout,
    top: float,
    above: Sequence[TextBox] = (),
    notes: Sequence[TextBox] = (),
    rules: Sequence[str] = (),
) -> str:
    around = [*above, *notes]
    width = max([layout.width, *(box.x + box.width + MARGIN for box in around)])
    return render(
        "diagram/tree.svg.j2",
        lang=tree.wording.words.code,
        title=tree.wording.title(),
        width=min(PAGE_WIDTH, round(width)),
        height=round(max([top + layout.height, *(box.y + box.height for box in around)]) + _SPACING),
        above=above,
        rules=rules,
        layout=layout,
        left=(min(PAGE_WIDTH, width) - layout.width) / 2,
        top=top,
        notes=notes,
        padding=PADDING,
        swatch=_SWATCH,
        bar_length=svg_layouts.BAR_LENGTH,
        bar_height=svg_layouts.BAR_HEIGHT,
    )


def _key(tree: TreeView, top: float) -> list[TextBox]:
    boxes: list[TextBox] = []
    x, y = float(MARGIN + PADDING), top
    for entry in tree.key():
        box = TextBox("key", entry.label, entry.colour, swatches=entry.shades).write(entry.label, _KEY)
        lead = _SWATCH * max(1, len(entry.shades)) - 3
        if boxes and x + lead + box.width > PAGE_WIDTH - MARGIN:
            x, y = MARGIN + PADDING, max(placed.y + placed.height for placed in boxes) + 4
        box.x, box.y = x + lead, y
        x = box.x + box.width
        boxes.append(box)
    return boxes


def _notes(footnotes: Sequence[str], top: float) -> list[TextBox]:
    """Set the footnotes under the tree."""
    lines: list[str] = []
    for note in footnotes:
        cases = note.split("\n")
        lines += cases[:_MAX_CASES]
        if len(cases) > _MAX_CASES:
            lines.append("  …")
    boxes = []
    for line in lines:
        text = line.lstrip(" ")
        indent = min(PADDING * (len(line) - len(text)), _TEXT_WIDTH // 2)
        style = _NOTE._replace(width=_TEXT_WIDTH - indent)
        boxes.append(TextBox("note", text, x=MARGIN + indent, y=top).write(text, style))
        top += boxes[-1].height + 2
    return boxes
