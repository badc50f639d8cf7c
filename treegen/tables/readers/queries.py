"""Tables whose rows are still to be computed or read: queries, Arrow datasets and Arrow streams."""

import sys
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa

from treegen.errors import TableError


def collect(data: Any, needed: Collection[str] = ()) -> Any:
    """Run a query or read a stream, keeping the `needed` columns. Return any other data as it is.

    The rows are read in one pass, since a second could give another order.
    """

    def chosen(names: Sequence[str]) -> list[str]:
        """Return the needed names, or all if one is absent, so that the error can name the nearest."""
        return list(needed if needed and all(names.count(name) == 1 for name in needed) else names)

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
