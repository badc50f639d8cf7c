"""Importing SQL whose meaning depends on its columns' types, or that has parts which rules cannot compute."""

import datetime
import itertools
import re
from decimal import Decimal

import pandas as pd
import pytest

from tests.support import engines
from tests.support.commands import treegen as run
from treegen import ModelImportError

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

COLUMNS = {
    "i": ("integer", "INTEGER", [-13, -1, 0, 1, 2, 12, 13, 23, 24]),
    "j": ("integer", "INTEGER", [-5, 2, 3, 200]),
    "z": ("integer", "INTEGER", [-1, 0, 4]),
    "f": ("float", "DOUBLE PRECISION", [-2.5, 0.5, 1.005, 2.5, 12, 13]),
    "m": ("decimal", "DECIMAL(9, 3)", [-2.5, 0.5, 1.005, 2.5, 12, 13]),
    "d": ("date", "DATE", ["2024-03-30", "2024-03-31", "2024-04-01"]),
    "ts": ("timestamp", "TIMESTAMP", ["2024-03-30 23:00:00", "2024-03-31 00:00:00", "2024-03-31 10:00:00"]),
    "s": ("text", "VARCHAR(20)", ["", "ab", "AB", "axb", "a-b", "É", "é", "9", "ab\t", "ab ", "áb"]),
    "p": ("ascii", "VARCHAR(20)", ["", "ab", "AB", " ab", "axb", "9"]),
}
TYPES = {name: word for name, (word, _, _) in COLUMNS.items()}
EVERYWHERE = [
    *(f"{name} {op} '2024-03-31'" for name in ("d", "ts") for op in ("<", "<=", ">", ">=", "=", "<>")),
    *(f"d {op} ts" for op in ("<", "<=", ">", ">=", "=")),
    "ts BETWEEN '2024-03-30' AND '2024-03-31'",
    "ts IN ('2024-03-31', '2024-04-01')",
    "ts < '2024-03-31 09:00:00'",
    "COALESCE(ts, d) <= '2024-03-31'",
    "i / 12 = 1",
    "i / j = 0",
    "i / NULLIF(z, 0) > 3",
    "f / 12 = 1",
    "i % 2 = 1",
    "FLOOR(i) / 2 = 0.5",
    "ROUND(f) = 2",
    "LOWER(s) = 'é'",
    "s > 'a'",
    "s LIKE '%a%b%'",
    "TRIM(s) = 'ab'",
    "i = 9007199254740993",
]
TYPED = ["ROUND(m) = 3", "ROUND(m, 2) = 1.01", "CAST(f AS DECIMAL(9, 2)) = 1.01", "CAST(ts AS DATE) = d"]
CASTS = ["CAST(m AS INTEGER) = 3", "CAST(f AS VARCHAR) = '12'", "CAST(i AS DECIMAL(9, 2)) / 2 = 0.5"]
LIKE_ANY = [
    "s ILIKE ANY (ARRAY['a%', '9'])",
    "s NOT LIKE ALL (ARRAY['a%', '%b'])",
    "s NOT LIKE ANY (ARRAY['a%', '%b'])",
]
OWN = {
    "sqlite": [
        "julianday(ts) - julianday(d) > 0",
        "COALESCE(f, i) / 2 = 6",
        "ROUND(f, 2) = 1.01",
        "i = TRUE",
        "i AND NOT z",
        "i = '01'",
        "i * 2 > '2'",
        "COALESCE(i, '0') > 1",
        "NULLIF(i, '1') IS NULL",
        "CAST(f AS BOOLEAN)",
        "CAST(d AS DATE) = 2024",
        "CAST(i AS NUMERIC) / 2 = 6",
    ],
    "duckdb": [
        *TYPED,
        *CASTS,
        *(f"i / z {op} 0.4" for op in ("<", "<=", ">", ">=")),
        "i / z * 100 > 5",
        "z <> 0 AND i / z * 100 > 5",
        "ROUND(f, 2) = 1.01",
        "ROUND((i + 177) / j, 2) = 1.01",
        "DATE_DIFF('day', ts, d) = 1",
        "DATE_TRUNC('month', ts) = '2024-03-01'",
        "SPLIT_PART(s, '-', 2) = 'b'",
        "REGEXP_MATCHES(s, 'a.b')",
        "d = '2024-3-31'",
        "NULLIF(s, 'NaN') IS NULL",
        "TRY_CAST(s AS DOUBLE) > 1",
        "ts + INTERVAL 1 DAY > d",
        "MAX(i) OVER () > i + 5",
        "CAST(m AS FLOAT) >= 1.005",
        "CAST(m AS FLOAT) IN (1.005, 2)",
        "CAST(i AS FLOAT) / 10 > 0.1",
        "LOWER(s) = CHR(233)",
    ],
    "postgres": [
        *TYPED,
        *CASTS,
        *LIKE_ANY,
        "EXTRACT(DAY FROM d) / 2 = 15",
        "i <> ALL (ARRAY[1, 2])",
        "s ~ 'a.b'",
        "EXTRACT(DAY FROM AGE(d, ts)) = 1",
        "CAST(m AS REAL) * 2 >= 2.01",
    ],
    "mysql": [
        *TYPED,
        *(f"{name} {test}" for name in "sp" for test in ("= 'ab'", "IN ('Ab', '9')", "LIKE 'A_b'", "= 'É'")),
        "p = 'ab '",
        "INSTR(s, p) > 0",
        "s COLLATE utf8mb4_bin = 'ab'",
        "i DIV 12 = 1",
        "CAST(m AS REAL) = 1.005",
        "i = TRUE",
        "i / 3 * 3 = i",
        "m / 100 = 0.01005",
    ],
    "clickhouse": [
        "i IN (1, z)",
        "i NOT IN (1, NULL)",
        "CASE i WHEN z THEN TRUE ELSE FALSE END",
        "INSTR(s, 'b') > 0",
        "m / 7 > 0.0711",
    ],
    "spark": ["i / 3.0 > 0.3333331", "i / 3 > 0.3333331", "f / 3.0 > 0.1666666"],
    "trino": [
        "i * 1.0 / j = 0.3",
        "DATE_DIFF('day', ts, d) = 0",
        "TRIM(s) = 'ab'",
        "i / j = 0",
        "ROUND(f) = 3",
    ],
}


def rows_of(names, engine):
    """A subquery with every combination of these columns' values, NULL among them."""

    def cell(name, value):
        _, sql_type, _ = COLUMNS[name]
        literal = "NULL" if value is None else f"'{value}'"
        if engine == "sqlite" and name in ("d", "ts"):
            return literal
        if engine == "mysql":
            sql_type = {"i": "SIGNED", "j": "SIGNED", "z": "SIGNED", "ts": "DATETIME"}.get(name, sql_type)
            sql_type = sql_type.replace("VARCHAR(20)", "CHAR")
        if engine == "clickhouse":
            sql_type = f"Nullable({sql_type})"
        if engine == "spark":
            sql_type = sql_type.removesuffix(" PRECISION")
        return f"CAST({literal} AS {sql_type})"

    rows = itertools.product(*([*COLUMNS[name][2], None] for name in names))
    selects = (
        ", ".join(f"{cell(name, value)} AS {name}" for name, value in zip(names, row, strict=True))
        for row in rows
    )
    return f"(SELECT {' UNION ALL SELECT '.join(selects)}) AS t"


def as_input(value, kind):
    if value is None or kind == "text":
        return value
    if kind == "date":
        return datetime.date.fromisoformat(str(value)[:10])
    return bool(value) if kind == "boolean" else float(value)


@pytest.mark.parametrize("engine", OWN)
def test_the_rules_answer_as_the_engine_does_on_every_type(engine, imported):
    """The engine computes each input from its name."""
    shared = [] if engine in ("trino", "clickhouse", "spark") else EVERYWHERE
    for condition in [*shared, *OWN[engine]]:
        case = f"CASE WHEN {condition} THEN 1 WHEN NOT ({condition}) THEN 0 END"
        model = imported(case, dialect=engine, types=TYPES)
        names = [name for name in COLUMNS if re.search(rf"\b{name}\b", condition)]
        query = f"SELECT {case}, {', '.join(model.inputs)} FROM {rows_of(names, engine)}"
        for wanted, *cells in engines.database(engine).query(query).rows:
            row = {
                each.name: as_input(cell, each.kind)
                for each, cell in zip(model.program.inputs, cells, strict=True)
            }
            assert model.predict_one(row) == wanted, (condition, cells)


def case(condition):
    return f"SELECT CASE WHEN {condition} THEN 'yes' ELSE 'no' END AS y FROM t"


@pytest.mark.parametrize(
    ("dialect", "sql", "flags"),
    [
        ("duckdb", case("ts <= '2024-03-31'"), "types={'ts': 'date'} or types={'ts': 'timestamp'}"),
        ("duckdb", case("'2024-03-31' < ts"), "{'ts': 'timestamp'}"),
        ("duckdb", case("ts IN ('2024-03-31')"), "{'ts': 'timestamp'}"),
        ("duckdb", case("ts <= CURRENT_DATE"), "{'ts': 'timestamp'}"),
        ("duckdb", "CASE WHEN ts >= '2024-03-31' THEN ts END", "{'ts': 'timestamp'}"),
        ("trino", case("DATE_DIFF('day', a, b) > 1"), "{'a': 'date', 'b': 'date'}"),
        ("postgres", case("months / 12 = 1"), "types={'months': 'integer'} or types={'months': 'number'}"),
        (
            "sqlite",
            "SELECT IIF(n / 12 = 1, 1, 0) FROM (SELECT months + 1 AS n FROM t)",
            "{'months': 'integer'}",
        ),
        (None, case("months / 12 = 1"), "{'months': 'integer'}"),
        ("trino", case("a * 1.0 / b > 1"), "{'a': 'float', 'b': 'float'}"),
        *(
            (name, case("a / b > 1"), "{'a': 'float', 'b': 'float'}")
            for name in ("mysql", "snowflake", "bigquery", "spark")
        ),
        ("mysql", "CASE s WHEN 'a' THEN 1 END", "types={'s': 'ascii'} or types={'s': 'binary'}"),
        ("sqlserver", case("s LIKE N'a%'"), "types={'s': 'ascii'} or types={'s': 'binary'}"),
        ("postgres", case("ROUND(x) = 2"), "{'x': 'float'}"),
        ("postgres", case("a < b"), "{'a': 'date', 'b': 'date'}"),
        ("sqlite", case("x > '18'"), "{'x': 'text'}"),
        ("sqlite", case("flag = 1 OR flag"), "{'flag': 'boolean'}"),
    ],
)
def test_a_type_that_matters_is_asked_for(dialect, sql, flags, imported):
    with pytest.raises(ModelImportError, match=rf"query\.sql:1:\d+: .*{re.escape(flags)}"):
        imported(sql, dialect=dialect)


@pytest.mark.parametrize(
    "condition",
    [
        "ts < '2024-04-01'",
        "ts >= '2024-04-01'",
        "'2024-04-01' <= ts",
        "ts::date <= '2024-03-31'",
        "EXTRACT(YEAR FROM ts) = 2024",
        "ts * 1.0 / 12 = 1",
        "ROUND(ts, 2) = 1",
        "ts = 1",
    ],
)
def test_a_type_that_does_not_matter_is_not(condition, imported):
    assert imported(case(condition), dialect="postgres").inputs == ("ts",)


def test_the_end_of_a_day_is_equivalent_only_for_dates(imported):
    def pair(word):
        conditions = ("ts <= '2024-03-31'", "ts < '2024-04-01'")
        return [imported(case(each), dialect="duckdb", types={"ts": word}) for each in conditions]

    through, before = pair("date")
    assert through.diff(before).equal
    through, before = pair("timestamp")
    assert (through.inputs, before.inputs) == (("ts <= '2024-03-31'",), ("ts",))


@pytest.mark.parametrize(
    ("dialect", "condition", "inputs"),
    [
        ("mysql", "p = 'Ab' AND i = '1'", ("p", "i")),
        ("mysql", "s = 'Ab'", ("s = 'Ab'",)),
        ("sqlserver", "p LIKE 'a%' AND i / 100.0 > 1", ("p", "i")),
        ("snowflake", "f / i > 1 AND m / 100 > 1", ("f", "i", "m")),
        ("snowflake", "i / j > 1", ("i / j",)),
        ("bigquery", "i / j > 1", ("i", "j")),
        ("bigquery", "m / j > 1", ("m / j",)),
        ("sqlite", "i > '18'", ("i",)),
    ],
)
def test_a_type_settles_whether_rules_compute_a_test(dialect, condition, inputs, imported):
    assert imported(case(condition), dialect=dialect, types=TYPES).inputs == inputs


@pytest.mark.parametrize(("cell", "name"), [("Paid", "s"), ("payé", "s = 'paid'"), ("paid ", "s = 'paid'")])
def test_a_table_shows_plain_ascii(cell, name, imported):
    assert imported(case("s = 'paid'"), dialect="mysql", data=[{"s": cell}, {"s": None}]).inputs == (name,)


@pytest.mark.parametrize("engine", ["clickhouse"])
def test_a_later_alias_hides_a_column(engine, imported):
    sql = "SELECT IF(x > 1, 1, 0) AS y, x + 1 AS x FROM (SELECT 1 AS x)"
    model = imported(sql.replace("(SELECT 1 AS x)", "t"), dialect=engine)
    assert model.predict_one({"x": 1}) == engines.database(engine).query(sql).rows[0][0] == 1


def test_integers_need_a_dialect(imported):
    with pytest.raises(ModelImportError, match="drop the fraction of two integers; name yours with dialect"):
        imported(case("months / 12 = 1"), types={"months": "integer"})


def test_a_timestamp_is_returned_whole_or_refused(imported):
    moment, types = datetime.datetime(2024, 3, 31, 10), {"ts": "timestamp"}
    model = imported("CASE WHEN x > 1 THEN ts END", data=[{"x": 2, "ts": moment}])
    assert "10:00" in model.predict([{"x": 2, "ts": moment}])[0]
    with pytest.raises(ModelImportError, match="days but no times"):
        imported("CASE WHEN ts >= '2024-01-01' THEN ts END", types=types)


@pytest.mark.parametrize(
    ("cells", "answer"),
    [
        (["13", "", "24"], "yes"),
        (["13", "1.5"], "no"),
        ([13, None], "yes"),
        ([13.0, 24.0], "no"),
        ([Decimal(13)], "no"),
        ([13.0, float("nan")], None),
        (["13.0", ""], None),
    ],
)
def test_a_table_shows_integers(cells, answer, imported, tmp_path):
    data = pd.DataFrame({"months": pd.Series(cells, dtype=object), "id": 1})
    if isinstance(cells[0], str):
        data.to_csv(tmp_path / "t.csv", index=False)
        data = tmp_path / "t.csv"
    if answer is None:
        with pytest.raises(ModelImportError, match="whether months is an integer"):
            imported(case("months / 12 = 1"), dialect="postgres", data=data)
    else:
        assert (
            imported(case("months / 12 = 1"), dialect="postgres", data=data).predict_one({"months": 13})
            == answer
        )


def test_a_table_shows_timestamps(imported, tmp_path):
    def inputs(data):
        return imported(case("ts <= '2024-03-31'"), dialect="duckdb", data=data).inputs

    for cell, wanted in (("2024-03-31", "ts"), ("2024-03-31 10:00", "ts <= '2024-03-31'")):
        (tmp_path / "t.csv").write_text(f"ts,id\n{cell},1\n")
        assert inputs(tmp_path / "t.csv") == (wanted,)
    with pytest.raises(ModelImportError, match="a date or a timestamp"):
        inputs(pd.DataFrame({"ts": pd.to_datetime(["2024-03-31"])}))


def test_the_command_takes_types_without_a_table(tmp_path):
    (tmp_path / "q.sql").write_text(case("months / 12 = 1 AND ts <= '2024-03-31'"))
    command = ("import", "q.sql", "--dialect", "postgres")
    asked = run(*command, cwd=tmp_path, expect=2).stderr
    assert "--type months=integer" in asked and "--type ts=timestamp" in asked
    assert (
        "floor(months / 12)"
        in run(*command, "--type", "months=integer", "--type", "ts=date", cwd=tmp_path).stdout
    )
    assert "takes integer, decimal" in run(*command, "--type", "months=int", cwd=tmp_path, expect=2).stderr


@pytest.mark.parametrize(
    ("dialect", "condition", "inputs"),
    [
        (
            "postgres",
            "split_part(Email,'@',2) = 'a' AND x > 1",
            {"SPLIT_PART(email, '@', 2)": "text", "x": "number"},
        ),
        ("postgres", "x::int + 1 > 2", {"CAST(x AS INT)": "number"}),
        ("postgres", "s ILIKE '%a%b%'", {"s ILIKE '%a%b%'": "boolean"}),
        ("postgres", "d < current_date", {"d": "date", "CURRENT_DATE": "date"}),
        ("postgres", "a - b > interval '1 day'", {"a - b > INTERVAL '1 DAY'": "boolean"}),
        ("postgres", "x IN (SELECT y FROM u)", {"x IN (SELECT y FROM u)": "boolean"}),
        ("postgres", "sum(a) / count(*) > 1", {"SUM(a) / COUNT(*)": "number"}),
        ("postgres", "random() < 0.5 AND random() > 0.7", {"RANDOM()": "number", "RANDOM() #2": "number"}),
        ("sqlite", "s COLLATE NOCASE = 'a'", {"s COLLATE NOCASE = 'a'": "boolean"}),
        ("postgres", "j ->> 'a' = 'x'", {"j ->> 'a'": "text"}),
        ("postgres", "s LIKE u", {"s LIKE u": "boolean"}),
        ("postgres", "DATE_TRUNC('day', a) - b IS NULL", {"DATE_TRUNC('DAY', a) - b": "text"}),
        ("sqlserver", "LEN(s) = 1", {"LEN(s)": "number"}),
        ("sqlserver", "s LIKE '[ab]%'", {"s LIKE '[ab]%'": "boolean"}),
        ("mysql", "LENGTH(s) = 1", {"LENGTH(s)": "number"}),
        ("snowflake", "s ILIKE ANY ('a%', '%b') OR LENGTH(s) = 1", {"s": "text"}),
        ("trino", "ANY_MATCH(a, v -> v IS NULL)", {"ANY_MATCH(a, v -> v IS NULL)": "boolean"}),
        ("bigquery", "s LIKE ANY ('a%', '%b')", {"s": "text"}),
    ],
)
def test_the_smallest_part_becomes_an_input(dialect, condition, inputs, imported):
    model = imported(case(condition), dialect=dialect)
    assert {each.name: each.kind for each in model.program.inputs} == inputs
    assert all(f"line 1: `{name}`" in model.summary for name in inputs if " " in name)


def test_parts_match_by_their_text(imported):
    def model(pattern, layout="s ~ '{}'"):
        return imported(case(layout.format(pattern)), dialect="postgres")

    assert model("a").diff(model("a", "(t.S~'{}' /* same */)")).equal
    long = "a" * 300
    names = {model(pattern).inputs for pattern in ("a", "A", "a\n", "a\\n", "a`", f"{long}b", f"{long}c")}
    assert len(names) == 7 and f"{long}b" in model(f"{long}b").summary


def test_an_array_that_is_returned_is_an_input(imported):
    assert imported("CASE WHEN x > 1 THEN ARRAY[y] END", dialect="postgres").inputs == ("x", "ARRAY[y]")


def test_a_column_that_would_only_be_an_input_is_refused(imported):
    with pytest.raises(ModelImportError, match="give the CASE in it a column of its own"):
        imported("MD5(CASE WHEN x > 1 THEN s END)")


def test_a_function_outside_the_case_is_no_obstacle(imported):
    sql = "SELECT {}(IF(x > 1, 'a', 'b') || IF({}, 'c', 'd')) AS key, IF(x > 5, 1, 0) AS big FROM t"
    model = imported(sql.format("MD5", "x > 2"))
    assert model.predict_one({"x": 2}) == {"key_case": "a", "key_case_2": "d", "big": 0}
    assert "key_case_2 is a CASE inside key, the rest of which rules cannot compute." in model.summary
    assert model.diff(imported(sql.format("MD5", "NOT x <= 2"))).equal
    for output in (None, "key_case"):
        assert model.diff(imported(sql.format("HEX", "x > 2")), output=output).equal is None


def test_backticks_name_their_dialects(imported):
    sql = "SELECT CASE WHEN x > 1 THEN 1 END FROM `my-project.sales.orders`"
    assert imported(sql, dialect="bigquery").inputs == ("x",)
    with pytest.raises(ModelImportError, match="dialect='bigquery'"):
        imported(sql)
