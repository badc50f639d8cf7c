"""Binding the trees of a file: the `return`s of the main decision, and each `score`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

from treegen.errors import nearest, plural
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import is_always_known
from treegen.rules.ast.nodes import Value
from treegen.rules.diagnostics import Fix, StatementError, Suggestion, did_you_mean
from treegen.rules.runtime.ensembles import MARGIN_LIMIT, is_vote, largest_margin, margin_count, number_names
from treegen.rules.syntax.context import Context, place_of
from treegen.rules.syntax.indentation import Item
from treegen.rules.syntax.literals import format_name, format_value, parse_name
from treegen.rules.syntax.scope import A_VALUE, EXAMPLE, NAMES, Domain, Scope
from treegen.rules.syntax.statements import Syntax

_UNKNOWN = Domain("the output", None)

_AMOUNT = Domain("a tree's result", "number")


class ReturnBinder:
    """Binds the terminals of the main decision, once the outputs and the scores are known."""

    def __init__(self, context: Context, scores: Iterable[nodes.Score]) -> None:
        self._context, self._scope = context, context.scope
        self._outputs = context.outputs
        self._scores = {score.name: score for score in scores}

    def rule(self, item: Item, parts: Any) -> nodes.Terminal:
        """Bind a `return` or a `learn`."""
        if item.kind == "learn":
            return nodes.Hole(**place_of(item))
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
        return nodes.MultiLeaf(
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
                if output in scope.domains:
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

    def _result(self, syntax: Syntax, output: Domain, **fields: Any) -> nodes.Result:
        """Bind what a `return` gives one output: a score, `missing`, a constant or an expression."""
        scope, types, (_, part, support, spread) = self._scope, self._context.types, syntax.children
        if spread is not None and (support is None or support.kind != "NUMBER"):
            raise StatementError("misplaced", scope.at(spread), "`sd` follows `rows`", "write `rows N sd X`")
        result: nodes.Result
        if part.kind in NAMES and (score := self._scores.get(scope.name(part))):
            self._check_score(part, score, output)
            result = nodes.ScoreLeaf(score.name, **fields)
        elif scope.is_missing_word(part) and "missing" not in scope.domains:
            result = nodes.ComputedLeaf(None, **fields)
        else:
            expression = types.expression(part, output)
            if isinstance(expression, nodes.Constant):
                value = scope.checked(expression.value, part, output)
                counted = self._context.outcomes.get(output.name, output)
                sd = None if spread is None else _bind_spread(scope, spread, output)
                return nodes.Leaf(value, *_bind_support(scope, support, counted), sd=sd, **fields)
            if expression is None:
                return nodes.ComputedLeaf(None)
            result = nodes.ComputedLeaf(types.as_kind(expression, output.kind), **fields)
            if output.kind and result.expression is None:
                wanted = A_VALUE[output.kind]
                message = f"{format_name(output.name)} is {wanted}, and this is {A_VALUE[expression.kind]}"
                fix = f"return {wanted}, like {EXAMPLE[output.kind]}, or make the output {expression.kind}"
                scope.error("wrong-type", part, message, fix)
        if support is not None:
            scope.error("misplaced", support, "only a constant takes `counts` or `rows`", "remove them")
        return result

    def _check_score(self, part: Syntax, score: nodes.Score, output: Domain) -> None:
        scope, name = self._scope, self._scope.text(part)
        if output.name in self._context.outcomes:
            message = f"the score {name} is no action of {format_name(output.name)}"
            test = f"{format_name(number_names(score)[-1])} > 0.3"
            scope.error("wrong-type", part, message, f"test it, as in `if {test}:`")
            return
        if not score.labels and not output.is_regression:
            message = f"the score {name} is a number, and the output is a class"
            scope.error("wrong-type", part, message, f"test it, as in `if {name} > 0.5:`, or give it labels")
        for label in score.labels:
            is_listed = output.known is None or label in output.known
            if output.is_regression or output.kind not in (None, nodes.kind_of(label)) or not is_listed:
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


def _bind_support(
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


def _bind_spread(scope: Scope, part: Syntax, output: Domain) -> float:
    if output.kind is not None and not output.is_regression:
        scope.error("wrong-type", part, "only a regression has an `sd`", "remove it")
    return scope.amount(part, "a standard deviation")


class ScoreBinder:
    """Binds a `score` in steps: its head as it is made, then any formulas, and lastly the `whole`."""

    def __init__(self, context: Context, item: Item, parts: Any, rules: Sequence[Item]) -> None:
        self._context, self._scope, self.item = context, context.scope, item
        scope, (part, listed, link_part, *rest) = context.scope, parts
        self.has_formulas = item.kind == "score_formulas"
        if self.has_formulas and item.block:
            end = item.line.span(len(item.line.text), len(item.line.text))
            raise StatementError(
                "syntax", end, "expected `:` at the end of the line", Suggestion("add `:`", ":")
            )
        combine_part, start = (None, None) if self.has_formulas else rest
        name = scope.name(part)
        link: nodes.Link = scope.choice(link_part, "link", get_args(nodes.Link)) if link_part else "identity"
        combine: Literal["sum", "mean"] = "sum"
        if combine_part is not None:
            combine = scope.choice(combine_part, "way to combine trees:", ("sum", "mean"))
        classes = self._classes(name, listed, rules) if listed else Domain(name, None)
        labels = scope.values(listed, classes) if listed else ()
        self._labels = Domain.of(name, classes.kind, labels)
        head = nodes.Score(name, (), link, combine, labels=labels, **place_of(item))
        self._check_head(head, has_start=start is not None)
        self._head = replace(head, start=self._starts(head, start))
        for declared in dict.fromkeys((name, *number_names(head))):
            context.declare(part, declared)
        scope.domains |= {declared: Domain(declared, "number") for declared in number_names(head)}
        context.types.score_numbers.update(number_names(head))

    @property
    def numbers(self) -> tuple[str, ...]:
        """The names by which expressions read the score."""
        return number_names(self._head)

    def bind_formulas(self, item: Item, parts: Any) -> None:
        """Bind the formulas, once the `let`s that they read are bound."""
        context, formulas, margins = self._context, parts[3:], len(self._head.start)
        if len(formulas) != margins:
            message = f"this score takes {plural(margins, 'formula')}, and has {len(formulas):,}"
            fix = "give one for each label, as in `= 1 - p, p`" if margins > 1 else "keep one"
            context.log.add("bad-score", item.line.at, message, fix)
        known = set(context.types.score_numbers)
        for let in context.lets:
            if is_always_known(let.expression, known):
                known.add(let.name)
        bound = (self._formula(part, known) for part in formulas)
        self._head = replace(self._head, formulas=tuple(formula for formula in bound if formula is not None))

    def _formula(self, part: Syntax, known: set[str]) -> nodes.Expression | None:
        scope, formula = self._scope, self._context.types.expression(part)
        if formula is None:
            return None
        if formula.kind != "number":
            message = f"a score's formula must be a number, and this is {A_VALUE[formula.kind]}"
            scope.error("wrong-type", part, message, "turn it into a number in a `let`")
        elif not is_always_known(formula, known):
            fix = "say what a missing value counts as, as in `coalesce(x, 0)`"
            scope.error("bad-score", part, "a score is never missing, and this formula can be", fix)
        return formula

    def whole(self) -> nodes.Score:
        """Bind any trees, and return the whole score."""
        if self.has_formulas:
            return self._head
        context, item = self._context, self.item
        for child in item.block:
            if child.kind != "tree" and child.syntax is not None:
                context.log.add(
                    "misplaced", child.line.at, "a score holds only trees", "put this under a `tree:` line"
                )
        trees = context.bind_all([child for child in item.block if child.kind == "tree"], self._tree)
        score = replace(self._head, trees=trees)
        if not is_vote(score) and largest_margin(score.start, (tree.root for tree in trees)) >= MARGIN_LIMIT:
            message = f"the trees could add up to {MARGIN_LIMIT}, the limit"
            context.log.add("limit", item.line.at, message, "scale the leaves down")
        late = queries.with_dependents(context.lets, context.types.score_numbers)
        if not late.isdisjoint(queries.names_tested(score)):
            test = next(atom for tree in trees for atom in queries.tests_in(tree.root) if atom.name in late)
            message = f"a tree cannot test {format_name(test.name)}, which comes from a score"
            context.log.add("cycle", test.at, message, "test it in the main decision")
        return score

    def _classes(self, name: str, listed: Syntax, rules: Sequence[Item]) -> Domain:
        """Return the domain of the labels: that of the only output's classes, or of its outcome."""
        outputs = list(self._context.outputs.values())
        if len(outputs) == 1 and not outputs[0].is_regression:
            (output,) = outputs
            if output.name in self._context.outcomes:
                return self._context.outcomes[output.name]
            fix = f"if {format_name(output.name)} holds actions, end its line with `for OUTCOME in {{…}}`"
            return output._replace(other_fix=fix)
        # A date is written as text, so only the output that gets it shows its type.
        dated = {output.name for output in outputs if output.kind == "date"}
        if dated and not dated.isdisjoint(_outputs_given(name, rules)):
            return Domain("the score's label", "date")
        return self._scope.like_the_first("the first label", listed.children)

    def _check_head(self, score: nodes.Score, has_start: bool) -> None:
        if score.link == "softmax" and not score.labels:
            message = "softmax needs labels"
            fix = 'list them: score NAME in {"a", "b", "c"} = softmax of sum:'
        elif score.labels and score.link == "exp":
            message, fix = "exp gives a number, not labels", "use sigmoid or softmax, or remove the list"
        elif is_vote(score) and not self.has_formulas and (score.combine == "sum" or has_start):
            message = "with labels and no link, a score is the plain mean of its trees' probabilities"
            fix = "write `= mean:`, or add `sigmoid of` or `softmax of`"
        else:
            return
        self._context.log.add("bad-score", score.at, message, fix)

    def _starts(self, score: nodes.Score, start: Syntax | None) -> tuple[float, ...]:
        """Bind the starting value of each margin."""
        scope, margins = self._scope, margin_count(score.link, score.labels)
        if start is None or start.kind == "NUMBER":
            return (scope.number(start) if start else 0.0,) * margins
        if margins == 1:
            scope.error("bad-score", start, "this score has one starting value", "write `from NUMBER`")
            return (0.0,)
        starts = scope.pairs(start, self._labels)
        return tuple(scope.number(starts[label]) if label in starts else 0.0 for label in score.labels)

    def _tree(self, item: Item, parts: Any) -> nodes.Tree:
        score, (part,) = self._head, parts
        needs_label = margin_count(score.link, score.labels) > 1 and not is_vote(score)
        if needs_label != (part is not None):
            fix = f"write `tree for {format_value(score.labels[0])}:`" if needs_label else "write `tree:`"
            message = f"the trees of this score {'need a' if needs_label else 'take no'} label"
            self._context.log.add("bad-score", item.line.at, message, fix)
        label = self._scope.value(part, self._labels) if part and needs_label else None
        return nodes.Tree(self._context.tree(item.block, self._leaf), label, **place_of(item))

    def _leaf(self, item: Item, parts: Any) -> nodes.Terminal:
        scope, domain = self._scope, self._labels if is_vote(self._head) else _AMOUNT
        if item.kind == "learn":
            raise StatementError(
                "misplaced", item.line.at, "`learn` cannot stand in a score", "move it to the main decision"
            )
        output, part, support, spread = parts[0].children
        if spread is not None:
            scope.error("misplaced", spread, "a score's tree takes no `sd`", "remove it")
        constant = self._context.types.expression(part, domain)
        if constant is None:
            return nodes.Leaf(0.0)
        if output or len(parts) > 2 or not isinstance(constant, nodes.Constant):
            fix = "compute in a `let` or in the main decision, which can read the score"
            raise StatementError("bad-score", item.line.at, "a tree of a score returns one constant", fix)
        value, reason = scope.checked(constant.value, part, domain), parts[1] and scope.string(parts[1])
        return nodes.Leaf(value, *_bind_support(scope, support, domain), reason, **place_of(item))


def _outputs_given(name: str, rules: Sequence[Item]) -> Iterator[str]:
    """Yield the output of each `OUTPUT = NAME` that a `return` among these statements has."""
    pending = list(rules)
    while pending:
        item = pending.pop()
        pending += item.block
        if item.kind != "return" or item.syntax is None:
            continue
        for result in item.syntax.children[:-1]:
            output, value, *_ = result.children
            if output is not None and parse_name(item.line.text[value.start : value.end]) == name:
                yield parse_name(item.line.text[output.start : output.end])
