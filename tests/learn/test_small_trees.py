"""The default preset, and costs."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

import treegen
from tests.learn.tables import learned, mixed_table, model_of, prepared
from tests.support.commands import treegen as run
from tests.support.places import EXAMPLES
from treegen import LearnError, TreeClassifier, TreeRegressor
from treegen.learn.validation import stratified_folds
from treegen.rules.ast.queries import rules

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")


def rare(rows=3000, seed=0):
    """No split changes the commonest class."""
    random = np.random.default_rng(seed)
    x, z = random.random((2, rows))
    is_bad = random.random(rows) < 0.01 + 0.25 * (x > 0.8) + 0.1 * (z > 0.7)
    return pd.DataFrame({"x": x, "z": z, "y": np.where(is_bad, "bad", "good")})


def test_a_rare_class_is_ranked():
    tree, test = TreeClassifier(folds=3).fit(rare(), "y"), rare(seed=1)
    assert 3 <= tree.n_leaves_ <= 6
    assert roc_auc_score(test.y == "bad", tree.predict_proba(test)[:, 0]) > 0.75
    assert TreeClassifier(algorithm="cart", folds=3).fit(rare(), "y").n_leaves_ == 1


@pytest.mark.parametrize(
    ("settings", "preset"),
    [
        ({}, "small"),
        ({"max_leaves": 3, "min_leaf": 2, "folds": 2, "missing": "surrogate"}, "small"),
        ({"prune": "size"}, "small"),
        ({"algorithm": "small", "criterion": "gini"}, "small"),
        *(
            ({name: value}, "cart")
            for name, value in {"criterion": "gini", "prune": "cv", "cp": 0, "confidence": 0.2}.items()
        ),
    ],
)
def test_naming_a_criterion_or_pruning_selects_cart(settings, preset):
    assert prepared({"x": [1, 2], "y": ["a", "b"]}, **settings).params.algorithm == preset


@pytest.mark.parametrize("leaves", [1, 2, 7, 100])
def test_max_leaves_gives_that_size(leaves):
    fit = learned(rare(), max_leaves=leaves, folds=2)
    assert fit.leaves == leaves == fit.cross_validation.size


@pytest.mark.parametrize("weights", [None, "w"])
def test_the_scores_by_size_are_those_of_trees_fitted_to_the_folds(weights):
    table = mixed_table(3, rows=200, classes=2)[["steps", "colour", "flag", "w", "y"]]
    settings = {"min_leaf": 5, "folds": 2, "max_leaves": 4, "ignore": ("w",), "weights": weights}
    score = learned(table, **settings).cross_validation.sizes[3]
    shares, weight = np.empty(len(table)), table.w if weights else np.ones(len(table))
    folds = stratified_folds(prepared(table).data, np.arange(len(table)), 2, 0)
    for held_out in folds:
        shares[held_out] = model_of(table.drop(held_out), **settings).predict_proba(table.loc[held_out])[:, 1]
    truth = table.y == "k1"
    assert score.loss == pytest.approx(brier_score_loss(truth, shares, sample_weight=weight), abs=1e-3)
    assert score.accuracy == pytest.approx(np.average((shares > 0.5) == truth, weights=weight))
    within_folds = [roc_auc_score(truth[each], shares[each], sample_weight=weight[each]) for each in folds]
    assert score.auc == pytest.approx(np.mean(within_folds), abs=0.005)


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize(
    "settings",
    [{"categories": "multiway"}, {"missing": "surrogate"}, {"missing": "fractional", "weights": "w"}],
)
def test_the_preset_takes_every_way_to_split(settings, classes):
    fit = learned(mixed_table(0, rows=310, classes=classes), max_leaves=9, folds=2, **settings)
    assert 5 <= fit.leaves <= 9


def test_lookahead_finds_a_pair_that_greed_misses():
    a, b, noise = np.random.default_rng(0).integers(0, 2, (3, 400))
    table = {"a": a, "b": b, "decoy": noise, "y": 4.0 * (a ^ b) + noise}
    assert set(TreeRegressor(max_leaves=4, folds=2).fit(table, "y").rules_.inputs) == {"a", "b"}


@pytest.mark.parametrize("algorithm", ["small", "cart"])
def test_jobs_change_nothing(algorithm):
    one, three = (learned(mixed_table(0), algorithm=algorithm, folds=4, jobs=jobs) for jobs in (1, 3))
    assert one.cross_validation == three.cross_validation
    assert treegen.Model(one.program) == treegen.Model(three.program)


def test_the_report_shows_score_against_size():
    report = run("fit", EXAMPLES / "loans.csv", "-t", "status", "--costs", "bad=5").stderr
    assert "leaves      Brier        AUC   accuracy       cost\n" in report
    (taken,) = (line.split() for line in report.splitlines() if line.endswith("<- taken"))
    assert f"cost per row: {float(taken[4]):.4g} (10 folds)" in report
    assert f"Learned {taken[0]} rules" in report


def test_the_size_marked_as_taken_is_the_number_of_rules(tmp_path):
    # The folds choose 48 leaves, of which the tree needs only 37.
    x = np.arange(3700) // 100
    pd.DataFrame({"x": x, "y": np.where(x % 2, "a", "b")}).to_csv(table := tmp_path / "t.csv", index=False)
    done = run("fit", table, "-t", "y")
    (taken,) = (line.split() for line in done.stderr.splitlines() if line.endswith("<- taken"))
    assert (taken[0], done.stdout.count("return")) == ("37", 37)
    assert "Learned 37 rules" in done.stderr


@pytest.mark.parametrize("target", ["wave", "sign"])
def test_a_given_size_is_reported_alone_and_is_the_tree_that_the_estimator_learns(tmp_path, target):
    x = np.random.default_rng(0).random((3000, 2)).round(4)
    wave = (np.sin(9 * x[:, 0]) * np.sin(9 * x[:, 1])).round(4)
    rows = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], target: wave if target == "wave" else wave > 0})
    rows.to_csv(table := tmp_path / "t.csv", index=False)
    done = run("fit", table, "-t", target, "--max-leaves", 8, "--folds", 2)
    assert "Cross-validated" in done.stderr
    assert "Score against size" not in done.stderr and "still improves" not in done.stderr
    estimator = (TreeRegressor if target == "wave" else TreeClassifier)(max_leaves=8, folds=2).fit(
        rows, target
    )
    assert treegen.parse(done.stdout) == estimator.rules_
    assert len(estimator.size_scores_) > 8


@pytest.mark.parametrize("settings", [{"costs": "bad=9,good=1"}, {"positive": "bad", "cutoff": 0.1}])
def test_costs_change_the_answers_and_not_the_probabilities(settings):
    table = rare()
    plain, costly = (model_of(table, folds=2, **each) for each in ({}, settings))
    shares = costly.predict_proba(table)[:, 0]
    assert shares.tolist() == plain.predict_proba(table)[:, 0].tolist()
    assert (costly.predict(table) == "bad").tolist() == (shares > 0.1).tolist()
    assert set(costly.predict(table)) == {"bad", "good"}
    assert costly.check() == []
    assert ('costs {"bad": 9, "good": 1}' if "costs" in settings else '{"bad": 0.9, "good": 0.1}') in str(
        costly
    )


def test_cart_prunes_by_cost():
    model = model_of(rare(), algorithm="cart", costs={"bad": 9}, folds=3)
    assert {rule.value for rule in rules(model.program)} == {"bad", "good"}


@pytest.mark.parametrize(
    ("labels", "costs"),
    [
        ([1, 2], "2=9"),
        ([1, 2], {np.int64(2): 9}),
        ([False, True], "True=9"),
        (["<=5", ">5, or so"], ">5, or so=9"),
    ],
)
def test_a_label_is_given_as_a_value_or_as_text(labels, costs):
    tree = TreeClassifier(costs=costs).fit([[0]] * 4, [labels[0]] * 3 + labels[1:])
    assert tree.predict([[0]]).tolist() == labels[1:]


def test_weighted_counts_are_marked_until_they_are_recounted(tmp_path):
    table = EXAMPLES / "golf.csv"
    done = run("fit", table, "-t", "play", "--class-weight", "no=3", "--max-leaves", 1)
    assert 'counts {"no": 15, "yes": 9}' in done.stdout
    assert "# Weighted by class: " in done.stdout
    assert "counts in the rules are weighted" in done.stderr
    unweighted = done.stdout.replace('recipe class_weight {"no": 3}', "")
    assert "Weighted" not in treegen.parse(unweighted).refit(table).to_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"costs": "bda=5"}, 'not among the labels; they are "a", "b", "c"'),
        ({"costs": {"a": 0}}, "needs a number above 0 for 'a'"),
        ({"costs": "a=1,a=2"}, "names 'a' twice"),
        ({"costs": 5}, "takes LABEL=NUMBER"),
        ({"class_weight": "balance"}, "takes balanced, or LABEL=NUMBER"),
        ({"class_weight": {"a": -1}}, "0 or more"),
        ({"cutoff": 0.2}, "needs positive"),
        ({"cutoff": 1, "positive": "a"}, "above 0 and below 1"),
        ({"cutoff": 0.2, "positive": "a"}, "needs two classes"),
        ({"cutoff": 0.2, "positive": "a", "costs": {}}, "give one of them"),
    ],
)
def test_bad_costs_are_explained(settings, message):
    with pytest.raises(LearnError, match=message):
        TreeClassifier(**settings).fit([[1], [2], [3]], list("abc"))
