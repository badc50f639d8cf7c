"""Another library's model, in the one form that all readers produce."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from treegen.importers.lowering.transforms import Transform
from treegen.rules.ast.nodes import Kind, Leaf, Link, Value
from treegen.rules.runtime.table import Floats
from treegen.rules.value_sets import NumberSet

Levels: TypeAlias = Mapping[int, Sequence[Any]]
"""For each feature that is a category, its levels in the order of their codes."""

CUSTOM_OBJECTIVE = "it has a custom objective, so how its sum becomes a prediction is unknown"


class SourceSplit(NamedTuple):
    """A binary split. `left` and `right` are indices into the tree's nodes."""

    feature: int
    going_left: NumberSet
    left: int
    right: int


class SourceLeaf(NamedTuple):
    """A leaf: a number, each class's share of `weight`, or a rule. `number` is what the library calls it."""

    number: int
    value: float | Sequence[float] | Leaf
    weight: float | None = None
    sd: float | None = None
    """The standard deviation of its rows, where a regression records that."""


class SourceTree(NamedTuple):
    """A tree's nodes, the root first. `margin` is the class that it feeds, where there are several."""

    nodes: Sequence[SourceSplit | SourceLeaf]
    margin: int = 0


class ColumnHints(NamedTuple):
    """What the user's options tell of some features: their categories, and their type in a table."""

    levels: Levels
    kinds: Mapping[int, Kind]
    samples: Callable[[int], Iterable[Sequence[Value]]]
    """A feature's distinct values in a table, in each type that they can be read as, the likeliest first."""


class HashedLevels(NamedTuple):
    """The categories of a feature whose trees test hashes."""

    hashes: Mapping[Value, int]
    is_complete: bool
    """Whether these are all the column's values, and not just those that are tested."""


class ReferenceModel(NamedTuple):
    """The source model itself, to check against. Both functions take rows as the model does."""

    outputs: Callable[[Any], Any] | None
    """Predictions, or class probabilities, or the second of two classes' probability."""
    leaves: Callable[[Any], Any] | None
    """For each row, the `SourceLeaf.number` that it reaches in each tree."""


@dataclass
class SourceModel:
    """A trained model of any library: its trees, how they combine, and how it reads its features."""

    description: str
    trees: Sequence[SourceTree]
    width: int
    """How many features it takes."""
    names: Sequence[str] | None = None
    labels: Sequence[Any] = ()
    costs: Mapping[Value, float] = field(default_factory=dict)
    target: str | None = None
    """Its own name for its output."""
    is_weighted: bool = False
    """Whether the leaves of a single tree hold sums of weights, and not numbers of rows."""
    combine: Literal["single", "sum", "mean"] = "sum"
    link: Link | Literal["step"] = "identity"
    """With `step` the prediction is 1, or the second label, where the margin is above zero."""
    start: Sequence[float] = (0.0,)
    margin_scale: float = 1.0
    """The margin of the rules, as a multiple of the model's decision_function."""
    cutoff: float | None = None
    """The probability above which the second of two labels is predicted, if that is not a half."""
    steps: tuple[Transform, ...] = ()
    """What the library does to every feature before its trees compare it."""
    dense_steps: tuple[Transform, ...] = ()
    """What it does as well, unless the feature comes in a sparse matrix."""
    levels: Callable[[ColumnHints], Levels] = field(default=lambda known: {})
    hashed_levels: Callable[[ColumnHints], Mapping[int, HashedLevels]] = field(default=lambda known: {})
    unseen_code: float = math.nan
    """The code of a category that is not among the `levels`."""
    wants_pandas_categories: bool = False
    booleans: Sequence[int] = ()
    missing_number: float | None = None
    """What it reads as missing, perhaps only NaN, in a library where that is a setting."""
    sparse_zero_is_missing: bool = False
    rounds_integer_arrays: bool = False
    """Whether it casts an array of integers to float32."""
    splits_at_values: bool = False
    """Whether its thresholds are training values, and not midway between two."""
    adds_in_float32: bool = False
    reference: ReferenceModel | None = None
    notes: tuple[str, ...] = ()
    """Sentences for the summary."""
    further_outputs: Sequence["SourceModel"] = ()
    """With several outputs, this is the model of the first. The others have the same splits."""

    @property
    def tolerance(self) -> float:
        """How far the rules' scores may be from its own, relative to the terms that are added."""
        return 1e-5 if self.adds_in_float32 else 1e-9


class Sigmoid(NamedTuple):
    """A calibration curve: the sigmoid of a line."""

    slope: float
    intercept: float


class Isotonic(NamedTuple):
    """A calibration curve: lines between points, and level beyond the outermost."""

    scores: Sequence[float]
    shares: Sequence[float]


CalibratedScore = Literal["margin", "probability", "log_odds"]
"""What a curve reads: the model's decision_function, its probability, or the logit of that."""


class Calibration(NamedTuple):
    """A curve that turns a model's score into the probability of the second of two classes."""

    model: "int | Sequence[Calibration]"
    """Its index among the inner models, or the calibrations of which it is the mean."""
    reads: CalibratedScore
    curve: Sigmoid | Isotonic


class Threshold(NamedTuple):
    """The least score at which one of two classes is predicted."""

    value: float
    positive: int
    """The index of that class."""
    reads_margin: bool
    may_be_a_score: bool
    """Whether it may have been copied from the model's score of some row, which then lies right on it."""


class Wrapping(NamedTuple):
    """What an estimator makes of the outputs of the models inside it."""

    calibrations: Sequence[Calibration] = ()
    """If there are any, its probabilities are their mean."""
    calibrated_labels: Sequence[Any] = ()
    threshold: Threshold | None = None
    inverse: Callable[[Floats], Floats] | None = None
    """What undoes the transform of a regression's target. It takes and gives a column for each output."""
