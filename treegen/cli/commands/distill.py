"""`treegen distill`."""

from dataclasses import replace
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


def distill(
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
    from treegen.learn import distill as distilling
    from treegen.tables.frame import as_frame

    settings = replace(learner.settings(), max_leaves=max_leaves)
    rows = reading.source(table)
    destination = ModelFile(output, force, [model, rows], origin="learned")
    destination.check()
    source = treegen.load(model).program
    names = [each.name for each in source.outputs]
    # Here --output is the file, so the usual advice to name one with it would mislead.
    if target not in names and (target is not None or len(names) > 1):
        raise TreegenError(
            f"name the output of {model} to imitate with --target: {', '.join(map(format_name, names))}"
        )
    frame = as_frame(rows, options=reading.options())
    with progress_bar("Learning") as report:
        program, fidelity = distilling.distill(source, frame, settings, target, report)
    destination.write_model(program)
    rules = plural(max(queries.rule_numbers(program)), "rule")
    say(f"Distilled {rules} for {format_name(program.output.name)} from {plural(fidelity.rows, 'row')}.")
    say(str(fidelity))
