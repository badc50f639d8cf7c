"""A cut is read from conditions however they are written, edited, and written back plainly."""

import datetime
import random

import numpy as np
import pytest

import treegen
from treegen.errors import TreegenError
from treegen.rules.ast.nodes import Branch, Decision, Hole
from treegen.rules.runtime.evaluator import route
from treegen.rules.runtime.one_column import places_among, route_column
from treegen.rules.runtime.table import Column, Table
from treegen.rules.syntax.expression_printer import format_expression
from treegen.shaping.cut_conditions import NoCutError, read_cut, write_cut
from treegen.shaping.sides import Edge

HEAD = """input x: number
input y: number
input d: date
input b: boolean
input c: text in {"a", "b", "c", "d"}
let near = {"a", "b"}
let home = "c"
let top = 7
output out: number
"""


def chain(*tests):
    lines = [f"{'elif' if place else 'if'} {test}:\n    return {place}\n" for place, test in enumerate(tests)]
    program = treegen.parse(f"{HEAD}{''.join(lines)}else:\n    return 9\n").program
    return program, [branch.condition for branch in program.root.branches[:-1]]


def edited(tests, edit):
    program, conditions = chain(*tests)
    cut = read_cut(program, conditions)
    written = write_cut(program, edit(cut), conditions[: len(cut.sides) - 1])
    return [format_expression(condition, program.anonymous) for condition in written]


@pytest.mark.parametrize(
    ("tests", "edges", "bands", "missing"),
    [
        (["x > 3"], [Edge(3.0)], (1, 0), 1),
        (["x <= 3 or x is missing"], [Edge(3.0)], (0, 1), 0),
        (["not (x >= 3)"], [Edge(3.0, False)], (0, 1), 1),
        (["3 > x"], [Edge(3.0, False)], (0, 1), 1),
        (["1 < x < 5"], [Edge(1.0), Edge(5.0, False)], (1, 0, 1), 1),
        (["x is missing", "x <= 1", "1 < x <= top"], [Edge(1.0), Edge(7.0, True, "top")], (1, 2, 3), 0),
        (["x > 5", "x > 2", "y > 1", "x > 0"], [Edge(2.0), Edge(5.0)], (2, 1, 0), 2),
        (["x <= 5", "x <= 3"], [Edge(5.0)], (0, 1), 1),
        (["x is not missing"], [], (0,), 1),
        (["x == 0"], [Edge(0.0, False), Edge(0.0)], (1, 0, 1), 1),
        (["x / y > 2"], [Edge(2.0)], (1, 0), 1),
        (['d < "2024-01-02"', 'd > "2024-01-01"'], [Edge(datetime.date(2024, 1, 1))], (0, 1), 2),
    ],
)
def test_thresholds_are_read(tests, edges, bands, missing):
    cut = read_cut(*chain(*tests))
    assert (list(cut.edges), cut.bands, cut.missing) == (edges, bands, missing)


@pytest.mark.parametrize(
    ("tests", "groups", "unseen", "missing"),
    [
        (['c not in {"a", "b"}'], [(), ("a", "b")], 0, 1),
        (['c == "a" or c is missing', "c in near"], [("a",), ("b",), ()], 2, 0),
        (["not b"], [(False,), (True,)], None, 1),
        (["x in {1, 2}"], [(1.0, 2.0), ()], 1, 1),
    ],
)
def test_groups_are_read(tests, groups, unseen, missing):
    cut = read_cut(*chain(*tests))
    assert ([side.values for side in cut.sides], cut.unseen, cut.missing) == (groups, unseen, missing)


@pytest.mark.parametrize(
    ("test", "cause"),
    [("x > 1 and y > 1", "more than one column"), ("x > y", "no threshold"), ("5 < x < 1", "never true")],
)
def test_other_conditions_are_no_cut(test, cause):
    with pytest.raises(NoCutError, match=cause):
        read_cut(*chain(test))


@pytest.mark.parametrize(
    ("tests", "edit", "expected"),
    [
        (["x > 3"], lambda cut: cut.move_edge(0, " 4.5 "), ["x > 4.5"]),
        (["x > 3"], lambda cut: cut.move_edge(0, 3, is_in_lower=False), ["x >= 3"]),
        (["x > 3"], lambda cut: cut.move_missing(0), ["x > 3 or x is missing"]),
        (["x > 3"], lambda cut: cut.move_missing(None), ["x > 3", "x is missing"]),
        (["x > 3"], lambda cut: cut.add_edge(1), ["x > 3", "x > 1"]),
        (["x > 3"], lambda cut: cut.add_edge(5), ["x > 5", "x > 3"]),
        (["x < 3"], lambda cut: cut.add_edge(1), ["x < 1", "x < 3"]),
        (["x < 3"], lambda cut: cut.add_edge(5), ["x < 3", "x < 5"]),
        (["x > 5", "x > 2"], lambda cut: cut.add_edge(3), ["x > 5", "x > 3", "x > 2"]),
        (["x is missing", "x > 3"], lambda cut: cut.move_missing(2), ["x > 3"]),
        (["x is missing", "x > 3"], lambda cut: cut.add_edge(5), ["x is missing", "x > 5", "x > 3"]),
        (["x <= 1", "x <= 2", "x <= 3"], lambda cut: cut.remove_side(1), ["x <= 1", "x <= 3"]),
        (["x <= 1", "x <= 2", "x <= 3"], lambda cut: cut.remove_side(1, 0), ["x <= 2", "x <= 3"]),
        (["x <= 1", "x <= 2", "x <= 3"], lambda cut: cut.remove_edge(2), ["x <= 1", "x <= 2"]),
        (["1 < x <= 5"], lambda cut: cut.move_edge(1, 6), ["1 < x <= 6"]),
        (["1 < x <= 5"], lambda cut: cut.add_edge(8), ["1 < x <= 5", "5 < x <= 8"]),
        (["x != 0"], lambda cut: cut.move_missing(0), ["x != 0 or x is missing"]),
        (["x == 0"], lambda cut: cut.move_edge(1, 5), ["0 <= x <= 5"]),
        (["x < 0", "x == 0"], lambda cut: cut.move_missing(1), ["x < 0", "x == 0 or x is missing"]),
        (
            ["not (x > 1)", "1 < x <= 3", "3 < x <= 5", "5 < x <= 7"],
            lambda cut: cut.move_edge(1, 2),
            ["not (x > 1)", "x <= 2", "x <= 5", "5 < x <= 7"],
        ),
        (['d <= "2024-01-31"'], lambda cut: cut.move_edge(0, '"2024-02-29"'), ['d <= "2024-02-29"']),
        (['c == "d"'], lambda cut: cut.move_categories(["a"], 0), ['c in {"a", "d"}']),
        (['c not in {"a", "b"}'], lambda cut: cut.move_categories(["a"], 0), ['c != "b"']),
        (['c in {"b", "a"}'], lambda cut: cut.move_categories(["d"], None), ['c in {"b", "a"}', 'c == "d"']),
        (['c == "a"', 'c == "b"'], lambda cut: cut.move_categories(["a"], 1), ['c in {"a", "b"}']),
        (["c in near"], lambda cut: cut.move_missing(0), ["c in near or c is missing"]),
        (["c == home"], lambda cut: cut.move_categories(["a"], 0), ['c == home or c == "a"']),
        (["b"], lambda cut: cut.move_categories(["false"], 0), ["b is not missing"]),
        (["not b"], lambda cut: cut.move_missing(0), ["not b or b is missing"]),
    ],
)
def test_edits_are_written_plainly(tests, edit, expected):
    assert edited(tests, edit) == expected


@pytest.mark.parametrize(
    ("tests", "edit", "message"),
    [
        (["x > 3"], lambda cut: cut.move_edge(0, "1,5"), 'x takes a number, such as 12.5, not "1,5"'),
        (["x > 3"], lambda cut: cut.move_edge(0, "nan"), "takes a number"),
        (["x > 3"], lambda cut: cut.move_edge(0, ""), "not nothing"),
        (["x > 3"], lambda cut: cut.move_edge(1, 2), "there is no threshold 1"),
        (["x > 3"], lambda cut: cut.move_missing(-1), "there is no side -1"),
        (["x > 3"], lambda cut: cut.add_edge(3), "has a threshold at 3"),
        (["x > 3"], lambda cut: cut.move_categories([1], 0), "divided by thresholds"),
        (["x <= 1", "x <= 2"], lambda cut: cut.move_edge(0, 2), "keep this threshold below 2"),
        (['d > "2024-01-01"'], lambda cut: cut.move_edge(0, "2024-02-30"), "d takes a date"),
        (["b"], lambda cut: cut.add_edge(1), "divided by category"),
        (["b"], lambda cut: cut.move_categories(["maybe"], 0), "true or false"),
        (["c in near or c == home"], lambda cut: cut.move_categories(["a"], 1), "names the set near"),
    ],
)
def test_bad_edits_are_refused(tests, edit, message):
    with pytest.raises(TreegenError, match=message):
        edited(tests, edit)


def test_many_limits_are_searched_as_few_are_compared():
    stored = np.array([np.nan, -np.inf, 0, 0.5, 1, 99, np.inf])
    assert places_among([0.0, 1.0], stored).tolist() == [3, 0, 0, 1, 1, 2, 2]
    assert places_among(list(np.arange(50.0)), stored).tolist() == [51, 0, 0, 1, 1, 50, 50]


DAYS = [datetime.date(2024, 1, day) for day in range(1, 10)]
VALUES = {"x": [step / 2 for step in range(-1, 12)], "d": DAYS, "b": [False, True], "c": list("abcd")}


def random_test(rng, name):
    def literal():
        value = rng.choice(VALUES[name])
        return f'"{value}"' if name in "cd" else str(value).lower()

    def atom():
        forms = [f"{name} is missing", f"{name} is not missing", f"{name} == {literal()}"]
        if name != "b":
            listed = ", ".join(sorted({literal(), literal()}))
            forms += [f"{name} != {literal()}", f"{name} {rng.choice(['in', 'not in'])} {{{listed}}}"]
        if name in "xd":
            forms += [f"{name} {op} {literal()}" for op in ("<", "<=", ">", ">=") * 2]
        return rng.choice(forms)

    return rng.choice(["{}", "{}", "not ({})", "{} or {}", "{} and {}"]).format(atom(), atom())


def random_edit(rng, cut, values):
    side, edge = rng.randrange(len(cut.sides)), rng.randrange(len(cut.edges) or 1)
    edits = [lambda: cut.move_missing(rng.choice([side, None])), lambda: cut.remove_side(side)]
    if cut.has_thresholds:
        edits += [lambda: cut.move_edge(edge, rng.choice(values), rng.random() < 0.5)] * 2
        edits += [lambda: cut.add_edge(rng.choice(values)), lambda: cut.remove_edge(edge)]
    else:
        edits += [
            lambda: cut.move_categories(rng.sample(values, rng.randint(1, 2)), rng.choice([side, None]))
        ] * 3
    try:
        return rng.choice(edits)()
    except TreegenError:
        return cut


@pytest.mark.parametrize("name", VALUES)
def test_written_conditions_send_each_value_where_the_cut_does(name):
    rng, checked = random.Random(name), 0
    for _ in range(150):
        program, conditions = chain(*(random_test(rng, name) for _ in range(rng.randint(1, 4))))
        column = Column.from_values(program.kinds[name], [*VALUES[name], None, *(["new"] * (name == "c"))])

        def reached(tests, column=column):
            branches = tuple(Branch(test, Hole()) for test in [*tests, None])
            ends = route(Decision(branches), Table({name: column}, len(column.data))).tolist()
            assert route_column(Decision(branches), name, column).tolist() == ends
            return ends

        try:
            cut = read_cut(program, conditions)
        except NoCutError:
            assert 0 not in reached(conditions) or name == "x"
            continue
        own = conditions[: len(cut.sides) - 1]
        assert cut.route(column).tolist() == reached(own)
        assert write_cut(program, cut, own) == own
        for _ in range(3):
            cut = random_edit(rng, cut, VALUES[name])
            if len(cut.sides) > 1:
                assert cut.route(column).tolist() == reached(write_cut(program, cut, own)), (own, cut)
                checked += 1
    assert checked > 100
