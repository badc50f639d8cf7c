"""Trees, conditions and ensembles as large as real ones."""

import random
import re
import secrets
from dataclasses import replace

import pytest

from tests.emit.sql.checks import assert_exact, on_every_engine, quiet_sql, table_of
from tests.support.policies import Policy
from tests.support.programs import deep_program, rows_for, wide_program
from treegen.database.connection import QueryError
from treegen.emit.sql import DIALECTS, to_sql
from treegen.errors import ExportError, TreegenWarning
from treegen.rules.ast import nodes
from treegen.rules.ast.walk import map_tree, terminals
from treegen.rules.syntax.parser import parse_program

LABELS = ("no", "yes", "maybe")


def uniform_rows(program, count):
    chance = random.Random(0)
    return [
        {each.name: None if chance.random() < 0.03 else chance.random() for each in program.inputs}
        for _ in range(count)
    ]


def ensemble(trees, link, leaves=8):
    """A boosted classifier, or with the link `identity` a voting forest."""
    chance = random.Random(0)
    labels = LABELS if link == "softmax" else LABELS[:2]
    members = []
    for seed in range(trees):
        source = wide_program(leaves, seed=seed)
        root = source.root
        if link != "identity":
            root = map_tree(root, terminal=lambda _: nodes.Leaf(chance.uniform(-0.3, 0.3)))
        members.append(nodes.Tree(root, labels[seed % 3] if link == "softmax" else None))
    start = {"sigmoid": (0.1,), "softmax": (0.1, 0.2, 0.3), "identity": (0.0, 0.0)}[link]
    score = nodes.Score("s", tuple(members), link, "mean" if link == "identity" else "sum", start, labels)
    return nodes.Program(
        source.inputs, (nodes.Output("y", "text", labels),), nodes.ScoreLeaf("s"), scores=(score,)
    )


def with_rules_in_front(program):
    refer = nodes.Branch(nodes.Compare("s_yes", ">", 0.6), nodes.Leaf("no", reason="too sure"))
    return replace(program, root=nodes.Decision((refer, nodes.Branch(None, program.root))))


@on_every_engine
def test_one_leaf(engine):
    assert assert_exact(engine, wide_program(1), [{}, {}]).rows == 2


@on_every_engine
@pytest.mark.slow
def test_ten_thousand_leaves(engine):
    program = wide_program(10_000)
    numbers = iter(range(10_000))
    root = map_tree(program.root, terminal=lambda _: nodes.Leaf(float(next(numbers))))
    program = replace(program, outputs=(nodes.Output("y", "number"),), root=root)
    assert len(list(terminals(root))) == 10_000
    assert_exact(engine, program, uniform_rows(program, 300), quiet_sql(program, engine, "t"))


@on_every_engine
@pytest.mark.slow
def test_a_thousand_levels(engine):
    program = deep_program(1000)
    rows = [{"x": float(x)} for x in range(1001)] + [{"x": None}]
    assert_exact(engine, program, rows, quiet_sql(program, engine, "t"))


@pytest.mark.slow
@on_every_engine
def test_long_and_deep_conditions_and_lets(engine):
    deep = "x == 0"
    for level in range(1, 40):
        deep = f"x == {level} or (x != {level + 1} and ({deep}))"
    long = " or ".join(f"x == {value}" for value in range(100, 1300))
    lets = "".join(f"let v{step + 1} = v{step} + v{step}\n" for step in range(12))
    program = parse_program(
        f"input x: number\nlet v0 = x / 4096\n{lets}output y: number\n"
        f"if {deep}:\n  return 1\nelif {long}:\n  return 2\nelif v12 < 70:\n  return 3\nelse:\n  return 4\n",
        "long.rules",
    )
    rows = [{"x": float(x)} for x in [*range(105), 1299, 1300]] + [{"x": None}]
    assert_exact(engine, program, rows, quiet_sql(program, engine, "t"))


@pytest.mark.parametrize("in_score", [False, True])
@pytest.mark.parametrize(
    "condition",
    [
        "b is missing or x > -1",
        "x > 5 or (x != 1 and (x > 3 or (x > -2 and b is missing)))",
        "q > 1 and x > -1",
        'x > 5 or (x != 1 and (x > 3 or (x > -2 and d > "2024-01-01")))',
    ],
)
def test_the_longest_guards_fit_sqlites_parser_at_full_depth(condition, in_score):
    lines = [f"{' ' * level}if {condition}:" for level in range(30)] + [" " * 30 + "return 1"]
    for level in reversed(range(30)):
        lines += [f"{' ' * level}else:", f"{' ' * level} return {level}"]
    if in_score:
        lines = ["score s = sigmoid of sum:", " tree:", *(f"  {line}" for line in lines), "return s"]
    head = (
        "input x: number\ninput b: boolean\ninput d: date\nlet q = 1 / (2 - x / (x + 1))\noutput y: number\n"
    )
    program = parse_program(head + "\n".join(lines), "deep.rules")
    assert_exact("sqlite", program, rows_for(program))
    with table_of("sqlite", "x REAL, b BOOLEAN, d TEXT", ["1, 1, NULL"]) as database:
        database.query(f"CREATE TABLE scored AS SELECT * FROM ({quiet_sql(program, 'sqlite', 'typed')})")
        database.query("DROP TABLE scored")


@on_every_engine
@pytest.mark.parametrize(("link", "leaves"), [("sigmoid", 64), ("softmax", 8), ("identity", 8)])
@pytest.mark.slow
def test_a_hundred_trees(engine, link, leaves):
    program = with_rules_in_front(ensemble(100, link, leaves))
    sql = quiet_sql(program, engine, "t", proba=True, explain=True)
    assert_exact(engine, program, uniform_rows(program, 100), sql)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
@pytest.mark.parametrize("link", ["sigmoid", "identity"])
@pytest.mark.slow
def test_a_thousand_trees(engine, link):
    program = ensemble(1000, link)
    assert_exact(engine, program, uniform_rows(program, 100))


def evaluations(database, sql, cut):
    """How often the query tests the threshold `cut`. The counter claims to be pure, so it may be copied."""
    engine, calls = database.address.dialect, []
    if engine == "mysql":
        database.query("SET @calls = 0")
        database.query(sql.replace(cut, f"(@calls := @calls + 1) * {cut}"))
        return database.query("SELECT @calls").rows[0][0]

    def counted(value):
        calls.append(value)
        return value

    name = f"counted_{secrets.token_hex(4)}"
    if engine == "sqlite":
        database.connection.create_function(name, 1, counted, deterministic=True)
    elif engine == "duckdb":
        database.connection.create_function(name, counted, ["DOUBLE"], "DOUBLE")
    else:
        body = "BEGIN RAISE NOTICE 'called'; RETURN $1; END"
        database.query(
            f"CREATE FUNCTION {name}(float8) RETURNS float8 IMMUTABLE LANGUAGE plpgsql AS $${body}$$"
        )
        database.connection.add_notice_handler(counted)
    database.query(re.sub(rf"\w+(?= <= {cut})", rf"{name}(\g<0>)", sql))
    return len(calls)


@on_every_engine
@pytest.mark.parametrize("link", ["sigmoid", "softmax", "identity"])
def test_each_tree_runs_once_per_row(engine, link):
    program = with_rules_in_front(ensemble(3, link, leaves=2))
    cut = str(program.scores[0].trees[0].root.branches[0].condition.value)
    sql = quiet_sql(program, engine, "t", proba=True, explain=True)
    assert sql.count(cut) == 1
    columns = ", ".join(f"{each.name} {'REAL' if engine == 'trino' else 'FLOAT'}" for each in program.inputs)
    with table_of(engine, columns, [", ".join([str(row)] * 8) for row in range(5)], "t") as database:
        if engine == "trino":
            # Its plan writes 0.25 as 2.5E-1.
            assert database.query(f"EXPLAIN {sql}").rows[0][0].count(cut.lstrip("0.")[1:]) == 1
        elif engine == "spark":
            assert database.query(f"EXPLAIN {sql}").rows[0][0].count(cut) == 1
        elif engine == "clickhouse":
            plan = [
                line for (line,) in database.query(f"EXPLAIN actions = 1, pretty = 0, compact = 0 {sql}").rows
            ]
            assert sum(bool(re.search(rf"FUNCTION lessOrEquals\(.*{cut}", line)) for line in plan) == 1
        else:
            assert evaluations(database, sql, cut) == 5


def test_sqlite_finds_each_rows_scores_by_an_index():
    program = ensemble(3, "sigmoid")
    columns = ", ".join(f"{each.name} FLOAT" for each in program.inputs)
    with table_of("sqlite", columns, [", ".join("0" * 8)], "t") as database:
        plan = database.query(f"EXPLAIN QUERY PLAN {quiet_sql(program, 'sqlite', 't', proba=True)}").rows
    assert any("SEARCH _tg_step_2 USING AUTOMATIC" in step[-1] for step in plan), plan


def test_too_many_trees_for_a_bare_expression_names_the_way_out():
    with pytest.raises(ExportError, match="export it with table=NAME"):
        quiet_sql(ensemble(500, "sigmoid", leaves=2), "duckdb")


def test_sqlite_keeps_every_row_of_a_view_that_samples():
    program = ensemble(3, "sigmoid")
    columns = ", ".join(f"{each.name} FLOAT" for each in program.inputs)
    with table_of("sqlite", columns, [", ".join([str(row)] * 8) for row in range(200)], "t") as database:
        database.query("CREATE TEMP VIEW sampled AS SELECT * FROM t ORDER BY random() LIMIT 20")
        scored = database.query(quiet_sql(program, "sqlite", "sampled", proba=True)).rows
        database.query("DROP VIEW sampled")
    assert len(scored) == 20


def chain_of_lets(count):
    """Each let uses the one before it twice, and so takes a join of its own."""
    lets = "".join(f"let v{step + 1} = v{step} + v{step}\n" for step in range(count))
    rules = f"input v0: number\n{lets}output y: number\nif v{count} > 1:\n  return 1\nreturn 0\n"
    return parse_program(rules, "lets.rules")


@pytest.mark.parametrize("engine", ["mysql", "mariadb"])
def test_as_many_joins_as_mysql_takes(engine):
    assert_exact(engine, chain_of_lets(457), [{"v0": 0.0}, {"v0": 1.0}, {}])
    with pytest.raises(ExportError, match="takes 460 joins"):
        quiet_sql(chain_of_lets(458), engine, "t")


@pytest.mark.slow
def test_a_bigquery_view_holds_less_than_a_query():
    program = wide_program(5000)
    assert 256_000 < len(to_sql(program, "bigquery", "t")) < 1_000_000
    with pytest.warns(TreegenWarning, match="256,000 that a view holds"):
        to_sql(program, "bigquery", "t", view="v")


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_what_sql_server_gets_for_greatest_and_least_is_standard_sql(engine, monkeypatch):
    program, theirs = with_rules_in_front(ensemble(6, "softmax")), DIALECTS["sqlserver"]
    assert not re.search("GREATEST|LEAST", quiet_sql(program, "sqlserver", "t", proba=True))
    monkeypatch.setitem(
        DIALECTS, engine, replace(DIALECTS[engine], greatest=theirs.greatest, least=theirs.least)
    )
    assert_exact(engine, program, uniform_rows(program, 50))


def test_what_sql_server_gets_for_min_max_and_round_is_standard_sql(monkeypatch):
    monkeypatch.setitem(DIALECTS, "duckdb", replace(DIALECTS["duckdb"], avoids_subqueries=True))
    rules = "input a: number\ninput b: number\noutput y: number\nreturn round(max(min(a, b, 9), -a), 1)\n"
    program, values = parse_program(rules, "extremes.rules"), [None, -12.25, 0.0, 0.15, 9.0, 1e300]
    assert not re.search("GREATEST|LEAST", quiet_sql(program, "duckdb"))
    assert_exact("duckdb", program, [{"a": a, "b": b} for a in values for b in values])


@pytest.mark.parametrize("seed", range(3))
def test_expressions_that_are_split_as_for_trino_keep_their_values(seed, monkeypatch):
    """DuckDB runs the same layout, and a tiny limit splits every kind of expression."""
    tiny = replace(DIALECTS["duckdb"], layout="apply", apply="CROSS JOIN LATERAL", method_size=60)
    monkeypatch.setitem(DIALECTS, "duckdb", tiny)
    policy = Policy(seed)
    program = parse_program(policy.text, "policy.rules")
    sql = quiet_sql(program, "duckdb", "t", explain=True)
    assert "_tg_part" in sql
    assert_exact("duckdb", program, policy.rows(), sql)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["trino"])
def test_a_long_lookup_and_many_checks_of_text_compile(engine):
    names = [f"t{number}" for number in range(100)]
    entries = ", ".join(f'"k{number}": "v{number}"' for number in range(1300))
    rules = "".join(f"input {name}: text\n" for name in names) + "output y: text\n"
    rules += f'if {" or ".join(f"{name} is missing" for name in names)}:\n  return "none"\n'
    program = parse_program(f"{rules}return lookup(t0, {{{entries}}})\n", "wide.rules")
    rows = [dict.fromkeys(names, key) for key in ("k0", "k700", "k1299", "other", None)]
    sql = quiet_sql(program, engine, "typed")
    assert_exact(engine, program, rows, sql)
    columns = ", ".join(f"{name} {'DOUBLE' if name == 't99' else 'VARCHAR'}" for name in names)
    with (
        table_of(engine, columns, [", ".join(["'a'"] * 99 + ["1.5"])]) as database,
        pytest.raises(QueryError, match="column t99 must be text"),
    ):
        database.query(sql)


def test_a_bare_expression_that_trino_could_not_compile_names_the_way_out():
    assert "_tg_part" not in quiet_sql(wide_program(200), "trino")
    with pytest.raises(ExportError, match="export it with table=NAME"):
        quiet_sql(wide_program(700), "trino")


@pytest.mark.slow
def test_athena_takes_less_sql_than_trino():
    program = wide_program(5000)
    assert 262_144 < len(to_sql(program, "trino", "t")) < 1_000_000
    with pytest.warns(TreegenWarning, match="more than Athena will take"):
        to_sql(program, "athena", "t")
