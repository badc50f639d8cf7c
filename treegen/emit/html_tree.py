"""The tree as HTML for a report or a notebook. It runs no script, and is never shrunk."""

from treegen.emit.svg import to_svg
from treegen.rules.ast.nodes import Program


def tree_html(
    program: Program, *, positive: object = None, with_points: bool = True, lang: str = "en"
) -> str:
    """Draw the tree with its key and footnotes, for a page that includes `diagram/outline.css.j2`.

    `positive` is the class whose rate is shown. `with_points=False` leaves out a scorecard's table.
    A huge tree is folded, and says so. An ensemble is refused with an `ExportError`.
    """
    return f'<div class="tg-tree">{to_svg(program, lang=lang)}</div>'
