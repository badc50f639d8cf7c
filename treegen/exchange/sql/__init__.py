"""Reading a SQL `CASE` as rules. SQL is written by `treegen.emit.sql`."""

from collections.abc import Mapping, Sequence
from typing import Any

from treegen.errors import require
from treegen.exchange.readers import ReadRules, target_names
from treegen.files import StrPath


def read_sql(
    path: StrPath,
    dialect: str | None = None,
    target: str | Sequence[str] | None = None,
    data: Any = None,
    types: Mapping[str, str] | None = None,
    vars: Mapping[str, Any] | str | None = None,
) -> ReadRules:
    """Import the columns that `target` names, or else those of the final SELECT that come from a CASE."""
    require("sqlglot", "importing SQL")
    from treegen.exchange.sql.reader import read

    return read(path, dialect, target_names(target), data, types or {}, vars)
