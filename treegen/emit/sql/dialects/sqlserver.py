"""SQL Server. It follows the documentation, and has not been run on the engine."""

import sys
from collections.abc import Sequence
from functools import partial

from treegen.emit.sql.dialects.base import (
    SHRINK,
    STANDARD_FUNCTIONS,
    ColumnChecks,
    Dialect,
    DialectSemantics,
    Types,
    integer_functions,
)
from treegen.emit.sql.dialects.literals import BINDS, TextWriter, concatenating, doubling, exponent_double
from treegen.errors import ExportError
from treegen.rules.syntax.literals import format_number

_MAX_SHORT_TEXT = 4000
"""UTF-16 units. A concatenation is cut off there, unless one of its sides is of a MAX type."""
# COLLATE is invalid on a value that has one already, but a concatenation takes the collation of either side.
_EXACT = "{0} + N'' COLLATE Latin1_General_100_BIN2"
# The added dot keeps trailing spaces from being ignored.
_FUNCTIONS = {
    **STANDARD_FUNCTIONS,
    "ceil": "CEILING({0})",
    # CHARINDEX finds the empty text nowhere.
    "contains": f"CHARINDEX({{1}}, {_EXACT}) >= SIGN(DATALENGTH({{1}}))",
    "starts_with": f"LEFT({_EXACT}, DATALENGTH({{1}}) / 2) + N'.' = {{1}} + N'.'",
    "ends_with": f"RIGHT({_EXACT}, DATALENGTH({{1}}) / 2) + N'.' = {{1}} + N'.'",
    "lower": STANDARD_FUNCTIONS["lower"].format(_EXACT),
    "upper": STANDARD_FUNCTIONS["upper"].format(_EXACT),
    "trim": "LTRIM(RTRIM({0}))",
    **integer_functions(
        "CAST({0} AS FLOAT)",
        # Only an _SC collation counts a surrogate pair as one. Going through bytes sheds the text's own.
        length="LEN(CAST(CAST({0} AS VARBINARY(MAX)) AS NVARCHAR(MAX)) "
        "COLLATE Latin1_General_100_CS_AS_SC + N'.') - 1",
        days="DATEDIFF(day, {0}, {1})",
        # The year 1 began on a Monday. DATEPART would depend on SET DATEFIRST.
        weekday="DATEDIFF(day, CAST('0001-01-01' AS DATE), {0}) % 7 + 1",
    ),
}
_short_literal = partial(concatenating, call="NCHAR", joiner=" + ", prefix="N")


def _concatenation(parts: Sequence[str]) -> str:
    """Join texts of any length. CONCAT came only in 2012."""
    return f"({' + '.join([f'CAST({parts[0]} AS NVARCHAR(MAX))', *parts[1:]])})"


def _text_literal(pieces: list[str]) -> str:
    if len("".join(pieces).encode("utf-16-le")) // 2 < _MAX_SHORT_TEXT:
        return _short_literal(pieces)
    return _concatenation(
        [_short_literal(["", piece] if position % 2 else [piece]) for position, piece in enumerate(pieces)]
    )


def _aggregate(function: str, arguments: Sequence[str]) -> str:
    """Write MAX or MIN over a list of values, since SQL Server has no GREATEST or LEAST before 2022."""
    rows = ", ".join(f"({argument})" for argument in arguments)
    return f"(SELECT {function}(_tg_item) FROM (VALUES {rows}) AS _tg_items (_tg_item))"


def _double_literal(number: float) -> str:
    if 0 < abs(number) < sys.float_info.min:
        raise ExportError(
            f"SQL Server reads {format_number(number)} as 0; write 0 or a number of at least 2.3e-308 in size"
        )
    return exponent_double(number)


def _in_columns_type(text: str) -> str:
    """Convert a text to the type of the column `{0}`. SQL_VARIANT_PROPERTY would fail on a MAX type."""
    return f"ISNULL(NULLIF({{0}}, {{0}}), '{text}')"


def _not_numbers(columns: Sequence[str]) -> str:
    """Find empty text, which would be read as 0, and a DATETIME, which would be read as days since 1900."""
    return f"0 IN ({', '.join(f'ISNUMERIC(ISNULL({column}, 0))' for column in columns)})"


_AS_TEXT = "CAST({0} AS NVARCHAR(MAX))"
_BLANK = f"CAST({_in_columns_type('')} AS NVARCHAR)"
"""Empty or spaces for a column of text, 0 for a number, and 1900-01-01 for a date. A DECIMAL stops it."""
_IS_BIT = f"CAST({_in_columns_type('2')} AS NVARCHAR) = N'1'"
_CHECKS = ColumnChecks(
    # A query cannot raise an error, but the engine quotes a text that is no integer.
    stop="WHEN CAST(CASE WHEN {0} THEN {1} END AS INT) = 0 THEN NULL",
    not_numbers=_not_numbers,
    unreadable={
        # A cast to BIT reads these two words, but takes empty text for 0 and any other number for 1.
        "boolean": f"CASE WHEN LOWER({_AS_TEXT}) IN (N'true', N'false') THEN 0 "
        f"WHEN {_not_numbers(['{0}'])} THEN 2 ELSE CAST({{0}} AS FLOAT) END NOT IN (0, 1)",
        # The order of day and month in other text depends on the language, and empty text is 1900-01-01.
        "date": "CONVERT(NCHAR(10), {0}, 120) <> CONVERT(NCHAR(10), CAST({0} AS DATE), 120)",
    },
    is_text=f"{_BLANK} = N''",
    is_integer=f"({_BLANK} = N'0' AND {_in_columns_type('1')} / 2 = 0)",
    is_boolean=_IS_BIT,
    as_words=f"CASE WHEN NOT {_IS_BIT} THEN {{text}} "
    f"WHEN {_AS_TEXT} = N'1' THEN {{true}} WHEN {{0}} IS NOT NULL THEN {{false}} END",
    # Text has no fewer bytes than characters.
    is_uuid=f"({{0}} IS NULL OR DATALENGTH({{0}}) = 16 AND LEN({_AS_TEXT}) = 36)",
    is_padded=f"DATALENGTH({_in_columns_type('')}) > 0",
    unpadded=f"RTRIM({_AS_TEXT})",
    # SPACE is NULL for a negative count.
    padded="{0} + ISNULL(SPACE({1} - LEN({0})), N'')",
)

SQLSERVER = Dialect(
    title="SQL Server",
    semantics=DialectSemantics(
        "SQL Server",
        "tsql",
        ignores_case=True,
        like_has_brackets=True,
        float_is_double=True,
        length_trims=True,
        minus_binds_loosely=True,
    ),
    quote=partial(doubling, opening="[", closing="]"),
    longest_name=128,
    double=_double_literal,
    text=TextWriter(_text_literal, rf"{BINDS}|\$(?=\()"),
    types=Types("FLOAT", "NVARCHAR(MAX)", "BIT"),
    date="CAST('{0}' AS DATE)",
    booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
    checks=_CHECKS,
    as_double="CAST({0} AS FLOAT)",
    promotes_to_double=True,
    as_text=_AS_TEXT,
    exact_text=_EXACT,
    collations_clash=True,
    # Every collation ignores trailing spaces, so none is left trailing.
    comparable_text="{0} + N'.'",
    as_boolean="CAST({0} AS BIT)",
    is_true="{0} = 1",
    is_false="{0} = 0",
    predicate_value="CAST(CASE WHEN {0} THEN 1 WHEN NOT ({0}) THEN 0 END AS BIT)",
    greatest=partial(_aggregate, "MAX"),
    least=partial(_aggregate, "MIN"),
    concatenation=_concatenation,
    raises_on=("overflow",),
    functions=_FUNCTIONS,
    sorted_item=(
        "(SELECT MAX(item) FROM "
        "(SELECT TOP {place} item FROM (VALUES {rows}) AS items (item) ORDER BY item) AS least_items)"
    ),
    layout="apply",
    bind="(SELECT {body} FROM (VALUES ({value})) AS {name}_row ({name}))",
    avoids_subqueries=True,
    # A chain is a subquery too.
    longest_unchained=20_000,
    names_inputs=True,
    # The limit is 10, and choosing a score's label takes one.
    case_depth=9,
    condition_depth=1000,
    nesting=8,
    only_case_nests=True,
    size_limit=(1_000_000, f"an expression may hold only 65,535 names and constants, so {SHRINK}"),
)
