"""The tree as HTML: records for the page's script, and a drawing without one for a report or notebook."""

from treegen.display import notebook_html
from treegen.emit.points import points_blocks
from treegen.emit.svg import bare_svg
from treegen.emit.svg_layouts import top_down
from treegen.emit.templates import render
from treegen.emit.tree_nodes import ViewNode
from treegen.emit.tree_view import MAX_DEPTH, TreeView
from treegen.emit.words.wording import Wording
from treegen.rules.ast.nodes import Program

_MAX_LEAVES = 64
"""A tree is folded to this many leaves, which take about four printed pages."""


def tree_html(
    program: Program, *, positive: object = None, with_points: bool = True, lang: str = "en"
) -> str:
    """Draw the tree with its key and footnotes, for a page that includes `diagram/outline.css.j2`.

    It is an outline, which the top-down picture replaces wherever that fits at full size. `positive` is the
    class whose rate is shown, and `with_points=False` leaves out a scorecard's table. A huge tree is folded,
    and says so. An ensemble is refused with an `ExportError`.
    """
    tree = TreeView(Wording(program, lang, "a picture"), positive)
    view = tree.shown(MAX_DEPTH, _MAX_LEAVES)
    layout = top_down(tree, view)
    points = points_blocks(tree.wording) if with_points else []
    return render(
        "diagram/tree.html.j2",
        points=notebook_html(points) if points else "",
        key=tree.key(),
        picture=layout and bare_svg(tree, layout),
        rows=[
            _record(tree, node) | {"depth": node.depth, "folded": tree.folded(node, view)}
            for node in tree.in_order(view)
        ],
        levels=max(1, *(node.depth for node in view)),
        footnotes=tree.footnotes(view),
    )


def notebook_tree(program: Program) -> str:
    """Draw the tree with its own styles. A notebook would shrink an SVG image to the width of its cell."""
    return render("diagram/notebook.html.j2", tree=tree_html(program))


def node_records(tree: TreeView) -> list[dict[str, object]]:
    """Return the tree's `nodes` for a script to draw. `children` are indices, in the order shown."""
    indices = {node: index for index, node in enumerate(tree.nodes)}
    return [
        _record(tree, node) | {"children": [indices[child] for child in node.children], "rules": node.rules}
        for node in tree.nodes
    ]


def _record(tree: TreeView, node: ViewNode) -> dict[str, object]:
    look = tree.look(node)
    answers = tree.wording.words.comma.join(look.answers)
    # A mark must not start a line.
    text = look.text.removesuffix(f" {node.marks}") + f"\xa0{node.marks}" if node.marks else look.text
    return look._asdict() | {"text": text, "answers": answers}
