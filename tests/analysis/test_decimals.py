"""The analysis judges the decimal answer, as the targets do."""

import math
import random

import numpy as np
import pytest

import treegen
from tests.analysis import small
from treegen.rules.runtime.evaluator import with_lets
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.parser import parse_let

TWO_NUMBERS = "input x: number\ninput y: number\n"


def model_of(body):
    return treegen.parse(f"{TWO_NUMBERS}output o: number\n{body}\n")


def codes(body, **options):
    return [found.code for found in model_of(body).check(**options)]


def beside(number, steps):
    return [number + step * math.ulp(number) for step in steps]


@pytest.mark.parametrize("formula", ["x - y", "x + y", "x * y", "x / y", "(x - y) * 0.1", "1 / (x - y)"])
def test_intervals_enclose_every_settled_result(formula):
    lets, chance = parse_let(f"u = {formula}", small.INPUTS), random.Random(0)
    enclose = small.enclosing(lets)
    for centre in (0.1, 0.3, 16.08, 5e3, 5e5, 5e8, 5e11):
        marks = beside(centre, range(-40, 41, 3))
        rows = Table.from_rows(small.INPUTS[:2], [{"x": x, "y": y} for x in marks for y in marks])
        results = with_lets(lets, rows).columns["u"].data.reshape(len(marks), -1)
        boxes = np.sort(
            np.array([chance.choices(range(len(marks)), k=4) for _ in range(200)]).reshape(-1, 2, 2)
        )
        for (a, b), (c, d) in boxes:
            low, high, gap = enclose((marks[a], marks[b]), (marks[c], marks[d]))
            inside = results[a : b + 1, c : d + 1]
            present = inside[~np.isnan(inside)]
            assert gap or present.size == inside.size
            assert ((low <= present) & (present <= high)).all()


@pytest.mark.parametrize("total", ["x + y", "max(x, 0) + y"])
def test_a_rule_that_only_the_decimal_answer_reaches_is_kept(total):
    body = f"if x == 0.1 and y == 0.2 and {total} == 0.3:\n    return 1\nreturn 0"
    assert codes(body) == []
    assert model_of(body).simplify().predict_one({"x": 0.1, "y": 0.2}) == 1


def test_a_rule_that_only_a_rounding_error_would_reach_is_dead():
    assert codes("if x == 20.1 and y == 40.2 and x + y > 60.3:\n    return 1\nreturn 0") == ["unreachable"]


def test_a_sum_of_amounts_is_still_proved_not_to_be_negative():
    assert codes("if x >= 0 and y >= 0 and x + y * 0.2 < 0:\n    return 1\nreturn 0") == ["unreachable"]


def test_diff_finds_the_row_on_a_decimal_boundary():
    body = "if x == 16.08 and y == 6.08 and x - y {} 10:\n    return 1\nreturn 0"
    assert model_of(body.format(">=")).diff(model_of(body.format(">"))).changes
    assert not model_of(body.format(">=")).diff(model_of(body.format("=="))).changes


def test_monotone_tells_neighbouring_floats_apart():
    steps = "if x < 0.3:\n    return 0\nelif x == 0.3:\n    return 2\n"
    steps += "elif x == 0.30000000000000004:\n    return 1"
    assert codes(f"{steps}\nreturn max(3, x, y)", monotone={"x": "up"}) == ["not-monotone"]


def test_simplify_keeps_a_dead_branch_that_decides_a_last_digit():
    decision = "let u:\n    if x > 1 and x < 0:\n        return x / 3 - y\n    return x - y\n"
    model, chance = model_of(f"{decision}return u / 7"), random.Random(0)
    rows = [{"x": chance.randrange(10**6) / 100, "y": chance.randrange(10**6) / 100} for _ in range(200)]
    assert model.simplify().predict(rows).tolist() == model.predict(rows).tolist()
    assert "x < 0" not in model_of(decision.replace(" / 3", "") + "return u / 7").simplify().to_text()


POINTS = "score points = sum:\n    tree:\n{}        return 3\n"
DEAD_LEAF = "        if x > 1 and x < 0:\n            return 0.5\n"


def test_simplify_keeps_a_dead_leaf_that_decides_a_last_digit():
    model, row = model_of(POINTS.format(DEAD_LEAF) + "return points * 0.1"), {"x": 0, "y": 0}
    assert model.simplify().predict_one(row) == model.predict_one(row)
    assert model.simplify().summary == model_of("return 1").simplify().summary


def test_diff_sees_a_dead_leaf_that_decides_a_last_digit():
    old, new = (model_of(POINTS.format(leaf) + "return points * 0.1") for leaf in (DEAD_LEAF, ""))
    assert old.predict_one({"x": 0}) != new.predict_one({"x": 0})
    assert not old.diff(new).equal


def test_a_dead_leaf_of_a_score_that_is_only_tested_is_dropped():
    model = model_of(POINTS.format(DEAD_LEAF) + "if points > 2:\n    return 1\nreturn x")
    assert "0.5" not in model.simplify().to_text()
    assert model.diff(model_of(POINTS.format("") + "if points > 2:\n    return 1\nreturn x")).equal
