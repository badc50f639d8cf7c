"""`refit` and `derive` with the forms of version 2."""

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.support.policies import Policy
from treegen.model.predicting import outcome_of
from treegen.rules.ast.expressions import results
from treegen.rules.ast.nodes import Leaf
from treegen.rules.ast.walk import terminals
from treegen.tables.frame import as_frame

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

RANDOM = np.random.default_rng(0)
PARCELS = pd.DataFrame(
    {
        "kg": np.where(RANDOM.random(300) < 0.1, np.nan, RANDOM.integers(1, 60, 300)),
        "postcode": RANDOM.choice(["HS1", "HS2", "ZE1", "N1", "N2"], 300),
        "sent": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(0, 99, 300), "D"),
    }
)
PARCELS["due"] = PARCELS.sent + pd.to_timedelta(RANDOM.integers(0, 9, 300), "D")
HEAD = """input kg: number
input postcode: text
input sent: date
let cap = 50
let isles = {"HS1", "HS2"}
let remote = postcode in isles or starts_with(postcode, "ZE")
let unused = weekday(sent)
"""


def written(model):
    assert treegen.parse(model.to_text()) == model
    return model.to_text()


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        (
            'd = starts_with(postcode, "HS") and kg > 20',
            PARCELS.postcode.str.startswith("HS") & (PARCELS.kg > 20),
        ),
        ("d = days(sent, due)", (PARCELS.due - PARCELS.sent).dt.days > 3),
        ("d = lower(postcode)", PARCELS.postcode == "N1"),
        ("d = max(sent, due)", PARCELS.due > "2024-02-10"),
        ("d = coalesce(kg, 99)", ~(PARCELS.kg < 30)),
        ('d = lookup(postcode, {"N1": 1, "N2": 2, "W1": 3})', PARCELS.postcode.isin(["N1", "N2"])),
    ],
)
def test_a_derived_feature_may_have_any_type(formula, truth):
    tree = treegen.TreeClassifier(derive=formula, ignore=list(PARCELS), prune="none").fit(PARCELS, truth)
    assert tree.n_leaves_ == 2
    assert treegen.parse(written(tree.rules_)).predict(PARCELS).tolist() == truth.tolist()


def test_a_formula_may_name_a_category_that_no_row_has():
    truth = (PARCELS.postcode == "ZE1") | ((PARCELS.postcode == "N1") & (PARCELS.kg > 30))
    tree = treegen.TreeClassifier(derive='d = postcode in {"N1", "W1"} and kg > 30', prune="none")
    assert '"W1"}\n' in written(tree.fit(PARCELS, truth).rules_)


def test_a_lenient_formula_does_not_prove_its_operand_present():
    table = PARCELS.assign(
        y=np.select([PARCELS.kg.isna(), PARCELS.kg > 40, PARCELS.kg > 20], list("bab"), "c")
    )
    for sign in (1, -1):
        tree = treegen.TreeClassifier(derive=f"d = {sign} * coalesce(kg, 50)", prune="none").fit(table, "y")
        assert tree.score(table, "y") == 1


def test_guards_and_computed_answers_stay_and_a_hole_may_test_a_typed_let():
    text = f"{HEAD}output price: number\nrequire kg > 0\nif kg * 2 > cap:\n    return round(kg * 1.5)\nlearn"
    table = PARCELS.assign(price=np.where(PARCELS.postcode.str.startswith("N"), 3, 9))
    model = treegen.parse(text).refit(table, prune="none", ignore="postcode")
    assert all(each in written(model) for each in ("require kg > 0", "round(kg * 1.5)", "remote:"))
    grown = [end for end in terminals(model.program.root) if isinstance(end, Leaf)]
    assert [len(grown), sum(leaf.rows for leaf in grown)] == [2, (PARCELS.kg <= 25).sum()]


def test_costs_judge_the_answers():
    text = 'output y: text in {"bad", "good"} costs {"bad": 5}\nreturn "good"'
    for bad, answer in ((1, "good"), (2, "good"), (3, "bad")):
        model = treegen.parse(text).refit({"y": ["bad"] * bad + ["good"] * 10}, answers=True)
        assert model.predict([{}]).tolist() == [answer]
        assert model.check() == []


def test_one_of_several_outputs_is_fitted():
    text = (
        f"{HEAD}output carrier: text\noutput price: number\n"
        'if remote:\n    return carrier = "post", price = kg * 2  # by sea\nlearn'
    )
    table = PARCELS.assign(carrier=np.where(PARCELS.kg < 20, "post", "van"), price=PARCELS.kg < 20)
    with pytest.raises(treegen.LearnError, match="choose one with target='carrier'"):
        treegen.parse(text).refit(table)
    model = treegen.parse(text).refit(table, "carrier", answers=True, prune="none")
    assert 'carrier = "van" counts {' in written(model)
    assert "price = kg * 2  # by sea" in written(model)
    assert written(model).count("price = missing") == 2
    renamed = table.rename(columns={"carrier": "used"})
    assert treegen.parse(text).refit(renamed, "carrier=used", answers=True, prune="none") == model


# The seeds left out give a missing answer on every row, so there is nothing to learn from.
@pytest.mark.parametrize("seed", [0, 1, 2, 4, 6, 7, 8])
def test_refitting_a_policy_to_its_own_answers_changes_none(seed):
    policy = Policy(seed, outputs=1 + seed % 2)
    model, rows = treegen.parse(policy.text), policy.rows()
    name, outcome = next(iter(outcome_of(model, as_frame(rows)).by_output().items()))
    truth = [None if value in (np.inf, -np.inf) else value for value in outcome.values()]
    table = [row | {name: value} for row, value in zip(rows, truth, strict=True)]
    refitted = treegen.parse(written(model.refit(table, name)))
    assert [row["prediction"] for row in refitted.explain(rows)] == [
        row["prediction"] for row in model.explain(rows)
    ]
    leaves = [each for end in terminals(refitted.program.root) for each in results(end)[:1]]
    assert all(leaf.support is not None for leaf in leaves if isinstance(leaf, Leaf))


def test_a_derived_feature_can_use_a_named_set_but_not_take_its_name():
    draft = treegen.parse(HEAD + "output y: boolean\nlearn")
    rows = PARCELS.assign(y=PARCELS.postcode.isin(["HS1", "HS2"]) & (PARCELS.kg > 20))
    model = draft.refit(rows, derive="d = postcode in isles and kg > 20", max_leaves=2)
    assert "let d = postcode in isles and kg > 20" in written(model)
    assert model.predict(rows).tolist() == rows.y.tolist()
    with pytest.raises(treegen.TreegenError, match="the name isles is taken"):
        draft.refit(rows, derive="isles = kg * 2")
