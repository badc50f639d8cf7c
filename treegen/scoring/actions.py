"""What a policy does with a table: how many rows get each action, and how those rows turned out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from treegen.display import Block, Grid, as_json, percentage
from treegen.errors import plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Program, Rule, Value
from treegen.rules.options import positive_class
from treegen.rules.runtime.table import Indices
from treegen.rules.syntax.literals import format_name, plain_value
from treegen.scoring.labels import AS_WRITTEN, ClassNames, rule_entry, rule_table
from treegen.scoring.probabilities import ProbabilityFigures, probability_figures, ranking_notes
from treegen.scoring.summary import NO_CLASS, ClassGroups, Summary

_ACTION_FIGURES = ("rows", "share", "rate")
_MAX_RATES = 8


class Volume(NamedTuple):
    """Some of a table's rows, and how they turned out. Shares and rates go by weight."""

    rows: int
    share: float
    """Of all the rows, with an outcome or without."""
    labelled: int
    """The rows that have an outcome."""
    rate: float | None
    """That of the positive class among them, if there is one."""
    rates: Mapping[Value, float]
    """That of each outcome. It is empty if no row has one."""

    @classmethod
    def of(
        cls, rows: int, share: float, labelled: int, weights: Mapping[Value, float], positive: Value | None
    ) -> Self:
        """Work out the rates from the weight of each outcome."""
        total = sum(weights.values())
        rates = {label: weight / total for label, weight in weights.items()} if total else {}
        rate = rates.get(positive, 0.0) if rates and positive is not None else None
        return cls(rows, share, labelled, rate, rates)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"rates": {plain_value(label): rate for label, rate in self.rates.items()}}


class RateColumns(NamedTuple):
    """The columns in which a table gives the outcomes of volumes."""

    labels: Sequence[Value]
    has_unlabelled: bool
    """Whether some rows lack an outcome, so that each rate needs its number of rows."""

    @classmethod
    def of(cls, labels: Sequence[Value], positive: Value | None, volumes: Sequence[Volume]) -> Self:
        if not any(volume.labelled for volume in volumes):
            return cls((), False)
        has_unlabelled = any(volume.labelled < volume.rows for volume in volumes)
        return cls(labels[:_MAX_RATES] if positive is None else [positive], has_unlabelled)

    def titles(self, names: ClassNames = AS_WRITTEN) -> list[str]:
        rates = [f"{names.outcome(label)} rate" for label in self.labels]
        return ["with outcome", *rates] if self.has_unlabelled else rates

    def cells(self, volume: Volume) -> list[str]:
        rates = [percentage(volume.rates.get(label, 0.0) if volume.rates else None) for label in self.labels]
        return [f"{volume.labelled:,}", *rates] if self.has_unlabelled else rates


class RuleOutcomes(NamedTuple):
    """The rows that reach one rule of a policy."""

    number: int
    rule: Rule
    volume: Volume


def volumes(summary: Summary, places: Indices, size: int, positive: Value | None) -> list[Volume]:
    """Add up the summary's groups, each into its place in a list of this size."""
    groups, width = summary.groups, len(summary.labels) + 1
    assert isinstance(groups, ClassGroups)
    cells = places * width + (groups.actual - NO_CLASS)
    rows = np.bincount(cells, groups.rows, size * width).astype(int).reshape(size, width).tolist()
    weights = np.bincount(cells, groups.weight, size * width).reshape(size, width).tolist()
    total = summary.weight or 1.0
    return [
        Volume.of(
            sum(own_rows),
            sum(own_weights) / total,
            sum(own_rows[1:]),
            dict(zip(summary.labels, own_weights[1:], strict=True)),
            positive,
        )
        for own_rows, own_weights in zip(rows, weights, strict=True)
    ]


def action_volumes(summary: Summary, positive: Value | None) -> dict[Value | None, Volume]:
    """Return the volume of each answer that is listed or given. None stands for no answer."""
    answers, listed = (*summary.answers, None), queries.labels(summary.program)
    places = summary.groups.predicted.astype(np.intp) % len(answers)
    found = zip(answers, volumes(summary, places, len(answers), positive), strict=True)
    return {answer: volume for answer, volume in found if volume.rows or answer in listed}


def action_table(
    actions: Mapping[Value | None, Volume],
    labels: Sequence[Value],
    positive: Value | None,
    names: ClassNames = AS_WRITTEN,
) -> Grid:
    columns = RateColumns.of(labels, positive, list(actions.values()))
    lines = [
        [names.answer(action), f"{volume.rows:,}", percentage(volume.share), *columns.cells(volume)]
        for action, volume in actions.items()
    ]
    return Grid(["action", "rows", "share", *columns.titles(names)], lines, {0}, "By action")


def action_entries(actions: Mapping[Value | None, Volume]) -> list[dict[str, Any]]:
    return [{"action": as_json(action), **volume.to_dict()} for action, volume in actions.items()]


@dataclass(frozen=True, repr=False)
class PolicyEvaluation(ProbabilityFigures):
    """What a policy of actions does on a table with outcomes. An action is neither right nor wrong.

    Volumes count all rows, and rates only those with an outcome. If a metric is None, `notes` says why.
    """

    outcome: str
    """The column of true values."""
    whole: Volume
    actions: Mapping[Value | None, Volume]
    """Each action's volume, in the output's order. The key None holds any unanswered rows."""
    rules: tuple[RuleOutcomes, ...]
    notes: tuple[str, ...] = ()
    is_weighted: bool = False

    FIGURES: ClassVar = ("rows", "labelled", "unanswered", "rate", "auc", "ks", "brier", "log_loss")

    @classmethod
    def measure(cls, summary: Summary, labelled: ClassGroups, wanted: object = None) -> Self:
        program, groups = summary.program, summary.groups
        positive, rules = positive_class(program, wanted), queries.rules(program)
        by_rule = volumes(summary, groups.rule, len(rules), positive)
        scored = labelled.take(summary.probabilities(labelled).sum(axis=1) > 0)
        figures = probability_figures(summary, scored, positive)
        notes = list(summary.notes)
        if not figures:
            notes.append(
                "No rule that these rows reach has counts or a score of the outcome, so there is no AUC."
            )
        elif unscored := int(labelled.rows.sum() - scored.rows.sum()):
            notes.append(
                f"No probabilities for {plural(unscored, 'row')}, which AUC and the cut-offs leave out."
            )
        return cls(
            outcome=str(summary.target),
            whole=volumes(summary, np.zeros_like(groups.rule), 1, positive)[0],
            actions=action_volumes(summary, positive),
            rules=tuple(map(RuleOutcomes, queries.rule_numbers(program), rules, by_rule)),
            notes=(*notes, *ranking_notes(summary, scored, figures, positive)),
            is_weighted=summary.is_weighted,
            labels=summary.labels,
            positive=positive,
            **figures,
        )

    @classmethod
    def figure_names(cls, program: Program) -> list[str]:
        """List the names of the metrics for a program that returns actions."""
        actions = map(plain_value, queries.labels(program))
        return [*cls.FIGURES, *(f"{action}.{name}" for action in actions for name in _ACTION_FIGURES)]

    @property
    def rows(self) -> int:
        return self.whole.rows

    @property
    def labelled(self) -> int:
        return self.whole.labelled

    @property
    def rate(self) -> float | None:
        return self.whole.rate

    @property
    def unanswered(self) -> int:
        return self.actions[None].rows if None in self.actions else 0

    def figures(self) -> dict[str, float | None]:
        """Return the metrics by name. Those of an action have names such as `approve.rate`."""
        return {name: getattr(self, name) for name in self.FIGURES} | {
            f"{plain_value(action)}.{name}": getattr(volume, name)
            for action, volume in self.actions.items()
            if action is not None
            for name in _ACTION_FIGURES
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in self.FIGURES},
            "outcome": self.outcome,
            "positive": as_json(self.positive),
            "labels": [as_json(label) for label in self.labels],
            "actions": action_entries(self.actions),
            "cutoffs": [cutoff._asdict() for cutoff in self.cutoffs],
            "rules": [rule_entry(number, rule) | volume.to_dict() for number, rule, volume in self.rules],
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return (
            f"<treegen.PolicyEvaluation of {plural(self.rows, 'row')}: {plural(len(self.actions), 'action')}>"
        )

    def blocks(self) -> list[Block]:
        columns = RateColumns.of(self.labels, self.positive, [self.whole])
        by_rule = rule_table(
            [(number, rule, volume.rows) for number, rule, volume in self.rules],
            columns.titles(),
            [columns.cells(entry.volume) for entry in self.rules],
        )
        lines = [*self._headline(), *self._ranking_lines(), *self.notes]
        by_action = action_table(self.actions, self.labels, self.positive)
        return ["\n".join(lines), by_action, *self.cutoff_tables(), by_rule]

    def _headline(self) -> Iterator[str]:
        line = plural(self.rows, "row")
        if self.labelled < self.rows:
            line += f", {self.labelled:,} with a value for {format_name(self.outcome)}"
        if self.positive is not None:
            line += f": {plain_value(self.positive)} rate {percentage(self.rate)}"
        yield line + (", by weight" if self.is_weighted else "")
