"""A computed answer as a sum with its numbers, such as "3.2 + 0.55 × 2 = 4.3".

A formula becomes a tree of `Term`s before the game. At its end, `worked_sum` fills in the numbers and leaves
out what made no difference. `sums.js.j2` does that in the page.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from treegen.emit.words.wording import Wording
from treegen.rules.ast import nodes
from treegen.rules.ast.expressions import parts
from treegen.rules.ast.functions import ARITHMETIC
from treegen.rules.ast.walk import terminals, with_terminals
from treegen.rules.syntax.literals import format_number
from treegen.rules.syntax.precedence import ATOM, SUM, Code, Spelling

_MAX_PARTS = 40
"""A longer formula is no help as one line."""
_MAX_EXPANDED = 4
"""How many `let`s deep a name is replaced by its formula."""
_ROUNDINGS = ("round", "floor", "ceil")
_CASES = "cases"


class Term(NamedTuple):
    """A part of a sum. One with no `operands` is shown as its value."""

    expression: nodes.Expression
    """It gives the term's value, or for a decision the index of the operand that applies."""
    spelling: Spelling
    """How the operands are joined, or with none, what the term is called."""
    function: str = ""
    operands: tuple[Term, ...] = ()


class WorkedSum(NamedTuple):
    in_words: str
    """It is empty if the sum names nothing."""
    in_numbers: str


class _Filled(NamedTuple):
    words: Code
    numbers: Code
    value: float | None
    is_single: bool


def sum_of(wording: Wording, formula: nodes.Expression) -> Term | None:
    """Return the terms of a rule's formula, if it gives a number and is short enough to show."""
    if formula.kind != "number" or not _is_short(formula):
        return None
    return _Terms(wording).whole(formula, _MAX_EXPANDED)


class _Terms:
    """Builds terms. It recurses, but only through formulas that are short."""

    def __init__(self, wording: Wording) -> None:
        self._formulas = wording.formulas
        self._lets = wording.named_formulas

    def whole(self, formula: nodes.Expression, levels: int) -> Term:
        """Build the terms of a formula. If it reads just one name, that name's own formula says more."""
        if isinstance(formula, nodes.Cases):
            return self._cases(formula, levels)
        read = [part for part in parts(formula) if not isinstance(part, nodes.Call | nodes.Constant)]
        return self._term(formula, levels if len(read) == 1 else 0, is_whole=True)

    def _term(self, part: nodes.Expression, levels: int, is_whole: bool) -> Term:
        if isinstance(part, nodes.Reference) and levels and part.name in self._lets:
            formula = self._lets[part.name]
            is_sum = isinstance(formula, nodes.Call | nodes.Cases | nodes.Reference)
            if is_sum and _is_short(formula) and (is_whole or _is_plain(formula)):
                return self.whole(formula, levels - 1)
        if not isinstance(part, nodes.Call) or any(each.kind != "number" for each in part.arguments):
            label = self._formulas.label(part)
            return Term(part, Spelling(label.text, label.binding))
        is_whole = is_whole and part.function in _ROUNDINGS
        operands = tuple(self._term(each, levels, is_whole) for each in part.arguments)
        return Term(part, self._formulas.spelling(part), part.function, operands)

    def _cases(self, cases: nodes.Cases, levels: int) -> Term:
        ends = list(terminals(cases.root))
        places = with_terminals(cases.root, (nodes.Leaf(float(place)) for place in range(len(ends))))
        operands = []
        for end in ends:
            formula = end.expression if isinstance(end, nodes.ComputedLeaf) else None
            # A decision that ends in `missing` has no sum to show, so any constant will do there.
            constant = nodes.Constant(end.value if isinstance(end, nodes.Leaf) else 0.0)
            operands.append(self.whole(formula or constant, levels))
        return Term(nodes.Cases(places, "number"), Spelling(""), _CASES, tuple(operands))


def _is_short(formula: nodes.Expression) -> bool:
    return next(islice(parts(formula), _MAX_PARTS, None), None) is None


def _is_plain(formula: nodes.Expression) -> bool:
    """Whether a formula can stand inside another, as it has only the four operations."""
    calls = (part for part in parts(formula) if isinstance(part, nodes.Call))
    return not isinstance(formula, nodes.Cases) and all(call.function in ARITHMETIC for call in calls)


def tidy(number: float, digits: int = 15) -> float:
    """Drop the last digits, which binary arithmetic fills with noise."""
    return float(f"{number:.{digits}g}") + 0.0


def worked_sum(
    wording: Wording, term: Term, answer: float, value_of: Callable[[nodes.Expression], float | None]
) -> WorkedSum | None:
    """Write the sum behind an answer. There is none if it comes down to a single number."""
    term = _applying(term, value_of)
    rounding = term.function if term.function in _ROUNDINGS else None
    filled = _fill(term.operands[0] if rounding else term, value_of)
    if filled.value is None:
        return None
    result, unrounded = format_number(answer), tidy(filled.value, 12)
    steps = [] if filled.is_single else [filled.numbers.text]
    if rounding and unrounded != tidy(answer, 12):
        result = wording.words.rounded_to[rounding].format(format_number(unrounded), result)
    elif filled.is_single:
        return None
    in_words = "" if filled.words.text == filled.numbers.text else filled.words.text
    return WorkedSum(in_words, " = ".join([*steps, result]))


def _applying(term: Term, value_of: Callable[[nodes.Expression], float | None]) -> Term:
    """Follow any decisions to the term that gives the value."""
    while term.function == _CASES:
        term = term.operands[int(value_of(term.expression) or 0)]
    return term


def _fill(term: Term, value_of: Callable[[nodes.Expression], float | None]) -> _Filled:
    term = _applying(term, value_of)
    value = value_of(term.expression)
    if not term.operands:
        text = "" if value is None else format_number(tidy(value))
        numbers = Code(text, SUM if text.startswith("-") else ATOM)
        return _Filled(Code(term.spelling.pattern, term.spelling.binding), numbers, value, is_single=True)
    operands = [_fill(operand, value_of) for operand in term.operands]
    if only := _only_operand(term.function, operands, value):
        return only
    words = term.spelling.of([operand.words for operand in operands])
    return _Filled(words, term.spelling.of([operand.numbers for operand in operands]), value, is_single=False)


def _only_operand(function: str, operands: list[_Filled], value: float | None) -> _Filled | None:
    """Return the operand that is all there is to a term: the others add 0, multiply by 1 or go unused."""
    first, last = operands[0], operands[-1]
    if function == "coalesce":
        return next((operand for operand in operands if operand.value is not None), last)
    if function in _ROUNDINGS and value is not None and first.value is not None:
        return first if tidy(first.value, 12) == tidy(value, 12) else None
    if function in ("+", "-") and last.is_single and last.value == 0:
        return first
    if function == "+" and first.is_single and first.value == 0:
        return last
    # A quantity that happens to be 1 stays, or a rate would seem to be added as it is.
    if function in ("*", "/") and last.words.text == "1":
        return first
    return last if function == "*" and first.words.text == "1" else None
