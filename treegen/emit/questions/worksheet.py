"""Working out formulas and totals from the answers that a game has so far."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from treegen.analysis.solver.axes import Axis
from treegen.analysis.solver.formulas import Box
from treegen.emit.points import Band, PointsTable
from treegen.emit.questions.plan import Plan
from treegen.emit.totals import Total
from treegen.emit.words.wording import unseen
from treegen.rules.ast.nodes import Expression, Kind, Value
from treegen.rules.runtime.row_expressions import compile_expression, from_portable, to_portable


class Unanswered(Exception):
    """A formula came to an input that has not been given."""

    def __init__(self, name: str) -> None:
        self.name = name


class _Formula(NamedTuple):
    run: Callable[[dict[str, Any]], Any]
    required: list[str]
    kind: Kind


class Worksheet:
    """Works out formulas from the answers so far, to find which input they need next.

    A formula reads only the branches that it takes, so it asks for no input of the others.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, self._kinds = plan, plan.wording.kinds | plan.computed.kinds
        self._lets = {
            name: self._formula(plan.lets.get(name, let).expression, let.expression)
            for name, let in plan.computed_lets.items()
        }
        for name, total in plan.wording.totals.items():
            self._lets[name] = _Formula(partial(self._add_up, plan.tables[name]), [], "number")
            for number in total.linked:
                self._lets[number] = _Formula(partial(_linked_number, total, number), [], "number")
        self.values: dict[str, Any] = {}
        """The values given or worked out so far, as `rules.portable` holds them."""
        self.known: Box = {}
        """What answers of yes and no have said of the other names."""

    def _formula(self, written: Expression, computed: Expression) -> _Formula:
        return _Formula(compile_expression(computed), self._plan.required(written), written.kind)

    def start(self, given: Mapping[str, Value | None]) -> None:
        self.values = {name: to_portable(value, self._kinds[name]) for name, value in given.items()}
        self.known = {}

    def possible(self, axis: Axis) -> int:
        """Return the values that a name can have, going by its own value or the answers about it."""
        with suppress(Unanswered):
            return axis.cell(self.value(axis.name))
        return self.known.get(axis, axis.full)

    def bands(self, table: PointsTable) -> list[Band]:
        """Return the band of each input of a scorecard. Raises `Unanswered` if one is still open."""
        found = []
        for each in table.characteristics:
            band, *others = each.bands_among(self.possible(each.axis))
            found.append(each.band_of(self.value(each.name)) if others else band)
        return found

    def _add_up(self, table: PointsTable, _: dict[str, Any]) -> float:
        return table.computed_total(self.bands(table))

    def value(self, name: str) -> Value | None:
        """Return a name's value, working out any `let`s behind it. Raises `Unanswered` for an input that it
        lacks.
        """
        pending = [name]
        while name not in self.values:
            if pending[-1] not in self._lets:
                raise Unanswered(pending[-1])
            try:
                self.values[pending[-1]] = self._run(self._lets[pending[-1]])
                pending.pop()
            except KeyError as lacking:
                pending.append(lacking.args[0])
        return from_portable(self.values[name], self._kinds[name])

    def compute(self, expression: Expression) -> Value | None:
        """Work out the formula of a rule."""
        return self._complete(self._formula(expression, self._plan.computed_result(expression)))

    def part(self, expression: Expression) -> float | None:
        """Work out a number within a formula. One that the formula did without counts as missing."""
        with suppress(Unanswered):
            value = self._complete(_Formula(compile_expression(expression), [], "number"))
            if isinstance(value, float):
                return value
        return None

    def adopt_replies(self) -> None:
        """Give each input the value that answers of yes and no have left it, if they have left just one."""
        for axis, values in self.known.items():
            is_named = axis.kind == "boolean" or (axis.kind == "text" and values != unseen(axis))
            if is_named and values.bit_count() == 1 and axis.name not in self._lets:
                self.values.setdefault(axis.name, axis.pick(values))

    def _complete(self, formula: _Formula) -> Value | None:
        while True:
            try:
                return from_portable(self._run(formula), formula.kind)
            except KeyError as lacking:
                self.value(lacking.args[0])

    def _run(self, formula: _Formula) -> Any:
        """Run a formula on the values so far. Raises `KeyError` with the first name that it lacks."""
        known = (self.values[name] for name in formula.required if name in self.values)
        if any(value is None or value != value for value in known):
            return to_portable(None, formula.kind)
        return formula.run(self.values)


def _linked_number(total: Total, name: str, values: dict[str, Any]) -> float:
    return total.number(name, values[total.name])
