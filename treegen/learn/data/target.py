"""The column to predict and the weights of the rows."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from treegen.errors import LearnError, option, plural, warn
from treegen.learn.data.columns import encode_levels, read_categories
from treegen.learn.data.value_lists import read_input
from treegen.learn.segments import Array
from treegen.learn.settings import Settings
from treegen.rules.ast.nodes import Input, Output, Value
from treegen.rules.notes import Weighting, is_weighting_note
from treegen.rules.options import find_label
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name, format_number
from treegen.tables.frame import Frame

Costs: TypeAlias = tuple[tuple[Value, float], ...]
"""What it costs to get a row of each class wrong, as an `Output` holds it."""

MAX_GUESSED_CLASSES = 20
_DOUBTFUL_COUNTS = range(3, 51)
"""So many distinct whole numbers may as well be the codes of classes as amounts."""
MAX_CLASSES = 1_000
_SMALLEST_RELATIVE_WEIGHT = 1e-100


class TargetColumn(NamedTuple):
    """The column to predict."""

    name: str
    column: Column
    is_regression: bool
    is_in_table: bool = True
    is_predicted: bool = False
    """Whether it holds another model's answers, where a missing one is no fault of the table."""


def read_target(frame: Frame, name: str, settings: Settings, declared: Output | None = None) -> TargetColumn:
    """Read the column to predict, and settle whether the task is regression."""
    name = frame.find(name)
    if declared is not None:
        column = read_input(frame, Input(name, declared.kind, declared.values))
        return TargetColumn(name, column, declared.is_regression)
    is_categorical = name in map(frame.find, settings.categorical)
    if settings.task == "regression" or (settings.task is None and settings.criterion == "squared-error"):
        column = frame.column(name)
        if column.kind != "number" or is_categorical:
            held = "categories" if is_categorical else f"{column.kind} values"
            raise LearnError(
                f"{frame.origin}: regression needs numbers, and {format_name(name)} holds {held}"
            )
        return TargetColumn(name, column, True)
    if settings.task == "classification" or is_categorical:
        return TargetColumn(name, read_categories(frame, name), False)
    column = frame.column(name)
    return TargetColumn(name, column, column.kind == "number" and _guess_regression(name, column.data))


def _guess_regression(name: str, values: Array) -> bool:
    """Tell whether numbers are amounts and not the codes of classes. Warn if that is doubtful."""
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    is_whole = bool(np.all(distinct == np.floor(distinct)))
    has_classes = is_whole and len(distinct) <= min(MAX_GUESSED_CLASSES, max(3, len(known) // 2))
    if is_whole and len(distinct) in _DOUBTFUL_COUNTS and (has_classes or len(known) >= 2 * len(distinct)):
        chosen, other = ("classification", "regression") if has_classes else ("regression", "classification")
        held = plural(len(distinct), "distinct whole number")
        advice = f"{option('task', other)} overrides that"
        warn(f"{format_name(name)} holds {held}, so this is {chosen}; {advice}")
    return not has_classes


def encode_classes(name: str, column: Column, declared: Output | None) -> tuple[Array, tuple[Value, ...]]:
    """Return each row's index into the labels, and the labels.

    Declared labels keep their order, and come first.
    """
    codes, found = encode_levels(name, column)
    if len(found) > MAX_CLASSES:
        raise LearnError(
            f"{format_name(name)} has {len(found):,} different values, and a tree can tell at most "
            f"{MAX_CLASSES:,} classes apart; check {option('target')}, "
            f"or pass {option('task', 'regression')} for numbers"
        )
    listed = declared.values if declared and declared.values else ()
    labels = tuple(dict.fromkeys((*listed, *found)))
    places = {label: place for place, label in enumerate(labels)}
    renumbered = np.array([places[label] for label in found], dtype=np.min_scalar_type(len(labels)))
    return renumbered.take(codes.astype(np.intp)), labels


def amounts_by_label(
    name: str, amounts: Mapping[Any, float], labels: tuple[Value, ...]
) -> dict[Value, float]:
    """Match the keys of the option `name` to the labels."""
    found = {find_label(name, given, labels, LearnError): amount for given, amount in amounts.items()}
    if len(found) < len(amounts):
        raise LearnError(f"{option(name)} names one label twice")
    return found


def weights_by_class(target: TargetColumn, weight_of: Mapping[Any, float]) -> Array:
    """Return each row's weight, which is that of its class."""
    codes, labels = encode_levels(target.name, target.column)
    given = amounts_by_label("class_weight", weight_of, labels) if labels else {}
    weights = np.array([*(given.get(label, 1.0) for label in labels), 1.0])
    return weights.take(np.fmin(codes, len(labels)).astype(np.intp))


def class_costs(settings: Settings, labels: tuple[Value, ...]) -> Costs:
    """Return the costs that the settings give, if any. A cutoff is the same as a pair of costs."""
    costs = amounts_by_label("costs", settings.costs or {}, labels)
    if settings.positive is not None:
        positive = find_label("positive", settings.positive, labels, LearnError)
        if settings.cutoff is not None:
            if len(labels) > 2:
                raise LearnError(
                    f"{option('cutoff')} needs two classes, and there are {len(labels)}; "
                    f"use {option('costs')}"
                )
            if len(settings.cutoff) > 1 and settings.actions is None:
                raise LearnError(
                    f"{len(settings.cutoff)} cut-offs need {option('actions')}, with a name for what to do "
                    "below, between and above them"
                )
            # Between actions, the costs only guide the pruning, and the middle cut-off does that best.
            return cutoff_costs(labels, positive, statistics.median_low(settings.cutoff))
    return tuple((label, costs[label]) for label in labels if label in costs)


def cutoff_costs(labels: tuple[Value, ...], positive: Value, cutoff: float) -> Costs:
    """Return the costs under which `positive` is the answer where its probability is above the cutoff."""
    return tuple(
        (label, float(1 - Decimal(repr(cutoff))) if label == positive else cutoff) for label in labels
    )


def with_notes(output: Output, weighting: Weighting) -> Output:
    """Note above the output how its counts are weighted, in place of earlier notes."""
    lines = [line for line in output.comments.above if not is_weighting_note(line)] + weighting.notes()
    return replace(output, comments=output.comments._replace(above=tuple(lines)))


def weighting_of(
    own: Array | None, final: Array | None, classes: Array, labels: Sequence[Value]
) -> Weighting:
    """Describe how the rows were weighted, from their `own` weights and those after class weights."""
    by_row = own is not None and bool((own != 1).any())
    if not labels or final is None:
        return Weighting(by_row)
    before, after = (np.bincount(classes, weights, len(labels)) for weights in (own, final))
    counted = np.flatnonzero(before).tolist()
    return Weighting(by_row, {labels[code]: float(after[code] / before[code]) for code in counted})


def scale_numbers(values: Array) -> tuple[Array, float]:
    """Divide the values by a power of two, and return that too.

    It loses nothing, and keeps their squares within range.
    """
    largest = float(np.abs(values).max())
    unit = 1.0 if 1e-30 < largest < 1e30 or not largest else math.ldexp(1, math.frexp(largest)[1] - 1)
    return values / unit, unit


def check_weights(frame: Frame, weights: Array, name: str | None) -> None:
    invalid = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(invalid):
        weight = float(weights[invalid[0]])
        found = "missing" if math.isnan(weight) else format_number(weight)
        raise LearnError(
            f"{frame.place(int(invalid[0]), name)}: a weight must be 0 or more and finite, not {found}"
        )


def final_weights(weights: Array | None, classes: Array | None) -> tuple[Array | None, float]:
    """Return the weights in a unit that makes their mean at least 1, and that unit.

    Given `classes`, each class gets the same total.
    """
    unit = 1.0
    if weights is not None:
        weights, unit = scale_numbers(weights)
        weights = np.maximum(weights, _SMALLEST_RELATIVE_WEIGHT * weights.max())
        if not math.isfinite(float(weights.sum()) * unit):
            raise LearnError("the weights add up to more than a number can hold; scale them down")
    if classes is not None:
        totals = np.bincount(classes, weights)
        factors = totals.sum() / np.count_nonzero(totals) / totals.take(classes)
        weights = factors if weights is None else weights * factors
    if weights is None or (unit == 1 and np.all(weights == 1)):
        return None, 1.0
    mean = float(weights.mean())
    return (weights / mean, unit * mean) if mean < 1 - 1e-9 else (weights, unit)
