"""Generates seeded policies about money, with the answers that exact fractions give."""

import math
import operator
import random
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

AMOUNTS, RATES = ("a", "b", "c"), ("r", "s")
LARGEST = (10**2, 10**4, 10**6, 10**8)
_COMMON_RATES = ("0.1", "0.2", "0.05", "0.25", "0.5", "0.45", "0.175", "0.0725", "0.3333")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq}
_MOST_TERMS = 8
"""So many amounts of 100 million stay under the 1,000 million up to which six decimals are exact."""

KNOWN_CASES = [
    ("round((a - 1048) * 0.1, 2)", {"a": 1048.05}, 0.01),
    ("floor((37700 * 0.2 + (a - 37700) * 0.4) * 100) / 100", {"a": 39332}, 8192.8),
    ("a - b >= 10", {"a": 16.08, "b": 6.08}, True),
    ("a + b > 60.3", {"a": 20.1, "b": 40.2}, False),
    ("a - 0.8 - 0.32", {"a": 12574}, 12572.88),
]
"""Formulas that plain float64 gets wrong, each with its inputs and the right answer."""


class Formula(NamedTuple):
    text: str
    exact: Callable[[dict], Fraction]
    terms: float = 1
    """How many amounts it may add up to."""


def half_up(number, digits=2):
    scaled = math.floor(abs(number) * 10**digits + Fraction(1, 2))
    return Fraction(scaled if number > 0 else -scaled, 10**digits)


def _constant(text):
    return Formula(text, lambda _: Fraction(text))


def _name(name, terms=1):
    return Formula(name, operator.itemgetter(name), terms)


def _of(pattern, meaning, *operands, terms=max):
    return Formula(
        pattern.format(*(operand.text for operand in operands)),
        lambda row: meaning(*(operand.exact(row) for operand in operands)),
        terms([operand.terms for operand in operands]),
    )


class MoneyPolicy:
    """A chain of `let`s over amounts in cents and rates of four decimals, with an output for each use."""

    def __init__(self, seed, depth=3):
        self._chance = random.Random(seed)
        self._lines = [f"input {name}: number" for name in (*AMOUNTS, *RATES, "limit")]
        self._lets = {}
        self._total = total = self._named(self._within_size(self._share, depth))
        op = self._chance.choice(list(_COMPARISONS))
        self._outputs = {
            "total": total,
            "rounded": _of("round({}, 2)", half_up, total),
            "down": _of("floor({} * 100) / 100", lambda x: Fraction(math.floor(x * 100), 100), total),
            "part": self._within_size(self._divided, depth - 1),
            "verdict": _of(f"{{}} {op} {{}}", _COMPARISONS[op], total, _name("limit")),
        }
        self._lines += [
            f"output {name}: {'boolean' if name == 'verdict' else 'number'}" for name in self._outputs
        ]
        self._lines.append(
            "return " + ", ".join(f"{name} = {each.text}" for name, each in self._outputs.items())
        )
        self.text = "\n".join(self._lines) + "\n"

    def __repr__(self):
        return self.text

    def cases(self, count=40):
        """Returns rows, each with its outputs. `limit` is the cent that is nearest to the total."""
        chance, found = random.Random(0), []
        for number in range(count):
            row = _inputs(chance, LARGEST[number % len(LARGEST)])
            values = dict(row)
            for name, formula in self._lets.items():
                values[name] = formula.exact(values)
            row["limit"] = values["limit"] = half_up(self._total.exact(values))
            outputs = {name: formula.exact(values) for name, formula in self._outputs.items()}
            found.append((_as_floats(row), _as_floats(outputs)))
        return found

    def _within_size(self, make, depth):
        while (formula := make(depth)).terms > _MOST_TERMS:
            pass
        return formula

    def _named(self, formula, block=None):
        name = f"v{len(self._lets)}"
        self._lets[name] = formula
        self._lines.append(f"let {name}:\n{block}" if block else f"let {name} = {formula.text}")
        return _name(name, formula.terms)

    def _maybe_named(self, formula):
        return self._named(formula) if self._chance.random() < 0.4 else formula

    def _rate(self):
        pick = self._chance.choice
        rate = pick([_name(pick(RATES)), _constant(pick(_COMMON_RATES))])
        less = _of("(1 - {})", lambda x: 1 - x, rate)
        more = _of("(1 + {})", lambda x: 1 + x, rate)
        return pick([rate, rate, less._replace(terms=2), more._replace(terms=2)])

    def _cents(self, depth):
        """Generates an amount in whole cents."""
        pick = self._chance.choice
        if depth <= 0:
            return pick([*map(_name, AMOUNTS), _constant(pick(["0", "0.32", "49.99", "1048", "12570.5"]))])
        match pick(["combined", "combined", "round", "floor", "ceil", "divided"]):
            case "combined":
                formula = self._combined(self._cents, depth)
            case "round":
                formula = _of("round({}, 2)", half_up, self._share(depth - 1))
            case "floor":
                formula = _of("floor({})", math.floor, self._share(depth - 1))
            case "ceil":
                up = self._share(depth - 1)
                formula = _of("(ceil({} * 100) / 100)", lambda x: Fraction(math.ceil(x * 100), 100), up)
            case _:
                formula = self._divided(depth - 1)
        return self._maybe_named(formula)

    def _share(self, depth):
        """Generates an amount with up to six decimals."""
        if depth > 0 and self._chance.random() < 0.6:
            return self._maybe_named(self._combined(self._share, depth))
        amount = self._cents(depth - 1)
        if self._chance.random() < 0.2:
            return _of("({} * 17.5 / 100)", lambda x: x * Fraction(175, 1000), amount)
        return self._maybe_named(_of("({} * {})", operator.mul, amount, self._rate(), terms=math.prod))

    def _divided(self, depth):
        """Generates whole cents that are rounded from a quotient, which need not be a decimal."""
        if self._chance.random() < 0.3:
            return _of(
                "round({} / (1 + r), 2)", lambda x, r: half_up(x / (1 + r)), self._cents(depth), _name("r")
            )

        def monthly(depth):
            if depth > 0:
                return self._maybe_named(self._combined(monthly, depth))
            twelfth = _of("({} / 12)", lambda x: Fraction(x) / 12, self._cents(0))
            return self._chance.choice([twelfth, twelfth, self._cents(0)])

        rate = _constant(self._chance.choice(["0.12", "0.3", "1.5", "0.06"]))
        return _of("round({} * {}, 2)", lambda x, y: half_up(x * y), monthly(depth), rate, terms=sum)

    def _combined(self, make, depth):
        """Generates a sum or a choice of two formulas of one sort."""
        left, right = make(depth - 1), make(self._chance.randrange(depth))
        match self._chance.choice(["+", "-", "-", "min", "max", "excess", "decision"]):
            case "+":
                return _of("({} + {})", operator.add, left, right, terms=sum)
            case "-":
                return _of("({} - {})", operator.sub, left, right, terms=sum)
            case "min":
                return _of("min({}, {})", min, left, right)
            case "max":
                return _of("max({}, coalesce({}, 0))", max, left, right)
            case "excess":
                return _of("max(0, {} - {})", lambda x, y: max(0, x - y), left, right, terms=sum)
        block = f"    if a - b >= 10:\n        return {left.text}\n    return {right.text}"
        picked = _of("", lambda a, b, x, y: x if a - b >= 10 else y, _name("a"), _name("b"), left, right)
        return self._named(picked, block)


def _inputs(chance, largest):
    """Draws a row. Its amounts are often close together, since their difference loses the most digits."""
    first = Fraction(chance.randrange(largest * 100), 100)
    row = {"a": first}
    for name in AMOUNTS[1:]:
        near = first - chance.choice([10, 10, Fraction(chance.randrange(10_000), 100)])
        row[name] = chance.choice([near, Fraction(chance.randrange(largest * 100), 100)])
    for name in RATES:
        row[name] = chance.choice(
            [Fraction(chance.choice(_COMMON_RATES)), Fraction(chance.randrange(10_000), 10_000)]
        )
    return row


def _as_floats(values):
    return {name: value if isinstance(value, bool) else float(value) for name, value in values.items()}
