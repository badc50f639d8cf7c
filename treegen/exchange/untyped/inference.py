"""Finding the type of every expression of a draft, by joining those that must have the same one."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import get_args

from treegen.errors import option, warn
from treegen.exchange.untyped.nodes import Draft, Expr, fold_once, refusal
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.nodes import Kind, kind_of
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.scope import A_VALUE

_ANY: tuple[Kind, ...] = ("text", *(kind for kind in get_args(Kind) if kind != "text"))
_ORDERED: tuple[Kind, ...] = ("number", "date")


@dataclass(slots=True, eq=False)
class _Group:
    """Expressions of one type. `kinds` are those still possible, the likeliest first."""

    kinds: tuple[Kind, ...] = _ANY
    title: str | None = None
    """How a message names it."""
    hint: Kind | None = None
    is_shown: bool = False
    """Whether a constant or an operator says which of the `kinds` is likeliest."""
    merged_into: "_Group | None" = None

    @property
    def kind(self) -> Kind:
        # A table's `1` may well be the text '1' that the expression has.
        is_overruled = self.hint == "number" and self.is_shown
        return self.hint if self.hint in self.kinds and not is_overruled else self.kinds[0]


class Kinds:
    def __init__(self, draft: Draft) -> None:
        self._file = draft.file
        self._groups: dict[Hashable, _Group] = {}
        for name, declared in draft.inputs.items():
            self._groups[name] = _declared(name, declared.kind, declared.hint)
        for place, (name, declared) in enumerate(draft.outputs.items()):
            self._groups[place] = _declared(name, declared.kind)
        for name in draft.lets:
            self._groups[name] = _declared(name, None)
        self.visited: dict[Expr, None] = {}
        for key, expr in [*draft.lets.items(), (0, draft.root)]:
            fold_once(expr, lambda part, _: self._visit(part), self.visited)
            self._join(expr, key, expr)
        self._warn_of_guesses(draft)

    def of(self, key: Expr | str | int) -> Kind:
        """Of an expression, of a name, or of the output at this place."""
        return self._group(key).kind

    def _group(self, key: Hashable) -> _Group:
        group = self._groups.get(key) or _Group()
        while group.merged_into is not None:
            # Skipping a link keeps the chains short.
            group.merged_into = group.merged_into.merged_into or group.merged_into
            group = group.merged_into
        self._groups[key] = group
        return group

    def _visit(self, expr: Expr) -> None:
        op, operands = expr.op, expr.operands
        if op == "constant":
            if expr.readings:
                kinds = tuple(map(kind_of, expr.readings))
                self._groups[expr] = _Group(kinds, is_shown=True)
        elif op == "name":
            self._groups[expr] = self._group(expr.text)
        elif op == "as":
            assert expr.kind is not None
            self._require(expr.kind, *operands)
            self._join(expr, expr, *operands)
        elif op == "case":
            self._require("boolean", *operands[:-1:2])
            self._join(expr, expr, *operands[1::2], operands[-1])
        elif op == "rule":
            for place, result in enumerate(operands):
                self._join(result, place if operands[1:] else expr, result)
        elif op in ("and", "or", "not", "is true"):
            self._require("boolean", expr, *operands)
        elif op in ("in", "same", "is missing", "difference", *COMPARISONS):
            self._join(expr, *operands)
            self._require("number" if op == "difference" else "boolean", expr)
            if op in ("<", "<=", ">", ">=", "difference"):
                self._require_order(expr, operands[0])
        elif op in ("min", "max", "coalesce"):
            self._join(expr, expr, *operands)
            if op != "coalesce":
                self._require_order(expr, expr)
        else:
            self._apply(expr)

    def _apply(self, expr: Expr) -> None:
        for signature in FUNCTIONS[expr.op].signatures:
            if (kinds := signature.for_count(len(expr.operands))) is not None:
                for kind, operand in zip((signature.result, *kinds), (expr, *expr.operands), strict=True):
                    self._require(kind, operand)
                return
        raise refusal(expr.place or self._file, f"{expr.op} cannot take {len(expr.operands)} arguments")

    def _require(self, kind: Kind, *exprs: Expr) -> None:
        for expr in exprs:
            group = self._group(expr)
            if kind not in group.kinds:
                cause = f"{self._title(expr)} is {A_VALUE[group.kind]}, and {A_VALUE[kind]} is needed here"
                raise refusal(expr.place or self._file, cause)
            group.kinds, group.is_shown = (kind,), True

    def _require_order(self, at: Expr, expr: Expr) -> None:
        group = self._group(expr)
        if not (kinds := tuple(kind for kind in group.kinds if kind in _ORDERED)):
            cause = f"{self._title(expr)} is {A_VALUE[group.kind]}, and rules order only numbers and dates"
            raise refusal(at.place or self._file, cause)
        group.kinds = kinds

    def _join(self, at: Expr, first: Hashable, *others: Expr) -> None:
        group = self._group(first)
        for expr in others:
            if (other := self._group(expr)) is group:
                continue
            leading, rest = (group, other) if group.is_shown else (other, group)
            if not (kinds := tuple(kind for kind in leading.kinds if kind in rest.kinds)):
                wanted = f"{group.title or 'the value that it goes with'} is {A_VALUE[group.kind]}"
                cause = f"{self._title(expr)} is {A_VALUE[other.kind]}, but {wanted}"
                raise refusal(expr.place or at.place or self._file, cause)
            group.kinds, group.is_shown = kinds, leading.is_shown
            group.title, group.hint = group.title or other.title, group.hint or other.hint
            other.merged_into = group

    def _title(self, expr: Expr) -> str:
        if expr.op == "name" and expr.text is not None:
            return format_name(expr.text)
        return format_value(expr.readings[0]) if expr.readings else self._group(expr).title or "this"

    def _warn_of_guesses(self, draft: Draft) -> None:
        groups = {name: self._group(name) for name in draft.inputs}
        guesses = [
            f"{format_name(name)} as {A_VALUE[group.kind]}"
            for name, group in groups.items()
            if not group.is_shown and group.hint not in group.kinds
        ]
        if guesses:
            warn(
                f"{self._file}: nothing shows the type of some inputs, so rules take {', '.join(guesses)}; "
                f"give {option('data', placeholder='TABLE')}, or edit the declarations"
            )


def _declared(name: str, kind: Kind | None, hint: Kind | None = None) -> _Group:
    return _Group((kind,) if kind else _ANY, format_name(name), hint, is_shown=kind is not None)
