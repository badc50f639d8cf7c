"""What the prover knows of text: sets of texts, the laws of prefixes and suffixes, and texts to try."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from treegen.rules.ast.bounds import Range
from treegen.rules.ast.nodes import Value

_MAX_LENGTH_TRIED = 10_000


class Texts(NamedTuple):
    """The `listed` texts or, if it `is_open`, all the others; and perhaps the missing value."""

    listed: frozenset[str] = frozenset()
    is_open: bool = True
    missing: bool = True

    @classmethod
    def of(cls, values: Iterable[Value | None]) -> Texts:
        distinct = set(values)
        return cls(frozenset(str(value) for value in distinct - {None}), False, None in distinct)

    def __invert__(self) -> Texts:
        return Texts(self.listed, not self.is_open, not self.missing)

    def __and__(self, other: Texts) -> Texts:
        if self.is_open and other.is_open:
            listed = self.listed | other.listed
        elif self.is_open or other.is_open:
            listed = other.listed - self.listed if self.is_open else self.listed - other.listed
        else:
            listed = self.listed & other.listed
        return Texts(listed, self.is_open and other.is_open, self.missing and other.missing)

    def __or__(self, other: Texts) -> Texts:
        return ~(~self & ~other)

    @property
    def has_values(self) -> bool:
        return self.is_open or bool(self.listed)

    @property
    def is_point(self) -> bool:
        """Whether it has just one text."""
        return not self.is_open and len(self.listed) == 1

    def holds(self, text: str) -> bool:
        return (text in self.listed) != self.is_open

    def with_missing(self, missing: bool) -> Texts:
        return Texts(self.listed, self.is_open, missing)


class Shape:
    """What is known of one text from its `length`, and its `starts_with`, `ends_with` and `contains`."""

    def __init__(self) -> None:
        self.length = Range(low=0.0)
        self._parts: dict[tuple[str, bool], list[str]] = {}

    def add(self, function: str, part: str, holds: bool) -> None:
        self._parts.setdefault((function, holds), []).append(part)

    def merge(self, other: Shape) -> None:
        self.length &= other.length
        for key, parts in other._parts.items():
            self._parts.setdefault(key, []).extend(parts)

    @property
    def is_blank(self) -> bool:
        """Whether it asks for no part and no length."""
        return self.length.holds(len("other")) and not any(holds for _, holds in self._parts)

    def _found(self, function: str, holds: bool = True) -> list[str]:
        return self._parts.get((function, holds), [])

    def _longest(self, function: str) -> str:
        return max(self._found(function), key=len, default="")

    def is_impossible(self) -> bool:
        """Whether the facts contradict each other."""
        start, end = self._longest("starts_with"), self._longest("ends_with")
        inside = [start, end, *self._found("contains")]
        return (
            not all(map(start.startswith, self._found("starts_with")))
            or not all(map(end.endswith, self._found("ends_with")))
            or any(map(start.startswith, self._found("starts_with", holds=False)))
            or any(map(end.endswith, self._found("ends_with", holds=False)))
            or any(absent in part for absent in self._found("contains", holds=False) for part in inside)
            or max(map(len, inside)) > self.length.high
        )

    def examples(self) -> Iterator[str]:
        """Yield texts that have all the parts, as plain as can be, and then with letters between them."""
        start, end = self._longest("starts_with"), self._longest("ends_with")
        inside = [part for part in self._found("contains") if part not in start and part not in end]
        if start or end or inside:
            yield from filter(None, [start, end])
            yield "".join([start, *inside, end])
        least = int(min(max(self.length.low, min(1, self.length.high)), _MAX_LENGTH_TRIED))
        for filler in "x1":
            body = "".join([start, *inside])
            yield body.ljust(least - len(end), filler) + end
            yield filler.join([start, *inside, end]).ljust(least, filler)


def spellings(texts: Sequence[str]) -> Iterator[str]:
    """Yield the texts, and then others that `lower`, `upper` or `trim` would make the same."""
    yield from texts
    for text in texts:
        yield from (text.lower(), text.upper(), text.capitalize(), f"{text} ")


def unlisted(texts: Texts) -> str:
    """Return a plain member of an open set."""
    spare = ("other" if number == 1 else f"other {number}" for number in count(1))
    return next(filter(texts.holds, spare))
