"""Reading a table from a workbook, through python-calamine, and choosing among its sheets."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import IO, Any

from treegen.errors import TableError, nearest, option, plural, require, warn
from treegen.tables.cells import RawTable, Valueless, cell_text, joined, shown
from treegen.tables.options import ReadOptions
from treegen.tables.readers.grid import HEAD_ROWS, GridReader, GridRow, Merged, filled_width
from treegen.tables.readers.workbook_parts import DAMAGED_FILE_ERRORS, WorkbookParts
from treegen.tables.text import clean

_MUCH_LONGER = 5
"""A sheet with this many times the rows of another casts doubt on choosing the other."""


def excel_batches(stream: IO[bytes], origin: str, options: ReadOptions) -> Iterator[RawTable]:
    """Yield a sheet as one batch.

    Unless the options name the sheet, another may take its place once columns are asked for.
    """
    book = _Workbook(stream, origin, options)
    if options.sheet is None:
        sheets = [_Sheet(book, name, origin) for name in book.visible_names()]
    else:
        sheets = [_Sheet(book, _named_sheet(book.file.sheet_names, options.sheet, origin), origin)]
    sheets = [sheet for sheet in sheets if not sheet.is_empty()]
    if not sheets:
        raise TableError(f"{origin} is empty; a table needs a header row that names its columns")
    if len(sheets) == 1:
        yield sheets[0].taken()
        return
    for sheet in sheets[1:]:
        sheet.origin = f"{origin}, sheet {shown(sheet.name)}"
    choice = _SheetChoice(sheets, origin)
    yield replace(choice.likeliest.table, sheet_with=choice.sheet_with)


class _Workbook:
    """An open workbook: calamine's `file`, and the zipped `parts` for what that does not tell."""

    def __init__(self, stream: IO[bytes], origin: str, options: ReadOptions) -> None:
        self.calamine = require("python_calamine", "reading a workbook", "python-calamine")
        self.origin, self.options = origin, options
        with self.reading():
            self.parts = WorkbookParts(stream.read(), origin)
            stream.seek(0)
            self.file = self.calamine.CalamineWorkbook.from_filelike(stream)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except (self.calamine.CalamineError, *DAMAGED_FILE_ERRORS) as error:
            raise TableError(f"{self.origin} cannot be read as a workbook: {error}") from None

    def visible_names(self) -> list[str]:
        visible = self.calamine.SheetVisibleEnum.Visible
        return [sheet.name for sheet in self.file.sheets_metadata if sheet.visible == visible]


class _Sheet:
    """One sheet of a workbook, loaded on demand. Its warnings wait until it is taken."""

    def __init__(self, book: _Workbook, name: str, origin: str) -> None:
        self._book, self.name, self.origin = book, name, origin
        self._warnings: list[str] = []

    def is_empty(self) -> bool:
        """Return whether it has no rows. One that cannot be loaded is not empty, and its error waits."""
        with suppress(TableError):
            return not self.height
        return False

    @property
    def height(self) -> int:
        return int(self._loaded[0].height)

    def count_of(self, names: Collection[str]) -> int | None:
        """Count how many of these columns it has, or return None if it cannot be loaded.

        If it has no plain header, any of its first cells may be one.
        """
        try:
            rows = self._rows(HEAD_ROWS * 4 + (self._book.options.skip_rows or 0))
        except TableError:
            return None
        try:
            titles = self._grid(rows).header
        except TableError:
            titles = [cell_text(cell) for row in rows for cell in row.cells]
        found = {clean(title).casefold() for title in titles}
        return sum(clean(name).casefold() in found for name in names)

    @cached_property
    def table(self) -> RawTable:
        rows = self._rows()
        grid = self._grid(rows)
        for area in self._merged:
            if len(area.columns) == 1 and area.rows.start > grid.header_end:
                _fill_down(rows[area.rows.start - 1 : area.rows.stop - 1], area.columns.start)
        self._warnings.clear()
        return joined(list(grid.batches(self._warnings.append)))

    def taken(self) -> RawTable:
        """Return its table and give its warnings, now that it is the sheet to read."""
        table = self.table
        for message in self._warnings:
            warn(message)
        return table

    @cached_property
    def _loaded(self) -> tuple[Any, list[Any]]:
        """calamine's sheet, and the places of its formulas that were never calculated."""
        book = self._book
        with book.reading():
            uncalculated = book.parts.inspect(self.name, f"{book.origin}, sheet {shown(self.name)}")
            sheet = book.file.get_sheet_by_name(self.name, load_merged_cells=not book.parts.is_ods)
        return sheet, uncalculated

    @cached_property
    def _merged(self) -> list[Merged]:
        if self._book.parts.is_ods:
            return self._book.parts.ods_merged(self.name)
        return [
            Merged(range(top + 1, bottom + 2), range(left, right + 1))
            for (top, left), (bottom, right) in self._loaded[0].merged_cell_ranges
        ]

    def _rows(self, count: int | None = None) -> list[GridRow]:
        sheet, uncalculated = self._loaded
        rows = sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
        error = self._book.calamine.CellError
        for cells in rows:
            if error in map(type, cells):
                cells[:] = [Valueless(cell.value) if type(cell) is error else cell for cell in cells]
        for row, column in uncalculated:
            if row <= len(rows) and column <= len(rows[row - 1]):
                rows[row - 1][column - 1] = Valueless("")
        return [GridRow(number, cells) for number, cells in enumerate(rows, 1)]

    def _grid(self, rows: list[GridRow]) -> GridReader:
        options = self._book.options
        return GridReader(islice(rows, options.skip_rows, None), self.origin, options, merged=self._merged)


class _SheetChoice:
    """Chooses among several sheets by the columns that are asked for."""

    def __init__(self, sheets: list[_Sheet], origin: str) -> None:
        self._sheets, self._origin = sheets, origin
        self.likeliest = _likeliest(sheets)

    def sheet_with(self, names: Collection[str]) -> RawTable:
        """Return the first sheet with the most of these columns. Warn if another could have been meant."""
        found = {sheet: sheet.count_of(names) for sheet in self._sheets}
        counts = {sheet: count for sheet, count in found.items() if count is not None}
        most = max(counts.values(), default=0)
        if most < len(names) and len(counts) < len(found):
            # The columns may be in the sheet that cannot be loaded, so its error is the one to give.
            return next(sheet for sheet in found if sheet not in counts).taken()
        chosen = max(counts, key=counts.__getitem__) if most else self.likeliest
        if most == len(names) == 1:
            self._refuse_if_much_shorter(chosen, [sheet for sheet, count in counts.items() if count], *names)
        # An earlier sheet with most of the columns may be the one that was meant, with a name misspelt.
        earlier = self._sheets[: self._sheets.index(chosen)]
        others = [
            shown(sheet.name)
            for sheet, count in counts.items()
            if sheet is not chosen and (count == most or (2 * count >= most and sheet in earlier))
        ]
        if others:
            picks = f"{option('sheet')} picks another: {', '.join(others)}"
            warn(f"{self._origin}: reading the sheet {shown(chosen.name)}; {picks}")
        return chosen.taken()

    def _refuse_if_much_shorter(self, first: _Sheet, sheets: list[_Sheet], name: str) -> None:
        """Raise if a far longer sheet than the first has this column too.

        One name, such as the target's, may also head a column of notes or of a summary.
        """
        largest = max(sheets, key=lambda sheet: sheet.height)
        if largest.height >= _MUCH_LONGER * first.height:
            sizes = [f"{shown(sheet.name)} ({plural(sheet.height, 'row')})" for sheet in (first, largest)]
            raise TableError(
                f"{self._origin}: the sheets {' and '.join(sizes)} both have a column {shown(name)}; "
                f"pick one with {option('sheet', placeholder='NAME')}"
            )


def _likeliest(sheets: list[_Sheet]) -> _Sheet:
    """Return the first sheet with rows in several columns, or else with any table."""
    readable = []
    for sheet in sheets:
        with suppress(TableError):
            if sheet.table.size and sum(map(bool, sheet.table.header)) > 1:
                return sheet
            readable.append(sheet)
    return (readable or sheets)[0]


def _fill_down(rows: list[GridRow], column: int) -> None:
    """Copy a cell that is merged over several rows into each of them that is not blank."""
    for row in rows[1:]:
        if column < len(row.cells) and filled_width(row.cells):
            row.cells[column] = rows[0].cells[column]


def _named_sheet(names: list[str], wanted: str, origin: str) -> str:
    choices = {str(number): name for number, name in enumerate(names, 1)} | {name: name for name in names}
    if wanted in choices:
        return choices[wanted]
    close = nearest(wanted, names)
    hint = f"did you mean {shown(close)}?" if close else f"it has {', '.join(map(shown, names))}"
    raise TableError(f"{origin} has no sheet {shown(wanted)}; {hint}")
