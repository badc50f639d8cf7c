"""The recipe: flags that stay in the file, and the marks by which `refit --regrow` learns again."""

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.support.places import ROOT
from treegen import LearnError, TreeClassifier, TreegenWarning

GRADES = ["C", "A", "D", "B"]


def quarter(seed, edge=0.5, rows=1200):
    """Make a table in which `leak` gives the answer away, and `x` turns at `edge`."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.random((rows, 3)).round(3), columns=["age", "x", "z"])
    table["grade"] = random.choice(GRADES, rows)
    risk = 0.05 + 0.6 * (table.x > edge) + 0.2 * table.z + 0.15 * (table.grade == "A")
    is_bad = random.random(rows) < risk
    return table.assign(leak=is_bad * 10 + table.z, y=np.where(is_bad, "bad", "good"))


FIRST, NEXT = quarter(1), quarter(2, edge=0.8)
DRAFT = """
input age: number
output y: text in {"bad", "good"}
RECIPE
if age < 0.1:
    return "bad" because "Too young"
# The rest is learned.
learn
"""


def draft(*recipe):
    return treegen.parse(DRAFT.replace("RECIPE", "\n".join(f"recipe {line}" for line in recipe)))


def fitted(**flags):
    return saved(TreeClassifier(**flags).fit(FIRST, "y").rules_)


def saved(model):
    return treegen.parse(str(model))


def recipe_of(model):
    return [line.removeprefix("recipe ") for line in str(model).splitlines() if line.startswith("recipe ")]


def count_rules(model):
    return str(model).count("return ")


def edge_of(model):
    """Return the value of `x` at which the model's risk rises most."""
    grid = np.linspace(0, 1, 101)
    risk = model.predict_proba(pd.DataFrame({"x": grid, "age": 0.5, "z": 0.5, "grade": "B"}))[:, 0]
    return grid[np.diff(risk).argmax()]


def test_fit_records_its_flags():
    flags = {"ordered": {"grade": GRADES}, "monotone": {"x": "up"}, "positive": "bad"}
    assert recipe_of(fitted(ignore="leak", max_leaves=4, min_leaf=30, algorithm="cart", **flags)) == [
        "ignore leak",
        'ordered grade in {"C", "A", "D", "B"}',
        'monotone x up for "bad"',
        'algorithm "cart"',
        "max_leaves 4",
        "min_leaf 30",
    ]


def test_a_fit_without_flags_stays_in_version_1():
    assert "\ntreegen 1\n" in str(fitted())


@pytest.mark.parametrize("flags", [{"ignore": "leak"}, {"only": ["x", "z"]}])
def test_a_column_that_was_left_out_does_not_come_back(flags):
    model = fitted(max_leaves=4, **flags)
    assert "leak" in fitted(max_leaves=4).inputs
    assert "leak" not in model.refit(NEXT, regrow=True).inputs
    assert "leak" not in model.grow("", NEXT).inputs
    assert "leak" not in set(model.splits(NEXT, "1").feature)


def test_a_ban_holds_in_other_capitals_and_no_flag_lifts_it():
    assert "LEAK" not in draft("ignore leak").refit(FIRST.rename(columns={"leak": "LEAK"})).inputs
    with pytest.raises(LearnError, match="keep names leak, which the model's recipe leaves out"):
        draft("ignore leak").refit(FIRST, keep="leak")


def test_a_ban_spares_another_column_that_differs_only_in_case():
    table = FIRST.rename(columns={"leak": "X"})
    assert "x" in draft("ignore X").refit(table, max_leaves=3).inputs
    assert "X" not in draft("ignore X").refit(table, max_leaves=3).inputs


def test_a_banned_column_may_be_gone_but_a_misspelt_one_is_named():
    assert recipe_of(draft("ignore leak").refit(FIRST.drop(columns="leak"))) == ["ignore leak"]
    with pytest.warns(TreegenWarning, match="leaves out laek, which .* lacks; did you mean leak"):
        draft("ignore laek").refit(FIRST)


def test_a_ban_at_one_node_is_of_the_whole_file():
    model = draft().grow("2", FIRST, ignore="leak", max_leaves=2)
    assert recipe_of(model) == ["ignore leak"]
    assert "leak" not in saved(model).grow("2.1", FIRST, max_leaves=3).inputs


def test_flags_add_to_the_recipe_and_its_comments_stay():
    model = draft("ignore leak  # Known only afterwards", "min_leaf 10  # Agreed", "seed 3")
    assert recipe_of(model.refit(FIRST, ignore="z", min_leaf=50, seed=0)) == [
        "ignore leak  # Known only afterwards",
        "ignore z",
        "min_leaf 50  # Agreed",
    ]


def test_another_preset_replaces_the_whole_method():
    model = fitted(ignore="leak", cp=0.02).refit(NEXT, regrow=True, algorithm="c45", max_depth=2)
    assert recipe_of(model) == ["ignore leak", 'algorithm "c45"', "max_depth 2"]


def test_the_recipes_limits_are_of_the_whole_tree():
    assert count_rules(draft("ignore leak", "max_leaves 5").refit(FIRST)) == 5
    assert count_rules(draft("ignore leak", "max_depth 3", 'prune "none"').refit(FIRST)) == 1 + 4
    nodes = draft("ignore leak", "min_leaf 200", 'prune "none"').refit(FIRST).nodes(FIRST)
    assert nodes.rows.drop("1").min() >= 200


def test_a_full_tree_grows_only_by_a_flag():
    model = fitted(ignore="leak", max_leaves=2)
    with pytest.warns(TreegenWarning, match="`recipe max_leaves 2` leaves no room to grow"):
        assert count_rules(model.grow("1", FIRST)) == 2
    assert count_rules(model.grow("1", FIRST, max_leaves=3)) == 4


def test_an_order_holds_for_a_column_that_no_rule_tests_yet():
    model = fitted(ignore="leak", ordered={"grade": GRADES}, max_leaves=2)
    assert model.inputs == ("x",)
    table = FIRST.assign(y=np.where(FIRST.grade == "A", "bad", "good"))
    answers = model.grow("", table, only="grade", max_leaves=2).predict_proba({"grade": GRADES})[:, 0]
    assert answers.tolist() == pytest.approx([answers[0], answers[0], 0, 0])


def test_a_new_constraint_joins_the_recorded_ones():
    model = draft("ignore leak", 'monotone x up for "bad"').grow(
        "2", FIRST, monotone={"z": "down"}, positive="good", max_leaves=12
    )
    assert 'monotone x down, z down for "good"' in recipe_of(model)
    assert model.check(monotone={"x": "up", "z": "up"}, positive="bad") == []


def test_check_warns_of_an_edit_that_breaks_a_constraint():
    text = "input x: number\noutput y: number\nrecipe monotone x up\nif x < 1:\n  return 1\nreturn 2"
    assert treegen.parse(text).check() == []
    (found,) = treegen.parse(text.replace("x < 1", "x > 1")).check()
    assert (found.severity, found.code) == ("warning", "not-monotone")
    (found,) = treegen.parse(text.replace("x up", 'x up for "bad"')).check()
    assert (found.line, "this is regression" in found.message) == (3, True)


def test_the_comment_of_format_2_is_obeyed_and_becomes_a_statement():
    text = DRAFT.replace("output", '# Monotone: {"x": "down"} for "bad"\noutput')
    model = treegen.parse(text.replace("RECIPE", "")).refit(FIRST, ignore="leak", max_leaves=6)
    assert "# Monotone" not in str(model)
    assert 'monotone x down for "bad"' in recipe_of(model)
    assert model.check(monotone={"x": "down"}, positive="bad") == []
    released = treegen.load(ROOT / "tests/compatibility/0.2.0/learned.rules")
    assert 'monotone late_payments up for "bad"' in recipe_of(released.refit(ROOT / "examples/loans.csv"))


def test_weights_stay_weights():
    table = FIRST.drop(columns="leak").assign(w=np.where(FIRST.y == "bad", 3.0, 1.0))
    model = saved(TreeClassifier(weights="w", max_leaves=3).fit(table, "y").rules_)
    assert model.refit(table) == model == model.refit(table, regrow=True)
    with pytest.warns(TreegenWarning, match="lacks the recipe's weights, w"):
        assert model.refit(FIRST) != model


@pytest.mark.parametrize("weights", ["balanced", {"bad": 3}])
def test_class_weights_stay(weights):
    model = fitted(ignore="leak", class_weight=weights, max_leaves=3)
    assert model.refit(FIRST) == model


def test_regrowing_moves_what_was_grown_and_keeps_the_rest():
    model = saved(draft("ignore leak").refit(FIRST, max_leaves=3))
    again = saved(model.refit(NEXT, regrow=True))
    assert edge_of(model) == edge_of(model.refit(NEXT)) == pytest.approx(0.5, abs=0.02)
    assert edge_of(again) == pytest.approx(0.8, abs=0.02)
    assert count_rules(again) == 4
    for kept in ("if age < 0.1:", 'because "Too young"', "# The rest is learned."):
        assert str(again).count(kept) == 1
    assert str(again.refit(FIRST, regrow=True)) == str(model)


def test_each_subtree_is_regrown_with_its_own_flags():
    model = draft("ignore leak").split("2", "z < 0.5", FIRST)
    model = saved(model.grow("2.1", FIRST, max_leaves=2, only="x").grow("2.2", FIRST, max_leaves=4))
    nodes = model.refit(NEXT, regrow=True).nodes(NEXT)
    assert nodes.condition["2.1"] == "z < 0.5"
    assert [name for name in nodes.index if name.startswith("2.1.")] == ["2.1.1", "2.1.2"]
    assert float(nodes.condition["2.1.1"].split()[-1]) == pytest.approx(0.8, abs=0.03)
    assert count_rules(model.refit(NEXT, regrow=True)) == 7
    assert count_rules(model.refit(NEXT, regrow=True, max_leaves=4)) == 5


def test_holes_that_shared_a_limit_keep_it():
    two = treegen.parse(str(draft("ignore leak")).replace('return "bad" because "Too young"', "learn"))
    assert count_rules(saved(two.refit(FIRST, max_leaves=7)).refit(NEXT, regrow=True)) == 7


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace("if x ", "if z > 0.9 or x "),
        lambda text: text.replace('return "good"', 'return "bad"'),
        lambda text: text.replace('return "good"', '# Checked.\n        return "good"'),
        lambda text: text.replace("}\n\n# Cond", '} because "Agreed"\n\n# Cond'),
    ],
)
@pytest.mark.filterwarnings("ignore:kept the answer of rule 3")
def test_a_grown_subtree_that_was_edited_is_kept(edit):
    text = str(draft("ignore leak").refit(FIRST, max_leaves=2)).replace("input x", "input z: number\ninput x")
    edited = treegen.parse(edit(text))
    # A refit between does not make the edit treegen's own.
    with pytest.warns(TreegenWarning, match=r"kept 1 grown subtree \(line \d+\), edited by hand"):
        assert saved(edited.refit(FIRST)).refit(NEXT, regrow=True) == edited.refit(NEXT)


def test_a_new_cutoff_or_an_override_above_is_no_edit():
    text = str(draft("ignore leak").refit(FIRST, max_leaves=3).refit(FIRST, positive="bad", cutoff=0.05))
    model = treegen.parse(text.replace("if age <", 'if age > 0.99:\n    return "good"\nelif age <'))
    assert edge_of(model.refit(NEXT, regrow=True)) == pytest.approx(0.8, abs=0.02)


def test_a_split_by_hand_within_a_grown_subtree_survives():
    model = draft("ignore leak").refit(FIRST, max_leaves=2).split("2.1", "z < 0.25", FIRST)
    with pytest.raises(LearnError, match="the model has none; write `grown`"):
        model.refit(NEXT, regrow=True)


def test_a_mark_without_a_checksum_gives_its_rules_up():
    model = treegen.parse(
        DRAFT.replace("RECIPE", "recipe ignore leak").replace("learn\n", 'grown\nreturn "good"')
    )
    assert edge_of(model.refit(NEXT, regrow=True)) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("algorithm", ["small", "scorecard"])
def test_a_file_as_fit_wrote_it_is_regrown_whole(algorithm):
    flags = {"ignore": "leak", "algorithm": algorithm, "max_leaves": 4}
    again = saved(fitted(**flags).refit(NEXT, regrow=True))
    assert again.diff(TreeClassifier(**flags).fit(NEXT, "y").rules_).changes == []
    assert edge_of(saved(again.refit(FIRST)).refit(FIRST, regrow=True)) == pytest.approx(0.5, abs=0.02)


def test_a_fitted_file_is_regrown_after_a_new_ban_or_a_refit():
    plain = treegen.parse(str(fitted()).replace("\nif ", "\nrecipe ignore leak\nif ", 1))
    assert edge_of(plain.refit(NEXT, regrow=True)) == pytest.approx(0.8, abs=0.02)
    flagged = treegen.parse(str(fitted(max_leaves=3).refit(NEXT)) + "recipe ignore leak\n")
    assert edge_of(flagged.refit(NEXT, regrow=True)) == pytest.approx(0.8, abs=0.02)


def test_a_regrown_subtree_keeps_within_the_constraints_above_it():
    model = draft("ignore leak", 'monotone z up for "bad"').prune("", FIRST).split("", "z < 0.5", FIRST)
    model = model.grow("1", FIRST, max_leaves=6)
    assert "Pooled" not in str(model)
    assert model.refit(FIRST, regrow=True) == model


def test_growing_at_a_node_chooses_no_costs_for_the_rest():
    rare = FIRST.assign(y=np.where((FIRST.y == "bad") & (FIRST.index % 4 == 0), "bad", "good"))
    model = draft("ignore leak").split("2", "z < 0.5", rare).grow("2.1", rare, max_leaves=3)
    assert "costs" not in str(model) + str(model.refit(rare, regrow=True))
    assert "costs" in str(model.grow("", rare, max_leaves=3))


def test_regrowing_one_output_keeps_the_other():
    text = 'output y: text in {"bad", "good"}\noutput fee: number\nreturn y = "good", fee = 7'
    model = saved(treegen.parse(text).grow("", FIRST, ignore="leak", max_leaves=3))
    assert recipe_of(model) == ["ignore leak", "max_leaves 3 of y"]
    again = model.refit(NEXT, regrow=True)
    assert set(again.predict(NEXT).fee) == {7}
    assert edge_of(again.for_output("y")) == pytest.approx(0.8, abs=0.02)
    fees = NEXT.drop(columns="y").assign(fee=NEXT.z)
    assert model.refit(fees, regrow=True).for_output("y") == model.for_output("y")


@pytest.mark.parametrize("suffix", [".json", ".xlsx"])
def test_the_recipe_and_the_marks_survive_other_formats(tmp_path, suffix):
    model = draft("ignore leak  # Late").split("2", "z < 0.5", FIRST).grow("2.2", FIRST, max_leaves=3)
    path = tmp_path / f"model{suffix}"
    path.write_bytes(model.to_xlsx() if suffix == ".xlsx" else model.to_json().encode())
    assert str(treegen.import_file(path) if suffix == ".xlsx" else treegen.load(path)) == str(model)


def marks_of(model):
    return [line.strip() for line in str(model).splitlines() if line.strip().startswith("grown")]


def test_nodes_are_shaped_under_a_constraint_while_a_hole_is_open():
    model = draft("ignore leak", 'monotone x up for "bad"').split("1", "x < 0.5", FIRST)
    assert str(model.grow("1.2", FIRST, max_leaves=2)).count("    learn\n") == 1


def test_a_whole_chain_grows_under_a_constraint():
    model = fitted(ignore="leak", monotone={"x": "up"}, positive="bad", max_leaves=3)
    assert str(model.grow("1+", FIRST)) == str(model.grow("", FIRST))


@pytest.mark.parametrize("change", ["ban", "flag", "gone"])
def test_a_marks_only_passes_over_a_column_that_is_since_banned_or_gone(change):
    model = draft("ignore leak").grow("2", FIRST, only=["x", "z"], max_leaves=4)
    assert "z" in model.inputs
    if change == "ban":
        model = treegen.parse(str(model).replace("ignore leak", "ignore leak, z"))
    table, flags = NEXT.drop(columns=["z"] * (change == "gone")), {"ignore": "z"} if change == "flag" else {}
    tests = model.refit(table, regrow=True, **flags).nodes(NEXT).condition
    assert {test.split()[0] for test in tests[1:]} == {"age", "x", "else"}


def test_a_mark_that_allows_no_column_any_more_is_an_error():
    with pytest.raises(LearnError, match="a `grown` line allows only x, and each is left out"):
        draft().grow("2", FIRST, only="x", max_leaves=2).refit(NEXT, regrow=True, ignore="x")


@pytest.mark.parametrize("line", ['monotone Z up for "bad"', "only x, Z", "ordered grades"])
def test_a_misspelt_column_of_any_setting_is_named(line):
    with pytest.warns(TreegenWarning, match=r"which the table lacks; did you mean (z|grade)\?"):
        draft("ignore leak", line).refit(FIRST, max_leaves=2)


def test_a_new_ban_on_a_column_that_kept_rules_test_is_named():
    with pytest.warns(TreegenWarning, match="the rules still test age, which the recipe ignores"):
        model = draft("ignore leak").refit(FIRST, ignore="age", max_leaves=2)
    assert model.refit(NEXT, regrow=True).inputs == ("age", "x")


def test_the_column_of_an_output_is_never_split_on():
    assert (
        saved(draft("ignore leak").refit(FIRST.assign(truth=FIRST.y), "truth", max_leaves=2)).inputs[1] == "x"
    )
    text = 'output act: text in {"ok", "no"} for y in {"bad", "good"}\nrecipe cutoff 0.5 for "bad"\nlearn'
    table = FIRST.drop(columns="leak").assign(act=np.where(FIRST.y == "bad", "no", "ok"))
    assert saved(treegen.parse(text).grow("", table, max_leaves=2)).inputs == ("x",)


def test_a_line_for_all_outputs_is_for_those_that_it_suits():
    text = (
        'output y: text\noutput fee: number\nrecipe monotone x up for "bad"\nrecipe class_weight "balanced"'
    )
    model = treegen.parse(text + '\nreturn y = "good", fee = 7').grow("", FIRST, ignore="leak", max_leaves=2)
    assert "not-monotone" not in [found.code for found in model.check()]
    assert recipe_of(model.for_output("fee")) == ["ignore leak"]
    assert 'monotone x up for "bad"' in recipe_of(model.for_output("y"))
    assert "fee = 7 rows" in str(model.refit(FIRST.drop(columns="y").assign(fee=FIRST.z)))


def test_a_subtree_that_no_row_reaches_is_not_regrown():
    model = draft("ignore leak").grow("1", FIRST, max_leaves=2).grow("2", FIRST, max_leaves=2)
    with pytest.warns(TreegenWarning, match="no row of the table reaches 2 `return`s"):
        again = model.refit(NEXT[NEXT.age >= 0.1], regrow=True)
    young = FIRST[FIRST.age < 0.1]
    assert list(again.predict(young)) == list(model.predict(young))
    assert edge_of(again) == pytest.approx(0.8, abs=0.02)
    assert again.refit(FIRST, regrow=True) == model


def test_scorecards_and_trees_are_regrown_side_by_side():
    model = draft("ignore leak", "max_leaves 9").split("2", "z < 0.5", FIRST).grow("1", FIRST, max_leaves=2)
    for node in ("2.1", "2.2"):
        model = model.grow(node, FIRST, algorithm="scorecard")
    again = saved(saved(model).refit(FIRST, regrow=True))
    assert len(again.program.scores) == 2
    assert again.predict_proba(NEXT).tolist() == model.predict_proba(NEXT).tolist()


def test_a_scorecards_bands_do_not_count_against_the_trees_limit():
    model = draft("ignore leak", "max_leaves 3").grow("2", FIRST, algorithm="scorecard")
    assert model.refit(FIRST, regrow=True) == model


def test_a_grown_answer_that_new_counts_contradict_is_not_taken_as_set_by_hand():
    model = draft("ignore leak").grow("2", FIRST, max_leaves=2).refit(NEXT)
    nodes = model.nodes(NEXT, positive="bad")
    node = nodes.rate[["2.1", "2.2"]].idxmax()
    rows = pd.DataFrame({"age": 0.5, "x": [0.6, 0.9]})
    assert nodes.rate[node] < 0.5 and list(model.predict(rows)) == ["bad", "bad"]
    assert list(model.split(node, "x > 0.8", NEXT).predict(rows)) == ["good", "bad"]
    assert list(model.refit(NEXT, positive="bad", cutoff=0.9).predict(rows)) == ["good", "good"]


def test_regrowing_names_a_kept_answer_that_the_new_counts_contradict():
    model = draft("ignore leak").split("2", "x > 0.5", FIRST).grow("2.2", FIRST, max_leaves=2)
    with pytest.warns(TreegenWarning, match=r"answer of rule 2 \(line \d+\), which the new counts no longer"):
        saved(model).refit(NEXT, regrow=True)
    assert [moved.new for moved in model.refit(NEXT, regrow=True, answers=True).summary.answers] == ["good"]


def test_simplify_keeps_the_marks():
    model = draft("ignore leak").split("2", "z < 0.5", FIRST)
    model = model.grow("2.1", FIRST, max_leaves=5).grow("2.2", FIRST, max_leaves=4)
    model = treegen.parse(str(model).replace("max_leaves 4", "max_leaves 4  # Agreed."))
    with pytest.warns(TreegenWarning, match="Merged"):
        shorter = saved(model.simplify())
    assert count_rules(shorter) < count_rules(model)
    assert marks_of(shorter)[1].endswith("with max_leaves 4  # Agreed.")
    assert shorter.refit(NEXT, regrow=True).diff(model.refit(NEXT, regrow=True)).equal


@pytest.mark.parametrize(
    ("test", "marks"),
    [("x > 1", 1), ("x > 1 and x < 1", 1), ("x > 1 or x <= 1 or x is missing", 0)],
)
def test_simplify_merges_nothing_across_a_mark_and_keeps_a_dead_ones_comment(test, marks):
    block = '    grown  # Mine.\n    if x > 0:\n        return "a"\n    else:\n        return "a"\n'
    model = treegen.parse(f'input x: number\noutput y: text\nif {test}:\n    return "a"\nelse:\n{block}')
    shorter = saved(model.simplify())
    assert (len(marks_of(shorter)), str(shorter).count("# Mine.")) == (marks, 1)
    assert count_rules(shorter) == 1 + (test == "x > 1")


def test_simplify_breaks_no_constraint():
    model = treegen.parse("""
input x: number
input p: boolean
output y: text in {"bad", "good"}
recipe monotone x up for "bad"
if p:
    return "good" counts {"bad": 40, "good": 60}
elif x <= 1:
    return "good" counts {"bad": 1, "good": 9}
elif x <= 2:
    return "good" counts {"bad": 2, "good": 8} because "Watched"
else:
    return "bad" counts {"bad": 9, "good": 1}
""")
    assert model.simplify() == model
    with pytest.warns(TreegenWarning, match="Merged 1 rule"):
        assert count_rules(treegen.parse(str(model).replace("recipe", "# recipe")).simplify()) == 3


def test_a_holdout_of_arrays_has_rates():
    columns = ["age", "x", "z"]
    (x, y), (x_next, y_next) = ((table[columns].to_numpy(), table.y.to_numpy()) for table in (FIRST, NEXT))
    model = TreeClassifier(max_leaves=2).fit(x, y).rules_
    nodes = model.nodes(x, x_next, target=y, holdout_target=y_next, positive="bad")
    assert nodes.holdout_rate.tolist() == model.nodes(x_next, target=y_next, positive="bad").rate.tolist()
    with pytest.raises(treegen.TreegenError, match="holdout_target takes the true values"):
        model.nodes(x, target=y, holdout_target=y_next)


def test_a_file_in_capitals_renames_no_input_and_escapes_no_constraint(tmp_path):
    NEXT.rename(columns=str.upper).to_csv(path := tmp_path / "next.csv", index=False)
    assert draft("ignore leak").refit(FIRST, max_leaves=2).refit(path, regrow=True).inputs == ("age", "x")
    model = draft("ignore leak", "ordered grade  # Agreed.", 'monotone x up for "bad"')
    model = saved(model.refit(path, max_leaves=2))
    assert model.inputs == ("age", "X")
    assert recipe_of(model)[1:] == [
        'ordered GRADE in {"A", "B", "C", "D"}  # Agreed.',
        'monotone X up for "bad"',
    ]
