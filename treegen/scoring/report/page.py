"""The evidence for a model on one page, for a reviewer to read, print and sign.

It is laid out from summaries, wherever they were counted. SHA-256 checksums tie it to the model and the
rows that it is about. Against an earlier model, it shows how the rows whose answer changes turned out.
"""

import hashlib
import html
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from treegen.display import Block
from treegen.emit.colours import class_colours
from treegen.emit.html_tree import tree_html
from treegen.emit.points import PointsTable
from treegen.emit.templates import render
from treegen.emit.totals import has_ensemble
from treegen.emit.words.wording import Wording
from treegen.errors import TableError, plural
from treegen.files import StrPath, write_file
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program
from treegen.rules.diagnostics import Diagnostic, Source
from treegen.rules.loader import as_source, read_text
from treegen.rules.options import positive_class
from treegen.rules.syntax.literals import printable
from treegen.rules.syntax.printer import format_program
from treegen.scoring.actions import PolicyEvaluation, action_table, action_volumes
from treegen.scoring.counting import CountedTable
from treegen.scoring.evaluation import ClassifierEvaluation, Evaluation, evaluation_of
from treegen.scoring.labels import ClassNames
from treegen.scoring.probabilities import ProbabilityFigures
from treegen.scoring.recorded import has_counted_rules
from treegen.scoring.report import plots
from treegen.scoring.report.changes import Changes, ChangeSection
from treegen.scoring.report.drift import DriftSection
from treegen.scoring.report.figures import confusion_blocks, further_figures, key_figures
from treegen.scoring.report.findings import finding_blocks, finding_summary
from treegen.scoring.report.remarks import Remarks
from treegen.scoring.report.samples import Samples
from treegen.scoring.report.settings import Origin, settings
from treegen.scoring.report.tables import BandTables, RuleTable
from treegen.scoring.report.words import ReportWords
from treegen.scoring.summary import NumberGroups, Summary
from treegen.tables.cells import cell_text
from treegen.tables.frame import Frame
from treegen.version import __version__


class Checksum(NamedTuple):
    """A row of the report's list of checksums. `of` says what was hashed."""

    role: str
    name: str
    sha256: str
    of: str


@dataclass(frozen=True, repr=False)
class ModelReport:
    """A report as one offline HTML page, without scripts. The same inputs give the same bytes."""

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
    origin: Origin,
    findings: Sequence[Diagnostic],
    changes: Changes | None,
    checksums: Sequence[Checksum],
    warnings: Sequence[str],
    remarks: Remarks,
) -> ModelReport:
    """Lay out the page.

    The summaries need their counts by input. `warnings` are those of reading the tables.
    """
    program = summary.program
    if not summary.rows:
        raise TableError(f"{summary.origin} has no rows to report on")
    evaluation = evaluation_of(summary, positive) if summary.is_labelled().any() else None
    samples, words = Samples(summary, baseline), ReportWords(program, remarks)
    rated = None if program.output.is_regression else positive_class(program, positive)
    rules, bands = RuleTable(samples, rated, words), BandTables(samples, rated, words)
    drift = DriftSection(samples, words)
    compared = None if changes is None else ChangeSection(changes, evaluation, words)
    summaries = [
        *rules.verdicts.summary("rule", rules.numbers),
        *bands.summary(),
        *([] if compared is None else compared.summary()),
        *drift.summary(),
        *finding_summary(findings),
    ]
    notes = [*_notes(samples, evaluation, words), *(f"Warning: {message}" for message in warnings)]
    page = render(
        "report/report.html.j2",
        version=__version__,
        output=words.wording.output_noun(),
        checksums=checksums,
        sample=samples.name,
        size=plural(summary.rows, "row"),
        samples=list(map(words.plain, samples.descriptions(checksums[1].name))),
        figures=[*key_figures(evaluation, words.classes), *drift.key_figures()],
        summaries=sorted(summaries, key=lambda point: not point.needs_attention),
        notes=list(map(words.plain, notes)),
        settings=settings(program, origin, words),
        picture=None if has_ensemble(program) else tree_html(program, positive=positive, with_points=False),
        has_counts=has_counted_rules(program),
        scales=[] if has_ensemble(program) else list(_scales(program)),
        ensembles=list(_ensembles(program, words.wording)),
        actions=samples.titled(_action_tables(summary, evaluation, words.classes)),
        points=bands.blocks(),
        rules=rules.blocks(),
        further=further_figures(evaluation),
        has_classes=not program.output.is_regression,
        plots=_plots(summary, evaluation, positive, words),
        tables=samples.titled(_performance_tables(evaluation, words.classes)),
        changes=[] if compared is None else samples.titled(compared.blocks()),
        drift=drift.blocks(),
        findings=finding_blocks(findings, program, words.wording),
    )
    # The page may go to a terminal, which a control character in a class or a cell could steer.
    return ModelReport("\n".join(map(printable, page.split("\n"))))


def model_checksum(role: str, program: Program, source: Source | None) -> Checksum:
    """Hash the model's file, as `sha256sum` does, or its text if the file no longer holds it."""
    if source and os.path.isfile(source.name) and as_source(read_text(source.name), "").text == source.text:
        return _of_file(role, source.name)
    digest = hashlib.sha256(format_program(program).encode()).hexdigest()
    name = source.name if source and not source.name.startswith("<") else "an unsaved model"
    return Checksum(role, name, digest, "the rules as they print")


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


def _notes(samples: Samples, evaluation: Evaluation | None, words: ReportWords) -> Iterator[str]:
    summary = samples.summary
    yield from words.explanations
    if evaluation is None:
        unmeasured = "how the actions turn out" if summary.is_policy else "how often the model is right"
        yield f"The table has no true values, so this report does not measure {unmeasured}."
        return
    if isinstance(evaluation, ProbabilityFigures) and evaluation.positive is not None:
        yield f"Rates and probabilities are of the class “{words.classes.outcome(evaluation.positive)}”."
    if (labelled := int(summary.groups.rows[summary.is_labelled()].sum())) < summary.rows:
        yield f"{labelled:,} of the rows have a true value."
    if summary.is_weighted:
        weighted = "Rates and the shares of actions" if summary.is_policy else "Rates"
        yield f"{weighted} go by the rows' weights. Intervals go by their number, and so are too narrow."
    yield from evaluation.notes


def _ensembles(program: Program, wording: Wording) -> Iterator[str]:
    for score in queries.used_scores(program):
        inputs = ", ".join(sorted(map(wording.noun, queries.names_tested(score))))
        if score.formulas:
            yield f"The score {score.name} is computed from {inputs or 'constants'}."
        elif not queries.characteristics(score):
            yield f"The score {score.name} is an ensemble of {plural(len(score.trees), 'tree')} on {inputs}."


def _scales(program: Program) -> Iterator[Block]:
    """Lay out what each scorecard's totals stand for. Its points stand once, beside its bands' figures."""
    wording = Wording(program, "en", "a picture")
    for total in wording.totals.values():
        if scale := PointsTable(wording, total.score).scale(total):
            yield scale._replace(title="What a total of points stands for")


def _plots(
    summary: Summary, evaluation: Evaluation | None, positive: object, words: ReportWords
) -> list[plots.Plot]:
    if isinstance(evaluation, ProbabilityFigures):
        return plots.class_plots(evaluation, class_colours(summary.program, positive), words.classes)
    groups = summary.groups.take(summary.is_labelled() & summary.is_answered())
    if evaluation is not None and isinstance(groups, NumberGroups):
        return plots.number_plots(groups, words.wording.output_noun())
    return []


def _performance_tables(evaluation: Evaluation | None, names: ClassNames) -> list[Block]:
    if isinstance(evaluation, ClassifierEvaluation):
        confusions = confusion_blocks(evaluation, names)
        return [*confusions, *evaluation.class_tables(names), *_cutoff_tables(evaluation, names)]
    return list(_cutoff_tables(evaluation, names)) if isinstance(evaluation, PolicyEvaluation) else []


def _cutoff_tables(evaluation: ProbabilityFigures, names: ClassNames) -> Iterator[Block]:
    """Tell the two rates apart by their headings, since a phone stacks the columns."""
    for table in evaluation.cutoff_tables(names):
        header = list(table.header)
        header[2], header[-1] = f"{header[2]} if flagged", f"{header[-1]} if accepted"
        yield table._replace(header=header)


def _action_tables(summary: Summary, evaluation: Evaluation | None, names: ClassNames) -> list[Block]:
    if isinstance(evaluation, PolicyEvaluation):
        return [action_table(evaluation.actions, evaluation.labels, evaluation.positive, names)]
    return [action_table(action_volumes(summary, None), (), None, names)] if summary.is_policy else []
