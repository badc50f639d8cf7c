"""Importing a query of several tables and WITHs: which columns are taken, and what their names stand for."""

import itertools
import random

import pytest

from tests.support import engines
from treegen import ModelImportError

pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")

# Each row of `t` is joined to every row of it, so that the two aliases take all pairs of values.
TABLE = "WITH t AS (SELECT * FROM (VALUES (0), (1), (5), (NULL)) AS v(x))"


@pytest.mark.parametrize(
    ("steps", "source", "condition"),
    [
        ("", "t", "a.x > 0 AND b.x < 5"),
        (", u AS (SELECT *, x * 2 AS n FROM t)", "u", "a.n > 2 AND b.n < 10 AND b.x > 0"),
        (", u AS (SELECT x, x AS n FROM t)", "u", "a.n > 0 AND b.n = 0"),
        (", u(x, n) AS (SELECT x, x + 1 FROM t)", "u", "a.n > 1 AND b.n = 1"),
        (
            ", v AS (SELECT x, x AS n FROM t), u AS (SELECT * REPLACE (n + 1 AS n) FROM v)",
            "u",
            "a.n > 1 OR b.n = 1",
        ),
    ],
)
def test_two_aliases_of_one_table_are_two_inputs(steps, source, condition, imported):
    sql = f"{TABLE}{steps} SELECT a.x, b.x, IF({condition}, 1, 0) AS y FROM {source} a, {source} b"
    model = imported(sql, dialect="duckdb")
    assert sorted(model.inputs) == ["a.x", "b.x"]
    for a, b, wanted in engines.database("duckdb").query(sql).rows:
        assert model.predict_one({"a.x": a, "b.x": b}) == wanted


def test_a_computed_column_is_missing_where_an_outer_join_finds_no_row(imported):
    sql = f"""{TABLE}, q AS (SELECT x, IF(x > 0, 2, 1) AS points FROM t)
    SELECT q.x, q.points, COALESCE(points, 0) + 10 AS total FROM t LEFT JOIN q ON t.x > 0"""
    model = imported(sql, dialect="duckdb")
    for x, points, total in engines.database("duckdb").query(sql).rows:
        row = {"q.x": x, "q is joined": points is not None}
        assert model.predict_one(row) == {"points": points, "total": total}


JOINED = "SELECT IF({} = 'NL', 1, 0) AS y FROM o JOIN addr b ON o.b = b.id JOIN addr s ON o.s = s.id"
SUMS = "WITH c AS (SELECT id, {}(amount) AS n FROM t GROUP BY id) SELECT IF(n > 1, 1, 0) AS y FROM c"
OUTER = "SELECT IF(n = 0, 1, 0) AS y FROM t LEFT JOIN (SELECT {} AS n FROM u) q ON TRUE"
UNION = "SELECT IF(n = 0, 1, 0) AS y FROM (SELECT x AS n FROM t UNION ALL SELECT {} FROM u)"
INSIDE = "SELECT IF(n % 2 = 0, 1, 0) AS y FROM (SELECT {} AS n FROM t)"


@pytest.mark.parametrize(
    ("sql", "choices"),
    [
        (JOINED, ["b.country", "s.country", "country"]),
        (SUMS, ["SUM", "MAX"]),
        (OUTER, ["x", "z", "COALESCE(x, 0)", "MAX(x)", "MIN(x)"]),
        (UNION, ["x", "z", "0", "1"]),
        (INSIDE, ["x", "x + 1", "x + 2"]),
    ],
)
def test_different_values_get_different_names(sql, choices, imported):
    names = [imported(sql.format(choice), dialect="duckdb").inputs for choice in choices]
    assert all(one != other for one, other in itertools.combinations(names, 2)), names


@pytest.mark.parametrize(
    ("sql", "inputs"),
    [
        (JOINED.format("b.country"), ["b.country"]),
        ("SELECT IF(t.x > 1, 1, 0) FROM t", ["x"]),
        (SUMS.format("SUM"), ["SUM(amount) in c"]),
        (OUTER.format("MAX(x)"), ["MAX(q.x) in q, or NULL"]),
        (
            "WITH q AS (SELECT x AS n FROM t) SELECT IF(n > 1 AND t.x > 2, 1, 0) FROM t LEFT JOIN q ON TRUE",
            ["q.x", "t.x"],
        ),
        (
            "WITH a AS (SELECT COUNT(*) AS n FROM t), b AS (SELECT COUNT(*) AS m FROM u) "
            "SELECT IF(n > m, 1, 0) FROM a, b",
            ["COUNT(*) in a", "COUNT(*) in b"],
        ),
        (
            "SELECT IF(n > 1, 1, 0) FROM (SELECT x + 1 AS n FROM t GROUP BY ROLLUP (x)) q",
            ["x + 1 in q, or NULL"],
        ),
        ("SELECT x + 1 AS n, IF(n > 1, 1, 0) FROM (SELECT x FROM t)", ["x"]),
        ("SELECT x + 1 AS n, IF(n > 1, 1, 0) FROM t", ["n if there is one, or else (x + 1)"]),
        ("SELECT IF(n > 1, 1, 0) FROM t, LATERAL (SELECT t.x + 1 AS n) l", ["x"]),
    ],
)
def test_the_names_of_inputs(sql, inputs, imported):
    assert list(imported(sql, dialect="duckdb").inputs) == inputs


def test_a_type_reaches_a_column_under_any_alias(imported):
    sql = "SELECT IF(a.n / b.n > 1, 1, 0) FROM t a, t b"
    for options in ({"types": {"n": "integer"}}, {"data": [{"n": 3}]}):
        assert imported(sql, dialect="sqlite", **options).predict_one({"a.n": 3, "b.n": 2}) == 0


SCORE = """WITH helper AS (SELECT id, CASE WHEN vent > 0 THEN 1 END AS unused, \
MAX(CASE WHEN x > 0 THEN x END) AS top
    FROM t GROUP BY id, vent),
ages AS (SELECT id, CASE WHEN age > 60 THEN 2 ELSE 0 END AS age_points FROM p),
rates AS (SELECT id, CASE WHEN rate > 99 THEN 3 ELSE 0 END AS rate_points FROM v)
SELECT {} FROM ages a JOIN rates r ON a.id = r.id
WHERE CASE WHEN a.id > 0 THEN TRUE END"""


def test_the_final_select_is_followed(imported):
    row = {"a.age": 70, "r.rate": 100}
    both = imported(SCORE.format("a.*, r.rate_points AS pulse"))
    assert both.predict_one(row) == {"age_points": 2, "pulse": 3}
    assert both.summary.splitlines()[1:] == [
        "These are left out:",
        "  line 1: helper.unused",
        "  line 1: a CASE inside an aggregate or a window, in helper.top",
        "  line 6: a CASE in the WHERE",
    ]
    total = imported(SCORE.format("age_points + rate_points AS score, EXP(age_points) AS odds"))
    assert total.predict_one(row) == 5
    assert imported(SCORE.format("a.*"), target="helper.unused").predict_one({"vent": 1}) == 1
    assert "rates.rate_points" in imported(SCORE.format("SUM(age_points)")).summary


def test_each_branch_of_a_union_is_an_output(imported):
    model = imported("SELECT IF(b, 1, 2) AS k FROM t UNION SELECT IF(b, 3, 4) FROM u")
    assert model.predict_one({"b": True}) == {"k": 1, "k_2": 3}


def test_a_long_chain_of_withs_is_read_or_refused(imported):
    def chain(length):
        steps = "".join(
            f", c{n + 1} AS (SELECT *, MD5(v{n} || v{n}) AS v{n + 1} FROM c{n})" for n in range(length)
        )
        return f"WITH c0 AS (SELECT * FROM t){steps} SELECT IF(v{length} = 'a', 1, 0) FROM c{length}"

    assert len(imported(chain(30)).inputs) == 1
    with pytest.raises(ModelImportError, match="build on each other"):
        imported(chain(400))


def random_query(chance):
    """A chain of WITHs over the table `t`, whose columns a, b and c are swapped, hidden and computed anew."""
    steps, names = [], ["t"]
    for number in range(chance.randint(1, 4)):
        one, two = chance.choice(names), chance.choice(names)
        x, y, z = chance.sample("abc", 3)
        value = chance.choice([f"p.{y}", f"p.{x} + p.{y}", f"IF(p.{y} > 1, p.{z}, 3)", "2"])
        join = f"{chance.choice(['', 'LEFT', 'FULL'])} JOIN {two} q ON p.id = q.id"
        step = chance.choice(
            [
                f" AS (SELECT * REPLACE ({value} AS {x}) FROM {one} p)",
                f" AS (SELECT {value} AS {x}, * EXCLUDE ({x}) FROM {one} p)",
                f" AS (SELECT * RENAME ({x} AS {y}, {y} AS {x}) FROM (SELECT * FROM {one}) p)",
                f"(id, {x}, {y}, {z}) AS (SELECT id, {value}, a, b FROM {one} p)",
                f" AS (SELECT q.* EXCLUDE ({x}), {value} AS {x} FROM {one} p {join})",
                f" AS (SELECT p.id, p.{x}, q.{y}, q.{x} - p.{z} AS {z} FROM {one} p {join})",
                f" AS (SELECT * FROM (SELECT id, {x} FROM {one}) p "
                f"JOIN (SELECT id, {y}, {z} FROM {two}) q USING (id))",
            ]
        )
        names.append(f"w{number}")
        steps.append(f"w{number}{step}")
    return f"WITH {', '.join(steps)} SELECT id, IF(a > b, a + 1, c * 2) AS y FROM {names[-1]} ORDER BY id"


@pytest.mark.parametrize("seed", range(25))
def test_random_queries_answer_as_duckdb_does(seed, imported):
    """Every join matches a row with itself, so an input has its column's value under any alias."""
    sql = random_query(random.Random(seed))
    rows = list(itertools.product((0, 2, 5), repeat=3))
    table = f"t(id, a, b, c) AS (VALUES {', '.join(str((key, *row)) for key, row in enumerate(rows))})"
    model = imported(sql, dialect="duckdb", types=dict.fromkeys("abc", "integer"))
    for key, wanted in engines.database("duckdb").query(sql.replace("WITH", f"WITH {table},", 1)).rows:
        cells = dict(zip("abc", rows[key], strict=True))
        row = {name: name.endswith(" is joined") or cells[name.rpartition(".")[2]] for name in model.inputs}
        answer = model.predict_one(row)
        assert (answer["y"] if isinstance(answer, dict) else answer) == wanted, sql
