"""Split search under monotone constraints. It reads only histograms, so it works with any `Statistics`.

Each node has bounds on its value, which is its mean or the share of the second class. A split is allowed only
if both children lie within them. A split on a constrained feature must also put its children in order, and
then divides the bounds halfway between them. Every node below the one child therefore stays on its side of
every node below the other, so the constraints hold for the whole tree however it is pruned.
"""

import numpy as np

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.growth.segments import Array, Segments
from treegen.learn.growth.split_table import Splits
from treegen.learn.growth.statistics import NodeSummary, Statistics
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import Candidates
from treegen.learn.splitters.criteria import SUMS, WEIGHT, criterion_named
from treegen.learn.splitters.histogram import HistogramSplitter

_LEAST_STEP = 1e-6
_MARGIN = 1e-3
"""The share of a step that stays free on each side of its middle, so that rounding cannot cross it."""


def node_values(prediction: Array) -> Array:
    """Return what a constraint orders: each node's mean, or its share of the second class."""
    values: Array = (
        prediction[:, 0] if prediction.shape[1] == 1 else prediction[:, 1] / prediction.sum(axis=1)
    )
    return values


class MonotoneSplitter:
    """A histogram search that obeys monotone constraints.

    It keeps the bounds of the frontier, so it serves one growing tree.
    """

    def __init__(self, info: DatasetInfo, params: ResolvedParameters, root: NodeSummary) -> None:
        self._info = info
        self._histograms = HistogramSplitter(params, criterion_named(params.criterion, info.size))
        self._move_to(np.array([[-np.inf], [np.inf]]), root)

    def _move_to(self, bounds: Array, frontier: NodeSummary) -> None:
        self._bounds = self._scaled = bounds
        if self._info.is_regression:
            self._scaled = (bounds - frontier.prediction[:, 0]) / np.sqrt(frontier.variance)

    def best_splits(self, statistics: Statistics) -> Candidates:
        return self._histograms.best_splits(statistics, self._allows)

    def _allows(self, features: Array, nodes: Array, left: Array, whole: Array, is_threshold: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            first, second = (side[SUMS][0] / side[WEIGHT] for side in (left, whole - left))
            sign = self._info.directions[features] * is_threshold
            is_ordered = (sign == 0) | ((second - first) * sign > _LEAST_STEP)
        lowest, highest = self._scaled[:, nodes]
        allowed: Array = (
            is_ordered & (np.minimum(first, second) >= lowest) & (np.maximum(first, second) <= highest)
        )
        return allowed

    def descend(self, splits: Splits, children: NodeSummary, opened: Array) -> None:
        """Pass the bounds on to the children that `Statistics.descend` makes the frontier."""
        tests, is_split = splits.tests[0], splits.arity > 0
        bounds, values = Segments(splits.arity).spread(self._bounds), node_values(children.prediction)
        # A split that only sets the missing values apart says nothing of order.
        sign = (self._info.directions[tests.feature] * ~np.isnan(tests.high))[is_split]
        parents = np.flatnonzero(sign)
        lower, upper = 2 * parents + (sign[parents] < 0), 2 * parents + (sign[parents] > 0)
        step = values[upper] - values[lower]
        bounds[1, lower] = values[lower] + step * (0.5 - _MARGIN)
        bounds[0, upper] = values[lower] + step * (0.5 + _MARGIN)
        self._move_to(bounds[:, opened], children.take(opened))
