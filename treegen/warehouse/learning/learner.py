"""Growing trees in a database, with one sample of rows held out in place of folds."""

from dataclasses import replace

import numpy as np

from treegen.errors import option, warn
from treegen.learn.data.dataset import Dataset
from treegen.learn.growth.grower import grow_tree
from treegen.learn.growth.segments import Array
from treegen.learn.growth.statistics import NodeSummary
from treegen.learn.growth.tree import GrownTree
from treegen.learn.pruning.cost_complexity import collapse_by_impurity
from treegen.learn.settings import ResolvedParameters
from treegen.learn.small_trees import growth_parameters
from treegen.learn.splitters.criteria import criterion_named
from treegen.learn.splitters.histogram import HistogramSplitter
from treegen.warehouse.learning.statistics import CodedTable, DatabaseStatistics

USUAL_DEPTH = 10
"""The depth where nothing else limits it. Each level is a scan, and may have twice the counts of the last."""


class DatabaseGrower:
    """A `Grower` for rows in a database. The rows that it holds out are rows of `sample`, in memory."""

    def __init__(self, table: CodedTable, params: ResolvedParameters, sample: Dataset) -> None:
        self._table = table
        self._sample = sample
        self._criterion = criterion_named(params.criterion, sample.size)
        growth = growth_parameters(params, table.info, table.info.size)
        self._is_unlimited = growth.max_depth is None and growth.max_leaves is None
        self._params = replace(
            growth,
            max_depth=USUAL_DEPTH if self._is_unlimited else growth.max_depth,
            splits_followed=growth.splits_followed or growth.max_leaves,
        )
        self._fold: tuple[GrownTree, Array] | None = None
        """The tree that `grow_without` grew, and the rows that it left out."""

    def grow_without(self, held_out: Array) -> GrownTree:
        tree = self._grow(held_out)
        self._fold = tree, held_out
        return collapse_by_impurity(tree)

    def grow_final(self, leaves: int | None = None) -> GrownTree:
        """Add the held-out rows to the fold's tree where that is safe, which saves a second set of scans."""
        if self._fold is not None:
            # Rows added afterwards could put two leaves out of order, or find no branch of a multiway split.
            if not (self._table.info.directions.any() or self._params.categories == "multiway"):
                tree, held_out = self._fold
                return collapse_by_impurity(replace(tree, summary=self._summary_with(tree, held_out)))
            self._table.say("Growing again on all the rows")
        return collapse_by_impurity(self._grow(held_out=np.empty(0, np.intp)))

    def warn_of_depth(self, pruned: GrownTree) -> None:
        """Warn if the tree was stopped by a depth that the user did not ask for."""
        if self._is_unlimited and _has_mixed_leaf_at(pruned, USUAL_DEPTH):
            warn(f"in a database a tree stops at depth {USUAL_DEPTH}; {option('max_depth')} overrides that")

    def _grow(self, held_out: Array) -> GrownTree:
        statistics = DatabaseStatistics(self._table, self._params, self._criterion, self._sample, held_out)
        return grow_tree(statistics, HistogramSplitter(self._params, self._criterion), self._params)

    def _summary_with(self, tree: GrownTree, added: Array) -> NodeSummary:
        """Return the summary of the tree's nodes once these rows of the sample have joined them."""
        data, summary, count = self._sample, tree.summary, len(tree.is_leaf)
        size, weight, counts = summary.size.copy(), summary.weight.copy(), summary.prediction.copy()
        residual_sums, square_sums = np.zeros(count), summary.risk.copy()
        for rows, nodes, _ in tree.descend(data, added):
            weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
            size += np.bincount(nodes, minlength=count)
            if data.is_regression:
                residuals = data.target[rows] - summary.prediction[nodes, 0]
                weight += np.bincount(nodes, weights, count)
                residual_sums += np.bincount(nodes, weights * residuals, count)
                square_sums += np.bincount(nodes, weights * residuals**2, count)
            else:
                np.add.at(counts, (nodes, data.target[rows]), weights)
        if not data.is_regression:
            return NodeSummary.of_classes(counts, size, self._criterion, data)
        error = np.maximum(square_sums - residual_sums**2 / weight, 0)
        return NodeSummary(size, weight, summary.prediction + (residual_sums / weight)[:, None], error, error)


def _has_mixed_leaf_at(tree: GrownTree, depth: int) -> bool:
    """Tell whether pruning has kept a node of this depth that another split might improve."""
    nodes = np.zeros(1, np.intp)
    for _ in range(depth):
        inner = nodes[~tree.is_leaf[nodes]]
        if not len(inner):
            return False
        nodes = tree.children_of(inner)
    return bool((tree.summary.risk[nodes] > 0).any())
