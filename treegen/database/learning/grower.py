"""Growing trees in a database, with one GROUP BY for each level.

One sample of rows is held out in place of folds.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from treegen.database.learning.encoding import Aggregator, Coding, GroupSums
from treegen.database.relation import Relation
from treegen.errors import option, plural, warn
from treegen.learn.data.dataset import Dataset, DatasetInfo
from treegen.learn.growth.grower import grow_tree
from treegen.learn.growth.splits import NO_FEATURE, UNDECIDED, Splits, plan_splits, tests_from
from treegen.learn.growth.statistics import (
    MISSING_LEVEL,
    BinHistograms,
    Frontier,
    LevelHistograms,
    NodeSummary,
)
from treegen.learn.growth.tree import GrownTree
from treegen.learn.prune import Subtrees, collapse_by_impurity, risk_then_impurity
from treegen.learn.segments import Array, Segments
from treegen.learn.settings import ResolvedParameters
from treegen.learn.small_trees import growth_parameters
from treegen.learn.splitters.base import Candidates
from treegen.learn.splitters.criteria import Criterion, criterion_named
from treegen.learn.splitters.histogram import HistogramSplitter

_USUAL_DEPTH = 10
"""The depth where nothing else limits it. Each level is a scan, and may have twice the counts of the last."""
_MOST_FUSED_TESTS = 32
"""A CASE of up to so many tests is short enough to be compiled together with the count."""


class CodedTable(NamedTuple):
    """The training rows in a database, with every feature reduced to its codes."""

    rows: Relation
    """Has _tg_y, _tg_w and each feature's code."""
    codings: Sequence[Coding]
    aggregator: Aggregator
    info: DatasetInfo
    totals: GroupSums
    """By class, as an earlier query found them."""
    say: Callable[[str], None]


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
            max_depth=_USUAL_DEPTH if self._is_unlimited else growth.max_depth,
            max_leaves=params.max_leaves or growth.max_leaves,
            splits_followed=growth.splits_followed or growth.max_leaves,
        )
        self._chooses_size = params.max_leaves is None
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
        if self._is_unlimited and _has_mixed_leaf_at(pruned, _USUAL_DEPTH):
            warn(f"in a database a tree stops at depth {_USUAL_DEPTH}; {option('max_depth')} overrides that")

    def _grow(self, held_out: Array) -> GrownTree:
        statistics = DatabaseStatistics(self._table, self._params, self._criterion, self._sample, held_out)
        splitter = HistogramSplitter(self._params, self._criterion)
        return grow_tree(statistics, splitter, self._params, is_settled=partial(self._is_settled, held_out))

    def _is_settled(self, held_out: Array, tree: GrownTree, open_nodes: Array) -> bool:
        """Tell whether pruning to the limit on leaves would undo every split of the open nodes.

        That must hold without the held-out rows, which gives the score, and with them, which gives the rules.
        """
        limit = self._params.max_leaves
        if limit is None or self._may_improve(tree, open_nodes, limit):
            return False
        with_all_rows = replace(tree, summary=self._summary_with(tree, held_out))
        return not self._may_improve(with_all_rows, open_nodes, limit)

    def _may_improve(self, tree: GrownTree, open_nodes: Array, limit: int) -> bool:
        """Tell whether perfect splits of the open nodes would enter a subtree that pruning may take."""
        cost = tree.summary.impurity if self._params.prune == "size" else risk_then_impurity(tree)
        reached = Subtrees(tree, cost, limit).costs
        bounds = Subtrees(tree, cost, limit, open_nodes.tolist()).costs
        sizes = range(1, limit + 1) if self._chooses_size else [limit]
        return any(bounds[:size].min() < reached[:size].min() for size in sizes)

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


class _Route(NamedTuple):
    """How one node is split."""

    node: int
    """Its number among the children of the level above."""
    feature: int
    children: Array
    """For each code, the child that it goes to, or -1."""


class DatabaseStatistics:
    """`Statistics` of a table less the rows `held_out`, whose sums in memory are taken off each count.

    A cell's key is its node, its class and its slot, which is one code of one feature.
    """

    def __init__(
        self,
        table: CodedTable,
        params: ResolvedParameters,
        criterion: Criterion,
        sample: Dataset,
        held_out: Array,
    ) -> None:
        self.info = table.info
        self._table, self._params, self._criterion = table, params, criterion
        self._aggregator, self._sample = table.aggregator, sample
        self._slots = Segments(np.array([len(coding.values) for coding in table.codings], np.intp))
        self._width = int(self._slots.lengths.sum())
        self._node_stride = self._width * table.aggregator.classes
        self._routes: list[list[_Route]] = []
        self._held_out, self._held_out_nodes = held_out, np.zeros(len(held_out), np.int64)
        self._expected = table.totals.minus(self._aggregator.of_rows(sample, held_out, self._held_out_nodes))
        if (self._expected.sums[0] < 0).any():
            raise table.rows.changed()
        self.root = self._summary = self._children = self._aggregator.summary(
            self._expected, 1, self.info, criterion
        )
        self._cells: GroupSums | None = None

    @property
    def frontier(self) -> Frontier:
        self._frontier_cells()
        return self._frontier

    def _frontier_cells(self) -> GroupSums:
        """Return the frontier's sums. The root is counted only once it is known that it may split."""
        if self._cells is None:
            self._set_frontier(self._count(np.zeros(1, np.intp)))
        assert self._cells is not None
        return self._cells

    def _set_frontier(self, cells: GroupSums) -> None:
        """Take these sums as the frontier's, and work out the stats that the splitters read."""
        self._cells, summary = cells, self._summary
        nodes, slots = cells.keys // self._node_stride, cells.keys % self._width
        size, weight, *moments = cells.sums
        if self.info.is_regression:
            mean = summary.prediction[nodes, 0] - self._aggregator.centre
            deviation = np.sqrt(summary.variance[nodes])
            sums = [(moments[0] - mean * weight) / deviation]
        else:
            classes = cells.keys // self._width % self._aggregator.classes
            sums = [weight * (classes == label) for label in range(1, self._aggregator.classes)]
        count = len(summary.size)
        self._by_slot = GroupSums(slots * count + nodes, np.array([size, weight, *sums])).merged()
        _, of_first, stats = self._of_feature(0)
        totals = np.array([np.bincount(of_first, amounts, count) for amounts in stats])
        self._frontier = Frontier.of(summary, totals, len(self.info.labels))

    def _of_feature(self, feature: int) -> tuple[Array, Array, Array]:
        """Return the code, the node and the stats of each cell of one feature."""
        count, start = len(self._summary.size), self._slots.starts[feature]
        first, last = self._by_slot.keys.searchsorted([start * count, self._slots.ends[feature] * count])
        slots, nodes = np.divmod(self._by_slot.keys[first:last], count)
        return slots - start, nodes, self._by_slot.sums[:, first:last]

    def bin_histograms(self) -> Iterator[BinHistograms]:
        for feature in self.info.ordered.tolist():
            values, count = self._table.codings[feature].values, self.frontier.count
            codes, nodes, sums = self._of_feature(feature)
            stats = np.zeros((len(sums), 1, count, len(values)))
            stats[:, 0, nodes, codes] = sums
            yield BinHistograms(np.array([feature]), stats, values[None, :-1])

    def level_histograms(self, with_missing: bool) -> Iterator[LevelHistograms]:
        self._frontier_cells()
        for feature in self.info.categorical.tolist():
            codes, nodes, stats = self._of_feature(feature)
            is_missing = codes == self._table.codings[feature].missing
            order = np.argsort(nodes, kind="stable")
            order = order if with_missing else order[~is_missing[order]]
            groups, levels = Segments.of(nodes[order]), np.where(is_missing, MISSING_LEVEL, codes)[order]
            owners = nodes[order][groups.starts]
            yield LevelHistograms(groups, np.full(len(owners), feature), owners, levels, stats[:, order])

    def split(self, candidates: Candidates, features: Array) -> tuple[Splits, NodeSummary]:
        cells, codings = self._frontier_cells(), self._table.codings
        owners = self._slots.spread(np.arange(len(codings)))
        cells = cells.take(owners[cells.keys % self._width] == features[cells.keys // self._node_stride])
        nodes, slots = cells.keys // self._node_stride, cells.keys % self._width
        values = np.concatenate([coding.values for coding in codings])[slots]
        tests, branches = tests_from(self.info, candidates, features, nodes, values)
        # Any number above an edge may be in the next bin, so the edge itself is the threshold.
        tests = tests._replace(high=np.where(np.isnan(tests.high), np.nan, np.nextafter(tests.low, np.inf)))
        splits, branches = plan_splits(
            self.info, self._params, candidates, tests, nodes, branches, cells.sums[1]
        )
        first_child, classes = Segments(splits.arity).starts, self._aggregator.classes
        self._splitting = [
            self._route(splits, node, first_child[node])
            for node in np.flatnonzero(features != NO_FEATURE).tolist()
        ]
        self._families = Segments(splits.arity)
        keys = (first_child[nodes] + branches) * classes + cells.keys // self._width % classes
        self._expected = GroupSums(keys, cells.sums).merged()
        self._children = self._aggregator.summary(
            self._expected, splits.arity.sum(), self.info, self._criterion
        )
        return splits, self._children

    def _route(self, splits: Splits, node: int, first_child: int) -> _Route:
        """Work out the child of each code of a node's feature.

        Unseen values are also sent the way of the column's rarer ones, which no rule names.
        """
        (tests,) = splits.tests
        coding = self._table.codings[feature := int(tests.feature[node])]
        branches = tests.branches(self.info, np.full(len(coding.values), node), coding.values)
        if coding.has_rest and branches[-2] != UNDECIDED:
            splits.unseen_branch[node] = branches[-2]
        branches[branches == UNDECIDED] = splits.unseen_branch[node]
        branches[-1] = splits.missing_branch[node]
        return _Route(node, feature, np.where(branches < 0, -1, first_child + branches))

    def descend(self, children: Array) -> None:
        parents, families, stride = self._frontier_cells(), self._families, self._node_stride
        self._follow_routes()
        # Of each family the largest child is not counted: it is what the others leave of their parent.
        parent_of, size = families.spread(np.arange(len(families.lengths))), self._children.size
        order = np.lexsort([-size, parent_of])
        largest = order[families.starts[families.lengths > 0]]
        derived = largest[np.isin(largest, children)]
        derived_child = np.full(len(families.lengths), -1)
        derived_child[parent_of[derived]] = derived
        is_needed = np.isin(np.arange(len(size)), children) | (derived_child[parent_of] >= 0)
        counted = self._count(np.setdiff1d(np.flatnonzero(is_needed), derived))
        rest = _renumbered(parents, derived_child, stride).minus(
            _renumbered(counted, derived_child[parent_of], stride)
        )
        if (rest.sums[0] < 0).any():
            raise self._table.rows.changed()
        place = np.full(len(size) + 1, -1)
        place[children] = np.arange(len(children))
        both = GroupSums(np.append(counted.keys, rest.keys), np.hstack([counted.sums, rest.sums]))
        self._held_out_nodes, self._opened = place[self._held_out_nodes], children
        self._summary = self._children.take(children)
        self._set_frontier(_renumbered(both, place, stride))

    def _follow_routes(self) -> None:
        """Move the rows held out from the frontier to its children, and add the splits to the SQL's tree."""
        reached = np.full(len(self._held_out), -1)
        for node, feature, children in self._splitting:
            here = np.flatnonzero(self._held_out_nodes == node)
            column = self._sample.matrix[feature, self._held_out[here]]
            reached[here] = children[self._table.codings[feature].codes(column)]
        self._held_out_nodes = reached
        numbers = self._opened if self._routes else [0]
        self._routes.append([route._replace(node=int(numbers[route.node])) for route in self._splitting])

    def _count(self, nodes: Array) -> GroupSums:
        """Query the cells of these children of the last split."""
        table, aggregator, width = self._table, self._aggregator, self._width
        rows, learning = table.rows, table.rows.dialect.learning
        assert learning is not None
        size = plural(int(self._children.size[nodes].sum()), "row")
        table.say(f"Level {len(self._routes) + 1}: counting {size} in {plural(len(nodes), 'node')}")
        codes = [f"_tg_b{feature}" for feature in range(len(table.codings))]
        node = self._node_sql(nodes)
        if node.count("WHEN") > _MOST_FUSED_TESTS:
            node = learning.unfused.format(node)
        routed = rows.select({"_tg_node": node}, kept=[*aggregator.carried, *codes])
        slots = ", ".join(
            f"CAST({code} AS INTEGER) + {start}"
            for code, start in zip(codes, self._slots.starts.tolist(), strict=True)
        )
        columns = {
            "_tg_base": f"CAST({aggregator.key('_tg_node')} AS BIGINT) * {width}",
            "_tg_slot": learning.unnest.format(slots),
        }
        stacked = routed.select(columns, "WHERE _tg_node IS NOT NULL", aggregator.columns)
        cells = aggregator.count(stacked, "_tg_base + _tg_slot", width)
        here = np.isin(self._held_out_nodes, nodes)
        held_out = aggregator.of_rows(self._sample, self._held_out[here], self._held_out_nodes[here])
        parts = []
        for feature, coding in enumerate(table.codings):
            own = self._slots.starts[feature] + coding.codes(
                self._sample.matrix[feature, self._held_out[here]]
            )
            parts.append(GroupSums(held_out.keys * width + own, held_out.sums).merged())
        cells = cells.minus(
            GroupSums(np.concatenate([part.keys for part in parts]), np.hstack([part.sums for part in parts]))
        )
        self._check(cells, nodes)
        return cells

    def _check(self, cells: GroupSums, nodes: Array) -> None:
        """Raise unless each node has the rows of each class that the level above found for it."""
        expected = self._expected.take(np.isin(self._expected.keys // self._aggregator.classes, nodes))
        found = GroupSums(cells.keys // self._width, cells.sums / len(self._table.codings)).merged()
        is_same = np.array_equal(found.keys, expected.keys) and (cells.sums[0] > 0).all()
        if not (is_same and np.allclose(found.sums[0], expected.sums[0], rtol=0, atol=0.01)):
            raise self._table.rows.changed()

    def _node_sql(self, nodes: Array) -> str:
        """Write the tree so far as a CASE, which gives NULL for a row that reaches none of the `nodes`."""
        below = {node: str(node) for node in nodes.tolist()}
        for routes in reversed(self._routes):
            above = {}
            for node, feature, children in routes:
                targets = np.unique(children).tolist()
                arms = [
                    f"WHEN {_is_among(f'_tg_b{feature}', children == child)} THEN {below[child]}"
                    for child in targets
                    if child in below
                ]
                if len(arms) == len(targets) > 1:
                    arms[-1] = f"ELSE {below[targets[-1]]}"
                if arms:
                    above[node] = f"CASE {' '.join(arms)} END"
            below = above
        return below[0]


def _renumbered(cells: GroupSums, numbers: Array, stride: int) -> GroupSums:
    """Give each node its new number. Those whose number is -1 are left out."""
    nodes, rest = np.divmod(cells.keys, stride)
    return GroupSums(numbers[nodes] * stride + rest, cells.sums).take(numbers[nodes] >= 0)


def _is_among(column: str, chosen: Array) -> str:
    """Write a test for the codes of this mask, as one or two ranges where it can be."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()
    if len(edges) > 2:
        return f"{column} IN ({', '.join(map(str, np.flatnonzero(chosen).tolist()))})"
    ranges = []
    for start, end in edges:
        if start == 0:
            ranges.append(f"{column} < {end}")
        elif end == len(chosen):
            ranges.append(f"{column} >= {start}")
        else:
            ranges.append(f"{column} >= {start} AND {column} < {end}")
    return " OR ".join(ranges)
