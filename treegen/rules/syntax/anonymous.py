"""Naming the expressions that conditions test, so that every test is of a name."""

from collections.abc import Container

from treegen.rules.ast.nodes import Compare, Condition, Expression, Kind, Let, Reference
from treegen.rules.syntax.expression_printer import format_expression


class Namer:
    """Names expressions, by adding an anonymous `let` to `lets` for each new one."""

    def __init__(self, lets: list[Let], taken: Container[str]) -> None:
        self._lets, self._taken = lets, taken
        self.anonymous = {let.name: let.expression for let in lets if let.anonymous}
        self._names: dict[tuple[str, Kind], str] = {
            (name.rstrip("'"), expression.kind): name for name, expression in self.anonymous.items()
        }

    def name(self, expression: Expression) -> str:
        """Return the name of a reference, or else that of the expression's anonymous `let`."""
        return expression.name if isinstance(expression, Reference) else self.new_name(expression)

    def new_name(self, expression: Expression) -> str:
        """Return the name of the expression's anonymous `let`, adding one if there is none."""
        key = format_expression(expression, self.anonymous), expression.kind
        if key not in self._names:
            name = key[0]
            while name in self._taken or name in self.anonymous:
                name += "'"
            self._names[key], self.anonymous[name] = name, expression
            self._lets.append(Let(name, expression, anonymous=True, at=expression.at))
        return self._names[key]

    def as_condition(self, expression: Expression) -> Condition:
        """Turn a boolean expression into a test of its name."""
        if isinstance(expression, Condition):
            return expression
        return Compare(self.name(expression), "==", True, at=expression.at)

    def as_value(self, expression: Expression) -> Expression:
        """Reverse `as_condition`, so that `b` and `b == true`, which print alike, are one node."""
        match expression:
            case Compare(name, "==", True, None):
                return self.anonymous.get(name) or Reference(name, "boolean", at=expression.at)
        return expression
