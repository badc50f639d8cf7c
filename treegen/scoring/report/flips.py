"""How the rows whose answer changes between two models turned out."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from treegen.analysis.changes import Change, Flips
from treegen.display import Block, Grid, figure, percentage
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Prediction, Program, Value
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.comparison import compare_on
from treegen.scoring.summary import Summary
from treegen.tables.frame import Frame

_MOST_SHOWN = 20
_MOST_OUTCOMES = 4
_MOST_ROW_NUMBERS = 5


class Swap(NamedTuple):
    """The rows that go one way: from one class to another or, for a number, up or down."""

    direction: str
    row_numbers: list[int]
    outcomes: Counter[Value | None]


def flip_blocks(old: Program, frame: Frame, summary: Summary) -> list[Block]:
    """Compare an earlier program with the summary's, on the table that was summarised."""
    new = summary.program
    if len(old.outputs) > 1:
        old = queries.for_output(old, new.output.name)
    target = summary.target if summary.is_labelled().any() else None
    difference, truth = compare_on(old, new, frame, target, with_truth=True)
    assert difference.flips is not None
    is_regression = new.output.is_regression
    ways = [_swap_cells(swap, is_regression) for swap in _swaps(difference.flips, truth, is_regression)]
    regions = [
        [_where(change), f"{change.rows:,}", *_sides(change, is_regression)]
        for change in difference.changes[:_MOST_SHOWN]
        if change.rows
    ]
    tables = [
        Grid(["answer", "rows", "true values", "which rows"], ways, {0, 2, 3}, "How they turned out"),
        Grid(["where", "rows", "old", "new"], regions, {0, 2, 3}, "Where most rows flip"),
    ]
    return ["\n".join(difference.summary()), *(table for table in tables if table.rows)]


def _swaps(flips: Flips, truth: list[Value | None] | None, is_regression: bool) -> list[Swap]:
    """Group the flips by direction, and return the largest groups. `truth` has each row's true value."""
    swaps: dict[str, Swap] = {}
    sizes = [1] * len(flips.rows) if flips.sizes is None else flips.sizes.tolist()
    for row, size, old, new in zip(flips.rows.tolist(), sizes, flips.old, flips.new, strict=True):
        direction = _direction(old, new, is_regression)
        swap = swaps.setdefault(direction, Swap(direction, [], Counter()))
        if flips.sizes is None:  # Rows in a database have no numbers.
            swap.row_numbers.append(row + 1)
        swap.outcomes[None if truth is None else truth[row]] += size
    ranked = sorted(swaps.values(), key=lambda swap: (-swap.outcomes.total(), swap.direction))
    return ranked[:_MOST_SHOWN]


def _swap_cells(swap: Swap, is_regression: bool) -> list[str]:
    row_numbers = ", ".join(map(str, swap.row_numbers[:_MOST_ROW_NUMBERS]))
    if len(swap.row_numbers) > _MOST_ROW_NUMBERS:
        row_numbers += ", …"
    return [
        swap.direction,
        f"{swap.outcomes.total():,}",
        _outcomes(swap.outcomes, is_regression),
        row_numbers,
    ]


def _where(change: Change) -> str:
    also = f"; also with a missing {' or '.join(change.also_missing)}" if change.also_missing else ""
    return (change.when_known or change.when) + also


def _direction(old: Prediction, new: Prediction, is_regression: bool) -> str:
    if not is_regression:
        return f"{_shown(old)} → {_shown(new)}"
    if isinstance(old, float) and isinstance(new, float):
        return "rises" if new > old else "falls"
    return "is withdrawn" if new is None else "is new"


def _sides(change: Change, is_regression: bool) -> list[str]:
    """Word the old and the new answer. A number that varies in the region is not given."""
    varies = is_regression and not change.exact and not any(change.formulas)
    values = change.old, change.new
    return [
        formula or ("differs from row to row" if varies else _shown(value))
        for formula, value in zip(change.formulas, values, strict=True)
    ]


def _shown(prediction: Prediction) -> str:
    assert not isinstance(prediction, dict)
    return "no answer" if prediction is None else plain_value(prediction)


def _outcomes(counts: Counter[Value | None], is_regression: bool) -> str:
    """Word the true values of some rows: their mean, or the commonest classes."""
    outcomes = Counter({value: rows for value, rows in counts.items() if value is not None})
    if not outcomes:
        return "-"
    if is_regression:
        mean = np.average(np.array(list(outcomes)), weights=list(outcomes.values()))
        return f"mean {figure(float(mean))}"
    ranked = sorted(outcomes, key=lambda label: (-outcomes[label], str(label)))
    return ", ".join(
        f"{plain_value(label)} {outcomes[label]:,} ({percentage(outcomes[label] / outcomes.total())})"
        for label in ranked[:_MOST_OUTCOMES]
    )
