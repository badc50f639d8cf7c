"""How well a model's predictions match a table's true values, in all and rule by rule."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from treegen.display import Block, Displayed, Grid, amount, as_json, figure, percentage
from treegen.errors import TableError, plural, warn
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program, Rule, Value
from treegen.rules.options import positive_class
from treegen.rules.syntax.literals import format_name, plain_value
from treegen.scoring.actions import PolicyEvaluation
from treegen.scoring.labels import AS_WRITTEN, ClassNames, class_text, rule_entry, rule_table
from treegen.scoring.probabilities import ProbabilityFigures, probability_figures, ranking_notes
from treegen.scoring.statistics import Ranking
from treegen.scoring.summary import NO_CLASS, ClassGroups, Groups, NumberGroups, Summary

LARGEST_MATRIX = 20
"""With more classes than this, the report lists the commonest confusions in place of a matrix."""
_MAX_CLASSES = 100


class RuleErrors(NamedTuple):
    """The rows that reach one rule of a classifier, and how many of them it gets wrong."""

    number: int
    rule: Rule
    rows: int
    errors: int


class RuleDeviation(NamedTuple):
    """The error of one rule of a regression. RMSE and MAE are None if it answers no row."""

    number: int
    rule: Rule
    rows: int
    rmse: float | None
    mae: float | None


class ClassFigures(NamedTuple):
    """The figures of one class. One is None where no row has the class, or none is predicted to."""

    label: Value
    rows: int
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None


@dataclass(frozen=True, repr=False)
class ClassifierEvaluation(ProbabilityFigures):
    """How well a classifier does on a labelled table.

    `rows` and `errors` count rows. Every other metric is weighted. A row with no prediction counts as an
    error, and is left out of the probability metrics. Those compare the `positive` class with the rest, or
    cover all classes if there is no positive class. If a metric is None, `notes` says why.
    """

    rows: int
    errors: int
    confusion: Counter[tuple[Value, Value | None]]
    """The number or weight of rows for each pair of true value and prediction."""
    rules: tuple[RuleErrors, ...]
    unanswered: int = 0
    classes: tuple[ClassFigures, ...] = ()
    costs: tuple[tuple[Value, float], ...] = ()
    notes: tuple[str, ...] = ()
    is_weighted: bool = False

    FIGURES: ClassVar = (
        *("rows", "errors", "unanswered", "accuracy", "expected_cost"),
        *("auc", "ks", "brier", "log_loss", "precision", "recall", "f1"),
    )

    @classmethod
    def measure(cls, summary: Summary, groups: ClassGroups, wanted: object = None) -> Self:
        labels, program = summary.labels, summary.program
        pairs = groups.by(groups.actual, groups.predicted)
        sizes = (pairs.weight if summary.is_weighted else pairs.rows).tolist()
        confusion: Counter[tuple[Value, Value | None]] = Counter()
        for actual, predicted, size in zip(pairs.actual, pairs.predicted, sizes, strict=True):
            confusion[labels[actual], None if predicted == NO_CLASS else labels[predicted]] = size
        wrong = groups.take(groups.actual != groups.predicted)
        by_rule = zip(
            queries.rule_numbers(program),
            queries.rules(program),
            _rows_by_rule(summary, groups),
            _rows_by_rule(summary, wrong),
            strict=True,
        )
        answered = groups.take(groups.predicted != NO_CLASS)
        positive = positive_class(program, wanted)
        # A computed answer outside the model's classes has no probability.
        has_probabilities = (answered.predicted < len(queries.labels(program))).all()
        figures = probability_figures(summary, answered, positive) if has_probabilities else {}
        return cls(
            rows=int(groups.rows.sum()),
            errors=int(wrong.rows.sum()),
            labels=labels,
            confusion=confusion,
            rules=tuple(map(RuleErrors._make, by_rule)),
            unanswered=int(groups.rows.sum() - answered.rows.sum()),
            classes=tuple(_class_figures(labels, pairs, figures.get("rankings", {}))),
            costs=program.output.costs,
            positive=positive,
            notes=tuple(_notes(summary, answered, figures, positive)),
            is_weighted=summary.is_weighted,
            **figures,
        )

    @property
    def accuracy(self) -> float:
        right = sum(size for (actual, predicted), size in self.confusion.items() if actual == predicted)
        return right / self.confusion.total()

    @property
    def expected_cost(self) -> float:
        """The mean cost per row. A wrong or missing prediction incurs the true class's cost."""
        costs = dict(self.costs)
        total = sum(
            size * costs.get(actual, 1)
            for (actual, predicted), size in self.confusion.items()
            if actual != predicted
        )
        return total / self.confusion.total()

    @property
    def precision(self) -> float | None:
        return self._of_classes("precision")

    @property
    def recall(self) -> float | None:
        return self._of_classes("recall")

    @property
    def f1(self) -> float | None:
        return self._of_classes("f1")

    def _of_classes(self, name: str) -> float | None:
        """Return a figure of the positive class, or else its mean over the classes that occur.

        In the mean, an undefined figure counts as 0.
        """
        if self.positive is not None:
            by_label = {figures.label: getattr(figures, name) for figures in self.classes}
            return by_label.get(self.positive)
        found = [getattr(figures, name) or 0.0 for figures in self.classes if figures.f1 is not None]
        return sum(found) / len(found) if found else None

    def figures(self) -> dict[str, float | None]:
        """Return the metrics by the names that `--fail-under` and `--fail-over` take."""
        return {name: getattr(self, name) for name in self.FIGURES}

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.figures(),
            "positive": as_json(self.positive),
            "labels": [as_json(label) for label in self.labels],
            "classes": [found._asdict() | {"label": as_json(found.label)} for found in self.classes],
            "confusion": [
                {"actual": as_json(actual), "predicted": as_json(predicted), "rows": count}
                for (actual, predicted), count in self.confusion.items()
            ],
            "cutoffs": [cutoff._asdict() for cutoff in self.cutoffs],
            "rules": list(map(_rule_entry, self.rules)),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return f"<treegen.ClassifierEvaluation of {plural(self.rows, 'row')}: accuracy {self.accuracy:.4f}>"

    def blocks(self) -> list[Block]:
        lines = [*self._headline(), *self._ranking_lines(), *self.notes]
        errors = [[f"{rule.errors:,}"] for rule in self.rules]
        by_rule = rule_table([entry[:3] for entry in self.rules], ["errors"], errors)
        return ["\n".join(lines), self._confusions(), *self.class_tables(), *self.cutoff_tables(), by_rule]

    def _headline(self) -> Iterator[str]:
        right = f"{self.rows - self.errors:,} of {self.rows:,} right"
        by_weight = " by weight" if self.is_weighted else ""
        yield f"Accuracy {percentage(self.accuracy, 2)}{by_weight} ({right})"
        if self.costs:
            listed = ", ".join(f"{plain_value(cost)} on {plain_value(label)}" for label, cost in self.costs)
            yield f"Expected cost {self.expected_cost:.4g} a row (an error costs {listed})"

    def class_tables(self, names: ClassNames = AS_WRITTEN) -> list[Grid]:
        rows = [
            [names.outcome(label), f"{size:,}", *map(percentage, shares), figure(auc, ".4f")]
            for label, size, *shares, auc in self.classes[:_MAX_CLASSES]
        ]
        title = "By class"
        if len(self.classes) > _MAX_CLASSES:
            title += f" (the first {_MAX_CLASSES})"
        return [Grid(["class", "rows", "precision", "recall", "F1", "AUC"], rows, {0}, title)] if rows else []

    def commonest_confusions(self, names: ClassNames = AS_WRITTEN, most: int = LARGEST_MATRIX) -> Grid:
        lines = [
            [names.outcome(actual), names.answer(predicted), amount(count)]
            for (actual, predicted), count in self.confusion.most_common()
            if actual != predicted
        ]
        return Grid(["actual", "predicted", "rows"], lines[:most], {0, 1}, "Commonest confusions")

    def _confusions(self) -> Grid:
        if len(self.labels) > LARGEST_MATRIX:
            return self.commonest_confusions()
        answers = (*self.labels, None) if self.unanswered else self.labels
        lines = [
            [class_text(actual), *(amount(self.confusion[actual, predicted]) for predicted in answers)]
            for actual in self.labels
        ]
        return Grid(["actual \\ predicted", *map(class_text, answers)], lines, {0}, "Confusion matrix")


def _class_figures(
    labels: Sequence[Value], pairs: ClassGroups, rankings: Mapping[Value, Ranking]
) -> Iterator[ClassFigures]:
    def totals(codes: np.ndarray, sizes: np.ndarray) -> Any:
        return np.bincount(codes - NO_CLASS, sizes, len(labels) + 1)[1:].tolist()

    rows, actual = totals(pairs.actual, pairs.rows), totals(pairs.actual, pairs.weight)
    predicted = totals(pairs.predicted, pairs.weight)
    right = totals(pairs.actual, pairs.weight * (pairs.actual == pairs.predicted))
    for code, label in enumerate(labels):
        wholes = predicted[code], actual[code], (predicted[code] + actual[code]) / 2
        shares = [right[code] / whole if whole else None for whole in wholes]
        auc = rankings[label].auc() if label in rankings else None
        yield ClassFigures._make([label, int(rows[code]), *shares, auc])


def _notes(
    summary: Summary, answered: ClassGroups, figures: Mapping[str, Any], positive: Value | None
) -> Iterator[str]:
    if unanswered := int(summary.groups.rows[summary.is_labelled()].sum() - answered.rows.sum()):
        yield f"No answer for {plural(unanswered, 'row')}: each is an error, and has no probabilities."
    yield from ranking_notes(summary, answered, figures, positive)
    rules = queries.rules(summary.program)
    has_counts = any(isinstance(rule, Leaf) and rule.counts for rule in rules)
    if figures and not answered.probabilities.size and not has_counts:
        yield "The rules have no counts, so every probability is 0 or 1; `treegen refit` records them."


@dataclass(frozen=True, repr=False)
class RegressionEvaluation(Displayed):
    """How well a regression does on a labelled table. Metrics are weighted, and skip unanswered rows."""

    rows: int
    rmse: float
    mae: float
    r2: float | None
    """R², or None if all the true values are equal."""
    rules: tuple[RuleDeviation, ...]
    unanswered: int = 0

    FIGURES: ClassVar = ("rows", "unanswered", "rmse", "mae", "r2")

    @classmethod
    def measure(cls, summary: Summary, groups: NumberGroups) -> Self:
        answered = groups.take(~np.isnan(groups.predicted))
        if not len(answered):
            raise TableError(f"the model gives no answer for any labelled row of {summary.origin}")
        merged = answered.by(answered.rule)
        rmse_and_mae = np.column_stack([merged.rmse, merged.mae]).tolist()
        errors = dict(zip(merged.rule.tolist(), rmse_and_mae, strict=True))
        numbers = queries.rule_numbers(summary.program)
        sizes = _rows_by_rule(summary, groups)
        by_rule = [
            RuleDeviation(numbers[index], rule, sizes[index], *errors.get(index, (None, None)))
            for index, rule in enumerate(queries.rules(summary.program))
        ]
        whole = answered.by()
        rmse, deviation = float(whole.rmse[0]), float(whole.deviation[0])
        r2 = 1 - (rmse / deviation) * (rmse / deviation) if deviation else None
        return cls(sum(sizes), rmse, float(whole.mae[0]), r2, tuple(by_rule), sum(sizes) - int(whole.rows[0]))

    @property
    def notes(self) -> tuple[str, ...]:
        if not self.unanswered:
            return ()
        return (f"No answer for {plural(self.unanswered, 'row')}, which the figures leave out.",)

    def figures(self) -> dict[str, float | None]:
        """Return the metrics by the names that `--fail-under` and `--fail-over` take."""
        return {name: getattr(self, name) for name in self.FIGURES}

    def to_dict(self) -> dict[str, Any]:
        return {**self.figures(), "rules": list(map(_rule_entry, self.rules))}

    def __repr__(self) -> str:
        return f"<treegen.RegressionEvaluation of {plural(self.rows, 'row')}: RMSE {self.rmse:.6g}>"

    def _key_figures(self) -> list[tuple[str, str]]:
        r2 = "undefined, as every right answer is the same" if self.r2 is None else f"{self.r2:.4f}"
        return [("RMSE", figure(self.rmse)), ("MAE", figure(self.mae)), ("R²", r2)]

    def blocks(self) -> list[Block]:
        figures = [[figure(rule.rmse), figure(rule.mae)] for rule in self.rules]
        overall = Grid((), [("Rows", f"{self.rows:,}"), *self._key_figures()], {0, 1})
        by_rule = rule_table([entry[:3] for entry in self.rules], ["RMSE", "MAE"], figures)
        return [overall, *self.notes, by_rule]


Evaluation: TypeAlias = ClassifierEvaluation | PolicyEvaluation | RegressionEvaluation


def gate_names(program: Program) -> list[str]:
    """List the figures that an evaluation may have. The table may show that the answers are actions."""
    if program.output.is_regression:
        return list(RegressionEvaluation.FIGURES)
    if program.output.outcome is not None:
        return PolicyEvaluation.figure_names(program)
    return list(dict.fromkeys([*ClassifierEvaluation.FIGURES, *PolicyEvaluation.figure_names(program)]))


def evaluation_of(summary: Summary, positive: object = None) -> Evaluation:
    """Measure the model on the rows of a summary that have a true value."""
    groups = summary.groups.take(summary.is_labelled())
    name = format_name(summary.target or "")
    if not len(groups):
        weighing = " and a weight above 0" if summary.is_weighted else ""
        raise TableError(f"{summary.origin} has no row with a value for {name}{weighing} to compare with")
    if summary.is_policy and isinstance(groups, ClassGroups):
        return PolicyEvaluation.measure(summary, groups, positive)
    if skipped := summary.rows - int(groups.rows.sum()):
        warn(f"skipped {plural(skipped, 'row')} with no value for {name}")
    if isinstance(groups, ClassGroups):
        return ClassifierEvaluation.measure(summary, groups, positive)
    if positive is not None:
        queries.require_classifier(summary.program)
    return RegressionEvaluation.measure(summary, groups)


def _rows_by_rule(summary: Summary, groups: Groups) -> list[int]:
    return list(map(int, np.bincount(groups.rule, groups.rows, len(queries.rules(summary.program)))))


def _rule_entry(measured: RuleErrors | RuleDeviation) -> dict[str, Any]:
    return rule_entry(measured.number, measured.rule) | dict(
        zip(measured._fields[2:], measured[2:], strict=True)
    )
