"""A region in words: the bounds of each name merged, in the order of declaration."""

from collections.abc import Iterator
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis
from treegen.analysis.solver.boxes import propagate
from treegen.analysis.solver.formulas import Box, Formula, Junction, Within, join, to_condition, within
from treegen.analysis.solver.regions import Region, Space
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.expressions import strict_operands
from treegen.rules.ast.nodes import Compare, Condition, Or
from treegen.rules.syntax.expression_printer import format_expression

EVERYWHERE = "true"
_Part = tuple[Axis, int] | Junction


class RegionSummary(NamedTuple):
    """A region in its simplest form: bounds, and the choices that the bounds leave open."""

    box: Box
    choices: tuple[Junction, ...] = ()

    @classmethod
    def of(cls, region: Region) -> "RegionSummary | None":
        """Summarise a region, or return None if its conditions plainly clash."""
        if region.is_void:
            return None
        if not region.choices and not region.passed:
            return cls(region.box)
        settled = propagate(region.box, region.conditions())
        if settled is None:
            return None
        box, choices = settled
        return cls(box, tuple(dict.fromkeys(choices)))

    def union(self, other: "RegionSummary") -> "RegionSummary | None":
        """Return both regions as one if they differ in just one name, else None."""
        if self.box.keys() != other.box.keys() or self.choices != other.choices:
            return None
        differing = [axis for axis, mask in self.box.items() if other.box[axis] != mask]
        if len(differing) != 1:
            return None
        box, axis = self.box.copy(), differing[0]
        box[axis] |= other.box[axis]
        if box[axis] == axis.full:
            del box[axis]
        return RegionSummary(box, self.choices)

    def shared_with(self, other: "RegionSummary") -> "RegionSummary":
        """Return the bounds and choices that both have."""
        box = {axis: mask for axis, mask in self.box.items() if other.box.get(axis) == mask}
        return RegionSummary(box, tuple(choice for choice in self.choices if choice in other.choices))

    def without(self, other: "RegionSummary") -> "RegionSummary":
        box = {axis: mask for axis, mask in self.box.items() if axis not in other.box}
        return RegionSummary(box, tuple(choice for choice in self.choices if choice not in other.choices))

    def condition(self) -> Condition | None:
        """Return the region as a condition, or None if it holds all inputs."""
        parts: list[Within | Junction] = [*map(Within._make, self.box.items()), *self.choices]
        return all_of([to_condition(part) for part in parts]) if parts else None

    def where_known(self) -> "RegionSummary | None":
        """Restrict the region to rows without missing values. Return None if it has no such rows."""
        bounds = (_known(Within(axis, mask)) for axis, mask in self.box.items())
        settled = propagate({}, [*bounds, *map(_known, self.choices)])
        if settled is None:
            return None
        box, choices = settled
        if MISSING_BIT in box.values():
            return None
        box = {axis: mask for axis, mask in box.items() if mask | MISSING_BIT != axis.full}
        return RegionSummary(box, tuple(dict.fromkeys(choices)))

    def tests(self) -> Iterator[Within]:
        """Yield every single test, the bounds first."""
        pending: list[Within | Junction] = [
            *self.choices[::-1],
            *map(Within._make, reversed(self.box.items())),
        ]
        while pending:
            if isinstance(part := pending.pop(), Within):
                yield part
            else:
                pending += reversed(part.parts)

    def names(self) -> set[str]:
        return {test.axis.name for test in self.tests()}


def _known(formula: Within | Junction) -> Formula:
    """Simplify a formula for rows without missing values."""
    if isinstance(formula, Junction):
        return join(formula.is_and, map(_known, formula.parts))
    if formula.mask | MISSING_BIT == formula.axis.full:
        return True
    return within(formula.axis, formula.mask & ~MISSING_BIT)


class Describer:
    """Writes regions as conditions of the rule language."""

    def __init__(self, space: Space) -> None:
        order = {name: place for place, name in enumerate(space.program.kinds)}
        self._order = {axis: order.setdefault(name, len(order)) for name, axis in space.axes.items()}
        self._anonymous = space.program.anonymous
        needs: dict[str, set[str]] = {}
        for let in space.program.lets:
            needs[let.name] = set()
            for operand in strict_operands(let.expression):
                needs[let.name] |= {operand, *needs.get(operand, ())}
        self._operands = {
            space.axes[let]: [space.axes[name] for name in names if name in space.axes]
            for let, names in needs.items()
            if let in space.axes
        }
        # Neighbouring regions share most of their bounds.
        self._texts: dict[_Part, tuple[str, bool]] = {}

    def text(self, summary: RegionSummary) -> str:
        """Write the region as a condition, or as `true` if it holds all inputs."""
        box = summary.box
        # That a `let` may be missing goes without saying beside an operand that is.
        implied = {
            let
            for let, operands in self._operands.items()
            if box.get(let, 0) & MISSING_BIT and any(box.get(operand) == MISSING_BIT for operand in operands)
        }
        bounds: list[_Part] = [
            (axis, box[axis])
            for axis in sorted(box.keys() - implied, key=lambda axis: self._order.get(axis, len(self._order)))
        ]
        bounds += summary.choices
        parts = [self._texts.get(bound) or self._written(bound) for bound in bounds]
        if not parts:
            return EVERYWHERE
        if len(parts) == 1:
            return parts[0][0]
        return " and ".join([f"({text})" if is_or else text for text, is_or in parts])

    def _is_loose(self, condition: Condition) -> bool:
        """Whether it needs parentheses beside an `and`."""
        if isinstance(condition, Compare) and condition.value is True:
            return isinstance(self._anonymous.get(condition.name), Or)
        return isinstance(condition, Or)

    def _written(self, part: _Part) -> tuple[str, bool]:
        """Write one bound or choice, and tell whether it needs parentheses beside an `and`."""
        condition = to_condition(part if isinstance(part, Junction) else Within(*part))
        self._texts[part] = format_expression(condition, self._anonymous), self._is_loose(condition)
        return self._texts[part]
