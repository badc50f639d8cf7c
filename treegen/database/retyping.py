"""Giving a table's columns the types of a model's inputs, in SQL, so that its rows can be counted in place.

The result is what `tables/convert.py` would read. Where SQL cannot give that, the rows have to be read.
"""

import datetime
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from treegen.database.relation import Relation, count_if
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Kind, Program, Value
from treegen.rules.spellings import boolean_spellings, padded_width, takes_integers
from treegen.rules.syntax.literals import format_name
from treegen.tables.column_types import ColumnType

_EXAMPLES: dict[Kind, Value] = {
    "number": 0.5,
    "text": "a",
    "boolean": True,
    "date": datetime.date(2000, 1, 1),
}


class Conversion(NamedTuple):
    sql: str
    """The cell in its input's type."""
    fails: str | None = None
    """The condition that a cell is one that `sql` does not suit."""


class Mismatch(NamedTuple):
    """Why a column cannot be converted in SQL."""

    reason: str


def inputs_with_texts(program: Program) -> list[Input]:
    """Return the inputs in use. Each text input lists all the texts that the rules know."""
    known = queries.stored_texts(program)
    return [
        replace(declared, values=known.get(declared.name) or None)
        for declared in queries.used_inputs(program)
    ]


def retyped(rows: Relation, inputs: Iterable[Input]) -> Relation | Mismatch:
    """Return the table with each input's column in that input's type. It may take a scan to tell.

    An optional input that the table lacks gets a column of NULLs.
    """
    types = rows.describe()
    conversions: dict[str, Conversion] = {}
    added: dict[str, str] = {}
    folded = {name.casefold() for name in types}
    for declared in inputs:
        if declared.optional and declared.name.casefold() not in folded:
            # Engines name their types differently, and all of them infer this one.
            example = rows.literal(_EXAMPLES[declared.kind])
            added[rows.dialect.quote(declared.name)] = f"CASE WHEN 1 = 0 THEN {example} END"
        if declared.name not in types:
            continue
        name, column_type = format_name(declared.name), types[declared.name]
        found = conversion(rows, declared, column_type)
        if found is None:
            return Mismatch(f"column {name} is {column_type.name} there, and {declared.kind} in the model")
        if conversions.setdefault(declared.name, found) != found:
            return Mismatch(f"column {name} is read in two ways")
    doubted = {name: found.fails for name, found in conversions.items() if found.fails}
    if doubted:
        counts = rows.numbers([], list(map(count_if, doubted.values())))[:, 0]
        if counts.any():
            name = format_name(list(doubted)[(counts > 0).argmax()])
            return Mismatch(f"column {name} has cells that SQL cannot read as the model does")
    quoted = {name: rows.dialect.quote(name) for name in types}
    changed = {quoted[name]: found.sql for name, found in conversions.items() if found.sql != quoted[name]}
    if not changed and not added:
        return rows
    return rows.select({column: changed.get(column, column) for column in quoted.values()} | added)


def conversion(rows: Relation, declared: Input, column_type: ColumnType) -> Conversion | None:
    """Return how SQL converts a column to its input's type, if it can. A text input lists its known texts."""
    column, checks = rows.dialect.quote(declared.name), rows.dialect.checks
    if declared.kind == "text":
        return _to_text(rows, column, column_type, list(map(str, declared.values or ())))
    if column_type.family == "any":
        if declared.kind == "number" and checks.not_numbers is not None:
            return Conversion(column, checks.not_numbers([column]))
        return Conversion(column, checks.unreadable[declared.kind].format(column))
    if column_type.kind == declared.kind:
        return Conversion(column)
    if declared.kind == "boolean" and column_type.kind == "number":
        return Conversion(f"({column} = 1)", f"{column} NOT IN (0, 1)")
    return None


def _to_text(rows: Relation, column: str, column_type: ColumnType, known: list[str]) -> Conversion | None:
    family, text = column_type.family, rows.dialect.as_text.format(column)
    if family == "text":
        return Conversion(column)
    if family in ("time", "other"):
        return Conversion(text)
    if family == "padded":
        width, trimmed = padded_width(known), f"RTRIM({text})"
        if width is None:
            return None
        # RPAD would cut a longer text short.
        padded = (
            f"CASE WHEN LENGTH({trimmed}) < {width} THEN RPAD({trimmed}, {width}, ' ') ELSE {trimmed} END"
        )
        return Conversion(padded if width else trimmed)
    if words := boolean_spellings(known):
        false, true = map(rows.literal, words)
        if family == "boolean":
            return Conversion(f"CASE WHEN {column} THEN {true} WHEN NOT {column} THEN {false} END")
        if family == "any":
            # The plus sign keeps SQLite from comparing the numbers as text.
            spelt = f"CASE +{column} WHEN 0 THEN {false} WHEN 1 THEN {true} ELSE {text} END"
            return Conversion(spelt, f"typeof({column}) <> 'text' AND {column} NOT IN (0, 1)")
        if family == "integer" and column_type.has_boolean_numbers:
            spelt = f"CASE WHEN {column} = 0 THEN {false} WHEN {column} = 1 THEN {true} END"
            return Conversion(spelt, f"{column} NOT IN (0, 1)")
    if family == "any":
        allowed = "'null', 'text', 'integer'" if takes_integers(known) else "'null', 'text'"
        return Conversion(text, f"typeof({column}) NOT IN ({allowed})")
    return Conversion(text) if family == "integer" and takes_integers(known) else None
