"""The analysis of version 2 never contradicts a row that the oracle has decided."""

import random
import re
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import treegen
from tests.support.places import EXAMPLES
from tests.support.policies import Policy, RuleFile
from treegen.rules.ast.nodes import Guard
from treegen.rules.ast.walk import terminals

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
policies = st.integers(0, 10**9).map(lambda seed: Policy(seed, depth=1))
SHIPPING = (EXAMPLES / "shipping.rules").read_text(encoding="utf-8")
TWO_NUMBERS = "input x: number\ninput y: number\noutput o: number\n"
WORK = 20_000
SWAPS = {" < ": " <= ", " >= ": " > ", " and ": " or ", "min(": "max(", " + ": " - ", " is not ": " is "}


def saved_policy(name):
    """Reads a generated policy that is kept as text, since its seed changes meaning with the generator."""
    text = (Path(__file__).parent / "saved" / f"{name}.rules").read_text(encoding="utf-8")
    return RuleFile(text, treegen.parse(text).program)


def edited(text):
    places = list(re.finditer("|".join(map(re.escape, SWAPS)), text))
    if not places:
        return text
    found = random.Random(0).choice(places)
    return text[: found.start()] + SWAPS[found[0]] + text[found.end() :]


@given(policies)
@example(saved_policy("reached_rules"))
def test_no_rule_that_a_row_reaches_is_called_unreachable(policy):
    model = treegen.parse(policy.text)
    rules = [end for end in terminals(model.program.root) if not isinstance(end, Guard)]
    reached = {policy.decide(row).rule for row in policy.rows(300)} - {0}
    dead = {each.line for each in model.check(missing=True, work_limit=WORK) if each.code == "unreachable"}
    for line in (rules[number - 1].at.line for number in reached):
        is_under_its_condition = policy.text.splitlines()[line - 2].endswith(":")
        assert dead.isdisjoint({line, line - is_under_its_condition}), policy.text


@given(policies)
@example(saved_policy("simplified_dates"))
def test_simplifying_changes_no_prediction(policy):
    shorter = treegen.parse(treegen.parse(policy.text).simplify(work_limit=WORK).to_text())
    rows = policy.rows(200)
    assert list(map(shorter.predict_one, rows)) == list(map(policy.predict, rows)), policy.text


@given(policies)
def test_a_diff_has_no_false_proof_and_no_false_example(policy):
    old, new = treegen.parse(policy.text), treegen.parse(edited(policy.text))
    assert old.diff(treegen.parse(policy.text)).equal
    difference = old.diff(new, work_limit=WORK)
    if any(policy.predict(row) != new.predict_one(row) for row in policy.rows(200)):
        assert difference.equal is not True, policy.text
    for change in difference.changes:
        assert policy.predict(change.example) == change.old != change.new == new.predict_one(change.example)
    assert str(difference) and difference.to_json()


def test_the_shipping_example_is_clean_and_canonical():
    model = treegen.parse(SHIPPING)
    assert model.check() == [] and model.to_text() == SHIPPING


def test_a_moved_threshold_is_one_region_that_leads_the_review():
    difference = treegen.parse(SHIPPING).diff(treegen.parse(SHIPPING.replace("post = 30", "post = 25")))
    opening = "Edited:\n    heaviest_by_post: 30 → 25\n\nEvery change is where 25 < billed_kg <= 30.\n"
    assert str(difference).startswith(opening)
    assert not difference.undecided and "is missing" not in str(difference)
    assert str(difference).count("length(country) == 2") == 1
    assert [change.old_rules for change in difference.changes] == [(5,), (6,), (7,), (8,)]
    # A guard turns away the rows that lack a country or a value.
    assert {name for change in difference.changes for name in change.also_missing} == {
        "postcode",
        "cover",
        "contents",
        "due",
    }


def test_rows_with_missing_values_are_told_apart():
    text = f"{TWO_NUMBERS}if x > 1:\n    return 1\nelif y > 1:\n    return 2\nreturn 3"
    new = text.replace("x > 1", "x > 1 or x is missing").replace("return 3", "return 4")
    known, missing = str(treegen.parse(text).diff(treegen.parse(new))).split(
        "Only in rows with missing values:"
    )
    assert "when x <= 1 and y <= 1\n" in known and "when x is missing" in missing


def test_a_new_reason_is_no_new_prediction():
    difference = treegen.parse(SHIPPING).diff(treegen.parse(SHIPPING.replace("It would spoil", "Spoils")))
    assert difference.equal and str(difference).endswith("Only reasons changed.")
    assert difference.reasons == (("It would spoil", "Spoils", (2,), (2,)),)


@pytest.mark.slow
def test_the_rules_that_a_missing_value_bypasses():
    found = [each.message for each in treegen.parse(SHIPPING).check(missing=True) if "rule" in each.message]
    assert found == [
        "a missing contents bypasses rule 2",
        "a missing contents bypasses rule 3",
        "a missing postcode bypasses rule 5",
        "a missing contents or due bypasses rule 6",
    ]


@pytest.mark.parametrize(
    ("head", "condition", "message"),
    [
        ("", "x > 1", "a missing x bypasses rule 1"),
        ("", "coalesce(x, y) > 1", "a missing x or y bypasses rule 1"),
        ("", "coalesce(x, y, 0) > 1", None),
        ("", "x > y or x is missing or y is missing", None),
        ("require x > 0 and y > 0\n", "max(x, y) * 2 > 3", None),
        ("require x >= 0 and y >= 0\nlet q = x / y\n", "q > 1", "a missing q bypasses rule 1"),
    ],
)
def test_what_can_and_cannot_be_missing(head, condition, message):
    text = f"{TWO_NUMBERS}{head}if {condition}:\n return 1\nreturn 2"
    found = [each.message for each in treegen.parse(text).check(missing=True) if each.code != "unused"]
    assert found == ([message] if message else [])
