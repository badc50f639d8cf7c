import numpy as np
import pytest

from treegen.rules.runtime.layout import Layout

MATRIX = np.arange(40_000 * 4, dtype=float).reshape(-1, 4).copy()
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
    "a reshaped vector": list(np.arange(160_000.0).reshape(-1, 4).T),
    "later rows, column-major": list(np.asfortranarray(MATRIX)[5:].T),
    "a row beside a column": [MATRIX.ravel()[:40_000], MATRIX[:, 1]],
    "a constant": [np.broadcast_to(MATRIX[3, :1], 40_000)],
    "no rows": [np.zeros(0)],
}


@pytest.mark.parametrize("columns", VIEWS.values(), ids=VIEWS)
def test_offsets_find_every_cell(columns):
    layout = Layout(columns)
    found = np.full((len(columns), len(columns[0])), np.nan)
    for rows, block in layout.blocks():
        found[:, rows] = [block.column(offset) for offset in layout.column_offsets]
    assert np.array_equal(found, columns)


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_is_read_in_place(order):
    matrix = MATRIX.copy(order)
    assert all(np.shares_memory(block.cells, matrix) for _, block in Layout(list(matrix.T)).blocks())


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("row", [0, 31_999, 32_000, 39_999])
@pytest.mark.parametrize("column", [1, 3])
def test_a_missing_value_is_noticed_in_its_block(order, row, column):
    matrix = MATRIX.copy(order)
    matrix[row, column] = np.nan
    for rows, block in Layout([matrix[:, 3], matrix[:, 1]]).blocks():
        assert block.has_gaps == (rows.start <= row < rows.stop)
