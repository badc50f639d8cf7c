"""Writing a scorecard as rules: a tree of bands for each input, and the decision on their sum."""

import datetime

import numpy as np

from treegen.learn.data.dataset import Feature
from treegen.learn.scorecard.thresholds import Characteristic
from treegen.learn.segments import Array
from treegen.learn.to_rules import ConditionBuilder, round_counts
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import any_of
from treegen.rules.ast.walk import decision

_MAX_ROUNDED_DECIMALS = 9
"""The most that the language's `round` takes."""


def write_tree(characteristic: Characteristic, points: Array, weights: Array) -> nodes.Node:
    """Write an input's bands, given the points and the weight of each.

    A value that no training row had, missing or unseen, gets the band that is nearest to average.
    """
    feature, thresholds = characteristic.feature, characteristic.thresholds
    *known, missing = characteristic.of_cells.tolist()
    usual = min((band for band in known if weights[band]), key=lambda band: abs(points[band]))
    if not np.isnan(characteristic.values).any():
        missing = usual
    levels = (False, True) if feature.kind == "boolean" else feature.levels
    if thresholds is not None and levels is not None:
        known = [known[place] for place in thresholds.searchsorted(np.arange(len(levels)))]

    def leaf(band: int) -> nodes.Leaf:
        (rows,) = round_counts([float(weights[band])])
        return nodes.Leaf(float(points[band]), rows=rows)

    # The `else` takes the highest numbers, or any value that is not listed.
    last = usual if levels is not None and feature.kind != "boolean" else max(known)
    branches = [] if missing in known else [nodes.Branch(nodes.IsMissing(feature.name), leaf(missing))]
    for band in sorted(set(known) - {last}):
        condition = _condition(characteristic, [cell for cell, its in enumerate(known) if its == band])
        if band == missing:
            condition = any_of([condition, nodes.IsMissing(feature.name)])
        branches.append(nodes.Branch(condition, leaf(band)))
    return decision([*branches, nodes.Branch(None, leaf(last))])


def _condition(characteristic: Characteristic, cells: list[int]) -> nodes.Condition:
    """Return the test for some levels, or for the numbers up to the end of some intervals."""
    feature, thresholds = characteristic.feature, characteristic.thresholds
    if feature.kind == "boolean" and thresholds is not None:
        feature = Feature(feature.name, feature.kind, (False, True))
    if feature.levels is not None or thresholds is None:
        return ConditionBuilder([feature]).for_levels(feature, cells, takes_missing=False)
    highest = float(thresholds[cells[-1]])
    is_date = feature.kind == "date"
    return nodes.Compare(feature.name, "<=", datetime.date.fromordinal(int(highest)) if is_date else highest)


def total_rule(name: str, decimals: int) -> nodes.ScoreLeaf | nodes.ComputedLeaf:
    """Return the rule that gives a score's total as it adds up on paper, which a sum of floats may miss."""
    if not 0 < decimals <= _MAX_ROUNDED_DECIMALS:
        return nodes.ScoreLeaf(name)
    return nodes.ComputedLeaf(nodes.Call("round", (nodes.Reference(name), nodes.Constant(float(decimals)))))
