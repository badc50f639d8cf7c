"""Finding a file's decimal mark, for the columns whose own cells fit both."""

from collections import defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from treegen.tables.cells import Cells, RawTable, bytes_of, is_strings, to_arrow
from treegen.tables.text import clean
from treegen.tables.types.parse import parse_number

_WITNESSES = 50
_MARKED = "[.,][0-9]"
_TWO_WAYS = "^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9]*$"


class DecimalMarks:
    """What the columns of a table show, used or not. That does not depend on where its batches end.

    A column shows a mark if its first cells that could tell are all numbers with that decimal mark.
    """

    def __init__(self) -> None:
        self._witnesses: dict[int, list[str]] = defaultdict(list)
        self._last: RawTable | None = None

    def add(self, batch: RawTable) -> None:
        if batch is self._last:
            return
        self._last = batch
        for position, cells in enumerate(batch.columns):
            witnesses = self._witnesses[position]
            if len(witnesses) < _WITNESSES:
                witnesses += _telling(cells, _WITNESSES - len(witnesses))

    def shown(self) -> set[str]:
        marks: set[str] = set()
        for witnesses in self._witnesses.values():
            fitting = {tuple(parse_number(clean(cell)).values) for cell in witnesses}
            if fitting in ({(".",)}, {(",",)}):
                marks.update(*fitting)
        return marks


def _telling(cells: Cells, most: int) -> list[str]:
    """The first texts with a point or a comma before a digit, except such as 1.200, which fit both."""
    texts: Any = cells
    if isinstance(cells, list):
        texts = to_arrow([cell for cell in cells if isinstance(cell, str)])
    elif cells.type not in (pa.string(), pa.large_string()) or (
        is_strings(cells) and not any(map(_may_be_marked, cells.chunks))
    ):
        return []
    texts = texts.filter(pc.match_substring_regex(texts, _MARKED))
    texts = texts.filter(pc.invert(pc.match_substring_regex(texts, _TWO_WAYS)))
    return list(texts[:most].to_pylist())


def _may_be_marked(chunk: Any) -> bool:
    """A look at the bytes clears most columns much faster than the pattern can."""
    content = bytes_of(chunk)
    after_marks = content[1:][(content[:-1] == ord(".")) | (content[:-1] == ord(","))]
    return bool(((after_marks >= ord("0")) & (after_marks <= ord("9"))).any())
