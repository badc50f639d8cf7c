"""`diff` with a table: its rows as each of the two models reads them, and how well each does on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from treegen.analysis.changes import FIGURES, Difference, Figure, Flips
from treegen.analysis.diff.compare import diff
from treegen.analysis.solver.budget import WORK_LIMIT
from treegen.errors import TreegenError, option, warning_once
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Prediction, Program, Value

if TYPE_CHECKING:
    from treegen.tables.frame import Frame


def compare(
    old: Program,
    new: Program,
    frame: Frame | None = None,
    *,
    target: str | None = None,
    output: str | None = None,
    work_limit: int = WORK_LIMIT,
) -> Difference:
    """Both models are scored if the table has the `target` column, by default named like the output."""
    if output is not None:
        old, new = queries.for_output(old, output), queries.for_output(new, output)
    if frame is None:
        return diff(old, new, work_limit=work_limit)
    return compare_on(old, new, frame, target, work_limit)[0]


def compare_on(
    old: Program,
    new: Program,
    frame: Frame,
    target: str | None,
    work_limit: int = WORK_LIMIT,
    with_truth: bool = False,
) -> tuple[Difference, list[Value | None] | None]:
    """`with_truth` also gives the `target` of each row that the flips point to."""
    from treegen.scoring.counted import CountedTable

    groups, truth, labels = None, None, target if with_truth else None
    # Each reading notices the same things about the table.
    with warning_once():
        if isinstance(frame, CountedTable) and (groups := frame.flip_groups(old, new, labels)) is None:
            frame = frame.whole()
        if groups is None:
            tables = frame.typed(old), frame.typed(new)
            truth = None if labels is None else frame.column(labels, new.output.kind).to_values()
        else:
            tables, truth = (groups.inputs, groups.inputs), groups.truth
        figures = tuple(_figures(old, new, frame, target))
    difference = diff(old, new, tables, work_limit=work_limit, sizes=None if groups is None else groups.sizes)
    flips = difference.flips
    if groups is not None and flips is not None:
        flips = flips._replace(total=groups.total)
    return replace(difference, figures=figures, flips=flips), truth


def flipped_columns(old: Program, new: Program, flips: Flips) -> dict[str, list[Prediction]]:
    """Both predictions of the rows that flip. Of several outputs, the two of each stand side by side."""
    if not old.outputs[1:] and not new.outputs[1:]:
        return {"old_prediction": flips.old, "new_prediction": flips.new}
    columns: dict[str, list[Prediction]] = {}
    for name in dict.fromkeys(each.name for each in (*old.outputs, *new.outputs)):
        for side, program, predictions in (("old", old, flips.old), ("new", new, flips.new)):
            if any(each.name == name for each in program.outputs):
                columns[f"{side}_{name}"] = [
                    row[name] if isinstance(row, dict) else row for row in predictions
                ]
    return columns


def _figures(old: Program, new: Program, frame: Frame, target: str | None) -> Iterator[Figure]:
    if not old.outputs[1:] and not new.outputs[1:]:
        yield from _output_figures(old, new, frame, target)
    elif target is not None:
        raise TreegenError(
            f"{option('target')} suits one output; choose it with {option('output', placeholder='NAME')}"
        )
    else:
        for name in (each.name for each in old.outputs if each.name in {o.name for o in new.outputs}):
            pair = queries.for_output(old, name), queries.for_output(new, name)
            for figure in _output_figures(*pair, frame, None):
                yield figure._replace(name=f"{name}.{figure.name}")


def _output_figures(old: Program, new: Program, frame: Frame, target: str | None) -> Iterator[Figure]:
    # This loads the readers of tables, which a diff without one does not need.
    from treegen.scoring.counting import summarise
    from treegen.scoring.evaluation import evaluation_of

    is_asked = target is not None
    if target is None:
        target = next((each.output.name for each in (old, new) if frame.has(each.output.name)), None)
        if target is None or old.output.kind != new.output.kind:
            return
    summaries = [summarise(program, [frame], target) for program in (old, new)]
    # New applications often come with the column, still empty.
    if not is_asked and not all((each.is_labelled() & each.is_answered()).any() for each in summaries):
        return
    before, after = (evaluation_of(each).figures() for each in summaries)
    has_costs = bool(old.output.costs) and old.output.costs == new.output.costs
    for name in FIGURES:
        was, now = before.get(name), after.get(name)
        if was is not None and now is not None and (name != "expected_cost" or has_costs):
            yield Figure(name, was, now)
