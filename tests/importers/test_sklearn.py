import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import treegen
from tests.importers.fidelity import NUMBERS, as_categories, assert_reproduces, training
from treegen.errors import ModelImportError
from treegen.rules.ast.walk import terminals

FEW = {"n_estimators": 4, "max_depth": 4}


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (tree.DecisionTreeClassifier(), "multiclass"),
        (tree.DecisionTreeClassifier(class_weight="balanced", max_leaf_nodes=12), "binary"),
        (tree.DecisionTreeRegressor(max_depth=6), "regression"),
        (tree.ExtraTreeClassifier(max_depth=6), "binary"),
        (tree.ExtraTreeRegressor(max_depth=6), "regression"),
        (ensemble.RandomForestClassifier(**FEW, class_weight="balanced_subsample"), "multiclass"),
        (ensemble.RandomForestRegressor(**FEW, criterion="poisson"), "regression"),
        (ensemble.ExtraTreesClassifier(**FEW), "binary"),
        (ensemble.ExtraTreesRegressor(**FEW), "regression"),
    ],
    ids=repr,
)
def test_trees_and_forests(model, task):
    frame, target = training(task=task)
    assert_reproduces(model.set_params(random_state=0).fit(frame[NUMBERS], target), frame[NUMBERS])


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (ensemble.GradientBoostingClassifier(**FEW), "binary"),
        (ensemble.GradientBoostingClassifier(**FEW, loss="exponential"), "binary"),
        (ensemble.GradientBoostingClassifier(**FEW, subsample=0.6), "multiclass"),
        (ensemble.GradientBoostingClassifier(**FEW, init="zero"), "multiclass"),
        (ensemble.GradientBoostingClassifier(learning_rate=1, n_iter_no_change=2), "binary"),
        (ensemble.GradientBoostingRegressor(**FEW, loss="huber"), "regression"),
        (ensemble.GradientBoostingRegressor(**FEW, loss="quantile"), "regression"),
        (ensemble.RandomForestClassifier(**FEW, monotonic_cst=[1, 0, -1, 0]), "binary"),
    ],
    ids=repr,
)
def test_models_fitted_without_missing_values(model, task):
    frame, target = training(task=task, with_missing=False)
    model.set_params(random_state=0).fit(frame[NUMBERS], target)
    assert_reproduces(model, frame[NUMBERS], with_missing=False)


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (ensemble.HistGradientBoostingClassifier(max_iter=4), "binary"),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), "multiclass"),
        (ensemble.HistGradientBoostingRegressor(max_iter=4, loss="poisson"), "regression"),
        (ensemble.HistGradientBoostingRegressor(max_iter=4, loss="gamma"), "regression"),
        (ensemble.HistGradientBoostingRegressor(learning_rate=1, early_stopping=True), "regression"),
    ],
    ids=repr,
)
def test_histogram_boosting_with_its_categories(model, task):
    frame, target = training(task=task)
    frame = as_categories(frame)
    program = assert_reproduces(model.set_params(random_state=0).fit(frame, target), frame)
    assert program.kinds["home"] == "text"


def test_histogram_boosting_with_categories_chosen_by_position():
    frame, target = training()
    rows = frame.drop(columns="home").to_numpy()
    model = ensemble.HistGradientBoostingClassifier(max_iter=4, categorical_features=[2, 3]).fit(rows, target)
    assert_reproduces(model, rows)


def test_histogram_boosting_reads_unseen_text_as_missing():
    frame, target = training()
    model = ensemble.HistGradientBoostingClassifier(max_iter=4, categorical_features=["home"])
    assert_reproduces(model.fit(frame, target), frame)


@settings(max_examples=settings().max_examples * 5 // 12)
@given(
    family=st.sampled_from(["RandomForest", "ExtraTrees", "GradientBoosting", "HistGradientBoosting"]),
    task=st.sampled_from(["binary", "multiclass", "regression"]),
    seed=st.integers(0, 1000),
    depth=st.integers(1, 8),
    least=st.integers(1, 20),
    scale=st.sampled_from([1e-3, 1.0, 1e12]),
    with_missing=st.booleans(),
)
def test_generated_models(family, task, seed, depth, least, scale, with_missing):
    accepts_missing = family != "GradientBoosting"
    frame, target = training(seed, task, with_missing and accepts_missing)
    rows = frame[NUMBERS].to_numpy() * scale
    kind = getattr(ensemble, family + ("Regressor" if task == "regression" else "Classifier"))
    size = {"max_iter" if family.startswith("Hist") else "n_estimators": 3}
    model = kind(**size, max_depth=depth, min_samples_leaf=least, random_state=seed).fit(rows, target)
    assert_reproduces(model, rows, with_missing=accepts_missing, targets=seed % 3 == 1)


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV])
@pytest.mark.filterwarnings("ignore:The total space")
def test_a_search_gives_its_best_model(search):
    frame, target = training()
    model = search(tree.DecisionTreeClassifier(random_state=0), {"max_depth": [1, 3]}, cv=2)
    assert_reproduces(model.fit(frame[NUMBERS], target), frame[NUMBERS], targets=False)


def test_a_single_tree_is_ordinary_rules_with_whole_counts():
    frame, target = training(task="multiclass")
    program = treegen.from_model(tree.DecisionTreeClassifier(max_depth=4).fit(frame[NUMBERS], target)).program
    totals = np.zeros(3)
    for label, count in (pair for leaf in terminals(program.root) for pair in leaf.counts):
        assert count.is_integer()
        totals[int(label)] += count
    assert not program.scores
    assert totals.tolist() == np.bincount(target).tolist()


def test_a_regression_tree_keeps_its_row_counts():
    frame, target = training(task="regression")
    program = treegen.from_model(tree.DecisionTreeRegressor(max_depth=3).fit(frame[NUMBERS], target)).program
    assert sum(leaf.rows for leaf in terminals(program.root)) == len(frame)


class Contrary(tree.DecisionTreeClassifier):
    def predict(self, rows):
        return 1 - super().predict(rows)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (LogisticRegression(), "LogisticRegression is not a model"),
        (ensemble.AdaBoostClassifier(n_estimators=2), "AdaBoostClassifier is not a model"),
        (Contrary(), "Contrary is not a model"),
        (ensemble.BaggingClassifier(LogisticRegression(), 2), "it bags LogisticRegression"),
        (ensemble.BaggingClassifier(Contrary(), 2), "it bags Contrary"),
        (ensemble.GradientBoostingRegressor(**FEW, init=LinearRegression()), "LinearRegression"),
        (ensemble.GradientBoostingClassifier(**FEW, init=DummyClassifier(strategy="stratified")), "Dummy"),
        (GridSearchCV(tree.DecisionTreeClassifier(), {"max_depth": [1]}, cv=2, refit=False), "refit=True"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(model, named):
    frame, target = training(with_missing=False)
    with pytest.raises(ModelImportError, match=named):
        treegen.from_model(model.fit(frame[["ratio"]], target))


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (ensemble.BaggingClassifier(tree.DecisionTreeClassifier(max_depth=4), 4, max_features=2), "binary"),
        (ensemble.BaggingClassifier(tree.ExtraTreeClassifier(max_depth=4), 4), "multiclass"),
        (ensemble.BaggingRegressor(n_estimators=4, max_samples=30, bootstrap_features=True), "regression"),
    ],
    ids=["some features", "extra trees", "repeated features"],
)
def test_bagging(model, task):
    frame, target = training(task=task)
    assert_reproduces(model.set_params(random_state=0).fit(frame[NUMBERS], target), frame[NUMBERS])


def test_bagged_trees_that_saw_only_some_classes(monkeypatch):
    # Without sample weights, as when metadata routing asks for none, each tree is fitted on its rows alone.
    monkeypatch.setattr("sklearn.ensemble._bagging.has_fit_parameter", lambda *_: False)
    frame, target = training(task="multiclass")
    model = ensemble.BaggingClassifier(n_estimators=8, max_samples=4, random_state=0)
    model.fit(frame[NUMBERS], np.array(["a", "b", "c"])[target])
    assert [0, 2] in [each.classes_.tolist() for each in model.estimators_]
    assert_reproduces(model, frame[NUMBERS], targets=False)


@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_bagging_in_a_pipeline(sparse_threshold):
    frame, target = training(with_missing=False)
    front = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["home"]),
        (StandardScaler(), NUMBERS),
        sparse_threshold=sparse_threshold,
    )
    bagging = ensemble.BaggingClassifier(n_estimators=3, max_samples=60, max_features=0.6, random_state=0)
    model = make_pipeline(front, bagging).fit(frame, target)
    assert_reproduces(model, frame, with_missing=False, targets=False)


@pytest.mark.parametrize("model", [tree.DecisionTreeClassifier(), ensemble.RandomForestClassifier(2)])
def test_a_tree_with_its_own_categories_is_refused(model):
    if "categorical_features" not in model.get_params():
        pytest.skip("trees take categories from scikit-learn 1.10 on")
    model.set_params(categorical_features=[0]).fit(np.array([[0], [1], [2]] * 3), [0, 1, 0] * 3)
    with pytest.raises(ModelImportError, match="categorical_features"):
        treegen.from_model(model)


def test_a_path_is_pointed_to_import_file():
    with pytest.raises(ModelImportError, match="import_file"):
        treegen.from_model("model.json")


def test_an_unfitted_model_is_refused():
    with pytest.raises(ModelImportError, match="RandomForestClassifier is not fitted"):
        treegen.from_model(ensemble.RandomForestClassifier())


def test_labels_that_float64_would_change_are_refused():
    with pytest.raises(ModelImportError, match="9007199254740993"):
        treegen.from_model(tree.DecisionTreeClassifier().fit([[0], [1]], [0, 2**53 + 1]))
