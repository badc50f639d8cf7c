"""The report's plots, as points and ticks in a unit square. The template draws them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from treegen.rules.ast.nodes import Value
from treegen.rules.runtime.table import Floats
from treegen.scoring.labels import ClassNames
from treegen.scoring.probabilities import ProbabilityFigures
from treegen.scoring.statistics import Ranking, band_ends, cumulative_shares
from treegen.scoring.summary import NumberGroups

_MAX_POINTS = 300
_BANDS = 10
_INK = "#1c2430"
"""For a line that is of no class."""
_SHARES = [(quarter / 4, f"{quarter * 25}%") for quarter in range(5)]


class Series(NamedTuple):
    name: str
    colour: str
    points: list[tuple[float, float]]


class Plot(NamedTuple):
    """One chart. Both axes have the same `ticks`, so the diagonal is chance, or perfect calibration."""

    title: str
    caption: str
    x_title: str
    y_title: str
    series: list[Series]
    ticks: Sequence[tuple[float, str]] = _SHARES
    has_dots: bool = False


def class_plots(
    evaluation: ProbabilityFigures, colours: Mapping[Value, str], names: ClassNames
) -> list[Plot]:
    """Plot ROC, gains and calibration for the positive class, or else for each class that has a colour."""
    found = dict(evaluation.rankings or {})
    labels = [label for label in found if label in colours and evaluation.positive in (None, label)]
    if not labels:
        return []

    def series(curve: Callable[[Ranking], tuple[Floats, Floats]]) -> list[Series]:
        return [
            Series(names.outcome(label), colours[label], _points(*curve(found[label]))) for label in labels
        ]

    is_cut = evaluation.positive is None and len(labels) < len(found)
    which = f" Only {len(labels)} common classes are shown." if is_cut else ""
    return [
        Plot(
            "ROC",
            "The further above the diagonal, the better the ranking." + which,
            "False positive rate",
            "True positive rate",
            series(Ranking.roc),
        ),
        Plot(
            "Gains",
            "Rows are taken from the highest probability down.",
            "Rows flagged",
            "Share of the class found",
            series(Ranking.gains),
        ),
        Plot(
            "Calibration",
            "On the diagonal, probabilities mean what they say.",
            "Predicted probability",
            "Observed rate",
            series(_calibration),
            has_dots=True,
        ),
    ]


def number_plots(groups: NumberGroups, name: str) -> list[Plot]:
    """Plot a regression's calibration and gains, from groups with predictions and true values."""
    groups = groups.by(-groups.band_start())
    predicted = _band_means(groups.predicted, groups.weight)
    actual = _band_means(groups.actual, groups.weight)
    low, high, ticks = _axis(min(*predicted, *actual), max(*predicted, *actual))
    dots = _points((predicted - low) / (high - low), (actual - low) / (high - low))
    caption = "Rows are pooled by prediction. On the diagonal, predictions are right on average."
    series = [Series(name, _INK, dots)]
    plots = [Plot("Calibration", caption, "Mean prediction", "Mean true value", series, ticks, has_dots=True)]
    if groups.actual.min() >= 0 < groups.actual.max():
        totals = groups.weight * (groups.actual / groups.actual.max())
        curve = _points(cumulative_shares(groups.weight), cumulative_shares(totals))
        caption = "Rows are taken from the highest prediction down."
        plots.append(Plot("Gains", caption, "Rows", "Share of the total", [Series(name, _INK, curve)]))
    return plots


def _calibration(ranking: Ranking) -> tuple[Floats, Floats]:
    weights = ranking.weights
    return _band_means(ranking.scores, weights), _band_means(ranking.positives / weights, weights)


def _band_means(values: Floats, weights: Floats) -> Floats:
    starts = np.concatenate([[0], band_ends(weights, _BANDS)[:-1] + 1])
    return np.asarray(np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts))


def _points(x: Floats, y: Floats) -> list[tuple[float, float]]:
    kept = np.unique(np.linspace(0, len(x) - 1, min(len(x), _MAX_POINTS)).round().astype(int))
    return list(zip(x[kept].tolist(), y[kept].tolist(), strict=True))


def _axis(low: float, high: float) -> tuple[float, float, list[tuple[float, str]]]:
    """Return round ends around these two numbers, and round ticks between them."""
    span = high - low or abs(high) or 1.0
    unit = 10.0 ** math.floor(math.log10(span / 4))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= span / 4)
    first = math.floor(low / step)
    count = max(math.ceil(high / step) - first, 1)
    ticks = [(tick / count, _tick((first + tick) * step)) for tick in range(count + 1)]
    return first * step, (first + count) * step, ticks


def _tick(number: float) -> str:
    for unit, suffix in ((1e6, "M"), (1e3, "k")):
        if unit <= abs(number) < 1000 * unit and number % (unit / 10) == 0:
            return f"{number / unit:g}{suffix}"
    return f"{number:,.7g}"
