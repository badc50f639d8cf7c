"""The page under real keystrokes and taps."""

import re

import pytest

from tests.support.browser import chromium_tab, settle
from tests.support.places import CASES, EXAMPLES
from tests.support.programs import deep_program
from tests.support.stories import PARCEL, numbered, one_rule_each
from treegen.emit.questions.html import to_html
from treegen.rules.syntax.parser import parse_program

LOAN = to_html(parse_program((CASES / "valid" / "loan.rules").read_text()))
PENGUINS = to_html(parse_program((EXAMPLES / "penguins.rules").read_text()))
PHONE = 360


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    permissions = ["clipboard-read", "clipboard-write"]
    with chromium_tab(tmp_path_factory.mktemp("pages"), has_touch=True, permissions=permissions) as opened:
        yield opened


@pytest.fixture(autouse=True)
def no_script_errors(tab):
    yield
    assert tab.faults == []


def given(page):
    return page.locator("#answers b").all_inner_texts()


def press(page, *keys):
    for key in keys:
        settle(page)
        page.keyboard.press(key)


def tap(page, name):
    settle(page)
    page.get_by_role("button", name=re.compile(f"^{re.escape(name)}")).first.tap()


def tick(page, box):
    settle(page)
    page.tap(box)


def test_keyboard_alone_plays_and_goes_back(tab):
    page = tab.open(LOAN, ".html")
    page.keyboard.type("40\n?\n")
    assert page.inner_text("#question") == "What is the home?"
    press(page, "b")
    assert page.inner_text(".remark") == "Your earlier answer: Don't know"
    page.keyboard.type("?\n")
    press(page, "Tab", "Tab", "Tab", "Enter", "n")
    assert page.inner_text("#answer") == "bad"
    assert given(page) == ["40", "Don't know", "rent", "No"]
    assert page.locator("#tests li").all_text_contents() == [
        "age is at least 18",
        "burden is unknown",
        "home is parents or rent",
        "employed: no",
    ]
    assert page.locator(".lit").count() == 4


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("about 1200", "Type a number"),
        ("500?", "Type a number"),
        ("inf", "Type a number"),
        ("1,200", "Leave out the comma"),
        ("$1200", "Leave out the $ and"),
    ],
)
def test_what_is_not_a_number_stays_in_its_box(tab, typed, advice):
    page = tab.open(LOAN, ".html")
    page.keyboard.type("30\n500\n")
    settle(page)
    page.keyboard.type(f"{typed}\n")
    assert (given(page), page.input_value("#turn input")) == (["30", "500"], typed)
    assert page.inner_text("#advice").startswith(advice)


def test_a_second_enter_or_tap_answers_nothing(tab):
    page = tab.open(PENGUINS, ".html")
    page.keyboard.type("190\n45\n\n")
    assert (page.inner_text("#question"), given(page)) == ("What is the island?", ["190", "45"])
    for twice in ([page.touchscreen.tap] * 2, [page.mouse.dblclick]):
        page = tab.open(PENGUINS, ".html", PHONE)
        page.keyboard.type("190\n45")
        settle(page)
        box = page.locator("[type=submit]").bounding_box()
        for action in twice:
            action(box["x"] + 20, box["y"] + 20)
        assert given(page) == ["190", "45"]
    tap(page, "Dream")
    assert "island is Dream" in page.inner_text("#deciding")


def test_a_word_typed_outside_a_box_is_no_run_of_shortcuts(tab):
    page = tab.open(PENGUINS, ".html")
    page.tap("#yes-no")
    settle(page)
    page.keyboard.type("any idea?", delay=20)
    assert given(page) == []


def test_dont_know_sets_aside_what_was_said_of_the_name(tab):
    page = tab.open(to_html(numbered("input a: number", ["a <= 5", "a > 9", "a > 2"])), ".html")
    page.tap("#yes-no")
    press(page, "n")
    assert "set aside" in page.inner_text(".remark")
    press(page, "?")
    assert (page.inner_text("#answer"), page.inner_text("#deciding")) == ("0", "a is unknown")
    assert given(page) == ["Don't know"]
    press(page, "b", "y")
    assert (page.inner_text("#answer"), given(page)) == ("2", ["No", "Yes"])
    tap(page, "Is a at most 5?")
    press(page, "y")
    assert (page.inner_text("#answer"), given(page)) == ("1", ["Yes"])


def test_workings_show_a_let_that_only_arithmetic_reads(tab):
    rules = (
        "input due: number\ninput paid: number\nlet owed = due - paid\noutput fee: number\nreturn owed * 0.07"
    )
    page = tab.open(to_html(parse_program(rules)), ".html")
    page.keyboard.type("16.08\n6.08\n")
    tick(page, "summary")
    assert (page.inner_text("#answer b"), page.inner_text("#workings")) == ("0.7", "owed = due - paid = 10")


def test_answers_that_still_apply_stay(tab):
    page = tab.open(LOAN, ".html")
    page.keyboard.type("40\n500\n1000\n")
    tap(page, "rent")
    tap(page, "No")
    finished = ["40", "500", "1000", "rent", "No"]
    assert page.text_content("#workings") == "burden = debt ÷ monthly income = 0.5"
    tap(page, "What is the debt?")
    assert page.input_value("#turn input") == "500"
    tap(page, "Change the sign")
    tap(page, "Next")
    assert (page.inner_text("#answer"), given(page)) == ("good", ["40", "-500", "1000"])
    tap(page, "What is the debt?")
    page.keyboard.type("500\n")
    assert given(page) == finished
    tick(page, "#yes-no")
    assert given(page) == finished
    page.reload()
    assert (page.inner_text("#answer"), given(page), page.is_checked("#yes-no")) == ("bad", finished, True)
    tap(page, "Start again")
    assert given(page) == []
    page.go_back()
    page.wait_for_selector("#answer")
    assert given(page) == finished


def test_a_link_reopens_the_result_under_the_same_rules_only(tab):
    page = tab.open(to_html(parse_program(PARCEL)), ".html")
    page.keyboard.type("10.1 kg\nHS2 & #b\n")
    tap(page, "Copy link")
    page.get_by_text("Copied.").wait_for()
    link = page.evaluate("navigator.clipboard.readText()")
    page.goto(link.partition("#")[0])
    assert given(page) == []
    page.goto(link)
    page.wait_for_selector("#answer")
    assert (page.locator("#answer b").all_inner_texts(), given(page)) == (
        ["ferry", "16.67"],
        ["10.1", "HS2 & #b"],
    )
    for damaged in (
        link.replace("rules=", "rules=0"),
        link.replace("10.1", "%22x%22"),
        link[:-2],
        f"{link}&n99=1",
    ):
        page.goto(damaged)
        page.reload()
        assert given(page) == [] and "does not fit" in page.inner_text("#status")


def test_a_deep_path_is_readable_on_a_phone(tab):
    page = tab.open(to_html(deep_program(30)), ".html", PHONE)
    page.keyboard.type("1000\n")
    assert page.locator(".row").count() == page.locator(".lit").count() > 1
    tick(page, "#whole-tree")
    assert page.evaluate("tree.scrollWidth <= tree.clientWidth && tree.scrollHeight <= tree.clientHeight")
    assert max(each.bounding_box()["width"] for each in page.locator(".row").all()) < PHONE
    assert max(each.bounding_box()["x"] for each in page.locator(".content").all()) < PHONE / 2
    assert page.locator("#answers button").bounding_box()["height"] >= 44


def test_a_folded_row_stays_put_and_stays_folded(tab):
    page = tab.open(to_html(deep_program(30)), ".html", PHONE)
    page.keyboard.type("1000\n")
    tick(page, "#whole-tree")
    row = page.locator("button.row").nth(20)
    row.scroll_into_view_if_needed()
    before = row.bounding_box()["y"]
    row.tap()
    assert (row.get_attribute("aria-expanded"), row.bounding_box()["y"]) == ("false", before)
    tap(page, "What is x?")
    page.keyboard.type("999\n")
    assert row.get_attribute("aria-expanded") == "false"


def test_print_is_dark_on_white_with_its_colours(tab):
    page = tab.open(PENGUINS, ".html")
    style = "(each) => ['color', 'webkitPrintColorAdjust'].map((key) => getComputedStyle(each)[key])"
    page.emulate_media(media="print", color_scheme="dark")
    printed = page.locator(".tree-key .shade").first.evaluate(style)
    page.emulate_media(media="screen", color_scheme="light")
    assert printed == ["rgb(28, 36, 48)", "exact"]


def test_a_date_is_typed_and_an_unfinished_one_is_asked_again(tab):
    page = tab.open(to_html(numbered("input due: date", ['due < "2024-03-01"'])), ".html")
    page.keyboard.type("0229\n")
    assert page.inner_text("#advice") == "Give the day, month and year."
    page = tab.open(to_html(numbered("input due: date", ['due < "2024-03-01"'])), ".html")
    page.keyboard.type("02292024\n")
    assert (page.inner_text("#answer"), given(page)) == ("1", ["2024-02-29"])


def test_letters_search_a_long_list(tab):
    page = tab.open(to_html(one_rule_each(["kind", *(f"{letter}y" for letter in "acdefghijklmb")])), ".html")
    page.keyboard.type("by")
    tap(page, "Next")
    assert page.inner_text("#answer") == "by"


def test_typing_through_an_input_method(tab):
    page = tab.open(LOAN, ".html")
    page.keyboard.type("40\n")
    settle(page)
    session = page.context.new_cdp_session(page)
    session.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "b", "windowsVirtualKeyCode": 229})
    session.send("Input.imeSetComposition", {"text": "ｂ", "selectionStart": 1, "selectionEnd": 1})
    session.send("Input.insertText", {"text": "５００"})
    page.keyboard.press("Enter")
    assert given(page) == ["40", "500"]
