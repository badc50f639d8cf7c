"""The editor in Chromium, worked with real clicks, drags and keys."""

from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

import treegen
from tests.support.browser import chromium
from tests.support.commands import treegen as command
from tests.support.legibility import assert_legible_on_screen
from tests.web.editors import LOANS, POLICY, editor

TABLE = pd.read_csv(LOANS)
_IDLE = """async () => {
  for (const start = Date.now(); !document.querySelector("body:not([data-waiting]) #node .part"); ) {
    if (Date.now() - start > 60000) throw new Error("the page is still waiting");
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
}"""


class Page:
    """A tab of the editor. Each step waits until the page has its replies."""

    def __init__(self, page, address):
        self.page, self.address = page, address

    def idle(self):
        self.page.evaluate(_IDLE)

    def click(self, selector):
        self.page.click(selector)
        self.idle()

    def choose(self, key):
        self.click(f'[data-key="{key}"] .label')

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.idle()

    def enter(self, selector, text):
        self.page.click(selector)
        self.page.keyboard.press("Control+a")
        self.page.keyboard.type(text)
        self.press("Enter")

    def type_after(self, anchor, text):
        """Put the caret after some rule text, and type there."""
        place = self.text.index(anchor) + len(anchor)
        self.page.eval_on_selector(
            "#text", "(box, at) => (box.focus(), box.setSelectionRange(at, at))", place
        )
        self.page.keyboard.type(text)

    def hold(self, selector, by):
        box = self.page.locator(selector).bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + 60
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + by, y, steps=4)
        self.idle()

    def release(self):
        self.page.mouse.up()
        self.idle()

    def shown(self, selector):
        return " ".join(self.page.inner_text(selector).split())

    def row(self, key):
        return self.shown(f'[data-key="{key}"]')

    def wait_for(self, selector, text):
        self.page.locator(selector, has_text=text).first.wait_for()
        self.idle()

    @property
    def text(self):
        return self.page.input_value("#text")

    @property
    def focused(self):
        return self.page.evaluate("document.activeElement.id")

    @property
    def chosen(self):
        return self.page.get_attribute("[aria-selected=true]", "data-key")


@pytest.fixture(scope="module")
def context():
    with chromium() as browser:
        yield browser.new_context(viewport={"width": 1440, "height": 900}, locale="en-US")


@pytest.fixture
def open_page(context):
    """Opens a model, or with `beside` a second tab. No script may fail, and nothing else may be fetched."""
    faults = []

    def opened(*arguments, beside=None, **options):
        address = beside.address if beside else stack.enter_context(editor(*arguments, **options)).address
        page = context.new_page()
        stack.callback(page.close)
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.on("response", lambda reply: reply.status in (200, 409, 422) or faults.append(reply.url))
        page.goto(address)
        (tab := Page(page, address)).idle()
        return tab

    with ExitStack() as stack:
        yield opened
    assert not faults


def test_a_tree_is_shaped_from_one_node_and_saved(open_page, tmp_path):
    tab = open_page(path := tmp_path / "loans.rules", holdout=LOANS, target="status")
    assert "left out id" in tab.shown("#notices")
    assert "600 rate of bad 26.2%" in tab.row("").lower()
    tab.click("#take-0")
    assert "late_payments <= 2.5 good rows 547" in tab.row("1")
    tab.choose("1")
    tab.enter("#size", "3")
    assert "grown" in tab.row("1")
    tab.choose("2")
    tab.enter("#test", "debt / income > 0.3")
    tab.choose("2.2")
    tab.page.select_option("#answer-0", "good")
    tab.idle()
    tab.page.fill("#reason", "small debts")
    tab.click("#take-0")  # It ends the typing too.
    assert "small debts" in tab.row("2.2.1")
    tab.enter("#cutoff", "0.3")
    assert_legible_on_screen(tab.page)
    tab.click("#save")
    assert not path.exists()
    tab.click("#confirm-save")
    assert (tab.shown("#status"), path.read_text()) == ("Saved", tab.text)
    assert 'because "small debts"' in tab.text
    accuracy = f"{(treegen.load(path).predict(LOANS) == TABLE.status).mean():.2%}"
    tab.choose("")
    tab.click("#prune")
    assert f"Accuracy 73.83%▼ saved {accuracy}" in tab.shown("#scores")
    tab.click("#undo")
    assert (tab.shown("#status"), tab.text) == ("Saved", path.read_text())


def test_a_threshold_is_dragged_stepped_and_typed(open_page, path):
    tab = open_page(path)
    tab.choose("2+")
    tab.hold("#slider-0", 120)
    value = tab.page.get_attribute("#slider-0", "aria-valuetext")
    rows = len(TABLE.query(f"late_payments <= 2 and income <= {value}"))
    assert float(value) > 25000
    assert f"income <= {value} {rows}" in tab.shown("#sides")
    assert tab.text == POLICY
    tab.release()
    assert f"income <= {value} rows {rows}" in tab.row("2")
    assert 'home == "rent"' in tab.row("2.1")

    dragged = tab.text
    tab.hold("#slider-0", -60)
    tab.press("Escape")
    tab.release()
    assert (tab.text, tab.page.get_attribute("#slider-0", "aria-valuetext")) == (dragged, value)

    start = round(float(tab.page.get_attribute("#slider-0", "aria-valuenow")))
    for _ in range(3):
        tab.page.keyboard.press("ArrowRight")
    tab.idle()
    assert tab.focused == "slider-0"
    assert round(float(tab.page.get_attribute("#slider-0", "aria-valuenow"))) == start + 3

    tab.enter("#threshold-0", "30000")
    assert (tab.focused, "income <= 30000:" in tab.text) == ("threshold-0", True)
    tab.click("#missing-0")
    assert "income <= 30000 or income is missing:" in tab.text
    tab.enter("#new-threshold", "50000")
    assert "income <= 50000" in tab.row("3")
    tab.click("#remove-1")
    assert "50000" not in tab.text


def test_categories_move_between_sides(open_page, path):
    tab = open_page(path)
    tab.choose("2")
    sides = tab.page.get_by_role("group", name="Side of parents")
    sides.get_by_role("button", name="1", exact=True).click()
    tab.idle()
    assert 'home in {"parents", "rent"}' in tab.row("2.1")
    tab.press("Tab", "Tab", "Enter")
    assert 'home == "parents"' in tab.row("2.1")
    assert tab.focused.startswith("category-")
    assert_legible_on_screen(tab.page)


def test_a_split_on_trial_changes_nothing_until_it_is_taken(open_page, path):
    tab = open_page(path)
    tab.choose("3")
    tab.page.select_option("#column", "age")
    tab.idle()
    tab.page.dblclick("#plot svg", position={"x": 380, "y": 80})
    tab.idle()
    assert (tab.page.locator("[role=slider]").count(), tab.text) == (2, POLICY)
    tab.click("#remove-1")
    # The click both ends the typing and takes the split.
    tab.page.fill("#threshold-0", "41")
    tab.page.click("#take", delay=150)
    tab.idle()
    assert "age" in tab.row("3.1")
    assert "41" in tab.row("3.1")


def test_bad_input_gets_a_message_at_its_control(open_page, path):
    tab = open_page(path)
    for control, typed, message in [
        ("#threshold-0", "many", "takes a number"),
        ("#test", "incom > 3", "did you mean income?"),
        ("#size", "one", "a number of rules"),
        ("#cutoff", "30", "below 1"),
    ]:
        tab.enter(control, typed)
        assert message in tab.shown(f".line:has({control}) + #fault")
        assert (tab.page.input_value(f"{control}[aria-invalid]"), tab.text) == (typed, POLICY)
        tab.press("Escape")


def test_the_tree_is_worked_by_keys_and_is_in_step_with_the_text(open_page, path):
    tab = open_page(path)
    tab.page.focus("[role=treeitem]")
    tab.press("ArrowDown", "ArrowDown", "ArrowRight")
    assert (tab.chosen, tab.focused, tab.shown("#node-title")) == ("2", "row-2", "Node 2")
    assert tab.page.eval_on_selector_all("#lines .lit", "(all) => all.map((line) => +line.dataset.line)") == [
        *range(10, 15)
    ]
    tab.press("ArrowLeft", "ArrowDown")
    assert (tab.chosen, tab.page.get_attribute('[data-key="2"]', "aria-expanded")) == ("3", "false")
    tab.press("ArrowUp", "Enter")
    assert tab.focused == "condition"
    tab.press("Tab", "Enter")
    assert 'rent":' not in tab.text
    assert tab.page.evaluate("document.activeElement.closest('#node') !== null")
    tab.press("Control+z")
    assert tab.text == POLICY

    tab.page.click("#text", position={"x": 60, "y": 11.5 * 19})
    tab.idle()
    assert (tab.chosen, tab.focused) == ("2.1", "text")
    tab.type_after("20000", "0")
    tab.wait_for('[data-key="2"]', "200000")
    assert tab.text == POLICY.replace("20000", "200000")
    tab.press("Control+z")
    assert tab.text == POLICY
    tab.press("Control+Shift+z")
    assert "200000" in tab.text


def test_findings_lead_to_their_place_and_errors_survive_a_reload(open_page, path):
    tab = open_page(path)
    tab.type_after("income <= 20000", " and late_payments > 7")
    tab.wait_for("#findings .warning", "Line 10")
    tab.type_after("  if ho", "u")
    tab.page.reload()  # Before the pause after which the text is sent.
    tab.wait_for("#findings .error", "did you mean home?")
    tab.page.reload()
    tab.idle()
    tab.click("#finding-0")
    assert (
        tab.page.eval_on_selector("#text", "(box) => box.value.slice(box.selectionStart, box.selectionEnd)")
        == "houme"
    )
    assert 'home == "rent"' in tab.row("2.1")
    assert tab.page.is_disabled("#grow")
    assert_legible_on_screen(tab.page)
    tab.page.keyboard.type("home")
    tab.page.wait_for_selector("#grow:enabled")
    tab.press("Control+End")
    tab.page.keyboard.type("\n" * 3 + "oops")
    tab.page.set_viewport_size({"width": 1280, "height": 720})
    tab.wait_for("#lines .error", "oops")


def test_a_second_tab_neither_edits_blind_nor_loses_its_typing(open_page, path):
    first = open_page(path)
    second = open_page(beside=first)
    second.choose("2")
    first.choose("2+")
    first.click("#prune")
    second.click("#prune")
    assert "nothing was done" in second.shown("#notices")
    assert second.text == first.text
    first.click("#undo")
    second.type_after("the board", " in May")
    second.click("#keep-typing")
    first.page.evaluate("dispatchEvent(new Event('focus'))")
    first.idle()
    assert "the board in May" in first.text


def test_saving_over_a_changed_file_keeps_both_versions(open_page, path):
    tab = open_page(path)
    tab.enter("#threshold-0", "1")
    tab.press("Control+s")
    flipped = (treegen.parse(tab.text).predict(LOANS) != treegen.parse(POLICY).predict(LOANS)).sum()
    assert f"{flipped} of 600 rows flip" in tab.shown("#saving")
    path.write_text(theirs := POLICY + "# Theirs.\n")
    tab.press("Enter")
    assert (path.read_text(), tab.focused) == (theirs, "cancel-save")
    tab.click("#saving summary")
    assert_legible_on_screen(tab.page)
    tab.click("#replace-theirs")
    assert path.read_text() == tab.text
    with tab.page.expect_download() as download:
        tab.click("#aside-download-0")
    assert Path(download.value.path()).read_text() == theirs
    for answer, left in (("dismiss", 1), ("accept", 0)):
        tab.page.once("dialog", lambda question, answer=answer: getattr(question, answer)())
        tab.click("#aside-discard-0")
        assert tab.page.locator("#aside-discard-0").count() == left


def test_a_click_straight_after_typing_does_both(open_page, path):
    tab = open_page(path)
    tab.choose("2+")
    tab.page.fill("#threshold-0", "25000")
    tab.click("#missing-0")
    assert "income <= 25000 or income is missing:" in tab.text
    tab.choose("2")
    tab.type_after("the board", " in May")
    tab.click("#prune")
    assert ("in May" in tab.text, 'rent":' in tab.text) == (True, False)


def test_saving_by_key_compares_what_is_still_being_typed(open_page, path):
    tab = open_page(path)
    tab.click("#recount")
    tab.page.fill("#cutoff", "20")
    tab.press("Control+s")
    assert (tab.page.is_visible("#saving"), tab.focused) == (False, "cutoff")
    tab.page.fill("#cutoff", "0.1")
    tab.press("Control+s")
    tab.page.wait_for_selector("#confirm-save")
    previewed = tab.shown("#saving")
    tab.press("Enter")
    flipped = (treegen.load(path).predict(LOANS) != treegen.parse(POLICY).predict(LOANS)).sum()
    assert f"{flipped} of 600 rows flip" in previewed


def test_a_second_enter_does_not_prune_the_split_just_taken(open_page, path):
    tab = open_page(path)
    tab.choose("3")
    tab.page.focus("#take")
    tab.press("Enter")
    assert (tab.focused, tab.page.locator('[data-key="3.1"]').count()) == ("column", 1)


def test_a_reload_keeps_the_node_and_asks_before_it_drops_a_fields_typing(open_page, path):
    tab, asked = open_page(path), []
    tab.page.on("dialog", lambda question: (asked.append(question.type), question.accept()))
    tab.choose("2.1")
    tab.page.reload()
    tab.idle()
    assert (tab.chosen, asked) == ("2.1", [])
    tab.click("#reason")
    tab.page.keyboard.type("half a reas")
    tab.page.reload()
    assert asked == ["beforeunload"]


def test_the_text_can_be_kept_when_the_server_is_gone(open_page, path):
    tab = open_page(path)
    tree = tab.page.locator("#tree").bounding_box()
    tab.page.route("**/api/*", lambda route: route.abort())
    tab.type_after("the board", " in May")
    tab.wait_for("#notices", "press Download")
    assert tab.page.locator("#tree").bounding_box()["y"] == tree["y"]
    with tab.page.expect_download() as download:
        tab.click("#download")
    assert Path(download.value.path()).read_text() == POLICY.replace("the board", "the board in May")


def test_a_scorecards_bands_and_points_are_moved(open_page, tmp_path):
    path = tmp_path / "card.rules"
    command(
        "fit",
        LOANS,
        "-t",
        "status",
        "--ignore",
        "id",
        "--algorithm",
        "scorecard",
        "--max-leaves",
        8,
        "-o",
        path,
    )
    tab = open_page(path)
    tab.click("[data-kind=characteristic]:has-text('debt')")
    key = tab.chosen
    tab.hold("#slider-0", -50)
    tab.release()
    value = tab.page.input_value("#threshold-0")
    assert f"if debt <= {value}" in tab.text
    assert f"if debt <= {value}" not in path.read_text()
    tab.choose(f"{key}.0")
    tab.enter("#points", "-2")
    assert f"-2 rows {(TABLE.debt <= float(value)).sum()}" in tab.row(f"{key}.0")
    assert_legible_on_screen(tab.page)


def test_users_text_stays_text(open_page, tmp_path):
    markup, column = "<img src=x onerror=alert(1)>", "<b>住居</b>"
    table = pd.DataFrame(
        {column: TABLE.home.replace("rent", markup), "結果": TABLE.status.replace("bad", markup)}
    )
    table.to_csv(tmp_path / "<i>.csv", index=False)
    tab = open_page(tmp_path / "<u>.rules", tmp_path / "<i>.csv", target="結果")
    tab.click("#take-0")
    tab.click("#save")
    tab.click("#confirm-save")
    tab.choose("1")
    tab.enter("#reason", markup)
    tab.page.select_option("#answer-0", markup)
    tab.idle()
    tab.click("#save")
    assert all(markup in tab.shown(area) for area in ("#tree", "#node", "#lines", "#saving"))
    assert column in tab.row("1")
    assert tab.page.locator("img, u, b:text-is('住居')").count() == 0


def test_a_large_tree_is_folded_and_a_long_chain_drawn_in_part(open_page, tmp_path):
    chain = "".join(
        f"elif debt <= {100 * step}:\n  if age < 30:\n    return 1\n  return 2\n" for step in range(1, 600)
    )
    text = f"input debt: number\ninput age: number\noutput y: number\n{chain[2:]}else:\n  return 0\n"
    (path := tmp_path / "long.rules").write_text(text)
    tab = open_page(path)
    assert tab.page.locator("[role=treeitem]").count() < 450
    assert tab.page.locator("[aria-expanded=false]").count() > 300
    tab.page.focus("[role=treeitem]")
    tab.press("End", "ArrowUp", "ArrowRight", "ArrowRight")
    assert (tab.chosen, tab.focused) == ("599.1", "row-599.1")
    assert "age < 30" in tab.shown("#lines .lit >> nth=0")
