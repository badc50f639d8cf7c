import csv
import io
import json
import shutil
import sqlite3
import subprocess
import sys

import pytest

import treegen as api
from tests.rules.test_fuzz import ENSEMBLE
from tests.support.commands import treegen
from tests.support.places import CASES, EXAMPLES, REFERENCE, needs_reference
from tests.support.scorecards import CARD
from treegen.cli.app import main
from treegen.emit.sql import to_sql

PENGUINS = EXAMPLES / "penguins.csv"
FILES = [
    ".treegen.manifest",
    "model.rules",
    "model.sql",
    "predict.py",
    "questions.html",
    "questions.md",
    "tree.svg",
]
BRACES = str.maketrans("[]", "{}")
OVERRIDE = 'if flipper_length_mm < 100:\n    return "Gentoo" because "A chick"\n'


def train(out, *flags, expect=0):
    return treegen("build", PENGUINS, "--target", "species", "--out", out, *flags, expect=expect)


def contents(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def edit(path, old="\nif ", new=f"\n{OVERRIDE}if "):
    path.write_text(path.read_text().replace(old, new, 1))


@pytest.fixture(scope="module")
def first_build(tmp_path_factory):
    out = tmp_path_factory.mktemp("first") / "new" / "build"
    return out, train(out)


@pytest.fixture
def out(first_build, tmp_path):
    return shutil.copytree(first_build[0], tmp_path / "build")


def test_the_main_job(first_build):
    out, done = first_build
    assert list(contents(out)) == FILES
    assert "Python agrees" in done.stdout
    assert "SQLite" in done.stdout
    assert "344 data rows" in done.stdout
    script = subprocess.run(
        [sys.executable, "-I", "-S", out / "predict.py"],
        input=PENGUINS.read_text(),
        capture_output=True,
        text=True,
        check=True,
    )
    assert script.stdout == treegen("predict", out / "model.rules", PENGUINS).stdout
    rows = list(csv.DictReader(io.StringIO(script.stdout)))
    assert sum(row["species"] == row["prediction"] for row in rows) > 0.95 * len(rows)


def test_an_edit_ships_and_its_file_is_left_alone(out):
    edit(out / "model.rules")
    edited = (out / "model.rules").read_bytes()
    treegen("build", out / "model.rules", "--out", out)
    assert (out / "model.rules").read_bytes() == edited
    cells = dict.fromkeys(api.load(out / "model.rules").inputs, "50") | {"island": "'Dream'"}
    columns = ", ".join(f"{cell} AS {name}" for name, cell in cells.items())
    query = f"SELECT {(out / 'model.sql').read_text()} FROM (SELECT {columns})"
    assert sqlite3.connect(":memory:").execute(query).fetchall() == [("Gentoo",)]
    assert all(b"A chick" in contents(out)[name] for name in ("predict.py", "questions.md"))


def test_training_again_replaces_an_unedited_file_even_with_other_line_ends(out):
    (out / "model.rules").write_bytes((out / "model.rules").read_bytes().replace(b"\n", b"\r\n"))
    train(out, "--max-depth", 1)
    assert (out / "model.rules").read_text().count("return") == 2


@pytest.mark.parametrize("change", [f"\n{OVERRIDE}if ", "\n# mine\nif ", "\nif if "])
def test_training_again_never_overwrites_an_edit(out, change):
    edit(out / "model.rules", new=change)
    before = contents(out)
    assert "--force" in train(out, expect=2).stderr
    assert (
        "--force"
        in treegen("fit", PENGUINS, "--target", "species", "-o", out / "model.rules", expect=2).stderr
    )
    assert contents(out) == before


def test_a_shipped_edit_is_still_safe_until_forced(out, first_build):
    edit(out / "model.rules")
    treegen("build", out / "model.rules", "--out", out)
    train(out, expect=2)
    train(out, "--force")
    assert contents(out) == contents(first_build[0])


@pytest.mark.slow
@pytest.mark.parametrize("ships", [False, True])
@pytest.mark.parametrize("change", [("age < 18", "age < 21"), ("\nif ", "\n# mine\nif ")])
def test_another_rule_file_replaces_a_copy_but_not_an_edit(out, change, ships):
    loan = CASES / "valid" / "loan.rules"
    for source in (EXAMPLES / "animals.rules", loan):
        treegen("build", source, "--out", out)
    assert (out / "model.rules").read_bytes() == loan.read_bytes()
    edit(out / "model.rules", *change)
    if ships:
        treegen("build", out / "model.rules", "--out", out)
    assert "--force" in treegen("build", loan, "--out", out, expect=2).stderr


def test_more_rows_join_the_training_rows(out):
    assert "688 data rows" in train(out, "--data", PENGUINS).stdout


def test_the_answers_column_can_be_renamed(out):
    train(out, "--table", "penguins", "--as", "guess")
    assert "AS guess" in (out / "model.sql").read_text()


@pytest.mark.parametrize("name", ["t.pq", "t.xlsb", "t.csv.gz"])
def test_a_table_needs_a_target(tmp_path, name):
    assert "--target" in treegen("build", name, "--out", tmp_path, expect=2).stderr


def test_refit_replaces_its_own_output_which_training_does_not(out, tmp_path):
    (tmp_path / "policy.rules").write_text("output species: text\nlearn\n")
    for depth in (1, 2):
        treegen("refit", tmp_path / "policy.rules", PENGUINS, "--max-depth", depth, "-o", out / "model.rules")
    train(out, expect=2)
    edit(out / "model.rules")
    treegen("refit", tmp_path / "policy.rules", PENGUINS, "-o", out / "model.rules", expect=2)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ("\nif flipper > 1:\n return 'Adelie'\nif ", 2, "model.rules:"),
        ("\nexpect 'Chinstrap'\nif ", 1, "expect"),
    ],
)
def test_a_faulty_edit_ships_nothing(out, change, code, words):
    edit(out / "model.rules", new=change)
    before = contents(out)
    assert words in treegen("build", out / "model.rules", "--out", out, expect=code).stderr
    assert contents(out) == before


def test_an_export_that_disagrees_ships_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        "treegen.emit.sql.to_sql", lambda program, source: to_sql(program).replace(" < ", " <= ")
    )
    with pytest.raises(SystemExit, match="1"):
        main(["build", str(CASES / "valid" / "loan.rules"), "--out", str(tmp_path / "out")])
    assert "Nothing was written" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_scorecard_gets_the_questions_the_page_and_the_picture(tmp_path):
    (tmp_path / "card.rules").write_text(CARD)
    treegen("build", tmp_path / "card.rules", "--out", tmp_path / "out")
    written = contents(tmp_path / "out")
    assert list(written) == FILES
    assert all(b"+2.10" in written[name] for name in FILES[4:])


def test_an_ensemble_leaves_no_stale_question_script(out, tmp_path):
    (tmp_path / "forest.rules").write_text(ENSEMBLE)
    assert "single tree" in treegen("build", tmp_path / "forest.rules", "--out", out).stderr
    assert list(contents(out)) == FILES[:4]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([PENGUINS], "--target"),
        ([PENGUINS, "--target", "specis"], "species"),
        (["absent.rules"], "absent.rules"),
        ([CASES / "valid" / "loan.rules", "--max-depth", "2"], "refit"),
        ([CASES / "valid" / "loan.rules", "--target", "status"], "leave out --target"),
        ([CASES / "valid" / "loan.rules", "--dialect", "postgress"], "postgres"),
    ],
)
def test_bad_usage(arguments, words, tmp_path):
    assert words in treegen("build", *arguments, "--out", tmp_path / "out", expect=2).stderr
    assert not (tmp_path / "out").exists()


@needs_reference
@pytest.mark.parametrize(
    "name", ["penguins", "credit_data", "vote", "soybean", "shuttle", "glass", "diamonds", "concrete"]
)
def test_reference_tables(name, tmp_path):
    table = REFERENCE / f"{name}.train.csv"
    target = table.read_text().partition("\n")[0].split(",")[-1]
    done = treegen("build", table, "--target", target, "--out", tmp_path)
    assert done.stdout.count("agrees") == 2
    model = api.load(tmp_path / "model.rules")
    assert model.check() == []
    assert model.verify(REFERENCE / f"{name}.test.csv", "duckdb").agrees


def test_a_model_written_as_json_is_guarded_like_rules(tmp_path):
    path = tmp_path / "m.json"
    fit = ["fit", PENGUINS, "--target", "species", "--max-leaves", 3, "-o", path]
    treegen(*fit)
    treegen(*fit)
    assert json.loads(path.read_text())["format"] == "treegen"
    for edited in (path.read_text().replace("206.5", "207"), path.read_text()[:-9]):
        path.write_text(edited)
        assert "--force" in treegen(*fit, expect=2).stderr
        assert path.read_text() == edited


def test_the_script_can_be_left_out_and_building_again_changes_nothing(out, first_build):
    treegen("build", out / "model.rules", "--out", out)
    assert contents(out) == contents(first_build[0])
    treegen("build", out / "model.rules", "--out", out, "--no-script")
    exported = treegen("export", out / "model.rules", "--to", "python", "--no-script").stdout
    assert (out / "predict.py").read_text() == exported
    assert "__main__" not in exported


def test_probabilities_come_in_a_select(tmp_path):
    treegen("build", PENGUINS, "-t", "species", "--max-leaves", 3, "--proba", "--out", tmp_path)
    with sqlite3.connect(":memory:") as database:
        database.execute("CREATE TABLE inputs AS SELECT 49.0 AS bill_length_mm, 195.0 AS flipper_length_mm")
        (row,) = database.execute((tmp_path / "model.sql").read_text())
    assert row[2:] == ("Chinstrap", 4 / 63, 58 / 63, 1 / 63)


@pytest.mark.parametrize("flags", [[], ["--target", "y"]])
def test_a_trained_model_is_sent_to_import(tmp_path, flags):
    done = treegen("build", "model.pkl", *flags, "--out", tmp_path, expect=2)
    assert "treegen import model.pkl -o model.rules" in done.stderr


def test_strict_stops_a_rule_file_that_check_strict_fails(tmp_path):
    (tmp_path / "m.rules").write_text("input x: number\noutput y: number\nreturn 1\n")
    arguments = ["build", tmp_path / "m.rules", "--out", tmp_path / "b"]
    assert "unused input x" in treegen(*arguments, "--strict", expect=1).stderr
    assert "--data TABLE" in treegen(*arguments, "--decimal", ",", expect=2).stderr
    assert not (tmp_path / "b").exists()


def test_no_export_holds_the_untested_values_of_a_long_list(tmp_path):
    names = [f"Surname{number:03}" for number in range(300)]
    (tmp_path / "m.rules").write_text(
        f"input surname: text in {json.dumps(names).translate(BRACES)}\n"
        'input plan: text in {"basic", "plus", "untested"}\noutput y: text\n'
        f'if surname in {json.dumps(names[:295]).translate(BRACES)} and plan == "basic":\n'
        '    return "a"\nreturn "b"\n'
    )
    treegen("build", tmp_path / "m.rules", "--table", "t", "--out", tmp_path / "b")
    model = api.load(tmp_path / "m.rules")
    texts = [path.read_text() for path in (tmp_path / "b").iterdir() if path.name != "model.rules"]
    for text in [*texts, model.to_javascript(), model.to_sql(table="t", why=True)]:
        assert not any(name in text for name in names[295:])
    page = (tmp_path / "b" / "questions.html").read_text()
    assert names[0] in page and "untested" in page
