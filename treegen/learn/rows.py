"""What `fit` and `refit` ask of their training rows, whether those are in memory or in a database."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from treegen.learn.data.prepare import TrainingSet, prepare
from treegen.learn.fit import Fit, LearnedRules, Progress, fit_of, leaf_for, learn_rules
from treegen.learn.growth.segments import Array
from treegen.learn.settings import Settings
from treegen.rules.ast.nodes import Input, Leaf, Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.evaluator import terminals_reached
from treegen.tables.frame import Frame


class TrainingRows(Protocol):
    @property
    def training(self) -> TrainingSet:
        """The features and declarations. Its own rows may be only a few of the table's."""

    @property
    def size(self) -> int: ...

    def with_training(self, training: TrainingSet) -> "TrainingRows":
        """The same rows under other costs or parameters."""

    def leaf(self) -> Leaf:
        """For at least one row."""

    def learn(self, progress: Progress | None = None, present: frozenset[str] = frozenset()) -> LearnedRules:
        """`present` holds the names that are never missing in these rows."""

    def by_terminal(self, program: Program) -> Sequence["TrainingRows"]:
        """The rows that reach each guard, `return` and `learn`."""

    def value_counts(self, inputs: Sequence[Input]) -> dict[str, Counter[Value]]:
        """The rows of each value of these inputs. Past `MOST_LISTED` values, some may be left out."""


class TrainingSource(ABC):
    """A table that has its own way to learn."""

    @abstractmethod
    def training_rows(
        self, target: str, settings: Settings, declared: Program | None = None
    ) -> TrainingRows: ...


@dataclass(frozen=True, eq=False)
class MemoryRows:
    training: TrainingSet
    rows: Array

    @property
    def size(self) -> int:
        return len(self.rows)

    def with_training(self, training: TrainingSet) -> "MemoryRows":
        return replace(self, training=training)

    def leaf(self) -> Leaf:
        return leaf_for(self.training, self.rows)

    def learn(self, progress: Progress | None = None, present: frozenset[str] = frozenset()) -> LearnedRules:
        return learn_rules(self.training, self.rows, progress, present)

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


def in_memory(frame: Frame, target: str, settings: Settings, declared: Program | None = None) -> MemoryRows:
    training = prepare(frame, target, settings, declared)
    return MemoryRows(training, np.arange(training.data.size))


def training_rows(
    frame: Frame, target: str, settings: Settings, declared: Program | None = None
) -> TrainingRows:
    if isinstance(frame, TrainingSource):
        return frame.training_rows(target, settings, declared)
    return in_memory(frame, target, settings, declared)


def fit_rows(rows: TrainingRows) -> Fit:
    return fit_of(rows.training, rows.learn(), rows.size)
