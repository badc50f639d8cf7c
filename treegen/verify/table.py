"""Verifying on a table in a database, which is only read.

Each query returns the inputs beside the SQL's results, so the rows need no key. They arrive in batches.
"""

import math
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from treegen.database.connection import QueryError, retarget
from treegen.database.relation import RefusedQuery, Relation
from treegen.database.table import DatabaseTable
from treegen.emit.sql.names import HELPER_PREFIX, SOURCE
from treegen.errors import TableError, TreegenError, TreegenWarning, nearest, option
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.literals import format_name
from treegen.tables.column_formats import CellError
from treegen.tables.column_types import ColumnType
from treegen.tables.frame import Frame
from treegen.tables.input_reader import InputReader
from treegen.tables.options import DEFAULT_OPTIONS, ReadOptions
from treegen.targets import Target, chosen_targets
from treegen.verify import verify
from treegen.verify.causes import DriverRows, type_causes
from treegen.verify.compare import Comparison
from treegen.verify.report import Report, TargetResult
from treegen.verify.runner import BATCH_ROWS
from treegen.verify.sql_runner import Form, SqlRunner

MAX_KEPT = 10_000
"""Disagreements that a result lists. Any more are only counted."""
_UNREADABLE = "the rules cannot read a cell"
_LAST = HELPER_PREFIX + "last"
"""The column that follows the table's own, and comes before those that the SQL adds."""


def verify_table(
    program: Program,
    table: DatabaseTable,
    options: ReadOptions | None,
    sample: int | None,
    output: str | None,
    also: Collection[str],
    name_case: str | None,
    exports: Mapping[str, str],
) -> Report:
    """Run each target on the probe rows, and then on `sample` random rows of the table, or on all."""
    with table.opened(name_case) as rows:
        check = _TableCheck(
            rows, program, table.checked_options(options or DEFAULT_OPTIONS), sample, name_case
        )
        report = verify(program, None, rows.database, output, also, name_case, **exports)
        code = [
            target for target in chosen_targets([*also, *exports]) if target.runner and target.name != "sql"
        ]
        results = check.run_code(code, exports)
        picked = program if output is None else queries.for_output(program, output)
        results.append(check.run_sql(picked, exports.get("sql")))
    return replace(
        report,
        targets=(*report.targets, *results),
        data_rows=check.size,
        unreached=tuple(number for number in report.unreached if number not in check.reached),
        table=rows.origin,
        table_rows=check.total,
    )


class _TableCheck:
    """Runs the targets on one table."""

    def __init__(
        self,
        rows: Relation,
        program: Program,
        options: ReadOptions,
        sample: int | None,
        name_case: str | None,
    ) -> None:
        if sample is not None and sample < 1:
            raise TreegenError(f"{option('sample')} must be 1 or more")
        self._rows, self._program, self._options = rows, program, options
        self._runner = SqlRunner(rows.database, name_case)
        self._types = rows.describe()
        self._columns = {
            declared.name: self._find(declared.name) for declared in queries.used_inputs(program)
        }
        """The table's name for each input's column."""
        self.total = self._count()
        if not self.total:
            # The SQL checks a column only at a cell, so it would pass whatever the types.
            raise TableError(f"{rows.origin} has no rows, so it cannot show whether the SQL suits it")
        self.size = self.total if sample is None else min(sample, self.total)
        self.reached: set[int] = set()
        """The numbers of the rules that the rows have reached."""

    def run_code(self, targets: Sequence[Target], exports: Mapping[str, str]) -> list[TargetResult]:
        """Run the targets other than SQL on the rows."""
        database = self._rows.database
        runners = {target.name: target.new_runner(database) for target in targets}
        results = {
            name: TargetResult(runner.title, table=self._rows.origin) for name, runner in runners.items()
        }
        driver = DriverRows(self._rows, self._program, self._columns, self._types)
        rows = self._sampled(self._rows).select(driver.printed, kept=[f"{SOURCE}.*"])
        try:
            for table, printed in self._batches(self._program, rows, rows.describe(), list(driver.printed)):
                comparison = Comparison(self._program, table, None)
                self.reached.update(comparison.numbers)
                given = driver.rows(table, printed)
                for name, runner in runners.items():
                    found = comparison.run(runner, exports.get(name), given if name == "python" else table)
                    results[name] = results[name].followed_by(found, MAX_KEPT)
        except CellError as error:
            return [replace(result, failure=f"{_UNREADABLE}: {error}") for result in results.values()]
        results["python"] = replace(results["python"], causes=driver.causes())
        return list(results.values())

    def run_sql(self, program: Program, export: str | None) -> TargetResult:
        """Run `export`, or else each form of a fresh one, and look for the cause of any fault."""
        forms = self._runner.forms(program, export)
        result = TargetResult(self._runner.title)
        for form in forms:
            result = self._run_form(form, self._rows)
            if not result.agrees:
                return replace(result, causes=self._causes(form, is_given=export is not None))
        return result

    def _causes(self, form: Form, is_given: bool) -> tuple[str, ...]:
        def agrees_on(rows: Relation) -> bool:
            return self._run_form(form, rows).agrees

        def fresh_agrees_on(rows: Relation) -> bool:
            return is_given and self._run_form(self._runner.forms(form.program)[0], rows).agrees

        return type_causes(self._rows, form.program, self._columns, agrees_on, fresh_agrees_on)

    def _run_form(self, form: Form, rows: Relation) -> TargetResult:
        result = TargetResult(self._runner.title, table=rows.origin)
        kept = [*map(rows.dialect.quote, self._columns.values()), _LAST]
        source = self._sampled(rows).select({_LAST: "0"}, kept=[f"{SOURCE}.*"]).source
        # The line break ends any comment on the last line.
        scored = replace(rows, source=f"({retarget(form.sql, source, kept, rows.dialect)}\n)")
        try:
            types = scored.describe()
            names = list(types)
            if not {_LAST, *self._columns.values()} <= types.keys():
                raise QueryError("the SELECT does not return its table's columns")
            added = names[names.index(_LAST) + 1 :]
            # Reading the rows for the other targets has given the warnings.
            with warnings.catch_warnings(action="ignore", category=TreegenWarning):
                for table, cells in self._batches(form.program, scored, types, added):
                    replies = self._runner.replies(form, added, list(zip(*cells, strict=True)))
                    found = Comparison(form.program, table, None).disagreements(replies)
                    result = result.followed_by(TargetResult(result.name, table.size, found), MAX_KEPT)
        except RefusedQuery as error:
            return replace(result, failure=error.cause)
        except QueryError as error:
            return replace(result, failure=str(error))
        except CellError as error:
            return replace(result, failure=f"{_UNREADABLE}: {error}")
        if result.rows != self.size and self._count() == self.total:
            gave = f"it gave {result.rows:,} for {self.size:,}"
            return replace(result, failure=f"the query did not return each row once: {gave}")
        return result

    def _batches(
        self, program: Program, rows: Relation, types: Mapping[str, ColumnType], others: Sequence[str]
    ) -> Iterator[tuple[Table, list[list[Any]]]]:
        """Yield the inputs as the rules read them, each batch with the values of the `others` columns."""
        fetched = [*self._columns.values(), *others] or list(types)[:1]
        header = [
            *self._columns,
            *(f"{HELPER_PREFIX}{place}" for place in range(len(fetched) - len(self._columns))),
        ]
        input_types = {name: types[column] for name, column in self._columns.items()}
        batches = (
            replace(raw, header=header, types=input_types)
            for raw in rows.fetch({name: types[name] for name in fetched})
        )
        first = Frame(next(batches), self._options)
        reader = InputReader.for_program(program)
        for frame, table in reader.read_batches(chain([first], map(first.with_rows, batches))):
            columns = frame.raw.columns[len(self._columns) :]
            for start in range(0, table.size, BATCH_ROWS):
                stop = min(start + BATCH_ROWS, table.size)
                yield table.take(np.arange(start, stop)), [cells[start:stop].to_list() for cells in columns]

    def _sampled(self, rows: Relation) -> Relation:
        """Return `size` rows, every choice of which is as likely as any other."""
        if self.size == self.total:
            return rows
        # The filter spares the engine a sort of the whole table. Its margin fails once in a billion times.
        share = (self.size + 7 * math.sqrt(self.size) + 20) / self.total
        random = rows.database.random
        clauses = f"WHERE {random} < {rows.literal(share)} ORDER BY {random} LIMIT {self.size}"
        return rows.select({}, clauses, ["*"])

    def _count(self) -> int:
        return int(self._rows.numbers([], ["COUNT(*)"]).item())

    def _find(self, name: str) -> str:
        """Return the column that the SQL reads for this input."""
        dialect = self._runner.dialect
        for column in [dialect.folded(name), *self._types]:
            if column in self._types and dialect.identity(column) == dialect.column_key(name):
                return column
        advice = ""
        if name.lower() in self._types or name.upper() in self._types:
            case = "lower" if name.lower() in self._types else "upper"
            advice = f"; export and verify with {option('name_case', case)}"
        elif close := nearest(name, list(self._types)):
            advice = f"; did you mean {format_name(close)}?"
        raise TableError(f"{self._rows.origin} has no column {format_name(dialect.folded(name))}{advice}")
