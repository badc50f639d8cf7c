"""The first-match table that the formats share."""

from dataclasses import replace

import pytest

import treegen
from tests.support.places import ROOT
from tests.support.policies import Policy
from treegen.exchange.first_match import first_match_table
from treegen.rules.ast.conditions import behind_guards
from treegen.rules.ast.nodes import Branch, Guard
from treegen.rules.ast.walk import decision
from treegen.rules.syntax.expression_printer import format_expression


def through_table(model):
    """Return the model with one `elif` for each row of its table."""
    rows = first_match_table(model.program).rows
    guards = [rule for _, rule in rows if isinstance(rule, Guard)]
    branches = [Branch(when.condition, rule) for when, rule in rows if not isinstance(rule, Guard)]
    flat = replace(model.program, root=behind_guards(guards, decision(branches)))
    return treegen.parse(treegen.Model(flat).to_text())


@pytest.mark.parametrize("name", ["golf", "penguins", "animals"])
def test_the_rows_are_proved_to_answer_as_the_tree_does(name):
    model = treegen.load(ROOT / "examples" / f"{name}.rules")
    assert model.diff(through_table(model)).equal


@pytest.mark.parametrize("seed", range(8))
def test_the_rows_answer_as_a_policy_does(seed):
    policy = Policy(seed)
    model = treegen.parse(policy.text)
    flat = through_table(model)
    for row in policy.rows():
        assert flat.predict_one(row) == model.predict_one(row)


@pytest.mark.parametrize(
    ("outer", "inner", "cell", "rest"),
    [
        ("x > 3", "x > 5", "x > 5", []),
        ("x >= 3", "x > 3", "x > 3", []),
        ("x <= 9 or x is missing", "not (x <= 5)", "5 < x <= 9", []),
        ("x <= 9 or x is missing", "x < 5 or x is missing", "x < 5 or x is missing", []),
        ("x in {1, 2, 3}", "x >= 2", "x in {2, 3}", []),
        ("x != 1", "x not in {2, 3}", "x not in {1, 2, 3}", []),
        ("x is not missing", "x < cap", "x < cap", []),
        ("x > 3", "x < cap", "3 < x < cap", []),
        ("x > 3", "x > cap", "x > 3", ["x > cap"]),
        ("x > 3", "x < 3", "x > 3", ["x < 3"]),
        ("x >= 3", "x <= 3", "3 <= x <= 3", []),
        ("x > 1", "x < 1.0000000000000002", "x > 1", ["x < 1.0000000000000002"]),
        ("x > 3", "x != 5", "x > 3", ["x != 5"]),
        ("x > 3", "x > 5 or not b", "x > 3", ["x > 5 or not b"]),
    ],
)
def test_the_tests_of_one_name_share_a_cell(outer, inner, cell, rest):
    model = treegen.parse(
        "input x: number\ninput b: boolean\nlet cap = 7\noutput y: number\n"
        f"if {outer}:\n    if {inner}:\n        return 1\n    return 2\nreturn 3"
    )
    when = first_match_table(model.program).rows[0].when
    assert format_expression(when.cells["x"], {}) == cell
    assert [format_expression(each, {}) for each in when.rest] == rest
    assert model.diff(through_table(model)).equal
