"""Giving a file's declarations their meaning, and putting its statements together as a program."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, get_args

from treegen.errors import nearest
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import behind_guards
from treegen.rules.ast.expressions import MISSING
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import map_tree, terminals
from treegen.rules.diagnostics import ErrorLog, Fix, StatementError, did_you_mean
from treegen.rules.syntax.bind_recipe import RecipeBinder
from treegen.rules.syntax.bind_trees import ReturnBinder, ScoreBinder
from treegen.rules.syntax.context import Context, place_of
from treegen.rules.syntax.indentation import Item
from treegen.rules.syntax.literals import format_name, parse_name
from treegen.rules.syntax.scope import A_VALUE, NAMES, Domain
from treegen.rules.syntax.statements import Syntax

_DECLARATIONS = ("version", "input", "let", "output", "score", "require", "expect", "recipe")
_DECLARING_NOTHING = ("if", "elif", "else", "return", "require", "expect", "recipe", "grown")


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
            if item.syntax is None and item.kind not in _DECLARING_NOTHING:
                self._scope.unreadable_declarations.append(item.line.text)
        for item in groups["version"]:
            if item is not top[0]:
                message = "the version must come before any other statement"
                log.add("misplaced", item.line.at, message, "move it to the top")
        inputs = context.bind_all(groups["input"], self._input)
        outputs = context.bind_all(groups["output"], self._output)
        # A `let` can read a score's number and a tree can test a `let`, so a score is bound in two steps.
        heads = context.bind_all(
            groups["score"], lambda item, parts: ScoreBinder(context, item, parts, groups["rules"])
        )
        sets = _bind_lets(context, groups["let"], [head for head in heads if head.has_formulas])
        scores = tuple(head.whole() for head in heads)
        guards = context.bind_all(groups["require"], self._guard)
        returns = ReturnBinder(context, scores)
        settings = RecipeBinder(context)
        recipe = settings.recipe(groups["recipe"])
        says_version_3 = any(item.line.text.endswith("3") for item in groups["version"])
        root, growth = context.main_tree(groups["rules"], returns.rule, settings.growth, says_version_3)
        expects = context.bind_all(
            groups["expect"], lambda item, parts: self._expect(item, parts, inputs, returns)
        )
        end = top[-1].line.at if top else nodes.Span(1, 1)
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
        bare_dots = says_version_3 or self._scope.has_bare_dots
        return queries.without_stray_lets(replace(program, bare_dots=bare_dots, recipe=recipe, growth=growth))

    def _typed(self, name: Syntax, kind: Syntax, listed: Syntax | None) -> tuple[Domain, Any, Any]:
        """Bind a declaration's domain, its type and its listed values."""
        scope = self._scope
        domain = Domain(scope.name(name), scope.choice(kind, "type", get_args(nodes.Kind)))
        values = None if listed is None else scope.values(listed, domain)
        return Domain.of(domain.name, domain.kind, values), domain.kind, values

    def _input(self, item: Item, parts: list[Any]) -> nodes.Input:
        name, type_, after_type, listed, after_list, question, after_question = parts
        domain, kind, values = self._typed(name, type_, listed)
        if self._context.declare(name, domain.name):
            self._scope.domains[domain.name] = domain
        marks = [mark for mark in (after_type, after_list, after_question) if mark]
        if len(marks) > 1:
            self._scope.error("duplicate", marks[1], "`optional` is written twice", "keep one")
        ask = question and self._scope.string(question)
        return nodes.Input(domain.name, kind, values, ask, bool(marks), **place_of(item))

    def _output(self, item: Item, parts: list[Any]) -> nodes.Output:
        name, type_, listed, outcome_name, outcome_list, priced = parts
        scope, (domain, kind, values) = self._scope, self._typed(name, type_, listed)
        self._context.declare_output(name, domain)
        outcome = outcome_name and self._outcome(domain, outcome_name, outcome_list)
        costs: dict[Value, Syntax] = {}
        if priced and domain.is_regression:
            scope.error("wrong-type", priced, "a regression has no classes to cost", "remove `costs`")
        elif priced and outcome:
            scope.error("misplaced", priced, "an action is not right or wrong", "remove `costs`")
        elif priced:
            costs = scope.pairs(priced, domain)
        amounts = tuple((label, scope.amount(part, "a cost")) for label, part in costs.items())
        return nodes.Output(domain.name, kind, values, amounts, outcome, **place_of(item))

    def _outcome(self, actions: Domain, name: Syntax, listed: Syntax) -> nodes.Output:
        """Bind the `for NAME in {…}` of an output."""
        scope = self._scope
        if actions.known is None:
            fix = 'list them before `for`, as in `in {"approve", "decline"}`'
            scope.error("incomplete", name, "an output with an outcome needs its actions", fix)
        domain = scope.like_the_first(scope.name(name), listed.children)
        values = scope.values(listed, domain)
        self._context.outcomes[actions.name] = Domain.of(domain.name, domain.kind, values)
        return nodes.Output(domain.name, domain.kind or "text", values)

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

        def value(part: Syntax, domain: Domain) -> Value | None:
            return None if scope.is_missing_word(part) else scope.value(part, domain)

        lets: dict[str, Value | None] = {}
        of_outputs: list[tuple[Syntax | None, Syntax]] = []
        for name, part in named:
            # Where an output and a `let` share a name, the output is meant.
            if name is None or scope.name(name) in self.outputs:
                of_outputs.append((name, part))
                continue
            domain = self._expected_let(name, inputs)
            if domain.name in lets:
                scope.error("duplicate", name, f"{format_name(domain.name)} is set twice", "keep one")
            lets[domain.name] = value(part, domain)
        values = tuple((domain.name, value(part, domain)) for domain, part in returns.by_output(of_outputs))
        because = reason and scope.string(reason)
        row = tuple(self._given(given, inputs)) if given else ()
        return nodes.Expect(values, row, because, tuple(lets.items()), **place_of(item))

    def _expected_let(self, part: Syntax, inputs: tuple[nodes.Input, ...]) -> Domain:
        """Return the domain of the `let` that an `expect` names. Raises for any other name."""
        scope = self._scope
        name, at = scope.name(part), scope.at(part)
        lets = [let.name for let in self._context.lets if not let.anonymous]
        if name in lets:
            return scope.domains[name]
        shown = format_name(name)
        if name in scope.sets:
            fix = f"name a test of it, as in `let listed = NAME in {shown}`, and expect that"
            raise StatementError("wrong-type", at, f"{shown} is a set, so it has no value to expect", fix)
        guess = format_name(nearest(name, [*self.outputs, *lets]) or next(iter(self.outputs), name))
        advice: Fix = did_you_mean(guess)
        if any(declared.name == name for declared in inputs):
            advice = f"expect a value of {guess}; inputs go after `when`"
        elif name in self._context.types.score_numbers:
            advice = f"name it with `let NAME = {shown}`, and expect that"
        elif scope.is_declared(name) and not (name in scope.domains and scope.domains[name].kind):
            return Domain(name, None)  # Its declaration has an error of its own.
        raise StatementError("unknown-name", at, f"{shown} is not an output or a `let`", advice)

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


class _LetHead(NamedTuple):
    name: str
    item: Item


def _bind_lets(context: Context, items: list[Item], scores: list[ScoreBinder]) -> tuple[nodes.NamedSet, ...]:
    """Add the `let`s to the context, and return those that are sets.

    The formulas of `scores` are bound among them, since either may read the other.
    """

    def declare(item: Item, parts: Any) -> _LetHead | None:
        part = parts[0].children[0] if item.kind == "let" else parts[0]
        name = context.scope.name(part)
        if not context.declare(part, name):
            return None
        # Until it is bound it has no type, so that a `let` in a cycle causes no further error.
        context.scope.domains[name] = Domain(name, None)
        return _LetHead(name, item)

    heads = dict(head for head in context.bind_all(items, declare) if head)
    owners = {name: score for score in scores for name in score.numbers if name not in heads}
    heads |= {name: score.item for name, score in owners.items()}
    unbound, sets = set(scores), []
    for name in _lets_in_order(context, heads):
        if name not in owners:
            sets.append(context.bind(heads[name], partial(_bind_let, context, name)))
        elif owners[name] in unbound:
            unbound.remove(owners[name])
            context.bind(heads[name], owners[name].bind_formulas)
    return tuple(sorted(filter(None, sets), key=lambda named_set: named_set.at))


def _lets_in_order(context: Context, heads: dict[str, Item]) -> Iterator[str]:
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
    """Find the names that the definition of a `let` or a score reads."""
    found: dict[str, None] = {}
    items = [item]
    while items:
        statement = items.pop()
        items += reversed(statement.block)
        stack = [] if statement.syntax is None else list(statement.syntax.children)
        if statement.kind == "score_formulas":
            del stack[:3]  # Its name, labels and link.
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


def _bind_let(context: Context, name: str, item: Item, parts: Any) -> nodes.NamedSet | None:
    """Bind one `let`. A set is returned, and any other is added to the context."""
    scope = context.scope
    definition: Syntax | None = parts[0].children[1] if item.kind == "let" else None
    if definition is not None and definition.kind == "values":
        values = scope.values(definition, scope.like_the_first("the first value", definition.children))
        scope.sets[name] = values
        del scope.domains[name]
        return nodes.NamedSet(name, values, **place_of(item))
    expression = _bind_cases(context, item) if definition is None else context.types.expression(definition)
    if expression is not None:
        scope.domains[name] = Domain(name, expression.kind)
        if isinstance(expression, nodes.Constant):
            scope.constants[name] = expression.value
        context.lets.append(nodes.Let(name, expression, **place_of(item)))
    return None


def _bind_cases(context: Context, item: Item) -> nodes.Expression | None:
    """Bind the block of `if` and `return` under `let NAME:`."""
    scope, types, errors = context.scope, context.types, len(context.log.found)

    def result(child: Item, parts: Any) -> nodes.Terminal:
        if child.kind == "learn":
            raise StatementError(
                "misplaced", child.line.at, "`learn` cannot stand in a `let`", "move it to the main decision"
            )
        first, *others, reason = parts
        output, value, support, spread = first.children
        if output or support or spread or others or reason:
            fix = "give it one value; `because`, `counts` and outputs belong to the main decision"
            raise StatementError("misplaced", child.line.at, "this `return` is in a `let`", fix)
        if scope.is_missing_word(value) and "missing" not in scope.domains:
            return replace(MISSING, **place_of(child))
        expression = types.expression(value, Domain("", "text"))
        return nodes.Hole() if expression is None else nodes.ComputedLeaf(expression, **place_of(child))

    root = context.tree(item.block, result)
    ends = list(terminals(root))
    kinds = [end.expression.kind for end in ends if isinstance(end, nodes.ComputedLeaf) and end.expression]
    if len(context.log.found) > errors or any(isinstance(end, nodes.Hole) for end in ends):
        return None
    if not kinds:
        raise StatementError(
            "wrong-type", item.line.at, "this `let` is always missing", "let it return a value"
        )
    kind = "date" if "date" in kinds else kinds[0]

    def typed(end: nodes.Terminal) -> nodes.Terminal:
        if not isinstance(end, nodes.ComputedLeaf) or end.expression is None:
            return end
        expression = types.as_kind(end.expression, kind)
        if expression is None:
            message = f"this returns {A_VALUE[end.expression.kind]}, and another branch {A_VALUE[kind]}"
            context.log.add("wrong-type", end.expression.at, message, "return one type from every branch")
        if isinstance(expression, nodes.Constant) and expression.alias is None:
            return nodes.Leaf(expression.value, at=end.at, comments=end.comments)
        return replace(end, expression=expression)

    return nodes.Cases(map_tree(root, typed), kind, at=item.line.at)
