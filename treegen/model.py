"""A rule file as an object: the public face of the AST.

Methods import what they need when called, so that loading and exporting stay quick and free of pandas.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.arguments import check_argument, checked
from treegen.errors import TableError, TreegenError, plural, warn
from treegen.files import StrPath, write_file
from treegen.learn.hyperparameters import FOR_DISTILLING, takes_hyperparameters
from treegen.rules.ast import queries
from treegen.rules.ast.equality import same_program
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.loader import as_source, read_rules
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program

if TYPE_CHECKING:
    from treegen.analysis.changes import Difference
    from treegen.emit.sql.dialects import NameCase
    from treegen.learn.distill import Fidelity
    from treegen.learn.refit import RefitSummary
    from treegen.rules.options import Pairs
    from treegen.rules.runtime.evaluator import Evaluator, Outcome
    from treegen.rules.runtime.table import Floats, Table
    from treegen.scoring.drift import Drift
    from treegen.scoring.evaluation import Evaluation
    from treegen.scoring.explanations import Counterfactuals
    from treegen.scoring.report.page import ModelReport
    from treegen.scoring.why import Why
    from treegen.tables.frame import Frame
    from treegen.tables.options import ReadOptions
    from treegen.verify import Report


class Model:
    """A decision that can predict, be checked and be exported. It never changes.

    Wherever a method takes `data`, that is a data frame, a NumPy array with one column for each of `inputs`,
    a list of mappings, a Polars or Arrow table, or the path of a table file, which is read as `options` say.

    Get one from `load`, `parse`, `from_model`, `import_file` or an estimator's `rules_`. The constructor,
    `program`, `source` and `read` deal in internal types, and are not part of the public API.
    """

    def __init__(self, program: Program, source: Source | None = None) -> None:
        self.program = program
        self.source = source
        """The text that the model was read from, if any."""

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
        """The picture in a notebook, for a model that is one finished tree."""
        try:
            return self.to_svg()
        except TreegenError:
            return None

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the declared inputs, in order."""
        return tuple(each.name for each in self.program.inputs)

    @property
    def output(self) -> str:
        """The name of what is predicted."""
        return self.program.output.name

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of all the outputs, in order. With several, `output` and `labels` need `for_output`."""
        return tuple(each.name for each in self.program.outputs)

    @checked
    def for_output(self, output: str) -> Model:
        """The same rules with just one of their outputs.

        Args:
            output: Its name.

        Examples:
            >>> parse("output a: number\\noutput b: number\\nreturn a = 1, b = 2").for_output("b").outputs
            ('b',)
        """
        return Model(queries.for_output(self.program, output), self.source)

    def _one_output(self, output: str | None) -> Model:
        name = self.output if output is None else output
        return self if self.outputs == (name,) else self.for_output(name)

    @property
    def labels(self) -> tuple[Any, ...]:
        """The classes, in the order of `predict_proba`'s columns. Empty for regression."""
        labels: tuple[Any, ...] = queries.labels(self.program)
        return tuple(map(int, labels)) if queries.has_whole_labels(self.program) else labels

    @cached_property
    def _evaluator(self) -> Evaluator:
        from treegen.rules.runtime.evaluator import Evaluator

        return Evaluator(self.program)

    @cached_property
    def _predict_row(self) -> Callable[[Mapping[str, Any]], Any]:
        from treegen.emit.code.python import compile_predict

        return compile_predict(self.program)

    @cached_property
    def _why(self) -> Why:
        from treegen.scoring.why import Why

        return Why(self.program)

    @cached_property
    def _used_inputs(self) -> list[str]:
        return [each.name for each in queries.used_inputs(self.program)]

    def _frame(self, data: Any, options: ReadOptions | None, inputs_only: bool = False) -> Frame:
        from treegen.tables.frame import as_frame
        from treegen.tables.options import ReadOptions

        return as_frame(data, self.inputs, options or ReadOptions(), self._used_inputs if inputs_only else ())

    @contextmanager
    def _counted(
        self, data: Any, options: ReadOptions | None, needed: Sequence[str | None] = ()
    ) -> Iterator[Frame]:
        """A table in a database stays there. Of a query, the inputs and the `needed` columns are enough."""
        from treegen.tables.frame import as_frame
        from treegen.tables.options import ReadOptions
        from treegen.warehouse.table import in_place

        names = {each: None for each in (*self._used_inputs, *needed) if needed and isinstance(each, str)}
        with in_place(data, options) as table:
            yield as_frame(table, self.inputs, options or ReadOptions(), names)

    @contextmanager
    def _with_truth(
        self, data: Any, target: Any, options: ReadOptions | None, needed: Sequence[str | None] = ()
    ) -> Iterator[tuple[Frame, str | None]]:
        """The table, and its column of true values. `target` names that column, or holds the values."""
        if target is None or isinstance(target, str):
            with self._counted(data, options, needed) as frame:
                yield frame, target
            return
        from treegen.learn.data.labels import with_target
        from treegen.learn.rows import TrainingSource

        if len(self.outputs) > 1:
            raise TreegenError("the model has several outputs, so target must name one, or its column")
        with self._counted(data, options) as frame:
            if isinstance(frame, TrainingSource):
                raise TableError("rows in a database have no order, so target must name a column")
            frame.take_sheet(self._used_inputs)
            yield with_target(frame, self.output, target), self.output

    def read(self, data: Any, options: ReadOptions | None = None) -> Table:
        """Internal: the columns that the rules use, typed as the inputs declare."""
        return self._frame(data, options, inputs_only=True).typed(self.program)

    def _run(self, data: Any, options: ReadOptions | None) -> Outcome:
        return self._evaluator.run(self._frame(data, options, inputs_only=True).typed(self.program, keep_float32=True))

    @checked
    def predict(self, data: Any, options: ReadOptions | None = None) -> Any:
        """The prediction for each row, as a NumPy array; of several outputs, a data frame with a column each.

        No answer is NaN among numbers, and otherwise None.

        Args:
            data: The rows, in any form that `Model` lists.
            options: How to read a table file.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.predict([{"outlook": "sunny", "humidity": "high", "wind": None}]).tolist()
            ['no']
        """
        outcome = self._run(data, options)
        if not self.program.outputs[1:]:
            return outcome.answers()
        import pandas as pd

        columns = {name: each.answers() for name, each in outcome.by_output().items()}
        return pd.DataFrame(columns, index=data.index if isinstance(data, pd.DataFrame) else None)

    def predict_one(self, row: Mapping[str, Any]) -> Any:
        """The prediction for one row, in microseconds, as a service calls a rule engine.

        It runs the code of the exported `predict.py`, which the first call compiles.

        Args:
            row: A value for each input that the rules use. None and NaN are missing values.

        Raises:
            TableError: If the row lacks an input, or has a value of the wrong type.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.predict_one({"outlook": "overcast", "humidity": "high", "wind": "weak"})
            'yes'
        """
        if not hasattr(row, "keys"):
            raise TableError(f"row takes a mapping of names to values, not {type(row).__name__}")
        try:
            return self._predict_row(row)
        except (KeyError, TypeError) as error:
            raise TableError(error.args[0]) from None

    @checked
    def predict_proba(
        self, data: Any, options: ReadOptions | None = None, *, output: str | None = None
    ) -> Floats:
        """The probabilities of a classifier: a row for each row of `data`, a column for each of `labels`.

        Args:
            data: The rows, in any form that `Model` lists.
            options: How to read a table file.
            output: Which of several outputs.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.predict_proba([{"outlook": "sunny", "humidity": "high", "wind": None}]).tolist()
            [[1.0, 0.0]]
        """
        return self._one_output(output)._run(data, options).probabilities()

    @checked
    def explain(
        self, data: Any, options: ReadOptions | None = None, *, why: bool = False
    ) -> list[dict[str, Any]]:
        """For each row, its `prediction`, its `rule` number and that rule's `reason`.

        No answer is None, several outputs come as a dict, and a row that fails a guard has rule 0.

        Args:
            data: The rows, in any form that `Model` lists.
            options: How to read a table file.
            why: Add `why`: the row's conditions in words, and the inputs that moved an ensemble's score most.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.explain([{"outlook": "sunny", "humidity": "high", "wind": None}])
            [{'prediction': 'no', 'rule': 4, 'reason': None}]
        """
        from treegen.scoring.explanations import explanations

        return explanations(self._run(data, options), self._why if why else None)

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
        """For each row, the fewest and smallest changes to its inputs that get the answer `want`.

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
        from treegen.scoring.explanations import what_would_change

        return what_would_change(self._one_output(output).program, self._frame(data, options), want, fixed)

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
    ) -> Evaluation:
        """Measure the predictions against the true values. Print the result for a report.

        Args:
            data: The rows, in any form that `Model` lists.
            target: The true value of each row; or their column in `data`, if not named as the output is.
            options: How to read a table file.
            output: Which of several outputs.
            positive: The class that AUC, KS and the cut-offs are about.
            weights: The column with each row's weight.

        Examples:
            >>> load("examples/golf.rules").evaluate("examples/golf.csv").accuracy
            1.0
        """
        from treegen.scoring.counting import summarise
        from treegen.scoring.evaluation import evaluation_of

        model = self._one_output(output)
        needed = [model.output if target is None else target, weights]
        with model._with_truth(data, target, options, needed) as (frame, column):
            return evaluation_of(summarise(model.program, [frame], column, weights), positive)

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
    ) -> Drift:
        """How far the rows have moved between the rules, with their missing and unseen values.

        Args:
            data: The new rows. If they have true values, each rule's error is tested for a change.
            baseline: Earlier rows to compare with, in place of the model's recorded counts.
            options: How to read a table file.
            target: The column of true values, if it is not named as the output is.
            output: Which of several outputs.
            weights: The column with each row's weight.

        Examples:
            >>> load("examples/golf.rules").drift("examples/golf.csv").psi
            0.0
        """
        from treegen.scoring.counting import summarise, summarise_baseline
        from treegen.scoring.drift import drift_of, watched_output

        program = watched_output(self.program, output, target)
        needed = [program.output.name if target is None else target, weights]
        with self._counted(data, options, needed) as frame:
            summary = summarise(program, [frame], target, weights, needs_target=False, with_inputs=True)
        if baseline is None:
            return drift_of(summary)
        with self._counted(baseline, options, needed) as frame:
            return drift_of(summary, summarise_baseline(program, [frame], target, weights))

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
        """The evidence for the model as one offline page, which a notebook shows and `save` writes.

        Args:
            data: The rows, with their true values if there are any yet.
            options: How to read a table file.
            against: An earlier model, to show who flips and their outcomes.
            baseline: Earlier rows to measure drift against, in place of the model's recorded counts.
            target: The column of true values, if it is not named as the output is.
            output: Which of several outputs.
            positive: The class that rates, plots and cut-offs are about.
            weights: The column with each row's weight.

        Examples:
            >>> load("examples/golf.rules").report("examples/golf.csv").save("golf.html")
        """
        from treegen.scoring.report.gathering import Rules, report

        with ExitStack() as stack:
            return report(
                Rules(self.program, self.source),
                lambda table: stack.enter_context(self._counted(table, options)),
                data,
                against=None if against is None else Rules(against.program, against.source),
                baseline=baseline,
                target=target,
                output=output,
                positive=positive,
                weights=weights,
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
        from treegen.analysis.check.checks import check

        table = None if data is None else self.read(data, options)
        return check(
            self.program,
            self.source,
            table,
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

        Args:
            new: The model after the change.
            data: Rows on which to count the predictions that change.
            options: How to read a table file.
            target: The column of true values in `data`, if it is not named as the output is.
            output: Compare just this one of several outputs.
            work_limit: The steps of search after which a question is left as "could not decide".

        Examples:
            >>> text = "input x: number\\noutput y: number\\nif x < 1:\\n  return 0\\nreturn 9"
            >>> [each.when for each in parse(text).diff(parse(text.replace("1", "2"))).changes]
            ['1 <= x < 2']
        """
        from treegen.scoring.comparison import compare

        with nullcontext() if data is None else self._counted(data, options) as frame:
            return compare(
                self.program, new.program, frame, target=target, output=output, work_limit=work_limit
            )

    @checked
    def simplify(self, *, work_limit: int = WORK_LIMIT) -> Model:
        """A shorter model with the same predictions. Warns if probabilities change.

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
        return Model(result.program)

    @takes_hyperparameters()
    @checked
    def refit(
        self,
        data: Any,
        target: Any = None,
        options: ReadOptions | None = None,
        *,
        answers: bool = False,
        **settings: Any,
    ) -> RefittedModel:
        """These rules with their counts refreshed from `data`, and a learned tree in place of each `learn`.

        A `cutoff` or `costs` moves the answers that followed their counts. The result's `summary` lists them.

        Args:
            data: The training table.
            target: The true value of each row; or their column in `data`, if not named as the output is.
                Of several outputs, "OUTPUT" or "OUTPUT=COLUMN" picks the one to fit.
            options: How to read a table file.
            answers: Also re-estimate the prediction of each rule that has no `because`.
            {hyperparameters}

        Examples:
            >>> draft = parse("output y: text\\nlearn")
            >>> draft.refit({"x": [1, 2], "y": ["a", "b"]}, prune="none").inputs
            ('x',)
        """
        from treegen.learn.refit import refit
        from treegen.learn.settings import settings_from

        with self._with_truth(data, target, options) as (frame, column):
            learner = settings_from(settings, frame.names)
            return RefittedModel(*refit(self.program, frame, learner, target=column, answers=answers))

    @takes_hyperparameters(FOR_DISTILLING)
    @checked
    def distill(
        self,
        data: Any,
        max_leaves: int,
        options: ReadOptions | None = None,
        *,
        output: str | None = None,
        **settings: Any,
    ) -> DistilledModel:
        """One small tree that imitates this model's probabilities or numbers. It needs no true values.

        A fifth of the rows is held out, and the result's `fidelity` says how well it does on them.

        Args:
            data: Rows like those that the model will meet.
            max_leaves: The most rules that the tree may have.
            options: How to read a table file.
            output: Of several outputs, the one to imitate.
            {hyperparameters}

        Examples:
            >>> tree = load("examples/penguins.rules").distill("examples/penguins.csv", max_leaves=3)
            >>> tree.fidelity.agreement > 0.9
            True
        """
        from treegen.learn.distill import distill
        from treegen.learn.hyperparameters import refuse_unknown
        from treegen.learn.settings import settings_from

        refuse_unknown(settings, FOR_DISTILLING, "distill has no parameter")
        frame = self._frame(data, options)
        learner = settings_from({**settings, "max_leaves": max_leaves}, frame.names)
        return DistilledModel(*distill(self.program, frame, learner, output))

    @checked
    def verify(
        self,
        data: Any = None,
        db: str | None = None,
        options: ReadOptions | None = None,
        *,
        also: str | Sequence[str] = (),
    ) -> Report:
        """Run the exported Python and SQL, and compare them with the rules.

        Args:
            data: Rows to check besides the probe rows, which reach each rule and each side of each test.
            db: Where the SQL runs: "sqlite" (the default), "duckdb", "spark", "clickhouse" or a URL.
            options: How to read a table file.
            also: Optional targets to run too, such as `["javascript"]`, which needs Node.

        Examples:
            >>> load("examples/golf.rules").verify("examples/golf.csv").agrees
            True
        """
        from treegen.verify import verify

        also = [also] if isinstance(also, str) else also
        return verify(self.program, None if data is None else self.read(data, options), db, also=also)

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
        write_file(path, file_text(self.program, path))

    @checked
    def export(self, name: str, **options: object) -> str | bytes:
        """The model in one of the targets of `treegen export`, for code that picks the target as it runs.

        Args:
            name: The target, such as "python" or "sql".
            options: The parameters of that target's own `to_` method.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> model.export("sql", dialect="duckdb") == model.to_sql("duckdb")
            True
        """
        from treegen.targets import find_target

        # Each option is checked as the target's own method checks it.
        annotations = getattr(getattr(self, f"to_{name}", None), "__annotations__", {})
        for key, value in options.items():
            check_argument(key, value, annotations.get(key, ""))
        return find_target(name).emit(self.program, self.source, **options)

    def to_text(self) -> str:
        """The rule file, in its canonical layout.

        Examples:
            >>> load("examples/golf.rules").to_text().splitlines()[0]
            'treegen 1'
        """
        return format_program(self.program)

    def to_json(self) -> str:
        """The whole model as JSON, which `parse` and `load` read back.

        Examples:
            >>> model = load("examples/golf.rules")
            >>> parse(model.to_json()) == model
            True
        """
        from treegen.rules.json_writer import to_json

        return to_json(self.program)

    @checked
    def to_python(self, script: bool = True) -> str:
        """The source of a module that needs only the standard library.

        Args:
            script: Include the code with which the module scores CSV from a shell.

        Examples:
            >>> "def predict(" in load("examples/golf.rules").to_python(script=False)
            True
        """
        from treegen.emit.code.python import to_python

        return to_python(self.program, self.source, script=script)

    def to_javascript(self) -> str:
        """The source of an ES module for browsers and Node, which imports nothing.

        Examples:
            >>> "export function predict(" in load("examples/golf.rules").to_javascript()
            True
        """
        from treegen.emit.code.javascript import to_javascript

        return to_javascript(self.program, self.source)

    @checked
    def to_sql(
        self,
        dialect: str = "sqlite",
        table: str | None = None,
        *,
        proba: bool = False,
        explain: bool = False,
        why: bool = False,
        alias: str = "prediction",
        prefix: str = "",
        view: str | None = None,
        dbt: bool = False,
        name_case: NameCase | None = None,
        output: str | None = None,
    ) -> str:
        """A bare SQL expression or, with `table`, a SELECT of that table's columns and the prediction.

        Args:
            dialect: The engine, such as "postgres".
            table: The table to read. The next six parameters need it.
            proba: Add a `proba_LABEL` column for each class.
            explain: Add the columns `rule` and `reason`.
            why: Add the column `why`, with each row's conditions in words.
            alias: The name of the prediction's column.
            prefix: Goes before `proba_LABEL`, `rule` and `reason`.
            view: Wrap the SELECT in CREATE VIEW of this name.
            dbt: Write a dbt model that reads `ref(table)`.
            name_case: The case of plain names: "keep", "upper" (the default on Snowflake) or "lower".
            output: Which of several outputs. Without it, a SELECT has a column for each, after `prefix`.

        Examples:
            >>> load("examples/golf.rules").to_sql("postgres", "games", proba=True).split()[0]
            'SELECT'
        """
        from treegen.emit.sql import to_sql

        return to_sql(
            self.program,
            dialect,
            table,
            proba=proba,
            explain=explain,
            why=why,
            alias=alias,
            prefix=prefix,
            view=view,
            dbt=dbt,
            name_case=name_case,
            output=output,
        )

    @checked
    def to_questions(self, lang: str = "en") -> str:
        """A Markdown script of questions to follow on paper.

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
        """The question game and the tree, as one page that works offline.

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
        """A picture of the tree.

        Args:
            depth: Fold what lies below so many levels.
            lang: The language of the fixed words, "en" or "ja".

        Examples:
            >>> load("examples/golf.rules").to_svg(depth=1)[:4]
            '<svg'
        """
        from treegen.emit.diagram.svg import to_svg

        return to_svg(self.program, depth, lang)

    @checked
    def to_table(self, raw: bool = False) -> str:
        """A decision table: CSV with one self-contained rule a row.

        Args:
            raw: Leave text that a spreadsheet would run as a formula as it is.

        Examples:
            >>> load("examples/golf.rules").to_table().splitlines()[0]
            'rule,when,prediction,support,confidence,reason'
        """
        from treegen.emit.decision_table import to_table

        return to_table(self.program, raw)

    def to_xlsx(self) -> bytes:
        """An Excel workbook with a row for each rule, which `import_file` reads back once it is edited.

        Example:
            >>> model = load("examples/golf.rules")
            >>> _ = Path("golf.xlsx").write_bytes(model.to_xlsx())
            >>> import_file("golf.xlsx") == model
            True
        """
        from treegen.exchange.excel.writer import to_xlsx

        return to_xlsx(self.program)

    def to_dmn(self) -> str:
        """DMN 1.3: a first-match decision table, fed by a decision for each `let`.

        Example:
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


def file_text(program: Program, path: StrPath | None) -> str:
    """The model as a file of this name holds it."""
    is_json = path is not None and Path(path).suffix.lower() == ".json"
    return Model(program).to_json() if is_json else format_program(program)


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


@checked
def from_model(
    fitted: Any,
    *,
    target: str | Sequence[str] | None = None,
    labels: Sequence[Value] | None = None,
    names: Sequence[str] | None = None,
    categories: Mapping[str, Sequence[Value]] | None = None,
    data: Any = None,
    tidy: Any = None,
    missing: float | None = None,
    rounds: int | None = None,
    float32: bool | None = None,
) -> Model:
    """Import a fitted model, and check the rules against it. Raises `ModelImportError` if they differ.

    Args:
        fitted: A scikit-learn, LightGBM, XGBoost or CatBoost model, or one of treegen's estimators.
        target: The name of the output, or a list for a model with several.
        labels: The classes, in the model's order.
        names: The columns, in the model's order.
        categories: For each column that the model knows only by the codes 0, 1, ..., what they stand for.
        data: A table with the model's columns. It gives their spelling and type, and rows to check on.
        tidy: A table on which to keep the predictions, while each threshold is rounded as far as it allows.
        missing: The number that an XGBoost model reads as missing.
        rounds: How many of an XGBoost model's rounds to take.
        float32: Whether the model is fed its numbers as float32. By default, `data` or the model shows it.

    Examples:
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> fitted = DecisionTreeClassifier().fit([[1], [3]], ["low", "high"])
        >>> from_model(fitted, names=["x"]).predict([{"x": 0}]).tolist()
        ['low']
    """
    from treegen.importers.from_object import from_fitted
    from treegen.importers.options import ImportOptions

    options = ImportOptions(target, labels, names, categories or {}, data, tidy, missing, rounds, float32)
    return Model(from_fitted(fitted, options).program)


@checked
def import_file(
    path: StrPath,
    *,
    trust_pickle: bool = False,
    target: str | Sequence[str] | None = None,
    labels: Sequence[Value] | None = None,
    names: Sequence[str] | None = None,
    categories: Mapping[str, Sequence[Value]] | None = None,
    data: Any = None,
    tidy: Any = None,
    missing: float | None = None,
    rounds: int | None = None,
    float32: bool | None = None,
    dialect: str | None = None,
) -> Model:
    """Import a saved model.

    Args:
        path: A LightGBM, XGBoost or CatBoost file, a pickle, a workbook from `to_xlsx`, DMN or SQL.
        trust_pickle: Load a pickle or joblib file, which can run any code as it loads.
        target: The name of the output, or a list for a model with several.
        labels: The classes, in the model's order.
        names: The columns, in the model's order.
        categories: For each column that the model knows only by the codes 0, 1, ..., what they stand for.
        data: A table with the model's columns. It gives their spelling and type, and rows to check on.
        tidy: A table on which to keep the predictions, while each threshold is rounded as far as it allows.
        missing: The number that an XGBoost model reads as missing.
        rounds: How many of an XGBoost model's rounds to take.
        float32: Whether the model is fed its numbers as float32. By default, `data` or the model shows it.
        dialect: The engine that a file of SQL is written for.

    Examples:
        >>> import pickle
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> fitted = DecisionTreeClassifier().fit([[1], [3]], ["low", "high"])
        >>> _ = Path("tree.pickle").write_bytes(pickle.dumps(fitted))
        >>> import_file("tree.pickle", trust_pickle=True, names=["x"]).inputs
        ('x',)
    """
    from treegen.exchange.readers import find_reader
    from treegen.importers.from_file import from_file
    from treegen.importers.options import ImportOptions

    options = ImportOptions(
        target, labels, names, categories or {}, data, tidy, missing, rounds, float32, dialect
    )
    if reader := find_reader(path):
        return Model(reader.read(path, {**vars(options), "trust_pickle": trust_pickle}).program)
    return Model(from_file(path, trust_pickle, options).program)
