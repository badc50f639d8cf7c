"""Long `elif` lists, which the search reads through an index."""

import random

import numpy as np
import pytest

from tests.analysis import small
from treegen.analysis.check import check
from treegen.analysis.probe import probe_rows
from treegen.analysis.simplify import simplify
from treegen.analysis.solver.boxes import boxes_in
from treegen.analysis.solver.budget import Work
from treegen.analysis.solver.formula_index import FormulaIndex
from treegen.analysis.solver.formulas import Junction, restrict
from treegen.analysis.solver.regions import Space, rule_regions
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.parser import parse_program

NAMES = "abcd"
VALUES = [None, *map(float, range(11))]
GRID = {
    name: places.ravel() for name, places in zip(NAMES, np.indices([len(VALUES)] * len(NAMES)), strict=True)
}
"""For each input, the place in `VALUES` of each row's value."""


def inputs(names):
    return ", ".join(f"{name}: number" for name in names)


def random_list(seed, rules=40, let=""):
    """Returns a list whose tests tell only `VALUES` apart, of which some lie behind guards or in a block."""
    chance = random.Random(seed)

    def test(name):
        low, high = sorted(chance.sample(range(1, 11, 2), 2))
        return chance.choice(
            [f"{name} < {low}", f"{name} > {high}", f"{name} >= {low}", f"{name} <= {high}"] * 2
            + [f"{name} in {{{low}, {high}}}", f"{name} != {low}", f"({name} < {low} or {name} is missing)"]
        )

    def condition():
        first, second, third = map(test, chance.sample(NAMES, 3))
        return chance.choice(
            [f"{first} and {second} and {third}"] * 6
            + [f"{first} and ({second} or {third})", f"{first} and {second} or {third} and {test('a')}"]
        )

    def lines(indent):
        return "".join(
            f'{indent}if {condition()}:\n{indent}    return "r{chance.randrange(2)}"\n' for _ in range(rules)
        )

    guards = "".join(f"require {name} is not missing\n" for name in NAMES[: seed % 5])
    block = f'if {test("b")}:\n{lines("    ")}    return "inner"\n' if seed % 2 else ""
    body = f'{guards}{lines("")}{block}return "z"\n'
    text = small.written(body, inputs(NAMES))
    return parse_program(text.replace("input d: number\n", let) if let else text)


@pytest.fixture(scope="module")
def grid():
    rows = [
        dict(zip(NAMES, (VALUES[at] for at in row), strict=True)) for row in zip(*GRID.values(), strict=True)
    ]
    return Table.from_rows(random_list(0).inputs, rows)


@pytest.mark.parametrize("seed", range(10))
def test_the_boxes_of_each_rule_hold_just_the_rows_that_reach_it(seed, grid):
    program = random_list(seed, rules=20)
    space, reached = Space(program), Evaluator(program).run(grid).rule
    for index, (_, region, _) in enumerate(rule_regions(space, program.root)):
        covered = np.zeros(grid.size, dtype=bool)
        for box in () if region.is_void else boxes_in(region, Work()):
            inside = np.ones(grid.size, dtype=bool)
            for axis, mask in box.items():
                inside &= np.array([bool(axis.cell(value) & mask) for value in VALUES])[GRID[axis.name]]
            covered |= inside
        assert (covered == (reached == index)).all()


LET = "let d:\n    if a < 3:\n        return 8\n    if a > 7:\n        return 1\n    return 4\n"


@pytest.mark.parametrize(("seed", "let"), [(0, ""), (1, ""), (2, ""), (4, ""), (0, LET), (5, LET), (6, LET)])
def test_probes_reach_every_live_rule_and_simplify_drops_the_others(seed, let, grid):
    program = random_list(seed, let=let)
    grid = Table({declared.name: grid.columns[declared.name] for declared in program.inputs}, grid.size)
    live, probes = small.rules_reached(program, grid), probe_rows(program)
    assert small.rules_reached(program, probes.table) == live
    assert probes.unreachable == set(range(len(Evaluator(program).rules))) - live
    shorter = Evaluator(simplify(program).program)
    assert shorter.run(grid).values() == Evaluator(program).run(grid).values()
    assert {index for index, number in enumerate(shorter.rule_numbers) if number} <= set(
        shorter.run(grid).rule
    )


def test_the_index_never_misses_a_formula_that_meets_a_box_nor_claims_one_that_does_not_cover_it():
    program, chance = random_list(0, rules=200), random.Random(0)
    space = Space(program)
    formulas = [term for term in space.chain(program.root).terms.formulas if isinstance(term, Junction)]
    index, everything = FormulaIndex(formulas), (1 << len(formulas)) - 1
    for _ in range(100):
        box = {
            axis: chance.choice([chance.randint(1, axis.full), axis.full ^ 1, 1 << chance.randrange(8)])
            for axis in space.axes.values()
        }
        meeting, covering = index.meeting(box, everything), index.cover(box, everything).whole
        for place, formula in enumerate(formulas):
            assert meeting >> place & 1 or restrict(formula, box) is False
            assert not covering >> place & 1 or restrict(formula, box) is True


def test_a_dead_rule_is_told_to_move_above_the_lines_that_shadow_it_first():
    others = [f"x == {code} and y == {code}" for code in range(100, 130)]
    conditions = ["x < 5 and y < 3", *others, "x < 5 and y >= 3", "x < 9 and y < 9", "x < 2 and y < 7"]
    (warning,) = check(small.parsed(small.chain(*conditions)))
    assert warning.message == "this branch is unreachable: lines 7 and 69 shadow it"


def overlapping(rules, outcomes):
    chance, names = random.Random(0), [f"x{number}" for number in range(20)]
    lines = []
    for _ in range(rules):
        tests = [f"{name} {chance.choice('<>')} {chance.randrange(1000)}" for name in chance.sample(names, 3)]
        lines.append(f'if {" and ".join(tests)}:\n    return "r{chance.randrange(outcomes)}"\n')
    return small.parsed("".join(lines) + 'return "z"\n', inputs(names))


@pytest.mark.parametrize(("job", "outcomes"), [(simplify, 5), (simplify, 1), (probe_rows, 5)])
def test_three_times_the_rules_take_about_three_times_the_steps(job, outcomes, monkeypatch):
    spent = []
    monkeypatch.setattr(Work, "spend", lambda _, steps: spent.append(steps))
    job(overlapping(110, outcomes))
    few = sum(spent)
    job(overlapping(330, outcomes))
    assert sum(spent) - few < 4.5 * few
