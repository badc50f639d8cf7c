"""A table before its columns have types, and the few ways in which its cells are reached."""

import datetime
import decimal
import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treegen.rules.ast.nodes import Kind
from treegen.rules.runtime.table import Floats, Indices
from treegen.rules.syntax.literals import format_name, format_value, plain_value

Cells: TypeAlias = Any
"""An Arrow ChunkedArray, as CSV and Parquet give; a list, for cells of mixed types; or the caller's own
NumPy array of numbers or booleans, which is not copied."""
_SHOWN_LENGTH = 60
DATE_OUT_OF_RANGE = "holds a date outside the years 1 to 9999"
"""Arrow and NumPy have room for such dates, and raise OverflowError on handing them to Python."""


@dataclass(frozen=True, eq=False)
class RawTable:
    """A whole table or one batch of its rows, with every cell as it came."""

    header: Sequence[str]
    columns: Sequence[Cells]
    size: int
    origin: str = "the table"
    row_numbers: Indices | None = None
    absent: Mapping[str, int] = field(default_factory=dict)
    """For a list of mappings: each key that some rows lack, and the first of those rows."""
    separator: str | None = None
    """What stood between the cells, if they come from CSV."""
    rows_before: int = 0
    """For a batch that has no `row_numbers`."""
    starts_grid: bool = False
    """Whether its first row stands right below the header of a CSV file or a sheet."""
    sheet_with: Callable[[Collection[str]], "RawTable"] | None = None
    """For a workbook of which no sheet is taken yet: takes the one with these columns, in place of this."""

    @property
    def is_text(self) -> bool:
        """Whether the cells come from CSV, where an empty string is all that stands for null."""
        return self.separator is not None

    @property
    def is_file(self) -> bool:
        """Text in a file is cleaned and parsed. Text in memory is exact."""
        return self.row_numbers is not None

    def place(self, row: int, name: str | None = None) -> str:
        number = self.rows_before + row + 1 if self.row_numbers is None else self.row_numbers[row]
        return f"{self.origin}, row {number}" + ("" if name is None else f", column {format_name(name)}")


@dataclass(frozen=True)
class Valueless:
    """A cell of a sheet with an error such as #DIV/0!, or else with a formula that was never calculated."""

    error: str

    def __str__(self) -> str:
        return self.error


def joined(batches: list[RawTable]) -> RawTable:
    columns = [
        list(chain(*parts))
        if isinstance(parts[0], list)
        else pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)
        for parts in zip(*(batch.columns for batch in batches), strict=True)
    ]
    whole = replace(batches[0], columns=columns, size=sum(batch.size for batch in batches))
    if not whole.is_file:
        return whole
    return replace(whole, row_numbers=np.concatenate([np.asarray(batch.row_numbers) for batch in batches]))


class Distinct(NamedTuple):
    """Dictionary encoding: row N holds `values[codes[N]]`, a plain Python object or None for missing."""

    values: list[Any]
    codes: Indices


# Arrow's own conversions from Python and to NumPy import pandas, which takes longer than reading most files.
def to_arrow(values: Sequence[str] | Indices) -> Any:
    if isinstance(values, np.ndarray):
        buffer = pa.py_buffer(np.ascontiguousarray(values, np.int64))
        return pa.Array.from_buffers(pa.int64(), len(values), [None, buffer])
    encoded = [text.encode() for text in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def to_numpy(array: Any) -> NDArray[Any]:
    """For numbers without nulls, and for booleans."""
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8())).view(bool)
    if isinstance(array, pa.ChunkedArray):
        return np.concatenate(list(map(to_numpy, array.chunks)))
    return np.from_dlpack(array) if len(array) else np.empty(0, np.uint8)


def is_strings(cells: Cells) -> bool:
    """Whether this is Arrow text with no nulls, as every column of a CSV file is."""
    return isinstance(cells, pa.ChunkedArray) and cells.type == pa.string() and not cells.null_count


def bytes_of(chunk: Any) -> NDArray[np.int8]:
    """All the text in an Arrow array of strings, and perhaps more. What is not ASCII is negative."""
    return np.frombuffer(chunk.buffers()[2] or b"", np.int8)


def trim(texts: Any) -> Any:
    """Arrow strings without their outer spaces. A look at the bytes shows that most columns have none."""
    is_bare = all(bytes_of(chunk).min(initial=127) > ord(" ") for chunk in texts.chunks)
    return texts if is_bare else pc.utf8_trim_whitespace(texts)


def stored_kind(cells: Cells) -> Kind | None:
    """Number or boolean, if the container itself holds nothing else."""
    if isinstance(cells, pa.ChunkedArray):
        is_numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        return "number" if is_numeric else "boolean" if cells.type == pa.bool_() else None
    return None if isinstance(cells, list) else "boolean" if cells.dtype == bool else "number"


def stored_numbers(cells: Cells) -> Floats:
    """The cells of a column that has a `stored_kind`. Those that are float64 already are not copied."""
    is_arrow = isinstance(cells, pa.ChunkedArray)
    return np.asarray(cells.cast(pa.float64(), safe=False) if is_arrow else cells, dtype=np.float64)


def is_categorical(cells: Cells) -> bool:
    return isinstance(cells, pa.ChunkedArray) and pa.types.is_dictionary(cells.type)


def is_timestamps(cells: Cells) -> bool:
    return isinstance(cells, pa.ChunkedArray) and pa.types.is_timestamp(cells.type)


def is_durations(cells: Cells) -> bool:
    return isinstance(cells, pa.ChunkedArray) and pa.types.is_duration(cells.type)


def as_list(cells: Cells) -> list[Any]:
    if isinstance(cells, list):
        return cells
    return list(cells.to_pylist() if isinstance(cells, pa.ChunkedArray) else cells.tolist())


def take(cells: Cells, rows: Indices) -> Cells:
    if isinstance(cells, list):
        return [cells[row] for row in rows.tolist()]
    return cells.take(to_arrow(rows) if isinstance(cells, pa.ChunkedArray) else rows)


def distinct(cells: Cells) -> Distinct:
    """Values come in the order of their first rows, so that the first bad value is the first bad row."""
    if not isinstance(cells, list) and len(cells):
        with suppress(pa.ArrowNotImplementedError):  # Such as nested values, which cannot be hashed.
            array = pa.chunked_array([cells]) if isinstance(cells, np.ndarray) else cells
            array = array.cast(array.type.value_type) if is_categorical(array) else array
            chunks = pc.dictionary_encode(array, null_encoding="encode").chunks
            listed = chunks[-1].dictionary.to_pylist()
            codes = to_numpy(pa.chunked_array([each.indices for each in chunks]))
            return Distinct(listed if is_strings(cells) else list(map(plain_cell, listed)), codes)
    keys = listed = as_list(cells)
    if not set(map(type, listed)) <= {str, type(None)}:
        listed = list(map(plain_cell, listed))
        # True equals 1, and one instant falls on two days in two time zones, so equality is not enough.
        keys = [(type(each), each if isinstance(each, str | int | float) else repr(each)) for each in listed]
    by_key = dict(zip(keys, listed, strict=True))
    numbering = {key: code for code, key in enumerate(by_key)}
    return Distinct(list(by_key.values()), np.fromiter(map(numbering.__getitem__, keys), np.intp, len(keys)))


def plain_cell(cell: Any) -> Any:
    """The cell as one of Python's own types where it has one, and None if it is missing."""
    if isinstance(cell, str):
        return str.__str__(cell)
    if isinstance(cell, np.datetime64):
        import pandas as pd

        cell = pd.Timestamp(cell)
    elif isinstance(cell, np.floating):
        cell = float(cell)
    elif isinstance(cell, np.bool | np.integer) and not isinstance(cell, np.timedelta64):
        cell = cell.item()
    if isinstance(cell, float):
        return None if math.isnan(cell) else cell
    if isinstance(cell, decimal.Decimal):
        return None if cell.is_nan() else cell
    return None if type(cell).__name__ in ("NAType", "NaTType", "MaskedConstant") else cell


def cell_text(cell: Any) -> str:
    """The cell as a CSV file holds it."""
    cell = plain_cell(cell)
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(sep=" ")
    if isinstance(cell, str | float | bool | datetime.date):
        return plain_value(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)


def shown(cell: Any) -> str:
    """The cell as a message quotes it, with no-break spaces and other invisible characters spelt out."""
    text = cell_text(cell)
    if len(text) > _SHOWN_LENGTH:
        text = text[:_SHOWN_LENGTH] + "..."
    text = format_value(text) if isinstance(cell, str) else text
    return "".join(each if each.isprintable() else json.dumps(each)[1:-1] for each in text)
