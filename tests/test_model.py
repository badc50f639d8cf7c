import copy
import pickle
import sys

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.support.places import CASES
from tests.support.programs import deep_program

LOAN = treegen.load(CASES / "valid" / "loan.rules")


def test_predict_takes_a_path_or_a_frame_with_columns_in_any_order():
    path = CASES / "valid" / "loan.csv"
    frame = pd.read_csv(path)
    with pytest.warns(treegen.TreegenWarning, match="boat"):
        assert (
            LOAN.predict(path).tolist()
            == LOAN.predict(frame.iloc[:, ::-1]).tolist()
            == frame.expected.tolist()
        )


def test_probabilities_and_explanations():
    rows = [dict.fromkeys(LOAN.inputs) | {"age": age, "debt": 0, "monthly income": 1} for age in (17, 30)]
    assert LOAN.labels == ("bad", "good")
    assert LOAN.predict_proba(rows).tolist() == [[1, 0], [52 / 662, 610 / 662]]
    minor = {"prediction": "bad", "rule": 1, "reason": "Minors cannot borrow", "values": {}}
    assert LOAN.explain(rows)[0] == minor


def test_an_array_is_read_in_the_order_of_the_inputs():
    model = treegen.parse(
        "input a: number\ninput b: number\noutput y: number in {0, 5}\nif b > 1:\n return 5\nreturn 0"
    )
    answers = model.predict(np.array([[0.0, 2.0], [2.0, np.nan]]))
    assert (answers.tolist(), answers.dtype) == ([5, 0], np.int64)


def test_regression_has_no_probabilities():
    with pytest.raises(treegen.TreegenError, match="no probabilities"):
        treegen.parse("output y: number\nreturn 1").predict_proba([{"x": 1}])


@pytest.mark.parametrize("name", ["m.rules", "m.json"])
def test_save_then_load(name, tmp_path):
    LOAN.save(tmp_path / name)
    assert treegen.load(tmp_path / name).to_text() == LOAN.to_text()


@pytest.mark.slow
def test_a_thousand_levels_survive_every_method():
    limit = sys.getrecursionlimit()
    model = treegen.Model(deep_program())
    assert pickle.loads(pickle.dumps(model)) == copy.deepcopy(model) == model
    assert hash(model) == hash(treegen.parse(model.to_text()))
    assert "1,001 rules" in repr(model)
    assert all(getattr(model, name)() for name in dir(model) if name.startswith("to_"))
    assert model.check() == []
    assert model.simplify() == model
    assert model.verify().agrees
    assert sys.getrecursionlimit() == limit


def test_a_notebook_shows_a_tree_and_falls_back_for_a_hole():
    assert LOAN._repr_svg_().lstrip().startswith("<svg")
    assert treegen.parse("output y: text\nlearn")._repr_svg_() is None
    assert treegen.parse("output y: text\nlearn")._repr_html_() is None


def test_inputs_named_by_position_find_the_columns_of_an_unnamed_frame():
    model = treegen.parse(
        "input `2`: number\ninput `0`: number\noutput y: number\nif `2` > 1:\n return 5\nreturn 0"
    )
    assert model.predict(pd.DataFrame([[0, 0, 2], [2, 2, 0]])).tolist() == [5, 0]


def test_a_key_that_some_rows_lack_gets_a_warning():
    model = treegen.parse("input x: number\noutput y: number\nif x > 1:\n  return 1\nreturn 2\n")
    with pytest.warns(treegen.TreegenWarning, match="row 2 has no key x"):
        assert model.predict([{"x": 5}, {"X": 5}, {}]).tolist() == [1, 2, 2]


def test_counts_of_zero_claim_no_confidence():
    script = treegen.parse('output y: text\nreturn "a" counts {"a": 0, "b": 0}\n').to_questions()
    assert "0 cases" in script
    assert "%" not in script
