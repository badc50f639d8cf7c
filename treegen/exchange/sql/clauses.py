"""Listing what a query says outside the imported columns: its tables, joins, filters and other columns.

A SELECT that only passes rows on adds nothing, so a formula can move into a WITH without changing the list.
"""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from treegen.exchange.remainder import Clause
from treegen.exchange.sql.parts import Speller
from treegen.exchange.sql.scopes import Origin, Scopes, query_of, sources_of
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.exchange.sql.template_values import digest
from treegen.exchange.sql.templates import TABLE_HOLE

_READ_APART = ("expressions", "this", "expression", "with_", "from_", "joins", "laterals", "alias")
"""The arguments of a query that are not listed as they stand."""
_HOLDS_A_SOURCE = (exp.From, exp.Join, exp.CTE, exp.Subquery, exp.SetOperation, exp.Create, exp.Insert)


class ClauseLister:
    """Lists the clauses of one rendering. `outputs` has a stand-in for each compared column, by its `id`."""

    def __init__(self, file: SqlFile, scopes: Scopes, final: Sql, outputs: Mapping[int, str]) -> None:
        self._file, self._scopes, self._final, self._outputs = file, scopes, final, outputs
        self._speller = Speller(file, scopes, final, stand_ins=outputs)
        self._listed: dict[int, list[Clause]] = {}
        self._named_inside = _names_in_subqueries(final.root())
        self._has_macros = not all(map(TABLE_HOLE.match, file.rendering.holes))
        """If so, any computed column may be read by one."""

    def clauses(self, has_other_columns: bool) -> list[Clause]:
        """List the statement's clauses, with the final SELECT's other columns or without them."""
        found = [*self._rows(self._final), *self._columns(self._final, has_other_columns)]
        # A subquery in an expression is spelled as it is written, without the WITHs that it reads.
        for cte in self._final.root().find_all(exp.CTE):
            query = cte.this.unnest()
            if not isinstance(query, exp.Select | exp.SetOperation):
                found.append(self._clause(cte, self._file.written(cte)))
            elif id(query) not in self._listed or cte.alias.lower() in self._named_inside:
                heading = self._clause(cte, f"WITH {self._file.written(cte.args['alias'])}")
                found += [heading, *self._rows(query), *self._columns(query)]
        return found

    def _rows(self, query: Sql) -> list[Clause]:
        """List what decides a query's rows, its sources first. A second mention gives only a checksum."""
        if id(query) not in self._listed:
            self._listed[id(query)] = list(self._shaping(query))
            return self._listed[id(query)]
        listed = self._listed[id(query)]
        if len(listed) < 2:
            return listed
        return [self._clause(query, f"the rows of a WITH, #{digest(repr([each.text for each in listed]))}")]

    def _shaping(self, query: Sql) -> Iterator[Clause]:
        if isinstance(query, exp.SetOperation):
            for branch in (query.this, query.expression):
                yield from self._rows(branch)
                yield from self._columns(branch.unnest())
            yield self._clause(query.expression, query.key.upper())
        elif isinstance(query, exp.Subquery):
            yield from self._rows(query.this)
        elif isinstance(query, exp.Select | exp.Update):
            yield from self._sources(query)
        else:
            yield self._clause(query, self._file.written(query))
            return
        yield from self._arguments(query, _READ_APART)
        yield from self._columns_in_use(query)

    def _sources(self, select: Sql) -> Iterator[Clause]:
        sources = sources_of(select)
        for alias, source in sources.items():
            if (query := query_of(source)) is None:
                yield self._clause(source, f"FROM {self._table(source)}")
            else:
                yield from self._rows(source if isinstance(source, exp.Subquery) else query)
                if isinstance(source, exp.Table):
                    yield from self._arguments(source, ("this", "alias", "joins"))
            if len(sources) > 1:
                yield self._clause(source, f"AS {self._file.rendering.restored(alias)}")
        for join in select.find_all(exp.Join, exp.Lateral):
            if join.find_ancestor(exp.Select, exp.Update) is select:
                yield self._clause(join.args.get("on") or join, self._join(join, join.parent is not select))

    def _table(self, source: Sql) -> str:
        if not isinstance(source, exp.Table) or source.find(exp.Column):
            return self._speller.of_node(source, ())
        table = source.copy()
        if not table.alias_column_names:
            table.set("alias", None)
        return self._file.written(table)

    def _join(self, join: Sql, is_nested: bool) -> str:
        if isinstance(join, exp.Lateral):
            return f"LATERAL {join.args.get('cross_apply')} {join.args.get('outer')}"
        kind = "" if join.text("kind").upper() in ("INNER", "OUTER") else join.text("kind")
        words = [join.text("method"), join.text("side"), kind, "JOIN", "in parentheses" if is_nested else ""]
        conditions = self._arguments(join, ("this", "method", "side", "kind"))
        return " ".join([*filter(None, map(str.upper, words)), *(each.text for each in conditions)])

    def _arguments(self, node: Sql, skipped: Sequence[str]) -> Iterator[Clause]:
        """Spell a node's arguments, such as WHERE and GROUP BY, with each computed column's definition."""
        for key, value in sorted(node.args.items()):
            for item in value if isinstance(value, list) else [value]:
                if key in skipped or not item:
                    continue
                text = self._speller.of_node(item, ()).strip() if isinstance(item, Sql) else ""
                word = key.upper()
                yield self._clause(
                    item if isinstance(item, Sql) else node,
                    text if text.startswith(word) else f"{word} {text if text else item}",
                )

    def _columns_in_use(self, select: Sql) -> Iterator[Clause]:
        """List the columns that a clause, a subquery or a macro may read by their name or position."""
        if not isinstance(select, exp.Select):
            return
        clauses = [each for each in select.iter_expressions() if each.arg_key not in _READ_APART]
        keys = [each for each in clauses if isinstance(each, exp.Group | exp.Order | exp.Distinct)]
        names = self._named_inside.union(*map(_names_in, clauses))
        positions = {number.name for key in keys for number in key.find_all(exp.Literal)}
        reads_all = any(map(_reads_all_columns, keys))
        for position, column in enumerate(select.expressions, 1):
            if column.is_star and (reads_all or positions):
                yield self._clause(column, self._file.written(column))
                yield from self._columns(select)
            elif reads_all or str(position) in positions or self._may_be_named(column, names):
                yield self._column(column.output_name, self._scopes.of_selected(column), column)

    def _may_be_named(self, column: Sql, names: set[str]) -> bool:
        if self._has_macros and (column.parent is not self._final or self._file.gaps()):
            return bool(column.alias) or self._file.has_hole(column.name)
        return column.alias.lower() in names

    def _columns(self, query: Sql, has_others: bool = True) -> Iterator[Clause]:
        """List a query's columns, or only the compared ones."""
        for name, origin in self._scopes.selected(query):
            nodes = () if origin.definition is None else origin.definition.walk()
            if has_others or origin.branches or any(id(node) in self._outputs for node in nodes):
                yield self._column(name, origin, origin.definition or query)
        if has_others and isinstance(query, exp.Select):
            stars = (self._file.written(column) for column in query.expressions if column.is_star)
            yield from (self._clause(query, star) for star in stars)

    def _column(self, name: str, origin: Origin, node: Sql) -> Clause:
        text = self._speller.of_origin(origin, ())
        if id(origin.definition) in self._outputs or text == name.lower():
            return self._clause(node, text)
        return self._clause(node, f"{text} AS {self._file.rendering.restored(name).lower()}")

    def _clause(self, node: Sql, text: str) -> Clause:
        return Clause(self._file.place(node), text)


def _reads_all_columns(key: Sql) -> bool:
    """Whether it is DISTINCT, GROUP BY ALL or ORDER BY ALL."""
    is_all = key.args.get("all") or any(each.name.upper() == "ALL" for each in key.expressions)
    return bool(is_all) or (isinstance(key, exp.Distinct) and not key.args.get("on"))


def _names_in(node: Sql) -> set[str]:
    return {identifier.name.lower() for identifier in node.find_all(exp.Identifier)}


def _names_in_subqueries(statement: Sql) -> set[str]:
    """Return every name in SQL whose columns are not traced: subqueries in expressions, and pivots."""
    names: set[str] = set()
    for node in statement.find_all(exp.Query, exp.Pivot):
        if isinstance(node, exp.Pivot):
            names |= _names_in(node.parent or node)
        elif node.parent is not None and (
            node.arg_key == "on" or not isinstance(node.parent, _HOLDS_A_SOURCE)
        ):
            names |= _names_in(node)
    return names
