"""Building an example: each input in turn gets a plain value, and propagation narrows the others."""

import datetime
import math
from collections.abc import Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from itertools import islice

from treegen.analysis.solver.axes import OrderedAxis
from treegen.analysis.solver.formulas import satisfy
from treegen.analysis.solver.gates import Call, Domain, Given
from treegen.analysis.solver.state import State, only_missing
from treegen.analysis.solver.texts import Shape, Texts, spellings, unlisted
from treegen.rules.ast.bounds import Range, point
from treegen.rules.ast.nodes import Value

_ORDINARY_DAY = float(datetime.date(2000, 1, 1).toordinal())
_DAYS_TRIED = (0, 366, -365, *range(1, 32), *range(45, 366, 30), 36_525, -36_524)
_AFFIXES = ("starts_with", "ends_with", "contains")
_MAX_HINTS = 12
_NATURAL_RETRIES = 6


def plain_example(state: State, retries: int) -> State | None:
    """Find an example as `complete` does, if possible without negative numbers and without fractions."""
    if (found := complete(state, retries)) is None:
        return None
    if any(number < 0 for number in _numbers_in(found)):
        slots = (slot for slot in _givens(state) if state.circuit.kinds[slot] == "number")
        natural = state.narrowed((slot, Range(low=0.0, missing=True)) for slot in slots)
        if natural is not None and (better := complete(natural, _NATURAL_RETRIES)) is not None:
            state, found = natural, better
    if all(map(float.is_integer, _numbers_in(found))):
        return found
    larger = complete(state, 0, ordinary=1000.0)
    return larger if larger is not None and all(map(float.is_integer, _numbers_in(larger))) else found


def _numbers_in(example: State) -> list[float]:
    return [value for value in values_of(example).values() if isinstance(value, float)]


def _givens(state: State) -> list[int]:
    return [slot for slot in sorted(state.cone) if isinstance(state.circuit.nodes[slot], Given)]


def complete(state: State, retries: int, ordinary: float = 10.0) -> State | None:
    """Give every input of the state a value that meets it, or return None. That proves nothing.

    It may go back on so many values. A number is as round as it can be, and near the `ordinary` one.
    """
    box = state.box.copy()
    if not all(satisfy(choice, box) for choice in state.choices):
        return None
    start = state.inside(box) if state.choices else state
    if start is None:
        return None
    givens = _givens(state)
    attempts: list[tuple[State, Iterator[Domain]]] = []
    current: State | None = start
    while retries >= 0:
        if current is not None and len(attempts) < len(givens):
            attempts.append((current, _values_for(current, givens[len(attempts)], ordinary)))
        elif current is not None and (settled := current.narrowed()) is not None and settled.is_met:
            return settled
        else:
            retries -= 1
        while attempts and (value := next(attempts[-1][1], None)) is None:
            attempts.pop()
        if not attempts:
            break
        current = attempts[-1][0].narrowed([(givens[len(attempts) - 1], value)])
    return None


def values_of(state: State) -> dict[str, Value | None]:
    """Return the inputs of a state that `complete` gave."""
    values: dict[str, Value | None] = {}
    for slot in sorted(state.cone):
        if isinstance(node := state.circuit.nodes[slot], Given) and not node.is_score:
            domain, kind = state[slot], state.circuit.kinds[slot]
            if not domain.has_values:
                values[node.name] = None
            elif kind == "text":
                (values[node.name],) = domain.listed
            elif kind == "date":
                values[node.name] = datetime.date.fromordinal(int(domain.low))
            else:
                values[node.name] = bool(domain.low) if kind == "boolean" else domain.low + 0.0
    return values


def _values_for(state: State, slot: int, ordinary: float) -> Iterator[Domain]:
    """Yield single values to try for an input, the plainest first."""
    domain, kind = state[slot], state.circuit.kinds[slot]
    singles: Iterator[Domain]
    if not domain.has_values:
        singles = iter(())
    elif kind == "text":
        singles = (Texts.of([text]) for text in _texts(state, slot))
    else:
        ranges = _ranges(state, slot)
        singles = map(point, _numbers(ranges, ordinary) if kind == "number" else _days(ranges))
    tried = set()
    for single in singles:
        if single not in tried and state.allows(slot, single):
            tried.add(single)
            yield single
            if not state.unmet:
                return
    if domain.missing:
        yield only_missing(domain)


def _ranges(state: State, slot: int) -> list[Range]:
    """Cut a node's range at the holes of its mask."""
    for axis in state.circuit.axes_of.get(slot, ()):
        if isinstance(axis, OrderedAxis) and axis in state.box:
            pieces = (Range(*interval) & state[slot] for interval in axis.intervals(state.box[axis]))
            return [piece for piece in pieces if piece.has_values]
    return [state[slot]]


def _numbers(ranges: list[Range], ordinary: float) -> Iterator[float]:
    nearest = sorted(ranges, key=lambda each: max(each.low - ordinary, ordinary - each.high))[:3]
    for aim in (ordinary, 100 * ordinary, 3.0):
        yield from (roundest(low, high, aim) for low, high, _ in nearest)
    low, high, _ = nearest[0]
    middle = low / 2 + high / 2
    if math.isfinite(middle) and high < 1e100 and low > -1e100:
        yield roundest(middle, high, middle)
    yield from (0.0, -ordinary)
    yield from (end for end in (low, high) if 1e-9 < abs(end) < 1e15)


def roundest(low: float, high: float, aim: float) -> float:
    """Return `aim` if it is in the range, and else the nearest number there of those with fewest digits."""
    if low <= aim <= high:
        return aim
    if low <= 0 <= high and high < 1e-9:
        return 0.0
    near, direction = (low, ROUND_CEILING) if low > aim else (high, ROUND_FLOOR)
    if -1e-9 < near < 0:
        near = max(low, -1.0) if low < -1e-9 else near
    if math.isinf(near):
        return near
    for digits in range(1, 17):
        number = float(Context(prec=digits, rounding=direction).create_decimal(repr(near)))
        if low <= number <= high and math.isfinite(number):
            return number
    return near


def _days(ranges: list[Range]) -> Iterator[float]:
    """Yield dates near an ordinary one, or the two booleans."""
    for low, high, _ in ranges[:3]:
        start = min(max(_ORDINARY_DAY, low), high)
        yield from (start + step for step in _DAYS_TRIED[:3])
        yield from (start + sign * step for step in (*_DAYS_TRIED[3:], high - low) for sign in (1, -1))


def shapes(state: State) -> dict[int, Shape]:
    """Collect what the unmet nodes say of the length and the parts of each text."""
    found: dict[int, Shape] = {}
    for slot in sorted(state.unmet):
        node, result = state.circuit.nodes[slot], state[slot]
        if not isinstance(node, Call) or node.operation.takes != "text":
            continue
        text = node.arguments[0]
        if state[text].missing:
            continue
        if node.operation.name == "length":
            found.setdefault(text, Shape()).length &= result
        elif node.operation.name in _AFFIXES and result.is_point:
            parts = state[node.arguments[1]]
            if parts.is_point and not parts.missing:
                (part,) = parts.listed
                found.setdefault(text, Shape()).add(node.operation.name, part, holds=result.low == 1)
    return found


def _texts(state: State, slot: int) -> Iterator[str]:
    """Yield texts for an input, from what is wanted of it and of the texts that are made from it."""
    domain, circuit = state[slot], state.circuit
    if not domain.is_open:
        yield from sorted(domain.listed)
        return
    made, hints, merged = {slot}, list[str](), Shape()
    by_text = shapes(state.narrowed([(slot, domain.with_missing(False))]) or state)
    for reader in sorted(state.cone):
        if made.isdisjoint(operands := circuit.nodes[reader].operands) and reader != slot:
            continue
        if circuit.kinds[reader] == "text":
            made.add(reader)
            merged.merge(by_text.get(reader, Shape()))
        for other in (reader, *operands):
            if isinstance(texts := state[other], Texts) and not texts.is_open:
                hints += islice(sorted(texts.listed), _MAX_HINTS)
    wanted = [text for each in sorted(made) if not state[each].is_open for text in sorted(state[each].listed)]
    yield from spellings(wanted[:_MAX_HINTS])
    if merged.is_blank:
        # An axis picks a declared value before an unseen one.
        for axis in circuit.axes_of.get(slot, ()):
            yield str(axis.pick(state.box.get(axis, axis.full)))
        yield unlisted(domain)
    yield from spellings(list(dict.fromkeys(merged.examples())))
    yield from spellings(list(dict.fromkeys(hints))[:_MAX_HINTS])
    yield from (unlisted(domain), "x", "")
