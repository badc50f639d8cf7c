"""Writing expressions and conditions as rule text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias, assert_never

from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import fold_condition
from treegen.rules.ast.expressions import fold_expression
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.limits import MAX_PARENTHESES
from treegen.rules.ast.nodes import Value
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.precedence import (
    AND,
    ATOM,
    COMPARISON,
    INFIX,
    NOT,
    OR,
    RANGE,
    SUM,
    Code,
    Spelling,
    joined,
)

Braces: TypeAlias = Callable[[Sequence[str]], str]
Anonymous: TypeAlias = Mapping[str, nodes.Expression]
"""A program's `anonymous`: the names to write as the expressions that they stand for."""

_SPELLINGS = (
    {name: Spelling(f"{name}({{all}})") for name in FUNCTIONS}
    | {op: Spelling(f"{{0}} {op} {{1}}", COMPARISON, (SUM, SUM)) for op in COMPARISONS}
    | INFIX
)


def inline(items: Sequence[str]) -> str:
    """Put items in braces, on one line."""
    return "{" + ", ".join(items) + "}"


def format_expression(expression: nodes.Expression, anonymous: Anonymous, braces: Braces = inline) -> str:
    """Write an expression as rule text. A `Cases` takes a block, and so cannot be written here."""
    if isinstance(expression, nodes.Atom):
        return _test(expression, anonymous, braces).text
    printed = _expression(expression, anonymous, braces, generous=True)
    # Parentheses that only help the eye must not carry a condition past the limit.
    if printed.parentheses > MAX_PARENTHESES:
        printed = _expression(expression, anonymous, braces, generous=False)
    return printed.text


def _expression(expression: nodes.Expression, anonymous: Anonymous, braces: Braces, generous: bool) -> Code:
    """Write an expression. If `generous`, add the parentheses that only help the eye."""

    def combine(part: nodes.Expression, inner: list[Code]) -> Code:
        match part:
            case nodes.Constant(value, alias):
                return Code(_constant(value, alias))
            case nodes.Reference(name):
                return _subject(name, anonymous)
            case nodes.Call(function):
                return _SPELLINGS[function].of(inner)
            case nodes.Lookup(name):
                entries = (
                    [_constant(side.value, side.alias) for side in entry] for entry in part.written_entries
                )
                listed = braces(list(map(": ".join, entries)))
                return Code(f"lookup({_subject(name, anonymous).text}, {listed})")
            case nodes.Boolean():
                return fold_condition(part, logic)
            case nodes.Cases():
                raise TypeError("a decision is written as a block")
        assert_never(part)

    def logic(part: nodes.Condition, inner: list[Code]) -> Code:
        match part:
            case nodes.Compare() | nodes.Member() | nodes.IsMissing():
                return _test(part, anonymous, braces)
            case nodes.Not():
                return Spelling("not {0}", NOT, (ATOM if generous else RANGE,)).of(inner)
            case nodes.And(operands):
                inner = list(_with_ranges(operands, inner))
                return joined(" and ", AND, inner, RANGE if generous else AND) if len(inner) > 1 else inner[0]
            case nodes.Or():
                return joined(" or ", OR, inner, RANGE if generous else AND)
        assert_never(part)

    return fold_expression(expression, combine)


def _constant(value: Value, alias: str | None) -> str:
    return format_value(value) if alias is None else format_name(alias)


def _subject(name: str, anonymous: Anonymous) -> Code:
    """Write a name, or the expression that an anonymous one stands for."""
    if (expression := anonymous.get(name)) is None:
        return Code(format_name(name))
    binding = _SPELLINGS[expression.function].binding if isinstance(expression, nodes.Call) else ATOM
    return Code(name.rstrip("'"), OR if isinstance(expression, nodes.Condition) else binding)


def _with_ranges(operands: Sequence[nodes.Condition], texts: Sequence[Code]) -> Iterator[Code]:
    """Yield the operands of an `and`, joining a lower and an upper bound as `1 < x <= 5`."""
    index = 0
    while index < len(operands):
        match operands[index : index + 2]:
            case [nodes.Compare(name, ">" | ">=" as op, low, alias), nodes.Compare(other, "<" | "<=")] if (
                name == other
            ):
                yield Code(f"{_constant(low, alias)} {op.replace('>', '<')} {texts[index + 1].text}", RANGE)
                index += 2
            case _:
                yield texts[index]
                index += 1


def _test(atom: nodes.Atom, anonymous: Anonymous, braces: Braces) -> Code:
    subject = _subject(atom.name, anonymous)
    match atom:
        case nodes.Compare(_, "==", True, None):
            return subject
        case nodes.Compare(_, op, value, alias):
            rest = f"{op} {_constant(value, alias)}"
        case nodes.Member(_, values, negated, alias):
            listed = braces(list(map(format_value, values))) if alias is None else format_name(alias)
            rest = f"{'not in' if negated else 'in'} {listed}"
        case nodes.IsMissing(_, negated):
            rest = "is not missing" if negated else "is missing"
        case _:
            assert_never(atom)
    return Code(f"{subject.at_least(SUM).text} {rest}", COMPARISON)
