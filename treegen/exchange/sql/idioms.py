"""SQL whose meaning is not plain from its syntax: idioms and LIKE patterns.

An idiom says something simpler than it seems to, as the guards in treegen's own exports do. In rules NaN
is missing and a column has one type, so those guards change nothing there.
"""

import re

from sqlglot import exp

from treegen.exchange.draft import Expr, call
from treegen.exchange.sql.source import Sql
from treegen.rules.ast.nodes import Kind
from treegen.rules.syntax.literals import BOOLEAN_WORDS


def is_decision(node: Sql) -> bool:
    """Whether the node is a CASE or one of its kin, and not just a guard round a value."""
    is_function = isinstance(node, exp.Anonymous) and node.name.lower() == "multiif"
    return is_function or (isinstance(node, exp.Case | exp.If | exp.DecodeCase) and not guarded(node))


def guarded(node: Sql) -> tuple[Sql, Kind] | None:
    """Return the value inside a guard and the type that the guard reads it as, or None for any other node."""
    if isinstance(node, exp.Nullif) and cast_type(node.expression) and node.expression.this.name == "NaN":
        return node.this, "number"
    if isinstance(node, exp.Date) and isinstance(inner := node.this, exp.Substring):
        is_day = (inner.text("start"), inner.text("length")) == ("1", "10")
        return (inner.this, "date") if is_day else None
    if cast_type(node) == "BOOLEAN" and cast_type(node.this) in ("TEXT", "VARCHAR"):
        return node.this.this, "boolean"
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


def like(subject: Expr, pattern: str, escape: str | None) -> Expr | None:
    """Translate a LIKE pattern. None unless it has at most one run of wildcards, or a `%` at each end."""
    # The text before each run of wildcards, and after the last.
    texts = [""]
    runs: list[str] = []
    is_in_run = False
    for token in re.findall(rf"{re.escape(escape)}.|." if escape else ".", pattern, re.DOTALL):
        if token == escape:
            return None
        if token not in ("%", "_"):
            texts[-1] += token[-1]
        elif is_in_run:
            runs[-1] += token
        else:
            runs.append(token)
            texts.append("")
        is_in_run = token in ("%", "_")
    if not runs:
        return call("==", subject, texts[0])
    if len(runs) == 2 and texts[0] == texts[2] == "" and "_" not in "".join(runs):
        return call("contains", subject, texts[1])
    if len(runs) > 1:
        return None
    (start, end), (run,) = texts, runs
    tests = [call(op, subject, text) for op, text in (("starts_with", start), ("ends_with", end)) if text]
    # The start and the end must not share characters.
    if len(tests) != 1 or "_" in run:
        length = float(len(start) + len(end) + run.count("_"))
        tests.append(call(">=" if "%" in run else "==", call("length", subject), length))
    return call("and", *tests)
