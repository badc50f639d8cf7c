"""`Statistics` for rows that are in memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import MAX_BINS, Dataset
from treegen.learn.growth.rows import BinnedRows, Entries, FrontierRows, summarise
from treegen.learn.growth.splits import NO_FEATURE, UNDECIDED, Splits, SplitTable, branch_weights, plan_splits
from treegen.learn.growth.statistics import BinHistograms, Frontier, LevelHistograms, NodeSummary
from treegen.learn.segments import Array, Segments
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import Candidates
from treegen.learn.splitters.criteria import Criterion
from treegen.learn.splitters.presorted import SortedColumns
from treegen.learn.splitters.surrogates import find_surrogates


class Partition(NamedTuple):
    """A frontier's entries after its splits."""

    splits: Splits
    children: Entries
    """Their nodes are numbered by parent and then by branch."""
    sources: Array
    """For each of the children's entries, the frontier's entry that it came from."""
    branches: Array


class MemoryStatistics:
    """`Statistics` for rows in memory. The exact splitters also read its `rows` and `sorted_columns`."""

    def __init__(self, data: Dataset, params: ResolvedParameters, criterion: Criterion, rows: Array) -> None:
        self.info = data
        self._params = params
        self._criterion = criterion
        self._columns: SortedColumns | None = None
        self.prefers_sorting = False
        """Set once the columns are sorted, or once a splitter has found that binning no longer pays."""
        entries = Entries.at_root(data, rows, params.count_weights_as_rows)
        self.root = summarise(data, entries, 1, criterion)
        self._move_to(entries, self.root)

    def _move_to(self, entries: Entries, summary: NodeSummary) -> None:
        self._last_split: tuple[Partition, NodeSummary] | None = None
        self.rows = FrontierRows.of(self.info, entries, summary)
        self.frontier = Frontier.of(summary, self.rows.totals(), self.rows.classes)

    def sorted_columns(self) -> SortedColumns:
        """Return the columns in sorted order. They are sorted on first use, and kept so from then on."""
        if self._columns is None:
            self._columns, self.prefers_sorting = SortedColumns(self.info, self.rows.entries), True
        return self._columns

    def bin_histograms(self) -> Iterator[BinHistograms]:
        return BinnedRows(self.rows, MAX_BINS).histograms()

    def level_histograms(self, with_missing: bool) -> Iterator[LevelHistograms]:
        return self.rows.level_histograms(with_missing)

    def split(self, candidates: Candidates, features: Array) -> tuple[Splits, NodeSummary]:
        partition = self.partition(candidates, features, with_surrogates=self._params.missing == "surrogate")
        summary = summarise(self.info, partition.children, int(partition.splits.arity.sum()), self._criterion)
        self._last_split = partition, summary
        return partition.splits, summary

    def descend(self, children: Array) -> None:
        assert self._last_split is not None
        (_, entries, sources, branches), summary = self._last_split
        node_of = np.full(len(summary.size), -1)
        node_of[children] = np.arange(len(children))
        nodes = node_of.take(entries.nodes)
        kept = np.flatnonzero(nodes >= 0)
        if self._columns is not None:
            self._columns.follow(sources.take(kept), branches.take(kept))
        self._move_to(entries.take(kept, nodes.take(kept)), summary.take(children))

    def partition(self, candidates: Candidates, features: Array, *, with_surrogates: bool) -> Partition:
        """Work out the splits and where each entry goes, without moving the frontier."""
        data, params, entries = self.info, self._params, self.rows.entries
        primary, branches = self.rows.tests_from(candidates, features)
        sources = np.flatnonzero((features != NO_FEATURE).take(entries.nodes))
        surrogates: list[tuple[SplitTable, Array]] = []
        if with_surrogates:
            ranked = find_surrogates(
                self.rows,
                self.frontier,
                self.sorted_columns(),
                primary,
                branches,
                params.min_surrogate_errors,
            )
            surrogates = [(tests, guesses.take(sources)) for tests, guesses in ranked]
        nodes, branches = entries.nodes.take(sources), branches.take(sources)
        weights = None if entries.weights is None else entries.weights.take(sources)
        splits, branches = plan_splits(
            data, params, candidates, primary, nodes, branches, weights, surrogates
        )
        shares = None
        if params.missing == "fractional" and (branches == UNDECIDED).any():
            copied, branches, shares = _fractional_copies(splits.arity, nodes, branches, weights)
            sources, nodes = sources.take(copied), nodes.take(copied)
        children = entries.take(sources, Segments(splits.arity).starts.take(nodes) + branches, shares)
        return Partition(splits, children, sources, branches)


def _fractional_copies(
    arity: Array, nodes: Array, branches: Array, weights: Array | None
) -> tuple[Array, Array, Array]:
    """Copy each undecided entry into every branch. Returns each copy's entry, branch and share."""
    sums = branch_weights(arity, nodes, branches, weights)
    children = Segments(arity[arity > 0])
    child_shares = sums / children.spread(children.sum(sums))
    is_missing = branches == UNDECIDED
    copies = Segments(np.where(is_missing, arity.take(nodes), 1))
    copied = copies.spread(np.arange(len(nodes)))
    branches = np.maximum(branches, 0).take(copied) + copies.offsets()
    shares = child_shares.take(Segments(arity).starts.take(nodes.take(copied)) + branches)
    return copied, branches, np.where(is_missing.take(copied), shares, 1)
