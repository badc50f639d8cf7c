"""The plot of one column, with the cut that the page drags: a node's, a scorecard's, or one on trial."""

import math
from functools import cached_property

from treegen.errors import TreegenError
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.syntax.literals import plain_value
from treegen.shaping import bands, cuts
from treegen.shaping.columns import remembered
from treegen.shaping.cut_conditions import NoCutError
from treegen.shaping.profiles import Bin, Profile, profile, snap
from treegen.shaping.sides import Cut, Side, checked_index
from treegen.shaping.workbench import Workbench
from treegen.web.axis import Axis
from treegen.web.fields import Fields
from treegen.web.labels import condition_label
from treegen.web.measures import Json, Measure, finite


def own_cut(program: Program, node: str) -> Cut | None:
    try:
        return cuts.cut_at(program, node)
    except NoCutError:
        return None


class Division:
    """A cut as a request describes it, so that a cut on trial needs no state on the server.

    The request names a `characteristic`, or a `node` and a `column`. It starts from the `test` if it gives
    one, or else from the cut that is there, or else from one side. Its `edits` are then made in order.
    """

    def __init__(self, bench: Workbench, program: Program, fields: Fields) -> None:
        self._bench, self._program = bench, program
        characteristic = fields.optional("characteristic", int)
        self._place = fields.text("node") if characteristic is None else characteristic
        self._containing = fields.optional("containing", str) or ""
        self._node = self._place if isinstance(self._place, str) else None
        self._column = fields.text("column")
        self._cut = self._first_cut(fields.optional("test", str))
        self._is_applied = self._cut.sides[0].branch is not None
        for edit in fields.objects("edits"):
            self._cut = self._edited(self._cut, edit)

    @cached_property
    def _profile(self) -> Profile:
        return remembered(
            self._bench,
            ("profile", self._program, self._node, self._column, self._containing),
            lambda: profile(
                self._bench, self._program, self._node, self._column, containing=self._containing
            ),
        )

    def _first_cut(self, test: str | None) -> Cut:
        if isinstance(self._place, int):
            return bands.band_cut(self._program, self._place)
        if test is not None:
            return cuts.cut_of_test(self._bench, self._program, test)
        if (cut := own_cut(self._program, self._place)) and cut.column == self._column:
            return cut
        kind = self._profile.kind
        if self._profile.has_ranges:
            return Cut(self._column, kind, (Side(None, True),), 0, bands=(0,))
        if kind == "boolean":
            return Cut(self._column, kind, (Side(None, True, (False, True)),), 0)
        return Cut(self._column, kind, (Side(None, True),), 0, unseen=0)

    def _edited(self, cut: Cut, edit: Fields) -> Cut:
        match edit.text("kind"):
            case "move":
                return cut.move_edge(edit.required("edge", int), self._threshold(edit))
            case "step":
                edge = checked_index(edit.required("edge", int), len(cut.edges), "threshold")
                return self._stepped(cut, edge, edit.required("by", int))
            case "add":
                return cut.add_edge(self._threshold(edit))
            case "remove":
                return cut.remove_edge(edit.required("edge", int))
            case "category":
                return cut.move_categories([edit.text("value")], edit.optional("side", int))
            case "missing":
                return cut.move_missing(edit.optional("side", int))
        raise TreegenError("the request names an unknown edit")

    def _threshold(self, edit: Fields) -> Value:
        """Read a typed `value`, or find a short one near a dragged `position`."""
        typed = edit.optional("value", str)
        return self._snapped(edit.number("position")) if typed is None else typed

    def _snapped(self, position: float) -> Value:
        return snap(self._bench, self._program, self._node, self._column, Axis(self._profile).value(position))

    def _stepped(self, cut: Cut, edge: int, by: int) -> Cut:
        """Move a threshold by so many bins, or as far as the plot and its neighbours let it."""
        axis, count = Axis(self._profile), len(self._profile.bins)
        own = axis.position(cut.edges[edge])
        lowest = max([1, *(math.floor(axis.position(low) + 0.5) + 1 for low in cut.edges[:edge])])
        highest = min(
            [count - 1, *(math.floor(axis.position(high) + 0.5) - 1 for high in cut.edges[edge + 1 :])]
        )
        wanted = min(max(math.floor(own + 0.5) + by, lowest), highest)
        if lowest > highest or (wanted - own) * by <= 0:
            return cut
        return cut.move_edge(edge, self._snapped(wanted))

    def applied(self) -> Program:
        """Return the program with this cut."""
        if isinstance(self._place, int):
            return bands.apply_bands(self._bench, self._program, self._place, self._cut)
        return cuts.apply_cut(self._bench, self._program, self._place, self._cut)

    def _preview(self) -> cuts.Preview:
        if isinstance(self._place, int):
            return bands.preview_bands(self._bench, self._program, self._place, self._cut)
        return cuts.preview(self._bench, self._program, self._place, self._cut)

    def _first_side(self) -> int:
        """Number the sides as their branches, which in a group such as "1.3+" do not start at 1."""
        if self._node is None or not self._node.endswith("+") or not self._is_applied:
            return 1
        return int(self._node.removesuffix("+").rpartition(".")[2])

    def as_json(self, measure: Measure) -> Json:
        """Give the plot's bins, the cut, and the figures of its sides."""
        cut, found, preview = self._cut, self._profile, self._preview()

        def figures(part: Bin | cuts.SideFigures | Profile) -> Json:
            return {"training": measure.of(part.training), "holdout": measure.of(part.holdout)}

        bins = [{"low": _plain(each.low), "high": _plain(each.high), **figures(each)} for each in found.bins]
        is_plotted = found.has_ranges and cut.has_thresholds
        if not is_plotted:
            for entry, each, side in zip(
                bins, found.bins, cut.sides_of([b.low for b in found.bins]), strict=True
            ):
                entry |= {"side": side, "is_movable": each.low == each.high and not cut.has_thresholds}
        axis = Axis(found) if is_plotted else None
        return {
            "column": self._column,
            "kind": cut.kind,
            "is_applied": self._is_applied,
            "is_plotted": is_plotted,
            "has_thresholds": cut.has_thresholds,
            "whole": figures(found),
            "bins": bins,
            "missing": {"side": cut.missing, **figures(found.missing)},
            "others": found.others and {"count": found.other_categories, **figures(found.others)},
            "unseen": cut.unseen,
            "first_side": self._first_side(),
            "edges": [
                {"value": plain_value(edge.value), "position": axis and axis.position(edge)}
                for edge in cut.edges
            ],
            "bands": cut.bands,
            "sides": [
                {"condition": condition_label(side.condition), **figures(side)} for side in preview.sides
            ],
            "gain": None if preview.gain is None else finite(preview.gain),
        }


def _plain(value: Value | None) -> str | None:
    return None if value is None else plain_value(value)
