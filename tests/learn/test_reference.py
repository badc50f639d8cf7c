"""Agreement with J48, Id3 and rpart on tables whose predictions those programs recorded."""

import numpy as np
import pandas as pd
import pytest

from tests.learn.tables import learned
from tests.support.places import REFERENCE, needs_reference
from treegen.analysis.check import check
from treegen.model import Model

pytestmark = [needs_reference, pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")]

CLASSIFIED = ["penguins", "credit_data", "vote", "soybean", "shuttle", "glass"]
PROGRAMS = {
    "j48": {"algorithm": "c45"},
    "j48_unpruned": {"algorithm": "c45", "prune": "none"},
    "id3": {"algorithm": "id3"},
    "rpart": {"prune": "complexity", "cp": 0.01, "min_split": 20, "min_leaf": 7, "missing": "surrogate"},
}
CASES = [(name, program) for name in CLASSIFIED for program in ("j48", "j48_unpruned", "rpart")]


def fit_and_predict(name, **settings):
    test = pd.read_csv(REFERENCE / f"{name}.test.csv")
    fitted = learned(REFERENCE / f"{name}.train.csv", test.columns[-1], **settings)
    assert [each.message for each in check(fitted.program)] == []
    return fitted, Model(fitted.program).predict(REFERENCE / f"{name}.test.csv"), test.iloc[:, -1]


@pytest.mark.parametrize(
    ("name", "program"), [*CASES, ("shuttle", "id3"), ("diamonds", "rpart"), ("concrete", "rpart")]
)
def test_predictions_equal_the_references(name, program):
    _, predicted, _ = fit_and_predict(name, **PROGRAMS[program])
    expected = pd.read_csv(REFERENCE / f"{name}.expected.csv")[program]
    agrees = (
        predicted == expected
        if name in CLASSIFIED
        else pd.Series(np.isclose(predicted, expected, rtol=1e-12))
    )
    assert agrees[expected.notna()].mean() >= (1 if program == "id3" else 0.99)


def test_cart_is_as_accurate_as_the_best_peer_and_about_as_small_as_the_tuned_one():
    summary = pd.read_csv(REFERENCE / "summary.csv", index_col="name").loc[CLASSIFIED]
    results = [fit_and_predict(name, algorithm="cart") for name in CLASSIFIED]
    accuracy = np.mean([np.mean(predicted == truth) for _, predicted, truth in results])
    assert accuracy >= summary.filter(regex="accuracy|score").mean().max()
    assert sum(fitted.leaves for fitted, _, _ in results) <= 1.25 * summary.sklearn_tuned_leaves.sum()
