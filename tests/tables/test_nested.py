"""Inputs that are nested in a row, and inputs that a table may lack."""

import json
import math
from types import MappingProxyType

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import treegen
from tests.tables.samples import command, notices, refusal, saved

pytestmark = pytest.mark.usefixtures("scratch_folder")

RULES = """\
input customer.age: number
input customer.home.city: text optional
input coupon: text optional
output offer: text
if coupon == "X" or customer.home.city == "Oslo":
    return "free"
if customer.age is missing:
    return "ask"
if customer.age < 30:
    return "young"
return "full"
"""
MODEL = treegen.parse(RULES)
ROWS = [
    {"customer": {"age": 20, "home": {"city": "Oslo"}}, "offer": "free"},
    {"customer": {"age": 20, "home": None}, "offer": "young"},
    {"customer": None, "offer": "ask"},
    {"customer": {"age": 50, "home": {"city": "Rome"}}, "offer": "full"},
]
OFFERS = [row["offer"] for row in ROWS]


def lines(rows, name="t.jsonl"):
    return saved("".join(json.dumps(row) + "\n" for row in rows), name)


def stored(rows):
    parquet.write_table(pa.Table.from_pylist(rows), "t.parquet")
    return "t.parquet"


TABLES = {
    "mappings": list,
    "other mappings": lambda rows: [
        json.loads(json.dumps(row), object_hook=MappingProxyType) for row in rows
    ],
    "mapping of lists": lambda rows: {key: [row[key] for row in rows] for key in rows[0]},
    "json lines": lines,
    "json array": lambda rows: saved(json.dumps(rows), "t.json"),
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": pa.Table.from_pylist,
    "duckdb": lambda rows: duckdb.from_arrow(pa.Table.from_pylist(rows)),
    "parquet": stored,
}
in_each_table = pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
as_mappings = pytest.mark.parametrize("table", [list, lines], ids=["mappings", "json lines"])


@in_each_table
def test_a_dotted_name_is_followed_into_the_row(table):
    assert MODEL.predict(table(ROWS)).tolist() == OFFERS
    assert MODEL.evaluate(table(ROWS)).accuracy == 1


@in_each_table
def test_an_optional_key_may_be_absent_from_every_object(table):
    assert MODEL.predict(table([{"customer": {"age": 20}}])).tolist() == ["young"]


@in_each_table
def test_a_key_that_no_object_has_is_an_error(table):
    message = refusal(MODEL.predict, table([{"customer": {"aeg": 20}}, {"customer": None}]))
    assert "has no column customer.age; did you mean customer.aeg?" in message


@in_each_table
def test_a_parent_that_is_no_object_is_named(table):
    message = refusal(
        MODEL.predict, table([{"customer": {"age": 1, "home": city}} for city in (None, "Oslo")])
    )
    assert 'row 2, column customer.home: "Oslo" is not an object with keys' in message


@as_mappings
def test_a_flat_key_comes_first_even_if_it_is_null(table):
    rows = [
        {"customer.age": 20},
        {"customer": {"age": 50}},
        {"customer.age": 20, "customer": {"age": 50}},
        {"customer.age": None, "customer": {"age": 50}},
    ]
    assert MODEL.predict(table(rows)).tolist() == ["young", "full", "young", "ask"]


@as_mappings
def test_a_parent_that_is_always_null_makes_the_value_missing(table):
    assert MODEL.predict(table([{"customer": None}])).tolist() == ["ask"]


def test_one_mapping_is_a_row():
    assert MODEL.predict({"customer": {"age": 20}}).tolist() == ["young"]
    assert MODEL.predict({"customer": {"age": 20}, "items": [1, 2]}).tolist() == ["young"]
    assert MODEL.predict({"customer": math.nan}).tolist() == ["ask"]
    assert "has no column customer.age; it has customer" in refusal(MODEL.predict, {"customer": {}})
    wrong = {"customer": {"age": 20}, "coupon": ["X"]}
    assert "row 1, column coupon: " in refusal(MODEL.predict, wrong)


@in_each_table
def test_a_misspelt_optional_key_gets_a_warning(table):
    with notices() as told:
        MODEL.predict(
            table([{"customer": {"age": 20, "home": {"ctiy": "Oslo", "cty": "Oslo"}}, "cupon": "X"}])
        )
    assert [note.partition(": ")[2] for note in told] == [
        f"column {name} is absent, so it is missing in every row; if {other} holds it, rename that"
        for name, other in [("customer.home.city", "customer.home.cty"), ("coupon", "cupon")]
    ]


@pytest.mark.parametrize(
    ("name", "other", "is_told"),
    [
        ("coupon", "Coupon", True),
        ("coupon_code", "couponCode", True),
        ("pay.pension", "pay_pension", True),
        ("customer.vip", "custmer.vip", True),
        ("customer.vip", "customer.zip", False),
        ("address.line2", "address.line1", False),
        ("rates", "rate", False),
    ],
)
def test_which_columns_look_like_an_optional_input(name, other, is_told):
    model = treegen.parse(
        f"input rate: number\ninput {name}: number optional\noutput y: number\nreturn coalesce({name}, rate)"
    )
    with notices() as told:
        assert model.predict(pd.DataFrame({"rate": [1], other: [1]})).tolist() == [1]
    assert len(told) == is_told


def test_only_an_input_that_is_not_optional_gets_a_warning_where_some_mappings_lack_it():
    rows = [{"customer": {"age": 20}, "coupon": "X"}, {"customer": {"age": 20}}, {}]
    with notices() as told:
        assert MODEL.predict(rows).tolist() == ["free", "young", "ask"]
    assert told == ["the table, row 3 has no key customer.age, which is read as missing; None says so"]


@as_mappings
def test_rows_may_be_empty_where_every_input_is_optional(table):
    model = treegen.parse(RULES.replace("age: number", "age: number optional"))
    assert model.predict(table([{}, {}])).tolist() == ["ask", "ask"]


@pytest.mark.usefixtures("small_batches")
def test_a_key_may_first_appear_in_a_late_batch():
    rows = [{"id": row, "customer": {}} for row in range(200)]
    late = [{"customer": {"age": 20}}, {"customer.age": 50}, {"coupon": "X"}]
    for row, offer in zip(late, ["young", "full", "free"], strict=True):
        table = lines([*rows, {"customer": {"age": None}}, row])
        assert MODEL.predict(table).tolist() == ["ask"] * 201 + [offer]


def test_a_key_is_found_among_more_than_an_outline_lists(monkeypatch):
    monkeypatch.setattr("treegen.tables.nested._MAX_KEYS", 3)
    rows = [{"customer": {f"key{row}": 1}} for row in range(5)] + [{"customer": {"age": 20}}]
    assert MODEL.predict(lines(rows)).tolist() == ["ask"] * 5 + ["young"]


def test_predict_adds_no_column_for_a_nested_or_absent_input():
    done = command("predict", saved(RULES, "m.rules"), lines([{"customer": {"age": 20}}]))
    assert done == ('customer,prediction\n"{""age"": 20}",young\n', "")


def test_text_in_a_csv_file_is_not_taken_for_an_absent_object():
    assert "row 3, column customer: " in refusal(MODEL.predict, saved("customer.age,customer\n1,\n2,Ana\n"))


@pytest.mark.parametrize("kind", ["number", "text", "boolean", "date"])
def test_an_absent_optional_column_of_any_type_is_missing(kind):
    model = treegen.parse(f"input x: {kind} optional\noutput y: boolean\nreturn x is missing")
    for table in (saved("other\n1\n2\n"), pd.DataFrame({"other": [1, 2]}), stored([{"other": 1}] * 2)):
        assert model.predict(table).tolist() == [True, True]


@pytest.mark.parametrize(
    "arguments",
    [
        "predict m.rules {} --why --explain",
        "evaluate m.rules {}",
        "drift m.rules {} --baseline {}",
        "report m.rules {} -o report.html",
        "check m.rules --data {}",
        "diff m.rules m.rules --data {}",
        "refit m.rules {} -o new.rules",
        "distill m.rules {} --max-leaves 3 -o new.rules",
        "verify m.rules --data {}",
        "build m.rules --data {} --out built",
    ],
)
@pytest.mark.parametrize("is_nested", [False, True], ids=["flat", "nested"])
def test_each_command_does_without_an_optional_column(arguments, is_nested):
    saved(RULES, "m.rules")
    table = lines(ROWS * 10) if is_nested else saved("customer.age,offer\n" + "20,young\n50,full\n" * 20)
    command(*arguments.replace("{}", table).split())
    if "new.rules" in arguments:
        text = treegen.load("new.rules").to_text()
        assert "input customer.age: number\n" in text
        assert "input coupon: text optional" in text or arguments.startswith("distill")


def test_counterfactuals_may_hold_an_absent_input_fixed():
    found = MODEL.counterfactuals([{"customer": {"age": 50}}], "young", fixed=["coupon", "customer.home"])
    assert "customer.age" in str(found)


@pytest.mark.parametrize("row", [{"customer": {"age": 50}}, {"customer.age": 50}], ids=["nested", "flat"])
@as_mappings
def test_to_fix_an_object_is_to_fix_its_values(table, row):
    (found,) = MODEL.counterfactuals(table([row]), "young", fixed=["customer"])
    assert found.changes is None


def test_a_column_is_still_needed_by_the_one_of_two_models_that_requires_it():
    strict = treegen.parse(RULES.replace("coupon: text optional", "coupon: text"))
    assert "has no column coupon" in refusal(MODEL.diff, strict, ROWS)
    assert "has no column coupon" in refusal(strict.diff, MODEL, ROWS)


def people():
    return [
        {"customer": {"age": age, "home": {"city": "Oslo"}}, "n": age % 3, "is": {"old": age > 30}}
        for age in [*range(10, 60)] * 2
    ]


@in_each_table
def test_a_tree_is_learned_from_the_values_inside_objects(table):
    tree = treegen.TreeClassifier().fit(table(people()), "is.old")
    assert tree.feature_names_in_.tolist() == ["customer.age", "customer.home.city", "n"]
    assert tree.rules_.inputs == ("customer.age",)
    assert tree.predict(table(people())).tolist() == [row["is"]["old"] for row in people()]


def test_to_ignore_an_object_is_to_ignore_its_values():
    rules = command("fit", lines(people()), "--target", "is.old", "--ignore", "customer").stdout
    assert [line for line in rules.splitlines() if "customer" in line] == ["recipe ignore customer"]


def test_to_type_an_object_is_to_type_its_values():
    table = lines([{"shop": {"code": code}, "y": code == 2} for code in (1, 2, 3)] * 30)
    assert "`shop.code`: text" in command("fit", table, "--target", "y", "--type", "shop=text").stdout
    done = command("predict", saved(RULES, "m.rules"), lines(ROWS), "--type", "customer=text", expect=2)
    assert "the model declares customer.age as number" in done.stderr


def test_a_list_is_left_out_without_advice_that_would_fail():
    table = lines([{"tags": [n], "n": n, "y": n > 1} for n in (1, 2, 3)] * 30)
    assert "tags is left out: [1] is not text\n" in command("fit", table, "--target", "y").stderr


def test_refit_grows_a_hole_beside_an_absent_input():
    draft = 'input coupon: text optional\noutput is.old: boolean\nif coupon == "X":\n    return true\nlearn'
    with notices():
        text = treegen.parse(draft).refit(people()).to_text()
    assert "input coupon: text optional" in text and "customer.age <= 30.5" in text
