"""The tree as indented text, for the terminal."""

from treegen.emit.points import points_blocks
from treegen.emit.tree_nodes import ViewNode
from treegen.emit.tree_view import Shown, TreeView
from treegen.emit.words.wording import Wording
from treegen.rules.ast.nodes import Program


def to_outline(program: Program, depth: int | None = None, lang: str = "en") -> str:
    """Write any tables of points, and the tree as indented text.

    `depth` folds whatever lies more than that many questions down.
    """
    tree = TreeView(Wording(program, lang, "an outline"))
    view = tree.shown(depth)
    margins: dict[int, str] = {0: ""}
    lines = [f"{block}\n" for block in points_blocks(tree.wording)]
    for node in tree.in_order(view):
        start = ""
        if node.parent is not None:
            margin, is_last = margins[node.depth - 1], node is view[node.parent][-1]
            margins[node.depth] = margin + ("   " if is_last else "│  ")
            start = margin + ("└─ " if is_last else "├─ ")
        lines.append(start + _line(tree, node, view))
    if footnotes := tree.footnotes(view, is_drawn=False):
        lines += ["", *footnotes]
    return "\n".join(lines) + "\n"


def _line(tree: TreeView, node: ViewNode, view: Shown) -> str:
    words, look = tree.wording.words, tree.look(node)
    ending = f"→ {words.comma.join(look.answers)}" if node.leaf else tree.folded(node, view)
    line = f"{look.text} {ending}" if ending else look.text
    if look.figures:
        line = words.aside.format(line, words.comma.join(look.figures))
    return words.labelled.format(line, look.reason) if look.reason else line
