"""The tree as indented text, for the terminal."""

from treegen.emit.diagram.view import TreeView, ViewNode
from treegen.emit.text.phrases import Wording
from treegen.rules.ast.nodes import Program


def to_outline(program: Program, depth: int | None = None, lang: str = "en") -> str:
    """Write the tree as indented text. `depth` folds whatever lies more than that many questions down."""
    tree = TreeView(Wording(program, lang), "an outline")
    view = tree.shown(depth)
    margins: dict[int, str] = {0: ""}
    lines = []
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
