"""Sending rows down a tree that tests one column, as a scorecard's do, faster than a `Router` alone."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Atom, Node
from treegen.rules.runtime.router import Router
from treegen.rules.runtime.table import Column, Floats, Indices, Table
from treegen.rules.value_sets import from_condition

_MAX_COMPARED = 40
"""With more limits than this, a binary search is quicker than comparing with each."""
_BLOCK_ROWS = 2**15


def route_column(root: Node, name: str, column: Column) -> Indices:
    """Return the terminal that each row reaches."""
    examples, cells = cells_of(queries.tests_in(root), column)
    return Router([root]).route_one(Table({name: examples}, len(examples.data))).take(cells)


def cells_of(tests: Iterable[Atom], column: Column) -> tuple[Column, Indices]:
    """Group the values that these tests treat alike. Return a value of each group, and each row's group."""
    if column.kind == "text":
        stored = np.append(np.arange(len(column.levels)), math.nan)
        cells = np.fmin(column.data, len(column.levels)).astype(np.intp)
    else:
        limits = np.unique([cut for test in tests for cut in from_condition(test).cuts])
        if column.kind != "number":
            limits = np.unique(np.floor(limits))
        stored, cells = np.append(limits, [math.inf, math.nan]), places_among(limits.tolist(), column.data)
    return Column(column.kind, stored, column.levels), cells


def places_among(limits: Sequence[float], stored: Floats) -> Indices:
    """Count the limits, which rise, that each value is above. A missing value comes after all others."""
    if len(limits) > _MAX_COMPARED:
        return np.searchsorted([*limits, math.inf], stored)
    places = np.empty(len(stored), np.intp)
    for start in range(0, len(stored), _BLOCK_ROWS):
        block = np.ascontiguousarray(stored[start : start + _BLOCK_ROWS])
        counts = np.isnan(block).view(np.uint8) * np.uint8(len(limits) + 1)
        for limit in limits:
            counts += (block > limit).view(np.uint8)
        places[start : start + _BLOCK_ROWS] = counts
    return places
