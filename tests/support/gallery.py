"""One model of each kind that people read, each with rows that it was not fitted on."""

import warnings
from functools import cache

import numpy as np
import pandas as pd

import treegen
from tests.support.places import EXAMPLES


def _fitted(table, target, estimator=treegen.TreeClassifier, **settings):
    split = 2 * len(table) // 3
    with warnings.catch_warnings(action="ignore"):
        return estimator(**settings).fit(table[:split], target).rules_, table[split:].reset_index(drop=True)


def _loans():
    return pd.read_csv(EXAMPLES / "loans.csv").drop(columns="id")


def two_classes():
    constraint = {"monotone": {"late_payments": "up"}, "positive": "bad"}
    return _fitted(_loans(), "status", max_leaves=12, costs={"bad": 3}, **constraint)


def many_classes():
    """19 diseases, told apart by five symptoms with long names."""
    random = np.random.default_rng(0)
    disease = random.integers(19, size=1500)
    names = [
        "leafspot_marginal_discolouration",
        "stem_cankers",
        "precipitation",
        "fruiting_bodies",
        "seed_size",
    ]
    table = pd.DataFrame(
        {
            name: np.where((disease >> bit & 1) ^ (random.random(1500) < 0.03), "above-normal", "absent")
            for bit, name in enumerate(names)
        }
    )
    table["disease"] = [f"phytophthora-blight-{number + 1}" for number in disease]
    return _fitted(table, "disease", max_leaves=24)


def regression():
    penguins = pd.read_csv(EXAMPLES / "penguins.csv").sample(frac=1, random_state=0)
    return _fitted(penguins.dropna(subset="body_mass_g"), "body_mass_g", treegen.TreeRegressor, max_leaves=8)


def scorecard():
    return _fitted(_loans(), "status", algorithm="scorecard", max_leaves=14)


def actions():
    policy = {"positive": "bad", "actions": ["approve", "refer", "decline"], "cutoff": [0.1, 0.3]}
    model, holdout = _fitted(_loans(), "status", max_leaves=6)
    return model.refit(_loans()[: -len(holdout)], **policy), holdout


def shipping():
    """It has several outputs, and its rows have no true values."""
    model = treegen.load(EXAMPLES / "shipping.rules")
    return model, [dict.fromkeys(model.inputs) | dict(expect.given) for expect in model.program.expects]


def japanese():
    names = {"age": "年齢", "income": "年収", "debt": "借入残高", "home": "住居の種類", "status": "返済状況"}
    names |= {"employed": "就業している", "late_payments": "過去二年間の延滞回数"}
    values = {"owner": "持ち家", "rent": "賃貸", "parents": "親と同居", "good": "完済", "bad": "貸倒れ"}
    return _fitted(_loans().replace(values).rename(columns=names), "返済状況", max_leaves=8)


GALLERY = {
    make.__name__: cache(make)
    for make in (two_classes, many_classes, regression, scorecard, actions, shipping, japanese)
}
