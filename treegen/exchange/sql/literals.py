"""SQL's constants, each with every reading that an engine may give it."""

import math
import re
from contextlib import suppress

from sqlglot import exp

from treegen.exchange.draft import Expr, constant
from treegen.exchange.sql.source import Sql, SqlFile
from treegen.rules.ast.nodes import Value
from treegen.rules.syntax.literals import parse_date

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d*")
_UNICODE_ESCAPE = re.compile(r"\\(\\|\+.{0,6}|.{0,4})", re.DOTALL)


def quoted_text(file: SqlFile, node: Sql, inner: list[Expr]) -> str | None:
    """Return the text that a node spells in any dialect's way, or None if it is no constant text."""
    match node:
        case exp.ByteString() if file.meaning.parser not in ("postgres", "duckdb"):
            return None  # Only on those two does sqlglot use this node for E'…'.
        case exp.Literal() | exp.National() | exp.RawString() | exp.ByteString():
            return node.name
        case exp.UnicodeString() if not node.args.get("escape"):
            with suppress(ValueError):
                return _UNICODE_ESCAPE.sub(_unescaped, node.name)
        case exp.HexString() if isinstance(node.parent, exp.Introducer) and "utf8" in node.parent.name:
            with suppress(ValueError):
                return bytes.fromhex(node.name).decode()
        case exp.Chr() if all(code.value in range(1, 128) for code in inner):
            return "".join(chr(int(number_reading(code))) for code in inner)
        case exp.DPipe() | exp.Concat() if all(operand.op == "constant" for operand in inner):
            texts = list(map(text_reading, inner))
            return None if None in texts else "".join(filter(None, texts))
    return None


def text_constant(text: str) -> Expr:
    """Return a quoted literal with all its readings, since an engine reads it as whatever type it meets."""
    readings: list[Value] = [day, text] if (day := parse_date(text)) else [text]
    if NUMBER.fullmatch(text) and math.isfinite(float(text)):
        readings.append(float(text))
    return constant(*readings)


def text_reading(expr: Expr) -> str | None:
    return next((reading for reading in expr.readings if isinstance(reading, str)), None)


def number_reading(expr: Expr) -> float:
    return expr.value if isinstance(expr.value, float) else math.nan


def _unescaped(escape: re.Match[str]) -> str:
    """Return the character for an escape in `U&'…'`. Raise ValueError if it is none that text can hold."""
    if escape[1] == "\\":
        return "\\"
    if not re.fullmatch(r"(?:\+[0-9a-f]{2})?[0-9a-f]{4}", escape[1], re.IGNORECASE):
        raise ValueError(escape[0])
    # Half of a surrogate pair cannot be encoded.
    return chr(int(escape[1], 16)).encode().decode()
