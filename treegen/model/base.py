"""What all the groups of methods of `Model` share: the rules, their names, and opening a table for them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from treegen.errors import TableError, TreegenError
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.rules.diagnostics import Source

if TYPE_CHECKING:
    from treegen.rules.runtime.table import Table
    from treegen.shaping.workbench import Workbench
    from treegen.tables.frame import Frame
    from treegen.tables.options import ReadOptions


class ModelBase(ABC):
    """A program and the text that it came from."""

    def __init__(self, program: Program, source: Source | None = None) -> None:
        self.program = program
        self.source = source
        """The text that the model was read from, if any."""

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

    @property
    def labels(self) -> tuple[Any, ...]:
        """The classes, in the order of `predict_proba`'s columns. Empty for regression.

        For a policy of `actions`, these are the classes of the outcome.
        """
        if self.program.output.outcome is None:
            return self._answers
        labels: tuple[Any, ...] = queries.outcomes(self.program)
        return tuple(map(int, labels)) if queries.are_whole(labels) else labels

    @property
    def actions(self) -> tuple[Any, ...]:
        """The actions of a policy, such as "approve" and "decline". Empty for any other model."""
        return () if self.program.output.outcome is None else self._answers

    @property
    def _answers(self) -> tuple[Any, ...]:
        answers: tuple[Any, ...] = queries.labels(self.program)
        return tuple(map(int, answers)) if queries.has_whole_labels(self.program) else answers

    @abstractmethod
    def for_output(self, output: str) -> Any:
        """Return a model with the same methods, and just this output."""

    def _one_output(self, output: str | None) -> Self:
        """Return the model with just this output, which must be named if there are several."""
        name = self.output if output is None else output
        model: Self = self if self.outputs == (name,) else self.for_output(name)
        return model

    def _narrowed(self, output: str | None) -> Self:
        """Return the model with just this output or, if none is named, with all."""
        return self if output is None else self._one_output(output)

    def _inputs_of(self, data: Any, options: ReadOptions | None) -> Table | None:
        """Read the inputs of an optional table. Without one, no reader of tables is loaded."""
        if data is None:
            return None
        from treegen.data import read_inputs

        return read_inputs(self.program, data, options)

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

    def _workbench(
        self,
        data: Any,
        target: Any,
        options: ReadOptions | None,
        output: str | None,
        holdout: Any = None,
        positive: Any = None,
        holdout_target: Any = None,
    ) -> Workbench:
        """Read the tables into memory, for work at the nodes."""
        import numpy as np

        from treegen.data import read_frame
        from treegen.shaping.workbench import Workbench
        from treegen.tables.frame import Frame

        model = self._narrowed(output)
        is_named = isinstance(target, str)
        if holds_values(target):
            with model._with_true_values(data, target, options) as frame:
                target = None
        else:
            frame = read_frame(self.program, data, options)
        if output is not None and len(self.outputs) > 1:
            target = output if target is None else f"{output}={target}"
        if holdout_target is None:
            held_out = None if holdout is None else read_frame(self.program, holdout, options)
        elif holdout is None or is_named or not holds_values(holdout_target):
            raise TreegenError(
                "holdout_target takes the true values of holdout's rows; a column of them is named by target"
            )
        else:
            with model._with_true_values(holdout, holdout_target, options) as labelled:
                held_out = labelled
        if held_out is not None and held_out.origin == frame.origin and not held_out.raw.is_file:
            held_out = Frame(replace(held_out.raw, origin="the holdout"), held_out.options)
        # An array's columns are known by the inputs' positions.
        return Workbench(frame, held_out, target, positive, keeps_inputs=isinstance(data, np.ndarray))


def holds_values(target: Any) -> bool:
    """Whether `target` is the true values themselves, and not the name of their column."""
    return target is not None and not isinstance(target, str)
