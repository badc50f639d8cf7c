"""The language's `exp` in SQL: by the engine's own function, or by its arithmetic and to the last bit."""

from treegen.emit.sql.columns import SqlScope
from treegen.emit.sql.names import HELPER_PREFIX
from treegen.emit.sql.subqueries import Term
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Lookup, Program, Reference
from treegen.rules.runtime import ensembles

_NEGLIGIBLE = 1e-20
"""The `exp` of a number nearer to 0 is 1."""


def exact_numbers(program: Program) -> list[str]:
    """Return the numbers of scores that pass through `exp`, and whose last bit the rules can tell.

    A test of a sigmoid or exp score cannot, since it reads the margin.
    """
    links = {name: score.link for score in program.scores for name in ensembles.number_names(score)}
    if set(links.values()) <= {"identity"}:
        return []
    read = {part.name for part in queries.used_expressions(program) if isinstance(part, Reference | Lookup)}
    tested = queries.names_in_expressions(program)
    return [
        name
        for name, link in links.items()
        if link != "identity" and name in (tested if link == "softmax" else read)
    ]


def can_be_exact(scope: SqlScope) -> bool:
    """Whether values can be named. Written out in full, one `exp` would repeat its trees forty times."""
    return scope.steps is not None or bool(scope.dialect.bind)


def native_exp(scope: SqlScope, margin: Term) -> Term:
    return Term(f"EXP({_clamped(scope, margin.sql)})", margin.step)


def exact_exp(scope: SqlScope, label: str, margin: Term) -> Term:
    """Repeat `portable.operations._exponential`. Where the scope has steps, the result is named `label`."""
    dialect, number = scope.dialect, scope.literal
    bound: dict[str, str] = {}

    def named(part: str, sql: str, step: int) -> Term:
        if scope.steps is not None:
            return scope.steps.name(f"{label}_{part}", Term(sql, step))
        bound[HELPER_PREFIX + part] = sql
        return Term(HELPER_PREFIX + part)

    argument = _clamped(scope, margin.sql)
    if "underflow" in dialect.raises_on:
        is_tiny = f"ABS({margin.sql}) < {number(_NEGLIGIBLE)}"
        argument = f"CASE WHEN {is_tiny} THEN {number(0.0)} ELSE {argument} END"
    x = named("argument", argument, margin.step)
    nearest = dialect.functions["floor"].format(f"{x.sql} / {number(ensembles.LN2)} + {number(0.5)}")
    power = named("power", nearest, x.step)
    high = f"{x.sql} - {power.sql} * {number(ensembles.LN2_HIGH)}"
    low = f"{power.sql} * {number(ensembles.LN2_LOW)}"
    rest = named("rest", f"{high} + {low}", power.step)
    series = one = number(1.0)
    for divisor in ensembles.SERIES_DIVISORS:
        series = f"({series} * {rest.sql} / {number(float(divisor))} + {one})"
    small_terms = f"{series} * {rest.sql} / {number(2.0)} * {rest.sql} + {low}"
    sql = f"(POWER({number(2.0)}, {power.sql}) * ({one} + ({high} + ({small_terms}))))"
    for name, value in reversed(bound.items()):
        sql = dialect.bind.format(name=name, value=value, body=sql)
    return scope.name(label, Term(sql, rest.step))


def _clamped(scope: SqlScope, sql: str) -> str:
    below, above = scope.literal(-ensembles.EXP_LIMIT), scope.literal(ensembles.EXP_LIMIT)
    return scope.dialect.greatest([below, scope.dialect.least([above, sql])])
