"""Any column's values at a node: of an input, a `let`, a score, or one that the model does not use."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from treegen.errors import TreegenError, nearest
from treegen.learn.segments import Array
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.nodes import Program
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Table
from treegen.rules.syntax.literals import format_name
from treegen.shaping.places import find_place
from treegen.shaping.samples import Figures, Sample, Tally
from treegen.shaping.workbench import Workbench

T = TypeVar("T")

_RESULTS_KEPT = 12
_remembered: WeakKeyDictionary[Workbench, dict[Hashable, Any]] = WeakKeyDictionary()
_read: WeakKeyDictionary[Workbench, dict[Hashable, Any]] = WeakKeyDictionary()


def read_once(bench: Workbench, key: Hashable, read: Callable[[], T]) -> T:
    """Read something from a workbench's tables, and keep it for as long as the workbench."""
    results = _read.setdefault(bench, {})
    if key not in results:
        results[key] = read()
    result: T = results[key]
    return result


def remembered(bench: Workbench, key: Hashable, compute: Callable[[], T]) -> T:
    """Compute something once for a workbench. Only the last few results are kept, since each may be large."""
    results = _remembered.setdefault(bench, {})
    result: T = results.pop(key) if key in results else compute()
    results[key] = result
    if len(results) > _RESULTS_KEPT:
        del results[next(iter(results))]
    return result


class ColumnRows(NamedTuple):
    """Some rows, with their values in one column."""

    sample: Sample
    column: Column

    def tally(self, groups: Array, count: int) -> Tally:
        return self.sample.tally(groups, count)

    def figures(self, tally: Tally, label: nodes.Value | None = None) -> list[Figures]:
        """Return the figures of each group and lastly of all, with the rates of one class throughout."""
        count = len(tally.rows)
        whole = self.sample.figures(tally, range(count), label)
        return [*(self.sample.figures(tally, range(at, at + 1), whole.label) for at in range(count)), whole]


def column_names(bench: Workbench, program: Program) -> list[str]:
    """List what can be plotted and cut: the inputs, the named values, the scores, and the other columns."""
    frame = bench.frame
    inputs = [known.name for known in program.inputs if known.optional or frame.has(known.name)]
    lacking = queries.with_dependents(program.lets, {known.name for known in program.inputs} - {*inputs})
    lets = [
        let.name
        for let in program.lets
        if not (let.anonymous or isinstance(let.expression, nodes.Constant) or let.name in lacking)
    ]
    scores = [name for score in queries.used_scores(program) for name in number_names(score)]
    answers = [each.name for output in program.outputs for each in (output, output.outcome) if each]
    known = [*program.kinds, *scores, *answers, *(named.name for named in program.sets)]
    taken = {frame.find(name) for name in [*known, bench.truth_column(program)] if frame.has(name)}
    return [*inputs, *lets, *scores, *(name for name in frame.names if name not in taken)]


def declaring(bench: Workbench, program: Program, name: str) -> Program:
    """Return the program, with an input for this column of the table if it has no such name yet."""
    if not isinstance(name, str):
        raise TreegenError(f"a column's name is text, not {type(name).__name__}")
    if name in program.kinds or any(name in number_names(score) for score in program.scores):
        return program
    if name not in (names := column_names(bench, program)):
        guess = nearest(name, names)
        raise TreegenError(
            f"{format_name(name)} is no column that the rules can test"
            + (f"; did you mean {format_name(guess)}?" if guess else "")
        )

    def declared() -> nodes.Input:
        if bench.has_truth(program):
            bench.prepared(program, grows=True)  # The learner's own reading of it is then at hand.
        return bench.read_test(program, f"{format_name(name)} is missing")[0].inputs[-1]

    new = read_once(bench, ("input", name, program.recipe), declared)
    return replace(program, inputs=(*program.inputs, new))


def rows_along(
    bench: Workbench, program: Program, node: str | None, name: str
) -> tuple[ColumnRows, ColumnRows | None]:
    """Return the training and holdout rows at a node. With no node, they include those that fail a guard."""
    ends = None if node is None else find_place(program, node).ends
    declared = declaring(bench, program, name)

    def along(sample: Sample, is_holdout: bool) -> ColumnRows:
        column = sample.table.columns.get(name)
        if column is None or column.kind != declared.kinds.get(name) or _is_constant(program, name):
            key = "column", program, name, is_holdout
            column = remembered(bench, key, lambda: _computed(bench, declared, name, sample, is_holdout))
        if ends is None:
            return ColumnRows(sample, column)
        reached = bench.reached(program, is_holdout)
        is_there = (reached >= ends.start) & (reached < ends.stop)
        if is_there.all():
            return ColumnRows(sample, column)
        rows = np.flatnonzero(is_there)
        return ColumnRows(sample.taken(rows), Column(column.kind, column.data.take(rows), column.levels))

    holdout = bench.holdout_sample(program)
    return along(bench.sample(program), False), None if holdout is None else along(holdout, True)


def _is_constant(program: Program, name: str) -> bool:
    """Tell whether the name is a constant, which may have changed since the table was prepared."""
    return any(let.name == name and isinstance(let.expression, nodes.Constant) for let in program.lets)


def _computed(bench: Workbench, program: Program, name: str, sample: Sample, is_holdout: bool) -> Column:
    """Read or compute a column that the sample lacks."""
    probe = queries.routing(program)
    ends = (nodes.Branch(test, nodes.Leaf(0.0)) for test in (nodes.IsMissing(name), None))
    probe = replace(probe, root=nodes.Decision(tuple(ends)))
    table = sample.table
    if not all(used.name in table.columns for used in queries.used_inputs(probe)):
        table = bench.all_rows(probe, is_holdout)
        table = table if table.size == sample.size else table.take(sample.positions)
    inputs = {used.name: table.columns[used.name] for used in queries.used_inputs(probe)}
    return Evaluator(probe).run(Table(inputs, table.size)).calculator.columns[name]
