"""Expressions whose types are not known yet, each with its place in the user's file."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from treegen.errors import ModelImportError
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.ast.walk import fold
from treegen.rules.syntax.literals import printable

T = TypeVar("T")


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Expr:
    """An expression whose type is not known yet.

    `op` is a key of `FUNCTIONS`, or one of these.

    constant      One of `readings`, the likeliest first. With none, it is missing.
    name          The input or `let` called `text`.
    as            Its operand, which must have the type `kind`.
    and, or, not  As in the rule language.
    in            Whether the first operand is among the others, which are constants with a value.
    is missing    Never unknown.
    is true       False where its operand is unknown.
    same          Equality that is never unknown: two missing values are the same.
    difference    Of two numbers, or of two dates in days.
    case          A condition and a result for each branch, and then the result for all other rows.
    rule          A result for each output, with `text` as the reason.
    """

    op: str
    operands: tuple[Expr, ...] = ()
    place: str = ""
    readings: tuple[Value, ...] = ()
    text: str | None = None
    kind: Kind | None = None
    comments: tuple[str, ...] = ()
    """On the condition of a branch, or on the last result of a `case`."""

    @property
    def value(self) -> Value | None:
        """The likeliest reading of a constant. None for a missing one, and for any other expression."""
        return self.readings[0] if self.readings else None

    @property
    def is_null(self) -> bool:
        return self.op == "constant" and not self.readings


def constant(*readings: Value, place: str = "") -> Expr:
    """Build a constant, or with no readings a missing value.

    Each use needs its own, since each is given a type.
    """
    return Expr("constant", (), place, readings)


def named(name: str, place: str = "") -> Expr:
    return Expr("name", (), place, text=name)


def call(op: str, *operands: Expr | Value) -> Expr:
    """Build an operation. It takes the place of its first operand that has one."""
    parts = tuple(operand if isinstance(operand, Expr) else constant(operand) for operand in operands)
    if op in ("and", "or", "min", "max", "coalesce") and len(parts) == 1:
        return parts[0]
    return Expr(op, parts, next((part.place for part in parts if part.place), ""))


def as_kind(kind: Kind | None, operand: Expr) -> Expr:
    """Require the operand to have this type, if one is given."""
    return operand if kind is None else Expr("as", (operand,), operand.place, kind=kind)


def case(branches: Iterable[tuple[Expr, Expr]], otherwise: Expr | None = None) -> Expr:
    otherwise = otherwise or constant()
    operands = [part for branch in branches for part in branch]
    return call("case", *operands, otherwise) if operands else otherwise


def extreme_of_present(op: str, operands: Sequence[Expr]) -> Expr:
    """Build a `min` or `max` that leaves out missing operands."""
    fallback = next((operand for operand in operands if operand.readings), None) or call(
        "coalesce", *operands
    )
    return call(
        op, *(operand if operand.readings else call("coalesce", operand, fallback) for operand in operands)
    )


def fold_once(root: Expr, combine: Callable[[Expr, list[T]], T], done: dict[Expr, T]) -> T:
    """Fold an expression, visiting a shared part only once. `done` keeps the results.

    Every cell of a table's column shares that column's expression.
    """

    def remember(expr: Expr, inner: list[T]) -> T:
        if expr not in done:
            done[expr] = combine(expr, inner)
        return done[expr]

    return fold(root, lambda expr: () if expr in done else expr.operands, remember)


class Declared(NamedTuple):
    """What the file says of an input or output."""

    kind: Kind | None = None
    values: tuple[Value, ...] | None = None
    ask: str | None = None
    hint: Kind | None = None
    """The type in the user's table, which counts where the expressions leave a choice."""


@dataclass
class Draft:
    """The rules that a reader has found in a file, before their types are inferred."""

    file: str
    inputs: dict[str, Declared] = field(default_factory=dict)
    lets: dict[str, Expr] = field(default_factory=dict)
    outputs: dict[str, Declared] = field(default_factory=dict)
    root: Expr = field(default_factory=constant)
    """With several outputs, a `rule` or a `case` that ends in them."""


def refusal(place: str, cause: str) -> ModelImportError:
    """Return the error for something at this place in the file that cannot be imported."""
    return ModelImportError(printable(f"{place}: {cause}"))
