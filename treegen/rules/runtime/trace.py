"""Which named `let`s a row uses, for the `values` of `explain`.

A row uses what its guards and conditions read on the way to its rule, what that rule's results read, and what
those `let`s and scores read in turn. A named decision reads only along the way to the branch that is taken.
All that is worked out here, from the rules as written. For a row, `portable.traces` then follows the reads.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import NamedTuple, TypeAlias

from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import computed, names_read, results
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import map_tree, visit_branches
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.literals import unused_name

_MAX_REPEATED = 8
"""More reads than this become a group, or a long `elif` chain would need space in its length squared."""

Reads: TypeAlias = tuple[str | int, ...]
"""Names of `let`s, and numbers of groups."""


class TraceStep(NamedTuple):
    """A named `let` or a numbered group of reads. It reads only steps that come before it."""

    name: str | int
    reads: list[Reads]
    """What it reads at each of its `return`s, or just once if that is the same for all rows."""
    branch: str | None = None
    """If `reads` has several: the `let` of `Trace.program` that gives a row's index in it."""


class Trace:
    """What each rule and named `let` of a program reads. It has no `steps` if no such `let` is in use."""

    def __init__(self, program: Program) -> None:
        self.steps: list[TraceStep] = []
        self._groups = count(1)
        self._stands_for: dict[str, Reads] = {}
        """What reading each `let` and score comes to. Inputs and sets come to nothing."""
        self._branches: list[nodes.Let] = []
        self._taken = {*program.kinds, *(named_set.name for named_set in program.sets)}
        self._taken |= {name for score in program.scores for name in (score.name, *number_names(score))}
        for step in queries.in_computing_order(program):
            if isinstance(step, nodes.Score):
                self._add_score(step)
            else:
                self._add_let(step)
        self.rules = self._reads_by_terminal(program.root) if self.steps else []
        """What is read by the time a row has its answer, for each of `queries.rules`."""
        names = [name for step in self.steps for name in (step.name, step.branch) if isinstance(name, str)]
        self.program = returning_lets(replace(program, lets=(*program.lets, *self._branches)), names)
        """The program with an output for each step's `let`, so that running it computes them all."""

    def _add_score(self, score: nodes.Score) -> None:
        reads = self._grouped(self._extended((), sorted(queries.names_tested(score))))
        self._stands_for |= dict.fromkeys([score.name, *number_names(score)], reads)

    def _add_let(self, let: nodes.Let) -> None:
        expression = let.expression
        if let.anonymous:
            self._stands_for[let.name] = self._grouped(self._extended((), names_read(expression)))
            return
        if isinstance(expression, nodes.Cases):
            step = self._decision_step(let.name, expression.root)
        else:
            step = TraceStep(let.name, [self._extended((), names_read(expression))])
        self.steps.append(step)
        self._stands_for[let.name] = (let.name,)

    def _decision_step(self, name: str, root: nodes.Node) -> TraceStep:
        reads = self._reads_by_terminal(root)
        if len(set(reads)) == 1:
            return TraceStep(name, reads[:1])
        branch, indices = unused_name(f"{name}_reads", self._taken), count()
        self._taken.add(branch)
        numbered = map_tree(root, lambda _: nodes.Leaf(float(next(indices))))
        self._branches.append(nodes.Let(branch, nodes.Cases(numbered, "number")))
        return TraceStep(name, reads, branch)

    def _reads_by_terminal(self, root: nodes.Node) -> list[Reads]:
        """List what is read on the way to each terminal and by its results, in file order."""
        if not isinstance(root, nodes.Decision):
            return [self._extended((), _names_returned(root))]
        found = []
        # By depth, what has been read so far on the way through the open decision.
        read_at: list[Reads] = [()]
        for branch, _, _, depth in visit_branches(root):
            if branch.condition is not None:
                read_at[depth] = self._grouped(self._extended(read_at[depth], names_read(branch.condition)))
            read_at[depth + 1 :] = [read_at[depth]]
            if not isinstance(branch.body, nodes.Decision):
                found.append(self._extended(read_at[depth], _names_returned(branch.body)))
        return found

    def _extended(self, reads: Reads, names: Iterable[str]) -> Reads:
        added = (read for name in names for read in self._stands_for.get(name, ()))
        return tuple(dict.fromkeys([*reads, *added]))

    def _grouped(self, reads: Reads) -> Reads:
        """Return the reads in a form that is short enough to repeat."""
        if len(reads) <= _MAX_REPEATED:
            return reads
        self.steps.append(TraceStep(next(self._groups), [reads]))
        return (self.steps[-1].name,)


def returning_lets(program: Program, names: Iterable[str]) -> Program:
    """Return the program with these `let`s as its outputs, in one rule that every row reaches."""
    references = [nodes.Reference(name, program.kinds[name]) for name in names]
    outputs = tuple(nodes.Output(reference.name, reference.kind) for reference in references)
    leaves = tuple(map(nodes.ComputedLeaf, references))
    root = leaves[0] if len(leaves) == 1 else nodes.MultiLeaf(leaves)
    return replace(program, outputs=outputs, root=root, expects=())


def _names_returned(terminal: nodes.Terminal) -> list[str]:
    scores = [result.name for result in results(terminal) if isinstance(result, nodes.ScoreLeaf)]
    return [*names_read(*computed(terminal)), *scores]
