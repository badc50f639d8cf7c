"""Deciding sums of points, by dynamic programming on the totals that can be reached.

The named decisions, lookups and trees are taken in turn. A table holds a row for each distinct set of
partial results so far, so it grows with the number of totals, and not with the product of the bands.
Decisions that test the same name are taken together. The names that they test are taken to be free.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegen.analysis.solver.band_groups import BandGroups, Group, masks_with_holes
from treegen.analysis.solver.formulas import Box
from treegen.analysis.solver.gates import Call, Choice, Margin, Sum
from treegen.analysis.solver.state import Demand, State
from treegen.rules.runtime.table import Floats, Indices

FEW_TOTALS = 400
"""So many rows are kept at each step on the first try, which mostly finds an example."""
_CHEAPEST_WIDTH = 20_000
_MAX_ROWS = 2_000_000
_EXAMPLES = 6
_ROWS_PER_STEP = 40
Cost = Callable[[Box], tuple[Floats, Floats]]
"""For each of some rows: the number of changes that take it into a box, and their distance."""


class Totals(NamedTuple):
    """Some boxes in which the points come to what is wanted. None proves nothing unless `is_complete`."""

    boxes: list[Box]
    is_complete: bool


def reach_totals(state: State, most: int) -> Totals | None:
    """Look for bands that meet the demands on the discrete nodes. Return None if there are no demands."""
    wanted = sorted(state.unmet & state.circuit.discrete)
    if all(isinstance(state.circuit.nodes[slot], Choice) for slot in wanted):
        return None
    plan = BandGroups(state, wanted)
    if plan.groups is None:
        return None
    for width in sorted({FEW_TOTALS, most}):
        totals = _Table(state, plan).run(width)
        if totals.boxes or totals.is_complete:
            break
    return totals


class CheapestTotals:
    """Finds, for each of some rows, the cheapest bands that meet the demands on the discrete nodes."""

    def __init__(self, state: State, cost: Cost) -> None:
        self._state, self._cost = state, cost
        self._plan = plan = BandGroups(state, sorted(state.unmet & state.circuit.discrete))
        self._prices = []
        if plan.groups and not plan.has_split_groups:
            costs = list(map(self._costs_of, plan.groups))
            # Distances are scaled to add up to less than one change.
            scale = 2 + 2 * sum(each[:, 1].max(axis=0) for each in costs)
            self._prices = [each[:, 0] + each[:, 1] / scale for each in costs]

    def _costs_of(self, group: Group) -> Floats:
        """Return each option's changes and distance, by row. All count the same names, so they compare."""
        tested = dict.fromkeys(axis for option in group.options for axis in option.box)
        around = {axis: self._state.box.get(axis, axis.full) for axis in tested}
        return np.array([self._cost(around | option.box) for option in group.options])

    @property
    def has_points(self) -> bool:
        """Whether there are such demands, and their cost can be taken a group at a time."""
        return bool(self._prices)

    def of_row(self, row: int) -> Totals:
        """Return the one cheapest box, if there is any."""
        state = self._state
        if not self.has_points:
            return Totals([state.box], is_complete=True)
        totals = _Table(state, self._plan, [prices[:, row] for prices in self._prices]).run(_CHEAPEST_WIDTH)
        if totals.boxes and self._exact_demands and state.inside(totals.boxes[0]) is None:
            exact = self._in_file_order
            return Totals([], is_complete=True) if exact is None else exact.of_row(row)
        return totals._replace(boxes=[state.box | box for box in totals.boxes])

    @cached_property
    def _exact_demands(self) -> list[Demand]:
        """What is wanted of the totals that the table has only to within a rounding."""
        state = self._state
        nodes = ((slot, state.circuit.nodes[slot]) for slot in sorted(state.unmet))
        demands = ((node.exact, state[slot]) for slot, node in nodes if isinstance(node, Margin))
        return [(slot, wanted) for slot, wanted in demands if state[slot] != wanted]

    @cached_property
    def _in_file_order(self) -> "CheapestTotals | None":
        """The slower search that meets those demands too, unless they cannot be met."""
        exact = self._state.narrowed(self._exact_demands)
        return None if exact is None else CheapestTotals(exact, self._cost)


class _Table:
    """The partial results that can be reached, with a row for each.

    With `prices`, one for each option of each group, it looks for the cheapest way alone.
    """

    def __init__(self, state: State, plan: BandGroups, prices: Sequence[Floats] = ()) -> None:
        self._state, self._plan, self._prices, self._nodes = state, plan, prices, state.circuit.nodes
        self._values: dict[int, Floats] = {}
        """The results that something has yet to read."""
        self._taken: dict[int, Floats] = {}
        """For a decision that waits for its results to be computed: the slot of the one that it gives."""
        self._units: dict[int, Floats] = {}
        """For a sum that has begun: its total so far."""
        self._waiting = {slot: set(operands) for slot, operands in plan.operands.items()}
        self._readers = Counter(operand for operands in plan.operands.values() for operand in operands)
        self._terms = {
            slot: dict(zip(node.operands, node.factors, strict=True))
            for slot in plan.operands
            if isinstance(node := self._nodes[slot], Sum)
        }
        self._costs = np.zeros(1)
        self._fits = np.ones(1, dtype=np.bool_)
        self._parents = self._picks = np.zeros(1, dtype=np.intp)

    def run(self, width: int) -> Totals:
        assert self._plan.groups is not None
        history: list[tuple[Indices, Indices]] = []
        is_complete, random = True, np.random.default_rng(0)
        for place, group in enumerate(self._plan.groups):
            if len(self._costs) > (limit := min(width, _MAX_ROWS // len(group.options))):
                order = np.argsort(self._costs) if self._prices else random.permutation(len(self._costs))
                self._keep(np.sort(order[:limit]))
                history[-1], is_complete = (self._parents, self._picks), False
            self._extend(group, self._prices[place] if self._prices else np.zeros(len(group.options)))
            if not len(self._costs):
                return Totals([], is_complete)
            if group is not self._plan.groups[-1]:
                self._drop_needless_rows()
            history.append((self._parents, self._picks))
        if self._prices:
            rows = np.array([self._costs.argmin()])
        else:
            rows = np.unique(np.linspace(0, len(self._costs) - 1, _EXAMPLES).astype(np.intp))
        boxes: list[Box] = [{} for _ in rows]
        for group, (parents, picks) in zip(self._plan.groups[::-1], history[::-1], strict=True):
            for box, pick in zip(boxes, picks[rows].tolist(), strict=True):
                for axis, mask in group.options[pick].box.items():
                    box[axis] = box.get(axis, mask) & mask
            rows = parents[rows]
        return Totals(boxes, is_complete)

    def _keep(self, rows: Indices) -> None:
        for columns in (self._values, self._taken, self._units):
            for slot, column in columns.items():
                columns[slot] = column[rows]
        self._costs, self._parents, self._picks = self._costs[rows], self._parents[rows], self._picks[rows]

    def _extend(self, group: Group, prices: Floats) -> None:
        """Follow each row by each option, compute all that this allows, and drop the rows that fail."""
        size, count = len(self._costs), len(group.options)
        self._state.work.spend(count + size * count * len(group.choices) // _ROWS_PER_STEP)
        self._parents = self._picks = np.arange(size)
        self._keep(np.repeat(np.arange(size), count))
        self._picks = np.tile(np.arange(count), size)
        self._costs += prices[self._picks]
        self._fits = self._costs < math.inf
        results = np.array([option.results for option in group.options], dtype=np.float64)
        self._taken.update(zip(group.choices, results[self._picks].T, strict=True))
        ready = [slot for slot, operands in self._waiting.items() if not operands]
        with np.errstate(all="ignore"):
            while ready:
                slot = ready.pop()
                if slot in self._taken or not isinstance(self._nodes[slot], Choice):
                    ready += self._compute(slot)
        for slot, units in self._units.items():
            self._fits &= self._can_end_well(slot, units)
        self._keep(np.flatnonzero(self._fits))

    def _column(self, slot: int) -> Floats:
        if not self._plan.is_constant(slot):
            return self._values[slot]
        constant = self._state.circuit.extents[slot]
        return np.full(len(self._costs), constant.low if constant.has_values else np.nan)

    def _compute(self, slot: int) -> list[int]:
        """Give a node its column, and return the nodes that can be computed now."""
        node = self._nodes[slot]
        if isinstance(node, Sum):
            column = self._units.pop(slot) / node.scale
        elif isinstance(node, Call):
            column = node.operation.of_columns([self._column(argument) for argument in node.arguments])
        elif isinstance(node, Choice):
            taken, column = self._taken.pop(slot), np.empty(len(self._costs))
            for result in np.unique(taken).astype(int).tolist():
                np.copyto(column, self._column(result), where=taken == result)
        else:
            column = self._column(slot)
        self._values[slot] = column + 0.0
        self._fits &= self._is_allowed(slot, column)
        del self._waiting[slot]
        if not isinstance(node, Sum):
            for operand in self._plan.operands[slot]:
                self._readers[operand] -= 1
        ready = []
        for reader, operands in self._waiting.items():
            if slot in operands:
                operands.remove(slot)
                ready += [] if operands else [reader]
                if isinstance(total := self._nodes[reader], Sum):
                    units = np.rint(column * self._terms[reader].pop(slot))
                    self._units[reader] = self._units.get(reader, total.start) + units
                    self._readers[slot] -= 1
        self._values = {held: values for held, values in self._values.items() if self._readers[held]}
        return ready

    def _is_allowed(self, slot: int, column: Floats) -> NDArray[np.bool_]:
        low, high, missing = self._state[slot]
        allowed = (low <= column) & (column <= high)
        for intervals in masks_with_holes(self._state, slot):
            starts, ends = np.array(intervals).T
            allowed &= column <= ends[np.searchsorted(starts, column, side="right") - 1]
        return np.asarray(allowed | (np.isnan(column) & missing))

    def _can_end_well(self, slot: int, units: Floats) -> NDArray[np.bool_]:
        """Tell for each total so far whether the terms to come can bring it into the sum's domain."""
        node, wanted, left = self._nodes[slot], self._state[slot], self._terms[slot]
        assert isinstance(node, Sum)
        rest = Sum(tuple(left), tuple(left.values()), 0.0, 1.0).enclose([self._state[term] for term in left])
        least, most = (units + rest.low) / node.scale, (units + rest.high) / node.scale
        may_be_missing = wanted.missing & (np.isnan(units) | rest.missing)
        return np.asarray((least <= wanted.high) & (most >= wanted.low) | may_be_missing)

    def _drop_needless_rows(self) -> None:
        """Of the rows with equal partial results keep the cheapest, and none that a cheaper one outdoes."""
        self._keep(self._best_rows(None))
        for slot in [*self._values, *self._units] if self._prices else ():
            if self._plan.directions[slot]:
                self._keep(self._best_rows(slot))

    def _best_rows(self, ranked: int | None) -> Indices:
        """Among rows that agree in all but the `ranked` column, pick those cheaper than all better ones."""
        columns = {**self._values, **self._units}
        rank = np.zeros(len(self._costs))
        if ranked is not None:
            rank = -self._plan.directions[ranked] * columns[ranked]
            columns[ranked] = np.isnan(rank).astype(np.float64)
        results = np.array([*columns.values(), *self._taken.values()]).reshape(-1, len(rank))
        # As bits, one missing value equals another.
        keys = np.where(np.isnan(results), np.nan, results).view(np.int64)
        order = np.lexsort((self._costs, rank, *keys))
        is_first = np.append(True, (keys[:, order[1:]] != keys[:, order[:-1]]).any(axis=0))
        if ranked is None:
            return np.sort(order[is_first])
        # Each run of agreeing rows is set below those before it, so that one running minimum serves all.
        costs = np.unique(self._costs, return_inverse=True)[1][order] - len(order) * np.cumsum(is_first)
        return np.sort(order[costs < np.append(0, np.minimum.accumulate(costs)[:-1])])
