"""Scorecards, as learned and as written by hand, with rows for them."""

import datetime
import json
import random
from dataclasses import replace

from tests.support.generator import generate
from tests.support.programs import awkward_vocabulary
from tests.support.stories import HOSTILE_TEXTS
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.walk import decision, terminals
from treegen.rules.syntax.literals import format_name

CARD = """\
treegen 1

input income: number
input debt: number
input home: text in {"owner", "parents", "rent"}
input employed: boolean
input late_payments: number
let burden = debt / income
output status: text in {"bad", "good"} costs {"bad": 3}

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
            return -0.4 rows 470
        elif burden > 0.4:
            return 1.3 rows 110
        else:
            return 0.6 rows 20
    tree:
        if home in {"parents", "rent"}:
            return 0.3 rows 280
        else:
            return -0.2 rows 320
    tree:
        if not employed:
            return 1.1 rows 90
        else:
            return -0.2 rows 510

if chance_bad > 0.25:
    return "bad" rows 220
else:
    return "good" rows 380
"""

# Its rules test inputs that the score reads too, one of them in two places.
POLICY = """
input age: number ask "How old are you?"
input income: number
input debt: number
input home: text in {"owner", "parents", "rent"}
input postcode: text
input email: text
input joined: date
output action: text

score points = sum from 10:
    tree:
        if age < 25:
            return 0 because "Young"
        elif age < 40:
            return 10
        else:
            return 15
    tree:
        if debt / income > 0.4:
            return -10
        return 5
    tree:
        return 3
    tree:
        if age == 30 or age > 60:
            return 4
        return 0
    tree:
        if starts_with(postcode, "HS"):
            return -5
        return 0
    tree:
        if email is missing:
            return -2
        return 2
    tree:
        if joined < "2020-01-01":
            return 6
        return 0

require age >= 18 because "Minors cannot borrow"
if home == "owner" and income > 1:
    return "approve"
elif points >= 30 and age < 70:
    return "approve"
elif points in {21, 25} or (points >= 20 and home != "rent"):
    return "refer"
else:
    return "decline"
"""

_TENTHS = """
input a: number
input b: number
input c: number
output y: {output}

score chance {header}:
    tree:
        if a < 1:
            return 0.1
        if a < 30:
            return 0.7
        return 2.2
    tree:
        if b < 1:
            return 0.2
        if b < 30:
            return 1.7
        return -1.9
    tree:
        if c < 1:
            return -0.3
        if c < 30:
            return -2.4
        return -0.9

return {result}
"""
# A total of 0 on paper is a little more in float64 for some bands, and not for others.
TIED = _TENTHS.format(output="text", header='in {"good", "bad"} = sigmoid of sum', result="chance")

# Two scorecards on one input, which formulas and a second output read.
TWO_CARDS = """
input age: number
input total: number
input home: text
let bonus = loyalty + total
let is_safe = risk_good > 0.6
output status: text
output limit: number
output premium: number

score risk in {"good", "bad"} = sigmoid of sum from 0.25:
    tree:
        if age < 25:
            return 1
        return -1
    tree:
        if home == "rent":
            return 0.5
        return -0.5

score loyalty = sum:
    tree:
        if age < 40:
            return 1
        return 30

if bonus > 30 and is_safe:
    return status = risk, limit = loyalty, premium = 0
else:
    return status = risk, limit = 0, premium = round(risk_bad * 100)
"""

ACTIONS = CARD.partition("if chance_bad")[0].replace(
    'status: text in {"bad", "good"} costs {"bad": 3}',
    'action: text in {"approve", "refer", "decline"} for status in {"good", "bad"}',
) + (
    'if chance_bad > 0.5:\n    return "decline" counts {"good": 20, "bad": 60}\n'
    'elif chance_bad > 0.1:\n    return "refer" counts {"good": 160, "bad": 40}\n'
    'else:\n    return "approve" counts {"good": 320}\n'
)

REGIONS = [f"{name} {number}" for number in range(12) for name in ("Île-de-France", "東京都千代田区")]
LONG_LISTS = CARD.replace('"parents", "rent"', ", ".join(f'"{name}"' for name in ("rent", *REGIONS)))

CARDS = {
    "learned": CARD,
    "long lists": LONG_LISTS,
    "policy": POLICY,
    "actions": ACTIONS,
    "two cards": TWO_CARDS,
    "tied": TIED,
    "likelier": TIED.replace("of sum", "of sum from 0.05"),
    "regression": _TENTHS.format(output="number", header="= sum from 35", result="round(chance, 2)"),
    "sum": _TENTHS.format(output="number", header="= sum", result="chance"),
    "rate": _TENTHS.format(output="number", header="= exp of sum", result="chance"),
}

_NAME = format_name(HOSTILE_TEXTS[0])
HOSTILE = (
    f"input {_NAME}: text\noutput y: number\nscore points = sum:\n    tree:\n"
    + "".join(
        f"        if {_NAME} == {text}:\n            return {points} because {text}\n"
        for points, text in enumerate(map(json.dumps, HOSTILE_TEXTS), 1)
    )
    + "        return 0\nreturn points\n"
)

_VALUES = {
    "number": [None, 0.0, 0.5, 2.0, 2.5, 18.0, 25.0, 30.0, 40.0, 65.0, 70.0],
    "text": [None, "owner", "parents", "rent", "HS1"],
    "boolean": [None, True, False],
    "date": [None, datetime.date(2019, 12, 31), datetime.date(2020, 1, 1)],
}


def rows_of(model, count):
    """Seeded rows with values on the thresholds of the scorecards here, and with missing and unseen ones."""
    choices = random.Random(0)
    return [
        {each.name: choices.choice(_VALUES[each.kind]) for each in model.program.inputs} for _ in range(count)
    ]


def generated_scorecard(seed):
    """An awkward program, behind a cut-off on a scorecard that is made of its own tests."""
    choices, tests = random.Random(seed), []
    while not tests:
        program = generate(replace(awkward_vocabulary(choices), let_counts=(0, 1, 2)), choices)
        tests = list(queries.tests_in(program.root))

    def weight():
        return choices.choice([0.0, 0.1, -0.3, 0.7, 1.0, -2.5, 1e-3, 1 / 3, 1e-30, 800.0, -1e200])

    trees = []
    for first in choices.choices(tests, k=choices.randint(1, 4)):
        bands = choices.choices([test for test in tests if test.name == first.name], k=choices.randint(1, 3))
        trees.append(
            nodes.Tree(decision(nodes.Branch(test, nodes.Leaf(weight())) for test in (*bands, None)))
        )
    link = choices.choice(["identity", "sigmoid", "exp"])
    cut_off = nodes.Compare("card", choices.choice(["<", ">=", "=="]), choices.choice([0.0, 0.5, 0.8, 1.0]))
    first_rule = next(terminals(program.root))
    root = decision([nodes.Branch(cut_off, first_rule), nodes.Branch(None, program.root)])
    return replace(program, scores=(nodes.Score("card", tuple(trees), link, start=(weight(),)),), root=root)
