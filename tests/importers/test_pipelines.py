import math
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import treegen
from tests.importers.fidelity import (
    NUMBERS,
    as_categories,
    assert_reproduces,
    assert_same_leaves,
    awkward_rows,
    source_predictions,
    table_for,
    training,
)
from treegen.errors import ModelImportError
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.syntax.printer import format_program

pytestmark = pytest.mark.peer

CATEGORIES = ["home", "zone"]
ENCODERS = [
    OneHotEncoder(handle_unknown="ignore"),
    OneHotEncoder(handle_unknown="ignore", drop="first", sparse_output=False),
    OneHotEncoder(handle_unknown="ignore", min_frequency=45, dtype=np.int8),
    OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=4),
    OneHotEncoder(handle_unknown="warn", max_categories=3, drop="first"),
    OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=2, drop="if_binary"),
    OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=math.nan, encoded_missing_value=99),
    OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=50, max_categories=3),
    make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")),
    make_pipeline(
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), SimpleImputer(), MinMaxScaler()
    ),
]
NUMERIC_STEPS = [
    "passthrough",
    StandardScaler(),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    MinMaxScaler(feature_range=(-3, 7), clip=True),
    MaxAbsScaler(),
    RobustScaler(),
    SimpleImputer(strategy="constant", fill_value=-5),
    make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()),
    make_pipeline(RobustScaler(with_centering=False), SimpleImputer(), MinMaxScaler()),
]
MODELS = [
    DecisionTreeClassifier(max_depth=7, random_state=0),
    RandomForestClassifier(3, max_depth=5, random_state=0),
    HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=5),
    LGBMClassifier(n_estimators=3, min_child_samples=5, verbose=-1, n_jobs=1),
    XGBClassifier(n_estimators=3, max_depth=5, n_jobs=1),
]


def pipeline(encoder, numeric, model, **layout):
    front = ColumnTransformer([("text", encoder, CATEGORIES), ("numbers", numeric, NUMBERS)], **layout)
    return clone(make_pipeline(front, model))


@pytest.mark.parametrize("place", range(len(ENCODERS)))
def test_each_encoder_and_numeric_step(place):
    frame, target = training(place)
    steps = ENCODERS[place], NUMERIC_STEPS[place % len(NUMERIC_STEPS)], MODELS[place % len(MODELS)]
    assert_reproduces(pipeline(*steps, sparse_threshold=0).fit(frame, target), frame)


@settings(max_examples=settings().max_examples * 2 // 3)
@given(*map(st.sampled_from, (ENCODERS, NUMERIC_STEPS, MODELS)), st.integers(0, 1000), st.booleans())
def test_generated_pipelines(encoder, numeric, model, seed, with_missing):
    frame, target = training(seed, with_missing=with_missing)
    fitted = pipeline(encoder, numeric, model, sparse_threshold=0).fit(frame, target)
    assert_reproduces(fitted, frame, targets=seed % 3 == 1)


@pytest.mark.parametrize("model", [MODELS[0], *MODELS[3:]], ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("after", ["passthrough", StandardScaler(with_mean=False), MaxAbsScaler()], ids=repr)
def test_sparse_matrices(model, after):
    """XGBoost reads a zero that a sparse matrix leaves out as missing."""
    frame, target = training()
    fitted = pipeline(ENCODERS[0], SimpleImputer(), model, sparse_threshold=1)
    fitted.steps.insert(1, ("after", after))
    assert fitted.fit(frame, target)[0].sparse_output_
    assert_reproduces(fitted, frame, targets=False)


@pytest.mark.parametrize("encoder", [OneHotEncoder(), OrdinalEncoder()], ids=repr)
@pytest.mark.parametrize("with_missing", [False, True])
def test_encoders_that_reject_unseen_values(encoder, with_missing):
    frame, target = training(with_missing=with_missing)
    fitted = pipeline(encoder, "passthrough", MODELS[0], sparse_threshold=0).fit(frame, target)
    assert_reproduces(fitted, frame, unseen=False, targets=False)


@pytest.mark.parametrize("model", [MODELS[1], *MODELS[3:]], ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("numeric", NUMERIC_STEPS, ids=range(len(NUMERIC_STEPS)))
def test_a_pipeline_that_is_fed_float32(numeric, model):
    frame, target = training()
    narrow = dict.fromkeys(NUMBERS, np.float32)
    frame = frame.round({"income": -3, "ratio": 1}).astype(narrow)
    fitted = pipeline(ENCODERS[1], numeric, model, sparse_threshold=0).fit(frame, target)
    program = treegen.from_model(fitted, float32=True).program
    rows = awkward_rows(program, frame.astype(dict.fromkeys(NUMBERS, float))).astype(narrow)
    with warnings.catch_warnings(action="ignore"):
        leaves = source_predictions(fitted, rows)[0]
    assert_same_leaves(program, table_for(program, rows), leaves)


@pytest.mark.parametrize("sparse_threshold", [0, 1])
def test_float32_beside_an_encoder_is_widened_before_a_later_scaler(sparse_threshold):
    frame, target = training()
    frame = frame.astype(dict.fromkeys(NUMBERS, np.float32))
    fitted = pipeline(ENCODERS[0], SimpleImputer(), MODELS[4], sparse_threshold=sparse_threshold)
    fitted.steps.insert(1, ("after", StandardScaler(with_mean=False)))
    program = treegen.from_model(fitted.fit(frame, target), float32=True).program
    assert_same_leaves(program, table_for(program, frame), source_predictions(fitted, frame)[0])


def test_a_constant_fills_text():
    frame, target = training()
    text = make_pipeline(SimpleImputer(strategy="constant", add_indicator=True), ENCODERS[1])
    front = make_column_transformer((text, ["home"]), remainder="passthrough")
    assert_reproduces(clone(make_pipeline(front, MODELS[0])).fit(frame, target), frame)


def test_an_imputer_of_a_sentinel():
    frame, target = training(with_missing=False)
    imputer = SimpleImputer(missing_values=-1, add_indicator=True)
    fitted = make_pipeline(imputer, StandardScaler(), clone(MODELS[1])).fit(frame[NUMBERS], target)
    assert_reproduces(fitted, frame[NUMBERS], with_missing=False)


@pytest.mark.parametrize(
    "first", [SimpleImputer(), SimpleImputer(keep_empty_features=True), StandardScaler()]
)
@pytest.mark.filterwarnings("ignore")
def test_a_column_of_only_missing_values(first):
    frame, target = training()
    rows = np.column_stack([np.full(len(frame), math.nan), frame[NUMBERS]])
    fitted = make_pipeline(first, clone(MODELS[0])).fit(rows, target)
    rows[0, 0] = 1
    assert_reproduces(fitted, rows, targets=False)


def test_a_column_may_be_used_twice_or_dropped():
    frame, target = training()
    front = make_column_transformer(
        (ENCODERS[1], ["zone"]), (StandardScaler(), slice(2, 5)), ("drop", ["tiny"]), (MinMaxScaler(), [])
    )
    program = assert_reproduces(clone(make_pipeline(front, MODELS[0])).fit(frame, target), frame)
    assert [each.name for each in program.inputs] == ["ratio", "zone", "visits"]


@pytest.mark.parametrize("model", MODELS[2:], ids=lambda model: type(model).__name__)
def test_category_columns_passed_through_to_the_model(model):
    frame, target = training()
    frame = as_categories(frame)
    front = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")), remainder="passthrough"
    )
    model = clone(model).set_params(
        **{"enable_categorical": True} if isinstance(model, XGBClassifier) else {}
    )
    fitted = make_pipeline(front.set_output(transform="pandas"), model).fit(frame, target)
    assert assert_reproduces(fitted, frame, targets=False).kinds["home"] == "text"


def test_ordinal_codes_as_the_models_own_categories():
    frame, target = training()
    for model, settings_ in (
        (clone(MODELS[2]).set_params(categorical_features=[0, 1]), {}),
        (MODELS[3], {"lgbmclassifier__categorical_feature": [0, 1]}),
    ):
        fitted = pipeline(ENCODERS[6], "passthrough", model).fit(frame, target, **settings_)
        assert_reproduces(fitted, frame, targets=False)


def test_a_search_over_a_pipeline():
    frame, target = training()
    grid = {"decisiontreeclassifier__max_depth": [2, 4]}
    search = GridSearchCV(pipeline(ENCODERS[1], StandardScaler(), MODELS[0]), grid, cv=2)
    with pytest.warns(UserWarning, match="unknown categories"):
        search.fit(frame.assign(home=frame.home.mask(frame.index == 0, "yacht")), target)
    assert_reproduces(search, frame, targets=False)


def test_rules_speak_of_the_original_columns_and_units():
    frame = pd.DataFrame({"home": ["owner", "rent", "parents"] * 4, "age": [20.0] * 6 + [40.0] * 6})
    frame["car"] = frame.index % 2 == 0
    target = np.where(frame.home == "rent", "bad", np.where((frame.age > 30) & frame.car, "fair", "good"))
    front = make_column_transformer((OneHotEncoder(), ["home", "car"]), (StandardScaler(), ["age"]))
    text = format_program(
        treegen.from_model(make_pipeline(front, clone(MODELS[0])).fit(frame, target)).program
    )
    assert 'input home: text in {"owner", "parents", "rent"}' in text
    assert "input car: boolean" in text
    assert 'if home in {"rent"}:' in text
    assert "age <= 30:" in text or "age > 30:" in text


def test_none_alone_is_the_missing_value():
    frame = pd.DataFrame({"home": pd.Series(["owner", None, "rent"] * 2, dtype=object)})
    for front in (
        [OneHotEncoder()],
        [OrdinalEncoder()],
        [SimpleImputer(missing_values=None, strategy="constant"), OneHotEncoder()],
    ):
        program = treegen.from_model(
            make_pipeline(*front, clone(MODELS[0])).fit(frame, [0, 1, 0] * 2)
        ).program
        assert Evaluator(program).run(table_for(program, frame)).values() == [0, 1, 0] * 2


@pytest.mark.parametrize(
    ("front", "cells"),
    [([], ["a", None, math.nan]), ([SimpleImputer(strategy="constant")], ["a", None, "b"])],
)
def test_none_beside_nan_is_refused(front, cells):
    frame = pd.DataFrame({"home": pd.Series(cells, dtype=object)})
    with pytest.raises(ModelImportError, match="tells None from NaN in home"):
        treegen.from_model(make_pipeline(*front, OneHotEncoder(), clone(MODELS[0])).fit(frame, [0, 1, 0]))


class Rescaler(StandardScaler):
    pass


@pytest.mark.parametrize(
    ("step", "named"),
    [
        (PCA(2), "step PCA"),
        (FunctionTransformer(np.abs), "step FunctionTransformer"),
        (Rescaler(), "step Rescaler"),
        (make_column_transformer((make_pipeline(StandardScaler(), PCA(1)), [0, 1])), "step PCA"),
        (ColumnTransformer([("a", "passthrough", [0])], transformer_weights={"a": 2}), "transformer_weights"),
    ],
)
def test_unknown_steps_are_refused_by_name(step, named):
    frame, target = training(with_missing=False)
    with pytest.raises(ModelImportError, match=named):
        treegen.from_model(make_pipeline(step, clone(MODELS[0])).fit(frame[NUMBERS], target))


def test_dates_as_categories_are_refused():
    frame = pd.DataFrame({"day": pd.to_datetime(["2024-01-01", "2024-01-02"]).as_unit("ns")})
    with pytest.raises(ModelImportError, match="the categories of day include"):
        treegen.from_model(make_pipeline(OrdinalEncoder(), clone(MODELS[0])).fit(frame, [0, 1]))
