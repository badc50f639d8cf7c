"""Conditions as two-valued formulas over sets of values, and boxes of inputs.

A formula is true exactly where its condition is true, so its negation covers both false and unknown.
Formulas nest only as deeply as a condition's parentheses, which is why these functions may recurse.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from treegen.analysis.solver.axes import Axis
from treegen.rules.ast.conditions import all_of, any_of
from treegen.rules.ast.nodes import Condition


class Within(NamedTuple):
    """The formula that a name's value is in a set, which is neither empty nor full."""

    axis: Axis
    mask: int


class Junction(NamedTuple):
    """An `and` or an `or` of formulas. No part is a junction of the same sort."""

    is_and: bool
    parts: tuple[Within | Junction, ...]


Formula: TypeAlias = bool | Within | Junction
Box: TypeAlias = dict[Axis, int]
"""A set of values for each name, none of them empty. A name that is left out can have any value."""


def within(axis: Axis, mask: int) -> Formula:
    """Return the formula that the value is in the set: plain true or false if it is full or empty."""
    return Within(axis, mask) if 0 != mask != axis.full else bool(mask)


def join(is_and: bool, formulas: Iterable[Formula]) -> Formula:
    """Return the `and` or the `or` of the formulas, with the tests of each name merged into one."""
    masks: Box = {}
    nested: list[Within | Junction] = []
    for formula in formulas:
        if isinstance(formula, bool):
            if formula != is_and:
                return formula
            continue
        for part in (
            formula.parts if isinstance(formula, Junction) and formula.is_and == is_and else (formula,)
        ):
            if isinstance(part, Junction):
                nested.append(part)
            elif (mask := masks.get(part.axis)) is None:
                masks[part.axis] = part.mask
            else:
                mask = masks[part.axis] = mask & part.mask if is_and else mask | part.mask
                if mask in (0, part.axis.full):
                    return not is_and
    parts = (*map(Within._make, masks.items()), *nested)
    if len(parts) > 1:
        return Junction(is_and, parts)
    return parts[0] if parts else is_and


def negation(formula: Formula) -> Formula:
    return not formula if isinstance(formula, bool) else _negated(formula)


def _negated(formula: Within | Junction) -> Within | Junction:
    if isinstance(formula, Within):
        return Within(formula.axis, formula.axis.full ^ formula.mask)
    return Junction(not formula.is_and, tuple(map(_negated, formula.parts)))


def restrict(formula: Formula, box: Box) -> Formula:
    """Simplify the formula for inputs inside the box."""
    if isinstance(formula, Within):
        have = box.get(formula.axis)
        if have is None:
            return formula
        common = have & formula.mask
        return formula if 0 != common != have else bool(common)
    if isinstance(formula, bool):
        return formula
    left, rewritten = [], False
    for part in formula.parts:
        rest = restrict(part, box)
        if rest is not formula.is_and:
            if isinstance(rest, bool):
                return rest
            left.append(rest)
            rewritten = rewritten or rest is not part
    if rewritten:
        # Tests of one name may have come together, and the box may settle them jointly.
        return restrict(join(formula.is_and, left), box)
    if len(left) == len(formula.parts):
        return formula
    if len(left) > 1:
        return Junction(formula.is_and, tuple(left))
    return left[0] if left else formula.is_and


def impose(formula: Formula, box: Box) -> list[Junction] | None:
    """Narrow the box in place as far as the formula demands.

    Returns the alternatives that a box cannot express, or None if the formula is false throughout.
    """
    formula = restrict(formula, box)
    if isinstance(formula, bool):
        return [] if formula else None
    choices = []
    for part in formula.parts if isinstance(formula, Junction) and formula.is_and else (formula,):
        if isinstance(part, Within):
            box[part.axis] = box.get(part.axis, part.mask) & part.mask
        else:
            choices.append(part)
    return choices


def satisfy(formula: Formula, box: Box) -> bool:
    """Narrow the box in place until the formula holds throughout, taking the first way that is open.

    False proves nothing, since another way might have worked, and it leaves the box partly narrowed.
    """
    pending = [formula]
    while pending:
        choices = impose(pending.pop(), box)
        if choices is None:
            return False
        for choice in choices:
            rest = restrict(choice, box)
            pending.append(rest.parts[0] if isinstance(rest, Junction) and not rest.is_and else rest)
    return True


def hull(formula: Formula) -> Box:
    """Return a box around everything for which the formula holds. It says nothing of a plain boolean."""
    if isinstance(formula, bool):
        return {}
    if isinstance(formula, Within):
        return {formula.axis: formula.mask}
    around, *others = map(hull, formula.parts)
    for other in others:
        if formula.is_and:
            # An empty set would mean that the formula never holds, and then any box is around it.
            around.update({axis: around.get(axis, mask) & mask or mask for axis, mask in other.items()})
        else:
            around = {axis: mask | other[axis] for axis, mask in around.items() if axis in other}
    return around


def axes_in(formulas: Iterable[Formula]) -> dict[Axis, None]:
    """Return the axes that the formulas test, as an ordered set."""
    axes: dict[Axis, None] = {}
    for formula in formulas:
        if isinstance(formula, Within):
            axes[formula.axis] = None
        elif isinstance(formula, Junction):
            axes |= axes_in(formula.parts)
    return axes


def first_test(formula: Within | Junction) -> Within:
    while isinstance(formula, Junction):
        formula = formula.parts[0]
    return formula


def to_condition(formula: Within | Junction) -> Condition:
    if isinstance(formula, Within):
        return formula.axis.condition(formula.mask)
    conditions = list(map(to_condition, formula.parts))
    return all_of(conditions) if formula.is_and else any_of(conditions)
