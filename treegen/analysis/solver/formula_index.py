"""Finding which of many formulas may hold in a box, without visiting each. A set of them is a bit mask."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, bits, lowest_bit
from treegen.analysis.solver.formulas import Box, Formula, Junction, Within, axes_in, hull

_MAX_CELLS_LISTED = 8
"""A set of so few values is looked up cell by cell, and a larger one by its first and last cell."""
_MASKS_REMEMBERED = 64


class Cover(NamedTuple):
    """The formulas that hold throughout a box, and those that would but for one or two of their tests."""

    whole: int
    but_for_one: int
    but_for_two: int


class FormulaIndex:
    """Formulas by the values that they allow each name. The index is built when it is first asked.

    The `free` axes are those on which `evade` may choose values.
    """

    def __init__(self, formulas: Sequence[Formula], free: Container[Axis] = ()) -> None:
        self.formulas = formulas
        self._free = free

    def meeting(self, box: Box, among: int) -> int:
        """Return the formulas that may hold somewhere in the box. The others certainly do not."""
        indexes = self._indexes
        for axis, mask in box.items():
            if among and (index := indexes.get(axis)) is not None:
                among &= index.meeting(mask)
        return among

    def cover(self, box: Box, among: int) -> Cover:
        """Find formulas that cover the box, or nearly. It considers only those that are an `and` of tests."""
        whole = up_to_one = up_to_two = among & self._boxes
        for axis, index in self._indexes.items():
            if not up_to_two:
                break
            covering = index.covering(box.get(axis, axis.full))
            up_to_two = up_to_two & covering | up_to_one
            up_to_one = up_to_one & covering | whole
            whole &= covering
        return Cover(whole, up_to_one ^ whole, up_to_two ^ up_to_one)

    def evade(self, box: Box, among: int, fixed: Container[Axis]) -> tuple[Box, int]:
        """Find values in the box that fail every formula which tests their name, other than `fixed` names.

        Returns them with the formulas that are left. Like a pure literal, such a value is as good as any
        other for making the formulas false.
        """
        evading: Box = {}
        indexes = self._indexes
        # Names that are confined already come first, so that others may keep their ordinary values.
        for axis in box | indexes:
            if not among:
                break
            index = indexes.get(axis)
            if index is None or axis in fixed or axis not in self._free:
                continue
            testing = among & index.testing
            if testing and (mask := index.failing(testing, box.get(axis, axis.full))):
                evading[axis] = mask
                among ^= testing
        return evading, among

    def axes(self, among: int) -> dict[Axis, None]:
        """Return the axes that the formulas test, as an ordered set."""
        return {axis: None for axis, index in self._indexes.items() if among & index.testing}

    @cached_property
    def _boxes(self) -> int:
        """The formulas that are nothing but bounds."""
        return sum(1 << place for place, formula in enumerate(self.formulas) if _is_box(formula))

    @cached_property
    def _indexes(self) -> dict[Axis, "_AxisIndex"]:
        tests: dict[Axis, list[tuple[int, int]]] = defaultdict(list)
        for place, formula in enumerate(self.formulas):
            around = hull(formula)
            for axis in around if _is_box(formula) else axes_in([formula]):
                tests[axis].append((place, around.get(axis, axis.full)))
        everything = (1 << len(self.formulas)) - 1
        return {axis: _AxisIndex(masks, everything) for axis, masks in tests.items()}


def _is_box(formula: Formula) -> bool:
    if isinstance(formula, Junction):
        return formula.is_and and all(isinstance(part, Within) for part in formula.parts)
    return formula is not False


class _AxisIndex:
    """The formulas that test one name, by the cells that they allow. The others allow every cell."""

    def __init__(self, tests: list[tuple[int, int]], everything: int) -> None:
        self._tests = tests
        self.testing = sum(1 << place for place, _ in tests)
        self._others = everything ^ self.testing
        self._allowing_missing = sum(1 << place for place, mask in tests if mask & MISSING_BIT)
        present = [(place, mask & ~MISSING_BIT) for place, mask in tests if mask != MISSING_BIT]
        self._by_first = _PrefixSets((lowest_bit(cells), place) for place, cells in present)
        self._by_last = _PrefixSets((1 - cells.bit_length(), place) for place, cells in present)
        self._with_gaps = sum(1 << place for place, cells in present if cells & (cells + (cells & -cells)))
        # A search narrows one name at a time, so it asks about the others' sets again and again.
        self.meeting = lru_cache(_MASKS_REMEMBERED)(self._meeting)
        self.covering = lru_cache(_MASKS_REMEMBERED)(self._covering)

    def _meeting(self, mask: int) -> int:
        """Return the formulas that may allow one of these values."""
        found = self._allowing_missing if mask & MISSING_BIT else 0
        cells = mask & ~MISSING_BIT
        if cells.bit_count() <= _MAX_CELLS_LISTED:
            for cell in bits(cells):
                found |= self._allowing(cell)
        else:
            found |= self._by_first.up_to(cells.bit_length() - 1) & self._by_last.up_to(-lowest_bit(cells))
        return found | self._others

    def _covering(self, mask: int) -> int:
        """Return formulas that certainly allow all of these values."""
        found = self._allowing_missing if mask & MISSING_BIT else self.testing
        cells = mask & ~MISSING_BIT
        if cells.bit_count() <= _MAX_CELLS_LISTED:
            for cell in bits(cells):
                found &= self._allowing(cell)
        elif found:
            found &= self._by_first.up_to(lowest_bit(cells)) & self._by_last.up_to(1 - cells.bit_length())
            found ^= found & self._with_gaps
        return found | self._others

    def failing(self, formulas: int, mask: int) -> int:
        """Return values of the set that none of the formulas allows: missing, or else at its two ends."""
        found = 0 if formulas & self._allowing_missing else mask & MISSING_BIT
        if cells := mask & ~MISSING_BIT:
            if not formulas & self._by_first.up_to(lowest_bit(cells)):
                first = self._by_first.least_key(formulas)
                found |= cells if first is None else cells & ((1 << first) - 1)
            if not formulas & self._by_last.up_to(1 - cells.bit_length()):
                last = self._by_last.least_key(formulas)
                found |= cells if last is None else cells & -(2 << -last)
        return found

    def _allowing(self, cell: int) -> int:
        if self._with_gaps:
            return self._by_edge.up_to(cell)
        return self._by_first.up_to(cell) & self._by_last.up_to(-cell)

    @cached_property
    def _by_edge(self) -> "_PrefixSets":
        """A formula allows a cell if an odd number of its set's edges lie at or below it."""
        return _PrefixSets((edge, place) for place, mask in self._tests for edge in bits(mask ^ (mask << 1)))


class _PrefixSets:
    """Finds, for any key, the set of formulas that have an odd number of keys up to it."""

    def __init__(self, keyed_places: Iterable[tuple[int, int]]) -> None:
        sets, formulas = {}, 0
        for key, place in sorted(keyed_places):
            formulas = sets[key] = formulas ^ 1 << place
        self._keys, self._sets = list(sets), [0, *sets.values()]

    def up_to(self, key: int) -> int:
        return self._sets[bisect_right(self._keys, key)]

    def least_key(self, formulas: int) -> int | None:
        """Return the least key that one of the formulas has, where none has several."""
        place = bisect_left(self._sets, 1, key=formulas.__and__)
        return self._keys[place - 1] if place < len(self._sets) else None
