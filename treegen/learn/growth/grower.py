"""Level-wise tree growing for every algorithm: when to stop, and which feature's split to take.

It reads rows only through `Statistics` and a `Splitter`.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.growth.splits import NO_FEATURE, Splits, SplitTable
from treegen.learn.growth.statistics import Frontier, NodeSummary, Statistics
from treegen.learn.growth.tree import MAX_SURROGATES, NO_TEST, Branching, GrownTree
from treegen.learn.segments import Array, Segments, first_argmax, group_order
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import NO_GAIN, SIZE_SLACK, Candidates, Splitter
from treegen.learn.splitters.criteria import C45_TOLERANCE, WEIGHT
from treegen.learn.splitters.histogram import MonotoneSplitter

_Statistics = TypeVar("_Statistics", bound=Statistics)


def grow_tree(
    statistics: _Statistics,
    splitter: Splitter[_Statistics],
    params: ResolvedParameters,
    report: Callable[[float], None] | None = None,
    ranks: Sequence[Array] = (),
    is_settled: Callable[[GrownTree, Array], bool] | None = None,
) -> GrownTree:
    """Split all the nodes of a level together, until none may split. `report` is told the share done.

    `ranks` has, for each node of the first levels, how many of its best features to pass over.
    `is_settled` is given the tree so far and its open nodes after each level, and may end growth early.
    If a feature has a monotone constraint, the search that obeys it takes the place of `splitter`.
    """
    info, root = statistics.info, statistics.root
    levels = _TreeBuilder(root, 1 + MAX_SURROGATES if params.missing == "surrogate" else 1)
    root_risk = float(root.risk[0])
    if not (info.features and _may_split(root, 0, root_risk, params).any()):
        return levels.tree()
    monotone = MonotoneSplitter(info, params, root) if info.directions.any() else None
    gains = np.empty(0)
    while True:
        candidates = (monotone or splitter).best_splits(statistics)
        if levels.depth < len(ranks):
            _pass_over(candidates, ranks[levels.depth][levels.frontier_positions])
        features = choose_features(info, statistics.frontier, candidates, params)
        if (features == NO_FEATURE).all():
            return levels.tree()
        splits, children = statistics.split(candidates, features)
        # With the next frontier numbered by branch first, a sorted column follows by a stable partition.
        opened = group_order(Segments(splits.arity).offsets())
        is_open = _may_split(children, levels.depth + 1, root_risk, params)
        if params.splits_followed is not None:
            gain = np.where(splits.arity > 0, candidates.gain.max(axis=0) * statistics.frontier.unit, -np.inf)
            gains = np.sort(np.append(gains, gain))[-params.splits_followed :]
            is_open &= Segments(splits.arity).spread(gain >= gains[0])
        opened = opened[is_open[opened]]
        levels.add(splits, children, opened)
        if report is not None:
            report(_share_done(levels.depth, _depth_limit(params), children.size[opened].sum(), root.size[0]))
        if not len(opened) or (is_settled is not None and is_settled(levels.tree(), levels.open_nodes)):
            return levels.tree()
        statistics.descend(opened)
        if monotone is not None:
            monotone.descend(splits, children, opened)


def _depth_limit(params: ResolvedParameters) -> float:
    """Return the greatest depth that the limits allow. A tree of n leaves is at most n - 1 deep."""
    depth = np.inf if params.max_depth is None else params.max_depth
    return depth if params.max_leaves is None else min(depth, params.max_leaves - 1)


def _may_split(summary: NodeSummary, depth: int, root_risk: float, params: ResolvedParameters) -> Array:
    """Tell for each node of this depth whether the stopping rules let it split."""
    # No subtree can save more than its root's risk, so pruning would undo any split of a node with less.
    min_risk = params.cp * root_risk if params.prune == "complexity" else 0
    is_large = summary.size >= params.min_split - SIZE_SLACK
    is_open: Array = is_large & (summary.risk > min_risk) & (depth < _depth_limit(params))
    return is_open


def choose_features(
    info: DatasetInfo, frontier: Frontier, candidates: Candidates, params: ResolvedParameters
) -> Array:
    """Choose each node's feature, or NO_FEATURE. Of equal splits the first feature's wins."""
    nodes, weight = np.arange(frontier.count), frontier.totals[WEIGHT]
    if params.criterion == "gain-ratio":
        ratios = _eligible_ratios(info, candidates, weight)
        best = first_argmax(ratios, C45_TOLERANCE)
        is_split = ratios[best, nodes] > C45_TOLERANCE
    else:
        best = first_argmax(candidates.gain, frontier.tolerance)
        min_gain = NO_GAIN / 2 if params.allow_zero_gain else frontier.tolerance
        is_split = candidates.gain[best, nodes] > min_gain
    if params.min_gain:
        gain = (candidates.gain[best, nodes] + frontier.tolerance) * frontier.unit / weight
        is_split &= gain >= params.min_gain / info.target_unit / info.target_unit
    return np.where(is_split, best, NO_FEATURE)


def _eligible_ratios(info: DatasetInfo, candidates: Candidates, weight: Array) -> Array:
    """Return gain ratios, as C4.5 takes them: only of splits with about the average gain or more.

    The ratio alone would favour lopsided splits.
    """
    is_valid = candidates.gain > NO_GAIN / 2
    gain = candidates.gain / weight
    has_few_levels = info.level_counts < 0.3 * info.size - C45_TOLERANCE
    is_averaged = is_valid & has_few_levels[:, None] if has_few_levels.any() else is_valid
    averaged = is_averaged.sum(axis=0)
    average = (gain * is_averaged).sum(axis=0) / np.maximum(averaged, 1)
    is_eligible = is_valid & (averaged > 0) & (gain >= average - 1e-3) & (candidates.information > 0)
    return np.where(is_eligible, candidates.gain / np.where(is_eligible, candidates.information, 1), 0)


def _pass_over(candidates: Candidates, counts: Array) -> None:
    """Rule out each node's best features, as many as its count says."""
    for rank in range(counts.max()):
        nodes = np.flatnonzero(counts > rank)
        candidates.gain[candidates.gain[:, nodes].argmax(axis=0), nodes] = NO_GAIN


def _share_done(depth: int, max_depth: float, open_rows: float, rows: float) -> float:
    """Estimate the share done: the levels so far, against those that the open rows may still need."""
    remaining = min(max_depth - depth, np.log2(rows) * min(1, open_rows / rows))
    return float(depth / (depth + remaining))


class _TreeBuilder:
    """Collects the levels, and renumbers their nodes from the frontier's order to the tree's."""

    def __init__(self, root: NodeSummary, tests_per_node: int) -> None:
        self._summaries = [root]
        self._branching: list[Branching] = []
        self._tests = [SplitTable.none()]
        self._test_count = 0
        self._tests_per_node = tests_per_node
        self.frontier_positions = np.zeros(1, np.intp)

    @property
    def depth(self) -> int:
        return len(self._branching)

    @property
    def open_nodes(self) -> Array:
        """The frontier, by the tree's numbers."""
        return self.frontier_positions + sum(len(level.size) for level in self._summaries[:-1])

    def _leaves(self) -> Branching:
        count = len(self._summaries[-1].size)
        tests = np.full((count, self._tests_per_node), NO_TEST)
        return Branching(np.zeros(count, np.intp), tests, np.zeros(count, np.intp), np.zeros(count, np.intp))

    def add(self, splits: Splits, children: NodeSummary, opened: Array) -> None:
        branching, positions = self._leaves(), self.frontier_positions
        branching.arity[positions] = splits.arity
        branching.missing_branch[positions] = splits.missing_branch
        branching.unseen_branch[positions] = splits.unseen_branch
        for rank, tests in enumerate(splits.tests):
            indices = self._test_count + np.arange(len(positions))
            branching.tests[positions, rank] = np.where(tests.feature == NO_FEATURE, NO_TEST, indices)
            self._tests.append(tests)
            self._test_count += len(positions)
        self._branching.append(branching)
        siblings = Segments(splits.arity)
        child_positions = siblings.spread(Segments(branching.arity).starts[positions]) + siblings.offsets()
        self._summaries.append(children.take(np.argsort(child_positions)))
        self.frontier_positions = child_positions[opened]

    def tree(self) -> GrownTree:
        branching = Branching(*map(np.concatenate, zip(*self._branching, self._leaves(), strict=True)))
        summary = NodeSummary(*map(np.concatenate, zip(*self._summaries, strict=True)))
        level_ends = np.cumsum([len(level.size) for level in self._summaries])
        return GrownTree(level_ends, summary, branching, SplitTable.joined(self._tests), branching.arity == 0)
