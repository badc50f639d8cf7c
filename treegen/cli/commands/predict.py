"""`treegen predict`."""

import sys
from typing import Annotated

import typer

import treegen
from treegen.cli.flags.common import ModelPath, TablePath
from treegen.cli.flags.output import OutputFlags
from treegen.cli.flags.scoring import batches_of
from treegen.cli.flags.table import TableFlags
from treegen.cli.overwriting import ForceFlag, TableFile


def predict(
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
    from treegen.tables.writer import write_table

    program, path = output_flags.resolve(treegen.load(model).program)
    columns = AddedColumns(proba, explain, alias, prefix, why)
    source = table_flags.source(table)
    destination = TableFile(path, force, [model, source])
    # Rows that scroll by on the terminal show the progress themselves, and a bar would garble them.
    is_scrolling = destination.path is None and sys.stdout.isatty()
    with destination.writing(), batches_of(source, table_flags, "Predicting", is_scrolling) as frames:
        write_table(path, destination.checked_after(predict_batches(program, frames, columns)), raw)
