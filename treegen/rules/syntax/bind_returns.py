"""Binding the `return`s of the main decision against the outputs."""

from collections.abc import Iterable, Sequence
from typing import Any

from treegen.errors import nearest
from treegen.rules.ast.nodes import (
    ComputedLeaf,
    Constant,
    Hole,
    Leaf,
    MultiLeaf,
    Result,
    Score,
    ScoreLeaf,
    Terminal,
    Value,
    kind_of,
)
from treegen.rules.diagnostics import Fix, StatementError, did_you_mean
from treegen.rules.runtime.ensembles import MARGIN_LIMIT
from treegen.rules.syntax.context import Context, place_of
from treegen.rules.syntax.grammar import Syntax
from treegen.rules.syntax.indentation import Item
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.scope import A_VALUE, EXAMPLE, NAMES, Domain, Scope

_UNKNOWN = Domain("the output", None)


class ReturnBinder:
    """Binds the terminals of the main decision, once the outputs and the scores are known."""

    def __init__(self, context: Context, scores: Iterable[Score]) -> None:
        self._context, self._scope = context, context.scope
        self._outputs = context.outputs
        self._scores = {score.name: score for score in scores}

    def rule(self, item: Item, parts: Any) -> Terminal:
        """Bind a `return` or a `learn`."""
        if item.kind == "learn":
            return Hole(**place_of(item))
        *given, because = parts
        reason = because and self._scope.string(because)
        if len(self._outputs) < 2 and len(given) > 1 and given[1].children[0] is None:
            message, fix = "a `return` gives one value", "write numbers like 12500.75, with no other marks"
            raise StatementError("syntax", self._scope.at(given[1]), message, fix)
        named = self.by_output([(result.children[0], result) for result in given])
        if len(self._outputs) < 2:
            return self._result(named[0][1], named[0][0], reason=reason, **place_of(item))
        results = {domain.name: self._result(result, domain) for domain, result in named}
        forgotten = [name for name in self._outputs if name not in results]
        if forgotten and len(named) == len(given):
            added = ", ".join(f"{format_name(name)} = missing" for name in forgotten)
            message = f"this `return` does not set {', '.join(map(format_name, forgotten))}"
            self._context.log.add(
                "incomplete", item.line.at, message, f"add `, {added}`, or a value in its place"
            )
        return MultiLeaf(
            tuple(results[name] for name in self._outputs if name in results), reason, **place_of(item)
        )

    def by_output(self, given: Sequence[tuple[Syntax | None, Syntax]]) -> list[tuple[Domain, Syntax]]:
        """Match `NAME = …, …` to the outputs, in their order. A single output need not be named."""
        scope, found = self._scope, {}
        for name, part in given:
            if name is None and len(self._outputs) > 1:
                form = ", ".join(f"{format_name(title)} = …" for title in self._outputs)
                raise StatementError(
                    "incomplete", scope.at(part), "there are several outputs", f"name each: {form}"
                )
            output = next(iter(self._outputs), "") if name is None else scope.name(name)
            if name is not None and output not in self._outputs:
                guess = nearest(output, self._outputs) or next(iter(self._outputs), output)
                fix: Fix = did_you_mean(format_name(guess))
                if output in scope.domains and scope.line.text.startswith("expect"):
                    fix = f"expect a value of {format_name(guess)}; inputs go after `when`"
                elif output in scope.domains:
                    fix = "to compare, write `==`"
                raise StatementError(
                    "unknown-name", scope.at(name), f"{format_name(output)} is not an output", fix
                )
            if output in found:
                raise StatementError(
                    "duplicate", scope.at(name or part), f"{format_name(output)} is set twice", "keep one"
                )
            found[output] = part
        domains = self._outputs or {"": _UNKNOWN}
        return [(domain, found[name]) for name, domain in domains.items() if name in found]

    def _result(self, syntax: Syntax, output: Domain, **fields: Any) -> Result:
        """Bind what a `return` gives one output: a score, `missing`, a constant or an expression."""
        scope, types, (_, part, support) = self._scope, self._context.types, syntax.children
        result: Result
        if part.kind in NAMES and (score := self._scores.get(scope.name(part))):
            self._check_score(part, score, output)
            result = ScoreLeaf(score.name, **fields)
        elif scope.is_missing_word(part) and "missing" not in scope.domains:
            result = ComputedLeaf(None, **fields)
        else:
            expression = types.expression(part, output)
            if isinstance(expression, Constant):
                value = scope.checked(expression.value, part, output)
                return Leaf(value, *bind_support(scope, support, output), **fields)
            if expression is None:
                return ComputedLeaf(None)
            result = ComputedLeaf(types.as_kind(expression, output.kind), **fields)
            if output.kind and result.expression is None:
                wanted = A_VALUE[output.kind]
                message = f"{format_name(output.name)} is {wanted}, and this is {A_VALUE[expression.kind]}"
                fix = f"return {wanted}, like {EXAMPLE[output.kind]}, or make the output {expression.kind}"
                scope.error("wrong-type", part, message, fix)
        if support is not None:
            scope.error("misplaced", support, "only a constant takes `counts` or `rows`", "remove them")
        return result

    def _check_score(self, part: Syntax, score: Score, output: Domain) -> None:
        scope, name = self._scope, self._scope.text(part)
        if not score.labels and not output.is_regression:
            message = f"the score {name} is a number, and the output is a class"
            scope.error("wrong-type", part, message, f"test it, as in `if {name} > 0.5:`, or give it labels")
        for label in score.labels:
            is_listed = output.known is None or label in output.known
            if output.is_regression or output.kind not in (None, kind_of(label)) or not is_listed:
                message = (
                    f"the score {name} can give {format_value(label)}, "
                    f"which is no class of {format_name(output.name)}"
                )
                share = format_name(
                    f"{score.name}_{label}" if isinstance(label, str) else f"{score.name}_LABEL"
                )
                scope.error(
                    "wrong-type", part, message, f"list it in the output, or return a probability: {share}"
                )
                return


def bind_support(
    scope: Scope, part: Syntax | None, domain: Domain
) -> tuple[tuple[tuple[Value, float], ...] | None, float | None]:
    """Bind a leaf's `counts` and its `rows`."""
    if part is None:
        return None, None
    if part.kind == "NUMBER":
        return None, scope.amount(part)
    if domain.is_regression:
        raise StatementError("wrong-type", scope.at(part), "a regression has no `counts`", "write `rows N`")
    counts = tuple((label, scope.amount(count)) for label, count in scope.pairs(part, domain).items())
    if sum(count for _, count in counts) > MARGIN_LIMIT:
        scope.error("limit", part, "the counts are too large to add up", "scale them down")
    return counts, None
