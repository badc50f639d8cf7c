"""`Model.nodes` and `Model.splits`, held to pandas and to `fit`."""

import json
import math

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.learn.tables import learned, mixed_table
from tests.support.commands import treegen as run
from tests.support.places import EXAMPLES

POLICY = """
input age: number
input income: number
input debt: number
input home: text in {"own", "rent", "other"}
let burden = debt / income
output risk: text in {"good", "bad"}
require age >= 21
if burden > 0.5:
    if home == "own":
        return "good"
    return "bad"
elif income < 40:
    return "bad"
elif home != "rent":
    return "good"
return "good"
"""


def loans(seed=0, rows=600):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": random.integers(18, 70, rows).astype(float),
            "income": random.integers(20, 120, rows).astype(float),
            "debt": random.uniform(0, 50, rows),
            "home": random.choice(["own", "rent", "other"], rows),
            "term": random.choice([12.0, 36.0, 60.0], rows),
        }
    )
    odds = 2 * table.debt / table.income + (table.home == "rent") + table.term / 40 - 2.8
    table = table.mask(random.random(table.shape) < 0.1)
    return table.assign(risk=np.where(random.random(rows) < 1 / (1 + np.exp(-odds)), "bad", "good"))


def masks_of_policy(table):
    root = table.age >= 21
    first = root & (table.debt / table.income > 0.5)
    second = root & ~first & (table.income < 40)
    third = root & ~first & ~second & table.home.isin(["own", "other"])
    own = table.home == "own"
    rest = root & ~first & ~second & ~third
    return {"": root, "1": first, "1.1": first & own, "1.2": first & ~own, "2": second, "3": third, "4": rest}


def entropy(labels):
    shares = labels.value_counts(normalize=True)
    return -(shares * np.log2(shares)).sum()


def test_a_node_has_the_rows_that_the_file_sends_there():
    training, holdout = loans(), loans(1, 300)
    nodes = treegen.parse(POLICY).nodes(training, holdout)
    assert list(nodes.columns) == ["condition", "rows", "rate", "holdout_rows", "holdout_rate"]
    tests = ["", "burden > 0.5", 'home == "own"', "else", "income < 40", 'home != "rent"', "else"]
    assert nodes.condition.tolist() == tests
    for prefix, table in (("", training), ("holdout_", holdout)):
        masks = masks_of_policy(table)
        assert nodes[f"{prefix}rows"].to_dict() == {name: mask.sum() for name, mask in masks.items()}
        rates = [(table.risk[mask] == "bad").mean() for mask in masks.values()]
        assert nodes[f"{prefix}rate"].tolist() == pytest.approx(rates)
    assert treegen.parse(POLICY).nodes(training, positive="good").rate.tolist() == pytest.approx(
        1 - nodes.rate
    )


def test_true_values_may_be_absent_renamed_or_apart():
    table, model = loans(), treegen.parse(POLICY)
    features, expected = table.drop(columns="risk"), model.nodes(table)
    without = model.nodes(features, features)
    assert without.rows.equals(expected.rows) and without[["rate", "holdout_rate"]].isna().all(axis=None)
    assert model.nodes(table, features).holdout_rate.isna().all()
    assert model.nodes(features, target=table.risk).equals(expected)
    assert model.nodes(table.rename(columns={"risk": "y"}), target="y").equals(expected)
    with pytest.raises(treegen.TableError, match="no column nope"):
        model.nodes(table, target="nope")
    with pytest.raises(treegen.TableError, match="needs the true values"):
        model.splits(features, "")
    with pytest.raises(treegen.TableError, match="none of the training table's classes"):
        model.nodes(table, table.assign(risk="BAD"))


def test_a_policy_has_the_rate_of_its_outcome_and_a_regression_means():
    table = loans()
    text = "input age: number\noutput {}\nif age < 30:\n    return {}\nreturn {}"
    young = table.age < 30
    policy = treegen.parse(text.format("action: text", '"refer"', '"approve"'))
    assert policy.nodes(table, table, target="risk").loc[
        "1", ["rate", "holdout_rate"]
    ].tolist() == pytest.approx([(table.risk[young] == "bad").mean()] * 2)
    table["loss"] = np.arange(len(table)) % 7 * 1.5
    nodes = treegen.parse(text.format("loss: number", 1, 2)).nodes(table, table[:100])
    assert nodes["mean"].tolist() == pytest.approx(
        [table.loss[rows].mean() for rows in (slice(None), young, ~young)]
    )
    assert nodes.holdout_mean["2"] == pytest.approx(table.loss[~young].loc[:99].mean())


def test_of_many_classes_each_node_names_its_commonest():
    penguins = pd.read_csv(EXAMPLES / "penguins.csv")
    holdout = penguins[penguins.species != "Adelie"]
    nodes = treegen.load(EXAMPLES / "penguins.rules").nodes(penguins, holdout)
    assert nodes.loc["", ["class", "rate", "holdout_rate"]].tolist() == ["Adelie", 152 / 344, 0]
    assert set(nodes["class"]) == set(penguins.species)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("1.3", r'no node "1.3"; node "1" has "1.1" \(home == "own"\), "1.2" \(else\)'),
        ("2.1", 'node "2" is a rule'),
        ("0", 'branch numbers from 1.*the root has "1"'),
        ("1.", "branch numbers from 1"),
        (1.1, "node takes a str"),
    ],
)
def test_a_wrong_name_lists_the_nodes_near_it(name, words):
    with pytest.raises(treegen.TreegenError, match=words):
        treegen.parse(POLICY).splits(loans(), name)


def test_a_very_deep_tree_has_its_nodes():
    depth = 990
    lines = [f"{' ' * level}if x > {level}:" for level in range(depth)] + [" " * depth + "return 1"]
    for level in reversed(range(depth)):
        lines += [" " * level + "else:", " " * level + " return 0"]
    model = treegen.parse("\n".join(["input x: number", "output y: number", *lines]))
    table = pd.DataFrame({"x": np.arange(1000.0), "y": np.arange(1000.0)})
    deepest = ".".join("1" * depth)
    assert model.split(deepest, "x > 995", table).nodes(table).rows[deepest + ".1"] == 4


def test_gains_are_the_best_that_brute_force_finds_at_the_node():
    table = loans(rows=200)
    at_node = table[masks_of_policy(table)["3"]]
    splits = treegen.parse(POLICY).splits(table, "3", min_leaf=1).set_index("feature")
    assert splits.gain.is_monotonic_decreasing and "burden" in splits.index
    for name in ("age", "income", "debt", "term"):
        column, best = at_node[name], 0
        for cut in column.dropna().unique():
            for left in (column <= cut, ~(column > cut)):
                after = sum(side.mean() * entropy(at_node.risk[side]) for side in (left, ~left))
                best = max(best, entropy(at_node.risk) - after)
        assert splits.gain[name] == pytest.approx(best)


@pytest.mark.parametrize(
    ("classes", "flags"),
    [
        (2, {}),
        (0, {"ordered": "colour"}),
        (3, {"algorithm": "id3", "categorical": "steps"}),
        (2, {"algorithm": "c45"}),
        (2, {"algorithm": "cart", "missing": "surrogate", "categories": "one-vs-rest"}),
        (2, {"class_weight": "balanced"}),
    ],
)
def test_each_test_gives_the_sides_that_are_listed(classes, flags):
    table = mixed_table(1, 200, classes).drop(columns="w")
    model = treegen.Model(learned(table, max_depth=0).program).split("", "smooth > -1", table)
    rate, positive = ("rate", {"positive": "k1"}) if classes else ("mean", {})
    splits = model.splits(table, "1", **flags, **positive)
    assert len(splits) >= 5
    for _, split in splits.iterrows():
        sides = model.split("1", split.test, table).nodes(table, **positive).filter(regex=r"^1\.", axis=0)
        assert sides.rows.tolist() == split.filter(like="rows_").dropna().tolist()
        assert sides[rate].tolist() == pytest.approx(split.filter(like=f"{rate}_").dropna().tolist())


def assert_agrees_at_every_node(table, **flags):
    """At each decision and each rest of a chain, the best split under the recipe is the tree's own."""
    model = treegen.Model(learned(table, **flags).program)
    nodes = model.nodes(table)
    figure = "mean" if "mean" in nodes else "rate"
    tested = nodes[~nodes.condition.isin(["", "else"])]
    assert len(tested) > 3
    for name, own in tested.iterrows():
        best = model.splits(table, f"{name}+").iloc[0]
        assert best.feature in own.condition
        sides = [(best[f"rows_{side}"], best[f"{figure}_{side}"]) for side in (1, 2)]
        assert own.rows in [rows for rows, _ in sides]
        assert "class" in nodes or (own.rows, pytest.approx(own[figure])) in sides


@pytest.mark.parametrize(
    ("classes", "flags"),
    [
        (2, {"max_leaves": 10}),
        (3, {"algorithm": "cart", "prune": "none", "max_depth": 4, "weights": "w"}),
        (0, {"max_leaves": 10, "ordered": {"colour": tuple("fedcba")}, "ignore": ("smooth",)}),
        (2, {"max_leaves": 12, "monotone": {"smooth": "up", "steps": "up"}, "positive": "k1"}),
        (0, {"max_leaves": 12, "monotone": {"smooth": "up", "steps": "down"}}),
    ],
)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 6))])
def test_the_best_split_is_that_of_fit(seed, classes, flags):
    assert_agrees_at_every_node(mixed_table(seed, 280, classes), **flags)


@pytest.mark.slow
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(("classes", "criterion"), [(2, "entropy"), (4, "entropy"), (3, "gini"), (0, None)])
def test_bins_lose_no_split_of_any_column(classes, criterion, weights, monkeypatch):
    table = mixed_table(2, 60_000, classes)
    table[["noise", "more"]] = np.random.default_rng(0).normal(size=(len(table), 2))
    model = treegen.Model(learned(table, max_depth=0).program).split("", "not (smooth > 1)", table)
    flags = {"criterion": criterion, "weights": weights}
    binned = [model.splits(table, node, **flags) for node in ("", "1")]
    monkeypatch.setattr("treegen.learn.splitters.exact.FINE_BINS", math.inf)
    for node, found in zip(("", "1"), binned, strict=True):
        pd.testing.assert_frame_equal(found, model.splits(table, node, **flags))


def test_the_command_prints_the_counts_from_which_each_gain_follows():
    golf = (EXAMPLES / "golf.csv", "--model", EXAMPLES / "golf.rules")
    report = json.loads(run("splits", *golf, "--node", "2", "--json").stdout)
    assert (report["rows"], report["counts"]) == (5, {"no": 3, "yes": 2})

    def total_entropy(figures):
        return figures["rows"] * entropy(
            pd.Series(list(figures["counts"])).repeat(list(figures["counts"].values()))
        )

    splits = [split for split in report["splits"] if split["test"]]
    assert splits[0]["feature"] == "humidity"
    for split in splits:
        assert split["gain"] == pytest.approx(
            (total_entropy(report) - sum(map(total_entropy, split["sides"]))) / 5
        )
    lines = [line.split() for line in run("splits", *golf).stdout.splitlines()]
    assert ["1.2", "3", "0", "3", "else"] in lines and ["4", "0", "4", "outlook", "==", '"overcast"'] in lines


def test_the_command_prints_the_squared_error_of_each_side(tmp_path):
    (tmp_path / "t.csv").write_text("x,y\n1,1.5\n2,2.5\n3,10\n4,14\n")
    (tmp_path / "m.rules").write_text("output y: number\nlearn\n")
    printed = run("splits", tmp_path / "t.csv", "--model", tmp_path / "m.rules", "--node", "").stdout
    sides = [line.split() for line in printed.splitlines()[-2:]]
    assert sides == [["2", "2.0000", "0.2500", "x", "<=", "2.5"], ["2", "12.0000", "4.0000", "else"]]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ((), "--target COL, or a rule file"),
        (("--node", "1"), "add --model"),
        (("--model", EXAMPLES / "golf.rules", "--where", "true"), "name a node with --node"),
        (("--model", EXAMPLES / "golf.rules", "--node", "7"), 'the root has "1"'),
    ],
)
def test_the_command_refuses_what_names_no_node(flags, words):
    assert words in run("splits", EXAMPLES / "golf.csv", *flags, expect=2).stderr
