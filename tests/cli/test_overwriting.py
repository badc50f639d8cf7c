"""Without --force, treegen replaces or removes only what it wrote and can make again."""

import functools
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.rules.test_fuzz import ENSEMBLE
from tests.support.commands import treegen
from tests.support.places import ROOT
from tests.support.workbooks import editing
from treegen import load, parse
from treegen.cli import manifest
from treegen.cli.manifest import MANIFEST
from treegen.targets import TARGETS

COMPATIBILITY = ROOT / "tests" / "compatibility"
RULES = 'input x: number\noutput y: text\nif x < 5:\n    return "low"\nreturn "high"\n'
ROWS = "x,y\n" + "".join(f"{x},{'low' if x < 5 else 'high'}\n" for x in range(10))
WRITERS = {
    **{f"out{each.suffix}": f"export m.rules --to {each.name} -o" for each in TARGETS.values()},
    "scored.csv": "predict m.rules t.csv --proba --explain -o",
    "scored.tsv.gz": "predict m.rules t.csv --as guess -o",
    "scored.parquet": "predict m.rules t.csv -o",
    "flips.csv": "diff m.rules other.rules --data t.csv --flipped",
    "short.rules": "simplify m.rules -o",
    "fresh.rules": "refit m.rules t.csv -o",
    "learned.rules": "fit t.csv --target y -o",
    "learned.json": "fit t.csv --target y -o",
}
each_writer = pytest.mark.parametrize("name", WRITERS)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.rules").write_text(RULES)
    Path("other.rules").write_text(RULES.replace("5", "2"))
    Path("forest.rules").write_text(ENSEMBLE)
    Path("t.csv").write_text(ROWS)


def run(command, expect=0):
    return treegen(*command.split(), expect=1 if command.startswith("diff") and not expect else expect)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, words="--force"):
    before = files()
    assert words in run(command, expect=2).stderr
    assert files() == before


def edit(name, old, new):
    content = Path(name).read_bytes()
    assert old.encode() in content
    Path(name).write_bytes(content.replace(old.encode(), new.encode()))


def change_the_inputs():
    edit("m.rules", "5", "7")
    edit("t.csv", "5,high", "5,low")


@each_writer
def test_a_command_replaces_its_own_output_until_it_is_edited(name):
    command = f"{WRITERS[name]} {name}"
    Path(name).touch()
    run(command)
    first = Path(name).read_bytes()
    change_the_inputs()
    run(command)
    second = Path(name).read_bytes()
    assert second != first
    Path(name).write_bytes(second.replace(b"low", b"wol") if b"low" in second else second + b"1")
    assert_refused(command)
    run(f"{command} --force")
    assert Path(name).read_bytes() == second


@each_writer
@pytest.mark.parametrize("content", ["x,note\n1,mine\n", "# Mine\n\nSELECT 1 FROM t;\n", RULES + "# mine\n"])
def test_a_persons_own_file_stays_even_behind_a_link(name, content):
    Path("mine").write_text(content)
    Path(name).symlink_to("mine")
    assert_refused(f"{WRITERS[name]} {name}")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("out.sql", "CASE\n  WHEN age < 18 THEN 'no'  -- agreed with legal\n  ELSE 'yes'\nEND\n"),
        ("out.sql", "'low'\n"),
        ("scored.csv", "x,prediction\n1,mine\n"),
        ("flips.csv", "x,old_prediction,new_prediction\n1,a,b\n"),
    ],
)
def test_a_file_that_only_looks_like_the_output_stays(name, content):
    Path(name).write_text(content)
    assert_refused(f"{WRITERS[name]} {name}")


@pytest.mark.parametrize("name", [name for name in WRITERS if not name.startswith("learned")])
@pytest.mark.parametrize("conflict", [False, True], ids=["no manifest", "merge conflict"])
def test_a_file_that_no_manifest_vouches_for_needs_force_once(name, conflict):
    command = f"{WRITERS[name]} {name}"
    run(command)
    if conflict:
        edit(MANIFEST, "{\n", "{\n<<<<<<< HEAD\n")
    else:
        Path(MANIFEST).unlink()
    change_the_inputs()
    assert_refused(command)
    run(f"{command} --force")
    edit("m.rules", "7", "3")
    run(command)


@pytest.mark.parametrize("name", ["learned.rules", "learned.json"])
def test_a_checksum_comment_of_the_first_release_still_vouches(name):
    shutil.copy(COMPATIBILITY / "0.1.0" / "written" / name, name)
    change_the_inputs()
    run(f"{WRITERS[name]} {name}")
    assert load(name).predict_one({"x": 5}) == "low"


def test_a_released_manifest_still_vouches():
    shutil.copytree(COMPATIBILITY / "0.2.0" / "written", "old")
    os.chdir("old")
    edit("policy.rules", "18", "21")
    run("export policy.rules --to sql -o out.sql")
    run("predict policy.rules rows.csv --explain -o scored.csv")
    run("simplify policy.rules -o shorter.rules")
    assert "21" in Path("out.sql").read_text() and "rule" in Path("scored.csv").read_text()
    assert load("shorter.rules") == load("policy.rules")


@pytest.mark.parametrize(
    "command", ["simplify {} -o v1.rules", "refit {} t.csv -o v1.rules", "build {} --out b"]
)
def test_the_only_copy_of_an_earlier_policy_stays(command):
    run(command.format("m.rules"))
    run(command.format("other.rules"))  # m.rules can give it again
    edit("other.rules", "2", "3")
    assert_refused(command.format("m.rules"), "other.rules has changed or is gone")
    run(command.format("other.rules"))  # its own next version


def test_a_refitted_model_whose_table_is_gone_stays():
    shutil.copy("t.csv", "january.csv")
    run("refit m.rules january.csv -o v1.rules")
    Path("january.csv").unlink()
    assert_refused("simplify other.rules -o v1.rules", "january.csv has changed or is gone")


def test_a_model_of_another_target_is_replaced_only_while_its_table_is_there():
    Path("u.csv").write_text(ROWS.replace("x,y", "x,z"))
    run("fit t.csv --target y -o learned.rules")
    run("fit u.csv --target z -o learned.rules")
    Path("u.csv").unlink()
    assert_refused("fit t.csv --target y -o learned.rules", "u.csv has changed or is gone")
    Path(MANIFEST).unlink()
    assert_refused("fit t.csv --target y -o learned.rules", "a model of z")


def test_an_import_of_another_target_whose_file_is_gone_stays():
    for name in "ab":
        Path(f"{name}.sql").write_text(f"SELECT CASE WHEN x < 5 THEN 1 ELSE 2 END AS {name} FROM t")
    run("import a.sql -o imported.rules")
    Path("a.sql").unlink()
    assert_refused("import b.sql -o imported.rules", "a.sql has changed or is gone")


def test_an_import_that_shares_only_a_default_name_stays():
    Path("a.sql").write_text("CASE WHEN age > 30 THEN 'approve' ELSE 'decline' END")
    Path("b.sql").write_text("CASE WHEN weight > 5 THEN 'van' ELSE 'post' END")
    Path("c.sql").write_text("CASE WHEN age > 40 THEN 'approve' ELSE 'decline' END")
    run("import a.sql -o imported.rules")
    Path("a.sql").unlink()
    assert_refused("import b.sql -o imported.rules", "a.sql has changed or is gone")
    run("import c.sql -o imported.rules")


@pytest.mark.parametrize("command", ["simplify m.rules -o v1.rules", "build m.rules --out b"])
def test_another_model_in_the_same_source_file_is_no_next_version(command):
    run(command)
    Path("m.rules").write_text(RULES.replace("output y", "output z"))
    run(command)
    Path("m.rules").write_text(RULES.replace("x", "kg").replace("tekgt", "text"))
    assert_refused(command, "m.rules has changed or is gone")


def test_refit_works_in_place_unless_that_would_use_up_a_learn():
    run("refit m.rules t.csv -o m.rules")
    assert 'return "low" counts {"low": 5}' in Path("m.rules").read_text()
    assert_refused("simplify other.rules -o m.rules")
    Path("draft.rules").write_text("output y: text\nlearn\n")
    assert_refused("refit draft.rules t.csv -o draft.rules")


def reviewed_workbook():
    run("export m.rules --to xlsx -o book.xlsx")
    with editing(Path("book.xlsx")) as table:
        table.type(1, {"x": "< 6"})


def test_a_workbook_updates_the_rule_file_that_it_was_exported_from():
    reviewed_workbook()
    run("import book.xlsx -o m.rules")
    assert load("m.rules") == parse(RULES.replace("5", "6"))
    assert "Checksum" not in Path("m.rules").read_text()
    assert_refused("simplify other.rules -o m.rules")
    assert_refused("fit t.csv --target y -o m.rules")


def test_a_workbook_says_what_a_rule_file_that_has_moved_on_would_lose():
    reviewed_workbook()
    edit("m.rules", "if x < 5", 'if x < 0:\n    return "high" because "Negative"\nif x < 5')
    assert_refused("import book.xlsx -o m.rules", '+    return "high" because "Negative"')
    told = run("import book.xlsx -o m.rules --force").stderr
    assert "are now lost" in told and "Negative" in told


def test_an_edit_made_while_predict_streams_stays():
    run("predict m.rules t.csv -o out.csv")
    os.mkfifo("rows")

    def feed():
        with open("rows", "w") as rows:  # This waits for the command, which has checked out.csv by then.
            edit("out.csv", "low", "mine")
            rows.write(ROWS)

    with ThreadPoolExecutor() as pool:
        pool.submit(feed)
        assert "has been edited" in run("predict m.rules rows -o out.csv", expect=2).stderr
    assert "mine" in Path("out.csv").read_text()
    assert not list(Path().glob(".treegen-*"))


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("m.rules", "fmt m.rules"),
        ("m.rules", "refit m.rules t.csv -o m.rules"),
        ("out.sql", "export other.rules --to sql -o out.sql --force"),
        ("out.sql", "predict m.rules t.csv -o out.sql"),
    ],
)
def test_a_read_only_file_stays(name, command):
    run("export m.rules --to sql -o out.sql")
    Path(name).chmod(0o444)
    assert_refused(command, f"{name}: the file is read-only")


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM], ids=lambda number: number.name)
def test_a_signal_leaves_no_scored_rows_behind(number):
    before = files()
    command = [sys.executable, "-m", "treegen", "predict", "m.rules", "-", "-o", "out.csv"]
    restore = functools.partial(signal.signal, number, signal.SIG_DFL)  # The tests may run under nohup.
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, preexec_fn=restore) as process:
        process.stdin.write(b"x\n")
        while not list(Path().glob(".treegen-*")):
            process.stdin.write(b"1\n" * 50_000)
        process.send_signal(number)
    assert process.returncode == 130
    assert files() == before


def test_build_neither_overwrites_nor_removes_a_persons_files():
    Path("b").mkdir()
    for name in ("questions.md", "tree.svg", "predict.py"):
        Path("b", name).write_text("mine\n")
    assert_refused("build forest.rules --out b", "predict.py")
    assert "Kept" in run("build forest.rules --out b --force").stderr
    assert Path("b/questions.md").read_text() == Path("b/tree.svg").read_text() == "mine\n"


def test_build_keeps_an_edited_export():
    run("build m.rules --out b")
    edit("b/questions.md", "Start", "Please start")
    assert_refused("build other.rules --out b", "questions.md")
    run("build forest.rules --out b")
    assert [path.name for path in Path("b").glob("questions.*")] == ["questions.md"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "build other.rules --out b",
        "refit other.rules t.csv -o b/model.rules",
        "simplify other.rules -o b/model.rules",
    ],
)
def test_refitting_does_not_make_an_override_replaceable(command):
    run("build t.csv --target y --out b")
    edit("b/model.rules", "\nif ", '\nif x < 0:\n    return "high" because "Mine"\nelif ')
    run("refit b/model.rules t.csv -o new.rules")
    os.replace("new.rules", "b/model.rules")
    assert_refused(command)


def test_a_copy_whose_original_is_gone_stays():
    run("build m.rules --out b")
    run("export m.rules --to json -o m.json")
    Path("m.rules").unlink()
    assert_refused("build other.rules --out b")
    assert_refused("export other.rules --to json -o m.json")
    assert_refused("export other.rules --to python -o m.json")


def test_a_folder_moves_with_its_manifest_and_other_line_ends():
    run("build m.rules --out b")
    shutil.copytree(".", "../checkout of " + Path.cwd().name)
    os.chdir("../checkout of " + Path.cwd().name)
    for path in Path("b").iterdir():
        edit(path, "\n", "\r\n")
    run("build other.rules --out b")


@pytest.mark.slow
@pytest.mark.parametrize("command", ["fit - --target y", "predict m.rules -", "refit m.rules -"])
def test_a_table_on_standard_input_is_never_the_output(command):
    with open("t.csv") as table:
        arguments = [sys.executable, "-m", "treegen", *command.split(), "-o", "t.csv", "--force"]
        done = subprocess.run(arguments, stdin=table, capture_output=True, text=True)
    assert (done.returncode, "is also an input" in done.stderr) == (2, True)
    assert Path("t.csv").read_text() == ROWS


def test_a_hard_link_to_an_input_is_an_input():
    os.link("t.csv", "same.csv")
    assert_refused("predict m.rules t.csv -o same.csv --force", "also an input")


@pytest.mark.parametrize("damage", ["<<<<<<< HEAD", "[1]", '{"out.py": 1}', '{"out.py": []}'])
def test_a_malformed_manifest_vouches_for_nothing(damage):
    Path(MANIFEST).write_text(damage)
    Path("out.py").write_text("mine\n")
    assert_refused("export m.rules --to python -o out.py")


def test_commands_side_by_side_keep_each_others_entries():
    names = [f"{number}.sql" for number in range(20)]
    for name in names:
        Path(name).write_text(name)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: manifest.record(Path.cwd(), {name: ()}), names))
    assert set(manifest.entries(Path())) == set(names)


@pytest.mark.parametrize(
    "command",
    [
        "export m.rules --to table -o r.xlsx",
        "export m.rules --to svg -o r.png",
        "fit t.csv -t y -o r.parquet",
    ],
)
def test_text_is_not_written_under_a_binary_formats_name(command):
    assert_refused(command, "does not write")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("command", ["export m.rules --to sql", "predict m.rules t.csv"])
def test_a_full_device_is_named(command):
    assert run(f"{command} -o /dev/full", expect=2).stderr == "error: /dev/full: No space left on device\n"
