"""SQL that says something simpler than it seems to, such as the guards in treegen's own exports.

In rules NaN is missing and a column has one type, so these guards change nothing there.
"""

from sqlglot import exp

from treegen.exchange.sql.source import Sql
from treegen.rules.ast.nodes import Kind
from treegen.rules.syntax.literals import BOOLEAN_WORDS


def guarded(node: Sql) -> tuple[Sql, Kind] | None:
    """Return the value inside a guard and the type that the guard reads it as, or None for any other node."""
    if isinstance(node, exp.Nullif) and _uncast(node.expression).name == "NaN":
        return node.this, "number"
    if isinstance(node, exp.Date) and isinstance(inner := node.this, exp.Substring):
        is_day = (inner.text("start"), inner.text("length")) == ("1", "10")
        return (inner.this, "date") if is_day else None
    if not isinstance(node, exp.If):
        return None
    test, then, otherwise = node.this, node.args["true"], node.args.get("false")
    if isinstance(test, exp.IsNan) and isinstance(then, exp.Null) and test.this == otherwise:
        return test.this, "number"
    is_numeric = isinstance(test, exp.EQ) and cast_type(test.expression) == "DECIMAL"
    is_double = cast_type(then) in ("DOUBLE", "FLOAT") and isinstance(otherwise, exp.Null)
    if is_numeric and is_double and test.this == test.expression.this == then.this:
        return test.this, "number"
    if isinstance(otherwise, exp.If) and (found := spelled_boolean(test)) and found[1]:
        results = then.name, otherwise.args["true"].name, otherwise.args.get("false")
        if spelled_boolean(otherwise.this) == (found[0], False) and results == ("1", "0", exp.Null()):
            return found[0], "boolean"
    return None


def spelled_boolean(node: Sql) -> tuple[Sql, bool] | None:
    """Return the column and the value in a test for every spelling of true, or of false."""
    if isinstance(node, exp.In) and isinstance(node.this, exp.Lower):
        listed = {item.name for item in node.expressions}
        for value in (True, False):
            if listed == {word for word, meaning in BOOLEAN_WORDS.items() if meaning == value}:
                return node.this.this, value
    return None


def prefix_test(node: Sql) -> tuple[Sql, str] | None:
    """Return the subject and function of `LEFT(x, 2) = 'ab'`, if every text has the length that is cut."""
    if not isinstance(node, exp.EQ | exp.NEQ | exp.In):
        return None
    cut, texts = node.this, node.expressions if isinstance(node, exp.In) else [node.expression]
    if isinstance(cut, exp.Left | exp.Right):
        length = cut.text("expression")
    elif isinstance(cut, exp.Substring) and cut.text("start") == "1":
        length = cut.text("length")
    else:
        return None
    if not texts or not all(text.is_string and str(len(text.name)) == length for text in texts):
        return None
    return cut.this, "ends_with" if isinstance(cut, exp.Right) else "starts_with"


def days_between(node: Sql) -> list[Sql]:
    """Return the start and the end in SQLite's `julianday(end) - julianday(start)`, or an empty list."""
    sides = [node.expression, node.this] if isinstance(node, exp.Sub) else []
    if all(side.name.lower() == "julianday" and len(side.expressions) == 1 for side in sides):
        return [side.expressions[0] for side in sides]
    return []


def cast_type(node: Sql) -> str | None:
    """Return sqlglot's name for the type of a CAST. Its `is_type` would parse that name on every call."""
    return node.to.this.name if isinstance(node, exp.Cast) else None


def _uncast(node: Sql) -> Sql:
    return node.this if isinstance(node, exp.Cast) else node
