"""Learning one tree: a `Grower` grows it, `Learner` prunes it, and `PrunedTree` compiles it to rules.

`TrainingRows` is what `fit` and `refit` ask of their rows, whether those are in memory or in a database.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from treegen.errors import LearnError, plural, warn
from treegen.learn import small_trees
from treegen.learn.data.dataset import Dataset
from treegen.learn.data.prepare import TrainingSet, prepare
from treegen.learn.growth.grower import grow_tree
from treegen.learn.growth.in_memory import MemoryStatistics
from treegen.learn.growth.rows import Entries, summarise
from treegen.learn.growth.tree import GrownTree
from treegen.learn.linked_tree import LinkedNode, drop_ruled_out_ranks, link_nodes
from treegen.learn.prune import (
    ErrorBasedPruner,
    Subtrees,
    collapse_by_errors,
    collapse_by_impurity,
    limit_leaves,
    prune_at,
    prune_in_one_pass,
    risk_then_impurity,
)
from treegen.learn.segments import Array, group_order
from treegen.learn.settings import ResolvedParameters, Settings
from treegen.learn.splitters.base import Splitter
from treegen.learn.splitters.criteria import criterion_named
from treegen.learn.splitters.exact import AdaptiveSplitter
from treegen.learn.splitters.histogram import HistogramSplitter, can_use_histograms
from treegen.learn.to_rules import compile_tree, root_leaf
from treegen.learn.validation import (
    SizeScore,
    Validation,
    choose_cp,
    choose_size,
    count_held_out,
    size_scores,
    sizes_up_to,
    sum_by_size,
)
from treegen.rules.ast.nodes import Input, Leaf, Node, Program, Score, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.evaluator import terminals_reached
from treegen.rules.runtime.sums import add_up
from treegen.tables.frame import Frame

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

    @classmethod
    def of(cls, data: Dataset, validation: Validation, score: float) -> "CrossValidation":
        held_out = len(validation.rows) if len(validation.folds) == 1 else None
        return cls(_measure(data), score, len(validation.folds), None, held_out=held_out)

    @classmethod
    def of_sizes(
        cls, data: Dataset, validation: Validation, scores: Sequence[SizeScore], size: int
    ) -> "CrossValidation":
        """Record the score of each size, and that of the one taken."""
        chosen = next(score for score in scores if score.leaves == size)
        figure = next(figure for figure in (chosen.cost, chosen.accuracy, chosen.loss) if figure is not None)
        return cls.of(data, validation, figure)._replace(sizes=tuple(scores), size=size)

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
        self._trees = folds + 1 + (small_trees.MAX_LOOKAHEAD_TREES if self._looks_ahead else 0)
        self._trees_done = 0

    def grow_without(self, held_out: Array) -> GrownTree:
        params = self._params
        is_kept = np.ones(self._data.size, bool)
        is_kept[held_out] = False
        kept = self._rows[is_kept[self._rows]]
        # Folds that only choose a size need not find the exact thresholds, which on many rows saves time.
        has_many_rows = len(self._rows) > small_trees.MAX_ROWS_FOR_EXACT_FOLDS
        if params.prune == "size" and has_many_rows and can_use_histograms(params):
            return self._grow(kept, HistogramSplitter(params, self._criterion))
        return self._grow(kept, AdaptiveSplitter(params, self._criterion))

    def grow_final(self, leaves: int | None = None) -> GrownTree:
        splitter = AdaptiveSplitter(self._params, self._criterion)
        greedy = self._grow(self._rows, splitter)
        if leaves is None or not self._looks_ahead:
            return greedy
        return small_trees.look_ahead(greedy, lambda ranks: self._grow(self._rows, splitter, ranks), leaves)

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
        scored = CrossValidation.of(data, validation, _score_of_loss(loss, data))
        return prune_at(limited(grower.grow_final()), cp), scored._replace(cp=cp)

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
            scored = CrossValidation.of_sizes(data, validation, size_scores(totals, data, tried), size)
        tree = grower.grow_final(size)
        return Subtrees(tree, tree.summary.impurity, size).best(size), scored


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
    pruned: "PrunedTree | None" = None
    """The tree that the rules were compiled from."""
    scores: tuple[Score, ...] = ()
    """The scorecard that the rules decide on, in place of a tree."""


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
            drop_ruled_out_ranks(linked, data)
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


class TrainingRows(Protocol):
    """Some rows to learn from, in memory or in a database."""

    @property
    def training(self) -> TrainingSet:
        """The features and declarations. Its own rows may be only a few of the table's."""

    @property
    def size(self) -> int: ...

    def with_training(self, training: TrainingSet) -> "TrainingRows":
        """Return the same rows under other costs or parameters."""

    def leaf(self) -> Leaf:
        """Return the leaf that counts and predicts these rows, of which there must be at least one."""

    def learn(self, progress: Progress | None = None, present: frozenset[str] = frozenset()) -> LearnedRules:
        """Grow, prune and compile a tree. `present` holds the names that are never missing in these rows."""

    def by_terminal(self, program: Program) -> Sequence["TrainingRows"]:
        """Divide the rows by the guard, `return` or `learn` that they reach."""

    def value_counts(self, inputs: Sequence[Input]) -> dict[str, Counter[Value]]:
        """Count the rows of each value of these inputs. Past `MAX_LISTED`, values may be left out."""


class TrainingSource(ABC):
    """A table that supplies its own `TrainingRows`, as one in a database does."""

    @abstractmethod
    def training_rows(
        self, target: str, settings: Settings, declared: Program | None = None
    ) -> TrainingRows: ...


@dataclass(frozen=True, eq=False)
class MemoryRows:
    """`TrainingRows` in memory: some rows of a training set."""

    training: TrainingSet
    rows: Array

    @classmethod
    def of(cls, training: TrainingSet) -> "MemoryRows":
        """Take all the rows of the training set."""
        return cls(training, np.arange(training.data.size))

    @property
    def size(self) -> int:
        return len(self.rows)

    def with_training(self, training: TrainingSet) -> "MemoryRows":
        return replace(self, training=training)

    def leaf(self) -> Leaf:
        data, params = self.training.data, self.training.params
        entries = Entries.at_root(data, self.rows, params.count_weights_as_rows)
        summary = summarise(data, entries, 1, criterion_named(params.criterion, self.size))
        return root_leaf(summary, data, params.mean_digits)

    def learn(self, progress: Progress | None = None, present: frozenset[str] = frozenset()) -> LearnedRules:
        data, params = self.training.data, self.training.params
        if not self.size:
            raise LearnError("there are no rows to learn from")
        rows = _without_empty_rows(data, self.rows) if params.skip_empty_rows else self.rows
        validation = Validation.k_fold(data, rows, params)
        grower = MemoryGrower(data, params, rows, len(validation.folds) if validation else 0, progress)
        tree, score = Learner(data, params, grower, validation).pruned_tree()
        return PrunedTree(tree, self.training, present, params.max_leaves, rows).rules(score)

    def by_terminal(self, program: Program) -> list["MemoryRows"]:
        return self.grouped(
            terminals_reached(program, self.training.table)[self.rows], count_rules(program.root)
        )

    def grouped(self, reached: Array, count: int) -> list["MemoryRows"]:
        """Divide the rows by which of `count` terminals each has reached."""
        ends = np.bincount(reached, minlength=count).cumsum()
        groups = np.split(self.rows[group_order(reached)], ends[:-1])
        return [replace(self, rows=group) for group in groups]

    def value_counts(self, inputs: Sequence[Input]) -> dict[str, Counter[Value]]:
        counts = {}
        for declared in inputs:
            values, places = self.training.table.columns[declared.name].distinct()
            pairs = zip(values, np.bincount(places[self.rows], minlength=len(values)).tolist(), strict=True)
            counts[declared.name] = Counter(
                {value: rows for value, rows in pairs if rows and value is not None}
            )
        return counts


def _without_empty_rows(data: Dataset, rows: Array) -> Array:
    if not data.has_missing.all():
        return rows
    kept: Array = rows[~np.isnan(data.matrix[:, rows]).all(axis=0)]
    if 0 < len(kept) < len(rows):
        warn(
            f"skipped {plural(len(rows) - len(kept), 'row')} in which every feature is missing, as rpart does"
        )
    return kept if len(kept) else rows


def in_memory(frame: Frame, target: str, settings: Settings, declared: Program | None = None) -> MemoryRows:
    """Prepare all the rows of a table for learning in memory."""
    return MemoryRows.of(prepare(frame, target, settings, declared))


def training_rows(
    frame: Frame, target: str, settings: Settings, declared: Program | None = None, grows: bool | None = None
) -> TrainingRows:
    """Prepare all the rows of a table for learning, wherever the table is. `grows` is as in `prepare`."""
    if isinstance(frame, TrainingSource):
        return frame.training_rows(target, settings, declared)
    return MemoryRows.of(prepare(frame, target, settings, declared, grows=grows))
