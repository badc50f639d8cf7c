"""Trino, and so Athena's engine version 3."""

from dataclasses import replace

from treegen.emit.sql.dialects.base import (
    AS_DOUBLE,
    NAN_IS_UNORDERED,
    SHRINK,
    STANDARD_FUNCTIONS,
    ColumnChecks,
    Dialect,
    DialectSemantics,
    Records,
    Types,
    integer_functions,
)
from treegen.emit.sql.dialects.literals import BINDS, TextWriter, quoted_name, quoted_text

MAX_QUERY_LENGTH = 1_000_000
"""Characters, unless the server is set otherwise."""
_FUNCTIONS = {
    **STANDARD_FUNCTIONS,
    "sqrt": "SQRT({0})",
    "contains": "STRPOS({0}, {1}) > 0",
    "ends_with": "STARTS_WITH(REVERSE({0}), REVERSE({1}))",
    "trim": "TRIM(BOTH ' ' FROM {0})",
    **integer_functions(
        AS_DOUBLE, length="LENGTH({0})", days="DATE_DIFF('day', {0}, {1})", weekday="DAY_OF_WEEK({0})"
    ),
}


def _text_literal(pieces: list[str]) -> str:
    if len(pieces) == 1:
        return quoted_text(pieces[0])
    escaped = (
        f"\\{ord(piece):04x}" if place % 2 else piece.replace("\\", "\\\\")
        for place, piece in enumerate(pieces)
    )
    return "U&" + quoted_text("".join(escaped))


def _quoted_name(name: str) -> str:
    """Quote a name. Trino keeps names in lower case, and cannot match İ with what it becomes."""
    return quoted_name(name.replace("İ", "İ".lower()))


_CHECKS = ColumnChecks(
    # Its `fail` is not documented, but it quotes a text that is no boolean.
    stop="WHEN CAST(IF({0}, {1}) AS BOOLEAN) THEN NULL",
    not_numbers=None,
    unreadable={},
    is_text="SPLIT_PART(typeof({0}), '(', 1) IN ('varchar', 'char', 'uuid')",
    is_integer="typeof({0}) IN ('tinyint', 'smallint', 'integer', 'bigint')",
    is_boolean="typeof({0}) = 'boolean'",
    as_words="CASE WHEN typeof({0}) <> 'boolean' THEN {text} "
    "WHEN CAST({0} AS VARCHAR) = 'true' THEN {true} WHEN {0} IS NOT NULL THEN {false} END",
    is_padded="STARTS_WITH(typeof({0}), 'char')",
    unpadded="TRIM(TRAILING ' ' FROM CAST({0} AS VARCHAR))",
    padded="RPAD({0}, GREATEST(LENGTH({0}), {1}), ' ')",
)

TRINO = Dialect(
    title="Trino",
    semantics=DialectSemantics("Trino", "trino", trims_whitespace=True),
    quote=_quoted_name,
    text=TextWriter(_text_literal, BINDS),
    types=Types(text="VARCHAR"),
    checks=_CHECKS,
    # The product makes a DECIMAL a long one, since a cast misrounds one of 16 to 18 digits. It also refuses
    # text, in which a cast would take `30d` for 30.
    as_double="CAST({0} * BIGINT '1' AS DOUBLE)",
    without_nan="IF(IS_NAN({0}), NULL, {0})",
    nan_passes=NAN_IS_UNORDERED,
    as_text="CAST({0} AS VARCHAR)",
    # Through text, 0 and 1 are read, and 2 is an error.
    as_boolean="CAST(CAST({0} AS VARCHAR) AS BOOLEAN)",
    functions=_FUNCTIONS,
    greatest_skips_null=False,
    sorted_item="array_sort(ARRAY[{numbers}])[{place}]",
    layout="apply",
    apply="CROSS JOIN LATERAL",
    names_inputs=True,
    bind="TRANSFORM(ARRAY[{value}], {name} -> {body})[1]",
    records=Records(
        first="ARRAY[{record}]",
        following="TRANSFORM({array}, {row} -> {body})",
        last="TRANSFORM({array}, {row} -> {body})[1]",
        record="CAST(ROW({fields}) AS ROW({names_and_types}))",
        field="{value}",
    ),
    planned_steps=60,
    method_size=2000,
    size_limit=(MAX_QUERY_LENGTH, f"raise the server's query.max-length, or {SHRINK}"),
)
ATHENA = replace(
    TRINO, title="Athena", semantics=TRINO.semantics._replace(title="Athena"), size_limit=(262_144, SHRINK)
)
