"""The SQL that finds each value's code, and keeps the codes while a tree grows.

An engine with no function for that searches in steps, with a SELECT for each. A step has no branches, so
unlike a CASE that halves the range it stays short, and runs on whole vectors.
"""

import math
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from treegen.database.learning.encoding import Coding
from treegen.database.relation import Relation
from treegen.errors import TreegenError

_GRID_CELLS = 1024
_WORD_BITS = 62
"""Of a BIGINT. DuckDB refuses a shift that comes near the sign."""


@contextmanager
def stored_codes(rows: Relation, codings: Sequence[Coding], kept: Sequence[str]) -> Iterator[Relation]:
    """Replace the columns _tg_x0, _tg_x1, ... by their codes _tg_b0, _tg_b1, ... `kept` must have _tg_y.

    The codes are computed once, where the engine can keep them for a session that may write nothing else.
    """
    learning, name = rows.dialect.learning, f"treegen_codes_{secrets.token_hex(6)}"
    rows = _coded(rows, codings, kept)
    if learning is None or learning.keep is None:
        yield rows
        return
    keep, drop = learning.keep
    words, codes = _packing(codings, learning.shift_right)
    try:
        rows.execute(f"{keep} {name} AS {rows.select(words, kept=kept).sql(['*'])}")
        yield replace(rows, source=name).select(codes, kept=kept)
    finally:
        # After a lost connection there is nothing to drop, and the first error is the one to report.
        with suppress(TreegenError):
            rows.execute(f"{drop} {name}")


def _packing(codings: Sequence[Coding], shift_right: str) -> tuple[dict[str, str], dict[str, str]]:
    """Return the columns that pack the codes into a few integers, and those that unpack them.

    An engine stores and reads one integer faster than the several codes in it.
    """
    words: list[list[str]] = []
    codes, used = {}, 0
    for place, coding in enumerate(codings):
        bits = coding.missing.bit_length()
        if not words or used + bits > _WORD_BITS:
            words.append([])
            used = 0
        words[-1].append(f"(CAST(_tg_b{place} AS BIGINT) << {used})")
        shifted = shift_right.format(f"_tg_word{len(words) - 1}", used)
        codes[f"_tg_b{place}"] = f"{shifted} & {(1 << bits) - 1}"
        used += bits
    return {f"_tg_word{number}": " | ".join(parts) for number, parts in enumerate(words)}, codes


def _coded(rows: Relation, codings: Sequence[Coding], kept: Sequence[str]) -> Relation:
    learning, pick = rows.dialect.learning, rows.dialect.pick
    assert learning is not None and pick is not None
    values = [f"_tg_x{place}" for place in range(len(codings))]
    searches = [_search(rows, place, coding) for place, coding in enumerate(codings)]
    target = {"_tg_y": learning.unfused.format("_tg_y")}
    others = [name for name in kept if name != "_tg_y"]
    # The searches end together, so that no finished one has to be passed on.
    for left in range(max(map(len, searches), default=0), 1, -1):
        ranks = {
            _rank_name(place, len(steps) - left): steps[-left]
            for place, steps in enumerate(searches)
            if len(steps) >= left
        }
        rows = rows.select(target | ranks, kept=[*others, *values])
    columns = {}
    for place, (coding, value, steps) in enumerate(zip(codings, values, searches, strict=True)):
        code = f"LEAST({steps[-1]}, {len(coding.starts)})"
        if coding.levels:
            level = pick.format(", ".join(map(rows.literal, coding.levels)), f"{code} + 1")
            # A value that the column scan did not find has no code, which shows that the table changed.
            other = coding.missing - 1 if coding.has_rest else "NULL"
            code = f"CASE WHEN {value} = {level} THEN {code} ELSE {other} END"
        columns[f"_tg_b{place}"] = (
            f"CAST(CASE WHEN {value} IS NULL THEN {coding.missing} ELSE {code} END AS SMALLINT)"
        )
    return rows.select(target | columns, kept=others)


def _rank_name(place: int, step: int) -> str:
    return f"_tg_r{place}_{step}"


def _search(rows: Relation, place: int, coding: Coding) -> list[str]:
    """Write the steps that count how many of its `starts` a feature's value has reached.

    Each step reads the one before it by `_rank_name`. From the last start on, the count may be too high.
    """
    learning, starts = rows.dialect.learning, coding.starts
    assert learning is not None
    if not starts:
        return ["0"]
    if learning.rank is not None:
        return [learning.rank.format(f"_tg_x{place}", ", ".join(map(rows.literal, starts)))]
    if not isinstance(starts[0], str):
        for halvings in range(1, len(starts).bit_length() - 1):
            if steps := _grid_search(rows, place, list(map(float, starts)), halvings):
                return steps
    return _binary_search(rows, place, starts)


def _binary_search(rows: Relation, place: int, starts: Sequence[str | float]) -> list[str]:
    assert rows.dialect.pick is not None
    count, steps = len(starts).bit_length(), []
    for step in range(count):
        stride, rank = 1 << (count - step), _rank_name(place, step - 1) if step else "0"
        places = range(stride // 2 - 1, stride << step, stride)
        pivots = [rows.literal(starts[min(at, len(starts) - 1)]) for at in places]
        pivot = rows.dialect.pick.format(", ".join(pivots), f"{rank} + 1") if step else pivots[0]
        steps.append(f"2 * {rank} + CAST(_tg_x{place} >= {pivot} AS INTEGER)")
    return steps


def _grid_search(rows: Relation, place: int, starts: list[float], halvings: int) -> list[str] | None:
    """Look up the value's cell in an even grid, and then search only the starts in that cell.

    Return None if a cell has too many starts for so few halvings. Rounding does no harm: NumPy rounds the
    cells of the starts as SQL rounds those of the values, and neither changes their order.
    """
    learning, value = rows.dialect.learning, f"_tg_x{place}"
    assert learning is not None and learning.listed is not None
    # The end cells take the outermost starts, so that long tails do not make the grid coarse.
    outer = (1 << (halvings - 1)) - 1
    low, high = starts[outer], starts[-1 - outer]
    scale = (_GRID_CELLS - 1) / (high - low)
    if not 0 < scale < math.inf:
        return None
    cells = np.floor((np.clip(starts, low, high) - low) * scale).astype(np.intp)
    if np.bincount(cells).max() >= 1 << halvings:
        return None
    below = ",".join(map(str, cells.searchsorted(np.arange(_GRID_CELLS))))
    clipped = f"LEAST(GREATEST({value}, {rows.literal(low)}), {rows.literal(high)})"
    cell = f"CAST(FLOOR(({clipped} - ({rows.literal(low)})) * {rows.literal(scale)}) AS INTEGER)"
    steps = [learning.listed.format(below, f"{cell} + 1", "INTEGER")]
    padded = ",".join(map(repr, starts + starts[-1:] * (1 << halvings)))
    for step in range(halvings):
        stride, rank = 1 << (halvings - 1 - step), _rank_name(place, step)
        pivot = learning.listed.format(padded, f"{rank} + {stride}", "DOUBLE")
        steps.append(f"{rank} + {stride} * CAST({value} >= {pivot} AS INTEGER)")
    return steps
