"""Choosing the number of leaves by the Brier score or the squared error on rows held out.

Apart from `count_held_out`, it reads only sums for each node, so the rows may be anywhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Dataset, DatasetInfo
from treegen.learn.growth.segments import Array, weighted
from treegen.learn.growth.tree import GrownTree
from treegen.learn.pruning.max_leaves import Subtrees

_EVERY_SIZE_UP_TO = 16


@dataclass(frozen=True)
class SizeScore:
    """How the best tree of at most `leaves` leaves does on rows held out. What does not apply is None.

    Attributes:
        leaves: The size.
        loss: The Brier score, or for regression the RMSE.
        accuracy: The share of right answers.
        auc: For two classes, the area under the ROC curve.
        cost: With costs, the mean cost of a row.
    """

    leaves: int
    loss: float
    accuracy: float | None = None
    auc: float | None = None
    cost: float | None = None


class HeldOut(NamedTuple):
    """For each node, the weight of each class, or the weight and the squared error about the node's mean."""

    reached: Array
    stopped: Array
    """Of the rows that a multiway split has no branch for."""


class _Sums(NamedTuple):
    """The held-out sums of one size, from which its `SizeScore` follows. The pairs are for the AUC."""

    weight: float
    squared_error: float
    right: float = 0
    cost: float = 0
    pairs: float = 0
    ordered_pairs: float = 0


def sizes_up_to(largest: int, also: int | None) -> list[int]:
    """Return the sizes to try: `also`, and 1 to 16, 20, 24, 32, 48, 64, 96, 128 and so on."""
    larger = (factor << shift for shift in range(3, largest.bit_length()) for factor in (3, 4))
    sizes = {*range(1, _EVERY_SIZE_UP_TO + 1), 20, *larger, largest, also or 1}
    return sorted(size for size in sizes if size <= largest)


def count_held_out(tree: GrownTree, data: Dataset, rows: Array) -> HeldOut:
    """Route held-out rows through a tree, and add them up by node."""
    count, width = len(tree.is_leaf), len(data.labels) or 2
    sums = np.zeros((2, count, width))
    for here, nodes, ends in tree.descend(data, rows):
        for total, which in zip(sums, (np.ones_like(ends), ends & ~tree.is_leaf[nodes]), strict=True):
            at, truth = nodes[which], data.target[here[which]]
            weights = None if data.weights is None else data.weights[here[which]]
            if data.is_regression:
                total[:, 0] += np.bincount(at, weights, count)
                total[:, 1] += np.bincount(
                    at, weighted((truth - tree.summary.prediction[at, 0]) ** 2, weights), count
                )
            else:
                total += np.bincount(at * width + truth, weights, total.size).reshape(total.shape)
    return HeldOut(*sums)


def sum_by_size(tree: GrownTree, held_out: HeldOut, info: DatasetInfo, sizes: Sequence[int]) -> Array:
    """Return a row of sums for each size.

    Those of several folds add up, and `size_scores` reads the total.
    """
    subtrees, rows = Subtrees(tree, tree.summary.impurity, sizes[-1]), []
    stopping = np.flatnonzero(held_out.stopped.any(axis=1))
    for size in sizes:
        leaves, inner = subtrees.nodes(size)
        stops = np.intersect1d(stopping, inner).astype(np.intp) if len(stopping) else stopping
        sums = np.concatenate([held_out.reached[leaves], held_out.stopped[stops]])
        prediction = tree.summary.prediction[np.concatenate([leaves, stops])]
        rows.append(_Sums(*sums.sum(axis=0)) if info.is_regression else _class_sums(prediction, sums, info))
    return np.array(rows)


def _class_sums(prediction: Array, counts: Array, info: DatasetInfo) -> _Sums:
    shares, weight = prediction / prediction.sum(axis=1, keepdims=True), counts.sum(axis=1)
    squared_error = weight @ (1 + np.square(shares).sum(axis=1)) - 2 * (counts * shares).sum()
    answers = (prediction * info.class_costs).argmax(axis=1)
    right = counts[np.arange(len(counts)), answers]
    cost = (counts @ info.class_costs).sum() - right @ info.class_costs[answers]
    if len(info.labels) != 2:
        return _Sums(weight.sum(), squared_error, right.sum(), cost)
    ranks = np.unique(shares[:, 1], return_inverse=True)[1]
    firsts, seconds = np.bincount(ranks, counts[:, 0]), np.bincount(ranks, counts[:, 1])
    ordered = float(seconds @ (np.cumsum(firsts) - firsts / 2))
    # The Brier score of two classes counts only one of them, by convention.
    return _Sums(weight.sum(), squared_error / 2, right.sum(), cost, firsts.sum() * seconds.sum(), ordered)


def size_scores(totals: Array, info: DatasetInfo, sizes: Sequence[int]) -> list[SizeScore]:
    """Turn the totals of `sum_by_size` into a score for each size."""
    scores = []
    for size, sums in zip(sizes, map(_Sums._make, totals.tolist()), strict=True):
        loss = max(sums.squared_error, 0) / sums.weight
        if info.is_regression:
            scores.append(SizeScore(size, math.sqrt(loss) * info.target_unit))
        else:
            auc = sums.ordered_pairs / sums.pairs if sums.pairs else None
            cost = sums.cost / sums.weight if info.costs else None
            scores.append(SizeScore(size, loss, sums.right / sums.weight, auc, cost))
    return scores


def choose_size(totals: Array, sizes: Sequence[int], enough_gain: float) -> int:
    """Choose the smallest size that has this share of the best gain over a single leaf."""
    errors = _Sums(*totals.T).squared_error
    gains = np.asarray(errors)[0] - errors
    return sizes[int(np.argmax(gains >= enough_gain * gains.max()))]
