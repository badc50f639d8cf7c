"""Choosing the complexity parameter by k-fold cross-validation."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.growth.segments import Array, Segments, group_order, weighted
from treegen.learn.growth.tree import GrownTree
from treegen.learn.pruning.cost_complexity import cps_survived
from treegen.learn.settings import ResolvedParameters

CP_GRID = np.append(0, 2.0 ** np.arange(-20, 0.1, 0.25))
"""The values of cp that are tried, ascending."""
MAX_ROWS_FOR_TEN_FOLDS = 20_000
TIE_IN_STANDARD_ERRORS = 0.1
"""Losses within this many standard errors are equal, or a flat curve's minimum could pick a huge tree."""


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
    margin = 1 if params.prune == "cv-1se" else TIE_IN_STANDARD_ERRORS
    limit = loss[best] + margin * standard_error + 1e-12 * loss.max()
    chosen = np.flatnonzero(loss <= limit)[-1]
    return ChosenCp(float(CP_GRID[chosen]), max(float(loss[chosen]), 0))


def stratified_folds(data: Dataset, rows: Array, count: int | None, seed: int) -> list[Array]:
    """Return shuffled folds of positions in `rows`, each with its share of every class."""
    count = min(len(rows), count or (10 if len(rows) <= MAX_ROWS_FOR_TEN_FOLDS else 5))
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
