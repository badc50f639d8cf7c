"""CSV and TSV. Arrow parses each chunk that is a clean rectangle; any other is split here, row by row."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from treegen.errors import TableError, option
from treegen.tables.cells import ArrowCells, RawTable, arrow_strings
from treegen.tables.options import ReadOptions
from treegen.tables.readers import grid
from treegen.tables.readers.grid import GridRow
from treegen.tables.text import SEPARATORS

_CHARACTERS_A_CELL = 5
_IN_QUOTES = '[^"]*+(?:""[^"]*+)*+'


class _BadQuote(Exception):
    pass


def csv_batches(text: IO[str], origin: str, options: ReadOptions) -> Iterator[RawTable]:
    """Find the separator and the header, and return the rows below in batches."""
    skipped = sum(1 for _ in islice(text, options.skip_rows or 0))
    while (line := text.readline()) and not line.strip().strip(SEPARATORS + " "):
        skipped += 1
    if "\0" in line:
        advice = f"if it is UTF-16 text, pass {option('encoding', 'utf-16-le')}"
        raise TableError(f"{origin} has NUL bytes in its header; {advice}")
    head = [line, *islice(text, grid.HEAD_ROWS - 1)]
    separator = options.separator or _separator_of(head, origin, options)
    rows = _rows(head, text, separator, skipped + 1, origin)
    return grid.GridReader(rows, origin, options, separator).batches()


def _separator_of(head: list[str], origin: str, options: ReadOptions) -> str:
    """Return the separator that splits the first row; of several, the one that gives most rows that width."""
    scores = {}
    for separator in SEPARATORS:
        widths: list[int] = []
        with suppress(_BadQuote):
            rows = _split(iter(head), iter(()), separator)
            widths.extend(len(cells) for cells in rows if "".join(cells).strip())
        if widths and widths[0] > 1:
            scores[separator] = (widths.count(widths[0]), separator != options.decimal)
    best = [separator for separator, score in scores.items() if score == max(scores.values())]
    body = [line for line in head[1 : len(head) - (options.skip_footer or 0)] if line.strip()]
    may_be_title = options.skip_rows is None and bool(body)
    if not best or (may_be_title and scores[best[0]][0] == 1 and best[0] not in body[-1]):
        # The first row may be a title, so the rows below it decide.
        others = [mark for mark in "\t;|," if mark not in (options.decimal_mark, options.thousands)]
        used = [mark for mark in others if body and mark in body[-1] and mark in body[len(body) // 2]]
        return (used or best or [others[-1]])[0]
    if len(best) > 1:
        choices = " or ".join(option("separator", mark).replace("'\t'", "tab") for mark in best)
        raise TableError(f"{origin}: more than one separator fits its rows; pass {choices}")
    return best[0]


def _rows(
    head: list[str], text: IO[str], separator: str, number: int, origin: str
) -> Iterator[GridRow | grid.RowBlock]:
    """Yield the head row by row, then each chunk as a block if Arrow can parse it, or else row by row."""
    lines, width = iter(head), 0
    while True:
        try:
            for cells in _split(lines, text, separator):
                yield GridRow(number, cells)
                number, width = number + 1, len(cells) or width
        except _BadQuote:
            raise TableError(
                f"{origin}, row {number}: a quoted cell does not end at a separator; "
                'close its quote, and write a quote inside it twice ("")'
            ) from None
        while chunk := text.read(grid.BATCH_CELLS * _CHARACTERS_A_CELL) + text.readline():
            if not (columns := _parse(chunk, separator, width)):
                break
            yield grid.RowBlock(number, columns)
            number += len(columns[0])
        else:
            return
        lines = io.StringIO(chunk, newline="")


def _parse(chunk: str, separator: str, width: int) -> list[ArrowCells] | None:
    """Parse a chunk with Arrow. Return None if it cannot, or might read it otherwise than `_split`."""
    if width < 2 or not separator.isascii() or chunk.startswith("\ufeff"):
        return None
    if '"' in chunk:
        # Arrow takes an unclosed quote, and text outside a cell's quotes, without complaint.
        end = f"\\x{ord(separator):02x}\\r\\n"
        cell = f'(?:"(?:[^"]|"")*"| *(?:[^" {end}][^{end}]*)?)'
        if not pc.match_substring_regex(arrow_strings([chunk]), f"^(?:{cell}[{end}])*{cell}$")[0].as_py():
            return None
    data, names = chunk.encode(), list(map(str, range(width)))
    with suppress(pa.ArrowInvalid):
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
        return [ArrowCells(column) for column in table.columns]
    return None


def _split(lines: Iterator[str], more: Iterator[str], separator: str) -> Iterator[list[str]]:
    """Yield the cells of each row. A last quoted cell may run on into `more`.

    The standard library's reader refuses `1, "a" , 2`, and its limit on a cell's length is process-wide.
    """
    end = re.escape(separator) + r"\r\n"
    spaces = "" if separator == " " else " *"
    cell = re.compile(f'(?:{spaces}"({_IN_QUOTES})"{spaces}|(?!")([^{end}]*+))([{end}]|\\Z)')
    escaped = re.compile(rf'{spaces}"((?:[^"\\]|\\.)*+)"{spaces}([{end}]|\Z)')
    opens, stays_open = re.compile(f'{spaces}"{_IN_QUOTES}'), re.compile(_IN_QUOTES)
    for line in lines:
        if '"' not in line:
            line = line.rstrip("\r\n")
            yield line.split(separator) if line else []
            continue
        cells, start, ending = [], 0, separator
        while ending == separator:
            if runs_on := opens.fullmatch(line, start):
                parts = [line[start:]]
                for part in chain(lines, more):
                    parts.append(part)
                    if not stays_open.fullmatch(part):
                        break
                else:
                    raise _BadQuote
                line, start = "".join(parts), 0
            if (found := cell.match(line, start)) and found[1] is not None:
                cells.append(found[1].replace('""', '"'))
            elif found and not runs_on:
                cells.append(found[2])
            elif found := escaped.match(line, start):  # As Spark and MySQL write a quote inside a cell.
                cells.append(re.sub(r'\\(["\\])', r"\1", found[1]))
            else:
                raise _BadQuote
            start, ending = found.end(), found.groups()[-1]
        yield cells
