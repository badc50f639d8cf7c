"""Stopping rules, and the choice between the features' candidate splits."""

import numpy as np

from treegen.learn.data.dataset import DatasetInfo
from treegen.learn.growth.segments import Array, first_argmax
from treegen.learn.growth.split_table import NO_FEATURE
from treegen.learn.growth.statistics import Frontier, NodeSummary
from treegen.learn.settings import ResolvedParameters
from treegen.learn.splitters.base import NO_GAIN, Candidates
from treegen.learn.splitters.criteria import C45_TOLERANCE, WEIGHT
from treegen.learn.splitters.scan import SIZE_SLACK


def depth_limit(params: ResolvedParameters) -> float:
    """Return the greatest depth that the limits allow. A tree of n leaves is at most n - 1 deep."""
    depth = np.inf if params.max_depth is None else params.max_depth
    return depth if params.max_leaves is None else min(depth, params.max_leaves - 1)


def may_split(summary: NodeSummary, depth: int, root_risk: float, params: ResolvedParameters) -> Array:
    """Tell for each node of this depth whether the stopping rules let it split."""
    # No subtree can save more than its root's risk, so pruning would undo any split of a node with less.
    min_risk = params.cp * root_risk if params.prune == "complexity" else 0
    is_large = summary.size >= params.min_split - SIZE_SLACK
    is_open: Array = is_large & (summary.risk > min_risk) & (depth < depth_limit(params))
    return is_open


def choose_features(
    info: DatasetInfo, frontier: Frontier, candidates: Candidates, params: ResolvedParameters
) -> Array:
    """Choose each node's feature, or NO_FEATURE. Of equal splits the first feature's wins."""
    nodes, weight = np.arange(frontier.count), frontier.totals[WEIGHT]
    if params.criterion == "gain-ratio":
        ratios = _eligible_ratios(info, candidates, weight)
        best = first_argmax(ratios, C45_TOLERANCE)
        is_split = ratios[best, nodes] > C45_TOLERANCE
    else:
        best = first_argmax(candidates.gain, frontier.tolerance)
        min_gain = NO_GAIN / 2 if params.allow_zero_gain else frontier.tolerance
        is_split = candidates.gain[best, nodes] > min_gain
    if params.min_gain:
        gain = (candidates.gain[best, nodes] + frontier.tolerance) * frontier.unit / weight
        is_split &= gain >= params.min_gain / info.target_unit / info.target_unit
    return np.where(is_split, best, NO_FEATURE)


def _eligible_ratios(info: DatasetInfo, candidates: Candidates, weight: Array) -> Array:
    """Return gain ratios, as C4.5 takes them: only of splits with about the average gain or more.

    The ratio alone would favour lopsided splits.
    """
    is_valid = candidates.gain > NO_GAIN / 2
    gain = candidates.gain / weight
    has_few_levels = info.level_counts < 0.3 * info.size - C45_TOLERANCE
    is_averaged = is_valid & has_few_levels[:, None] if has_few_levels.any() else is_valid
    averaged = is_averaged.sum(axis=0)
    average = (gain * is_averaged).sum(axis=0) / np.maximum(averaged, 1)
    is_eligible = is_valid & (averaged > 0) & (gain >= average - 1e-3) & (candidates.information > 0)
    return np.where(is_eligible, candidates.gain / np.where(is_eligible, candidates.information, 1), 0)
