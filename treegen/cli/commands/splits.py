"""`treegen splits`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from treegen.cli.commands.fit import TargetName
from treegen.cli.console import deliver, show
from treegen.cli.flags.common import TablePath
from treegen.cli.flags.learner import SplitFlags
from treegen.cli.flags.table import TrainingTableFlags
from treegen.display import Grid, json_text
from treegen.errors import plural
from treegen.learn.settings import ResolvedParameters

if TYPE_CHECKING:
    from treegen.learn.split_report import NodeScores

_HEADINGS = {"information_gain": "info gain", "split_information": "split info"}


def splits_command(
    table: TablePath,
    target: TargetName,
    learner: SplitFlags,
    reading: TrainingTableFlags,
    where: Annotated[
        str | None,
        typer.Option(metavar="COND", help="Only the rows that meet this condition: the node to look at."),
    ] = None,
    base: Annotated[float, typer.Option(metavar="B", help="The base of the logarithm in entropy.")] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures in full, as JSON.")] = False,
) -> None:
    """Show how each column's best split scores at one node.

    Classes are scored as in the textbooks, by ID3, and numbers by CART. Pass --algorithm small to audit
    what `fit` does by default.

    Example: treegen splits examples/golf.csv --target play --where 'outlook == "sunny"'
    """
    from treegen.learn.data.prepare import prepare
    from treegen.learn.data.target import read_target
    from treegen.learn.split_report import score_splits
    from treegen.tables.frame import as_frame

    settings = learner.settings()
    frame = as_frame(reading.source(table), options=reading.options())
    column = read_target(frame, target, settings)
    if learner.algorithm is None:
        is_textbook = learner.missing != "surrogate" and not column.is_regression
        settings = replace(settings, algorithm="id3" if is_textbook else "cart")
    training = prepare(frame, column, settings)
    scores = score_splits(training, where, base)
    if as_json:
        entries = [{"feature": split.feature, "test": split.test, **split.figures} for split in scores.splits]
        report = {"rows": scores.rows, **scores.impurity, "splits": entries}
        deliver(json_text(report))
    else:
        show(_splits_report(scores, training.params))


def _splits_report(scores: NodeScores, params: ResolvedParameters) -> str:
    impurity = ", ".join(
        f"{_heading(measure)} {_figure(value)}" for measure, value in scores.impurity.items()
    )
    headline = f"{plural(scores.rows, 'row')}: {impurity}"
    if not scores.splits:
        return f"{headline}\nThere is no column to split on."
    flags = f"--algorithm {params.algorithm} --criterion {params.criterion} --categories {params.categories}"
    headings = list(map(_heading, scores.splits[0].figures))
    rows = [
        [*map(_figure, split.figures.values()), split.test or f"{split.feature}: none allowed"]
        for split in scores.splits
    ]
    return f"{headline}\nBest first, by {flags}\n\n{Grid([*headings, 'split'], rows, {len(headings)})}"


def _heading(key: str) -> str:
    return _HEADINGS.get(key, key.replace("_", " "))


def _figure(value: float) -> str:
    return f"{value:.4f}" if value < 1e12 else f"{value:.6e}"
