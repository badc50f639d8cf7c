"""A table beside a tree: the figures and splits at each node, and the operations that reshape it."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from treegen.analysis.expects import failed_expects
from treegen.errors import LearnError, TableError, TreegenError, option, warn
from treegen.learn.bounds import RuleValues, within_bounds
from treegen.learn.data.columns import encode_levels
from treegen.learn.data.target import read_target
from treegen.learn.data.value_lists import without_unused
from treegen.learn.learner import MemoryRows, Progress, count_rules
from treegen.learn.provenance import with_shaping_noted
from treegen.learn.recipe import warn_of_tested_bans
from treegen.learn.refit import fill_hole, recount
from treegen.learn.refit_rows import RefitRows
from treegen.learn.segments import Array
from treegen.learn.settings import Settings, settings_from
from treegen.learn.split_report import NodeScores, score_splits
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import (
    Branch,
    Condition,
    Hole,
    Input,
    MultiLeaf,
    Output,
    Program,
    Span,
    Value,
)
from treegen.rules.ast.walk import as_block, comment_lines, decision, with_comments
from treegen.rules.diagnostics import Source
from treegen.rules.runtime.evaluator import Evaluator, terminals_reached
from treegen.rules.runtime.table import Table
from treegen.rules.stamp import unstamped
from treegen.rules.syntax.literals import format_name
from treegen.rules.syntax.printer import format_expect
from treegen.shaping import merging
from treegen.shaping.conditions import read_test
from treegen.shaping.declarations import new_input
from treegen.shaping.places import Place, find_place, places, with_subtree
from treegen.shaping.samples import Figures, Sample
from treegen.shaping.tables import PlainTable, TrainingTable, training_sample
from treegen.tables.frame import Frame

_ROUTINGS_KEPT = 6


@dataclass(frozen=True)
class NodeFigures:
    """A node, with the figures of the training rows and of any holdout rows that reach it."""

    place: Place
    training: Figures
    holdout: Figures | None


@dataclass(frozen=True)
class RankedSplit:
    """A column's best split at a node."""

    feature: str
    test: str
    """As `Workbench.split` takes it."""
    gain: float
    """What the learner ranks it by, for each row."""
    conditions: tuple[Condition, ...]
    """That of each side but the last."""
    sides: tuple[Figures, ...]


class Ranking(NamedTuple):
    """The splits of a node, with the learner's figures by every measure."""

    node: Figures
    splits: list[RankedSplit]
    scores: NodeScores


class _Routing(NamedTuple):
    """A program's decisions, compiled, and the terminal of each row by whether its table is the holdout."""

    program: Program
    evaluator: Evaluator
    by_table: dict[bool, Array]


class Workbench:
    """The tables on which programs are shaped. It is for one thread at a time.

    `target` is the column of true values, or of several outputs `OUTPUT` or `OUTPUT=COLUMN`. Rates are of
    the class `positive`. With `keeps_inputs`, those that an operation leaves unused stay declared.
    """

    def __init__(
        self,
        frame: Frame,
        holdout: Frame | None = None,
        target: str | None = None,
        positive: object = None,
        *,
        keeps_inputs: bool = False,
    ) -> None:
        self.frame, self.holdout, self.target, self.positive = frame, holdout, target, positive
        self._keeps_inputs = keeps_inputs
        self._training, self._unlabelled = TrainingTable(frame, target), PlainTable(frame)
        self._holdout = None if holdout is None else PlainTable(holdout)
        self._rated: dict[frozenset[Value], Value | None] = {}
        self._reached: deque[_Routing] = deque(maxlen=_ROUTINGS_KEPT)

    def has_truth(self, program: Program) -> bool:
        return self._training.has_truth(program)

    def output(self, program: Program) -> str:
        """Name the output that is shaped."""
        return self._training.output(program)[0]

    def truth_column(self, program: Program) -> str:
        """Name the column of true values, which a table may lack."""
        return self._training.output(program)[1]

    def all_rows(self, program: Program, is_holdout: bool = False) -> Table:
        """Return the inputs that the rules use in every row of a table, with a true value or without."""
        plain = self._holdout if is_holdout and self._holdout else self._unlabelled
        return plain.unlabelled(program).table

    def prepared(
        self, program: Program, settings: Settings | None = None, *, grows: bool = False
    ) -> RefitRows:
        """Return the training rows as `refit` has them: with `grows`, in every column to split on."""
        if not self.has_truth(program):
            column = format_name(self._training.output(program)[1])
            raise TableError(
                f"{self.frame.origin} has no column {column}, and this needs the true values; "
                f"name their column with {option('target', placeholder='COL')}"
            )
        return self._training.prepared(program, settings, grows)

    def sample(self, program: Program) -> Sample:
        """Return the training rows, numbered as in `rows_at`."""
        if not self.has_truth(program):
            return self._unlabelled.unlabelled(program)
        return self._sample_of(self.prepared(program))

    def _sample_of(self, prepared: RefitRows) -> Sample:
        """Return the rows. Their rates keep to one class, although a new cut-off may change the default."""
        sample = training_sample(prepared, self.positive)
        return replace(sample, positive=self._rated.setdefault(frozenset(sample.labels), sample.positive))

    def holdout_sample(self, program: Program) -> Sample | None:
        if self._holdout is None:
            return None
        if not self.has_truth(program):
            return self._holdout.unlabelled(program)
        prepared = self.prepared(program)
        output, column = self._training.output(program)
        shaped = queries.for_output(prepared.whole, output)
        return self._holdout.like(shaped, column, prepared.settings.weights, self.sample(program))

    def reached(self, program: Program, is_holdout: bool = False) -> Array:
        """Return the index of the terminal that each training row reaches, or each holdout row."""
        routing = next((known for known in self._reached if known.program is program), None)
        if routing is None:
            self._reached.append(routing := _Routing(program, Evaluator(queries.routing(program)), {}))
        if is_holdout not in routing.by_table:
            sample = self.holdout_sample(program) if is_holdout else self.sample(program)
            assert sample is not None
            routing.by_table[is_holdout] = routing.evaluator.run(sample.table).rule
        return routing.by_table[is_holdout]

    def routes_alike(self, known: Program, program: Program) -> Program:
        """Note that a program sends each row to the same terminal as a `known` one, and return it."""
        found = [routing for routing in self._reached if routing.program is known and known is not program]
        self._reached.extend(routing._replace(program=program) for routing in found[:1])
        return program

    def nodes(self, program: Program, *, with_rests: bool = False) -> list[NodeFigures]:
        """Return the figures of each node in file order, and with `with_rests` of each rest of a chain."""
        listed, sample = places(program, with_rests=with_rests), self.sample(program)
        count, holdout = listed[0].ends.stop, self.holdout_sample(program)
        tally = sample.tally(self.reached(program), count)
        figures = [sample.figures(tally, place.ends) for place in listed]
        if holdout is None:
            return [NodeFigures(place, own, None) for place, own in zip(listed, figures, strict=True)]
        tally = holdout.tally(self.reached(program, is_holdout=True), count)
        return [
            NodeFigures(place, own, holdout.figures(tally, place.ends, own.label))
            for place, own in zip(listed, figures, strict=True)
        ]

    def indices_at(self, program: Program, node: str) -> Array:
        """Return the rows of `sample` that reach a node."""
        return find_place(program, node).rows_among(self.reached(program))

    def rows_at(self, program: Program, node: str) -> MemoryRows:
        """Return the training rows that reach a node, with every column that may be split on."""
        return MemoryRows(self.prepared(program, grows=True).training, self.indices_at(program, node))

    def splits(self, program: Program, node: str, **flags: Any) -> list[RankedSplit]:
        """Return the best split of each column that allows one, the learner's choice first."""
        return self.ranking(program, node, self._settings(flags)).splits

    def ranking(
        self,
        program: Program,
        node: str,
        settings: Settings | None = None,
        base: float = 2,
        *,
        as_learned: bool = False,
    ) -> Ranking:
        """Rank the splits of a node, with entropy in `base`.

        With `as_learned`, the sides have their squared errors and any weights by class, so that the gains
        follow from their figures.
        """
        place = find_place(program, node)
        if settings is not None and settings.algorithm == "scorecard":
            raise LearnError(
                f"a scorecard has no nodes to look at; leave out {option('algorithm', 'scorecard')}"
            )
        prepared = self.prepared(program, settings, grows=True)
        training, sample = prepared.training, self._sample_of(prepared)
        if as_learned and training.data.weights is not None:
            sample = replace(sample, weights=training.data.weights * training.data.weight_unit)
        is_own = settings is None
        reached = self.reached(program) if is_own else terminals_reached(program, training.table)
        rows = place.rows_among(reached)
        if training.monotone is not None:
            values = RuleValues.of_rows(training.data, reached, count_rules(program.root))
            training = within_bounds(training, program, place.ends, values)
        scores = score_splits(training, rows, base)
        sample = sample.taken(rows)
        whole = sample.figures(sample.tally(np.zeros(len(rows), np.uint8), 1), range(1))
        splits = []
        for split in scores.splits:
            if split.test is not None:
                count = len(split.conditions) + 1
                tally = sample.tally(split.sides, count, with_spread=as_learned)
                sides = tuple(
                    sample.figures(tally, range(side, side + 1), whole.label) for side in range(count)
                )
                splits.append(RankedSplit(split.feature, split.test, split.gain, split.conditions, sides))
        return Ranking(whole, splits, scores)

    def start(self, target: str | None = None) -> Program:
        """Return a program of one node, which predicts this column or else the workbench's `target`."""
        name = self.target if target is None else target
        if name is None:
            raise TreegenError(
                f"a new model needs {option('target', placeholder='COL')}, the column to predict"
            )
        found = read_target(self.frame, name, Settings())
        is_listed = not found.is_regression and found.column.kind != "boolean"
        labels = encode_levels(found.name, found.column)[1] if is_listed else None
        return self.prune(Program((), (Output(found.name, found.column.kind, labels),), Hole()), "")

    def recounted(self, program: Program, free: Collection[int] = ()) -> Program:
        """Count the rules again after a change by hand. The terminals in `free` take their counts' answer.

        Without true values the counts stay as they are, and their checksum shows any that are out of date.
        """
        program = queries.without_stray_lets(program)
        if not self.has_truth(program):
            return with_shaping_noted(unstamped(program), None)
        prepared, reached = self.prepared(program), self.reached(program)
        counted = recount(
            prepared, MemoryRows.of(prepared.training).grouped(reached, count_rules(program.root)), free
        )
        return self.routes_alike(program, counted)

    def read_test(self, program: Program, text: str) -> tuple[Program, list[Condition]]:
        """Read a split's test. Return the program with any new inputs, and the conditions of the sides."""
        if not isinstance(text, str):
            raise TreegenError(f"a condition is text, such as 'age < 30', not {type(text).__name__}")
        prepared = self.prepared(program) if self.has_truth(program) else None
        frame = self.frame
        predicted = [self._training.output(program)[1], *(output.name for output in program.outputs)]
        taken = {frame.find(known.name) for known in program.inputs if frame.has(known.name)}

        def undeclared(name: str) -> Input | None:
            if not frame.has(name) or frame.find(name) in taken:
                return None
            if frame.find(name) in map(frame.find, filter(frame.has, predicted)):
                raise TreegenError(f"{format_name(name)} is what the model predicts, so no rule can test it")
            return new_input(frame, name, prepared)

        return read_test(program, text, [name for name in frame.names if name not in taken], undeclared)

    def split(self, program: Program, node: str, condition: str) -> Program:
        """Split a node in place of all that was below it. The rows that meet the condition go to N.1."""
        program = self.declared(program)
        find_place(program, node)
        return self.split_by(program, node, *self.read_test(program, condition))

    def split_by(
        self, program: Program, node: str, extended: Program, conditions: list[Condition]
    ) -> Program:
        """Split a node by the conditions of each side but the last. `extended` declares what they read."""
        place = find_place(program, node)
        merged = self._merged(program, place)
        subtree = decision(Branch(test, merged.rule) for test in (*conditions, None))
        subtree = with_comments(subtree, comment_lines(merged.comments))
        edited = with_subtree(extended, node, as_block(subtree))
        ends = range(place.ends.start, place.ends.start + len(conditions) + 1)
        result = self.finished(program, self.recounted(edited, ends if merged.follows_counts else ()))
        sizes = np.bincount(self.reached(result), minlength=ends.stop)[ends.start : ends.stop]
        for side in np.flatnonzero(sizes == 0) if sizes.any() else ():
            name = f"{place.name.removesuffix('+')}.{side + 1}".removeprefix(".")
            warn(
                f'no row of {self.frame.origin} reaches the new node "{name}", so it keeps the former answer'
            )
        return result

    def prune(self, program: Program, node: str) -> Program:
        """Make one rule of a node and all that is below it."""
        program, place = self.declared(program), find_place(program, node)
        merged = self._merged(program, place)
        edited = with_subtree(program, node, replace(merged.rule, comments=merged.comments))
        free = [place.ends.start] if merged.follows_counts else []
        return self.finished(program, self.recounted(edited, free))

    def grow(self, program: Program, node: str, progress: Progress | None = None, **flags: Any) -> Program:
        """Learn a tree from the rows at a node, in place of all that was below it."""
        place, settings = find_place(program, node), self._settings(flags)
        self.prepared(program, settings, grows=True)
        if not len(self.indices_at(program, node)):
            raise LearnError(
                f'no row of {self.frame.origin} reaches node "{node}", so nothing can grow there'
            )
        program = self.declared(program)
        lines = [*merging.comments_in(place.subtree), *merging.reason_notes(program, place.subtree)]
        edited = queries.without_stray_lets(with_subtree(program, node, with_comments(Hole(), lines)))
        like = merging.commonest_rule_at(place, self.reached(program))
        grown = fill_hole(
            self.prepared(edited, settings, grows=True),
            place.ends.start,
            settings or Settings(),
            progress,
            like if isinstance(like, MultiLeaf) else None,
        )
        return self.finished(program, grown)

    def _settings(self, flags: dict[str, Any]) -> Settings | None:
        is_given = any(value is not None for value in flags.values())
        return settings_from(flags, self.frame.names) if is_given else None

    def declared(self, program: Program) -> Program:
        """Return the program with its outcome declared, if the table shows that its answers are actions."""
        return self.prepared(program).whole if self.has_truth(program) else program

    def _merged(self, program: Program, place: Place) -> merging.Merged:
        prepared = self.prepared(program) if self.has_truth(program) else None
        return merging.merged(program, place, self.reached(program), prepared)

    def finished(self, before: Program, after: Program) -> Program:
        """Drop the inputs that an operation leaves unused, and warn of bans and examples that it breaks."""
        if not self._keeps_inputs:
            after = without_unused(before, after, self.frame)
        warn_of_tested_bans(before, after, self.frame)
        for text in sorted(_failed_examples(after) - _failed_examples(before)):
            warn(f"the rules no longer meet `{text}`")
        return after


def _failed_examples(program: Program) -> set[str]:
    if not program.expects:
        return set()
    # A diagnostic names its example only by its line, which a program that was never a file lacks.
    expects = [replace(each, at=Span(line, 1, line, 1)) for line, each in enumerate(program.expects, 1)]
    failed = failed_expects(replace(program, expects=tuple(expects)), Source("", ""))
    return {format_expect(program, expects[found.line - 1]) for found in failed}
