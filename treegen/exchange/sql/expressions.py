"""From sqlglot's tree of an expression to an untyped one with the same meaning.

A part that rules cannot compute becomes an input. It is the smallest that has a value of its own.
"""

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from sqlglot import exp

from treegen.exchange.draft import Expr, as_kind, call, case, constant, extreme_of_present, fold_once
from treegen.exchange.sql import arithmetic, casts, comparisons, idioms, literals, questions, surroundings
from treegen.exchange.sql.column_types import is_plain_ascii
from treegen.exchange.sql.context import (
    INFINITY,
    MACRO,
    NO_MEANING,
    SINGLE,
    SPARKS,
    Context,
    Findings,
    UncomputableError,
)
from treegen.exchange.sql.questions import Use
from treegen.exchange.sql.scopes import Path
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.exchange.sql.storage import (
    is_only,
    of_type,
    stored_as,
)
from treegen.rules.ast.walk import fold

_OPS: dict[type[Sql], str] = {
    exp.Coalesce: "coalesce",
    exp.Abs: "abs",
    exp.Floor: "floor",
    exp.Ceil: "ceil",
    exp.Sqrt: "sqrt",
    exp.Year: "year",
    exp.Month: "month",
    exp.Day: "day",
    exp.DayOfMonth: "day",
    exp.DayOfWeekIso: "weekday",
}
_CONVERSIONS = {"tofloat64": "DOUBLE", "tostring": "TEXT", "todate32": "DATE", "todate": "DATE"}
_DATE_FIELDS = {"YEAR": "year", "MONTH": "month", "DAY": "day", "ISODOW": "weekday"}
_NOT_VALUES = (exp.Var, exp.Identifier, exp.JSONPath, exp.DataType)
_NO_INPUTS = (
    exp.Interval,
    exp.Array,
    exp.Tuple,
    exp.Any,
    exp.All,
    exp.Star,
    exp.Lambda,
    exp.Kwarg,
    exp.Distinct,
)
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d[ T]\d\d?:\d\d.*|\d{4}(-\d-\d\d?|-\d\d-\d|/\d\d?/\d\d?)|\d\d?[-/]\w{1,3}[-/]\d{4}"
)
"""A time, or a date in a form that only the engine reads."""
_RESULTS = ("true", "false", "default")
"""Where a node stands in a CASE or an IF that returns it."""
_VALUES = (exp.Condition, exp.Query, exp.Filter, exp.AtTimeZone, exp.IgnoreNulls, exp.WithinGroup)
_EXACT_COLLATION = re.compile(r"|c|posix|binary|ucs_basic|.*_binary|.*_(0900|nopad)_bin", re.IGNORECASE)
"""Those that compare code points. The other binary ones of MySQL and SQL Server ignore trailing spaces."""
_COUNTS_MIDNIGHTS = ("duckdb", "snowflake", "tsql", "mysql", "clickhouse", "redshift")
"""The engines whose difference in days counts the midnights between two timestamps."""


class Inputs(Protocol):
    """Where the translator gets its inputs. `path` leads to the SELECT that holds the node."""

    def column(self, column: exp.Column, path: Path) -> Expr: ...

    def part(self, node: Sql, path: Path, cause: str) -> Expr: ...


def _operands(node: Sql) -> Sequence[Sql]:
    """Return the parts of a node that are values, in the order of the text."""
    if found := idioms.guarded(node) or idioms.spelled_boolean(node) or idioms.prefix_test(node):
        return found[:1]
    if dates := idioms.days_between(node):
        return dates
    if quantified := comparisons.quantified_list(node):
        return [(node.this if isinstance(node, exp.Escape) else node).this, *quantified[1]]
    match node:
        case exp.Column() | exp.Query() | exp.AggFunc() | exp.Window() | exp.Interval() | exp.Filter():
            return ()
        case exp.Lambda():
            return ()
        case exp.And() | exp.Or():
            return list(node.flatten(unnest=False))
        case exp.Case():
            arms = [part for arm in node.args["ifs"] for part in (arm.this, arm.args["true"])]
            return [child for child in (node.this, *arms, node.args.get("default")) if child is not None]
        case exp.Cast() | exp.Collate() | exp.TimeToStr():
            return [node.this]
        case exp.Extract():
            return [node.expression]
        case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
            return [node.this.this, node.this.expression]
    parts = (node.args.get(key) for key in node.arg_types)
    flat = (child for part in parts for child in (part if isinstance(part, list) else [part]))
    return [child for child in flat if isinstance(child, Sql) and not isinstance(child, _NOT_VALUES)]


def _is_operator(node: Sql | None) -> bool:
    """Whether it is an operator, other than a test, that could take less than all of a macro's text."""
    return isinstance(node, exp.Binary | exp.Unary) and not isinstance(node, exp.Predicate | exp.Paren)


class Translator:
    """Translates SQL expressions. `given_up` has, by `id`, the nodes to take as inputs, and why."""

    def __init__(self, file: SqlFile, inputs: Inputs, given_up: dict[int, str]) -> None:
        self._file, self._meaning, self._inputs, self._given_up = file, file.meaning, inputs, given_up
        self._context = Context(file)
        self.storages = self._context.storages
        self.findings: dict[Expr, Findings] = {}
        """For each expression, those of the node that it was made for."""

    def translate(self, root: Sql, path: Path) -> Expr:
        def operands(node: Sql) -> Sequence[Sql]:
            return () if id(node) in self._given_up else _operands(node)

        def combine(node: Sql, inner: list[Expr]) -> Expr:
            return self._combine(node, inner, path, is_root=node is root)

        return fold(root, operands, combine)

    def _combine(self, node: Sql, inner: list[Expr], path: Path, is_root: bool) -> Expr:
        """Translate one node, given its translated operands, and attach its place and comments."""
        found = self._context.found = Findings(node)
        try:
            if id(node) in self._given_up:
                raise UncomputableError(self._given_up[id(node)])
            if unfit := next((operand for operand in inner if operand.op == "unfit"), None):
                raise self._spread(node, unfit)
            expr = self._translated(node, inner, path)
        except UncomputableError as error:
            is_no_value = isinstance(node, _NO_INPUTS) or not isinstance(node, _VALUES)
            # An array that is only returned can pass through the rules as text.
            is_no_value &= not (isinstance(node, exp.Array) and node.arg_key in _RESULTS)
            if (error.spreads or is_no_value) and not is_root:
                return Expr("unfit", text=error.cause)
            found, expr = Findings(node), self._inputs.part(node, path, error.cause)
        # Comments rise to the branch that they stand in.
        below = () if idioms.is_decision(node) else (line for operand in inner for line in operand.comments)
        comments = (*below, *map(self._file.rendering.restored, node.comments or ()))
        if comments != expr.comments or not expr.place:
            placed = replace(expr, comments=comments, place=expr.place or self._file.place(node))
            expr = self.copied(expr, placed)
        fold_once(expr, lambda *_: found, self.findings)
        return expr

    def copied(self, old: Expr, new: Expr) -> Expr:
        """Give a copy of an expression what is known of the original."""
        if old in self.findings:
            self.findings[new] = self.findings[old]
        return self.storages.set(new, self.storages.of(old))

    def _spread(self, node: Sql, unfit: Expr) -> UncomputableError:
        """Return the error for a node with an operand that can be no input. It may be none itself."""
        cause = unfit.text or NO_MEANING
        if cause == MACRO:
            is_cut = _is_operator(node) and _is_operator(node.parent) and not isinstance(node.parent, exp.Or)
            return UncomputableError(cause, is_cut)
        if cause in (INFINITY, SINGLE):
            return UncomputableError(
                cause, not isinstance(node, exp.Predicate) and surroundings.is_inside_arithmetic(node)
            )
        return UncomputableError(cause, isinstance(node, exp.Paren | exp.Neg))

    def _translated(self, node: Sql, inner: list[Expr], path: Path) -> Expr:
        if isinstance(node, exp.Column):
            if self._file.has_hole(node.name) or self._file.has_hole(node.table):
                raise UncomputableError(MACRO, not surroundings.is_whole_operand(self._file, node))
            if node.is_star:
                raise UncomputableError(spreads=True)
            return self._inputs.column(node, path)
        is_operator = isinstance(node, exp.Binary | exp.Unary) and not isinstance(node, exp.Collate)
        if is_operator and any(isinstance(side, _NOT_VALUES) for side in node.iter_expressions()):
            raise UncomputableError()
        if guard := idioms.guarded(node):
            storage = stored_as("float" if guard[1] == "number" else guard[1])
            return self.storages.set(as_kind(guard[1], inner[0]), storage)
        if spelled := idioms.spelled_boolean(node):
            return call("==", inner[0], spelled[1])
        if prefix := idioms.prefix_test(node):
            texts = [text.name for text in node.expressions or [node.expression]]
            if any(map(self._file.has_hole, texts)):
                raise UncomputableError(MACRO)
            subject, *ends = comparisons.collated(self._context, [inner[0], *map(constant, texts)])
            test = call("or", *(call(prefix[1], subject, end) for end in ends))
            return call("not", test) if isinstance(node, exp.NEQ) else test
        if idioms.days_between(node):
            self._context.found.uses.append(Use(node, "days", inner))
            return self.storages.set(call("days", *inner), stored_as("float"))
        if isinstance(node, exp.And | exp.Or | exp.Not):
            return call(node.key, *map(self._as_condition, inner))
        if type(node) in _OPS and not node.args.get("to"):
            return call(_OPS[type(node)], *inner)
        if type(node) in arithmetic.OPERATORS:
            return arithmetic.operation(self._context, node, *map(arithmetic.as_number, inner))
        if idioms.is_decision(node):
            return self._decision(node, inner)
        expr = (
            self._constant(node, inner)
            or comparisons.translate_test(self._context, node, inner)
            or self._function(node, inner)
        )
        if expr is not None:
            return expr
        if isinstance(node, exp.AggFunc | exp.Window | exp.Query | exp.Exists):
            raise UncomputableError("rules see one row at a time")
        raise UncomputableError()

    def _constant(self, node: Sql, inner: list[Expr]) -> Expr | None:
        match node:
            case exp.Null():
                return constant()
            case exp.Boolean():
                readings = (node.this, float(node.this))
                # There TRUE is the number 1, which a column of integers need not hold to count as true.
                is_number = self._meaning.parser in ("sqlite", "mysql") and isinstance(
                    node.parent, exp.EQ | exp.NEQ
                )
                return constant(*(readings[::-1] if is_number else readings))
            case exp.Literal() if not node.is_string:
                return arithmetic.number(self._context, node)
            case exp.Introducer():
                return inner[0]
        if (text := literals.quoted_text(self._file, node, inner)) is None:
            return None
        if self._file.has_hole(text):
            raise UncomputableError(MACRO)
        if _TIME.fullmatch(text) and node.arg_key not in _RESULTS and not self._file.is_export:
            raise UncomputableError(questions.DAYS.otherwise, spreads=True)
        expr = literals.text_constant(text)
        if isinstance(expr.value, datetime.date):
            return self.storages.set(expr, stored_as("date"))
        if self._stays_text(node):
            expr = constant(text)
        return self.storages.set(expr, stored_as("ascii" if is_plain_ascii(text) else "text"))

    def _stays_text(self, node: Sql) -> bool:
        """Whether the engine leaves a quoted constant as it is, even beside a number."""
        if self._meaning.parser == "sqlite":
            return not surroundings.meets_a_type(node)
        # These turn the other results into text instead, which shows unless the number is spelled plainly.
        is_result = self._meaning.parser in ("mysql", "clickhouse") and node.arg_key in _RESULTS
        return is_result and not literals.PLAIN_INTEGER.fullmatch(node.name)

    def _as_condition(self, expr: Expr) -> Expr:
        """Read a number as true unless it is 0, as the engines do that take one for a condition."""
        storage = self.storages.of(expr)
        is_number = storage and is_only(storage, "integer", "decimal", "float", "number")
        return (
            call("!=", expr, 0.0)
            if is_number and expr.op != "constant" and not self._file.is_export
            else expr
        )

    def _decision(self, node: Sql, inner: list[Expr]) -> Expr:
        has_subject = isinstance(node, exp.DecodeCase) or (node.key == "case" and node.this)
        subject = inner.pop(0) if has_subject else None
        otherwise = inner.pop() if len(inner) % 2 else None
        if subject is not None:
            comparisons.check_listed(self._context, inner[::2])
        branches = []
        for when, then in zip(inner[::2], inner[1::2], strict=True):
            if subject is None:
                test = self._as_condition(when)
            else:
                test = comparisons.compared(
                    self._context, "==" if node.key == "case" else "same", subject, when
                )
            branches.append((self.copied(test, replace(test, comments=when.comments + then.comments)), then))
        return case(branches, otherwise)

    def _function(self, node: Sql, inner: list[Expr]) -> Expr | None:
        match node:
            case exp.Paren():
                return inner[0]
            case exp.Neg() if isinstance(inner[0].value, float):
                return self.storages.set(constant(-inner[0].value), self.storages.of(inner[0]))
            case exp.Neg():
                return call("negate", inner[0])
            case exp.Cast() if not node.args.get("format"):
                return casts.translate_cast(self._context, node, node.to, inner[0])
            case exp.Anonymous() if node.name.lower() in _CONVERSIONS and len(inner) == 1:
                return casts.translate_cast(
                    self._context, node, exp.DataType.build(_CONVERSIONS[node.name.lower()]), inner[0]
                )
            case exp.Nullif():
                return case([(comparisons.compared(self._context, "==", *inner), constant())], inner[0])
            case exp.Greatest() | exp.Least():
                op = "max" if isinstance(node, exp.Greatest) else "min"
                self._context.found.uses.append(Use(node, "<", inner[:1]))
                self._context.need_dialect("some engines skip a NULL among its arguments")
                return extreme_of_present(op, inner) if node.args.get("ignore_nulls") else call(op, *inner)
            case exp.Sign():
                signs = (("<", -1.0), ("==", 0.0), (">", 1.0))
                sign = case((call(op, inner[0], 0.0), constant(sign)) for op, sign in signs)
                return self.storages.set(sign, stored_as("varying"))
            case exp.Round() if len(inner) == 1 or (len(inner) == 2 and inner[1].value in range(10)):
                return arithmetic.rounded(self._context, node, inner)
        return self._of_text(node, inner) or self._of_dates(node, inner)

    def _of_text(self, node: Sql, inner: list[Expr]) -> Expr | None:
        meaning, is_export = self._meaning, self._file.is_export
        match node:
            case exp.Collate():
                if not (is_export or _EXACT_COLLATION.fullmatch(node.expression.name)):
                    raise UncomputableError("rules have no collations", spreads=True)
                return self.storages.set(as_kind("text", inner[0]), stored_as("binary"))
            case exp.Lower() | exp.Upper():
                text = literals.text_reading(inner[0])
                if text is not None and text.isascii():
                    return literals.text_constant(text.lower() if node.key == "lower" else text.upper())
                if not (
                    meaning.changes_ascii_only or is_export or surroundings.meets_only_ascii(self._file, node)
                ):
                    raise UncomputableError("rules change the case of the letters A to Z only")
                return call(node.key, *inner)
            case exp.Trim() if node.text("position").upper() in ("", "BOTH"):
                if len(inner) == 1 and meaning.trims_whitespace:
                    raise UncomputableError(f"{meaning.title} also removes tabs and line breaks")
                is_spaces = len(inner) == 1 or literals.text_reading(inner[1]) == " "
                return call("trim", inner[0]) if is_spaces else None
            case exp.Length() if node.args.get("binary") and meaning.parser not in ("bigquery", "snowflake"):
                raise UncomputableError("it counts bytes, and rules count characters")
            case exp.Length() if meaning.length_trims and not is_export:
                raise UncomputableError(f"{meaning.title} leaves out trailing spaces")
            case exp.Length():
                return call("length", *inner)
            case exp.StrPosition() if len(inner) == 2 and comparisons.is_search(node):
                return call("position", *inner)
        return None

    def _of_dates(self, node: Sql, inner: list[Expr]) -> Expr | None:
        parser = self._meaning.parser
        match node:
            case exp.Date() | exp.TsOrDsToDate() | exp.TimeStrToTime() if len(inner) == 1:
                if node.args.get("safe") or node.args.get("format") or node.args.get("zone"):
                    return None
                storage = (
                    self.storages.of(inner[0]) if isinstance(node, exp.TimeStrToTime) else stored_as("date")
                )
                return self.storages.set(as_kind("date", inner[0]), storage)
            case exp.Extract() if node.name.upper() in _DATE_FIELDS:
                if any(not source.is_column for source in of_type(self.storages.of(inner[0]), None)):
                    return None  # A part such as AGE(a, b) is an interval, and no date.
                number = call(_DATE_FIELDS[node.name.upper()], inner[0])
                # PostgreSQL gives a decimal, or in earlier versions and from DATE_PART a float.
                return self.storages.set(number, stored_as("number")) if parser == "postgres" else number
            case exp.DateDiff() if node.text("unit").upper() in ("", "DAY") and len(inner) == 2:
                if parser in SPARKS and node.args.get("unit"):
                    return None  # It counts whole days, though sqlglot casts both sides to dates.
                if parser not in _COUNTS_MIDNIGHTS:
                    self._context.found.uses.append(Use(node, "days", inner))
                return call("days", inner[1], inner[0])
        return None
