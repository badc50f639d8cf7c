"""Exporting DMN. It is read back, validated, opened in dmn-js, and run on two engines by other people."""

import datetime
import itertools
import math
import random
import re
import warnings

import pytest

import treegen
from tests.conformance import corpus
from tests.exchange.dmn_files import answers, modules, run_on_feelin
from tests.support.browser import chromium_tab
from tests.support.commands import treegen as run
from tests.support.places import EXAMPLES, optional
from tests.support.policies import Policy
from tests.support.programs import deep_program, rows_for
from treegen.rules.ast import queries

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

CELLS = """
input x: number
input s: text
output y: number
if x != 1 and s not in {"a", "b"}:
    return 1
elif (s != "c" or s is missing) and (x < -2 or 2 < x <= 3 or x is missing):
    return 2
elif x != 2 or x > 5:
    return 3
elif s is not missing and x < 1e21:
    return 4e-7
return 5
"""


NESTED = """
input customer.age: number ask "How old?"
input customer.home.kind: text in {"owner", "rent"}
input customer.coupon: text optional
input order.date: date
input order.day: number
input gift: boolean optional
let customer = order.day + year(order.date)
output y: number
if customer.age < 18 or customer.age is missing:
    return 1
elif customer.home.kind == "rent" and customer.coupon is missing:
    return customer
elif gift:
    return customer.age * 2
return 4
"""
# A formula, its type, its inputs, and its answer in decimals. Floats give another.
MONEY = [
    ("round((a - 1048) * 0.1, 2)", "number", {"a": 1048.05}, 0.01),
    ("floor((37700 * 0.2 + (a - 37700) * 0.4) * 100) / 100", "number", {"a": 39332}, 8192.8),
    ("a - b >= 10", "boolean", {"a": 16.08, "b": 6.08}, True),
    ("a + b > 60.3", "boolean", {"a": 20.1, "b": 40.2}, False),
    ("a - 0.8 - 0.32", "number", {"a": 12574}, 12572.88),
]


def example(name):
    texts = {"cells": CELLS, "nested": NESTED}
    return treegen.parse(texts[name]) if name in texts else treegen.load(EXAMPLES / f"{name}.rules")


def read_back(model, folder):
    (folder / "model.dmn").write_text(model.to_dmn(), encoding="utf-8")
    return treegen.import_file(folder / "model.dmn")


def expected_rows(model):
    return [dict.fromkeys(model.inputs) | dict(each.given) for each in model.program.expects]


def is_close(ours, theirs):
    if isinstance(ours, list):
        return all(map(is_close, ours, theirs))
    return ours == theirs or (type(ours) is float and theirs is not None and math.isclose(ours, theirs))


def is_finite(row):
    """FEEL has no infinity."""
    return all(math.isfinite(each) for each in row.values() if isinstance(each, float))


@pytest.mark.parametrize("name", ["penguins", "golf", "animals", "cells", "nested"])
def test_diff_proves_that_nothing_was_lost(name, tmp_path):
    model = example(name)
    back = read_back(model, tmp_path)
    assert model.diff(back).equal
    assert set(back.program.inputs) <= set(model.program.inputs)


def test_a_policy_comes_back_with_its_reasons(tmp_path):
    model = example("shipping")
    rows = expected_rows(model)
    found = [
        [(e["prediction"], e["reason"]) for e in each.explain(rows)]
        for each in (model, read_back(model, tmp_path))
    ]
    assert found[0] == found[1]


@pytest.mark.parametrize("seeds", [range(10), pytest.param(range(10, 60), marks=pytest.mark.slow)])
def test_generated_policies_come_back(seeds, tmp_path):
    for seed in seeds:
        policy = Policy(seed)
        model, rows = treegen.parse(policy.text), policy.rows()
        assert answers(read_back(model, tmp_path), rows) == answers(model, rows), seed


@pytest.mark.slow
def test_a_deep_tree_comes_back(tmp_path):
    model = treegen.Model(deep_program())
    rows = rows_for(model.program)
    assert answers(read_back(model, tmp_path), rows) == answers(model, rows)


def nested(form, core, kind, depth):
    for _ in range(depth):
        core = form.replace("E", core)
    inputs = "input x: number\ninput b: boolean\ninput d: date\ninput e: date\n"
    return treegen.parse(f"{inputs}output y: {kind}\nreturn {core}")


REPEATING = [
    ("coalesce(min(E, 1) / x, 1)", "x", "number"),
    ("(E) == b", "x > 1", "boolean"),
    ("b != (E)", "x > 1", "boolean"),
    ("(E) != true", "b", "boolean"),
    ("not ((E) in {true})", "b", "boolean"),
    ("coalesce(E, e)", "d", "date"),
    ('coalesce(d, E, "2020-01-01")', '"2021-01-01"', "date"),
]
MIXED_ROWS = [
    dict(zip("xbde", values, strict=True))
    for values in itertools.product(
        [None, 0.5, 2.0],
        [None, True, False],
        [None, datetime.date(2024, 2, 29)],
        [None, datetime.date(1999, 1, 1)],
    )
]


@pytest.mark.parametrize(("form", "core", "kind"), REPEATING)
def test_size_grows_with_the_rule_file(form, core, kind, tmp_path):
    half, model = nested(form, core, kind, 15), nested(form, core, kind, 30)
    assert len(model.to_dmn()) < 2.5 * len(half.to_dmn())
    assert answers(read_back(model, tmp_path), MIXED_ROWS) == answers(model, MIXED_ROWS)


@pytest.mark.parametrize(
    "expression",
    [
        'coalesce(d, "2021-01-01", "2020-01-01")',
        'coalesce(d, lookup(x, {2: "2020-01-01"}), e)',
        f'coalesce({"d, " * 98}e, "2020-01-01")',
    ],
    ids=["constants", "lookup", "long"],
)
def test_coalesce_of_dates_comes_back(expression, tmp_path):
    model = nested("E", expression, "date", 0)
    assert answers(read_back(model, tmp_path), MIXED_ROWS) == answers(model, MIXED_ROWS)


def test_names_that_feel_cannot_spell(tmp_path):
    model = treegen.parse(
        "input `price ($)`: number\ninput price: number\ninput date: date\ninput `in stock`: boolean\n"
        'output `a<b`: text\nif `price ($)` > price and date > "2024-01-01" and `in stock`:\n'
        '  return "]]>&\\u0001\\b" because "<b>&"\nreturn ""'
    )
    with pytest.warns(treegen.TreegenWarning, match=r"`price \(\$\)` as price_2, date as date_2"):
        back = read_back(model, tmp_path)
    assert (back.program.inputs, back.program.outputs) == (model.program.inputs, model.program.outputs)
    assert model.diff(back).equal


def test_dotted_and_optional_inputs_come_back_without_a_warning(tmp_path):
    with warnings.catch_warnings(action="error"):
        back = read_back(model := example("nested"), tmp_path)
    assert back.to_text().split("\n\n")[:3] == model.to_text().split("\n\n")[:3]


@pytest.mark.parametrize("result", ["1", "abs(`Sepal.Length`)"], ids=["version 1", "version 2"])
def test_only_version_3_has_structures(result, tmp_path):
    rules = (
        f"input `Sepal.Length`: number\noutput y: number\nif `Sepal.Length` > 5:\n  return {result}\nreturn 0"
    )
    model = treegen.parse(rules)
    with pytest.warns(treegen.TreegenWarning, match="give an engine Sepal.Length as Sepal_Length"):
        flat, back = model.to_dmn(), read_back(model, tmp_path)
    assert "itemDefinition" not in flat and '<variable name="Sepal_Length"' in flat
    assert back.to_text().split("\n\n")[:2] == model.to_text().split("\n\n")[:2]
    nested = treegen.parse(f"treegen 3\n{rules}")
    assert '<itemComponent name="Length"' in nested.to_dmn()
    assert read_back(nested, tmp_path).to_dmn() == nested.to_dmn()


def test_dotted_names_that_are_no_path(tmp_path):
    names = ["a", "a.b", "c.in", "date.d", "e.f", "e.f.g"]
    inputs = "".join(f"input `{name}`: number\n" for name in names)
    formula = " - ".join(f"`{name}`" for name in names)
    model = treegen.parse(f"treegen 3\n{inputs}output y: number\nreturn {formula}")
    renamed = "engine a.b as a_b, c.in as c_in, date.d as date_d, e.f.g as e_f_g"
    with pytest.warns(treegen.TreegenWarning, match=renamed):
        assert read_back(model, tmp_path) == model


def test_nested_and_flat_payloads_run_on_feelin(node, tmp_path):
    model, order = example("nested"), {"date": datetime.date(2025, 3, 1), "day": 7}
    customer = {"age": 30, "home": {"kind": "rent"}}
    rows = [
        {"customer": customer, "order": order},
        {"customer": customer | {"coupon": "A"}, "order": order},
        {"customer": customer | {"home": None}, "order": order, "gift": True},
        {"customer": None, "order": order},
        {"customer.age": 30, "customer.home.kind": "rent", "order.date": order["date"], "order.day": 8},
    ]
    (theirs,) = run_on_feelin(node, tmp_path, [(model.to_dmn(), rows)])
    assert theirs == [model.predict_one(row) for row in rows] == [2032, 4, 60, 1, 2033]


def test_money_is_the_same_in_feels_decimals(node, tmp_path):
    jobs = [
        (treegen.parse(f"input a: number\ninput b: number\noutput y: {kind}\nreturn {formula}"), [row])
        for formula, kind, row, _ in MONEY
    ]
    chance = random.Random(0)
    salaries = [{"a": chance.randrange(20_000_000) / 100} for _ in range(150)]
    jobs += [
        (model, salaries) for (model, _), (_, _, row, _) in zip(jobs, MONEY, strict=True) if "b" not in row
    ]
    with warnings.catch_warnings(action="error"):
        files = [(model.to_dmn(), rows) for model, rows in jobs]
    theirs = run_on_feelin(node, tmp_path, files, decimal=True)
    assert theirs[: len(MONEY)] == [[answer] for *_, answer in MONEY]
    for (model, rows), found in zip(jobs, theirs, strict=True):
        assert answers(model, rows) == answers(read_back(model, tmp_path), rows) == found


def test_income_tax_is_the_same_in_feels_decimals(node, tmp_path):
    model, chance = example("income_tax"), random.Random(0)
    rows = [{"pay": {"salary": chance.randrange(20_000_000) / 100}} for _ in range(200)]
    (theirs,) = run_on_feelin(node, tmp_path, [(model.to_dmn(), rows)], decimal=True)
    assert theirs == [list(model.predict_one(row).values()) for row in rows]


def test_dates_have_a_type_that_camunda_7_leaves_alone(tmp_path):
    """It converts the value of a column or decision whose type is `date`, and rejects a FEEL date."""
    model = treegen.parse(
        'input d: date\ninput e: date\nlet last = max(d, e)\noutput y: date\nif d > "2024-01-01":\n'
        "  return last\nreturn missing"
    )
    typed = re.findall(r'<(\w+) [^<>]*typeRef="date"', model.to_dmn())
    assert typed == ["variable"] * len(model.inputs)
    assert read_back(model, tmp_path) == model


def test_the_command_replaces_only_its_own_file(tmp_path):
    command = "export", EXAMPLES / "golf.rules", "--to", "dmn", "-o", tmp_path / "golf.dmn"
    run(*command)
    run(*command)
    saved = (tmp_path / "golf.dmn").read_text().replace('exporter="treegen"', 'exporter="A modeler"')
    (tmp_path / "golf.dmn").write_text(saved)
    run(*command, expect=2)
    assert (tmp_path / "golf.dmn").read_text() == saved


@pytest.mark.browser
def test_it_validates_against_the_schema():
    etree = optional("lxml.etree")
    schema = etree.XMLSchema(file=modules() / "dmn-moddle/resources/dmn/xsd/DMN13.xsd")
    models = [
        example("shipping"),
        example("nested"),
        nested("E", "max(d, e)", "date", 0),
        *(treegen.Model(corpus.program(name)) for name in corpus.TREES),
    ]
    for model in (*models, *(treegen.parse(Policy(seed).text) for seed in range(40))):
        schema.assertValid(etree.fromstring(model.to_dmn().encode()))


def test_it_runs_on_feelin(node, tmp_path):
    jobs = [
        (model := example(name), rows_for(model.program, infinities=False)) for name in ("penguins", "cells")
    ]
    jobs.append((model := example("shipping"), expected_rows(model)))
    jobs += [(nested(*case, depth=12), MIXED_ROWS) for case in REPEATING]
    jobs.append(
        (nested("years(coalesce(d, e, E), coalesce(e, d, E))", '"2001-02-03"', "number", 1), MIXED_ROWS)
    )
    for seed in range(25):
        # Unlike FEEL, feelin rounds floats and has no least or greatest date.
        policy = Policy(seed, without=("round", "min", "max"))
        jobs.append((treegen.parse(policy.text), list(filter(is_finite, policy.rows(15)))))
    jobs = [(model, [dict.fromkeys(model.inputs) | row for row in rows]) for model, rows in jobs]
    theirs = run_on_feelin(node, tmp_path, [(model.to_dmn(), rows) for model, rows in jobs])
    for (model, rows), found in zip(jobs, theirs, strict=True):
        for row, ours, answer in zip(rows, answers(model, rows), found, strict=True):
            assert is_close(ours, answer), f"{model.to_text()}\n{row}"


@pytest.mark.engine
@pytest.mark.parametrize("name", ["penguins", "golf"])
def test_it_runs_on_pydmnrules(name):
    """Nearly all the time goes on importing it, which builds its parser."""
    model, engine = example(name), optional("pyDMNrules").DMN()
    assert engine.useXML(model.to_dmn()) == {}
    rows, output = rows_for(model.program, infinities=False), model.program.output.name
    for row, wanted in zip(rows, answers(model, rows), strict=True):
        status, result = engine.decide(
            {each.name: row.get(each.name) for each in queries.used_inputs(model.program)}
        )
        assert (status, result["Result"][f"{output}.{output}"]) == ({}, wanted), row


@pytest.mark.browser
def test_it_opens_in_dmn_js(tmp_path):
    model = example("shipping")
    with chromium_tab(tmp_path) as tab:
        page = tab.open('<div id="canvas" style="height: 760px"></div>', ".html")
        page.add_script_tag(path=modules() / "dmn-js/dist/dmn-modeler.production.min.js")
        opening = "xml => (modeler = new DmnJS({container: '#canvas'})).importXML(xml)"
        assert page.evaluate(opening, model.to_dmn()) == {"warnings": []}
        assert page.locator(".djs-shape").count() == len(re.findall("<(decision|inputData) ", model.to_dmn()))
        assert page.evaluate("modeler.open(modeler.getViews()[1])") == {"warnings": []}
        assert page.locator("tbody tr").count() == len(queries.rules(model.program))
        assert "Too heavy for the post" in page.inner_text("tbody")
        assert tab.faults == []
