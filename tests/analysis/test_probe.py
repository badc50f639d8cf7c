import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

from tests.analysis import small
from tests.support import oracle
from tests.support.programs import deep_program, programs, rows_for, wide_program
from treegen.analysis.probe import probe_rows
from treegen.rules.ast import nodes, queries
from treegen.rules.ast.conditions import map_atoms
from treegen.rules.ast.walk import map_tree, terminals
from treegen.rules.runtime.evaluator import Evaluator, route, with_lets
from treegen.rules.runtime.table import Table


@given(small.SEEDS)
def test_probes_reach_every_reachable_rule_and_name_the_others(seed):
    program = small.small_program(seed)
    probes, reachable = probe_rows(program), small.rules_reached(program)
    assert small.rules_reached(program, probes.table) == reachable
    assert probes.unreachable == set(range(len(queries.rules(program)))) - reachable


def root_with_slip(program, atom, slip):
    return map_tree(program.root, condition=lambda each: map_atoms(each, lambda a: slip if a is atom else a))


def slips(atom):
    """Small mistakes that an exporter could make in one test."""
    if not isinstance(atom, nodes.IsMissing):
        yield nodes.Or((atom, nodes.IsMissing(atom.name)))
    if isinstance(atom, nodes.Compare) and atom.op[0] in "<>":
        yield replace(atom, op={"<": "<=", "<=": "<", ">": ">=", ">=": ">"}[atom.op])
        if isinstance(atom.value, float) and atom.value != small.LARGEST:
            yield from (
                replace(atom, value=math.nextafter(atom.value, side)) for side in (-math.inf, math.inf)
            )


@given(small.SEEDS_WITHOUT_LONG_CHAINS)
def test_probes_notice_any_slip_in_one_test_that_the_whole_grid_notices(seed):
    program = small.small_program(seed)
    table = probe_rows(program).table
    on_grid, on_probes = route(program.root, small.GRID), route(program.root, table)
    for atom in queries.tests_in(program.root):
        for slip in slips(atom):
            root = root_with_slip(program, atom, slip)
            assert (route(root, small.GRID) == on_grid).all() or (route(root, table) != on_probes).any(), slip


def test_probes_stand_on_and_beside_the_threshold_of_a_let():
    program = small.parsed('let u = x / y\nif y > 700 and u > 0.4:\n    return "a"\nreturn "b"\n')
    columns = with_lets(program.lets, probe_rows(program).table).columns
    x, y, u = (columns[name].data for name in "xyu")
    # The floats next to 0.4 settle on it, so these are the nearest that a quotient can be.
    sides = {np.sign(each - 0.4) for each in u[y > 700] if abs(each - 0.4) <= 12 * math.ulp(0.4)}
    assert sides == {-1, 0, 1}
    assert {math.nextafter(700, 0), 700, math.nextafter(700, 800)} <= set(y[u > 0.4])
    assert (y == 0).any() and (np.isnan(x) & (y > 700)).any()


def test_probes_have_unseen_and_nearly_equal_text():
    program = small.parsed('if c == "Ab":\n    return "a"\nreturn "b"\n', inputs="c: text")
    assert set(probe_rows(program).table.columns["c"].to_values()) == {"Ab", "aB", "Ab ", "other", None}


@pytest.mark.slow
@pytest.mark.parametrize("program", [deep_program(), wide_program(2000)], ids=["deep", "wide"])
def test_big_trees_are_covered(program):
    assert len(small.rules_reached(program, probe_rows(program).table)) == len(queries.rules(program))


def forest(count):
    trees = []
    for seed in range(count):
        numbered = iter(range(100))
        root = map_tree(
            wide_program(32, seed=seed).root, lambda _, at=numbered: nodes.Leaf(next(at) / 50 - 0.31)
        )
        trees.append(nodes.Tree(root))
    risky = nodes.Branch(nodes.Compare("risk_yes", ">", 0.9), nodes.Leaf("no"))
    root = nodes.Decision((risky, nodes.Branch(None, nodes.ScoreLeaf("risk"))))
    return replace(
        wide_program(1),
        root=root,
        scores=(nodes.Score("risk", tuple(trees), "sigmoid", labels=("no", "yes")),),
    )


def test_every_leaf_of_an_ensemble_is_reached_and_both_sides_of_a_test_on_it():
    program = forest(20)
    table = probe_rows(program).table
    assert small.rules_reached(program, table) == {0, 1}
    for tree in program.scores[0].trees:
        assert len(set(route(tree.root, table))) == len(list(terminals(tree.root)))


def test_an_ensemble_keeps_near_its_row_budget():
    assert 300 < probe_rows(forest(40), tree_probes=500).table.size < 750


@given(programs(scores=True, depth=2) | programs(depth=2))
def test_no_rule_called_unreachable_is_ever_reached(program):
    probes = probe_rows(program)
    assert list(probes.table.columns) == [each.name for each in program.inputs]
    for table in (probes.table, Table.from_rows(program.inputs, rows_for(program, 300))):
        assert probes.unreachable.isdisjoint(Evaluator(program).run(table).rule.tolist())


def test_shared_rows_still_put_each_test_of_each_tree_on_both_sides_of_its_threshold():
    program = forest(20)
    rows = probe_rows(program, tree_probes=3 * 20 * 31, unshared_rows=10).table.to_rows()
    assert len(rows) < 20 * 31 * 2
    for tree in program.scores[0].trees:
        met = set()
        for row in rows:
            node = tree.root
            while isinstance(node, nodes.Decision):
                for branch in node.branches:
                    if (test := branch.condition) is not None:
                        met.add((test, row[test.name]))
                    if test is None or oracle.truth(test, row):
                        node = branch.body
                        break
        pending = [(tree.root, set())]
        for node, present in pending:
            for branch in node.branches if isinstance(node, nodes.Decision) else ():
                if (test := branch.condition) is not None:
                    assert {(test, test.value), (test, math.nextafter(test.value, 2))} <= met
                    assert (test, None) in met or test.name in present
                pending.append((branch.body, present | {test.name} if test else present))
