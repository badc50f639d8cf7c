"""`treegen report`."""

from pathlib import Path
from typing import Annotated

import typer

import treegen
from treegen.cli.console import say
from treegen.cli.flags.common import ModelPath, TablePath
from treegen.cli.flags.output import OutputFlags
from treegen.cli.flags.scoring import BaselineFlag, PositiveFlag, TargetFlag, WeightsFlag, refuse_two_pipes
from treegen.cli.flags.table import TableFlags
from treegen.cli.overwriting import ExportFile, ForceFlag


def report_command(
    model: ModelPath,
    table: TablePath,
    table_flags: TableFlags,
    output_flags: OutputFlags,
    against: Annotated[
        Path | None, typer.Option(metavar="OLD", help="An earlier model: show who flips, and their outcomes.")
    ] = None,
    baseline: BaselineFlag = None,
    target: TargetFlag = None,
    positive: PositiveFlag = None,
    weights: WeightsFlag = None,
    force: ForceFlag = False,
) -> None:
    """Write the evidence for a model as one offline page, for a reviewer to print and sign.

    Example: treegen report examples/penguins.rules examples/penguins.csv -o report.html
    """
    loaded = treegen.load(model)
    output, path = output_flags.resolve(loaded)
    source, earlier = table_flags.source(table), table_flags.second_source(baseline)
    refuse_two_pipes(source, earlier)
    destination = ExportFile(path, force, [model, source, against, earlier], ".html")
    destination.check()
    page = loaded.report(
        source,
        table_flags.options(),
        against=None if against is None else treegen.load(against),
        baseline=earlier,
        target=target,
        output=output,
        positive=positive,
        weights=weights,
    )
    destination.write(page.html)
    if destination.path is not None:
        say(f"Wrote {destination.path}")
