"""The reasons for each row of a table, as `emit.reasons` plans them."""

from functools import cache

import numpy as np

from treegen.emit.reasons.directions import Direction
from treegen.emit.reasons.plan import Reason, ReasonPlan, Tier
from treegen.rules.ast.nodes import Program
from treegen.rules.runtime.evaluator import Outcome
from treegen.rules.runtime.table import Column, Indices, Table
from treegen.scoring.why import Attribution, Clause, fact, in_parts, positions_by_value

_NEGLIGIBLE = 1e-12
"""An amount below this is a rounding error."""


class Reasons:
    """Gives each row its first `count` reasons."""

    def __init__(self, program: Program, count: int, positive: object) -> None:
        self.plan = ReasonPlan(program, count, positive)
        self._clause, self._attribution = cache(Clause), cache(Attribution)

    def columns(self, outcome: Outcome) -> list[Column]:
        """Return a column of text for each place. It is missing where a row has fewer reasons."""
        plan, table = self.plan, outcome.calculator.tested()
        texts: dict[str, int] = {}
        by_rank = np.array([*(texts.setdefault(reason.text, len(texts)) for reason in plan.reasons), np.nan])
        codes = np.full((plan.count, table.size), np.nan)
        for rows in positions_by_value(outcome.rule):
            rule = int(outcome.rule[rows[0]])
            ranks = self._ranks(rule, table, rows)
            if not plan.ensembles[rule]:
                codes[: len(ranks), rows] = by_rank[ranks]
                continue
            moves = self._moves(plan.ensembles[rule], table, rows)
            for row, own, moved in zip(rows.tolist(), ranks.T.tolist(), moves, strict=True):
                found = _merged([plan.reasons[rank] for rank in own if rank < len(plan.reasons)], moved)
                for place, text in enumerate(found[: plan.count]):
                    codes[place, row] = texts.setdefault(text, len(texts))
        levels = tuple(texts)
        return [Column("text", column, levels) for column in codes]

    def count_unexplained(self, outcome: Outcome, first: Column) -> int:
        """Count the rows that have an adverse answer and no reason."""
        adverse = self.plan.adverse
        answers = outcome.by_output()[adverse.program.output.name].column
        return int(np.count_nonzero((answers.places_in(list(adverse.grades)) >= 0) & np.isnan(first.data)))

    def _ranks(self, rule: int, table: Table, rows: Indices) -> Indices:
        """Return the least ranks of the rule's rows, by place and row."""
        pickers = self.plan.pickers[rule]
        ranks = np.empty((len(pickers), len(rows)), dtype=np.int32)
        for place, picker in enumerate(pickers):
            values, picks = self._clause(picker).picked(table.columns, rows)
            ranks[place] = np.array(values)[picks]
        return np.sort(ranks, axis=0)[: self.plan.count].astype(np.intp)

    def _moves(self, scores: tuple[Direction, ...], table: Table, rows: Indices) -> list[dict[str, str]]:
        """Word, for each row and by name, the inputs that moved the scores most in the adverse direction."""
        attributions = [self._attribution(each.score) for each in scores]
        names = sorted({name for attribution in attributions for name in attribution.names})
        moves = []
        for part in in_parts(rows, len(names) * max(len(each.weights) for each in scores)):
            inputs = Table({name: table.columns[name].take(part) for name in names}, len(part))
            amounts = np.zeros((len(part), len(names)))
            for each, attribution in zip(scores, attributions, strict=True):
                amounts[:, list(map(names.index, attribution.names))] += (
                    attribution.amounts(inputs) @ each.weights
                )
            values = [inputs.columns[name].to_values() for name in names]
            ranked = np.argsort(-amounts, axis=1, kind="stable")[:, : self.plan.count].tolist()
            for row, places in enumerate(ranked):
                adverse = (place for place in places if amounts[row, place] > _NEGLIGIBLE)
                moves.append(
                    {names[at]: fact(self.plan.wording, names[at], values[at][row]) for at in adverse}
                )
        return moves


def _merged(planned: list[Reason], moves: dict[str, str]) -> list[str]:
    """Put an ensemble's inputs where a scorecard's bands would stand, with no name twice."""
    texts = {reason.name: reason.text for reason in planned if reason.tier < Tier.SCORE}
    for name, text in [*moves.items(), *((reason.name, reason.text) for reason in planned)]:
        texts.setdefault(name, text)
    return list(texts.values())
