"""The colours of classes and actions, which are the same in the picture, the page and the report's plots."""

from collections import Counter

from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program, Value
from treegen.rules.options import positive_class

# The colour-blind-safe palette of Okabe and Ito, then darker colours from Paul Tol's.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288", "#882255")
BLUE, ORANGE = PALETTE[:2]


def class_colours(program: Program, positive: object = None) -> dict[Value, str]:
    """Give a colour to each class of a program with one output, or to each outcome of a policy of actions.

    No colour stands for two classes, so only the commonest in training get one if there are too many.
    Of two classes, the positive one is orange.
    """
    classes = queries.outcomes(program)
    if len(classes) == 2:
        rated = positive_class(program, positive)
        return {label: ORANGE if label == rated else BLUE for label in classes}
    counts = Counter[Value]()
    for rule in queries.rules(program):
        if isinstance(rule, Leaf):
            counts.update(dict(rule.counts or [(rule.value, rule.support or 0.0)]))
    rated = None if positive is None else positive_class(program, positive)
    commonest = sorted(classes, key=lambda label: (label != rated, -counts[label]))[: len(PALETTE)]
    return dict(zip((label for label in classes if label in commonest), PALETTE, strict=False))
