"""The `Splitter` protocol, and the candidate splits that it returns."""

from dataclasses import dataclass, field
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from treegen.learn.growth.segments import Array

NO_GAIN = -1.0
"""The gain of a split that is not allowed."""

_Statistics = TypeVar("_Statistics", contravariant=True)


class LevelBranches(NamedTuple):
    """For the best splits of categorical features, the branch of each level that occurs in a node."""

    features: Array
    nodes: Array
    levels: Array
    branches: Array


@dataclass
class Candidates:
    """The best split of each feature (first axis) in each node of the frontier (second axis)."""

    gain: Array
    threshold: Array
    """Values up to this take branch 0."""
    missing_branch: Array
    information: Array
    """The split information, for the gain ratio."""
    level_branches: list[LevelBranches] = field(default_factory=list)

    @classmethod
    def none(cls, features: int, nodes: int) -> "Candidates":
        shape = (features, nodes)
        return cls(np.full(shape, NO_GAIN), np.zeros(shape), np.ones(shape, np.int32), np.zeros(shape))


class Constraint(Protocol):
    """A rule that forbids some splits."""

    def __call__(
        self, features: Array, nodes: Array, left: Array, whole: Array, is_threshold: Array
    ) -> Array:
        """Tell whether `left` may be split off from `whole`.

        All the arguments broadcast, but for the first axis of the stats.

        `is_threshold` is true where `left` holds low values of an ordered feature and leaves out high ones.
        """


class Splitter(Protocol[_Statistics]):
    """A split search. A `Splitter[Statistics]` reads only histograms, so the rows may be anywhere."""

    def best_splits(self, statistics: _Statistics) -> Candidates:
        """Search every node of the frontier. A feature that cannot win a node may get too low a gain."""
