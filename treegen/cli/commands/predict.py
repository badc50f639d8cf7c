"""`treegen predict`."""

import sys
from contextlib import closing
from typing import Annotated

import typer

import treegen
from treegen.cli.flags.common import ModelPath, TablePath
from treegen.cli.flags.output import OutputFlags
from treegen.cli.flags.table import TableFlags
from treegen.cli.overwriting import ForceFlag, TableFile
from treegen.cli.progress import progress_bar


def predict_command(
    model: ModelPath,
    table: TablePath,
    table_flags: TableFlags,
    output_flags: OutputFlags,
    proba: Annotated[bool, typer.Option("--proba", help="Add a proba_LABEL column for each class.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Add the columns rule and reason.")] = False,
    why: Annotated[
        bool, typer.Option("--why", help="Add the column why: each row's conditions in words.")
    ] = False,
    alias: Annotated[
        str, typer.Option("--as", metavar="NAME", help="The name of the prediction's column.")
    ] = "prediction",
    prefix: Annotated[
        str,
        typer.Option(
            metavar="TEXT", help="Put this before the other added columns' names.", show_default=False
        ),
    ] = "",
    raw: Annotated[
        bool, typer.Option("--raw", help="Leave formula-like text in a CSV file as it is.")
    ] = False,
    force: ForceFlag = False,
) -> None:
    """Write the table's rows with the model's prediction added: as CSV, or as TSV or Parquet if -o ends so.

    A model with several outputs adds a column for each, under its name.

    Example: treegen predict examples/penguins.rules examples/penguins.csv --proba -o scored.csv
    """
    from treegen.scoring.predictions import AddedColumns, predict_batches
    from treegen.tables.frame import stream_frames
    from treegen.tables.writer import write_table

    loaded = treegen.load(model)
    output, path = output_flags.resolve(loaded)
    if output is not None:
        loaded = loaded.for_output(output)
    columns = AddedColumns(proba, explain, alias, prefix, why)
    source = table_flags.source(table)
    destination = TableFile(path, force, [model, source])
    # Rows that scroll by on the terminal show the progress themselves, and a bar would garble them.
    is_scrolling = destination.path is None and sys.stdout.isatty()
    with (
        destination.writing(),
        progress_bar("Predicting", is_scrolling) as progress,
        closing(stream_frames(source, table_flags.options(), progress)) as frames,
    ):
        batches = predict_batches(loaded.program, frames, columns)
        write_table(path, destination.checked_after(batches), raw)
