"""The points of given bands: ridge regression on them, logistic for two classes, rounded for adding up."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations
from typing import NamedTuple

import numpy as np

from treegen.learn.data.dataset import Dataset
from treegen.learn.segments import Array

_RIDGE_FOR_CLASSES = 5.0
_RIDGE_FOR_NUMBERS = 1.0
_MAX_STEPS = 50
_LONGEST_STEP = 2.0
"""In log-odds. A full Newton step can overshoot where a class is rare."""
_SETTLED = 1e-4
_MAX_CROSSED_CELLS = 200
_KEPT_IN_ROUNDING = 0.99
"""The share of the gain over a constant that rounded points must keep."""
_MAX_DECIMALS_TRIED = 4


@dataclass(frozen=True, eq=False)
class Response:
    """What a scorecard is fitted to. Its *margin* for a row is the start plus the row's points.

    For two classes the margin is the log-odds. For a regression it is the target, less `centre`, in `unit`s.
    """

    values: Array
    """1 for the class that the points favour and 0 for the other, or else the standardised target."""
    weights: Array
    is_logistic: bool
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, data: Dataset, rows: Array, favoured: int) -> "Response":
        """Read the target of some rows. `favoured` is the index of a class, if there are any."""
        target = data.target[rows]
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
        if not data.is_regression:
            return cls((target == favoured).astype(float), weights, True)
        mean = float(np.average(target, weights=weights))
        deviation = math.sqrt(np.average((target - mean) ** 2, weights=weights)) or 1.0
        centre, unit = mean * data.target_unit, deviation * data.target_unit
        return cls((target - mean) / deviation, weights, False, centre, unit)

    def take(self, rows: Array) -> "Response":
        return Response(self.values[rows], self.weights[rows], self.is_logistic, self.centre, self.unit)

    @property
    def ridge(self) -> float:
        return _RIDGE_FOR_CLASSES if self.is_logistic else _RIDGE_FOR_NUMBERS

    @property
    def constant(self) -> float:
        """The margin that fits best with no bands."""
        total, weight = float(self.weights @ self.values), float(self.weights.sum())
        # Half a row of each class keeps the odds finite.
        return math.log((total + 0.5) / (weight - total + 0.5)) if self.is_logistic else total / weight

    def expected(self, margins: Array) -> Array:
        return 0.5 + 0.5 * np.tanh(margins / 2) if self.is_logistic else margins

    def slopes(self, margins: Array) -> tuple[Array, Array]:
        """Return each row's weighted residual and curvature, whose ratio is the Newton step."""
        expected = self.expected(margins)
        curvature = self.weights * (expected * (1 - expected) + 1e-9) if self.is_logistic else self.weights
        return self.weights * (self.values - expected), curvature

    def noise(self, margins: Array) -> float:
        """Return about what a useless cut would gain: the scale of chance in the losses."""
        residuals, curvatures = self.slopes(margins)
        return float(residuals @ residuals / curvatures.sum())

    def losses(self, margins: Array) -> Array:
        """Return each row's weighted log loss, or half its squared error."""
        if self.is_logistic:
            return np.asarray(self.weights * (np.logaddexp(0, margins) - self.values * margins))
        return np.asarray(self.weights * (self.values - margins) ** 2 / 2)


class Bands(NamedTuple):
    """The bands of one input, as the rows fall into them."""

    of_rows: Array
    size: int
    """The number of bands."""
    rising: Sequence[tuple[int, int]] = ()
    """Pairs of bands of which the first may not have more points."""
    fixed: Sequence[tuple[int, float]] = ()
    """The bands whose points are given, with those."""


class Points(NamedTuple):
    """The start of a scorecard, and for each input the points of its bands."""

    start: float
    by_input: list[Array]

    def margins(self, inputs: Sequence[Bands], rows: int) -> Array:
        margins = np.full(rows, self.start)
        for bands, points in zip(inputs, self.by_input, strict=True):
            margins += points.take(bands.of_rows)
        return margins


def fit_points(response: Response, inputs: Sequence[Bands]) -> Points:
    """Fit the points of all the bands together."""
    points = Points(response.constant, [np.zeros(bands.size) for bands in inputs])
    for _ in range(_MAX_STEPS if response.is_logistic else 1):
        before, points = points, newton_step(response, inputs, points)
        if np.abs(_flat(points) - _flat(before)).max() < _SETTLED:
            break
    return points


def newton_step(response: Response, inputs: Sequence[Bands], points: Points) -> Points:
    """Return points that fit better than these. For a regression they are the best."""
    residuals, curvatures = response.slopes(points.margins(inputs, len(response.values)))
    now, places = _flat(points), _places(inputs)
    gradient, hessian = np.zeros(len(now)), np.zeros((len(now), len(now)))
    groups = list(_crossed([Bands(np.zeros(len(residuals), np.intp), 1), *inputs], places))
    for of_rows, members, place in groups:
        gradient[place] = np.bincount(of_rows, residuals, len(members)) @ members
        hessian[place, place] = members.T * np.bincount(of_rows, curvatures, len(members)) @ members
    for first, second in combinations(groups, 2):
        shape = len(first.members), len(second.members)
        pairs = np.bincount(first.of_rows * shape[1] + second.of_rows, curvatures, math.prod(shape))
        hessian[first.place, second.place] = first.members.T @ pairs.reshape(shape) @ second.members
        hessian[second.place, first.place] = hessian[first.place, second.place].T
    # The floor keeps the ridge from being lost in the rounding of huge weights.
    ridge = np.append(0, np.full(len(now) - 1, max(response.ridge, 1e-9 * hessian[0, 0])))
    placed = list(zip(inputs, places[1:], strict=True))
    best = _solve(hessian + np.diag(ridge), gradient + hessian @ now, placed)
    if response.is_logistic and (longest := np.abs(best - now).max()) > _LONGEST_STEP:
        best = now + (best - now) * (_LONGEST_STEP / longest)
    return Points(float(best[0]), [best[place] for place in places[1:]])


class _Crossed(NamedTuple):
    """Some neighbouring inputs as one, with a cell for each combination of their bands."""

    of_rows: Array
    members: Array
    """By cell and band: 1 if the cell is in the band."""
    place: slice


def _crossed(inputs: Sequence[Bands], places: Sequence[slice]) -> Iterator[_Crossed]:
    """Cross the inputs in a few groups, since the Hessian takes a pass over the rows for each pair."""
    group = None
    for bands, place in zip(inputs, places, strict=True):
        own = np.eye(bands.size)
        if group is None or len(group.members) * bands.size > _MAX_CROSSED_CELLS:
            if group is not None:
                yield group
            group = _Crossed(bands.of_rows, own, place)
        else:
            members = [np.repeat(group.members, bands.size, axis=0), np.tile(own, (len(group.members), 1))]
            of_rows = group.of_rows * bands.size + bands.of_rows
            group = _Crossed(of_rows, np.hstack(members), slice(group.place.start, place.stop))
    if group is not None:
        yield group


def _places(inputs: Sequence[Bands]) -> list[slice]:
    """Return where the start, and then each input's points, stand in one vector."""
    sizes = [1, *(bands.size for bands in inputs)]
    return [slice(end - size, end) for size, end in zip(sizes, accumulate(sizes), strict=True)]


def _flat(points: Points) -> Array:
    return np.concatenate([[points.start], *points.by_input])


def _solve(matrix: Array, wanted: Array, placed: Sequence[tuple[Bands, slice]]) -> Array:
    """Solve for the points. The two bands furthest out of order then share theirs, until none are."""
    fixed = np.full(len(wanted), np.nan)
    for bands, place in placed:
        for band, points in bands.fixed:
            fixed[place.start + band] = points
    pairs = [np.add(pair, place.start) for bands, place in placed for pair in bands.rising]
    lows, highs = np.array(pairs, np.intp).reshape(-1, 2).T
    pools = np.arange(len(wanted))
    while True:
        is_free, given = np.isnan(fixed), np.nan_to_num(fixed)
        members = (pools[:, None] == np.unique(pools[is_free])).astype(float)
        shared = np.linalg.solve(members.T @ matrix @ members, members.T @ (wanted - matrix @ given))
        solution: Array = given + members @ shared
        excess = (solution[lows] - solution[highs]) * (is_free[lows] | is_free[highs])
        if excess.max(initial=0) <= 0:
            return solution
        joined = np.isin(pools, pools[[lows[excess.argmax()], highs[excess.argmax()]]])
        pools[joined], fixed[joined] = pools[joined].min(), np.fmax.reduce(fixed[joined])


def _centred(response: Response, inputs: Sequence[Bands], points: Points) -> Points:
    """Move each input's mean into the start, so that the sign of a band tells if it is above average."""
    means = [
        0.0 if bands.fixed else float(np.average(own.take(bands.of_rows), weights=response.weights))
        for bands, own in zip(inputs, points.by_input, strict=True)
    ]
    return Points(
        points.start + sum(means), [own - mean for own, mean in zip(points.by_input, means, strict=True)]
    )


def written_points(response: Response, inputs: Sequence[Bands]) -> tuple[Points, int]:
    """Fit the points, round them to as few digits as fit about as well, and return their decimals too.

    They are in log-odds or in the target's own unit.
    """
    points = _centred(response, inputs, fit_points(response, inputs))
    rows, unit = len(response.values), response.unit
    useless = response.losses(np.full(rows, response.constant)).sum()
    gain = useless - response.losses(points.margins(inputs, rows)).sum()
    coarsest = 1 if response.is_logistic else -math.floor(math.log10(unit * _usual_spread(response)))
    for decimals in range(coarsest, coarsest + _MAX_DECIMALS_TRIED):
        written = [
            np.array([round(each * unit, decimals) + 0.0 for each in own.tolist()]) for own in points.by_input
        ]
        for bands, own, exact in zip(inputs, written, points.by_input, strict=True):
            for band, _ in bands.fixed:
                own[band] = exact[band] * unit
        sums = Points(0.0, [own / unit for own in written]).margins(inputs, rows)
        shift = np.average(points.margins(inputs, rows) - sums, weights=response.weights)
        start = _written_start(float(shift) * unit + response.centre, decimals, response.is_logistic)
        loss = response.losses(sums + (start - response.centre) / unit).sum()
        if useless - loss >= _KEPT_IN_ROUNDING * gain:
            break
    return Points(start, written), decimals


def _usual_spread(response: Response) -> float:
    """Return the spread of the middle rows, in `unit`s. A long tail must not round their differences away."""
    low, high = np.quantile(response.values, [0.25, 0.75])
    return float(min(high - low, 1.0)) or 1.0


def _written_start(start: float, decimals: int, is_logistic: bool) -> float:
    """Round the start. In log-odds it gets one more digit, never 0, so that no total ties at even odds."""
    if not is_logistic:
        return round(start, decimals) + 0.0
    digits = round(start * 10 ** (decimals + 1))
    return float((digits + (digits % 10 == 0)) / 10 ** (decimals + 1))
