"""A table that another system holds, and hands over on request."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator
from pathlib import Path
from typing import TYPE_CHECKING

from treegen.tables.options import DATABASE, ReadOptions, refuse_inapplicable

if TYPE_CHECKING:
    from treegen.tables.cells import RawTable


class ExternalTable(ABC):
    """A table that another system holds, and hands over on request.

    Its text is exact, as exported SQL would find it. `str` gives its name for messages.
    """

    @property
    @abstractmethod
    def file(self) -> Path | None:
        """The file that holds it, which no command may write over."""

    @abstractmethod
    def batches(self, needed: Collection[str] = ()) -> Generator[RawTable, None, None]:
        """Yield the rows in at least one batch. Any but the `needed` columns may be left out."""

    def checked_options(self, options: ReadOptions) -> ReadOptions:
        """Return the options, or raise if one of them is only for files."""
        refuse_inapplicable(options, DATABASE, str(self))
        return options
