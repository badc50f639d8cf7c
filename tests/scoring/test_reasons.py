"""The reasons for a refusal, from `predict` and `explain`."""

import pandas as pd
import pytest

import treegen
from tests.scoring.cards import APPLICANTS, LEARNED, POINTS, YOUNG, YOUNG_REASONS, Card, reasons_of
from tests.scoring.samples import CREDIT, applicants, boosted, seeds
from tests.tables.samples import cells_of, command, saved

pytestmark = pytest.mark.usefixtures("scratch_folder")
LEARNED_REASONS = [
    ["late payments is more than 2.5", "burden is more than 0.4", "home is rent"],
    ["burden is more than 0.4", "late payments is unknown"],
    [],
    ["home is rent"],
]
CUT_OFF = 'if points >= 30:\n return "approve"\nreturn "decline"'
INPUTS = "input age: number\ninput income: number\ninput late: number\ninput region: text\noutput y: text\n"


def reasons(text, row, **options):
    (found,) = reasons_of(treegen.parse(text), [row], **options)
    return found


def by_hand(rules, age=30, income=2000, late=0, region="north"):
    return reasons(INPUTS + rules, {"age": age, "income": income, "late": late, "region": region})


def test_predict_adds_the_adverse_bands_worst_first_whatever_the_answer():
    pd.DataFrame(APPLICANTS).to_csv("t.csv", index=False)
    done = command("predict", saved(LEARNED, "m.rules"), "t.csv", "--reasons", 2, "--prefix", "p_")
    header, *rows = cells_of(done.stdout)
    assert header[-3:] == ["prediction", "p_reason_1", "p_reason_2"]
    assert [row[-2:] for row in rows] == [[*found, "", ""][:2] for found in LEARNED_REASONS]
    assert done.stderr == 'The reasons are what points to status "bad".\n'
    assert reasons_of(treegen.parse(LEARNED), APPLICANTS) == LEARNED_REASONS


def test_a_column_with_no_reason_in_it_is_still_text():
    import pyarrow.parquet as pq

    pd.DataFrame(APPLICANTS).to_csv("t.csv", index=False)
    command("predict", saved(LEARNED, "m.rules"), "t.csv", "--reasons", 5, "-o", "out.parquet")
    column = pq.read_table("out.parquet")["reason_5"]
    assert (str(column.type), column.null_count) == ("string", 4)
    assert treegen.parse(LEARNED).explain(pd.DataFrame(APPLICANTS)[:0], reasons=2) == []


@seeds(10)
def test_seeded_scorecards_with_ties(seed):
    card = Card(seed)
    rows = card.rows()
    assert reasons_of(treegen.parse(card.text), rows, 3) == [card.reasons(row, 3) for row in rows]


def test_a_band_that_adds_risk_but_less_than_the_average_is_no_reason():
    text = LEARNED.replace("2.1 rows 55", "2.1 rows 550")
    assert reasons(text, APPLICANTS[1]) == ["burden is more than 0.4"]


@pytest.mark.parametrize(
    ("test", "region", "expected"),
    [
        ('in {"north", "east"}', "east", "region is east"),
        ('not in {"south", "west"}', "east", "region is east"),
        ('not in {"south", "west"}', "abroad", "region is anything but south or west"),
        ('not in {"south", "west"} or region is missing', None, "region is unknown"),
        ('!= "south"', "east", "region is not south"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*unseen by the model:treegen.TreegenWarning")
def test_a_row_is_told_its_own_category(test, region, expected):
    text = (
        'input region: text in {"north", "east", "south", "west"}\noutput y: text\n'
        f'if region {test}:\n return "decline"\nreturn "approve"'
    )
    assert reasons(text, {"region": region}) == [expected]


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ((0, 10, 40), "x is at most 2"),
        ((40, 10, 0), "x is more than 1"),
        ((40, 10, 10), "x is more than 1"),
        ((40, 10, 20), "x is more than 1 but at most 2"),
    ],
)
def test_a_band_leaves_out_the_bound_beyond_which_it_only_gets_worse(points, expected):
    bands = "  if x <= 1:\n   return {}\n  elif x <= 2:\n   return {}\n  else:\n   return {}".format(*points)
    text = f"input x: number\noutput y: text\nscore points = sum:\n tree:\n{bands}\n{CUT_OFF}"
    assert reasons(text, {"x": 2}) == [expected]


def test_without_rows_the_best_band_is_neutral_or_else_zero():
    text = f"{POINTS}output y: text\n{CUT_OFF}"
    assert reasons(text, YOUNG) == YOUNG_REASONS
    middle = {"age": 30, "years": 5}
    assert reasons(text, middle) == ["age is less than 40"]
    assert reasons(text.replace("return 5", "return -5"), middle) == []


def test_the_trees_of_one_input_are_added_up_and_a_bands_because_is_its_reason():
    more = """
    tree:
        return 3
    tree:
        if age < 21:
            return -30 because "Too short a history"
        return 0
"""
    text = f"{POINTS}{more}output y: text\n{CUT_OFF}".replace("return 5", 'return 5 because "Young"')
    assert reasons(text, YOUNG) == ["Young; Too short a history", "years is less than 3"]


@pytest.mark.parametrize(
    "rules",
    [
        'output y: text\nif points < 30:\n return "reject" because "Too few points"\nreturn "take"',
        'output y: text\nif points > 34:\n return "ok"\nelif points > 29:\n return "refer"\nreturn "deny"',
        'output y: text\nlet risk = 100 - 2 * points\nif risk > 40:\n return "bad"\nreturn "good"',
        'output y: text\nlet enough = points >= 30\nif not enough:\n return "bad"\nreturn "good"',
        'output y: text\nif points > late + 30:\n return "good"\nreturn "bad"',
        "output is_approved: boolean\nreturn points >= 30",
        'output Rejected: text\nif points < 30:\n return "Y"\nreturn "N"',
        'output y: text\nscore p in {"bad", "good"} = sigmoid of points / 10 - 3\nreturn p',
    ],
)
def test_the_rules_settle_which_way_the_points_go(rules):
    assert reasons(POINTS + rules, YOUNG) == YOUNG_REASONS


def test_points_that_measure_risk_count_the_other_way():
    text = f'{POINTS}output y: text\nif points >= 30:\n return "decline"\nreturn "approve"'
    assert reasons(text, YOUNG) == []
    assert reasons(text, {"age": 50, "years": 5}) == ["years is at least 3", "age is at least 40"]


@pytest.mark.parametrize(
    ("rules", "message", "positive"),
    [
        ("output y: number\nreturn points", "--positive high or --positive low", "low"),
        ("output y: number\nreturn round(9 - points, 2)", "which end", "high"),
        ("output y: number\nif points >= 30:\n return 5000\nreturn 0", "which end", "low"),
        ('output offer: text\nif points >= 30:\n return "yes"\nreturn "no"', "--positive LABEL", "no"),
        (
            'output y: text\nif points > 35:\n return "A"\nif points > 9:\n return "B"\nreturn "C"',
            "LABEL",
            "C",
        ),
        ('output y: text\nif 30 < points < 39:\n return "good"\nreturn "bad"', "a high or a low", "low"),
    ],
)
def test_what_the_rules_leave_open_takes_one_option(rules, message, positive):
    with pytest.raises(treegen.TreegenError, match=message):
        reasons(POINTS + rules, YOUNG)
    assert reasons(POINTS + rules, YOUNG, positive=positive) == YOUNG_REASONS


def test_a_yes_is_adverse_only_by_its_name_or_its_rarity():
    def text(name, yes):
        return (
            f"input x: number\noutput {name}: boolean\nif x > 1:\n"
            f" return true counts {{true: {yes}, false: 1}}\nreturn false counts {{true: 1, false: 20}}"
        )

    assert reasons(text("approved", 5), {"x": 0}) == ["x is at most 1"]
    assert reasons(text("not_repaid", 50), {"x": 2}) == ["x is more than 1"]
    with pytest.warns(treegen.TreegenWarning, match="points to y true. If that is the favourable class"):
        assert reasons(text("y", 5), {"x": 2}) == ["x is more than 1"]
    with pytest.raises(treegen.TreegenError, match="name it with --positive LABEL"):
        reasons(text("y", 50), {"x": 2})
    assert reasons(text("y", 50), {"x": 0}, positive=False) == ["x is at most 1"]


def test_a_scorecard_records_its_class_as_the_second():
    text = LEARNED.replace('"good"', '"yes"').replace('"bad"', '"no"').replace("chance_bad", "chance_no")
    with pytest.warns(treegen.TreegenWarning, match='status "no"'):
        assert reasons_of(treegen.parse(text), APPLICANTS) == LEARNED_REASONS


def test_guards_and_overrides_give_their_because_first():
    text = f"""{POINTS}output y: text
require age > 0 because "No age"
require years >= 0
if age < 18:
    return "decline" because "Minors cannot borrow"
elif years > 30:
    return "approve" because "An old customer"
elif points < 40 and late > 5:
    return "decline" because "Arrears"
elif points >= 30 and late <= 2:
    return "approve"
return "decline"
"""
    changes = [{"age": None}, {"years": None}, {"age": 17}, {"years": 40}, {"late": 6}, {"late": 3}]
    assert reasons_of(treegen.parse(text), [YOUNG | change for change in changes]) == [
        ["No age"],
        ["years is unknown"],
        ["Minors cannot borrow"],
        [],
        ["Arrears", *YOUNG_REASONS],
        ["late is more than 2", *YOUNG_REASONS],
    ]


def test_of_several_scores_the_one_that_failed_gives_the_reasons():
    text = f"""{POINTS}output limit: number\noutput y: text
score alarm = sum:
    tree:
        if late > 0:
            return 500
        return 0
if alarm > 600:
    return limit = 0, y = "decline"
elif points < 30:
    return limit = 0, y = "decline"
return limit = points * 100, y = "approve"
"""
    row = YOUNG | {"late": 1}
    assert reasons(text.replace("600", "400"), row) == ["late is more than 0"]
    assert reasons(
        text.replace("late > 0:", "late > 5:\n            return 900\n        if late > 0:"), row
    ) == (YOUNG_REASONS)


@pytest.mark.parametrize("actions", [("approve", "refer", "decline"), ("green", "amber", "red")])
def test_a_policy_of_actions_counts_against_the_outcome(actions):
    best, middle, worst = actions
    head = LEARNED[: LEARNED.index("if chance_bad")].replace(
        "output status: text in", f'output action: text in {{"{worst}", "{middle}", "{best}"}} for status in'
    )
    model = treegen.parse(f"""{head}
if income < 10:
    return "{middle}" because "No income"
elif income > 9000:
    return "{best}" because "Rich"
elif chance_bad > 0.6:
    return "{worst}"
elif chance_bad > 0.2:
    return "{middle}"
return "{best}"
""")
    rows = [*APPLICANTS, APPLICANTS[0] | {"income": 1}, APPLICANTS[0] | {"income": 9999}]
    found = reasons_of(model, rows, 3)
    assert (found[0], found[2:]) == (LEARNED_REASONS[0], [*LEARNED_REASONS[2:], ["No income"], []])
    assert (model.labels, model.actions) == (("bad", "good"), actions[::-1])
    assert model.predict_proba(APPLICANTS)[0, model.labels.index("bad")] > 0.9


def test_a_tree_gives_the_tests_that_raised_the_adverse_rate():
    rows = {"income": [900, None, 5000, 5000], "years": [1, 5, 1, 1], "home": ["own", "own", "rent", "own"]}
    assert reasons_of(treegen.parse(CREDIT), rows) == [
        ["years is less than 3", "income is at most 1200"],
        ["income is unknown"],
        ["home is not own"],
        [],
    ]


def test_the_tests_of_one_input_are_merged_and_a_refusal_with_no_reason_is_reported():
    text = """
input x: number
output y: text
if x <= 1:
    return "bad" counts {"bad": 90, "good": 10}
elif x <= 2:
    return "bad" counts {"bad": 30, "good": 70}
return "good" counts {"bad": 0, "good": 100}
"""
    done = command("predict", saved(text, "m.rules"), saved("x\n1\n2\n"), "--reasons", 1)
    assert done.stdout.splitlines()[1:] == ["1,bad,x is at most 1", "2,bad,"]
    assert "1 row got an adverse answer and no reason" in done.stderr
    assert reasons(text.replace("30", "60"), {"x": 2}) == ["x is at most 2"]
    safe_below = text.replace('"bad": 90, "good": 10', '"bad": 0, "good": 100')
    assert reasons(safe_below, {"x": 2}) == ["x is more than 1 but at most 2"]


def test_a_regression_tree_goes_by_its_means():
    text = "input x: number\ninput z: number\noutput y: number\nif x > 1:\n return 9 rows 5\n"
    text += "if z > 1:\n return 4 rows 5\nreturn 2 rows 5"
    assert reasons(text, {"x": 0, "z": 0}, positive="low") == ["x is at most 1", "z is at most 1"]
    assert reasons(text, {"x": 0, "z": 2}, positive="high") == ["z is more than 1"]


def test_a_surrogate_split_is_a_test_of_its_own_input():
    rules = """
if income <= 1000 or (income is missing and age < 30):
    if income <= 500 or (income is missing and late > 1):
        return "bad" counts {"bad": 9, "good": 1}
    return "bad" counts {"bad": 6, "good": 4}
return "good" counts {"bad": 1, "good": 9}
"""
    assert by_hand(rules, income=100) == ["income is at most 500"]
    assert by_hand(rules, income=None, age=20) == ["income is unknown"]
    rules = """
if region == "south" or ((region != "north" or region is missing) and age > 50):
    return "good" counts {"bad": 1, "good": 9}
return "bad" counts {"bad": 6, "good": 4}
"""
    assert by_hand(rules) == ["region is north"]


def test_without_counts_only_tests_that_plainly_lost_an_approval_are_reasons():
    rules = """
if age >= 18:
    if income > 9000:
        return "approve"
    elif region == "north":
        if late > 1 or income < 500:
            return "decline"
        elif age > 80:
            return "refer"
        return "approve"
    elif late > 5:
        return "decline"
    return "approve"
return "decline"
"""
    assert by_hand(rules, late=2) == ["late is more than 1", "income is at most 9000"]
    assert by_hand(rules, late=2, income=100) == ["income is less than 500", "late is more than 1"]
    assert by_hand(rules, age=90) == ["age is more than 80", "income is at most 9000"]
    assert by_hand(rules) == []


def test_a_value_that_another_approval_wants_is_no_reason():
    rules = """
if region == "north" and income > 1000:
    return "approve"
elif region == "south" and income > 3000:
    return "approve"
return "decline"
"""
    assert by_hand(rules, income=500) == ["income is at most 1000"]
    assert by_hand(rules, region="south") == ["income is at most 3000"]
    assert by_hand(rules, region="west", income=5000) == ["region is anything but north or south"]


def test_another_ensemble_gives_the_inputs_that_raised_its_score():
    model, rows = boosted(applicants()), {"income": [600, 2800, 600], "years": [1, 8, 8]}
    assert reasons_of(model, rows) == [["years is 1", "income is 600"], [], ["income is 600"]]
    assert reasons_of(model, rows, positive="good")[2] == ["years is 8"]
    name = model.program.scores[0].name
    override = f'if years < 2:\n return "bad" because "New"\nif income < 9:\n return "bad"\nreturn {name}'
    edited = treegen.parse(model.to_text().replace(f"\nreturn {name}", f"\n{override}"))
    assert reasons_of(edited, rows, 1) == [["New"], [], ["income is 600"]]


def test_a_tree_of_a_thousand_levels():
    lines = [f"{' ' * level}if late > {level}:" for level in range(999)]
    ends = [f'{" " * level}return "{"bad" if level == 999 else "good"}"' for level in range(999, -1, -1)]
    assert by_hand("\n".join(lines + ends), late=5000) == ["late is more than 998"]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (CREDIT, ["--positive", "bad"], "--positive goes with --reasons N"),
        (CREDIT, ["--reasons", 101], "--reasons takes a number up to 100"),
        (CREDIT, ["--reasons", 1, "--positive", "bda"], "not among the labels"),
        (CREDIT, ["--reasons", 2], "already has a column reason_2; pass --prefix"),
        ("input income: number\noutput approved: boolean\nreturn income > 1", ["--reasons", 1], "no tests"),
        (
            "input income: number\noutput y: text\n"
            'score s in {"good", "bad"} = sigmoid of coalesce(income, 0)\nreturn s',
            ["--reasons", 1],
            "is a formula of the inputs",
        ),
    ],
)
def test_refusals(text, flags, message):
    table = saved("income,years,home,reason_2\n1,1,own,x\n")
    assert message in command("predict", saved(text, "m.rules"), table, *flags, expect=2).stderr
