"""The scores are those of `evaluate`, and the flips those of `diff`."""

from collections import Counter

import numpy as np
import pytest

import treegen
from tests.shaping.applicants import FITS, applicants, bench_of, fitted, holdout, reread, written
from tests.shaping.test_cuts import parcels
from tests.support.places import ROOT
from treegen.shaping.flips import MAX_MOVES, flips
from treegen.shaping.scores import scores

GUARDED = """require income > 9000
if age < 30:
    return {}
elif home == "rent":
    return missing
else:
    return {}
"""
ACTIONS = 'output action: text in {"approve", "decline"}\n'


def assert_as_evaluated(score, evaluation):
    assert score.evaluation.figures() == pytest.approx(evaluation.figures())
    assert score.measures
    assert [each.value for each in score.measures] == pytest.approx(
        [evaluation.figures()[each.name] for each in score.measures]
    )


@pytest.mark.parametrize("name", FITS)
def test_scores_are_those_of_evaluate(name):
    bench, program, target = fitted(name)
    found, model = scores(bench, program), reread(program)
    assert_as_evaluated(found.training, model.evaluate(applicants(target)))
    assert_as_evaluated(found.holdout, model.evaluate(holdout(target)))
    if target != "loss":
        given = {answer: volume.rows for answer, volume in found.holdout.answers.items() if volume.rows}
        assert given == Counter(model.predict(holdout(target)).tolist())


@pytest.mark.filterwarnings("ignore:skipped")
@pytest.mark.parametrize(
    ("target", "head", "answers"),
    [
        ("status", 'output status: text in {"bad", "good"}\n', ('"bad"', '"good"')),
        ("status", ACTIONS, ('"decline"', '"approve"')),
        ("status", 'output status: text in {"bad", "good"}\nlet worst = "bad"\n', ("lower(worst)", '"good"')),
        ("loss", "output loss: number\n", ("200", "50")),
        ("loss", "output loss: number\n", ("300 - age", "50")),
    ],
)
def test_guards_weights_and_rows_without_true_values_count_as_in_evaluate(target, head, answers):
    tables = [
        table.assign(w=table.age % 3, **{target: table[target].where(table.age % 7 > 0)})
        for table in (applicants(target), holdout(target))
    ]
    program = written("recipe weights w\n" + GUARDED.format(*answers), head)
    found = scores(bench_of(*tables, target=target), program)
    for score, table in zip((found.training, found.holdout), tables, strict=True):
        evaluation = reread(program).evaluate(table, target, weights="w")
        assert score.evaluation.figures() == pytest.approx(evaluation.figures())
        assert score.is_policy == (head == ACTIONS)


def test_a_model_that_cannot_be_measured_says_why():
    rules = GUARDED.format('"bad"', '"good"')
    unlabelled = scores(bench_of(applicants().drop(columns="status")), written(rules))
    assert (unlabelled.training.measures, unlabelled.holdout) == ((), None)
    assert sum(volume.rows for volume in unlabelled.training.answers.values()) == 600
    assert "learn" in scores(bench_of(applicants()), written("learn\n")).training.notes[0]
    silent = scores(bench_of(applicants("loss")), written("return missing\n", "output loss: number\n"))
    assert "gives no answer" in silent.training.notes[0]


def assert_as_diffed(found, old, new, table):
    expected = reread(old).diff(reread(new), table).flips
    assert (found.total, found.flipped) == (expected.total, expected.flipped)
    pairs = Counter(map(repr, zip(expected.old, expected.new, strict=True)))
    assert [move.rows for move in found.moves] == [rows for _, rows in pairs.most_common(MAX_MOVES)]
    assert all(pairs[repr((move.old, move.new))] == move.rows for move in found.moves)
    by_row = dict(zip(expected.rows + 1, zip(expected.old, expected.new, strict=True), strict=True))
    assert found.examples
    assert all(by_row[row.number] == (row.old, row.new) for row in found.examples)


@pytest.mark.parametrize(
    ("old", "new"), [("tree", "card"), ("policy", "policy card"), ("regression", "number card")]
)
def test_flips_are_those_of_diff(old, new):
    (bench, old, target), new = fitted(old), fitted(new)[1]
    found = flips(bench, old, new)
    assert_as_diffed(found.training, old, new, applicants(target))
    assert_as_diffed(found.holdout, old, new, holdout(target))
    assert flips(bench, old, old).training.moves == ()


@pytest.mark.filterwarnings("ignore:skipped")
def test_flips_have_their_outcomes_and_row_numbers():
    table = applicants().assign(status=lambda rows: rows.status.where(rows.age % 2 == 0))
    rules = 'if age < {}:\n    return "bad"\nelse:\n    return "good"\n'
    found = flips(bench_of(table), written(rules.format(25)), written(rules.format(30))).training
    moved, (move,) = table.query("25 <= age < 30"), found.moves
    assert (move.old, move.new, move.rows) == ("good", "bad", len(moved))
    assert move.outcomes.counts == moved.status.value_counts().to_dict()
    assert [(row.number - 1, row.inputs["age"], row.truth) for row in found.examples] == [
        (index, row.age, row.status if row.age % 2 == 0 else None) for index, row in moved.head(10).iterrows()
    ]


def test_a_row_flips_if_any_of_several_outputs_does():
    text, table = (ROOT / "examples/shipping.rules").read_text(), parcels()
    old, new = (treegen.parse(each).program for each in (text, text.replace("max(45,", "max(80,")))
    found = flips(bench_of(table), old, new).training
    before, after = (reread(program).predict(table).price.fillna(-1) for program in (old, new))
    assert found.flipped == np.sum(before != after) > 0
    assert {move.new["carrier"] for move in found.moves} == {"freight"}
