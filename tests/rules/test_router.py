"""The router's shortcuts through long lists of branches, and its unrolled first steps."""

import math
import random

import pytest

from tests.analysis import small
from tests.support import oracle
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime import layout, router
from treegen.rules.runtime.table import Table


def random_list(chance, branches, depth):
    def body():
        return random_list(chance, 30, depth - 1) if depth and chance.random() < 0.05 else nodes.Hole()

    def condition():
        return all_of(
            [small.condition(chance, list(small.DOMAIN), chance.choice([0, 0, 1])) for _ in range(4)]
        )

    tested = [nodes.Branch(condition(), body()) for _ in range(branches)]
    return nodes.Decision((*tested, nodes.Branch(None, body())))


@pytest.mark.parametrize(("seed", "longest_run"), [(0, 7), (1, 63), (2, 64), (3, 65), (4, 1_000)])
def test_shortcuts_lead_where_the_conditions_do(seed, longest_run, monkeypatch):
    monkeypatch.setattr(router, "_SHORTEST_RUN", 3)
    monkeypatch.setattr(router, "_LONGEST_RUN", longest_run)
    monkeypatch.setattr(router, "_STEPS_PER_COLUMN", 1)
    chance = random.Random(seed)
    root, rows = random_list(chance, 150, 1), chance.sample(small.GRID.to_rows(), 300)
    ends = list(terminals(root))
    reached = router.Router([root]).route_one(Table.from_rows(small.INPUTS, rows))
    assert all(ends[end] is oracle.reach(root, row) for end, row in zip(reached, rows, strict=True))


def random_tree(chance, depth):
    if not depth or chance.random() < 0.05:
        return nodes.Hole()
    test = small.condition(chance, list(small.DOMAIN), chance.choice([0, 0, 1]))
    return nodes.Decision(tuple(nodes.Branch(when, random_tree(chance, depth - 1)) for when in (test, None)))


@pytest.mark.parametrize("most_paths", [1, 8, 1024])
def test_unrolled_steps_lead_where_the_conditions_do(most_paths, monkeypatch):
    monkeypatch.setattr(router, "_UNROLLED_ROWS", 0)
    monkeypatch.setattr(router, "_UNROLLED_PATHS", most_paths)
    monkeypatch.setattr(router, "_SHORTEST_RUN", 3)
    monkeypatch.setattr(router, "_STEPS_PER_COLUMN", 1)
    monkeypatch.setattr(layout, "_BLOCK_ROWS", 100)
    chance, grid = random.Random(most_paths), small.GRID.to_rows()
    roots = [nodes.Hole(), random_list(chance, 40, 0), *(random_tree(chance, depth) for depth in (1, 4, 9))]
    # Blocks with missing values and blocks without them are unrolled differently.
    rows = chance.choices([row for row in grid if None not in row.values()], k=200) + chance.sample(grid, 150)
    found = list(router.Router(roots).route(Table.from_rows(small.INPUTS, rows)))
    assert len(found) == 4 * len(roots)
    for block, tree, reached in found:
        ends = list(terminals(roots[tree]))
        pairs = zip(reached, rows[block], strict=True)
        assert all(ends[end] is oracle.reach(roots[tree], row) for end, row in pairs)


def test_every_key_of_a_long_table_finds_its_rule():
    keys = [(code // 50, code % 50) for code in range(2_500)]
    program = small.parsed(small.chain(*(f"x == {x} and y >= {y} and y < {y + 1}" for x, y in keys)))
    strays = [(0, None), (None, 0), (math.inf, 0), (49, 50), (0.5, 0)]
    rows = [{"x": x, "y": y} for x, y in keys + strays]
    reached = router.Router([program.root]).route_one(Table.from_rows(program.inputs, rows))
    assert reached.tolist() == [*range(len(keys)), *[len(keys)] * len(strays)]
