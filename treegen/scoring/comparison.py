"""`diff` with a table: its rows as each of the two models reads them, and how well each does on them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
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
    from treegen.scoring.summary import Summary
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

    Both are scored too if the table has the `target` column, by default named like the output or its outcome.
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
    # These load the readers of tables, which a diff without one does not need.
    from treegen.scoring.action_moves import ActionChange, PolicyDifference
    from treegen.scoring.counting import CountedTable
    from treegen.tables.input_reader import typed_inputs

    groups, is_single = None, len(old.outputs) == len(new.outputs) == 1
    # Each reading notices the same things about the table.
    with warning_once():
        summaries = _summaries(old, new, frame, target) if is_single else []
        if is_single:
            figures = tuple(_figures(summaries, is_asked=target is not None))
        else:
            figures = tuple(_figures_by_output(old, new, frame, target))
        has_actions = any(summary.is_policy for summary in summaries)
        has_actions = has_actions and not (old.output.is_regression or new.output.is_regression)
        labels, reader = target if with_truth else None, new
        if has_actions:
            labels = summaries[1].target if summaries[1].is_labelled().any() else None
            reader = summaries[1].program
        if isinstance(frame, CountedTable):
            groups = frame.flip_groups(old, reader, labels)
            if groups is None:
                frame = frame.whole()
        if groups is None:
            tables = typed_inputs(frame, old), typed_inputs(frame, new)
            truth = None if labels is None else frame.true_values(labels, reader).to_values()
        else:
            tables, truth = (groups.inputs, groups.inputs), groups.truth
    difference = diff(old, new, tables, work_limit=work_limit, sizes=None if groups is None else groups.sizes)
    flips = difference.flips
    if groups is not None and flips is not None:
        flips = flips._replace(total=groups.total)
    difference = replace(difference, figures=figures, flips=flips)
    if has_actions and flips is not None:
        actions = ActionChange.of(summaries[0], summaries[1], flips, truth)
        difference = PolicyDifference(**vars(difference), actions=actions)
    return difference, truth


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


def _summaries(old: Program, new: Program, frame: Frame, target: str | None) -> list[Summary]:
    """Summarise the table under two programs of one output. It is empty if there is nothing to measure."""
    from treegen.scoring.counting import summarise
    from treegen.tables.outcomes import ForeignClassesError

    programs = old, new
    if target is not None:
        return [summarise(program, [frame], target) for program in programs]
    outcomes = [program.output.outcome for program in (new, old) if program.output.outcome]
    plain = [program.output for program in programs if not program.output.outcome]
    column = next((output.name for output in (*outcomes, *plain) if frame.has(output.name)), None)
    if len({queries.target(program).kind for program in programs}) > 1:
        column = None
    if column is not None:
        with suppress(ForeignClassesError):
            return [summarise(program, [frame], column) for program in programs]
    # Actions have volumes even with no outcomes.
    return [summarise(program, [frame], needs_target=False) for program in programs] if outcomes else []


def _figures(summaries: Sequence[Summary], is_asked: bool) -> Iterator[Figure]:
    """Yield the figures that both summaries have."""
    from treegen.scoring.evaluation import evaluation_of

    # New applications often come with the column, still empty.
    can_score = all((summary.is_labelled() & summary.is_answered()).any() for summary in summaries)
    if not summaries or not (is_asked or can_score):
        return
    has_policy = any(summary.is_policy for summary in summaries)
    if has_policy:
        # Rows with no outcome count in the volumes, so none is to be reported as skipped.
        summaries = [replace(each, groups=each.groups.take(each.is_labelled())) for each in summaries]
    before, after = [evaluation_of(summary).figures() for summary in summaries]
    old, new = (summary.program.output for summary in summaries)
    is_shown = {
        "expected_cost": bool(old.costs) and old.costs == new.costs,
        # Figures from different rows would not compare.
        "auc": has_policy and len(set(map(_scored_rows, summaries))) == 1,
    }
    for name in FIGURES:
        was, now = before.get(name), after.get(name)
        if was is not None and now is not None and is_shown.get(name, True):
            yield Figure(name, was, now)


def _scored_rows(summary: Summary) -> int:
    """Count the rows that have an answer with probabilities."""
    from treegen.scoring.summary import ClassGroups

    groups = summary.groups.take(summary.is_answered())
    if not isinstance(groups, ClassGroups):
        return 0
    return int(groups.rows[summary.probabilities(groups).any(axis=1)].sum())


def _figures_by_output(old: Program, new: Program, frame: Frame, target: str | None) -> Iterator[Figure]:
    """Yield the figures of two programs for each of the several outputs that they share."""
    if target is not None:
        raise TreegenError(
            f"{option('target')} suits one output; choose it with {option('output', placeholder='NAME')}"
        )
    new_names = {output.name for output in new.outputs}
    for name in (output.name for output in old.outputs if output.name in new_names):
        summaries = _summaries(queries.for_output(old, name), queries.for_output(new, name), frame, None)
        for figure in _figures(summaries, is_asked=False):
            yield figure._replace(name=f"{name}.{figure.name}")
