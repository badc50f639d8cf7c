"""Restoring monotone constraints to recounted rules, by pooling those whose rows break them."""

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from treegen.analysis.monotone import violations
from treegen.analysis.row_pairs import RowPairs
from treegen.analysis.solver.budget import WORK_LIMIT, OutOfWorkError, Work
from treegen.errors import LearnError, option, warn
from treegen.learn.rare_classes import class_totals
from treegen.learn.to_rules import cheapest_answer
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf, Program, Terminal, Value
from treegen.rules.ast.walk import terminal_numbers, terminals
from treegen.rules.constraints import SIGNS, Monotone
from treegen.rules.diagnostics import Source

_NOTE = "# Pooled to stay monotone: rules "


def is_pooling_note(line: str) -> bool:
    return line.startswith(_NOTE)


def without_pooling_note(leaf: Leaf) -> Leaf:
    above = tuple(line for line in leaf.comments.above if not is_pooling_note(line))
    return replace(leaf, comments=leaf.comments._replace(above=above))


def pool_violators(program: Program, monotone: Monotone, free: Collection[int]) -> dict[int, Leaf]:
    """Pool the leaves that are out of order, and return the new ones by the index of their terminal.

    The two pools furthest out of order join, until none are. The leaves of a pool share its counts or its
    mean, but only the `free` ones may change their prediction.
    """
    ends = list(terminals(program.root))
    # An action with no counts has no rate to be out of order.
    acts = program.output.outcome is not None
    leaves = {
        index: end
        for index, end in enumerate(ends)
        if isinstance(end, Leaf) and (queries.has_counts(end) or not acts)
    }
    lows, highs = np.array(required_order(program, monotone, leaves), np.intp).reshape(-1, 2).T
    costs = dict(program.output.costs)
    pooled: dict[int, Leaf] = {}
    pool_of, values = np.arange(len(ends)), np.array([_value(end, monotone.positive) for end in ends])
    while (excess := (values[lows] - values[highs]) * (pool_of[lows] != pool_of[highs])).max(initial=0) > 0:
        worst = excess.argmax()
        pool_of[pool_of == pool_of[highs[worst]]] = pool_of[lows[worst]]
        pool = {index: leaves[index] for index in np.flatnonzero(pool_of == pool_of[lows[worst]]).tolist()}
        shared = _share_mean(pool, free) if monotone.positive is None else _share_counts(pool, free, costs)
        values[list(pool)] = [_value(leaf, monotone.positive) for leaf in shared.values()]
        pooled |= shared
    numbers = np.array(terminal_numbers(ends))
    for index, leaf in pooled.items():
        note = _NOTE + ", ".join(map(str, numbers[pool_of == pool_of[index]]))
        pooled[index] = replace(leaf, comments=leaf.comments._replace(above=(*leaf.comments.above, note)))
    return pooled


def require_monotone(program: Program, monotone: Monotone) -> None:
    """Raise if the rules break a constraint. Pooling cannot mend a prediction that was written by hand."""
    for found in violations(program, monotone, Source("", ""), Work(WORK_LIMIT)):
        if found.code != "undecided":
            raise LearnError(
                f"the rules as written are not monotone: {found.message}; "
                f"correct them, or refit with {option('answers', True)} to change those with no `because`"
            )
        warn(found.message)


def required_order(program: Program, monotone: Monotone, leaves: Collection[int]) -> list[tuple[int, int]]:
    """Return pairs of leaves of which the first must not have the higher value."""
    order = []
    for name in queries.used_names(program).intersection(monotone.directions):
        pairs = RowPairs(program, name, Work(WORK_LIMIT))
        rises = SIGNS[monotone.directions[name]] > 0
        try:
            for pair in pairs.rule_pairs():
                are_two_leaves = pair.low != pair.high and pair.low in leaves and pair.high in leaves
                if are_two_leaves and not pairs.find(pair).is_empty:
                    order.append((pair.low, pair.high) if rises else (pair.high, pair.low))
        except OutOfWorkError:
            raise LearnError(f"there are too many rules to keep them monotone in {name}") from None
    return sorted(order)


def _value(end: Terminal, positive: Value | None) -> float:
    """Return what a constraint orders: a leaf's number or its probability of `positive`. Else NaN."""
    if not isinstance(end, Leaf):
        return math.nan
    if positive is not None:
        return end.probabilities((positive,))[0]
    assert isinstance(end.value, float)
    return end.value


def _share_counts(pool: dict[int, Leaf], free: Collection[int], costs: dict[Value, float]) -> dict[int, Leaf]:
    """Give each leaf the counts of the whole pool, and each `free` one the pool's answer."""
    totals = class_totals(pool.values())
    if not (counts := tuple((label, float(f"{total:.12g}")) for label, total in totals.items())):
        return pool
    answer = cheapest_answer(counts, costs)
    return {
        index: replace(leaf, value=answer if index in free else leaf.value, counts=counts, rows=None)
        for index, leaf in pool.items()
    }


def _share_mean(pool: dict[int, Leaf], free: Collection[int]) -> dict[int, Leaf]:
    """Give each `free` leaf the pool's mean or, if the pool has a fixed prediction, that one."""
    values = [_value(leaf, None) for leaf in pool.values()]
    weights = [leaf.rows or 0 for leaf in pool.values()]
    exact = float(np.average(values, weights=weights if any(weights) else None))
    rounded = float(f"{exact:.7g}")
    mean = rounded if min(values) <= rounded <= max(values) else exact
    value = next((leaf.value for index, leaf in pool.items() if index not in free), mean)
    return {index: replace(leaf, value=value) if index in free else leaf for index, leaf in pool.items()}
