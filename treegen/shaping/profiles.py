"""The rows and their rate along one column at a node, and the short thresholds between its values."""

import datetime
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from treegen.errors import TreegenError
from treegen.learn.data.orders import natural_sort_key
from treegen.learn.linked_tree import shortest
from treegen.learn.segments import Array
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.recipe import order_of
from treegen.rules.runtime.one_column import places_among
from treegen.rules.runtime.table import Column, Floats, to_number
from treegen.rules.syntax.literals import format_name, plain_value
from treegen.shaping.columns import ColumnRows, declaring, rows_along
from treegen.shaping.cut_conditions import NoCutError, has_thresholds
from treegen.shaping.cuts import cut_at
from treegen.shaping.samples import Figures
from treegen.shaping.sides import typed_value
from treegen.shaping.workbench import Workbench

MAX_BINS = 30
MAX_CATEGORIES = 200
_SAMPLE = 8_192
"""So many of a node's values place its bins. All its rows are then counted into them."""
_SNAP_SHARE = 1 / 200
"""A snapped threshold passes at most about this share of the rows, and of their range."""


@dataclass(frozen=True)
class Bin:
    """The rows with one category, or with numbers or dates in one range."""

    low: Value | None
    """The category, or the least training value in the range. None for missing values and for `others`."""
    high: Value | None
    training: Figures
    holdout: Figures | None
    """A holdout value between two ranges counts in the upper one, and one beyond them all in the nearest."""


@dataclass(frozen=True)
class Profile:
    """A node's rows along one column. The rates are all of one class, which `training.label` names."""

    column: str
    kind: Kind
    has_ranges: bool
    """Whether the bins are ranges of numbers or dates, and not categories."""
    is_ordered: bool
    """Whether the bins are in the column's own order. Otherwise their rate rises, or else their rows fall."""
    bins: tuple[Bin, ...]
    missing: Bin
    others: Bin | None
    """The rarest categories together, if there are too many to list."""
    other_categories: int
    training: Figures
    holdout: Figures | None


class _Groups(NamedTuple):
    """The group of each training row and of each holdout row. The last group is of the missing values."""

    training: Array
    holdout: Array | None
    size: int


def profile(
    bench: Workbench, program: Program, node: str | None, column: str, *, containing: str = ""
) -> Profile:
    """Count a node's rows along a column. With no node, count every row, as a scorecard's bands do.

    Of very many categories the commonest are listed, or those `containing` a text, in any letter case.
    """
    training, holdout = rows_along(bench, program, node, column)
    extended = declaring(bench, program, column)
    if _has_ranges(extended, node, column):
        return _of_ranges(column, training, holdout)
    order = (False, True) if training.column.kind == "boolean" else order_of(extended, column)
    return _of_categories(column, training, holdout, order, containing)


def _has_ranges(program: Program, node: str | None, column: str) -> bool:
    """Tell whether to count a column in ranges. Where the node is cut on it, the two agree."""
    if node is None:
        trees = (tree for score in program.scores for tree in queries.characteristics(score).get(column, ()))
        return has_thresholds(
            program, column, [test for tree in trees for test in queries.tests_in(tree.root)]
        )
    with suppress(NoCutError):
        if (cut := cut_at(program, node)).column == column:
            return cut.has_thresholds
    return has_thresholds(program, column, ())


def snap(bench: Workbench, program: Program, node: str | None, column: str, position: object) -> Value:
    """Return a short number or a date near a dragged position, with some of the node's values on each side.

    For dates the position may also be a day's ordinal, with any fraction.
    """
    values = rows_along(bench, program, node, column)[0].column
    if values.kind not in ("number", "date"):
        raise TreegenError(f"{format_name(column)} holds categories, which have no thresholds")
    is_number = isinstance(position, int | float) and not isinstance(position, bool)
    wanted = to_number(typed_value(position, "number" if is_number else values.kind, column))
    stored = values.data[np.isfinite(values.data)]
    if not len(stored) or (least := float(stored.min())) == (greatest := float(stored.max())):
        raise TreegenError(f"{format_name(column)} has no two values here to put a threshold between")
    wanted = min(max(wanted, least), math.nextafter(greatest, -math.inf))
    is_above = stored > wanted
    low = float(np.where(is_above, least, stored).max())
    high = float(np.where(is_above, stored, greatest).min())
    if values.kind == "date":
        return datetime.date.fromordinal(math.floor(wanted))
    # Where values lie close together, a short number may pass a few of them.
    sample = np.sort(_sampled(stored))
    at, passed = int(sample.searchsorted(wanted, "right")), int(len(sample) * _SNAP_SHARE)
    reach = greatest * _SNAP_SHARE - least * _SNAP_SHARE
    lower = min(low, max(float(sample[max(at - 1 - passed, 0)]), wanted - reach))
    upper = max(high, min(float(sample[min(at + passed, len(sample) - 1)]), wanted + reach))
    margin = high / 4 - low / 4
    short = shortest(lower + margin, upper - margin, low / 2 + high / 2)
    return short + 0.0 if least <= short < greatest else low


def _sampled(stored: Floats) -> Floats:
    """Take some values at fixed random places, since a regular step could fall in with a table's own."""
    if len(stored) <= _SAMPLE:
        return stored
    return stored.take(np.random.default_rng(0).integers(len(stored), size=_SAMPLE))


def _limits(stored: Floats) -> list[float]:
    """Return the highest value of each bin but the last, for bins of about equal numbers of rows."""
    sample = _sampled(stored)
    if 2 * np.isnan(sample).sum() > len(sample):
        sample = _sampled(stored[~np.isnan(stored)])
    values, counts = np.unique(sample[~np.isnan(sample)], return_counts=True)
    if len(values) < MAX_BINS:
        return [float(value) for value in values]
    # A value takes the bin of its middle row, which gives a very common one a bin of its own.
    bins = ((counts.cumsum() - counts / 2) / counts.sum() * MAX_BINS).astype(np.intp)
    return [float(value) for value in values[np.flatnonzero(np.diff(bins))]]


def _of_ranges(name: str, training: ColumnRows, holdout: ColumnRows | None) -> Profile:
    column, limits = training.column, _limits(training.column.data)
    places = places_among(limits, column.data)
    lows, highs = np.full(len(limits) + 2, math.inf), np.full(len(limits) + 2, -math.inf)
    with np.errstate(invalid="ignore"):
        np.minimum.at(lows, places, column.data)
        np.maximum.at(highs, places, column.data)
    if limits and lows[-2] > highs[-2]:
        # Nothing is above the last limit, so the missing values move down into that place.
        limits, places = limits[:-1], np.minimum(places, len(limits))
    held = None if holdout is None else places_among(limits, holdout.column.data)
    *bins, missing, whole = _bins(training, holdout, _Groups(places, held, len(limits) + 2))
    ranges = tuple(
        replace(found, low=column.value_of(low), high=column.value_of(high))
        for found, low, high in zip(bins, lows.tolist(), highs.tolist(), strict=False)
        if found.training.rows
    )
    return Profile(name, column.kind, True, True, ranges, missing, None, 0, whole.training, whole.holdout)


def _of_categories(
    name: str,
    training: ColumnRows,
    holdout: ColumnRows | None,
    order: Sequence[Value] | None,
    containing: str,
) -> Profile:
    tables = [_categories(rows.column) for rows in (training, holdout) if rows is not None]
    sizes: dict[Value, int] = {}
    for table, (values, places) in enumerate(tables):
        for value, size in zip(values, np.bincount(places, minlength=len(values)).tolist(), strict=False):
            if size:
                sizes.setdefault(value, 0 if table else size)
    wanted = [value for value in sizes if str(containing).casefold() in plain_value(value).casefold()]
    shown = sorted(wanted, key=lambda value: -sizes[value])[:MAX_CATEGORIES]
    group_of = {value: group for group, value in enumerate(shown)}
    own, *held = (
        np.array([*(group_of.get(value, len(shown)) for value in values), len(shown) + 1]).take(places)
        for values, places in tables
    )
    groups = _Groups(own, held[0] if held else None, len(shown) + 2)
    *counted, others, missing, whole = _bins(training, holdout, groups)
    ranks = {value: rank for rank, value in enumerate(order or ())}

    def rank(found: Bin) -> tuple[object, ...]:
        assert found.low is not None
        rate, spelling = found.training.rate, natural_sort_key(plain_value(found.low))
        if order is not None:
            return ranks.get(found.low, len(ranks)), spelling if isinstance(found.low, str) else found.low
        return math.inf if math.isnan(rate) else rate, -found.training.rows, spelling

    bins = (replace(found, low=value, high=value) for found, value in zip(counted, shown, strict=True))
    hidden = len(sizes) - len(shown)
    return Profile(
        column=name,
        kind=training.column.kind,
        has_ranges=False,
        is_ordered=order is not None,
        bins=tuple(sorted(bins, key=rank)),
        missing=missing,
        others=others if hidden else None,
        other_categories=hidden,
        training=whole.training,
        holdout=whole.holdout,
    )


def _categories(column: Column) -> tuple[list[Value], Array]:
    """Return a column's categories, and each row's index among them. A missing value comes after them."""
    if column.kind in ("text", "boolean"):
        values: list[Value] = [*column.levels] if column.kind == "text" else [False, True]
        return values, np.fmin(column.data, len(values)).astype(np.intp)
    # Codes are few, so a sample finds most of them, and no more than the rest is sorted.
    stored = np.unique(_sampled(column.data))
    stored = np.union1d(stored, column.data[~np.isin(column.data, stored)])
    stored = stored[~np.isnan(stored)]
    found = (column.value_of(code) for code in stored.tolist())
    places = np.minimum(places_among(stored.tolist(), column.data), len(stored))
    return [value for value in found if value is not None], places


def _bins(training: ColumnRows, holdout: ColumnRows | None, groups: _Groups) -> list[Bin]:
    """Return a bin for each group, and lastly one of all the rows."""
    own = training.figures(training.tally(groups.training, groups.size))
    if holdout is None or groups.holdout is None:
        return [Bin(None, None, figures, None) for figures in own]
    held = holdout.figures(holdout.tally(groups.holdout, groups.size), own[-1].label)
    return [Bin(None, None, *pair) for pair in zip(own, held, strict=True)]
