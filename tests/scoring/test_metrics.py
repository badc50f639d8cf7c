"""The figures of `evaluate` against scikit-learn's, and its gates."""

import json

import numpy as np
import pytest
from sklearn import metrics

import treegen
from tests.scoring.samples import CARD, CREDIT, applicants, boosted
from tests.tables.samples import command, saved
from treegen.scoring.counting import summarise
from treegen.scoring.evaluation import evaluation_of
from treegen.tables.frame import as_frame

pytestmark = pytest.mark.usefixtures("scratch_folder")
MODEL, TABLE = treegen.parse(CREDIT), applicants()


def evaluate(table, *arguments, expect=0):
    return command(
        "evaluate", saved(CREDIT, "m.rules"), saved(table.to_csv(index=False)), *arguments, expect=expect
    )


def test_no_cutoff_parts_totals_that_are_equal_on_paper():
    model, table = treegen.parse(CARD), applicants(2000)
    scores = model.predict_proba(table)[:, model.labels.index("bad")]
    cutoffs = [each.cutoff for each in model.evaluate(table).cutoffs]
    assert len(cutoffs) == len(set(scores.round(9))) < len(set(scores))
    assert all(round(cutoff, 2) == cutoff for cutoff in cutoffs)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("positive", ["bad", "good"])
@pytest.mark.parametrize("is_ensemble", [False, True])
def test_two_classes(is_ensemble, positive, weights):
    model = boosted(TABLE) if is_ensemble else MODEL
    found = model.evaluate(TABLE, positive=positive, weights=weights)
    truth, scores = TABLE.status == positive, model.predict_proba(TABLE)[:, model.labels.index(positive)]
    answers, by = model.predict(TABLE) == positive, {"sample_weight": weights and TABLE.w}
    false, true, _ = metrics.roc_curve(truth, scores, **by)
    expected = {
        "auc": metrics.roc_auc_score(truth, scores, **by),
        "ks": np.abs(true - false).max(),
        "brier": metrics.brier_score_loss(truth, scores, **by),
        "log_loss": metrics.log_loss(truth, scores, **by),
        "accuracy": metrics.accuracy_score(truth, answers, **by),
        "precision": metrics.precision_score(truth, answers, **by),
        "recall": metrics.recall_score(truth, answers, **by),
        "f1": metrics.f1_score(truth, answers, **by),
    }
    assert {name: found.to_dict()[name] for name in expected} == pytest.approx(expected, rel=1e-12)
    weight = TABLE.w if weights else np.ones(len(TABLE))
    assert 3 < len(found.cutoffs) <= 20
    for each in found.cutoffs:
        flagged = scores >= each.cutoff
        rate = np.average(truth[flagged], weights=weight[flagged])
        assert (each.flagged, each.accepted, each.rate, each.lift) == pytest.approx(
            (
                np.average(flagged, weights=weight),
                np.average(~flagged, weights=weight),
                rate,
                rate / np.average(truth, weights=weight),
            )
        )


@pytest.mark.parametrize("weights", [None, "w"])
def test_many_classes(weights):
    model, table = boosted(TABLE, "home"), applicants(seed=1)
    found, by = model.evaluate(table, weights=weights), {"sample_weight": weights and table.w}
    shares, answers = model.predict_proba(table), model.predict(table)
    is_class = table.home.to_numpy()[:, None] == np.array(model.labels)
    assert (found.auc, found.log_loss, found.brier, found.f1) == pytest.approx(
        (
            metrics.roc_auc_score(table.home, shares, multi_class="ovr", **by),
            metrics.log_loss(table.home, shares, **by),
            np.average(((shares - is_class) ** 2).sum(axis=1), weights=by["sample_weight"]),
            metrics.f1_score(table.home, answers, average="macro", **by),
        )
    )
    precision, recall, *_ = metrics.precision_recall_fscore_support(table.home, answers, **by)
    assert [each.precision for each in found.classes] == pytest.approx(precision)
    assert [each.recall for each in found.classes] == pytest.approx(recall)
    one = model.evaluate(table, positive="rent", weights=weights)
    assert one.auc == pytest.approx(metrics.roc_auc_score(is_class[:, 2], shares[:, 2], **by))


def test_weighted_regression_far_from_zero():
    table = TABLE.assign(y=1e9 + TABLE.years + TABLE.income / 1000)
    model = treegen.parse("input years: number\noutput y: number\nreturn 1000000001 + years")
    found, peers = model.evaluate(table, weights="w"), (metrics.root_mean_squared_error, metrics.r2_score)
    expected = [peer(table.y, model.predict(table), sample_weight=table.w) for peer in peers]
    assert [found.rmse, found.r2] == pytest.approx(expected)


@pytest.mark.parametrize("target", ["status", "w"])
def test_batches_give_the_figures_of_the_whole(target):
    model = boosted(TABLE, target)
    parts = [as_frame(TABLE[start : start + 10]) for start in range(0, len(TABLE), 10)]
    found = evaluation_of(summarise(model.program, parts))
    assert found.figures() == pytest.approx(model.evaluate(TABLE).figures())


def test_the_summary_of_a_tree_does_not_grow_with_the_table():
    assert len(summarise(MODEL.program, [as_frame(applicants(5000))]).groups) == 4 * 2


def test_costs_weigh_the_errors_and_pick_the_positive_class():
    found, wrong = MODEL.evaluate(TABLE), MODEL.predict(TABLE) != TABLE.status
    assert found.expected_cost == pytest.approx(np.mean(wrong * np.where(TABLE.status == "bad", 5, 1)))
    assert found.positive == "bad"
    assert "Expected cost" in str(found) and "<table>" in found._repr_html_()


def test_gates():
    auc = json.loads(evaluate(TABLE, "--json").stdout)["auc"]
    evaluate(
        TABLE, "--fail-under", f"auc={auc!r}", "--fail-over", "errors=400", "--fail-under", "accuracy=5%"
    )
    done = evaluate(TABLE, "--fail-under", "auc=0.99", "--fail-over", "errors=0", "--json", expect=1)
    assert "under the limit of 0.99" in done.stderr and "over the limit of 0" in done.stderr
    assert json.loads(done.stdout)["auc"] == auc
    assert "choose from rows, errors" in evaluate(TABLE, "--fail-under", "rmse=1", expect=2).stderr
    assert "needs a number" in evaluate(TABLE, "--fail-over", "auc=nan", expect=2).stderr


def test_a_table_of_one_class_says_what_cannot_be_measured_and_fails_that_gate():
    done = evaluate(TABLE.assign(status="good"), "--json", "--fail-under", "auc=0.5", expect=1)
    assert "NaN" not in done.stdout and json.loads(done.stdout)["auc"] is None
    assert "since every row is good" in done.stdout and "auc could not be measured" in done.stderr


def test_bad_input():
    assert "has no row" in evaluate(TABLE[:0], expect=2).stderr
    assert "did you mean 'bad'?" in evaluate(TABLE, "--positive", "Bad", expect=2).stderr
    assert "row 2, column w: a weight" in evaluate(TABLE.assign(w=-1), "--weights", "w", expect=2).stderr
    assert "a weight above 0" in evaluate(TABLE.assign(w=0), "--weights", "w", expect=2).stderr


def test_rules_without_counts_say_so():
    model = treegen.parse(
        'input years: number\noutput status: text\nif years < 3:\n return "bad"\nreturn "good"'
    )
    assert "no counts" in str(model.evaluate(TABLE))
