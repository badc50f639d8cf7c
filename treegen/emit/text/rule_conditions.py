"""The conditions of each rule, merged and in plain words: "income is at most 1200; home is rent"."""

from collections.abc import Iterator

from treegen.analysis.solver.describe import Outline
from treegen.analysis.solver.domains import MISSING
from treegen.analysis.solver.formulas import Junction, Within, to_condition
from treegen.analysis.solver.regions import Region, reaches
from treegen.emit.text.phrases import Wording, unseen
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Branch, Decision, Leaf, Node, Program
from treegen.rules.ast.walk import decision

SEPARATOR = "; "


class RuleConditions:
    """Rules go by their index among `queries.rules`."""

    def __init__(self, program: Program) -> None:
        self.wording = Wording(queries.each_output(program)[0], "en")
        found = reaches(self.wording.space, program.root)
        self._regions = [each.region for each in found if not isinstance(each.branch.body, Decision)]

    def _outline(self, rule: int) -> Outline:
        return Outline.of(self._regions[rule] if self._regions else Region()) or Outline({})

    def _parts(self, rule: int) -> list[Within | Junction]:
        box, choices = self._outline(rule)
        return [*map(Within._make, box.items()), *choices]

    def names(self, rule: int) -> set[str]:
        return self._outline(rule).names()

    def of_rule(self, rule: int) -> str:
        """What holds for all the rule's rows. It is empty for a rule that takes every row, or none."""
        return SEPARATOR.join(map(self.wording.statement, self._parts(rule)))

    def of_row(self, rule: int) -> list[Node]:
        """The clauses for one of its rows. Each is a decision that picks the text which is true of that row.

        So "income is at most 1200, or unknown" becomes one or the other.
        """
        clauses = []
        for part in self._parts(rule):
            *others, last = _alternatives(part)
            branches = [Branch(to_condition(each), Leaf(self.wording.statement(each))) for each in others]
            clauses.append(decision([*branches, Branch(None, Leaf(self.wording.statement(last)))]))
        return clauses


def _alternatives(formula: Within | Junction) -> Iterator[Within | Junction]:
    for part in formula.parts if isinstance(formula, Junction) and not formula.every else [formula]:
        if isinstance(part, Junction) or part.mask == MISSING:
            yield part
            continue
        axis, present = part.axis, part.mask & ~MISSING
        yield from [Within(axis, MISSING)] * (present != part.mask)
        # "Humidity is high" says more than "humidity is not normal", which is left for unseen values.
        if axis.kind == "text" and present & unseen(axis):
            named, excluded = present ^ unseen(axis), axis.full & ~present & ~MISSING
            yield from [Within(axis, named)] * (0 < named.bit_count() <= excluded.bit_count())
        yield Within(axis, present)
