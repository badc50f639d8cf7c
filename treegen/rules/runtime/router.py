"""Sending many rows down trees at once.

Every condition is compiled to steps of one kind: is this column above a threshold, not above it, or
missing? All rows then take one step together, whatever node each is at, so the cost is the depth and not
the size. In a long list of branches, a `Shortcut` takes each row straight to the first that may hold.
For a large table the first steps are unrolled into a complete tree, where arithmetic finds the next step.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegen.rules.ast.conditions import operands, or_missing, without_not
from treegen.rules.ast.nodes import And, Compare, Condition, Decision, IsMissing, Member, Node, Or, Value
from treegen.rules.ast.walk import fold_tree, terminals
from treegen.rules.runtime.layout import Block, Layout
from treegen.rules.runtime.shortcuts import Cuts, Shortcut
from treegen.rules.runtime.table import Column, Floats, Indices, Table, to_number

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

_UNROLLED_ROWS = 30_000
"""With fewer rows, unrolling a tree's first steps takes longer than it saves."""
_UNROLLED_PATHS = 1024
_UNROLLED_PATHS_IN_ALL = 2**17
"""Unrolling stops past so many paths, in one tree or in all together, since it multiplies their size."""
_SAMPLE_STRIDE = 251
"""One row in so many tells whether most are still moving. That affects only the speed."""


class _Run(NamedTuple):
    """Neighbouring branches: the tests that each needs, their addresses, and then that of what follows."""

    tests: list[list[Cuts]]
    entries: Indices


class _Level(NamedTuple):
    """The step at the end of each path of one length. A path's number has a digit for each exit taken."""

    addresses: Indices
    offsets: Indices
    thresholds: Floats
    is_moving: NDArray[np.bool_]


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
        unrolled: dict[tuple[int, bool], list[_Level]] = {}
        for rows, block in layout.blocks():
            for tree, entry in enumerate(self._entries):
                if table.size < _UNROLLED_ROWS:
                    address = np.full(len(block.row_offsets), entry)
                else:
                    if (tree, block.has_gaps) not in unrolled:
                        unrolled[tree, block.has_gaps] = self._unroll(entry, offset_at, block.has_gaps)
                    address = _first_steps(unrolled[tree, block.has_gaps], block)
                reached = self._descend(address, block, offset_at)
                while self._runs and (run := int(reached.max())) >= self._first_run:
                    waiting = np.flatnonzero(reached == run)
                    part = block.take(waiting)
                    address = self._skip(run, part, layout.column_offsets)
                    reached[waiting] = self._descend(address, part, offset_at)
                reached //= _EXITS
                yield rows, tree, reached

    def _unroll(self, entry: int, offset_at: Indices, has_gaps: bool) -> list[_Level]:
        """List the first steps from an address by path, so that a row's next step needs no look-up."""
        exits = np.arange(_exits_used(has_gaps))
        most_paths = min(_UNROLLED_PATHS, _UNROLLED_PATHS_IN_ALL // len(self._entries))
        addresses, levels = np.array([entry]), []
        while True:
            is_moving = addresses >= self._ends
            levels.append(_Level(addresses, offset_at[addresses], self._threshold_at[addresses], is_moving))
            if len(addresses) >= most_paths or not is_moving.any():
                return levels
            addresses = self._exit_at[addresses[:, None] + exits].ravel()

    def _skip(self, run: int, block: Block, column_offsets: Indices) -> Indices:
        """Return the address of the first branch of the run that each row may take, or of what follows it."""
        if run not in self._shortcuts:
            self._shortcuts[run] = Shortcut(self._runs[run].tests)
        shortcut = self._shortcuts[run]
        columns = {name: block.column(column_offsets[self._slots[name]]) for name in shortcut.names}
        return self._runs[run].entries.take(shortcut.first_branches(columns, len(block.row_offsets)))

    def _recoded(self, name: str, column: Column) -> Floats:
        """Return the column's numbers, with text in the router's own codes."""
        if name not in self._codes:
            return column.data
        codes = np.array([*(self._codes[name].get(level, _UNSEEN) for level in column.levels), math.nan])
        return codes.take(column.distinct()[1])

    def _descend(self, address: Indices, block: Block, offset_at: Indices) -> Indices:
        """Step rows on from their addresses, until each is at a terminal or a shortcut."""
        while moving := np.count_nonzero(address >= self._ends):
            if moving * 2 <= len(address):  # Go on without the rows that have arrived, once they are half.
                rest = np.flatnonzero(address >= self._ends)
                address[rest] = self._descend(address.take(rest), block.take(rest), offset_at)
                break
            values = block.values(offset_at, address)
            address += _exits_taken(values, self._threshold_at.take(address, mode="wrap"), block.has_gaps)
            address = self._exit_at.take(address, mode="wrap")
        return address

    def route_one(self, table: Table) -> Indices:
        """Return the terminal that each row reaches, for a router of one tree."""
        reached = np.empty(table.size, dtype=np.intp)
        for rows, _, ends in self.route(table):
            reached[rows] = ends
        return reached


def _exits_used(has_gaps: bool) -> int:
    return _EXITS if has_gaps else 2


def _exits_taken(values: Floats, thresholds: Floats, has_gaps: bool) -> NDArray[np.uint8]:
    """Return 0 for each value that is not above its threshold, 1 if it is, and 2 if it is missing."""
    exits = (values > thresholds).view(np.uint8)
    if has_gaps:
        exits += np.isnan(values).view(np.uint8) * np.uint8(2)
    return exits


def _first_steps(levels: list[_Level], block: Block) -> Indices:
    """Take unrolled steps until about half of the rows have arrived. Return each row's address."""
    root, *below = levels
    if not below:
        return np.full(len(block.row_offsets), root.addresses[0])
    exits = _exits_used(block.has_gaps)
    # Paths are computed in the narrowest integers, and widened only to serve as indices.
    paths = _exits_taken(block.column(root.offsets[0]), root.thresholds, block.has_gaps)
    for level in below:
        indices = paths.astype(np.intp)
        sample = level.is_moving.take(indices[::_SAMPLE_STRIDE])
        if level is below[-1] or 2 * np.count_nonzero(sample) <= len(sample):
            break
        values = block.values(level.offsets, indices)
        paths = paths.astype(np.min_scalar_type(len(level.addresses) * exits - 1), copy=False)
        paths *= exits
        paths += _exits_taken(values, level.thresholds.take(indices, mode="wrap"), block.has_gaps)
    return level.addresses.take(indices, mode="wrap")
