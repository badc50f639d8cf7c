"""Small models on which exporters have given wrong predictions silently."""

import math

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import treegen
from tests.importers.fidelity import NUMBERS, assert_reads_back, assert_reproduces, roots, table_for, training
from treegen import TreeClassifier
from treegen.errors import ModelImportError
from treegen.rules.ast.limits import MAX_NESTING
from treegen.rules.ast.nodes import Leaf
from treegen.rules.ast.walk import nesting
from treegen.rules.diagnostics import RuleError
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program
from treegen.verify import verify

pytestmark = pytest.mark.peer

LOOSE = {"verbose": -1, "min_child_samples": 1, "min_data_in_bin": 1, "min_data_per_group": 1, "n_jobs": 1}


def column(*values):
    return np.array(values, dtype=float)[:, None]


def predictions(program, rows):
    """The rules' predictions, once the Python and the SQL have given the same."""
    assert_reads_back(program)
    table = table_for(program, rows)
    for engine in ("sqlite", "duckdb"):
        report = verify(program, table, engine)
        assert report.agrees, str(report)
    return Evaluator(program).run(table).answers().tolist()


def test_float32_input():
    model = DecisionTreeClassifier().fit(column(0.1, 0.2), [0, 1])
    rows = column(model.tree_.threshold[0])
    assert predictions(treegen.from_model(model).program, rows) == model.predict(rows).tolist() == [1]


def test_float32_threshold():
    model = xgboost.XGBClassifier(n_estimators=2).fit(column(*[0.5, 0.671] * 10), [0, 1] * 10)
    assert "0.671000004" in model.get_booster().get_dump()[0]
    assert predictions(treegen.from_model(model).program, column(0.671, 0.6709)) == [1, 0]


@pytest.mark.parametrize("side", [0, 1])
def test_learned_missing_side(side):
    model = DecisionTreeClassifier().fit(column(1, 2, math.nan), [0, 1, side])
    assert predictions(treegen.from_model(model).program, column(math.nan, 1, 2)) == [side, 0, 1]


@pytest.mark.parametrize(
    ("model", "low"),
    [
        (DecisionTreeRegressor(), 1),
        (HistGradientBoostingRegressor(max_iter=1, min_samples_leaf=1), 1),
        (lightgbm.LGBMRegressor(n_estimators=1, **LOOSE), -1),
    ],
    ids=["tree", "histogram", "lightgbm"],
)
def test_infinite_threshold(model, low):
    program = treegen.from_model(model.fit(column(*[low, 2, math.nan] * 5), [0, 0, 1] * 5)).program
    assert "if x0 is missing:" in format_program(program)
    missing, *numbers = predictions(program, column(math.nan, 1, 1e300, math.inf, -math.inf))
    assert len(set(numbers)) == 1
    assert missing > numbers[0]


def test_nan_read_as_zero():
    model = lightgbm.LGBMRegressor(n_estimators=2, **LOOSE).fit(
        column(*[-10] * 15, *[-5] * 5), [0] * 15 + [1] * 5
    )
    missing, zero, low = predictions(treegen.from_model(model).program, column(math.nan, 0, -10))
    assert missing == zero > low


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(n_estimators=3, **LOOSE),
        xgboost.XGBRegressor(n_estimators=3, enable_categorical=True),
        HistGradientBoostingRegressor(max_iter=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_drifting_category_codes(model):
    frame = pd.DataFrame({"kind": pd.Categorical(list("abc") * 30)})
    program = treegen.from_model(model.fit(frame, [0, 5, 9] * 30)).program
    fewer = pd.DataFrame({"kind": pd.Categorical(["b", "c"])})
    assert predictions(program, fewer) == pytest.approx(model.predict(frame[1:3]), rel=1e-5)


def test_no_branch_matches():
    rows = (
        [("north", "a", "x")] * 6 + [("north", "b", "y")] * 3 + [("south", kind, "z") for kind in "abc" * 5]
    )
    frame = pd.DataFrame(rows, columns=["region", "kind", "label"])
    tree = TreeClassifier(algorithm="id3").fit(frame[["region", "kind"]], frame.label)
    unseen = pd.DataFrame({"region": "north", "kind": ["b", "c", "unseen"]})
    assert predictions(tree.rules_.program, unseen) == ["y", "x", "x"]


def test_a_category_that_the_source_rejects_still_gets_a_prediction():
    frame = pd.DataFrame({"kind": ["a", "b", "b", "c", "c"]})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(frame, [0, 1, 1, 2, 2])
    all_zeros = model[-1].predict(np.zeros((2, 3))).tolist()
    assert predictions(treegen.from_model(model).program, pd.DataFrame({"kind": ["z", None]})) == all_zeros


@pytest.mark.parametrize("target", [[0] * 80 + [1] * 20, [0] * 70 + [1] * 20 + [2] * 10])
def test_intercept(target):
    rows = column(*range(100))
    program = assert_reproduces(xgboost.XGBClassifier(n_estimators=2).fit(rows, target), rows)
    start = program.scores[0].start
    assert start == pytest.approx([math.log(1 / 4)]) if len(start) == 1 else start[0] > start[1] > start[2]


def test_tree_weights():
    frame, target = training(task="regression")
    model = xgboost.XGBRegressor(n_estimators=6, booster="dart", rate_drop=0.5).fit(frame[NUMBERS], target)
    assert_reproduces(model, frame[NUMBERS])


def test_early_stopping():
    frame, target = training()
    rows, held_out = frame[NUMBERS][:200], (frame[NUMBERS][200:], target[200:])
    first = xgboost.XGBClassifier(early_stopping_rounds=3).fit(
        rows, target[:200], eval_set=[held_out], verbose=0
    )
    assert len(roots(assert_reproduces(first, rows))) == first.get_booster().num_boosted_rounds() - 3
    second = lightgbm.train(
        {"objective": "binary", "verbose": -1, "learning_rate": 0.5, "early_stopping_round": 3},
        lightgbm.Dataset(rows, target[:200]),
        valid_sets=[lightgbm.Dataset(*held_out)],
        keep_training_booster=True,
    )
    assert len(roots(assert_reproduces(second, rows))) == second.num_trees() - 3


def test_votes_for_averages():
    forest = RandomForestClassifier(3).fit(column(0, 0), [0, 1])
    for tree, share in zip(forest.estimators_, [0.6, 0.6, 0.0], strict=True):
        tree.tree_.value[0, 0] = [1 - share, share]
    assert (
        predictions(treegen.from_model(forest).program, column(0))
        == forest.predict(column(0)).tolist()
        == [0]
    )


def test_linear_leaves():
    model = lightgbm.LGBMRegressor(n_estimators=2, linear_tree=True, **LOOSE).fit(
        column(*range(40)), range(40)
    )
    with pytest.raises(ModelImportError, match="linear_tree"):
        treegen.from_model(model)


@pytest.mark.parametrize("labels", [[0, 2, 5], ["no", "10", "yes"], [False, True, True], [-1.0, 1.0, 1.0]])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        RandomForestClassifier(3, bootstrap=False),
        lightgbm.LGBMClassifier(n_estimators=9, **LOOSE),
    ],
    ids=lambda model: type(model).__name__,
)
def test_index_for_label(model, labels):
    got = predictions(
        treegen.from_model(model.fit(column(*[0, 1, 2] * 9), labels * 9)).program, column(0, 1, 2)
    )
    assert got == labels
    assert [isinstance(each, bool) for each in got] == [isinstance(each, bool) for each in labels]


def test_classes_taken_for_numbers():
    assert treegen.from_model(DecisionTreeClassifier().fit(column(0, 1), [0, 1])).program.output.values == (
        0,
        1,
    )
    assert treegen.from_model(DecisionTreeRegressor().fit(column(0, 1), [0, 1])).program.output.is_regression
    learned = TreeClassifier(algorithm="c45").fit(column(*[0, 1] * 5), [0, 1] * 5)
    assert learned.rules_.program.output.values == (0, 1)


def test_columns_by_position():
    frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    program = treegen.from_model(DecisionTreeClassifier().fit(frame, [0, 1, 2, 3])).program
    assert predictions(program, frame[["b", "a"]]) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "name", ['a"b', "a`b", "if", "two\nlines", "model", "model_a\\b", "target", "#", "年齢"]
)
def test_escaping(name):
    levels = ["O'Neil", "a\\b", "${x}", "two\nlines"]
    frame = pd.DataFrame({name: levels})
    model = make_pipeline(OneHotEncoder(), RandomForestClassifier(2, bootstrap=False)).fit(frame, levels)
    assert predictions(treegen.from_model(model).program, frame) == levels


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        DecisionTreeRegressor(),
        RandomForestClassifier(2),
        GradientBoostingRegressor(n_estimators=2),
        lightgbm.LGBMRegressor(**LOOSE),
        lightgbm.LGBMClassifier(**LOOSE),
        xgboost.XGBRegressor(n_estimators=2),
        xgboost.XGBClassifier(n_estimators=2),
        xgboost.XGBRegressor(n_estimators=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_leaf(model):
    rows = column(1, 2, 3)
    program = treegen.from_model(model.fit(rows, [0, 0, 0])).program
    assert all(isinstance(root, Leaf) for root in roots(program))
    assert predictions(program, rows) == pytest.approx(model.predict(rows))


def test_depth():
    rows, target = column(*range(150)), np.arange(150) % 2
    assert (
        predictions(treegen.from_model(DecisionTreeClassifier().fit(rows, target)).program, rows)
        == target.tolist()
    )


def test_a_tree_deeper_than_rules_may_nest():
    rows, target = column(*range(1200)), np.arange(1200) % 2
    model = DecisionTreeClassifier().fit(rows, target)
    program = treegen.from_model(model).program
    assert_reads_back(program)
    assert nesting(program.root) < 20 < MAX_NESTING < model.get_depth()
    assert Evaluator(program).run(table_for(program, rows)).values() == target.tolist()


def test_long_sums():
    rows = column(*range(8))
    model = GradientBoostingRegressor(n_estimators=1100, max_depth=1, learning_rate=0.01).fit(
        rows, rows[:, 0] % 3
    )
    assert predictions(treegen.from_model(model).program, rows) == pytest.approx(
        model.predict(rows), abs=1e-9
    )


def test_silent_typo():
    frame = pd.DataFrame({"home": ["owner", "rent", "parents"]})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(frame, ["good", "bad", "good"])
    with pytest.raises(RuleError, match='did you mean "rent"'):
        parse_program(
            format_program(treegen.from_model(model).program).replace('home in {"rent"}', 'home in {"rnet"}')
        )
