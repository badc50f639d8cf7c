"""A profile counts a node's rows along a column as pandas does."""

import datetime
import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.shaping.applicants import applicants, bench_of, fitted, holdout, written
from treegen.errors import TreegenError
from treegen.shaping.columns import column_names
from treegen.shaping.cuts import cut_at
from treegen.shaping.profiles import MAX_BINS, MAX_CATEGORIES, profile, snap

RULES = 'let per_year = income / age\nif age < 40:\n    return "bad"\nelse:\n    return "good"\n'


@pytest.fixture(scope="module")
def bench():
    return bench_of(applicants(), holdout())


def values_of(table, column):
    table = table.query("age < 40").assign(per_year=table.income / table.age, opened=table.opened.dt.date)
    return table[column], table.status == "bad"


@pytest.mark.parametrize("column", ["age", "income", "opened", "per_year", "home", "地域", "member"])
def test_bins_hold_their_rows(bench, column):
    found = profile(bench, written(RULES), "1", column)
    values, is_bad = values_of(applicants(), column)
    known = values.dropna()
    if column == "per_year":
        known = known.map(lambda value: round(value, 6))
    assert 2 <= len(found.bins) <= MAX_BINS
    for each in found.bins:
        low, high = (round(end, 6) if column == "per_year" else end for end in (each.low, each.high))
        inside = known[(known >= low) & (known <= high)]
        assert (inside.min(), inside.max(), len(inside)) == (low, high, each.training.rows)
        assert each.training.rate == pytest.approx(is_bad[inside.index].mean())
    assert sum(each.training.rows for each in found.bins) == len(known)
    assert (found.missing.training.rows, found.training.rows) == (values.isna().sum(), len(values))
    held, is_bad = values_of(holdout(), column)
    assert sum(each.holdout.rows for each in found.bins) == held.notna().sum()
    second = held.dropna() == found.bins[1].low
    if found.has_ranges:
        second = (held.dropna() > found.bins[0].high) & (held.dropna() <= found.bins[1].high)
    assert found.bins[1].holdout.counts["bad"] == is_bad[second[second].index].sum()


def test_categories_go_by_their_order_or_else_by_rate(bench):
    rates = [each.training.rate for each in profile(bench, written(RULES), "", "home").bins]
    assert rates == sorted(rates)
    ordered = written('recipe ordered home in {"rent", "owner", "parents"}\n' + RULES)
    found = profile(bench, ordered, "", "home")
    assert (found.is_ordered, [each.low for each in found.bins]) == (True, ["rent", "owner", "parents"])


@pytest.mark.filterwarnings("ignore:.*column zip")
@pytest.mark.parametrize("kind", [str, int])
def test_thousands_of_categories_are_cut_short_and_searched(kind):
    table = applicants(size=12_000).assign(zip=[kind(row % 3000 if row % 2 else 7) for row in range(12_000)])
    bench, program = bench_of(table), written(RULES)
    if kind is int:
        program = written(f"input zip: number in {{7, 9}}\n{RULES}")
    found = profile(bench, program, "", "zip")
    assert (len(found.bins), found.other_categories) == (MAX_CATEGORIES, 1500 - MAX_CATEGORIES)
    assert max(each.training.rows for each in found.bins) == 6004
    assert found.others.training.rows + sum(each.training.rows for each in found.bins) == 12_000
    assert {each.low for each in profile(bench, program, "", "zip", containing="2999").bins} == {kind(2999)}


def test_many_rows_get_bins_of_about_equal_size():
    table = applicants(size=40_000)
    found = profile(bench_of(table), written(RULES), "", "income")
    sizes = [each.training.rows for each in found.bins]
    assert (len(sizes), sum(sizes)) == (MAX_BINS, table.income.notna().sum())
    assert max(sizes) < 1.6 * min(sizes)
    assert all(low.high < high.low for low, high in pairwise(found.bins))


def test_a_regression_has_means_and_many_classes_one_label():
    bench, program, _ = fitted("regression")
    means = {each.low: each.training.rate for each in profile(bench, program, "", "member").bins}
    assert means == pytest.approx(applicants("loss").groupby("member").loss.mean().to_dict())
    bench, program, _ = fitted("classes")
    found = profile(bench, program, "", "age")
    assert {figures.label for each in found.bins for figures in (each.training, each.holdout)} == {
        applicants("tier").tier.mode()[0]
    }


def test_without_true_values_there_are_only_rows():
    found = profile(bench_of(applicants().drop(columns="status")), written(RULES), "", "地域")
    assert [each.training.rows for each in found.bins] == applicants()["地域"].value_counts().tolist()
    assert all(math.isnan(each.training.rate) for each in found.bins)


def test_an_empty_node_and_odd_numbers_have_a_profile():
    table = pd.DataFrame({"x": [-np.inf, 1, np.inf, np.nan], "none": np.nan, "y": list("abab")})
    text = "input x: number\ninput none: number\noutput y: text\n"
    text += 'if x == 5:\n    return "a"\nelse:\n    return "b"\n'
    bench, program = bench_of(table), treegen.parse(text).program
    assert profile(bench, program, "1", "x").bins == ()
    assert [each.low for each in profile(bench, program, "2", "x").bins] == [-np.inf, 1, np.inf]
    assert profile(bench, program, "2", "none").missing.training.rows == 4


def test_columns_are_listed_and_others_refused(bench):
    program = written(RULES)
    assert column_names(bench, program) == ["age", "income", "home", "per_year", "地域", "member", "opened"]
    for name, message in ("status", "no column that the rules can test"), ("agee", "did you mean age"):
        with pytest.raises(TreegenError, match=message):
            profile(bench, program, "", name)


def test_a_dragged_position_snaps_between_values(bench):
    program = written(RULES)
    assert [snap(bench, program, "1", "age", at) for at in (24.37, 24.99, -5, 99)] == [24.5, 24.5, 18.5, 38.5]
    for at in 12_345.678, 22_222.2, 51_234.5:
        short = snap(bench, program, "", "income", at)
        assert short % 10 == 0
        assert abs((applicants().income <= short).sum() - (applicants().income <= at).sum()) <= 3
    day = datetime.date(2024, 5, 5)
    assert snap(bench, program, "", "opened", day.toordinal() + 0.4) == day
    assert snap(bench, program, "", "opened", "1990-01-01") == applicants().opened.min().date()
    for column, at, message in ("home", 1, "holds categories"), ("age", math.nan, "takes a number"):
        with pytest.raises(TreegenError, match=message):
            snap(bench, program, "", column, at)


@pytest.mark.parametrize(("test", "has_ranges"), [("age == 30", True), ("age in {30, 40}", False)])
def test_a_profile_has_ranges_where_the_cut_has_thresholds(bench, test, has_ranges):
    program = written(RULES.replace("age < 40", test))
    assert profile(bench, program, "", "age").has_ranges == cut_at(program, "").has_thresholds == has_ranges
