"""Building and rewriting conditions.

In normal form an `And` or `Or` has two or more operands, none of its own kind, and `Not` never holds a `Not`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, assert_never

from treegen.rules.ast.nodes import (
    And,
    Atom,
    Branch,
    Compare,
    Comparison,
    Condition,
    Guard,
    IsMissing,
    Member,
    Node,
    Not,
    Or,
)
from treegen.rules.ast.walk import decision, fold

T = TypeVar("T")

OPPOSITE: dict[Comparison, Comparison] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}


def all_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(And, conditions)


def any_of(conditions: Iterable[Condition]) -> Condition:
    return _joined(Or, conditions)


def _joined(kind: type[And] | type[Or], conditions: Iterable[Condition]) -> Condition:
    flat: list[Condition] = []
    for condition in conditions:
        flat.extend(operands(condition) if isinstance(condition, kind) else (condition,))
    return flat[0] if len(flat) == 1 else kind(tuple(flat))


def negate(condition: Condition) -> Condition:
    """Return the language's `not` of a condition, under which unknown stays unknown."""
    return condition.operand if isinstance(condition, Not) else Not(condition)


def operands(condition: Condition) -> tuple[Condition, ...]:
    match condition:
        case Compare() | Member() | IsMissing():
            return ()
        case And() | Or():
            return condition.operands
        case Not():
            return (condition.operand,)
    assert_never(condition)


def fold_condition(condition: Condition, combine: Callable[[Condition, list[T]], T]) -> T:
    """Call `combine` on every part, innermost first, with the results for that part's operands."""
    return fold(condition, operands, combine)


def atoms(condition: Condition) -> Iterator[Atom]:
    """Yield the single tests in a condition, from left to right."""
    stack = [condition]
    while stack:
        part = stack.pop()
        if isinstance(part, Atom):
            yield part
        else:
            stack.extend(reversed(operands(part)))


def map_atoms(condition: Condition, change: Callable[[Atom], Condition]) -> Condition:
    """Replace each test in a condition, and keep it in normal form."""
    if isinstance(condition, Atom):
        return change(condition)

    def rebuild(part: Condition, inner: list[Condition]) -> Condition:
        if isinstance(part, Atom):
            return change(part)
        return negate(inner[0]) if isinstance(part, Not) else _joined(type(part), inner)

    return fold_condition(condition, rebuild)


def opposite(atom: Atom) -> Atom:
    """Return `not atom` as a single test."""
    if isinstance(atom, Compare):
        return Compare(atom.name, OPPOSITE[atom.op], atom.value, atom.alias, at=atom.at)
    return replace(atom, negated=not atom.negated)


def without_not(condition: Condition) -> Condition:
    """Push each `not` of a condition into its tests.

    The result holds exactly when it does with unknown read as false, so two-valued logic can run it.
    """
    if not isinstance(condition, Not) and all(isinstance(part, Atom) for part in operands(condition)):
        return condition

    def both_senses(part: Condition, inner: list[tuple[Condition, Condition]]) -> tuple[Condition, Condition]:
        if isinstance(part, Atom):
            return part, opposite(part)
        if isinstance(part, Not):
            return inner[0][1], inner[0][0]
        plain, negated = zip(*inner, strict=True)
        return (all_of(plain), any_of(negated)) if isinstance(part, And) else (any_of(plain), all_of(negated))

    return fold_condition(condition, both_senses)[0]


def complement(condition: Condition) -> Condition:
    """Return a condition without `not` that holds exactly when `condition` is false or unknown."""

    def flip(part: Condition, inner: list[Condition]) -> Condition:
        if isinstance(part, Atom):
            return (
                opposite(part) if isinstance(part, IsMissing) else Or((opposite(part), IsMissing(part.name)))
            )
        if (test := or_missing(part)) is not None:
            return opposite(test)
        return any_of(inner) if isinstance(part, And) else all_of(inner)

    return fold_condition(without_not(condition), flip)


def behind_guards(guards: Sequence[Guard], root: Node) -> Node:
    """Build the main decision of a file with these `require` lines."""
    failing = (Branch(complement(guard.condition), guard, at=guard.at) for guard in guards)
    return decision([*failing, Branch(None, root)])


def or_missing(condition: Condition) -> Compare | Member | None:
    """Return the test in `TEST or NAME is missing`, if the condition has just that shape."""
    match condition:
        case Or((Compare() | Member() as test, IsMissing(name, False))) if name == test.name:
            return test
    return None
