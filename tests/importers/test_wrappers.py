"""Estimators that change a model's output, held to their own predictions and probabilities."""

import pickle
import warnings

import duckdb
import joblib
import lightgbm
import numpy as np
import pytest
import sklearn
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, QuantileTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treegen
from tests.importers.fidelity import NUMBERS, assert_reads_back, awkward_rows, training
from tests.support import commands, engines
from treegen.errors import ModelImportError
from treegen.importers import wrappers
from treegen.importers.source import Sigmoid

FRAME, CODES = training()
CLASSES = np.array(["bad", "good"])[CODES]
AMOUNTS = training(task="regression")[1]
PLAIN = FRAME[NUMBERS].fillna(0.0)

CLASSIFIERS = {
    "tree": lambda: DecisionTreeClassifier(max_depth=3, random_state=0),
    "weighted tree": lambda: DecisionTreeClassifier(max_depth=3, class_weight="balanced", random_state=0),
    "forest": lambda: RandomForestClassifier(4, max_leaf_nodes=6, random_state=0),
    "weighted forest": lambda: RandomForestClassifier(
        4, max_depth=2, class_weight="balanced", random_state=0
    ),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=5, max_depth=2, random_state=0),
    "exponential": lambda: GradientBoostingClassifier(loss="exponential", n_estimators=4, max_depth=2),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=4, max_depth=2),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=5, num_leaves=4, sigmoid=0.7, verbose=-1),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=5, max_depth=2),
    "treegen": lambda: treegen.TreeClassifier(max_leaves=5),
}
REGRESSORS = {
    "tree": lambda: DecisionTreeRegressor(max_depth=3, random_state=0),
    "forest": lambda: RandomForestRegressor(4, max_depth=3, random_state=0),
    "boosting": lambda: GradientBoostingRegressor(n_estimators=5, max_depth=2, random_state=0),
    "poisson": lambda: HistGradientBoostingRegressor(loss="poisson", max_iter=4, max_depth=2),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=5, num_leaves=4, verbose=-1),
    "xgboost": lambda: xgboost.XGBRegressor(n_estimators=5, max_depth=2),
}


def piped(estimator):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    front = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["home"]), (numbers, NUMBERS)
    )
    return make_pipeline(front, estimator)


def assert_predicts_alike(fitted, frame, tolerance=1e-12):
    """Import the estimator, and compare on its own and on awkward rows. Returns the model and the rows."""
    model = treegen.from_model(fitted, data=frame)
    assert_reads_back(model.program)
    rows = awkward_rows(model.program, frame, with_missing=frame is FRAME)
    with warnings.catch_warnings(action="ignore"):
        if hasattr(fitted, "classes_"):
            np.testing.assert_allclose(model.predict_proba(rows), fitted.predict_proba(rows), 0, tolerance)
            assert model.predict(rows).tolist() == fitted.predict(rows).tolist()
        else:
            np.testing.assert_allclose(model.predict(rows), fitted.predict(rows), max(tolerance, 1e-10))
    return model, rows


def tolerance_of(name):
    return 1e-5 if name == "xgboost" else 1e-11


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("positive", [0, 1])
def test_a_row_right_on_the_threshold_gets_the_positive_class(name, positive):
    inner = CLASSIFIERS[name]().fit(PLAIN, CODES)
    shares = np.unique(inner.predict_proba(PLAIN)[:, positive])
    for threshold in shares[[1, len(shares) // 2]].tolist():
        fitted = FixedThresholdClassifier(FrozenEstimator(inner), threshold=threshold, pos_label=positive)
        assert_predicts_alike(fitted.fit(PLAIN, CODES), PLAIN, tolerance_of(name))


@pytest.mark.parametrize("name", ["boosting", "exponential", "histogram", "lightgbm"])
@pytest.mark.parametrize("positive", ["bad", "good"])
def test_a_threshold_on_the_decision_function_keeps_the_probabilities(name, positive):
    inner = CLASSIFIERS[name]().fit(PLAIN, CLASSES)
    if not hasattr(inner, "decision_function"):
        pytest.skip("this LightGBM has no decision_function")
    margin = float(np.sort(inner.decision_function(PLAIN))[200])
    threshold = margin if positive == "good" else -margin
    fitted = FixedThresholdClassifier(
        inner, threshold=threshold, pos_label=positive, response_method="decision_function"
    )
    assert_predicts_alike(fitted, PLAIN)


def test_a_threshold_tells_margins_apart_whose_probabilities_round_to_one():
    inner = GradientBoostingClassifier(n_estimators=1, max_depth=3, learning_rate=40).fit(PLAIN, CODES)
    margin = float(inner.decision_function(PLAIN).max())
    assert 40 < margin < 700
    with pytest.raises(ModelImportError, match="threshold of 800"):
        treegen.from_model(
            FixedThresholdClassifier(inner, threshold=800, response_method="decision_function")
        )
    for threshold in (margin, margin + 1, np.inf, -np.inf):
        fitted = FixedThresholdClassifier(inner, threshold=threshold, response_method="decision_function")
        assert_predicts_alike(fitted, PLAIN)


@pytest.mark.parametrize("threshold", ["auto", 0.25, 0.0, 1.0, np.inf])
def test_tied_votes_pass_a_threshold_that_is_written_as_given(threshold):
    forest = RandomForestClassifier(4, random_state=0)
    fitted = FixedThresholdClassifier(forest, threshold=threshold).fit(PLAIN[:60], CLASSES[:60])
    model, _ = assert_predicts_alike(fitted, PLAIN)
    written = {"auto": 0.5, np.inf: 2}.get(threshold, threshold)
    assert f"if model_good >= {written:g}:" in model.to_text()
    assert "treegen 1" in model.to_text()


def test_a_single_tree_stays_a_tree_and_says_why_it_goes_against_its_counts():
    fitted = FixedThresholdClassifier(piped(CLASSIFIERS["tree"]()), threshold=0.1).fit(FRAME, CLASSES)
    model, _ = assert_predicts_alike(fitted, FRAME)
    assert not model.program.scores
    assert 'because "The probability of good is at least 0.1"' in model.to_text()
    assert not model.check()


@pytest.mark.parametrize(
    "settings",
    [
        {"cv": 2},
        {"cv": 2, "response_method": "decision_function", "scoring": make_scorer(f1_score, pos_label="bad")},
        {"cv": 0.3, "refit": False, "random_state": 0},
        {"cv": "prefit", "refit": False, "scoring": make_scorer(f1_score, pos_label="bad")},
    ],
)
def test_a_tuned_threshold(settings):
    inner = piped(CLASSIFIERS["boosting"]()).fit(FRAME, CLASSES)
    assert_predicts_alike(TunedThresholdClassifierCV(inner, **settings).fit(FRAME, CLASSES), FRAME)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_on_folds_that_each_have_a_pipeline(name, method):
    fitted = CalibratedClassifierCV(piped(CLASSIFIERS[name]()), method=method, cv=2).fit(FRAME, CODES == 1)
    model, _ = assert_predicts_alike(fitted, FRAME, tolerance_of(name))
    assert "treegen 3" in model.to_text()


@pytest.mark.parametrize("name", ["weighted tree", "histogram", "xgboost"])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration_of_one_model(name, method):
    frozen = FrozenEstimator(CLASSIFIERS[name]().fit(PLAIN[:150], CODES[:150]))
    for calibrated in (
        CalibratedClassifierCV(frozen, method=method),
        CalibratedClassifierCV(CLASSIFIERS[name](), method=method, cv=2, ensemble=False),
    ):
        assert_predicts_alike(calibrated.fit(PLAIN[150:], CODES[150:]), PLAIN, tolerance_of(name))


@pytest.mark.parametrize(
    ("inner", "tolerance"),
    [
        (RandomForestClassifier(3, random_state=0), 1e-12),
        (GradientBoostingClassifier(n_estimators=1, max_depth=3, learning_rate=40, random_state=0), 1e-12),
        (xgboost.XGBClassifier(n_estimators=1, max_depth=1, learning_rate=400), 1e-5),
        (xgboost.XGBClassifier(n_estimators=3, objective="multi:softprob", num_class=2), 1e-5),
    ],
)
def test_a_sigmoid_curve_over_a_model_that_is_certain_or_has_two_margins(inner, tolerance):
    fitted = CalibratedClassifierCV(FrozenEstimator(inner.fit(PLAIN[:150], CODES[:150])), cv=2)
    with warnings.catch_warnings(action="ignore"):
        fitted.fit(PLAIN[150:], CODES[150:])
    assert_predicts_alike(fitted, PLAIN, tolerance)


def test_a_pickle_from_a_version_that_calibrated_another_score_is_refused(tmp_path, monkeypatch):
    fitted = CalibratedClassifierCV(CLASSIFIERS["tree"](), cv=2).fit(PLAIN, CODES)
    old, new = "1.8.99", "1.11.99"
    alike, other = (old, new) if int(sklearn.__version__.split(".")[1]) < 10 else (new, old)
    for version in (alike, other):
        with monkeypatch.context() as patch:
            patch.setattr("sklearn.base.__version__", version)
            joblib.dump(fitted, tmp_path / f"{version}.pkl")
    with pytest.warns(InconsistentVersionWarning):
        model = treegen.import_file(tmp_path / f"{alike}.pkl", trust_pickle=True)
    np.testing.assert_allclose(model.predict_proba(PLAIN), fitted.predict_proba(PLAIN), 0, 1e-12)
    with (
        warnings.catch_warnings(action="ignore"),
        pytest.raises(ModelImportError, match=f"install scikit-learn=={other}"),
    ):
        treegen.import_file(tmp_path / f"{other}.pkl", trust_pickle=True)


def test_folds_whose_mean_is_a_half_tie_as_in_the_source():
    fitted = CalibratedClassifierCV(CLASSIFIERS["tree"](), method="isotonic", cv=3).fit(PLAIN, CODES)
    # These add up to 1.5, and so do their complements, but the two sums round apart.
    for fold, share in zip(fitted.calibrated_classifiers_, (0.15, 0.8, 0.55), strict=True):
        fold.calibrators[0].fit([0.0, 1.0], [share, share])
    first, second = fitted.predict_proba(PLAIN[:1])[0]
    assert first < second == 0.5
    assert_predicts_alike(fitted, PLAIN, tolerance=0)


NESTED = {
    "tuned calibrated pipeline": lambda inner: TunedThresholdClassifierCV(
        CalibratedClassifierCV(piped(inner), method="isotonic", cv=2), cv=2
    ),
    "pipeline outside": lambda inner: piped(
        FixedThresholdClassifier(CalibratedClassifierCV(inner, cv=2), threshold=0.8, pos_label="bad")
    ),
    "search outside": lambda inner: GridSearchCV(
        CalibratedClassifierCV(piped(inner), cv=2), {"method": ["sigmoid", "isotonic"]}, cv=2
    ),
    "search inside": lambda inner: piped(
        CalibratedClassifierCV(GridSearchCV(inner, {"max_depth": [1, 2]}, cv=2), cv=2)
    ),
    "threshold inside": lambda inner: CalibratedClassifierCV(
        FixedThresholdClassifier(piped(inner), threshold=0.1), cv=2
    ),
    "two thresholds": lambda inner: FixedThresholdClassifier(
        FixedThresholdClassifier(piped(inner), threshold=0.9), threshold=0.3
    ),
    "calibrated twice": lambda inner: CalibratedClassifierCV(
        CalibratedClassifierCV(piped(inner), cv=2), method="isotonic", cv=2
    ),
}


@pytest.mark.parametrize("nesting", NESTED)
def test_wrappers_nest(nesting):
    assert_predicts_alike(NESTED[nesting](CLASSIFIERS["boosting"]()).fit(FRAME, CLASSES), FRAME)


def ten_to_the(x):
    return 10**x


TRANSFORMS = {
    "log": {"func": np.log, "inverse_func": np.exp},
    "log1p": {"transformer": FunctionTransformer(np.log1p, np.expm1)},
    "log2": {"func": np.log2, "inverse_func": np.exp2},
    "log10": {"func": np.log10, "inverse_func": ten_to_the},
    "shifted log": {"func": lambda y: np.log(y + 0.25), "inverse_func": lambda x: np.exp(x) - 0.25},
    "scaler": {"transformer": StandardScaler()},
    "scaled log": {"transformer": make_pipeline(FunctionTransformer(np.log, np.exp), StandardScaler())},
    "none": {},
}


@pytest.mark.parametrize(
    ("name", "transform"),
    [(name, "log1p") for name in REGRESSORS] + [("boosting", transform) for transform in TRANSFORMS],
)
def test_a_transformed_target(name, transform):
    fitted = TransformedTargetRegressor(piped(REGRESSORS[name]()), **TRANSFORMS[transform])
    assert_predicts_alike(fitted.fit(FRAME, AMOUNTS), FRAME, tolerance_of(name))


def test_a_logarithm_needs_no_newer_version():
    fitted = piped(TransformedTargetRegressor(REGRESSORS["forest"](), **TRANSFORMS["log"])).fit(
        FRAME, AMOUNTS
    )
    text = assert_predicts_alike(fitted, FRAME)[0].to_text()
    assert "treegen 1" in text
    assert "score model = exp of mean:" in text


@pytest.mark.parametrize("size", [1e-12, 1e-5, 1.0])
def test_expm1_keeps_its_digits_near_zero(size):
    amounts = np.where(CODES == 1, AMOUNTS * size, 0.0)
    fitted = TransformedTargetRegressor(
        lightgbm.LGBMRegressor(n_estimators=3, verbose=-1) if size < 1e-9 else REGRESSORS["forest"](),
        **TRANSFORMS["log1p"],
    )
    assert_predicts_alike(fitted.fit(PLAIN, amounts), PLAIN)


def test_any_inverse_goes_into_the_leaves_of_a_single_tree():
    fitted = TransformedTargetRegressor(REGRESSORS["tree"](), transformer=QuantileTransformer(n_quantiles=50))
    model, rows = assert_predicts_alike(fitted.fit(PLAIN, AMOUNTS), PLAIN)
    assert not model.program.scores
    assert model.predict(rows).tolist() == fitted.predict(rows).tolist()


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_several_transformed_targets(name):
    amounts = np.column_stack([AMOUNTS, CODES * 3.0])
    fitted = TransformedTargetRegressor(REGRESSORS[name](), **TRANSFORMS["log1p"]).fit(PLAIN, amounts)
    assert_predicts_alike(fitted, PLAIN)


@pytest.mark.peer
@pytest.mark.parametrize("method", ["sigmoid", "isotonic", "threshold", "log"])
def test_catboost_with_categories(method):
    catboost = pytest.importorskip("catboost")
    frame = PLAIN.assign(home=FRAME.home.fillna("none"), zone=FRAME.zone.fillna(7).astype(int))
    settings = {
        "iterations": 5,
        "depth": 3,
        "verbose": 0,
        "allow_writing_files": False,
        "one_hot_max_size": 99,
    }
    if method == "log":
        fitted = TransformedTargetRegressor(catboost.CatBoostRegressor(**settings), **TRANSFORMS["log"])
        fitted.fit(frame, AMOUNTS, cat_features=["home", "zone"])
        np.testing.assert_allclose(
            treegen.from_model(fitted, data=frame).predict(frame), fitted.predict(frame)
        )
        return
    inner = catboost.CatBoostClassifier(**settings)
    if method == "threshold":
        fitted = FixedThresholdClassifier(
            inner.fit(frame, CLASSES, cat_features=["home", "zone"]), threshold=0.45
        )
    else:
        fitted = CalibratedClassifierCV(inner, method=method, cv=2)
        fitted.fit(frame, CLASSES, cat_features=["home", "zone"])
    model = treegen.from_model(fitted, data=frame)
    np.testing.assert_allclose(model.predict_proba(frame), fitted.predict_proba(frame), 0, 1e-9)
    assert model.predict(frame).tolist() == fitted.predict(frame).tolist()


def exported_cases():
    boosting = CLASSIFIERS["boosting"]()
    yield NESTED["tuned calibrated pipeline"](boosting).fit(FRAME, CLASSES)
    yield CalibratedClassifierCV(piped(CLASSIFIERS["forest"]()), cv=2).fit(FRAME, CLASSES)
    amounts = np.where(CODES == 1, AMOUNTS, 0.0)
    yield TransformedTargetRegressor(piped(REGRESSORS["forest"]()), **TRANSFORMS["log1p"]).fit(FRAME, amounts)


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_the_exports_give_the_rules_answers(engine):
    for fitted in exported_cases():
        model, rows = assert_predicts_alike(fitted, FRAME)
        with warnings.catch_warnings(action="ignore"):
            report = model.verify(rows, db=engines.url(engine))
        assert report.agrees, str(report)


def test_the_javascript_gives_the_rules_answers(node):
    for fitted in exported_cases():
        report = treegen.from_model(fitted).verify(FRAME, also="javascript")
        assert report.agrees, str(report)


@pytest.mark.parametrize("dump", [joblib.dump, lambda fitted, path: path.write_bytes(pickle.dumps(fitted))])
def test_the_command_imports_a_saved_wrapper(dump, tmp_path):
    fitted = next(exported_cases())
    dump(fitted, tmp_path / "model.pkl")
    path = tmp_path / "model.rules"
    arguments = ["--trust-pickle", "--target", "status", "--labels", "no,yes", "-o", str(path)]
    commands.treegen("import", str(tmp_path / "model.pkl"), *arguments)
    expected = np.where(fitted.predict(FRAME) == "good", "yes", "no")
    assert treegen.load(path).predict(FRAME).tolist() == expected.tolist()


def test_build_writes_a_select_where_a_bare_expression_is_refused(tmp_path):
    boosted = lightgbm.LGBMClassifier(n_estimators=40, num_leaves=8, min_child_samples=5, verbose=-1)
    fitted = CalibratedClassifierCV(boosted, method="isotonic", cv=3).fit(PLAIN, CLASSES)
    treegen.from_model(fitted).save(tmp_path / "model.rules")
    done = commands.treegen("build", tmp_path / "model.rules", "--dialect", "duckdb", "--out", tmp_path)
    assert "It reads the table inputs" in done.stderr
    with duckdb.connect() as database:
        database.register("inputs", PLAIN)
        scored = database.execute((tmp_path / "model.sql").read_text()).df()
    assert scored["prediction"].tolist() == fitted.predict(PLAIN).tolist()


def test_check_has_nothing_to_say_of_an_isotonic_curve():
    fitted = CalibratedClassifierCV(
        FrozenEstimator(CLASSIFIERS["boosting"]().fit(PLAIN, CODES)), method="isotonic"
    )
    assert not treegen.from_model(fitted.fit(PLAIN, CODES)).check()


def test_tidy_thresholds_keep_the_tables_probabilities():
    fitted = next(exported_cases())
    tidy = treegen.from_model(fitted, tidy=FRAME)
    assert len(tidy.to_text()) < len(treegen.from_model(fitted).to_text())
    np.testing.assert_allclose(tidy.predict_proba(FRAME), fitted.predict_proba(FRAME), 0, 1e-12)


def test_columns_may_have_the_names_that_the_rules_would_use():
    frame = PLAIN.set_axis(["model_1", "fold1", "calibrated2", "calibrated1"], axis=1)
    assert_predicts_alike(CalibratedClassifierCV(CLASSIFIERS["tree"](), cv=2).fit(frame, CODES), frame)


def test_folds_share_a_column_of_booleans_that_they_read_as_numbers():
    frame = PLAIN.assign(ratio=PLAIN.ratio > 0)
    boosting = HistGradientBoostingClassifier(max_iter=4, categorical_features=["ratio"])
    fitted = CalibratedClassifierCV(boosting, cv=2).fit(frame, CODES)
    model = treegen.from_model(fitted, data=frame)
    assert "input ratio: boolean" in model.to_text()
    np.testing.assert_allclose(model.predict_proba(frame), fitted.predict_proba(frame), 0, 1e-12)


def test_a_wrong_curve_or_class_stops_the_import(monkeypatch):
    fitted = FixedThresholdClassifier(CalibratedClassifierCV(CLASSIFIERS["tree"](), cv=2), threshold=0.2)
    fitted.fit(PLAIN, CODES)
    with monkeypatch.context() as patch:
        patch.setattr(wrappers, "Sigmoid", lambda slope, intercept: Sigmoid(slope, intercept + 1e-6))
        with pytest.raises(ModelImportError, match="the rules would give a score of"):
            treegen.from_model(fitted)
    read = wrappers._threshold
    monkeypatch.setattr(wrappers, "_threshold", lambda wrapper: read(wrapper)._replace(positive=0))
    with pytest.raises(ModelImportError, match="the rules would give the other class"):
        treegen.from_model(fitted)


def refused_cases():
    tree, three = CLASSIFIERS["tree"](), training(task="multiclass")[1]
    forest = REGRESSORS["forest"]()
    hinge = xgboost.XGBClassifier(n_estimators=2, objective="binary:hinge")
    capped = {"func": np.log, "inverse_func": lambda x: np.minimum(np.exp(x), 1.5), "check_inverse": False}
    yield CalibratedClassifierCV(tree, cv=2), three, "CalibratedClassifierCV has 3 classes"
    yield CalibratedClassifierCV(LogisticRegression(), cv=2), CODES, "LogisticRegression is not a model"
    yield CalibratedClassifierCV(tree), None, "CalibratedClassifierCV is not fitted"
    yield TunedThresholdClassifierCV(tree), None, "TunedThresholdClassifierCV is not fitted"
    yield TransformedTargetRegressor(forest), None, "TransformedTargetRegressor is not fitted"
    yield FixedThresholdClassifier(tree), None, "FixedThresholdClassifier holds no fitted classifier"
    yield FixedThresholdClassifier(CLASSIFIERS["tree"]().fit(PLAIN, three)), None, "has 3 classes"
    yield FixedThresholdClassifier(tree, pos_label=7), CODES, "pos_label .* is not one of its classes"
    yield FixedThresholdClassifier(tree, response_method="decision_function"), CODES, "does not have"
    yield FixedThresholdClassifier(hinge), CODES, "hinge"
    yield (
        TransformedTargetRegressor(forest, func=np.sqrt, inverse_func=np.square),
        AMOUNTS,
        "cannot follow a sum",
    )
    yield TransformedTargetRegressor(forest, **capped), AMOUNTS, "cannot follow a sum"
    yield TransformedTargetRegressor(tree), CODES, "holds a classifier"
    yield CalibratedClassifierCV(tree, method="temperature", cv=2), CODES, 'method="temperature"'


@pytest.mark.parametrize(("estimator", "target", "message"), list(refused_cases()))
def test_what_rules_cannot_hold_is_refused_by_name(estimator, target, message):
    if target is not None:
        with warnings.catch_warnings(action="ignore"):
            estimator.fit(PLAIN, target)
    with pytest.raises(ModelImportError, match=message):
        treegen.from_model(estimator)
