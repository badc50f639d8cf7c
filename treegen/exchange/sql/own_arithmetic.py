"""The long formulas in which treegen's own SQL settles and rounds numbers, and their short forms in rules."""

from collections.abc import Iterator
from functools import cache
from itertools import product

from sqlglot import exp, parse_one

from treegen.emit.sql.decimals import on_float, settled_products, settling_pattern
from treegen.emit.sql.dialects import DIALECTS
from treegen.exchange.sql.patterns import ANY, KEPT, match, number_in
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import map_atoms
from treegen.rules.ast.expressions import rewritten_program
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.runtime.decimals import in_decimals

_FLOORS = sorted({dialect.small_floor for dialect in DIALECTS.values()})
_NUDGE_CAP = 2.0**-10
_IS_OWN = "is_own_round"


def shorten(statement: exp.Expr, parser: str) -> None:
    """Replace each settling by its number, and each rounding by ROUND. `parser` is sqlglot's dialect."""
    pending = list(statement.iter_expressions())
    while pending:
        node = pending.pop()
        if isinstance(node, exp.Case) and (short := _short_form(node, parser)) is not None:
            pending.append(node.replace(short))
        else:
            pending += node.iter_expressions()


def is_own_round(node: exp.Expr) -> bool:
    """Whether this is a ROUND that stands for the language's own, and so not for the engine's."""
    return isinstance(node, exp.Round) and _IS_OWN in node.meta


def with_short_thresholds(program: nodes.Program) -> nodes.Program:
    """Undo `on_float`. The rules settle a product themselves, so either threshold means the same there."""
    products = settled_products(in_decimals(program))

    def shortened(test: nodes.Atom) -> nodes.Condition:
        if not (test.name in products and isinstance(test, nodes.Compare)):
            return test
        short = nodes.Compare(test.name, test.op, FUNCTIONS["as_decimal"].scalar(test.value), at=test.at)
        return short if on_float(short) == test else test

    if not products:
        return program
    return rewritten_program(
        program, lambda part: map_atoms(part, shortened) if isinstance(part, nodes.Condition) else part
    )


def _short_form(case: exp.Case, parser: str) -> exp.Expr | None:
    if len(case.args["ifs"]) != 1 or not isinstance(case.args["ifs"][0].this, exp.LT | exp.LTE):
        return None
    for pattern, digits in _patterns(parser):
        if (parts := match(pattern, case)) is None:
            continue
        if digits is None:
            return parts[KEPT]
        if _NUDGE_CAP in map(number_in, case.find_all(exp.Literal, exp.Cast)):
            rounding = exp.Round(this=parts[KEPT], decimals=exp.Literal.number(digits) if digits else None)
            rounding.meta[_IS_OWN] = True
            return rounding
    return None


@cache
def _patterns(parser: str) -> list[tuple[exp.Expr, int | None]]:
    """List each form of the formulas, with the digits that it rounds to, or None if it settles."""
    return [(parse_one(sql, read=parser), digits) for sql, digits in _spellings()]


def _spellings() -> Iterator[tuple[str, int | None]]:
    for pattern in dict.fromkeys(settling_pattern(repr, dialect) for dialect in DIALECTS.values()):
        yield pattern.format(KEPT, ANY, ANY), None
    # Any nudge will do, since it differs between dialects and between releases.
    for floor, sign, digits in product(_FLOORS, ("", f"SIGN({KEPT}) * "), range(10)):
        up, down = (f" * {10**digits}", f" / {10**digits}") if digits else ("", "")
        formula = sign + floor.format(f"ABS({KEPT}){up} + (0.5 + {ANY})") + down
        yield f"CASE WHEN ABS({KEPT}) < {ANY} THEN {formula} ELSE {KEPT} END", digits
