"""Warnings where an engine may answer otherwise than the rules, depending on its columns or settings."""

from sqlglot import exp

from treegen.errors import option
from treegen.exchange.sql.idioms import cast_type
from treegen.exchange.sql.source import Sql, SqlFile

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE)
_TEXT_TESTS = (
    exp.EQ,
    exp.NEQ,
    exp.NullSafeEQ,
    exp.NullSafeNEQ,
    exp.In,
    exp.Like,
    exp.Nullif,
    exp.StrPosition,
)


def warn_of_differences(file: SqlFile, node: Sql) -> None:
    """Warn if the engine may evaluate this one node otherwise than the rules do."""
    meaning = file.meaning
    operands = list(node.iter_expressions())
    if isinstance(node, exp.Case) and node.this is not None:
        operands = [node.this, *(arm.this for arm in node.args["ifs"])]
    elif isinstance(node, exp.Case):
        return
    is_null = any(isinstance(operand, exp.Null) for operand in operands)
    if isinstance(node, (*_COMPARISONS, exp.In, exp.Case)) and is_null:
        file.warn("comparison with NULL", node, "it is never true, in the query or the rules; use IS NULL")
    if isinstance(node, (*_TEXT_TESTS, exp.Case)) and meaning.ignores_case and _may_collate(operands):
        message = f"by default {meaning.title} ignores case, and may ignore accents and trailing spaces"
        file.warn("collation", node, f"{message}, but rules compare text exactly")
    if isinstance(node, exp.Like) and not meaning.parser:
        advice = f"name the engine with {option('dialect', placeholder='NAME')}"
        file.warn("LIKE", node, f"it is taken to heed case, which SQLite and MySQL do not; {advice}")
    if isinstance(node, exp.Lower | exp.Upper | exp.ILike) and not meaning.changes_ascii_only:
        around = node if isinstance(node, exp.ILike) else node.parent or node
        if not all(literal.name.isascii() for literal in around.find_all(exp.Literal, exp.National)):
            file.warn("letter case", node, "rules change the case of the letters A to Z only")
    if isinstance(node, exp.Length) and meaning.length_trims:
        file.warn("LEN", node, f"{meaning.title} leaves out trailing spaces, but rules count them")
    if isinstance(node, exp.Round):
        message = (
            "rules round halves away from zero, as on paper, but an engine may not if the column is a float"
        )
        file.warn("rounding", node, message)
    if isinstance(node, _ARITHMETIC) and meaning.has_decimals and any(map(_is_decimal, operands)):
        message = "the engine may compute exactly where rules use float64, in which 0.1 + 0.2 > 0.3"
        file.warn("decimal arithmetic", node, message)
    if isinstance(node, exp.Div) and meaning.divides_by_zero:
        divisor = node.expression.unnest()
        if not (isinstance(divisor, exp.Nullif) or (divisor.is_number and float(divisor.to_py()))):
            file.warn(
                "division by zero", node, f"{meaning.title} gives an infinity, but rules a missing value"
            )


def _is_decimal(node: Sql) -> bool:
    return node.is_number and "." in node.name and "e" not in node.name.lower()


def _may_collate(operands: list[Sql]) -> bool:
    """Whether the operands hold a text that is compared under the engine's default collation."""
    is_exact = any(isinstance(operand, exp.Collate) or cast_type(operand) == "BINARY" for operand in operands)
    return not is_exact and any(
        operand.is_string or isinstance(operand, exp.National) for operand in operands
    )
