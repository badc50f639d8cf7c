"""A chain of branches as a cut: which branches each side stands for, and the chain of an edited cut."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.errors import TreegenError
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Branch, Condition, Program
from treegen.rules.ast.walk import as_block, comment_lines, decision, with_lines_above
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import format_name
from treegen.shaping import merging
from treegen.shaping.constants import with_listed_values, written_with_lets
from treegen.shaping.cut_conditions import read_cut
from treegen.shaping.sides import Cut


class Chain(NamedTuple):
    """Some branches, and the cut that the first of them make."""

    cut: Cut
    branches: Sequence[Branch]

    @classmethod
    def of(cls, program: Program, branches: Sequence[Branch]) -> "Chain":
        """Read branches as the file nests them. Raises `NoCutError` if they make no cut."""
        conditions = [branch.condition for branch in branches if branch.condition is not None]
        return cls(read_cut(program, conditions), branches)

    @property
    def conditions(self) -> list[Condition]:
        own = self.branches[: len(self.cut.sides) - 1]
        return [branch.condition for branch in own if branch.condition is not None]

    def part(self, side: int) -> list[Branch]:
        """Return the branch of a side, or for the last side all that remain."""
        stop = None if side == len(self.cut.sides) - 1 else side + 1
        return [replace(branch, under=None) for branch in self.branches[side:stop]]

    def sources(self, cut: Cut) -> list[int]:
        """Return the side that each side of an edited cut is, or was cut from. Raises for any other cut."""
        sources = [side.branch for side in cut.sides if side.branch in range(len(self.cut.sides))]
        if cut.column != self.cut.column or len(sources) < len(cut.sides):
            raise TreegenError(
                f"the cut on {format_name(cut.column)} is not this node's; choose the node again"
            )
        return [source for source in sources if source is not None]

    def rebuilt(
        self,
        program: Program,
        cut: Cut,
        conditions: Sequence[Condition],
        new_rule: Callable[[int], nodes.Node],
    ) -> nodes.Node:
        """Return the decision of an edited cut. `new_rule` gives the body of a side that is cut from another.

        The comments and reasons of a side that is gone stay as comments, above the branch that follows it.
        """
        sources = self.sources(cut)
        parts: list[list[Branch]] = []
        for side, source, condition in zip(cut.sides, sources, [*conditions, None], strict=True):
            first, *rest = [Branch(None, new_rule(source))] if side.is_new else self.part(source)
            if condition is not None:
                first = replace(first, condition=condition)
            elif not rest and first.condition is not None:
                first = replace(first, condition=None, body=as_block(first.body))
            parts.append([first, *rest])
        kept = {source for side, source in zip(cut.sides, sources, strict=True) if not side.is_new}
        for gone in sorted(set(range(len(self.cut.sides))) - kept, reverse=True):
            heir = next(
                (part for part, source in zip(parts, sources, strict=True) if source >= gone), parts[-1]
            )
            lines = _notes(program, self.part(gone))
            heir[0] = replace(heir[0], comments=with_lines_above(lines, heir[0].comments))
        return decision(branch for part in parts for branch in part)


def _notes(program: Program, branches: Sequence[Branch]) -> list[str]:
    lines: list[str] = []
    for branch in branches:
        lines += comment_lines(branch.comments)
        lines += comment_lines(branch.growth.comments) if branch.growth else ()
        lines += [*merging.comments_in(branch.body), *merging.reason_notes(program, branch.body)]
    return lines


def written(
    program: Program, cut: Cut, chain: Chain | None, column: Callable[[], Column]
) -> tuple[Program, list[Condition]]:
    """Return the conditions of a cut in place of a chain's, and the program with the declarations they need.

    `column` gives the table's values, which a list of categories may lack.
    """
    if chain is not None:
        chain.sources(cut)
    if program.kinds.get(cut.column, "number") != cut.kind:
        raise TreegenError(
            f"{format_name(cut.column)} no longer has the type {cut.kind}; choose the node again"
        )
    program, conditions = written_with_lets(program, cut, [] if chain is None else chain.conditions)

    def seen() -> list[nodes.Value]:
        values, places = column().distinct()
        return [value for at in np.flatnonzero(np.bincount(places)) if (value := values[at]) is not None]

    return with_listed_values(program, cut.column, conditions, seen), conditions
