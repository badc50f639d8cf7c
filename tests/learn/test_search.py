"""The fast searches against brute force, and against each other."""

import numpy as np
import pandas as pd
import pytest

from tests.learn import brute_force
from tests.learn.tables import learned, mixed_table, model_of, prepared, unpruned_tree
from treegen import LearnError
from treegen.learn.growth.in_memory import MemoryStatistics
from treegen.learn.learner import PrunedTree
from treegen.learn.segments import sort_within
from treegen.learn.splitters.criteria import Gini, criterion_named
from treegen.learn.splitters.exact import AdaptiveSplitter, BranchAndBoundSplitter, PresortedSplitter
from treegen.learn.splitters.histogram import HistogramSplitter
from treegen.model import Model

TASKS = [(2, "gini"), (4, "gini"), (2, "entropy"), (3, "entropy"), (0, "squared-error")]


def rules_by(splitter, training, **options):
    criterion = criterion_named(training.params.criterion, training.data.size)
    return rules_of(training, splitter(training.params, criterion, **options))


def rules_of(training, splitter):
    tree = unpruned_tree(training, splitter=splitter)
    root = PrunedTree(tree, training, frozenset(), None).rules(None).root
    return Model(training.program(root)).to_text()


def weighing(is_weighted):
    return {"weights": "w"} if is_weighted else {"ignore": ("w",)}


@pytest.mark.parametrize(("classes", "criterion"), TASKS)
@pytest.mark.parametrize("categories", ["subset", "multiway", "one-vs-rest"])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_node_takes_the_best_split(classes, criterion, categories, is_weighted):
    # Ordering the levels is exact only without a limit on leaf size.
    min_leaf = 1 if categories == "subset" and classes < 3 else 3
    settings = {"criterion": criterion, "categories": categories, "min_leaf": min_leaf, "max_depth": 4}
    training = prepared(mixed_table(classes, 90, classes), prune="none", **settings, **weighing(is_weighted))
    data, rows = training.data, np.arange(90)
    tree = unpruned_tree(training)
    checked = 0
    for here, nodes, _ in tree.descend(data, rows):
        for node in np.unique(nodes[~tree.is_leaf[nodes]]):
            gain = (
                tree.summary.impurity[node] - tree.summary.impurity[tree.children_of(np.array([node]))].sum()
            )
            assert gain == pytest.approx(brute_force.best_gain(data, training.params, here[nodes == node]))
            checked += 1
    assert checked >= 4


@pytest.mark.parametrize(("classes", "criterion"), TASKS)
@pytest.mark.parametrize("missing", ["fractional", "surrogate"])
def test_missing_values_add_no_gain_unless_their_branch_is_learned(classes, criterion, missing):
    training = prepared(mixed_table(7, 60, classes), criterion=criterion, missing=missing, weights="w")
    data, params, rows = training.data, training.params, np.arange(60)
    measure = criterion_named(criterion, data.size)
    statistics = MemoryStatistics(data, params, measure, rows)
    gain = PresortedSplitter(params, measure).best_splits(statistics).gain.max() * statistics.frontier.unit[0]
    assert gain == pytest.approx(brute_force.best_gain(data, params, rows))


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "criterion"), TASKS)
@pytest.mark.parametrize(("missing_share", "missing"), [(0, "learn"), (0.1, "learn"), (0.1, "fractional")])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_branch_and_bound_grows_the_same_tree_as_sorting(
    classes, criterion, missing_share, missing, is_weighted
):
    settings = {"criterion": criterion, "missing": missing, "prune": "none", "max_depth": 7, "min_leaf": 2}
    table = mixed_table(classes, 3000, classes, missing_share)
    # Eighths add up exactly. With other weights, rounding can break a tie between two equal splits.
    training = prepared(table.assign(w=np.ceil(table.w * 8) / 8), **settings, **weighing(is_weighted))
    by_sorting = rules_by(PresortedSplitter, training)
    for bins in (256, 32):
        assert rules_by(BranchAndBoundSplitter, training, bins=bins) == by_sorting


def test_bin_edges_are_exact_where_each_value_has_its_own_bin():
    training = prepared(mixed_table(0, 500), ignore=("smooth", "skewed", "wild", "w"), prune="none")
    assert rules_by(HistogramSplitter, training) == rules_by(PresortedSplitter, training)


@pytest.mark.parametrize("splitter", [HistogramSplitter, BranchAndBoundSplitter])
def test_searches_by_histogram_refuse_what_they_cannot_apply(splitter):
    with pytest.raises(LearnError, match="cannot apply the gain ratio"):
        rules_by(splitter, prepared(mixed_table(0), algorithm="c45"))


def test_a_criterion_needs_no_upper_bound():
    class Unbounded:
        gain, purity = Gini.gain, Gini.purity

    training = prepared(mixed_table(0, 12_000), max_depth=2, prune="none")
    assert rules_of(training, AdaptiveSplitter(training.params, Unbounded())) == rules_by(
        AdaptiveSplitter, training
    )


def test_an_unknown_criterion_is_an_error():
    with pytest.raises(LearnError, match="no criterion 'twoing'"):
        criterion_named("twoing", 10)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 5, 0])
def test_a_large_table_is_divided_as_scikit_learn_divides_it(classes):
    trees = pytest.importorskip("sklearn.tree")
    random = np.random.default_rng(0)
    features = random.normal(size=(30_000, 5)).astype(np.float32).astype(float)
    score = features[:, 0] * features[:, 1] + features[:, 2] + random.normal(size=len(features))
    target = pd.qcut(score, classes, labels=False) if classes else score
    peer = (trees.DecisionTreeClassifier if classes else trees.DecisionTreeRegressor)(
        max_depth=6, min_samples_leaf=50
    )
    model = model_of(
        pd.DataFrame(features).add_prefix("x").assign(y=target), prune="none", max_depth=6, min_leaf=50
    )
    named = pd.DataFrame(features).add_prefix("x")
    assert model.predict(named) == pytest.approx(peer.fit(features, target).predict(features), abs=1e-6)


def test_sorting_sees_the_last_bit_of_a_value():
    random = np.random.default_rng(0)
    values = np.concatenate(
        [1e9 + random.integers(0, 999, 3000) * 2.0**-23, [np.nan, -np.nan, np.inf, -np.inf, -1]]
    )
    groups = random.integers(0, 3, len(values))
    order, ordered = sort_within(groups, values)
    expected = np.lexsort((values, groups))
    np.testing.assert_array_equal(ordered, values[expected])
    np.testing.assert_array_equal(values[order], ordered)
    np.testing.assert_array_equal(groups[order], groups[expected])


def test_equal_splits_go_to_the_first_name_or_a_references_first_column_and_the_lowest_cut():
    table = {"b": [1, 2, 3, 4], "a": [1, 2, 3, 4], "y": list("pqqp")}
    assert "if a <= 1.5:" in model_of(table, prune="none", max_depth=1).to_text()
    assert "if b <= 1.5:" in model_of(table, algorithm="id3", max_depth=1).to_text()


@pytest.mark.parametrize("number", [-5000, np.inf])
def test_a_node_that_cannot_split_beside_one_that_splits_on_levels(number):
    table = {
        "x": [number] * 60 + [1] * 40,
        "c": list("p" * 60 + "pq" * 20),
        "y": list("ccd" * 20 + "ab" * 20),
    }
    assert model_of(table, prune="none").predict(table).tolist() == ["c"] * 60 + list("ab" * 20)


def test_many_levels_and_classes_are_still_split_well():
    levels = np.arange(3000) % 60
    table = {"code": [f"c{each}" for each in levels], "y": [f"k{each * 7 % 3}" for each in levels]}
    fitted = learned(table, prune="none")
    assert (fitted.leaves, fitted.depth) == (3, 2)


def test_an_exclusive_or_is_learned_though_its_first_split_gains_nothing():
    table = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": list("pqqp")}
    assert model_of(table, prune="none").predict(table).tolist() == table["y"]
    assert learned(table, prune="none", max_depth=1).leaves == 1
