"""`treegen simplify`."""

import treegen
from treegen.analysis.work import WORK_LIMIT
from treegen.cli.analysis_flags import WorkLimitFlag
from treegen.cli.console import deliver, say
from treegen.cli.options import ModelPath, OutputPath
from treegen.model import Model


def simplify(model: ModelPath, output: OutputPath = None, work_limit: WorkLimitFlag = WORK_LIMIT) -> None:
    """Drop dead branches and implied tests, and merge neighbours with the same answer. No answer changes.

    Example: treegen simplify model.rules -o shorter.rules
    """
    from treegen.analysis.simplify import simplify as shorten

    result = shorten(treegen.load(model).program, work_limit=work_limit)
    shorter = Model(result.program)
    is_json = output is not None and output.suffix.lower() == ".json"
    deliver(shorter.to_json() if is_json else shorter.to_text(), output)
    say(str(result))
