"""Rows in memory, assigned to the nodes of a frontier, and the histograms counted from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.growth.splits import SplitTable, tests_from
from treegen.learn.growth.statistics import MISSING_LEVEL, BinHistograms, LevelHistograms, NodeSummary
from treegen.learn.segments import Array, Segments, blocks, weighted
from treegen.learn.splitters.base import Candidates, ItemStats
from treegen.learn.splitters.criteria import SIZE, Criterion


class Entries(NamedTuple):
    """Rows assigned to nodes. A fractional row has an entry in several nodes, with sizes that add up to 1.

    Sizes or weights of None are all 1. Where sizes equal weights, they are the same array.
    """

    rows: Array
    nodes: Array
    sizes: Array | None
    weights: Array | None

    @classmethod
    def at_root(cls, data: Dataset, rows: Array, count_weights_as_rows: bool) -> "Entries":
        weights = None if data.weights is None else data.weights[rows]
        return cls(rows, np.zeros(len(rows), np.intp), weights if count_weights_as_rows else None, weights)

    def take(self, which: Array, nodes: Array, shares: Array | None = None) -> "Entries":
        """Return the chosen entries in new nodes, each scaled by its share."""

        def taken(amounts: Array | None) -> Array | None:
            if amounts is None:
                return shares
            return amounts.take(which) if shares is None else amounts.take(which) * shares

        sizes = taken(self.sizes)
        weights = sizes if self.weights is self.sizes else taken(self.weights)
        return Entries(self.rows.take(which), nodes, sizes, weights)


def summarise(data: Dataset, entries: Entries, count: int, criterion: Criterion) -> NodeSummary:
    """Work out what each of `count` nodes would be as a leaf, from its entries."""
    nodes, weights, target = entries.nodes, entries.weights, data.target.take(entries.rows)
    size = None if entries.sizes is weights else np.bincount(nodes, entries.sizes, count)
    if classes := len(data.labels):
        counts = np.bincount(nodes * classes + target, weights, count * classes).reshape(count, classes)
        return NodeSummary.of_classes(counts, size, criterion, data)
    weight = np.bincount(nodes, weights, count)
    # Measuring from one of the node's own values keeps a constant node's mean exact.
    origin = np.zeros(count)
    origin[nodes] = target
    mean = origin + np.bincount(nodes, weighted(target - origin.take(nodes), weights), count) / weight
    error = np.bincount(nodes, weighted((target - mean.take(nodes)) ** 2, weights), count)
    return NodeSummary(weight if size is None else size, weight, mean[:, None], error, error)


@dataclass(frozen=True, eq=False)
class FrontierRows:
    """The entries of a frontier of `node_count` nodes, with their targets."""

    data: Dataset
    entries: Entries
    node_count: int
    target: Array
    """Each entry's class, or its weighted, standardised residual."""
    classes: int
    """Zero for regression."""

    @classmethod
    def of(cls, data: Dataset, entries: Entries, summary: NodeSummary) -> "FrontierRows":
        target = data.target.take(entries.rows)
        if data.is_regression:
            mean, deviation = summary.prediction[:, 0], np.sqrt(summary.variance)
            residuals = (target - mean.take(entries.nodes)) / deviation.take(entries.nodes)
            target = weighted(residuals, entries.weights)
        return cls(data, entries, len(summary.size), target, len(data.labels))

    def totals(self) -> Array:
        """Return each node's stats."""
        return self.histogram(self.entries.nodes, self.node_count)

    def histogram(self, cells: Array, count: int) -> Array:
        """Return the stats of `count` cells. Each row of `cells` assigns every entry to a cell."""
        return self.histogram_of_keys(self.keys(cells, count), count)

    def keys(self, cells: Array, count: int) -> Array:
        """Return the cells offset by class, so that one pass counts all the classes."""
        return cells + np.multiply(self.target, count, dtype=np.intp) if self.classes else cells

    def histogram_of_keys(self, keys: Array, count: int) -> Array:
        def add_up(amounts: Array | None) -> Array:
            if amounts is not None and keys.ndim > 1:
                amounts = np.tile(amounts, len(keys))
            return np.bincount(keys.reshape(-1), amounts, max(1, self.classes) * count).reshape(-1, count)

        sizes, weights = self.entries.sizes, self.entries.weights
        by_class = add_up(weights)
        weight = by_class.sum(axis=0)
        size = weight if sizes is weights else add_up(sizes).sum(axis=0)
        return np.vstack([size, weight, by_class[1:] if self.classes else add_up(self.target)])

    def level_histograms(self, with_missing: bool) -> Iterator[LevelHistograms]:
        """Count each level of each categorical feature in each node.

        Only levels that occur get a cell, so the cost follows the rows however many levels there are.
        """
        data, entries, nodes = self.data, self.entries, self.node_count
        for block in blocks(len(data.categorical), len(entries.rows) * max(1, self.classes // 8)):
            features = data.categorical[block]
            width = int(data.level_counts[features].max()) + 1
            codes = data.level_codes[block].take(entries.rows, axis=1)
            first_cells, cells = entries.nodes * width, nodes * width
            if cells * max(1, self.classes) <= 4 * len(entries.rows):
                first_keys = self.keys(first_cells, cells)
                present = np.arange(len(features) * cells)
                stats = np.hstack([self.histogram_of_keys(first_keys + column, cells) for column in codes])
            else:
                keys = np.arange(len(features))[:, None] * cells + first_cells + codes
                present, places = np.unique(keys, return_inverse=True)
                stats = self.histogram(places.reshape(keys.shape), len(present))
            group_of, levels = np.divmod(present, width)
            levels[levels == data.level_counts[features].take(group_of // nodes)] = MISSING_LEVEL
            kept = np.flatnonzero((stats[SIZE] > 0) & (with_missing | (levels != MISSING_LEVEL)))
            if len(kept):
                group_of, levels = group_of[kept], levels[kept]
                groups = Segments.of(group_of)
                feature, node = np.divmod(group_of[groups.starts], nodes)
                yield LevelHistograms(groups, features[feature], node, levels, stats.take(kept, axis=1))

    def tests_from(self, candidates: Candidates, features: Array) -> tuple[SplitTable, Array]:
        """Return a test for each node, on its given feature, and the branch of each entry."""
        rows, nodes = self.entries.rows, self.entries.nodes
        values = self.data.values(np.maximum(features, 0).take(nodes), rows)
        return tests_from(self.data, candidates, features, nodes, values)

    def items(self, order: Array) -> ItemStats:
        """Return the stats of single entries, in the given order."""
        entries = self.entries
        sizes = _take(entries.sizes, order)
        weights = sizes if entries.weights is entries.sizes else _take(entries.weights, order)
        target = self.target.take(order)
        if not self.classes:
            return ItemStats(sizes, weights, [target])
        return ItemStats(
            sizes, weights, self._class_sums(target, None if weights is None else weights.copy())
        )

    def _class_sums(self, target: Array, weights: Array | None) -> Iterator[Array]:
        for label in range(1, self.classes):
            is_label = target == label
            yield is_label.astype(np.intp) if weights is None else is_label * weights


class BinnedRows:
    """A frontier's entries, with the bin of each in every ordered feature.

    A *column* is a feature's position among the ordered features.
    """

    def __init__(self, rows: FrontierRows, width: int) -> None:
        self.rows = rows
        self.bins = bins = rows.data.bins(width)
        indices, weights = rows.entries.rows, rows.entries.weights
        # Entries keep the order of their rows, so this test shows that they are all the rows, once each.
        has_every_row = len(indices) == rows.data.size and bool(np.all(indices[1:] > indices[:-1]))
        self._entry_bins = bins.of_rows if has_every_row else bins.of_rows.take(indices, axis=1)
        self._first_cells = rows.entries.nodes * width
        self._first_keys = rows.keys(self._first_cells, rows.node_count * width)
        self._keys = np.empty_like(self._first_cells)
        self._squares = None if rows.classes else rows.target**2 / (1 if weights is None else weights)

    def histograms(self) -> Iterator[BinHistograms]:
        rows, width = self.rows, self.bins.width
        cells, statistics = rows.node_count * width, 1 + max(2, rows.classes)
        for block in blocks(len(self._entry_bins), cells * statistics):
            stats, squares = [], []
            for entry_bins in self._entry_bins[block]:
                keys = np.add(self._first_keys, entry_bins, out=self._keys)
                stats.append(rows.histogram_of_keys(keys, cells))
                if self._squares is not None:
                    squares.append(np.bincount(keys, self._squares, cells))
            shape = (len(stats), rows.node_count, width)
            yield BinHistograms(
                rows.data.ordered[block],
                np.stack(stats, axis=1).reshape(-1, *shape),
                self.bins.highest[block],
                np.reshape(squares, shape) if squares else None,
            )

    def entries_in(self, columns: Array, nodes: Array, bins: Array) -> tuple[Array, Array]:
        """Return the entries in the given bins, and the index of each one's bin.

        The bins must be grouped by column.
        """
        cells = nodes * self.bins.width + bins
        index_of = np.empty(self.rows.node_count * self.bins.width, np.intp)
        entries, indices = [], []
        by_column = Segments.of(columns)
        for start, end in zip(by_column.starts, by_column.ends, strict=True):
            is_wanted = np.zeros(len(index_of), bool)
            is_wanted[cells[start:end]] = True
            index_of[cells[start:end]] = np.arange(start, end)
            keys = np.add(self._first_cells, self._entry_bins[columns[start]], out=self._keys)
            entries.append(np.flatnonzero(is_wanted.take(keys)))
            indices.append(index_of.take(keys.take(entries[-1])))
        return np.concatenate(entries), np.concatenate(indices)


def _take(amounts: Array | None, order: Array) -> Array | None:
    return None if amounts is None else amounts.take(order)
