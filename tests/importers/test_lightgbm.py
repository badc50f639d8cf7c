import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treegen
from tests.importers.fidelity import (
    NUMBERS,
    as_categories,
    assert_reproduces,
    assert_same_leaves,
    table_for,
    training,
)
from treegen.errors import ModelImportError
from treegen.rules.ast.nodes import same_program

pytestmark = pytest.mark.peer

SMALL = {"verbose": -1, "num_threads": 1, "num_leaves": 10, "min_data_in_leaf": 5, "min_data_per_group": 5}
FOREST = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7}
OBJECTIVES = {
    **dict.fromkeys(["regression", "l1", "huber", "fair", "quantile", "mape"], "regression"),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], "regression"),
    **dict.fromkeys(["binary", "cross_entropy"], "binary"),
    **dict.fromkeys(["multiclass", "multiclassova"], "multiclass"),
}


def train(frame, target, categories="auto", **parameters):
    if parameters.get("objective", "").startswith("multiclass"):
        parameters.setdefault("num_class", 3)
    rows = lightgbm.Dataset(frame, target, categorical_feature=categories)
    return lightgbm.train(SMALL | parameters, rows, 3)


@pytest.mark.parametrize(
    "parameters",
    [
        {"objective": "regression"},
        {"objective": "poisson", "zero_as_missing": True},
        {"objective": "binary", "sigmoid": 0.7, "use_missing": False},
        {"objective": "binary", "boosting": "dart", "drop_rate": 0.8, "skip_drop": 0},
        {"objective": "multiclass", **FOREST},
        {"objective": "multiclassova", "sigmoid": 2},
    ],
    ids=str,
)
def test_boosters_and_their_files(parameters, tmp_path):
    frame, target = training(task=OBJECTIVES[parameters["objective"]])
    frame = as_categories(frame)
    booster = train(frame, target, **parameters)
    program = assert_reproduces(booster, frame)
    booster.save_model(tmp_path / "model.txt")
    (tmp_path / "model.json").write_text(json.dumps(booster.dump_model()))
    (tmp_path / "windows.txt").write_text(booster.model_to_string(), "utf-8-sig", newline="\r\n")
    for name in ("model.txt", "model.json", "windows.txt"):
        assert same_program(treegen.import_file(tmp_path / name).program, program)


@settings(max_examples=settings().max_examples * 2 // 3)
@given(
    objective=st.sampled_from(sorted(OBJECTIVES)),
    mode=st.sampled_from(
        [{}, FOREST, {"boosting": "dart"}, {"extra_trees": True}, {"max_cat_to_onehot": 20}]
    ),
    missing=st.sampled_from([{}, {"zero_as_missing": True}, {"use_missing": False}]),
    layout=st.sampled_from(["categories", "codes", "numbers"]),
    seed=st.integers(0, 1000),
    with_missing=st.booleans(),
)
def test_generated_models(objective, mode, missing, layout, seed, with_missing):
    frame, target = training(seed, OBJECTIVES[objective], with_missing)
    rows = as_categories(frame) if layout == "categories" else frame.drop(columns="home").to_numpy()
    booster = train(
        rows, target, [2, 3] if layout == "codes" else "auto", objective=objective, **mode, **missing
    )
    assert_reproduces(booster, rows, targets=seed % 3 == 1)


def test_plain_codes_are_cut_toward_zero_in_every_target():
    frame, target = training()
    rows = frame[["zone", "visits"]].to_numpy()
    assert_reproduces(train(rows, target, [0, 1], objective="binary"), rows)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_wrappers(task):
    frame, target = training(task=task)
    frame = as_categories(frame)
    kind = lightgbm.LGBMRegressor if task == "regression" else lightgbm.LGBMClassifier
    target = target if task == "regression" else np.array(["low", "high", "top"])[target]
    assert_reproduces(kind(n_estimators=3, verbose=-1, n_jobs=1).fit(frame, target), frame, targets=False)


def test_a_regressor_with_a_binary_objective_gives_a_number():
    frame, target = training()
    model = lightgbm.LGBMRegressor(n_estimators=2, objective="binary", verbose=-1).fit(frame[NUMBERS], target)
    assert assert_reproduces(model, frame[NUMBERS], targets=False).output.is_regression


def test_large_integers_in_an_array_are_read_as_float32():
    rows = 1_700_000_000 + np.arange(0, 9000, 7)[:, None]
    booster = train(rows, np.arange(len(rows)) % 97)
    program = treegen.from_model(booster, float32=True).program
    assert_same_leaves(program, table_for(program, rows), booster.predict(rows, pred_leaf=True))


def test_a_ranker():
    frame, target = training(task="multiclass")
    model = lightgbm.LGBMRanker(n_estimators=2, verbose=-1).fit(frame[NUMBERS], target, group=[100] * 3)
    assert_reproduces(model, frame[NUMBERS], targets=False)


def test_ordered_constant_and_code_columns_beside_categories():
    frame, _ = training()
    frame = as_categories(frame.drop(columns="visits"), ["home"]).assign(
        same=pd.Categorical(["a"] * len(frame)), grade=pd.cut(frame.ratio, 4, labels=list("dcba"))
    )
    frame, target = (
        frame.drop(columns="ratio"),
        (frame.grade > "c") + 2 * (frame.home == "owner") + 4 * (frame.zone == 5),
    )
    program = assert_reproduces(train(frame, target, ["home", "zone", "same"]), frame)
    assert {name: program.kinds[name] for name in ("home", "zone", "grade")} == {
        "home": "text",
        "zone": "number",
        "grade": "text",
    }


def test_levels_that_fit_two_columns_need_a_hint():
    frame = pd.DataFrame(
        {"flag": [0, 1] * 20, "size": pd.Categorical(["s", "s", "l", "l"] * 10, ["s", "l"], True)}
    )
    booster = train(frame, frame.flag + 2 * (frame["size"] == "l"))
    with pytest.raises(ModelImportError, match=r"with data.*with categories"):
        treegen.from_model(booster)
    for hint in ({"data": frame}, {"categories": {"size": ["s", "l"]}}):
        program = assert_reproduces(
            booster, frame, program=treegen.from_model(booster, **hint).program, targets=False
        )
        assert program.kinds == {"flag": "number", "size": "text"}


def squared_error(predictions, rows):
    return predictions - rows.get_label(), np.ones(len(predictions))


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ({"linear_tree": True}, "linear leaves"),
        ({"objective": squared_error}, "custom objective"),
        ({"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
        ({"reg_sqrt": True}, "reg_sqrt"),
        ({"objective": "multiclassova", "num_class": 2}, "multiclassova"),
    ],
)
def test_refusals(parameters, named, tmp_path):
    frame, target = training()
    booster = lightgbm.train(SMALL | parameters, lightgbm.Dataset(frame[NUMBERS], target), 2)
    with pytest.raises(ModelImportError, match=named):
        treegen.from_model(booster)
    (tmp_path / "model.json").write_text(json.dumps(booster.dump_model()))
    with pytest.raises(ModelImportError, match=named):
        treegen.import_file(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("parameters", "named"),
    [
        ({"objective": lambda truth, guess: (guess - truth, np.ones(len(guess)))}, "custom objective"),
        ({"objective": "regression"}, "gives no probabilities"),
        ({"pred_early_stop": True}, "pred_early_stop"),
    ],
)
def test_wrapper_refusals(parameters, named):
    frame, target = training()
    model = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, **parameters).fit(frame[NUMBERS], target)
    with pytest.raises(ModelImportError, match=named):
        treegen.from_model(model)
