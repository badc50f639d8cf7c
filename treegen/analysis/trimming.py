"""Dropping the tests of a condition that its place already settles."""

from dataclasses import replace

from treegen.analysis.solver.formulas import Formula, Within, join, negation
from treegen.analysis.solver.regions import Region, Space
from treegen.analysis.solver.search import Search
from treegen.rules.ast.conditions import all_of, any_of, atoms, map_atoms, negate, operands, without_not
from treegen.rules.ast.nodes import And, Atom, Compare, Condition, IsMissing, Member

_MAX_CROSS_CHECKED = 100
"""In a longer `and` or `or`, a test is checked only against those before it, which keeps the work linear."""


class Trimmer:
    """Drops the tests of a condition that its place in the tree already settles."""

    def __init__(self, space: Space, search: Search) -> None:
        self._space = space
        self._search = search

    def trim(self, condition: Condition, region: Region) -> Condition:
        """Return a shorter condition that agrees with this one throughout the region, or else this one."""
        plain = without_not(condition)
        trimmed = self._trim(plain, region)
        # A named constant keeps its name.
        can_restate = not isinstance(trimmed, Atom) and all(
            isinstance(test, IsMissing) or test.alias is None for test in atoms(trimmed)
        )
        if can_restate and isinstance(formula := self._space.formula(trimmed), Within):
            trimmed = min(
                trimmed, formula.axis.condition(formula.mask), key=lambda version: _size(version)[0]
            )
        return map_atoms(trimmed, _as_people_write) if _size(trimmed) < _size(plain) else condition

    def _trim(self, condition: Condition, region: Region) -> Condition:
        """Drop the redundant operands. It recurses once for each level of parentheses, which the language
        limits.
        """
        if isinstance(condition, Member) and not condition.alias:
            return self._listed_in(condition, region)
        if isinstance(condition, Atom):
            return condition
        parts, is_and = operands(condition), isinstance(condition, And)
        later = [self._neutral(part, is_and) for part in parts]
        kept: list[Condition] = []
        for place, part in enumerate(parts):
            context = region
            if len(parts) <= _MAX_CROSS_CHECKED:
                context = region.narrow(join(True, later[place + 1 :]))
            is_redundant = self._search.is_empty(context.narrow(negation(later[place])))
            if not is_redundant or (not kept and place == len(parts) - 1):
                kept.append(self._trim(part, context))
                region = region.narrow(self._neutral(kept[-1], is_and))
        return all_of(kept) if is_and else any_of(kept)

    def _neutral(self, part: Condition, is_and: bool) -> Formula:
        """Return the formula for where the part leaves the verdict to the other operands."""
        formula = self._space.formula(part)
        return formula if is_and else negation(formula)

    def _listed_in(self, test: Member, region: Region) -> Atom:
        """Drop the values of a list that cannot occur in the region."""
        axis = self._space.axes[test.name]
        possible = region.box.get(axis, axis.full)
        values = tuple(value for value in test.values if axis.cell(value) & possible) or test.values
        if len(values) == 1 < len(test.values):
            return Compare(test.name, "!=" if test.negated else "==", values[0])
        return replace(test, values=values)


def _size(condition: Condition) -> tuple[int, int]:
    """Count a condition's tests, and the values that they list."""
    tests = list(atoms(condition))
    return len(tests), sum(len(test.values) if isinstance(test, Member) else 1 for test in tests)


def _as_people_write(test: Atom) -> Condition:
    """Turn `employed != true`, which comes of pushing `not` inwards, back into `not employed`."""
    if isinstance(test, Compare) and test.op == "!=" and test.value is True and not test.alias:
        return negate(replace(test, op="=="))
    return test
