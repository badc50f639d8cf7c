"""The colours of classes and actions, which are the same in the picture, the page and the report's plots."""

from collections import Counter
from collections.abc import Collection

from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program, Value
from treegen.rules.options import positive_class

# The colour-blind-safe palette of Okabe and Ito, then darker colours from Paul Tol's.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288", "#882255")
BLUE, ORANGE = PALETTE[:2]
_FOR_ACTIONS = ("#56b4e9", "#332288", "#882255", "#cc79a7", "#d55e00", "#f0e442")
"""There is no green, which would make a refusal look like an approval."""
WHITE, GREY, INK = "#ffffff", "#8894a2", "#1c2430"
_FULLEST = {ORANGE: 0.75, "#56b4e9": 0.8, "#f0e442": 0.8, INK: 0.4}
_USUAL_FULLEST = 0.5
"""How much of a colour its darkest shade has. `INK` keeps a contrast of 4.5 on each."""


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


def action_colours(program: Program, taken: Collection[str]) -> dict[Value, str]:
    """Give a policy's actions colours that its outcomes have not `taken`, as far as they go."""
    free = (colour for colour in _FOR_ACTIONS if colour not in taken)
    return dict(zip(queries.labels(program), free, strict=False))


def shade(colour: str, level: float) -> str:
    """Mix a colour with white, from none of it at level 0 to its darkest shade at 1."""
    amount = level * _FULLEST.get(colour, _USUAL_FULLEST)
    return "#" + bytes(round(255 - amount * (255 - part)) for part in bytes.fromhex(colour[1:])).hex()
