"""`treegen fit`."""

from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING, Annotated

import typer

from treegen.cli.console import say
from treegen.cli.flags.common import OutputPath, TablePath
from treegen.cli.flags.learner import LearnerFlags
from treegen.cli.flags.table import InDatabaseFlag, TrainingTableFlags
from treegen.cli.overwriting import ForceFlag, ModelFile
from treegen.cli.progress import progress_bar
from treegen.errors import plural
from treegen.learn.settings import ResolvedParameters, Settings
from treegen.rules.ast.nodes import Program
from treegen.rules.syntax.literals import format_name, format_value
from treegen.warehouse.table import in_place

if TYPE_CHECKING:
    from treegen.learn.data.dataset import Dataset
    from treegen.learn.data.prepare import TrainingSet
    from treegen.learn.fit import CrossValidation, Fit
    from treegen.tables.frame import Frame

TargetName = Annotated[str, typer.Option("--target", "-t", metavar="COL", help="The column to predict.")]

_MOST_FEATURES_SHOWN = 10
_SIZES_SHOWN = (1, 2, 3, 4, 6, 8, 12, 16)
_ALGORITHM_NAMES = {"small": "small-tree", "cart": "CART", "c45": "C4.5", "id3": "ID3"}


def fit(
    table: TablePath,
    target: TargetName,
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
        program = learn_and_report(as_frame(data, options=reading.options()), target, settings)
    destination.write_model(program)


def learn_and_report(frame: Frame, target: str, settings: Settings) -> Program:
    from treegen.learn.rows import TrainingSource, fit_rows, training_rows

    # A database tells of each level in a line of its own.
    with progress_bar("Learning", hidden=isinstance(frame, TrainingSource)) as report:
        rows = training_rows(frame, target, settings)
        fitted = fit_rows(rows, report)
    say("\n".join(_describe(fitted, rows.training)))
    return fitted.program


def _why_one_rule(data: Dataset, params: ResolvedParameters) -> str:
    if data.target.min() == data.target.max():
        return "Every row has the same target value, so there is nothing to tell apart."
    if not data.features:
        return "There is no column to split on."
    if params.max_depth == 0 or params.max_leaves == 1:
        return "The limit on the tree's size allows no split."
    if params.prune == "size" and not params.max_leaves:
        return "No larger tree did better on rows held out. --max-leaves N gives one anyway."
    if params.prune in ("none", "size"):
        return "No split that the limits allow gains anything."
    could_balance = not data.is_regression and data.weights is None
    advice = "; if a class is rare, try --class-weight balanced" if could_balance else ""
    return f"No split was worth keeping. --prune none keeps them all{advice}."


def _score_against_size(validation: CrossValidation, is_regression: bool) -> list[str]:
    """Some of the sizes, up to that from which the scores no longer change."""
    sizes = validation.sizes
    last = next(each.leaves for each in sizes if each.loss == sizes[-1].loss)
    shown = [
        each
        for each in sizes
        if each.leaves in (validation.size, last)
        or (each.leaves < last and (each.leaves > 16 or each.leaves in _SIZES_SHOWN))
    ]
    columns = {
        "leaves": [str(each.leaves) for each in shown],
        "RMSE" if is_regression else "Brier": [
            format(each.loss, "#.5g" if is_regression else ".4f") for each in shown
        ],
        "AUC": [f"{each.auc:.3f}" for each in shown if each.auc is not None],
        "accuracy": [f"{each.accuracy:.1%}" for each in shown if each.accuracy is not None],
        "cost": [f"{each.cost:#.4g}" for each in shown if each.cost is not None],
    }
    table = [[cell.rjust(10) for cell in (heading, *cells)] for heading, cells in columns.items() if cells]
    marks = ["", *("  <- taken" * (each.leaves == validation.size) for each in shown)]
    lines = [
        "Score against size; --max-leaves N takes another:",
        *(" ".join(row).rstrip() for row in zip(*table, marks, strict=True)),
    ]
    if len(sizes) > 1 and sizes[-1].loss < 0.99 * sizes[-2].loss:
        lines.append(f"The score still improves at {sizes[-1].leaves} leaves, the most that were tried.")
    return lines


def _describe(fitted: Fit, training: TrainingSet) -> list[str]:
    output, data = fitted.program.output, training.data
    task = "regression" if output.is_regression else "classification"
    size = f"{plural(fitted.leaves, 'rule')} for {format_name(output.name)}"
    method = f"{_ALGORITHM_NAMES[fitted.params.algorithm]} {task}, depth {fitted.depth}"
    lines = [f"Learned {size} from {plural(fitted.rows, 'row')} ({method})."]
    if validation := fitted.cross_validation:
        score = format(validation.score, ".6g" if output.is_regression else ".4g" if output.costs else ".1%")
        held_out = validation.held_out
        detail = plural(held_out, "row") if held_out else f"{validation.folds} folds"
        detail += "" if validation.cp is None else f", cp {validation.cp:.3g}"
        lines.append(
            f"{'Held-out' if held_out else 'Cross-validated'} {validation.measure}: {score} ({detail})."
        )
        lines += _score_against_size(validation, output.is_regression) if validation.sizes else []
    if training.monotone:
        subject = (
            format_name(output.name)
            if training.monotone.positive is None
            else f"The probability of {format_value(training.monotone.positive)}"
        )
        lines.append(f"{subject} is monotone: {training.monotone}.")
    if data.weights is not None:
        lines.append("The counts in the rules are weighted.")
    if fitted.leaves == 1:
        lines.append(_why_one_rule(data, fitted.params))
    if fitted.importances:
        shares = list(fitted.importances.items())
        lines.append("Feature importance:")
        lines += [f"{share:8.1%}  {format_name(name)}" for name, share in shares[:_MOST_FEATURES_SHOWN]]
        if rest := shares[_MOST_FEATURES_SHOWN:]:
            lines.append(f"{sum(share for _, share in rest):8.1%}  {plural(len(rest), 'other')}")
    return lines
