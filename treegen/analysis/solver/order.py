"""Comparing two nodes by their form: a function that rises with its arguments keeps their order.

Ranges cannot tell that `loan > 5 * income` implies `loan > 4 * income`, or that one formula gives the same
on equal arguments. This can, and it is exact for floats.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from treegen.analysis.solver.band_groups import sum_range
from treegen.analysis.solver.gates import Call, Choice, Domain, Margin, Sum, is_empty
from treegen.analysis.solver.state import State
from treegen.rules.ast.bounds import (
    ANY_ORDER,
    EQUAL,
    LESS,
    MORE,
    Comparison,
    Range,
    Settling,
    mirrored,
    orders,
)

_Pair = tuple[int, int]
_APART = 8
"""Beside the orders of `bounds`: one node is missing and the other is not."""
_ALIKE = EQUAL
"""If equal is the only way left, the nodes have the same value or are both missing."""
_MAX_COMPARED = 60
"""The most unmet nodes to compare, since each is compared with every other."""


class Orders:
    """The ways in which pairs of nodes can stand to each other in one state.

    Unless `to_the_last_digit`, settling keeps numbers in order, and the order of a sum's terms plays no part.
    """

    def __init__(self, state: State, to_the_last_digit: bool) -> None:
        self._state, self._nodes, self._to_the_last_digit = state, state.circuit.nodes, to_the_last_digit
        self._found: dict[_Pair, int] = {}
        self._stated: dict[_Pair, int] = {}
        self._comparisons: list[tuple[int, int, int]] = []
        self._obstacles: dict[int, int] = {}
        for slot in sorted(state.unmet):
            node = self._nodes[slot]
            if isinstance(node, Call) and isinstance(node.operation.bounds, Comparison):
                (left, right), result = node.arguments, state[slot]
                ways = node.operation.bounds.ways_for(result)
                pair = self._origin(left), self._origin(right)
                self._stated[pair] = self._stated.get(pair, ANY_ORDER) & ways
                self._stated[pair[::-1]] = mirrored(self._stated[pair])
                if not result.missing:
                    self._comparisons.append((left, right, ways))

    def clash(self) -> bool:
        """Whether two nodes must stand to each other as their forms do not allow."""
        state = self._state
        if any(not self.between(left, right) & ways for left, right, ways in self._comparisons):
            return True
        for one, other in combinations(sorted(state.unmet, reverse=True)[:_MAX_COMPARED], 2):
            are_of_a_kind = state.circuit.kinds[one] == state.circuit.kinds[other]
            if are_of_a_kind and self._are_disjoint(one, other) and not self.between(one, other) & ~_ALIKE:
                return True
        return False

    def obstacles(self) -> list[int]:
        """List the open choices and the like that stood in the way of the comparisons with the fewest."""
        fewest = min(self._obstacles.values(), default=0)
        return [slot for slot, count in self._obstacles.items() if count == fewest]

    def _are_disjoint(self, one: int, other: int) -> bool:
        state = self._state
        return not (state.allows(one, state[other]) and state.allows(other, state[one]))

    def between(self, one: int, other: int) -> int:
        """Return the ways in which the first node can stand to the second, unless both are missing."""
        pending = [(one, other)]
        while pending:
            pair = pending[-1]
            if pair in self._found:
                pending.pop()
            elif unknown := [inner for inner in self._inner_pairs(*pair) if inner not in self._found]:
                pending += reversed(unknown)
            else:
                self._state.work.spend(4)
                self._found[pending.pop()] = self._compare(*pair)
        return self._found[one, other]

    def _origin(self, slot: int) -> int:
        while (source := self._state.source(slot)) is not None:
            slot = source
        return slot

    def _inner_pairs(self, one: int, other: int) -> Iterator[_Pair]:
        if one != other:
            yield from self._argument_pairs(one, other)
            first, second = self._sum_behind(one), self._sum_behind(other)
            if first is not None and second is not None:
                yield from self._like_terms(first, second)
            if (passed_on := self._passed_on(one, other)) is not None:
                yield passed_on

    def _sum_behind(self, slot: int) -> Sum | None:
        node = self._nodes[slot]
        node = self._nodes[node.rounded] if isinstance(node, Margin) else node
        return node if isinstance(node, Sum) else None

    def _passed_on(self, one: int, other: int) -> _Pair | None:
        """Return the pair whose values these nodes pass on, if either does."""
        first, second = self._state.source(one), self._state.source(other)
        if first is None and second is None:
            return None
        return one if first is None else first, other if second is None else second

    def _argument_pairs(self, one: int, other: int) -> list[_Pair]:
        """Pair off the operands of two nodes of one form."""
        match self._nodes[one], self._nodes[other]:
            case Call(operation, left), Call(same, right) if operation is same and len(left) == len(right):
                if operation.name in ("+", "*", "min", "max", "==", "!=") and left[0] != right[0]:
                    right = right[::-1] if left[0] == right[1] or left[1] == right[0] else right
                pairs = list(zip(left, right, strict=True))
                return (
                    pairs[:1]
                    if isinstance(operation.bounds, Settling) and not self._to_the_last_digit
                    else pairs
                )
            case Margin(left), Margin(right):
                return [(left, right)]
        return []

    def _compare(self, one: int, other: int) -> int:
        if one == other:
            return _ALIKE
        by_values = _by_values(self._state[one], self._state[other])
        ways = by_values & (self._stated.get((one, other), ANY_ORDER) | _APART)
        if (passed_on := self._passed_on(one, other)) is not None:
            by_form = self._found[passed_on] & self._by_form(one, other)
        else:
            by_form = self._by_form(one, other)
            if by_values != _ALIKE:
                self._note_obstacles([one, other])
        # That two nodes are alike must show even where their domains deny it.
        return _ALIKE if by_form == _ALIKE else ways & by_form

    def _note_obstacles(self, slots: list[int]) -> None:
        for slot in slots:
            node = self._nodes[slot]
            if isinstance(node, Choice) or (isinstance(node, Call) and node.operation.is_lenient):
                self._obstacles[slot] = min(max(2, len(slots)), self._obstacles.get(slot, len(self._nodes)))

    def _by_form(self, one: int, other: int) -> int:
        first, second = self._nodes[one], self._nodes[other]
        decimals = self._state.circuit.decimals
        if (
            isinstance(first, Sum)
            and isinstance(second, Sum)
            and None not in (decimals[one], decimals[other])
        ):
            return self._of_sums(first, second)
        if self._are_bands_of_one_name(one, other):
            return orders(sum_range(self._state, {one: 1.0, other: -1.0}), Range(0.0, 0.0))
        pairs = self._argument_pairs(one, other)
        inner = [self._found[pair] for pair in pairs]
        if pairs and all(ways == _ALIKE for ways in inner):
            return _ALIKE
        if isinstance(first, Margin) and isinstance(second, Margin):
            by_sums = self._of_margins(first, second)
            return inner[0] & by_sums
        if not pairs or not isinstance(first, Call) or first.operation.takes == "text":
            return ANY_ORDER | _APART
        if first.operation.is_lenient:
            return ANY_ORDER | _APART if any(ways & _APART for ways in inner) else EQUAL | inner[0] | inner[1]
        ways = EQUAL | _APART
        hulls = [self._state[left] | self._state[right] for left, right in pairs]
        for slope, moved in zip(first.operation.bounds.slopes(hulls), inner, strict=False):
            if moved & ~EQUAL:
                ways |= _moved(moved, slope, is_needed=first.operation.bounds.needed is None)
        return ways

    def _unshared(self, first: Sum, second: Sum) -> dict[int, float]:
        """Return the terms of the first sum less the second, with their weights."""
        weights = defaultdict[int, float](float)
        for node, sign in ((first, 1), (second, -1)):
            for term, factor in zip(node.operands, node.factors, strict=True):
                weights[term] += sign * factor / node.scale
        return {term: weight for term, weight in weights.items() if weight}

    def _like_terms(self, first: Sum, second: Sum) -> list[_Pair]:
        """Pair off the unshared terms that apply one function with one weight, as two capped subtotals do."""
        weights = self._unshared(first, second)
        alike = defaultdict[tuple[str, float], tuple[list[int], list[int]]](lambda: ([], []))
        for term in weights:
            if isinstance(node := self._nodes[term], Call):
                ours, theirs = alike[node.operation.name, abs(weights[term])]
                (ours if term in first.operands else theirs).append(term)
        pairs = (pair for sides in alike.values() for pair in zip(*sides, strict=False))
        return [(one, other) for one, other in pairs if weights[one] == -weights[other]]

    def _difference(self, first: Sum, second: Sum) -> Range:
        """Bound the first sum less the second."""
        state, weights = self._state, self._unshared(first, second)
        low = high = first.start / first.scale - second.start / second.scale
        for one, other in self._like_terms(first, second):
            ways, weight = self._found[one, other], weights.pop(one)
            del weights[other]
            gap = sum_range(state, {one: 1.0, other: -1.0})
            ends = weight * gap.low * bool(ways & LESS), weight * gap.high * bool(ways & MORE)
            low, high = low + min(0.0, *ends), high + max(0.0, *ends)
        self._note_obstacles([term for term in weights if state.source(term) is None])
        rest = sum_range(state, weights)
        return Range(low + rest.low, high + rest.high)

    def _are_bands_of_one_name(self, one: int, other: int) -> bool:
        first, second = self._nodes[one], self._nodes[other]
        if not (isinstance(first, Choice) and isinstance(second, Choice)) or first.tested != second.tested:
            return False
        circuit = self._state.circuit
        extents = (circuit.extents[slot] for slot in (one, other))
        return {one, other} <= circuit.discrete and all(
            each.size < math.inf and not each.missing for each in extents
        )

    def _of_sums(self, first: Sum, second: Sum) -> int:
        # Sums that differ do so by a unit, so less than a quarter of one is only the rounding here.
        unit = 1 / max(first.scale, second.scale)
        low, high, _ = self._difference(first, second)
        ways = (
            LESS * (low < -unit / 4)
            | EQUAL * (low < unit / 4 and high > -unit / 4)
            | MORE * (high > unit / 4)
        )
        unshared = set(first.operands) ^ set(second.operands)
        return ways | _APART * any(self._state[term].missing for term in unshared)

    def _of_margins(self, first: Margin, second: Margin) -> int:
        one, other = self._nodes[first.rounded], self._nodes[second.rounded]
        if not isinstance(one, Sum) or not isinstance(other, Sum):
            return ANY_ORDER | _APART
        # Twice the slack allows for the rounding of the difference itself, and twice that is a margin.
        slack, gap = 4 * (first.slack + second.slack), self._difference(one, other)
        if self._to_the_last_digit:
            return orders(gap.widened(slack), Range(0.0, 0.0)) | _APART
        return LESS * (gap.low < -slack) | EQUAL | MORE * (gap.high > slack) | _APART


def _by_values(one: Domain, other: Domain) -> int:
    apart: int = _APART * ((one.missing and other.has_values) or (other.missing and one.has_values))
    if isinstance(one, Range) and isinstance(other, Range):
        ways = orders(one, other) | apart
        # There is no way only if both are missing.
        return ways or _ALIKE
    if one.is_point and other.is_point and one.listed == other.listed:
        return EQUAL | apart
    return (LESS | MORE if is_empty((one & other).with_missing(False)) else ANY_ORDER) | apart


def _moved(ways: int, slope: int | None, is_needed: bool) -> int:
    """Return the ways in which two results can stand, for one pair of arguments that stand in these."""
    if slope is None:
        return ANY_ORDER if ways & (LESS | MORE) or not is_needed else 0
    return ways if slope > 0 else mirrored(ways)
