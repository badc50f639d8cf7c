"""A table's rows with their true values, and the figures of any group of them."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from treegen.learn.segments import Array, weighted
from treegen.rules.ast.nodes import Value
from treegen.rules.runtime.table import Table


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

    def tally(self, groups: Array, count: int, rows: Array | None = None) -> Tally:
        """Add up the rows, or just these `rows`, by the group of each, which is from 0 to below `count`."""

        def taken(amounts: Array | None) -> Array | None:
            return amounts if amounts is None or rows is None else amounts.take(rows)

        truth, weights = taken(self.truth), taken(self.weights)
        width = len(self.labels) + 1
        keys = np.multiply(groups, width, dtype=np.intp)
        if self.labels:
            keys += truth
        totals = np.bincount(keys, weights, count * width).reshape(count, width)
        sizes = totals.sum(axis=1) if weights is None else np.bincount(groups, minlength=count)
        if truth is None or self.labels:
            return Tally(sizes, totals)
        means = np.bincount(keys, weighted(truth, weights), count) / np.where(sizes, totals[:, 0], 1)
        squares = np.bincount(keys, weighted((truth - means.take(keys)) ** 2, weights), count)
        return Tally(sizes, totals, means, squares)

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
