"""From a table to a learned rule file.

`fit` grows one tree from all the rows, and `refit` one from the rows that reach each `learn`.
`grow_holes` grows a file's trees together, under one limit and one set of costs.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from treegen.errors import LearnError, option, plural
from treegen.learn import rare_classes
from treegen.learn.actions import Policy, with_actions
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
from treegen.learn.provenance import validation_lines, with_fit_noted
from treegen.learn.prune import share_among_trees
from treegen.learn.recipe import growing_lines, with_columns_recorded
from treegen.learn.scorecard.learner import count_bands, learn_scorecard, with_rule_rows, without_counts
from treegen.learn.segments import Array
from treegen.learn.settings import Settings
from treegen.rules.ast.nodes import Node, Program
from treegen.rules.marks import marked_as_grown
from treegen.rules.options import find_label
from treegen.rules.recipe import with_settings
from treegen.rules.stamp import stamped
from treegen.tables.frame import Frame


@dataclass(frozen=True)
class Fit:
    """A learned rule file, with all that the report of `treegen fit` and the estimators tell of it."""

    program: Program
    training: TrainingSet
    rows: int
    leaves: int
    """The rules of a tree, or the bands of a scorecard."""
    depth: int
    importances: dict[str, float]
    cross_validation: CrossValidation | None
    chosen_costs: rare_classes.ChosenCosts | None
    policy: Policy | None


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
    training = rows.training if for_estimator else with_one_size_scored(rows.training)
    (tree,), training, chosen_costs = grow_holes(
        [HoleRows(rows.with_training(training))],
        training,
        settings,
        progress,
        chooses_costs=not for_estimator,
    )
    assert tree is not None
    program = training.program(tree.root, tree.scores)
    policy = Policy.given(settings, training.data.labels) if settings.actions else None
    if policy is not None:
        program = with_rule_rows(with_actions(program, policy), rows)
    output = program.output.name
    program = with_columns_recorded(program, output, settings, training, frame)
    program = with_settings(program, growing_lines(settings, frame), output)
    # Only where the recipe takes version 3 anyway, so that earlier releases still read a plain fit.
    if program.recipe:
        program = marked_as_grown(program)
    findings = validation_lines(tree.validation, program)
    program = stamped(with_fit_noted(program, training.params, rows.size, *findings), "learned")
    frame.warn_of_spellings(program)
    return Fit(
        program=program,
        training=training,
        rows=rows.size,
        leaves=sum(map(count_bands, tree.scores)) or count_rules(tree.root),
        depth=tree.depth,
        importances=tree.importances,
        cross_validation=tree.validation,
        chosen_costs=chosen_costs,
        policy=policy,
    )


def with_one_size_scored(training: TrainingSet) -> TrainingSet:
    """Skip the scores of other sizes if there is a limit, since no size is then chosen."""
    params = training.params
    return replace(training, params=replace(params, scores_other_sizes=params.max_leaves is None))


class HoleRows(NamedTuple):
    """The rows that reach one `learn`."""

    rows: TrainingRows
    present: frozenset[str] = frozenset()
    """The names that are never missing in these rows."""
    shares_limit: bool = True
    """Whether its rules count against the limit on all the holes together."""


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
    *,
    chooses_costs: bool = True,
) -> GrownHoles:
    """Learn a tree for each hole, by the parameters of its rows. `training` has the limit that they share.

    If these and the `written` rules would give next to every row one answer, costs are chosen, unless
    `chooses_costs` is off.
    """
    limit = training.params.max_leaves
    sharing = [hole for hole in holes if hole.shares_limit]
    if limit is not None and limit < len(sharing):
        raise LearnError(
            f"{option('max_leaves', limit)} is for all the grown rules together, "
            f"and {plural(len(sharing), '`learn` hole')} need one each"
        )
    reached = [hole for hole in holes if hole.rows.size]
    may_choose_costs = chooses_costs and rare_classes.may_choose_costs(settings, training)
    if any(hole.rows.training.params.is_additive for hole in reached):
        if len(holes) == 1 or training.params.is_additive:
            return _grow_scorecard(holes, training, settings, progress, may_choose_costs)
        return _grow_by_kind(holes, training, settings, progress)

    def learn(costs: Costs) -> list[LearnedRules]:
        trees = [
            hole.rows.with_training(hole.rows.training.with_costs(costs)).learn(progress, hole.present)
            for hole in reached
        ]
        if limit is None:
            return trees
        shared = [tree for tree, hole in zip(trees, reached, strict=True) if hole.shares_limit]
        cut = iter(_cut_to_limit(shared, limit - (len(sharing) - len(shared))))
        return [next(cut) if hole.shares_limit else tree for tree, hole in zip(trees, reached, strict=True)]

    trees, chosen = learn(training.output.costs), None
    roots = [*written, *(tree.root for tree in trees)]
    if may_choose_costs and rare_classes.is_one_sided(roots):
        size = sum(hole.rows.size for hole in reached)
        trees, chosen = rare_classes.cut_at_shares(trees, size, training, learn)
    learned = iter(trees)
    return GrownHoles(
        [next(learned) if hole.rows.size else None for hole in holes],
        training.with_costs(chosen.costs) if chosen else training,
        chosen,
    )


def _grow_by_kind(
    holes: Sequence[HoleRows], training: TrainingSet, settings: Settings, progress: Progress | None
) -> GrownHoles:
    """Learn the trees together, and a scorecard in each hole whose own settings ask for one."""
    for_trees = [hole for hole in holes if not hole.rows.training.params.is_additive]
    trees = iter(grow_holes(for_trees, training, settings, progress, chooses_costs=False).trees)
    learned: list[LearnedRules | None] = []
    for hole in holes:
        own = hole.rows.training
        if not own.params.is_additive:
            learned.append(next(trees))
            continue
        assert own.declared is not None
        # So that each score gets a name of its own.
        scores = (*own.declared.scores, *(score for each in learned if each for score in each.scores))
        own = replace(own, declared=replace(own.declared, scores=scores))
        alone = hole._replace(rows=hole.rows.with_training(own))
        learned += grow_holes([alone], own, settings, progress, chooses_costs=False).trees
    return GrownHoles(learned, training, None)


def _grow_scorecard(
    holes: Sequence[HoleRows],
    training: TrainingSet,
    settings: Settings,
    progress: Progress | None,
    may_choose_costs: bool,
) -> GrownHoles:
    """Learn a scorecard in the only hole. Its bands do not depend on the costs, so those are chosen last."""
    if len(holes) > 1:
        raise LearnError(
            f"{option('algorithm', 'scorecard')} fills one `learn` hole, and the rules have {len(holes)}"
        )
    rows = holes[0].rows
    assert isinstance(rows, MemoryRows)
    positive = None
    if settings.positive is not None:
        positive = find_label("positive", settings.positive, training.data.labels, LearnError)
    scorecard = learn_scorecard(rows, positive, progress)
    learned, chosen = scorecard.rules(training.output.costs), None
    if may_choose_costs and learned.scores and rare_classes.is_one_sided([learned.root]):
        costs = rare_classes.share_costs(rare_classes.class_totals([learned.root]), training.data.labels)
        learned = rare_classes.without_old_scores(scorecard.rules(costs))
        training, chosen = training.with_costs(costs), rare_classes.ChosenCosts.of(costs, [learned])
    if learned.scores:
        learned = learned._replace(root=without_counts(learned.root))
    return GrownHoles([learned], training, chosen)


def _cut_to_limit(trees: list[LearnedRules], limit: int) -> list[LearnedRules]:
    """Cut the trees back to `limit` rules in all, which go where they do most good."""
    if sum(count_rules(tree.root) for tree in trees) <= limit:
        return trees
    pruned = [tree.pruned for tree in trees if tree.pruned]
    sizes = share_among_trees([tree.subtrees(limit).costs for tree in pruned], limit)
    return [
        whole.cut_to(size).rules(tree.validation)
        for tree, whole, size in zip(trees, pruned, sizes, strict=True)
    ]
