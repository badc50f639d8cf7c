import re
import xml.etree.ElementTree as ElementTree

import pytest
from hypothesis import given, settings

import treegen
from tests.conformance import corpus
from tests.support.browser import chromium_tab
from tests.support.places import EXAMPLES, ROOT
from tests.support.programs import deep_program, programs, wide_program
from tests.support.scorecards import CARDS, HOSTILE
from tests.support.stories import HOSTILE_TEXTS, LOOK_ALIKES, flags, numbered, one_rule_each
from treegen.emit.svg import to_svg
from treegen.rules.syntax.parser import parse_program

SVG = "{http://www.w3.org/2000/svg}"
LONG_TEXTS = [
    *(letter * 60 for letter in "WmiI@0rÎö長ｱЖשก🐧—"),
    "これは、とても長い「日本語」のラベルです。" * 3,
    "a few short words, again and again " * 20,
]

# What the browser really drew: text outside its box or the picture, boxes that meet, edges through boxes.
FAULTS = """() => {
  const faults = [];
  const rect = (element) => element.getBoundingClientRect();
  const inside = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1
    && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
  const meet = (a, b) => a.left < b.right - 1 && b.left < a.right - 1
    && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  const boxes = [...document.querySelectorAll("g[class]")].map((box) => [box, rect(box)]);
  // Each branch as points along it.
  const branches = [...document.querySelectorAll(".branch")].map((path) => {
    const length = path.getTotalLength(), count = Math.min(200, Math.ceil(length / 6));
    const point = (_, n) => path.getPointAtLength(length * n / count).matrixTransform(path.getScreenCTM());
    return Array.from({ length: count }, point);
  });
  const crosses = (area) => (points) => points.some(({ x, y }) => meet(area, new DOMRect(x, y, 0, 0)));
  if (rect(document.documentElement).width > 680) faults.push("wider than a page");
  boxes.forEach(([box, area], place) => {
    if (!inside(area, rect(document.documentElement))) faults.push(["clipped", box.textContent]);
    const earlier = boxes.slice(0, place);
    if (earlier.some(([, other]) => meet(area, other))) faults.push(["overlap", box.textContent]);
    const own = box.matches(".condition") ? 1 : 0;
    if (branches.filter(crosses(area)).length > own) faults.push(["crossed", box.textContent]);
    if (box.matches(".heading, .key, .note, .statement, .counts")) return;
    for (const text of box.querySelectorAll("text")) {
      if (!inside(rect(text), rect(box.querySelector("rect")))) faults.push(["spills", text.textContent]);
    }
  });
  return boxes.length ? faults : ["nothing drawn"];
}"""


def example(name):
    return parse_program((EXAMPLES / f"{name}.rules").read_text(encoding="utf-8"))


def texts_of(svg, kind):
    boxes = ElementTree.fromstring(svg).findall(f".//{SVG}g[@class='{kind}']")
    return [" ".join(text.text for text in box.iter(f"{SVG}text")) for box in boxes]


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with chromium_tab(tmp_path_factory.mktemp("pictures")) as opened:
        yield opened


def assert_legible(tab, svg):
    assert tab.open(svg, ".svg").evaluate(FAULTS) == []
    assert tab.faults == []


PICTURES = {
    **{name: lambda name=name: to_svg(example(name)) for name in ("golf", "penguins")},
    **{name: lambda name=name: to_svg(corpus.program(name)) for name in corpus.TREES},
    "animals": lambda: to_svg(example("animals"), lang="ja"),
    "200 leaves": lambda: to_svg(wide_program(200)),
    "200 leaves folded": lambda: to_svg(wide_program(200), depth=3),
    "deep": lambda: to_svg(deep_program()),
    "hostile": lambda: to_svg(one_rule_each(HOSTILE_TEXTS)),
    "look-alikes": lambda: to_svg(one_rule_each(LOOK_ALIKES), lang="ja"),
    "long": lambda: to_svg(one_rule_each(LONG_TEXTS)),
    **{f"scorecard: {name}": lambda text=text: to_svg(parse_program(text)) for name, text in CARDS.items()},
    "scorecard in Japanese": lambda: to_svg(parse_program(CARDS["actions"]), lang="ja"),
    "a scale of long numbers": lambda: to_svg(
        parse_program(
            "input x: number\noutput y: number\nscore s = exp of sum from 25:\n    tree:\n"
            "        if x > 1:\n            return 7\n        return 0\nreturn s"
        )
    ),
    "hostile scorecard": lambda: to_svg(parse_program(HOSTILE)),
}


@pytest.mark.parametrize("name", PICTURES)
def test_nothing_overlaps_or_is_clipped(tab, name):
    assert_legible(tab, PICTURES[name]())


@given(programs())
@settings(max_examples=settings().max_examples // 2)
def test_generated_trees_are_legible(tab, program):
    assert_legible(tab, to_svg(program))


def test_conditions_are_on_the_edges_and_figures_in_the_nodes():
    svg = to_svg(corpus.program("decisions/loan"), depth=1)
    assert texts_of(svg, "condition") == ["less than 18", "at least 18 *"]
    assert texts_of(svg, "question") == ["age 22% bad 948 cases"]
    assert texts_of(svg, "answer") == ["bad rule 1 Minors cannot borrow"]
    assert texts_of(svg, "folded") == ["… 3 more rules 22% bad 948 cases"]
    assert texts_of(svg, "key") == ["bad", "good", "share of bad: 0% to 79%"]


def test_users_text_stays_text():
    svg = to_svg(one_rule_each(HOSTILE_TEXTS))
    tags = {element.tag.removeprefix(SVG) for element in ElementTree.fromstring(svg).iter()}
    assert tags == {"svg", "title", "g", "rect", "path", "text"}
    assert "a|b" in [text.rpartition(" is ")[2] for text in texts_of(svg, "statement")]


@pytest.mark.slow
def test_only_very_big_trees_fold_unasked():
    assert len(texts_of(to_svg(wide_program(200)), "answer")) == 200
    big = to_svg(wide_program(1024))
    answers, folded = len(texts_of(big, "answer")), texts_of(big, "folded")
    # The last node to open may show some of its edges and fold the rest.
    assert answers + len(folded) in (256, 257)
    assert answers + sum(int(re.search(r"… (\d+) more", text)[1]) for text in folded) == 1024
    assert len(texts_of(to_svg(deep_program(), depth=1000), "answer")) == 1001
    chain = numbered(flags(1, "number"), [f"f0 < {index}" for index in range(1000)])
    assert texts_of(to_svg(chain), "folded") == ["… 745 more rules"]


def test_the_picture_in_the_docs_is_current():
    """To redraw it: treegen export examples/penguins.rules --to svg -o docs/penguins.svg --force"""
    assert (ROOT / "docs" / "penguins.svg").read_text(encoding="utf-8") == to_svg(example("penguins"))


def test_a_long_number_stays_whole_and_a_mean_names_its_output():
    program = parse_program("""input x: number
output weight: number
output visits: number
if x > -1.2345678901234567e-100:
    return weight = 420.65532879818596 rows 1, visits = -1.2345678901234567e-100
return weight = 1 rows 1, visits = 2
""")
    lines = [text.text for text in ElementTree.fromstring(to_svg(program)).iter(f"{SVG}text")]
    assert {"weight: 420.7", "-1.2345678901234567e-100", "weight: mean 210.8"} <= set(lines)
    assert "<title>weight: 420.65532879818596" in to_svg(program)
    assert sum("-1.2345678901234567e-100" in line for line in lines) == 3


def test_costs_change_neither_the_picture_nor_the_script():
    text = 'input d: number\ninput i: number\nlet burden = d / i\noutput y: text in {"no", "yes"}\n'
    rules = 'if burden > 1:\n    return "no"\nreturn "yes"'
    plain, costed = treegen.parse(text + rules), treegen.parse(f'{text[:-1]} costs {{"yes": 2}}\n{rules}')
    assert "burden = d ÷ i" in plain.to_svg()
    assert (plain.to_svg(), plain.to_questions()) == (costed.to_svg(), costed.to_questions())
