"""The router's shortcuts through long lists of branches."""

import math
import random

import pytest

from tests.analysis import small
from tests.support import oracle
from treegen.rules.ast import nodes
from treegen.rules.ast.conditions import all_of
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime import router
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


def test_every_key_of_a_long_table_finds_its_rule():
    keys = [(code // 50, code % 50) for code in range(2_500)]
    program = small.parsed(small.chain(*(f"x == {x} and y >= {y} and y < {y + 1}" for x, y in keys)))
    strays = [(0, None), (None, 0), (math.inf, 0), (49, 50), (0.5, 0)]
    rows = [{"x": x, "y": y} for x, y in keys + strays]
    reached = router.Router([program.root]).route_one(Table.from_rows(program.inputs, rows))
    assert reached.tolist() == [*range(len(keys)), *[len(keys)] * len(strays)]
