"""`treegen refit`."""

from typing import Annotated

import typer

import treegen
from treegen.cli.console import say
from treegen.cli.flags.common import ModelPath, OutputPath, TablePath
from treegen.cli.flags.learner import LearnerFlags
from treegen.cli.flags.table import InDatabaseFlag, TrainingTableFlags
from treegen.cli.overwriting import ForceFlag, ModelFile
from treegen.cli.progress import progress_bar
from treegen.model import count_holes
from treegen.warehouse.table import in_place


def refit_command(
    model: ModelPath,
    table: TablePath,
    learner: LearnerFlags,
    reading: TrainingTableFlags,
    output: OutputPath = None,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COL",
            help="The column of true values, if not named as the output. "
            "Of several outputs, OUTPUT or OUTPUT=COL picks one.",
        ),
    ] = None,
    answers: Annotated[
        bool,
        typer.Option(
            "--answers", help="Re-estimate each prediction that has no `because`, also one set by hand."
        ),
    ] = False,
    in_database: InDatabaseFlag = False,
    force: ForceFlag = False,
) -> None:
    """Keep the rules as written, refresh their counts from a table, and grow a tree at each `learn`.

    Example: treegen refit policy.rules loans.csv --max-leaves 8 -o model.rules
    """
    settings = learner.keywords()
    rows = reading.source(table, in_database)
    destination = ModelFile(output, force, [rows], source=model)
    loaded = treegen.load(model)
    # A `learn` is how the next quarter's tree gets grown, so filling it in place would lose something.
    if not count_holes(loaded):
        destination.revise(loaded)
    options = reading.options()
    # Opened here, so that a database tells of each level.
    with in_place(rows, options, say) as data, progress_bar("Learning", in_database) as progress:
        fitted = loaded.refit(data, target, options, answers=answers, progress=progress, **settings)
    destination.write_model(fitted)
    say(str(fitted.summary))
