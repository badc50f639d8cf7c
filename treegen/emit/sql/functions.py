"""How each dialect spells the functions of the rule language. `{0}` and `{1}` stand for the arguments.

A number is always a double, so that no division is of integers. Text is never searched with LIKE, which has
wildcards. A function that a dialect's table lacks is refused at export. Arithmetic, comparisons, `min`,
`max`, `round` and `coalesce` are in no table: `ExpressionWriter` writes them in one way for every dialect.
"""

from string import ascii_lowercase, ascii_uppercase

_STANDARD = {
    "abs": "ABS({0})",
    "floor": "FLOOR({0})",
    "ceil": "CEIL({0})",
    "sqrt": "CASE WHEN {0} >= 0 THEN SQRT({0}) END",
    "contains": "CONTAINS({0}, {1})",
    "starts_with": "STARTS_WITH({0}, {1})",
    "ends_with": "ENDS_WITH({0}, {1})",
    # LOWER and UPPER would change letters beyond ASCII too.
    "lower": f"TRANSLATE({{0}}, '{ascii_uppercase}', '{ascii_lowercase}')",
    "upper": f"TRANSLATE({{0}}, '{ascii_lowercase}', '{ascii_uppercase}')",
    "trim": "TRIM({0}, ' ')",
}


def _integer_functions(double: str, *, part: str = "{unit}({day})", **integers: str) -> dict[str, str]:
    """Spell the functions that engines compute as integers, cast by `double`. `part` reads part of a date."""

    def of_both_arguments(unit: str) -> list[str]:
        return [part.format(unit=unit, day=argument) for argument in ("{0}", "{1}")]

    year, month, day = of_both_arguments("YEAR"), of_both_arguments("MONTH"), of_both_arguments("DAY")
    is_early = f"{month[1]} * 100 + {day[1]} < {month[0]} * 100 + {day[0]}"
    years = f"{year[1]} - {year[0]} - CASE WHEN {is_early} THEN 1 ELSE 0 END"
    integers = {"year": year[0], "month": month[0], "day": day[0], "years": years} | integers
    return {name: double.format(pattern) for name, pattern in integers.items()}


def _replacing(letters: str) -> str:
    """Return a pattern that swaps the case of these letters."""
    pattern = "{0}"
    for letter in letters:
        pattern = f"REPLACE({pattern}, '{letter}', '{letter.swapcase()}')"
    return pattern


_DOUBLE = "CAST({0} AS DOUBLE)"
_EXTRACT = "EXTRACT({unit} FROM {day})"

# SQLite's length() and substr() stop at a NUL character, and instr() does not. So the end of a text is found
# by searching for a mark put after it. The mark is longer than the text, and so cannot be part of it.
_END = "hex({0}) || '.'"

# A date is its ISO text.
SQLITE = {
    **_STANDARD,
    "sqrt": "SQRT({0})",
    "contains": "instr({0}, {1}) > 0",
    "starts_with": "instr({0}, {1}) = 1",
    "ends_with": f"instr({{0}} || {_END}, {{1}} || {_END}) > 0",
    "lower": "lower({0})",
    "upper": "upper({0})",
    "trim": "trim({0})",
    "days": "(julianday({1}) - julianday({0}))",
    **_integer_functions(
        "CAST({0} AS REAL)",
        length=f"instr({{0}} || {_END}, {_END}) - 1",
        year="substr({0}, 1, 4)",
        month="substr({0}, 6, 2)",
        day="substr({0}, 9, 2)",
        years="substr({1}, 1, 4) - substr({0}, 1, 4) - (substr({1}, 6) < substr({0}, 6))",
        weekday="(julianday({0}) + 0.5) % 7 + 1",
    ),
}

DUCKDB = _STANDARD | _integer_functions(
    _DOUBLE, length="LENGTH({0})", days="{1} - {0}", weekday="ISODOW({0})"
)

POSTGRES = {
    **_STANDARD,
    "contains": "STRPOS({0}, {1}) > 0",
    "starts_with": "STRPOS({0}, {1}) = 1",
    "ends_with": "RIGHT({0}, LENGTH({1})) = {1}",
    "trim": "BTRIM({0})",
    **_integer_functions(
        "CAST({0} AS float8)",
        part=_EXTRACT,
        length="LENGTH({0})",
        days="{1} - {0}",
        weekday="EXTRACT(ISODOW FROM {0})",
    ),
}

MYSQL = {
    **_STANDARD,
    # Without the cast the result has a fixed number of decimals, to which a quotient would be rounded.
    "floor": _DOUBLE.format("FLOOR({0})"),
    "ceil": _DOUBLE.format("CEIL({0})"),
    "sqrt": "SQRT({0})",
    "contains": "INSTR(CAST({0} AS BINARY), CAST({1} AS BINARY)) > 0",
    "starts_with": "INSTR(CAST({0} AS BINARY), CAST({1} AS BINARY)) = 1",
    "ends_with": "RIGHT(CAST({0} AS BINARY), LENGTH({1})) = CAST({1} AS BINARY)",
    # It has no TRANSLATE. REPLACE heeds case under any collation.
    "lower": _replacing(ascii_uppercase),
    "upper": _replacing(ascii_lowercase),
    "trim": "TRIM({0})",
    # YEAR() is unsigned in MySQL, where a negative difference would be an error.
    **_integer_functions(
        _DOUBLE,
        part=_EXTRACT,
        length="CHAR_LENGTH({0})",
        days="DATEDIFF({1}, {0})",
        weekday="WEEKDAY({0}) + 1",
    ),
}

SPARK = {
    **_STANDARD,
    # These give a BIGINT, which cannot hold every double. From 2**52 on a double is whole already.
    "floor": "CASE WHEN ABS({0}) < 4503599627370496e0 THEN CAST(FLOOR({0}) AS DOUBLE) ELSE {0} END",
    "ceil": "CASE WHEN ABS({0}) < 4503599627370496e0 THEN CAST(CEIL({0}) AS DOUBLE) ELSE {0} END",
    "sqrt": "SQRT({0})",
    "starts_with": "STARTSWITH({0}, {1})",
    "ends_with": "ENDSWITH({0}, {1})",
    "trim": "TRIM({0})",
    **_integer_functions(
        _DOUBLE, length="LENGTH({0})", days="DATEDIFF({1}, {0})", weekday="WEEKDAY({0}) + 1"
    ),
}

CLICKHOUSE = {
    **_STANDARD,
    "sqrt": "SQRT({0})",
    "contains": "position({0}, {1}) > 0",
    "starts_with": "startsWith({0}, {1})",
    "ends_with": "endsWith({0}, {1})",
    "lower": "lower({0})",
    "upper": "upper({0})",
    "trim": "trimBoth({0})",
    **_integer_functions(
        "toFloat64({0})",
        length="lengthUTF8({0})",
        days="dateDiff('day', {0}, {1})",
        weekday="toDayOfWeek({0})",
    ),
}

SQLSERVER_COLLATION = "COLLATE Latin1_General_100_BIN2"
_EXACT = f"{{0}} {SQLSERVER_COLLATION}"
# The added dot keeps trailing spaces from being ignored.
SQLSERVER = {
    **_STANDARD,
    "ceil": "CEILING({0})",
    # CHARINDEX finds the empty text nowhere.
    "contains": f"CHARINDEX({{1}}, {_EXACT}) >= SIGN(DATALENGTH({{1}}))",
    "starts_with": f"LEFT({_EXACT}, DATALENGTH({{1}}) / 2) + N'.' = {{1}} + N'.'",
    "ends_with": f"RIGHT({_EXACT}, DATALENGTH({{1}}) / 2) + N'.' = {{1}} + N'.'",
    "lower": _STANDARD["lower"].format(_EXACT),
    "upper": _STANDARD["upper"].format(_EXACT),
    "trim": "LTRIM(RTRIM({0}))",
    **_integer_functions(
        "CAST({0} AS FLOAT)",
        # Only an _SC collation counts a surrogate pair as one.
        length="LEN({0} COLLATE Latin1_General_100_CS_AS_SC + N'.') - 1",
        days="DATEDIFF(day, {0}, {1})",
        # The year 1 began on a Monday. DATEPART would depend on SET DATEFIRST.
        weekday="DATEDIFF(day, CAST('0001-01-01' AS DATE), {0}) % 7 + 1",
    ),
}

BIGQUERY = {
    **_STANDARD,
    "contains": "STRPOS({0}, {1}) > 0",
    **_integer_functions(
        "CAST({0} AS FLOAT64)",
        part=_EXTRACT,
        length="LENGTH({0})",
        days="DATE_DIFF({1}, {0}, DAY)",
        weekday="MOD(EXTRACT(DAYOFWEEK FROM {0}) + 5, 7) + 1",
    ),
}

SNOWFLAKE = {
    **_STANDARD,
    "starts_with": "STARTSWITH({0}, {1})",
    "ends_with": "ENDSWITH({0}, {1})",
    **_integer_functions(
        "CAST({0} AS FLOAT)",
        length="LENGTH({0})",
        days="DATEDIFF(day, {0}, {1})",
        weekday="DAYOFWEEKISO({0})",
    ),
}
