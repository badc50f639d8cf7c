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

_MOST_KEPT = 1000
"""Unseen values remembered for each column, so that a column of identifiers cannot fill memory."""
_MOST_NAMED = 5
_NOTABLE_SHARE = 0.01
"""Of the rows. Fewer with new values are what any new table brings."""
_LIKE_MISSING = sorted(
    {"None", "NaN", *(f(word) for word in MISSING_WORDS for f in (str, str.upper, str.title))}
)


def likeness(value: Value) -> Value:
    """What values share that a reader would take for the same."""
    if not isinstance(value, str):
        return value
    folded = unicodedata.normalize("NFKC", value).casefold().removesuffix(".")
    return " ".join("".join(each for each in folded if each.isprintable() or each.isspace()).split())


def lookalikes(column: Column) -> Iterator[str]:
    """For a column with no known values, whose every spelling will become a category."""
    first: dict[Value, str] = {}
    for level in column.levels[:_MOST_KEPT]:
        if (other := first.setdefault(likeness(level), level)) != level:
            advice = "spell them alike if they are one"
            yield f"has both {shown(other)} and {shown(level)}, which are read as different values; {advice}"
            return


class CategoryWarnings:
    """For one column. `known` are the model's values; unless `complete`, only a near miss is unseen."""

    def __init__(self, known: Collection[Value] = (), complete: bool = False) -> None:
        self._known, self._complete = known, complete
        self._alike = {likeness(value): value for value in known}
        self._like_missing: Counter[str] = Counter()
        self._unseen: Counter[Value] = Counter()
        self._rows = self._unseen_rows = 0

    def add(self, column: Column, is_file: bool) -> None:
        for word in _LIKE_MISSING if is_file else ():
            code = bisect_left(column.levels, word)
            if column.levels[code : code + 1] == (word,) and word not in self._known:
                self._like_missing[word] += int(np.count_nonzero(column.data == code))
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
            if value is not None and value not in self._known and (self._complete or self._twin(value)):
                self._unseen_rows += count
                if value in self._unseen or len(self._unseen) < _MOST_KEPT:
                    self._unseen[value] += count

    def messages(self) -> Iterator[str]:
        """Each goes on from the column's name."""
        if words := tuple(self._like_missing):
            found = f"{' or '.join(map(shown, words))} in {plural(self._like_missing.total(), 'row')}"
            yield f"has {found}, read as text; pass {option('na', words)} if that means missing"
        ranked = sorted(self._unseen, key=lambda value: (not self._twin(value), -self._unseen[value]))
        named = [
            f"{shown(value)} ({plural(self._unseen[value], 'row')}{self._twin(value)})"
            for value in ranked[:_MOST_NAMED]
        ]
        if more := len(ranked[_MOST_NAMED:]):
            named.append(f"and {'at least ' if len(ranked) == _MOST_KEPT else ''}{more:,} more")
        if named and (self._unseen_rows >= _NOTABLE_SHARE * self._rows or self._twin(ranked[0])):
            rows = plural(self._unseen_rows, "row")
            yield f"has {rows} with a value unseen by the model: {', '.join(named)}"

    def _twin(self, value: Value) -> str:
        twin = self._alike.get(likeness(value))
        return "" if twin is None else f"; the model has {shown(twin)}, and text must match exactly"
