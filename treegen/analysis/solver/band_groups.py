"""The decisions behind some points, in groups that test the same names, and the ways through each group."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, Interval, OrderedAxis
from treegen.analysis.solver.formulas import Box, axes_in
from treegen.analysis.solver.gates import Call, Choice, Known, Sum
from treegen.analysis.solver.state import State
from treegen.rules.ast.bounds import Range

_MAX_OPTIONS = 3_000
"""The most ways through decisions that are taken together. Past that, each is taken by itself."""


class Option(NamedTuple):
    """One way through some decisions: the inputs that take it, and the slot of each decision's result."""

    box: Box
    results: tuple[int, ...]


class Group(NamedTuple):
    """Decisions that are taken together, and the ways through them."""

    choices: list[int]
    options: list[Option]


def sum_range(state: State, weights: Mapping[int, float]) -> Range:
    """Bound a weighted sum of discrete nodes, to within its rounding. A missing value counts as 0.

    Decisions on the same names are taken together, so the old and the new points of a band cancel.
    """

    def of(terms: Iterable[int], results: Iterable[int]) -> Range:
        low = high = 0.0
        for term, result in zip(terms, results, strict=True):
            if term in weights and state[result].has_values:
                ends = state[result].low * weights[term], state[result].high * weights[term]
                low, high = low + min(ends), high + max(ends)
        return Range(low, high)

    choices = [term for term in weights if isinstance(state.circuit.nodes[term], Choice)]
    groups = BandGroups(state, choices).groups or []
    others = sorted(weights.keys() - {choice for group in groups for choice in group.choices})
    parts = [reduce(or_, (of(group.choices, option.results) for option in group.options)) for group in groups]
    parts.append(of(others, others))
    return Range(sum(part.low for part in parts), sum(part.high for part in parts))


def ways_through(state: State, choices: Sequence[int]) -> list[Box]:
    """Divide the inputs by the branches that these decisions take. Return none unless they are one group."""
    groups = BandGroups(state, choices).groups or []
    return [option.box for option in groups[0].options] if len(groups) == 1 else []


class BandGroups:
    """The nodes behind the wanted ones: groups of decisions, and what is computed from their results."""

    def __init__(self, state: State, wanted: Sequence[int]) -> None:
        self._state, self._nodes = state, state.circuit.nodes
        self.operands: dict[int, Sequence[int]] = {}
        """For each node that gets a column, those that it is computed from."""
        choices, pending = [], list(wanted)
        while pending:
            if (slot := pending.pop()) not in self.operands:
                node = self._nodes[slot]
                if isinstance(node, Choice):
                    choices.append(slot)
                    self.operands[slot] = [end for end in self._ends(slot) if not self.is_constant(end)]
                else:
                    operands = node.arguments if isinstance(node, Call) else node.operands
                    self.operands[slot] = [
                        each for each in dict.fromkeys(operands) if not self.is_constant(each)
                    ]
                pending += reversed(self.operands[slot])
        self.has_split_groups = False
        self.groups = self._grouped(choices)

    @cached_property
    def directions(self) -> dict[int, int]:
        """For each node: 1 if a higher value never harms a demand, -1 if a lower never does, and else 0."""
        state, harmful = self._state, {slot: set[int]() for slot in self.operands}
        for slot in sorted(self.operands, reverse=True):
            wanted, possible = state[slot], state.enclose(slot)
            has_holes = bool(masks_with_holes(state, slot))
            harmful[slot] |= {1} if has_holes or wanted.high < possible.high else set()
            harmful[slot] |= {-1} if has_holes or wanted.low > possible.low else set()
            for operand, slope in self._slopes(slot):
                if operand in harmful:
                    harmful[operand] |= {1, -1} if slope is None else {slope * move for move in harmful[slot]}
        return {
            slot: 1 if 1 not in moves else -1 if -1 not in moves else 0 for slot, moves in harmful.items()
        }

    def _slopes(self, slot: int) -> Iterable[tuple[int, int | None]]:
        """Pair each operand with the way that the node moves as it rises, or with None if that varies."""
        node = self._nodes[slot]
        if isinstance(node, Sum):
            return zip(node.operands, (1 if factor > 0 else -1 for factor in node.factors), strict=True)
        if not isinstance(node, Call):
            return ((result, 1) for result in self.operands[slot])
        ranges = [self._state[argument].with_missing(False) for argument in node.arguments]
        if not all(each.has_values for each in ranges) or node.operation.of_numbers(ranges).missing:
            return ((argument, None) for argument in node.arguments)
        return zip(node.arguments, node.operation.bounds.slopes(ranges), strict=True)

    def is_constant(self, slot: int) -> bool:
        return isinstance(self._nodes[slot], Known)

    def _inner_choices(self, slot: int) -> Iterator[Choice]:
        """Yield a choice and those nested in it, as far as they can be reached."""
        pending, seen = [slot], {slot}
        while pending:
            if isinstance(node := self._nodes[pending.pop()], Choice):
                yield node
                results = {result for _, result in self._state.branches(node)} - seen
                seen |= results
                pending += sorted(results)

    def _ends(self, slot: int) -> list[int]:
        results = (
            result for choice in self._inner_choices(slot) for _, result in self._state.branches(choice)
        )
        return [result for result in dict.fromkeys(results) if not isinstance(self._nodes[result], Choice)]

    def _grouped(self, choices: list[int]) -> list[Group] | None:
        """Group the decisions that still test a name in common. Return None if one has too many ways."""
        members: list[list[int]] = []
        group_of: dict[Axis, list[int]] = {}
        for slot in choices:
            tests = (test for choice in self._inner_choices(slot) for test, _ in self._state.branches(choice))
            axes = set(axes_in(tests))
            joined = [group for group in members if any(group_of.get(axis) is group for axis in axes)]
            if not joined:
                members.append(group := [])
            else:
                group = joined[0]
            for other in joined[1:]:
                group += other
                axes.update(axis for axis, owner in group_of.items() if owner is other)
                other.clear()
            group.append(slot)
            group_of.update(dict.fromkeys(axes, group))
        groups: list[Group] = []
        for group in filter(None, members):
            options = self._options(group)
            self.has_split_groups |= not options
            parts = [(group, options)] if options else [([slot], self._options([slot])) for slot in group]
            if not all(options for _, options in parts):
                return None
            groups += map(Group._make, parts)
        return groups

    def _options(self, choices: Sequence[int]) -> list[Option]:
        """List the ways through the decisions, those with no missing value first. Return none if too many."""
        state, options = self._state, []
        pending: list[tuple[Box, tuple[int, ...]]] = [({}, ())]
        while pending:
            own, results = pending.pop()
            box = state.box | own
            slot = choices[len(results)]
            while (
                isinstance(node := self._nodes[slot], Choice) and (test := state.open_test(node, box)) is None
            ):
                slot = next(state.branches(node, box))[1]
            if isinstance(node, Choice):
                assert test is not None
                allowed = box.get(test.axis, test.axis.full)
                sides = allowed & ~test.mask, allowed & test.mask
                pending += ((own | {test.axis: side}, results) for side in sides)
            elif len(results) + 1 < len(choices):
                pending.append((own, (*results, slot)))
            else:
                options.append(Option(own, (*results, slot)))
                if len(options) > _MAX_OPTIONS:
                    return []
        return sorted(options, key=lambda option: list(option.box.values()).count(MISSING_BIT))


def masks_with_holes(state: State, slot: int) -> list[list[Interval]]:
    """List the masks on a node that are more than one interval."""
    axes = (axis for axis in state.circuit.axes_of.get(slot, ()) if isinstance(axis, OrderedAxis))
    masks = (axis.intervals(state.box.get(axis, axis.full)) for axis in axes)
    return [intervals for intervals in masks if len(intervals) > 1]
