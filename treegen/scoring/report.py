"""The evidence for a model on one page, for a reviewer to read, print and sign.

It is laid out from summaries, wherever they were counted. SHA-256 checksums tie it to the model and the
rows that it is about. Against an earlier model, it shows how the rows whose answer changes turned out.
"""

import hashlib
import html
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from treegen.analysis.changes import Change, Flips
from treegen.display import Block, Grid, figure, percentage
from treegen.emit.svg import to_svg
from treegen.emit.templates import render
from treegen.emit.totals import has_ensemble
from treegen.errors import TableError, plural
from treegen.files import StrPath, write_file
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Prediction, Program, Value
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.loader import as_source, read_text
from treegen.rules.syntax.literals import plain_value
from treegen.rules.syntax.printer import format_program
from treegen.scoring import plots
from treegen.scoring.action_moves import PolicyDifference
from treegen.scoring.actions import PolicyEvaluation, action_table, action_volumes
from treegen.scoring.comparison import compare_on
from treegen.scoring.counting import CountedTable
from treegen.scoring.drift import drift_of
from treegen.scoring.evaluation import ClassifierEvaluation, Evaluation, evaluation_of
from treegen.scoring.probabilities import ProbabilityFigures
from treegen.scoring.recorded import NoCountsError
from treegen.scoring.report_tables import point_blocks, rule_blocks
from treegen.scoring.summary import NumberGroups, Summary
from treegen.tables.cells import cell_text
from treegen.tables.frame import Frame
from treegen.version import __version__

_LEGIBLE_RULES = 24
_FOLDED_DEPTH = 4
_MAX_FINDINGS = 50

_MAX_SHOWN = 20
_MAX_OUTCOMES = 4
_MAX_ROW_NUMBERS = 5


class Checksum(NamedTuple):
    """A row of the report's first table. `of` says what was hashed."""

    role: str
    name: str
    sha256: str
    of: str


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
        drift = drift_of(replace(summary, notes=()), baseline)
        figures += drift.key_figures()
        drift_blocks = drift.blocks()
    except NoCountsError as error:
        drift_blocks = [f"Not measured: {error}."]
    is_folded = len(queries.rules(program)) > _LEGIBLE_RULES
    picture = None if has_ensemble(program) else to_svg(program, _FOLDED_DEPTH if is_folded else None)
    page = render(
        "report/report.html.j2",
        version=__version__,
        output=program.output.name,
        checksums=checksums,
        figures=figures,
        notes=[*_notes(summary, evaluation), *(f"Warning: {message}" for message in warnings)],
        picture=picture,
        is_folded=is_folded,
        points=point_blocks(summary, evaluation),
        ensembles=list(_ensembles(program)),
        actions=_action_tables(summary, evaluation),
        rules=rule_blocks(summary, evaluation),
        plots=_plots(summary, evaluation),
        tables=_performance_tables(evaluation),
        flips=flips,
        drift=drift_blocks,
        findings=_finding_blocks(findings),
    )
    return ModelReport(page)


def model_checksum(role: str, program: Program, source: Source | None) -> Checksum:
    """Hash the model's file, as `sha256sum` does, or its text if the file no longer holds it."""
    if source and os.path.isfile(source.name) and as_source(read_text(source.name), "").text == source.text:
        return _of_file(role, source.name)
    digest = hashlib.sha256(format_program(program).encode()).hexdigest()
    return Checksum(role, source.name if source else "<model>", digest, "the rules as they print")


def table_checksum(role: str, data: Any, frame: Frame, summary: Summary) -> Checksum:
    """Hash the table's file, or else its cells; of a table in a database, its counts by rule."""
    if isinstance(frame, CountedTable):
        counts = [summary.groups.rule.tolist(), summary.groups.rows.tolist()]
        sha256 = hashlib.sha256(json.dumps(counts).encode()).hexdigest()
        return Checksum(role, frame.origin, sha256, "its counts by rule, since the rows stay in the database")
    if isinstance(data, str | os.PathLike) and os.fspath(data) != "-" and os.path.isfile(data):
        return _of_file(role, os.fspath(data))
    digest = hashlib.sha256()
    for title, cells in zip(frame.raw.header, frame.raw.columns, strict=True):
        digest.update(json.dumps([title, *map(cell_text, cells.to_list())]).encode())
    return Checksum(role, frame.origin, digest.hexdigest(), "its cells as text")


def _of_file(role: str, path: str) -> Checksum:
    with open(path, "rb") as file:
        return Checksum(
            role, os.path.basename(path), hashlib.file_digest(file, "sha256").hexdigest(), "the file"
        )


def _notes(summary: Summary, evaluation: Evaluation | None) -> Iterator[str]:
    if evaluation is None:
        unmeasured = "how the actions turn out" if summary.is_policy else "how often the model is right"
        yield f"The table has no true values, so this report does not measure {unmeasured}."
        return
    if isinstance(evaluation, ProbabilityFigures) and evaluation.positive is not None:
        yield f"Rates and probabilities are of the class {plain_value(evaluation.positive)}."
    if (labelled := int(summary.groups.rows[summary.is_labelled()].sum())) < summary.rows:
        yield f"{labelled:,} of the rows have a true value."
    if summary.is_weighted:
        weighted = "Rates and the shares of actions" if summary.is_policy else "Rates"
        yield f"{weighted} go by the rows' weights. Intervals go by their number, and so are too narrow."
    yield from evaluation.notes


def _ensembles(program: Program) -> Iterator[str]:
    for score in queries.used_scores(program):
        inputs = ", ".join(sorted(queries.names_tested(score)))
        if score.formulas:
            yield f"The score {score.name} is computed from {inputs or 'constants'}."
        elif not queries.characteristics(score):
            yield f"The score {score.name} is an ensemble of {plural(len(score.trees), 'tree')} on {inputs}."


def _plots(summary: Summary, evaluation: Evaluation | None) -> list[plots.Plot]:
    if isinstance(evaluation, ProbabilityFigures):
        return plots.class_plots(evaluation)
    groups = summary.groups.take(summary.is_labelled() & summary.is_answered())
    if evaluation is not None and isinstance(groups, NumberGroups):
        return plots.number_plots(groups, summary.program.output.name)
    return []


def _performance_tables(evaluation: Evaluation | None) -> list[Grid]:
    if isinstance(evaluation, ClassifierEvaluation):
        return [*evaluation.cutoff_tables(), *evaluation.class_tables()]
    return evaluation.cutoff_tables() if isinstance(evaluation, PolicyEvaluation) else []


def _action_tables(summary: Summary, evaluation: Evaluation | None) -> list[Grid]:
    if isinstance(evaluation, PolicyEvaluation):
        return [action_table(evaluation.actions, evaluation.labels, evaluation.positive)]
    return [action_table(action_volumes(summary, None), (), None)] if summary.is_policy else []


def _finding_blocks(findings: Sequence[Diagnostic]) -> list[Block]:
    if not findings:
        return ["treegen check finds no errors and no warnings."]
    ranked = sorted(findings, key=lambda finding: finding.severity != "error")
    lines = [[str(finding.line), finding.severity, finding.message] for finding in ranked[:_MAX_FINDINGS]]
    blocks: list[Block] = [Grid(["line", "kind", "finding"], lines, {1, 2})]
    if len(lines) < len(findings):
        blocks.append(f"treegen check lists {len(findings) - len(lines):,} more.")
    return blocks


class _Swap(NamedTuple):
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
        for change in difference.changes[:_MAX_SHOWN]
        if change.rows
    ]
    tables = [
        Grid(["answer", "rows", "true values", "which rows"], ways, {0, 2, 3}, "How they turned out"),
        Grid(["where", "rows", "old", "new"], regions, {0, 2, 3}, "Where most rows flip"),
    ]
    if isinstance(difference, PolicyDifference):
        tables.insert(0, difference.actions.volume_table())
    return ["\n".join(difference.summary()), *(table for table in tables if table.rows)]


def _swaps(flips: Flips, truth: list[Value | None] | None, is_regression: bool) -> list[_Swap]:
    """Group the flips by direction, and return the largest groups. `truth` has each row's true value."""
    swaps: dict[str, _Swap] = {}
    sizes = [1] * len(flips.rows) if flips.sizes is None else flips.sizes.tolist()
    for row, size, old, new in zip(flips.rows.tolist(), sizes, flips.old, flips.new, strict=True):
        direction = _direction(old, new, is_regression)
        swap = swaps.setdefault(direction, _Swap(direction, [], Counter()))
        if flips.sizes is None:  # Rows in a database have no numbers.
            swap.row_numbers.append(row + 1)
        swap.outcomes[None if truth is None else truth[row]] += size
    ranked = sorted(swaps.values(), key=lambda swap: (-swap.outcomes.total(), swap.direction))
    return ranked[:_MAX_SHOWN]


def _swap_cells(swap: _Swap, is_regression: bool) -> list[str]:
    row_numbers = ", ".join(map(str, swap.row_numbers[:_MAX_ROW_NUMBERS]))
    if len(swap.row_numbers) > _MAX_ROW_NUMBERS:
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
        for label in ranked[:_MAX_OUTCOMES]
    )
