"""Arranging a tree for targets that limit how deep code may nest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, groupby
from typing import NamedTuple, TypeAlias

from treegen.rules.ast.conditions import all_of, operands
from treegen.rules.ast.nodes import And, Condition, Decision, Node
from treegen.rules.ast.walk import fold_tree

FALLS_THROUGH = -1
"""The `otherwise` of a chain after which the chain around it goes on."""
_LEAST_GROUP = 8


class Link(NamedTuple):
    """A chain's branch, taken when the condition holds or, if `inverted`, when it is false or unknown."""

    condition: Condition
    inverted: bool
    then: Block


@dataclass(eq=False, repr=False)
class Chain:
    """An if, its elifs and an else. A leaf is an index into the tree's terminals, in file order."""

    links: list[Link]
    leaves: int
    """How many leaves lie under it."""
    otherwise: int = FALLS_THROUGH


Block: TypeAlias = Chain | int


class _Fork(NamedTuple):
    """A decision with two sides. Its depths are those in the best arrangement and in the file's."""

    condition: Condition
    taken: _Fork | int
    rest: _Fork | int
    least_depth: int
    written_depth: int
    leaves: int


def arrange(root: Node, max_depth: int) -> Block:
    """Return the tree as chains nested at most `max_depth` deep, or else as little as possible.

    A subtree that fits keeps the file's own order. Elsewhere the shallower side of a decision is nested and
    the deeper continues as further links, which needs at most log2 of the leaves.
    """
    top = _forks(root)
    if isinstance(top, int):
        return top
    result = Chain([], top.leaves)
    pending: list[tuple[_Fork | int, Chain, int]] = [(top, result, max_depth)]
    while pending:
        fork, chain, room = pending.pop()
        while not isinstance(fork, int):
            inverted = fork.written_depth > room and _least_depth(fork.taken) > _least_depth(fork.rest)
            nested, following = (fork.rest, fork.taken) if inverted else (fork.taken, fork.rest)
            then = nested if isinstance(nested, int) else Chain([], nested.leaves)
            if isinstance(then, Chain):
                pending.append((nested, then, room - 1))
            chain.links.append(Link(fork.condition, inverted, then))
            fork = following
        chain.otherwise = fork
    return result


def _least_depth(fork: _Fork | int) -> int:
    return 0 if isinstance(fork, int) else fork.least_depth


def _written_depth(fork: _Fork | int) -> int:
    return 0 if isinstance(fork, int) else fork.written_depth


def _leaves(fork: _Fork | int) -> int:
    return 1 if isinstance(fork, int) else fork.leaves


def _forks(root: Node) -> _Fork | int:
    numbers = count()

    def join(node: Decision, inner: list[_Fork | int]) -> _Fork | int:
        rest = inner[-1]
        for branch, taken in zip(node.branches[-2::-1], inner[-2::-1], strict=True):
            assert branch.condition is not None
            one, other = _least_depth(taken), _least_depth(rest)
            least = one + 1 if one == other else max(one, other)
            written = max(_written_depth(taken) + 1, _written_depth(rest))
            rest = _Fork(branch.condition, taken, rest, least, written, _leaves(taken) + _leaves(rest))
        return rest

    return fold_tree(root, lambda _: next(numbers), join)


def group_by_first_test(top: Chain, max_depth: int) -> None:
    """Nest each long run of rules that begin with the same test under that test, in place.

    A row of a rate table then passes over other keys a block at a time. The blocks fall through, so this
    suits only code in which a rule leaves the tree.
    """
    for chain in [chain for depth, chain, link in steps(top) if link is None and depth + 2 <= max_depth]:
        links: list[Link] = []
        for test, neighbours in groupby(chain.links, _first_test):
            run = list(neighbours)
            if test is None or len(run) < _LEAST_GROUP:
                links += run
            else:
                inner = [link._replace(condition=all_of(operands(link.condition)[1:])) for link in run]
                links.append(Link(test, False, Chain(inner, len(inner))))
        chain.links = links


def drop_last_tests(top: Chain) -> dict[int, Condition]:
    """Take out each test that only chooses between two leaves, in place, and leave the first of those.

    Return the tests by that leaf. Where a test does not hold, the leaf after it is reached.
    """
    tests: dict[int, Condition] = {}
    chains = [chain for _, chain, link in steps(top) if link is None]
    for chain in chains:  # Inner chains come first.
        condition, _, then = chain.links[-1]
        if isinstance(then, int) and (len(chain.links) > 1 or chain is not top):
            tests[then] = condition
            chain.links.pop()
            chain.otherwise = then
        for place, link in enumerate(chain.links):
            if isinstance(link.then, Chain) and not link.then.links:
                chain.links[place] = link._replace(then=link.then.otherwise)
    return tests


def _first_test(link: Link) -> Condition | None:
    """Return the first operand of a rule's `and`, if the link is such a rule."""
    if isinstance(link.condition, And) and isinstance(link.then, int) and not link.inverted:
        return link.condition.operands[0]
    return None


def steps(top: Chain) -> Iterator[tuple[int, Chain, Link | None]]:
    """Yield each link with its depth and its chain, in writing order. None stands for `otherwise`."""
    stack = [(top, iter(top.links))]
    while stack:
        chain, pending = stack[-1]
        link = next(pending, None)
        yield len(stack) - 1, chain, link
        if link is None:
            stack.pop()
        elif isinstance(link.then, Chain):
            stack.append((link.then, iter(link.then.links)))


def longest_run(top: Chain) -> int:
    """Return the most links that stand above any one line."""
    passed: list[int] = []  # by depth, counting those of the chains around
    longest = 0
    for depth, _, _ in steps(top):
        del passed[depth + 1 :]
        if depth == len(passed):
            passed.append(passed[-1] if passed else 0)
        passed[depth] += 1
        longest = max(longest, passed[-1])
    return longest
