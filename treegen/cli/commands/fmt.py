"""`treegen fmt`."""

from pathlib import Path
from typing import Annotated

import typer

from treegen.cli.console import say
from treegen.errors import TreegenError
from treegen.files import write_files


def fmt_command(
    models: Annotated[list[Path], typer.Argument(metavar="MODEL...", help="Rule files.")],
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit with 1 if a file would change.")
    ] = False,
) -> None:
    """Put rule files in the canonical layout, in place. Comments stay, and the meaning is checked first.

    Example: treegen fmt model.rules --check
    """
    from treegen.rules.loader import is_json, read_rules
    from treegen.rules.syntax.formatting import format_text

    changed = {}
    for path in models:
        text = read_rules(path)
        if is_json(text):
            raise TreegenError(f"{path} is JSON, and fmt lays out rule files")
        if (formatted := format_text(text, str(path))) != text:
            changed[path] = formatted
    if not check:
        write_files(changed)
    outcome = "would be reformatted" if check else "reformatted"
    for path in models:
        say(f"{path}: {outcome if path in changed else 'unchanged'}")
    if check and changed:
        raise typer.Exit(1)
