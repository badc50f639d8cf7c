"""A policy of actions as people see it: its counts are of the outcome."""

import csv
import io

import treegen
from treegen.emit.outline import to_outline

POLICY = """
input age: number
input debt: number
output action: text in {"approve", "refer", "decline"} for status in {"good", "bad"}

if age < 18:
    return "decline" rows 50
elif debt > 5000:
    return "refer" counts {"good": 80, "bad": 20}
else:
    return "approve" counts {"good": 300}
"""


def test_the_outline_gives_rates_only_where_every_case_has_an_outcome():
    assert to_outline(treegen.parse(POLICY).program).splitlines() == [
        "What is the action? (450 cases)",
        "├─ age is less than 18 → decline (50 cases, rule 1)",
        "└─ age is at least 18 * (5% bad, 400 cases)",
        "   ├─ debt is at most 5000 * → approve (0% bad, 300 cases, rule 3)",
        "   └─ debt is more than 5000 → refer (20% bad, 100 cases, rule 2)",
        "",
        "* Also if the value is unknown.",
        "The cases are rows of the training data.",
    ]


def test_the_script_the_page_and_the_picture_give_the_rate():
    model = treegen.parse(POLICY)
    assert "**refer** (rule 2, 20% bad, 100 cases)" in model.to_questions()
    assert "**refer**（ルール2、bad 20%、100件）" in model.to_questions("ja")
    assert '["Outcome", "20% bad, 100 cases"]' in model.to_html()
    assert ">20% bad<" in model.to_svg() and "share of bad" in model.to_svg()


def test_an_outcome_of_true_or_false_is_named():
    text = POLICY.replace("status", "defaulted").replace('"good"', "false").replace('"bad"', "true")
    assert "refer (20% defaulted = true, 100 cases" in to_outline(treegen.parse(text).program)


def test_each_of_several_outcomes_has_its_rate():
    text = POLICY.replace('"bad"}', '"late", "bad"}').replace('"good": 80', '"good": 70, "late": 10')
    assert "refer (70% good, 10% late, 20% bad, 100 cases" in to_outline(treegen.parse(text).program)


def test_the_decision_table_has_the_share_of_each_outcome_and_no_confidence():
    rows = csv.DictReader(io.StringIO(treegen.parse(POLICY).to_table()))
    columns = ("prediction", "support", "confidence", "proba_good", "proba_bad")
    assert [[row[column] for column in columns] for row in rows] == [
        ["decline", "50", "", "", ""],
        ["refer", "100", "", "0.8", "0.2"],
        ["approve", "300", "", "1", "0"],
    ]
