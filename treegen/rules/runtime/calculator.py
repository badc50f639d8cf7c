"""Computing expressions on whole columns."""

import copy
from collections.abc import Iterable, Sequence
from typing import assert_never

import numpy as np
from numpy.typing import NDArray

from treegen.rules.ast import nodes
from treegen.rules.ast.expressions import as_tree, fold_expression, names_read
from treegen.rules.ast.functions import FUNCTIONS
from treegen.rules.ast.nodes import Call, ComputedLeaf, Condition, Expression, Kind, Leaf, Let, Node, Terminal
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.router import Router
from treegen.rules.runtime.table import Column, Floats, Indices, Table


class Calculator:
    """A table's columns and the values computed from them. `routers` keeps compiled tests between tables."""

    def __init__(self, table: Table, routers: dict[int, Router] | None = None) -> None:
        self.columns, self._size = dict(table.columns), table.size
        self._margins: dict[str, Column] = {}
        self._routers = routers

    def define(self, let: Let) -> None:
        self.columns[let.name] = self.compute(let.expression)

    def define_number(self, name: str, value: Floats, compared: Floats) -> None:
        """Add a score's number, with the values that tests of it compare."""
        self.columns[name], self._margins[name] = Column("number", value), Column("number", compared)

    def tested(self) -> Table:
        """Return the columns as tests read them, with margins in place of scores' numbers."""
        return Table(self.columns | self._margins, self._size)

    def compute(self, expression: Expression) -> Column:
        with np.errstate(all="ignore"):
            return fold_expression(expression, self.step)

    def step(self, part: Expression, arguments: list[Column]) -> Column:
        """Compute one part of an expression from the values of its arguments."""
        match part:
            case nodes.Constant(value):
                one = Column.from_values(part.kind, [value])
                return Column(one.kind, np.broadcast_to(one.data, self._size), one.levels)
            case nodes.Reference(name):
                column = self.columns[name]
                return Column(column.kind, column.data.astype(np.float64, copy=False), column.levels)
            case Call():
                return _called(part, arguments)
            case nodes.Lookup(name, entries):
                keys, values = zip(*entries, strict=True)
                return Column.from_values(part.kind, [*values, None]).take(self.columns[name].places_in(keys))
            case (
                nodes.Compare()
                | nodes.Member()
                | nodes.IsMissing()
                | nodes.Not()
                | nodes.And()
                | nodes.Or()
                | nodes.Cases()
            ):
                root, routers = as_tree(part), {} if self._routers is None else self._routers
                if id(part) not in routers:
                    routers[id(part)] = Router([root])
                return self.results(
                    part.kind, list(terminals(root)), routers[id(part)].route_one(self.tested())
                )
        assert_never(part)

    def results(self, kind: Kind, ends: Sequence[Terminal], reached: Indices) -> Column:
        """Return the constant or computed value of the terminal that each row reaches, or else missing."""
        constants = Column.from_values(kind, [end.value if isinstance(end, Leaf) else None for end in ends])
        expressions = {
            index: end.expression
            for index, end in enumerate(ends)
            if isinstance(end, ComputedLeaf) and end.expression
        }
        parts = []
        if expressions:
            by_end = np.split(
                np.argsort(reached, kind="stable"), np.bincount(reached, minlength=len(ends)).cumsum()
            )
            for index, expression in expressions.items():
                if len(rows := by_end[index]):
                    column = self._on_rows(rows, names_read(expression)).compute(expression)
                    parts.append((rows, Column(kind, column.data + 0.0, column.levels)))
        return constants.take(reached).overwritten(parts)

    def _on_rows(self, rows: Indices, names: list[str]) -> "Calculator":
        """Return a calculator of just these rows and columns."""
        part = copy.copy(self)
        part.columns = {name: self.columns[name].take(rows) for name in names if name in self.columns}
        part._margins = {name: self._margins[name].take(rows) for name in names if name in self._margins}
        part._size = len(rows)
        return part


def _called(call: Call, arguments: list[Column]) -> Column:
    function = FUNCTIONS[call.function]
    if function.numpy is None or arguments[0].kind == "text":
        return _called_on_distinct_rows(call, arguments)
    data = np.asarray(function.numpy(np, *(argument.data for argument in arguments)), dtype=np.float64)
    if function.missing == "strict":
        for argument in arguments:
            data[np.isnan(argument.data)] = np.nan
    return Column(call.kind, data)


def _called_on_distinct_rows(call: Call, arguments: list[Column]) -> Column:
    """Call the function's one-row form once for each combination of arguments."""
    distinct = [argument.distinct() for argument in arguments]
    combination = distinct[0][1]
    for values, places in distinct[1:]:
        if (places != places[:1]).any():
            combination = np.unique(combination * len(values) + places, return_inverse=True)[1]
    # Any one row stands for all that have its arguments.
    examples = np.zeros(combination.max(initial=-1) + 1, dtype=np.intp)
    examples[combination] = np.arange(len(combination))
    columns = [map(values.__getitem__, places[examples].tolist()) for values, places in distinct]
    return Column.from_values(call.kind, map(FUNCTIONS[call.function].scalar, *columns)).take(combination)


def with_lets(lets: Iterable[Let], table: Table) -> Table:
    """Return the table with a column added for each `let`."""
    calculator = Calculator(table)
    for let in lets:
        calculator.define(let)
    return calculator.tested()


def route(root: Node, table: Table) -> Indices:
    """Return the index of the terminal that each row reaches. The table holds every name that is tested."""
    return Router([root]).route_one(table)


def holds(condition: Condition, table: Table) -> NDArray[np.bool_]:
    """Mark the rows where the condition is true, as opposed to false or unknown."""
    root = nodes.Decision((nodes.Branch(condition, nodes.Hole()), nodes.Branch(None, nodes.Hole())))
    return np.equal(route(root, table), 0)
