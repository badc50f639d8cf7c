import datetime
import decimal
import math
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import treegen
from tests.conformance import corpus
from tests.support import oracle
from tests.support.interpreters import find_python
from tests.support.places import CASES
from tests.support.programs import deep_program, programs, rows_for, wide_program
from treegen.emit.code.python import to_python
from treegen.rules.ast import queries
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.rules.syntax.parser import parse_condition, parse_program

LOAN = treegen.load(CASES / "valid" / "loan.rules").program
APPLICANT = {"age": 40, "home": "rent", "monthly income": 1000, "debt": 900, "employed": False}


def module(program):
    namespace = {"__name__": "predict"}
    exec(compile(to_python(program), "predict.py", "exec"), namespace)
    return namespace


def agrees(program, rows):
    emitted = module(program)
    outcome = Evaluator(program).run(Table.from_rows(program.inputs, rows))
    assert [emitted["predict"](row) for row in rows] == outcome.values()
    assert list(map(treegen.Model(program).predict_one, rows)) == outcome.values()
    explained = [emitted["explain"](row) for row in rows]
    assert [each["rule"] - 1 for each in explained] == outcome.rule.tolist()
    assert [each["reason"] for each in explained] == outcome.reasons()
    if not program.output.is_regression:
        expected = [
            dict(zip(queries.labels(program), row, strict=True)) for row in outcome.probabilities().tolist()
        ]
        assert [emitted["predict_proba"](row) for row in rows] == expected


@given(programs() | programs(scores=True))
def test_generated_programs(program):
    agrees(program, rows_for(program))


def test_a_large_tree_is_written_once_and_agrees():
    program = wide_program(300)
    agrees(program, rows_for(program, 500))
    assert to_python(program).count(" if _number_only else ") == 300


@pytest.mark.parametrize("leaves", [4, 300])
def test_every_value_that_the_rules_use_is_checked_whichever_way_the_row_goes(leaves):
    model = treegen.Model(wide_program(leaves, features=2))
    predict = module(model.program)["predict"]
    assert predict({"x0": 1, "x1": Decimal("0.25")}) == predict({"x0": 1.0, "x1": 0.25})
    assert predict({"x0": None, "x1": 0.25}) == model.predict([{"x0": None, "x1": 0.25}])[0]
    with pytest.raises(KeyError, match="the row has no column 'x1'; give None"):
        predict({"x0": 0.5})
    with pytest.raises(TypeError, match=r"column 'x1' needs a number, not '0\.5'"):
        predict({"x0": 0.5, "x1": "0.5"})


@given(programs(lets=False))
def test_the_tests_on_the_way_are_true_to_the_row(program):
    explain = module(program)["explain"]
    for row in rows_for(program, 5):
        explained = explain(row)
        assert explained["prediction"] == oracle.answer(program, row)[0]
        for text, held in explained["tests"]:
            assert (oracle.truth(parse_condition(text, program.inputs)[0], row) is True) == held


def test_explain():
    assert module(LOAN)["explain"](APPLICANT | {"employed": None}) == {
        "prediction": "good",
        "rule": 3,
        "reason": None,
        "tests": [
            ("age < 18", False),
            ("burden > 0.4 or burden is missing", True),
            ('home in {"parents", "rent"} and not employed', False),
        ],
        "values": {"burden": 0.9},
    }


def extreme_programs():
    head = "input x: number\noutput y: number\n"
    arms = "".join(f"if x == {arm}:\n return {arm}\n" for arm in range(4000)) + "return -1\n"
    condition = "x == 0"
    for level in range(100):
        condition = f"x == {level} or x > 1 and not ({condition})"
    tree = "".join(f"  {line}\n" for line in arms.splitlines())
    texts = [
        arms,
        f"score s = sum:\n tree:\n{tree}return s",
        f"if {condition}:\n return 1\nreturn 0",
        f"let z = {' + '.join(['x'] * 5000)}\nif z > 9000:\n return 1\nreturn 0",
        f"let z = {'1 / (x - ' * 100}1{')' * 100}\nif z > 0.3:\n return 1\nreturn 0",
    ]
    return [deep_program(), *(parse_program(head + text) for text in texts)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*unseen by the model")
@pytest.mark.parametrize("version", [None, "3.8"])
def test_extreme_shapes_and_odd_names_run_in_isolation(version, tmp_path):
    python = find_python(version) if version else sys.executable
    numbers = [{"x": x} for x in (None, 0.0, 1.0, 2.0, 3.0, 50.0, 999.0, 3999.0)]
    for program, rows in [
        *((each, numbers) for each in extreme_programs()),
        *((corpus.program(name), corpus.rows(name)) for name in ("decisions/loan", "text/names")),
    ]:
        source = to_python(program).replace("__main__", "never")
        script = f"{source}\nprint(ascii([predict(row) for row in {rows!r}]))"
        (tmp_path / "run.py").write_text(script, encoding="utf-8")
        done = subprocess.run(
            [python, "-I", "-S", tmp_path / "run.py"], capture_output=True, text=True, check=True
        )
        assert done.stdout.strip() == ascii(treegen.Model(program).predict(rows).tolist())
        assert done.stdout.strip() == ascii(list(map(treegen.Model(program).predict_one, rows)))


@pytest.mark.parametrize("gap", [None, math.nan, np.float32("nan"), pd.NA, pd.NaT, decimal.Decimal("NaN")])
def test_every_spelling_of_missing(gap):
    text = (
        "".join(f"input {kind}: {kind}\n" for kind in ("number", "text", "boolean", "date"))
        + "output y: boolean\n"
    )
    text += "if number is missing and text is missing and boolean is missing and date is missing:\n"
    text += " return true\nreturn false"
    emitted = module(parse_program(text))
    assert emitted["predict"](dict.fromkeys(emitted["INPUTS"], gap)) is True


@pytest.mark.parametrize(
    ("column", "value"),
    [("age", "40"), ("home", 1), ("employed", "no"), ("employed", 2), ("debt", [1])],
)
def test_a_wrong_type_names_the_column(column, value):
    with pytest.raises(TypeError, match=column):
        module(LOAN)["predict"](APPLICANT | {column: value})
    with pytest.raises(treegen.TableError, match=column):
        treegen.Model(LOAN).predict_one(APPLICANT | {column: value})


def test_library_types_are_taken():
    row = {"age": np.int64(40), "debt": decimal.Decimal(900), "employed": np.False_, "home": np.str_("rent")}
    assert module(LOAN)["predict"](pd.Series(APPLICANT | row)) == "bad"


DAY = treegen.parse("input d: date\noutput y: date\nreturn d")


@pytest.mark.parametrize(
    "value",
    [
        "2024-02-01",
        "2024-02-01T23:59",
        "2024-02-01 00:30:15.123456789+14:00",
        "2024-02-01T23:30:00-0800",
        datetime.date(2024, 2, 1),
        datetime.datetime(2024, 2, 1, 23, 59, 59, 999999),
        datetime.datetime(2024, 2, 1, 23, tzinfo=datetime.timezone(-datetime.timedelta(hours=8, seconds=5))),
        pd.Timestamp("2024-02-01"),
        pd.Timestamp("2024-02-01 00:00:00.000000001", tz="Asia/Tokyo"),
        np.datetime64("2024-02-01"),
        np.datetime64("2024-02-01T13"),
        np.datetime64("2024-02-01T23:59:59.999999999"),
    ],
    ids=repr,
)
def test_a_date_or_a_timestamp_is_the_day_that_it_shows(value):
    emitted = module(DAY.program)
    given = [emitted["predict"]({"d": value}), emitted["decide"](value), DAY.predict_one({"d": value})]
    assert given == [datetime.date(2024, 2, 1)] * 3


@pytest.mark.parametrize(
    "value",
    [
        "01/02/2024",
        "2024-02-30",
        "2024-02-30T12:00",
        "2024-02-01T24:00",
        "2024-02-01 or later",
        20240201,
        datetime.time(12),
    ],
    ids=repr,
)
def test_what_shows_no_day_is_refused(value):
    with pytest.raises(TypeError, match="'d' needs a date"):
        module(DAY.program)["predict"]({"d": value})
    with pytest.raises(treegen.TableError, match="needs a date"):
        DAY.predict_one({"d": value})


def test_only_used_keys_must_be_present():
    emitted = module(
        parse_program(
            "input spare: text\ninput x: number\noutput y: number in {0, 5}\nif x > 1:\n return 5\nreturn 0"
        )
    )
    assert repr(emitted["predict"]({"x": 2})) == "5"
    assert emitted["INPUTS"] == ("spare", "x")
    assert emitted["decide"](None, math.nan) == 0
    with pytest.raises(KeyError, match="no column 'x'"):
        emitted["predict"]({"spare": "a"})
