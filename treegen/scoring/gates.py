"""Limits on figures, by which a command fails a build."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from treegen.errors import TreegenError, option


class Gate(NamedTuple):
    """A limit on a figure. One exactly at the limit passes, and one that could not be measured fails."""

    name: str
    limit: float
    is_floor: bool

    def failure(self, value: float | None) -> str | None:
        """Say why the value fails the gate, or return None if it passes."""
        if value is None:
            return f"{self.name} could not be measured on this table"
        passes = value >= self.limit if self.is_floor else value <= self.limit
        if passes:
            return None
        shown = f"{value:.6g}" if float(f"{value:.6g}") != self.limit else repr(value)
        return f"{self.name} is {shown}, {'under' if self.is_floor else 'over'} the limit of {self.limit:g}"


def parse_gates(
    texts: Iterable[str] | None, names: Collection[str], *, is_floor: bool, default: str = ""
) -> list[Gate]:
    """Read texts such as `NAME=LIMIT`, or a bare limit on the figure `default`.

    A limit may be a percentage.
    """
    gates = []
    for text in texts or ():
        flag = option("fail_under" if is_floor else "fail_over", text)
        name, _, number = (part.strip() for part in text.rpartition("="))
        if name not in names:
            name = {_folded(known): known for known in names}.get(_folded(name or default), name)
        if name not in names:
            raise TreegenError(f"{flag} must name a figure, as NAME=LIMIT; choose from {', '.join(names)}")
        try:
            limit = float(number[:-1] + "e-2" if number.endswith("%") else number)
        except ValueError:
            limit = math.nan
        if not math.isfinite(limit):
            raise TreegenError(f"{flag} needs a number as its limit, as in {name}=0.5")
        gates.append(Gate(name, limit, is_floor))
    return gates


def _folded(name: str) -> str:
    return name.lower().replace("-", "_")


def failures(gates: Iterable[Gate], figures: Mapping[str, float | None]) -> Iterator[str]:
    for gate in gates:
        if failure := gate.failure(figures.get(gate.name)):
            yield failure
