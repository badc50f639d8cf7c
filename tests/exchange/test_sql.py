"""Importing SQL. The original query and the imported rules run on the same rows."""

import datetime
import random
import re
import sys
import warnings
from decimal import Decimal

import pytest

import treegen
from tests.conformance import corpus
from tests.emit.sql.test_decimals import TAX, formula
from tests.support import engines
from tests.support.commands import treegen as run
from tests.support.money import KNOWN_CASES
from tests.support.places import EXAMPLES
from treegen import ModelImportError, TreegenWarning
from treegen.database.connection import ROW_NUMBER
from treegen.rules.ast.nodes import Input
from treegen.rules.runtime.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

ENGINES = ("sqlite", "duckdb", "postgres", "mysql")
DAYS = [datetime.date(2024, 1, 31), datetime.date(2024, 2, 29), datetime.date(2023, 12, 31)]
TEXTS = ["", "a", "ab", "aba", "abc", "a_c", "50%", " ab ", "cab", "it's"]
COLUMNS = {
    "x": ("number", [-7.5, -1.0, 0.0, 1.0, 2.0, 2.25, 3.0, 10.0]),
    "y": ("number", [-2.0, 0.0, 1.0, 3.0, 4.5]),
    "s": ("text", TEXTS),
    "u": ("text", ["AB", "Ab", "ab", "cAB"]),
    "b": ("boolean", [True, False]),
    "d": ("date", DAYS),
    "e": ("date", DAYS),
}
_random = random.Random(1)
ROWS = [{name: _random.choice([*values, None]) for name, (_, values) in COLUMNS.items()} for _ in range(250)]
TABLE = Table.from_rows([Input(name, kind) for name, (kind, _) in COLUMNS.items()], ROWS)

CONDITIONS = [
    "x > 2 AND s = 'a' OR NOT (y <= 1 AND b)",
    "3 <= x",
    "x <> y AND y > 0",
    "x IN (1, 2, -7.5, 2)",
    "x IN (1, y)",
    "x NOT IN (1, NULL)",
    "x = NULL OR y = 1",
    "s NOT IN ('a', 'it''s')",
    "x NOT BETWEEN 1 AND y",
    "s IS NULL OR x + y IS NOT NULL",
    "b IS TRUE",
    "b IS NOT FALSE",
    "(x > 1) IS NOT TRUE",
    "(x > 1 OR y IS NULL) IS FALSE",
    "(x > 1) = (y > 1)",
    "COALESCE(x, y, 0) * 2 - 1 > -y",
    "COALESCE(s, 'a') = 'a'",
    "x / NULLIF(y, 0) >= 0.5",
    "NULLIF(x, 1) IS NULL",
    "ABS(x) > FLOOR(y) + CEIL(x)",
    "ROUND(x) = 2",
    "SIGN(x) = SIGN(y) + 1",
    "LOWER(u) = 'ab' OR UPPER(s) = 'A'",
    "TRIM(s) = 'ab'",
    "SUBSTR(s, 1, 2) IN ('ab', 'ca')",
    "SUBSTR(s, 1, 1) <> 'a'",
    *(f"s LIKE '{each}'" for each in ("ab", "a%", "%b", "%b%", "ab%ba", "a_c", "a__", "_b", "__%", "%")),
    "s NOT LIKE 'a%%'",
    "s LIKE '%!%' ESCAPE '!'",
    "s NOT LIKE 'a!_%' ESCAPE '!'",
    "d >= '2024-01-31'",
    "d < e AND e <> '2024-01-31'",
    "CASE WHEN x > 1 THEN y ELSE x END > 0",
    "CASE s WHEN 'a' THEN x > 1 WHEN 'ab' THEN b END",
    "1 = 1",
    "1 = 0 OR x > 1",
]
RESULTS = [
    "CASE s WHEN 'a' THEN 1 WHEN 'ab' THEN 2 WHEN 'a' THEN 3 END",
    "CASE x WHEN y THEN 'same' WHEN NULL THEN 'never' WHEN 1 THEN NULL ELSE s END",
    "CASE WHEN x > 1 THEN CASE WHEN y > 1 THEN 'a' END WHEN b THEN 'b' ELSE CASE WHEN y = 0 THEN 'c' END END",
    "CASE WHEN b THEN x * 2 ELSE y - x END",
    "CASE WHEN x > 1 THEN 10 ELSE 0 END + CASE WHEN y > 1 THEN 5 END",
    "COALESCE(CASE WHEN x > 1 THEN s END, NULL, 'none')",
    "CASE WHEN x > 1 THEN y > 1 ELSE FALSE END",
]
OWN_CONDITIONS = {
    "sqlite": [
        "u LIKE 'Ab%'",
        "x IS NOT 1",
        "x IS y AND y + 1 IS NOT 2",
        "b = 1",
        "MAX(x, y) > 1",
        "(x > 1) + (y > 1) >= 1",
        "(LENGTH(s) - 4) / 2 = -1",
        "IIF(b, x, y) > IFNULL(y, 0)",
        "INSTR(s, 'b') > 0",
        "x / y > 1",
        "julianday(e) - julianday(d) = 29",
    ],
    "duckdb": [
        "u ILIKE 'aB%'",
        "u LIKE 'A%'",
        "NOT (x IS DISTINCT FROM y) AND y > -9 OR x IS NULL",
        "GREATEST(x, y) > 1",
        "LEAST(x, y, 1) = 1",
        "LENGTH(s) / 2 = 1.5",
        "DATE_DIFF('day', d, e) > 29",
        "e - d = 29 AND d < DATE '2024-02-01'",
        "YEAR(d) = 2024 AND MONTH(e) = 2",
        "CONTAINS(s, 'b') AND NOT STARTS_WITH(s, 'a')",
        "RIGHT(s, 1) = 'b'",
        "CAST(x > 1 AS INT) + 1 = 2",
    ],
    "postgres": [
        r"s LIKE 'a\_%'",
        "s IS DISTINCT FROM 'a'",
        "x = ANY(ARRAY[1, 2])",
        "x BETWEEN SYMMETRIC 3 AND y",
        "GREATEST(x, y) > 1",
        "(LENGTH(s) - 4) / 2 = -1",
        "EXTRACT(ISODOW FROM d) = 3",
        "e - d = 29 AND d < '2024-02-01'::date",
        "POSITION('b' IN s) = 0",
        r"s = E'50\u0025'",
    ],
    "mysql": [
        r"s LIKE 'a\_%'",
        "NOT x <=> y AND y + 1 IS NOT NULL",
        "GREATEST(x, y) > 1",
        "CHAR_LENGTH(s) / 2 = 1.5",
        "IF(b, x, y) > 1",
        "DATEDIFF(e, d) = 29",
        "YEAR(d) = 2024",
        "LEFT(s, 1) = 'a'",
    ],
    "trino": [
        "GREATEST(x, y) > 1",
        "(LENGTH(s) - 4) / 2 = -1",
        "IF(b, x, y) > 1",
        "DATE_DIFF('day', d, e) = 29 AND DAY_OF_WEEK(d) = 3",
        "STRPOS(s, 'b') > 0 AND NOT STARTS_WITH(s, 'a')",
        "TRIM(BOTH ' ' FROM s) = 'ab'",
        r"s = U&'50\0025' OR s = U&'\+000061'",
    ],
}
QUERIES = [
    """WITH a AS (SELECT *, x - y AS gap FROM {t}), c AS (SELECT a.*, gap * 2 AS twice FROM a)
    SELECT {row}, CASE WHEN twice > 2 THEN 'far' WHEN c.gap > X THEN 'near' END AS answer FROM c""",
    """SELECT {row}, CASE WHEN x > 2 AND q.size = 'big' THEN y END AS answer FROM (
    SELECT {row}, x + 1 AS x, x AS y, CASE WHEN y > 1 THEN 'big' ELSE 'small' END AS size FROM {t}) AS q""",
]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_rules_answer_as_the_query_does(engine, imported):
    conditions = [*CONDITIONS, *OWN_CONDITIONS[engine]]
    cases = [f"CASE WHEN {each} THEN 'true' WHEN NOT ({each}) THEN 'false' END" for each in conditions]
    database, parts = engines.database(engine), set()
    types = {"x": "float", "y": "float", **({"s": "binary", "u": "binary"} if engine == "mysql" else {})}
    with database.holding(TABLE) as name:
        if engine == "mysql":
            columns = (f"MODIFY {each} TEXT COLLATE utf8mb4_0900_bin" for each in ("s", "u"))
            database.query(f"ALTER TABLE {name} {', '.join(columns)}")
        selects = [f"SELECT {ROW_NUMBER}, {each} AS answer FROM {name}" for each in (*cases, *RESULTS)]
        for sql in (*selects, *(each.format(t=name, row=ROW_NUMBER) for each in QUERIES)):
            answers = dict(database.query(sql).rows)
            wanted = [
                float(each) if isinstance(each, Decimal) else each for _, each in sorted(answers.items())
            ]
            model = imported(sql, dialect=engine, data=ROWS[:40], types=types)
            rows = [dict(row) for row in ROWS]
            for part in set(model.inputs) - set(COLUMNS):
                parts.add(part)
                values = database.query(f"SELECT {ROW_NUMBER}, {part} FROM {name} ORDER BY 1").rows
                for row, (_, value) in zip(rows, values, strict=True):
                    row[part] = value
            assert [each["prediction"] for each in model.explain(rows)] == wanted, sql
    # Only these two round a float's half to even.
    assert parts == ({"ROUND(x)"} if engine in ("postgres", "mysql") else set())


@pytest.mark.parametrize("engine", ["trino"])
def test_the_rules_answer_as_trinos_own_functions_do(engine, imported):
    for condition in OWN_CONDITIONS[engine]:
        case = f"CASE WHEN {condition} THEN 'true' WHEN NOT ({condition}) THEN 'false' END"
        answers = [answer for (answer,) in engines.database(engine).run(case, TABLE).rows]
        model = imported(case, dialect=engine, data=ROWS[:40])
        assert [row["prediction"] for row in model.explain(ROWS)] == answers, condition


@pytest.mark.parametrize("dialect", [*ENGINES, "spark", "bigquery", "snowflake", "sqlserver", "trino"])
@pytest.mark.parametrize("table", [None, "penguins"])
def test_an_exported_tree_comes_back(dialect, table, imported):
    model = treegen.load(EXAMPLES / "penguins.rules")
    back = imported(model.to_sql(dialect, table=table, name_case="keep"), dialect=dialect, target="species")
    assert model.diff(back).equal


@pytest.mark.parametrize("dialect", [*ENGINES, "spark", "bigquery", "snowflake", "trino"])
def test_the_readings_of_columns_come_back_as_inputs(dialect, imported):
    model = treegen.parse(
        "input smoker: text\ninput code: text\ninput zone: text\ninput owner: boolean\noutput y: number\n"
        'if smoker == "yes":\n  return 1\nif smoker == "no" and code in {"ab ", "cde"}:\n  return 2\n'
        'if zone in {"1", "2"} and owner:\n  return 3\nreturn 4\n'
    )
    back = imported(model.to_sql(dialect, name_case="keep"), dialect=dialect, target="y")
    assert model.diff(back).equal


ARITHMETIC_READERS = ["sqlite", "duckdb", "postgres", "mysql", "spark", "bigquery", "snowflake", "sqlserver"]


def exported_and_imported(model, dialect, table, imported):
    sql = model.to_sql(dialect, table=table, name_case="keep")
    with warnings.catch_warnings(action="error"):
        return imported(sql, dialect=dialect)


@pytest.mark.parametrize("dialect", ARITHMETIC_READERS)
@pytest.mark.parametrize("table", [None, "t"])
def test_exported_arithmetic_comes_back_without_its_formulas(dialect, table, imported):
    for text, row, answer in KNOWN_CASES:
        back = exported_and_imported(treegen.Model(formula(text, answer)), dialect, table, imported)
        assert back.predict_one(row) == answer and "0.5" not in back.to_text(), text


@pytest.mark.parametrize("dialect", ARITHMETIC_READERS)
@pytest.mark.parametrize("table", [None, "t"])
def test_an_exported_chain_of_steps_comes_back(dialect, table, imported):
    model = treegen.Model(TAX)
    with warnings.catch_warnings(action="ignore"):
        back = imported(model.to_sql(dialect, table=table, name_case="keep"), dialect=dialect)
    for salary in (12570.05, 39332, 51902, 100000.01, 190000.1, None):
        row = {"salary": salary, "pension": 0.02}
        assert back.predict_one(row) == model.predict_one(row)


@pytest.mark.parametrize("dialect", ARITHMETIC_READERS)
def test_the_threshold_of_a_ratio_comes_back_short(dialect, imported):
    rules = "input a: number\ninput b: number\noutput y: number\n"
    model = treegen.parse(f"{rules}if a / b <= 0.448:\n  return 1\nif a / b >= 0.7:\n  return 2\nreturn 3\n")
    text = exported_and_imported(model, dialect, None, imported).to_text()
    assert "a / b <= 0.448:" in text and "a / b >= 0.7:" in text


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgres"])
def test_dotted_inputs_come_back(dialect, imported):
    inputs = "input a.b: text\ninput c.d: number\noutput y: number\n"
    model = treegen.parse(f'{inputs}if a.b == "x" and c.d > 3:\n  return 1\nreturn 2\n')
    assert exported_and_imported(model, dialect, None, imported).predict_one({"a.b": "x", "c.d": 4}) == 1


def test_a_long_threshold_that_means_something_else_stays(imported):
    sql = "CASE WHEN x * 3 < 0.30000000000000004 THEN 1 WHEN x <= 0.4480000000000004 THEN 2 END"
    text = imported(sql, dialect="sqlite").to_text()
    assert "0.30000000000000004" in text and "0.4480000000000004" in text


def test_a_rounding_with_another_nudge_comes_back_as_round(imported):
    sql = (
        "CASE WHEN ABS(x) < 45035996273704.96e0 THEN SIGN(x) * FLOOR(ABS(x) * 100e0 + (0.5e0 + "
        "LEAST(ABS(x) * 3.552713678800501e-13, 0.0009765625e0))) / 100e0 ELSE x END /* round */ + 0e0"
    )
    assert "return round(x, 2)\n" in imported(sql, dialect="duckdb").to_text()


def test_two_exports_in_one_query_keep_their_own_steps(imported):
    first, second = (treegen.Model(formula(text)).to_sql("postgres") for text in ("a - b", "a + b"))
    back = imported(f"SELECT {first} AS p, {second} AS q FROM t", dialect="postgres")
    assert back.predict_one({"a": 0.3, "b": 0.1}) == {"p": 0.2, "q": 0.4}


@pytest.mark.parametrize(
    ("sql", "meant"),
    [
        ("x / -2e0 * y", -2.0),
        ("x / +2e0 * y", 2.0),
        ("x / -y / -2e0 * y", 24.0),
        ("x / -2e0 * y + 1", -1.0),
        ("x / (-2e0) * y", -18.0),
        ("(x / -2e0) * y", -18.0),
        ("-x / 2e0 * y", -18.0),
        ("x - -2e0 * y", 18.0),
    ],
)
def test_a_sign_in_sql_server_takes_the_rest_of_its_product(sql, meant, imported):
    query = f"SELECT CASE WHEN x > 0 THEN {sql} END"
    assert imported(query, dialect="sqlserver").predict_one({"x": 12, "y": 3}) == meant


@pytest.mark.parametrize("dialect", ["trino", "athena", "databricks"])
def test_other_names_of_engines_have_a_known_meaning(dialect, imported):
    with warnings.catch_warnings(action="error"):
        model = imported("SELECT CASE WHEN x > 0 THEN LENGTH(s) / 2 END", dialect=dialect)
    assert model.predict_one({"x": 1, "s": "abc"}) == (1.5 if dialect == "databricks" else 1)


@pytest.mark.parametrize("escape", ["\\d83d", "\\12", "\\+110000"])
def test_a_unicode_escape_that_is_no_character_is_not_read(escape, imported):
    model = imported(f"SELECT CASE WHEN s = U&'{escape}' THEN 1 END", dialect="trino")
    assert model.inputs == (f"s = U&'{escape}'",)


@pytest.mark.parametrize("dialect", ENGINES)
def test_the_corpus_comes_back(dialect, imported):
    """Version 2 is left out, since its functions are written in ways that no person's query has."""
    for name in corpus.TREES:
        model, rows = treegen.Model(corpus.program(name)), corpus.rows(name)
        if model.to_text().count("treegen 1"):
            back = imported(model.to_sql(dialect, table="t"), dialect=dialect, target="prediction")
            answers = [[each["prediction"] for each in either.explain(rows)] for either in (model, back)]
            assert answers[0] == answers[1], name


def test_a_legacy_query_reads_as_a_person_would_write_it(imported):
    model = imported("""
        {{ config(materialized='table') }}
        select id, case
            -- the law
            when Age < 18 then 'minor'
            when age between 18 and 65 and home in ('rent', 'parents') then 'risky'  -- since 2019
            when opened >= '2024-01-01' and not verified then 'new'
        end as band
        from {{ ref('people') }}""")
    assert model.to_text().split("\n\n", 1)[1] == (
        "input Age: number\ninput home: text\ninput opened: date\ninput verified: boolean\n\n"
        "output band: text\n\n"
        '# the law\nif Age < 18:\n    return "minor"\n'
        '# since 2019\nelif 18 <= Age <= 65 and home in {"rent", "parents"}:\n    return "risky"\n'
        'elif opened >= "2024-01-01" and not verified:\n    return "new"\n'
        "else:\n    return missing\n"
    )


TWO = "SELECT CASE WHEN x > 1 THEN 'a' END AS one, x * 2 AS twice, IF(x > 2, 1, 0) AS two FROM t"


def test_which_columns_are_imported(imported):
    assert imported(TWO).predict_one({"x": 2}) == {"one": "a", "two": 0}
    assert imported(TWO, target="two").predict_one({"x": 3}) == 1
    assert imported(TWO, target="twice").predict_one({"x": 3}) == 6
    assert imported(TWO, target="twice,one").predict_one({"x": 3}) == {"twice": 6, "one": "a"}
    with pytest.raises(ModelImportError, match="no column onee; did you mean one"):
        imported(TWO, target="onee")
    for sql in (
        "UPDATE t SET band = CASE WHEN x > 1 THEN 'a' END",
        "DROP VIEW v; CREATE VIEW v AS SELECT CASE WHEN x > 1 THEN 'a' END AS band FROM t;",
        "CASE WHEN x > 1 THEN 'a' END AS band",
    ):
        assert "output band: text" in imported(sql).to_text()


def test_columns_with_one_name_stay_apart(imported):
    def inputs(test, source="t"):
        return imported(f"SELECT CASE WHEN {test} THEN 1 END FROM {source}", dialect="postgres").inputs

    assert inputs("t.home.zip = 1 AND t.work.zip = 2") == ("home.zip", "work.zip")
    assert inputs('"Age" = 1 AND age = 2 AND AGE = 3') == ("Age", "age")
    assert inputs("y = 1 AND z = 2", "(SELECT x * 2 AS y, y + 1 AS z FROM t) AS q") == ("x", "y")


def test_a_table_settles_types_and_spelling(imported):
    sql, row = "CASE WHEN flag = 1 AND a < b THEN 1 END", {"Flag": True, "a": DAYS[0], "b": DAYS[1]}
    assert "input Flag: boolean\ninput a: date\n" in imported(sql, data=[row]).to_text()
    with pytest.raises(treegen.TableError, match="no column b"):
        imported(sql, data=[{"flag": True, "a": 1}])


@pytest.mark.parametrize(
    ("dialect", "sql", "topic"),
    [
        ("sqlite", "CASE WHEN x <> NULL AND x > 1 THEN 1 END", "comparison with NULL"),
        ("sqlite", "CASE WHEN a IS NULL THEN 1 END", "nothing shows the type"),
        ("sqlite", "SELECT CASE WHEN x > 1 THEN 1 END FROM t WHERE y > 1", "WHERE"),
        ("sqlite", "SELECT CASE WHEN x > 1 THEN 1 END AS x FROM t", "the output is new_x"),
        ("oracle", "DECODE(x, 1, 'a', NULL, 'b', 'c')", "taken to be standard"),
    ],
)
def test_a_difference_in_meaning_is_named(dialect, sql, topic, imported):
    with pytest.warns(TreegenWarning, match=topic) as caught:
        imported(sql, dialect=dialect)
    assert len(caught) == 1


def test_no_warning_where_the_meaning_is_the_same(imported):
    with warnings.catch_warnings(action="error", category=TreegenWarning):
        imported("CASE WHEN x * 1.0 / y > 1 AND s LIKE 'a%' THEN 1 END", dialect="sqlite")
        imported("CASE WHEN s LIKE '12%' OR s ILIKE 'a%' THEN 1 END")
        imported("CASE WHEN x / 2 > 1 THEN 1 END", dialect="postgres", data=[{"x": 0.5}])
        imported("CASE WHEN x / 2e0 > 1 AND BINARY s = 'a' THEN 1 END", dialect="mysql")


@pytest.mark.parametrize(
    ("dialect", "sql", "message"),
    [
        (None, "CASE WHEN x > 1 THEN 1 ELSE 'a' END", 'query.sql:1:29: "a" is text, but'),
        (None, "CASE WHEN s LIKE 'a%' THEN 1 END", "ignore case in LIKE; name yours with dialect"),
        (None, "CASE WHEN s LIKE '[12]%' THEN 1 END", "name yours with dialect"),
        (None, "CASE WHEN GREATEST(x, y) > 1 THEN 1 END", "skip a NULL among its arguments; name yours"),
        ("mysql", "CASE WHEN x > 1 THEN 1 ELSE '01' END", '"01" is text, but'),
        (None, "CASE WHEN x > 1e999 THEN 1 END", "float64"),
        (None, "SELECT CASE WHEN x > THEN 1 END", "query.sql:1:"),
        (None, "CASE WHEN s = 'a THEN 1 END", "not closed"),
        (None, "SELECT x FROM t", "no column in it is a CASE"),
        (None, "", "no column in it is a CASE"),
        (None, "SELECT IF(b, 1, 2) AS k FROM t; SELECT IF(b, 3, 4) AS k FROM u", "its own CASE"),
        (None, "(" * 3000 + "1" + ")" * 3000, "nested too deeply"),
        ("postgress", "1", "dialect takes sqlite"),
    ],
    ids=lambda each: str(each)[:40],
)
def test_refusals(dialect, sql, message, imported):
    with pytest.raises(ModelImportError, match=re.escape(message)):
        imported(sql, dialect=dialect)


def test_without_sqlglot(imported, monkeypatch):
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    with pytest.raises(treegen.TreegenError, match="importing SQL needs sqlglot"):
        imported("CASE WHEN x > 1 THEN 1 END")


def test_check_finds_the_dead_branch_of_a_query(tmp_path):
    (tmp_path / "q.sql").write_text("SELECT CASE WHEN x > 1 THEN 'a' WHEN x > 5 THEN 'b' END FROM t")
    run("import", "q.sql", "--dialect", "mysql", "--target", "band", "-o", "q.rules", cwd=tmp_path)
    assert [each.code for each in treegen.load(tmp_path / "q.rules").check()] == ["unreachable"]
    done = run("import", EXAMPLES / "golf.csv", "--dialect", "mysql", expect=2)
    assert "--dialect is for a file whose name ends in .sql" in done.stderr


def test_what_the_parser_refuses_is_reported_at_its_place_in_the_sql(tmp_path):
    path = tmp_path / "query.sql"
    path.write_text(
        "CASE WHEN x > 1 THEN 1 --@elsewhere\n"
        "WHEN YEAR(CASE WHEN x > 0 THEN DATE '2020-01-01' END) > 3 THEN 2\n"
        "WHEN x < -1 THEN 3 END"
    )
    with pytest.raises(treegen.ModelImportError, match=r"query\.sql:2:\d+: rules cannot hold it"):
        treegen.import_file(path)
