"""The API takes what a scikit-learn user passes, or says what it takes instead."""

import contextlib
import inspect

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier

import treegen
from tests.database.tables import store
from tests.support.places import EXAMPLES
from tests.test_api import FUNCTIONS, METHODS

GOLF = treegen.load(EXAMPLES / "golf.rules")
TABLE = pd.read_csv(EXAMPLES / "golf.csv")
X, Y = TABLE[list(GOLF.inputs)], TABLE.play
NEEDED = {
    "data": TABLE,
    "row": TABLE.iloc[0].to_dict(),
    "want": "yes",
    "node": "1",
    "condition": 'temperature == "hot"',
    "new": GOLF,
    "max_leaves": 2,
    "name": "sql",
    "output": "play",
    "text": GOLF.to_text(),
    "path": "golf.rules",
    "fitted": DecisionTreeClassifier().fit([[1], [3]], ["low", "high"]),
}


@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_argument_of_any_type_escapes_as_another_error(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    GOLF.save("golf.rules")
    function = getattr(GOLF, name) if name in METHODS else FUNCTIONS[name]
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
    needed = {p.name: NEEDED[p.name] for p in parameters if p.default is p.empty}
    escaped = []
    for parameter in parameters:
        for wrong in ("text", 2.5, 7, None, [1], {"a": 1}, object(), np.ones(2), b"x"):
            try:
                with contextlib.suppress(treegen.TreegenError, FileNotFoundError):
                    function(**needed | {parameter.name: wrong})
            except Exception as error:
                escaped.append(f"{parameter.name}={wrong!r}: {error!r}")
    assert escaped == []


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: GOLF.diff("new.rules"), r"new takes a Model, as treegen.load\(path\) returns, not str"),
        (lambda: GOLF.report(TABLE, against="old.rules"), "against takes a Model"),
        (lambda: GOLF.predict(TABLE, {"separator": ","}), "options takes a ReadOptions.*not dict"),
        (lambda: treegen.TreeClassifier().fit(X, Y, options={"na": "-"}), "options takes a ReadOptions"),
        (lambda: GOLF.to_python(script="no"), "script takes True or False, not str"),
        (lambda: GOLF.export("svg", depth="2"), "depth takes a whole number, not str"),
        (lambda: GOLF.predict_one(["sunny", "high", "weak"]), "row takes a mapping"),
        (lambda: treegen.from_model(NEEDED["fitted"], labels="ab"), "labels takes a list, not str"),
        (lambda: GOLF.verify(also="cobol"), "not 'cobol'"),
    ],
)
def test_the_error_names_the_parameter_and_what_it_takes(call, words):
    with pytest.raises(treegen.TreegenError, match=words):
        call()


@pytest.mark.parametrize("y", [Y, Y.to_numpy(), Y.tolist(), Y.astype("category"), Y.set_axis(Y.index[::-1])])
@pytest.mark.parametrize("rows", [X, X.to_numpy(), TABLE.assign(play="no"), EXAMPLES / "golf.csv"])
def test_true_values_may_come_apart_from_the_rows(rows, y):
    assert str(GOLF.evaluate(rows, y)) == str(GOLF.evaluate(TABLE))
    assert GOLF.refit(rows, y) == GOLF.refit(TABLE)


@pytest.mark.parametrize(
    ("kind", "y"), [("number", [1.5, 1.5, 4, 4]), ("boolean", [True, True, False, False])]
)
def test_a_hole_grows_from_x_and_y(kind, y, tmp_path):
    (file := tmp_path / "x.csv").write_text("x0\n0\n1\n2\n3\n")
    for rows in (np.arange(4).reshape(-1, 1), file):
        model = treegen.parse(f"output y: {kind}\nlearn").refit(rows, np.array(y), prune="none")
        assert model.predict(rows).tolist() == y


def test_true_values_that_cannot_be_paired_with_the_rows_are_refused():
    with pytest.raises(treegen.TreegenError, match="one value for each of the 14 rows"):
        GOLF.evaluate(X, Y[:3])
    with pytest.raises(treegen.TreegenError, match="rows in a database have no order"):
        GOLF.refit(store("sqlite", "golf", pa.Table.from_pandas(X)).table, Y)


@pytest.mark.parametrize(
    ("theirs", "hint"),
    [
        ("random_state", "use seed"),
        ("min_samples_leaf", "use min_leaf"),
        ("min_samples_split", "use min_split"),
        ("max_leaf_nodes", "use max_leaves"),
        ("ccp_alpha", "use cp, a share"),
        ("max_features", "every split is the best of all columns"),
        ("max_dept", "did you mean max_depth"),
    ],
)
@pytest.mark.parametrize(
    "call",
    [
        treegen.TreeClassifier,
        treegen.TreeRegressor,
        treegen.TreeClassifier().set_params,
        lambda **settings: GOLF.refit(TABLE, **settings),
    ],
)
def test_a_parameter_of_scikit_learn_names_ours(call, theirs, hint):
    with pytest.raises(treegen.LearnError, match=f"has no parameter '{theirs}'; {hint}"):
        call(**{theirs: 2})


@pytest.mark.parametrize(
    "options", [{"skip_rows": "1"}, {"separator": 1}, {"encoding": 3}, {"na": 9}, {"sheet": 1.5}]
)
def test_a_reading_option_of_the_wrong_type_is_named(options):
    with pytest.raises(treegen.TreegenError, match=f"{next(iter(options))} takes"):
        treegen.ReadOptions(**options)


def test_a_sheet_and_a_mark_for_missing_may_be_numbers():
    assert treegen.ReadOptions(sheet=2, na=[-999]) == treegen.ReadOptions(sheet="2", na=("-999",))
