"""The page's results, its offer to stop and its care with slips, in Chromium and in Firefox."""

import time

import pytest

from tests.support.browser import chromium_tab, firefox, settle
from tests.support.gallery import GALLERY
from tests.support.legibility import PHONE, assert_legible_now
from tests.support.places import optional
from tests.support.players import TURN, Player, play_page
from tests.support.reader import Vocabulary
from tests.support.stories import PARCEL, SETTLED, numbered, refined_tree
from treegen.emit.questions.html import to_html
from treegen.rules.syntax.parser import parse_program

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium_tab(tmp_path_factory.mktemp("pages")) as opened:
        yield opened


def test_a_policy_is_explained_as_in_the_terminal(tab):
    model, rows = GALLERY["shipping"]()
    page, vocabulary = tab.open(model.to_html(), ".html", PHONE), Vocabulary(model.program)
    for yes_no in (False, True):
        player = Player(model.program, yes_no)
        for row in rows:
            screen, game = play_page(page, vocabulary, row), player.play(row)[0]
            assert vocabulary.prediction(screen["answers"]) == model.predict_one(row)
            assert screen["deciding"] == game.deciding_tests(game.now)
            assert screen["sums"] == [line for worked in game.sums(game.now) for line in worked or ()]
            assert "otherwise" not in " ".join(page.locator(".lit").all_text_contents())
            assert screen["answers"][-1] in page.locator(".lit b").last.text_content()
            assert not page.is_visible("#workings")
        page.evaluate(TURN, ["click", "#yes-no"])
    assert tab.faults == []


def test_the_formulas_under_the_tree_are_folded(tab):
    page = tab.open(GALLERY["shipping"]()[0].to_html(), ".html", PHONE)
    assert "billed in kg =" not in page.inner_text("main")
    page.click("#definitions summary")
    assert page.inner_text("main").count("billed in kg =") == 1


@pytest.mark.parametrize("outcome", ["", ' for repaid in {"good", "bad"}'])
def test_the_page_stops_where_the_terminal_does(tab, outcome):
    model, rows = refined_tree(f'status: text in {{"good", "bad"}}{outcome}')
    page, player = tab.open(model.to_html(), ".html"), Player(model.program)
    for row in rows:
        screen, game = play_page(page, player.vocabulary, row, stops=True), player.play(row, stops=True)[0]
        assert screen["answers"] == [model.predict_one(row)]
        assert screen["verdict"] == [text for _, text in game.details(game.now)]
        assert screen["deciding"] == game.deciding_tests(game.now)


def test_a_long_scorecard_leads_with_its_largest_points(tab):
    model = GALLERY["scorecard"]()[0]
    page, player = tab.open(model.to_html(), ".html"), Player(model.program)
    row = {"late_payments": 3.0, "income": 9000.0}
    play_page(page, player.vocabulary, row)
    game = player.play(row)[0]
    ((_, largest),), ((_, (_, *bands)),) = game.leading_points(game.now), game.points(game.now)
    assert page.locator(".largest li").all_inner_texts() == largest
    assert largest == sorted(bands, key=lambda line: -abs(float(line.rpartition(": ")[2])))[:4] != bands
    assert page.locator("#steps .sum li").count() == len(bands) + 1


@pytest.mark.parametrize("text", ["b", "z"])
def test_several_tests_of_a_text_read_as_one(tab, text):
    program = numbered("input s: text", ['s == "a"', 's in {"a", "b", "c"}', 's == "d"'])
    page, player = tab.open(to_html(program), ".html"), Player(program, yes_no=True)
    page.evaluate(TURN, ["click", "#yes-no"])
    game = player.play({"s": text})[0]
    assert play_page(page, player.vocabulary, {"s": text})["deciding"] == game.deciding_tests(game.now)


def test_a_stopped_game_survives_a_reload_and_goes_on(tab):
    page = tab.open(to_html(parse_program(SETTLED)), ".html")
    page.keyboard.type("3\n")
    assert page.inner_text("#settled p").startswith("The answer is settled: good (88% of 40 cases).")
    assert_legible_now(page)
    page.focus("#turn input")
    page.keyboard.type("!\n")
    page.reload()
    assert page.locator("#verdict dd").all_inner_texts() == ["88% of 40 cases", "2 or 4"]
    page.click("#back")
    page.keyboard.type("2\n")
    assert page.locator("#verdict dd").all_inner_texts() == ["90% of 30 cases", "2"]


def test_the_start_of_a_text_is_respelled_or_kept(tab):
    for key, carrier in (("y", "ferry"), ("n", "post")):
        page = tab.open(to_html(parse_program(PARCEL)), ".html")
        page.keyboard.type("2\nhs2\n")
        assert page.inner_text("#advice p") == "Did you mean HS2?"
        settle(page)
        page.keyboard.press(key)
        assert page.inner_text("#answer b") == carrier


def test_start_again_unfolds_the_tree(tab):
    page = tab.open(to_html(parse_program(SETTLED)), ".html")
    page.keyboard.type("3\n")
    settle(page)
    page.locator(".row").first.click()
    assert page.locator(".row").count() == 1
    page.click("#restart")
    assert page.locator(".row").count() > 1


@pytest.mark.parametrize(("name", "lang"), [("shipping", "en"), ("scorecard", "en"), ("japanese", "ja")])
def test_a_question_and_a_result_are_legible(tab, name, lang):
    model, rows = GALLERY[name]()
    page = tab.open(model.to_html(lang=lang), ".html")
    assert_legible_now(page)
    if name == "shipping":
        play_page(page, Vocabulary(model.program), rows[3])
        page.evaluate(TURN, ["click", "summary"])
    while page.locator("#question").count():
        page.evaluate(TURN, ["click", "#dont-know"])
    assert_legible_now(page)
    assert tab.faults == []


class FirefoxPlayer:
    """Plays with real keys and clicks."""

    def __init__(self, driver, folder):
        self.driver, self._folder = driver, folder

    def open(self, name, page):
        (path := self._folder / name).write_text(page, encoding="utf-8")
        self.driver.get(path.as_uri())

    def texts(self, selector):
        return [each.text for each in self.driver.find_elements("css selector", selector)]

    def type(self, *lines):
        """Type each line and Enter, wherever the focus is."""
        for line in lines:
            optional("selenium.webdriver").ActionChains(self.driver).send_keys(f"{line}\ue007").perform()

    def click(self, selector):
        time.sleep(0.48)
        self.driver.find_element("css selector", selector).click()


def test_whole_games_in_firefox(tmp_path):
    with firefox(tmp_path) as driver:
        player = FirefoxPlayer(driver, tmp_path)
        player.open("shipping.html", GALLERY["shipping"]()[0].to_html())
        player.type("gb")
        assert player.texts("#advice p") == ["Did you mean GB?"]
        player.click("#yes")
        player.type("2 kg", "20")
        driver.back()
        assert player.texts("#question, .remark") == [
            "What are the contents worth?",
            "Your earlier answer: 20",
        ]
        player.type("", "03030025")
        assert player.texts("#advice")[0].startswith("The year is 0025.")
        driver.refresh()
        player.type("03032025")
        player.type("?")
        player.click(".choices button")
        player.type("?", "N1 9GU")
        player.click("#dont-know")
        player.type("?")
        player.click("#no")
        assert player.texts("#answer b") == ["post", "4.3", "2"]
        assert player.texts(".working") == ["base + per kg × billed in kg", "3.2 + 0.55 × 2 = 4.3"]
        assert not any(player.texts("#tests li"))
        player.click("summary")
        assert "country is GB" in player.texts("#tests li")

        player.open("settled.html", to_html(parse_program(SETTLED), "ja"))
        player.click("#yes-no")
        player.click("#dont-know")
        player.click("#stop")
        assert player.texts("#answer b, #verdict dd") == ["good", "40件のうち88%", "2または4"]
