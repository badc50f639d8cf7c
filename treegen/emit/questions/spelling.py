"""Noticing a typed text that differs from a tested one only in case or spaces.

`controls.js.j2` does the same in the page.
"""

import unicodedata
from typing import NamedTuple

from treegen.emit.questions.plan import Plan
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Call, Constant, Expression, Reference

_PARTIAL_TESTS = ("starts_with", "ends_with", "contains")


class TestedTexts(NamedTuple):
    """The texts that the rules look for in an input."""

    whole: list[str]
    partial: list[tuple[str, str]]
    """Each with the function that looks for it."""


def texts_tested(plan: Plan, name: str) -> TestedTexts:
    """List the texts that an input is tested for, as it is or trimmed."""
    names = [name]

    def is_input(expression: Expression) -> bool:
        while isinstance(expression, Call) and expression.function == "trim":
            expression = expression.arguments[0]
        return isinstance(expression, Reference) and expression.name in names

    for let in plan.lets.values():
        if is_input(let.expression):
            names.append(let.name)
    axes = plan.wording.space.axes
    tested = TestedTexts(
        [text for each in names if each in axes for text in plan.wording.categories(each)], []
    )
    for part in queries.used_expressions(plan.program):
        match part:
            case Call(function, (subject, Constant(str(text)))) if function in _PARTIAL_TESTS:
                if text and is_input(subject):
                    tested.partial.append((function, text))
    return tested


def likely_meant(text: str, tested: TestedTexts) -> str | None:
    """Return the text as the rules spell it, if that differs."""
    if text in tested.whole:
        return None
    for candidate in tested.whole:
        if _loosely(candidate) == _loosely(text):
            return candidate
    respelled = []
    for function, part in tested.partial:
        last = len(text) - len(part)
        starts = {"starts_with": [0], "ends_with": [max(last, 0)], "contains": range(last + 1)}[function]
        for start in starts:
            if text[start : start + len(part)].lower() == part.lower():
                respelled.append(text[:start] + part + text[start + len(part) :])
    return respelled[0] if respelled and text not in respelled else None


def _loosely(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).lower().split())
