"""The report as a reviewer reads it: samples, verdicts, settings, plain words, and type that can be read."""

import re

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.scoring.samples import CARD, CARD_POLICY, CREDIT, OUTCOME, TREE_POLICY, applicants, boosted, seeds
from tests.scoring.test_report import words
from tests.support.browser import chromium_tab
from tests.support.gallery import GALLERY
from tests.support.legibility import assert_legible
from tests.support.policies import Policy
from tests.tables.samples import command, saved
from treegen.emit.colours import class_colours

pytestmark = [
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
]
TRAIN, TEST = (applicants(1500, seed).drop(columns="w") for seed in (1, 2))
FLAGS_AND_SYNTAX = re.compile(r"--[a-z]|\b[a-z_]+=\S|`|[=!<>]=|\bin \{|\bis missing\b|treegen [a-z]")


def learned(table=TRAIN, target="status", **settings):
    return treegen.TreeClassifier(max_leaves=4, **settings).fit(table, target).rules_


def text(model, table=TEST, **options):
    return words(model.report(table, **options).html)


def top(page):
    return page.partition("How the model was made")[0]


def rows(page, section="rules"):
    """Return the cells of each row of a section's first table, by heading."""
    table = page.partition(f'<section class="{section}">')[2].partition("</table>")[0]
    table = re.sub(r"(?s)<td colspan.*?<tr>", "", table)  # A rule's conditions have a line of their own.
    header, *lines = (
        list(map(words, re.findall(r"(?s)<t[hd]\b.*?</t[hd]>", line))) for line in table.split("<tr")[1:]
    )
    return [dict(zip(header, line, strict=True)) for line in lines]


def gallery_page(name):
    model, holdout = GALLERY[name]()
    return model.report(holdout, output="price" if name == "shipping" else None).html


@pytest.mark.parametrize("baseline", [None, TRAIN], ids=["counts", "baseline"])
def test_training_stands_beside_holdout_and_the_rule_that_failed_is_named(baseline):
    model = learned()
    reached = [np.array([each["rule"] for each in model.explain(table)]) for table in (TRAIN, TEST)]
    safe = int((TRAIN.status == "bad").groupby(reached[0]).mean().idxmin())
    later = TEST.assign(status=TEST.status.mask((reached[1] == safe) & (TEST.home == "own"), "bad"))
    page = model.report(later, baseline=baseline).html
    for row in rows(page):
        number = int(row["rule"])
        for name, table, rule in zip(("training", "holdout"), (TRAIN, later), reached, strict=True):
            assert row[f"{name} bad rate"] == f"{(table.status[rule == number] == 'bad').mean():.1%}"
            assert row[f"{name} rows"].split()[0] == f"{(rule == number).sum():,}"
        assert row["finding"].startswith("Did not hold up: higher bad rate") == (number == safe)
    assert f"1 did not hold up (rule {safe})" in top(words(page))
    assert [each.rule for each in model.drift(later, baseline).changed] == [safe]


def test_a_change_for_the_better_or_on_few_rows_is_no_failure():
    model = treegen.parse(CREDIT)
    findings = [row["finding"] for row in rows(model.report(TEST.assign(status="good")).html)]
    assert [each.partition(":")[0] for each in findings] == ["Did not hold up"] * 2 + ["Did better"] * 2
    assert all(row["finding"] == "Too few rows" for row in rows(learned().report(TEST[:4]).html))


def test_the_riskiest_rules_are_those_of_the_adverse_class_whichever_is_shown():
    for positive in ("bad", "good"):
        found = rows(treegen.parse(CREDIT).report(TEST, positive=positive).html)
        assert ["High risk" in row["finding"] for row in found] == [True, True, False, False]


def test_a_regression_is_tested_with_its_recorded_spread():
    rules = "input x: number\noutput y: number\nreturn 10 rows 40 sd {}\n"
    table = {"x": [0] * 400, "y": [11, 13] * 200}
    (narrow,), (wide,) = (rows(treegen.parse(rules.format(sd)).report(table).html) for sd in (1, 30))
    assert narrow["finding"] == "Did not hold up: higher true mean" and wide["finding"] == "Held up"
    assert (wide["training error"], wide["holdout error"]) == ("30", f"{5**0.5:.4g}")


@pytest.mark.parametrize(("error", "finding"), [(1, "Held up"), (5, "Did not hold up: higher error")])
def test_a_regression_whose_errors_outgrow_its_spread_fails(error, finding):
    model = treegen.parse("input x: number\noutput y: number\nreturn 10 rows 40 sd 1\n")
    (row,) = rows(model.report({"x": [0] * 400, "y": [10 - error, 10 + error] * 200}).html)
    assert row["finding"] == finding


def test_a_computed_answer_is_judged_by_its_errors():
    model = treegen.parse("input x: number\noutput y: boolean\nreturn x > 0\n")
    before = pd.DataFrame({"x": [-1, 1] * 100, "y": [False, True] * 100})
    (row,) = rows(model.report(before.assign(x=[-1, 1, 1, -1] * 50), baseline=before).html)
    assert row["finding"] == "Did not hold up: higher error rate" and row["holdout error rate"] == "50.0%"


def test_bands_are_tested_against_a_labelled_baseline():
    model = treegen.parse(CARD)
    later = TEST.assign(status=TEST.status.mask(TEST.home == "own", "bad"))
    page = model.report(later, baseline=TRAIN).html
    own = next(row for row in rows(page, "points") if row["band"] == "own")
    assert own["baseline bad rate"] == f"{(TRAIN.status[TRAIN.home == 'own'] == 'bad').mean():.1%}"
    assert own["finding"] == "Did not hold up: higher bad rate" and "home: own" in top(words(page))
    assert "does not record how a band's training rows turned out" in text(model)


@pytest.mark.parametrize(
    "settings",
    [{}, {"class_weight": "balanced"}, {"algorithm": "scorecard"}],
    ids=["tree", "weighted", "card"],
)
def test_the_training_table_is_not_called_a_holdout(settings):
    model = learned(**settings)
    for baseline in (None, TRAIN):
        page = text(model, TRAIN.sample(frac=1, random_state=0), baseline=baseline)
        assert "evidently the rows that it was fitted on" in page and "ROC (training)" in page
        assert "holdout" not in page.lower() and "Held up" not in page
    assert "ROC (holdout)" in text(model, baseline=TRAIN)


def test_counts_that_are_stale_weighted_or_absent_are_said_to_be():
    edited = treegen.parse(learned().to_text().replace("1250", "1450"))
    assert "counts are from before its conditions were edited." in top(page := text(edited))
    assert "training rows" not in page and "(training)" in text(edited, TRAIN)
    weighted = treegen.TreeClassifier(max_leaves=4).fit(TRAIN, "status", sample_weight=[1000] * 1500).rules_
    assert "counts are sums of weights, and not numbers of rows." in top(text(weighted))
    page = text(weighted, TEST.assign(w=1000), weights="w")
    assert "training weight" in page and "did not hold up" not in top(page)
    bare = text(treegen.parse(re.sub(" counts .*", "", CREDIT)))
    assert "have no counts to compare with." in bare and "ROC (this table)" in bare and "oldout" not in bare


def test_costs_lead_and_judge_the_earlier_model():
    model, earlier = learned(costs={"bad": 4}), learned()
    page = text(model, against=earlier)

    def cost(rules):
        return f"{((rules.predict(TEST) != TEST.status) * np.where(TEST.status == 'bad', 4, 1)).mean():.4g}"

    assert earlier.evaluate(TEST).accuracy > model.evaluate(TEST).accuracy
    assert f"1,500 rows Cost per row {cost(model)} " in page
    assert f"Better than the earlier model by cost per row: {cost(model)} against {cost(earlier)}" in top(
        page
    )
    assert "costs 4 if the truth is bad" in page and "the cut-off is 20%" in page


@pytest.mark.parametrize(("costs", "cutoff"), [(None, 25), ({"bad": 3}, 10)])
def test_the_cutoff_allows_for_class_weights(costs, cutoff):
    page = learned(class_weight={"bad": 3}, costs=costs).report(TEST).html
    assert f"the cut-off is {cutoff}%" in page and "every error counts the same" not in page
    for row in rows(page):
        assert (float(row["training bad rate"].rstrip("%")) > cutoff) == (row["answer"] == "bad")


def test_a_baseline_that_belies_stale_counts_is_not_called_training():
    edited = treegen.parse(learned().to_text().replace("1250", "1450"))
    assert "baseline bad rate" in rows(edited.report(TEST, baseline=TRAIN[:500]).html)[0]
    assert "training bad rate" in rows(edited.report(TEST, baseline=TRAIN).html)[0]


def test_the_changes_shorten_an_imported_threshold():
    rules = "input loan_size: number\noutput y: number\n"
    rules += "if loan_size > 2.5000001192092896:\n    return {}\nelse:\n    return {}\n"
    new, old = treegen.parse(rules.format(1, 2)), treegen.parse(rules.format(3, 4))
    changes = text(new, {"loan_size": [1, 5, None]}, against=old).partition("Where most answers change")[2]
    assert "loan size is at most 2.5" in changes and not re.search("2.5000|loan_size", changes)


def test_a_control_character_is_shown_as_its_escape():
    model = treegen.parse('input x: number\noutput y: text\nreturn "a\\u001b[31m"\n')
    page = model.report({"x": [1, 2], "y": ["a\x1b[31m", "b\x07"]}).html
    assert "a\\u001b[31m" in page and not re.search("[\x1b\x07]", page)


def test_the_picture_does_not_call_weights_rows():
    by_row = treegen.TreeClassifier(max_leaves=4).fit(TRAIN, "status", sample_weight=[2] * 1500).rules_
    for model in by_row, learned(class_weight="balanced"):
        assert "The cases are sums of" in (page := text(model)) and "The cases are rows" not in page
    assert "The cases are rows" in text(learned())


def test_accuracy_does_not_lead_for_a_rare_event():
    rare = TEST.assign(status=TEST.status.where(TEST.index % 6 == 0, "good"))
    assert "1,500 rows AUC " in text(learned(), rare) and "1,500 rows Accuracy " in text(learned())


def test_how_the_model_was_made():
    order = {"home": ["own", "rent", "other"]}
    table = TRAIN.assign(status=TRAIN.status.mask(TRAIN.home == "other", "bad"))
    model = learned(
        table, monotone={"income": "down"}, positive="bad", ordered=order, class_weight={"bad": 2}
    )
    page = text(model)
    assert "Learned from 1,500 rows" in page and "just as it was made" in page
    assert "As income rises and all else stays the same, the probability of bad never rises" in page
    assert "home runs: own, rent, other" in page and "by its class: bad 2" in page
    edited = text(treegen.parse(model.to_text().replace('return "good"', 'return "bad"', 1)))
    assert "has been edited since it was made" in edited and "may have broken it" in edited
    written = text(treegen.parse(CREDIT))
    assert "does not record how it was made" in written and "whether it has been edited" in written
    policy = text(*GALLERY["actions"]())
    assert "probability of bad: approve up to 10%, refer up to 30%, and decline above that" in policy


def test_the_top_never_reads_stable_when_an_input_has_shifted():
    model = treegen.parse(CREDIT)
    richer = TRAIN.assign(income=TRAIN.income.where(TRAIN.income <= 1200, TRAIN.income * 12))
    assert model.drift(richer, TRAIN).psi == 0
    page = top(text(model, richer, baseline=TRAIN))
    assert "An input has shifted from the baseline rows: income" in page and "Inputs shifted 1 of 3" in page
    assert "Inputs shifted Unknown" in top(blind := text(model, richer)) and "stable" not in blind + page
    assert "A shift inside a rule does not show" in str(model.drift(richer))


@pytest.mark.parametrize("values", [(1, 0), (True, False), ("yes", "no")])
def test_a_yes_or_a_code_goes_by_its_column(values):
    train, test = (
        table.assign(default=np.where(table.status == "bad", *values)).drop(columns="status")
        for table in (TRAIN, TEST)
    )
    page = text(learned(train, "default", costs={values[0]: 3}), test, against=learned(train, "default"))
    assert (
        "holdout default rate" in page and "not default → default" in page and "stands for the value" in page
    )
    assert not re.search(r"(?i)\b(1|true|yes) rate\b", page)


@pytest.mark.parametrize(
    "rules",
    [
        CARD,
        CARD_POLICY,
        TREE_POLICY.replace(OUTCOME, "").replace(" counts", " # "),
        re.sub(" counts .*", "", CREDIT),
        CREDIT.replace('home == "own"', 'home == "own" or (years > 3 and years < 2)')
        + 'expect "good" when income = 1, years = 1\n',
    ],
    ids=["card", "actions", "undeclared", "uncounted", "faulty"],
)
def test_no_flag_or_rule_syntax_is_on_the_page(rules):
    table = TEST[:200].copy()
    table.loc[0, "home"] = "NA"
    files = (
        saved(rules, "m.rules"),
        saved(table.to_csv(index=False)),
        saved(CREDIT.replace("1200", "900"), "o.rules"),
    )
    result = command("report", *files[:2], "--against", files[2], "--target", "status")
    assert "pass --na" in result.stderr and "in 1 row, read as text<" in result.stdout
    from_python = treegen.load(files[0]).report(files[1], target="status").html
    for page in result.stdout, from_python:
        assert not FLAGS_AND_SYNTAX.findall(words(page))


def test_a_finding_names_its_rule():
    model = treegen.parse(CREDIT.replace('home == "own"', "income < 5"))
    assert "rule 3 warning No row can ever take this branch." in text(model)


@seeds(12)
def test_the_changes_between_any_two_policies_are_worded(seed):
    policy = Policy(seed, outputs=1)
    model = treegen.parse(policy.text)
    earlier = treegen.parse(policy.text.replace(" > ", " < ").replace(" == ", " != "))
    page = text(model, policy.rows(), against=earlier)
    flipped = earlier.diff(model, policy.rows()).flips.flipped
    assert f"for {flipped:,} of " in page and ("Where most answers change" in page) == bool(flipped)


def test_a_score_that_changed_is_named_as_old_and_new():
    page = text(treegen.parse(CARD), against=treegen.parse(CARD.replace("1.5 rows", "1.0 rows")))
    assert "old chance bad is at most 0.4, and new chance bad is more than 0.4" in page


@pytest.mark.slow
def test_the_changes_of_an_ensemble_are_worded():
    page = text(boosted(TRAIN), against=boosted(TRAIN[:100]), baseline=TRAIN)
    assert "Where most answers change" in page and not FLAGS_AND_SYNTAX.findall(page)


def test_the_matrix_marks_errors_and_one_colour_means_one_class():
    model, holdout = GALLERY["many_classes"]()
    page, confusion = model.report(holdout).html, model.evaluate(holdout).confusion
    wrong = [count for (actual, predicted), count in confusion.items() if actual != predicted]
    assert sorted(map(int, re.findall(r'class="wrong">(\d+)', page))) == sorted(wrong)
    legend = re.findall(r'<li><i style="background: (#\w+)"></i>([^<]*)', page.partition('"legend"')[2])
    assert {label: colour for colour, label in legend} == class_colours(model.program)
    key = page.partition('class="tree-key"')[2].partition("</ul>")[0]
    for colour, label in legend:
        assert any(colour in item and words(item) == label for item in re.findall(r"(?s)<li.*?</li>", key))
    assert not FLAGS_AND_SYNTAX.findall(words(page))


@pytest.mark.browser
@pytest.mark.parametrize("name", GALLERY)
def test_it_is_legible_on_a_phone_at_a_desk_and_on_paper(name, tmp_path):
    with chromium_tab(tmp_path) as tab:
        assert_legible(tab, gallery_page(name))
        if name == "many_classes":
            tab.page.set_viewport_size({"width": 360, "height": 800})
            tab.page.locator(".matrix .scroll").evaluate("frame => frame.scrollLeft = 300")
            assert tab.page.locator(".matrix .hint").is_visible()
            assert 0 < tab.page.locator(".matrix tbody th").first.bounding_box()["x"] < 20
