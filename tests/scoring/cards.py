"""Scorecards for the tests of reasons: two that are written out, and seeded ones with their answers."""

import json
import random
from fractions import Fraction

LEARNED = """
input income: number
input debt: number
input home: text in {"owner", "parents", "rent"}
input late_payments: number
let burden = debt / income
output status: text in {"bad", "good"}

score chance in {"good", "bad"} = sigmoid of sum from -1.25:
    tree:
        if late_payments <= 0.5:
            return -0.5 rows 310
        elif late_payments <= 2.5 or late_payments is missing:
            return 0.2 rows 235
        else:
            return 2.1 rows 55
    tree:
        if burden <= 0.4:
            return -0.4 rows 490
        else:
            return 1.3 rows 110
    tree:
        if home in {"parents", "rent"}:
            return 0.3 rows 280
        else:
            return -0.2 rows 320

if chance_bad > 0.25:
    return "bad" rows 220
else:
    return "good" rows 380
"""
APPLICANTS = [
    {"income": 1000, "debt": 500, "home": "rent", "late_payments": 3},
    {"income": 1000, "debt": 500, "home": "owner", "late_payments": None},
    {"income": 1000, "debt": 100, "home": "owner", "late_payments": 0},
    {"income": 1000, "debt": 100, "home": "rent", "late_payments": 0},
]
POINTS = """
input age: number
input years: number
input late: number
score points = sum:
    tree:
        if age < 25:
            return 5
        elif age < 40:
            return 15
        else:
            return 20
    tree:
        if years >= 3:
            return 20
        else:
            return 0
"""
"""It lacks an output and a main decision."""
YOUNG = {"age": 20, "years": 1, "late": 0}
YOUNG_REASONS = ["years is less than 3", "age is less than 25"]

_TEXTS = [
    "it's",
    'a "b"',
    "50%",
    "\\",
    ":b",
    "é🐧",
    "--",
    "/*",
    "{{ x }}",
    "=1+1",
    "a\nb",
    "END)",
    "_tg_rank",
]


class Card:
    """A seeded scorecard with many ties. Each band's `because` tells which it is."""

    def __init__(self, seed, inputs=6, bands=4):
        self._chance = chance = random.Random(seed)
        self._size = bands
        self._bands = {
            f"x{number}": [
                (chance.choice(["-0.3", "-0.1", "0", "0.1", "0.2"]), chance.choice([10, 10, 20]))
                for _ in range(bands)
            ]
            for number in range(inputs)
        }
        lines = [f"input {name}: number" for name in self._bands]
        lines += ['output y: text in {"good", "bad"}', 'score s in {"good", "bad"} = sigmoid of sum:']
        for name, listed in self._bands.items():
            lines.append("  tree:")
            for band, (points, rows) in enumerate(listed):
                test = "else" if band == bands - 1 else f"{'elif' if band else 'if'} {name} <= {band}"
                because = json.dumps(self._text(name, band), ensure_ascii=False)
                lines += [f"    {test}:", f"      return {points} rows {rows} because {because}"]
        self.text = "\n".join([*lines, "if s_bad > 0.5:", '  return "bad"', 'return "good"'])

    def _text(self, name, band):
        return f"{_TEXTS[(int(name[1:]) + band) % len(_TEXTS)]} {name} {band}"

    def rows(self, count=60):
        values = [None, *map(float, range(self._size))]
        return [{name: self._chance.choice(values) for name in self._bands} for _ in range(count)]

    def reasons(self, row, count):
        costs = {}
        for name, listed in self._bands.items():
            band = self._size - 1 if row[name] is None else int(row[name])
            mean = sum(Fraction(points) * rows for points, rows in listed) / sum(rows for _, rows in listed)
            if (cost := Fraction(listed[band][0]) - mean) > 0:
                costs[self._text(name, band)] = cost
        return sorted(costs, key=costs.get, reverse=True)[:count]


def reasons_of(model, rows, count=4, **options):
    """Each row's reasons. A missing one is never followed by another."""
    found = []
    for row in model.explain(rows, reasons=count, **options):
        texts = [row[f"reason_{number}"] for number in range(1, count + 1)]
        found.append(list(filter(None, texts)))
        assert texts == found[-1] + [None] * texts.count(None)
    return found
