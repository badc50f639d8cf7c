"""What a cell of a decision table can hold: alternatives for the value of one name.

A cell's condition is a term, or an `Or` of terms. A term is one test, or a range: the `And` of a lower and
then an upper bound. There is no `Not`, and a boolean is tested with `==` alone.
"""

from collections.abc import Sequence
from functools import reduce
from operator import and_

from treegen.rules.ast.conditions import all_of, any_of, atoms, map_atoms
from treegen.rules.ast.nodes import And, Atom, Compare, Condition, IsMissing, Member, Not, Or, Value
from treegen.rules.value_sets import as_number, from_condition

_MOST_TERMS = 1_000


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.operands if isinstance(condition, And) else (condition,)


def terms(cell: Condition) -> tuple[Condition, ...]:
    return cell.operands if isinstance(cell, Or) else (cell,)


def bounds(term: Condition) -> tuple[Compare | None, Compare | None]:
    """Return a term's lower and upper bound. Both are None if it is no bound or range."""
    match term:
        case Compare(_, ">" | ">="):
            return term, None
        case Compare(_, "<" | "<="):
            return None, term
        case And((Compare(_, ">" | ">=") as low, Compare(_, "<" | "<=") as high)):
            return low, high
    return None, None


def listed(term: Condition) -> tuple[tuple[Value, ...], bool] | None:
    """Return the values of `==`, `!=`, `in` or `not in`, and whether the term excludes them."""
    match term:
        case Compare(_, "==" | "!=" as op, value):
            return (value,), op == "!="
        case Member(_, values, negated):
            return values, negated
    return None


def as_cell(condition: Condition) -> tuple[str, Condition] | None:
    """Return the tested name and the cell for a condition without `not`, or None if it fits no cell."""
    names = {atom.name for atom in atoms(condition)}
    if len(names) > 1 or not all(isinstance(term, Atom) or any(bounds(term)) for term in terms(condition)):
        return None
    return names.pop(), map_atoms(condition, _with_equals)


def _with_equals(atom: Atom) -> Atom:
    """Rewrite a test of a boolean to use `==`."""
    match atom:
        case Compare(name, "!=", bool(value), None):
            return Compare(name, "==", not value)
        case Member(name, (bool(value),), negated, None):
            return Compare(name, "==", value != negated)
    return atom


def as_written(condition: Condition) -> Condition:
    """Rewrite `b == false` as `not b`, as a person writes it."""

    def change(atom: Atom) -> Condition:
        match _with_equals(atom):
            case Compare(name, "==", False, None):
                return Not(Compare(name, "==", True))
        return _with_equals(atom)

    return map_atoms(condition, change)


def intersect(first: Condition, second: Condition) -> Condition | None:
    """Return the cell that holds where both do. None if no cell says that, or if nothing meets both."""
    if first == second:
        return first
    if len(terms(first)) * len(terms(second)) > _MOST_TERMS:
        return None
    found: list[Condition] = []
    for one in terms(first):
        for other in terms(second):
            if (both := _intersect_terms(one, other)) is None:
                return None
            found += both
    return any_of(dict.fromkeys(found)) if found else None


def _intersect_terms(one: Condition, other: Condition) -> list[Condition] | None:
    """Return the term that holds where both do, in a list that is empty if they exclude each other.

    None if no single term says it.
    """
    if one == other:
        return [one]
    for test, rest in ((one, other), (other, one)):
        if isinstance(test, IsMissing):
            return [rest] if test.negated and not isinstance(rest, IsMissing) else []
    lows = [low for low, _ in (bounds(one), bounds(other)) if low]
    highs = [high for _, high in (bounds(one), bounds(other)) if high]
    if _names_a_constant(one) or _names_a_constant(other):
        # A named constant may be given another value, so nothing follows from the one it has.
        is_range = len(lows) == len(highs) == 1 and listed(one) == listed(other)
        return [And((*lows, *highs))] if is_range else None
    name = next(atoms(one)).name
    match listed(one), listed(other):
        case None, None:
            return _tightest_range([*lows, *highs])
        case (values, False), _:
            return _one_of(name, _passing(values, other))
        case _, (values, False):
            return _one_of(name, _passing(values, one))
        case (values, True), (more, True):
            return [Member(name, tuple(dict.fromkeys(values + more)), negated=True)]
    return None


def _names_a_constant(term: Condition) -> bool:
    return any(not isinstance(atom, IsMissing) and atom.alias for atom in atoms(term))


def _tightest_range(limits: Sequence[Compare]) -> list[Condition]:
    """Keep the bounds at which the intersection ends, so that a cell shows them as they were written."""
    sets = [from_condition(limit) for limit in limits]
    common = reduce(and_, sets)
    if not common:
        return []
    by_cut = {numbers.cuts[0]: limit for numbers, limit in zip(sets, limits, strict=True)}
    return [all_of(by_cut[cut] for cut in common.cuts)]


def _passing(values: Sequence[Value], term: Condition) -> list[Value]:
    if (found := listed(term)) is not None:
        members, is_negated = set(found[0]), found[1]
        return [value for value in values if (value in members) != is_negated]
    numbers = from_condition(term)
    return [value for value in values if as_number(value) in numbers]


def _one_of(name: str, values: Sequence[Value]) -> list[Condition]:
    if len(values) > 1:
        return [Member(name, tuple(values))]
    return [Compare(name, "==", value) for value in values]
