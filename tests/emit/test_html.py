"""The page, driven in Chromium through its own controls."""

import json
import re
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.browser import chromium_tab, settle
from tests.support.places import CASES, EXAMPLES
from tests.support.players import INFINITIES, TURN, Player, play_page
from tests.support.policies import Policy
from tests.support.programs import deep_program, programs, rows_for, wide_program
from tests.support.reader import Vocabulary, text_of
from tests.support.stories import HOSTILE_TEXTS, LOOK_ALIKES, flags, numbered, one_rule_each, with_endings
from treegen.emit.questions.html import to_html
from treegen.rules.syntax.parser import parse_program

LOAN = parse_program((CASES / "valid" / "loan.rules").read_text())


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium_tab(tmp_path_factory.mktemp("pages")) as opened:
        yield opened


def assert_page_agrees(tab, program, rows, modes=("typed", "yes-no")):
    page, vocabulary = tab.open(to_html(program), ".html"), Vocabulary(program)
    for mode in modes:
        if mode == "yes-no":
            page.evaluate(TURN, ["click", "#yes-no"])
        for row, answer, rule in with_endings(program, rows):
            screen = play_page(page, vocabulary, row)
            assert list(map(text_of, screen["answers"])) == [answer], row
            assert screen["verdict"][-1] == str(rule), row
            assert screen["lit"][-1].endswith(f"rule {rule}")
    assert tab.faults == []
    return page


@given(programs())
@settings(max_examples=settings().max_examples * 2 // 3)
def test_page_agrees_with_the_evaluator(tab, program):
    typable = [row for row in rows_for(program, 12) if set(row.values()).isdisjoint(INFINITIES)]
    assert_page_agrees(tab, program, typable[:8])


@given(st.integers(0, 10**9))
@settings(max_examples=settings().max_examples // 2)
def test_page_agrees_with_a_policys_oracle(tab, seed):
    policy = Policy(seed)
    program = parse_program(policy.text)
    page, vocabulary = tab.open(to_html(program), ".html"), Vocabulary(program)
    for yes_no in (False, True):
        player = Player(program, yes_no)
        for row in policy.rows(6):
            screen, game = play_page(page, vocabulary, row), player.play(row)[0]
            lines = [line for worked in game.sums(game.now) for line in worked or () if line]
            assert screen["sums"] == lines, policy.text
            assert vocabulary.prediction(screen["answers"]) == policy.predict(row), policy.text
            assert screen["verdict"][-1] == str(policy.decide(row).rule), policy.text
        page.evaluate(TURN, ["click", "#yes-no"])
    assert tab.faults == []


def test_text_in_a_formula_stays_text(tab):
    listed = ", ".join(f"{json.dumps(text)}: {json.dumps(text)}" for text in HOSTILE_TEXTS)
    program = parse_program(f"input s: text\noutput y: text\nreturn lookup(trim(s), {{{listed}}})")
    page = tab.open(to_html(program), ".html")
    for text in HOSTILE_TEXTS[:4]:
        assert play_page(page, Vocabulary(program), {"s": text})["answers"] == [text]
    assert tab.faults == [] and page.locator("img, a, script").count() == 1


def test_arithmetic_at_its_edges(tab):
    lets = "input a: number\ninput b: number\nlet r = a / b\nlet p = -a * b\nlet d = a - b"
    program = numbered(
        lets,
        ["a < -5", "r > 0.1", "p < 0", "d == 0", "d is missing", "p * 9 - p * 9 is missing", "r is missing"],
    )
    values = [None, 0.0, 0.1, 1.0, 1e308]
    assert_page_agrees(tab, program, [{"a": a, "b": b} for a in values for b in values])


@pytest.mark.parametrize("texts", [HOSTILE_TEXTS, LOOK_ALIKES])
def test_users_text_stays_text(tab, texts):
    program = one_rule_each(texts)
    page = assert_page_agrees(tab, program, [{program.inputs[0].name: text} for text in texts], ["typed"])
    assert page.title() == "What is the found?"
    assert page.locator("img, a, script").count() == 1


def test_page_names_no_other_resource():
    assert not re.search(r"https?:|src=|href=|url\(|@import", to_html(LOAN))


@pytest.mark.parametrize(
    ("kind", "low", "high", "value", "statement"),
    [
        ("number", "1", "5", 3.0, "f0 is at least 1 but less than 5"),
        (
            "date",
            '"2024-01-01"',
            '"2024-03-01"',
            date(2024, 2, 1),
            "f0 is from 2024-01-01 to 2024-02-29 inclusive",
        ),
    ],
)
def test_two_bounds_on_the_way_read_as_one_range(tab, kind, low, high, value, statement):
    program = numbered(flags(1, kind), [f"f0 >= {high}", f"f0 < {low}"])
    page = assert_page_agrees(tab, program, [{"f0": value}])
    assert page.locator("#deciding li").all_inner_texts() == [statement]


def test_big_tree_is_folded_until_asked(tab):
    program = wide_program(2000)
    page = assert_page_agrees(tab, program, rows_for(program, 3))
    rows = page.locator(".row").count()
    assert rows < 50
    settle(page)
    page.locator(".row[aria-expanded=false]").first.click()
    assert page.locator(".row").count() == rows + 2


def test_long_chain_shows_its_first_arms_and_the_one_taken(tab):
    program = numbered(flags(1, "number"), [f"f0 < {index}" for index in range(3000)])
    page = assert_page_agrees(tab, program, [{"f0": 2500.0}], ["typed"])
    assert page.locator(".row").count() == 28
    settle(page)
    page.get_by_role("button", name="2,975 more rules").click()
    assert page.locator(".row").count() == 53


def test_deep_tree(tab):
    page = assert_page_agrees(tab, deep_program(), [{"x": 999.5}, {"x": 1e9}], ["typed"])
    assert page.locator(".lit").count() == 1001


@pytest.mark.parametrize("name", ["golf", "animals", "penguins", "long words"])
def test_page_fits_a_phone(tab, name):
    if name == "long words":
        program = one_rule_each(["x" * 200, "長" * 200])
    else:
        program = parse_program((EXAMPLES / f"{name}.rules").read_text(encoding="utf-8"))
    page = tab.open(to_html(program, "ja" if name == "animals" else "en"), ".html", width=320)
    while True:
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        if not page.locator("#question").count():
            break
        page.evaluate(TURN, ["click", "#dont-know"])
    assert page.get_attribute("html", "lang") == ("ja" if name == "animals" else "en")
