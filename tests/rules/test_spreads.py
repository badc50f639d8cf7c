"""The `sd` of a regression's rules, from where it is written to where it is kept."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import treegen
from treegen.rules.ast import queries

HEAD = "input x: number\noutput y: number\n"
RULES = HEAD + "if x > 1:\n    return 5 rows 30 sd 1\nelse:\n    return 5 rows 10 sd 3\n"
TABLE = pd.DataFrame({"x": np.repeat([0, 1], 50), "y": [*[1.0, 3.0] * 25, *[10.0, 20.0] * 25]})


def spreads(model):
    return sorted(rule.sd for rule in queries.rules(model.program))


def test_learning_refitting_and_importing_record_it():
    model = treegen.TreeRegressor(max_leaves=2).fit(TABLE, "y").rules_
    assert spreads(model) == [1, 5]
    assert spreads(model.refit(TABLE.assign(y=2 * TABLE.y))) == [2, 10]
    assert spreads(treegen.from_model(DecisionTreeRegressor().fit(TABLE[["x"]], TABLE.y))) == [1, 5]


def test_it_goes_by_the_weights():
    weights = np.tile([3, 1], 50)
    model = treegen.TreeRegressor(max_leaves=2).fit(TABLE, "y", sample_weight=weights).rules_
    assert spreads(model) == [0.866, 4.33]


def test_an_impurity_that_is_no_variance_gives_none():
    tree = DecisionTreeRegressor(criterion="absolute_error").fit(TABLE[["x"]], TABLE.y)
    assert {rule.sd for rule in queries.rules(treegen.from_model(tree).program)} == {None}


def test_a_rule_that_no_row_reaches_loses_it():
    with pytest.warns(treegen.TreegenWarning, match="no row"):
        assert "return 5 rows 0\n" in str(treegen.parse(RULES).refit(TABLE))


@pytest.mark.parametrize("target", ["json", "xlsx"])
def test_it_reads_back(target, tmp_path):
    model, path = treegen.parse(RULES), tmp_path / f"model.{target}"
    assert str(model).startswith("treegen 3")
    content = model.export(target)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert (treegen.load if target == "json" else treegen.import_file)(path) == model


def test_simplify_pools_it():
    assert "return 5 rows 40 sd 1.73\n" in str(treegen.parse(RULES).simplify())
    assert "return 5 rows 40\n" in str(treegen.parse(RULES.replace(" sd 3", "")).simplify())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + "return 5 sd 1", "`sd` follows `rows`"),
        (HEAD + "return 5 rows 3 sd -1", "cannot be negative"),
        ('output y: text\nreturn "a" rows 3 sd 1', "only a regression"),
        (HEAD + "let z:\n    return 1 sd 1\nreturn z", "is in a `let`"),
        (HEAD + "score s = sum:\n    tree:\n        return 1 rows 2 sd 1\nreturn s", "takes no `sd`"),
    ],
)
def test_it_is_refused_elsewhere(text, message):
    with pytest.raises(treegen.TreegenError, match=message):
        treegen.parse(text)


def test_an_input_may_be_called_sd():
    assert treegen.parse("input sd: number\noutput y: number\nreturn sd * 2").predict_one({"sd": 2}) == 4
