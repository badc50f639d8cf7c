"""Features as codes and rows as sums, which SQL and NumPy work out alike.

Each feature has a few hundred codes at most.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treegen.database.relation import Relation
from treegen.learn.data.dataset import Dataset, DatasetInfo
from treegen.learn.growth.statistics import NodeSummary
from treegen.learn.linked_tree import ThresholdWriter
from treegen.learn.segments import Array
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.criteria import Criterion
from treegen.rules.ast.nodes import Value
from treegen.rules.runtime.table import to_number

MAX_BINS = 255

_NOISE = 1e-13
"""A squared error below this share of the squares that it came from is rounding."""


@dataclass(frozen=True, eq=False)
class Coding:
    """The codes of one feature. They rise with its values, and the last is for a missing value."""

    values: Array
    """By code: the highest value of a bin or the index of a level, and then NaN."""
    levels: Sequence[str | float] | None = None
    has_rest: bool = False
    """Whether the last level takes every value that is not among the `levels`."""

    @classmethod
    def of_levels(cls, levels: Sequence[Value], has_rest: bool) -> "Coding":
        """Give each level a code."""
        named = levels[:-1] if has_rest else levels
        listed = [level if isinstance(level, str) else to_number(level) for level in named]
        return cls(np.append(np.arange(len(levels)), np.nan), listed, has_rest)

    @classmethod
    def of_sample(
        cls, sample: Dataset, feature: int, extremes: Array, params: ResolvedParameters
    ) -> "Coding":
        """Make bins of about equal size, whose edges are short numbers, since those become the thresholds."""
        column = np.append(sample.matrix[feature], extremes)
        distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        below = np.arange(len(distinct) - 1)
        above = below + 1
        if len(distinct) > MAX_BINS:
            # A very common value fills one bin, not several.
            for _ in range(5):
                counts = np.minimum(counts, counts.sum() / MAX_BINS)
            filled = counts.cumsum() / counts.sum() * MAX_BINS
            below, above = (filled.searchsorted(np.arange(1, MAX_BINS) + shift) for shift in (-0.4, 0.4))
            below = np.minimum(below, len(distinct) - 2)
            above = np.clip(above, below + 1, len(distinct) - 1)
        writer = ThresholdWriter(sample, params)
        pairs = zip(distinct[below].tolist(), distinct[above].tolist(), strict=True)
        cuts = [writer.between(feature, low, high) for low, high in pairs]
        edges = np.unique([edge for edge, _ in cuts])
        return cls(np.append(edges[edges < np.finfo(float).max], [np.inf, np.nan]))

    @property
    def missing(self) -> int:
        return len(self.values) - 1

    @property
    def starts(self) -> Sequence[str | float]:
        """The lowest value of each code but the first."""
        if self.levels is not None:
            return self.levels[1:]
        return list(np.nextafter(self.values[:-2], np.inf).tolist())

    def codes(self, column: Array) -> Array:
        """Return the code of each value in a feature's row of a `Dataset`."""
        return self.values.searchsorted(column)


def with_short_thresholds(params: ResolvedParameters) -> ResolvedParameters:
    """Ask for the shortest thresholds.

    Any other way to write a threshold would move it off the edge of its bin.
    """
    return replace(params, thresholds="shortest")


class GroupSums(NamedTuple):
    """A sparse histogram: for each whole-number key, the rows and weight, and in regression two moments."""

    keys: Array
    sums: Array

    def take(self, chosen: Array) -> "GroupSums":
        return GroupSums(self.keys[chosen], self.sums[:, chosen])

    def minus(self, other: "GroupSums") -> "GroupSums":
        """Subtract other sums, and drop the cells that no row is left in."""
        return GroupSums(np.append(self.keys, other.keys), np.hstack([self.sums, -other.sums])).merged()

    def merged(self) -> "GroupSums":
        """Add up the cells that have the same key, and drop the empty ones."""
        keys, places = np.unique(self.keys, return_inverse=True)
        cells = GroupSums(keys, np.array([np.bincount(places, amounts, len(keys)) for amounts in self.sums]))
        return cells.take(cells.sums[0] != 0)


@dataclass(frozen=True, eq=False)
class Aggregator:
    """Turns the columns _tg_y and _tg_w into sums. A key ends in the class, so class weights apply here."""

    centre: float
    """Numbers are summed as distances from it, so that their squares keep their precision."""
    factors: Array
    """For each class, or for regression once, what a row's own weight is multiplied by."""
    has_weights: bool
    is_regression: bool

    @property
    def classes(self) -> int:
        return len(self.factors)

    @property
    def columns(self) -> list[str]:
        """The columns that `count` reads."""
        columns = ["_tg_y"] if self.is_regression else []
        return [*columns, "_tg_w"] if self.has_weights else columns

    @property
    def carried(self) -> list[str]:
        """The columns that every query must pass on, for `key` and `count`."""
        return ["_tg_y", "_tg_w"] if self.has_weights else ["_tg_y"]

    def key(self, node: str) -> str:
        """Return the SQL of the key for a node and the row's class."""
        return node if self.is_regression else f"{node} * {self.classes} + _tg_y"

    def count(self, rows: Relation, key: str, stride: int = 1) -> GroupSums:
        """Query the sums, grouped by `key`, in which one step of the class is worth `stride`."""
        aggregates = ["COUNT(*)", "SUM(_tg_w)"] if self.has_weights else ["COUNT(*)"]
        if self.is_regression:
            offset = f"(_tg_y - ({rows.literal(self.centre)}))"
            weighted = f"_tg_w * {offset}" if self.has_weights else offset
            aggregates += [f"SUM({weighted})", f"SUM({weighted} * {offset})"]
        found = rows.numbers({"_tg_key": key}, aggregates)
        if np.isnan(found).any():
            raise rows.changed()
        keys = found[0].astype(np.int64)
        # Without weights, the count of rows is their weight too.
        sums = found[1:].copy() if self.has_weights else np.vstack([found[1], found[1:]])
        sums[1:] *= self.factors[keys // stride % self.classes]
        return GroupSums(keys, sums)

    def of_rows(self, data: Dataset, rows: Array, nodes: Array) -> GroupSums:
        """Return what `count` would for rows in memory, with a cell for each row."""
        size, target = np.ones(len(rows)), data.target[rows]
        weight = size if data.weights is None else data.weights[rows]
        if not self.is_regression:
            return GroupSums(nodes * self.classes + target, np.array([size, weight]))
        offset = target - self.centre
        return GroupSums(nodes, np.array([size, weight, weight * offset, weight * offset**2]))

    def summary(self, cells: GroupSums, count: int, info: DatasetInfo, criterion: Criterion) -> NodeSummary:
        """Summarise `count` nodes, from cells whose keys are a node and a class."""
        size, weight, *moments = (
            np.bincount(cells.keys, amounts, count * self.classes) for amounts in cells.sums
        )
        if not self.is_regression:
            return NodeSummary.of_classes(
                weight.reshape(count, -1), size.reshape(count, -1).sum(axis=1), criterion, info
            )
        offset = moments[0] / weight
        error, mean = moments[1] - moments[0] * offset, self.centre + offset
        is_constant = (error <= _NOISE * moments[1]) | (size == 1)
        for node in np.flatnonzero(is_constant):
            # Rows that agree on 2.5 should predict that, and not 2.4999999999999996.
            scale = max(abs(self.centre), abs(mean[node]))
            mean[node] = round(mean[node], 11 - int(np.floor(np.log10(scale)))) if scale else 0.0
        error[is_constant] = 0
        return NodeSummary(size, weight, mean[:, None], error, error)
