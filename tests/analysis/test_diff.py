import json
import random
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from tests.analysis import small
from tests.analysis.small import ENSEMBLE, chain, where
from tests.support.programs import deep_program, programs, rows_for, wide_program
from treegen.analysis.diff import diff
from treegen.analysis.simplify import simplify
from treegen.errors import TreegenError
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import complement
from treegen.rules.ast.walk import decision, fold_tree, map_tree
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.scoring.comparison import compare
from treegen.tables.frame import as_frame


def assert_examples_hold(difference, old, new):
    for change in difference.changes:
        answers = [
            Evaluator(each).run(Table.from_rows(each.inputs, [change.example])).values()[0]
            for each in (old, new)
        ]
        assert answers == [change.old, change.new] and change.old != change.new


def edited(program, seed):
    chance, names = random.Random(seed), list(small.DOMAIN)
    root = map_tree(
        program.root,
        lambda leaf: small.leaf(chance) if chance.random() < 0.1 else leaf,
        lambda condition: small.condition(chance, names, 2) if chance.random() < 0.15 else condition,
    )
    return replace(program, root=root)


def mirrored(program):
    """The same function with every test turned round."""

    def turn(node, bodies):
        rest = bodies[-1]
        for branch, body in zip(node.branches[-2::-1], bodies[-2::-1], strict=True):
            rest = decision([nodes.Branch(complement(branch.condition), rest), nodes.Branch(None, body)])
        return rest

    return replace(program, root=fold_tree(program.root, lambda leaf: leaf, turn))


@pytest.mark.slow
@given(small.SEEDS)
def test_the_regions_are_disjoint_and_hold_just_the_inputs_that_differ(seed):
    old = small.small_program(seed)
    new = edited(old, seed) if seed % 3 else small.small_program(seed + 1001)
    difference = diff(old, new, (small.GRID, small.GRID))
    before, after = small.answers(old), small.answers(new)
    covered = np.zeros(small.GRID.size, dtype=int)
    for change in difference.changes:
        inside = where(change.when, old)
        assert set(before[inside]) == {change.old} and set(after[inside]) == {change.new}
        assert change.rows == inside.sum()
        covered += inside
    assert (covered == (before != after)).all() and not difference.undecided
    assert difference.flips.rows.tolist() == np.flatnonzero(covered).tolist()
    assert_examples_hold(diff(old, new), old, new)


@given(small.SEEDS)
def test_a_model_turned_inside_out_is_proved_equal(seed):
    program = small.small_program(seed, lets=seed % 2)
    assert diff(program, mirrored(program)).equal is True


@pytest.mark.slow
@given(small.SEEDS_WITHOUT_LONG_CHAINS)
def test_with_other_formulas_or_little_work_there_is_no_false_proof_or_example(seed):
    old = small.small_program(seed, lets=True)
    new = replace(edited(old, seed), lets=small.small_program(seed + seed % 2, lets=True).lets)
    differs = (small.answers(old) != small.answers(new)).any()
    for work_limit in (10, 100_000):
        difference = diff(old, new, work_limit=work_limit)
        assert not (differs and difference.equal)
        assert_examples_hold(difference, old, new)
        counted = diff(old, new, (small.GRID, small.GRID), work_limit=work_limit)
        assert sum(change.rows for change in counted.changes) == len(counted.flips.rows)


@given(programs(scores=True, depth=2) | programs(depth=2))
def test_any_program_equals_itself_and_its_json_is_valid(program):
    assert diff(program, program).equal is True
    constant = replace(
        program,
        root=(next(iter(program.expects), None) and nodes.Leaf(program.expects[0].wanted[0][1]))
        or program.root,
    )
    table = Table.from_rows(program.inputs, rows_for(program))
    difference = diff(program, constant, (table, table), work_limit=100_000)
    assert_examples_hold(difference, program, constant)
    document = json.loads(difference.to_json(), parse_constant=pytest.fail)
    assert sum(change["rows"] for change in document["changes"]) == document["flipped"]


def test_an_override_is_one_region_however_many_rules_lie_under_it():
    body = 'if y < 1:\n    return "a"\nif y < 2:\n    return "a"\nif y < 3:\n    return "a"\nreturn "b"\n'
    difference = diff(small.parsed(body), small.parsed('if x < 18:\n    return "b"\n' + body))
    assert str(difference) == (
        "when x < 18 and y < 3\n"
        '    old: "a" (rules 1, 2, 3)\n'
        '    new: "b" (rule 1)\n'
        "    example: x = 17, y = 0\n"
        "\n"
        "The models differ in 1 region."
    )


@pytest.mark.parametrize(
    ("old", "new", "when"),
    [
        ("x > 1", "x >= 1.0000000000000002", None),
        ("x > 1", "x >= 1", "x == 1"),
        ("x > 1", "not (x <= 1)", None),
        ("x > 1", "x > 1 or x is missing", "x is missing"),
        ('d > "2024-01-31"', 'd >= "2024-02-01"', None),
        ("b != false", "b", None),
        ('c != "a"', 'c in {"b", "other"}', 'c not in {"a", "b", "other"}'),
        ("x <= 1.7976931348623157e308", "x is not missing", "x > 1.7976931348623157e308"),
    ],
)
def test_the_smallest_differences_and_the_ones_that_only_seem(old, new, when):
    inputs = "x: number, d: date, b: boolean, c: text"
    difference = diff(*(small.parsed(chain(each), inputs=inputs) for each in (old, new)))
    assert [change.when for change in difference.changes] == [when] * bool(when)
    assert difference.equal is (when is None)


def test_an_infinite_example_is_valid_json():
    old, new = (small.parsed(chain(each)) for each in ("x <= 1.7976931348623157e308", "x is not missing"))
    (change,) = json.loads(diff(old, new).to_json(), parse_constant=pytest.fail)["changes"]
    assert change["example"] == {"x": "Infinity", "y": None} and change["rows"] is None


def test_lets_are_matched_by_formula_not_by_name():
    old = small.parsed("let u = x * y\nlet same = x\n" + chain("u > 1", "same > 0"))
    assert diff(old, small.parsed("let area = y * x\n" + chain("area > 1", "x > 0"))).equal is True
    new = small.parsed("let u = x / y\n" + chain("u > 1", "x > 0"))
    difference = diff(old, new)
    assert "`u (old)` > 1" in difference.changes[0].when and "`u (new)`" in difference.changes[0].when
    assert_examples_hold(difference, old, new)


def test_a_region_does_not_repeat_that_a_let_of_a_missing_input_is_missing():
    body = chain("u > 1 or u is missing")
    old, new = (
        small.parsed("let u = x / y\n" + each) for each in (body, 'if y is missing:\n    return "z"\n' + body)
    )
    assert [change.when for change in diff(old, new).changes] == ["y is missing"]


def test_a_name_may_be_an_input_in_one_model_and_a_let_in_the_other():
    old = small.parsed(chain("y > 1"))
    new = small.parsed("let y = x * 2\n" + chain("y > 1"), inputs="x: number")
    difference = diff(old, new)
    assert len(difference.changes) == 2
    assert_examples_hold(difference, old, new)


def test_arithmetic_can_prove_equality_and_find_a_difference_in_the_last_bit():
    plain = small.parsed(chain("x > 10"))
    assert diff(plain, small.parsed("let u = x * 2\n" + chain("u > 20"))).equal is True
    shifted = small.parsed("let u = x + 1000\n" + chain("u > 1010"))
    (change,) = diff(plain, shifted).changes
    assert 10 < change.example["x"] < 10.000000000001


def test_what_cannot_be_settled_is_neither_equal_nor_different():
    old, new = (small.parsed(f"let u = {each}\n" + chain("u > 1")) for each in ("x + x + y", "2 * x + y"))
    difference = diff(old, new)
    assert difference.equal is None and "could not decide: it depends on the arithmetic" in str(difference)


def test_an_input_whose_type_changed_is_compared_on_rows_only():
    old, new = small.parsed(chain("x == 1")), small.parsed(chain('x == "2"'), inputs="x: text")
    assert diff(old, new).equal is None and "different types to x" in str(diff(old, new))
    difference = compare(old, new, as_frame({"x": [1, 2, 2, 3]}))
    assert [(each.old, each.new, each.rows) for each in difference.changes] == [
        ("z", "r0", 2),
        ("r0", "z", 1),
    ]


def test_one_is_not_true():
    old, new = (
        small.parsed("return 1\n", output="z: number"),
        small.parsed("return true\n", output="z: boolean"),
    )
    assert [change.when for change in diff(old, new).changes] == ["true"]


def test_scorecards_are_proved_equal_or_different():
    def scored(text, front=""):
        return small.parsed(text + front + "return risk\n", output="z: number")

    old = scored(ENSEMBLE, "if x > 9:\n    return 0\n")
    renamed = small.written(
        ENSEMBLE + "if x <= 9 or x is missing:\n    return risk\nreturn 0\n", output="z: number"
    )
    assert diff(old, small.parse_program(renamed.replace("risk", "hazard"))).equal is True
    new = scored(ENSEMBLE.replace("y > 1", "y > 2"), "if x > 9:\n    return 0\n")
    assert diff(old, new).equal is False and not diff(old, new).undecided
    difference = diff(old, new, (small.GRID, small.GRID))
    (change,) = difference.changes
    assert not change.exact and change.rows == (small.answers(old) != small.answers(new)).sum()
    assert_examples_hold(difference, old, new)


def test_an_ensemble_is_searched_for_a_difference_and_else_left_to_rows():
    old, moved, reordered = (
        small.parsed(small.deep_ensemble(thresholds) + "return risk\n", output="z: number")
        for thresholds in (range(20), [*range(19), 25], range(19, -1, -1))
    )
    assert diff(old, moved).equal is False
    assert_examples_hold(diff(old, moved), old, moved)
    assert diff(old, reordered).equal is None and "only rows (data)" in str(diff(old, reordered))


def test_a_simplified_ensemble_is_proved_equal_to_the_original():
    program = small.parsed(ENSEMBLE + "return risk\n", output="z: number")
    shorter = simplify(program)
    assert shorter.dropped_rules == 1 and diff(program, shorter.program).equal is True


@pytest.mark.parametrize(
    ("was", "now"),
    [
        ("sum:", "sum from 1:"),
        ("sum:", "mean:"),
        ("sigmoid", "exp"),
        ("return 2", "return 3"),
        ("x * y", "x / y"),
    ],
)
def test_an_ensemble_that_changed_in_any_part_is_not_proved_equal(was, now):
    text = "let u = x * y\n" + ENSEMBLE.replace("y > 1", "u > 1") + "return risk\n"
    old, new = (small.parsed(each, output="z: number") for each in (text, text.replace(was, now)))
    assert diff(old, new).equal is False
    assert "--data" not in str(counted := diff(old, new, (small.GRID, small.GRID))) and counted.equal is False


def test_one_score_over_other_lets_is_another_score():
    text = "let u = x * y\n" + ENSEMBLE.replace("y > 1", "u > 1") + "return risk\n"
    old, other = (small.parsed(each, output="z: number") for each in (text, text.replace("*", "/")))
    assert diff(old, replace(old, lets=other.lets)).equal is False


def test_the_score_before_and_after():
    old, new = (small.parsed(chain(each)) for each in ("x > 1", "x > 2"))
    difference = compare(old, new, as_frame({"x": [0, 2, 2, 3], "z": ["z", "z", "z", "r0"]}))
    assert difference.figures[0] == ("accuracy", 0.5, 1.0)
    for unlabelled in ({"x": [0, 2]}, {"x": [0, 2], "z": [None, None]}):
        difference = compare(old, new, as_frame(unlabelled))
        assert difference.figures == () and difference.flips.rows.tolist() == [1]


def test_a_hole_is_refused():
    with pytest.raises(TreegenError, match="refit"):
        diff(small.parsed("learn\n"), small.parsed('return "a"\n'))


@pytest.mark.slow
def test_deep_trees_and_long_chains_in_another_order():
    assert diff(deep_program(), mirrored(deep_program())).equal is True
    assert diff(wide_program(1000), mirrored(wide_program(1000))).equal is True
    arms = [f"if x == {n // 50} and y == {n % 50}:\n    return {n}\n" for n in range(2000)]
    old, new = (
        small.parsed("".join(each) + "return -1\n", output="z: number") for each in (arms, arms[::-1])
    )
    assert diff(old, new, work_limit=200_000).equal is True
