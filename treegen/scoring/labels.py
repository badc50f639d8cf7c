"""Choosing the positive class, and wording a rule's answer."""

from collections import Counter
from typing import Any, assert_never

from treegen.display import as_json
from treegen.errors import TreegenError
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import computed
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.options import find_label
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import BOOLEAN_WORDS, plain_value


def has_unlisted_classes(program: Program) -> bool:
    """Whether a computed answer may be a value that the file does not list."""
    output = program.output
    return output.values is None and output.kind in ("text", "date") and any(computed(program.root))


def positive_class(program: Program, given: object) -> Value | None:
    """Return the class that rates and cut-offs are about: the one given, or else one of two by default.

    The default is the costlier, a yes or "bad", the rarer in training, or else the second. The table plays
    no part, so that the figures of one month can be compared with the next.
    """
    if given is not None:
        return find_label("positive", given, queries.labels(program), TreegenError)
    if len(known := queries.labels(program)) != 2:
        return None
    costs, counts = dict(program.output.costs), Counter[Value]()
    for rule in queries.rules(program):
        if isinstance(rule, nodes.Leaf) and rule.counts:
            counts.update(dict(rule.counts))

    def rank(label: Value) -> tuple[float, bool, float]:
        word = plain_value(label).lower()
        return costs.get(label, 1), BOOLEAN_WORDS.get(word, word == "bad"), -counts[label]

    return max(reversed(known), key=rank)


def answer_text(rule: nodes.Rule) -> str:
    """Word what the rule returns, and its reason."""
    return _answer(rule) + (f" ({rule.reason})" if rule.reason else "")


def answer_entry(rule: nodes.Rule) -> dict[str, Any]:
    """Return what the rule returns, and its reason, as fields of JSON."""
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
