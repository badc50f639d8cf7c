"""Parquet: one file, or a folder or glob of files with Hive partitions, as one table."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from treegen.errors import TableError, plural, warn
from treegen.rules.ast.nodes import Kind
from treegen.rules.syntax.literals import format_name
from treegen.tables.cells import Cells, RawTable, missing_cells
from treegen.tables.nested import struct_outline
from treegen.tables.options import FORMATS
from treegen.tables.readers.grid import batch_rows
from treegen.tables.readers.memory import as_cells
from treegen.tables.text import clean

_LOGS = {"Delta Lake": "_delta_log", "Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie"}
_PARTITION = re.compile(r"([^/]+?)=([^/]*)/")


class ParquetPart:
    """One file, by its path or as an open stream. In a lake, its folders' names are further columns."""

    def __init__(self, name: str, stream: IO[bytes] | None = None, in_lake: bool = False) -> None:
        self.name, self._stream = name, stream
        self._metadata: Any = None
        self._modified = stream or os.stat(name).st_mtime_ns
        with self.opened() as file:
            self._metadata, self.size, self.schema = file.metadata, file.metadata.num_rows, file.schema_arrow
        # These stay text until the column is typed, so that `zip=007` keeps its zeros.
        self.partitions = {
            unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            for key, value in _PARTITION.findall(Path(name).as_posix() if in_lake else "")
            if unquote(key) not in self.schema.names
        }

    @contextmanager
    def opened(self) -> Iterator[Any]:
        if self._modified != (self._stream or os.stat(self.name).st_mtime_ns):
            raise TableError(f"{self.name} changed while it was being read")
        with nullcontext(self._stream) if self._stream else open(self.name, "rb") as stream:
            try:
                yield parquet.ParquetFile(
                    stream, metadata=self._metadata, buffer_size=2**20, pre_buffer=False
                )
            except (pa.ArrowException, OSError, UnicodeError) as error:
                raise TableError(f"{self.name} cannot be read as Parquet: {error}") from None

    def batches(self, schema: Any) -> Iterator[list[Cells]]:
        """Yield the columns of `schema`, in its types. One that the file lacks is null."""
        is_own, stored = schema == self.schema, set(self.schema.names)
        with self.opened() as file:
            names = None if is_own else [name for name in schema.names if name in stored]
            for batch in file.iter_batches(batch_rows(len(schema)), columns=names, use_threads=False):
                batch.validate(full=True)
                columns = batch.columns if is_own else [self._column(batch, field) for field in schema]
                yield list(map(as_cells, columns))

    def _column(self, batch: Any, field: Any) -> Any:
        """Return a stored column, or else one that repeats the partition's value or null."""
        if field.name in batch.schema.names:
            return batch[field.name].cast(field.type)
        return pa.repeat(pa.scalar(self.partitions.get(field.name)).cast(field.type), len(batch))


class ParquetTable(Sequence[Cells]):
    """The rows of all the parts, in order. As a sequence it has the columns, each read when first used."""

    def __init__(self, parts: list[ParquetPart], origin: str) -> None:
        self._parts, self._origin = parts, origin
        self._schema = _common_schema(parts, origin)
        self._column = cache(self._read_column)
        self.size = sum(part.size for part in parts)
        self._outlines = {field.name: [struct_outline(field.type)] for field in self._schema}

    def __len__(self) -> int:
        return len(self._schema)

    def __getitem__(self, index: Any) -> Any:
        return self._column(range(len(self))[index])

    def whole(self) -> RawTable:
        numbers = 1 + np.arange(self.size)
        return RawTable(self._schema.names, self, self.size, self._origin, numbers, outlines=self._outlines)

    def batches(self, needed: Mapping[str, Kind] | None = None) -> Iterator[RawTable]:
        """Yield the rows in batches. If only some columns are `needed`, the others are left empty."""
        names = self._schema.names
        positions = self._positions_to_read(needed) if needed else range(len(names))
        done = 0
        for found in self._read(pa.schema([self._schema[position] for position in positions])):
            numbers = 1 + done + np.arange(len(found[0]))
            done += len(numbers)
            columns = [missing_cells(len(numbers))] * len(names)
            for position, cells in zip(positions, found, strict=True):
                columns[position] = cells
            yield RawTable(names, columns, len(numbers), self._origin, numbers, outlines=self._outlines)

    def _positions_to_read(self, needed: Mapping[str, Kind]) -> Sequence[int]:
        """Return the positions of the columns that may bear one of the needed names, or else of all."""
        everything = range(len(self._schema))
        kinds = {clean(name).casefold(): kind for name, kind in needed.items()}
        parents = {name.partition(".")[0] for name in kinds if "." in name}
        positions = []
        for position, field in enumerate(self._schema):
            kind = kinds.get(folded := clean(field.name).casefold())
            is_numeric = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
            if kind == "number" and not is_numeric:
                return everything  # Any other column may show the decimal mark of numbers stored as text.
            if kind is not None or folded in parents:
                positions.append(position)
        is_selectable = len(set(self._schema.names)) == len(self._schema)
        return positions if positions and is_selectable else everything

    def _read(self, schema: Any) -> Iterator[list[Cells]]:
        if not self.size:
            yield [as_cells(column) for column in schema.empty_table().columns]
        for part in self._parts:
            yield from part.batches(schema)

    def _read_column(self, index: int) -> Cells:
        field = self._schema[index]
        is_repeated = self._schema.names.count(field.name) > 1  # Then its name cannot select it.
        batches = self._read(self._schema if is_repeated else pa.schema([field]))
        first, *others = [columns[index if is_repeated else 0] for columns in batches]
        return first.followed_by(others)


def lake_parts(name: str) -> list[ParquetPart]:
    """List the files of a folder at any depth, or of a glob, in the order of their paths.

    `pyarrow.dataset` would import pandas, and it neither expands globs nor skips files of other formats.
    """
    is_folder = os.path.isdir(name)
    root = Path(name if is_folder else os.path.dirname(re.split(r"[*?\[]", name)[0]))
    for kind, log in _LOGS.items():
        if any(root.glob(f"**/{log}" if is_folder else log)):
            raise TableError(
                f"{name} holds a table of {kind}, whose files include deleted rows; export it first"
            )
    pattern = os.path.join(glob.escape(name), "**") if is_folder else name
    # Spark and Hive keep their own files under names that start with an underscore, and may omit the suffix.
    paths = [
        path
        for path in sorted(map(Path, glob.glob(pattern, recursive=True)))
        if path.is_file() and path.suffix.lower() in (*FORMATS["parquet"], "")
        if not any(part[0] == "_" and "=" not in part for part in path.relative_to(root).parts)
    ]
    if not paths:
        raise TableError(f"{name} has no Parquet files; a table in any other format must be one file")
    return [ParquetPart(str(path), in_lake=True) for path in paths]


def _common_schema(parts: list[ParquetPart], origin: str) -> Any:
    """Return a schema with every column of any part, in a type that holds the values of all."""
    schemas = [pa.schema([*part.schema, *((key, pa.string()) for key in part.partitions)]) for part in parts]
    common = schemas[0]
    for part, schema in zip(parts[1:], schemas[1:], strict=True):
        try:
            common = pa.unify_schemas([common, schema], promote_options="permissive")
        except pa.ArrowException as error:
            raise TableError(f"{part.name} does not fit the files before it: {error}") from None
    if short := [position for position, schema in enumerate(schemas) if len(schema) < len(common)]:
        for position in short:
            _refuse_respelt(parts[position].name, schemas[position].names, common.names)
        absent = next(name for name in common.names if name not in schemas[short[0]].names)
        warn(
            f"{origin}: columns that a file lacks are read as missing, in {plural(len(short), 'file')}; "
            f"{parts[short[0]].name} has no {format_name(absent)}"
        )
    return common


def _refuse_respelt(file: str, own: list[str], names: list[str]) -> None:
    """Raise if the file spells a column otherwise than the rest, which would be missing in its rows."""
    spellings = {clean(name).casefold(): name for name in own}
    for name in names:
        if name not in own and (other := spellings.get(clean(name).casefold())):
            raise TableError(
                f"{file} has a column {format_name(other)} where other files have {format_name(name)}; "
                "spell them alike"
            )
