"""Opening a table file of any format, and reading it in batches or whole."""

import codecs
import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack
from typing import IO, Any

from treegen.arguments import Progress
from treegen.errors import TableError, option
from treegen.files import StrPath
from treegen.rules.ast.nodes import Kind
from treegen.tables.cells import RawTable, joined
from treegen.tables.options import LAKE, ReadOptions, form_of, is_gzipped, refuse_inapplicable, suffix_of
from treegen.tables.readers.csv import csv_batches
from treegen.tables.readers.excel import excel_batches
from treegen.tables.readers.jsonl import json_batches
from treegen.tables.readers.parquet import ParquetPart, ParquetTable, lake_parts

_READERS: dict[str, Any] = {"csv": csv_batches, "excel": excel_batches, "jsonl": json_batches}
_DATABASES = {
    ".duckdb": "duckdb",
    ".ddb": "duckdb",
    ".sqlite": "sqlite",
    ".sqlite3": "sqlite",
    ".db": "sqlite",
}


def read_batches(
    path: StrPath,
    options: ReadOptions,
    progress: Progress | None = None,
    needed: Mapping[str, Kind] | None = None,
) -> Generator[RawTable, None, None]:
    """Yield the file's rows in at least one batch. `-` is standard input."""
    progress = progress or (lambda done, total: None)
    from_stdin = os.fspath(path) == "-"
    origin = "standard input" if from_stdin else os.fspath(path)
    form = _format_of(path, origin, options)
    if form == LAKE:
        yield from _with_progress(ParquetTable(lake_parts(origin), origin), needed, progress)
        return
    if from_stdin and sys.stdin is None:
        raise TableError("standard input is closed, so there is no table to read")
    with ExitStack() as stack:
        file: IO[bytes] = sys.stdin.buffer if from_stdin else stack.enter_context(open(path, "rb"))
        if form != "csv" and not file.seekable():
            # Only CSV is read in one pass from start to end.
            pipe, file = file, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(pipe, file)
            file.seek(0)
        stream: Any = stack.enter_context(gzip.open(file)) if is_gzipped(path) else file
        if form in ("csv", "jsonl"):
            encoding = "utf-8-sig" if codecs.lookup(options.encoding).name == "utf-8" else options.encoding
            stream = io.TextIOWrapper(stream, encoding, newline="")
            stack.callback(stream.detach)  # Standard input is not ours to close.
        try:
            if form == "parquet":
                yield from _with_progress(
                    ParquetTable([ParquetPart(origin, stream)], origin), needed, progress
                )
                return
            for batch in _READERS[form](stream, origin, options):
                yield batch
                if file.seekable():
                    progress(file.tell(), os.fstat(file.fileno()).st_size)
        except UnicodeError as error:
            raise TableError(_undecodable(origin, options, error)) from None
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise TableError(f"{origin} is a damaged gzip file: {error}") from None


def read_whole(path: StrPath, options: ReadOptions) -> RawTable:
    """Read the file as one table. Of Parquet that can be opened again, a column is read only when used."""
    name = os.fspath(path)
    form = _format_of(path, "standard input" if name == "-" else name, options)
    if form == LAKE:
        return ParquetTable(lake_parts(name), name).whole()
    if form == "parquet" and os.path.isfile(path) and not is_gzipped(path):
        return ParquetTable([ParquetPart(name)], name).whole()
    return joined(list(read_batches(path, options)))


def _format_of(path: StrPath, origin: str, options: ReadOptions) -> str:
    """Return how the file is read, and refuse a database or an option that does not apply."""
    form = form_of(path, options.table_format)
    if form == "csv" and not options.table_format and (scheme := _DATABASES.get(suffix_of(path))):
        url = option("db", f"{scheme}:///{origin}")
        raise TableError(f"{origin} is a database; give the name of one of its tables, and pass {url}")
    refuse_inapplicable(options, form, origin)
    return form


def _with_progress(
    table: ParquetTable, needed: Mapping[str, Kind] | None, progress: Progress
) -> Iterator[RawTable]:
    done = 0
    for batch in table.batches(needed):
        yield batch
        done += batch.size
        progress(done, table.size)


def _undecodable(origin: str, options: ReadOptions, error: UnicodeError) -> str:
    """Word the error for a file that is not in the expected encoding."""
    near = ""
    if isinstance(error, UnicodeDecodeError):
        line = error.object[: error.start].rpartition(b"\n")[2][-30:].decode(options.encoding, "replace")
        near = f" (byte 0x{error.object[error.start]:02x}" + (f' after "{line}")' if line else ")")
    return (
        f"{origin} is not {options.encoding} text{near}; pass {option('encoding')} with the one it was saved "
        "in, such as cp1252 (Western Windows), utf-16 or cp932 (Japanese Windows). "
        f"If it is not CSV, pass {option('table_format')}; if it is gzip, its name must end in .gz"
    )
