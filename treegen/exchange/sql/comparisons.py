"""Translating comparisons, lists and patterns, under the engine's default collation."""

import re
from collections.abc import Sequence
from typing import Any, cast

from sqlglot import exp

from treegen.exchange.draft import Expr, as_kind, call, case, constant
from treegen.exchange.sql import arithmetic, idioms, literals, questions
from treegen.exchange.sql.column_types import TEXTS, is_plain_ascii
from treegen.exchange.sql.context import SINGLE, Context, UncomputableError
from treegen.exchange.sql.questions import Use
from treegen.exchange.sql.source import Sql
from treegen.exchange.sql.storage import (
    has,
    of_type,
)
from treegen.rules.ast.conditions import MIRRORED

_COMPARISONS: dict[type[Sql], str] = {
    exp.EQ: "==",
    exp.NEQ: "!=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.NullSafeEQ: "same",
}
_SEARCHES: dict[type[Sql], str] = {
    exp.Contains: "contains",
    exp.StartsWith: "starts_with",
    exp.EndsWith: "ends_with",
}


def translate_test(context: Context, node: Sql, inner: list[Expr]) -> Expr | None:
    quantified = quantified_list(node)
    match node:
        case exp.Like() | exp.ILike() | exp.Escape(this=exp.Like() | exp.ILike()):
            return _like(context, node, inner[0], inner[1:], quantified[0] if quantified else "or")
        case exp.EQ() | exp.NEQ() if quantified:
            if quantified[0] != ("or" if isinstance(node, exp.EQ) else "and"):
                return None
            test = _member(context, inner[0], inner[1:])
            return test if isinstance(node, exp.EQ) else call("not", test)
        case _ if type(node) in _COMPARISONS:
            return _comparison(context, node, _COMPARISONS[type(node)], *inner)
        case _ if type(node) in _SEARCHES and len(inner) == 2:
            return call(_SEARCHES[type(node)], *collated(context, inner, is_search=True))
        case exp.NullSafeNEQ():
            return call("not", compared(context, "same", *inner))
        case exp.Is() if isinstance(node.expression, exp.Boolean):
            test = call("same", as_kind("boolean", inner[0]), inner[1])
        case exp.Is():
            test = call("same", *inner) if inner[1].is_null else compared(context, "same", *inner)
        case exp.In() if node.expressions:
            test = _member(context, inner[0], inner[1:])
        case exp.Between():
            subject, low, high = inner
            ends = [(low, high), (high, low)] if node.args.get("symmetric") else [(low, high)]
            ranges = [
                (compared(context, ">=", subject, a), compared(context, "<=", subject, b)) for a, b in ends
            ]
            test = call("or", *(call("and", *tests) for tests in ranges))
        case _:
            return None
    return call("not", test) if node.args.get("negate") else test


def _comparison(context: Context, node: Sql, op: str, left: Expr, right: Expr) -> Expr:
    if left.op == "position":
        operands = collated(context, left.operands, is_search=True)
        found = call("starts_with" if right.value == 1 else "contains", *operands)
        return call("not", found) if (op, right.value) == ("==", 0.0) else found
    test = compared(context, op, left, right)
    if left.op == "/" and arithmetic.may_divide_by_zero(context, node.this.unnest()):
        # DuckDB gives an infinity, or for 0 / 0 a NaN, which it takes to be above every number.
        dividend, divisor = left.operands
        return case([(call("==", divisor, 0.0), call(">=" if op[0] == ">" else "<", dividend, 0.0))], test)
    return test


def compared(context: Context, op: str, left: Expr, right: Expr) -> Expr:
    """Compare two values, and note that for a later look at their types."""
    is_order = op in MIRRORED and op not in ("==", "!=")
    is_text = any(source.name for source in of_type(context.storages.of(left, right), *TEXTS))
    is_text |= any(isinstance(side.value, str) and len(side.readings) == 1 for side in (left, right))
    if is_order and is_text:
        raise UncomputableError(questions.ORDER.otherwise)
    if has(context.storages.of(left, right), "single"):
        raise UncomputableError(SINGLE)
    if op != "same" and (left.is_null or right.is_null):
        context.found.warnings.append(
            ("comparison with NULL", "it is never true, in the query or the rules; use IS NULL")
        )
    if not is_order:
        left, right = collated(context, [left, right])
    context.found.uses.append(Use(context.found.node, cast(Any, op if is_order else "=="), (left, right)))
    return call(op, left, right)


def _member(context: Context, subject: Expr, listed: Sequence[Expr]) -> Expr:
    if has(context.storages.of(subject), "single"):
        raise UncomputableError(SINGLE)
    check_listed(context, listed)
    tests = [compared(context, "==", subject, item) for item in listed if not item.readings]
    if constants := [item for item in listed if item.readings]:
        operands = collated(context, [subject, *constants])
        context.found.uses.append(Use(context.found.node, "==", operands))
        tests.insert(0, call("in", *operands))
    return call("or", *tests)


def check_listed(context: Context, listed: Sequence[Expr]) -> None:
    """Give up an IN or a simple CASE on ClickHouse if its list may hold NULL, which is a value there."""
    if context.meaning.parser == "clickhouse" and not all(item.readings for item in listed):
        raise UncomputableError("ClickHouse has its own rule for a NULL in a list")


def collated(context: Context, operands: Sequence[Expr], is_search: bool = False) -> list[Expr]:
    """Return the operands of a test in lower case, if they are text whose case the engine ignores.

    Such a collation ignores more than case, so the test is exact only on plain ASCII.
    """
    if not context.meaning.ignores_case or context.file.is_export:
        return list(operands)
    texts = [operand.value for operand in operands if isinstance(operand.value, str)]
    storage = context.storages.of(*operands)
    # Even a binary collation may pad with spaces.
    if has(storage, "binary") and not any(text.endswith(" ") for text in texts):
        return list(operands)
    if not texts and not is_search:
        return list(operands)  # `doubt_of` judges these, once it is known whether they are text.
    if not texts or has(storage, "text") or not all(map(is_plain_ascii, texts)):
        raise UncomputableError(questions.COLLATION.otherwise)
    if unknown := of_type(storage, None):
        context.doubt(context.found.node, questions.COLLATION, unknown)
    return list(map(_lowered, operands)) if re.search("[A-Za-z]", "".join(texts)) else list(operands)


def _like(context: Context, node: Sql, subject: Expr, patterns: Sequence[Expr], joiner: str) -> Expr:
    like, escape = node, context.meaning.like_escape
    if isinstance(node, exp.Escape):
        like, escape = node.this, node.expression.name or None
    texts = [text for text in map(literals.text_reading, patterns) if text is not None]
    if len(texts) < len(patterns) or (context.meaning.like_has_brackets and "[" in "".join(texts)):
        raise UncomputableError("the pattern is not a constant with no wildcards but % and _")
    if isinstance(like, exp.Like) and any(letter.lower() != letter.upper() for letter in "".join(texts)):
        context.need_dialect("some engines ignore case in LIKE")
    elif like is node and re.search(r"[\\[]", "".join(texts)):
        context.need_dialect("engines differ in what a backslash or a bracket means in a pattern")
    folded = collated(context, [subject, *map(constant, texts)])[0]
    if isinstance(like, exp.ILike) or context.meaning.like_ignores_case or folded is not subject:
        if not ("".join(texts).isascii() or context.meaning.like_ignores_case) or (escape or "").isalpha():
            raise UncomputableError("rules change the case of the letters A to Z only")
        subject, texts = _lowered(subject), list(map(_in_lower_case, texts))
    tests = [test for text in texts if (test := idioms.like(subject, text, escape)) is not None]
    if len(tests) < len(texts):
        raise UncomputableError("a pattern may have wildcards in one place, or a % at each end")
    return call(joiner, *(call("not", test) if like.args.get("negate") else test for test in tests))


def quantified_list(node: Sql) -> tuple[str, list[Sql]] | None:
    """Return "or" or "and" and the items, for a test against ANY or ALL of a list that is written out."""
    test = node.this if isinstance(node, exp.Escape) else node
    if not isinstance(test, exp.EQ | exp.NEQ | exp.Like | exp.ILike):
        return None
    word = test.expression
    if isinstance(word, exp.Anonymous) and word.name.upper() == "ALL" and len(word.expressions) == 1:
        listed = word.expressions[0]
    elif isinstance(word, exp.Any | exp.All):
        listed = word.this.unnest()
    else:
        return None
    items = listed.expressions if isinstance(listed, exp.Array | exp.Tuple) else []
    if listed.is_string and not listed.name.startswith("{"):
        items = [listed]
    if not items or any(isinstance(item, exp.Query) for item in items):
        return None
    return "or" if isinstance(word, exp.Any) else "and", items


def is_search(position: Sql) -> bool:
    """Whether a position is only tested for being found, or for being the start."""
    test = position.parent
    if test is None or position.arg_key != "this" or type(test) not in _COMPARISONS:
        return False
    return (_COMPARISONS[type(test)], test.expression.sql()) in (
        (">", "0"),
        ("!=", "0"),
        ("==", "0"),
        ("==", "1"),
    )


def _in_lower_case(text: str) -> str:
    return re.sub("[A-Z]+", lambda letters: letters[0].lower(), text)


def _lowered(expr: Expr) -> Expr:
    if (text := literals.text_reading(expr)) is not None:
        return constant(_in_lower_case(text), place=expr.place)
    return expr if expr.op in ("lower", "constant") else call("lower", expr)
