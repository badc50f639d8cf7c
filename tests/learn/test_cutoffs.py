"""`refit` under a new cut-off: counted rules change their answers, and a score gets a rule that tests it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import treegen
from tests.support.commands import treegen as run
from tests.support.places import EXAMPLES

LOANS = pd.read_csv(EXAMPLES / "loans.csv").dropna(subset=["income", "debt", "late_payments"])
X = LOANS[["income", "debt", "late_payments"]]
RATES = pd.DataFrame(
    [(x, "bad" if row < bad else "good") for x, bad in enumerate([1, 3, 3, 3, 6]) for row in range(10)],
    columns=["x", "y"],
)
COUNTED = """input x: number
output y: text in {"bad", "good"}
if x == 0:
    return "good" counts {"bad": 1, "good": 9}
if x == 1:
    return "good" counts {"bad": 3, "good": 7}
if x == 2:
    return "good" counts {"bad": 3, "good": 7} because "Staff"
if x == 3:
    return "good" counts {"bad": 3, "good": 7}
return "good" counts {"bad": 6, "good": 4}
"""
CUTOFF = {"positive": "bad", "cutoff": 0.2}


def answers(model):
    return model.predict({"x": range(5)}).tolist()


@pytest.fixture(scope="module")
def forest():
    fitted = RandomForestClassifier(5, max_depth=3, random_state=0).fit(X, LOANS.status)
    return treegen.from_model(fitted, target="status")


@pytest.mark.parametrize("settings", [CUTOFF, {"costs": {"bad": 4}}])
def test_a_cutoff_moves_the_answers_that_followed_their_counts_and_names_the_one_set_by_hand(settings):
    with pytest.warns(treegen.TreegenWarning, match=r"hand-set answer of rule 5 \(line 11\)"):
        model = treegen.parse(COUNTED).refit(RATES, **settings)
    assert answers(model) == ["good", "bad", "good", "bad", "good"]
    assert model.summary.answers == ((2, 6, "good", "bad"), (4, 10, "good", "bad"))


def test_the_command_lists_each_answer_that_moved(tmp_path):
    (tmp_path / "m.rules").write_text(COUNTED)
    RATES.to_csv(tmp_path / "t.csv", index=False)
    done = run("refit", "m.rules", "t.csv", "--positive", "bad", "--cutoff", 0.2, "--answers", cwd=tmp_path)
    assert answers(treegen.parse(done.stdout)) == ["good", "bad", "good", "bad", "bad"]
    assert done.stderr.splitlines() == [
        "From 50 rows: recounted 5 rules, changed 3 predictions.",
        '  rule 2, line 6: "good" -> "bad"',
        '  rule 4, line 10: "good" -> "bad"',
        '  rule 5, line 11: "good" -> "bad"',
    ]


def test_a_cutoff_moves_answers_back_too():
    low = treegen.parse(COUNTED).refit(RATES, answers=True, **CUTOFF)
    assert answers(low.refit(RATES, positive="bad", cutoff=0.5)) == ["good"] * 4 + ["bad"]


@pytest.mark.parametrize(
    ("rule", "words"), [('return "good"', "add answers=True"), ('return "good" because "Law"', "`because`")]
)
def test_a_cutoff_that_could_change_nothing_is_refused(rule, words):
    with pytest.raises(treegen.LearnError, match=f"cutoff can change no rule.*{words}"):
        treegen.parse(f"output y: text\n{rule}").refit(RATES, **CUTOFF)


@pytest.mark.parametrize(
    "settings",
    [CUTOFF, {**CUTOFF, "answers": True}, {"positive": "good", "cutoff": 0.8}, {"costs": {"bad": 4}}],
)
def test_an_ensemble_decides_at_the_cutoff_and_keeps_its_probabilities(forest, settings):
    model = treegen.parse(forest.refit(LOANS, **settings).to_text())
    probabilities = forest.predict_proba(X)
    assert (model.predict(X) == np.where(probabilities[:, 0] > 0.2, "bad", "good")).all()
    assert (model.predict(X) != forest.predict(X)).any()
    assert (model.predict_proba(X) == probabilities).all()
    assert model.check() == [] and model.verify(X).agrees


def test_another_cutoff_moves_the_same_test_and_a_plain_refit_leaves_it(forest):
    first = forest.refit(LOANS, **CUTOFF)
    assert "`model_bad > 0.2` decides, in place of `return model`" in str(first.summary)
    second = first.refit(LOANS, positive="bad", cutoff=0.4)
    assert second == forest.refit(LOANS, positive="bad", cutoff=0.4)
    assert [moved[1:] for moved in second.summary.thresholds] == [("model_bad > 0.2", "model_bad > 0.4")]
    assert second.refit(LOANS, answers=True) == second


def test_a_policy_above_the_score_stays(forest):
    policy = 'if late_payments > 2:\n    return "good" because "Amnesty"\nreturn model'
    model = treegen.parse(forest.to_text().replace("return model", policy)).refit(LOANS, **CUTOFF)
    is_bad = (forest.predict_proba(X)[:, 0] > 0.2) & (X.late_payments <= 2)
    assert ((model.predict(X) == "bad") == is_bad).all()


def test_a_score_of_three_classes_has_no_cutoff():
    penguins = pd.read_csv(EXAMPLES / "penguins.csv").dropna()
    fitted = RandomForestClassifier(2, max_depth=2).fit(penguins[["body_mass_g"]], penguins.species)
    with pytest.raises(treegen.LearnError, match=r"has 3 classes.*model_Adelie > 0.2"):
        treegen.from_model(fitted, target="species").refit(penguins, costs={"Adelie": 3})


def test_a_distilled_tree_decides_at_the_cutoff_of_its_source(forest):
    rule = 'if model_bad > 0.3:\n    return "bad"\nreturn "good"'
    source = treegen.parse(forest.to_text().replace("return model", rule))
    tree = source.distill(X, 12)
    assert 'costs {"bad": 0.7, "good": 0.3}' in tree.to_text()
    assert (
        (tree.predict(X) == source.predict(X)).mean() > 0.95 > (forest.predict(X) == source.predict(X)).mean()
    )
    assert np.abs(tree.predict_proba(X) - source.predict_proba(X)).mean() < 0.05
