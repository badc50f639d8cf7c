"""`evaluate`, `diff` and `drift` of a policy of actions, against pandas and scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import treegen
from tests.scoring.samples import CARD, CARD_POLICY, CREDIT, OUTCOME, TREE_POLICY, applicants
from tests.tables.samples import command, saved

pytestmark = [
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
]
TABLE = applicants(600)
TABLE.loc[:49, "status"] = None
POLICIES = pytest.mark.parametrize("text", [CARD_POLICY, TREE_POLICY], ids=["card", "tree"])


def two_answers(first, second, name="y"):
    return (
        f"input income: number\noutput {name}: text\nif income > 1200:\n return {first!r}\nreturn {second!r}"
    )


def run(name, text, table, *arguments, expect=0):
    return command(name, saved(text, "m.rules"), saved(table.to_csv(index=False)), *arguments, expect=expect)


def volumes(table, *keys):
    """The rows, share, labelled rows and bad rate of each group, by the weights in `w`."""
    found = {}
    for key, rows in table.groupby([pd.Series(key, table.index, object).fillna("-") for key in keys]):
        known = rows[rows.status.notna()]
        rate = np.average(known.status == "bad", weights=known.w)
        found[key] = pytest.approx((len(rows), rows.w.sum() / table.w.sum(), len(known), rate))
    return found


def listed(entries, *keys):
    return {
        tuple(entry[key] or "-" for key in keys): (
            entry["rows"],
            entry["share"],
            entry["labelled"],
            entry["rate"],
        )
        for entry in entries
    }


@POLICIES
@pytest.mark.parametrize("weights", [None, "w"])
def test_each_action_has_its_volume_and_rate(text, weights):
    model, table = treegen.parse(text), TABLE[TABLE.w > 0] if weights else TABLE.assign(w=1)
    found = model.evaluate(TABLE, weights=weights)
    document = json.loads(json.dumps(found.to_dict()))
    assert listed(document["actions"], "action") == volumes(table, model.predict(table))
    assert listed(document["rules"], "rule") == volumes(
        table, [each["rule"] or None for each in model.explain(table)]
    )
    scored = table.assign(p=model.predict_proba(table)[:, 1]).dropna()
    arguments = scored.status == "bad", scored.p
    assert found.auc == pytest.approx(metrics.roc_auc_score(*arguments, sample_weight=scored.w))
    assert found.brier == pytest.approx(metrics.brier_score_loss(*arguments, sample_weight=scored.w))
    assert isinstance(found, treegen.PolicyEvaluation) and found.ks and found.cutoffs
    assert not {"accuracy", "confusion", "errors"} & document.keys()
    assert ("No probabilities for" in str(found)) == (text == TREE_POLICY)


def test_the_text_and_the_gates():
    table = pd.DataFrame(
        {"income": [2000] * 3 + [900] * 2, "years": 1, "status": ["good", "good", "bad", "bad", None]}
    )
    gates = (
        "--fail-over",
        "approve.rate=34%",
        "--fail-under",
        "approve.share=0.6",
        "--fail-over",
        "refer.rows=0",
    )
    assert run("evaluate", TREE_POLICY, table, *gates).stdout.splitlines()[:8] == [
        "5 rows, 4 with a value for status: bad rate 50.0%",
        "Probabilities of bad: AUC 0.7500, KS 0.5000, Brier score 0.2144, Log loss 0.6447",
        "",
        "By action",
        "action   rows  share  with outcome  bad rate",
        "approve     3  60.0%             3     33.3%",
        "refer       0   0.0%             0         -",
        "decline     2  40.0%             1    100.0%",
    ]
    assert (
        "approve.rate is 0.333"
        in run("evaluate", TREE_POLICY, table, "--fail-over", "Approve.rate=.3", expect=1).stderr
    )
    assert (
        "approve.rate" in run("evaluate", TREE_POLICY, table, "--fail-under", "accuracy=1", expect=2).stderr
    )
    assert "good rate" in run("evaluate", TREE_POLICY, table, "--positive", "good").stdout


def test_true_values_may_be_given_or_named():
    model, table = treegen.parse(CARD_POLICY), TABLE.dropna()
    expected = model.evaluate(table).actions
    assert model.evaluate(table.drop(columns="status"), table.status).actions == expected
    assert model.evaluate(table.rename(columns={"status": "end"}), "end").actions == expected


def test_three_outcomes_each_get_a_rate():
    text = TREE_POLICY.replace('"bad"}\n', '"bad", "late"}\n')
    table = TABLE.assign(status=TABLE.status.mask(TABLE.home == "own", "late"))
    assert "good rate  bad rate  late rate" in run("evaluate", text, table).stdout
    assert "late rate" in run("report", text, table).stdout


@POLICIES
def test_a_policy_that_declares_no_outcome_gets_the_same_figures(text):
    bare = text.replace(' in {"approve", "refer", "decline"}' + OUTCOME, "")
    found, expected = treegen.parse(bare).evaluate(TABLE, "status"), treegen.parse(text).evaluate(TABLE)
    assert (found.actions, found.auc) == (expected.actions, expected.auc)
    assert (
        "count as actions"
        in run("evaluate", bare, TABLE, "--target", "status", "--fail-over", "refer.rate=1").stdout
    )


@pytest.mark.parametrize(
    ("text", "outcomes"),
    [
        (two_answers("approve", "decline"), ["good", "bad"]),
        (two_answers("approve", "decline"), [0, 1]),
        (two_answers("approve", "decline"), [False, True]),
        (two_answers("wait", "treat"), ["lived", "died"]),
        ("input income: number\noutput approve: boolean\nreturn income > 1200", ["good", "bad"]),
    ],
)
def test_actions_are_told_from_classes(text, outcomes):
    table = pd.DataFrame({"income": [2000, 2000, 900], "end": [*outcomes, outcomes[1]]})
    for data in table, saved(table.to_csv(index=False)):
        found = treegen.parse(text).evaluate(data, "end", positive=outcomes[1])
        assert sorted(volume.rate for volume in found.actions.values()) == [0.5, 1]


@pytest.mark.parametrize(
    ("text", "outcomes"),
    [
        (CREDIT, ["Good", "Bad"]),
        (CREDIT, [0, 1]),
        (CARD, ["paid", "defaulted"]),
        (two_answers("good", "bad", "decision"), ["repaid", "repaid"]),
        (two_answers("ham", "spam"), [0, 1]),
        (two_answers("no", "yes"), ["stayed", "left"]),
        (two_answers("approve", "decline"), ["APPROVE", "DECLINE"]),
        (CARD_POLICY, ["Good", "Bad"]),
    ],
)
def test_classes_in_another_spelling_are_refused(text, outcomes):
    table = applicants(2).assign(end=outcomes)
    assert "alike" in run("evaluate", text, table, "--target", "end", expect=2).stderr


def test_the_outcome_may_have_the_name_of_the_output():
    text = two_answers("approve", "decline", "status")
    expected = treegen.parse(text).evaluate(TABLE.rename(columns={"status": "end"}), "end")
    printed = run("evaluate", text, TABLE, "--fail-over", "approve.rate=1").stdout
    declared = text.replace("status: text", f"status: text {printed.split('`')[1]}")
    for each in text, declared:
        model, other = treegen.parse(each), treegen.parse(each.replace("1200", "900"))
        assert model.evaluate(TABLE).actions == expected.actions
        for page in model.report(TABLE).html, str(model.diff(other, TABLE)):
            assert "bad rate" in page and "Accuracy" not in page


def test_a_column_of_many_values_is_no_outcome():
    table = TABLE.assign(end=[f"case {number}" for number in range(len(TABLE))])
    done = run("evaluate", two_answers("approve", "decline"), table, "--target", "end", expect=2)
    assert f"{len(TABLE)} values are too many for an outcome" in done.stderr


@pytest.mark.parametrize("text", [CREDIT, CARD, CARD_POLICY], ids=["tree", "scorecard", "policy"])
def test_a_foreign_column_that_nobody_asked_for_is_left_out(text):
    model, table = treegen.parse(text), TABLE.assign(status=TABLE.home)
    with pytest.warns(treegen.TreegenWarning, match="The column is left out"):
        assert model.drift(table) == model.drift(table.drop(columns="status"))
    assert "has no true values" in model.report(table).html
    assert "alike" in run("evaluate", text, table, expect=2).stderr


@pytest.mark.usefixtures("small_batches")
def test_the_whole_table_decides_and_not_its_first_rows():
    model = treegen.parse(two_answers("approve", "decline"))

    def evaluate(first, last):
        return model.evaluate(saved("income,end\n" + f"2000,{first}\n" * 500 + f"900,{last}\n"), "end")

    assert evaluate("", "bad").actions["decline"].rates == {"bad": 1}
    assert evaluate("good", "bad").rate == 1 / 501
    assert evaluate("unsure", "decline").accuracy == 1 / 501


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (TREE_POLICY, CARD_POLICY),
        (CREDIT, CARD_POLICY),
        (CARD_POLICY, CARD),
        (CREDIT, two_answers("allow", "block")),
    ],
    ids=["policies", "from-classes", "to-classes", "undeclared"],
)
def test_diff_gives_the_volumes_and_the_moves(old, new):
    files = saved(old, "old.rules"), saved(new, "new.rules"), "--data", saved(TABLE.to_csv(index=False))
    found = json.loads(command("diff", *files, "--json", expect=1).stdout)
    table, (was, now) = TABLE.assign(w=1), (treegen.parse(text).predict(TABLE) for text in (old, new))
    assert listed(found["actions"]["old"], "action") == volumes(table, was)
    assert listed(found["actions"]["new"], "action") == volumes(table, now)
    moves = {pair: volume for pair, volume in volumes(table, was, now).items() if pair[0] != pair[1]}
    assert listed(found["actions"]["moves"], "old", "new") == moves
    text = command("diff", *files, expect=1).stdout
    assert "Rows that move" in text and "Accuracy" not in text
    # The tree's guard and its first rule give no probabilities, so its AUC would be of fewer rows.
    assert ("AUC" in text) == ("allow" not in new and old != TREE_POLICY)


def test_without_outcomes_there_are_still_volumes():
    old, new, table = treegen.parse(TREE_POLICY), treegen.parse(CARD_POLICY), TABLE.drop(columns="status")
    assert "By answer" in str(old.diff(new, table)) and " rate" not in str(old.diff(new, table))
    assert "By action" in new.report(table).html
    assert old.drift(table.assign(status="pending")).changed is None


def test_drift_tests_each_rules_rate_of_the_outcome():
    model, before = treegen.parse(TREE_POLICY), applicants(3000)
    now = before.assign(status=before.status.mask((before.income > 1200) & (before.home == "own"), "bad"))
    rate = (now.query("1200 < income <= 2700 and years < 8").status == "bad").mean()
    (changed,) = model.drift(now).changed
    assert changed[:2] + changed[3:6] == (2, "approve", "bad rate", 0.15, pytest.approx(rate))
    assert [each.rule for each in model.drift(now, before).changed] == [1, 2]
    bare = treegen.parse(two_answers("approve", "decline"))
    assert "bad rate has changed" in str(bare.drift(now.assign(status="good"), before, target="status"))
    assert bare.drift(before, before, target="status").changed == ()
