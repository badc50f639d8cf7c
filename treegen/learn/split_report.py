"""Each feature's best split at one node, and its gain by every measure."""

import math
from dataclasses import dataclass, field

import numpy as np

from treegen.errors import LearnError, option
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.growth.grower import choose_features
from treegen.learn.growth.in_memory import MemoryStatistics
from treegen.learn.growth.splits import NO_BRANCH, UNDECIDED, Splits, plan_splits, tests_from
from treegen.learn.linked_tree import CategoryTest, LinkedNode, ThresholdWriter, read_tests
from treegen.learn.segments import Array
from treegen.learn.settings import ResolvedParameters
from treegen.learn.small_trees import growth_parameters
from treegen.learn.splitters.base import NO_GAIN, Candidates
from treegen.learn.splitters.categorical import MANY_LEVELS
from treegen.learn.splitters.criteria import (
    SIZE,
    WEIGHT,
    Entropy,
    Gini,
    SquaredError,
    criterion_named,
    x_log_x,
)
from treegen.learn.splitters.exact import best_of_each_feature
from treegen.learn.splitters.histogram import MonotoneSplitter
from treegen.learn.to_rules import ConditionBuilder
from treegen.rules.ast.nodes import Condition
from treegen.rules.runtime.evaluator import holds, with_lets
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.parser import parse_condition

_MAX_LEVELS_SHOWN = 12


@dataclass(frozen=True, eq=False)
class SplitScore:
    """One feature's best split, with its figures by name."""

    feature: str
    figures: dict[str, float]
    gain: float = 0.0
    """The figure that the learner ranks it by."""
    test: str | None = None
    """A condition, or the value of each of many sides. None when the feature allows no split here."""
    short_test: str | None = None
    """The same, with only the first of very many sides."""
    conditions: tuple[Condition, ...] = ()
    """That of each side but the last."""
    sides: Array = field(default_factory=lambda: np.empty(0, np.uint8))
    """The side to which the test sends each of the node's rows."""
    is_corrected: bool = False
    """Whether `gain` is less what the feature's many levels would gain by chance."""


@dataclass(frozen=True)
class NodeScores:
    """A node's impurity by each measure, and each feature's best split there."""

    rows: int
    impurity: dict[str, float]
    splits: list[SplitScore]
    """The learner's choice first, then the rest from best to worst."""
    params: ResolvedParameters


def rows_where(training: TrainingSet, where: str | None) -> Array:
    """Return the rows that meet a condition, or with none all."""
    if where is None:
        return np.arange(training.data.size)
    condition, lets = parse_condition(where, training.inputs, training.lets)
    rows = np.flatnonzero(holds(condition, with_lets(lets[len(training.lets) :], training.table)))
    if not len(rows):
        raise LearnError(f"no row meets the condition {where}")
    return rows


def score_splits(training: TrainingSet, rows: Array, base: float = 2) -> NodeScores:
    """Score each feature's best split among these rows.

    Figures are averages, with entropy in `base`.
    """
    if not 1 < base < math.inf:
        raise LearnError(f"{option('base')} must be a number above 1, not {base:g}")
    if not len(rows):
        return NodeScores(0, {}, [], training.params)
    return _NodeScorer(training, rows, base).scores()


class _NodeScorer:
    def __init__(self, training: TrainingSet, rows: Array, base: float) -> None:
        self._data = data = training.data
        self._rows = rows
        self._params = params = growth_parameters(training.params, data, data.size)
        self._criterion = criterion_named(params.criterion, data.size)
        self._statistics = MemoryStatistics(data, params, self._criterion, rows)
        self._weight = float(self._statistics.root.weight[0])
        self._bits_per_digit = math.log2(base)
        self._writer = ThresholdWriter(data, params)
        # What turns the search's gains into averages, in the target's own units or in digits.
        self._scale = (
            float(self._statistics.frontier.unit[0]) / self._weight * data.target_unit * data.target_unit
        )

    def scores(self) -> NodeScores:
        data, params, statistics = self._data, self._params, self._statistics
        if data.is_regression:
            error = float(statistics.root.impurity[0]) / self._weight
            impurity = {"squared_error": error * data.target_unit * data.target_unit}
        else:
            purities = self._purities(statistics.frontier.totals)
            impurity = {measure: 0.0 - purity for measure, purity in purities.items()}
        if not data.features:
            return NodeScores(len(self._rows), impurity, [], params)
        if data.directions.any():
            candidates = MonotoneSplitter(data, params, statistics.root).best_splits(statistics)
        else:
            candidates = best_of_each_feature(statistics, params, self._criterion)
        chosen = int(choose_features(data, statistics.frontier, candidates, params)[0])
        splits = [self._score(feature, candidates, impurity) for feature in range(len(data.features))]
        unit = (impurity["squared_error"] or 1) if data.is_regression else 1

        def rank(feature: int) -> tuple[bool, bool, float]:
            return feature != chosen, splits[feature].test is None, -round(splits[feature].gain / unit, 12)

        ranked = [splits[feature] for feature in sorted(range(len(splits)), key=rank)]
        return NodeScores(len(self._rows), impurity, ranked, params)

    def _purities(self, stats: Array) -> dict[str, float]:
        """Return the total purity of groups with these stats, over the weight of the whole node."""
        stats = stats.astype(np.float64)
        if self._data.is_regression:
            return {"squared_error": float(SquaredError().purity(stats).sum()) * self._scale}
        return {
            "gini": float(Gini().purity(stats).sum()) * self._scale,
            "entropy": float(Entropy(0).purity(stats).sum()) * self._scale / self._bits_per_digit,
        }

    def _cells(self, feature: int, candidates: Candidates) -> tuple[Array, Array]:
        """Group the rows that no split of the feature parts. Return each row's cell, and each cell's value.

        The cells are the levels, or the two sides of the threshold. The last is for missing values.
        """
        data = self._data
        values = (
            data.matrix[feature] if len(self._rows) == data.size else data.matrix[feature].take(self._rows)
        )
        if levels := int(data.level_counts[feature]):
            return np.fmin(values, levels).astype(np.intp), np.append(np.arange(levels), np.nan)
        threshold = candidates.threshold[feature, 0]
        is_above = values > threshold
        cells = is_above.view(np.uint8)
        low, high = (
            np.fmax.reduce(values.compress(~is_above), initial=np.nan),
            np.fmin.reduce(values.compress(is_above), initial=np.nan),
        )
        if data.has_missing[feature]:
            cells = cells + np.isnan(values).view(np.uint8) * np.uint8(2)
        return cells, np.array([low, high, np.nan])

    def _score(self, feature: int, candidates: Candidates, impurity: dict[str, float]) -> SplitScore:
        data, params, name = self._data, self._params, self._data.features[feature].name
        if candidates.gain[feature, 0] <= NO_GAIN / 2:
            return SplitScore(name, self._figures(impurity, dict.fromkeys(impurity, 0.0), 0, 0))
        cells, values = self._cells(feature, candidates)
        stats = self._statistics.rows.histogram(cells, len(values))
        has_missing = bool(stats[SIZE, -1])
        held = np.flatnonzero(stats[SIZE])
        stats, nodes = stats[:, held], np.zeros(len(held), np.intp)
        primary, branches = tests_from(data, candidates, np.array([feature]), nodes, values[held])
        splits, branches = plan_splits(data, params, candidates, primary, nodes, branches, stats[WEIGHT])
        branches = np.where(branches == UNDECIDED, splits.missing_branch[0], branches)

        known = slice(-1 if has_missing and params.missing != "learn" else None)
        divided = np.array([np.bincount(branches[known], amounts[known]) for amounts in stats])
        before, after = self._purities(divided.sum(axis=1, keepdims=True)), self._purities(divided)
        gains = {measure: max(after[measure] - before[measure], 0.0) for measure in impurity}
        shares = divided[WEIGHT] / self._weight
        information = (
            -float(x_log_x(np.append(shares, max(1 - shares.sum(), 0))).sum()) / self._bits_per_digit
        )
        gain = max(float(candidates.gain[feature, 0]) * self._scale, 0.0)
        gain /= self._bits_per_digit if isinstance(self._criterion, Entropy) else 1
        is_penalised = params.penalise_thresholds and not data.level_counts[feature]
        figures = self._figures(
            impurity, gains, information, max(gains["entropy"] - gain, 0) if is_penalised else 0.0
        )

        order, conditions, test, short_test = self._written(splits, has_missing)
        side_of = np.zeros(len(values), np.min_scalar_type(len(order)))
        side_of[held] = np.argsort(order)[branches]
        is_corrected = params.penalise_many_levels and bool(data.level_counts[feature] > MANY_LEVELS)
        gain = figures["gain_ratio"] if params.criterion == "gain-ratio" else gain
        return SplitScore(
            name, figures, gain, test, short_test, conditions, side_of.take(cells), is_corrected
        )

    def _figures(
        self, impurity: dict[str, float], gains: dict[str, float], information: float, penalty: float
    ) -> dict[str, float]:
        after = {measure: max(impurity[measure] - gains[measure], 0.0) for measure in impurity}
        if self._data.is_regression:
            return {
                "squared_error_after": after["squared_error"],
                "squared_error_gain": gains["squared_error"],
            }
        gain = gains["entropy"] - penalty
        return {
            "gini_after": after["gini"],
            "gini_gain": gains["gini"],
            "entropy_after": after["entropy"],
            **({"threshold_cost": penalty} if self._params.penalise_thresholds else {}),
            "information_gain": gain,
            "split_information": information,
            "gain_ratio": gain / information if information else 0.0,
        }

    def _written(
        self, splits: Splits, has_missing: bool
    ) -> tuple[list[int], tuple[Condition, ...], str, str]:
        """Write a split. Return the branch of each side, the sides' conditions, and its two texts."""
        (test,) = read_tests(splits.tests[0], np.zeros(1, np.intp), self._writer)
        feature, builder = self._data.features[test.feature], ConditionBuilder(self._data.features)
        missing, unseen = int(splits.missing_branch[0]), int(splits.unseen_branch[0])
        if unseen == NO_BRANCH and isinstance(test, CategoryTest) and feature.levels is not None:
            order = list(range(splits.arity[0]))
            levels: list[list[int]] = [[] for _ in order]
            for level, branch in test.branch_of.items():
                levels[branch].append(level)
            texts = [[format_value(feature.levels[level]) for level in own] for own in levels]
            texts[missing] += ["missing"] if has_missing else []
            sides = [" or ".join(own) for own in texts]
            shown = sides[:_MAX_LEVELS_SHOWN]
            shown += [f"{len(sides) - len(shown):,} more"] if len(sides) > len(shown) else []
            conditions = tuple(
                builder.for_levels(feature, levels[branch], has_missing and branch == missing)
                for branch in order[:-1]
            )
            whole, short = (f"{format_name(feature.name)}: {' | '.join(listed)}" for listed in (sides, shown))
            return order, conditions, whole, short
        first = 1 - unseen if isinstance(test, CategoryTest) else 0
        node = LinkedNode([], 0, 0, [test], [], missing, unseen)
        condition = builder.condition(node, first, frozenset(() if has_missing else (feature.name,)))
        text = format_expression(condition, {})
        return [first, 1 - first], (condition,), text, text
