"""The arithmetic of ensembles, which every target repeats step for step.

A score keeps one *margin* per entry of `start`:

| Labels | Link | Margins | Each tree |
| --- | --- | --- | --- |
| none | identity, sigmoid, exp | one | returns a number |
| two | sigmoid | one, for the second label; the first has its negative | returns a number |
| any | softmax; sigmoid with three or more | one per label | returns a number, for its `label` |
| any | identity (a mean) | one per label | returns a label, and adds its leaf's probabilities |

A `sum` begins at `start` and adds the trees in file order. A `mean` begins at 0, adds the trees in file
order, divides by the number of trees that feed the margin and then adds `start`. Margins are always finite.
A score with formulas has no trees, and `margin_expressions` gives its margins.
The prediction of a score with labels is the first label with the largest margin.
"""

import math
import struct
from collections.abc import Callable, Iterable, Sequence

from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import all_of, any_of, map_atoms, negate
from treegen.rules.ast.expressions import rewritten_program
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.portable import operations
from treegen.rules.syntax.literals import plain_value

EXP_LIMIT = 700.0
"""Arguments of `exp` are clamped to this either way, since some engines raise on overflow and underflow."""
# With these four, NumPy and SQL repeat the steps of `portable.operations._exponential`.
LN2, LN2_HIGH, LN2_LOW = 0.6931471805599453, 0.6931471806019545, 4.2009150726810846e-11
SERIES_DIVISORS = range(13, 2, -1)
MARGIN_LIMIT = 1e300
"""No margin may reach this."""
MAX_FORMULA = 1e299
"""A formula's margin is clamped to this either way, to stay below that limit."""
_SLACK = 1e-9
"""The share by which the bounds of a linked score are widened, for rounding."""


def largest_margin(starts: Sequence[float], roots: Iterable[nodes.Node]) -> float:
    """Return a bound on the size of any sum of these trees. A leaf with counts is a class, not an amount."""

    def largest_leaf(root: nodes.Node) -> float:
        leaves = (leaf for leaf in terminals(root) if isinstance(leaf, nodes.Leaf) and leaf.counts is None)
        return max((abs(leaf.value) for leaf in leaves if isinstance(leaf.value, float)), default=0.0)

    return max(map(abs, starts)) + sum(map(largest_leaf, roots))


def margin_count(link: nodes.Link, labels: Sequence[Value]) -> int:
    return 1 if not labels or (link == "sigmoid" and len(labels) == 2) else len(labels)


def is_vote(score: nodes.Score) -> bool:
    """Whether the margins are probabilities: any trees return labels, as a classifying forest's do."""
    return bool(score.labels) and score.link == "identity"


def number_names(score: nodes.Score) -> tuple[str, ...]:
    """Return what conditions can test: the score's name, or `NAME_LABEL` for each label's probability."""
    return tuple(f"{score.name}_{plain_value(label)}" for label in score.labels) or (score.name,)


def formula_bounds(score: nodes.Score) -> tuple[float, float]:
    """Return the least and the greatest margin that a formula of this score can give."""
    return (0.0, 1.0) if is_vote(score) else (-MAX_FORMULA, MAX_FORMULA)


def margin_expressions(score: nodes.Score) -> list[nodes.Expression]:
    """Return the score's formulas, clamped to their bounds. The NaN that infinities can give counts as 0."""
    low, high = map(nodes.Constant, formula_bounds(score))
    known = (nodes.Call("coalesce", (formula, nodes.Constant(0.0))) for formula in score.formulas)
    return [nodes.Call("max", (low, nodes.Call("min", (high, number)))) for number in known]


def margins_fed(score: nodes.Score, tree: nodes.Tree) -> range:
    if is_vote(score):
        return range(len(score.labels))
    margin = 0 if tree.label is None else score.labels.index(tree.label)
    return range(margin, margin + 1)


def contribution(score: nodes.Score, leaf: nodes.Leaf) -> tuple[float, ...]:
    """Return what the leaf adds to each of its tree's `margins_fed`."""
    if is_vote(score):
        return leaf.probabilities(score.labels)
    assert isinstance(leaf.value, float)
    return (leaf.value,)


def divisors(score: nodes.Score) -> list[int]:
    """Count the trees that feed each margin, by which a mean divides."""
    counts = [0] * len(score.start)
    for tree in score.trees:
        for margin in margins_fed(score, tree):
            counts[margin] += 1
    return [max(count, 1) for count in counts]


def number_bounds(score: nodes.Score) -> list[tuple[float, float]]:
    """Bound each of the score's `number_names`. It need not reach its bounds."""
    if score.link == "softmax":
        return [(0.0, 1.0)] * len(score.labels)
    margins = list(zip(_extreme_margins(score, 0), _extreme_margins(score, -1), strict=True))
    if len(margins) < len(score.labels):
        margins.insert(0, (-margins[0][1], -margins[0][0]))
    link = MONOTONE_LINKS.get(score.link)
    if link is None:
        return margins
    ceiling = 1.0 if score.link == "sigmoid" else float("inf")
    return [(link(low) * (1 - _SLACK), min(ceiling, link(high) * (1 + _SLACK))) for low, high in margins]


def _extreme_margins(score: nodes.Score, end: int) -> list[float]:
    """Return the margins if every tree gave its least (`end` is 0) or greatest (-1) leaf.

    Rounding keeps sums in order, so these bound all the others.
    """
    if score.formulas:
        return [formula_bounds(score)[end]] * len(score.formulas)
    totals = list(score.start) if score.combine == "sum" else [0.0] * len(score.start)
    for tree in score.trees:
        leaves = [contribution(score, leaf) for leaf in terminals(tree.root) if isinstance(leaf, nodes.Leaf)]
        for margin, values in zip(margins_fed(score, tree), zip(*leaves, strict=True), strict=True):
            totals[margin] += sorted(values)[end]
    if score.combine == "sum":
        return totals
    return [total / n + start for total, n, start in zip(totals, divisors(score), score.start, strict=True)]


def exp(margin: float) -> float:
    """Return e to the margin, within one unit in the last place. It never falls as the margin rises."""
    return operations._exponential(margin)


def sigmoid(margin: float) -> float:
    return 1.0 / (1.0 + exp(-margin))


# Softmax is exp(margin - largest margin) over the total of those, added in label order.
MONOTONE_LINKS: dict[nodes.Link, Callable[[float], float]] = {"sigmoid": sigmoid, "exp": exp}


def on_margins(program: Program) -> Program:
    """Restate each test of a sigmoid or exp score as a test of its margin.

    SQL engines differ in the last bit of `EXP`, but not in addition, so this is how every target branches.
    In the result a *test* of such a name reads the margin, while a `Reference` still reads the number.
    """
    links = {name: MONOTONE_LINKS.get(score.link) for score in program.scores for name in number_names(score)}
    if not any(links.values()):
        return program

    def restate(atom: nodes.Atom) -> nodes.Condition:
        link = links.get(atom.name)
        if link is None or isinstance(atom, nodes.IsMissing):
            return atom
        return on_argument(atom, link, MARGIN_LIMIT)

    return rewritten_program(
        program, lambda part: map_atoms(part, restate) if isinstance(part, nodes.Condition) else part
    )


def on_argument(
    atom: nodes.Compare | nodes.Member,
    rising: Callable[[float], float],
    limit: float,
    *,
    as_written: bool = False,
) -> nodes.Condition:
    """Restate a test of `rising(x)`, which never falls, as a test of x. No x is beyond `limit` either way.

    The result tests with `<` and `>=`, or if `as_written` keeps the operators and the constant's name.
    """
    name, alias = atom.name, atom.alias if as_written else None

    def compared(op: nodes.Comparison, value: Value) -> nodes.Compare:
        assert isinstance(value, float)
        if op in ("<", ">="):
            return nodes.Compare(name, op, first_float(lambda x: rising(x) >= value, -limit, limit), alias)
        passing = first_float(lambda x: rising(x) > value, -limit, limit)
        if as_written:
            return nodes.Compare(name, op, math.nextafter(passing, -math.inf), alias)
        return nodes.Compare(name, "<" if op == "<=" else ">=", passing)

    def equal_to(value: Value) -> nodes.Condition:
        low, high = compared(">=", value), compared("<=", value)
        if as_written and low.value == high.value:
            return nodes.Compare(name, "==", low.value, alias)
        return all_of([low, high])

    if isinstance(atom, nodes.Compare) and atom.op not in ("==", "!="):
        return compared(atom.op, atom.value)
    if isinstance(atom, nodes.Member):
        values, negated = atom.values, atom.negated
    else:
        values, negated = (atom.value,), atom.op == "!="
    equal = any_of(map(equal_to, values))
    return negate(equal) if negated else equal


def first_float(holds: Callable[[float], bool], low: float, high: float) -> float:
    """Find the least float from `low` on where a false-then-true predicate holds, or else give `high`."""
    below, above = rank(low), rank(high)
    while below < above:
        middle = (below + above) // 2
        if holds(ranked(middle)):
            above = middle
        else:
            below = middle + 1
    return ranked(below)


def rank(number: float) -> int:
    """Number a float, so that consecutive floats have consecutive ranks."""
    bits: int = struct.unpack("<q", struct.pack("<d", abs(number)))[0]
    return -bits if number < 0 else bits


def ranked(place: int) -> float:
    """Return the float that has this `rank`."""
    return math.copysign(struct.unpack("<d", struct.pack("<q", abs(place)))[0], place)
