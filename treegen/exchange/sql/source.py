"""A file of SQL: parsing it, and pointing to places in it."""

import logging
import re
from bisect import bisect_right
from contextlib import suppress
from itertools import pairwise

from sqlglot import Dialect, ErrorLevel, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token

from treegen.emit.sql.dialects import DIALECTS, standard_name
from treegen.emit.sql.dialects.base import STANDARD_SEMANTICS, DialectSemantics
from treegen.emit.sql.names import HELPER_PREFIX
from treegen.errors import ModelImportError, option, warn
from treegen.exchange.draft import refusal
from treegen.exchange.remainder import Clause
from treegen.exchange.sql import own_arithmetic, own_exports, signs
from treegen.exchange.sql.holes import Gap, case_texts, parse_around_holes
from treegen.exchange.sql.own_steps import NamedValues
from treegen.exchange.sql.templates import HOLE, Rendering
from treegen.rules.syntax.literals import printable

Sql = exp.Expr
_LEAVES = (TokenType.VAR, TokenType.IDENTIFIER, TokenType.STRING, TokenType.NUMBER, TokenType.NULL)
_LIKELIEST = ("postgres", "snowflake", "bigquery", "duckdb", "mysql", "spark", "trino", "sqlserver")
_WITH_BACKTICKS = ("bigquery", "mysql", "spark")
_NOT_IN_SQLITE = {
    *exp.DataType.TEMPORAL_TYPES,
    *(exp.DataType.Type[name] for name in ("BOOLEAN", "DECIMAL", "JSON", "JSONB")),
}
_MAX_SHOWN = 70


def semantics(file: str, dialect: str | None) -> DialectSemantics:
    """Return what SQL means in the dialect that the user named."""
    if dialect is None:
        return STANDARD_SEMANTICS
    name = standard_name(dialect)
    if dialect.lower() == "databricks":
        # It means what Spark does, and has more syntax.
        return DIALECTS[name].semantics._replace(title="Databricks", parser="databricks")
    if name in DIALECTS:
        return DIALECTS[name].semantics
    if not name.isalnum() or Dialect.get(name) is None:
        choices = f"{', '.join(DIALECTS)}, or another of sqlglot's dialects"
        raise refusal(file, f"{option('dialect')} takes {choices}, not {dialect!r}")
    warn(f"{file}: the syntax of {name} is known, but its meaning is taken to be standard SQL's")
    return STANDARD_SEMANTICS._replace(title=name, parser=name)


class SqlFile:
    """One rendering of a SQL file. It parses that, and words errors and warnings about the user's text."""

    def __init__(
        self, name: str, rendering: Rendering, meaning: DialectSemantics, dialect: str | None
    ) -> None:
        self.name, self.rendering, self.text, self.meaning = name, rendering, rendering.text, meaning
        self.is_export = re.search(rf"\b{HELPER_PREFIX}", self.text) is not None
        """Whether treegen wrote it, in which case it checks its columns' types. Known after parsing."""
        self.named_values = NamedValues()
        self._dialect = DIALECTS.get(standard_name(dialect or ""))
        self._starts = _line_starts(rendering.source)
        self._gaps: list[Gap] = []
        self._warned: set[str] = set()

    def statements(self) -> list[Sql]:
        try:
            statements, self._gaps = self._parsed(self.meaning)
        except (ParseError, RecursionError) as error:
            if not isinstance(error, ParseError) or isinstance(error.__cause__, RecursionError):
                raise refusal(self.name, "it is nested too deeply for sqlglot to parse") from None
            first = error.errors[0] if error.errors else {}
            near = first.get("highlight") or ""
            starts = _line_starts(self.text)
            start = starts[min(first.get("line") or 1, len(starts)) - 1]
            offset = start + max(0, (first.get("col") or 1) - len(near))
            cause = f"this is not {self.meaning.title}, near `{self.rendering.restored(near)[:40]}`"
            raise refusal(
                self.place_at(self.rendering.source_offset(offset)), cause + self._advice()
            ) from None
        except SqlglotError:
            raise refusal(self.name, f"a quote or a comment is not closed{self._advice()}") from None
        return list(map(self._simplified, statements))

    def case_texts(self) -> set[str]:
        """Return the text of each CASE, even in SQL that does not parse."""
        try:
            tokens = Dialect.get_or_raise(self.meaning.parser).tokenize(self.text)
        except SqlglotError:
            return {self.text}
        return set(map(self.rendering.restored, case_texts(tokens)))

    def _parsed(self, meaning: DialectSemantics) -> tuple[list[Sql], list[Gap]]:
        dialect = Dialect.get_or_raise(meaning.parser)

        def parse(tokens: list[Token]) -> list[Sql]:
            return list(filter(None, dialect.parser().parse(tokens, self.text)))

        # It logs each statement that it does not know, and none of those has a CASE to offer.
        logger = logging.getLogger("sqlglot")
        logger.addFilter(silence := lambda _: False)
        try:
            tokens = _with_comments_on_operands(dialect.tokenize(self.text))
            _correct_words(tokens, meaning.parser)
            if meaning.minus_binds_loosely:
                tokens = signs.with_plus_as_two_minuses(tokens)
            return parse_around_holes(tokens, parse) if self.rendering.holes else (parse(tokens), [])
        except (ValueError, TypeError, LookupError, AttributeError, AssertionError) as error:
            # Its builders of functions take their arguments on trust.
            raise ParseError(str(error)) from None
        finally:
            logger.removeFilter(silence)

    def _advice(self) -> str:
        """Return how to get past a syntax error: by a dialect in which there is none, or else by dbt."""
        if not self.meaning.parser:
            fitting = []
            for name in _WITH_BACKTICKS if "`" in self.text else _LIKELIEST:
                with suppress(SqlglotError, RecursionError):
                    self._parsed(DIALECTS[name].semantics)
                    fitting.append(option("dialect", name))
            if fitting:
                return f"; name the engine, as in {' or '.join(fitting[:3])}"
        if self.rendering.holes:
            return "; if a macro writes part of it, import the SQL that `dbt compile` writes"
        return (
            "" if self.meaning.parser else f"; name the engine with {option('dialect', placeholder='NAME')}"
        )

    def _simplified(self, statement: Sql) -> Sql:
        # Under a parent, a bare expression can itself be replaced.
        holder = exp.Paren(this=statement)
        own_arithmetic.shorten(holder, self.meaning.parser)
        self.is_export |= own_exports.simplify(holder, self._dialect)
        if self.meaning.minus_binds_loosely:
            signs.bind_loosely(holder)
        if HELPER_PREFIX in self.text:
            self.named_values.take_from(holder)
        simplified: Sql = holder.this
        return simplified.pop()

    def place(self, node: Sql) -> str:
        """Return the file, line and column of the name, literal or function that is nearest to the node.

        sqlglot keeps the positions of only those.
        """
        around: Sql | None = node
        while around is not None:
            for part in around.dfs():
                if "start" in part.meta:
                    return self.place_at(self.rendering.source_offset(part.meta["start"]))
            around = around.parent
        return self.name

    def place_at(self, offset: int) -> str:
        """Return the file, line and column of an offset in the user's text."""
        line = bisect_right(self._starts, offset)
        return f"{self.name}:{line}:{offset - self._starts[line - 1] + 1}"

    def has_hole(self, text: str) -> bool:
        return bool(self.rendering.holes) and HOLE.search(text) is not None

    def gaps_in(self, column: Sql) -> list[str]:
        """List the Jinja that stands in a column of a SELECT, and that parsing had to leave out."""
        if not self._gaps:
            return []
        starts = [part.meta["start"] for part in column.walk() if "start" in part.meta]
        first, last = min(starts, default=0), max(starts, default=-1)
        inside = (gap for gap in self._gaps if any(first <= offset <= last for offset in gap.offsets))
        return [self.rendering.restored(gap.hole) for gap in inside]

    def gaps(self) -> list[Clause]:
        """List all the Jinja that parsing had to leave out."""
        places = (self.place_at(self.rendering.source_offset(gap.offsets[0])) for gap in self._gaps)
        return list(map(Clause, places, (self.rendering.restored(gap.hole) for gap in self._gaps)))

    def written(self, node: Sql) -> str:
        """Return the node as SQL of the file's dialect, in sqlglot's one layout."""
        if self.meaning.parser == "sqlite":
            node = _with_types_as_named(node)
        text = node.sql(self.meaning.parser or None, comments=False, unsupported_level=ErrorLevel.IGNORE)
        # A hole that names a type was parsed as the length of one.
        text = re.sub(rf"\bAS \w+\(({HOLE.pattern})\)", r"AS \1", text, flags=re.IGNORECASE)
        return self.rendering.restored(text)

    def shown(self, node: Sql) -> str:
        text = self.written(node)
        return f"`{text}`" if len(text) <= _MAX_SHOWN else f"`{text[: _MAX_SHOWN - 1]}…`"

    def refusal(self, node: Sql, cause: str) -> ModelImportError:
        return refusal(self.place(node), f"cannot import {self.shown(node)}: {cause}")

    def warn(self, topic: str, node: Sql, message: str) -> None:
        """Warn once for each topic, at the first place."""
        if topic not in self._warned:
            self._warned.add(topic)
            warn(printable(f"{self.place(node)}: {topic}: {message}"))


def _line_starts(text: str) -> list[int]:
    return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]


def _with_comments_on_operands(tokens: list[Token]) -> list[Token]:
    """Move comments from WHEN and ELSE, where sqlglot would drop them, to the next operand."""
    waiting: list[str] = []
    for token in tokens:
        if token.token_type in (TokenType.WHEN, TokenType.ELSE):
            waiting += token.comments
            token.comments = []
        elif waiting and token.token_type in _LEAVES:
            token.comments, waiting = waiting + token.comments, []
    return tokens


def _correct_words(tokens: list[Token], parser: str) -> None:
    """Replace the words to which sqlglot gives another meaning than the engine does."""
    for token, following in pairwise(tokens):
        word, is_call = (token.token_type, token.text.upper()), following.token_type == TokenType.L_PAREN
        if parser == "clickhouse" and word == (TokenType.VAR, "INSTR") and is_call:
            token.text = "positionCaseInsensitive"
        elif parser == "mysql" and word == (TokenType.FLOAT, "REAL"):
            token.token_type = TokenType.DOUBLE


def _with_types_as_named(node: Sql) -> Sql:
    """Copy a node so that its casts print as they are. For SQLite, sqlglot would write another conversion."""
    copy = node.copy()
    for cast in copy.find_all(exp.Cast):
        if cast.to.this in _NOT_IN_SQLITE:
            cast.set("to", exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=cast.to.sql()))
    return copy
