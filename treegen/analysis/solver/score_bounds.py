"""The least and greatest value that an ensemble's numbers can have."""

from treegen.analysis.solver.domains import Interval
from treegen.rules.ast.nodes import Leaf, Program, Score
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime import ensembles

# `exp` is not promised to be monotone in its last bit.
_SLACK = 1e-9


def score_bounds(program: Program) -> dict[str, Interval]:
    """Bound each number of a score that a condition can test. It need not reach its bounds."""
    return {
        name: interval
        for score in program.scores
        for name, interval in zip(ensembles.number_names(score), _number_bounds(score), strict=True)
    }


def _number_bounds(score: Score) -> list[Interval]:
    if score.link == "softmax":
        return [(0.0, 1.0)] * len(score.labels)
    margins = list(zip(_extreme_margins(score, 0), _extreme_margins(score, -1), strict=True))
    if len(margins) < len(score.labels):
        margins.insert(0, (-margins[0][1], -margins[0][0]))
    link = ensembles.MONOTONE_LINKS.get(score.link)
    if link is None:
        return margins
    ceiling = 1.0 if score.link == "sigmoid" else float("inf")
    return [(link(low) * (1 - _SLACK), min(ceiling, link(high) * (1 + _SLACK))) for low, high in margins]


def _extreme_margins(score: Score, end: int) -> list[float]:
    """Return the margins if every tree gave its least (`end` is 0) or greatest (-1) leaf.

    Rounding keeps sums in order, so these bound all the others.
    """
    totals = list(score.start) if score.combine == "sum" else [0.0] * len(score.start)
    for tree in score.trees:
        leaves = [
            ensembles.contribution(score, leaf) for leaf in terminals(tree.root) if isinstance(leaf, Leaf)
        ]
        for margin, values in zip(ensembles.margins_fed(score, tree), zip(*leaves, strict=True), strict=True):
            totals[margin] += sorted(values)[end]
    if score.combine == "sum":
        return totals
    return [
        total / n + start
        for total, n, start in zip(totals, ensembles.divisors(score), score.start, strict=True)
    ]
