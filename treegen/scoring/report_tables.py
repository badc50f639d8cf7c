"""The report's tables of rules and of points, with the rows of each rule or band and how they turned out."""

from collections.abc import Iterator

import numpy as np

from treegen.display import Block, Grid, figure, percentage
from treegen.emit.points import PointsTable
from treegen.emit.words.rule_conditions import RuleConditions
from treegen.rules.ast import queries
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.bands import numbered_bands
from treegen.scoring.evaluation import Evaluation
from treegen.scoring.labels import answer_text
from treegen.scoring.probabilities import ProbabilityFigures
from treegen.scoring.statistics import mean_interval, wilson_interval
from treegen.scoring.summary import NO_CLASS, ClassGroups, NumberGroups, Summary

_MAX_RULES = 200
_RIGHT = "right"
_MEANINGS = {
    "identity": "The start and the points of a row's bands add up to the score.",
    "sigmoid": "The start and the points of a row's bands add up to a total, and {} = 1 ÷ (1 + exp(-total)).",
    "exp": "The start and the points of a row's bands add up to a total, and {} = exp(total).",
}


def rule_blocks(summary: Summary, evaluation: Evaluation | None) -> list[Block]:
    program, groups = summary.program, summary.groups
    rules, numbers = queries.rules(program), queries.rule_numbers(program)
    conditions = RuleConditions(program)
    rows = np.bincount(groups.rule, groups.rows, len(rules)).astype(int)
    title, rates = _rates(summary, groups, evaluation)
    lines = [
        [
            str(numbers[index]),
            conditions.of_rule(index) or ("never" if len(rules) > 1 and not rows[index] else "always"),
            answer_text(rules[index]),
            f"{rows[index]:,}",
            percentage(rows[index] / summary.rows),
            *(rates.get(index, ("-", "-")) if evaluation else ()),
        ]
        for index in sorted(np.argsort(-rows, kind="stable")[:_MAX_RULES].tolist())
    ]
    header = ["rule", "when", "answer", "rows", "share", *((title, "95% interval") if evaluation else ())]
    blocks: list[Block] = [Grid(header, lines, {1, 2})]
    if len(lines) < len(rules):
        blocks.append(f"These are the {len(lines)} rules with the most rows, of {len(rules):,}.")
    formulas = [[formula] for formula in conditions.wording.definitions(queries.used_names(program))]
    if formulas:
        blocks.append(Grid((), formulas, {0}, "Values that the rules work out"))
    return blocks


def point_blocks(summary: Summary, evaluation: Evaluation | None) -> list[Block]:
    """Lay out each scorecard's points, with the table's rows in each band in place of the recorded ones."""
    if summary.bands is None:
        return []
    bands = numbered_bands(summary.program)
    title, rates = _rates(summary, summary.bands, evaluation)
    # A band gives no answer, so it cannot be right.
    has_rates = evaluation is not None and title != _RIGHT
    titles = ["rows", "share", *((title, "95% interval") if has_rates else ())]
    rows = np.bincount(summary.bands.rule, summary.bands.rows, bands.size).astype(int).tolist()
    figures = (
        [f"{size:,}", percentage(size / summary.rows), *(rates.get(number, ("-", "-")) if has_rates else ())]
        for number, size in enumerate(rows)
    )
    blocks: list[Block] = []
    for table in bands.tables:
        meaning = _MEANINGS[table.score.link].format(table.wording.score_noun(table.score))
        blocks += [_point_table(table, titles, figures), meaning]
    return blocks


def _point_table(table: PointsTable, titles: list[str], figures: Iterator[list[str]]) -> Grid:
    """Lay out one scorecard. Each of its bands takes the next of the `figures`."""
    header = ["input", "band", "points", *titles, "reason"]
    lines = [
        [
            table.wording.words.start_points,
            "",
            table.figure(table.start, signed=True),
            *[""] * len(titles),
            "",
        ]
    ]
    for characteristic in table.characteristics:
        for band in characteristic.bands:
            name = characteristic.title if band is characteristic.bands[0] else ""
            lines.append(
                [name, band.text, table.figure(band.points, signed=True), *next(figures), band.reason]
            )
    width = len(header) if any(line[-1] for line in lines) else len(header) - 1
    return Grid(header[:width], [line[:width] for line in lines], {0, 1, len(header) - 1}, table.title)


def _rates(
    summary: Summary, groups: ClassGroups | NumberGroups, evaluation: Evaluation | None
) -> tuple[str, dict[int, tuple[str, str]]]:
    """Return the rate's title, and the rate and its interval for each rule or band that has labelled rows."""
    found = {}
    if isinstance(groups, ClassGroups):
        groups = groups.take(groups.actual != NO_CLASS)
        positive = evaluation.positive if isinstance(evaluation, ProbabilityFigures) else None
        if positive is None and summary.is_policy:
            # An action cannot be right, so the last outcome stands in for a positive one.
            positive = queries.outcomes(summary.program)[-1]
        is_hit = (
            groups.actual == groups.predicted if positive is None else summary.has_label(groups, positive)
        )
        hits = np.bincount(groups.rule, groups.weight * is_hit)
        totals = groups.by(groups.rule)
        for rule, rows, weight in zip(totals.rule.tolist(), totals.rows.tolist(), totals.weight, strict=True):
            rate = float(hits[rule] / weight)
            found[rule] = percentage(rate), " to ".join(map(percentage, wilson_interval(rate, rows)))
        return _RIGHT if positive is None else f"{plain_value(positive)} rate", found
    groups = groups.take(~np.isnan(groups.actual))
    means = groups.by(groups.rule)
    for rule, rows, mean, deviation in zip(
        means.rule.tolist(), means.rows.tolist(), means.actual, means.deviation, strict=True
    ):
        ends = mean_interval(mean, deviation, rows)
        found[rule] = _rounded(mean), "-" if ends is None else " to ".join(map(_rounded, ends))
    return "true mean", found


def _rounded(number: float) -> str:
    return figure(number, ",.0f" if 1000 <= abs(number) < 1e15 else ".4g")
