"""Settling the thresholds that the search found on bins: exact, round, and none that is needless."""

import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Feature
from treegen.learn.linked_tree import shortest
from treegen.learn.scorecard.points import Bands, Response, fit_points
from treegen.learn.scorecard.search import BINS, rising_pairs
from treegen.learn.segments import Array

_PRICE_OF_A_NARROW_BAND = 4.0
"""How much log-likelihood it must gain."""
_NARROW_BINS = 2
_MAX_RUNS_TRIED = 50
_LARGEST = sys.float_info.max


class Characteristic(NamedTuple):
    """An input cut into bands. Its cells are its intervals or levels, and last the missing values."""

    feature: Feature
    direction: int
    """1 if its points may only rise, and -1 if they may only fall."""
    values: Array
    """The feature in each row."""
    thresholds: Array | None
    """None for categories with no order."""
    of_cells: Array
    """The band of each cell."""

    def bands(self) -> Bands:
        missing = len(self.of_cells) - 1
        if self.thresholds is None:
            cells = np.fmin(self.values, missing).astype(np.intp)
        else:
            cells = np.where(np.isnan(self.values), missing, self.thresholds.searchsorted(self.values))
        rising = rising_pairs(self.of_cells[:-1].tolist(), self.direction)
        return Bands(self.of_cells.take(cells), int(self.of_cells.max()) + 1, rising)

    def joined(self, points: Array) -> "Characteristic":
        """Make one band of those that have the same points, if they are neighbours or have no order."""
        known, missing = points[self.of_cells[:-1]], points[self.of_cells[-1]]
        if self.thresholds is None:
            of_cells = np.unique(known, return_inverse=True)[1]
        else:
            of_cells = np.append(0, np.cumsum(known[1:] != known[:-1]))
        alike = [*of_cells[self.of_cells[:-1] == self.of_cells[-1]], *of_cells[known == missing]]
        return self._replace(of_cells=np.append(of_cells, alike[0] if alike else of_cells.max() + 1))


def settled(characteristics: list[Characteristic], response: Response, min_rows: int) -> list[Characteristic]:
    """Move each threshold to where it fits best, round it, and drop those that are then needless.

    A sharp step inside a bin takes a cut on each side of the bin, of which one is left over.
    """
    inputs = [each.bands() for each in characteristics]
    points = fit_points(response, inputs)
    margins, found = points.margins(inputs, len(response.values)), []
    for characteristic, bands, own in zip(characteristics, inputs, points.by_input, strict=True):
        if characteristic.thresholds is not None:
            margins -= own.take(bands.of_rows)
            sweep = _Sweep(characteristic.values, margins, response, min_rows)
            characteristic, own, of_rows, _ = sweep.settled(characteristic, own)
            margins += own.take(of_rows)
        found.append(characteristic)
    return found


class _Trial(NamedTuple):
    characteristic: Characteristic
    points: Array
    of_rows: Array
    loss: float


class _Sweep:
    """The rows that have a value of one feature, in its order. `others` are their margins without it."""

    def __init__(self, values: Array, others: Array, response: Response, min_rows: int) -> None:
        order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        self._values, self._others, self._response = values[order], others[order], response.take(order)
        self._all_others, self._whole, self._min_rows = others, response, min_rows

    def settled(self, characteristic: Characteristic, points: Array) -> _Trial:
        """Move the thresholds, and drop each of a narrow band that the others can then do without."""
        best = self._tried(characteristic, points)
        price = _PRICE_OF_A_NARROW_BAND * self._whole.noise(self._all_others + best.points.take(best.of_rows))
        while True:
            narrow = self._narrow_intervals(best.characteristic)
            trials = [self._dissolved(best, cell, into) for cell in narrow for into in (cell - 1, cell + 1)]
            simpler = min(trials, key=lambda trial: trial.loss, default=None)
            if simpler is None or simpler.loss > best.loss + price:
                return best
            best = simpler

    def _narrow_intervals(self, characteristic: Characteristic) -> list[int]:
        assert characteristic.thresholds is not None
        sizes = np.diff(self._values.searchsorted(characteristic.thresholds, "right"))
        is_narrow = sizes <= _NARROW_BINS * len(self._values) / BINS + self._min_rows
        return [place + 1 for place in np.flatnonzero(is_narrow).tolist()]

    def _dissolved(self, trial: _Trial, cell: int, into: int) -> _Trial:
        """Give an interval to its neighbour. Enough missing values in its band keep the band."""
        characteristic, of_cells = trial.characteristic, trial.characteristic.of_cells.copy()
        assert characteristic.thresholds is not None
        if of_cells[-1] == of_cells[cell] and len(characteristic.values) - len(self._values) < self._min_rows:
            of_cells[-1] = of_cells[into]
        kept, of_cells = np.unique(np.delete(of_cells, cell), return_inverse=True)
        thresholds = np.delete(characteristic.thresholds, min(cell, into))
        return self._tried(
            characteristic._replace(thresholds=thresholds, of_cells=of_cells), trial.points[kept]
        )

    def _tried(self, characteristic: Characteristic, points: Array) -> _Trial:
        """Move the thresholds, and then the points by one Newton step."""
        characteristic = characteristic._replace(thresholds=self._moved(characteristic, points))
        of_rows, response = characteristic.bands().of_rows, self._whole
        slopes = response.slopes(self._all_others + points.take(of_rows))
        residuals, curvatures = (np.bincount(of_rows, each, len(points)) for each in slopes)
        points = points + residuals / (curvatures + response.ridge)
        loss = response.losses(self._all_others + points.take(of_rows)).sum()
        return _Trial(characteristic, points, of_rows, float(loss))

    def _moved(self, characteristic: Characteristic, points: Array) -> Array:
        """Move each threshold in turn, between its neighbours."""
        assert characteristic.thresholds is not None
        values, points, moved = self._values, points[characteristic.of_cells[:-1]], []
        ends = np.concatenate([[0], values.searchsorted(characteristic.thresholds, "right"), [len(values)]])
        noise = self._response.noise(self._others + np.repeat(points, np.diff(ends)))
        per_digit = noise * math.log(len(values)) / 2  # What the BIC asks of a parameter.
        is_amount = characteristic.feature.kind == "number" and not characteristic.feature.is_ranked
        for place in range(len(ends) - 2):
            start, cut, stop = ends[place : place + 3].tolist()
            rows = np.arange(start, stop)
            near, others = self._response.take(rows), self._others[rows]
            if_below, if_above = (near.losses(others + own) for own in points[place : place + 2])
            # The positions at which the upper band could begin, and the loss that each would bring.
            cuts = rows[1:][values[start + 1 : stop] > values[start : stop - 1]]
            cuts = cuts[
                (cuts >= min(cut, start + self._min_rows)) & (cuts <= max(cut, stop - self._min_rows))
            ]
            losses = np.cumsum(if_below - if_above)[cuts - start - 1]
            threshold = values[cuts[losses.argmin()] - 1]
            if is_amount:
                threshold = _roundest(values[cuts - 1], values[cuts], losses, per_digit)
            moved.append(threshold)
            ends[place + 1] = values.searchsorted(threshold, "right")
        return np.array(moved)


def _roundest(lows: Array, highs: Array, losses: Array, per_digit: float) -> float:
    """Return the threshold with the least loss, once each of its digits is paid for.

    Each loss is that of the thresholds from its `lows` to just under its `highs`.
    """

    def cost(threshold: float) -> float:
        return float(losses[lows.searchsorted(threshold, "right") - 1] + per_digit * _digits(threshold))

    tolerances = (digits * per_digit for digits in (0, 0.5, 1, 2))
    return min(
        (each for tolerance in tolerances for each in _round_choices(lows, highs, losses, tolerance)),
        key=cost,
    )


def _round_choices(lows: Array, highs: Array, losses: Array, tolerance: float) -> Iterator[float]:
    """Yield the roundest thresholds of each stretch whose loss is within the tolerance of the least."""
    is_good = np.concatenate([[False], losses <= losses.min() + tolerance, [False]])
    runs = np.flatnonzero(is_good[1:] != is_good[:-1]).reshape(-1, 2).tolist()
    for start, stop in sorted(runs, key=lambda run: losses[slice(*run)].min())[:_MAX_RUNS_TRIED]:
        low, high = float(lows[start]), math.nextafter(highs[stop - 1], -math.inf)
        if low == -math.inf:
            low = max(min(2 * high - 1, 0), -_LARGEST)
        preferred = max(float(lows[start + losses[start:stop].argmin()]), low)
        if max(abs(low), abs(high)) < _LARGEST / 4:
            yield shortest(2 * low, 2 * high, 2 * preferred) / 2  # 25 is rounder than 24.
        yield shortest(low, max(low, high), preferred)


def _digits(number: float) -> int:
    return len(repr(abs(float(number))).partition("e")[0].replace(".", "").strip("0"))
