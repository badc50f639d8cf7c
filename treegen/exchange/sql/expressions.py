"""From sqlglot's tree of an expression to an untyped one with the same meaning."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from sqlglot import exp

from treegen.errors import ModelImportError
from treegen.exchange.draft import Expr, as_kind, call, case, constant, extreme_of_present, fold_once
from treegen.exchange.sql import idioms
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.rules.ast.functions import COMPARISONS
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.ast.walk import fold
from treegen.rules.syntax.literals import parse_date

if TYPE_CHECKING:
    from treegen.tables.frame import Frame

_Storage = Literal["integer", "fraction", "unknown"]
_OPS: dict[type[Sql], str] = {
    exp.And: "and",
    exp.Or: "or",
    exp.Not: "not",
    exp.EQ: "==",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "same",
    exp.Coalesce: "coalesce",
    exp.SafeDivide: "/",
    exp.Abs: "abs",
    exp.Floor: "floor",
    exp.Ceil: "ceil",
    exp.Sqrt: "sqrt",
    exp.Lower: "lower",
    exp.Upper: "upper",
    exp.Contains: "contains",
    exp.StartsWith: "starts_with",
    exp.EndsWith: "ends_with",
    exp.Year: "year",
    exp.Month: "month",
    exp.Day: "day",
    exp.DayOfMonth: "day",
    exp.DayOfWeekIso: "weekday",
}
_ARITHMETIC: dict[type[Sql], str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/"}
_CONVERSIONS: dict[str, Kind] = {
    "tofloat64": "number",
    "tostring": "text",
    "todate32": "date",
    "todate": "date",
}
_DATE_FIELDS = {"YEAR": "year", "MONTH": "month", "DAY": "day", "ISODOW": "weekday"}
_NOT_VALUES = (exp.Var, exp.Identifier, exp.JSONPath, exp.DataType)
_TIME = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d.*")
_TESTS = {"and", "or", "not", "in", "is missing", "is true", "same", *COMPARISONS}
_EXACT_COLLATION = re.compile(r"|c|posix|binary|ucs_basic|.*_bin(ary|2)?(_utf8)?", re.IGNORECASE)
_UNICODE_ESCAPE = re.compile(r"\\(\\|\+.{0,6}|.{0,4})", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)


def is_decision(node: Sql) -> bool:
    """Whether the node is a CASE or one of its kin, and not just a guard round a value."""
    is_function = isinstance(node, exp.Anonymous) and node.name.lower() == "multiif"
    return is_function or (isinstance(node, exp.Case | exp.If | exp.DecodeCase) and not idioms.guarded(node))


def _operands(node: Sql) -> Sequence[Sql]:
    """Return the parts of a node that are values, in the order of the text."""
    if found := idioms.guarded(node) or idioms.spelled_boolean(node) or idioms.prefix_test(node):
        return found[:1]
    if dates := idioms.days_between(node):
        return dates
    match node:
        case exp.Column() | exp.Query() | exp.AggFunc() | exp.Window() | exp.Interval():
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
        case exp.Escape():
            return [node.this.this, node.this.expression, node.expression]
    parts = (node.args.get(key) for key in node.arg_types)
    flat = (child for part in parts for child in (part if isinstance(part, list) else [part]))
    return [child for child in flat if isinstance(child, Sql) and not isinstance(child, _NOT_VALUES)]


class Translator:
    """Translates SQL expressions. `read` resolves a column, and `frame` is the user's table, if any."""

    def __init__(self, file: SqlFile, read: Callable[[exp.Column], Expr], frame: "Frame | None") -> None:
        self._file, self._meaning, self._read, self._frame = file, file.meaning, read, frame
        self._storages: dict[Expr, _Storage] = {}
        self._lets: dict[str | None, Expr] = {}

    def describe(self, name: str, value: Expr) -> None:
        """Record what a `let` stands for."""
        self._lets[name] = value

    def translate(self, root: Sql) -> Expr:
        return fold(root, _operands, self._combine)

    def _combine(self, node: Sql, inner: list[Expr]) -> Expr:
        """Translate one node, given its translated operands, and attach its place and comments."""
        expr = self._translated(node, inner)
        if not idioms.guarded(node):
            idioms.warn_of_differences(self._file, node)
        # Comments rise to the branch that they stand in.
        below = () if is_decision(node) else (line for operand in inner for line in operand.comments)
        comments = (*below, *(node.comments or ()))
        if comments == expr.comments and expr.place:
            return expr
        placed = replace(expr, comments=comments, place=expr.place or self._file.place(node))
        if expr in self._storages:
            self._storages[placed] = self._storages[expr]
        return placed

    def _translated(self, node: Sql, inner: list[Expr]) -> Expr:
        if guard := idioms.guarded(node):
            value = as_kind(guard[1], inner[0])
            if guard[1] == "number":
                self._storages[value] = "fraction"
            return value
        if spelled := idioms.spelled_boolean(node):
            return call("==", inner[0], spelled[1])
        if prefix := idioms.prefix_test(node):
            texts = node.expressions or [node.expression]
            test = call("or", *(call(prefix[1], inner[0], text.name) for text in texts))
            return call("not", test) if isinstance(node, exp.NEQ) else test
        if idioms.days_between(node):
            days = call("days", *inner)
            self._storages[days] = "fraction"
            return days
        if type(node) in _OPS:
            return self._operation(node, _OPS[type(node)], inner)
        if type(node) in _ARITHMETIC:
            return self._arithmetic(node, *map(_as_number, inner))
        if is_decision(node):
            return self._decision(node, inner)
        expr = self._constant(node, inner) or self._test(node, inner) or self._function(node, inner)
        if expr is None:
            raise self._unknown(node)
        return call("not", expr) if node.args.get("negate") else expr

    def _unknown(self, node: Sql) -> ModelImportError:
        if isinstance(node, exp.AggFunc | exp.Window | exp.Query | exp.Exists):
            cause = "rules see one row at a time; compute it in a WITH, and it becomes an input"
        elif isinstance(node, exp.CurrentDate | exp.CurrentTimestamp | exp.CurrentDatetime):
            cause = "rules have no clock; put a column such as `today` in its place"
        elif isinstance(node, exp.IntDiv):
            cause = "rules have no integer division; write FLOOR(a * 1.0 / b) if neither is negative"
        else:
            cause = "rules have nothing with this meaning; compute it in a WITH, and it becomes an input"
        return self._file.refusal(node, cause)

    def _constant(self, node: Sql, inner: list[Expr]) -> Expr | None:
        match node:
            case exp.Null():
                return constant()
            case exp.Boolean():
                return constant(node.this, float(node.this))
            case exp.Literal() if not node.is_string:
                return self._number(node)
            case exp.ByteString() if self._meaning.parser not in ("postgres", "duckdb"):
                return None  # Only on those two does sqlglot use this node for E'…'.
            case exp.Literal() if _TIME.fullmatch(node.name) and not isinstance(
                node.parent, exp.If | exp.Case
            ):
                raise self._file.refusal(node, "rules hold days but no times; compare with a day")
            case exp.Literal() | exp.National() | exp.RawString() | exp.ByteString():
                return _text(node.name)
            case exp.UnicodeString() if not node.args.get("escape"):
                with suppress(ValueError):
                    return _text(_UNICODE_ESCAPE.sub(_unescaped, node.name))
            case exp.HexString() if isinstance(node.parent, exp.Introducer) and "utf8" in node.parent.name:
                with suppress(ValueError):
                    return _text(bytes.fromhex(node.name).decode())
            case exp.Introducer():
                return inner[0]
            case exp.Chr() if all(code.value in range(1, 128) for code in inner):
                return _text("".join(chr(int(_number(code))) for code in inner))
            case exp.DPipe() | exp.Concat() if all(operand.op == "constant" for operand in inner):
                texts = list(map(_text_reading, inner))
                return None if None in texts else _text("".join(filter(None, texts)))
        return None

    def _number(self, node: Sql) -> Expr:
        number = float(node.name) if _NUMBER.fullmatch(node.name) else math.inf
        if math.isinf(number):
            raise self._file.refusal(node, "it is not a number that float64 can hold")
        if node.name.isdigit() and int(node.name) != number:
            self._file.warn("long number", node, f"float64 rounds {node.name} to {number:.0f}")
        expr = constant(number, *([bool(number)] if node.name in ("0", "1") else []))
        self._storages[expr] = "integer" if node.name.isdigit() else "fraction"
        return expr

    def _operation(self, node: Sql, op: str, inner: list[Expr]) -> Expr:
        if op == "==" and inner[1].op == "any":
            return _member(inner[0], inner[1].operands)
        if inner[0].op == "position" and op in COMPARISONS:
            found = {(">", 0.0): "contains", ("!=", 0.0): "contains", ("==", 1.0): "starts_with"}
            if (op, inner[1].value) == ("==", 0.0):
                return call("not", call("contains", *inner[0].operands))
            if function := found.get((op, _number(inner[1]))):
                return call(function, *inner[0].operands)
            raise self._unknown(node)
        return call(op, *inner)

    def _arithmetic(self, node: Sql, left: Expr, right: Expr) -> Expr:
        op = _ARITHMETIC[type(node)]
        if op == "-" and self._meaning.subtracts_dates and not (left.readings or right.readings):
            return call("difference", left, right)
        if op == "+" and isinstance(right.value, float) and right.value == 0:
            # It changes only the type, or the sign of a zero. In rules a sum would settle an input too.
            number = as_kind("number", left)
            self._storages[number] = self._storage(call(op, left, right))
            return number
        if op != "/":
            return call(op, left, right)
        if isinstance(divisor := node.expression.unnest(), exp.Nullif) and divisor.expression.name == "0":
            right = right.operands[-1]  # Rules give a missing value for a zero divisor as it is.
        quotient = call("/", left, right)
        storages = {self._storage(left), self._storage(right)}
        if "fraction" in storages or (self._meaning.parser and not node.args.get("typed")):
            self._storages[quotient] = "fraction"
        elif storages == {"integer"} and self._meaning.parser:
            quotient = case([(call("<", quotient, 0.0), call("ceil", quotient))], call("floor", quotient))
            self._storages[quotient] = "integer"
        else:
            engine = self._meaning.title if self._meaning.parser else "an engine such as PostgreSQL"
            message = f"if both sides of {self._file.shown(node)} are integers, {engine} drops the fraction"
            self._file.warn("integer division", node, f"{message}, but rules keep it")
        return quotient

    def _storage(self, root: Expr) -> _Storage:
        """Infer whether the engine holds a number as an integer, which decides how it divides."""

        def combine(expr: Expr, inner: list[_Storage]) -> _Storage:
            if expr.op == "name":
                return self._storage(self._lets[expr.text]) if expr.text in self._lets else self._stored(expr)
            if expr.op == "length":
                return "integer"
            if expr.op == "case":
                inner = [*inner[1::2], inner[-1]]
            if expr.op in ("case", "coalesce", "min", "max") and self._meaning.parser == "sqlite":
                # There each value keeps its own type.
                return inner[0] if len(set(inner)) == 1 else "unknown"
            if expr.op not in ("+", "-", "*", "difference", "negate", "abs", "as", "case", "coalesce"):
                return "fraction" if expr.op == "sqrt" else "unknown"
            if "fraction" in inner:
                return "fraction"
            return "unknown" if "unknown" in inner else "integer"

        return fold_once(root, combine, self._storages)

    def _stored(self, name: Expr) -> _Storage:
        """Return what the user's table shows of how a column is stored."""
        if self._frame is None or name.text is None or not self._frame.has(name.text):
            return "unknown"
        column = self._frame.column(name.text)
        return "fraction" if column.kind == "number" and (column.data % 1 > 0).any() else "unknown"

    def _decision(self, node: Sql, inner: list[Expr]) -> Expr:
        has_subject = isinstance(node, exp.DecodeCase) or (node.key == "case" and node.this)
        subject = inner.pop(0) if has_subject else None
        otherwise = inner.pop() if len(inner) % 2 else None
        branches = []
        for when, then in zip(inner[::2], inner[1::2], strict=True):
            test = when if subject is None else call("==" if node.key == "case" else "same", subject, when)
            branches.append((replace(test, comments=when.comments + then.comments), then))
        return case(branches, otherwise)

    def _test(self, node: Sql, inner: list[Expr]) -> Expr | None:
        match node:
            case exp.NullSafeNEQ():
                return call("not", call("same", *inner))
            case exp.Is():
                is_truth = isinstance(node.expression, exp.Boolean)
                return call("same", as_kind("boolean" if is_truth else None, inner[0]), inner[1])
            case exp.In() if node.expressions:
                return _member(inner[0], inner[1:])
            case exp.Between():
                subject, low, high = inner
                ends = [(low, high), (high, low)] if node.args.get("symmetric") else [(low, high)]
                ranges = (call("and", call(">=", subject, a), call("<=", subject, b)) for a, b in ends)
                return call("or", *ranges)
            case exp.Like() | exp.ILike():
                return self._like(node, inner[0], node.expression.unnest(), self._meaning.like_escape)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                test = self._like(node.this, inner[0], node.this.expression, node.expression.name or None)
                return call("not", test) if node.this.args.get("negate") else test
        return None

    def _like(self, node: Sql, subject: Expr, pattern: Sql, escape: str | None) -> Expr:
        text = _text_reading(self.translate(pattern))
        if text is None or (self._meaning.like_has_brackets and "[" in text):
            raise self._file.refusal(node, "the pattern must be a constant, with no wildcards but % and _")
        if isinstance(node, exp.ILike) or self._meaning.like_ignores_case:
            if escape is not None and escape.isalpha():
                raise self._file.refusal(node, "the escape character must not be a letter")
            subject = subject if subject.op == "lower" else call("lower", subject)
            text = re.sub("[A-Z]+", lambda letters: letters[0].lower(), text)
        if (test := idioms.like(subject, text, escape)) is None:
            cause = "a pattern may have wildcards in one place, or a % at each end"
            if "_" in text:
                cause += "; an _ is a wildcard too"
            raise self._file.refusal(node, cause)
        return test

    def _function(self, node: Sql, inner: list[Expr]) -> Expr | None:
        match node:
            case exp.Column():
                return self._read(node)
            case exp.Paren():
                return inner[0]
            case exp.Neg():
                if isinstance(inner[0].value, float):
                    negative = constant(-inner[0].value)
                    self._storages[negative] = self._storage(inner[0])
                    return negative
                return call("negate", inner[0])
            case exp.Cast():
                return self._cast(node, inner[0])
            case exp.Collate():
                if not _EXACT_COLLATION.fullmatch(node.expression.name):
                    raise self._file.refusal(
                        node, "rules have no collations; compare LOWER(…) to ignore case"
                    )
                return as_kind("text", inner[0])
            case exp.Nullif():
                return case([(call("==", *inner), constant())], inner[0])
            case exp.Greatest() | exp.Least():
                op = "max" if isinstance(node, exp.Greatest) else "min"
                return extreme_of_present(op, inner) if node.args.get("ignore_nulls") else call(op, *inner)
            case exp.Sign():
                signs = (("<", -1.0), ("==", 0.0), (">", 1.0))
                return case((call(op, inner[0], 0.0), constant(sign)) for op, sign in signs)
            case exp.Round() if len(inner) == 1 or (len(inner) == 2 and inner[1].value in range(10)):
                return call("round", *inner)
            case exp.Trim() if len(inner) == 1 and node.text("position").upper() in ("", "BOTH"):
                return call("trim", *inner)
            case exp.Trim() if inner[1:] and _text_reading(inner[1]) == " ":
                return call("trim", inner[0]) if node.text("position").upper() in ("", "BOTH") else None
            case exp.Length() if node.args.get("binary"):
                raise self._file.refusal(node, "it counts bytes, and rules count characters; use CHAR_LENGTH")
            case exp.Length():
                return call("length", *inner)
            case exp.StrPosition() if len(inner) == 2 and _is_left_of_comparison(node):
                return call("position", *inner)
            case exp.Array() if isinstance(_outside(node), exp.Any):
                return call("any", *inner)
            case exp.Any() if inner[0].op == "any" and isinstance(node.parent, exp.EQ):
                return inner[0]
            case exp.Anonymous() if node.name.lower() in _CONVERSIONS and len(inner) == 1:
                return as_kind(_CONVERSIONS[node.name.lower()], inner[0])
        return self._of_dates(node, inner)

    def _of_dates(self, node: Sql, inner: list[Expr]) -> Expr | None:
        match node:
            case exp.Date() | exp.TsOrDsToDate() | exp.TimeStrToTime() if not node.args.get("format"):
                return None if node.expressions or node.args.get("zone") else as_kind("date", inner[0])
            case exp.Extract() if node.name.upper() in _DATE_FIELDS:
                return call(_DATE_FIELDS[node.name.upper()], inner[0])
            case exp.DateDiff() if node.text("unit").upper() in ("", "DAY") and len(inner) == 2:
                return call("days", inner[1], inner[0])
        return None

    def _cast(self, node: exp.Cast, value: Expr) -> Expr:
        meaning, name = self._meaning, idioms.cast_type(node)
        digits = [parameter.name for parameter in node.to.expressions]
        is_whole = node.to.this in exp.DataType.INTEGER_TYPES and name != "BIT"
        if is_whole and (value.op in _TESTS or self._storage(value) == "integer"):
            return _as_number(value)
        if name in ("BOOLEAN", "BIT", "DATE"):
            return as_kind("date" if name == "DATE" else "boolean", value)
        if node.to.this in exp.DataType.TEXT_TYPES or name in ("BINARY", "CHARACTER_SET"):
            if digits and digits != ["MAX"]:
                raise self._file.refusal(node, "it may cut the text short, which rules cannot")
            return as_kind("text", value)
        # SQLite reads no digits from a type, and keeps a whole NUMERIC as an integer.
        is_affinity = name == "DECIMAL" and meaning.parser == "sqlite"
        if (
            name == "DOUBLE"
            or (name == "FLOAT" and meaning.float_is_double)
            or (name == "DECIMAL" and meaning.numeric_keeps_digits and (is_affinity or not digits))
        ):
            number = _as_number(value)
        elif name == "DECIMAL" and len(digits) == 2 and digits[1] in map(str, range(10)):
            number = call("round", value, float(digits[1]))
        else:
            cause = "rules have no such conversion, and engines differ in how it rounds"
            raise self._file.refusal(node, cause)
        # A constant stays one, so that it can be listed after IN.
        spelled = [reading for reading in number.readings if isinstance(reading, float)]
        number = constant(spelled[0]) if spelled else as_kind("number", number)
        self._storages[number] = "unknown" if is_affinity else "fraction"
        return number


def _text(text: str) -> Expr:
    """Return a quoted literal with all its readings, since an engine reads it as whatever type it meets."""
    readings: list[Value] = [day, text] if (day := parse_date(text)) else [text]
    if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        readings.append(float(text))
    return constant(*readings)


def _unescaped(escape: re.Match[str]) -> str:
    """Return the character for an escape in `U&'…'`. Raise ValueError if it is none that text can hold."""
    if escape[1] == "\\":
        return "\\"
    if not re.fullmatch(r"(?:\+[0-9a-f]{2})?[0-9a-f]{4}", escape[1], re.IGNORECASE):
        raise ValueError(escape[0])
    # Half of a surrogate pair cannot be encoded.
    return chr(int(escape[1], 16)).encode().decode()


def _text_reading(expr: Expr) -> str | None:
    return next((reading for reading in expr.readings if isinstance(reading, str)), None)


def _number(expr: Expr) -> float:
    return expr.value if isinstance(expr.value, float) else math.nan


def _as_number(expr: Expr) -> Expr:
    """Turn a condition into 1 or 0, as some engines do in arithmetic."""
    if expr.op not in _TESTS:
        return expr
    return case([(expr, constant(1.0)), (call("not", expr), constant(0.0))])


def _member(subject: Expr, listed: Sequence[Expr]) -> Expr:
    constants = [item for item in listed if item.readings]
    tests = [call("in", subject, *constants)] if constants else []
    return call("or", *tests, *(call("==", subject, item) for item in listed if not item.readings))


def _outside(node: Sql) -> Sql | None:
    """Return the node's parent, looking through parentheses."""
    around = node.parent
    while isinstance(around, exp.Paren):
        around = around.parent
    return around


def _is_left_of_comparison(node: Sql) -> bool:
    return _OPS.get(type(node.parent or node)) in COMPARISONS and node.arg_key == "this"
