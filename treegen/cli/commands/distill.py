"""`treegen distill`."""

from typing import Annotated

import typer

import treegen
from treegen.cli.console import say
from treegen.cli.flags.common import ModelPath, OutputPath, TablePath
from treegen.cli.flags.learner import DistillFlags
from treegen.cli.flags.table import TrainingTableFlags
from treegen.cli.overwriting import ForceFlag, ModelFile
from treegen.cli.progress import progress_bar
from treegen.errors import TreegenError, plural
from treegen.rules.ast import queries
from treegen.rules.syntax.literals import format_name


def distill_command(
    model: ModelPath,
    table: TablePath,
    max_leaves: Annotated[int, typer.Option(metavar="N", help="The most rules that the tree may have.")],
    learner: DistillFlags,
    reading: TrainingTableFlags,
    output: OutputPath = None,
    target: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of several outputs, the one to imitate.")
    ] = None,
    force: ForceFlag = False,
) -> None:
    """Learn one small tree that imitates an ensemble. The table needs no true values.

    A fifth of the rows is held out, to report how well the two agree.

    Example: treegen distill forest.rules loans.csv --max-leaves 12 -o tree.rules
    """
    settings = learner.keywords()
    rows = reading.source(table)
    destination = ModelFile(output, force, [model, rows], origin="learned")
    destination.check()
    loaded = treegen.load(model)
    # Here --output is the file, so the usual advice to name one with it would mislead.
    if target not in loaded.outputs and (target is not None or len(loaded.outputs) > 1):
        names = ", ".join(map(format_name, loaded.outputs))
        raise TreegenError(f"name the output of {model} to imitate with --target: {names}")
    with progress_bar("Learning") as progress:
        tree = loaded.distill(
            rows, max_leaves, reading.options(), output=target, progress=progress, **settings
        )
    destination.write_model(tree)
    rules = plural(max(queries.rule_numbers(tree.program)), "rule")
    say(f"Distilled {rules} for {format_name(tree.output)} from {plural(tree.fidelity.rows, 'row')}.")
    say(str(tree.fidelity))
