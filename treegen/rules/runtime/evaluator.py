"""Predicting whole tables with NumPy: expressions on columns, then ensembles, then the rules."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, assert_never

import numpy as np
from numpy.typing import NDArray

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import as_tree, fold_expression, names_read, results
from treegen.rules.ast.functions import FUNCTIONS, Function
from treegen.rules.ast.nodes import Kind, Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime import ensembles
from treegen.rules.runtime.decimals import in_decimals, lets_in_decimals
from treegen.rules.runtime.router import Router
from treegen.rules.runtime.table import Column, Floats, Indices, Table


class Calculator:
    """A table's columns and the values computed from them. `routers` keeps compiled tests between tables."""

    def __init__(self, table: Table, routers: dict[int, Router] | None = None) -> None:
        self.columns, self._size = dict(table.columns), table.size
        self._margins: dict[str, Column] = {}
        self._routers = routers

    def define(self, let: nodes.Let) -> None:
        self.columns[let.name] = self.compute(let.expression)

    def define_number(self, name: str, value: Floats, compared: Floats) -> None:
        """Add a score's number, with the values that tests of it compare."""
        self.columns[name], self._margins[name] = Column("number", value), Column("number", compared)

    def tested(self) -> Table:
        """Return the columns as tests read them, with margins in place of scores' numbers."""
        return Table(self.columns | self._margins, self._size)

    def compute(self, expression: nodes.Expression) -> Column:
        with np.errstate(all="ignore"):
            return fold_expression(expression, self.step)

    def step(self, part: nodes.Expression, arguments: list[Column]) -> Column:
        """Compute one part of an expression from the values of its arguments."""
        match part:
            case nodes.Constant(value):
                one = Column.from_values(part.kind, [value])
                return Column(one.kind, np.broadcast_to(one.data, self._size), one.levels)
            case nodes.Reference(name):
                column = self.columns[name]
                return Column(column.kind, column.data.astype(np.float64, copy=False), column.levels)
            case nodes.Call():
                return _called(part, arguments)
            case nodes.Lookup(name, entries):
                keys, values = zip(*entries, strict=True)
                return Column.from_values(part.kind, [*values, None]).take(self.columns[name].places_in(keys))
            case nodes.Boolean() | nodes.Cases():
                root, routers = as_tree(part), {} if self._routers is None else self._routers
                if id(part) not in routers:
                    routers[id(part)] = Router([root])
                return self.results(
                    part.kind, list(terminals(root)), routers[id(part)].route_one(self.tested())
                )
        assert_never(part)

    def results(self, kind: Kind, ends: Sequence[nodes.Terminal], reached: Indices) -> Column:
        """Return the constant or computed value of the terminal that each row reaches, or else missing."""
        constants = Column.from_values(
            kind, [end.value if isinstance(end, nodes.Leaf) else None for end in ends]
        )
        expressions = {
            index: end.expression
            for index, end in enumerate(ends)
            if isinstance(end, nodes.ComputedLeaf) and end.expression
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


def _called(call: nodes.Call, arguments: list[Column]) -> Column:
    function = FUNCTIONS[call.function]
    if function.numpy is None or arguments[0].kind == "text":
        return _called_on_distinct_rows(call, arguments)
    return Column(call.kind, called_on_numbers(function, [argument.data for argument in arguments]))


def called_on_numbers(function: Function, arguments: Sequence[Floats]) -> Floats:
    """Call a function on columns of stored numbers."""
    assert function.numpy is not None
    data = np.asarray(function.numpy(np, *arguments), dtype=np.float64)
    if function.missing == "strict":
        for argument in arguments:
            data[np.isnan(argument)] = np.nan
    return data


def _called_on_distinct_rows(call: nodes.Call, arguments: list[Column]) -> Column:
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


def with_lets(lets: Sequence[nodes.Let], table: Table) -> Table:
    """Return the table with a column added for each `let`."""
    calculator = Calculator(table)
    for let in lets_in_decimals(lets, table.columns):
        calculator.define(let)
    return Table({**table.columns, **{let.name: calculator.columns[let.name] for let in lets}}, table.size)


def route(root: nodes.Node, table: Table) -> Indices:
    """Return the index of the terminal that each row reaches. The table holds every name that is tested."""
    return Router([root]).route_one(table)


def holds(condition: nodes.Condition, table: Table) -> NDArray[np.bool_]:
    """Mark the rows where the condition is true, as opposed to false or unknown."""
    root = nodes.Decision((nodes.Branch(condition, nodes.Hole()), nodes.Branch(None, nodes.Hole())))
    return np.equal(route(root, table), 0)


class _Ensemble:
    """A score made ready to add up its trees."""

    def __init__(self, score: nodes.Score) -> None:
        self.score = score
        self._router = Router([tree.root for tree in score.trees])
        self._fed = [ensembles.margins_fed(score, tree) for tree in score.trees]
        self._leaves = [
            np.array(
                [
                    ensembles.contribution(score, leaf)
                    for leaf in terminals(tree.root)
                    if isinstance(leaf, nodes.Leaf)
                ]
            )
            for tree in score.trees
        ]

    def margins(self, calculator: Calculator) -> Floats:
        """Add up the trees, into a row for each of the table's and a column for each margin."""
        score, table = self.score, calculator.tested()
        totals = np.zeros((table.size, len(score.start)))
        if score.combine == "sum":
            totals[:] = score.start
        for rows, tree, ends in self._router.route(table):
            fed = self._fed[tree]
            totals[rows, fed.start : fed.stop] += self._leaves[tree].take(ends, axis=0)
        return totals if score.combine == "sum" else totals / ensembles.divisors(score) + score.start


class _Formulas:
    """A score that computes its margins."""

    def __init__(self, score: nodes.Score) -> None:
        self.score = score
        self._expressions = ensembles.margin_expressions(score)

    def margins(self, calculator: Calculator) -> Floats:
        return np.column_stack([calculator.compute(margin).data for margin in self._expressions]) + 0.0


def _by_label(score: nodes.Score, margins: Floats) -> Floats:
    """Return a column of margins for each of the score's numbers."""
    return np.hstack([-margins, margins]) if len(score.labels) > margins.shape[1] else margins


def _exp(margins: Floats) -> Floats:
    """Compute `ensembles.exp` on arrays, step for step."""
    x = np.clip(margins, -ensembles.EXP_LIMIT, ensembles.EXP_LIMIT)
    power = np.floor(x / ensembles.LN2 + 0.5)
    high, low = x - power * ensembles.LN2_HIGH, power * ensembles.LN2_LOW
    rest, series = high + low, np.ones_like(x)
    with np.errstate(under="ignore"):
        for divisor in ensembles.SERIES_DIVISORS:
            series = series * rest / divisor + 1.0
        return np.ldexp(1.0 + (high + (series * rest / 2.0 * rest + low)), power.astype(np.intc))


def linked(score: nodes.Score, margins: Floats) -> Floats:
    """Apply the score's link function, to give a column for each of `ensembles.number_names`."""
    margins = _by_label(score, margins)
    match score.link:
        case "identity":
            return margins
        case "exp":
            return _exp(margins)
        case "sigmoid":
            return 1.0 / (1.0 + _exp(-margins))
        case "softmax":
            shares = _exp(margins - margins.max(axis=1, keepdims=True))
            shares /= shares.cumsum(axis=1)[:, -1:]
            return shares


class Evaluator:
    """A program made ready to score tables that hold its `queries.used_inputs`."""

    def __init__(self, program: Program, *, settles: bool = True) -> None:
        """Without `settles` it computes in plain float64, which shows the rows where that would be wrong."""
        self.program = program
        self.rules = queries.rules(program)
        computed = in_decimals(program) if settles else program
        restated = ensembles.on_margins(computed)
        used = queries.in_computing_order(computed)
        lets = {let.name: let for let in restated.lets}
        self._steps: list[nodes.Let | _Ensemble | _Formulas] = []
        for step in used:
            if isinstance(step, nodes.Let):
                self._steps.append(lets[step.name])
            else:
                self._steps.append(_Formulas(step) if step.formulas else _Ensemble(step))
        self._root = restated.root
        self._router = Router([restated.root])
        self._routers: dict[int, Router] = {}

    @property
    def labels(self) -> tuple[Value, ...]:
        return queries.labels(self.program)

    @cached_property
    def rule_numbers(self) -> Indices:
        return np.array(queries.rule_numbers(self.program), dtype=np.intp)

    @cached_property
    def results(self) -> list[tuple[nodes.Result, ...]]:
        """For each output, what each rule gives it."""
        count = len(self.program.outputs)
        return list(zip(*(results(end, count) for end in terminals(self._root)), strict=True))

    def run(self, table: Table) -> "Outcome":
        calculator, margins = Calculator(table, self._routers), {}
        for step in self._steps:
            if isinstance(step, nodes.Let):
                calculator.define(step)
                continue
            score, names = step.score, ensembles.number_names(step.score)
            margins[score.name] = step.margins(calculator)
            if not self._numbers_read.isdisjoint(names):
                values = linked(score, margins[score.name])
                compared = values if score.link == "softmax" else _by_label(score, margins[score.name])
                for name, value, margin in zip(names, values.T, compared.T, strict=True):
                    calculator.define_number(name, value, margin)
        return Outcome(self, self._router.route_one(calculator.tested()), margins, calculator)

    @cached_property
    def _numbers_read(self) -> set[str]:
        return queries.names_in_expressions(self.program)


def terminals_reached(program: Program, table: Table) -> Indices:
    """Return the index of the guard, `return` or `learn` that each row reaches."""
    return Evaluator(queries.routing(program)).run(table).rule


@dataclass(frozen=True, eq=False)
class Outcome:
    """What the rules make of each row. Where there are several outputs, ask each of `by_output`."""

    evaluator: Evaluator
    rule: Indices
    """For each row, its index in `evaluator.rules`."""
    margins: Mapping[str, Floats]
    calculator: Calculator
    place: int | None = None
    """Which of several outputs this is about."""

    @property
    def program(self) -> Program:
        program = self.evaluator.program
        return program if self.place is None else queries.each_output(program)[self.place]

    def by_output(self) -> dict[str, "Outcome"]:
        outputs = self.evaluator.program.outputs
        return {output.name: replace(self, place=place) for place, output in enumerate(outputs)}

    def rule_numbers(self) -> Indices:
        """Return each row's rule number, which is 0 if it fails a guard."""
        return self.evaluator.rule_numbers.take(self.rule)

    def reasons(self) -> list[str | None]:
        return [self.evaluator.rules[index].reason for index in self.rule.tolist()]

    @property
    def _results(self) -> tuple[nodes.Result, ...]:
        return self.evaluator.results[self.place or 0]

    def _score_rows(self, by_rule: Sequence[str | None]) -> Iterable[tuple[nodes.Score, Indices, Floats]]:
        """Yield each score that `by_rule` names, with the rows that reach those rules and their margins."""
        for score in self.program.scores:
            if score.name in by_rule:
                rows = np.flatnonzero(np.array([name == score.name for name in by_rule])[self.rule])
                yield score, rows, self.margins[score.name][rows]

    @cached_property
    def column(self) -> Column:
        """The predictions."""
        kind = self.program.output.kind
        parts = []
        returned = [result.name if isinstance(result, nodes.ScoreLeaf) else None for result in self._results]
        for score, rows, margins in self._score_rows(returned):
            if score.labels:
                picked = Column.from_values(kind, score.labels).take(_by_label(score, margins).argmax(axis=1))
            else:
                picked = Column(kind, linked(score, margins)[:, 0])
            parts.append((rows, picked))
        return self.calculator.results(kind, self._results, self.rule).overwritten(parts)

    def _converted(self, convert: Callable[[Column], NDArray[Any]]) -> NDArray[Any]:
        """Convert the predictions to an array: once for each rule if all are constants, and rows are many."""
        results = self._results
        if len(self.rule) > len(results) and all(isinstance(result, nodes.Leaf) for result in results):
            by_rule = self.calculator.results(self.program.output.kind, results, np.arange(len(results)))
            return convert(by_rule).take(self.rule)
        return convert(self.column)

    @cached_property
    def classes(self) -> Indices:
        """For a classifier: each prediction as an index into the labels, or -1 if it is none of them."""
        return self._converted(lambda column: column.places_in(queries.labels(self.program)))

    def classes_as(self, names: NDArray[Any]) -> NDArray[Any]:
        """Return `names.take(classes)`, for an array that has an element for each label."""
        return self._converted(lambda column: names.take(column.places_in(queries.labels(self.program))))

    def answers(self) -> NDArray[Any]:
        """Return the predictions as an array: floats with NaN for missing, whole-number classes or booleans.

        Text and dates are objects with None for missing, as are integers and booleans that can be missing.
        """
        return self._converted(self._as_array)

    def _as_array(self, column: Column) -> NDArray[Any]:
        is_whole = queries.has_whole_labels(self.program)
        if column.kind == "number" and not is_whole:
            return column.data
        may_be_missing = any(isinstance(result, nodes.ComputedLeaf) for result in self._results)
        if column.kind in ("number", "boolean") and not may_be_missing:
            return column.data.astype(np.int64 if is_whole else np.bool_)
        values, places = column.distinct()
        objects = [int(value) if is_whole and isinstance(value, float) else value for value in values]
        return np.array(objects, dtype=object).take(places)

    def values(self) -> list[Value | None]:
        """Return the predictions as the rule language types them."""
        return self.column.to_values()

    def predictions(self) -> list[nodes.Prediction]:
        """Return `values`, or with several outputs a dict of them for each row."""
        if len(self.program.outputs) == 1:
            return list(self.values())
        columns = {name: single.values() for name, single in self.by_output().items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def probabilities(self) -> Floats:
        """Return a column of probabilities for each of `queries.outcomes`.

        A computed class is certain. A missing prediction has missing probabilities, and so has an action
        with neither counts nor a score.
        """
        queries.require_classifier(self.program)
        labels, output = queries.outcomes(self.program), self.program.output
        blank = (np.nan,) * len(labels)
        by_rule = [queries.own_probabilities(output, result, labels) or blank for result in self._results]
        shares = np.array(by_rule).reshape(len(by_rule), -1).take(self.rule, axis=0)
        sources = [score.name if score else None for score in queries.probability_scores(self.program)]
        for score, rows, margins in self._score_rows(sources):
            shares[rows] = 0.0
            shares[rows[:, None], [labels.index(label) for label in score.labels]] = linked(score, margins)
        computing = [isinstance(result, nodes.ComputedLeaf) for result in self._results]
        if any(computing):
            if output.outcome is None:
                rows = np.flatnonzero(np.array(computing)[self.rule])
                shares[rows] = self.classes[rows, None] == np.arange(len(labels))
            shares[np.isnan(self.column.data)] = np.nan
        return shares
