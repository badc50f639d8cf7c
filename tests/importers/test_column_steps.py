"""Target encoders, bins, selectors and rising functions, each held to the pipeline's own predictions."""

import contextlib
import math
import warnings

import duckdb
import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn import config_context
from sklearn import feature_selection as selection
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
    TargetEncoder,
)
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import treegen
from tests.importers.fidelity import (
    NUMBERS,
    assert_reproduces,
    assert_targets_reach_the_same_leaves,
    awkward_rows,
    table_for,
    training,
)
from treegen.errors import ModelImportError
from treegen.importers.lowering.curves import Curve
from treegen.rules.syntax.printer import format_program
from treegen.rules.value_sets import at_most

pytestmark = pytest.mark.peer

TREE = DecisionTreeRegressor(max_depth=6, random_state=0)
FOREST = RandomForestRegressor(3, max_depth=5, random_state=0)
BOOSTING = GradientBoostingRegressor(n_estimators=4, random_state=0)
HISTOGRAM = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=5)
LIGHTGBM = LGBMRegressor(n_estimators=3, min_child_samples=5, verbose=-1, n_jobs=1)
XGBOOST = XGBRegressor(n_estimators=4, max_depth=5, n_jobs=1)
MODELS = [TREE, FOREST, BOOSTING, LIGHTGBM, XGBOOST]
LOG, LOG1P = FunctionTransformer(np.log), FunctionTransformer(np.log1p)
RISING = {
    "log": [LOG],
    "log1p, scaler": [LOG1P, StandardScaler()],
    "imputer, sqrt": [SimpleImputer(), FunctionTransformer(np.sqrt, validate=True)],
    "log, imputer": [LOG, SimpleImputer(strategy="median", add_indicator=True), MinMaxScaler()],
    "cbrt": [FunctionTransformer(np.cbrt)],
    "yeo-johnson": [PowerTransformer()],
    "scaler, yeo-johnson": [StandardScaler(), PowerTransformer(standardize=False)],
    "box-cox": [PowerTransformer("box-cox")],
    "uniform": [QuantileTransformer(n_quantiles=50)],
    "normal": [QuantileTransformer(n_quantiles=300, output_distribution="normal")],
    "log, bins": [LOG, KBinsDiscretizer(6, encode="ordinal", strategy="uniform")],
}


def named(value):
    return type(value).__name__


def fit(steps, model, frame, target):
    with warnings.catch_warnings(action="ignore"):
        return clone(make_pipeline(*steps, model)).fit(frame, target)


def amounts(dtype=float):
    """Positive numbers: money, counts with many ties, and fractions."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "income": random.lognormal(5, 1, 300).round(2),
            "visits": random.poisson(2, 300) + 1.0,
            "share": random.uniform(0.05, 2, 300).round(3),
        }
    )
    return frame.astype(dtype), np.log(frame).sum(axis=1) + random.normal(size=300)


def assert_agrees(model, fitted, rows):
    with warnings.catch_warnings(action="ignore"):
        expected = fitted.predict(rows)
    np.testing.assert_allclose(model.predict(rows), expected, rtol=1e-5, atol=1e-5)


def positive_rows(model, frame):
    """Ordinary and boundary rows, and values far beyond those of training."""
    rows = awkward_rows(model.program, frame.astype(float), with_missing=False)
    return rows.where((rows > 1e-30) & (rows < 1e9), 1e9).astype(frame.dtypes)


@pytest.mark.parametrize("place", range(2 * len(RISING)))
def test_rising_functions(place):
    """Each runs under two models, once in float64 and once in float32."""
    frame, target = amounts(np.float32 if place % 2 else float)
    fitted = fit(list(RISING.values())[place // 2], MODELS[place % len(MODELS)], frame, target)
    model = treegen.from_model(fitted, data=frame)
    assert_agrees(model, fitted, positive_rows(model, frame))


@pytest.mark.parametrize("name", ["log1p, scaler", "yeo-johnson", "uniform", "normal", "log, bins"])
@pytest.mark.parametrize("dtype", [np.float32, float])
def test_the_pipeline_shows_its_float_type(name, dtype):
    frame, target = amounts(dtype)
    fitted = fit(RISING[name], XGBOOST, frame, target)
    assert_agrees(treegen.from_model(fitted), fitted, frame)


def steps_at(values, dtype):
    """A column with three groups of values, and a target that rises at the second and at the third."""
    return pd.DataFrame({"amount": np.repeat(values, 10).astype(dtype)}), np.repeat([0.0, 1.0, 3.0], 10)


def test_a_decimal_that_float32_rounds_below_its_threshold_is_not_taken_for_float64():
    # Which decimals fit both types depends on the processor's float32 logarithm.
    decimals = np.arange(1001, 4000) / 10
    narrow, threshold = decimals.astype(np.float32), np.log1p(decimals).astype(np.float32)
    is_below = np.log1p(narrow.astype(float)).astype(np.float32) < threshold
    decimal = decimals[is_below & (np.log1p(narrow) == threshold)][0]
    frame, target = steps_at([100.0, decimal, 400.0], np.float32)
    fitted = fit([LOG1P], XGBOOST, frame, target)
    with pytest.raises(ModelImportError, match="float32=True"):
        treegen.from_model(fitted)
    assert_agrees(treegen.from_model(fitted, float32=True), fitted, frame)


@pytest.mark.parametrize("fraction", [0.0, 0.1])
def test_two_thresholds_show_a_float32_function_before_a_float64_scaler(fraction):
    imported = 0
    for second in range(20, 50):
        frame, target = steps_at([10, second + fraction, second + 37], np.float32)
        frame["wide"] = 1.0
        fitted = fit([LOG, StandardScaler()], XGBOOST, frame, target)
        with contextlib.suppress(ModelImportError):
            assert_agrees(treegen.from_model(fitted), fitted, frame)
            imported += 1
    assert imported >= 20


def test_the_logarithm_of_long_fractions_asks_for_its_float_type():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"ratio": random.lognormal(7, 0.4, 500)})
    fitted = fit([LOG], XGBOOST, frame, random.normal(size=len(frame)))
    with pytest.raises(ModelImportError, match="float32=True"):
        treegen.from_model(fitted)
    assert_agrees(treegen.from_model(fitted, data=frame), fitted, frame)


def test_a_frozen_step_inside_a_column_transformer():
    frame, target = amounts()
    step = FrozenEstimator(PowerTransformer().fit(frame[["income"]]))
    fitted = fit([make_column_transformer((step, ["income"]), remainder="passthrough")], TREE, frame, target)
    model = treegen.from_model(fitted)
    assert_agrees(model, fitted, positive_rows(model, frame))


@pytest.mark.parametrize(
    ("name", "model"), [("yeo-johnson", FOREST), ("normal", XGBOOST), ("uniform", TREE), ("cbrt", LIGHTGBM)]
)
def test_rising_functions_of_missing_and_negative_values(name, model):
    frame, target = training(task="regression")
    frame = frame[["income", "ratio", "visits"]]
    fitted = fit(RISING[name], model, frame, target)
    imported = treegen.from_model(fitted)
    # A power of a huge number overflows, and the source then raises an error.
    rows = awkward_rows(imported.program, frame).clip(-1e9, 1e9)
    assert_agrees(imported, fitted, rows)
    assert_targets_reach_the_same_leaves(imported.program, table_for(imported.program, rows))


@pytest.mark.parametrize("model", [TREE, HISTOGRAM, LIGHTGBM, XGBOOST], ids=named)
def test_the_logarithm_of_a_negative_number_is_missing(model):
    frame, target = amounts()
    frame.loc[target > 7, "income"] = -3.0
    fitted = fit([LOG], model, frame, target)
    imported = treegen.from_model(fitted, data=frame)
    # The other two raise an error on the logarithm of zero.
    zeros = [0.0, -0.0] if model in (HISTOGRAM, LIGHTGBM) else []
    for value in (-3.0, -5e-324, 5e-324, math.nan, *zeros):
        for name in frame:
            assert_agrees(imported, fitted, frame.assign(**{name: value}))


def test_a_function_that_dips_is_followed_float_by_float():
    def dipping(numbers):
        return np.where(numbers.view(np.int64) % 5 == 0, numbers * (1 - 2.0**-50), numbers)

    numbers = (np.float64(1.5).view(np.int64) + np.arange(-50, 50)).view(np.float64)
    going_left = Curve(dipping, np.float64, least=0.0).preimage(at_most(1.5, missing=False))
    assert len(going_left.cuts) > 2
    assert [number in going_left for number in numbers] == (dipping(numbers) <= 1.5).tolist()


def test_tidy_thresholds_leave_out_the_dips():
    frame, target = amounts()
    fitted = fit(RISING["cbrt"], LIGHTGBM, frame, target)
    model = treegen.from_model(fitted, tidy=frame)
    tests = [line for line in format_program(model.program).splitlines() if "if " in line]
    assert tests and not any(" or " in line for line in tests)
    assert_agrees(model, fitted, frame)


@pytest.mark.parametrize("model", [TREE, XGBOOST], ids=named)
@pytest.mark.parametrize("name", ["log1p", "normal"])
def test_a_sparse_matrix_keeps_its_zeros(model, name):
    frame, target = amounts()
    frame["visits"] -= 1
    front = make_column_transformer((OneHotEncoder(), ["visits"]), ("passthrough", list(frame)))
    steps = [front.set_params(sparse_threshold=1), *RISING.get(name, [LOG1P])]
    fitted = fit(steps, model, frame, target)
    assert fitted[0].sparse_output_
    imported = treegen.from_model(fitted, data=frame)
    for rows in (frame, frame.assign(income=0.0), frame.assign(share=1e-9)):
        assert_agrees(imported, fitted, rows)


def test_each_column_of_a_frame_keeps_its_type():
    frame, target = amounts()
    frame = frame.astype({"income": np.float32, "visits": np.int16})
    with config_context(transform_output="pandas"):
        fitted = fit([make_column_transformer(("passthrough", list(frame))), LOG], XGBOOST, frame, target)
        assert_agrees(treegen.from_model(fitted, data=frame), fitted, frame)


@pytest.mark.parametrize("constant_type", [np.float32, np.int64])
def test_an_untested_column_decides_the_type_of_the_scaler_after_a_function(constant_type):
    frame, target = amounts(np.float32)
    frame = frame[["income", "share"]].assign(constant=constant_type(3))
    fitted = fit(RISING["log1p, scaler"], clone(XGBOOST).set_params(n_estimators=10), frame, target)
    assert_agrees(treegen.from_model(fitted), fitted, frame)


def test_a_float32_branch_leaves_the_type_of_another_alone():
    frame, target = amounts()
    frame = frame.assign(income=frame.income.astype(np.float32), share=frame.share * math.pi)
    front = make_column_transformer((StandardScaler(), ["income"]), (FunctionTransformer(np.sqrt), ["share"]))
    fitted = fit([front], clone(XGBOOST).set_params(n_estimators=20), frame, target)
    assert_agrees(treegen.from_model(fitted), fitted, frame)


@pytest.mark.parametrize("with_data", [False, True])
def test_a_function_in_float16_is_refused(with_data):
    frame, target = amounts()
    frame = frame[["visits"]].astype(np.uint8)
    with pytest.raises(ModelImportError, match="function of visits is computed in float16"):
        treegen.from_model(fit([LOG], XGBOOST, frame, target), data=frame if with_data else None)


@pytest.mark.parametrize(
    ("step", "name"),
    [
        (FunctionTransformer(lambda rows: np.log(rows + 1)), "<lambda>"),
        (FunctionTransformer(np.sin), "sin"),
        (FunctionTransformer(np.log, kw_args={"dtype": np.float32}), "log with kw_args"),
    ],
)
def test_other_functions_are_refused_by_name(step, name):
    with pytest.raises(ModelImportError, match=f"FunctionTransformer of {name} cannot be folded"):
        treegen.from_model(fit([step], TREE, *amounts()))


@pytest.mark.parametrize(
    ("task", "model"),
    [
        *(("regression", model) for model in MODELS),
        ("binary", DecisionTreeClassifier(max_depth=6, random_state=0)),
        ("multiclass", DecisionTreeClassifier(max_depth=6, random_state=0)),
    ],
    ids=lambda value: value if isinstance(value, str) else named(value),
)
@pytest.mark.parametrize("with_missing", [False, True])
def test_target_encoder(task, model, with_missing):
    frame, target = training(task=task, with_missing=with_missing)
    front = make_column_transformer((TargetEncoder(), ["home", "zone"]), (SimpleImputer(), ["ratio"]))
    fitted = fit([front], model, frame, target)
    program = assert_reproduces(fitted, frame, targets=task == "multiclass")
    assert (program.kinds["home"], program.kinds["zone"]) == ("text", "number")


@pytest.mark.parametrize("place", range(9))
def test_bins(place):
    encode = ["onehot", "onehot-dense", "ordinal"][place % 3]
    strategy = ["uniform", "quantile", "kmeans"][place // 3]
    frame, target = training(task="regression", with_missing=False)
    bins = KBinsDiscretizer(6, encode=encode, strategy=strategy, dtype=np.float32 if place % 4 == 1 else None)
    fitted = fit([bins], MODELS[place % len(MODELS)], frame[NUMBERS], target)
    assert_reproduces(fitted, frame[NUMBERS], with_missing=False, targets=place == 0)


def test_bins_read_as_their_edges():
    frame = pd.DataFrame({"age": np.arange(20.0, 81)})
    fitted = fit([KBinsDiscretizer(3, strategy="uniform")], TREE, frame, frame.age.between(40, 59) * 1.0)
    assert "if 40 <= age < 60:" in format_program(treegen.from_model(fitted).program)


@pytest.mark.parametrize(
    "cut",
    [
        lambda income: pd.cut(income, [50, 100, 200, 400]),
        lambda income: pd.cut(income, [0, 99.5, 200, math.inf], right=False),
        lambda income: pd.qcut(income, 5),
        lambda income: pd.cut(income, [50, 100, 200, 400], labels=["low", "middle", "high"]),
    ],
    ids=["whole edges", "closed left", "quantiles", "labels"],
)
@pytest.mark.parametrize(
    "encoder",
    [None, OrdinalEncoder(), make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())],
    ids=named,
)
def test_categories_from_cut(cut, encoder, tmp_path):
    frame, target = amounts()
    frame = pd.DataFrame({"band": cut(frame.income), "share": frame.share})
    if encoder is None:
        fitted = clone(HISTOGRAM).set_params(categorical_features=["band"]).fit(frame, target)
    else:
        front = make_column_transformer((encoder, ["band"]), remainder="passthrough")
        fitted = fit([front], TREE, frame, target)
    model = treegen.from_model(fitted)
    # pandas spells whole edges in one way beside a missing value, and in another without.
    for rows in (frame, frame.dropna()):
        expected = fitted.predict(rows)
        rows.to_csv(tmp_path / "rows.csv", index=False)
        for table in (rows, rows.astype(object), rows.astype({"band": "string"}), tmp_path / "rows.csv"):
            np.testing.assert_allclose(model.predict(table), expected)
        np.testing.assert_allclose(list(map(model.predict_one, rows.to_dict("records"))), expected)
        with duckdb.connect() as database:
            database.read_csv(tmp_path / "rows.csv").create("rows")
            scored = database.sql(model.to_sql("duckdb", table="rows")).df()
        np.testing.assert_allclose(scored.iloc[:, -1], expected)


class EveryOther(selection.SelectorMixin, BaseEstimator):
    def fit(self, rows, target=None):
        self.mask_ = np.arange(rows.shape[1]) % 2 == 0
        return self

    def _get_support_mask(self):
        return self.mask_


class Doubling(EveryOther):
    def transform(self, rows):
        return 2 * super().transform(rows)


SELECTORS = [
    selection.SelectKBest(selection.f_regression, k=2),
    selection.SelectPercentile(selection.f_regression, percentile=50),
    selection.VarianceThreshold(1.1),
    selection.SelectFromModel(TREE),
    selection.RFE(TREE, n_features_to_select=2),
    selection.RFECV(TREE, cv=2),
    selection.SequentialFeatureSelector(TREE, n_features_to_select=2, cv=2),
    EveryOther(),
]


@pytest.mark.parametrize("place", range(len(SELECTORS)), ids=lambda place: named(SELECTORS[place]))
def test_selectors(place):
    frame, target = training(task="regression", with_missing=False)
    fitted = fit([SELECTORS[place], StandardScaler()], MODELS[place % len(MODELS)], frame[NUMBERS], target)
    rows = frame[NUMBERS]
    if not hasattr(fitted[0], "feature_names_in_"):
        rows = rows.to_numpy()
    program = assert_reproduces(fitted, rows, with_missing=False, targets=False)
    assert 0 < len(program.inputs) <= fitted[0].get_support().sum()


def test_a_selector_after_encoders_needs_only_the_columns_that_it_keeps():
    frame, target = training(task="regression")
    front = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["home", "zone"]),
        (make_pipeline(SimpleImputer(), QuantileTransformer(n_quantiles=50)), NUMBERS),
    )
    fitted = fit([front, selection.SelectKBest(selection.f_regression, k=4)], XGBOOST, frame, target)
    model = treegen.from_model(fitted)
    assert_reproduces(fitted, frame, program=model.program, targets=False)
    needed = frame[[declared.name for declared in model.program.inputs]]
    assert needed.shape[1] <= 4
    np.testing.assert_allclose(model.predict(needed), fitted.predict(frame), rtol=1e-5)
    assert_targets_reach_the_same_leaves(model.program, table_for(model.program, needed))


def test_a_scaler_shows_the_float_type_through_a_selector():
    frame, target = amounts(np.float32)
    frame = frame * np.float32(math.pi)
    fitted = fit([SELECTORS[0], MinMaxScaler()], XGBOOST, frame, target)
    assert_agrees(treegen.from_model(fitted), fitted, frame)


def test_a_selector_with_a_transform_of_its_own_is_refused():
    with pytest.raises(ModelImportError, match="step Doubling"):
        treegen.from_model(fit([Doubling()], TREE, *amounts()))
