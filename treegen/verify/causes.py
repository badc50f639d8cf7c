"""Finding the columns whose types make a target differ from the rules on a table, and saying what to do."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from treegen.database.relation import Relation
from treegen.database.retyping import conversion, inputs_with_texts
from treegen.emit.sql.names import HELPER_PREFIX
from treegen.errors import plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Kind, Program
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Column, Table
from treegen.rules.syntax.literals import format_name, format_value
from treegen.tables.column_types import ColumnType, Family

MAX_TRIED = 25
"""Columns that are tried one by one. Each takes a query."""
_PLAIN_FAMILIES: dict[Kind, tuple[Family, ...]] = {
    "number": ("integer", "float32", "float64"),
    "text": ("text",),
    "boolean": ("boolean",),
    "date": ("date",),
}
"""The types that any engine reads as the rules do."""
_PLAIN_CELLS: dict[Kind, set[str]] = {"number": {"INTEGER", "REAL"}, "text": {"TEXT"}}
_READ_AS: dict[Kind, str] = {
    "number": "a number",
    "text": "text",
    "boolean": "true or false",
    "date": "a date",
}
_REMEDIES: dict[Kind, str] = {
    "number": "Store it as doubles",
    "text": "Store it as text, spelled as in the rules",
    "boolean": "Store it as booleans, or as 0 and 1",
    "date": "Store it as dates, or as text like 2024-01-31",
}


def type_causes(
    rows: Relation,
    program: Program,
    columns: Mapping[str, str],
    agrees_on: Callable[[Relation], bool],
    fresh_agrees_on: Callable[[Relation], bool],
) -> tuple[str, ...]:
    """Name each column whose type alone makes the SQL fail or differ.

    The SQL is run again with one doubtful column as it is, and the others converted. `columns` has the
    table's name for each input. `fresh_agrees_on` tells whether exporting again would help.
    """
    types, quote = rows.describe(), rows.dialect.quote
    doubtful: dict[str, str] = {}
    converted: dict[str, str] = {}
    for declared in inputs_with_texts(program):
        column = columns[declared.name]
        type_name = _doubtful_type(rows, column, types[column], declared.kind)
        if type_name is not None:
            doubtful[column] = f"is {type_name}, and the rules read it as {_READ_AS[declared.kind]}"
            converted[column] = _converted(rows, replace(declared, name=column), types[column])

    def with_only(kept: str | None) -> Relation:
        changed = {column: sql for column, sql in converted.items() if column != kept}
        return rows.select({quote(column): changed.get(column, quote(column)) for column in types})

    if not doubtful or not agrees_on(with_only(None)):
        return ()
    guilty = list(doubtful)
    if len(doubtful) > 1:
        guilty = [column for column in guilty[:MAX_TRIED] if not agrees_on(with_only(column))]
    kinds = {columns[declared.name]: declared.kind for declared in queries.used_inputs(program)}
    causes = []
    for column in guilty:
        remedy = f"{_REMEDIES[kinds[column]]}, or convert it in a view."
        if fresh_agrees_on(with_only(column)):
            remedy = "A new export reads it correctly, so export the SQL again."
        causes.append(f"Column {format_name(column)} {doubtful[column]}. {remedy}")
    # A fault may need two columns together, or a row that another sample lacks.
    unsure = list(doubtful)[MAX_TRIED:] if guilty else list(doubtful)
    return (
        *causes,
        *(f"Column {format_name(column)} may be a cause: it {doubtful[column]}." for column in unsure),
    )


def _doubtful_type(rows: Relation, column: str, column_type: ColumnType, kind: Kind) -> str | None:
    """Return the name of a column's type, unless that is plainly its input's."""
    if column_type.family != "any":
        return None if column_type.family in _PLAIN_FAMILIES[kind] else column_type.name
    cell_type = f"{HELPER_PREFIX}type"
    found = rows.grouped({cell_type: f"upper(typeof({rows.dialect.quote(column)}))"}, {}).table(
        {cell_type: "text"}
    )
    held = set(found.columns[cell_type].levels) - {"NULL"}
    return None if held <= _PLAIN_CELLS.get(kind, set()) else " and ".join(sorted(held))


def _converted(rows: Relation, declared: Input, column_type: ColumnType) -> str:
    """Return SQL for a column in its input's type. A cell that cannot be converted is missing."""
    found, null = conversion(rows, declared, column_type), rows.dialect.null(declared.kind)
    if found is None or column_type.family in ("time", "other"):
        return null
    sql = rows.dialect.as_double.format(found.sql) if declared.kind == "number" else found.sql
    return sql if found.fails is None else f"CASE WHEN {found.fails} THEN {null} ELSE {sql} END"


class DriverRows:
    """The rows as a program would get them from the database's driver, and where that changes a result.

    A float32 may arrive as the short decimal that the engine prints, and a CHAR(n) has its padding.
    """

    def __init__(
        self, rows: Relation, program: Program, columns: Mapping[str, str], types: Mapping[str, ColumnType]
    ) -> None:
        self._evaluator, self._columns, self._shortens = (
            Evaluator(program),
            columns,
            rows.database.shortens_float32,
        )
        self._types = {name: types[column] for name, column in columns.items()}
        families = {
            (declared.name, declared.kind, self._types[declared.name].family)
            for declared in queries.used_inputs(program)
        }
        self._floats = [name for name in columns if (name, "number", "float32") in families]
        self._padded = [name for name in columns if (name, "text", "padded") in families]
        self.printed = {
            f"{HELPER_PREFIX}printed_{place}": rows.dialect.as_text.format(rows.dialect.quote(columns[name]))
            for place, name in enumerate(self._floats)
        }
        """Further columns to select: each float32 as the engine prints it."""
        self._changed_rows: Counter[str] = Counter()
        self._examples: dict[str, tuple[str, str]] = {}

    def rows(self, table: Table, printed: list[list[Any]]) -> Table:
        """Count the results that each column changes. Return the rows to give to `predict.py`.

        They keep the rules' padding, since a caller is sure to notice that, unlike a float's last digits.
        """
        floats = {
            name: Column("number", np.array([np.nan if text is None else float(text) for text in texts]))
            for name, texts in zip(self._floats, printed, strict=False)
        }
        padded = {name: self._with_padding(name, table.columns[name]) for name in self._padded}
        results = self._results(table) if floats or padded else []
        for name, column in (floats | padded).items():
            others = self._results(Table({**table.columns, name: column}, table.size))
            changed = [row for row, result in enumerate(results) if result != others[row]]
            if changed:
                self._changed_rows[name] += len(changed)
                stored, given = (version.to_values()[changed[0]] for version in (table.columns[name], column))
                assert stored is not None and given is not None
                self._examples.setdefault(name, (format_value(stored), format_value(given)))
        return Table({**table.columns, **floats}, table.size) if self._shortens else table

    def causes(self) -> tuple[str, ...]:
        return tuple(map(self._cause, self._changed_rows))

    def _cause(self, name: str) -> str:
        stored, given = self._examples[name]
        start = f"Column {format_name(self._columns[name])} is {self._types[name].name}."
        rows = plural(self._changed_rows[name], "row")
        if name in self._padded:
            return (
                f"{start} The SQL reads {stored} where a driver gives {given}, which changes the result of "
                f"{rows}. Trim the text before predict.py gets it."
            )
        source = "the driver gives" if self._shortens else "a CSV file of it has"
        return (
            f"{start} The SQL reads {stored} where {source} {given}, which changes the result of {rows}. "
            "Store it as doubles or decimals, or cast it to a double wherever it is read."
        )

    def _with_padding(self, name: str, column: Column) -> Column:
        width = re.search(r"\d+", self._types[name].name)
        levels = (level.rstrip(" ").ljust(int(width[0]) if width else 0) for level in column.levels)
        return replace(column, levels=tuple(levels))

    def _results(self, table: Table) -> list[tuple[Any, ...]]:
        outcome = self._evaluator.run(table)
        predictions = [single.values() for single in outcome.by_output().values()]
        return list(zip(outcome.rule.tolist(), *predictions, strict=True))
