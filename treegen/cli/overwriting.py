"""Keeping hand edits safe from a command that would write over them."""

from pathlib import Path
from typing import Annotated

import typer

from treegen.errors import TreegenError
from treegen.rules.stamp import Origin, holds_edits

ForceFlag = Annotated[bool, typer.Option("--force", help="Overwrite a rule file even if it has been edited.")]


def is_edited(path: Path, *origins: Origin) -> bool:
    return path.is_file() and holds_edits(path.read_bytes().decode(errors="replace"), *origins)


def refuse_losing_edits(path: Path | None, force: bool, *origins: Origin) -> None:
    """`origins` are those whose unedited files may be replaced."""
    if path is not None and not force and is_edited(path, *origins):
        raise TreegenError(
            f"{path} has been edited, or was not learned from a table, and training would overwrite it\n"
            f"    to keep its rules and refresh their counts: treegen refit {path} TABLE -o NEW\n"
            "    to discard them: add --force"
        )
