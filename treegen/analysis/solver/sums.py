"""Reading arithmetic on points as one weighted sum, however it is written."""

from __future__ import annotations

import math
from fractions import Fraction
from typing import NamedTuple

from treegen.rules.ast.bounds import most_decimals

_MAX_DECIMALS = 6
_MAX_SETTLED_SIZE = 1e6
"""With no more decimals and no greater size, a settled sum is the decimal answer."""
MAX_WHOLE_SIZE = 2.0**50
_ROUNDING = 2.0**-51
"""The share of its size by which one step may miss, with a constant's own distance from its decimal."""


class LinearForm(NamedTuple):
    """A weighted sum of discrete nodes and a constant, in exact arithmetic, that some node computes."""

    weights: dict[int, Fraction]
    constant: Fraction
    size: float
    """A bound on all its terms without their signs, those that cancel included."""
    decimals: int | None
    error: float
    """How far the node may be from the exact sum."""
    is_chain: bool = False
    """Whether the node adds terms one by one, so that its bounds say little of which totals are reached."""

    @classmethod
    def of_term(cls, slot: int, size: float, decimals: int | None) -> LinearForm:
        return cls({slot: Fraction(1)}, Fraction(0), size, decimals, 0.0)

    @classmethod
    def of_constant(cls, number: float) -> LinearForm:
        exact = Fraction(repr(number))
        return cls({}, exact, abs(number), decimals_of(exact), abs(number) * _ROUNDING)

    def is_exact(self, is_settled: bool) -> bool:
        """Whether the node is always the float nearest to the exact sum."""
        if self.decimals is None:
            return False
        if self.decimals == 0 and self.size < MAX_WHOLE_SIZE:
            return True
        return is_settled and self.decimals <= _MAX_DECIMALS and self.size < _MAX_SETTLED_SIZE

    def plus(self, other: LinearForm) -> LinearForm:
        added = {term: weight + self.weights.get(term, 0) for term, weight in other.weights.items()}
        size = self.size + other.size
        return LinearForm(
            self.weights | added,
            self.constant + other.constant,
            size,
            most_decimals([self.decimals, other.decimals]),
            self.error + other.error + size * _ROUNDING,
            self.is_chain or other.is_chain or bool(self.weights and other.weights),
        )

    def times(self, factor: LinearForm) -> LinearForm:
        """Multiply by a form that has no terms."""
        by = factor.constant
        size = self.size * max(1.0, factor.size)
        return LinearForm(
            {term: weight * by for term, weight in self.weights.items()},
            self.constant * by,
            size,
            None if self.decimals is None or factor.decimals is None else self.decimals + factor.decimals,
            self.error * (factor.size + factor.error) + self.size * factor.error + size * _ROUNDING,
            self.is_chain,
        )

    def over(self, divisor: float) -> LinearForm:
        written = LinearForm.of_constant(divisor)
        inverse = 1 / written.constant
        decimals = most_decimals([decimals_of(inverse), written.decimals])
        size = abs(1 / divisor)
        return self.times(LinearForm({}, inverse, size, decimals, 2 * size * _ROUNDING))

    @property
    def is_ordinary(self) -> bool:
        return self.size < MAX_WHOLE_SIZE and self.error < math.inf


def decimals_of(number: Fraction) -> int | None:
    """Count the decimals of a number, or return None if they are too many to add up exactly."""
    return next((count for count in range(_MAX_DECIMALS + 1) if 10**count % number.denominator == 0), None)
