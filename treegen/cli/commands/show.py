"""`treegen show`: the tree, printed in the terminal."""

from typing import Annotated

import typer

import treegen
from treegen.cli.console import deliver
from treegen.cli.flags.common import ModelPath


def show_command(
    model: ModelPath,
    depth: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Fold whatever lies more than N questions down.")
    ] = None,
    lang: Annotated[str, typer.Option(metavar="CODE", help="Language of the fixed words: en or ja.")] = "en",
) -> None:
    """Print the tree, with the share and number of cases at each branch.

    Example: treegen show examples/penguins.rules --depth 2
    """
    from treegen.emit.diagram.text_tree import to_outline

    deliver(to_outline(treegen.load(model).program, depth, lang))
