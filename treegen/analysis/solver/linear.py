"""Proofs by linear inequalities, such as that `loan > value` implies `loan > 0.9 * value`.

Each function states lines that hold between its result and its arguments. With the rounding allowed for,
those that concern finite numbers go to the simplex method, in exact fractions.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import count

from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.gates import Call, Known
from treegen.analysis.solver.state import State
from treegen.rules.ast.bounds import TINY, Line, Range

_Row = dict[int, Fraction]
_Inequality = tuple[_Row, Fraction]
"""That a weighted sum of nodes is at most a limit."""
_MAX_STEPS = 150_000
_GREEDY_PIVOTS = 100
_HUGE = 1e200
"""A bound beyond this is left out, as it proves little and makes the fractions long."""
_STEPS_PER_WEIGHT = 3


def is_finite(state: State, slot: int) -> bool:
    domain = state[slot]
    return isinstance(domain, Range) and not domain.missing and domain.size < math.inf


def is_infeasible(state: State, slots: Iterable[int]) -> bool:
    """Whether the lines of these nodes contradict each other."""
    inequalities = [each for slot in sorted(slots) for each in _inequalities(state, slot)]
    variables = {slot for row, _ in inequalities for slot in row}
    limits = {
        slot: tuple(Fraction(end) if abs(end) < _HUGE else None for end in state[slot][:2])
        for slot in variables
    }
    return _Simplex(inequalities, limits, state.work).finds_conflict()


def shares_operands(state: State, slots: Iterable[int]) -> bool:
    """Whether these nodes read some number twice. If not, ranges alone say all that lines could."""
    nodes = state.circuit.nodes
    reads = Counter(operand for slot in slots for operand in nodes[slot].operands)
    return any(count > 1 and not state[operand].is_point for operand, count in reads.items())


def _inequalities(state: State, slot: int) -> Iterator[_Inequality]:
    node = state.circuit.nodes[slot]
    arguments: tuple[int, ...]
    if (source := state.source(slot)) is not None:
        arguments, rounding, lines = (source,), 0.0, [Line(1, [-1]), Line(-1, [1])]
    elif isinstance(node, Call) and node.operation.takes != "text" and not state[slot].missing:
        arguments, bounds = node.arguments, node.operation.bounds
        rounding, lines = (
            bounds.rounding,
            list(bounds.lines(state[slot], [state[each] for each in arguments])),
        )
    else:
        return
    for line in lines:
        row: _Row = {}
        limit = Fraction(line.limit)
        for operand, weight in zip((slot, *arguments), (line.result, *line.arguments), strict=False):
            if weight:
                row[operand] = row.get(operand, 0) + Fraction(weight)
        if not all(is_finite(state, operand) for operand in row):
            continue
        if line.result and rounding:
            # The line is about the unrounded result, which is within a share of the rounded one.
            result, share = state[slot], abs(Fraction(line.result)) * Fraction(rounding)
            if result.sign is not None:
                row[slot] -= share * result.sign
            elif result.size < _HUGE:
                limit += share * Fraction(result.size)
            else:
                continue
            if isinstance(node, Call) and node.operation.name in ("*", "/"):
                limit += abs(Fraction(line.result)) * Fraction(TINY) / 2
        for operand in [each for each in row if isinstance(state.circuit.nodes[each], Known)]:
            limit -= row.pop(operand) * Fraction(state[operand].low)
        yield {operand: weight for operand, weight in row.items() if weight}, limit


class _Simplex:
    """The simplex method for bounded variables. Each inequality has a variable too."""

    def __init__(
        self, inequalities: list[_Inequality], limits: dict[int, tuple[Fraction | None, ...]], work: Work
    ) -> None:
        self._limits, self._work = dict(limits), work
        self._values = {variable: self._clamped(variable, Fraction(0)) for variable in limits}
        self._rows: dict[int, _Row] = {}
        """Each basic variable as a sum of the others."""
        for variable, (row, limit) in enumerate(inequalities, max(limits, default=0) + 1):
            self._rows[variable], self._limits[variable] = dict(row), (None, limit)
            self._values[variable] = sum(
                (weight * self._values[each] for each, weight in row.items()), Fraction(0)
            )

    def _clamped(self, variable: int, value: Fraction) -> Fraction:
        low, high = self._limits[variable]
        if low is not None and value < low:
            return low
        return high if high is not None and value > high else value

    def _can_move(self, variable: int, direction: Fraction) -> bool:
        low, high = self._limits[variable]
        return self._values[variable] != (high if direction > 0 else low)

    def finds_conflict(self) -> bool:
        """Whether the inequalities are shown to contradict each other, within a limit of steps."""
        values, rows, floor = self._values, self._rows, self._work.left - _MAX_STEPS
        for pivots in count():
            strays = [basic for basic in rows if self._clamped(basic, values[basic]) != values[basic]]
            if not strays or self._work.left < floor:
                break
            # Sparse pivots keep the fractions short. Bland's rule, which follows, cannot cycle.
            is_greedy = pivots < _GREEDY_PIVOTS
            leaving = min(strays, key=lambda basic: len(rows[basic])) if is_greedy else min(strays)
            change = self._clamped(leaving, values[leaving]) - values[leaving]
            movable = [
                each for each, weight in rows[leaving].items() if self._can_move(each, weight * change)
            ]
            if not movable:
                return True
            uses = {variable: sum(variable in row for row in rows.values()) for variable in movable}
            self._pivot(leaving, min(uses, key=uses.__getitem__) if is_greedy else min(movable), change)
        return False

    def _pivot(self, leaving: int, entering: int, change: Fraction) -> None:
        """Move `entering` so that `leaving` changes by so much, and swap their roles."""
        row = self._rows.pop(leaving)
        pivot = row.pop(entering)
        solved = {variable: -weight / pivot for variable, weight in row.items()} | {leaving: 1 / pivot}
        step = change / pivot
        self._values[leaving] += change
        self._values[entering] += step
        for basic, other in self._rows.items():
            if (factor := other.pop(entering, None)) is not None:
                self._work.spend(_STEPS_PER_WEIGHT * len(solved))
                self._values[basic] += factor * step
                for variable, weight in solved.items():
                    other[variable] = other.get(variable, 0) + factor * weight
                    if not other[variable]:
                        del other[variable]
        self._rows[entering] = solved
