"""Reading a `Cut` from the conditions of a chain, and writing it back in the plainest form."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treegen.errors import TreegenError
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import all_of, any_of, atoms, negate, opposite, without_not
from treegen.rules.ast.nodes import Atom, Compare, Condition, IsMissing, Kind, Member, Program, Value
from treegen.rules.runtime.table import to_number
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name
from treegen.rules.value_sets import from_condition
from treegen.shaping.sides import Cut, Edge, Side

_EQUALITIES = ("==", "!=")
_MAX_QUOTED = 100


class NoCutError(TreegenError):
    """A node that does not divide its rows along one column."""


class _Cells:
    """The parts into which some tests divide a column. The last is of the missing values.

    Thresholds give a cell below each edge, and one above. Categories give one each, after one for all others.
    """

    def __init__(self, kind: Kind, tests: Sequence[Atom], is_ranged: bool) -> None:
        self.edges: list[Edge] = []
        self.values: list[Value] = []
        self._codes: dict[Value, float] = {}
        if is_ranged:
            edges = sorted(
                (edge for test in tests for edge in _edges(test)), key=lambda e: e.alias is not None
            )
            self.edges = [edge for _, edge in sorted({edge.limit: edge for edge in edges}.items())]
            self._points = np.array([*(edge.limit for edge in self.edges), math.inf])
        else:
            named = (value for test in tests for value in queries.tested_values(test))
            self.values = [False, True] if kind == "boolean" else list(dict.fromkeys(named))
            self._codes = {value: float(code) for code, value in enumerate(self.values)}
            self._points = np.arange(0.0 if kind == "boolean" else -1.0, len(self.values))

    def __len__(self) -> int:
        return len(self._points) + 1

    def where(self, condition: Condition) -> NDArray[np.bool_]:
        """Mark the cells in which a condition is true."""
        values = from_condition(condition, self._codes.__getitem__ if self._codes else to_number)
        flips = np.searchsorted(values.cuts, self._points) % 2 == 1
        return np.append(flips != values.lowest, values.missing)

    def owners(self, conditions: Iterable[Condition]) -> NDArray[Any]:
        """Return for each cell the first of the conditions that holds there, or else their number."""
        owners, is_open = np.zeros(len(self), np.intp), np.ones(len(self), bool)
        for condition in conditions:
            is_open &= ~self.where(condition)
            owners += is_open
        return owners


def _edges(test: Atom) -> Iterator[Edge]:
    if isinstance(test, Compare) and test.op not in _EQUALITIES:
        yield Edge(test.value, test.op in ("<=", ">"), test.alias)
        return
    alias = test.alias if isinstance(test, Compare) else None
    for value in queries.tested_values(test):
        yield from (Edge(value, False, alias), Edge(value, True, alias))


def _tests(conditions: Iterable[Condition]) -> list[Atom]:
    return [test for condition in conditions for test in atoms(condition)]


def read_cut(program: Program, conditions: Sequence[Condition]) -> Cut:
    """Read the first conditions of a chain, as far as they divide one column. The rest is the last side."""
    column = next(atoms(conditions[0])).name
    kind = program.kinds.get(column, "number")
    own = list(takewhile(lambda each: all(test.name == column for test in atoms(each)), conditions))
    if not own:
        raise NoCutError(f"{_quoted(program, conditions[0])} tests more than one column")
    if kind == "boolean" and column in program.anonymous:
        raise NoCutError(f"{_quoted(program, conditions[0])} has no threshold or list of its own")
    is_ranged = has_thresholds(program, column, _tests(own))
    cells = _Cells(kind, _tests(own), is_ranged)
    owners = cells.owners(own)
    # A branch that no value takes would come to life if the ones before it moved.
    taking = set(owners.tolist())
    count = next((branch for branch in range(len(own)) if branch not in taking), len(own))
    if not count:
        raise NoCutError(f"{_quoted(program, conditions[0])} is never true")
    *known, missing = np.minimum(owners, count).tolist()
    if is_ranged:
        kept = [edge for edge in range(len(cells.edges)) if known[edge] != known[edge + 1]]
        edges, bands = (cells.edges[edge] for edge in kept), (*(known[edge] for edge in kept), known[-1])
        return Cut(column, kind, tuple(map(Side, range(count + 1))), missing, tuple(edges), bands)
    unseen = None if kind == "boolean" else known.pop(0)
    groups: list[list[Value]] = [[] for _ in range(count + 1)]
    for value, side in zip(cells.values, known, strict=True):
        groups[side].append(value)
    sides = (Side(branch, values=tuple(group)) for branch, group in enumerate(groups))
    return Cut(column, kind, tuple(sides), missing, unseen=unseen)


def has_thresholds(program: Program, column: str, tests: Sequence[Atom]) -> bool:
    """Tell whether a column is cut into ranges. Numbers and dates are, unless they are only ever listed."""
    if program.kinds.get(column, "number") not in ("number", "date"):
        return False
    if any(isinstance(test, Compare) and test.op not in _EQUALITIES for test in tests):
        return True
    has_list = any(known.name == column and known.values is not None for known in program.inputs)
    return not (has_list or any(isinstance(test, Member) for test in tests))


def _quoted(program: Program, condition: Condition) -> str:
    text = format_expression(condition, program.anonymous)
    return f"`{text if len(text) <= _MAX_QUOTED else text[:_MAX_QUOTED] + '…'}`"


def write_cut(program: Program, cut: Cut, old: Sequence[Condition] = ()) -> list[Condition]:
    """Return a condition for each side but the last. `old` has those that the cut was read from.

    A side that keeps its values keeps its condition, unless that leaned on an earlier one which has changed.
    """
    former = [
        old[side.branch] if side.branch is not None and side.branch < len(old) and not side.is_new else None
        for side in cut.sides[:-1]
    ]
    plain = [_condition(program, cut, side, was) for side, was in enumerate(former)]
    cells = _Cells(cut.kind, _tests([*old, *plain]), cut.has_thresholds)
    before, after = cells.owners(old), cells.owners(plain)
    written = []
    for number, (side, was, new) in enumerate(zip(cut.sides, former, plain, strict=False)):
        if was is not None:
            holds, wanted = cells.where(was), after == number
            is_untouched = np.array_equal(before == side.branch, wanted)
            is_right = np.array_equal(holds & (after >= number), wanted)
            if (is_untouched and is_right) or np.array_equal(holds, cells.where(new)):
                written.append(was)
                continue
            _require_names(cut, was, new)
        written.append(new)
    return written


def _require_names(cut: Cut, old: Condition, new: Condition) -> None:
    """Raise if the values of a named set would be written out."""
    kept = {test.alias for test in atoms(new) if not isinstance(test, IsMissing)}
    for test in atoms(old) if kept else ():
        if isinstance(test, Member) and test.alias is not None and test.alias not in kept:
            raise TreegenError(
                f"the test of {format_name(cut.column)} names the set {format_name(test.alias)}, which "
                "this change would have to write out; change that `let`, or retype the condition"
            )


def _condition(program: Program, cut: Cut, side: int, old: Condition | None) -> Condition:
    """Return the plainest condition for a side. It may also hold for values that earlier sides take."""
    test = _ranges(cut, side) if cut.has_thresholds else _categories(program, cut, side, old)
    if test is None:
        return IsMissing(cut.column)
    return any_of([test, IsMissing(cut.column)]) if cut.missing == side else test


def _ranges(cut: Cut, side: int) -> Condition | None:
    """Return a range for each run of the side's bands that no later side interrupts."""
    name, edges = cut.column, cut.edges
    later = [band for band, owner in enumerate(cut.bands) if owner > side]
    if side not in cut.bands:
        return None
    if not later:
        return IsMissing(name, negated=True)
    point = _point(cut, later[0], later[-1])
    if point is not None and cut.bands[later[0] - 1] == side == cut.bands[later[0] + 1]:
        return opposite(point)
    ranges: list[Condition] = []
    for _, run in groupby(range(len(cut.bands)), key=lambda band: cut.bands[band] > side):
        if not (own := [band for band in run if cut.bands[band] == side]):
            continue
        bounds: list[Condition] = []
        if later[0] < own[0]:
            low = edges[own[0] - 1]
            bounds.append(Compare(name, ">" if low.is_in_lower else ">=", low.value, low.alias))
        if later[-1] > own[-1]:
            high = edges[own[-1]]
            bounds.append(Compare(name, "<=" if high.is_in_lower else "<", high.value, high.alias))
        ranges.append(_point(cut, own[0], own[-1]) or all_of(bounds))
    return any_of(ranges)


def _point(cut: Cut, first: int, last: int) -> Compare | None:
    """Return the test for these bands, if they hold just one value."""
    if first == 0 or last == len(cut.edges):
        return None
    low, high = cut.edges[first - 1], cut.edges[last]
    return Compare(cut.column, "==", low.value, low.alias) if low.value == high.value else None


def _categories(program: Program, cut: Cut, side: int, old: Condition | None) -> Condition | None:
    """Return the list of the side's categories or, if it takes the unseen ones, of the later sides'."""
    name, is_negated = cut.column, side == cut.unseen
    groups = cut.sides[side + 1 :] if is_negated else [cut.sides[side]]
    values = dict.fromkeys(value for group in groups for value in group.values)
    if not values:
        return IsMissing(name, negated=True) if is_negated else None
    if cut.kind == "boolean":
        is_true = Compare(name, "==", True)
        return (
            IsMissing(name, negated=True)
            if len(values) > 1
            else is_true
            if True in values
            else negate(is_true)
        )
    tests: list[Atom] = []
    if named := _named_tests(old, is_negated):
        taken = {value for earlier in cut.sides[:side] for value in earlier.values}
        if _is_one_set(old) and isinstance(whole := named[0], Member):
            kept = (value for value in whole.values if value in values or value in taken)
            tests = [replace(whole, values=tuple(dict.fromkeys([*kept, *values])))]
        else:
            tests = [
                test for test in named if (taken | values.keys()).issuperset(queries.tested_values(test))
            ]
    covered = {value for test in tests for value in queries.tested_values(test)}
    if rest := _in_order(program, name, [value for value in values if value not in covered]):
        tests.append(Member(name, rest) if len(rest) > 1 else Compare(name, "==", rest[0]))
    return all_of(map(opposite, tests)) if is_negated else any_of(tests)


def _named_tests(condition: Condition | None, is_negated: bool) -> list[Atom]:
    """List the tests of named sets and constants that have this sense, each as an `in` or an `==`."""
    return [
        opposite(test) if is_negated else test
        for test in (atoms(without_not(condition)) if condition else ())
        if not isinstance(test, IsMissing)
        and test.alias is not None
        and is_negated == (test.negated if isinstance(test, Member) else test.op == "!=")
    ]


def _is_one_set(condition: Condition | None) -> bool:
    return condition is not None and sum(not isinstance(test, IsMissing) for test in atoms(condition)) == 1


def _in_order(program: Program, name: str, values: list[Value]) -> tuple[Value, ...]:
    """Put categories in the order of their input's list. Any others come last."""
    listed = next((declared.values for declared in program.inputs if declared.name == name), None) or ()
    places = {value: place for place, value in enumerate(listed)}
    return tuple(sorted(values, key=lambda value: places.get(value, len(places))))
