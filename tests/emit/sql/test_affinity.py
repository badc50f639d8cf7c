"""SQLite's columns as the shell's `.import` leaves them."""

import datetime
import itertools

import pytest

from tests.emit.sql.checks import answers, both_forms, quiet_sql, table_of
from tests.support import engines
from treegen.database.connection import QueryError
from treegen.rules.syntax.parser import parse_program

COLUMN_TYPES = ["TEXT", "REAL", "INTEGER", "NUMERIC", ""]
NUMBERS = ["-10", "-1.5", "0", "0.0", "2", "9", "10", "1e1", "100", "9007199254740993", "-9007199254740993"]
GAPS = ["", "NA", "NaN", "null", "?"]


def program_of(condition, kind="number"):
    lets = "let twice = x * 2\n" * (kind == "number")
    rules = f"input x: {kind}\n{lets}output y: number\nif {condition}:\n  return 1\nelse:\n  return 0\n"
    return parse_program(rules, "test.rules")


def assert_all_forms(column_type, kind, cells, tests):
    rows = [{"x": value} for value in [*cells.values(), None]]
    forms = ["{}", "not {}", "{} or x is missing", "not ({} or x is missing)"]
    with table_of("sqlite", f"x {column_type}", [*(f"'{cell}'" for cell in cells), "NULL"]) as database:
        for form, test in itertools.product(forms, [*tests, "x is missing"]):
            program = program_of(form.format(test), kind)
            assert both_forms(database, program) == answers(program, rows), form.format(test)


@pytest.mark.slow
@pytest.mark.parametrize("column_type", COLUMN_TYPES)
def test_numeric_text_is_a_number_and_other_text_is_missing(column_type):
    limits = ["-1.5", "0", "9", "9007199254740992", "-9007199254740992"]
    tests = [f"x {op} {limit}" for op in ("<", "<=", ">", ">=", "==", "!=") for limit in limits]
    tests += ["x in {0, 2}", "x in {2, 10}", "twice < 19", "twice is missing", "(x < -2 or x > 5 or x == 0)"]
    cells = {cell: float(cell) for cell in NUMBERS} | dict.fromkeys(GAPS)
    assert_all_forms(column_type, "number", cells, tests)


@pytest.mark.parametrize("column_type", COLUMN_TYPES)
def test_booleans_as_words(column_type):
    cells = dict.fromkeys(["1", "true", "True", "Yes", "t"], True) | dict.fromkeys(
        ["0", "false", "FALSE", "no", "N"], False
    )
    assert_all_forms(column_type, "boolean", cells | dict.fromkeys(GAPS), ["x", "x in {true, false}"])


@pytest.mark.parametrize(
    ("condition", "sql"),
    [
        ("x > 3", "CAST(x AS REAL) > 3"),
        ("x <= 3.5", "x <= CAST(3.5 AS REAL)"),
        ("x <= 3 or x is missing", "CAST(x AS REAL) <= 3 OR x IS NULL"),
        ("x > 3 or x is missing", "x > CAST(3 AS REAL) OR x IS NULL"),
    ],
)
def test_usual_tests_have_one_cast(condition, sql):
    assert f"WHEN {sql} THEN" in quiet_sql(program_of(condition))


@pytest.mark.parametrize("name", ["x", "`monthly income`", "`true`"])
def test_an_absent_column_is_an_error_not_a_string(name):
    rules = f"input {name}: text\noutput y: number\nif {name} == 'a':\n  return 1\nelse:\n  return 0\n"
    with pytest.raises(QueryError, match="no such column"):
        engines.database("sqlite").query(f"SELECT {quiet_sql(parse_program(rules, 'test.rules'))}")


def test_a_date_is_the_day_as_written():
    cells = {
        "2023-12-31T23:00:00-05:00": datetime.date(2023, 12, 31),
        "2024-01-01": datetime.date(2024, 1, 1),
    }
    assert_all_forms("TEXT", "date", cells | dict.fromkeys(GAPS), ['x >= "2024-01-01"'])
