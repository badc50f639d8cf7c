"""A rule file as an object: the public face of the AST.

Methods import what they need when called, so that loading and exporting stay quick and free of pandas.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.arguments import Progress, annotations_of, check_argument, checked, takes_keywords
from treegen.errors import ExportError, TableError, TreegenError, plural, warn, warning_once
from treegen.files import StrPath, write_file
from treegen.hyperparameters import FOR_DISTILLING, refuse_unknown, takes_hyperparameters
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Hole, Program, same_program
from treegen.rules.ast.walk import terminals
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.loader import as_source, read_rules
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program
from treegen.targets import SQL_KEYWORDS, find_target

if TYPE_CHECKING:
    from treegen.analysis.changes import Difference
    from treegen.learn.distill import Fidelity
    from treegen.learn.refit_summary import RefitSummary
    from treegen.rules.options import Pairs
    from treegen.rules.runtime.evaluator import Evaluator, Outcome
    from treegen.rules.runtime.table import Floats, Table
    from treegen.scoring.drift import Drift
    from treegen.scoring.evaluation import Evaluation
    from treegen.scoring.explanations import Counterfactuals
    from treegen.scoring.reasons import Reasons
    from treegen.scoring.report.page import ModelReport
    from treegen.scoring.traces import Tracer
    from treegen.scoring.why import Why
    from treegen.tables.frame import Frame
    from treegen.tables.options import ReadOptions
    from treegen.verify import Report

SAMPLE_ROWS = 100_000
"""The rows of a database's table that `verify` checks, unless it is told otherwise."""


class Model:
    """A decision that can predict, be checked and be exported. It never changes.

    Wherever a method takes `data`, that is a data frame, a NumPy array with one column for each of `inputs`,
    a list of mappings, a Polars or Arrow table, or the path of a table file, which is read as `options` say.
    A method that takes `progress` calls it with the work done and the total, which is None if it is unknown.

    Get one from `load`, `parse`, `from_model`, `import_file` or an estimator's `rules_`. The constructor,
    `program` and `source` deal in internal types, and are not part of the public API.
    """

    def __init__(self, program: Program, source: Source | None = None) -> None:
        self.program = program
        self.source = source
        """The text that the model was read from, if any."""
        self._by_output: dict[str, Model] = {}
        self._reasons_by_options: dict[tuple[int, str], Reasons] = {}

    def __eq__(self, other: object) -> bool:
        return same_program(self.program, other.program) if isinstance(other, Model) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.program.inputs, self.program.outputs))

    def __repr__(self) -> str:
        rules = plural(sum(1 for _ in terminals(self.program.root)), "rule")
        outputs = ", ".join(map(repr, self.outputs))
        return f"<treegen.Model of {outputs}: {plural(len(self.inputs), 'input')}, {rules}>"

    def __str__(self) -> str:
        return self.to_text()

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling the nodes would recurse once per level.
        return parse, (self.to_text(),)

    def _repr_svg_(self) -> str | None:
        """Return the picture that a notebook shows, for a model that is one finished tree."""
        try:
            return self.to_svg()
        except TreegenError:
            return None

    def _repr_html_(self) -> str | None:
        """Return the same tree in a form that a narrow notebook wraps, and does not shrink."""
        from treegen.emit.html_tree import notebook_tree

        try:
            return notebook_tree(self.program)
        except TreegenError:
            return None

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the declared inputs, in order."""
        return tuple(declared.name for declared in self.program.inputs)

    @property
    def output(self) -> str:
        """The name of what is predicted."""
        return self.program.output.name

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of all the outputs, in order. With several, `output` and `labels` need `for_output`."""
        return tuple(declared.name for declared in self.program.outputs)

    @checked
    def for_output(self, output: str) -> Model:
        """Return the same rules with just one of their outputs.

        Args:
            output: Its name.

        Examples:
            >>> parse("output a: number\\noutput b: number\\nreturn a = 1, b = 2").for_output("b").outputs
            ('b',)
        """
        if output not in self._by_output:
            # Kept, so that repeated calls with `output=` compile the rules only once.
            self._by_output[output] = Model(queries.for_output(self.program, output), self.source)
        return self._by_output[output]

    def _one_output(self, output: str | None) -> Model:
        """Return the model with just this output, which must be named if there are several."""
        name = self.output if output is None else output
        return self if self.outputs == (name,) else self.for_output(name)

    def _narrowed(self, output: str | None) -> Model:
        """Return the model with just this output or, if none is named, with all."""
        return self if output is None else self._one_output(output)

    @property
    def labels(self) -> tuple[Any, ...]:
        """The classes, in the order of `predict_proba`'s columns. Empty for regression.

        Where the rules return `actions`, these are the classes of the outcome.
        """
        if self.program.output.outcome is None:
            return self._answers
        labels: tuple[Any, ...] = queries.outcomes(self.program)
        return tuple(map(int, labels)) if queries.are_whole(labels) else labels

    @property
    def actions(self) -> tuple[Any, ...]:
        """A policy's answers, where they are apart from the outcome's `labels`. Otherwise empty."""
        return () if self.program.output.outcome is None else self._answers

    @property
    def _answers(self) -> tuple[Any, ...]:
        answers: tuple[Any, ...] = queries.labels(self.program)
        return tuple(map(int, answers)) if queries.has_whole_labels(self.program) else answers

    @cached_property
    def _evaluator(self) -> Evaluator:
        from treegen.rules.runtime.evaluator import Evaluator

        return Evaluator(self.program)

    @cached_property
    def _predict_row(self) -> Callable[[Mapping[str, Any]], Any]:
        from treegen.emit.code.python import compile_predict

        return compile_predict(self.program)

    @cached_property
    def _tracer(self) -> Tracer:
        from treegen.scoring.traces import Tracer

        return Tracer(self.program)

    @cached_property
    def _why(self) -> Why:
        from treegen.scoring.why import Why

        return Why(self.program)

    def _reasons(self, count: int, positive: Any) -> Reasons | None:
        """Return the reasons for these options, which are planned once. None if none are wanted."""
        from treegen.emit.reasons.columns import reason_columns
        from treegen.scoring.reasons import Reasons

        if not reason_columns(count, positive):
            return None
        key = count, repr(positive)
        if key not in self._reasons_by_options:
            self._reasons_by_options[key] = Reasons(self.program, count, positive)
        reasons = self._reasons_by_options[key]
        if reasons.plan.adverse.is_guess:
            warn(reasons.plan.adverse.note())
        return reasons

    def _inputs_of(self, data: Any, options: ReadOptions | None) -> Table | None:
        """Read the inputs of an optional table. Without one, no reader of tables is loaded."""
        if data is None:
            return None
        from treegen.data import read_inputs

        return read_inputs(self.program, data, options)

    def _outcomes(
        self, data: Any, options: ReadOptions | None, progress: Progress | None = None
    ) -> Iterator[Outcome]:
        """Run the rules on each batch of the rows."""
        from treegen.data import input_batches

        return map(self._evaluator.run, input_batches(self.program, data, options, progress))

    @contextmanager
    def _with_true_values(self, data: Any, values: Any, options: ReadOptions | None) -> Iterator[Frame]:
        """Open the table with `values` as the column of the model's one output."""
        from treegen.data import open_frame, used_input_names
        from treegen.learn.data.labels import with_target
        from treegen.learn.learner import TrainingSource

        if len(self.outputs) > 1:
            raise TreegenError("the model has several outputs, so target must name one, or its column")
        with open_frame(self.program, data, options) as frame:
            if isinstance(frame, TrainingSource):
                raise TableError("rows in a database have no order, so target must name a column")
            frame.take_sheet(used_input_names(self.program))
            yield with_target(frame, queries.target(self.program).name, values)

    @checked
    def predict(
        self,
        data: Any,
        options: ReadOptions | None = None,
        *,
        output: str | None = None,
        progress: Progress | None = None,
    ) -> Any:
        """Return the prediction for each row, as a NumPy array.

        Several outputs give a data frame with a column each. No answer is NaN among numbers, or else None.

        Args:
            data: The rows, in any form that `Model` lists.
            options: How to read a table file.
            output: Predict just this one of several outputs.
            progress: Is told how much of a file has been read.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.predict([{"outlook": "sunny", "humidity": "high", "wind": None}]).tolist()
            ['no']
        """
        model = self._narrowed(output)
        batches: dict[str, list[Any]] = {name: [] for name in model.outputs}
        for outcome in model._outcomes(data, options, progress):
            for name, part in outcome.by_output().items():
                batches[name].append(part.answers())
        columns = {name: _joined(arrays) for name, arrays in batches.items()}
        if len(columns) == 1:
            return columns[model.output]
        import pandas as pd

        return pd.DataFrame(columns, index=data.index if isinstance(data, pd.DataFrame) else None)

    def predict_one(self, row: Mapping[str, Any], *, output: str | None = None) -> Any:
        """Return the prediction for one row, in microseconds, as a service calls a rule engine.

        It runs the code of the exported `predict.py`, which the first call compiles.

        Args:
            row: A value for each input that the rules use. None and NaN are missing values.
                A name with dots is read from that key, or else through nested mappings.
            output: Predict just this one of several outputs.

        Raises:
            TableError: If the row lacks an input that is not optional, or has a value of the wrong type.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.predict_one({"outlook": "overcast", "humidity": "high", "wind": "weak"})
            'yes'
        """
        if output is not None:
            return self.for_output(output).predict_one(row)
        if not hasattr(row, "keys"):
            raise TableError(f"row takes a mapping of names to values, not {type(row).__name__}")
        try:
            return self._predict_row(row)
        except (KeyError, TypeError) as error:
            raise TableError(error.args[0]) from None

    @checked
    def predict_proba(
        self,
        data: Any,
        options: ReadOptions | None = None,
        *,
        output: str | None = None,
        progress: Progress | None = None,
    ) -> Floats:
        """Return a classifier's probabilities: a row for each row of `data`, a column for each of `labels`.

        Args:
            data: The rows, in any form that `Model` lists.
            options: How to read a table file.
            output: Which of several outputs.
            progress: Is told how much of a file has been read.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.predict_proba([{"outlook": "sunny", "humidity": "high", "wind": None}]).tolist()
            [[1.0, 0.0]]
        """
        outcomes = self._one_output(output)._outcomes(data, options, progress)
        probabilities: Floats = _joined([outcome.probabilities() for outcome in outcomes])
        return probabilities

    @checked
    def explain(
        self,
        data: Any,
        options: ReadOptions | None = None,
        *,
        why: bool = False,
        reasons: int = 0,
        positive: Any = None,
        output: str | None = None,
        progress: Progress | None = None,
    ) -> list[dict[str, Any]]:
        """Return each row's `prediction`, its `rule` number and that rule's `reason`.

        No answer is None, several outputs come as a dict, and a row that fails a guard has rule 0.
        If the model has a `let`, `values` gives each one that the row used, in computing order.

        Args:
            data: The rows, in any form that `Model` lists.
            options: How to read a table file.
            why: Add `why`: the row's conditions in words, and the inputs that moved an ensemble's score most.
            reasons: Add so many of `reason_1`, `reason_2` and so on: what cost the row most, worst first.
            positive: The adverse class, for `reasons`. Of a number, the adverse end: "high" or "low".
            output: Explain just this one of several outputs.
            progress: Is told how much of a file has been read.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.explain([{"outlook": "sunny", "humidity": "high", "wind": None}])
            [{'prediction': 'no', 'rule': 4, 'reason': None}]
        """
        from treegen.scoring.explanations import explanations

        model = self._narrowed(output)
        planned, rows = model._reasons(reasons, positive), []
        for outcome in model._outcomes(data, options, progress):
            rows += explanations(outcome, model._tracer, model._why if why else None, planned)
        return rows

    @checked
    def counterfactuals(
        self,
        data: Any,
        want: Any,
        fixed: str | Sequence[str] = (),
        options: ReadOptions | None = None,
        *,
        output: str | None = None,
    ) -> Counterfactuals:
        """Find, for each row, the fewest and smallest changes to its inputs that get the answer `want`.

        Args:
            data: The rows, in any form that `Model` lists.
            want: A class; or for a regression a number, or a bound such as ">=100".
            fixed: The inputs that must not change.
            options: How to read a table file.
            output: Which of several outputs.

        Examples:
            >>> row = {"outlook": "sunny", "humidity": "high", "wind": "weak"}
            >>> load("examples/golf.rules").counterfactuals([row], "yes", fixed=["outlook"])[0].changes
            {'humidity': 'normal'}
        """
        from treegen.data import read_frame
        from treegen.scoring.explanations import what_would_change

        program = self._one_output(output).program
        return what_would_change(program, read_frame(self.program, data, options), want, fixed)

    @checked
    def evaluate(
        self,
        data: Any,
        target: Any = None,
        options: ReadOptions | None = None,
        *,
        output: str | None = None,
        positive: Any = None,
        weights: str | None = None,
        progress: Progress | None = None,
    ) -> Evaluation:
        """Measure the predictions against the true values. Print the result for a report.

        A policy of actions gets the volume and the outcome rate of each action, in place of accuracy.

        Args:
            data: The rows, in any form that `Model` lists.
            target: The true value of each row; or their column in `data`, if not named as the output is.
            options: How to read a table file.
            output: Which of several outputs.
            positive: The class that AUC, KS and the cut-offs are about.
            weights: The column with each row's weight.
            progress: Is told how much of a file has been read.

        Examples:
            >>> load("examples/golf.rules").evaluate("examples/golf.csv").accuracy
            1.0
        """
        from treegen.data import open_batches
        from treegen.scoring.counting import summarise
        from treegen.scoring.evaluation import evaluation_of

        model = self._one_output(output)
        column = queries.target(model.program).name
        if _holds_values(target):
            with model._with_true_values(data, target, options) as frame:
                summary = summarise(model.program, [frame], column, weights)
        else:
            with open_batches(model.program, data, options, progress, target or column, weights) as frames:
                summary = summarise(model.program, frames, target, weights)
        return evaluation_of(summary, positive)

    @checked
    def drift(
        self,
        data: Any,
        baseline: Any = None,
        options: ReadOptions | None = None,
        *,
        target: str | None = None,
        output: str | None = None,
        weights: str | None = None,
        progress: Progress | None = None,
    ) -> Drift:
        """Measure how far the rows have moved between the rules, and in each input.

        Args:
            data: The new rows. If they have true values, each rule's error is tested for a change.
            baseline: Earlier rows to compare with, in place of the model's recorded counts.
            options: How to read a table file.
            target: The column of true values, if it is not named as the output is.
            output: Which of several outputs.
            weights: The column with each row's weight.
            progress: Is told how much of each file has been read.

        Examples:
            >>> load("examples/golf.rules").drift("examples/golf.csv").psi
            0.0
        """
        from treegen.data import open_batches
        from treegen.scoring.counting import summarise, summarise_baseline
        from treegen.scoring.drift import drift_of, watched_output
        from treegen.scoring.recorded import require_counts
        from treegen.scoring.summary import Binning

        program = watched_output(self.program, output, target)
        column, before = target or queries.target(program).name, None
        if baseline is None:
            # Said before a long table is read.
            require_counts(program, is_weighted=weights is not None)
        else:
            with open_batches(program, baseline, options, progress, column, weights) as frames:
                before = summarise_baseline(program, frames, target, weights)
        with open_batches(program, data, options, progress, column, weights) as frames:
            summary = summarise(
                program, frames, target, weights, needs_target=False, binning=Binning.like(before)
            )
        return drift_of(summary, before)

    @checked
    def report(
        self,
        data: Any,
        options: ReadOptions | None = None,
        *,
        against: Model | None = None,
        baseline: Any = None,
        target: str | None = None,
        output: str | None = None,
        positive: Any = None,
        weights: str | None = None,
    ) -> ModelReport:
        """Gather the evidence for the model as one offline page, which a notebook shows and `save` writes.

        Args:
            data: The rows, with their true values if there are any yet.
            options: How to read a table file.
            against: An earlier model, to show who flips and their outcomes.
            baseline: The training rows or other earlier ones, in place of the model's recorded counts.
            target: The column of true values, if it is not named as the output is.
            output: Which of several outputs.
            positive: The class that rates, plots and cut-offs are about.
            weights: The column with each row's weight.

        Examples:
            >>> load("examples/golf.rules").report("examples/golf.csv").save("golf.html")
        """
        from treegen.data import open_frame
        from treegen.learn.actions import current_policy
        from treegen.scoring.counting import summarise, summarise_baseline
        from treegen.scoring.report.changes import compare_with_earlier
        from treegen.scoring.report.page import model_checksum, report_of, table_checksum
        from treegen.scoring.report.remarks import noting_options
        from treegen.scoring.report.settings import Origin
        from treegen.scoring.summary import Binning

        program = self._one_output(output).program
        checksums = [model_checksum("Model", self.program, self.source)]
        origin = Origin(self.source.text if self.source else self.to_text(), current_policy(program))
        before = changes = None
        with noting_options() as remarks:
            # A reviewer should see what the reader had to assume, so the page repeats its warnings.
            with warning_once() as warnings, open_frame(program, data, options) as frame:
                if baseline is not None:
                    with open_frame(program, baseline, options) as earlier:
                        before = summarise_baseline(program, [earlier], target, weights)
                        checksums.append(table_checksum("Baseline", baseline, earlier, before))
                summary = summarise(
                    program, [frame], target, weights, needs_target=False, binning=Binning.like(before)
                )
                checksums.insert(1, table_checksum("Data", data, frame, summary))
                if against is not None:
                    changes = compare_with_earlier(against.program, frame, summary, weights)
                    checksums.append(model_checksum("Earlier model", against.program, against.source))
            return report_of(
                summary, before, positive, origin, self.check(), changes, checksums, warnings, remarks
            )

    @checked
    def check(
        self,
        data: Any = None,
        options: ReadOptions | None = None,
        *,
        missing: bool = False,
        monotone: Pairs | None = None,
        positive: Any = None,
        output: str | None = None,
        work_limit: int = WORK_LIMIT,
    ) -> list[Diagnostic]:
        """Find failed `expect` lines, unreachable branches and other likely mistakes.

        Args:
            data: Rows with which to find the rules that no real row reaches.
            options: How to read a table file.
            missing: Also list each rule that a missing value bypasses.
            monotone: By input, "up" or "down": prove that the prediction only goes that way as it rises.
            positive: Of two classes, the one whose probability and answer `monotone` is about.
            output: Of several outputs, the one that `monotone` is about.
            work_limit: The steps of search after which a question is left as "could not decide".

        Examples:
            >>> (found,) = parse("input x: number\\noutput y: number\\nreturn 1").check()
            >>> found.severity, found.line
            ('warning', 1)
        """
        from treegen.analysis.check import check

        return check(
            self.program,
            self.source,
            self._inputs_of(data, options),
            work_limit=work_limit,
            missing=missing,
            monotone=monotone,
            positive=positive,
            output=output,
        )

    @checked
    def diff(
        self,
        new: Model,
        data: Any = None,
        options: ReadOptions | None = None,
        *,
        target: str | None = None,
        output: str | None = None,
        work_limit: int = WORK_LIMIT,
    ) -> Difference:
        """Prove that another model predicts alike, or list each region where it does not.

        The result also lists what was edited. To compare a file of another format, use `import_file` first.

        Args:
            new: The model after the change.
            data: Rows on which to count the predictions that change.
            options: How to read a table file.
            target: The column of true values in `data`, if it is not named as the output is.
            output: Compare just this one of several outputs.
            work_limit: The steps of search after which a question is left as "could not decide".

        Examples:
            >>> text = "input x: number\\noutput y: number\\nif x < 1:\\n  return 0\\nreturn 9"
            >>> [change.when for change in parse(text).diff(parse(text.replace("1", "2"))).changes]
            ['1 <= x < 2']
        """
        from treegen.scoring.comparison import compare

        before, after = self._narrowed(output).program, new._narrowed(output).program
        if data is None:
            return compare(before, after, work_limit=work_limit)
        from treegen.data import open_frame

        with open_frame(self.program, data, options) as frame:
            return compare(before, after, frame, target=target, work_limit=work_limit)

    @checked
    def simplify(self, *, work_limit: int = WORK_LIMIT) -> SimplifiedModel:
        """Return a shorter model with the same predictions. Warns if probabilities change.

        Args:
            work_limit: The steps of search after which a question is left as "could not decide".

        Examples:
            >>> parse("input x: number\\noutput y: number\\nif x < 1:\\n  return 9\\nreturn 9").simplify()
            <treegen.Model of 'y': 1 input, 1 rule>
        """
        from treegen.analysis.simplify import simplify

        result = simplify(self.program, work_limit=work_limit)
        if result.changes_probabilities or result.undecided:
            warn(str(result))
        return SimplifiedModel(result.program, str(result))

    @takes_hyperparameters()
    @checked
    def refit(
        self,
        data: Any,
        target: Any = None,
        options: ReadOptions | None = None,
        *,
        answers: bool = False,
        output: str | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> RefittedModel:
        """Refresh the rules' counts from `data`, and grow a tree in place of each `learn`.

        A scorecard keeps its bands and gets new points. A `cutoff` or `costs` moves the answers that followed
        their counts, and `actions` turn the model into a policy. The result's `summary` lists what moved.

        Args:
            data: The training table.
            target: The true value of each row; or their column in `data`, if not named as the output is.
                Of several outputs, "OUTPUT" or "OUTPUT=COLUMN" can stand for `output` too.
            options: How to read a table file.
            answers: Also re-estimate the prediction of each rule that has no `because`.
            output: Of several outputs, the one to fit.
            progress: Is told how much of the learning is done.
            {hyperparameters}

        Examples:
            >>> draft = parse("output y: text\\nlearn")
            >>> draft.refit({"x": [1, 2], "y": ["a", "b"]}, prune="none").inputs
            ('x',)
        """
        from treegen.data import open_frame
        from treegen.learn.refit import refit
        from treegen.learn.settings import settings_from

        model = self._narrowed(output)
        if _holds_values(target):
            opened, target = model._with_true_values(data, target, options), None
        else:
            opened = open_frame(self.program, data, options)
        if output is not None and len(self.outputs) > 1:
            target = f"{output}={target or output}"
        with opened as frame:
            learner = settings_from(settings, frame.names)
            program, summary = refit(
                self.program, frame, learner, target=target, answers=answers, progress=progress
            )
        return RefittedModel(program, summary)

    @takes_hyperparameters(FOR_DISTILLING)
    @checked
    def distill(
        self,
        data: Any,
        max_leaves: int | None = None,
        options: ReadOptions | None = None,
        *,
        output: str | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> DistilledModel:
        """Learn a small tree or a scorecard that imitates this model. It needs no true values.

        A fifth of the rows is held out, and the result's `fidelity` says how well it does on them.

        Args:
            data: Rows like those that the model will meet.
            max_leaves: The most rules that the tree may have. A scorecard can choose its own size.
            options: How to read a table file.
            output: Of several outputs, the one to imitate.
            progress: Is told how much of the learning is done.
            {hyperparameters}

        Examples:
            >>> tree = load("examples/penguins.rules").distill("examples/penguins.csv", max_leaves=3)
            >>> tree.fidelity.agreement > 0.9
            True
        """
        from treegen.data import read_frame
        from treegen.learn.distill import distill
        from treegen.learn.settings import settings_from

        refuse_unknown(settings, FOR_DISTILLING, "distill has no parameter")
        frame = read_frame(self.program, data, options)
        learner = settings_from({**settings, "max_leaves": max_leaves}, frame.names)
        return DistilledModel(*distill(self.program, frame, learner, output, progress))

    @checked
    def verify(
        self,
        data: Any = None,
        db: str | None = None,
        options: ReadOptions | None = None,
        *,
        also: str | Sequence[str] = (),
        output: str | None = None,
        exports: Mapping[str, str] | None = None,
        name_case: str | None = None,
        sample: int | None = SAMPLE_ROWS,
    ) -> Report:
        """Run the exported Python and SQL, and compare them with the rules.

        Args:
            data: Rows to check besides the probe rows, which reach each rule and each side of each test.
                The SQL runs on a `DatabaseTable` itself, unless `db` names another database.
            db: Where the SQL runs: "duckdb", "spark", "clickhouse" or a URL. The default is the database
                of `data`, or else "sqlite".
            options: How to read a table file.
            also: Optional targets to run too, such as `["javascript"]`, which needs Node.
            output: Which of several outputs the SQL gives.
            exports: By target, such as "sql", the text of an export to run in place of a fresh one.
            name_case: The case of plain names in the SQL, as `to_sql` takes it.
            sample: How many random rows of a `DatabaseTable` to check, or None for all.

        Examples:
            >>> load("examples/golf.rules").verify("examples/golf.csv").agrees
            True
        """
        from treegen.database.table import DatabaseTable
        from treegen.verify import verify

        also = [also] if isinstance(also, str) else also
        exports = exports or {}
        for name in exports:
            if find_target(name).runner is None:
                raise ExportError(f"the target {name} is no code, so there is nothing to run")
        if isinstance(data, DatabaseTable) and (db is None or data.is_in(db)):
            from treegen.verify.table import verify_table

            return verify_table(self.program, data, options, sample, output, also, name_case, exports)
        return verify(self.program, self._inputs_of(data, options), db, output, also, name_case, **exports)

    @checked
    def save(self, path: StrPath) -> None:
        """Write the model, replacing any file of that name.

        Args:
            path: A name that ends in `.json` gets JSON, and any other the rule file.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.save("golf.json")
            >>> load("golf.json") == model
            True
        """
        write_file(path, file_text(self, path))

    @checked
    def export(self, name: str, **options: object) -> str | bytes:
        """Export to a target by its name in `treegen export`, for code that picks the target as it runs.

        Args:
            name: The target, such as "python" or "sql".
            options: The parameters of that target's own `to_` method.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.export("sql", dialect="duckdb") == model.to_sql("duckdb")
            True
        """
        # Each option is checked as the target's own method checks it.
        method = getattr(self, f"to_{name}", None)
        annotations = {} if method is None else annotations_of(method)
        for key, value in options.items():
            check_argument(key, value, annotations.get(key, ""))
        return find_target(name).emit(self.program, self.source, **options)

    def to_text(self) -> str:
        """Return the rule file, in its canonical layout.

        Examples:
            >>> parse("output y:number\\nreturn 1.50").to_text().splitlines()[-1]
            'return 1.5'
        """
        return format_program(self.program)

    def to_json(self) -> str:
        """Return the whole model as JSON, which `parse` and `load` read back.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> parse(model.to_json()) == model
            True
        """
        from treegen.rules.json_writer import to_json

        return to_json(self.program)

    @checked
    def to_python(self, script: bool = True) -> str:
        """Return the source of a module that needs only the standard library.

        Args:
            script: Include the code with which the module scores CSV from a shell.

        Examples:
            >>> "def predict(" in load("examples/golf.rules").to_python(script=False)
            True
        """
        from treegen.emit.code.python import to_python

        return to_python(self.program, self.source, script=script)

    def to_javascript(self) -> str:
        """Return the source of an ES module for browsers and Node, which imports nothing.

        Examples:
            >>> "export function predict(" in load("examples/golf.rules").to_javascript()
            True
        """
        from treegen.emit.code.javascript import to_javascript

        return to_javascript(self.program, self.source)

    @checked
    @takes_keywords([option.as_keyword() for option in SQL_KEYWORDS])
    def to_sql(self, dialect: str = "sqlite", table: str | None = None, **options: Any) -> str:
        """Return a bare SQL expression or, with `table`, a SELECT of that table's columns and the prediction.

        Of several outputs, a SELECT has a column for each, unless `output` picks one.

        Args:
            dialect: The engine, such as "postgres".
            table: The table to read. The other parameters need it, but for `name_case` and `output`.
            {keywords}

        Examples:
            >>> '"proba_yes"' in load("examples/golf.rules").to_sql("postgres", "games", proba=True).lower()
            True
        """
        from treegen.emit.sql import to_sql

        return to_sql(self.program, dialect, table, source=self.source, **options)

    @checked
    def to_questions(self, lang: str = "en") -> str:
        """Return a Markdown script of questions to follow on paper.

        Args:
            lang: The language of the fixed words, "en" or "ja".

        Examples:
            >>> load("examples/golf.rules").to_questions().splitlines()[0]
            '# Play?'
        """
        from treegen.emit.questions.markdown import to_questions

        return to_questions(self.program, lang)

    @checked
    def to_html(self, lang: str = "en") -> str:
        """Return the question game and the tree, as one page that works offline.

        Args:
            lang: The language of the fixed words, "en" or "ja".

        Examples:
            >>> load("examples/golf.rules").to_html().splitlines()[0]
            '<!DOCTYPE html>'
        """
        from treegen.emit.questions.html import to_html

        return to_html(self.program, lang)

    @checked
    def to_svg(self, depth: int | None = None, lang: str = "en") -> str:
        """Return a picture of the tree, under the points of any scorecard.

        Args:
            depth: Fold what lies below so many levels.
            lang: The language of the fixed words, "en" or "ja".

        Examples:
            >>> load("examples/golf.rules").to_svg(depth=1)[:4]
            '<svg'
        """
        from treegen.emit.svg import to_svg

        return to_svg(self.program, depth, lang)

    @checked
    def to_table(self, raw: bool = False) -> str:
        """Return a decision table: CSV with one self-contained rule a row.

        Args:
            raw: Leave text that a spreadsheet would run as a formula as it is.

        Examples:
            >>> load("examples/golf.rules").to_table().splitlines()[0]
            'rule,when,prediction,support,confidence,reason'
        """
        from treegen.emit.disjoint_table import to_table

        return to_table(self.program, raw)

    def to_xlsx(self) -> bytes:
        """Return an Excel workbook with a row for each rule, which `import_file` reads back once edited.

        Examples:
            >>> from treegen import import_file
            >>> model = load("examples/golf.rules")
            >>> _ = Path("golf.xlsx").write_bytes(model.to_xlsx())
            >>> import_file("golf.xlsx") == model
            True
        """
        from treegen.exchange.excel.writer import to_xlsx

        return to_xlsx(self.program)

    def to_dmn(self) -> str:
        """Return DMN 1.3: a first-match decision table, fed by a decision for each `let`.

        Examples:
            >>> load("examples/golf.rules").to_dmn().count("<rule ")
            5
        """
        from treegen.exchange.dmn.writer import to_dmn

        return to_dmn(self.program)


class DistilledModel(Model):
    """What `Model.distill` returns. A saved or pickled copy is a plain `Model`."""

    def __init__(self, program: Program, fidelity: Fidelity) -> None:
        super().__init__(program)
        self.fidelity = fidelity


class RefittedModel(Model):
    """What `Model.refit` returns, with its `summary`. A saved or pickled copy is a plain `Model`."""

    def __init__(self, program: Program, summary: RefitSummary) -> None:
        super().__init__(program)
        self.summary = summary


class SimplifiedModel(Model):
    """What `Model.simplify` returns, with its `summary`. A saved or pickled copy is a plain `Model`."""

    def __init__(self, program: Program, summary: str) -> None:
        super().__init__(program)
        self.summary = summary


def file_text(model: Model, path: StrPath | None) -> str:
    """Return the model as a file of this name holds it."""
    is_json = path is not None and Path(path).suffix.lower() == ".json"
    return model.to_json() if is_json else model.to_text()


def count_holes(model: Model) -> int:
    """Count the `learn` statements that wait for `refit`."""
    return sum(isinstance(terminal, Hole) for terminal in terminals(model.program.root))


def outcome_of(model: Model, frame: Frame) -> Outcome:
    """Run the rules on a table that is already read, for an estimator, which gives its own arrays."""
    (outcome,) = model._outcomes(frame, None)
    return outcome


def _holds_values(target: Any) -> bool:
    """Whether `target` is the true values themselves, and not the name of their column."""
    return target is not None and not isinstance(target, str)


def _joined(arrays: list[Any]) -> Any:
    import numpy as np

    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


@checked
def parse(text: str, name: str = "<text>") -> Model:
    """Read a model from text. Raises a `RuleError` that lists all its errors.

    Args:
        text: Rules, or their JSON export.
        name: What diagnostics call the text.

    Examples:
        >>> parse("output y: number\\nreturn 1").output
        'y'
    """
    source = as_source(text, name)
    return Model(parse_program(source.text, source.name), source)


@checked
def load(path: StrPath) -> Model:
    """Read a model from a file. Raises a `RuleError` that lists all its errors.

    Args:
        path: A rule file, or its JSON export.

    Examples:
        >>> load("examples/golf.rules").inputs
        ('outlook', 'humidity', 'wind')
    """
    return parse(read_rules(path), os.fspath(path))
