"""Preparing to learn: the first rows settle what each column is, and the database what all its rows hold."""

import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from treegen.database.counting import bad_weights, centre_of, is_bad_weight, value_counts
from treegen.database.learning.encoding import Aggregator
from treegen.database.learning.rows import DatabaseRows, TableEncoding
from treegen.database.relation import Relation, count_if
from treegen.emit.sql import DIALECTS
from treegen.emit.sql.names import SOURCE
from treegen.errors import LearnError, option, plural, warn
from treegen.learn.data.dataset import Feature
from treegen.learn.data.prepare import TrainingSet, prepare
from treegen.learn.data.target import MAX_CLASSES, amounts_by_label
from treegen.learn.segments import Array
from treegen.learn.settings import PRESETS, Settings
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name
from treegen.tables.cells import ObjectCells, joined
from treegen.tables.frame import Frame
from treegen.tables.options import ReadOptions

_MAX_LEVELS = 1_000
"""Beyond these, a column's rarer values count as one."""


def refuse_unsuited(rows: Relation, settings: Settings, options: ReadOptions) -> None:
    """Raise if the engine or a setting rules out learning in the database."""
    if rows.dialect.learning is None:
        able = ", ".join(dialect.title for dialect in DIALECTS.values() if dialect.learning)
        raise LearnError(
            f"{option('in_database', True)} runs on {able}; leave it out to read the rows into memory"
        )
    missing = settings.missing or PRESETS[settings.preset].missing
    unsuited = {
        option("algorithm", settings.preset): settings.preset in ("c45", "scorecard"),
        option("criterion", "gain-ratio"): settings.criterion == "gain-ratio",
        option("missing", settings.missing): missing != "learn",
        option("confidence"): settings.confidence is not None,
        option("prune", "error"): settings.pruning == "error",
        option("folds"): bool(settings.folds),
        option("jobs"): settings.jobs != 1,
        **{option(name): bool(getattr(options, name)) for name in ("na", "date_format", "types")},
    }
    for spelling, is_given in unsuited.items():
        if is_given:
            raise LearnError(
                f"{spelling} cannot work in a database; leave it out, or learn from the rows in memory"
            )


def training_rows(
    table: Relation,
    first: Frame,
    target: str,
    settings: Settings,
    declared: Program | None,
    say: Callable[[str], None] | None,
) -> DatabaseRows:
    """Prepare a table in a database for learning. `first` holds the table's first rows."""
    target = first.find(target)
    # An engine that cannot learn only counts, and then the rules declare every type.
    types = table.describe() if table.dialect.learning else {}
    kinds = {name: column_type.kind for name, column_type in types.items() if column_type.kind}
    kind = kinds[target] if declared is None else declared.output.kind
    weights = None if settings.weights is None else first.find(settings.weights)
    if weights is not None:
        first.column(weights, "number")
    weight = table.literal(1.0) if weights is None else table.read(weights, "number")
    rows, has_weights = _usable_rows(table, target, kind, weights, weight)

    raw = joined(list(rows.rows(limit=first.size)))
    is_regression = settings.task == "regression" if declared is None else declared.output.is_regression
    if not is_regression:
        found = list(value_counts(rows, {target: kind}, MAX_CLASSES + 1)[target])
        # The first rows are not learned from, so they may as well show every class.
        cells = ObjectCells([found[row % len(found)] for row in range(raw.size)])
        if len(found) > MAX_CLASSES and kind == "number" and settings.task is None and declared is None:
            settings = replace(settings, task="regression")
        columns = zip(raw.header, raw.columns, strict=True)
        raw = replace(raw, columns=[cells if name == target else own for name, own in columns])
    scan = _ColumnScan(rows)
    frame = Frame(raw, replace(first.options, types=kinds))
    training = scan.with_rare_levels(prepare(frame, target, settings, declared, completed=scan.completed))

    data, truth = training.data, rows.read(target, kind)
    factors = _class_weights(settings, data.labels)
    centre = centre_of(Column("number", data.target)) if data.is_regression else 0.0
    if data.is_regression:
        truth = f"{truth} / {rows.literal(data.target_unit)}"
    else:
        arms = (
            f"WHEN {truth} = {rows.literal(data.labels[code])} THEN {code}"
            for code in np.flatnonzero(factors)
        )
        truth = f"CASE {' '.join(arms)} END"
    rows = scan.rows.select({"_tg_y": truth, "_tg_w": weight}, kept=[f"{SOURCE}.*"])
    rows = rows if factors.all() else rows.where("_tg_y IS NOT NULL")
    is_weighted = has_weights or settings.class_weight is not None
    training = replace(training, data=replace(data, weights=np.ones(data.size) if is_weighted else None))
    columns_read = [
        _read(rows, scan.names.get(feature.name, feature.name), feature) for feature in data.features
    ]
    for feature in data.features:
        if feature.is_ranked:
            scan.extremes[feature.name] = np.arange(len(feature.levels or ()), dtype=float)
    aggregator = Aggregator(centre, factors, has_weights, data.is_regression)
    encoding = TableEncoding(columns_read, scan.truncated, scan.extremes, aggregator)
    return DatabaseRows.of(rows, training, encoding, settings.class_weight == "balanced", say)


def _read(rows: Relation, column: str, feature: Feature) -> str:
    """Return the SQL for a feature's value or, if its levels have an order, for its rank."""
    value = rows.read(column, feature.kind)
    if not feature.is_ranked:
        return value
    arms = (
        f"WHEN {value} = {rows.literal(level)} THEN {rows.literal(float(rank))}"
        for rank, level in enumerate(feature.levels or ())
    )
    return f"CASE {' '.join(arms)} END"


def _usable_rows(
    table: Relation, target: str, kind: Kind, weights: str | None, weight: str
) -> tuple[Relation, bool]:
    """Return the rows that have a target and some weight, and whether any weight is not 1."""
    truth, name = table.read(target, kind), format_name(target)
    is_usable = f"{truth} IS NOT NULL"
    if weights is not None:
        is_usable += f" AND {weight} > 0"
    is_infinite = f"ABS({truth}) > {table.literal(sys.float_info.max)}" if kind == "number" else "1 = 0"
    tests = [f"{truth} IS NOT NULL", is_usable, is_infinite, is_bad_weight(table, weight), f"{weight} <> 1"]
    counts = table.numbers([], ["COUNT(*)", *map(count_if, tests)])
    size, labelled, usable, infinite, bad, weighted = counts[:, 0]
    if bad:
        raise bad_weights(table, weights, bad)
    if not size:
        raise LearnError(f"{table.origin} has no rows to learn from")
    if not labelled:
        raise LearnError(f"{table.origin}: {name} is missing in every row, so there is nothing to learn from")
    if not usable:
        raise LearnError(f"{table.origin}: every weight is zero, so there is nothing to learn from")
    if infinite:
        raise LearnError(f"{table.origin}: the target {name} is infinite in {plural(int(infinite), 'row')}")
    if size > labelled:
        warn(f"skipped {plural(int(size - labelled), 'row')} with no value for {name}")
    return table.where(is_usable), bool(weighted)


def _class_weights(settings: Settings, labels: tuple[Value, ...]) -> Array:
    """Return the weight of each class, or a single 1 for regression."""
    given = settings.class_weight if isinstance(settings.class_weight, dict) else {}
    nonzero = {key: amount for key, amount in given.items() if amount}
    by_label = amounts_by_label("class_weight", nonzero, labels)
    for key in given.keys() - nonzero:
        # A class of no weight need not be among the labels.
        with suppress(LearnError):
            by_label |= amounts_by_label("class_weight", {key: 0.0}, labels)
    return np.array([by_label.get(label, 1.0) for label in labels] or [1.0])


class _ColumnScan:
    """Finds what the first rows lack of each column: other levels, its two ends, and missing values."""

    def __init__(self, rows: Relation) -> None:
        self.rows = rows
        """With a column for each `let`, under the name in `names`."""
        self.names: dict[str, str] = {}
        self.truncated: set[str] = set()
        """The features whose last level stands for all their rarer values."""
        self.extremes: dict[str, Array] = {}
        self._commonest: dict[str, list[Value]] = {}

    def completed(
        self,
        inputs: tuple[nodes.Input, ...],
        lets: tuple[nodes.Let, ...],
        columns: Mapping[str, Column],
        categorical: Collection[str],
    ) -> dict[str, Column]:
        """Return each column of the first rows, followed by the values that only other rows have."""
        self._add_lets(
            inputs,
            lets,
            [nodes.Reference(let.name, let.expression.kind) for let in lets if let.name in columns],
        )
        rows, stored = self.rows, {name: self.names.get(name, name) for name in columns}
        listed = {
            name
            for name, column in columns.items()
            if column.kind in ("text", "boolean") or name in categorical
        }
        counts = value_counts(
            rows, {stored[name]: columns[name].kind for name in sorted(listed)}, _MAX_LEVELS + 1
        )
        sums: dict[str, str] = {}
        kinds: dict[str, Kind] = {}
        for place, (name, column) in enumerate(columns.items()):
            read = rows.read(stored[name], column.kind)
            sums[f"_tg_missing_{place}"] = f"COUNT(*) - COUNT({read})"
            kinds[f"_tg_missing_{place}"] = "number"
            if name not in listed:
                for end in ("min", "max"):
                    sums[f"_tg_{end}_{place}"] = f"{end.upper()}({read})"
                    kinds[f"_tg_{end}_{place}"] = column.kind
        (found,) = rows.grouped([], sums).table(kinds).to_rows() if sums else [{}]
        completed = {}
        for place, (name, column) in enumerate(columns.items()):
            values: list[Value | None] = [found.get(f"_tg_{end}_{place}") for end in ("min", "max")]
            if name in listed:
                values = [*counts[stored[name]]]
                self._commonest[name] = [value for value, _ in counts[stored[name]].most_common()]
            self.extremes[name] = Column.from_values(column.kind, values).data
            own = column.to_values()
            more = sorted(set(values) - {None, *own}, key=str)
            if found[f"_tg_missing_{place}"]:
                more.append(None)
            completed[name] = _column(column.kind, own + more)
        return completed

    def _add_lets(
        self, inputs: tuple[nodes.Input, ...], lets: tuple[nodes.Let, ...], wanted: list[nodes.Reference]
    ) -> None:
        """Add a column to `rows` for each wanted `let`."""
        if wanted:
            leaves = tuple(map(nodes.ComputedLeaf, wanted))
            outputs = tuple(nodes.Output(f"{reference.name} ", reference.kind) for reference in wanted)
            program = Program(
                inputs, outputs, nodes.MultiLeaf(leaves) if len(leaves) > 1 else leaves[0], lets
            )
            self.rows, added = self.rows.scored(program, "let")
            self.names = dict(zip((reference.name for reference in wanted), added.predictions, strict=True))

    def with_rare_levels(self, training: TrainingSet) -> TrainingSet:
        """Cut each feature with too many levels to its commonest. Its input gains no list."""
        features: list[Feature] = []
        for feature in training.data.features:
            if feature.levels is not None and len(commonest := self._commonest[feature.name]) > _MAX_LEVELS:
                if feature.is_ranked:
                    name = format_name(feature.name)
                    raise LearnError(
                        f"{name} has over {_MAX_LEVELS:,} values, too many to order in a database"
                    )
                self.truncated.add(feature.name)
                # No rule names the last level, so its value does not matter.
                feature = replace(feature, levels=(*sorted(commonest[:_MAX_LEVELS]), commonest[-1]))
            features.append(feature)
        declared = {given.name: given for given in training.declared.inputs} if training.declared else {}
        inputs = tuple(
            declared.get(given.name, replace(given, values=None)) if given.name in self.truncated else given
            for given in training.inputs
        )
        return replace(training, data=replace(training.data, features=tuple(features)), inputs=inputs)


def _column(kind: Kind, values: list[Value | None]) -> Column:
    """Make a column with its text levels in order, as a table's reader gives them."""
    if kind != "text":
        return Column.from_values(kind, values)
    levels = sorted({str(value) for value in values if value is not None})
    return Column.from_values(kind, [*levels, *values]).take(slice(len(levels), None))
