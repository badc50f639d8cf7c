"""Predicting one row at a time in plain Python, as `predict.py` does and with the same helpers.

Each condition becomes a graph of single tests, so a row is a walk from test to test with no recursion.
"""

from __future__ import annotations

import datetime
import math
import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias, assert_never

from treegen.rules.ast import queries
from treegen.rules.ast.conditions import without_not
from treegen.rules.ast.expressions import as_tree, fold_expression, results
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.ast.nodes import (
    And,
    Call,
    Cases,
    Compare,
    ComputedLeaf,
    Condition,
    Constant,
    Decision,
    Expression,
    IsMissing,
    Kind,
    Leaf,
    Let,
    Lookup,
    Member,
    Node,
    Not,
    Or,
    Piecewise,
    Program,
    Reference,
    Result,
    Score,
    ScoreLeaf,
    Terminal,
    Value,
)
from treegen.rules.ast.walk import fold_tree
from treegen.rules.portable import operations, readers
from treegen.rules.runtime import ensembles

_Values: TypeAlias = dict[Any, Any]
_Compute: TypeAlias = Callable[[_Values], Any]
_Step: TypeAlias = Any
"""A list of a name, a test, its operand and the steps for yes, no and missing. Anything else is a result."""

_READERS: dict[str, Any] = {
    "number": readers._number,
    "boolean": readers._boolean,
    "date": readers._date,
}
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_CONVERTERS: dict[str, Callable[[Any], Any]] = {"number": operations._as_number, "date": operations._as_date}
_LINKS = {"sigmoid": operations._sigmoid, "softmax": operations._softmax, "exp": operations._exp}


class Interpreter:
    """Raises `KeyError` for a row that lacks an input, and `TypeError` for a value of the wrong type."""

    def __init__(self, program: Program) -> None:
        queries.rules(program)
        restated = ensembles.on_margins(program)
        texts = {
            name: partial(readers._text, known=set(map(str, known)))
            for name, known in queries.reading_texts(program).items()
        }
        self._readers = [
            (each.name, texts.get(each.name) or _READERS[each.kind]) for each in queries.used_inputs(program)
        ]
        lets = {let.name: let.expression for let in restated.lets}
        self._steps = [
            (each.name, compiled(lets[each.name]))
            if isinstance(each, Let)
            else (_Key(each.name), _Ensemble(each).run)
            for each in queries.in_computing_order(program)
        ]
        outputs = [(each.output, queries.has_whole_labels(each)) for each in queries.each_output(program)]

        def prediction(end: Terminal) -> _Compute:
            given = zip(outputs, results(end, len(outputs)), strict=True)
            parts = {output.name: _prediction(result, is_whole) for (output, is_whole), result in given}
            if len(parts) == 1:
                return parts.popitem()[1]
            return lambda values: {name: compute(values) for name, compute in parts.items()}

        self._start = _tree(restated.root, prediction)

    def predict(self, row: Mapping[str, Any]) -> Any:
        values: _Values = {name: read(row, name) for name, read in self._readers}
        for key, compute in self._steps:
            values[key] = compute(values)
        return _follow(self._start, values)(values)


class _Key(NamedTuple):
    """Where the values hold a score's prediction and numbers. Under the bare name is what tests compare."""

    name: str
    part: Literal["prediction", "number"] = "prediction"


def _prediction(result: Result, is_whole: bool) -> _Compute:
    """As Python callers get it."""
    match result:
        case Leaf(value):
            constant = int(value) if is_whole and isinstance(value, float) else value
            return lambda _: constant
        case ScoreLeaf(name):
            key = _Key(name)
            return (lambda values: int(values[key])) if is_whole else operator.itemgetter(key)
        case ComputedLeaf(expression):
            if expression is None:
                return lambda _: None
            compute, convert = compiled(expression), _CONVERTERS.get(expression.kind)
            return compute if convert is None else lambda values: convert(compute(values))
    assert_never(result)


class _Ensemble:
    def __init__(self, score: Score) -> None:
        self._score = score
        self._names = ensembles.number_names(score)
        self._keys = [_Key(name, "number") for name in self._names]
        self._divisors = ensembles.divisors(score)
        self._trees = []
        for tree in score.trees:

            def amounts(leaf: Terminal, margins: range = ensembles.margins_fed(score, tree)) -> object:
                assert isinstance(leaf, Leaf)
                return tuple(zip(margins, ensembles.contribution(score, leaf), strict=True))

            self._trees.append(_tree(tree.root, amounts))

    def run(self, values: _Values) -> Value:
        """The score's prediction. Its numbers are added to the values."""
        score = self._score
        margins = list(score.start) if score.combine == "sum" else [0.0] * len(score.start)
        for tree in self._trees:
            for margin, amount in _follow(tree, values):
                margins[margin] += amount
        if score.combine == "mean":
            margins = list(map(operator.add, map(operator.truediv, margins, self._divisors), score.start))
        if len(score.labels) > len(margins):
            margins.insert(0, -margins[0])
        numbers = margins if score.link == "identity" else _LINKS[score.link](margins)
        values.update(zip(self._names, numbers if score.link == "softmax" else margins, strict=True))
        values.update(zip(self._keys, numbers, strict=True))
        return score.labels[margins.index(max(margins))] if score.labels else numbers[0]


def to_portable(value: Value | None, kind: Kind | None = None) -> Any:
    """As `rules.portable` holds it. `kind` is needed for a missing value."""
    if value is None and kind == "number":
        return math.nan
    return value.isoformat() if isinstance(value, datetime.date) else value


def from_portable(value: Any, kind: Kind) -> Value | None:
    converted: Value | None = _CONVERTERS[kind](value) if kind in _CONVERTERS else value
    return converted


def _follow(step: _Step, values: _Values) -> Any:
    while type(step) is list:
        name, test, operand, yes, no, missing = step
        value = values[name]
        step = missing if value is None or value != value else yes if test(operand, value) else no
    return step


def _tree(root: Node, result: Callable[[Terminal], object]) -> _Step:
    def join(node: Decision, bodies: list[_Step]) -> _Step:
        step = bodies[-1]
        for branch, body in zip(node.branches[-2::-1], bodies[-2::-1], strict=True):
            assert branch.condition is not None
            step = _condition(branch.condition, body, step)
        return step

    return fold_tree(root, result, join)


def _condition(condition: Condition, yes: _Step, no: _Step) -> _Step:
    """Recurses only as deep as parentheses nest, which the language limits."""
    match condition:
        case Compare(name, op, value):
            # The constant comes first, as the set does in `contains`.
            mirrored = op.translate(str.maketrans("<>", "><"))
            return [name, _COMPARISONS[mirrored], to_portable(value), yes, no, no]
        case Member(name, values, negated):
            listed = frozenset(map(to_portable, values))
            return [name, operator.contains, listed, *((no, yes) if negated else (yes, no)), no]
        case IsMissing(name, negated):
            return [name, operator.is_, None, *((yes, yes, no) if negated else (no, no, yes))]
        case Not():
            return _condition(without_not(condition), yes, no)
        case And(operands):
            for operand in reversed(operands):
                yes = _condition(operand, yes, no)
            return yes
        case Or(operands):
            for operand in reversed(operands):
                no = _condition(operand, yes, no)
            return no
    assert_never(condition)


def _piecewise(expression: Piecewise) -> _Compute:
    def result(end: Terminal) -> _Compute:
        if isinstance(end, ComputedLeaf) and end.expression is not None:
            return compiled(end.expression)
        return compiled(Constant(end.value)) if isinstance(end, Leaf) else lambda _: missing

    missing = to_portable(None, expression.kind)
    if isinstance(expression, Lookup):
        name, entries = expression.name, {key: to_portable(value) for key, value in expression.entries}
        return lambda values: entries.get(values[name], missing)
    start = _tree(as_tree(expression), result)
    return lambda values: _follow(start, values)(values)


def compiled(expression: Expression) -> _Compute:
    """A function of the values that it reads. A stack machine: a sum can be thousands of terms deep."""
    postfix: list[tuple[Callable[..., Any], int]] = []
    """Each function with how many results it takes from the stack. One that takes none gets the values."""

    def add(part: Expression, _: list[None]) -> None:
        match part:
            case Constant(value):
                held = to_portable(value)
                postfix.append((lambda _: held, 0))
            case Reference(name):
                key = _Key(name, "number")
                postfix.append((lambda values: values.get(key, values[name]), 0))
            case Call(function, arguments):
                postfix.append((FUNCTIONS[function].scalar, len(arguments)))
            case Compare() | Member() | IsMissing() | Not() | And() | Or() | Lookup() | Cases():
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
    return compute if postfix[1:] else postfix[0][0]
