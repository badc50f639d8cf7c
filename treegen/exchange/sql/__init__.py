"""Reading a SQL `CASE` as rules. SQL is written by `treegen.emit.sql`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from treegen.errors import plural, require
from treegen.exchange.draft import check_against, open_table, with_hints
from treegen.exchange.lowering import lower
from treegen.exchange.readers import ReadRules, target_names
from treegen.files import StrPath
from treegen.rules.ast import queries
from treegen.rules.loader import read_text
from treegen.rules.syntax.literals import format_name, printable


def read_sql(
    path: StrPath,
    dialect: str | None = None,
    target: str | Sequence[str] | None = None,
    data: Any = None,
    types: Mapping[str, str] | None = None,
    vars: Mapping[str, Any] | str | None = None,
) -> ReadRules:
    """Import the columns that `target` names, or else the outermost query's CASE columns."""
    require("sqlglot", "importing SQL")
    from treegen.exchange.sql.own_arithmetic import with_short_thresholds
    from treegen.exchange.sql.query import read_query
    from treegen.exchange.sql.source import SqlFile

    frame = open_table(data)
    draft = read_query(SqlFile(os.fspath(path), read_text(path), dialect), target_names(target), frame)
    program = with_short_thresholds(lower(with_hints(draft, frame)))
    check_against(program, frame)
    rules, inputs = plural(len(queries.rules(program)), "rule"), plural(len(program.inputs), "input")
    names = ", ".join(format_name(output.name) for output in program.outputs)
    return ReadRules(program, printable(f"Imported {names} from the SQL: {rules}, {inputs}."))
