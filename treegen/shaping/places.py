"""The nodes of a tree by name, such as "2.1": the path of branch numbers from 1, as the file nests them.

The root is "", and `require` lines are no branches. "2+" is branch 2 with the rest of its chain.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from treegen.errors import TreegenError, first_few
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import (
    as_block,
    comment_lines,
    decision,
    fold_tree,
    terminals,
    with_comments,
    written_branches,
)
from treegen.rules.runtime.table import Indices
from treegen.rules.syntax.expression_printer import format_expression

_NAME = re.compile(r"(?:[1-9][0-9]{0,8}(?:\.[1-9][0-9]{0,8})*\+?)?")
_MAX_LISTED = 12


@dataclass(frozen=True, eq=False)
class Place:
    """A node of a program's tree."""

    name: str
    parent: str | None
    """The name of the node that it is a branch of. None for the root."""
    condition: nodes.Condition | None
    """The branch's own. None for the root, an `else` and the rest of a chain."""
    growth: nodes.Growth | None
    line: int
    """Where it starts in the file, or 0 if it was not read from one."""
    ends: range
    """The indices of its terminals among those of the whole tree, which start with the guards."""
    _body: nodes.Node | None = field(repr=False)
    _siblings: Sequence[nodes.Branch] = field(default=(), repr=False)

    @property
    def subtree(self) -> nodes.Node:
        if self._body is not None:
            return self._body
        # Made on demand, since the rests of a long chain would together fill the memory.
        return decision(self._siblings[_path(self.name)[-1] :])

    @property
    def is_rest(self) -> bool:
        """Whether it is the rest of a chain, such as "2+"."""
        return self.name.endswith("+")

    @property
    def is_leaf(self) -> bool:
        return len(self.ends) == 1

    def rows_among(self, reached: Indices) -> Indices:
        """Return the rows that reach the node, given the terminal of each row."""
        return np.flatnonzero((reached >= self.ends.start) & (reached < self.ends.stop))

    def condition_text(self, program: Program) -> str:
        """Write the condition in rule syntax. That is "else" if there is none, and "" for the root."""
        if self.condition is None:
            return "else" if self.name else ""
        return format_expression(self.condition, program.anonymous)


def places(program: Program, *, with_rests: bool = False) -> list[Place]:
    """List the nodes in file order. With `with_rests`, "2+" comes before "2" if more branches follow."""
    root = _root(program)
    found, pending = [], [root]
    sizes = _sizes(root.subtree)
    while pending:
        found.append(place := pending.pop())
        if not place.is_rest:
            pending += reversed(list(_children(place, sizes, with_rests)))
    return found


def find_place(program: Program, name: str) -> Place:
    """Return the node of this name. Raises for one that the tree lacks, and lists the nodes near it."""
    return lineage(program, name)[-1]


def lineage(program: Program, name: str) -> list[Place]:
    """Return the nodes from the root down to the one of this name."""
    line = [_root(program)]
    sizes = _sizes(line[0].subtree)
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        cause = 'a name is the text of branch numbers from 1, such as "2.1", and the root is ""'
        raise _no_node(program, name, line[0], sizes, cause)
    path = _path(name)
    for depth, index in enumerate(path, 1):
        children = list(_children(line[-1], sizes, False))
        if index >= len(children):
            raise _no_node(program, name, line[-1], sizes)
        if depth == len(path) and name.endswith("+") and index < len(children) - 1:
            rests = (place for place in _children(line[-1], sizes, True) if place.name == name)
            # The rest from the first branch on is the whole decision.
            return [*line, *rests]
        line.append(children[index])
    return line


def children_of(place: Place) -> list[Place]:
    """List the branches of a node. Those of the rest of a chain keep their numbers."""
    if not place.is_rest:
        return list(_children(place, _sizes(place.subtree), False))
    first = _path(place.name)[-1]
    assert place.parent is not None
    return list(_branches(place.parent, place._siblings, first, place.ends, _sizes(place.subtree), False))


def with_subtree(program: Program, name: str, subtree: nodes.Node) -> Program:
    """Put a subtree at a node, and remove the marks of growth on the node and around it.

    Its branches become N.1, N.2 and so on. At the rest of a chain they go on with the chain, unless the
    subtree is flagged with `walk.as_block`.
    """
    line = lineage(program, name)
    for parent, place in reversed(list(pairwise(line))):
        assert isinstance(parent.subtree, nodes.Decision)
        branches, index = list(written_branches(parent.subtree)), _path(place.name)[-1]
        subtree = _with_mark_comments(subtree, place.growth)
        if place.is_rest:
            branches[index:] = [nodes.Branch(None, subtree, at=branches[index].at)]
        else:
            subtree = as_block(subtree) if place.condition is None else _unflagged(subtree)
            branches[index] = replace(branches[index], body=subtree, growth=None)
        subtree = decision(branches)
    subtree = _unflagged(_with_mark_comments(subtree, program.growth))
    guards = line[0].ends.start
    if guards:
        assert isinstance(program.root, nodes.Decision)
        subtree = decision([*program.root.branches[:guards], nodes.Branch(None, subtree)])
    return replace(program, root=subtree, growth=None)


def _path(name: str) -> list[int]:
    """Return the indices of the branches, from 0."""
    return [int(number) - 1 for number in name.removesuffix("+").split(".")] if name else []


def _root(program: Program) -> Place:
    guards, body = queries.split_guards(program)
    first = body.branches[0] if isinstance(body, nodes.Decision) else body
    ends = range(len(guards), len(guards) + sum(1 for _ in terminals(body)))
    return Place("", None, None, program.growth, first.at.line, ends, body)


def _sizes(root: nodes.Node) -> dict[int, int]:
    """Count the terminals of each nested decision but the blocks under an `else`, by its `id`."""
    sizes: dict[int, int] = {}
    fold_tree(root, lambda _: 1, lambda node, inner: sizes.setdefault(id(node), sum(inner)))
    return sizes


def _children(place: Place, sizes: dict[int, int], with_rests: bool) -> Iterator[Place]:
    if isinstance(body := place.subtree, nodes.Decision):
        yield from _branches(place.name, written_branches(body), 0, place.ends, sizes, with_rests)


def _branches(
    parent: str,
    branches: Sequence[nodes.Branch],
    first: int,
    ends: range,
    sizes: dict[int, int],
    with_rests: bool,
) -> Iterator[Place]:
    """Yield the places of the branches from the index `first` on, which share the terminals `ends`."""
    start = ends.start
    for index, branch in enumerate(branches[first:], first):
        name, line = f"{parent}.{index + 1}".removeprefix("."), branch.at.line
        stop = ends.stop if branch.condition is None else start + sizes.get(id(branch.body), 1)
        if with_rests and 0 < index < len(branches) - 1:
            yield Place(f"{name}+", parent, None, None, line, range(start, ends.stop), None, branches)
        yield Place(name, parent, branch.condition, branch.growth, line, range(start, stop), branch.body)
        start = stop


def _unflagged(node: nodes.Node) -> nodes.Node:
    """Undo `as_block`."""
    if isinstance(node, nodes.Decision) and node.branches[0].under:
        return nodes.Decision((replace(node.branches[0], under=None), *node.branches[1:]))
    return node


def _with_mark_comments(subtree: nodes.Node, removed: nodes.Growth | None) -> nodes.Node:
    return with_comments(subtree, comment_lines(removed.comments)) if removed else subtree


def _no_node(
    program: Program, name: object, nearest: Place, sizes: dict[int, int], cause: str | None = None
) -> TreegenError:
    """Return the error for a wrong name, which lists the branches of the `nearest` node that there is."""
    title = f'node "{nearest.name}"' if nearest.name else "the root"
    listed = [
        f'"{place.name}" ({place.condition_text(program)})' for place in _children(nearest, sizes, False)
    ]
    near = (
        f"{title} has {first_few(listed, _MAX_LISTED)}" if listed else f"{title} is a rule, with no branches"
    )
    shown = f'"{name}"' if isinstance(name, str) else repr(name)
    return TreegenError(f"the model has no node {shown}; {'; '.join(filter(None, [cause, near]))}")
