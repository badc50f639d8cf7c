"""Everything in which the engines differ, as one table. In a pattern, `{0}` stands for an expression."""

import re
import string
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

from treegen.emit.sql import functions, literals
from treegen.errors import ExportError, nearest
from treegen.rules.ast.nodes import Comparison, Kind

NameCase = Literal["keep", "upper", "lower"]

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_NAN_IS_LARGEST: frozenset[Comparison] = frozenset({">", ">=", "!="})
_NAN_IS_UNORDERED: frozenset[Comparison] = frozenset({"!="})


def _ascii_lower(name: str) -> str:
    return name.translate(_ASCII_LOWER)


def _first_63_bytes(name: str) -> str:
    return name.encode()[:63].decode(errors="ignore")


def _without_nul(name: str) -> str:
    return name.replace("\0", "_")


def _mysql_name(name: str) -> str:
    return re.sub(r"[\x00\U00010000-\U0010ffff]|[ \t-\r]\Z", "_", name)


def _bigquery_name(name: str) -> str:
    """Keep what BigQuery allows in a name: letters, numbers, marks, connectors, dashes and a few signs."""
    categories = ("L", "N", "M", "Pc", "Pd")
    return "".join(
        character
        if character in "&%=+:'<>#| " or unicodedata.category(character).startswith(categories)
        else "_"
        for character in name
    )


def _call(function: str, arguments: Sequence[str]) -> str:
    return f"{function}({', '.join(arguments)})"


def _aggregate(function: str, arguments: Sequence[str]) -> str:
    """Write MAX or MIN over a list of values, since SQL Server has no GREATEST or LEAST before 2022."""
    rows = ", ".join(f"({argument})" for argument in arguments)
    return f"(SELECT {function}(_tg_item) FROM (VALUES {rows}) AS _tg_items (_tg_item))"


_GREATEST, _LEAST = partial(_call, "GREATEST"), partial(_call, "LEAST")
_CONCAT = partial(_call, "CONCAT")


class Types(NamedTuple):
    """What a CAST calls each type."""

    number: str = "DOUBLE"
    text: str = "TEXT"
    boolean: str = "BOOLEAN"
    date: str = "DATE"


_USUAL_TYPES = Types()


class Learning(NamedTuple):
    """The SQL with which a tree is grown in the engine."""

    unnest: str
    """A row for each of the expressions `{0}`."""
    ordinal: str
    """A date's number, in which 0001-01-01 is 1."""
    chance: str
    """A number from 0 to 1 for each row, by `{seed}`."""
    seeding: str | None = None
    """A statement that `chance` needs first."""
    rank: str | None = None
    """How many of the rising constants `{1}` are at most `{0}`. Without it, SQL searches them with `pick`."""
    keep: tuple[str, str] | None = None
    """The first words of the statements that keep a query's rows for the session, and that drop them."""


class DialectSemantics(NamedTuple):
    """What an engine means by SQL that is imported. sqlglot knows the syntax, division and GREATEST."""

    title: str
    parser: str
    """sqlglot's name for the dialect."""
    ignores_case: bool = False
    """Whether text is compared without regard to case, unless a collation says otherwise."""
    like_ignores_case: bool = False
    """Whether LIKE ignores the case of the letters A to Z, whatever the collation."""
    like_escape: str | None = None
    like_has_brackets: bool = False
    changes_ascii_only: bool = False
    """Whether LOWER and UPPER change only the letters A to Z."""
    float_is_double: bool = False
    numeric_keeps_digits: bool = False
    """Whether a cast to a bare NUMERIC or DECIMAL does not round."""
    has_decimals: bool = True
    divides_by_zero: bool = False
    """Whether division by zero gives an infinity, not NULL or an error."""
    subtracts_dates: bool = False
    """Whether the difference of two dates is in days."""
    reads_aliases: bool = False
    """Whether a column of a SELECT can read an earlier one."""
    alias_hides_column: bool = False
    """Whether a name that is both an alias and a column means the alias."""
    length_trims: bool = False
    """Whether the length of a text leaves out its trailing spaces."""
    unquoted: Callable[[str], str] | None = None
    """What a name without quotes stands for, on an engine where the case of names matters."""


STANDARD_SEMANTICS = DialectSemantics(
    "standard SQL", "", float_is_double=True, subtracts_dates=True, reads_aliases=True
)
"""For SQL that is imported with no dialect named."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How to write SQL for one engine, and how to read its SQL."""

    title: str
    semantics: DialectSemantics

    # Names.
    quote: Callable[[str], str] = literals.quoted_name
    identity: Callable[[str], str] = str.lower
    """Gives the form in which the engine compares names: two that agree in it are one column."""
    name_case: NameCase = "keep"
    legal_name: Callable[[str], str] = _without_nul
    """Gives the name with `_` for each character that a column's name cannot hold."""
    table_hides_column: bool = False
    """Whether a name that both a table and its column have means the table."""
    longest_name: int | None = None

    # Literals.
    double: Callable[[float], str] = literals.exponent_double
    text: literals.TextWriter
    date: str = "DATE '{0}'"
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    types: Types = _USUAL_TYPES

    # Reading a column.
    as_double: str = "CAST({0} AS DOUBLE)"
    promotes_to_double: bool = False
    """Whether any number column is compared with a double as a double, so that it needs no cast."""
    without_nan: str = "{0}"
    nan_passes: frozenset[Comparison] = frozenset()
    """The comparisons that a NaN would pass."""
    lists_negative_zero: bool = False
    """Whether IN compares bits, so that a list with 0 needs -0 too."""
    has_affinity: bool = False
    """Whether a column can hold any type, as in SQLite. `literals` has short tests of such columns."""
    as_text: str
    exact_text: str = "{0}"
    """Makes text compare by code point, where `as_text` does not."""
    comparable_text: str = "{0}"
    """Applied to both sides of a comparison of text."""
    as_date: str = "CAST({0} AS DATE)"
    as_boolean: str = "{0}"
    is_true: str = "{0}"
    is_false: str = "NOT {0}"
    predicate_value: str = "({0})"

    # Arithmetic and functions.
    functions: Mapping[str, str]
    divisor: str = "NULLIF({0}, 0)"
    greatest: Callable[[Sequence[str]], str] = _GREATEST
    least: Callable[[Sequence[str]], str] = _LEAST
    concatenation: Callable[[Sequence[str]], str] = _CONCAT
    greatest_skips_null: bool = True
    pick: str | None = None
    """Item `{1}`, from 1, of the constants `{0}`. Without it, a CASE does the work."""
    raises_on: tuple[Literal["overflow", "underflow"], ...] = ()

    # Computing a value once and naming it.
    layout: Literal["exclude", "lateral", "apply", "json_table", "rejoin"]
    """How `select.sql.j2` joins the named values to the table's rows."""
    exclude: str = "EXCEPT"
    """The keyword that leaves columns out of `*`."""
    fence: str = ""
    """Ends a subquery, so that the optimiser does not copy its expressions to where they are used."""
    pinned: str = "{0}"
    """Reads a named value so that the optimiser does not merge a chain of them into one deep expression."""
    correlates: bool = False
    """Whether a bare expression can name values in a subquery."""
    bind: str = ""
    """How an engine that cannot do so computes `{body}` with `{name}` standing for `{value}`."""
    names_inputs: bool = False
    """Whether a SELECT is shorter and faster for reading each input once."""
    clash_check: Literal["cross_join", "empty_join", "throw"] = "cross_join"
    """How a SELECT stops if its table has a column that it adds. A join makes that name ambiguous."""

    # Limits, each with room to spare for the query around it.
    case_depth: int = 30
    condition_depth: int = 20
    parentheses: int = 10
    nesting: int = 24
    """Levels of parentheses, calls and CASEs in one computed value."""
    only_case_nests: bool = False
    """Whether only CASE and COALESCE count towards `nesting`."""
    terms: int = 200
    """Operators in one chain such as `a + b + c`."""
    quick_terms: int | None = None
    """A shorter chain for a sum in steps, where planning takes the square of a chain's length."""
    steps: int | None = None
    """Subqueries that name values, in one SELECT."""
    slow_jit_branches: int | None = None
    """Branches of a CASE beyond which compiling it takes longer than running it."""
    size_limit: tuple[int, str] | None = None
    """Bytes of SQL, and what to do beyond them."""
    view_size_limit: int | None = None
    """Characters of SQL in a view, where that is less than in a query."""

    learning: Learning | None = None

    def null(self, kind: Kind) -> str:
        return f"CAST(NULL AS {getattr(self.types, kind)})"

    def folded(self, name: str) -> str:
        """Return the name in `name_case`, unless it could only have been created in quotes."""
        if self.name_case == "keep" or not _PLAIN_NAME.fullmatch(name):
            return name
        return name.upper() if self.name_case == "upper" else name.lower()

    def column_key(self, name: str) -> str:
        """Return a key that two names share just if they are one column."""
        return self.identity(self.folded(name))


CLICKHOUSE_SIZE_SETTINGS = (
    "max_query_size = 1000000000, max_ast_elements = 1000000000, max_expanded_ast_elements = 1000000000"
)
_SHRINK = "prune the model or use fewer trees"

DIALECTS: dict[str, Dialect] = {
    "sqlite": Dialect(
        title="SQLite",
        semantics=DialectSemantics(
            "SQLite",
            "sqlite",
            like_ignores_case=True,
            changes_ascii_only=True,
            float_is_double=True,
            numeric_keeps_digits=True,
            has_decimals=False,
        ),
        concatenation=lambda parts: f"({' || '.join(parts)})",
        quote=literals.sqlite_name,
        identity=_ascii_lower,
        double=literals.sqlite_double,
        text=literals.sqlite_text,
        types=Types("REAL", "TEXT", "INTEGER", "TEXT"),
        date="'{0}'",
        # Text that is no number, such as an imported empty cell, is missing.
        as_double="iif({0} = CAST({0} AS NUMERIC), CAST({0} AS REAL), NULL)",
        has_affinity=True,
        as_text="CAST({0} AS TEXT) COLLATE BINARY",
        as_boolean=f"iif({literals.boolean_test('{0}', True)}, 1, "
        f"iif({literals.boolean_test('{0}', False)}, 0, NULL))",
        # The day as written, where `date` alone would move a zoned time to UTC.
        as_date="date(substr({0}, 1, 10))",
        divisor="{0}",
        greatest=partial(_call, "max"),
        least=partial(_call, "min"),
        functions=functions.SQLITE,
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
    ),
    "duckdb": Dialect(
        title="DuckDB",
        semantics=DialectSemantics(
            "DuckDB", "duckdb", divides_by_zero=True, subtracts_dates=True, reads_aliases=True
        ),
        identity=_ascii_lower,
        text=literals.duckdb_text,
        promotes_to_double=True,
        without_nan="NULLIF({0}, 'NaN'::DOUBLE)",
        nan_passes=_NAN_IS_LARGEST,
        as_text='CAST({0} AS TEXT) COLLATE "C"',
        pick="[{0}][{1}]",
        functions=functions.DUCKDB,
        layout="exclude",
        exclude="EXCLUDE",
        bind="list_transform([{value}], lambda {name}: {body})[1]",
        names_inputs=True,
        terms=400,
        quick_terms=25,
        learning=Learning(
            unnest="unnest([{0}])",
            ordinal="{0} - DATE '0001-01-01' + 1",
            # Its own sampling is repeatable only on one thread.
            chance="hash(hash(row_number() OVER ()), {seed}) / 18446744073709551616",
            keep=("CREATE TEMPORARY TABLE", "DROP TABLE IF EXISTS"),
        ),
    ),
    "postgres": Dialect(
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
        double=literals.postgres_double,
        text=literals.postgres_text,
        types=Types("float8"),
        as_double="CAST({0} AS float8)",
        promotes_to_double=True,
        without_nan="NULLIF({0}, 'NaN'::float8)",
        nan_passes=_NAN_IS_LARGEST,
        as_text='CAST({0} AS text) COLLATE "C"',
        pick="(ARRAY[{0}])[{1}]",
        raises_on=("overflow", "underflow"),
        functions=functions.POSTGRES,
        layout="lateral",
        fence="OFFSET 0",
        correlates=True,
        slow_jit_branches=500,
        terms=500,
        # A read-only transaction can keep nothing.
        learning=Learning(
            unnest="unnest(ARRAY[{0}])",
            ordinal="{0} - DATE '0001-01-01' + 1",
            chance="random()",
            seeding="SELECT setseed({seed} / 2147483648.0)",
            rank="width_bucket({0}, ARRAY[{1}])",
        ),
    ),
    "mysql": Dialect(
        title="MySQL and MariaDB",
        semantics=DialectSemantics("MySQL", "mysql", ignores_case=True, like_escape="\\"),
        quote=literals.backticked_name,
        legal_name=_mysql_name,
        longest_name=64,
        text=literals.mysql_text,
        types=Types("DOUBLE", "CHAR", "SIGNED"),
        as_text="CONVERT({0} USING utf8mb4)",
        # Bytes, since the two servers share no collation that tells trailing spaces apart.
        exact_text="CAST({0} AS BINARY)",
        raises_on=("overflow",),
        functions=functions.MYSQL,
        greatest_skips_null=False,
        layout="json_table",
        # A join takes 61 tables, of which the source and the check for clashing names are two.
        steps=59,
        size_limit=(16 * 2**20, "raise max_allowed_packet on the server and the client"),
    ),
    "spark": Dialect(
        title="Spark",
        semantics=DialectSemantics("Spark", "spark", like_escape="\\", reads_aliases=True),
        quote=literals.spark_name,
        text=literals.spark_text,
        types=Types(text="STRING"),
        promotes_to_double=True,
        without_nan="NULLIF({0}, double('NaN'))",
        nan_passes=_NAN_IS_LARGEST,
        as_text="CAST({0} AS STRING) COLLATE UTF8_BINARY",
        pick="element_at(array({0}), {1})",
        functions=functions.SPARK,
        layout="exclude",
        bind="transform(array({value}), {name} -> {body})[0]",
        # It would broadcast a cross join, but drops this one from the plan.
        clash_check="empty_join",
        pinned="GREATEST({0}, {0})",
        terms=100,
        learning=Learning(
            unnest="explode(array({0}))",
            ordinal="unix_date({0}) + 719163",
            chance="rand({seed})",
            keep=("CACHE LAZY TABLE", "DROP VIEW IF EXISTS"),
        ),
    ),
    "clickhouse": Dialect(
        title="ClickHouse",
        semantics=DialectSemantics(
            "ClickHouse",
            "clickhouse",
            like_escape="\\",
            changes_ascii_only=True,
            has_decimals=False,
            divides_by_zero=True,
            subtracts_dates=True,
            reads_aliases=True,
            alias_hides_column=True,
            unquoted=str,
        ),
        quote=literals.clickhouse_name,
        identity=str,
        text=literals.clickhouse_text,
        types=Types("Nullable(Float64)", "Nullable(String)", "Nullable(Bool)", "Nullable(Date32)"),
        date="toDate32('{0}')",
        # It misrounds a long Decimal unless that goes through text, which would misread a Float32.
        as_double="if(match(toTypeName({0}), 'Decimal'), toFloat64(toString({0})), toFloat64({0}))",
        without_nan="if(isNaN({0}), NULL, {0})",
        nan_passes=_NAN_IS_UNORDERED,
        lists_negative_zero=True,
        as_text="toString({0})",
        as_date="toDate32({0})",
        pick="arrayElement([{0}], {1})",
        functions=functions.CLICKHOUSE,
        layout="exclude",
        names_inputs=True,
        bind="arrayMap({name} -> {body}, [{value}])[1]",
        clash_check="throw",
        size_limit=(100_000, f"first run: SET {CLICKHOUSE_SIZE_SETTINGS}"),
    ),
    # The rest follow their documentation, and have not been run on the service itself.
    "sqlserver": Dialect(
        title="SQL Server",
        semantics=DialectSemantics(
            "SQL Server",
            "tsql",
            ignores_case=True,
            like_has_brackets=True,
            float_is_double=True,
            length_trims=True,
        ),
        quote=literals.bracketed_name,
        longest_name=128,
        double=literals.sqlserver_double,
        text=literals.sqlserver_text,
        types=Types("FLOAT", "NVARCHAR(MAX)", "BIT"),
        date="CAST('{0}' AS DATE)",
        booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
        as_double="CAST({0} AS FLOAT)",
        promotes_to_double=True,
        as_text="CAST({0} AS NVARCHAR(MAX))",
        exact_text=f"{{0}} {functions.SQLSERVER_COLLATION}",
        # Every collation ignores trailing spaces, so none is left trailing.
        comparable_text="{0} + N'.'",
        is_true="{0} = 1",
        is_false="{0} = 0",
        predicate_value="CAST(CASE WHEN {0} THEN 1 WHEN NOT ({0}) THEN 0 END AS BIT)",
        greatest=partial(_aggregate, "MAX"),
        least=partial(_aggregate, "MIN"),
        raises_on=("overflow",),
        functions=functions.SQLSERVER,
        layout="apply",
        bind="(SELECT {body} FROM (VALUES ({value})) AS {name}_row ({name}))",
        # The limit is 10, and choosing a score's label takes one.
        case_depth=9,
        condition_depth=1000,
        parentheses=4,
        nesting=8,
        only_case_nests=True,
        size_limit=(1_000_000, f"an expression may hold only 65,535 names and constants, so {_SHRINK}"),
    ),
    "bigquery": Dialect(
        title="BigQuery",
        semantics=DialectSemantics("BigQuery", "bigquery", like_escape="\\", has_decimals=False),
        quote=literals.bigquery_name,
        legal_name=_bigquery_name,
        table_hides_column=True,
        longest_name=300,
        text=literals.bigquery_text,
        types=Types("FLOAT64", "STRING", "BOOL"),
        as_double="CAST({0} AS FLOAT64)",
        without_nan="IF(IS_NAN({0}), NULL, {0})",
        nan_passes=_NAN_IS_UNORDERED,
        as_text="COLLATE(CAST({0} AS STRING), '')",
        pick="[{0}][ORDINAL({1})]",
        raises_on=("overflow",),
        functions=functions.BIGQUERY,
        greatest_skips_null=False,
        layout="exclude",
        names_inputs=True,
        bind="(SELECT {body} FROM UNNEST([{value}]) AS {name})",
        size_limit=(1_024_000, _SHRINK),
        view_size_limit=256_000,
    ),
    "snowflake": Dialect(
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
        double=literals.snowflake_double,
        text=literals.snowflake_text,
        as_double="CAST({0} AS FLOAT)",
        without_nan="NULLIF({0}, 'NaN'::FLOAT)",
        nan_passes=_NAN_IS_LARGEST,
        as_text="COLLATE(CAST({0} AS TEXT), '')",
        functions=functions.SNOWFLAKE,
        greatest_skips_null=False,
        layout="exclude",
        exclude="EXCLUDE",
        names_inputs=True,
        size_limit=(1_000_000, _SHRINK),
    ),
}

_SYNONYMS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "sqlserver", "tsql": "sqlserver"}


def standard_name(name: str) -> str:
    """Return the key in `DIALECTS` for any spelling of a dialect's name."""
    return _SYNONYMS.get(name.lower(), name.lower())


def find_dialect(name: str) -> Dialect:
    if dialect := DIALECTS.get(standard_name(name)):
        return dialect
    guess = nearest(name, DIALECTS)
    hint = f"did you mean {guess}? " if guess else ""
    raise ExportError(f"there is no SQL dialect {name!r}; {hint}choose from {', '.join(DIALECTS)}")
