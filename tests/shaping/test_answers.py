"""Setting a rule's answer and reason, and the cut-offs."""

import numpy as np
import pytest

import treegen
from tests.shaping.applicants import applicants, bench_of, fitted, reread, rules_of, written
from tests.shaping.test_cuts import parcels
from tests.support.places import ROOT
from treegen.errors import TreegenError, TreegenWarning
from treegen.rules.ast.walk import terminals
from treegen.rules.syntax.printer import format_program
from treegen.shaping.answers import answer_at, cutoffs_of, follow_counts, set_answer, set_cutoffs, set_reason
from treegen.shaping.cuts import apply_cut, cut_at
from treegen.shaping.places import places
from treegen.shaping.scores import scores


def first_rule(program):
    return next(place.name for place in places(program) if place.is_leaf)


@pytest.mark.parametrize("name", ["tree", "classes", "policy", "regression"])
def test_an_answer_is_set_by_hand_and_given_back_to_the_counts(name):
    bench, program, _ = fitted(name)
    node = first_rule(program)
    answer = answer_at(bench, program, node)
    (own,) = answer.outputs
    assert (answer.follows_counts, answer.can_follow_counts) == (True, True)
    for typed in next((each for each in own.choices if each != own.value), "1234567.5"), None:
        after = reread(set_answer(bench, program, node, typed)).program
        changed = answer_at(bench, after, node)
        assert (changed.outputs[0].text.strip('"'), changed.follows_counts) == (typed or "missing", False)
        after = follow_counts(bench, set_reason(bench, after, node, "Why"), node)
        assert list(terminals(after.root)) == list(terminals(program.root))


@pytest.mark.parametrize("reason", ['He said "no" \\ #1', "若すぎる\n<b>", "\u202e\x00"])
def test_a_reason_is_any_text(reason):
    bench, program, _ = fitted("tree")
    node = first_rule(program)
    after = reread(set_reason(bench, program, node, reason)).program
    assert (answer_at(bench, after, node).reason, answer_at(bench, after, node).follows_counts) == (
        reason,
        False,
    )
    assert answer_at(bench, set_reason(bench, after, node, " "), node) == answer_at(bench, program, node)


def test_one_of_several_outputs_is_set():
    program, bench = treegen.load(ROOT / "examples/shipping.rules").program, bench_of(parcels())
    answer = answer_at(bench, program, "5")
    assert [(own.text, own.is_computed) for own in answer.outputs] == [
        *(('"ferry"', False), ("round(max(9, tariff), 2)", True), ("usual_days", True))
    ]
    assert not answer.can_follow_counts
    with pytest.warns(TreegenWarning, match="no longer meet"):
        after = set_answer(bench, set_answer(bench, program, "5", None, "days"), "5", "12", "price")
    assert '    return carrier = "ferry", price = 12, days = missing\n' in format_program(after)


def test_a_hole_takes_an_answer():
    bench, program = bench_of(applicants()), written("if age < 25:\n    learn  # later\nelse:\n    learn\n")
    assert answer_at(bench, program, "1").outputs[0].text == "learn"
    after = follow_counts(bench, set_answer(bench, program, "1", "good"), "2")
    assert rules_of(after) == ["if age < 25:", '    return "good"  # later', "else:", '    return "good"']


@pytest.mark.parametrize(
    ("name", "action", "message"),
    [
        ("tree", lambda *at: set_answer(*at, "baad"), "did you mean 'bad'"),
        ("tree", lambda *at: set_answer(*at, "bad", "other"), "not an output"),
        ("tree", lambda bench, program, _: set_answer(bench, program, "", "bad"), "has branches"),
        ("tree", lambda *at: set_reason(*at, "\ud800"), "surrogate"),
        ("tree", lambda *at: set_reason(*at, 5), "a reason is text"),
        ("regression", lambda *at: set_answer(*at, "inf"), "loss takes a number"),
        ("card", follow_counts, "goes by a score"),
        ("tree", lambda bench, program, _: set_cutoffs(bench, program, "1.5"), "above 0 and below 1"),
        ("tree", lambda bench, program, _: set_cutoffs(bench, program, "0.1, 0.2"), "give 1 cut-off, not 2"),
        ("policy", lambda bench, program, _: set_cutoffs(bench, program, [0.4, 0.2]), "must rise"),
        ("classes", lambda bench, program, _: set_cutoffs(bench, program, 0.5), "two classes"),
    ],
)
def test_bad_input_is_refused(name, action, message):
    bench, program, _ = fitted(name)
    with pytest.raises(TreegenError, match=message):
        action(bench, program, first_rule(program))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("tree", (0.5,), (0.1,)),
        ("costly", (0.3,), (0.7,)),
        ("card", (0.3,), (0.6,)),
        ("policy", (0.2, 0.5), (0.05, 0.8)),
        ("policy card", (0.2, 0.5), (0.3, 0.6)),
    ],
)
def test_cutoffs_move_as_refit_moves_them(name, old, new):
    bench, program, _ = fitted(name)
    assert (cutoffs_of(bench, program).values, cutoffs_of(bench, program).positive) == (old, "bad")
    after = reread(set_cutoffs(bench, program, ", ".join(map(str, new)))).program
    assert (cutoffs_of(bench, after).values, cutoffs_of(bench, after).positive) == (new, "bad")
    refitted = reread(program).refit(applicants(), cutoff=new, positive="bad")
    assert rules_of(after) == rules_of(refitted.program) != rules_of(program)
    assert (after.outputs, after.recipe) == (refitted.program.outputs, refitted.program.recipe)
    assert rules_of(bench.recounted(after)) == rules_of(after)
    assert rules_of(set_cutoffs(bench, after, old)) == rules_of(program)


def test_a_regression_has_no_cutoff():
    assert cutoffs_of(*fitted("regression")[:2]) is None


@pytest.mark.parametrize(("classes", "typed"), [((True, False), "yes"), ((1, 0), "1")])
def test_classes_that_are_no_text_take_answers_and_a_cutoff(classes, typed):
    table = applicants().assign(status=lambda rows: np.where(rows.status == "bad", *classes))
    bench = bench_of(table, target="status")
    program = bench.split(bench.start(), "", "age < 30")
    assert reread(set_answer(bench, program, "2", typed)).predict_one({"age": 50}) == classes[0]
    assert reread(program).predict_one({"age": 50}) == classes[1]
    assert reread(set_cutoffs(bench, program, 0.01)).predict_one({"age": 50}) == classes[0]


def test_of_several_outputs_only_the_one_with_true_values_follows_its_counts():
    head = 'output status: text in {"bad", "good"}\noutput fee: number\n'
    rules = 'if age < 25:\n    return status = "good", fee = age / 2\n'
    rules += 'else:\n    return status = "good", fee = 1\n'
    bench = bench_of(applicants())
    program = follow_counts(bench, written(rules, head), "1")
    assert reread(program).predict_one({"age": 20}) == {"status": "bad", "fee": 10}
    program = apply_cut(bench, program, "", cut_at(program, "").move_edge(0, 65).add_edge(25))
    assert [reread(program).predict_one({"age": age}) for age in (20, 60)] == [
        {"status": "bad", "fee": 10},
        {"status": "good", "fee": 30},
    ]
    accuracy = scores(bench, program).training.measures[0]
    assert accuracy.value == reread(program).evaluate(applicants(), output="status").accuracy
