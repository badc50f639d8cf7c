"""The bounds that monotone constraints put on the values below a node, as the learner passes them down."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.learner import TrainingRows, count_rules
from treegen.learn.segments import Array, weighted
from treegen.learn.splitters.histogram import divided_at
from treegen.rules.ast import queries
from treegen.rules.ast.conditions import or_missing
from treegen.rules.ast.expressions import names_read
from treegen.rules.ast.nodes import Compare, Condition, Decision, IsMissing, Program
from treegen.rules.runtime.table import to_number


class RuleValues(NamedTuple):
    """The weight of each terminal's rows, and the sum of their values.

    A value is the target as the learner holds it, so of two classes 1 stands for the second.
    """

    weights: Array
    sums: Array

    @classmethod
    def of_rows(cls, data: Dataset, reached: Array, count: int) -> "RuleValues":
        """Add up rows in memory, given the terminal of each."""
        weights = np.bincount(reached, data.weights, count)
        return cls(weights, np.bincount(reached, weighted(data.target, data.weights), count))

    @classmethod
    def of_groups(cls, groups: Sequence[TrainingRows]) -> "RuleValues":
        """Add up each terminal's rows, wherever they are."""
        weights, sums = np.zeros(len(groups)), np.zeros(len(groups))
        for index, group in enumerate(groups):
            if group.size:
                leaf, data = group.leaf(), group.training.data
                weights[index] = leaf.support
                if data.is_regression:
                    sums[index] = weights[index] * to_number(leaf.value) / data.target_unit
                else:
                    sums[index] = dict(leaf.counts or ()).get(data.labels[-1], 0.0)
        return cls(weights, sums)

    def mean(self, ends: range) -> float:
        weight = self.weights[ends.start : ends.stop].sum()
        return float(self.sums[ends.start : ends.stop].sum() / weight) if weight else math.nan


def within_bounds(training: TrainingSet, program: Program, ends: range, values: RuleValues) -> TrainingSet:
    """Limit what is learned at the node of these terminals to the values that the tests above it leave."""
    directions = {feature.name: feature.direction for feature in training.data.features if feature.direction}
    lowest, highest = -math.inf, math.inf
    for test, own_side, other_side in _tests_above(program, ends):
        if isinstance(test, IsMissing) or not directions.keys() >= set(names_read(test)):
            continue
        own, other = values.mean(own_side), values.mean(other_side)
        passed_less_failed = own - other if own_side.start < other_side.start else other - own
        if passed_less_failed * _expected_sign(test, directions) < 0:
            continue  # The rows go against the constraint, so only pooling can put them in order.
        if own < other:
            highest = min(highest, divided_at(own, other)[0])
        elif own > other:
            lowest = max(lowest, divided_at(other, own)[1])
    # A node that was made by hand may lie outside, and then no split could keep within.
    if not lowest <= values.mean(ends) <= highest:
        return training
    return replace(training, params=replace(training.params, value_bounds=(lowest, highest)))


def _expected_sign(test: Condition, directions: Mapping[str, int]) -> int:
    """Return 1 if the rows that pass a threshold must have the higher values, -1 if the lower, and else 0."""
    match or_missing(test) or test:
        case Compare(name, ">" | ">="):
            return directions[name]
        case Compare(name, "<" | "<="):
            return -directions[name]
    return 0


def _tests_above(program: Program, ends: range) -> Iterator[tuple[Condition, range, range]]:
    """Yield each test on the way to a node, with the terminals on the node's side and on the other."""
    guards, node = queries.split_guards(program)
    span = range(len(guards), len(guards) + count_rules(node))
    while isinstance(node, Decision):
        for branch in node.branches:
            if span == ends:
                return
            middle = span.start + count_rules(branch.body)
            passed, failed = range(span.start, middle), range(middle, span.stop)
            span, other = (passed, failed) if ends.start in passed else (failed, passed)
            if branch.condition is not None:
                yield branch.condition, span, other
            if span is passed:
                node = branch.body
                break
