"""The bounds that monotone constraints put on the values below a node, as the learner passes them down."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from treegen.learn.data.prepare import TrainingSet
from treegen.learn.segments import Array, weighted
from treegen.learn.splitters.histogram import divided_at
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import IsMissing, Program
from treegen.shaping.places import children_of, lineage


def within_bounds(training: TrainingSet, program: Program, node: str, reached: Array) -> TrainingSet:
    """Limit what is learned at a node to the values that the tests of constrained columns above it leave.

    A value is a mean, or the share of the second class. `reached` has the terminal of each row.
    """
    data = training.data
    constrained = {feature.name for feature in data.features if feature.direction}
    if not constrained:
        return training
    line = lineage(program, node)
    weights = np.bincount(reached, data.weights, line[0].ends.stop)
    sums = np.bincount(reached, weighted(data.target, data.weights), len(weights))

    def value(start: int, stop: int) -> float:
        weight = weights[start:stop].sum()
        return float(sums[start:stop].sum() / weight) if weight else math.nan

    lowest, highest = -math.inf, math.inf
    for parent, place in pairwise(line):
        for branch in children_of(parent):
            test, ends = branch.condition, branch.ends
            is_own = ends.start == place.ends.start
            if test is None or ends.start > place.ends.start or (is_own and place.is_rest):
                break
            if isinstance(test, IsMissing) or not constrained.issuperset(names_read(test)):
                continue
            passed, failed = value(ends.start, ends.stop), value(ends.stop, parent.ends.stop)
            own, other = (passed, failed) if is_own else (failed, passed)
            if own < other:
                highest = min(highest, divided_at(own, other)[0])
            elif own > other:
                lowest = max(lowest, divided_at(other, own)[1])
    # A node that was made by hand may lie outside, and then no split could keep within.
    own = value(line[-1].ends.start, line[-1].ends.stop)
    if not lowest <= own <= highest:
        return training
    return replace(training, params=replace(training.params, value_bounds=(lowest, highest)))
