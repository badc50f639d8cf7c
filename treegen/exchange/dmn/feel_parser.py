"""Reading FEEL's expressions and unary tests, with FEEL's meaning for null.

There `=` is never unknown, so null equals null and differs from all else. Order, arithmetic and logic treat
null as rules treat a missing value.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import groupby
from typing import NamedTuple, TypeVar

from treegen.errors import ModelImportError, warn
from treegen.exchange.dmn.feel_tokens import END, Token, Tokenizer
from treegen.exchange.untyped.nodes import Expr, as_kind, call, case, constant, refusal
from treegen.rules.syntax.literals import parse_date

T = TypeVar("T")

TRIM_PATTERN = "^ +| +$"
FUNCTIONS = {
    "abs": "abs",
    "floor": "floor",
    "ceiling": "ceil",
    "sqrt": "sqrt",
    "min": "min",
    "max": "max",
    "round half up": "round",
    "contains": "contains",
    "starts with": "starts_with",
    "ends with": "ends_with",
    "lower case": "lower",
    "upper case": "upper",
    "string length": "length",
}
"""By FEEL's name, those that rules have too."""
DATE_PARTS = ("year", "month", "day", "weekday")
_ORDERS = ("<", "<=", ">", ">=")
_NOT_HELD = {
    "[": "a list",
    "{": "a context",
    "**": "a power",
    "for": "a loop",
    "some": "a loop",
    "every": "a loop",
    "function": "a function",
    "instance": "a test of a type",
}


class Names(NamedTuple):
    """What the names in one decision stand for."""

    tokenizer: Tokenizer
    read: Callable[[str, str], Expr]
    """From a name and its place."""


def parse_expression(text: str, place: str, names: Names) -> Expr:
    parser = _Parser(text, place, names)
    return parser.whole(parser.expression)


def parse_tests(text: str, place: str, names: Names, subject: Expr) -> Expr | None:
    """The condition of a cell. None if it matches anything."""
    if text in ("", "-"):
        return None
    parser = _Parser(text, place, names, subject)
    return parser.whole(parser.cell)


def listed_texts(text: str) -> tuple[str, ...] | None:
    """The values of a list such as `"a", "b"`, if it is no more than that."""
    tokens = Tokenizer(()).tokens(text)[:-1]
    values, commas = tokens[::2], tokens[1::2]
    is_list = all(each.kind == "string" for each in values) and all(each.text == "," for each in commas)
    return tuple(dict.fromkeys(each.text for each in values)) if values and is_list else None


class _Parser:
    def __init__(self, text: str, place: str, names: Names, subject: Expr | None = None) -> None:
        self._text, self._place, self._names, self._subject = text, place, names, subject
        self._tokens, self._at = names.tokenizer.tokens(text), 0

    def whole(self, parse: Callable[[], T]) -> T:
        try:
            result = parse()
        except RecursionError:
            raise self._refusal("it is nested too deeply") from None
        if self._tokens[self._at] is not END:
            raise self._unexpected()
        return result

    def _take(self, *signs: str) -> str | None:
        kind, text = self._tokens[self._at]
        if kind != "sign" or text not in signs:
            return None
        self._at += 1
        return text

    def _need(self, *signs: str) -> str:
        if (sign := self._take(*signs)) is None:
            raise self._unexpected()
        return sign

    def _several(self, parse: Callable[[], T], separator: str = ",") -> list[T]:
        items = [parse()]
        while self._take(separator):
            items.append(parse())
        return items

    def _refusal(self, cause: str) -> ModelImportError:
        text = " ".join(self._text.split())
        return refusal(
            self._place, f"cannot import `{text if len(text) <= 70 else text[:69] + '…'}`: {cause}"
        )

    def _unexpected(self) -> ModelImportError:
        kind, text = self._tokens[self._at]
        if kind == "sign" and text in _NOT_HELD:
            return self._refusal(f"rules cannot hold {_NOT_HELD[text]}")
        return self._refusal("it ends too soon" if kind == "end" else f"`{text}` is not expected there")

    def _constant(self, *readings: float | str | bool) -> Expr:
        return constant(*readings, place=self._place)

    # Unary tests.

    def cell(self) -> Expr:
        assert self._subject is not None
        start = self._at
        if self._take("not") and self._take("("):
            tests = self._tests(self._subject)
            if self._take(")") and self._tokens[self._at] is END:
                return call("not", tests)
        self._at = start
        return self._tests(self._subject)

    def _tests(self, subject: Expr) -> Expr:
        return _any_of(subject, self._several(lambda: self._test(subject, self.expression)))

    def _test(self, subject: Expr, value: Callable[[], Expr]) -> Expr:
        """A condition, or a constant that the subject must equal."""
        start = self._at
        if sign := self._take(*_ORDERS, "=", "!="):
            return _compared(sign, subject, self._sum())
        if (opening := self._take("[", "(", "]")) and self._holds_range():
            low, _, high, closing = self._sum(), self._need(".."), self._sum(), self._need("]", ")", "[")
            lower, upper = ">=" if opening == "[" else ">", "<=" if closing == "]" else "<"
            return call("and", call(lower, subject, low), call(upper, subject, high))
        if opening == "[":
            tests = self._tests(subject)
            self._need("]")
            return tests
        self._at = start
        expr = value()
        if Token("sign", "?") in self._tokens[start : self._at]:
            return call("is true", expr)
        if _is_true(subject) and not expr.is_null:
            return call("is true", expr)
        return expr if expr.readings else call("same", subject, expr)

    def _holds_range(self) -> bool:
        """Whether `..` comes before the bracket that was just opened is closed."""
        depth = 0
        for index in range(self._at, len(self._tokens)):
            kind, text = self._tokens[index]
            if kind == "sign":
                depth += (text in ("(", "[")) - (text in (")", "]"))
                if depth < 0 or (depth == 0 and text in ("..", ",")):
                    return text == ".."
        return False

    # Expressions, from the loosest.

    def expression(self) -> Expr:
        return call("or", *self._several(lambda: call("and", *self._several(self._comparison, "and")), "or"))

    def _comparison(self) -> Expr:
        left = self._sum()
        if sign := self._take(*_ORDERS, "=", "!="):
            return _compared(sign, left, self._sum())
        if self._take("between"):
            low, _, high = self._sum(), self._need("and"), self._sum()
            return call("and", call(">=", left, low), call("<=", left, high))
        if not self._take("in"):
            return left
        start = self._at
        if self._take("(") and not self._holds_range():
            tests = self._tests(left)
            self._need(")")
            return tests
        self._at = start
        return _any_of(left, [self._test(left, self._sum)])

    def _sum(self) -> Expr:
        total = self._product()
        while sign := self._take("+", "-"):
            total = call(sign, total, self._product())
        return total

    def _product(self) -> Expr:
        product = self._factor()
        while sign := self._take("*", "/"):
            product = call(sign, product, self._factor())
        return product

    def _factor(self) -> Expr:
        if self._take("-"):
            inner = self._factor()
            return self._constant(-inner.value) if isinstance(inner.value, float) else call("negate", inner)
        expr = self._primary()
        while self._take("."):
            expr = self._part(expr, self._tokens[self._at].text)
            self._at += 1
        if expr.op == "duration":
            raise self._refusal("rules hold a duration only as its `.years`")
        return expr

    def _part(self, expr: Expr, part: str) -> Expr:
        if part == "days" and expr.op == "-":
            return call("days", *reversed(expr.operands))
        if part == "years" and expr.op == "duration":
            start, end = expr.operands
            backwards = call("negate", call("years", end, start))
            return case([(call("<", end, start), backwards)], call("years", start, end))
        if part in DATE_PARTS:
            return call(part, expr)
        raise self._refusal(f"rules have nothing like `.{part}`")

    def _primary(self) -> Expr:
        kind, text = self._tokens[self._at]
        if kind == "end" or (
            kind == "sign" and text not in ("true", "false", "null", "(", "if", "not", "@", "?")
        ):
            raise self._unexpected()
        self._at += 1
        if kind == "number":
            if math.isinf(float(text)):
                raise self._refusal("float64 cannot hold that number")
            if text.isdigit() and int(text) != float(text):
                warn(f"{self._place}: float64 rounds {text} to {float(text):.0f}")
            return self._constant(float(text))
        if kind == "string":
            return self._constant(text)
        if kind == "name":
            return self._name(text)
        if kind == "function" or text == "not":
            return self._call(text)
        if text == "(":
            inner, _ = self.expression(), self._need(")")
            return inner
        if text == "if":
            return self._conditional()
        if text == "@":
            return self._date(self._primary())
        if text == "?":
            if self._subject is None:
                raise self._refusal("`?` has a meaning only in a cell of an input")
            return self._subject
        return self._constant() if text == "null" else self._constant(text == "true")

    def _name(self, name: str) -> Expr:
        while self._tokens[self._at] == ("sign", "."):
            kind, part = self._tokens[self._at + 1]
            if kind != "name" or part in DATE_PARTS:
                break
            name, self._at = f"{name}.{part}", self._at + 2
        return self._names.read(name, self._place)

    def _conditional(self) -> Expr:
        """A run of branches such as `if a != null then a` is a `coalesce`."""
        branches = []
        while True:
            start, condition, middle = self._at, self.expression(), self._at
            self._need("then")
            result = self.expression()
            result_tokens = self._tokens[middle + 1 : self._at]
            self._need("else")
            fallback_test = [*result_tokens, ("sign", "!="), ("sign", "null")]
            is_fallback = self._tokens[start:middle] == fallback_test and condition.op == "not"
            branches.append((is_fallback, condition, result))
            if not self._take("if"):
                break
        value = self.expression()
        for is_fallback, group in groupby(reversed(branches), key=lambda branch: branch[0]):
            run = [(condition, result) for _, condition, result in group][::-1]
            value = (
                call("coalesce", *(result for _, result in run), value) if is_fallback else case(run, value)
            )
        return value

    def _call(self, name: str) -> Expr:
        if name not in (*FUNCTIONS, *_OTHER_FUNCTIONS):
            advice = "; it rounds halves to even, so write `round half up` if that will do" * (
                name == "decimal"
            )
            raise self._refusal(f"rules have nothing like the function `{name}`{advice}")
        self._need("(")
        is_list = name in ("min", "max", "sum", "list contains") and self._take("[")
        arguments = self._several(self.expression)
        if is_list and self._need("]") and name == "list contains" and self._need(","):
            subject, _ = self.expression(), self._need(")")
            return _any_of(
                subject, [each if each.readings else call("same", subject, each) for each in arguments]
            )
        self._need(")")
        if name in ("lower case", "upper case"):
            warn(f"{self._place}: FEEL's `{name}` changes every letter, but rules change only A to Z")
        match name, arguments:
            case "round half up", [_, digits] if digits.value not in range(10):
                raise self._refusal("rules round to a constant number of digits, from 0 to 9")
            case "not", [operand]:
                return call("not", operand)
            case "date", [operand]:
                return self._date(operand)
            case "sum", _:
                return as_kind("number", reduce(lambda total, each: call("+", total, each), arguments))
            case "modulo", [number, divisor]:
                return call("-", number, call("*", divisor, call("floor", call("/", number, divisor))))
            case "get or else", [_, _]:
                return call("coalesce", *arguments)
            case "years and months duration", [_, _]:
                return call("duration", *arguments)
            case "replace", [text, pattern, other] if (pattern.value, other.value) == (TRIM_PATTERN, ""):
                return call("trim", text)
        if name not in FUNCTIONS:
            raise self._refusal(f"rules have nothing like `{name}` with these arguments")
        return call(FUNCTIONS[name], *arguments)

    def _date(self, operand: Expr) -> Expr:
        if not operand.readings:
            return as_kind("date", operand)
        if (day := parse_date(str(operand.value))) is None:
            raise self._refusal("rules hold a day such as 2024-01-31, but no time or duration")
        return constant(day, place=self._place)


_OTHER_FUNCTIONS = (
    "not",
    "date",
    "sum",
    "modulo",
    "get or else",
    "list contains",
    "replace",
    "years and months duration",
)


def _is_true(subject: Expr) -> bool:
    """A column whose input is `true` has whole conditions in its cells."""
    return (subject.operands[0] if subject.op == "as" else subject).value is True


def _compared(sign: str, left: Expr, right: Expr) -> Expr:
    if sign in _ORDERS:
        return call(sign, left, right)
    return call("same", left, right) if sign == "=" else call("not", call("same", left, right))


def _any_of(subject: Expr, tests: Sequence[Expr]) -> Expr:
    values = [each for each in tests if each.readings]
    listed = [call("is true", call("in", subject, *values))] if values else []
    return call("or", *listed, *(each for each in tests if not each.readings))
