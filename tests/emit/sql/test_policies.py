"""Version 2 of the language in SQL, against an oracle that shares nothing with treegen."""

import datetime
import math
import sqlite3
from contextlib import closing
from dataclasses import replace
from itertools import product

import pytest

import treegen
from tests.emit.sql.checks import assert_exact, both_forms, last_column, on_every_engine, quiet_sql, table_of
from tests.support import engines, oracle, policies
from tests.support.places import EXAMPLES
from tests.support.policies import Policy
from treegen.analysis.probe import probe_rows
from treegen.emit.sql import DIALECTS
from treegen.errors import ExportError, TreegenError
from treegen.rules.ast.functions import ARITHMETIC, COMPARISONS, FUNCTIONS
from treegen.rules.runtime.table import Table
from treegen.verify.compare import is_same

also_on_bigquery = pytest.mark.parametrize(
    "engine", [*engines.ENGINES, pytest.param("bigquery", marks=pytest.mark.engine)]
)
SEEDS = {"sqlite": 15, "duckdb": 5, "spark": 2, "clickhouse": 5, "bigquery": 5, "trino": 2}
NUMBERS = [0.49999999999999994, -0.3, 1e15 + 0.5, 2.0**52 - 0.5, -1e22, 1.7e308, 5e-324, math.inf, -math.inf]
DAYS = [datetime.date(1, 1, 1), datetime.date(1582, 10, 10), datetime.date(1900, 2, 28), datetime.date.max]
EXTRA = {"number": NUMBERS, "text": ["\xa0a\u3000", "🐧🐦", "a\nb", '"{0}"', "null", "ÀZ"], "date": DAYS}


def parsed(text):
    return treegen.parse(text).program


def run_select(engine, program, rows):
    database = engines.database(engine)
    sql = quiet_sql(program, database.address.dialect, "t", explain=True)
    return database.run(sql, Table.from_rows(program.inputs, rows)).rows


def is_identical(wanted, got):
    return is_same(wanted, got) and (wanted != 0 or math.copysign(1, got) == 1)


def check_policy(engine, policy):
    program, rows = parsed(policy.text), policy.rows()
    for row, cells in zip(rows, run_select(engine, program, rows), strict=True):
        outputs, rule, reason = policy.decide(row)
        assert all(map(is_identical, [*outputs.values(), rule, reason], cells)), (policy.text, row, cells)
    assert_exact(engine, program, rows)


@also_on_bigquery
def test_generated_policies(engine):
    for seed in range(SEEDS.get(engine, 12)):
        check_policy(engine, Policy(seed, depth=2 + seed % 2))


@also_on_bigquery
@pytest.mark.parametrize("kind", ["number", "text", "date"])
def test_every_function_on_awkward_values(engine, kind):
    calls = {}
    for result, functions in oracle.FUNCTIONS.items():
        for name, kinds, meaning in functions:
            for digits in ([0], [2], [9]) if "digits" in kinds else ([],):
                names = ["a", "b", "a"][: len(kinds) - len(digits)]
                if kinds[0] == kind:
                    calls[f"{name}({', '.join(map(str, names + digits))})"] = result, meaning, names, digits
    outputs = "".join(f"output o{place}: {call[0]}\n" for place, call in enumerate(calls.values()))
    returned = ", ".join(f"o{place} = {text}" for place, text in enumerate(calls))
    program = parsed(f"input a: {kind}\ninput b: {kind}\n{outputs}return {returned}\n")
    values = [None, *policies.VALUES[kind], *EXTRA[kind]]
    if not engines.database(engine).holds_infinity:
        values = [each for each in values if each not in (math.inf, -math.inf)]
    rows = [{"a": a, "b": b} for a, b in product(values, repeat=2)]
    for row, cells in zip(rows, run_select(engine, program, rows), strict=True):
        for (text, (_, meaning, names, digits)), got in zip(calls.items(), cells, strict=False):
            arguments = [row[name] for name in names]
            wanted = None if None in arguments else meaning(*arguments, *digits)
            if wanted is not None and text == "sqrt(a)":
                wanted = oracle.settled(wanted, abs(wanted))
            assert is_identical(wanted, got), (text, row, got)


@also_on_bigquery
def test_lets_of_every_type_keep_their_values(engine):
    program = parsed(
        "input t: text\ninput d: date\ninput x: number\n"
        "let a = coalesce(t, t)\nlet b = max(d, d)\nlet c = x > 0\n"
        'let e = lookup(x, {0: "zero", 0.1: "é\\\\"})\n'
        "output p: text\noutput q: date\noutput r: boolean\noutput s: text\n"
        "return p = a, q = b, r = c, s = e\n"
    )
    rows = [{"t": text} for text in [*policies.VALUES["text"], *EXTRA["text"], "a\0b", "x" * 70_000]]
    rows += [{"d": day} for day in DAYS] + [{"x": x} for x in (-0.0, 0.0, 0.1, 1.0)]
    assert_exact(engine, program, rows)


@also_on_bigquery
def test_what_would_be_nan_is_missing(engine):
    program = parsed(
        "input x: number\nlet n = x - x\noutput a: number\noutput b: number\noutput c: boolean\n"
        "output d: number\n"
        "return a = coalesce(n, 7), b = max(n, 1), c = sqrt(x) > n, d = round(x * 0) / floor(3.5)\n"
    )
    assert_exact(engine, program, [{"x": x} for x in (math.inf, -1.0, 4.0, None)])


@on_every_engine
def test_integer_columns_and_loose_collations(engine):
    text = {
        "sqlite": "TEXT COLLATE NOCASE",
        "duckdb": "TEXT COLLATE NOCASE",
        "mysql": "VARCHAR(9) CHARACTER SET latin1",
        "mariadb": "VARCHAR(9) CHARACTER SET latin1",
        "spark": "STRING COLLATE UTF8_LCASE",
    }.get(engine, "VARCHAR(9)")
    program = parsed(
        "input i: number\ninput j: number\ninput s: text\ninput t: text\noutput y: number\n"
        'if s == t or contains(s, t) or lookup(trim(s), {"É": true}):\n  return floor(i) / ceil(j)\n'
        "return length(s) / max(i, j) + i * i\n"
    )
    rows = ["7, 3, 'é', 'é'", "2000000000, 3, 'é', 'É'", "7, 2, 'aé', 'A'"]
    with table_of(engine, f"i INTEGER, j INTEGER, s {text}, t {text}", rows) as database:
        assert both_forms(database, program) == [7 / 3, 4e18, 2 / 7 + 49]


@also_on_bigquery
@pytest.mark.parametrize("head", ["sum", "sigmoid of sum", "exp of sum"])
def test_computing_with_a_score(engine, head):
    program = parsed(
        f"input x: number\ninput t: text\nlet size = length(t)\nscore s = {head}:\n"
        "  tree:\n    if size > 1 or x > size:\n      return 0.7\n    return -0.3\n"
        'let points = round(100 * s)\noutput y: text in {"a", "b"}\noutput z: number\nrequire x > 0\n'
        'if points > 60 and s > 0.6:\n  return y = "a", z = s\n'
        'return y = lookup(t, {"q": "b"}), z = 1 - s / x\n'
    )
    assert_exact(engine, program, [{"x": x, "t": t} for x in (0.0, 0.5, 3.0) for t in ("q", "qq", None)])


@also_on_bigquery
def test_the_shipping_example_in_every_form(engine):
    program = treegen.load(EXAMPLES / "shipping.rules").program
    assert_exact(engine, program, probe_rows(program).table.to_rows()[::4])


def nested(pattern, depth):
    expression = "x"
    for _ in range(depth):
        expression = pattern.format(expression)
    return parsed(f"input x: number\noutput y: number\nreturn {expression}\n")


NESTINGS = [
    "round({} * 1.1, 2)",
    "max(sqrt({}), x)",
    "coalesce(floor({}) / x, 1)",
    "lookup({}, {{1: 2, 2: 1}})",
    "coalesce(lookup(x, {{3: 1}}), abs({}))",
]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("pattern", NESTINGS)
def test_the_sql_grows_in_step_with_the_nesting(dialect, pattern, monkeypatch):
    # What merged steps add has a test of its own.
    monkeypatch.setitem(DIALECTS, dialect, replace(DIALECTS[dialect], planned_steps=None))
    short, long = (len(quiet_sql(nested(pattern, depth), dialect, "t")) for depth in (8, 24))
    assert long < 5 * short
    try:
        assert len(quiet_sql(nested(pattern, 24), dialect)) < 60_000
    except ExportError as error:
        assert "export it with table=NAME" in str(error)


@pytest.mark.slow
@on_every_engine
def test_deeply_nested_functions_run(engine):
    for pattern in NESTINGS:
        assert_exact(engine, nested(pattern, 12), [{"x": x} for x in (1.0, 2.0, 17.3, None)])


@pytest.mark.slow
@on_every_engine
def test_a_year_of_rounded_interest_runs_in_a_branch_and_under_a_filter(engine):
    text = "input x: number\nlet low0 = x\nlet 高0 = x\noutput y: number\n"
    for month in range(12):
        text += f"let low{month + 1} = round(low{month} * 1.01, 2)\n"
        text += f"let 高{month + 1} = round(高{month} * 1.02, 2)\n"
    program = parsed(text + "if x > 10:\n  return low12\nreturn 高12\n")
    with table_of(engine, "x INTEGER", ["1", "10", "100", "NULL"]) as database:
        scored = quiet_sql(program, database.address.dialect, "typed")
        found = database.query(f"SELECT id, prediction FROM ({scored}) AS scored WHERE prediction > 5")
        assert len(database.query(scored).rows) == 4
    assert last_column(found) == [12.68, 112.67]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_let_is_written_once(dialect):
    program = parsed(
        'input t: text\nlet code = coalesce(t, "unlisted")\noutput a: text\noutput b: number\n'
        'if code == "x":\n  return a = code, b = 1\nreturn a = upper(code), b = length(code)\n'
    )
    sql = quiet_sql(program, dialect, "t", explain=True)
    assert sql.count("unlisted") == 1 and "_tg_code" in sql


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_spells_every_function(dialect):
    written_alike = ARITHMETIC | COMPARISONS | {"min", "max", "round", "as_decimal", "coalesce"}
    assert DIALECTS[dialect].functions.keys() == FUNCTIONS.keys() - written_alike


def test_a_function_without_a_spelling_is_refused_by_name(monkeypatch):
    monkeypatch.setitem(DIALECTS, "sqlite", replace(DIALECTS["sqlite"], functions={}))
    with pytest.raises(ExportError, match="SQLite has no exact form of the function abs"):
        quiet_sql(nested("abs({})", 1))


SEVERAL = parsed(
    'input x: number\noutput size: text in {"big", "small"}\noutput half: number\n'
    'if x > 1:\n  return size = "big", half = x / 2\nreturn size = "small", half = missing\n'
)


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["size", "half"]),
        ({"prefix": "p_", "explain": True}, ["p_size", "p_half", "p_rule", "p_reason"]),
        ({"output": "size", "proba": True}, ["prediction", "proba_big", "proba_small"]),
    ],
)
def test_the_columns_of_several_outputs(options, names):
    sql = treegen.Model(SEVERAL).to_sql("sqlite", "t", **options)
    assert engines.database("sqlite").run(sql, Table.from_rows(SEVERAL.inputs, [{}])).names == names


@pytest.mark.parametrize("options", [{}, {"table": "t", "proba": True}, {"table": "t", "alias": "a"}])
def test_what_suits_one_output_asks_for_its_name(options):
    with pytest.raises(TreegenError, match="pick one with output=NAME"):
        quiet_sql(SEVERAL, **options)


@pytest.mark.parametrize("encoding", ["UTF-8", "UTF-16le"])
def test_sqlite_reads_text_past_a_nul_character(encoding):
    program = parsed("""input t: text
input s: text
output size: number
output ends: boolean
output has: boolean
output loud: text
return size = length(t), ends = ends_with(t, s), has = contains(t, s), loud = upper(trim(t))
""")
    texts = ["", "\0", "a\0b", "b", "\0b", " é\0🐧 ", "a\0", "2E.", ".", "00."]
    pairs = list(product(texts, repeat=2))
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(f"PRAGMA encoding = '{encoding}'; CREATE TABLE parcels (t, s)")
        database.executemany("INSERT INTO parcels VALUES (?, ?)", pairs)
        found = [row[2:] for row in database.execute(quiet_sql(program, "sqlite", "parcels"))]
    assert found == [
        (len(t), t.endswith(s), s in t, t.strip(" ").replace("a", "A").replace("b", "B")) for t, s in pairs
    ]
