"""What each row of the function table tells the prover is true of the function, on every value tried."""

import datetime
import math
import random
import sys
from fractions import Fraction
from itertools import product

import pytest

from treegen.analysis.solver.gates import operation
from treegen.rules.ast.bounds import TINY, Range
from treegen.rules.ast.functions import FUNCTIONS

SIZES = [0.0, TINY, 1e-300, 0.1, 0.3, 0.1 + 0.2, 0.5, 1.0, 1.005, 2.5, 7.0, 9999.999999999998, 1e4, 1e6, 1e12]
SIZES += [2.0**40 + 0.5, 2.0**52 - 0.5, 2.0**52, 2.0**53, 1e154, 1e300, sys.float_info.max, math.inf]
NUMBERS = sorted(
    {sign * near for size in SIZES for near in (size, math.nextafter(size, 0)) for sign in (1, -1)}
)
DATES = ["0001-01-01", "1896-02-29", "1899-03-01", "1904-02-28", "1999-12-31", "2000-02-29", "2004-02-28"]
DAYS = {datetime.date.fromisoformat(day).toordinal() + step for day in DATES for step in (0, 1, 27, 365, 730)}
MARKS = {"number": NUMBERS, "date": sorted(map(float, {*DAYS, datetime.date.max.toordinal()}))}
CALLS = [
    (name, signature.parameters, signature.result)
    for name, function in FUNCTIONS.items()
    for signature in function.signatures
    if signature.parameters[0] in MARKS and function.missing != "lenient"
]


def samples(name, kinds, chance):
    """Returns some values for each argument. Their least and greatest make its range."""
    marks = MARKS[kinds[0]]
    chosen = []
    for _ in kinds:
        first = chance.randrange(len(marks))
        span = marks[first : first + chance.choice([1, 2, 4, 12, len(marks)])]
        chosen.append(sorted({span[0], span[-1], *chance.choices(span, k=3)}))
    if name == "round" and len(kinds) == 2:
        chosen[1] = [float(chance.randrange(5))]
    if name == "as_decimal" and len(kinds) == 2:
        chosen[1] = sorted(set(map(abs, chosen[1])))
    return chosen


def holds_on_line(line, result, arguments, rounding):
    terms = [(weight, value) for weight, value in zip(line.arguments, arguments, strict=False) if weight]
    if not all(math.isfinite(value) for _, value in terms) or (line.result and not math.isfinite(result)):
        return True
    total = sum(Fraction(weight) * Fraction(value) for weight, value in terms)
    if line.result:
        slack = abs(Fraction(result)) * Fraction(rounding) + Fraction(TINY) / 2 * bool(rounding)
        total += Fraction(line.result) * Fraction(result) - abs(Fraction(line.result)) * slack
    return total <= Fraction(line.limit)


@pytest.mark.parametrize(("name", "kinds", "gives"), CALLS, ids=lambda part: str(part))
def test_the_bounds_hold(name, kinds, gives):
    called, chance = operation(name, kinds[0], gives), random.Random(0)
    bounds = called.bounds
    for _ in range(250):
        values = samples(name, kinds, chance)
        ranges = [Range(each[0], each[-1]) for each in values]
        results = {row: float(called.apply(*row)) for row in product(*values)}
        defined = {row: result for row, result in results.items() if not math.isnan(result)}
        enclosed = called.enclose(ranges)
        assert enclosed.missing or defined.keys() == results.keys(), ranges
        assert all(map(enclosed.holds, defined.values())), ranges
        for row, result in chance.sample(sorted(defined.items()), min(3, len(defined))):
            for wanted in (
                Range(result, result),
                enclosed & Range(low=result),
                enclosed & Range(high=result),
            ):
                for place, argument in enumerate(row):
                    assert bounds.undo(wanted, ranges, place).holds(argument), (row, ranges, wanted)
                for line in bounds.lines(wanted, ranges):
                    assert holds_on_line(line, result, row, bounds.rounding), (row, ranges, wanted, line)
            if len(row) == 2 and row[0] == row[1] and gives == "number":
                assert bounds.of_itself.holds(result)
        for place, slope in enumerate(bounds.slopes(ranges)):
            for row, result in defined.items():
                higher = (*row[:place], values[place][-1], *row[place + 1 :])
                if slope is not None and higher in defined:
                    assert slope * defined[higher] >= slope * result, (row, higher)
