"""Models and tables that the tests of scoring share."""

import numpy as np
import pandas as pd
import pytest

import treegen

CREDIT = """
input income: number
input years: number
input home: text in {"own", "rent", "other"}
output status: text in {"bad", "good"} costs {"bad": 5, "good": 1}

if income <= 1200 or income is missing:
    if years < 3:
        return "bad" counts {"bad": 80, "good": 20}
    return "bad" counts {"bad": 60, "good": 140}
elif home == "own":
    return "good" counts {"bad": 10, "good": 290}
return "good" counts {"bad": 40, "good": 360}
"""
POINTS = """
input income: number
input years: number
input home: text in {"own", "rent", "other"}
let yearly = income / years

score %s:
    tree:
        if income <= 1200:
            return 1.5 rows 300
        else:
            return -0.5 rows 700
    tree:
        if yearly <= 500:
            return 0.1 rows 500
        elif yearly > 500:
            return 0.6 rows 400
        else:
            return 0.9 rows 100 because "New to the job"
    tree:
        if home == "own":
            return -0.2 rows 300
        else:
            return 0.1 rows 700
"""
CHANCE = POINTS % 'chance in {"good", "bad"} = sigmoid of sum from -1.5'
CARD = (
    CHANCE
    + """
output status: text in {"bad", "good"}
if chance_bad > 0.4:
    return "bad" rows 300
return "good" rows 700
"""
)
NUMBER_CARD = POINTS % "points = sum from 2" + "output w: number\nreturn round(points, 2)\n"
OUTCOME = ' for status in {"good", "bad"}'
ACTIONS = f'output action: text in {{"approve", "refer", "decline"}}{OUTCOME}\n'
CARD_POLICY = (
    CHANCE
    + ACTIONS
    + """
if chance_bad > 0.6:
    return "decline"
if chance_bad > 0.2:
    return "refer"
return "approve"
"""
)
TREE_POLICY = (
    "input income: number\ninput years: number\n"
    + ACTIONS
    + """
require years < 8
if income > 2700:
    return "approve" because "Private banking"
if income > 1200:
    return "approve" counts {"good": 850, "bad": 150}
if years < 3:
    return "decline" counts {"good": 30, "bad": 70}
return "refer" counts {"good": 100, "bad": 100}
"""
)
PARCELS = """
input kg: number
input country: text
output carrier: text in {"post", "ferry"}
output price: number

require kg > 0 because "No weight"

if country == "IS":
    return carrier = "ferry", price = missing because "Ask"
return carrier = "post", price = round(kg * 1.5, 2)
"""
PARCEL_ROWS = "kg,country\n2,GB\n1,IS\n,GB\n"


def applicants(size=400, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": random.integers(5, 30, size) * 100.0,
            "years": random.integers(0, 9, size) * 1.0,
            "home": random.choice(["own", "rent", "other"], size),
            "w": random.choice([0, 0.5, 1, 7], size),
        }
    )
    risk = 0.1 + 0.4 * (table.income <= 1200) + 0.2 * (table.years < 3)
    return table.assign(status=np.where(random.random(size) < risk, "bad", "good"))


def boosted(table, target="status"):
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    kind = GradientBoostingRegressor if table[target].dtype.kind == "f" else GradientBoostingClassifier
    fitted = kind(n_estimators=8, max_depth=2, learning_rate=0.5, random_state=0)
    return treegen.from_model(fitted.fit(table[["income", "years"]], table[target]), target=target)


def seeds(count, quick=2):
    """The later ones are left to the slow run."""
    cases = [pytest.param(seed, marks=[pytest.mark.slow] * (seed >= quick)) for seed in range(count)]
    return pytest.mark.parametrize("seed", cases)
