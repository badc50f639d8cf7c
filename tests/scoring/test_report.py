"""`treegen report`: what the page says, and that a browser shows it."""

import hashlib
import html
import re
from pathlib import Path

import pytest

import treegen
from tests.scoring.samples import (
    CARD,
    CARD_POLICY,
    CREDIT,
    NUMBER_CARD,
    PARCELS,
    TREE_POLICY,
    applicants,
    boosted,
    seeds,
)
from tests.support.browser import chromium_tab
from tests.support.policies import Policy
from tests.tables.samples import command, saved

pytestmark = [
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
]
MODEL, TABLE = treegen.parse(CREDIT), applicants()
MARKUP = '</td></svg><script>alert("x")</script>'


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", page)).split())


def report(*arguments, table=TABLE, expect=0):
    files = saved(CREDIT, "m.rules"), saved(table.to_csv(index=False))
    return command("report", *files, *arguments, expect=expect)


def with_markup():
    text = re.sub('"bad"|"own"', '"' + MARKUP.replace('"', '\\"') + '"', CREDIT)
    return treegen.parse(text).report(TABLE.replace({"bad": MARKUP, "own": MARKUP}))


def test_the_page_has_the_figures_the_rules_and_the_checksums():
    report("-o", "r.html")
    page, evaluation = Path("r.html").read_text(encoding="utf-8"), MODEL.evaluate(TABLE)
    text, first = words(page), TABLE[(TABLE.income <= 1200) & (TABLE.years < 3)]
    assert f"AUC {evaluation.auc:.4f}" in text and f"PSI {MODEL.drift(TABLE).psi:.4f}" in text
    holdout = f"{len(first)} ({len(first) / 400:.0%}) {(first.status == 'bad').mean():.1%}"
    assert f"less than 3 bad 100 80.0% {holdout}" in text
    assert all(
        each in text for each in ("ROC", "Gains", "Calibration", "Cut-offs", "no errors", "Approved by")
    )
    assert all(hashlib.sha256(Path(name).read_bytes()).hexdigest() in text for name in ("m.rules", "t.csv"))
    assert report().stdout == page


def test_who_flips_and_how_they_turned_out():
    flipped = TABLE[TABLE.income.between(1001, 1200)]
    text = words(report("--against", saved(CREDIT.replace("1200", "1000"), "old.rules")).stdout)
    assert f"good → bad {len(flipped)} " in text and "income is more than 1000 but at most 1200" in text
    assert f"bad: {(flipped.status == 'bad').sum()} (" in text and "by cost per row: " in text


def test_findings_and_warnings_are_on_the_page():
    model = treegen.parse(CREDIT.replace("output", "input age: number\noutput"))
    text = words(model.report(TABLE.replace("rent", "boat")).html)
    assert "age warning It is declared, but no answer depends on it" in text and "unseen by the model" in text


def test_only_its_own_page_is_replaced():
    report("-o", "r.html")
    report("-o", "r.html", "--positive", "good")
    assert "--force" in report("-o", saved("<p>Mine</p>", "mine.html"), expect=2).stderr
    assert "does not write .pdf" in report("-o", "r.pdf", expect=2).stderr


def test_what_cannot_be_measured_is_said():
    assert "has no rows" in report(table=TABLE[:0], expect=2).stderr
    assert "no true values" in report(table=TABLE.drop(columns="status")).stdout
    assert "since every row is good" in report(table=TABLE.assign(status="good")).stdout
    parcels = treegen.parse(PARCELS).report({"kg": [1], "country": ["GB"], "price": [2]}, output="price")
    assert "Not measured: the model's rules have no counts" in words(parcels.html)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["status", "home", "w"])
def test_an_ensemble(target):
    model = boosted(TABLE, target)
    page = model.report(applicants(seed=1), baseline=TABLE, against=boosted(TABLE[:200], target)).html
    assert "is an ensemble of" in page and "Calibration" in page and not re.search(r"\b(nan|inf)\b", page)


@seeds(8)
def test_a_policy_is_always_right_on_its_own_answers(seed):
    policy = Policy(seed, outputs=1)
    model = treegen.parse(policy.text)
    rows = [row | {model.output: policy.predict(row)} for row in policy.rows()]
    text = words(model.report(rows, baseline=rows).html)
    assert re.search(r"Accuracy 100.00%|RMSE 0 |no true values", text) and not re.search(r"\bnan\b", text)


def test_users_text_stays_text():
    page = with_markup()
    assert "<script" not in page.html and MARKUP in words(page.html)
    assert page._repr_html_().count("<") == 2


@pytest.mark.browser
@pytest.mark.parametrize("width", [360, 1200])
def test_a_browser_shows_it_whole_and_offline(width, tmp_path):
    regression = treegen.TreeRegressor(max_depth=3, prune="none").fit(TABLE[["income"]], TABLE.years).rules_
    with chromium_tab(tmp_path) as tab:
        others = boosted(TABLE, "home"), regression, treegen.parse(CARD_POLICY)
        for each in with_markup(), *(model.report(TABLE) for model in others):
            page = tab.open(each.html, ".html", width)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            assert page.locator("figure svg").count() >= 2 and not page.locator("script").count()
            assert page.pdf().startswith(b"%PDF") and tab.faults == []


@pytest.mark.parametrize("text", [CARD, CARD_POLICY, NUMBER_CARD], ids=["classes", "actions", "numbers"])
def test_a_scorecard_has_its_points_with_each_bands_rows_and_rate(text):
    page, low = words(treegen.parse(text).report(TABLE).html), TABLE[TABLE.income <= 1200]
    rate = f"{low.w.mean():.4g}" if text == NUMBER_CARD else f"{(low.status == 'bad').mean():.1%}"
    assert f"at most 1200 +1.5 300 {len(low)} ({len(low) / 400:.0%}) {rate} " in page
    picture, _, bands = page.partition(" Bands ")
    assert "+1.5" not in picture and "point total" in picture and "ensemble" not in page
    assert ("What a total of points stands for" in picture) == (text != NUMBER_CARD)
    assert bands.count("+1.5") == 1 and "New to the job" in bands
    assert "Stability by input" in page and "yearly = income ÷ years" in page


def test_a_policy_has_its_actions_and_no_accuracy():
    model = treegen.parse(TREE_POLICY)
    page, referred = words(model.report(TABLE, against=MODEL).html), TABLE[model.predict(TABLE) == "refer"]
    assert f"refer {len(referred)} {len(referred) / 400:.1%} {(referred.status == 'bad').mean():.1%}" in page
    assert all(each in page for each in ("ROC", "Cut-offs", "By answer", "bad → refer"))
    assert "Accuracy" not in page and "Confusion" not in page
