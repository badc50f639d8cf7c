"""The training data, encoded as numbers, and its ordered columns cut into quantile bins."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np

from treegen.learn.segments import Array
from treegen.rules.ast.nodes import Kind, Value

MAX_BINS = 256
FINE_BINS = 8192
"""The bins by which the splits of all the columns are ranked."""
_KEY_BITS = {MAX_BINS: 17, FINE_BINS: 21}
_SAMPLE = {MAX_BINS: 20_000, FINE_BINS: 200_000}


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


@dataclass(frozen=True)
class Feature:
    """A column that splits may test. A categorical one has `levels`, and its values are indices into them."""

    name: str
    kind: Kind
    levels: tuple[Value, ...] | None = None
    has_missing: bool = False
    implies: frozenset[str] = frozenset()
    """For a derived feature, the names that are present wherever it is."""
    direction: int = 0
    """1 if the mean, or the share of the second class, may only rise with it; -1 if it may only fall."""
    is_ranked: bool = False
    """Whether the `levels` rise, so that it is cut as a number is."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DatasetInfo:
    """What is known of the training data without its rows. Growing and compiling need no more."""

    features: tuple[Feature, ...]
    size: int
    labels: tuple[Value, ...] = ()
    """Empty for regression."""
    costs: tuple[float, ...] = ()
    """What it costs to get a row of each class wrong. Empty if all cost the same."""
    target_unit: float = 1.0
    weight_unit: float = 1.0

    @property
    def is_regression(self) -> bool:
        return not self.labels

    @cached_property
    def class_costs(self) -> Array:
        return np.array(self.costs) if self.costs else np.ones(len(self.labels))

    @cached_property
    def directions(self) -> Array:
        return np.array([feature.direction for feature in self.features], dtype=np.intp)

    @cached_property
    def level_counts(self) -> Array:
        """Zero for an ordered feature."""
        counts = [0 if feature.is_ranked else len(feature.levels or ()) for feature in self.features]
        return np.array(counts, dtype=np.intp)

    @cached_property
    def has_missing(self) -> Array:
        return np.array([feature.has_missing for feature in self.features], dtype=bool)

    @cached_property
    def ordered(self) -> Array:
        """The indices of the features that are numbers, dates or ranked."""
        return np.flatnonzero(self.level_counts == 0)

    @cached_property
    def categorical(self) -> Array:
        return np.flatnonzero(self.level_counts)


@dataclass(frozen=True, eq=False, kw_only=True)
class Dataset(DatasetInfo):
    """Training data whose rows are in memory."""

    matrix: Array
    """A row for each feature, with NaN for missing."""
    target: Array
    """Indices into `labels`; for regression, numbers in units of `target_unit`."""
    weights: Array | None = None
    """All above zero, and in units of `weight_unit`."""
    _bins: list[Bins] = field(default_factory=list, init=False, repr=False)
    _fine_bins: list[Bins] = field(default_factory=list, init=False, repr=False)
    _lock: Lock = field(default_factory=Lock, init=False, repr=False)

    def with_costs(self, costs: tuple[float, ...]) -> "Dataset":
        """Return the same rows under other costs. The two share their bins."""
        priced = replace(self, costs=costs)
        for name in ("_bins", "_fine_bins", "_lock"):
            object.__setattr__(priced, name, getattr(self, name))
        return priced

    def values(self, features: Array, rows: Array) -> Array:
        """Return the value for each pair of a feature and a row, with broadcasting."""
        values: Array = self.matrix.reshape(-1).take(features * self.size + rows)
        return values

    @cached_property
    def level_codes(self) -> Array:
        """The categorical features as narrow integers, which are quick to gather.

        A missing value follows its feature's last level.
        """
        dtype = np.min_scalar_type(int(self.level_counts.max()))
        codes = np.empty((len(self.categorical), self.size), dtype)
        for row, feature in zip(codes, self.categorical, strict=True):
            row[:] = np.fmin(self.matrix[feature], self.level_counts[feature])
        return codes

    def bins(self, width: int) -> Bins:
        """Return the ordered features in `width` bins, a power of two.

        Cached, so that all folds share the work.
        """
        known, finest = (self._fine_bins, FINE_BINS) if width > MAX_BINS else (self._bins, MAX_BINS)
        with self._lock:
            if not known:
                columns = [self.matrix[feature] for feature in self.ordered]
                known.append(_cut_into_bins(columns, self.size, finest))
            while known[-1].width > width:
                known.append(known[-1].halved())
        return next(bins for bins in known if bins.width == width)


def _cut_into_bins(columns: Sequence[Array], rows: int, width: int) -> Bins:
    """Cut each column into `width` bins of about equal numbers of rows."""
    shape = (len(columns), width)
    bins = Bins(
        np.empty((shape[0], rows), np.min_scalar_type(width - 1)),
        np.full(shape, np.inf),
        np.full(shape, -np.inf),
    )
    for column, of_rows, lowest, highest in zip(columns, *bins, strict=True):
        indices = _bin_indices(column, width)
        indices[np.isnan(column)] = width - 1
        of_rows[:] = indices
        with np.errstate(invalid="ignore"):
            np.minimum.at(lowest, indices, column)
            np.maximum.at(highest, indices, column)
    return bins


def _bin_indices(column: Array, width: int) -> Array:
    """Return the bin of each value.

    A sample sets the edges. A poor sample makes the exact search slower, but not less exact.
    """
    sample = column[:: max(1, len(column) // _SAMPLE[width])]
    sample = sample[np.isfinite(sample)]
    if not len(sample):
        return np.zeros(len(column), np.intp)
    bits = _KEY_BITS[width]
    centre = np.partition(sample, len(sample) // 2)[len(sample) // 2]
    keys, counts = np.unique(_sort_keys(sample, centre, bits), return_counts=True)
    # A key takes the bin of its middle row, which gives a very common value a bin of its own.
    bins = ((np.cumsum(counts) - counts / 2) / len(sample) * (width - 1)).astype(
        np.min_scalar_type(width - 1)
    )
    keys[0] = 0
    by_key = np.repeat(bins, np.diff(keys, append=1 << bits))
    return by_key.take(_sort_keys(column, centre, bits)).astype(np.intp)


def _sort_keys(values: Array, centre: float, bits: int) -> Array:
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
    keys >>= 32 - bits
    keys += 1 << (bits - 1)
    return keys
