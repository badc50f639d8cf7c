import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import treegen as api
from tests.support.commands import treegen
from tests.support.places import CASES, EXAMPLES
from treegen.cli.app import COMMANDS, main
from treegen.rules.syntax import formatting
from treegen.targets import TARGETS

LOAN = CASES / "valid" / "loan.rules"
UNTIDY = "input x: number\r\noutput y: number\r\nif x=1.0: # one\r\n\treturn 1\r\nreturn 2"
TIDY = (
    "treegen 1\n\ninput x: number\noutput y: number\n\nif x == 1:  # one\n    return 1\nelse:\n    return 2\n"
)


def test_version():
    assert treegen("--version").stdout == f"treegen {api.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_help_shows_an_example(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert re.search(rf"Example:.*treegen {command}", capsys.readouterr().out, re.DOTALL)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_ends_with_a_line_for_each_flag_that_reads_a_table(command, capsys, monkeypatch):
    monkeypatch.setattr("typer.rich_utils.MAX_WIDTH", 80)
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    own, title, group = capsys.readouterr().out.partition("Reading the table")
    assert "--help" in own
    assert "--encoding" not in own
    assert "<bool>" not in own
    lines = group.strip().splitlines()[1:-1]
    assert bool(title) == any("--encoding" in line for line in lines)
    assert len(lines) <= 14
    assert all(line.split()[1].startswith("--") for line in lines)


@pytest.mark.slow
def test_commands_that_read_no_table_do_not_import_pandas(tmp_path):
    (tmp_path / "m.rules").write_bytes(LOAN.read_bytes())
    commands = [["export", "m.rules", "--to", name, "-o", name] for name in TARGETS]
    commands += [[name, "m.rules"] for name in ("check", "fmt", "simplify", "show", "verify")]
    commands += [["diff", "m.rules", "m.rules"], ["build", "m.rules", "--out", "out"], ["--help"]]
    script = f"""
import sys
from treegen.cli.app import main
for command in {commands!r}:
    try:
        main(command)
    except SystemExit as end:
        assert not end.code, command
    assert "pandas" not in sys.modules and "pyarrow" not in sys.modules, command
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


def test_export_writes_what_the_api_gives(tmp_path):
    flags = ["--dialect", "postgres", "--table", "bank.loans", "--proba", "--as", "status"]
    assert treegen("export", LOAN, "--to", "sql", *flags, "-o", tmp_path / "m.sql").stdout == ""
    assert (tmp_path / "m.sql").read_text() == api.load(LOAN).to_sql(
        "postgres", "bank.loans", proba=True, alias="status"
    )
    assert treegen("export", LOAN, "--to", "svg", "--depth", 0).stdout == api.load(LOAN).to_svg(0)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--to", "python", "--dialect", "mysql"], "goes with the target sql"),
        (["--to", "python", "-o", "m.rules"], "also an input"),
        (["--to", "json", "-o", "other.rules"], "does not write rules"),
        (["--to", "python", "-o", "absent/predict.py"], "absent/predict.py"),
        (["--to", "python", "-o", "."], "directory"),
    ],
)
def test_export_refusals(flags, words, tmp_path):
    (tmp_path / "m.rules").write_text(TIDY)
    assert words in treegen("export", "m.rules", *flags, cwd=tmp_path, expect=2).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == [TIDY]


def test_a_rule_file_in_another_encoding(tmp_path):
    (tmp_path / "m.rules").write_bytes('output y: text\nreturn "é"'.encode("cp1252"))
    assert treegen("show", "m.rules", cwd=tmp_path, expect=2).stderr.startswith(
        "m.rules:2:9: error: the file is not UTF-8"
    )


def test_fmt_checks_then_formats_in_place(tmp_path):
    path = tmp_path / "m.rules"
    path.write_bytes(UNTIDY.encode())
    path.chmod(0o640)
    (tmp_path / "link.rules").symlink_to(path)
    treegen("fmt", path, "--check", expect=1)
    assert path.read_bytes() == UNTIDY.encode()
    treegen("fmt", tmp_path / "link.rules")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (TIDY.encode(), 0o640)
    treegen("fmt", path, "--check")


def test_an_identifier_too_long_for_a_number_is_pointed_out_and_never_rewritten(tmp_path):
    path, long = tmp_path / "m.rules", "12345678901234567"
    rules = (
        f'input id: number\noutput y: number\nif id == ID:  # {long}\n return 1 because "{long}"\nreturn 0'
    )
    path.write_text(rules.replace("ID", long))
    for done in treegen("check", path, "--strict", expect=1), treegen("fmt", path, expect=2):
        said = done.stdout + done.stderr
        assert said.count("has more digits") == said.count("m.rules:3:10") == said.count("input text") == 1
    assert path.read_text() == rules.replace("ID", long)
    path.write_text(rules.replace("ID", str(2**53)))
    treegen("check", path, "--strict")


def test_fmt_changes_no_file_if_one_is_faulty(tmp_path):
    (tmp_path / "m.rules").write_bytes(UNTIDY.encode())
    treegen("fmt", tmp_path / "m.rules", CASES / "invalid" / "no-else.rules", expect=2)
    assert (tmp_path / "m.rules").read_bytes() == UNTIDY.encode()


@pytest.mark.parametrize("spoilt", [TIDY.replace("== 1", "<= 1"), TIDY.replace("  # one", "")])
def test_formatting_notices_a_faulty_printer(spoilt, monkeypatch):
    monkeypatch.setattr(formatting, "format_program", lambda _: spoilt)
    with pytest.raises(api.TreegenError, match="left as it is"):
        api.format_text(UNTIDY)


def test_a_table_is_never_written_over_rules(tmp_path):
    (tmp_path / "mine.rules").write_text("return 1\n")
    arguments = ("predict", EXAMPLES / "penguins.rules", EXAMPLES / "penguins.csv", "-o", "mine.rules")
    assert "rule file's name" in treegen(*arguments, cwd=tmp_path, expect=2).stderr
    assert (tmp_path / "mine.rules").read_text() == "return 1\n"


def test_a_dash_is_as_exact_as_standard_output(tmp_path):
    (tmp_path / "m.rules").write_text('output y: text\nreturn "-a"\n')
    assert ",-a" in treegen("export", "m.rules", "--to", "table", "-o", "-", cwd=tmp_path).stdout


def test_an_absurd_count_of_rows_to_skip():
    arguments = ("predict", EXAMPLES / "penguins.rules", EXAMPLES / "penguins.csv", "--skip-rows", 10**20)
    assert "1,000,000,000" in treegen(*arguments, expect=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "output", "written", "code"),
    [("fit", "m.rules", "m.rules", 0), ("build", "m", "m/model.sql", 141)],
)
def test_a_closed_pipe_loses_the_report_and_no_file(command, output, written, code, tmp_path):
    arguments = [command, EXAMPLES / "golf.csv", "--target", "play", "-o", tmp_path / output]
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run([sys.executable, "-um", "treegen", *arguments], stdout=pipe, stderr=pipe)
    assert (done.returncode, (tmp_path / written).is_file()) == (code, True)


def test_closed_standard_input():
    command = ["sh", "-c", '"$0" -m treegen predict "$1" - <&-', sys.executable, EXAMPLES / "penguins.rules"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, "standard input is closed" in done.stderr) == (2, True)


@pytest.mark.usefixtures("scratch_folder")
@pytest.mark.parametrize("target", ["table", "sql", "json"])
def test_a_terminal_is_shown_escape_codes_and_does_not_obey_them(target, monkeypatch, capsys):
    Path("m.rules").write_text(
        'output y: text\nreturn "a\\u001b[2J\\u009b\\rb" because "\\u001b]0;title\\u0007"\n'
    )
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(SystemExit, match="0"):
        main(["export", "m.rules", "--to", target])
    shown = capsys.readouterr().out
    assert "[2J" in shown and shown.replace("\n", "").isprintable()
