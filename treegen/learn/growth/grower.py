"""Level-wise tree growing, for every algorithm. It reads rows only through `Statistics` and a `Splitter`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from treegen.learn.growth.segments import Array, Segments, group_order
from treegen.learn.growth.selection import choose_features, depth_limit, may_split
from treegen.learn.growth.split_table import NO_FEATURE, Splits, SplitTable
from treegen.learn.growth.statistics import NodeSummary, Statistics
from treegen.learn.growth.tree import MAX_SURROGATES, NO_TEST, Branching, GrownTree
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import NO_GAIN, Candidates, Splitter
from treegen.learn.splitters.monotone import MonotoneSplitter

_Statistics = TypeVar("_Statistics", bound=Statistics)


def grow_tree(
    statistics: _Statistics,
    splitter: Splitter[_Statistics],
    params: ResolvedParameters,
    report: Callable[[float], None] | None = None,
    ranks: Sequence[Array] = (),
) -> GrownTree:
    """Split all the nodes of a level together, until none may split. `report` is told the share done.

    `ranks` has, for each node of the first levels, how many of its best features to pass over.
    If a feature has a monotone constraint, the search that obeys it takes the place of `splitter`.
    """
    info, root = statistics.info, statistics.root
    levels = _TreeBuilder(root, 1 + MAX_SURROGATES if params.missing == "surrogate" else 1)
    root_risk = float(root.risk[0])
    if not (info.features and may_split(root, 0, root_risk, params).any()):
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
        is_open = may_split(children, levels.depth + 1, root_risk, params)
        if params.splits_followed is not None:
            gain = np.where(splits.arity > 0, candidates.gain.max(axis=0) * statistics.frontier.unit, -np.inf)
            gains = np.sort(np.append(gains, gain))[-params.splits_followed :]
            is_open &= Segments(splits.arity).spread(gain >= gains[0])
        opened = opened[is_open[opened]]
        levels.add(splits, children, opened)
        if report is not None:
            report(_share_done(levels.depth, depth_limit(params), children.size[opened].sum(), root.size[0]))
        if not len(opened):
            return levels.tree()
        statistics.descend(opened)
        if monotone is not None:
            monotone.descend(splits, children, opened)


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
