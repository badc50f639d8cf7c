import numpy as np
import pytest

from treegen.rules.runtime.router import Layout

MATRIX = np.arange(20_000 * 4, dtype=float).reshape(-1, 4).copy()
VIEWS = {
    "row-major": list(MATRIX.T),
    "reordered and repeated": [MATRIX[:, 3], MATRIX[:, 0], MATRIX[:, 3]],
    "column-major": list(np.asfortranarray(MATRIX).T),
    "later rows": list(MATRIX[5:].T),
    "earlier rows": list(MATRIX[:-5].T),
    "every other row": list(MATRIX[::2].T),
    "upside down": list(MATRIX[::-1].T),
    "beside a computed column": [MATRIX[:, 1], MATRIX[:, 2] + 1],
    "integers seen as floats": list(MATRIX.astype(np.int64).view(np.float64).T),
    "no rows": [np.zeros(0)],
}


@pytest.mark.parametrize("columns", VIEWS.values(), ids=VIEWS)
def test_offsets_find_every_cell(columns):
    layout = Layout(columns)
    found = np.full((len(columns), len(columns[0])), np.nan)
    for rows, cells, row_offsets in layout.blocks():
        found[:, rows] = cells[layout.column_offsets[:, None] + row_offsets]
    assert np.array_equal(found, columns)


def test_a_row_major_matrix_is_read_in_place():
    assert all(np.shares_memory(cells, MATRIX) for _, cells, _ in Layout(VIEWS["row-major"]).blocks())
