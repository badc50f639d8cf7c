"""Joining the rows of one input into a tree, once they are known to take each value just once."""

from collections.abc import Sequence
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, lowest_bit
from treegen.exchange.excel.bands import Spelling, passing
from treegen.exchange.excel.cells import ANY, write_condition
from treegen.exchange.excel.grid import Cell, Faults
from treegen.exchange.first_match import bounds, terms
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import any_of
from treegen.rules.ast.walk import decision


class Rung(NamedTuple):
    """A band as a branch of its tree."""

    condition: nodes.Condition | None
    """None for the band of all other values."""
    values: int
    leaf: nodes.Leaf
    comments: nodes.Comments


def partition(
    title: str,
    axis: Axis,
    spelling: Spelling,
    bands: Sequence[tuple[Cell, nodes.Condition | None]],
    faults: Faults,
) -> list[int]:
    """Return the values of each band, and report those that two bands take or that none does."""
    sets = [passing(axis, condition) if condition else 0 for _, condition in bands]
    taken, rest = 0, None
    for index, ((cell, condition), values) in enumerate(zip(bands, sets, strict=True)):
        if condition is None and rest is None:
            rest = index
        elif condition is None:
            faults.add(cell.place, f"{title} has a band for all other values already; keep one")
        elif not values:
            faults.add(cell.place, "no value is in this band; correct it, or delete the row")
        elif values & taken:
            other = next(earlier for earlier in range(index) if sets[earlier] & values)
            shared = _in_words(axis, spelling, values & sets[other])
            faults.add(
                cell.place,
                f"this band and that at {bands[other][0].place} both take {title}: {shared}; "
                "change one, so that a case gets its points once",
            )
        taken |= values
    gap = axis.full & ~taken
    if rest is not None:
        sets[rest] = gap
        if not gap:
            message = f"the other bands of {title} take every value, so these points never count"
            faults.add(bands[rest][0].place, f"{message}; delete the row")
    elif gap:
        beside = next((index for index, values in enumerate(sets) if _borders(axis, values, gap)), -1)
        faults.add(bands[beside][0].place, _gap_fault(title, axis, spelling, gap))
    return sets


def _borders(axis: Axis, values: int, gap: int) -> bool:
    """Whether a band ends where a gap between numbers or dates begins, or begins where it ends."""
    present = gap & ~MISSING_BIT
    return axis.kind in ("number", "date") and bool(values & ~MISSING_BIT & (present << 1 | present >> 1))


def _gap_fault(title: str, axis: Axis, spelling: Spelling, gap: int) -> str:
    if gap == MISSING_BIT:
        return f"no band of {title} takes a missing value; add `or missing` to one, or a row for missing"
    fix = f"add a row with the band {ANY[0]}" if spelling.is_open_list(gap) else "widen a band, or add a row"
    return f"no band takes {title}: {_in_words(axis, spelling, gap)}; {fix}"


def _in_words(axis: Axis, spelling: Spelling, values: int) -> str:
    return "any value" if values == axis.full else write_condition(spelling.condition(values))


def in_order(axis: Axis, rungs: Sequence[Rung], before: Sequence[int]) -> list[Rung]:
    """Order the bands for a tree, with that of all other values last.

    `before` has the values of the old tree's bands. Ranges rise unless those fell, and a band for missing
    values alone comes last unless it was first. Lists stay in the given order.
    """
    starts = [lowest_bit(values >> 1) for values in before if values >> 1]
    direction = -1 if starts and starts[0] > starts[-1] else 1
    is_missing_first = bool(before) and before[0] == MISSING_BIT

    def position(rung: Rung) -> tuple[bool, int, int]:
        if rung.values == MISSING_BIT:
            return rung.condition is None, -1 if is_missing_first else 1, 0
        start = lowest_bit(rung.values >> 1) if axis.kind in ("number", "date") else 0
        return rung.condition is None, 0, direction * start

    return sorted(rungs, key=position)


def ladder(axis: Axis, rungs: Sequence[Rung]) -> nodes.Node:
    """Join the bands into a chain of `if` and `elif`, whose `else` is the last of them."""
    branches, taken = [], 0
    for rung in rungs:
        condition = None
        if rung is not rungs[-1]:
            assert rung.condition is not None
            taken |= rung.values
            condition = _shortened(axis, rung.condition, taken)
        branches.append(nodes.Branch(condition, rung.leaf, comments=rung.comments, at=rung.leaf.at))
    return decision(branches)


def _shortened(axis: Axis, condition: nodes.Condition, allowed: int) -> nodes.Condition:
    """Drop from each range a bound that only keeps out values which are `allowed` to pass."""

    def shorter(term: nodes.Condition) -> nodes.Condition:
        low, high = bounds(term)
        if low and high:
            return next((bound for bound in (high, low) if not axis.mask(bound) & ~allowed), term)
        return term

    return any_of(map(shorter, terms(condition)))
