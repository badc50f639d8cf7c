"""Sets of values of one name, as bit masks.

The tests of a model cut each name's values into *cells* that no test tells apart. A set of values is an
integer with a bit for each cell, so `&`, `|` and `^` are exact set operations. Bit 0 is the missing
value.
"""

import datetime
import math
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, count

from treegen.rules.ast.conditions import all_of, any_of, negate, opposite
from treegen.rules.ast.nodes import Atom, Compare, Comparison, Condition, IsMissing, Kind, Member, Value
from treegen.rules.ast.queries import tested_values
from treegen.rules.runtime.table import to_number

MISSING_BIT = 1
"""The cell of the missing value."""
Interval = tuple[float, float]
"""The stored numbers from the first to the second, both included."""

EXTENTS: dict[Kind, Interval] = {
    "number": (-math.inf, math.inf),
    "boolean": (0.0, 1.0),
    "date": (to_number(datetime.date.min), to_number(datetime.date.max)),
}
_MAX_MISSPELT = 200
"""Values of one input that are probed in other spellings too. Such a row passes every rule of a chain."""
_MAX_PICKS_KEPT = 256
"""The probes of one rule share most of their sets, so the latest picks are kept."""


def lowest_bit(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


def bits(mask: int) -> Iterator[int]:
    """Yield the positions of the set bits, from the lowest."""
    while mask:
        yield lowest_bit(mask)
        mask &= mask - 1


def _runs(mask: int) -> Iterator[tuple[int, int]]:
    """Yield the first and last position of each run of set bits."""
    edges = bits(mask ^ (mask << 1))
    return ((first, end - 1) for first, end in zip(edges, edges, strict=True))


class Axis(ABC):
    """The cells of one input, `let` or score. `full` is the set of all the values that it can have."""

    def __init__(self, name: str, kind: Kind, cells: int) -> None:
        self.name = name
        self.kind = kind
        self.full = (2 << cells) - 1

    def mask(self, atom: Atom) -> int:
        """Return the values for which the test is true. It must be on values that the axis was built with."""
        present = self.full & ~MISSING_BIT
        if isinstance(atom, IsMissing):
            return present if atom.negated else self.full & MISSING_BIT
        if isinstance(atom, Compare) and atom.op not in ("==", "!="):
            return present & self._beyond(atom)
        listed = 0
        for value in tested_values(atom):
            listed |= self.cell(value)
        negated = atom.negated if isinstance(atom, Member) else atom.op == "!="
        return present & (~listed if negated else listed)

    def condition(self, mask: int) -> Condition:
        """Return a short condition that holds for just these values, with thresholds spelt as in the file.

        The set is neither empty nor `full`.
        """
        present = mask & ~MISSING_BIT
        if present in (0, self.full & ~MISSING_BIT):
            return IsMissing(self.name, negated=bool(present))
        test = self._describe(present)
        return any_of([test, IsMissing(self.name)]) if mask & MISSING_BIT else test

    def _among(self, values: list[Value], negated: bool = False) -> Atom:
        if len(values) == 1:
            return Compare(self.name, "!=" if negated else "==", values[0])
        return Member(self.name, tuple(values), negated)

    def _beyond(self, atom: Compare) -> int:
        """Return the cells that pass a `<`, `<=`, `>` or `>=`. Bits outside `full` may be set too."""
        raise TypeError(f"{self.kind} has no order")

    @abstractmethod
    def cell(self, value: Value | None) -> int:
        """Return the cell that holds any given value."""

    @abstractmethod
    def pick(self, mask: int) -> Value | None:
        """Pick an ordinary member of the set: missing or infinite only if nothing else is there."""

    @abstractmethod
    def edges(self, mask: int) -> list[Value]:
        """Return values on both sides of each border of the set, as close to it as they can be."""

    @abstractmethod
    def _describe(self, present: int) -> Condition: ...


class TextAxis(Axis):
    """An axis of text: a cell for each value that is declared or tested, then one for all unseen values."""

    def __init__(self, name: str, atoms: Iterable[Atom], declared: Iterable[Value] = ()) -> None:
        self._known = list(dict.fromkeys(chain(declared, *map(tested_values, atoms))))
        self._places = {value: place for place, value in enumerate(self._known)}
        super().__init__(name, "text", len(self._known) + 1)
        self._unseen = 2 << len(self._known)
        spare = chain(["other"], (f"other {number}" for number in count(2)))
        self._members = [*self._known, next(text for text in spare if text not in self._places)]

    def cell(self, value: Value | None) -> int:
        return MISSING_BIT if value is None else 2 << self._places.get(value, len(self._known))

    def pick(self, mask: int) -> Value | None:
        return self._members[lowest_bit(mask >> 1)] if mask >> 1 else None

    def edges(self, mask: int) -> list[Value]:
        named = self._named(mask)
        unnamed = self.pick(mask if mask & self._unseen else self.full ^ mask)
        # Spellings that a careless comparison would take for a listed value.
        near = []
        if named and self._places[named[0]] < _MAX_MISSPELT:
            near = [str(named[0]).swapcase(), f"{named[0]} "]
        return [value for value in (*named, unnamed, self._members[-1], *near) if value is not None]

    def listing(self, mask: int) -> tuple[frozenset[str], bool]:
        """Return the set as some texts, and whether it holds all the others instead of those."""
        return frozenset(map(str, self._named(mask))), bool(mask & self._unseen)

    def cells(self, listed: Iterable[str], is_open: bool) -> int:
        """Return the cells that hold any of the listed texts or, if `is_open`, any of the others."""
        mask = 0
        for text in listed:
            mask |= self.cell(text)
        return self.full & ~(mask | MISSING_BIT) | self._unseen if is_open else mask

    def _named(self, mask: int) -> list[Value]:
        """Return the members, or the values left out if the unseen ones are members."""
        if mask & self._unseen:
            mask ^= self.full
        return [self._known[place] for place in bits(mask >> 1)]

    def _describe(self, present: int) -> Condition:
        return self._among(self._named(present), negated=bool(present & self._unseen))


class OrderedAxis(Axis):
    """An axis of numbers, dates or booleans. Each is discrete: no value lies between neighbouring floats.

    `bounds` is for a score, which is never missing and stays within them.
    """

    def __init__(self, name: str, kind: Kind, atoms: Iterable[Atom], bounds: Interval | None = None) -> None:
        self.kind = kind
        self._least, self._greatest = EXTENTS[kind]
        # Each cut is keyed by the first value above it, and keeps the spelling that the file gave it.
        self._cuts: dict[float, tuple[Comparison, Value]] = {1.0: (">=", True)} if kind == "boolean" else {}
        for atom in atoms:
            op = atom.op if isinstance(atom, Compare) else "=="
            for value in tested_values(atom):
                number = to_number(value)
                if op not in (">", "<=") and number > self._least:
                    self._cuts.setdefault(number, (">=", value))
                if op not in ("<", ">=") and number < self._greatest:
                    self._cuts.setdefault(self._step(number, 1), (">", value))
        self._picks: dict[int, Value | None] = {}
        self._starts = [self._least, *sorted(self._cuts)]
        super().__init__(name, kind, len(self._starts))
        if bounds is not None:
            self.full = (self.cell(bounds[1]) << 1) - self.cell(bounds[0])

    def cell(self, value: Value | None) -> int:
        return MISSING_BIT if value is None else 1 << bisect_right(self._starts, to_number(value))

    def intervals(self, mask: int) -> list[Interval]:
        """Return the set as intervals in rising order, the missing value aside."""
        return [(self._starts[first], self._end(last)) for first, last in _runs(mask >> 1)]

    def hull(self, mask: int) -> Interval:
        """Return the least and the greatest value of a set that has more than the missing one."""
        return self._starts[lowest_bit(mask >> 1)], self._end(mask.bit_length() - 2)

    def cells(self, low: float, high: float) -> int:
        """Return the cells that hold any of the stored numbers from `low` to `high`."""
        return (2 << bisect_right(self._starts, high)) - (1 << bisect_right(self._starts, low))

    def pick(self, mask: int) -> Value | None:
        if mask not in self._picks:
            if len(self._picks) == _MAX_PICKS_KEPT:
                self._picks.clear()
            self._picks[mask] = self._pick(mask)
        return self._picks[mask]

    def _pick(self, mask: int) -> Value | None:
        picked = None
        for first, last in _runs(mask >> 1):
            picked = self._plain(self._starts[first], self._end(last))
            if picked != -math.inf:
                break
        return None if picked is None else self._value(picked)

    def edges(self, mask: int) -> list[Value]:
        borders = [cell for first, last in _runs(mask >> 1) for cell in (first, last + 1)]
        tested = [
            to_number(self._cuts[self._starts[cell]][1]) for cell in borders if 0 < cell < len(self._starts)
        ]
        around = dict.fromkeys(near for at in tested for near in (self._step(at, -1), at, self._step(at, 1)))
        return [self._value(number) for number in around if self._least <= number <= self._greatest]

    def _beyond(self, atom: Compare) -> int:
        # A negative integer has every higher bit set, so `-cell` is that cell and all above it.
        cell = self.cell(atom.value)
        above = -cell if atom.op in ("<", ">=") else -(cell << 1)
        return above if atom.op in (">", ">=") else ~above

    def _describe(self, present: int) -> Condition:
        if self.kind == "boolean":
            is_true = Compare(self.name, "==", True)
            return is_true if present == self.cell(True) else negate(is_true)
        points: list[Value] = []
        tests: list[Condition] = []
        for first, last, excluded in self._ranges(present):
            if first == last and (point := self._only_value(first)) is not None:
                points.append(point)
                continue
            parts: list[Condition] = []
            if first > 0:
                parts.append(Compare(self.name, *self._cuts[self._starts[first]]))
            if last + 1 < len(self._starts):
                parts.append(opposite(Compare(self.name, *self._cuts[self._starts[last + 1]])))
            if excluded:
                parts.append(self._among(excluded, negated=True))
            tests.append(all_of(parts))
        return any_of([self._among(points), *tests] if points else tests)

    def _ranges(self, present: int) -> list[tuple[int, int, list[Value]]]:
        """List the set's ranges, each as its first cell, its last cell and the single values left out."""
        ranges: list[tuple[int, int, list[Value]]] = []
        for first, last in _runs(present >> 1):
            if ranges and ranges[-1][1] == first - 2 and (skipped := self._only_value(first - 1)) is not None:
                first, _, excluded = ranges.pop()
                excluded.append(skipped)
                ranges.append((first, last, excluded))
            else:
                ranges.append((first, last, []))
        return ranges

    def _only_value(self, cell: int) -> Value | None:
        """Return the value of a cell that has only one, if a rule file can spell it."""
        start = self._starts[cell]
        return self._value(start) if start == self._end(cell) and math.isfinite(start) else None

    def _end(self, cell: int) -> float:
        """Return the greatest value of a cell."""
        return self._step(self._starts[cell + 1], -1) if cell + 1 < len(self._starts) else self._greatest

    def _step(self, number: float, direction: int) -> float:
        """Return the next value up (1) or down (-1)."""
        return math.nextafter(number, direction * math.inf) if self.kind == "number" else number + direction

    def _plain(self, low: float, high: float) -> float:
        if self.kind != "date":
            return plain_number(low, high)
        if (low, high) == EXTENTS["date"]:
            return to_number(datetime.date(2000, 1, 1))
        return high if low == self._least else low

    def _value(self, number: float) -> Value:
        if self.kind == "date":
            return datetime.date.fromordinal(int(number))
        return bool(number) if self.kind == "boolean" else number + 0.0


def plain_number(low: float, high: float) -> float:
    """Return a number with few digits between these two, and near a finite one of them."""
    if low == high:
        return low
    if low == -math.inf:
        return 1.0 if high == math.inf else float(math.floor(high))
    if (whole := float(math.ceil(low))) <= high:
        return whole
    middle = low / 2 + high / 2
    shortened = (float(f"{middle:.{digits}g}") for digits in range(1, 17))
    return next((number for number in shortened if low <= number <= high), low)
