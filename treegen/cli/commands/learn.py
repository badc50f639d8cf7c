"""The commands that learn from a table: `fit`, `splits`, `refit` and `distill`."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

import treegen
from treegen.cli.console import deliver, progress_bar, say, show
from treegen.cli.fit_report import describe_fit, size_in_words
from treegen.cli.flags.common import ModelPath, OutputPath, TablePath
from treegen.cli.flags.learner import DistillFlags, LearnerFlags, SplitFlags
from treegen.cli.flags.table import InDatabaseFlag, TrainingTableFlags
from treegen.cli.overwriting import ForceFlag, ModelFile
from treegen.database.table import in_place
from treegen.display import Grid, json_text
from treegen.errors import TreegenError, plural
from treegen.learn.settings import ResolvedParameters, Settings
from treegen.model import Model, count_holes
from treegen.rules.ast import queries
from treegen.rules.syntax.literals import format_name

if TYPE_CHECKING:
    from treegen.learn.split_report import NodeScores
    from treegen.tables.frame import Frame


TargetFlag = Annotated[str, typer.Option("--target", "-t", metavar="COL", help="The column to predict.")]

_SPLIT_HEADINGS = {"information_gain": "info gain", "split_information": "split info"}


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


def splits_command(
    table: TablePath,
    target: TargetFlag,
    learner: SplitFlags,
    reading: TrainingTableFlags,
    where: Annotated[
        str | None,
        typer.Option(metavar="COND", help="Only the rows that meet this condition: the node to look at."),
    ] = None,
    base: Annotated[float, typer.Option(metavar="B", help="The base of the logarithm in entropy.")] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures in full, as JSON.")] = False,
) -> None:
    """Show how each column's best split scores at one node.

    Classes are scored as in the textbooks, by ID3, and numbers by CART. Pass --algorithm small to audit
    what `fit` does by default.

    Example: treegen splits examples/golf.csv --target play --where 'outlook == "sunny"'
    """
    from treegen.learn.data.prepare import prepare
    from treegen.learn.data.target import read_target
    from treegen.learn.split_report import rows_where, score_splits
    from treegen.tables.frame import as_frame

    settings = learner.settings()
    frame = as_frame(reading.source(table), options=reading.options())
    column = read_target(frame, target, settings)
    if learner.algorithm == "scorecard":
        raise TreegenError("a scorecard has no nodes to look at; leave out --algorithm scorecard")
    if learner.algorithm is None:
        is_textbook = learner.missing != "surrogate" and not column.is_regression
        settings = replace(settings, algorithm="id3" if is_textbook else "cart")
    training = prepare(frame, column, settings)
    scores = score_splits(training, rows_where(training, where), base)
    if as_json:
        entries = [{"feature": split.feature, "test": split.test, **split.figures} for split in scores.splits]
        report = {"rows": scores.rows, **scores.impurity, "splits": entries}
        deliver(json_text(report))
    else:
        show(_splits_report(scores, training.params))


def _splits_report(scores: NodeScores, params: ResolvedParameters) -> str:
    impurity = ", ".join(
        f"{_heading(measure)} {_figure(value)}" for measure, value in scores.impurity.items()
    )
    headline = f"{plural(scores.rows, 'row')}: {impurity}"
    if not scores.splits:
        return f"{headline}\nThere is no column to split on."
    flags = f"--algorithm {params.algorithm} --criterion {params.criterion} --categories {params.categories}"
    headings = list(map(_heading, scores.splits[0].figures))
    rows = [
        [*map(_figure, split.figures.values()), split.short_test or f"{split.feature}: none allowed"]
        for split in scores.splits
    ]
    return f"{headline}\nBest first, by {flags}\n\n{Grid([*headings, 'split'], rows, {len(headings)})}"


def _heading(key: str) -> str:
    return _SPLIT_HEADINGS.get(key, key.replace("_", " "))


def _figure(value: float) -> str:
    return f"{value:.4f}" if value < 1e12 else f"{value:.6e}"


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
    """Keep the rules as written, renew their counts and points from a table, and fill each `learn`.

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
        str | None, typer.Option(metavar="NAME", help="Of several outputs, the one to imitate.")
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
