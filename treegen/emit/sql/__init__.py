"""The SQL target: `to_sql` for export, and `embed` for a model as one step of a query that treegen runs.

An export warns where an engine needs a setting.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.emit.reasons.columns import reason_columns
from treegen.emit.sql.chains import chained_steps, write_chain
from treegen.emit.sql.decimals import Restated, restate
from treegen.emit.sql.dialects import DIALECTS, find_dialect
from treegen.emit.sql.dialects.base import Dialect, NameCase
from treegen.emit.sql.names import HELPER_PREFIX, HelperNames, check_inputs, result_names
from treegen.emit.sql.results import ResultWriter, Wanted
from treegen.emit.sql.scope import Named, NeedsSteps, SqlScope, Steps
from treegen.emit.sql.scores import can_be_exact, exact_numbers
from treegen.emit.sql.splitting import fit
from treegen.emit.sql.statements import write_expression, write_header, write_select, write_select_from
from treegen.errors import ExportError, option, warn
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Constant, Leaf, Program, ScoreLeaf
from treegen.rules.diagnostics import Source
from treegen.rules.runtime import ensembles
from treegen.rules.syntax.literals import format_name

_ROWS = HELPER_PREFIX + "rows"

__all__ = ["DIALECTS", "to_sql"]


def to_sql(
    program: Program,
    dialect: str = "sqlite",
    table: str | None = None,
    *,
    proba: bool = False,
    explain: bool = False,
    why: bool = False,
    reasons: int = 0,
    positive: object = None,
    alias: str = "prediction",
    prefix: str = "",
    view: str | None = None,
    dbt: bool = False,
    name_case: NameCase | None = None,
    output: str | None = None,
    source: Source | None = None,
) -> str:
    """Write a bare expression or, with `table`, a SELECT of its columns and the prediction as `alias`.

    `proba` adds `proba_LABEL` columns, `explain` `rule` and `reason`, and `why` its own, each after `prefix`.
    `reasons` adds so many of `reason_1` and so on, for which `positive` is the adverse class.
    `view` wraps the SELECT in CREATE VIEW. `dbt` makes it a dbt model, whose `table` is a model's name or a
    call of `ref` or `source`. `name_case` is the case of plain names: "upper" on Snowflake, else "keep".
    Several outputs get a column each, under their own names, unless `output` picks one.
    A whole statement names `source` as where it came from.
    """
    engine = find_dialect(dialect).with_name_case(name_case)
    queries.rules(program)  # Refuses a model with a `learn` hole.
    whole = program
    if output is not None or table is None or proba:
        program = _one_output(program, output, proba)
    inputs = queries.used_inputs(program)
    check_inputs(engine, inputs, program.inputs)
    columns: list[str] = []
    for_reasons = reason_columns(reasons, positive, prefix)
    if table is None:
        _refuse_without_table(
            proba=proba,
            explain=explain,
            alias=alias != "prediction",
            prefix=bool(prefix),
            why=why,
            reasons=bool(reasons),
            view=view is not None,
            dbt=dbt,
        )
        sql = _expression(restate(program), engine)
    else:
        if dbt and view is not None:
            raise ExportError(
                f"{option('view')} and {option('dbt')} do not go together, "
                "since dbt creates the view or table itself"
            )
        wanted = queries.added_columns(program, alias, prefix, proba, explain, why) + for_reasons
        columns = result_names(engine, wanted, program.inputs, len(program.outputs))
        scope, writer = _prepare_writer(restate(program), engine, columns, _ROWS, proba, why, bool(reasons))
        results = writer.predictions()
        if proba:
            results += writer.probabilities()
        if explain:
            results += [writer.rule(), writer.reason()]
        if why:
            results.append(writer.why())
        header = write_header(scope, whole, source)
        if reasons:
            # The wording takes a while to load, and most exports do without it.
            from treegen.emit.reasons.plan import ReasonPlan
            from treegen.emit.sql.reasons import write_comment, write_reasons

            plan = ReasonPlan(program, reasons, positive)
            results += write_reasons(scope, plan, writer.rule_index())
            header += write_comment(scope, plan.adverse)
        sql = write_select(scope, list(map(Named, columns, results)), table, view, dbt)
        sql = header + (_dbt_config(engine, sql) if dbt else "") + sql
    _warn_of_size(engine, sql, is_view=view is not None, is_dbt=dbt)
    _warn_of_placeholders(engine, [*(declared.name for declared in inputs), *columns])
    return sql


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
        [f"{stem}share_{place}" for place in range(len(queries.outcomes(program)) if proba else 0)],
    )
    columns = [added.rule, *added.predictions, *added.probabilities]
    check_inputs(dialect, queries.used_inputs(program), ())
    scope, writer = _prepare_writer(restate(program), dialect, columns, f"{stem}rows", proba)
    results = [writer.rule_index(), *writer.predictions(), *(writer.probabilities() if proba else ())]
    return write_select_from(scope, list(map(Named, columns, results)), source, f"{stem}step_"), added


def _refuse_without_table(**is_given: bool) -> None:
    given = [name for name in is_given if is_given[name]]
    if given:
        raise ExportError(
            f"{option(given[0])} needs {option('table')}, since without it the SQL is one bare expression"
        )


def _one_output(program: Program, output: str | None, proba: bool) -> Program:
    if output is None and len(program.outputs) > 1:
        listed = ", ".join(format_name(output.name) for output in program.outputs)
        if proba:
            cause = f"{option('proba', True)} is about one; "
        else:
            cause = f"a bare expression gives one; get all with {option('table', placeholder='NAME')}, or "
        raise ExportError(
            f"the model has several outputs ({listed}), and {cause}"
            f"pick one with {option('output', placeholder='NAME')}"
        )
    return queries.for_output(program, output)


def _expression(model: Restated, dialect: Dialect) -> str:
    """Write a bare expression, as a chain of steps if settling makes it long when written out."""
    try:
        scope, sql = _written_out(model, dialect)
    except NeedsSteps as reason:
        if chain := _chain(model, dialect):
            return chain
        if dialect.avoids_subqueries:
            return _expression(model, replace(dialect, avoids_subqueries=False))
        raise ExportError(
            f"this model cannot be one bare expression in {dialect.title}: {reason}; "
            f"export it with {option('table', placeholder='NAME')}"
        ) from None
    chain = _chain(model, dialect) if len(sql) > dialect.longest_unchained else None
    if chain and len(sql) > 2 * len(chain):
        return chain
    if scope.steps is None and _repeats_trees(model.computed):
        warn(
            f"a bare expression in {dialect.title} repeats this model's trees; "
            f"with {option('table', placeholder='NAME')} each runs once per row"
        )
    return sql


def _written_out(model: Restated, dialect: Dialect) -> tuple[SqlScope, str]:
    """Write a bare expression with no chain, and return it with its scope."""
    scope, writer = _prepare_writer(model, dialect, [], None)
    if not can_be_exact(scope) and (inexact := exact_numbers(model.computed)):
        raise NeedsSteps(
            f"EXP can get the last bit of {format_name(inexact[0])} wrong, and the rules can tell"
        )
    (prediction,) = writer.predictions()
    if fit(scope, [Named("", prediction)]).needs_fences:
        raise NeedsSteps("it is more than the engine can compile as one")
    return scope, write_expression(scope, prediction)


def _chain(model: Restated, dialect: Dialect) -> str | None:
    """Write a bare expression as a chain of steps, or return None if it needs none or can have none."""
    if not model.settles or dialect.correlates:
        return None
    scope = SqlScope(dialect, chained_steps(dialect, [declared.name for declared in model.written.inputs]))
    try:
        (prediction,) = ResultWriter(model, scope, Wanted(can_name=True)).predictions()
        return write_chain(scope, prediction, model.written.output.kind)
    except NeedsSteps:
        return None


def _prepare_writer(
    model: Restated,
    dialect: Dialect,
    columns: list[str],
    rows: str | None,
    proba: bool = False,
    why: bool = False,
    reasons: bool = False,
) -> tuple[SqlScope, ResultWriter]:
    """Return the writer of the model's results, with its scope.

    Values get names only where that pays or is needed. A bare expression has no `columns` and no `rows`.
    """
    program = model.computed
    can_name = rows is not None or dialect.correlates
    keeps_names = all(declared.name.lower() not in dialect.lost_in_subquery for declared in program.inputs)
    wanted = Wanted(
        can_name,
        proba,
        why or reasons,
        finds_rule_once=len(columns) > 1 and keeps_names and _is_policy(program),
    )
    should_name = bool(queries.used_scores(program)) or dialect.names_inputs or _has_lets_to_name(program)
    if not (can_name and (should_name or reasons or wanted.finds_rule_once)):
        scope = SqlScope(dialect, None, rows)
        try:
            return scope, ResultWriter(model, scope, wanted)
        except NeedsSteps:
            if not can_name:
                raise
    reserved = [declared.name for declared in program.inputs] + columns
    scope = SqlScope(dialect, Steps(HelperNames(dialect, reserved)), rows)
    return scope, ResultWriter(model, scope, wanted)


def _is_policy(program: Program) -> bool:
    """Whether the main decision has several rules and is not a learned tree, whose rules count their rows."""
    rules = queries.rules(program)
    is_learned = any(isinstance(rule, Leaf) and rule.support is not None for rule in rules)
    return len(rules) > 1 and (len(program.outputs) > 1 or not is_learned)


def _has_lets_to_name(program: Program) -> bool:
    """Whether any `let` is worth a name. Constants and plain arithmetic are faster written out."""
    plain = queries.arithmetic_lets(program)
    return not all(
        let.anonymous or let.name in plain or isinstance(let.expression, Constant)
        for let in queries.used_lets(program)
    )


def _repeats_trees(program: Program) -> bool:
    """Whether SQL with no named values would write any score's trees more than once."""
    uses = [test.name for test in queries.tests_in(ensembles.on_margins(program).root)]
    uses += [rule.name for rule in queries.rules(program) if isinstance(rule, ScoreLeaf)]
    return any(
        len(score.start) > 1 or sum(map(uses.count, {score.name, *ensembles.number_names(score)})) > 1
        for score in queries.used_scores(program)
    )


def _is_slow_to_compile(dialect: Dialect, sql: str) -> bool:
    return dialect.slow_jit_branches is not None and sql.count("WHEN ") > dialect.slow_jit_branches


def _dbt_config(dialect: Dialect, sql: str) -> str:
    """Write the model's settings. As dbt's default, a view, it would run the rules again for every query."""
    hook = ", pre_hook='SET LOCAL jit = off'" if _is_slow_to_compile(dialect, sql) else ""
    return "{{ config(materialized='table'" + hook + ") }}\n"


def _warn_of_size(dialect: Dialect, sql: str, *, is_view: bool, is_dbt: bool) -> None:
    if dialect.size_limit and (size := len(sql.encode())) > dialect.size_limit[0]:
        warn(f"{size:,} bytes of SQL may be more than {dialect.title} will take; {dialect.size_limit[1]}")
    elif is_view and dialect.view_size_limit and len(sql) > dialect.view_size_limit:
        warn(
            f"{len(sql):,} characters of SQL are more than the {dialect.view_size_limit:,} that a view holds "
            f"in {dialect.title}; store the result as a table"
        )
    if _is_slow_to_compile(dialect, sql) and not is_dbt:
        warn(
            f"on a large table {dialect.title} would spend far longer compiling this SQL than running it; "
            "SET jit = off"
        )


def _warn_of_placeholders(dialect: Dialect, columns: Iterable[str]) -> None:
    """Warn of a column's name that holds a client's placeholder.

    Text literals escape whatever a client would replace, but most engines have no escapes in names.
    """
    for name in columns:
        if found := re.search(dialect.text.placeholders, dialect.quote(name)):
            warn(
                f"a client of {dialect.title} may take the {found[0]} in the column {format_name(name)} "
                "for a placeholder; run the SQL with no parameters or templating, or rename the column"
            )
            return
