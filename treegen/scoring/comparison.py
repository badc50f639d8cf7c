"""`diff` with a table: its rows as each of the two models reads them, and how well each does on them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from treegen.analysis.changes import FIGURES, Difference, Figure, Flips
from treegen.analysis.diff import diff
from treegen.analysis.edits import find_edits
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
    work_limit: int = WORK_LIMIT,
) -> Difference:
    """Find what was edited, where two programs differ, and which rows of the table flip.

    Both are scored too if the table has the `target` column, by default named like the output.
    """
    if frame is None:
        difference = diff(old, new, work_limit=work_limit)
    else:
        difference, _ = compare_on(old, new, frame, target, work_limit)
    return replace(difference, edits=tuple(find_edits(old, new)))


def compare_on(
    old: Program,
    new: Program,
    frame: Frame,
    target: str | None,
    work_limit: int = WORK_LIMIT,
    with_truth: bool = False,
) -> tuple[Difference, list[Value | None] | None]:
    """Compare two programs on a table.

    With `with_truth`, also return the `target` of each row that the flips point to.
    """
    from treegen.scoring.counting import CountedTable

    groups = None
    labels = target if with_truth else None
    # Each reading notices the same things about the table.
    with warning_once():
        if isinstance(frame, CountedTable):
            groups = frame.flip_groups(old, new, labels)
            if groups is None:
                frame = frame.whole()
        if groups is None:
            tables = frame.typed(old), frame.typed(new)
            truth = None if labels is None else frame.true_values(labels, new).to_values()
        else:
            tables, truth = (groups.inputs, groups.inputs), groups.truth
        figures = tuple(_figures(old, new, frame, target))
    difference = diff(old, new, tables, work_limit=work_limit, sizes=None if groups is None else groups.sizes)
    flips = difference.flips
    if groups is not None and flips is not None:
        flips = flips._replace(total=groups.total)
    return replace(difference, figures=figures, flips=flips), truth


def flipped_columns(
    old_outputs: Sequence[str], new_outputs: Sequence[str], flips: Flips
) -> dict[str, list[Prediction]]:
    """Return both predictions of the rows that flip. Of several outputs, each has its two side by side."""
    if len(old_outputs) == len(new_outputs) == 1:
        return {"old_prediction": flips.old, "new_prediction": flips.new}
    columns: dict[str, list[Prediction]] = {}
    for name in dict.fromkeys([*old_outputs, *new_outputs]):
        for side, outputs, predictions in (("old", old_outputs, flips.old), ("new", new_outputs, flips.new)):
            if name in outputs:
                columns[f"{side}_{name}"] = [
                    row[name] if isinstance(row, dict) else row for row in predictions
                ]
    return columns


def _figures(old: Program, new: Program, frame: Frame, target: str | None) -> Iterator[Figure]:
    """Yield the figures of both programs, for each output that they share."""
    if len(old.outputs) == len(new.outputs) == 1:
        yield from _output_figures(old, new, frame, target)
    elif target is not None:
        raise TreegenError(
            f"{option('target')} suits one output; choose it with {option('output', placeholder='NAME')}"
        )
    else:
        new_names = {output.name for output in new.outputs}
        shared_names = [output.name for output in old.outputs if output.name in new_names]
        for name in shared_names:
            pair = queries.for_output(old, name), queries.for_output(new, name)
            for figure in _output_figures(*pair, frame, None):
                yield figure._replace(name=f"{name}.{figure.name}")


def _output_figures(old: Program, new: Program, frame: Frame, target: str | None) -> Iterator[Figure]:
    # This loads the readers of tables, which a diff without one does not need.
    from treegen.scoring.counting import summarise
    from treegen.scoring.evaluation import evaluation_of

    is_asked = target is not None
    if target is None:
        target = next(filter(frame.has, (old.output.name, new.output.name)), None)
        if target is None or old.output.kind != new.output.kind:
            return
    summaries = [summarise(program, [frame], target) for program in (old, new)]
    # New applications often come with the column, still empty.
    can_score = all((summary.is_labelled() & summary.is_answered()).any() for summary in summaries)
    if not is_asked and not can_score:
        return
    before, after = [evaluation_of(summary).figures() for summary in summaries]
    has_costs = bool(old.output.costs) and old.output.costs == new.output.costs
    for name in FIGURES:
        was, now = before.get(name), after.get(name)
        if was is not None and now is not None and (name != "expected_cost" or has_costs):
            yield Figure(name, was, now)
