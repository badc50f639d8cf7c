import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

import treegen
from tests.importers.fidelity import NUMBERS, as_categories, assert_reproduces, roots, training
from treegen.errors import ModelImportError, TreegenWarning
from treegen.rules.ast.nodes import same_program

pytestmark = pytest.mark.peer

DART = {"booster": "dart", "rate_drop": 0.5}
OBJECTIVES = {
    **dict.fromkeys(["reg:squarederror", "reg:squaredlogerror", "reg:pseudohubererror"], "regression"),
    **dict.fromkeys(["reg:absoluteerror", "reg:quantileerror", "count:poisson"], "regression"),
    **dict.fromkeys(["reg:gamma", "reg:tweedie", "survival:cox"], "regression"),
    **dict.fromkeys(["binary:logistic", "binary:logitraw", "reg:logistic", "rank:pairwise"], "binary"),
    "multi:softprob": "multiclass",
}


def train(rows, target, types=None, **parameters):
    extra = {"multi:softprob": {"num_class": 3}, "reg:quantileerror": {"quantile_alpha": 0.3}}
    parameters = {"max_depth": 4, "nthread": 1} | extra.get(parameters.get("objective"), {}) | parameters
    matrix = xgboost.DMatrix(rows, target, enable_categorical=True, feature_types=types)
    return xgboost.train(parameters, matrix, 3)


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "reg:squarederror", "max_cat_to_onehot": 20},
        {"objective": "count:poisson"},
        {"objective": "binary:logistic", **DART},
        {"objective": "binary:logistic", "base_score": 0.9999},
        {"objective": "multi:softprob", "num_parallel_tree": 2, "subsample": 0.7},
    ],
    ids=str,
)
def test_boosters_and_their_files(parameters, tmp_path):
    frame, target = training(task=OBJECTIVES[parameters["objective"]])
    frame = as_categories(frame)
    booster = train(frame, target, **parameters)
    program = assert_reproduces(booster, frame)
    booster.save_model(tmp_path / "model.json")
    assert same_program(treegen.import_file(tmp_path / "model.json").program, program)


@settings(max_examples=settings().max_examples * 2 // 3)
@given(
    objective=st.sampled_from(sorted(OBJECTIVES)),
    mode=st.sampled_from(
        [{}, DART, {"tree_method": "approx"}, {"grow_policy": "lossguide", "max_leaves": 7}]
    ),
    layout=st.sampled_from(["categories", "codes", "numbers"]),
    seed=st.integers(0, 1000),
    with_missing=st.booleans(),
)
def test_generated_models(objective, mode, layout, seed, with_missing):
    frame, target = training(seed, OBJECTIVES[objective], with_missing)
    rows = as_categories(frame) if layout == "categories" else frame.drop(columns="home").to_numpy()
    booster = train(rows, target, list("qqcqq") if layout == "codes" else None, objective=objective, **mode)
    assert_reproduces(booster, rows, targets=seed % 3 == 1)


def test_plain_codes_in_every_target():
    frame, target = training()
    rows = frame[["zone", "ratio"]].to_numpy()
    assert_reproduces(train(rows, target, ["c", "q"]), rows)


def test_pruned_nodes_that_stay_in_the_arrays():
    frame, target = training(task="regression")
    booster = train(frame[NUMBERS], target, tree_method="exact", gamma=8, max_depth=7)
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    assert any(tree["tree_param"]["num_deleted"] != "0" for tree in trees)
    assert_reproduces(booster, frame[NUMBERS], targets=False)


def test_survival_times():
    frame, target = training(task="regression")
    matrix = xgboost.DMatrix(frame[NUMBERS], label_lower_bound=target, label_upper_bound=target)
    assert_reproduces(xgboost.train({"objective": "survival:aft"}, matrix, 3), frame[NUMBERS], targets=False)


@pytest.mark.parametrize(
    ("model", "task"),
    [
        (xgboost.XGBClassifier(), "binary"),
        (xgboost.XGBClassifier(objective="multi:softmax"), "multiclass"),
        (xgboost.XGBClassifier(objective="binary:hinge"), "binary"),
        (xgboost.XGBRegressor(objective="binary:logistic"), "binary"),
        (xgboost.XGBRFClassifier(), "multiclass"),
        (xgboost.XGBRFRegressor(), "regression"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_wrappers_and_their_files(model, task, tmp_path):
    frame, target = training(task=task)
    frame = as_categories(frame)
    model.set_params(n_estimators=3, max_depth=4, n_jobs=1, enable_categorical=True).fit(frame, target)
    program = assert_reproduces(model, frame, targets=False)
    model.save_model(tmp_path / "model.json")
    assert_reproduces(
        model, frame, program=treegen.import_file(tmp_path / "model.json").program, targets=False
    )
    assert program.output.is_regression == isinstance(model, xgboost.XGBRegressor)


@pytest.mark.parametrize("missing", [-999.0, 0.0, 0.1])
def test_a_number_that_stands_for_missing(missing, tmp_path):
    frame, target = training()
    frame = frame[NUMBERS].fillna(missing)
    model = xgboost.XGBClassifier(n_estimators=3, missing=missing, n_jobs=1).fit(frame, target)
    assert_reproduces(model, frame)
    model.save_model(tmp_path / "model.json")
    assert_reproduces(
        model,
        frame,
        program=treegen.import_file(tmp_path / "model.json", missing=missing).program,
        targets=False,
    )


def test_a_stopped_booster_keeps_all_rounds_and_says_so(tmp_path):
    frame, target = training(task="multiclass")
    rows = frame[NUMBERS]
    model = xgboost.XGBClassifier(learning_rate=1, early_stopping_rounds=3, n_jobs=1)
    model.fit(rows[:200], target[:200], eval_set=[(rows[200:], target[200:])], verbose=False)
    best = model.best_iteration + 1
    with pytest.warns(TreegenWarning, match=f"rounds={best}"):
        assert len(roots(assert_reproduces(model.get_booster(), rows, targets=False))) == 3 * (best + 3)
    assert_reproduces(
        model, rows, program=treegen.from_model(model.get_booster(), rounds=best).program, targets=False
    )
    model.save_model(tmp_path / "model.json")
    assert len(roots(treegen.import_file(tmp_path / "model.json").program)) == 3 * best
    with pytest.raises(ModelImportError, match="so 99 cannot be taken"):
        treegen.from_model(model, rounds=99)


def test_dart_weights_inside_a_gbtree_model(tmp_path):
    """The layout from XGBoost 3.3 on."""
    frame, target = training()
    booster = train(frame[NUMBERS], target, **DART, one_drop=True)
    document = json.loads(booster.save_raw("json"))
    old = document["learner"]["gradient_booster"]
    if old["name"] == "dart":
        old["gbtree"]["model"]["weight_drop"] = old["weight_drop"]
        document["learner"]["gradient_booster"] = old["gbtree"]
    (tmp_path / "model.json").write_text(json.dumps(document))
    assert_reproduces(
        booster, frame[NUMBERS], program=treegen.import_file(tmp_path / "model.json").program, targets=False
    )


def test_a_boolean_column():
    frame = pd.DataFrame({"employed": [True, False] * 10})
    assert treegen.from_model(train(frame, frame.employed)).program.kinds == {"employed": "boolean"}


def saved_with(booster, path, version, **forest):
    """The booster's file as another version of XGBoost writes it. None takes a field away."""
    document = json.loads(booster.save_raw("json")) | {"version": version}
    holder = document["learner"]["gradient_booster"]
    holder["model"] = {key: value for key, value in (holder["model"] | forest).items() if value is not None}
    path.write_text(json.dumps(document))
    return path


def test_category_names_beyond_ascii(tmp_path):
    levels = ["a", "éa", "über"]
    frame = pd.DataFrame({"city": pd.Categorical(levels * 10, levels)})
    booster = train(frame, [0, 1, 5] * 10)
    data = list("".join(levels).encode())
    whole = {"enc": [{"offsets": [0, 1, 4, 9], "values": data}]}
    program = treegen.import_file(saved_with(booster, tmp_path / "whole.json", [3, 4, 1], cats=whole)).program
    assert_reproduces(booster, frame, program=program, targets=False)

    garbled = {"enc": [{"offsets": [0, 1, 3, 7], "values": data[:7]}]}
    path = saved_with(booster, tmp_path / "garbled.json", [3, 2, 0], cats=garbled)
    with pytest.raises(ModelImportError, match="categories of city cannot be read"):
        treegen.import_file(path)
    with pytest.raises(ModelImportError, match="check their order"):
        treegen.import_file(path, categories={"city": levels[::-1]})
    assert same_program(treegen.import_file(path, categories={"city": levels}).program, program)
    assert treegen.from_model(booster, categories={"city": levels}).program.inputs == program.inputs


def test_a_version_that_stores_no_category_names_needs_them(tmp_path):
    frame = pd.DataFrame({"zone": pd.Categorical([10, 20, 30] * 10)})
    booster = train(frame, [0, 1, 5] * 10)
    path = saved_with(booster, tmp_path / "model.json", [2, 1, 4], cats=None)
    with pytest.raises(ModelImportError, match="categories of zone; list what they stand for"):
        treegen.import_file(path)
    assert same_program(treegen.import_file(path, data=frame).program, treegen.from_model(booster).program)
    assert same_program(
        treegen.import_file(path, categories={"zone": [10, 20, 30]}).program,
        treegen.from_model(booster).program,
    )


def test_raw_margins_from_a_version_that_starts_them_elsewhere_are_refused(tmp_path):
    frame, target = training()
    booster = train(frame[NUMBERS], target, objective="binary:logitraw")
    with pytest.raises(ModelImportError, match=r"before 1\.3\.1"):
        treegen.import_file(saved_with(booster, tmp_path / "model.json", [1, 2, 1]))
    path = saved_with(booster, tmp_path / "model.json", [1, 3, 1])
    assert same_program(treegen.import_file(path).program, treegen.from_model(booster).program)


@pytest.mark.parametrize("kind", [{"type": "XGBClassifier"}, {"_estimator_type": "classifier"}], ids=str)
def test_a_wrapper_of_version_1_saved_its_classes_and_missing_number(kind, tmp_path):
    frame, target = training()
    model = xgboost.XGBClassifier(n_estimators=3, missing=-999).fit(frame[NUMBERS].fillna(-999), target)
    expected = treegen.from_model(model, labels=["bad", "good"]).program
    booster = model.get_booster()
    booster.set_attr(scikit_learn=json.dumps(kind | {"missing": -999, "classes_": ["bad", "good"]}))
    assert same_program(
        treegen.import_file(saved_with(booster, tmp_path / "model.json", [1, 5, 0])).program, expected
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32"])
def test_categories_of_narrow_integers(dtype):
    frame = pd.DataFrame({"zone": pd.Categorical(np.array([1, 20, 100] * 10, dtype))})
    assert treegen.from_model(train(frame, [0, 1, 5] * 10)).program.inputs[0].values == (1, 20, 100)


def test_an_untrained_booster_is_refused():
    with pytest.raises(ModelImportError, match="has it been trained"):
        treegen.from_model(xgboost.Booster())


@pytest.mark.parametrize(
    ("model", "outputs", "named"),
    [
        (xgboost.XGBRegressor(booster="gblinear"), 1, "gblinear"),
        (xgboost.XGBRegressor(), 2, "several outputs"),
        (
            xgboost.XGBRegressor(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
            1,
            "several outputs",
        ),
        (
            xgboost.XGBRegressor(objective=lambda y, guess: (guess - y, np.ones(len(y)))),
            1,
            "custom objective",
        ),
        (xgboost.XGBClassifier(multi_strategy="multi_output_tree"), 1, "vector leaves"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(model, outputs, named):
    frame, target = training(task="multiclass")
    model.set_params(n_estimators=2).fit(frame[NUMBERS], np.column_stack([target] * outputs))
    with pytest.raises(ModelImportError, match=named):
        treegen.from_model(model)


def test_a_classifier_of_raw_margins_is_refused():
    frame, target = training()
    model = xgboost.XGBClassifier(n_estimators=2, objective="binary:logitraw").fit(frame[NUMBERS], target)
    with pytest.raises(ModelImportError, match="binary:logitraw gives no probabilities"):
        treegen.from_model(model)
