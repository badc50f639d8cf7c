"""Conditions as SQL predicates, and a tree as nested CASE expressions.

Every `not` is first pushed into the single tests. False and unknown then lead to the same branch, so a
NaN needs a guard only in a test that it would pass. SQLite has no NaN, but text among numbers acts as
one.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from treegen.emit.code.nesting import Block, Chain, arrange
from treegen.emit.sql.decimals import on_float
from treegen.emit.sql.dialects import sqlite
from treegen.emit.sql.scope import Reading, SqlScope, after_checks, indented
from treegen.rules.ast.conditions import (
    all_of,
    any_of,
    complement,
    fold_condition,
    map_atoms,
    operands,
    without_not,
)
from treegen.rules.ast.nodes import And, Atom, Compare, Comparison, Condition, IsMissing, Member, Node, Or
from treegen.rules.ast.walk import conditions
from treegen.rules.syntax.precedence import ATOM

OPERATORS = {"==": "=", "!=": "<>"}
_LONGEST_LINE = 100
_GROUP = 100
"""An engine nests a chain of ANDs or ORs, so a longer one is grouped."""


class Predicate(NamedTuple):
    sql: str
    depth: int
    """How many levels of nesting it costs the parser, beyond those of the usual `a OR b`."""
    is_or: bool = False

    def in_conjunction(self) -> str:
        return f"({self.sql})" if self.is_or else self.sql


def write_predicate(scope: SqlScope, condition: Condition) -> Predicate:
    if scope.unsettled:
        condition = map_atoms(
            condition, lambda test: on_float(test) if test.name in scope.unsettled else test
        )
    return _predicate(scope, condition)


def _predicate(scope: SqlScope, condition: Condition) -> Predicate:
    if isinstance(condition, Atom):
        return _test(scope, condition)
    condition = without_not(condition)
    depths: dict[int, int] = {}

    def measure(part: Condition, inner: list[int]) -> int:
        depths[id(part)] = max(inner, default=-1) + 1
        return depths[id(part)]

    if fold_condition(condition, measure) <= scope.dialect.condition_depth:
        return fold_condition(condition, lambda part, inner: _join(scope, part, inner))
    return _as_case(scope, condition, depths)


def _as_case(scope: SqlScope, condition: Condition, depths: dict[int, int]) -> Predicate:
    """Flatten a condition too deep to parse: a WHEN for each level's shallow operands, then the deepest."""
    branches: list[str] = []
    depth = 0
    while parts := list(operands(condition)):
        deepest = parts.pop(max(range(len(parts)), key=lambda place: depths[id(parts[place])]))
        is_or = isinstance(condition, Or)
        rest = _predicate(scope, any_of(parts) if is_or else all_of(parts))
        branches.append(
            f"WHEN {rest.sql} THEN 1"
            if is_or
            else f"WHEN NOT COALESCE({rest.sql}, {scope.literal(False)}) THEN 0"
        )
        depth = max(depth, rest.depth + 2)
        condition = deepest
    last = _predicate(scope, condition)
    return Predicate(
        f"CASE {' '.join(branches)} WHEN {last.sql} THEN 1 ELSE 0 END = 1", max(depth, last.depth + 1)
    )


def _join(scope: SqlScope, part: Condition, inner: list[Predicate]) -> Predicate:
    if isinstance(part, Atom):
        return _test(scope, part)
    if isinstance(part, Or):
        inner = _without_needless_guards(scope, part, inner)
    joiner = " AND " if isinstance(part, And) else " OR "
    pairs = list(zip(inner, operands(part), strict=True))
    if isinstance(part, Or):
        pairs = [pair for pair in pairs if not _never_holds(scope, pair[1])] or pairs
    # A test that comes twice is written once.
    written = dict({predicate.sql: (predicate, operand) for predicate, operand in pairs}.values())
    if len(written) == 1:
        return next(iter(written))
    texts = [predicate.in_conjunction() if isinstance(part, And) else predicate.sql for predicate in written]
    depth = max(
        predicate.depth + (not isinstance(operand, Atom) and not scope.dialect.only_case_nests)
        for predicate, operand in written.items()
    )
    while len(texts) > _GROUP:
        texts = [f"({joiner.join(texts[start : start + _GROUP])})" for start in range(0, len(texts), _GROUP)]
        depth += 1
    if isinstance(part, Or):
        # Parentheses that the engine does not need, but a reader does.
        texts = [
            f"({text})" if isinstance(operand, And) and len(texts) == len(written) else text
            for text, operand in zip(texts, written.values(), strict=False)
        ]
    if sum(map(len, texts)) > _LONGEST_LINE:
        joiner, texts = f"\n {joiner}", list(map(indented, texts))
    return Predicate(joiner.join(texts), depth, isinstance(part, Or))


def _never_holds(scope: SqlScope, test: Condition) -> bool:
    """Whether this asks if a value is missing that cannot be."""
    if not isinstance(test, IsMissing) or test.negated:
        return False
    return not scope.readings[test.name].term.range.without_nan().may_be_null


def _without_needless_guards(scope: SqlScope, either: Or, written: list[Predicate]) -> list[Predicate]:
    """Drop the NaN guards from the likes of `x > 1 or x is missing`, where a NaN goes the right way."""
    missing = {test.name for test in either.operands if isinstance(test, IsMissing) and not test.negated}
    unguarded = {
        test.name
        for test in either.operands
        if isinstance(test, Compare | Member) and test.name in missing and _can_pass_nan(scope, test)
    }
    return [
        _test(scope, test, guard=False) if isinstance(test, Atom) and test.name in unguarded else predicate
        for test, predicate in zip(either.operands, written, strict=True)
    ]


def _can_pass_nan(scope: SqlScope, atom: Compare | Member) -> bool:
    reading = scope.readings[atom.name]
    if reading.loose and reading.kind == "number":
        sides = sqlite.number_sides(reading.loose, _operator(atom), _values(atom), text_passes=True)
        return sides is not None
    return _operator(atom) in scope.dialect.nan_passes


def _operator(atom: Compare | Member) -> Comparison:
    if isinstance(atom, Compare):
        return atom.op
    return "!=" if atom.negated else "=="


def _values(atom: Compare | Member) -> tuple[Any, ...]:
    return (atom.value,) if isinstance(atom, Compare) else atom.values


def _test(scope: SqlScope, atom: Atom, guard: bool = True) -> Predicate:
    """Write a single test. Without `guard`, a NaN may pass it."""
    reading = scope.readings[atom.name]
    if isinstance(atom, IsMissing):
        if not guard:
            subject = reading.loose or reading.nullable
        else:
            subject = reading.nullable if reading.without_nan == reading.compared else reading.without_nan
        sql = f"{subject} IS {'NOT NULL' if atom.negated else 'NULL'}"
    elif reading.kind == "boolean":
        sql = _boolean_test(scope, reading, atom)
    else:
        operator = _operator(atom)
        subject, listed = _sides(scope, reading, operator, _values(atom), guard)
        if len(listed) == 1:
            sql = f"{subject} {OPERATORS.get(operator, operator)} {listed[0]}"
        else:
            sql = f"{subject} {'IN' if operator == '==' else 'NOT IN'} ({', '.join(listed)})"
        sql = scope.labelled(sql, atom.alias)
        if len(listed) > 1 and operator == "!=" and scope.dialect.null_passes_not_in:
            sql = f"({sql} AND {subject} IS NOT NULL)"
    return Predicate(sql, reading.term.depth + (reading.term.binding < ATOM))


def _sides(
    scope: SqlScope, reading: Reading, operator: Comparison, values: tuple[Any, ...], guard: bool
) -> tuple[str, list[str]]:
    """Return the left side of a test, and the literals on its right."""
    if reading.loose and reading.kind == "number":
        sides = sqlite.number_sides(reading.loose, operator, values, text_passes=not guard)
        if sides is not None:
            return sides
    subject = reading.without_nan if guard and operator in scope.dialect.nan_passes else reading.compared
    listed = [scope.literal(value) for value in values]
    if reading.kind == "number" and len(values) > 1 and 0.0 in values and scope.dialect.lists_negative_zero:
        listed.append("-0e0")
    if reading.kind != "text":
        return subject, listed
    if reading.text_sides:
        subject, listed = reading.text_sides(values)
    side = scope.dialect.comparable_text
    return side.format(subject), [side.format(literal) for literal in listed]


def _boolean_test(scope: SqlScope, reading: Reading, atom: Compare | Member) -> str:
    passing = [value for value in (False, True) if (value in _values(atom)) == (_operator(atom) == "==")]
    if len(passing) != 1:
        return f"{reading.nullable} IS NOT NULL" if passing else "1 = 0"
    if reading.predicate:
        return reading.predicate if passing[0] else f"NOT ({reading.predicate})"
    if reading.loose:
        return sqlite.boolean_test(reading.loose, passing[0])
    return (scope.dialect.is_true if passing[0] else scope.dialect.is_false).format(reading.compared)


class _Case(NamedTuple):
    whens: list["_When"]
    otherwise: int
    depth: int


class _When(NamedTuple):
    tests: tuple[Predicate, ...]
    then: _Case | int


class _Leaves(NamedTuple):
    values: Sequence[str]
    comments: Mapping[int, str]

    def at(self, place: int) -> tuple[str, str]:
        return self.values[place], self.comments.get(place, "")


class CaseWriter:
    """Lays a tree out once, to write it with any leaves. It recurses only as deep as the CASEs nest."""

    def __init__(self, scope: SqlScope, root: Node, max_depth: int) -> None:
        self._scope = scope
        self._written = {id(condition): write_predicate(scope, condition) for condition in conditions(root)}
        # Deep predicates and deep CASEs draw on the same limit.
        taken = max((predicate.depth for predicate in self._written.values()), default=0)
        room = max(1, max_depth - taken)
        self._top = self._fitted(self._case(arrange(root, room)), room)
        self.depth = _depth(self._top) + taken

    def write(
        self, leaves: Sequence[str], reasons: Sequence[str | None] = (), checks: Sequence[str] = ()
    ) -> str:
        """Write the tree. `leaves` holds an expression for each terminal, in file order.

        The terminals' `reasons` are written as comments. `checks` are WHEN clauses to put first.
        """
        comments = {place: f"  -- {self._scope.comment(text)}" for place, text in enumerate(reasons) if text}
        lines: list[str] = []
        constant = self._add_lines(self._top, _Leaves(leaves, comments), "", "\n", lines)
        if constant is not None:
            return after_checks(checks, constant)
        return "".join([lines[0], *(f"\n  {indented(check)}" for check in checks), *lines[1:]])

    def _add_lines(
        self, case: _Case | int, leaves: _Leaves, lead: str, margin: str, lines: list[str]
    ) -> str | None:
        """Write `lead` and the CASE or, if all its branches have one value, write and return that value.

        A CASE of nothing but NULL has no type, which BigQuery and SQL Server refuse.
        """
        if isinstance(case, int):
            value, comment = leaves.at(case)
        else:
            start, inner = len(lines), margin + "  "
            lines.append(lead + "CASE")
            values = set()
            for tests, then in case.whens:
                if len(tests) == 1:
                    test = tests[0].sql
                else:
                    test = " AND ".join(predicate.in_conjunction() for predicate in tests)
                when = f"{inner}WHEN " + test.replace("\n", inner) + " THEN "
                values.add(self._add_lines(then, leaves, when, inner, lines))
            value, comment = leaves.at(case.otherwise)
            if values != {value}:
                lines.append(f"{inner}ELSE " + value.replace("\n", inner) + f"{comment}{margin}END")
                return None
            del lines[start:]
            comment = ""
        lines.append(lead + value.replace("\n", margin) + comment)
        return value

    def _case(self, block: Block) -> _Case | int:
        if not isinstance(block, Chain):
            return block
        whens = []
        for condition, inverted, then in block.links:
            if inverted:
                test = write_predicate(self._scope, complement(condition))
            else:
                test = self._written[id(condition)]
            whens.append(_When((test,), self._case(then)))
        return _Case(whens, block.otherwise, 1 + max(_depth(when.then) for when in whens))

    def _fitted(self, case: _Case | int, room: int) -> _Case | int:
        """Merge the top levels into `WHEN a AND b`, if the tree is too deep in any arrangement."""
        if isinstance(case, int) or case.depth <= room:
            return case
        return _Case(list(self._lifted(case, (), room)), case.otherwise, room)

    def _lifted(self, case: _Case, above: tuple[Predicate, ...], room: int) -> Iterator[_When]:
        for tests, then in case.whens:
            if isinstance(then, int) or then.depth < room:
                yield _When(above + tests, then)
            else:
                yield from self._lifted(then, above + tests, room)
                yield _When(above + tests, then.otherwise)


def _depth(case: _Case | int) -> int:
    return 0 if isinstance(case, int) else case.depth
