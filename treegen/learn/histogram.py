"""Exact threshold search for large nodes, without sorting them.

Each column is cut into bins once. The gains at the bin edges give each node a floor, the criterion gives each
bin a ceiling, and only the rows of the few bins whose ceiling reaches the floor are sorted and scanned.
"""

from typing import NamedTuple

import numpy as np

from treegen.learn.arrays import Array, Runs, order_within
from treegen.learn.criteria import SIZE, Criterion, gain_of
from treegen.learn.dataset import Dataset
from treegen.learn.frontier import Frontier
from treegen.learn.scan import NO_GAIN, Candidates, Sides, best_cuts, is_admissible, ways_with_gaps

MOST_BINS = 256
FEWEST_BINS = 32
ENTRIES_PER_BIN = 8
FEWEST_ENTRIES = 10_000
KEY_BITS = 18


class Binned(NamedTuple):
    """Bins rise with the values, and gaps have the last to themselves."""

    bins: Array
    lowest: Array
    highest: Array

    @classmethod
    def of(cls, column: Array) -> "Binned":
        is_gap = np.isnan(column)
        keys = _sort_keys(column)
        counts = np.bincount(keys[~is_gap] if is_gap.any() else keys, minlength=1 << KEY_BITS)
        # Going by a key's middle row gives a very common value a bin of its own.
        middles = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
        bins = np.minimum(middles * (MOST_BINS - 1), MOST_BINS - 2).astype(np.uint8).take(keys)
        bins[is_gap] = MOST_BINS - 1
        lowest, highest = np.full(MOST_BINS, np.inf), np.full(MOST_BINS, -np.inf)
        with np.errstate(invalid="ignore"):
            np.minimum.at(lowest, bins, column)
            np.maximum.at(highest, bins, column)
        return cls(bins, lowest, highest)

    def merged(self, width: int) -> "Binned":
        """With neighbours joined to make `width` bins."""
        if width == MOST_BINS:
            return self
        step = MOST_BINS // width
        joined = np.minimum(np.arange(MOST_BINS) // step, width - 2).astype(np.uint8)
        joined[-1] = width - 1
        starts = np.searchsorted(joined, np.arange(width))
        lowest, highest = np.minimum.reduceat(self.lowest, starts), np.maximum.reduceat(self.highest, starts)
        return Binned(joined.take(self.bins), lowest, highest)


def _sort_keys(column: Array) -> Array:
    """Small integers that never fall as the value rises: the leading bits of its distance from the median.

    That scale is logarithmic, so outliers and skew do not crowd the other values into a few keys.
    """
    sample = column[:: max(1, len(column) // 1000)]
    sample = np.sort(sample[np.isfinite(sample)])
    centre = sample[len(sample) // 2] if len(sample) else 0.0
    with np.errstate(over="ignore"):
        # Adding zero turns -0.0 into 0.0, which must share its key.
        bits = ((column - centre).astype(np.float32) + np.float32(0)).view(np.int32)
    ordered = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    keys: Array = (ordered >> (32 - KEY_BITS)).astype(np.intp) + (1 << (KEY_BITS - 1))
    return keys


def bins_worth_using(frontier: Frontier) -> int:
    """How many bins suit nodes of this size; 0 when sorting them is cheaper."""
    entries = len(frontier.entries.rows)
    affordable = entries // (frontier.count * ENTRIES_PER_BIN * max(1, frontier.classes // 4))
    if entries < FEWEST_ENTRIES or affordable < FEWEST_BINS:
        return 0
    return min(MOST_BINS, 1 << (affordable.bit_length() - 1))


class _Hopeful(NamedTuple):
    """Cells, each a bin in a node, that might hold a better cut than any bin edge."""

    cells: Array
    ceiling: Array
    sides: Sides


class HistogramSearch:
    """One level's search. A feature's gain is exact if it is the node's best, and may be too low otherwise."""

    def __init__(
        self, data: Dataset, frontier: Frontier, criterion: Criterion, least: float, learns_missing: bool
    ) -> None:
        self._data = data
        self._frontier = frontier
        self._criterion = criterion
        self._least = least
        self._learns_missing = learns_missing
        self._width = bins_worth_using(frontier)
        self._first_cell = frontier.entries.nodes * self._width
        weights = frontier.entries.weights
        self._lightest = 1.0 if weights is None else float(weights.min())
        self._swings = None if frontier.classes else np.abs(frontier.target)
        self.sorted_share = 0.0
        """The share of the cells of the table that had to be sorted after all."""

    def search(self, columns: dict[int, Binned], found: Candidates) -> None:
        rows = self._frontier.entries.rows
        floor = np.maximum(found.gain.max(axis=0), 0)
        pending = []
        for feature, column in columns.items():
            binned = column._replace(bins=column.bins.take(rows)).merged(self._width)
            pending.append((feature, binned.bins, self._score_edges(feature, binned, floor, found)))
        for feature, bins, hopefuls in pending:
            for hopeful in hopefuls:
                self._look_inside(feature, bins, hopeful, floor, found)
        self.sorted_share /= len(rows) * len(columns)

    def _score_edges(self, feature: int, binned: Binned, floor: Array, found: Candidates) -> list[_Hopeful]:
        frontier, width = self._frontier, self._width
        nodes = np.arange(frontier.count)
        cells = self._first_cell + binned.bins
        tallies = frontier.tally(cells, frontier.count * width).reshape(-1, frontier.count, width)
        swing = tallies[SIZE]
        if self._swings is not None:
            swing = np.bincount(cells, self._swings, frontier.count * width).reshape(-1, width)
        inside, gaps = tallies[..., :-1], tallies[..., -1:]
        reached = np.cumsum(inside, axis=-1)
        is_filled = inside[SIZE] > 0
        is_mixed = is_filled & (binned.lowest < binned.highest)[:-1]
        hopefuls = []
        totals = frontier.totals[..., None]
        for sides in ways_with_gaps(totals, gaps if gaps[SIZE].any() else None, self._learns_missing):
            left = reached if sides.missing_branch else reached + sides.before
            is_cut = is_filled & is_admissible(left, sides.whole, self._least)
            gains = np.where(is_cut, gain_of(self._criterion, left, sides.whole), NO_GAIN)
            gain = gains.max(axis=1)
            edge = np.argmax(gains >= (gain - frontier.tolerance)[:, None], axis=1)
            self._offer(found, feature, nodes, gain, binned.highest[edge], sides.missing_branch)
            np.maximum(floor, gain, out=floor)
            before = left - inside
            with np.errstate(divide="ignore", invalid="ignore"):
                ceiling = self._criterion.ceiling(before, inside, sides.whole, self._lightest, swing[:, :-1])
            node, bin_ = np.nonzero(is_mixed & (ceiling >= (floor - 2 * frontier.tolerance)[:, None]))
            kept = Sides(before[:, node, bin_], sides.whole[:, node, 0], sides.missing_branch)
            hopefuls.append(_Hopeful(node * width + bin_, ceiling[node, bin_], kept))
        return hopefuls

    def _look_inside(
        self, feature: int, bins: Array, hopeful: _Hopeful, floor: Array, found: Candidates
    ) -> None:
        frontier = self._frontier
        nodes = hopeful.cells // self._width
        kept = np.flatnonzero(hopeful.ceiling >= (floor - 2 * frontier.tolerance)[nodes])
        if not len(kept):
            return
        nodes = nodes[kept]
        is_kept = np.zeros(frontier.count * self._width, bool)
        is_kept[hopeful.cells[kept]] = True
        cells = self._first_cell + bins
        chosen = np.flatnonzero(is_kept.take(cells))
        self.sorted_share += len(chosen)
        run_of = (np.cumsum(is_kept) - 1).take(cells.take(chosen))
        values = self._data.matrix[feature].take(frontier.entries.rows.take(chosen))
        order = order_within(run_of, values)
        values, runs = values.take(order), Runs(np.bincount(run_of))
        rises = np.append(values[1:] > values[:-1], False)
        rises[runs.ends - 1] = False
        before, whole, missing_branch = hopeful.sides
        sides = Sides(before[:, kept], whole[:, kept], missing_branch)
        items = frontier.items(chosen.take(order))
        cuts = best_cuts(items, runs, sides, self._criterion, self._least, frontier.tolerance[nodes], rises)
        by_node = Runs.of(nodes)
        nodes = nodes[by_node.starts]
        gain, run = by_node.first_best(cuts.gain, frontier.tolerance[nodes])
        self._offer(found, feature, nodes, gain, values[cuts.position[run]], missing_branch)
        floor[nodes] = np.maximum(floor[nodes], gain)

    def _offer(
        self,
        found: Candidates,
        feature: int,
        nodes: Array,
        gain: Array,
        threshold: Array,
        missing_branch: int,
    ) -> None:
        """Keep the better cut. Ties go as in the sorted search: gaps on the right, then the lower threshold."""
        lead, tolerance = gain - found.gain[feature, nodes], self._frontier.tolerance[nodes]
        held = found.missing_branch[feature, nodes]
        is_lower = threshold < found.threshold[feature, nodes]
        wins_tie = (missing_branch > held) | ((missing_branch == held) & is_lower)
        wins = (lead > tolerance) | ((lead >= -tolerance) & wins_tie)
        found.gain[feature, nodes[wins]] = gain[wins]
        found.threshold[feature, nodes[wins]] = threshold[wins]
        found.missing_branch[feature, nodes[wins]] = missing_branch
