"""The training data, encoded as numbers."""

from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

import numpy as np

from treegen.learn.data.binning import Bins, cut_into_bins
from treegen.learn.growth.segments import Array
from treegen.rules.ast.nodes import Kind, Value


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
        return np.array([len(feature.levels or ()) for feature in self.features], dtype=np.intp)

    @cached_property
    def has_missing(self) -> Array:
        return np.array([feature.has_missing for feature in self.features], dtype=bool)

    @cached_property
    def ordered(self) -> Array:
        """The indices of the number and date features."""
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
    _lock: Lock = field(default_factory=Lock, init=False, repr=False)

    def values(self, features: Array, rows: Array) -> Array:
        """Return the value for each pair of a feature and a row, with broadcasting."""
        values: Array = self.matrix.reshape(-1).take(features * self.size + rows)
        return values

    @cached_property
    def level_codes(self) -> Array:
        """The categorical features as narrow integers, which are quick to gather. Missing is the highest."""
        dtype = np.min_scalar_type(int(self.level_counts.max()))
        codes = np.empty((len(self.categorical), self.size), dtype)
        for row, feature in zip(codes, self.categorical, strict=True):
            row[:] = np.fmin(self.matrix[feature], np.iinfo(dtype).max)
        return codes

    def bins(self, width: int) -> Bins:
        """Return the ordered features in `width` bins, a power of two.

        Cached, so that all folds share the work.
        """
        with self._lock:
            if not self._bins:
                self._bins.append(
                    cut_into_bins([self.matrix[feature] for feature in self.ordered], self.size)
                )
            while self._bins[-1].width > width:
                self._bins.append(self._bins[-1].halved())
        return next(bins for bins in self._bins if bins.width == width)
