"""Wording a rule's answer, and listing the rules beside their figures."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, assert_never

from treegen.display import Grid, as_json
from treegen.rules.ast import nodes
from treegen.rules.ast.expressions import computed
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import plain_value


def has_unlisted_classes(program: Program) -> bool:
    """Whether a computed answer may be a value that the file does not list."""
    output = program.output
    return output.values is None and output.kind in ("text", "date") and any(computed(program.root))


def class_text(label: Value | None) -> str:
    return "(no answer)" if label is None else plain_value(label)


class ClassNames(NamedTuple):
    """What a table calls each true class and each answer. Only a policy's answers are not classes."""

    outcome: Callable[[Value], str] = plain_value
    answer: Callable[[Value | None], str] = class_text


AS_WRITTEN = ClassNames()


def rule_table(
    rules: Sequence[tuple[int, nodes.Rule, int]], titles: Sequence[str], figures: Sequence[Sequence[str]]
) -> Grid:
    """Lay out each rule, given with its number and rows, with its own figures under these titles."""
    lines = [
        [str(number), str(rule.at.line or "-"), f"{rows:,}", *own, answer_text(rule)]
        for (number, rule, rows), own in zip(rules, figures, strict=True)
    ]
    return Grid(["rule", "line", "rows", *titles, "answer"], lines, {3 + len(titles)})


def rule_entry(number: int, rule: nodes.Rule) -> dict[str, Any]:
    """Return the rule's place, what it returns and its reason, as fields of JSON."""
    return {"rule": number, "line": rule.at.line or None, **_answer_entry(rule)}


def answer_text(rule: nodes.Rule) -> str:
    """Word what the rule returns, and its reason."""
    return _answer(rule) + (f" ({rule.reason})" if rule.reason else "")


def _answer_entry(rule: nodes.Rule) -> dict[str, Any]:
    if isinstance(rule, nodes.ScoreLeaf):
        return {"score": rule.name, "reason": rule.reason}
    if isinstance(rule, nodes.ComputedLeaf) and rule.expression is not None:
        return {"formula": _answer(rule), "reason": rule.reason}
    return {"answer": as_json(rule.value) if isinstance(rule, nodes.Leaf) else None, "reason": rule.reason}


def _answer(rule: nodes.Rule) -> str:
    match rule:
        case nodes.Leaf():
            return plain_value(rule.value)
        case nodes.ScoreLeaf():
            return f"score {rule.name}"
        case nodes.ComputedLeaf() if rule.expression is not None:
            return format_expression(rule.expression, {})
        case nodes.ComputedLeaf() | nodes.Guard():
            return "no answer"
        case nodes.MultiLeaf():
            return ", ".join(map(_answer, rule.results))
    assert_never(rule)
