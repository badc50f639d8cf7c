"""Splits held as arrays, and the decisions that turn a level's candidates into splits.

The functions here take *items*, each with a node and a value. An item is a row, or a cell of a histogram.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.segments import Array, Segments
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import Candidates

NO_BRANCH = -1
"""The unseen branch of a multiway split: the row gets the prediction of the node itself."""
UNDECIDED = -1
NO_FEATURE = -1
LEVEL_BITS = 32


class SplitTable(NamedTuple):
    """Many tests, one at each index.

    A test of an ordered feature sends values up to `low` down branch 0, and values from `high` down branch 1.
    If `high` is NaN, it separates the missing values from all others. A test of a categorical feature has an
    entry in `keys` and `key_branches` for each level that it has seen. A key packs the test's
    index with the level.
    """

    feature: Array
    low: Array
    high: Array
    is_flipped: Array
    keys: Array
    key_branches: Array

    @classmethod
    def joined(cls, parts: Sequence["SplitTable"]) -> "SplitTable":
        """Concatenate tables, and renumber their tests."""
        offsets = np.cumsum([0, *(len(part.feature) for part in parts)])
        moved = [
            part._replace(keys=part.keys + (at << LEVEL_BITS))
            for part, at in zip(parts, offsets, strict=False)
        ]
        return cls(*map(np.concatenate, zip(*moved, strict=True)))

    @classmethod
    def none(cls) -> "SplitTable":
        whole, real = np.empty(0, np.int64), np.empty(0)
        return cls(whole, real, real, np.empty(0, bool), whole, whole)

    def branches(self, info: DatasetInfo, which: Array, values: Array) -> Array:
        """Return each value's branch under the test `which`, or UNDECIDED if it is missing or unseen."""
        with np.errstate(invalid="ignore"):
            middle = self.low / 2 + self.high / 2
        fallback = np.where(np.isnan(self.high), np.inf, self.low)
        cut = np.where((self.low <= middle) & (middle < self.high), middle, fallback)
        is_above = values > cut.take(which)
        if self.is_flipped.any():
            is_above ^= self.is_flipped.take(which)
        branches = is_above.astype(np.intp)
        is_missing = np.isnan(values)
        if len(self.keys):
            has_levels = (self.feature != NO_FEATURE) & (info.level_counts[self.feature] > 0)
            named = np.flatnonzero(has_levels.take(which) & ~is_missing)
            branches[named] = self._look_up(which.take(named), values.take(named).astype(np.int64))
        branches[is_missing] = UNDECIDED
        return branches

    def _look_up(self, which: Array, levels: Array) -> Array:
        tests, known = self.keys >> LEVEL_BITS, self.keys & ((1 << LEVEL_BITS) - 1)
        width = int(max(known.max(), levels.max(initial=0))) + 1
        if len(self.feature) * width <= 4 * len(which):
            table = np.full(len(self.feature) * width, UNDECIDED)
            table[tests * width + known] = self.key_branches
            branches: Array = table.take(which * width + levels)
            return branches
        keys = (which.astype(np.int64) << LEVEL_BITS) + levels
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[places] == keys, self.key_branches[places], UNDECIDED)


def tests_from(
    info: DatasetInfo, candidates: Candidates, features: Array, nodes: Array, values: Array
) -> tuple[SplitTable, Array]:
    """Return a test for each node, on its given feature, and the branch of each item.

    `values` are those of the node's feature. The branches are undefined in a node that has NO_FEATURE.
    """
    count, usable = len(features), np.maximum(features, 0)
    threshold = candidates.threshold[usable, np.arange(count)].take(nodes)
    # Slot 2n gathers node n's values up to its threshold, and slot 2n + 1 those above, negated.
    is_above = values > threshold
    nearest = np.full(2 * count, np.nan)
    np.fmax.at(nearest, 2 * nodes + is_above, values * (1 - 2 * is_above.view(np.int8)))
    keys, branches = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for levels in candidates.level_branches:
        won = np.flatnonzero(features[levels.nodes] == levels.features)
        keys.append((levels.nodes[won].astype(np.int64) << LEVEL_BITS) + levels.levels[won])
        branches.append(levels.branches[won])
    all_keys = np.concatenate(keys)
    order = np.argsort(all_keys)
    low, high = nearest[0::2], -nearest[1::2]
    tests = SplitTable(
        features, low, high, np.zeros(count, bool), all_keys[order], np.concatenate(branches)[order]
    )
    return tests, tests.branches(info, nodes, values)


class Splits(NamedTuple):
    """How each node of a frontier is split. A node that is not split has an arity of 0."""

    arity: Array
    tests: list[SplitTable]
    """The primary tests, then each rank of surrogates."""
    missing_branch: Array
    unseen_branch: Array


def plan_splits(
    info: DatasetInfo,
    params: ResolvedParameters,
    candidates: Candidates,
    primary: SplitTable,
    nodes: Array,
    branches: Array,
    weights: Array | None,
    surrogates: Sequence[tuple[SplitTable, Array]] = (),
) -> tuple[Splits, Array]:
    """Decide where missing values and unseen levels go, and return each item's final branch.

    The items are those of the nodes that are split, with their `branches` under `primary` and under each
    surrogate. With fractional rows, an item whose value is missing stays UNDECIDED.
    """
    features, count = primary.feature, len(primary.feature)
    is_split = features != NO_FEATURE
    is_multiway = is_split & (info.level_counts[features] > 0) & (params.categories == "multiway")
    arity = np.where(is_multiway, np.bincount(primary.keys >> LEVEL_BITS, minlength=count), 2 * is_split)
    missing_branch = _heaviest(arity, nodes, branches, weights)
    for _, guesses in surrogates:
        branches = np.where(branches == UNDECIDED, guesses, branches)
    missing = np.flatnonzero(branches == UNDECIDED)
    has_missing = np.bincount(nodes[missing], minlength=count) > 0
    if params.missing == "learn":
        missing_branch[has_missing] = candidates.missing_branch[features, np.arange(count)][has_missing]
        arity += is_multiway & has_missing
    if params.missing != "fractional" and len(missing):
        branches = branches.copy()
        branches[missing] = missing_branch[nodes[missing]]
    if surrogates:
        missing_branch = np.where(has_missing, missing_branch, _heaviest(arity, nodes, branches, weights))
    heaviest = missing_branch
    if params.missing == "learn" and params.categories == "subset" and len(missing) and len(primary.keys):
        heaviest = _heaviest(arity, nodes, branches, weights)
    unseen_branch = np.where(is_multiway, NO_BRANCH, _unseen_branch(primary, heaviest, params))
    tests = [primary, *(surrogate for surrogate, _ in surrogates)]
    return Splits(arity, tests, missing_branch, unseen_branch), branches


def _unseen_branch(tests: SplitTable, heaviest: Array, params: ResolvedParameters) -> Array:
    """Choose where an unseen level goes: to the heavier side, or to the side for "the rest".

    It is never a side that holds only missing values.
    """
    if params.missing == "surrogate":
        return heaviest
    has_levels = np.zeros((len(heaviest), 2), bool)
    has_levels[tests.keys >> LEVEL_BITS, np.minimum(tests.key_branches, 1)] = True
    usual = 1 if params.categories == "one-vs-rest" else heaviest
    return np.where(has_levels.all(axis=1), usual, has_levels[:, 1])


def branch_weights(arity: Array, nodes: Array, branches: Array, weights: Array | None) -> Array:
    """Return the weight in each child, without the UNDECIDED items."""
    # Those fall into a spare slot before each node's first branch.
    padded = Segments(arity + 1)
    sums = np.bincount((padded.starts + 1).take(nodes) + branches, weights, int(padded.ends[-1]))
    return np.delete(sums, padded.starts)


def _heaviest(arity: Array, nodes: Array, branches: Array, weights: Array | None) -> Array:
    """Return each node's branch of the most weight."""
    sums = branch_weights(arity, nodes, branches, weights)
    children = Segments(arity[arity > 0])
    _, first = children.first_max(sums, children.sum(sums) * 1e-12)
    heaviest = np.zeros(len(arity), np.intp)
    heaviest[arity > 0] = first - children.starts
    return heaviest
