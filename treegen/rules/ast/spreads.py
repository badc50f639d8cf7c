"""The `sd` of a regression's rules."""

import math
from collections.abc import Sequence

from treegen.rules.ast.nodes import Leaf


def written_sd(deviation: float) -> float | None:
    """Round a standard deviation to three digits. One that overflows is not written."""
    rounded = float(f"{deviation:.3g}")
    return rounded if math.isfinite(rounded) else None


def pooled_sd(leaves: Sequence[Leaf]) -> float | None:
    """Return the `sd` of several rules that predict alike, if each that has rows gives its own."""
    counted = [(leaf.rows, leaf.sd) for leaf in leaves if leaf.rows]
    total = sum(rows for rows, _ in counted)
    parts = [sd * math.sqrt(rows / total) for rows, sd in counted if sd is not None]
    return written_sd(math.hypot(*parts)) if len(parts) == len(counted) > 0 else None
