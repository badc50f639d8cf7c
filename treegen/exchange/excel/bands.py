"""A scorecard's trees as the sheet of points lists them: bands that never overlap, in any order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from treegen.analysis.solver.axes import MISSING_BIT, Axis, OrderedAxis, TextAxis
from treegen.exchange.excel.cells import ANY, fits_cell, write_condition
from treegen.exchange.excel.grid import write_note
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import any_of, fold_condition, map_atoms, opposite, without_not
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import visit_branches


class Band(NamedTuple):
    """A `return` of a tree that tests one name, and the values that reach it."""

    values: int
    """A set on the name's axis."""
    leaf: nodes.Leaf
    branches: tuple[nodes.Branch, ...]
    """Those that open between the `return` before it and this one."""


class ListedBand(NamedTuple):
    """A row of the sheet of points."""

    tree: nodes.Tree
    name: str | None
    """What the tree tests, if anything."""
    part: int
    """Which of that name's trees it is, from 1."""
    band: Band
    condition: nodes.Condition | None
    """None for the band of all other values."""
    is_first: bool

    @property
    def text(self) -> str:
        if self.name is None:
            return ""
        return write_condition(self.condition) if self.condition else ANY[0]

    @property
    def note(self) -> str:
        """All its comments. The first band has the tree's too."""
        statements = [*[self.tree] * self.is_first, *self.band.branches, self.band.leaf]
        return write_note(*(statement.comments for statement in statements))


def new_axis(name: str | None, program: Program, tests: Iterable[nodes.Atom]) -> Axis:
    """Return the axis that these tests of one name make. A tree without tests has no name."""
    if name is None or program.kinds[name] == "text":
        return TextAxis(name or "", tests)
    return OrderedAxis(name, program.kinds[name], tests)


def passing(axis: Axis, condition: nodes.Condition) -> int:
    """Return the values for which a condition on the axis's name is true."""

    def combine(part: nodes.Condition, masks: list[int]) -> int:
        if isinstance(part, nodes.Atom):
            return axis.mask(part)
        values = masks[0]
        for mask in masks[1:]:
            values = values & mask if isinstance(part, nodes.And) else values | mask
        return values

    return fold_condition(without_not(condition), combine)


def bands_of(root: nodes.Node, axis: Axis) -> list[Band]:
    """List a tree's bands in file order. A `return` that no value reaches is none."""
    if isinstance(root, nodes.Leaf):
        return [Band(axis.full, root, ())]
    bands: list[Band] = []
    opened: list[nodes.Branch] = []
    untaken = [axis.full]  # By depth, the values that no branch of the open decision has taken yet.
    for branch, _, _, depth in visit_branches(root):
        values = untaken[depth] & (passing(axis, branch.condition) if branch.condition else axis.full)
        untaken[depth:] = [untaken[depth] & ~values, values]
        opened.append(branch)
        if isinstance(branch.body, nodes.Leaf) and values:
            bands.append(Band(values, branch.body, tuple(opened)))
            opened = []
    return bands


def list_bands(program: Program, score: nodes.Score) -> list[ListedBand]:
    """List the bands of all the trees of a scorecard, in file order."""
    listed = []
    parts: Counter[str | None] = Counter()
    for tree in score.trees:
        tests = list(queries.tests_in(tree.root))
        name = tests[0].name if tests else None
        parts[name] += 1
        axis = new_axis(name, program, tests)
        bands, spelling = bands_of(tree.root, axis), Spelling(axis, tests)
        for band in bands:
            is_rest = band.values == axis.full or (band is bands[-1] and spelling.is_open_list(band.values))
            condition = None if is_rest else spelling.condition(band.values)
            listed.append(ListedBand(tree, name, parts[name], band, condition, band is bands[0]))
    return listed


class Spelling:
    """Writes sets of values as conditions that fit a cell, with the named constants of some tests."""

    def __init__(self, axis: Axis, tests: Sequence[nodes.Atom]) -> None:
        self._axis = axis
        self._has_ranges = any(
            isinstance(test, nodes.Compare) and test.op not in ("==", "!=") for test in tests
        )
        self._tests: dict[int, nodes.Atom] = {}
        """By the values that pass it."""
        self._aliases: dict[tuple[Value, bool], str | None] = {}
        for test in filter(fits_cell, tests if axis.kind != "boolean" else ()):
            for sense in (test, opposite(test)):
                self._tests.setdefault(axis.mask(sense), sense)
            if isinstance(test, nodes.Compare):
                self._aliases.setdefault(_threshold(test), test.alias)

    def is_open_list(self, values: int) -> bool:
        """Whether the set has all the values that no test lists, and no test is of a range."""
        axis = self._axis
        if self._has_ranges or axis.kind == "boolean":
            return False
        return bool(values >> (axis.full.bit_length() - 1))  # The last cell is past every listed value.

    def condition(self, values: int) -> nodes.Condition:
        """Return the condition for a set that is neither empty nor full."""
        axis, present = self._axis, values & ~MISSING_BIT
        terms = list(self._terms(present)) if present else []
        return any_of([*terms, nodes.IsMissing(axis.name)] if values & MISSING_BIT else terms)

    def _terms(self, present: int) -> Iterator[nodes.Condition]:
        axis = self._axis
        if present in self._tests:
            yield self._tests[present]
        elif axis.kind == "boolean" and present != axis.full & ~MISSING_BIT:
            yield nodes.Compare(axis.name, "==", present == axis.cell(True))
        elif isinstance(axis, OrderedAxis):
            # A cell cannot leave a value out of a range, so each interval is a term.
            for low, high in axis.intervals(present):
                yield map_atoms(axis.condition(axis.cells(low, high)), self._named)
        else:
            yield axis.condition(present)

    def _named(self, test: nodes.Atom) -> nodes.Atom:
        if isinstance(test, nodes.Compare):
            return replace(test, alias=self._aliases.get(_threshold(test)))
        return test


def _threshold(test: nodes.Compare) -> tuple[Value, bool]:
    """Return what a bound shares with its opposite: the value, and whether that is on the upper side."""
    return test.value, test.op in ("<", ">=")
