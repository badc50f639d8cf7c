"""The session behind the page: its tree, its history, and what it makes of each kind of model."""

import threading

import pandas as pd
import pytest

import treegen
from tests.support.commands import treegen as command
from tests.support.places import EXAMPLES
from tests.web.editors import LOANS, POLICY, Client, editor
from treegen.web.findings import Checker
from treegen.web.labels import condition_label


def test_the_tree_has_the_figures_of_nodes_and_groups_a_chain_by_column(path):
    holdout = path.with_name("holdout.csv")
    pd.read_csv(LOANS).tail(200).to_csv(holdout, index=False)
    with editor(path, holdout=holdout) as client:
        rows = client.rows
    assert {key: row["parent"] for key, row in rows.items()} == (
        {"": None, "1": "", "2+": "", "2": "2+", "2.1": "2", "2.2": "2", "3": "2+"}
    )
    for name, node in treegen.load(path).nodes(LOANS, holdout).iterrows():
        training, held_out = rows[name]["training"], rows[name]["holdout"]
        assert (training["rows"], training["level"]) == (node.rows, node.rate)
        assert (held_out["rows"], held_out["level"]) == (node.holdout_rows, node.holdout_rate)
    assert [rows[key]["lines"] for key in ("1", "2+", "2", "2.2")] == [[8, 9], [10, 16], [10, 14], [13, 14]]


def test_undo_and_redo_cover_every_action(client):
    texts = [client.text]
    move = {"kind": "move", "edge": 0, "value": "1"}
    for name, fields in [
        ("type", {"text": POLICY + "# Typed.\n"}),
        ("recount", {}),
        ("split", {"node": "3", "test": "debt / income > 0.4"}),
        ("divide", {"node": "", "column": "late_payments", "edits": [move]}),
        ("retype", {"node": "2", "test": "income < 21000"}),
        ("grow", {"node": "3.2", "size": "3"}),
        ("prune", {"node": "2"}),
        ("answer", {"node": "1", "output": "status", "value": "good"}),
        ("reason", {"node": "1", "reason": "an amnesty"}),
        ("follow", {"node": "1"}),
        ("cutoffs", {"cutoffs": "0.2"}),
        ("type", {"text": "if"}),
    ]:
        client.call(name, **fields)
        assert client.text != texts[-1], name
        texts.append(client.text)
    assert [client.call("undo")["state"]["text"] for _ in texts[1:]] == texts[-2::-1]
    assert (client.state["undo"], client.state["is_saved"]) == (None, True)
    assert [client.call("redo")["state"]["text"] for _ in texts[1:]] == texts[1:]


def moved(client, value, node="2+", column="income"):
    return client.call(
        "divide", node=node, column=column, edits=[{"kind": "move", "edge": 0, "value": value}]
    )


ARREARS = """\
input late_payments: number
output status: text in {"bad", "good"}

if late_payments > 2:
    return "bad"
else:
    return "good"
"""


def test_a_written_answer_stays_however_its_threshold_gets_there(path):
    path.write_text(ARREARS)
    with editor(path) as client:
        for value in ("3", "0"):
            assert moved(client, value, "", "late_payments")["warnings"] == []
        assert client.rows["1"]["training"]["level"] < 0.5
        assert client.text.endswith(ARREARS.replace("> 2", "> 0").partition("\n\n")[2])
        assert "ount" not in client.text
        assert "press “Follow the counts” at a rule" in client.refusal("cutoffs", cutoffs="0.1")
        client.call("split", node="2", test="age < 30")
        client.call("cutoffs", cutoffs="0.9")
        assert [client.call("node", node=key)["answer"]["follows_counts"] for key in ("1", "2.1")] == [
            False,
            True,
        ]
        client.call("follow", node="1")
        assert client.rows["1"]["answer"] == "good"


@pytest.mark.parametrize(
    ("there", "back"),
    [
        (
            lambda client: moved(client, "0", "", "late_payments"),
            lambda client: moved(client, "3", "", "late_payments"),
        ),
        (
            lambda client: client.call("cutoffs", cutoffs="0.9"),
            lambda client: client.call("cutoffs", cutoffs="0.5"),
        ),
    ],
    ids=["threshold", "cut-off"],
)
def test_an_answer_set_by_hand_outlasts_counts_that_agree_with_it(path, there, back):
    def follows():
        return client.call("node", node="1")["answer"]["follows_counts"]

    path.write_text(ARREARS)
    with editor(path) as client:
        client.call("recount")
        client.call("answer", node="1", output="status", value="good")
        there(client)
        client.call("type", text=f"# Typed.\n{client.text}")
        client.call("recount")
        assert (follows(), client.text.count("counts {")) == (False, 2)
        back(client)
        assert (client.rows["1"]["answer"], client.text.count("counts {")) == ("good", 2)
        client.call("undo")
        client.call("follow", node="1")
        assert follows()
        back(client)
        assert client.rows["1"]["answer"] == "bad"


def test_an_answer_that_follows_its_counts_does_not_change_untold(path):
    path.write_text(ARREARS)
    with editor(path) as client:
        client.call("recount")
        (warning,) = moved(client, "0", "", "late_payments")["warnings"]
    assert 'The counts now answer "good" at 1 (was "bad")' in warning


def test_rules_that_go_with_a_side_are_told(client):
    reply = client.call("divide", node="2+", column="income", edits=[{"kind": "remove", "edge": 0}])
    assert reply["warnings"] == ["This removed 2 rules. Undo brings them back."]


def test_following_the_counts_keeps_the_reason_as_a_comment(client):
    client.call("follow", node="1")
    assert '# Was: return "bad" because "arrears"' in client.text


def test_an_else_names_the_missing_values_that_it_gets(path):
    assert pd.read_csv(LOANS).income.isna().any()
    with editor(path) as client:
        assert [client.rows[key]["condition"] for key in ("2+", "3")] == (
            ["else late_payments <= 2", "else income > 20000 or missing"]
        )
        client.call("divide", node="2+", column="income", edits=[{"kind": "missing", "side": 0}])
        assert client.rows["3"]["condition"] == "else income > 20000"


def test_a_new_model_has_the_rates_of_the_class_that_its_file_will(tmp_path):
    loans = pd.read_csv(LOANS).drop(columns="id").replace({"status": {"bad": "延滞", "good": "正常"}})
    loans.to_csv(table := tmp_path / "loans.csv", index=False)
    with editor(tmp_path / "new.rules", table, target="status") as client:
        assert client.rows[""]["training"]["level"] == treegen.parse(client.text).nodes(table).rate[""] < 0.5


def test_a_grown_subtree_has_a_badge_and_its_lines(client):
    client.call("grow", node="3", size="2")
    row, lines = client.rows["3"], client.text.split("\n")
    assert (row["badge"], row["rules"], lines[row["lines"][0] - 1]) == ("grown", 2, "else:")
    client.call("type", text=client.text.replace("debt ", "debt + 1 "))
    assert client.rows["3"]["badge"] == "grown, then edited"


def test_text_with_errors_is_kept_and_the_tree_stays(client):
    rows, broken = client.rows, POLICY.replace("income <=", "incom <=")
    client.call("type", text=broken)
    other = Client(client.address)
    assert (other.text, other.rows) == (broken, rows)
    (problem,) = other.state["problems"]
    assert (problem["line"], problem["column"], problem["fix"]) == (10, 6, "did you mean income?")
    assert "line 10" in client.refusal("prune", node="")


def test_text_that_the_table_cannot_serve_is_marked_at_its_declaration(client):
    client.call("type", text=POLICY.replace("late_payments", "arrears"))
    (problem,) = client.state["problems"]
    assert problem["line"] == 3
    assert "arrears" in problem["message"]


def test_a_stale_tab_changes_nothing_and_catches_up(client):
    stale = Client(client.address)
    client.call("prune", node="2")
    stale.call("prune", 409, node="2+")
    assert stale.state == client.state


def test_bad_input_changes_nothing(client):
    assert "did you mean income" in client.refusal("split", node="3", test="incom > 3")
    assert 'no node "9"' in client.refusal("prune", node="9")
    assert "from 2 up" in client.refusal("grow", node="3", size="²")
    assert "a cut-off must be above 0 and below 1" in client.refusal("cutoffs", cutoffs="7")
    move = {"kind": "move", "edge": 0, "value": "many"}
    assert "takes a number" in client.refusal("divide", node="", column="late_payments", edits=[move])


def test_a_warning_reaches_the_page(client):
    (warning,) = client.call("split", node="3", test="income < 0")["warnings"]
    assert 'the new node "3.1"' in warning


def test_a_warning_about_the_table_reaches_every_tab_once(tmp_path):
    with editor(tmp_path / "new.rules", target="status") as client:
        (warning,) = client.call("state")["first_warnings"]
        assert warning.startswith("left out id")
        assert "`recipe keep` uses it" in warning
        assert client.call("grow", node="", size="3")["warnings"] == []


def test_a_trial_changes_nothing_until_it_is_taken(client):
    trial = {
        "node": "3",
        "column": "age",
        "edits": [{"kind": "add", "value": "30"}, {"kind": "add", "value": "50"}],
    }
    sides = [side["training"] for side in client.call("division", **trial)["sides"]]
    assert Client(client.address).text == POLICY
    client.call("divide", **trial)
    assert [client.rows[f"3.{side}"]["training"] for side in (1, 2, 3)] == sides


@pytest.mark.parametrize("column", ["age", "income", "late_payments"])
def test_steps_lead_a_threshold_through_every_bin_and_stop_at_the_ends(client, column):
    def position(*steps):
        edits = [{"kind": "add", "position": 1}, *({"kind": "step", "edge": 0, "by": by} for by in steps)]
        plot = client.call("division", node="3", column=column, edits=edits)
        return round(plot["edges"][0]["position"]), len(plot["bins"])

    count = position()[1]
    assert position(-1)[0] == 1
    assert position(*[1] * (count - 2))[0] == position(999)[0] == count - 1
    assert position(999, *[-1] * (count - 2))[0] == 1


@pytest.mark.slow
def test_findings_are_those_of_check(client):
    text = POLICY.replace("income <= 20000", "late_payments > 5")
    client.call("type", text=text)
    found = [(each["line"], each["message"]) for each in client.call("findings")["findings"]]
    assert found == [(each.line, each.message) for each in treegen.parse(text).check()] != []


def test_a_long_check_delays_no_click(client, monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()
    monkeypatch.setattr(Checker, "_run", lambda *_: has_begun.set() or may_end.wait(30))
    checking = threading.Thread(target=Client(client.address).call, args=["findings"])
    checking.start()
    has_begun.wait(30)
    client.call("prune", node="2")
    assert checking.is_alive()
    may_end.set()
    checking.join()


def test_a_policy_opens_on_a_table_without_true_values(path):
    table = path.with_name("applications.csv")
    pd.read_csv(LOANS).drop(columns="status").to_csv(table, index=False)
    with editor(path, table) as client:
        reached = (
            pd.Series([row["rule"] for row in treegen.load(path).explain(table)]).value_counts().sort_index()
        )
        assert [row["training"]["rows"] for row in client.state["rows"] if row["answer"]] == list(reached)
        assert "true values" in client.call("splits", node="3")["note"]
        assert "true values" in client.refusal("grow", node="3")
        client.call(
            "divide", node="2+", column="income", edits=[{"kind": "move", "edge": 0, "value": "30000"}]
        )
        assert client.call("compare")["samples"][0]["flipped"] > 0


def test_each_require_line_has_the_rows_that_fail_it(path):
    path.write_text(POLICY.replace("# Agreed", "require income > 0\nrequire late_payments < 4\n# Agreed"))
    table = pd.read_csv(LOANS)
    unknown, late = table.income.isna().sum(), (table.income.notna() & (table.late_payments >= 4)).sum()
    with editor(path, holdout=LOANS) as client:
        for sample in ("training", "holdout"):
            assert [row[sample]["rows"] for row in client.state["rows"][:3]] == [
                unknown,
                late,
                600 - unknown - late,
            ]


@pytest.mark.parametrize(
    ("condition", "label"),
    [
        ("age <= 3 or age is missing", "age <= 3 or missing"),
        ('`a b` in {"x", "y"} or `a b` is missing', '`a b` in {"x", "y"} or missing'),
        ("age <= 3 or debt is missing", None),
        ("age <= 3 and debt > 1 or age is missing", None),
    ],
)
def test_a_label_drops_only_a_repeated_column(condition, label):
    assert condition_label(condition) == (label or condition)


def test_a_hole_is_shown_and_can_be_grown(path):
    path.write_text(POLICY.removesuffix('return "good"\n') + "learn\n")
    with editor(path) as client:
        assert client.rows["3"]["badge"] == "learn"
        assert client.call("splits", node="3")["splits"]
        client.call("grow", node="3", size="2")
        assert "`learn`" in client.call("compare")["note"]
        client.save()
    assert len(treegen.load(path).predict(LOANS)) == 600


def test_several_outputs_are_each_set_by_name(tmp_path):
    (path := tmp_path / "terms.rules").write_text(
        "input income: number\noutput offer: text\noutput limit: number\n"
        'if income > 30000:\n  return offer = "gold", limit = income / 10\n'
        'return offer = "plain", limit = 500\n'
    )
    with editor(path) as client:
        outputs = client.call("node", node="1")["answer"]["outputs"]
        assert [(each["name"], each["text"]) for each in outputs] == [
            ("offer", '"gold"'),
            ("limit", "income / 10"),
        ]
        client.call("answer", node="2", output="limit", value="750")
        assert client.rows["2"]["answer"] == 'offer = "plain", limit = 750'


@pytest.mark.parametrize(("target", "kind"), [("species", "share"), ("body_mass_g", "mean")])
def test_many_classes_and_numbers_have_their_own_measure(tmp_path, target, kind):
    with editor(tmp_path / "new.rules", EXAMPLES / "penguins.csv", target=target) as client:
        best = client.call("splits", node="")["splits"][0]
        client.call("split", node="", test=best["test"])
        assert client.state["measure"]["kind"] == kind
        assert [client.rows[key]["training"]["rows"] for key in "12"] == [
            side["rows"] for side in best["sides"]
        ]


def test_an_ensemble_is_refused_with_the_way_out(tmp_path):
    tree = "  tree:\n    if age > 30 and debt > 5:\n      return 1\n    return 0\n"
    text = f"input age: number\ninput debt: number\noutput y: number\nscore s = sum:\n{tree * 2}return s\n"
    (path := tmp_path / "forest.rules").write_text(text)
    assert "treegen distill" in command("edit", path, LOANS, expect=2).stderr
