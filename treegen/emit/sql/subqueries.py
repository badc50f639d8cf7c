"""Values that are computed once per row and then used by name."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from treegen.emit.sql.names import HelperNames
from treegen.rules.ast.nodes import Kind
from treegen.rules.syntax.precedence import ATOM

NULL = "NULL"


class Term(NamedTuple):
    """An SQL expression, with the measures that engines limit."""

    sql: str
    step: int = 0
    """The last step whose values it reads."""
    height: int = 0
    """Operators from the outermost to the innermost."""
    parentheses: int = 0
    """Levels of parentheses."""
    binding: int = ATOM
    """How tightly it holds together. `COMPARISON` is any predicate, which some engines refuse as a value."""
    nesting: int = 0
    """Levels of calls and CASEs."""
    kind: Kind = "number"
    may_be_nan: bool = False

    @property
    def depth(self) -> int:
        return self.parentheses + self.nesting

    def grouped(self) -> "Term":
        return self._replace(sql=f"({self.sql})", parentheses=self.parentheses + 1, binding=ATOM)


class NeedsSteps(Exception):
    """The model cannot be written out in one expression. The message says why."""


class Named(NamedTuple):
    """A column of a SELECT: `sql AS name`."""

    name: str
    sql: str
    kind: Kind = "number"


@dataclass
class SelectStep:
    """The values that one subquery computes."""

    values: list[Named] = field(default_factory=list)
    spent: set[str] = field(default_factory=set)
    """The names of values that only the next step reads."""


class Steps:
    """A chain of subqueries that name values. Each step reads the table and the steps before it."""

    def __init__(self, names: HelperNames) -> None:
        self._names = names
        self.all: list[SelectStep] = []

    def name(self, label: str, term: Term, *, brief: bool = False) -> Term:
        """Compute the term in the first step that can. A `brief` value is read by the next step alone."""
        while len(self.all) <= term.step:
            self.all.append(SelectStep())
        name = self._names.new(label)
        self.all[term.step].values.append(Named(name, term.sql, term.kind))
        if brief:
            self.all[term.step].spent.add(name)
        return Term(name, term.step + 1, kind=term.kind, may_be_nan=term.may_be_nan)


def latest_step(terms: Sequence[Term]) -> int:
    return max((term.step for term in terms), default=0)


def indented(sql: str) -> str:
    """Indent the lines of an expression after its first."""
    return sql.replace("\n", "\n  ")
