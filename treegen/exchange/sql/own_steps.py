"""The values that treegen's own SQL names in lambdas, records, subqueries and JSON_TABLEs.

Each such construct is replaced by its result, whose columns are linked to the values that they read.
"""

from collections.abc import Iterator, Mapping

from sqlglot import exp

from treegen.emit.sql.chains import RECORD
from treegen.emit.sql.names import HELPER_PREFIX


class NamedValues:
    """Takes the named values out of statements, and finds them again by the columns that read them."""

    def __init__(self) -> None:
        self._links: dict[int, tuple[exp.Column, exp.Alias]] = {}
        """By a column's `id`. The column is held too, so that no other gets that `id`."""

    def definition(self, column: exp.Column) -> exp.Alias | None:
        link = self._links.get(id(column))
        return None if link is None else link[1]

    def take_from(self, statement: exp.Expr) -> None:
        """Replace each construct in the statement. The inner ones go first, since their names hide others."""
        for node in list(statement.find_all(exp.Dot, exp.Bracket, exp.Column, exp.Identifier)):
            if (name := _name_read(node)) is not None:
                node.replace(exp.column(name))
        for node in reversed(list(statement.find_all(exp.Bracket, exp.Subquery, exp.Select))):
            if isinstance(node, exp.Select):
                self._take_joins(node)
            elif (result := _result(node)) is not None:
                values = dict(_values(node))
                node.replace(result)
                self._link(result, values)

    def _take_joins(self, select: exp.Expr) -> None:
        """Remove the JSON_TABLEs from a SELECT of a table's rows."""
        joins = [join for join in select.args.get("joins") or () if isinstance(join.this.this, exp.JSONTable)]
        values = {name: value for join in joins for name, value in _values(join)}
        if values and not _is_scalar(select.parent):
            for join in joins:
                join.pop()
            self._link(select, values)

    def _link(self, reader: exp.Expr, values: Mapping[str, exp.Expr]) -> None:
        named = {name: exp.Alias(this=value, alias=exp.to_identifier(name)) for name, value in values.items()}
        pending, seen = [reader], set()
        while pending:
            for column in pending.pop().find_all(exp.Column):
                if id(column) not in self._links and column.name in named:
                    self._links[id(column)] = column, named[column.name]
                if (definition := self.definition(column)) is not None and id(definition) not in seen:
                    seen.add(id(definition))
                    pending.append(definition)


def _is_helper(name: str) -> bool:
    return name.startswith(HELPER_PREFIX)


def _name_read(node: exp.Expr) -> str | None:
    """Return the name that a field of the record or a lambda's variable reads, which is no plain column."""
    if isinstance(node, exp.Column):
        return node.name if node.table == RECORD else None
    if isinstance(node, exp.Identifier):
        is_variable = node.name.startswith(f"{HELPER_PREFIX}value_") and node.find_ancestor(exp.Lambda)
        is_declared = isinstance(node.parent, exp.Lambda) and node.arg_key == "expressions"
        return node.name if is_variable and not (is_declared or isinstance(node.parent, exp.Column)) else None
    if not (isinstance(node.this, exp.Identifier | exp.Column) and node.this.name == RECORD):
        return None
    field: exp.Expr = node.expression if isinstance(node, exp.Dot) else node.expressions[0]
    return field.name


def _is_scalar(node: exp.Expr | None) -> bool:
    """Whether this is a subquery that stands for one value."""
    is_table = node is not None and isinstance(node.parent, exp.From | exp.Join | exp.Lateral)
    return isinstance(node, exp.Subquery) and not is_table


def _result(node: exp.Expr) -> exp.Expr | None:
    """Return the result of a subscripted call or a subquery, if that only names values for it."""
    if isinstance(node, exp.Bracket):
        function = next((part for part in node.this.iter_expressions() if isinstance(part, exp.Lambda)), None)
        return function.this if function is not None and _is_helper(function.expressions[0].name) else None
    select = node.this
    if not (_is_scalar(node) and isinstance(select, exp.Select) and len(select.expressions) == 1):
        return None
    clause = select.args.get("from_")
    is_own = clause is not None and _is_helper(_source_name(clause.this))
    return select.expressions[0] if is_own and not select.expressions[0].find(exp.AggFunc) else None


def _source_name(source: exp.Expr) -> str:
    columns = source.alias_column_names
    return columns[0] if columns else source.alias_or_name


def _values(construct: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    """Yield the values that a construct names, but for those that a record only passes on."""
    for node in list(construct.walk()):
        for name, value in _named_by(node):
            read = value.this if isinstance(value, exp.Cast) else value
            if _is_helper(name) and not (isinstance(read, exp.Column) and read.name == name):
                yield name, value


def _named_by(node: exp.Expr) -> list[tuple[str, exp.Expr]]:
    match node:
        case exp.Alias():
            return [(node.alias, node.this)]
        case exp.PropertyEQ():
            return [(node.this.name, node.expression)]
        case exp.Cast() if node.to.is_type(exp.DataType.Type.STRUCT):
            names, values = node.to.expressions, node.this.expressions
            return [(name.name, value) for name, value in zip(names, values, strict=False)]
        case exp.JSONTable() if node.args.get("schema"):
            names, values = node.args["schema"].expressions, map(_without_plus_zero, node.this.expressions)
            return [(name.name, value) for name, value in zip(names, values, strict=False)]
        case exp.Lambda() if node.parent is not None and node.expressions[0].name != RECORD:
            arrays = (part for part in node.parent.iter_expressions() if isinstance(part, exp.Array))
            return [(node.expressions[0].name, value) for array in arrays for value in array.expressions]
        case exp.Unnest() | exp.Values() if _source_name(node) != RECORD:
            return [(_source_name(node), value) for row in node.expressions for value in row.expressions]
    return []


def _without_plus_zero(value: exp.Expr) -> exp.Expr:
    """Undo the sum by which a boolean passes through JSON."""
    is_sum = isinstance(value, exp.Add) and value.expression == exp.Literal.number(0)
    return value.this if is_sum else value
