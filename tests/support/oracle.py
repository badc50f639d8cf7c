"""Says what a rule program means, one row at a time, written naively from the language reference.

It reads the fields of treegen's nodes. Of treegen's code it runs only `in_decimals`, which says where numbers
are settled, and which `money.py` holds to exact fractions. A missing value is None.
"""

import datetime
import math
import operator
import string
from functools import lru_cache
from typing import NamedTuple

from treegen.rules.ast import nodes
from treegen.rules.runtime.decimals import in_decimals

COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": lambda a, b: a / b if b else None}


def rounded(x, n=0.0):
    """Rounds by the formula in the language reference, with its letters."""
    s = 10.0**n
    y = abs(x) * s
    return x if y >= 2**52 else math.copysign(math.floor(y + (0.5 + min(y * 2**-50, 2**-10))) / s, x)


def settled(x, m):
    """Settles by the formula in the language reference, with its letters."""
    if x is None or m is None or m >= 1e12:
        return x
    s = 1e10 if m < 1e4 else 1e8 if m < 1e6 else 1e6 if m < 1e9 else 1e3
    d = math.floor(x * s + 0.5) / s
    return d if abs(x - d) * 2**50 <= m else x


def whole(function):
    """Makes `math.floor` or `math.ceil` return a float, and keep an infinity."""
    return lambda x: x if math.isinf(x) else float(function(x))


# By the type of the result: the name, the types of the arguments, and the meaning for known arguments.
FUNCTIONS = {
    "number": [
        ("abs", ["number"], abs),
        ("floor", ["number"], whole(math.floor)),
        ("ceil", ["number"], whole(math.ceil)),
        ("sqrt", ["number"], lambda x: None if x < 0 else math.sqrt(x)),
        ("round", ["number"], rounded),
        ("round", ["number", "digits"], rounded),
        ("min", ["number"] * 2, min),
        ("max", ["number"] * 3, max),
        ("length", ["text"], lambda t: float(len(t))),
        ("days", ["date"] * 2, lambda a, b: float((b - a).days)),
        ("years", ["date"] * 2, lambda a, b: float(b.year - a.year - ((b.month, b.day) < (a.month, a.day)))),
        ("year", ["date"], lambda d: float(d.year)),
        ("month", ["date"], lambda d: float(d.month)),
        ("day", ["date"], lambda d: float(d.day)),
        ("weekday", ["date"], lambda d: float(d.isoweekday())),
    ],
    "text": [
        ("lower", ["text"], lambda t: "".join(c.lower() if c in string.ascii_letters else c for c in t)),
        ("upper", ["text"], lambda t: "".join(c.upper() if c in string.ascii_letters else c for c in t)),
        ("trim", ["text"], lambda t: t.strip(" ")),
    ],
    "boolean": [
        ("contains", ["text"] * 2, operator.contains),
        ("starts_with", ["text"] * 2, str.startswith),
        ("ends_with", ["text"] * 2, str.endswith),
    ],
    "date": [("min", ["date"] * 2, min), ("max", ["date"] * 2, max)],
}
MEANINGS = {name: meaning for functions in FUNCTIONS.values() for name, _, meaning in functions}
MEANINGS |= COMPARISONS | OPERATORS | {"negate": operator.neg}


# Expressions, conditions and decisions.


def compute(expression, values):
    """Returns the value of an expression, given the values of the names."""
    match expression:
        case nodes.Constant(value):
            return value
        case nodes.Reference(name):
            return values.get(name)
        case nodes.Lookup(name, entries):
            return dict(entries).get(values.get(name))
        case nodes.Cases(root):
            return returned(reach(root, values), values)
        case nodes.Boolean():
            return truth(expression, values)
    arguments = [compute(argument, values) for argument in expression.arguments]
    if expression.function == "coalesce":
        return next((argument for argument in arguments if argument is not None), None)
    if expression.function == "as_decimal":
        return settled(arguments[0], arguments[-1] and abs(arguments[-1]))
    result = None if None in arguments else MEANINGS[expression.function](*arguments)
    return None if isinstance(result, float) and math.isnan(result) else result


def returned(result, values):
    """Returns what a `return` gives one output."""
    if isinstance(result, nodes.ComputedLeaf):
        value = None if result.expression is None else compute(result.expression, values)
        return value + 0.0 if isinstance(value, float) else value  # A computed zero has no sign.
    return values[result.name, "answer"] if isinstance(result, nodes.ScoreLeaf) else result.value


def truth(condition, values):
    """Returns True, False, or None for unknown."""
    match condition:
        case nodes.IsMissing(name, negated):
            return (values.get(name) is None) != negated
        case nodes.Compare(name, op, value):
            return None if values.get(name) is None else COMPARISONS[op](values[name], value)
        case nodes.Member(name, listed, negated):
            return None if values.get(name) is None else (values[name] in listed) != negated
        case nodes.Not(operand):
            inner = truth(operand, values)
            return None if inner is None else not inner
    results = [truth(operand, values) for operand in condition.operands]
    decisive = isinstance(condition, nodes.Or)
    return decisive if decisive in results else None if None in results else not decisive


def is_taken(branch, values):
    """Says whether a row that has come to this branch takes it."""
    if isinstance(branch.body, nodes.Guard):  # The branch's own condition is one that treegen derived.
        return truth(branch.body.condition, values) is not True
    return branch.condition is None or truth(branch.condition, values) is True


def reach(node, values):
    """Returns the rule or the guard at which a row ends."""
    while isinstance(node, nodes.Decision):
        node = next(branch.body for branch in node.branches if is_taken(branch, values))
    return node


def names_tested(condition):
    match condition:
        case None:
            return set()
        case nodes.Not(operand):
            return names_tested(operand)
        case nodes.And(operands) | nodes.Or(operands):
            return set().union(*map(names_tested, operands))
    return {condition.name}


# Scores.


def exp(x):
    """Returns the language's own e ** x. The order of its steps decides the last bit, so it is treegen's."""
    x = max(-700.0, min(700.0, x))
    twos = math.floor(x / math.log(2) + 0.5)
    # The two constants are ln 2 rounded up to a short float, and what that rounding added.
    high, low = x - twos * 0.6931471806019545, twos * 4.2009150726810846e-11
    rest, series = high + low, 1.0
    for power in range(13, 2, -1):
        series = series * rest / power + 1.0
    return math.ldexp(1.0 + (high + (series * rest / 2.0 * rest + low)), twos)


def label_text(label):
    """Spells a label as it stands in the name `SCORE_LABEL`."""
    if isinstance(label, bool):
        return "true" if label else "false"
    if isinstance(label, float):
        digits, _, exponent = repr(label).partition("e")
        return digits.removesuffix(".0") + (f"e{int(exponent)}" if exponent else "")
    return label.isoformat() if isinstance(label, datetime.date) else label


def number_names(score):
    """Returns the names by which conditions test a score."""
    return [f"{score.name}_{label_text(label)}" for label in score.labels] or [score.name]


def votes(leaf, labels):
    """Returns each label's share of a leaf's counts. Without counts, the returned value has it all."""
    counts = dict(leaf.counts or ())
    if not any(counts.values()):
        counts = {leaf.value: 1.0}
    return [counts.get(label, 0.0) / math.fsum(counts.values()) for label in labels]


def score_numbers(score, values):
    """Returns the margins, one for each label, and the numbers that the link makes of them."""
    totals = list(score.start) if score.combine == "sum" else [0.0] * len(score.start)
    feeding = [0] * len(totals)
    for tree in score.trees:
        leaf = reach(tree.root, values)
        if score.labels and score.link == "identity":
            added = dict(enumerate(votes(leaf, score.labels)))
        else:
            added = {0 if tree.label is None else score.labels.index(tree.label): leaf.value}
        for margin, amount in added.items():
            totals[margin] += amount
            feeding[margin] += 1
    if score.formulas:
        low, high = (0.0, 1.0) if score.labels and score.link == "identity" else (-1e299, 1e299)
        totals = [min(high, max(low, compute(formula, values) or 0.0)) for formula in score.formulas]
    elif score.combine == "mean":
        totals = [t / max(n, 1) + s for t, n, s in zip(totals, feeding, score.start, strict=True)]
    margins = [-totals[0], totals[0]] if len(score.labels) > len(totals) else totals

    if score.link == "softmax":
        shares = [exp(margin - max(margins)) for margin in margins]
        total = 0.0
        for share in shares:
            total += share
        return margins, [share / total for share in shares]
    link = {"identity": float, "exp": exp, "sigmoid": lambda x: 1 / (1 + exp(-x))}[score.link]
    return margins, [link(margin) for margin in margins]


_as_computed = lru_cache(maxsize=8)(in_decimals)


def _named_values(program, row):
    values = {name: None for score in program.scores for name in number_names(score)} | dict(row)
    # Formulas and `let`s read each other with no cycle, so each round settles at least one more score.
    has_formulas = any(score.formulas for score in program.scores)
    for _ in range(1 + len(program.scores) if has_formulas else 1):
        for let in _as_computed(program).lets:
            values[let.name] = compute(let.expression, values)
        for score in program.scores:
            margins, numbers = score_numbers(score, values)
            values.update(zip(number_names(score), numbers, strict=True))
            values[score.name, "answer"] = (
                score.labels[margins.index(max(margins))] if score.labels else numbers[0]
            )
    return values


def score_probabilities(program, row, labels):
    """Returns the probabilities by label if the row takes them from a score. No `let` may read a score."""
    values, node, tested = _named_values(program, row), program.root, []
    while isinstance(node, nodes.Decision):
        for branch in node.branches:
            read = names_tested(branch.condition)
            tested[:0] = [score for score in program.scores if read.intersection(number_names(score))]
            if is_taken(branch, values):
                node = branch.body
                break
    if isinstance(node, nodes.ScoreLeaf):
        fitting = [score for score in program.scores if score.name == node.name]
    elif any(count for _, count in node.counts or ()):
        fitting = []
    else:
        fitting = [score for score in tested if node.value in score.labels and {*score.labels} <= {*labels}]
    if not fitting:
        return None
    shares = zip(fitting[0].labels, map(values.get, number_names(fitting[0])), strict=True)
    return dict.fromkeys(labels, 0.0) | dict(shares)


# Whole programs.


class Decided(NamedTuple):
    outputs: dict
    rule: int
    reason: str | None


def _outputs_and_ending(program, row):
    values = _named_values(program, row)
    ending, names = reach(program.root, values), [output.name for output in program.outputs]
    if isinstance(ending, nodes.Guard):
        return dict.fromkeys(names), ending
    rule = reach(_as_computed(program).root, values)
    results = rule.results if isinstance(rule, nodes.MultiLeaf) else [rule]
    return {name: returned(result, values) for name, result in zip(names, results, strict=True)}, ending


def answer(program, row):
    """Returns the prediction, by name if there are several outputs, and the rule or guard that gave it."""
    outputs, ending = _outputs_and_ending(program, row)
    return outputs if len(outputs) > 1 else outputs[program.outputs[0].name], ending


def _rules(node):
    if isinstance(node, nodes.Decision):
        for branch in node.branches:
            yield from _rules(branch.body)
    elif not isinstance(node, nodes.Guard):
        yield node


def decide(program, row):
    """Returns the outputs by name, the number of the rule (0 for a guard) and the reason."""
    outputs, ending = _outputs_and_ending(program, row)
    numbers = {id(rule): number for number, rule in enumerate(_rules(program.root), start=1)}
    return Decided(outputs, numbers.get(id(ending), 0), ending.reason)
