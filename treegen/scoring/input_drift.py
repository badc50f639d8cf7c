"""How far each input has moved: its stability index, and its missing and unseen values."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from treegen.display import Block, Grid, as_json, percentage
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Input, Kind, Value
from treegen.rules.runtime.table import Column
from treegen.rules.syntax.literals import plain_value
from treegen.scoring.bands import numbered_bands
from treegen.scoring.deciles import Cut
from treegen.scoring.recorded import recorded_rows
from treegen.scoring.stability import Shares, is_shift, psi_by_chance, psi_parts, verdict_on
from treegen.scoring.summary import InputCounts, Summary

_MAX_UNSEEN = 10
_MAX_SHOWN = 20
_MAX_CATEGORIES = 50
_FEWEST_ROWS = 20
"""Among many values, a rarer one may be the commonest by luck, and would then seem to fall."""
_OPEN_SHARE = 0.005
"""If more of the rows have a value that occurs once, new rows are sure to bring new values."""
_LONGEST_NUMBER = 10


class BinShift(NamedTuple):
    """The share of the weight that one bin had and has, and its part of the index."""

    bin: str
    before: float
    now: float
    psi: float


class Stability(NamedTuple):
    """The stability index of an input, or of a `let` that a scorecard tests."""

    name: str
    psi: float
    chance: float
    """What the index may reach with no shift, allowing for the number of inputs."""
    bins: tuple[BinShift, ...]

    @property
    def verdict(self) -> str:
        return verdict_on(self.psi, self.chance)

    @property
    def has_shifted(self) -> bool:
        return is_shift(self.psi, self.chance)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"verdict": self.verdict, "bins": [each._asdict() for each in self.bins]}


class InputShift(NamedTuple):
    """One input's missing and unseen values, as shares of all rows.

    `values` has the commonest unseen values, with their rows.
    """

    name: str
    missing: float
    missing_before: float | None
    unseen: float
    values: tuple[tuple[Value, int], ...]

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {
            "values": [{"value": as_json(value), "rows": rows} for value, rows in self.values]
        }


class _Bin(NamedTuple):
    """A bin, with the weight of its rows before and now."""

    name: str
    before: float
    now: float


def input_shifts(summary: Summary, baseline: Summary | None) -> Iterator[InputShift]:
    """Yield each input's shares of missing and unseen values.

    A value is unseen if it is not in the input's declared list or, with no list, not in the baseline.
    """
    for declared in queries.used_inputs(summary.program):
        now, before = summary.inputs[declared.name], baseline and baseline.inputs[declared.name]
        unseen: Counter[Value] = Counter()
        if declared.values is not None or (declared.kind == "text" and before and before.is_whole):
            seen = set(declared.values or (before.values if before else ()))
            unseen.update({value: rows for value, rows in now.values.items() if value not in seen})
        yield InputShift(
            declared.name,
            now.missing / summary.rows,
            before.missing / baseline.rows if baseline and before else None,
            max(now.unlisted, unseen.total()) / summary.rows,
            tuple(unseen.most_common(_MAX_UNSEEN)),
        )


def stability_by_input(summary: Summary, baseline: Summary | None) -> list[Stability]:
    """Compare each input with the baseline, or else a scorecard's bands with their rows. The worst is first.

    The `let`s of a scorecard are compared by their bands in either case.
    """
    binned = dict(_band_bins(summary, baseline))
    if baseline is not None:
        for declared in queries.used_inputs(summary.program):
            binned[declared.name] = _input_bins(declared, summary, baseline)
    binned = {name: [each for each in bins if each.before or each.now] for name, bins in binned.items()}
    compared = []
    for bins in binned.values():
        before, now = np.array([(each.before, each.now) for each in bins]).T
        earlier_rows = summary.rows_weighing(before.sum()) if baseline is None else baseline.effective_rows
        compared.append(Shares(before / before.sum(), now / now.sum(), earlier_rows, summary.effective_rows))
    found = []
    for (name, bins), shares, chance in zip(binned.items(), compared, psi_by_chance(compared), strict=True):
        parts = psi_parts(shares.before, shares.now, max(shares.earlier_rows, shares.rows)).tolist()
        names = [each.name for each in bins]
        shifts = tuple(map(BinShift, names, shares.before.tolist(), shares.now.tolist(), parts))
        found.append(Stability(name, math.fsum(parts), chance, shifts))
    return sorted(found, key=lambda each: (not each.has_shifted, -each.psi))


def _band_bins(summary: Summary, baseline: Summary | None) -> Iterator[tuple[str, list[_Bin]]]:
    bands = numbered_bands(summary.program)

    def weights(table: Summary, numbers: range) -> list[float]:
        assert table.bands is not None
        by_band = np.bincount(table.bands.rule, table.bands.weight, numbers.stop)
        return list(map(float, by_band[numbers]))

    for characteristic, numbers in bands.characteristics():
        before = recorded_rows(characteristic) if baseline is None else weights(baseline, numbers)
        if before:
            names = [band.text for band in characteristic.bands]
            yield characteristic.name, list(map(_Bin, names, before, weights(summary, numbers)))


def _input_bins(declared: Input, summary: Summary, baseline: Summary) -> list[_Bin]:
    before, now = baseline.inputs[declared.name], summary.inputs[declared.name]
    if before.histogram is None or now.histogram is None:
        bins = _category_bins(before, now, baseline.weight, summary.weight)
    else:
        names = _range_names(before.histogram.cuts, declared.kind)
        bins = list(map(_Bin, names, before.histogram.weights, now.histogram.weights))
    return [*bins, _Bin("(missing)", before.missing_weight, now.missing_weight)]


def _category_bins(before: InputCounts, now: InputCounts, earlier_weight: float, weight: float) -> list[_Bin]:
    """Give a bin to each value that is common in the baseline, one to its rare values and one to new values.

    Where new values are to be expected, as among surnames, they join the rare ones.
    """
    singles = sum(rows == 1 for rows in before.values.values())
    is_open = not before.is_whole or singles > max(2, _OPEN_SHARE * before.values.total())
    ranked = sorted(before.values, key=lambda value: (-before.values[value], value))
    if is_open or len(ranked) > _MAX_CATEGORIES:
        ranked = [value for value in ranked[:_MAX_CATEGORIES] if before.values[value] >= _FEWEST_ROWS]
    bins = [_Bin(plain_value(value), before.weights[value], now.weights.get(value, 0.0)) for value in ranked]
    own = set(ranked)
    rare_before, others = before.weight_beside(own, earlier_weight), now.weight_beside(own, weight)
    if is_open:
        return [*bins, _Bin("(rare or unseen)", rare_before, others)]
    rare = math.fsum(now.weights.get(value, 0.0) for value in before.values if value not in own)
    unseen = now.weight_beside(before.values, weight)
    return [*bins, _Bin("(rare)", rare_before, rare), _Bin("(unseen)", 0.0, unseen)]


def _range_names(cuts: Sequence[Cut], kind: Kind) -> list[str]:
    """Word the bins round these cuts. Long numbers are rounded, unless two would then read alike."""
    stored = Column(kind, np.array([cut.value for cut in cuts]))
    exact = {number: plain_value(stored.value_of(number) or 0.0) for number in stored.data.tolist()}
    short = {
        number: f"{number:.6g}" if len(text) > _LONGEST_NUMBER else text for number, text in exact.items()
    }
    texts = short if len(set(short.values())) == len(short) else exact
    names = []
    for low, high in pairwise([None, *cuts, None]):
        if low is not None and not low.is_closed:
            names.append(texts[low.value])
            continue
        ends = []
        if low is not None:
            ends.append(f"over {texts[low.value]}")
        if high is not None:
            ends.append(f"{'up to' if high.is_closed else 'under'} {texts[high.value]}")
        names.append(", ".join(ends) or "(present)")
    return names


def stability_table(stability: Sequence[Stability]) -> Grid:
    """Lay out each input's index, with the bin that adds most to it."""
    lines = []
    for each in stability[:_MAX_SHOWN]:
        most = max(each.bins, key=lambda shift: shift.psi)
        moved = [most.bin, percentage(most.before), percentage(most.now)] if most.psi > 1e-12 else ["-"] * 3
        lines.append([each.name, f"{each.psi:.4f}", each.verdict, *moved])
    title = "Stability by input"
    if len(lines) < len(stability):
        title += f" (the {len(lines)} worst of {len(stability):,})"
    return Grid(["input", "PSI", "verdict", "moved most", "before", "now"], lines, {0, 2, 3}, title)


def missing_and_unseen(shifts: Sequence[InputShift]) -> Block:
    lines = [
        [
            shift.name,
            *map(percentage, (shift.missing_before, shift.missing, shift.unseen or None)),
            ", ".join(f"{plain_value(value)} ({rows:,})" for value, rows in shift.values[:5]),
        ]
        for shift in shifts
        if shift.missing or shift.missing_before or shift.unseen
    ]
    header = ["input", "missing before", "missing now", "unseen", "commonest unseen values"]
    title = "Missing and unseen values"
    return Grid(header, lines, {0, 4}, title) if lines else "No input has a missing or unseen value."
