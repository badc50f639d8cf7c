"""The `sd` of a regression's rules."""

import math
from collections.abc import Iterable, Sequence

from treegen.rules.ast.nodes import Leaf


def written_sd(deviation: float) -> float | None:
    """Round a standard deviation to three digits. One that overflows is not written."""
    rounded = float(f"{deviation:.3g}")
    return rounded if math.isfinite(rounded) else None


def combined_sd(groups: Iterable[tuple[float, float, float]]) -> float:
    """Return the standard deviation of several groups of rows together.

    Each is its share of the rows, its own standard deviation, and how far its mean is from that of all.
    """
    return math.hypot(*(math.sqrt(share) * part for share, *parts in groups for part in parts))


def pooled_sd(leaves: Sequence[Leaf]) -> float | None:
    """Return the `sd` of several rules that predict alike, if each that has rows gives its own."""
    counted = [(leaf.rows, leaf.sd) for leaf in leaves if leaf.rows]
    total = sum(rows for rows, _ in counted)
    groups = [(rows / total, sd, 0.0) for rows, sd in counted if sd is not None]
    return written_sd(combined_sd(groups)) if len(groups) == len(counted) > 0 else None
