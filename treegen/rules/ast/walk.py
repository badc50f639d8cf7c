"""Visiting trees without recursion."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple, TypeVar

from treegen.rules.ast import nodes

N = TypeVar("N")
T = TypeVar("T")


def fold(root: N, children: Callable[[N], Sequence[N]], combine: Callable[[N, list[T]], T]) -> T:
    """Call `combine` on each node of any tree with its children's results, which come left to right."""
    stack: list[tuple[N, Iterator[N], list[T]]] = [(root, iter(children(root)), [])]
    while True:
        node, pending, results = stack[-1]
        for child in pending:
            if below := children(child):
                stack.append((child, iter(below), []))
                break
            results.append(combine(child, []))
        else:
            stack.pop()
            result = combine(node, results)
            if not stack:
                return result
            stack[-1][2].append(result)


def bodies(node: nodes.Node) -> Sequence[nodes.Node]:
    return [branch.body for branch in node.branches] if isinstance(node, nodes.Decision) else ()


def fold_tree(
    root: nodes.Node, terminal: Callable[[nodes.Terminal], T], decide: Callable[[nodes.Decision, list[T]], T]
) -> T:
    """Fold a decision tree. `terminal` is called in file order; `decide` gets a result for each branch."""
    return fold(
        root,
        bodies,
        lambda node, inner: decide(node, inner) if isinstance(node, nodes.Decision) else terminal(node),
    )


class Visit(NamedTuple):
    """A branch and where it stands: `depth` is 0 in the top decision, `place` is 0 for an `if`."""

    branch: nodes.Branch
    decision: nodes.Decision
    place: int
    depth: int


def visit_branches(root: nodes.Node, *, as_written: bool = False) -> Iterator[Visit]:
    """Yield every branch in file order. With `as_written`, they nest as in `written_branches`."""

    def opened(node: nodes.Decision) -> tuple[nodes.Decision, Iterator[tuple[int, nodes.Branch]]]:
        return node, enumerate(written_branches(node) if as_written else node.branches)

    stack = [opened(root)] if isinstance(root, nodes.Decision) else []
    while stack:
        parent, pending = stack[-1]
        for place, branch in pending:
            yield Visit(branch, parent, place, len(stack) - 1)
            if isinstance(branch.body, nodes.Decision):
                stack.append(opened(branch.body))
                break
        else:
            stack.pop()


def written_branches(node: nodes.Decision) -> tuple[nodes.Branch, ...]:
    """Return the branches as the file nests them: the `else` may be over a decision. `decision` undoes it."""
    for place, branch in enumerate(node.branches[1:-1], 1):
        if branch.under is not None:
            block = nodes.Decision(node.branches[place:])
            return (*node.branches[:place], nodes.Branch(None, block, branch.under.growth, at=branch.at))
    return node.branches


def as_block(node: nodes.Node, growth: nodes.Growth | None = None) -> nodes.Node:
    """Flag a subtree so that, if it is put under an `else`, the file keeps it there as a block."""
    if not isinstance(node, nodes.Decision):
        return node
    first, *rest = node.branches
    return nodes.Decision((replace(first, under=nodes.Else(growth)), *rest))


def terminals(root: nodes.Node) -> Iterator[nodes.Terminal]:
    """Yield every guard, `return` and `learn` in file order."""
    stack = [root]
    while stack:
        node = stack.pop()
        if isinstance(node, nodes.Decision):
            stack.extend(reversed(bodies(node)))
        else:
            yield node


def leaves_of(root: nodes.Node) -> list[nodes.Leaf]:
    """List the `return`s of a constant in file order. A score's tree has no others."""
    return [end for end in terminals(root) if isinstance(end, nodes.Leaf)]


def hole_indices(root: nodes.Node) -> list[int]:
    """List the index of each terminal that is a `learn`."""
    return [index for index, end in enumerate(terminals(root)) if isinstance(end, nodes.Hole)]


def terminal_numbers(ends: Iterable[nodes.Terminal]) -> list[int]:
    """Number a tree's terminals as rules, from 1. A guard and a `learn` have 0."""
    numbers = count(1)
    return [0 if isinstance(end, nodes.Guard | nodes.Hole) else next(numbers) for end in ends]


def conditions(root: nodes.Node) -> Iterator[nodes.Condition]:
    """Yield the condition of every branch in file order."""
    return (visit.branch.condition for visit in visit_branches(root) if visit.branch.condition is not None)


def nesting(root: nodes.Node) -> int:
    """Count the levels of nested blocks: 0 for a lone `return`."""
    return max((visit.depth + 1 for visit in visit_branches(root)), default=0)


def decision(branches: Iterable[nodes.Branch]) -> nodes.Node:
    """Join branches, the last of them an `else`, into normal form. No comment is lost.

    A decision under the `else` becomes further branches, and a lone `else` is just its body.
    """
    *others, last = branches
    if others and not isinstance(last.body, nodes.Decision):
        return nodes.Decision((*others, last))
    body = with_comments(last.body, comment_lines(last.comments))
    if isinstance(body, nodes.Decision) and (last.growth or body.branches[0].under):
        body = as_block(body, last.growth)
    return nodes.Decision((*others, *body.branches)) if isinstance(body, nodes.Decision) else body


def comment_lines(comments: nodes.Comments) -> tuple[str, ...]:
    return (*comments.above, *([comments.beside] if comments.beside else []), *comments.below)


def with_comments(node: nodes.Node, lines: Sequence[str]) -> nodes.Node:
    """Add comment lines above the node's first line."""
    if not lines:
        return node
    if isinstance(node, nodes.Decision):
        first, *rest = node.branches
        return nodes.Decision((replace(first, comments=with_lines_above(lines, first.comments)), *rest))
    return replace(node, comments=with_lines_above(lines, node.comments))


def with_lines_above(lines: Sequence[str], comments: nodes.Comments) -> nodes.Comments:
    return comments._replace(above=(*lines, *comments.above))


def with_terminals(root: nodes.Node, ends: Iterable[nodes.Node]) -> nodes.Node:
    """Return the tree with its terminals replaced, in order."""
    replacements = iter(ends)
    return map_tree(root, lambda _: next(replacements))


def map_tree(
    root: nodes.Node,
    terminal: Callable[[nodes.Terminal], nodes.Node] = lambda terminal: terminal,
    condition: Callable[[nodes.Condition], nodes.Condition] = lambda condition: condition,
) -> nodes.Node:
    """Copy a tree, replacing each terminal, in file order, and each condition."""

    def rebuild(node: nodes.Decision, inner: list[nodes.Node]) -> nodes.Node:
        return decision(
            nodes.Branch(
                old.condition and condition(old.condition),
                body,
                old.growth,
                old.under,
                at=old.at,
                comments=old.comments,
            )
            for old, body in zip(node.branches, inner, strict=True)
        )

    return fold_tree(root, terminal, rebuild)
