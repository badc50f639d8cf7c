"""The flags of the commands that measure a model on a table, and what they do with them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Protocol

import typer

from treegen.cli.console import deliver, say, show
from treegen.cli.flags.table import TableSource
from treegen.display import json_text
from treegen.errors import TreegenError
from treegen.scoring.gates import Gate, failures

TargetFlag = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The column with the true values, if not named as the model's output."),
]
PositiveFlag = Annotated[
    str | None, typer.Option(metavar="LABEL", help="The class that AUC, KS, rates and cut-offs are about.")
]
WeightsFlag = Annotated[str | None, typer.Option(metavar="COL", help="The column with each row's weight.")]
BaselineFlag = Annotated[
    Path | None,
    typer.Option(metavar="TABLE", help="Earlier rows to compare with, in place of the model's counts."),
]


class Measured(Protocol):
    """A result with figures that gates can test."""

    def to_dict(self) -> dict[str, Any]: ...

    def figures(self) -> dict[str, float | None]: ...


def refuse_two_pipes(table: TableSource, baseline: TableSource | None) -> None:
    if str(table) == str(baseline) == "-":
        raise TreegenError("the table and --baseline cannot both be standard input")


def conclude(result: Measured, as_json: bool, gates: Iterable[Gate]) -> None:
    """Print the result, and exit with 1 if it fails a gate."""
    if as_json:
        deliver(json_text(result.to_dict()))
    else:
        show(str(result))
    if failed := list(failures(gates, result.figures())):
        say("\n".join(f"failed: {failure}" for failure in failed))
        raise typer.Exit(1)
