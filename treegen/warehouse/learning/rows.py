"""Training rows in a database: their sums, a sample of them, and the tree that grows on them."""

import secrets
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from treegen.errors import LearnError, TreegenError, option, plural
from treegen.learn.data.dataset import Dataset, DatasetInfo
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.target import with_notes
from treegen.learn.data.value_lists import MOST_LISTED
from treegen.learn.fit import LearnedRules, Progress, learn_rules, rules_by
from treegen.learn.growth.segments import Array
from treegen.learn.splitters.criteria import criterion_named
from treegen.learn.to_rules.leaves import write_leaf
from treegen.learn.to_rules.linked_tree import LinkedNode
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Kind, Leaf, Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name
from treegen.rules.weighting import Weighting
from treegen.warehouse.learning.bins import MOST_BINS, Coding, coded, with_short_thresholds
from treegen.warehouse.learning.learner import DatabaseLearner
from treegen.warehouse.learning.statistics import CodedTable
from treegen.warehouse.learning.sums import Cells, Measures
from treegen.warehouse.relation import Relation
from treegen.warehouse.values import value_counts

SMALLEST_SAMPLE = 10_000
"""A table of no more rows is its own sample, and is learned from in memory."""
LARGEST_SAMPLE = 100_000
_HELD_OUT = 0.2


class Encoding(NamedTuple):
    columns: Sequence[str]
    """The SQL that reads each feature."""
    cut_short: Collection[str]
    """The features whose last level stands for all their rarer values."""
    ends: dict[str, Array]
    """The least and greatest value of each ordered feature."""
    measures: Measures


@dataclass(frozen=True, eq=False)
class DatabaseRows:
    rows: Relation
    """The table's columns, with _tg_y, the class or number to predict, and _tg_w, the row's own weight."""
    training: TrainingSet
    encoding: Encoding
    totals: Cells
    """By class."""
    say: Callable[[str], None]

    @classmethod
    def of(
        cls,
        rows: Relation,
        training: TrainingSet,
        encoding: Encoding,
        is_balanced: bool,
        say: Callable[[str], None] | None,
    ) -> "DatabaseRows":
        """Settles the weights as `final_weights` does in memory."""
        measures = encoding.measures
        totals = measures.count(rows, "0" if measures.is_regression else "_tg_y")
        weight, scale = totals.sums[1], np.ones(measures.classes)
        if is_balanced:
            scale[totals.keys] = weight.mean() / weight
        unit = (
            min(float(weight.sum() / totals.sums[0].sum()), 1.0) if training.data.weights is not None else 1.0
        )
        totals.sums[1:] *= scale[totals.keys] / unit
        encoding = encoding._replace(measures=replace(measures, factors=measures.factors * scale / unit))
        factors = zip(training.data.labels, (measures.factors * scale).tolist(), strict=False)
        weighting = Weighting(measures.has_weights, {label: factor for label, factor in factors if factor})
        training = replace(
            training,
            data=replace(training.data, weight_unit=unit),
            output=with_notes(training.output, weighting, training.monotone),
        )
        return cls(rows, training, encoding, totals, say or (lambda message: None))

    @property
    def size(self) -> int:
        return int(self.totals.sums[0].sum())

    def with_training(self, training: TrainingSet) -> "DatabaseRows":
        return replace(self, training=training)

    def leaf(self) -> Leaf:
        data, params = self.training.data, self.training.params
        summary = self.encoding.measures.summary(
            self.totals, 1, data, criterion_named(params.criterion, data.size)
        )
        node = LinkedNode(
            summary.prediction[0].tolist(), float(summary.weight[0]), float(summary.impurity[0])
        )
        return write_leaf(node, data, params.mean_digits)

    def by_terminal(self, program: Program) -> list["DatabaseRows"]:
        measures = self.encoding.measures
        routed, added = self.rows.scored(queries.routing(program), "route")
        cells = measures.count(routed, measures.key(added.rule))
        if cells.sums[0].sum() != self.size:
            raise self.rows.changed()
        reached, classes = np.divmod(cells.keys, measures.classes)
        return [
            replace(
                self,
                rows=routed.where(f"{added.rule} = {index}"),
                totals=Cells(classes, cells.sums).take(reached == index),
            )
            for index, _ in enumerate(terminals(program.root))
        ]

    def value_counts(self, inputs: Sequence[Input]) -> dict[str, Counter[Value]]:
        return value_counts(self.rows, {declared.name: declared.kind for declared in inputs}, MOST_LISTED + 1)

    def learn(self, progress: Progress | None = None, present: frozenset[str] = frozenset()) -> LearnedRules:
        data, params = self.training.data, with_short_thresholds(self.training.params)
        if params.categories == "multiway" and (many := sorted(self.encoding.cut_short)):
            raise LearnError(
                f"{format_name(many[0])} has too many values to give each a branch in a database; "
                f"pass {option('ignore', many[0])} or {option('categories', 'subset')}"
            )
        rows = self._numbered()
        sample = self._sample(rows)
        if self.size <= SMALLEST_SAMPLE and not self.encoding.cut_short:
            self.say(f"The sample holds all {plural(self.size, 'row')}, so the thresholds need no bins.")
            return learn_rules(replace(self.training, data=sample), np.arange(sample.size), progress, present)
        codings = [
            Coding.of_sample(sample, place, self.encoding.ends[each.name], params)
            if each.levels is None
            else Coding.of_levels(each.levels, each.name in self.encoding.cut_short)
            for place, each in enumerate(data.features)
        ]
        shared = {each.name: getattr(data, each.name) for each in fields(DatasetInfo)}
        info = replace(DatasetInfo(**shared), size=self.size)
        shuffled = np.argsort(np.random.PCG64(params.seed).random_raw(sample.size), kind="stable")
        with _kept(coded(rows, codings, ["_tg_y", *["_tg_w"] * self.encoding.measures.has_weights])) as codes:
            table = CodedTable(codes, codings, self.encoding.measures, info, self.totals, self.say)
            learner = DatabaseLearner(table, params, sample, shuffled[: int(self.size * _HELD_OUT)])
            learned = rules_by(learner, replace(self.training, params=params), present)
        self.say(
            f"Thresholds come from at most {MOST_BINS} bins a column, "
            f"set on a sample of {plural(sample.size, 'row')}. The counts in the rules are exact."
        )
        return learned

    def _numbered(self) -> Relation:
        """With each feature as _tg_xN: its text, or the number that a `Column` stores."""
        dialect = self.rows.dialect
        assert dialect.learning is not None
        forms = {"date": dialect.learning.ordinal, "boolean": "CAST({0} AS INTEGER)"}
        columns = {
            f"_tg_x{place}": dialect.as_double.format(forms[each.kind].format(sql))
            if each.kind in forms
            else sql
            for place, (each, sql) in enumerate(
                zip(self.training.data.features, self.encoding.columns, strict=True)
            )
        }
        return self.rows.select(columns, kept=["_tg_y", "_tg_w"])

    def _sample(self, rows: Relation) -> Dataset:
        """Rows drawn at random: the same each time, as long as the engine keeps the table's order."""
        data, measures, learning = self.training.data, self.encoding.measures, rows.dialect.learning
        assert learning is not None
        wanted = min(max(self.size * _HELD_OUT, SMALLEST_SAMPLE), LARGEST_SAMPLE)
        if wanted < self.size:
            seed = self.training.params.seed % 2**31
            if learning.seeding:
                rows.execute(learning.seeding.format(seed=seed))
            rows = rows.select({"_tg_chance": learning.chance.format(seed=seed)}, kept=["*"])
            rows = rows.where(f"_tg_chance < {rows.literal(wanted / self.size)}")
        kinds: dict[str, Kind] = {
            f"_tg_x{place}": "text" if each.kind == "text" else "number"
            for place, each in enumerate(data.features)
        }
        table = rows.select({}, f"LIMIT {2 * LARGEST_SAMPLE}", ["*"]).table(
            kinds | {"_tg_y": "number", "_tg_w": "number"}
        )
        *columns, truth, weight = table.columns.values()
        if (wanted >= self.size != table.size) or np.isnan(truth.data).any():
            raise rows.changed()
        matrix = np.empty((len(columns), table.size))
        for row, feature, column in zip(matrix, data.features, columns, strict=True):
            has_rest = feature.name in self.encoding.cut_short
            row[:] = (
                column.data
                if feature.levels is None
                else self._levels(column, Coding.of_levels(feature.levels, has_rest))
            )
        target = truth.data if data.is_regression else truth.data.astype(np.intp)
        factors = measures.factors if data.is_regression else measures.factors[target.astype(np.intp)]
        weights = None if data.weights is None else weight.data * factors
        return replace(data, size=table.size, matrix=matrix, target=target, weights=weights)

    def _levels(self, column: Column, coding: Coding) -> Array:
        places, is_missing = column.places_in(coding.levels or ()), np.isnan(column.data)
        if not coding.has_rest and (places[~is_missing] < 0).any():
            raise self.rows.changed()
        return np.where(is_missing, np.nan, np.where(places < 0, coding.missing - 1, places))


@contextmanager
def _kept(rows: Relation) -> Iterator[Relation]:
    """The rows computed once, where the engine can keep them for a session that may write nothing else."""
    learning, name = rows.dialect.learning, f"treegen_codes_{secrets.token_hex(6)}"
    if learning is None or learning.keep is None:
        yield rows
        return
    keep, drop = learning.keep
    try:
        rows.execute(f"{keep} {name} AS {rows.sql(['*'])}")
        yield replace(rows, source=name)
    finally:
        # After a lost connection there is nothing to drop, and the first error is the one to report.
        with suppress(TreegenError):
            rows.execute(f"{drop} {name}")
