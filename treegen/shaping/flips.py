"""Who flips: the rows of a workbench's tables that two programs answer differently, as `diff` finds them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from treegen.learn.segments import Array
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Prediction, Program, Value
from treegen.rules.runtime.table import Column, Table
from treegen.scoring.summary import group_numbers
from treegen.shaping.running import run_alike, whole_table
from treegen.shaping.samples import Figures, Sample
from treegen.shaping.workbench import Workbench

MAX_MOVES = 20
MAX_EXAMPLES = 10


@dataclass(frozen=True)
class Move:
    """The rows that go from one answer to another. With several outputs, an answer maps each to its value."""

    old: Prediction
    new: Prediction
    rows: int
    outcomes: Figures
    """Of those among them that have a true value."""


@dataclass(frozen=True)
class FlippedRow:
    """One row that flips."""

    number: int
    """In its table, from 1."""
    old: Prediction
    new: Prediction
    truth: Value | None
    inputs: dict[str, Value | None]
    """Those that either program uses."""


@dataclass(frozen=True)
class TableFlips:
    """The rows of one table that flip."""

    total: int
    flipped: int
    moves: tuple[Move, ...]
    """The commonest first. Where answers are computed there may be too many, and the rarest are left out."""
    examples: tuple[FlippedRow, ...]
    """The first rows of the commonest moves, in the table's order."""


@dataclass(frozen=True)
class Flips:
    training: TableFlips
    holdout: TableFlips | None


def flips(bench: Workbench, old: Program, new: Program) -> Flips:
    """Find the rows whose answer changes, in any output. The outcomes are those of `new`'s true values."""
    queries.rules(old)
    queries.rules(new)
    holdout = bench.holdout_sample(new)
    training = _flips(bench, old, new, bench.sample(new), False)
    return Flips(training, None if holdout is None else _flips(bench, old, new, holdout, True))


def _flips(bench: Workbench, old: Program, new: Program, sample: Sample, is_holdout: bool) -> TableFlips:
    # The old program may be of another target altogether, so its table is not prepared for learning.
    table = whole_table(bench, new, is_holdout)
    is_alike = set(queries.used_inputs(old)).issubset(queries.used_inputs(new))
    tables = table if is_alike else bench.all_rows(old, is_holdout), table
    before, after = _answers(old, tables[0]), _answers(new, table)
    differs = np.full(table.size, before.keys() != after.keys() and len(before) + len(after) > 2)
    if len(before) == len(after) == 1:
        differs = _differs(*before.values(), *after.values())
    for name in before.keys() & after.keys() if len(before) > 1 else ():
        differs |= _differs(before[name], after[name])
    rows = np.flatnonzero(differs)

    keys = [_key(column.take(rows)) for column in (*before.values(), *after.values())]
    move_of, members = group_numbers(keys, len(rows))
    sizes = np.bincount(move_of, minlength=len(members))
    commonest = np.argsort(-sizes, kind="stable")[:MAX_MOVES].tolist()
    in_sample = np.full(table.size, -1)
    in_sample[sample.positions] = np.arange(sample.size)
    is_counted = in_sample[rows] >= 0
    tally = sample.taken(in_sample[rows[is_counted]]).tally(move_of[is_counted], len(members))
    label = sample.figures(tally, range(len(members))).label

    def answers(row: int) -> tuple[Prediction, Prediction]:
        return _answer(before, row), _answer(after, row)

    def example(row: int) -> FlippedRow:
        inputs = {name: _value(column, row) for own in tables for name, column in own.columns.items()}
        return FlippedRow(row + 1, *answers(row), _truth(sample, int(in_sample[row])), inputs)

    moves = tuple(
        Move(
            *answers(rows[members[move]]),
            int(sizes[move]),
            sample.figures(tally, range(move, move + 1), label),
        )
        for move in commonest
    )
    chosen = _in_turn([rows[move_of == move][:MAX_EXAMPLES].tolist() for move in commonest[:MAX_EXAMPLES]])
    return TableFlips(table.size, len(rows), moves, tuple(map(example, sorted(chosen))))


def _answers(program: Program, table: Table) -> dict[str, Column]:
    """Return what each output gives each row."""
    used = {declared.name: table.columns[declared.name] for declared in queries.used_inputs(program)}
    outcome, alike = run_alike(program, Table(used, table.size))
    return {name: own.column.take(alike) for name, own in outcome.by_output().items()}


def _in_turn(lists: Sequence[list[int]]) -> list[int]:
    """Take the first of each list, then the second, and so on."""
    return [own[turn] for turn in range(MAX_EXAMPLES) for own in lists if turn < len(own)][:MAX_EXAMPLES]


def _differs(old: Column, new: Column) -> Array:
    stored = new.data if old.kind == new.kind else np.where(np.isnan(new.data), np.nan, np.inf)
    if old.kind == new.kind == "text":
        codes = {level: code for code, level in enumerate(old.levels)}
        stored = np.array([*(codes.get(level, -1) for level in new.levels), np.nan]).take(new.distinct()[1])
    return np.asarray((old.data != stored) & ~(np.isnan(old.data) & np.isnan(stored)))


def _key(column: Column) -> Array:
    return column.distinct()[1] if column.kind == "text" else column.data


def _value(column: Column, row: int) -> Value | None:
    return column.value_of(float(column.data[row]))


def _answer(outputs: dict[str, Column], row: int) -> Prediction:
    values = {name: _value(column, row) for name, column in outputs.items()}
    return values if len(values) > 1 else next(iter(values.values()))


def _truth(sample: Sample, row: int) -> Value | None:
    if row < 0 or sample.truth is None:
        return None
    return (*sample.labels, None)[sample.truth[row]] if sample.labels else float(sample.truth[row])
