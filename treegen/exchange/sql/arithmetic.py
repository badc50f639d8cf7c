"""Translating arithmetic, where engines differ in how they divide and round."""

import math
from fractions import Fraction

from sqlglot import exp

from treegen.exchange.draft import Expr, as_kind, call, case, constant
from treegen.exchange.sql import literals, questions, surroundings
from treegen.exchange.sql.context import (
    INFINITY,
    SINGLE,
    SPARKS,
    Context,
    UncomputableError,
)
from treegen.exchange.sql.own_arithmetic import is_own_round
from treegen.exchange.sql.questions import Use
from treegen.exchange.sql.source import Sql
from treegen.exchange.sql.storage import (
    TESTS,
    has,
    is_fraction,
    is_only,
    of_type,
    stored_as,
)

OPERATORS: dict[type[Sql], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.SafeDivide: "/",
}
_TRUNCATIONS = (exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc)
_ROUNDS_HALVES_AWAY = ("duckdb", "sqlite", "snowflake", "bigquery", "tsql", "trino", "athena")
"""The engines that round a float to a whole number as rules do."""
_QUOTIENT_DECIMALS = {
    "mysql": 4,
    "snowflake": 6,
    "tsql": 6,
    "spark": 6,
    "databricks": 6,
    "bigquery": 9,
    "clickhouse": 0,
    "trino": 0,
    "athena": 0,
}
"""The engines that cut a quotient short unless a side is a float, and the decimals that they surely keep."""
_DIVIDES_AS_DECIMALS = ("mysql", "snowflake")
"""Those of them that do so for two integers too. They add four decimals or more to the dividend's own."""


def number(context: Context, node: Sql) -> Expr:
    number = float(node.name) if literals.NUMBER.fullmatch(node.name) else math.inf
    if math.isinf(number):
        raise context.file.refusal(node, "it is not a number that float64 can hold")
    if node.name.isdigit() and int(node.name) != number:
        raise UncomputableError(f"float64 rounds {node.name} to {number:.0f}", spreads=True)
    expr = constant(number, *([bool(number)] if node.name in ("0", "1") else []))
    if node.name.isdigit():
        return expr
    is_float = "e" in node.name.lower() or context.meaning.parser in ("sqlite", "bigquery", "clickhouse")
    return context.storages.set(expr, stored_as("float" if is_float else "decimal"))


def operation(context: Context, node: Sql, left: Expr, right: Expr) -> Expr:
    op = OPERATORS[type(node)]
    if has(context.storages.of(left, right), "timestamp"):
        raise UncomputableError(questions.DAYS.otherwise)
    if has(context.storages.of(left, right), "single"):
        raise UncomputableError(SINGLE, surroundings.is_inside_arithmetic(node))
    if op == "-" and any(isinstance(side.unnest(), _TRUNCATIONS) for side in node.iter_expressions()):
        raise UncomputableError("it may be an interval")
    if (
        op == "-"
        and context.meaning.subtracts_dates
        and not any(isinstance(side.value, float) for side in (left, right))
    ):
        context.found.uses.append(Use(node, "days", (left, right)))
        storage = context.storages.of(left, right)
        difference = call("difference", left, right)
        return context.storages.set(difference, stored_as("integer") if has(storage, "date") else storage)
    if op == "+" and isinstance(right.value, float) and right.value == 0:
        # It changes only the type, or the sign of a zero. In rules a sum would settle an input too.
        return context.storages.set(as_kind("number", left), context.storages.of(left, right))
    return _quotient(context, node, left, right) if op == "/" else call(op, left, right)


def _quotient(context: Context, node: Sql, left: Expr, right: Expr) -> Expr:
    storage, parser = context.storages.of(left, right), context.meaning.parser
    if (
        isinstance(divisor := node.expression.unnest(), exp.Nullif)
        and divisor.expression.name == "0"
        and right.op == "case"
    ):
        right = right.operands[-1]  # Rules give a missing value for a zero divisor as it is.
    quotient = call("/", left, right)
    if may_divide_by_zero(context, node) and not _is_compared_quotient(context, node):
        raise UncomputableError(INFINITY, surroundings.is_inside_arithmetic(node))
    if _may_be_cut(context, node, left, right):
        context.doubt(node, questions.FRACTION, of_type(storage, None, "number"))
    if parser and not node.args.get("typed"):
        is_float = parser in ("duckdb", "clickhouse") or (
            parser == "bigquery" and is_only(storage, "integer")
        )
        if parser == "bigquery" and not has(storage, "decimal"):
            storage |= stored_as("varying")
        return context.storages.set(
            quotient, stored_as("float") if is_float else storage | stored_as("decimal")
        )
    if not is_fraction(storage):
        if has(storage, None, "varying"):
            context.doubt(node, questions.DIVISION, [] if has(storage, "varying") else of_type(storage, None))
        else:
            context.need_dialect("some engines drop the fraction of two integers")
            whole = case([(call("<", quotient, 0.0), call("ceil", quotient))], call("floor", quotient))
            return context.storages.set(whole, stored_as("integer"))
    return context.storages.set(quotient, storage)


def _may_be_cut(context: Context, node: Sql, left: Expr, right: Expr) -> bool:
    """Whether the engine may keep fewer digits of a quotient than it has. Trino makes 7 * 1.0 / 3 2.3."""
    storage, parser = context.storages.of(left, right), context.meaning.parser
    if parser not in _QUOTIENT_DECIMALS or has(storage, "float") or context.file.is_export:
        return False
    if node.args.get("typed") and not is_fraction(storage):
        return False  # It drops the fraction, or first has to be asked whether it does.
    if parser not in _DIVIDES_AS_DECIMALS and is_only(storage, "integer"):
        return False
    if not isinstance(right.value, float) or not right.value:
        return True
    # A divisor such as 100 adds only so many decimals.
    decimals = 4 if parser in _DIVIDES_AS_DECIMALS else 0
    if is_only(context.storages.of(left), "integer"):
        decimals = _QUOTIENT_DECIMALS[parser]
    return Fraction(10**decimals) % Fraction(str(right.value)) != 0


def may_divide_by_zero(context: Context, node: Sql) -> bool:
    is_open = isinstance(node, exp.Div) and context.meaning.divides_by_zero and not context.file.is_export
    return is_open and not surroundings.is_never_zero(node.expression)


def _is_compared_quotient(context: Context, node: Sql) -> bool:
    """Whether a quotient is compared with a constant on DuckDB, which `_compared` does exactly."""
    test = surroundings.outside(node)
    is_order = isinstance(test, exp.LT | exp.LTE | exp.GT | exp.GTE) and context.meaning.parser == "duckdb"
    return is_order and test is not None and test.this.unnest() is node and test.expression.is_number


def rounded(context: Context, node: Sql, inner: list[Expr]) -> Expr:
    """Translate ROUND. Rules round a half away from zero as on paper, as engines do for decimals."""
    storage, parser = context.storages.of(inner[0]), context.meaning.parser
    is_whole = len(inner) == 1 or not inner[1].value
    # PostgreSQL takes digits only with a decimal, and Spark rounds a float's shortest decimal.
    is_alike = parser in SPARKS or (parser == "postgres" and len(inner) == 2)
    if not (is_own_round(node) or is_alike or (is_whole and parser in _ROUNDS_HALVES_AWAY)):
        if has(storage, "float", "varying") or (parser == "sqlite" and not is_only(storage, "integer")):
            raise UncomputableError(questions.ROUNDING.otherwise)
        if has(storage, None, "number"):
            context.doubt(node, questions.ROUNDING, of_type(storage, None, "number"))
    return call("round", *inner)


def as_number(expr: Expr) -> Expr:
    """Turn a condition into 1 or 0, as some engines do in arithmetic."""
    if expr.op not in TESTS:
        return expr
    return case([(expr, constant(1.0)), (call("not", expr), constant(0.0))])
