"""Counting a table's inputs batch by batch: by value, by bin, and by the bands of any scorecards."""

from collections import Counter
from dataclasses import replace
from typing import IO

import numpy as np

from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Floats, Table
from treegen.scoring.bands import numbered_bands
from treegen.scoring.deciles import Histogram, SortedRuns, bin_numbers
from treegen.scoring.summary import (
    MAX_VALUES,
    Binning,
    ClassGroups,
    InputCounts,
    NumberGroups,
    Summary,
    is_ordered,
)


class InputCounter:
    """Adds up what `drift` and `report` need beyond the rules. A baseline's numbers wait in `spool`."""

    def __init__(self, program: Program, binning: Binning, spool: IO[bytes]) -> None:
        self._inputs, self._cuts = queries.used_inputs(program), binning.cuts
        self._counts = {declared.name: InputCounts() for declared in self._inputs}
        self._runs = SortedRuns(spool)
        self._bins = {name: np.zeros(len(cuts) + 1) for name, cuts in (self._cuts or {}).items()}
        bands = numbered_bands(program)
        self._numbering = Evaluator(bands.numbering(program)) if bands.tables else None
        self._bands: ClassGroups | NumberGroups | None = None
        self._norm = 0.0
        """The root of the sum of the squared weights."""

    def add(self, table: Table, rows: ClassGroups | NumberGroups) -> None:
        """Count a batch. `rows` has a group for each of its rows."""
        self._norm = float(np.hypot.reduce(rows.weight, initial=self._norm))
        for declared in self._inputs:
            name, column, counts = declared.name, table.columns[declared.name], self._counts[declared.name]
            is_missing = np.isnan(column.data)
            counts = replace(
                counts,
                missing=counts.missing + int(is_missing.sum()),
                missing_weight=counts.missing_weight + float(rows.weight[is_missing].sum()),
            )
            if is_ordered(declared):
                self._add_ordered(name, column.data[~is_missing], rows.weight[~is_missing])
            else:
                counts = _with_values(counts, declared.values, column, rows.weight)
            self._counts[name] = counts
        if self._numbering is not None:
            self._add_bands(self._numbering, table, rows.without_predictions())

    def _add_ordered(self, name: str, values: Floats, weights: Floats) -> None:
        if self._cuts is None:
            self._runs.add(name, values, weights)
        elif name in self._cuts:
            bins = self._bins[name]
            bins += np.bincount(bin_numbers(values, self._cuts[name]), weights, len(bins))

    def _add_bands(self, numbering: Evaluator, table: Table, rows: ClassGroups | NumberGroups) -> None:
        columns = numbering.run(table).calculator.columns
        parts = [
            replace(rows, rule=columns[output.name].data.astype(np.intp)).merged()
            for output in numbering.program.outputs
        ]
        if self._bands is not None:
            parts.append(self._bands)
        self._bands = type(rows).joined(parts).merged()  # type: ignore[arg-type]

    def added_to(self, summary: Summary) -> Summary:
        counts = dict(self._counts)
        for name in (declared.name for declared in self._inputs if is_ordered(declared)):
            if self._cuts is None:
                counts[name] = replace(counts[name], histogram=self._runs.histogram(name))
            elif name in self._cuts:
                histogram = Histogram(self._cuts[name], self._bins[name].tolist())
                counts[name] = replace(counts[name], histogram=histogram)
        return replace(summary, inputs=counts, bands=self._bands, weight_norm=self._norm)


def _with_values(
    counts: InputCounts, listed: tuple[Value, ...] | None, column: Column, weight: Floats
) -> InputCounts:
    """Add a batch's column to the counts of its values."""
    values, places = column.distinct()
    sizes, totals = (np.bincount(places, each, len(values)).tolist() for each in (None, weight))
    found: Counter[Value] = Counter()
    weights = dict(counts.weights)
    for value, rows, total in zip(values, sizes, totals, strict=True):
        if rows and value is not None:
            found[value] = rows
            weights[value] = weights.get(value, 0.0) + total
    known = set(listed or found)
    unlisted = sum(rows for value, rows in found.items() if value not in known)
    found += counts.values
    kept = Counter(dict(found.most_common(MAX_VALUES)))
    return replace(
        counts,
        unlisted=counts.unlisted + unlisted,
        values=kept,
        weights={value: weights[value] for value in kept},
        is_whole=counts.is_whole and len(kept) == len(found),
    )
