"""What treegen's own SQL says only to suit a column of any type: its checks, and its ways to read a column.

In rules a column has one type, so on import these are left out.
"""

import re
from collections.abc import Iterator

from sqlglot import exp, parse_one

from treegen.emit.sql.dialects.base import Dialect
from treegen.exchange.sql.patterns import ANY, COLUMN, KEPT, match

_MESSAGE = re.compile(r"column.* must be (text|a number|numbers|a date|true or false)")
_OUTCOME = re.compile(r"_tg_(checked|rule)(_\d+)?", re.IGNORECASE)
"""The step's value that a SELECT's results read, so that its checks run."""


def simplify(statement: exp.Expr, dialect: Dialect | None) -> bool:
    """Remove an export's checks, and read each column as having the right type. Tell if it had any."""
    if not _drop_checks(statement):
        return False
    if dialect is None:
        return True
    for sql, kept in _readings(dialect):
        pattern = parse_one(sql, read=dialect.semantics.parser)
        for node in list(statement.find_all(type(pattern))):
            if (parts := match(pattern, node)) is not None:
                node.replace(parts[KEPT] if kept is None else exp.cast(parts[COLUMN].copy(), kept))
    if dialect.comparable_text != "{0}":
        _drop_end_marks(statement, dialect)
    return True


def _drop_end_marks(statement: exp.Expr, dialect: Dialect) -> None:
    """Remove the mark after each side of a test of text. Inside a function, the mark is part of the value."""
    pattern = parse_one(dialect.comparable_text.format(KEPT), read=dialect.semantics.parser)
    for test in list(statement.find_all(exp.EQ, exp.NEQ, exp.In)):
        sides = [(side, match(pattern, side)) for side in test.iter_expressions()]
        marked = [(side, parts[KEPT]) for side, parts in sides if parts is not None]
        if len(marked) == len(sides):
            for side, text in marked:
                side.replace(text)


def _drop_checks(statement: exp.Expr) -> bool:
    """Remove the WHEN clauses that only raise an error from the start of each CASE. Tell if any were."""
    has_checks = False
    for case in list(statement.find_all(exp.Case)):
        arms = case.args["ifs"]
        while arms and _is_check(arms[0]):
            arms, has_checks = arms[1:], True
        case.set("ifs", arms or [exp.If(this=exp.false(), true=exp.null())])
        if not arms and isinstance(case.parent, exp.Alias) and _OUTCOME.fullmatch(case.parent.alias):
            case.parent.pop()
    return has_checks


def _is_check(arm: exp.If) -> bool:
    """Whether the clause waits for the checks, or holds such a message and gives NULL or raises it."""
    result, test = arm.args["true"], arm.this
    if isinstance(result, exp.Null) and isinstance(test, exp.Is) and isinstance(test.this, exp.Column):
        return _OUTCOME.fullmatch(test.this.name) is not None
    is_error = isinstance(result, exp.Anonymous) and result.name.lower() in ("error", "raise_error")
    if not (is_error or isinstance(result, exp.Null | exp.JSONExtract | exp.JSONExtractScalar)):
        return False
    texts = [text.name for text in arm.find_all(exp.Literal, exp.National)]
    # SQLite's message stands as a JSON path, which the parser cuts at each dot.
    texts += (".".join(key.name for key in path.expressions) for path in arm.find_all(exp.JSONPath))
    return any(map(_MESSAGE.search, texts))


def _readings(dialect: Dialect) -> Iterator[tuple[str, str | None]]:
    """Yield each way to read a column, with the type of the cast that it means, or None for its text.

    A value that cuts a chain of steps is read in a like way.
    """
    checks = dialect.checks
    yield checks.as_words.format(COLUMN, false=ANY, true=ANY, text=KEPT), None
    if checks.is_padded:
        is_padded = checks.is_padded.format(COLUMN, texts=ANY)
        unpadded = (checks.unpadded or dialect.as_text).format(COLUMN)
        skipped = [test.format(COLUMN) for test in (checks.is_integer, checks.is_uuid) if test]
        for fitted in (unpadded, checks.padded.format(unpadded, ANY)):
            for first in ("", *(f"WHEN {test} THEN {ANY}" for test in skipped)):
                yield f"CASE {first} WHEN {is_padded} THEN {fitted} ELSE {KEPT} END", None
    if dialect.cut_value != "{0}":
        yield dialect.cut_value.format(KEPT), None
    if dialect.collations_clash:
        # The COLLATE stays, to mark an exact test.
        yield dialect.exact_text.format(KEPT).partition(" COLLATE ")[0], None
    # The idioms of SQLite are known in any query.
    if not dialect.has_affinity:
        yield dialect.as_double.format(COLUMN), "DOUBLE"
        if dialect.as_boolean != "{0}":
            yield dialect.as_boolean.format(COLUMN), "BOOLEAN"
