"""Whether a table's rows are still like those that the model was built on."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from treegen.display import Block, Displayed, Grid, as_json, figure, percentage
from treegen.errors import TableError, TreegenError, option, plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program, Value
from treegen.rules.notes import noted_weighting
from treegen.rules.options import positive_class
from treegen.rules.runtime.table import Floats, to_number
from treegen.rules.stamp import has_stale_counts
from treegen.rules.syntax.literals import plain_value
from treegen.scoring import statistics
from treegen.scoring.labels import answer_text
from treegen.scoring.statistics import band_ends
from treegen.scoring.summary import ClassGroups, NumberGroups, Summary

_MODERATE, _LARGE = 0.1, 0.25
_EMPTY_BIN = 0.5
"""The rows that an empty bin is taken to have, since the index has no value for a share of 0."""
_BANDS = 10
_LEVEL = 0.05
_DRAWS = 400
_FEWEST_FOR_A_MEAN = 30
_MAX_SHOWN = 10


class NoCountsError(TreegenError):
    """There is no baseline, and no recorded count that the rows can be compared with."""


class RuleShift(NamedTuple):
    """The share of rows that a rule, or one `band` of its scores, had and has; and its part of the index."""

    rule: int
    answer: str
    band: str | None
    rows: int
    before: float
    now: float
    psi: float


class InputShift(NamedTuple):
    """One input's missing and unseen values, as shares of all rows.

    `values` has the commonest unseen values, with their rows.
    """

    name: str
    missing: float
    missing_before: float | None
    unseen: float
    values: tuple[tuple[Value, int], ...]


class ErrorShift(NamedTuple):
    """A rule's error before and now, with the p-value of the change.

    `measure` is "error rate", "MAE" or, for a regression with no baseline, "mean true value".
    """

    rule: int
    answer: str
    rows: int
    measure: str
    before: float
    now: float
    p_value: float


@dataclass(frozen=True, repr=False)
class Drift(Displayed):
    """How far a table's rows have moved from earlier rows, or from the model's recorded counts."""

    rows: int
    psi: float
    """The population stability index over the rules."""
    against: str
    rules: tuple[RuleShift, ...]
    """Those that moved most come first."""
    inputs: tuple[InputShift, ...]
    changed: tuple[ErrorShift, ...] | None
    """The rules whose error has changed beyond chance. None if no rule could be tested."""
    notes: tuple[str, ...]
    chance: float = 0.0
    """The PSI that tables of these sizes from one population exceed one time in twenty."""

    FIGURES: ClassVar = ("psi", "missing", "unseen", "changed")

    @property
    def verdict(self) -> str:
        """In words, how far the rows have moved beyond what chance gives."""
        if self.psi < _MODERATE:
            return "stable"
        if self.psi <= self.chance:
            return "within chance"
        return "a moderate shift" if self.psi - self.chance < _LARGE else "a large shift"

    def figures(self) -> dict[str, float | None]:
        """Return the figures that a gate can test. `missing` and `unseen` are of the worst input."""
        return {
            "psi": self.psi,
            "missing": max((shift.missing for shift in self.inputs), default=0.0),
            "unseen": max((shift.unseen for shift in self.inputs), default=0.0),
            "changed": None if self.changed is None else len(self.changed),
        }

    def to_dict(self) -> dict[str, Any]:
        inputs = []
        for shift in self.inputs:
            values = [{"value": as_json(value), "rows": rows} for value, rows in shift.values]
            inputs.append(shift._asdict() | {"values": values})
        return {
            "rows": self.rows,
            "psi": self.psi,
            "chance": self.chance,
            "verdict": self.verdict,
            "against": self.against,
            "rules": [rule._asdict() for rule in self.rules],
            "inputs": inputs,
            "changed": None if self.changed is None else [rule._asdict() for rule in self.changed],
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return f"<treegen.Drift of {plural(self.rows, 'row')}: PSI {self.psi:.4f}>"

    def blocks(self) -> list[Block]:
        headline = f"PSI {self.psi:.4f}, {self.verdict}: {plural(self.rows, 'row')} against {self.against}"
        return ["\n".join([headline, *self.notes]), self._moves(), self._inputs(), *self._errors()]

    def _moves(self) -> Grid:
        lines = [
            [
                str(shift.rule),
                f"{shift.rows:,}",
                *map(percentage, (shift.before, shift.now)),
                f"{shift.psi:.4f}",
                shift.answer + (f", {shift.band}" if shift.band else ""),
            ]
            for shift in self.rules[:_MAX_SHOWN]
        ]
        return Grid(["rule", "rows", "before", "now", "PSI", "answer"], lines, {5}, "Rules that moved most")

    def _inputs(self) -> Block:
        lines = [
            [
                shift.name,
                *map(percentage, (shift.missing_before, shift.missing, shift.unseen or None)),
                ", ".join(f"{plain_value(value)} ({rows:,})" for value, rows in shift.values[:5]),
            ]
            for shift in self.inputs
            if shift.missing or shift.missing_before or shift.unseen
        ]
        header = ["input", "missing before", "missing now", "unseen", "commonest unseen values"]
        title = "Missing and unseen values"
        return Grid(header, lines, {0, 4}, title) if lines else "No input has a missing or unseen value."

    def _errors(self) -> list[Block]:
        if not self.changed:
            return [] if self.changed is None else ["No rule's error has changed beyond chance."]
        measure = self.changed[0].measure
        shown = percentage if measure == "error rate" else figure
        lines = [
            [str(rule), f"{rows:,}", shown(before), shown(now), f"{p_value:.2g}", answer]
            for rule, answer, rows, _, before, now, p_value in self.changed
        ]
        title = f"Rules whose {measure} has changed beyond chance"
        return [Grid(["rule", "rows", "before", "now", "p", "answer"], lines, {5}, title)]


def watched_output(program: Program, output: str | None, target: str | None) -> Program:
    """Return the program with the one output whose drift is measured.

    Outputs share their rules, so unless true values are named any will do: the first that has counts.
    """
    if output is not None or target is not None:
        return queries.for_output(program, output)
    return max(queries.each_output(program), key=_has_counts)


def _has_counts(program: Program) -> bool:
    return any(isinstance(rule, Leaf) and rule.support for rule in queries.rules(program))


def require_counts(program: Program, is_weighted: bool) -> None:
    """Refuse to compare rows, weighted or not, with counts that do not measure the same thing."""
    fix = f"pass {option('baseline', placeholder='TABLE')} with earlier rows"
    if not _has_counts(program):
        otherwise = "" if queries.used_scores(program) else ", or record counts with `treegen refit`"
        raise NoCountsError(f"the model's rules have no counts to compare with; {fix}{otherwise}")
    if has_stale_counts(program):
        raise NoCountsError(
            f"the model's counts are from before its conditions were edited; {fix}, "
            "or renew the counts with `treegen refit`"
        )
    if is_weighted:
        return
    weighting = noted_weighting(program.output, queries.labels(program))
    is_whole = all(leaf.support % 1 == 0 for leaf in _counted_leaves(program).values() if leaf.support)
    if weighting.by_row or not (is_whole or weighting.by_probability):
        raise NoCountsError(
            f"the model's counts are sums of weights, and not numbers of rows; {fix}, "
            f"or {option('weights', placeholder='COL')} if the weights came from a column"
        )


def _counted_leaves(program: Program) -> dict[int, Leaf]:
    """Return the rules that have counts, by their index, with any class weights taken out."""
    weighting = noted_weighting(program.output, queries.labels(program))
    return {
        index: weighting.without_class_weights(rule)
        for index, rule in enumerate(queries.rules(program))
        if isinstance(rule, Leaf) and rule.support is not None
    }


def drift_of(summary: Summary, baseline: Summary | None = None) -> Drift:
    """Compare a table with a baseline, or else with the model's recorded counts.

    Both summaries need their counts by input.
    """
    for table in (summary, baseline):
        if table is not None and not table.rows:
            raise TableError(f"{table.origin} has no rows to compare")
    notes: list[str] = []
    if baseline is None:
        require_counts(summary.program, summary.is_weighted)
    bins = list(_recorded_bins(summary, notes) if baseline is None else _baseline_bins(summary, baseline))
    shifts = sorted(_shifts(summary.program, bins), key=lambda shift: -shift.psi)
    psi, rows = math.fsum(shift.psi for shift in shifts), sum(shift.rows for shift in shifts)
    before, now = np.array([(part.before, part.now) for part in bins]).T
    # Where recorded counts are weights, a row is taken to have weighed what one does now.
    earlier_rows = max(1, round(before.sum() * rows / now.sum())) if baseline is None else baseline.rows
    chance = _psi_by_chance(before / before.sum(), now / now.sum(), earlier_rows, rows)
    against = "the model's counts" if baseline is None else "the baseline"
    tested = list(_error_tests(summary, baseline))
    passed = statistics.holm([test.p_value for test in tested], _LEVEL)
    changed = tuple(test for test, is_changed in zip(tested, passed, strict=True) if is_changed)
    if changed and baseline is None:
        notes.append("Counts from training flatter a model, so new rows tend to show more errors.")
    inputs = tuple(_input_shifts(summary, baseline))
    return Drift(
        summary.rows, psi, against, tuple(shifts), inputs, changed if tested else None, tuple(notes), chance
    )


def _psi_parts(before: Floats, now: Floats, larger_size: float) -> Floats:
    """Return each bin's part of the index, from its two shares."""
    low, high = np.minimum(before, now), np.maximum(before, now)
    low = np.where(low > 0, low, np.minimum(_EMPTY_BIN / larger_size, high))
    ratios = np.divide(high, low, out=np.ones_like(high), where=low > 0)
    return np.asarray((high - low) * np.log(ratios))


def _psi_by_chance(before: Floats, now: Floats, earlier_rows: int, rows: int) -> float:
    """Return the index that two such tables from one population exceed with the probability `_LEVEL`.

    The tables are drawn, since the chi-squared approximation fails where rules have few rows.
    """
    pooled = (before * earlier_rows + now * rows) / (earlier_rows + rows)
    random = np.random.default_rng(0)
    indices = []
    for _ in range(_DRAWS):
        first = random.multinomial(earlier_rows, pooled) / earlier_rows
        second = random.multinomial(rows, pooled) / rows
        indices.append(_psi_parts(first, second, max(earlier_rows, rows)).sum())
    return float(np.quantile(indices, 1 - _LEVEL))


class _Bin(NamedTuple):
    """A rule, or one band of its scores, with the weight of its rows before and now."""

    rule: int
    band: str | None
    rows: int
    before: float
    now: float


def _recorded_bins(summary: Summary, notes: list[str]) -> Iterator[_Bin]:
    """Yield a bin for each rule that has counts, and add a note on any rows that reach the others."""
    groups, leaves = summary.groups, _counted_leaves(summary.program)
    size = len(queries.rules(summary.program))
    rows = np.bincount(groups.rule, groups.rows, size)
    weights = np.bincount(groups.rule, groups.weight, size)
    uncounted = summary.rows - int(rows[list(leaves)].sum())
    fix = f"pass {option('baseline', placeholder='TABLE')}, or record counts with `treegen refit`"
    if uncounted == summary.rows:
        raise NoCountsError(f"no row of {summary.origin} reaches a rule that has counts; {fix}")
    if uncounted:
        notes.append(f"Left out: {plural(uncounted, 'row')} in rules that have no counts; {fix}.")
    for index, leaf in leaves.items():
        yield _Bin(index, None, int(rows[index]), leaf.support or 0.0, float(weights[index]))


def _baseline_bins(summary: Summary, baseline: Summary) -> Iterator[_Bin]:
    """Yield a bin for each rule. One whose score or number varies is cut at the baseline's deciles."""
    old, new = baseline.groups, summary.groups
    subject, old_scores = _scores(baseline)
    _, new_scores = _scores(summary)
    for index, rule in enumerate(queries.rules(summary.program)):
        was, now = old.rule == index, new.rule == index
        edges = np.empty(0)
        if not isinstance(rule, Leaf) and (scored := was & ~np.isnan(old_scores)).any():
            scores, places = np.unique(old_scores[scored], return_inverse=True)
            edges = scores[band_ends(np.bincount(places, old.weight[scored]).astype(float), _BANDS)][:-1]
        old_bands = np.searchsorted(edges, old_scores[was])
        new_bands = np.searchsorted(edges, new_scores[now])
        before = np.bincount(old_bands, old.weight[was], len(edges) + 1)
        rows = np.bincount(new_bands, new.rows[now], len(before))
        weights = np.bincount(new_bands, new.weight[now], len(before))
        for band in range(len(before)):
            ends = []
            if band > 0:
                ends.append(f"over {edges[band - 1]:.4g}")
            if band < len(edges):
                ends.append(f"up to {edges[band]:.4g}")
            name = f"{subject} {' '.join(ends)}" if ends else None
            yield _Bin(index, name, int(rows[band]), float(before[band]), float(weights[band]))


def _scores(summary: Summary) -> tuple[str, Floats]:
    """Return a name for the number by which the rows of one rule differ, and that number by group."""
    groups = summary.groups
    if isinstance(groups, NumberGroups):
        return "prediction", groups.band_start()
    labels, positive = queries.labels(summary.program), positive_class(summary.program, None)
    if positive is None or not groups.probabilities.size:
        # Classes that the model does not list are numbered by table, so they share one place.
        return "class number", np.minimum(groups.predicted, len(labels)) + 1.0
    return f"probability of {plain_value(positive)}", groups.probabilities[:, labels.index(positive)]


def _shifts(program: Program, bins: list[_Bin]) -> Iterator[RuleShift]:
    rules, numbers = queries.rules(program), queries.rule_numbers(program)
    before, now, rows = np.array([(part.before, part.now, part.rows) for part in bins]).T
    old_shares, new_shares = before / before.sum(), now / now.sum()
    parts = _psi_parts(old_shares, new_shares, max(before.sum(), rows.sum()))
    for part, old, new, psi in zip(
        bins, old_shares.tolist(), new_shares.tolist(), parts.tolist(), strict=True
    ):
        if old or new:
            answer = answer_text(rules[part.rule])
            yield RuleShift(numbers[part.rule], answer, part.band, part.rows, old, new, psi)


def _input_shifts(summary: Summary, baseline: Summary | None) -> Iterator[InputShift]:
    """Yield each input's shares of missing and unseen values.

    A value is unseen if it is not in the input's declared list or, with no list, not in the baseline.
    """
    for declared in queries.used_inputs(summary.program):
        now, before = summary.inputs[declared.name], baseline and baseline.inputs[declared.name]
        unseen: Counter[Value] = Counter()
        if declared.values is not None or (before and before.is_whole):
            seen = set(declared.values or (before.values if before else ()))
            unseen.update({value: rows for value, rows in now.values.items() if value not in seen})
        yield InputShift(
            declared.name,
            now.missing / summary.rows,
            before.missing / baseline.rows if baseline and before else None,
            max(now.unlisted, unseen.total()) / summary.rows,
            tuple(unseen.most_common(_MAX_SHOWN)),
        )


class _Errors(NamedTuple):
    """The mean and spread of the error on one rule's labelled rows."""

    rows: float
    mean: float
    deviation: float = 0.0

    @property
    def standard_error(self) -> float:
        return self.deviation / math.sqrt(self.rows - 1)


def _error_tests(summary: Summary, baseline: Summary | None) -> Iterator[ErrorShift]:
    """Test each rule's error for a change from the baseline, or else from the recorded counts.

    The counts also stand in for a baseline that has no true values.
    """
    program, now = summary.program, _errors_by_rule(summary)
    rules, numbers = queries.rules(program), queries.rule_numbers(program)
    is_regression = program.output.is_regression
    before = _errors_by_rule(baseline) if baseline else {}
    measure = "MAE" if is_regression else "error rate"
    if not before:
        for index, leaf in _comparable_leaves(summary).items():
            if leaf.support and is_regression:
                before[index] = _Errors(leaf.support, to_number(leaf.value))
            elif leaf.support and leaf.counts:
                before[index] = _Errors(leaf.support, 1 - leaf.probabilities((leaf.value,))[0])
        if is_regression:
            # A leaf records its mean, and not its spread, so today's spread stands for both.
            measure, now = "mean true value", _errors_by_rule(summary, of_true_values=True)
            before = {
                index: errors._replace(deviation=now[index].deviation)
                for index, errors in before.items()
                if index in now
            }
    for index in sorted(now.keys() & before.keys()):
        old, new = before[index], now[index]
        if not is_regression:
            old_errors, new_errors = round(old.mean * old.rows), round(new.mean * new.rows)
            p_value = statistics.fisher_exact(old_errors, round(old.rows), new_errors, round(new.rows))
        elif min(old.rows, new.rows) >= _FEWEST_FOR_A_MEAN:
            error = math.hypot(old.standard_error, new.standard_error)
            p_value = statistics.normal_test(new.mean - old.mean, error)
        else:
            continue
        answer = answer_text(rules[index])
        yield ErrorShift(numbers[index], answer, int(new.rows), measure, old.mean, new.mean, p_value)


def _comparable_leaves(summary: Summary) -> dict[int, Leaf]:
    try:
        require_counts(summary.program, summary.is_weighted)
    except NoCountsError:
        return {}
    return _counted_leaves(summary.program)


def _errors_by_rule(summary: Summary, of_true_values: bool = False) -> dict[int, _Errors]:
    """Return each rule's error rate or absolute error, or else its true values, by the rule's index."""
    groups = summary.groups.take(summary.is_labelled() & summary.is_answered())
    totals = groups.by(groups.rule)
    if isinstance(totals, ClassGroups):
        wrong = np.bincount(groups.rule, groups.weight * (groups.actual != groups.predicted))
        means, deviations = wrong[totals.rule] / totals.weight, np.zeros(len(totals))
    elif of_true_values:
        means, deviations = totals.actual, totals.deviation
    else:
        means = totals.mae
        deviations = np.sqrt((totals.rmse - totals.mae).clip(0)) * np.sqrt(totals.rmse + totals.mae)
    errors = map(_Errors, totals.rows.tolist(), means.tolist(), deviations.tolist())
    return dict(zip(totals.rule.tolist(), errors, strict=True))
