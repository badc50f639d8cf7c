import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import treegen
from tests.database.tables import store
from tests.support.commands import treegen as run
from tests.support.places import EXAMPLES
from treegen.rules.ast.queries import rules
from treegen.rules.notes import provenance

PENGUINS = pd.read_csv(EXAMPLES / "penguins.csv")
POLICY = """treegen 1

input body_mass_g: number ask "How heavy?"
output species: text

# Weighed twice.
if body_mass_g > 5900 or body_mass_g is missing:  # scale limit
    return "Adelie" because "House rule"
learn  # everything else

expect "Adelie" when body_mass_g = 7000
"""
SMALL = pd.DataFrame({"x": [1, 1, 1, 2, 2, 3, 3], "y": ["a", "b", "b", "a", "b", "b", "b"]})
BY_HAND = """input x: number
output y: text
if x == 1:
    return "a" counts {"a": 99}
if x == 2:
    return "b"
if x == 3:
    return "a" because "policy"
return "a" counts {"a": 5}
"""


def test_a_policy_survives_and_its_hole_grows_from_the_rows_that_reach_it():
    model = treegen.parse(POLICY).refit(PENGUINS, max_leaves=4)
    override, *grown = rules(model.program)
    heavy = ~(PENGUINS.body_mass_g <= 5900)
    assert (override.value, override.reason) == ("Adelie", "House rule")
    assert dict(override.counts) == PENGUINS[heavy].species.value_counts().to_dict()
    assert sum(rule.support for rule in grown) == (~heavy).sum()
    rest = PENGUINS[~heavy]
    alone = treegen.TreeClassifier(max_leaves=4).fit(rest.drop(columns="species"), rest.species)
    assert (model.predict(rest) == alone.rules_.predict(rest)).all()
    for kept in ("# Weighed twice.", "# scale limit", "# everything else", 'ask "How heavy?"', "expect"):
        assert kept in model.to_text()
    assert model.check() == []


def test_refitting_again_changes_nothing():
    once = treegen.parse(POLICY).refit(PENGUINS)
    assert treegen.parse(once.to_text()).refit(PENGUINS).to_text() == once.to_text()


@pytest.mark.parametrize(("answers", "expected"), [(False, "abaa"), (True, "bbaa")])
def test_counts_are_refreshed_and_predictions_only_on_request(answers, expected):
    with pytest.warns(treegen.TreegenWarning, match=r"line 9.*rows 0"):
        found = rules(treegen.parse(BY_HAND).refit(SMALL, answers=answers).program)
    assert "".join(rule.value for rule in found) == expected
    assert [dict(rule.counts or ()) for rule in found] == [{"a": 1, "b": 2}, {"a": 1, "b": 1}, {"b": 2}, {}]


def test_regression_with_weights_and_another_target_name():
    model = treegen.parse("input x: number\noutput y: number\nif x < 2:\n return 0\nreturn 0")
    table = {"x": [1, 1, 2], "price": [10, 20, 7], "w": [3, 1, 2]}
    found = rules(model.refit(table, target="price", weights="w", answers=True).program)
    assert [(rule.value, rule.rows) for rule in found] == [(12.5, 4), (7, 2)]


def test_a_hole_that_no_row_reaches_gets_the_overall_answer():
    model = treegen.parse("input x: number\noutput y: text\nif x > 9:\n learn\nreturn 'a'")
    with pytest.warns(treegen.TreegenWarning, match="`learn`"):
        assert model.refit(SMALL).predict([{"x": 10}, {"x": 1}]).tolist() == ["b", "a"]


def test_holes_behind_a_let_and_a_score():
    text = """input x: number
let twice = x * 2
output y: text
score s = sum:
    tree:
        if twice > 5:
            return 1
        return 0
if s > 0.5:
    learn
learn
"""
    found = rules(treegen.parse(text).refit(SMALL, max_depth=0).program)
    assert [rule.support for rule in found] == [2, 5]


def test_a_label_new_to_the_rules_joins_their_list():
    model = treegen.parse('output y: text in {"a"}\nreturn "a"').refit(SMALL)
    assert model.labels == ("a", "b")
    assert treegen.parse(model.to_text()) == model


def test_with_no_hole_other_columns_are_not_read(tmp_path):
    table = SMALL.assign(same=1, spoilt=[1, 2, 3, 4, 5, 6, "seven"])
    table.to_csv(tmp_path / "t.csv", index=False)
    model = treegen.parse('input x: number\noutput y: text\nif x < 2:\n    return "a"\nreturn "b"')
    assert [rule.support for rule in rules(model.refit(tmp_path / "t.csv").program)] == [3, 4]


@pytest.mark.parametrize("text", ["cafe\u0301", "a "])
def test_rows_reach_the_rule_that_predict_gives_them(tmp_path, text):
    declared = f'input h: text in {{"{text}", "b"}}\noutput y: text\n'
    model = treegen.parse(f'{declared}if h == "{text}":\n  return "p"\nreturn "q"\n')
    (tmp_path / "rows.csv").write_text(f"h,y\n{text},p\n{text},p\nb,q\n", encoding="utf-8")
    refitted = model.refit(tmp_path / "rows.csv", answers=True)
    assert [rule.counts for rule in rules(refitted.program)] == [(("p", 2),), (("q", 1),)]


def test_a_column_that_has_lost_its_spelling_is_refused():
    model = treegen.parse('input z: text\noutput y: text\nif z == "007":\n  return "p"\nreturn "q"\n')
    with pytest.raises(treegen.TableError, match="7 is not text, such as '007'"):
        model.refit({"z": [7, 8], "y": ["p", "q"]})


def test_labels_in_another_letter_case_get_a_warning():
    model = treegen.parse('output y: text in {"Yes", "No"}\nreturn "Yes"\n')
    with pytest.warns(treegen.TreegenWarning, match='the model has "Yes"'):
        model.refit({"y": ["yes", "No"]})


JOBS = 'input job: text\noutput y: text\nif job == "none":\n    return "decline"\nreturn "approve"\n'


def jobs(*values):
    return pd.DataFrame({"job": values, "y": ["decline" if job == "none" else "approve" for job in values]})


def test_the_values_seen_are_recorded_so_that_a_new_spelling_is_noticed(tmp_path):
    model = treegen.parse(JOBS).refit(jobs("none", "clerk", "nurse"))
    assert 'input job: text in {"clerk", "none", "nurse"}' in model.to_text()
    assert model.summary.added_values["job"] == ("clerk", "none", "nurse")
    later = jobs("unemployed", "clerk", "nurse")
    with pytest.warns(treegen.TreegenWarning, match='unseen by the model: "unemployed"'):
        model.predict(later)
    model.save(tmp_path / "m.rules")
    later.to_csv(tmp_path / "later.csv", index=False)
    run("drift", "m.rules", "later.csv", "--fail-over", "unseen=1%", cwd=tmp_path, expect=1)


@pytest.mark.parametrize(
    ("condition", "is_listed"),
    [
        ('lower(trim(home)) == "rent"', True),
        ('lookup(upper(home), {"RENT": 1}) > 0', True),
        ("length(home) > 4", False),
    ],
)
def test_the_values_are_recorded_where_a_text_is_compared_in_another_spelling(condition, is_listed):
    model = treegen.parse(f'input home: text\noutput y: text\nif {condition}:\n return "a"\nreturn "b"')
    refitted = model.refit({"home": ["Rent", "owner"] * 20, "y": ["a", "b"] * 20})
    assert ('input home: text in {"Rent", "owner"}' in refitted.to_text()) == is_listed


def test_a_value_that_only_the_rules_name_is_listed_too():
    text = JOBS.replace('== "none"', 'in {"none", "student"}') + 'expect "approve" when job = "judge"\n'
    model = treegen.parse(treegen.parse(text).refit(jobs("none", "clerk")).to_text())
    assert '{"clerk", "judge", "none", "student"}' in model.to_text()
    assert model.check() == []


def test_another_spelling_of_a_tested_value_stays_off_the_list():
    with pytest.warns(treegen.TreegenWarning, match='"None".*the model has "none"'):
        model = treegen.parse(JOBS).refit(jobs("none", "None", "clerk"))
    assert 'in {"clerk", "none"}' in model.to_text()


def test_free_text_is_not_copied_into_the_rules():
    model = treegen.parse(JOBS).refit(jobs("none", *(f"person {number}" for number in range(200))))
    assert "person" not in model.to_text()
    assert model.summary.unlisted == ("job",)


def test_the_values_are_recorded_from_a_database_too():
    rows = jobs(*["none", "clerk"] * 2000, "nurse")
    stored = store("duckdb", "jobs", pa.Table.from_pandas(rows))
    assert treegen.parse(JOBS).refit(stored.table) == treegen.parse(JOBS).refit(rows)


@pytest.mark.parametrize("settings", [{}, {"prune": "none"}])
def test_max_leaves_is_shared_among_the_holes_by_need(settings):
    x = np.arange(400)
    table = {"x": x, "y": np.where(x < 200, x // 100 * 50, x // 10 * 10) + 0.5}
    draft = treegen.parse("input x: number\noutput y: number\nif x < 200:\n    learn\nlearn")
    model = draft.refit(table, max_leaves=8, **settings)
    answers = model.predict(table)
    assert (len(set(answers[:200])), len(set(answers[200:])), model.summary.grown) == (2, 6, 8)
    with pytest.raises(treegen.LearnError, match="2 `learn` holes need one each"):
        draft.refit(table, max_leaves=1)


def test_look_alike_values_are_pointed_out_only_in_a_column_that_the_rules_use(tmp_path):
    rows = pd.DataFrame({"used": ["Rent", "rent", "own"] * 20, "idle": ["Red", "red"] * 30})
    rows.assign(y=rows.used == "own").to_csv(table := tmp_path / "t.csv", index=False)
    reports = [run("fit", table, "--target", "y").stderr]
    for learn in (treegen.TreeClassifier().fit, treegen.parse("output y: boolean\nlearn").refit):
        with pytest.warns(treegen.TreegenWarning) as caught:
            learn(table, "y")
        reports.append(" ".join(str(warning.message) for warning in caught))
    for report in reports:
        assert 'used has both "Rent" and "rent"' in report and "idle" not in report


def test_the_file_says_how_it_was_fitted():
    model = treegen.TreeClassifier(max_leaves=3, max_depth=2).fit(PENGUINS, "species").rules_
    origin, score = provenance(model.program)
    method = "a tree split by entropy, at most 2 levels deep and limited to 3 rules"
    assert origin == f"Learned from 344 rows, as {method}."
    assert re.fullmatch(r"Cross-validated accuracy: 9\d\.\d% \(10 folds\)\.", score)
    assert provenance(treegen.parse(str(model)).refit(PENGUINS).program) == [
        origin,
        "Last refitted on 344 rows.",
    ]
    assert provenance(treegen.parse(POLICY).refit(PENGUINS).program)[0].startswith("Grew 7 rules")
    assert provenance(model.distill(PENGUINS, 2).program)[0].startswith("Distilled from another model's")
