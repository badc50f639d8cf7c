"""Growing the bands, one cut at a time.

Each feature's values are *cells*: the bins of an ordered feature or the levels of a categorical one, and
last the missing values. A band is a set of cells. The next cut is the one, in any band of any feature, with
the best Newton gain, which is the gain in squared error of the residuals weighted by their curvature.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.scorecard.points import Bands, Points, Response, newton_step
from treegen.learn.segments import Array, Segments
from treegen.learn.splitters.base import Cuts, ItemStats, MissingSide, best_cuts
from treegen.learn.splitters.criteria import SIZE, SUMS, WEIGHT, SquaredError

BINS = 32
_LEAST_GAIN = 1e-6
_CHANCE_PER_LEVEL = 1.0
"""What each level of a band adds to the gain of its best subset by chance, in units of the noise."""
_PRICE_OF_A_TURN = 10.0
"""What a cut must gain in addition, in the same units, to go against the trend of its input's points."""
_LEVEL_SMOOTHING = 1.0
"""Keeps a level of few rows near the middle of the order."""


class Cells(NamedTuple):
    """The cell of each row, for each feature."""

    of_rows: list[Array]
    by_feature: Segments
    """Each feature's cells among all."""
    is_ordered: Array
    directions: Array
    """For each feature, 1 if its points may only rise, and -1 if they may only fall."""

    @classmethod
    def of(cls, data: Dataset, rows: Array, directions: Array) -> "Cells":
        of_rows = dict(zip(data.ordered.tolist(), data.bins(BINS).of_rows, strict=True))
        for feature in data.categorical.tolist():
            levels = int(data.level_counts[feature])
            of_rows[feature] = np.fmin(data.matrix[feature], levels).astype(np.min_scalar_type(levels))
        sizes = np.where(data.level_counts, data.level_counts + 1, BINS)
        columns = [of_rows[feature].take(rows) for feature in range(len(sizes))]
        return cls(columns, Segments(sizes), data.level_counts == 0, directions)

    def take(self, rows: Array) -> "Cells":
        return self._replace(of_rows=[column.take(rows) for column in self.of_rows])

    def histogram(self, amounts: Array | None) -> Array:
        """Add up the rows' amounts in each cell."""
        pairs = zip(self.of_rows, self.by_feature.lengths.tolist(), strict=True)
        return np.concatenate([np.bincount(column, amounts, size) for column, size in pairs])


class Card(NamedTuple):
    """A scorecard over cells."""

    bands: dict[int, Array]
    """For each feature in use, the band of each cell."""
    points: Points

    @property
    def size(self) -> int:
        """The number of bands."""
        return sum(map(len, self.points.by_input))

    def inputs(self, cells: Cells) -> list[Bands]:
        return [_bands(cells, feature, of_cells) for feature, of_cells in self.bands.items()]


def _bands(cells: Cells, feature: int, of_cells: Array) -> Bands:
    in_order = list(dict.fromkeys(of_cells[:-1].tolist()))
    return Bands(
        of_cells.take(cells.of_rows[feature]),
        int(of_cells.max()) + 1,
        rising_pairs(in_order, int(cells.directions[feature])),
    )


def rising_pairs(in_order: list[int], direction: int) -> list[tuple[int, int]]:
    """Return `Bands.rising` for bands in the order of their values."""
    return list(pairwise(in_order[::direction])) if direction else []


def grow(cells: Cells, response: Response, min_rows: int, max_bands: int) -> Iterator[Card]:
    """Yield a card with no bands, and then the card after each further cut."""
    rows, sizes = len(response.values), cells.histogram(None)
    card, inputs = Card({}, Points(response.constant, [])), list[Bands]()
    while True:
        yield card
        if card.size >= max_bands:
            return
        margins = card.points.margins(inputs, rows)
        residuals, curvatures = response.slopes(margins)
        stats = np.array([sizes, cells.histogram(curvatures), cells.histogram(residuals)])
        # A feature's first cut makes two bands.
        is_open = np.isin(np.arange(len(cells.of_rows)), list(card.bands)) | (card.size + 2 <= max_bands)
        cut = _best_cut(cells, card, stats, response.noise(margins), min_rows, is_open)
        if cut is None:
            return
        card = _with_cut(card, cells, cut)
        inputs = card.inputs(cells)
        card = card._replace(points=newton_step(response, inputs, card.points))


class _Cut(NamedTuple):
    gain: float
    feature: int
    moved: Array
    """The feature's cells that make the new band."""


def _best_cut(
    cells: Cells, card: Card, stats: Array, noise: float, min_rows: int, is_open: Array
) -> _Cut | None:
    """Find the best cut of any band of the open features. `noise` is about what a useless cut gains."""
    segments = cells.by_feature
    features, offsets = segments.spread(np.arange(len(is_open))), segments.offsets()
    is_ordered, is_missing = cells.is_ordered[features], offsets == segments.spread(segments.lengths - 1)
    bands, trends = np.zeros(len(features), np.intp), cells.directions.copy()
    for (feature, of_cells), points in zip(card.bands.items(), card.points.by_input, strict=True):
        bands[segments.starts[feature] : segments.ends[feature]] = of_cells
        if cells.is_ordered[feature] and not trends[feature]:
            trends[feature] = np.sign(points[of_cells[-2]] - points[of_cells[0]])
    # The best subset of levels is a prefix of them in the order of their residuals.
    keys = np.where(is_ordered, offsets, stats[SUMS][0] / (stats[WEIGHT] + _LEVEL_SMOOTHING))
    best = None
    for missing_key in (np.inf, -np.inf):
        order = np.lexsort((np.where(is_ordered & is_missing, missing_key, keys), bands, features))
        groups = Segments.of((features * (bands.max() + 1) + bands)[order])
        owners, has_rows = features[order[groups.starts]], stats[SIZE, order] > 0
        steps = _steps(stats[:, order], groups, is_missing[order])
        levels = groups.sum(has_rows.astype(int)) * ~cells.is_ordered[owners]
        by_chance = _CHANCE_PER_LEVEL * np.maximum(levels - 2, 0)
        for directions, price in ((trends, 0), (cells.directions, _PRICE_OF_A_TURN)):
            allowed = has_rows & is_open[features[order]] & (steps * directions[features[order]] >= 0)
            cuts = _best_of_each(stats[:, order], groups, min_rows, allowed)
            gains = cuts.gain - noise * (by_chance + price)
            group = int(gains.argmax())
            if gains[group] > (_LEAST_GAIN if best is None else best.gain * (1 + _LEAST_GAIN)):
                moved = order[cuts.position[group] + 1 : groups.ends[group]]
                if not stats[SIZE, moved] @ ~is_missing[moved]:
                    moved = moved[is_missing[moved]]  # Empty bins stay with the numbers.
                best = _Cut(float(gains[group]), int(owners[group]), offsets[moved])
    return best


def _best_of_each(items: Array, groups: Segments, min_rows: int, allowed: Array) -> Cuts:
    whole = groups.sum(items)
    listed, side = (
        ItemStats(items[SIZE], items[WEIGHT], items[SUMS]),
        MissingSide(np.zeros_like(whole), whole, 1),
    )
    return best_cuts(listed, groups, side, SquaredError(), min_rows, np.zeros(whole.shape[1]), allowed)


def _steps(items: Array, groups: Segments, is_missing: Array) -> Array:
    """Tell for each cell whether a cut after it would step the points up (1), down (-1) or neither."""
    known = items[SIZE] * ~is_missing
    totals = np.vstack([known, items[WEIGHT], items[SUMS]])
    whole = groups.sum(totals)
    below = groups.accumulate(totals, np.zeros_like(whole))
    above = groups.spread(whole) - below
    # A cut that only sets the missing values apart says nothing of order.
    is_threshold = (below[SIZE] > 0) & (above[SIZE] > 0)
    step = above[SUMS][0] * below[WEIGHT] - below[SUMS][0] * above[WEIGHT]
    return np.asarray(np.sign(step) * is_threshold)


def _with_cut(card: Card, cells: Cells, cut: _Cut) -> Card:
    """Return the card with a new band, which starts with the points of the band that it came from."""
    points = dict(zip(card.bands, card.points.by_input, strict=True))
    of_cells = card.bands.get(cut.feature, np.zeros(cells.by_feature.lengths[cut.feature], np.intp)).copy()
    own = points.get(cut.feature, np.zeros(1))
    points[cut.feature] = np.append(own, own[of_cells[cut.moved[0]]])
    of_cells[cut.moved] = len(own)
    return Card(card.bands | {cut.feature: of_cells}, Points(card.points.start, list(points.values())))
