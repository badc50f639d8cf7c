"""`treegen evaluate`."""

from typing import Annotated

import typer

import treegen
from treegen.cli.flags.common import JsonFlag, ModelPath, OutputNameFlag, TablePath
from treegen.cli.flags.scoring import (
    PositiveFlag,
    TargetFlag,
    WeightsFlag,
    conclude,
)
from treegen.cli.flags.table import TableFlags
from treegen.cli.progress import progress_bar
from treegen.scoring.gates import parse_gates


def evaluate_command(
    model: ModelPath,
    table: TablePath,
    table_flags: TableFlags,
    target: TargetFlag = None,
    output: OutputNameFlag = None,
    positive: PositiveFlag = None,
    weights: WeightsFlag = None,
    fail_under: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIMIT", help="Exit with 1 if a figure is lower: auc=0.75. Repeatable."),
    ] = None,
    fail_over: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=LIMIT", help="Exit with 1 if a figure is higher: errors=0. Repeatable."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure the model on a labelled table: accuracy, AUC, KS and cut-offs, or RMSE, MAE and R², by rule.

    Example: treegen evaluate examples/penguins.rules examples/penguins.csv --fail-under accuracy=0.9
    """
    loaded = treegen.load(model)
    if output is not None:
        loaded = loaded.for_output(output)
    is_regression = loaded.program.output.is_regression
    names = treegen.RegressionEvaluation.FIGURES if is_regression else treegen.ClassifierEvaluation.FIGURES
    gates = parse_gates(fail_under, names, is_floor=True) + parse_gates(fail_over, names, is_floor=False)
    source, options = table_flags.source(table), table_flags.options()
    with progress_bar("Evaluating") as progress:
        evaluation = loaded.evaluate(
            source, target, options, positive=positive, weights=weights, progress=progress
        )
    conclude(evaluation, as_json, gates)
