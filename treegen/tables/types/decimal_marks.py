"""Finding a file's decimal mark, for the columns whose own cells fit both."""

from collections import defaultdict
from typing import Any

import pyarrow.compute as pc

from treegen.tables.cells import ArrowArray, Cells, RawTable, bytes_of
from treegen.tables.text import MISSING_MARK, MISSING_WORDS, clean
from treegen.tables.types.parse import parse_number

_MOST_SAMPLES = 50
_FIRST_CELLS = 1000
_MARKED = "[.,][0-9]"
_TWO_WAYS = "^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"


class DecimalMarks:
    """Gathers the decimal marks that the columns of a table show, whether they are used or not.

    A column shows a mark if it starts with numbers alone, and its first cells that could tell have that mark.
    That does not depend on where its batches end.
    """

    def __init__(self) -> None:
        self._samples: dict[int, list[str]] = defaultdict(list)
        self._first: dict[int, list[Any]] = defaultdict(list)
        self._last: RawTable | None = None

    def add(self, batch: RawTable) -> None:
        if batch is self._last:
            return
        self._last = batch
        for position, cells in enumerate(batch.columns):
            samples, first = self._samples[position], self._first[position]
            head = cells[: _FIRST_CELLS - len(first)]
            if head.texts_only() is not None:
                first += head.to_list()
            if len(samples) < _MOST_SAMPLES:
                samples += _unambiguous_cells(cells, _MOST_SAMPLES - len(samples))

    def shown(self, separator: str | None) -> set[str]:
        """Return the marks that the columns have shown so far."""
        marks: set[str] = set()
        for position, samples in self._samples.items():
            fitting = {tuple(parse_number(clean(cell)).values) for cell in samples}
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


def _unambiguous_cells(cells: Cells, most: int) -> list[str]:
    """Return the first texts with a point or a comma before a digit, except such as 1.200, which fit both."""
    texts = cells.texts_only()
    if texts is None or (cells.strings is not None and not any(map(_may_be_marked, texts.chunks))):
        return []
    texts = texts.filter(pc.match_substring_regex(texts, _MARKED))
    texts = texts.filter(pc.invert(pc.match_substring_regex(texts, _TWO_WAYS)))
    return list(texts[:most].to_pylist())


def _may_be_marked(chunk: ArrowArray) -> bool:
    """Look for a point or a comma before a digit in the bytes, which is much faster than the pattern."""
    content = bytes_of(chunk)
    after_marks = content[1:][(content[:-1] == ord(".")) | (content[:-1] == ord(","))]
    return bool(((after_marks >= ord("0")) & (after_marks <= ord("9"))).any())
