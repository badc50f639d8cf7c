"""A model as one step of a larger query, which treegen itself runs to count rows."""

from collections.abc import Sequence
from typing import NamedTuple

from treegen.emit.sql import prepare_writer
from treegen.emit.sql.dialects import Dialect
from treegen.emit.sql.names import HELPER_PREFIX, check_inputs
from treegen.emit.sql.statements import write_select_from
from treegen.emit.sql.subqueries import Named
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program


class AddedNames(NamedTuple):
    """The names of the columns that `embed` adds."""

    rule: str
    """The column of each row's index among `queries.rules`."""
    predictions: Sequence[str]
    probabilities: Sequence[str]


def embed(program: Program, dialect: Dialect, source: str, tag: str, proba: bool) -> tuple[str, AddedNames]:
    """Write a SELECT that adds the model's results to `source`, a quoted name or a query in parentheses."""
    stem = f"{HELPER_PREFIX}{tag}_"
    added = AddedNames(
        f"{stem}rule",
        [f"{stem}output_{place}" for place in range(len(program.outputs))],
        [f"{stem}share_{place}" for place in range(len(queries.labels(program)) if proba else 0)],
    )
    columns = [added.rule, *added.predictions, *added.probabilities]
    check_inputs(dialect, queries.used_inputs(program), ())
    scope, writer = prepare_writer(program, dialect, columns, proba)
    results = [writer.rule_index(), *writer.predictions(), *(writer.probabilities() if proba else ())]
    return write_select_from(scope, list(map(Named, columns, results)), source, f"{stem}step_"), added
