"""Cutting a region into boxes, by DPLL on the masks. Here a `let` or a score is free to have any value."""

from collections.abc import Iterable, Iterator

from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.formulas import (
    Box,
    Formula,
    Junction,
    Within,
    first_test,
    impose,
    negation,
    restrict,
    satisfy,
)
from treegen.analysis.solver.regions import Region


def boxes_in(region: Region, work: Work) -> Iterator[Box]:
    """Yield boxes inside the region that together cover it, the cheapest first."""
    if region.inner is None:
        region.inner = _greedy_box(region, work)
    if region.inner is not None:
        yield region.inner
    if region.inner is region.box:
        return
    for box in solutions(region.box, region.conditions(), work):
        region.inner = box
        yield box


def solutions(box: Box, formulas: Iterable[Formula], work: Work) -> Iterator[Box]:
    """Yield parts of the box that together cover where the formulas hold, by DPLL."""
    stack = [(box, formulas)]
    while stack:
        settled = propagate(*stack.pop(), work)
        if settled is None:
            continue
        box, choices = settled
        if not choices:
            yield box
            continue
        test = first_test(min(choices, key=lambda choice: len(choice.parts)))
        stack += [(box, [negation(test), *choices]), (box, [test, *choices])]


def _greedy_box(region: Region, work: Work) -> Box | None:
    """Try to find a box inside the region greedily, without backtracking. None proves nothing."""
    box = region.box.copy()
    work.spend(len(region.choices))
    if not all(satisfy(choice, box) for choice in reversed(region.choices)):
        return None
    for chain, branches in region.passed.items():
        # The latest branch first: in a chain of ever wider conditions it rules out all those before it.
        while branches := chain.meeting(box, branches):
            work.spend(2)
            branch = branches.bit_length() - 1
            branches ^= 1 << branch
            if not satisfy(negation(chain.formulas[branch]), box):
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
