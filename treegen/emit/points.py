"""A scorecard as people read it: a start, and for each input a list of bands with their points.

Points are `Decimal`s, with the digits that the rule file gives them, so they add up as on paper.
"""

from collections.abc import Iterable, Sequence
from decimal import MAX_PREC, Context, Decimal
from functools import reduce
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, bits, lowest_bit
from treegen.analysis.solver.regions import rule_regions
from treegen.display import Grid, amount
from treegen.emit.words.wording import Wording, capital, scorecards, unseen
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program, Score, Tree, Value
from treegen.rules.syntax.literals import format_number

EXACT = Context(prec=MAX_PREC)
"""Decimal arithmetic that never rounds."""
_MAX_PADDED_PLACES = 4
"""Points with up to this many decimals are padded with zeros, so that they line up."""
_MAX_ZEROS = 20
"""A number that would need more zeros than this is written with an exponent."""


class Band(NamedTuple):
    """The values of one input that earn the same points."""

    values: int
    """A set on the axis of its characteristic."""
    text: str
    """Such as "more than 2, or unknown"."""
    points: Decimal
    rows: float | None
    reason: str
    leaves: tuple[Leaf, ...]
    """The `return` that it reaches in each of the input's trees."""


class Characteristic(NamedTuple):
    """An input or `let` with its bands. Each value, missing and unseen ones too, is in exactly one band.

    Ranges rise, categories come as declared, and a band for missing values alone is last.
    """

    axis: Axis
    title: str
    bands: list[Band]

    @property
    def name(self) -> str:
        return self.axis.name

    def band_of(self, value: Value | None) -> Band:
        cell = self.axis.cell(value)
        return next(band for band in self.bands if band.values & cell)


class PointsTable:
    """One of the `scorecards` of a program, in the words of one language."""

    def __init__(self, wording: Wording, score: Score) -> None:
        self.wording, self.score = wording, score
        untested = (tree.root for tree in score.trees if isinstance(tree.root, Leaf))
        self.start = add_points([on_paper(score.start[0]), *map(leaf_points, untested)])
        """The score's start, and the points of any tree that tests nothing."""
        self.characteristics = [
            _characteristic(wording, wording.space.axes[name], trees)
            for name, trees in queries.characteristics(score).items()
        ]
        weights = (band.points for each in self.characteristics for band in each.bands)
        self.places = max(map(_places, (self.start, *weights)))
        """The most decimals that any points have, and so any total."""

    def figure(self, points: Decimal, signed: bool = False) -> str:
        """Write points or a total with all its digits. If `signed`, a gain has a plus."""
        sign = "+" if signed and points > 0 else ""
        points = EXACT.normalize(points) if points else Decimal(0)
        if abs(points.adjusted()) > _MAX_ZEROS:
            return f"{sign}{points:e}"
        padding = self.places if self.places <= _MAX_PADDED_PLACES else 0
        return f"{sign}{points:.{max(padding, _places(points))}f}"

    def grid(self) -> Grid:
        """Lay out the start and the bands. There are columns for cases and reasons if some band has them."""
        words = self.wording.words
        cases = words.cases_heading
        header = [words.input_heading, words.band_heading, words.points_heading]
        header += [words.stale.format(cases) if self.wording.has_stale_counts else cases, words.reason]
        rows = [[words.start_points, "", self.figure(self.start, signed=True), "", ""]]
        for each in self.characteristics:
            for band in each.bands:
                title = each.title if band is each.bands[0] else ""
                support = "" if band.rows is None else amount(band.rows)
                rows.append([title, band.text, self.figure(band.points, signed=True), support, band.reason])
        kept = [column for column in range(len(header)) if any(row[column] for row in rows)]
        return Grid(
            [header[column] for column in kept],
            [[row[column] for column in kept] for row in rows],
            flush_left=[kept.index(column) for column in (0, 1, 4) if column in kept],
            title=capital(words.points_for.format(self.wording.score_noun(self.score))),
        )


def points_tables(wording: Wording) -> list[PointsTable]:
    return [PointsTable(wording, score) for score in scorecards(wording.program)]


def points_grids(program: Program, lang: str = "en") -> list[Grid]:
    """Lay out the points of each scorecard in use. Any other model has none."""
    return [table.grid() for table in points_tables(Wording(program, lang))] if scorecards(program) else []


def on_paper(number: float) -> Decimal:
    """Return a number as the rule file writes it."""
    return Decimal(format_number(number))


def leaf_points(leaf: Leaf) -> Decimal:
    assert isinstance(leaf.value, float)
    return on_paper(leaf.value)


def add_points(points: Iterable[Decimal]) -> Decimal:
    return reduce(EXACT.add, points, Decimal(0))


def _places(points: Decimal) -> int:
    return max(0, -int(EXACT.normalize(points).as_tuple().exponent))


def leaf_values(wording: Wording, axis: Axis, tree: Tree) -> list[tuple[Leaf, int]]:
    """List the `return`s of a tree that tests one name, each with the values that reach it, if any do."""
    return [
        (end.rule, end.region.box.get(axis, axis.full))
        for end in rule_regions(wording.space, tree.root)
        if isinstance(end.rule, Leaf) and not end.region.is_void
    ]


def _characteristic(wording: Wording, axis: Axis, trees: Sequence[Tree]) -> Characteristic:
    """Merge the trees of one name: values share a band if they reach the same `return` in each tree."""
    ends = [end for tree in trees for end in leaf_values(wording, axis, tree)]
    reached: dict[int, list[int]] = {cell: [] for cell in bits(axis.full)}
    for index, (_, values) in enumerate(ends):
        for cell in bits(values):
            reached[cell].append(index)
    groups: dict[tuple[int, ...], int] = {}
    for cell, indices in reached.items():
        groups[tuple(indices)] = groups.get(tuple(indices), 0) | 1 << cell
    bands = [_band(wording, axis, values, [ends[n] for n in indices]) for indices, values in groups.items()]
    bands.sort(key=lambda band: _position(axis, band.values))
    return Characteristic(axis, wording.heading(axis.name), bands)


def _band(wording: Wording, axis: Axis, values: int, ends: Sequence[tuple[Leaf, int]]) -> Band:
    leaves = tuple(leaf for leaf, _ in ends)
    # The rows of a `return` say nothing of a band that is only part of it.
    rows = next((leaf.rows for leaf, own in ends if own == values and leaf.rows is not None), None)
    reasons = dict.fromkeys(filter(None, map(wording.reason, leaves)))
    points = add_points(map(leaf_points, leaves))
    return Band(values, _band_text(wording, axis, values), points, rows, "; ".join(reasons), leaves)


def _band_text(wording: Wording, axis: Axis, values: int) -> str:
    words = wording.words
    if values == axis.full:
        return words.always
    if axis.kind == "text" and values & unseen(axis) and values | MISSING_BIT != axis.full:
        if values & ~MISSING_BIT == unseen(axis):
            return words.other + words.either + words.unknown if values & MISSING_BIT else words.other
        if listed := wording.listing(axis, values, axis.full):
            return listed
    return wording.phrase(axis, values)


def _position(axis: Axis, values: int) -> tuple[bool, bool, int]:
    """Order bands by their lowest values, but yes before no, and the unseen and missing values last."""
    present = values & ~MISSING_BIT
    has_unseen = axis.kind == "text" and bool(values & unseen(axis))
    first = lowest_bit(present)
    return not present, has_unseen, -first if axis.kind == "boolean" else first
