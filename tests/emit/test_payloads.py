"""Nested and optional inputs mean the same to `predict.py`, JavaScript and the library."""

import collections
import contextlib
import json
import math
import random
import sqlite3
import subprocess
import types

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.support.commands import treegen as command
from tests.support.interpreters import find_python
from tests.support.node import evaluated, parsed

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

# Each input's type, whether it is optional, and its values.
INPUTS = {
    "customer.age": ("number", False, [17, 40.5]),
    "customer.address.zip": ("text", True, ["N1", "ZE"]),
    "customer.joined": ("date", True, ["2024-02-29"]),
    "basket.length": ("number", True, [0, 3]),
    "basket.__proto__": ("boolean", True, [True, False]),
    "total": ("number", False, [5, 99.99]),
    "coupon": ("text", True, ["X", "Y"]),
    "constructor": ("number", True, [1]),
}
# Each output repeats an input, through a `let` so that the trace reads it too.
ECHO = treegen.parse(
    "".join(
        f"input {name}: {kind}{' optional' * optional}\nlet v{place} = {name}\noutput y{place}: {kind}\n"
        for place, (name, (kind, optional, _)) in enumerate(INPUTS.items())
    )
    + f"return {', '.join(f'y{place} = v{place}' for place in range(len(INPUTS)))}"
)
ORDER = treegen.parse("""
input customer.age: number
input customer.address.zip: text optional
input coupon: text optional
output price: number
if coupon == "X" or customer.address.zip == "ZE":
    return 1
return customer.age
""")
REFUSED = "refused"


def python_module(model):
    module = {"__name__": "predict"}
    exec(model.to_python(script=False), module)
    return module


def generated_payload(chance):
    """Put each input under its flat key, its nested one, both or neither, and then spoil a parent or two."""
    payload = {}
    for name, (_, optional, values) in INPUTS.items():
        forms = chance.choices(
            [["flat"], ["nested"], ["flat", "nested"], []], [4, 8, 2, 6 if optional else 1]
        )
        for form in forms[0]:
            *parents, key = name.split(".") if form == "nested" else [name]
            holder = payload
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder[key] = chance.choices([chance.choice(values), None, {"a": 1}], [50, 10, 1])[0]
    for holder, key in [(payload.get("customer", {}), "address"), (payload, "customer"), (payload, "basket")]:
        if chance.random() < 0.2:
            holder[key] = chance.choice([None, None, None, {}, {}, "text", [1, 2], 0, False])
    return payload


def meant(payload, name):
    """The input's value, as the language reference words it."""
    value = payload
    for key in [name] if name in payload else name.split("."):
        if value is None:
            return None
        if not isinstance(value, dict):
            return REFUSED
        if key not in value:
            return None if INPUTS[name][1] else REFUSED
        value = value[key]
    return REFUSED if isinstance(value, dict) else value


def answer_of(explain, payload, errors):
    """The prediction and the values as JSON has them, or else that the payload is refused."""
    try:
        explained = explain(payload)
    except errors:
        return REFUSED
    return json.loads(json.dumps([list(explained[key].values()) for key in explained], default=str))


def generated_cases():
    chance = random.Random(0)
    for _ in range(300):
        payload = generated_payload(chance)
        values = [meant(payload, name) for name in INPUTS]
        yield payload, REFUSED if REFUSED in values else [values, values]


def both(explained):
    return {key: explained[key] for key in ("prediction", "values")}


def test_generated_payloads_in_python_and_the_library(tmp_path):
    module, lines = python_module(ECHO), tmp_path / "rows.jsonl"

    def from_file(payload):
        lines.write_text(json.dumps(payload))
        return both(ECHO.explain(lines)[0])

    ways = [
        (lambda row: both(module["explain"](row)), (KeyError, TypeError)),
        (lambda row: dict.fromkeys("ab", module["predict"](row)), (KeyError, TypeError)),
        (lambda row: dict.fromkeys("ab", ECHO.predict_one(row)), treegen.TableError),
        (lambda row: both(ECHO.explain([row])[0]), treegen.TableError),
        (from_file, treegen.TableError),
    ]
    cases = list(generated_cases())
    assert 60 < sum(wanted == REFUSED for _, wanted in cases) < 200
    for payload, wanted in cases:
        assert [answer_of(way, payload, errors) for way, errors in ways] == [wanted] * len(ways), payload


def test_generated_payloads_as_one_table(tmp_path):
    payloads, wanted = zip(*(case for case in generated_cases() if case[1] != REFUSED), strict=True)
    assert [answer_of(both, explained, ()) for explained in ECHO.explain(list(payloads))] == list(wanted)
    (tmp_path / "m.rules").write_text(ECHO.to_text())
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, payloads)))
    listed = json.loads(command("explain", "m.rules", "rows.jsonl", "--json", cwd=tmp_path).stdout)
    assert [answer_of(both, explained, ()) for explained in listed] == list(wanted)


@pytest.mark.usefixtures("node")
def test_generated_payloads_in_javascript(tmp_path):
    payloads, wanted = zip(*generated_cases(), strict=True)
    calls = (
        f"[m.predict({row}), m.explain({row}).values].map(Object.values)" for row in map(parsed, payloads)
    )
    found = evaluated(tmp_path, ECHO, *calls)
    assert [REFUSED if str(each).startswith("TypeError") else each for each in found] == list(wanted)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({}, "the row has no column 'customer.age'; give None"),
        (
            {"customer": {}},
            "the row has no column 'customer.age', and 'customer' has no key 'age'; give None",
        ),
        ({"customer": [40]}, "column 'customer.age' needs 'customer' to be a mapping, not [40]"),
        ({"customer": {"age": "40"}}, "column 'customer.age' needs a number, not '40'"),
        (
            {"customer": {"age": 40, "address": "N1"}},
            "column 'customer.address.zip' needs 'customer.address' to be a mapping, not 'N1'",
        ),
    ],
)
def test_an_error_names_the_input_and_the_cause(row, message):
    with pytest.raises(treegen.TableError) as raised:
        ORDER.predict_one(row)
    assert str(raised.value).startswith(message)


@pytest.mark.parametrize("gap", [None, math.nan, np.float32("nan"), pd.NA, pd.NaT], ids=repr)
def test_a_missing_parent_makes_the_value_missing(gap):
    assert ORDER.predict_one({"customer": gap}) is None


def test_any_mapping_will_do_and_is_left_as_it_is():
    assert ORDER.predict_one({"customer": types.MappingProxyType({"age": 40})}) == 40
    assert ORDER.predict_one(pd.Series({"customer": {"age": 40}, "coupon": "X"})) == 1
    lenient = collections.defaultdict(int, customer=collections.defaultdict(int, age=40))
    assert (ORDER.predict_one(lenient), lenient) == (40, {"customer": {"age": 40}})
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    row = connection.execute("""SELECT 40 AS "customer.age", 'X' AS coupon""").fetchone()
    connection.close()
    assert ORDER.predict_one(row) == 1


@pytest.mark.parametrize("name", ["age", "customer.age"])
@pytest.mark.parametrize("rules", [1, 101])
def test_an_absent_column_is_named_whatever_the_row_raises(name, rules):
    class Worded(dict):
        def __missing__(self, key):
            raise KeyError(f"Could not locate column {key!r}")  # As SQLAlchemy's rows do.

    head = f"input {name}: number\ninput total: number\noutput y: number\n"
    tests = "".join(f"if {name} == {rule} and total > 0:\n return {rule}\n" for rule in range(rules))
    model, query = treegen.parse(f"{head}{tests}return -1"), f'SELECT 40 AS "{name}"'
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        rows = [Worded({name: 40}), connection.execute(query).fetchone()]
    for row in rows:
        with pytest.raises(treegen.TableError, match=r"^the row has no column 'total'; give None"):
            model.predict_one(row)


@pytest.mark.usefixtures("node")
def test_what_only_javascript_has(tmp_path):
    plain = 'TypeError: column "customer.age" needs {} to be a plain object, not {}'
    wanted = {
        "m.predict({ customer: { age: 40, address: undefined }, coupon: undefined })": 40,
        'm.predict({ "customer.age": undefined, customer: { age: 40 } })': 40,
        "m.predict({ customer: NaN })": None,
        "m.predict({ customer: Object.assign(Object.create(null), { age: 40 }) })": 40,
        "m.predict({ customer: new (class { age = 40 })() })": 40,
        'm.predict(Object.assign(Object.create({ coupon: "X" }), { "customer.age": 40 }))': 40,
        "m.decide(40)": 40,
        "m.predict({ customer: Object.create({ age: 40 }) })": (
            'TypeError: the row has no column "customer.age", and "customer" has no key "age"; '
            "give null for a missing value"
        ),
        'm.predict({ customer: new Map([["age", 40]]) })': plain.format('"customer"', "[object Map]"),
        'm.predict({ customer: "Ada" })': plain.format('"customer"', '"Ada"'),
        'm.predict(new (class { customer = { age: 40 }; get coupon() { return "X"; } })())': (
            'TypeError: column "coupon" needs the row to be a plain object, '
            'not one whose class has the getter "coupon"'
        ),
        "m.predict(null)": plain.format("the row", "null"),
    }
    assert dict(zip(wanted, evaluated(tmp_path, ORDER, *wanted), strict=True)) == wanted


def test_a_large_tree_reads_them_too():
    arms = "".join(f"if a.b < {place}:\n    return {place}\n" for place in range(150))
    model = treegen.parse(f"input a.b: number optional\noutput y: number\n{arms}return -1")
    assert list(map(model.predict_one, [{"a": {"b": 6.5}}, {"a.b": 6.5}, {}])) == [7, 7, -1]


@pytest.mark.slow
def test_the_module_runs_on_python_3_8(tmp_path):
    (tmp_path / "predict.py").write_text(ECHO.to_python())
    call = "import predict; print(predict.explain({'customer': {'age': 4}, 'total': 5})['values']['v0'])"
    done = subprocess.run([find_python("3.8"), "-c", call], cwd=tmp_path, capture_output=True, check=True)
    assert done.stdout == b"4.0\n"


def test_verify_leaves_out_optional_keys():
    assert ORDER.verify().agrees
    strict = ORDER.to_python().replace('_optional(row, "coupon")', 'row["coupon"]')
    assert "the row has no column 'coupon'" in str(ORDER.verify(exports={"python": strict}))
