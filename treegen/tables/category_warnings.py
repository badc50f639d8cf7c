"""Warnings about a table's categories, gathered over all its batches and given once."""

import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from treegen.errors import option, plural
from treegen.rules.ast.nodes import Value
from treegen.rules.runtime.table import Column
from treegen.tables.cells import shown
from treegen.tables.text import MISSING_WORDS

_MAX_KEPT = 1000
"""Unseen values remembered for each column, so that a column of identifiers cannot fill memory."""
_MAX_NAMED = 5
_NOTABLE_SHARE = 0.01
"""The share of rows with unseen values that earns a warning. Any new table brings a few."""
_LIKE_MISSING = sorted(
    {"None", "NaN", *MISSING_WORDS, *map(str.upper, MISSING_WORDS), *map(str.title, MISSING_WORDS)}
)


def likeness(value: Value) -> Value:
    """Return a key that is equal for values which a person would take for the same."""
    if not isinstance(value, str):
        return value
    folded = unicodedata.normalize("NFKC", value).casefold().removesuffix(".")
    return " ".join(
        "".join(character for character in folded if character.isprintable() or character.isspace()).split()
    )


def lookalikes(column: Column) -> Iterator[str]:
    """Yield a note on the first two levels that look alike.

    This is for a column with no known values, whose every spelling will become a category.
    """
    first: dict[Value, str] = {}
    for level in column.levels[:_MAX_KEPT]:
        if (other := first.setdefault(likeness(level), level)) != level:
            advice = "spell them alike if they are one"
            yield f"has both {shown(other)} and {shown(level)}, which are read as different values; {advice}"
            return


class CategoryWarnings:
    """Counts the values of one column that the model has not seen, or that look like missing.

    `known` are the model's values. Unless that list is `complete`, only a near miss counts as unseen.
    """

    def __init__(self, known: Collection[Value] = (), complete: bool = False) -> None:
        self._known, self._complete = known, complete
        self._alike = {likeness(value): value for value in known}
        self._like_missing: Counter[str] = Counter()
        self._unseen: Counter[Value] = Counter()
        self._rows = self._unseen_rows = 0

    def add(self, column: Column, is_file: bool) -> None:
        if is_file:
            self._count_like_missing(column)
        if not self._complete and not (column.kind == "text" and self._known):
            return
        if column.kind == "text":
            counts = np.bincount(column.data[~np.isnan(column.data)].astype(np.intp))
            stored = np.arange(len(counts))
        else:
            stored, counts = np.unique(column.data, return_counts=True)
        values = map(column.value_of, stored.tolist())
        self.add_counts(zip(values, counts.tolist(), strict=True), len(column.data))

    def add_counts(self, counts: Iterable[tuple[Value | None, int]], rows: int) -> None:
        self._rows += rows
        for value, count in counts:
            if value is not None and value not in self._known and (self._complete or self._near_miss(value)):
                self._unseen_rows += count
                if value in self._unseen or len(self._unseen) < _MAX_KEPT:
                    self._unseen[value] += count

    def messages(self) -> Iterator[str]:
        """Yield the warnings, each as the rest of a sentence that starts with the column's name."""
        if words := tuple(self._like_missing):
            found = f"{' or '.join(map(shown, words))} in {plural(self._like_missing.total(), 'row')}"
            yield f"has {found}, read as text; pass {option('na', words)} if that means missing"
        ranked = sorted(self._unseen, key=lambda value: (not self._near_miss(value), -self._unseen[value]))
        named = [
            f"{shown(value)} ({plural(self._unseen[value], 'row')}{self._near_miss(value)})"
            for value in ranked[:_MAX_NAMED]
        ]
        if (more := len(ranked) - _MAX_NAMED) > 0:
            named.append(f"and {'at least ' if len(ranked) == _MAX_KEPT else ''}{more:,} more")
        if named and (self._unseen_rows >= _NOTABLE_SHARE * self._rows or self._near_miss(ranked[0])):
            rows = plural(self._unseen_rows, "row")
            yield f"has {rows} with a value unseen by the model: {', '.join(named)}"

    def _count_like_missing(self, column: Column) -> None:
        for word in _LIKE_MISSING:
            code = bisect_left(column.levels, word)
            if column.levels[code : code + 1] == (word,) and word not in self._known:
                self._like_missing[word] += int(np.count_nonzero(column.data == code))

    def _near_miss(self, value: Value) -> str:
        """Return a remark on the known value that this one looks like, or "" if there is none."""
        known = self._alike.get(likeness(value))
        return "" if known is None else f"; the model has {shown(known)}, and text must match exactly"
