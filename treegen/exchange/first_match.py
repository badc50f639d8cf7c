"""Flattening a program into a first-match decision table: a row a rule, a column a tested name.

A nested block always answers, so a row needs only the conditions of the branches that its rule is in.
That the earlier branches failed follows from the order of the rows, which may therefore overlap.

A cell's condition is a term, or an `Or` of terms. A term is one test, or a range: the `And` of a lower
and then an upper bound. There is no `Not`, and a boolean is tested with `==` alone.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import NamedTuple

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import all_of, any_of, atoms, map_atoms, without_not
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import visit_branches
from treegen.rules.value_sets import as_number, from_condition

_MAX_TERMS = 1_000

Fits = Callable[[nodes.Atom], bool]
"""Whether a format can write this test in a cell."""


@dataclass(frozen=True)
class When:
    """The conditions of one row. All must be true, so a row with none matches anything."""

    cells: Mapping[str, nodes.Condition] = field(default_factory=dict)
    """By input or `let`, anonymous ones too, a condition in the form that this module describes."""
    rest: tuple[nodes.Condition, ...] = ()
    """The conditions that fit no cell, for the catch-all column."""

    def narrowed(self, condition: nodes.Condition, fits: Fits = lambda _: True) -> "When":
        """Add one more condition. Tests of one name are merged, so `> 3` and `> 5` make `> 5`."""
        cells, rest = dict(self.cells), list(self.rest)
        for part in conjuncts(without_not(condition)):
            if (found := _as_cell(part)) is not None and all(map(fits, atoms(part))):
                name, cell = found
                if (merged := intersect(cells.get(name, cell), cell)) is not None:
                    cells[name] = merged
                    continue
            rest.append(_as_written(part))
        return When(cells, tuple(rest))

    @property
    def condition(self) -> nodes.Condition | None:
        parts = [*map(_as_written, self.cells.values()), *self.rest]
        return all_of(parts) if parts else None


class TableRow(NamedTuple):
    when: When
    rule: nodes.Rule
    """`expressions.results` gives its answer for each output. A `Guard`'s row matches what fails it."""


class FirstMatchTable(NamedTuple):
    columns: tuple[str, ...]
    """The names that have a cell in some row, in the order of their first test."""
    rows: tuple[TableRow, ...]
    """One for each of `queries.rules`, in that order. The last matches anything."""


def first_match_table(program: Program, fits: Fits = lambda _: True) -> FirstMatchTable:
    """Flatten a program's tree into one row for each rule."""
    rules = queries.rules(program)
    path = [When()]  # What a row must meet to reach each enclosing block.
    whens = []
    for branch, _, _, depth in visit_branches(program.root):
        enclosing = path[depth]
        when = enclosing if branch.condition is None else enclosing.narrowed(branch.condition, fits)
        path[depth + 1 :] = [when]
        if not isinstance(branch.body, nodes.Decision):
            whens.append(when)
    if not whens:  # The program is a single `return`.
        whens = [When()]
    columns = dict.fromkeys(name for when in whens for name in when.cells)
    return FirstMatchTable(tuple(columns), tuple(map(TableRow, whens, rules)))


def conjuncts(condition: nodes.Condition) -> tuple[nodes.Condition, ...]:
    return condition.operands if isinstance(condition, nodes.And) else (condition,)


def terms(cell: nodes.Condition) -> tuple[nodes.Condition, ...]:
    return cell.operands if isinstance(cell, nodes.Or) else (cell,)


def bounds(term: nodes.Condition) -> tuple[nodes.Compare | None, nodes.Compare | None]:
    """Return a term's lower and upper bound. Both are None if it is no bound or range."""
    match term:
        case nodes.Compare(_, ">" | ">="):
            return term, None
        case nodes.Compare(_, "<" | "<="):
            return None, term
        case nodes.And((nodes.Compare(_, ">" | ">=") as low, nodes.Compare(_, "<" | "<=") as high)):
            return low, high
    return None, None


def listed(term: nodes.Condition) -> tuple[tuple[Value, ...], bool] | None:
    """Return the values of `==`, `!=`, `in` or `not in`, and whether the term excludes them."""
    match term:
        case nodes.Compare(_, "==" | "!=" as op, value):
            return (value,), op == "!="
        case nodes.Member(_, values, negated):
            return values, negated
    return None


def _as_cell(condition: nodes.Condition) -> tuple[str, nodes.Condition] | None:
    """Return the tested name and the cell for a condition without `not`, or None if it fits no cell."""
    names = {atom.name for atom in atoms(condition)}
    if len(names) > 1 or not all(
        isinstance(term, nodes.Atom) or any(bounds(term)) for term in terms(condition)
    ):
        return None
    return names.pop(), map_atoms(condition, _with_equals)


def _with_equals(atom: nodes.Atom) -> nodes.Atom:
    """Rewrite a test of a boolean to use `==`."""
    match atom:
        case nodes.Compare(name, "!=", bool(value), None):
            return nodes.Compare(name, "==", not value)
        case nodes.Member(name, (bool(value),), negated, None):
            return nodes.Compare(name, "==", value != negated)
    return atom


def _as_written(condition: nodes.Condition) -> nodes.Condition:
    """Rewrite `b == false` as `not b`, as a person writes it."""

    def change(atom: nodes.Atom) -> nodes.Condition:
        match _with_equals(atom):
            case nodes.Compare(name, "==", False, None):
                return nodes.Not(nodes.Compare(name, "==", True))
        return _with_equals(atom)

    return map_atoms(condition, change)


def intersect(first: nodes.Condition, second: nodes.Condition) -> nodes.Condition | None:
    """Return the cell that holds where both do. None if no cell says that, or if nothing meets both."""
    if first == second:
        return first
    if len(terms(first)) * len(terms(second)) > _MAX_TERMS:
        return None
    found: list[nodes.Condition] = []
    for one in terms(first):
        for other in terms(second):
            if (both := _intersect_terms(one, other)) is None:
                return None
            found += both
    return any_of(dict.fromkeys(found)) if found else None


def _intersect_terms(one: nodes.Condition, other: nodes.Condition) -> list[nodes.Condition] | None:
    """Return the term that holds where both do, in a list that is empty if they exclude each other.

    None if no single term says it.
    """
    if one == other:
        return [one]
    for test, rest in ((one, other), (other, one)):
        if isinstance(test, nodes.IsMissing):
            return [rest] if test.negated and not isinstance(rest, nodes.IsMissing) else []
    lows = [low for low, _ in (bounds(one), bounds(other)) if low]
    highs = [high for _, high in (bounds(one), bounds(other)) if high]
    if _names_a_constant(one) or _names_a_constant(other):
        # A named constant may be given another value, so nothing follows from the one it has.
        is_range = len(lows) == len(highs) == 1 and listed(one) == listed(other)
        return [nodes.And((*lows, *highs))] if is_range else None
    name = next(atoms(one)).name
    match listed(one), listed(other):
        case None, None:
            return _tightest_range([*lows, *highs])
        case (values, False), _:
            return _one_of(name, _passing(values, other))
        case _, (values, False):
            return _one_of(name, _passing(values, one))
        case (values, True), (more, True):
            return [nodes.Member(name, tuple(dict.fromkeys(values + more)), negated=True)]
    return None


def _names_a_constant(term: nodes.Condition) -> bool:
    return any(not isinstance(atom, nodes.IsMissing) and atom.alias for atom in atoms(term))


def _tightest_range(limits: Sequence[nodes.Compare]) -> list[nodes.Condition]:
    """Keep the bounds at which the intersection ends, so that a cell shows them as they were written."""
    sets = [from_condition(limit) for limit in limits]
    common = reduce(and_, sets)
    if not common:
        return []
    by_cut = {numbers.cuts[0]: limit for numbers, limit in zip(sets, limits, strict=True)}
    return [all_of(by_cut[cut] for cut in common.cuts)]


def _passing(values: Sequence[Value], term: nodes.Condition) -> list[Value]:
    """Return the values for which the term is true."""
    if (found := listed(term)) is not None:
        members, is_negated = set(found[0]), found[1]
        return [value for value in values if (value in members) != is_negated]
    numbers = from_condition(term)
    return [value for value in values if as_number(value) in numbers]


def _one_of(name: str, values: Sequence[Value]) -> list[nodes.Condition]:
    if len(values) > 1:
        return [nodes.Member(name, tuple(values))]
    return [nodes.Compare(name, "==", value) for value in values]
