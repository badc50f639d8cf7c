"""Rows that reach every reachable rule and stand on both sides of every test."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from treegen.analysis.packing import Probe, pack
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.domains import MISSING_BIT, Axis, Interval, OrderedAxis
from treegen.analysis.solver.formulas import Formula, Within, negation
from treegen.analysis.solver.intervals import Circuit
from treegen.analysis.solver.regions import Reach, Region, Space, reaches, rule_regions
from treegen.analysis.solver.sampling import Sampler, ScoreGoal, nearest_rows
from treegen.analysis.solver.search import Finding, Search
from treegen.analysis.variations import with_variations
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import all_of, any_of, atoms, complement, operands, or_missing, without_not
from treegen.rules.ast.expressions import computed
from treegen.rules.ast.nodes import (
    And,
    Atom,
    Branch,
    Compare,
    Condition,
    Decision,
    Leaf,
    Node,
    Program,
    ScoreLeaf,
    Value,
)
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.table import Row, Table, to_number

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
    condition: Condition | None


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
            isinstance(rule, ScoreLeaf) or not finding.box.keys().isdisjoint(main.search.score_axes)
        ):
            entries.append(_ScoreEntry(main.search.row(finding), _path_condition(program, last_branch)))
    for reach in reaches(main.space, program.root):
        rows += map(main.search.row, main.around(reach))
    rows += (row for found in nearest_rows(sampler, main.goals) for row in found.rows)

    distinct = list({frozenset(row.items()): row for row in rows}.values())
    # Each copy gets other values for the inputs that its rule computes with.
    distinct += computing * min(_ROWS_PER_COMPUTATION, 1 + UNSHARED_ROWS // max(1, len(computing)))
    in_trees = _tree_probes(sampler, work, entries, tree_probes)
    packed = pack(list({frozenset(probe.items()): probe for probe in in_trees}.values()), unshared_rows)
    return Probes(with_variations(sampler, sampler.complete(distinct + packed)), frozenset(unreachable))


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
        tested = tree if path is None else Decision((Branch(path, tree), Branch(None, Leaf(0.0))))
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


def _path_condition(program: Program, reach: Reach | None) -> Condition | None:
    """Return what the inputs must meet to take this branch, leaving out the tests of scores.

    Returns None if there is nothing to meet, or too much to repeat for every tree.
    """
    tests: list[Condition] = []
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
    """Finds the probes of one tree. Each confines only the inputs that matter to it; scores are left as
    `goals`.

    With `only_essential`, a threshold is probed at the nearest value on each side, and with a missing
    value.
    """

    def __init__(self, program: Program, root: Node, work: Work, only_essential: bool = False) -> None:
        self.space = Space(program, [root])
        self.search = Search(self.space, work)
        self.goals: list[ScoreGoal] = []
        self._only_essential = only_essential
        self._lets = {let.name for let in program.lets}
        self._inputs = {declared.name for declared in program.inputs}
        self._circuits: dict[str, Circuit] = {}
        self._allowed: dict[tuple[Axis, int], Value | Interval | None] = {}

    def plain_sides(self, reach: Reach, defaults: Row) -> list[Probe] | None:
        """Return the essential probes of a branch that needs no search: one test of an input, reached by a
        box.
        """
        test, before = reach.formula, reach.before
        if not self._only_essential or self._lets or before.inner is not before.box:
            return None
        if (condition := reach.branch.condition) is None:
            return []
        if not isinstance(or_missing(condition) or condition, Compare) or not isinstance(test, Within):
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
        if not (self._only_essential or isinstance(reach.branch.body, Decision)):
            found += self.if_found(self.search.find(reach.region))
        return found

    def around(self, reach: Reach) -> Iterator[Finding]:
        """Find inputs on both sides of each test in the branch's condition."""
        if reach.branch.condition is None:
            return
        for test, region in _deciding_tests(self.space, reach.branch.condition, reach.before):
            if test.axis in self.search.score_axes:
                self._aim_at_score(test, region)
                continue
            for value in (*self._edges(test), None):
                yield from self._at(test, value, region)
            if test.mask in (MISSING_BIT, test.axis.full ^ MISSING_BIT):
                yield from self.if_found(self._present(test, region))
            if test.axis.name in self._lets:
                yield from (Finding({}, row) for row in self._undefined(test, region))

    def if_found(self, finding: Finding) -> list[Finding]:
        """Return the finding in a list if it is complete. If only a score is left open, keep it as a goal."""
        if finding.box is not None and not finding.is_found:
            self.goals.append(self.search.goal(finding))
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
        if value is None or axis.kind != "number" or not self._lets:
            finding = self.search.find(side)
        else:
            assert isinstance(axis, OrderedAxis)
            (cell,) = axis.intervals(axis.cell(value))
            nearby = (
                self.search.find(side, {axis.name: interval})
                for interval in _widening(to_number(value), cell)
            )
            finding = next(
                (attempt for attempt in nearby if attempt.box is not None), None
            ) or self.search.find(side)
        if finding.box is not None and axis.name not in self._lets and axis.name not in finding.solved:
            finding = finding._replace(solved={**finding.solved, axis.name: value})
        return self.if_found(finding)

    def _present(self, test: Within, region: Region) -> Finding:
        return self.search.find(region.narrow(Within(test.axis, test.axis.full ^ MISSING_BIT)))

    def _undefined(self, test: Within, region: Region) -> Iterator[Row]:
        """Yield a row for each way for the `let` to be missing: a missing operand, or a zero divisor."""
        name, finding = test.axis.name, self._present(test, region)
        if not finding.is_found:
            return
        row = self.search.row(finding)
        if name not in self.space.arithmetic:
            for operand in islice(finding.solved, _PARTS_PER_LET):
                yield row | {operand: None}
            return
        if name not in self._circuits:
            self._circuits[name] = Circuit(self.space.program.lets, [name])
        circuit = self._circuits[name]
        values = circuit.run({operand: _stored(row[operand]) for operand in circuit.inputs})
        for operand in circuit.inputs[:_PARTS_PER_LET]:
            yield row | {operand: None}
            for divisor in islice(circuit.divisors(), _PARTS_PER_LET):
                if math.isfinite(value := circuit.invert(values, divisor, 0.0, operand)):
                    yield row | {operand: value}

    def _aim_at_score(self, test: Within, region: Region) -> None:
        """Set goals for rows as close to each threshold of a score as a search can bring them."""
        # Edges come in threes, with the threshold itself in the middle.
        for value in test.axis.edges(test.mask)[1::3]:
            finding = self.search.find(region.narrow(test))
            if finding.box is not None:
                goal = self.search.goal(finding)
                at = to_number(value)
                self.goals.append(goal._replace(wanted={**goal.wanted, test.axis.name: [(at, at)]}))


def _interval_or_value(axis: Axis, mask: int) -> Value | Interval | None:
    """Return the set's first interval that holds several numbers, or else one of its values."""
    if isinstance(axis, OrderedAxis) and axis.kind == "number":
        for low, high in axis.intervals(mask):
            if low < high:
                return low, high
    return axis.pick(mask)


def _stored(value: Value | None) -> float:
    return math.nan if value is None else to_number(value)


def _widening(value: float, cell: Interval) -> Iterator[Interval]:
    """Yield the value itself, then ever more of its cell: arithmetic does not reach every float."""
    if not math.isfinite(value):
        return
    for slack in (0.0, 4 * math.ulp(value), 1e-9 * max(abs(value), 1e-3)):
        yield max(value - slack, cell[0]), min(value + slack, cell[1])


def _deciding_tests(space: Space, condition: Condition, region: Region) -> Iterator[tuple[Within, Region]]:
    """Yield each test in the condition, with the part of the region where that test alone settles it."""
    stack = [(without_not(condition), region)]
    while stack:
        part, region = stack.pop()
        if region.is_void:
            continue
        if isinstance(part, Atom):
            test = space.formula(part)
            # A test that no value passes can still be mistranslated for a missing one.
            yield test if isinstance(test, Within) else Within(space.axes[part.name], MISSING_BIT), region
            continue
        # By halves, so that a long condition does not cost its square.
        parts, rejoin = operands(part), all_of if isinstance(part, And) else any_of
        first, second = rejoin(parts[: len(parts) // 2]), rejoin(parts[len(parts) // 2 :])
        for half, other in ((second, first), (first, second)):
            neutral = space.formula(other)
            stack.append((half, region.narrow(neutral if isinstance(part, And) else negation(neutral))))
