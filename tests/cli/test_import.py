import io
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.tree import DecisionTreeClassifier

from tests.support.commands import treegen
from treegen import load


@pytest.fixture
def loans(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "monthly income": random.integers(500, 5000, 200).astype(float),
            "home": pd.Categorical(random.choice(["owner", "rent, shared", "tent"], 200)),
        }
    )
    frame.to_csv(tmp_path / "loans.csv", index=False)
    return frame, ((frame["monthly income"] < 2000) | (frame.home == "tent")).astype(int)


def test_a_lightgbm_file_is_named_tidied_and_scored(loans, tmp_path):
    model = lightgbm.LGBMClassifier(n_estimators=9, verbose=-1, min_data_per_group=5).fit(*loans)
    model.booster_.save_model(tmp_path / "model.txt")
    flags = ["--target", "status", "--labels", "good,bad", "--tidy", "loans.csv", "-o", "model.rules"]
    done = treegen("import", "model.txt", *flags, cwd=tmp_path)
    assert done.stdout == ""
    assert "Thresholds are tidied on a table of 200 rows" in done.stderr
    assert "Imported the LightGBM model: 9 trees, 2 inputs." in done.stderr
    assert 'output status: text in {"good", "bad"}' in (tmp_path / "model.rules").read_text()
    scored = pd.read_csv(io.StringIO(treegen("predict", "model.rules", "loans.csv", cwd=tmp_path).stdout))
    assert scored.prediction.tolist() == np.array(["good", "bad"])[model.predict(loans[0])].tolist()


def test_an_xgboost_file_of_codes_gets_its_names(loans, tmp_path):
    frame, target = loans
    rows = np.column_stack([frame["monthly income"], frame.home.cat.codes])
    model = xgboost.XGBClassifier(n_estimators=3).fit(rows, target)
    model.save_model(tmp_path / "model.json")
    flags = ["--names", "monthly income,home", "--categories", 'home=owner,"rent, shared",tent']
    done = treegen("import", "model.json", *flags, "--labels", "false,true", cwd=tmp_path)
    (tmp_path / "model.rules").write_text(done.stdout)
    assert "output target: boolean" in done.stdout
    assert load(tmp_path / "model.rules").predict(frame).tolist() == model.predict(rows).astype(bool).tolist()


@pytest.mark.parametrize(
    ("labels", "declared"), [("-1,2.5", "number in {-1, 2.5}"), ("007,1", 'text in {"007", "1"}')]
)
def test_labels_are_numbers_only_if_plainly_written(labels, declared, tmp_path):
    xgboost.XGBClassifier(n_estimators=1).fit([[0], [1]], [0, 1]).save_model(tmp_path / "model.json")
    done = treegen("import", "model.json", f"--labels={labels}", cwd=tmp_path)
    assert f"output target: {declared}" in done.stdout


def test_a_pickle_loads_only_on_trust(tmp_path):
    (tmp_path / "tree.pkl").write_bytes(pickle.dumps(DecisionTreeClassifier().fit([[0], [1]], [0, 1])))
    assert "--trust-pickle" in treegen("import", "tree.pkl", cwd=tmp_path, expect=2).stderr
    done = treegen("import", "tree.pkl", "--trust-pickle", cwd=tmp_path)
    assert "output target: number in {0, 1}" in done.stdout
    assert "checked against the model" in done.stderr


def test_only_an_unedited_import_is_overwritten(loans, tmp_path):
    rules, command = tmp_path / "model.rules", ["import", "model.json", "-o", "model.rules"]
    for trees in (1, 2):
        xgboost.XGBClassifier(n_estimators=trees, enable_categorical=True).fit(*loans).save_model(
            tmp_path / "model.json"
        )
        treegen(*command, cwd=tmp_path)
        assert rules.read_text().count("tree:") == trees
    imported = rules.read_text()
    edited = imported.replace("return model", 'return model because "Approved in May"')
    for text in (edited, "output status: number\nreturn 1\n"):
        rules.write_text(text)
        assert "--force" in treegen(*command, cwd=tmp_path, expect=2).stderr
        assert rules.read_text() == text
    treegen(*command, "--force", cwd=tmp_path)
    assert rules.read_text() == imported


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.json"], "absent.json: No such file"),
        (["model.json", "-o", "out.rules"], "model.json: it is not valid JSON"),
        (["model.json", "-o", "model.json"], "is also an input"),
        (["model.json", "--categories", "home"], "as in home=owner,rent"),
        (["model.json", "--labels", '"a'], "--labels takes a list"),
    ],
)
def test_unusable_input(arguments, message, tmp_path):
    (tmp_path / "model.json").write_text("{")
    assert message in treegen("import", *arguments, cwd=tmp_path, expect=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]
