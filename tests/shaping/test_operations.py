"""`Model.split`, `Model.prune` and `Model.grow`."""

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.learn.tables import learned, mixed_table
from tests.shaping.test_nodes import POLICY, loans, masks_of_policy
from treegen.shaping.workbench import Workbench
from treegen.tables.frame import as_frame

LOANS = loans()
NOTED = """
input age: number
input income: number  # Yearly.
input debt: number
output risk: text in {"good", "bad"}
# The young.
if age < 25:
    return "bad" because "Too young"  # Agreed in May.
elif income < 50:  # Low earners.
    # Look at debt.
    if debt > 25:
        return "bad" because "In debt"
    else:
        return "good"  # The rest of them.
elif income > 100:
    learn
else:
    return "bad"
"""


def reread(model):
    again = treegen.parse(model.to_text())
    assert again == model and again.to_text() == model.to_text()
    return again


def rules_of(model):
    return [
        line.strip() for line in model.to_text().splitlines() if line.strip().startswith(("return", "learn"))
    ]


def counted(rows, table=LOANS):
    counts = table.risk[rows].value_counts()
    return (
        "counts {"
        + ", ".join(f'"{label}": {counts[label]}' for label in ("good", "bad") if label in counts)
        + "}"
    )


def test_a_split_answers_from_counts_and_a_prune_undoes_it():
    model, rows = treegen.parse(POLICY), masks_of_policy(LOANS)["4"]
    split = reread(model.split("4", "term * debt / income > 17", LOANS))
    passes = LOANS.term * LOANS.debt / LOANS.income > 17
    sides = [rows & passes, rows & ~passes]
    assert split.nodes(LOANS).rows[["4.1", "4.2"]].tolist() == [side.sum() for side in sides]
    answers = [LOANS.risk[side].mode()[0] for side in sides]
    assert answers == ["bad", "good"]
    assert rules_of(split)[-2:] == [f'return "{a}" {counted(s)}' for a, s in zip(answers, sides, strict=True)]
    assert (split.predict(LOANS) == model.predict(LOANS))[~rows].all()
    assert split.inputs == (*model.inputs, "term")
    assert split.prune("4", LOANS) == model.refit(LOANS)


def test_reasons_comments_hand_set_answers_and_other_holes_stay():
    model = treegen.parse(NOTED)
    split = reread(model.split("1", "debt > 40", LOANS).split("4", "debt > 40", LOANS))
    answers = [rule.split(" counts")[0] for rule in rules_of(split)]
    assert answers == [*['return "bad"'] * 3, 'return "good"', "learn", *['return "bad"'] * 2]
    assert split.to_text().count('because "Too young"') == 2
    assert split.prune("1", LOANS).prune("4", LOANS) == model.prune("1", LOANS)
    for shaped in (
        split,
        model.prune("2", LOANS),
        model.grow("2", LOANS),
        model.split("2+", "age > 40", LOANS),
    ):
        text = reread(shaped).to_text()
        for comment in (
            "The young",
            "Agreed in May",
            "Low earners",
            "Look at debt",
            "The rest of them",
            "In debt",
        ):
            assert text.count(comment) == 1
    assert '# Was: return "bad" because "In debt"' in model.prune("2", LOANS).to_text()
    assert "learn" in rules_of(model.grow("2", LOANS)) and "learn" not in rules_of(
        model.split("3", "age > 40", LOANS)
    )


def test_costs_and_cutoffs_answer_the_new_rules():
    costly = treegen.parse('output risk: text in {"good", "bad"} costs {"bad": 9}\nlearn')
    assert set(costly.split("", "term > 20", LOANS).predict(LOANS)) == {"bad"}
    flags = {"cutoff": (0.25, 0.4), "actions": ("approve", "refer", "decline"), "positive": "bad"}
    policy = treegen.Model(learned(LOANS, "risk", max_leaves=1, **flags).program)
    policy = reread(policy.split("", "term > 50", LOANS).grow("2", LOANS, max_leaves=3))
    rates = (LOANS.risk == "bad").groupby([row["rule"] for row in policy.explain(LOANS)]).transform("mean")
    expected = np.array(flags["actions"])[np.searchsorted(flags["cutoff"], rates)]
    assert policy.predict(LOANS).tolist() == expected.tolist() and len(set(expected)) > 1


def test_a_regression_takes_new_means_unless_its_answer_was_typed():
    table = pd.DataFrame({"x": [1, 2, 3, 4], "y": [1.0, 2.0, 10.0, 14.1234567]})
    model = treegen.parse("output y: number\nreturn 0").split("", "x < 3", table)
    assert model.predict(table).tolist() == pytest.approx([1.5, 1.5, 12.061728, 12.061728])
    later = table.assign(y=table.y + 1)
    assert model.split("2", "x < 4", later).predict(table)[2:].tolist() == pytest.approx(later.y[2:].tolist())
    typed = treegen.parse(model.to_text().replace("return 1.5", "return 2"))
    assert typed.split("1", "x < 2", table).predict(table)[:2].tolist() == [2, 2]


def test_a_hand_written_policy_keeps_its_actions_with_or_without_outcomes():
    policy = treegen.parse(
        'input age: number\noutput action: text\nif age < 30:\n    return "refer"\nreturn "approve"'
    )
    for table, target in ((LOANS, "risk"), (LOANS.drop(columns="risk"), None)):
        split = reread(policy.split("2", 'home == "own"', table, target=target))
        assert (split.predict(LOANS) == policy.predict(LOANS)).all()
        assert split.nodes(table).rows["2.1"] == (~(LOANS.age < 30) & (LOANS.home == "own")).sum()
        assert set(split.prune("", table).predict(LOANS)) == {"approve"}
    with pytest.raises(treegen.LearnError, match="needs cutoff"):
        policy.grow("2", LOANS, target="risk")


def test_the_other_outputs_keep_their_answers():
    model = treegen.parse(
        "input age: number\noutput risk: text\noutput fee: number\n"
        'if age < 30:\n    return risk = "bad", fee = 5\n'
        'return risk = "good", fee = 2'
    )
    for shaped in (
        model.split("2", "debt / income > 0.8", LOANS),
        model.grow("2", LOANS, output="risk", max_leaves=4),
    ):
        answers = reread(shaped).predict(LOANS)
        assert answers.fee.equals(model.predict(LOANS).fee) and set(answers.risk[answers.fee == 2]) == {
            "good",
            "bad",
        }


def test_a_scorecard_keeps_its_points():
    model = treegen.Model(learned(LOANS, "risk", algorithm="scorecard").program)
    other = loans(5)
    split = reread(model.split("1", "age < 30", other))
    assert np.array_equal(split.predict_proba(other), model.predict_proba(other))


def test_a_counted_rule_beside_a_score_keeps_counts_of_its_own():
    model = treegen.parse(
        'input age: number\noutput risk: text in {"good", "bad"}\n'
        'score s in {"good", "bad"} = sigmoid of coalesce(age, 0) / 50 - 1\n'
        'if s_bad > 0.5:\n    return "bad" counts {"good": 1, "bad": 1} because "Old"\nreturn "good"'
    )
    rows = (LOANS.age > 50) & (LOANS.term > 20)
    assert rules_of(model.split("1", "term > 20", LOANS))[0] == f'return "bad" {counted(rows)} because "Old"'


def test_growing_is_learning_from_the_rows_at_the_node():
    model, rows = treegen.parse(POLICY), masks_of_policy(LOANS)["4"]
    with pytest.warns(treegen.TreegenWarning, match="the rules still test debt"):
        grown = reread(model.grow("4", LOANS, max_depth=2, prune="none", ignore="debt"))
    alone = learned(
        LOANS[rows], "risk", max_depth=2, prune="none", ignore=("debt",), derive=("burden = debt / income",)
    )
    assert (grown.predict(LOANS[rows]) == treegen.Model(alone.program).predict(LOANS[rows])).all()
    assert (grown.predict(LOANS) == model.predict(LOANS))[~rows].all()


@pytest.mark.slow
@pytest.mark.parametrize("classes", [2, 0])
@pytest.mark.parametrize("seed", range(3))
def test_a_monotone_tree_stays_so_wherever_it_is_shaped(seed, classes):
    table = mixed_table(seed, 600, classes).drop(columns=["w", "wild"])
    constraints = {"monotone": {"smooth": "up", "steps": "up"}, "positive": "k1" if classes else None}
    model = treegen.Model(learned(table, max_leaves=8, **constraints).program)
    for node in model.nodes(table).index:
        splits = (model.split(node, test, table) for test in model.splits(table, node).test[:1])
        for shaped in (*splits, model.grow(node, table, max_leaves=4), model.prune(node, table)):
            assert not [found for found in shaped.check(**constraints) if found.severity == "error"]


def test_a_subtree_grown_under_an_else_is_that_nodes_and_prunes_away():
    model = treegen.parse(POLICY)
    grown = reread(model.grow("4", LOANS, max_depth=2, prune="none"))
    assert "4.1" in grown.nodes(LOANS).index and "5" not in grown.nodes(LOANS).index
    assert "grown" in grown.to_text() and "grown" not in grown.prune("4.1", LOANS).to_text()
    assert grown.prune("4", LOANS).to_text() == model.prune("4", LOANS).to_text()


def test_splits_and_grow_obey_the_recipe():
    model = treegen.Model(learned(LOANS, "risk", max_leaves=6, ignore=("home", "debt"), min_leaf=40).program)
    stump = reread(model.prune("", LOANS))
    splits = stump.splits(LOANS, "")
    assert set(splits.feature) == {"age", "income", "term"}
    assert splits[["rows_1", "rows_2"]].min(axis=None) >= 40
    with pytest.warns(treegen.TreegenWarning, match="now test debt, which the recipe ignores"):
        stump.split("", "debt / income > 0.5", LOANS)
    assert stump.grow("", LOANS).nodes(LOANS).equals(model.nodes(LOANS))


def test_the_heading_says_once_that_the_tree_was_shaped():
    model = treegen.Model(learned(LOANS, "risk", max_leaves=4).program)
    assert "Cross-validated" in model.to_text()
    shaped = model.prune("1", LOANS).split("1", "age < 30", LOANS).grow("1.2", LOANS, max_leaves=2)
    notes = [line for line in shaped.to_text().splitlines() if line.startswith("# Fitted")]
    assert notes[1:] == ["# Fitted: Shaped by hand.", "# Fitted: Last counted on 600 rows."]
    assert "stale-counts" not in [found.code for found in reread(shaped).check()]
    assert "Shaped by hand." in shaped.refit(LOANS).to_text()


def test_an_input_stays_if_it_says_more_than_the_table_or_an_example_names_it():
    model = treegen.parse(NOTED + 'expect "bad" when age = 20\n')
    with pytest.warns(treegen.TreegenWarning, match='no longer meet `expect "bad" when age = 20`'):
        pruned = model.prune("", LOANS)
    assert reread(pruned).inputs == ("age", "income")
    # Neither that example nor the empty side is mentioned again.
    with pytest.warns(treegen.TreegenWarning, match='reaches the new node "1"'):
        empty = pruned.split("", "age > 200", LOANS)
    assert rules_of(empty.split("2", "age > 60", LOANS))[0] == 'return "good" rows 0'
    with pytest.raises(treegen.LearnError, match='no row of the table reaches node "1"'):
        empty.grow("1", LOANS)
    assert empty.splits(LOANS, "1").empty


def test_an_array_keeps_its_columns():
    rows = LOANS[["age", "income", "debt"]].to_numpy()
    pruned = treegen.parse(NOTED).prune("", rows, target=LOANS.risk)
    assert set(pruned.predict(rows)) == {"good"}


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("agee < 30", r"1:1.*\n(.*\n)*.*did you mean age"),
        ("trem < 30", "did you mean term"),
        ('home == "rnet"', 'did you mean "rent"'),
        ("age <", "<condition>:1"),
        ("age + 1", "<condition>:1"),
        ('risk == "bad"', "what the model predicts"),
        ('home: "own" | "own" | "rent"', "lists a value twice"),
        ("", "one condition"),
    ],
)
def test_a_bad_condition_is_refused_at_its_place(condition, words):
    with pytest.raises(treegen.TreegenError, match=words):
        treegen.parse(NOTED).split("1", condition, LOANS)


def test_a_workbench_reads_its_table_once_and_shapes_as_the_methods_do(monkeypatch):
    model, bench = treegen.parse(POLICY), Workbench(as_frame(LOANS))
    bench.splits(program := model.program, "")
    steps = [
        ("split", "4", "term > 20"),
        ("split", "4.1", "debt + age > 60"),
        ("prune", "1"),
        ("grow", "4.2"),
        ("prune", "4"),
        ("split", "3", "term > 20"),
    ]
    for name, *arguments in steps:
        model = getattr(model, name)(*arguments, LOANS)
        with monkeypatch.context() as patched:
            patched.delattr("treegen.learn.learner.prepare")
            program = getattr(bench, name)(program, *arguments)
        assert treegen.Model(program).to_text() == model.to_text()
