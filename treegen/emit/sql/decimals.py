"""Decimal arithmetic in SQL: the spelling of `as_decimal`, and the tests that can do without it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from treegen.emit.sql.dialects.base import Dialect
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import parts
from treegen.rules.ast.functions import DECIMAL_SCALES, FUNCTIONS
from treegen.rules.runtime import ensembles
from treegen.rules.runtime.decimals import in_decimals


class Restated(NamedTuple):
    """A program as SQL computes it."""

    written: nodes.Program
    """As the rule file has it."""
    computed: nodes.Program
    unsettled: frozenset[str]
    """The `let`s that have lost their `as_decimal`, so that each test of one needs `on_float`."""
    settles: bool
    """Whether any call of `as_decimal` is left."""


def restate(program: nodes.Program) -> Restated:
    """Apply `in_decimals`, but leave a product or quotient unsettled if the rules only test it."""
    computed = in_decimals(program)
    if computed is program:
        return Restated(program, program, frozenset(), settles=False)
    used = queries.used_expressions(computed)
    read = {part.name for part in used if isinstance(part, nodes.Reference | nodes.Lookup)}
    floats = {name: number for name, number in settled_products(computed).items() if name not in read}
    lets = (replace(let, expression=floats.get(let.name, let.expression)) for let in computed.lets)
    computed = replace(computed, lets=tuple(lets))
    settles = any(map(is_settling, queries.used_expressions(computed)))
    return Restated(program, computed, frozenset(floats), settles)


def settled_products(computed: nodes.Program) -> dict[str, nodes.Expression]:
    """Map each `let` that is an `as_decimal` with no size to the number that it settles."""
    found = {}
    for let in computed.lets:
        match let.expression:
            case nodes.Call("as_decimal", (number,)):
                found[let.name] = number
    return found


def is_settling(expression: nodes.Expression | None) -> bool:
    return isinstance(expression, nodes.Call) and expression.function == "as_decimal"


def holds_settling(*expressions: nodes.Expression) -> bool:
    return any(map(is_settling, parts(*expressions)))


def on_float(test: nodes.Atom) -> nodes.Condition:
    """Restate a test of `as_decimal(x)` as a test of x. Its threshold moves by a few last bits."""
    if isinstance(test, nodes.IsMissing):
        return test
    return ensembles.on_argument(test, FUNCTIONS["as_decimal"].scalar, math.inf, as_written=True)


def scale_pattern(number: Callable[[float], str]) -> str:
    """Return the pattern of the scale for the size `{0}`. It is NULL where nothing is to be settled."""
    branches = (f"WHEN {{0}} < {number(limit)} THEN {number(scale)}" for limit, scale in DECIMAL_SCALES)
    return f"CASE {' '.join(branches)} END"


def settling_pattern(number: Callable[[float], str], dialect: Dialect) -> str:
    """Return the pattern of `as_decimal` for the number `{0}`, its size `{1}` and the scale `{2}`.

    No number exceeds its size, so a product that could overflow has a NULL scale, and the floor is of at
    most 1e15.
    """
    floor = dialect.settling_floor or dialect.small_floor
    nearest = floor.format(f"{{0}} * {{2}} + {number(0.5)}") + " / {2}"
    is_near = f"ABS({{0}} - {nearest}) * {number(2.0**50)} <= {{1}}"
    return f"CASE\n  WHEN {is_near}\n  THEN {nearest} ELSE {{0}}\nEND /* decimal */"
