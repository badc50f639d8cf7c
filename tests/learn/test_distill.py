import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier

import treegen
from tests.support.commands import treegen as run
from tests.support.places import EXAMPLES
from treegen.rules.ast.queries import rules

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RANDOM.integers(0, 10, 500), "t": RANDOM.choice(["a", "b", None], 500)})
SOURCE = """input x: number
input t: text
output y: text in {"bad", "good", "rare"} costs {"bad": 9}
require x > 0 because "No income"
if t is missing:
    return "bad" counts {"bad": 3, "good": 1}
elif x < 5:
    return "bad" counts {"bad": 1, "good": 3}
return "good" counts {"good": 9, "rare": 1}
"""


def test_probabilities_costs_and_guards_are_imitated_without_labels():
    source = treegen.parse(SOURCE)
    tree = source.distill(ROWS.assign(leak=source.predict(ROWS)), max_leaves=3)
    assert tree.inputs == ("x", "t")
    assert tree.predict(ROWS).tolist() == source.predict(ROWS).tolist()
    np.testing.assert_allclose(tree.predict_proba(ROWS), source.predict_proba(ROWS), atol=1e-3)
    assert (tree.fidelity.agreement, tree.fidelity.rows + tree.fidelity.held_out) == (1, (ROWS.x > 0).sum())
    assert treegen.parse(tree.to_text()).check() == []


def test_new_costs_apply_to_the_source_too_when_answers_are_compared():
    tree = treegen.parse(SOURCE).distill(ROWS, max_leaves=3, costs={"bad": 1})
    assert tree.predict([{"x": 1, "t": "a"}]).tolist() == ["good"]
    assert tree.fidelity.agreement == 1


def test_the_fidelity_is_near_that_on_fresh_rows():
    features = pd.DataFrame(RANDOM.normal(size=(2000, 3)), columns=list("abc"))
    fitted = GradientBoostingRegressor(n_estimators=10).fit(features, features.a + features.b**2)
    source = treegen.from_model(fitted)
    tree, fresh = source.distill(features[:1000], 6, monotone="a=up"), features[1000:]
    assert len(rules(tree.program)) == 6
    error = np.abs(tree.predict(fresh) - source.predict(fresh)).mean()
    assert tree.fidelity.error == pytest.approx(error, rel=0.2)
    assert tree.fidelity.agreement is None
    assert tree.check(monotone="a=up") == []


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        ({}, 'recipe monotone income up, age up for "good"'),
        ({"algorithm": "scorecard"}, 'recipe monotone income up, age up for "good"'),
        ({"positive": "bad", "cutoff": 0.3}, 'recipe monotone income down, age down for "bad"'),
        ({"monotone": "debt=down"}, 'recipe monotone income up, age up, debt down for "good"'),
        ({"monotone": {}}, None),
    ],
)
def test_the_constraints_of_the_source_are_kept(settings, line):
    loans = pd.read_csv(EXAMPLES / "loans.csv")
    fitted = treegen.TreeClassifier(max_leaves=9, monotone="income=up,age=up", positive="good")
    tree = fitted.fit(loans, "status").rules_.distill(loans, 8, **settings)
    lines = [each for each in tree.to_text().splitlines() if each.startswith("recipe monotone")]
    assert lines == ([line] if line else [])
    assert [found for found in treegen.parse(tree.to_text()).check() if found.severity == "error"] == []


def test_the_command_distils_a_forest(tmp_path):
    penguins = pd.read_csv(EXAMPLES / "penguins.csv").dropna()
    features = penguins.select_dtypes("number")
    forest = RandomForestClassifier(10, max_depth=4, random_state=0).fit(
        features, penguins.species == "Adelie"
    )
    treegen.from_model(forest).save(source := tmp_path / "forest.rules")
    features.to_csv(table := tmp_path / "rows.csv", index=False)
    for _ in range(2):
        done = run("distill", source, table, "--max-leaves", 4, "-o", tmp_path / "tree.rules")
    assert "Distilled 4 rules for target from 266 rows.\nOf 67 rows held out, " in done.stderr
    tree = treegen.load(tmp_path / "tree.rules")
    assert (tree.predict(features) == forest.predict(features)).mean() > 0.93
    assert "single tree" in run("check", source, "--monotone", "bill_length_mm=up", expect=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": ROWS[:3], "max_leaves": 2}, "at least 5 rows"),
        ({"data": ROWS, "max_leaves": 0}, "max_leaves must be"),
        ({"data": ROWS, "max_leaves": 2, "prune": "none"}, "distill has no parameter 'prune'"),
        ({"data": ROWS[["x"]], "max_leaves": 2}, "no column t"),
    ],
)
def test_bad_calls_are_explained(arguments, message):
    with pytest.raises(treegen.TreegenError, match=message):
        treegen.parse(SOURCE).distill(**arguments)


@pytest.mark.filterwarnings("error::treegen.TreegenWarning")
def test_the_rules_that_first_turn_rows_away_are_kept():
    source = treegen.parse(SOURCE.replace('return "bad" counts {"bad": 3, "good": 1}', "return missing"))
    tree = source.distill(ROWS, max_leaves=3)
    assert tree.predict(ROWS).tolist() == source.predict(ROWS).tolist()
    assert tree.to_text().count("return") == 3
    assert source.distill(ROWS, max_leaves=2).to_text().count("return") == 2


def test_rows_that_only_the_tree_will_answer_are_counted():
    source = treegen.parse(SOURCE.replace('return "bad" counts {"bad": 1, "good": 3}', "return missing"))
    with pytest.warns(treegen.TreegenWarning) as caught:
        source.distill(ROWS.assign(y="bad"), max_leaves=2)
    (unanswered,) = (str(warning.message) for warning in caught)
    rows = (ROWS.x.between(1, 4) & ROWS.t.notna()).sum()
    assert unanswered.startswith(f"skipped {rows} rows to which the model")


def test_an_answer_that_overrides_its_counts_is_imitated():
    source = treegen.parse(SOURCE.replace('"bad" counts {"bad": 1, "good": 3}', '"good" counts {"bad": 1}'))
    assert source.distill(ROWS, max_leaves=3).predict(ROWS).tolist() == source.predict(ROWS).tolist()


def test_r2_does_not_depend_on_the_unit_and_is_one_for_a_constant():
    def r2(unit):
        steps = f"if x < 3:\n    return 0\nelif x < 6:\n    return 1{unit}\nreturn 5{unit}"
        return treegen.parse(f"input x: number\noutput y: number\n{steps}").distill(ROWS, 2).fidelity.r2

    assert 0.9 < r2("") < 0.99
    assert [r2("e300"), r2("e-200")] == pytest.approx([r2("")] * 2, abs=1e-3)
    constant = treegen.parse('output y: text in {"a", "b"}\nreturn "a" counts {"a": 59, "b": 1}')
    assert constant.distill(ROWS[:60], 2).fidelity.r2 == 1


@pytest.mark.parametrize("answer", ["x >= 0", "x < 0"])
def test_a_boolean_that_never_varies_is_imitated_exactly(answer):
    fidelity = treegen.parse(f"input x: number\noutput y: boolean\nreturn {answer}").distill(ROWS, 2).fidelity
    assert (fidelity.agreement, fidelity.error, fidelity.r2) == (1, 0, 1)
