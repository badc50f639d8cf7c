"""check, diff and simplify as a user runs them."""

import csv
import json
import subprocess
import sys

import pytest

from tests.analysis.small import chain, deep_ensemble, written
from tests.support.commands import treegen
from tests.support.places import CASES, EXAMPLES
from treegen import Model, load
from treegen.rules.stamp import stamped


@pytest.fixture
def folder(tmp_path):
    files = {
        "old.rules": written(chain("x > 1", "y > 1")),
        "new.rules": written(chain("x > 2", "y > 1")),
        "shadowed.rules": written(chain("x > 1", "x > 2", "y > 1").replace("r2", "r1")),
        "failing.rules": written(chain("x > 1", "y > 1") + 'expect "r1" when x = 2\n'),
        "rows.csv": "note,x,y,z\n=1+1,2,0,z\nplain,3,0,r0\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path


def test_check_fails_on_errors_and_if_strict_on_warnings(folder):
    assert "no faults" in treegen("check", "old.rules", "--strict", cwd=folder).stderr
    assert treegen("check", "shadowed.rules", cwd=folder).stdout.startswith("shadowed.rules:6:1: warning:")
    treegen("check", "shadowed.rules", "--strict", cwd=folder, expect=1)
    assert "rule 1 on line 5" in treegen("check", "failing.rules", cwd=folder, expect=1).stdout
    assert "reaches rule 2" in treegen("check", "old.rules", "--data", "rows.csv", cwd=folder).stdout


def test_a_faulty_file_is_an_answer_but_an_absent_one_is_not(folder):
    assert ": error:" in treegen("check", CASES / "invalid" / "misspelt-name.rules", expect=1).stdout
    treegen("check", "absent.rules", cwd=folder, expect=2)


def test_diff_has_an_exit_code_for_each_verdict(folder):
    assert "every possible input" in treegen("diff", "old.rules", "shadowed.rules", cwd=folder).stdout
    assert "when 1 < x <= 2" in treegen("diff", "old.rules", "new.rules", cwd=folder, expect=1).stdout
    for name, text in (("a.rules", deep_ensemble()), ("b.rules", deep_ensemble(range(19, -1, -1)))):
        (folder / name).write_text(written(text + "return risk\n", output="z: number"))
    assert "--data" in treegen("diff", "a.rules", "b.rules", cwd=folder, expect=3).stdout


def test_diff_counts_scores_and_writes_the_rows_that_flip(folder):
    flags = ["--data", "rows.csv", "--flipped", "out.csv", "--json"]
    document = json.loads(treegen("diff", "old.rules", "new.rules", *flags, cwd=folder, expect=1).stdout)
    first = document["changes"][0]
    assert (first["old"], first["new"], first["rows"], first["example"]) == ("r0", "z", 1, {"x": 2, "y": 0})
    assert document["scores"] == {"accuracy": {"old": 0.5, "new": 1}}
    assert list(csv.reader((folder / "out.csv").read_text(encoding="utf-8-sig").splitlines())) == [
        ["note", "x", "y", "z", "old_prediction", "new_prediction"],
        ["'=1+1", "2", "0", "z", "r0", "z"],
    ]


def test_with_no_flips_the_file_has_just_its_header(folder):
    treegen("diff", "old.rules", "old.rules", "--data", "rows.csv", "--flipped", "out.csv", cwd=folder)
    assert len((folder / "out.csv").read_text(encoding="utf-8").splitlines()) == 1


@pytest.mark.parametrize(
    ("flags", "word"),
    [
        (["--flipped", "out.csv"], "--data"),
        (["--data", "rows.csv", "--flipped", "rows.csv"], "also an input"),
    ],
)
def test_diff_refuses_flags_that_make_no_sense(folder, flags, word):
    assert word in treegen("diff", "old.rules", "new.rules", *flags, cwd=folder, expect=2).stderr


def test_diff_says_which_file_has_a_hole(folder):
    (folder / "policy.rules").write_text(written("learn\n"), encoding="utf-8")
    assert (
        "error: policy.rules: " in treegen("diff", "old.rules", "policy.rules", cwd=folder, expect=2).stderr
    )


def test_simplify_prints_or_writes_and_tells_what_it_did(folder):
    done = treegen("simplify", "shadowed.rules", cwd=folder)
    assert "x > 2" not in done.stdout and "1 unreachable rule" in done.stderr
    for _ in range(2):
        treegen("simplify", "shadowed.rules", "-o", "shorter.rules", cwd=folder)
        assert (folder / "shorter.rules").read_text(encoding="utf-8") == done.stdout


@pytest.mark.parametrize("name", ["shadowed.rules", "new.rules", "new.json"])
def test_simplify_replaces_an_edited_model_only_by_force(folder, name):
    load(folder / "new.rules").save(folder / "new.json")
    before = (folder / name).read_bytes()
    assert "--force" in treegen("simplify", "shadowed.rules", "-o", name, cwd=folder, expect=2).stderr
    assert (folder / name).read_bytes() == before
    treegen("simplify", "shadowed.rules", "-o", name, "--force", cwd=folder)
    assert load(folder / name) == load(folder / "shadowed.rules").simplify()


def test_simplify_replaces_an_unedited_model_and_drops_its_checksum(folder):
    path = folder / "shadowed.rules"
    Model(stamped(load(path).program, "learned")).save(path)
    treegen("simplify", path, "-o", path)
    assert path.read_text(encoding="utf-8").endswith('else:\n    return "z"\n')


def test_the_loans_table_is_what_its_script_prints():
    done = subprocess.run(
        [sys.executable, EXAMPLES / "make_loans.py"], capture_output=True, text=True, check=True
    )
    assert done.stdout == (EXAMPLES / "loans.csv").read_text(encoding="utf-8")
