"""The conditions of each rule, merged and in plain words: "income is at most 1200; home is rent"."""

from collections.abc import Iterator

from treegen.analysis.solver.axes import MISSING_BIT
from treegen.analysis.solver.describe import RegionSummary
from treegen.analysis.solver.formulas import Junction, Within, to_condition
from treegen.analysis.solver.regions import rule_regions
from treegen.emit.words.wording import Wording, unseen
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Branch, Leaf, Node, Program
from treegen.rules.ast.walk import decision

SEPARATOR = "; "


class RuleConditions:
    """Words the conditions of a program's rules, which go by their index among `queries.rules`."""

    def __init__(self, program: Program) -> None:
        self.wording = Wording(queries.each_output(program)[0], "en").for_reading()
        self._regions = [end.region for end in rule_regions(self.wording.space, program.root)]

    def _summary(self, rule: int) -> RegionSummary:
        return RegionSummary.of(self._regions[rule]) or RegionSummary({})

    def _parts(self, rule: int) -> list[Within | Junction]:
        box, choices = self._summary(rule)
        return [*map(Within._make, box.items()), *choices]

    def names(self, rule: int) -> set[str]:
        return self._summary(rule).names()

    def of_rule(self, rule: int) -> str:
        """Word what holds for all the rule's rows. It is empty for a rule that takes every row, or none."""
        return SEPARATOR.join(map(self.wording.statement, self._parts(rule)))

    def of_row(self, rule: int) -> list[Node]:
        """Return the clauses for one of the rule's rows. Each is a decision that picks the text true of that
        row.

        So "income is at most 1200, or unknown" becomes one or the other.
        """
        clauses = []
        for part in self._parts(rule):
            *others, last = alternatives(part)
            branches = [Branch(to_condition(other), Leaf(self.wording.statement(other))) for other in others]
            clauses.append(decision([*branches, Branch(None, Leaf(self.wording.statement(last)))]))
        return clauses


def alternatives(formula: Within | Junction) -> Iterator[Within | Junction]:
    """Split a formula into the cases in which it holds, the most telling first."""
    for part in formula.parts if isinstance(formula, Junction) and not formula.is_and else [formula]:
        if isinstance(part, Junction) or part.mask == MISSING_BIT:
            yield part
            continue
        axis, present = part.axis, part.mask & ~MISSING_BIT
        if part.mask & MISSING_BIT:
            yield Within(axis, MISSING_BIT)
        # "Humidity is high" says more than "humidity is not normal", which is left for unseen values.
        if axis.kind == "text" and present & unseen(axis):
            named, excluded = present ^ unseen(axis), axis.full & ~present & ~MISSING_BIT
            if 0 < named.bit_count() <= excluded.bit_count():
                yield Within(axis, named)
        yield Within(axis, present)
