"""Snowflake. It follows the documentation, and has not been run on the service."""

from treegen.emit.sql.dialects.base import (
    NAN_IS_LARGEST,
    STANDARD_FUNCTIONS,
    ColumnChecks,
    Dialect,
    DialectSemantics,
    Records,
    integer_functions,
)
from treegen.emit.sql.dialects.literals import BINDS, TextWriter, escaping
from treegen.rules.syntax.literals import format_number

_FUNCTIONS = {
    **STANDARD_FUNCTIONS,
    "starts_with": "STARTSWITH({0}, {1})",
    "ends_with": "ENDSWITH({0}, {1})",
    **integer_functions(
        "CAST({0} AS FLOAT)",
        length="LENGTH({0})",
        days="DATEDIFF(day, {0}, {1})",
        weekday="DAYOFWEEKISO({0})",
    ),
}
# Snowflake's command lines replace &name, &&, <% name %> and Jinja.
_text_literal = TextWriter(escaping, rf"{BINDS}|&(?! )|\{{(?=[{{#])")


def _double_literal(number: float) -> str:
    return f"'{format_number(number)}'::FLOAT"


_AS_TEXT = "COLLATE(CAST({0} AS TEXT), '')"
# As a VARIANT each cell tells its type, also in a column that is a VARIANT already.
_CHECKS = ColumnChecks(
    # A query cannot raise an error, but the engine quotes a text that is no boolean.
    stop="WHEN CAST(IFF({0}, {1}, NULL) AS BOOLEAN) THEN NULL",
    not_numbers=None,
    # It would take 01/02/2024 for January, and digits for seconds since 1970.
    unreadable={
        "date": f"IS_VARCHAR({{0}}::VARIANT) AND LEFT({_AS_TEXT}, 10) <> TO_CHAR({{0}}::DATE, 'YYYY-MM-DD')"
    },
    # JSON's null passes IS NOT NULL, but every cast makes it NULL.
    is_text="(IS_VARCHAR({0}::VARIANT) OR IS_NULL_VALUE({0}::VARIANT))",
    # IS_INTEGER may hold for 7.00, and not for 7.
    is_integer=f"(IS_DECIMAL({{0}}::VARIANT) AND {_AS_TEXT} RLIKE '-?[0-9]+')",
    is_boolean="IS_BOOLEAN({0}::VARIANT)",
    as_words="IFF(IS_BOOLEAN({0}::VARIANT), IFF(CAST({0} AS TEXT) = 'true', {true}, {false}), {text})",
)

SNOWFLAKE = Dialect(
    title="Snowflake",
    semantics=DialectSemantics(
        "Snowflake",
        "snowflake",
        float_is_double=True,
        subtracts_dates=True,
        reads_aliases=True,
        unquoted=str.upper,
    ),
    identity=str,
    name_case="upper",
    longest_name=255,
    double=_double_literal,
    text=_text_literal,
    checks=_CHECKS,
    as_double="CAST({0} AS FLOAT)",
    without_nan="NULLIF({0}, 'NaN'::FLOAT)",
    nan_passes=NAN_IS_LARGEST,
    as_text=_AS_TEXT,
    # Through text, 0 and 1 are read, and 2 is an error.
    as_boolean="{0}::TEXT::BOOLEAN",
    functions=_FUNCTIONS,
    greatest_skips_null=False,
    sorted_item="CAST(GET(ARRAY_SORT(ARRAY_CONSTRUCT({numbers})), {before}) AS INTEGER)",
    layout="exclude",
    exclude="EXCLUDE",
    # An object leaves out a NULL, and gives one for a key that it lacks.
    records=Records(
        first="[{record}]",
        following="TRANSFORM({array}, {row} -> {body})",
        last="TRANSFORM({array}, {row} -> {body})[0]::{type}",
        record="OBJECT_CONSTRUCT({fields})",
        field="'{name}', {value}",
        read="{row}['{name}']::{type}",
    ),
    # Plain SQL is the safer choice where nothing has been run.
    longest_unchained=20_000,
    names_inputs=True,
)
