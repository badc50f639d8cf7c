"""How SQL reads each name that a rule can test: inputs, `let`s and the numbers of scores.

A value is written out where it is used, or computed once per row in a step and then used by name.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter
from typing import Literal, NamedTuple

from treegen.emit.sql.dialects.base import Dialect
from treegen.emit.sql.names import HelperNames
from treegen.emit.sql.ranges import Range
from treegen.rules.ast.nodes import Input, Kind, Value
from treegen.rules.syntax.literals import format_name, printable
from treegen.rules.syntax.precedence import ATOM, COMPARISON

NULL = "NULL"
_SHORT_READING = 100
_FULL_WIDTH = ord("\N{FULLWIDTH PERCENT SIGN}") - ord("%")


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
    range: Range = Range()

    @property
    def may_be_nan(self) -> bool:
        return self.range.may_be_nan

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
    kind: Kind | Literal["integer"] = "number"


@dataclass
class SelectStep:
    """The values that one subquery computes."""

    values: list[Named] = field(default_factory=list)
    spent: set[str] = field(default_factory=set)
    """The names of values that only the next step reads."""
    is_cut: bool = False
    """Whether it ends with the dialect's `cut_step`."""
    needs_cut: bool = False
    """Whether the results mention its values so often that `cut_chains` must cut it, whatever its size."""


class Steps:
    """A chain of subqueries that name values. Each step reads the table and the steps before it."""

    def __init__(self, names: HelperNames, read: Callable[[Named], str] = attrgetter("name")) -> None:
        """`read` writes how a later step reads a value."""
        self._names, self.read = names, read
        self.all: list[SelectStep] = []
        self.named: set[str] = set()
        """The SQL that reads each of their values."""

    def name(self, label: str, term: Term, *, brief: bool = False, is_integer: bool = False) -> Term:
        """Compute the term in the first step that can. A `brief` value is read by the next step alone."""
        while len(self.all) <= term.step:
            self.all.append(SelectStep())
        value = Named(self._names.new(label), term.sql, "integer" if is_integer else term.kind)
        self.all[term.step].values.append(value)
        if brief:
            self.all[term.step].spent.add(value.name)
        self.named.add(sql := self.read(value))
        return Term(sql, term.step + 1, kind=term.kind, range=term.range)


def latest_step(terms: Sequence[Term]) -> int:
    return max((term.step for term in terms), default=0)


def indented(sql: str) -> str:
    """Indent the lines of an expression after its first."""
    return sql.replace("\n", "\n  ")


def after_checks(checks: Sequence[str], sql: str) -> str:
    """Write the value of `sql`, for a row that none of these WHEN clauses stops."""
    clauses = "".join(f"\n  {indented(check)}" for check in checks)
    return f"CASE{clauses}\n  ELSE {indented(sql)}\nEND" if checks else sql


class Reading(NamedTuple):
    """The forms in which SQL reads one name."""

    term: Term
    """What an expression computes with. For a number, always a double."""
    compared: str
    """What stands left of a comparison. A NaN may still be in it."""
    without_nan: str
    """The same with NULL for NaN."""
    nullable: str
    """The shortest form that is NULL when the value is, NaN aside."""
    loose: str | None = None
    """The bare column, where it can hold a value of any type."""
    predicate: str | None = None
    """The single test of which a boolean is the value."""
    text_sides: Callable[[Sequence[str]], tuple[str, list[str]]] | None = None
    """For a column of text, the two sides of a test for these texts."""

    @property
    def kind(self) -> Kind:
        return self.term.kind

    @classmethod
    def plain(cls, term: Term) -> "Reading":
        """Return the reading of a value that needs no guard."""
        sql = term.sql if term.binding == ATOM else term.grouped().sql
        return cls(term, sql, sql, sql)


class SqlScope:
    """The names that one statement can read. With no `steps`, each value is written out where it is used."""

    def __init__(self, dialect: Dialect, steps: Steps | None, rows: str | None = None) -> None:
        """`rows` is what a SELECT calls its table's rows. A bare expression does not know."""
        self.dialect = dialect
        self.steps = steps
        self.rows = rows
        self.reads_rows_by_name = False
        self.checks: list[str] = []
        """WHEN clauses that stop the query at a column that it would misread."""
        self.readings: dict[str, Reading] = {}
        self.unsettled: frozenset[str] = frozenset()
        """As in `decimals.Restated`."""
        self.may_merge = False
        """Whether `merging` may rewrite the steps."""
        self.named_inputs: list[Named] = []
        self.double = cache(dialect.double)
        self._text = cache(dialect.text)

    @property
    def is_chained(self) -> bool:
        """Whether this is a bare expression with steps, on an engine that needs `chains` for them."""
        return self.steps is not None and self.rows is None and not self.dialect.correlates

    @property
    def checks_in_where(self) -> bool:
        """Whether the checks stand in the SELECT's WHERE, and not in the results.

        An engine may run a filter on a result before that WHERE, and so drop a misread row unchecked. Only a
        fence around the steps prevents that. Where methods are limited, a result has no room for the checks.
        """
        is_fenced = self.steps is not None and bool(self.dialect.fence)
        return self.rows is not None and (is_fenced or self.dialect.method_size is not None)

    def literal(self, value: Value) -> str:
        if isinstance(value, bool):
            return self.dialect.booleans[value]
        if isinstance(value, float):
            return self.double(value + 0.0)
        return self._text(value) if isinstance(value, str) else self.dialect.date.format(value.isoformat())

    def comment(self, text: str) -> str:
        """Return the text with nothing that would end a comment, or that a client would replace in one.

        Each such sign becomes its full-width form.
        """
        signs = rf"{self.dialect.text.placeholders}|[\\;]|\*(?=/)|(?<=/)\*|\{{(?=[{{%#])"
        return re.sub(signs, lambda sign: chr(ord(sign[0]) + _FULL_WIDTH), printable(" ".join(text.split())))

    def labelled(self, sql: str, name: str | None) -> str:
        """Show the name that the rules give a constant."""
        return sql if name is None else f"{sql} /* {self.comment(format_name(name))} */"

    def name(self, label: str, term: Term) -> Term:
        """Compute the term once under a name, if the scope has steps."""
        if self.steps is None:
            return term
        if term.kind == "text" and self.dialect.collations_clash:
            term = term._replace(sql=self.dialect.exact_text.format(term.sql))
        return self.steps.name(label, term)

    def is_named(self, term: Term) -> bool:
        """Whether the term just reads a value of a step."""
        return self.steps is not None and term.sql in self.steps.named

    def last_step(self) -> int:
        return latest_step([reading.term for reading in self.readings.values()])

    def add_input(self, declared: Input, reading: Reading) -> None:
        """Read an input in this way, once and under a name if the scope has steps."""
        # A chain carries each name through its steps, which only a long reading repays.
        is_short = self.is_chained and len(reading.without_nan) <= _SHORT_READING
        # A JSON_TABLE is costly, and its engines have no NaN to remove.
        if self.steps is not None and self.dialect.layout != "json_table" and not is_short:
            sql = reading.term.sql
            if declared.kind == "number":
                sql = self.dialect.without_nan.format(sql)
            reading = self.reading(self.steps.name(declared.name, Term(sql, kind=declared.kind)))
            self.named_inputs.append(Named(reading.term.sql, sql))
        self.readings[declared.name] = reading

    def reading(self, term: Term) -> Reading:
        """Return the reading of a computed value."""
        term = self.as_value(term)
        reading = Reading.plain(term)
        if term.kind == "text":
            exact = self.dialect.exact_text.format(reading.compared)
            return reading._replace(compared=exact, without_nan=exact)
        if term.may_be_nan:
            return reading._replace(without_nan=self.dialect.without_nan.format(reading.compared))
        return reading

    def as_value(self, term: Term) -> Term:
        """Turn a predicate into a boolean value. Any other term is a value already."""
        if term.binding != COMPARISON:
            return term
        sql = self.dialect.predicate_value.format(term.sql)
        return term._replace(sql=sql, binding=ATOM, nesting=term.nesting + 1)

    def carried(self, label: str, term: Term) -> Term:
        """End an expression that has grown too deep, to go on from its value in the next step."""
        named = self.name(label, term)
        return named._replace(sql=self.dialect.pinned.format(named.sql)) if term.kind == "number" else named
