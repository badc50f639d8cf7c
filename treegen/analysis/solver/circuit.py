"""A program's `let`s and scores as a circuit: a list of nodes, each computed from earlier ones.

The `let`s are as `decimals` restates them, so the circuit gives the bits that the targets give. Equal
computations share a node. The place of a node in the list is its *slot*.
"""

import copy
import math
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from typing import assert_never

from treegen.analysis.solver.axes import EXTENTS, Axis, OrderedAxis
from treegen.analysis.solver.formulas import Formula, axes_in, within
from treegen.analysis.solver.gates import (
    Call,
    Choice,
    Domain,
    Given,
    Known,
    Margin,
    Node,
    Sum,
    operation,
)
from treegen.analysis.solver.regions import Space, is_seen_into
from treegen.analysis.solver.sums import MAX_WHOLE_SIZE, LinearForm, decimals_of
from treegen.analysis.solver.texts import Texts
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.bounds import ONLY_MISSING, Extreme, Range, most_decimals, point
from treegen.rules.ast.expressions import as_tree, fold_expression, names_read
from treegen.rules.ast.nodes import Kind, Value
from treegen.rules.ast.walk import fold_tree
from treegen.rules.runtime import ensembles
from treegen.rules.runtime.table import to_number

_CASES = ("lower", "upper")
_SETTLING = 2.0**-49
"""The share of its terms' size by which settling may move a number."""
_MINUS_ONE = LinearForm({}, Fraction(-1), 1.0, 0, 0.0)


class Circuit:
    """The nodes behind the names of a space. A name is compiled when `slots` is first asked for it.

    A node is *discrete* if it comes from the constants of named decisions, lookups and trees alone.
    """

    def __init__(self, space: Space) -> None:
        # The helpers of `decimals` have tests of their own, whose axes the space need not know of.
        self._space = copy.copy(space)
        self._space.axes = ChainMap({}, space.axes)
        self._scores = {
            name: score for score in space.program.scores for name in ensembles.number_names(score)
        }
        self._lets = ChainMap({let.name: let for let in space.computed_lets}, space.questions)
        self._slots: dict[Node, int] = {}
        self._forms: dict[int, LinearForm] = {}
        self.nodes: list[Node] = []
        self.kinds: list[Kind] = []
        self.extents: list[Domain] = []
        """For each node, the values that it can have on any input."""
        self.decimals: list[int | None] = []
        self.discrete: set[int] = set()
        self.readers: dict[int, list[int]] = defaultdict(list)
        self.axes_of: dict[int, list[Axis]] = defaultdict(list)
        self.slot_of: dict[str, int] = {}

    def slots(self, names: Iterable[str]) -> list[int]:
        """Return the slots of these names."""
        names = list(names)
        pending = [name for name in reversed(names) if name not in self.slot_of]
        while pending:
            if pending[-1] in self.slot_of:
                pending.pop()
            elif unknown := [name for name in self._reads(pending[-1]) if name not in self.slot_of]:
                pending += reversed(unknown)
            else:
                self._define(pending.pop())
        return [self.slot_of[name] for name in names]

    def cone(self, slots: Iterable[int]) -> set[int]:
        """Return the slots, and all from which they are computed."""
        found, pending = set(), list(slots)
        while pending:
            if (slot := pending.pop()) not in found:
                found.add(slot)
                pending += self.nodes[slot].operands
        return found

    def _reads(self, name: str) -> list[str]:
        if name in self._lets:
            read = names_read(self._lets[name].expression)
        elif name in self._scores and is_seen_into(self._scores[name]):
            read = sorted(queries.names_tested(self._scores[name]))
        else:
            return []
        # The others are named sets.
        kinds = self._space.program.kinds
        return [each for each in read if each in self._lets or each in kinds or each in self._scores]

    def _define(self, name: str) -> None:
        if name in self._lets:
            slot = self._with_totals(self._expression(self._lets[name].expression))
        elif name in self._scores:
            slot = self._score_number(self._scores[name], name)
        else:
            kind = self._space.program.kinds[name]
            slot = self._add(Given(name), kind, _extent_of(kind), None if kind == "number" else 0)
        self.slot_of[name] = slot
        if name not in self._space.axes and self.kinds[slot] == "boolean":
            self._space.axes[name] = OrderedAxis(name, "boolean", [])
        if name in self._space.axes:
            self.axes_of[slot].append(self._space.axes[name])

    def _add(self, node: Node, kind: Kind, extent: Domain, decimals: int | None) -> int:
        if node not in self._slots:
            slot = self._slots[node] = len(self.nodes)
            self.nodes.append(node)
            self.kinds.append(kind)
            self.extents.append(extent)
            self.decimals.append(decimals)
            for operand in dict.fromkeys(node.operands):
                self.readers[operand].append(slot)
            results = node.results if isinstance(node, Choice) else node.operands
            if kind != "text" and not isinstance(node, Given | Margin) and self.discrete.issuperset(results):
                self.discrete.add(slot)
        return self._slots[node]

    def _expression(self, expression: nodes.Expression) -> int:
        return fold_expression(expression, self._part)

    def _part(self, part: nodes.Expression, operands: list[int]) -> int:
        match part:
            case nodes.Constant(value):
                return self._constant(value, part.kind)
            case nodes.Reference(name):
                return self.slot_of[name]
            case nodes.Call("min" | "max" | "coalesce" as function):
                return reduce(lambda left, right: self._call(function, (left, right), part.kind), operands)
            case nodes.Call(function, (first, *_)) if first.kind == "text":
                return self._of_text(function, operands, part.kind)
            case nodes.Call(function):
                return self._arithmetic(function, operands, part.kind)
            case nodes.Lookup():
                return self._lookup(part)
            case nodes.Boolean() | nodes.Cases():
                return self._tree(as_tree(part), part.kind)
        assert_never(part)

    def _constant(self, value: Value | None, kind: Kind = "number") -> int:
        if kind == "text":
            return self._add(Known(kind, value), kind, Texts.of([value]), None)
        if value is None:
            return self._add(Known(kind, None), kind, ONLY_MISSING, 0)
        number = to_number(value)
        decimals = decimals_of(Fraction(repr(number))) if math.isfinite(number) else None
        return self._add(Known(kind, value), kind, point(number), decimals)

    def _call(self, function: str, arguments: Sequence[int], kind: Kind) -> int:
        if function in (">", ">="):
            function, arguments = function.replace(">", "<"), arguments[::-1]
        called = operation(function, self.kinds[arguments[0]], kind)
        is_extreme = isinstance(called.bounds, Extreme)
        test = self._call("<=", arguments, "boolean") if is_extreme else None
        node = Call(called, tuple(arguments), test)
        extents = [self.extents[argument] for argument in arguments]
        ranges = [extent for extent in extents if isinstance(extent, Range)]
        decimals = called.bounds.decimals([self.decimals[argument] for argument in arguments], ranges)
        extent = called.enclose(extents)
        if len(arguments) == 2 and len(set(arguments)) == 1 and kind == "number":
            extent &= called.bounds.of_itself.with_missing(True)
        return self._add(node, kind, extent, decimals)

    def _of_text(self, function: str, arguments: list[int], kind: Kind) -> int:
        """Compile a function of text, with a change of case made before `trim`, and only where it matters."""
        text, *others = arguments
        constants = (self.nodes[other] for other in others)
        if function != "trim" and all(
            isinstance(each, Known) and _is_caseless(each.value) for each in constants
        ):
            text = self._in_own_case(text)
        if function in _CASES and (untrimmed := self._argument_of(text, "trim")) is not None:
            return self._call("trim", [self._call(function, [untrimmed], kind)], kind)
        return self._call(function, [text, *others], kind)

    def _in_own_case(self, text: int) -> int:
        if (untrimmed := self._argument_of(text, "trim")) is not None:
            return self._call("trim", [self._in_own_case(untrimmed)], "text")
        original = self._argument_of(text, *_CASES)
        return text if original is None else original

    def _argument_of(self, slot: int, *functions: str) -> int | None:
        node = self.nodes[slot]
        return node.arguments[0] if isinstance(node, Call) and node.operation.name in functions else None

    # Sums of points.

    def _arithmetic(self, function: str, arguments: list[int], kind: Kind) -> int:
        """Compile a call. Where it adds up points with no error, it is one `Sum` however it is written."""
        form = self._form_of_call(function, arguments)
        if form is None or not form.is_ordinary:
            return self._call(function, arguments, kind)
        if form.decimals is not None and form.is_exact(is_settled=function == "as_decimal"):
            slot = self._sum(form.weights, form.constant, 10**form.decimals, form.decimals)
            form = form._replace(is_chain=False)
        else:
            slot = self._call(function, arguments, kind)
        self._forms.setdefault(slot, form)
        return slot

    def _form_of_call(self, function: str, arguments: list[int]) -> LinearForm | None:
        first, last = self._form(arguments[0]), self._form(arguments[-1])
        if function == "as_decimal" and first is not None:
            size = self.extents[arguments[-1]].size
            return first._replace(error=first.error + min(max(size, 0.0), MAX_WHOLE_SIZE) * _SETTLING)
        if first is None or last is None:
            return None
        match function, self.nodes[arguments[-1]]:
            case "+", _:
                return first.plus(last)
            case "-", _:
                return first.plus(last.times(_MINUS_ONE))
            case "negate", _:
                return first.times(_MINUS_ONE)
            case "*", _ if not first.weights:
                return last.times(first)
            case "*", _ if not last.weights:
                return first.times(last)
            case "/", Known(value=float(divisor)) if abs(divisor) > 1 / MAX_WHOLE_SIZE:
                return first.over(divisor)
        return None

    def _form(self, slot: int) -> LinearForm | None:
        if slot in self._forms:
            return self._forms[slot]
        extent = self.extents[slot]
        if slot not in self.discrete or not extent.has_values or extent.size >= MAX_WHOLE_SIZE:
            return None
        if isinstance(self.nodes[slot], Known):
            return LinearForm.of_constant(extent.low)
        return LinearForm.of_term(slot, extent.size, self.decimals[slot])

    def _with_totals(self, slot: int) -> int:
        """Finish a name's value. If it adds up points one by one, return a `Margin` with a `Sum` of them."""
        form = self._forms.get(slot)
        if form is None or isinstance(self.nodes[slot], Sum | Known | Margin):
            return slot
        # Its readers do not know the size of its terms, so settling cannot take its error away.
        self._forms[slot] = form._replace(decimals=None)
        if not form.is_chain:
            return slot
        if form.decimals is not None and form.is_exact(is_settled=True):
            scale, decimals = 10**form.decimals, form.decimals
            slack = form.error + form.size * _SETTLING
        else:
            scale, decimals = 2 ** max(0, min(200, 40 - math.frexp(form.size)[1])), None
            slack = form.error + (len(form.weights) + 1) / scale
        rounded = self._sum(form.weights, form.constant, scale, decimals)
        margin = self._add(Margin(slot, rounded, slack), "number", self.extents[slot], None)
        self._forms[margin] = self._forms[slot]
        return margin

    def _sum(self, weights: dict[int, Fraction], constant: Fraction, scale: int, decimals: int | None) -> int:
        terms = tuple(sorted(term for term in weights if not isinstance(self.nodes[term], Known)))
        for term in weights.keys() - terms:
            constant += weights[term] * Fraction(repr(self.extents[term].low))
        if not terms:
            return self._constant(float(constant))
        factors = tuple(float(weights[term] * scale) for term in terms)
        node = Sum(terms, factors, float(round(constant * scale)), float(scale))
        return self._add(node, "number", node.enclose([self.extents[term] for term in terms]), decimals)

    # Decisions.

    def _lookup(self, lookup: nodes.Lookup) -> int:
        axis = self._space.axes[lookup.name]
        keys: dict[int, int] = defaultdict(int)
        for key, value in lookup.entries:
            keys[self._constant(value, lookup.kind)] |= axis.cell(key)
        tests = [within(axis, mask & axis.full) for mask in keys.values()]
        return self._choice(tests, [*keys, self._constant(None, lookup.kind)], lookup.kind)

    def _tree(self, root: nodes.Node, kind: Kind, margin: tuple[nodes.Score, int] | None = None) -> int:
        """Compile a decision. With `margin`, it is a tree of that score, and gives what it adds there."""

        def result(end: nodes.Terminal) -> int:
            if isinstance(end, nodes.ComputedLeaf) and end.expression is not None:
                return self._expression(end.expression)
            if not isinstance(end, nodes.Leaf):
                return self._constant(None, kind)
            value = ensembles.contribution(margin[0], end)[margin[1]] if margin else end.value
            return self._constant(value, kind)

        def choice(decision: nodes.Decision, results: list[int]) -> int:
            return self._choice(self._space.chain(decision).formulas, results, kind)

        return fold_tree(root, result, choice)

    def _choice(self, tests: Sequence[Formula], results: Sequence[int], kind: Kind) -> int:
        tested = dict.fromkeys(self.slot_of[axis.name] for axis in axes_in(tests))
        node = Choice(tuple(tests), tuple(results), tuple(tested))
        extent = reduce(lambda one, other: one | other, (self.extents[result] for result in results))
        return self._add(node, kind, extent, most_decimals([self.decimals[result] for result in results]))

    # Scores.

    def _score_number(self, score: nodes.Score, name: str) -> int:
        place = ensembles.number_names(score).index(name)
        if not is_seen_into(score) or score.link == "softmax":
            return self._add(
                Given(name, is_score=True), "number", Range(*ensembles.number_bounds(score)[place]), None
            )
        shares_margin = len(score.start) < len(score.labels)
        margin = self._margin(score, 0 if shares_margin else place)
        if shares_margin and place == 0:
            margin = self._call("negate", [margin], "number")
        return margin if score.link == "identity" else self._call(score.link, [margin], "number")

    def _margin(self, score: nodes.Score, place: int) -> int:
        if score.formulas:
            formula = self._expression(score.formulas[place])
            low, high = ensembles.formula_bounds(score)
            known = self._call("coalesce", [self._with_totals(formula), self._constant(0.0)], "number")
            capped = self._call("min", [self._constant(high), known], "number")
            return self._call("max", [self._constant(low), capped], "number")
        total = self._constant(score.start[place] if score.combine == "sum" else 0.0)
        for tree in score.trees:
            if place in (fed := ensembles.margins_fed(score, tree)):
                term = self._tree(tree.root, "number", (score, fed.index(place)))
                total = self._arithmetic("+", [total, term], "number")
        total = self._with_totals(total)
        if score.combine == "sum":
            return total
        mean = self._call("/", [total, self._constant(float(ensembles.divisors(score)[place]))], "number")
        return self._call("+", [mean, self._constant(score.start[place])], "number")


def _extent_of(kind: Kind) -> Domain:
    return Texts() if kind == "text" else Range(*EXTENTS[kind], missing=True)


def _is_caseless(text: Value | None) -> bool:
    return str(text).lower() == str(text).upper()
