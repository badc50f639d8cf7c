"""`treegen drift`."""

from typing import Annotated

import typer

import treegen
from treegen.cli.flags.common import JsonFlag, ModelPath, OutputNameFlag, TablePath
from treegen.cli.flags.scoring import (
    BaselineFlag,
    TargetFlag,
    WeightsFlag,
    conclude,
    refuse_two_pipes,
)
from treegen.cli.flags.table import TableFlags
from treegen.cli.progress import progress_bar
from treegen.scoring.gates import parse_gates


def drift_command(
    model: ModelPath,
    table: TablePath,
    table_flags: TableFlags,
    baseline: BaselineFlag = None,
    target: TargetFlag = None,
    output: OutputNameFlag = None,
    weights: WeightsFlag = None,
    fail_over: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]LIMIT",
            help="Exit with 1 if the PSI is higher; or missing, unseen or changed, by name. Repeatable.",
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """See whether a table's rows still fall into the rules as they did. It needs no true values.

    Example: treegen drift examples/penguins.rules examples/penguins.csv --fail-over 0.25
    """
    loaded = treegen.load(model)
    gates = parse_gates(fail_over, treegen.Drift.FIGURES, is_floor=False, default="psi")
    source, earlier = table_flags.source(table), table_flags.second_source(baseline)
    refuse_two_pipes(source, earlier)
    options = table_flags.options()
    with progress_bar("Counting") as progress:
        drift = loaded.drift(
            source, earlier, options, target=target, output=output, weights=weights, progress=progress
        )
    conclude(drift, as_json, gates)
