"""Whether a table's rows are still like those that the model was built on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from treegen.display import Block, Displayed, Grid, percentage
from treegen.errors import TableError, option, plural
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program
from treegen.rules.options import positive_class
from treegen.rules.runtime.table import Floats
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.error_drift import ErrorShift, changed_rule_blocks, changed_rules
from treegen.scoring.input_drift import (
    InputShift,
    Stability,
    input_shifts,
    missing_and_unseen,
    stability_by_input,
    stability_table,
)
from treegen.scoring.labels import answer_text
from treegen.scoring.recorded import NoCountsError, counted_leaves, has_counted_rules, require_counts
from treegen.scoring.stability import Shares, psi_by_chance, psi_parts, verdict_on
from treegen.scoring.statistics import band_ends
from treegen.scoring.summary import NumberGroups, Summary

_BANDS = 10
_MAX_SHOWN = 10
_RECORDED = "the model's counts"


class RuleShift(NamedTuple):
    """The share of rows that a rule, or one `band` of its scores, had and has; and its part of the index."""

    rule: int
    answer: str
    band: str | None
    rows: int
    before: float
    now: float
    psi: float


@dataclass(frozen=True, repr=False)
class Drift(Displayed):
    """How a table's distribution has shifted from a baseline, or from the model's recorded counts."""

    rows: int
    psi: float | None
    """The population stability index over the rules. None if only a scorecard's bands have counts."""
    against: str
    rules: tuple[RuleShift, ...]
    """Each rule's shift, largest first."""
    inputs: tuple[InputShift, ...]
    changed: tuple[ErrorShift, ...] | None
    """The rules whose error has changed beyond chance. None if no rule could be tested."""
    notes: tuple[str, ...]
    chance: float | None = 0.0
    """The 95th percentile of the PSI if nothing had shifted, for tables of these sizes."""
    stability: tuple[Stability, ...] = ()
    """Each input's PSI, worst first. It needs a baseline, or a scorecard's recorded rows."""

    FIGURES: ClassVar = ("psi", "input_psi", "missing", "unseen", "changed")

    @property
    def verdict(self) -> str | None:
        """The size of the shift between the rules in words, allowing for chance."""
        return None if self.psi is None else verdict_on(self.psi, self.chance or 0.0)

    @property
    def input_psi(self) -> float | None:
        """The largest input PSI that is beyond chance, or else 0. None if no input was measured."""
        if not self.stability:
            return None
        return max((each.psi for each in self.stability if each.psi > each.chance), default=0.0)

    def figures(self) -> dict[str, float | None]:
        """Return the metrics by name. `missing` and `unseen` are those of the worst input."""
        return {
            "psi": self.psi,
            "input_psi": self.input_psi,
            "missing": max((shift.missing for shift in self.inputs), default=0.0),
            "unseen": max((shift.unseen for shift in self.inputs), default=0.0),
            "changed": None if self.changed is None else len(self.changed),
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "psi": self.psi,
            "chance": self.chance,
            "verdict": self.verdict,
            "against": self.against,
            "rules": [rule._asdict() for rule in self.rules],
            "input_psi": self.input_psi,
            "stability": [each.to_dict() for each in self.stability],
            "inputs": [shift.to_dict() for shift in self.inputs],
            "changed": None if self.changed is None else [rule._asdict() for rule in self.changed],
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        index = f"input PSI {self.input_psi:.4f}" if self.psi is None else f"PSI {self.psi:.4f}"
        return f"<treegen.Drift of {plural(self.rows, 'row')}: {index}>"

    def blocks(self) -> list[Block]:
        blocks: list[Block] = ["\n".join([*self._headline(), *self.notes])]
        if self.rules:
            blocks.append(self.move_table())
        if self.stability:
            blocks.append(stability_table(self.stability))
        return [*blocks, missing_and_unseen(self.inputs), *changed_rule_blocks(self.changed)]

    def shifted(self) -> list[str]:
        """List the inputs that have shifted, the worst first."""
        return [each.name for each in self.stability if each.has_shifted]

    def _headline(self) -> Iterator[str]:
        compared = f"{plural(self.rows, 'row')} against {self.against}"
        yield compared if self.psi is None else f"PSI {self.psi:.4f}, {self.verdict}: {compared}"
        if shifted := self.shifted():
            more = ", …" if len(shifted) > _MAX_SHOWN else ""
            verb = "has" if len(shifted) == 1 else "have"
            yield f"{plural(len(shifted), 'input')} {verb} shifted: {', '.join(shifted[:_MAX_SHOWN])}{more}"
        elif self.stability:
            yield "No input has shifted" + (" between its bands." if self.against == _RECORDED else ".")
        else:
            baseline = option("baseline", placeholder="TABLE")
            yield f"A shift inside a rule does not show; {baseline} compares each input."

    def move_table(self) -> Grid:
        lines = [
            [
                str(shift.rule),
                f"{shift.rows:,}",
                *map(percentage, (shift.before, shift.now)),
                f"{shift.psi:.4f}",
                shift.answer + (f", {shift.band}" if shift.band else ""),
            ]
            for shift in self.rules[:_MAX_SHOWN]
        ]
        return Grid(["rule", "rows", "before", "now", "PSI", "answer"], lines, {5}, "Rules that moved most")


def watched_output(program: Program, output: str | None, target: str | None) -> Program:
    """Return the program with the one output whose drift is measured.

    Outputs share their rules, so unless true values are named any will do: the first that has counts.
    """
    if output is not None or target is not None:
        return queries.for_output(program, output)
    return max(queries.each_output(program), key=has_counted_rules)


def drift_of(summary: Summary, baseline: Summary | None = None) -> Drift:
    """Compare a table with a baseline, or else with the model's recorded counts.

    The summary needs its counts by input, in the bins of any baseline.
    """
    for table in (summary, baseline):
        if table is not None and not table.rows:
            raise TableError(f"{table.origin} has no rows to compare")
    notes: list[str] = []
    if baseline is None:
        require_counts(summary.program, summary.is_weighted)
    stability = tuple(stability_by_input(summary, baseline))
    bins = list(_recorded_bins(summary, notes) if baseline is None else _baseline_bins(summary, baseline))
    if not bins and not stability:
        raise NoCountsError(f"no row of {summary.origin} reaches a rule that has counts; {_counts_fix()}")
    shifts = tuple(sorted(_shifts(summary.program, bins), key=lambda shift: -shift.psi)) if bins else ()
    changed = changed_rules(summary, baseline)
    if changed and baseline is None:
        notes.append("Counts from training flatter a model, so new rows tend to show more errors.")
    return Drift(
        rows=summary.rows,
        psi=math.fsum(shift.psi for shift in shifts) if bins else None,
        against=_RECORDED if baseline is None else "the baseline",
        rules=shifts,
        inputs=tuple(input_shifts(summary, baseline)),
        changed=changed,
        notes=(*summary.notes, *notes),
        chance=_chance(bins, summary, baseline) if bins else None,
        stability=stability,
    )


class _Bin(NamedTuple):
    """A rule, or one band of its scores, with the weight of its rows before and now."""

    rule: int
    band: str | None
    rows: int
    before: float
    now: float


def _recorded_bins(summary: Summary, notes: list[str]) -> Iterator[_Bin]:
    """Yield a bin for each rule that has counts, and add a note on any rows that reach the others."""
    groups, leaves = summary.groups, counted_leaves(summary.program)
    size = len(queries.rules(summary.program))
    rows = np.bincount(groups.rule, groups.rows, size)
    weights = np.bincount(groups.rule, groups.weight, size)
    uncounted = summary.rows - int(rows[list(leaves)].sum())
    if uncounted == summary.rows or not has_counted_rules(summary.program):
        baseline = option("baseline", placeholder="TABLE")
        notes.append(f"Only the bands have counts, so the rules have no PSI; {baseline} gives them one.")
        return
    if uncounted:
        notes.append(f"Left out: {plural(uncounted, 'row')} in rules that have no counts; {_counts_fix()}.")
    for index, leaf in leaves.items():
        yield _Bin(index, None, int(rows[index]), leaf.support or 0.0, float(weights[index]))


def _counts_fix() -> str:
    return f"pass {option('baseline', placeholder='TABLE')}, or record counts with `treegen refit`"


def _baseline_bins(summary: Summary, baseline: Summary) -> Iterator[_Bin]:
    """Yield a bin for each rule. One whose score or number varies is cut at the baseline's deciles."""
    old, new = baseline.groups, summary.groups
    subject, old_scores = _scores(baseline)
    _, new_scores = _scores(summary)
    for index, rule in enumerate(queries.rules(summary.program)):
        was, now = old.rule == index, new.rule == index
        edges = np.empty(0)
        if not isinstance(rule, Leaf) and (scored := was & ~np.isnan(old_scores)).any():
            scores, places = np.unique(old_scores[scored], return_inverse=True)
            edges = scores[band_ends(np.bincount(places, old.weight[scored]).astype(float), _BANDS)][:-1]
        old_bands = np.searchsorted(edges, old_scores[was])
        new_bands = np.searchsorted(edges, new_scores[now])
        before = np.bincount(old_bands, old.weight[was], len(edges) + 1)
        rows = np.bincount(new_bands, new.rows[now], len(before))
        weights = np.bincount(new_bands, new.weight[now], len(before))
        for band in range(len(before)):
            ends = []
            if band > 0:
                ends.append(f"over {edges[band - 1]:.4g}")
            if band < len(edges):
                ends.append(f"up to {edges[band]:.4g}")
            name = f"{subject} {' '.join(ends)}" if ends else None
            yield _Bin(index, name, int(rows[band]), float(before[band]), float(weights[band]))


def _scores(summary: Summary) -> tuple[str, Floats]:
    """Return a name for the number by which the rows of one rule differ, and that number by group."""
    groups = summary.groups
    if isinstance(groups, NumberGroups):
        return "prediction", groups.band_start()
    program = summary.program
    if (
        summary.is_policy
        or not groups.probabilities.size
        or (positive := positive_class(program, None)) is None
    ):
        # Classes that the model does not list are numbered by table, so they share one place.
        return "class number", np.minimum(groups.predicted, len(queries.labels(program))) + 1.0
    return f"probability of {plain_value(positive)}", groups.probabilities[:, summary.labels.index(positive)]


def _chance(bins: list[_Bin], summary: Summary, baseline: Summary | None) -> float:
    before, now = np.array([(part.before, part.now) for part in bins]).T
    earlier_rows = summary.rows_weighing(before.sum()) if baseline is None else baseline.effective_rows
    shares = Shares(before / before.sum(), now / now.sum(), earlier_rows, summary.rows_weighing(now.sum()))
    return psi_by_chance([shares])[0]


def _shifts(program: Program, bins: list[_Bin]) -> Iterator[RuleShift]:
    rules, numbers = queries.rules(program), queries.rule_numbers(program)
    before, now, rows = np.array([(part.before, part.now, part.rows) for part in bins]).T
    old_shares, new_shares = before / before.sum(), now / now.sum()
    parts = psi_parts(old_shares, new_shares, max(before.sum(), rows.sum()))
    for part, old, new, psi in zip(
        bins, old_shares.tolist(), new_shares.tolist(), parts.tolist(), strict=True
    ):
        if old or new:
            answer = answer_text(rules[part.rule])
            yield RuleShift(numbers[part.rule], answer, part.band, part.rows, old, new, psi)
