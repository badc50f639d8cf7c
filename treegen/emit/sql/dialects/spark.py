"""Spark, and so Databricks."""

import re
from collections.abc import Sequence

from treegen.emit.sql.dialects.base import (
    AS_DOUBLE,
    NAN_IS_LARGEST,
    STANDARD_FUNCTIONS,
    ColumnChecks,
    Dialect,
    DialectSemantics,
    Learning,
    Records,
    Types,
    call,
    integer_functions,
)
from treegen.emit.sql.dialects.literals import BINDS, TextWriter, backticked_name, escaping

_FUNCTIONS = {
    **STANDARD_FUNCTIONS,
    # These give a BIGINT, which cannot hold every double. From 2**52 on a double is whole already.
    "floor": "CASE WHEN ABS({0}) < 4503599627370496e0 THEN CAST(FLOOR({0}) AS DOUBLE) ELSE {0} END",
    "ceil": "CASE WHEN ABS({0}) < 4503599627370496e0 THEN CAST(CEIL({0}) AS DOUBLE) ELSE {0} END",
    "sqrt": "SQRT({0})",
    "starts_with": "STARTSWITH({0}, {1})",
    "ends_with": "ENDSWITH({0}, {1})",
    "trim": "TRIM({0})",
    **integer_functions(
        AS_DOUBLE, length="LENGTH({0})", days="DATEDIFF({1}, {0})", weekday="WEEKDAY({0}) + 1"
    ),
}

_PLACEHOLDERS = rf"{BINDS}|\$(?=\{{)"
"""Spark itself replaces ${name}."""


def _text_literal(pieces: list[str]) -> str:
    """Write text with no backslash, whose meaning depends on the setting escapedStringLiterals."""
    parts = []
    for place, piece in enumerate(pieces):
        for inner, part in enumerate(["", piece] if place % 2 else re.split(r"(['\\])", piece)):
            if inner % 2:
                parts.append(f"string(X'{part.encode().hex().upper()}')")
            elif part:
                parts.append(f"'{part}'")
    return call("CONCAT", parts) if len(parts) > 1 else "".join(parts) or "''"


def _quoted_name(name: str) -> str:
    quoted = backticked_name(name)
    return f"IDENTIFIER({TextWriter(escaping, _PLACEHOLDERS)(quoted)})" if "${" in name else quoted


def _not_numbers(columns: Sequence[str]) -> str:
    """Find text that is no number, which is NULL outside ANSI mode, and times, which are cast to seconds."""
    types = " || ".join(f"typeof({column})" for column in columns)
    cells = ", ".join(f"string({column})" for column in columns)
    return (
        f"{types} RLIKE 'string|date|time|interval'\n"
        f"  AND exists(array({cells}), cell -> cell IS NOT NULL AND try_cast(cell AS DOUBLE) IS NULL)"
    )


_CHECKS = ColumnChecks(
    stop="WHEN {0}\n  THEN raise_error({1})",
    not_numbers=_not_numbers,
    unreadable={
        "boolean": "try_cast({0} AS DOUBLE) NOT IN (0, 1) OR isnull(try_cast({0} AS BOOLEAN)) <> isnull({0})",
        "date": "typeof({0}) NOT RLIKE '^(date|timestamp)' "
        "AND NOT left(string({0}), 10) <=> string(try_cast({0} AS DATE))",
    },
    is_text="typeof({0}) RLIKE '^string(?!.*RTRIM)'",
    is_integer="endswith(typeof({0}), 'int')",
    is_boolean="typeof({0}) = 'boolean'",
    as_words="CASE WHEN typeof({0}) <> 'boolean' THEN {text} "
    "WHEN string({0}) = 'true' THEN {true} WHEN string({0}) = 'false' THEN {false} END",
    # A CHAR column passes for a string, except that comparing it with a literal ignores its padding.
    is_padded="{0} IN ({texts})",
    unpadded="RTRIM({0})",
    plain_test=("{0}", "{0} COLLATE UTF8_BINARY"),
    built_in_names=r"_metadata|grouping__id|user|session_user|current_(date|time(stamp)?|user)",
)

SPARK = Dialect(
    title="Spark",
    semantics=DialectSemantics("Spark", "spark", like_escape="\\", reads_aliases=True),
    quote=_quoted_name,
    text=TextWriter(_text_literal, _PLACEHOLDERS),
    types=Types(text="STRING"),
    promotes_to_double=True,
    without_nan="NULLIF({0}, double('NaN'))",
    nan_passes=NAN_IS_LARGEST,
    checks=_CHECKS,
    as_boolean="CAST({0} AS BOOLEAN)",
    as_text="CAST({0} AS STRING) COLLATE UTF8_BINARY",
    pick="element_at(array({0}), {1})",
    functions=_FUNCTIONS,
    sorted_item="element_at(array_sort(array({numbers})), {place})",
    layout="exclude",
    bind="transform(array({value}), {name} -> {body})[0]",
    records=Records(
        first="array({record})",
        following="transform({array}, {row} -> {body})",
        last="transform({array}, {row} -> {body})[0]",
        record="struct({fields})",
    ),
    # It would broadcast a cross join, but drops this one from the plan.
    clash_check="empty_join",
    cut_value="explode(array({0}))",
    pinned="GREATEST({0}, {0})",
    terms=100,
    # It resolves a query in 100 passes, of which a step takes two or three, and each implicit cast one more.
    planned_steps=30,
    small_floor=AS_DOUBLE.format("FLOOR({0})"),
    learning=Learning(
        unnest="explode(array({0}))",
        ordinal="unix_date({0}) + 719163",
        chance="rand({seed})",
        listed="element_at(CAST(split('{0}', ',') AS ARRAY<{2}>), {1})",
        # The JVM only interprets a method of over 8,000 bytes, which is ten times slower. Spark generates no
        # code for map_filter, and so compiles a SELECT that has one in short methods. The test always holds.
        unfused="IF(_tg_y <> -1 OR size(map_filter(map(0, _tg_y), (_tg_k, _tg_v) -> true)) = 1, {0}, NULL)",
        keep=("CACHE LAZY TABLE", "DROP VIEW IF EXISTS"),
        # After the word `array` it reads >> as the end of a type.
        shift_right="shiftright({0}, {1})",
    ),
)
