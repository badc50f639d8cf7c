"""Picking the `let`s that one row used. `runtime.trace` works out what each of them reads."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any


def _used_values(lets: Sequence[tuple[Any, Any, Any]], reads: Iterable[Any]) -> dict[str, Any]:
    """The value of each `let` among the reads, and of each that those read in turn."""
    used = set(reads)
    for name, _, its_reads in reversed(lets):
        if name in used:
            used.update(its_reads)
    # A number stands for a group of `let`s, which has no value.
    return {name: value for name, value, _ in lets if name in used and isinstance(name, str)}
