"""Which rules do better or worse on a labelled table than they did before, beyond chance."""

import math
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treegen.display import Block, Grid, figure, percentage
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Value
from treegen.rules.notes import noted_weighting
from treegen.rules.options import positive_class
from treegen.rules.runtime.table import to_number
from treegen.rules.syntax.literals import plain_value
from treegen.scoring import statistics
from treegen.scoring.labels import answer_text
from treegen.scoring.recorded import NoCountsError, counted_leaves, require_counts
from treegen.scoring.stability import LEVEL
from treegen.scoring.summary import ClassGroups, NumberGroups, Summary

_FEWEST_FOR_A_MEAN = 30


class ErrorShift(NamedTuple):
    """A rule's error before and now, with the p-value of the change.

    `measure` is "error rate", "MAE" or, for a regression with no baseline, "mean true value". For a policy
    it is the rate of an outcome, such as "bad rate".
    """

    rule: int
    answer: str
    rows: int
    measure: str
    before: float
    now: float
    p_value: float


class Sample(NamedTuple):
    """The mean and spread of a measure on one rule's labelled rows."""

    rows: float
    mean: float
    deviation: float = 0.0

    @property
    def standard_error(self) -> float:
        return self.deviation / math.sqrt(self.rows - 1)


class Measured(NamedTuple):
    """One measure before and now, by the index of each rule that has it."""

    measure: str
    before: dict[int, Sample]
    now: dict[int, Sample]

    def of(self, rules: Container[int]) -> "Measured":
        """Keep only these rules."""
        before, now = ({n: side[n] for n in side if n in rules} for side in (self.before, self.now))
        return Measured(self.measure, before, now)


class Comparison(NamedTuple):
    """The test of one measure on one rule. `is_changed` allows for all the tests that were made with it."""

    place: int
    """The rule's index."""
    measure: str
    before: Sample
    now: Sample
    p_value: float
    is_changed: bool = False


def changed_rules(summary: Summary, baseline: Summary | None) -> tuple[ErrorShift, ...] | None:
    """Test each rule for a change from the baseline, or else from its counts. None if none can be tested.

    The counts also stand in for a baseline that has no true values.
    """
    baseline = with_true_values(baseline)
    if summary.is_policy:
        acting = set(summary.groups.rule[summary.is_answered()].tolist())
        measures = [
            outcome_rates(summary, baseline, label).of(acting) for label in _watched(summary, baseline)
        ]
    elif not summary.program.output.is_regression:
        measures = [error_rates(summary, baseline)]
    else:
        measures = [true_means(summary, None) if baseline is None else mean_errors(summary, baseline)]
    if not (tested := compare_samples(measures, summary.program.output.is_regression)):
        return None
    rules, numbers = queries.rules(summary.program), queries.rule_numbers(summary.program)
    return tuple(
        ErrorShift(
            numbers[place], answer_text(rules[place]), int(now.rows), measure, before.mean, now.mean, p_value
        )
        for place, measure, before, now, p_value, is_changed in tested
        if is_changed
    )


def with_true_values(baseline: Summary | None) -> Summary | None:
    """Return the baseline if its errors can be measured."""
    is_measured = baseline is not None and (baseline.is_labelled() & baseline.is_answered()).any()
    return baseline if is_measured else None


def compare_samples(measures: Sequence[Measured], are_means: bool) -> list[Comparison]:
    """Test rates, or means, wherever there are rows enough on both sides."""
    tested = [test for measured in measures for test in _tests(measured, are_means)]
    passed = statistics.holm([test.p_value for test in tested], LEVEL)
    return [test._replace(is_changed=is_changed) for test, is_changed in zip(tested, passed, strict=True)]


def changed_rule_blocks(changed: Sequence[ErrorShift] | None) -> list[Block]:
    if not changed:
        return [] if changed is None else ["On the true values, no rule has changed beyond chance."]
    blocks: list[Block] = []
    for measure in dict.fromkeys(shift.measure for shift in changed):
        shown = percentage if measure.endswith(" rate") else figure
        lines = [
            [str(rule), f"{rows:,}", shown(before), shown(now), f"{p_value:.2g}", answer]
            for rule, answer, rows, own, before, now, p_value in changed
            if own == measure
        ]
        title = f"Rules whose {measure} has changed beyond chance"
        blocks.append(Grid(["rule", "rows", "before", "now", "p", "answer"], lines, {5}, title))
    return blocks


def _tests(measured: Measured, are_means: bool) -> Iterator[Comparison]:
    for index in sorted(measured.now.keys() & measured.before.keys()):
        old, new = measured.before[index], measured.now[index]
        if not are_means:
            old_hits, new_hits = round(old.mean * old.rows), round(new.mean * new.rows)
            p_value = statistics.fisher_exact(old_hits, round(old.rows), new_hits, round(new.rows))
        elif min(old.rows, new.rows) >= _FEWEST_FOR_A_MEAN:
            error = math.hypot(old.standard_error, new.standard_error)
            p_value = statistics.normal_test(new.mean - old.mean, error)
        else:
            continue
        yield Comparison(index, measured.measure, old, new, p_value)


def _watched(summary: Summary, baseline: Summary | None) -> list[Value]:
    """Return the outcomes whose rates are tested: the positive one, or with none each of them."""
    # An outcome that the file does not declare has the values of each table, which may lack some.
    programs = [table.program for table in (summary, baseline) if table is not None and table.is_policy]
    fullest = max(programs, key=lambda program: len(queries.outcomes(program)))
    positive = positive_class(fullest, None)
    return list(queries.outcomes(fullest)) if positive is None else [positive]


def outcome_rates(summary: Summary, baseline: Summary | None, label: Value) -> Measured:
    """Measure the rate of one true class."""
    if baseline is None:
        leaves = comparable_leaves(summary).items()
        before = {index: _recorded_rate(summary, leaf, label) for index, leaf in leaves if leaf.counts}
    else:
        before = _rates(baseline, label)
    return Measured(f"{plain_value(label)} rate", before, _rates(summary, label))


def error_rates(summary: Summary, baseline: Summary | None) -> Measured:
    if baseline is None:
        leaves = comparable_leaves(summary).items()
        right = {index: _recorded_rate(summary, leaf, leaf.value) for index, leaf in leaves if leaf.counts}
        before = {index: Sample(sample.rows, 1 - sample.mean) for index, sample in right.items()}
    else:
        before = {} if baseline.is_policy else _rates(baseline, None)
    return Measured("error rate", before, _rates(summary, None))


def true_means(summary: Summary, baseline: Summary | None) -> Measured:
    """Measure the mean true value. Without a baseline, a rule's answer stands for its earlier mean."""
    now = _means(summary, of_true_values=True)
    if baseline is not None:
        return Measured("mean true value", _means(baseline, of_true_values=True), now)
    before = {}
    for index, leaf in comparable_leaves(summary).items():
        # Where a leaf does not record its spread, today's stands for both.
        todays = now[index].deviation if index in now else 0.0
        deviation = todays if leaf.sd is None else leaf.sd
        before[index] = Sample(_recorded_rows(summary, leaf), to_number(leaf.value), deviation)
    return Measured("mean true value", before, now)


def mean_errors(summary: Summary, baseline: Summary) -> Measured:
    return Measured("MAE", _means(baseline), _means(summary))


def comparable_leaves(summary: Summary) -> dict[int, Leaf]:
    """Return the rules whose counts can be compared with the table's, by their index."""
    try:
        require_counts(summary.program, summary.is_weighted)
    except NoCountsError:
        return {}
    return {index: leaf for index, leaf in counted_leaves(summary.program).items() if leaf.support}


def _recorded_rate(summary: Summary, leaf: Leaf, label: Value) -> Sample:
    return Sample(_recorded_rows(summary, leaf), leaf.probabilities((label,))[0])


def _recorded_rows(summary: Summary, leaf: Leaf) -> float:
    """Return the rows behind a count. Taken for rows, large weights would make any change significant."""
    program, support = summary.program, leaf.support or 0.0
    is_weighted = noted_weighting(program.output, queries.outcomes(program)).by_row
    return summary.rows_weighing(support) if is_weighted else support


def _rates(summary: Summary, label: Value | None) -> dict[int, Sample]:
    """Return each rule's rate of a true class or, with none, of errors among its answers."""
    groups = summary.groups.take(summary.is_labelled() & (summary.is_answered() | (label is not None)))
    assert isinstance(groups, ClassGroups)
    is_hit = groups.actual != groups.predicted if label is None else summary.has_label(groups, label)
    totals = groups.by(groups.rule)
    rates = np.bincount(groups.rule, groups.weight * is_hit)[totals.rule] / totals.weight
    return dict(zip(totals.rule.tolist(), map(Sample, totals.rows.tolist(), rates.tolist()), strict=True))


def _means(summary: Summary, of_true_values: bool = False) -> dict[int, Sample]:
    """Return each rule's absolute error, or else its true values."""
    groups = summary.groups.take(summary.is_labelled() & (summary.is_answered() | of_true_values))
    totals = groups.by(groups.rule)
    assert isinstance(totals, NumberGroups)
    if of_true_values:
        means, deviations = totals.actual, totals.deviation
    else:
        means = totals.mae
        deviations = np.sqrt((totals.rmse - totals.mae).clip(0)) * np.sqrt(totals.rmse + totals.mae)
    samples = map(Sample, totals.rows.tolist(), means.tolist(), deviations.tolist())
    return dict(zip(totals.rule.tolist(), samples, strict=True))
