"""Finding the type of a column that no rule file declares.

The dangerous mistake is to take malformed numbers or dates for categories, since a tree learns those
without complaint. So a column that is mostly of one type is of that type, and the user hears of any other
outcome.
"""

import datetime
import re
from collections import Counter
from typing import Any, TypeAlias

import numpy as np
import pyarrow.compute as pc

from treegen.errors import option
from treegen.rules.ast.nodes import Kind
from treegen.rules.runtime.table import Column
from treegen.tables.cells import Cells, ObjectCells, cell_text, shown
from treegen.tables.column_formats import CellError
from treegen.tables.convert import RawColumn
from treegen.tables.text import clean, parse_date, parse_exact_date, parse_number

Inferred: TypeAlias = tuple[Column, str | None]
"""A column, and a note on why it is text if it looks like another type. The note follows its name."""
_MAX_CATEGORIES = 20
"""A column that fits no type is taken as text if it has no more distinct values than this."""
_VOTERS = 1000
_CODE = re.compile(r"""(?:'|=")?(0[0-9]+|[0-9]{16,40})"?""")
_BAND = re.compile(r"[<>≤≥]=? ?[0-9.]+|[0-9.]+ ?(?:\+|(?:or )?more|(?:-|–|to) ?[0-9.]+)")


def infer(raw: RawColumn, lenient: bool = False) -> Inferred:
    """Find a column's type and read it. Only if `lenient` may cells that do not fit make it text."""
    if raw.cells.is_categorical:
        return raw.typed("text"), None
    if raw.cells.is_timestamps or _are_dates_in_digits(raw):
        return raw.typed("date"), None
    kind = raw.cells.stored_kind or ("number" if raw.plain_numbers is not None else _likely_kind(raw))
    if not raw.table.is_file:
        return _in_memory(raw, kind)
    as_text = option("types", {raw.name: "text"})
    as_number = option("types", {raw.name: "number"})
    try:
        column = raw.typed(kind)
    except CellError as error:
        if kind == "text":
            raise
        if len(raw.distinct.values) > _MAX_CATEGORIES or not (lenient or _has_bands(raw)):
            raise CellError(error.place, f"{error.cause}; {as_text} reads the column as text") from None
        cause = "it mixes numbers with bands of them" if _has_bands(raw) else error.cause
        return raw.typed("text"), f"is read as text, since {cause} ({as_text} confirms)"
    if kind == "number" and (sign := _why_codes(raw, column)):
        return raw.typed("text"), f"is read as text, since {sign} ({as_text} confirms, {as_number} overrides)"
    return column, None


def _are_dates_in_digits(raw: RawColumn) -> bool:
    """Return whether the user's date pattern, such as %Y%m%d, fits a whole column that looks like numbers."""
    pattern = raw.options.date_format
    if pattern is None or not raw.table.is_file or raw.plain_numbers is None:
        return False
    texts = [clean(cell_text(cell)) for cell in raw.distinct.values if not raw.is_missing(cell)]
    try:
        return bool(texts) and all(
            datetime.datetime.strptime(text, pattern).strftime(pattern) == text for text in texts
        )
    except ValueError:
        return False


def _likely_kind(raw: RawColumn) -> Kind:
    """Return the type of most cells, or else of most distinct values, which a common stray cannot outvote."""
    cells, values = _votes(raw, raw.cells)
    if values.total() < _VOTERS // 10:  # The sample may have missed most values.
        values = _votes(raw, ObjectCells(raw.distinct.values))[1]
    for votes in (cells, values):
        for kind, count in votes.items():
            if kind != "text" and 2 * count > votes.total():
                return kind
    return "text" if values else "number"


def _votes(raw: RawColumn, cells: Cells) -> tuple[Counter[Kind], Counter[Kind]]:
    """Count the types of cells spread evenly over the column, and those of their distinct values."""
    rows = np.linspace(0, len(cells) - 1, min(len(cells), _VOTERS)).round().astype(np.intp)
    values, codes = raw.encoded(cells.take(rows))
    kinds = [None if raw.is_missing(cell) else _apparent_kind(raw, cell) for cell in values]
    return Counter(filter(None, map(kinds.__getitem__, codes))), Counter(filter(None, kinds))


def _apparent_kind(raw: RawColumn, cell: Any) -> Kind:
    if isinstance(cell, bool | datetime.date):
        return "boolean" if isinstance(cell, bool) else "date"
    if not isinstance(cell, str):
        return "number" if raw.readings(cell, "number").values else "text"
    if parse_exact_date(text := clean(cell), raw.options.date_format).values:
        return "date"
    if parse_number(text).values or raw.readings(cell, "number").values:
        return "number"
    if parse_date(text, None).values:
        return "date"
    return "boolean" if text.lower() in ("true", "false") else "text"


def _in_memory(raw: RawColumn, kind: Kind) -> Inferred:
    """Read a column that the caller holds as this type.

    Strings were made strings by the caller, and stay so unless they are all ISO dates.
    """
    present = [cell for cell in raw.distinct.values if cell is not None] if raw.plain_numbers is None else []
    is_strings = bool(present) and all(isinstance(cell, str) for cell in present)
    if not is_strings or (kind == "date" and all(map(raw.is_exact_date, present))):
        try:
            return raw.typed(kind), None
        except CellError as error:
            raise CellError(
                error.place, f"{error.cause}; convert the column to numbers or to strings"
            ) from None
    advice = f"convert it to {kind}s, or declare it categorical"
    note = f"holds strings that look like {kind}s, and is read as text; {advice}"
    return raw.typed("text"), note if kind == "date" or (kind == "number" and len(present) > 12) else None


def _has_bands(raw: RawColumn) -> bool:
    """Return whether all the cells that are not numbers are ranges of them, as in 1, 2 and 3+."""
    texts = (cell for cell in raw.distinct.values if isinstance(cell, str) and not raw.is_missing(cell))
    strays = [text for text in map(clean, texts) if not parse_number(text).values]
    return bool(strays) and all(map(_BAND.fullmatch, strays))


def _why_codes(raw: RawColumn, column: Column) -> str | None:
    """Return the sign, if any, that whole numbers are identifiers, which float64 would merge or shorten."""
    if np.any(np.modf(column.data[:_VOTERS])[0] > 0):
        return None
    is_long = np.fmax.reduce(column.data, initial=0) >= 2**53
    if raw.spellings and raw.plain_numbers is not None and not is_long:
        texts = raw.spellings.texts
        cells = pc.unique(texts.filter(pc.starts_with(texts, "0"))).to_pylist()
    else:
        cells = raw.distinct.values if is_long or not raw.cells.stored_kind else []
    code = _first_code(cells)
    if code is None or np.any((column.data < 0) | (column.data > np.floor(column.data))):
        return None
    if code.startswith("0"):
        return f"{shown(code)} has a leading zero"
    return f"{code} has more digits than a number keeps"


def _first_code(cells: list[Any]) -> str | None:
    """Return the digits of the first cell that has a leading zero, or that float64 would round."""
    for cell in cells:
        if isinstance(cell, str | int) and (found := _CODE.fullmatch(str(cell).strip())):
            digits = found[1]
            if digits.startswith("0") or int(digits) != float(digits):
                return digits
    return None
