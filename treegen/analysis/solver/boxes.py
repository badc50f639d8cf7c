"""Cutting a region into boxes, by DPLL on the masks. Here a `let` or a score is free to have any value."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.formula_index import FormulaIndex
from treegen.analysis.solver.formulas import (
    Box,
    Formula,
    Junction,
    Within,
    axes_in,
    first_test,
    impose,
    join,
    negation,
    restrict,
    satisfy,
    within,
)
from treegen.analysis.solver.regions import Region

_UNITS_AT_ONCE = 8
"""How many of the passed terms that force a bound are propagated together. They settle most of the rest."""
_FEW_TERMS = 8
"""So few passed terms are got past one by one. Of more, each greedy step must rule out half."""


class _Part(NamedTuple):
    """A part of the search: the inputs in a box that meet the formulas and none of the passed terms."""

    box: Box
    formulas: Iterable[Formula]
    passed: Mapping[FormulaIndex, int]
    dominated_at: int | None = None
    """For a part that is empty if the one searched before it is: how many boxes were found until that one."""


def boxes_in(region: Region, work: Work, *, is_whole: bool = True) -> Iterator[Box]:
    """Yield boxes inside the region that together cover it, the cheapest first.

    Without `is_whole` they may leave out values of the inputs that no tested `let` or score reads. They
    still hold every combination of the other names' values.
    """
    if region.inner is None:
        region.inner = _greedy_box(region, work)
    if region.inner is not None:
        yield region.inner
    if region.inner is region.box:
        return
    for box in _solutions(_Part(region.box, region.choices, region.passed), work, is_whole):
        region.inner = box
        yield box


def solutions(box: Box, formulas: Iterable[Formula], work: Work) -> Iterator[Box]:
    """Yield parts of the box that together cover where the formulas hold, by DPLL."""
    return _solutions(_Part(box, formulas, {}), work, True)


def _solutions(start: _Part, work: Work, is_whole: bool) -> Iterator[Box]:
    """Run DPLL. A passed term joins the formulas only when its turn comes, so most are never visited."""
    stack, found = [start], 0
    while stack:
        part = stack.pop()
        if part.dominated_at is not None and (part.dominated_at == found or not is_whole):
            continue
        if (settled := propagate(part.box, part.formulas, work)) is None:
            continue
        box, choices = settled
        work.spend(len(box) * len(part.passed))
        passed = {index: left for index, terms in part.passed.items() if (left := index.meeting(box, terms))}
        if not choices and not passed:
            found += 1
            yield box
        else:
            stack += _split(box, choices, passed, found)


def _split(box: Box, choices: list[Junction], passed: dict[FormulaIndex, int], found: int) -> list[_Part]:
    """Return simpler parts that together hold the same inputs. The last is to be searched first."""
    covers = {index: index.cover(box, terms) for index, terms in passed.items()}
    if any(cover.whole for cover in covers.values()):
        return []
    for index, terms in passed.items():
        fixed = axes_in(choices)
        for other in passed.keys() - {index}:
            fixed |= other.axes(passed[other])
        evading, left = index.evade(box, terms, fixed)
        if evading:
            # If there is no input with these values, there is none with any others.
            return [
                _Part(box, _outside(evading, choices), passed, dominated_at=found),
                _Part(box | evading, choices, passed | {index: left}),
            ]
    for index, cover in covers.items():
        if cover.but_for_one:
            return [_taking_up(box, choices, passed, index, cover.but_for_one, _UNITS_AT_ONCE)]
    if not choices:
        index = max(covers, key=lambda index: covers[index].but_for_two.bit_count())
        return [_taking_up(box, choices, passed, index, covers[index].but_for_two or passed[index], 1)]
    test = first_test(min(choices, key=lambda choice: len(choice.parts)))
    return [_Part(box, [negation(test), *choices], passed), _Part(box, [test, *choices], passed)]


def _outside(box: Box, choices: list[Junction]) -> Iterator[Formula]:
    """Yield the formula for what lies outside the box, and the choices. Most searches never ask for them."""
    yield negation(join(True, [within(*bound) for bound in box.items()]))
    yield from choices


def _taking_up(
    box: Box,
    choices: list[Junction],
    passed: dict[FormulaIndex, int],
    index: FormulaIndex,
    terms: int,
    count: int,
) -> _Part:
    """Move the latest `count` of these passed terms to the formulas."""
    formulas: list[Formula] = []
    left = passed[index]
    while terms and len(formulas) < count:
        term = terms.bit_length() - 1
        formulas.append(negation(index.formulas[term]))
        terms ^= 1 << term
        left ^= 1 << term
    return _Part(box, [*formulas, *choices], passed | {index: left})


def _greedy_box(region: Region, work: Work) -> Box | None:
    """Try to find a box inside the region greedily, without backtracking. None proves nothing."""
    box = region.box.copy()
    work.spend(len(region.choices))
    if not all(satisfy(choice, box) for choice in reversed(region.choices)):
        return None
    for index, terms in region.passed.items():
        most = terms.bit_count()
        # The latest term first: in a chain of ever wider conditions it rules out all those before it.
        while terms := index.meeting(box, terms):
            if terms.bit_count() > most:
                return None
            most = max(terms.bit_count() // 2, _FEW_TERMS)
            work.spend(2)
            term = terms.bit_length() - 1
            terms ^= 1 << term
            if not satisfy(negation(index.formulas[term]), box):
                return None
    return box


def propagate(
    box: Box, formulas: Iterable[Formula], work: Work | None = None
) -> tuple[Box, list[Junction]] | None:
    """Narrow the box by all that the formulas force (unit propagation).

    Returns it with the choices that are still open, or None if the formulas clash.
    """
    box = box.copy()
    while True:
        choices: list[Junction] = []
        narrowed = False
        for formula in formulas:
            if work is not None:
                work.spend(len(formula.parts) if isinstance(formula, Junction) else 1)
            rest = restrict(formula, box)
            if rest is False:
                return None
            if isinstance(rest, Junction) and not rest.is_and:
                choices.append(rest)
            elif isinstance(rest, Within | Junction):
                narrowed = narrowed or bool(choices) or isinstance(rest, Junction)
                choices += impose(rest, box) or ()
        if not narrowed:
            return box, choices
        formulas = choices
