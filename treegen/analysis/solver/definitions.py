"""What the value of a `let` says about the names that it reads.

A region treats each `let` as free. Unfolding a definition ties it back to its operands: exactly for a
condition, a lookup or a decision of constants, and for a function as far as a few general laws go.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import assert_never, cast

from treegen.analysis.solver.domains import MISSING_BIT, Axis, OrderedAxis
from treegen.analysis.solver.formulas import Formula, join, within
from treegen.analysis.solver.regions import RuleRegion, Space, rule_regions
from treegen.rules.ast import nodes
from treegen.rules.ast.expressions import as_tree, fold_expression, strict_operands
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.nodes import Call, Compare, ComputedLeaf, Constant, Leaf, Lookup
from treegen.rules.syntax.expression_printer import format_expression

_MAX_AFFIXES = 200
"""The most `starts_with` and `ends_with` tests to relate, since each is compared with every other."""


class Definitions:
    """Unfolds the `let`s that are more than arithmetic into formulas over their operands."""

    def __init__(self, space: Space) -> None:
        self._space = space
        lets = [
            let for let in space.program.lets if let.name in space.axes and let.name not in space.arithmetic
        ]
        self.axes = [space.axes[let.name] for let in lets]
        """The axes of those `let`s. Each comes after those that it reads."""
        self._expressions = {space.axes[let.name]: let.expression for let in lets}
        self._ends: dict[Axis, list[RuleRegion]] = {}
        self._orders: dict[tuple[str, str], Axis] = {}

    def alternatives(self, axis: Axis, mask: int) -> Iterator[list[Formula]]:
        """Yield the ways in which the `let` can have a value in the set.

        Whenever it has such a value, all the formulas of at least one alternative hold.
        """
        match expression := self._expressions[axis]:
            case Constant(value):
                yield [bool(axis.cell(value) & mask)]
            case nodes.Reference() | Call():
                operands = [self._space.axes[name] for name in strict_operands(expression)]
                if mask != MISSING_BIT:
                    present = [within(operand, operand.full & ~MISSING_BIT) for operand in operands]
                    yield [*present, *self._laws(axis, mask & ~MISSING_BIT)]
                if mask & MISSING_BIT:
                    yield [fold_expression(expression, self._if_missing), *self._laws(axis, MISSING_BIT)]
            case Lookup():
                yield [self._keys_giving(expression, axis, mask)]
            case (
                Compare()
                | nodes.Member()
                | nodes.IsMissing()
                | nodes.Not()
                | nodes.And()
                | nodes.Or()
                | nodes.Cases()
            ):
                yield from self._branches_giving(expression, axis, mask)
            case _:
                assert_never(expression)

    def _keys_giving(self, lookup: Lookup, axis: Axis, mask: int) -> Formula:
        key_axis = self._space.axes[lookup.name]
        giving = sum(key_axis.cell(key) for key, value in lookup.entries if axis.cell(value) & mask)
        if mask & MISSING_BIT:
            # A key that is not listed gives a missing value.
            giving |= ~sum(key_axis.cell(key) for key, _ in lookup.entries)
        return within(key_axis, key_axis.full & giving)

    def _branches_giving(
        self, expression: nodes.Condition | nodes.Cases, axis: Axis, mask: int
    ) -> Iterator[list[Formula]]:
        if axis not in self._ends:
            ends = rule_regions(self._space, as_tree(expression))
            self._ends[axis] = [end for end in ends if not end.region.is_void]
        for end, region, _ in self._ends[axis]:
            is_computed = isinstance(end, ComputedLeaf) and end.expression is not None
            if is_computed or axis.cell(end.value if isinstance(end, Leaf) else None) & mask:
                yield [*(within(*bound) for bound in region.box.items()), *region.conditions()]

    def _if_missing(self, part: nodes.Expression, inner: list[Formula]) -> Formula:
        """Return what holds whenever the part is missing, given the same of its arguments."""
        match part:
            case Constant() | nodes.IsMissing():
                return False
            case nodes.Reference(name) | Compare(name) | nodes.Member(name):
                axis = self._space.axes[name]
                return within(axis, axis.full & MISSING_BIT)
            case Call(function) if FUNCTIONS[function].missing != "partial" or _has_safe_constant(part):
                return join(FUNCTIONS[function].missing == "lenient", inner)
        return True

    def _laws(self, axis: Axis, mask: int) -> Iterator[Formula]:
        """Yield what a comparison or a test of an affix implies for others like it."""
        call = self._expressions[axis]
        if isinstance(call, Call) and call.function in COMPARISONS:
            order, is_swapped = self._order(call)
            op = call.function.translate(str.maketrans("<>", "><")) if is_swapped else call.function
            holds = order.mask(Compare("", cast(nodes.Comparison, op), 0.0))
            cells = {
                axis.cell(True): holds,
                axis.cell(False): order.full ^ holds ^ MISSING_BIT,
                MISSING_BIT: MISSING_BIT,
            }
            yield within(order, sum(orders for cell, orders in cells.items() if cell & mask))
        elif axis in self._affixes and mask == axis.cell(True):
            # A text has one start of each length, so its start settles every shorter one.
            subject, affix = self._affixes[axis]
            for other, (other_subject, other_affix) in self._affixes.items():
                if other_subject == subject and (
                    affix.startswith(other_affix) or not other_affix.startswith(affix)
                ):
                    yield within(other, other.cell(affix.startswith(other_affix)))

    def _order(self, comparison: Call) -> tuple[Axis, bool]:
        """Return an axis for the sign of a comparison's difference, and whether its sides are swapped.

        All comparisons of the same two sides share that axis.
        """
        anonymous = self._space.program.anonymous
        left, right = [format_expression(side, anonymous) for side in comparison.arguments]
        key = min(left, right), max(left, right)
        if key not in self._orders:
            self._orders[key] = OrderedAxis("", "number", [Compare("", "==", 0.0)])
        return self._orders[key], right < left

    @cached_property
    def _affixes(self) -> dict[Axis, tuple[str, str]]:
        """The subject and affix of each `starts_with` and `ends_with`. A suffix is stored reversed."""
        found = {}
        for axis, call in self._expressions.items():
            match call:
                case Call("starts_with" | "ends_with" as function, (text, Constant(str(affix)))):
                    subject = function + format_expression(text, self._space.program.anonymous)
                    found[axis] = subject, affix if function == "starts_with" else affix[::-1]
        return found if len(found) <= _MAX_AFFIXES else {}


def _has_safe_constant(call: Call) -> bool:
    """Whether an operand rules out NaN: a constant other than zero does, unless it is the dividend."""
    candidates = call.arguments[1:] if call.function in ("/", "sqrt") else call.arguments
    return any(isinstance(operand, Constant) and operand.value != 0 for operand in candidates)
