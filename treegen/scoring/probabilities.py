"""How well a model's probabilities rank and match the true classes, whatever its answers are."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from treegen.display import Displayed, Grid, percentage
from treegen.errors import option
from treegen.rules.ast.nodes import Value
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.labels import AS_WRITTEN, ClassNames
from treegen.scoring.statistics import Cutoff, Ranking, log_loss
from treegen.scoring.summary import ClassGroups, Summary


@dataclass(frozen=True, repr=False, kw_only=True)
class ProbabilityFigures(Displayed):
    """Probability metrics for the `positive` class against the rest, or else for all classes."""

    labels: tuple[Value, ...]
    """The model's classes, then any others that the table has."""
    positive: Value | None = None
    auc: float | None = None
    ks: float | None = None
    brier: float | None = None
    log_loss: float | None = None
    cutoffs: tuple[Cutoff, ...] = ()
    rankings: Mapping[Value, Ranking] | None = field(default=None, compare=False)

    def _ranking_figures(self) -> list[tuple[str, str]]:
        named = {"AUC": self.auc, "KS": self.ks, "Brier score": self.brier, "Log loss": self.log_loss}
        return [(title, f"{value:.4f}") for title, value in named.items() if value is not None]

    def _ranking_lines(self) -> Iterator[str]:
        if ranking := ", ".join(f"{title} {text}" for title, text in self._ranking_figures()):
            about = "all classes" if self.positive is None else plain_value(self.positive)
            yield f"Probabilities of {about}: {ranking}"

    def cutoff_tables(self, names: ClassNames = AS_WRITTEN) -> list[Grid]:
        if self.positive is None or not self.cutoffs:
            return []
        label = names.outcome(self.positive)
        rows = [
            [
                plain_value(cut.cutoff),
                *map(percentage, (cut.flagged, cut.rate)),
                f"{cut.lift:.2f}",
                *map(percentage, (cut.recall, cut.accepted, cut.accepted_rate)),
            ]
            for cut in self.cutoffs
        ]
        header = ["cut-off", "flagged", f"{label} rate", "lift", "recall", "accepted", f"{label} rate"]
        title = f"Cut-offs: flag the rows whose probability of {label} is at least this, and accept the rest"
        return [Grid(header, rows, (), title)]


def probability_figures(summary: Summary, groups: ClassGroups, positive: Value | None) -> dict[str, Any]:
    """Return fields of `ProbabilityFigures`, from groups that have true values and probabilities."""
    if not len(groups):
        return {}
    shares = summary.probabilities(groups)
    all_rankings = {
        label: Ranking.of(shares[:, code], groups.actual == code, groups.weight)
        for code, label in enumerate(summary.labels[: shares.shape[1]])
    }
    rankings = {label: ranking for label, ranking in all_rankings.items() if ranking.has_both}
    if positive is None:
        is_known = groups.actual < shares.shape[1]
        true = np.where(is_known, shares[np.arange(len(groups)), groups.actual * is_known], 0.0)
        return {
            "rankings": rankings,
            "auc": float(np.mean([ranking.auc() for ranking in rankings.values()])) if rankings else None,
            "brier": float(np.average((shares**2).sum(axis=1) - 2 * true + 1, weights=groups.weight)),
            "log_loss": log_loss(true, groups.weight),
        }
    ranking = all_rankings[positive]
    figures: dict[str, Any] = {"rankings": rankings, "brier": ranking.brier(), "log_loss": ranking.log_loss()}
    if ranking.has_both:
        figures |= {"auc": ranking.auc(), "ks": ranking.ks(), "cutoffs": ranking.cutoffs()}
    return figures


def ranking_notes(
    summary: Summary, groups: ClassGroups, figures: Mapping[str, Any], positive: Value | None
) -> Iterator[str]:
    """Say why the `probability_figures` of these groups lack an AUC or a KS."""
    if not figures:
        return
    if figures.get("auc") is None:
        present = np.unique(groups.actual).tolist()
        cause = "no row has a class of the model"
        if len(present) == 1:
            cause = f"every row is {plain_value(summary.labels[present[0]])}"
        elif positive is not None:
            cause = f"no row is {plain_value(positive)}"
        yield f"There is no AUC, KS or cut-off table, since {cause}."
    elif positive is None:
        choice = option("positive", placeholder="LABEL")
        yield f"AUC is the mean over the classes; {choice} adds KS and cut-offs for one."
