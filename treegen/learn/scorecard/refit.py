"""Fitting a written scorecard to a table: its bands stay, and their points and rows are renewed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.errors import warn
from treegen.learn.data.dataset import Dataset
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.learner import MemoryRows, TrainingRows, count_rules
from treegen.learn.pooling import required_order
from treegen.learn.scorecard.points import Bands, Response, written_points
from treegen.learn.scorecard.to_rules import total_rule
from treegen.learn.segments import Array
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import leaves_of, map_tree, terminals, with_terminals
from treegen.rules.runtime.evaluator import terminals_reached
from treegen.rules.runtime.one_column import route_column
from treegen.rules.runtime.table import Table, to_number
from treegen.rules.syntax.literals import format_name, format_number, format_value


class MovedPoints(NamedTuple):
    """A band whose points `refit` changed.

    Attributes:
        name: The first input or `let` that its tree tests. For the start of the score, the score's name.
        line: Where the band stood in the file that was refitted, or 0 if there was no file.
        old: The former points.
        new: The points now.
    """

    name: str
    line: int
    old: float
    new: float

    def __str__(self) -> str:
        place = f", line {self.line}" if self.line else ""
        return f"{format_name(self.name)}{place}: {format_number(self.old)} -> {format_number(self.new)}"


def banded_scores(program: Program) -> list[nodes.Score]:
    """List the scorecards in use: with counted bands, or one tree for each input, unlike boosted stumps."""
    return [
        score
        for score in queries.used_scores(program)
        if queries.has_counted_bands(score) or len(queries.characteristics(score)) == len(score.trees) > 0
    ]


def has_points_to_fit(program: Program) -> bool:
    """Whether a scorecard may estimate the target. Fitting its points takes all the rows in memory."""
    # A policy comes here with its outcome as the output, where no rule seems to take the probabilities.
    return any(score.labels or any(_predicts(program, score)) for score in banded_scores(program))


def can_fit_points(program: Program, score: nodes.Score) -> bool:
    """Whether a scorecard estimates the target, without which its points have no scale."""
    return any(_predicts(program, score))


def with_band_rows(program: Program, rows: TrainingRows) -> Program:
    """Give each band of each scorecard the weight of its rows."""

    def weights(tree: nodes.Tree) -> list[float | None]:
        if isinstance(rows, MemoryRows) and rows.training.data.weights is None:
            reached = _bands_reached(program, tree, rows.training.table).take(rows.rows)
            return list(map(float, np.bincount(reached, minlength=count_rules(tree.root))))
        return [
            group.leaf().support if group.size else 0.0 for group in rows.by_terminal(_alone(program, tree))
        ]

    def counted(tree: nodes.Tree) -> nodes.Tree:
        bands = (
            replace(leaf, rows=size) for leaf, size in zip(leaves_of(tree.root), weights(tree), strict=True)
        )
        return replace(tree, root=with_terminals(tree.root, bands))

    new = {score: replace(score, trees=tuple(map(counted, score.trees))) for score in banded_scores(program)}
    return replace(program, scores=tuple(new.get(score, score) for score in program.scores))


def with_new_points(program: Program, training: TrainingSet) -> tuple[Program, list[MovedPoints]]:
    """Fit the points of each scorecard that predicts the target, on the rows that it predicts.

    A band keeps its points if it has a `because`, or if no row falls in it. Points with no link to the
    target, as under `if points >= 30:`, have no scale to be fitted on.
    """
    new, moved, root = {}, list[MovedPoints](), program.root
    for score in banded_scores(program):
        is_predicted = np.array(list(_predicts(program, score)))
        if not is_predicted.any():
            continue
        rows = np.arange(training.data.size)
        if not is_predicted.all():
            rows = rows[is_predicted[terminals_reached(program, training.table)]]
        if not len(rows):
            continue
        if obstacle := _obstacle(score, training.data, rows):
            warn(f"kept the points of {format_name(score.name)}, {obstacle}")
        else:
            new[score], decimals = _refitted(program, score, training, rows)
            root = _with_decimals(root, score, decimals)
            moved += _moves(score, new[score])
    return replace(program, root=root, scores=tuple(new.get(score, score) for score in program.scores)), moved


def _obstacle(score: nodes.Score, data: Dataset, rows: Array) -> str | None:
    """Say why the classes of these rows cannot give a score its points, if they cannot."""
    if others := [label for label in data.labels if label not in score.labels]:
        return (
            f"which lacks the class {format_value(others[0])}; "
            "if that is an action, declare the outcome with `for`"
        )
    if score.labels and len(found := np.flatnonzero(np.bincount(data.target[rows]))) == 1:
        return f"since every row that it scores is {format_value(data.labels[found[0]])}"
    return None


def _predicts(program: Program, score: nodes.Score) -> Iterator[bool]:
    """Tell for each rule whether the score is its estimate of the target."""
    if program.output.is_regression:
        is_suited = score.link == "identity" and not score.labels
    else:
        is_suited = score.link == "sigmoid" and len(score.labels) == 2
    for end, source in zip(terminals(program.root), queries.probability_scores(program), strict=True):
        match end:
            case nodes.ComputedLeaf(nodes.Call("round", (nodes.Reference(name), *_))):
                yield is_suited and name == score.name
            case _:
                yield is_suited and source is score


def _refitted(
    program: Program, score: nodes.Score, training: TrainingSet, rows: Array
) -> tuple[nodes.Score, int]:
    """Return the score with new points, and their decimals."""
    data = training.data
    response = Response.of(data, rows, data.labels.index(score.labels[1]) if score.labels else 0)
    inputs = []
    for tree in score.trees:
        leaves, of_rows = leaves_of(tree.root), _bands_reached(program, tree, training.table)[rows]
        sizes = np.bincount(of_rows, minlength=len(leaves))
        fixed = [
            (band, to_number(leaf.value) / response.unit)
            for band, leaf in enumerate(leaves)
            if leaf.reason is not None or not sizes[band]
        ]
        inputs.append(Bands(of_rows, len(leaves), _rising(program, score, tree, training), fixed))
    points, decimals = written_points(response, inputs)
    trees = []
    for tree, bands, own in zip(score.trees, inputs, points.by_input, strict=True):
        kept = dict(bands.fixed)
        ends = (
            leaf if band in kept else replace(leaf, value=float(own[band]))
            for band, leaf in enumerate(leaves_of(tree.root))
        )
        trees.append(replace(tree, root=with_terminals(tree.root, ends)))
    return replace(score, trees=tuple(trees), start=(points.start,)), decimals


def _with_decimals(root: nodes.Node, old: nodes.Score, decimals: int) -> nodes.Node:
    """Let a rule that rounds the total to the digits of the old points keep those of the new."""
    points = [*old.start, *(to_number(leaf.value) for tree in old.trees for leaf in leaves_of(tree.root))]

    def renewed(end: nodes.Terminal) -> nodes.Terminal:
        match end:
            case nodes.ComputedLeaf(
                nodes.Call("round", (nodes.Reference(old.name), nodes.Constant(float(was))))
            ):
                if was < decimals and all(round(each, int(was)) == each for each in points):
                    return replace(total_rule(old.name, decimals), reason=end.reason, comments=end.comments)
        return end

    return map_tree(root, renewed)


def _rising(
    program: Program, score: nodes.Score, tree: nodes.Tree, training: TrainingSet
) -> Sequence[tuple[int, int]]:
    """Return the pairs of a tree's bands whose points must be in order, under the monotone constraints."""
    if (monotone := training.monotone) is None:
        return ()
    pairs = required_order(_alone(program, tree), monotone, range(len(leaves_of(tree.root))))
    is_against = bool(score.labels) and monotone.positive != score.labels[1]
    return [(high, low) for low, high in pairs] if is_against else pairs


def _moves(old: nodes.Score, new: nodes.Score) -> list[MovedPoints]:
    moves = [MovedPoints(old.name, old.at.line, old.start[0], new.start[0])]
    for was, now in zip(old.trees, new.trees, strict=True):
        name = next((test.name for test in queries.tests_in(was.root)), old.name)
        moves += (
            MovedPoints(name, before.at.line, to_number(before.value), to_number(after.value))
            for before, after in zip(leaves_of(was.root), leaves_of(now.root), strict=True)
        )
    return [move for move in moves if move.old != move.new]


def _bands_reached(program: Program, tree: nodes.Tree, table: Table) -> Array:
    """Return the band of each row."""
    names = {test.name for test in queries.tests_in(tree.root)}
    if len(names) == 1 and (name := names.pop()) in table.columns and name not in program.anonymous:
        return route_column(tree.root, name, table.columns[name])
    return terminals_reached(_alone(program, tree), table)


def _alone(program: Program, tree: nodes.Tree) -> Program:
    """Return a program whose main decision is this tree."""
    return queries.routing(replace(program, root=tree.root))
