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
    """The conditions of one row. All must be true, so a row with none matches anything."""

    cells: Mapping[str, Condition] = field(default_factory=dict)
    """By input or `let`, anonymous ones too, a condition in the form that `cell_conditions` describes."""
    rest: tuple[Condition, ...] = ()
    """The conditions that fit no cell, for the catch-all column."""

    def narrowed(self, condition: Condition, fits: Fits = lambda _: True) -> "When":
        """Add one more condition. Tests of one name are merged, so `> 3` and `> 5` make `> 5`."""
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


class TableRow(NamedTuple):
    when: When
    rule: Rule
    """`expressions.results` gives its answer for each output. A `Guard`'s row matches what fails it."""


class FirstMatchTable(NamedTuple):
    columns: tuple[str, ...]
    """The names that have a cell in some row, in the order of their first test."""
    rows: tuple[TableRow, ...]
    """One for each of `queries.rules`, in that order. The last matches anything."""


def first_match_table(program: Program, title: str, fits: Fits = lambda _: True) -> FirstMatchTable:
    """Flatten a program's tree into one row for each rule.

    `title` names the format in the error that refuses an ensemble.
    """
    rules = queries.single_tree(program, title)
    path = [When()]  # What a row must meet to reach each enclosing block.
    whens = []
    for branch, _, _, depth in visit_branches(program.root):
        enclosing = path[depth]
        when = enclosing if branch.condition is None else enclosing.narrowed(branch.condition, fits)
        path[depth + 1 :] = [when]
        if not isinstance(branch.body, Decision):
            whens.append(when)
    if not whens:  # The program is a single `return`.
        whens = [When()]
    columns = dict.fromkeys(name for when in whens for name in when.cells)
    return FirstMatchTable(tuple(columns), tuple(map(TableRow, whens, rules)))
