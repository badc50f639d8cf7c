"""Quantile binning: cutting ordered columns into bins of about equal numbers of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treegen.learn.growth.segments import Array

MAX_BINS = 256
_KEY_BITS = 17
_SAMPLE = 20_000


class Bins(NamedTuple):
    """Each row's bin, and each bin's lowest and highest value.

    A row for each ordered feature. Bins rise with the values, and the last holds the missing values.
    """

    of_rows: Array
    lowest: Array
    highest: Array

    @property
    def width(self) -> int:
        return int(self.lowest.shape[1])

    def halved(self) -> "Bins":
        """Merge neighbours in pairs. The highest bin joins the pair below it, not the missing values."""
        starts = np.append(np.arange(0, self.width - 2, 2), self.width - 1)
        joined = (self.of_rows - (self.of_rows == self.width - 2)) >> 1
        lowest = np.minimum.reduceat(self.lowest, starts, axis=1)
        return Bins(joined, lowest, np.maximum.reduceat(self.highest, starts, axis=1))


def cut_into_bins(columns: Sequence[Array], rows: int) -> Bins:
    """Cut each column into `MAX_BINS` bins of about equal numbers of rows."""
    shape = (len(columns), MAX_BINS)
    bins = Bins(np.empty((shape[0], rows), np.uint8), np.full(shape, np.inf), np.full(shape, -np.inf))
    for column, of_rows, lowest, highest in zip(columns, *bins, strict=True):
        indices = _bin_indices(column)
        indices[np.isnan(column)] = MAX_BINS - 1
        of_rows[:] = indices
        with np.errstate(invalid="ignore"):
            np.minimum.at(lowest, indices, column)
            np.maximum.at(highest, indices, column)
    return bins


def _bin_indices(column: Array) -> Array:
    """Return the bin of each value.

    A sample sets the edges. A poor sample makes the exact search slower, but not less exact.
    """
    sample = column[:: max(1, len(column) // _SAMPLE)]
    sample = sample[np.isfinite(sample)]
    if not len(sample):
        return np.zeros(len(column), np.intp)
    centre = np.partition(sample, len(sample) // 2)[len(sample) // 2]
    keys, counts = np.unique(_sort_keys(sample, centre), return_counts=True)
    # A key takes the bin of its middle row, which gives a very common value a bin of its own.
    bins = ((np.cumsum(counts) - counts / 2) / len(sample) * (MAX_BINS - 1)).astype(np.uint8)
    keys[0] = 0
    by_key = np.repeat(bins, np.diff(keys, append=1 << _KEY_BITS))
    return by_key.take(_sort_keys(column, centre)).astype(np.intp)


def _sort_keys(values: Array, centre: float) -> Array:
    """Return small integers in the order of the values: the leading bits of each distance from `centre`.

    That scale is logarithmic, so outliers and skew do not crowd the other values into a few keys.
    """
    distances = np.empty(len(values), np.float32)
    with np.errstate(over="ignore"):
        np.subtract(values, centre, out=distances, casting="same_kind")
    # Adding zero turns -0.0 into 0.0, which must share its key.
    distances += 0
    keys = distances.view(np.int32)
    keys ^= (keys >> 31) & 0x7FFFFFFF
    keys >>= 32 - _KEY_BITS
    keys += 1 << (_KEY_BITS - 1)
    return keys
