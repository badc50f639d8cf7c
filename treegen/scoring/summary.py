"""A table aggregated under a model, into a few numbers from which every figure is derived.

A summary is the result of a `GROUP BY`, so a database can fill one as well as `counting` does, and the
summaries of a table's parts merge into that of the whole. For a tree its size depends on the rules alone.
"""

import math
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Program, Value
from treegen.rules.runtime.table import Floats, Indices
from treegen.scoring.deciles import Cut, Histogram

NO_CLASS = -1
MAX_VALUES = 10_000
"""Values counted for each input, so that a column of identifiers cannot fill memory."""
_BANDS = 2**11


@dataclass(frozen=True, eq=False)
class Groups:
    """Parallel arrays with an entry for each group of rows. A single row is a group too."""

    rule: Indices
    """The index among `queries.rules`."""
    rows: Indices
    weight: Floats

    def __len__(self) -> int:
        return len(self.rule)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        return {array.name: getattr(self, array.name) for array in fields(self)}

    def take(self, chosen: NDArray[Any]) -> Self:
        return replace(self, **{name: array[chosen] for name, array in self._arrays().items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        arrays = [part._arrays() for part in parts]
        return cls(**{name: np.concatenate([part[name] for part in arrays]) for name in arrays[0]})

    def keys(self) -> list[NDArray[Any]]:
        """Return the arrays whose values the rows of a group have in common."""
        return [self.rule]

    def merged(self) -> Self:
        """Merge the groups that have the same keys."""
        return self.by(*self.keys())

    def by(self, *keys: NDArray[Any]) -> Self:
        """Merge the groups on these keys, in their order. Any other key is taken from one of the rows."""
        places, examples = group_numbers(keys, len(self))
        return self._added_up(places, self.take(examples))

    def _added_up(self, places: Indices, examples: Self) -> Self:
        rows = np.bincount(places, self.rows, len(examples))
        weight = np.bincount(places, self.weight, len(examples))
        return replace(examples, rows=rows.astype(np.intp), weight=weight.astype(np.float64))


@dataclass(frozen=True, eq=False)
class ClassGroups(Groups):
    """A classifier's groups, by rule, true class, predicted class and probabilities."""

    actual: Indices
    """The true class, as an index into the summary's `labels`, or `NO_CLASS` where it is missing."""
    predicted: Indices
    """An index into the summary's `answers`."""
    probabilities: Floats
    """A column for each of `queries.outcomes` if a score gives probabilities, and else none."""

    def keys(self) -> list[NDArray[Any]]:
        return [self.rule, self.actual, self.predicted, *self.probabilities.T]

    def without_predictions(self) -> Self:
        return replace(self, predicted=np.zeros_like(self.predicted), probabilities=np.empty((len(self), 0)))


@dataclass(frozen=True, eq=False)
class NumberGroups(Groups):
    """A regression's groups, in which NaN is missing.

    They hold weighted means and roots of means, which unlike sums of squares cannot overflow.
    """

    predicted: Floats
    actual: Floats
    deviation: Floats
    """The standard deviation of the true values, as of a population."""
    mae: Floats
    rmse: Floats

    def keys(self) -> list[NDArray[Any]]:
        return [self.rule, np.isnan(self.actual), self.band_start()]

    def without_predictions(self) -> Self:
        return replace(self, predicted=np.zeros(len(self)))

    def band_start(self) -> Floats:
        """Round each prediction down to a band a thousandth wide, by which computed ones are grouped."""
        fraction, exponent = np.frexp(self.predicted)
        return np.asarray(np.ldexp(np.floor(fraction * _BANDS) / _BANDS, exponent))

    def _added_up(self, places: Indices, examples: Self) -> Self:
        totals = super()._added_up(places, examples)
        shares = self.weight / totals.weight[places]

        def mean(values: Floats, base: Floats) -> Floats:
            # Measured from a member, the mean of equal values is exactly that value.
            return base + np.bincount(places, shares * values - shares * base[places], len(base))

        def root_mean_square(values: Floats) -> Floats:
            # In a unit that is a power of two near the largest number, squares neither overflow nor vanish.
            unit = math.ldexp(0.5, math.frexp(np.nanmax(values, initial=0.0))[1])
            return unit * np.sqrt(np.bincount(places, shares * (values / unit) ** 2, len(examples)))

        actual = mean(self.actual, examples.actual)
        return replace(
            totals,
            predicted=mean(self.predicted, examples.predicted),
            actual=actual,
            deviation=root_mean_square(np.hypot(self.deviation, self.actual - actual[places])),
            mae=mean(self.mae, examples.mae),
            rmse=root_mean_square(self.rmse),
        )


def group_numbers(keys: Sequence[NDArray[Any]], size: int) -> tuple[Indices, Indices]:
    """Return each entry's rank among the distinct combinations of keys, and one entry for each rank."""
    places = np.zeros(size, dtype=np.intp)
    if size == 0:
        return places, places
    count = 1
    for key in keys:
        if key.dtype.kind == "f" or int(key.max()) - int(key.min()) > size:
            key = np.unique(key, return_inverse=True)[1]
        codes = key.astype(np.intp) - int(key.min())
        if (width := int(codes.max()) + 1) == 1:
            continue
        places = places * width + codes
        if count * width > 4 * size:
            places = np.unique(places, return_inverse=True)[1]
        else:
            places = (np.cumsum(np.bincount(places) > 0) - 1)[places]
        count = int(places.max()) + 1
    examples = np.empty(count, dtype=np.intp)
    examples[places] = np.arange(size)
    return places, examples


def is_ordered(declared: Input) -> bool:
    """Whether an input is counted in ranges, and not value by value."""
    return declared.kind in ("number", "date") and declared.values is None


@dataclass(frozen=True)
class InputCounts:
    """The rows of one input: in a `histogram` if it `is_ordered`, and else by value."""

    missing: int = 0
    missing_weight: float = 0.0
    unlisted: int = 0
    """Rows with a value that the input's declared list does not have."""
    values: Counter[Value] = field(default_factory=Counter)
    weights: Mapping[Value, float] = field(default_factory=dict)
    is_whole: bool = True
    """False if `values` and `weights` leave out rare ones."""
    histogram: Histogram | None = None

    def weight_beside(self, values: Container[Value], total: float) -> float:
        """Return the weight of the rows with any other value, in a table that weighs `total`."""
        others = math.fsum(weight for value, weight in self.weights.items() if value not in values)
        if self.is_whole:
            return others
        return others + max(0.0, total - self.missing_weight - math.fsum(self.weights.values()))


class Binning(NamedTuple):
    """Asks for a table to be counted by input too."""

    cuts: Mapping[str, Sequence[Cut]] | None
    """Where to cut the ordered inputs that need bins. None cuts each at its own deciles."""

    @classmethod
    def like(cls, baseline: "Summary | None") -> "Binning":
        """Ask for the bins of a baseline, if there is one."""
        inputs = baseline.inputs if baseline else {}
        return cls({name: counts.histogram.cuts for name, counts in inputs.items() if counts.histogram})


@dataclass(frozen=True, eq=False)
class Summary:
    """The groups of a table's rows under a program with one output."""

    program: Program
    origin: str
    """What messages call the table."""
    target: str | None
    """The column of true values, if the table has one."""
    groups: ClassGroups | NumberGroups
    labels: tuple[Value, ...] = ()
    """The model's `queries.outcomes`, then any other classes that are true, or that a classifier predicts."""
    answers: tuple[Value, ...] = ()
    """The actions of a policy. For a classifier, the same as `labels`."""
    is_weighted: bool = False
    notes: tuple[str, ...] = ()
    """What had to be inferred."""

    # These take a `Binning`.
    inputs: Mapping[str, InputCounts] = field(default_factory=dict)
    bands: ClassGroups | NumberGroups | None = None
    """For scorecards, groups whose `rule` is the number of a band. They have no predictions."""
    weight_norm: float = 0.0
    """The root of the sum of the rows' squared weights."""

    @property
    def rows(self) -> int:
        return int(self.groups.rows.sum())

    @property
    def weight(self) -> float:
        return float(self.groups.weight.sum())

    @property
    def effective_rows(self) -> int:
        """The number of equal rows whose shares would vary as much, which is Kish's effective sample size."""
        return round((self.weight / self.weight_norm) ** 2)

    def rows_weighing(self, weight: float) -> int:
        """Return the `effective_rows` behind a recorded count, if its rows weighed as these do."""
        return max(1, round(self.effective_rows * weight / self.weight))

    @property
    def is_policy(self) -> bool:
        """Whether the answers are actions, and the true values outcomes."""
        return self.program.output.outcome is not None

    def is_labelled(self) -> NDArray[np.bool_]:
        """Return, for each group, whether its rows have a true value."""
        return self.is_present(self.groups.actual)

    def is_answered(self) -> NDArray[np.bool_]:
        """Return, for each group, whether its rows have a prediction."""
        return self.is_present(self.groups.predicted)

    def has_label(self, groups: ClassGroups, label: Value) -> NDArray[np.bool_]:
        """Return, for each of these groups, whether that is its true class."""
        return np.isin(groups.actual, [code for code, known in enumerate(self.labels) if known == label])

    def is_present(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        """Return, for each true value or prediction of some groups, whether there is one."""
        return np.asarray(values != NO_CLASS if isinstance(self.groups, ClassGroups) else ~np.isnan(values))

    def probabilities(self, groups: ClassGroups) -> Floats:
        """Return a column for each of `queries.outcomes`. A group that has no probabilities gets zeros."""
        if groups.probabilities.size:
            return groups.probabilities
        known, output = queries.outcomes(self.program), self.program.output
        by_rule = [
            queries.own_probabilities(output, rule, known) or (0.0,) * len(known)
            for rule in queries.rules(self.program)
        ]
        shares: Floats = np.array(by_rule)[groups.rule]
        if not self.is_policy:
            # A computed class is certain.
            computed = ~shares.any(axis=1)
            shares[computed] = groups.predicted[computed, None] == np.arange(len(known))
        return shares


class ClassCodes:
    """Numbers a model's true and predicted classes as they are met. Only a policy numbers them apart."""

    def __init__(self, program: Program) -> None:
        self.labels = self.answers = {label: code for code, label in enumerate(queries.outcomes(program))}
        if program.output.outcome is not None:
            self.answers = {label: code for code, label in enumerate(queries.labels(program))}
