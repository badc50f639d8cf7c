"""Making one rule of a subtree, without losing what people wrote there."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.learn.actions import Policy, current_policy
from treegen.learn.answers import scored_rules
from treegen.learn.cutoffs import follows_counts
from treegen.learn.learner import MemoryRows
from treegen.learn.pooling import is_pooling_note, without_pooling_note
from treegen.learn.refit_rows import RefitRows
from treegen.learn.segments import Array
from treegen.learn.to_rules import UNREACHED_REASON, UNSEEN_REASON
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import MISSING
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import comment_lines, leaves_of, terminals, visit_branches
from treegen.rules.marks import learned_terminals
from treegen.rules.syntax.literals import format_value
from treegen.rules.syntax.printer import format_rule
from treegen.shaping.places import Place

_MOST_TYPED_DIGITS = 5
"""A learned mean has more, so a number of so few that is not the mean was typed."""


class Merged(NamedTuple):
    """The one rule that stands for a subtree."""

    rule: nodes.Terminal
    follows_counts: bool
    comments: nodes.Comments


def merged(program: Program, place: Place, reached: Array, prepared: RefitRows | None) -> Merged:
    """Make one rule of a subtree. If its rules all say the same, that stays, reason included.

    `reached` has the terminal of each row. Without true values nothing is `prepared`, and no counts decide.
    """
    subtree = without_pooling_note(place.subtree) if isinstance(place.subtree, nodes.Leaf) else place.subtree
    rule, *others = dict.fromkeys(map(bare, terminals(subtree)))
    lines = comments_in(subtree)
    if others:
        rule = commonest_rule_at(place, reached)
        lines += reason_notes(program, subtree)
    comments = nodes.Comments(tuple(lines)) if isinstance(subtree, nodes.Decision) else subtree.comments
    if prepared is None:
        return Merged(rule, False, comments)
    answer = _answer_of_counts(prepared, place, reached, agree=not others)
    if answer is None:
        if isinstance(rule, nodes.Leaf):
            # Any counts will do until the recount. With none, the rule might take a score's probabilities.
            rule = replace(rule, counts=next((end.counts for end in leaves_of(subtree) if end.counts), None))
        return Merged(rule, False, comments)
    if len(program.outputs) == 1:
        return Merged(answer, True, comments)
    kept = rule.results if isinstance(rule, nodes.MultiLeaf) else (MISSING,) * len(program.outputs)
    pairs = zip(program.outputs, kept, strict=True)
    results = tuple(answer if output.name == prepared.output else old for output, old in pairs)
    return Merged(nodes.MultiLeaf(results), True, comments)


def _answer_of_counts(prepared: RefitRows, place: Place, reached: Array, agree: bool) -> nodes.Leaf | None:
    """Return the answer of a node's counts. None if they cannot decide, or its rules `agree` on their own."""
    program, training = queries.for_output(prepared.whole, prepared.output), prepared.training
    policy = current_policy(program) if program.output.outcome else None
    rows = MemoryRows(training, place.rows_among(reached))
    if not rows.size or (program.output.outcome and policy is None):
        return None
    ends, scored = list(terminals(program.root)), scored_rules(program)
    learned = learned_terminals(prepared.whole) if agree else ()
    for index in place.ends if agree else ():
        if isinstance(end := ends[index], nodes.Hole):
            continue
        if not isinstance(end, nodes.Leaf) or index in scored or reason_of(end):
            return None
        if index in learned:
            continue
        own = replace(rows, rows=np.flatnonzero(reached == index))
        # The only rule of a file, never counted, is there because a file needs one.
        is_blank = len(ends) == 1 and end.support is None
        if own.size and not is_blank and is_hand_set(end, own.leaf(), training.output, policy):
            return None
    fresh = rows.leaf()
    return nodes.Leaf(policy.action(fresh) if policy else fresh.value, fresh.counts)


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


def commonest_rule_at(place: Place, reached: Array) -> nodes.Terminal:
    rows = np.bincount(reached, minlength=place.ends.stop)[place.ends.start : place.ends.stop]
    return commonest_rule(list(terminals(place.subtree)), rows.tolist())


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
