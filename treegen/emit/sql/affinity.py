"""Short tests of SQLite's columns, which can hold a value of any type.

The shell's `.import` makes every column TEXT, where `x > 9` compares text, or leaves `''` and `NA` among the
numbers. The dialect's full guards read any of these rightly. Most tests need less.
"""

import operator
import re
from collections.abc import Sequence

from treegen.emit.sql.literals import sqlite_double
from treegen.rules.ast.nodes import Comparison
from treegen.rules.syntax.literals import BOOLEAN_WORDS

_HOLDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TEXT_PASSES = (">", ">=", "!=")
_EXACT_INTEGERS = 2.0**53
_NUMBER_LIKE = re.compile(r"\s*[-+]?(\.?\d|Inf\Z)")


def number_sides(
    column: str, op: Comparison, values: Sequence[float], *, text_passes: bool
) -> tuple[str, list[str]] | None:
    """Return the two sides of a test with one CAST, if one sends text such as `NA` the given way.

    A CAST on either side makes SQLite read `'1.5'` as a number. Other text is 0 inside a CAST, and outside it
    is larger than every number.
    """
    literals = [sqlite_double(value + 0.0).removesuffix(".0") for value in values]
    zero_passes = _HOLDS[op](0.0, values[0]) if op in _HOLDS else (0.0 in values) == (op == "==")
    if zero_passes == text_passes:
        return f"CAST({column} AS REAL)", literals
    # With no CAST of its own, an integer beyond 2**53 is not rounded to a double before it is compared.
    if (op in _TEXT_PASSES) == text_passes and len(values) == 1 and abs(values[0]) < _EXACT_INTEGERS:
        return column, [f"CAST({literals[0]} AS REAL)"]
    return None


def text_side(column: str, values: Sequence[str]) -> str | None:
    """Return the column with no CAST to text, unless it could equal one of the values as a number."""
    return None if any(map(_NUMBER_LIKE.match, values)) else f"{column} COLLATE BINARY"


def boolean_test(column: str, value: bool) -> str:
    words = ", ".join(f"'{word}'" for word, meaning in BOOLEAN_WORDS.items() if meaning == value)
    return f"lower({column}) IN ({words})"
