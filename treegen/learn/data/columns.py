"""Reading a training table's columns as features: their categories, and which are identifiers."""

import re

import numpy as np

from treegen.errors import LearnError
from treegen.learn.segments import Array
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name
from treegen.tables.frame import Frame

FEWEST_IDENTIFIED_ROWS = 10
IDENTIFIER_SHARE = 0.95
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_IDENTIFIER_WORDS = frozenset(
    {"id", "uid", "key", "idx", "row", "rowid", "rownum", "rownames", "serial", "unnamed"}
)
_IDENTIFIER_ENDINGS = frozenset({"no", "nr", "num", "number"})
_JOINED_ID = re.compile(
    "(?:[cfgnopqrs]|gu|uu|account|acct|case|client|cust|customer|emp|employee|item|loan|member|object|order"
    "|patient|person|product|record|sample|session|student|subject|transaction|user)id"
)
"""The prefixes are listed, since `bid`, `paid` and `lipid` name measurements."""
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,14})?")


def read_categories(frame: Frame, name: str) -> Column:
    """Read a column of categories.

    Codes that are plainly numbers stay numbers, as a database would hold them.
    """
    raw = frame.raw_column(name)
    if raw.name in frame.types:
        return frame.column(name)
    if raw.cells.stored_kind:
        column = frame.column(name)
        is_long = column.kind == "number" and np.any(np.abs(column.data) >= 2**53)
        is_rounded = is_long and any(isinstance(cell, int) for cell in raw.distinct.values)
        return frame.column(name, "text") if is_rounded else column
    if not frame.raw.is_file:
        return frame.column(name, _kind_of_cells(raw.distinct.values))
    column = frame.column(name, "text")
    if _are_plain_numbers(column.levels):
        return frame.column(name, "number")
    if all(level.lower() in ("true", "false") for level in column.levels):
        return frame.column(name, "boolean")
    return column


def _are_plain_numbers(texts: tuple[str, ...]) -> bool:
    """Tell whether the texts can be read as numbers without loss.

    For example, 1 and 1.0 are one number, but 1.1 beside 1.10 are two codes.
    """
    if not all(map(_PLAIN_NUMBER.fullmatch, texts)):
        return False
    return len(set(map(float, texts))) == len({re.sub(r"\.0+$", "", text) for text in texts})


def _kind_of_cells(cells: list[object]) -> Kind:
    """Return the one type that all the cells have, or else text.

    An integer that a float would round is text.
    """
    present = [cell for cell in cells if cell is not None]
    if all(isinstance(cell, bool) for cell in present):
        return "boolean"
    are_exact = (isinstance(cell, float) or (type(cell) is int and abs(cell) <= 2**53) for cell in present)
    return "number" if all(are_exact) else "text"


def encode_levels(name: str, column: Column) -> tuple[Array, tuple[Value, ...]]:
    """Return each row's index into the values that occur, with NaN for missing, and those values in order."""
    is_known = ~np.isnan(column.data)
    known = column.data[is_known]
    codes = np.full(len(column.data), np.nan)
    if (
        len(known)
        and known.min() >= 0
        and known.max() < 1e6
        and np.array_equal(whole := known.astype(np.intp), known)
    ):
        occurs = np.bincount(whole) > 0
        stored, codes[is_known] = np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(whole)
    else:
        stored, codes[is_known] = np.unique(known + 0.0, return_inverse=True)
    if not np.isfinite(stored).all():
        raise LearnError(f"column {format_name(name)} holds an infinity, which cannot be a category")
    if column.kind == "text":
        return codes, tuple(map(column.levels.__getitem__, stored.astype(np.intp).tolist()))
    return codes, tuple(value for number in stored.tolist() if (value := column.value_of(number)) is not None)


def is_identifier(name: str, column: Column) -> bool:
    """Tell whether a column identifies its rows.

    It does if it is text that hardly repeats, or whole numbers that never do under a name such as `id` or
    `row`.
    """
    if column.kind != "text" and not (column.kind == "number" and _names_an_identifier(name)):
        return False
    if (known := column.count_known()) < FEWEST_IDENTIFIED_ROWS:
        return False
    if column.kind == "text":
        return column.has_distinct(IDENTIFIER_SHARE * known)
    return np.array_equal(column.data, np.floor(column.data), equal_nan=True) and column.has_distinct(known)


def _names_an_identifier(name: str) -> bool:
    words = [word.lower() for word in _WORD.findall(name)]
    if not words:
        return name == "#"
    if words[-1] in _IDENTIFIER_ENDINGS or _JOINED_ID.fullmatch(words[-1]):
        return True
    return words == ["index"] or not _IDENTIFIER_WORDS.isdisjoint(words)
