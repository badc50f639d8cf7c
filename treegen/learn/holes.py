"""Growing the trees of a rule file together, under one limit and one set of costs.

`fit` grows one tree from all the rows, and `refit` one from the rows that reach each `learn`.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.errors import LearnError, option, plural
from treegen.learn import rare_classes
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.target import Costs
from treegen.learn.learner import LearnedRules, Progress, count_rules
from treegen.learn.pruning.max_leaves import share_among_trees
from treegen.learn.rare_classes import ChosenCosts
from treegen.learn.rows import TrainingRows
from treegen.learn.settings import Settings
from treegen.rules.ast.nodes import Node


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
    chosen_costs: ChosenCosts | None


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
