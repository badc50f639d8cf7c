"""Spelling numbers, text and names so that an engine reads back the very same value.

At the end are short tests of SQLite's columns, which can hold a value of any type. The shell's `.import`
makes every column TEXT, where `x > 9` compares text, or leaves `''` and `NA` among the numbers. The
dialect's full guards read any of these rightly. Most tests need less.
"""

import math
import operator
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache, partial

from treegen.errors import ExportError
from treegen.rules.ast.nodes import Comparison
from treegen.rules.syntax.literals import BOOLEAN_WORDS, format_number, format_value, printable

_SQLITE_SMALLEST = 1e-280
_SQLITE_SCALE = 2.0**200
_SQLITE_SAFE_SHARE = Decimal("0.49")
_SQLITE_WORDS = """
    abort action add after all alter always analyze and as asc attach autoincrement before begin between by
    cascade case cast check collate column commit conflict constraint create cross current current_date
    current_time current_timestamp database default deferrable deferred delete desc detach distinct do drop
    each else end escape except exclude exclusive exists explain fail false filter first following for
    foreign from full generated glob group groups having if ignore immediate in index indexed initially
    inner insert instead intersect into is isnull join key last left like limit match materialized natural
    no not nothing notnull null nulls of offset on or order others outer over partition plan pragma
    preceding primary query raise range recursive references regexp reindex release rename replace restrict
    returning right rollback row rows savepoint select set table temp temporary then ties to transaction
    trigger true unbounded union unique update using vacuum values view virtual when where window with
    within without
"""
_SQLITE_KEYWORDS = frozenset(_SQLITE_WORDS.split())

# What clients replace before the engine sees it, even inside quotes.
_NAMED_BIND = r"(?<!\w):(?=[\w$])|(?<=\\):"
"""SQLAlchemy's `:name`, and its escape."""
_BINDS = rf"{_NAMED_BIND}|%"
"""Most DB-API drivers also read `%`, when the query has parameters."""

_HOLDS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_TEXT_PASSES = (">", ">=", "!=")
_EXACT_INTEGERS = 2.0**53
_NUMBER_LIKE = re.compile(r"\s*[-+]?(\.?\d|Inf\Z)")


def exponent_double(number: float) -> str:
    """Write a number with an exponent, for engines that would read `0.1` as a DECIMAL."""
    text = format_number(number)
    return text if "e" in text else text + "e0"


def postgres_double(number: float) -> str:
    return format_number(number) + "::float8"


def snowflake_double(number: float) -> str:
    return f"'{format_number(number)}'::FLOAT"


def sqlserver_double(number: float) -> str:
    if 0 < abs(number) < sys.float_info.min:
        raise ExportError(
            f"SQL Server reads {format_number(number)} as 0; write 0 or a number of at least 2.3e-308 in size"
        )
    return exponent_double(number)


@lru_cache(maxsize=2**15)
def sqlite_double(number: float) -> str:
    """Write a number with enough digits for any SQLite.

    An older one rounds a literal twice, so it misreads one that is nearly halfway between two doubles.
    """
    if 0 < abs(number) < _SQLITE_SMALLEST:
        # It misreads every spelling of these, but multiplies by a power of two exactly.
        return f"({sqlite_double(number * _SQLITE_SCALE)} * {sqlite_double(1 / _SQLITE_SCALE)})"
    shortest = repr(number)
    ulp = math.ulp(math.nextafter(number, 0.0))
    is_safe = abs(Decimal(shortest) - Decimal(number)) < Decimal(ulp) * _SQLITE_SAFE_SHARE
    return shortest if is_safe else f"{number:.16e}"


@dataclass(frozen=True)
class TextWriter:
    """Writes text literals that hold no control character, and nothing that a client would replace."""

    join: Callable[[list[str]], str]
    """Takes plain text at the even places, and at the odd ones a character to escape."""
    placeholders: str
    """A regular expression for the first character of anything that the engine's clients replace."""

    def __call__(self, text: str) -> str:
        controls = [character for character in sorted(set(text)) if printable(character) != character]
        return self.join(re.split(f"({'|'.join([self.placeholders, *controls])})", text))


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _unicode_escape(character: str) -> str:
    return f"\\u{ord(character):04x}"


def _escaping(pieces: list[str], escape: Callable[[str], str] = _unicode_escape) -> str:
    """Write a literal in which a backslash escapes."""
    written = (
        escape(piece) if place % 2 else piece.replace("\\", "\\\\").replace("'", "\\'")
        for place, piece in enumerate(pieces)
    )
    return f"'{''.join(written)}'"


def _concatenating(pieces: list[str], *, call: str, joiner: str, prefix: str = "") -> str:
    """Write text for an engine with no escapes: a function call stands between the quoted parts."""
    parts = [
        f"{call}({ord(piece)})" if place % 2 else prefix + _quoted(piece)
        for place, piece in enumerate(pieces)
        if piece or len(pieces) == 1
    ]
    # An engine nests a chain of operators, so a long one is grouped.
    while len(parts) > 1:
        parts = [f"({joiner.join(parts[start : start + 100])})" for start in range(0, len(parts), 100)]
    return parts[0]


def _postgres_text(pieces: list[str]) -> str:
    text = "".join(pieces)
    if "\0" in text:
        raise ExportError(f"PostgreSQL text cannot hold the NUL character in {format_value(text)}")
    # An E'' string means the same whatever standard_conforming_strings is.
    return "E" + _escaping(pieces) if len(pieces) > 1 or "\\" in text else _quoted(text)


def _mysql_text(pieces: list[str]) -> str:
    """Write text that has the same value under any sql_mode and any connection character set."""
    text = "".join(pieces)
    if "\\" in text:
        pieces = ["", text]
    elif len(pieces) == 1 and text.isascii():
        return _quoted(text)
    parts = [
        f"_utf8mb4 X'{piece.encode().hex().upper()}'" if place % 2 else "_utf8mb4" + _quoted(piece)
        for place, piece in enumerate(pieces)
        if piece
    ]
    return f"CONCAT({', '.join(parts)})" if len(parts) > 1 else parts[0]


def _byte_escapes(character: str) -> str:
    return "".join(f"\\x{byte:02x}" for byte in character.encode())


sqlite_text = TextWriter(partial(_concatenating, call="char", joiner=" || "), _NAMED_BIND)
duckdb_text = TextWriter(partial(_concatenating, call="chr", joiner=" || "), _NAMED_BIND)
postgres_text = TextWriter(_postgres_text, _BINDS)
mysql_text = TextWriter(_mysql_text, _BINDS)
clickhouse_text = TextWriter(partial(_escaping, escape=_byte_escapes), _BINDS)
bigquery_text = TextWriter(_escaping, _BINDS)
# Spark itself replaces ${name}, and sqlcmd $(name).
spark_text = TextWriter(_escaping, rf"{_BINDS}|\$(?=\{{)")
sqlserver_text = TextWriter(
    partial(_concatenating, call="NCHAR", joiner=" + ", prefix="N"), rf"{_BINDS}|\$(?=\()"
)
# Snowflake's command lines replace &name, &&, <% name %> and Jinja.
snowflake_text = TextWriter(_escaping, rf"{_BINDS}|&(?! )|\{{(?=[{{#])")


def _doubling(name: str, *, opening: str, closing: str) -> str:
    return opening + name.replace(closing, closing * 2) + closing


quoted_name = partial(_doubling, opening='"', closing='"')
backticked_name = partial(_doubling, opening="`", closing="`")
bracketed_name = partial(_doubling, opening="[", closing="]")


def sqlite_name(name: str) -> str:
    """Quote a name if need be, in backticks: in double quotes, an unknown one silently becomes a string."""
    is_plain = name.isascii() and name.isidentifier() and name.lower() not in _SQLITE_KEYWORDS
    return name if is_plain else backticked_name(name)


def spark_name(name: str) -> str:
    quoted = backticked_name(name)
    return f"IDENTIFIER({spark_text(quoted)})" if "${" in name else quoted


def clickhouse_name(name: str) -> str:
    return quoted_name(name.replace("\\", "\\\\"))


def bigquery_name(name: str) -> str:
    return "`" + bigquery_text(name)[1:-1].replace("`", "\\`") + "`"


def number_sides(
    column: str, op: Comparison, values: Sequence[float], *, text_passes: bool
) -> tuple[str, list[str]] | None:
    """Return the two sides of a test with one CAST, if one sends text such as `NA` the given way.

    A CAST on either side makes SQLite read `'1.5'` as a number. Other text is 0 inside a CAST, and outside it
    is larger than every number.
    """
    literals = [sqlite_double(value + 0.0).removesuffix(".0") for value in values]
    zero_passes = _HOLDS[op](0.0, values[0]) if op in _HOLDS else (0.0 in values) == (op == "==")
    if zero_passes == text_passes:
        return f"CAST({column} AS REAL)", literals
    # With no CAST of its own, an integer beyond 2**53 is not rounded to a double before it is compared.
    if (op in _TEXT_PASSES) == text_passes and len(values) == 1 and abs(values[0]) < _EXACT_INTEGERS:
        return column, [f"CAST({literals[0]} AS REAL)"]
    return None


def text_side(column: str, values: Sequence[str]) -> str | None:
    """Return the column with no CAST to text, unless it could equal one of the values as a number."""
    return None if any(map(_NUMBER_LIKE.match, values)) else f"{column} COLLATE BINARY"


def boolean_test(column: str, value: bool) -> str:
    words = ", ".join(f"'{word}'" for word, meaning in BOOLEAN_WORDS.items() if meaning == value)
    return f"lower({column}) IN ({words})"
