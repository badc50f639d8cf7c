"""The set of inputs that reaches each branch.

    space = Space(program)
    region = Region().narrow(space.formula(condition))      # where it is true; `negation` for all the rest
    restrict(space.formula(other), region.box)              # True or False if the region's bounds settle it

Here a `let` or a score is one more name, free to have any value. So a region that is empty here is truly
empty, but one that is not may still hold no real input: `treegen.analysis.solver.search` settles that.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from treegen.analysis.solver.domains import Axis, OrderedAxis, TextAxis, bits
from treegen.analysis.solver.elif_index import ElifIndex
from treegen.analysis.solver.formulas import Box, Formula, Junction, impose, join, negation, satisfy, within
from treegen.analysis.solver.score_bounds import score_bounds
from treegen.rules.ast.conditions import fold_condition, operands, without_not
from treegen.rules.ast.expressions import parts
from treegen.rules.ast.nodes import (
    And,
    Atom,
    Branch,
    Condition,
    Decision,
    Lookup,
    Member,
    Node,
    Not,
    Program,
    Reference,
    Terminal,
)
from treegen.rules.ast.queries import arithmetic_lets, tests_in


class Space:
    """The axes of a program: one for each name that is tested under `roots`, and for each in `also`.

    The roots are by default the main decision. A `let` that is more than arithmetic brings axes for what
    it reads, in which its definition is stated.
    """

    def __init__(
        self, program: Program, roots: Iterable[Node] | None = None, also: Iterable[str] = ()
    ) -> None:
        self.program = program
        self.arithmetic = arithmetic_lets(program)
        tests: dict[str, list[Atom]] = {}
        for root in [program.root] if roots is None else roots:
            for atom in tests_in(root):
                tests.setdefault(atom.name, []).append(atom)
        for name in also:
            tests.setdefault(name, [])
        for let in reversed(program.lets):
            if let.name in tests and let.name not in self.arithmetic:
                for part in parts(let.expression):
                    if isinstance(part, Lookup):
                        part = Member(part.name, tuple(key for key, _ in part.entries))
                    if isinstance(part, Atom):
                        tests.setdefault(part.name, []).append(part)
                    elif isinstance(part, Reference):
                        tests.setdefault(part.name, [])
        listed = {declared.name: declared.values or () for declared in program.inputs}
        bounds = score_bounds(program) if tests.keys() - program.kinds.keys() else {}
        self.axes: dict[str, Axis] = {}
        for name, atoms in tests.items():
            kind = program.kinds.get(name, "number")
            if kind == "text":
                self.axes[name] = TextAxis(name, atoms, listed.get(name, ()))
            else:
                self.axes[name] = OrderedAxis(name, kind, atoms, bounds.get(name))

    def formula(self, condition: Condition) -> Formula:
        """Translate a condition into the formula that holds where it is true.

        Its tests must be among those under the roots, or their opposites.
        """
        if isinstance(condition, Atom):
            return self.translate(condition, [])
        inner = operands(condition)
        if not isinstance(condition, Not) and all(isinstance(part, Atom) for part in inner):
            # Nearly every condition is this flat, and is spared the two folds.
            return self.translate(condition, [self.translate(part, []) for part in inner])
        return fold_condition(without_not(condition), self.translate)

    def chain(self, decision: Decision) -> ElifIndex:
        return ElifIndex(
            [self.formula(branch.condition) for branch in decision.branches if branch.condition is not None]
        )

    def translate(self, part: Condition, inner: list[Formula]) -> Formula:
        """Translate one part of a condition, which has no `not`, given the formulas of its operands."""
        if isinstance(part, Atom):
            axis = self.axes[part.name]
            return within(axis, axis.mask(part))
        return join(isinstance(part, And), inner)


class Region:
    """The inputs in `box` that meet all the `choices` and take none of the `passed` branches of long chains.

    `is_void` says that the bounds alone rule everything out. `inner` is a box that lies wholly inside, where
    one is known; handing it down spares most branches a search. Nothing else changes once it is built.
    """

    __slots__ = ("box", "choices", "inner", "is_void", "passed")

    def __init__(
        self,
        box: Box | None = None,
        choices: tuple[Junction, ...] = (),
        passed: dict[ElifIndex, int] | None = None,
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
            return VOID
        region = Region(box, (*self.choices, *choices), self.passed)
        if region.inner is None and self.inner is not None and satisfy(formula, inner := self.inner.copy()):
            region.inner = inner
        return region

    def past(self, chain: ElifIndex, branch: int) -> Region:
        """Return the part of the region in which that branch's condition is false or unknown."""
        if chain.is_indexed(branch) and not self.is_void:
            passed = self.passed | {chain: self.passed.get(chain, 0) | 1 << branch}
            return Region(self.box, self.choices, passed)
        return self.narrow(negation(chain.formulas[branch]))

    def conditions(self) -> Iterator[Formula]:
        """Yield everything that must hold besides the box."""
        yield from self.choices
        for chain, branches in self.passed.items():
            for branch in bits(chain.meeting(self.box, branches)):
                yield negation(chain.formulas[branch])


VOID = Region(is_void=True)


class Reach(NamedTuple):
    """A branch with the inputs that come to its condition (`before`) and those that take it (`region`)."""

    decision: Decision
    chain: ElifIndex
    place: int
    before: Region
    region: Region
    parent: Reach | None

    @property
    def branch(self) -> Branch:
        return self.decision.branches[self.place]

    @property
    def formula(self) -> Formula:
        """The branch's own condition, which for the `else` is true."""
        return self.chain.formulas[self.place] if self.place < len(self.chain.formulas) else True


def reaches(space: Space, root: Node) -> Iterator[Reach]:
    """Yield every branch of the tree with its region, in file order."""
    stack = [branches_of(space, root, None)] if isinstance(root, Decision) else []
    while stack:
        for reach in stack[-1]:
            yield reach
            if isinstance(body := reach.branch.body, Decision):
                stack.append(branches_of(space, body, reach))
                break
        else:
            stack.pop()


class RuleRegion(NamedTuple):
    """An end of a tree, the inputs that reach it, and its branch unless it is the whole tree."""

    rule: Terminal
    region: Region
    reach: Reach | None


def rule_regions(space: Space, root: Node) -> Iterator[RuleRegion]:
    """Yield each guard, `return` and `learn` of the tree with its region, in file order."""
    if not isinstance(root, Decision):
        yield RuleRegion(root, Region(), None)
    for reach in reaches(space, root):
        if not isinstance(body := reach.branch.body, Decision):
            yield RuleRegion(body, reach.region, reach)


def branches_of(
    space: Space, decision: Decision, parent: Reach | None, start: Region | None = None
) -> Iterator[Reach]:
    """Yield the branches of one decision, which is the body of `parent` or else the root, reached from
    `start`.
    """
    chain = space.chain(decision)
    rest = (start or Region()) if parent is None else parent.region
    for place, formula in enumerate(chain.formulas):
        yield Reach(decision, chain, place, rest, rest.narrow(formula), parent)
        rest = rest.past(chain, place)
    yield Reach(decision, chain, len(chain.formulas), rest, rest, parent)
