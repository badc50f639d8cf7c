"""Segmented array operations, which let one NumPy call serve every node of a level."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

_BLOCK_ITEMS = 200_000
"""Columns are processed in blocks of this many values, which amortises each call and still fits the cache."""


class Segments:
    """A division of an array's last axis into consecutive, non-empty segments."""

    def __init__(self, lengths: Array) -> None:
        self.lengths = lengths
        self.ends = np.cumsum(lengths)
        self.starts = self.ends - lengths

    @classmethod
    def of(cls, keys: Array) -> "Segments":
        """Make a segment for each run of equal keys."""
        changes = np.flatnonzero(keys[1:] != keys[:-1]) + 1
        return cls(np.diff(changes, prepend=0, append=len(keys)) if len(keys) else changes)

    def spread(self, per_segment: Array) -> Array:
        """Repeat each segment's value for each of its items."""
        return np.repeat(per_segment, self.lengths, axis=-1)

    def sum(self, items: Array) -> Array:
        return np.add.reduceat(items, self.starts, axis=-1)

    def offsets(self) -> Array:
        """Return each item's offset in its segment."""
        offsets: Array = np.arange(self.lengths.sum()) - self.spread(self.starts)
        return offsets

    def accumulate(self, items: Array, start: Array) -> Array:
        """Overwrite `items` with running sums that restart from `start` in each segment."""
        reached = self.sum(items) + start
        items[..., self.starts] += start
        items[..., self.starts[1:]] -= reached[..., :-1]
        return np.cumsum(items, axis=-1, out=items)

    def first_max(self, scores: Array, tolerance: Array) -> tuple[Array, Array]:
        """Return each segment's highest score, and where the first within `tolerance` of it stands."""
        best = np.maximum.reduceat(scores, self.starts, axis=-1)
        near = np.flatnonzero(scores >= self.spread(best - tolerance))
        offsets = np.arange(0, scores.size, scores.shape[-1]).reshape(*scores.shape[:-1], 1)
        return best, near[np.searchsorted(near, offsets + self.starts)] - offsets


def blocks(count: int, items_per_column: int) -> Iterator[slice]:
    """Divide `count` columns into slices of about `_BLOCK_ITEMS` items."""
    step = max(1, _BLOCK_ITEMS // max(1, items_per_column))
    return (slice(start, start + step) for start in range(0, count, step))


def weighted(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


def group_order(groups: Array) -> Array:
    """Return a stable order by group, along the last axis. Narrow integers get NumPy's radix sort."""
    narrow = groups.astype(np.min_scalar_type(int(groups.max(initial=0))), copy=False)
    return np.argsort(narrow, axis=-1, kind="stable")


def sort_within(groups: Array, values: Array) -> tuple[Array, Array]:
    """Return the order by group and then by value, NaN last, and the values in that order.

    Sorting integers that pack the group, the value's leading bits and the position is several times faster
    than `argsort`. The few values that differ only in later bits are sorted again afterwards.
    """
    position_bits, group_bits = len(values).bit_length(), int(groups.max()).bit_length()
    bits = values.view(np.int64)
    keys = (bits ^ ((bits >> 63) | np.int64(-(2**63)))).view(np.uint64)
    keys[np.isnan(values)] = 2**64 - 1
    keys >>= group_bits + position_bits
    keys |= groups.astype(np.uint64) << (64 - group_bits - position_bits)
    keys <<= position_bits
    keys |= np.arange(len(values), dtype=np.uint64)
    keys.sort()
    order = (keys & (1 << position_bits) - 1).view(np.int64)
    keys >>= position_bits
    ordered = values.take(order)
    is_unsorted = (keys[1:] == keys[:-1]) & (ordered[1:] < ordered[:-1])
    if is_unsorted.any():
        tied_keys = np.unique(keys[1:][is_unsorted])
        starts = keys.searchsorted(tied_keys)
        ties = Segments(keys.searchsorted(tied_keys, side="right") - starts)
        tied = ties.spread(starts) + ties.offsets()
        repaired = tied[np.lexsort((ordered[tied], keys[tied]))]
        order[tied], ordered[tied] = order[repaired], ordered[repaired]
    return order, ordered


def first_argmax(scores: Array, tolerance: Array | float) -> Array:
    """Return the first index along axis 0 whose score is within `tolerance` of the highest."""
    first: Array = np.argmax(scores >= scores.max(axis=0) - tolerance, axis=0)
    return first
