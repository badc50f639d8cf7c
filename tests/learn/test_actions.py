"""Writing a policy of actions over a tree or a score, and fitting one again."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import treegen
from tests.support.commands import treegen as run
from tests.support.places import EXAMPLES

LOANS = pd.read_csv(EXAMPLES / "loans.csv")
ACTIONS = ["approve", "refer", "decline"]
POLICY = {"positive": "bad", "actions": ACTIONS, "cutoff": [0.1, 0.3]}
FLAGS = "--positive bad --actions approve,refer,decline --cutoff 0.1,0.3"
RATES = pd.DataFrame(
    [(x, "bad" if row < bad else "good") for x, bad in enumerate([1, 2, 3, 6]) for row in range(10)],
    columns=["x", "status"],
)
WRITTEN = """input x: number
output decision: text in {"approve", "refer", "decline"}
if x == 0:
    return "approve"
if x == 1:
    return "decline" because "Watch list"
if x == 2:
    return "approve"
return "decline"
"""


def risk(model, table=LOANS):
    return model.predict_proba(table)[:, 0]


def assert_follows(model, cutoffs, table=LOANS):
    assert model.program.output.outcome.values == ("bad", "good")
    expected = np.take(ACTIONS, np.searchsorted(cutoffs, risk(model, table)))
    assert model.predict(table).tolist() == expected.tolist()
    assert treegen.parse(str(model)) == model


def fitted(flags):
    result = run("fit", EXAMPLES / "loans.csv", "--target", "status", "--ignore", "id", *flags.split())
    return treegen.parse(result.stdout)


@pytest.fixture(scope="module", params=["small", "scorecard"])
def algorithm(request):
    return f"--algorithm {request.param}"


def test_fit_keeps_the_probabilities_and_picks_the_actions(algorithm):
    policy = fitted(f"{algorithm} {FLAGS}")
    assert_follows(policy, [0.1, 0.3])
    assert np.array_equal(risk(policy), risk(fitted(algorithm)))
    assert sum(rule.support for rule in treegen.rules.ast.queries.rules(policy.program)) == len(LOANS)
    assert not policy.check()


def test_refit_turns_a_model_into_the_same_policy(algorithm):
    assert fitted(algorithm).refit(LOANS, **POLICY) == fitted(f"{algorithm} {FLAGS}")


def test_refit_leaves_the_actions_as_they_are(algorithm):
    policy = fitted(f"{algorithm} {FLAGS}")
    assert policy.refit(LOANS) == policy


def test_refit_moves_the_cutoffs(algorithm):
    assert_follows(fitted(f"{algorithm} {FLAGS}").refit(LOANS, positive="bad", cutoff="0.3,0.6"), [0.3, 0.6])


def test_refit_notes_a_cutoff_that_was_edited_by_hand():
    edited = str(fitted(f"--algorithm scorecard {FLAGS}")).replace("chance_bad > 0.3", "chance_bad > 0.4")
    policy = treegen.parse(edited).refit(LOANS)
    assert_follows(policy, [0.1, 0.4])
    assert 'recipe cutoff 0.1, 0.4 for "bad"' in str(policy)


def test_refit_takes_other_actions(algorithm):
    policy = fitted(f"{algorithm} {FLAGS}").refit(LOANS, positive="bad", actions="yes,no", cutoff=0.2)
    assert np.array_equal(policy.predict(LOANS) == "no", risk(policy) > 0.2)
    assert treegen.parse(str(policy)) == policy


def test_a_constraint_holds_for_the_actions(algorithm):
    policy = fitted(f"{algorithm} {FLAGS} --monotone income=down").refit(LOANS[:300], answers=True)
    assert not policy.check(monotone="income=down", positive="bad")


@pytest.fixture(scope="module")
def forest():
    rows = LOANS.dropna(subset=["income", "debt"])
    trained = RandomForestClassifier(5, max_depth=5, random_state=0)
    return treegen.from_model(
        trained.fit(rows[["income", "debt", "late_payments"]], rows.status), target="status"
    )


def test_an_imported_ensemble_becomes_a_policy(forest):
    policy = forest.refit(LOANS, **POLICY)
    assert_follows(policy, [0.1, 0.3])
    assert np.array_equal(risk(policy), risk(forest))


@pytest.mark.parametrize("algorithm", ["small", "scorecard"])
def test_distill_writes_a_policy(forest, algorithm):
    policy = forest.distill(LOANS, 12, algorithm=algorithm, **POLICY)
    assert_follows(policy, [0.1, 0.3])
    assert policy.fidelity.agreement > 0.7


def test_distilling_a_policy_imitates_its_actions(forest):
    policy = forest.refit(LOANS, **POLICY)
    assert (policy.distill(LOANS, 12).predict(LOANS) == policy.predict(LOANS)).mean() > 0.9


@pytest.mark.parametrize("settings", [POLICY, {"algorithm": "scorecard"}])
def test_the_probabilities_of_a_policy_are_distilled_from_its_model(forest, settings):
    with pytest.raises(treegen.LearnError, match="distill the model that it was made from"):
        forest.refit(LOANS, **POLICY).distill(LOANS, 12, **settings)


def test_a_rate_at_the_cutoff_takes_the_lower_action():
    draft = treegen.parse("output status: text\nlearn")
    policy = draft.refit(RATES, prune="none", **POLICY)
    assert policy.predict({"x": range(4)}).tolist() == ["approve", "refer", "refer", "decline"]


def test_an_answer_set_by_hand_becomes_the_first_or_the_last_action():
    model = treegen.parse(
        'input x: number\noutput status: text in {"bad", "good"}\n'
        'if x == 0:\n    return "bad"\nif x == 3:\n    return "good" because "Staff"\nlearn\n'
        'expect "bad" when x = 0'
    )
    with pytest.warns(treegen.TreegenWarning, match="hand-set answer of rule 1 .* cut-offs favour another"):
        policy = model.refit(RATES, **POLICY)
    assert policy.predict({"x": range(4)}).tolist() == ["decline", "refer", "refer", "approve"]
    assert not policy.check()


def test_refit_counts_the_outcome_of_a_written_policy_and_adds_no_action():
    policy = treegen.parse(WRITTEN).refit(RATES, "status")
    assert policy.program.output.values == tuple(ACTIONS)
    assert policy.predict({"x": range(4)}).tolist() == ["approve", "decline", "approve", "decline"]
    assert risk(policy, {"x": range(4)}).tolist() == [0.1, 0.2, 0.3, 0.6]
    assert policy.refit(RATES) == policy


def test_a_written_policy_may_be_named_like_its_outcome():
    policy = treegen.parse(WRITTEN.replace("decision", "status")).refit(RATES)
    assert treegen.parse(str(policy)) == policy == policy.refit(RATES)
    assert (policy.program.output.values, policy.labels) == (tuple(ACTIONS), ("bad", "good"))


def test_a_policy_counts_an_outcome_of_another_type():
    policy = treegen.parse(WRITTEN).refit(RATES[["x"]].assign(lost=RATES.status == "bad"), "lost")
    assert policy.predict_proba({"x": [3]}).tolist() == [[0.4, 0.6]]


def test_one_of_several_outputs_is_counted_as_actions():
    policy = treegen.parse(
        "input x: number\noutput action: text\noutput limit: number\nif x > 2:\n"
        '    return action = "decline", limit = 0\nreturn action = "approve", limit = 500'
    ).refit(RATES, "action=status")
    assert treegen.parse(str(policy)) == policy
    assert policy.predict_proba({"x": [0, 3]}, output="action").tolist() == [[0.2, 0.8], [0.6, 0.4]]


def test_a_draft_that_lists_one_answer_learns_the_others_as_classes():
    draft = 'input x: number\noutput status: text in {"review"}\nif x == 0:\n    return "review"\nlearn'
    assert treegen.parse(draft).refit(RATES).labels == ("review", "bad", "good")


def test_unlisted_actions_are_listed_by_their_rates():
    text = 'if x > 2:\n    return "decline"\nif x > 0:\n    return "refer"\nreturn "approve"'
    policy = treegen.parse(f"input x: number\noutput decision: text\n{text}").refit(RATES, "status")
    assert policy.actions == tuple(ACTIONS)
    assert not policy.check(monotone="x=up", positive="bad")


def test_classes_in_another_spelling_are_no_outcome():
    model = treegen.parse('input x: number\noutput status: text\nif x > 2:\n    return "Bad"\nreturn "Good"')
    with pytest.raises(treegen.TableError, match="spell the classes alike"):
        model.refit(RATES)


def test_written_actions_move_only_when_asked():
    model, cutoffs = treegen.parse(WRITTEN), {"positive": "bad", "cutoff": [0.1, 0.3]}
    with pytest.raises(treegen.LearnError, match="each answer was set by hand; add answers=True"):
        model.refit(RATES, "status", **cutoffs)
    policy = model.refit(RATES, "status", answers=True, **cutoffs)
    assert policy.predict({"x": range(4)}).tolist() == ["approve", "decline", "refer", "decline"]


def test_a_hole_in_a_policy_is_filled_by_its_noted_cutoffs():
    head = str(fitted(FLAGS)).partition("\nif ")[0]
    assert_follows(treegen.parse(f"{head}\nlearn").refit(LOANS, ignore="id"), [0.1, 0.3])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--positive bad --cutoff 0.1,0.3", "2 cut-offs need --actions"),
        ("--positive bad --actions a,b,c --cutoff 0.1", "3 actions need --cutoff with 2 numbers"),
        ("--actions a,b --cutoff 0.1", "--cutoff needs --positive"),
        ("--positive bad --actions a,b,c --cutoff 0.3,0.1", "must rise"),
        ("--positive bad --actions a,a --cutoff 0.3", "different names"),
        ("--positive bad --actions a,b --cutoff 30%", "above 0 and below 1"),
    ],
)
def test_flags_that_do_not_make_a_policy_are_refused(flags, message):
    result = run("fit", EXAMPLES / "loans.csv", "--target", "status", *flags.split(), expect=2)
    assert message in result.stderr


def test_an_action_that_stays_must_be_listed():
    policy = treegen.parse(WRITTEN).refit(RATES, "status")
    with pytest.raises(treegen.LearnError, match='keeps "decline", which actions leaves out'):
        policy.refit(RATES, positive="bad", actions="yes,no", cutoff=0.2, answers=True)


SCORED = """input x: number
output decision: text in {"approve", "decline", "refer"} for status in {"bad", "good"}
score s in {"good", "bad"} = sigmoid of sum:
    tree:
        if x <= 0:
            return -3 because "Set"
        elif x <= 2:
            return 0
        return 0
"""
LADDER = 'if s_bad > 0.4:\n    return "decline"\nelif s_bad > 0.2:\n    return "refer"\nreturn "approve"'


@pytest.mark.parametrize(
    "ladder",
    [
        LADDER,
        'if s_good >= 0.8:\n    return "approve"\nelif s_good >= 0.6:\n    return "refer"\nreturn "decline"',
        'if s_bad > 0.4:\n    return "decline"\nelif s_bad < 0.2:\n    return "approve"\nreturn "refer"',
    ],
)
def test_new_cutoffs_keep_the_order_in_which_a_score_gives_the_actions(ladder):
    policy = treegen.parse(SCORED + ladder).refit(RATES, positive="bad", cutoff="0.1,0.36")
    assert_follows(policy, [0.1, 0.36], RATES)
    assert set(policy.predict(RATES)) == set(ACTIONS)


def test_cutoffs_for_the_other_class_reverse_the_actions(algorithm):
    policy = fitted(f"{algorithm} {FLAGS}").refit(LOANS, positive="good", cutoff="0.401,0.701")
    assert_follows(policy, [0.299, 0.599])


def test_a_list_that_the_rates_contradict_is_no_order_of_actions():
    text = WRITTEN.replace('"refer", "decline"', '"decline", "refer"').replace(
        'x == 2:\n    return "approve"', 'x == 2:\n    return "refer"'
    )
    with pytest.raises(treegen.LearnError, match='rate of "bad" does not rise'):
        treegen.parse(text).refit(RATES, "status", positive="bad", cutoff="0.1,0.3", answers=True)


@pytest.mark.filterwarnings("ignore:no row")
def test_tests_that_never_approve_are_kept():
    segment = 'if x == 0:\n    if s_bad > 0.5:\n        return "decline"\n    return "refer"\n'
    with pytest.warns(
        treegen.TreegenWarning, match='`s_bad > 0.5` on line 11, since it never gives "approve"'
    ):
        policy = treegen.parse(SCORED + segment + LADDER).refit(RATES, positive="bad", cutoff="0.2,0.9")
    assert policy.predict({"x": [0, 3]}).tolist() == ["refer", "refer"]


def test_a_scorecard_in_a_hole_of_a_policy_counts_its_actions():
    policy = treegen.parse("output status: text\nlearn").refit(
        LOANS, ignore="id", algorithm="scorecard", **POLICY
    )
    assert sum(rule.support for rule in treegen.rules.ast.queries.rules(policy.program)) == len(LOANS)
