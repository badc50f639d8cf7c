"""What a dialect must say of its engine, and the spellings that several share.

In a pattern, `{0}` and `{1}` stand for expressions. A number is always a double, so that no division is of
integers. Text is never searched with LIKE, which has wildcards. A function that a dialect's table lacks is
refused at export. Arithmetic, comparisons, `min`, `max`, `round`, `as_decimal` and `coalesce` are in no
table: `ExpressionWriter` writes them in one way for every dialect.
"""

import re
import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from string import ascii_lowercase, ascii_uppercase
from typing import Literal, NamedTuple, cast, get_args

from treegen.emit.sql.dialects.literals import TextWriter, exponent_double, quoted_name
from treegen.errors import ExportError, option
from treegen.rules.ast.nodes import Comparison, Kind

NameCase = Literal["keep", "upper", "lower"]
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
NAN_IS_LARGEST: frozenset[Comparison] = frozenset({">", ">=", "!="})
NAN_IS_UNORDERED: frozenset[Comparison] = frozenset({"!="})
SHRINK = "prune the model or use fewer trees"
AS_DOUBLE = "CAST({0} AS DOUBLE)"
EXTRACT = "EXTRACT({unit} FROM {day})"
STANDARD_FUNCTIONS = {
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


def integer_functions(double: str, *, part: str = "{unit}({day})", **integers: str) -> dict[str, str]:
    """Spell the functions that engines compute as integers, cast by `double`. `part` reads part of a date."""

    def of_both_arguments(unit: str) -> list[str]:
        return [part.format(unit=unit, day=argument) for argument in ("{0}", "{1}")]

    year, month, day = of_both_arguments("YEAR"), of_both_arguments("MONTH"), of_both_arguments("DAY")
    is_early = f"{month[1]} * 100 + {day[1]} < {month[0]} * 100 + {day[0]}"
    years = f"{year[1]} - {year[0]} - CASE WHEN {is_early} THEN 1 ELSE 0 END"
    integers = {"year": year[0], "month": month[0], "day": day[0], "years": years} | integers
    return {name: double.format(pattern) for name, pattern in integers.items()}


def ascii_lower(name: str) -> str:
    return name.translate(_ASCII_LOWER)


def _without_nul(name: str) -> str:
    return name.replace("\0", "_")


def call(function: str, arguments: Sequence[str]) -> str:
    return f"{function}({', '.join(arguments)})"


_GREATEST, _LEAST = partial(call, "GREATEST"), partial(call, "LEAST")
_CONCAT = partial(call, "CONCAT")


class Types(NamedTuple):
    """What a CAST calls each type."""

    number: str = "DOUBLE"
    text: str = "TEXT"
    boolean: str = "BOOLEAN"
    date: str = "DATE"


_USUAL_TYPES = Types()


class ColumnChecks(NamedTuple):
    """How SQL stops at a column that it would misread. `{0}` stands for the column, which may have any type.

    A check is needed only where the engine would not stop by itself.
    """

    stop: str
    """A WHEN clause that raises an error with the message `{1}` if the condition `{0}` holds."""
    not_numbers: Callable[[Sequence[str]], str] | None
    """The condition that any of these columns would be misread as a number."""
    unreadable: Mapping[Kind, str]
    """For a boolean or a date, the condition that the cell would be misread. NULL never is."""
    is_text: str
    """The condition that the column holds text, which `as_text` reads exactly."""
    is_integer: str
    is_boolean: str
    """On an engine with no boolean type, the condition that the cell is the number 0 or 1."""
    as_words: str
    """The text `{false}` or `{true}` for a cell that `is_boolean`, and `{text}` for any other."""
    is_uuid: str | None = None
    """The condition that the cell is a UUID or NULL, where the other tests of type would fail at a UUID."""
    is_padded: str | None = None
    """The condition that the column is a CHAR whose padding reaches clients.

    An engine that does not tell this may test instead that the cell equals one of `{texts}`.
    """
    unpadded: str | None = None
    """Such a column's text without its padding, where `as_text` keeps that."""
    padded: str = "{0} || REPEAT(' ', {1} - LENGTH({0}))"
    """The text `{0}`, padded with spaces to at least `{1}` characters."""
    plain_test: tuple[str, str] | None = None
    """A shorter exact test of a column that can only be text: its left side, and its first literal."""
    order_needs_numbers: bool = False
    """Whether `<` refuses every column that `not_numbers` would, so that one compared so needs no check."""
    built_in_names: str | None = None
    """A regular expression for the names that mean something else where the table has no such column."""


class Records(NamedTuple):
    """How a bare expression passes named values from step to step, in an array of one record."""

    first: str
    """The array of the record `{record}`."""
    following: str
    """The array of what `{body}` gives for the record of `{array}`, which it calls `{row}`."""
    last: str
    """The same value outside an array. It is of the `{type}`."""
    record: str
    """The record of `{fields}`, which have the `{names_and_types}`."""
    field: str = "{value} AS {name}"
    read: str = "{row}.{name}"
    """A field's value, which is of the `{type}`."""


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
    """How many of the rising constants `{1}` are at most `{0}`. Without it, SQL searches them in steps."""
    listed: str | None = None
    """For that search, item `{1}`, from 1, of the numbers `{0}` of type `{2}`. One text parses quickly."""
    unfused: str = "{0}"
    """The value `{0}`, in a form that keeps its SELECT, which has _tg_y, from becoming one long function."""
    keep: tuple[str, str] | None = None
    """The first words of the statements that keep a query's rows for the session, and that drop them."""
    shift_right: str = "({0} >> {1})"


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
    trims_whitespace: bool = False
    """Whether a plain TRIM also removes tabs and line breaks."""
    minus_binds_loosely: bool = False
    """Whether a sign applies to the whole product after it, so that `a / -2 * b` is `a / -(2 * b)`."""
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
    quote: Callable[[str], str] = quoted_name
    identity: Callable[[str], str] = str.lower
    """Gives the form in which the engine compares names: two that agree in it are one column."""
    name_case: NameCase = "keep"
    legal_name: Callable[[str], str] = _without_nul
    """Gives the name with `_` for each character that a column's name cannot hold."""
    table_hides_column: bool = False
    """Whether a name that both a table and its column have means the table."""
    longest_name: int | None = None
    lost_in_subquery: tuple[str, ...] = ()
    """The names that a column loses when a subquery selects it."""

    # Literals.
    double: Callable[[float], str] = exponent_double
    text: TextWriter
    date: str = "DATE '{0}'"
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    types: Types = _USUAL_TYPES

    # Reading a column.
    checks: ColumnChecks
    as_double: str = "CAST({0} AS DOUBLE)"
    promotes_to_double: bool = False
    """Whether any number column is compared with a double as a double, so that it needs no cast."""
    without_nan: str = "{0}"
    nan_passes: frozenset[Comparison] = frozenset()
    """The comparisons that a NaN would pass."""
    lists_negative_zero: bool = False
    """Whether IN compares bits, so that a list with 0 needs -0 too."""
    null_passes_not_in: bool = False
    """Whether a setting can make NULL pass NOT IN."""
    has_affinity: bool = False
    """Whether a column can hold any type, as in SQLite, whose file has short tests of such columns."""
    as_text: str
    exact_text: str = "{0}"
    """Makes text compare by code point, where `as_text` does not."""
    collations_clash: bool = False
    """Whether texts of two collations cannot be combined, so that each input and name needs `exact_text`."""
    comparable_text: str = "{0}"
    """Applied to both sides of a comparison of text."""
    as_date: str = "CAST({0} AS DATE)"
    as_boolean: str = "{0}"
    is_true: str = "{0}"
    is_false: str = "NOT {0}"
    predicate_value: str = "({0})"

    # Arithmetic and functions.
    functions: Mapping[str, str]
    small_floor: str = "FLOOR({0})"
    """FLOOR of a number below 2**53, which is then divided by a double."""
    settling_floor: str | None = None
    """The same for decimal arithmetic, where that should do without a FLOOR that the engine may lack."""
    divisor: str = "NULLIF({0}, 0)"
    greatest: Callable[[Sequence[str]], str] = _GREATEST
    least: Callable[[Sequence[str]], str] = _LEAST
    concatenation: Callable[[Sequence[str]], str] = _CONCAT
    greatest_skips_null: bool = True
    pick: str | None = None
    """Item `{1}`, from 1, of the constants `{0}`. Without it, a CASE does the work."""
    sorted_item: str | None = None
    """Of the whole `{numbers}`, the `{place}`th least, which has `{before}` others before it.

    `{rows}` has each in parentheses. Without it, a step for each place takes the least after the last. An
    optimiser that writes steps out in a filter would need memory exponential in the places for that.
    """
    raises_on: tuple[Literal["overflow", "underflow"], ...] = ()

    # Computing a value once and naming it.
    layout: Literal["exclude", "lateral", "apply", "json_table", "rejoin"]
    """How `select.sql.j2` joins the named values to the table's rows."""
    exclude: str = "EXCEPT"
    """The keyword that leaves columns out of `*`."""
    apply: str = "CROSS APPLY"
    """The join that runs a subquery for each row."""
    fence: str = ""
    """Ends a subquery, so that the optimiser does not copy its expressions to where they are used."""
    cut_step: str = ""
    """A fence that has a cost, so it stands only where the copies along a chain of steps would pile up."""
    cut_value: str = "{0}"
    """The same for one value."""
    pinned: str = "{0}"
    """Reads a named value so that the optimiser does not merge a chain of them into one deep expression."""
    correlates: bool = False
    """Whether a bare expression can name values in a subquery."""
    bind: str = ""
    """How an engine that cannot do so computes `{body}` with `{name}` standing for `{value}`."""
    avoids_subqueries: bool = False
    """Whether `greatest`, `least` and `bind` are subqueries, which GROUP BY refuses.

    The rules' functions then do without them, unless a bare expression would be too large.
    """
    records: Records | None = None
    """For `chains`, on an engine whose subqueries cannot hold the steps of a bare expression."""
    longest_unchained: int = 2_500
    """Characters up to which a bare expression is written out, although a chain would be shorter."""
    names_inputs: bool = False
    """Whether a SELECT is shorter and faster for reading each input once."""
    clash_check: Literal["join", "empty_join", "throw"] = "join"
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
    """Subqueries that name values, in one join."""
    planned_steps: int | None = None
    """Steps that the engine is sure to plan. Those of a model that settles numbers are merged to so many."""
    method_size: int | None = None
    """Tokens in one expression, where each is compiled into a method of limited size."""
    slow_jit_branches: int | None = None
    """Branches of a CASE beyond which compiling it takes longer than running it."""
    size_limit: tuple[int, str] | None = None
    """Bytes of SQL, and what to do beyond them."""
    view_size_limit: int | None = None
    """Characters of SQL in a view, where that is less than in a query."""

    learning: Learning | None = None

    def null(self, kind: Kind) -> str:
        return f"CAST(NULL AS {getattr(self.types, kind)})"

    def with_name_case(self, name_case: str | None) -> "Dialect":
        """Return the dialect with this case for plain names, or with its own."""
        if name_case is None:
            return self
        if name_case not in get_args(NameCase):
            raise ExportError(f"{option('name_case')} takes keep, upper or lower, not {name_case!r}")
        return replace(self, name_case=cast(NameCase, name_case))

    def folded(self, name: str) -> str:
        """Return the name in `name_case`, unless it could only have been created in quotes."""
        if self.name_case == "keep" or not _PLAIN_NAME.fullmatch(name):
            return name
        return name.upper() if self.name_case == "upper" else name.lower()

    def column_key(self, name: str) -> str:
        """Return a key that two names share just if they are one column."""
        return self.identity(self.folded(name))
