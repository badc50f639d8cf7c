"""Finding the columns to import in a file of SQL."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from treegen.errors import nearest, option
from treegen.exchange.sql.expressions import is_decision
from treegen.exchange.sql.names import HELPER_PREFIX, ColumnResolver, is_copy, sources_of
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.exchange.untyped.nodes import Declared, Draft, call, refusal
from treegen.rules.syntax.literals import format_name, unused_name

if TYPE_CHECKING:
    from treegen.tables.frame import Frame

_DEFAULT_OUTPUT = "prediction"


def read_query(file: SqlFile, targets: Sequence[str], frame: "Frame | None") -> Draft:
    """Build the draft for the columns that `targets` name, or with none for the file's own CASE."""
    names = ColumnResolver(file, frame)
    draft, statements = names.draft, file.statements()
    chosen = {} if targets else _chosen(file, statements, None)
    for target in targets:
        chosen |= _chosen(file, statements, target)
    if len(set(map(id, chosen.values()))) < len(chosen):
        raise refusal(file.name, f"it has one CASE, and {option('target')} names several columns")
    draft.outputs = dict.fromkeys(chosen, Declared())
    for column in chosen.values():
        select = column.parent_select
        if (
            select is not None
            and (where := select.args.get("where"))
            and "name_check" not in sources_of(select)
        ):
            file.warn("WHERE", where, "it is left out, so the rules answer for every row")
    try:
        results = [names.translator.translate(column.unalias()) for column in chosen.values()]
    except RecursionError:
        raise refusal(file.name, "too many of its subqueries build on each other") from None
    if helper := next((name for name in draft.inputs if name.startswith(HELPER_PREFIX)), None):
        raise refusal(file.name, f"treegen wrote it, and computes {helper} in a way that it cannot read back")
    if len(results) == 1:
        draft.root = results[0]
        return draft
    # Each column is a decision of its own, and one rule returns them all.
    lets = []
    for name, column, result in zip(chosen, chosen.values(), results, strict=True):
        lets.append(names.defined(column, name, result))
    draft.root = call("rule", *lets)
    return draft


def _chosen(file: SqlFile, statements: Sequence[Sql], target: str | None) -> dict[str, Sql]:
    """Return the columns to import, by the names of their outputs."""
    if len(statements) == 1 and isinstance(
        statements[0].unalias(), exp.Condition | exp.ByteString | exp.Null
    ):
        return {target or statements[0].alias or _DEFAULT_OUTPUT: statements[0]}
    holders = [holder for statement in statements for holder in statement.find_all(exp.Select, exp.Update)]
    columns = [[_assigned(column) for column in holder.expressions] for holder in holders]
    decisions = [[column for column in group if _decides(column)] for group in columns]
    everywhere = [column for group in decisions for column in group]
    if target is not None:
        computed = [column for group in columns for column in group if not is_copy(column)]
        if found := [column for column in computed if column.alias.lower() == target.lower()]:
            return {target: _only(file, found)}
        if len(everywhere) == 1:
            return {target: everywhere[0]}
    if not everywhere:
        raise refusal(file.name, f"no column in it is a CASE; name another with {option('target')}")
    if target is not None:
        names = [column.alias for column in everywhere if column.alias]
        close = nearest(target, names)
        advice = f"did you mean {close}?" if close else f"it has {', '.join(names) or 'no named CASE'}"
        raise refusal(file.name, f"it computes no column {format_name(target)}; {advice}")
    # The outermost query with a CASE has the answer, and those that it reads from are steps towards it.
    first, *others = filter(None, decisions)
    _only(file, [first[0], *(group[0] for group in others if _are_rivals(first[0], group[0]))])
    chosen: dict[str, Sql] = {}
    for column in first:
        chosen[unused_name(column.alias or _DEFAULT_OUTPUT, chosen)] = column
    return chosen


def _assigned(column: Sql) -> Sql:
    """Rewrite `SET name = value` as `value AS name`."""
    if isinstance(column.parent, exp.Update) and isinstance(column, exp.EQ):
        return column.replace(exp.Alias(this=column.expression, alias=exp.to_identifier(column.this.name)))
    return column


def _decides(column: Sql) -> bool:
    """Whether the column holds a CASE outside any aggregate, window or subquery."""
    parts = column.walk(prune=lambda part: isinstance(part, exp.AggFunc | exp.Window | exp.Query))
    return any(map(is_decision, parts))


def _are_rivals(one: Sql, other: Sql) -> bool:
    """Whether two columns stand in different statements, or on different sides of a UNION."""
    union = one.find_ancestor(exp.SetOperation)
    return one.root() is not other.root() or (union is not None and not other.find_ancestor(exp.CTE))


def _only(file: SqlFile, columns: Sequence[Sql]) -> Sql:
    """Return the first column, and refuse the file if another query has one of the others."""
    first, *others = columns
    if rival := next((column for column in others if _are_rivals(first, column)), None):
        advice = "keep one" if rival.alias == first.alias else f"choose a column with {option('target')}"
        raise refusal(file.place(rival), f"another query has its own CASE, at {file.place(first)}; {advice}")
    return first
