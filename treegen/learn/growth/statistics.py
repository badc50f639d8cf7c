"""The `Statistics` protocol: all that the grower may ask about the training rows.

Everything here is a sum over rows, so an implementation may keep its rows in memory or in a database.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.growth.splits import Splits
from treegen.learn.segments import Array, Segments
from treegen.learn.splitters.base import Candidates, LevelBranches
from treegen.learn.splitters.criteria import WEIGHT, Criterion, stats_of_counts

_GAIN_TOLERANCE = 1e-11
"""Gains that differ by less than this share of their node's impurity are equal."""
MISSING_LEVEL = -1


class NodeSummary(NamedTuple):
    """What each of some nodes would be as a leaf."""

    size: Array
    weight: Array
    prediction: Array
    """A column for each class's weight, or one for the mean."""
    impurity: Array
    risk: Array
    """The weight of the misclassified rows, each times its cost, or the squared error."""

    @classmethod
    def of_classes(
        cls, counts: Array, size: Array | None, criterion: Criterion, info: DatasetInfo
    ) -> "NodeSummary":
        """Summarise nodes from their class weights. A `size` of None equals the weight."""
        weight, impurity = counts.sum(axis=1), -criterion.purity(stats_of_counts(counts))
        if_wrong = counts * info.class_costs if info.costs else counts
        risk = (if_wrong.sum(axis=1) if info.costs else weight) - if_wrong.max(axis=1)
        return cls(weight if size is None else size, weight, counts, impurity, risk)

    def take(self, nodes: Array) -> "NodeSummary":
        return NodeSummary(*(field[nodes] for field in self))

    @property
    def variance(self) -> Array:
        """Each node's variance, in regression. A constant node gets 1, so that it is safe to divide by."""
        return np.where(self.risk > 0, self.risk / self.weight, 1)


@dataclass(frozen=True, eq=False)
class Frontier:
    """The nodes of one level that are about to be split, numbered from 0.

    For regression, all stats sum residuals that are standardised by their node's mean and variance. On that
    common scale, rounding in one node's running sums cannot swamp the next node's.
    """

    totals: Array
    """Each node's stats."""
    classes: int
    """Zero for regression."""
    impurity: Array
    unit: Array
    """The factor that turns each node's gains back into the tree's own measure of impurity."""

    @classmethod
    def of(cls, summary: NodeSummary, totals: Array, classes: int) -> "Frontier":
        if classes:
            return cls(totals, classes, summary.impurity, np.ones(len(summary.size)))
        return cls(totals, 0, summary.weight, summary.variance)

    @property
    def count(self) -> int:
        return len(self.impurity)

    @cached_property
    def tolerance(self) -> Array:
        tolerance: Array = _GAIN_TOLERANCE * (self.impurity + self.totals[WEIGHT] / 1000)
        return tolerance


class BinHistograms(NamedTuple):
    """Dense histograms of some ordered features. Bins rise with the values."""

    features: Array
    stats: Array
    """By statistic, feature, node and bin. The last bin holds the missing values."""
    highest: Array
    """By feature and bin: the threshold of a cut after that bin."""
    squares: Array | None = None
    """By feature, node and bin: the squared residuals, which only branch and bound needs."""


class LevelHistograms(NamedTuple):
    """Sparse histograms of some categorical features, with a cell for each level that occurs in a node."""

    groups: Segments
    """The cells of each pair of a feature and a node. Levels rise, and MISSING_LEVEL comes last."""
    features: Array
    """By group."""
    nodes: Array
    """By group."""
    levels: Array
    """By cell."""
    stats: Array
    """By statistic and cell."""

    def level_branches(self, branches: Array) -> LevelBranches:
        known = self.levels != MISSING_LEVEL
        features, nodes = self.groups.spread(self.features), self.groups.spread(self.nodes)
        return LevelBranches(features[known], nodes[known], self.levels[known], branches[known])


class Statistics(Protocol):
    """The rows of one growing tree. The frontier starts as the root, and `descend` moves it down a level."""

    @property
    def info(self) -> DatasetInfo: ...

    @property
    def root(self) -> NodeSummary: ...

    @property
    def frontier(self) -> Frontier: ...

    def bin_histograms(self) -> Iterator[BinHistograms]:
        """Yield the histograms of every ordered feature, in batches of any size."""

    def level_histograms(self, with_missing: bool) -> Iterator[LevelHistograms]:
        """Yield the histograms of every categorical feature, in batches of any size."""

    def split(self, candidates: Candidates, features: Array) -> tuple[Splits, NodeSummary]:
        """Split each node on the candidate of its given feature, unless that is NO_FEATURE.

        Returns the splits, which `splits.plan_splits` works out, and the children, numbered by parent
        and then by branch.
        """

    def descend(self, children: Array) -> None:
        """Make these children of the last `split` the frontier. They come ordered by branch, then parent."""
