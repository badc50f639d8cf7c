"""What the picture says at a glance, through the public API, and that it can be read."""

import re
import sqlite3
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import treegen
from tests.support.browser import chromium_tab
from tests.support.gallery import GALLERY
from tests.support.legibility import assert_legible
from tests.support.programs import programs, wide_program
from tests.support.stories import HOSTILE_TEXTS, one_rule_each
from treegen.emit.colours import GREY, INK, PALETTE, WHITE, class_colours, shade
from treegen.emit.html_tree import notebook_tree, tree_html
from treegen.emit.outline import to_outline

SVG = "{http://www.w3.org/2000/svg}"
BANDS = """input x: number
output status: text in {"good", "bad"}
if x > 20:
    return "bad" counts {"good": 10, "bad": 40}
elif x <= 5:
    return "good" counts {"good": 300}
elif x > 10:
    return "good" counts {"good": 60, "bad": 40}
return "good" counts {"good": 45, "bad": 5}
"""
PRICES = """input x: number
output price: number
if x > 1:
    return 406329.3 rows 30 sd 40000
return 301520.7 rows 30 sd 10000
"""


def boxes(svg, kind):
    return ElementTree.fromstring(svg).findall(f".//{SVG}g[@class='{kind}']")


def words(box):
    return " ".join(text.text for text in box.iter(f"{SVG}text"))


def luminance(colour):
    parts = np.array(list(bytes.fromhex(colour[1:]))) / 255
    return np.where(parts < 0.04045, parts / 12.92, ((parts + 0.055) / 1.055) ** 2.4) @ [
        0.2126,
        0.7152,
        0.0722,
    ]


def fills(svg):
    return [box.find(f"{SVG}rect").get("fill") for box in boxes(svg, "answer")]


def test_ranges_rise_and_every_node_has_the_rate_of_one_class():
    svg = treegen.parse(BANDS).to_svg()
    assert list(map(words, boxes(svg, "answer"))) == [
        "good 0% bad 300 cases rule 2",
        "good 10% bad 50 cases rule 4",
        "good 40% bad 100 cases rule 3",
        "bad 80% bad 50 cases rule 1",
    ]
    lefts = [float(re.search(r"\((\S+)", box.get("transform"))[1]) for box in boxes(svg, "answer")]
    assert lefts == sorted(lefts)
    assert words(boxes(svg, "question")[0]) == "x 17% bad 500 cases"


def test_a_shade_gives_the_rate_and_a_width_the_share_of_rows():
    svg = treegen.parse(BANDS).to_svg()
    assert fills(svg) == [shade(PALETTE[1], rate / 0.8) for rate in (0, 0.1, 0.4, 0.8)]
    assert np.all(np.diff(list(map(luminance, fills(svg)))) < 0)
    widths = re.findall(r'class="branch".*stroke-width="(.*)"', svg)
    assert [(float(width) - 1) / 13 for width in widths] == pytest.approx([0.6, 0.1, 0.2, 0.1])


def test_the_report_may_choose_the_rated_class():
    program = treegen.parse(BANDS).program
    html = tree_html(program, positive="good")
    assert "83% good" in html and "share of good: 0% to 100%" in html
    assert "% bad" not in re.sub("(?s)<title>.*?</title>", "", html)
    assert class_colours(program, "good")["good"] == class_colours(program)["bad"]
    many = GALLERY["many_classes"]()[0].program
    for label in many.output.values[::6]:
        assert set(re.findall(r"% (phytophthora\S+) ·", tree_html(many, positive=label))) == {label}


@pytest.mark.parametrize("name", ["many_classes", "actions", "two_classes"])
def test_no_colour_stands_for_two_answers(name):
    model = GALLERY[name]()[0]
    answers = {}
    for box in boxes(model.to_svg(), "answer"):
        answer = box.find(f"{SVG}title").text.partition("\n")[0]
        frame = box.find(f"{SVG}rect")
        if frame.get("stroke") == GREY:
            assert frame.get("fill") == WHITE
        else:
            assert answers.setdefault(frame.get("stroke"), answer) == answer
    colours = class_colours(model.program)
    if name == "actions":
        assert len(answers) == 3 and answers.keys().isdisjoint(colours.values())
    else:
        assert answers == {colour: label for label, colour in colours.items()}


@pytest.mark.parametrize("colour", PALETTE)
def test_text_can_be_read_on_the_darkest_shade(colour):
    assert (luminance(shade(colour, 1)) + 0.05) / (luminance(INK) + 0.05) >= 4.5


def test_a_regression_has_one_number_format_and_its_spreads_on_one_scale():
    svg = treegen.parse(PRICES).to_svg()
    leaves = boxes(svg, "answer")
    assert list(map(words, leaves)) == [
        "301,521 SD 10,000 30 cases rule 2",
        "406,329 SD 40,000 30 cases rule 1",
    ]
    assert words(boxes(svg, "question")[0]) == "x mean 353,925 SD 59,968 60 cases"
    narrow, wide = (float(box.findall(f"{SVG}rect")[2].get("width")) for box in leaves)
    assert wide / narrow == pytest.approx(4, rel=0.02)
    assert luminance(fills(svg)[0]) > luminance(fills(svg)[1])
    assert "from 291,521 to 446,329" in " ".join(map(words, boxes(svg, "note")))


def test_the_pooled_spread_is_that_of_the_training_rows():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(300)})
    table["y"] = 5000 * table["x"] + random.normal(0, 500, 300)
    model = treegen.TreeRegressor(max_leaves=6).fit(table, "y").rules_
    assert f"SD {table['y'].std(ddof=0):,.0f}, 300 cases" in to_outline(model.program, 0)


def test_a_parent_has_no_spread_unless_all_its_rules_have():
    assert to_outline(treegen.parse(PRICES.replace(" sd 10000", "")).program).count("SD 40,000") == 1
    assert "SD" not in to_outline(treegen.parse(PRICES.replace(" sd 10000", "")).program, 0)


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (("1234.56", "4.3"), ["4.30", "1,234.56"]),
        (("35.68341", "35.68127"), ["35.68127", "35.68341"]),
        (("0.0021234567", "980.12345"), ["980.1235", "0.0021"]),
        (("-1.7e308", "1.7e308"), ["1.7e+308", "-1.7e+308"]),
        (("0", "0"), ["0", "0"]),
    ],
)
def test_rounding_keeps_prices_and_what_tells_values_apart(values, shown):
    text = PRICES.replace("406329.3", values[0]).replace("301520.7", values[1])
    model = treegen.parse(text)
    assert re.findall(r"→ (\S+)", to_outline(model.program)) == shown
    assert "nan" not in model.to_svg()


def test_a_mark_stands_only_where_such_a_value_can_arrive():
    text = 'input x: number\ninput c: text in {"up", "down"}\noutput y: number\n'
    text += 'if x > 1:\n  if x > 2:\n    return 1\n  return 2\nelif c == "down":\n  return 3\n'
    text += 'elif c == "up":\n  return 4\nreturn 5'
    assert re.findall("─ (.*?)(?: →.*)?\n", to_outline(treegen.parse(text).program)) == [
        "x is at most 1 *",
        "c is up",
        "c is down",
        "c is unknown †",
        "x is more than 1",
        "x is at most 2",
        "x is more than 2",
    ]


def split_at(*tests):
    branches = "".join(f"if x {test}:\n  return {number}\n" for number, test in enumerate(tests, 1))
    return treegen.parse(f"input x: number\noutput y: number\n{branches}return 0")


@pytest.mark.parametrize(
    ("test", "shown"),
    [
        ("> 2.5000001192092896", "more than 2.5"),
        ("<= 2.4999998807907104", "less than 2.5"),
        (">= 2.4999998807907104", "at least 2.5"),
        ("< -2.4999998807907104", "at most -2.5"),
        ("> 206.5000002027423", "more than 206.5"),
        ("> 0.9500002742699939", "more than 0.95"),
        ("> 50000.501953125", "more than 50000.5"),
        ("> 2.5000000000000004", "more than 2.5"),
        ("> 1.0000000180025095e-35", "more than 0"),
        ("> 3.14159265358979", "more than 3.14159265358979"),
        ("> 1000000.05", "more than 1000000.05"),
        ("> 1700000000000001", "more than 1700000000000001"),
        ("== 2.5000001192092896", "2.5000001192092896"),
    ],
)
def test_only_the_noise_of_an_import_is_dropped_from_a_threshold(test, shown):
    outline = to_outline(split_at(test).program)
    assert f"x is {shown} → 1" in outline
    assert ("thresholds are rounded" in outline) == (test.split()[1] not in shown)


def test_a_threshold_stays_exact_beside_a_closer_one_and_where_a_person_decides():
    assert "2.5000001192092896" in to_outline(split_at("> 2.5000001192092896", "> 2.5").program)
    model = split_at("> 2.5000001192092896")
    assert "2.5000001192092896" in model.to_questions() and "2.5000001192092896" in model.to_table()
    assert "2.50000" not in model.to_svg() + model._repr_html_()


def test_why_has_the_short_threshold_in_sql_too():
    model, table = split_at("> 2.5000001192092896"), pd.DataFrame({"x": [2.0, 2.5, 3.0]})
    expected = ["x is at most 2.5", "x is at most 2.5", "x is more than 2.5"]
    assert [each["why"] for each in model.explain(table, why=True)] == expected
    connection = sqlite3.connect(":memory:")
    table.to_sql("t", connection, index=False)
    assert list(pd.read_sql(model.to_sql("sqlite", "t", why=True), connection)["why"]) == expected


@pytest.mark.parametrize("name", ["Donaudampfschifffahrtskapitän", "クレジットカード"])
def test_a_name_is_not_broken_inside_a_word(name):
    svg = treegen.parse(re.sub(r"\bx\b", name, BANDS)).to_svg()
    assert any(name in text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text"))


@given(programs())
def test_the_html_outline_has_the_rules_of_the_terminal_in_their_order(program):
    numbers = re.findall(r"<small>rule (\d+)</small>", tree_html(program))
    assert numbers and numbers == re.findall(r"rule (\d+)\)", to_outline(program))


def test_a_huge_tree_is_folded_in_html_and_no_rule_is_lost():
    html = tree_html(wide_program(300))
    assert html.count("<b ") + sum(map(int, re.findall(r"… (\d+) more", html))) == 300
    assert html.count('class="row"') < 140 and "<script" not in html


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium_tab(tmp_path_factory.mktemp("trees")) as opened:
        yield opened


def in_a_page(*drawings):
    body = "".join(drawings)
    return (
        f'<!DOCTYPE html><html lang="en"><title>Tree</title><body style="margin: 0"><main><h1>Tree</h1>{body}'
    )


@pytest.mark.parametrize("name", GALLERY)
def test_the_picture_is_legible(tab, name):
    assert_legible(tab, GALLERY[name]()[0].to_svg(lang="ja" if name == "japanese" else "en"), ".svg")


def test_a_notebook_shrinks_no_tree(tab):
    assert_legible(tab, in_a_page(*(make()[0]._repr_html_() for make in GALLERY.values())))


def test_the_outline_takes_the_place_of_a_picture_that_does_not_fit(tab):
    page = in_a_page(treegen.parse(BANDS)._repr_html_())
    for width, is_drawn in ((360, False), (800, True)):
        opened = tab.open(page, ".html", width)
        assert (opened.is_visible("svg"), opened.is_visible(".rows")) == (is_drawn, not is_drawn)


def test_the_page_of_questions_has_the_rows_of_the_report(tab):
    read = """() => [...document.querySelectorAll(".row")].map((row) => [
      row.textContent.replace(/\\s+/g, ""), getComputedStyle(row, "::after").height,
      ...[...row.querySelectorAll("b, i")].map((part) => getComputedStyle(part).backgroundColor),
    ])"""
    model = treegen.parse(BANDS)
    rows = tab.open(in_a_page(model._repr_html_()), ".html", 360).evaluate(read)
    assert len(rows) == 5 and tab.open(model.to_html(), ".html").evaluate(read) == rows


def test_users_text_stays_text_in_html(tab):
    page = tab.open(in_a_page(notebook_tree(one_rule_each(HOSTILE_TEXTS))), ".html")
    assert page.locator("script, img, a").count() == 0 and tab.faults == []
    assert page.locator(".row").count() == len(HOSTILE_TEXTS) + 2
