"""`treegen drift`, against figures worked by hand and against SciPy."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

import treegen
from tests.scoring.samples import CREDIT, PARCEL_ROWS, PARCELS, applicants, boosted
from tests.tables.samples import command, saved
from treegen.scoring.statistics import fisher_exact, holm, wilson_interval

pytestmark = [
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
]
MODEL = treegen.parse(CREDIT)
WEIGHTED = "# Weighted: counts and rows are sums of weights, and not numbers of rows."
ONE_FOR_EACH_RULE = pd.DataFrame(
    {"income": [900, 900, 2000, 2000], "years": [1, 5, 1, 1], "home": ["own"] * 3 + ["rent"]}
)


def rows(*counts):
    return ONE_FOR_EACH_RULE.loc[np.repeat(range(4), counts)].reset_index(drop=True)


def drift(table, *arguments, text=CREDIT, expect=0):
    return command(
        "drift", saved(text, "m.rules"), saved(table.to_csv(index=False)), *arguments, expect=expect
    )


def learned(table, **settings):
    return treegen.parse("output status: text\nlearn").refit(table, max_leaves=6, **settings).to_text()


def test_the_index_against_recorded_counts():
    assert MODEL.drift(rows(10, 20, 30, 40)).psi == 0
    found = json.loads(drift(rows(30, 20, 30, 20), "--json").stdout)
    assert found["psi"] == pytest.approx(0.2 * math.log(3) + 0.2 * math.log(2))
    assert [each["rule"] for each in found["rules"][:2]] == [1, 4] and found["changed"] is None
    assert 0.25 < MODEL.drift(rows(0, 20, 30, 40)).psi < 1


def test_gates():
    drift(rows(30, 20, 30, 20), "--fail-over", "0.4", "--fail-over", "missing=0")
    assert "psi is 0.358" in drift(rows(30, 20, 30, 20), "--fail-over", "psi=0.25", expect=1).stderr
    drift(rows(1, 2, 3, 4).assign(years=None), "--fail-over", "missing=50%", expect=1)


def test_missing_and_unseen_values_against_a_baseline():
    model = treegen.parse(CREDIT.replace(' in {"own", "rent", "other"}', ""))
    table = rows(10, 20, 30, 40)
    table.loc[:4, "home"], table.loc[:9, "income"] = "boat", None
    for found in MODEL.drift(table), model.drift(table, rows(1, 2, 3, 4)):
        income, _, home = found.inputs
        assert (income.missing, home.unseen, home.values) == (0.1, 0.05, (("boat", 5),))
        assert "boat (5)" in str(found) and "boat (5)" in found._repr_html_()
    assert income.missing_before == 0


def test_labels_name_the_rules_whose_error_has_changed():
    status = np.repeat(["bad", "good"] * 4, [80, 20, 60, 140, 60, 240, 42, 358])
    table = rows(100, 200, 300, 400).assign(status=status)
    (changed,) = MODEL.drift(table).changed
    assert (changed.rule, changed.before, changed.now) == (3, pytest.approx(1 / 30), 0.2)
    assert MODEL.drift(table, table).changed == ()
    assert "error rate has changed" in drift(table, "--fail-over", "changed=0", expect=1).stdout


def test_regression():
    model = treegen.parse("input x: number\noutput y: number\nif x < 0:\n return 1 rows 99\nreturn 5 rows 99")
    x, noise = np.tile([-1, 1], 100), np.random.default_rng(0).normal(size=200)
    before, now = ({"x": x, "y": np.where(x < 0, 1, mean) + noise} for mean in (5, 8))
    assert [(each.rule, each.measure) for each in model.drift(now).changed] == [(2, "mean true value")]
    assert [(each.rule, each.measure) for each in model.drift(now, before).changed] == [(2, "MAE")]


@pytest.mark.parametrize("target", ["status", "w"])
def test_an_ensemble_is_compared_by_bands_of_its_score(target):
    before = applicants(2000)
    model = boosted(before, target)
    assert model.drift(before, before).psi == 0
    assert model.drift(applicants(2000, 1), before).psi < 0.05
    moved = model.drift(before[before.income < 1500], before)
    assert moved.psi > 0.25 and moved.rules[0].band
    with pytest.raises(treegen.TreegenError, match="no counts to compare with"):
        model.drift(before)


def test_what_cannot_be_compared_is_said():
    assert "has no rows" in drift(rows(0, 0, 0, 0), expect=2).stderr
    parcels = saved(PARCELS, "p.rules"), saved(PARCEL_ROWS)
    assert "no counts" in command("drift", *parcels, expect=2).stderr
    assert "PSI 0.0000" in command("drift", *parcels, "--baseline", "t.csv").stdout
    edited = CREDIT.replace(' counts {"bad": 80, "good": 20}', "")
    assert "Left out: 7 rows" in drift(rows(7, 20, 30, 40), text=edited).stdout


@pytest.mark.parametrize(
    "counts", [(0, 1, 0, 1), (3, 10, 9, 11), (0, 50, 6, 40), (5, 9, 5, 9), (50_500, 10**6, 50_000, 10**6)]
)
def test_fishers_test_agrees_with_scipy(counts):
    hits, size, other_hits, other_size = counts
    expected = stats.fisher_exact([[hits, size - hits], [other_hits, other_size - other_hits]]).pvalue
    assert fisher_exact(*counts) == pytest.approx(expected)


def test_intervals_and_corrections():
    assert wilson_interval(0.3, 10) == pytest.approx(
        tuple(stats.binomtest(3, 10).proportion_ci(method="wilson"))
    )
    assert holm([0.04, 0.001, 0.02, 0.03], 0.05) == [False, True, False, False]


def test_a_small_table_from_the_same_population_raises_few_alarms():
    random = np.random.default_rng(0)
    found = [MODEL.drift(rows(*random.multinomial(12, [0.1, 0.2, 0.3, 0.4]))) for _ in range(60)]
    assert sum(drift.psi >= 0.25 for drift in found) > 20
    assert sum("shift" in drift.verdict for drift in found) <= 6


def test_one_verdict_allows_for_chance():
    assert "within chance: 10 rows" in drift(rows(3, 2, 3, 2)).stdout
    assert MODEL.drift(rows(250, 200, 300, 250)).verdict == "a moderate shift"
    found = json.loads(drift(rows(60, 20, 10, 10), "--json").stdout)
    assert found["verdict"] == "a large shift"
    assert found["chance"] == pytest.approx(stats.chi2.ppf(0.95, 3) * (1 / 1000 + 1 / 100), rel=0.25)


@pytest.mark.parametrize("class_weight", ["balanced", {"bad": 5}, {"bad": 0.01, "good": 3}])
@pytest.mark.parametrize("weights", [None, "exposure"])
def test_the_training_table_has_not_drifted_whatever_the_class_weights(class_weight, weights):
    table = applicants(2000).drop(columns="w")
    if weights:
        table[weights] = np.arange(2000) % 3 + 0.5
    found = treegen.parse(learned(table, class_weight=class_weight, weights=weights)).drift(
        table, weights=weights
    )
    assert found.psi < 1e-5 and found.changed == ()


def test_an_imported_tree_with_class_weights_needs_a_baseline():
    table = applicants(500)
    features = table[["income", "years"]]
    plain, weighted = (
        treegen.from_model(
            DecisionTreeClassifier(max_depth=2, class_weight=weights).fit(features, table.status)
        )
        for weights in (None, {"bad": 5})
    )
    assert plain.drift(features).psi == 0
    with pytest.raises(treegen.TreegenError, match="sums of weights"):
        weighted.drift(features)


def test_a_distilled_tree_is_compared_with_its_counts():
    table = applicants(2000)
    assert boosted(table, "status").distill(table, max_leaves=4).drift(table).verdict == "stable"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("\noutput", f"\n{WEIGHTED}\noutput", "weights"),
        ("\noutput", '\n# Weighted by class: in the counts, a row weighs {"poor": 2}\noutput', "weights"),
        (', "good": ', '.5, "good": ', "weights"),
        ("\nif ", "\nif years > 40 or ", "before its conditions were edited"),
    ],
)
def test_counts_that_are_not_of_such_rows_need_a_baseline(old, new, cause):
    table = applicants(500).drop(columns="w")
    text = learned(table).replace(old, new, 1)
    message = drift(table, text=text, expect=2).stderr
    assert cause in message and "--baseline TABLE" in message
    assert "PSI 0.0000, stable" in drift(table, "--baseline", "t.csv", text=text).stdout
