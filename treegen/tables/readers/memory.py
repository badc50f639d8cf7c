"""Tables that Python callers hold: pandas, NumPy, Polars, Arrow, and plain lists and mappings.

Queries, Arrow datasets and Arrow streams, whose rows are still to be computed or read, are collected
first.
"""

import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from treegen.errors import TableError, plural
from treegen.rules.syntax.literals import format_name
from treegen.tables.cells import ArrowCells, Cells, NumpyCells, ObjectCells, RawTable, cell_text

_DEFAULT_NAME = re.compile(r"x(0|[1-9][0-9]{0,8})")
_ACCEPTED_TABLES = (
    "a path, a data frame, an Arrow table or stream, a 2-D array, a list of mappings or a mapping of lists"
)


def from_memory(data: Any, names: Sequence[str] | None) -> RawTable:
    """Wrap a table that the caller holds. `names` are for tables whose columns have none."""
    if is_instance(data, "pandas", "DataFrame"):
        columns = [as_cells(column) for _, column in data.items()]
        titles = [str(title) for title in data.columns]
        # LightGBM and XGBoost take the positions of such a frame as its names.
        is_named = names is not None and set(names) <= set(titles)
        if list(data.columns) == list(range(len(columns))) and not is_named:
            return _by_position(columns, len(data), names)
        return RawTable(titles, columns, len(data))
    if isinstance(data, np.ndarray):
        return _from_array(data, names)
    if is_instance(data, "polars", "DataFrame"):
        return RawTable(data.columns, [as_cells(column) for column in data.get_columns()], len(data))
    if isinstance(data, pa.Table | pa.RecordBatch):
        return RawTable(data.column_names, [as_cells(column) for column in data.columns], len(data))
    if isinstance(data, Mapping):
        return _from_mapping(data, names)
    is_other = (
        isinstance(data, bytes)
        or is_instance(data, "pandas", "Series")
        or _library(data) in ("scipy", "polars")
    )
    if isinstance(data, Iterable) and not is_other:
        return _from_rows(list(data), names)
    raise TableError(f"a table must be {_ACCEPTED_TABLES}, not {type(data).__name__}")


def as_cells(column: Any) -> Cells:
    """Wrap a column of any library, or any other iterable. It is copied only if it must be."""
    if isinstance(column, np.ndarray) and not isinstance(column, np.ma.MaskedArray):
        if column.dtype.kind in "biuf":
            return NumpyCells(column)
        if column.dtype.kind in "mM":  # `tolist` would turn fine-grained times into bare integers.
            return _from_pandas(column)
    if isinstance(column, pa.Array | pa.ChunkedArray):
        if str(column.type) == "string_view":  # Few of Arrow's functions take this layout.
            column = column.cast("large_string")
        return ArrowCells(column)
    if _library(column) == "polars":
        if re.search("128|Object", str(column.dtype)):  # Arrow has no integers of 128 bits.
            return ObjectCells(column.to_list())
        return as_cells(column.to_arrow())
    if _library(column) == "pandas":
        if column.dtype == object and (texts := _as_arrow_text(column)) is not None:
            return texts
        return as_cells(column.to_numpy()) if isinstance(column.dtype, np.dtype) else _from_pandas(column)
    return ObjectCells(column.tolist() if isinstance(column, np.ndarray) else list(column))


def _as_arrow_text(column: Any) -> Cells | None:
    """Convert a pandas column of objects, if all are text or missing. Arrow encodes it much faster."""
    from pandas.api.types import infer_dtype

    with suppress(pa.ArrowException, ValueError):
        if infer_dtype(column, skipna=True) == "string":
            return as_cells(pa.array(column, pa.large_string(), from_pandas=True))
    return None


def _from_pandas(column: Any) -> Cells:
    """Convert a column of times or of a pandas extension type, to Arrow if that loses nothing."""
    import pandas as pd

    series = pd.Series(column)
    with suppress(pa.ArrowException, TypeError, ValueError):
        # Arrow keeps only the bare numbers of intervals and periods.
        if "extension" not in str((array := pa.array(series)).type):
            return as_cells(array)
    if series.dtype != "category":
        return ObjectCells(series.tolist())
    codes, texts = (
        series.cat.codes.to_numpy(int),
        pa.array(map(cell_text, series.cat.categories), pa.string()),
    )
    return as_cells(pa.DictionaryArray.from_arrays(codes, texts, mask=codes < 0, ordered=series.cat.ordered))


def _library(data: Any) -> str:
    return type(data).__module__.partition(".")[0]


def _from_array(array: NDArray[Any], names: Sequence[str] | None) -> RawTable:
    if array.dtype.names and array.ndim == 1:
        return _from_mapping({name: array[name] for name in array.dtype.names}, None)
    if array.ndim != 2:
        raise TableError(
            f"an array must have 2 dimensions, rows and columns, and this one has shape {array.shape}"
        )
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    return _by_position([as_cells(column) for column in array.T], len(array), names)


def _by_position(columns: Sequence[Cells], size: int, names: Sequence[str] | None) -> RawTable:
    """Name columns that have no names: by `names` if there are as many, or else x0, x1 and so on."""
    if names is not None and len(names) == len(columns):
        return RawTable(list(names), columns, size)
    defaults = [f"x{position}" for position in range(len(columns))]
    if names is None or all(map(_DEFAULT_NAME.fullmatch, names)):
        return RawTable(defaults, columns, size)
    raise TableError(
        f"the table has {plural(len(columns), 'column')} without names, and the model has "
        f"{plural(len(names), 'input')}; give them in this order: {', '.join(map(format_name, names))}"
    )


def _from_mapping(data: Mapping[Any, Any], names: Sequence[str] | None) -> RawTable:
    """Read a mapping of columns, or of single values, which is one row."""
    parents = {name.partition(".")[0] for name in names or () if "." in name}
    if any(isinstance(data[name], Mapping) for name in parents if name in data):
        return _from_rows([data], None)
    scalars = [
        name
        for name, cells in data.items()
        if isinstance(cells, str | bytes) or not hasattr(cells, "__len__")
    ]
    # A row may hold a list under a key that the model does not use.
    are_inputs_scalars = bool(names and scalars) and all(
        name in scalars for name in (*(names or ()), *parents) if name in data
    )
    if len(scalars) == len(data) or are_inputs_scalars:
        return _from_rows([data], None)
    for name, cells in data.items():
        if name in scalars or isinstance(cells, Mapping | set) or getattr(cells, "ndim", 1) != 1:
            raise TableError(f"column {format_name(str(name))} must be a list of values, one for each row")
    sizes = {str(name): len(cells) for name, cells in data.items()}
    if len(set(sizes.values())) > 1:
        short, long = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
        raise TableError(
            f"column {format_name(short)} has {plural(sizes[short], 'value')}, "
            f"and {format_name(long)} has {sizes[long]:,}"
        )
    return RawTable(
        [str(name) for name in data], [as_cells(cells) for cells in data.values()], max(sizes.values())
    )


def _from_rows(rows: list[Any], names: Sequence[str] | None) -> RawTable:
    """Read rows that are all mappings, or all sequences."""
    if not rows:
        return RawTable(list(names or ()), [ObjectCells([]) for _ in names or ()], 0)
    if all(isinstance(row, Mapping) for row in rows):
        keys = list(dict.fromkeys(key for row in rows for key in row))
        absent: dict[str, int] = {}
        for position, row in enumerate(rows):
            if len(row) < len(keys):
                absent = {str(key): position for key in keys if key not in row} | absent
        cells = [ObjectCells([row.get(key) for row in rows]) for key in keys]
        return RawTable([str(key) for key in keys], cells, len(rows), absent=absent, records=rows)
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list | tuple | np.ndarray):
            raise TableError(
                f"row {number} is of type {type(row).__name__}; rows must be all mappings or all lists"
            )
        if len(row) != len(rows[0]):
            raise TableError(f"row {number} has {plural(len(row), 'value')}, and row 1 has {len(rows[0]):,}")
    columns = [ObjectCells(list(column)) for column in zip(*rows, strict=True)]
    if fields := getattr(rows[0], "_fields", None):
        return RawTable(fields, columns, len(rows))
    return _by_position(columns, len(rows), names)


def collect(data: Any, needed: Collection[str] = ()) -> Any:
    """Run a query or read a stream, keeping the `needed` columns. Return any other data as it is.

    The rows are read in one pass, since a second could give another order.
    """

    def chosen(names: Sequence[str]) -> list[str]:
        """Return the needed names, or all if one is absent, so that the error can name the nearest."""
        holders = dict.fromkeys(name if name in names else name.partition(".")[0] for name in needed)
        return list(holders if holders and all(names.count(name) == 1 for name in holders) else names)

    if is_instance(data, "polars", "LazyFrame"):
        names = data.collect_schema().names()  # Polars would take some names for patterns.
        return data.select(sys.modules["polars"].nth(list(map(names.index, chosen(names))))).collect()
    if is_instance(data, "duckdb", "DuckDBPyRelation"):
        quoted = ('"' + name.replace('"', '""') + '"' for name in chosen(data.columns))
        return pa.table(data.project(", ".join(quoted)) if chosen(data.columns) != data.columns else data)
    if is_instance(data, "pyspark.sql", "DataFrame"):
        return data.select(*("`" + name.replace("`", "``") + "`" for name in chosen(data.columns))).toArrow()
    if is_instance(data, "pyarrow.dataset", "Dataset"):
        return data.to_table(columns=chosen(data.schema.names))
    if is_instance(data, "pyarrow.dataset", "Scanner"):
        data = data.to_reader()
    is_held = isinstance(data, pa.Table | pa.RecordBatch) or type(data).__module__.startswith("polars.")
    if is_held or hasattr(type(data), "iloc") or not hasattr(data, "__arrow_c_stream__"):
        return data
    try:
        stream = data if isinstance(data, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(data)
        names = chosen(stream.schema.names)
        if names == stream.schema.names:
            return stream.read_all()
        schema = pa.schema(map(stream.schema.field, names))
        return pa.Table.from_batches((batch.select(names) for batch in stream), schema)
    except pa.ArrowException as error:
        raise TableError(f"the Arrow stream cannot be read as a table: {error}") from None


def is_instance(data: Any, module: str, class_name: str) -> bool:
    """Test for a class without importing its library, whose objects exist only once it is imported."""
    return isinstance(data, getattr(sys.modules.get(module), class_name, ()))
