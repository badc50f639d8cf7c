"""A DMN file's decisions: which require which, and the names by which one may read another."""

from collections import defaultdict
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from treegen.errors import nearest, option
from treegen.exchange.dmn.document import Element
from treegen.exchange.dmn.feel_parser import normal_name
from treegen.exchange.draft import refusal


class DecisionGraph:
    def __init__(self, file: str, definitions: Element) -> None:
        self._file = file
        self._decisions = list(definitions.all("decision"))
        self._by_id = {decision.get("id"): decision for decision in self._decisions}
        self._other_files = {other.get("namespace") for other in definitions.all("import")} - {""}
        self._required: dict[Element, dict[Element, None]] = {}
        self._upstream: dict[Element, set[Element]] = {}
        self.by_name: dict[str, list[Element]] = defaultdict(list)
        """FEEL reads a decision by its name, and Camunda 8 by its id."""
        self.by_output: dict[str, list[Element]] = defaultdict(list)
        """Camunda 7 reads a table by the names of its outputs."""
        for decision in self._decisions:
            for name in {decision.variable, decision.get("id")}:
                self.by_name[name].append(decision)
            for name in {normal_name(clause.get("name")) for clause in decision.below("output")}:
                self.by_output[name].append(decision)

    def chosen(self, targets: Sequence[str]) -> list[Element]:
        """Return the decisions with these names, or else those that feed no other."""
        if not self._decisions:
            raise refusal(self._file, "it has no decision")
        if targets:
            return list(dict.fromkeys(map(self._target, targets)))
        feeding = {source for decision in self._decisions for source in self.required(decision)}
        return [decision for decision in self._decisions if decision not in feeding] or self._decisions

    def _target(self, target: str) -> Element:
        for decision in self._decisions:
            if target in (decision.name, decision.get("id")):
                return decision
        names = [decision.name for decision in self._decisions]
        close = nearest(target, names)
        advice = f"did you mean {close}?" if close else f"it has {', '.join(names)}"
        raise refusal(self._file, f"{option('target')} must name a decision; {advice}")

    def required(self, decision: Element) -> dict[Element, None]:
        """Return the decisions that this one requires directly, in order."""
        if decision not in self._required:
            self._required[decision] = {}
            for requirement in decision.all("informationRequirement"):
                for link in requirement.all("requiredDecision"):
                    namespace, _, key = link.get("href").rpartition("#")
                    if (found := self._by_id.get(key)) is None or namespace in self._other_files:
                        raise refusal(link.place, f"the decision {link.get('href')} is not in this file")
                    self._required[decision][found] = None
        return self._required[decision]

    def feeds(self, source: Element, decision: Element) -> bool:
        """Whether `decision` requires `source`, directly or through others."""
        if source in self.required(decision):
            return True
        if decision not in self._upstream:
            self._upstream[decision] = set(self._needs(list(self.required(decision))))
        return source in self._upstream[decision]

    def in_order(self, chosen: Sequence[Element]) -> list[Element]:
        """Return the decisions and all that they require, each after those that feed it."""
        try:
            return list(TopologicalSorter(self._needs(chosen)).static_order())
        except CycleError as error:
            cycle = error.args[1]
            names = ", ".join(decision.name for decision in cycle)
            raise refusal(cycle[0].place, f"decisions feed each other: {names}") from None

    def _needs(self, decisions: Sequence[Element]) -> dict[Element, dict[Element, None]]:
        """Map these decisions, and all that feed them, to those that they require."""
        needs = {}
        pending = list(decisions)
        for decision in pending:
            if decision not in needs:
                needs[decision] = self.required(decision)
                pending += needs[decision]
        return needs
