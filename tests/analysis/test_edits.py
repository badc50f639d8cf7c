"""The list of edits with which `diff` starts."""

import json
import re

import pytest

import treegen
from tests.analysis.small import small_program
from tests.analysis.test_corpus import CORPUS, read_cases
from treegen.analysis.edits import find_edits

POLICY = """
input age: number
input pay: number
input home: text
let basic_band = 37700
let near = {"north", "south"}
let extra = coalesce(lookup(home, {"north": 5, "a, b: {c}": 7}), 0)
let taxed = min(pay, basic_band) * 0.2
let age_points:
    if age < 25:
        return 5
    elif age < 60:
        return 15
    return 20
output y: text
score risk = sum from 600:
    tree:
        if age < 30:
            return -10
        return 10
    tree:
        if pay < 1000:
            return -20
        return 20
require age >= 18 because "Adults"
if pay > basic_band and home in near:
    return "high" counts {"high": 3, "low": 1}
elif age_points + extra > 20:
    if taxed > 100:
        return "mid"
    return "low"
elif risk > 600:
    return "mid" because "Scored"
return "low"
"""
FIRST_TREE = "    tree:\n        if age < 30:\n            return -10\n        return 10\n"
THIRD_BRANCH = 'elif risk > 600:\n    return "mid" because "Scored"\n'


def edits(old: str, new: str) -> list[str]:
    return list(map(str, find_edits(treegen.parse(old).program, treegen.parse(new).program)))


def edited(text: str, replacements: dict[str, str]) -> str:
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


@pytest.mark.parametrize(
    ("replacements", "expected"),
    [
        ({"37700": "38000"}, ["basic_band: 37700 → 38000"]),
        ({"age < 25": "age < 21"}, ["age_points, band 1: age < 25 → age < 21"]),
        ({"return 15": "return 12"}, ["age_points, band 2 (age < 60): 15 → 12"]),
        (
            {"    elif age < 60": "    elif age < 40:\n        return 9\n    elif age < 60"},
            ["age_points, band 2 is added: if age < 40: return 9"],
        ),
        ({'}": 7': '}": 8'}, ['extra, entry "a, b: {c}": 7 → 8']),
        (
            {'"north": 5': '"west": 5'},
            ['extra, entry "north" is removed: 5', 'extra, entry "west" is added: 5'],
        ),
        ({'"south"}': '"south", "east"}'}, ['near, entry "east" is added']),
        ({"* 0.2": "* 0.21"}, ["taxed: min(pay, basic_band) * 0.2 → min(pay, basic_band) * 0.21"]),
        ({"from 600": "from 590"}, ["risk, start: 600 → 590"]),
        ({"return -20": "return -25"}, ["risk, tree 2, band 1 (pay < 1000): -20 → -25"]),
        (
            {FIRST_TREE: "", "pay < 1000": "pay < 900"},
            [
                "risk, old tree 1 is removed: if age < 30: return -10",
                "risk, tree 1, band 1: pay < 1000 → pay < 900",
            ],
        ),
        ({"age >= 18": "age >= 21"}, ["require 1: age >= 18 → age >= 21"]),
        ({'require age >= 18 because "Adults"': ""}, ["old require 1 is removed: age >= 18"]),
        ({"taxed > 100": "taxed > 99"}, ["rule 2: taxed > 100 → taxed > 99"]),
        (
            {"extra > 20": "extra > 9"},
            ["the branch of rules 2 to 3: age_points + extra > 20 → age_points + extra > 9"],
        ),
        ({'"mid" because': '"low" because'}, ['rule 4 (risk > 600): "mid" → "low"']),
        ({"Scored": "Good"}, ['rule 4 (risk > 600), reason: "Scored" → "Good"']),
        ({THIRD_BRANCH: ""}, ['old rule 4 is removed: if risk > 600: return "mid" because "Scored"']),
        (
            {THIRD_BRANCH: "", "if pay > basic_band": THIRD_BRANCH[2:] + "elif pay > basic_band"},
            ['rule 1 is moved: if risk > 600: return "mid" because "Scored"'],
        ),
        ({"home: text": "home: text\ninput born: date"}, ["input born is added: date"]),
        ({"pay: number": "pay: number optional"}, ["input pay: number → number optional"]),
        ({"output y": "output z"}, ["output y is renamed to z"]),
        ({"basic_band": "`the band`"}, ["let basic_band is renamed to `the band`"]),
        (
            {"age_points": "points", "extra": "more", "risk": "rating", "return 15": "return 16"},
            [
                "let extra is renamed to more",
                "let age_points is renamed to points",
                "points, band 2 (age < 60): 15 → 16",
                "score risk is renamed to rating",
            ],
        ),
        ({'"high": 3': '"high": 30', "\nif pay": "\n# Why\nif  pay", "\nreturn": "\nelse:\n  return"}, []),
    ],
)
def test_an_edit_is_listed_once_and_by_its_place(replacements, expected):
    assert edits(POLICY, edited(POLICY, replacements)) == expected


def test_edits_follow_the_file_and_not_the_order_of_computing():
    text = "input x: number\noutput y: number\nreturn a + 1\nlet a = b * 2\nlet b = x * 3\n"
    new = edited(text, {"1": "4", "2": "5", "3": "6"})
    assert edits(text, new) == ["rule 1: a + 1 → a + 4", "a: b * 2 → b * 5", "b: x * 3 → x * 6"]


def test_a_rename_leaves_texts_and_functions_of_that_name_alone():
    text = 'input t: text\nlet {0} = length(t)\noutput y: text\nif {0} > 3:\n    return "length"\nreturn "x"'
    assert edits(text.format("length"), text.format("size")) == ["let length is renamed to size"]


def test_each_of_several_outputs_is_compared_and_a_new_one_is_listed_once():
    old = "input x: number\noutput a: number\noutput b: number\nreturn a = 1, b = x"
    new = old.replace("output b", "output c: number\noutput b").replace("a = 1", "c = 0, a = 2")
    assert edits(old, new) == ["output c is added: number", "rule 1, output a: 1 → 2"]


@pytest.mark.parametrize("was", ["x * 2", "{1, 2}"])
def test_a_formula_or_a_set_that_became_a_decision_is_its_else(was):
    text = "input x: number\noutput y: number\nreturn x\nlet a"
    assert edits(f"{text} = {was}", f"{text}:\n    if x > 1:\n        return 5\n    return 0") == [
        "a, band 1 is added: if x > 1: return 5",
        f"a, band 2 (else): {was} → 0",
    ]


def test_counts_are_listed_where_trees_vote_with_them():
    text = (
        'output y: text\nscore s in {"a", "b"} = mean:\n'
        '    tree:\n        return "a" counts {"a": 6, "b": 4}\nreturn s'
    )
    assert edits(text, text.replace("6", "3")) == ['s, tree 1, votes, entry "a": 6 → 3']


def test_a_long_formula_is_cut_to_its_change():
    text = "input x: number\noutput y: number\nlet total = {}\nreturn total"
    text = text.format(" + ".join(f"x * {weight}" for weight in range(2, 2000)))
    (line,) = edits(text, text.replace("* 700 ", "* 7.5 "))
    assert re.fullmatch(r"total: \.\.\. .*x \* 700 .* \.\.\. → \.\.\. .*x \* 7\.5 .* \.\.\.", line)
    assert len(line) < 120


def test_a_deep_tree_takes_no_recursion():
    lines = [f"{' ' * depth}if x > {depth}:" for depth in range(999)]
    lines += [f"{' ' * depth}return {depth}" for depth in range(999, -1, -1)]
    text = "input x: number\noutput y: number\n" + "\n".join(lines)
    assert edits(text, text.replace("return 999", "return -1")) == ["rule 1 (x > 998): 999 → -1"]


def test_the_report_counts_the_edits_that_it_leaves_out():
    def model(shift: int) -> treegen.Model:
        lets = "".join(f"let a{number} = {number + shift}\n" for number in range(100))
        return treegen.parse(f"{lets}output y: number\nreturn 1")

    difference = model(0).diff(model(1))
    lines = str(difference).splitlines()
    assert lines[:2] == ["Edited:", "    a0: 0 → 1"]
    assert lines[41] == "    and 60 more edits"
    assert lines[-1].startswith("The models are equivalent")
    listed = json.loads(difference.to_json())["edits"]
    assert len(listed) == len(difference.edits) == 100
    assert listed[0] == {"where": "a0", "kind": "changed", "old": "0", "new": "1"}


def test_an_undecided_report_has_the_edits_and_does_not_reassure():
    old = "input x: number\noutput y: boolean\nreturn x is missing"
    report = str(treegen.parse(old).diff(treegen.parse(old.replace("x: number", "x: text"))))
    assert report.startswith("Edited:\n    input x: number → text\n")
    assert report.endswith("Could not decide whether the models differ.")


def test_a_notebook_shows_the_text_of_an_edit_as_text():
    old = 'output y: text\nreturn "a"'
    page = treegen.parse(old).diff(treegen.parse(old.replace('"a"', '"<b>"')))._repr_html_()
    assert "<b>" not in page


def test_models_that_differ_have_edits_and_equal_ones_none():
    for seed in range(60):
        old, new = (treegen.Model(small_program(each)) for each in (seed, seed + 1))
        assert not list(find_edits(old.program, treegen.parse(old.to_text()).program))
        assert list(find_edits(old.program, new.program)) or old.diff(new).equal


@pytest.mark.slow
def test_each_replacement_in_the_corpus_is_few_edits():
    for case in read_cases(CORPUS):
        assert bool(case.edits) <= len(edits(case.policy, case.edited)) <= 2 * len(case.edits), case.name
