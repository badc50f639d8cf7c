"""An output of actions, whose counts and probabilities are of an outcome."""

import math

import pytest

import treegen
from treegen.verify import verify

HEAD = """
input age: number
input debt: number
output action: text in {"approve", "refer", "decline"} for status in {"good", "bad"}
"""
TREE = f"""{HEAD}
require debt >= 0
if age < 18:
    return "decline" because "Minors cannot borrow"
elif debt > 5000:
    return "decline" counts {{"good": 1, "bad": 3}}
elif debt > 1000:
    return "refer" counts {{"good": 4, "bad": 1}}
return "approve" counts {{"good": 10}}
"""
SCORE = """
score risk in {"good", "bad"} = sigmoid of sum:
    tree:
        if debt > 5000:
            return 0
        return -3
"""
SCORED = f"""{HEAD}{SCORE}
if age < 18:
    return "decline"
elif risk_bad > 0.3:
    return "refer"
return "approve"
"""
COMPUTED = f"""{HEAD}{SCORE}
let band:
    if age < 18:
        return missing
    elif risk_bad > 0.3:
        return "decline"
    return "approve"
return band
"""
SEVERAL = """
input debt: number
output action: boolean in {false, true} for defaulted in {0, 1}
output band: text
if debt > 5000:
    return action = true counts {0: 1, 1: 3}, band = "high"
return action = false, band = "low"
"""
ROWS = [{"age": 17, "debt": 9000}, {"age": 30, "debt": 9000}, {"age": 30, "debt": 0}]
LOW = 1 / (1 + math.exp(3))


@pytest.mark.parametrize(
    ("text", "actions", "bad"),
    [
        (TREE, ["decline", "decline", "approve"], [math.nan, 0.75, 0]),
        (SCORED, ["decline", "refer", "approve"], [0.5, 0.5, LOW]),
        (COMPUTED, [None, "decline", "approve"], [math.nan, 0.5, LOW]),
    ],
)
def test_probabilities_are_of_the_outcome(text, actions, bad):
    model = treegen.parse(text)
    assert model.predict(ROWS).tolist() == actions
    assert model.predict_proba(ROWS)[:, 1].tolist() == pytest.approx(bad, nan_ok=True)


@pytest.mark.parametrize("text", [TREE, SCORED, COMPUTED, SEVERAL])
def test_every_target_agrees(text):
    report = verify(treegen.parse(text).program, also=["javascript"])
    assert report.agrees, str(report)
    assert len(report.targets) == 3


@pytest.mark.parametrize("text", [TREE, SCORED, SEVERAL])
@pytest.mark.parametrize("name", ["policy.rules", "policy.json"])
def test_the_outcome_reads_back(text, name, tmp_path):
    model = treegen.parse(text)
    model.save(tmp_path / name)
    assert treegen.load(tmp_path / name) == model
    assert str(model).startswith("treegen 3")


def test_counts_do_not_contradict_an_action():
    assert not treegen.parse(TREE).check()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + 'return "refer" counts {"refer": 3}', '"refer" is not a listed value of status'),
        (HEAD + 'return "bad"', '"bad" is not a listed value of action'),
        (HEAD.partition(" for ")[0] + "\n" + SCORE + 'return "refer"', "end its line with `for OUTCOME"),
        (HEAD + SCORE + "return risk", "the score risk is no action"),
        (HEAD.rstrip() + ' costs {"refer": 2}\nreturn "refer"', "an action is not right or wrong"),
        ('output action: text for status in {"good", "bad"}\nreturn "refer"', "needs its actions"),
    ],
)
def test_actions_and_outcomes_are_kept_apart(text, message):
    with pytest.raises(treegen.TreegenError, match=message):
        treegen.parse(text)


@pytest.mark.parametrize("text", [TREE, SCORED, COMPUTED])
def test_monotone_is_about_the_outcome_and_the_order_of_the_actions(text):
    model = treegen.parse(text)
    assert not model.check(monotone={"debt": "up"}, positive="bad")
    assert [found.code for found in model.check(monotone={"debt": "down"}, positive="bad")] == [
        "not-monotone"
    ]


def test_an_action_out_of_order_is_not_monotone():
    model = treegen.parse(TREE.replace('"decline" counts', '"approve" counts'))
    (found,) = model.check(monotone={"debt": "up"}, positive="bad")
    assert "the action, in its list, should only go up" in found.message


def test_simplify_does_not_count_an_action_as_an_outcome():
    model = treegen.parse(TREE.replace(' because "Minors cannot borrow"', " rows 5"))
    shorter = treegen.parse(str(model.simplify()))
    assert shorter.predict_proba(ROWS)[1].tolist() == [0.25, 0.75]
