"""Calibrated probabilities as rules: a score of trees for each fold, a curve on each, and their mean."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from treegen.importers.lowering.responses import (
    FLOAT64_SIGMOID,
    Classifier,
    FreeNames,
    Rounding,
    scaled,
    shifted,
)
from treegen.importers.source import Calibration, Sigmoid
from treegen.rules.ast import nodes
from treegen.rules.ast.nodes import Expression, Reference
from treegen.rules.ast.walk import decision, map_tree
from treegen.rules.runtime.ensembles import number_bounds, number_names, sigmoid

_THREAD_ERROR = 1e-15
"""A forest's threads add its trees in any order, so it does not even agree with itself."""
_MAX_KEPT_MARGIN = 12.0
"""Up to this, the logit of a margin's sigmoid is that margin within 1e-10. Beyond it, digits are lost."""
_ROOTS = 8
_SERIES_TERMS = 6
"""With these two, the logarithm of any odds that are not clipped is within 1e-13."""


def calibrated(
    calibrations: Sequence[Calibration], models: Sequence[Classifier], names: FreeNames
) -> Classifier:
    """Return the classifier that the calibrations make of the models."""
    writer = _CalibrationWriter(models, names)
    score = writer.mean(calibrations, "model")
    # The few lines of formulas come before the thousands of trees.
    others = [other for other in writer.formulas if other is not score]
    program = replace(
        models[0].program,
        outputs=(replace(models[0].program.output, costs=(), comments=nodes.NO_COMMENTS),),
        lets=tuple(writer.lets),
        scores=(score, *others, *writer.ensembles),
        root=nodes.ScoreLeaf(score.name),
    )
    return Classifier(program, writer.rounding, amplified_error=writer.amplified_error)


class _Response(NamedTuple):
    """The score that a curve reads."""

    score: nodes.Score
    error_at: Callable[[float], float]
    """How far rounding can take it from the source's, where it has about this value."""
    scale: float = 1.0
    """Its ratio to the source's own number."""

    @property
    def number(self) -> Reference:
        return Reference(number_names(self.score)[-1])


class _LogOdds(NamedTuple):
    """The logit of a model's probability."""

    number: Expression
    rounding: Rounding
    bounds: Sequence[float]


class _CalibrationWriter:
    """Collects the `let`s and scores of a calibrated model, and what rounding can do to its result."""

    def __init__(self, models: Sequence[Classifier], names: FreeNames) -> None:
        self._models, self._names = models, names
        self._labels = models[0].labels
        self.lets: list[nodes.Let] = []
        self.formulas: list[nodes.Score] = []
        self.ensembles: list[nodes.Score] = []
        self.rounding = Rounding()
        self.amplified_error = 0.0

    def mean(self, calibrations: Sequence[Calibration], stem: str) -> nodes.Score:
        """Add the score whose probabilities are the mean of the calibrated ones."""
        if len(calibrations) == 1:
            (only,) = calibrations
            if isinstance(only.curve, Sigmoid):
                margin = self._margin(only, only.curve, "uncalibrated")
                return self._add(nodes.Score(stem, (), "sigmoid", labels=self._labels, formulas=(margin,)))
            share = self._share(only, "uncalibrated", "calibrated")
            formulas: tuple[Expression, Expression] = (_complement(share), share)
        else:
            shares = [
                self._share(calibration, f"fold{number}", f"calibrated{number}")
                for number, calibration in enumerate(calibrations, 1)
            ]
            # Each class has a mean of its own, as in the source. Their rounding breaks ties, so they are no
            # `let`s, which would give the decimal answer.
            formulas = (_mean(list(map(_complement, shares))), _mean(shares))
        return self._add(nodes.Score(stem, (), start=(0.0, 0.0), labels=self._labels, formulas=formulas))

    def _add(self, score: nodes.Score) -> nodes.Score:
        named = self._names.score(score)
        (self.formulas if score.formulas else self.ensembles).append(named)
        return named

    def _let(
        self, stem: str, expression: Expression, comments: nodes.Comments = nodes.NO_COMMENTS
    ) -> Reference:
        self.lets.append(nodes.Let(self._names.name(stem), expression, comments=comments))
        return Reference(self.lets[-1].name)

    def _share(self, calibration: Calibration, response_stem: str, stem: str) -> Reference:
        """Add the calibrated probability of the second class."""
        curve = calibration.curve
        if isinstance(curve, Sigmoid):
            margin = self._margin(calibration, curve, response_stem)
            return Reference(self._add(nodes.Score(stem, (), "sigmoid", formulas=(margin,))).name)
        response = self._response(calibration, response_stem)
        knots = [(x * response.scale, y) for x, y in zip(curve.scores, curve.shares, strict=True)]
        for (x0, y0), (x1, y1) in pairwise(knots):
            error = 2 * max(response.error_at(x0), response.error_at(x1), _THREAD_ERROR)
            self.amplified_error = max(self.amplified_error, (y1 - y0) / max(x1 - x0, error) * error)
        return self._let(stem, _interpolation(response, knots))

    def _margin(self, calibration: Calibration, curve: Sigmoid, response_stem: str) -> Expression:
        """Return the number whose sigmoid is the calibrated probability."""
        if calibration.reads == "log_odds":
            number, rounding, (low, high) = self._log_odds(calibration, response_stem)
            slope = curve.slope
            # The source's logit of a probability near 1 is coarse, which shows unless the curve is flat.
            for log_odds in np.linspace(low, high, 50).tolist():
                share = sigmoid(slope * log_odds + curve.intercept)
                error = abs(slope) * share * (1 - share) * 2 * rounding.of_log_odds(log_odds)
                self.amplified_error = max(self.amplified_error, error)
            error = abs(slope) * 2 * rounding.of_log_odds(0.0)
        else:
            response = self._response(calibration, response_stem)
            number, slope = response.number, curve.slope / response.scale
            error = abs(slope) * 2 * response.error_at(0.5)
        self.amplified_error = max(self.amplified_error, error)
        margin_error = max(self.rounding.margin, error + FLOAT64_SIGMOID.margin)
        self.rounding = FLOAT64_SIGMOID._replace(margin=margin_error)
        return shifted(scaled(number, slope), curve.intercept)

    def _log_odds(self, calibration: Calibration, stem: str) -> _LogOdds:
        """Add the logit of a model's probability, which the source first clips to one step from 0 and 1."""
        model = self._models[calibration.model] if isinstance(calibration.model, int) else None
        least = 2.0**-23 if model and model.is_float32 else 2.0**-52
        limit = math.log((1 - least) / least)
        if model and not model.leaf_shares and model.program.scores[0].link == "sigmoid":
            margin = replace(model.program.scores[0], name=stem, link="identity", labels=())
            ((low, high),) = number_bounds(margin)
            # The way round by the probability repeats the source's rounding, but only in float64.
            if high <= _MAX_KEPT_MARGIN or model.is_float32:
                number: Expression = Reference(self._add(margin).name)
                if low < -limit or high > limit:
                    number = _clipped(number, -limit, limit)
                return _LogOdds(number, model.rounding, np.clip([low, high], -limit, limit).tolist())
        probability = self._response(calibration, stem).number
        share = self._let(f"{stem}_clipped", _clipped(probability, least, 1 - least))
        logarithm = self._logarithm(nodes.Call("/", (share, _complement(share))), f"{stem}_log_odds")
        rounding = model.rounding if model else self.rounding
        rounding = rounding._replace(margin=rounding.margin + FLOAT64_SIGMOID.margin)
        return _LogOdds(logarithm, rounding, (-limit, limit))

    def _logarithm(self, odds: Expression, stem: str) -> Reference:
        """Add the logarithm as plain arithmetic, which unlike an engine's LN gives the same bits everywhere.

        Square roots give an r near 1. Its logarithm is 2 (z + z³/3 + z⁵/5 + …), for z = (r - 1) / (r + 1).
        """
        for _ in range(_ROOTS):
            odds = nodes.Call("sqrt", (odds,))
        remark = nodes.Comments((f"# These lets compute {stem}: a logarithm, by square roots and a series.",))
        root = self._let(f"{stem}_root", odds, remark)
        z = self._let(f"{stem}_z", nodes.Call("/", (shifted(root, -1.0), shifted(root, 1.0))))
        square = self._let(f"{stem}_z2", nodes.Call("*", (z, z)))
        series: Expression = nodes.Constant(1 / (2 * _SERIES_TERMS - 1))
        for term in reversed(range(_SERIES_TERMS - 1)):
            series = shifted(nodes.Call("*", (series, square)), 1 / (2 * term + 1))
        logarithm = nodes.Call("*", (scaled(z, 2.0 ** (_ROOTS + 1)), series))
        # It is never missing, but a formula may only read what plainly cannot be.
        return self._let(stem, nodes.Call("coalesce", (logarithm, nodes.Constant(0.0))))

    def _response(self, calibration: Calibration, stem: str) -> _Response:
        """Add the score that a curve reads."""
        if not isinstance(calibration.model, int):
            inner = self.mean(calibration.model, stem)
            return _Response(inner, self.rounding.of_probability)
        model = self._models[calibration.model]
        if model.leaf_shares:
            return _Response(self._add(_mean_of_shares(model, stem)), lambda _: 0.0)
        score = replace(model.program.scores[0], name=stem)
        if calibration.reads == "margin":
            model.require_margin()
            margin = self._add(replace(score, link="identity", labels=()))
            # A sum in float64 repeats the source's bits, unless its leaves were rescaled.
            error = 0.0 if model.margin_scale in (1.0, 2.0) else model.rounding.margin
            return _Response(margin, lambda _: error, model.margin_scale)
        if score.link == "sigmoid":
            score = replace(score, labels=())
        return _Response(self._add(score), model.rounding.of_probability)


def _mean_of_shares(model: Classifier, name: str) -> nodes.Score:
    """Restate a tree or a forest so that each leaf returns the source's probability of the second class."""

    def tree(root: nodes.Node, shares: Iterator[Sequence[float]]) -> nodes.Tree:
        def share(leaf: nodes.Terminal) -> nodes.Leaf:
            assert isinstance(leaf, nodes.Leaf)
            return nodes.Leaf(next(shares)[1], rows=leaf.support)

        return nodes.Tree(map_tree(root, share))

    program = model.program
    roots = [member.root for member in program.scores[0].trees] if program.scores else [program.root]
    return nodes.Score(name, tuple(map(tree, roots, map(iter, model.leaf_shares))), combine="mean")


def _interpolation(response: _Response, knots: Sequence[tuple[float, float]]) -> Expression:
    """Return the decision that gives the curve. A piece that the score cannot reach is left out."""
    low, high = number_bounds(response.score)[-1]
    branches = []
    for end, result in _pieces(response, knots):
        if end > high:
            branches.append(nodes.Branch(None, result))
            break
        if end > low:
            branches.append(nodes.Branch(nodes.Compare(response.number.name, "<", end + 0.0), result))
            low = end
    return nodes.Cases(decision(branches), "number")


def _pieces(
    response: _Response, knots: Sequence[tuple[float, float]]
) -> Iterator[tuple[float, nodes.Result]]:
    """Yield the levels and the lines between them, as `numpy.interp` computes those, each after its end.

    The calibration's own rows lie right on the knots, so each level stretches by the score's rounding error.
    """
    for (x0, y0), (x1, y1) in pairwise(knots):
        if y0 == y1:
            continue
        start, end = x0 + response.error_at(x0), x1 - response.error_at(x1)
        if start >= end:
            yield (x0 + x1) / 2, nodes.Leaf(y0)
            continue
        yield start, nodes.Leaf(y0)
        rise = scaled(shifted(response.number, -x0), (y1 - y0) / (x1 - x0))
        yield end, nodes.ComputedLeaf(shifted(rise, y0))
    yield math.inf, nodes.Leaf(knots[-1][1])


def _clipped(number: Expression, low: float, high: float) -> Expression:
    return nodes.Call("min", (nodes.Call("max", (number, nodes.Constant(low))), nodes.Constant(high)))


def _complement(share: Expression) -> Expression:
    return nodes.Call("-", (nodes.Constant(1.0), share))


def _mean(terms: Sequence[Expression]) -> Expression:
    total = reduce(lambda left, right: nodes.Call("+", (left, right)), terms)
    return nodes.Call("/", (total, nodes.Constant(float(len(terms)))))
