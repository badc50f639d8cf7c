"""Counting the rows on which two models differ, and bringing back one row of each kind."""

import numpy as np

from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Kind, Program
from treegen.rules.runtime.table import Table
from treegen.scoring.counted import FlipGroups
from treegen.warehouse.relation import Relation


def flip_groups(rows: Relation, old: Program, new: Program, target: str | None) -> FlipGroups:
    """Count the rows on which two models differ, and bring back one row of each kind.

    The models have the same outputs, and give the same type to an input that both have.
    """
    scored, before = rows.scored(old, "old")
    scored, after = scored.scored(new, "new")
    keys, tests = [before.rule, after.rule], []
    for output, other, *names in zip(
        old.outputs, new.outputs, before.predictions, after.predictions, strict=True
    ):
        was, now = (rows.read(name, output.kind) for name in names)
        # 0 is no change; then a value gained, a value lost, a rise and a fall.
        change = (
            f"CASE WHEN {was} IS NULL AND {now} IS NULL THEN 0 WHEN {was} IS NULL THEN 1 "
            f"WHEN {now} IS NULL THEN 2 WHEN {was} < {now} THEN 3 WHEN {was} > {now} THEN 4 ELSE 0 END"
        )
        tests.append(f"{change} > 0")
        keys += [change] if output.is_regression and other.is_regression else [was, now]
    truth, output = rows.dialect.null("number"), new.outputs[0]
    if target is not None:
        truth = rows.read(target, output.kind)
        keys.append(f"CASE WHEN {truth} IS NULL THEN 0 ELSE 1 END" if output.is_regression else truth)
    inputs = {
        declared.name: declared.kind for program in (old, new) for declared in queries.used_inputs(program)
    }
    columns = {
        f"_tg_input_{position}": rows.read(name, kind) for position, (name, kind) in enumerate(inputs.items())
    }
    group = f"PARTITION BY {', '.join(keys)}"
    # Ordering by the inputs makes the example the same on every run.
    order = f"ORDER BY {', '.join(columns.values()) or before.rule}"
    ranked = scored.where(" OR ".join(tests)).select(
        {
            **columns,
            "_tg_truth": f"AVG({truth}) OVER ({group})" if output.is_regression else truth,
            "_tg_count": f"COUNT(*) OVER ({group})",
            "_tg_rank": f"ROW_NUMBER() OVER ({group} {order})",
        }
    )
    kinds: dict[str, Kind] = dict(zip(columns, inputs.values(), strict=True))
    kinds |= {"_tg_truth": output.kind if target else "number", "_tg_count": "number"}
    found = ranked.where("_tg_rank = 1").table(kinds)
    by_size = np.lexsort([*(column.data for column in found.columns.values())])[::-1]
    *values, truths, sizes = found.take(by_size).columns.values()
    examples = Table(dict(zip(inputs, values, strict=True)), found.size)
    total = int(rows.numbers([], ["COUNT(*)"]).item())
    return FlipGroups(examples, sizes.data.astype(np.intp), truths.to_values(), total)
