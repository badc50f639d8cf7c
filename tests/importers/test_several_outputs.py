"""scikit-learn's trees and forests that predict several columns."""

import pickle

import numpy as np
import pytest
from sklearn import ensemble, tree
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import treegen
from tests.importers.fidelity import NUMBERS, assert_reads_back, assert_reproduces, training
from tests.support.commands import run_in_process
from treegen.errors import ModelImportError

FEW = {"n_estimators": 3, "max_depth": 3, "random_state": 0}


def two_targets(is_classifier):
    """Two classes beside three, or two numbers."""
    frame, first = training(task="binary" if is_classifier else "regression")
    if is_classifier:
        return frame, np.column_stack([np.array(["no", "yes"])[first], training(task="multiclass")[1]])
    return frame, np.column_stack([first, frame.ratio * 3])


@pytest.mark.parametrize(
    "model",
    [
        tree.DecisionTreeClassifier(max_depth=4, random_state=0),
        tree.ExtraTreeRegressor(max_depth=4, random_state=0),
        ensemble.ExtraTreesClassifier(**FEW),
        ensemble.RandomForestRegressor(**FEW),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_output_is_the_sources(model):
    frame, targets = two_targets(hasattr(model, "predict_proba"))
    program = assert_reproduces(model.fit(frame[NUMBERS], targets), frame[NUMBERS], targets=False)
    assert [each.name for each in program.outputs] == ["target", "target2"]
    assert treegen.Model(program).verify().agrees


def test_in_a_pipeline():
    frame, targets = two_targets(is_classifier=True)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    front = make_column_transformer((encoder, ["home"]), remainder=StandardScaler())
    model = make_pipeline(front, ensemble.RandomForestClassifier(**FEW)).fit(frame, targets)
    assert_reproduces(model, frame, targets=False)


@pytest.mark.parametrize("model", [tree.DecisionTreeClassifier(), ensemble.ExtraTreesClassifier(2)])
def test_an_output_with_one_class(model):
    program = treegen.from_model(model.fit([[0], [1]], [[7, 0], [7, 1]]), target=["same", "other"]).program
    assert_reads_back(program)
    predicted = treegen.Model(program).predict([{"x0": 0}, {"x0": 1}])
    assert predicted.to_dict("list") == {"same": [7, 7], "other": [0, 1]}


def test_the_command_names_outputs_and_labels(tmp_path):
    model = tree.DecisionTreeClassifier().fit([[0], [1]], [[0, 1], [1, 0]])
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(model))
    flags = ["--trust-pickle", "--target", 'a,"b, c"', "--labels", "no,yes", "-o", str(tmp_path / "m.rules")]
    assert run_in_process(["import", str(tmp_path / "m.pkl"), *flags]).returncode == 0
    predicted = treegen.load(tmp_path / "m.rules").predict([{"x0": 0}])
    assert predicted.to_dict("records") == [{"a": "no", "b, c": "yes"}]


def test_tidy_thresholds_keep_every_output():
    frame, targets = two_targets(is_classifier=False)
    model = tree.DecisionTreeRegressor(max_depth=3).fit(frame[NUMBERS], targets)
    tidied = treegen.from_model(model, tidy=frame)
    assert tidied.predict(frame).to_numpy().tolist() == model.predict(frame[NUMBERS]).tolist()


@pytest.mark.parametrize(
    ("target", "message"),
    [("a", "it has 2 outputs, and target names 1"), ("a,a", '"a" twice'), (["a", "x0"], "one of its inputs")],
)
def test_unfit_names(target, message):
    with pytest.raises(ModelImportError, match=message):
        treegen.from_model(tree.DecisionTreeRegressor().fit([[0], [1]], [[0, 1], [1, 0]]), target=target)
