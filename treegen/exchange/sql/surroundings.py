"""What the SQL around a part shows: whether rules can compute it there, and whether it can be an input."""

import re

from sqlglot import exp

from treegen.exchange.sql.idioms import is_decision
from treegen.exchange.sql.source import Sql, SqlFile

_EQUALITIES = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In, exp.Is, exp.Like, exp.ILike)
_SEARCHES = (exp.Contains, exp.StartsWith, exp.EndsWith, exp.StrPosition)
_KEEPS_LETTERS = (
    exp.Paren,
    exp.Trim,
    exp.Coalesce,
    exp.Left,
    exp.Right,
    exp.Substring,
    exp.Cast,
    exp.Collate,
)
_CONSTANTS = (
    *(exp.Literal, exp.National, exp.RawString, exp.Introducer, exp.Null, exp.DataType, exp.Identifier),
    *(exp.Array, exp.Tuple, exp.Any, exp.All, exp.Lower, exp.Upper, exp.DPipe, exp.Concat),
    *_KEEPS_LETTERS,
)
_KEEPS_NUMBER = (
    exp.Paren,
    exp.Add,
    exp.Sub,
    exp.Mul,
    exp.Div,
    exp.Neg,
    exp.Abs,
    exp.Round,
    exp.Floor,
    exp.Ceil,
)
_CALL_MACROS = re.compile(
    r"\{\{ (dbt\.(datediff|split_part|safe_cast|replace|length|position|right|hash)|dbt_utils\.safe_divide)\("
)


def outside(node: Sql) -> Sql | None:
    """Return the node's parent, looking through parentheses."""
    around = node.parent
    while isinstance(around, exp.Paren):
        around = around.parent
    return around


def meets_only_ascii(file: SqlFile, node: Sql) -> bool:
    """Whether a text is only tested against ASCII constants, so that other letters' case cannot matter."""
    while isinstance(node.parent, (*_KEEPS_LETTERS, exp.Lower, exp.Upper)):
        node = node.parent
    test = node.parent
    if isinstance(test, exp.Case) and node.arg_key == "this":
        others = [arm.this for arm in test.args["ifs"]]
    elif isinstance(test, (*_EQUALITIES, *_SEARCHES)):
        others = [other for other in test.iter_expressions() if other is not node]
    else:
        return False
    parts = [part for other in others for part in other.walk()]
    return all(_is_ascii_constant(part) and not file.has_hole(part.name) for part in parts)


def _is_ascii_constant(node: Sql) -> bool:
    """Whether a node gives no letter outside ASCII, provided that its operands give none."""
    if isinstance(node, exp.Anonymous):
        return node.name.upper() == "ALL"
    return isinstance(node, _CONSTANTS) and node.name.isascii()


def meets_a_type(text: Sql) -> bool:
    """Whether a quoted constant is cast, or compared with a column. Only then does SQLite convert it."""
    test = text.parent
    if isinstance(test, exp.If) and text.arg_key == "this" and isinstance(test.parent, exp.Case):
        return isinstance(test.parent.this, exp.Column)
    if isinstance(test, exp.In):
        return isinstance(test.this, exp.Column)
    if isinstance(test, exp.Predicate):
        return any(isinstance(side, exp.Column) for side in test.iter_expressions())
    return isinstance(test, exp.Cast)


def is_whole_operand(file: SqlFile, hole: Sql) -> bool:
    """Whether whatever a macro writes here is one operand. Before `* 2`, its `a + b` would not be."""
    around = hole.parent
    if around is None or isinstance(around, exp.Paren | exp.Alias | exp.Select | exp.Or):
        return True
    if _CALL_MACROS.match(file.written(hole)):
        return True
    if isinstance(around, exp.Case) and hole.arg_key == "this":
        # Before conditions, it writes the first WHENs.
        return not any(
            isinstance(arm.this.unnest(), exp.Predicate | exp.Connector | exp.Not)
            for arm in around.args["ifs"]
        )
    is_listed = isinstance(around, exp.In) and hole.arg_key != "this"
    return is_decision(around) or (isinstance(around, exp.Predicate) and not is_listed)


def is_inside_arithmetic(node: Sql) -> bool:
    """Whether the node's number is computed with or tested, and not just returned."""
    around = outside(node)
    return isinstance(
        around, (*_KEEPS_NUMBER, exp.Predicate, exp.Coalesce, exp.Greatest, exp.Least, exp.Nullif, exp.Cast)
    )


def is_never_zero(divisor: Sql) -> bool:
    """Whether a divisor is a constant, a NULLIF, or tested for zero by the CASE or AND that holds it."""
    divisor = divisor.unnest()
    value = (
        divisor.this.unnest()
        if isinstance(divisor, exp.Cast) and divisor.to.this.name == "DOUBLE"
        else divisor
    )
    if value.is_number:
        return bool(float(value.to_py()))
    if isinstance(value, exp.Nullif):
        return _is_zero(value.expression)
    node: Sql = divisor
    while (around := node.parent) is not None and not isinstance(around, exp.Select):
        true, false = _known_tests(node, around)
        for test in (part for whole in true for part in _split(whole, exp.And)):
            if (
                isinstance(test, exp.NEQ | exp.GT | exp.LT)
                and test.this == value
                and _is_zero(test.expression)
            ):
                return True
        for test in (part for whole in false for part in _split(whole, exp.Or)):
            if (
                isinstance(test, exp.EQ | exp.LTE | exp.GTE)
                and test.this == value
                and _is_zero(test.expression)
            ):
                return True
        node = around
    return False


def _known_tests(node: Sql, around: Sql) -> tuple[list[Sql], list[Sql]]:
    """Return the tests that are not false, and those that are not true, wherever the node's value counts."""
    if isinstance(around, exp.And | exp.Or):
        others: list[Sql] = [other for other in around.iter_expressions() if other is not node]
        return (others, []) if isinstance(around, exp.And) else ([], others)
    if isinstance(around, exp.Case) and around.this is None:
        return [], [arm.this for arm in around.args["ifs"][: node.index if node.arg_key == "ifs" else None]]
    is_simple = (
        isinstance(around.parent, exp.Case) and around.arg_key == "ifs" and around.parent.this is not None
    )
    if isinstance(around, exp.If) and node.arg_key != "this" and not is_simple:
        return ([around.this], []) if node.arg_key == "true" else ([], [around.this])
    return [], []


def _split(test: Sql, connector: type[exp.Connector]) -> list[Sql]:
    test = test.unnest()
    return list(test.flatten()) if isinstance(test, connector) else [test]


def _is_zero(node: Sql) -> bool:
    node = node.this if isinstance(node, exp.Cast) else node
    return node.is_number and not float(node.to_py())
