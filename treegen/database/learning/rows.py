"""Training rows in a database: their sums, a sample of them, and the tree that grows on them."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from treegen.database.counting import value_counts
from treegen.database.learning.binning import stored_codes
from treegen.database.learning.encoding import (
    MAX_BINS,
    Aggregator,
    Coding,
    GroupSums,
    with_short_thresholds,
)
from treegen.database.learning.grower import CodedTable, DatabaseGrower
from treegen.database.relation import Relation
from treegen.errors import LearnError, option, plural
from treegen.learn.data.dataset import Dataset, DatasetInfo
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.target import with_notes
from treegen.learn.data.value_lists import MAX_LISTED
from treegen.learn.learner import LearnedRules, Learner, MemoryRows, Progress, PrunedTree
from treegen.learn.segments import Array
from treegen.learn.splitters.criteria import criterion_named
from treegen.learn.to_rules import root_leaf
from treegen.learn.validation import Validation
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Kind, Leaf, Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.notes import Weighting
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name

SMALLEST_SAMPLE = 10_000
"""A table of no more rows is its own sample, and is learned from in memory."""
_LARGEST_SAMPLE = 100_000
_HELD_OUT = 0.2


class TableEncoding(NamedTuple):
    """How the table's columns become features and sums in SQL."""

    columns: Sequence[str]
    """The SQL that reads each feature."""
    truncated: Collection[str]
    """The features whose last level stands for all their rarer values."""
    extremes: dict[str, Array]
    """The least and greatest value of each ordered feature."""
    aggregator: Aggregator


@dataclass(frozen=True, eq=False)
class DatabaseRows:
    """`TrainingRows` in a database."""

    rows: Relation
    """The table's columns, with _tg_y, the class or number to predict, and _tg_w, the row's own weight."""
    training: TrainingSet
    encoding: TableEncoding
    totals: GroupSums
    """By class."""
    say: Callable[[str], None]

    @classmethod
    def of(
        cls,
        rows: Relation,
        training: TrainingSet,
        encoding: TableEncoding,
        is_balanced: bool,
        say: Callable[[str], None] | None,
    ) -> "DatabaseRows":
        """Count the rows by class, and settle their weights as `final_weights` does in memory."""
        aggregator = encoding.aggregator
        totals = aggregator.count(rows, "0" if aggregator.is_regression else "_tg_y")
        weight, scale = totals.sums[1], np.ones(aggregator.classes)
        if is_balanced:
            scale[totals.keys] = weight.mean() / weight
        unit = (
            min(float(weight.sum() / totals.sums[0].sum()), 1.0) if training.data.weights is not None else 1.0
        )
        totals.sums[1:] *= scale[totals.keys] / unit
        encoding = encoding._replace(
            aggregator=replace(aggregator, factors=aggregator.factors * scale / unit)
        )
        factors = zip(training.data.labels, (aggregator.factors * scale).tolist(), strict=False)
        weighting = Weighting(aggregator.has_weights, {label: factor for label, factor in factors if factor})
        training = replace(
            training,
            data=replace(training.data, weight_unit=unit),
            output=with_notes(training.output, weighting),
        )
        return cls(rows, training, encoding, totals, say or (lambda message: None))

    @property
    def size(self) -> int:
        return int(self.totals.sums[0].sum())

    def with_training(self, training: TrainingSet) -> "DatabaseRows":
        return replace(self, training=training)

    def leaf(self) -> Leaf:
        data, params = self.training.data, self.training.params
        criterion = criterion_named(params.criterion, data.size)
        summary = self.encoding.aggregator.summary(self.totals, 1, data, criterion)
        return root_leaf(summary, data, params.mean_digits)

    def by_terminal(self, program: Program) -> list["DatabaseRows"]:
        aggregator = self.encoding.aggregator
        routed, added = self.rows.scored(queries.routing(program), "route")
        cells = aggregator.count(routed, aggregator.key(added.rule))
        if cells.sums[0].sum() != self.size:
            raise self.rows.changed()
        reached, classes = np.divmod(cells.keys, aggregator.classes)
        return [
            replace(
                self,
                rows=routed.where(f"{added.rule} = {index}"),
                totals=GroupSums(classes, cells.sums).take(reached == index),
            )
            for index, _ in enumerate(terminals(program.root))
        ]

    def value_counts(self, inputs: Sequence[Input]) -> dict[str, Counter[Value]]:
        return value_counts(self.rows, {declared.name: declared.kind for declared in inputs}, MAX_LISTED + 1)

    def learn(self, progress: Progress | None = None, present: frozenset[str] = frozenset()) -> LearnedRules:
        data, params = self.training.data, with_short_thresholds(self.training.params)
        if params.max_leaves:
            # The scores of larger trees are not worth the scans of their deeper levels.
            params = replace(params, scores_other_sizes=False)
        if params.categories == "multiway" and (many := sorted(self.encoding.truncated)):
            raise LearnError(
                f"{format_name(many[0])} has too many values to give each a branch in a database; "
                f"pass {option('ignore', many[0])} or {option('categories', 'subset')}"
            )
        rows = self._numbered()
        sample = self._sample(rows)
        if self.size <= SMALLEST_SAMPLE and not self.encoding.truncated:
            self.say(f"The sample holds all {plural(self.size, 'row')}, so the thresholds need no bins.")
            return MemoryRows.of(replace(self.training, data=sample)).learn(progress, present)
        codings = [
            Coding.of_sample(sample, place, self.encoding.extremes[feature.name], params)
            if feature.levels is None or feature.is_ranked
            else Coding.of_levels(feature.levels, feature.name in self.encoding.truncated)
            for place, feature in enumerate(data.features)
        ]
        shared = {field.name: getattr(data, field.name) for field in fields(DatasetInfo)}
        info = replace(DatasetInfo(**shared), size=self.size)
        shuffled = np.argsort(np.random.PCG64(params.seed).random_raw(sample.size), kind="stable")
        validation = Validation.holdout(shuffled[: int(self.size * _HELD_OUT)], params)
        with stored_codes(rows, codings, self.encoding.aggregator.carried) as codes:
            table = CodedTable(codes, codings, self.encoding.aggregator, info, self.totals, self.say)
            grower = DatabaseGrower(table, params, sample)
            tree, score = Learner(sample, params, grower, validation).pruned_tree()
        grower.warn_of_depth(tree)
        training = replace(self.training, params=params)
        learned = PrunedTree(tree, training, present, params.max_leaves).rules(score)
        self.say(
            f"Thresholds come from at most {MAX_BINS} bins a column, "
            f"set on a sample of {plural(sample.size, 'row')}. The counts in the rules are exact."
        )
        return learned

    def _numbered(self) -> Relation:
        """Select each feature as _tg_xN: its text, or the number that a `Column` stores."""
        dialect = self.rows.dialect
        assert dialect.learning is not None
        forms = {"date": dialect.learning.ordinal, "boolean": "CAST({0} AS INTEGER)"}
        features, columns = self.training.data.features, {}
        for place, (feature, sql) in enumerate(zip(features, self.encoding.columns, strict=True)):
            if feature.kind in forms and not feature.is_ranked:
                sql = dialect.as_double.format(forms[feature.kind].format(sql))
            columns[f"_tg_x{place}"] = sql
        return self.rows.select(columns, kept=["_tg_y", "_tg_w"])

    def _sample(self, rows: Relation) -> Dataset:
        """Draw rows at random: the same each time, as long as the engine keeps the table's order."""
        data, aggregator, learning = self.training.data, self.encoding.aggregator, rows.dialect.learning
        assert learning is not None
        wanted = min(max(self.size * _HELD_OUT, SMALLEST_SAMPLE), _LARGEST_SAMPLE)
        if wanted < self.size:
            seed = self.training.params.seed % 2**31
            if learning.seeding:
                rows.execute(learning.seeding.format(seed=seed))
            rows = rows.select({"_tg_chance": learning.chance.format(seed=seed)}, kept=["*"])
            rows = rows.where(f"_tg_chance < {rows.literal(wanted / self.size)}")
        kinds: dict[str, Kind] = {
            f"_tg_x{place}": "text" if feature.kind == "text" and not feature.is_ranked else "number"
            for place, feature in enumerate(data.features)
        }
        table = rows.select({}, f"LIMIT {2 * _LARGEST_SAMPLE}", ["*"]).table(
            kinds | {"_tg_y": "number", "_tg_w": "number"}
        )
        *columns, truth, weight = table.columns.values()
        is_incomplete = wanted >= self.size and table.size != self.size
        if is_incomplete or np.isnan(truth.data).any():
            raise rows.changed()
        matrix = np.empty((len(columns), table.size))
        for row, feature, column in zip(matrix, data.features, columns, strict=True):
            if feature.levels is None or feature.is_ranked:
                row[:] = column.data
            else:
                has_rest = feature.name in self.encoding.truncated
                row[:] = self._levels(column, Coding.of_levels(feature.levels, has_rest))
        target = truth.data if data.is_regression else truth.data.astype(np.intp)
        factors = aggregator.factors if data.is_regression else aggregator.factors[target.astype(np.intp)]
        weights = None if data.weights is None else weight.data * factors
        return replace(data, size=table.size, matrix=matrix, target=target, weights=weights)

    def _levels(self, column: Column, coding: Coding) -> Array:
        """Return each value's index among the levels, with NaN for missing."""
        places, is_missing = column.places_in(coding.levels or ()), np.isnan(column.data)
        if not coding.has_rest and (places[~is_missing] < 0).any():
            raise self.rows.changed()
        return np.where(is_missing, np.nan, np.where(places < 0, coding.missing - 1, places))
