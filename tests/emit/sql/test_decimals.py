"""Decimal arithmetic in SQL, against exact fractions and against the evaluator's bits."""

import math
import sqlite3
from contextlib import closing
from dataclasses import replace
from fractions import Fraction

import pytest

import treegen
from tests.emit.sql.checks import assert_exact, both_forms, last_column, on_every_engine, quiet_sql, table_of
from tests.emit.sql.test_policies import also_on_bigquery, is_identical, parsed
from tests.emit.sql.test_sizes import ensemble, uniform_rows, with_rules_in_front
from tests.support import engines
from tests.support.money import KNOWN_CASES, MoneyPolicy, half_up
from tests.support.places import EXAMPLES
from treegen.emit.sql import DIALECTS
from treegen.rules.ast import queries
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.printer import format_program
from treegen.verify.compare import Comparison
from treegen.verify.sql_runner import SqlRunner

SEEDS = {"sqlite": 8, "duckdb": 3, "spark": 1, "trino": 1, "bigquery": 1, "clickhouse": 2}
on_each_dialect = pytest.mark.parametrize("dialect", DIALECTS)

TAX = parsed("""input salary: number
input pension: number
let basic = 0.2
let income = salary - coalesce(pension, 0)
let allowance = max(0, 12570 - floor(max(0, income - 100000) / 2))
let taxable = max(0, income - allowance)
let tax:
    if taxable <= 37700:
        return taxable * basic
    elif taxable <= 125140:
        return 7540 + (taxable - 37700) * 0.4
    else:
        return 42516 + (taxable - 125140) * 0.45
let levy = max(0, salary / 12 - 1048) * 0.12
output due: number
if tax / 12 > salary / 36:
    return 0
elif tax / salary > 0.3:
    return tax
return round(tax, 2) + round(levy, 2)
""")
RATIO = """input debt: number
input income: number
let cap = 0.3
let share = debt / income
output y: number
if debt / income <= 0.1:
    return 1
elif share in {0.2, 0.25, 0.1234567890123456}:
    return 2
elif share < cap:
    return 3
elif share != 0.7 and share <= 0.9:
    return 4
return 5
"""


def formula(text, value=0.0):
    kind = "boolean" if isinstance(value, bool) else "number"
    return parsed(f"input a: number\ninput b: number\noutput y: {kind}\nreturn {text}\n")


def run(engine, program, rows, *table):
    database = engines.database(engine)
    sql = quiet_sql(program, database.address.dialect, *table)
    return database.run(sql, Table.from_rows(program.inputs, rows)).rows


@also_on_bigquery
def test_the_known_cases(engine):
    for text, row, answer in KNOWN_CASES:
        for table in ([], ["t"]):
            assert run(engine, formula(text, answer), [row], *table) == [(answer,)], text


@also_on_bigquery
def test_generated_money_gives_the_exact_answers(engine):
    for seed in range(SEEDS.get(engine, 4)):
        policy = MoneyPolicy(seed)
        program, (rows, answers) = parsed(policy.text), zip(*policy.cases(), strict=True)
        for cells, outputs in zip(run(engine, program, rows, "t"), answers, strict=True):
            assert all(map(is_identical, outputs.values(), cells)), (policy, outputs, cells)
        for name in answers[0]:
            found = run(engine, queries.for_output(program, name), rows)
            assert [cell for (cell,) in found] == [outputs[name] for outputs in answers], (policy, name)


@also_on_bigquery
def test_a_banded_tax(engine):
    salaries = [0.0, 12570.05, 39332.0, 51902.0, 100000.01, 125140.55, 190000.1, 1e6, None]
    rows = [{"salary": salary, "pension": pension} for salary in salaries for pension in (None, 0.02)]
    assert_exact(engine, TAX, rows)


@also_on_bigquery
def test_tiny_and_huge_values_keep_their_digits_and_stop_no_query(engine):
    numbers = [1e300, -1e300, 1e-300, 5e-324, 999999999999.9999, 1e12, 1234.5678e-20, -0.0, 0.1, None]
    if engines.database(engine).holds_infinity:
        numbers += [math.inf, -math.inf]
    rows = [{"a": a, "b": b} for a in numbers for b in numbers]
    for text in ("a - b", "a * 3", "round(a + b + 0.2, 2)"):
        assert not assert_exact(engine, formula(text), rows).left_out
    assert run(engine, formula("a * 3"), [{"a": 1e-300}, {"a": 1e300}]) == [(1e-300 * 3,), (1e300 * 3,)]


@on_every_engine
def test_a_result_does_not_overflow_on_the_rows_of_another_rule(engine):
    choice = "if a < 1000:\n    return a * a - 0.01\n  return a\n"
    for body in (f"let z:\n  {choice}return z\n", choice.replace("\n  ", "\n")):
        program = parsed(f"input a: number\noutput y: number\n{body}")
        for table in ([], ["t"]):
            assert run(engine, program, [{"a": 0.1}, {"a": 1e300}], *table) == [(0,), (1e300,)]


@pytest.mark.parametrize("engine", ["postgres", "mysql"])
def test_verify_leaves_out_a_row_whose_size_overflows(engine):
    assert assert_exact(engine, formula("a - b"), [{"a": 1e308, "b": 1e308}, {"a": 0.3, "b": 0.1}]).left_out


@on_every_engine
def test_amounts_in_decimal_columns(engine):
    rows = ["16.08, 6.08", "99999999.99, 99999989.99", "1048.05, 1048"]
    with table_of(engine, "a DECIMAL(12, 2), b DECIMAL(12, 2)", rows) as database:
        assert both_forms(database, formula("a - b")) == [10, 10, 0.05]
        assert both_forms(database, formula("round((a - b) * 0.1, 2)")) == [1, 1, 0.01]


@also_on_bigquery
def test_a_tested_ratio_on_and_beside_its_thresholds(engine):
    rows = []
    for share in (0.1, 0.2, 0.25, 0.1234567890123456, 0.3, 0.7, 0.9):
        rows += [{"debt": share + math.ulp(share) * bits, "income": 1.0} for bits in range(-9, 10)]
    rows += [{"debt": 0.07, "income": 0.7}, {"debt": 1.0, "income": 0.0}, {}]
    program = parsed(RATIO)
    assert_exact(engine, program, rows)
    comparison = Comparison(program, Table.from_rows(program.inputs, rows), len(rows))
    database = engines.database(engine)
    with_why = quiet_sql(program, database.address.dialect, "t", why=True)
    assert comparison.run(SqlRunner(database), with_why).agrees


def test_a_score_tests_a_ratio_in_decimals():
    program = parsed(
        "input a: number\ninput b: number\nscore s = sum:\n  tree:\n    if a / b <= 0.1:\n      return 1.5\n"
        "    return 2.5\noutput y: number\nreturn s\n"
    )
    assert run("sqlite", program, [{"a": 0.07, "b": 0.7}]) == [(1.5,)]


@on_each_dialect
@pytest.mark.parametrize("table", [None, "t"])
def test_a_ratio_that_is_only_tested_needs_no_formula(dialect, table):
    sql = quiet_sql(parsed(RATIO), dialect, table)
    assert "FLOOR" not in sql and "0.1000000000000000" in sql and "/* cap */" in sql


@on_each_dialect
def test_the_branches_of_a_decision_share_one_formula(dialect):
    bands = "".join(f"  if a < {band}:\n    return (a - {band}) * rate\n" for band in range(1, 9))
    head = "input a: number\nlet rate = 0.1\noutput y: number\n"
    for body in (f"let z:\n{bands}  return 0\nreturn z\n", f"if a > 0:\n{bands}  return a\nreturn 0\n"):
        sql = quiet_sql(parsed(head + body), dialect, "t")
        assert sql.count("/* decimal */") == 1 and "/* rate */" in sql


def test_a_short_formula_takes_no_join_on_mysql():
    assert "JSON_TABLE" not in quiet_sql(formula("a - b"), "mysql", "t")


@on_each_dialect
def test_ordinary_policies_are_bare_expressions(dialect):
    assert len(quiet_sql(TAX, dialect)) < 20_000
    if dialect not in ("trino", "athena"):
        assert treegen.load(EXAMPLES / "shipping.rules").to_sql(dialect, output="price")


def repayments(months):
    lets = "".join(f"let v{month + 1} = round(v{month} * 1.01 - 0.35, 2)\n" for month in range(months))
    return parsed(f"input v0: number\n{lets}output y: number\nreturn v{months}\n")


@on_each_dialect
@pytest.mark.parametrize("table", [None, "t"])
def test_the_sql_grows_in_step_with_a_chain_of_lets(dialect, table):
    short, long = (len(quiet_sql(repayments(months), dialect, table)) for months in (4, 12))
    assert long < 4 * short


@on_each_dialect
@pytest.mark.parametrize("months", [20, 40, 80])
def test_merged_steps_take_a_bounded_length_for_each_let(dialect, months):
    assert len(quiet_sql(repayments(months), dialect, "t")) < 10_000 * months


@pytest.mark.slow
@on_every_engine
def test_a_year_of_repayments_runs_under_a_filter(engine):
    owed = Fraction(100)
    for _ in range(12):
        owed = half_up(owed * Fraction("1.01") - Fraction("0.35"))
    with table_of(engine, "v0 INTEGER", ["1", "100", "NULL"]) as database:
        dialect = database.address.dialect
        bare = f"SELECT id, {quiet_sql(repayments(12), dialect)} AS prediction FROM typed"
        for scored in (quiet_sql(repayments(12), dialect, "typed"), bare):
            found = database.query(f"SELECT id, prediction FROM ({scored}) AS scored WHERE prediction > 5")
            assert last_column(found) == [float(owed)]


@pytest.mark.parametrize("engine", ["mysql", "mariadb"])
def test_more_steps_than_one_join_of_mysql_holds(engine):
    assert_exact(engine, repayments(59), [{"v0": 100.0}, {"v0": 35.5}, {}])


@on_every_engine
def test_a_chain_carries_every_type_and_tells_the_case_of_text(engine):
    program = parsed(
        "input a: number\ninput s: text\ninput d: date\nlet 名 = trim(s)\nlet late = max(d, d)\n"
        "let big = a > 1\nlet left = round(round(a - 0.1, 2) * 1.1 - length(名), 2)\noutput y: text\n"
        "if big and left > 0 and left < 9 and left != 2 and left != 3 "
        'and 名 == "a" and year(late) > 2000:\n  return 名\nreturn "other"\n'
    )
    assert "_tg_step" in quiet_sql(program, engines.database(engine).address.dialect)
    day = "'2024-01-31'" if engine in ("sqlite", "clickhouse") else "DATE '2024-01-31'"
    rows = [f"5, '{text}', {day}" for text in "aAa"]
    with table_of(engine, "a INTEGER, s VARCHAR(9), d DATE", rows) as database:
        assert both_forms(database, program) == ["a", "other", "a"]


@also_on_bigquery
@pytest.mark.parametrize("link", ["softmax", "identity"])
def test_a_chain_holds_an_ensemble(engine, link):
    program = with_rules_in_front(ensemble(3, link))
    first = program.inputs[0].name
    lets = f"let gap = round(round({first} - 0.1, 2) * 1.1 - 0.2, 2)\n"
    tests = " and ".join(f"gap != {number}" for number in range(1, 9))
    text = format_program(program).replace("\noutput ", f"\n{lets}output ")
    program = parsed(text.replace("\nif s_yes", f"\nif {tests} and s_yes"))
    sql = quiet_sql(program, engines.database(engine).address.dialect)
    assert "_tg_step" in sql
    assert_exact(engine, program, uniform_rows(program, 30), sql)


@pytest.mark.parametrize("label", ["low", "_tg_v1_scale"])
def test_merged_steps_keep_their_values_and_leave_text_alone(label, monkeypatch):
    monkeypatch.setitem(DIALECTS, "duckdb", replace(DIALECTS["duckdb"], planned_steps=4))
    lets = "let v1 = round(v0 * 1.01 - 0.35, 2)\nlet v2 = round(v1 * 1.01 - 0.35, 2)\n"
    decision = f'let 名:\n  if v2 < 101.31:\n    return "{label}"\n  return "high"\n'
    program = parsed(f"input v0: number\n{lets}{decision}output y: text\nreturn 名\n")
    assert ("_tg_step_5" in quiet_sql(program, "duckdb", "t")) == (label != "low")
    assert_exact("duckdb", program, [{"v0": 100.0}, {"v0": 99.99}, {}])


def test_the_chain_that_sql_server_gets_is_standard_sql(monkeypatch):
    joining = replace(DIALECTS["duckdb"], records=None, layout="apply", apply="CROSS JOIN LATERAL")
    monkeypatch.setitem(DIALECTS, "duckdb", joining)
    assert run("duckdb", repayments(3), [{"v0": 100.0}, {}]) == [(101.97,), (None,)]


def test_sqlite_needs_no_math_functions_to_settle():
    sql = treegen.parse("input a: number\noutput y: number\nreturn 0.3 - a - 0.8").to_sql("sqlite")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.create_function("floor", 1, None)
        assert connection.execute(f"SELECT {sql} FROM (SELECT 0.32 AS a)").fetchall() == [(-0.82,)]
