"""Rows that reach every reachable rule and stand on both sides of every test."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from treegen.analysis.solver.axes import MISSING_BIT, Axis, Interval, OrderedAxis
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.formulas import Formula, Within, negation
from treegen.analysis.solver.goals import Goal
from treegen.analysis.solver.regions import Reach, Region, Space, reaches, rule_regions
from treegen.analysis.solver.sampling import Sampler
from treegen.analysis.solver.search import Finding, Search
from treegen.analysis.variations import with_decimal_cases, with_variations
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.bounds import Range
from treegen.rules.ast.conditions import all_of, any_of, atoms, complement, operands, or_missing, without_not
from treegen.rules.ast.expressions import computed
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.table import Row, Table, to_number

Probe: TypeAlias = Mapping[str, Value | Interval | None]
"""For each input that matters, its value, or an interval of numbers of which any will do."""

_OPEN_ROWS = 4096
"""Only so many of the latest rows are tried, which keeps the work linear."""
TREE_PROBES = 30_000
"""About how many probes the trees of a model's ensembles get between them."""
_PROBES_PER_TEST = 5
_ESSENTIAL_PROBES_PER_TEST = 3
UNSHARED_ROWS = 1_000
"""So many of those probes get a row each before they begin to share rows."""
_ROWS_PER_COMPUTATION = 50
_PARTS_PER_LET = 8
_MAX_PATH_TESTS = 20


class _ScoreEntry(NamedTuple):
    """A way to a rule that reads a score: a row that reaches the rule, and its path condition."""

    row: Row
    condition: nodes.Condition | None


@dataclass(frozen=True, eq=False)
class Probes:
    """The rows on which a model and its exports are compared."""

    table: Table
    """A column for every input. It has an infinity only where a rule or the side of a threshold needs one."""
    unreachable: frozenset[int]
    """The rules, by index from 0, that provably no input reaches."""


def probe_rows(
    program: Program, tree_probes: int = TREE_PROBES, unshared_rows: int = UNSHARED_ROWS
) -> Probes:
    """Make rows that reach every reachable rule and stand on both sides of every test.

    The same program always gives the same rows. The main decision is covered in full. The probes of a
    large ensemble's trees share rows. If they would be more than `tree_probes`, each test gets only the
    essential ones, and if still more, the tests are sampled.
    """
    sampler, work = Sampler(program), Work()
    main = _Prober(program, program.root, work)
    rows: list[Row] = [dict.fromkeys(sampler.choices), {}]
    computing: list[Row] = []
    unreachable: set[int] = set()
    entries: list[_ScoreEntry] = []
    # The rules come first, so that hard thresholds cannot use up the work that they need.
    for index, (rule, region, last_branch) in enumerate(rule_regions(main.space, program.root)):
        finding = main.search.find(region)
        rows += map(main.search.row, main.if_found(finding))
        if finding.is_found and any(computed(rule)):
            computing.append(main.search.row(finding))
        if finding.is_empty:
            unreachable.add(index)
        elif finding.box is not None and (
            isinstance(rule, nodes.ScoreLeaf) or any(axis.name not in program.kinds for axis in finding.box)
        ):
            entries.append(_ScoreEntry(main.search.row(finding), _path_condition(program, last_branch)))
    for reach in reaches(main.space, program.root):
        rows += map(main.search.row, main.around(reach))
    rows += (nearest.row for nearest in main.search.approach(main.goals))

    distinct = list({frozenset(row.items()): row for row in rows}.values())
    # Each copy gets other values for the inputs that its rule computes with.
    distinct += computing * min(_ROWS_PER_COMPUTATION, 1 + UNSHARED_ROWS // max(1, len(computing)))
    in_trees = _tree_probes(sampler, work, entries, tree_probes)
    packed = pack(list({frozenset(probe.items()): probe for probe in in_trees}.values()), unshared_rows)
    table = with_variations(sampler, sampler.complete(distinct + packed))
    return Probes(with_decimal_cases(sampler, table), frozenset(unreachable))


def _tree_probes(sampler: Sampler, work: Work, entries: list[_ScoreEntry], budget: int) -> Iterator[Probe]:
    """Yield probes for the trees of the program's scores, about `budget` at most."""
    program = sampler.program
    trees = [tree.root for score in queries.used_scores(program) for tree in score.trees]
    tests = sum(1 for tree in trees for _ in terminals(tree)) - len(trees)
    only_essential = _PROBES_PER_TEST * tests > budget
    share = budget / max(1, _ESSENTIAL_PROBES_PER_TEST * tests)
    for place, tree in enumerate(trees):
        # Get past any rules that stand in front of the score, as far as the tree's own tests allow.
        entry_row, path = entries[place % len(entries)] if entries else ({}, None)
        # The path's tests need cells in the space too.
        tested = (
            tree
            if path is None
            else nodes.Decision((nodes.Branch(path, tree), nodes.Branch(None, nodes.Leaf(0.0))))
        )
        prober = _Prober(program, tested, work, only_essential)
        inside = True if path is None else prober.space.formula(path)
        for reach in reaches(prober.space, tree):
            if share >= 1 or sampler.random.random() < share:
                if inside is True and (sides := prober.plain_sides(reach, entry_row)) is not None:
                    yield from sides
                    continue
                findings = [] if inside is True else prober.findings_for(_narrowed(reach, inside))
                for finding in findings or prober.findings_for(reach):
                    yield prober.probe(finding, entry_row)


def _narrowed(reach: Reach, inside: Formula) -> Reach:
    return reach._replace(before=reach.before.narrow(inside), region=reach.region.narrow(inside))


def _path_condition(program: Program, reach: Reach | None) -> nodes.Condition | None:
    """Return what the inputs must meet to take this branch, leaving out the tests of scores.

    Returns None if there is nothing to meet, or too much to repeat for every tree.
    """
    tests: list[nodes.Condition] = []
    while reach is not None:
        if len(tests) + reach.place > _MAX_PATH_TESTS:
            return None
        for earlier in reach.decision.branches[: reach.place]:
            if earlier.condition is not None:
                tests.append(complement(earlier.condition))
        if reach.branch.condition is not None:
            tests.append(reach.branch.condition)
        reach = reach.parent
    tests = [test for test in tests if all(atom.name in program.kinds for atom in atoms(test))]
    return all_of(tests) if tests else None


class _Prober:
    """Finds the probes of one tree.

    Each confines only the inputs that matter to it, and ensembles are left as `goals`. With `only_essential`,
    a threshold is probed at the nearest value on each side, and with a missing value.
    """

    def __init__(self, program: Program, root: nodes.Node, work: Work, only_essential: bool = False) -> None:
        self.space = Space(program, [root])
        self.search = Search(self.space, work)
        self.goals: list[Goal] = []
        self._only_essential = only_essential
        self._lets = {let.name for let in program.lets}
        self._inputs = {declared.name for declared in program.inputs}
        self._allowed: dict[tuple[Axis, int], Value | Interval | None] = {}

    def plain_sides(self, reach: Reach, defaults: Row) -> list[Probe] | None:
        """Return the essential probes of a branch without a search, or None if it needs one.

        It needs none if it is one test of an input, reached by a box.
        """
        test, before = reach.formula, reach.before
        if not self._only_essential or self._lets or before.inner is not before.box:
            return None
        if (condition := reach.branch.condition) is None:
            return []
        if not isinstance(or_missing(condition) or condition, nodes.Compare) or not isinstance(test, Within):
            return None
        axis, around = test.axis, self.probe(Finding(before.box), defaults)
        allowed = before.box.get(axis, axis.full)
        return [
            {**around, axis.name: value} for value in (*self._edges(test), None) if axis.cell(value) & allowed
        ]

    def findings_for(self, reach: Reach) -> list[Finding]:
        """Find inputs around the branch's tests and, if it is a leaf, inside it."""
        found = list(self.around(reach))
        # The sides of the tests lead to the leaves too.
        if not (self._only_essential or isinstance(reach.branch.body, nodes.Decision)):
            found += self.if_found(self.search.find(reach.region))
        return found

    def around(self, reach: Reach) -> Iterator[Finding]:
        """Find inputs on both sides of each test in the branch's condition."""
        if reach.branch.condition is None:
            return
        for test, region in _deciding_tests(self.space, reach.branch.condition, reach.before):
            for value in (*self._edges(test), None):
                yield from self._at(test, value, region)
            if test.mask in (MISSING_BIT, test.axis.full ^ MISSING_BIT):
                yield from self.if_found(self._present(test, region))
            if test.axis.name in self._lets:
                yield from (Finding({}, row) for row in self._undefined(test, region))

    def if_found(self, finding: Finding, near: Mapping[str, Interval] | None = None) -> list[Finding]:
        """Return the finding in a list if it is complete. If only an ensemble is left, keep it as a goal."""
        if finding.box is not None and not finding.is_found:
            self.goals.append(self.search.goal(finding, near))
        return [finding] if finding.is_found else []

    def probe(self, finding: Finding, defaults: Row) -> Probe:
        """Turn a finding into a probe: like `Search.row`, but a number keeps its whole interval."""
        probe: dict[str, Value | Interval | None] = dict(defaults)
        for key in (finding.box or {}).items():
            axis, mask = key
            if axis.name in self._inputs and axis.name not in finding.solved:
                if key not in self._allowed:
                    self._allowed[key] = _interval_or_value(axis, mask)
                probe[axis.name] = self._allowed[key]
        probe.update(finding.solved)
        return probe

    def _edges(self, test: Within) -> list[Value]:
        edges = test.axis.edges(test.mask)
        if not self._only_essential or test.axis.kind == "text":
            return edges
        nearest: list[Value] = []
        for low, high in pairwise(edges):
            if bool(test.axis.cell(low) & test.mask) != bool(test.axis.cell(high) & test.mask):
                nearest += [low, high]
        return list(dict.fromkeys(nearest))

    def _at(self, test: Within, value: Value | None, region: Region) -> list[Finding]:
        """Find an input in the region for which the tested name has this value, or as nearly as can be."""
        axis = test.axis
        side = region.narrow(Within(axis, axis.cell(value)))
        if side.is_void:
            return []
        if value is None or axis.kind != "number" or self._inputs.issuperset(self.space.axes):
            finding = self.search.find(side)
        else:
            assert isinstance(axis, OrderedAxis)
            (cell,) = axis.intervals(axis.cell(value))
            nearby = (
                self.search.find(side, {axis.name: Range(*interval)}, is_quick=True)
                for interval in _widening(to_number(value), cell)
            )
            finding = next(
                (attempt for attempt in nearby if attempt.box is not None), None
            ) or self.search.find(side)
        if finding.box is not None and axis.name in self._inputs and axis.name not in finding.solved:
            finding = finding._replace(solved={**finding.solved, axis.name: value})
        return self.if_found(finding, {axis.name: (value, value)} if isinstance(value, float) else {})

    def _present(self, test: Within, region: Region) -> Finding:
        return self.search.find(region.narrow(Within(test.axis, test.axis.full ^ MISSING_BIT)))

    def _undefined(self, test: Within, region: Region) -> Iterator[Row]:
        """Yield a row for each way for the `let` to be missing: a missing operand, or a zero divisor."""
        finding = self._present(test, region)
        if not finding.is_found:
            return
        row = self.search.row(finding)
        for operand in islice(finding.solved, _PARTS_PER_LET):
            yield row | {operand: None}
        for zero in self.search.zero_divisors(test.axis):
            yield {**row, **zero}


def _interval_or_value(axis: Axis, mask: int) -> Value | Interval | None:
    """Return the set's first interval that holds several numbers, or else one of its values."""
    if isinstance(axis, OrderedAxis) and axis.kind == "number":
        for low, high in axis.intervals(mask):
            if low < high:
                return low, high
    return axis.pick(mask)


def _widening(value: float, cell: Interval) -> Iterator[Interval]:
    """Yield the value itself, then ever more of its cell: arithmetic does not reach every float."""
    if not math.isfinite(value):
        return
    # A product settles on a short decimal from up to 8 floats away, so each side is tried by itself.
    near, far = 12 * math.ulp(value), 1e-9 * max(abs(value), 1e-3)
    for below, above in ((0.0, 0.0), (near, 0.0), (0.0, near), (far, far), (1.0, 1.0), (10.0, 10.0)):
        yield max(value - below, cell[0]), min(value + above, cell[1])


def _deciding_tests(
    space: Space, condition: nodes.Condition, region: Region
) -> Iterator[tuple[Within, Region]]:
    """Yield each test in the condition, with the part of the region where that test alone settles it."""
    stack = [(without_not(condition), region)]
    while stack:
        part, region = stack.pop()
        if region.is_void:
            continue
        if isinstance(part, nodes.Atom):
            test = space.formula(part)
            # A test that no value passes can still be mistranslated for a missing one.
            yield test if isinstance(test, Within) else Within(space.axes[part.name], MISSING_BIT), region
            continue
        # By halves, so that a long condition does not cost its square.
        parts, rejoin = operands(part), all_of if isinstance(part, nodes.And) else any_of
        first, second = rejoin(parts[: len(parts) // 2]), rejoin(parts[len(parts) // 2 :])
        for half, other in ((second, first), (first, second)):
            neutral = space.formula(other)
            stack.append((half, region.narrow(neutral if isinstance(part, nodes.And) else negation(neutral))))


def pack(probes: Sequence[Probe], least_rows: int) -> list[Row]:
    """Return few rows that between them meet every probe, by first-fit packing.

    A probe of one tree fixes one input and confines a few others. Every row runs through all of an
    ensemble's trees, so probes that do not contradict each other can share a row. The first `least_rows`
    probes each start a row.
    """
    if len(probes) <= least_rows:
        return [_as_row(probe) for probe in probes]
    places: dict[str, int] = {}
    codes: dict[object, float] = {None: math.nan}
    inputs, intervals = [], []
    for probe in probes:
        for name, wanted in probe.items():
            inputs.append(places.setdefault(name, len(places)))
            point = wanted if isinstance(wanted, float | tuple) else codes.setdefault(wanted, len(codes))
            intervals.append(point if isinstance(point, tuple) else (point, point))
    # As ranks, a missing value is one more point, above all the numbers.
    values, ranks = np.unique(np.array(intervals, dtype=np.float64), return_inverse=True)
    top = len(values)
    ranks = ranks.reshape(-1, 2).astype(np.min_scalar_type(top))
    # Each input has two limits, which only rise: its lower bound, and its upper bound counted from the top.
    slots = np.add.outer(2 * np.array(inputs, dtype=np.intp), (0, 1)).ravel()
    least = np.column_stack([ranks[:, 0], top - ranks[:, 1]]).ravel()
    most = np.column_stack([ranks[:, 1], top - ranks[:, 0]]).reshape(-1, 1)
    limits = np.zeros((2 * len(places), len(probes)), dtype=ranks.dtype)

    rows: list[list[Probe]] = []
    ends = pairwise(accumulate((2 * len(probe) for probe in probes), initial=0))
    for probe, (start, stop) in zip(probes, ends, strict=True):
        own, row = slots[start:stop], len(rows)
        if row >= least_rows:
            first = max(0, row - _OPEN_ROWS)
            # The last candidate is a new row, which always fits.
            row = first + int((limits[own, first : row + 1] <= most[start:stop]).all(axis=0).argmax())
        if row == len(rows):
            rows.append([])
        held = limits[:, row]
        held[own] = np.maximum(held[own], least[start:stop])
        rows[row].append(probe)
    lows = values.take(limits[::2, : len(rows)].T).tolist()
    highs = values.take(top - limits[1::2, : len(rows)].T, mode="clip").tolist()
    packed = []
    for sharing, row_lows, row_highs in zip(rows, lows, highs, strict=True):
        allowed = dict(zip(places, zip(row_lows, row_highs, strict=True), strict=True))
        packed.append(_as_row(_merged(sharing, allowed)))
    return packed


def _merged(probes: list[Probe], intervals: Mapping[str, Interval]) -> Probe:
    """Merge probes: each input gets the value that one fixes, or else the interval that all allow."""
    fixed = {name: wanted for probe in probes for name, wanted in probe.items() if type(wanted) is not tuple}
    return {name: intervals[name] for name in dict.fromkeys(chain(*probes))} | fixed


def _as_row(probe: Probe) -> Row:
    """Turn a probe into a row. An interval gives one of its ends, which probes some threshold too."""
    return {
        name: next(filter(math.isfinite, wanted), 1.0) if isinstance(wanted, tuple) else wanted
        for name, wanted in probe.items()
    }
