"""What `explain` tells of each row: why it gets its answer, and what would have to change for another."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

from treegen.analysis.counterfactual import Wanted, counterfactuals
from treegen.display import Block, Displayed, Grid, as_json, notebook_html
from treegen.emit.reasons.columns import reason_columns
from treegen.emit.words.rule_conditions import SEPARATOR
from treegen.errors import TreegenError, nearest, option, plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Comparison, Program, Value
from treegen.rules.options import find_label, read_value
from treegen.rules.runtime.evaluator import Evaluator, Outcome
from treegen.rules.runtime.table import Row
from treegen.rules.syntax.literals import format_name, plain_value
from treegen.scoring.labels import has_unlisted_classes
from treegen.scoring.reasons import Reasons
from treegen.scoring.traces import Tracer
from treegen.scoring.why import Why
from treegen.tables.frame import Frame
from treegen.tables.input_reader import typed_inputs

_COMPARISONS: dict[str, Comparison] = {">=": ">=", "<=": "<=", ">": ">", "<": "<", "": "=="}
_BOUND = re.compile(r"\s*([<>]=?|)(.*)", re.DOTALL)
_ROWS_IN_A_NOTEBOOK = 50


def explanations(
    outcome: Outcome, tracer: Tracer, why: Why | None = None, reasons: Reasons | None = None
) -> list[dict[str, Any]]:
    """Return each row's prediction as Python callers get it, its rule's number and that rule's reason.

    A model with a named `let` adds the `values` of those that the row used.
    """
    answers = {
        name: [None if value != value else value for value in output.answers().tolist()]
        for name, output in outcome.by_output().items()
    }
    predictions, *others = answers.values()
    if others:
        predictions = [dict(zip(answers, row, strict=True)) for row in zip(*answers.values(), strict=True)]
    columns = {
        "prediction": predictions,
        "rule": outcome.rule_numbers().tolist(),
        "reason": outcome.reasons(),
    }
    if any(not let.anonymous for let in outcome.program.lets):
        columns["values"] = list(map(tracer.run(outcome).of_row, range(len(outcome.rule))))
    if why is not None:
        columns["why"] = why.column(outcome).to_values()
    if reasons is not None:
        for name, column in zip(
            reason_columns(reasons.plan.count, None), reasons.columns(outcome), strict=True
        ):
            columns[name] = column.to_values()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@dataclass(frozen=True)
class Counterfactual:
    """The changes that give one row the wanted prediction, confirmed by running the rules."""

    row: int
    """Its position in the table, from 1."""
    prediction: Value | None
    changes: Mapping[str, Value] | None
    """The new value of each input to change. Empty if the row has the answer; None if no way was found."""
    before: Row
    """The values that those inputs have now."""
    new_prediction: Value | None
    new_rule: int | None
    complete: bool
    """Whether the search was exhaustive, so that no fewer or smaller changes would work."""

    def to_dict(self) -> dict[str, Any]:
        return {name: as_json(value) for name, value in vars(self).items()}

    def __str__(self) -> str:
        if self.changes is None:
            return "no change would do" if self.complete else "none found *"
        steps = (
            f"{format_name(name)} from {_value_text(self.before[name])} to {_value_text(value)}"
            for name, value in self.changes.items()
        )
        text = SEPARATOR.join(steps) or "none needed"
        return text if self.complete else f"{text} *"


class Counterfactuals(Displayed, Sequence[Counterfactual]):
    """A `Counterfactual` for each row."""

    def __init__(self, want: str, rows: Iterable[Counterfactual]) -> None:
        self.want, self._rows = want, list(rows)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Counterfactual: ...
    @overload
    def __getitem__(self, index: slice) -> "Counterfactuals": ...
    def __getitem__(self, index: int | slice) -> "Counterfactual | Counterfactuals":
        if isinstance(index, slice):
            return Counterfactuals(self.want, self._rows[index])
        return self._rows[index]

    def __repr__(self) -> str:
        return f"<treegen.Counterfactuals of {plural(len(self), 'row')}>"

    def _repr_html_(self) -> str:
        return notebook_html(self.blocks(_ROWS_IN_A_NOTEBOOK))

    def blocks(self, most: int | None = None) -> list[Block]:
        others = [found for found in self._rows if found.changes != {}]
        lines = [[str(found.row), _value_text(found.prediction), str(found)] for found in others[:most]]
        have = len(self) - len(others)
        lack = sum(found.changes is None for found in self._rows)
        notes = [
            f"Of {plural(len(self), 'row')}: {have:,} with that answer already, "
            f"{len(self) - have - lack:,} with a way to it, {lack:,} without."
        ]
        if not all(found.complete for found in self._rows):
            notes.append(
                "* The search was not complete, since it can only try values on a formula or an ensemble. "
                "A better way may exist."
            )
        if len(lines) < len(others):
            notes.append(f"The first {len(lines)} are shown.")
        if not lines:
            return ["\n".join(notes)]
        grid = Grid(["row", "prediction", f"changes that get {self.want}"], lines, {1, 2})
        return [grid, "\n".join(notes)]


def what_would_change(program: Program, frame: Frame, want: object, fixed: Iterable[str]) -> Counterfactuals:
    """Search, for each row, for the changes that get the answer `want` and leave `fixed` as it is."""
    wanted = _wanted(program, want)
    evaluator = Evaluator(program)
    table = typed_inputs(frame, program)
    proposals, changed = counterfactuals(program, table, wanted, set(_inputs_named(program, frame, fixed)))
    before, after = evaluator.run(table).values(), evaluator.run(changed)
    rows = zip(proposals, before, after.values(), after.rule_numbers().tolist(), strict=True)
    found = []
    for row, ((changes, is_complete), old, new, rule) in enumerate(rows):
        was = {name: table.columns[name].value_of(table.columns[name].data[row]) for name in changes or ()}
        if changes is None:
            found.append(Counterfactual(row + 1, old, None, was, None, None, is_complete))
        else:
            found.append(Counterfactual(row + 1, old, changes, was, new, rule, is_complete))
    return Counterfactuals(str(want), found)


def _wanted(program: Program, want: object) -> Wanted:
    """Read the wanted answer."""
    if program.output.is_regression:
        match = _BOUND.fullmatch(str(want))
        assert match is not None
        if not isinstance(bound := read_value(match[2], "number"), float):
            raise TreegenError(
                f"the model predicts a number, so give a number or a bound, as in {option('want', '>=100')}"
            )
        return Wanted(_COMPARISONS[match[1]], bound)
    wanted = read_value(want, program.output.kind) if has_unlisted_classes(program) else None
    if wanted is None:
        wanted = find_label("want", want, queries.labels(program), TreegenError)
    return Wanted("==", wanted)


def _inputs_named(program: Program, frame: Frame, names: Iterable[str]) -> Iterator[str]:
    """Yield the inputs that these names hold fixed.

    A `let` stands for the inputs behind it, and a parent such as `customer` for those inside it. A column
    that the rules do not read is fixed anyway.
    """
    if isinstance(names, str):
        names = [names]
    columns = {declared.name: frame.find(declared.name) for declared in queries.used_inputs(program)}
    for name in names:
        if name in program.kinds:
            yield from queries.with_operands(program.lets, [name])
        elif frame.has(name) or any(column.startswith(f"{name}.") for column in columns.values()):
            own = frame.find(name) if frame.has(name) else name
            for input_name, column in columns.items():
                if column == own or column.startswith(f"{own}."):
                    yield input_name
        else:
            guess = nearest(name, [*program.kinds, *frame.names])
            hint = f"did you mean {format_name(guess)}?" if guess else "give one name at a time"
            raise TreegenError(f"{option('fixed', [name])} is neither an input nor a column; {hint}")


def _value_text(value: Value | None) -> str:
    return "missing" if value is None else plain_value(value)
