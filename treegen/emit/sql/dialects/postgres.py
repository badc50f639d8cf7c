"""PostgreSQL."""

from treegen.emit.sql.dialects.base import (
    EXTRACT,
    NAN_IS_LARGEST,
    STANDARD_FUNCTIONS,
    ColumnChecks,
    Dialect,
    DialectSemantics,
    Learning,
    Types,
    integer_functions,
)
from treegen.emit.sql.dialects.literals import BINDS, TextWriter, escaping, quoted_text
from treegen.errors import ExportError
from treegen.rules.syntax.literals import format_number, format_value

_FUNCTIONS = {
    **STANDARD_FUNCTIONS,
    "contains": "STRPOS({0}, {1}) > 0",
    "starts_with": "STRPOS({0}, {1}) = 1",
    "ends_with": "RIGHT({0}, LENGTH({1})) = {1}",
    "trim": "BTRIM({0})",
    **integer_functions(
        "CAST({0} AS float8)",
        part=EXTRACT,
        length="LENGTH({0})",
        days="{1} - {0}",
        weekday="EXTRACT(ISODOW FROM {0})",
    ),
}


def _first_63_bytes(name: str) -> str:
    return name.encode()[:63].decode(errors="ignore")


def _double_literal(number: float) -> str:
    return format_number(number) + "::float8"


def _text_literal(pieces: list[str]) -> str:
    text = "".join(pieces)
    if "\0" in text:
        raise ExportError(f"PostgreSQL text cannot hold the NUL character in {format_value(text)}")
    # An E'' string means the same whatever standard_conforming_strings is.
    return "E" + escaping(pieces) if len(pieces) > 1 or "\\" in text else quoted_text(text)


_IS_TEXT = "pg_typeof({0}) IN (SELECT oid FROM pg_type WHERE typcategory IN ('S', 'E') OR typname = 'uuid')"
"""The catalogue also knows enums, domains and the types of extensions."""
_CHECKS = ColumnChecks(
    # It has no function that raises an error, but quotes a text that is no boolean.
    stop="WHEN CASE WHEN {0}\n  THEN {1} END::boolean THEN NULL",
    not_numbers=None,
    # The order of day and month in other text depends on DateStyle.
    unreadable={"date": _IS_TEXT + "\n  AND CAST({0} AS text) !~ '^[0-9]{{4}}-'"},
    is_text=_IS_TEXT,
    is_integer="pg_typeof({0})::text IN ('smallint', 'integer', 'bigint')",
    is_boolean="to_json({0})::text IN ('false', 'true')",
    as_words="CASE to_json({0})::text WHEN 'false' THEN {false} WHEN 'true' THEN {true} ELSE {text} END",
    # COALESCE gives a domain's base type.
    is_padded="pg_typeof(COALESCE({0}, NULL)) = 'bpchar'::regtype",
)

POSTGRES = Dialect(
    title="PostgreSQL",
    semantics=DialectSemantics(
        "PostgreSQL",
        "postgres",
        like_escape="\\",
        numeric_keeps_digits=True,
        subtracts_dates=True,
        unquoted=str.lower,
    ),
    identity=_first_63_bytes,
    double=_double_literal,
    text=TextWriter(_text_literal, BINDS),
    types=Types("float8"),
    as_double="CAST({0} AS float8)",
    promotes_to_double=True,
    without_nan="NULLIF({0}, 'NaN'::float8)",
    nan_passes=NAN_IS_LARGEST,
    checks=_CHECKS,
    # Through text, 0 and 1 are read, and 2 is an error.
    as_boolean="{0}::text::boolean",
    as_text='CAST({0} AS text) COLLATE "C"',
    pick="(ARRAY[{0}])[{1}]",
    raises_on=("overflow", "underflow"),
    functions=_FUNCTIONS,
    layout="lateral",
    fence="OFFSET 0",
    correlates=True,
    slow_jit_branches=500,
    terms=500,
    # The time to plan grows with the cube of their number.
    planned_steps=80,
    # A read-only transaction can keep nothing.
    learning=Learning(
        unnest="unnest(ARRAY[{0}])",
        ordinal="{0} - DATE '0001-01-01' + 1",
        chance="random()",
        seeding="SELECT setseed({seed} / 2147483648.0)",
        rank="width_bucket({0}, ARRAY[{1}])",
    ),
)
