"""`treegen lsp`."""

import sys
from typing import Annotated

import typer

from treegen.errors import require


def lsp_command(
    stdio: Annotated[bool, typer.Option("--stdio", hidden=True, help="Some editors pass this.")] = True,
    client: Annotated[
        int | None, typer.Option("--clientProcessId", hidden=True, help="Some editors pass this.")
    ] = None,
) -> None:
    """Serve an editor with diagnostics, completion, hover, rename and more, over standard input and output.

    Example: treegen lsp
    """
    require("pygls", "the language server")
    from treegen.editor.server import server

    # The server closes its stream as it exits, and standard output must outlive that.
    with open(sys.stdout.fileno(), "wb", closefd=False) as replies:
        server.start_io(stdout=replies)
