"""Objects pickled by 0.2.0 open, and still do their work."""

import json
import pickle
from pathlib import Path

import pytest

import treegen
from tests.support.places import EXAMPLES

RELEASE = Path(__file__).parent / "0.2.0"


def opened(name):
    return pickle.loads((RELEASE / "pickles" / f"{name}.pickle").read_bytes())


def test_a_model():
    assert opened("model").to_text() == treegen.load(RELEASE / "language.rules").to_text()


def test_a_distilled_model_and_its_fidelity():
    assert set(opened("distilled").predict(EXAMPLES / "loans.csv")) == {"bad", "good"}
    fidelity = opened("fidelity")
    assert (fidelity.held_out, fidelity.agreement) == (120, 0.975)
    assert "97.5% get the same answer" in str(fidelity)


def test_size_scores():
    first = opened("size_scores")[0]
    assert (first.leaves, first.auc) == (1, None)
    assert (first.loss, first.cost) == pytest.approx((0.635832, 0.802326), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "figure", "value", "words"),
    [
        ("classifier_evaluation", "auc", 0.8625109631780996, "78.67%"),
        ("regression_evaluation", "rmse", 306.4356651267196, "306.436"),
        ("drift", "psi", 0.049500449699851075, "166 rows"),
    ],
)
def test_figures(name, figure, value, words):
    result = opened(name)
    assert getattr(result, figure) == result.to_dict()[figure] == value
    assert words in str(result)


def test_counterfactuals():
    found = opened("counterfactuals")
    assert [each.changes for each in found] == [{}, {"employed": True}, {}]
    assert "employed from false to true" in str(found)


def test_a_difference():
    difference = opened("difference")
    (change,) = difference.changes
    assert (change.old, change.new, change.rows) == ("bad", "good", 25)
    assert "25 of 600 rows flip" in str(difference)
    assert json.loads(difference.to_json())["changes"][0]["when"] == change.when


def test_reports(tmp_path):
    assert opened("report").agrees
    assert "Covered 6 of 6 rules" in str(opened("report"))
    opened("model_report").save(tmp_path / "report.html")
    assert "overcast" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_diagnostics():
    (unused,) = opened("diagnostics")
    assert (unused.severity, unused.line) == ("warning", 1)
    assert "unused input x" in str(unused)


def test_read_options():
    assert opened("read_options") == treegen.ReadOptions(
        separator=";", decimal=",", types={"zip": "text"}, strict=True
    )


def test_a_database_table():
    assert repr(opened("database_table")) == repr(treegen.DatabaseTable("sqlite:///loans.db", "loans"))


def test_an_evaluation_of_a_rule_that_looks_up_its_answer():
    evaluation = opened("lookup_evaluation")
    assert evaluation.mae == 0.5
    assert 'lookup(zone, {"a": 1, "b": 2})' in str(evaluation)
