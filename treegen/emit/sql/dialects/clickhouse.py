"""ClickHouse."""

from collections.abc import Sequence
from functools import partial

from treegen.emit.sql.dialects.base import (
    NAN_IS_UNORDERED,
    STANDARD_FUNCTIONS,
    ColumnChecks,
    Dialect,
    DialectSemantics,
    Records,
    Types,
    integer_functions,
)
from treegen.emit.sql.dialects.literals import BINDS, TextWriter, escaping, quoted_name

SIZE_SETTINGS = (
    "max_query_size = 1000000000, max_ast_elements = 1000000000, max_expanded_ast_elements = 1000000000"
)
_FUNCTIONS = {
    **STANDARD_FUNCTIONS,
    "sqrt": "SQRT({0})",
    "contains": "position({0}, {1}) > 0",
    "starts_with": "startsWith({0}, {1})",
    "ends_with": "endsWith({0}, {1})",
    "lower": "lower({0})",
    "upper": "upper({0})",
    "trim": "trimBoth({0})",
    **integer_functions(
        "toFloat64({0})",
        length="lengthUTF8({0})",
        days="dateDiff('day', {0}, {1})",
        weekday="toDayOfWeek({0})",
    ),
}


def _byte_escapes(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in character.encode())


def _quoted_name(name: str) -> str:
    return quoted_name(name.replace("\\", "\\\\"))


def _not_numbers(columns: Sequence[str]) -> str:
    """Find the types that would be cast to their codes, and text, which may become NULL or lose a bit."""
    types = " || ".join(f"toTypeName({column})" for column in columns)
    return f"match({types}, 'String|Enum|Date|Time|Interval|IP|Dynamic|Variant')"


_CHECKS = ColumnChecks(
    stop="WHEN throwIf({0}, {1}) THEN NULL",
    not_numbers=_not_numbers,
    unreadable={"date": "NOT startsWith(toString({0}), ifNull(toString(toDate32({0})), '0000'))"},
    is_text="match(toTypeName({0}), '^(LowCardinality.)?(Nullable.)?((Fixed)?String|Enum|UUID)')",
    is_integer="match(toTypeName({0}), '^(LowCardinality.)?(Nullable.)?U?Int[0-9]')",
    is_boolean="match(toTypeName({0}), '^(LowCardinality.)?(Nullable.)?Bool')",
    as_words="if(match(toTypeName({0}), 'Bool') AND {0} IS NOT NULL, "
    "if({text} = 'true', {true}, {false}), {text})",
    built_in_names=r"(session_)?user|current_?(user|database|schema|date|timestamp|handler|requesturl)"
    r"|now|today|curdate|localtime(stamp)?|database|schema"
    r"|_(part|block)\w*|_(table|database|file|path|size|time|row_number|row_exists|sample_factor|shard_num)",
)

CLICKHOUSE = Dialect(
    title="ClickHouse",
    semantics=DialectSemantics(
        "ClickHouse",
        "clickhouse",
        like_escape="\\",
        changes_ascii_only=True,
        divides_by_zero=True,
        subtracts_dates=True,
        reads_aliases=True,
        alias_hides_column=True,
        unquoted=str,
    ),
    quote=_quoted_name,
    identity=str,
    text=TextWriter(partial(escaping, escape=_byte_escapes), BINDS),
    types=Types("Nullable(Float64)", "Nullable(String)", "Nullable(Bool)", "Nullable(Date32)"),
    date="toDate32('{0}')",
    # It misrounds a long Decimal unless that goes through text, which would misread a Float32.
    as_double="if(match(toTypeName({0}), 'Decimal'), toFloat64(toString({0})), toFloat64({0}))",
    without_nan="if(isNaN({0}), NULL, {0})",
    nan_passes=NAN_IS_UNORDERED,
    lists_negative_zero=True,
    null_passes_not_in=True,
    checks=_CHECKS,
    # Through text, 0 and 1 are read, and 2 is an error.
    as_boolean="toBool(toString({0}))",
    as_text="toString({0})",
    as_date="toDate32({0})",
    pick="arrayElement([{0}], {1})",
    functions=_FUNCTIONS,
    sorted_item="arrayElement(arraySort([{numbers}]), {place})",
    layout="exclude",
    # The optimiser moves a plain LIMIT out of the way.
    cut_step="LIMIT 18446744073709551615 BY ''",
    names_inputs=True,
    bind="arrayMap({name} -> {body}, [{value}])[1]",
    records=Records(
        first="[{record}]",
        following="arrayMap({row} -> {body}, {array})",
        last="arrayMap({row} -> {body}, {array})[1]",
        record="CAST(tuple({fields}) AS Tuple({names_and_types}))",
        field="{value}",
    ),
    clash_check="throw",
    # Subqueries may be 100 deep.
    planned_steps=80,
    size_limit=(100_000, f"first run: SET {SIZE_SETTINGS}"),
)
