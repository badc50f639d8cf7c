"""Finding the header among a table's first rows, and the names that its rows give the columns."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from treegen.errors import TableError, option, plural
from treegen.tables.cells import Valueless, cell_text, shown
from treegen.tables.options import ReadOptions
from treegen.tables.text import MISSING_MARK, MISSING_WORDS
from treegen.tables.types.parse import parse_number

_LIKE_A_NUMBER = re.compile(r"\W*[0-9]")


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


def header_rows(rows: list[GridRow], origin: str, options: ReadOptions) -> list[GridRow]:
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


def column_names(rows: list[GridRow], width: int, merged: Sequence[Merged]) -> list[str]:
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
            is_in_group = all(
                any(lower[position] for lower in below) for position in (position - 1, position)
            )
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
