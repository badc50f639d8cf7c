"""`treegen drift`."""

from typing import Annotated

import typer

import treegen
from treegen.cli.flags.common import ModelPath, TablePath
from treegen.cli.flags.scoring import (
    BaselineFlag,
    JsonFlag,
    OutputNameFlag,
    TargetFlag,
    WeightsFlag,
    conclude,
    counted,
    refuse_two_pipes,
)
from treegen.cli.flags.table import TableFlags


def drift(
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
    from treegen.scoring.counting import summarise, summarise_baseline
    from treegen.scoring.drift import Drift, drift_of, require_counts, watched_output
    from treegen.scoring.gates import parse_gates

    program = watched_output(treegen.load(model).program, output, target)
    gates = parse_gates(fail_over, Drift.FIGURES, is_floor=False, default="psi")
    source, earlier = table_flags.source(table), table_flags.second_source(baseline)
    refuse_two_pipes(source, earlier)
    if baseline is None:
        require_counts(program, is_weighted=weights is not None)
    with counted(source, table_flags, "Counting") as frames:
        summary = summarise(program, frames, target, weights, needs_target=False, with_inputs=True)
    before = None
    if earlier is not None:
        with counted(earlier, table_flags, "Counting the baseline") as frames:
            before = summarise_baseline(program, frames, target, weights)
    conclude(drift_of(summary, before), as_json, gates)
