"""Rows of cells, from a CSV file or a sheet, as a header and batches of columns.

The header is found among the first rows, below any title, and may fill several of them.
"""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow.compute as pc

from treegen.errors import TableError, option, plural, warn
from treegen.rules.runtime.table import Indices
from treegen.tables.cells import (
    ArrowCells,
    Cells,
    ObjectCells,
    RawTable,
    Valueless,
    arrow_strings,
    cell_text,
    joined,
    shown,
    to_numpy,
    trim,
)
from treegen.tables.options import ReadOptions
from treegen.tables.text import MISSING_MARK, MISSING_WORDS, TOTAL_LABEL, clean, parse_number

_LIKE_A_NUMBER = re.compile(r"\W*[0-9]")

BATCH_CELLS = 400_000
HEAD_ROWS = 50
"""The separator and the header are found among this many rows."""


class GridRow(NamedTuple):
    """One row of a CSV file or a sheet, with its number counted from 1."""

    number: int
    cells: list[Any]


class Merged(NamedTuple):
    """Cells of a sheet that show as one, by row number and by column position."""

    rows: range
    columns: range


def filled_width(cells: list[Any]) -> int:
    """Count the cells up to the last that holds something."""
    width = len(cells)
    if width and cells[-1] == "" and cells.count("") == width:
        return 0
    while width and _is_blank(cells[width - 1]):
        width -= 1
    return width


class RowBlock(NamedTuple):
    """Consecutive rows of one width that Arrow has parsed, as columns of text."""

    number: int
    """The number of its first row."""
    columns: list[ArrowCells]

    def rows(self) -> Iterator[GridRow]:
        rows = zip(*(cells.to_list() for cells in self.columns), strict=True)
        return (GridRow(number, list(cells)) for number, cells in enumerate(rows, self.number))


def batch_rows(width: int) -> int:
    """Return the number of rows in a batch of this many columns."""
    return max(BATCH_CELLS // max(width, 8), 1)


class GridReader:
    """Finds the header among rows of cells, and turns the rows of data below it into batches.

    CSV has a `separator`, and a sheet may have `merged` cells.
    """

    def __init__(
        self,
        rows: Iterator[GridRow | RowBlock],
        origin: str,
        options: ReadOptions,
        separator: str | None = None,
        merged: Sequence[Merged] = (),
    ) -> None:
        self._origin, self._options, self._separator = origin, options, separator
        head: list[GridRow | RowBlock] = []
        filled: list[GridRow] = []
        for row in rows:
            head.append(row)
            if isinstance(row, RowBlock) or len(filled) == HEAD_ROWS:
                break
            if filled_width(row.cells):
                filled.append(row)
        if not filled:
            raise TableError(f"{origin} is empty; a table needs a header row that names its columns")
        top = self._header_rows = _find_header(filled, origin, options)
        self._has_title = top[0] is not filled[0]
        width = max(filled_width(row.cells) for row in top)
        if options.skip_rows is not None:
            # The header is known, so what stands under its last empty cells is a column without a name.
            width = min(max(filled_width(row.cells) for row in filled), max(len(row.cells) for row in top))
        self.header, self.header_end = _column_names(top, width, merged), top[-1].number
        self._titles = [[cell_text(cell) for cell in row.cells[:width]] for row in top]
        self._rows = chain((row for row in head if row.number > self.header_end), rows)
        self._first_row: GridRow | None = None
        self._footer: deque[GridRow] = deque()
        self._first_blank_number = self._first_repeat_number = 0
        self._has_warned_of_blanks = False

    def batches(self, notify: Callable[[str], None] = warn) -> Iterator[RawTable]:
        """Yield at least one batch, so that a table without rows still has its header.

        A batch whose last row may be totals is held back until it is known whether the table ends there.
        """
        if self._has_title:
            number = self._header_rows[0].number
            notify(f"{self._origin}: the header is in row {number}, so the text above it is skipped")
        held, size = None, 0
        recent: deque[RawTable] = deque()
        for batch in self._filled_batches(notify):
            if held:
                yield held
            size += batch.size
            recent.append(batch)
            while len(recent) > 2 and sum(kept.size for kept in recent) * len(self.header) > 2 * BATCH_CELLS:
                recent.popleft()
            held = None if _total_label(batch) is None else batch
            if held is None:
                yield batch
        if held:
            yield self._without_totals(joined(list(recent)), held, size, notify)
        elif not size:
            yield self._batch_of([])

    def _filled_batches(self, notify: Callable[[str], None]) -> Iterator[RawTable]:
        """Yield the rows of data in batches. A block goes on whole unless a row in it needs a closer look."""
        for is_block, run in groupby(self._rows, lambda item: isinstance(item, RowBlock)):
            if not is_block:
                yield from self._batches_of(cast(Iterator[GridRow], run), notify)
                continue
            for block in cast(Iterator[RowBlock], run):
                if self._is_all_data(block):
                    yield self._table(block.columns, block.number + np.arange(len(block.columns[0])))
                else:
                    yield from self._batches_of(block.rows(), notify)
        if self._first_repeat_number:
            notify(
                f"{self._origin}, row {self._first_repeat_number}: the header appears again, and is skipped"
            )

    def _batches_of(self, rows: Iterator[GridRow], notify: Callable[[str], None]) -> Iterator[RawTable]:
        rows = self._checked(self._without_footer(self._data_rows(rows, notify)))
        while batch := list(islice(rows, batch_rows(len(self.header)))):
            yield self._batch_of(batch)

    def _batch_of(self, rows: list[GridRow]) -> RawTable:
        columns: list[Cells] = []
        for position in range(len(self.header)):
            cells = [row.cells[position] for row in rows]
            columns.append(
                ObjectCells(cells) if self._separator is None else ArrowCells(arrow_strings(cells))
            )
        batch = self._table(columns, np.array([row.number for row in rows], np.intp))
        return replace(batch, starts_grid=bool(rows) and rows[0] is self._first_row)

    def _table(self, columns: Sequence[Cells], numbers: Indices) -> RawTable:
        return RawTable(self.header, columns, len(numbers), self._origin, numbers, separator=self._separator)

    def _data_rows(self, rows: Iterable[GridRow], notify: Callable[[str], None]) -> Iterator[GridRow]:
        """Drop blank rows and repeats of the header. In a lone column `""` is a missing value, and stays."""
        is_lone = len(self._header_rows[0].cells) == 1
        for row in rows:
            if self._is_header(row.cells):
                self._first_repeat_number = self._first_repeat_number or row.number
            elif not filled_width(row.cells) and not (is_lone and row.cells == [""]):
                self._first_blank_number = self._first_blank_number or row.number
            else:
                if is_lone and self._first_blank_number and not self._has_warned_of_blanks:
                    advice = 'write "" for a missing value in a lone column'
                    notify(
                        f"{self._origin}, row {self._first_blank_number}: blank rows are skipped; {advice}"
                    )
                    self._has_warned_of_blanks = True
                yield row

    def _without_footer(self, rows: Iterable[GridRow]) -> Iterator[GridRow]:
        """Hold back the latest `skip_footer` rows, so that the last of the table are never yielded."""
        count = self._options.skip_footer or 0
        for row in rows:
            self._footer.append(row)
            if len(self._footer) > count:
                yield self._footer.popleft()

    def _is_header(self, cells: list[Any]) -> bool:
        for titles in self._titles:
            last = len(titles) - 1
            if 0 < last < len(cells) and cell_text(cells[last]).strip() == titles[last].strip():
                texts = [clean(cell_text(cell).lstrip("\ufeff")) for cell in cells[: last + 1]]
                if texts == list(map(clean, titles)):
                    return True
        return False

    def _is_all_data(self, block: RowBlock) -> bool:
        """Return whether the block can go on as it is, with no row that needs a closer look."""
        if self._options.skip_footer or not self._first_row:
            return False
        if not len(block.columns) == len(self._first_row.cells) == len(self.header):
            return False
        last = trim(block.columns[-1].array)
        for title in arrow_strings([titles[-1].strip() for titles in self._titles]):
            if pc.any(pc.equal(last, title)).as_py():
                return False
        is_blank = np.ones(len(last), bool)
        for texts in chain([last], (trim(cells.array) for cells in block.columns)):
            is_blank &= to_numpy(pc.binary_length(texts)) == 0
            if not is_blank.any():
                return True
        return False

    def _checked(self, rows: Iterable[GridRow]) -> Iterator[GridRow]:
        """Refuse a row of the wrong width.

        Empty cells past the header must be on every row, or cells may have shifted.
        """
        header = self.header
        for row in rows:
            first = self._first_row = self._first_row or row
            if len(row.cells) < len(header) or filled_width(row.cells) > len(header):
                raise TableError(f"{self._origin}, row {row.number}: {self._ragged(row)}")
            if len(row.cells) != len(first.cells):
                raise TableError(
                    f"{self._origin}, row {row.number}: {plural(len(row.cells), 'cell')}, where row "
                    f"{first.number} has {len(first.cells)}; one of them goes on past column "
                    f"{shown(header[-1])}. Put quotes round a cell that holds the separator"
                )
            yield row

    def _ragged(self, row: GridRow) -> str:
        """Word the error for a row that is shorter or longer than the header."""
        cells, header = row.cells, self.header
        counts = f"{plural(len(cells), 'cell')}, where the header in row {self.header_end} has {len(header)}"
        if len(cells) < len(header):
            cause = f"the row ends before column {shown(header[len(cells)])}"
            footer = option("skip_footer", placeholder="N")
            fix = f"Give every row all its cells, or pass {footer} if notes end the file"
        else:
            last = shown(cells[filled_width(cells) - 1])
            cause = f"{last} stands past the last column, {shown(header[-1])}"
            fix = "Put quotes round a cell that holds the separator, and name every column"
            if self._separator is None:
                fix = "Name its column, or delete it"
        if row is self._first_row or len(header) == 1:
            fix = f"If this row is the header, pass {option('skip_rows', row.number - 1)}. {fix}"
        return f"{counts}; {cause}. {fix}"

    def _without_totals(
        self, recent: RawTable, last: RawTable, size: int, notify: Callable[[str], None]
    ) -> RawTable:
        """Drop the last row if it has a label such as Total and equals a column's sum.

        Only the `recent` rows are kept to add up. A label without a sum is an error, unless the options
        decide.
        """
        columns = [[cell_text(cell).strip() for cell in cells.to_list()] for cells in recent.columns]
        position = _total_label(last) or 0
        label = columns[position][-1]
        if columns[position].count(label) > 1 or size == 1:
            return last
        where = f"{last.place(last.size - 1, last.header[position])}: {shown(label)}"
        is_sum = recent.size == size and any(_ends_in_sum(cells, mark) for cells in columns for mark in ".,")
        if self._options.skip_footer == 0 or (self._options.skip_footer and not is_sum):
            return last
        if not is_sum:
            raise TableError(
                f"{where} may mark a row of totals; pass {option('skip_footer', 1)} to skip it, "
                f"or {option('skip_footer', 0)} if it is data"
            )
        notify(f"{where} marks a row that sums those above, so it is skipped")
        numbers = np.asarray(last.row_numbers)[:-1]
        kept = [cells[: last.size - 1] for cells in last.columns]
        return replace(last, columns=kept, size=last.size - 1, row_numbers=numbers)


def _total_label(batch: RawTable) -> int | None:
    """Return the column of the last row's first filled cell, if that is a word such as Total."""
    for position, cells in enumerate(batch.columns):
        if text := cell_text(cells[-1:].to_list()[0]).strip():
            return position if re.fullmatch(TOTAL_LABEL, text) else None
    return None


def _ends_in_sum(cells: list[str], decimal_mark: str) -> bool:
    if not (total := parse_number(cells[-1]).values.get(decimal_mark)):
        return False
    addends = [number for cell in cells[:-1] if (number := parse_number(cell).values.get(decimal_mark))]
    return len(addends) > 1 and math.isclose(sum(addends), total, rel_tol=1e-4)


def _find_header(rows: list[GridRow], origin: str, options: ReadOptions) -> list[GridRow]:
    """Return those of the first filled rows that make the header."""
    start = _below_title(rows) if options.skip_rows is None else 0
    if options.header_rows is None:
        if start and _is_needed_above(rows[start - 1 :], options.na):
            start -= 1
        elif not _has_second_row(rows[start:], options.na):
            return [rows[start]]
        upper, lower = rows[start : start + 2]
        names = ", ".join([shown(text) for text in _texts(lower) if text][:3])
        raise TableError(
            f"{origin}: the header seems to fill two rows, {upper.number} and {lower.number}, since row "
            f"{lower.number} has {names}; pass {option('header_rows', 2)} to join them, "
            f"or {option('header_rows', 1)} if it has only one"
        )
    if start and filled_width(rows[start - 1].cells) > 1 and not _has_second_row(rows[start:], options.na):
        # The first wide row is then the header's last, and what passed for a title its others.
        start = max(start + 1 - options.header_rows, 0)
    if start + options.header_rows > len(rows):
        asked = option("header_rows", options.header_rows)
        raise TableError(f"{origin} has {plural(len(rows) - start, 'row')}, too few for {asked}")
    return rows[start : start + options.header_rows]


def _column_names(rows: list[GridRow], width: int, merged: Sequence[Merged]) -> list[str]:
    """Name each column by its titles from top to bottom, joined by spaces.

    A group's title serves all its columns.
    """
    if len(rows) == 1:
        return [cell_text(cell) for cell in rows[0].cells[:width]]
    levels = [_texts(row, width) for row in rows]
    has_merged = False
    for row, level in zip(rows, levels, strict=True):
        for columns in (area.columns for area in merged if area.rows.start == row.number):
            has_merged = True
            for position in range(columns.start + 1, min(columns.stop, width)):
                level[position] = level[columns.start]
    if not has_merged:
        _spread_titles(levels)
    return [" ".join(dict.fromkeys(filter(None, titles))) for titles in zip(*levels, strict=True)]


def _spread_titles(levels: list[list[str]]) -> None:
    """Copy a group's title into the empty cells to its right, which is how CSV saves a merged cell."""
    for position in range(1, len(levels[0])):
        for depth, level in enumerate(levels[:-1]):
            below = levels[depth + 1 :]
            is_in_group = all(any(lower[column] for lower in below) for column in (position - 1, position))
            if is_in_group and not level[position]:
                level[position] = level[position - 1]
            if level[position] != level[position - 1]:
                break


def _is_blank(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else isinstance(cell, Valueless) and bool(cell.error)


def _texts(row: GridRow, width: int = 0) -> list[str]:
    """Return the row's cells as stripped text. With a `width`, cut or pad them to that many."""
    texts = [cell_text(cell).strip() for cell in row.cells[: width or None]]
    return texts + [""] * (width - len(texts))


def _below_title(rows: list[GridRow]) -> int:
    """Return the index of the first row below any title.

    A title is short text above a row of names that is as wide as any.
    """
    width = max(filled_width(row.cells) for row in rows)
    for index, row in enumerate(rows[:-1]):
        texts = list(filter(None, _texts(row)))
        if filled_width(row.cells) == width and not (index and texts and _is_number(texts[0])):
            return index
        if 2 * len(texts) > width:
            break
    return 0


def _is_needed_above(rows: list[GridRow], na: Sequence[str]) -> bool:
    """Return whether what passed for a title holds names, without which the next row has gaps or repeats."""
    width = filled_width(rows[1].cells)
    upper, lower = _texts(rows[0], width), _texts(rows[1], width)
    names = list(filter(None, lower))
    has_gap = any(above and not below for above, below in zip(upper, lower, strict=True))
    is_incomplete = has_gap or len(set(names)) < len(names)
    return sum(map(bool, upper)) > 1 and is_incomplete and _has_second_row(rows, na)


def _has_second_row(rows: list[GridRow], na: Sequence[str]) -> bool:
    """Return whether the second row goes on with the header: names within a group of columns, or units."""
    if len(rows) < 3:
        return False
    width = max(filled_width(row.cells) for row in rows[:2])
    upper, lower, *body = (_texts(row, width) for row in rows)
    columns = [[text for text in column if not _is_missing(text, na)] for column in zip(*body, strict=True)]
    numeric = {position for position, column in enumerate(columns) if column and all(map(_is_number, column))}
    filled = {position for position in range(width) if lower[position]}
    words = {
        position
        for position in numeric & filled
        if not _is_missing(lower[position], na) and not _LIKE_A_NUMBER.match(lower[position])
        if not _is_number(lower[position])
    }
    grouped = set()
    for position in filled:
        is_shared = position > 0 and any(upper[:position]) and upper[position] in ("", upper[position - 1])
        if is_shared and position - 1 in filled and lower[position] != lower[position - 1]:
            grouped |= {position - 1, position}
    if len(grouped & words) > 1:
        return True
    # Names that are numbers, or stand over text, show by the empty cells beside them.
    is_new = all(lower[position] not in columns[position] for position in grouped)
    has_gap = any(len(columns[position]) == len(body) for position in range(width) if position not in filled)
    if grouped and grouped == filled and is_new and has_gap:
        return True
    return len(body) > 2 and numeric & filled == words and len({lower[position] for position in words}) > 1


def _is_number(text: str) -> bool:
    return bool(parse_number(text).values)


def _is_missing(text: str, na: Sequence[str]) -> bool:
    return text in ("", *na) or text.lower() in MISSING_WORDS or bool(MISSING_MARK.fullmatch(text))
