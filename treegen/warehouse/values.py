"""Counting the values of several columns in one scan."""

from collections import Counter
from collections.abc import Mapping

from treegen.emit.sql.names import SOURCE
from treegen.rules.ast.nodes import Kind, Value
from treegen.warehouse.relation import Relation


def value_counts(rows: Relation, kinds: Mapping[str, Kind], most: int) -> dict[str, Counter[Value]]:
    """Count the rows of each column's `most` commonest values, in one scan. Missing is not counted."""
    counts = {name: Counter[Value]() for name in kinds}
    if not kinds:
        return counts
    # Each row is repeated for each column, whose value goes into the slot for its type.
    cases: dict[Kind, str] = {}
    for position, (name, kind) in enumerate(kinds.items()):
        cases[kind] = cases.get(kind, "") + f" WHEN _tg_column = {position} THEN {rows.read(name, kind)}"
    slots: dict[str, Kind] = {f"_tg_{kind}": kind for kind in cases}
    positions = " UNION ALL ".join(f"SELECT {position} AS _tg_column" for position in range(len(kinds)))
    stacked = rows.select(
        {slot: f"CASE{cases[kind]} END" for slot, kind in slots.items()},
        f"CROSS JOIN ({positions}) AS _tg_columns",
        ["_tg_column"],
    ).where(" OR ".join(f"{slot} IS NOT NULL" for slot in slots))
    order = ", ".join(["_tg_count DESC", *slots])
    grouped = stacked.grouped(["_tg_column", *slots], {"_tg_count": "COUNT(*)"})
    if len(kinds) == 1:
        commonest = grouped.select({}, f"ORDER BY {order} LIMIT {most}", ["*"])
    else:
        rank = {"_tg_rank": f"ROW_NUMBER() OVER (PARTITION BY _tg_column ORDER BY {order})"}
        commonest = grouped.select(rank, kept=[f"{SOURCE}.*"]).where(f"_tg_rank <= {most}")
    found = commonest.table({"_tg_column": "number", "_tg_count": "number", **slots})
    names, cells = list(kinds), {name: column.to_values() for name, column in found.columns.items()}
    for row in range(found.size):
        name, count = names[int(found.columns["_tg_column"].data[row])], found.columns["_tg_count"].data[row]
        if (value := cells[f"_tg_{kinds[name]}"][row]) is not None:
            counts[name][value] += int(count)
    return {name: Counter(dict(sorted(counter.items()))) for name, counter in counts.items()}
