"""Which answers follow their counts, and so are to follow them again once their rows change."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from treegen.learn.actions import current_policy
from treegen.learn.answers import scored_rules
from treegen.learn.cutoffs import follows_counts
from treegen.learn.pooling import is_pooling_note
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Program
from treegen.rules.ast.walk import terminals, with_terminals
from treegen.rules.marks import learned_terminals
from treegen.shaping.merging import is_hand_set, reason_of
from treegen.shaping.workbench import Workbench

_ROUNDING = 1e-6
"""A learned mean differs from the exact one by less than this share of it, or of its rows' spread."""


def following_rules(bench: Workbench, program: Program) -> set[int]:
    """Return the terminals whose answer is that of their counts, with no reason that a person gave."""
    if not bench.has_truth(program):
        return set()
    prepared = bench.prepared(program)
    shaped = queries.for_output(prepared.whole, prepared.output)
    scored, ends = scored_rules(shaped), list(terminals(shaped.root))
    leaves = {
        index: end
        for index, end in enumerate(ends)
        if isinstance(end, nodes.Leaf) and index not in scored and reason_of(end) is None
    }
    # The learner gives a reason only where it had no rows to count.
    learned = {index for index, leaf in leaves.items() if leaf.reason is not None}
    learned |= learned_terminals(program) & leaves.keys()
    if shaped.output.outcome is not None:
        if (policy := current_policy(shaped)) is None:
            return set()
        return learned | {index for index, leaf in leaves.items() if policy.is_followed_by(leaf)}
    if not shaped.output.is_regression:
        return learned | {
            index for index, leaf in leaves.items() if follows_counts(leaf, shaped.output.costs)
        }
    tally = bench.sample(program).tally(bench.reached(program), len(ends))
    assert tally.means is not None
    means, weights = tally.means.tolist(), tally.weights.sum(axis=1).tolist()
    return learned | {
        index for index, leaf in leaves.items() if _is_mean(leaf, means[index], weights[index], shaped.output)
    }


def _is_mean(leaf: nodes.Leaf, mean: float, weight: float, output: nodes.Output) -> bool:
    """Tell whether a regression's rule gives the mean of the rows that it was counted on."""
    assert isinstance(leaf.value, float)
    if not leaf.rows:
        return False
    if any(map(is_pooling_note, leaf.comments.above)):
        return True
    if np.isclose(leaf.rows, weight, rtol=_ROUNDING, atol=0.01):
        return math.isclose(leaf.value, mean, rel_tol=_ROUNDING, abs_tol=_ROUNDING * (leaf.sd or 0))
    # It was counted on other rows, so only its digits can tell.
    return not is_hand_set(leaf, nodes.Leaf(mean), output, None)


def recounted(bench: Workbench, before: Program, edited: Program, free: Collection[int]) -> Program:
    """Finish an edit of the program `before`. The terminals in `free` take the answer of their counts."""
    after = bench.recounted(edited, free)

    def renewed(index: int, end: nodes.Terminal) -> nodes.Terminal:
        has_rows = any(isinstance(result, nodes.Leaf) and result.support for result in results(end))
        if (
            index in free
            and has_rows
            and not isinstance(end, nodes.Hole)
            and end.reason
            and not reason_of(end)
        ):
            return replace(end, reason=None)  # It said that no training row came here.
        return end

    ends = list(terminals(after.root))
    if (new := [renewed(index, end) for index, end in enumerate(ends)]) != ends:
        after = bench.routes_alike(after, replace(after, root=with_terminals(after.root, new)))
    return bench.finished(before, after)
