"""Made-up rows: values worth giving to an input, variations of a row, and the search by trial and error."""

import datetime
import math
from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import cached_property

import numpy as np

from treegen.rules.ast import queries
from treegen.rules.ast.expressions import computed, names_read, parts
from treegen.rules.ast.nodes import Constant, Input, Kind, Lookup, Program, Reference, Value, kind_of
from treegen.rules.runtime.table import Column, Floats, Indices, Row, Table, to_number

_STOCK: dict[Kind, tuple[Value, ...]] = {
    "number": (1.0, 2.5, 7.0, 40.0, 1000.0, -3.0),
    "text": ("other",),
    "boolean": (False, True),
    "date": (datetime.date(1990, 1, 1), datetime.date(2050, 1, 1)),
}
_AWKWARD: dict[Kind, tuple[Value, ...]] = {
    "number": (0.0, 1.005, -0.5, 19.99, 123456.789),
    "text": ("", " Ab ", "é%_\\ß", "🐧"),
    "boolean": (),
    "date": tuple(map(datetime.date.fromisoformat, ("2004-02-29", "2022-02-28", "2023-12-31", "2024-01-01"))),
}
"""Values on which engines' functions tend to differ."""
_ROUND_DIGITS = 10
_TINY = 1e-12
"""A number below this mostly stands for "just above zero", where 1 may do as well."""
_ROUNDINGS = [
    Context(digits + 1, way) for digits in range(_ROUND_DIGITS) for way in (ROUND_CEILING, ROUND_FLOOR)
]
_ROUNDS = 30
_VARIATIONS = 256
_FEWEST_VARIATIONS = 48
Change = Callable[[str, Column], Column]
"""Gives new values for an input, in place of some that it has."""
Distance = Callable[[Table, Indices], Floats]
"""Tells how far each row is from what is wanted, given the index of the start that it came from."""


class Sampler:
    """Draws each input from the values that the model tests it against, their neighbours, and missing."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.random = np.random.default_rng(0)
        tested = _values_to_try(program)
        self.choices = {
            declared.name: _choices(declared, tested[declared.name]) for declared in program.inputs
        }

    def draw(self, name: str, values: Column) -> Column:
        """Return so many of the input's choices."""
        pool = self._pools[name]
        return pool.take(self.random.integers(len(pool.data), size=len(values.data)))

    def nudge(self, name: str, values: Column) -> Column:
        """Move numbers that are computed with: to a neighbouring float, or to an amount in cents.

        The amount is a little above the number, or above a constant of the formulas.
        """
        if values.kind != "number" or name not in self._computed_with:
            return values
        numbers, size, random = values.data, len(values.data), self.random
        is_ordinary = (np.abs(numbers) > 1e-9) & (np.abs(numbers) < 1e12)
        neighbours = np.nextafter(numbers, np.where(is_ordinary, random.choice([-1e12, 1e12], size), numbers))
        starts = np.where(
            is_ordinary & (random.random(size) < 0.5), numbers, random.choice(self._amounts, size)
        )
        cents = np.floor(starts.clip(-1e12, 1e12) * 100) + random.integers(10 ** random.integers(2, 8, size))
        return Column("number", np.where(random.random(size) < 0.5, neighbours, cents / 100))

    def change(self, name: str, values: Column) -> Column:
        """Draw some of the values anew, and nudge the others."""
        if values.kind != "number" or name not in self._computed_with:
            return self.draw(name, values)
        drawn = np.flatnonzero(self.random.random(len(values.data)) < 0.5)
        return self.nudge(name, values).overwritten([(drawn, self.draw(name, values.take(drawn)))])

    @cached_property
    def _pools(self) -> dict[str, Column]:
        return {
            name: Column.from_values(self.program.kinds[name], values)
            for name, values in self.choices.items()
        }

    @cached_property
    def _computed_with(self) -> set[str]:
        expressions = (let.expression for let in self.program.lets)
        operands = {part.name for part in parts(*expressions) if isinstance(part, Reference)}
        return operands | queries.names_computed_with(self.program)

    @cached_property
    def _amounts(self) -> list[float]:
        used = queries.used_expressions(self.program)
        return [
            0.0,
            *(to_number(part.value) for part in used if isinstance(part, Constant) and part.kind == "number"),
        ]

    def complete(self, rows: Sequence[Row]) -> Table:
        """Make a table of the rows, with a random value for each input that a row does not name."""
        named: dict[str, dict[int, Value | None]] = {name: {} for name in self.choices}
        for place, row in enumerate(rows):
            for name, value in row.items():
                named[name][place] = value
        columns = {}
        for name, choices in self.choices.items():
            pool = Column.from_values(self.program.kinds[name], [*choices, *named[name].values()])
            drawn = self.random.integers(len(choices), size=len(rows))
            drawn[list(named[name])] = np.arange(len(choices), len(pool.data))
            columns[name] = pool.take(drawn)
        return Table(columns, len(rows))


def _values_to_try(program: Program) -> dict[str, list[Value]]:
    """List each input's declared, tested and looked-up values, and more if it is computed with."""
    values = {declared.name: list(declared.values or ()) for declared in program.inputs}
    for atom in queries.used_tests(program):
        if atom.name in values:
            values[atom.name] += queries.tested_values(atom)
    # What functions and lookups are given is worth trying in any input of its type that they may read.
    constants: dict[Value, None] = {}
    for part in queries.used_expressions(program):
        if isinstance(part, Constant) and part.kind in ("text", "date"):
            constants[part.value] = None
        elif isinstance(part, Lookup) and part.name in values:
            values[part.name] += (key for key, _ in part.entries)
    formulas = [let.expression for let in program.lets if let.name not in queries.arithmetic_lets(program)]
    formulas += [formula for score in program.scores for formula in score.formulas]
    operands = queries.with_operands(program.lets, names_read(*formulas, *computed(program.root)))
    for name in operands & values.keys():
        kind = program.kinds[name]
        values[name] += [constant for constant in constants if kind_of(constant) == kind]
        values[name] += _STOCK[kind] + _AWKWARD[kind]
    return values


def _choices(declared: Input, tested: list[Value]) -> list[Value | None]:
    """List the values to draw an input from. Missing is repeated, so that about one draw in 16 is missing."""
    if declared.kind == "number" and tested:
        values: list[Value] = []
        for number in map(to_number, dict.fromkeys(tested)):
            around = (math.nextafter(number, -math.inf), number, math.nextafter(number, math.inf))
            values += [near for near in around if math.isfinite(near)]
    else:
        values = list(dict.fromkeys([*tested, *_STOCK[declared.kind]]))
    missing = [None] * (len(values) // 16 + 1)
    return [*values, *missing]


def vary(rows: Table, change: Change, random: np.random.Generator, count: int | None = None) -> Table:
    """Change `count` values of each row. By default some rows keep nearly all theirs, and others none."""
    shares = np.maximum(random.random(rows.size) ** 2, 1 / (1 + len(rows.columns)))
    lots = random.random((len(rows.columns), rows.size))
    are_changed = lots < shares if count is None else lots.argsort(axis=0) < count
    columns = {}
    for (name, column), changed in zip(rows.columns.items(), map(np.flatnonzero, are_changed), strict=True):
        columns[name] = column.overwritten([(changed, change(name, column.take(changed)))])
    return Table(columns, rows.size)


def find_rows(
    starts: Table, change: Change, distance: Distance, changes: int | None = None
) -> tuple[Table, Floats]:
    """Bring each row as near as trial and error can to a distance of zero, and return the distances too.

    In each round, a row gives way to the nearest of its variations, which make so many `changes`.
    """
    random, best = np.random.default_rng(0), starts
    distances = distance(starts, np.arange(starts.size))
    for _ in range(_ROUNDS):
        if not len(unmet := np.flatnonzero(distances > 0)):
            break
        count = max(_FEWEST_VARIATIONS, _VARIATIONS // len(unmet))
        origins = np.repeat(unmet, count)
        varied = vary(best.take(origins), change, random, changes)
        tried = distance(varied, origins)
        nearest = tried.reshape(-1, count).argmin(axis=1) + count * np.arange(len(unmet))
        # A variation that is just as near wins, which lets a row drift across a plateau.
        nearest = nearest[tried[nearest] <= distances[unmet]]
        moved = origins[nearest]
        distances[moved] = tried[nearest]
        columns = {
            name: column.overwritten([(moved, varied.columns[name].take(nearest))])
            for name, column in best.columns.items()
        }
        best = Table(columns, best.size)
    return best, distances


def is_round(value: Value | None) -> bool:
    if not isinstance(value, float) or value == 0:
        return True
    return abs(value) >= _TINY and float(f"{value:.{_ROUND_DIGITS}g}") == value


def in_round_numbers(rows: Table, distance: Distance) -> Table:
    """Give each number the fewest digits with which its row still has a distance of zero."""
    origins = np.repeat(np.arange(rows.size), len(_ROUNDINGS))
    for name, column in rows.columns.items():
        if column.kind == "number":
            numbers = np.where(np.abs(column.data) < _TINY, np.sign(column.data), column.data).tolist()
            rounded = [float(each.create_decimal(repr(number))) for number in numbers for each in _ROUNDINGS]
            trials = Column("number", np.array(rounded))
            tried = Table({**rows.take(origins).columns, name: trials}, len(origins))
            is_met = (distance(tried, origins) == 0).reshape(rows.size, -1)
            met = np.flatnonzero(is_met.any(axis=1))
            first = trials.take(met * len(_ROUNDINGS) + is_met[met].argmax(axis=1))
            rows = Table({**rows.columns, name: column.overwritten([(met, first)])}, rows.size)
    return rows
