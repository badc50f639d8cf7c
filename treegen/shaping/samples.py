"""A table's rows with their true values, and the figures of any group of them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from treegen.learn.segments import Array, weighted
from treegen.rules.ast.nodes import Value
from treegen.rules.runtime.table import Table

_MOST_MASKS = 16


@dataclass(frozen=True)
class Figures:
    """What some rows hold. All but `rows` are weighted, if the rows have weights."""

    rows: int
    weight: float
    rate: float
    """The share of the class `label`, or in a regression the mean. NaN without rows or true values."""
    label: Value | None = None
    counts: dict[Value, float] = field(default_factory=dict)
    squared_error: float = math.nan
    """In a regression, the mean squared distance from the mean."""


class Tally(NamedTuple):
    """Sums for each of some groups of rows."""

    rows: Array
    weights: Array
    """A column for each class, and one for any other. Without classes there is just that one."""
    means: Array | None = None
    squares: Array | None = None
    """The sum of the squared distances from the group's own mean."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of a table that count: those with some weight and, if the table has any, a true value."""

    table: Table
    positions: Array
    """Where the rows stand in the table that was given."""
    truth: Array | None
    """Each row's number, or its index into `labels`, which is their length for a class that they lack."""
    labels: tuple[Value, ...]
    """Empty for a regression, and without true values."""
    positive: Value | None
    """The class that rates are of. None if there is no one such class."""
    weights: Array | None

    @property
    def size(self) -> int:
        return self.table.size

    def taken(self, rows: Array) -> "Sample":
        """Return just these rows, without their columns."""
        truth, weights = (None if each is None else each.take(rows) for each in (self.truth, self.weights))
        return Sample(
            Table({}, len(rows)), self.positions.take(rows), truth, self.labels, self.positive, weights
        )

    def tally(self, groups: Array, count: int, *, with_spread: bool = True) -> Tally:
        """Add up the rows by the group of each, which is from 0 to below `count`."""
        truth, weights, width = self.truth, self.weights, len(self.labels) + 1
        keys = groups
        if self.labels and truth is not None:
            keys = groups.astype(np.min_scalar_type(count * width)) * width + truth
        totals = _sums(keys, weights, count * width).reshape(count, width)
        sizes = totals.sum(axis=1) if weights is None else _sums(groups, None, count)
        if truth is None or self.labels:
            return Tally(sizes, totals)
        means = _sums(groups, weighted(truth, weights), count) / np.where(sizes, totals[:, 0], 1)
        if not with_spread:
            return Tally(sizes, totals, means, np.full(count, np.nan))
        return Tally(
            sizes, totals, means, _sums(groups, weighted((truth - means.take(groups)) ** 2, weights), count)
        )

    def figures(self, tally: Tally, groups: range, label: Value | None = None) -> Figures:
        """Return the figures of these groups together.

        The rate is of `label`, or else of `positive`, or else of their commonest class.
        """
        part = slice(groups.start, groups.stop)
        rows, totals = int(tally.rows[part].sum()), tally.weights[part].sum(axis=0)
        weight = float(totals.sum())
        label = self.positive if label is None else label
        if not rows or self.truth is None:
            return Figures(rows, weight, math.nan, label, dict.fromkeys(self.labels, 0.0))
        if tally.means is not None and tally.squares is not None:
            shares, means = tally.weights[part, 0] / weight, tally.means[part]
            mean = float(shares @ means)
            error = float(tally.squares[part].sum() / weight + shares @ (means - mean) ** 2)
            return Figures(rows, weight, mean, squared_error=error)
        counts = dict(zip(self.labels, map(float, totals[:-1]), strict=True))
        label = max(counts, key=counts.__getitem__) if label is None else label
        return Figures(rows, weight, counts.get(label, 0.0) / weight, label, counts)


def _sums(groups: Array, amounts: Array | None, count: int) -> Array:
    """Add up the amounts of each group, or count its rows. For few groups, masks beat `bincount`."""
    if groups.itemsize == 1 and amounts is None and count <= _MOST_MASKS:
        return np.array([np.count_nonzero(groups == group) for group in range(count)])
    if groups.itemsize == 1 and amounts is not None and count == 2:
        return np.array([np.einsum("i,i", groups == group, amounts) for group in range(count)])
    return np.bincount(groups, amounts, count)
