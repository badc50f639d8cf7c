"""Rules from a language that does not declare its types, and the inference of those types.

The SQL and DMN readers both build a `Draft` of `Expr`s, each with its place in the user's file.
Expressions that must have one type are unified, and the user's table, if there is one, settles what they
leave open.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, get_args

from treegen.errors import ModelImportError, option, warn
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.nodes import Kind, Program, Value, kind_of
from treegen.rules.ast.walk import fold
from treegen.rules.syntax.literals import format_name, format_value, printable
from treegen.rules.syntax.scope import A_VALUE

if TYPE_CHECKING:
    from treegen.tables.frame import Frame

T = TypeVar("T")

_ANY: tuple[Kind, ...] = ("text", *(kind for kind in get_args(Kind) if kind != "text"))
_ORDERED: tuple[Kind, ...] = ("number", "date")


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
    optional: bool = False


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


@dataclass(slots=True, eq=False)
class _TypeVariable:
    """The type that some expressions share. `kinds` are those still possible, the likeliest first."""

    kinds: tuple[Kind, ...] = _ANY
    title: str | None = None
    """How a message names it."""
    hint: Kind | None = None
    has_evidence: bool = False
    """Whether a constant or an operator says which of the `kinds` is likeliest."""
    merged_into: _TypeVariable | None = None

    @property
    def kind(self) -> Kind:
        # A table's `1` may well be the text '1' that the expression has.
        is_overruled = self.hint == "number" and self.has_evidence
        return self.hint if self.hint in self.kinds and not is_overruled else self.kinds[0]


class TypeInference:
    """Infers the types in a draft by union-find, and refuses a draft in which they conflict.

    If `conflicts` is given, this is a trial: it gains the message for each conflict, and nothing is reported.
    """

    def __init__(self, draft: Draft, conflicts: dict[Expr, str] | None = None) -> None:
        self._file, self._conflicts = draft.file, conflicts
        self._unsound: set[Expr] = set()
        """The operations with a conflict in them, whose own types tell nothing."""
        self._variables: dict[Hashable, _TypeVariable] = {}
        for name, declared in draft.inputs.items():
            self._variables[name] = _declared(name, declared.kind, declared.hint)
        for position, (name, declared) in enumerate(draft.outputs.items()):
            self._variables[position] = _declared(name, declared.kind)
        for name in draft.lets:
            self._variables[name] = _declared(name, None)
        self.visited: dict[Expr, None] = {}
        for key, expr in [*draft.lets.items(), (0, draft.root)]:
            fold_once(expr, lambda part, _: self._checked(part), self.visited)
            if expr not in self._unsound:
                self._unify(expr, key, expr)
        if conflicts is None:
            self._warn_of_guesses(draft)

    def of(self, key: Expr | str | int) -> Kind:
        """Return the type of an expression, of a name, or of the output at this position."""
        return self._find(key).kind

    def is_shown(self, key: Expr | str | int) -> bool:
        """Whether a constant, an operator or the user's table shows the type, so that it is no guess."""
        variable = self._find(key)
        return variable.has_evidence or variable.hint in variable.kinds

    def _find(self, key: Hashable) -> _TypeVariable:
        """Return the variable that stands for the key after all merges so far."""
        variable = self._variables.get(key) or _TypeVariable()
        while variable.merged_into is not None:
            # Skipping a link keeps the chains short.
            variable.merged_into = variable.merged_into.merged_into or variable.merged_into
            variable = variable.merged_into
        self._variables[key] = variable
        return variable

    def _checked(self, expr: Expr) -> None:
        if not self._unsound.isdisjoint(expr.operands):
            self._unsound.add(expr)
            return
        try:
            self._visit(expr)
        except ModelImportError as error:
            if self._conflicts is None:
                raise
            self._conflicts[expr] = str(error)
            self._unsound.add(expr)

    def _visit(self, expr: Expr) -> None:
        op, operands = expr.op, expr.operands
        if op == "constant":
            if expr.readings:
                kinds = tuple(map(kind_of, expr.readings))
                self._variables[expr] = _TypeVariable(kinds, has_evidence=True)
        elif op == "name":
            self._variables[expr] = self._find(expr.text)
        elif op == "as":
            assert expr.kind is not None
            self._require(expr.kind, *operands)
            self._unify(expr, expr, *operands)
        elif op == "case":
            self._require("boolean", *operands[:-1:2])
            self._unify(expr, expr, *operands[1::2], operands[-1])
        elif op == "rule":
            for position, result in enumerate(operands):
                self._unify(result, position if len(operands) > 1 else expr, result)
        elif op in ("and", "or", "not", "is true"):
            self._require("boolean", expr, *operands)
        elif op in ("in", "same", "is missing", "difference", *COMPARISONS):
            self._unify(expr, *operands)
            self._require("number" if op == "difference" else "boolean", expr)
            if op in ("<", "<=", ">", ">=", "difference"):
                self._require_order(expr, operands[0])
        elif op in ("min", "max", "coalesce"):
            self._unify(expr, expr, *operands)
            if op != "coalesce":
                self._require_order(expr, expr)
        else:
            self._apply(expr)

    def _apply(self, expr: Expr) -> None:
        """Require the types that a function's signature gives its operands and result."""
        for signature in FUNCTIONS[expr.op].signatures:
            if (kinds := signature.for_count(len(expr.operands))) is not None:
                for kind, operand in zip((signature.result, *kinds), (expr, *expr.operands), strict=True):
                    self._require(kind, operand)
                return
        raise refusal(expr.place or self._file, f"{expr.op} cannot take {len(expr.operands)} arguments")

    def _require(self, kind: Kind, *exprs: Expr) -> None:
        for expr in exprs:
            variable = self._find(expr)
            if kind not in variable.kinds:
                cause = f"{self._title(expr)} is {A_VALUE[variable.kind]}, and {A_VALUE[kind]} is needed here"
                raise refusal(expr.place or self._file, cause)
            variable.kinds, variable.has_evidence = (kind,), True

    def _require_order(self, at: Expr, expr: Expr) -> None:
        variable = self._find(expr)
        if not (kinds := tuple(kind for kind in variable.kinds if kind in _ORDERED)):
            cause = f"{self._title(expr)} is {A_VALUE[variable.kind]}, and rules order only numbers and dates"
            raise refusal(at.place or self._file, cause)
        variable.kinds = kinds

    def _unify(self, at: Expr, first: Hashable, *others: Expr) -> None:
        """Give `others` the type of `first`. An error falls back on the place of `at`."""
        variable = self._find(first)
        for expr in others:
            if (other := self._find(expr)) is variable:
                continue
            leading, rest = (variable, other) if variable.has_evidence else (other, variable)
            if not (kinds := tuple(kind for kind in leading.kinds if kind in rest.kinds)):
                wanted = f"{variable.title or 'the value that it goes with'} is {A_VALUE[variable.kind]}"
                cause = f"{self._title(expr)} is {A_VALUE[other.kind]}, but {wanted}"
                raise refusal(expr.place or at.place or self._file, cause)
            variable.kinds, variable.has_evidence = kinds, leading.has_evidence
            variable.title, variable.hint = variable.title or other.title, variable.hint or other.hint
            other.merged_into = variable

    def _title(self, expr: Expr) -> str:
        if expr.op == "name" and expr.text is not None:
            return format_name(expr.text)
        return format_value(expr.readings[0]) if expr.readings else self._find(expr).title or "this"

    def _warn_of_guesses(self, draft: Draft) -> None:
        guessed = (name for name in draft.inputs if not self.is_shown(name))
        guesses = [f"{format_name(name)} as {A_VALUE[self.of(name)]}" for name in guessed]
        if guesses:
            warn(
                f"{self._file}: nothing shows the type of some inputs, so rules take {', '.join(guesses)}; "
                f"give {option('data', placeholder='TABLE')}, or edit the declarations"
            )


def _declared(name: str, kind: Kind | None, hint: Kind | None = None) -> _TypeVariable:
    return _TypeVariable((kind,) if kind else _ANY, format_name(name), hint, has_evidence=kind is not None)


def open_table(data: Any) -> Frame | None:
    if data is None:
        return None
    from treegen.tables.frame import as_frame

    return as_frame(data)


def with_hints(draft: Draft, frame: Frame | None) -> Draft:
    """Give each input its column's type in the table, as a hint for type inference."""
    if frame is None:
        return draft
    inputs = {
        name: declared._replace(hint=frame.column(name).kind) if frame.has(name) else declared
        for name, declared in draft.inputs.items()
    }
    return replace(draft, inputs=inputs)


def check_against(program: Program, frame: Frame | None) -> None:
    """Raise if the table lacks an input, or holds it with another type."""
    if frame is not None:
        from treegen.tables.input_reader import typed_inputs

        typed_inputs(frame, program)
