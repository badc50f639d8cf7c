"""What each test on the way to a rule cost its rows.

A step takes a branch, or passes it for the later ones. Where both ways have counts, it costs the change in
the adverse rate, as in Saabas's method. Otherwise it goes by the answers that each way leaves open.
"""

import math
import operator
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis
from treegen.analysis.solver.formulas import Formula, Junction, Within, hull, join, negation, restrict
from treegen.analysis.solver.regions import Space
from treegen.emit.reasons.adverse import Adverse
from treegen.emit.words.wording import unseen
from treegen.rules.ast.expressions import computed, names_read
from treegen.rules.ast.nodes import Branch, Decision, Leaf, Node, ScoreLeaf, Terminal
from treegen.rules.ast.walk import fold_tree, terminals, visit_branches

_DIGITS = 12
"""Of a rate. Any further ones are rounding errors, which must neither make a reason nor break a tie."""


class Cost(NamedTuple):
    """What steps did to a row. Costs compare field by field."""

    closed: float = 0
    """By how much they worsened the best answer that was still open."""
    rate: float = 0
    """By how much they raised the adverse rate, or a regression's mean as a share of its range."""
    missed: float = 0
    """How many sure ways to the best answer they passed."""

    def plus(self, other: "Cost", share: float = 1) -> "Cost":
        return Cost(*(own + added * share for own, added in zip(self, other, strict=True)))


NO_COST = Cost()


class Charge(NamedTuple):
    """A test of one name, and its cost for those of a rule's rows for which `when` holds."""

    test: Within
    cost: Cost
    blamed: int
    """The values that pass those of its steps that had a cost."""
    when: Formula = True

    @property
    def fault(self) -> Within:
        """What the row is told: the test, without any bound that spoke for the row."""
        axis, mask = self.test
        if axis.kind in ("number", "date") and mask & ~MISSING_BIT:
            return Within(axis, mask | self.blamed & ~MISSING_BIT)
        return self.test


class Path(NamedTuple):
    """The steps to a branch that had a cost or a gain."""

    certain: Mapping[Axis, Charge] = {}
    """The tests that all its rows pass, merged by name."""
    choices: tuple[tuple[Junction, Cost], ...] = ()
    """Each adverse `or`."""
    names: frozenset[str] = frozenset()
    """All that the conditions read, with a cost or without."""

    def after(self, formula: Formula, cost: Cost, names: list[str]) -> "Path":
        """Return the path with one more step. The parts of an `and` share its cost."""
        path, formula = self._replace(names=self.names.union(names)), _without_surrogates(formula)
        if cost == NO_COST or isinstance(formula, bool):
            return path
        certain, choices = dict(self.certain), self.choices
        parts = formula.parts if isinstance(formula, Junction) and formula.is_and else (formula,)
        for part in parts:
            share = NO_COST.plus(cost, 1 / len(parts))
            if isinstance(part, Within):
                certain[part.axis] = self._merged(part, share)
            elif cost > NO_COST:
                choices += ((part, share),)
        return path._replace(certain=certain, choices=choices)

    def without_missed_choices(self) -> "Path":
        """Forget the approvals of several tests that were passed. Only a last `else` is for want of those."""
        kept = tuple((choice, cost) for choice, cost in self.choices if cost.closed or cost.rate)
        return self._replace(choices=kept)

    def tests(self) -> Iterator[Within]:
        yield from (charge.test for charge in self.certain.values())
        yield from (test for choice, _ in self.choices for test, _, _ in _tests(choice))

    def charges(self, is_refused: bool) -> list[Charge]:
        """List the adverse tests, worst first and then in the order of the path.

        An answer that was closed or missed is no loss to a row that is not refused.
        """
        found = []
        for charge in [*self.certain.values(), *self._of_choices()]:
            closed, rate, missed = charge.cost
            cost = Cost(closed * is_refused, round(rate, _DIGITS), missed * is_refused)
            if cost > NO_COST and charge.test.mask:
                found.append(charge._replace(cost=cost))
        return sorted(dict.fromkeys(found), key=lambda charge: charge.cost, reverse=True)

    def _merged(self, test: Within, cost: Cost) -> Charge:
        known, before, blamed, _ = self.certain.get(test.axis, Charge(test, NO_COST, test.axis.full))
        if cost > NO_COST:
            blamed &= test.mask
        return Charge(Within(test.axis, known.mask & test.mask), before.plus(cost), blamed)

    def _of_choices(self) -> Iterator[Charge]:
        """Yield the parts of the `or`s, each for the rows of which it is true.

        Of a table with an approval for each region, a row fails only its own region's. Its region is a
        reason only if no approval takes it.
        """
        unwanted = _segments([choice for choice, _ in self.choices])
        for choice, cost in self.choices:
            elsewhere = [part for part in choice.parts if isinstance(part, Within) and part.axis in unwanted]
            for test, share, when in _tests(choice):
                if test in elsewhere:
                    test = when = Within(test.axis, unwanted[test.axis])
                else:
                    when = join(True, [when, *map(negation, elsewhere)])
                yield self._merged(test, NO_COST.plus(cost, share))._replace(when=when)


def _segments(choices: list[Junction]) -> dict[Axis, int]:
    """Find the names by which approvals divide the rows, each with the values that none of them takes."""
    masks: dict[Axis, set[int]] = {}
    for choice in choices:
        for part in choice.parts:
            if isinstance(part, Within):
                masks.setdefault(part.axis, set()).add(part.mask)
    unwanted = {axis: reduce(operator.and_, own) for axis, own in masks.items() if len(own) > 1}
    return {axis: mask for axis, mask in unwanted.items() if axis.kind == "text" or not mask & ~MISSING_BIT}


def _tests(
    formula: Formula, share: float = 1, when: Formula = True
) -> Iterator[tuple[Within, float, Formula]]:
    """Yield each test of a true formula, with its share and the alternatives under which it counts."""
    if isinstance(formula, Within):
        yield formula, share, when
    elif isinstance(formula, Junction):
        for part in formula.parts:
            if formula.is_and:
                yield from _tests(part, share / len(formula.parts), when)
            else:
                yield from _tests(part, share, join(True, [when, part]))


def _without_surrogates(formula: Formula) -> Formula:
    """Reduce a split that reads other names only where its own is missing or unseen to a test of that one."""
    if isinstance(formula, Junction) and len(bounds := hull(formula)) == 1:
        axis, mask = bounds.popitem()
        usual = mask & ~MISSING_BIT & ~(unseen(axis) if axis.kind == "text" else 0)
        if usual and mask != axis.full and restrict(formula, {axis: usual}) is True:
            return Within(axis, mask)
    return formula


class _Answers(NamedTuple):
    """The answers under some branches, on a scale where higher is worse. Guards have none."""

    best: float = math.inf
    worst: float = -math.inf
    rows: float = 0
    total: float = 0
    """Of the rows' adverse shares, or a regression's values."""

    def pooled(self, other: "_Answers") -> "_Answers":
        best, worst = min(self.best, other.best), max(self.worst, other.worst)
        return _Answers(best, worst, self.rows + other.rows, self.total + other.total)


def _cost(taken: _Answers, other: _Answers) -> Cost:
    """Return the cost of going one way and not the other."""
    if taken.rows and other.rows:
        both = taken.pooled(other)
        return Cost(rate=taken.total / taken.rows - both.total / both.rows)
    if taken == _Answers():
        return Cost(closed=1)
    if not math.isfinite(taken.best + other.best):
        return NO_COST
    if taken.best > other.best:
        return Cost(closed=taken.best - other.best)
    return Cost(missed=not taken.rows and other.worst <= taken.best < taken.worst)


class Ending(NamedTuple):
    """A rule, and how its rows come to it."""

    rule: Terminal
    path: Path
    branch: Branch | None = None
    last_names: tuple[str, ...] = ()
    """What the last condition on the way reads."""
    last_cost: Cost = NO_COST


class Paths:
    """Follows the main decision to each rule."""

    def __init__(self, adverse: Adverse, space: Space) -> None:
        self._adverse, root = adverse, adverse.program.root
        self._is_regression = adverse.program.output.is_regression
        values = (leaf.value for leaf in terminals(root) if isinstance(leaf, Leaf))
        numbers = [value for value in values if isinstance(value, float)]
        self._range = max(numbers, default=0) - min(numbers, default=0) or 1
        self._sides: dict[int, list[tuple[_Answers, _Answers]]] = {}
        """For each decision, the answers under each condition and under all the later branches."""
        fold_tree(root, self._of_rule, self._of_decision)
        self.adverse_tests: list[Within] = []
        """The tests in all the steps that have a cost."""
        self.endings = list(self._endings(space, root))
        """One for each of `queries.rules`."""

    def _of_rule(self, rule: Terminal) -> _Answers:
        adverse = self._adverse
        if isinstance(rule, Leaf) and self._is_regression:
            assert isinstance(rule.value, float)
            value, rows = adverse.end * rule.value / self._range, rule.rows or 0
            return _Answers(value, value, rows, value * rows)
        if isinstance(rule, Leaf):
            grade, counts = adverse.grades.get(rule.value, 0), dict(rule.counts or ())
            total = sum(counts.get(label, 0) for label in adverse.classes)
            return _Answers(grade, grade, sum(counts.values()), total)
        if not isinstance(rule, ScoreLeaf) and not any(computed(rule)):
            return _Answers()
        if self._is_regression:
            return _Answers(-math.inf, math.inf)
        return _Answers(0, max(adverse.grades.values(), default=0))

    def _of_decision(self, decision: Decision, inner: list[_Answers]) -> _Answers:
        everything, *later = reversed(list(accumulate(reversed(inner), _Answers.pooled)))
        self._sides[id(decision)] = list(zip(inner, later, strict=False))
        return everything

    def _endings(self, space: Space, root: Node) -> Iterator[Ending]:
        if not isinstance(root, Decision):
            yield Ending(root, Path())
        # For each level: the path to the decision's next branch, and the names and the cost of its last step.
        levels: list[tuple[Path, list[str], Cost]] = [(Path(), [], NO_COST)]
        for branch, parent, place, depth in visit_branches(root):
            del levels[depth + 1 :]
            path, names, cost = levels[depth]
            if branch.condition is not None:
                formula, names = space.formula(branch.condition), names_read(branch.condition)
                own, later = self._sides[id(parent)][place]
                cost, passing = _cost(own, later), _cost(later, own)
                levels[depth] = self._step(path, negation(formula), passing, names), names, passing
                path = self._step(path.without_missed_choices(), formula, cost, names)
            if isinstance(branch.body, Decision):
                levels.append((path, names, cost))
            else:
                yield Ending(branch.body, path, branch, tuple(names), cost)

    def _step(self, path: Path, formula: Formula, cost: Cost, names: list[str]) -> Path:
        if cost > NO_COST:
            self.adverse_tests += (test for test, _, _ in _tests(formula))
        return path.after(formula, cost, names)
