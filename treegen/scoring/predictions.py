"""Adding predictions to a table's rows, in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from treegen.emit.reasons.columns import reason_columns
from treegen.errors import TableError, TreegenError, option, plural, warn
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.rules.runtime.evaluator import Evaluator, Outcome
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name
from treegen.tables.frame import Frame
from treegen.tables.input_reader import InputReader
from treegen.tables.writer import Batch, Picked


@dataclass(frozen=True)
class AddedColumns:
    """What `predict` adds to a table. `prefix` goes before every name but `alias`."""

    proba: bool = False
    explain: bool = False
    alias: str = "prediction"
    prefix: str = ""
    why: bool = False
    reasons: int = 0
    positive: object = None

    def names(self, program: Program) -> list[str]:
        names = queries.added_columns(program, self.alias, self.prefix, self.proba, self.explain, self.why)
        names += reason_columns(self.reasons, self.positive, self.prefix)
        if len(program.outputs) == 1 and (not self.alias.strip() or names.count(self.alias) > 1):
            raise TreegenError(f"{option('alias')} needs a name, and one that no other added column has")
        for name in names:
            if names.count(name) > 1:
                raise TreegenError(
                    f"the output {name} is named like another added column; rename it, "
                    f"or pick one output with {option('output', placeholder='NAME')}"
                )
        return names

    def cells(self, outcome: Outcome) -> list[Any]:
        columns = list(map(_prediction_cells, outcome.by_output().values()))
        if self.proba:
            may_be_missing = queries.may_be_missing(outcome.program)
            for shares in outcome.probabilities().T:
                columns.append(_with_nulls(Column("number", shares)) if may_be_missing else shares)
        if self.explain:
            reasons = [rule.reason for rule in outcome.evaluator.rules]
            columns += [outcome.rule_numbers(), Picked("text", reasons, outcome.rule)]
        return columns


def _prediction_cells(outcome: Outcome) -> Any:
    """Return the predictions in a type that the program alone decides, as Parquet's batches need."""
    program = outcome.program
    if program.output.kind == "number" and not queries.may_be_missing(program):
        return outcome.answers()
    return _with_nulls(outcome.column)


def _with_nulls(column: Column) -> Picked:
    return Picked(column.kind, *column.distinct())


def _refuse_taken_name(frame: Frame, name: str, is_alias: bool) -> None:
    if frame.has(name):
        fix = option("alias", placeholder="NAME") if is_alias else option("prefix", placeholder="TEXT")
        raise TableError(
            f"{frame.origin} already has a column {format_name(frame.find(name))}; "
            f"pass {fix} to give the new one another name"
        )


def predict_batches(program: Program, frames: Iterable[Frame], added: AddedColumns) -> Iterator[Batch]:
    """Yield each frame's own cells with the added columns. Warnings about all frames follow the last."""
    names = added.names(program)
    evaluator, reader = Evaluator(program), InputReader.for_program(program)
    why, reasons, unexplained = None, None, 0
    # The wording takes a while to load, and most runs do without it.
    if added.why:
        from treegen.scoring.why import Why

        why = Why(program)
    if added.reasons:
        from treegen.scoring.reasons import Reasons

        reasons = Reasons(program, added.reasons, added.positive)
    for frame, table in reader.read_batches(frames):
        for name in names:
            _refuse_taken_name(frame, name, is_alias=name == added.alias and len(program.outputs) == 1)
        outcome = evaluator.run(table)
        cells = added.cells(outcome)
        if why is not None:
            cells.append(_with_nulls(why.column(outcome)))
        if reasons is not None:
            columns = reasons.columns(outcome)
            cells += map(_with_nulls, columns)
            unexplained += reasons.count_unexplained(outcome, columns[0])
        yield frame.batch(added=dict(zip(names, cells, strict=True)))
    if unexplained:
        warn(
            f"{plural(unexplained, 'row')} got an adverse answer and no reason, since no input is worse than "
            f"neutral; {option('why', True)} gives the whole account"
        )
