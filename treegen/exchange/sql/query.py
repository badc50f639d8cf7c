"""Finding the columns to import in a file of SQL, and what each name in them stands for."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, cast

from sqlglot import exp

from treegen.emit.sql.names import HELPER_PREFIX
from treegen.errors import ModelImportError, nearest, option, warn
from treegen.exchange.draft import Declared, Draft, Expr, call, named, refusal
from treegen.exchange.sql.expressions import Translator, is_decision
from treegen.exchange.sql.own_arithmetic import is_own_round
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.rules.syntax.literals import format_name, unused_name

if TYPE_CHECKING:
    from treegen.tables.frame import Frame

_COMPUTED = "computed"
"""Placeholder table name for a computed column that becomes an input."""
_DEFAULT_OUTPUT = "prediction"


def read_query(file: SqlFile, targets: Sequence[str], frame: "Frame | None") -> Draft:
    """Build the draft for the columns that `targets` name, or with none for the file's own CASE."""
    resolver = _ColumnResolver(file, frame)
    draft, statements = resolver.draft, file.statements()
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
            and "name_check" not in _sources_of(select)
        ):
            file.warn("WHERE", where, "it is left out, so the rules answer for every row")
    try:
        results = [resolver.translator.translate(column.unalias()) for column in chosen.values()]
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
        lets.append(resolver.defined(column, name, result))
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
        listed = (column for group in columns for column in group)
        computed = [column for column in listed if not _is_copy(column) or _reads_a_step(column)]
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
    """Whether the column holds a CASE outside any aggregate, window or subquery, or is an export's result."""
    parts = column.walk(prune=lambda part: isinstance(part, exp.AggFunc | exp.Window | exp.Query))
    return any(is_decision(part) or is_own_round(part) for part in parts) or _reads_a_step(column)


def _reads_a_step(column: Sql) -> bool:
    """Whether this column of a SELECT gives a name to something that it takes from an export's steps."""
    names = (part.name for part in column.find_all(exp.Column))
    return isinstance(column, exp.Alias) and any(name.startswith(HELPER_PREFIX) for name in names)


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


class _Origin(NamedTuple):
    definition: Sql | None = None
    """The column of a SELECT that computes it."""
    table: str = ""
    """Or else the table that has it, where that is known."""


class _ColumnResolver:
    """Resolves a query's columns into the draft.

    A column of a table is an input. One that the query computes on the way is a `let`.
    """

    def __init__(self, file: SqlFile, frame: "Frame | None") -> None:
        self.file, self.frame, self.draft = file, frame, Draft(file.name)
        self.translator = Translator(file, self._read, frame)
        self._definitions: dict[int, Expr] = {}
        self._columns: dict[str, list[exp.Column]] = {}
        self._inputs: dict[str, dict[str, str]] = {}
        """By column and then by table, the input's name."""

    def defined(self, column: Sql, name: str, value: Expr) -> Expr:
        """Record and return the value of a computed column. Anything but a copy or constant gets a `let`."""
        if id(column) not in self._definitions:
            is_typed_name = value.op == "as" and value.operands[0].op == "name"
            if value.op not in ("name", "constant") and not is_typed_name:
                name = name.removeprefix(HELPER_PREFIX)
                reserved = [name] if self._is_also_an_input(column, name) else []
                name = unused_name(name, self.draft.lets, self.draft.inputs, reserved)
                self.draft.lets[name] = value
                self.translator.describe(name, value)
                value = named(name)
            self._definitions[id(column)] = value
        return self._definitions[id(column)]

    def _is_also_an_input(self, definition: Sql, name: str) -> bool:
        """Whether a table's column has this name too, in which case the input keeps it."""
        if not self._columns:
            for column in definition.root().find_all(exp.Column):
                self._columns.setdefault(column.name.lower(), []).append(column)
        may_read_it = self.file.meaning.reads_aliases and not self._spelled(name)
        return any(
            not self._find(reader).definition
            and not (may_read_it and reader.parent_select is definition.parent)
            for reader in self._columns.get(name.lower(), ())
        )

    def _read(self, column: exp.Column) -> Expr:
        name, place = column.name, self.file.place(column)
        if not name or isinstance(column.this, exp.Star):
            raise self.file.refusal(column, "it is not one column")
        definition, table = self._find(column)
        if table == _COMPUTED:
            message = "rules cannot follow how the query computes it, so they take it as an input"
            self.file.warn(format_name(name), column, message)
        elif definition is None and not column.table:
            definition = self._earlier(column)
        if definition is None:
            return named(self._input(name, table, column.this.quoted), place)
        if id(definition) not in self._definitions:
            self.defined(definition, name, self._translated(definition, name))
        return replace(self._definitions[id(definition)], place=place)

    def _translated(self, definition: Sql, name: str) -> Expr:
        """Translate a computed column. One that rules cannot compute, such as a sum, becomes an input."""
        before = (
            dict(self.draft.inputs),
            dict(self.draft.lets),
            dict(self._definitions),
            deepcopy(self._inputs),
        )
        try:
            return self.translator.translate(definition.unalias())
        except ModelImportError:
            self.draft.inputs, self.draft.lets, self._definitions, self._inputs = before
            return self._as_input(definition, name)

    def _as_input(self, definition: Sql, name: str) -> Expr:
        """Take a computed column as an input, with a warning."""
        message = f"rules cannot compute {self.file.shown(definition.unalias())}, so they take it as an input"
        self.file.warn(format_name(name), definition, message)
        return named(self._input(name, _COMPUTED))

    def _find(self, column: exp.Column) -> _Origin:
        """Trace a column through subqueries to its definition or its table."""
        if (definition := self.file.named_values.definition(column)) is not None:
            return _Origin(definition)
        name, select = column.name.lower(), column.parent_select
        pending = [] if select is None else list(self._visible(select, column.table.lower()))
        if not pending:
            # Whatever stands before the name still tells it from others, as in `home.zip` and `work.zip`.
            return _Origin(table=column.table)
        tables = []
        while pending:
            source = pending.pop(0)
            if (query := _query_of(source)) is None:
                tables.append(source.alias_or_name)
                continue
            columns: list[Sql] = getattr(query, "selects", [])
            renamed = (query.parent if isinstance(query.parent, exp.CTE) else source).alias_column_names
            stars = [selected for selected in columns if selected.is_star]
            changed = [*renamed, *(alias.alias for star in stars for alias in star.find_all(exp.Alias))]
            is_plain = isinstance(query, exp.Select) and not renamed and not _has_subtotals(query)
            found = next((selected for selected in columns if selected.output_name.lower() == name), None)
            if found is not None and is_plain and (_is_copy(found) or not _is_optional(source)):
                return _Origin(found)
            if found is not None or name in map(str.lower, changed):
                return _Origin(table=_COMPUTED)
            for star in stars:
                pending += self._visible(query, star.text("table").lower())
        return _Origin(table=tables[0] if len(tables) == 1 else "")

    def _visible(self, select: Sql, table: str) -> Iterator[Sql]:
        sources = _sources_of(select)
        # A lateral subquery reads what stands before it.
        if not sources and (join := select.find_ancestor(exp.Join)) and join.parent:
            sources = dict(list(_sources_of(join.parent).items())[: (join.index or 0) + 1])
        return (source for alias, source in sources.items() if table in ("", alias))

    def _earlier(self, column: exp.Column) -> Sql | None:
        """Return the earlier column of the same SELECT that this one may read."""
        meaning, name = self.file.meaning, column.name.lower()
        if (select := column.parent_select) is None:
            return None
        own: Sql = column
        while own.parent is not None and own.parent is not select:
            own = own.parent
        before: list[Sql] = select.expressions[: own.index]
        earlier = next((selected for selected in before if selected.alias.lower() == name), None)
        if earlier is None or not meaning.reads_aliases:
            return None
        if meaning.alias_hides_column:
            return earlier
        if self.frame is not None:
            return None if self._spelled(name) else earlier
        if any(part.name.lower() == name for part in earlier.find_all(exp.Column)):
            return None
        message = "it is read as the earlier column of the SELECT, which is wrong if the table has one too"
        self.file.warn(format_name(column.name), column, message)
        return earlier

    def _spelled(self, name: str) -> str | None:
        """Return the name as the user's table spells it, or None if the table lacks it."""
        names = self.frame.names if self.frame is not None else ()
        return (
            name
            if name in names
            else next((spelling for spelling in names if spelling.lower() == name.lower()), None)
        )

    def _input(self, name: str, table: str, is_quoted: bool = False) -> str:
        """Declare the input for a table's column, and return its name."""
        unquoted = self.file.meaning.unquoted
        identity = name.lower() if unquoted is None else name if is_quoted else unquoted(name)
        by_table = self._inputs.setdefault(identity, {})
        if _COMPUTED not in (table, *by_table) and by_table and (not table or "" in by_table):
            table = next(iter(by_table))
        if table not in by_table:
            wanted = f"{table}.{name}" if by_table else self._spelled(name) or name
            by_table[table] = unused_name(wanted, self.draft.lets, self.draft.inputs)
            if by_table[table].lower() != name.lower():
                given = format_name(by_table[table])
                warn(
                    f"{self.file.name}: two columns are called {format_name(name)}, so the second is {given}"
                )
        self.draft.inputs.setdefault(by_table[table], Declared())
        return by_table[table]


def _is_copy(column: Sql) -> bool:
    """Whether a column of a SELECT only passes on another, or all others."""
    return isinstance(column.unalias(), exp.Column | exp.Star)


def _sources_of(select: Sql) -> dict[str, Sql]:
    """Return the tables and subqueries that a SELECT reads, by their lower-case aliases."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    return {clause.this.alias_or_name.lower(): clause.this for clause in clauses if clause is not None}


def _query_of(source: Sql) -> Sql | None:
    """Return the query that a subquery or the name of a WITH stands for. None for a table."""
    if isinstance(source, exp.Subquery | exp.Lateral):
        return cast(Sql, source.this.unnest())
    inner, around = source, source.parent
    while around is not None and isinstance(source, exp.Table) and not source.db:
        visible = around.expressions[: inner.index] if isinstance(around, exp.With) else []
        if isinstance(around, exp.Query) and not isinstance(inner, exp.With):
            visible = around.ctes
        if found := next((cte for cte in visible if cte.alias.lower() == source.name.lower()), None):
            return cast(Sql, found.this)
        inner, around = around, around.parent
    return None


def _is_optional(source: Sql) -> bool:
    """Whether an outer join can make all of a source's columns NULL, whatever they compute."""
    clause = source.parent
    joins: list[exp.Join] = (
        (clause.parent.args.get("joins") or []) if clause is not None and clause.parent else []
    )
    return any(
        join.side in ("LEFT", "FULL") if join.this is source else join.side in ("RIGHT", "FULL")
        for join in joins
    )


def _has_subtotals(select: Sql) -> bool:
    """Whether the SELECT adds rows of subtotals, in which a column is NULL whatever it computes."""
    group = select.args.get("group")
    return group is not None and group.find(exp.Rollup, exp.Cube, exp.GroupingSets) is not None
