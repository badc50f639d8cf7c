"""Typed columns: what tables are read into, and what the evaluator and the learners take."""

import datetime
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treegen.rules.ast.nodes import Input, Kind, Value

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Row: TypeAlias = Mapping[str, Value | None]


def to_number(value: Value) -> float:
    """Return a number, boolean or date as a column stores it."""
    assert not isinstance(value, str)
    return float(value.toordinal() if isinstance(value, datetime.date) else value)


@dataclass(frozen=True, eq=False)
class Column:
    """A column of one type, which is always stored as float64, with NaN for missing.

    A boolean is 0 or 1, a date is its `toordinal()`, and text is an index into `levels`, which are distinct.
    `data` may be a strided view of the caller's array, so it is never written to.
    Only on its way to the evaluator may it be the caller's float32.
    """

    kind: Kind
    data: Floats
    levels: tuple[str, ...] = ()

    @classmethod
    def from_values(cls, kind: Kind, values: Iterable[Value | None]) -> "Column":
        """Make a column of values that already have the right type."""
        if kind != "text":
            return cls(kind, np.array([math.nan if value is None else to_number(value) for value in values]))
        codes: dict[str, int] = {}
        data = [math.nan if value is None else codes.setdefault(str(value), len(codes)) for value in values]
        return cls(kind, np.array(data, dtype=np.float64), tuple(codes))

    @classmethod
    def joined(cls, parts: Sequence["Column"]) -> "Column":
        if parts[0].kind == "text":
            return cls.from_values("text", (value for part in parts for value in part.to_values()))
        return cls(parts[0].kind, np.concatenate([part.data for part in parts]))

    def value_of(self, stored: float) -> Value | None:
        if math.isnan(stored):
            return None
        if self.kind == "text":
            return self.levels[int(stored)]
        if self.kind == "date":
            return datetime.date.fromordinal(int(stored))
        return bool(stored) if self.kind == "boolean" else float(stored)

    def to_values(self) -> list[Value | None]:
        if self.kind == "number":
            return [None if stored != stored else stored for stored in self.data.tolist()]
        values, places = self.distinct()
        return list(map(values.__getitem__, places.tolist()))

    def distinct(self) -> tuple[list[Value | None], Indices]:
        """Return distinct values that include all of the column's, and each row's index among them."""
        if self.kind == "text":
            return [*self.levels, None], np.fmin(self.data, len(self.levels)).astype(np.intp)
        stored, places = np.unique(self.data, return_inverse=True)
        return list(map(self.value_of, stored.tolist())), places

    def count_known(self) -> int:
        """Count the rows that are not missing."""
        return len(self.data) - int(np.count_nonzero(np.isnan(self.data)))

    def has_distinct(self, count: float) -> bool:
        """Return whether the rows hold at least so many different values, missing aside."""
        if self.kind == "text" and len(self.levels) < count:
            return False
        ordered = np.sort(self.data[~np.isnan(self.data)])
        return bool(len(ordered) - np.count_nonzero(ordered[1:] == ordered[:-1]) >= count)

    def places_in(self, listed: Sequence[Value]) -> Indices:
        """Return each row's index in the list, or -1."""
        index: dict[Value | None, int] = {value: place for place, value in enumerate(listed)}
        values, places = self.distinct()
        return np.array([index.get(value, -1) for value in values], dtype=np.intp).take(places)

    def overwritten(self, parts: Sequence[tuple[Indices, "Column"]]) -> "Column":
        """Return a copy in which each part's values stand in its rows."""
        if not parts:
            return self
        data, codes = self.data.copy(), {level: float(code) for code, level in enumerate(self.levels)}
        for rows, part in parts:
            if self.kind == "text":
                recoded = [codes.setdefault(level, float(len(codes))) for level in part.levels]
                data[rows] = np.array([*recoded, math.nan]).take(part.distinct()[1])
            else:
                data[rows] = part.data
        return Column(self.kind, data, tuple(codes))

    def take(self, rows: NDArray[Any] | slice) -> "Column":
        return Column(self.kind, self.data[rows], self.levels)


@dataclass(frozen=True, eq=False)
class Table:
    """Typed columns by name. It has `size` rows even if it has no columns."""

    columns: Mapping[str, Column]
    size: int

    @classmethod
    def from_rows(cls, inputs: Iterable[Input], rows: Sequence[Row]) -> "Table":
        """Make a table of rows of well-typed values. An input that a row does not name is missing."""
        columns = {
            declared.name: Column.from_values(declared.kind, [row.get(declared.name) for row in rows])
            for declared in inputs
        }
        return cls(columns, len(rows))

    @classmethod
    def joined(cls, parts: Sequence["Table"], names: Iterable[str] | None = None) -> "Table":
        """Stack the parts' rows, in the columns with these names, or else in those of the first part."""
        columns = {
            name: Column.joined([part.columns[name] for part in parts])
            for name in (parts[0].columns if names is None else names)
        }
        return cls(columns, sum(part.size for part in parts))

    def to_rows(self) -> list[dict[str, Value | None]]:
        values = {name: column.to_values() for name, column in self.columns.items()}
        return [{name: column[row] for name, column in values.items()} for row in range(self.size)]

    def take(self, rows: Indices) -> "Table":
        return Table({name: column.take(rows) for name, column in self.columns.items()}, len(rows))
