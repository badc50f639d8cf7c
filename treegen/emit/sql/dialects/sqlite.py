"""SQLite, whose columns can hold a value of any type.

The shell's `.import` makes every column TEXT, where `x > 9` compares text, or leaves `''` and `NA` among the
numbers. The dialect's full guards read any of these rightly. Most tests need less, and have short forms.
"""

import math
import operator
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import lru_cache, partial

from treegen.emit.sql.dialects.base import (
    STANDARD_FUNCTIONS,
    ColumnChecks,
    Dialect,
    DialectSemantics,
    Types,
    ascii_lower,
    call,
    integer_functions,
)
from treegen.emit.sql.dialects.literals import (
    NAMED_BIND,
    TextWriter,
    backticked_name,
    concatenating,
    quoted_text,
)
from treegen.rules.ast.nodes import Comparison
from treegen.rules.syntax.literals import BOOLEAN_WORDS
from treegen.tables.text import MISSING_WORDS

_SMALLEST = 1e-280
_SCALE = 2.0**200
_SAFE_SHARE = Decimal("0.49")
_WORDS = """
    abort action add after all alter always analyze and as asc attach autoincrement before begin between by
    cascade case cast check collate column commit conflict constraint create cross current current_date
    current_time current_timestamp database default deferrable deferred delete desc detach distinct do drop
    each else end escape except exclude exclusive exists explain fail false filter first following for
    foreign from full generated glob group groups having if ignore immediate in index indexed initially
    inner insert instead intersect into is isnull join key last left like limit match materialized natural
    no not nothing notnull null nulls of offset on or order others outer over partition plan pragma
    preceding primary query raise range recursive references regexp reindex release rename replace restrict
    returning right rollback row rows savepoint select set table temp temporary then ties to transaction
    trigger true unbounded union unique update using vacuum values view virtual when where window with
    within without
"""
_KEYWORDS = frozenset(_WORDS.split())
_HOLDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TEXT_PASSES = (">", ">=", "!=")
_EXACT_INTEGERS = 2.0**53

# SQLite's length() and substr() stop at a NUL character, and instr() does not. So the end of a text is found
# by searching for a mark put after it. The mark is longer than the text, and so cannot be part of it.
_END = "hex({0}) || '.'"

# A date is its ISO text.
_FUNCTIONS = {
    **STANDARD_FUNCTIONS,
    "sqrt": "SQRT({0})",
    "contains": "instr({0}, {1}) > 0",
    "starts_with": "instr({0}, {1}) = 1",
    "ends_with": f"instr({{0}} || {_END}, {{1}} || {_END}) > 0",
    "lower": "lower({0})",
    "upper": "upper({0})",
    "trim": "trim({0})",
    "days": "(julianday({1}) - julianday({0}))",
    **integer_functions(
        "CAST({0} AS REAL)",
        length=f"instr({{0}} || {_END}, {_END}) - 1",
        year="substr({0}, 1, 4)",
        month="substr({0}, 6, 2)",
        day="substr({0}, 9, 2)",
        years="substr({1}, 1, 4) - substr({0}, 1, 4) - (substr({1}, 6) < substr({0}, 6))",
        weekday="(julianday({0}) + 0.5) % 7 + 1",
    ),
}


@lru_cache(maxsize=2**15)
def _double_literal(number: float) -> str:
    """Write a number with enough digits for any SQLite.

    An older one rounds a literal twice, so it misreads one that is nearly halfway between two doubles.
    """
    if 0 < abs(number) < _SMALLEST:
        # It misreads every spelling of these, but multiplies by a power of two exactly.
        return f"({_double_literal(number * _SCALE)} * {_double_literal(1 / _SCALE)})"
    shortest = repr(number)
    ulp = math.ulp(math.nextafter(number, 0.0))
    is_safe = abs(Decimal(shortest) - Decimal(number)) < Decimal(ulp) * _SAFE_SHARE
    return shortest if is_safe else f"{number:.16e}"


def _quoted_name(name: str) -> str:
    """Quote a name if need be, in backticks: in double quotes, an unknown one silently becomes a string."""
    is_plain = name.isascii() and name.isidentifier() and name.lower() not in _KEYWORDS
    return name if is_plain else backticked_name(name)


def number_sides(
    column: str, op: Comparison, values: Sequence[float], *, text_passes: bool
) -> tuple[str, list[str]] | None:
    """Return the two sides of a test with one CAST, if one sends text such as `NA` the given way.

    A CAST on either side makes SQLite read `'1.5'` as a number. Other text is 0 inside a CAST, and outside it
    is larger than every number.
    """
    literals = [_double_literal(value + 0.0).removesuffix(".0") for value in values]
    zero_passes = _HOLDS[op](0.0, values[0]) if op in _HOLDS else (0.0 in values) == (op == "==")
    if zero_passes == text_passes:
        return f"CAST({column} AS REAL)", literals
    # With no CAST of its own, an integer beyond 2**53 is not rounded to a double before it is compared.
    if (op in _TEXT_PASSES) == text_passes and len(values) == 1 and abs(values[0]) < _EXACT_INTEGERS:
        return column, [f"CAST({literals[0]} AS REAL)"]
    return None


def boolean_test(column: str, value: bool) -> str:
    words = ", ".join(f"'{word}'" for word, meaning in BOOLEAN_WORDS.items() if meaning == value)
    return f"lower({column}) IN ({words})"


def _is_not_among(cell: str, words: Iterable[str] = ()) -> str:
    """Write the condition that a cell is none of these words, nor one that means missing."""
    return f"lower({cell}) NOT IN ({', '.join(map(quoted_text, [*words, '', *MISSING_WORDS]))})"


def _not_numbers(columns: Sequence[str]) -> str:
    # If a column came first, the list would take its name and its type.
    cells = ", ".join(f"({column})" for column in ["NULL", *columns])
    is_text = "column1 <> CAST(column1 AS NUMERIC)"
    return f"EXISTS (SELECT 1 FROM (VALUES {cells})\n  WHERE {is_text} AND {_is_not_among('column1')})"


_CHECKS = ColumnChecks(
    # It has no function that raises an error, but quotes a path that is not JSON's.
    stop="WHEN {0}\n  THEN json_extract(0, {1})",
    not_numbers=_not_numbers,
    unreadable={
        "boolean": _is_not_among("{0}", BOOLEAN_WORDS),
        # Adding days makes February 30 another day.
        "date": "date(substr({0}, 1, 10), '0 days') IS NOT substr({0}, 1, 10)\n  AND " + _is_not_among("{0}"),
    },
    is_text="typeof({0}) = 'text'",
    is_integer="typeof({0}) = 'integer'",
    # The plus sign keeps the column's type from turning '1' into 1.
    is_boolean="+{0} IN (0, 1)",
    as_words="CASE +{0} WHEN 0 THEN {false} WHEN 1 THEN {true} ELSE {text} END",
    plain_test=("{0} COLLATE BINARY", "{0}"),
    built_in_names="rowid|oid|_rowid_",
)

SQLITE = Dialect(
    title="SQLite",
    semantics=DialectSemantics(
        "SQLite",
        "sqlite",
        like_ignores_case=True,
        changes_ascii_only=True,
        float_is_double=True,
        numeric_keeps_digits=True,
    ),
    concatenation=lambda parts: f"({' || '.join(parts)})",
    settling_floor="(CAST({0} AS INTEGER) - ({0} < CAST({0} AS INTEGER)))",
    quote=_quoted_name,
    identity=ascii_lower,
    lost_in_subquery=("true", "false"),
    double=_double_literal,
    text=TextWriter(partial(concatenating, call="char", joiner=" || "), NAMED_BIND),
    types=Types("REAL", "TEXT", "INTEGER", "TEXT"),
    date="'{0}'",
    # TRUE would mean the table's column of that name.
    booleans=("0", "1"),
    # Text that is no number, such as an imported empty cell, is missing.
    as_double="iif({0} = CAST({0} AS NUMERIC), CAST({0} AS REAL), NULL)",
    has_affinity=True,
    checks=_CHECKS,
    as_text="CAST({0} AS TEXT) COLLATE BINARY",
    as_boolean=f"iif({boolean_test('{0}', True)}, 1, iif({boolean_test('{0}', False)}, 0, NULL))",
    # The day as written, where `date` alone would move a zoned time to UTC.
    as_date="date(substr({0}, 1, 10))",
    divisor="{0}",
    greatest=partial(call, "max"),
    least=partial(call, "min"),
    functions=_FUNCTIONS,
    greatest_skips_null=False,
    layout="rejoin",
    fence="LIMIT -1 OFFSET 0",
    correlates=True,
    # Before 3.46 the parser has a stack of 100 entries, of which a CASE takes six.
    case_depth=10,
    condition_depth=4,
    parentheses=4,
    nesting=3,
    terms=400,
)
