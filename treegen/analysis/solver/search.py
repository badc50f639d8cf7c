"""Finding an input in a region, or proving that there is none.

DPLL cuts the region into boxes. A box that confines only inputs needs nothing more. One that confines a
`let` or a score goes to the prover, and what that cannot settle goes to the search by trial.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from treegen.analysis.solver.axes import Axis, Interval
from treegen.analysis.solver.boxes import boxes_in
from treegen.analysis.solver.budget import OutOfWorkError, Work, out_of_work
from treegen.analysis.solver.circuit import Circuit
from treegen.analysis.solver.examples import values_of
from treegen.analysis.solver.formulas import Box, Formula
from treegen.analysis.solver.gates import Call, Domain, Given
from treegen.analysis.solver.goals import Goal, NearestRow, nearest_rows
from treegen.analysis.solver.prover import BRIEF, FULL, QUICK, Unproved, prove
from treegen.analysis.solver.regions import Region, Space
from treegen.analysis.solver.sampling import Sampler, is_round
from treegen.analysis.solver.state import State
from treegen.rules.ast.bounds import point
from treegen.rules.ast.nodes import Reference, Value
from treegen.rules.runtime.table import Row
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name

Pins = Mapping[str, Domain]
"""Domains for some names, which may be narrower than cells can be."""
_BOXES_TRIED = 4
"""How many boxes of a region are tried one by one, before the prover takes the region as a whole."""
_STEPS_PER_TRIAL = 20_000
_MAX_DIVISORS = 8


class Finding(NamedTuple):
    """The result of a search: a box in the region, why it is undecided, or neither if it is empty.

    `solved` has values for the inputs behind the box's `let`s and scores. A box is undecided only when it
    depends on an ensemble, and then everything but the ensemble is met.
    """

    box: Box | None = None
    solved: Mapping[str, Value | None] = {}
    why_undecided: str | None = None

    @property
    def is_empty(self) -> bool:
        return self.box is None and self.why_undecided is None

    @property
    def is_found(self) -> bool:
        return self.box is not None and self.why_undecided is None


class Search:
    """Finds an input in a region of one space, or proves that there is none.

    Unless `to_the_last_digit`, a proof may overlook what only a rounding in that digit brings about.
    """

    def __init__(self, space: Space, work: Work | None = None, *, to_the_last_digit: bool = True) -> None:
        self.space, self.work, self._to_the_last_digit = space, work or Work(), to_the_last_digit
        self._inputs = {space.axes.get(declared.name) for declared in space.program.inputs}
        self._parts: dict[frozenset[tuple[Axis, int]], Finding] = {}

    @cached_property
    def circuit(self) -> Circuit:
        return Circuit(self.space)

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.space.program)

    def find(self, region: Region, pins: Pins | None = None, *, is_quick: bool = False) -> Finding:
        """Search the region. With `is_quick`, give up early, as where an example is only nice to have."""
        if region.is_void:
            return Finding()
        self.work.begin()
        undecided: list[Finding] = []
        try:
            for tried, box in enumerate(boxes_in(region, self.work, is_whole=False)):
                if tried < _BOXES_TRIED:
                    finding = self._solve(box, [], pins or {}, is_quick)
                elif not undecided:
                    return self._solve(region.box, list(region.conditions()), pins or {}, is_quick)
                else:
                    break
                if finding.is_found:
                    return finding
                if not finding.is_empty:
                    undecided.append(finding)
        except OutOfWorkError:
            undecided.append(Finding(why_undecided=out_of_work(self.work.limit)))
        # A finding with a box is the more useful: it leaves only an ensemble open.
        return min(undecided, key=lambda finding: finding.box is None, default=Finding())

    def is_empty(self, region: Region) -> bool:
        """Whether the region is proved to be empty."""
        return self.find(region).is_empty

    def clashes(self, region: Region) -> bool:
        """Whether the region is proved empty even if every `let` is free. Cheaper than `is_empty`."""
        if region.inner is not None or region.is_void:
            return region.is_void
        self.work.begin()
        try:
            return next(boxes_in(region, self.work), None) is None
        except OutOfWorkError:
            return False

    def row(self, finding: Finding) -> dict[str, Value | None]:
        """Return values for the inputs that the finding confines. The other inputs may have any value."""
        assert finding.box is not None
        picked = {axis.name: axis.pick(mask) for axis, mask in finding.box.items() if axis in self._inputs}
        return picked | dict(finding.solved)

    def ordinary_row(self, names: Container[str]) -> dict[str, Value | None]:
        """Return a plain value for each of these inputs."""
        wanted = (declared for declared in self.space.program.inputs if declared.name in names)
        axes = (
            self.space.axes.get(declared.name) or self.space.new_axis(declared.name) for declared in wanted
        )
        return {axis.name: axis.pick(axis.full) for axis in axes}

    def goal(self, finding: Finding, near: Mapping[str, Interval] | None = None) -> Goal:
        """Return what is left to find, for a box that depends on an ensemble."""
        return Goal(finding.box or {}, self.row(finding), near or {})

    def approach(self, goals: Sequence[Goal], *, is_for_reading: bool = False) -> list[NearestRow]:
        """Search by trial for a row that meets each goal. Failure proves nothing."""
        return nearest_rows(self.space, self.sampler, goals, is_for_reading) if goals else []

    def zero_divisors(self, axis: Axis) -> Iterator[Row]:
        """Find inputs for which each divisor behind a name is zero."""
        circuit = self.circuit
        calls = (circuit.nodes[slot] for slot in sorted(circuit.cone(circuit.slots([axis.name]))))
        divisions = (call for call in calls if isinstance(call, Call) and call.operation.name == "/")
        divisors = dict.fromkeys(call.arguments[1] for call in divisions)
        self.work.begin()
        with suppress(OutOfWorkError):
            for divisor in [slot for slot in divisors if circuit.extents[slot].holds(0.0)][:_MAX_DIVISORS]:
                state = State(circuit, circuit.cone([divisor]), self.work).narrowed([(divisor, point(0.0))])
                if state and isinstance(
                    example := prove(state, QUICK, to_the_last_digit=self._to_the_last_digit), State
                ):
                    yield values_of(example)

    def _solve(self, box: Box, formulas: list[Formula], pins: Pins, is_quick: bool) -> Finding:
        """Find inputs that give the `let`s and scores their values, which so far were taken to be free."""
        if not formulas and self._inputs.issuperset(box):
            return Finding(box)
        circuit = self.circuit
        if (state := State.of(circuit, box, formulas, self.work)) is not None and pins:
            demands = [(circuit.slot_of[name], pins[name]) for name in pins.keys() & circuit.slot_of.keys()]
            state = state.narrowed(sorted(each for each in demands if each[0] in state.cone))
        if state is None:
            return Finding()
        outcome: State | Finding | Unproved = prove(state, QUICK, to_the_last_digit=self._to_the_last_digit)
        if outcome is Unproved.UNDECIDED and is_quick:
            return Finding(why_undecided="the search was cut short")
        if outcome is Unproved.UNDECIDED:
            outcome = self._persist(state, box, is_whole_region=not (formulas or pins))
        if not isinstance(outcome, State):
            return outcome if isinstance(outcome, Finding) else Finding()
        if formulas:
            box = {axis: mask for axis, mask in outcome.box.items() if self.space.axes.get(axis.name) is axis}
        finding = Finding(box, values_of(outcome))
        if ensembles := sorted(self._sources(box).difference(self.space.program.kinds)):
            listed = ", ".join(map(format_name, ensembles))
            return finding._replace(
                why_undecided=f"it depends on the values that the ensemble gives {listed}"
            )
        if not pins and not all(map(is_round, finding.solved.values())):
            return self._by_trial(finding) or finding
        return finding

    def _persist(self, state: State, box: Box, is_whole_region: bool) -> State | Finding:
        """Take up what a quick proof has left: by the box's parts, by trial, and then by a long proof."""
        of_part = self._by_parts(box)
        if of_part is not None and of_part.is_empty:
            return of_part
        if of_part is None and is_whole_region and (found := self._by_trial(Finding(box))) is not None:
            return found
        is_exact = self._to_the_last_digit
        is_rounding = is_exact and prove(state, BRIEF, to_the_last_digit=False) is Unproved.EMPTY
        # Neither a rounding nor an undecided part is likely to yield to more effort.
        outcome = prove(
            state, FULL if of_part is None and not is_rounding else BRIEF, to_the_last_digit=is_exact
        )
        if outcome is not Unproved.UNDECIDED:
            return outcome if isinstance(outcome, State) else Finding()
        return Finding(why_undecided=self._why_undecided(state, is_rounding)) if of_part is None else of_part

    def _by_trial(self, start: Finding) -> Finding | None:
        """Look for a row in the finding's box, with round numbers, beginning with what it has."""
        assert start.box is not None
        self.work.spend(_STEPS_PER_TRIAL)
        ((row, is_met),) = self.approach([self.goal(start)], is_for_reading=True)
        behind = self._sources(start.box)
        return Finding(start.box, {name: row[name] for name in row if name in behind}) if is_met else None

    def _by_parts(self, box: Box) -> Finding | None:
        """Give up on a box if a part of it is empty or undecided. A part is all that a few inputs settle.

        The cause mostly lies in a few names, and the others would only lead the prover astray.
        """
        sources = {axis: self._sources([axis]) for axis in box}
        whole, undecided = self._sources(box), None
        for inputs in sorted(dict.fromkeys(sources.values()), key=len):
            part = {axis: mask for axis, mask in box.items() if sources[axis] <= inputs}
            if inputs == whole or self._inputs.issuperset(part):
                continue
            if (key := frozenset(part.items())) not in self._parts:
                self._parts[key] = self._solve(part, [], {}, is_quick=False)
            if (finding := self._parts[key]).is_empty:
                return finding
            if finding.box is None and undecided is None:
                undecided = finding
        return undecided

    def _sources(self, axes: Iterable[Axis]) -> frozenset[str]:
        """Return the inputs and the ensembles' numbers from which these names are computed."""
        circuit = self.circuit
        cone = circuit.cone(circuit.slots(axis.name for axis in axes))
        return frozenset(node.name for slot in cone if isinstance(node := circuit.nodes[slot], Given))

    def _why_undecided(self, state: State, is_rounding: bool) -> str:
        program, circuit = self.space.program, self.circuit
        tested = [let.name for let in program.lets if self.space.axes.get(let.name) in state.box]
        names = [name for name in tested if not state.unmet.isdisjoint(circuit.cone(circuit.slots([name])))]
        listed = ", ".join(format_expression(Reference(name), program.anonymous) for name in names)
        subject = "arithmetic" if self.space.arithmetic.issuperset(names) else "value"
        cause = (
            f"it depends on the {subject} of {listed}" if names else "the results are computed differently"
        )
        if is_rounding:
            return f"{cause}, where only a rounding in the last digit could lead here"
        return f"{cause}, and the search found no example and no proof"
