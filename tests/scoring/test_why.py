"""The reasons for a row's answer, from `predict`, `explain` and SQL."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.scoring.cards import APPLICANTS, LEARNED, POINTS, YOUNG
from tests.scoring.samples import CREDIT, PARCEL_ROWS, PARCELS, applicants, boosted
from tests.support import engines
from tests.support.policies import Policy
from tests.tables.samples import cells_of, command, saved
from treegen.data import read_inputs
from treegen.rules.runtime.evaluator import Evaluator
from treegen.rules.runtime.table import Table
from treegen.scoring.why import Attribution

pytestmark = [
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
]
ROWS = "income,years,home\n900,1,rent\n,1,own\n900,,own\n5000,1,own\n5000,1,\n"
WHYS = [
    "income is at most 1200; years is less than 3",
    "income is unknown; years is less than 3",
    "income is at most 1200; years is unknown",
    "income is more than 1200; home is own",
    "income is more than 1200; home is unknown",
]
UNKNOWN_CONDITION = """
input x: number
input t: text
let low = x < 2 and t == "a"
output y: number
if low or contains(t, "b"):
    return 1
return 2
"""


def whys(model, rows):
    return [each["why"] for each in model.explain(rows, why=True)]


def test_each_row_gets_the_conditions_that_are_true_of_it():
    header, *rows = cells_of(
        command("predict", saved(CREDIT, "m.rules"), saved(ROWS), "--why", "--explain").stdout
    )
    assert header[-3:] == ["rule", "reason", "why"]
    assert [row[-2:] for row in rows] == [["", why] for why in WHYS]
    assert [
        each["why"] for each in json.loads(command("explain", "m.rules", "t.csv", "--json").stdout)
    ] == WHYS
    assert f"  1  bad            1  {WHYS[0]}" in command("explain", "m.rules", "t.csv").stdout


def test_bounds_are_merged_and_only_the_alternative_that_held_is_named():
    model = treegen.parse(
        "input x: number\ninput year: number\noutput y: number\n"
        "if x > 9 or year < 2000:\n return 1\nelif x > 5:\n if x > 7:\n  return 2\n return 3\nreturn 4"
    )
    assert whys(model, {"x": [10, 1, 6], "year": [2020, 1999, 2020]}) == [
        "x is more than 9",
        "year is less than 2000",
        "x is more than 5 but at most 7; year is at least 2000",
    ]
    assert whys(treegen.parse("output y: number\nreturn 1"), {"x": [1]}) == [None]
    assert whys(model, {"x": [], "year": []}) == []


def test_a_guard_and_several_outputs():
    report = command("explain", saved(PARCELS, "m.rules"), saved(PARCEL_ROWS)).stdout
    assert 'carrier = "post", price = 3' in report and "No weight: kg is unknown" in report


@pytest.mark.parametrize("engine", [*engines.ENGINES, "bigquery"])
def test_sql_gives_the_same_words(engine):
    database = engines.database(engine)
    cases = [
        (
            CREDIT.replace('"own"', '"o\'wn é"'),
            read_inputs(treegen.parse(CREDIT).program, saved(ROWS)).to_rows(),
        )
    ]
    cases += [(each.text, each.rows()) for each in (Policy(seed, outputs=1 + seed % 2) for seed in range(4))]
    cases.insert(
        1, (UNKNOWN_CONDITION, [{"x": x, "t": t} for x in (None, 1.0, 5.0) for t in (None, "a", "b")])
    )
    for text, rows in cases[: 2 if engine == "bigquery" else None]:  # ZetaSQL is slow.
        model = treegen.parse(text)
        sql = model.to_sql("mysql" if engine == "mariadb" else engine, "t", why=True)
        found = database.run(sql, Table.from_rows(model.program.inputs, rows)).rows
        assert [row[-1] for row in found] == whys(model, rows)


def test_sql_with_why_can_be_verified_and_is_refused_for_an_ensemble():
    command(
        "export", saved(CREDIT, "m.rules"), "--to", "sql", "--table", "t", "--explain", "--why", "-o", "m.sql"
    )
    command("verify", "m.rules", "--sql", "m.sql")
    Path("m.sql").write_text(Path("m.sql").read_text().replace("is at most", "is at least"))
    found = command("verify", "m.rules", "--sql", "m.sql", expect=1).stdout
    assert re.search(r'why ".* is at least .*", not ".* is at most ', found)
    with pytest.raises(treegen.ExportError, match="suits a single tree"):
        boosted(applicants()).to_sql("sqlite", "t", why=True)


@pytest.mark.parametrize("target", ["status", "home", "w"])
def test_an_ensembles_amounts_add_up_to_its_margins(target):
    model = boosted(applicants(), target)
    table, (score,) = read_inputs(model.program, applicants(seed=1)), model.program.scores
    margins = Evaluator(model.program).run(table).margins[score.name]
    rest = margins - Attribution(score).amounts(table).sum(axis=1)[:, -margins.shape[1] :]
    assert np.ptp(rest, axis=0).max() < 1e-9 < np.ptp(margins)


def test_an_ensemble_names_the_inputs_that_moved_its_score_most():
    model, rows = boosted(applicants()), pd.DataFrame({"income": [600, 2800], "years": [1, 8]})
    declined, accepted = whys(model, rows)
    assert re.fullmatch(r"years is 1 \(\+1.\d for bad\); income is 600 \(\+0.\d+ for bad\)", declined)
    assert accepted.startswith("income is 2800 (+") and "for good" in accepted
    name = model.program.scores[0].name
    text = re.sub(
        rf"(?m)^return {name}$", f'if {name}_bad > 0.4:\n return "bad"\nreturn "good"', model.to_text()
    )
    assert re.match(r".*bad.* is at most 0.4; income is 2800 \(-", whys(treegen.parse(text), rows)[1])


def test_a_scorecard_names_each_band_with_its_points():
    assert whys(treegen.parse(LEARNED), APPLICANTS)[1] == (
        "chance of bad is more than 0.25; late payments is unknown (+0.20 for bad); "
        "burden is more than 0.4 (+1.30 for bad); home is owner (-0.20 for bad)"
    )
    model = treegen.parse(
        f"{POINTS}output late_fee: number\noutput y: number\nreturn late_fee = late, y = points"
    )
    assert whys(model, [YOUNG]) == ["age is less than 25 (+5); years is less than 3 (0)"]


def test_among_several_scores_each_amount_names_its_output():
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(2, bootstrap=False).fit(pd.DataFrame({"x": [0, 1]}), [[0, 0], [2, -6]])
    model = treegen.from_model(forest)
    first, second = model.outputs
    assert whys(model, {"x": [1]}) == [f"x is 1 (+1 for {first}); x is 1 (-3 for {second})"]


def test_a_number_is_written_as_in_the_rules_whatever_its_name():
    model = treegen.parse(
        'input year_built: number\noutput y: text\nif year_built <= 1990:\n  return "a"\nreturn "b"'
    )
    assert model.explain([{"year_built": 1950}], why=True)[0]["why"] == "year built is at most 1990"
