"""The whole model's score on a workbench's tables, as `evaluate` measures it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treegen.analysis.changes import FIGURES
from treegen.errors import TableError, plural
from treegen.learn.segments import Array, weighted
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import hole_indices
from treegen.rules.runtime.evaluator import terminals_reached
from treegen.rules.runtime.table import Column, Table
from treegen.scoring.actions import Volume, action_volumes
from treegen.scoring.counting import class_codes
from treegen.scoring.evaluation import Evaluation, evaluation_of
from treegen.scoring.summary import ClassCodes, ClassGroups, NumberGroups, Summary, group_numbers
from treegen.shaping.columns import read_once
from treegen.shaping.running import run_alike, whole_table
from treegen.shaping.workbench import Workbench
from treegen.tables.frame import Frame


class Measure(NamedTuple):
    """One figure of a score."""

    name: str
    """As `evaluate` calls it, such as "auc"."""
    title: str
    value: float
    text: str
    is_loss: bool
    """Whether less is better."""


@dataclass(frozen=True)
class Score:
    """How a model does on one table."""

    rows: int
    measures: tuple[Measure, ...]
    """Those that suit the model. There are none without true values."""
    answers: dict[Value | None, Volume]
    """The rows that get each class or action, and how they turned out. None stands for no answer."""
    positive: Value | None
    """The class of the AUC, and of the answers' rates."""
    is_policy: bool
    notes: tuple[str, ...]
    evaluation: Evaluation | None


@dataclass(frozen=True)
class Scores:
    training: Score
    holdout: Score | None


class _Truth(NamedTuple):
    """The true values and weights of all a table's rows."""

    values: Column
    """Of classes, just each distinct one, and then a missing value."""
    places: Array | None
    """Each row's index among those. None for numbers."""
    weights: Array | None


def scores(bench: Workbench, program: Program) -> Scores:
    """Score the output that is shaped. A model that cannot answer yet has no measures, and a note on why."""
    return Scores(
        _score(bench, program, False), None if bench.holdout is None else _score(bench, program, True)
    )


def _score(bench: Workbench, program: Program, is_holdout: bool) -> Score:
    frame = bench.holdout if is_holdout and bench.holdout is not None else bench.frame
    shaped = queries.for_output(bench.declared(program), bench.output(program))
    is_policy = shaped.output.outcome is not None
    if (outcome := shaped.output.outcome) is not None and not outcome.values:
        # Only the table has shown that the answers are actions.
        shaped = queries.with_outcome(shaped, replace(outcome, values=bench.sample(program).labels))
    score = Score(frame.size, (), {}, None, is_policy, (), None)
    if hole_indices(shaped.root):
        return replace(score, notes=("A `learn` has no answer yet.",))
    positive = bench.sample(program).positive
    try:
        summary = _summary(bench, program, shaped, frame, is_holdout)
        answers = action_volumes(summary, positive) if isinstance(summary.groups, ClassGroups) else {}
        score = replace(score, rows=summary.rows, answers=answers, positive=positive)
        if not (labelled := summary.is_labelled()).any():
            return score
        measured = summary if is_policy else replace(summary, groups=summary.groups.take(labelled))
        evaluation = evaluation_of(measured, positive if positive in queries.outcomes(shaped) else None)
    except TableError as error:
        return replace(score, notes=(f"There is no score: {error}.",))
    figures = evaluation.figures()
    if not shaped.output.costs:
        figures.pop("expected_cost", None)
    measures = tuple(
        Measure(name, title, value, format(value, form), name in ("expected_cost", "rmse", "mae"))
        for name, (title, form) in FIGURES.items()
        if (value := figures.get(name)) is not None
    )
    unanswered = evaluation.unanswered
    notes = (f"No answer for {plural(unanswered, 'row')}.",) if unanswered else ()
    return replace(score, rows=evaluation.rows, measures=measures, notes=notes, evaluation=evaluation)


def _summary(bench: Workbench, program: Program, shaped: Program, frame: Frame, is_holdout: bool) -> Summary:
    """Aggregate a table as `scoring.counting` does, from the columns that the workbench has read."""
    column = bench.truth_column(program)
    has_truth = bench.has_truth(program) and frame.has(column)
    weights = bench.prepared(program).settings.weights if bench.has_truth(program) else None
    key = "truth", is_holdout, has_truth and column, queries.target(shaped).kind, shaped.output.is_regression
    truth = read_once(
        bench, (*key, weights), lambda: _truth(frame, shaped, column if has_truth else None, weights)
    )
    codes, rules = ClassCodes(shaped), queries.rules(shaped)
    is_constant = all(isinstance(rule, nodes.Leaf | nodes.Guard) or _is_missing(rule) for rule in rules)
    groups: ClassGroups | NumberGroups
    if is_constant and not queries.has_score_probabilities(shaped):
        given = Column.from_values(shaped.output.kind, [getattr(rule, "value", None) for rule in rules])
        reached = _reached(bench, program, shaped, frame, is_holdout)
        groups = (
            _numbers_by_rule(reached, given, truth)
            if truth.places is None
            else _classes_by_rule(reached, given, truth, codes)
        )
    else:
        groups = _rows(
            shaped, whole_table(bench, shaped if is_holdout else program, is_holdout), truth, codes
        )
    labels, answers = tuple(codes.labels), tuple(codes.answers)
    return Summary(
        shaped,
        frame.origin,
        column if has_truth else None,
        groups,
        labels,
        answers,
        truth.weights is not None,
    )


def _is_missing(rule: nodes.Rule) -> bool:
    return isinstance(rule, nodes.ComputedLeaf) and rule.expression is None


def _truth(frame: Frame, shaped: Program, column: str | None, weights: str | None) -> _Truth:
    values = Column(queries.target(shaped).kind, np.full(frame.size, np.nan))
    if column is not None:
        values = frame.true_values(column, shaped)
    amounts = frame.column(weights, "number").data if weights is not None and frame.has(weights) else None
    if shaped.output.is_regression:
        if (is_infinite := np.isinf(values.data)).any():
            raise TableError(f"{frame.place(int(is_infinite.argmax()), column)}: the true value is infinite")
        return _Truth(values, None, amounts)
    distinct, places = values.distinct()
    return _Truth(Column.from_values(values.kind, distinct), places, amounts)


def _reached(bench: Workbench, program: Program, shaped: Program, frame: Frame, is_holdout: bool) -> Array:
    """Return the rule of each row of the table. The workbench knows that already, unless it skips some."""
    sample = bench.holdout_sample(program) if is_holdout else bench.sample(program)
    if sample is None or sample.size < frame.size:
        return terminals_reached(shaped, bench.all_rows(shaped, is_holdout))
    return bench.reached(program, is_holdout)


def _classes_by_rule(reached: Array, given: Column, truth: _Truth, codes: ClassCodes) -> ClassGroups:
    """Group the rows by rule and class, where each rule gives one answer."""
    width = len(truth.values.data)
    keys, weights = np.multiply(reached, width, dtype=np.intp) + truth.places, truth.weights
    if weights is not None:
        keys, weights = keys[weights > 0], weights[weights > 0]
    rows = np.bincount(keys)
    cells = np.flatnonzero(rows)
    rule, place = np.divmod(cells, width)
    weight = (rows if weights is None else np.bincount(keys, weights))[cells].astype(np.float64)
    actual = class_codes(truth.values.take(place), codes.labels)
    predicted = class_codes(given.take(rule), codes.answers)
    return ClassGroups(rule, rows[cells], weight, actual, predicted, np.empty((len(cells), 0)))


def _numbers_by_rule(reached: Array, given: Column, truth: _Truth) -> NumberGroups:
    """Group the rows by rule and by whether they have a true value, where each rule gives one number."""
    actual, weights = truth.values.data, truth.weights
    keys = np.multiply(reached, 2, dtype=np.intp) + np.isnan(actual)
    if weights is not None:
        keys, actual, weights = keys[weights > 0], actual[weights > 0], weights[weights > 0]
    rows = np.bincount(keys)
    total = (rows if weights is None else np.bincount(keys, weights)).astype(np.float64)
    # In this unit, squares neither overflow nor vanish.
    unit = float(np.ldexp(0.5, np.frexp(np.fmax.reduce(np.abs(actual), initial=0.0))[1]))
    actual, predicted = actual / unit, np.repeat(given.data, 2)[: len(rows)]

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(keys, weighted(values, weights)) / np.where(rows, total, 1))

    # Measured from a member, the mean of equal values is exactly that value.
    means = np.zeros(len(rows))
    means[keys] = actual
    means += mean(actual - means.take(keys))
    deviation = np.sqrt(mean((actual - means.take(keys)) ** 2)) * unit
    mae = mean(np.abs(actual - (predicted / unit).take(keys))) * unit
    rmse = np.hypot(deviation, predicted - means * unit)
    rule = np.arange(len(rows)) // 2
    return NumberGroups(rule, rows, total, predicted, means * unit, deviation, mae, rmse).take(rows > 0)


def _rows(shaped: Program, table: Table, truth: _Truth, codes: ClassCodes) -> ClassGroups | NumberGroups:
    """Group the rows where answers or probabilities are computed."""
    outcome, alike = run_alike(shaped, table)
    weights = np.ones(table.size) if truth.weights is None else truth.weights
    kept = slice(None) if weights.all() else np.flatnonzero(weights)
    alike, weights = alike[kept], weights[kept]
    if truth.places is None:
        predicted, actual = outcome.column.data.take(alike), truth.values.data[kept]
        if np.isinf(predicted).any():
            raise TableError("a prediction is infinite")
        error, ones = np.abs(predicted - actual), np.ones(len(alike), np.intp)
        sizes = outcome.rule.take(alike), ones, weights
        return NumberGroups(*sizes, predicted, actual, np.zeros(len(alike)), error, error).merged()
    classes = truth.places[kept]
    groups, examples = group_numbers([alike, classes], len(alike))
    own, has_scores = alike.take(examples), queries.has_score_probabilities(shaped)
    return ClassGroups(
        outcome.rule.take(own),
        np.bincount(groups),
        np.bincount(groups, weights).astype(np.float64),
        class_codes(truth.values.take(classes.take(examples)), codes.labels),
        class_codes(outcome.column.take(own), codes.answers),
        np.nan_to_num(outcome.probabilities()[own]) if has_scores else np.empty((len(own), 0)),
    ).merged()
