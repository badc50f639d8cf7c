"""Looking for inputs that put any `let`s where a box wants them, by min-conflicts local search.

It knows no function by name. It changes one input at a time to a value that the expressions suggest, and runs
them. So what it finds is certain, and failure proves nothing, unless it could try every value.
"""

import datetime
import math
import random
from collections.abc import Iterator, Mapping
from itertools import chain, islice, product
from typing import Any

from treegen.analysis.solver.arithmetic import Solution
from treegen.analysis.solver.axes import MISSING_BIT, Interval, OrderedAxis, TextAxis, bits, plain_number
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.formulas import Box
from treegen.analysis.solver.regions import Space
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import parts
from treegen.rules.ast.functions import COMPARISONS
from treegen.rules.ast.nodes import Atom, Call, Constant, Kind, Let, Lookup, Value, kind_of
from treegen.rules.runtime.row_expressions import compile_expression, from_portable, to_portable
from treegen.rules.runtime.table import to_number

_Point = dict[str, Value | None]
_MOVES = 40
_PINNED_MOVES = 4
_MAX_HINTS = 24
_MAX_WEIGHED = 8
_MAX_ENUMERATED = 1_000
_FOUR_YEARS = 1461.0
_LAST_DAY = datetime.date.max.toordinal()
_ORDINARY: dict[Kind, Value] = {
    "number": 1.0,
    "text": "other",
    "boolean": True,
    "date": datetime.date(2000, 1, 1),
}
_STEPS: dict[Kind, list[float]] = {
    "number": [0.5, 2, 5, *(10.0**power for power in range(1, 10))],
    "date": [*range(1, 32), *range(45, 366, 30), 1_000, 10_000],
}


class _Computation:
    """One `let`, compiled together with all that it reads."""

    def __init__(self, space: Space, let: Let) -> None:
        program = space.program
        needed = queries.with_operands(program.lets, [let.name])
        lets = [step for step in program.lets if step.name in needed]
        self.name, self.kind = let.name, let.expression.kind
        self.inputs = [declared.name for declared in program.inputs if declared.name in needed]
        run = queries.with_operands(space.computed_lets, needed)
        self._steps = [
            (step.name, compile_expression(step.expression))
            for step in space.computed_lets
            if step.name in run
        ]
        every_part = list(parts(*(step.expression for step in reversed(lets))))
        self.cost = 1 + len(every_part) // 4
        self.constants: list[Value] = []
        for part in every_part:
            if isinstance(part, Constant):
                self.constants.append(part.value)
            elif isinstance(part, Lookup):
                self.constants += (key for key, _ in part.entries[:_MAX_HINTS])
            elif isinstance(part, Atom):
                self.constants += queries.tested_values(part)[:_MAX_HINTS]
        arguments = (argument for part in every_part if isinstance(part, Call) for argument in part.arguments)
        self._arguments = [
            (argument.kind, compile_expression(argument)) for argument in islice(arguments, _MAX_HINTS)
        ]
        self.is_comparison = isinstance(let.expression, Call) and let.expression.function in COMPARISONS

    def _run(self, point: _Point, kinds: Mapping[str, Kind]) -> dict[str, Any]:
        values = {name: to_portable(point[name], kinds[name]) for name in self.inputs}
        for name, compute in self._steps:
            values[name] = compute(values)
        return values

    def value(self, point: _Point, kinds: Mapping[str, Kind]) -> Value | None:
        return from_portable(self._run(point, kinds)[self.name], self.kind)

    def arguments(self, point: _Point, kinds: Mapping[str, Kind]) -> list[Value | None]:
        """Compute the values that its functions are given, the outermost function's first."""
        values = self._run(point, kinds)
        return [from_portable(compute(values), kind) for kind, compute in self._arguments]


class LocalSearch:
    """Looks for inputs that put `let`s of any sort where a box wants them."""

    def __init__(self, space: Space, work: Work) -> None:
        self._space, self._work, self._kinds = space, work, space.program.kinds
        self._lets = {let.name: let for let in space.program.lets if let.name in space.axes}
        self._computations: dict[str, _Computation] = {}
        self._box: Box = {}
        self._pins: Mapping[str, Interval] = {}

    def solve(self, box: Box, start: Mapping[str, Value | None], pins: Mapping[str, Interval]) -> Solution:
        """Search from `start` for inputs that meet the box. `pins` confine some names more closely."""
        self._box, self._pins, rng = box, pins, random.Random(0)
        goals = [self._computation(name) for name in self._lets if self._space.axes[name] in box]
        point = {name: self._ordinary(name) for goal in goals for name in goal.inputs}
        point |= {name: value for name, value in start.items() if value is not None or name not in point}
        for move in range(_PINNED_MOVES if pins else _MOVES + len(point)):
            unmet = [goal for goal in goals if not self._is_met(goal, point)]
            if not unmet:
                return Solution(point)
            if move == 0 and not pins and any(map(self._is_impossible, unmet)):
                return Solution(None)
            goal = unmet[0] if rng.random() < 0.7 else rng.choice(unmet)
            point = self._moved(point, goal, goals, rng)
        return Solution(None, tuple(goal.name for goal in unmet))

    def _computation(self, name: str) -> _Computation:
        if name not in self._computations:
            self._computations[name] = _Computation(self._space, self._lets[name])
        return self._computations[name]

    def _mask(self, name: str) -> int | None:
        """Return the values that the box allows the name, or None if it can have any."""
        return self._box.get(self._space.axes[name]) if name in self._space.axes else None

    def _allows(self, name: str, value: Value | None) -> bool:
        if name in self._pins:
            return isinstance(value, float) and self._pins[name][0] <= value <= self._pins[name][1]
        mask = self._mask(name)
        return mask is None or bool(self._space.axes[name].cell(value) & mask)

    def _ordinary(self, name: str) -> Value | None:
        if name in self._pins:
            return self._pins[name][0]
        mask = self._mask(name)
        return _ORDINARY[self._kinds[name]] if mask is None else self._space.axes[name].pick(mask)

    def _is_met(self, goal: _Computation, point: _Point) -> bool:
        self._work.spend(goal.cost)
        return self._allows(goal.name, goal.value(point, self._kinds))

    def _is_impossible(self, goal: _Computation) -> bool:
        """Whether the goal's inputs have few enough values to try them all, and none of them meets it."""
        choices: list[list[Value | None]] = []
        for name in goal.inputs:
            axis, mask = self._space.axes.get(name), self._mask(name)
            if self._kinds[name] == "boolean" or mask == MISSING_BIT:
                listed = (None,) if mask == MISSING_BIT else (None, False, True)
                choices.append([value for value in listed if self._allows(name, value)])
            elif isinstance(axis, TextAxis) and mask and mask.bit_length() < axis.full.bit_length():
                choices.append([axis.pick(1 << cell) for cell in bits(mask)])
            else:
                return False
        if math.prod(map(len, choices)) > _MAX_ENUMERATED:
            return False
        points = (dict(zip(goal.inputs, values, strict=True)) for values in product(*choices))
        return not any(self._is_met(goal, point) for point in points)

    def _moved(
        self, point: _Point, goal: _Computation, goals: list[_Computation], rng: random.Random
    ) -> _Point:
        """Change one input: so as to meet this goal and upset the fewest others, or else at random."""
        tried: list[_Point] = []
        best, fewest = None, len(goals)
        for name in rng.sample(goal.inputs, min(len(goal.inputs), _MAX_WEIGHED)):
            values = dict.fromkeys(self._suggestions(name, goal, point))
            moves = [point | {name: value} for value in values if self._allows(name, value)]
            tried += moves
            meeting = (move for move in moves if self._is_met(goal, move))
            for move in islice(meeting, 4 * _MAX_WEIGHED):
                upset = islice((other for other in goals if not self._is_met(other, move)), fewest)
                if (count := sum(1 for _ in upset)) < fewest:
                    best, fewest = move, count
                if fewest == 0:
                    return move
        return best if best and rng.random() < 0.9 else rng.choice(tried or [point])

    def _suggestions(self, name: str, goal: _Computation, point: _Point) -> Iterator[Value | None]:
        """Yield values to try for an input, the plainest first, so that an example is easy to read."""
        kind, now = self._kinds[name], point[name]
        seen = chain(goal.constants[:_MAX_HINTS], goal.arguments(point, self._kinds), [_ORDINARY[kind]])
        hints = list(dict.fromkeys(hint for hint in seen if hint is not None and kind_of(hint) == kind))
        if (mask := self._mask(name)) is not None:
            yield from (
                self._space.axes[name].pick(1 << cell)
                for cell in islice(bits(mask & ~MISSING_BIT), _MAX_HINTS)
            )
        if kind == "boolean":
            yield from (True, False)
        elif kind == "text":
            yield from _texts(str(now or ""), list(map(str, hints)), self._targets(goal))
        else:
            base = to_number(hints[0] if now is None else now)
            near = (to_number(hint) + step for hint in hints for step in (0, 1, -1))
            far = (base + sign * step for step in _STEPS[kind] for sign in (1, -1))
            for number in chain(near, self._secants(name, goal, point, base), (0.0, base / 2, -base), far):
                if (value := _as_kind(number, kind)) is not None:
                    yield value
        yield None

    def _targets(self, goal: _Computation) -> list[float]:
        """List values of `_measure` at which the goal may be met."""
        axis = self._space.axes[goal.name]
        if goal.is_comparison:
            return [0.0, 1.0, -1.0]
        if goal.kind not in ("number", "date") or not isinstance(axis, OrderedAxis):
            return []
        intervals = (
            [self._pins[goal.name]] if goal.name in self._pins else axis.intervals(self._box[axis])[:4]
        )
        targets: list[float] = []
        for low, high in intervals:
            targets += [plain_number(low, high), low / 2 + high / 2, low + 1, high - 1]
        return list(filter(math.isfinite, targets))

    def _measure(self, goal: _Computation, point: _Point) -> float:
        """Compute the goal as a number: its value, or for a comparison the difference of its sides."""
        self._work.spend(goal.cost)
        if goal.is_comparison:
            left, right = goal.arguments(point, self._kinds)[:2]
            return _as_number(left) - _as_number(right)
        return _as_number(goal.value(point, self._kinds))

    def _secants(self, name: str, goal: _Computation, point: _Point, base: float) -> Iterator[float]:
        """Yield where the input should be if the `let` were linear, judged by a short and a long step."""
        kind, targets = self._kinds[name], self._targets(goal)
        if not targets:
            return
        for step in (1.0, _FOUR_YEARS):
            here = self._measure(goal, point | {name: _as_kind(base, kind)})
            there = self._measure(goal, point | {name: _as_kind(base + step, kind)})
            if here == there:
                continue
            for target in targets:
                guess = base + (target - here) / (there - here) * step
                if math.isfinite(guess):
                    yield from (float(f"{guess:.3g}"), guess, math.floor(guess) - 1.0, math.ceil(guess) + 1.0)


def _as_number(value: Value | None) -> float:
    return math.nan if value is None or isinstance(value, str) else to_number(value)


def _as_kind(number: float, kind: Kind) -> Value | None:
    if not math.isfinite(number):
        return None
    if kind == "number":
        return number + 0.0
    return datetime.date.fromordinal(round(number)) if 1 <= number <= _LAST_DAY else None


def _texts(now: str, hints: list[str], lengths: list[float]) -> Iterator[str]:
    """Yield texts to try: the hints, variations on them, and `now` cut or padded to these lengths."""
    yield from hints
    for hint in hints:
        yield from (hint + "x", "x" + hint, hint + now, now + hint, hint.swapcase(), f" {hint} ")
    for length in (round(wanted) for wanted in lengths if 0 <= wanted <= 1_000):
        yield from (now.ljust(length, "x")[:length], now.rjust(length, "x")[-length or len(now) :])
    yield from ("x", now[:-1], now[1:], now + "x", "")
