"""The report's comparison with an earlier model: which does better, and the rows whose answer changes."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.analysis.changes import Change, Difference
from treegen.display import Block, Grid, figure, percentage
from treegen.emit.words.wording import Wording
from treegen.errors import plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Branch, Leaf, Output, Prediction, Program, Value
from treegen.rules.ast.walk import decision
from treegen.scoring.action_moves import PolicyDifference
from treegen.scoring.comparison import compare_on
from treegen.scoring.counting import summarise
from treegen.scoring.evaluation import ClassifierEvaluation, Evaluation, evaluation_of
from treegen.scoring.probabilities import ProbabilityFigures
from treegen.scoring.report.figures import ACCURACY, COST, key_figures
from treegen.scoring.report.words import Point, ReportWords
from treegen.scoring.summary import Summary
from treegen.tables.frame import Frame

_MAX_SHOWN = 20
_MAX_OUTCOMES = 4
_MAX_ROW_NUMBERS = 5
_COMPARED = {COST: "expected_cost", "R²": "r2"} | {
    title: title.lower() for title in (ACCURACY, "AUC", "Recall", "Precision", "RMSE", "MAE")
}
"""The titles of the figures, with their names in an evaluation."""
_LOWER_IS_BETTER = (COST, "RMSE", "MAE")


class Changes(NamedTuple):
    """How an earlier model differs from the report's, on the report's table."""

    old: Program
    new: Program
    difference: Difference
    truth: list[Value | None] | None
    """The true value of each row that the flips point to."""
    summary: Summary | None
    """The labelled rows under the earlier model, if the two models' figures compare."""


class _Figure(NamedTuple):
    """One figure of both models. `gain` is above 0 if the report's model does better."""

    title: str
    before: str
    now: str
    gain: float


class _Swap(NamedTuple):
    """The rows that go one way: from one class to another or, for a number, up or down."""

    direction: str
    row_numbers: list[int]
    outcomes: Counter[Value | None]


def compare_with_earlier(old: Program, frame: Frame, summary: Summary, weights: str | None) -> Changes:
    """Compare an earlier program with the summary's, on the table that was summarised."""
    new = summary.program
    if len(old.outputs) > 1:
        old = queries.for_output(old, new.output.name)
    target = summary.target if summary.is_labelled().any() else None
    difference, truth = compare_on(old, new, frame, target, with_truth=True)
    earlier = None
    if difference.figures:
        earlier = summarise(old, [frame], target, weights)
        earlier = replace(earlier, groups=earlier.groups.take(earlier.is_labelled()))
    return Changes(old, new, difference, truth, earlier)


class ChangeSection:
    def __init__(self, changes: Changes, evaluation: Evaluation | None, words: ReportWords) -> None:
        assert changes.difference.flips is not None
        self._changes, self._words, self._flips = changes, words, changes.difference.flips
        self._is_regression = changes.new.output.is_regression
        self._old_wording = Wording(changes.old, "en")
        self._cost_note = ""
        self._figures = [] if evaluation is None else self._compared(evaluation)

    def _compared(self, now: Evaluation) -> list[_Figure]:
        """List the figures that both models have, with the earlier and the present value."""
        summary = self._changes.summary
        if summary is None or not len(summary.groups):
            return []
        positive = now.positive if isinstance(now, ProbabilityFigures) else None
        before = evaluation_of(summary, positive if positive in queries.outcomes(summary.program) else None)
        if isinstance(before, ClassifierEvaluation) and isinstance(now, ClassifierEvaluation):
            if dict(before.costs) != dict(now.costs):
                owner = "this model's" if now.costs else "the earlier model's"
                self._cost_note = f"The models state different costs. Both are judged here by {owner}."
            costs = now.costs or before.costs
            before, now = replace(before, costs=costs), replace(now, costs=costs)
        earlier = {each.title: each.text for each in key_figures(before, self._words.classes)}
        figures = []
        for title, text, _ in key_figures(now, self._words.classes):
            old, new = (side.figures().get(_COMPARED.get(title, "")) for side in (before, now))
            if title in earlier and old is not None and new is not None:
                gain = old - new if title in _LOWER_IS_BETTER else new - old
                figures.append(_Figure(title, earlier[title], text, 0.0 if text == earlier[title] else gain))
        return figures

    def summary(self) -> Iterator[Point]:
        flipped, total = self._flips.flipped, self._flips.total
        moved = (
            f"The answer changes for {flipped:,} of {plural(total, 'row')} ({percentage(flipped / total)})."
        )
        if not self._figures:
            yield Point(moved.replace("changes", "differs from the earlier model's"))
            return
        title, before, now, gain = self._figures[0]
        verdict = "Better than" if gain > 0 else "Worse than" if gain < 0 else "Level with"
        measure = title if title.isupper() else title.lower()
        yield Point(f"{verdict} the earlier model by {measure}: {now} against {before}. {moved}", gain < 0)

    def blocks(self) -> list[Block]:
        difference = self._changes.difference
        lines = [point.text for point in self.summary()]
        if difference.equal:
            lines.append("The models give the same answer for every possible input.")
        elif not self._flips.flipped:
            lines.append(f"The models {'do' if difference.changes else 'may'} differ for other inputs.")
        if self._cost_note:
            lines.append(self._cost_note)
        ways = list(map(self._swap_cells, self._swaps()))
        tables = [
            Grid(
                ["figure", "earlier model", "this model"],
                [each[:3] for each in self._figures],
                {0},
                "The two models",
            ),
            Grid(["answer", "rows", "true values", "which rows"], ways, {0, 2, 3}, "How they turned out"),
            Grid(["where", "rows", "old", "new"], self._regions(), {0, 2, 3}, "Where most answers change"),
        ]
        if isinstance(difference, PolicyDifference):
            tables.insert(1, difference.actions.volume_table(self._words.classes))
        return [*lines, *(table for table in tables if table.rows)]

    def _regions(self) -> list[list[str]]:
        difference = self._changes.difference
        changes = [change for change in difference.changes[:_MAX_SHOWN] if change.rows]
        assert difference.names is not None
        # A wording knows the thresholds of its program, so it is given one that tests these regions.
        names, end = difference.names, Leaf(0.0)
        branches = [Branch(change.condition, end) for change in changes if change.condition is not None]
        root = decision([*branches, Branch(None, end)])
        regions = replace(names, root=root, outputs=(Output("region", "number"),))
        wording = Wording(regions, "en").for_reading()
        lines = []
        for change in changes:
            where = "any row"
            if change.condition is not None:
                where = _with_sides_named(wording.statement(wording.space.formula(change.condition)), wording)
            if change.also_missing:
                nouns = (
                    wording.noun(name) if name in wording.kinds else name for name in change.also_missing
                )
                where += f"; also with an unknown {' or '.join(nouns)}"
            lines.append(
                [
                    where if change.exact else f"some rows of: {where}",
                    f"{change.rows:,}",
                    *self._sides(change),
                ]
            )
        return lines

    def _sides(self, change: Change) -> Iterator[str]:
        """Word the old and the new answer. A number that varies in the region is not given."""
        varies = self._is_regression and not change.exact and not any(change.formulas)
        sides = [
            (self._changes.old, self._old_wording, change.old_rules, change.old),
            (self._changes.new, self._words.wording, change.new_rules, change.new),
        ]
        for formula, (program, wording, numbers, value) in zip(change.formulas, sides, strict=True):
            if formula:
                rule = queries.rules(program)[list(queries.rule_numbers(program)).index(numbers[0])]
                yield self._words.answer(rule, wording)
            else:
                yield "differs from row to row" if varies else self._answer(value)

    def _swaps(self) -> list[_Swap]:
        """Group the flips by direction, and return the largest groups."""
        swaps: dict[str, _Swap] = {}
        flips, truth = self._flips, self._changes.truth
        sizes = [1] * len(flips.rows) if flips.sizes is None else flips.sizes.tolist()
        for row, size, old, new in zip(flips.rows.tolist(), sizes, flips.old, flips.new, strict=True):
            direction = self._direction(old, new)
            swap = swaps.setdefault(direction, _Swap(direction, [], Counter()))
            if flips.sizes is None:  # Rows in a database have no numbers.
                swap.row_numbers.append(row + 1)
            swap.outcomes[None if truth is None else truth[row]] += size
        ranked = sorted(swaps.values(), key=lambda swap: (-swap.outcomes.total(), swap.direction))
        return ranked[:_MAX_SHOWN]

    def _swap_cells(self, swap: _Swap) -> list[str]:
        row_numbers = ", ".join(map(str, swap.row_numbers[:_MAX_ROW_NUMBERS]))
        if len(swap.row_numbers) > _MAX_ROW_NUMBERS:
            row_numbers += ", …"
        return [swap.direction, f"{swap.outcomes.total():,}", self._outcomes(swap.outcomes), row_numbers]

    def _direction(self, old: Prediction, new: Prediction) -> str:
        if not self._is_regression:
            return f"{self._answer(old)} → {self._answer(new)}"
        if isinstance(old, float) and isinstance(new, float):
            return "rises" if new > old else "falls"
        return "is withdrawn" if new is None else "is new"

    def _answer(self, prediction: Prediction) -> str:
        assert not isinstance(prediction, dict)
        return "no answer" if prediction is None else self._words.classes.answer(prediction)

    def _outcomes(self, counts: Counter[Value | None]) -> str:
        """Word the true values of some rows: their mean, or the commonest classes."""
        outcomes = Counter({value: rows for value, rows in counts.items() if value is not None})
        if not outcomes:
            return "-"
        if self._is_regression:
            mean = np.average(np.array(list(outcomes)), weights=list(outcomes.values()))
            return f"mean {figure(float(mean))}"
        ranked = sorted(outcomes, key=lambda label: (-outcomes[label], str(label)))
        return ", ".join(
            f"{self._words.classes.outcome(label)}: {outcomes[label]:,} "
            f"({percentage(outcomes[label] / outcomes.total())})"
            for label in ranked[:_MAX_OUTCOMES]
        )


def _with_sides_named(text: str, wording: Wording) -> str:
    """Reword each name that the models define differently, so "chance (old)_bad" reads "old chance bad"."""
    for name in wording.kinds:
        if found := re.fullmatch(r"(.+) \((old|new)\)(.*)", name):
            text = text.replace(wording.noun(name), f"{found[2]} {found[1]}{found[3]}".replace("_", " "))
    return text
