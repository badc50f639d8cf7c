"""The report's account of drift, which never calls a table stable by its rules' shares alone."""

from collections.abc import Iterator
from dataclasses import replace

from treegen.display import Block, Grid
from treegen.errors import first_few
from treegen.rules.ast import queries
from treegen.rules.options import positive_class
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.drift import Drift, drift_of
from treegen.scoring.input_drift import missing_and_unseen, stability_table
from treegen.scoring.labels import answer_text
from treegen.scoring.recorded import NoCountsError
from treegen.scoring.report.figures import KeyFigure
from treegen.scoring.report.samples import TRAINING, Samples
from treegen.scoring.report.words import Point, ReportWords, rule_name
from treegen.scoring.stability import is_shift

_MAX_NAMED = 10
_KEY = (
    "PSI, the population stability index, measures how far shares have moved. "
    "Under 0.1 is little, and over 0.25 is much, unless there are so few rows that chance explains it."
)


class DriftSection:
    def __init__(self, samples: Samples, words: ReportWords) -> None:
        self._samples, self._words = samples, words
        self._drift: Drift | None = None
        self._why_not = ""
        if samples.is_baseline or (samples.name == TRAINING and samples.baseline is None):
            self._why_not = "the table would be compared with itself."
            return
        try:
            self._drift = self._worded(drift_of(replace(samples.summary, notes=()), samples.baseline))
        except NoCountsError as error:
            self._why_not = words.plain(f"{error}.")

    def _worded(self, drift: Drift) -> Drift:
        """Put names and answers into the report's words."""
        program, words = self._samples.summary.program, self._words
        answers = {answer_text(rule): words.answer(rule) for rule in queries.rules(program)}
        positive = None if program.output.is_regression else positive_class(program, None)
        rules = []
        for shift in drift.rules:
            band = shift.band
            if band and positive is not None:
                band = band.replace(
                    f"of {plain_value(positive)} ", f"of {words.classes.outcome(positive)} ", 1
                )
            rules.append(shift._replace(answer=answers[shift.answer], band=band))
        return replace(
            drift,
            rules=tuple(rules),
            stability=tuple(each._replace(name=words.wording.noun(each.name)) for each in drift.stability),
            inputs=tuple(each._replace(name=words.wording.noun(each.name)) for each in drift.inputs),
        )

    def key_figures(self) -> list[KeyFigure]:
        drift, against = self._drift, f"Against the {self._samples.reference} rows"
        if drift is None:
            return []
        if not drift.stability:
            return [KeyFigure("Inputs shifted", "Unknown", "No earlier table was given")]
        if self._samples.baseline is None:
            against += ", by bands only"
        return [KeyFigure("Inputs shifted", f"{len(drift.shifted())} of {len(drift.stability)}", against)]

    def summary(self) -> Iterator[Point]:
        drift, earlier = self._drift, f"the {self._samples.reference} rows"
        if drift is None:
            return
        if shifted := drift.shifted():
            subject = "An input has" if len(shifted) == 1 else "Inputs have"
            yield Point(f"{subject} shifted from {earlier}: {first_few(shifted, _MAX_NAMED)}.", True)
        elif self._samples.baseline is not None:
            yield Point(f"No input has shifted from {earlier}.")
        elif drift.stability:
            yield Point("No input has shifted between its bands. A shift inside a band would not show.")
        else:
            yield Point("Whether an input has shifted is unknown, since no earlier table was given.")
        if drift.psi is not None and is_shift(drift.psi, drift.chance or 0.0):
            yield Point(f"The rules' shares of the rows show {drift.verdict} (PSI {drift.psi:.4f}).", True)

    def blocks(self) -> list[Block]:
        drift = self._drift
        if drift is None:
            return [f"Not measured: {self._why_not}"]
        blocks: list[Block] = [point.text for point in self.summary()]
        if drift.psi is not None and not is_shift(drift.psi, drift.chance or 0.0):
            blocks.append(
                f"The rules' shares of the rows show no clear shift (PSI {drift.psi:.4f}). "
                "An input can shift without moving any row to another rule."
            )
        blocks += map(self._words.plain, drift.notes)
        tables: list[Block] = [stability_table(drift.stability)] if drift.stability else []
        if drift.rules:
            moves = drift.move_table()
            tables.append(moves._replace(rows=[[rule_name(int(rule)), *rest] for rule, *rest in moves.rows]))
        tables.append(missing_and_unseen(drift.inputs))
        return [*blocks, *(self._named(each) if isinstance(each, Grid) else each for each in tables), _KEY]

    def _named(self, grid: Grid) -> Grid:
        """Name the sample of each column, and drop those that are empty."""
        samples = self._samples
        headings = {
            "before": f"{samples.reference} share",
            "now": samples.heading("share"),
            "rows": samples.heading("rows"),
            "missing before": f"{samples.reference} missing",
            "missing now": samples.heading("missing"),
            "unseen": samples.heading("unseen"),
        }
        kept = [n for n in range(len(grid.header)) if any(row[n] not in ("", "-") for row in grid.rows)]
        return Grid(
            [headings.get(grid.header[n], grid.header[n]) for n in kept],
            [[row[n] for n in kept] for row in grid.rows],
            [place for place, n in enumerate(kept) if n in grid.flush_left],
            grid.title,
        )
