import itertools
import math
import random

import numpy as np
import pytest
from hypothesis import given

from tests.analysis import small
from treegen.analysis.solver.axes import plain_number
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.formulas import negation, to_condition
from treegen.analysis.solver.regions import Region, Space, reaches
from treegen.analysis.solver.search import Search
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import all_of
from treegen.rules.runtime.evaluator import holds, with_lets
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.parser import parse_condition, parse_let


def space_of(condition):
    root = nodes.Decision((nodes.Branch(condition, nodes.Hole()), nodes.Branch(None, nodes.Hole())))
    return Space(nodes.Program(small.INPUTS, (nodes.Output("z", "text"),), root))


def findings(program, work=None):
    space = Space(program)
    search = Search(space, work)
    ends = [each for each in reaches(space, program.root) if not isinstance(each.branch.body, nodes.Decision)]
    return search, [search.find(each.region) for each in ends]


@pytest.mark.slow
def test_a_formula_and_its_negation_read_back_as_conditions_with_the_same_meaning():
    chance = random.Random(0)
    for _ in range(400):
        condition = small.condition(chance, chance.sample(list(small.DOMAIN), 2), 2)
        formula, expected = space_of(condition).formula(condition), holds(condition, small.GRID)
        if isinstance(formula, bool):
            assert (expected == formula).all()
            continue
        for each, truth in ((formula, expected), (negation(formula), ~expected)):
            reread = parse_condition(format_expression(to_condition(each), {}), small.INPUTS)[0]
            assert (holds(reread, small.GRID) == truth).all()


@pytest.mark.parametrize(
    ("text", "is_empty"),
    [
        ("x > 1 and x < 1.0000000000000002", True),
        ("x > 1 and x <= 1.0000000000000002", False),
        ("x > 1.7976931348623157e308", False),
        ("x < -1.7976931348623157e308", False),
        ("x > -0.0 and x < 5e-324", True),
        ("x == 0 and x != -0.0", True),
        ('d > "2024-01-01" and d < "2024-01-02"', True),
        ('d > "9999-12-31"', True),
        ('d < "0001-01-02"', False),
        ("b != true and b != false", True),
        ('c not in {"a", "b", "other"}', False),
        ("not (x > 1) and not (x <= 1)", True),
    ],
)
def test_values_are_discrete_and_text_is_open(text, is_empty):
    condition = parse_condition(text, small.INPUTS)[0]
    space = space_of(condition)
    search = Search(space)
    finding = search.find(Region().narrow(space.formula(condition)))
    assert finding.is_empty == is_empty
    assert is_empty or holds(condition, Table.from_rows(small.INPUTS, [search.row(finding)])).all()


@given(small.SEEDS)
def test_without_lets_the_search_finds_exactly_the_reachable_rules(seed):
    program = small.small_program(seed)
    search, found = findings(program)
    assert {rule for rule, each in enumerate(found) if not each.is_empty} == small.rules_reached(program)
    for rule, each in enumerate(found):
        assert each.is_empty or small.rules_reached(
            program, Table.from_rows(small.INPUTS, [search.row(each)])
        ) == {rule}


@pytest.mark.slow
@given(small.SEEDS)
def test_with_lets_every_proof_and_every_example_holds(seed):
    program = small.small_program(seed, lets=True)
    search, found = findings(program, Work(300_000))
    reached = small.rules_reached(program)
    for rule, each in enumerate(found):
        assert not (each.is_empty and rule in reached)
        if each.is_found:
            assert small.rules_reached(program, Table.from_rows(small.INPUTS, [search.row(each)])) == {rule}


@pytest.mark.parametrize("formula", [*small.FORMULAS, "x / x", "x * y - y / x", "0 * x", "x / 0"])
def test_intervals_enclose_every_result(formula):
    (let,) = parse_let(f"u = {formula}", small.INPUTS)
    enclose = small.enclosing([let])
    marks = [-math.inf, -small.LARGEST, -2.0, -5e-324, 0.0, 5e-324, 2.0, small.LARGEST, math.inf]
    points = Table.from_rows(small.INPUTS[:2], [{"x": x, "y": y} for x in marks for y in marks])
    results = with_lets([let], points).columns["u"].data.reshape(len(marks), len(marks))
    spans = [(low, high) for low in range(len(marks)) for high in range(low, len(marks))]
    for (a, b), (c, d) in itertools.product(spans, spans):
        low, high, gap = enclose((marks[a], marks[b]), (marks[c], marks[d]))
        inside = results[a : b + 1, c : d + 1]
        present = inside[~np.isnan(inside)]
        assert gap or present.size == inside.size
        assert ((low <= present) & (present <= high)).all()


def test_two_lets_that_share_their_inputs_are_solved_together():
    program = small.parsed(
        "let area = x * y\nlet ratio = x / y\n"
        'if 100 < area < 100.001 and 2 < ratio < 2.00001:\n    return "a"\nelse:\n    return "b"\n'
    )
    search, found = findings(program)
    row = search.row(found[0])
    assert 100 < row["x"] * row["y"] < 100.001 and 2 < row["x"] / row["y"] < 2.00001


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (17.5, math.inf, 18),
        (-math.inf, 17.9, 17),
        (0.41, 0.49, 0.45),
        (1.0, small.ONE_UP, 1),
        (0.25, 0.25, 0.25),
    ],
)
def test_picked_numbers_are_plain(low, high, expected):
    assert plain_number(low, high) == pytest.approx(expected, abs=0.051)
    assert len(repr(plain_number(low, high))) <= 4


def test_two_tests_of_one_name_that_come_together_are_weighed_together():
    text = "x != 2 and y > 0 and (y < 0 or x >= 2) and (y < -1 or x <= 2)"
    condition = parse_condition(text, small.INPUTS)[0]
    space = space_of(condition)
    region = Region().narrow(space.formula(all_of(condition.operands[:2])))
    assert region.narrow(space.formula(all_of(condition.operands[2:]))).is_void
