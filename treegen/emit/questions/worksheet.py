"""Working out formulas from the answers so far, to find which input they need next."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from treegen.emit.questions.plan import Plan
from treegen.rules.ast.nodes import Expression, Kind, Value
from treegen.rules.runtime.interpreter import compile_expression, from_portable, to_portable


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
        self._plan, self._kinds = plan, plan.program.kinds
        self._lets = {name: self._formula(let.expression) for name, let in plan.lets.items()}
        self.values: dict[str, Any] = {}
        """The values given or worked out so far, as `rules.portable` holds them."""

    def _formula(self, expression: Expression) -> _Formula:
        return _Formula(compile_expression(expression), self._plan.required(expression), expression.kind)

    def start(self, given: Mapping[str, Value | None]) -> None:
        self.values = {name: to_portable(value, self._kinds[name]) for name, value in given.items()}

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
        formula = self._formula(expression)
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
