"""The versions of the rule text that undo and redo move between."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Step(NamedTuple):
    """One version of the rules."""

    label: str
    """What led to it, such as "Prune 2.1"."""
    text: str
    usable_text: str
    """The text that the tree shows: `text` or, if that has errors, the last one without."""
    node: str | None = None
    """The node that the step changed."""
    held: frozenset[int] = frozenset()
    """The terminals of `usable_text` whose answers were set by hand, although their counts now agree."""


class History:
    """A line of steps with a position in it. Its `revision` rises whenever the current step changes."""

    def __init__(self, first: Step) -> None:
        self._done = [first]
        self._undone: list[Step] = []
        self.revision = 0

    @property
    def current(self) -> Step:
        return self._done[-1]

    @property
    def to_undo(self) -> Step | None:
        return self.current if len(self._done) > 1 else None

    @property
    def to_redo(self) -> Step | None:
        return self._undone[-1] if self._undone else None

    def add(self, step: Step) -> None:
        """Make the step the current one, unless it changes nothing."""
        if (step.text, step.held) != (self.current.text, self.current.held):
            self._done.append(step)
            self._undone.clear()
            self.revision += 1

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back the block's changes if it fails, so that no step stays which the page cannot show."""
        before = list(self._done), list(self._undone), self.revision
        try:
            yield
        except Exception:
            self._done, self._undone, self.revision = before
            raise

    def undo(self) -> None:
        if self.to_undo is not None:
            self._undone.append(self._done.pop())
            self.revision += 1

    def redo(self) -> None:
        if self.to_redo is not None:
            self._done.append(self._undone.pop())
            self.revision += 1
