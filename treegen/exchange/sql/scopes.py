"""Tracing a column through WITHs, subqueries, joins and unions to its definition or its table."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias, cast

from sqlglot import exp

from treegen.emit.sql.names import HELPER_PREFIX
from treegen.exchange.sql.column_types import ColumnTypes
from treegen.exchange.sql.source import Sql, SqlFile

Path: TypeAlias = tuple[str, ...]
"""The aliases by which a SELECT is reached. Only a FROM with several tables adds one."""


class Origin(NamedTuple):
    """Where a column's value comes from: a definition, several other origins, or else a table."""

    name: str
    path: Path = ()
    is_quoted: bool = False
    definition: Sql | None = None
    """The column of a SELECT that computes it."""
    branches: tuple["Origin", ...] = ()
    """The origins of which each row takes one, as in a UNION."""
    word: str = "UNION"
    """What joins the branches."""
    is_nullable: bool = False
    """Whether an outer join or a subtotal can make it NULL, whatever it computes."""
    has_subtotals: bool = False
    is_sure: bool = True
    """Whether the query shows that there is such a column. It does not for a table, or a table's `*`."""
    fields: str = ""
    """What is read inside it, as in `.zip`."""

    @property
    def is_computed(self) -> bool:
        return self.definition is not None or bool(self.branches)

    def under(self, path: Path, is_nullable: bool = False) -> "Origin":
        """Return the origin as a query sees it that reaches this one by `path`."""
        return self._replace(path=(*path, *self.path), is_nullable=self.is_nullable or is_nullable)


class Scopes:
    """Finds the origins of a file's columns. Each path starts at the SELECT that reads the column."""

    def __init__(self, file: SqlFile, types: ColumnTypes) -> None:
        self._file, self._types = file, types
        self._found: dict[tuple[int, str, bool], Origin | None] = {}
        self._selected: dict[int, list[tuple[str, Origin]]] = {}

    def origin(self, column: exp.Column) -> Origin:
        if (definition := self._file.named_values.definition(column)) is not None:
            return Origin(column.name, definition=definition)
        holder = column.find_ancestor(exp.Select, exp.Update)
        sources = {} if holder is None else _visible(holder)
        *qualifiers, _ = [part.name.lower() for part in column.parts]
        start = max((index + 1 for index, name in enumerate(qualifiers) if name in sources), default=0)
        first, *fields = column.parts[start:]
        name, is_quoted = first.name, bool(first.args.get("quoted"))
        found = (
            None
            if holder is None
            else self._read(holder, qualifiers[start - 1] if start else "", name, is_quoted)
        )
        if not qualifiers and holder is not None:
            found = self._or_earlier(column, holder, found)
        if found is None:
            # A macro may write it. Its table's name keeps it apart from a column that the macro reads.
            alias = qualifiers[start - 1 : start] or (list(sources) if len(sources) == 1 else [])
            found = Origin(name, () if self._file.is_export else tuple(filter(None, alias)), is_quoted)
        return found._replace(fields=found.fields + "".join(f".{field.name}" for field in fields))

    def selected(self, query: Sql) -> list[tuple[str, Origin]]:
        """List the name and origin of each column of a query, but for those in a table's `*`."""
        if id(query) not in self._selected:
            self._selected[id(query)] = list(self._columns_of(query))
        return self._selected[id(query)]

    def _columns_of(self, query: Sql) -> Iterator[tuple[str, Origin]]:
        if isinstance(query, exp.SetOperation):
            names = self._names(query)
            for index, branch in enumerate(branches(query)):
                is_by_position = index and not any(column.is_star for column in _columns(branch))
                if is_by_position and len(_columns(branch)) == len(names) and not query.args.get("by_name"):
                    yield from zip(names, map(self.of_selected, _columns(branch)), strict=True)
                else:
                    yield from self.selected(branch)
            return
        for column in _columns(query):
            if not column.is_star:
                yield column.output_name, self.of_selected(column)
                continue
            yield from self._starred(query, column)

    def of_selected(self, column: Sql) -> Origin:
        """Return the origin of a column of a SELECT, which is itself unless it only copies another."""
        value = column.unalias().unnest()
        is_copy = isinstance(value, exp.Column) and not value.is_star and not self._file.has_hole(value.name)
        if is_copy and not self._file.gaps_in(column):
            return self.origin(cast(exp.Column, value))._replace(is_sure=True)
        return Origin(column.output_name, definition=column)

    def _starred(self, select: Sql, star: Sql) -> Iterator[tuple[str, Origin]]:
        excluded, changed = _changes(star)
        sources = _visible(select)
        for alias, source in sources.items():
            if star.text("table").lower() in ("", alias) and (query := query_of(source)) is not None:
                renamed = _renamed(source, query)
                for index, (name, origin) in enumerate(self.selected(query)):
                    name = renamed[index] if index < len(renamed) else name
                    if name.lower() not in excluded:
                        yield name, origin.under(self._step(sources, alias), _is_optional(source))
        for column in changed.values():
            yield column.alias, self.of_selected(column)

    def _names(self, query: Sql) -> list[str]:
        return [name for name, _ in self.selected(branches(query)[0])]

    def _read(self, select: Sql, table: str, name: str, is_quoted: bool) -> Origin | None:
        """Find a column in what a SELECT reads. None if no source can have it."""
        sources = _visible(select)
        found = []
        for alias, source in sources.items():
            if table in ("", alias) and (origin := self._in_source(source, name, is_quoted)) is not None:
                found.append(origin.under(self._step(sources, alias), _is_optional(source)))
        if len(found) < 2:
            return found[0] if found else None if sources else Origin(name, (), is_quoted, is_sure=False)
        joins = select.args.get("joins") or []
        shared = {key.name.lower() for join in joins for key in join.args.get("using") or ()}
        if name.lower() in shared or any(join.method == "NATURAL" for join in joins):
            if found[0].is_sure and not any(join.side in ("RIGHT", "FULL") for join in joins):
                return found[0]
            if any(origin.is_computed for origin in found):
                return Origin(name, branches=tuple(found), word="JOIN")
        elif sure := [origin for origin in found if origin.is_sure]:
            return sure[0]
        return Origin(name, (), is_quoted, is_sure=False)

    def _step(self, sources: dict[str, Sql], alias: str) -> Path:
        tables = [other for other, source in sources.items() if not _is_formula(source)]
        is_named = len(tables) > 1 and alias in tables and not self._file.is_export
        return (self._file.rendering.restored(alias),) if is_named else ()

    def _in_source(self, source: Sql, name: str, is_quoted: bool) -> Origin | None:
        key = id(source), name, is_quoted
        if key not in self._found:
            if (query := query_of(source)) is None:
                self._found[key] = Origin(name, (), is_quoted, is_sure=False)
            else:
                self._found[key] = self._in_query(query, _renamed(source, query), name, is_quoted)
        return self._found[key]

    def _in_query(self, query: Sql, renamed: list[str], name: str, is_quoted: bool) -> Origin | None:
        selects = branches(query)
        names = [*renamed, *(column.output_name for column in _columns(selects[0])[len(renamed) :])]
        position = names.index(name) if name in names else _position(names, name)
        is_by_position = position is not None and not query.args.get("by_name")
        found = []
        for select in selects:
            columns = _columns(select)
            before = [*columns[: (position or 0) + 1], *_columns(selects[0])[: position or 0]]
            is_listed = position is not None and position < len(columns)
            is_in_place = not any(column.is_star for column in before) or (
                select is selects[0] and not renamed
            )
            if is_by_position and is_listed and is_in_place:
                origin: Origin | None = self.of_selected(columns[cast(int, position)])
            elif _position(renamed, name) is not None:
                every = tuple(origin for _, origin in self.selected(select))
                origin = Origin(name, branches=(Origin(f"column {position}"), *every), word="AMONG")
            else:
                origin = self._by_name(select, name, is_quoted)
            if origin is not None and _has_subtotals(select):
                origin = origin._replace(is_nullable=True, has_subtotals=True)
            if origin is not None:
                found.append(origin)
        if len(selects) == 1 or not found:
            return found[0] if found else None
        if all(not origin.is_computed and origin.name.lower() == name.lower() for origin in found):
            return Origin(name, (), is_quoted, is_sure=any(origin.is_sure for origin in found))
        return Origin(name, branches=tuple(found), word=query.key.upper())

    def _by_name(self, select: Sql, name: str, is_quoted: bool) -> Origin | None:
        columns = _columns(select)
        if (position := _position([column.output_name for column in columns], name)) is not None:
            return self.of_selected(columns[position])
        found = []
        for star in (column for column in columns if column.is_star):
            excluded, changed = _changes(star)
            if name.lower() in changed:
                return self.of_selected(changed[name.lower()])
            if name.lower() not in excluded:
                found.append(self._read(select, star.text("table").lower(), name, is_quoted))
        possible = [origin for origin in found if origin is not None]
        if sure := [origin for origin in possible if origin.is_sure]:
            return sure[0]
        return Origin(name, (), is_quoted, is_sure=False) if len(possible) > 1 else next(iter(possible), None)

    def _or_earlier(self, column: exp.Column, select: Sql, found: Origin | None) -> Origin | None:
        """Choose between a column of the sources and an earlier column of the same SELECT with its name."""
        meaning, name = self._file.meaning, column.name.lower()
        own: Sql = column
        while own.parent is not None and own.parent is not select:
            own = own.parent
        before = select.expressions[: own.index] if isinstance(select, exp.Select) else []
        if meaning.alias_hides_column and isinstance(select, exp.Select):
            before = [selected for selected in select.expressions if selected is not own]
        earlier = next((selected for selected in before if selected.alias.lower() == name), None)
        if earlier is None or not (meaning.reads_aliases or found is None):
            return found
        if meaning.alias_hides_column or found is None or name.startswith(HELPER_PREFIX):
            return self.of_selected(earlier)
        reads_itself = any(part.name.lower() == name for part in earlier.find_all(exp.Column))
        if found.is_sure or reads_itself or self._types.spelled(name):
            return found
        if self._types.frame is not None:
            return self.of_selected(earlier)
        # The table's column wins if there is one, which the query does not show.
        return Origin(column.name, branches=(found, self.of_selected(earlier)), word="OR ELSE")


def branches(query: Sql) -> list[Sql]:
    """List the SELECTs of a UNION from left to right, or else the query itself."""
    found, pending = [], [query]
    while pending:
        part = pending.pop().unnest()
        if isinstance(part, exp.SetOperation):
            pending += [part.expression, part.this]
        else:
            found.append(part)
    return found


def sources_of(select: Sql) -> dict[str, Sql]:
    """Return the tables and subqueries that a SELECT or an UPDATE reads, by their lower-case aliases."""
    clauses = [select.args.get("from_"), *(select.args.get("joins") or ())]
    pending = [select.this] if isinstance(select, exp.Update) else []
    pending += [clause.this for clause in clauses if clause is not None] + (select.args.get("laterals") or [])
    sources: dict[str, Sql] = {}
    while pending:
        source = pending.pop(0)
        joined = [join.this for join in source.args.get("joins") or ()]
        if isinstance(source, exp.Subquery) and isinstance(source.this, exp.Table) and not source.alias:
            pending[:0] = [source.this, *joined]
            continue
        alias = source.alias_or_name.lower()
        sources[alias if alias and alias not in sources else f"{alias}_{len(sources) + 1}"] = source
        pending[:0] = joined
    return sources


def query_of(source: Sql) -> Sql | None:
    """Return the query that a subquery or the name of a WITH stands for. None for a table."""
    query: Sql | None = None
    if isinstance(source, exp.Subquery | exp.Lateral):
        query = source.this
    inner, around = source, source.parent
    while query is None and around is not None and isinstance(source, exp.Table) and not source.db:
        visible = around.expressions[: inner.index] if isinstance(around, exp.With) else []
        if (clause := around.args.get("with_")) is not None and inner is not clause:
            visible = clause.expressions
        query = next((cte.this for cte in visible if cte.alias.lower() == source.name.lower()), None)
        inner, around = around, around.parent
    if query is None or source.args.get("pivots"):
        return None
    return query.unnest() if isinstance(query.unnest(), exp.Select | exp.SetOperation) else None


def _visible(select: Sql) -> dict[str, Sql]:
    """Return a SELECT's sources. A lateral subquery without any reads what stands before it."""
    sources = sources_of(select)
    if not sources and (join := select.find_ancestor(exp.Join)) and join.parent:
        return dict(list(sources_of(join.parent).items())[: (join.index or 0) + 1])
    return sources


def _is_formula(source: Sql) -> bool:
    """Whether a source is a lateral subquery that only computes values from the others."""
    query = query_of(source) if isinstance(source, exp.Lateral) else None
    return isinstance(query, exp.Select) and not sources_of(query)


def _columns(select: Sql) -> list[Sql]:
    return select.expressions if isinstance(select, exp.Select | exp.Update) else []


def _position(names: list[str], name: str) -> int | None:
    return next((index for index, other in enumerate(names) if other.lower() == name.lower()), None)


def _renamed(source: Sql, query: Sql) -> list[str]:
    """Return the names that an alias such as `q(a, b)` gives to a query's columns."""
    around = query.parent
    while isinstance(around, exp.Subquery) and around is not source:
        around = around.parent
    inner = around.alias_column_names if isinstance(around, exp.CTE) else []
    return [*source.alias_column_names, *inner[len(source.alias_column_names) :]]


def _changes(star: Sql) -> tuple[set[str], dict[str, Sql]]:
    """Return the names that a `*` leaves out, and the columns that its REPLACE and RENAME put in."""
    args = (star.this if isinstance(star, exp.Column) else star).args
    changed = {
        column.alias.lower(): column for key in ("replace", "rename") for column in args.get(key) or ()
    }
    gone = [*(args.get("except_") or ()), *(column.unalias() for column in args.get("rename") or ())]
    return {column.name.lower() for column in gone} | set(changed), changed


def _is_optional(source: Sql) -> bool:
    """Whether an outer join can make all of a source's columns NULL, whatever they compute."""
    holder = source.find_ancestor(exp.Select, exp.Update)
    if holder is None:
        return False
    joins = holder.args.get("joins") or []
    is_nested = not (isinstance(source.parent, exp.From | exp.Join) and source.parent.parent is holder)
    if is_nested or source.args.get("joins"):
        return any(join.side for join in holder.find_all(exp.Join))
    is_outer_apply = isinstance(source, exp.Lateral) and source.args.get("cross_apply") is False
    own = next((index for index, join in enumerate(joins) if join.this is source), -1)
    is_left = own >= 0 and (joins[own].side in ("LEFT", "FULL") or joins[own].method == "POSITIONAL")
    return is_outer_apply or is_left or any(join.side in ("RIGHT", "FULL") for join in joins[own + 1 :])


def _has_subtotals(select: Sql) -> bool:
    """Whether the SELECT adds rows of subtotals, in which a column is NULL whatever it computes."""
    group = select.args.get("group")
    return group is not None and group.find(exp.Rollup, exp.Cube, exp.GroupingSets) is not None
