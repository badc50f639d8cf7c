"""`treegen simplify`."""

from pathlib import Path

import treegen
from treegen.analysis.work import WORK_LIMIT
from treegen.cli.analysis_flags import WorkLimitFlag
from treegen.cli.console import deliver, say
from treegen.cli.options import ModelPath, OutputPath
from treegen.cli.overwriting import ForceFlag
from treegen.errors import TreegenError
from treegen.model import Model
from treegen.rules.reading import is_json
from treegen.rules.stamp import ORIGINS, holds_edits


def simplify(
    model: ModelPath,
    output: OutputPath = None,
    force: ForceFlag = False,
    work_limit: WorkLimitFlag = WORK_LIMIT,
) -> None:
    """Drop dead branches and implied tests, and merge neighbours with the same answer. No answer changes.

    Example: treegen simplify model.rules -o shorter.rules
    """
    from treegen.analysis.simplify import simplify as shorten

    result = shorten(treegen.load(model).program, work_limit=work_limit)
    shorter = Model(result.program)
    text = shorter.to_json() if output is not None and output.suffix.lower() == ".json" else shorter.to_text()
    if output is not None and not force and _would_lose_edits(output, text):
        raise TreegenError(
            f"{output} may hold hand edits, and `simplify` would overwrite it\n"
            "    to keep them: give -o another file\n"
            "    to replace it: add --force"
        )
    deliver(text, output)
    say(str(result))


def _would_lose_edits(path: Path, text: str) -> bool:
    """The model's own file counts too: a dead rule may be an override in the wrong place."""
    if not path.is_file():
        return False
    present = path.read_bytes().decode(errors="replace")
    return present != text and (is_json(present) or holds_edits(present, *ORIGINS))
