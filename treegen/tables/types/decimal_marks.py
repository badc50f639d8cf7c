"""Finding a file's decimal mark, for the columns whose own cells fit both."""

from collections import defaultdict
from typing import Any

import pyarrow.compute as pc

from treegen.tables.cells import ArrowArray, Cells, RawTable, bytes_of
from treegen.tables.text import MISSING_MARK, MISSING_WORDS, clean
from treegen.tables.types.parse import parse_number

_WITNESSES = 50
_FIRST_CELLS = 1000
_MARKED = "[.,][0-9]"
_TWO_WAYS = "^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"


class DecimalMarks:
    """What the columns of a table show, used or not. That does not depend on where its batches end.

    A column shows a mark if it starts with numbers alone, and its first cells that could tell have that mark.
    """

    def __init__(self) -> None:
        self._witnesses: dict[int, list[str]] = defaultdict(list)
        self._first: dict[int, list[Any]] = defaultdict(list)
        self._last: RawTable | None = None

    def add(self, batch: RawTable) -> None:
        if batch is self._last:
            return
        self._last = batch
        for position, cells in enumerate(batch.columns):
            witnesses, first = self._witnesses[position], self._first[position]
            head = cells[: _FIRST_CELLS - len(first)]
            if head.texts_only() is not None:
                first += head.to_list()
            if len(witnesses) < _WITNESSES:
                witnesses += _telling(cells, _WITNESSES - len(witnesses))

    def shown(self, separator: str | None) -> set[str]:
        marks: set[str] = set()
        for position, witnesses in self._witnesses.items():
            fitting = {tuple(parse_number(clean(cell)).values) for cell in witnesses}
            first = self._first[position]
            # Where commas part the cells, as in JSON too, a few that hold one are more likely lists of codes.
            is_stray = fitting == {(",",)} and separator in (",", None) and not _most_have_commas(first)
            if fitting in ({(".",)}, {(",",)}) and all(map(_may_be_number, first)) and not is_stray:
                marks.update(*fitting)
        return marks


def _most_have_commas(cells: list[Any]) -> bool:
    filled = [cell for cell in cells if cell not in (None, "")]
    return 2 * sum("," in str(cell) for cell in filled) > len(filled)


def _may_be_number(cell: Any) -> bool:
    if not isinstance(cell, str):
        return True
    text = clean(cell)
    is_missing = not text or text.lower() in MISSING_WORDS or MISSING_MARK.fullmatch(text)
    return bool(is_missing or parse_number(text).values)


def _telling(cells: Cells, most: int) -> list[str]:
    """The first texts with a point or a comma before a digit, except such as 1.200, which fit both."""
    texts = cells.texts_only()
    if texts is None or (cells.strings is not None and not any(map(_may_be_marked, texts.chunks))):
        return []
    texts = texts.filter(pc.match_substring_regex(texts, _MARKED))
    texts = texts.filter(pc.invert(pc.match_substring_regex(texts, _TWO_WAYS)))
    return list(texts[:most].to_pylist())


def _may_be_marked(chunk: ArrowArray) -> bool:
    """A look at the bytes clears most columns much faster than the pattern can."""
    content = bytes_of(chunk)
    after_marks = content[1:][(content[:-1] == ord(".")) | (content[:-1] == ord(","))]
    return bool(((after_marks >= ord("0")) & (after_marks <= ord("9"))).any())
