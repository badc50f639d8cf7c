"""Verification passes what is right, and fails what is wrong."""

import itertools
import math

import pytest
from hypothesis import given, settings

from tests.emit.sql.checks import on_every_engine, quiet_sql
from tests.support import engines
from tests.support.places import CASES, EXAMPLES
from tests.support.programs import programs
from treegen import load, parse
from treegen.emit.code.python import to_python
from treegen.errors import TreegenError
from treegen.verify import verify

PROGRAM = parse("""
input age: number
input debt: number
input home: text in {"owner", "parents", "rent"}
output status: text in {"bad", "good"}
if age < 18.5:
    return "bad" because "Too young"
elif debt > 0.4 or debt is missing:
    if home in {"parents", "rent"}:
        return "bad" counts {"bad": 3, "good": 1}
    else:
        return "good"
else:
    return "good"
""").program
NEXT = repr(math.nextafter(0.4, 1))


def corrupted(text, old, new):
    assert old in text
    return text.replace(old, new)


@on_every_engine
def test_fresh_exports_agree(engine):
    report = verify(load(CASES / "valid" / "loan.rules").program, db=engines.database(engine))
    assert report.agrees, str(report)
    assert report.covered == report.rules == 4


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("age < ", "age <= ", "age = 18.5"),
        ("0.4", NEXT, f"debt = {NEXT}"),
        (" OR debt IS NULL", "", "debt is missing"),
        ("'parents', ", "", 'home = "parents"'),
        ("IN ('parents', 'rent')", "<> 'owner'", 'prediction "bad", not "good"'),
        ("0.75", "0.7500001", 'probability of "bad"'),
        ("Too young", "Too old", 'reason "Too old", not "Too young"'),
        ("THEN 2\n", "THEN 3\n", "rule 3, not 2"),
        ("ON 0 IN ", "ON age > 0 AND 0 IN ", "did not return each row once"),
        ("END AS prediction", "AS prediction", "failed to run"),
    ],
)
def test_corrupted_sql_is_caught(old, new, said):
    sql = corrupted(quiet_sql(PROGRAM, "sqlite", "loans", proba=True, explain=True), old, new)
    report = verify(PROGRAM, sql=sql)
    assert [target.agrees for target in report.targets] == [True, False]
    assert said in report.describe(None)


@on_every_engine
def test_a_last_digit_is_caught_on_every_engine(engine):
    sql = corrupted(quiet_sql(PROGRAM, engine), "0.4", NEXT)
    assert f"debt = {NEXT}" in str(verify(PROGRAM, db=engines.database(engine), sql=sql))


@pytest.mark.slow
def test_a_bare_expression_cannot_move_a_threshold_that_decides_an_answer():
    program, database = load(EXAMPLES / "penguins.rules").program, engines.database("sqlite")
    sql = quiet_sql(program)
    for threshold, side in itertools.product(
        ["206.5", "17.6", "18.95", "43.4", "42.35", "17.5"], [-math.inf, math.inf]
    ):
        moved = corrupted(sql, threshold, f"{math.nextafter(float(threshold), side):.16e}")
        assert not verify(program, db=database, sql=moved).agrees, moved


@settings(max_examples=settings().max_examples // 3)
@given(programs(scores=True) | programs())
def test_a_true_export_of_any_program_passes(program):
    report = verify(program, sql=quiet_sql(program, "sqlite", "t"))
    assert report.agrees, str(report)


def test_a_lost_nan_guard_is_caught():
    program = parse("input x: number\noutput y: number\nif x > 1:\n  return 1\nelse:\n  return 0\n").program
    sql = corrupted(quiet_sql(program, "duckdb"), """NULLIF("x", 'NaN'::DOUBLE)""", "x")
    assert "(with NaN for missing)" in str(verify(program, db="duckdb", sql=sql))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("age < 18.5", "age <= 18.5", "age = 18.5"),
        ("0.4", NEXT, f"debt = {NEXT}"),
        ("age < 18.5", "not age >= 18.5", "age is missing"),
        ("age < 18.5", "age / 0 < 18.5", "ZeroDivisionError"),
        ("def decide", "def decide decide", "Python failed to run: SyntaxError"),
    ],
)
def test_corrupted_python_is_caught(old, new, said):
    report = verify(PROGRAM, python=corrupted(to_python(PROGRAM), old, new))
    assert [target.agrees for target in report.targets] == [False, True]
    assert said in report.describe(None)


@pytest.mark.parametrize(
    "options",
    [{}, {"table": "s.t"}, {"table": "t", "view": "v"}, {"table": "t", "dbt": True, "explain": True}],
)
def test_every_exported_form_can_be_checked(options):
    assert verify(PROGRAM, sql=f"-- ours\n{quiet_sql(PROGRAM, **options)};\n").agrees


def test_a_select_of_unknown_shape_is_refused():
    with pytest.raises(TreegenError, match="cannot tell which table"):
        verify(PROGRAM, sql="SELECT 1 FROM loans")


def test_report_counts_data_rows_and_unreachable_rules():
    assert "and 344 data rows" in str(load(EXAMPLES / "penguins.rules").verify(EXAMPLES / "penguins.csv"))
    rules = "input x: number\noutput y: number\n"
    rules += "if x > 1:\n  return 1\nelif x > 2:\n  return 2\nelse:\n  return 3\n"
    report = parse(rules).verify()
    assert (report.agrees, report.covered, report.unreachable) == (True, 2, (2,))
    assert "No input can reach rule 2." in str(report)


GATED = parse("""
input age: number
input debt: number
let burden = debt / age
output status: text in {"good", "bad"}
score risk in {"good", "bad"} = sigmoid of sum:
    tree:
        if burden > 50:
            return 0.8
        else:
            return -0.1
if age < 18:
    return "bad"
else:
    return risk
""").program


def test_a_trees_probes_get_past_the_rules_in_front():
    assert not verify(GATED, sql=corrupted(quiet_sql(GATED), "> 50.00000000000004", ">= 50.0")).agrees


def test_swapped_names_of_probabilities_are_caught():
    sql = quiet_sql(GATED, "sqlite", "t", proba=True)
    swapped = sql.replace("proba_good", "\0").replace("proba_bad", "proba_good").replace("\0", "proba_bad")
    assert "another order" in str(verify(GATED, sql=swapped))


def test_sql_that_hides_the_scores_is_pointed_out():
    assert "Not checked: the scores, since the SQL returns only" in str(verify(GATED, sql=quiet_sql(GATED)))
    assert "Not checked" not in str(verify(GATED, sql=quiet_sql(GATED, "sqlite", "t", proba=True)))


def test_a_dbt_model_may_have_settings_on_top():
    sql = "{{ config(materialized='table') }}\n" + quiet_sql(GATED, "sqlite", "t", dbt=True)
    assert verify(GATED, sql=sql).agrees


def test_a_model_with_more_labels_than_a_select_has_columns(monkeypatch):
    monkeypatch.setattr("treegen.verify.sql_runner._MAX_PROBABILITY_COLUMNS", 1)
    report = verify(PROGRAM)
    assert report.agrees
    assert "Not checked: the probabilities, which would take 2 columns." in str(report)


@pytest.mark.parametrize(
    "wrong", ['{"good": 1.0}', '{"bad": None, "good": 1.0}', '{"bad": 1e-9, "good": 1.0}']
)
def test_a_wrong_probability_of_zero_is_caught_on_any_row(wrong):
    patch = f'\n_p = predict_proba\npredict_proba = lambda row: {wrong} if row["debt"] == 0.4 else _p(row)\n'
    assert 'probability of "bad"' in str(verify(PROGRAM, python=to_python(PROGRAM) + patch))


@pytest.mark.parametrize(
    ("kind", "formula"),
    [
        ("number", "round((a - 1048) * 0.1, 2)"),
        ("number", "floor((37700 * 0.2 + (a - 37700) * 0.4) * 100) / 100"),
        ("number", "a - 0.8 - 0.32"),
        ("text", "a - b >= 10"),
        ("text", "a + b > 60.3"),
        ("text", "a / b <= 0.448"),
    ],
)
def test_sql_that_computes_in_plain_floats_is_caught(kind, formula, monkeypatch):
    body = f"return {formula}" if kind == "number" else f'if {formula}:\n    return "y"\nreturn "n"'
    program = parse(f"input a: number\ninput b: number\noutput y: {kind}\n{body}\n").program
    assert verify(program, sql=quiet_sql(program)).agrees
    monkeypatch.setattr("treegen.emit.sql.decimals.in_decimals", lambda program: program)
    plain = quiet_sql(program)
    monkeypatch.undo()
    assert not verify(program, sql=plain).agrees
