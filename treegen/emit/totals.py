"""Rules restated on the totals of their scorecards, so that a reader needs no logarithm.

`chance_bad > 0.25` becomes a test of the total that gives the same answer on every row. A total is a float64
sum, which may miss the sum on paper in its last digit. So each test is worded by its `paper_test`, which
gives that answer for the sum on paper. Where no test can, the total has a `Tie`.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from decimal import MAX_PREC, Context, Decimal
from fractions import Fraction
from functools import cached_property, reduce
from itertools import count
from typing import NamedTuple

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import MIRRORED, map_atoms, opposite
from treegen.rules.ast.expressions import rewritten_program
from treegen.rules.ast.nodes import Compare, Leaf, Program, Score
from treegen.rules.ast.walk import leaves_of, map_tree
from treegen.rules.runtime.ensembles import MARGIN_LIMIT, MONOTONE_LINKS, number_names, on_argument
from treegen.rules.syntax.literals import format_number, numbered_names

EXACT = Context(prec=MAX_PREC)
"""Decimal arithmetic that never rounds."""
_MAX_ADDITIONS = 1_000_000
"""The work allowed for listing a scorecard's totals. Beyond it, any total counts as reachable."""


def on_paper(number: float) -> Decimal:
    """Return a number as the rule file writes it."""
    return Decimal(format_number(number))


def leaf_weight(leaf: Leaf) -> float:
    assert isinstance(leaf.value, float)
    return leaf.value


def add_points(points: Iterable[Decimal]) -> Decimal:
    return reduce(EXACT.add, points, Decimal(0))


def decimal_places(points: Decimal) -> int:
    return max(0, -int(EXACT.normalize(points).as_tuple().exponent))


class Tie(NamedTuple):
    """The totals on paper that rounding may put on either side of a threshold."""

    lowest: float
    highest: float


class _Cut(NamedTuple):
    """A threshold, with the values above it, and itself too unless it `is_strict`."""

    value: float
    is_strict: bool


class Total:
    """The sum of one scorecard's points, before any link. Without a link it keeps the score's name."""

    def __init__(self, score: Score, name: str) -> None:
        self.score, self.name = score, name
        numbers = number_names(score) if score.link in MONOTONE_LINKS else ()
        self.linked = dict(zip(reversed(numbers), (1, -1), strict=False))
        """The numbers that the link gives, each with the sign that it gives the total first."""
        self.shown = number_names(score)[-1]
        """The number that people are shown. With two labels, it is the second one's probability."""
        self.cutoffs: dict[Compare, Compare] = {}
        """The rules' thresholds on those numbers, each with the test of the total that took its place."""
        self._weights = [list(dict.fromkeys(map(leaf_weight, leaves_of(tree.root)))) for tree in score.trees]
        every = {score.start[0]}.union(*self._weights)
        self._scale: int = 10 ** max(decimal_places(on_paper(weight)) for weight in every)
        """A total on paper is a whole number of units, and this many make a point."""
        size = abs(score.start[0]) + math.fsum(max(map(abs, weights)) for weights in self._weights)
        self.is_exact = self._scale == 1 and size < 2**53
        """Whether the float64 sum is plainly the sum on paper."""
        self._error = Fraction(size) * (len(score.trees) + 2) / 2**52 + Fraction(math.ulp(0.0))
        self._cuts: dict[_Cut, tuple[_Cut, Tie | None]] = {}

    def number(self, name: str, total: float) -> float:
        """Return one of the `linked` numbers for a total."""
        return MONOTONE_LINKS[self.score.link](self.linked[name] * total)

    def restated(self, test: nodes.Atom) -> nodes.Condition:
        """Restate a test of a `linked` number as a test of the total."""
        if isinstance(test, nodes.IsMissing):
            return replace(test, name=self.name)

        def on_total(bound: nodes.Atom) -> Compare:
            assert isinstance(bound, Compare)
            assert isinstance(bound.value, float)
            if self.linked[test.name] < 0:
                return Compare(self.name, MIRRORED[bound.op], -bound.value + 0.0)
            return Compare(self.name, bound.op, bound.value + 0.0)

        link = MONOTONE_LINKS[self.score.link]
        restated = map_atoms(on_argument(test, link, MARGIN_LIMIT, as_written=True), on_total)
        # A guard is tested in both senses.
        if isinstance(test, Compare) and isinstance(restated, Compare) and opposite(test) not in self.cutoffs:
            self.cutoffs[test] = restated
        return restated

    def paper_test(self, test: nodes.Atom) -> nodes.Atom:
        """Return the test of the sum on paper that gives the answer of this test of the total."""
        if not isinstance(test, Compare) or test.op in ("==", "!="):
            return test
        (cut,) = _cuts_of(test)
        (value, is_strict), _ = self._on_paper(cut)
        above = Compare(self.name, ">" if is_strict else ">=", value)
        return above if ">" in test.op else opposite(above)

    def ties(self, tests: Iterable[nodes.Atom]) -> list[Tie]:
        """List the totals for which the `paper_test`s of these tests may give another answer."""
        cuts = {cut for test in tests if test.name == self.name for cut in _cuts_of(test)}
        found = set()
        for cut in cuts:
            worded, tie = self._on_paper(cut)
            # A value with a cut on both sides is worded as an equality, which has no other form.
            if (
                tie is None
                and cut._replace(is_strict=not cut.is_strict) in cuts
                and self._misjudged(cut, cut)
            ):
                tie = Tie(worded.value, worded.value)
            found.update([tie] if tie else [])
        return sorted(found)

    def _on_paper(self, cut: _Cut) -> tuple[_Cut, Tie | None]:
        if cut not in self._cuts:
            plainest = cut._replace(value=self._short_value(cut)) if self.linked else cut
            options = (plainest, plainest._replace(is_strict=not cut.is_strict))
            right = next((option for option in options if not self._misjudged(cut, option)), None)
            self._cuts[cut] = (right, None) if right else (plainest, self._misjudged(cut, plainest))
        return self._cuts[cut]

    def _short_value(self, cut: _Cut) -> float:
        """Return a threshold with no more decimals than the points, and no total between it and the cut."""
        exact = Fraction(cut.value)
        if self._near(cut.value):
            rounded = (round(exact, places) for places in count())
            return float(next(value for value in rounded if abs(value - exact) <= self._error))
        units = math.floor(exact * self._scale) if cut.is_strict else math.ceil(exact * self._scale)
        value = units / self._scale
        return value if self._units(value) == units else cut.value

    def _units(self, number: float) -> Fraction:
        return Fraction(on_paper(number)) * self._scale

    def _near(self, value: float) -> range:
        """Return, in units, the totals on paper whose float64 sums could be on either side of a value."""
        low, high = Fraction(value) - self._error, Fraction(value) + self._error
        return range(math.ceil(low * self._scale), math.floor(high * self._scale) + 1)

    def _misjudged(self, cut: _Cut, worded: _Cut) -> Tie | None:
        """Return the totals for which `worded` on paper may differ from `cut` on their float64 sums."""
        near, limit = self._near(cut.value), self._units(worded.value)
        if not near:
            return None
        sums: Mapping[int, tuple[float, float]] | None
        if self.is_exact and near[0] == near[-1]:
            totals, sums = [near[0]], {near[0]: (float(near[0]), float(near[0]))}
        elif (sums := self._sums) is None:
            return Tie(near[0] / self._scale, near[-1] / self._scale)
        else:
            totals = self._totals[bisect_left(self._totals, near[0]) : bisect_right(self._totals, near[-1])]
        wrong = [
            total / self._scale
            for total in totals
            for added in sums[total]
            if _is_above(added, cut.value, cut.is_strict) != _is_above(total, limit, worded.is_strict)
        ]
        return Tie(wrong[0], wrong[-1]) if wrong else None

    @cached_property
    def _sums(self) -> dict[int, tuple[float, float]] | None:
        """Map each total on paper, in units, to its least and greatest float64 sum, unless too many.

        Rounding keeps sums in order, so the extremes of each partial total give those of the next.
        """
        start = self.score.start[0]
        sums, additions = {int(self._units(start)): (start, start)}, 0
        for weights in self._weights:
            additions += len(sums) * len(weights)
            if additions > _MAX_ADDITIONS:
                return None
            earlier, sums = sums, {}
            for weight in weights:
                units = int(self._units(weight))
                for total, (least, greatest) in earlier.items():
                    low, high = sums.get(total + units, (math.inf, -math.inf))
                    sums[total + units] = min(low, least + weight), max(high, greatest + weight)
        return sums

    @cached_property
    def _totals(self) -> list[int]:
        return sorted(self._sums or ())


def _is_above(number: float, limit: float | Fraction, is_strict: bool) -> bool:
    return number > limit if is_strict else number >= limit


def _cuts_of(test: nodes.Atom) -> Iterator[_Cut]:
    """Yield the cuts that a test of a number makes. An equality makes one on each side of its value."""
    op = test.op if isinstance(test, Compare) else "=="
    for value in queries.tested_values(test):
        assert isinstance(value, float)
        if op not in (">", "<="):
            yield _Cut(value, is_strict=False)
        if op not in (">=", "<"):
            yield _Cut(value, is_strict=True)


class OnTotals(NamedTuple):
    """A program with the same answers, which tests no number behind a link and returns no score."""

    program: Program
    totals: dict[str, Total]
    """By name."""
    rule_numbers: list[int]
    """For each of its rules, the number in the rule file. Returning the likelier label takes two rules."""

    def paper_test(self, test: nodes.Atom) -> nodes.Atom:
        return self.totals[test.name].paper_test(test) if test.name in self.totals else test


def has_ensemble(program: Program) -> bool:
    """Whether the program uses a score that is no scorecard, which people cannot follow."""
    return not all(map(queries.characteristics, queries.used_scores(program)))


def on_totals(program: Program, target: str) -> OnTotals:
    """Restate the rules on the totals of their scorecards. Any other score raises an error about `target`."""
    if has_ensemble(program):
        others = tuple(score for score in program.scores if not queries.characteristics(score))
        queries.single_tree(replace(program, scores=others), target, "a single tree or a scorecard")
    numbers = queries.rule_numbers(program)
    if not (scores := queries.used_scores(program)):
        return OnTotals(program, {}, numbers)
    totals = {score.name: Total(score, _total_name(program, score)) for score in scores}
    linked = {name: total for total in totals.values() for name in total.linked}

    def restate(part: nodes.Expression) -> nodes.Expression:
        if not isinstance(part, nodes.Condition):
            return part
        return map_atoms(part, lambda test: linked[test.name].restated(test) if test.name in linked else test)

    used = {let.name for let in queries.used_lets(program)}
    program = replace(program, lets=tuple(let for let in program.lets if let.name in used), expects=())
    program = rewritten_program(program, restate)
    program, numbers = _without_returned_scores(program, totals, numbers)
    restated = tuple(score for total in totals.values() for score in _sum_and_link(total))
    return OnTotals(
        replace(program, scores=restated), {total.name: total for total in totals.values()}, numbers
    )


def _total_name(program: Program, score: Score) -> str:
    if score.link not in MONOTONE_LINKS:
        return score.name
    taken = {name for other in program.scores for name in (other.name, *number_names(other))}
    taken.update(program.kinds, (named.name for named in program.sets))
    return next(name for name in numbered_names(f"{score.name}_total") if name not in taken)


def _sum_and_link(total: Total) -> list[Score]:
    """Split a scorecard into its total, and a score that applies any link to that."""
    if not total.linked:
        return [total.score]
    return [
        replace(total.score, name=total.name, link="identity", labels=()),
        replace(total.score, trees=(), start=(0.0,), formulas=(nodes.Reference(total.name),)),
    ]


def _without_returned_scores(
    program: Program, totals: Mapping[str, Total], numbers: Iterable[int]
) -> tuple[Program, list[int]]:
    """Replace each `return` of a score by its number, or by a test of its total that picks the label.

    Beside other results, that test is a named decision. Also returns the number of each rule.
    """
    decisions: dict[str, nodes.Let] = {}
    old_numbers, new_numbers = iter(numbers), list[int]()

    def likelier(total: Total, reason: str | None) -> nodes.Decision:
        first, second = (Leaf(label, reason=reason) for label in total.score.labels)
        return nodes.Decision(
            (nodes.Branch(Compare(total.name, ">", 0.0), second), nodes.Branch(None, first))
        )

    def computed(result: nodes.Result) -> nodes.Result:
        if not isinstance(result, nodes.ScoreLeaf):
            return result
        total = totals[result.name]
        kind: nodes.Kind = "number"
        if total.score.labels:
            kind = nodes.kind_of(total.score.labels[0])
            decisions[result.name] = nodes.Let(result.name, nodes.Cases(likelier(total, None), kind))
        return nodes.ComputedLeaf(nodes.Reference(result.name, kind), result.reason)

    def replaced(end: nodes.Terminal) -> nodes.Node:
        new_numbers.append(next(old_numbers))
        if isinstance(end, nodes.MultiLeaf):
            return replace(end, results=tuple(map(computed, end.results)))
        if isinstance(end, nodes.ScoreLeaf) and totals[end.name].score.labels:
            new_numbers.append(new_numbers[-1])
            return likelier(totals[end.name], end.reason)
        return computed(end) if isinstance(end, nodes.ScoreLeaf) else end

    root = map_tree(program.root, replaced)
    return replace(program, root=root, lets=(*program.lets, *decisions.values())), new_numbers
