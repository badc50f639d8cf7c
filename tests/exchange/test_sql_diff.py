"""Comparing two queries: they are equivalent only if they are also the same outside their rules."""

import pytest

from tests.support import engines
from tests.support.commands import treegen as run

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

TABLES = """t(id, k, x) AS (VALUES (1, 1, 1), (1, 2, 5), (2, 1, 2), (3, 2, 0), (3, 2, 0)),
u(id, z) AS (VALUES (1, 2), (2, 1), (4, 1))"""
BAND = "IF(x > 1, 1, 0) AS y"
OF_N = "SELECT IF(n > 1, 1, 0) AS y FROM c"


@pytest.mark.parametrize(
    ("sql", "old", "new"),
    [
        (f"SELECT {BAND} FROM t WHERE k = @", "1", "2"),
        (f"SELECT {BAND} FROM t @ JOIN u ON t.id = u.id", "INNER", "LEFT"),
        (f"SELECT {BAND} FROM t JOIN u ON u.id = t.@", "id", "k"),
        (f"SELECT {BAND} FROM t JOIN (u @ JOIN u v ON u.id = v.z) ON u.id = t.id + 1", "INNER", "LEFT"),
        (f"SELECT @ {BAND} FROM t", "", "DISTINCT"),
        (f"SELECT {BAND} FROM t ORDER BY x LIMIT @", "1", "2"),
        (f"SELECT {BAND} FROM (SELECT * FROM t ORDER BY x LIMIT @)", "1", "2"),
        (f"SELECT {BAND} FROM t QUALIFY RANK() OVER (ORDER BY x) = @", "1", "3"),
        (f"SELECT {BAND}, x + @ AS other FROM t", "1", "2"),
        (f"SELECT {BAND}, SUM(IF(k = @, 1, 0)) AS other FROM t GROUP BY 1", "1", "2"),
        (f"SELECT {BAND} FROM t UNION @ SELECT 7", "", "ALL"),
        (f"SELECT {BAND} FROM t UNION SELECT @", "7", "8"),
        (
            f"SELECT {BAND} FROM (SELECT x FROM t UNION ALL SELECT @.x FROM t a, t b WHERE a.k < b.k)",
            "a",
            "b",
        ),
        (f"SELECT @(y) FROM (SELECT {BAND} FROM t)", "SUM", "MAX"),
        (f"c AS (SELECT k, {BAND} FROM t) SELECT @.y FROM c a, c b WHERE a.k < b.k", "a", "b"),
        (
            "SELECT IF(a.x > 1, 1, 0) AS y FROM @ WHERE a.k = 1",
            "t a, (FROM t LIMIT 1) b",
            "(FROM t LIMIT 1) a, t b",
        ),
        ("SELECT IF(SUM(x) OVER w > 2, 1, 0) AS y FROM t WINDOW w AS (PARTITION BY @)", "id", "k"),
        (f"c AS (SELECT SUM(x) AS n FROM t WHERE x < @) {OF_N}", "2", "9"),
        (f"c AS (SELECT SUM(x) AS n FROM t GROUP BY @) {OF_N}", "id", "k"),
        (f"c AS (SELECT SUM(x) AS n FROM t GROUP BY id HAVING COUNT(*) = @) {OF_N}", "1", "2"),
        *(
            (f"c AS (SELECT id // @ AS part, SUM(x) AS n FROM t GROUP BY {key}) {OF_N}", "1", "2")
            for key in ("1", "part", "ALL")
        ),
        (f"c AS (SELECT DISTINCT k // @ AS part, 2 AS n FROM t) {OF_N}", "1", "3"),
        (f"c AS (SELECT x AS n, k + @ AS m FROM t) {OF_N} WHERE m = 2", "0", "1"),
        (f"c(n) AS (VALUES (@)) {OF_N}", "1", "2"),
        ("c AS (SELECT z + @ FROM u) SELECT IF(x IN (SELECT * FROM c), 1, 0) AS y FROM t", "0", "3"),
        (
            "c AS (SELECT x + @ AS n FROM t) SELECT IF(EXISTS (FROM u WHERE z = c.n), 1, 0) AS y FROM c",
            "0",
            "1",
        ),
    ],
)
def test_queries_that_differ_outside_their_rules_are_not_equivalent(sql, old, new, imported):
    whole = f"WITH {TABLES}{' ' if sql.startswith('SELECT') else ', '}{sql}"
    queries = [whole.replace("@", text) for text in (old, new)]
    one, other = (sorted(engines.database("duckdb").query(query).rows) for query in queries)
    assert one != other
    before, same, after = (imported(query, dialect="duckdb") for query in (queries[0], *queries))
    assert before.diff(same).equal
    assert not before.diff(after).equal


@pytest.mark.parametrize(
    ("sql", "old", "new"),
    [
        (f"SELECT {BAND} FROM @", "t", "u"),
        (f"SELECT {BAND} FROM {{{{ ref('@') }}}}", "t", "u"),
        (f"SELECT {BAND} FROM t {{{{ only_recent(@) }}}}", "1", "2"),
        (
            f"SELECT {BAND} FROM t {{% if is_incremental() %}} {{% else %}} WHERE k = @ {{% endif %}}",
            "1",
            "2",
        ),
        (f"SELECT {BAND} FROM t {{% if @ %}} WHERE k = 1 {{% endif %}}", "a", "b"),
        (f"CREATE TEMP TABLE t AS SELECT @ AS x; SELECT {BAND} FROM t", "1", "2"),
        ("SELECT IF({{ cents('n') }} > 1, 1, 0) FROM (SELECT x + @ AS n FROM t)", "1", "2"),
        (f"SELECT {BAND} FROM (SELECT {{{{ columns(@) }}}} FROM t)", "1", "2"),
        ("UPDATE t SET y = IF(x > 1, 1, 0) WHERE k = @", "1", "2"),
    ],
)
def test_other_tables_jinja_and_statements_count(sql, old, new, imported):
    before, same, after = (imported(sql.replace("@", text), dialect="duckdb") for text in (old, old, new))
    assert before.diff(same).equal
    assert before.diff(after).equal is None


INCREMENTAL = "{% if is_incremental() %} WHERE id > (SELECT MAX(id) FROM {{ this }}) {% endif %}"
REWRITTEN = "CASE WHEN x <= 1 OR x IS NULL THEN 0 ELSE 1 END AS y"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (f"SELECT id, {BAND} FROM t WHERE k = 1", f"select ID, {REWRITTEN}\nfrom t as a where a.K=1 -- same"),
        (f"SELECT {BAND} FROM t", BAND),
        (f"SELECT {BAND} FROM t", f"SELECT {REWRITTEN}_2 FROM t"),
        (f"SELECT {BAND}, COUNT(*) FROM t GROUP BY 1", f"SELECT {REWRITTEN}, COUNT(*) FROM t GROUP BY 1"),
        (f"SELECT {BAND} FROM t JOIN u USING (id)", f"SELECT {REWRITTEN} FROM t INNER JOIN u USING (id)"),
        (f"SELECT {BAND} FROM t {INCREMENTAL}", f"SELECT {REWRITTEN} FROM t {INCREMENTAL}"),
        (
            "SELECT id, IF(x + k > 1, 1, 0) AS y FROM t WHERE k > 0",
            "WITH c AS (SELECT *, x + k AS n FROM t WHERE k > 0) SELECT id, IF(n > 1, 1, 0) AS y FROM c",
        ),
    ],
)
def test_a_rewrite_of_the_rules_alone_is_proved(old, new, imported):
    assert imported(old, dialect="duckdb").diff(imported(new, dialect="duckdb")).equal


def test_a_chosen_column_is_compared_without_the_others(imported):
    sql = f"SELECT {BAND}, IF(k > {{}}, 1, 0) AS other, x + {{}} AS n FROM t WHERE k = {{}}"
    old, new, filtered = sql.format(1, 1, 1), sql.format(2, 2, 1), sql.format(1, 1, 2)
    for query, is_equal in ((new, True), (filtered, None)):
        assert imported(old, target="y").diff(imported(query, target="y")).equal is is_equal
        assert imported(old).diff(imported(query), output="y").equal is is_equal
        assert imported(old).for_output("y").diff(imported(query).for_output("y")).equal is is_equal


def test_a_part_is_matched_only_if_the_same_engine_and_variables_compute_it(imported):
    sql = "CASE WHEN s LIKE '%a%b%' THEN 1 END"
    difference = imported(sql, dialect="sqlite").diff(imported(sql, dialect="postgres"))
    assert difference.equal is None and "between SQLite and PostgreSQL" in str(difference)
    macro = "CASE WHEN {{ is_home() }} THEN 1 END"
    assert imported(macro, vars={"home": "NL"}).diff(imported(macro, vars={"home": "DE"})).equal is None


def test_the_command_shows_the_clauses_that_differ(tmp_path):
    for name, k in (("old", 1), ("new", 2)):
        (tmp_path / f"{name}.sql").write_text(f"SELECT {BAND} FROM t\nWHERE k = {k}")
        run("import", f"{name}.sql", "-o", f"{name}.rules", cwd=tmp_path)
    report = run("diff", "old.sql", "new.sql", cwd=tmp_path, expect=3).stdout
    assert "    old.sql:2:7: WHERE k = 1\n    new.sql:2:7: WHERE k = 2\n" in report
    run("diff", "old.rules", "new.rules", cwd=tmp_path)


def test_a_table_that_lacks_a_part_still_gives_the_types(tmp_path):
    for name, test in (("old", "<= '2024-03-31'"), ("new", "< '2024-04-01'")):
        (tmp_path / f"{name}.sql").write_text(f"CASE WHEN ts {test} THEN 1 END")
    (tmp_path / "t.csv").write_text("ts,id\n2024-03-31 10:00:00,1\n")
    command = ("diff", "old.sql", "new.sql", "--data", "t.csv")
    assert "The rows that flip are not counted" in run(*command, cwd=tmp_path, expect=1).stderr
    assert "has no column" in run(*command, "--flipped", "out.csv", cwd=tmp_path, expect=2).stderr
