"""Binding `recipe` and `grown` lines. Their columns need no declaration, since no rule need test them."""

from collections.abc import Iterable
from typing import Any

from treegen.errors import TreegenError, nearest, option
from treegen.rules.ast.nodes import Growth, Setting, Value
from treegen.rules.diagnostics import StatementError, did_you_mean
from treegen.rules.recipe import ALLOWED, ELSEWHERE, FORMS, LISTS, OF_THE_FILE, Form, key_of
from treegen.rules.syntax.context import Context, place_of
from treegen.rules.syntax.indentation import Item
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.scope import NAMES, Domain
from treegen.rules.syntax.statements import Syntax

_EXAMPLES: dict[Form, str] = {
    "columns": "zip, surname",
    "column": "exposure",
    "number": "8",
    "word": '"WORD"',
    "order": 'grade in {"A", "B", "C"}',
    "directions": 'income down, debt up for "bad"',
    "weights": '{"bad": 3}',
    "cutoffs": '0.1, 0.3 for "bad"',
}


class RecipeBinder:
    """Binds the learner's settings, once the inputs and outputs are known."""

    def __init__(self, context: Context) -> None:
        self._context, self._scope = context, context.scope

    def recipe(self, items: Iterable[Item]) -> tuple[Setting, ...]:
        recipe = self._context.bind_all(items, lambda item, parts: self._setting(parts[0], **place_of(item)))
        self._refuse_repeats(recipe)
        return recipe

    def growth(self, item: Item, parts: Any) -> Growth:
        checksum, *listed = parts
        settings = tuple(self._setting(part, at=self._scope.at(part)) for part in listed if part)
        for setting in settings:
            if setting.name in OF_THE_FILE or setting.output is not None:
                message = f"this {setting.name} would hold for more than the block"
                self._context.log.add("misplaced", setting.at, message, "move it to a `recipe` line")
        self._refuse_repeats(settings)
        return Growth(checksum and self._scope.string(checksum), settings, **place_of(item))

    def _refuse_repeats(self, settings: Iterable[Setting]) -> None:
        seen: dict[object, Setting] = {}
        for setting in settings:
            first = seen.setdefault((key_of(setting), setting.output), setting)
            if first is not setting and setting.name not in LISTS:
                message = f"{setting.name} is set twice; line {first.at.line} has it too"
                self._context.log.add("duplicate", setting.at, message, "merge them, or keep one")

    def _setting(self, syntax: Syntax, **place: Any) -> Setting:
        scope, (flag, *terms, label, output) = self._scope, syntax.children
        name = self._flag(flag)
        form = FORMS[name]
        if not _has_form(form, terms, label):
            fix = f"write it like `{name} {_EXAMPLES[form]}`"
            raise StatementError("syntax", scope.at(syntax), f"this is not how {name} is written", fix)
        if label is not None and label.kind in NAMES:
            scope.not_a_value(label, Domain("the class", None))
            label = None
        if output is not None and scope.name(output) not in self._context.outputs:
            guess = nearest(scope.name(output), self._context.outputs, cutoff=0) or "NAME"
            message = f"{scope.text(output)} is not an output"
            scope.error("unknown-name", output, message, did_you_mean(format_name(guess)))
        owner = None if output is None else scope.name(output)
        if name == "cutoff" and not self._has_actions(owner):
            fix = "for classes, end the output's line with `costs {…}`, as `refit --cutoff` does"
            scope.error("misplaced", syntax, "cut-offs in a recipe pick the actions `for` an outcome", fix)
        names_columns = form in ("columns", "column", "order", "directions")
        columns = tuple(scope.name(term.children[0]) for term in terms) if names_columns else ()
        if form == "directions" and len(set(columns)) < len(columns):
            scope.error("duplicate", syntax, "a column is named twice", "keep one")
        values = self._values(name, terms, columns)
        return Setting(
            name,
            columns,
            values,
            label and scope.literal(label),
            owner if len(self._context.outputs) > 1 else None,
            **place,
        )

    def _has_actions(self, output: str | None) -> bool:
        outcomes = self._context.outcomes
        return bool(outcomes) if output is None else output in outcomes

    def _flag(self, part: Syntax) -> str:
        name = self._scope.text(part).replace("-", "_")
        if name in FORMS:
            return name
        at = self._scope.at(part)
        if name in ELSEWHERE:
            raise StatementError("misplaced", at, f"{name} is no part of a recipe", ELSEWHERE[name])
        guess = nearest(name, FORMS, cutoff=0.6)
        fix = did_you_mean(guess) if guess else f"use one of {', '.join(FORMS)}"
        raise StatementError("unknown-name", at, f"the learner has no setting {name}", fix)

    def _values(self, name: str, terms: list[Syntax], columns: tuple[str, ...]) -> tuple[Value, ...]:
        scope, form, first = self._scope, FORMS[name], terms[0]
        if form in ("columns", "column"):
            return ()
        if form == "directions":
            return tuple(scope.text(term.children[1]) for term in terms)
        if form == "order":
            return () if (listed := first.children[1]) is None else self._order(columns[0], listed)
        if first.kind == "weights":
            pairs = scope.pairs(first, scope.like_the_first("the first class", first.children))
            return tuple(
                part for key, size in pairs.items() for part in (key, scope.amount(size, "a weight"))
            )
        parts = [term.children[0] for term in terms]
        values = tuple(scope.name(part) if part.kind in NAMES else scope.literal(part) for part in parts)
        if fault := _fault(name, values):
            scope.error("bad-value", parts[0], f"{name} {fault}", "correct it, or remove the line")
        return values

    def _order(self, column: str, listed: Syntax) -> tuple[Value, ...]:
        scope = self._scope
        declared = scope.domains.get(column) or scope.like_the_first("the first value", listed.children)
        return scope.values(listed, Domain(declared.name, declared.kind))


def _has_form(form: Form, terms: list[Syntax], label: Syntax | None) -> bool:
    """Whether a setting's terms, and any class after `for`, are those of its form."""
    if label is not None and form not in ("directions", "cutoffs"):
        return False
    if terms[0].kind == "weights":
        return form == "weights"
    if len(terms) > 1 and form not in ("columns", "directions", "cutoffs"):
        return False
    heads = {term.children[0].kind for term in terms}
    tails = {term.children[1] and term.children[1].kind for term in terms}
    match form:
        case "columns" | "column":
            return heads <= {*NAMES} and tails == {None}
        case "order":
            return heads <= {*NAMES} and tails <= {None, "values"}
        case "directions":
            return heads <= {*NAMES} and tails <= {"UP", "DOWN"}
        case "word" | "weights":
            return heads <= {"NAME", "STRING"} and tails == {None}
        case "number" | "cutoffs":
            return heads == {"NUMBER"} and tails == {None} and (form == "number" or label is not None)


def _fault(name: str, values: tuple[Value, ...]) -> str | None:
    """Say what is wrong with a setting's words or numbers, as the learner would."""
    value = values[0]
    if name == "class_weight":
        return None if value == "balanced" else 'takes "balanced", or weights like {"bad": 3}'
    if name == "cutoff":
        numbers = [0.0, *(number for number in values if isinstance(number, float)), 1.0]
        return None if numbers == sorted(set(numbers)) else "takes rising numbers above 0 and below 1"
    try:
        ALLOWED[name].check(name, int(value) if isinstance(value, float) and value.is_integer() else value)
    except TreegenError as error:
        return str(error).removeprefix(f"{option(name)} ")
    return None
