"""The columns of reasons, on the engines and against `explain`."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from hypothesis import given, reject

import treegen
from tests.emit.sql.checks import table_of
from tests.scoring.cards import APPLICANTS, LEARNED, POINTS, Card, reasons_of
from tests.scoring.samples import CREDIT, applicants, boosted
from tests.support import engines
from tests.support.policies import Policy
from tests.support.programs import programs, rows_for
from tests.tables.samples import command, saved
from treegen.emit.sql import DIALECTS
from treegen.rules.runtime.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
with_bigquery = pytest.mark.parametrize("engine", [*engines.ENGINES, "bigquery"])
MIXED = f"""{POINTS}
output y: text
score p in {{"bad", "good"}} = sigmoid of points / 10 - 3
require age > 0 because "It's no age"
if age < 18:
    return "bad" because "100% a minor"
elif (p_bad > 0.4 and late > 1) or late > 5:
    return "bad"
elif points >= 30 and years != 4:
    return "good"
return "bad"
"""


def from_sql(engine, model, rows, count, **options):
    sql = model.to_sql("mysql" if engine == "mariadb" else engine, "t", reasons=count, **options)
    found = engines.database(engine).run(sql, Table.from_rows(model.program.inputs, rows)).rows
    return [list(row[-count:]) for row in found]


def padded(reasons, count):
    return [[*found, *[None] * count][:count] for found in reasons]


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_twenty_inputs_of_six_bands(engine):
    card = Card(1, inputs=20, bands=6)
    rows = card.rows(30)
    expected = padded((card.reasons(row, 4) for row in rows), 4)
    assert from_sql(engine, treegen.parse(card.text), rows, 4, proba=True) == expected


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_as_many_reasons_as_inputs_and_more(engine):
    card = Card(2, inputs=14)
    rows = card.rows(20)
    expected = padded((card.reasons(row, 15) for row in rows), 15)
    assert from_sql(engine, treegen.parse(card.text), rows, 15) == expected


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_a_filter_on_a_late_reason(engine):
    card = Card(3, inputs=20, bands=6)
    model, rows = treegen.parse(card.text), card.rows(30)
    sql = model.to_sql("mysql" if engine == "mariadb" else engine, "typed", reasons=9)
    columns = ", ".join(
        f"{name} {'Nullable(INTEGER)' if engine == 'clickhouse' else 'INTEGER'}" for name in model.inputs
    )
    cells = [", ".join("NULL" if value is None else f"{value:.0f}" for value in row.values()) for row in rows]
    with table_of(engine, columns, cells) as database:
        _, found = database.query(f"SELECT COUNT(*) FROM ({sql}) AS scored WHERE reason_9 <> 'x'")
    assert 0 < found[0][0] == sum(len(card.reasons(row, 9)) == 9 for row in rows) < len(rows)


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_a_filter_on_a_reason_of_a_large_tree(engine):
    table = applicants()[["income", "years", "status"]]
    model = treegen.TreeClassifier(prune="none").fit(table[["income", "years"]], table.status).rules_
    sql = model.to_sql("mysql" if engine == "mariadb" else engine, "typed", reasons=2)
    cells = [f"{row.income:.0f}, {row.years:.0f}" for row in table.itertuples()]
    with table_of(engine, "income INTEGER, years INTEGER", cells) as database:
        _, found = database.query(f"SELECT COUNT(*) FROM ({sql}) AS scored WHERE reason_2 <> 'x'")
    assert 0 < found[0][0] == sum(len(texts) == 2 for texts in reasons_of(model, table))


@with_bigquery
@pytest.mark.parametrize("text", [CREDIT, LEARNED, MIXED], ids=["tree", "learned", "mixed"])
def test_trees_cut_offs_and_overrides(engine, text):
    model = treegen.parse(text)
    rows = rows_for(model.program, infinities=False)
    expected = padded(reasons_of(model, rows, 3), 3)
    assert any(found[1] for found in expected)
    assert from_sql(engine, model, rows, 3, explain=True) == expected


@pytest.mark.parametrize("engine", engines.ENGINES)
@pytest.mark.parametrize("algorithm", ["scorecard", "small"])
def test_a_learned_policy_of_actions(engine, algorithm, tmp_path):
    applicants().drop(columns="w").to_csv(table := tmp_path / "t.csv", index=False)
    flags = f"--algorithm {algorithm} --positive bad --actions approve,refer,decline --cutoff 0.2,0.4"
    model = treegen.parse(command("fit", table, "--target", "status", *flags.split()).stdout)
    rows = rows_for(model.program, infinities=False)
    expected = padded(reasons_of(model, rows, 3), 3)
    assert any(found[0].startswith("income is at most") for found in expected if found[0])
    assert from_sql(engine, model, rows, 3) == expected


@pytest.mark.parametrize("engine", engines.ENGINES)
def test_seeded_policies(engine):
    explained = 0
    for seed in range(40 if engine in engines.LIGHT_ENGINES else 12):
        policy = Policy(seed, outputs=1)
        model, rows = treegen.parse(policy.text), policy.rows()
        positive = model.labels[0] if model.labels else "low"
        try:
            expected = padded(reasons_of(model, rows, 3, positive=positive), 3)
        except treegen.TreegenError:
            continue
        assert from_sql(engine, model, rows, 3, positive=positive) == expected, policy
        explained += any(found[0] for found in expected)
    assert explained >= 2


@given(programs(scores=True))
def test_awkward_programs_agree_or_are_refused(program):
    model, rows = treegen.Model(program), rows_for(program)
    positive = model.labels[0] if model.labels else "low"
    try:
        found = from_sql("duckdb", model, rows, 2, positive=positive)
    except treegen.TreegenError:
        reject()
    assert found == padded(reasons_of(model, rows, 2, positive=positive), 2)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_sql_grows_with_the_bands_and_not_their_product(dialect):
    import sqlglot

    small, large = (
        treegen.parse(Card(1, inputs, bands=6).text).to_sql(dialect, "t", reasons=4) for inputs in (10, 20)
    )
    assert len(large) < min(2.3 * len(small), 60_000)
    if dialect in ("sqlserver", "snowflake"):
        assert (
            sqlglot.parse_one(large, DIALECTS[dialect].semantics.parser).named_selects[-1].lower()
            == "reason_4"
        )


def test_the_sql_of_a_decision_table_grows_with_its_rows():
    def size(rows):
        rule = 'if region == "r{0}" and income > {0}:\n return "{1}"\n'
        rules = "".join(rule.format(row, "good" if row % 2 else "bad") for row in range(rows))
        model = treegen.parse(
            f'input region: text\ninput income: number\noutput y: text\n{rules}return "bad"'
        )
        return len(model.to_sql("duckdb", "t", reasons=4))

    assert size(200) < 2.3 * size(100)


def test_export_says_which_way_the_reasons_go_and_predict_reads_a_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = command("export", saved(LEARNED, "m.rules"), "--to", "sql", "--table", "t", "--reasons", 1)
    assert done.stderr == 'The reasons are what points to status "bad".\n'
    assert f"-- {done.stderr}" in done.stdout
    with closing(sqlite3.connect("bank.db")) as connection:
        pd.DataFrame(APPLICANTS).to_sql("t", connection, index=False)
        expected = [row[-1] or "" for row in connection.execute(done.stdout)]
    predicted = command("predict", "m.rules", "t", "--db", "sqlite:///bank.db", "--reasons", 1).stdout
    assert [line.split(",")[-1] for line in predicted.splitlines()[1:]] == expected


def test_refusals():
    with pytest.raises(treegen.ExportError, match="reasons needs table"):
        treegen.parse(CREDIT).to_sql(reasons=1)
    with pytest.raises(treegen.ExportError, match="suits a tree or a scorecard"):
        boosted(applicants()).to_sql("sqlite", "t", reasons=1)
    with pytest.raises(treegen.ExportError, match="reason_1` has the name of a column"):
        treegen.parse(CREDIT.replace("years", "reason_1")).to_sql("sqlite", "t", reasons=1)
