"""A division of one column's values into sides, as data, and the edits that a person makes to it."""

import datetime
import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treegen.errors import TreegenError, first_few
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.options import read_value
from treegen.rules.runtime.one_column import places_among
from treegen.rules.runtime.table import Column, Indices, to_number
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.value_sets import next_below

_EXAMPLES = {
    "number": "a number, such as 12.5",
    "date": "a date, such as 2024-01-31",
    "boolean": "true or false",
}
_LONGEST_QUOTED = 60


class Edge(NamedTuple):
    """A threshold between two bands of numbers or dates."""

    value: Value
    is_in_lower: bool = True
    """Whether the value itself is in the band below, as under `x <= 3`."""
    alias: str | None = None
    """The `let` by which the file names it."""

    @property
    def limit(self) -> float:
        """The highest value of the band below, as a column stores it."""
        stored = to_number(self.value) + 0.0
        if self.is_in_lower:
            return stored
        return stored - 1 if isinstance(self.value, datetime.date) else next_below(stored)


class Side(NamedTuple):
    """One branch of a cut."""

    branch: int | None
    """Which of the node's branches it is or was cut from, from 0. None if the node is to be split anew."""
    is_new: bool = False
    values: tuple[Value, ...] = ()
    """In a cut of categories, those that are named and go here."""


@dataclass(frozen=True)
class Cut:
    """Which side each value of one column goes to. The sides are numbered from 0, in the file's order.

    Numbers and dates have `edges` and `bands`. Categories have neither, and are listed by their side.
    Each edit returns a new cut, without any side from which it took the last value.
    """

    column: str
    kind: Kind
    sides: tuple[Side, ...]
    missing: int
    """The side of missing values."""
    edges: tuple[Edge, ...] = ()
    """They rise."""
    bands: tuple[int, ...] = ()
    """The side of the values below each edge, and lastly of those above them all."""
    unseen: int | None = None
    """The side of every category that no side names. Booleans and thresholds have none."""

    @property
    def has_thresholds(self) -> bool:
        return bool(self.bands)

    def sides_of(self, values: Sequence[Value | None]) -> list[int]:
        """Return the side of each value. None is missing."""
        return [int(side) for side in self.route(Column.from_values(self.kind, values))]

    def route(self, column: Column) -> Indices:
        """Return the side of each row."""
        if self.has_thresholds:
            places = places_among([edge.limit for edge in self.edges], column.data)
            return np.array([*self.bands, self.missing], np.intp).take(places)
        named = {value: number for number, side in enumerate(self.sides) for value in side.values}
        other = self.unseen or 0
        if column.kind == "text":
            by_code = [*(named.get(level, other) for level in column.levels), self.missing]
            return np.array(by_code, np.intp).take(np.fmin(column.data, len(column.levels)).astype(np.intp))
        limits, owners = list[float](), [other]
        for stored, side in sorted((to_number(value), side) for value, side in named.items()):
            limits += [next_below(stored), stored]
            owners += [side, other]
        return np.array([*owners, self.missing], np.intp).take(places_among(limits, column.data))

    def move_edge(self, edge: int, to: object, is_in_lower: bool | None = None) -> "Cut":
        """Move a threshold to a value, or to a text that spells one. It must stay between its neighbours."""
        old = self.edges[checked_index(edge, len(self.edges), "threshold")]
        is_in_lower = old.is_in_lower if is_in_lower is None else is_in_lower
        new = Edge(typed_value(to, self.kind, self.column), is_in_lower, old.alias)
        edges = (*self.edges[:edge], new, *self.edges[edge + 1 :])
        if any(low.limit >= high.limit for low, high in pairwise(edges)):
            bounds = [f"above {format_value(low.value)}" for low in self.edges[:edge][-1:]]
            bounds += [f"below {format_value(high.value)}" for high in self.edges[edge + 1 :][:1]]
            raise TreegenError(
                f"{format_value(new.value)} leaves no room for a band: keep this threshold "
                f"{' and '.join(bounds)}, or remove that band"
            )
        return replace(self, edges=edges)

    def add_edge(self, at: object) -> "Cut":
        """Divide a band at a value. The new side comes before the one that it is cut from."""
        if not self.has_thresholds:
            raise TreegenError(f"{format_name(self.column)} is divided by category here, not by thresholds")
        is_in_lower = self.edges[0].is_in_lower if self.edges else True
        new, limits = (
            Edge(typed_value(at, self.kind, self.column), is_in_lower),
            [e.limit for e in self.edges],
        )
        if new.limit in limits or any(edge.value == new.value for edge in self.edges):
            raise TreegenError(f"{format_name(self.column)} has a threshold at {format_value(new.value)}")
        band = bisect_left(limits, new.limit)
        cut, side = self._with_side_before(self.bands[band])
        # Taking the part next to the earlier sides keeps each test of a chain to one bound.
        padded = (side, *self.bands, side)
        halves = (side + 1, side) if padded[band] > padded[band + 2] else (side, side + 1)
        return replace(
            cut,
            edges=(*self.edges[:band], new, *self.edges[band:]),
            bands=(*cut.bands[:band], *halves, *cut.bands[band + 1 :]),
        )

    def remove_edge(self, edge: int) -> "Cut":
        """Join the two bands at a threshold, on the later of their sides."""
        checked_index(edge, len(self.edges), "threshold")
        joined = max(self.bands[edge : edge + 2])
        left = min(self.bands[edge : edge + 2])
        bands = (*self.bands[:edge], joined, joined, *self.bands[edge + 2 :])
        missing = joined if self.missing == left and left not in bands else self.missing
        return replace(self, bands=bands, missing=missing)._tidied(self)

    def move_categories(self, values: Iterable[object], side: int | None) -> "Cut":
        """Send categories to a side, or with None to a new one."""
        if self.has_thresholds:
            raise TreegenError(f"{format_name(self.column)} is divided by thresholds here, not by category")
        moved = dict.fromkeys(typed_value(value, self.kind, self.column) for value in values)
        if not moved:
            raise TreegenError("choose a category to move")
        cut, side = self._destination(side, min(self.sides_of(list(moved))))
        sides = [
            old._replace(
                values=tuple(dict.fromkeys([*old.values, *moved]))
                if number == side
                else tuple(value for value in old.values if value not in moved)
            )
            for number, old in enumerate(cut.sides)
        ]
        return replace(cut, sides=tuple(sides))._tidied(cut)

    def move_missing(self, side: int | None) -> "Cut":
        """Send missing values to a side, or with None to a new one."""
        cut, side = self._destination(side, self.missing)
        return replace(cut, missing=side)._tidied(cut)

    def remove_side(self, side: int, into: int | None = None) -> "Cut":
        """Send all of a side's values to another: by default a neighbouring band, or else the last side."""
        checked_index(side, len(self.sides), "side")
        if len(self.sides) == 1:
            raise TreegenError("the only side cannot be removed")
        if into is None:
            beside = [sum(pair) - side for pair in pairwise(self.bands) if side in pair]
            into = max(beside or set(range(len(self.sides))) - {side})
        if checked_index(into, len(self.sides), "side") == side:
            raise TreegenError("choose another side to take the rows")
        sides = list(self.sides)
        sides[into] = sides[into]._replace(values=(*sides[into].values, *sides[side].values))
        del sides[side]
        targets = (into if number == side else number for number in range(len(self.sides)))
        return self._renumbered(sides, [target - (target > side) for target in targets])

    def _destination(self, side: int | None, source: int) -> tuple["Cut", int]:
        if side is None:
            return self._with_side_before(source)
        return self, checked_index(side, len(self.sides), "side")

    def _with_side_before(self, source: int) -> tuple["Cut", int]:
        """Add an empty side that is cut from another. Also return its number."""
        sides = [*self.sides[:source], Side(self.sides[source].branch, True), *self.sides[source:]]
        return self._renumbered(sides, [old + (old >= source) for old in range(len(self.sides))]), source

    def _taking(self) -> set[int]:
        """Return the sides that some value goes to."""
        named = (number for number, side in enumerate(self.sides) if side.values)
        return {*named, *self.bands, self.missing, *([] if self.unseen is None else [self.unseen])}

    def _tidied(self, before: "Cut") -> "Cut":
        """Drop the sides that have lost their last value since `before`, which has the same sides."""
        emptied = before._taking() - self._taking()
        # A side that moves whole to a new one keeps its rules.
        sides = [
            self.sides[number + 1]._replace(values=side.values)
            if side.is_new and number + 1 in emptied and self.sides[number + 1].branch == side.branch
            else side
            for number, side in enumerate(self.sides)
            if number not in emptied
        ]
        numbers = [old - sum(gone < old for gone in emptied) for old in range(len(self.sides))]
        return self._renumbered(sides, numbers)

    def _renumbered(self, sides: Sequence[Side], numbers: Sequence[int]) -> "Cut":
        """Take these sides, given each old side's new number. Neighbouring bands of one side become one."""
        bands = [numbers[side] for side in self.bands]
        kept = [edge for edge in range(len(self.edges)) if bands[edge] != bands[edge + 1]]
        return replace(
            self,
            sides=tuple(sides),
            missing=numbers[self.missing],
            edges=tuple(self.edges[edge] for edge in kept),
            bands=(*(bands[edge] for edge in kept), *bands[-1:]),
            unseen=None if self.unseen is None else numbers[self.unseen],
        )


def typed_value(given: object, kind: Kind, name: str) -> Value:
    """Read a value, or the text that a person typed for it, as the type of the column or output `name`."""
    text = given.strip().strip("\"'") if isinstance(given, str) and kind != "text" else given
    value = None if given is None else read_value(text, kind)
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        shown = "nothing" if text in (None, "") else format_value(str(text)[:_LONGEST_QUOTED])
        raise TreegenError(f"{format_name(name)} takes {_EXAMPLES.get(kind, 'a text')}, not {shown}")
    if isinstance(value, str):
        return storable(value)
    return value + 0.0 if isinstance(value, float) else value


def storable(text: str) -> str:
    """Return the text, if a rule file can hold it."""
    if not text.isascii() and any("\ud800" <= character <= "\udfff" for character in text):
        raise TreegenError("the text holds half of a surrogate pair")
    return text


def checked_index(index: object, count: int, what: str) -> int:
    """Return the index of one of `count` things. Raises if it is none."""
    if isinstance(index, bool) or not isinstance(index, int) or not 0 <= index < count:
        known = f"they are {first_few(list(map(str, range(count))), 10)}" if count else "there is none"
        raise TreegenError(f"there is no {what} {index!r} here; {known}")
    return index
