"""`explain --want`, against a search of every row on a small grid."""

import datetime
import itertools
import json

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.scoring.samples import CREDIT, PARCELS, applicants, boosted, seeds
from tests.support.policies import Policy
from tests.tables.samples import command, saved

pytestmark = [
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
]
ROWS = "income,years,home\n900,1,rent\n,1,own\n5000,1,own\n"


def explain(*arguments, rows=ROWS, expect=0):
    return command("explain", saved(CREDIT, "m.rules"), saved(rows), *arguments, expect=expect)


def test_the_command():
    found = json.loads(explain("--want", "good", "--json").stdout)
    assert [each["changes"] for each in found] == [{"income": 1201}, {"income": 2950}, {}]
    assert (found[0]["before"], found[0]["new_rule"], found[0]["complete"]) == ({"income": 900}, 4, True)
    assert "income from 900 to 1201" in explain("--want", "good").stdout
    stuck = json.loads(explain("--want", "good", "--fixed", "income", "--json").stdout)
    assert [(each["changes"], each["complete"]) for each in stuck] == [(None, True), (None, True), ({}, True)]
    assert "no change would do" in explain("--want", "good", "--fixed", "income").stdout
    assert json.loads(explain("--want", "good", "--json", rows="income,years,home\n").stdout) == []


def test_a_fixed_column_goes_by_the_tables_spelling_and_need_not_be_an_input():
    rows = "Income,years,home,sex\n900,1,own,f\n"
    assert (
        "no change would do"
        in explain("--want", "good", "--fixed", "Income", "--fixed", "sex", rows=rows).stdout
    )


def test_bad_input():
    assert "did you mean 'good'?" in explain("--want", "god", expect=2).stderr
    assert "did you mean income?" in explain("--want", "good", "--fixed", "incom", expect=2).stderr
    assert "goes with --want" in explain("--fixed", "income", expect=2).stderr


@seeds(6)
def test_a_trees_changes_are_the_fewest_and_smallest(seed):
    grid = pd.DataFrame(itertools.product(range(5), range(5), range(5), "pqr"), columns=list("abct"))
    random = np.random.default_rng(seed)
    labels = random.choice(["no", "yes"], len(grid), p=[0.7, 0.3])
    model = treegen.TreeClassifier(algorithm="cart", max_depth=6, prune="none").fit(grid, labels).rules_
    fixed, goals = ["a"] * (seed % 2), grid[model.predict(grid) == "yes"]
    numbers, scale = grid[list("abc")].to_numpy(), grid.a.std(ddof=0)

    def cost(row, others):
        moves = np.column_stack(
            [abs(others[list("abc")].to_numpy() - numbers[row]) / scale, others.t != grid.t[row]]
        )
        return min(zip((moves > 0).sum(axis=1), moves.sum(axis=1).round(9), strict=True), default=None)

    found = model.counterfactuals(grid, "yes", fixed)
    for row in range(0, len(grid), 11):
        changes = found[row].changes
        proposed = None if changes is None else cost(row, grid[row : row + 1].assign(**changes))
        assert proposed == cost(row, goals[goals.a == grid.a[row]] if fixed else goals)
        assert found[row].complete


def test_values_move_in_the_steps_of_their_column():
    model = treegen.parse(
        "input price: number\ninput day: date\ninput rate: number\ninput ok: boolean\noutput y: boolean\n"
        'if price < 10 and day > "2024-01-31" and 0.41 < rate < 0.42 and ok:\n return true\nreturn false'
    )
    (found,) = model.counterfactuals([{"price": 12.25, "day": "2024-01-05", "rate": 1, "ok": None}], True)
    assert found.changes == {"price": 9.99, "day": datetime.date(2024, 2, 1), "rate": 0.419, "ok": True}


def test_the_noise_of_float32_is_no_step():
    model = treegen.parse("input x: number\noutput y: boolean\nif x > 25.5:\n return true\nreturn false")
    (found,) = model.counterfactuals([{"x": 10.199999809265137}], True)
    assert found.changes == {"x": 25.6}


def test_a_formula_is_searched_by_trial_and_says_so():
    model = treegen.parse(
        "input debt: number\ninput income: number\ninput late: number\noutput y: text\n"
        'if debt / income <= 0.4 and late < 2:\n return "yes"\nreturn "no"'
    )
    rows = {"debt": [600, 600], "income": [1000, 1000], "late": [0, 5]}
    found = model.counterfactuals(rows, "yes", ["income"])
    assert [each.changes for each in found] == [{"debt": 400}, {"debt": 400, "late": 1}]
    assert "not complete" in str(found) and "not complete" in found._repr_html_()


def test_a_number_takes_a_bound():
    model = treegen.parse(PARCELS)
    (found,) = model.counterfactuals([{"kg": 20, "country": "GB"}], "<=10", output="price")
    assert (found.changes, found.new_prediction) == ({"kg": 6}, 9)


def test_an_ensemble():
    model, rows = boosted(applicants()), applicants(60, seed=2)
    found = model.counterfactuals(rows, "good")
    changed = [row | each.changes for row, each in zip(rows.to_dict("records"), found, strict=True)]
    assert set(model.predict(changed)) == {"good"} != set(model.predict(rows))


@seeds(12)
def test_every_proposal_for_a_policy_holds_and_no_claim_of_none_is_wrong(seed):
    policy = Policy(seed, outputs=1)
    model, rows = treegen.parse(policy.text), policy.rows(12)
    whole = [row for row in policy.rows(200) if None not in row.values()]
    for want in [each for each in map(policy.predict, whole) if each is not None][:1]:
        for row, found in zip(rows, model.counterfactuals(rows, want), strict=True):
            assert (
                not found.complete if found.changes is None else policy.predict(row | found.changes) == want
            )
