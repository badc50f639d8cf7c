"""Sums over groups of rows, as SQL gives them and as the learner reads them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Dataset, DatasetInfo
from treegen.learn.growth.segments import Array
from treegen.learn.growth.statistics import NodeSummary
from treegen.learn.splitters.criteria import Criterion
from treegen.warehouse.relation import Relation

_NOISE = 1e-13
"""A squared error below this share of the squares that it came from is rounding."""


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
