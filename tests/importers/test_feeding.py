"""How a model is fed changes its answers: float32 before a scaler, sparse matrices, a number for missing."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

import treegen
from tests.support.commands import treegen as run
from treegen import ModelImportError

XGBOOST = xgboost.XGBClassifier(n_estimators=6, max_depth=4, n_jobs=1)
OTHERS = [
    RandomForestClassifier(5, max_depth=7, random_state=0),
    HistGradientBoostingClassifier(max_iter=6),
    lightgbm.LGBMClassifier(n_estimators=6, verbose=-1, n_jobs=1),
]


def sample(values, dtype):
    random, shape = np.random.default_rng(0), (1500, 3)
    cells = {
        "measured": random.normal(5, 2, shape),
        "cents": random.lognormal(1, 0.5, shape).round(2),
        "whole": random.integers(18, 90, shape),
    }[values]
    signal = ((cells - cells.mean(0)) / cells.std(0)).sum(1) + random.normal(size=shape[0])
    return pd.DataFrame(cells.astype(dtype), columns=list("abc")), (signal > 0).astype(int)


def scaled(model, frame, target, scaler=None):
    return clone(make_pipeline(scaler or StandardScaler(), model)).fit(frame[:1000], target[:1000])


def assert_agrees(rules, fitted, rows):
    dense = rows.toarray() if scipy.sparse.issparse(rows) else rows
    np.testing.assert_allclose(rules.predict_proba(dense), fitted.predict_proba(rows), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("as_array", [False, True])
def test_the_data_shows_the_float_type(dtype, as_array):
    frame, target = sample("measured", dtype)
    rows = frame.to_numpy() if as_array else frame
    fitted = scaled(XGBOOST, rows, target)
    assert_agrees(treegen.from_model(fitted, data=rows), fitted, rows)


def test_each_branch_of_a_pipeline_has_its_own_float_type():
    frame, target = sample("measured", np.float64)
    frame = frame.astype({"a": np.float32})
    front = make_column_transformer((StandardScaler(), ["a"]), (StandardScaler(), ["b", "c"]))
    fitted = scaled(XGBOOST, frame, target, front)
    assert_agrees(treegen.from_model(fitted, data=frame), fitted, frame)


@pytest.mark.parametrize("scaler", [MinMaxScaler(), MaxAbsScaler(), RobustScaler()], ids=repr)
def test_some_scalers_record_the_float_type(scaler):
    frame, target = sample("measured", np.float32)
    fitted = scaled(XGBOOST, frame, target, scaler)
    assert_agrees(treegen.from_model(fitted), fitted, frame)


@pytest.mark.parametrize("model", [XGBOOST, *OTHERS], ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("values", ["cents", "whole"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_thresholds_show_the_float_type(model, values, dtype):
    frame, target = sample(values, dtype)
    fitted = scaled(model, frame, target)
    assert_agrees(treegen.from_model(fitted), fitted, frame)


def test_it_asks_where_nothing_shows_the_float_type(tmp_path):
    frame, target = sample("measured", np.float32)
    fitted = scaled(XGBOOST, frame, target)
    with pytest.raises(
        ModelImportError, match=r"float32=True if its inputs are float32, or else float32=False"
    ):
        treegen.from_model(fitted)
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(fitted))
    command = "import", tmp_path / "m.pkl", "--trust-pickle", "-o", tmp_path / "m.rules"
    assert "pass --float32 if its inputs are float32, or else --no-float32" in run(*command, expect=2).stderr
    run(*command, "--float32")
    assert_agrees(treegen.load(tmp_path / "m.rules"), fitted, frame)
    run(*command, "--no-float32")
    assert_agrees(treegen.load(tmp_path / "m.rules"), fitted, frame.astype(float))
    frame.to_parquet(tmp_path / "rows.parquet")
    assert "scaled as float32" in run(*command, "--data", tmp_path / "rows.parquet").stderr
    assert_agrees(treegen.load(tmp_path / "m.rules"), fitted, frame)


def test_it_does_not_ask_without_a_scaler():
    frame, target = sample("measured", np.float32)
    fitted = scaled(XGBOOST, frame, target, make_column_transformer(("passthrough", ["a", "b"])))
    assert_agrees(treegen.from_model(fitted), fitted, frame)


def test_lightgbm_rounds_an_array_of_integers():
    rows = 2**30 + np.arange(0, 4000, 7)[:, None]
    fitted = clone(OTHERS[-1]).fit(rows, np.arange(len(rows)) // 100 % 2)
    assert_agrees(treegen.from_model(fitted, data=rows), fitted, rows)


def sparse_sample():
    frame, target = sample("measured", np.float64)
    return scipy.sparse.csr_matrix((frame - 6).where(frame < 7, 0).to_numpy()), target


@pytest.mark.parametrize("model", [XGBOOST, OTHERS[0], OTHERS[-1]], ids=lambda model: type(model).__name__)
def test_sparse_data(model):
    rows, target = sparse_sample()
    fitted = clone(model).fit(rows, target)
    assert_agrees(treegen.from_model(fitted, data=rows), fitted, rows)


def test_sparse_data_for_a_file(tmp_path):
    rows, target = sparse_sample()
    fitted = clone(XGBOOST).fit(rows, target)
    fitted.save_model(tmp_path / "m.json")
    assert_agrees(treegen.import_file(tmp_path / "m.json", data=rows), fitted, rows)
    rows.data[0] = 0
    with pytest.raises(ModelImportError, match="eliminate_zeros"):
        treegen.import_file(tmp_path / "m.json", data=rows)


def test_the_summary_says_what_counts_as_missing(tmp_path):
    frame, target = sample("whole", np.float64)
    frame = frame.where(frame < 80, -999)
    fitted = clone(XGBOOST).set_params(missing=-999).fit(frame, target)
    fitted.save_model(tmp_path / "m.json")
    command = "import", tmp_path / "m.json", "-o", tmp_path / "m.rules"
    assert "Only empty values count as missing; --missing NUMBER adds" in run(*command).stderr
    assert "Empty values and -999 count as missing." in run(*command, "--missing", "-999").stderr
    assert_agrees(treegen.load(tmp_path / "m.rules"), fitted, frame)
    assert_agrees(treegen.from_model(fitted), fitted, frame)
