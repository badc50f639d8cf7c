"""`treegen diff`."""

from pathlib import Path
from typing import Annotated

import typer

import treegen
from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.cli.console import deliver, say, show
from treegen.cli.flags.analysis import DataFlag, WorkLimitFlag
from treegen.cli.flags.common import JsonFlag, OutputNameFlag
from treegen.cli.flags.table import TableFlags
from treegen.cli.overwriting import ForceFlag, TableFile
from treegen.errors import TreegenError, plural
from treegen.model import Model
from treegen.rules.ast import queries

_EXIT_CODES = {True: 0, False: 1, None: 3}


def diff_command(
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
    source = reading.optional_source(data)
    if source is None and (flipped is not None or target is not None):
        raise TreegenError(f"--{'flipped' if flipped else 'target'} needs a table: add --data TABLE")
    if str(flipped) == "-":
        raise TreegenError("--flipped needs a file, since the report goes to standard output")
    destination = TableFile(flipped, force, [old, new, source])
    destination.check()
    before, after = _load_for_diff(old, output), _load_for_diff(new, output)
    if flipped is None:
        difference = before.diff(after, source, reading.options(), target=target, work_limit=work_limit)
    else:
        from treegen.data import read_frame
        from treegen.scoring.comparison import flipped_columns

        # Only counts can stay in a database: the rows that flip have to be read.
        frame = read_frame(before.program, source, reading.options())
        difference = before.diff(after, frame, target=target, work_limit=work_limit)
        if (flips := difference.flips) is not None:
            with destination.writing():
                frame.write(flipped, flips.rows, flipped_columns(before.outputs, after.outputs, flips), raw)
    if as_json:
        deliver(difference.to_json())
    else:
        show(str(difference))
    if flipped is not None and difference.flips is not None:
        say(f"Wrote {plural(len(difference.flips.rows), 'row')} to {flipped}")
    raise typer.Exit(_EXIT_CODES[difference.equal])


def _load_for_diff(path: Path, output: str | None) -> Model:
    """Load one of the two models. If it has a `learn` hole or lacks the output, the error names its file."""
    model = treegen.load(path)
    try:
        queries.rules(model.program)
        return model if output is None else model.for_output(output)
    except TreegenError as error:
        raise TreegenError(f"{path}: {error}") from None
