"""`treegen simplify`."""

import warnings

import treegen
from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.cli.console import say
from treegen.cli.flags.analysis import WorkLimitFlag
from treegen.cli.flags.common import ModelPath, OutputPath
from treegen.cli.overwriting import ForceFlag, ModelFile
from treegen.rules.stamp import is_stamped


def simplify_command(
    model: ModelPath,
    output: OutputPath = None,
    force: ForceFlag = False,
    work_limit: WorkLimitFlag = WORK_LIMIT,
) -> None:
    """Drop dead branches and implied tests, and merge neighbours that predict alike. No prediction changes.

    Example: treegen simplify model.rules -o shorter.rules
    """
    destination = ModelFile(output, force, [], source=model)
    loaded = treegen.load(model)
    # A dead rule may be an override in the wrong place, so only rules that nobody edited go unasked.
    if loaded.source and is_stamped(loaded.source.text, "learned", "imported"):
        destination.revise(loaded)
    # The method's warning is the summary, which is printed in any case.
    with warnings.catch_warnings(action="ignore", category=treegen.TreegenWarning):
        shorter = loaded.simplify(work_limit=work_limit)
    destination.write_model(shorter)
    say(shorter.summary)
