"""From a file of SQL to a program and the summary of its import."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from treegen.errors import plural
from treegen.exchange.draft import open_table, refusal
from treegen.exchange.lowering import lower
from treegen.exchange.readers import ReadRules
from treegen.exchange.remainder import Clause, Remainder
from treegen.exchange.sql.column_types import ColumnTypes
from treegen.exchange.sql.context import NO_MEANING
from treegen.exchange.sql.own_arithmetic import with_short_thresholds
from treegen.exchange.sql.query import NothingToComputeError, Query, read_query
from treegen.exchange.sql.source import SqlFile, semantics
from treegen.exchange.sql.template_values import Values
from treegen.exchange.sql.templates import renderings
from treegen.exchange.sql.variants import Variants
from treegen.files import StrPath
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.rules.loader import read_text
from treegen.rules.syntax.literals import format_name, printable

_ADAPTERS = {"postgresql": "postgres", "mssql": "sqlserver", "tsql": "sqlserver"}
"""dbt's name for an engine, where `dialect` has another."""


def read(
    path: StrPath,
    dialect: str | None,
    targets: Sequence[str],
    data: Any,
    stated: Mapping[str, str],
    variables: Mapping[str, Any] | str | None,
) -> ReadRules:
    name, text = os.fspath(path), read_text(path).removeprefix("\ufeff")
    meaning = semantics(name, dialect)
    types = ColumnTypes(name, stated, open_table(data))
    values = Values(name, variables, dialect and _ADAPTERS.get(dialect.lower(), dialect.lower()))
    files = (SqlFile(name, each, meaning, dialect) for each in renderings(name, text, values))
    try:
        variants = Variants(files, targets, types)
        query, left_out = _first_readable(variants, types)
    except RecursionError:
        raise refusal(name, "too many of its subqueries or templates build on each other") from None
    program = with_short_thresholds(lower(query.draft))
    _check_columns(program, query, types)
    outputs = {declared.name: output for declared, output in zip(program.outputs, query.outputs, strict=True)}
    dbt = f"{meaning.title} with the variables {dict(values.given)}" if values.given else meaning.title
    parts = {part.name: dbt if "{{" in part.sql else meaning.title for part in query.parts}

    def remainder(compared: Sequence[str]) -> Remainder:
        is_whole = not targets and len(compared) == len(outputs)
        try:
            return Remainder(variants.clauses([outputs[each] for each in compared], is_whole), parts)
        except RecursionError:
            return Remainder([Clause(name, " ".join(text.split()))], parts)

    return ReadRules(program, _summary(program, query, left_out), remainder=remainder)


def _first_readable(variants: Variants, types: ColumnTypes) -> tuple[Query, list[tuple[str, str]]]:
    """Read the best choice of outputs that leaves rules something to compute, and list what it leaves out."""
    file, _, scopes, chooser, choices = variants.fullest
    errors = []
    for outputs in choices:
        conditional = variants.check(outputs)
        try:
            query = read_query(file, scopes, outputs, types)
        except NothingToComputeError as error:
            errors.append((all(output.is_derived for output in outputs), error))
        else:
            return query, [*chooser.left_out(query.cases), *conditional]
    raise min(errors, key=lambda entry: entry[0])[1]


def _check_columns(program: Program, query: Query, types: ColumnTypes) -> None:
    """Check the columns against the user's table. That need not have the parts, or names with aliases."""
    if types.frame is None:
        return
    from treegen.tables.input_reader import InputReader

    parts = {part.name for part in query.parts}
    columns = [each for each in queries.used_inputs(program) if each.name not in parts]
    InputReader(
        [each for each in columns if "." not in each.name or types.frame.has(each.name)],
        queries.known_texts(program),
    ).read(types.frame)


def _summary(program: Program, query: Query, left_out: Sequence[tuple[str, str]]) -> str:
    rules, inputs = plural(len(queries.rules(program)), "rule"), plural(len(program.inputs), "input")
    names = ", ".join(format_name(output.name) for output in program.outputs)
    lines = [f"Imported {names} from the SQL: {rules}, {inputs}."]
    for output in query.outputs:
        if output.inside:
            case, column = format_name(output.name), format_name(output.inside)
            lines.append(f"{case} is a CASE inside {column}, the rest of which rules cannot compute.")
    if query.parts:
        lines.append("Rules cannot compute these parts, so each is an input:")
    for part in query.parts:
        long = "" if part.name == part.sql else f" is {part.sql}"
        cause = re.sub(rf"^{re.escape(query.draft.file)}[:\d]* ", "", part.cause)
        remark = "" if cause == NO_MEANING else f"  -- {cause}"
        lines.append(f"  {_line(part.place)}{format_name(part.name)}{long}{remark}")
    if left_out:
        lines.append("These are left out:")
    lines += sorted((f"  {_line(place)}{what}" for place, what in left_out), key=_first_number)
    return "\n".join(map(printable, lines))


def _first_number(text: str) -> int:
    return int(found[0]) if (found := re.search(r"\d+", text)) else 0


def _line(place: str) -> str:
    found = re.search(r":(\d+):\d+$", place)
    return f"line {found[1]}: " if found else ""
