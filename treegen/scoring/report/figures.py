"""The report's leading figures, and its confusion matrix."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from treegen.display import Block, Grid, amount, figure, percentage
from treegen.rules.ast.nodes import Value
from treegen.scoring.actions import PolicyEvaluation
from treegen.scoring.evaluation import LARGEST_MATRIX, ClassifierEvaluation, Evaluation, RegressionEvaluation
from treegen.scoring.labels import ClassNames
from treegen.scoring.probabilities import ProbabilityFigures

COST, ACCURACY = "Cost per row", "Accuracy"
_DOMINANT = 0.75
"""If one class has more of the rows than this, accuracy says little."""
_MOST_NAMED = 4
"""With more classes than this, the columns of the matrix go by number."""
_WIDEST_MATRIX = 76
"""The digits and gaps that fit across A4 beside the names."""
_MAX_CONFUSIONS = 8


class KeyFigure(NamedTuple):
    """A figure at the top of the page, with a few words on how to read it."""

    title: str
    text: str
    meaning: str


def key_figures(evaluation: Evaluation | None, names: ClassNames) -> list[KeyFigure]:
    """List the figures by which to judge the model, the most telling first."""
    if evaluation is None:
        return []
    if isinstance(evaluation, RegressionEvaluation):
        return [
            KeyFigure("RMSE", figure(evaluation.rmse), "The typical error, with large ones counting more"),
            KeyFigure("MAE", figure(evaluation.mae), "The mean size of an error"),
            KeyFigure("R²", figure(evaluation.r2, ".4f"), "1 is perfect; 0 is no better than the mean"),
        ]
    if isinstance(evaluation, PolicyEvaluation):
        rate = _rate(evaluation.positive, evaluation.rate, names)
        return [*rate, *_ranking(evaluation)]
    return _of_classifier(evaluation, names)


def _of_classifier(evaluation: ClassifierEvaluation, names: ClassNames) -> list[KeyFigure]:
    shares = Counter[Value]()
    for (actual, _), size in evaluation.confusion.items():
        shares[actual] += size
    whole = shares.total()
    commonest, size = shares.most_common(1)[0]
    always = f"Always answering {names.outcome(commonest)} gives {percentage(size / whole)}"
    accuracy = KeyFigure(ACCURACY, percentage(evaluation.accuracy, 2), always)
    positive = evaluation.positive
    rate = _rate(positive, None if positive is None else shares[positive] / whole, names)
    others = [*_ranking(evaluation), *_finding(evaluation, names), *rate]
    if evaluation.costs:
        losses = {
            label: size * dict(evaluation.costs).get(label, 1) / whole for label, size in shares.items()
        }
        safest = max(losses, key=losses.__getitem__)
        always = f"Always answering {names.outcome(safest)} costs {sum(losses.values()) - losses[safest]:.4g}"
        others.insert(0, KeyFigure(COST, f"{evaluation.expected_cost:.4g}", always))
    if evaluation.costs or size / whole > _DOMINANT:
        return [*others, accuracy]
    return [accuracy, *others]


def _rate(positive: Value | None, rate: float | None, names: ClassNames) -> list[KeyFigure]:
    if positive is None:
        return []
    return [
        KeyFigure(f"{names.outcome(positive)} rate", percentage(rate), "Among the rows with a true value")
    ]


def _finding(evaluation: ClassifierEvaluation, names: ClassNames) -> Iterator[KeyFigure]:
    if evaluation.positive is None:
        yield KeyFigure("Recall", percentage(evaluation.recall), "The share found, for the average class")
        return
    name = names.outcome(evaluation.positive)
    yield KeyFigure("Recall", percentage(evaluation.recall), f"The share of {name} rows that it finds")
    yield KeyFigure("Precision", percentage(evaluation.precision), f"How often its answer {name} is right")


def _ranking(evaluation: ProbabilityFigures) -> Iterator[KeyFigure]:
    if evaluation.auc is not None:
        yield KeyFigure("AUC", f"{evaluation.auc:.4f}", "1 ranks perfectly; 0.5 is chance")


def further_figures(evaluation: Evaluation | None) -> list[KeyFigure]:
    """List the figures of the probabilities that a specialist looks for."""
    if not isinstance(evaluation, ProbabilityFigures):
        return []
    named = [
        ("KS", evaluation.ks, "1 separates the classes perfectly; 0 not at all"),
        ("Brier score", evaluation.brier, "The error of the probabilities; lower is better"),
        ("Log loss", evaluation.log_loss, "The same, but harder on confident mistakes"),
    ]
    return [KeyFigure(title, f"{value:.4f}", meaning) for title, value, meaning in named if value is not None]


def confusion_blocks(evaluation: ClassifierEvaluation, names: ClassNames) -> list[Block]:
    """Lay out the confusion matrix with its errors marked. One too wide for paper gives way to a list."""
    labels, confusion = evaluation.labels, evaluation.confusion
    if len(labels) > LARGEST_MATRIX:
        return [evaluation.commonest_confusions(names)]
    answers = (*labels, None) if evaluation.unanswered else labels
    header, titles = list(map(names.answer, answers)), list(map(names.outcome, labels))
    if is_numbered := len(labels) > _MOST_NAMED:
        header[: len(labels)] = [str(number) for number in range(1, len(labels) + 1)]
        titles = [f"{number}. {title}" for number, title in enumerate(titles, 1)]
    rows: list[list[str]] = []
    marks: dict[tuple[int, int], str] = {}
    for row, actual in enumerate(labels):
        sizes = [confusion[actual, answer] for answer in answers]
        rows.append([titles[row], *(amount(size) if size or not is_numbered else "" for size in sizes)])
        marks |= {(row, column): "wrong" for column, size in enumerate(sizes, 1) if size}
        marks[row, row + 1] = "right"
    columns = list(zip(*rows, strict=True))[1:]
    if sum(max(2, *map(len, column)) + 1 for column in columns) > _WIDEST_MATRIX:
        return [evaluation.commonest_confusions(names)]
    matrix = Grid(["true class", *header], rows, {0}, "Confusion matrix", marks=marks, layout="matrix")
    key = "Each column is an answer of the model"
    key += ", numbered as the rows are." if is_numbered else "."
    blocks: list[Block] = [matrix, f"{key} Right answers are boxed; errors are bold and shaded."]
    if is_numbered and evaluation.errors:
        blocks.append(evaluation.commonest_confusions(names, _MAX_CONFUSIONS))
    return blocks
