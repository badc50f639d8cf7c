"""Each input's stability index, against the same figures from NumPy and pandas."""

import json
import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import treegen
from tests.scoring.samples import CARD, CREDIT, NUMBER_CARD, applicants, seeds
from tests.tables.samples import command, saved
from treegen.scoring.bands import numbered_bands
from treegen.scoring.counting import summarise_baseline
from treegen.tables.frame import as_frame

pytestmark = [
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.filterwarnings("ignore::treegen.TreegenWarning"),
]
KINDS = {"amount": "number", "visits": "number", "day": "date", "town": "text", "member": "boolean"}


def reading(**kinds):
    """A model that reads these inputs, and sends nearly every row to one rule."""
    inputs = "".join(f"input {name}: {kind}\n" for name, kind in kinds.items())
    test = " and ".join(f"{name} is missing" for name in kinds)
    return treegen.parse(f"{inputs}output y: boolean\nif {test}:\n    return true\nreturn false")


def customers(size, seed, shift=0.0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "amount": random.normal(shift, 1, size) * 1e3,
            "visits": random.poisson(1 + shift, size) * 1.0,
            "day": np.datetime64("2024-01-01") + random.integers(300 + 200 * shift, size=size),
            "town": random.choice(["a", "b", "c", "d"][: 3 + bool(shift)], size),
            "member": pd.array(random.random(size) < 0.3 + shift / 4, "boolean"),
        }
    )
    return table.mask(random.random(table.shape) < 0.04).assign(w=random.integers(4, size=size))


def by_name(drift):
    return {each.name: each for each in drift.stability}


def index(before, now, rows):
    """The index from two series of weights by bin, where an empty bin has half of one of `rows`."""
    shares = pd.concat([before / before.sum(), now / now.sum()], axis=1).fillna(0).replace(0, 0.5 / rows)
    return sum((new - old) * math.log(new / old) for old, new in shares.to_numpy())


def binned(column, earlier):
    if column.name in ("town", "member"):
        return column.astype(object).where(column.isin(earlier.dropna()), "new").where(column.notna(), "none")
    known = earlier.dropna().sort_values()
    deciles = {known.iloc[-(-len(known) * tenth // 10) - 1] for tenth in range(1, 10)}
    common = [value for value in deciles if (known == value).sum() * 10 >= len(known)]
    passed = sum(column > value for value in deciles) + sum(column >= value for value in common)
    return passed.where(column.notna(), -1)


@seeds(6)
@pytest.mark.parametrize("weights", [None, "w"])
def test_the_index_of_every_type(seed, weights):
    tables = customers(900, seed), customers(700, seed + 100, shift=0.6)
    found = by_name(reading(**KINDS).drift(tables[1], tables[0], weights=weights))
    sizes = [round(each.w.sum() ** 2 / (each.w**2).sum()) if weights else len(each) for each in tables]
    before, now = (each.loc[each.index.repeat(each.w if weights else 1)].reset_index() for each in tables)
    for name in KINDS:
        counts = (binned(each[name], before[name]).value_counts() for each in (before, now))
        assert found[name].psi == pytest.approx(index(*counts, max(sizes)))
        assert sum(each.now for each in found[name].bins) == pytest.approx(1)


def test_a_shift_that_leaves_the_rules_alone_shows_and_can_be_gated():
    before = applicants(2000).drop(columns="status")
    now = before.assign(income=before.income.where(before.income <= 1200, before.income * 2))
    files = (
        saved(CREDIT, "m.rules"),
        saved(now.to_csv(index=False)),
        "--baseline",
        saved(before.to_csv(), "b.csv"),
    )
    text = command("drift", *files, "--fail-over", "0.1").stdout
    assert text.startswith(
        "PSI 0.0000, stable: 2,000 rows against the baseline\n1 input has shifted: income\n"
    )
    done = command("drift", *files, "--fail-over", "input_psi=0.25", "--json", expect=1)
    found = json.loads(done.stdout)
    worst, *others = found["stability"]
    assert (worst["name"], worst["verdict"], worst["psi"]) == ("income", "a large shift", found["input_psi"])
    assert [each["psi"] for each in others] == [0, 0] and "input_psi is" in done.stderr
    assert "Stability by input" in command("report", *files).stdout
    assert (
        "input_psi could not" in command("drift", *files[:2], "--fail-over", "input_psi=1", expect=1).stderr
    )


def test_bins_are_named_and_missing_and_unseen_values_have_their_own():
    before = {"n": [0.0] * 50 + list(range(1, 51)), "t": ["a", "b"] * 50}
    found = by_name(reading(n="number", t="text").drift({"n": [None, -1], "t": ["c", None]}, before))
    assert [each.bin for each in found["n"].bins] == [
        *("under 0", "0", "over 0, up to 10", "over 10, up to 20", "over 20, up to 30", "over 30, up to 40"),
        *("over 40", "(missing)"),
    ]
    assert [each[:3] for each in found["t"].bins] == [
        ("a", 0.5, 0),
        ("b", 0.5, 0),
        ("(unseen)", 0, 0.5),
        ("(missing)", 0, 0.5),
    ]


@pytest.mark.parametrize(
    ("before", "now"),
    [
        ([1.0] * 950 + [0.0] * 50, [1.0, 0.0] * 500),
        ([0.0, -0.0] * 500, [0.0, 5.0] * 500),
        ([None] * 1000, [1.0] * 1000),
        ([math.inf, -math.inf] * 500, [math.inf, 0.0] * 500),
        (1e12 + np.arange(1000) / 1000, 1e12 + np.arange(1000) / 2000),
    ],
)
def test_awkward_numbers(before, now):
    model = reading(n="number")
    assert model.drift({"n": now}, {"n": before}).stability[0].verdict == "a large shift"
    (same,) = model.drift({"n": before}, {"n": before}).stability
    assert same.psi == 0 and len({each.bin for each in same.bins}) == len(same.bins)


@pytest.mark.parametrize("values", [30, 100, 1000, 10**9])
@pytest.mark.parametrize("size", [60, 600, 12_000])
def test_many_categories_are_no_shift(values, size):
    before, now = (
        {"t": np.random.default_rng(seed).integers(values, size=size).astype(str)} for seed in (0, 1)
    )
    assert not reading(t="text").drift(now, before).stability[0].has_shifted
    assert reading(t="text").drift(before, before).stability[0].psi == pytest.approx(0)


def test_a_shift_among_many_categories_shows():
    before, now = ({"t": np.random.default_rng(0).zipf(power, 5000).astype(str)} for power in (1.3, 1.8))
    assert reading(t="text").drift(now, before).stability[0].verdict == "a large shift"


@pytest.mark.parametrize("weights", [None, "w"])
def test_small_tables_raise_few_alarms_however_many_the_inputs(weights):
    names, random = [f"x{place}" for place in range(12)], np.random.default_rng(0)
    model = reading(**dict.fromkeys(names, "number"))

    def table(size):
        return pd.DataFrame(random.normal(size=(size, 12)), columns=names).assign(
            w=random.lognormal(size=size)
        )

    found = [model.drift(table(40), table(300), weights=weights) for _ in range(20)]
    assert all(drift.stability[0].psi > 0.25 for drift in found)
    assert sum(drift.input_psi > 0 for drift in found) <= 3


def test_rows_of_no_weight_are_not_missing():
    found = reading(n="number").drift(
        {"n": [None, None, 1], "w": [0, 0, 1]}, {"n": [1], "w": [1]}, weights="w"
    )
    assert (found.inputs[0].missing, found.stability[0].psi) == (0, 0)


@pytest.mark.usefixtures("small_batches")
def test_batches_give_the_figures_of_the_whole():
    tables = customers(300, 1, shift=1), customers(400, 0).sort_values("amount")
    files = [saved(table.to_csv(index=False), f"{place}.csv") for place, table in enumerate(tables)]
    model = reading(**KINDS)
    assert model.drift(*files, weights="w").stability == model.drift(*tables, weights="w").stability


@pytest.mark.slow
def test_a_long_baseline_does_not_stay_in_memory():
    def peak(batches):
        random = np.random.default_rng(0)
        tracemalloc.start()
        summarise_baseline(program, (as_frame({"n": random.random(100_000)}) for _ in range(batches)))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    program = reading(n="number").program
    assert peak(60) < 1.2 * peak(15)


def test_a_type_may_name_a_column_that_only_the_new_table_has():
    table = applicants(50)
    files = saved(CREDIT, "m.rules"), saved(table.to_csv()), "--baseline"
    baseline = saved(table.drop(columns="status").to_csv(), "b.csv")
    command("drift", *files, baseline, "--type", "status=text")
    assert "no column stats" in command("drift", *files, baseline, "--type", "stats=text", expect=2).stderr


@pytest.mark.parametrize("text", [CARD, NUMBER_CARD], ids=["classes", "numbers"])
def test_a_scorecard_is_compared_with_the_rows_of_its_bands(text):
    table = applicants(1000).query("income < 2000")
    found = json.loads(command("drift", saved(text, "m.rules"), saved(table.to_csv()), "--json").stdout)
    yearly = (table.income / table.years).replace(math.inf, math.nan)
    expected = {
        "income": ([300, 700], [table.income <= 1200, table.income > 1200]),
        "yearly": ([500, 400, 100], [yearly <= 500, yearly > 500, yearly.isna()]),
        "home": ([300, 700], [table.home == "own", table.home != "own"]),
    }
    assert {each["name"]: each["psi"] for each in found["stability"]} == pytest.approx(
        {
            name: index(pd.Series(rows), pd.Series(map(sum, bands)), 1)
            for name, (rows, bands) in expected.items()
        }
    )
    assert found["stability"][0]["verdict"].endswith("shift") and (found["psi"] is None) == (text != CARD)
    assert "shifted: income" in command("drift", "m.rules", "t.csv").stdout


@seeds(6)
def test_every_row_is_in_the_band_that_gives_its_points(seed):
    text = "input x: number\ninput t: text\nlet limit = 3\noutput y: number\n"
    text += "score s = sum:\n    tree:\n        return 1\n"
    random = np.random.default_rng(seed)
    tests = ["x > limit", "x - 6.08 >= 0.1", "x <= 1 or x is missing", 't == "a"', 't not in {"a", "b"}']
    for power, test in enumerate(random.permutation(tests)[:4]):
        text += f"    tree:\n        if {test}:\n            return {10 ** (power + 1)}\n        return 0\n"
    model = treegen.parse(text + "return s")
    table = {
        "x": random.choice([0, 1, 3, 6.18, 7, math.nan], 200),
        "t": random.choice(["a", "b", "c", None], 200),
    }
    bands, counted = numbered_bands(model.program), summarise_baseline(model.program, [as_frame(table)]).bands
    points = [float(band.points) for each, _ in bands.characteristics() for band in each.bands]
    assert np.take(points, counted.rule) @ counted.rows + 200 == model.predict(table).sum()


def test_with_a_baseline_a_scorecards_let_is_compared_by_its_bands():
    table = applicants(1000)
    found = by_name(treegen.parse(CARD).drift(table.assign(years=0), table))
    assert found.keys() == {"income", "years", "home", "yearly"} and len(found["income"].bins) > 2
    assert found["yearly"].bins[-1][:3] == ("unknown", pytest.approx((table.years == 0).mean()), 1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (" rows ", " # ", "no counts"),
        (" rows 300", " rows 300.5", "sums of weights"),
        ("output", '# Weighted by class: in the counts, a row weighs {"bad": 2}\noutput', "class weights"),
    ],
)
def test_bands_that_cannot_stand_for_earlier_rows_need_a_baseline(old, new, cause):
    with pytest.raises(treegen.TreegenError, match=f"{cause}.*baseline"):
        treegen.parse(CARD.replace(old, new)).drift(applicants())


@pytest.mark.parametrize(
    "flags",
    [
        ("--target", "status"),
        ("--target", "status", "--costs", "bad=5"),
        ("--target", "status", "--positive", "bad", "--actions", "approve,decline", "--cutoff", "0.3"),
        ("--target", "income"),
    ],
    ids=["classes", "costs", "actions", "numbers"],
)
def test_a_learned_scorecard_is_its_own_baseline(flags, tmp_path):
    table = applicants(2000).drop(columns="w")
    output = tmp_path / "card.rules"
    command("fit", saved(table.to_csv(index=False)), "--algorithm", "scorecard", *flags, "-o", str(output))
    model = treegen.load(output)
    found = model.drift(table)
    assert found.stability and max(each.psi for each in found.stability) == pytest.approx(0)
    assert model.drift(table[(table.status == "bad") & (table.income <= 1200)]).input_psi > 0.25
