"""What all split searches share.

That is the `Splitter` protocol, the candidate splits that it returns, and the scan that scores every cut
of many sorted segments at once, by running sums.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from treegen.learn.segments import Array, Segments
from treegen.learn.splitters.criteria import SIZE, SUMS, WEIGHT, GainFunction, x_log_x

NO_GAIN = -1.0
"""The gain of a split that is not allowed."""

_Statistics = TypeVar("_Statistics", contravariant=True)

SIZE_SLACK = 1e-6
"""Sizes are compared with this tolerance, since fractional rows do not add up exactly."""


class LevelBranches(NamedTuple):
    """For the best splits of categorical features, the branch of each level that occurs in a node."""

    features: Array
    nodes: Array
    levels: Array
    branches: Array


@dataclass
class Candidates:
    """The best split of each feature (first axis) in each node of the frontier (second axis)."""

    gain: Array
    threshold: Array
    """Values up to this take branch 0."""
    missing_branch: Array
    information: Array
    """The split information, for the gain ratio."""
    level_branches: list[LevelBranches] = field(default_factory=list)

    @classmethod
    def none(cls, features: int, nodes: int) -> "Candidates":
        shape = (features, nodes)
        return cls(np.full(shape, NO_GAIN), np.zeros(shape), np.ones(shape, np.int32), np.zeros(shape))


class Constraint(Protocol):
    """A rule that forbids some splits."""

    def __call__(
        self, features: Array, nodes: Array, left: Array, whole: Array, is_threshold: Array
    ) -> Array:
        """Tell whether `left` may be split off from `whole`.

        All the arguments broadcast, but for the first axis of the stats.

        `is_threshold` is true where `left` holds low values of an ordered feature and leaves out high ones.
        """


class Splitter(Protocol[_Statistics]):
    """A split search. A `Splitter[Statistics]` reads only histograms, so the rows may be anywhere."""

    def best_splits(self, statistics: _Statistics) -> Candidates:
        """Search every node of the frontier. A feature that cannot win a node may get too low a gain."""


class ItemStats(NamedTuple):
    """The stats of single items, which are rows or levels. None is all ones. `best_cuts` overwrites them."""

    sizes: Array | None
    weights: Array | None
    sums: Iterable[Array]


class MissingSide(NamedTuple):
    """One placement of the missing values: the stats that start on the left, and the stats being split."""

    before: Array
    whole: Array
    missing_branch: int


def missing_sides(totals: Array, missing: Array | None, learns_missing: bool) -> list[MissingSide]:
    """Return the placements to try: right and then left, or left out altogether."""
    nothing = np.zeros_like(totals)
    if missing is None:
        return [MissingSide(nothing, totals, 1)]
    if learns_missing:
        return [MissingSide(nothing, totals, 1), MissingSide(missing, totals, 0)]
    return [MissingSide(nothing, totals - missing, 1)]


class Cuts(NamedTuple):
    """The best cut of each segment, which falls after `position`."""

    gain: Array
    position: Array
    left_weight: Array
    admissible: Array
    """For every position, whether a cut could fall there."""


def best_cuts(
    items: ItemStats,
    segments: Segments,
    side: MissingSide,
    score: GainFunction,
    min_size: Array | float,
    tolerance: Array,
    allowed: Array | None = None,
) -> Cuts:
    """Find the best cut of each sorted segment.

    Each side must reach the size `min_size`. Of equal cuts the first wins.
    """
    before, whole = side.before, side.whole
    if items.sizes is None:
        left_size = np.arange(1, segments.ends[-1] + 1) + segments.spread(before[SIZE] - segments.starts)
    else:
        left_size = segments.accumulate(items.sizes, before[SIZE])
    size = segments.spread(whole[SIZE])
    min_size = segments.spread(min_size) if isinstance(min_size, np.ndarray) else min_size
    admissible = np.minimum(left_size, size - left_size) >= min_size - SIZE_SLACK
    if items.weights is items.sizes:
        left, weight = left_size, size
    else:
        assert items.weights is not None
        left, weight = segments.accumulate(items.weights, before[WEIGHT]), segments.spread(whole[WEIGHT])
        admissible = admissible & _has_two_sides(left, weight)
    if allowed is not None:
        admissible = admissible & allowed
    left_sums = map(segments.accumulate, items.sums, before[SUMS])
    with np.errstate(divide="ignore", invalid="ignore"):
        gains = score.gain(left, left_sums, weight, map(segments.spread, whole[SUMS]))
    np.copyto(gains, NO_GAIN, where=~admissible)
    gain, position = segments.first_max(gains, tolerance)
    left_weight = np.take_along_axis(np.broadcast_to(left, gains.shape), position, axis=-1)
    return Cuts(gain, position, left_weight, admissible)


def _has_two_sides(left: Array, whole: Array) -> Array:
    """Tell whether both sides have weight. It is false where one's is lost in the rounding of the other's."""
    both: Array = np.minimum(left, whole - left) > whole * 1e-13
    return both


def is_admissible(left: Array, whole: Array, min_size: float) -> Array:
    """Tell whether splitting `left` off from `whole` leaves both sides large enough."""
    large_enough = np.minimum(left[SIZE], whole[SIZE] - left[SIZE]) >= min_size - SIZE_SLACK
    if left.dtype.kind == "i":
        # Whole counts have no weights to lose in rounding.
        return np.asarray(large_enough)
    admissible: Array = large_enough & _has_two_sides(left[WEIGHT], whole[WEIGHT])
    return admissible


def split_information(left: Array, divided: Array, weight: Array) -> Array:
    """Return the entropy of a two-way split's branch weights.

    Rows with a missing value are a third branch.
    """
    information: Array = x_log_x(weight) - x_log_x(left) - x_log_x(divided - left) - x_log_x(weight - divided)
    return information
