"""Writing batches of rows as CSV, TSV or Parquet."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from treegen.errors import TableError, option, plural, warn
from treegen.files import StrPath, atomic_output, is_stdout, refuse_rules_name
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.runtime.table import Indices
from treegen.rules.syntax.literals import format_name, printable
from treegen.tables.cells import DATE_OUT_OF_RANGE, ArrowArray, ArrowCells, Cells, arrow_strings, printed
from treegen.tables.options import format_by_name, is_gzipped, suffix_of
from treegen.tables.text import neutralise

_ARROW_TYPES = {"number": "float64", "text": "string", "boolean": "bool", "date": "date32"}
_MAYBE_FORMULA = "(?s)^(?:[^-0-9A-Za-z]|-.*[^0-9.])"


class Picked(NamedTuple):
    """A column of one type whose row N is `choices[picks[N]]`."""

    kind: Kind
    choices: Sequence[Value | None]
    picks: Indices

    def to_arrow(self) -> ArrowArray:
        return pa.array(self.choices, _ARROW_TYPES[self.kind]).take(self.picks)

    def to_texts(self) -> list[ArrowArray]:
        return printed(self.choices, self.picks)


class Batch(NamedTuple):
    """Rows to write. `is_text` says that their own columns come from CSV."""

    header: Sequence[str]
    columns: Sequence[Cells | Picked]
    is_text: bool = False


def write_table(path: StrPath | None, batches: Iterable[Batch], raw: bool = False) -> None:
    """Write the batches in the format that the file's name implies.

    None or `-` is standard output, which gets `raw` CSV: text that looks like a formula is left as it is.
    """
    if path is None or is_stdout(path):
        sys.stdout.flush()
        _write_csv(sys.stdout.buffer, batches, ",", raw=True)
        return
    refuse_rules_name(path)
    name, form = os.fspath(path), format_by_name(path)
    if form in ("excel", "jsonl"):
        raise TableError(
            f"{name}: tables are written as CSV, TSV or Parquet; end the name in .csv, .tsv or .parquet"
        )
    changed = 0
    with ExitStack() as stack:
        stream: Any = stack.enter_context(atomic_output(path))
        if is_gzipped(path):
            stream = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, mtime=0))
        if form == "parquet":
            _write_parquet(stream, iter(batches))
        else:
            changed = _write_csv(stream, batches, "\t" if suffix_of(path) == ".tsv" else ",", raw)
    if changed:
        warn(
            f"{name}: {plural(changed, 'cell')} that a spreadsheet would run as a formula "
            f"got an apostrophe in front; pass {option('raw', True)} to write text exactly"
        )


def _write_csv(stream: IO[bytes], batches: Iterable[Batch], separator: str, raw: bool) -> int:
    """Write the batches, and return the number of formulas neutralised.

    Arrow's own writer would quote every string.
    """
    changed, is_terminal = 0, stream.isatty()
    for number, batch in enumerate(batches):
        columns = []
        for title, cells in zip(batch.header, batch.columns, strict=True):
            try:
                texts = pa.concat_arrays([arrow_strings([] if number else [title]), *cells.to_texts()])
            except OverflowError:
                raise TableError(f"column {format_name(title)} {DATE_OUT_OF_RANGE}; write Parquet") from None
            if is_terminal:
                texts = arrow_strings([printable(text) for text in texts.to_pylist()])
            # A look at the bytes clears most columns much faster than a pattern can.
            content = texts.buffers()[2].to_pybytes()
            if not raw and (not content.isascii() or any(byte in content for byte in b"=+-@\t\r")):
                texts, count = _neutralised(texts)
                changed += count
            is_lone = len(batch.header) == 1
            if is_lone or any(byte in content for byte in f'{separator}"\r\n'.encode()):
                texts = _quoted(texts, separator, is_lone)
            columns.append(texts)
        _write_lines(stream, columns, separator)
    return changed


def _quoted(texts: ArrowArray, separator: str, is_lone: bool) -> ArrowArray:
    """Quote the cells that need it. In a lone column an empty cell does, or its row would be blank."""
    pattern = f'[{separator}"\r\n]'
    if is_lone:
        pattern += "|^$"
    quote, nothing = arrow_strings(['"', ""])
    quoted = pc.binary_join_element_wise(quote, pc.replace_substring(texts, '"', '""'), quote, nothing)
    return pc.if_else(pc.match_substring_regex(texts, pattern), quoted, texts)


def _write_lines(stream: IO[bytes], columns: list[ArrowArray], separator: str) -> None:
    between, line_end, nothing = arrow_strings([separator, "\n", ""])
    last = pc.binary_join_element_wise(columns[-1], line_end, nothing)
    lines = pc.binary_join_element_wise(*columns[:-1], last, between)
    rest = memoryview(lines.buffers()[2])[: pc.sum(pc.binary_length(lines)).as_py() or 0]
    while rest:  # An unbuffered stream takes what fits on the disk, and fails only at the next write.
        rest = rest[stream.write(rest) :]
    stream.flush()


def _neutralised(texts: ArrowArray) -> tuple[ArrowArray, int]:
    """Put an apostrophe in front of each formula. Return the texts and the number of formulas."""
    suspects = pc.unique(texts.filter(pc.match_substring_regex(texts, _MAYBE_FORMULA))).to_pylist()
    is_formula = pc.is_in(texts, arrow_strings([text for text in suspects if neutralise(text) != text]))
    apostrophe, nothing = arrow_strings(["'", ""])
    if is_formula.true_count:
        texts = pc.if_else(is_formula, pc.binary_join_element_wise(apostrophe, texts, nothing), texts)
    return texts, is_formula.true_count


def _write_parquet(stream: IO[bytes], batches: Iterator[Batch]) -> None:
    from pyarrow import parquet

    tables = (
        pa.table([_parquet_column(cells, batch.is_text) for cells in batch.columns], names=list(batch.header))
        for batch in batches
    )
    first = next(tables)
    with parquet.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table.cast(first.schema))


def _parquet_column(cells: Cells | Picked, is_text: bool) -> ArrowArray:
    """Return the cells in Arrow. The empty strings of a CSV file become nulls."""
    array = cells.to_arrow()
    if is_text and isinstance(cells, ArrowCells):
        return pc.if_else(pc.equal(array, ""), None, array)
    return array
