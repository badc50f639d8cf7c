"""Ordered categories: splits cut only along the order, and the rules are ordinary sets."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import treegen
from tests.support.commands import treegen as run
from treegen import TreeClassifier, TreeRegressor

GRADES = ["low", "fair", "good", "high", "top"]
MEANS = [0, 1, 10, 11, -1]
"""The top grade looks like the lowest, so an unordered split would put them together."""
TABLE = pd.DataFrame({"grade": np.repeat(GRADES, 40), "y": np.repeat(MEANS, 40) + np.tile([0.1, -0.1], 100)})
LISTED = {"grade": GRADES}


def steps(model, grades=GRADES):
    return np.diff(model.predict({"grade": grades}))


def stump(table, **settings):
    return TreeRegressor(max_leaves=2, **settings).fit(table, "y").rules_


def test_without_an_order_the_ends_meet():
    assert np.count_nonzero(steps(stump(TABLE))) == 2


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        (TABLE, {"ordered": LISTED}),
        (TABLE, {"ordered": "grade=low, fair,good,high,top"}),
        (TABLE.assign(grade=pd.Categorical(TABLE.grade, GRADES, ordered=True)), {}),
        (pl.from_pandas(TABLE).cast({"grade": pl.Enum(GRADES)}), {}),
    ],
)
@pytest.mark.parametrize("algorithm", ["small", "scorecard"])
def test_one_cut_is_one_step_along_the_order(table, settings, algorithm):
    model = stump(table, algorithm=algorithm, **settings)
    assert np.flatnonzero(steps(model)).tolist() == [1]
    assert model.program.inputs[0].values == tuple(GRADES)
    assert treegen.parse(str(model)) == model


def test_categorical_overrides_a_stored_order():
    table = TABLE.assign(grade=pd.Categorical(TABLE.grade, GRADES, ordered=True))
    assert stump(table, categorical="grade") == stump(TABLE)


def test_intervals_and_parquet_files_keep_their_order(tmp_path):
    table = TABLE.assign(grade=pd.cut(np.repeat([5, 9, 10, 100, 200], 40), [0, 5, 9, 10, 100, 200]))
    labels = [str(interval) for interval in table.grade.cat.categories]
    assert np.flatnonzero(steps(stump(table), labels)).tolist() == [1]
    TABLE.assign(grade=pd.Categorical(TABLE.grade, GRADES, ordered=True)).to_parquet(tmp_path / "t.parquet")
    assert stump(tmp_path / "t.parquet") == stump(TABLE, ordered=LISTED)


def test_a_rule_lists_no_grade_that_an_earlier_one_took():
    table = TABLE.assign(y=np.repeat([0, 100, 110, 111, 111.5], 40))
    model = TreeRegressor(ordered=LISTED, prune="none").fit(table, "y").rules_
    assert model.predict({"grade": GRADES}).tolist() == [0, 100, 110, 111, 111.5]
    rules = str(model).partition("\nif ")[2]
    assert max(rules.count(f'"{grade}"') for grade in GRADES[:2]) == 1


DRAFT = 'input grade: text in {"fair", "good", "high", "low", "top"}\noutput y: number\nlearn'


def test_refit_lists_declared_values_in_the_order_that_it_notes():
    model = treegen.parse(DRAFT).refit(TABLE, ordered=LISTED)
    assert model.program.inputs[0].values == tuple(GRADES)


def test_a_declared_number_is_cut_as_one_whatever_its_column_stores():
    table = TABLE.assign(grade=pd.Categorical(np.repeat(range(5), 40), ordered=True))
    model = treegen.parse("input grade: number\noutput y: number\nlearn").refit(table, max_leaves=2)
    assert model.program.inputs[0].values is None
    assert np.flatnonzero(steps(model, [0, 0.5, 2.5, 7])).tolist() == [1]


def test_a_column_alone_is_sorted_naturally():
    names = ["A1", "A2", "A10", "b1", "C1"]
    model = stump(TABLE.assign(grade=np.repeat(names, 40)), ordered="grade")
    assert model.program.inputs[0].values == tuple(names)


def test_a_grade_that_no_row_has_goes_by_its_place():
    order = ["none", *GRADES, "beyond"]
    assert np.flatnonzero(steps(stump(TABLE, ordered={"grade": order}), order)).tolist() == [2]


@pytest.mark.parametrize("algorithm", ["small", "cart", "c45", "id3", "scorecard"])
def test_each_learner_counts_what_its_sets_hold(algorithm):
    table = TABLE.assign(y=TABLE.y > 5, grade=TABLE.grade.mask(TABLE.index % 9 == 0))
    model = TreeClassifier(algorithm=algorithm, ordered=LISTED).fit(table, "y").rules_
    assert model.predict({"grade": GRADES}).tolist() == [False, False, True, True, False]


@pytest.mark.parametrize("algorithm", ["small", "scorecard"])
def test_a_constraint_follows_the_order_through_check_and_refit(algorithm):
    model = TreeRegressor(algorithm=algorithm, ordered=LISTED, monotone="grade=up").fit(TABLE, "y").rules_
    assert steps(model).min() >= 0 < steps(model).max()
    assert not model.check(monotone="grade=up")
    (found,) = model.check(monotone="grade=down")
    assert found.code == "not-monotone"
    assert 'grade = "' in found.message
    assert steps(model.refit(TABLE.assign(y=-TABLE.y), answers=True)).min() >= 0


def test_the_command_takes_the_order_and_splits_shows_it(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    flags = [tmp_path / "t.csv", "--target", "y", "--ordered", f"grade={','.join(GRADES)}"]
    assert treegen.parse(run("fit", *flags, "--max-leaves", "2").stdout) == stump(TABLE, ordered=LISTED)
    assert 'grade in {"good", "high", "top"}' in run("splits", *flags).stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ordered": "grade=low,fair,good"}, 'grade holds "high", "top", which its order lacks'),
        ({"ordered": "grade=low,low"}, "lists 'low' for grade, twice"),
        ({"ordered": LISTED, "categorical": "grade"}, "given to both"),
        ({"ordered": "grad"}, "no column grad"),
        ({"monotone": "grade=up"}, "have no order; learning with ordered="),
    ],
)
def test_an_order_that_does_not_fit_is_refused(settings, message):
    with pytest.raises(treegen.TreegenError, match=message):
        stump(TABLE, **settings)
