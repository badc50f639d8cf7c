"""Computing one expression on one row, with the helpers of `predict.py`.

The terminal game and the solver's search use this, since they work out single formulas from the values
known so far. A condition becomes a graph of single tests, so a row is a walk with no recursion.
"""

from __future__ import annotations

import datetime
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, assert_never

from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import without_not
from treegen.rules.ast.expressions import as_tree, fold_expression
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.ast.walk import fold_tree
from treegen.rules.portable import operations

_Values: TypeAlias = dict[Any, Any]
_Compute: TypeAlias = Callable[[_Values], Any]
_Step: TypeAlias = Any
"""A list of a name, a test, its operand and the steps for yes, no and missing. Anything else is a result."""

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_CONVERTERS: dict[str, Callable[[Any], Any]] = {"number": operations._as_number, "date": operations._as_date}


def to_portable(value: Value | None, kind: Kind | None = None) -> Any:
    """Return the value as `rules.portable` holds it. A missing value needs its `kind`."""
    if value is None and kind == "number":
        return math.nan
    return value.isoformat() if isinstance(value, datetime.date) else value


def from_portable(value: Any, kind: Kind) -> Value | None:
    converted: Value | None = _CONVERTERS[kind](value) if kind in _CONVERTERS else value
    return converted


def _follow(step: _Step, values: _Values) -> Any:
    """Walk from test to test, and return the result that the values reach."""
    while type(step) is list:
        name, test, operand, yes, no, missing = step
        value = values[name]
        if value is None or value != value:
            step = missing
        elif test(operand, value):
            step = yes
        else:
            step = no
    return step


def _tree(root: nodes.Node, result: Callable[[nodes.Terminal], object]) -> _Step:
    def join(node: nodes.Decision, bodies: list[_Step]) -> _Step:
        step = bodies[-1]
        for branch, body in zip(node.branches[-2::-1], bodies[-2::-1], strict=True):
            assert branch.condition is not None
            step = _condition(branch.condition, body, step)
        return step

    return fold_tree(root, result, join)


def _condition(condition: nodes.Condition, yes: _Step, no: _Step) -> _Step:
    """Return the first step of a condition. This recurses only as deep as parentheses nest."""
    match condition:
        case nodes.Compare(name, op, value):
            # The constant comes first, as the set does in `contains`.
            mirrored = op.translate(str.maketrans("<>", "><"))
            return [name, _COMPARISONS[mirrored], to_portable(value), yes, no, no]
        case nodes.Member(name, values, negated):
            listed = frozenset(map(to_portable, values))
            return [name, operator.contains, listed, *((no, yes) if negated else (yes, no)), no]
        case nodes.IsMissing(name, negated):
            return [name, operator.is_, None, *((yes, yes, no) if negated else (no, no, yes))]
        case nodes.Not():
            return _condition(without_not(condition), yes, no)
        case nodes.And(operands):
            for operand in reversed(operands):
                yes = _condition(operand, yes, no)
            return yes
        case nodes.Or(operands):
            for operand in reversed(operands):
                no = _condition(operand, yes, no)
            return no
    assert_never(condition)


def _piecewise(expression: nodes.Piecewise) -> _Compute:
    def result(end: nodes.Terminal) -> _Compute:
        if isinstance(end, nodes.ComputedLeaf) and end.expression is not None:
            return compile_expression(end.expression)
        value = to_portable(end.value) if isinstance(end, nodes.Leaf) else missing
        return lambda _: value

    missing = to_portable(None, expression.kind)
    if isinstance(expression, nodes.Lookup):
        name, entries = expression.name, {key: to_portable(value) for key, value in expression.entries}
        return lambda values: entries.get(values[name], missing)
    start = _tree(as_tree(expression), result)
    return lambda values: _follow(start, values)(values)


def compile_expression(expression: nodes.Expression) -> _Compute:
    """Return a function from values by name to the expression's value, both as `to_portable` gives them.

    It raises `KeyError` with the first name that it lacks. It is a stack machine, since a sum can be
    thousands of terms deep.
    """
    postfix: list[tuple[Callable[..., Any], int]] = []
    """Each function with how many results it takes from the stack. One that takes none gets the values."""

    def add(part: nodes.Expression, _: list[None]) -> None:
        match part:
            case nodes.Constant(value):
                held = to_portable(value)
                postfix.append((lambda _: held, 0))
            case nodes.Reference(name):
                postfix.append((operator.itemgetter(name), 0))
            case nodes.Call(function, arguments):
                postfix.append((FUNCTIONS[function].scalar, len(arguments)))
            case nodes.Boolean() | nodes.Lookup() | nodes.Cases():
                postfix.append((_piecewise(part), 0))
            case _:
                assert_never(part)

    def compute(values: _Values) -> Any:
        stack: list[Any] = []
        for function, count in postfix:
            if count:
                stack[-count:] = [function(*stack[-count:])]
            else:
                stack.append(function(values))
        return stack[0]

    fold_expression(expression, add)
    return compute if len(postfix) > 1 else postfix[0][0]
