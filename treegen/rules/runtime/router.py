"""Sending many rows down trees at once.

Every condition is compiled to steps of one kind: is this column above a threshold, not above it, or
missing? All rows then take one step together, whatever node each is at, so the cost is the depth and not
the size. Columns are laid out as blocks of flat cells, so that one `take` fetches a different column for
every row.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from treegen.rules.ast.conditions import or_missing, without_not
from treegen.rules.ast.nodes import And, Compare, Condition, Decision, IsMissing, Member, Node, Or, Value
from treegen.rules.ast.walk import fold_tree, terminals
from treegen.rules.runtime.table import Column, Floats, Indices, Table, to_number

_BLOCK_ROWS = 8192
"""Few enough that a block's working arrays stay in the processor's cache."""
_BLOCK_CELLS = 2**22

_EXITS = 3
"""A step's address is a multiple of this; adding 0, 1 or 2 picks the exit for below, above or missing."""
_UNSEEN = -1.0
"""The code of a text that no test names."""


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


class Router:
    """Trees compiled to arrays that hold, by a step's address, its column, its threshold and its exits."""

    def __init__(self, roots: Sequence[Node]) -> None:
        self._slots: dict[str, int] = {}
        self._codes: dict[str, dict[str, float]] = {}
        # The first addresses are the terminals, which lead to themselves. All trees share them.
        self._ends = _EXITS * max(sum(1 for _ in terminals(root)) for root in roots)
        self._exits = [address - address % _EXITS for address in range(self._ends)]
        self._tests = [(0, 0.0)] * (self._ends // _EXITS)
        self._entries = [self._compile(root) for root in roots]
        slots, thresholds = zip(*self._tests, strict=True)
        self._slot_at = np.repeat(np.array(slots, dtype=np.intp), _EXITS)
        self._threshold_at = np.repeat(np.array(thresholds), _EXITS)
        self._exit_at = np.array(self._exits, dtype=np.intp)
        del self._exits, self._tests

    def _compile(self, root: Node) -> int:
        def join(node: Decision, bodies: list[int]) -> int:
            entry = bodies[-1]
            for branch, body in zip(node.branches[-2::-1], bodies[-2::-1], strict=True):
                assert branch.condition is not None
                entry = self._condition(without_not(branch.condition), body, entry)
            return entry

        addresses = count(0, _EXITS)
        return fold_tree(root, lambda _: next(addresses), join)

    def _condition(self, condition: Condition, yes: int, no: int) -> int:
        """Compile a condition, and return its address. This recurses only as deep as parentheses nest."""
        if isinstance(condition, Compare | Member):
            return self._test(condition, yes, no, no)
        if isinstance(condition, IsMissing):
            known, missing = (yes, no) if condition.negated else (no, yes)
            return self._step(condition.name, 0.0, known, known, missing)
        if (test := or_missing(condition)) is not None:
            return self._test(test, yes, no, yes)
        assert isinstance(condition, And | Or)
        for operand in reversed(condition.operands):
            entry = self._condition(operand, yes, no)
            yes, no = (entry, no) if isinstance(condition, And) else (yes, entry)
        return entry

    def _test(self, test: Compare | Member, yes: int, no: int, missing: int) -> int:
        name = test.name
        if isinstance(test, Compare) and test.op not in ("==", "!="):
            threshold = to_number(test.value)
            if test.op in ("<", ">="):
                threshold = math.nextafter(threshold, -math.inf)
            below, above = (yes, no) if test.op in ("<", "<=") else (no, yes)
            return self._step(name, threshold, below, above, missing)
        if isinstance(test, Member):
            values, negated = test.values, test.negated
        else:
            values, negated = (test.value,), test.op == "!="
        # Edges of the runs of matching values: a value matches if an odd number of edges lie below it.
        edges: list[float] = []
        for number in sorted(self._stored(name, value) for value in values):
            before = math.nextafter(number, -math.inf) if isinstance(values[0], float) else number - 1
            if edges and edges[-1] == before:
                edges[-1] = number
            else:
                edges += [before, number]

        def search(low: int, high: int) -> int:
            if low == high:
                return yes if low % 2 != negated else no
            middle = (low + high) // 2
            return self._step(name, edges[middle], search(low, middle), search(middle + 1, high), missing)

        return search(0, len(edges))

    def _stored(self, name: str, value: Value) -> float:
        """Return the number that stands for a tested value. Each text of a column gets the next code."""
        if not isinstance(value, str):
            return to_number(value)
        codes = self._codes.setdefault(name, {})
        return codes.setdefault(value, float(len(codes)))

    def _step(self, name: str, threshold: float, below: int, above: int, missing: int) -> int:
        """Add a step with these three exits, and return its address."""
        self._tests.append((self._slots.setdefault(name, len(self._slots)), threshold))
        self._exits += (below, above, missing)
        return len(self._exits) - _EXITS

    def route(self, table: Table) -> Iterator[tuple[slice, int, Indices]]:
        """Yield for each block and each tree: the rows, the tree, and the terminal that each row reaches."""
        columns = [self._recoded(name, table.columns[name]) for name in self._slots]
        layout = Layout(columns or [np.zeros(table.size)])
        offset_at = layout.column_offsets.take(self._slot_at)
        for rows, cells, row_offsets in layout.blocks():
            has_gaps = bool(np.isnan(cells.min()))
            for tree, entry in enumerate(self._entries):
                yield rows, tree, self._descend(entry, cells, row_offsets, offset_at, has_gaps)

    def _recoded(self, name: str, column: Column) -> Floats:
        """Return the column's numbers, with text in the router's own codes."""
        if name not in self._codes:
            return column.data
        codes = np.array([*(self._codes[name].get(level, _UNSEEN) for level in column.levels), math.nan])
        return codes[np.nan_to_num(column.data, nan=-1).astype(np.intp)]

    def _descend(
        self, entry: int, cells: Floats, row_offsets: Indices, offset_at: Indices, has_gaps: bool
    ) -> Indices:
        """Step all the rows of a block down one tree, and return their terminals."""
        rows = np.arange(len(row_offsets))
        reached = address = np.full(len(rows), entry)
        while moving := np.count_nonzero(address >= self._ends):
            if moving * 2 <= len(rows):  # Drop the rows that have arrived, once they are half.
                reached[rows] = address
                keep = np.flatnonzero(address >= self._ends)
                rows, row_offsets, address = rows.take(keep), row_offsets.take(keep), address.take(keep)
            place = offset_at.take(address, mode="wrap")
            place += row_offsets
            value = cells.take(place, mode="wrap")
            way = (value > self._threshold_at.take(address, mode="wrap")).view(np.uint8)
            if has_gaps:
                way += np.isnan(value).view(np.uint8) * np.uint8(2)
            address = self._exit_at.take(address + way, mode="wrap")
        reached[rows] = address
        reached //= _EXITS
        return reached

    def route_one(self, table: Table) -> Indices:
        """Return the terminal that each row reaches, for a router of one tree."""
        reached = np.empty(table.size, dtype=np.intp)
        for rows, _, ends in self.route(table):
            reached[rows] = ends
        return reached
