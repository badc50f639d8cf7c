"""A first-match decision table, made from a program: a row a rule, a column a tested name.

A nested block always answers, so a row needs only the conditions of the branches that its rule is in. That
the earlier branches failed follows from the order of the rows.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from treegen.exchange.cell_conditions import as_cell, as_written, conjuncts, intersect
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import all_of, atoms, without_not
from treegen.rules.ast.nodes import Atom, Condition, Decision, Program, Rule
from treegen.rules.ast.walk import visit_branches

Fits = Callable[[Atom], bool]
"""Whether a format can write this test in a cell."""


@dataclass(frozen=True)
class When:
    """What a row asks. All of it must be true, so an empty one matches anything."""

    cells: Mapping[str, Condition] = field(default_factory=dict)
    """By input or `let`, anonymous ones too, a condition in the form that `cell_conditions` describes."""
    rest: tuple[Condition, ...] = ()
    """The conditions that fit no cell, for the catch-all column."""

    def narrowed(self, condition: Condition, fits: Fits = lambda _: True) -> "When":
        """With one more condition. Tests of one name are merged, so `> 3` and `> 5` make `> 5`."""
        cells, rest = dict(self.cells), list(self.rest)
        for part in conjuncts(without_not(condition)):
            if (found := as_cell(part)) is not None and all(map(fits, atoms(part))):
                name, cell = found
                if (merged := intersect(cells.get(name, cell), cell)) is not None:
                    cells[name] = merged
                    continue
            rest.append(as_written(part))
        return When(cells, tuple(rest))

    @property
    def condition(self) -> Condition | None:
        parts = [*map(as_written, self.cells.values()), *self.rest]
        return all_of(parts) if parts else None


class Row(NamedTuple):
    when: When
    rule: Rule
    """`expressions.results` gives its answer for each output. A `Guard`'s row matches what fails it."""


class DecisionTable(NamedTuple):
    columns: tuple[str, ...]
    """The names that have a cell in some row, in the order of their first test."""
    rows: tuple[Row, ...]
    """One for each of `queries.rules`, in that order. The last matches anything."""


def from_program(program: Program, title: str, fits: Fits = lambda _: True) -> DecisionTable:
    """`title` names the format where an ensemble is refused."""
    rules = queries.single_tree(program, title)
    path, whens = [When()], []
    for branch, _, _, depth in visit_branches(program.root):
        above = path[depth]
        when = above if branch.condition is None else above.narrowed(branch.condition, fits)
        path[depth + 1 :] = [when]
        if not isinstance(branch.body, Decision):
            whens.append(when)
    columns = dict.fromkeys(name for when in whens for name in when.cells)
    return DecisionTable(tuple(columns), tuple(map(Row, whens or path, rules)))
