"""How an engine holds each value of an expression, which decides how it divides, rounds and compares it."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from treegen.exchange.draft import Expr, fold_once
from treegen.exchange.sql.column_types import SqlType
from treegen.rules.ast.functions import COMPARISONS

TESTS = {"and", "or", "not", "in", "is missing", "is true", "same", *COMPARISONS}
_FRACTIONS = ("decimal", "float", "number")
_WHOLE = ("length", "days", "years", "year", "month", "day", "weekday")
_CHOICES = ("case", "coalesce", "min", "max")


class Source(NamedTuple):
    """A column, constant or function that has a say in a value's type."""

    type: SqlType | Literal["varying", "single"] | None
    """None where it is not known. `varying` is an integer on some rows or engines, and a float on others.
    `single` marks a float of 32 bits."""
    name: str = ""
    """The input, if it is one."""
    is_column: bool = False


Storage: TypeAlias = frozenset[Source]


def stored_as(type_name: SqlType | Literal["varying", "single"]) -> Storage:
    return frozenset({Source(type_name)})


def has(storage: Storage, *types: str | None) -> bool:
    return any(source.type in types for source in storage)


def is_fraction(storage: Storage) -> bool:
    return has(storage, *_FRACTIONS)


def is_only(storage: Storage, *types: str) -> bool:
    return all(source.type in types for source in storage)


def of_type(storage: Iterable[Source], *types: str | None) -> list[Source]:
    return sorted((source for source in storage if source.type in types), key=lambda source: source.name)


class Storages:
    """Infers each value's storage from those of its operands. `parser` is sqlglot's name for the engine."""

    def __init__(self, parser: str) -> None:
        self._parser = parser
        self._known: dict[Expr, Storage] = {}

    def set(self, expr: Expr, storage: Storage) -> Expr:
        """Record the storage of a new expression, and return the expression."""
        self._known[expr] = storage
        return expr

    def of(self, *exprs: Expr) -> Storage:
        return frozenset().union(*(fold_once(expr, self._combine, self._known) for expr in exprs))

    def _combine(self, expr: Expr, inner: list[Storage]) -> Storage:
        op = expr.op
        if op in TESTS or op in ("contains", "starts_with", "ends_with"):
            return stored_as("boolean")
        if op == "constant":
            return stored_as("integer") if isinstance(expr.value, float) else frozenset()
        if op in _WHOLE:
            return stored_as("integer")
        if op == "sqrt":
            return stored_as("float")
        if op == "case":
            inner = [*inner[1::2], inner[-1]]
        joined: Storage = frozenset().union(*(inner[:1] if op == "round" else inner))
        if (
            op in _CHOICES
            and self._parser == "sqlite"
            and not all(is_fraction(each) for each in inner if each)
        ):
            # There each value keeps its own type.
            return frozenset(Source("varying") if each.type in _FRACTIONS else each for each in joined)
        if op in ("floor", "ceil", "round") and self._parser not in ("trino", "athena", "tsql"):
            is_kept = is_fraction(joined) or self._parser not in ("postgres", "sqlite", "redshift", "")
            return joined if is_kept else stored_as("varying")
        return joined
