"""Running a program on every row of a workbench's table, with a true value or without."""

from collections import defaultdict

import numpy as np

from treegen.learn.segments import Array
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Atom, Program
from treegen.rules.runtime.evaluator import Evaluator, Outcome
from treegen.rules.runtime.one_column import cells_of
from treegen.rules.runtime.table import Table
from treegen.scoring.summary import group_numbers
from treegen.shaping.workbench import Workbench


def whole_table(bench: Workbench, program: Program, is_holdout: bool) -> Table:
    """Return the inputs that the rules use, in every row of a table."""
    used = [declared.name for declared in queries.used_inputs(program)]
    if not is_holdout:
        table = bench.sample(program).table
        if table.size == bench.frame.size and all(name in table.columns for name in used):
            return Table({name: table.columns[name] for name in used}, table.size)
    return bench.all_rows(program, is_holdout)


def run_alike(program: Program, table: Table) -> tuple[Outcome, Array]:
    """Run the rules on one of each group of rows that they cannot tell apart. Also return each row's group.

    Only a scorecard's rows are grouped, since a tree is as quickly run on them all.
    """
    evaluator, scores = Evaluator(program), queries.used_scores(program)
    only_tests = not queries.used_lets(program) and queries.names_computed_with(program).isdisjoint(
        table.columns
    )
    if not (scores and only_tests and all(map(queries.characteristics, scores))):
        return evaluator.run(table), np.arange(table.size)
    tests: dict[str, list[Atom]] = defaultdict(list)
    for test in queries.used_tests(program):
        tests[test.name].append(test)
    cells = [cells_of(tests[name], column)[1] for name, column in table.columns.items()]
    groups, examples = group_numbers(cells, table.size)
    return evaluator.run(table.take(examples)), groups
