import math

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from treegen.importers.lowering.transforms import FLOAT32, Recode, clipping, flushing, scaling
from treegen.importers.lowering.trees import ThresholdRounder
from treegen.rules.ast.conditions import atoms
from treegen.rules.ast.queries import tested_values as values_in
from treegen.rules.runtime.evaluator import holds
from treegen.rules.runtime.table import Column, Table
from treegen.rules.value_sets import from_cuts, next_above, next_below, to_condition

FLOAT32_MAX = float(np.finfo(np.float32).max)
EDGES = [0.0, -5e-324, 1.0, next_below(1.0), 2.0, 1e-45, 1e-46, 1e-35, FLOAT32_MAX, -FLOAT32_MAX, 1e39, -1e39]
numbers = st.sampled_from(EDGES) | st.floats(allow_nan=False) | st.floats(allow_nan=False, width=32)
sets = st.builds(from_cuts, st.lists(numbers, max_size=5), st.booleans(), st.booleans())
moderate = st.floats(-1e12, 1e12)
factors = st.floats(1e-12, 1e12)
many = settings(max_examples=settings().max_examples * 5)


def around(*number_sets):
    cuts = [cut for each in number_sets for cut in each.cuts]
    return [math.nan, math.inf, -math.inf, 0.0, -0.0, *cuts, *map(next_below, cuts), *map(next_above, cuts)]


def assert_exact(step, apply, results):
    sources = step.preimage(results)
    with np.errstate(all="ignore"):
        for number in around(sources, results):
            assert (number in sources) == (float(apply(np.float64(number))) in results)


@many
@given(sets, sets)
def test_set_operations(first, second):
    for number in around(first, second):
        assert (number in first & second) == (number in first and number in second)
        assert (number in first ^ second) == ((number in first) != (number in second))
        assert (number in ~first) != (number in first)
    assert bool(first & second) == any(each in first and each in second for each in around(first, second))


@many
@given(sets)
def test_casts_and_limits_fold_exactly(results):
    assert_exact(FLOAT32, np.float32, results)
    assert_exact(clipping(-1.0, 2.0), lambda number: np.clip(number, -1, 2), results)
    assert_exact(flushing(1e-35), lambda number: 0 if abs(number) <= 1e-35 else number, results)


@many
@given(sets, moderate, factors)
def test_scalers_fold_exactly(results, offset, factor):
    assert_exact(scaling(subtract=offset, divide=factor), lambda number: (number - offset) / factor, results)
    assert_exact(scaling(multiply=factor, add=offset), lambda number: number * factor + offset, results)


@given(sets, st.dictionaries(numbers, st.floats(), max_size=3), st.floats(), st.none() | st.floats())
def test_lookups_fold_exactly(results, table, missing, others):
    def apply(number):
        return missing if math.isnan(number) else table.get(number, number if others is None else others)

    assert_exact(Recode(table, missing, others), apply, results)


@many
@given(sets, sets)
def test_a_condition_picks_out_its_set_with_finite_numbers(reaching, split):
    chosen, other = reaching & split, reaching & ~split
    if not (chosen and other):
        return
    condition = to_condition("x", "number", chosen, other, {})
    values = [number for number in around(reaching, split) if number in reaching]
    table = Table({"x": Column("number", np.array(values))}, len(values))
    assert holds(condition, table).tolist() == [number in split for number in values]
    assert all(math.isfinite(value) for atom in atoms(condition) for value in values_in(atom))


@many
@given(sets, st.lists(numbers | st.just(math.nan), max_size=6))
def test_tidying_keeps_every_value_on_its_side(split, values):
    tidy = ThresholdRounder(np.array(values)).tidy(split)
    assert [value in tidy for value in values] == [value in split for value in values]
