"""A table that does its own counting, as one in a database does."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from treegen.rules.ast.nodes import Program, Value
from treegen.rules.runtime.table import Indices, Table
from treegen.scoring.summary import Summary
from treegen.tables.frame import Frame


class FlipGroups(NamedTuple):
    """One real row for each group of rows that flip alike."""

    inputs: Table
    sizes: Indices
    truth: list[Value | None]
    """The group's true class, or the mean of its true values."""
    total: int
    """All the table's rows."""


class CountedTable(Frame, ABC):
    """A table that aggregates its rows where they are. As a frame it holds only the first rows."""

    @abstractmethod
    def summarise(
        self, program: Program, target: str | None, weights: str | None, with_inputs: bool
    ) -> Summary:
        """Summarise the rows under a program. `target` and `weights` are names of columns."""

    @abstractmethod
    def flip_groups(self, old: Program, new: Program, target: str | None) -> FlipGroups | None:
        """Group the rows whose prediction changes. None if that takes reading the rows themselves."""

    @abstractmethod
    def whole(self) -> Frame:
        """Read all the rows into memory."""
