"""Inputs, bands and actions are counted in the database, with the figures of the rows."""

import math

import pyarrow as pa
import pytest

import treegen
from tests.database.tables import loan_rows, loans, store
from tests.database.test_counting import CLASSES, INPUTS, assert_alike

pytestmark = [
    pytest.mark.usefixtures("small_samples"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
    pytest.mark.filterwarnings("error:the rows of .* are read here"),
]
POINTS = (
    INPUTS
    + """\
let burden = age / income
score %s:
    tree:
        if burden <= 1.1:
            return -0.5 rows 60
        else:
            return 0.7 rows 40
    tree:
        if region in {"north", "süd"}:
            return 0.9 rows 30
        else:
            return 0 rows 70
    tree:
        if opened > "2024-05-01" or opened is missing:
            return 0.6 rows 50
        else:
            return -0.3 rows 50
    tree:
        if owner:
            return -0.8 rows 20
        else:
            return 0.2 rows 80
"""
).replace('"%s"', '"%%s"')
OUTCOME = ' for status in {"good", "bad"}'
POLICY = (
    POINTS % 'chance in {"good", "bad"} = sigmoid of sum'
    + f"""\
output action: text in {{"approve", "refer", "decline"}}{OUTCOME}
require age > 20
if chance_bad > 0.7:
    return "decline"
if chance_bad > 0.4:
    return "refer"
return "approve"
"""
)
NUMBERS = POINTS % "points = sum" + "output loss: number\nreturn points"
ENGINES = ("sqlite", "duckdb", "postgres", "mysql", "mariadb", "clickhouse", "spark", "trino")
on_each_engine = pytest.mark.parametrize(
    "engine", [pytest.param(engine, marks=[pytest.mark.slow] * (engine == "sqlite")) for engine in ENGINES]
)


@on_each_engine
def test_a_baseline_and_a_scorecards_bands(engine, rows_read):
    model, table, rows = treegen.parse(POLICY), loans(engine).table, loan_rows()
    later = loan_rows(500, seed=1)
    found, expected = (model.drift(later, each, weights="weight") for each in (table, rows))
    assert_alike(found.to_dict(), expected.to_dict())
    assert_alike(model.drift(table).to_dict(), model.drift(rows).to_dict())
    assert len(found.stability) == 6 and max(rows_read) < 1500


@on_each_engine
def test_a_policy_is_evaluated_and_compared(engine, rows_read):
    old, new = treegen.parse(CLASSES), treegen.parse(POLICY)
    table, rows = loans(engine).table, loan_rows()
    assert_alike(*(new.evaluate(each, weights="weight").to_dict() for each in (table, rows)))
    assert_alike(*(old.diff(new, each).to_dict()["actions"] for each in (table, rows)))
    assert max(rows_read) < 1500


@pytest.mark.parametrize("target", ["status", "owner"])
def test_a_policy_that_declares_no_outcome(target):
    text = POLICY.replace(' in {"approve", "refer", "decline"}' + OUTCOME, "")
    old, new = treegen.parse(text), treegen.parse(text.replace("> 0.4", "> 0.3"))
    tables = loans("duckdb").table, loan_rows()
    assert_alike(*(new.evaluate(each, target).to_dict() for each in tables))
    assert_alike(*(old.diff(new, each, target=target).to_dict()["actions"] for each in tables))


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_computed_answers_are_no_actions(engine):
    rows = pa.table({"t": ["a", "b", "c"], "u": ["A", "B", "C"], "y": ["A", "B", "B"]})
    model = treegen.parse('input t: text\ninput u: text\noutput y: text\nif t == "":\n return "-"\nreturn u')
    assert model.evaluate(store(engine, "computed", rows).table).accuracy == pytest.approx(2 / 3)


@pytest.mark.parametrize("text", [POLICY, NUMBERS], ids=["actions", "numbers"])
def test_the_report_has_the_same_table_of_points(text):
    pages = [treegen.parse(text).report(each).html for each in (loans("duckdb").table, loan_rows())]
    found, expected = (page.partition('class="points"')[2].partition("</section>")[0] for page in pages)
    assert found == expected and "95% interval" in found


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_infinities_and_a_column_with_no_values(engine):
    rows = pa.table({"a": [-math.inf, 1.0, math.inf] * 5, "b": pa.array([None] * 15, pa.float64())})
    model = treegen.parse("input a: number\ninput b: number\noutput y: boolean\nreturn a > 0 or b > 0")
    table = store(engine, "infinities", rows).table
    assert_alike(model.drift(table, table).to_dict(), model.drift(rows, rows).to_dict())
