"""Serving many probes with few rows, by first-fit packing.

A probe of one tree fixes one input and confines a few others. Every row runs through all of an ensemble's
trees, so probes that do not contradict each other can share a row.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain, pairwise
from typing import TypeAlias

import numpy as np

from treegen.analysis.solver.domains import Interval
from treegen.rules.ast.nodes import Value
from treegen.rules.runtime.table import Row

Probe: TypeAlias = Mapping[str, Value | Interval | None]
"""For each input that matters, its value, or an interval of numbers of which any will do."""

_OPEN_ROWS = 4096
"""Only so many of the latest rows are tried, which keeps the work linear."""


def pack(probes: Sequence[Probe], least_rows: int) -> list[Row]:
    """Return few rows that between them meet every probe, by first-fit packing.

    A probe of one tree fixes one input and confines a few others. Every row runs through all of an
    ensemble's trees, so probes that do not contradict each other can share a row. The first `least_rows`
    probes each start a row.
    """
    if len(probes) <= least_rows:
        return [_as_row(probe) for probe in probes]
    places: dict[str, int] = {}
    codes: dict[object, float] = {None: math.nan}
    inputs, intervals = [], []
    for probe in probes:
        for name, wanted in probe.items():
            inputs.append(places.setdefault(name, len(places)))
            point = wanted if isinstance(wanted, float | tuple) else codes.setdefault(wanted, len(codes))
            intervals.append(point if isinstance(point, tuple) else (point, point))
    # As ranks, a missing value is one more point, above all the numbers.
    values, ranks = np.unique(np.array(intervals, dtype=np.float64), return_inverse=True)
    top = len(values)
    ranks = ranks.reshape(-1, 2).astype(np.min_scalar_type(top))
    # Each input has two limits, which only rise: its lower bound, and its upper bound counted from the top.
    slots = np.add.outer(2 * np.array(inputs, dtype=np.intp), (0, 1)).ravel()
    least = np.column_stack([ranks[:, 0], top - ranks[:, 1]]).ravel()
    most = np.column_stack([ranks[:, 1], top - ranks[:, 0]]).reshape(-1, 1)
    limits = np.zeros((2 * len(places), len(probes)), dtype=ranks.dtype)

    rows: list[list[Probe]] = []
    ends = pairwise(accumulate((2 * len(probe) for probe in probes), initial=0))
    for probe, (start, stop) in zip(probes, ends, strict=True):
        own, row = slots[start:stop], len(rows)
        if row >= least_rows:
            first = max(0, row - _OPEN_ROWS)
            # The last candidate is a new row, which always fits.
            row = first + int((limits[own, first : row + 1] <= most[start:stop]).all(axis=0).argmax())
        if row == len(rows):
            rows.append([])
        held = limits[:, row]
        held[own] = np.maximum(held[own], least[start:stop])
        rows[row].append(probe)
    lows = values.take(limits[::2, : len(rows)].T).tolist()
    highs = values.take(top - limits[1::2, : len(rows)].T, mode="clip").tolist()
    packed = []
    for sharing, row_lows, row_highs in zip(rows, lows, highs, strict=True):
        allowed = dict(zip(places, zip(row_lows, row_highs, strict=True), strict=True))
        packed.append(_as_row(_merged(sharing, allowed)))
    return packed


def _merged(probes: list[Probe], intervals: Mapping[str, Interval]) -> Probe:
    """Merge probes: each input gets the value that one fixes, or else the interval that all allow."""
    fixed = {name: wanted for probe in probes for name, wanted in probe.items() if type(wanted) is not tuple}
    return {name: intervals[name] for name in dict.fromkeys(chain(*probes))} | fixed


def _as_row(probe: Probe) -> Row:
    """Turn a probe into a row. An interval gives one of its ends, which probes some threshold too."""
    return {
        name: next(filter(math.isfinite, wanted), 1.0) if isinstance(wanted, tuple) else wanted
        for name, wanted in probe.items()
    }
