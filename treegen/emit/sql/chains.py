"""Steps inside one expression, for the engines that have no WITH in a subquery of each row.

`as_decimal` mentions a number and its size many times, so a formula that settles again and again cannot be
written out. MySQL and SQL Server join its steps in a subquery. The others pass a record from step to step:
a lambda for each value, inside the lambda before it, would take them exponential time to plan.
"""

from collections.abc import Sequence
from functools import partial

from treegen.emit.sql.dialects.base import Dialect, Records
from treegen.emit.sql.merging import merge_steps, most_steps
from treegen.emit.sql.names import HELPER_NAME, HELPER_PREFIX, HelperNames, with_newlines_in_names
from treegen.emit.sql.scope import Named, NeedsSteps, SelectStep, SqlScope, Steps, after_checks, indented
from treegen.emit.sql.splitting import compiles
from treegen.emit.templates import render
from treegen.rules.ast.nodes import Kind

RECORD = HELPER_PREFIX + "step"
"""What a step calls the record of the one before it."""
_MAX_JOINS = 400
"""In all the subqueries of one chain."""


def chained_steps(dialect: Dialect, inputs: Sequence[str]) -> Steps:
    """Return the steps for `write_chain` to write."""
    names = HelperNames(dialect, [*inputs, RECORD], is_ascii=True)
    return Steps(names, partial(_field, dialect, dialect.records)) if dialect.records else Steps(names)


def write_chain(scope: SqlScope, prediction: str, kind: Kind) -> str:
    """Write a bare expression of this type, with the scope's steps inside the checks of its columns."""
    result = Named("", prediction, kind)
    merge_steps(scope, [result])
    dialect, steps = scope.dialect, scope.steps.all if scope.steps else []
    if not steps:
        sql = prediction
    elif dialect.records:
        if len(steps) > most_steps(scope):
            raise NeedsSteps("it takes too many steps")
        sql = _record_chain(dialect, dialect.records, steps, result)
    else:
        sql = joined_chain(dialect, steps, prediction)
    _require_compiling(dialect, after_checks(scope.checks, prediction))
    return with_newlines_in_names(after_checks(scope.checks, sql)) + "\n"


def joined_chain(dialect: Dialect, steps: Sequence[SelectStep], result: str) -> str:
    """Write a subquery that computes the steps and then the result. What one join cannot hold is nested."""
    if len(steps) > _MAX_JOINS:
        raise NeedsSteps("it takes too many joins")
    size = dialect.steps or len(steps)
    for start in reversed(range(0, len(steps), size)):
        fields = {"dialect": dialect, "steps": steps[start : start + size], "indented": indented}
        result = render("sql/joins.sql.j2", result=result, stem=f"{RECORD}_", needs_fences=False, **fields)
        result = result.rstrip("\n")
    return result


def _record_chain(dialect: Dialect, records: Records, steps: Sequence[SelectStep], result: Named) -> str:
    last_read: dict[str, int] = {}
    for place, step in enumerate([*steps, SelectStep([result])]):
        for value in step.values:
            last_read.update(dict.fromkeys(HELPER_NAME.findall(value.sql), place))
    array = ""
    values: list[Named] = []
    for place, step in enumerate(steps):
        kept = [value for value in values if last_read.get(value.name, 0) > place]
        values = [value._replace(sql=_field(dialect, records, value)) for value in kept] + step.values
        record = _record(dialect, records, values)
        _require_compiling(dialect, record)
        if place == 0:
            array = records.first.format(record=record)
        else:
            array = records.following.format(array=array, row=RECORD, body=record)
    return records.last.format(array=array, row=RECORD, body=result.sql, type=_type(dialect, result))


def _record(dialect: Dialect, records: Records, values: Sequence[Named]) -> str:
    fields = ",\n".join(records.field.format(name=value.name, value=value.sql) for value in values)
    names_and_types = ", ".join(f"{value.name} {_type(dialect, value)}" for value in values)
    return records.record.format(fields=indented(f"\n{fields}") + "\n", names_and_types=names_and_types)


def _field(dialect: Dialect, records: Records, value: Named) -> str:
    return records.read.format(row=RECORD, name=value.name, type=_type(dialect, value))


def _type(dialect: Dialect, value: Named) -> str:
    return "INTEGER" if value.kind == "integer" else getattr(dialect.types, value.kind)


def _require_compiling(dialect: Dialect, sql: str) -> None:
    if not compiles(dialect, sql):
        raise NeedsSteps("a step is more than the engine can compile as one")
