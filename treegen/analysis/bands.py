"""Stating a difference between two sums of points by the band that was edited, and by the other points."""

from collections.abc import Iterable
from functools import cached_property

from treegen.analysis.solver.axes import MISSING_BIT, OrderedAxis
from treegen.analysis.solver.band_groups import ways_through
from treegen.analysis.solver.describe import RegionSummary
from treegen.analysis.solver.formulas import Box
from treegen.analysis.solver.gates import Choice, Sum
from treegen.analysis.solver.search import Search
from treegen.analysis.solver.state import State
from treegen.rules.ast.bounds import Range
from treegen.rules.ast.nodes import Compare

_MAX_BANDS = 200
OTHER_POINTS = "the other points"


class EditedBands:
    """The decisions of points that only one of two models has, where they all turn on the same names.

    Edits to unrelated decisions would multiply the regions, so then there are no `bands`.
    """

    def __init__(self, search: Search, old_names: Iterable[str], new_names: Iterable[str]) -> None:
        self._search, self._names = search, (list(old_names), list(new_names))

    @cached_property
    def _edited(self) -> set[int]:
        """The slots of the edited decisions, without those that differ only by reading another."""
        circuit = self._search.circuit
        old, new = (circuit.cone(circuit.slots(names)) for names in self._names)
        edited, after = set(), set[int]()
        for slot in sorted(old ^ new):
            node = circuit.nodes[slot]
            if not after.isdisjoint(node.tested if isinstance(node, Choice) else node.operands):
                after.add(slot)
            elif isinstance(node, Choice) and slot in circuit.discrete:
                edited.add(slot)
                after.add(slot)
        return edited

    @cached_property
    def _bands(self) -> list[Box]:
        circuit, axes = self._search.circuit, self._search.space.axes
        everywhere = State(circuit, circuit.cone(self._edited), self._search.work)
        bands = ways_through(everywhere, sorted(self._edited))
        is_plain = all(axes.get(axis.name) is axis for band in bands for axis in band)
        return bands if is_plain and len(bands) <= _MAX_BANDS else []

    def bands(self, names: Iterable[str]) -> list[Box]:
        """Return boxes that divide all inputs by the edited bands, if these names depend on them."""
        circuit = self._search.circuit
        sums = (slot for slot in circuit.cone(circuit.slots(names)) if isinstance(circuit.nodes[slot], Sum))
        return self._bands if (cone := circuit.cone(sums)) and not self._edited.isdisjoint(cone) else []

    def by_other_points(self, summary: RegionSummary) -> RegionSummary:
        """Restate the bounds on the old and the new total, in a region within one band."""
        circuit = self._search.circuit
        state = State.of(circuit, summary.box, [], self._search.work)
        nodes = {axis: circuit.nodes[circuit.slot_of[axis.name]] for axis in summary.box}
        sums = {axis: node for axis, node in nodes.items() if isinstance(node, Sum)}
        others = {self._other_terms(node) for node in sums.values() if self._edited & {*node.operands}}
        if state is None or len(others) != 1:
            return summary
        # Where a decision was added or removed, one total is just the other points.
        totals = {axis: node for axis, node in sums.items() if self._other_terms(node) in others}
        ((scale, terms),) = others
        wanted = Range()
        for axis, node in totals.items():
            assert isinstance(axis, OrderedAxis)
            total, edited = (
                state[circuit.slot_of[axis.name]],
                [each for each in _terms(node) if each[0] in self._edited],
            )
            is_simple = len(axis.intervals(summary.box[axis])) == 1 and not total.missing
            if not is_simple or not all(state[term].is_point for term, _ in edited):
                return summary
            units = sum(round(state[term].low * factor) for term, factor in edited)
            wanted &= Range(*((round(end * scale) - units) / scale for end in total[:2]))
        starts = {node.start for node in totals.values()}
        if len(starts) != 1:
            return summary
        box = {axis: mask for axis, mask in summary.box.items() if axis not in totals}
        if not terms:
            return RegionSummary(box, summary.choices)
        name = OTHER_POINTS
        if len(terms) == 1 and terms[0][1] == scale and starts == {0} and circuit.axes_of[terms[0][0]]:
            name = circuit.axes_of[terms[0][0]][0].name
        return RegionSummary(box | _between(name, wanted), summary.choices)

    def _other_terms(self, node: Sum) -> tuple[float, tuple[tuple[int, float], ...]]:
        return node.scale, tuple(each for each in _terms(node) if each[0] not in self._edited)


def _terms(node: Sum) -> list[tuple[int, float]]:
    return list(zip(node.operands, node.factors, strict=True))


def _between(name: str, numbers: Range) -> Box:
    """Return a box of one new axis, which has just the cells that state the range."""
    least, most = Compare(name, ">=", numbers.low), Compare(name, "<=", numbers.high)
    axis = OrderedAxis(name, "number", [least, most])
    return {axis: axis.mask(least) & axis.mask(most) & ~MISSING_BIT}
