"""Reading FEEL's expressions and unary tests, with FEEL's meaning for null.

There `=` is never unknown, so null equals null and differs from all else. Order, arithmetic and logic
treat null as rules treat a missing value. A name may hold spaces and signs, so the declared names guide
the tokenizer.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import reduce
from itertools import groupby, pairwise
from typing import Literal, NamedTuple, TypeVar

from treegen.errors import ModelImportError
from treegen.exchange.dmn.letter_case import REPLACEMENTS
from treegen.exchange.draft import Expr, as_kind, call, case, constant, refusal
from treegen.rules.syntax.literals import parse_date

T = TypeVar("T")

KEYWORDS = frozenset(
    [
        "and",
        "or",
        "not",
        "if",
        "then",
        "else",
        "in",
        "between",
        "true",
        "false",
        "null",
        "for",
        "return",
        "some",
        "every",
        "satisfies",
        "instance",
        "of",
        "function",
        "external",
    ]
)
_WORD = r"[^\W\d]\w*"
_MORE_WORDS = rf"(?:\s+(?!(?:{'|'.join(sorted(KEYWORDS))})\b)\w+)*"
_FUNCTIONS_WITH_KEYWORDS = "date and time|years and months duration|get or else|\\w+ of \\w+".replace(
    " ", r"\s+"
)
# Single quotes and these spellings are Flowable's. None is valid FEEL, so no other file changes its meaning.
_FLOWABLE = {"==": "=", "date:toDate": "date"}
_TOKEN = re.compile(
    rf"""(?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<function>(?:{_FUNCTIONS_WITH_KEYWORDS}|date:toDate)(?=\s*\())
    |(?P<sign>(?:{"|".join(sorted(KEYWORDS))})\b|\.\.|\*\*|[<>!=]=)
    |(?P<name>{_WORD}{_MORE_WORDS})
    |`(?P<quoted>[^`]+)`
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_BLANK = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|U(0[0-9a-fA-F]{5}|10[0-9a-fA-F]{4})|(['"\\nrt]))""")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}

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
    "string length": "length",
}
"""The functions that rules have too, by their names in FEEL."""
_OTHER_FUNCTIONS = (
    "not",
    "date",
    "sum",
    "modulo",
    "get or else",
    "list contains",
    "replace",
    "lower case",
    "upper case",
    "years and months duration",
)
"""The functions that are rewritten as something else."""
DATE_PARTS = ("year", "month", "day", "weekday")
_ORDERS = ("<", "<=", ">", ">=")
_UNSUPPORTED = {
    "[": "a list",
    "{": "a context",
    "**": "a power",
    "for": "a loop",
    "some": "a loop",
    "every": "a loop",
    "function": "a function",
    "instance": "a test of a type",
}


class Token(NamedTuple):
    kind: Literal["number", "string", "function", "name", "sign", "end"]
    text: str


_END = Token("end", "")


def normal_name(name: str) -> str:
    """Normalise the spaces between a name's words and round its dots, which FEEL does not count."""
    return re.sub(r" ?\. ?", ".", " ".join(name.split()))


class Tokenizer:
    """Splits FEEL into tokens. A declared name is one token, whatever signs it holds."""

    def __init__(self, names: Iterable[str]) -> None:
        # The pattern for a name covers those that are only words.
        odd = (name for name in names if not is_plain_name(name))
        patterns = (
            r"\s+".join(map(re.escape, name.split())).replace(r"\.", r"\s*\.\s*")
            for name in sorted(odd, key=len, reverse=True)
        )
        self._declared = re.compile(rf"(?:{'|'.join(patterns) or '(?!)'})(?!\w)")

    def tokens(self, text: str) -> list[Token]:
        tokens, at = [], 0
        while (blank := _BLANK.match(text, at)) and (found := _TOKEN.match(text, blank.end())):
            declared = self._declared.match(text, blank.end())
            if declared and declared.end() > found.end():
                token, at = Token("name", normal_name(declared[0])), declared.end()
            else:
                token, at = _token(found, text), found.end()
            tokens.append(token)
        return [*tokens, _END]


_PLAIN = Tokenizer(())


def names_in(text: str) -> list[str]:
    """Return the variables that the text reads, given that all have plain names.

    A name after a dot is a field, or a part of a date.
    """
    pairs = pairwise([_END, *_PLAIN.tokens(text)])
    return [token.text for before, token in pairs if token.kind == "name" and before != ("sign", ".")]


def values_in(text: str) -> list[str]:
    """Return the names and paths, such as `customer.born`, that the text reads, but for tests of null."""
    paths: list[str] = []
    tokens = [_END, _END, *_PLAIN.tokens(text)]
    for at, token in enumerate(tokens):
        if token.kind != "name":
            continue
        is_field = tokens[at - 2].kind == "name" and tokens[at - 1] == ("sign", ".")
        paths.append(f"{paths.pop()}.{token.text}" if is_field else token.text)
        if tokens[at + 1].text in ("=", "!=") and tokens[at + 2] == ("sign", "null"):
            paths.pop()
    return paths


def is_plain_name(name: str) -> bool:
    """Whether FEEL reads the name without a declaration: it has only words, and no keyword."""
    words = name.split(" ")
    return bool(re.fullmatch(rf"{_WORD}( \w+)*", name)) and KEYWORDS.isdisjoint(words)


def _token(found: re.Match[str], text: str) -> Token:
    match found.lastgroup:
        case "number":
            return Token("number", found[0])
        case "string":
            return Token("string", _unescaped(found[0][1:-1]))
        case "quoted":
            return Token("name", normal_name(found["quoted"]))
        case "name" | "function":
            is_called = text[found.end() : found.end() + 20].lstrip().startswith("(")
            return Token("function" if is_called else "name", _FLOWABLE.get(found[0], normal_name(found[0])))
    return Token("sign", _FLOWABLE.get(found[0], found[0]))


def _unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        return _ESCAPED.get(found[3], found[3]) if found[3] else chr(int(found[1] or found[2], 16))

    # Two escapes may be the halves of one character.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class FeelScope(NamedTuple):
    """What the names in one decision stand for."""

    tokenizer: Tokenizer
    read: Callable[[str, str], Expr]
    """From a name and its place."""


def parse_expression(text: str, place: str, names: FeelScope) -> Expr:
    parser = _FeelParser(text, place, names)
    return parser.whole(parser.expression)


def parse_tests(text: str, place: str, names: FeelScope, subject: Expr, alias: str = "") -> Expr | None:
    """Return the condition that a cell's unary tests put on `subject`. None if it matches anything.

    `alias` is a name that stands for `?`.
    """
    if text in ("", "-"):
        return None
    parser = _FeelParser(text, place, names, subject, alias)
    return parser.whole(parser.cell)


def listed_texts(text: str) -> tuple[str, ...] | None:
    """Return the values of a list such as `"a", "b"`, or None if the text is anything else."""
    tokens = _PLAIN.tokens(text)[:-1]
    values, commas = tokens[::2], tokens[1::2]
    is_list = all(token.kind == "string" for token in values) and all(token.text == "," for token in commas)
    return tuple(dict.fromkeys(token.text for token in values)) if values and is_list else None


class _FeelParser:
    """A recursive-descent parser for one expression or cell."""

    def __init__(
        self, text: str, place: str, names: FeelScope, subject: Expr | None = None, alias: str = ""
    ) -> None:
        self._text, self._place, self._names, self._subject = text, place, names, subject
        self._tokens, self._at = names.tokenizer.tokens(text), 0
        for at, token in enumerate(self._tokens):
            if token == ("name", alias) and self._tokens[at - 1] != ("sign", "."):
                self._tokens[at] = Token("sign", "?")

    def whole(self, parse: Callable[[], T]) -> T:
        """Run `parse`, and refuse any token that is left over."""
        try:
            result = parse()
        except RecursionError:
            raise self._refusal("it is nested too deeply") from None
        if self._tokens[self._at] is not _END:
            raise self._unexpected()
        return result

    def _accept(self, *signs: str) -> str | None:
        """Consume and return the next token if it is one of these signs."""
        kind, text = self._tokens[self._at]
        if kind != "sign" or text not in signs:
            return None
        self._at += 1
        return text

    def _expect(self, *signs: str) -> str:
        if (sign := self._accept(*signs)) is None:
            raise self._unexpected()
        return sign

    def _several(self, parse: Callable[[], T], separator: str = ",") -> list[T]:
        items = [parse()]
        while self._accept(separator):
            items.append(parse())
        return items

    def _refusal(self, cause: str) -> ModelImportError:
        text = " ".join(self._text.split())
        return refusal(
            self._place, f"cannot import `{text if len(text) <= 70 else text[:69] + '…'}`: {cause}"
        )

    def _unexpected(self) -> ModelImportError:
        kind, text = self._tokens[self._at]
        if kind == "sign" and text in _UNSUPPORTED:
            return self._refusal(f"rules cannot hold {_UNSUPPORTED[text]}")
        return self._refusal("it ends too soon" if kind == "end" else f"`{text}` is not expected there")

    def _constant(self, *readings: float | str | bool) -> Expr:
        return constant(*readings, place=self._place)

    # Unary tests.

    def cell(self) -> Expr:
        assert self._subject is not None
        start = self._at
        if self._accept("not") and self._accept("("):
            tests = self._tests(self._subject)
            if self._accept(")") and self._tokens[self._at] is _END:
                return call("not", tests)
        self._at = start
        return self._tests(self._subject)

    def _tests(self, subject: Expr) -> Expr:
        return _any_of(subject, self._several(lambda: self._test(subject, self.expression)))

    def _test(self, subject: Expr, value: Callable[[], Expr]) -> Expr:
        """Parse one unary test into a condition, or into a constant that the subject must equal."""
        start = self._at
        if sign := self._accept(*_ORDERS, "=", "!="):
            return _compared(sign, subject, self._sum())
        if (opening := self._accept("[", "(", "]")) and self._holds_range():
            low = self._sum()
            self._expect("..")
            high = self._sum()
            closing = self._expect("]", ")", "[")
            lower = ">=" if opening == "[" else ">"
            upper = "<=" if closing == "]" else "<"
            return call("and", call(lower, subject, low), call(upper, subject, high))
        if opening == "[":
            tests = self._tests(subject)
            self._expect("]")
            return tests
        self._at = start
        expr = value()
        if Token("sign", "?") in self._tokens[start : self._at]:
            if subject is not self._subject:
                raise self._refusal("engines differ on what `?` means after `in`; write the input's name")
            return as_kind("boolean", expr)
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
        return call("or", *self._several(self._conjunction, "or"))

    def _conjunction(self) -> Expr:
        return call("and", *self._several(self._comparison, "and"))

    def _comparison(self) -> Expr:
        left = self._sum()
        if sign := self._accept(*_ORDERS, "=", "!="):
            return _compared(sign, left, self._sum())
        if self._accept("between"):
            low = self._sum()
            self._expect("and")
            high = self._sum()
            return call("and", call(">=", left, low), call("<=", left, high))
        if not self._accept("in"):
            return left
        start = self._at
        if self._accept("(") and not self._holds_range():
            tests = self._tests(left)
            self._expect(")")
            return tests
        self._at = start
        return _any_of(left, [self._test(left, self._sum)])

    def _sum(self) -> Expr:
        total = self._product()
        while sign := self._accept("+", "-"):
            total = call(sign, total, self._product())
        return total

    def _product(self) -> Expr:
        product = self._factor()
        while sign := self._accept("*", "/"):
            product = call(sign, product, self._factor())
        return product

    def _factor(self) -> Expr:
        if self._accept("-"):
            inner = self._factor()
            return self._constant(-inner.value) if isinstance(inner.value, float) else call("negate", inner)
        expr = self._primary()
        while self._accept("."):
            expr = self._part(expr, self._tokens[self._at].text)
            self._at += 1
        if expr.op == "duration":
            raise self._refusal("rules hold a duration only as its `.years`")
        return expr

    def _part(self, expr: Expr, part: str) -> Expr:
        """Return the value of `expr.part`."""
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
            return self._number(text)
        if kind == "string":
            return self._constant(text)
        if kind == "name":
            return self._name(text)
        if kind == "function" or text == "not":
            return self._call(text)
        if text == "(":
            inner = self.expression()
            self._expect(")")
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

    def _number(self, text: str) -> Expr:
        """Return the number. A whole one that float64 rounds may be an id, so it can only be a bound."""
        if math.isinf(number := float(text)):
            raise self._refusal("float64 cannot hold that number")
        if text.isdigit() and Decimal(text) not in (Decimal(number), Decimal(repr(number))):
            before = [token.text for token in self._tokens[: self._at - 1] if token.text != "-"][-1:]
            if {*before, self._tokens[self._at].text}.isdisjoint((*_ORDERS, "..")):
                raise self._refusal(
                    f"float64 rounds {text} to {number:.0f}; if it is an id, make it a string"
                )
        return self._constant(number)

    def _name(self, name: str) -> Expr:
        while self._tokens[self._at] == ("sign", "."):
            kind, part = self._tokens[self._at + 1]
            if kind != "name":
                break
            name, self._at = f"{name}.{part}", self._at + 2
        return self._names.read(name, self._place)

    def _conditional(self) -> Expr:
        """Parse an `if` chain. A run of branches such as `if a != null then a` becomes a `coalesce`."""
        branches = []
        while True:
            start = self._at
            condition = self.expression()
            middle = self._at
            self._expect("then")
            result = self.expression()
            result_tokens = self._tokens[middle + 1 : self._at]
            self._expect("else")
            fallback_test = [*result_tokens, ("sign", "!="), ("sign", "null")]
            is_fallback = self._tokens[start:middle] == fallback_test and condition.op == "not"
            branches.append((is_fallback, condition, result))
            if not self._accept("if"):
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
            cause = f"rules have nothing like the function `{name}`"
            if name == "decimal":
                cause += "; it rounds halves to even, so write `round half up` if that will do"
            raise self._refusal(cause)
        self._expect("(")
        is_list = name in ("min", "max", "sum", "list contains") and self._accept("[")
        arguments = self._several(self.expression)
        if is_list:
            self._expect("]")
        if is_list and name == "list contains":
            self._expect(",")
            subject = self.expression()
            self._expect(")")
            tests = [item if item.readings else call("same", subject, item) for item in arguments]
            return _any_of(subject, tests)
        self._expect(")")
        match name, arguments:
            case "round half up", [_, digits] if digits.value not in range(10):
                raise self._refusal("rules round to a constant number of digits, from 0 to 9")
            case "not", [operand]:
                return call("not", operand)
            case "date", [operand]:
                return self._date(operand)
            case "sum", _:
                return as_kind("number", reduce(lambda total, term: call("+", total, term), arguments))
            case "modulo", [number, divisor]:
                return call("-", number, call("*", divisor, call("floor", call("/", number, divisor))))
            case "get or else", [_, _]:
                return call("coalesce", *arguments)
            case "years and months duration", [_, _]:
                return call("duration", *arguments)
            case "replace", [text, pattern, other] if (pattern.value, other.value) == (TRIM_PATTERN, ""):
                return call("trim", text)
            # `letter_case.CaseRewriter` rewrites the next two, once it can see how the result is used.
            case "replace", [_, pattern, other] if (pattern.value, other.value) in REPLACEMENTS:
                return call(name, *arguments)
            case "lower case" | "upper case", [_]:
                return call(name, *arguments)
        if name not in FUNCTIONS:
            raise self._refusal(f"rules have nothing like `{name}` with these arguments")
        return call(FUNCTIONS[name], *arguments)

    def _date(self, operand: Expr) -> Expr:
        if not operand.readings:
            return as_kind("date", operand)
        if (day := parse_date(str(operand.value))) is None:
            raise self._refusal("rules hold a day such as 2024-01-31, but no time or duration")
        return constant(day, place=self._place)


def _is_true(subject: Expr) -> bool:
    """Whether a column's input is the constant `true`, so that its cells hold whole conditions."""
    return (subject.operands[0] if subject.op == "as" else subject).value is True


def _compared(sign: str, left: Expr, right: Expr) -> Expr:
    if sign in _ORDERS:
        return call(sign, left, right)
    return call("same", left, right) if sign == "=" else call("not", call("same", left, right))


def _any_of(subject: Expr, tests: Sequence[Expr]) -> Expr:
    """Join unary tests with `or`. The constants among them become one test of membership."""
    values = [test for test in tests if test.readings]
    listed = [call("is true", call("in", subject, *values))] if values else []
    return call("or", *listed, *(test for test in tests if not test.readings))
