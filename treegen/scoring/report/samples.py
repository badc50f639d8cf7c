"""What the report calls its tables: a holdout, the training rows or a baseline, as far as the counts tell."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from treegen.display import Block, Grid, amount
from treegen.errors import plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.rules.notes import noted_weighting
from treegen.rules.stamp import has_stale_counts
from treegen.scoring.bands import numbered_bands
from treegen.scoring.error_drift import with_true_values
from treegen.scoring.recorded import NoCountsError, counted_leaves, recorded_rows, require_counts
from treegen.scoring.summary import ClassGroups, Groups, Summary

HOLDOUT, TRAINING, BASELINE, UNKNOWN = "holdout", "training", "baseline", "this table"
_TOLERANCE = 1e-3
"""Sums of weights are recorded to a few digits."""


class Samples:
    """The report's table, and the earlier sample that stands beside it.

    Attributes:
        name: What the table is called.
        earlier: What the sample beside it is called. None if there is none, or it is the table itself.
        measured: The baseline, if it has true values. Otherwise the recorded counts are the earlier sample.
        reference: What the sample is called that drift is measured from.
    """

    def __init__(self, summary: Summary, baseline: Summary | None) -> None:
        self.summary, self.baseline = summary, baseline
        self.measured = with_true_values(baseline)
        self.why_no_counts = _why_no_counts(summary)
        has_counts = self.why_no_counts is None
        self.is_baseline = baseline is not None and _are_alike(summary, baseline)
        # Stale counts still have their totals, by which to know the training rows.
        is_presumed = self.measured is not None and not has_counts and not has_stale_counts(summary.program)
        self.reference = TRAINING if baseline is None or is_presumed or _is_training(baseline) else BASELINE
        if _is_training(summary):
            self.name = TRAINING
        elif self.is_baseline:
            self.name = BASELINE
        elif summary.is_labelled().any() and (has_counts or self.measured is not None):
            self.name = HOLDOUT
        else:
            self.name = UNKNOWN
        if self.name == TRAINING and baseline is not None and not self.is_baseline:
            self.reference = BASELINE
        if self.is_baseline:
            self.measured = None
        self.earlier: str | None = None
        if self.measured is not None:
            self.earlier = self.reference
        elif has_counts and self.name != TRAINING:
            self.earlier = TRAINING

    def heading(self, figure: str) -> str:
        """Word the heading of a column of the table's figures."""
        return f"{figure} in this table" if self.name == UNKNOWN else f"{self.name} {figure}"

    def titled(self, blocks: Sequence[Block]) -> list[Block]:
        """Name the table in the title of each grid."""
        return [
            block._replace(title=f"{block.title} ({self.name})") if isinstance(block, Grid) else block
            for block in blocks
        ]

    def descriptions(self, table: str) -> Iterator[str]:
        """Say what each sample is. `table` is the name of the table's file."""
        rows = f"the {plural(self.summary.rows, 'row')} of {table}"
        if self.name == TRAINING:
            yield (
                f"Training: {rows}. Its rows match the model's own counts, so these are evidently the rows "
                "that it was fitted on. The figures flatter it, and do not show how it does on new rows."
            )
        elif self.name == BASELINE:
            yield f"Baseline: {rows}. The table was also given as the baseline, so it cannot show a change."
        elif self.name == HOLDOUT:
            yield (
                f"Holdout: {rows}. It differs from the {self.earlier} rows. "
                "Whoever prepared the report should confirm that none of its rows was used in fitting."
            )
        else:
            yield f"This table: {rows}. The report cannot tell whether any of them was used in fitting."
        if self.baseline is not None and not self.is_baseline:
            yield self._baseline(self.baseline)
        if self.measured is None and self.name != TRAINING:
            yield self._counts()

    def _baseline(self, baseline: Summary) -> str:
        rows = f"the baseline table, {plural(baseline.rows, 'row')}"
        if self.reference == BASELINE:
            text = f"Baseline: {plural(baseline.rows, 'earlier row')}, given for comparison."
        elif _is_training(baseline):
            text = f"Training: {rows}, which match the model's own counts."
        else:
            text = f"Training: {rows}, taken to be those that the model was fitted on."
        return text if self.measured is not None else f"{text} They have no true values."

    def _counts(self) -> str:
        if self.why_no_counts is not None:
            return f"No training figures stand beside the rules, since {self.why_no_counts}"
        program = self.summary.program
        weighting = noted_weighting(program.output, queries.outcomes(program))
        total = amount(round(_recorded_total(program), 1))
        size = f"a total weight of {total}" if weighting.by_row else f"{total} rows"
        text = f"Training: the counts recorded in the model file, {size}."
        if weighting.by_row:
            text += " They are sums of weights, and not numbers of rows."
        if weighting.by_class:
            text += " The tables take the class weights out of them; the picture leaves them in."
        if weighting.by_probability:
            text += " Their rates are another model's probabilities, and not true outcomes."
        return text


def _why_no_counts(summary: Summary) -> str | None:
    try:
        require_counts(summary.program, summary.is_weighted)
    except NoCountsError as error:
        return f"{error}."
    return None


def recorded_bands(program: Program) -> dict[int, float]:
    """Return the recorded rows of the bands that have them, by number."""
    return {
        number: rows
        for characteristic, numbers in numbered_bands(program).characteristics()
        for number, rows in zip(numbers, recorded_rows(characteristic), strict=False)
    }


def recorded_rules(program: Program) -> dict[int, float]:
    return {index: leaf.support or 0.0 for index, leaf in counted_leaves(program).items()}


def _recorded_total(program: Program) -> float:
    by_input = (math.fsum(recorded_rows(each)) for each, _ in numbered_bands(program).characteristics())
    return max([math.fsum(recorded_rules(program).values()), *by_input])


def _is_training(summary: Summary) -> bool:
    """Whether the table's rows fall as the recorded ones did. Fitting skips rows that have no true value."""
    program = summary.program
    if has_stale_counts(program):
        return _has_recorded_totals(summary)
    parts = [(summary.groups, recorded_rules(program)), (summary.bands, recorded_bands(program))]
    counted = [(groups, recorded) for groups, recorded in parts if groups is not None and recorded]
    return any(
        _has_weights(groups, recorded)
        or _has_weights(groups.take(summary.is_present(groups.actual)), recorded)
        for groups, recorded in counted
    )


def _has_weights(groups: Groups, recorded: dict[int, float]) -> bool:
    expected = np.array(list(recorded.values()))
    tolerance = _TOLERANCE if (expected % 1).any() else 0.0
    return bool(expected.any()) and any(
        np.allclose(np.bincount(groups.rule, sizes, max(recorded) + 1)[list(recorded)], expected, tolerance)
        for sizes in (groups.weight, groups.rows)
    )


def _has_recorded_totals(summary: Summary) -> bool:
    """Compare what an edit of the conditions leaves alone: the number of rows, and that of each class."""
    groups = summary.groups.take(summary.is_labelled())
    if not math.isclose(groups.weight.sum(), _recorded_total(summary.program), abs_tol=0.5):
        return False
    counts = [pair for leaf in counted_leaves(summary.program).values() for pair in leaf.counts or ()]
    if not counts or not isinstance(groups, ClassGroups):
        return True
    return all(
        math.isclose(
            groups.weight[summary.has_label(groups, label)].sum(),
            math.fsum(count for own, count in counts if own == label),
            abs_tol=0.5,
        )
        for label in summary.labels
    )


def _are_alike(summary: Summary, baseline: Summary) -> bool:
    """Whether two tables have the same rows, as far as their summaries show."""
    first, second = (
        [*each.groups.keys(), each.groups.rows, each.groups.actual] for each in (summary, baseline)
    )
    if len(first) != len(second) or len(summary.groups) != len(baseline.groups):
        return False
    if not all(np.allclose(a, b, 1e-9, 0, equal_nan=True) for a, b in zip(first, second, strict=True)):
        return False
    for name, counts in summary.inputs.items():
        other = baseline.inputs[name]
        if counts.values != other.values:
            return False
        bins, other_bins = counts.histogram, other.histogram
        if bins and other_bins and not np.allclose(bins.weights, other_bins.weights):
            return False
    return True
