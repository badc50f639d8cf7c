"""What learned rules look like, and that they mean what the learner meant."""

import datetime
import itertools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.learn.tables import learned, mixed_table, model_of, prepared
from tests.support.places import EXAMPLES
from treegen.analysis.check import check
from treegen.learn.learner import MemoryRows
from treegen.learn.linked_tree import ThresholdWriter
from treegen.model import Model, parse
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import same_program
from treegen.rules.ast.walk import nesting

COMBINATIONS = [
    combination
    for combination in itertools.product(
        ["cart", "c45", "id3"],
        ["subset", "multiway", "one-vs-rest"],
        ["learn", "fractional", "surrogate"],
        ["none", "error", "complexity"],
    )
    if combination[1:3] != ("multiway", "surrogate")
]


def assert_sound(table, is_fractional=False, **settings):
    """The file reads back, is clean, and its counts are those of the rows that it routes."""
    program = learned(table, **settings).program
    model = parse(Model(program).to_text())
    assert same_program(model.program, program)
    assert [each.message for each in check(program)] == []
    weights = table[settings["weights"]] if "weights" in settings else np.ones(len(table))
    supports = [rule.support or 0 for rule in queries.rules(program)]
    if is_fractional:
        assert sum(supports) == pytest.approx(np.sum(weights), abs=0.02 * len(supports))
    else:
        reached = [each["rule"] - 1 for each in model.explain(table)]
        assert np.bincount(reached, weights, len(supports)) == pytest.approx(supports, abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "categories", "missing", "prune"), COMBINATIONS)
def test_every_combination_of_parts_gives_sound_rules(algorithm, categories, missing, prune):
    seed = COMBINATIONS.index((algorithm, categories, missing, prune))
    settings = {"algorithm": algorithm, "categories": categories, "missing": missing, "prune": prune}
    settings |= {"weights": "w"} if seed % 2 else {"ignore": ("w",)}
    settings |= {"derive": ("ratio = smooth / steps",), "max_depth": 4 if missing == "surrogate" else None}
    assert_sound(mixed_table(seed), missing == "fractional", **settings)


@pytest.mark.parametrize("categories", ["subset", "multiway", "one-vs-rest"])
@pytest.mark.parametrize("prune", ["none", "cv", "cv-1se"])
def test_regression_rules_are_sound(categories, prune):
    assert_sound(mixed_table(1, classes=0), categories=categories, prune=prune, weights="w")


@pytest.mark.parametrize(
    ("name", "target", "settings"),
    [
        ("golf", "play", {"algorithm": "id3"}),
        ("animals", "分類", {"algorithm": "id3", "categories": "one-vs-rest", "ignore": ("名前",)}),
        ("penguins", "species", {"algorithm": "cart"}),
    ],
)
def test_the_example_rules_are_what_the_learner_writes(name, target, settings):
    text = model_of(EXAMPLES / f"{name}.csv", target, **settings).to_text()
    assert text == (EXAMPLES / f"{name}.rules").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("low", "high", "settings", "test"),
    [
        (0.1, 0.2, {}, "x <= 0.15:"),
        (1.2345678, 1.9876543, {}, "x <= 1.6:"),
        (1200, 1900, {}, "x <= 1600:"),
        (-3, 4, {}, "x <= 0:"),
        (1 / 3, math.inf, {}, "x <= 0.35:"),
        (-math.inf, 5, {}, "x < 5:"),
        (0.1, 0.2, {"prune": "complexity"}, "x < 0.15:"),
        (100, 131, {"prune": "complexity"}, "x < 115.5:"),
        (0.1, 0.2, {"algorithm": "c45"}, "x <= 0.1:"),
        (1e-9, 2e-9, {"algorithm": "c45"}, "x <= 1e-9:"),
        (datetime.date(2024, 1, 1), datetime.date(2024, 1, 6), {}, 'x <= "2024-01-03":'),
    ],
)
def test_thresholds_are_short(low, high, settings, test):
    table = {"x": [low] * 3 + [high] * 4, "y": list("aaabbbb")}
    assert f"if {test}" in model_of(table, **{"prune": "none"} | settings).to_text()


@pytest.mark.parametrize("settings", [{}, {"prune": "complexity"}, {"algorithm": "c45"}])
@given(st.floats(allow_nan=False), st.floats(allow_nan=False), st.booleans())
def test_a_threshold_is_finite_and_parts_its_neighbours(settings, first, second, are_adjacent):
    low, high = sorted([first, math.nextafter(first, second) if are_adjacent else second])
    if low < high:
        training = prepared({"x": [low, high], "y": ["a", "b"]}, **settings)
        value, is_strict = ThresholdWriter(training.data, training.params).between(0, low, high)
        assert math.isfinite(value)
        assert low < value <= high if is_strict else low <= value < high


@pytest.mark.parametrize("settings", [{"prune": "none"}, {"prune": "complexity"}])
@pytest.mark.parametrize("start", [0.1, 0.7, 1e17])
def test_values_a_few_floats_apart_are_split(settings, start):
    for steps in itertools.combinations(range(5), 2):
        table = {"x": [start + step * math.ulp(start) for step in steps] * 10, "y": ["a", "b"] * 10}
        assert model_of(table, **settings).predict(table).tolist() == table["y"]


@pytest.mark.parametrize(("labels", "expected"), [("aba", "a"), ("abb", "b"), ("aab", "b")])
def test_the_branch_for_missing_values_is_learned(labels, expected):
    table = {"x": [1, 2, None], "y": list(labels)}
    model = model_of(table, prune="none")
    assert model.predict(table).tolist() == list(labels)
    assert model.predict({"x": [math.nan]}).tolist() == [expected]


def test_a_presets_option_can_be_set_on_its_own():
    training = prepared({"b": [1, 2, 10, 11], "a": [1, 2, 10, 11], "y": list("ppqq")}, prune="none")
    for thresholds, condition in (("midpoint", "if a >= 6:"), ("observed", "if a > 2:")):
        changed = replace(training, params=replace(training.params, thresholds=thresholds))
        assert condition in Model(changed.program(MemoryRows.of(changed).learn().root)).to_text()


def test_missing_values_and_unseen_levels_take_the_heavier_side():
    model = model_of({"x": [1, 1, 1, 2], "y": list("aaab")}, prune="none")
    assert model.predict({"x": [None]}).tolist() == ["a"]
    model = model_of({"x": list("pqqq"), "y": list("abbb")}, prune="none")
    with pytest.warns(UserWarning, match="new"):
        assert model.predict({"x": [None, "new"]}).tolist() == ["b", "b"]


@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
def test_a_level_with_no_branch_gets_the_parents_prediction_and_a_missing_value_the_heaviest_branch():
    table = {"x": list("p" * 7 + "q" * 6 + "r" * 6), "y": list("aaaaccc" + "bbbbcc" + "ddddcc")}
    model = model_of(table, algorithm="c45", prune="none")
    assert model.predict({"x": ["p", "q", "r", "new", None]}).tolist() == list("abdca")


def test_a_surrogate_routes_a_row_that_lacks_the_primary():
    table = {"x": range(10), "z": [9, 8, 7, 2, 6, 3, 1, 0, 4, 5], "y": list("aaaabbbbbb")}
    model = model_of(table, missing="surrogate", prune="none")
    assert "if x <= 3.5 or (x is missing and z > 6.5):" in model.to_text()
    assert model.predict({"x": [None, None, None], "z": [9, 0, None]}).tolist() == list("abb")


@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
def test_a_surrogate_routes_an_unseen_level_too():
    table = {"x": list("ppppqqqqqq"), "z": [9, 8, 7, 2, 6, 3, 1, 0, 4, 5], "y": list("aaaabbbbbb")}
    model = model_of(table, missing="surrogate", prune="none")
    assert model.predict({"x": ["new", "new", "q"], "z": [9, 0, 9]}).tolist() == list("abb")


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["cart", "id3"])
def test_a_tree_deeper_than_the_language_nests_becomes_a_chain(algorithm):
    table = {"x": np.arange(1200), "y": np.arange(1200) % 2}
    fitted = learned(table, algorithm=algorithm, prune="none")
    assert fitted.depth > 1000
    assert nesting(fitted.program.root) < 25
    assert parse(Model(fitted.program).to_text()).predict(table).tolist() == table["y"].tolist()


@pytest.mark.parametrize(
    "name", ["if", "a`b", 'a"b', "two words", "line\nbreak", "# x", "1st", "input", "y "]
)
def test_any_column_name_and_level_can_be_written(name):
    table = pd.DataFrame({name: ["O'Neil", "a\\b", "${x}", "new\nline", ""] * 2, "y": list("abcde") * 2})
    assert_sound(table, prune="none")


def test_means_are_short_unless_the_detail_matters():
    def predictions(values):
        table = {"x": [0] * 3 + [1] * 2, "y": values}
        return sorted(
            rule.value for rule in queries.rules(learned(table, prune="none", task="regression").program)
        )

    assert predictions([1, 1, 2, 0.1 + 0.2, 0.1 + 0.2]) == [0.1 + 0.2, 1.333333]
    assert predictions([1e9, 1e9, 1e9 + 1, 0, 0]) == [0, 1000000000.3333]
    assert predictions([1e308, 1e308, 1e308, -1e308, -1e308]) == [-1e308, 1e308]
    assert predictions([1e-300, 1e-300, 1e-300, 3e-300, 3e-300]) == [1e-300, 3e-300]


def test_fractional_counts_are_rounded_but_keep_their_leader():
    table = {"x": [0, 0, 1], "w": [1 / 3, 1 / 3 + 1e-5, 2 / 3], "y": list("abb")}
    text = model_of(table, weights="w", prune="none").to_text()
    assert 'return "b" counts {"a": 0.33333, "b": 0.33334}' in text
    assert 'return "b" counts {"b": 0.667}' in text
