"""A table that stays in its database while it is evaluated, compared or learned from."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain

from treegen.database.counting import (
    centre_of,
    flip_groups,
    input_counts,
    listed_values,
    summarise_in_database,
)
from treegen.database.relation import Relation
from treegen.errors import ExportError, option, warn
from treegen.learn.learner import TrainingRows, TrainingSource, in_memory
from treegen.learn.settings import Settings
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Hole, Input, Program
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax.literals import format_name
from treegen.scoring import counting
from treegen.scoring.counting import CountedTable, FlipGroups
from treegen.scoring.summary import Summary
from treegen.tables.category_warnings import CategoryWarnings
from treegen.tables.cells import joined
from treegen.tables.frame import Frame
from treegen.tables.options import ReadOptions

FIRST_ROWS = 2_000
"""The rows read into memory to find the columns' types and identifiers. They outnumber any tree's classes."""


class DatabaseFrame(CountedTable, TrainingSource):
    """A frame that holds only a table's first rows, and has the database count the rest.

    With `learns`, trees grow in the database, and `say` is told of each level.
    """

    def __init__(
        self, rows: Relation, options: ReadOptions, learns: bool, say: Callable[[str], None] | None = None
    ) -> None:
        super().__init__(joined(list(rows.rows(limit=FIRST_ROWS))), options)
        self._rows, self._kinds, self._learns, self._say = rows, rows.describe(), learns, say

    def whole(self) -> Frame:
        return Frame(joined(list(self._rows.rows())), self.options)

    def summarise(
        self, program: Program, target: str | None, weights: str | None, with_inputs: bool
    ) -> Summary:
        inputs = queries.used_inputs(program)
        others = [
            Input(name, kind) for name, kind in ((target, program.output.kind), (weights, "number")) if name
        ]
        # What cannot be read gets the error that it would get in memory.
        with warnings.catch_warnings(action="ignore"):
            counting.summarise(program, [Frame(self.raw, self.options)], target, weights, needs_target=False)
        if not self._can_count([program], [*inputs, *others]):
            batches = self._rows.rows({declared.name: None for declared in (*inputs, *others)})
            first = Frame(next(batches), self.options)
            frames = chain([first], map(first.with_rows, batches))
            return counting.summarise(
                program, frames, target, weights, needs_target=False, with_inputs=with_inputs
            )
        is_numeric = target is not None and program.output.is_regression
        centre = centre_of(self.column(str(target), "number")) if is_numeric else 0.0
        summary = summarise_in_database(self._rows, program, target, weights, centre)
        labels = queries.labels(program)
        truth = [Input(target, program.output.kind, labels)] if target and labels else []
        values = listed_values(self._rows, [*truth, *inputs])
        tested = queries.known_texts(program)
        for declared in (*inputs, *truth):
            if declared.name in values:
                known = {*(declared.values or ()), *tested.get(declared.name, ())}
                unseen = CategoryWarnings(known, complete=declared.values is not None)
                unseen.add_counts(values[declared.name].values.items(), int(summary.groups.rows.sum()))
                self.warn(declared.name, unseen.messages())
        if with_inputs:
            return replace(summary, inputs=input_counts(self._rows, inputs, values))
        return summary

    def flip_groups(self, old: Program, new: Program, target: str | None) -> FlipGroups | None:
        inputs = [*queries.used_inputs(old), *queries.used_inputs(new)]
        with warnings.catch_warnings(action="ignore"):
            for program in (old, new):
                self.typed(program)
        outputs = [[(output.name, output.kind) for output in program.outputs] for program in (old, new)]
        kinds = {declared.name: declared.kind for declared in inputs}
        if outputs[0] != outputs[1] or any(declared.kind != kinds[declared.name] for declared in inputs):
            self._warn_of_reading("the two models differ in their outputs or their inputs' types")
            return None
        truth = [] if target is None else [Input(target, new.output.kind)]
        if not self._can_count([old, new], inputs + truth):
            return None
        return flip_groups(self._rows, old, new, target)

    def training_rows(self, target: str, settings: Settings, declared: Program | None = None) -> TrainingRows:
        from treegen.database.learning.prepare import refuse_unsuited, training_rows

        grows = declared is None or any(isinstance(end, Hole) for end in terminals(declared.root))
        read = [] if declared is None else [*declared.inputs, Input(self.find(target), declared.output.kind)]
        if grows and self._learns:
            refuse_unsuited(self._rows, settings, self.options, self._mismatch(read))
        elif grows or declared is None or not self._can_count([queries.routing(declared)], read):
            return in_memory(self.whole(), target, settings, declared)
        return training_rows(self._rows, self, target, settings, declared, self._say)

    def _mismatch(self, inputs: Iterable[Input]) -> str | None:
        """Describe the first column whose type in the database is not its input's, if any.

        An engine would convert such a column in its own way, or not at all.
        """
        for declared in inputs:
            if (kind := self._kinds.get(declared.name)) not in (None, declared.kind):
                return (
                    f"column {format_name(declared.name)} is {kind} there, and {declared.kind} in the model"
                )
        return None

    def _can_count(self, programs: Iterable[Program], inputs: Iterable[Input]) -> bool:
        """Return whether the database can run these models exactly. If not, warn of the reason."""
        given = [option(name) for name in ("na", "date_format") if getattr(self.options, name)]
        reason = f"{given[0]} is given" if given else self._mismatch(inputs)
        try:
            for program in programs:
                self._rows.scored(program, "model")
        except ExportError as error:
            reason = reason or str(error)
        if reason:
            self._warn_of_reading(reason)
        return not reason

    def _warn_of_reading(self, reason: str) -> None:
        warn(f"the rows of {self.origin} are read here, not counted in the database, since {reason}")
