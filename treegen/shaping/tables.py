"""Reading a workbench's tables for a program: once, and again only if its declarations or recipe need it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.errors import TableError, TreegenError, option, plural, warn
from treegen.learn.data.target import check_weights
from treegen.learn.refit_rows import RefitRows, choose_output, prepare_rows
from treegen.learn.segments import Array
from treegen.learn.settings import Settings
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Hole, Input, Leaf, Program, Value
from treegen.rules.options import positive_class
from treegen.rules.runtime.table import Column, Table
from treegen.rules.syntax.literals import format_name
from treegen.shaping.samples import Sample
from treegen.tables.frame import Frame
from treegen.tables.input_reader import InputReader
from treegen.tables.outcomes import listed

_PREPARATIONS_KEPT = 2
"""One for the file's own recipe, and one for the flags of a `grow`."""


class _Preparation(NamedTuple):
    rows: RefitRows
    has_features: bool


class TrainingTable:
    """The training table, prepared as `refit` prepares it."""

    def __init__(self, frame: Frame, target: str | None) -> None:
        self._frame = frame
        self._target = target
        self._preparations: list[_Preparation] = []
        self._last: tuple[Program, _Preparation] | None = None

    def output(self, program: Program) -> tuple[str, str]:
        """Return the output that is shaped, and the name for the column of its true values."""
        names = [(output.outcome or output).name for output in program.outputs]
        if self._target is None and not any(map(self._frame.has, names)):
            # With no true values the rows are only routed, and any output will do.
            return program.outputs[0].name, names[0]
        return choose_output(program, self._frame, self._target)

    def has_truth(self, program: Program) -> bool:
        """Tell whether the table has true values. It must, if their column was named."""
        self._frame.take_sheet([declared.name for declared in queries.used_inputs(program)])
        output, column = self.output(program)
        is_named = self._target is not None and (len(program.outputs) == 1 or self._target != output)
        return is_named or self._frame.has(column)

    def prepared(self, program: Program, settings: Settings | None = None, grows: bool = False) -> RefitRows:
        """Return the rows. They have the columns that no rule uses only if the caller `grows` or ranks."""
        last = self._last
        if settings is None and last and last[0] is program and last[1].has_features >= grows:
            return last[1].rows
        self._frame.declare(program.inputs)
        found = self._preparation(program, settings or Settings(), grows)
        if settings is None:
            self._last = program, found
        return found.rows

    def _preparation(self, program: Program, settings: Settings, grows: bool) -> _Preparation:
        for known in self._preparations:
            if known.has_features >= grows and (rows := known.rows.for_edited(program, settings)):
                self._preparations.sort(key=lambda other: other is not known)
                return known._replace(rows=rows)
        rows = prepare_rows(program, self._frame, settings, self._target, grows=grows)
        self._preparations = [_Preparation(rows, grows), *self._preparations][:_PREPARATIONS_KEPT]
        return self._preparations[0]


def training_sample(prepared: RefitRows, positive: object) -> Sample:
    """Return the prepared rows as a sample. Its rates are the table's, with no weights by class."""
    training, frame = prepared.training, prepared.frame
    data, weights = training.data, None
    if prepared.settings.weights is not None:
        weights = frame.column(prepared.settings.weights, "number").data.take(training.positions)
    truth = data.target if data.target_unit == 1 else data.target * data.target_unit
    program = queries.for_output(prepared.whole, prepared.output)
    if data.labels and not set(data.labels).issubset(queries.outcomes(program)):
        program = replace(program, outputs=(replace(training.output, values=data.labels),))
    if data.is_regression and positive is not None:
        raise TreegenError(f"{option('positive')} names a class, and this is regression; leave it out")
    if data.labels and isinstance(program.root, Hole):
        # The class that the rules will have by default, once there are some with counts.
        counts = zip(data.labels, np.bincount(truth, weights, len(data.labels)).tolist(), strict=True)
        program = replace(program, root=Leaf(data.labels[0], tuple(counts)))
    rated = positive_class(program, positive)
    return Sample(training.table, training.positions, truth, data.labels, rated, weights)


class PlainTable:
    """A table that is only counted: the holdout, or one without true values. Each column is read once."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._columns: dict[Input, Column] = {}
        self._counted: dict[object, Sample] = {}

    def unlabelled(self, program: Program) -> Sample:
        """Return all the rows, with the inputs that the rules use."""
        return Sample(self._table(program), np.arange(self._frame.size), None, (), None, None)

    def like(self, program: Program, column: str, weights: str | None, training: Sample) -> Sample:
        """Return the rows with the classes of `training`, and with these columns if the table has them."""
        table = self._table(program)
        key = column, weights, training.labels
        if key not in self._counted:
            self._counted[key] = self._outcomes(program, column, weights, training.labels)
        sample = self._counted[key]
        if len(sample.positions) < table.size:
            table = table.take(sample.positions)
        return replace(sample, table=table, positive=training.positive)

    def _outcomes(
        self, program: Program, column: str, weights: str | None, labels: tuple[Value, ...]
    ) -> Sample:
        frame, truth, amounts = self._frame, None, None
        counts = np.ones(frame.size, bool)
        if frame.has(column):
            values = frame.true_values(column, program)
            if (is_known := ~np.isnan(values.data)).any():
                counts, truth = is_known, self._codes(column, values, labels) if labels else values.data
                if skipped := frame.size - int(is_known.sum()):
                    warn(f"skipped {plural(skipped, 'holdout row')} with no value for {format_name(column)}")
        if weights is not None and frame.has(weights):
            amounts = frame.column(weights, "number").data
            check_weights(frame, amounts, frame.find(weights))
            counts &= amounts > 0
        rows = np.flatnonzero(counts)
        truth, amounts = (None if each is None else each.take(rows) for each in (truth, amounts))
        return Sample(Table({}, len(rows)), rows, truth, () if truth is None else labels, None, amounts)

    def _codes(self, name: str, values: Column, labels: tuple[Value, ...]) -> Array:
        places = values.places_in(labels)
        if (places < 0).all():
            raise TableError(
                f"{self._frame.origin}: column {format_name(name)} has none of the training "
                f"table's classes, {listed(labels)}; spell them alike"
            )
        return np.where(places < 0, len(labels), places)

    def _table(self, program: Program) -> Table:
        used = queries.used_inputs(program)
        if unread := [declared for declared in used if declared not in self._columns]:
            reader = InputReader(unread, queries.known_texts(program), queries.stored_texts(program))
            columns = reader.read(self._frame).columns
            self._columns |= {declared: columns[declared.name] for declared in unread}
        return Table({declared.name: self._columns[declared] for declared in used}, self._frame.size)
