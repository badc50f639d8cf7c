"""`fit`: from a table to a learned rule file."""

from dataclasses import dataclass

from treegen.learn.data.prepare import TrainingSet, prepare
from treegen.learn.data.target import TargetColumn
from treegen.learn.growth.segments import Array
from treegen.learn.holes import HoleRows, grow_holes
from treegen.learn.learner import CrossValidation, LearnedRules, Progress, count_rules
from treegen.learn.rare_classes import ChosenCosts
from treegen.learn.rows import MemoryRows, TrainingRows, training_rows
from treegen.learn.settings import Settings
from treegen.rules.ast.nodes import Program
from treegen.rules.stamp import stamped
from treegen.tables.frame import Frame


@dataclass(frozen=True)
class Fit:
    """A learned rule file, with all that the report of `treegen fit` and the estimators tell of it."""

    program: Program
    training: TrainingSet
    rows: int
    leaves: int
    depth: int
    importances: dict[str, float]
    cross_validation: CrossValidation | None
    chosen_costs: ChosenCosts | None


def fit(
    frame: Frame,
    target: str | TargetColumn,
    settings: Settings,
    progress: Progress | None = None,
    *,
    row_weights: Array | None = None,
    for_estimator: bool = False,
) -> Fit:
    """Learn a rule file from a table.

    For a table in a database, `target` must be a name and there can be no `row_weights`. An estimator answers
    with the likeliest class, so no costs are chosen for it, and it gets the score of every size.
    """
    rows: TrainingRows
    if isinstance(target, str) and row_weights is None:
        rows = training_rows(frame, target, settings)
    else:
        rows = MemoryRows.of(prepare(frame, target, settings, row_weights=row_weights))
    tree: LearnedRules | None
    if for_estimator:
        tree, training, chosen_costs = rows.learn(progress), rows.training, None
    else:
        (tree,), training, chosen_costs = grow_holes([HoleRows(rows)], rows.training, settings, progress)
    assert tree is not None
    program = stamped(training.program(tree.root), "learned")
    frame.warn_of_spellings(program)
    return Fit(
        program=program,
        training=training,
        rows=rows.size,
        leaves=count_rules(tree.root),
        depth=tree.depth,
        importances=tree.importances,
        cross_validation=tree.validation,
        chosen_costs=chosen_costs,
    )
