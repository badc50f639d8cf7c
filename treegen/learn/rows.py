"""What `fit` and `refit` ask of their training rows, whether those are in memory or in a database."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from treegen.errors import LearnError, plural, warn
from treegen.learn.data.dataset import Dataset
from treegen.learn.data.prepare import TrainingSet, prepare
from treegen.learn.growth.rows import Entries, summarise
from treegen.learn.growth.segments import Array
from treegen.learn.learner import LearnedRules, Learner, MemoryGrower, Progress, PrunedTree
from treegen.learn.pruning.cross_validation import Validation
from treegen.learn.settings import Settings
from treegen.learn.splitters.criteria import criterion_named
from treegen.learn.to_rules.leaves import root_leaf
from treegen.rules.ast.nodes import Input, Leaf, Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.evaluator import terminals_reached
from treegen.tables.frame import Frame


class TrainingRows(Protocol):
    """Some rows to learn from, in memory or in a database."""

    @property
    def training(self) -> TrainingSet:
        """The features and declarations. Its own rows may be only a few of the table's."""

    @property
    def size(self) -> int: ...

    def with_training(self, training: TrainingSet) -> "TrainingRows":
        """Return the same rows under other costs or parameters."""

    def leaf(self) -> Leaf:
        """Return the leaf that counts and predicts these rows, of which there must be at least one."""

    def learn(self, progress: Progress | None = None, present: frozenset[str] = frozenset()) -> LearnedRules:
        """Grow, prune and compile a tree. `present` holds the names that are never missing in these rows."""

    def by_terminal(self, program: Program) -> Sequence["TrainingRows"]:
        """Divide the rows by the guard, `return` or `learn` that they reach."""

    def value_counts(self, inputs: Sequence[Input]) -> dict[str, Counter[Value]]:
        """Count the rows of each value of these inputs. Past `MOST_LISTED`, values may be left out."""


class TrainingSource(ABC):
    """A table that supplies its own `TrainingRows`, as one in a database does."""

    @abstractmethod
    def training_rows(
        self, target: str, settings: Settings, declared: Program | None = None
    ) -> TrainingRows: ...


@dataclass(frozen=True, eq=False)
class MemoryRows:
    """`TrainingRows` in memory: some rows of a training set."""

    training: TrainingSet
    rows: Array

    @classmethod
    def of(cls, training: TrainingSet) -> "MemoryRows":
        """Take all the rows of the training set."""
        return cls(training, np.arange(training.data.size))

    @property
    def size(self) -> int:
        return len(self.rows)

    def with_training(self, training: TrainingSet) -> "MemoryRows":
        return replace(self, training=training)

    def leaf(self) -> Leaf:
        data, params = self.training.data, self.training.params
        entries = Entries.at_root(data, self.rows, params.count_weights_as_rows)
        summary = summarise(data, entries, 1, criterion_named(params.criterion, data.size))
        return root_leaf(summary, data, params.mean_digits)

    def learn(self, progress: Progress | None = None, present: frozenset[str] = frozenset()) -> LearnedRules:
        data, params = self.training.data, self.training.params
        if not self.size:
            raise LearnError("there are no rows to learn from")
        rows = _without_empty_rows(data, self.rows) if params.skip_empty_rows else self.rows
        validation = Validation.k_fold(data, rows, params)
        grower = MemoryGrower(data, params, rows, len(validation.folds) if validation else 0, progress)
        tree, score = Learner(data, params, grower, validation).pruned_tree()
        return PrunedTree(tree, self.training, present, params.max_leaves, rows).rules(score)

    def by_terminal(self, program: Program) -> list["MemoryRows"]:
        reached = terminals_reached(program, self.training.table)[self.rows]
        ends = np.bincount(reached, minlength=sum(1 for _ in terminals(program.root))).cumsum()
        groups = np.split(self.rows[np.argsort(reached, kind="stable")], ends[:-1])
        return [replace(self, rows=group) for group in groups]

    def value_counts(self, inputs: Sequence[Input]) -> dict[str, Counter[Value]]:
        counts = {}
        for declared in inputs:
            values, places = self.training.table.columns[declared.name].distinct()
            pairs = zip(values, np.bincount(places[self.rows], minlength=len(values)).tolist(), strict=True)
            counts[declared.name] = Counter(
                {value: rows for value, rows in pairs if rows and value is not None}
            )
        return counts


def _without_empty_rows(data: Dataset, rows: Array) -> Array:
    if not data.has_missing.all():
        return rows
    kept: Array = rows[~np.isnan(data.matrix[:, rows]).all(axis=0)]
    if 0 < len(kept) < len(rows):
        warn(
            f"skipped {plural(len(rows) - len(kept), 'row')} in which every feature is missing, as rpart does"
        )
    return kept if len(kept) else rows


def in_memory(frame: Frame, target: str, settings: Settings, declared: Program | None = None) -> MemoryRows:
    """Prepare all the rows of a table for learning in memory."""
    return MemoryRows.of(prepare(frame, target, settings, declared))


def training_rows(
    frame: Frame, target: str, settings: Settings, declared: Program | None = None
) -> TrainingRows:
    """Prepare all the rows of a table for learning, wherever the table is."""
    if isinstance(frame, TrainingSource):
        return frame.training_rows(target, settings, declared)
    return in_memory(frame, target, settings, declared)
