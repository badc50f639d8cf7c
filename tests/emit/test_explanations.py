"""What a game says beside its answer: the deciding conditions, the sum, and the offer to stop."""

import pytest

from tests.support.gallery import GALLERY
from tests.support.players import Player
from tests.support.stories import SETTLED, numbered, refined_tree
from treegen.emit.questions.game import Game
from treegen.emit.questions.markdown import to_questions
from treegen.emit.questions.plan import Plan
from treegen.emit.questions.prompts import prompt_for
from treegen.emit.words.wording import Wording
from treegen.rules.syntax.parser import parse_program

LETS = """\
input a: number
input b: number
input c: number
let net = a - b
let whole = ceil(a * 2) / 2
let fee:
    if a > 5:
        return a * b
    else:
        return 1
output y: number
"""


@pytest.mark.parametrize(
    ("formula", "row", "worked"),
    [
        ("a + b * c", (3.2, 0.55, 2), ("a + b × c", "3.2 + 0.55 × 2 = 4.3")),
        ("a + b * c", (0, 3, 1), ("b × c", "3 × 1 = 3")),
        ("a * 2 * (1 - b)", (3, 0, 0), ("a × 2", "3 × 2 = 6")),
        ("a - b * c", (1, -2, 3), ("a - b × c", "1 - (-2) × 3 = 7")),
        ("net * 0.07", (16.08, 6.08, 0), ("(a - b) × 0.07", "(16.08 - 6.08) × 0.07 = 0.7")),
        ("net * c", (16.08, 6.08, 3), ("net × c", "10 × 3 = 30")),
        ("whole * 3", (1.2, 0, 0), ("whole × 3", "1.5 × 3 = 4.5")),
        ("round(a / b, 2)", (1, 8, 0), ("a ÷ b", "1 ÷ 8 = 0.125, rounded to 0.13")),
        ("floor(a)", (2.5, 0, 0), ("a", "2.5, rounded down to 2")),
        ("max(9, a + b)", (1, 2, 0), ("the greatest of 9 and (a + b)", "the greatest of 9 and (1 + 2) = 9")),
        ("coalesce(b * c, 4) + a", (1, None, 2), ("4 + a", "4 + 1 = 5")),
        ("fee", (6, 2, 0), ("a × b", "6 × 2 = 12")),
        ("fee", (1, 2, 0), None),
        ("a + b", (1, 0, 0), None),
        ("a / b", (1, 0, 0), None),
    ],
)
def test_a_sum_has_its_numbers_and_nothing_that_made_no_difference(formula, row, worked):
    values = {name: value if value is None else float(value) for name, value in zip("abc", row, strict=True)}
    for yes_no in (False, True):
        game = Player(parse_program(f"{LETS}return {formula}"), yes_no).play(values)[0]
        assert game.sums(game.now) == [worked]


def test_a_policy_leads_with_the_conditions_of_its_rule():
    model, rows = GALLERY["shipping"]()
    games = [Player(model.program).play(row)[0] for row in rows]
    assert [game.deciding_tests(game.now) for game in games] == [
        ["island: no", "urgent: unknown", "contents is unknown"],
        ["zone is home", "value is at least 75"],
        ["island: yes"],
        ["island: no", "urgent: unknown", "contents is unknown"],
        ["island: no", "urgent: yes"],
        ["billed is more than 30 kg"],
        ["value is more than cover (or 100 if unknown)"],
        ["the number of characters in country is unknown"],
    ]


def test_the_last_of_many_written_rules_names_only_the_nearest():
    program = numbered("\n".join(f"input {name}: boolean" for name in "pqrstu"), list("pqrstu"))
    game = Player(program).play(dict.fromkeys("pqrstu", False))[0]
    assert game.deciding_tests(game.now) == ["r: no", "s: no", "t: no", "u: no"]
    assert len(game.tests()) == 6


def test_yes_no_game_does_not_ask_again_what_a_reply_gave():
    rules = """\
input member: boolean
input kg: number
let rate:
    if member:
        return 2
    else:
        return 3
output price: number
if member:
    return rate * kg
else:
    return 9
"""
    game, questions = Player(parse_program(rules), yes_no=True).play({"member": True, "kg": 4.0})
    assert (questions, game.answers(game.now)) == (["Member?", "What is kg?"], [("", "8")])


@pytest.mark.parametrize(("a", "rules"), [(3.0, [2, 4]), (7.0, None), (None, [2, 4])])
def test_an_answer_is_settled_when_every_open_rule_gives_it(a, rules):
    game = Game(Plan(parse_program(SETTLED), "en", "a test"))
    assert game.settled() is None
    game.answer(a)
    assert (game.settled() and game.settled().rules) == rules


@pytest.mark.parametrize(("reason", "stops"), [("Call a doctor", False), ("No training row came here", True)])
def test_no_early_stop_hides_a_reason(reason, stops):
    rules = f"""\
input a: number
output y: text
if a > 1:
    return "x" counts {{"x": 9}}
else:
    return "x" counts {{"x": 6}} because "{reason}"
"""
    program = parse_program(rules)
    assert bool(Game(Plan(program, "en", "a test")).settled()) == stops
    assert ("The answer is settled" in to_questions(program)) == stops


def test_the_script_says_once_where_the_answer_is_settled():
    script = to_questions(refined_tree()[0].program)
    assert script.count("The answer is settled") == 1
    assert "Is b more than 1?\n\nThe answer is settled: good (81% of 64.5 cases). The remaining" in script


@pytest.mark.parametrize("yes_no", [False, True])
def test_stopping_early_gives_the_answer_of_the_rules(yes_no):
    model, rows = refined_tree()
    player, stopped = Player(model.program, yes_no), 0
    for row in rows:
        game = player.play(row, stops=True)[0]
        assert game.answers(game.now) == [("", model.predict_one(row))]
        stopped += " or " in game.details(game.now)[-1][1]
    assert stopped


@pytest.mark.parametrize(
    ("test", "line", "meant"),
    [
        ('s == "GB"', "gb", "GB"),
        ('s == "GB"', "Ｇ Ｂ", "GB"),
        ('s == "GB"', '"gb"', None),
        ('s in {"GB", "gb"}', "gb", None),
        ('s == "GB"', "FR", None),
        ('trim(s) == "New York"', "newyork", "New York"),
        ('upper(s) == "GB"', "gb", None),
        ('starts_with(s, "HS")', "hs2 9aa", "HS2 9aa"),
        ('ends_with(s, ".pdf")', "A.PDF", "A.pdf"),
        ('contains(s, "VIP")', "a vip b", "a VIP b"),
        ('contains(s, "VIP")', "vip VIP", None),
    ],
)
def test_text_that_is_nearly_a_tested_one(test, line, meant):
    plan = Plan(numbered("input s: text", [test, "length(s) > 50"]), "en", "a test")
    assert prompt_for(plan, Game(plan).now).respell(line) == meant


@pytest.mark.parametrize(
    ("question", "line", "value"),
    [
        ("What does it weigh, in kg?", "2 kg", 2),
        ("What does it weigh, in kg?", "2 g", None),
        ("How old is it, in years?", "3 Years", 3),
        ("重さは何kgですか", "２ｋｇ", 2),
        ("What is the price per kg?", "2 kg", None),
    ],
)
def test_a_number_may_carry_the_unit_of_its_question(question, line, value):
    plan = Plan(numbered(f'input x: number ask "{question}"', ["x > 1"]), "en", "a test")
    assert prompt_for(plan, Game(plan).now).read(line) == value


@pytest.mark.parametrize(
    ("output", "title"),
    [
        ("late: number in {0, 1}", "Late?"),
        ('Remote: text in {"Remote", "Not remote"}', "Remote or Not remote?"),
        ('late: text in {"often", "never"}', "Late: often or never?"),
        ("days: number", "What is the number of days?"),
        ("earnings: number", "What is the value of earnings?"),
        ("shipped_on: date", "What is the date shipped?"),
        ('species: text in {"a", "b"}', "What is the species?"),
    ],
)
def test_titles_are_plain(output, title):
    assert Wording(parse_program(f"input x: number\noutput {output}\nreturn missing"), "en").title() == title


@pytest.mark.parametrize(
    ("output", "labels", "english", "japanese"),
    [
        ("status: text", '"good", "bad"', "chance of bad", "badの確率"),
        ("late: number", "0, 1", "chance of being late", "lateの確率"),
        ("churn: text", '"yes", "no"', "chance of no churn", "churnでない確率"),
    ],
)
def test_a_probability_says_what_it_is_of(output, labels, english, japanese):
    program = parse_program(
        f"input x: number\noutput {output} in {{{labels}}}\n"
        f"score chance in {{{labels}}} = sigmoid of sum from 0:\n"
        "    tree:\n        if x > 1:\n            return 1\n        else:\n            return -1\n"
        "return chance"
    )
    nouns = [Wording(program, lang, "a test").score_noun(program.scores[0]) for lang in ("en", "ja")]
    assert nouns == [english, japanese]
