"""Objects pickled by 0.1.0 open, and still do their work."""

import json
import pickle
from pathlib import Path

import pandas as pd
import pytest

import treegen
from tests.support.places import EXAMPLES

PENGUINS = pd.read_csv(EXAMPLES / "penguins.csv").dropna()


def opened(name):
    return pickle.loads((Path(__file__).parent / "0.1.0" / "pickles" / f"{name}.pickle").read_bytes())


def test_a_model():
    model = opened("model")
    assert model.explain([{"age": 5}]) == [{"prediction": "no", "rule": 1, "reason": "A minor"}]
    assert "# Minors first" in model.to_text()


def test_a_fitted_classifier_predicts_and_fits_again():
    tree, X, y = opened("classifier"), PENGUINS.drop(columns="species"), PENGUINS["species"]
    assert tree.score(X, y) == pytest.approx(326 / 333)
    assert tree.predict_proba(X).shape == (333, 3)
    assert repr(tree) == "TreeClassifier(algorithm='cart', max_depth=3, min_leaf=2, prune='none')"
    assert tree.fit(X, y).score(X, y) == pytest.approx(326 / 333)


def test_a_fitted_regressor_predicts_and_fits_again():
    tree, X = opened("regressor"), PENGUINS[["bill_length_mm", "flipper_length_mm"]].to_numpy()
    assert tree.predict(X[:1]).tolist() == [3943.354]
    assert tree.fit(X, PENGUINS["body_mass_g"].to_numpy()).n_leaves_ == 4


def test_an_unfitted_estimator():
    tree = opened("unfitted")
    assert tree.get_params() == treegen.TreeClassifier(algorithm="c45", max_depth=2).get_params()


def test_read_options(tmp_path):
    options = opened("read_options")
    assert options == treegen.ReadOptions(separator=";", decimal=",", na=("?",))
    (tmp_path / "t.csv").write_text("age;city\n17,5;Oslo\n?;Oslo\n")
    assert opened("model").predict(tmp_path / "t.csv", options).tolist() == ["no", "yes"]


def test_diagnostics():
    _, shadowed = opened("diagnostics")
    assert (shadowed.severity, shadowed.line, shadowed.column) == ("warning", 7, 1)
    assert "line 5 shadows it" in str(shadowed)
    assert shadowed.fix in repr(shadowed)


def test_a_difference():
    difference = opened("difference")
    (change,) = difference.changes
    assert (change.when, change.old, change.new, change.rows) == ("18 <= age < 21", "yes", "no", 1)
    assert difference.equal is False
    assert "75.00% before, 100.00% after" in str(difference)
    assert json.loads(difference.to_json())["changes"][0]["when"] == change.when


@pytest.mark.parametrize(
    ("name", "figure", "value", "words"),
    [
        ("classifier_evaluation", "accuracy", 0.75, "no (A minor)"),
        ("ensemble_evaluation", "accuracy", 1, "100.00%"),
        ("regression_evaluation", "mae", 0.5, "0.707107"),
    ],
)
def test_evaluations(name, figure, value, words):
    evaluation = opened(name)
    assert getattr(evaluation, figure) == evaluation.to_dict()[figure] == value
    assert words in str(evaluation)


def test_reports():
    assert opened("report").agrees
    assert "Covered 2 of 3 rules" in str(opened("report"))
    assert not opened("failed_report").agrees
    assert '"no", not "yes"; rule 1, not 3' in str(opened("failed_report"))


def test_errors():
    error = opened("rule_error")
    assert isinstance(error, treegen.RuleError)
    assert "<text>:3:4: error" in str(error)
    assert error.diagnostics[0].fix == "did you mean age?"
    kinds = [treegen.TableError, treegen.LearnError, treegen.ExportError, treegen.ModelImportError]
    assert list(map(type, opened("errors"))) == kinds
