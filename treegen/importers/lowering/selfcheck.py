"""Comparing imported rules with the model that they came from."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from treegen.analysis.probe import probe_rows
from treegen.errors import ModelImportError, require
from treegen.importers.lowering.assemble import Assembly
from treegen.importers.lowering.columns import MODERATE, InputColumn, InputColumns
from treegen.importers.lowering.transforms import to_float32
from treegen.importers.lowering.wrapping import WrappedRules
from treegen.importers.source import SourceModel
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program, Score, ScoreLeaf, Tree, Value
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.router import Router
from treegen.rules.runtime.table import Column, Floats, Table
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.value_sets import NumberSet

_PROBE_ROWS = 2_000
_PROBED_LEAVES = 1_500
_DATA_ROWS = 10_000
_MAX_CELLS = 10_000_000
_UNSEEN = -1.0


def check_against_source(
    transformers: Sequence[Any], columns: InputColumns, source: SourceModel, rules: Assembly
) -> int:
    """Refuse rules that differ from the source in any leaf or score. Returns the number of rows compared."""
    if not rules.trees:
        return 0
    tables = _tables(columns, source, rules)
    for table in tables:
        _SourceComparison(source, transformers, columns, rules).run(table)
    return sum(table.size for table in tables)


def check_against_wrapper(
    columns: InputColumns, source: SourceModel, rules: Assembly, wrapped: WrappedRules
) -> int:
    """Refuse rules that differ from a wrapping estimator in any prediction or probability.

    The reference of `source` takes the table's own rows. It gives a regression's predictions, or both
    probabilities and the index of the predicted class. Returns the number of rows compared.
    """
    tables = _tables(columns, source, rules)
    for table in tables:
        _WrapperComparison(source, columns, rules, wrapped).run(table)
    return sum(table.size for table in tables)


def _tables(columns: InputColumns, source: SourceModel, rules: Assembly) -> list[Table]:
    """Return the rows to compare on: probe rows, and some of any table that the user gave."""
    tables = [probe_rows(_to_probe(rules), _PROBE_ROWS).table]
    if columns.data is not None:
        from treegen.tables.input_reader import InputReader

        with warnings.catch_warnings(action="ignore"):
            tables.append(InputReader(queries.used_inputs(rules.program), {}).read(columns.data))
    max_rows = max(20, min(_DATA_ROWS, _MAX_CELLS // max(columns.width, source.width)))
    return [
        table.take(np.arange(0, table.size, math.ceil(table.size / max_rows)))
        for table in tables
        if table.size
    ]


def _to_probe(rules: Assembly) -> Program:
    """Keep only some evenly spaced trees, to bound the search for probe rows.

    The rows that are found are still run through all the trees.
    """
    program, leaves = rules.program, sum(len(tree.leaf_numbers) for tree in rules.trees)
    if leaves <= _PROBED_LEAVES:
        return program
    program = queries.each_output(program)[0]
    whole = Score("", (Tree(program.root),), labels=program.output.values or ())
    score = next((score for score in program.scores if score.trees), whole)
    score = replace(score, trees=score.trees[:: math.ceil(leaves / _PROBED_LEAVES)])
    return replace(program, lets=(), scores=(score,), root=ScoreLeaf(score.name))


class _SourceComparison:
    """Runs rows through both the source model and the rules, and refuses any difference."""

    def __init__(
        self, source: SourceModel, transformers: Sequence[Any], columns: InputColumns, rules: Assembly
    ) -> None:
        assert source.reference is not None
        self.source, self.reference = source, source.reference
        self.transformers, self.columns, self.rules = transformers, columns, rules
        is_float32 = all(column.is_float32 for column in columns.made.values())
        self.floats = np.float32 if is_float32 else np.float64

    def run(self, probes: Table) -> None:
        try:
            table = self._accepted_rows(probes, MODERATE)
            results = self._run_source(table)
        except ModelImportError:
            # Whether an estimator accepts missing values depends on its settings and its library's version.
            table = self._accepted_rows(probes, MODERATE.with_missing(False))
            results = self._run_source(table)
        leaves, outputs = results
        if leaves is not None:
            self._compare_leaves(table, leaves)
        if outputs is not None:
            self._compare_outputs(table, outputs)

    def _accepted_rows(self, probes: Table, limits: NumberSet) -> Table:
        """Return all columns that the source reads, with a substitute for each value that it rejects."""
        columns = {}
        for column in self.columns.made.values():
            accepted = column.accepted & column.domain & limits
            if not limits.missing:
                accepted &= column.in_domain
            substitute = next(iter(column.codes.values()), 1.0)
            if substitute not in accepted:
                substitute = next((high for _, high in accepted.ranges()), math.nan)
            given = probes.columns.get(column.name)
            codes = np.full(probes.size, substitute) if given is None else _codes(column, given)
            with np.errstate(over="ignore"):
                codes = codes.astype(self._floats_of(column)).astype(np.float64)
            inside = np.searchsorted(accepted.cuts, codes) % 2 != accepted.lowest
            codes = np.where(np.where(np.isnan(codes), accepted.missing, inside), codes, substitute)
            columns[column.name] = _typed(column, codes.astype(self._floats_of(column)).astype(np.float64))
        return Table(columns, probes.size)

    def _floats_of(self, column: InputColumn) -> type:
        """Return the column's float type. If float32 would change a category, it cannot have been float32."""
        is_exact = all(to_float32(code) == code for code in column.codes.values())
        return np.float32 if column.is_float32 and is_exact else np.float64

    def _run_source(self, table: Table) -> tuple[Floats | None, Floats | None]:
        """Return the source's leaves and outputs for the rows, each None if it does not tell them."""
        made, names = self.columns.made, self.columns.own_names
        cells = {
            at: _cells(column, table.columns[column.name], self._floats_of(column))
            for at, column in made.items()
        }
        rows: Any = np.ones((table.size, self.columns.width), self.floats)
        if names is None and all(array.dtype == self.floats for array in cells.values()):
            for index, array in cells.items():
                rows[:, index] = array
        else:
            rows = pd.DataFrame(
                {index: cells.get(index, rows[:, index]) for index in range(self.columns.width)}
            )
            rows = rows if names is None else rows.set_axis(names, axis=1)
        if self.columns.options.is_sparse:
            rows = require("scipy.sparse", "a sparse matrix").csr_matrix(np.asarray(rows))

        def call(function: Callable[[Any], Any] | None) -> Floats | None:
            return (
                None if function is None else np.asarray(function(rows), np.float64).reshape(table.size, -1)
            )

        # The libraries raise errors of many unrelated types.
        try:
            with warnings.catch_warnings(action="ignore"):
                for transformer in self.transformers:
                    rows = transformer.transform(rows)
                return call(self.reference.leaves), call(self.reference.outputs)
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".split("\n")[0]
            raise ModelImportError(
                f"the rules cannot be checked, since the model itself fails ({cause})"
            ) from error

    def _compare_leaves(self, table: Table, expected: Floats) -> None:
        trees = self.rules.trees
        numbers = [np.array(tree.leaf_numbers) for tree in trees]
        reached = np.empty((table.size, len(trees)))
        for rows, tree, ends in Router([tree.root for tree in trees]).route(table):
            reached[rows, tree] = numbers[tree][ends]
        if reached.shape != expected.shape:
            raise ModelImportError(
                f"it predicts with {expected.shape[1]:,} trees, and {len(trees):,} were read"
            )
        mismatches = np.argwhere(reached != expected)
        if len(mismatches):
            row, tree = mismatches[0]
            raise self._difference(table, row, f"another leaf in tree {tree}")

    def _compare_outputs(self, table: Table, expected: Floats) -> None:
        program = self.rules.program
        outcome = Evaluator(program).run(table)
        got = outcome.answers()[:, None] if program.output.is_regression else outcome.probabilities()
        got = got[:, -expected.shape[1] :]
        # Rounding in a sum grows with its terms, however small the total is.
        scale = self.rules.max_margin
        if self.source.link != "identity" or not program.output.is_regression:
            scale = max(scale, 1.0)
        tolerance = self.source.tolerance * scale
        if self.source.link == "exp":
            expected, got = np.log(expected.clip(1e-37, 1e37)), np.log(got.clip(1e-37, 1e37))
        self._refuse_beyond(tolerance, table, got, expected)

    def _refuse_beyond(self, tolerance: float | Floats, table: Table, got: Floats, expected: Floats) -> None:
        mismatches = np.argwhere(~(np.abs(got - expected) <= tolerance))  # NaN is a mismatch too.
        if len(mismatches):
            row, index = mismatches[0]
            raise self._difference(
                table, row, f"a score of {got[row, index]} for the model's {expected[row, index]}"
            )

    def _difference(self, table: Table, row: int, what: str) -> ModelImportError:
        values = table.take(np.array([row])).to_rows()[0]
        used = [declared.name for declared in queries.used_inputs(self.rules.program)]
        shown = ", ".join(f"{format_name(name)} = {_shown(values[name])}" for name in used[:20])
        if len(used) > 20:
            shown += ", ..."
        return ModelImportError(
            f"the rules would give {what} on the row {shown}. "
            "It relies on a setting or library version that treegen does not know"
        )


class _WrapperComparison(_SourceComparison):
    """Compares the rules with the estimator around the models, whose leaves are compared separately."""

    def __init__(
        self, source: SourceModel, columns: InputColumns, rules: Assembly, wrapped: WrappedRules
    ) -> None:
        super().__init__(source, (), columns, rules)
        self.wrapped = wrapped

    def _compare_outputs(self, table: Table, expected: Floats) -> None:
        program, tolerance = self.wrapped.program, self.wrapped.tolerance
        outcome = Evaluator(program).run(table)
        if program.outputs[0].is_regression:
            got = np.column_stack([single.answers() for single in outcome.by_output().values()])
            sizes = np.abs(expected) + np.median(np.abs(expected), axis=0)
            self._refuse_beyond(tolerance * sizes, table, got, expected)
            return
        self._refuse_beyond(tolerance, table, outcome.probabilities(), expected[:, :2])
        is_clear = np.abs(expected[:, 1] - self.wrapped.boundary) > tolerance
        mismatches = np.flatnonzero(is_clear & (outcome.classes != expected[:, 2]))
        if len(mismatches):
            raise self._difference(table, mismatches[0], "the other class")


def _shown(value: Value | None) -> str:
    return "missing" if value is None else format_value(value)


def _codes(column: InputColumn, given: Column) -> Floats:
    if column.kind != "text":
        return given.data
    codes = np.array([*(column.codes.get(level, _UNSEEN) for level in given.levels), math.nan])
    return codes[np.nan_to_num(given.data, nan=-1).astype(np.intp)]


def _typed(column: InputColumn, codes: Floats) -> Column:
    if column.kind != "text":
        return Column(column.kind, codes)
    known = tuple(map(str, column.codes))
    unseen = "?" * (max(map(len, known)) + 1)
    return Column("text", np.where(codes == _UNSEEN, len(known), codes), (*known, unseen))


def _cells(column: InputColumn, typed: Column, floats: type) -> Any:
    """Return the column in the form that the source takes."""
    is_category = column.pandas_levels is not None or column.is_numbered
    holds_objects = column.missing_marker is None or any(
        isinstance(value, str | bool) for value in column.codes
    )
    if not (is_category or holds_objects):
        return typed.data.astype(floats)
    cells = [column.intervals.get(value, value) for value in typed.to_values()]
    if not is_category:
        return pd.Series([column.missing_marker if cell is None else cell for cell in cells], dtype=object)
    positions = {level: index for index, level in enumerate(column.pandas_levels or column.codes)}
    codes = np.array([positions.get(cell, -1) for cell in cells])
    if column.is_numbered:
        return np.where(codes < 0, math.nan, codes).astype(floats)
    return pd.Categorical.from_codes(codes, pd.Index(column.pandas_levels or []))
