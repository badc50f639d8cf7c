"""The learner's pruning, with one set of rows held out in place of folds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from treegen.errors import option, warn
from treegen.learn import small_trees
from treegen.learn.data.dataset import Dataset
from treegen.learn.fit import CrossValidation, Learner
from treegen.learn.growth.grower import grow_tree
from treegen.learn.growth.segments import Array
from treegen.learn.growth.statistics import Summary
from treegen.learn.growth.tree import GrownTree
from treegen.learn.pruning.cost_complexity import collapse_by_impurity
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.criteria import criterion_named
from treegen.learn.splitters.histogram import HistogramSplitter
from treegen.warehouse.learning.statistics import CodedTable, DatabaseStatistics

USUAL_DEPTH = 10
"""Where nothing else limits the tree. Each level is a scan, and may have twice the counts of the last."""


class DatabaseLearner(Learner):
    """To `Learner`, the rows held out are all the rows, and its only fold."""

    def __init__(
        self, table: CodedTable, params: ResolvedParameters, sample: Dataset, held_out: Array
    ) -> None:
        super().__init__(sample, params, held_out, None, None)
        self._table, self._looks_ahead = table, False
        self._folds = [np.arange(len(held_out))] if self._folds else []
        growth = small_trees.growth_parameters(params, table.info, table.info.size)
        self._is_unlimited = growth.max_depth is None and growth.max_leaves is None
        depth = USUAL_DEPTH if self._is_unlimited else growth.max_depth
        followed = growth.splits_followed or growth.max_leaves
        self._growth = replace(growth, max_depth=depth, splits_followed=followed)
        self._criterion = criterion_named(params.criterion, sample.size)

    def pruned(self) -> tuple[GrownTree, CrossValidation | None]:
        tree, validation = super().pruned()
        if self._is_unlimited and _has_mixed_leaf_at(tree, USUAL_DEPTH):
            warn(f"in a database a tree stops at depth {USUAL_DEPTH}; {option('max_depth')} overrides that")
        return tree, validation and validation._replace(held_out=len(self.rows))

    def _grow(self, rows: Array, splitter: object = None, ranks: Sequence[Array] = ()) -> GrownTree:
        if not self._folds:
            tree = self._grown_without(rows[:0])
        elif not len(rows):
            tree = self._tested
        elif self._table.info.directions.any() or self._params.categories == "multiway":
            # Rows added afterwards could put two leaves out of order, or find no branch.
            self._table.say("Growing again on all the rows")
            tree = self._grown_without(rows[:0])
        else:
            tree = replace(self._tested, summary=self._with_held_out(self._tested))
        return collapse_by_impurity(tree)

    @cached_property
    def _tested(self) -> GrownTree:
        return self._grown_without(self.rows)

    def _grown_without(self, held_out: Array) -> GrownTree:
        statistics = DatabaseStatistics(self._table, self._growth, self._criterion, self._data, held_out)
        return grow_tree(statistics, HistogramSplitter(self._growth, self._criterion), self._growth)

    def _with_held_out(self, tree: GrownTree) -> Summary:
        data, summary, count = self._data, tree.summary, len(tree.is_leaf)
        size, weight, counts = summary.size.copy(), summary.weight.copy(), summary.prediction.copy()
        first, second = np.zeros(count), summary.risk.copy()
        for rows, nodes, _ in tree.descend(data, self.rows):
            weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
            size += np.bincount(nodes, minlength=count)
            if data.is_regression:
                residuals = data.target[rows] - summary.prediction[nodes, 0]
                weight += np.bincount(nodes, weights, count)
                first += np.bincount(nodes, weights * residuals, count)
                second += np.bincount(nodes, weights * residuals**2, count)
            else:
                np.add.at(counts, (nodes, data.target[rows]), weights)
        if not data.is_regression:
            return Summary.of_classes(counts, size, self._criterion, data)
        error = np.maximum(second - first**2 / weight, 0)
        return Summary(size, weight, summary.prediction + (first / weight)[:, None], error, error)


def _has_mixed_leaf_at(tree: GrownTree, depth: int) -> bool:
    """Whether pruning has kept a node of this depth that another split might improve."""
    nodes = np.zeros(1, np.intp)
    for _ in range(depth):
        inner = nodes[~tree.is_leaf[nodes]]
        if not len(inner):
            return False
        nodes = tree.children_of(inner)
    return bool((tree.summary.risk[nodes] > 0).any())
