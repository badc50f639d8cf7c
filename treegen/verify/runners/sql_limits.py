"""Rows that an engine cannot hold or compute, and which are therefore not put to it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from treegen.engines.base import Database
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, fold_expression
from treegen.rules.ast.nodes import Call, Cases, Expression, Program
from treegen.rules.runtime.ensembles import on_margins
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Table

Mask = NDArray[np.bool_]


def beyond_engine(program: Program, table: Table, database: Database) -> Iterator[tuple[str, Mask]]:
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
