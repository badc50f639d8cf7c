"""Keeping hand edits safe from a command that would write over them."""

from pathlib import Path
from typing import Annotated

import typer

from treegen.errors import TreegenError

ForceFlag = Annotated[bool, typer.Option("--force", help="Overwrite a rule file even if it has been edited.")]


def is_edited(path: Path | None) -> bool:
    from treegen.rules.stamp import holds_edits

    return path is not None and path.is_file() and holds_edits(path.read_bytes().decode(errors="replace"))


def refuse_losing_edits(path: Path | None, force: bool) -> None:
    if not force and is_edited(path):
        raise TreegenError(
            f"{path} has been edited, or was not learned by treegen, and training would overwrite it\n"
            f"    to keep the edits and refresh the counts: treegen refit {path} TABLE\n"
            "    to discard them: add --force"
        )
