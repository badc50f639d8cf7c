"""Binding `let`s, each after those that it reads."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from treegen.rules.ast.expressions import MISSING
from treegen.rules.ast.nodes import (
    Cases,
    ComputedLeaf,
    Constant,
    Expression,
    Hole,
    Leaf,
    Let,
    NamedSet,
    Terminal,
)
from treegen.rules.ast.walk import map_tree, terminals
from treegen.rules.diagnostics import StatementError
from treegen.rules.syntax.context import Context, place_of
from treegen.rules.syntax.grammar import Syntax
from treegen.rules.syntax.indentation import Item
from treegen.rules.syntax.literals import format_name, parse_name
from treegen.rules.syntax.scope import A_VALUE, NAMES, Domain


class _Head(NamedTuple):
    name: str
    item: Item


def bind_lets(context: Context, items: list[Item]) -> tuple[NamedSet, ...]:
    """Add the `let`s to the context, and return those that are sets."""

    def declare(item: Item, parts: Any) -> _Head | None:
        part = parts[0].children[0] if item.kind == "let" else parts[0]
        name = context.scope.name(part)
        if not context.declare(part, name):
            return None
        # Until it is bound it has no type, so that a `let` in a cycle causes no further error.
        context.scope.domains[name] = Domain(name, None)
        return _Head(name, item)

    heads = dict(head for head in context.bind_all(items, declare) if head)
    bound = [context.bind(heads[name], partial(_let, context, name)) for name in _in_order(context, heads)]
    return tuple(sorted(filter(None, bound), key=lambda named_set: named_set.at))


def _in_order(context: Context, heads: dict[str, Item]) -> Iterator[str]:
    """Yield each `let`'s name after those that it reads, and otherwise in the file's order."""
    done: set[str] = set()
    for first in heads:
        path = {} if first in done else {first: _names_read(heads[first])}
        while path:
            name, pending = next(reversed(path.items()))
            for word in pending:
                if word in path:
                    _report_cycle(context, heads[name], [*list(path)[list(path).index(word) :], word])
                elif word in heads and word not in done:
                    path[word] = _names_read(heads[word])
                    break
            else:
                done.add(path.popitem()[0])
                yield name


def _names_read(item: Item) -> Iterator[str]:
    """Find the names that the `let`'s definition reads."""
    found: dict[str, None] = {}
    items = [item]
    while items:
        statement = items.pop()
        items += reversed(statement.block)
        stack = [] if statement.syntax is None else list(statement.syntax.children)
        while stack:
            if (part := stack.pop()) is None or part.kind == "values" or statement.kind == "let_block":
                continue
            text = statement.line.text[part.start : part.end] if part.kind in NAMES else None
            if text is not None:
                found[parse_name(text)] = None
            # The first part of these names a function, or what is being defined.
            start = 1 if part.kind in ("call", "formula", "result") else 0
            stack += reversed(part.children[start:])
    return iter(found)


def _report_cycle(context: Context, item: Item, names: list[str]) -> None:
    first, *others = map(format_name, names if len(names) <= 8 else [*names[:6], names[-2], names[-1]])
    message = f"these `let`s form a cycle: {first} reads " + ", which reads ".join(others)
    fix = f"compute {format_name(names[-2])} from inputs, or from `let`s that do not depend on it"
    context.log.add("cycle", item.line.at, message, fix)


def _let(context: Context, name: str, item: Item, parts: Any) -> NamedSet | None:
    """Bind one `let`. A set is returned, and any other is added to the context."""
    scope = context.scope
    definition: Syntax | None = parts[0].children[1] if item.kind == "let" else None
    if definition is not None and definition.kind == "values":
        values = scope.values(definition, scope.like_the_first("the first value", definition.children))
        scope.sets[name] = values
        del scope.domains[name]
        return NamedSet(name, values, **place_of(item))
    expression = _cases(context, item) if definition is None else context.types.expression(definition)
    if expression is not None:
        scope.domains[name] = Domain(name, expression.kind)
        if isinstance(expression, Constant):
            scope.constants[name] = expression.value
        context.lets.append(Let(name, expression, **place_of(item)))
    return None


def _cases(context: Context, item: Item) -> Expression | None:
    """Bind the block of `if` and `return` under `let NAME:`."""
    scope, types, errors = context.scope, context.types, len(context.log.found)

    def result(child: Item, parts: Any) -> Terminal:
        if child.kind == "learn":
            raise StatementError(
                "misplaced", child.line.at, "`learn` cannot stand in a `let`", "move it to the main decision"
            )
        first, *others, reason = parts
        output, value, support = first.children
        if output or support or others or reason:
            fix = "give it one value; `because`, `counts` and outputs belong to the main decision"
            raise StatementError("misplaced", child.line.at, "this `return` is in a `let`", fix)
        if scope.is_missing_word(value) and "missing" not in scope.domains:
            return replace(MISSING, **place_of(child))
        expression = types.expression(value, Domain("", "text"))
        return Hole() if expression is None else ComputedLeaf(expression, **place_of(child))

    root = context.tree(item.block, result)
    ends = list(terminals(root))
    kinds = [end.expression.kind for end in ends if isinstance(end, ComputedLeaf) and end.expression]
    if len(context.log.found) > errors or any(isinstance(end, Hole) for end in ends):
        return None
    if not kinds:
        raise StatementError(
            "wrong-type", item.line.at, "this `let` is always missing", "let it return a value"
        )
    kind = "date" if "date" in kinds else kinds[0]

    def typed(end: Terminal) -> Terminal:
        if not isinstance(end, ComputedLeaf) or end.expression is None:
            return end
        expression = types.as_kind(end.expression, kind)
        if expression is None:
            message = f"this returns {A_VALUE[end.expression.kind]}, and another branch {A_VALUE[kind]}"
            context.log.add("wrong-type", end.expression.at, message, "return one type from every branch")
        if isinstance(expression, Constant) and expression.alias is None:
            return Leaf(expression.value, at=end.at, comments=end.comments)
        return replace(end, expression=expression)

    return Cases(map_tree(root, typed), kind, at=item.line.at)
