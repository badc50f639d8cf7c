"""Columns inside columns: `customer.age` is the key `age` of the objects in the column `customer`.

An *outline* is one object with the keys of many, at every depth. It stands for a column whose cells are not
all at hand, as when a file is read in batches.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from treegen.rules.syntax.literals import format_name
from treegen.tables.cells import ArrowCells, Cells, ObjectCells, RawTable, missing_cells, plain_cell, shown
from treegen.tables.column_formats import CellError
from treegen.tables.readers.memory import as_cells

Outline: TypeAlias = dict[Any, Any]
"""Under each key is another outline, or None if no object was found there."""
Presence: TypeAlias = Literal["present", "absent", "unknown"]
"""Of a nested key. It is unknown if no row has an object where its parent should be."""

_MAX_KEYS = 2_000
"""Objects with more keys than this between them hold data in their keys, and are not split into columns."""
_MAX_DEPTH = 16
_MORE = ...
"""A key of an outline that has too many to list."""
_ABSENT = object()


def add_to_outline(outline: Outline, parent: Mapping[str, Any]) -> None:
    """Add the keys of a JSON object to an outline."""
    pending = [(outline, parent)]
    while pending:
        known, given = pending.pop()
        for key, cell in given.items():
            if key not in known and len(known) >= _MAX_KEYS:
                known[_MORE] = None
            elif isinstance(cell, dict):
                known[key] = known.get(key) or {}
                pending.append((known[key], cell))
            else:
                known.setdefault(key, None)


def struct_outline(stored: Any) -> Outline | None:
    """Return the outline of an Arrow type, or None if it is no struct."""
    if not pa.types.is_struct(stored):
        return None
    return {field.name: struct_outline(field.type) for field in stored}


def presence(raw: RawTable, position: int, keys: Sequence[str]) -> Presence:
    """Tell whether some row of the whole table has these keys, one inside the other, in this column."""
    furthest = (0, False)
    for cell in _samples(raw, position):
        depth, value = _follow(cell, keys)
        if depth == len(keys):
            return "present"
        furthest = max(furthest, (depth, value is _ABSENT))
    return "absent" if furthest[1] else "unknown"


def leaf_names(raw: RawTable, position: int, name: str) -> Iterator[str]:
    """Yield the dotted name of each value inside a column's objects, or else the column's own name."""
    pending = [(name, _samples(raw, position))]
    while pending:
        path, cells = pending.pop()
        objects = _objects_among(cells)
        keys = dict.fromkeys(key for parent in objects for key in parent)
        # No dotted name leads to a key that holds a dot.
        inner = [key for key in keys if isinstance(key, str) and "." not in key]
        if not inner or "." in name or len(keys) > _MAX_KEYS or path.count(".") >= _MAX_DEPTH:
            yield path
        else:
            pending += [(f"{path}.{key}", [parent.get(key) for parent in objects]) for key in reversed(inner)]


def nested_cells(raw: RawTable, position: int, name: str, flat: int | None) -> tuple[Cells, int | None]:
    """Read the values of a dotted name, whose first part is the column at `position`.

    A row that has the whole name as a key, in the column at `flat`, gives that value. Also return the first
    row that has neither.
    """
    parts = name.split(".")
    cells, done = _struct_field(raw.columns[position], parts)
    if done == len(parts):
        return cells, None
    keys, title = parts[done:], raw.header[position]
    given = {} if flat is None else _flat_values(raw, flat)
    values: list[Any] = []
    first_absent = None
    for row, cell in enumerate(cells.to_list()):
        if row in given:
            depth, value = len(keys), given[row]
        elif cell is None and raw.records is not None and title not in raw.records[row]:
            depth, value = 0, _ABSENT
        else:
            depth, value = _follow(cell, keys)
        if value is _ABSENT and first_absent is None:
            first_absent = row
        if depth < len(keys) and value is not _ABSENT and not _is_null(raw, value):
            parent = ".".join(parts[: done + depth])
            cause = f"{shown(value)} is not an object with keys, so it cannot hold {format_name(name)}"
            raise CellError(raw.place(row, parent), cause)
        values.append(value if depth == len(keys) else None)
    return ObjectCells(values), first_absent


def _flat_values(raw: RawTable, position: int) -> dict[int, Any]:
    """Map each row that has this column's key to its value, which may be null."""
    title, pairs = raw.header[position], zip(raw.columns[position].to_list(), raw.records or (), strict=True)
    return {row: cell for row, (cell, record) in enumerate(pairs) if cell is not None or title in record}


def _struct_field(cells: Cells, parts: Sequence[str]) -> tuple[Cells, int]:
    """Follow a name through Arrow structs, with no look at the rows. Also count the parts that are done."""
    done = 1
    while done < len(parts) and isinstance(cells, ArrowCells) and pa.types.is_struct(cells.array.type):
        index = cells.array.type.get_field_index(parts[done])
        if index < 0:
            return missing_cells(len(cells)), len(parts)
        cells, done = as_cells(pc.struct_field(cells.array, [index])), done + 1
    return cells, done


def _follow(cell: Any, keys: Sequence[str]) -> tuple[int, Any]:
    """Follow the keys as far as they go. Return how many that is, and the value there or `_ABSENT`."""
    for depth, key in enumerate(keys):
        if type(cell) is not dict and not isinstance(cell, Mapping):
            return depth, cell
        if key not in cell:
            return depth, None if _MORE in cell else _ABSENT
        cell = cell[key]
    return len(keys), cell


def _is_null(raw: RawTable, cell: Any) -> bool:
    return plain_cell(cell) is None or (raw.is_text and not cell.strip())


def _samples(raw: RawTable, position: int) -> Sequence[Any]:
    """Return cells that between them have every key of a column: its outlines, or else its own."""
    if raw.outlines is not None:
        return raw.outlines.get(raw.header[position], ())
    cells = raw.columns[position]
    if isinstance(cells, ArrowCells):
        return [struct_outline(cells.array.type)]
    return cells.to_list() if isinstance(cells, ObjectCells) else ()


def _objects_among(cells: Sequence[Any]) -> list[Mapping[Any, Any]]:
    mappings = {kind for kind in set(map(type, cells)) if issubclass(kind, Mapping)}
    return [cell for cell in cells if type(cell) in mappings] if mappings else []
