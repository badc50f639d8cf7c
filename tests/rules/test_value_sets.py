"""Sets of values, to and from conditions."""

import math

import pytest

import treegen
from treegen.rules.value_sets import from_condition, next_above, next_below, to_condition

CONDITIONS = [
    "x < 3",
    "x <= 3 or x is missing",
    "x >= 0",
    "not (x > 3)",
    "x == 0",
    "x != 3",
    "x in {0, 3}",
    "x not in {0, 3} or x is missing",
    "0 < x <= 3 or x == 7",
    "not (x < 0 or x > 3 and x != 7)",
    "x is missing",
    "x is not missing",
]
VALUES = [math.nan, -0.0, *(step(x) for x in (0.0, 3.0, 7.0) for step in (next_below, float, next_above))]


@pytest.mark.parametrize("text", CONDITIONS)
def test_a_set_holds_the_values_that_pass_and_is_written_back(text):
    model = treegen.parse(f"input x: number\noutput y: number\nif {text}:\n    return 1\nreturn 0")
    numbers = from_condition(model.program.root.branches[0].condition)
    assert [x in numbers for x in VALUES] == [model.predict_one({"x": x}) == 1 for x in VALUES]
    assert from_condition(to_condition("x", "number", numbers, ~numbers, {})) == numbers
