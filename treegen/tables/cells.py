"""A table before its columns have types: `RawTable`, whose every column is a `Cells`."""

import datetime
import decimal
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treegen.rules.ast.nodes import Kind
from treegen.rules.runtime.table import Floats, Indices
from treegen.rules.syntax.literals import format_name, format_value, plain_value
from treegen.tables.column_types import ColumnType

ArrowArray: TypeAlias = Any
"""A pyarrow Array or ChunkedArray. The library has no annotations."""
_SHOWN_LENGTH = 60
DATE_OUT_OF_RANGE = "holds a date outside the years 1 to 9999"
"""Arrow and NumPy have room for such dates, and raise OverflowError on handing them to Python."""


class Distinct(NamedTuple):
    """Dictionary encoding: row N holds `values[codes[N]]`, a plain Python object or None for missing."""

    values: list[Any]
    codes: Indices


class Cells(ABC):
    """One untyped column. There is a subclass for each way of storing one, so that none is converted.

    Files are read into Arrow. But Arrow would copy a column of a NumPy matrix, which is strided, and it has
    no type for a mixture of Python objects.
    """

    is_categorical = False
    is_timestamps = False
    is_durations = False
    stored_kind: Kind | None = None
    """Number or boolean, if the storage can hold nothing else."""
    strings: ArrowArray | None = None
    """The Arrow array, if it is of strings with no nulls, as every column of a CSV file is."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice) -> Self: ...

    @abstractmethod
    def take(self, rows: Indices) -> Self: ...

    @abstractmethod
    def followed_by(self, others: Sequence[Self]) -> Self:
        """Return these cells and the others as one column."""

    @abstractmethod
    def to_list(self) -> list[Any]: ...

    @abstractmethod
    def to_floats(self) -> Floats:
        """Return numbers or booleans as float64, with NaN for missing. Float64 is not copied."""

    @abstractmethod
    def to_arrow(self) -> ArrowArray:
        """Return the cells as a Parquet file holds them."""

    def to_texts(self) -> list[ArrowArray]:
        """Return the cells as a CSV file holds them, in chunks."""
        return printed(*self.distinct())

    def texts_only(self) -> ArrowArray | None:
        """Return the cells that are strings, perhaps among nulls. None if the storage cannot hold any."""
        return None

    def order(self) -> list[str]:
        """Return the categories from lowest to highest, if the storage gives them an order."""
        return []

    def is_floats(self) -> bool:
        """Return whether `to_floats` applies, so that no cell needs to be read on its own."""
        return self.stored_kind is not None

    def number_type(self) -> np.dtype[Any] | None:
        """Return the NumPy type of a column that has a `stored_kind`."""
        return None

    def distinct(self) -> Distinct:
        """Encode the cells as a dictionary.

        Values come in the order of their first rows, so that the first bad value is the first bad row.
        """
        keys = cells = self.to_list()
        if not set(map(type, cells)) <= {str, type(None)}:
            cells = list(map(plain_cell, cells))
            # True equals 1, and one instant falls on two days in two time zones, so equality is not enough.
            keys = [
                (type(cell), cell if isinstance(cell, str | int | float) else repr(cell)) for cell in cells
            ]
        by_key = dict(zip(keys, cells, strict=True))
        numbering = {key: code for code, key in enumerate(by_key)}
        codes = np.fromiter(map(numbering.__getitem__, keys), np.intp, len(keys))
        return Distinct(list(by_key.values()), codes)


class ArrowCells(Cells):
    """A column of CSV or Parquet, or of a data frame that Arrow can hold."""

    def __init__(self, array: ArrowArray) -> None:
        self.array = pa.chunked_array([array]) if isinstance(array, pa.Array) else array
        stored = array.type
        self.is_categorical = pa.types.is_dictionary(stored)
        self.is_timestamps = pa.types.is_timestamp(stored)
        self.is_durations = pa.types.is_duration(stored)
        if pa.types.is_integer(stored) or pa.types.is_floating(stored):
            self.stored_kind = "number"
        elif pa.types.is_boolean(stored):
            self.stored_kind = "boolean"
        elif pa.types.is_string(stored) and not array.null_count:
            self.strings = self.array

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.array[rows])

    def take(self, rows: Indices) -> Self:
        return type(self)(self.array.take(arrow_integers(rows)))

    def followed_by(self, others: Sequence[Self]) -> Self:
        chunks = [chunk for cells in (self, *others) for chunk in cells.array.chunks]
        return type(self)(pa.chunked_array(chunks, self.array.type))

    def to_list(self) -> list[Any]:
        return list(self.array.to_pylist())

    def to_floats(self) -> Floats:
        return np.asarray(self.array.cast(pa.float64(), safe=False), dtype=np.float64)

    def to_arrow(self) -> ArrowArray:
        return self.array

    def to_texts(self) -> list[ArrowArray]:
        return super().to_texts() if self.strings is None else list(self.strings.chunks)

    def texts_only(self) -> ArrowArray | None:
        return self.array if self.array.type in (pa.string(), pa.large_string()) else None

    def order(self) -> list[str]:
        if not (self.is_categorical and self.array.type.ordered):
            return []
        categories = (category for chunk in self.array.chunks for category in chunk.dictionary.to_pylist())
        return list(dict.fromkeys(map(cell_text, categories)))

    def number_type(self) -> np.dtype[Any] | None:
        return np.dtype(self.array.type.to_pandas_dtype()) if self.stored_kind else None

    def dictionary(self) -> tuple[ArrowArray, Indices]:
        """Return the distinct values in the order of their first rows, and each row's index among them."""
        array = self.array.cast(self.array.type.value_type) if self.is_categorical else self.array
        chunks = pc.dictionary_encode(array, null_encoding="encode").chunks
        return chunks[-1].dictionary, to_numpy(pa.chunked_array([chunk.indices for chunk in chunks]))

    def distinct(self) -> Distinct:
        if len(self):
            with suppress(pa.ArrowNotImplementedError):  # Such as nested values, which cannot be hashed.
                dictionary, codes = self.dictionary()
                values = dictionary.to_pylist()
                return Distinct(list(map(plain_cell, values)) if self.strings is None else values, codes)
        return super().distinct()


class NumpyCells(Cells):
    """The caller's own array of numbers or booleans, which is not copied."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.stored_kind = "boolean" if array.dtype == bool else "number"

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.array[rows])

    def take(self, rows: Indices) -> Self:
        return type(self)(self.array.take(rows))

    def followed_by(self, others: Sequence[Self]) -> Self:
        return type(self)(np.concatenate([cells.array for cells in (self, *others)]))

    def to_list(self) -> list[Any]:
        return list(self.array.tolist())

    def to_floats(self) -> Floats:
        return np.asarray(self.array, dtype=np.float64)

    def to_arrow(self) -> ArrowArray:
        return pa.array(self.array)

    def to_texts(self) -> list[ArrowArray]:
        values, codes = np.unique(self.array, return_inverse=True)  # `distinct` would import pandas.
        return printed(values.tolist(), codes)

    def number_type(self) -> np.dtype[Any]:
        return self.array.dtype

    def distinct(self) -> Distinct:
        with suppress(pa.ArrowNotImplementedError):  # Such as long doubles.
            return ArrowCells(self.to_arrow()).distinct()
        return super().distinct()


class ObjectCells(Cells):
    """Python objects of any types, from a sheet, JSON, a database driver or the caller's own list."""

    def __init__(self, objects: list[Any]) -> None:
        self._objects = objects

    def __len__(self) -> int:
        return len(self._objects)

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self._objects[rows])

    def take(self, rows: Indices) -> Self:
        return type(self)([self._objects[row] for row in rows.tolist()])

    def followed_by(self, others: Sequence[Self]) -> Self:
        return type(self)(list(chain(self._objects, *(cells._objects for cells in others))))

    def to_list(self) -> list[Any]:
        return self._objects

    def to_floats(self) -> Floats:
        return np.array(self._objects, np.float64)

    def to_arrow(self) -> ArrowArray:
        # No one type is sure to suit the batches still to come, and text loses nothing.
        return pa.array([cell_text(cell) or None for cell in self._objects], pa.string())

    def texts_only(self) -> ArrowArray:
        return arrow_strings([cell for cell in self._objects if isinstance(cell, str)])

    def is_floats(self) -> bool:
        return set(map(type, self._objects)) == {float}


@dataclass(frozen=True, eq=False)
class RawTable:
    """A whole table or one batch of its rows, with every cell as it came."""

    header: Sequence[str]
    columns: Sequence[Cells]
    size: int
    origin: str = "the table"
    row_numbers: Indices | None = None
    """For a file: the number of each row in it, counted from 1."""
    absent: Mapping[str, int] = field(default_factory=dict)
    """For a list of mappings: each key that some rows lack, and the first of those rows."""
    separator: str | None = None
    """What stood between the cells, if they come from CSV."""
    rows_before: int = 0
    """The rows in earlier batches, for a batch that has no `row_numbers`."""
    starts_grid: bool = False
    """Whether its first row stands right below the header of a CSV file or a sheet."""
    sheet_with: Callable[[Collection[str]], "RawTable"] | None = None
    """For a workbook whose sheet is not chosen yet: returns the sheet with these columns, to replace this."""
    types: Mapping[str, ColumnType] | None = None
    """For a table in a database: each column's type there."""
    records: Sequence[Mapping[Any, Any]] | None = None
    """For rows that came as mappings, the rows themselves, which tell a null from an absent key."""
    outlines: Mapping[str, Sequence[Any]] | None = None
    """For a file that can nest: the `nested.Outline`s of each column of objects, over all the batches."""

    @property
    def is_text(self) -> bool:
        """Whether the cells come from CSV, where an empty string is all that stands for null."""
        return self.separator is not None

    @property
    def is_file(self) -> bool:
        """Whether the cells come from a file, whose text is cleaned and parsed. Text in memory is exact."""
        return self.row_numbers is not None

    @property
    def parses_text(self) -> bool:
        """Whether a text may stand for a number, a boolean or a date, as in a file or a database."""
        return self.is_file or self.types is not None

    def place(self, row: int, name: str | None = None) -> str:
        """Return how a message points to the row at this position, and to a column in it."""
        number = self.rows_before + row + 1 if self.row_numbers is None else self.row_numbers[row]
        return f"{self.origin}, row {number}" + ("" if name is None else f", column {format_name(name)}")


@dataclass(frozen=True)
class Valueless:
    """A cell of a sheet with an error such as #DIV/0!, or else with a formula that was never calculated."""

    error: str

    def __str__(self) -> str:
        return self.error


def missing_cells(size: int) -> Cells:
    return ArrowCells(pa.nulls(size))


def joined(batches: list[RawTable]) -> RawTable:
    """Concatenate the batches of one table."""
    by_column = zip(*(batch.columns for batch in batches), strict=True)
    columns = [first.followed_by(others) for first, *others in by_column]
    whole = replace(batches[0], columns=columns, size=sum(batch.size for batch in batches))
    if whole.records is not None:
        whole = replace(whole, records=[record for batch in batches for record in batch.records or ()])
    if not whole.is_file:
        return whole
    return replace(whole, row_numbers=np.concatenate([np.asarray(batch.row_numbers) for batch in batches]))


# `pa.array` and `Array.to_numpy` import pandas, which takes longer than scoring most CSV files.
# The next three functions do without them.
def arrow_strings(texts: Sequence[str]) -> ArrowArray:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def arrow_integers(integers: Indices) -> ArrowArray:
    buffer = pa.py_buffer(np.ascontiguousarray(integers, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(integers), [None, buffer])


def to_numpy(array: ArrowArray) -> NDArray[Any]:
    """Convert booleans, or numbers without nulls, from Arrow to NumPy."""
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8())).view(bool)
    if isinstance(array, pa.ChunkedArray):
        return np.concatenate(list(map(to_numpy, array.chunks)))
    return np.from_dlpack(array) if len(array) else np.empty(0, np.uint8)


def bytes_of(chunk: ArrowArray) -> NDArray[np.int8]:
    """Return the text buffer of Arrow strings, which may hold more. Bytes outside ASCII are negative."""
    return np.frombuffer(chunk.buffers()[2] or b"", np.int8)


def trim(texts: ArrowArray) -> ArrowArray:
    """Strip the outer spaces of Arrow strings. A look at the bytes shows that most columns have none."""
    is_bare = all(bytes_of(chunk).min(initial=127) > ord(" ") for chunk in texts.chunks)
    return texts if is_bare else pc.utf8_trim_whitespace(texts)


def printed(values: Sequence[Any], codes: Indices) -> list[ArrowArray]:
    """Return a dictionary-encoded column as the texts of a CSV file. Each value is printed once."""
    return [arrow_strings([cell_text(value) for value in values]).take(arrow_integers(codes))]


def plain_cell(cell: Any) -> Any:
    """Return the cell as one of Python's own types where it has one, or None if it is missing."""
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
    """Return the cell as a CSV file holds it."""
    cell = plain_cell(cell)
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(sep=" ")
    if isinstance(cell, str | float | bool | datetime.date):
        return plain_value(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)


def shown(cell: Any) -> str:
    """Quote the cell for a message, with no-break spaces and other invisible characters spelt out."""
    text = cell_text(cell)
    if len(text) > _SHOWN_LENGTH:
        text = text[:_SHOWN_LENGTH] + "..."
    text = format_value(text) if isinstance(cell, str) else text
    return "".join(
        character if character.isprintable() else json.dumps(character)[1:-1] for character in text
    )
