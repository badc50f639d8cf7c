"""Running exported SQL on a database, less the rows that its engine cannot hold or compute."""

import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegen.database.connection import Database, QueryError
from treegen.emit.sql import to_sql
from treegen.emit.sql.names import HELPER_PREFIX
from treegen.errors import ExportError, TreegenWarning, option
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, fold_expression
from treegen.rules.ast.nodes import Call, Cases, Expression, Program, Value
from treegen.rules.runtime.ensembles import on_margins
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Indices, Table
from treegen.rules.syntax.literals import plain_value
from treegen.verify.runner import BATCH_ROWS, Reply, Rows, Run, RunError, as_text

Mask = NDArray[np.bool_]

_MAX_PROBABILITY_COLUMNS = 990
"""SQLite runs no SELECT that adds 1,000 columns."""


class _Form(NamedTuple):
    """One piece of SQL to run."""

    sql: str
    program: Program
    """The model, with just the outputs that the SQL gives."""
    output: str | None = None
    """The output that it gives, if that is one of several."""


class SqlRunner:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.title = f"SQL on {database.title}"

    def run(self, program: Program, rows: Rows, export: str | bytes | None = None) -> Run:
        """Run `export` or, without it, both forms of a fresh one: the SELECT and the bare expression."""
        table = rows if isinstance(rows, Table) else Table.from_rows(queries.used_inputs(program), rows)
        most_labels = max(len(queries.labels(one)) for one in queries.each_output(program))
        unchecked = None
        if export is None and most_labels > _MAX_PROBABILITY_COLUMNS:
            unchecked = f"the probabilities, which would take {most_labels:,} columns"
        forms = self._exports(program) if export is None else [_Form(as_text(export), program)]
        kept = np.ones(table.size, dtype=bool)
        left_out: Counter[str] = Counter()
        for reason, beyond in _beyond_engine(program, table, self._database):
            left_out[reason] += int((beyond & kept).sum())
            kept &= ~beyond
        hint = ""
        if export is not None:
            hint = f"\n  If the file was exported for another engine, name that with {option('db')}."
        return Run(self._replies(forms, table, np.flatnonzero(kept), hint), +left_out, unchecked)

    def _exports(self, program: Program) -> list[_Form]:
        dialect, several = self._database.address.dialect, len(program.outputs) > 1
        select = partial(to_sql, dialect=dialect, table="t", explain=True, prefix=HELPER_PREFIX)
        with warnings.catch_warnings():
            # They are about running the SQL elsewhere, and `export` gives them.
            warnings.simplefilter("ignore", TreegenWarning)
            forms = [_Form(select(program), program)] if several else []
            for one in queries.each_output(program):
                output = one.output.name if several else None
                proba = 0 < len(queries.labels(one)) <= _MAX_PROBABILITY_COLUMNS
                if proba or not several:
                    forms.append(
                        _Form(select(one, proba=proba, alias=f"{HELPER_PREFIX}prediction"), one, output)
                    )
                # The SELECT has passed every other check, so a refusal here means that there is no bare form.
                with suppress(ExportError):
                    bare = to_sql(one, dialect)
                    is_in_select = _unindented(bare) in _unindented(forms[0].sql)
                    if not is_in_select:
                        forms.append(_Form(bare, one, output))
        return forms

    def _replies(self, forms: list[_Form], table: Table, rows: Indices, hint: str) -> Iterator[Reply]:
        # A missing number can be NaN as well as NULL, so its row is run both ways.
        again = np.zeros(table.size, dtype=bool)
        for column in table.columns.values():
            if column.kind == "number" and self._database.holds_nan:
                again |= np.isnan(column.data)
        try:
            for start in range(0, len(rows), BATCH_ROWS):
                batch = rows[start : start + BATCH_ROWS]
                asked = np.concatenate([batch, batch[again[batch]]])
                for sql, program, output in forms:
                    names, results = self._database.run(sql, table.take(asked), nan_from=len(batch))
                    outputs = [output.name for output in program.outputs]
                    labels = () if len(outputs) > 1 else queries.labels(program)
                    whys: list[str | None] = [None] * len(results)
                    if len(names) > len(outputs) and names[-1].endswith("why") and "proba_" not in names[-1]:
                        whys = [cells[-1] or "" for cells in results]
                        names, results = names[:-1], [cells[:-1] for cells in results]
                    explains, has_probabilities = _added_columns(names, outputs, labels)
                    for place, (row, cells) in enumerate(zip(asked.tolist(), results, strict=True)):
                        yield Reply(
                            row,
                            dict(zip(outputs, cells, strict=False)) if len(outputs) > 1 else cells[0],
                            (cells[-2], cells[-1]) if explains else None,
                            dict(zip(labels, cells[1:], strict=False)) if has_probabilities else None,
                            via="" if place < len(batch) else "with NaN for missing",
                            output=output,
                            why=whys[place],
                        )
        except QueryError as error:
            raise RunError(f"{error}{hint}") from None


def _unindented(sql: str) -> str:
    return "\n".join(line.lstrip(" ") for line in sql.strip().split("\n"))


def _added_columns(names: list[str], outputs: list[str], labels: tuple[Value, ...]) -> tuple[bool, bool]:
    """Whether the predictions are followed by `rule` and `reason`, and whether by probabilities."""
    explains = (
        len(names) >= len(outputs) + 2
        and names[-1].endswith("reason")
        and not names[-1].endswith("proba_reason")
        and names[-2] == names[-1].removesuffix("reason") + "rule"
    )
    count = len(names) - len(outputs) - (2 if explains else 0)
    if len(outputs) > 1 and (count or any("proba_" in name for name in set(names).difference(outputs))):
        raise QueryError(
            f"it does not give just the outputs {', '.join(outputs)}; "
            f"if it gives one, name that with {option('output', placeholder='NAME')}"
        )
    if count not in (0, len(labels)):
        raise QueryError(f"the SELECT adds other columns than this model has: {', '.join(names) or 'none'}")
    named = [name.partition("proba_")[2] for name in names[1 : 1 + count]]
    wanted = list(map(plain_value, labels))
    if named != wanted and sorted(named) == sorted(wanted):
        raise QueryError(f"its probabilities are named in another order than {', '.join(wanted)}")
    return explains, count > 0


def _beyond_engine(program: Program, table: Table, database: Database) -> Iterator[tuple[str, Mask]]:
    """Yield each reason why the engine cannot take a row, with the rows to which it applies."""
    for column in table.columns.values():
        if column.kind == "number" and not database.holds_infinity:
            yield "it has no infinity", np.isinf(column.data)
        if column.kind == "text" and not database.holds_nul:
            codes = [code for code, level in enumerate(column.levels) if "\0" in level]
            yield "its text has no NUL character", np.isin(column.data, codes)
    if database.dialect.raises_on:
        faults = _range_faults(program, table)
        for fault in database.dialect.raises_on:
            yield f"it raises an error when a let {fault}s", faults[fault]


def _range_faults(program: Program, table: Table) -> dict[str, Mask]:
    """Mark the rows on which arithmetic overflows, and those on which it underflows.

    An engine may compute a `return` for a row that does not reach it, so every one counts.
    """
    faults = {"overflow": np.zeros(table.size, dtype=bool), "underflow": np.zeros(table.size, dtype=bool)}
    restated = on_margins(program)
    expressions = list(computed(restated.root))
    for let in queries.used_lets(restated):
        if isinstance(let.expression, Cases):
            expressions += computed(let.expression.root)
        else:
            expressions.append(let.expression)
    if not expressions:
        return faults
    calculator = Evaluator(program).run(table).calculator

    def compute(part: Expression, operands: list[Column]) -> Column:
        result = calculator.step(part, operands)
        if isinstance(part, Call) and part.function in ("+", "-", "*", "/"):
            left, right = operands[0].data, operands[1].data
            finite = np.isfinite(left) & np.isfinite(right)
            faults["overflow"] |= finite & np.isinf(result.data)
            if part.function in ("*", "/"):
                faults["underflow"] |= finite & (result.data == 0) & (left != 0) & (right != 0)
        return result

    with np.errstate(all="ignore"):
        for expression in expressions:
            fold_expression(expression, compute)
    return faults
