"""`treegen evaluate`, against figures worked by hand and against scikit-learn."""

import json

import numpy as np
import pytest
from sklearn import metrics

import treegen
from tests.tables.samples import command, rewritten, saved

pytestmark = pytest.mark.usefixtures("scratch_folder")

STEPS = (
    "input x: number\noutput y: number\nif x > 100:\n return 9\nelif x > 0:\n return 2\nelse:\n return -1\n"
)


def labelled(*labels, title="tier"):
    cells = iter([title, *labels])
    return saved(rewritten(lambda row: [*row, next(cells)]))


def evaluate(*arguments, expect=0):
    return command("evaluate", "m.rules", *arguments, expect=expect)


def test_the_report_of_a_classifier():
    assert evaluate(labelled("a", "b", "a", "d", "e")).stdout.splitlines() == [
        "Accuracy 80.00% (4 of 5 right)",
        "Probabilities of all classes: AUC 0.9375, Brier score 0.4250, Log loss 7.2663",
        "AUC is the mean over the classes; --positive LABEL adds KS and cut-offs for one.",
        "",
        "Confusion matrix",
        "actual \\ predicted  a  b  c  d  e",
        "a                   1  0  1  0  0",
        "b                   0  1  0  0  0",
        "c                   0  0  0  0  0",
        "d                   0  0  0  1  0",
        "e                   0  0  0  0  1",
        "",
        "By class",
        "class  rows  precision  recall      F1     AUC",
        "a         2     100.0%   50.0%   66.7%  0.7500",
        "b         1     100.0%  100.0%  100.0%  1.0000",
        "c         0       0.0%       -    0.0%       -",
        "d         1     100.0%  100.0%  100.0%  1.0000",
        "e         1     100.0%  100.0%  100.0%  1.0000",
        "",
        "rule  line  rows  errors  answer",
        "   1     9     1       0  e (No income)",
        "   2    11     1       0  a",
        "   3    13     1       0  b",
        "   4    15     1       1  c",
        "   5    17     1       0  d",
    ]


def test_unknown_labels_are_errors_and_missing_ones_are_skipped():
    done = evaluate(labelled("A", "", "c", "d", "e"), "--json")
    report = json.loads(done.stdout)
    assert (report["rows"], report["errors"], report["accuracy"]) == (4, 1, 0.75)
    assert {"actual": "A", "predicted": "a", "rows": 1} in report["confusion"]
    assert report["rules"][1] == {
        "rule": 2,
        "line": 11,
        "answer": "a",
        "reason": None,
        "rows": 1,
        "errors": 1,
    }
    assert "skipped 1 row" in done.stderr
    assert 'the model has "a"' in done.stderr


def test_the_target_column():
    assert "--target names" in evaluate(labelled(*"abcde", title="truth"), expect=2).stderr
    assert "100.00%" in evaluate("t.csv", "--target", "truth").stdout
    assert "did you mean truth?" in evaluate("t.csv", "--target", "trth", expect=2).stderr
    assert "no row with a value for tier" in evaluate(labelled(*[""] * 5), expect=2).stderr


@pytest.mark.parametrize(
    ("output", "value", "cells"),
    [("number in {0, 5}", "5", ["5.0", "0"]), ("boolean", "true", ["TRUE", "no"])],
)
def test_labels_are_compared_by_their_type(output, value, cells):
    saved(f"output y: {output}\nreturn {value}\n", "m.rules")
    assert "(1 of 2 right)" in evaluate(saved("\n".join(["y", *cells]))).stdout


def test_a_label_cannot_steer_the_terminal():
    done = evaluate(labelled("\x1b[2J", *"bcde"))
    assert "\x1b" not in done.stdout + done.stderr


def test_many_classes_list_their_confusions():
    saved('output y: text\nreturn "c0"\n', "m.rules")
    report = evaluate(saved("y\nc7\n" + "".join(f"c{number}\n" for number in range(30)))).stdout
    assert "Commonest confusions\nactual  predicted  rows\nc7      c0            2\n" in report


def test_one_error_is_never_rounded_away():
    model = treegen.parse("output y: boolean in {false, true}\nreturn true")
    assert "99.99%" in str(model.evaluate({"y": np.arange(100_000) > 0}))


def test_regression_agrees_with_scikit_learn():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    y, answers = x + noise, np.where(x > 0, 2, -1)
    saved(STEPS, "m.rules")
    saved("x,y\n" + "".join(f"{one},{other}\n" for one, other in zip(x, y, strict=True)))
    report = json.loads(evaluate("t.csv", "--json").stdout)
    peers = (metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score)
    assert [report[key] for key in ("rmse", "mae", "r2")] == pytest.approx(
        [peer(y, answers) for peer in peers]
    )
    assert [(rule["rows"], rule["mae"]) for rule in report["rules"][:2]] == [
        (0, None),
        (sum(x > 0), pytest.approx(np.abs(y - 2)[x > 0].mean())),
    ]
    assert f"R²    {report['r2']:.4f}" in evaluate("t.csv").stdout


def test_regression_at_the_edges():
    saved(STEPS, "m.rules")
    assert "undefined" in evaluate(saved("x,y\n1,0.1\n2,0.1\n3,0.1\n")).stdout
    huge = json.loads(evaluate(saved("x,y\n1,1e300\n2,-1e300\n"), "--json").stdout)
    assert (huge["rmse"], huge["r2"]) == pytest.approx((1e300, 0))
    assert (
        "row 3, column y: the true value is infinite" in evaluate(saved("x,y\n1,1\n2,inf\n"), expect=2).stderr
    )


def test_true_values_may_stand_in_place_of_a_columns_name_but_weights_may_not():
    model = treegen.parse("input x: number\noutput y: number\nreturn x")
    assert model.evaluate({"x": [1, 2], "y": [1, 2]}, np.ones(2)).mae == 0.5
    with pytest.raises(treegen.TreegenError, match="weights takes a str, not ndarray"):
        model.evaluate({"x": [1, 2], "y": [1, 2]}, weights=np.ones(2))


def test_computed_answers_outside_the_listed_ones_are_right_and_have_no_probabilities():
    model = treegen.parse('input t: text\noutput y: text\nif t == "":\n    return "none"\nreturn upper(t)')
    rows = {"t": ["a", "b"], "y": ["A", "B"]}
    found = model.evaluate(rows)
    assert (found.accuracy, found.brier, found.log_loss) == (1, None, None)
    assert "Brier" not in model.report(rows, positive="none")._repr_html_()
    with pytest.raises(treegen.TreegenError, match="the output lists none"):
        treegen.parse("input t: text\noutput y: text\nreturn upper(t)").evaluate(rows, positive="A")
