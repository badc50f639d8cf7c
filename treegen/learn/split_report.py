"""The report of `treegen splits`: each feature's best split at one node, and its gain by every measure."""

import math
from dataclasses import dataclass

import numpy as np

from treegen.errors import LearnError, option
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.growth.grower import choose_features
from treegen.learn.growth.in_memory import MemoryStatistics
from treegen.learn.growth.rows import Entries, summarise
from treegen.learn.growth.splits import NO_BRANCH, Splits
from treegen.learn.linked_tree import CategoryTest, LinkedNode, ThresholdWriter, read_tests
from treegen.learn.segments import Array
from treegen.learn.small_trees import growth_parameters
from treegen.learn.splitters.base import NO_GAIN, Candidates
from treegen.learn.splitters.criteria import Entropy, Gini, SquaredError, criterion_named, x_log_x
from treegen.learn.splitters.exact import PresortedSplitter
from treegen.learn.to_rules import ConditionBuilder
from treegen.rules.runtime.evaluator import holds, with_lets
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.literals import format_name, format_value
from treegen.rules.syntax.parser import parse_condition

_MAX_LEVELS_SHOWN = 12


@dataclass(frozen=True)
class SplitScore:
    """One feature's best split, with its figures by name."""

    feature: str
    test: str | None
    """None when the feature allows no split here."""
    figures: dict[str, float]


@dataclass(frozen=True)
class NodeScores:
    """A node's impurity by each measure, and each feature's best split there."""

    rows: int
    impurity: dict[str, float]
    splits: list[SplitScore]
    """The learner's choice first, then the rest from best to worst."""


def score_splits(training: TrainingSet, where: str | None = None, base: float = 2) -> NodeScores:
    """Score each feature's best split among the rows that meet the condition `where`.

    Figures are averages, with entropy in `base`.
    """
    if not 1 < base < math.inf:
        raise LearnError(f"{option('base')} must be a number above 1, not {base:g}")
    rows = np.arange(training.data.size)
    if where is not None:
        condition, lets = parse_condition(where, training.inputs, training.lets)
        rows = rows[holds(condition, with_lets(lets[len(training.lets) :], training.table))]
        if not len(rows):
            raise LearnError(f"no row meets the condition {where}")
    return _NodeScorer(training, rows, base).scores()


class _NodeScorer:
    def __init__(self, training: TrainingSet, rows: Array, base: float) -> None:
        self._data = data = training.data
        self._params = params = growth_parameters(training.params, data, data.size)
        self._criterion = criterion_named(params.criterion, data.size)
        self._statistics = MemoryStatistics(data, params, self._criterion, rows)
        self._entries = self._statistics.rows.entries
        self._weight = float(self._statistics.root.weight[0])
        self._bits_per_digit = math.log2(base)

    def scores(self) -> NodeScores:
        data, entries = self._data, self._entries
        impurity = self._impurities(entries, 1)
        if not data.features:
            return NodeScores(len(entries.rows), impurity, [])
        candidates = PresortedSplitter(self._params, self._criterion).best_splits(self._statistics)
        chosen = int(choose_features(data, self._statistics.frontier, candidates, self._params)[0])
        splits = [self._score(feature, candidates, impurity) for feature in range(len(data.features))]
        rank_by = candidates.gain[:, 0] / self._weight
        if self._params.criterion == "gain-ratio":
            rank_by = np.array([split.figures["gain_ratio"] if split.test else NO_GAIN for split in splits])
        order = sorted(
            range(len(splits)), key=lambda feature: (feature != chosen, -round(float(rank_by[feature]), 12))
        )
        return NodeScores(len(entries.rows), impurity, [splits[feature] for feature in order])

    def _impurities(self, entries: Entries, nodes: int) -> dict[str, float]:
        """Return the total impurity of these entries in their nodes, over the weight of the whole node."""
        data = self._data

        def average(criterion: Gini | Entropy | SquaredError) -> float:
            return float(summarise(data, entries, nodes, criterion).impurity.sum()) / self._weight + 0.0

        if data.is_regression:
            return {"squared_error": average(SquaredError()) * data.target_unit * data.target_unit}
        return {"gini": average(Gini()), "entropy": average(Entropy(data.size)) / self._bits_per_digit}

    def _score(self, feature: int, candidates: Candidates, impurity: dict[str, float]) -> SplitScore:
        data, name = self._data, self._data.features[feature].name
        if candidates.gain[feature, 0] <= NO_GAIN / 2:
            return SplitScore(name, None, self._figures(impurity, dict.fromkeys(impurity, 0.0), 0, 0))
        splits, divided, _, _ = self._statistics.partition(
            candidates, np.array([feature]), with_surrogates=False
        )
        arity = int(splits.arity[0])
        if self._params.missing != "learn":
            known = np.flatnonzero(~np.isnan(data.matrix[feature, divided.rows]))
            divided = divided.take(known, divided.nodes[known])
        before = self._impurities(divided._replace(nodes=np.zeros_like(divided.nodes)), 1)
        after = self._impurities(divided, arity)
        gains = {measure: max(before[measure] - after[measure], 0.0) for measure in impurity}
        shares = np.bincount(divided.nodes, divided.weights) / self._weight
        information = (
            -float(x_log_x(np.append(shares, max(1 - shares.sum(), 0))).sum()) / self._bits_per_digit
        )
        penalty = 0.0
        if self._params.penalise_thresholds and not data.level_counts[feature]:
            penalty = max(
                gains["entropy"] - candidates.gain[feature, 0] / self._weight / self._bits_per_digit, 0
            )
        return SplitScore(
            name, self._describe(splits), self._figures(impurity, gains, information, float(penalty))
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

    def _describe(self, splits: Splits) -> str:
        writer = ThresholdWriter(self._data, self._params)
        (test,) = read_tests(splits.tests[0], np.zeros(1, np.intp), writer)
        feature = self._data.features[test.feature]
        missing, unseen = int(splits.missing_branch[0]), int(splits.unseen_branch[0])
        if unseen == NO_BRANCH and isinstance(test, CategoryTest) and feature.levels is not None:
            values = [format_value(feature.levels[level]) for level in test.branch_of]
            if splits.arity[0] > len(values):
                values.append("missing")
            if len(values) > _MAX_LEVELS_SHOWN:
                values[_MAX_LEVELS_SHOWN:] = [f"{len(values) - _MAX_LEVELS_SHOWN:,} more"]
            return f"{format_name(feature.name)}: {' | '.join(values)}"
        has_learned_side = (
            self._params.missing == "learn"
            and np.isnan(self._data.matrix[test.feature, self._entries.rows]).any()
        )
        present = frozenset(() if has_learned_side else (feature.name,))
        node = LinkedNode([], 0, 0, [test], [], missing, unseen)
        branch = 1 - unseen if isinstance(test, CategoryTest) else 0
        return format_expression(ConditionBuilder(self._data.features).condition(node, branch, present), {})
