"""Which rules do better or worse on a labelled table than they did before, beyond chance."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treegen.display import Block, Grid, figure, percentage
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Value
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


class _Sample(NamedTuple):
    """The mean and spread of a measure on one rule's labelled rows."""

    rows: float
    mean: float
    deviation: float = 0.0

    @property
    def standard_error(self) -> float:
        return self.deviation / math.sqrt(self.rows - 1)


class _Measured(NamedTuple):
    """One measure before and now, by the index of each rule that has it."""

    measure: str
    before: dict[int, _Sample]
    now: dict[int, _Sample]


def changed_rules(summary: Summary, baseline: Summary | None) -> tuple[ErrorShift, ...] | None:
    """Test each rule for a change from the baseline, or else from its counts. None if none can be tested.

    The counts also stand in for a baseline that has no true values.
    """
    if baseline is not None and not (baseline.is_labelled() & baseline.is_answered()).any():
        baseline = None
    if summary.is_policy:
        measures = [_outcome_rates(summary, baseline, label) for label in _watched(summary, baseline)]
    elif summary.program.output.is_regression:
        measures = [_deviations(summary, baseline)]
    else:
        measures = [_error_rates(summary, baseline)]
    tested = [test for measured in measures for test in _tests(summary, measured)]
    passed = statistics.holm([test.p_value for test in tested], LEVEL)
    return (
        tuple(test for test, is_changed in zip(tested, passed, strict=True) if is_changed) if tested else None
    )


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


def _tests(summary: Summary, measured: _Measured) -> Iterator[ErrorShift]:
    rules, numbers = queries.rules(summary.program), queries.rule_numbers(summary.program)
    for index in sorted(measured.now.keys() & measured.before.keys()):
        old, new = measured.before[index], measured.now[index]
        if not summary.program.output.is_regression:
            old_hits, new_hits = round(old.mean * old.rows), round(new.mean * new.rows)
            p_value = statistics.fisher_exact(old_hits, round(old.rows), new_hits, round(new.rows))
        elif min(old.rows, new.rows) >= _FEWEST_FOR_A_MEAN:
            error = math.hypot(old.standard_error, new.standard_error)
            p_value = statistics.normal_test(new.mean - old.mean, error)
        else:
            continue
        answer = answer_text(rules[index])
        yield ErrorShift(numbers[index], answer, int(new.rows), measured.measure, old.mean, new.mean, p_value)


def _watched(summary: Summary, baseline: Summary | None) -> list[Value]:
    """Return the outcomes whose rates are tested: the positive one, or with none each of them."""
    # An outcome that the file does not declare has the values of each table, which may lack some.
    programs = [table.program for table in (summary, baseline) if table is not None and table.is_policy]
    fullest = max(programs, key=lambda program: len(queries.outcomes(program)))
    positive = positive_class(fullest, None)
    return list(queries.outcomes(fullest)) if positive is None else [positive]


def _outcome_rates(summary: Summary, baseline: Summary | None, label: Value) -> _Measured:
    if baseline is None:
        before = {
            index: _recorded_rate(leaf, label) for index, leaf in _leaves(summary).items() if leaf.counts
        }
    else:
        before = _rates(baseline, label)
    return _Measured(f"{plain_value(label)} rate", before, _rates(summary, label))


def _error_rates(summary: Summary, baseline: Summary | None) -> _Measured:
    if baseline is None:
        right = {
            index: _recorded_rate(leaf, leaf.value) for index, leaf in _leaves(summary).items() if leaf.counts
        }
        before = {index: _Sample(sample.rows, 1 - sample.mean) for index, sample in right.items()}
    else:
        before = {} if baseline.is_policy else _rates(baseline, None)
    return _Measured("error rate", before, _rates(summary, None))


def _recorded_rate(leaf: Leaf, label: Value) -> _Sample:
    return _Sample(leaf.support or 0.0, leaf.probabilities((label,))[0])


def _rates(summary: Summary, label: Value | None) -> dict[int, _Sample]:
    """Return each rule's rate of a true class or, with none, of errors."""
    groups = summary.groups.take(summary.is_labelled() & summary.is_answered())
    assert isinstance(groups, ClassGroups)
    is_hit = groups.actual != groups.predicted if label is None else summary.has_label(groups, label)
    totals = groups.by(groups.rule)
    rates = np.bincount(groups.rule, groups.weight * is_hit)[totals.rule] / totals.weight
    return dict(zip(totals.rule.tolist(), map(_Sample, totals.rows.tolist(), rates.tolist()), strict=True))


def _deviations(summary: Summary, baseline: Summary | None) -> _Measured:
    if baseline is not None:
        return _Measured("MAE", _means(baseline), _means(summary))
    now = _means(summary, of_true_values=True)
    # A leaf records its mean, and not its spread, so today's spread stands for both.
    before = {
        index: _Sample(leaf.support or 0.0, to_number(leaf.value), now[index].deviation)
        for index, leaf in _leaves(summary).items()
        if index in now
    }
    return _Measured("mean true value", before, now)


def _means(summary: Summary, of_true_values: bool = False) -> dict[int, _Sample]:
    """Return each rule's absolute error, or else its true values."""
    groups = summary.groups.take(summary.is_labelled() & summary.is_answered())
    totals = groups.by(groups.rule)
    assert isinstance(totals, NumberGroups)
    if of_true_values:
        means, deviations = totals.actual, totals.deviation
    else:
        means = totals.mae
        deviations = np.sqrt((totals.rmse - totals.mae).clip(0)) * np.sqrt(totals.rmse + totals.mae)
    samples = map(_Sample, totals.rows.tolist(), means.tolist(), deviations.tolist())
    return dict(zip(totals.rule.tolist(), samples, strict=True))


def _leaves(summary: Summary) -> dict[int, Leaf]:
    """Return the rules whose counts can be compared with the table's, by their index."""
    try:
        require_counts(summary.program, summary.is_weighted)
    except NoCountsError:
        return {}
    return {index: leaf for index, leaf in counted_leaves(summary.program).items() if leaf.support}
