import json

import pytest

from tests.support.commands import treegen
from tests.support.places import EXAMPLES
from treegen import parse
from treegen.cli.commands.learn import learn_and_report
from treegen.learn.settings import Settings
from treegen.tables.frame import as_frame

GOLF = (EXAMPLES / "golf.csv", "--target", "play")
ANIMALS = (EXAMPLES / "animals.csv", "--target", "分類", "--ignore", "名前", "--base", 3)
PENGUINS = (EXAMPLES / "penguins.csv", "--target", "species")


def splits(*arguments):
    report = json.loads(treegen("splits", *arguments, "--json").stdout)
    return report, {each["feature"]: each for each in report["splits"]}


def test_fit_prints_the_rules_and_reports_on_them():
    done = treegen("fit", *PENGUINS, "--algorithm", "cart")
    assert done.stdout == (EXAMPLES / "penguins.rules").read_text()
    for words in ("rules for species from 344 rows", "Cross-validated accuracy: 9", "%  flipper_length_mm"):
        assert words in done.stderr


def test_flags_reach_the_learner(tmp_path):
    flags = "--algorithm c45 --criterion entropy --categories one-vs-rest --missing surrogate --max-depth 3"
    flags += " --max-leaves 3 --min-split 9 --min-leaf 4 --min-gain 0.01 --prune cv-1se --folds 3 --seed 7"
    flags += " --task classification --class-weight balanced --categorical year --keep sex"
    derive = ("--derive", "shape = bill_length_mm / bill_depth_mm", "--ignore", "flipper_length_mm")
    done = treegen("fit", *PENGUINS, *flags.split(), *derive, "-o", tmp_path / "m.rules")
    text = (tmp_path / "m.rules").read_text()
    assert (done.stdout, text.count("return")) == ("", 3)
    assert "let shape" in text
    assert "recipe ignore flipper_length_mm\n" in text
    assert text.count("flipper") == 1
    assert "(3 folds" in done.stderr
    assert "Cross-validated weighted accuracy" in done.stderr
    assert parse(text).evaluate(PENGUINS[0]).accuracy > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", *GOLF, "--prune", "none", "--cp", "0.1"), "--cp belongs to --prune complexity"),
        (("fit", GOLF[0], "--target", "ply"), "did you mean play?"),
        (("fit", *PENGUINS, "--weights", "body_mass_g"), "a weight must be 0 or more"),
        (("splits", *GOLF, "--where", 'outlook == "suny"'), "sunny"),
        (("splits", *PENGUINS, "--where", "year > 3000"), "no row meets"),
        (("splits", *GOLF, "--base", "1"), "--base must be"),
    ],
)
def test_bad_usage_is_explained(arguments, message):
    assert message in treegen(*arguments, expect=2).stderr


@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@pytest.mark.parametrize(
    ("x", "y", "settings", "ending"),
    [
        ([1, 2, 3, 4], "aaaa", {}, "nothing to tell apart."),
        ([1, 1, 1, 1], "abab", {}, "no column to split on."),
        ([1, 2, 3, 4], "aabb", {"max_leaves": 1}, "allows no split."),
        ([1, 1, 2, 2], "abab", {"prune": "none"}, "gains anything."),
        ([1, 2, 3, 4], "abaa", {}, "gives one anyway."),
        ([1, 2, 3, 4], "abaa", {"prune": "cv"}, "try --class-weight balanced."),
        ([1, 2, 3, 4], "abaa", {"class_weight": "balanced", "cp": 1}, "keeps them all."),
    ],
)
def test_a_tree_of_one_rule_comes_with_its_cause(capsys, x, y, settings, ending):
    learn_and_report(as_frame({"x": x, "y": list(y)}), "y", Settings(**settings))
    assert capsys.readouterr().err.strip().endswith(ending)


def test_fit_does_not_write_over_its_table(tmp_path):
    table = tmp_path / "t.csv"
    table.write_text("x,y\n1,a\n2,b\n")
    assert "also an input" in treegen("fit", table, "--target", "y", "-o", table, expect=2).stderr


def test_splits_gives_the_textbook_figures_for_golf():
    lines = treegen("splits", *GOLF).stdout.splitlines()
    assert lines[0] == "14 rows: gini 0.4592, entropy 0.9403"
    assert [" ".join(line.split()[:7]) for line in lines[4:]] == [
        "0.3429 0.1163 0.6935 0.2467 1.5774 0.1564 outlook:",
        "0.3673 0.0918 0.7885 0.1518 1.0000 0.1518 humidity:",
        "0.4286 0.0306 0.8922 0.0481 0.9852 0.0488 wind:",
        "0.4405 0.0187 0.9111 0.0292 1.5567 0.0188 temperature:",
    ]


@pytest.mark.parametrize(
    ("where", "entropy", "gains"),
    [
        (
            (),
            0.9602297178607613,
            {"発生": 0.6126016192893443, "体温": 0.45548591500359525, "食性": 0.1078578164321784},
        ),
        (
            ("--where", '発生 == "卵生"'),
            0.5793801642856949,
            {"体温": 0.5793801642856949, "食性": 0.15876032857138994, "発生": 0},
        ),
    ],
)
def test_splits_gives_the_figures_for_animals(where, entropy, gains):
    report, by_feature = splits(*ANIMALS, "--categories", "one-vs-rest", *where)
    assert report["entropy"] == pytest.approx(entropy, abs=1e-14)
    assert list(by_feature) == list(gains)
    assert {name: each["information_gain"] for name, each in by_feature.items()} == pytest.approx(
        gains, abs=1e-14
    )


def test_splits_scores_numbers_by_squared_error(tmp_path):
    (table := tmp_path / "t.csv").write_text("x,y\n1,0.5\n2,0.5\n3,4.5\n4,6.5\n")
    report, by_feature = splits(table, "--target", "y")
    assert report["squared_error"] == pytest.approx(6.75)
    assert (by_feature["x"]["test"], by_feature["x"]["squared_error_gain"]) == (
        "x <= 2.5",
        pytest.approx(6.25),
    )


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
def test_the_first_split_shown_is_the_one_that_fit_takes(algorithm):
    report, _ = splits(*PENGUINS, "--algorithm", algorithm)
    name, _, threshold, *_ = report["splits"][0]["test"].split()
    model = parse(treegen("fit", *PENGUINS, "--algorithm", algorithm, "--max-depth", 1).stdout)
    condition = model.program.root.branches[0].condition
    assert (condition.name, condition.value) == (name, float(threshold))
