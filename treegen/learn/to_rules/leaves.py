"""A leaf's prediction and counts, rounded for reading."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.growth.statistics import NodeSummary
from treegen.learn.splitters.monotone import node_values
from treegen.learn.to_rules.linked_tree import LinkedNode
from treegen.rules.ast.nodes import Leaf, Value
from treegen.rules.runtime.sums import add_up

_MOST_EXTRA_DIGITS = 15


def write_leaf(node: LinkedNode, info: DatasetInfo, mean_digits: int, extra_digits: int = 0) -> Leaf:
    """Write a node as a leaf, with its counts or its mean rounded for reading."""
    if info.is_regression:
        (rows,) = _round_counts([node.weight * info.weight_unit])
        return Leaf(_round_mean(node, info.target_unit, mean_digits + extra_digits), rows=rows)
    counts = _round_counts([count * info.weight_unit for count in node.prediction], extra_digits)
    listed = tuple((label, count) for label, count in zip(info.labels, counts, strict=True) if count)
    return Leaf(cheapest_answer(listed, dict(zip(info.labels, info.costs, strict=False))), counts=listed)


def root_leaf(summary: NodeSummary, info: DatasetInfo, mean_digits: int) -> Leaf:
    """Write the first node of a summary as a leaf."""
    prediction = summary.prediction[0].astype(float).tolist()
    node = LinkedNode(prediction, float(summary.weight[0]), float(summary.impurity[0]))
    return write_leaf(node, info, mean_digits)


def digits_that_keep_order(root: LinkedNode, info: DatasetInfo, mean_digits: int) -> int:
    """Return the `extra_digits` with which rounding swaps no two leaves, as a monotone constraint needs."""
    nodes = [node for node in root.walk() if not node.children]
    exact = node_values(np.array([node.prediction for node in nodes]))
    order = np.argsort(exact)
    differs = np.diff(exact[order]) > 1e-14 * np.abs(exact).max()
    for extra in range(_MOST_EXTRA_DIGITS):
        leaves = [write_leaf(nodes[index], info, mean_digits, extra) for index in order]
        written = np.array(
            [leaf.probabilities(info.labels)[1] if info.labels else leaf.value for leaf in leaves]
        )
        if (np.diff(written)[differs] >= 0).all():
            return extra
    return _MOST_EXTRA_DIGITS


def cheapest_answer(counts: Iterable[tuple[Value, float]], costs: Mapping[Value, float]) -> Value:
    """Return the class that it would cost most to get wrong.

    A tie goes to the costlier class, then to the first.
    """

    def cost_if_wrong(counted: tuple[Value, float]) -> tuple[float, float]:
        label, count = counted
        cost = costs.get(label, 1.0)
        return count * cost, cost

    return max(counts, key=cost_if_wrong)[0]


def _round_counts(counts: list[float], extra_digits: int = 0) -> list[float]:
    """Round to two decimals, or as many as it takes to show a small total and which count is largest."""
    if all(map(float.is_integer, counts)):
        return counts
    cutoff = max(counts) * (1 - 1e-9)
    winner = next(index for index, count in enumerate(counts) if count >= cutoff)
    minimum = extra_digits + max(2, 2 - math.floor(math.log10(add_up(counts))))
    for decimals in range(minimum, minimum + 10):
        rounded = [round(count, decimals) for count in counts]
        if rounded.index(max(rounded)) == winner:
            break
    return rounded


def _round_mean(node: LinkedNode, unit: float, digits: int) -> float:
    """Round a node's mean to `digits` digits, or more if its rows differ only in those.

    It stays exact where the rows agree.
    """
    mean = node.prediction[0] * unit + 0.0
    deviation = math.sqrt(node.impurity / node.weight) * unit
    if not deviation or not math.isfinite(deviation):
        return mean
    decimals = max(
        digits - 1 - math.floor(math.log10(max(abs(mean), deviation))), 3 - math.floor(math.log10(deviation))
    )
    try:
        return round(mean, decimals) + 0.0
    except OverflowError:
        return mean
