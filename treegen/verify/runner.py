"""What `verify` and the conformance tests need of a target: to run its export on rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from treegen.errors import TreegenError
from treegen.rules.ast.nodes import Program, Value
from treegen.rules.runtime.table import Table

Rows: TypeAlias = Table | Sequence[Mapping[str, Any]]
"""Typed columns, or mappings just as a caller would pass them."""
BATCH_ROWS = 100_000


class RunError(TreegenError):
    """The export cannot be run at all."""


class Reply(NamedTuple):
    """What an export gave for one row. Not every form gives an explanation or probabilities."""

    row: int
    prediction: Any = None
    """With several outputs, a mapping by their names, unless `output` names one."""
    explanation: tuple[Any, Any] | None = None
    """The rule's number and its reason."""
    probabilities: Mapping[Value, Any] | None = None
    """By label. Those that are 0 may be left out."""
    error: str | None = None
    """How the export refused the row."""
    via: str = ""
    """What sets this reply apart from the row's first, such as "from decide"."""
    output: str | None = None
    """Which of several outputs the prediction and the probabilities are about."""
    why: str | None = None
    """The row's conditions in words. Empty where the export gives a missing value."""
    values: Mapping[str, Any] | None = None
    """The `let`s that the row used."""


class Run(NamedTuple):
    """What came of running an export on rows."""

    replies: Iterable[Reply]
    """One or more for each row that is not left out. Reading them may raise `RunError`."""
    left_out: Mapping[str, int] = {}
    """How many rows the engine cannot hold, by reason."""
    unchecked: str | None = None
    """Any part of the export that was not run, and why."""


class Runner(Protocol):
    @property
    def title(self) -> str:
        """The target and its engine, as a report names them."""

    def run(self, program: Program, rows: Rows, export: str | bytes | None = None) -> Run:
        """Run `export` on the rows or, without it, each form of a fresh export."""


def batches(rows: Rows) -> Iterator[tuple[int, Rows]]:
    """Yield the rows in batches, each with the index of its first row."""
    size = rows.size if isinstance(rows, Table) else len(rows)
    for start in range(0, size, BATCH_ROWS):
        stop = min(size, start + BATCH_ROWS)
        yield start, rows.take(np.arange(start, stop)) if isinstance(rows, Table) else rows[start:stop]


def as_text(export: str | bytes) -> str:
    return export if isinstance(export, str) else export.decode("utf-8-sig")
