"""Cutting numbers and dates into bins at their deciles, which are exact however long the column is."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegen.rules.runtime.table import Floats, Indices

DECILES = np.arange(1, 10) / 10 - 1e-10
"""The shares of the weight that the deciles reach, less a margin so that the order of a sum is no matter."""
_SIGN = np.uint64(1 << 63)


class Decile(NamedTuple):
    """The least value that brings the rows up to one of the `DECILES`, as a column stores it."""

    value: float
    weight_below: float
    weight_up_to: float


class Cut(NamedTuple):
    """The upper end of a bin, which has that value itself if it `is_closed`."""

    value: float
    is_closed: bool


class Histogram(NamedTuple):
    """The weight in each bin. The last bin lies above all the cuts."""

    cuts: Sequence[Cut]
    weights: Sequence[float]

    @classmethod
    def at_deciles(cls, deciles: Iterable[Decile], total: float) -> "Histogram":
        """Cut above each decile. A value that has a tenth of the weight by itself gets a bin of its own."""
        reached: dict[Cut, float] = {}
        for value, below, up_to in sorted(deciles):
            if up_to - below >= DECILES[0] * total:
                reached[Cut(value, False)] = below
            reached[Cut(value, True)] = up_to
        # Sums that were taken in different orders leave a trace in an empty bin.
        weights = [high - low for low, high in pairwise([0.0, *reached.values(), total])]
        return cls(list(reached), [weight if weight > 1e-12 * total else 0.0 for weight in weights])


def bin_numbers(values: Floats, cuts: Sequence[Cut]) -> Indices:
    """Return the bin of each value. None may be missing."""
    numbers = np.zeros(len(values), dtype=np.intp)
    for value, is_closed in cuts:
        numbers += values > value if is_closed else values >= value
    return numbers


class SortedRuns:
    """Columns that arrive in batches. Each batch is sorted and kept in a file, until the deciles are due."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: dict[str, list[int]] = defaultdict(list)

    def add(self, name: str, values: Floats, weights: Floats) -> None:
        """Keep a batch of one column. No value may be missing."""
        keys, places = np.unique(_sort_keys(values), return_inverse=True)
        cumulative = np.concatenate([[0.0], np.bincount(places, weights).cumsum()])
        self._offsets[name].append(self._file.seek(0, 2))
        pickle.dump((keys, cumulative), self._file)

    def histogram(self, name: str) -> Histogram:
        """Find a column's deciles by radix selection, one byte of their keys in each pass."""
        total = float(sum(cumulative[-1] for _, cumulative in self._runs(name)))
        if not total:
            return Histogram((), [0.0])
        keys = np.zeros(len(DECILES), dtype=np.uint64)
        for shift in np.arange(56, -8, -8, dtype=np.uint64):
            starts = keys[:, None] + (np.arange(1, 256, dtype=np.uint64) << shift)
            is_short = self._weight_below(name, starts) < DECILES[:, None] * total
            keys += is_short.sum(axis=1).astype(np.uint64) << shift
        below, up_to = self._weight_below(name, np.array([keys, keys + np.uint64(1)])).tolist()
        return Histogram.at_deciles(map(Decile, _values(keys).tolist(), below, up_to), total)

    def _weight_below(self, name: str, limits: NDArray[np.uint64]) -> Floats:
        weights = np.zeros(limits.shape)
        for keys, cumulative in self._runs(name):
            weights += cumulative[np.searchsorted(keys, limits)]
        return weights

    def _runs(self, name: str) -> Iterator[tuple[NDArray[np.uint64], Floats]]:
        for offset in self._offsets[name]:
            self._file.seek(offset)
            yield pickle.load(self._file)


def _sort_keys(values: Floats) -> NDArray[np.uint64]:
    """Map floats to integers that have the same order."""
    bits = (values + 0.0).view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)


def _values(keys: NDArray[np.uint64]) -> Floats:
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
