"""Learning one tree: a `Grower` grows it, `Learner` prunes it, and `PrunedTree` compiles it to rules."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from treegen.learn import small_trees
from treegen.learn.data.dataset import Dataset
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.growth.grower import grow_tree
from treegen.learn.growth.in_memory import MemoryStatistics
from treegen.learn.growth.lookahead import MOST_LOOKAHEAD_TREES, look_ahead
from treegen.learn.growth.segments import Array
from treegen.learn.growth.tree import GrownTree
from treegen.learn.pruning.cost_complexity import (
    collapse_by_errors,
    collapse_by_impurity,
    prune_at,
    prune_in_one_pass,
)
from treegen.learn.pruning.cross_validation import Validation, choose_cp
from treegen.learn.pruning.error_based import ErrorBasedPruner
from treegen.learn.pruning.max_leaves import Subtrees, limit_leaves, risk_then_impurity
from treegen.learn.pruning.sizes import (
    SizeScore,
    choose_size,
    count_held_out,
    size_scores,
    sizes_up_to,
    sum_by_size,
)
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import Splitter
from treegen.learn.splitters.criteria import criterion_named
from treegen.learn.splitters.exact import AdaptiveSplitter
from treegen.learn.splitters.histogram import HistogramSplitter, can_use_histograms
from treegen.learn.to_rules.compiler import compile_tree
from treegen.learn.to_rules.linked_tree import LinkedNode, link_nodes
from treegen.rules.ast.nodes import Node
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.sums import add_up

Progress: TypeAlias = Callable[[float, float], None]
"""A callback that takes the amount done and the total."""


class CrossValidation(NamedTuple):
    """How the pruned tree scored on rows that were held out."""

    measure: str
    """Such as `accuracy`, `cost per row` or `RMSE`, prefixed by `weighted` if the rows have weights."""
    score: float
    folds: int
    cp: float | None
    sizes: tuple[SizeScore, ...] = ()
    size: int | None = None
    """Which of the `sizes` was taken."""
    held_out: int | None = None
    """The number of rows, if one set of them was held out in place of folds."""

    def by_ranking(self) -> "CrossValidation":
        """Return a copy that scores the probabilities in place of the answers. It needs `sizes`."""
        taken = next(size for size in self.sizes if size.leaves == self.size)
        name, score = ("Brier score", taken.loss) if taken.auc is None else ("AUC", taken.auc)
        is_weighted = self.measure.startswith("weighted")
        return self._replace(measure=f"weighted {name}" if is_weighted else name, score=score)


class Grower(Protocol):
    """Grows unpruned trees from one set of training rows, wherever those are."""

    def grow_without(self, held_out: Array) -> GrownTree:
        """Grow a fold's tree, from all the rows but these."""

    def grow_final(self, leaves: int | None = None) -> GrownTree:
        """Grow the tree of all the rows. `leaves` is the size that it will be pruned to, if that is known."""


class MemoryGrower:
    """A `Grower` for rows in memory. It needs the number of `folds` only to report progress."""

    def __init__(
        self, data: Dataset, params: ResolvedParameters, rows: Array, folds: int, progress: Progress | None
    ) -> None:
        self._data = data
        self._rows = rows
        self._params = small_trees.growth_parameters(params, data, len(rows))
        self._criterion = criterion_named(params.criterion, data.size)
        self._looks_ahead = small_trees.looks_ahead(params, data, len(rows))
        self._progress = progress
        self._trees = folds + 1 + (MOST_LOOKAHEAD_TREES if self._looks_ahead else 0)
        self._trees_done = 0

    def grow_without(self, held_out: Array) -> GrownTree:
        params = self._params
        is_kept = np.ones(self._data.size, bool)
        is_kept[held_out] = False
        kept = self._rows[is_kept[self._rows]]
        # Folds that only choose a size need not find the exact thresholds, which on many rows saves time.
        has_many_rows = len(self._rows) > small_trees.MOST_ROWS_FOR_EXACT_FOLDS
        if params.prune == "size" and has_many_rows and can_use_histograms(params):
            return self._grow(kept, HistogramSplitter(params, self._criterion))
        return self._grow(kept, AdaptiveSplitter(params, self._criterion))

    def grow_final(self, leaves: int | None = None) -> GrownTree:
        splitter = AdaptiveSplitter(self._params, self._criterion)
        greedy = self._grow(self._rows, splitter)
        if leaves is None or not self._looks_ahead:
            return greedy
        return look_ahead(greedy, lambda ranks: self._grow(self._rows, splitter, ranks), leaves)

    def _grow(
        self, rows: Array, splitter: Splitter[MemoryStatistics], ranks: Sequence[Array] = ()
    ) -> GrownTree:
        statistics = MemoryStatistics(self._data, self._params, self._criterion, rows)
        tree = grow_tree(statistics, splitter, self._params, self._report, ranks)
        self._trees_done += 1
        if self._params.collapse_by == "errors":
            return collapse_by_errors(tree)
        return collapse_by_impurity(tree)

    def _report(self, share: float) -> None:
        if self._progress is not None:
            self._progress(self._trees_done + share, self._trees)


class Learner:
    """Prunes a grower's tree, as far as the trees of the folds show to be best.

    `data` holds the rows that `validation` holds out. Without a `validation`, the parameters alone decide.
    """

    def __init__(
        self, data: Dataset, params: ResolvedParameters, grower: Grower, validation: Validation | None
    ) -> None:
        self._data = data
        self._params = params
        self._grower = grower
        self._validation = validation

    def pruned_tree(self) -> tuple[GrownTree, CrossValidation | None]:
        """Return the tree and its score. Error-based pruning comes later, in `PrunedTree.rules`."""
        return self._prune_by_size() if self._params.prune == "size" else self._prune_by_complexity()

    def _prune_by_complexity(self) -> tuple[GrownTree, CrossValidation | None]:
        data, params, grower, validation = self._data, self._params, self._grower, self._validation

        def limited(tree: GrownTree) -> GrownTree:
            return limit_leaves(tree, params.max_leaves) if params.max_leaves else tree

        if validation is None:
            tree = limited(grower.grow_final())
            if params.prune == "complexity":
                prune = prune_in_one_pass if params.prune_in_one_pass else prune_at
                tree = prune(tree, params.cp)
            return tree, None

        cp, loss = choose_cp(
            data, validation, lambda held_out: limited(grower.grow_without(held_out)), params
        )
        score = _score_of_loss(loss, data)
        return prune_at(limited(grower.grow_final()), cp), self._scored(validation, score)._replace(cp=cp)

    def _prune_by_size(self) -> tuple[GrownTree, CrossValidation | None]:
        data, params, grower, validation = self._data, self._params, self._grower, self._validation
        if params.max_leaves and not params.scores_other_sizes:
            tried = [params.max_leaves]
        else:
            tried = sizes_up_to(small_trees.largest_size(params, data), params.max_leaves)

        def sums_of_fold(held_out: Array) -> Array:
            tree = grower.grow_without(held_out)
            return sum_by_size(tree, count_held_out(tree, data, held_out), data, tried)

        size, scored = params.max_leaves or tried[-1], None
        if validation is not None:
            totals = validation.sum_over_folds(sums_of_fold, params.jobs)
            size = params.max_leaves or choose_size(totals, tried, small_trees.enough_gain(data))
            scores = size_scores(totals, data, tried)
            chosen = scores[tried.index(size)]
            score = next(
                figure for figure in (chosen.cost, chosen.accuracy, chosen.loss) if figure is not None
            )
            scored = self._scored(validation, score)._replace(sizes=tuple(scores), size=size)
        tree = grower.grow_final(size)
        return Subtrees(tree, tree.summary.impurity, size).best(size), scored

    def _scored(self, validation: Validation, score: float) -> CrossValidation:
        held_out = len(validation.rows) if len(validation.folds) == 1 else None
        return CrossValidation(_measure(self._data), score, len(validation.folds), None, held_out=held_out)


def _measure(data: Dataset) -> str:
    """Name the figure by which a tree is scored."""
    if data.is_regression:
        name = "RMSE"
    elif data.costs:
        name = "cost per row"
    else:
        name = "accuracy"
    return name if data.weights is None else f"weighted {name}"


def _score_of_loss(loss: float, data: Dataset) -> float:
    """Turn a mean loss into the figure that `_measure` names."""
    if data.is_regression:
        return math.sqrt(loss) * data.target_unit
    return loss if data.costs else 1 - loss


class LearnedRules(NamedTuple):
    """One learned tree as rules, with the figures that reports give of it."""

    root: Node
    depth: int
    """The most splits above a leaf."""
    importances: dict[str, float]
    """Each feature's share of the impurity that the splits remove, largest first."""
    validation: CrossValidation | None
    pruned: "PrunedTree"
    """What the rules were compiled from."""


@dataclass(frozen=True, eq=False)
class PrunedTree:
    """A tree with all that it takes to write it as rules, whole or cut further back."""

    tree: GrownTree
    training: TrainingSet
    present: frozenset[str]
    """The names that are never missing in its rows."""
    max_rules: int | None
    rows: Array | None = None
    """Its training rows, if they are in memory. Only error-based pruning reads them."""

    def subtrees(self, max_leaves: int) -> Subtrees:
        by_size = self.training.params.prune == "size"
        cost = self.tree.summary.impurity if by_size else risk_then_impurity(self.tree)
        return Subtrees(self.tree, cost, max_leaves)

    def cut_to(self, max_rules: int) -> "PrunedTree":
        return replace(self, tree=self.subtrees(max_rules).best(max_rules), max_rules=max_rules)

    def rules(self, validation: CrossValidation | None) -> LearnedRules:
        """Prune by errors, if that is the method, and compile."""
        data, params = self.training.data, self.training.params
        tree, allowance = self.tree, self.max_rules or 0
        while True:
            linked = link_nodes(tree, data, params)
            if params.prune == "error":
                assert self.rows is not None
                criterion = criterion_named(params.criterion, data.size)
                ErrorBasedPruner(data, params, criterion).prune(linked, self.rows)
            root = compile_tree(linked, data, params, self.present)
            if self.max_rules is None or count_rules(root) <= self.max_rules:
                return LearnedRules(root, _depth(linked), _importances(linked, data), validation, self)
            # A rule for unseen values counts against the limit too.
            allowance -= 1
            tree = limit_leaves(tree, allowance)


def count_rules(root: Node) -> int:
    return sum(1 for _ in terminals(root))


def _depth(root: LinkedNode) -> int:
    depth, level = 0, root.children
    while level:
        depth, level = depth + 1, [child for node in level for child in node.children]
    return depth


def _importances(root: LinkedNode, data: Dataset) -> dict[str, float]:
    removed = [0.0] * len(data.features)
    for node in root.walk():
        if node.children:
            gain = node.impurity - add_up(child.impurity for child in node.children)
            removed[node.tests[0].feature] += max(gain, 0)
    ranked = sorted(zip(data.features, removed, strict=True), key=lambda pair: -pair[1])
    total = add_up(removed)
    return {feature.name: amount / total for feature, amount in ranked if amount}
