"""A command refuses a reading flag that could do nothing."""

import pytest

import treegen
from tests.tables.samples import ANSWERS, CSV, GRID, MODEL, command, saved, workbook

pytestmark = pytest.mark.usefixtures("scratch_folder")

SCORING = [
    "predict m.rules t.csv",
    "explain m.rules t.csv",
    "evaluate m.rules t.csv",
    "drift m.rules t.csv --baseline t.csv",
    "report m.rules t.csv",
    "check m.rules --data t.csv",
    "diff m.rules m.rules --data t.csv",
    "verify m.rules --data t.csv",
    "refit m.rules t.csv",
    "build m.rules --data t.csv --out built",
]


def labelled():
    lines = zip(CSV.splitlines(), ["tier", *ANSWERS], strict=True)
    return saved("".join(f"{line},{answer}\n" for line, answer in lines))


@pytest.mark.parametrize("line", SCORING)
@pytest.mark.parametrize(
    ("flag", "words"),
    [("nosuch=date", "has no column nosuch"), ("zip=number", "the model declares zip as text")],
)
def test_a_type_needs_a_column_and_must_agree_with_the_model(line, flag, words):
    labelled()
    assert words in command(*line.split(), "--type", flag, expect=2).stderr


def test_the_types_that_were_given_for_learning_may_be_given_again():
    plain = command("predict", "m.rules", labelled())
    assert command("predict", "m.rules", "t.csv", "--type", "ZIP=text", "--type", "tier=text") == plain


def test_a_program_may_use_one_set_of_options_for_all_its_tables():
    options = treegen.ReadOptions(separator=",", types={"tier": "text"})
    assert MODEL.predict(workbook(data=GRID), options).tolist() == ANSWERS


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        ("t.csv", "--sheet 1"),
        ("t.xlsx", "--separator ;"),
        ("t.xlsx", "--encoding cp1252"),
        ("t.jsonl", "--header-rows 2"),
        ("t.jsonl", "--skip-footer 1"),
        ("t.parquet", "--skip-rows 1"),
        ("t.parquet", "--encoding cp1252"),
        (".", "--table-format csv"),
    ],
)
def test_a_flag_for_another_format_is_refused(name, flag):
    path = name if name == "." else saved("", name)
    message = command("predict", "m.rules", path, *flag.split(), expect=2).stderr
    assert f"so {flag.split()[0]} does not apply" in message


def test_a_flag_may_apply_to_only_one_of_two_tables():
    flags = ("--sheet", "Members", "--separator", ",")
    done = command("drift", "m.rules", saved(CSV), "--baseline", workbook(Members=GRID), *flags)
    assert done.stdout == command("drift", "m.rules", "t.csv", "--baseline", "t.xlsx").stdout


@pytest.mark.parametrize("line", ["check m.rules", "diff m.rules m.rules", "verify m.rules"])
def test_a_reading_flag_needs_a_table(line):
    message = command(*line.split(), "--decimal", ",", expect=2).stderr
    assert "--decimal tells how to read a table, and none is given" in message
