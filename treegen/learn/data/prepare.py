"""From a table to a training set: the rows, features and declarations that a tree may use."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias

import numpy as np

from treegen.errors import LearnError, option, plural, warn
from treegen.learn.data.columns import encode_levels, is_identifier, read_categories
from treegen.learn.data.dataset import Dataset, Feature
from treegen.learn.data.orders import natural_sort_key, ranks_in, typed_order, with_order
from treegen.learn.data.target import (
    Costs,
    TargetColumn,
    check_weights,
    class_costs,
    encode_classes,
    final_weights,
    read_target,
    scale_numbers,
    weighting_of,
    weights_by_class,
    with_notes,
)
from treegen.learn.data.value_lists import TrainingReader, equality_values, read_input
from treegen.learn.segments import Array, weighted
from treegen.learn.settings import ResolvedParameters, Settings
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import names_read, strict_operands
from treegen.rules.ast.nodes import Input, Let, Node, Output, Program, Score, Setting, Value
from treegen.rules.ast.walk import hole_indices
from treegen.rules.constraints import SIGNS, Monotone
from treegen.rules.recipe import with_settings
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.runtime.evaluator import with_lets
from treegen.rules.runtime.table import Column, Table
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.parser import parse_let
from treegen.tables.frame import Frame

Completion: TypeAlias = Callable[
    [tuple[Input, ...], tuple[Let, ...], Mapping[str, Column], Collection[str]], Mapping[str, Column]
]
"""Extends the columns of a long table's first rows with the values that only other rows have.

It is given the inputs, the `let`s, the columns, and the names of those that are declared categorical.
"""
_MAX_WARNINGS = 10


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """A table made ready for learning, with the declarations that its rules will need.

    Its rows are numbered from 0 among those that have a target and some weight.
    """

    data: Dataset
    params: ResolvedParameters
    table: Table
    """The inputs and `let`s of those rows."""
    inputs: tuple[Input, ...]
    lets: tuple[Let, ...]
    output: Output
    declared: Program | None
    monotone: Monotone | None
    positions: Array
    """Where the rows stand in the table that was given."""

    @property
    def orders(self) -> list[Setting]:
        """The lines of a recipe for the features that have an order."""
        ranked = (feature for feature in self.data.features if feature.is_ranked)
        return [Setting("ordered", (feature.name,), feature.levels or ()) for feature in ranked]

    def with_costs(self, costs: Costs) -> "TrainingSet":
        """Return the same rows under other costs."""
        if costs == self.output.costs:
            return self
        data = self.data.with_costs(_costs_by_class(self.data.labels, costs))
        return replace(self, data=data, output=replace(self.output, costs=costs))

    def program(self, root: Node, scores: tuple[Score, ...] = ()) -> Program:
        """Return a program for these rules and new scores. It declares what they use, and all that was."""
        if self.declared is None:
            whole, kept = Program(self.inputs, (self.output,), root, self.lets), set()
        else:
            whole = replace(
                self.declared, inputs=self.inputs, lets=self.lets, outputs=(self.output,), root=root
            )
            kept = set(self.declared.kinds)
        whole = replace(whole, scores=(*whole.scores, *scores))
        kept |= queries.used_names(whole)
        inputs = tuple(known for known in self.inputs if known.name in kept)
        whole = replace(whole, inputs=inputs, lets=tuple(let for let in self.lets if let.name in kept))
        return with_settings(whole, self.orders)


def prepare(
    frame: Frame,
    target: str | TargetColumn,
    settings: Settings,
    declared: Program | None = None,
    row_weights: Array | None = None,
    completed: Completion | None = None,
    *,
    grows: bool | None = None,
) -> TrainingSet:
    """Read a table's target, weights and features.

    `declared` fixes the types of its names and supplies its `let`s. New categories extend its lists. The
    columns that it does not use are read only if the caller `grows` trees: by default, if it has a hole.
    """
    given_output = declared.output if declared else None
    if isinstance(target, str):
        target = read_target(frame, target, settings, given_output)
    taken = {target.name} if target.is_in_table else set()
    while not target.is_in_table and frame.has(target.name):
        target = target._replace(name=target.name + "_")
    params = settings.resolve(target.is_regression)
    weights = own_weights = _row_weights(frame, settings, row_weights, taken)
    if isinstance(settings.class_weight, dict):
        weights = weighted(weights_by_class(target, settings.class_weight), own_weights)
    positions = _usable_rows(frame, target, weights)
    rows = slice(None) if len(positions) == frame.size else positions

    targets = target.column.take(rows)
    labels: tuple[Value, ...]
    if target.is_regression:
        if len(infinite := np.flatnonzero(np.isinf(targets.data))):
            raise LearnError(
                f"{frame.place(int(positions[infinite[0]]), target.name)}: the target is infinite"
            )
        values, target_unit = scale_numbers(targets.data)
        labels = ()
        output = given_output or Output(target.name, "number")
    else:
        values, labels = encode_classes(target.name, targets, given_output)
        target_unit = 1.0
        output = given_output or Output(target.name, targets.kind, () if targets.kind != "boolean" else None)
        output = output if output.values is None else replace(output, values=labels)
        output = replace(output, costs=class_costs(settings, labels) or output.costs)
    balanced_by = values if settings.class_weight == "balanced" else None
    weights, weight_unit = final_weights(None if weights is None else weights[rows], balanced_by)

    if grows is None:
        grows = declared is None or bool(hole_indices(declared.root))
    reader = _FeatureReader(frame, settings, declared, taken, grows)
    table = Table(reader.columns, frame.size)
    if len(positions) < frame.size:
        table = table.take(positions)
    table = with_lets(_computable(reader.lets, table, declared), table)
    monotone = reader.constraints(settings, labels)
    weighting = weighting_of(
        None if own_weights is None else own_weights[rows],
        None if weights is None or settings.class_weight is None else weights * weight_unit,
        values,
        labels,
    )
    output = with_notes(output, weighting)
    features, matrix = reader.features(
        table, _signs(monotone, labels), params.break_ties_by == "name", completed
    )
    data = Dataset(
        features=features,
        size=len(values),
        labels=labels,
        costs=_costs_by_class(labels, output.costs),
        target_unit=target_unit,
        weight_unit=weight_unit,
        matrix=matrix,
        target=values,
        weights=weights,
    )
    return TrainingSet(
        data, params, table, reader.inputs_for(features), reader.lets, output, declared, monotone, positions
    )


def _costs_by_class(labels: tuple[Value, ...], costs: Costs) -> tuple[float, ...]:
    listed = dict(costs)
    return tuple(listed.get(label, 1.0) for label in labels) if costs else ()


def _signs(monotone: Monotone | None, labels: tuple[Value, ...]) -> dict[str, int]:
    """Return each constrained name's `Feature.direction`."""
    if monotone is None or len(labels) == 1:
        return {}
    flip = -1 if labels and labels[0] == monotone.positive else 1
    return {name: flip * SIGNS[direction] for name, direction in monotone.directions.items()}


def _row_weights(frame: Frame, settings: Settings, given: Array | None, taken: set[str]) -> Array | None:
    """Return the `given` weights times those of the weights column, whose name is added to `taken`."""
    if given is not None:
        check_weights(frame, given, None)
    if settings.weights is None:
        return given
    name = frame.find(settings.weights)
    if name in taken:
        raise LearnError(f"{format_name(name)} cannot be both the target and the weights")
    taken.add(name)
    weights = frame.column(name, "number").data
    check_weights(frame, weights, name)
    return weights if given is None else weights * given


def _usable_rows(frame: Frame, target: TargetColumn, weights: Array | None) -> Array:
    """Return the positions of the rows that have a target and some weight."""
    is_usable = ~np.isnan(target.column.data)
    name = format_name(target.name)
    if not frame.size:
        raise LearnError(f"{frame.origin} has no rows to learn from")
    if not is_usable.any():
        raise LearnError(f"{frame.origin}: {name} is missing in every row, so there is nothing to learn from")
    if not target.is_predicted and (skipped := frame.size - int(is_usable.sum())):
        warn(f"skipped {plural(skipped, 'row')} with no value for {name}")
    if weights is not None and not (is_usable := is_usable & (weights > 0)).any():
        raise LearnError(f"{frame.origin}: every weight is zero, so there is nothing to learn from")
    return np.flatnonzero(is_usable)


class _FeatureReader:
    """Reads the columns that splits may test: all but those ignored or `taken` as target or weights."""

    def __init__(
        self, frame: Frame, settings: Settings, declared: Program | None, taken: set[str], grows: bool
    ) -> None:
        self._frame = frame
        self._declared = {known.name: known for known in declared.inputs} if declared else {}
        self._own_names = {frame.find(name): name for name in self._declared if frame.has(name)}
        self._grows = grows
        self.lets = declared.lets if declared else ()
        self._ignored = self._named(settings.ignore)
        only = self._named(settings.only)
        if only:
            names = [*(self._own_names.get(title, title) for title in frame.names), *self._declared]
            self._ignored |= {*names, *(let.name for let in self.lets)} - only
        self._categorical = self._named(settings.categorical)
        self._unordered = frozenset(self._categorical)
        self._given_orders = {
            name: values
            for given, values in (settings.ordered or {}).items()
            for name in self._named([given])
        }
        if both := sorted(self._unordered.intersection(self._given_orders)):
            raise LearnError(
                f"{format_name(both[0])} is given to both {option('categorical')} and {option('ordered')}"
            )
        self._categorical |= self._given_orders.keys()
        self._categorical |= {name for name, known in self._declared.items() if known.values is not None}
        self._kept = self._named(settings.keep) | only | self._categorical | set(self._declared)
        for flag, allowed in (("keep", settings.keep), ("only", settings.only)):
            if both := sorted(self._named(settings.ignore) & self._named(allowed)):
                raise LearnError(
                    f"{format_name(both[0])} is given to both {option('ignore')} and {option(flag)}"
                )
        self.columns: dict[str, Column] = {}
        self._read_columns(declared, taken, settings.derive)
        sets = declared.sets if declared else ()
        for formula in settings.derive:
            self.lets = tuple(parse_let(formula, self.inputs_for(()), self.lets, sets))
            self._read_operands(self.lets)

    def _order_of(self, name: str, column: Column) -> tuple[Value, ...] | None:
        """Return a column's values from lowest to highest: as given, or as they are stored."""
        if name in self._given_orders:
            return typed_order(name, column, self._given_orders[name])
        if name in self._unordered:
            return None
        declared = self._declared.get(name)
        if declared is not None and declared.kind != "text" and declared.values is None:
            return None  # The rules take any number or date, in its own order.
        is_in_table = name in self.columns and self._frame.has(name)
        stored = self._frame.raw_column(name).cells.order() if is_in_table else []
        return typed_order(name, column, stored) if stored else None

    def _named(self, names: Iterable[str]) -> set[str]:
        """Return the rules' names for these columns or declared `let`s."""
        lets = {let.name for let in self.lets}
        found = ([name] if name in lets else self._frame.names_within(name) for name in names)
        return {self._own_names.get(name, name) for name in chain.from_iterable(found)}

    def constraints(self, settings: Settings, labels: tuple[Value, ...]) -> Monotone | None:
        if not settings.monotone:
            return None
        kinds = {known.name: known.kind for known in self.inputs_for(())}
        kinds |= {let.name: let.expression.kind for let in self.lets}
        directions: dict[str, str] = {}
        for given, direction in settings.monotone.items():
            title = given if given in kinds else self._frame.find(given)
            name = self._own_names.get(title, title)
            if directions.setdefault(name, direction) != direction:
                raise LearnError(f"{option('monotone')} names {format_name(name)} twice")
            if name not in kinds:
                kinds[name] = self._frame.column(name).kind
        kinds |= {name: "text" for name in self._categorical if kinds.get(name) != "boolean"}
        for name in directions:
            if name in self._given_orders or (
                name in self.columns and self._order_of(name, self.columns[name])
            ):
                kinds[name] = "number"
        return Monotone.of(directions, kinds, settings.positive, labels, LearnError)

    def _read_columns(self, declared: Program | None, taken: set[str], formulas: Sequence[str]) -> None:
        frame = self._frame
        computed = {let.name for let in self.lets}
        if declared is not None:
            computed.update(name for score in declared.scores for name in (score.name, *number_names(score)))
            # Read as `predict` reads them, so that each row reaches the same rule.
            self.columns.update(TrainingReader.for_program(declared).read(frame).columns)
            if not self._grows and not formulas:
                return  # Nothing will be grown, so the other columns do not matter.
            self._read_operands(self.lets)
        self._ignored |= {self._own_names.get(name, name) for name in taken}
        ordered: dict[str, Column] = {}
        others: list[str] = []
        for title in frame.names:
            name = self._own_names.get(title, title)
            is_operand = title not in taken and _is_named_in(name, formulas)
            if name in self.columns:
                ordered[name] = self.columns[name]
            elif name in computed or (name in self._ignored and not is_operand):
                continue
            elif name in self._declared:
                ordered[name] = read_input(frame, self._declared[name])
            elif name in self._categorical:
                ordered[name] = read_categories(frame, title)
            else:
                others.append(title)
        needed = [name for name in others if name in self._kept or _is_named_in(name, formulas)]
        ordered |= frame.features(others, needed)
        names = (self._own_names.get(title, title) for title in frame.names)
        # The inputs that the table has no column for come last.
        self.columns = {name: ordered[name] for name in names if name in ordered} | self.columns

    def _read_operands(self, lets: Iterable[Let]) -> None:
        for name in names_read(*(let.expression for let in lets)):
            if name in self._declared and name not in self.columns:
                self.columns[name] = read_input(self._frame, self._declared[name])

    def features(
        self, table: Table, signs: dict[str, int], by_name: bool, completed: Completion | None
    ) -> tuple[tuple[Feature, ...], Array]:
        """Choose the features, warn of the columns left out, and return the features with their matrix.

        Ties go to the first feature, so sorting `by_name` makes the tree independent of column order.
        """
        unnamed = {let.name for let in self.lets if let.anonymous or not names_read(let.expression)}
        names = [name for name in table.columns if name not in self._ignored and name not in unnamed]
        if by_name:
            names.sort(key=lambda name: (name not in self.columns, natural_sort_key(name)))
        matrix = np.empty((len(names), table.size))
        operands = _operands(self.lets)
        features: list[Feature] = []
        # Why each column that the user might expect to be used is left out.
        reasons = {
            name: f"it is computed from {format_name(source)}, so a split on it could break that constraint"
            for source in signs
            for name in queries.with_dependents(self.lets, [source]).intersection(names) - {source}
        }
        columns: Mapping[str, Column] = {name: table.columns[name] for name in names if name not in reasons}
        if completed is not None:
            columns = completed(self.inputs_for(()), self.lets, columns, self._categorical)
        for name, column in columns.items():
            if name not in self._kept and name not in operands and is_identifier(name, column):
                reasons[name] = f"it looks like an identifier; {option('keep')} uses it anyway"
                continue
            values, levels = column.data, self._order_of(name, column)
            is_ranked = levels is not None
            if levels is not None:
                values = ranks_in(name, column, levels)
            elif name not in signs and (column.kind in ("text", "boolean") or name in self._categorical):
                values, levels = encode_levels(name, column)
            matrix[len(features)] = values[: table.size]
            values = matrix[len(features)] if completed is None else values
            if np.isnan(values).all():
                reasons[name] = "it is empty"
            elif values.min() == values.max():
                continue  # No split can use it. With some missing values, those could tell something.
            else:
                has_missing = bool(np.isnan(values.min()))
                implies = operands.get(name, frozenset())
                direction = signs.get(name, 0)
                features.append(
                    Feature(name, column.kind, levels, has_missing, implies, direction, is_ranked)
                )
        left_out = [name for name in table.columns if name in reasons and self._grows]
        for name in left_out[:_MAX_WARNINGS]:
            warn(f"left out {format_name(name)}: {reasons[name]}")
        if len(left_out) > _MAX_WARNINGS:
            warn(f"left out {plural(len(left_out) - _MAX_WARNINGS, 'more column')} for such reasons")
        return tuple(features), matrix[: len(features)]

    def inputs_for(self, features: Sequence[Feature]) -> tuple[Input, ...]:
        """Declare every column as an input, and list the levels of those among `features`."""
        levels = {feature.name: feature.levels for feature in features if feature.kind != "boolean"}
        inputs, tested = dict(self._declared), equality_values(let.expression for let in self.lets)
        for name, column in self.columns.items():
            given = inputs.setdefault(name, Input(name, column.kind, levels.get(name)))
            if given.values is not None:
                # A formula may name a category that no row has.
                values = (*given.values, *(levels.get(name) or ()), *tested.get(name, ()))
                inputs[name] = replace(given, values=tuple(dict.fromkeys(values)))
        for feature in features:
            if feature.is_ranked and feature.levels and feature.name in inputs:
                inputs[feature.name] = with_order(inputs[feature.name], feature.levels)
        return tuple(inputs.values())


def _computable(lets: Sequence[Let], table: Table, declared: Program | None) -> list[Let]:
    """Return the `let`s that read neither a score nor an input that the rules do not need."""
    if declared is None:
        return list(lets)
    unread = (known.name for known in declared.inputs if known.name not in table.columns)
    lacking = queries.with_dependents(lets, [*unread, *queries.after_scores(declared)])
    return [let for let in lets if let.name not in lacking]


def _is_named_in(name: str, formulas: Iterable[str]) -> bool:
    return any(
        re.search(rf"(?<!\w)({re.escape(name)}|{re.escape(format_name(name))})(?!\w)", formula)
        for formula in formulas
    )


def _operands(lets: Iterable[Let]) -> dict[str, frozenset[str]]:
    """Return, for each `let`, every name without which it is missing."""
    operands: dict[str, frozenset[str]] = {}
    for let in lets:
        direct = frozenset(strict_operands(let.expression))
        operands[let.name] = direct.union(*(operands.get(name, ()) for name in direct))
    return operands
