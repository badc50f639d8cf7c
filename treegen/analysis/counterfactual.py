"""What would have to change in a row for the rules to give another answer.

The rules that give it are cut into boxes, and each row is moved into the nearest. That is exact where boxes
confine only inputs and points. A formula or an ensemble is seen through by trial and error, which can miss
a better way. Either way the evaluator has the last word on every proposal.
"""

import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treegen.analysis.mutable_inputs import MutableInput
from treegen.analysis.results import with_named_results
from treegen.analysis.solver.boxes import solutions
from treegen.analysis.solver.budget import WORK_LIMIT, OutOfWorkError, Work
from treegen.analysis.solver.circuit import Circuit
from treegen.analysis.solver.formulas import Box
from treegen.analysis.solver.points import CheapestTotals
from treegen.analysis.solver.prover import by_tests_of_points
from treegen.analysis.solver.regions import Space, rule_regions
from treegen.analysis.solver.sampling import find_rows
from treegen.analysis.solver.state import State
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.ast.nodes import Comparison, Leaf, Program, Value
from treegen.rules.ast.walk import map_tree
from treegen.rules.runtime.evaluator import Evaluator, called_on_numbers
from treegen.rules.runtime.table import Column, Floats, Indices, Table, to_number

_MAX_BOXES = 20_000
_CELLS_AT_ONCE = 2**22
_DONORS = 60
_ROWS_SEARCHED = 1_000
_HALVINGS = 40

Flags: TypeAlias = NDArray[np.bool_]


class Wanted(NamedTuple):
    """The wanted predictions: those that compare so with a value."""

    op: Comparison
    value: Value

    def holds(self, predictions: Column) -> Flags:
        if self.op == "==":
            return np.equal(predictions.places_in([self.value]), 0)
        bound = np.full(len(predictions.data), to_number(self.value))
        return np.equal(called_on_numbers(FUNCTIONS[self.op], [predictions.data, bound]), 1)


class Proposal(NamedTuple):
    """The changes that would give one row the wanted answer."""

    changes: dict[str, Value] | None
    """Empty if the row has the answer already, and None if no way to it was found."""
    is_complete: bool
    """Whether it is certain that no way has fewer or smaller changes, or that there is none."""


def counterfactuals(
    program: Program, table: Table, wanted: Wanted, fixed: Collection[str] = (), work_limit: int = WORK_LIMIT
) -> tuple[list[Proposal], Table]:
    """Propose changes for each row, and return the table with them applied. No value becomes missing."""
    return _CounterfactualSearch(program, table, wanted, fixed).run(work_limit)


def _judging(program: Program, wanted: Wanted) -> Program:
    """Return the program whose rules tell whether this one's prediction is wanted."""
    named = with_named_results(program)

    def judged(end: nodes.Terminal) -> nodes.Node:
        if isinstance(end, nodes.ComputedLeaf) and isinstance(end.expression, nodes.Reference):
            test = nodes.Compare(end.expression.name, *wanted)
            return nodes.Decision((nodes.Branch(test, Leaf(True)), nodes.Branch(None, Leaf(False))))
        if isinstance(end, Leaf):
            return Leaf(bool(wanted.holds(Column.from_values(program.output.kind, [end.value]))[0]))
        return Leaf(False)

    return replace(named, root=map_tree(named.root, judged), outputs=(nodes.Output("", "boolean"),))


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


class _Mover:
    """Moves some rows into boxes, as far as those confine inputs."""

    def __init__(self, inputs: list[MutableInput], free: list[int], cells: Floats) -> None:
        self._inputs, self._free, self._cells = inputs, free, cells
        self._places = {mutable.axis: place for place, mutable in enumerate(inputs)}
        self._move = lru_cache(1 + _CELLS_AT_ONCE // len(cells))(self._new_move)

    def has_only_inputs(self, box: Box) -> bool:
        return box.keys() <= self._places.keys()

    def cost(self, box: Box) -> tuple[Floats, Floats]:
        """Return the number of changes that take each row into the box, and their distance."""
        moves, none = self._moves(box).values(), np.zeros(len(self._cells))
        return sum((move.changes for move in moves), none), sum((move.distance for move in moves), none)

    def can_enter(self, box: Box, row: int) -> bool:
        return all(move.changes[row] < np.inf for move in self._moves(box).values())

    def moved(self, box: Box, rows: Indices) -> Floats:
        cells = self._cells[rows]
        for place, move in self._moves(box).items():
            cells[:, place] = move.values[rows]
        return cells

    def _moves(self, box: Box) -> dict[int, _Move]:
        masks = ((self._places[axis], mask) for axis, mask in box.items() if axis in self._places)
        return {place: self._move(place, mask) for place, mask in masks}

    def _new_move(self, place: int, mask: int) -> _Move:
        mutable, before = self._inputs[place], self._cells[:, place]
        inside = mutable.is_within(before, mask)
        nearest = mutable.nearest(before, mask) if place in self._free else np.full(len(before), np.nan)
        changes = np.where(inside, 0, np.where(np.isnan(nearest), np.inf, 1))
        distance = np.where(changes == 1, mutable.distance(before, nearest), 0)
        return _Move(np.where(inside, before, nearest), changes, distance)


class _CounterfactualSearch:
    """The search for one table. Rows are a matrix of stored numbers, with a column for each input."""

    def __init__(self, program: Program, table: Table, wanted: Wanted, fixed: Collection[str]) -> None:
        self._wanted, self._evaluator, judging = wanted, Evaluator(program), _judging(program, wanted)
        inputs = queries.used_inputs(program)
        roots = [judging.root, *(tree.root for score in queries.used_scores(program) for tree in score.trees)]
        used = [name for name in program.kinds if name in queries.used_names(program)]
        self._space = Space(judging, roots, also=used)
        self._inputs = [
            MutableInput(declared, table.columns[declared.name], self._space.axes[declared.name])
            for declared in inputs
        ]
        self._free = [place for place, declared in enumerate(inputs) if declared.name not in fixed]
        self._rows = np.array([mutable.stored for mutable in self._inputs]).reshape(len(inputs), table.size).T
        self._best = _BestVariants(self._rows.copy(), np.full(table.size, np.inf), np.zeros(table.size))
        self._bound = _BestVariants(self._rows.copy(), np.full(table.size, np.inf), np.zeros(table.size))
        """The least that each row might need, as far as the boxes can tell."""
        self._random = np.random.default_rng(0)

    def run(self, work_limit: int) -> tuple[list[Proposal], Table]:
        best, bound, all_rows = self._best, self._bound, np.arange(len(self._rows))
        best.count[self._succeed(self._rows)] = 0
        try:
            self._enter_boxes(Work(work_limit))
        except OutOfWorkError:
            bound.put(all_rows, self._rows, np.zeros(len(all_rows)), np.zeros(len(all_rows)))
        improvable = best.beaten(all_rows, bound.count, bound.distance) & bool(self._free)
        if improvable.any():
            self._try(np.flatnonzero(improvable))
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
        return self._wanted.holds(self._evaluator.run(self._table(cells)).column)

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

    def _enter_boxes(self, work: Work) -> None:
        """Move each row into every box that may give the answer. One that then fails lowers its bound."""
        if not len(rows := np.flatnonzero(self._best.count > 0)):
            return
        mover, circuit = _Mover(self._inputs, self._free, self._rows[rows]), Circuit(self._space)
        for number, box in enumerate(self._boxes(work)):
            if number == _MAX_BOXES:
                raise OutOfWorkError
            if not len(places := np.flatnonzero(self._best.beaten(rows, *mover.cost(box)))):
                continue
            if mover.has_only_inputs(box):
                self._enter(rows[places], mover.moved(box, places))
            elif (start := State.of(circuit, box, [], work)) is not None:
                for state in by_tests_of_points(start):
                    self._enter_bands(state, rows, mover)

    def _enter_bands(self, state: State, rows: Indices, mover: "_Mover") -> None:
        """Move each row into the state's box, and there into the nearest bands that give its points."""
        places = np.flatnonzero(self._best.beaten(rows, *mover.cost(state.box)))
        cells, is_possible = mover.moved(state.box, places), np.ones(len(places), dtype=np.bool_)
        # The width of its table bounds what each row costs.
        state.work = Work(sys.maxsize)
        cheapest = CheapestTotals(state, mover.cost)
        for at, place in enumerate(places.tolist() if cheapest.has_points else ()):
            boxes, is_complete = cheapest.of_row(place)
            found = [mover.moved(box, places[at : at + 1]) for box in boxes if mover.can_enter(box, place)]
            if found and is_complete:
                cells[at] = found[0]
            elif found:
                self._offer(rows[places[at : at + 1]], found[0])
            elif is_complete:
                is_possible[at] = False
        self._enter(rows[places[is_possible]], cells[is_possible])

    def _enter(self, rows: Indices, cells: Floats) -> None:
        """Offer each row the nearest variant that a box allows, which nothing else in that box can beat."""
        self._offer(rows, cells)
        count, distance = self._costs(rows, cells)
        lower = self._bound.beaten(rows, count, distance)
        self._bound.put(rows[lower], cells[lower], count[lower], distance[lower])

    def _boxes(self, work: Work) -> Iterator[Box]:
        """Yield boxes that cover the inputs which get the answer."""
        for end, region, _ in rule_regions(self._space, self._space.program.root):
            if not region.is_void and isinstance(end, Leaf) and end.value:
                yield from solutions(region.box, list(region.conditions()), work)

    # Trial and error.

    def _try(self, rows: Indices) -> None:
        """Try single changes, also from each row's most promising box, and then random ones."""
        singles = np.array(
            [self._trial({place: value}) for place in self._free for value in self._inputs[place].candidates]
        ).reshape(-1, len(self._inputs))
        self._apply(rows, self._rows, singles)
        self._shrink(rows[self._best.count[rows] == 1])
        rows, starts = rows[self._best.count[rows] > 1], self._bound.cells
        self._apply(rows[_differ(starts[rows], self._rows[rows]).any(axis=1)], starts, singles)
        # Real rows that have the answer show combinations that chance would not.
        donors = self._random.permutation(self._rows[self._best.count == 0])[:_DONORS]
        is_free = np.isin(np.arange(len(self._inputs)), self._free)
        self._apply(rows[self._best.count[rows] > 2], self._rows, np.where(is_free, donors, np.nan))
        for changes in (None, 2):
            self._shrink(rows[np.isfinite(self._best.count[rows])])
            rows = rows[self._best.count[rows] > 2]
            for part in np.split(rows, range(_ROWS_SEARCHED, len(rows), _ROWS_SEARCHED)):
                self._search(part, changes)
        self._shrink(rows[np.isfinite(self._best.count[rows])])

    def _search(self, rows: Indices, changes: int | None) -> None:
        """Search by trial for variants with fewer changes than the best, making so many or any number."""
        free = {self._inputs[place].name: self._inputs[place] for place in self._free}

        def change(name: str, values: Column) -> Column:
            return free[name].drawn(values, self._random)

        def distance(table: Table, origins: Indices) -> Floats:
            own, cells = rows[origins], self._rows[rows[origins]]
            cells[:, self._free] = np.column_stack([column.data for column in table.columns.values()])
            count, fewest = _differ(cells, self._rows[own]).sum(axis=1), self._best.count[own]
            self._offer(own, cells)
            # A row that has found nothing stays where it is.
            return np.where(self._best.count[own] < fewest, 0.0, 1.0 + count)

        if len(rows):
            columns = self._table(self._rows[rows]).columns
            find_rows(Table({name: columns[name] for name in free}, len(rows)), change, distance, changes)

    def _trial(self, values: dict[int, float]) -> Floats:
        """Make a trial: new values for some inputs, and NaN for those that stay."""
        return np.array([values.get(place, np.nan) for place in range(len(self._inputs))])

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
