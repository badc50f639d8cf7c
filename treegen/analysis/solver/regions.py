"""The set of inputs that reaches each branch.

    space = Space(program)
    region = Region().narrow(space.formula(condition))      # where it is true; `negation` for all the rest
    restrict(space.formula(other), region.box)              # True or False if the region's bounds settle it

Here a `let` or a score is one more name, free to have any value. So a region that is empty here is truly
empty, but one that is not may still hold no real input: `treegen.analysis.solver.search` settles that.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from functools import cached_property
from itertools import accumulate, islice
from typing import NamedTuple

from treegen.analysis.solver.axes import Axis, Interval, OrderedAxis, TextAxis, bits, lowest_bit
from treegen.analysis.solver.formula_index import FormulaIndex
from treegen.analysis.solver.formulas import (
    Box,
    Formula,
    Junction,
    impose,
    join,
    negation,
    satisfy,
    within,
)
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import fold_condition, operands, without_not
from treegen.rules.ast.expressions import parts
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.queries import arithmetic_lets, tests_in, weakly_cached, with_sources
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime import ensembles
from treegen.rules.runtime.decimals import computed_lets
from treegen.rules.syntax.expression_printer import format_expression

_MAX_UNINDEXED_BRANCHES = 16
_MAX_MIXED_LEAVES = 64


@weakly_cached
def is_seen_into(score: nodes.Score) -> bool:
    """Whether the prover sees into a score: it has formulas, or nearly all its trees test one name each."""
    mixed = (tree.root for tree in score.trees if len({test.name for test in tests_in(tree.root)}) > 1)
    leaves = (end for root in mixed for end in terminals(root))
    return next(islice(leaves, _MAX_MIXED_LEAVES, None), None) is None


class Space:
    """The axes of a program: one for each name that is tested under `roots`, and for each in `also`.

    The roots are by default the main decision. A scorecard, or a `let` that is more than arithmetic, brings
    axes for what it reads.
    """

    def __init__(
        self,
        program: Program,
        roots: Iterable[nodes.Node] | None = None,
        also: Iterable[str] = (),
    ) -> None:
        self.program, self.also = program, tuple(also)
        self.questions: dict[str, nodes.Let] = {}
        self.arithmetic = arithmetic_lets(program)
        tests: dict[str, list[nodes.Atom]] = {}
        for root in [program.root] if roots is None else roots:
            for atom in tests_in(root):
                tests.setdefault(atom.name, []).append(atom)
        for name in self.also:
            tests.setdefault(name, [])
        self._add_operands(tests)
        self._listed = {declared.name: declared.values or () for declared in program.inputs}
        self._bounds = _score_bounds(program) if tests.keys() - program.kinds.keys() else {}
        self.axes: MutableMapping[str, Axis] = {name: self.new_axis(name, tests[name]) for name in tests}

    def new_axis(self, name: str, atoms: Iterable[nodes.Atom] = ()) -> Axis:
        kind = self.program.kinds.get(name, "number")
        if kind == "text":
            return TextAxis(name, atoms, self._listed.get(name, ()))
        return OrderedAxis(name, kind, atoms, self._bounds.get(name))

    def _add_operands(self, tests: dict[str, list[nodes.Atom]]) -> None:
        """Add the tests and the operands of the `let`s and scorecards among `tests`, all the way down."""
        pending, seen = list(tests), set[str]()
        lets = {let.name: let for let in self.program.lets if let.name not in self.arithmetic}
        scores = {name: score for score in self.program.scores for name in ensembles.number_names(score)}
        while pending:
            name = pending.pop()
            if (declared := lets.get(name) or scores.get(name)) is None or declared.name in seen:
                continue
            seen.add(declared.name)
            for part in _parts_of(declared):
                if isinstance(part, nodes.Lookup):
                    part = nodes.Member(part.name, tuple(key for key, _ in part.entries))
                if isinstance(part, nodes.Atom | nodes.Reference):
                    pending += [] if part.name in tests else [part.name]
                    tests.setdefault(part.name, []).extend([part] if isinstance(part, nodes.Atom) else [])

    @cached_property
    def computed_lets(self) -> tuple[nodes.Let, ...]:
        """The `let`s as the targets compute them, with the helpers that settle their arithmetic."""
        return computed_lets(self.program)

    def ask(self, question: nodes.Call) -> Formula:
        """Return the formula that a comparison is true. It reads names of `also`, and settles nothing."""
        name = f"the question {format_expression(question, {})}"
        while name in self.program.kinds:
            name += "'"
        if name not in self.questions:
            self.questions[name] = nodes.Let(name, question)
            self.axes[name] = OrderedAxis(name, "boolean", [])
        return within(self.axes[name], self.axes[name].cell(True))

    def formula(self, condition: nodes.Condition) -> Formula:
        """Translate a condition into the formula that holds where it is true.

        Its tests must be among those under the roots, or their opposites.
        """
        if isinstance(condition, nodes.Atom):
            return self.translate(condition, [])
        inner = operands(condition)
        if not isinstance(condition, nodes.Not) and all(isinstance(part, nodes.Atom) for part in inner):
            # Nearly every condition is this flat, and is spared the two folds.
            return self.translate(condition, [self.translate(part, []) for part in inner])
        return fold_condition(without_not(condition), self.translate)

    def chain(self, decision: nodes.Decision) -> ElifIndex:
        return ElifIndex(
            [self.formula(branch.condition) for branch in decision.branches if branch.condition is not None]
        )

    def translate(self, part: nodes.Condition, inner: list[Formula]) -> Formula:
        """Translate one part of a condition, which has no `not`, given the formulas of its operands."""
        if isinstance(part, nodes.Atom):
            axis = self.axes[part.name]
            return within(axis, axis.mask(part))
        return join(isinstance(part, nodes.And), inner)


def _parts_of(declared: nodes.Let | nodes.Score) -> Iterator[nodes.Expression]:
    """Yield all that the prover reads of a definition."""
    if isinstance(declared, nodes.Let):
        yield from parts(declared.expression)
    elif is_seen_into(declared):
        yield from parts(*declared.formulas)
        yield from (atom for tree in declared.trees for atom in tests_in(tree.root))


class Region:
    """The inputs in `box` that meet all the `choices` and none of the `passed` terms of long chains.

    `is_void` says that the bounds alone rule everything out. `inner` is a box that lies wholly inside, where
    one is known; handing it down spares most branches a search. Nothing else changes once it is built.
    """

    __slots__ = ("box", "choices", "inner", "is_void", "passed")

    def __init__(
        self,
        box: Box | None = None,
        choices: tuple[Junction, ...] = (),
        passed: dict[FormulaIndex, int] | None = None,
        *,
        is_void: bool = False,
    ) -> None:
        self.box = box or {}
        self.choices = choices
        self.passed = passed or {}
        self.is_void = is_void
        self.inner = None if choices or passed or is_void else self.box

    def narrow(self, formula: Formula) -> Region:
        """Return the part of the region in which the formula holds."""
        if self.is_void or formula is True:
            return self
        box = self.box.copy()
        choices = impose(formula, box)
        if choices is None:
            return _VOID
        region = Region(box, (*self.choices, *choices), self.passed)
        if region.inner is None and self.inner is not None and satisfy(formula, inner := self.inner.copy()):
            region.inner = inner
        return region

    def past(self, chain: ElifIndex, branch: int) -> Region:
        """Return the part of the region in which that branch's condition is false or unknown."""
        if not chain.is_long:
            return self.narrow(negation(chain.formulas[branch]))
        region = self
        for term in range(chain.starts[branch], chain.starts[branch + 1]):
            # The negation of an `and` fits no box, and few regions need it, so it is left to the index.
            if isinstance(formula := chain.terms.formulas[term], Junction):
                region = region._without(chain.terms, 1 << term)
            else:
                region = region.narrow(negation(formula))
        return region

    def past_first(self, chain: ElifIndex, count: int) -> Region:
        """Return the part of the region that takes none of the first `count` branches."""
        return self._without(chain.terms, (1 << chain.starts[count]) - 1)

    def _without(self, index: FormulaIndex, terms: int) -> Region:
        if self.is_void or not terms:
            return self
        return Region(self.box, self.choices, self.passed | {index: self.passed.get(index, 0) | terms})

    def conditions(self) -> Iterator[Formula]:
        """Yield everything that must hold besides the box."""
        yield from self.choices
        for index, terms in self.passed.items():
            for term in bits(index.meeting(self.box, terms)):
                yield negation(index.formulas[term])


_VOID = Region(is_void=True)


class Reach(NamedTuple):
    """A branch with the inputs that come to its condition (`before`) and those that take it (`region`)."""

    decision: nodes.Decision
    chain: ElifIndex
    place: int
    before: Region
    region: Region
    parent: Reach | None

    @property
    def branch(self) -> nodes.Branch:
        return self.decision.branches[self.place]

    @property
    def formula(self) -> Formula:
        """The branch's own condition, which for the `else` is true."""
        return self.chain.formulas[self.place] if self.place < len(self.chain.formulas) else True


def reaches(space: Space, root: nodes.Node) -> Iterator[Reach]:
    """Yield every branch of the tree with its region, in file order."""
    stack = [branches_of(space, root, None)] if isinstance(root, nodes.Decision) else []
    while stack:
        for reach in stack[-1]:
            yield reach
            if isinstance(body := reach.branch.body, nodes.Decision):
                stack.append(branches_of(space, body, reach))
                break
        else:
            stack.pop()


class RuleRegion(NamedTuple):
    """An end of a tree, the inputs that reach it, and its branch unless it is the whole tree."""

    rule: nodes.Terminal
    region: Region
    reach: Reach | None


def rule_regions(space: Space, root: nodes.Node) -> Iterator[RuleRegion]:
    """Yield each guard, `return` and `learn` of the tree with its region, in file order."""
    if not isinstance(root, nodes.Decision):
        yield RuleRegion(root, Region(), None)
    for reach in reaches(space, root):
        if not isinstance(body := reach.branch.body, nodes.Decision):
            yield RuleRegion(body, reach.region, reach)


def branches_of(
    space: Space, decision: nodes.Decision, parent: Reach | None, start: Region | None = None
) -> Iterator[Reach]:
    """Yield the branches of one decision: the body of `parent`, or else the root, reached from `start`."""
    conditions = [branch.condition for branch in decision.branches if branch.condition is not None]
    chain = ElifIndex(list(map(space.formula, conditions)), space)
    rest = (start or Region()) if parent is None else parent.region
    for place, formula in enumerate(chain.formulas):
        yield Reach(decision, chain, place, rest, rest.narrow(formula), parent)
        rest = rest.past(chain, place)
    yield Reach(decision, chain, len(chain.formulas), rest, rest, parent)


class ElifIndex:
    """A decision's conditions in order, without the `else`. A set of branches is a bit mask.

    A *term* is an operand of a condition's outermost `or`, or else the whole condition. Given the `space`,
    a search may leave inputs missing to get past many terms at once, which is fast but gives odd examples.
    """

    def __init__(self, formulas: Sequence[Formula], space: Space | None = None) -> None:
        self.formulas = formulas
        by_branch = list(map(_terms, formulas))
        terms = [term for own in by_branch for term in own]
        junctions = sum(isinstance(term, Junction) for term in terms)
        self.is_long = max(len(formulas), junctions) > _MAX_UNINDEXED_BRANCHES
        self.terms = FormulaIndex(terms, _free_axes(space) if space and self.is_long else ())
        self.starts = list(accumulate(map(len, by_branch), initial=0))
        """The place of each branch's first term, and then the number of terms."""
        self._branches = self.terms if len(terms) == len(formulas) else FormulaIndex(formulas)

    def meeting(self, box: Box, branches: int) -> int:
        """Return those of the branches that may hold somewhere in the box. The others certainly do not."""
        return self._branches.meeting(box, branches) if self.is_long else branches

    def first_covering(self, box: Box, count: int) -> int | None:
        """Return the first branch, among the first `count`, that is seen to hold throughout the box."""
        terms = self.terms.cover(box, (1 << self.starts[count]) - 1).whole
        return bisect_right(self.starts, lowest_bit(terms)) - 1 if terms else None


def _terms(formula: Formula) -> Sequence[Formula]:
    return formula.parts if isinstance(formula, Junction) and not formula.is_and else (formula,)


def _free_axes(space: Space) -> set[Axis]:
    """Return the axes of the inputs that no `let`, score or question reads. Any value of theirs will do."""
    inputs = {declared.name for declared in space.program.inputs}
    tied = with_sources(space.program, (space.axes.keys() - inputs).union(space.also))
    return {axis for name, axis in space.axes.items() if name in inputs and name not in tied}


def _score_bounds(program: Program) -> dict[str, Interval]:
    """Bound each number of a score that a condition can test. It need not reach its bounds."""
    return {
        name: interval
        for score in program.scores
        for name, interval in zip(ensembles.number_names(score), ensembles.number_bounds(score), strict=True)
    }
