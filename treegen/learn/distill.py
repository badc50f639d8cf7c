"""Distilling: one small tree or scorecard that imitates another model's probabilities or numbers."""

from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from treegen.errors import LearnError, option, plural, warn
from treegen.learn.actions import Policy, with_actions
from treegen.learn.cutoffs import implied_costs
from treegen.learn.data.dataset import Dataset
from treegen.learn.data.prepare import TrainingSet, prepare
from treegen.learn.data.target import TargetColumn, with_notes
from treegen.learn.fit import HoleRows, grow_holes
from treegen.learn.learner import MemoryRows, Progress
from treegen.learn.provenance import with_distilling_noted
from treegen.learn.recipe import with_columns_recorded, with_constraints_of, with_orders_of
from treegen.learn.scorecard.learner import with_rule_rows
from treegen.learn.segments import Array, weighted
from treegen.learn.settings import Settings
from treegen.learn.validation import stratified_folds
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import NO_COMMENTS, Branch, ComputedLeaf, Decision, Guard, Hole, Node, Program
from treegen.rules.ast.walk import decision, map_tree, terminals
from treegen.rules.notes import Weighting
from treegen.rules.recipe import settings_of
from treegen.rules.runtime.evaluator import Evaluator, Outcome, terminals_reached
from treegen.rules.runtime.table import Table
from treegen.rules.stamp import stamped
from treegen.rules.syntax.literals import format_name
from treegen.tables.frame import Frame
from treegen.tables.input_reader import typed_inputs

_HELD_OUT_ONE_IN = 5
_LEAST_PROBABILITY = 1e-6
_ROUNDING = 1e-3
"""How far a leaf may be from a constant that it imitates, since its figures are written with few digits."""


@dataclass(frozen=True)
class Fidelity:
    """How closely a distilled tree follows its source, on rows that it did not learn from.

    Attributes:
        rows: The number of training rows.
        held_out: The number of held-out rows, on which the other figures are measured.
        agreement: The share of equal predictions, under any new costs. None for regression.
        error: The mean absolute error. For classes, half the summed differences in probability.
        r2: The share of the variance in the source's numbers or probabilities that the tree explains.
    """

    rows: int
    held_out: int
    agreement: float | None
    error: float
    r2: float

    def __str__(self) -> str:
        close = f"predictions differ by {self.error:.4g}"
        if self.agreement is not None:
            close = f"{self.agreement:.1%} get the same answer, and probabilities differ by {self.error:.3f}"
        return f"Of {plural(self.held_out, 'row')} held out, {close} on average (R² {self.r2:.3f})."


def distill(
    source: Program,
    frame: Frame,
    settings: Settings,
    output: str | None = None,
    progress: Progress | None = None,
) -> tuple[Program, Fidelity]:
    """Learn one tree that imitates `source` on a table, and measure how closely.

    The tree keeps the source's guards and monotone constraints, and tests only what the source reads.
    """
    written = queries.for_output(source, output)
    source = _without_outcome(written, settings)
    if not (source.output.is_regression or queries.labels(source)):
        raise LearnError(f"{format_name(source.output.name)} lists no classes; declare them with `in {{…}}`")
    table = typed_inputs(frame, source)
    outcome = Evaluator(source).run(table)
    column = outcome.column
    if not source.output.is_regression:
        # A computed answer that is none of the classes cannot be imitated.
        column = replace(column, data=np.where(outcome.classes < 0, np.nan, column.data))
    target = TargetColumn(
        source.output.name, column, source.output.is_regression, is_in_table=False, is_predicted=True
    )
    if np.count_nonzero(~np.isnan(target.column.data)) < _HELD_OUT_ONE_IN:
        raise LearnError(
            f"{frame.origin}: distilling needs at least {_HELD_OUT_ONE_IN} rows that get a prediction"
        )
    draft = _draft(source)
    _warn_of_unanswered(draft, table, np.isnan(column.data))
    read = {frame.find(declared.name) for declared in draft.inputs}
    given, settings = settings, with_orders_of(draft, settings, frame)
    # A policy's constraints are on its outcome, and it is the actions that are imitated.
    if written.output.outcome is None:
        recorded = replace(draft, outputs=source.outputs, recipe=source.recipe)
        settings = with_constraints_of(recorded, settings, frame)
    ignored = (*settings.ignore, *(name for name in frame.names if name not in read))
    training = prepare(frame, target, replace(settings, ignore=ignored), draft)
    teacher = outcome.column.data[:, None] if target.is_regression else outcome.probabilities()
    teacher = teacher[training.positions]
    keeps_costs = training.output.costs == draft.output.costs

    everything = np.arange(training.data.size)
    held_out = stratified_folds(training.data, everything, _HELD_OUT_ONE_IN, training.params.seed)[0]
    kept = np.delete(everything, held_out)
    if not (settings.max_leaves or training.params.is_additive):
        raise LearnError(f"a distilled tree needs {option('max_leaves', placeholder='N')}")
    student_training = replace(training, params=replace(training.params, folds=0))
    if settings.max_leaves:
        computed = sum(isinstance(end, ComputedLeaf) for end in terminals(draft.root))
        max_leaves = max(1, settings.max_leaves - computed)
        params = replace(student_training.params, max_leaves=max_leaves)
        student_training = replace(student_training, params=params)
    if target.is_regression:
        rows = MemoryRows(student_training, kept)
    else:
        soft_labels = _with_overrides(teacher, training.data) if keeps_costs else teacher
        student_training = _with_soft_labels(student_training, kept, soft_labels[kept])
        rows = MemoryRows.of(student_training)
    (learned,), _, _ = grow_holes([HoleRows(rows)], student_training, settings, progress, chooses_costs=False)
    assert learned is not None
    filled = map_tree(draft.root, lambda end: learned.root if isinstance(end, Hole) else end)
    program = student_training.program(filled, learned.scores)
    policy = Policy.given(settings, training.data.labels) if settings.actions else None
    if policy is not None:
        program = with_rule_rows(with_actions(program, policy), rows)

    # Not yet trimmed, so that it has the source's classes even where it never gives one of them.
    student = Evaluator(program).run(training.table.take(held_out))
    weights = None if training.data.weights is None else training.data.weights[held_out]
    agreement = None
    if not target.is_regression:
        answers = training.data.target[held_out]
        if policy is not None:
            shares = teacher[held_out, training.data.labels.index(policy.positive)]
            answers = np.searchsorted(policy.cutoffs, shares)
        elif not keeps_costs:
            answers = (teacher[held_out] * training.data.class_costs).argmax(axis=1)
        agreement = float(np.average(student.classes == answers, weights=weights))
    error, r2 = _distance(student, teacher[held_out], weights)
    fidelity = Fidelity(len(kept), len(held_out), agreement, error, r2)
    program = with_distilling_noted(_trimmed(program), training.params, len(kept), str(fidelity))
    program = with_columns_recorded(program, program.output.name, given, training, frame)
    return stamped(program, "learned"), fidelity


def _without_outcome(source: Program, settings: Settings) -> Program:
    """Return a policy of actions as a model that is sure of each, since those are what is imitated."""
    if (outcome := source.output.outcome) is None:
        return source
    if settings.actions or (settings.preset == "scorecard" and len(queries.labels(source)) > 2):
        raise LearnError(
            f"a policy is distilled by its actions, into a tree; to imitate the probabilities of "
            f"{format_name(outcome.name)}, distill the model that it was made from, with {option('actions')}"
        )
    uncounted = queries.with_outcome(source, outcome)
    return replace(uncounted, outputs=(replace(source.output, outcome=None),))


def _draft(source: Program) -> Program:
    """Return the source's declarations over a `learn`.

    Its leading rules stay if they turn rows away and need no score.
    """
    late = queries.after_scores(source)
    branches = source.root.branches if isinstance(source.root, Decision) else ()
    kept = [
        branch
        for branch in takewhile(lambda branch: _gives_no_answer(branch.body), branches)
        if branch.condition is not None and late.isdisjoint(names_read(branch.condition))
    ]
    costs = implied_costs(source) or source.output.costs
    return Program(
        tuple(queries.used_inputs(source)),
        (replace(source.output, values=queries.labels(source) or None, costs=costs, comments=NO_COMMENTS),),
        decision([*kept, Branch(None, Hole())]),
        tuple(let for let in queries.used_lets(source) if let.name not in late),
        sets=source.sets,
        bare_dots=source.bare_dots,
        recipe=(*settings_of(source, "ignore"), *settings_of(source, "ordered")),
    )


def _gives_no_answer(node: Node) -> bool:
    return isinstance(node, Guard) or (isinstance(node, ComputedLeaf) and node.expression is None)


def _warn_of_unanswered(draft: Program, table: Table, is_unanswered: Array) -> None:
    """Warn of rows that the source does not answer and the tree will.

    A learned rule always answers, so only the rules that are kept still turn rows away.
    """
    is_learned = np.array([isinstance(end, Hole) for end in terminals(draft.root)])
    if others := np.count_nonzero(is_unanswered & is_learned[terminals_reached(draft, table)]):
        warn(
            f"skipped {plural(int(others), 'row')} to which the model gives no answer, or none of its "
            "classes; the tree will answer such rows, and its agreement does not count them"
        )


def _with_overrides(probabilities: Array, data: Dataset) -> Array:
    """Make the source's answer certain in the rows where it goes against the probabilities and costs."""
    costs_if_wrong = probabilities * data.class_costs
    of_answer = costs_if_wrong[np.arange(data.size), data.target]
    is_overridden = of_answer < costs_if_wrong.max(axis=1) * (1 - _ROUNDING)
    is_answer = data.target[:, None] == np.arange(len(data.labels))
    return np.where(is_overridden[:, None], is_answer, probabilities)


def _with_soft_labels(training: TrainingSet, rows: Array, probabilities: Array) -> TrainingSet:
    """Repeat each row once for each class, with that class's probability as its weight."""
    data = training.data
    places, classes = np.nonzero(probabilities >= _LEAST_PROBABILITY)
    weights = weighted(
        probabilities[places, classes], None if data.weights is None else data.weights[rows[places]]
    )
    weighting = Weighting(by_row=data.weights is not None, by_probability=True)
    return replace(
        training,
        data=replace(
            data,
            size=len(places),
            matrix=data.matrix.take(rows[places], axis=1),
            target=classes,
            weights=weights,
        ),
        table=training.table.take(rows[places]),
        params=replace(training.params, count_weights_as_rows=True),
        output=with_notes(training.output, weighting),
    )


def _trimmed(program: Program) -> Program:
    """Drop the declarations that the tree does not need."""
    used, output = queries.used_names(program), program.output
    return replace(
        program,
        inputs=tuple(queries.used_inputs(program)),
        lets=tuple(queries.used_lets(program)),
        sets=tuple(named_set for named_set in program.sets if named_set.name in used),
        outputs=(
            replace(output, values=None) if output.kind == "boolean" and not output.outcome else output,
        ),
    )


def _distance(student: Outcome, teacher: Array, weights: Array | None) -> tuple[float, float]:
    """Return `Fidelity.error` and `Fidelity.r2`."""
    is_regression = student.program.output.is_regression
    differences = (student.column.data[:, None] if is_regression else student.probabilities()) - teacher
    error = np.average(np.abs(differences).sum(axis=1), weights=weights) / (1 if is_regression else 2)
    # The mean of equal numbers may be rounded, which would leave a variance of pure noise.
    if (teacher == teacher[0]).all():
        return float(error), float(error <= _ROUNDING * np.abs(teacher).max())
    unit = np.abs(teacher).max()  # So that no square overflows or vanishes.
    deviations = teacher - np.average(teacher, axis=0, weights=weights)
    residual = np.average(np.square(differences / unit).sum(axis=1), weights=weights)
    variance = np.average(np.square(deviations / unit).sum(axis=1), weights=weights)
    return float(error), float(1 - residual / variance)
