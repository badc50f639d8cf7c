"""The methods of `Model` that judge the rules, on a table or by themselves."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.arguments import Progress, checked
from treegen.model.base import ModelBase, holds_values
from treegen.rules.ast import queries
from treegen.rules.diagnostics import Diagnostic

if TYPE_CHECKING:
    from treegen.arguments import Pairs
    from treegen.scoring.drift import Drift
    from treegen.scoring.evaluation import Evaluation
    from treegen.tables.options import ReadOptions


class Measuring(ModelBase):
    """Accuracy, drift and likely mistakes."""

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
            target: The true values, or the name of their column. The default is the output's name.
            options: How to read a table file.
            output: The output to use, if the model has several.
            positive: The positive class for AUC, KS and the cut-offs.
            weights: The column with each row's weight.
            progress: A callback that receives the amount read and the total.

        Examples:
            >>> load("examples/golf.rules").evaluate("examples/golf.csv").accuracy
            1.0
        """
        from treegen.data import open_batches
        from treegen.scoring.counting import summarise
        from treegen.scoring.evaluation import evaluation_of

        model = self._one_output(output)
        column = queries.target(model.program).name
        if holds_values(target):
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
        """Measure the shift in the distribution of rows, over the rules and in each input.

        Args:
            data: The new rows. If they have true values, each rule's error is tested for a change.
            baseline: Earlier rows to compare with. The default is the model's recorded counts.
            options: How to read a table file.
            target: The column of true values. The default is the output's name.
            output: The output to use, if the model has several.
            weights: The column with each row's weight.
            progress: A callback that receives the amount read and the total, for each file.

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
            data: A table. Rules that none of its rows reach are reported.
            options: How to read a table file.
            missing: Also list each rule that a missing value bypasses.
            monotone: Monotone constraints to prove, such as `{"income": "down"}`.
            positive: The class that `monotone` applies to, in a model of two classes.
            output: The output that `monotone` applies to, if the model has several.
            work_limit: The number of search steps before giving up with "could not decide".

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
