"""Translating the casts that keep a value, or that round it as rules do."""

import datetime

from sqlglot import exp

from treegen.exchange.draft import Expr, as_kind, call, constant
from treegen.exchange.sql import arithmetic, questions, surroundings
from treegen.exchange.sql.column_types import TEXTS
from treegen.exchange.sql.context import (
    MACRO,
    SPARKS,
    Context,
    UncomputableError,
)
from treegen.exchange.sql.source import Sql
from treegen.exchange.sql.storage import (
    TESTS,
    has,
    is_only,
    stored_as,
)
from treegen.rules.ast.nodes import Kind


def translate_cast(context: Context, node: Sql, to: exp.DataType, value: Expr) -> Expr:
    """Translate a cast that keeps the value, whatever types the query leaves open."""
    name, storage = to.this.name, context.storages.of(value)
    if value.is_null:
        return context.storages.set(
            constant(), stored_as("varying") if to.this in exp.DataType.REAL_TYPES else storage
        )
    if any(context.file.has_hole(parameter.name) for parameter in to.expressions):
        raise UncomputableError(MACRO)
    is_sure = not isinstance(node, exp.TryCast) or not has(storage, None, *TEXTS)
    is_day = isinstance(value.value, datetime.date)
    kind: Kind
    if to.this in exp.DataType.NUMERIC_TYPES and name != "BIT" and is_sure:
        return _cast_to_number(context, to, value)
    if name in ("BOOLEAN", "BIT") and is_sure:
        kind, storage = "boolean", stored_as("boolean")
    elif (
        (name == "DATE" or (is_day and name.startswith(("TIMESTAMP", "DATETIME"))))
        and is_sure
        and context.meaning.parser != "sqlite"
    ):
        if name != "DATE" and isinstance(surroundings.outside(node), exp.Sub):
            raise UncomputableError(questions.DAYS.otherwise, spreads=True)
        kind, storage = "date", stored_as("date")
    elif to.this in exp.DataType.TEXT_TYPES or name in ("BINARY", "CHARACTER_SET"):
        if [parameter.name for parameter in to.expressions] not in ([], ["MAX"]):
            raise UncomputableError("it may cut the text short")
        is_text = context.file.is_export or name in ("BINARY", "CHARACTER_SET") or is_only(storage, *TEXTS)
        if not is_text or (name in ("CHAR", "NCHAR") and context.meaning.parser == "postgres"):
            raise UncomputableError("rules cannot write a value of another type as text")
        kind = "text"
        if name == "BINARY":
            storage = stored_as("binary")
        elif not is_only(storage, "ascii"):
            storage = stored_as("text")
    else:
        raise UncomputableError("rules have no such conversion")
    return context.storages.set(as_kind(kind, value), storage)


def _cast_to_number(context: Context, to: exp.DataType, value: Expr) -> Expr:
    meaning, name, storage = context.meaning, to.this.name, context.storages.of(value)
    digits = [parameter.name for parameter in to.expressions]
    is_whole = is_only(storage, "integer") or value.op in TESTS or str(value.value).isdigit()
    # SQLite reads no digits from a type, and keeps a whole NUMERIC as an integer.
    is_affinity = name == "DECIMAL" and meaning.parser == "sqlite"
    is_single = name == "FLOAT" and not meaning.float_is_double
    is_float = name in ("DOUBLE", "FLOAT") and (not is_single or (is_whole and bool(value.readings)))
    keeps_digits = name == "DECIMAL" and meaning.numeric_keeps_digits and (is_affinity or not digits)
    rounds_alike = is_only(storage, "integer", "decimal") or meaning.parser in ("postgres", *SPARKS)
    number = arithmetic.as_number(value)
    if name == "DECIMAL" and not (keeps_digits or is_whole):
        if (
            not (rounds_alike and len(digits) == 2 and digits[1] in map(str, range(10)))
            or meaning.parser == "clickhouse"
        ):
            raise UncomputableError(questions.ROUNDING.otherwise)
        number = call("round", value, float(digits[1]))
    elif not (is_float or name == "DECIMAL" or (is_whole and to.this in exp.DataType.INTEGER_TYPES)):
        raise UncomputableError("rules have no such conversion, and engines differ in how it rounds")
    # A constant stays one, so that it can be listed after IN.
    spelled = [reading for reading in number.readings if isinstance(reading, float)]
    number = constant(spelled[0]) if spelled else as_kind("number", number)
    if name == "DECIMAL":
        return context.storages.set(number, stored_as("varying" if is_affinity else "decimal"))
    if is_single:
        return context.storages.set(number, stored_as("float") | stored_as("single"))
    return context.storages.set(number, stored_as("float" if is_float else "integer"))
