"""`treegen diff`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import treegen
from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.cli.console import deliver, say, show
from treegen.cli.flags.analysis import DataFlag, WorkLimitFlag
from treegen.cli.flags.scoring import JsonFlag, OutputNameFlag
from treegen.cli.flags.table import TableFlags
from treegen.cli.overwriting import ForceFlag, TableFile
from treegen.errors import TreegenError, plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.warehouse.table import in_place

_EXIT_CODES = {True: 0, False: 1, None: 3}


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The rule file before the change.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The rule file after it.")],
    reading: TableFlags,
    data: DataFlag = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The true values in --data, if not named like the output."),
    ] = None,
    output: OutputNameFlag = None,
    flipped: Annotated[
        Path | None,
        typer.Option(
            "--flipped", metavar="FILE", help="Write the rows of --data that flip, with both predictions."
        ),
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Leave formula-like text in --flipped as it is.")
    ] = False,
    force: ForceFlag = False,
    as_json: JsonFlag = False,
    work_limit: WorkLimitFlag = WORK_LIMIT,
) -> None:
    """Prove that two models predict alike, or list each region where they differ, with an example.

    Exits with 0 if they are proved equal, 1 if they differ, and 3 if that could not be decided.

    Example: treegen diff old.rules new.rules --data loans.csv --flipped flipped.csv
    """
    from treegen.scoring.comparison import compare, flipped_columns

    source = reading.optional_source(data)
    if source is None and (flipped is not None or target is not None):
        raise TreegenError(f"--{'flipped' if flipped else 'target'} needs a table: add --data TABLE")
    if str(flipped) == "-":
        raise TreegenError("--flipped needs a file, since the report goes to standard output")
    destination = TableFile(flipped, force, [old, new, source])
    destination.check()
    programs = _finished(old, output), _finished(new, output)
    frame = None
    with ExitStack() as stack:
        if source is not None:
            from treegen.tables.frame import as_frame

            # Only counts can stay in a database: the rows that flip have to be read.
            rows = source if flipped else stack.enter_context(in_place(source, reading.options()))
            frame = as_frame(rows, options=reading.options())
        difference = compare(*programs, frame, target=target, work_limit=work_limit)
    if flipped is not None and frame is not None and (flips := difference.flips) is not None:
        with destination.writing():
            frame.write(flipped, flips.rows, flipped_columns(*programs, flips), raw)
    if as_json:
        deliver(difference.to_json())
    else:
        show(str(difference))
    if flipped is not None and difference.flips is not None:
        say(f"Wrote {plural(len(difference.flips.rows), 'row')} to {flipped}")
    raise typer.Exit(_EXIT_CODES[difference.equal])


def _finished(path: Path, output: str | None) -> Program:
    """Of two models, a message must say which has the `learn` hole, or lacks the output."""
    program = treegen.load(path).program
    try:
        queries.rules(program)
        return program if output is None else queries.for_output(program, output)
    except TreegenError as error:
        raise TreegenError(f"{path}: {error}") from None
