"""A rule file as an object: the public face of the AST.

Here are the methods that take or give another model, and the rest are in base classes, by what they do.
Methods import what they need when called, so that loading and exporting stay quick and free of pandas.
"""

from __future__ import annotations

import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.arguments import Progress, checked
from treegen.errors import plural, warn, warning_once
from treegen.files import StrPath
from treegen.hyperparameters import FOR_DISTILLING, refuse_unknown, takes_hyperparameters
from treegen.model.base import holds_values
from treegen.model.exploring import Exploring
from treegen.model.exporting import Exporting
from treegen.model.measuring import Measuring
from treegen.model.predicting import Predicting
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program, same_program
from treegen.rules.ast.walk import terminals
from treegen.rules.loader import as_source, read_rules
from treegen.rules.syntax.parser import parse_program

if TYPE_CHECKING:
    from treegen.analysis.changes import Difference
    from treegen.learn.distill import Fidelity
    from treegen.learn.refit_summary import RefitSummary
    from treegen.scoring.report.page import ModelReport
    from treegen.tables.options import ReadOptions


class Model(Predicting, Measuring, Exploring, Exporting):
    """An immutable set of rules, with methods to predict, check, refit and export.

    `data` may be a pandas, Polars or Arrow table, a list of mappings, a `DatabaseTable` or the path of a
    table file. It may also be a NumPy array with one column for each of `inputs`.
    `progress` is a callback. It receives the work done and the total, which is None if unknown.

    Get one from `load`, `parse`, `from_model`, `import_file` or an estimator's `rules_`. The constructor,
    `program` and `source` use internal types, and are not part of the public API.
    """

    def __eq__(self, other: object) -> bool:
        return same_program(self.program, other.program) if isinstance(other, Model) else NotImplemented

    def __hash__(self) -> int:
        return hash((self.program.inputs, self.program.outputs))

    def __repr__(self) -> str:
        rules = plural(sum(1 for _ in terminals(self.program.root)), "rule")
        outputs = ", ".join(map(repr, self.outputs))
        return f"<treegen.Model of {outputs}: {plural(len(self.inputs), 'input')}, {rules}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling the nodes would recurse once per level.
        return parse, (self.to_text(),)

    @cached_property
    def _by_output(self) -> dict[str, Model]:
        return {}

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
        """Build a one-page HTML report on the model. Show it in a notebook, or call its `save`.

        Args:
            data: The rows to report on, with or without true values.
            options: How to read a table file.
            against: An earlier model, to show which predictions changed and those rows' outcomes.
            baseline: Earlier rows to compare with. The default is the model's recorded counts.
            target: The column of true values. The default is the output's name.
            output: The output to use, if the model has several.
            positive: The positive class for rates, plots and cut-offs.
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
        """Prove that another model always predicts the same, or list the regions where it differs.

        The result also lists what was edited. To compare a file of another format, use `import_file` first.

        Args:
            new: The model after the change.
            data: Rows on which to count the predictions that change.
            options: How to read a table file.
            target: The column of true values in `data`. The default is the output's name.
            output: Compare just this one of several outputs.
            work_limit: The number of search steps before giving up with "could not decide".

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
            work_limit: The number of search steps before giving up with "could not decide".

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
        regrow: bool = False,
        output: str | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> RefittedModel:
        """Refresh the rules' counts from `data`, and grow a tree in place of each `learn`.

        A scorecard keeps its bands and gets new points. With `cutoff` or `costs`, predictions that followed
        their counts are updated. With `actions`, the model becomes a policy. Learning follows the model's
        recipe, and the keywords are added to it. The result's `summary` lists what changed.

        Args:
            data: The training table.
            target: The true values, or the name of their column. The default is the output's name.
                With several outputs, "OUTPUT" or "OUTPUT=COLUMN" also picks the output.
            options: How to read a table file.
            answers: Also re-estimate the prediction of each rule that has no `because`.
            regrow: Also learn again each subtree that is marked `grown`, unless a person has edited it.
            output: The output to fit, if the model has several.
            progress: A callback that receives the work done and the total.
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
        if holds_values(target):
            opened, target = model._with_true_values(data, target, options), None
        else:
            opened = open_frame(self.program, data, options)
        if output is not None and len(self.outputs) > 1:
            target = f"{output}={target or output}"
        with opened as frame:
            learner = settings_from(settings, frame.names)
            program, summary = refit(
                self.program, frame, learner, target=target, answers=answers, regrow=regrow, progress=progress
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
            data: Rows like those that the model will score.
            max_leaves: The most rules that the tree may have. A scorecard can choose its own size.
            options: How to read a table file.
            output: The output to imitate, if the model has several.
            progress: A callback that receives the work done and the total.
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
    def split(
        self,
        node: str,
        condition: str,
        data: Any,
        options: ReadOptions | None = None,
        *,
        target: Any = None,
        output: str | None = None,
    ) -> Model:
        """Return the model with a node split in two, in place of anything that was below it.

        Rows that meet the condition go to the node's branch 1, and the others to branch 2. Each branch
        predicts from its counts. If the old rule had a `because` or a prediction set by hand, both keep it.

        Args:
            node: The node's name, such as "2.1". `nodes` lists the names.
            condition: A condition on any of the table's columns, or a `test` from `splits`.
            data: The training rows. Every rule is recounted on them.
            options: How to read a table file.
            target: The true values, or the name of their column. The default is the output's name.
            output: The output to fit, if the model has several.

        Examples:
            >>> model = load("examples/golf.rules").split("1", 'temperature == "hot"', "examples/golf.csv")
            >>> model.nodes("examples/golf.csv").loc["1.1", "condition"]
            'temperature == "hot"'
        """
        return Model(self._workbench(data, target, options, output).split(self.program, node, condition))

    @checked
    def prune(
        self,
        node: str,
        data: Any,
        options: ReadOptions | None = None,
        *,
        target: Any = None,
        output: str | None = None,
    ) -> Model:
        """Return the model with one rule in place of a node and all that is below it.

        If all the removed rules had the same prediction and reason, the new rule keeps them. Otherwise it
        predicts from its counts, and each removed `because` becomes a comment. Comments move to the new rule.

        Args:
            node: The node's name, such as "2.1". `nodes` lists the names.
            data: The training rows. Every rule is recounted on them.
            options: How to read a table file.
            target: The true values, or the name of their column. The default is the output's name.
            output: The output to fit, if the model has several.

        Examples:
            >>> load("examples/golf.rules").prune("", "examples/golf.csv")
            <treegen.Model of 'play': 0 inputs, 1 rule>
        """
        return Model(self._workbench(data, target, options, output).prune(self.program, node))

    @takes_hyperparameters()
    @checked
    def grow(
        self,
        node: str,
        data: Any,
        options: ReadOptions | None = None,
        *,
        target: Any = None,
        output: str | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> Model:
        """Return the model with a tree learned from a node's rows, in place of anything that was below it.

        Learning follows the model's recipe. Limits given here apply only to the new subtree.

        Args:
            node: The node's name, such as "2.1". `nodes` lists the names.
            data: The training rows. Every rule is recounted on them.
            options: How to read a table file.
            target: The true values, or the name of their column. The default is the output's name.
            output: The output to fit, if the model has several.
            progress: A callback that receives the work done and the total.
            {hyperparameters}

        Examples:
            >>> load("examples/golf.rules").grow("", "examples/golf.csv", max_depth=1)
            <treegen.Model of 'play': 1 input, 3 rules>
        """
        return Model(
            self._workbench(data, target, options, output).grow(self.program, node, progress, **settings)
        )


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


@checked
def parse(text: str, name: str = "<text>") -> Model:
    """Read a model from text. Raises a `RuleError` that lists all its errors.

    Args:
        text: Rules, or their JSON export.
        name: The file name to show in error messages.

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
