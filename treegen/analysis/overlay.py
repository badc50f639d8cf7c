"""Walking two trees together, to the pairs of rules that share inputs and may predict differently.

The same walk proves that the scores of two models are equal.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from treegen.analysis.align import Alignment, Meaning, align, results_meaning
from treegen.analysis.solver.axes import lowest_bit
from treegen.analysis.solver.budget import OutOfWorkError, Work
from treegen.analysis.solver.formulas import Formula, Junction, hull, join, negation, restrict, within
from treegen.analysis.solver.regions import ElifIndex, Region, Space
from treegen.analysis.solver.search import Search
from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, names_read
from treegen.rules.ast.nodes import (
    Call,
    Constant,
    Decision,
    IsMissing,
    Leaf,
    Node,
    Output,
    Program,
    Reference,
    Rule,
    Score,
    Terminal,
    Tree,
)
from treegen.rules.ast.walk import fold_tree, map_tree
from treegen.rules.runtime.decimals import counts_points
from treegen.rules.runtime.ensembles import contribution

_STEPS_PER_SPLIT = 10
_STEPS_PER_PAIR = 100


@dataclass(eq=False, repr=False, slots=True)
class _Part:
    """A rule, or a decision from one branch on. Parts with equal `shape` predict alike on every input."""

    shape: int
    size: int
    parent: Fork | None


@dataclass(eq=False, repr=False, slots=True)
class End(_Part):
    """A rule, with its index among the model's rules."""

    index: int
    rule: Rule
    meaning: frozenset[tuple[str, Meaning]]
    """Equal for rules that predict alike."""


@dataclass(eq=False, repr=False, slots=True)
class Fork(_Part):
    """One test of a decision, with what follows if it is `taken` and the `rest` if it is not."""

    chain: ElifIndex
    place: int
    taken: Fork | End
    rest: Fork | End
    tails: list[Fork | End]
    """The decision from each of its branches on, and lastly its `else`."""

    @property
    def formula(self) -> Formula:
        return self.chain.formulas[self.place]


class Overlay:
    """Two aligned trees, laid over each other."""

    def __init__(self, alignment: Alignment, work: Work, with_reasons: bool = False) -> None:
        self._with_reasons = with_reasons
        old, new = alignment.program.root, alignment.new_root
        self.space = Space(alignment.program, [old, new], names_read(*computed(old), *computed(new)))
        self.search = Search(self.space, work)
        self._shapes: dict[Hashable, int] = {}
        self._ends: tuple[list[End], list[End]] = ([], [])
        self._tops = (
            self._compile(old, alignment.outputs[0], self._ends[0]),
            self._compile(new, alignment.outputs[1], self._ends[1]),
        )

    def pairs(self) -> Iterator[tuple[End, End, Region]]:
        """Yield each pair of rules that may predict differently, with the inputs that they share.

        Those may yet prove to be none. Raises `OutOfWorkError` when there are too many pairs.
        """
        work = self.search.work
        stack = [(Region(), *self._tops)]
        while stack:
            region, old, new = stack.pop()
            work.spend_between_queries(_STEPS_PER_SPLIT)
            old, new = _settled(old, region), _settled(new, region)
            if old.shape == new.shape:
                continue
            if isinstance(old, End) and isinstance(new, End):
                work.spend_between_queries(_STEPS_PER_PAIR)
                yield old, new, region
                continue
            # The larger side is the one with the added rule, so past that rule the two are often alike.
            fork = old if old.size >= new.size else new
            assert isinstance(fork, Fork)
            old_taken, old_rest = _split(old, fork.formula)
            new_taken, new_rest = _split(new, fork.formula)
            if old_rest.shape != new_rest.shape and not (rest := region.past(fork.chain, fork.place)).is_void:
                stack.append((rest, old_rest, new_rest))
            if old_taken.shape != new_taken.shape and not self.search.clashes(taken := _taking(fork, region)):
                stack.append((taken, old_taken, new_taken))

    def differing(self, old: End, new: End) -> Formula:
        """Return the formula that two rules give different predictions."""
        olds, news = dict(old.meaning), dict(new.meaning)
        if olds.keys() != news.keys():
            return True
        return join(False, (self._differing(olds[name], news[name]) for name in sorted(olds)))

    def _differing(self, old: Meaning, new: Meaning) -> Formula:
        if old == new or not (isinstance(old, Reference) or isinstance(new, Reference)):
            return old != new
        one, other = (Constant(side[1]) if isinstance(side, tuple) else side for side in (old, new))
        has_one, has_other = self._is_present(one), self._is_present(other)
        if one is None or other is None or one.kind != other.kind:
            return join(False, [has_one, has_other])
        only_one, only_other = (
            join(True, [has_one, negation(has_other)]),
            join(True, [negation(has_one), has_other]),
        )
        return join(False, [self.space.ask(Call("!=", (one, other), "boolean")), only_one, only_other])

    def _is_present(self, result: Constant | Reference | None) -> Formula:
        if not isinstance(result, Reference):
            return result is not None
        return self.space.formula(IsMissing(result.name, negated=True))

    def shared_by(self, old_index: int, new_index: int) -> Region:
        """Return the inputs that reach both rules."""
        region = Region()
        for end in (self._ends[0][old_index], self._ends[1][new_index]):
            steps = []
            part: Fork | End = end
            while part.parent is not None:
                steps.append((part.parent, part is part.parent.taken))
                part = part.parent
            for fork, is_taken in reversed(steps):
                region = region.narrow(fork.formula) if is_taken else region.past(fork.chain, fork.place)
        return region

    def _compile(self, root: Node, outputs: Sequence[str], ends: list[End]) -> Fork | End:
        """Turn a tree into forks of two ways each, and append its rules to `ends`."""

        def end(rule: Terminal) -> Fork | End:
            assert isinstance(rule, Rule)
            meaning = results_meaning(rule, outputs)
            shape = self._shape((meaning, rule.reason if self._with_reasons else None))
            ends.append(End(shape, size=1, parent=None, index=len(ends), rule=rule, meaning=meaning))
            return ends[-1]

        def forks(decision: Decision, bodies: list[Fork | End]) -> Fork | End:
            chain, tails = self.space.chain(decision), bodies.copy()
            for place in reversed(range(len(chain.formulas))):
                taken, rest = bodies[place], tails[place + 1]
                if taken.shape == rest.shape:
                    # The test makes no difference.
                    shape = rest.shape
                else:
                    shape = self._shape((chain.formulas[place], taken.shape, rest.shape))
                fork = Fork(shape, taken.size + rest.size, None, chain, place, taken, rest, tails)
                tails[place] = taken.parent = rest.parent = fork
            return tails[0]

        return fold_tree(root, end, forks)

    def _shape(self, key: Hashable) -> int:
        return self._shapes.setdefault(key, len(self._shapes))


def _taking(fork: Fork, region: Region) -> Region:
    """Narrow the region to the inputs that take the fork's branch."""
    region = region.narrow(fork.formula)
    if fork.chain.is_long and isinstance(fork.formula, Junction):
        # An `or` leaves the box wide, and it is the box that skips the other model's branches.
        region = region.narrow(join(True, (within(*bound) for bound in hull(fork.formula).items())))
    return region


def _split(part: Fork | End, formula: Formula) -> tuple[Fork | End, Fork | End]:
    """Return what the part comes to where the formula holds, and where it does not."""
    return (part.taken, part.rest) if isinstance(part, Fork) and part.formula == formula else (part, part)


def _settled(part: Fork | End, region: Region) -> Fork | End:
    """Descend past every test that the region's bounds settle."""
    while isinstance(part, Fork):
        verdict = restrict(part.formula, region.box)
        if verdict is True:
            part = part.taken
        elif verdict is not False:
            break
        elif part.chain.is_long:
            # The bit after the last branch stands for the `else`, which meets every box.
            later = (1 << len(part.tails)) - (2 << part.place)
            part = part.tails[lowest_bit(part.chain.meeting(region.box, later))]
        else:
            part = part.rest
    return part


def equivalent_scores(old: Program, new: Program, work: Work) -> dict[str, str]:
    """Match ensembles of the new model to old ones that provably have the same value on every input.

    Their trees must add the same, one by one, however they are written.
    """
    computed_with = queries.names_computed_with(old) | queries.names_computed_with(new)

    def are_equivalent(first: Score, second: Score) -> bool:
        # Even a dead leaf has a say in whether arithmetic on the score is settled.
        if computed_with & {first.name, second.name} and counts_points(first) != counts_points(second):
            return False
        return _head(first) == _head(second) and all(
            _predict_alike(_alone(old, first, one), _alone(new, second, other), work)
            for one, other in zip(first.trees, second.trees, strict=True)
        )

    found, candidates = {}, queries.used_ensembles(old)
    for score in queries.used_ensembles(new):
        # Of several, the namesake is the one that the rules are likely to use in the same places.
        for candidate in sorted(candidates, key=lambda other: other.name != score.name):
            if are_equivalent(candidate, score):
                found[score.name] = candidate.name
                break
    return found


def _head(score: Score) -> object:
    """Return all that defines a score besides the contents of its trees."""
    # In Python `True == 1.0`, so labels are compared as text.
    return score.link, score.combine, score.start, repr(score.labels), [tree.label for tree in score.trees]


def _alone(program: Program, score: Score, tree: Tree) -> Program:
    """Return the tree as a model that predicts what it adds to the score."""

    def spelt(end: Terminal) -> Leaf:
        assert isinstance(end, Leaf)
        return Leaf(repr([part + 0.0 for part in contribution(score, end)]))

    return replace(program, root=map_tree(tree.root, spelt), outputs=(Output("", "text"),), scores=())


def _predict_alike(old: Program, new: Program, work: Work) -> bool:
    """Whether the two programs are proved to predict alike."""
    overlay = Overlay(align(old, new, {}), work)
    try:
        return all(overlay.search.is_empty(region) for _, _, region in overlay.pairs())
    except OutOfWorkError:
        return False
