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
from treegen.rules.ast.nodes import Hole
from treegen.rules.ast.walk import terminals
from treegen.warehouse.table import in_place


def refit(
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
    from treegen.learn import refit as refitting
    from treegen.tables.frame import as_frame

    settings, rows = learner.settings(), reading.source(table, in_database)
    destination = ModelFile(output, force, [rows], source=model)
    program = treegen.load(model).program
    # A `learn` is how the next quarter's tree gets grown, so filling it in place would lose something.
    if not any(isinstance(terminal, Hole) for terminal in terminals(program.root)):
        destination.revise(program)
    with in_place(rows, reading.options(), say) as data, progress_bar("Learning", in_database) as report:
        frame = as_frame(data, options=reading.options())
        fitted, summary = refitting.refit(
            program, frame, settings, target=target, answers=answers, progress=report
        )
    destination.write_model(fitted)
    say(str(summary))
