"""From a table to a learned rule file.

`fit` grows one tree from all the rows, and `refit` one from the rows that reach each `learn`.
`grow_holes` grows a file's trees together, under one limit and one set of costs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from treegen.errors import LearnError, option, plural
from treegen.learn import rare_classes
from treegen.learn.data.prepare import TrainingSet, prepare
from treegen.learn.data.target import Costs, TargetColumn
from treegen.learn.learner import (
    CrossValidation,
    LearnedRules,
    MemoryRows,
    Progress,
    TrainingRows,
    count_rules,
    training_rows,
)
from treegen.learn.prune import share_among_trees
from treegen.learn.segments import Array
from treegen.learn.settings import Settings
from treegen.rules.ast.nodes import Node, Program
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
    chosen_costs: rare_classes.ChosenCosts | None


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


class HoleRows(NamedTuple):
    """The rows that reach one `learn`."""

    rows: TrainingRows
    present: frozenset[str] = frozenset()
    """The names that are never missing in these rows."""


class GrownHoles(NamedTuple):
    """The result of `grow_holes`."""

    trees: list[LearnedRules | None]
    """None for a hole that no row reaches."""
    training: TrainingSet
    """With any costs that were chosen."""
    chosen_costs: rare_classes.ChosenCosts | None


def grow_holes(
    holes: Sequence[HoleRows],
    training: TrainingSet,
    settings: Settings,
    progress: Progress | None,
    written: Sequence[Node] = (),
) -> GrownHoles:
    """Learn a tree for each hole.

    If these and the `written` rules would give next to every row one answer, costs are chosen.
    """
    limit = training.params.max_leaves
    if limit is not None and limit < len(holes):
        raise LearnError(
            f"{option('max_leaves', limit)} is for all the grown rules together, "
            f"and {plural(len(holes), '`learn` hole')} need one each"
        )
    reached = [hole for hole in holes if hole.rows.size]
    # Under a limit no size is chosen, so only the score of that one is of interest.
    training = replace(training, params=replace(training.params, scores_other_sizes=limit is None))

    def learn(costs: Costs) -> list[LearnedRules]:
        priced = training.with_costs(costs)
        trees = [hole.rows.with_training(priced).learn(progress, hole.present) for hole in reached]
        return trees if limit is None else _cut_to_limit(trees, limit - (len(holes) - len(reached)))

    trees, chosen = learn(training.output.costs), None
    roots = [*written, *(tree.root for tree in trees)]
    if rare_classes.may_choose_costs(settings, training) and rare_classes.is_one_sided(roots):
        size = sum(hole.rows.size for hole in reached)
        trees, chosen = rare_classes.cut_at_shares(trees, size, training, learn)
    learned = iter(trees)
    return GrownHoles(
        [next(learned) if hole.rows.size else None for hole in holes],
        training.with_costs(chosen.costs) if chosen else training,
        chosen,
    )


def _cut_to_limit(trees: list[LearnedRules], limit: int) -> list[LearnedRules]:
    """Cut the trees back to `limit` rules in all, which go where they do most good."""
    if sum(count_rules(tree.root) for tree in trees) <= limit:
        return trees
    sizes = share_among_trees([tree.pruned.subtrees(limit).costs for tree in trees], limit)
    return [tree.pruned.cut_to(size).rules(tree.validation) for tree, size in zip(trees, sizes, strict=True)]
