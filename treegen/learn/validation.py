"""Choosing how far to prune, on rows that are held out.

`choose_cp` chooses the complexity parameter. `choose_size` chooses the number of leaves by the Brier
score or the squared error; after `count_held_out` it reads only sums for each node.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Dataset, DatasetInfo
from treegen.learn.growth.tree import GrownTree
from treegen.learn.prune import Subtrees, cps_survived
from treegen.learn.segments import Array, Segments, group_order, weighted
from treegen.learn.settings import ResolvedParameters

CP_GRID = np.append(0, 2.0 ** np.arange(-20, 0.1, 0.25))
"""The values of cp that are tried, ascending."""
_MAX_ROWS_FOR_TEN_FOLDS = 20_000
_TIE_IN_STANDARD_ERRORS = 0.1
"""Losses within this many standard errors are equal, or a flat curve's minimum could pick a huge tree."""

_EVERY_SIZE_UP_TO = 16


class ChosenCp(NamedTuple):
    """The chosen cp, and the held-out loss of the trees pruned at it."""

    cp: float
    loss: float
    """The mean cost of misclassifying, or the mean squared error in the dataset's units."""


class Validation(NamedTuple):
    """The rows that are held out to score trees: several folds in turn, or just one."""

    rows: Array
    """The rows of all the folds."""
    folds: list[Array]

    @classmethod
    def k_fold(cls, data: Dataset, rows: Array, params: ResolvedParameters) -> "Validation | None":
        """Divide the rows into folds. Return None if pruning needs none."""
        if not _is_validated(params, rows):
            return None
        return cls(rows, [rows[fold] for fold in stratified_folds(data, rows, params.folds, params.seed)])

    @classmethod
    def holdout(cls, rows: Array, params: ResolvedParameters) -> "Validation | None":
        """Hold out these rows as the only fold. Return None if pruning needs none."""
        return cls(rows, [rows]) if _is_validated(params, rows) else None

    def sum_over_folds(self, measure: Callable[[Array], Array], jobs: int) -> Array:
        """Add up what `measure` gives for each fold, on `jobs` threads."""
        with ThreadPoolExecutor(jobs) as threads:
            # The sum keeps the order of the folds, so `jobs` cannot change it.
            return reduce(np.add, (threads.map if jobs > 1 else map)(measure, self.folds))


def _is_validated(params: ResolvedParameters, rows: Array) -> bool:
    return params.cross_validates and params.folds != 0 and len(rows) > 1


def choose_cp(
    data: Dataset,
    validation: Validation,
    grow_without: Callable[[Array], GrownTree],
    params: ResolvedParameters,
) -> ChosenCp:
    """Choose the cp with the least held-out loss. Of equally good values the highest wins."""
    totals = validation.sum_over_folds(
        lambda held_out: _held_out_losses(grow_without(held_out), data, held_out), params.jobs
    )
    rows = validation.rows
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    loss, squares = totals / weights.sum()
    best = int(np.argmin(loss))
    effective_rows = weights.sum() ** 2 / np.square(weights).sum()
    standard_error = np.sqrt(max(squares[best] - loss[best] ** 2, 0) / effective_rows)
    margin = 1 if params.prune == "cv-1se" else _TIE_IN_STANDARD_ERRORS
    limit = loss[best] + margin * standard_error + 1e-12 * loss.max()
    chosen = np.flatnonzero(loss <= limit)[-1]
    return ChosenCp(float(CP_GRID[chosen]), max(float(loss[chosen]), 0))


def stratified_folds(data: Dataset, rows: Array, count: int | None, seed: int) -> list[Array]:
    """Return shuffled folds of positions in `rows`, each with its share of every class."""
    count = min(len(rows), count or (10 if len(rows) <= _MAX_ROWS_FOR_TEN_FOLDS else 5))
    # A bit generator's raw stream is the one part of NumPy's randomness that no release changes.
    order = np.argsort(np.random.PCG64(seed).random_raw(len(rows)), kind="stable")
    if not data.is_regression:
        order = order[group_order(data.target[rows[order]])]
    return [np.sort(order[fold::count]) for fold in range(count)]


def _held_out_losses(tree: GrownTree, data: Dataset, rows: Array) -> Array:
    """Return the sums of the rows' losses and of their squares, under the tree as each cp prunes it."""
    prediction = tree.summary.prediction
    predicted = prediction[:, 0] if data.is_regression else (prediction * data.class_costs).argmax(axis=1)
    # A node is a leaf at the grid's indices from `survived` up to, but not including, `reached`.
    survived = cps_survived(tree, CP_GRID)
    reached = np.full(len(survived), len(CP_GRID))
    for level, parents, children in reversed(list(tree.levels_upward())):
        survived[level] = np.minimum(survived[level], reached[level])
        reached[_level_below(level, children)] = children.spread(survived[level][parents])
    changes = np.zeros((2, len(CP_GRID) + 1))
    for here, nodes, ends in tree.descend(data, rows):
        truth = data.target[here]
        if data.is_regression:
            loss = (truth - predicted[nodes]) ** 2
        else:
            loss = data.class_costs[truth] * (truth != predicted[nodes])
        weights = None if data.weights is None else data.weights[here]
        first, stop = np.where(ends, 0, survived[nodes]), reached[nodes]
        for change, moment in zip(changes, (loss, loss**2), strict=True):
            amounts = weighted(moment, weights)
            change += np.bincount(first, amounts, len(change)) - np.bincount(stop, amounts, len(change))
    return np.cumsum(changes, axis=1)[:, :-1]


def _level_below(level: slice, children: Segments) -> slice:
    return slice(level.stop, level.stop + int(children.lengths.sum()))


@dataclass(frozen=True)
class SizeScore:
    """The validation scores for one tree size. A score that does not apply is None.

    Attributes:
        leaves: The maximum number of leaves.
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


def sums_of_rows(expected: Array, data: Dataset, rows: Array) -> Array:
    """Return one row of `sum_by_size`, for a model that expects a number or a share of the second class."""
    target = data.target[rows]
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    if data.is_regression:
        return np.array(_Sums(weights.sum(), weights @ (target - expected) ** 2))
    counts = np.column_stack([weights * (target == 0), weights * (target == 1)])
    return np.array(_class_sums(np.column_stack([1 - expected, expected]), counts, data))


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
