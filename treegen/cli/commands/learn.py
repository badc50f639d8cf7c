"""The commands that learn from a table: `fit`, `refit` and `distill`."""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

import treegen
from treegen.cli.console import progress_bar, say
from treegen.cli.fit_report import describe_fit, size_in_words
from treegen.cli.flags.common import ModelPath, OutputPath, TablePath
from treegen.cli.flags.learner import DistillFlags, LearnerFlags
from treegen.cli.flags.table import InDatabaseFlag, TrainingTableFlags
from treegen.cli.overwriting import ForceFlag, ModelFile
from treegen.database.table import in_place
from treegen.errors import TreegenError, plural
from treegen.learn.settings import Settings
from treegen.model import Model
from treegen.rules.ast import queries
from treegen.rules.ast.walk import hole_indices
from treegen.rules.syntax.literals import format_name

if TYPE_CHECKING:
    from treegen.tables.frame import Frame


TargetFlag = Annotated[str, typer.Option("--target", "-t", metavar="COL", help="The column to predict.")]


def fit_command(
    table: TablePath,
    target: TargetFlag,
    learner: LearnerFlags,
    reading: TrainingTableFlags,
    output: OutputPath = None,
    in_database: InDatabaseFlag = False,
    force: ForceFlag = False,
) -> None:
    """Learn a rule file from a table.

    Example: treegen fit examples/penguins.csv --target species --max-leaves 8 -o penguins.rules
    """
    from treegen.tables.frame import as_frame

    settings, source = learner.settings(), reading.source(table, in_database)
    destination = ModelFile(output, force, [source], origin="learned")
    destination.check()
    with in_place(source, reading.options(), say) if in_database else nullcontext(source) as data:
        model = learn_and_report(as_frame(data, options=reading.options()), target, settings)
    destination.write_model(model)


def learn_and_report(frame: Frame, target: str, settings: Settings) -> Model:
    """Learn a tree, and tell the user about it."""
    from treegen.learn.fit import fit
    from treegen.learn.learner import TrainingSource

    # A database tells of each level in a line of its own.
    with progress_bar("Learning", hidden=isinstance(frame, TrainingSource)) as progress:
        fitted = fit(frame, target, settings, progress)
    say("\n".join(describe_fit(fitted)))
    return Model(fitted.program)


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
    regrow: Annotated[
        bool, typer.Option("--regrow", help="Also learn again each subtree marked `grown` that is unedited.")
    ] = False,
    in_database: InDatabaseFlag = False,
    force: ForceFlag = False,
) -> None:
    """Keep the rules as written, renew their counts and points from a table, and fill each `learn`.

    Example: treegen refit policy.rules loans.csv --max-leaves 8 -o model.rules
    """
    settings = learner.keywords()
    rows = reading.source(table, in_database)
    destination = ModelFile(output, force, [rows], source=model)
    loaded = treegen.load(model)
    # A draft with a `learn` is a person's source, which its result must not replace.
    if not hole_indices(loaded.program.root):
        destination.revise(loaded)
    options = reading.options()
    # Opened here, so that a database tells of each level.
    with in_place(rows, options, say) as data, progress_bar("Learning", in_database) as progress:
        fitted = loaded.refit(
            data, target, options, answers=answers, regrow=regrow, progress=progress, **settings
        )
    destination.write_model(fitted)
    say(str(fitted.summary))


def distill_command(
    model: ModelPath,
    table: TablePath,
    learner: DistillFlags,
    reading: TrainingTableFlags,
    output: OutputPath = None,
    max_leaves: Annotated[
        int | None, typer.Option(metavar="N", help="The most rules of the tree, or bands of the scorecard.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="The output to imitate, if there are several.")
    ] = None,
    force: ForceFlag = False,
) -> None:
    """Learn one small tree or scorecard that imitates an ensemble. The table needs no true values.

    A fifth of the rows is held out, to report how well the two agree.

    Example: treegen distill forest.rules loans.csv --max-leaves 12 -o tree.rules
    """
    settings = learner.keywords()
    rows = reading.source(table)
    destination = ModelFile(output, force, [model, rows], origin="learned")
    destination.check()
    loaded = treegen.load(model)
    # Here --output is the file, so the usual advice to name one with it would mislead.
    if target not in loaded.outputs and (target is not None or len(loaded.outputs) > 1):
        names = ", ".join(map(format_name, loaded.outputs))
        raise TreegenError(f"name the output of {model} to imitate with --target: {names}")
    with progress_bar("Learning") as progress:
        tree = loaded.distill(
            rows, max_leaves, reading.options(), output=target, progress=progress, **settings
        )
    destination.write_model(tree)
    size, name = size_in_words(tree.program), format_name(queries.target(tree.program).name)
    say(f"Distilled {size} for {name} from {plural(tree.fidelity.rows, 'row')}.")
    say(str(tree.fidelity))
