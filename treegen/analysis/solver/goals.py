"""Aiming the search by trial at boxes, for the values of ensembles and whatever else the prover leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.analysis.solver.axes import MISSING_BIT, Axis, Interval, OrderedAxis
from treegen.analysis.solver.formulas import Box
from treegen.analysis.solver.regions import Space
from treegen.analysis.solver.sampling import Sampler, find_rows, in_round_numbers
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import all_of
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Floats, Indices, Row, Table

_MAX_GOALS = 200
_FAR = 1e6
"""How far a value is from a set of another sort, such as a missing one from numbers."""


class Goal(NamedTuple):
    """A request for a row in the box, whose numbers are as `near` as can be to some intervals."""

    box: Box
    start: Row
    near: Mapping[str, Interval]


class NearestRow(NamedTuple):
    """The nearest row that was found, and whether it meets its goal."""

    row: Row
    is_met: bool


def nearest_rows(
    space: Space, sampler: Sampler, goals: Sequence[Goal], is_for_reading: bool
) -> list[NearestRow]:
    """Search for a row that meets each goal. Past a limit, goals get just their start.

    A row that `is_for_reading` gets numbers as round as its goal allows.
    """
    taken = goals[:_MAX_GOALS]
    names = dict.fromkeys(axis.name for goal in taken for axis in goal.box)
    evaluator = evaluator_of(space, list(names))
    inputs = {declared.name for declared in space.program.inputs}

    def distance(rows: Table, origins: Indices) -> Floats:
        columns, distances = evaluator.run(rows).calculator.columns, np.zeros(rows.size)
        for origin in np.unique(origins).tolist():
            own, goal = np.flatnonzero(origins == origin), taken[origin]
            for axis, mask in goal.box.items():
                gaps = _distance_to_set(columns[axis.name].take(own), axis, mask)
                # The start has every input in place, and no other number makes up for losing that.
                distances[own] += np.where(
                    gaps > 0, np.inf if axis.name in inputs else 1 + np.fmin(gaps, 1e300), 0
                )
            for name, interval in goal.near.items():
                distances[own] += _distance_to_intervals(columns[name].data[own], [interval])
        return distances

    rows, distances = find_rows(sampler.complete([goal.start for goal in taken]), sampler.change, distance)
    if is_for_reading:
        rows = in_round_numbers(rows, distance)
    found = list(map(NearestRow, rows.to_rows(), (distances == 0).tolist()))
    return found + [NearestRow(goal.start, is_met=False) for goal in goals[_MAX_GOALS:]]


def evaluator_of(space: Space, names: list[str]) -> Evaluator:
    """Return an evaluator whose calculator gets a column for each of these names."""
    branches = (
        nodes.Branch(all_of(map(nodes.IsMissing, names)), nodes.Leaf(0.0)),
        nodes.Branch(None, nodes.Leaf(0.0)),
    )
    lets = (*space.program.lets, *space.questions.values())
    outputs = (nodes.Output("", "number"),)
    return Evaluator(replace(space.program, root=nodes.Decision(branches), outputs=outputs, lets=lets))


def _distance_to_set(column: Column, axis: Axis, mask: int) -> Floats:
    if isinstance(axis, OrderedAxis):
        distances = _distance_to_intervals(column.data, axis.intervals(mask))
        return np.where(np.isnan(column.data) & bool(mask & MISSING_BIT), 0.0, distances)
    values, places = column.distinct()
    return np.array([0.0 if axis.cell(value) & mask else _FAR for value in values])[places]


def _distance_to_intervals(numbers: Floats, intervals: Sequence[Interval]) -> Floats:
    nearest = np.full(len(numbers), np.inf)
    with np.errstate(all="ignore"):
        for low, high in intervals:
            is_inside = (low <= numbers) & (numbers <= high)
            nearest = np.fmin(nearest, np.where(is_inside, 0.0, np.maximum(low - numbers, numbers - high)))
    return np.where(np.isfinite(nearest), nearest, _FAR)
