"""Matching the items of an edited list with those that they were, without comparing every pair."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from typing import TypeAlias

Origins: TypeAlias = list[int | None]
"""For each new item the index of its old one, or None."""


def match_equal(origins: Origins, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
    """Give each new item that has no origin yet the first unmatched old item with the same key."""
    taken = set(origins)
    unmatched: dict[Hashable, deque[int]] = defaultdict(deque)
    for index, key in enumerate(old_keys):
        if index not in taken:
            unmatched[key].append(index)
    for index, key in enumerate(new_keys):
        if origins[index] is None and (found := unmatched.get(key)):
            origins[index] = found.popleft()


def match_in_place(origins: Origins, old_keys: Sequence[Hashable], new_keys: Sequence[Hashable]) -> None:
    """Match as `match_equal` does, but only items that follow the same unmoved item."""
    unmoved = set(origins) - moved(origins) - {None}

    def placed(indices: Sequence[int | None], keys: Sequence[Hashable]) -> Iterator[Hashable]:
        follows = None
        for index, key in zip(indices, keys, strict=True):
            if index in unmoved:
                follows = index
            yield follows, key

    match_equal(origins, list(placed(range(len(old_keys)), old_keys)), list(placed(origins, new_keys)))


def moved(origins: Origins) -> set[int]:
    """Return the fewest old items whose moving explains the new order.

    They are those outside a longest increasing subsequence.
    """
    kept = [origin for origin in origins if origin is not None]
    ends: list[int] = []
    previous: dict[int, int | None] = {}
    for origin in kept:
        length = bisect_left(ends, origin)
        previous[origin] = ends[length - 1] if length else None
        ends[length : length + 1] = [origin]
    others, last = set(kept), ends[-1] if ends else None
    while last is not None:
        others.remove(last)
        last = previous[last]
    return others


def in_order(origins: Origins, old_count: int) -> Iterator[tuple[int | None, int | None]]:
    """Yield the old and the new index of every item, in the new order. A removed item stands where it was."""
    kept, elsewhere = set(origins), moved(origins)

    def removed_from(index: int) -> Iterator[tuple[int, None]]:
        while index < old_count and (index not in kept or index in elsewhere):
            if index not in kept:
                yield index, None
            index += 1

    yield from removed_from(0)
    for index, origin in enumerate(origins):
        yield origin, index
        if origin is not None and origin not in elsewhere:
            yield from removed_from(origin + 1)
