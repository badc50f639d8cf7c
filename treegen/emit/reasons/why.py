"""The parts of `why` that can be worded beforehand: a rule's conditions, and the bands of its scorecards."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, cached_property

from treegen.analysis.solver.formulas import Within, to_condition
from treegen.emit.points import Band, PointsTable
from treegen.emit.words.rule_conditions import RuleConditions, alternatives
from treegen.emit.words.wording import Wording
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, names_read, results
from treegen.rules.ast.nodes import Branch, Leaf, Node, Program, Score, ScoreLeaf
from treegen.rules.ast.walk import decision
from treegen.rules.runtime import ensembles
from treegen.rules.syntax.literals import plain_value

_MAX_PLACES = 4
"""Points with more decimals, as an imported model has, are rounded."""


class WhyPlan:
    """What explains each rule of a program. Rules go by their index among `queries.rules`."""

    def __init__(self, program: Program) -> None:
        self._program, self._rules = program, queries.rules(program)
        self._conditions = RuleConditions(program)
        self.wording = self._conditions.wording
        self._bands = cache(self._band_clauses)
        self._outputs_by_score = {
            result.name: output.name
            for rule in self._rules
            for output, result in zip(program.outputs, results(rule), strict=False)
            if isinstance(result, ScoreLeaf) and len(program.outputs) > 1
        }

    def clauses(self, rule: int) -> list[Node]:
        """Return small trees that each pick the text which is true of one of the rule's rows."""
        cards = dict.fromkeys(
            score for score, _ in self._scores_behind(rule) if queries.characteristics(score)
        )
        return [*self._conditions.of_row(rule), *(clause for card in cards for clause in self._bands(card))]

    def ensembles_behind(self, rule: int) -> list[tuple[Score, int | None]]:
        """List the other ensembles that a rule depends on, with the position of the number that it reads.

        The position is None if the score gives the prediction itself.
        """
        return [pair for pair in self._scores_behind(rule) if not queries.characteristics(pair[0])]

    def _scores_behind(self, index: int) -> Iterator[tuple[Score, int | None]]:
        if not self._program.scores:
            return
        rule = self._rules[index]
        returned = [result.name for result in results(rule) if isinstance(result, ScoreLeaf)]
        direct = [*self._conditions.names(index), *names_read(*computed(rule)), *returned]
        read = queries.with_sources(self._program, direct)
        for score in queries.used_ensembles(self._program):
            if score.name in returned:
                yield score, None
            else:
                numbers = enumerate(ensembles.number_names(score))
                yield from ((score, place) for place, name in numbers if name in read)

    def subjects(self, score: Score) -> list[str]:
        """Word what each of the score's amounts speaks for. Among several scores, that needs its name."""
        labels = list(map(plain_value, score.labels))
        if len(self._program.scores) == 1:
            return [f" for {label}" for label in labels] or [""]
        name = self._outputs_by_score.get(score.name, score.name)
        return [f" for {name} {label}" for label in labels] or [f" for {name}"]

    @cached_property
    def _of_all_outputs(self) -> Wording:
        return self.wording if len(self._program.outputs) == 1 else Wording(self._program, "en").for_reading()

    def _band_clauses(self, score: Score) -> list[Node]:
        """Word each input's band with its points, as in "income is at most 1200 (+0.8 for bad)"."""
        wording, subject = self._of_all_outputs, self.subjects(score)[-1]
        table = PointsTable(wording, score)

        def worded(test: Within, band: Band) -> Iterator[Branch]:
            is_short = table.places <= _MAX_PLACES
            points = table.figure(band.points, signed=True) if is_short else signed(float(band.points))
            for part in alternatives(test):
                yield Branch(to_condition(part), Leaf(f"{wording.statement(part)} ({points}{subject})"))

        clauses = []
        for each in table.characteristics:
            if len(each.bands) > 1:
                *others, last = (
                    case for band in each.bands for case in worded(Within(each.axis, band.values), band)
                )
                clauses.append(decision([*others, Branch(None, last.body)]))
        return clauses


def on_margins(program: Program, clause: Node) -> Node:
    """Restate a clause's tests of scores as every target makes them."""
    if all(test.name in program.kinds for test in queries.tests_in(clause)):
        return clause
    return ensembles.on_margins(replace(program, root=clause)).root


def signed(amount: float) -> str:
    return f"{amount:+,.0f}" if abs(amount) >= 10 else f"{amount:+.2g}"
