"""Numbering the bands of a model's scorecards, so that a table's rows can be counted by band."""

from dataclasses import replace
from itertools import count
from typing import NamedTuple

from treegen.emit.points import Characteristic, PointsTable, points_tables
from treegen.emit.words.wording import Wording, scorecards
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Branch, Cases, Constant, Leaf, Let, Program
from treegen.rules.ast.walk import decision
from treegen.rules.runtime.trace import returning_lets
from treegen.rules.syntax.literals import unused_name


class NumberedBands(NamedTuple):
    """The tables of points. Their bands are numbered from 0, in one run through all of them."""

    tables: list[PointsTable]

    @property
    def size(self) -> int:
        return sum(len(numbers) for _, numbers in self.characteristics())

    def characteristics(self) -> list[tuple[Characteristic, range]]:
        """List every characteristic, with the numbers of its bands."""
        found, start = [], 0
        for table in self.tables:
            for characteristic in table.characteristics:
                found.append((characteristic, range(start, start + len(characteristic.bands))))
                start += len(characteristic.bands)
        return found

    def numbering(self, program: Program) -> Program:
        """Return a program with an output for each characteristic: the number of the row's band."""
        lets, places = [], count(1)
        for characteristic, numbers in self.characteristics():
            name = unused_name(f"band_{next(places)}_number", program.kinds)
            branches = [
                Branch(characteristic.axis.condition(band.values), Leaf(float(number)))
                for band, number in zip(characteristic.bands[:-1], numbers, strict=False)
            ]
            last = float(numbers[-1])
            root = decision([*branches, Branch(None, Leaf(last))])
            lets.append(Let(name, Cases(root, "number") if branches else Constant(last)))
        return returning_lets(replace(program, lets=(*program.lets, *lets)), [let.name for let in lets])


@queries.weakly_cached
def numbered_bands(program: Program) -> NumberedBands:
    return NumberedBands(points_tables(Wording(program, "en")) if scorecards(program) else [])
