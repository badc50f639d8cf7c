"""Skipping the branches of a long list that a row cannot take.

Each column is cut into cells at the thresholds of a run of branches, and each cell has a bit for every branch
that it allows. The `and` of a row's cells leaves the branches that it may take.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegen.rules.runtime.table import Floats, Indices

_WORD = np.dtype("<u8")
_WORD_BITS = 64


class Cuts(NamedTuple):
    """A test of one column, whose verdict flips each time that the value rises above an edge."""

    name: str
    edges: Sequence[float]
    holds_below: bool
    holds_if_missing: bool


class Shortcut:
    """Finds the first of some branches whose tests a row passes."""

    def __init__(self, branches: Sequence[Iterable[Cuts]]) -> None:
        # The bit after the last branch's is never cleared, and stands for none.
        self._words = len(branches) // _WORD_BITS + 1
        tests: dict[str, dict[int, list[Cuts]]] = defaultdict(lambda: defaultdict(list))
        for branch, own in enumerate(branches):
            for test in own:
                tests[test.name][branch].append(test)
        self._cells = {name: self._cut(by_branch) for name, by_branch in tests.items()}

    @property
    def names(self) -> Iterable[str]:
        return self._cells.keys()

    def _cut(self, tests: Mapping[int, list[Cuts]]) -> tuple[Floats, NDArray[np.uint64]]:
        """Return a column's edges, and the branches that each cell allows. The last is the missing value."""
        # Infinity is an edge, since only NaN is sorted above it.
        edges = sorted({math.inf, *(edge for own in tests.values() for test in own for edge in test.edges)})
        cell_above = {edge: cell for cell, edge in enumerate(edges, 1)}
        flips, failing_if_missing = [0] * (len(edges) + 1), 0
        for branch, own in tests.items():
            # A cell fails the branch if it fails any of its tests.
            failing = 0
            for test in own:
                cells = 0 if test.holds_below else -1
                for edge in test.edges:
                    cells ^= -1 << cell_above[edge]
                failing |= cells
                if not test.holds_if_missing:
                    failing_if_missing |= 1 << branch
            changes = failing ^ (failing << 1)
            while changes:
                cell = changes.bit_length() - 1
                flips[cell] ^= 1 << branch
                changes ^= 1 << cell
        flips[-1] = failing_if_missing
        packed = b"".join(branches.to_bytes(self._words * _WORD.itemsize, "little") for branches in flips)
        failed = np.frombuffer(packed, dtype=_WORD).reshape(-1, self._words).copy()
        failed[:-1] = np.bitwise_xor.accumulate(failed[:-1])
        return np.array(edges), ~failed

    def first_branches(self, columns: Mapping[str, Floats], size: int) -> Indices:
        """Return each row's first such branch, or the number of branches if it has none."""
        allowed = ~np.zeros((size, self._words), dtype=_WORD)
        for name, (edges, by_cell) in self._cells.items():
            allowed &= by_cell.take(edges.searchsorted(columns[name]), axis=0)
        word = (allowed != 0).argmax(axis=1)
        bits = allowed[np.arange(size), word]
        # The lowest bit alone is a power of two, which a float holds exactly.
        lowest = np.frexp((bits & (~bits + np.uint64(1))).astype(np.float64))[1] - 1
        return np.asarray(word * _WORD_BITS + lowest, dtype=np.intp)
