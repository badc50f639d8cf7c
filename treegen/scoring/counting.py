"""Filling a summary: batch by batch from a file or a data frame, or by a table that counts its own rows, as
one in a database does.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np

from treegen.errors import TableError, option, warn
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Program, Value
from treegen.rules.runtime.evaluator import Evaluator, Outcome
from treegen.rules.runtime.table import Column, Floats, Indices, Table
from treegen.rules.syntax.literals import format_name
from treegen.scoring.input_counting import InputCounter
from treegen.scoring.labels import has_unlisted_classes
from treegen.scoring.outcomes import (
    with_outcome_settled,
    with_own_outcomes,
    without_true_values,
)
from treegen.scoring.summary import NO_CLASS, Binning, ClassCodes, ClassGroups, NumberGroups, Summary
from treegen.tables.frame import Frame
from treegen.tables.input_reader import InputReader
from treegen.tables.options import CommandOptions
from treegen.tables.outcomes import ForeignClassesError, may_act, with_likely_outcome

_MAX_PARTS = 16
_SPOOLED_IN_MEMORY = 2**23


class FlipGroups(NamedTuple):
    """One real row for each group of rows that flip alike."""

    inputs: Table
    sizes: Indices
    truth: list[Value | None]
    """The group's true class, or the mean of its true values."""
    total: int
    """All the table's rows."""


class CountedTable(Frame, ABC):
    """A table that aggregates its rows where they are. As a frame it holds only the first rows."""

    @abstractmethod
    def summarise(
        self, program: Program, target: str | None, weights: str | None, binning: Binning | None
    ) -> Summary:
        """Summarise the rows under a program. `target` and `weights` are names of columns."""

    @abstractmethod
    def flip_groups(self, old: Program, new: Program, target: str | None) -> FlipGroups | None:
        """Group the rows whose prediction changes. None if that takes reading the rows themselves."""

    @abstractmethod
    def whole(self) -> Frame:
        """Read all the rows into memory."""


def summarise(
    program: Program,
    frames: Iterable[Frame],
    target: str | None = None,
    weights: str | None = None,
    *,
    needs_target: bool = True,
    binning: Binning | None = None,
) -> Summary:
    """Aggregate the batches of one table under a program. Rows of no weight are left out.

    If the true values show the answers to be actions, the summary's program has that column as its outcome.
    """
    batches = iter(frames)
    first = next(batches)
    truth = [target or queries.target(program).name] if target or needs_target else []
    first.take_sheet([*truth, *(declared.name for declared in queries.used_inputs(program))])
    column = _target_column(program, first, target, needs_target)
    weights = None if weights is None else first.find(weights)
    may_be_policy = column is not None and may_act(program)
    counted = with_likely_outcome(program, first, str(column)) if may_be_policy else program
    if isinstance(first, CountedTable):
        summary = first.summarise(counted, column, weights, binning)
    else:
        summary = count_batches(counted, chain([first], batches), column, weights, binning)
    try:
        return with_outcome_settled(summary, program) if may_be_policy else with_own_outcomes(summary)
    except ForeignClassesError as error:
        if truth:
            raise
        # Nobody asked for the column, and the rest can be measured without it.
        warn(f"{error}. The column is left out")
        return without_true_values(summary, program)


def count_batches(
    program: Program,
    frames: Iterable[Frame],
    target: str | None,
    weights: str | None,
    binning: Binning | None = None,
) -> Summary:
    """Run the program on every row. `target` and `weights` are the table's own names for those columns."""
    batches = iter(frames)
    first = next(batches)
    counter = _GroupCounter(program, target, weights)
    reader = InputReader.for_program(program, counter.more_inputs(first, queries.used_inputs(program)))
    with SpooledTemporaryFile(_SPOOLED_IN_MEMORY) as spool:
        inputs = None if binning is None else InputCounter(program, binning, spool)
        for frame, table in reader.read_batches(chain([first], batches)):
            counter.add(frame, table, inputs)
        labels, answers = tuple(counter.codes.labels), tuple(counter.codes.answers)
        summary = Summary(
            program, first.origin, target, counter.groups(), labels, answers, weights is not None
        )
        return summary if inputs is None else inputs.added_to(summary)


def summarise_baseline(
    program: Program, frames: Iterable[Frame], target: str | None = None, weights: str | None = None
) -> Summary:
    """Summarise earlier rows, and find the bins in which to count later ones. They may lack true values."""
    batches = iter(frames)
    first = next(batches)
    if target is not None:
        # A workbook's sheet must be chosen before it is asked for the column.
        first.take_sheet([target, *(declared.name for declared in queries.used_inputs(program))])
        if not first.has(target):
            target = None
    with _as_second_table(first):
        frames = chain([first], batches)
        return summarise(program, frames, target, weights, needs_target=False, binning=Binning(None))


@contextmanager
def _as_second_table(frame: Frame) -> Iterator[None]:
    """Let a table lack columns that `--type` names, although it is read before the command's main table."""
    if not isinstance(frame.options, CommandOptions):
        yield
        return
    tables = frame.options.tables
    was_checked, tables.has_checked_types = tables.has_checked_types, True
    yield
    tables.has_checked_types = was_checked


def _target_column(program: Program, frame: Frame, target: str | None, is_needed: bool) -> str | None:
    if target is not None:
        return frame.find(target)
    name = queries.target(program).name
    try:
        return frame.find(name) if is_needed or frame.has(name) else None
    except TableError as error:
        raise TableError(f"{error} ({option('target')} names the column with the true values)") from None


class _GroupCounter:
    """Runs a program on batch after batch, and merges the rows into groups."""

    def __init__(self, program: Program, target: str | None, weights: str | None) -> None:
        self._program, self._target, self._weights = program, target, weights
        self._evaluator = Evaluator(program)
        self._has_scores = queries.has_score_probabilities(program)
        self._parts: list[Any] = []
        self._names: dict[str, str] = {}
        self.codes = ClassCodes(program)

    def more_inputs(self, frame: Frame, used: list[Input]) -> list[Input]:
        """Return inputs for the true values and the weights, unless the rules read those already."""
        wanted = []
        if self._target is not None:
            listed = None if has_unlisted_classes(self._program) else tuple(self.codes.labels) or None
            wanted.append(Input(self._target, queries.target(self._program).kind, listed))
        if self._weights is not None:
            if self._weights == self._target:
                raise TableError(f"{format_name(self._weights)} cannot be both the target and the weights")
            wanted.append(Input(self._weights, "number"))
        readers = {frame.find(declared.name): declared for declared in used}
        for declared in wanted:
            reader = readers.get(declared.name, declared)
            if reader.kind != declared.kind:
                raise TableError(
                    f"{frame.origin}: the model reads column {format_name(declared.name)} as {reader.kind}, "
                    f"so it cannot also be read as {declared.kind}"
                )
            self._names[declared.name] = reader.name
        return [declared for declared in wanted if declared.name not in readers]

    def add(self, frame: Frame, table: Table, inputs: InputCounter | None) -> None:
        outcome, weight = self._evaluator.run(table), self._weight(frame, table)
        truth = Column(self._program.output.kind, np.full(table.size, np.nan))
        if self._target is not None:
            truth = table.columns[self._names[self._target]]
        sizes = outcome.rule, np.ones(table.size, dtype=np.intp), weight
        rows: ClassGroups | NumberGroups
        if self._program.output.is_regression:
            rows = NumberGroups(*sizes, *self._numbers(frame, outcome, truth))
        else:
            shares = outcome.probabilities() if self._has_scores else np.empty((table.size, 0))
            rows = ClassGroups(
                *sizes,
                class_codes(truth, self.codes.labels),
                class_codes(outcome.column, self.codes.answers),
                np.nan_to_num(shares),
            )
        if not weight.all():
            rows, table = rows.take(weight > 0), table.take(np.flatnonzero(weight))
        if inputs is not None:
            inputs.add(table, rows)
        self._parts.append(rows.merged())
        # An ensemble's groups may be nearly as many as its rows, so merge only once they have doubled.
        if len(self._parts) > _MAX_PARTS and sum(map(len, self._parts)) > 2 * len(self._parts[0]):
            self._parts = [self.groups()]

    def groups(self) -> ClassGroups | NumberGroups:
        merged: ClassGroups | NumberGroups = type(self._parts[0]).joined(self._parts).merged()
        return merged

    def _weight(self, frame: Frame, table: Table) -> Floats:
        if self._weights is None:
            return np.ones(table.size)
        weight = table.columns[self._names[self._weights]].data
        is_valid = np.isfinite(weight) & (weight >= 0)
        _refuse_rows(frame, ~is_valid, self._weights, "a weight must be a number, 0 or more")
        return weight

    def _numbers(self, frame: Frame, outcome: Outcome, truth: Column) -> list[Floats]:
        """Return the fields that `NumberGroups` adds, for groups of one row."""
        predicted, actual = outcome.column.data, truth.data
        _refuse_rows(frame, np.isinf(actual), self._target, "the true value is infinite")
        _refuse_rows(frame, np.isinf(predicted), None, "the prediction is infinite")
        error = np.abs(predicted - actual)
        return [predicted, actual, np.zeros(len(error)), error, error]


def _refuse_rows(frame: Frame, is_bad: np.ndarray, column: str | None, cause: str) -> None:
    """Raise at the first bad row, if there is one."""
    if is_bad.any():
        raise TableError(f"{frame.place(int(is_bad.argmax()), column)}: {cause}")


def class_codes(column: Column, known: dict[Value, int]) -> Indices:
    """Return each row's class as its code. A new class gets the next code, and joins `known`."""
    values, places = column.distinct()
    codes = np.full(len(values), NO_CLASS)
    for place in np.flatnonzero(np.bincount(places)).tolist():
        if (value := values[place]) is not None:
            codes[place] = known.setdefault(value, len(known))
    return codes[places]
