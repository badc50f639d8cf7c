"""Running the exports on real engines and comparing them with the rules."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from treegen.analysis.expects import example_rows
from treegen.analysis.probe import TREE_PROBES, UNSHARED_ROWS, probe_rows
from treegen.database.connection import Database
from treegen.database.engines import connect
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.rules.runtime.table import Table
from treegen.targets import Target, chosen_targets, find_target
from treegen.verify.compare import Comparison
from treegen.verify.probes import contrasting_rows
from treegen.verify.report import Report, TargetResult
from treegen.verify.sql_runner import SqlRunner

__all__ = ["Report", "verify"]


def verify(
    program: Program,
    table: Table | None = None,
    db: str | Database | None = None,
    output: str | None = None,
    also: Collection[str] = (),
    name_case: str | None = None,
    **exports: str | bytes | None,
) -> Report:
    """Run each target that has a runner on probe rows and on `table`, which holds the inputs in use.

    `db` is a URL or an open connection; by default, SQLite in memory. `exports` are, by the target's name,
    texts to check in place of fresh ones. `sql` can have any form that `to_sql` gives, in `db`'s dialect.
    `output` is the one of several that the SQL gives. An optional target runs if it is given or in `also`.
    `name_case` is the one that the SQL is exported with.
    """
    queries.rules(program)  # Refuses a model with a `learn` hole.
    given = {find_target(name).name: export for name, export in exports.items() if export is not None}
    targets = chosen_targets([*also, *given])
    names = [declared.name for declared in queries.used_inputs(program)]
    with nullcontext(db) if isinstance(db, Database) else connect("sqlite" if db is None else db) as database:
        # A given export may return only labels, where an error in a tree shows only on a row that it flips.
        labels_only = given and any(map(queries.labels, queries.each_output(program)))
        probes = probe_rows(program, unshared_rows=TREE_PROBES if labels_only else UNSHARED_ROWS)
        parts = [probes.table]
        if program.expects:  # One may reach a rule for which the search found no row.
            parts = [Table.joined([probes.table, example_rows(program)], names)]
        if given:
            # A fresh export reports its rule numbers, but a given one may not.
            parts.append(contrasting_rows(program, parts[0]))
        probe_count = sum(part.size for part in parts)
        if table is not None:
            parts.append(table)
        rows = Table.joined(parts, names)
        comparison = Comparison(program, rows, probe_count)
        picked = comparison
        if output is not None:
            picked = Comparison(queries.for_output(program, output), rows, probe_count)

        def run(target: Target) -> TargetResult:
            against = picked if target.takes("output") else comparison
            runner = SqlRunner(database, name_case) if target.name == "sql" else target.new_runner(database)
            return against.run(runner, given.get(target.name))

        runnable = [target for target in targets if target.runner]
        # Code runs in other processes meanwhile. A connection stays in the thread that opened it.
        with ThreadPoolExecutor() as pool:
            started = {target.name: pool.submit(run, target) for target in runnable if target.name != "sql"}
            here = {target.name: run(target) for target in runnable if target.name not in started}
        results = tuple(here.get(target.name) or started[target.name].result() for target in runnable)
    numbers = queries.rule_numbers(program)
    missed = [index for index, number in enumerate(numbers) if number and index not in comparison.reached]
    return Report(
        results,
        probe_rows=probe_count,
        data_rows=None if table is None else table.size,
        rules=numbers[-1],
        unreachable=tuple(numbers[index] for index in missed if index in probes.unreachable),
        unreached=tuple(numbers[index] for index in missed if index not in probes.unreachable),
        guards=numbers.count(0),
        guards_failed=sum(numbers[index] == 0 for index in comparison.reached),
    )
