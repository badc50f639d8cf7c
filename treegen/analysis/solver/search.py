"""Finding an input in a region, or proving that there is none.

A region treats each `let` as free. Unfolding a definition ties it back to its operands: exactly for a
condition, a lookup or a decision of constants, and for a function as far as a few general laws go. Each
box that DPLL then finds goes to the arithmetic solver and the local search, for its inputs.
"""

import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, assert_never, cast

from treegen.analysis.solver.arithmetic import LetSolver
from treegen.analysis.solver.axes import MISSING_BIT, Axis, Interval, OrderedAxis
from treegen.analysis.solver.boxes import boxes_in, solutions
from treegen.analysis.solver.budget import OutOfWorkError, Work, out_of_work
from treegen.analysis.solver.formulas import (
    Box,
    Formula,
    join,
    within,
)
from treegen.analysis.solver.local_search import LocalSearch
from treegen.analysis.solver.regions import Region, RuleRegion, Space, rule_regions
from treegen.analysis.solver.sampling import ScoreGoal
from treegen.rules.ast import nodes
from treegen.rules.ast.expressions import as_tree, fold_expression, strict_operands
from treegen.rules.ast.functions import COMPARISONS, FUNCTIONS
from treegen.rules.ast.nodes import Call, Compare, ComputedLeaf, Constant, Leaf, Lookup, Value
from treegen.rules.ast.queries import after_scores
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name

_MAX_AFFIXES = 200
"""The most `starts_with` and `ends_with` tests to relate, since each is compared with every other."""

_BOXES_TRIED = 4
"""How many boxes of a region may be undecided, over a `let` or a score, before the region is."""


class Finding(NamedTuple):
    """The result of a search: a box in the region, why it is undecided, or neither if it is empty.

    `solved` has values for the inputs behind the box's `let`s. A box is undecided only when it confines a
    score, and then everything but the score is met.
    """

    box: Box | None = None
    solved: Mapping[str, Value | None] = {}
    why_undecided: str | None = None

    @property
    def is_empty(self) -> bool:
        return self.box is None and self.why_undecided is None

    @property
    def is_found(self) -> bool:
        return self.box is not None and self.why_undecided is None


class Search:
    """Finds an input in a region of one space, or proves that there is none."""

    def __init__(self, space: Space, work: Work | None = None) -> None:
        self.work = work or Work()
        self._lets = LetSolver(space, self.work)
        self._definitions = _Definitions(space)
        self._local = LocalSearch(space, self.work)
        self._after_scores = after_scores(space.program)
        self._inputs = {space.axes.get(declared.name) for declared in space.program.inputs}
        ordered = (axis for axis in space.axes.values() if isinstance(axis, OrderedAxis))
        self.score_axes = [axis for axis in ordered if axis.name not in space.program.kinds]

    def find(self, region: Region, pins: Mapping[str, Interval] | None = None) -> Finding:
        """Search the region. `pins` confine what `let`s read or give more closely than cells can."""
        if region.is_void:
            return Finding()
        self.work.begin()
        undecided: list[Finding] = []
        try:
            boxes = boxes_in(region, self.work, is_whole=False)
            for box in itertools.chain.from_iterable(map(self._unfolded, boxes)):
                finding = self._solve_lets(box, pins or {})
                if finding.is_found:
                    return finding
                if not finding.is_empty:
                    undecided.append(finding)
                if len(undecided) == _BOXES_TRIED:
                    break
        except OutOfWorkError:
            undecided.append(Finding(why_undecided=out_of_work(self.work.limit)))
        # A finding with a box is the more useful: it leaves only a score open.
        for finding in undecided:
            if finding.box is not None:
                return finding
        return undecided[0] if undecided else Finding()

    def is_empty(self, region: Region) -> bool:
        """Whether the region is proved to be empty."""
        return self.find(region).is_empty

    def clashes(self, region: Region) -> bool:
        """Whether the region is proved empty even if every `let` is free. Cheaper than `is_empty`."""
        if region.inner is not None or region.is_void:
            return region.is_void
        self.work.begin()
        try:
            return next(boxes_in(region, self.work), None) is None
        except OutOfWorkError:
            return False

    def row(self, finding: Finding) -> dict[str, Value | None]:
        """Return values for the inputs that the finding confines. The other inputs may have any value."""
        assert finding.box is not None
        picked = {axis.name: axis.pick(mask) for axis, mask in finding.box.items() if axis in self._inputs}
        return picked | dict(finding.solved)

    def goal(self, finding: Finding) -> ScoreGoal:
        """Return what is left to find, for a box that confines a score."""
        box = finding.box or {}
        wanted = {axis.name: axis.intervals(box[axis]) for axis in self.score_axes if axis in box}
        return ScoreGoal(box, finding.solved, wanted)

    def _solve_lets(self, box: Box, pins: Mapping[str, Interval]) -> Finding:
        """Find inputs that give the box's `let`s their values, which so far were taken to be free."""
        solution = self._lets.solve(box, pins)
        if solution.values is None and not solution.unsettled:
            return Finding()
        if computed := [axis.name for axis in self._definitions.axes if axis in box]:
            if late := ", ".join(format_name(name) for name in computed if name in self._after_scores):
                return Finding(why_undecided=f"it depends on the ensemble behind {late}")
            solution = self._local.solve(box, solution.values or {}, pins)
        if solution.values is None:
            names = ", ".join(map(format_name, solution.unsettled))
            cause = "value" if computed else "arithmetic"
            reason = f"it depends on the {cause} of {names}, and the search found no example and no proof"
            return Finding(why_undecided=reason if names else None)
        if names := ", ".join(format_name(axis.name) for axis in self.score_axes if axis in box):
            return Finding(box, solution.values, f"it depends on the values that the ensemble gives {names}")
        return Finding(box, solution.values)

    def _unfolded(self, box: Box) -> Iterator[Box]:
        """Yield the parts of the box that agree with the definitions of the `let`s that it confines."""
        axes = self._definitions.axes

        def agreeing(box: Box, axis: Axis) -> Iterator[Box]:
            for formulas in self._definitions.alternatives(axis, box[axis]):
                self.work.spend(1 + len(box) // 50)
                yield from solutions(box, formulas, self.work)

        # From the last `let` back, since a definition confines only what comes before it.
        stack: list[tuple[Iterator[Box], int]] = [(iter([box]), len(axes))]
        while stack:
            boxes, count = stack[-1]
            if (part := next(boxes, None)) is None:
                stack.pop()
                continue
            place = next((earlier for earlier in reversed(range(count)) if axes[earlier] in part), None)
            if place is None:
                yield part
            else:
                stack.append((agreeing(part, axes[place]), place))


class _Definitions:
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
