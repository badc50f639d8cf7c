"""The methods of `Model` that answer for rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from treegen.arguments import Progress, checked
from treegen.errors import TableError, warn
from treegen.model.base import ModelBase

if TYPE_CHECKING:
    from treegen.rules.runtime.evaluator import Evaluator, Outcome
    from treegen.rules.runtime.table import Floats
    from treegen.scoring.explanations import Counterfactuals
    from treegen.scoring.reasons import Reasons
    from treegen.scoring.traces import Tracer
    from treegen.scoring.why import Why
    from treegen.tables.frame import Frame
    from treegen.tables.options import ReadOptions


class Predicting(ModelBase):
    """Predictions, and what explains them."""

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

    @cached_property
    def _reasons_by_options(self) -> dict[tuple[int, str], Reasons]:
        return {}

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

    def _outcomes(
        self, data: Any, options: ReadOptions | None, progress: Progress | None = None
    ) -> Iterator[Outcome]:
        """Run the rules on each batch of the rows."""
        from treegen.data import input_batches

        return map(self._evaluator.run, input_batches(self.program, data, options, progress))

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

        With several outputs, the result is a data frame with a column for each.
        A missing prediction is NaN in a numeric result, and None otherwise.

        Args:
            data: The rows, in any form that `Model` lists.
            options: How to read a table file.
            output: Predict just this one of several outputs.
            progress: A callback that receives the amount read and the total.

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
        """Return the prediction for one row, with low latency.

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
            output: The output to use, if the model has several.
            progress: A callback that receives the amount read and the total.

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

        A missing prediction is None, and several outputs come as a dict. A row that fails a guard has rule 0.
        If the model has `let`s, `values` holds those that the row used, in the order they were computed.

        Args:
            data: The rows, in any form that `Model` lists.
            options: How to read a table file.
            why: Add `why`: the row's conditions in words, and the inputs that moved an ensemble's score most.
            reasons: Add `reason_1` to `reason_N`: the N inputs that counted most against the row.
            positive: The adverse class for `reasons`, or "high" or "low" for a numeric output.
            output: Explain just this one of several outputs.
            progress: A callback that receives the amount read and the total.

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
            want: The wanted class. For a regression, a number or a bound such as ">=100".
            fixed: The inputs that must not change.
            options: How to read a table file.
            output: The output to use, if the model has several.

        Examples:
            >>> row = {"outlook": "sunny", "humidity": "high", "wind": "weak"}
            >>> load("examples/golf.rules").counterfactuals([row], "yes", fixed=["outlook"])[0].changes
            {'humidity': 'normal'}
        """
        from treegen.data import read_frame
        from treegen.scoring.explanations import what_would_change

        program = self._one_output(output).program
        return what_would_change(program, read_frame(self.program, data, options), want, fixed)


def outcome_of(model: Predicting, frame: Frame) -> Outcome:
    """Run the rules on a table that is already read, for an estimator, which gives its own arrays."""
    (outcome,) = model._outcomes(frame, None)
    return outcome


def _joined(arrays: list[Any]) -> Any:
    import numpy as np

    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
