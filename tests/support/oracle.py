"""The meaning of a rule file, written naively from the language reference, one row at a time."""

import operator

from tests.support import policies
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import atoms
from treegen.rules.runtime.ensembles import exp, number_names

COMPARE = policies.COMPARISONS
MEANINGS = {name: meaning for functions in policies.FUNCTIONS.values() for name, _, meaning in functions}
MEANINGS |= COMPARE | policies.OPERATORS | {"negate": operator.neg}


def compute(expression, values):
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
    arguments = [compute(each, values) for each in expression.arguments]
    if expression.function == "coalesce":
        return next((each for each in arguments if each is not None), None)
    result = None if None in arguments else MEANINGS[expression.function](*arguments)
    return None if result != result else result


def returned(result, values):
    if isinstance(result, nodes.ComputedLeaf):
        return result.expression and policies.unsigned(compute(result.expression, values))
    return values[result.name, "answer"] if isinstance(result, nodes.ScoreLeaf) else result.value


def truth(condition, values):
    """True, False, or None for unknown."""
    match condition:
        case nodes.IsMissing(name, negated):
            return (values.get(name) is None) != negated
        case nodes.Compare(name, op, value):
            return None if values.get(name) is None else COMPARE[op](values[name], value)
        case nodes.Member(name, listed, negated):
            return None if values.get(name) is None else (values[name] in listed) != negated
        case nodes.Not(operand):
            inner = truth(operand, values)
            return None if inner is None else not inner
    results = [truth(operand, values) for operand in condition.operands]
    decisive = isinstance(condition, nodes.Or)
    return decisive if decisive in results else None if None in results else not decisive


def reach(node, values):
    while isinstance(node, nodes.Decision):
        node = next(b.body for b in node.branches if b.condition is None or truth(b.condition, values))
    return node


def score_numbers(score, values):
    """The margins, one for each label, and the numbers that the link makes of them."""
    totals = list(score.start) if score.combine == "sum" else [0.0] * len(score.start)
    feeding = [0] * len(totals)
    for tree in score.trees:
        leaf = reach(tree.root, values)
        if score.labels and score.link == "identity":
            added = dict(enumerate(leaf.probabilities(score.labels)))
        else:
            added = {0 if tree.label is None else score.labels.index(tree.label): leaf.value}
        for margin, amount in added.items():
            totals[margin] += amount
            feeding[margin] += 1
    if score.combine == "mean":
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


def _named_values(program, row):
    values = dict(row)
    for let in program.lets:
        values[let.name] = compute(let.expression, values)
    for score in program.scores:
        margins, numbers = score_numbers(score, values)
        values.update(zip(number_names(score), numbers, strict=True))
        values[score.name, "answer"] = (
            score.labels[margins.index(max(margins))] if score.labels else numbers[0]
        )
    return values


def score_probabilities(program, row, labels):
    """By label, if the row takes its probabilities from a score. The program's lets read no score."""
    values, node, tested = _named_values(program, row), program.root, []
    while isinstance(node, nodes.Decision):
        for condition, body in ((branch.condition, branch.body) for branch in node.branches):
            read = {atom.name for atom in atoms(condition)} if condition else set()
            tested[:0] = [score for score in program.scores if read.intersection(number_names(score))]
            if condition is None or truth(condition, values):
                node = body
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


def answer(program, row):
    """The value and the terminal that gave it."""
    values = _named_values(program, row)
    terminal, names = reach(program.root, values), [each.name for each in program.outputs]
    if isinstance(terminal, nodes.Guard):
        return dict.fromkeys(names) if names[1:] else None, terminal
    if isinstance(terminal, nodes.MultiLeaf):
        return {
            name: returned(each, values) for name, each in zip(names, terminal.results, strict=True)
        }, terminal
    return returned(terminal, values), terminal
