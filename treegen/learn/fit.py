"""From a training set to rules: grow a tree, prune it and compile it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from treegen.errors import LearnError, plural, warn
from treegen.learn import small_trees
from treegen.learn.data.dataset import Dataset
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.growth import lookahead
from treegen.learn.growth.grower import grow_tree
from treegen.learn.growth.in_memory import MemoryStatistics
from treegen.learn.growth.rows import Entries, summarise
from treegen.learn.growth.segments import Array
from treegen.learn.growth.tree import GrownTree
from treegen.learn.pruning import sizes
from treegen.learn.pruning.cost_complexity import (
    collapse_by_errors,
    collapse_by_impurity,
    prune_at,
    prune_in_one_pass,
)
from treegen.learn.pruning.cross_validation import cross_validate, stratified_folds, sum_over_folds
from treegen.learn.pruning.error_based import ErrorBasedPruner
from treegen.learn.pruning.max_leaves import Subtrees, limit_leaves, risk_then_impurity
from treegen.learn.pruning.sizes import SizeScore
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import Splitter
from treegen.learn.splitters.criteria import criterion_named
from treegen.learn.splitters.exact import AdaptiveSplitter
from treegen.learn.splitters.histogram import HistogramSplitter, can_use_histograms
from treegen.learn.to_rules.compiler import compile_tree
from treegen.learn.to_rules.leaves import write_leaf
from treegen.learn.to_rules.linked_tree import LinkedNode, link_nodes
from treegen.rules.ast.nodes import Leaf, Node, Program
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.sums import add_up
from treegen.rules.stamp import stamped

Progress: TypeAlias = Callable[[float, float], None]
"""Called with the amount done and the total."""


class CrossValidation(NamedTuple):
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
        """With a measure of the probabilities in place of one of the answers. It needs `sizes`."""
        taken = next(size for size in self.sizes if size.leaves == self.size)
        name, score = ("Brier score", taken.loss) if taken.auc is None else ("AUC", taken.auc)
        is_weighted = self.measure.startswith("weighted")
        return self._replace(measure=f"weighted {name}" if is_weighted else name, score=score)


class LearnedRules(NamedTuple):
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
    rows: Array
    present: frozenset[str]
    max_rules: int | None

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
                criterion = criterion_named(params.criterion, data.size)
                ErrorBasedPruner(data, params, criterion).prune(linked, self.rows)
            root = compile_tree(linked, data, params, self.present)
            if self.max_rules is None or count_rules(root) <= self.max_rules:
                return LearnedRules(root, _depth(linked), _importances(linked, data), validation, self)
            # A rule for unseen values counts against the limit too.
            allowance -= 1
            tree = limit_leaves(tree, allowance)


@dataclass(frozen=True)
class Fit:
    program: Program
    params: ResolvedParameters
    rows: int
    leaves: int
    depth: int
    importances: dict[str, float]
    cross_validation: CrossValidation | None


def fit_prepared(
    training: TrainingSet,
    progress: Progress | None = None,
    splitter: Splitter[MemoryStatistics] | None = None,
) -> Fit:
    size = training.data.size
    return fit_of(training, learn_rules(training, np.arange(size), progress, splitter=splitter), size)


def fit_of(training: TrainingSet, learned: LearnedRules, rows: int) -> Fit:
    root, depth, importances, validation, _ = learned
    program = stamped(training.program(root), "learned")
    return Fit(program, training.params, rows, count_rules(root), depth, importances, validation)


def leaf_for(training: TrainingSet, rows: Array) -> Leaf:
    """The leaf for these rows of the training set, of which there must be at least one."""
    data, params = training.data, training.params
    entries = Entries.at_root(data, rows, params.count_weights_as_rows)
    summary = summarise(data, entries, 1, criterion_named(params.criterion, data.size))
    prediction = summary.prediction[0].astype(float).tolist()
    node = LinkedNode(prediction, float(summary.weight[0]), float(summary.impurity[0]))
    return write_leaf(node, data, params.mean_digits)


def grow(
    data: Dataset,
    params: ResolvedParameters,
    rows: Array | None = None,
    splitter: Splitter[MemoryStatistics] | None = None,
    report: Callable[[float], None] | None = None,
    ranks: Sequence[Array] = (),
) -> GrownTree:
    """The unpruned tree for `rows`, which by default are all the rows."""
    criterion = criterion_named(params.criterion, data.size)
    statistics = MemoryStatistics(data, params, criterion, np.arange(data.size) if rows is None else rows)
    return grow_tree(statistics, splitter or AdaptiveSplitter(params, criterion), params, report, ranks)


def learn_rules(
    training: TrainingSet,
    rows: Array,
    progress: Progress | None = None,
    present: frozenset[str] = frozenset(),
    splitter: Splitter[MemoryStatistics] | None = None,
) -> LearnedRules:
    """Grow, prune and compile a tree for these rows. `present` holds the names never missing in them."""
    data, params = training.data, training.params
    if not len(rows):
        raise LearnError("there are no rows to learn from")
    rows = _without_empty_rows(data, rows) if params.skip_empty_rows else rows
    return rules_by(Learner(data, params, rows, splitter, progress), training, present)


def rules_by(learner: "Learner", training: TrainingSet, present: frozenset[str]) -> LearnedRules:
    tree, validation = learner.pruned()
    return PrunedTree(tree, training, learner.rows, present, training.params.max_leaves).rules(validation)


class Learner:
    """Grows the trees for one set of rows and for its folds, and prunes the first by the others."""

    def __init__(
        self,
        data: Dataset,
        params: ResolvedParameters,
        rows: Array,
        splitter: Splitter[MemoryStatistics] | None,
        progress: Progress | None,
    ) -> None:
        self._data, self._params, self.rows = data, params, rows
        self._splitter, self._progress = splitter, progress
        self._growth = small_trees.growth_parameters(params, data, len(rows))
        has_folds = params.cross_validates and params.folds != 0 and len(rows) > 1
        self._folds = stratified_folds(data, rows, params.folds, params.seed) if has_folds else []
        self._looks_ahead = small_trees.looks_ahead(params, data, len(rows))
        self._trees = len(self._folds) + 1 + lookahead.MOST_TREES * self._looks_ahead
        self._trees_done = 0

    def _grow(
        self, rows: Array, splitter: Splitter[MemoryStatistics] | None = None, ranks: Sequence[Array] = ()
    ) -> GrownTree:
        tree = grow(self._data, self._growth, rows, self._splitter or splitter, self._report, ranks)
        self._trees_done += 1
        return (
            collapse_by_errors(tree) if self._params.collapse_by == "errors" else collapse_by_impurity(tree)
        )

    def _report(self, share: float) -> None:
        if self._progress is not None:
            self._progress(self._trees_done + share, self._trees)

    def pruned(self) -> tuple[GrownTree, CrossValidation | None]:
        return self.best_size() if self._params.prune == "size" else self.cost_complexity()

    def cost_complexity(self) -> tuple[GrownTree, CrossValidation | None]:
        data, params = self._data, self._params

        def grow_limited(rows: Array) -> GrownTree:
            return (
                limit_leaves(self._grow(rows), params.max_leaves) if params.max_leaves else self._grow(rows)
            )

        tree = grow_limited(self.rows)
        if self._folds:
            cp, loss, folds = cross_validate(data, self.rows, self._folds, grow_limited, params)
            score = (
                math.sqrt(loss) * data.target_unit if data.is_regression else loss if data.costs else 1 - loss
            )
            return prune_at(tree, cp), CrossValidation(_measure(data), score, folds, cp)
        if params.prune == "complexity":
            tree = (prune_in_one_pass if params.prune_in_one_pass else prune_at)(tree, params.cp)
        return tree, None

    def best_size(self) -> tuple[GrownTree, CrossValidation | None]:
        data, params, rows = self._data, self._params, self.rows
        tried = sizes.sizes_up_to(small_trees.largest_size(params, data), params.max_leaves)
        if params.max_leaves and not params.scores_other_sizes:
            tried = [params.max_leaves]
        criterion = criterion_named(params.criterion, data.size)
        # The folds only choose a size, so on many rows they need not find the exact thresholds.
        is_binned = len(rows) > small_trees.MOST_ROWS_FOR_EXACT_FOLDS and can_use_histograms(params)
        splitter = HistogramSplitter(self._growth, criterion) if is_binned else None

        def measure(kept: Array, held_out: Array) -> Array:
            tree = self._grow(kept, splitter)
            return sizes.sum_by_size(tree, sizes.count_held_out(tree, data, held_out), data, tried)

        size, validation = params.max_leaves or tried[-1], None
        if self._folds:
            totals = sum_over_folds(measure, rows, self._folds, params.jobs)
            size = params.max_leaves or sizes.choose_size(totals, tried, small_trees.enough_gain(data))
            scores = sizes.size_scores(totals, data, tried)
            chosen = scores[tried.index(size)]
            score = next(each for each in (chosen.cost, chosen.accuracy, chosen.loss) if each is not None)
            validation = CrossValidation(_measure(data), score, len(self._folds), None, tuple(scores), size)
        tree = self._grow(rows)
        if self._looks_ahead:
            tree = lookahead.look_ahead(tree, lambda ranks: self._grow(rows, ranks=ranks), size)
        return Subtrees(tree, tree.summary.impurity, size).best(size), validation


def _measure(data: Dataset) -> str:
    name = "RMSE" if data.is_regression else "cost per row" if data.costs else "accuracy"
    return name if data.weights is None else f"weighted {name}"


def _without_empty_rows(data: Dataset, rows: Array) -> Array:
    if not data.has_missing.all():
        return rows
    kept: Array = rows[~np.isnan(data.matrix[:, rows]).all(axis=0)]
    if 0 < len(kept) < len(rows):
        warn(
            f"skipped {plural(len(rows) - len(kept), 'row')} in which every feature is missing, as rpart does"
        )
    return kept if len(kept) else rows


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
            removed[node.tests[0].feature] += max(
                node.impurity - add_up(child.impurity for child in node.children), 0
            )
    ranked = sorted(zip(data.features, removed, strict=True), key=lambda pair: -pair[1])
    total = add_up(removed)
    return {feature.name: amount / total for feature, amount in ranked if amount}
