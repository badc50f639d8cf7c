"""A file of SQL: parsing it, and pointing to places in it."""

import logging
import re
from bisect import bisect_right

from sqlglot import Dialect, ErrorLevel, TokenType, exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token

from treegen.emit.sql.dialects import DIALECTS, standard_name
from treegen.emit.sql.dialects.base import STANDARD_SEMANTICS, DialectSemantics
from treegen.emit.sql.names import HELPER_PREFIX
from treegen.errors import ModelImportError, option, warn
from treegen.exchange.draft import refusal
from treegen.exchange.sql import own_arithmetic, own_exports, signs
from treegen.exchange.sql.own_steps import NamedValues
from treegen.rules.syntax.literals import printable

Sql = exp.Expr
# dbt names a table by a call. Any other template could change the rules.
_DBT_CALL = re.compile(r"\{\{-?\s*(ref|source|config)\s*\((?:(?!\}\}).)*\}\}", re.DOTALL)
_LEAVES = (TokenType.VAR, TokenType.IDENTIFIER, TokenType.STRING, TokenType.NUMBER, TokenType.NULL)


class SqlFile:
    """The text of a SQL file and its dialect. It parses the text, and words errors and warnings about it."""

    def __init__(self, name: str, text: str, dialect: str | None) -> None:
        self.name, self.text = name, _DBT_CALL.sub(_as_table, text.removeprefix("\ufeff"))
        self.meaning = self._meaning(dialect)
        self._dialect = DIALECTS.get(standard_name(dialect or ""))
        self._starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", self.text))]
        self._warned: set[str] = set()
        self.named_values = NamedValues()

    def statements(self) -> list[Sql]:
        dialect = Dialect.get_or_raise(self.meaning.parser)
        advice = (
            "" if self.meaning.parser else f"; name the engine with {option('dialect', placeholder='NAME')}"
        )
        # It logs each statement that it does not know, and none of those has a CASE to offer.
        logger = logging.getLogger("sqlglot")
        logger.addFilter(silence := lambda _: False)
        try:
            tokens = _with_comments_on_operands(dialect.tokenize(self.text))
            if self.meaning.minus_binds_loosely:
                tokens = signs.with_plus_as_two_minuses(tokens)
            statements = list(filter(None, dialect.parser().parse(tokens, self.text)))
        except (ParseError, RecursionError) as error:
            if not isinstance(error, ParseError) or isinstance(error.__cause__, RecursionError):
                raise refusal(self.name, "it is nested too deeply for sqlglot to parse") from None
            first = error.errors[0] if error.errors else {}
            near = first.get("highlight") or ""
            column = max(1, (first.get("col") or 1) - len(near) + 1)
            place = f"{self.name}:{first.get('line') or 1}:{column}"
            if re.search(r"\{[{%]", self.text):
                advice = "; compile its templates first"
            raise refusal(place, f"this is not {self.meaning.title}, near `{near[:40]}`{advice}") from None
        except SqlglotError:
            raise refusal(self.name, f"a quote or a comment is not closed{advice}") from None
        finally:
            logger.removeFilter(silence)
        return list(map(self._simplified, statements))

    def _simplified(self, statement: Sql) -> Sql:
        # Under a parent, a bare expression can itself be replaced.
        holder = exp.Paren(this=statement)
        own_arithmetic.shorten(holder, self.meaning.parser)
        own_exports.simplify(holder, self._dialect)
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
                    line = bisect_right(self._starts, part.meta["start"])
                    return f"{self.name}:{line}:{part.meta['start'] - self._starts[line - 1] + 1}"
            around = around.parent
        return self.name

    def shown(self, node: Sql) -> str:
        text = node.sql(self.meaning.parser or None, comments=False, unsupported_level=ErrorLevel.IGNORE)
        return f"`{text}`" if len(text) <= 70 else f"`{text[:69]}…`"

    def refusal(self, node: Sql, cause: str) -> ModelImportError:
        return refusal(self.place(node), f"cannot import {self.shown(node)}: {cause}")

    def warn(self, topic: str, node: Sql, message: str) -> None:
        """Warn once for each topic, at the first place."""
        if topic not in self._warned:
            self._warned.add(topic)
            warn(printable(f"{self.place(node)}: {topic}: {message}"))

    def _meaning(self, dialect: str | None) -> DialectSemantics:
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
            raise refusal(self.name, f"{option('dialect')} takes {choices}, not {dialect!r}")
        warn(f"{self.name}: the syntax of {name} is known, but its meaning is taken to be standard SQL's")
        return STANDARD_SEMANTICS._replace(title=name, parser=name)


def _as_table(call: re.Match[str]) -> str:
    """Replace a dbt call by text of the same length and lines, so that places stay true."""
    blank = re.sub(r"[^\r\n]", " ", call[0])
    return blank if call[1] == "config" else "t" + blank[1:]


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
