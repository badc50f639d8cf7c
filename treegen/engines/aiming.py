"""Pointing exported SQL at the probe rows, in place of the user's own table."""

import re

from treegen.emit.sql.dialects import Dialect
from treegen.emit.sql.names import SOURCE
from treegen.emit.sql.statements import without_jinja_escapes
from treegen.errors import TreegenError

_PREAMBLE = re.compile(r"(?:\s+|--[^\n]*|/\*.*?\*/|\{#.*?#\}|\{\{\s*config\(.*?\)\s*\}\})*", re.DOTALL)
"""Comments, and the settings that a dbt model often gets on top."""
_VIEW = re.compile(r"CREATE VIEW [^\n]* AS\r?\n")
_SELECT = re.compile(r"(SELECT|WITH)\b", re.IGNORECASE)
_TABLE = re.compile(rf"^( *FROM )(.*)( AS {SOURCE}\r?)$", re.MULTILINE)


def retarget(sql: str, table: str, row_number: str, dialect: Dialect) -> str:
    """Rewrite exported SQL of any form as a query of `table`, in place of the user's own table.

    The columns after `row_number` are those that the export adds.
    """
    sql = _PREAMBLE.sub("", sql, count=1).rstrip().removesuffix(";")
    if not sql:
        raise TreegenError("the SQL to check is empty")
    if view := _VIEW.match(sql):
        sql = sql[view.end() :]
    if not _SELECT.match(sql):
        return f"SELECT {row_number},\n{sql}\nAS _tg_answer FROM {table}"
    source = _TABLE.search(sql)
    if source is None:
        raise TreegenError(
            f"cannot tell which table the {dialect.title} SELECT reads: "
            f"it lacks the line `FROM TABLE AS {SOURCE}` that treegen exports"
        )
    retargeted = _TABLE.sub(rf"\g<1>{table}\g<3>", sql)
    return without_jinja_escapes(retargeted) if source[2].startswith("{{") else retargeted
