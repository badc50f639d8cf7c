"""Writing expressions and cells in FEEL.

Engines disagree on what the negation of a test of null gives. So conditions are written without `not`, and
say for themselves what a missing value does.
"""

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import assert_never

from treegen.exchange.dmn.feel_parser import DATE_PARTS, FUNCTIONS, TRIM_PATTERN
from treegen.exchange.first_match import bounds, listed, terms
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import fold_condition, without_not
from treegen.rules.ast.expressions import arguments, fold_expression
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.syntax.literals import escape_for_xml, format_number, format_value
from treegen.rules.syntax.precedence import (
    AND,
    ATOM,
    COMPARISON,
    INFIX,
    OR,
    PRODUCT,
    SUM,
    Code,
    Spelling,
    joined,
)

_IF = OR - 1
_YYYYMMDD = "({0}.year * 10000 + {0}.month * 100 + {0}.day)"
_SPELLINGS = {
    **{ours: Spelling(f"{theirs}({{all}})") for theirs, ours in FUNCTIONS.items()},
    **INFIX,
    **{op: Spelling(f"{{0}} {op} {{1}}", COMPARISON, (SUM, SUM)) for op in ("<", "<=", ">", ">=")},
    **{
        op: Spelling(f"if {{0}} = null or {{1}} = null then null else {{0}} {sign} {{1}}", _IF, (SUM, SUM))
        for op, sign in (("==", "="), ("!=", "!="))
    },
    **{part: Spelling(f"{{0}}.{part}", ATOM, (ATOM,)) for part in DATE_PARTS},
    "negate": Spelling("-{0}", PRODUCT, (ATOM,)),
    "trim": Spelling(f'replace({{0}}, "{TRIM_PATTERN}", "")'),
    "days": Spelling("({1} - {0}).days", ATOM, (ATOM, ATOM)),
    "years": Spelling(
        f"floor(({_YYYYMMDD.replace('{0}', '{1}')} - {_YYYYMMDD}) / 10000)", ATOM, (ATOM, ATOM)
    ),
}
_COALESCE = Spelling("if {0} != null then {0} else {1}", _IF, (SUM, _IF))
_REPEATING = ("==", "!=", "years")
"""Like `coalesce`, these write an operand more than once."""


def literal(value: Value) -> str:
    if isinstance(value, datetime.date):
        return f'date("{value.isoformat()}")'
    if isinstance(value, float):
        # FEEL had no exponents before DMN 1.5.
        return f"{Decimal(format_number(value + 0.0)):f}"
    # FEEL lacks two of JSON's escapes.
    text = re.sub(r"\\.", lambda m: {r"\b": r"\u0008", r"\f": r"\u000c"}.get(m[0], m[0]), format_value(value))
    return escape_for_xml(text)


def literals(values: Sequence[Value]) -> str:
    return ", ".join(map(literal, values))


def cell(condition: nodes.Condition) -> str:
    """Write the unary tests for a condition that `fits_a_cell`."""
    tests, excluded = [], ""
    for term in terms(condition):
        low, high = bounds(term)
        if low and high:
            opening = "[" if low.op == ">=" else "("
            closing = "]" if high.op == "<=" else ")"
            tests.append(f"{opening}{literal(low.value)}..{literal(high.value)}{closing}")
        elif bound := low or high:
            tests.append(f"{bound.op} {literal(bound.value)}")
        elif (found := listed(term)) is not None and found[1]:
            excluded = literals(found[0])
        elif found is not None:
            tests.append(literals(found[0]))
        elif isinstance(term, nodes.IsMissing):
            tests.append("not(null)" if term.negated else "null")
    if excluded:
        return f"not({excluded})" if tests else f"not({excluded}, null)"
    return ", ".join(dict.fromkeys(tests))


def fits_a_cell(condition: nodes.Condition) -> bool:
    """Whether unary tests can say the condition, given that `not(…)` must be all of a cell."""
    negative = [term for term in terms(condition) if _is_negative(term)]
    others = [term for term in terms(condition) if not _is_negative(term)]
    if len(negative) == 1 and isinstance(negative[0], nodes.Compare | nodes.Member):
        return all(isinstance(term, nodes.IsMissing) for term in others)
    return not negative or len(terms(condition)) == 1


def _is_negative(term: nodes.Condition) -> bool:
    if isinstance(term, nodes.Member | nodes.IsMissing):
        return term.negated
    return isinstance(term, nodes.Compare) and term.op == "!="


class FeelPrinter:
    """Writes expressions in FEEL. The caller decides how names are spelled and what gets a decision."""

    def __init__(
        self,
        read: Callable[[str], Code],
        table: Callable[[nodes.Lookup | nodes.Cases], Code],
        shortened: Callable[[Code, Kind], Code],
        case_templates: Mapping[nodes.Call, str],
    ) -> None:
        """Take the caller's three ways to refer to a value.

        `read` gives the value of a name, and `table` that of an expression that needs a decision. `shortened`
        names an operand that is too long to be repeated. `case_templates` spell each `lower` and `upper`.
        """
        self._read, self._table, self._shortened = read, table, shortened
        self._case_templates = case_templates

    def value(self, expression: nodes.Expression) -> Code:
        return fold_expression(expression, self._combine)

    def holds(self, condition: nodes.Condition) -> Code:
        """Write an expression that is true where the condition is. Elsewhere it may be false or null."""
        return self._logic(without_not(condition), self._test)

    def _combine(self, part: nodes.Expression, inner: list[Code]) -> Code:
        match part:
            case nodes.Constant(value):
                return Code(text := literal(value), PRODUCT if text.startswith("-") else ATOM)
            case nodes.Reference(name):
                return self._read(name)
            case nodes.Call("coalesce"):
                result = inner.pop()
                while inner:
                    result = _COALESCE.of([self._shortened(inner.pop(), part.kind), result])
                return result
            case nodes.Call("round") if len(inner) == 1:
                return _SPELLINGS["round"].of([*inner, Code("0")])
            case nodes.Call("lower" | "upper"):
                # The longest template nests 26 calls, so one inside another would be too deep to read.
                operand = self._shortened(inner[0], "text")
                return Spelling(self._case_templates[part]).of([operand])
            case nodes.Call(function) if function in _REPEATING:
                kind = arguments(part)[0].kind
                return _SPELLINGS[function].of([self._shortened(operand, kind) for operand in inner])
            case nodes.Call(function):
                return _SPELLINGS[function].of(inner)
            case nodes.Lookup() | nodes.Cases():
                return self._table(part)
            case nodes.Boolean():
                return self._logic(part, self._three_valued)
        assert_never(part)

    def _logic(self, condition: nodes.Condition, test: Callable[[nodes.Atom], Code]) -> Code:
        def combine(part: nodes.Condition, inner: list[Code]) -> Code:
            match part:
                case nodes.Compare() | nodes.Member() | nodes.IsMissing():
                    return test(part)
                case nodes.Not():
                    return Spelling("not({0})").of(inner)
                case nodes.And():
                    return joined(" and ", AND, inner, AND)
                case nodes.Or():
                    return joined(" or ", OR, inner, COMPARISON)
            assert_never(part)

        return fold_condition(condition, combine)

    def _test(self, atom: nodes.Atom) -> Code:
        subject = self._read(atom.name).at_least(SUM).text
        if isinstance(atom, nodes.IsMissing):
            return Code(f"{subject} {'!=' if atom.negated else '='} null", COMPARISON)
        if (found := listed(atom)) is None:
            assert isinstance(atom, nodes.Compare)
            return Code(f"{subject} {atom.op} {literal(atom.value)}", COMPARISON)
        values, is_negated = found
        if is_negated and isinstance(values[0], bool) and len(values) == 1:
            values, is_negated = (not values[0],), False
        test = (
            f"{subject} in ({literals(values)})" if len(values) > 1 else f"{subject} = {literal(values[0])}"
        )
        return Code(f"{subject} != null and not({test})", AND) if is_negated else Code(test, COMPARISON)

    def _three_valued(self, atom: nodes.Atom) -> Code:
        """Write a test that is null where its subject is missing."""
        if isinstance(atom, nodes.Compare) and atom.op == "==" and atom.value is True:
            return self._read(atom.name)
        if listed(atom) is None:
            return self._test(atom)
        subject = self._read(atom.name).at_least(SUM).text
        return Code(f"if {subject} = null then null else {self._test(atom).text}", _IF)
