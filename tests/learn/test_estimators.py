import copy
import datetime
import doctest
import inspect
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests.support.places import EXAMPLES
from treegen import LearnError, Model, TreeClassifier, TreegenWarning, TreeRegressor, parse

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

# Repeating a row, unlike weighting it, changes the folds.
FAILS_WITH_CROSS_VALIDATION = "check_sample_weight_equivalence_on_dense_data"
# A tree grown until its leaves are pure ignores weights. The check spares scikit-learn's own trees that,
# by setting their `min_weight_fraction_leaf`.
FAILS_UNPRUNED = "check_class_weight_classifiers"


@pytest.fixture(scope="module")
def penguins():
    table = pd.read_csv(EXAMPLES / "penguins.csv")
    return table.drop(columns="species"), table.species


@pytest.mark.peer
@pytest.mark.parametrize(
    "estimator",
    [
        TreeClassifier(folds=3),
        TreeRegressor(folds=3),
        TreeClassifier(algorithm="scorecard"),
        TreeRegressor(algorithm="scorecard"),
        TreeClassifier(prune="none"),
        TreeRegressor(prune="none"),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit", "ignore:Skipping check")
def test_scikit_learns_checks(estimator):
    checks = pytest.importorskip("sklearn.utils.estimator_checks")
    results = checks.check_estimator(estimator, on_fail=None)
    failed = {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    assert len(results) > 45
    failed.pop(FAILS_UNPRUNED if estimator.prune == "none" else FAILS_WITH_CROSS_VALIDATION, None)
    assert failed == {}


def test_pipelines_searches_and_cross_validation(penguins):
    selection = pytest.importorskip("sklearn.model_selection")
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import FunctionTransformer

    pipeline = make_pipeline(FunctionTransformer(), TreeClassifier(prune="none"))
    search = selection.GridSearchCV(pipeline, {"treeclassifier__max_depth": np.array([1, 3])}, cv=3).fit(
        *penguins
    )
    assert search.best_params_ == {"treeclassifier__max_depth": 3}
    features = penguins[0].dropna()
    regressor = TreeRegressor(max_depth=3, prune="none")
    assert (
        selection.cross_val_score(regressor, features.drop(columns="body_mass_g"), features.body_mass_g).min()
        > 0.7
    )


def test_scikit_learn_is_not_needed():
    script = (
        "import sys, treegen; sys.modules['sklearn'] = None\n"
        "tree = treegen.TreeClassifier(prune='none').fit([[1], [2]], ['a', 'b'])\n"
        "print(tree, tree.predict([[2]]), tree.score([[1], [2]], ['a', 'a']))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout == "TreeClassifier(prune='none') ['b'] 0.5\n"


@pytest.mark.parametrize(
    "labels",
    [
        np.array([5, 0, 2]),
        np.array([5, 0, 2], np.uint8),
        np.array([2**60 + 1, 2**60, 3]),
        np.array([0.5, -1.0, 2.0]),
        np.array(["b", "a", ""]),
        np.array([True, False, True]),
        np.array([datetime.date(2024, 1, day) for day in (3, 1, 2)]),
        np.array(["2024-01-03", "2024-01-01", "2024-01-02"], "datetime64[ns]"),
        pd.Series([10, 9, 10], dtype="category"),
        pd.Series([10, 9, 10], dtype="Int64"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_as_they_were_given(labels):
    features = [[1], [2], [3]]
    tree = TreeClassifier(prune="none").fit(features, labels)
    np.testing.assert_array_equal(tree.predict(features), np.asarray(labels), strict=True)
    np.testing.assert_array_equal(tree.classes_, np.unique(labels))
    np.testing.assert_array_equal(
        tree.classes_[tree.predict_proba(features).argmax(axis=1)], np.asarray(labels)
    )


@pytest.mark.parametrize("labels", [[7, None, 8], pd.Series([7, None, 8], dtype="Int64"), ["a", np.nan, "b"]])
def test_rows_without_a_label_are_skipped(labels):
    tree = TreeClassifier(prune="none").fit([[1], [2], [3]], labels)
    assert list(map(str, tree.predict([[1], [3]]))) == [str(labels[0]), str(labels[2])]
    assert tree.score([[1], [2], [3]], labels) == 1


def test_columns_are_matched_by_name_or_else_by_position(penguins):
    features, species = penguins
    tree = TreeClassifier(max_depth=3, prune="none").fit(features, species)
    expected = tree.predict(features).tolist()
    assert tree.predict(features[features.columns[::-1]]).tolist() == expected
    assert tree.predict(features.to_numpy()).tolist() == expected
    assert tree.predict(features.to_dict("records")).tolist() == expected
    assert tree.rules_.predict(features).tolist() == expected
    assert tree.feature_names_in_.tolist() == list(features)
    assert tree.feature_importances_.sum() == pytest.approx(1)
    with pytest.raises(LearnError, match="X has 2 features"):
        tree.predict(np.zeros((1, 2)))


def test_the_target_may_be_a_column_of_a_file():
    tree = TreeClassifier(algorithm="id3").fit(EXAMPLES / "golf.csv", "play")
    assert tree.rules_.to_text() == (EXAMPLES / "golf.rules").read_text()
    assert (tree.classes_.tolist(), tree.n_features_in_, tree.n_leaves_) == (["no", "yes"], 4, 5)


def test_predictions_follow_edited_rules(penguins):
    tree = TreeClassifier(max_depth=1, prune="none").fit(*penguins)
    assert "Chinstrap" not in tree.predict(penguins[0])
    tree.rules_ = parse(tree.rules_.to_text().replace('return "Gentoo"', 'return "Chinstrap"'))
    assert set(tree.predict(penguins[0])) == {"Adelie", "Chinstrap"}


@pytest.mark.parametrize(
    ("labels", "output", "new", "classes"),
    [
        (["a", "z"], "text", "refer", ["a", "refer", "z"]),
        (np.array(["a", "z"]), "text", "refer", ["a", "refer", "z"]),
        (np.array([1, 5], np.uint8), "number in {1, 5, -300}", -300, [-300, 1, 5]),
        ([1, 5], "number in {1, 5, 2.5}", 2.5, [1, 2.5, 5]),
        ([0, 1], "text", "refer", ["refer"]),
        ([0, 1], "boolean", True, [True]),
    ],
)
def test_edited_rules_may_return_a_new_label(labels, output, new, classes):
    rows = [[1], [2]]
    tree = TreeClassifier(prune="none").fit(rows, labels)
    learned, tree.rules_ = tree.rules_, parse(f"output y: {output}\nreturn {json.dumps(new)}")
    assert tree.predict(rows).tolist() == [new, new]
    assert tree.classes_.tolist() == classes
    assert tree.predict_proba(rows).tolist() == [[float(each == new) for each in classes]] * 2
    assert pickle.loads(pickle.dumps(tree)).score(rows, [new, new]) == 1
    tree.rules_ = learned
    assert tree.classes_.tolist() == tree.predict(rows).tolist() == list(labels)


def test_rules_may_be_assigned_without_fitting():
    tree = TreeClassifier()
    tree.rules_ = parse('input x: number\noutput y: text\nif x > 1:\n    return "b"\nreturn "a"')
    assert tree.predict([[2], [0]]).tolist() == ["b", "a"]


@pytest.mark.parametrize(
    ("kind", "rules", "message"),
    [
        (TreeClassifier, parse("output y: number\nreturn 1.5"), "holds a regression model"),
        (TreeRegressor, parse('output y: text\nreturn "a"'), "holds a classification model"),
        (TreeRegressor, "return 1", "must be a Model"),
    ],
)
def test_rules_of_the_wrong_kind_are_refused(kind, rules, message):
    tree = kind().fit([[1], [2]], [0, 1])
    tree.rules_ = rules
    with pytest.raises(LearnError, match=message):
        tree.predict([[1]])


def test_errors_and_warnings_are_both_ours_and_scikit_learns():
    exceptions = pytest.importorskip("sklearn.exceptions")
    with pytest.raises(LearnError) as raised:
        TreeRegressor().predict([[1]])
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert isinstance(error, LearnError)
        assert isinstance(error, exceptions.NotFittedError)
        assert "not fitted" in str(error)
    with pytest.warns(TreegenWarning, match="column-vector") as caught:
        TreeRegressor().fit([[1], [2]], [[1], [2]])
    assert isinstance(caught[0].message, exceptions.DataConversionWarning)


@pytest.mark.parametrize(
    ("kind", "target"),
    [
        (TreeClassifier, ["a", "b", "b", None, "a"]),
        (TreeClassifier, [1, 2, 2, None, 1]),
        (TreeClassifier, [True, False, False, None, True]),
        (TreeClassifier, [2**60, 2**60 + 1, 2**60 + 1, 2**60, 2**60 + 1]),
        (TreeClassifier, pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-02", None, "2024-01-01"])),
        (TreeRegressor, [1.5, 4, 5, None, 2]),
    ],
)
def test_score_takes_a_column_name_as_fit_does(kind, target, tmp_path):
    table = pd.DataFrame({"x": range(5), "t": target})
    table.to_csv(tmp_path / "rows.csv", index=False)
    weights, tree = [1, 2, 3, 4, 5], kind(max_depth=1, prune="none")
    expected = tree.fit(table[["x"]], table.t).score(table, table.t, weights)
    assert 0 < expected < 1
    assert tree.score(table, "t", weights) == expected
    for rows in (table, tmp_path / "rows.csv"):
        assert tree.fit(rows, "t").score(rows, "t", weights) == expected


@pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor])
def test_score_needs_a_row_with_a_target_and_a_weight(kind):
    tree = kind().fit([[1], [2]], [0, 1])
    for arguments in (([None, None],), ([0, None], [0, 1])):
        with pytest.raises(LearnError, match="nothing to score"):
            tree.score([[1], [2]], *arguments)


@pytest.mark.parametrize("subject", [TreeClassifier, TreeRegressor, Model.refit])
def test_every_hyperparameter_is_in_the_signature_and_the_docstring(subject):
    parameters = inspect.signature(subject).parameters
    assert (parameters["algorithm"].default, parameters["max_depth"].annotation) == (None, int | None)
    assert [name for name in parameters if name != "self" and f"    {name}: " not in subject.__doc__] == []


@pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor])
def test_the_example_in_the_docstring_runs(kind):
    (example,) = [each for each in doctest.DocTestFinder().find(kind) if each.examples]
    assert doctest.DocTestRunner().run(example) == (0, 2)


@pytest.mark.slow
def test_a_deep_tree_pickles_copies_and_draws():
    features, labels = np.arange(1100)[:, None], np.arange(1100) % 2
    tree = TreeClassifier(prune="none")
    assert tree._repr_svg_() is None and tree._repr_html_() is None
    assert isinstance(tree.fit(features, labels).rules_, Model)
    assert tree.score(features, labels) == 1
    for twin in (pickle.loads(pickle.dumps(tree)), copy.deepcopy(tree)):
        assert twin.score(features, labels) == 1
    assert "<svg" in TreeClassifier(max_depth=2, prune="none").fit(features, labels)._repr_svg_()


def test_whole_weights_equal_repeated_rows(penguins):
    features, species = penguins
    repeats = np.arange(len(species)) % 3
    rows = features.index.repeat(repeats)
    for settings in ({"prune": "none"}, {"algorithm": "c45"}):
        weighted = TreeClassifier(**settings).fit(features, species, sample_weight=repeats)
        repeated = TreeClassifier(**settings).fit(features.loc[rows], species.loc[rows])
        assert weighted.rules_ == repeated.rules_


def test_a_weight_for_each_class():
    tree = TreeClassifier(class_weight={5: 4}, prune="none").fit([[0]] * 4, [2, 2, 2, 5])
    assert "return 5 counts {2: 3, 5: 4}" in tree.rules_.to_text()


def test_the_output_is_not_named_like_an_input():
    assert TreeClassifier().fit({"x": [1, 2], "y": [3, 4]}, ["a", "b"]).rules_.output == "y_"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TreeClassifier().fit([[1], [2]], [1]), "one value for each of the 2 rows"),
        (lambda: TreeClassifier().fit([[1], [2]], [1, "a"]), "mixes types"),
        (lambda: TreeClassifier().fit([[1]] * 9, np.arange(9) / 7), "use TreeRegressor"),
        (lambda: TreeRegressor().fit([[1], [2]], ["a", "b"]), "use TreeClassifier"),
        (
            lambda: TreeRegressor().fit([[1], [2]], [1, 2], sample_weight=["a", "b"]),
            "sample_weight must hold numbers",
        ),
        (lambda: TreeRegressor(algorithm="c45").fit([[1], [2]], [1, 2]), "works on classes"),
        (lambda: TreeClassifier(ignore=[3]).fit([[1], [2]], [1, 2]), "position from 0 to 0"),
        (lambda: TreeClassifier(class_weight={3: 1}).fit([[1], [2]], [1, 2]), "not among the labels"),
        (lambda: TreeClassifier().set_params(max_dept=3), "did you mean max_depth"),
    ],
)
def test_bad_calls_are_explained(call, message):
    with pytest.raises(LearnError, match=message):
        call()


@pytest.mark.parametrize("kind", [TreeClassifier, TreeRegressor])
def test_score_refuses_too_few_weights(kind):
    rows, targets = [[1], [2], [3], [4]], [0, 0, 1, 1]
    with pytest.raises(LearnError, match="sample_weight"):
        kind(prune="none").fit(rows, targets).score(rows, targets, [1, 2])
