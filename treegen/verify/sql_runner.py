"""Running exported SQL on a database, less the rows that its engine cannot hold or compute."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treegen.database.connection import Database, QueryError
from treegen.emit.sql import to_sql
from treegen.emit.sql.dialects.base import Dialect
from treegen.emit.sql.names import HELPER_PREFIX
from treegen.errors import ExportError, TreegenWarning, option
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, fold_expression
from treegen.rules.ast.nodes import Call, Cases, Expression, Program, Value
from treegen.rules.runtime.decimals import in_decimals
from treegen.rules.runtime.ensembles import on_margins
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Indices, Table
from treegen.rules.syntax.literals import plain_value
from treegen.verify.runner import BATCH_ROWS, Reply, Rows, Run, RunError, as_text

Mask = NDArray[np.bool_]

_MAX_PROBABILITY_COLUMNS = 990
"""SQLite runs no SELECT that adds 1,000 columns."""


class Form(NamedTuple):
    """One piece of SQL to run."""

    sql: str
    program: Program
    """The model, with just the outputs that the SQL gives."""
    output: str | None = None
    """The output that it gives, if that is one of several."""


class SqlRunner:
    def __init__(self, database: Database, name_case: str | None = None) -> None:
        self._database = database
        self.dialect = database.dialect.with_name_case(name_case)
        self.title = f"SQL on {database.title}"

    def run(self, program: Program, rows: Rows, export: str | bytes | None = None) -> Run:
        """Run `export` or, without it, both forms of a fresh one: the SELECT and the bare expression."""
        table = rows if isinstance(rows, Table) else Table.from_rows(queries.used_inputs(program), rows)
        most_labels = max(len(queries.outcomes(one)) for one in queries.each_output(program))
        unchecked = None
        if export is None and most_labels > _MAX_PROBABILITY_COLUMNS:
            unchecked = f"the probabilities, which would take {most_labels:,} columns"
        elif export is not None and _hides_scores(as_text(export), program):
            unchecked = (
                "the scores, since the SQL returns only labels. An error in a tree shows only where it "
                f"flips one, so export with {option('proba', True)}"
            )
        forms = self.forms(program, export)
        kept = np.ones(table.size, dtype=bool)
        left_out: Counter[str] = Counter()
        for reason, beyond in _beyond_engine(program, table, self._database):
            left_out[reason] += int((beyond & kept).sum())
            kept &= ~beyond
        hint = ""
        if export is not None:
            hint = f"\n  If the file was exported for another engine, name that with {option('db')}."
            if any(name != name.lower() for name in table.columns) and self.dialect.semantics.unquoted:
                hint += f" If it was exported with {option('name_case')}, give that here too."
        return Run(self._replies(forms, table, np.flatnonzero(kept), hint), +left_out, unchecked)

    def forms(self, program: Program, export: str | bytes | None = None) -> list[Form]:
        """Return `export` or, without it, each form of a fresh one."""
        if export is not None:
            return [Form(as_text(export), program)]
        several = len(program.outputs) > 1
        write = partial(to_sql, dialect=self._database.address.dialect, name_case=self.dialect.name_case)
        select = partial(write, table="t", explain=True, prefix=HELPER_PREFIX)
        with warnings.catch_warnings():
            # They are about running the SQL elsewhere, and `export` gives them.
            warnings.simplefilter("ignore", TreegenWarning)
            forms = [Form(select(program), program)] if several else []
            for one in queries.each_output(program):
                output = one.output.name if several else None
                proba = 0 < len(queries.outcomes(one)) <= _MAX_PROBABILITY_COLUMNS
                if proba or not several:
                    forms.append(
                        Form(select(one, proba=proba, alias=f"{HELPER_PREFIX}prediction"), one, output)
                    )
                # The SELECT has passed every other check, so a refusal here means that there is no bare form.
                with suppress(ExportError):
                    bare = write(one)
                    is_in_select = _unindented(bare) in _unindented(forms[0].sql)
                    if not is_in_select:
                        forms.append(Form(bare, one, output))
        return forms

    def replies(self, form: Form, names: list[str], results: Sequence[Sequence[Any]]) -> Iterator[Reply]:
        """Read the columns that the SQL added, and yield a reply for each row."""
        outputs = [output.name for output in form.program.outputs]
        labels = () if len(outputs) > 1 else queries.outcomes(form.program)
        last = names[-1].lower() if len(names) > len(outputs) else ""
        has_why = last.endswith("why") and "proba_" not in last
        end = len(names) - has_why
        explains, has_probabilities = _added_columns(names[:end], outputs, labels, self.dialect)
        for row, cells in enumerate(results):
            yield Reply(
                row,
                dict(zip(outputs, cells, strict=False)) if len(outputs) > 1 else cells[0],
                (cells[end - 2], cells[end - 1]) if explains else None,
                dict(zip(labels, cells[1:], strict=False)) if has_probabilities else None,
                output=form.output,
                why=(cells[-1] or "") if has_why else None,
            )

    def _replies(self, forms: list[Form], table: Table, rows: Indices, hint: str) -> Iterator[Reply]:
        # A missing number can be NaN as well as NULL, so its row is run both ways.
        again = np.zeros(table.size, dtype=bool)
        for column in table.columns.values():
            if column.kind == "number" and self._database.holds_nan:
                again |= np.isnan(column.data)
        try:
            for start in range(0, len(rows), BATCH_ROWS):
                batch = rows[start : start + BATCH_ROWS]
                asked = np.concatenate([batch, batch[again[batch]]])
                columns = table.take(asked).columns
                named = Table({self.dialect.folded(name): columns[name] for name in columns}, len(asked))
                for form in forms:
                    names, results = self._database.run(form.sql, named, nan_from=len(batch))
                    for row, reply in zip(asked.tolist(), self.replies(form, names, results), strict=True):
                        yield reply._replace(
                            row=row, via="" if reply.row < len(batch) else "with NaN for missing"
                        )
        except QueryError as error:
            raise RunError(f"{error}{hint}") from None


def _unindented(sql: str) -> str:
    return "\n".join(line.lstrip(" ") for line in sql.strip().split("\n"))


def _hides_scores(sql: str, program: Program) -> bool:
    """Whether a query returns only the labels of an ensemble, and none of its numbers."""
    if "proba_" in sql.lower() or not queries.used_scores(program):
        return False
    return not any(output.is_regression for output in program.outputs)


def _added_columns(
    names: list[str], outputs: list[str], labels: tuple[Value, ...], dialect: Dialect
) -> tuple[bool, bool]:
    """Whether the predictions are followed by `rule` and `reason`, and whether by probabilities."""
    lowered = [name.lower() for name in names]
    explains = (
        len(names) >= len(outputs) + 2
        and lowered[-1].endswith("reason")
        and not lowered[-1].endswith("proba_reason")
        and lowered[-2] == lowered[-1].removesuffix("reason") + "rule"
    )
    others = set(lowered).difference(map(str.lower, outputs))
    count = len(names) - len(outputs) - (2 if explains else 0)
    if len(outputs) > 1 and (count or any("proba_" in name for name in others)):
        raise QueryError(
            f"it does not give just the outputs {', '.join(outputs)}; "
            f"if it gives one, name that with {option('output', placeholder='NAME')}"
        )
    if count not in (0, len(labels)):
        raise QueryError(f"the SELECT adds other columns than this model has: {', '.join(names) or 'none'}")
    named = [re.sub("(?is)^.*?proba_", "", name) for name in names[1 : 1 + count]]
    wanted = [dialect.folded(f"proba_{plain_value(label)}")[len("proba_") :] for label in labels]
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
    restated = on_margins(in_decimals(program))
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
