"""The report's tables of rules and of bands, with the earlier sample's figures beside the table's."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.display import Block, Grid, amount, percentage
from treegen.emit.points import PointsTable
from treegen.emit.words.wording import rounded
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Value
from treegen.rules.notes import noted_weighting
from treegen.rules.options import positive_class
from treegen.scoring import error_drift
from treegen.scoring.bands import numbered_bands
from treegen.scoring.error_drift import Comparison, Measured, Sample
from treegen.scoring.report.samples import Samples, recorded_bands, recorded_rules
from treegen.scoring.report.verdicts import DOUBTFUL, FAILED, Verdicts, riskiest
from treegen.scoring.report.words import Point, ReportWords, rule_name
from treegen.scoring.statistics import mean_interval, wilson_interval
from treegen.scoring.summary import Summary

_MAX_RULES = 200
_ERROR_RATE, _MEAN, _ERROR = "error rate", "true mean", "error"
_RISKIEST = "High risk"
_MARKS = {FAILED: "failed", DOUBTFUL: "doubtful"}
_MEANINGS = {
    "identity": "The start and the points of a row's bands add up to the score.",
    "sigmoid": "The start and the points of a row's bands add up to a total, and {} = 1 ÷ (1 + exp(-total)).",
    "exp": "The start and the points of a row's bands add up to a total, and {} = exp(total).",
}


class _Column(NamedTuple):
    """A heading, and the cells of those rules or bands that have one, by index."""

    heading: str
    cells: Mapping[int, str]


class RuleTable:
    """Each rule with its conditions, its figures in both samples, and the verdict on it."""

    def __init__(self, samples: Samples, positive: Value | None, words: ReportWords) -> None:
        self._samples, self._words, self._positive = samples, words, positive
        summary, baseline = samples.summary, samples.measured
        self._program = program = summary.program
        self._rules, self.numbers = (
            queries.rules(program),
            list(map(rule_name, queries.rule_numbers(program))),
        )
        self._shown = _measure(summary, baseline, positive, words, samples.earlier is not None)
        self._is_regression = program.output.is_regression
        self._errors = self._root_mean_squares() if self._is_regression else self._computed_error_rates()
        self.verdicts = Verdicts(self._tested(), self._is_regression, self._is_welcome)

    def _tested(self) -> list[Measured]:
        summary, baseline = self._samples.summary, self._samples.measured
        if not self._is_regression:
            return [self._shown, self._errors]
        if baseline is None:
            return [self._shown, self._errors_beyond_spread()]
        return [self._shown, error_drift.mean_errors(summary, baseline)._replace(measure=_ERROR)]

    def _errors_beyond_spread(self) -> Measured:
        """Measure the absolute errors that exceed a rule's `sd`, their upper bound in training."""
        summary = self._samples.summary
        now, rows = error_drift.mean_errors(summary, summary).now, self._shown.before
        before = {
            index: Sample(rows[index].rows, spread.mean, spread.mean)
            for index, spread in self._errors.before.items()
            if index in now and now[index].mean > spread.mean
        }
        return Measured(_ERROR, before, now)

    def _computed_error_rates(self) -> Measured:
        """Measure the errors of the rules whose answer varies, which the rate of a class does not show."""
        summary = self._samples.summary
        if summary.is_policy or self._shown.measure == _ERROR_RATE:
            return Measured(_ERROR_RATE, {}, {})
        varying = {index for index, rule in enumerate(self._rules) if not isinstance(rule, Leaf)}
        return error_drift.error_rates(summary, self._samples.measured).of(varying)

    def _root_mean_squares(self) -> Measured:
        """Measure each rule's RMSE. In training that is its recorded spread."""

        def of_table(summary: Summary) -> dict[int, Sample]:
            errors = error_drift.mean_errors(summary, summary).now.items()
            return {index: Sample(rows, math.hypot(mean, spread)) for index, (rows, mean, spread) in errors}

        samples, before = self._samples, {}
        if samples.measured is not None:
            before = of_table(samples.measured)
        elif samples.earlier is not None:
            leaves = error_drift.comparable_leaves(samples.summary).items()
            before = {n: Sample(leaf.support or 0.0, leaf.sd) for n, leaf in leaves if leaf.sd is not None}
        return Measured(_ERROR, before, of_table(samples.summary))

    def _is_welcome(self, test: Comparison) -> bool:
        has_risen, rule = test.now.mean > test.before.mean, self._rules[test.place]
        if test.measure in (_ERROR_RATE, _ERROR):
            return not has_risen
        if self._positive is None or self._samples.summary.is_policy or not isinstance(rule, Leaf):
            return False
        return has_risen == (rule.value == self._positive)

    def _risks(self) -> Measured:
        """Choose what makes a rule risky. Of two classes that is the rate of the one to watch for."""
        if self._is_regression:
            return self._errors
        adverse = positive_class(self._program, None)
        if adverse in (None, self._positive):
            return self._shown
        samples = self._samples
        return _measure(samples.summary, samples.measured, adverse, self._words, samples.earlier is not None)

    def _columns(self) -> list[_Column]:
        samples = self._samples
        before, now = _columns(
            samples, samples.summary, samples.measured, recorded_rules(self._program), self._shown
        )
        if self._is_regression and samples.measured is None:
            before = before[:1]  # The answer is the mean.
        errors, shown = self._errors, rounded if self._is_regression else percentage
        before.append(_Column(f"{samples.earlier} {errors.measure}", _cells(errors.before, shown)))
        now.append(_Column(samples.heading(errors.measure), _cells(errors.now, shown)))
        return [column for column in (*before, *now) if column.cells]

    def blocks(self) -> list[Block]:
        risks, verdicts = self._risks(), self.verdicts.by_index
        risky = riskiest(risks.now or risks.before)
        findings = {index: str(verdict) for index, verdict in verdicts.items()}
        for index in risky:
            findings[index] = f"{findings.get(index, '')}\n▲ {_RISKIEST}".lstrip()
        marks = dict.fromkeys(risky, "risky") | _marks(self.verdicts)
        groups = self._samples.summary.groups
        rows = np.bincount(groups.rule, groups.rows, len(self._rules))
        ranked = sorted(range(len(self._rules)), key=lambda index: (index not in marks, -rows[index]))
        lines = {index: self._wording(index, bool(rows[index])) for index in sorted(ranked[:_MAX_RULES])}
        grid = _grid(["rule", "when", "answer"], {1, 2}, lines, self._columns(), findings, marks)
        blocks: list[Block] = [grid._replace(layout="by-rule"), *self.verdicts.key("rule")]
        if len(lines) < len(self._rules):
            blocks.append(
                f"These are {len(lines)} of {len(self._rules):,} rules: those marked, and the largest."
            )
        if risky:
            sample = self._samples.name if risks.now else self._samples.earlier
            blocks.append(
                f"▲ marks the rules with the highest {risks.measure} ({sample}), "
                "of those with 10 rows or more."
            )
        blocks += self._notes()
        formulas = [
            [formula] for formula in self._words.wording.definitions(queries.used_names(self._program))
        ]
        if formulas:
            blocks.append(Grid((), formulas, {0}, "Values that the rules work out"))
        return blocks

    def _notes(self) -> Iterator[str]:
        is_recorded = self._samples.earlier is not None and self._samples.measured is None
        if self._is_regression and (self._errors.now or self._errors.before):
            yield "A rule's error is the root of its mean squared error (RMSE)."
        if is_recorded and self._is_regression and self._shown.before:
            yield "A rule's answer is taken for its training mean, and its spread there for its error."
            yield "Only a large rise in error shows. A closer test takes the training table as a baseline."
        elif is_recorded and not self._shown.before:
            yield "The model file records no training outcomes for these rules, so they are not tested."

    def _wording(self, index: int, has_rows: bool) -> list[str]:
        rule, words = self._rules[index], self._words
        when = words.conditions.of_rule(index)
        when = f"When {when}" if when else "Always" if has_rows or len(self._rules) == 1 else "Never"
        reason = words.wording.reason(rule)
        return [self.numbers[index], when, words.answer(rule) + (f" ({reason})" if reason else "")]


class BandTables:
    """Each scorecard's points, with the figures of each band in both samples."""

    def __init__(self, samples: Samples, positive: Value | None, words: ReportWords) -> None:
        self._samples, self._bands = samples, numbered_bands(samples.summary.program)
        if not self._bands.tables:
            return
        summary, baseline = _by_band(samples.summary), samples.measured and _by_band(samples.measured)
        # The file records a band's rows, and not how they turned out.
        self._measured = _measure(summary, baseline, positive, words, baseline is not None)
        if self._measured.measure == _ERROR_RATE:
            # A band gives no answer, so it cannot be wrong.
            self._measured = Measured("", {}, {})
        before, now = _columns(samples, summary, baseline, recorded_bands(summary.program), self._measured)
        self._columns = [column for column in (*before, *now) if column.cells]
        self._verdicts = Verdicts([self._measured], summary.program.output.is_regression, lambda _: False)

    def summary(self) -> list[Point]:
        names = [
            f"{each.title}: {band.text}" for each, _ in self._bands.characteristics() for band in each.bands
        ]
        return list(self._verdicts.summary("band", names)) if names else []

    def blocks(self) -> list[Block]:
        if not self._bands.tables:
            return []
        blocks: list[Block] = []
        first = 0
        for table in self._bands.tables:
            meaning = _MEANINGS[table.score.link].format(table.wording.score_noun(table.score))
            blocks += [self._grid(table, first), meaning]
            first += sum(len(each.bands) for each in table.characteristics)
        if self._measured.now and self._samples.earlier is not None and self._samples.measured is None:
            blocks.append(
                "The model file does not record how a band's training rows turned out. "
                "Testing the bands takes the training table as a baseline."
            )
        return [*blocks, *self._verdicts.key("band")]

    def _grid(self, table: PointsTable, first: int) -> Grid:
        """Lay out one scorecard, whose bands are numbered from `first`."""
        lines = {-1: [table.wording.words.start_points, "", table.figure(table.start, signed=True)]}
        bands = ((each, band) for each in table.characteristics for band in each.bands)
        for number, (each, band) in enumerate(bands, first):
            text = band.text + (f" ({band.reason})" if band.reason else "")
            lines[number] = [each.title, text, table.figure(band.points, signed=True)]
        findings = {index: str(verdict) for index, verdict in self._verdicts.by_index.items()}
        grid = _grid(
            ["input", "band", "points"], {0, 1}, lines, self._columns, findings, _marks(self._verdicts)
        )
        return grid._replace(title=table.title, layout="by-band")


def _by_band(summary: Summary) -> Summary:
    assert summary.bands is not None
    return replace(summary, groups=summary.bands)


def _measure(
    summary: Summary, baseline: Summary | None, positive: Value | None, words: ReportWords, has_earlier: bool
) -> Measured:
    """Measure what a row of the table shows: a true mean, the positive class's rate, or the error rate."""
    outcomes = queries.outcomes(summary.program)
    if positive is None and summary.is_policy and outcomes:
        # An action cannot be wrong, so the last outcome stands in for a positive one.
        positive = outcomes[-1]
    if summary.program.output.is_regression:
        measured = error_drift.true_means(summary, baseline)._replace(measure=_MEAN)
    elif positive is None:
        measured = error_drift.error_rates(summary, baseline)
    else:
        title = f"{words.classes.outcome(positive)} rate"
        measured = error_drift.outcome_rates(summary, baseline, positive)._replace(measure=title)
    return measured if has_earlier else measured._replace(before={})


def _columns(
    samples: Samples,
    summary: Summary,
    baseline: Summary | None,
    recorded: Mapping[int, float],
    measured: Measured,
) -> tuple[list[_Column], list[_Column]]:
    """Return the columns of the earlier sample, and those of the table."""
    program = summary.program
    is_mean = program.output.is_regression
    shown = rounded if is_mean else percentage
    size = max(len(queries.rules(program)), numbered_bands(program).size)

    def rows_of(table: Summary, whole: int) -> dict[int, str]:
        rows = np.bincount(table.groups.rule, table.groups.rows, size).astype(int).tolist()
        return {index: f"{count:,} ({percentage(count / whole, 0)})" for index, count in enumerate(rows)}

    def interval(sample: Sample) -> str:
        rows, mean, deviation = sample
        ends = mean_interval(mean, deviation, int(rows)) if is_mean else wilson_interval(mean, rows)
        return "-" if ends is None else " to ".join(map(shown, ends))

    now = [
        _Column(samples.heading("rows"), rows_of(summary, samples.summary.rows)),
        _Column(samples.heading(measured.measure), _cells(measured.now, shown)),
        _Column("its 95% interval", {index: interval(sample) for index, sample in measured.now.items()}),
    ]
    if samples.earlier is None:
        return [], now
    if baseline is not None and samples.measured is not None:
        sizes = _Column(f"{samples.earlier} rows", rows_of(baseline, samples.measured.rows))
    else:
        unit = "weight" if noted_weighting(program.output, queries.outcomes(program)).by_row else "rows"
        sizes = _Column(
            f"{samples.earlier} {unit}", {index: amount(rows) for index, rows in recorded.items()}
        )
    return [sizes, _Column(f"{samples.earlier} {measured.measure}", _cells(measured.before, shown))], now


def _cells(samples: Mapping[int, Sample], shown: Callable[[float], str]) -> dict[int, str]:
    return {index: shown(sample.mean) for index, sample in samples.items()}


def _marks(verdicts: Verdicts) -> dict[int, str]:
    return {index: mark for kind, mark in _MARKS.items() for index in verdicts.those(kind)}


def _grid(
    header: Sequence[str],
    flush_left: set[int],
    lines: Mapping[int, list[str]],
    columns: Sequence[_Column],
    findings: Mapping[int, str],
    marks: Mapping[int, str],
) -> Grid:
    """Lay out the lines, each followed by its figures and any finding, unless its index is negative."""
    last = len(header) + len(columns)
    if findings:
        columns = [*columns, _Column("finding", findings)]
    rows = [
        [*line, *(column.cells.get(index, "-" if index >= 0 else "") for column in columns)]
        for index, line in lines.items()
    ]
    marked = {(row, last): marks[index] for row, index in enumerate(lines) if index in marks}
    headings = [*header, *(column.heading for column in columns)]
    return Grid(headings, rows, {*flush_left, last}, marks=marked)
