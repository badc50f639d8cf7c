"""Adding floats with the same result on every version of Python."""

import operator
from collections.abc import Iterable
from functools import reduce


def add_up(amounts: Iterable[float]) -> float:
    """Add left to right. `sum` rounds differently from Python 3.12 on, and `math.fsum` raises on overflow."""
    return reduce(operator.add, amounts, 0.0)
