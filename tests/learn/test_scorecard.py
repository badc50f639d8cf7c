"""Learning a scorecard, and renewing the points of one that was written or edited by hand."""

import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import treegen
from tests.learn.tables import mixed_table
from tests.support.commands import treegen as run
from tests.support.places import EXAMPLES
from treegen import TreeClassifier, TreeRegressor
from treegen.rules.ast import queries
from treegen.rules.ast.walk import terminals

LOANS = pd.read_csv(EXAMPLES / "loans.csv").drop(columns="id")


def planted(rows=6000, seed=0):
    """Rows whose log-odds of "bad" are a sum of steps, with those."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "income": np.where(random.random(rows) < 0.1, np.nan, random.uniform(0, 9000, rows)),
            "home": random.choice(["own", "rent", "parents", "other"], rows),
            "noise": random.normal(size=rows),
        }
    )
    margin = -2 + 1.5 * (table.age <= 30) + 2.0 * (table.income <= 3000) + 1.0 * table.income.isna()
    margin += 1.2 * table.home.isin(["rent", "other"])
    chance = 1 / (1 + np.exp(-margin))
    return table.assign(y=np.where(random.random(rows) < chance, "bad", "good")), margin, chance


def scorecard(table, estimator=TreeClassifier, **settings):
    return estimator(algorithm="scorecard", **settings).fit(table, "y").rules_


def bands(model):
    """Each input's bands, as leaves."""
    (score,) = model.program.scores
    return {name: list(terminals(tree.root)) for name, (tree,) in queries.characteristics(score).items()}


def thresholds(model, name):
    (tree,) = queries.characteristics(model.program.scores[0])[name]
    return [test.value for test in queries.tests_in(tree.root) if hasattr(test, "op")]


def chance_of(model, table, label="bad"):
    return model.predict_proba(table)[:, model.labels.index(label)]


def test_it_finds_planted_steps_with_round_thresholds():
    table, _, chance = planted()
    model = scorecard(table)
    assert set(bands(model)) == {"age", "income", "home"}
    assert (thresholds(model, "age"), thresholds(model, "income")) == ([30], [3000])
    assert np.abs(chance_of(model, table) - chance).mean() < 0.02


def test_points_are_short_and_the_bands_of_each_input_hold_every_row():
    table, *_ = planted()
    model = scorecard(table)
    for leaves in bands(model).values():
        assert sum(leaf.rows for leaf in leaves) == len(table)
        assert all(leaf.value == round(leaf.value, 1) for leaf in leaves)
        assert abs(sum(leaf.value * leaf.rows for leaf in leaves)) < 0.05 * len(table)
    assert [leaf.rows for leaf in bands(model)["age"]] == [(table.age <= 30).sum(), (table.age > 30).sum()]
    assert not model.check()


def test_no_total_lands_on_even_odds():
    (score,) = scorecard(planted()[0]).program.scores
    assert Decimal(repr(score.start[0])) % Decimal("0.1")


def test_a_regression_adds_up_as_on_paper():
    table, margin, _ = planted()
    model = scorecard(table.assign(y=margin), TreeRegressor)
    predicted = model.predict(table)
    assert np.abs(predicted - margin).max() < 0.11
    assert all(len(repr(number).partition(".")[2]) <= 2 for number in predicted.tolist())


def test_a_long_tail_does_not_round_the_usual_amounts_away():
    table, *_ = planted()
    amounts = np.where(table.age > 76, 50_000, 300 + 20 * table.noise)
    model = scorecard(table.assign(y=amounts), TreeRegressor, max_leaves=2)
    assert model.predict(table[table.age <= 76]) == pytest.approx(300, rel=0.1)


@pytest.mark.parametrize("scale", [1e-40, 1e-12, 1e6, 1e200])
def test_a_regression_works_on_any_scale(scale):
    table, margin, _ = planted(1000)
    model = scorecard(table.assign(y=(margin + 50) * scale), TreeRegressor)
    assert np.abs(model.predict(table) / scale - 50 - margin).mean() < 0.1


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("classes", [0, 2])
def test_every_type_of_column_reads_back_and_is_counted_right(seed, classes):
    table = mixed_table(seed, rows=300, classes=classes)
    estimator = TreeClassifier if classes else TreeRegressor
    model = scorecard(table, estimator, weights="w", max_leaves=30)
    assert treegen.parse(str(model)) == model
    recounted = bands(model.refit(table, weights="w"))
    for name, leaves in bands(model).items():
        assert [leaf.rows for leaf in leaves] == pytest.approx(
            [leaf.rows for leaf in recounted[name]], abs=0.011
        )
        assert all(leaf.rows for leaf in leaves)
    assert sum(map(len, recounted.values())) <= 30


def test_the_exports_agree():
    assert scorecard(mixed_table(0, rows=400, classes=2), max_leaves=24).verify().agrees


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("classes", "positive"), [(0, None), (2, "k0"), (2, "k1")])
def test_monotone_constraints_are_proved_even_against_the_data(seed, classes, positive):
    table, monotone = (
        mixed_table(seed, 400, classes),
        {"smooth": "up", "steps": "down", "flag": "up", "day": "up"},
    )
    settings = {"positive": positive} if classes else {}
    model = scorecard(
        table, TreeClassifier if classes else TreeRegressor, monotone=monotone, max_leaves=30, **settings
    )
    assert not model.check(monotone=monotone, positive=positive)
    refitted = model.refit(mixed_table(seed + 10, 400, classes).assign(smooth=lambda rows: -rows.smooth))
    assert not refitted.check(monotone=monotone, positive=positive)


def test_a_real_turn_is_kept():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 2000)
    model = scorecard({"x": x, "y": 10 * (np.abs(x) > 0.5) + random.normal(size=2000)}, TreeRegressor)
    assert thresholds(model, "x") == [-0.5, 0.5]


def test_weights_count_as_rows_do():
    table, *_ = planted()
    model = scorecard(table.assign(w=np.where(table.y == "bad", 3, 1)), weights="w")
    assert sum(leaf.rows for leaf in bands(model)["age"]) == len(table) + 2 * (table.y == "bad").sum()
    odds, plain = (
        chance_of(each, table) / chance_of(each, table, "good") for each in (model, scorecard(table))
    )
    assert np.median(odds / plain) == pytest.approx(3, rel=0.1)


@pytest.mark.parametrize("settings", [{"costs": {"bad": 4}}, {"positive": "bad", "cutoff": 0.2}])
def test_costs_move_the_cutoff_and_not_the_points(settings):
    table, *_ = planted()
    model = scorecard(table, **settings)
    assert np.array_equal(chance_of(model, table), chance_of(scorecard(table), table))
    assert np.array_equal(model.predict(table) == "bad", chance_of(model, table) > 0.2)


def test_the_estimator_answers_with_the_likelier_class():
    table, *_ = planted()
    estimator = TreeClassifier(algorithm="scorecard").fit(table.drop(columns="y"), table.y == "good")
    assert np.array_equal(estimator.predict(table), estimator.predict_proba(table)[:, 1] > 0.5)
    assert estimator.cv_score_ == pytest.approx(
        roc_auc_score(table.y == "good", estimator.predict_proba(table)[:, 1]), abs=0.02
    )
    assert estimator.feature_importances_.sum() == pytest.approx(1)


def test_noise_gets_hardly_any_bands():
    table, *_ = planted(1000)
    shuffled = [table.assign(y=np.random.default_rng(seed).permutation(table.y)) for seed in range(9)]
    sizes = [TreeClassifier(algorithm="scorecard").fit(rows, "y").n_leaves_ for rows in shuffled]
    assert np.median(sizes) == 1
    assert max(sizes) <= 4


def test_a_column_of_many_categories_does_not_fit_by_chance():
    table, *_ = planted(3000)
    codes = [f"c{code}" for code in np.random.default_rng(1).integers(400, size=3000)]
    assert "code" not in bands(scorecard(table.assign(code=codes)))


def test_its_score_is_named_apart_from_the_columns():
    table, *_ = planted()
    model = scorecard(table.rename(columns={"age": "chance", "income": "chance_2_bad"}))
    assert treegen.parse(str(model)) == model


@pytest.mark.parametrize("rows", [1, 2, 3, 5])
def test_a_tiny_table_gets_a_model(rows):
    table = pd.DataFrame({"x": range(rows), "y": ["a", "b", "b", "a", "b"][:rows]})
    assert set(scorecard(table).predict(table)) <= {"a", "b"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--target species", "a scorecard tells two classes apart, and species has 3"),
        ("--target sex --max-depth 2", "--max-depth shapes a tree"),
        ("--target sex --prune none", "--prune shapes a tree"),
    ],
)
def test_what_does_not_suit_it_is_refused(flags, message):
    result = run("fit", EXAMPLES / "penguins.csv", "--algorithm", "scorecard", *flags.split(), expect=2)
    assert message in result.stderr


def test_a_rare_class_is_cut_at_its_share(tmp_path):
    table, *_ = planted(20_000)
    rare = table[(table.y == "good") | (np.arange(len(table)) % 25 == 0)]
    rare.to_csv(tmp_path / "rare.csv", index=False)
    result = run("fit", tmp_path / "rare.csv", "--target", "y", "--algorithm", "scorecard")
    assert 'answer "bad" where its rate is above its share' in result.stderr
    assert (treegen.parse(result.stdout).predict(rare[rare.y == "bad"]) == "bad").mean() > 0.5


WRITTEN = """input age: number
input income: number
output y: text in {"bad", "good"}
score risk in {"good", "bad"} = sigmoid of sum:
    tree:
        if age <= 30:
            return 0  # young
        elif age <= 100:
            return 0
        return 7
    tree:
        if income is missing:
            return 0
        elif income <= 3000:
            return 0
        return 0
return risk
"""


def test_refit_gives_written_bands_the_points_of_a_logistic_regression():
    table, *_ = planted()
    model = treegen.parse(WRITTEN).refit(table)
    dummies = np.column_stack([table.age <= 30, table.income.isna(), table.income <= 3000])
    peer = LogisticRegression(C=1e6).fit(dummies, table.y == "bad").predict_proba(dummies)[:, 1]
    assert np.abs(chance_of(model, table) - peer).max() < 0.03
    assert "# young" in str(model)
    assert [leaf.rows for leaf in bands(model)["age"]] == [(table.age <= 30).sum(), (table.age > 30).sum(), 0]
    assert bands(model)["age"][2].value == 7
    assert [(moved.line, moved.old) for moved in model.summary.points if moved.name == "age"] == [
        (7, 0),
        (9, 0),
    ]


def test_refit_keeps_the_points_of_a_band_with_a_reason():
    text = WRITTEN.replace("return 0  # young", 'return 0.25 because "Set by the board"')
    young, older, _ = bands(treegen.parse(text).refit(planted()[0]))["age"]
    assert young.value == 0.25
    assert older.value < -0.5


def test_refit_only_counts_points_that_have_no_link_to_the_target():
    text = WRITTEN.replace('risk in {"good", "bad"} = sigmoid of sum', "risk = sum")
    model = treegen.parse(text.replace("return risk", 'if risk > 5:\n    return "bad"\nreturn "good"'))
    with pytest.warns(treegen.TreegenWarning, match="no row"):
        leaves = bands(model.refit(planted()[0]))["age"]
    assert [leaf.value for leaf in leaves] == [0, 0, 7]
    assert sum(leaf.rows for leaf in leaves) == 6000


@pytest.mark.parametrize(("old", "new"), [("age <= 30", "age <= 40"), ("sum from -", "sum from ")])
def test_an_edit_makes_the_rows_stale_until_refit(old, new):
    table, *_ = planted()
    edited = treegen.parse(str(scorecard(table)).replace(old, new))
    assert [found.code for found in edited.check()] == ["stale-counts"]
    assert not edited.refit(table).check()


@pytest.mark.parametrize("test", ["age <= 60", "age <= 60 and noise > 0"])
def test_refit_fits_any_tree_that_is_added_to_a_learned_card(test):
    table, *_ = planted()
    added = f"    tree:\n        if {test}:\n            return 5\n        return 0\n    tree:"
    text = str(scorecard(table)).replace("    tree:", added, 1)
    if "input noise" not in text:
        text = text.replace("input age", "input noise: number\ninput age")
    model = treegen.parse(text).refit(table)
    assert np.abs(chance_of(model, table) - chance_of(scorecard(table), table)).max() < 0.06
    edited = treegen.parse(str(model).replace("age <= 60", "age <= 70"))
    assert "stale-counts" in [found.code for found in edited.check()]


def test_refit_says_why_a_third_class_keeps_the_points():
    with pytest.warns(treegen.TreegenWarning, match='kept the points of risk, which lacks the class "refer"'):
        treegen.parse(WRITTEN.replace('{"bad", "good"}', '{"bad", "good", "refer"}')).refit(planted()[0])


@pytest.mark.filterwarnings("ignore:no row")
def test_rows_of_one_class_leave_the_points_alone():
    table, *_ = planted()
    model = scorecard(table)
    with pytest.warns(treegen.TreegenWarning, match='every row that it scores is "good"'):
        refitted = model.refit(table[table.y == "good"])
    assert np.array_equal(chance_of(refitted, table), chance_of(model, table))


def test_refit_rounds_the_total_to_the_digits_of_the_new_points():
    table = pd.DataFrame({"x": [0, 1] * 500, "y": [1.5, 2.5] * 500})
    model = scorecard(table, TreeRegressor)
    assert "round(points, 1)" in str(model)
    assert model.refit(table.assign(y=table.y / 100)).predict(table[:2]).tolist() == [0.015, 0.025]


def test_refit_on_the_same_rows_changes_nothing():
    table, *_ = planted()
    model = scorecard(table)
    assert model.refit(table) == model


def test_refit_fills_a_hole_behind_an_override():
    draft = 'input age: number\noutput y: text\nif age < 21:\n    return "bad" because "Too young"\nlearn'
    table, *_ = planted()
    model = treegen.parse(draft).refit(table, algorithm="scorecard")
    assert set(model.predict(table[table.age < 21])) == {"bad"}
    assert thresholds(model, "income") == [3000]
    assert treegen.parse(str(model)) == model


@pytest.mark.parametrize("max_leaves", [None, 12])
def test_it_is_distilled_from_an_ensemble(max_leaves):
    table, *_ = planted()
    X = table[["age", "income", "noise"]].fillna(5000)
    with warnings.catch_warnings(action="ignore"):
        source = treegen.from_model(GradientBoostingClassifier(n_estimators=30, max_depth=2).fit(X, table.y))
    model = source.distill(X, max_leaves, algorithm="scorecard")
    assert model.fidelity.r2 > 0.95
    assert sum(leaf.rows for leaf in bands(model)["age"]) == pytest.approx(model.fidelity.rows, abs=0.1)


def test_build_writes_a_scorecard_that_the_exports_agree_with(tmp_path):
    result = run(
        "build", EXAMPLES / "loans.csv", "--target", "status", "--algorithm", "scorecard", "--out", tmp_path
    )
    assert "Python agrees" in result.stdout
    assert "late_payments" in bands(treegen.load(tmp_path / "model.rules"))
