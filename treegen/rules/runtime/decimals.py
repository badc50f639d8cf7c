"""Restating arithmetic so that float64 gives the decimal answer.

`16.08 - 6.08` is 9.999999999999998 in float64. Such an error is a few roundings of the *size* of the terms,
here 16.08 + 6.08. So a number is computed as written, its size is computed beside it, and `as_decimal` then
*settles* it: it takes the nearest short decimal if that lies within the error. The result is an ordinary
program, which every target runs in the ordinary way, so all get the same bits.

- A number is settled where its last digit matters: where it is tested, looked up, rounded or returned.
  A sum is also settled before it divides or is scaled, unless by a small or whole constant.
- Until then it is carried as computed, also through a `let`, so naming a part of a formula changes no bit.
  A `let`'s own name holds the settled number, and helpers such as `tax_float` and `tax_size` the others.
- Without a sum, the size is the number's own. `as_decimal` then takes one argument, and never falls.
- Whole numbers are exact already. A score is an estimate and no decimal, and so is what is computed from it.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from fractions import Fraction
from typing import NamedTuple

from treegen.rules.ast import nodes
from treegen.rules.ast.expressions import computed, fold_expression, names_read, parts, with_computed
from treegen.rules.ast.functions import ARITHMETIC, COMPARISONS
from treegen.rules.ast.nodes import Call, Constant, Expression, Let, Program, Reference
from treegen.rules.ast.walk import map_tree, terminals
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.literals import numbered_names

_COVERED = 8
"""The roundings that the tolerance of `as_decimal` and the nudge of `round` allow for: 2**-50 / 2**-53."""
_MAX_CARRIED = 16
"""The roundings that a sum may take into a product. Along a chain of them, size can far outgrow value."""
_MAX_ROUNDINGS = 10**6
"""A number with more, as after twenty squarings, has too few good digits to be settled."""
_MAX_NUDGED_DIGITS = 4
"""To more decimals, the nudge of `round` may reach its cap."""


class Accuracy(IntEnum):
    """How a computed float stands to the decimal answer, from the best to the worst."""

    WHOLE = 0
    NEAREST = 1
    """No float is nearer, as for an input or a constant."""
    CLOSE = 2
    """It may be a few roundings off, so it needs settling."""
    ESTIMATE = 3
    """It has no decimal answer to be settled on."""


class Quantity(NamedTuple):
    """A restated expression, with what is known of its error. Any type but a number is just its `value`."""

    value: Expression
    accuracy: Accuracy = Accuracy.NEAREST
    size: Expression | None = None
    """The sum of its terms without their signs, or None if that is the value's own size."""
    roundings: int = 1
    """The error is at most this many times 2**-53 of the size."""
    terminates: bool = True
    """Whether decimal inputs make it a decimal, which they do not make a third."""
    settled: Expression | None = None
    """The `let` that holds it settled, if one does."""


def in_decimals(program: Program) -> Program:
    """Return the program as every target computes it. One that needs no settling is returned as it is."""
    restater = _with_lets_restated(program)
    results = {id(result): restater.result(result) for result in computed(program.root)}
    if not restater.has_settled:
        return program
    root = with_computed(program.root, lambda result: results[id(result)]) if results else program.root
    return replace(program, lets=restater.lets(results.values()), root=root)


def lets_in_decimals(lets: Sequence[Let], taken: Iterable[str]) -> tuple[Let, ...]:
    """Restate `let`s that read no score, as `in_decimals` does. No helper gets a name that is `taken`."""
    restater = _Restater([*taken, *(let.name for let in lets)])
    for let in lets:
        restater.define(let)
    return restater.lets()


def computed_lets(program: Program) -> tuple[Let, ...]:
    """Return the `let`s of `in_decimals`, without the cost of restating the rules."""
    return _with_lets_restated(program).lets()


def error_bounds(program: Program) -> Callable[[Expression], Hashable]:
    """Return a function that gives all that decides how an expression, and arithmetic on it, are settled."""
    return _with_lets_restated(program).error_bound


def _with_lets_restated(program: Program) -> "_Restater":
    numbers = {name: score for score in program.scores for name in number_names(score)}
    others = [score.name for score in program.scores] + [named.name for named in program.sets]
    restater = _Restater([*program.kinds, *numbers, *others])
    for name, score in numbers.items():
        accuracy = Accuracy.WHOLE if counts_points(score) else Accuracy.ESTIMATE
        restater.quantities[name] = Quantity(Reference(name), accuracy)
    for let in program.lets:
        restater.define(let)
    return restater


def counts_points(score: nodes.Score) -> bool:
    """Whether the score is a plain sum of whole numbers, so that arithmetic on it is settled."""
    if (score.link, score.combine) != ("identity", "sum") or score.formulas:
        return False
    leaves = (end for tree in score.trees for end in terminals(tree.root) if isinstance(end, nodes.Leaf))
    return all(map(_is_whole, score.start)) and all(_is_whole(leaf.value) for leaf in leaves)


class _Restater:
    """Restates expressions in computing order, and collects the `let`s that they need."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.quantities: dict[str, Quantity] = {}
        """What a `Reference` to each `let` and score stands for."""
        self.has_settled = False
        self._lets: list[Let] = []
        self._through_helpers: dict[str, tuple[Let, Expression]] = {}
        """For each `let` that needs settling: its form that reads helpers, and its value before that."""
        self._taken = set(taken)
        self._names: dict[str, Iterator[str]] = {}
        self._label = ""
        """What the names of helpers begin with."""

    def define(self, let: Let) -> None:
        self._label = "test" if let.anonymous else let.name
        quantity, name = self._quantity(let.expression), Reference(let.name, let.expression.kind)
        if quantity.accuracy != Accuracy.CLOSE:
            self._lets.append(replace(let, expression=quantity.value))
            constant = _constant(quantity)
            value: Expression = name if constant is None else Constant(constant, let.name)
            self.quantities[let.name] = quantity._replace(value=value)
            return
        in_one_piece = replace(let, expression=self._settled(quantity).value)
        value = self._named(quantity.value, "float")
        size = quantity.size and self._named(quantity.size, "size")
        carried = quantity._replace(value=value, size=size, settled=None)
        through_helpers = replace(let, expression=self._settled(carried).value)
        self._through_helpers[let.name] = through_helpers, value
        self._lets.append(in_one_piece)
        self.quantities[let.name] = carried._replace(settled=name)

    def result(self, expression: Expression) -> Expression:
        self._label = "result"
        return self._settled(self._quantity(expression)).value

    def error_bound(self, expression: Expression) -> Hashable:
        quantity = self._quantity(expression)
        return quantity.accuracy, quantity.size is None, quantity.roundings, quantity.terminates

    def lets(self, results: Iterable[Expression] = ()) -> tuple[Let, ...]:
        """Return the `let`s in order. One is split into helpers only if something else reads those."""
        needed, kept = set(names_read(*results)), []
        for let in reversed(self._lets):
            if let.name in self._through_helpers:
                through_helpers, helper = self._through_helpers[let.name]
                let = through_helpers if needed.issuperset(names_read(helper)) else let
            if let.name in needed or let.name in self.quantities:
                needed.update(names_read(let.expression))
                kept.append(let)
        return tuple(reversed(kept))

    def _quantity(self, expression: Expression) -> Quantity:
        return fold_expression(expression, self._part)

    def _part(self, part: Expression, operands: list[Quantity]) -> Quantity:
        match part:
            case Constant(value):
                return _one_of_constants(part, [value])
            case nodes.Lookup(_, entries):
                return _one_of_constants(part, [value for _, value in entries])
            case Reference(name):
                return self.quantities.get(name) or Quantity(part)
            case nodes.Cases():
                return self._cases(part)
            case Call():
                quantity = self._call(part, operands)
                is_lost = quantity.roundings > _MAX_ROUNDINGS
                return Quantity(quantity.value, Accuracy.ESTIMATE) if is_lost else quantity
        return Quantity(part)

    def _call(self, call: Call, operands: list[Quantity]) -> Quantity:
        function, first = call.function, operands[0]
        if function in COMPARISONS:
            return Quantity(self._comparison(call, *operands))
        match function:
            case "+" | "-" | "*" | "/":
                return self._arithmetic(call, *operands)
            case "negate" | "abs":
                return first._replace(value=_applied(call, operands), settled=None)
            case "min" | "max" | "coalesce":
                return self._choice(call, operands)
            case "floor" | "ceil":
                return Quantity(_applied(call, [self._settled(first)]), Accuracy.WHOLE)
            case "round":
                return self._rounding(call, first, *operands[1:])
            case "sqrt":
                return self._root(call, first)
        # The other functions take text or dates, and any number that they give is a count.
        return Quantity(_applied(call, operands), Accuracy.WHOLE)

    def _arithmetic(self, call: Call, left: Quantity, right: Quantity) -> Quantity:
        sign, worst = call.function, max(left.accuracy, right.accuracy)
        if worst == Accuracy.ESTIMATE or (worst == Accuracy.WHOLE and sign != "/"):
            return Quantity(_applied(call, [left, right]), worst)
        terminates = left.terminates and (_divides_a_power_of_ten(right) if sign == "/" else right.terminates)
        if sign == "*":
            left, right = self._factor(left, sign, right), self._factor(right, sign, left)
        elif sign == "/":
            right = self._relative(right)
            left = self._factor(left, sign, right)
        size = None
        if sign in "+-" or left.size or right.size:
            (left, left_size), (right, right_size) = self._with_size(left), self._with_size(right)
            size = Call("+" if sign == "-" else sign, (left_size, right_size))
        accuracy = Accuracy.CLOSE
        if sign in "+-":
            roundings = max(left.roundings, right.roundings) + 1
        elif worst == Accuracy.WHOLE or _is_power_of_two(right) or (sign == "*" and _is_power_of_two(left)):
            accuracy, roundings = max(worst, Accuracy.NEAREST), max(left.roundings, right.roundings)
        else:
            roundings = left.roundings + right.roundings + 1
        return Quantity(_applied(call, [left, right]), accuracy, size, roundings, terminates)

    def _rounding(self, call: Call, number: Quantity, *places: Quantity) -> Quantity:
        digits = (_constant(places[0]) or 0) if places else 0
        # `round` has a nudge of its own, which is enough for a short product.
        if number.size or number.roundings > _COVERED or digits > _MAX_NUDGED_DIGITS:
            number = self._settled(number)
        is_whole = digits == 0 or number.accuracy == Accuracy.WHOLE
        return Quantity(_applied(call, [number, *places]), Accuracy.WHOLE if is_whole else Accuracy.NEAREST)

    def _root(self, call: Call, number: Quantity) -> Quantity:
        number = self._relative(number)
        is_exact = number.accuracy == Accuracy.WHOLE
        accuracy = Accuracy.NEAREST if is_exact else max(number.accuracy, Accuracy.CLOSE)
        return Quantity(_applied(call, [number]), accuracy, roundings=number.roundings + 1, terminates=False)

    def _comparison(self, call: Call, left: Quantity, right: Quantity) -> Expression:
        if left.terminates or right.terminates or max(left.accuracy, right.accuracy) != Accuracy.CLOSE:
            return _applied(call, [self._settled(left), self._settled(right)])
        # Two equal thirds settle on nothing, but their difference settles on 0. Two infinities have none.
        sides = [self._repeatable(left), self._repeatable(right)]
        difference = self._settled(self._arithmetic(Call("-", call.arguments), *sides))
        by_difference = _applied(call, [difference, Quantity(Constant(0.0))])
        return Call("coalesce", (by_difference, _applied(call, sides)), "boolean")

    def _choice(self, call: Call, options: list[Quantity]) -> Quantity:
        """Restate `min`, `max` or `coalesce`, whose size is that of the option which it picks."""
        options = self._alike(options)
        options = [self._repeatable(option) if option.size else option for option in options]
        chosen = _either(_applied(call, options), options)
        if not any(option.size for option in options):
            return chosen
        value, branches = self._named(chosen.value, "float"), []
        for option in options:
            if option.size:
                test = self._helper(Call("==", (option.value, value), "boolean"), "pick", anonymous=True)
                branches.append(
                    nodes.Branch(nodes.Compare(test, "==", True), nodes.ComputedLeaf(option.size))
                )
        root = nodes.Decision((*branches, nodes.Branch(None, nodes.ComputedLeaf(_unsigned(value)))))
        return chosen._replace(value=value, size=self._named(nodes.Cases(root, "number"), "size"))

    def _cases(self, cases: nodes.Cases) -> Quantity:
        """Restate a named decision, whose size is that of the branch which a row takes."""
        results = list(computed(cases.root))
        options = self._alike(list(map(self._quantity, results)))
        by_result = dict(zip(map(id, results), options, strict=True))
        restated = replace(cases, root=with_computed(cases.root, lambda result: by_result[id(result)].value))
        constants = [end.value for end in terminals(cases.root) if isinstance(end, nodes.Leaf)]
        chosen = _either(restated, [*options, _one_of_constants(cases, constants)])
        if chosen.accuracy != Accuracy.CLOSE:
            return chosen
        value = self._named(restated, "float")
        if not any(option.size for option in options):
            return chosen._replace(value=value)
        sizes = with_computed(cases.root, lambda result: by_result[id(result)].size or _unsigned(value))
        sizes = map_tree(sizes, _unsigned_leaf)
        return chosen._replace(value=value, size=self._named(replace(cases, root=sizes), "size"))

    def _alike(self, options: list[Quantity]) -> list[Quantity]:
        """Settle the options of a choice, if that spares it a size or it will not be settled as a whole."""
        spares_size = any(option.size for option in options) and all(option.terminates for option in options)
        if spares_size or any(option.accuracy == Accuracy.ESTIMATE for option in options):
            return list(map(self._settled, options))
        return options

    def _settled(self, quantity: Quantity) -> Quantity:
        if quantity.accuracy != Accuracy.CLOSE:
            return quantity
        self.has_settled = True
        size = quantity.size
        if quantity.roundings > _COVERED and quantity.settled is None:
            quantity, size = self._with_size(quantity)
            size = Call("*", (size, Constant(quantity.roundings / _COVERED)))
        value = quantity.settled or Call("as_decimal", (quantity.value, size) if size else (quantity.value,))
        if quantity.terminates:
            return Quantity(value)
        return Quantity(value, Accuracy.CLOSE, roundings=quantity.roundings, terminates=False, settled=value)

    def _relative(self, quantity: Quantity) -> Quantity:
        """Settle a sum, so that from here on its size is its own. A divisor or a root needs an exact zero."""
        return self._settled(quantity) if quantity.size else quantity

    def _factor(self, quantity: Quantity, sign: str, other: Quantity) -> Quantity:
        """Settle a sum before it is scaled, where its size could grow to swamp a small difference.

        A sum of thirds needs its size until it is a decimal again, so that is carried further.
        """
        is_risky = quantity.terminates and not _is_mild(sign, other)
        if is_risky or other.size or quantity.roundings > _MAX_CARRIED:
            return self._relative(quantity)
        return quantity

    def _with_size(self, quantity: Quantity) -> tuple[Quantity, Expression]:
        if quantity.size:
            return quantity, quantity.size
        quantity = self._repeatable(quantity)
        return quantity, _unsigned(quantity.value)

    def _repeatable(self, quantity: Quantity) -> Quantity:
        """Name the value unless it is plain arithmetic, so that nested functions are not copied."""
        is_plain = all(
            part.function in ARITHMETIC if isinstance(part, Call) else isinstance(part, Constant | Reference)
            for part in parts(quantity.value)
        )
        return quantity if is_plain else quantity._replace(value=self._named(quantity.value, "part"))

    def _named(self, number: Expression, role: str) -> Expression:
        return number if isinstance(number, Constant | Reference) else Reference(self._helper(number, role))

    def _helper(self, expression: Expression, role: str, anonymous: bool = False) -> str:
        """Add a `let` for the expression, and return its name."""
        stem = f"{self._label}_{role}"
        names = self._names.setdefault(stem, numbered_names(stem))
        name = next(name for name in names if name not in self._taken)
        self._taken.add(name)
        self._lets.append(Let(name, expression, anonymous))
        return name


def _applied(call: Call, operands: Sequence[Quantity]) -> Call:
    return Call(call.function, tuple(operand.value for operand in operands), call.kind, at=call.at)


def _one_of_constants(expression: Expression, values: Iterable[nodes.Value]) -> Quantity:
    return Quantity(expression, Accuracy.WHOLE if all(map(_is_whole, values)) else Accuracy.NEAREST)


def _either(expression: Expression, options: Sequence[Quantity]) -> Quantity:
    """Return what holds of an expression that gives one of the options, but for its size."""
    return Quantity(
        expression,
        max(option.accuracy for option in options),
        roundings=max(option.roundings for option in options),
        terminates=all(option.terminates for option in options),
    )


def _unsigned(number: Expression) -> Expression:
    if isinstance(number, Constant) and isinstance(number.value, float):
        return number if number.value > 0 else Constant(abs(number.value))
    return Call("abs", (number,))


def _unsigned_leaf(end: nodes.Terminal) -> nodes.Terminal:
    return nodes.ComputedLeaf(_unsigned(Constant(end.value))) if isinstance(end, nodes.Leaf) else end


def _is_whole(value: nodes.Value) -> bool:
    return isinstance(value, float) and value.is_integer()


def _constant(quantity: Quantity) -> float | None:
    match quantity.value:
        case Constant(float(number)):
            return number
    return None


def _is_power_of_two(quantity: Quantity) -> bool:
    """Whether it is a constant by which floats scale with no rounding."""
    return math.frexp(abs(_constant(quantity) or 0.0))[0] == 0.5


def _is_mild(sign: str, factor: Quantity) -> bool:
    """Whether it is a constant that at most doubles a number, or a whole one, which adds no decimals."""
    number = abs(_constant(factor) or math.nan)
    return number >= 0.5 if sign == "/" else number <= 2 or number.is_integer()


def _divides_a_power_of_ten(quantity: Quantity) -> bool:
    """Whether it is a constant, such as 100 or 0.8, by which a decimal divides into a decimal."""
    digits = abs(Fraction(repr(_constant(quantity) or 0.0)).numerator)
    return digits > 0 and 10 ** digits.bit_length() % digits == 0
