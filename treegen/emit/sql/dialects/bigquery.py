"""BigQuery. It follows the documentation and ZetaSQL, and has not been run on the service."""

import unicodedata

from treegen.emit.sql.dialects.base import (
    EXTRACT,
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
from treegen.emit.sql.dialects.literals import BINDS, TextWriter, escaping

_FUNCTIONS = {
    **STANDARD_FUNCTIONS,
    "contains": "STRPOS({0}, {1}) > 0",
    **integer_functions(
        "CAST({0} AS FLOAT64)",
        part=EXTRACT,
        length="LENGTH({0})",
        days="DATE_DIFF({1}, {0}, DAY)",
        weekday="MOD(EXTRACT(DAYOFWEEK FROM {0}) + 5, 7) + 1",
    ),
}
_text_literal = TextWriter(escaping, BINDS)


def _legal_name(name: str) -> str:
    """Keep what BigQuery allows in a name: letters, numbers, marks, connectors, dashes and a few signs."""
    categories = ("L", "N", "M", "Pc", "Pd")
    return "".join(
        character
        if character in "&%=+:'<>#| " or unicodedata.category(character).startswith(categories)
        else "_"
        for character in name
    )


def _quoted_name(name: str) -> str:
    return "`" + _text_literal(name)[1:-1].replace("`", "\\`") + "`"


_CHECKS = ColumnChecks(
    stop="WHEN {0} THEN ERROR({1})",
    not_numbers=None,
    unreadable={"boolean": "CAST({0} AS STRING) NOT IN ('true', 'false', '1', '0')"},
    is_text="TYPEOF({0}) = 'STRING'",
    is_integer="TYPEOF({0}) = 'INT64'",
    is_boolean="TYPEOF({0}) = 'BOOL'",
    as_words="CASE WHEN TYPEOF({0}) <> 'BOOL' THEN {text} "
    "WHEN CAST({0} AS STRING) = 'true' THEN {true} WHEN {0} IS NOT NULL THEN {false} END",
)

BIGQUERY = Dialect(
    title="BigQuery",
    semantics=DialectSemantics("BigQuery", "bigquery", like_escape="\\", trims_whitespace=True),
    quote=_quoted_name,
    legal_name=_legal_name,
    table_hides_column=True,
    longest_name=300,
    text=_text_literal,
    types=Types("FLOAT64", "STRING", "BOOL"),
    checks=_CHECKS,
    as_double="CAST({0} AS FLOAT64)",
    without_nan="IF(IS_NAN({0}), NULL, {0})",
    nan_passes=NAN_IS_UNORDERED,
    as_text="COLLATE(CAST({0} AS STRING), '')",
    # A FLOAT64, which is what pandas loads 0 and 1 with gaps as, cannot be cast to BOOL.
    as_boolean="(CAST({0} AS STRING) IN ('true', '1'))",
    pick="[{0}][ORDINAL({1})]",
    raises_on=("overflow",),
    functions=_FUNCTIONS,
    greatest_skips_null=False,
    sorted_item="(SELECT item FROM UNNEST([{numbers}]) AS item ORDER BY item LIMIT 1 OFFSET {before})",
    layout="exclude",
    names_inputs=True,
    bind="(SELECT {body} FROM UNNEST([{value}]) AS {name})",
    records=Records(
        first="[{record}]",
        following="ARRAY(SELECT {body} FROM UNNEST({array}) AS {row})",
        last="(SELECT {body} FROM UNNEST({array}) AS {row})",
        record="STRUCT({fields})",
    ),
    size_limit=(1_024_000, SHRINK),
    view_size_limit=256_000,
)
