"""The evidence for a model on one page, for a reviewer to read, print and sign."""

import html
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from treegen.display import Block, Grid, figure, percentage
from treegen.emit.diagram.svg import to_svg
from treegen.emit.templates import render
from treegen.emit.text.rule_conditions import RuleConditions
from treegen.errors import TableError, plural
from treegen.files import StrPath, write_file
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.diagnostics import Diagnostic
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.drift import NoCountsError, drift_of
from treegen.scoring.evaluation import ClassifierEvaluation, Evaluation, evaluation_of
from treegen.scoring.labels import answer_text
from treegen.scoring.report import plots
from treegen.scoring.report.checksums import Checksum
from treegen.scoring.significance import mean_interval, wilson_interval
from treegen.scoring.summary import ClassGroups, NumberGroups, Summary
from treegen.version import __version__

_LEGIBLE_RULES = 24
_FOLDED_DEPTH = 4
_MOST_RULES = 200
_MOST_FINDINGS = 50


@dataclass(frozen=True, repr=False)
class ModelReport:
    """One page that needs no network and runs no script. The same inputs give the same bytes."""

    html: str

    def save(self, path: StrPath) -> None:
        """Write the page, replacing any file of that name."""
        write_file(path, self.html)

    def __repr__(self) -> str:
        return f"<treegen.ModelReport of {plural(len(self.html), 'character')}>"

    def _repr_html_(self) -> str:
        """In a frame, so that its styles and the notebook's leave each other alone."""
        style = "width: 100%; height: 80vh; border: 0"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


def report_of(
    summary: Summary,
    baseline: Summary | None,
    positive: object,
    findings: Sequence[Diagnostic],
    flips: Sequence[Block],
    checksums: Sequence[Checksum],
    warnings: Sequence[str],
) -> ModelReport:
    """Lay out the page.

    The summaries need their counts by input. `warnings` are those of reading the tables.
    """
    program = summary.program
    if not summary.rows:
        raise TableError(f"{summary.origin} has no rows to report on")
    evaluation = evaluation_of(summary, positive) if summary.is_labelled().any() else None
    figures = [("Rows", f"{summary.rows:,}")]
    if evaluation is not None:
        figures += evaluation.key_figures()
    try:
        drift = drift_of(summary, baseline)
        figures.append(("PSI", f"{drift.psi:.4f}"))
        drift_blocks = drift.blocks()
    except NoCountsError as error:
        drift_blocks = [f"Not measured: {error}."]
    is_folded = len(queries.rules(program)) > _LEGIBLE_RULES
    picture = None
    if not queries.used_scores(program):
        picture = to_svg(program, _FOLDED_DEPTH if is_folded else None)
    page = render(
        "report/report.html.j2",
        version=__version__,
        output=program.output.name,
        checksums=checksums,
        figures=figures,
        notes=[*_notes(summary, evaluation), *(f"Warning: {message}" for message in warnings)],
        picture=picture,
        is_folded=is_folded,
        ensembles=list(_ensembles(program)),
        rules=_rule_blocks(summary, evaluation),
        plots=_plots(summary, evaluation),
        tables=_performance_tables(evaluation),
        flips=flips,
        drift=drift_blocks,
        findings=_finding_blocks(findings),
    )
    return ModelReport(page)


def _notes(summary: Summary, evaluation: Evaluation | None) -> Iterator[str]:
    if evaluation is None:
        yield "The table has no true values, so this report does not measure how often the model is right."
        return
    if isinstance(evaluation, ClassifierEvaluation) and evaluation.positive is not None:
        yield f"Rates and probabilities are of the class {plain_value(evaluation.positive)}."
    if evaluation.rows < summary.rows:
        yield f"{evaluation.rows:,} of the rows have a true value."
    if summary.is_weighted:
        yield "Rates go by the rows' weights. Intervals go by their number, and so are too narrow."
    yield from evaluation.notes


def _ensembles(program: Program) -> Iterator[str]:
    for score in queries.used_scores(program):
        inputs = ", ".join(sorted(queries.names_tested(score)))
        yield f"The score {score.name} is an ensemble of {plural(len(score.trees), 'tree')} on {inputs}."


def _plots(summary: Summary, evaluation: Evaluation | None) -> list[plots.Plot]:
    if isinstance(evaluation, ClassifierEvaluation):
        return plots.class_plots(evaluation)
    groups = summary.groups.take(summary.is_labelled() & summary.is_answered())
    if evaluation is not None and isinstance(groups, NumberGroups):
        return plots.number_plots(groups, summary.program.output.name)
    return []


def _performance_tables(evaluation: Evaluation | None) -> list[Grid]:
    if isinstance(evaluation, ClassifierEvaluation):
        return [*evaluation.cutoff_tables(), *evaluation.class_tables()]
    return []


def _rule_blocks(summary: Summary, evaluation: Evaluation | None) -> list[Block]:
    program, groups = summary.program, summary.groups
    rules, numbers = queries.rules(program), queries.rule_numbers(program)
    conditions = RuleConditions(program)
    rows = np.bincount(groups.rule, groups.rows, len(rules)).astype(int)
    positive = evaluation.positive if isinstance(evaluation, ClassifierEvaluation) else None
    title, rates = _rates(summary, positive)
    lines = [
        [
            str(numbers[index]),
            conditions.of_rule(index) or ("never" if len(rules) > 1 and not rows[index] else "always"),
            answer_text(rules[index]),
            f"{rows[index]:,}",
            percentage(rows[index] / summary.rows),
            *(rates.get(index, ("-", "-")) if evaluation else ()),
        ]
        for index in sorted(np.argsort(-rows, kind="stable")[:_MOST_RULES].tolist())
    ]
    header = ["rule", "when", "answer", "rows", "share", *((title, "95% interval") if evaluation else ())]
    blocks: list[Block] = [Grid(header, lines, {1, 2})]
    if len(lines) < len(rules):
        blocks.append(f"These are the {len(lines)} rules with the most rows, of {len(rules):,}.")
    formulas = [[formula] for formula in conditions.wording.definitions(queries.used_names(program))]
    if formulas:
        blocks.append(Grid((), formulas, {0}, "Values that the rules work out"))
    return blocks


def _rates(summary: Summary, positive: Value | None) -> tuple[str, dict[int, tuple[str, str]]]:
    """Return the rate's title, and the rate and its interval for each rule that has labelled rows."""
    groups = summary.groups.take(summary.is_labelled())
    found = {}
    if isinstance(groups, ClassGroups):
        wanted = groups.predicted if positive is None else summary.labels.index(positive)
        hits = np.bincount(groups.rule, groups.weight * (groups.actual == wanted))
        totals = groups.by(groups.rule)
        for rule, rows, weight in zip(totals.rule.tolist(), totals.rows.tolist(), totals.weight, strict=True):
            rate = float(hits[rule] / weight)
            found[rule] = percentage(rate), " to ".join(map(percentage, wilson_interval(rate, rows)))
        return "right" if positive is None else f"{plain_value(positive)} rate", found
    means = groups.by(groups.rule)
    for rule, rows, mean, deviation in zip(
        means.rule.tolist(), means.rows.tolist(), means.actual, means.deviation, strict=True
    ):
        ends = mean_interval(mean, deviation, rows)
        found[rule] = _rounded(mean), "-" if ends is None else " to ".join(map(_rounded, ends))
    return "true mean", found


def _rounded(number: float) -> str:
    return figure(number, ",.0f" if 1000 <= abs(number) < 1e15 else ".4g")


def _finding_blocks(findings: Sequence[Diagnostic]) -> list[Block]:
    if not findings:
        return ["treegen check finds no errors and no warnings."]
    ranked = sorted(findings, key=lambda finding: finding.severity != "error")
    lines = [[str(finding.line), finding.severity, finding.message] for finding in ranked[:_MOST_FINDINGS]]
    blocks: list[Block] = [Grid(["line", "kind", "finding"], lines, {1, 2})]
    if len(lines) < len(findings):
        blocks.append(f"treegen check lists {len(findings) - len(lines):,} more.")
    return blocks
