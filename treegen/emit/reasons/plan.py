"""All the reasons that a model can give, ranked beforehand, and the tests that find a row's own.

`predict` and SQL then only compare whole numbers, so they agree on every order and every tie.
"""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, bits
from treegen.analysis.solver.formulas import Formula, Within, join, to_condition
from treegen.emit.reasons.adverse import find_adverse
from treegen.emit.reasons.bands import adverse_bands
from treegen.emit.reasons.directions import Direction
from treegen.emit.reasons.paths import NO_COST, Charge, Ending, Paths
from treegen.emit.reasons.why import on_margins
from treegen.emit.words.rule_conditions import SEPARATOR, alternatives
from treegen.emit.words.wording import Wording, unseen
from treegen.errors import TreegenError
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, names_read
from treegen.rules.ast.nodes import Branch, Guard, Hole, Leaf, Node, Program, ScoreLeaf, Terminal
from treegen.rules.ast.walk import decision
from treegen.rules.syntax.literals import format_name


class Tier(IntEnum):
    """The kinds of reason, in the order in which a row gets them."""

    BECAUSE = 0
    TEST = 1
    SCORE = 2
    MISSED_APPROVAL = 3


class Reason(NamedTuple):
    """One thing that can be held against a row. The worst sorts first."""

    tier: Tier
    gain: Fraction
    """A band's cost, negated."""
    place: int
    """A test's among those of its rule, worst first, or a band's input's in the scorecard."""
    text: str
    name: str
    """The input or `let` that it is about. A rule's `because` has none."""


class _Choice(NamedTuple):
    when: Formula
    reason: Reason


class ReasonPlan:
    """The first `count` reasons of any row. Rules go by their index among `queries.rules`."""

    def __init__(self, program: Program, count: int, positive: object) -> None:
        self.count = count
        self.adverse = find_adverse(program, positive)
        self._program = program = self.adverse.program
        self.wording = Wording(program, "en")
        self._of_scores = queries.after_scores(program)
        paths = Paths(self.adverse, self.wording.space)
        self._directions = [
            Direction(self.adverse, score, paths.adverse_tests) for score in queries.used_ensembles(program)
        ]
        self._refuse_hidden_decisions()
        self._band_choices, self._picker = cache(self._of_bands), cache(self._new_picker)
        self.ensembles: list[tuple[Direction, ...]] = []
        """For each rule, the scores whose reasons cannot be ranked beforehand, as they are no scorecards."""
        by_rule = []
        for ending in paths.endings:
            scores = self._scores_behind(ending)
            are_cards = all(queries.characteristics(each.score) for each in scores)
            self.ensembles.append(() if are_cards else scores)
            bands = self._band_choices(scores) if are_cards else []
            by_rule.append(_by_name([*bands, *self._of_path(ending)]))
        self.reasons = sorted({reason for groups in by_rule for group in groups for _, reason in group})
        """A reason's index here is its *rank*. The rank after the last stands for no reason."""
        self._ranks = {reason: rank for rank, reason in enumerate(self.reasons)}
        self.pickers = [list(map(self._picker, groups)) for groups in by_rule]
        """For each rule, a small tree for each name, which returns a rank. It tests scores on margins."""

    def _refuse_hidden_decisions(self) -> None:
        """Refuse an answer that comes from a formula, where there are neither steps nor bands to weigh."""
        program, trees = self._program, {each.score.name for each in self._directions}
        for score in queries.used_scores(program):
            if trees.isdisjoint(queries.with_sources(program, [score.name])):
                raise TreegenError(
                    f"the score {format_name(score.name)} is a formula of the inputs, and reasons come from "
                    "the tests of a tree or the bands of a scorecard"
                )
        rules = queries.rules(program)
        if len(rules) - len(queries.split_guards(program)[0]) == 1 or not program.output.is_regression:
            for formula in computed(program.root):
                if trees.isdisjoint(queries.with_sources(program, names_read(formula))):
                    raise TreegenError(
                        f"a rule computes its {format_name(program.output.name)}, so there are no tests "
                        "to give as reasons; decide it with `if` and `return` in the main decision"
                    )

    def _scores_behind(self, ending: Ending) -> tuple[Direction, ...]:
        """Return the scores that the rule returns or whose cut-off it fails, or else all that it read."""
        rule, path = ending.rule, ending.path
        if not self._directions:
            return ()
        results = [rule.name] if isinstance(rule, ScoreLeaf) else names_read(*computed(rule))
        returned, tested = (queries.with_sources(self._program, names) for names in (results, path.names))
        tests = list(path.tests())
        decisive = [
            each
            for each in self._directions
            if each.score.name in returned or any(map(each.is_failed, tests))
        ]
        return tuple(decisive or (each for each in self._directions if each.score.name in tested))

    def _of_bands(self, cards: tuple[Direction, ...]) -> list[_Choice]:
        choices: list[_Choice] = []
        places: dict[str, int] = {}
        for test, fault, cost, leaves in adverse_bands(self.wording, cards):
            name = test.axis.name
            because = SEPARATOR.join(dict.fromkeys(filter(None, map(self._because, leaves))))
            reason = Reason(Tier.SCORE, -cost, places.setdefault(name, len(places)), because, name)
            choices += [_Choice(test, reason)] if because else self._worded(fault, test, reason)
        return choices

    def _of_path(self, ending: Ending) -> Iterator[_Choice]:
        """Yield the rule's `because`, and its adverse tests as far as they can be among a row's first."""
        rule, branch = ending.rule, ending.branch
        is_refused, is_regression = self._may_refuse(rule), self._program.output.is_regression
        said = set(self._of_scores)
        # "Too few points" would push out the reasons why there were too few.
        is_cutoff = bool(branch) and not isinstance(rule, Guard) and said.issuperset(ending.last_names)
        is_adverse = ending.last_cost > NO_COST if is_regression else is_refused
        if (because := self._because(rule)) and is_adverse and not is_cutoff and not _is_computed(rule):
            yield _Choice(True, Reason(Tier.BECAUSE, Fraction(), 0, because, ""))
            if branch is not None and branch.condition is not None:
                said.update(ending.last_names)
        charges = [each for each in ending.path.charges(is_refused) if each.test.axis.name not in said]
        for place, charge in enumerate(self._first(charges)):
            fault, cost = charge.fault, charge.cost
            tier = Tier.TEST if cost.closed or cost.rate else Tier.MISSED_APPROVAL
            yield from self._worded(fault, charge.when, Reason(tier, Fraction(), place, "", fault.axis.name))

    def _may_refuse(self, rule: Terminal) -> bool:
        if isinstance(rule, Leaf) and not self._program.output.is_regression:
            return rule.value in self.adverse.grades
        return True

    def _because(self, rule: Terminal) -> str:
        """Return a person's reason for a rule or a band. The learner's notes are none."""
        text = None if isinstance(rule, Hole) else rule.reason
        return "" if text is None or text in self.wording.words.learned_reasons else text.strip()

    def _first(self, charges: Iterable[Charge]) -> Iterator[Charge]:
        certain = 0
        for charge in charges:
            yield charge
            certain += charge.when is True
            if certain == self.count:
                return

    def _worded(self, test: Within, when: Formula, reason: Reason) -> list[_Choice]:
        """Word the part of a test that is true of each row."""
        *others, last = _own_cases(test)
        cases = [*((join(True, [when, part]), part) for part in others), (when, last)]
        return [_Choice(case, reason._replace(text=self.wording.statement(part))) for case, part in cases]

    def _new_picker(self, choices: tuple[_Choice, ...]) -> Node:
        branches, otherwise = [], len(self.reasons)
        for when, reason in choices:
            if when is True:
                otherwise = self._ranks[reason]
                break
            if when is not False:
                branches.append(Branch(to_condition(when), Leaf(float(self._ranks[reason]))))
        return on_margins(self._program, decision([*branches, Branch(None, Leaf(float(otherwise)))]))


def _own_cases(test: Within) -> list[Within]:
    """Split a test into cases, so that a row is told its own category and not a list of them.

    A row takes the first case that holds. "Is not" with one category says enough, and is split as in `why`.
    """
    axis, present = test.axis, test.mask & ~MISSING_BIT
    is_all_but_one = (axis.full & ~MISSING_BIT & ~present).bit_count() <= 1
    if axis.kind != "text" or (present & unseen(axis) and is_all_but_one):
        return [part for part in alternatives(test) if isinstance(part, Within)]
    cases = [Within(axis, 1 << cell) for cell in bits(test.mask & ~unseen(axis))]
    return [*cases, Within(axis, present)] if present & unseen(axis) else cases


def _is_computed(rule: Terminal) -> bool:
    return isinstance(rule, ScoreLeaf) or any(computed(rule))


def _by_name(choices: Iterable[_Choice]) -> list[tuple[_Choice, ...]]:
    """Group the choices by name, worst first. A row takes the first that holds, so no name comes twice."""
    groups: dict[str, list[_Choice]] = {}
    for choice in choices:
        groups.setdefault(choice.reason.name, []).append(choice)
    # The cases of one test overlap, so they keep their order.
    return [
        tuple(sorted(group, key=lambda choice: choice.reason._replace(text=""))) for group in groups.values()
    ]
