"""Binding a `score`: first its head, whose numbers `let`s can read, and later its trees."""

from dataclasses import replace
from typing import Any, get_args

from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Constant, Leaf, Link, Score, Terminal, Tree
from treegen.rules.diagnostics import StatementError
from treegen.rules.runtime.ensembles import MARGIN_LIMIT, is_vote, largest_margin, margin_count, number_names
from treegen.rules.syntax.bind_returns import bind_support
from treegen.rules.syntax.context import Context, place_of
from treegen.rules.syntax.grammar import Syntax
from treegen.rules.syntax.indentation import Item
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.scope import Domain

_AMOUNT = Domain("a tree's result", "number")


class ScoreBinder:
    """Binds a `score` in two steps: its head as it is made, and then `with_trees`."""

    def __init__(self, context: Context, item: Item, parts: Any) -> None:
        self._context, self._scope, self._item = context, context.scope, item
        scope, (part, listed, link_part, combine_part, start) = context.scope, parts
        name = scope.name(part)
        link: Link = scope.choice(link_part, "link", get_args(Link)) if link_part else "identity"
        combine = scope.choice(combine_part, "way to combine trees:", ("sum", "mean"))
        classes = self._classes(listed) if listed else Domain(name, None)
        labels = scope.values(listed, classes) if listed else ()
        self._labels = Domain.of(name, classes.kind, labels)
        head = Score(name, (), link, combine, labels=labels, **place_of(item))
        self._check_head(head, has_start=start is not None)
        self._head = replace(head, start=self._starts(head, start))
        for declared in dict.fromkeys((name, *number_names(head))):
            context.declare(part, declared)
        scope.domains |= {declared: Domain(declared, "number") for declared in number_names(head)}
        context.types.score_numbers.update(number_names(head))

    def with_trees(self) -> Score:
        """Bind the trees, and return the whole score."""
        context, item = self._context, self._item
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

    def _classes(self, listed: Syntax) -> Domain:
        """Return the domain of the labels: the output's, if that is the only one and has classes."""
        outputs = list(self._context.outputs.values())
        if len(outputs) == 1 and not outputs[0].is_regression:
            return outputs[0]
        return self._scope.like_the_first("the first label", listed.children)

    def _check_head(self, score: Score, has_start: bool) -> None:
        if score.link == "softmax" and not score.labels:
            message = "softmax needs labels"
            fix = 'list them: score NAME in {"a", "b", "c"} = softmax of sum:'
        elif score.labels and score.link == "exp":
            message, fix = "exp gives a number, not labels", "use sigmoid or softmax, or remove the list"
        elif is_vote(score) and (score.combine == "sum" or has_start):
            message = "with labels and no link, a score is the plain mean of its trees' probabilities"
            fix = "write `= mean:`, or add `sigmoid of` or `softmax of`"
        else:
            return
        self._context.log.add("bad-score", score.at, message, fix)

    def _starts(self, score: Score, start: Syntax | None) -> tuple[float, ...]:
        """Bind the starting value of each margin."""
        scope, margins = self._scope, margin_count(score.link, score.labels)
        if start is None or start.kind == "NUMBER":
            return (scope.number(start) if start else 0.0,) * margins
        if margins == 1:
            scope.error("bad-score", start, "this score has one starting value", "write `from NUMBER`")
            return (0.0,)
        starts = scope.pairs(start, self._labels)
        return tuple(scope.number(starts[label]) if label in starts else 0.0 for label in score.labels)

    def _tree(self, item: Item, parts: Any) -> Tree:
        score, (part,) = self._head, parts
        needs_label = margin_count(score.link, score.labels) > 1 and not is_vote(score)
        if needs_label != (part is not None):
            fix = f"write `tree for {format_value(score.labels[0])}:`" if needs_label else "write `tree:`"
            message = f"the trees of this score {'need a' if needs_label else 'take no'} label"
            self._context.log.add("bad-score", item.line.at, message, fix)
        label = self._scope.value(part, self._labels) if part and needs_label else None
        return Tree(self._context.tree(item.block, self._leaf), label, **place_of(item))

    def _leaf(self, item: Item, parts: Any) -> Terminal:
        scope, domain = self._scope, self._labels if is_vote(self._head) else _AMOUNT
        if item.kind == "learn":
            raise StatementError(
                "misplaced", item.line.at, "`learn` cannot stand in a score", "move it to the main decision"
            )
        output, part, support = parts[0].children
        constant = self._context.types.expression(part, domain)
        if constant is None:
            return Leaf(0.0)
        if output or len(parts) > 2 or not isinstance(constant, Constant):
            fix = "compute in a `let` or in the main decision, which can read the score"
            raise StatementError("bad-score", item.line.at, "a tree of a score returns one constant", fix)
        value, reason = scope.checked(constant.value, part, domain), parts[1] and scope.string(parts[1])
        return Leaf(value, *bind_support(scope, support, domain), reason, **place_of(item))
