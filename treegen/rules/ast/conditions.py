"""Building and rewriting conditions.

In normal form an `And` or `Or` has two or more operands, none of its own kind, and `Not` never holds a `Not`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar, assert_never

from treegen.rules.ast import nodes
from treegen.rules.ast.walk import decision, fold

T = TypeVar("T")

OPPOSITE: dict[nodes.Comparison, nodes.Comparison] = {
    "<": ">=",
    "<=": ">",
    ">": "<=",
    ">=": "<",
    "==": "!=",
    "!=": "==",
}
"""The comparison that holds where this one is false."""
MIRRORED: dict[str, nodes.Comparison] = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
"""The comparison that means the same with its sides swapped."""


def all_of(conditions: Iterable[nodes.Condition]) -> nodes.Condition:
    return _joined(nodes.And, conditions)


def any_of(conditions: Iterable[nodes.Condition]) -> nodes.Condition:
    return _joined(nodes.Or, conditions)


def _joined(kind: type[nodes.And] | type[nodes.Or], conditions: Iterable[nodes.Condition]) -> nodes.Condition:
    flat: list[nodes.Condition] = []
    for condition in conditions:
        flat.extend(operands(condition) if isinstance(condition, kind) else (condition,))
    return flat[0] if len(flat) == 1 else kind(tuple(flat))


def negate(condition: nodes.Condition) -> nodes.Condition:
    """Return the language's `not` of a condition, under which unknown stays unknown."""
    return condition.operand if isinstance(condition, nodes.Not) else nodes.Not(condition)


def operands(condition: nodes.Condition) -> tuple[nodes.Condition, ...]:
    match condition:
        case nodes.Compare() | nodes.Member() | nodes.IsMissing():
            return ()
        case nodes.And() | nodes.Or():
            return condition.operands
        case nodes.Not():
            return (condition.operand,)
    assert_never(condition)


def fold_condition(condition: nodes.Condition, combine: Callable[[nodes.Condition, list[T]], T]) -> T:
    """Call `combine` on every part, innermost first, with the results for that part's operands."""
    return fold(condition, operands, combine)


def atoms(condition: nodes.Condition) -> Iterator[nodes.Atom]:
    """Yield the single tests in a condition, from left to right."""
    stack = [condition]
    while stack:
        part = stack.pop()
        if isinstance(part, nodes.Atom):
            yield part
        else:
            stack.extend(reversed(operands(part)))


def map_atoms(condition: nodes.Condition, change: Callable[[nodes.Atom], nodes.Condition]) -> nodes.Condition:
    """Replace each test in a condition, and keep it in normal form."""
    if isinstance(condition, nodes.Atom):
        return change(condition)

    def rebuild(part: nodes.Condition, inner: list[nodes.Condition]) -> nodes.Condition:
        if isinstance(part, nodes.Atom):
            return change(part)
        return negate(inner[0]) if isinstance(part, nodes.Not) else _joined(type(part), inner)

    return fold_condition(condition, rebuild)


def opposite(atom: nodes.Atom) -> nodes.Atom:
    """Return `not atom` as a single test."""
    if isinstance(atom, nodes.Compare):
        return nodes.Compare(atom.name, OPPOSITE[atom.op], atom.value, atom.alias, at=atom.at)
    return replace(atom, negated=not atom.negated)


def without_not(condition: nodes.Condition) -> nodes.Condition:
    """Push each `not` of a condition into its tests.

    The result holds exactly when it does with unknown read as false, so two-valued logic can run it.
    """
    if not isinstance(condition, nodes.Not) and all(
        isinstance(part, nodes.Atom) for part in operands(condition)
    ):
        return condition

    def both_senses(
        part: nodes.Condition, inner: list[tuple[nodes.Condition, nodes.Condition]]
    ) -> tuple[nodes.Condition, nodes.Condition]:
        if isinstance(part, nodes.Atom):
            return part, opposite(part)
        if isinstance(part, nodes.Not):
            return inner[0][1], inner[0][0]
        plain, negated = zip(*inner, strict=True)
        return (
            (all_of(plain), any_of(negated))
            if isinstance(part, nodes.And)
            else (any_of(plain), all_of(negated))
        )

    return fold_condition(condition, both_senses)[0]


def complement(condition: nodes.Condition) -> nodes.Condition:
    """Return a condition without `not` that holds exactly when `condition` is false or unknown."""

    def flip(part: nodes.Condition, inner: list[nodes.Condition]) -> nodes.Condition:
        if isinstance(part, nodes.Atom):
            return (
                opposite(part)
                if isinstance(part, nodes.IsMissing)
                else nodes.Or((opposite(part), nodes.IsMissing(part.name)))
            )
        if (test := or_missing(part)) is not None:
            return opposite(test)
        return any_of(inner) if isinstance(part, nodes.And) else all_of(inner)

    return fold_condition(without_not(condition), flip)


def behind_guards(guards: Sequence[nodes.Guard], root: nodes.Node) -> nodes.Node:
    """Build the main decision of a file with these `require` lines."""
    failing = (nodes.Branch(complement(guard.condition), guard, at=guard.at) for guard in guards)
    return decision([*failing, nodes.Branch(None, root)])


def or_missing(condition: nodes.Condition) -> nodes.Compare | nodes.Member | None:
    """Return the test in `TEST or NAME is missing`, if the condition has just that shape."""
    match condition:
        case nodes.Or((nodes.Compare() | nodes.Member() as test, nodes.IsMissing(name, False))) if (
            name == test.name
        ):
            return test
    return None
