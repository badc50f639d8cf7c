"""Learning a scorecard from rows in memory: how many bands, which, and with what points.

The constants of this package were chosen on the `choosing` tables of `benchmarks/scorecard_learning.py`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from treegen.errors import LearnError, option
from treegen.learn.cutoffs import cutoff_rule
from treegen.learn.data.prepare import TrainingSet
from treegen.learn.data.target import Costs
from treegen.learn.learner import CrossValidation, LearnedRules, MemoryRows, Progress, TrainingRows
from treegen.learn.scorecard.points import Points, Response, written_points
from treegen.learn.scorecard.search import BINS, Card, Cells, grow
from treegen.learn.scorecard.thresholds import Characteristic, settled
from treegen.learn.scorecard.to_rules import total_rule, write_tree
from treegen.learn.segments import Array
from treegen.learn.validation import SizeScore, Validation, choose_size, size_scores, sums_of_rows
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.ast.walk import map_tree, terminals, with_terminals
from treegen.rules.options import default_positive
from treegen.rules.runtime.ensembles import number_names
from treegen.rules.syntax.literals import format_name, numbered_names

_USUAL_MOST_BANDS = 40
_ENOUGH_GAIN = 0.99
_STANDARD_ERRORS = 3
_MAX_ROWS_FOR_FOLDS = 20_000
"""On more rows, one fold is enough to choose the size by."""
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Scorecard:
    """A learned score, which `rules` turns into a decision."""

    score: nodes.Score | None
    """None if no band was worth having."""
    decimals: int
    importances: dict[str, float]
    validation: CrossValidation | None
    rows: MemoryRows

    def rules(self, costs: Costs) -> LearnedRules:
        """Write the decision on the score, with the counts of the training rows."""
        rows, score = self.rows.with_training(self.rows.training.with_costs(costs)), self.score
        if score is None:
            return LearnedRules(rows.leaf(), 0, {}, self.validation)
        root: nodes.Node = total_rule(score.name, self.decimals)
        if score.labels:
            program = rows.training.program(cutoff_rule(score, costs), (score,))
            root = _counted(program, rows)
        return LearnedRules(root, 1, self.importances, self.validation, scores=(score,))


def _counted(program: Program, rows: TrainingRows) -> nodes.Node:
    """Return the rules of a program, each constant one with the counts of its rows."""
    ends = [
        replace(end, counts=group.leaf().counts if group.size else ()) if isinstance(end, nodes.Leaf) else end
        for end, group in zip(terminals(program.root), rows.by_terminal(program), strict=True)
    ]
    return with_terminals(program.root, ends)


def without_counts(root: nodes.Node) -> nodes.Node:
    """Leave each rule only its number of rows, since counts would replace the score's probabilities."""
    return map_tree(
        root, lambda end: replace(end, counts=None, rows=end.support) if isinstance(end, nodes.Leaf) else end
    )


def with_rule_rows(program: Program, rows: TrainingRows) -> Program:
    """Give each rule that decides on a scorecard its number of rows."""
    return replace(program, root=without_counts(_counted(program, rows))) if program.scores else program


def count_bands(score: nodes.Score) -> int:
    return sum(1 for tree in score.trees for _ in terminals(tree.root))


def learn_scorecard(rows: MemoryRows, positive: Value | None, progress: Progress | None) -> Scorecard:
    """Learn a scorecard. Of two classes, its points are in favour of `positive`."""
    training, data = rows.training, rows.training.data
    if len(data.labels) > 2:
        raise LearnError(
            f"a scorecard tells two classes apart, and {format_name(training.output.name)} has "
            f"{len(data.labels):,}; leave out {option('algorithm', 'scorecard')} to learn a tree. "
            "Only binary classification is supported."  # scikit-learn's checks look for these words.
        )
    if len(data.labels) == 1 or not data.features or rows.size < 2:
        return Scorecard(None, 0, {}, None, rows)
    if data.labels and positive is None:
        totals = dict(rows.leaf().counts or ())
        positive = default_positive(data.labels, dict(training.output.costs), totals)
    return _ScorecardLearner(rows, positive, progress).scorecard()


class _ScorecardLearner:
    def __init__(self, rows: MemoryRows, positive: Value | None, progress: Progress | None) -> None:
        self._source, self._rows, self._progress = rows, rows.rows, progress
        self._data, self._params = data, params = rows.training.data, rows.training.params
        self._favoured = 1 if positive is None else data.labels.index(positive)
        self._response = Response.of(data, self._rows, self._favoured)
        # A feature's direction is that of the second class.
        self._cells = Cells.of(data, self._rows, data.directions * (1 if self._favoured else -1))
        self._min_rows = params.min_leaf
        if params.min_leaf_by_rows:
            self._min_rows = max(1, round(math.sqrt(rows.size) / 2))
        self._validation = self._folds()
        self._runs, self._runs_done = 1 + (len(self._validation.folds) if self._validation else 0), 0

    def _folds(self) -> Validation | None:
        validation = Validation.k_fold(
            self._data, self._rows, replace(self._params, folds=self._fold_count())
        )
        if validation and self._params.folds is None and len(self._rows) > _MAX_ROWS_FOR_FOLDS:
            return Validation.holdout(validation.folds[0], self._params)
        return validation

    def _fold_count(self) -> int:
        return _FOLDS if self._params.folds is None else self._params.folds

    def scorecard(self) -> Scorecard:
        data, limit = self._data, self._params.max_leaves
        tried = list(range(1, _USUAL_MOST_BANDS + 1))
        if limit:
            tried = sorted({*tried, limit}) if self._params.scores_other_sizes else [limit]
        everything = np.arange(len(self._rows))
        if self._validation is None:
            cards = list(self._grow(everything, limit or tried[-1]))
            size = limit or choose_size(self._sums(cards, everything, tried), tried, _ENOUGH_GAIN)
            return self._written(_largest(cards, size), None)

        def sums_of_fold(held_out: Array) -> Array:
            places = self._rows.searchsorted(held_out)
            return self._sums(list(self._grow(np.delete(everything, places), tried[-1])), places, tried)

        totals = self._validation.sum_over_folds(sums_of_fold, self._params.jobs)
        scores = size_scores(totals, data, tried)
        size = limit or max(choose_size(totals, tried, _ENOUGH_GAIN), self._size_that_ranks(scores))
        scored = CrossValidation.of_sizes(data, self._validation, scores, size)
        *_, card = self._grow(everything, size)
        return self._written(card, scored.by_ranking() if data.labels else scored)

    def _size_that_ranks(self, scores: list[SizeScore]) -> int:
        """Return the least size with nearly the best AUC, or 1 if that is no better than chance.

        The Brier score alone hardly sees the order of the safe rows.
        """
        assert self._validation is not None
        gains = np.array([0.0 if score.auc is None else score.auc - 0.5 for score in scores])
        if gains.max() <= 0:
            return 1
        counts = np.bincount(self._data.target[self._validation.rows])
        standard_error = math.sqrt(counts.sum() / 12 / counts[0] / counts[1])
        if gains.max() < _STANDARD_ERRORS * standard_error:
            return 1
        return scores[int(np.argmax(gains >= _ENOUGH_GAIN * gains.max()))].leaves

    def _grow(self, places: Array, max_bands: int) -> Iterator[Card]:
        for card in grow(self._cells.take(places), self._response.take(places), self._min_rows, max_bands):
            if self._progress is not None:
                self._progress(self._runs_done + card.size / max_bands, self._runs)
            yield card
        self._runs_done += 1

    def _sums(self, cards: list[Card], places: Array, sizes: list[int]) -> Array:
        """Score the largest card of each size on some rows."""
        cells, response, data = self._cells.take(places), self._response, self._data
        by_size = {}
        for card in {card.size: card for card in (_largest(cards, size) for size in sizes)}.values():
            expected = response.expected(card.points.margins(card.inputs(cells), len(places)))
            if data.is_regression:
                expected = (expected * response.unit + response.centre) / data.target_unit
            elif not self._favoured:
                expected = 1 - expected
            by_size[card.size] = sums_of_rows(expected, data, self._rows[places])
        return np.array([by_size[_largest(cards, size).size] for size in sizes])

    def _written(self, card: Card, validation: CrossValidation | None) -> Scorecard:
        """Round the card's thresholds, fit its points to the bands that those make, and write it."""
        response, data = self._response, self._data
        found = [self._characteristic(feature, of_cells) for feature, of_cells in card.bands.items()]
        characteristics, points, decimals = _with_points(settled(found, response, self._min_rows), response)
        if not characteristics:
            return Scorecard(None, 0, {}, validation, self._source)
        trees, spreads = [], {}
        for characteristic, own in zip(characteristics, points.by_input, strict=True):
            weights = np.bincount(characteristic.bands().of_rows, response.weights, len(own))
            trees.append(nodes.Tree(write_tree(characteristic, own, weights * data.weight_unit)))
            spreads[characteristic.feature.name] = float(np.abs(own / response.unit) @ weights)
        ranked = sorted(zip(spreads.items(), trees, strict=True), key=lambda pair: -pair[0][1])
        importances = {name: spread / sum(spreads.values()) for (name, spread), _ in ranked}
        score = nodes.Score("points", tuple(tree for _, tree in ranked), start=(points.start,))
        if data.labels:
            labels = (data.labels[1 - self._favoured], data.labels[self._favoured])
            score = replace(score, name="chance", link="sigmoid", labels=labels)
        return Scorecard(
            _named_apart(score, self._source.training), decimals, importances, validation, self._source
        )

    def _characteristic(self, index: int, of_cells: Array) -> Characteristic:
        """Turn the bands of a feature's cells into bands of its values."""
        data, thresholds = self._data, None
        if not data.level_counts[index]:
            last_bins = np.flatnonzero(np.diff(of_cells[:-1]))
            thresholds = data.bins(BINS).highest[data.ordered.searchsorted(index), last_bins]
            of_cells = of_cells[[*last_bins, -2, -1]]
        direction, values = int(self._cells.directions[index]), data.matrix[index, self._rows]
        return Characteristic(data.features[index], direction, values, thresholds, of_cells)


def _with_points(
    characteristics: list[Characteristic], response: Response
) -> tuple[list[Characteristic], Points, int]:
    """Fit rounded points, and return them with their decimals and the bands that they still tell apart.

    Bands of equal points are joined and fitted again, so that `refit` on the same rows changes nothing.
    """
    while True:
        inputs = [characteristic.bands() for characteristic in characteristics]
        points, decimals = written_points(response, inputs)
        joined = [
            characteristic.joined(own)
            for characteristic, bands, own in zip(characteristics, inputs, points.by_input, strict=True)
            if np.ptp(own.take(bands.of_rows))
        ]
        if [each.of_cells.tolist() for each in joined] == [
            each.of_cells.tolist() for each in characteristics
        ]:
            return characteristics, points, decimals
        characteristics = joined


def _largest(cards: list[Card], size: int) -> Card:
    return next(card for card in reversed(cards) if card.size <= size)


def _named_apart(score: nodes.Score, training: TrainingSet) -> nodes.Score:
    """Give the score a name that clashes with no other, and nor do those of its probabilities."""
    taken = {declared.name for declared in training.inputs} | {let.name for let in training.lets}
    if training.declared is not None:
        taken.update(
            name for other in training.declared.scores for name in (other.name, *number_names(other))
        )
        taken.update(named.name for named in training.declared.sets)
    renamed = (replace(score, name=name) for name in numbered_names(score.name))
    return next(each for each in renamed if taken.isdisjoint((each.name, *number_names(each))))
