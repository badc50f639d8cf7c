"""What would have to change in a row for the rules to give another answer.

The rules that give it are cut into boxes, and each row is moved into the nearest. Where boxes confine
only inputs, that is exact. A `let`, a score or a computed answer is seen through by trial and error,
which can miss a better way. Either way the evaluator has the last word on every proposal.
"""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treegen.analysis.solver.axes import MISSING_BIT, Axis, OrderedAxis, bits
from treegen.analysis.solver.boxes import propagate
from treegen.analysis.solver.budget import WORK_LIMIT, OutOfWorkError, Work
from treegen.analysis.solver.formulas import Box, Formula, first_test, negation
from treegen.analysis.solver.regions import Space, rule_regions
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import ComputedLeaf, Guard, Input, Leaf, Program, Terminal, Value
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Floats, Indices, Table, to_number

_MAX_DECIMALS = 6
_MAX_CHOICES = 200
_MAX_BORDERS = 24
_QUANTILES = 9
_MAX_BOXES = 20_000
_CELLS_AT_ONCE = 2**22
_PAIRS = 600
_WIDER_TRIALS = 300
_DONORS = 60
_HALVINGS = 40

Flags: TypeAlias = NDArray[np.bool_]
Goal: TypeAlias = Callable[[Column], Flags]
"""Which of these predictions are wanted."""


class Proposal(NamedTuple):
    """The changes that would give one row the wanted answer."""

    changes: dict[str, Value] | None
    """Empty if the row has the answer already, and None if no way to it was found."""
    is_complete: bool
    """Whether it is certain that no way has fewer or smaller changes, or that there is none."""


def counterfactuals(
    program: Program, table: Table, goal: Goal, fixed: Collection[str] = (), work_limit: int = WORK_LIMIT
) -> tuple[list[Proposal], Table]:
    """Propose changes for each row, and return the table with them applied. No value becomes missing."""
    return _CounterfactualSearch(program, table, goal, fixed).run(work_limit)


@dataclass
class _BestVariants:
    """For each row, the best variant of it so far. One with no variant has infinitely many changes."""

    cells: Floats
    count: Floats
    distance: Floats

    def beaten(self, rows: Indices | slice, count: Floats, distance: Floats) -> Flags:
        """Tell for each row whether so many changes, of this distance, would beat its best."""
        fewest = self.count[rows]
        return np.asarray((count < fewest) | ((count == fewest) & (distance < self.distance[rows])))

    def put(self, rows: Indices, cells: Floats, count: Floats, distance: Floats) -> None:
        self.cells[rows], self.count[rows], self.distance[rows] = cells, count, distance


class _Move(NamedTuple):
    """For each row, an input's value once it is in a set, with the count and the distance of that change."""

    values: Floats
    changes: Floats
    """0, 1, or infinity if the input cannot get there."""
    distance: Floats


class _CounterfactualSearch:
    """The search for one table. Rows are a matrix of stored numbers, with a column for each input."""

    def __init__(self, program: Program, table: Table, goal: Goal, fixed: Collection[str]) -> None:
        self._program, self._goal, self._evaluator = program, goal, Evaluator(program)
        inputs = queries.used_inputs(program)
        roots = [program.root, *(tree.root for score in queries.used_scores(program) for tree in score.trees)]
        used = [name for name in program.kinds if name in queries.used_names(program)]
        self._space = Space(program, roots, also=used)
        self._inputs = [
            _MutableInput(declared, table.columns[declared.name], self._space.axes[declared.name])
            for declared in inputs
        ]
        self._free = [place for place, declared in enumerate(inputs) if declared.name not in fixed]
        self._rows = np.array([mutable.stored for mutable in self._inputs]).reshape(len(inputs), table.size).T
        self._best = _BestVariants(self._rows.copy(), np.full(table.size, np.inf), np.zeros(table.size))
        self._random = np.random.default_rng(0)

    def run(self, work_limit: int) -> tuple[list[Proposal], Table]:
        best, all_rows = self._best, np.arange(len(self._rows))
        best.count[self._succeed(self._rows)] = 0
        # The least that each row might need, as far as the boxes that are not exact can tell.
        bound = _BestVariants(self._rows.copy(), np.full(len(all_rows), np.inf), np.zeros(len(all_rows)))
        try:
            self._enter_boxes(Work(work_limit), bound)
        except OutOfWorkError:
            bound.put(all_rows, self._rows, np.zeros(len(all_rows)), np.zeros(len(all_rows)))
        improvable = best.beaten(all_rows, bound.count, bound.distance) & bool(self._free)
        if improvable.any():
            self._try(np.flatnonzero(improvable), bound.cells)
            improvable &= best.beaten(all_rows, bound.count, bound.distance)
        proposals = [
            Proposal(self._changes(row) if np.isfinite(best.count[row]) else None, not improvable[row])
            for row in all_rows.tolist()
        ]
        return proposals, self._table(best.cells)

    def _changes(self, row: int) -> dict[str, Value]:
        cells = self._best.cells[row]
        changed = np.flatnonzero(_differ(cells, self._rows[row])).tolist()
        return {self._inputs[place].name: self._inputs[place].value(cells[place]) for place in changed}

    def _table(self, cells: Floats) -> Table:
        columns = {
            mutable.name: mutable.column(cells[:, place]) for place, mutable in enumerate(self._inputs)
        }
        return Table(columns, len(cells))

    def _succeed(self, cells: Floats) -> Flags:
        """Tell which of these rows get the wanted answer."""
        return self._goal(self._evaluator.run(self._table(cells)).column)

    def _offer(self, rows: Indices, cells: Floats) -> None:
        """Keep those variants that get the answer and beat their row's best. A row may come many times."""
        count, distance = self._costs(rows, cells)
        chosen = np.flatnonzero(self._best.beaten(rows, count, distance))
        if len(chosen):
            chosen = chosen[self._succeed(cells[chosen])]
            chosen = chosen[np.lexsort((distance[chosen], count[chosen]))]
            chosen = chosen[np.unique(rows[chosen], return_index=True)[1]]
            self._best.put(rows[chosen], cells[chosen], count[chosen], distance[chosen])

    def _costs(self, rows: Indices, cells: Floats) -> tuple[Floats, Floats]:
        """Return the number of changes in each variant, and their total distance."""
        before = self._rows[rows]
        differ, distance = _differ(cells, before), np.zeros(len(rows))
        for place in self._free:
            distance += np.where(
                differ[:, place], self._inputs[place].distance(before[:, place], cells[:, place]), 0
            )
        return differ.sum(axis=1).astype(float), distance

    # The exact part.

    def _enter_boxes(self, work: Work, bound: _BestVariants) -> None:
        """Move each row into every box that may give the answer. A box that is not exact lowers `bound`."""
        rows = np.flatnonzero(self._best.count > 0)
        if not len(rows):
            return
        places = {mutable.axis: place for place, mutable in enumerate(self._inputs)}
        moved = cache(partial(self._move, rows))
        for number, (box, is_constant) in enumerate(self._boxes(work)):
            if number == _MAX_BOXES:
                raise OutOfWorkError
            if moved.cache_info().currsize * len(rows) > _CELLS_AT_ONCE:
                moved.cache_clear()
            moves = {places[axis]: moved(places[axis], mask) for axis, mask in box.items() if axis in places}
            count = sum((move.changes for move in moves.values()), np.zeros(len(rows)))
            distance = sum((move.distance for move in moves.values()), np.zeros(len(rows)))
            is_exact = is_constant and len(moves) == len(box)
            better = np.flatnonzero(self._best.beaten(rows, count, distance))
            cells = self._rows[rows[better]]
            for place, move in moves.items():
                cells[:, place] = move.values[better]
            self._offer(rows[better], cells)
            if not is_exact:
                lower = bound.beaten(rows[better], count[better], distance[better])
                bound.put(rows[better][lower], cells[lower], count[better][lower], distance[better][lower])

    def _move(self, rows: Indices, place: int, mask: int) -> _Move:
        mutable, before = self._inputs[place], self._rows[rows, place]
        inside = mutable.is_within(before, mask)
        nearest = mutable.nearest(before, mask) if place in self._free else np.full(len(rows), np.nan)
        changes = np.where(inside, 0, np.where(np.isnan(nearest), np.inf, 1))
        distance = np.where(changes == 1, mutable.distance(before, nearest), 0)
        return _Move(np.where(inside, before, nearest), changes, distance)

    def _may_be_wanted(self, end: Terminal) -> bool:
        if isinstance(end, Leaf):
            return bool(self._goal(Column.from_values(self._program.output.kind, [end.value]))[0])
        if isinstance(end, ComputedLeaf):
            return end.expression is not None
        return not isinstance(end, Guard)

    def _boxes(self, work: Work) -> Iterator[tuple[Box, bool]]:
        """Yield boxes that cover the rules which may give the answer, and whether each rule is constant."""
        for end, region, _ in rule_regions(self._space, self._program.root):
            if region.is_void or not self._may_be_wanted(end):
                continue
            pending: list[tuple[Box, list[Formula]]] = [(region.box, list(region.conditions()))]
            while pending:
                if (settled := propagate(*pending.pop(), work)) is None:
                    continue
                box, choices = settled
                if choices:
                    test = first_test(choices[0])
                    pending += [(box, [negation(test), *choices]), (box, [test, *choices])]
                else:
                    yield box, isinstance(end, Leaf)

    # Trial and error.

    def _try(self, rows: Indices, starts: Floats) -> None:
        """Try single changes, then combinations. `starts` has each row moved into its most promising box."""
        singles = np.array(
            [self._trial({place: value}) for place in self._free for value in self._inputs[place].candidates]
        ).reshape(-1, len(self._inputs))
        self._apply(rows, self._rows, singles)
        self._shrink(rows[self._best.count[rows] == 1])
        rows = rows[self._best.count[rows] > 1]
        self._apply(rows[_differ(starts[rows], self._rows[rows]).any(axis=1)], starts, singles)
        self._apply(rows, self._rows, self._combinations(2, 2, _PAIRS))
        hard = rows[self._best.count[rows] > 2]
        self._apply(hard, self._rows, self._combinations(3, len(self._free), _WIDER_TRIALS))
        # Real rows that have the answer show combinations that chance would not.
        donors = self._random.permutation(self._rows[self._best.count == 0])[:_DONORS]
        is_free = np.isin(np.arange(len(self._inputs)), self._free)
        self._apply(hard, self._rows, np.where(is_free, donors, np.nan))
        self._shrink(rows[np.isfinite(self._best.count[rows])])

    def _trial(self, values: dict[int, float]) -> Floats:
        """Make a trial: new values for some inputs, and NaN for those that stay."""
        return np.array([values.get(place, np.nan) for place in range(len(self._inputs))])

    def _combinations(self, least: int, most: int, count: int) -> Floats:
        """Draw `count` trials that each change from `least` to `most` inputs.

        Half the values are an input's lowest or highest, which is where most answers change.
        """
        movable = [place for place in self._free if len(self._inputs[place].candidates)]
        if len(movable) < least:
            return np.empty((0, len(self._inputs)))
        trials = []
        for _ in range(count):
            size = self._random.integers(least, min(most, len(movable)) + 1)
            values = {}
            for place in self._random.choice(movable, size, replace=False).tolist():
                mutable = self._inputs[place]
                at_an_end = mutable.is_continuous and self._random.random() < 0.5
                values[place] = self._random.choice(
                    mutable.candidates[[0, -1]] if at_an_end else mutable.candidates
                )
            trials.append(self._trial(values))
        return np.array(trials).reshape(-1, len(self._inputs))

    def _apply(self, rows: Indices, starts: Floats, trials: Floats) -> None:
        """Offer every trial for each of the rows, laid over its row of `starts`."""
        if not trials.size:
            return
        step = max(1, _CELLS_AT_ONCE // trials.size)
        for part in np.split(rows, range(step, len(rows), step)):
            cells = np.where(np.isnan(trials), starts[part][:, None], trials)
            self._offer(np.repeat(part, len(trials)), cells.reshape(-1, len(self._inputs)))

    def _shrink(self, rows: Indices) -> None:
        """Take back each change that is not needed, and then as much of each other one as can be."""
        # Twice, since taking one change back can make an earlier one needless.
        for place in self._free * 2:
            cells = self._best.cells[rows]
            cells[:, place] = self._rows[rows, place]
            self._offer(rows, cells)
        for place in self._free:
            mutable, moving = self._inputs[place], rows
            if not mutable.is_continuous:
                continue
            failing = self._rows[rows, place]
            for _ in range(_HALVINGS):
                cells = self._best.cells[moving]
                middle = mutable.halfway(failing, cells[:, place])
                is_open = ~np.isnan(middle)
                if not is_open.any():
                    break
                moving = moving[is_open]
                failing, middle, cells = failing[is_open], middle[is_open], cells[is_open]
                cells[:, place] = middle
                self._offer(moving, cells)
                failing = np.where(self._best.cells[moving, place] == middle, failing, middle)


def _differ(cells: Floats, before: Floats) -> Flags:
    return np.asarray((cells != before) & ~np.isnan(cells))


class _MutableInput:
    """An input that may be changed: the values that it can be given, and how far each is from another.

    Values are the numbers that a `Column` stores. A number moves in the steps that its column shows, such
    as whole units or cents. Its distance is in standard deviations of the column; a new category, or a
    value in place of a missing one, is 1 away.
    """

    def __init__(self, declared: Input, column: Column, axis: Axis) -> None:
        self.name, self.axis, self._kind = declared.name, axis, declared.kind
        self.is_continuous = declared.kind in ("number", "date") and declared.values is None
        self.stored: Floats = column.data.astype(np.float64)
        known = self.stored[np.isfinite(self.stored)]
        self._levels = _all_levels(column, axis)
        self._typical = float(np.median(known)) if len(known) else 0.0
        self._decimals = _decimals_shown(known)
        self._scale = self._unit_of_distance(known)
        self._choices = None if self.is_continuous else self._listed(declared, known)
        self.candidates = self._spread_out(known) if self._choices is None else self._choices[:_MAX_CHOICES]
        """Values that are worth a try."""

    def _unit_of_distance(self, known: Floats) -> float:
        """Return the column's standard deviation; failing that, the size of its typical number, or 1."""
        with np.errstate(over="ignore"):
            spread = float(known.std()) if len(known) else 0.0
        if 0 < spread < math.inf:
            return spread
        if self._kind == "number" and self._typical != 0:
            return abs(self._typical)
        return 1.0

    def _listed(self, declared: Input, known: Floats) -> Floats:
        """List a discrete input's values, commonest first, so that a tie goes to one that real rows have."""
        if self._kind == "text":
            codes = {level: float(code) for code, level in enumerate(self._levels)}
            allowed = [codes[str(value)] for value in declared.values or self._levels]
        else:
            allowed = list(map(to_number, declared.values or (False, True)))
        values, counts = np.unique(known, return_counts=True)
        rows = dict(zip(values.tolist(), counts.tolist(), strict=True))
        return np.array(sorted(allowed, key=lambda value: -rows.get(value, 0)))

    def _spread_out(self, known: Floats) -> Floats:
        """List values in rising order: both sides of the thresholds, the column's range and beyond."""
        assert isinstance(self.axis, OrderedAxis)
        cells = list(bits(self.axis.full ^ MISSING_BIT))
        chosen = np.unique(np.linspace(0, len(cells) - 1, _MAX_BORDERS).round().astype(int)).tolist()
        found = [
            end for place in chosen for interval in self._intervals(1 << cells[place]) for end in interval
        ]
        if len(known):
            found += np.quantile(known, np.linspace(0, 1, _QUANTILES), method="nearest").tolist()
        if self._kind == "number":
            found += [0.0, 2 * float(known.max(initial=1.0)), 2 * float(known.min(initial=0.0))]
        else:
            first, last = self.axis.intervals(self.axis.full)[0]
            found = [value for value in found if first < value < last]
        return np.unique([value for value in found if math.isfinite(value)])

    def column(self, stored: Floats) -> Column:
        return Column(self._kind, stored, self._levels)

    def value(self, stored: float) -> Value:
        value = self.column(self.stored).value_of(stored + 0.0)
        assert value is not None
        return value

    def distance(self, before: Floats, after: Floats) -> Floats:
        if self._kind not in ("number", "date"):
            return np.ones(len(before))
        is_known = np.isfinite(before)
        return np.asarray(np.abs(after - np.where(is_known, before, self._typical)) / self._scale + ~is_known)

    def is_within(self, stored: Floats, mask: int) -> NDArray[np.bool_]:
        if not isinstance(self.axis, OrderedAxis):
            values, places = self.column(stored).distinct()
            return np.array([bool(self.axis.cell(value) & mask) for value in values])[places]
        inside = np.isnan(stored) & bool(mask & MISSING_BIT)
        for low, high in self.axis.intervals(mask):
            inside |= (low <= stored) & (stored <= high)
        return inside

    def nearest(self, stored: Floats, mask: int) -> Floats:
        """Return for each value the closest in the set, or NaN if the set has none that can be given."""
        origin = np.where(np.isfinite(stored), stored, round(self._typical, self._decimals))
        if self._choices is None:
            options = [origin.clip(low, high) for low, high in self._intervals(mask)]
        else:
            allowed = self._choices[self.is_within(self._choices, mask)]
            if self._kind == "text":
                # Categories are all equally far away, and the commonest comes first.
                allowed = allowed[:1]
            options = [np.full(len(stored), value) for value in allowed]
        if not options:
            return np.full(len(stored), np.nan)
        stacked: Floats = np.array(options)
        return np.take_along_axis(stacked, np.abs(stacked - origin).argmin(axis=0)[None], axis=0).ravel()

    def halfway(self, one: Floats, other: Floats) -> Floats:
        """Return the value midway between the two, in the column's steps, or NaN if no step lies between."""
        middle = (one / 2 + other / 2).round(self._decimals)
        return np.where((np.minimum(one, other) < middle) & (middle < np.maximum(one, other)), middle, np.nan)

    def _intervals(self, mask: int) -> list[tuple[float, float]]:
        """Return the set's intervals, each drawn in to the column's steps, or else to finer ones."""
        assert isinstance(self.axis, OrderedAxis)
        intervals = [_drawn_in(low, high, self._decimals) for low, high in self.axis.intervals(mask)]
        return [(low, high) for low, high in intervals if low < math.inf and high > -math.inf]


def _all_levels(column: Column, axis: Axis) -> tuple[str, ...]:
    """List a text column's own values, and then those that only the rules name."""
    if axis.kind != "text":
        return column.levels
    named = (str(axis.pick(1 << cell)) for cell in bits(axis.full ^ MISSING_BIT))
    return tuple(dict.fromkeys([*column.levels, *named]))


def _decimals_shown(known: Floats) -> int:
    with np.errstate(over="ignore"):
        for places in range(_MAX_DECIMALS):
            # Numbers that were once float32 have noise in their last digits.
            if np.allclose(known.round(places), known, rtol=2**-23, atol=0):
                return places
    return _MAX_DECIMALS


def _drawn_in(low: float, high: float, decimals: int) -> tuple[float, float]:
    """Shrink an interval to ends with so many decimals, or with more if it holds no such number."""
    for places in range(decimals, 17):
        first, last = _rounded(low, places, ROUND_CEILING), _rounded(high, places, ROUND_FLOOR)
        if first <= last:
            return first, last
    return low, high


def _rounded(number: float, places: int, direction: str) -> float:
    if not math.isfinite(number):
        return number
    return float(Decimal(repr(number)).scaleb(places).to_integral_value(direction).scaleb(-places))
