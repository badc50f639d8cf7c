"""Columns as blocks of flat cells, so that one `take` can fetch a different column for every row."""

from collections.abc import Iterator, Sequence

import numpy as np

from treegen.rules.runtime.table import Floats, Indices

_BLOCK_ROWS = 8192
"""Few enough that a block's working arrays stay in the processor's cache."""
_BLOCK_CELLS = 2**22


class Layout:
    """Columns cut into blocks of rows. In a block, a cell lies at its column's offset plus its row's."""

    def __init__(self, columns: Sequence[Floats]) -> None:
        self._columns = columns
        self._size = len(columns[0])
        self._block = max(1, min(self._size, _BLOCK_ROWS, max(64, _BLOCK_CELLS // len(columns))))
        # A row-major matrix is read in place, since copying its columns out makes scoring a quarter slower.
        self._matrix = _matrix_behind(columns)
        if self._matrix is None:
            offsets = [slot * self._block for slot in range(len(columns))]
        else:
            offsets = [
                (column.ctypes.data - self._matrix.ctypes.data) // column.itemsize for column in columns
            ]
        self.column_offsets: Indices = np.array(offsets, dtype=np.intp)

    def blocks(self) -> Iterator[tuple[slice, Floats, Indices]]:
        """Yield each block's rows, its cells, which last until the next block, and its rows' offsets."""
        matrix = self._matrix
        row_offsets = np.arange(self._block) * (1 if matrix is None else matrix.shape[1])
        copied = np.zeros((len(self._columns) if matrix is None else 0, self._block))
        for start in range(0, self._size, self._block):
            size = min(self._block, self._size - start)
            rows = slice(start, start + size)
            if matrix is None:
                for slot, column in enumerate(self._columns):
                    copied[slot, :size] = column[rows]
            yield rows, (copied if matrix is None else matrix[rows]).ravel(), row_offsets[:size]


def _matrix_behind(columns: Sequence[Floats]) -> Floats | None:
    """Return the row-major matrix whose columns these all are, unless they are a small part of it."""
    matrix = columns[0].base
    if not (isinstance(matrix, np.ndarray) and matrix.ndim == 2 and matrix.flags.c_contiguous):
        return None
    row_bytes = matrix.shape[1] * matrix.itemsize
    are_columns = all(
        column.base is matrix
        and (column.dtype, column.shape, column.strides) == (matrix.dtype, matrix.shape[:1], (row_bytes,))
        and column.ctypes.data - matrix.ctypes.data in range(0, row_bytes, matrix.itemsize)
        for column in columns
    )
    return np.asarray(matrix) if are_columns and len(columns) * 4 >= matrix.shape[1] else None
