"""A table that stays in its database while it is evaluated, compared or learned from."""

import warnings
from collections.abc import Callable, Iterable
from itertools import chain

from treegen.database.counting import centre_of, flip_groups, listed_values, summarise_in_database
from treegen.database.input_counting import with_input_counts
from treegen.database.relation import Relation
from treegen.database.retyping import Mismatch, inputs_with_texts, retyped
from treegen.errors import ExportError, LearnError, option, warn
from treegen.learn.learner import TrainingRows, TrainingSource, in_memory
from treegen.learn.settings import Settings
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Program
from treegen.rules.ast.walk import hole_indices
from treegen.scoring.counting import CountedTable, FlipGroups, count_batches
from treegen.scoring.summary import Binning, Summary
from treegen.tables.category_warnings import CategoryWarnings
from treegen.tables.cells import joined
from treegen.tables.frame import Frame
from treegen.tables.input_reader import typed_inputs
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
        self._rows, self._learns, self._say = rows, learns, say

    def whole(self) -> Frame:
        return Frame(joined(list(self._rows.rows())), self.options)

    def summarise(
        self, program: Program, target: str | None, weights: str | None, binning: Binning | None
    ) -> Summary:
        inputs = queries.used_inputs(program)
        others = [] if target is None else [_target(target, program)]
        if weights is not None:
            others.append(Input(weights, "number"))
        rows = self._countable([program], [*inputs_with_texts(program), *others])
        if rows is None:
            batches = self._rows.rows({declared.name: None for declared in (*inputs, *others)})
            first = Frame(next(batches), self.options).declare(inputs)
            frames = chain([first], map(first.with_rows, batches))
            return count_batches(program, frames, target, weights, binning)
        # What cannot be read gets the error that it would get in memory.
        with warnings.catch_warnings(action="ignore"):
            first = Frame(self.raw, self.options).declare(inputs)
            count_batches(program, [first], target, weights)
        is_numeric = target is not None and program.output.is_regression
        centre = centre_of(self.column(str(target), "number")) if is_numeric else 0.0
        summary = summarise_in_database(rows, program, target, weights, centre)
        truth = [_target(target, program)] if target and queries.outcomes(program) else []
        values = listed_values(rows, [*truth, *inputs])
        tested = queries.known_texts(program)
        for declared in (*inputs, *truth):
            if declared.name in values:
                known = {*(declared.values or ()), *tested.get(declared.name, ())}
                unseen = CategoryWarnings(known, complete=declared.values is not None)
                unseen.add_counts(values[declared.name].items(), int(summary.groups.rows.sum()))
                self.warn(declared.name, unseen.messages())
        return summary if binning is None else with_input_counts(summary, rows, weights, binning, centre)

    def flip_groups(self, old: Program, new: Program, target: str | None) -> FlipGroups | None:
        inputs = [*inputs_with_texts(old), *inputs_with_texts(new)]
        outputs = [[(output.name, output.kind) for output in program.outputs] for program in (old, new)]
        kinds = {declared.name: declared.kind for declared in inputs}
        is_one_alike = len(old.outputs) == len(new.outputs) == 1 and old.output.kind == new.output.kind
        are_alike = is_one_alike or outputs[0] == outputs[1]
        if not are_alike or any(declared.kind != kinds[declared.name] for declared in inputs):
            self._warn_of_reading("the two models differ in their outputs or their inputs' types")
            return None
        truth = [] if target is None else [_target(target, new)]
        rows = self._countable([old, new], inputs + truth)
        if rows is None:
            return None
        with warnings.catch_warnings(action="ignore"):
            for program in (old, new):
                typed_inputs(self, program)
        return flip_groups(rows, old, new, target)

    def training_rows(self, target: str, settings: Settings, declared: Program | None = None) -> TrainingRows:
        from treegen.database.learning.prepare import refuse_unsuited, training_rows
        from treegen.learn.scorecard.refit import has_points_to_fit

        grows = declared is None or bool(hole_indices(declared.root))
        read = self._read_in_training(target, declared)
        rows: Relation | Mismatch | None = None
        if declared is not None and has_points_to_fit(declared):
            if self._learns:
                flag = option("in_database", True)
                raise LearnError(f"a scorecard's points cannot be fitted in a database; leave out {flag}")
        elif grows and self._learns:
            refuse_unsuited(self._rows, settings, self.options)
            rows = retyped(self._rows, read)
        elif declared is not None and not grows:
            rows = self._countable([queries.routing(declared)], read)
        if isinstance(rows, Mismatch):
            raise LearnError(f"cannot learn in the database, since {rows.reason}; cast it in a query")
        if rows is None:
            return in_memory(self.whole(), target, settings, declared)
        if declared is not None:
            with warnings.catch_warnings(action="ignore"):
                typed_inputs(self, declared)
        return training_rows(rows, self, target, settings, declared, self._say)

    def _read_in_training(self, target: str, declared: Program | None) -> list[Input]:
        """Return the declared inputs and output, and as text each other column of a type that rules lack."""
        types = self.raw.types or {}
        read = {name: Input(name, "text") for name in types if types[name].kind == "text"}
        if declared is not None:
            inputs = [*declared.inputs, *inputs_with_texts(declared), _target(self.find(target), declared)]
            read |= {given.name: given for given in inputs}
        return list(read.values())

    def _countable(self, programs: Iterable[Program], inputs: Iterable[Input]) -> Relation | None:
        """Return the rows in the inputs' types, if the database can run the models exactly. Else warn."""
        given = [option(name) for name in ("na", "date_format") if getattr(self.options, name)]
        rows = Mismatch(f"{given[0]} is given") if given else retyped(self._rows, inputs)
        if isinstance(rows, Mismatch):
            self._warn_of_reading(rows.reason)
            return None
        try:
            for program in programs:
                rows.scored(program, "model")
        except ExportError as error:
            self._warn_of_reading(str(error))
            return None
        return rows

    def _warn_of_reading(self, reason: str) -> None:
        warn(f"the rows of {self.origin} are read here, not counted in the database, since {reason}")


def _target(name: str, program: Program) -> Input:
    """Return the column of true values as an input that lists the labels."""
    return Input(name, queries.target(program).kind, queries.outcomes(program) or None)
