"""From a table and flags to what the grower sees."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest

from tests.learn.tables import learned, model_of, prepared
from treegen import LearnError, TableError, TreeClassifier, TreegenError, TreegenWarning, parse
from treegen.learn.data.prepare import prepare
from treegen.learn.learner import MemoryRows
from treegen.learn.settings import Settings, settings_from
from treegen.model import Model
from treegen.rules.ast import queries
from treegen.rules.ast.nodes import Leaf
from treegen.tables.frame import as_frame


def prepared_with_warnings(table, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        training = prepare(as_frame(table), "y", Settings(**settings))
    return training, [str(each.message) for each in caught if issubclass(each.category, TreegenWarning)]


@pytest.mark.parametrize(
    ("values", "task", "other", "is_doubtful"),
    [
        ([0, 1] * 20, "classification", "regression", False),
        ([0, 2, 5, 5], "classification", "regression", True),
        ([0.5, 1] * 20, "regression", "classification", False),
        (list(range(21)) * 5, "regression", "classification", True),
        (list(range(819)) * 2, "regression", "classification", False),
        ([120, 340, 95, 410, 230, 180], "regression", "classification", False),
    ],
)
def test_the_task_of_a_number_target_is_announced_if_doubtful_and_can_be_overridden(
    values, task, other, is_doubtful
):
    table = {"x": range(len(values)), "y": values}
    training, messages = prepared_with_warnings(table)
    assert training.data.is_regression == (task == "regression")
    announced = [message.partition(", ")[2] for message in messages]
    assert announced == ([f"so this is {task}; task='{other}' overrides that"] if is_doubtful else [])
    training, messages = prepared_with_warnings(table, task=other)
    assert (training.data.is_regression, messages) == (other == "regression", [])


def test_id_joined_to_a_prefix_names_an_identifier_and_an_english_word_does_not():
    identifiers = dict.fromkeys(["pid", "PID", "userid", "CUSTID", "parent_pid"], range(100, 160, 5))
    measures = dict.fromkeys(["bid", "lipid", "paid", "pid_gain"], range(12)) | {"sid": [1, 2, 3] * 4}
    training, messages = prepared_with_warnings(identifiers | measures | {"y": ["a", "b"] * 6})
    assert [each.name for each in training.data.features] == list(measures)
    assert [message.split(":")[0] for message in messages] == [f"left out {name}" for name in identifiers]


def test_useless_rows_and_columns_are_left_out_with_a_warning():
    table = {
        "name": [f"n{each}" for each in range(13)],
        "CustomerID": range(13),
        "width": range(13),
        "unit": ["kg"] * 13,
        "blank": [None] * 13,
        "sometimes": [1, None] * 6 + [1],
        "y": ["a", "b"] * 6 + [None],
    }
    training, messages = prepared_with_warnings(table)
    assert [each.name for each in training.data.features] == ["sometimes", "width"]
    assert messages == [
        "skipped 1 row with no value for y",
        "left out name: it looks like an identifier; keep uses it anyway",
        "left out CustomerID: it looks like an identifier; keep uses it anyway",
        "left out blank: it is empty",
    ]
    kept = prepared(table, keep=("CustomerID",), categorical=("name",), ignore=("width",))
    assert [each.name for each in kept.data.features] == ["CustomerID", "name", "sometimes"]


@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])
@pytest.mark.parametrize(
    "table", [{"x": [1], "y": ["a"]}, {"x": [1, 2], "y": ["a", "a"]}, {"y": list("aab")}]
)
def test_a_table_with_nothing_to_learn_gives_one_leaf(table, algorithm):
    program = learned(table, algorithm=algorithm).program
    assert (program.inputs, program.root.value) == ((), "a")


def test_a_derived_feature_is_declared_only_if_used():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"width": random.integers(1, 20, 200), "page height": random.integers(1, 20, 200)})
    table["y"] = table.width * table["page height"] > 100
    derive = ("area = width * `page height`", "half = area / 2", "gap = width - 1")
    model = model_of(table, derive=derive, ignore=("width",))
    assert [let.name for let in model.program.lets] == ["area"]
    assert len(queries.rules(model.program)) == 2
    assert model.predict(table).tolist() == table.y.tolist()


@pytest.mark.parametrize(
    ("cells", "declaration"), [("1 2 3", "number in {1, 2, 3}"), ("01 02 x", 'text in {"01", "02", "x"}')]
)
def test_codes_become_categories_of_their_own_type(tmp_path, cells, declaration):
    path = tmp_path / "codes.csv"
    path.write_text(
        "code,y\n" + "".join(f"{code},{label}\n" for code, label in zip(cells.split(), "aba", strict=True))
    )
    model = model_of(path, categorical=("code",), prune="none")
    assert f"input code: {declaration}" in model.to_text()
    assert (len(queries.rules(model.program)), model.predict(path).tolist()) == (2, list("aba"))


@pytest.mark.parametrize(
    ("cells", "declaration"),
    [
        ([1, 2, None], "number in {1, 2}"),
        ([1, 2.5, None], "number in {1, 2.5}"),
        ([True, False, None], "boolean"),
        (["1", "2", None], 'text in {"1", "2"}'),
        ([2**53, 2**53 + 1, None], 'text in {"9007199254740992", "9007199254740993"}'),
    ],
)
def test_categories_in_a_list_keep_their_type(cells, declaration):
    text = model_of({"x": cells, "y": list("abb")}, categorical=("x",), prune="none").to_text()
    assert f"input x: {declaration}\n" in text


def test_keywords_take_one_item_or_several():
    keywords = {"ignore": "ab", "keep": ["c", 0], "categorical": np.int64(1), "derive": "d = c * 2"}
    assert settings_from(keywords | {"criterion": "gain_ratio", "seed": None}, ["ab", "c"]) == Settings(
        ignore=("ab",), keep=("c", "ab"), categorical=("c",), derive=("d = c * 2",), criterion="gain-ratio"
    )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"max_dept": 3}, "no parameter 'max_dept'; did you mean max_depth"),
        ({"zzz": None}, "it has algorithm, criterion"),
        ({"ignore": 2}, "ignore: 2 is neither a column's name nor a position from 0 to 1"),
        ({"keep": [True]}, "keep: True is neither"),
        ({"derive": [0]}, "derive takes formulas"),
        ({"weights": [1, 2]}, "name of a column, not list"),
    ],
)
def test_bad_keywords_are_explained(keywords, message):
    with pytest.raises(LearnError, match=message):
        settings_from(keywords, ["a", "b"])


def test_refit_takes_keywords_as_the_estimators_do():
    table = {"first": [1, 1, 2, 2], "second": [1, 1, 2, 2], "y": list("aabb")}
    model = parse("treegen 1\noutput y: text\nlearn\n")
    assert model.refit(table, ignore="first", prune="none").inputs == ("second",)
    with pytest.raises(LearnError, match="did you mean ignore"):
        model.refit(table, ignored="first")


def test_rpart_skips_rows_without_features_and_says_so():
    table = {"x": [1, 2, None], "y": list("abb")}
    with pytest.warns(UserWarning, match="skipped 1 row in which every feature is missing"):
        tree = TreeClassifier(prune="complexity", missing="surrogate").fit(table, "y")
    assert [rule.support for rule in queries.rules(tree.rules_.program)] == [1, 1]


def test_weights_and_balance():
    table = {"x": [0] * 4, "w": [1, 1, 1, 5], "y": list("aaab")}
    assert learned(table, weights="w").program.root == Leaf("b", (("a", 3), ("b", 5)))
    assert learned(table, ignore=("w",), class_weight="balanced").program.root == Leaf(
        "a", (("a", 2), ("b", 2))
    )
    assert learned(table, weights="w", class_weight="balanced").program.root == Leaf(
        "a", (("a", 4), ("b", 4))
    )


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
@pytest.mark.parametrize("scale", [1e-200, 1e-3, 1e200])
def test_weights_of_any_scale_work(algorithm, scale):
    table = {"x": range(12), "w": [scale, 2 * scale] * 6, "y": list("aaaaaabbbbbb")}
    program = learned(table, weights="w", algorithm=algorithm).program
    assert [rule.support / scale for rule in queries.rules(program)] == pytest.approx([9, 9])


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"folds": 2}, {"algorithm": "c45"}, {"algorithm": "id3"}], ids=str)
def test_ten_thousand_levels_take_memory_in_step_with_the_rows(settings):
    random = np.random.default_rng(0)
    codes = np.arange(30_000) % 10_000
    table = pd.DataFrame({"code": [f"c{each}" for each in codes], "x": random.random(len(codes))})
    table["y"] = np.array(list("abc"))[codes * codes // 7 % 3]
    table.loc[random.random(len(codes)) < 0.02, "code"] = None
    tracemalloc.start()
    try:
        learned(table, max_depth=3, **settings)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60e6


def test_a_program_lends_its_declarations_and_gains_what_the_table_adds():
    declared = parse(
        'input Size: number ask "How big?"\ninput code: text in {"9", "1"}\ninput absent: date\n'
        'let double = Size * 2\noutput y: text in {"z", "b"}\nlearn\n'
    ).program
    table = {"Size": [1, 2, 3, 4], "code": list("1212"), "extra": [0, 0, 1, 0], "y": list("aabz")}
    training = prepare(as_frame(table), "y", Settings(prune="none"), declared)
    assert [each.name for each in training.data.features] == ["code", "extra", "Size", "double"]
    assert MemoryRows(training, np.array([0, 1, 2])).leaf() == Leaf("a", (("b", 1), ("a", 2)))
    program = training.program(MemoryRows(training, np.array([2, 3])).learn().root)
    assert [(each.name, each.values) for each in program.inputs] == [
        ("Size", None),
        ("code", ("9", "1", "2")),
        ("absent", None),
    ]
    assert program.output.values == ("z", "b", "a")
    assert parse(Model(program).to_text()).predict(table).tolist() == list("bzbz")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "c4.5"}, "did you mean c45"),
        ({"max_depth": -1}, "max_depth must be a whole number, 0 or more"),
        ({"min_leaf": 0.5}, "min_leaf must be a whole number"),
        ({"cp": float("nan")}, "cp must be a number from 0 to 1"),
        ({"confidence": 0.6}, "at most 0.5"),
        ({"cp": 0.1, "prune": "cv"}, "cp belongs to prune='complexity'"),
        ({"cp": 0.1, "confidence": 0.1}, "confidence belongs to prune='error'"),
        ({"algorithm": "c45", "missing": "surrogate"}, "two-way split"),
        ({"task": "regression", "criterion": "gini"}, "criterion='gini' works on classes"),
        ({"task": "regression", "prune": "error"}, "prune='error' works on classes"),
        ({"task": "regression", "class_weight": "balanced"}, "class_weight works on classes"),
        ({"task": "classification", "criterion": "squared-error"}, "needs numbers"),
    ],
)
def test_senseless_settings_are_refused_with_the_reason(settings, message):
    with pytest.raises(LearnError, match=message):
        Settings(**settings)


@pytest.mark.parametrize(
    ("columns", "settings", "error", "message"),
    [
        ({"y": [None, None]}, {}, LearnError, "missing in every row"),
        ({"y": [1.5, np.inf]}, {}, LearnError, "row 2.*the target is infinite"),
        ({"y": [1.5, 2.5]}, {"algorithm": "id3"}, LearnError, "as classes with TreeClassifier"),
        ({}, {"task": "regression"}, LearnError, "y holds text"),
        ({"w": [1, -1]}, {"weights": "w"}, LearnError, "row 2.*not -1"),
        ({"w": [None, 1]}, {"weights": "w"}, LearnError, "row 1.*not missing"),
        ({"w": [0, 0]}, {"weights": "w"}, LearnError, "every weight is zero"),
        ({}, {"weights": "y"}, LearnError, "both the target and the weights"),
        ({"x": [1, np.inf]}, {"categorical": ("x",)}, LearnError, "cannot be a category"),
        ({"width": [1, 2]}, {"ignore": ("widht",)}, TableError, "did you mean width"),
        ({}, {"derive": ("x = x * 2",)}, TreegenError, "taken"),
        ({"y": [0, 1]}, {"derive": ("leak = y * 2",)}, TreegenError, "y"),
    ],
)
def test_unusable_tables_are_refused_with_the_reason(columns, settings, error, message):
    with pytest.raises(error, match=message):
        learned({"x": [1, 2], "y": ["a", "b"]} | columns, **settings)


def test_long_integer_codes_stay_apart():
    codes = pd.DataFrame({"code": [2**60, 2**60 + 1] * 5})
    tree = TreeClassifier(categorical="code", prune="none").fit(codes, ["a", "b"] * 5)
    assert tree.predict(codes).tolist() == ["a", "b"] * 5


@pytest.mark.parametrize(
    ("cells", "labels"), [(["1.1", "1.10"], ("1.1", "1.10")), (["1", "1.0", "2.5"], (1.0, 2.5))]
)
def test_codes_that_one_float_would_merge_stay_text(tmp_path, cells, labels):
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))
    assert prepared(tmp_path / "rows.csv", task="classification").data.labels == labels
