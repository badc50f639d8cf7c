"""DuckDB."""

from functools import partial

from treegen.emit.sql.dialects.base import (
    AS_DOUBLE,
    NAN_IS_LARGEST,
    STANDARD_FUNCTIONS,
    ColumnChecks,
    Dialect,
    DialectSemantics,
    Learning,
    Records,
    ascii_lower,
    integer_functions,
)
from treegen.emit.sql.dialects.literals import NAMED_BIND, TextWriter, concatenating

_FUNCTIONS = STANDARD_FUNCTIONS | integer_functions(
    AS_DOUBLE, length="LENGTH({0})", days="{1} - {0}", weekday="ISODOW({0})"
)


_CHECKS = ColumnChecks(
    stop="WHEN {0}\n  THEN error({1})",
    # A cast takes a string of bits for the double's own. Any other type is converted rightly, or refused.
    not_numbers=lambda columns: f"'BIT' IN ({', '.join(f'typeof({column})' for column in columns)})",
    order_needs_numbers=True,
    unreadable={
        "boolean": "TRY_CAST({0} AS DOUBLE) NOT IN (0, 1)",
        # It would take 01/02/24 for a day of the year 1.
        "date": "typeof({0}) !~ '^(DATE|TIMESTAMP.*)$' "
        "AND left(CAST({0} AS TEXT), 10) <> CAST(CAST({0} AS DATE) AS TEXT)",
    },
    is_text="typeof({0}) ~ '^(VARCHAR|UUID|ENUM.*[)])$'",
    is_integer="typeof({0}) ~ '^[A-Z]*INT(EGER)?$'",
    is_boolean="typeof({0}) = 'BOOLEAN'",
    as_words="CASE WHEN typeof({0}) <> 'BOOLEAN' THEN {text} "
    "WHEN {0} THEN {true} WHEN NOT {0} THEN {false} END",
    built_in_names=r"rowid|filename|file_(index|row_number)|(session_)?user|localtime(stamp)?"
    r"|current_(catalog|date|role|schema|time(stamp)?|user)",
)

DUCKDB = Dialect(
    title="DuckDB",
    semantics=DialectSemantics(
        "DuckDB", "duckdb", divides_by_zero=True, subtracts_dates=True, reads_aliases=True
    ),
    identity=ascii_lower,
    text=TextWriter(partial(concatenating, call="chr", joiner=" || "), NAMED_BIND),
    promotes_to_double=True,
    without_nan="NULLIF({0}, 'NaN'::DOUBLE)",
    nan_passes=NAN_IS_LARGEST,
    checks=_CHECKS,
    as_boolean="CAST({0} AS BOOLEAN)",
    as_text='CAST({0} AS TEXT) COLLATE "C"',
    pick="[{0}][{1}]",
    functions=_FUNCTIONS,
    # No filter is pushed below an unnest, where it would write out the steps at each mention.
    sorted_item="unnest([list_sort([{numbers}])[{place}]])",
    layout="exclude",
    exclude="EXCLUDE",
    bind="list_transform([{value}], lambda {name}: {body})[1]",
    records=Records(
        first="[{record}]",
        following="list_transform({array}, lambda {row}: {body})",
        last="list_transform({array}, lambda {row}: {body})[1]",
        record="struct_pack({fields})",
        field="{name} := {value}",
    ),
    names_inputs=True,
    terms=400,
    quick_terms=25,
    learning=Learning(
        unnest="unnest([{0}])",
        ordinal="{0} - DATE '0001-01-01' + 1",
        # Its own sampling is repeatable only on one thread.
        chance="hash(hash(row_number() OVER ()), {seed}) / 18446744073709551616",
        listed="CAST('[{0}]' AS {2}[])[{1}]",
        keep=("CREATE TEMPORARY TABLE", "DROP TABLE IF EXISTS"),
    ),
)
