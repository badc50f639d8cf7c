import math

import numpy as np
import pytest
from hypothesis import given

from tests.support import oracle
from tests.support.programs import deep_program, programs, rows_for, wide_program
from treegen.errors import TreegenError
from treegen.rules.ast.conditions import complement, without_not
from treegen.rules.ast.walk import conditions
from treegen.rules.runtime.evaluator import Evaluator, holds, with_lets
from treegen.rules.runtime.table import Column, Table
from treegen.rules.syntax.parser import parse_program


def run(program, rows):
    program = parse_program(program) if isinstance(program, str) else program
    return Evaluator(program).run(Table.from_rows(program.inputs, rows))


@given(programs() | programs(scores=True))
def test_agrees_with_the_naive_reading(program):
    rows = rows_for(program)
    outcome = run(program, rows)
    for row, value, index in zip(rows, outcome.values(), outcome.rule, strict=True):
        expected, terminal = oracle.answer(program, row)
        assert value == expected
        assert outcome.evaluator.rules[index] is terminal


@given(programs())
def test_rewritten_conditions_keep_their_meaning(program):
    table = with_lets(program.lets, Table.from_rows(program.inputs, rows_for(program)))
    for condition in conditions(program.root):
        expected = [oracle.truth(condition, row) is True for row in table.to_rows()]
        assert holds(condition, table).tolist() == expected
        assert holds(without_not(condition), table).tolist() == expected
        assert (~holds(complement(condition), table)).tolist() == expected


def test_many_blocks_of_rows():
    program = wide_program(300)
    data = np.random.default_rng(0).random((20_000, 8))
    data[15_000::7, 3] = np.nan
    table = Table({f"x{index}": Column("number", data[:, index]) for index in range(8)}, len(data))
    assert Evaluator(program).run(table).values() == [
        oracle.answer(program, row)[0] for row in table.to_rows()
    ]


def test_a_thousand_levels():
    assert run(deep_program(), [{"x": float(x)} for x in range(1001)]).values() == list(range(1001))


@pytest.mark.parametrize(("a", "b"), [(1.0, 0.0), (1.0, -0.0), (None, 1.0), (math.inf, math.inf)])
def test_a_let_is_missing(a, b):
    text = "input a: number\ninput b: number\nlet c = 1 / (a / b)\noutput y: boolean\n"
    assert run(text + "if c is missing:\n return true\nreturn false", [{"a": a, "b": b}]).values() == [True]


def test_probabilities_are_counts_or_certainty():
    text = """
input x: number
output y: text
if x == 1:
    return "b" counts {"a": 3, "b": 1}
if x == 2:
    return "c" counts {"a": 0}
return "a"
"""
    outcome = run(text, [{"x": 1.0}, {"x": 2.0}, {}])
    assert outcome.values() == ["b", "c", "a"]
    assert outcome.probabilities().tolist() == [[0.75, 0.25, 0], [0, 0, 1], [1, 0, 0]]


def test_rules_in_front_of_a_score():
    text = """
input age: number
output status: text in {"good", "bad", "refer"}
score risk in {"good", "bad"} = sigmoid of sum from -1:
    tree:
        if age < 25:
            return 2
        if age < 30:
            return 1.5
        return 0
if age < 18:
    return "bad"
if risk_bad > 0.7:
    return "refer"
return risk
"""
    outcome = run(text, [{"age": age} for age in (17.0, 20.0, 27.0, 40.0)])
    assert outcome.values() == ["bad", "refer", "bad", "good"]
    assert outcome.probabilities()[3] == pytest.approx([1 / (1 + math.exp(-1)), 1 / (1 + math.e), 0])


def test_a_hole_cannot_predict():
    with pytest.raises(TreegenError, match=r"line 2.*refit"):
        run("output y: text\nlearn", [{}])
