"""A scorecard as people read it: a start, and for each input a list of bands with their points.

Points are `Decimal`s, with the digits that the rule file gives them, so they add up as on paper.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from itertools import count
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, bits, lowest_bit
from treegen.analysis.solver.formulas import Within
from treegen.analysis.solver.regions import rule_regions
from treegen.display import Block, Grid, amount
from treegen.emit.totals import EXACT, Tie, Total, add_points, decimal_places, leaf_weight, on_paper
from treegen.emit.words.wording import Wording, capital, rounded, scorecards, unseen
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import parts
from treegen.rules.ast.nodes import Leaf, Lookup, Reference, Score, Tree, Value
from treegen.rules.syntax.literals import format_number, format_percent

_MAX_TEXT_WIDTH = 56
_MAX_SCALE_STEPS = 8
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
        return self.bands_among(self.axis.cell(value))[0]

    def bands_among(self, values: int) -> list[Band]:
        """List the bands that have any of a set of values."""
        return [band for band in self.bands if band.values & values]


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
        self.places = max(map(decimal_places, (self.start, *weights)))
        """The most decimals that any points have, and so any total."""
        self.padding = self.places if self.places <= _MAX_PADDED_PLACES else 0
        """The fewest decimals that a figure is written with."""
        words = wording.words
        noun = wording.score_noun(score)
        # "Scorecard for points" would say nothing.
        is_bare = noun == "points" and len(wording.program.outputs) == len(scorecards(wording.program)) == 1
        self.title = words.points_for.format(wording.output_noun() if is_bare else noun)
        self.start_line = words.labelled.format(words.start_points, self.figure(self.start, signed=True))

    def total(self, bands: Sequence[Band]) -> Decimal:
        """Add up on paper, given a band for each characteristic."""
        return add_points([self.start, *(band.points for band in bands)])

    @cached_property
    def terms(self) -> list[tuple[int, int] | float]:
        """What the rules add to the score's start, in their order, which decides how the sum is rounded.

        A tree that tests nothing is its weight. Any other is the index of its characteristic, and its index
        among a band's `leaves`.
        """
        places = {
            tree: (index, place)
            for index, trees in enumerate(queries.characteristics(self.score).values())
            for place, tree in enumerate(trees)
        }
        return [
            leaf_weight(tree.root) if isinstance(tree.root, Leaf) else places[tree]
            for tree in self.score.trees
        ]

    def computed_total(self, bands: Sequence[Band]) -> float:
        """Add up in float64 as the rules do, given a band for each characteristic."""
        total = self.score.start[0]
        for term in self.terms:
            total += leaf_weight(bands[term[0]].leaves[term[1]]) if isinstance(term, tuple) else term
        return total

    def earned(self, characteristic: Characteristic, band: Band) -> str:
        """Word a band with its input and its points, as in "age is at most 25: +0.5"."""
        wording, words = self.wording, self.wording.words
        if band.values == characteristic.axis.full:
            statement = characteristic.title
        elif characteristic.axis.kind == "text":
            statement = words.statement.format(characteristic.title, band.text)
        else:
            statement = wording.statement(Within(characteristic.axis, band.values))
        line = words.labelled.format(statement, self.figure(band.points, signed=True))
        return words.aside.format(line, band.reason) if band.reason else line

    def figure(self, points: Decimal, signed: bool = False) -> str:
        """Write points or a total with all its digits. If `signed`, a gain has a plus."""
        sign = "+" if signed and points > 0 else ""
        return sign + _digits(points, self.padding)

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
            title=self.title,
            max_text_width=_MAX_TEXT_WIDTH,
        )

    def scale(self, total: Total) -> Grid | None:
        """Lay out round totals from the lowest to the highest, each with what the link makes of it."""
        if not total.linked:
            return None
        name = total.shown
        points = [[band.points for band in each.bands] for each in self.characteristics]
        low, high = (add_points([self.start, *map(end, points)]) for end in (min, max))
        marks = _round_numbers(low, high, self.places)
        return Grid(
            [capital(self.wording.noun(total.name)), *(_digits(mark) for mark in marks)],
            [[self.wording.noun(name), *(linked_figure(total, total.number(name, float(m))) for m in marks)]],
            flush_left=[0],
        )


def linked_figure(total: Total, number: float) -> str:
    """Write a probability as a percentage, and any other number behind a link to four digits."""
    return format_percent(number, 1) if total.score.link == "sigmoid" else rounded(number)


def points_tables(wording: Wording) -> list[PointsTable]:
    return [PointsTable(wording, score) for score in scorecards(wording.program)]


def points_blocks(wording: Wording) -> list[Block]:
    """Lay out the scorecard behind each of the `totals`: its points, how they add up, and its scale."""
    blocks: list[Block | None] = []
    for total in wording.totals.values():
        table = PointsTable(wording, total.score)
        blocks += [
            table.grid(),
            wording.words.how_to_add.format(wording.noun(total.name)),
            table.scale(total),
        ]
    return [block for block in blocks if block is not None]


def total_notes(wording: Wording) -> list[str]:
    """Word what each cut-off is in points, and which totals are too close to call on paper."""
    if not wording.totals:
        return []
    program, words, notes = wording.program, wording.words, []
    tests = list(queries.used_tests(program))
    tested = queries.with_operands(program.lets, (test.name for test in tests))
    formulas = (let.expression for let in program.lets if let.name in tested)
    computed_with = {part.name for part in parts(*formulas) if isinstance(part, Reference | Lookup)}
    for total in wording.totals.values():
        notes += [words.cutoff.format(*map(wording.formulas.test, pair)) for pair in total.cutoffs.items()]
        notes += [tie_note(wording, total, tie) for tie in total.ties(tests)]
        if total.name in computed_with and not total.is_exact:
            notes.append(words.computed_tie.format(wording.noun(total.name)))
    return notes


def tie_note(wording: Wording, total: Total, tie: Tie) -> str:
    low, high = map(format_number, tie)
    totals = low if low == high else wording.words.stretch.format(low, high)
    return wording.words.tie.format(wording.noun(total.name), totals)


def _digits(number: Decimal, padding: int = 0) -> str:
    """Write a number with all its digits, and at least `padding` decimals."""
    number = EXACT.normalize(number) if number else Decimal(0)
    if abs(number.adjusted()) > _MAX_ZEROS:
        return f"{number:e}"
    return f"{number:.{max(padding, decimal_places(number))}f}"


def _round_numbers(low: Decimal, high: Decimal, places: int) -> list[Decimal]:
    """Return a few evenly spaced round numbers that span `low` to `high`, with at most `places` decimals."""
    finest = max(-places, (high - low).adjusted() - 1, max(abs(low), abs(high)).adjusted() - _MAX_ZEROS)
    steps = (Decimal(digit).scaleb(power) for power in count(finest) for digit in (1, 2, 5))
    step = next(step for step in steps if math.ceil(high / step) - math.floor(low / step) <= _MAX_SCALE_STEPS)
    return [step * place for place in range(math.floor(low / step), math.ceil(high / step) + 1)]


def leaf_points(leaf: Leaf) -> Decimal:
    return on_paper(leaf_weight(leaf))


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
    return Characteristic(axis, wording.heading(axis.name), _in_order(axis, bands))


def _band(wording: Wording, axis: Axis, values: int, ends: Sequence[tuple[Leaf, int]]) -> Band:
    leaves = tuple(leaf for leaf, _ in ends)
    # The rows of a `return` say nothing of a band that is only part of it.
    rows = next((leaf.rows for leaf, own in ends if own == values and leaf.rows is not None), None)
    reasons = dict.fromkeys(filter(None, map(wording.reason, leaves)))
    points = add_points(map(leaf_points, leaves))
    return Band(values, band_text(wording, axis, values), points, rows, "; ".join(reasons), leaves)


def band_text(wording: Wording, axis: Axis, values: int) -> str:
    words = wording.words
    if values == axis.full:
        return words.always
    if axis.kind == "text" and values & unseen(axis) and values | MISSING_BIT != axis.full:
        if values & ~MISSING_BIT == unseen(axis):
            return words.other + words.either + words.unknown if values & MISSING_BIT else words.other
        if listed := wording.listing(axis, values, axis.full):
            return listed
    return wording.phrase(axis, values)


def _in_order(axis: Axis, bands: Sequence[Band]) -> list[Band]:
    """Order bands by their lowest values, but yes before no, and missing values alone last.

    The band with the unseen categories follows the others, unless it is a step on a scale, as of grades.
    """
    rest = unseen(axis) if axis.kind == "text" else 0
    named = [values for band in bands if (values := band.values & ~rest & ~MISSING_BIT)]
    is_scale = len(named) > 2 and all("0" not in f"{values:b}".rstrip("0") for values in named)

    def position(band: Band) -> tuple[bool, bool, int]:
        present = band.values & ~MISSING_BIT
        first = lowest_bit(present)
        return not present, bool(present & rest) and not is_scale, -first if axis.kind == "boolean" else first

    return sorted(bands, key=position)
