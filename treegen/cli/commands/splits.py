"""The `splits` command: how each column would split a node, with the figures to check that by hand."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

import treegen
from treegen.cli.console import deliver, show
from treegen.cli.flags.common import TablePath
from treegen.cli.flags.learner import SplitFlags
from treegen.cli.flags.table import TrainingTableFlags
from treegen.display import Block, Grid, amount, as_json, json_text
from treegen.errors import TreegenError, plural
from treegen.learn.settings import Settings
from treegen.rules.ast.nodes import Program
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, plain_value

if TYPE_CHECKING:
    from treegen.learn.split_report import NodeScores
    from treegen.shaping.samples import Figures
    from treegen.shaping.workbench import Ranking, Workbench
    from treegen.tables.frame import Frame

_HEADINGS = {"information_gain": "info gain", "split_information": "split info"}


class _Report(NamedTuple):
    blocks: list[Block]
    document: dict[str, Any]


def splits_command(
    table: TablePath,
    learner: SplitFlags,
    reading: TrainingTableFlags,
    target: Annotated[
        str | None,
        typer.Option("--target", "-t", metavar="COL", help="The column to predict, unless --model names it."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A rule file, whose nodes to look at.")
    ] = None,
    node: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="A node of --model, as branch numbers such as 2.1. Without it, the nodes are listed, "
            "and the root is looked at.",
        ),
    ] = None,
    where: Annotated[
        str | None,
        typer.Option(metavar="COND", help="Only the rows that meet this condition: the node to look at."),
    ] = None,
    base: Annotated[float, typer.Option(metavar="B", help="The base of the logarithm in entropy.")] = 2,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures in full, as JSON.")] = False,
) -> None:
    """Show how each column's best split scores at one node.

    With --model, splits are scored as `fit` scores them, under the file's recipe. Without, classes are scored
    as in the textbooks, by ID3, and numbers by CART.

    Example: treegen splits examples/golf.csv --model examples/golf.rules --node 1
    """
    from treegen.data import read_frame
    from treegen.shaping.workbench import Workbench
    from treegen.tables.frame import as_frame

    settings = learner.settings()
    if model is not None:
        if where is not None:
            raise TreegenError("--where picks rows without a model; with --model, name a node with --node")
        program = treegen.load(model).program
        bench = Workbench(read_frame(program, reading.source(table), reading.options()), target=target)
        report = _at_node(bench, program, node, settings, base)
    elif node is not None:
        raise TreegenError("--node names a node of a rule file; add --model FILE")
    elif target is None:
        raise TreegenError("give the column to predict with --target COL, or a rule file with --model FILE")
    else:
        frame = as_frame(reading.source(table), options=reading.options())
        report = _scored(_textbook_scores(frame, target, settings, where, base))
    if as_json:
        deliver(json_text(report.document))
    else:
        show("\n\n".join(map(str, report.blocks)))


def _textbook_scores(
    frame: Frame, target: str, settings: Settings, where: str | None, base: float
) -> NodeScores:
    from treegen.learn.data.prepare import prepare
    from treegen.learn.data.target import read_target
    from treegen.learn.split_report import rows_where, score_splits

    column = read_target(frame, target, settings)
    if settings.algorithm == "scorecard":
        raise TreegenError("a scorecard has no nodes to look at; leave out --algorithm scorecard")
    if settings.algorithm is None:
        is_textbook = settings.missing != "surrogate" and not column.is_regression
        settings = replace(settings, algorithm="id3" if is_textbook else "cart")
    training = prepare(frame, column, settings)
    return score_splits(training, rows_where(training, where), base)


def _scored(scores: NodeScores) -> _Report:
    """Report the node's impurity, and each split's gain by every measure."""
    entries = [{"feature": split.feature, "test": split.test, **split.figures} for split in scores.splits]
    document = {"rows": scores.rows, **scores.impurity, "splits": entries}
    if not scores.rows:
        return _Report(["No row reaches this node."], document)
    impurity = ", ".join(f"{_heading(name)} {_figure(value)}" for name, value in scores.impurity.items())
    headline, params = f"{plural(scores.rows, 'row')}: {impurity}", scores.params
    if not scores.splits:
        return _Report([f"{headline}\nThere is no column to split on."], document)
    flags = f"--algorithm {params.algorithm} --criterion {params.criterion} --categories {params.categories}"
    headings = list(map(_heading, scores.splits[0].figures))
    rows = [
        [*map(_figure, split.figures.values()), split.short_test or f"{split.feature}: none allowed"]
        for split in scores.splits
    ]
    blocks: list[Block] = [
        f"{headline}\nBest first, by {flags}",
        Grid([*headings, "split"], rows, {len(headings)}),
    ]
    blocks += [
        f"{format_name(split.feature)} has so many values that it ranks by its gain above chance, "
        f"{_figure(split.gain)}."
        for split in scores.splits
        if split.is_corrected
    ]
    return _Report(blocks, document)


def _at_node(
    bench: Workbench, program: Program, node: str | None, settings: Settings, base: float
) -> _Report:
    """Report the splits of a model's node with the counts of their sides. With no node, list them first."""
    ranking = bench.ranking(program, node or "", settings, base, as_learned=True)
    blocks, document = _scored(ranking.scores)
    for entry, split in zip(document["splits"], ranking.splits, strict=False):
        entry |= {"gain": split.gain, "sides": list(map(_entry, split.sides))}
    document = {"node": node or "", **_entry(ranking.node), **document}
    is_weighted = ranking.node.weight != ranking.node.rows
    if ranking.splits:
        blocks.append(_sides(ranking, is_weighted))
    if node is not None:
        return _Report(blocks, document)
    listed = [
        (each.place.name, each.place.condition_text(program), each.training) for each in bench.nodes(program)
    ]
    document["nodes"] = [{"node": name, "condition": test, **_entry(own)} for name, test, own in listed]
    titles = _titles(ranking.node, is_weighted)
    rows = [
        [name or '""', *_cells(own, is_weighted), "  " * name.count(".") + test] for name, test, own in listed
    ]
    grid = Grid(["node", *titles, "condition"], rows, {0, len(titles) + 1})
    return _Report([grid, f"At the root, {blocks[0]}", *blocks[1:]], document)


def _sides(ranking: Ranking, is_weighted: bool) -> Grid:
    rows = [[*_cells(ranking.node, is_weighted), "the whole node"]]
    for split in ranking.splits:
        tests = [*(format_expression(condition, {}) for condition in split.conditions), "  else"]
        rows += ([*_cells(side, is_weighted), test] for side, test in zip(split.sides, tests, strict=True))
    titles = _titles(ranking.node, is_weighted)
    return Grid([*titles, "side"], rows, {len(titles)})


def _titles(figures: Figures, is_weighted: bool) -> list[str]:
    if figures.counts:
        return ["rows", *map(plain_value, figures.counts)]
    return ["rows", *(["weight"] if is_weighted else []), "mean", "squared error"]


def _cells(figures: Figures, is_weighted: bool) -> list[str]:
    if figures.counts:
        return [f"{figures.rows:,}", *map(amount, figures.counts.values())]
    weight = [amount(figures.weight)] if is_weighted else []
    return [f"{figures.rows:,}", *weight, _figure(figures.rate), _figure(figures.squared_error)]


def _entry(figures: Figures) -> dict[str, Any]:
    if figures.counts:
        return {
            "rows": figures.rows,
            "counts": {plain_value(label): count for label, count in figures.counts.items()},
        }
    spread = {"weight": figures.weight, "mean": figures.rate, "squared_error": figures.squared_error}
    return {"rows": figures.rows, **as_json(spread)}


def _heading(key: str) -> str:
    return _HEADINGS.get(key, key.replace("_", " "))


def _figure(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.4f}" if abs(value) < 1e12 else f"{value:.6e}"
