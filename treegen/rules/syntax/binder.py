"""Giving a file's parsed statements their meaning, and putting them together as a program."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, get_args

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import behind_guards
from treegen.rules.ast.nodes import Program, Span, Value
from treegen.rules.diagnostics import ErrorLog
from treegen.rules.syntax.bind_lets import bind_lets
from treegen.rules.syntax.bind_returns import ReturnBinder
from treegen.rules.syntax.bind_scores import ScoreBinder
from treegen.rules.syntax.context import Context, place_of
from treegen.rules.syntax.grammar import Syntax
from treegen.rules.syntax.indentation import Item
from treegen.rules.syntax.scope import Domain

_DECLARATIONS = ("version", "input", "let", "output", "score", "require", "expect")


class Binder:
    """Turns the statements of one file into a `Program`, and logs their errors."""

    def __init__(self, log: ErrorLog) -> None:
        self._log = log
        self._context = Context(log)
        self._scope = self._context.scope
        self.domains, self.outputs = self._scope.domains, self._context.outputs
        """What is known of each name, even if the file has errors."""

    def program(self, top: list[Item], closing: tuple[str, ...]) -> Program:
        """Bind the whole file. Declarations may stand anywhere at the top level, in any order."""
        context, log = self._context, self._log
        groups: dict[str, list[Item]] = {kind: [] for kind in (*_DECLARATIONS, "rules")}
        for item in top:
            groups[item.keyword if item.keyword in _DECLARATIONS else "rules"].append(item)
            if item.syntax is None and item.kind not in ("if", "elif", "else", "return", "require", "expect"):
                self._scope.unreadable_declarations.append(item.line.text)
        for item in groups["version"]:
            if item is not top[0]:
                message = "the version must come before any other statement"
                log.add("misplaced", item.line.at, message, "move it to the top")
        inputs = context.bind_all(groups["input"], self._input)
        outputs = context.bind_all(groups["output"], self._output)
        # A `let` can read a score's number and a tree can test a `let`, so a score is bound in two steps.
        heads = context.bind_all(groups["score"], lambda item, parts: ScoreBinder(context, item, parts))
        sets = bind_lets(context, groups["let"])
        scores = tuple(head.with_trees() for head in heads)
        guards = context.bind_all(groups["require"], self._guard)
        returns = ReturnBinder(context, scores)
        root = context.tree(groups["rules"], returns.rule)
        expects = context.bind_all(
            groups["expect"], lambda item, parts: self._expect(item, parts, inputs, returns)
        )
        end = top[-1].line.at if top else Span(1, 1)
        if not groups["output"] and not self._scope.unreadable_declarations:
            at = top[0].line.at if top else end
            log.add("incomplete", at, "the file declares no output", "add `output NAME: text`")
        if not groups["rules"]:
            log.add(
                "incomplete", end, "the file has no rules", "add a `return`, or `learn` to have them learned"
            )
        log.raise_if_any()
        root = behind_guards(guards, root)
        heading = groups["version"][0].line.comments if groups["version"] else nodes.NO_COMMENTS
        program = Program(inputs, outputs, root, tuple(context.lets), scores, expects, sets, heading, closing)
        return queries.without_stray_lets(program)

    def _typed(self, name: Syntax, kind: Syntax, listed: Syntax | None) -> tuple[Domain, Any, Any]:
        """Bind a declaration's domain, its type and its listed values."""
        scope = self._scope
        domain = Domain(scope.name(name), scope.choice(kind, "type", get_args(nodes.Kind)))
        values = None if listed is None else scope.values(listed, domain)
        return Domain.of(domain.name, domain.kind, values), domain.kind, values

    def _input(self, item: Item, parts: list[Any]) -> nodes.Input:
        domain, kind, values = self._typed(*parts[:3])
        if self._context.declare(parts[0], domain.name):
            self._scope.domains[domain.name] = domain
        ask = parts[3] and self._scope.string(parts[3])
        return nodes.Input(domain.name, kind, values, ask, **place_of(item))

    def _output(self, item: Item, parts: list[Any]) -> nodes.Output:
        scope, (domain, kind, values) = self._scope, self._typed(*parts[:3])
        self._context.declare_output(parts[0], domain)
        costs: dict[Value, Syntax] = {}
        if parts[3] and domain.is_regression:
            scope.error("wrong-type", parts[3], "a regression has no classes to cost", "remove `costs`")
        elif parts[3]:
            costs = scope.pairs(parts[3], domain)
        amounts = tuple((label, scope.amount(part, "a cost")) for label, part in costs.items())
        return nodes.Output(domain.name, kind, values, amounts, **place_of(item))

    def _guard(self, item: Item, parts: list[Any]) -> nodes.Guard:
        condition = self._context.types.condition(parts[0])
        return nodes.Guard(condition, parts[1] and self._scope.string(parts[1]), **place_of(item))

    def _expect(
        self, item: Item, parts: list[Any], inputs: tuple[nodes.Input, ...], returns: ReturnBinder
    ) -> nodes.Expect:
        scope, (wanted, reason, given) = self._scope, parts
        if wanted is None and reason is None:
            self._log.add("incomplete", item.line.at, "nothing is expected", "add a value after `expect`")
        named = [] if wanted is None else _pairs(wanted) if wanted.kind == "wanted" else [(None, wanted)]
        values = tuple(
            (domain.name, None if scope.is_missing_word(part) else scope.value(part, domain))
            for domain, part in returns.by_output(list(named))
        )
        expect = nodes.Expect(values, (), reason and scope.string(reason), **place_of(item))
        return replace(expect, given=tuple(self._given(given, inputs))) if given else expect

    def _given(self, listing: Syntax, inputs: tuple[nodes.Input, ...]) -> Iterator[tuple[str, Value]]:
        """Bind the inputs after an `expect`'s `when`."""
        scope, seen = self._scope, set()
        for name, part in _pairs(listing):
            domain = scope.lookup(name)
            if domain.name in seen:
                scope.error("duplicate", name, f"{scope.text(name)} is given twice", "keep one")
            elif domain.kind and all(declared.name != domain.name for declared in inputs):
                message = f"{scope.text(name)} is computed, so it cannot be given"
                scope.error("wrong-type", name, message, "give the inputs behind it")
            seen.add(domain.name)
            # An example is data, and data may hold unseen values.
            if not scope.is_missing_word(part):
                yield domain.name, scope.value(part, domain, listed=False)


def _pairs(listing: Syntax) -> list[tuple[Any, Syntax]]:
    return list(zip(listing.children[::2], listing.children[1::2], strict=True))
