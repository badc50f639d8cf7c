"""Split criteria: Gini impurity, entropy and squared error.

Criteria read *stats*, the sufficient statistics of a set of rows: arrays whose first axis holds SIZE (the
row count), WEIGHT and SUMS. For classes, the sums are the weights of every class but the first, which is the
remainder. For regression there is one, the weighted sum of the residuals. Stats add up, so a histogram is the
stats of each bin. Impurity and gain are totals over the rows, not averages.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from treegen.errors import LearnError
from treegen.learn.segments import Array

SIZE = 0
WEIGHT = 1
SUMS = slice(2, None)
C45_TOLERANCE = 1e-6
"""C4.5 treats gains and gain ratios this close as equal."""


class GainFunction(Protocol):
    """Whatever can score a two-way split: a criterion, or the agreement of a surrogate."""

    def gain(self, left: Array, left_sums: Iterable[Array], whole: Array, sums: Iterable[Array]) -> Array:
        """Return the gain of splitting weight `left` off from `whole`. The sums are read once, in order."""


class Criterion(GainFunction, Protocol):
    """A measure of impurity."""

    def purity(self, stats: Array) -> Array:
        """Return the negated impurity, up to a term that does not depend on how the rows are split."""


@runtime_checkable
class BoundedCriterion(Criterion, Protocol):
    """A criterion that branch and bound can use. Any other is searched by sorting."""

    def upper_bound(
        self, before: Array, inside: Array, whole: Array, lightest: float, squares: Array
    ) -> Array:
        """Return a bound on the gain of any cut inside a bin, whose stats are `inside` and follow `before`.

        No row weighs less than `lightest`. For regression, `squares` is `inside`'s sum of squared residuals.
        """


class SquaredError:
    """The squared error about the mean, for regression."""

    def gain(self, left: Array, left_sums: Iterable[Array], whole: Array, sums: Iterable[Array]) -> Array:
        (excess,) = _excesses(left, left_sums, whole, sums)
        excess *= excess
        excess *= _leverage(left, whole)
        return excess

    def purity(self, stats: Array) -> Array:
        purity: Array = stats[SUMS][0] ** 2 / _nonzero(stats[WEIGHT])
        return purity

    def upper_bound(
        self, before: Array, inside: Array, whole: Array, lightest: float, squares: Array
    ) -> Array:
        mean = whole[SUMS][0] / whole[WEIGHT]
        middle = before[SUMS][0] + inside[SUMS][0] / 2 - mean * (before[WEIGHT] + inside[WEIGHT] / 2)
        # The absolute residuals add up to at most this, by the Cauchy-Schwarz inequality.
        swing = np.sqrt(squares * inside[WEIGHT])
        farthest = np.abs(middle) + (swing + np.abs(mean) * inside[WEIGHT]) / 2
        upper_bound: Array = farthest**2 * _max_leverage(before, inside, whole, lightest)
        return upper_bound


class Gini:
    """Gini impurity is the squared error of the class indicators, added up over the classes."""

    def gain(self, left: Array, left_sums: Iterable[Array], whole: Array, sums: Iterable[Array]) -> Array:
        excesses = _excesses(left, left_sums, whole, sums)
        total = next(excesses)
        squares = total * total
        has_two_classes = True
        for excess in excesses:
            has_two_classes = False
            total += excess
            excess *= excess
            squares += excess
        # The first class's excess cancels all the others.
        if has_two_classes:
            squares *= 2 * _leverage(left, whole)
        else:
            squares += total * total
            squares *= _leverage(left, whole)
        return squares

    def purity(self, stats: Array) -> Array:
        squares = sum(np.square(count, dtype=np.float64) for count in class_weights(stats))
        purity: Array = squares / _nonzero(stats[WEIGHT]) - stats[WEIGHT]
        return purity

    def upper_bound(
        self, before: Array, inside: Array, whole: Array, lightest: float, squares: Array
    ) -> Array:
        halfway = before[WEIGHT] + inside[WEIGHT] / 2
        has_two_classes = len(whole[SUMS]) == 1
        classes = (
            stats[SUMS] if has_two_classes else class_weights(stats) for stats in (before, inside, whole)
        )
        upper_bound = np.zeros(halfway.shape)
        for ahead, within, total in zip(*classes, strict=True):
            farthest = _largest_excess(ahead, within, total / whole[WEIGHT], halfway, inside[WEIGHT])
            upper_bound += farthest * farthest
        upper_bound *= _max_leverage(before, inside, whole, lightest)
        return 2 * upper_bound if has_two_classes else upper_bound


class Entropy:
    """Entropy in bits.

    Whole counts up to `rows` are looked up, which is several times faster than a logarithm.
    """

    def __init__(self, rows: int) -> None:
        self._rows = rows

    @cached_property
    def _table(self) -> Array:
        return x_log_x(np.arange(self._rows + 1))

    def _x_log_x(self, counts: Array) -> Array:
        return self._table.take(counts, mode="clip") if counts.dtype.kind == "i" else x_log_x(counts)

    def _parted(self, left: Array, whole: Array) -> Array:
        parted = self._x_log_x(whole - left)
        parted += self._x_log_x(left)
        parted -= self._x_log_x(whole)
        return parted

    def gain(self, left: Array, left_sums: Iterable[Array], whole: Array, sums: Iterable[Array]) -> Array:
        gain = -self._parted(left, whole)
        for on_left, total in zip(left_sums, sums, strict=True):
            gain = gain + self._parted(on_left, total)
            left, whole = left - on_left, whole - total
        gain += self._parted(left, whole)
        return gain

    def purity(self, stats: Array) -> Array:
        purity: Array = sum(map(self._x_log_x, class_weights(stats))) - self._x_log_x(stats[WEIGHT])
        return purity

    def upper_bound(
        self, before: Array, inside: Array, whole: Array, lightest: float, squares: Array
    ) -> Array:
        # Adding rows to a side never lowers its total entropy, so at best the bin's rows add none.
        upper_bound: Array = self.purity(before) + self.purity(whole - before - inside) - self.purity(whole)
        return upper_bound

    def bound_of_small_gains(self, before: Array, inside: Array, whole: Array) -> Array:
        """Return another `upper_bound`, which is tighter where a split gains less than a bin holds.

        In nats, each class adds to the gain on each side at most its excess over the expected count, squared,
        over twice the lesser of its count and that expected count.
        """
        after = whole - before - inside
        halfway = before[WEIGHT] + inside[WEIGHT] / 2
        bound = np.zeros(halfway.shape)
        for ahead, within, behind, total in zip(
            *map(class_weights, (before, inside, after, whole)), strict=True
        ):
            share = total / whole[WEIGHT]
            squared = _largest_excess(ahead, within, share, halfway, inside[WEIGHT]) ** 2
            for count, side in ((ahead, before), (behind, after)):
                bound += squared / np.maximum(np.minimum(count, share * side[WEIGHT]), 1e-100)
        bound /= 2 * np.log(2)
        return bound


_CRITERIA: dict[str, Callable[[int], Criterion]] = {
    "gini": lambda rows: Gini(),
    "entropy": Entropy,
    # Gain ratio finds each feature's cut by entropy, and differs only in the choice between features.
    "gain-ratio": Entropy,
    "squared-error": lambda rows: SquaredError(),
}


def criterion_named(name: str, rows: int) -> Criterion:
    if name not in _CRITERIA:
        raise LearnError(f"there is no criterion {name!r}; the criteria are {', '.join(_CRITERIA)}")
    return _CRITERIA[name](rows)


def gain_of(score: GainFunction, left: Array, whole: Array) -> Array:
    """Return the gain of splitting `left` off from `whole`. It is undefined where a side is empty."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return score.gain(left[WEIGHT], left[SUMS], whole[WEIGHT], whole[SUMS])


def class_weights(stats: Array) -> list[Array]:
    """Return the weight of every class, the first included."""
    return [stats[WEIGHT] - stats[SUMS].sum(axis=0), *stats[SUMS]]


def stats_of_counts(counts: Array) -> Array:
    """Make stats from class weights on the last axis. The size is taken to be the weight."""
    weight = counts.sum(axis=-1)
    return np.stack([weight, weight, *np.moveaxis(counts, -1, 0)[1:]])


def x_log_x(values: Array) -> Array:
    product: Array = values * np.log2(np.maximum(values, 1e-300))
    return product


def _excesses(
    left: Array, left_sums: Iterable[Array], whole: Array, sums: Iterable[Array]
) -> Iterator[Array]:
    """Yield how far each sum on the left exceeds its expected value under a random split."""
    share = left / whole
    return (on_left - share * total for on_left, total in zip(left_sums, sums, strict=True))


def _largest_excess(ahead: Array, within: Array, share: Array, halfway: Array, width: Array) -> Array:
    """Return how far a class's weight left of a cut can be from its `share`, in a bin that weighs `width`.

    The class has `ahead` before the bin and `within` in it. All the classes have `halfway` before its middle.
    """
    farthest: Array = np.abs(ahead + within / 2 - share * halfway)
    farthest += within * (0.5 - share) + width * (share / 2)
    return farthest


def _leverage(left: Array, whole: Array) -> Array:
    """Return the factor 1/left + 1/right, which turns a squared excess into a gain."""
    leverage: Array = whole / (left * (whole - left))
    return leverage


def _max_leverage(before: Array, inside: Array, whole: Array, lightest: float) -> Array:
    """Return the highest leverage in a bin, which is at whichever end leaves a side lightest."""
    after = whole[WEIGHT] - before[WEIGHT] - inside[WEIGHT]
    side = np.maximum(np.minimum(before[WEIGHT], after), 0) + lightest
    return _leverage(side, whole[WEIGHT])


def _nonzero(weight: Array) -> Array:
    return np.where(weight > 0, weight, 1)
