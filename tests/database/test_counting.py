"""`evaluate`, `drift`, `report`, `diff` and `refit` count in the database, with the figures of the rows."""

import json
import re
import warnings

import pyarrow as pa
import pytest

import treegen
from tests.database.tables import loan_rows, loans, store
from tests.support.policies import Policy

pytestmark = [
    pytest.mark.usefixtures("small_samples"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
    pytest.mark.filterwarnings("error:the rows of .* are read here"),
]
INPUTS = """\
input income: number
input age: number
input region: text in {"north", "North", "süd", "%s"}
input owner: boolean
input opened: date
"""
CLASSES = (
    INPUTS
    + """\
output status: text in {"bad", "good"}
require age > 20
require age < 78
if income < 42 and not owner:
    return "bad" counts {"bad": 8, "good": 2}
if region in {"north", "%s"} or opened > "2024-05-01":
    return "bad" counts {"bad": 6, "good": 5}
return "good" counts {"bad": 1, "good": 9}
"""
)
NUMBERS = (
    INPUTS
    + """\
output loss: number
if owner:
    return -20 rows 5
if region == "north":
    return 300 - income * 4.1 - age / 7
return 80.5 rows 7
"""
)
EDITS = {CLASSES: ("income < 42", "income < 47"), NUMBERS: ("if owner", "if owner and age > 30")}
on_each_engine = pytest.mark.parametrize(
    ("engine", "text"),
    [
        pytest.param(engine, text, id=f"{engine}-{name}", marks=[pytest.mark.slow] * (engine == "sqlite"))
        for name, text in (("classes", CLASSES), ("numbers", NUMBERS))
        for engine in ("sqlite", "duckdb", "postgres", "mysql", "mariadb", "clickhouse", "spark", "trino")
        if (engine, text) not in (("spark", CLASSES), ("trino", NUMBERS))
    ],
)


def assert_alike(found, expected):
    """As JSON, with numbers equal but for the order of their sums."""

    def rounded(document):
        return json.loads(json.dumps(document), parse_float=lambda text: pytest.approx(float(text), rel=1e-9))

    assert json.loads(json.dumps(found)) == rounded(expected)


@on_each_engine
def test_evaluate_and_drift_give_the_figures_of_the_rows(engine, text, rows_read):
    model, table, rows = treegen.parse(text), loans(engine).table, loan_rows()
    assert_alike(model.evaluate(table).to_dict(), model.evaluate(rows).to_dict())
    # Where a column's type allows cells that its input does not, one more scan looks for them.
    scans = 4 if engine in ("sqlite", "mysql", "mariadb") else 3
    assert max(rows_read) < len(rows) / 2 and len(rows_read) <= scans
    found, expected = (model.drift(each, rows[:500], weights="weight") for each in (table, rows))
    assert_alike(found.to_dict(), expected.to_dict())


@on_each_engine
def test_diff_counts_the_rows_that_flip(engine, text, rows_read):
    old, new = treegen.parse(text), treegen.parse(text.replace(*EDITS[text]))
    found, expected = old.diff(new, loans(engine).table), old.diff(new, loan_rows())
    assert list(found.summary()) == list(expected.summary()) and found.flips.flipped > 50
    assert [(each.when, each.rows) for each in found.changes] == [
        (each.when, each.rows) for each in expected.changes
    ]
    for change in found.changes:
        assert (old.predict([change.example])[0], new.predict([change.example])[0]) == (
            change.old,
            change.new,
        )
    assert max(rows_read) < 1500


@pytest.mark.slow
@pytest.mark.parametrize("text", EDITS, ids=["classes", "numbers"])
def test_the_report_differs_only_in_its_checksum_and_row_numbers(text):
    old, new = treegen.parse(text), treegen.parse(text.replace(*EDITS[text]))

    def words(data):
        page = new.report(data, against=old, baseline=data).html.replace("the table", "loans")
        return re.sub(r"\b[0-9a-f]{12,64}\b|its c(ells|ounts)[^<]*|(\d+, ){5}…", "", page)

    assert words(loans("duckdb").table).replace("the table", "loans") == words(loan_rows())


@on_each_engine
def test_refit_gives_the_same_rules(engine, text, rows_read):
    model = treegen.parse(text)
    found, expected = (
        model.refit(each, answers=True, weights="weight") for each in (loans(engine).table, loan_rows())
    )
    assert found.to_text() == expected.to_text() != model.to_text()
    assert max(rows_read) < 1500


@on_each_engine
def test_optional_inputs_that_the_table_lacks_are_missing(engine, text, rows_read):
    absent = "".join(f"input no_{kind}: {kind} optional\n" for kind in ("number", "text", "boolean", "date"))
    tests = 'no_number > 1 or no_text == "a" or not no_boolean or no_date < "2024-01-01" or '
    model = treegen.parse(absent + text.replace("if region", f"if {tests}region"))
    table, rows = loans(engine).table, loan_rows()
    assert_alike(model.evaluate(table).to_dict(), model.evaluate(rows).to_dict())
    assert_alike(model.drift(table, rows).to_dict(), model.drift(rows, rows).to_dict())
    assert model.refit(table).to_text() == model.refit(rows).to_text()
    assert model.diff(treegen.parse(text), table).flips.flipped == 0
    assert max(rows_read) < 1500
    assert model.predict(table).size == len(rows)


def test_an_optional_input_is_not_missing_for_a_column_in_another_letter_case():
    model = treegen.parse(
        CLASSES.replace("owner: boolean", "owner: boolean optional").replace("owner", "Owner")
    )
    for read in (model.predict, model.evaluate):
        with pytest.raises(treegen.TableError, match="has no column Owner; did you mean owner"):
            read(loans("duckdb").table)


def test_a_hole_grows_in_the_database_beside_an_absent_input():
    draft = 'input coupon: text optional\noutput status: text\nif coupon == "X":\n    return "good"\nlearn'
    stored = loans("duckdb")
    table = treegen.DatabaseTable(stored.url, stored.name, in_database=True)
    text = treegen.parse(draft).refit(table, ignore=["loss"]).to_text()
    assert "input coupon: text optional" in text and "income" in text


@pytest.mark.slow
def test_an_ensemble_is_evaluated_with_its_probabilities():
    from sklearn.ensemble import GradientBoostingClassifier

    rows = loan_rows().drop_null().to_pandas()
    fitted = GradientBoostingClassifier(n_estimators=5).fit(rows[["income", "age"]], rows["status"])
    model = treegen.from_model(fitted, target="status")
    assert_alike(model.evaluate(loans("duckdb").table).to_dict(), model.evaluate(loan_rows()).to_dict())


def test_unseen_values_get_the_warning_that_they_get_in_memory():
    def told(data):
        with warnings.catch_warnings(record=True, action="always") as caught:
            treegen.parse(CLASSES).evaluate(data)
        ours = [each.message for each in caught if isinstance(each.message, treegen.TreegenWarning)]
        return sorted(str(message).replace("the table", "loans") for message in ours)

    assert told(loans("duckdb").table) == told(loan_rows())
    assert "text must match exactly" in "".join(told(loan_rows()))


def test_what_sql_would_read_otherwise_is_read_here_with_a_warning():
    model, options = treegen.parse(CLASSES), treegen.ReadOptions(na=("north",))
    with pytest.warns(treegen.TreegenWarning, match="read here, not counted in the database, since na is"):
        found = model.evaluate(loans("duckdb").table, options=options)
    assert found.to_dict() == model.evaluate(loan_rows(), options=options).to_dict()
    spelt = treegen.DatabaseTable(
        loans("duckdb").url, query="SELECT * REPLACE (owner::TEXT AS owner) FROM loans"
    )
    with pytest.warns(
        treegen.TreegenWarning, match="column owner is VARCHAR there, and boolean in the model"
    ):
        assert model.evaluate(spelt).to_dict() == model.evaluate(loan_rows()).to_dict()


def test_a_bad_weight_beyond_the_first_rows_is_refused():
    rows = loan_rows().drop_columns("weight").append_column("weight", pa.array([1.0] * 2998 + [None, None]))
    table = store("duckdb", "bad_weights", rows).table
    for run in (treegen.parse(CLASSES).evaluate, treegen.parse(CLASSES).refit):
        with pytest.raises(treegen.TableError, match="column weight: a weight must be a number"):
            run(table, weights="weight")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_generated_policies_are_compared_as_in_memory(seed):
    policy = Policy(seed)
    old = treegen.parse(policy.text)
    new = treegen.parse(policy.text.replace("if (", "if not (", 2))
    rows = pa.Table.from_pylist(policy.rows())
    found, expected = old.diff(new, store("duckdb", f"policy{seed}", rows).table), old.diff(new, rows)
    assert list(found.summary()) == list(expected.summary())
