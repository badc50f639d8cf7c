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
    """Write an input's bands, given the points and the weight of each. Those of equal points are joined.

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
    # Each run of cells with the same points is one band.
    order = range(len(known))
    runs: list[list[int]] = []
    for cell in order if thresholds is not None else sorted(order, key=lambda cell: points[known[cell]]):
        if not runs or points[known[runs[-1][0]]] != points[known[cell]]:
            runs.append([])
        runs[-1].append(cell)
    members = [{known[cell] for cell in run} for run in runs]
    alike = [place for place, run in enumerate(runs) if points[known[run[0]]] == points[missing]]
    with_missing = next((place for place in alike if missing in members[place]), alike[0] if alike else None)

    def leaf(bands: set[int]) -> nodes.Leaf:
        (rows,) = round_counts([float(weights[list(bands)].sum())])
        return nodes.Leaf(float(points[min(bands)]), rows=rows)

    branches = []
    if with_missing is None:
        branches.append(nodes.Branch(nodes.IsMissing(feature.name), leaf({missing})))
    else:
        members[with_missing].add(missing)
    # The `else` takes the highest numbers, or any value that is not listed.
    last = len(runs) - 1
    if levels is not None and feature.kind != "boolean":
        last = next(place for place, bands in enumerate(members) if usual in bands)
    for place, run in enumerate(runs):
        if place != last:
            condition = _condition(characteristic, run)
            if place == with_missing:
                condition = any_of([condition, nodes.IsMissing(feature.name)])
            branches.append(nodes.Branch(condition, leaf(members[place])))
    return decision([*branches, nodes.Branch(None, leaf(members[last]))])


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


def total_rule(name: str, decimals: int) -> nodes.Terminal:
    """Return the rule that gives a score's total as it adds up on paper, which a sum of floats may miss."""
    if not 0 < decimals <= _MAX_ROUNDED_DECIMALS:
        return nodes.ScoreLeaf(name)
    return nodes.ComputedLeaf(nodes.Call("round", (nodes.Reference(name), nodes.Constant(float(decimals)))))
