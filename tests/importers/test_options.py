"""Naming, tidying, and the check against the source."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import treegen
from tests.importers import fidelity
from tests.importers.fidelity import NUMBERS, table_for, training
from treegen.errors import ModelImportError, TableError
from treegen.importers import sklearn
from treegen.rules.ast import queries
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.syntax.literals import format_number
from treegen.rules.syntax.printer import format_program

ROWS = np.array([[7.0, 0, 1], [7, 1, 1], [7, 2, 1]])


def stump():
    return DecisionTreeClassifier().fit(ROWS, [0, 1, 1])


def test_only_tested_columns_are_declared():
    assert list(treegen.from_model(stump()).program.kinds) == ["x1"]
    named = DecisionTreeClassifier().fit(pd.DataFrame(ROWS, columns=list("abc")), [0, 1, 1])
    assert list(treegen.from_model(named).program.kinds) == ["b"]


def test_names_given_to_an_array_all_keep_their_positions():
    program = treegen.from_model(
        stump(), names=["a", "b", "c"], target="status", labels=["good", "bad"]
    ).program
    assert list(program.kinds) == ["a", "b", "c"]
    assert 'output status: text in {"good", "bad"}' in format_program(program)
    assert 'return "bad" counts {"bad": 2}' in format_program(program)


def test_codes_can_be_given_names():
    program = treegen.from_model(stump(), categories={"x1": ["owner", "rent", "tent"]}).program
    table = table_for(program, {"x1": ["tent", "owner", "rent"]})
    assert Evaluator(program).run(table).values() == [1, 0, 1]


def test_a_table_restores_spaces_and_booleans():
    frame = pd.DataFrame({"has job": [True, False] * 30, "a_b": np.arange(60.0)})
    model = lightgbm.LGBMRegressor(n_estimators=2, verbose=-1, min_child_samples=2)
    model.fit(frame, frame.a_b + 99 * frame["has job"])
    assert treegen.from_model(model).program.kinds == {"has_job": "number", "a_b": "number"}
    program = treegen.from_model(model, data=frame).program
    assert program.kinds == {"has job": "boolean", "a_b": "number"}
    assert Evaluator(program).run(table_for(program, frame)).values() == pytest.approx(model.predict(frame))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"names": ["a"]}, "takes 3 columns, and names gives 1"),
        ({"names": ["a", "b", "a"]}, 'include "a" twice'),
        ({"labels": ["a"]}, "has 2 classes, and labels gives 1"),
        ({"labels": ["a", 1]}, "mix number and text"),
        ({"target": "x1"}, "x1 is one of its inputs"),
        ({"categories": {"x3": ["a"]}}, "x3, which is not one of its columns"),
        ({"names": ["age", "home", "c"], "categories": {"hmoe": ["a"]}}, "did you mean home"),
        ({"categories": {"x1": ["a", "a"]}}, "twice"),
        ({"categories": {"x1": []}}, "empty"),
        ({"rounds": 3}, "rounds is for XGBoost"),
    ],
)
def test_options_that_do_not_fit(options, message):
    with pytest.raises(ModelImportError, match=message):
        treegen.from_model(stump(), **options)


@pytest.mark.parametrize("options", [{"names": "abc"}, {"labels": "ab"}, {"categories": {"x1": "abc"}}])
def test_one_string_is_no_list(options):
    with pytest.raises(treegen.TreegenError, match=r"takes a (list|dict of lists)"):
        treegen.from_model(stump(), **options)


def tidied(model, table):
    program = treegen.from_model(model, tidy=table).program
    assert "# Thresholds are tidied on a table of" in format_program(program)
    return program


def thresholds(program):
    tests = (test for root in fidelity.roots(program) for test in queries.tests_in(root))
    return [value for test in tests for value in queries.tested_values(test)]


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(SimpleImputer(), StandardScaler(), RandomForestClassifier(3, random_state=0)),
        make_pipeline(StandardScaler(), xgboost.XGBClassifier(n_estimators=3)),
        lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, zero_as_missing=True),
    ],
    ids=["forest", "xgboost", "lightgbm"],
)
def test_tidy_rules_route_the_table_as_the_source_does(model):
    frame, target = training()
    frame = frame[NUMBERS].round(6)
    program = tidied(model.fit(frame, target), frame)
    fidelity.assert_reads_back(program)
    fidelity.assert_same_leaves(
        program, table_for(program, frame), fidelity.source_predictions(model, frame)[0]
    )
    assert max(len(format_number(each)) for each in thresholds(program)) <= 9
    assert "# Thresholds are tidied on a table of 300 rows" in format_program(program)


@pytest.mark.parametrize(
    ("values", "test"),
    [
        ([0.1, 0.2], "x0 > 0.1"),
        ([1234.5, 5678.9], "x0 > 3000"),
        ([0.671, 0.68], "x0 >= 0.68"),
        ([-3, 3], "x0 > 0"),
    ],
)
def test_the_shortest_threshold(values, test):
    rows = np.array(values)[:, None]
    assert f"if {test}:" in format_program(
        tidied(DecisionTreeClassifier().fit(rows[[0, 0, 1]], [0, 0, 1]), rows)
    )


def test_a_tidy_table_needs_the_tested_columns():
    with pytest.raises(TableError, match="no column x1"):
        treegen.from_model(stump(), tidy={"x0": [1.0]})


def test_the_check_catches_a_wrong_threshold(monkeypatch):
    monkeypatch.setattr(sklearn, "FLOAT32", sklearn.FLOAT32.__class__(float, float))
    with pytest.raises(ModelImportError, match=r"another leaf in tree 0 on the row x1 = 0\.5"):
        treegen.from_model(stump())


def test_the_check_catches_a_wrong_score():
    frame, target = training(task="regression")
    model = HistGradientBoostingRegressor(max_iter=2).fit(frame[NUMBERS], target)
    predict = model.predict
    model.predict = lambda rows: predict(rows) * (1 + 1e-6)
    with pytest.raises(ModelImportError, match="would give a score of"):
        treegen.from_model(model)


def test_a_source_that_fails_is_reported():
    model = stump()
    model.apply = lambda rows: 1 / 0
    with pytest.raises(ModelImportError, match=r"model itself fails \(ZeroDivisionError"):
        treegen.from_model(model)
