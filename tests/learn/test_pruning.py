from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from tests.learn.brute_force import subtrees
from tests.learn.tables import learned, mixed_table, model_of, prepared, unpruned_tree
from treegen.learn.fit import fit
from treegen.learn.prune import estimated_errors, limit_leaves, prune_at
from treegen.learn.settings import Settings
from treegen.learn.validation import CP_GRID, Validation, choose_cp, stratified_folds
from treegen.rules.ast import queries
from treegen.tables.frame import as_frame


def grown(seed, classes, categories):
    training = prepared(mixed_table(seed, 80, classes), categories=categories, max_depth=3, weights="w")
    return unpruned_tree(training)


def leaves_and_risk(tree):
    return tree.leaf_sums(np.ones(len(tree.is_leaf)))[0], tree.leaf_sums(tree.summary.risk)[0]


@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("categories", ["subset", "multiway"])
def test_pruning_finds_the_best_of_all_subtrees(classes, categories):
    tree = grown(classes, classes, categories)
    options = subtrees(tree)
    for cp in (0, 0.01, 0.04, 0.1, 1):
        alpha = cp * tree.summary.risk[0]
        best = min(options, key=lambda option: (round(option[1] + alpha * option[0], 6), option[0]))
        assert leaves_and_risk(prune_at(tree, cp)) == pytest.approx(best)
    for most in range(1, 10):
        leaves, risk = leaves_and_risk(limit_leaves(tree, most))
        assert leaves <= most
        assert risk == pytest.approx(min(risk for count, risk in options if count <= most))


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "categories"), [(0, "subset"), (3, "subset"), (2, "multiway")])
def test_cross_validation_equals_pruning_and_scoring_at_each_cp(classes, categories):
    training = prepared(mixed_table(3, 150, classes), categories=categories, weights="w")
    data, rows = training.data, np.arange(150)
    folds = stratified_folds(data, rows, 3, seed=0)

    def grow_without(held_out):
        return unpruned_tree(training, np.delete(rows, held_out))

    losses = np.zeros((len(CP_GRID), 150))
    for fold in folds:
        tree = grow_without(fold)
        for cp, loss in zip(CP_GRID, losses, strict=True):
            for here, nodes, _ in prune_at(tree, cp).descend(data, fold):
                prediction, truth = tree.summary.prediction[nodes], data.target[here]
                loss[here] = (
                    prediction.argmax(axis=1) != truth if classes else (prediction[:, 0] - truth) ** 2
                )
    means = np.average(losses, axis=1, weights=data.weights)
    spread = np.average((losses[means.argmin()] - means.min()) ** 2, weights=data.weights)
    error = np.sqrt(spread * np.sum(data.weights**2)) / data.weights.sum()
    for margin, prune in ((0.1, "cv"), (1, "cv-1se")):
        found = choose_cp(data, Validation(rows, folds), grow_without, replace(training.params, prune=prune))
        expected = np.flatnonzero(means <= means.min() + margin * error)[-1]
        assert (found.loss, found.cp) == pytest.approx((means[expected], CP_GRID[expected]))


def test_folds_hold_each_row_once_and_share_out_the_classes():
    data = prepared({"x": range(100), "y": ["a"] * 90 + ["b"] * 10}).data
    folds = stratified_folds(data, np.arange(100), None, seed=1)
    assert sorted(np.concatenate(folds)) == list(range(100))
    assert [int(data.target[fold].sum()) for fold in folds] == [1] * 10
    assert not np.array_equal(folds[0], stratified_folds(data, np.arange(100), None, seed=2)[0])


def test_the_default_keeps_the_signal_and_drops_the_noise():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((2000, 3)), columns=list("abc"))
    table["code"] = [f"c{each}" for each in random.integers(0, 500, 2000)]
    table["y"] = ((table.a > 0.5) & (table.b > 0.5)) ^ (random.random(2000) < 0.1)
    fitted = learned(table)
    assert fitted.leaves == 3
    assert set(fitted.importances) == {"a", "b"}
    assert sum(fitted.importances.values()) == pytest.approx(1)
    assert fitted.cross_validation.score == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])
@pytest.mark.parametrize("most", [1, 2, 3, 5, 8])
def test_max_leaves_counts_every_rule(algorithm, most):
    program = learned(mixed_table(most, 200), algorithm=algorithm, max_leaves=most).program
    assert min(most, 2) <= len(queries.rules(program)) <= most


def test_stopping_rules():
    table = mixed_table(0, 300).drop(columns="w")
    assert learned(table, prune="none", max_depth=3).depth == 3
    assert (
        min(rule.support for rule in queries.rules(learned(table, prune="none", min_leaf=20).program)) >= 20
    )
    assert learned(table, prune="none", min_split=300).leaves == 2
    assert learned(table, prune="none", min_split=301).leaves == 1
    halves = {"x": [0, 0, 1, 1], "y": [0, 0, 10, 10]}
    for settings, gain in [({"task": "classification"}, 0.5), ({"task": "regression"}, 25)]:
        assert learned(halves, prune="none", min_gain=gain, **settings).leaves == 2
        assert learned(halves, prune="none", min_gain=gain * 1.01, **settings).leaves == 1


def test_estimated_errors():
    def estimate(weight, errors):
        return estimated_errors(weight, errors, 0.25, 0.67449)

    assert estimate(6, 0) == pytest.approx(6 * 0.206, abs=0.01)
    assert estimate(6, 0.5) == pytest.approx((estimate(6, 0) + estimate(6, 1)) / 2)
    assert estimate(2, 1.6) == 2
    assert estimate(16, 1) == pytest.approx(2.476, abs=0.001)


@pytest.mark.parametrize("confidence", [1e-9, 1e-3, 0.25, 0.5])
def test_more_rows_never_lower_the_estimated_errors(confidence):
    # Subtree raising relies on this to stop early.
    z = NormalDist().inv_cdf(1 - confidence)
    weights = [*np.linspace(0, 4, 41), *np.geomspace(5, 1e6, 20)]
    errors = [
        [estimated_errors(right + wrong, wrong, confidence, z) for wrong in weights] for right in weights[1:]
    ]
    assert np.diff(errors, axis=0).min() > -1e-9
    assert np.diff(errors, axis=1).min() > -1e-9


def test_lower_confidence_cuts_more():
    table = mixed_table(0, 400).drop(columns="w")
    sizes = [learned(table, algorithm="c45", confidence=each).leaves for each in (0.001, 0.25, 0.5)]
    assert sizes[0] < sizes[1] < sizes[2] < learned(table, algorithm="c45", prune="none").leaves


def test_progress_is_reported_up_to_its_total():
    reports = []
    fit(as_frame(mixed_table(0)), "y", Settings(folds=3), lambda done, total: reports.append((done, total)))
    assert all(0 < done <= total == 4 for done, total in reports)
    assert len(reports) > 8
    assert reports[-1][0] > 3


def test_the_same_input_gives_the_same_file():
    table = mixed_table(0, 200)
    assert model_of(table).to_text() == model_of(table.copy()).to_text()
