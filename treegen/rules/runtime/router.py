"""Sending many rows down trees at once.

Every condition is compiled to steps of one kind: is this column above a threshold, not above it, or
missing? All rows then take one step together, whatever node each is at, so the cost is the depth and not
the size. Columns are laid out as blocks of flat cells, so that one `take` fetches a different column for
every row. In a long list of branches, a `Shortcut` takes each row straight to the first that may hold.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from treegen.rules.ast.conditions import operands, or_missing, without_not
from treegen.rules.ast.nodes import And, Compare, Condition, Decision, IsMissing, Member, Node, Or, Value
from treegen.rules.ast.walk import fold_tree, terminals
from treegen.rules.runtime.shortcuts import Cuts, Shortcut
from treegen.rules.runtime.table import Column, Floats, Indices, Table, to_number

_BLOCK_ROWS = 8192
"""Few enough that a block's working arrays stay in the processor's cache."""
_BLOCK_CELLS = 2**22

_EXITS = 3
"""A step's address is a multiple of this; adding 0, 1 or 2 picks the exit for below, above or missing."""
_UNSEEN = -1.0
"""The code of a text that no test names."""

_SHORTEST_RUN = 64
"""A list's first so many branches get no shortcut, since most rows may end there. Nor does a shorter run."""
_LONGEST_RUN = 1_000
"""The most branches of one shortcut, whose size grows with their square."""
_STEPS_PER_COLUMN = 8
"""A shortcut takes as long for each column as about so many steps."""


class _Run(NamedTuple):
    """Neighbouring branches: the tests that each needs, their addresses, and then that of what follows."""

    tests: list[list[Cuts]]
    entries: Indices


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
        self._runs: dict[int, _Run] = {}
        self._shortcuts: dict[int, Shortcut] = {}
        # The first addresses are the terminals, which lead to themselves. All trees share them.
        sizes = [sum(1 for _ in terminals(root)) for root in roots]
        self._first_run = _EXITS * max(sizes)
        # So do the next, where rows wait for the shortcut through a run.
        self._ends = self._first_run + _EXITS * sum(size // _SHORTEST_RUN for size in sizes)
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
            conditions = [without_not(branch.condition) for branch in node.branches if branch.condition]
            starts = range(_SHORTEST_RUN, len(conditions) - _SHORTEST_RUN, _LONGEST_RUN)
            entries = list(bodies)
            for place in reversed(range(len(conditions))):
                entries[place] = self._condition(conditions[place], bodies[place], entries[place + 1])
                if place in starts:
                    stop = place + _LONGEST_RUN
                    entries[place] = self._run(conditions[place:stop], entries[place : stop + 1])
            return entries[0]

        addresses = count(0, _EXITS)
        return fold_tree(root, lambda _: next(addresses), join)

    def _run(self, conditions: list[Condition], entries: list[int]) -> int:
        """Return the address by which to enter these branches: that of a shortcut, if one pays."""
        tests = [list(self._needed_tests(condition)) for condition in conditions]
        names = {test.name for own in tests for test in own}
        if not 0 < len(names) * _STEPS_PER_COLUMN <= len(conditions):
            return entries[0]
        address = self._first_run + _EXITS * len(self._runs)
        self._runs[address] = _Run(tests, np.array(entries, dtype=np.intp))
        return address

    def _needed_tests(self, condition: Condition) -> Iterator[Cuts]:
        """Yield tests that must hold for the condition to be true."""
        for part in operands(condition) if isinstance(condition, And) else [condition]:
            if isinstance(part, Compare | Member):
                yield self._cuts(part, False)
            elif (test := or_missing(part)) is not None:
                yield self._cuts(test, True)

    def _condition(self, condition: Condition, yes: int, no: int) -> int:
        """Compile a condition, and return its address. This recurses only as deep as parentheses nest."""
        if isinstance(condition, Compare | Member):
            return self._test(self._cuts(condition, False), yes, no)
        if isinstance(condition, IsMissing):
            known, missing = (yes, no) if condition.negated else (no, yes)
            return self._step(condition.name, 0.0, known, known, missing)
        if (test := or_missing(condition)) is not None:
            return self._test(self._cuts(test, True), yes, no)
        assert isinstance(condition, And | Or)
        for operand in reversed(condition.operands):
            entry = self._condition(operand, yes, no)
            yes, no = (entry, no) if isinstance(condition, And) else (yes, entry)
        return entry

    def _cuts(self, test: Compare | Member, holds_if_missing: bool) -> Cuts:
        name = test.name
        if isinstance(test, Compare) and test.op not in ("==", "!="):
            threshold = to_number(test.value)
            if test.op in ("<", ">="):
                threshold = math.nextafter(threshold, -math.inf)
            return Cuts(name, (threshold,), test.op in ("<", "<="), holds_if_missing)
        if isinstance(test, Member):
            values, negated = test.values, test.negated
        else:
            values, negated = (test.value,), test.op == "!="
        # Edges of the runs of matching values: a value matches if an odd number of edges lie below it.
        edges: list[float] = []
        for number in sorted({self._stored(name, value) for value in values}):
            before = math.nextafter(number, -math.inf) if isinstance(values[0], float) else number - 1
            if edges and edges[-1] == before:
                edges[-1] = number
            else:
                edges += [before, number]
        return Cuts(name, edges, negated, holds_if_missing)

    def _test(self, test: Cuts, yes: int, no: int) -> int:
        """Compile a test as a binary search of its edges, and return its address."""
        name, edges, holds_below, holds_if_missing = test
        missing = yes if holds_if_missing else no

        def search(low: int, high: int) -> int:
            if low == high:
                return yes if low % 2 != holds_below else no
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
                reached = self._descend(
                    np.full(len(row_offsets), entry), cells, row_offsets, offset_at, has_gaps
                )
                while self._runs and (run := int(reached.max())) >= self._first_run:
                    waiting = np.flatnonzero(reached == run)
                    own_offsets = row_offsets.take(waiting)
                    address = self._skip(run, cells, own_offsets, layout.column_offsets)
                    reached[waiting] = self._descend(address, cells, own_offsets, offset_at, has_gaps)
                reached //= _EXITS
                yield rows, tree, reached

    def _skip(self, run: int, cells: Floats, row_offsets: Indices, column_offsets: Indices) -> Indices:
        """Return the address of the first branch of the run that each row may take, or of what follows it."""
        if run not in self._shortcuts:
            self._shortcuts[run] = Shortcut(self._runs[run].tests)
        shortcut = self._shortcuts[run]
        columns = {
            name: cells.take(row_offsets + column_offsets[self._slots[name]]) for name in shortcut.names
        }
        return self._runs[run].entries.take(shortcut.first_branches(columns, len(row_offsets)))

    def _recoded(self, name: str, column: Column) -> Floats:
        """Return the column's numbers, with text in the router's own codes."""
        if name not in self._codes:
            return column.data
        codes = np.array([*(self._codes[name].get(level, _UNSEEN) for level in column.levels), math.nan])
        return codes[np.nan_to_num(column.data, nan=-1).astype(np.intp)]

    def _descend(
        self, address: Indices, cells: Floats, row_offsets: Indices, offset_at: Indices, has_gaps: bool
    ) -> Indices:
        """Step rows on from their addresses, until each is at a terminal or a shortcut."""
        rows = np.arange(len(row_offsets))
        reached = address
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
        return reached

    def route_one(self, table: Table) -> Indices:
        """Return the terminal that each row reaches, for a router of one tree."""
        reached = np.empty(table.size, dtype=np.intp)
        for rows, _, ends in self.route(table):
            reached[rows] = ends
        return reached
