"""Growing a tree with aggregate queries."""

import numpy as np
import pyarrow as pa
import pytest

import treegen
from tests.database.conftest import LEARNING
from tests.database.tables import loan_rows, loans, store
from tests.support import engines
from tests.support.commands import treegen as command
from treegen.database.learning.binning import stored_codes
from treegen.database.learning.encoding import Coding
from treegen.database.relation import Relation
from treegen.rules.ast import queries
from treegen.rules.ast.walk import terminals
from treegen.rules.runtime.table import Column, Table

pytestmark = [
    pytest.mark.usefixtures("small_samples"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
]
CASES = {
    "size": ("status", {}),
    "regression": ("loss", {"weights": "weight"}),
    "cv": ("status", {"prune": "cv", "weights": "weight", "class_weight": "balanced"}),
    "costs": ("status", {"costs": {"bad": 4}, "max_leaves": 9, "class_weight": {"good": 0.5}}),
    "many classes": ("region", {"max_depth": 3, "categorical": "age"}),
    "monotone": ("status", {"monotone": {"income": "down", "owner": "down", "age": "up"}, "positive": "bad"}),
    "monotone regression": ("loss", {"monotone": {"opened": "up", "age": "down"}}),
    "multiway": ("status", {"categories": "multiway"}),
    "rpart": ("loss", {"cp": 0.005, "categories": "one-vs-rest"}),
    "derived": ("status", {"derive": ["burden = age / income", 'late = opened > "2024-05-01"']}),
}


def estimator(target, **settings):
    ignored = {"loss", "status", "weight"} - {target, settings.get("weights")}
    kind = treegen.TreeRegressor if target == "loss" else treegen.TreeClassifier
    return kind(ignore=sorted(ignored), **settings)


def learned(stored, tree, target):
    return tree.fit(treegen.DatabaseTable(stored.url, stored.name, in_database=True), target).rules_


def assert_counts_are_exact(model, rows, **settings):
    recounted = model.refit(rows, **settings)
    for rule, fresh in zip(*(queries.rules(each.program) for each in (model, recounted)), strict=True):
        assert dict(rule.counts or ()) == pytest.approx(dict(fresh.counts or ()), abs=0.011)
        assert (rule.rows or 0) == pytest.approx(fresh.rows or 0, abs=0.011)
    if model.program.output.is_regression:
        assert model.predict(rows) == pytest.approx(model.refit(rows, answers=True, **settings).predict(rows))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("engine", "case"),
    [*(("duckdb", case) for case in CASES), *(("postgres", case) for case in CASES)],
)
def test_the_counts_are_exact_and_the_tree_as_good_as_in_memory(engine, case):
    (target, settings), rows = CASES[case], loan_rows()
    model = learned(loans(engine), estimator(target, **settings), target)
    weighting = {name: settings[name] for name in ("weights", "class_weight") if name in settings}
    assert_counts_are_exact(model, rows, **weighting)
    fresh = loan_rows(seed=1)
    found, expected = (
        each.evaluate(fresh) for each in (model, estimator(target, **settings).fit(rows, target).rules_)
    )
    assert found.rmse < 1.1 * expected.rmse if target == "loss" else found.accuracy > expected.accuracy - 0.04
    if "monotone" in settings:
        faults = model.check(monotone=settings["monotone"], positive=settings.get("positive"))
        assert not [each for each in faults if each.severity == "error"]


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("status", {}),
        ("loss", {}),
        ("status", {"criterion": "entropy", "categories": "multiway", "weights": "weight"}),
        ("loss", {"categories": "one-vs-rest", "weights": "weight"}),
        ("region", {"criterion": "entropy", "weights": "weight"}),
        ("status", {"monotone": "age=up,owner=down", "positive": "bad", "costs": "bad=3"}),
        ("loss", {"monotone": "age=up,owner=down"}),
    ],
    ids=str,
)
@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_where_each_value_has_a_bin_the_rows_fall_as_in_memory(engine, target, settings, monkeypatch):
    monkeypatch.setattr("treegen.database.learning.rows._HELD_OUT", 1)
    tree, rows = estimator(target, max_depth=5, prune="none", min_leaf=10, **settings), loan_rows()
    if "monotone" in settings:
        # Constraints are searched by bins in memory too, and there these columns' rarer values share one.
        tree.set_params(ignore=[*tree.ignore, "income", "opened"])
    if "weights" in settings:
        # Thresholds may lie elsewhere between two training values, where only rows of no weight can be.
        rows = rows.filter(rows["weight"].to_numpy() > 0)
    rows = rows.filter(rows[target].is_valid())
    found, expected = learned(loans(engine), tree, target), tree.fit(rows, target).rules_
    assert found.predict(rows).tolist() == pytest.approx(expected.predict(rows).tolist())


def test_each_level_takes_one_query(rows_read):
    queries_by_depth = []
    for depth in (2, 4):
        rows_read.clear()
        learned(loans("duckdb"), estimator("status", max_depth=depth, prune="none"), "status")
        queries_by_depth.append(len(rows_read))
    assert queries_by_depth[1] - queries_by_depth[0] == 2


def test_no_level_is_scanned_whose_splits_cannot_enter_the_tree(rows_read):
    # Three columns give the mean, and the best eight leaves are a full tree. Noise lets every node split on.
    random = np.random.default_rng(0)
    columns = {name: random.integers(2, size=4000) for name in "abc"} | {"noise": random.random(4000)}
    y = 4 * columns["a"] + 3 * columns["b"] + 2 * columns["c"] + random.normal(size=4000)
    stored, scans = store("duckdb", "full", pa.table(columns | {"y": y})), []
    for limit in ({"max_depth": 3}, {}):
        rows_read.clear()
        model = learned(stored, treegen.TreeRegressor(max_leaves=8, **limit), "y")
        assert set(model.inputs) == set("abc") and len(queries.rules(model.program)) == 8
        scans.append(len(rows_read))
    assert scans[0] == scans[1]


@pytest.mark.slow
@pytest.mark.parametrize(("target", "settings"), [("status", {}), ("loss", {"weights": "weight"})], ids=str)
def test_stopping_early_saves_scans_and_changes_no_rule(target, settings, rows_read, monkeypatch):
    tree = estimator(target, max_leaves=8, **settings)
    early, scans = learned(loans("duckdb"), tree, target), len(rows_read)
    rows_read.clear()
    monkeypatch.setattr("treegen.database.learning.grower.DatabaseGrower._is_settled", lambda *_: False)
    assert learned(loans("duckdb"), tree, target).to_text() == early.to_text()
    assert scans < len(rows_read)


@pytest.mark.slow
def test_what_the_first_rows_lack_is_still_learned():
    size, random = 6000, np.random.default_rng(0)
    is_last = np.arange(size) >= size - 600
    code = random.integers(2500, size=size) // random.integers(1, 200, size=size)
    x = random.normal(size=size)
    label = np.where(is_last, "rare", np.where((code % 2 == 0) ^ (x > 1.2), "even", "odd"))
    codes = [f"c{each}" for each in np.where(random.random(size) < 0.3, np.arange(size) + 3000, code)]
    rows = pa.table({"id": np.arange(size), "flag": is_last * 1.0, "code": codes, "x": x, "label": label})
    model = learned(store("duckdb", "rare", rows), treegen.TreeClassifier(max_depth=4, min_leaf=5), "label")
    assert set(model.inputs) == {"flag", "code", "x"} and set(model.predict(rows)[is_last]) == {"rare"}
    assert_counts_are_exact(model, rows)


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_values_at_and_beside_each_edge_get_the_bin_that_they_get_in_memory(engine):
    random = np.random.default_rng(0)
    drawn = [
        random.normal(size=254),
        random.lognormal(sigma=2, size=254),
        np.arange(-20, 20) / 10,
        1e15 + np.arange(100),
        np.arange(-9, 9) * 5e-324,
        np.arange(-9, 10) * 1.9e307,
        10.0 ** np.arange(-100, 100),
        np.zeros(1),
    ]
    codings = [Coding(np.append(np.unique(edges), [np.inf, np.nan])) for edges in drawn]
    columns = {"_tg_y": np.arange(800.0)}
    for place, edges in enumerate(drawn):
        beside = [np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)]
        ends = [-np.inf, -1.7e308, -0.0, 1.7e308, np.inf, np.nan]
        columns[f"_tg_x{place}"] = np.resize(np.concatenate([*beside, ends]), 800)
    table = Table({name: Column("number", values) for name, values in columns.items()}, 800)
    names, database = [f"_tg_b{place}" for place in range(len(drawn))], engines.database(engine)
    with (
        database.holding(table) as name,
        stored_codes(Relation(database, name, name), codings, ["_tg_y"]) as codes,
    ):
        found = codes.table(dict.fromkeys(["_tg_y", *names], "number")).columns
    order = found["_tg_y"].data.argsort()
    for place, coding in enumerate(codings):
        assert found[names[place]].data[order].tolist() == coding.codes(columns[f"_tg_x{place}"]).tolist()


def test_rows_that_agree_predict_their_own_number():
    x = np.random.default_rng(0).integers(10, size=3000)
    rows = pa.table({"x": x, "y": np.where(x < 5, 0.1, 1e6 + 0.7)})
    model = learned(store("duckdb", "steps", rows), treegen.TreeRegressor(prune="none"), "y")
    assert [rule.value for rule in queries.rules(model.program)] == [0.1, 1e6 + 0.7]


@pytest.mark.slow
def test_a_small_table_gives_the_tree_of_its_rows_in_memory(monkeypatch):
    monkeypatch.setattr("treegen.database.learning.rows.SMALLEST_SAMPLE", 3000)
    found = learned(loans("duckdb"), estimator("status"), "status")
    assert found.to_text() == estimator("status").fit(loan_rows(), "status").rules_.to_text()


@pytest.mark.slow
def test_the_command_tells_of_levels_and_bins_and_writes_the_same_file_again():
    first, second = (command("fit", *loans("duckdb").arguments, "--in-database", *LEARNING) for _ in range(2))
    assert first.stdout == second.stdout
    for words in ("Level 2: counting", "255 bins", "Held-out accuracy", "8 rules for status from 2,843 rows"):
        assert words in first.stderr


@pytest.mark.slow
def test_refit_grows_each_hole_in_the_database():
    policy = treegen.parse(
        'input age: number\noutput status: text\nif age < 21:\n    return "bad" because "Young"\n'
        "if age < 25:\n    learn\nlearn"
    )
    table = treegen.DatabaseTable(loans("duckdb").url, "loans", in_database=True)
    model = policy.refit(table, ignore=["loss", "weight"], max_leaves=8)
    assert len(queries.rules(model.program)) == 9
    assert_counts_are_exact(model, loan_rows())


@pytest.mark.parametrize("engine", ["spark"])
def test_a_spark_frame_is_learned_from_on_its_own_session(engine):
    session = engines.database(engine).session
    frame = session.table(loans(engine).name).where("age > 0").cache()
    views = session.catalog.listTables()
    tree = estimator("status", max_depth=3).fit(frame, "status")
    assert_counts_are_exact(tree.rules_, loan_rows())
    assert tree.rules_.evaluate(frame).accuracy == tree.rules_.evaluate(loan_rows()).accuracy > 0.7
    assert tree.predict(frame).tolist() == tree.predict(loan_rows()).tolist()
    assert session.catalog.listTables() == views and frame.storageLevel.useMemory
    with pytest.raises(treegen.LearnError, match="y must name a column"):
        tree.fit(frame, ["good", "bad"])


@pytest.mark.parametrize(
    "flags",
    [
        "--algorithm c45",
        "--criterion gain-ratio",
        "--missing surrogate",
        "--missing fractional",
        "--prune error",
        "--confidence 0.1",
        "--folds 5",
        "--jobs 2",
        "--na x",
        "--type age=text",
    ],
)
def test_flags_that_need_the_rows_are_refused_by_name(flags):
    failed = command("fit", *loans("duckdb").arguments, "--in-database", *LEARNING, *flags.split(), expect=2)
    assert flags.split()[0] in failed.stderr and "cannot work in a database" in failed.stderr


def test_it_needs_an_engine_that_can():
    assert "add --db URL" in command("fit", "x.csv", "--in-database", *LEARNING, expect=2).stderr
    failed = command("fit", *loans("sqlite").arguments, "--in-database", *LEARNING, expect=2)
    assert "--in-database runs on DuckDB, PostgreSQL, Spark" in failed.stderr


@pytest.mark.slow
@pytest.mark.parametrize("policy", [{}, {"positive": "bad", "actions": "approve,decline", "cutoff": 0.3}])
def test_refit_fits_a_scorecard_on_all_the_rows_of_a_table(policy):
    first = loan_rows().slice(0, 500)
    card = estimator("status", algorithm="scorecard").fit(first, "status").rules_.refit(first, **policy)
    url = loans("duckdb").url
    assert card.refit(treegen.DatabaseTable(url, "loans")) == card.refit(loan_rows()) != card
    with pytest.raises(treegen.LearnError, match="leave out in_database=True"):
        card.refit(treegen.DatabaseTable(url, "loans", in_database=True))


def test_refit_counts_the_bands_of_written_points_in_the_database():
    card = treegen.parse(
        "input age: number\noutput status: text\nscore points = sum:\n    tree:\n"
        "        if age < 30:\n            return 10\n        return 0\n"
        'if points > 5:\n    return "bad"\nreturn "good"'
    )
    counted = card.refit(treegen.DatabaseTable(loans("duckdb").url, "loans", in_database=True))
    assert counted == card.refit(loan_rows())
    assert sum(band.rows for band in terminals(counted.program.scores[0].trees[0].root)) == 2843


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_ordered_categories_are_cut_along_their_order(engine):
    grades = np.random.default_rng(0).choice(list("ABCDEF"), 3000)
    rows = pa.table({"grade": grades, "status": np.where(np.isin(grades, list("BEF")), "bad", "good")})
    tree = treegen.TreeClassifier(ordered={"grade": list("ABCDEF")}, max_leaves=2)
    model = learned(store(engine, "grades", rows), tree, "status")
    assert model.predict({"grade": list("ABCDEF")}).tolist() == ["good"] * 4 + ["bad"] * 2
    assert_counts_are_exact(model, rows)
