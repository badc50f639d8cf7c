"""Columns as blocks of flat cells, so that one `take` fetches a different column for every row."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treegen.rules.runtime.table import Floats, Indices

_BLOCK_ROWS = 32_000
"""Few enough that a block's working arrays stay in the processor's cache."""
_BLOCK_CELLS = 2**22
_FEWEST_IN_PLACE = 1000


class Block(NamedTuple):
    """Some rows of a table. A value lies in `cells` at its column's offset plus its row's."""

    cells: Floats
    row_offsets: Indices
    has_gaps: bool
    """Whether a value may be missing."""

    def column(self, offset: int) -> Floats:
        return self.cells[offset:].take(self.row_offsets, mode="wrap")

    def values(self, column_offsets: Indices, choices: Indices) -> Floats:
        """Return each row's value in the column that it chooses among these."""
        places = column_offsets.take(choices, mode="wrap")
        places += self.row_offsets
        return self.cells.take(places, mode="wrap")

    def take(self, rows: Indices) -> "Block":
        return Block(self.cells, self.row_offsets.take(rows), self.has_gaps)


class Layout:
    """Columns cut into blocks of rows. Those of one matrix are read in place, and others are copied."""

    def __init__(self, columns: Sequence[Floats]) -> None:
        self._columns = columns
        self._size = len(columns[0])
        self._block = max(1, min(self._size, _BLOCK_ROWS, max(64, _BLOCK_CELLS // len(columns))))
        self._matrix = _matrix_behind(columns)
        if self._matrix is None:
            self._row_step = 1
            offsets = [slot * self._block for slot in range(len(columns))]
        else:
            self._row_step = columns[0].strides[0] // columns[0].itemsize
            start = self._matrix.ctypes.data
            offsets = [(column.ctypes.data - start) // column.itemsize for column in columns]
        self.column_offsets: Indices = np.array(offsets, dtype=np.intp)

    def blocks(self) -> Iterator[tuple[slice, Block]]:
        """Yield each block with its rows. Its cells last until the next block."""
        row_offsets = np.arange(self._block) * self._row_step
        copied = np.zeros((len(self._columns) if self._matrix is None else 0, self._block))
        for start in range(0, self._size, self._block):
            size = min(self._block, self._size - start)
            rows = slice(start, start + size)
            if self._matrix is None:
                for slot, column in enumerate(self._columns):
                    copied[slot, :size] = column[rows]
                cells = copied.ravel()
                stretches = [cells]
            else:
                cells = self._matrix[start * self._row_step :]
                stretches = self._stretches(cells, size)
            yield rows, Block(cells, row_offsets[:size], any(np.isnan(part.min()) for part in stretches))

    def _stretches(self, cells: Floats, size: int) -> list[Floats]:
        """Return unbroken parts of the matrix that together hold the first `size` rows of the columns."""
        offsets = self.column_offsets
        if self._row_step == 1:
            return [cells[offset : offset + size] for offset in offsets.tolist()]
        return [cells[offsets.min() : offsets.max() + (size - 1) * self._row_step + 1]]


def _matrix_behind(columns: Sequence[Floats]) -> Floats | None:
    """Return the flat cells of the matrix whose columns these all are, unless copying them is quicker.

    That is so for a small part of each row, and for columns too short to be worth a look at each.
    """
    first, matrix = columns[0], columns[0].base
    if not (isinstance(matrix, np.ndarray) and matrix.flags.forc) or len(first) < _FEWEST_IN_PLACE:
        return None
    (row_step, rest), start = divmod(first.strides[0], first.itemsize), matrix.ctypes.data
    are_columns = all(
        column.base is matrix
        and (column.dtype, column.strides) == (matrix.dtype, first.strides)
        and (column.ctypes.data - start) % matrix.itemsize == 0
        for column in columns
    )
    if not are_columns or rest or not 0 < row_step <= 4 * len(columns):
        return None
    return np.asarray(matrix).ravel(order="K")
