"""Which way an expression moves as one number rises, as far as its form and the signs of its parts show."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from treegen.rules.ast.expressions import fold_expression, names_read
from treegen.rules.ast.nodes import Call, Constant, Expression, Reference


class Trend(NamedTuple):
    """Which way a value moves as one number rises, and its sign.

    None is unknown. Neither says anything of a result that is missing.
    """

    direction: int | None
    """1 if it never falls, -1 if it never rises, 0 if it does not change."""
    sign: int | None = None
    """1 if it is never negative, -1 if it is never positive."""

    def negated(self) -> "Trend":
        return Trend(_times(self.direction, -1), _times(self.sign, -1))


def trend_of(expression: Expression, known: Mapping[str, Trend]) -> Trend:
    """Infer an expression's trend from its form and the trends of its names. A name not `known` does not
    change.
    """

    def combine(part: Expression, inner: list[Trend]) -> Trend:
        if isinstance(part, Constant):
            if isinstance(part.value, float):
                return Trend(0, 1 if part.value >= 0 else -1)
            return Trend(0)
        if isinstance(part, Reference):
            return known.get(part.name, Trend(0))
        if isinstance(part, Call):
            return _called(part.function, inner)
        return _opaque(known.get(name, Trend(0)) for name in names_read(part))

    return fold_expression(expression, combine)


def _called(function: str, arguments: list[Trend]) -> Trend:
    first, last = arguments[0], arguments[-1]
    match function:
        case "+" | "min" | "max":
            return _together(arguments)
        case "-":
            return _together([first, last.negated()])
        case ">" | ">=":
            return Trend(_together([first, last.negated()]).direction)
        case "<" | "<=" | "days" | "years":
            return Trend(_together([first.negated(), last]).direction)
        case "negate":
            return first.negated()
        case "floor" | "ceil" | "round" | "year":
            return first
        case "sqrt":
            return Trend(first.direction, 1)
        case "abs":
            return Trend(_times(first.direction, first.sign), 1)
        case "*":
            return _product(first, last)
        case "/":
            # A reciprocal is monotone only on one side of zero.
            return _product(first, Trend(_times(last.direction, last.sign and -1), last.sign))
    return _opaque(arguments)


def _product(left: Trend, right: Trend) -> Trend:
    parts = Trend(_times(left.direction, right.sign)), Trend(_times(right.direction, left.sign))
    return Trend(_together(parts).direction, _times(left.sign, right.sign))


def _together(parts: Sequence[Trend]) -> Trend:
    """Return the trend of a function that rises with each argument, and keeps a sign that they share."""
    moving = {part.direction for part in parts} - {0} or {0}
    signs = {part.sign for part in parts}
    return Trend(moving.pop() if len(moving) == 1 else None, signs.pop() if len(signs) == 1 else None)


def _opaque(parts: Iterable[Trend]) -> Trend:
    """Return the trend of a function of which nothing is known: it stays the same if its arguments do."""
    return Trend(0 if all(part.direction == 0 for part in parts) else None)


def _times(first: int | None, second: int | None) -> int | None:
    if first == 0:
        return 0
    return None if first is None or second is None else first * second
