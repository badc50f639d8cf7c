"""What each band of a scorecard costs, against its input's neutral points. The arithmetic is exact."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, lowest_bit
from treegen.analysis.solver.formulas import Within
from treegen.emit.points import Band, Characteristic, PointsTable, leaf_points
from treegen.emit.reasons.directions import Direction
from treegen.emit.totals import on_paper
from treegen.emit.words.wording import Wording
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Terminal, Tree
from treegen.rules.ast.walk import leaves_of, map_tree


class AdverseBand(NamedTuple):
    """The values of one input that score worse than neutral."""

    test: Within
    fault: Within
    """What the row is told: the test, without a bound beyond which the points only get worse."""
    cost: Fraction
    leaves: list[Leaf]
    """Its `return`s, but for any that is the best of its tree."""


def adverse_bands(wording: Wording, cards: Sequence[Direction]) -> Iterator[AdverseBand]:
    """Yield the adverse bands of these scorecards taken as one, input by input."""
    if not cards:
        return
    turned = (
        Tree(map_tree(tree.root, partial(_turned, card.weights[-1])))
        for card in cards
        for tree in card.score.trees
    )
    score = replace(cards[0].score, trees=tuple(turned))
    for each in PointsTable(wording, score).characteristics:
        by_tree = [leaves_of(tree.root) for tree in queries.characteristics(score)[each.name]]
        neutral, best = _neutral(by_tree, each.bands), [min(map(_points, leaves)) for leaves in by_tree]
        for band in each.bands:
            if (cost := Fraction(band.points) - neutral) > 0 and band.values != each.axis.full:
                own = [leaf for leaf, least in zip(band.leaves, best, strict=True) if _points(leaf) > least]
                fault = Within(each.axis, _open_ended(each, band))
                yield AdverseBand(Within(each.axis, band.values), fault, cost, own)


def _open_ended(characteristic: Characteristic, band: Band) -> int:
    """Widen a range of numbers or dates to one end, if no value on that side has better points."""
    axis, present = characteristic.axis, band.values & ~MISSING_BIT
    if axis.kind not in ("number", "date") or not present:
        return band.values
    better = sum(other.values for other in characteristic.bands if other.points < band.points)
    below = (1 << present.bit_length()) - 1 & ~MISSING_BIT
    above = axis.full & -(1 << lowest_bit(present))
    sides = [side for side in (below, above) if not side & better]
    return band.values | sides[0] if len(sides) == 1 else band.values


def _turned(sign: int, leaf: Terminal) -> Leaf:
    """Return the leaf with its points on a scale where higher is worse."""
    assert isinstance(leaf, Leaf) and isinstance(leaf.value, float)
    return replace(leaf, value=sign * leaf.value)


def _neutral(by_tree: Sequence[list[Leaf]], bands: Sequence[Band]) -> Fraction:
    """Return an input's mean points by its `rows`.

    Without rows, they are 0 if some bands gain and others lose, and else those of the best band.
    """
    mean, uncounted = Fraction(), []
    for place, leaves in enumerate(by_tree):
        if rows := sum(map(_rows, leaves)):
            mean += sum(_points(leaf) * _rows(leaf) for leaf in leaves) / rows
        else:
            uncounted.append(place)
    points = [sum(_points(band.leaves[place]) for place in uncounted) for band in bands]
    return mean if min(points) < 0 < max(points) else mean + min(points)


def _points(leaf: Leaf) -> Fraction:
    return Fraction(leaf_points(leaf))


def _rows(leaf: Leaf) -> Fraction:
    return Fraction(on_paper(leaf.rows or 0.0))
