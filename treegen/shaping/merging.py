"""Making one rule of a subtree, without losing what people wrote there."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from treegen.learn.actions import Policy
from treegen.learn.cutoffs import follows_counts
from treegen.learn.pooling import is_pooling_note
from treegen.learn.to_rules import UNREACHED_REASON, UNSEEN_REASON
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import comment_lines, terminals, visit_branches
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.printer import format_rule

_MOST_TYPED_DIGITS = 5
"""A learned mean has more, so a number of so few that is not the mean was typed."""


def comments_in(subtree: nodes.Node) -> list[str]:
    """List the comments of a subtree in file order, but for the notes on pooling, which go out of date."""
    statements: list[nodes.Statement | None] = [] if isinstance(subtree, nodes.Decision) else [subtree]
    for branch, _, _, _ in visit_branches(subtree, as_written=True):
        statements += [
            branch,
            branch.growth,
            None if isinstance(branch.body, nodes.Decision) else branch.body,
        ]
    lines = (line for statement in statements if statement for line in comment_lines(statement.comments))
    return [line for line in lines if not is_pooling_note(line)]


def reason_of(end: nodes.Terminal) -> str | None:
    """Return the reason that a person gave a rule."""
    reason = None if isinstance(end, nodes.Hole) else end.reason
    return None if reason in (UNSEEN_REASON, UNREACHED_REASON) else reason


def bare(end: nodes.Terminal) -> nodes.Terminal:
    """Return a rule without its place, comments and figures, and without a reason that the learner gave."""
    end = replace(end, at=nodes.NOWHERE, comments=nodes.NO_COMMENTS)
    if isinstance(end, nodes.MultiLeaf):
        return replace(end, results=tuple(map(_uncounted, end.results)), reason=reason_of(end))
    return _uncounted(replace(end, reason=reason_of(end))) if isinstance(end, nodes.Result) else end


def _uncounted(result: nodes.Result) -> nodes.Result:
    return replace(result, counts=None, rows=None, sd=None) if isinstance(result, nodes.Leaf) else result


def reason_notes(program: Program, subtree: nodes.Node) -> Iterator[str]:
    """Yield a comment for each rule with a reason, to stand in for a subtree that is removed."""
    for end in dict.fromkeys(map(bare, terminals(subtree))):
        if not isinstance(end, nodes.Hole) and end.reason is not None:
            yield f"# Was: return {format_rule(program, end)} because {format_value(end.reason)}"


def commonest_rule(ends: Sequence[nodes.Terminal], rows: Sequence[int]) -> nodes.Terminal:
    """Return the answers that most of the rows get, with no reason. It is a hole only if all are."""
    totals = Counter[nodes.Terminal]()
    for end, count in zip(map(bare, ends), rows, strict=True):
        if not isinstance(end, nodes.Hole):
            totals[replace(end, reason=None)] += count
    return totals.most_common(1)[0][0] if totals else nodes.Hole()


def is_hand_set(leaf: nodes.Leaf, fresh: nodes.Leaf, output: nodes.Output, policy: Policy | None) -> bool:
    """Tell whether an answer goes against its counts or, if it has none, those of the `fresh` leaf."""
    if output.is_regression:
        assert isinstance(leaf.value, float) and isinstance(fresh.value, float)
        is_typed = leaf.rows is None or float(f"{leaf.value:.{_MOST_TYPED_DIGITS}g}") == leaf.value
        return is_typed and not math.isclose(leaf.value, fresh.value, rel_tol=1e-6)
    counted = leaf if leaf.counts and leaf.support else replace(fresh, value=leaf.value)
    return not (policy.is_followed_by(counted) if policy else follows_counts(counted, output.costs))
