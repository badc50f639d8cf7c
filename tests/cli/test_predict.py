"""`treegen predict`: what it writes, in batches, and how it stops."""

import datetime
import decimal
import gzip
import json
import os
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.places import absent
from tests.tables.samples import ANSWERS, COLUMNS, CSV, ROWS, cells_of, command, rewritten, saved
from treegen.tables.readers.grid import batch_rows

pytestmark = pytest.mark.usefixtures("scratch_folder")

HEADER, _, BODY = CSV.partition("\n")
HEADER += "\n"
SCORED = [[*cells, answer] for cells, answer in zip(cells_of(CSV), ["prediction", *ANSWERS], strict=True)]
PROCESS = [sys.executable, "-m", "treegen", "predict", "m.rules"]


def predict(*arguments, expect=0):
    return command("predict", "m.rules", *arguments, expect=expect)


def with_notes(*notes, title="note"):
    cells = iter([title, *notes, *[""] * 5])
    return rewritten(lambda row: [*row, next(cells)], quoting=1)


def test_rows_come_out_with_their_answers():
    done = predict(saved(CSV))
    assert (done.stdout, done.stderr) == ("".join(",".join(cells) + "\n" for cells in SCORED), "")
    assert predict(saved(HEADER)).stdout == "city,income,joined,member,zip,prediction\n"


def test_probabilities_and_reasons():
    rows = [",".join(cells[5:]) for cells in cells_of(predict(saved(CSV), "--proba", "--explain").stdout)]
    assert rows[0] == "prediction,proba_a,proba_b,proba_c,proba_d,proba_e,rule,reason"
    assert (rows[1], rows[5]) == ("a,0.75,0.25,0,0,0,2,", "e,0,0,0,0,1,1,No income")


@pytest.mark.parametrize(
    ("output", "value", "stored"),
    [
        ("number", "0.30000000000000004", 0.1 + 0.2),
        ("number in {0, 5}", "5", 5),
        ("number in {0.5, 5}", "0.5", 0.5),
        ("boolean", "true", True),
        ("date", '"2024-01-31"', datetime.date(2024, 1, 31)),
        ("text", '"007"', "007"),
    ],
)
def test_answers_keep_their_type(output, value, stored):
    saved(f"output y: {output}\nreturn {value}\n", "m.rules")
    assert cells_of(predict(saved(CSV)).stdout)[1][-1] == value.strip('"')
    predict("t.csv", "-o", "out.parquet")
    answer = pq.read_table("out.parquet")["prediction"][0].as_py()
    assert (answer, type(answer)) == (stored, type(stored))


def test_regression_has_no_probabilities():
    saved("output y: number\nreturn 1\n", "m.rules")
    assert "probabilities" in predict(saved(CSV), "--proba", expect=2).stderr


def test_an_added_column_never_takes_the_name_of_another():
    assert "--as NAME" in predict(saved(with_notes(title="Prediction")), expect=2).stderr
    assert "--prefix" in predict(saved(with_notes(title="rule")), "--explain", expect=2).stderr
    assert "--as needs a name" in predict("t.csv", "--explain", "--as", "reason", expect=2).stderr
    header = cells_of(predict("t.csv", "--explain", "--as", "new", "--prefix", "new_").stdout)[0]
    assert header[5:] == ["rule", "new", "new_rule", "new_reason"]


def test_table_flags_reach_the_reader():
    text = "Title\n" + CSV.replace(",", "|").replace("1234.", "1 234,").replace("||", "|-|") + "The end\n"
    saved(text.replace("2024-01-31", "31.01.2024 09:30").encode("cp1252"), "t.json")
    flags = ["--encoding", "cp1252", "--separator", "|", "--decimal", ",", "--thousands", " ", "--na", "-"]
    flags += ["--skip-rows", 1, "--skip-footer", 1, "--date-format", "%d.%m.%Y %H:%M", "--drop-time"]
    rows = cells_of(predict("t.json", *flags, "--table-format", "csv").stdout)
    assert [cells[-1] for cells in rows[1:]] == ANSWERS
    assert rows[1][:3] == ["Zürich", "1 234,75", "31.01.2024 09:30"]


def test_own_cells_are_not_tidied():
    text = with_notes("007", "12345678901234567", "1.10", " NA ", "e\u0301")
    text = text.replace("5000", " 5.0E3").replace("true", "YES").replace("income", " Income")
    assert [cells[:-1] for cells in cells_of(predict(saved(text)).stdout)] == cells_of(text)


@pytest.mark.slow
@given(st.lists(st.text(st.sampled_from(list(',;\t"\r\n =a\0\u2028\ufeff')), max_size=12), max_size=5))
def test_any_text_passes_through(notes):
    text = with_notes(*notes)
    assert [cells[:-1] for cells in cells_of(predict(saved(text)).stdout)] == cells_of(text)


def test_json_lines_come_out_as_text():
    row = ROWS[0] | {"id": 12345678901234567, "tags": ["é", None]}
    rows = cells_of(predict(saved(json.dumps(row, default=str), "t.jsonl")).stdout)
    assert rows[1] == [*SCORED[1][:-1], "12345678901234567", '["é", null]', "a"]


def test_the_name_picks_the_output_format():
    saved(CSV)
    for name in ("out.csv", "out.tsv", "out.tsv.gz", "out.parquet"):
        assert predict("t.csv", "-o", name) == ("", "")
    assert cells_of(Path("out.csv").read_bytes().decode()) == SCORED
    assert cells_of(Path("out.tsv").read_bytes().decode(), "\t") == SCORED
    assert gzip.decompress(Path("out.tsv.gz").read_bytes()) == Path("out.tsv").read_bytes()
    table = pq.read_table("out.parquet").to_pydict()
    assert (table["zip"], table["prediction"]) == (COLUMNS["zip"], ANSWERS)
    assert table["income"] == ["1234.75", "-20", "5000", "1234.5", None]
    assert "CSV, TSV or Parquet" in predict("t.csv", "-o", "out.xlsx", expect=2).stderr


def test_parquet_columns_keep_their_types_and_values(monkeypatch):
    monkeypatch.setattr("treegen.tables.readers.grid.BATCH_CELLS", 1500)
    size = 400
    own = {
        "id": [None] * 200 + [2**62 + row for row in range(200)],
        "small": pa.array([0.1] * size, pa.float32()),
        "price": [decimal.Decimal("1.10")] * size,
        "seen": pa.array(range(size), pa.timestamp("ns", "Asia/Tokyo")),
        "tags": [[row] for row in range(size)],
        "blob": [b"\xff"] * size,
        "text": ["", " =1 "] * 200,
        "code": pa.array([f"c{row}" for row in range(size)]).dictionary_encode(),
    }
    pq.write_table(pa.table({name: cells * 80 for name, cells in COLUMNS.items()} | own), "t.parquet")
    predict("t.parquet", "-o", "out.parquet")
    before, after = pq.read_table("t.parquet"), pq.read_table("out.parquet")
    assert after.drop_columns("prediction").schema == before.schema
    assert after.drop_columns("prediction").to_pydict() == before.to_pydict()
    assert after["prediction"].to_pylist() == ANSWERS * 80
    last = cells_of(predict("t.parquet").stdout)[-1]
    assert (last[5], last[7], last[12]) == (str(2**62 + 199), "1.10", "c399")


def test_a_date_beyond_the_calendar_goes_only_to_parquet():
    pq.write_table(pa.table(COLUMNS | {"until": pa.array([2**31 - 1] * 5, pa.date32())}), "t.parquet")
    assert "column until holds a date outside" in predict("t.parquet", expect=2).stderr
    predict("t.parquet", "-o", "out.parquet")
    assert pq.read_table("out.parquet")["until"] == pq.read_table("t.parquet")["until"]


@pytest.mark.parametrize("formula", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "\r1", "＝1"])
def test_formulas_are_neutralised_only_in_a_csv_file(formula):
    text = with_notes(formula, formula)
    done = predict(saved(text), "-o", "out.csv")
    assert cells_of(Path("out.csv").read_bytes().decode())[1][5] == "'" + formula
    assert "2 cells that a spreadsheet would run" in done.stderr
    assert "--raw" in done.stderr
    assert predict("t.csv", "-o", "out.csv", "--raw").stderr == ""
    exact = predict("t.csv").stdout
    assert Path("out.csv").read_bytes().decode() == exact
    assert cells_of(exact)[1][5] == formula


def test_headers_and_answers_are_neutralised_but_signed_numbers_are_not():
    saved('output y: text\nreturn "=A1" because "@B2"\n', "m.rules")
    predict(saved(with_notes("-1e-7", "+1,5", "-", title="=C3")), "--explain", "-o", "out.tsv")
    rows = cells_of(Path("out.tsv").read_bytes().decode(), "\t")
    assert [cells[5] for cells in rows[:4]] == ["'=C3", "-1e-7", "+1,5", "-"]
    assert rows[1][6:] == ["'=A1", "1", "'@B2"]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("size", [9, 10, 11, 20, 65])
def test_batch_borders_change_nothing(size):
    rows = [[*SCORED[1 + row % 5][:-1], f"line\n{row}", ANSWERS[row % 5]] for row in range(size)]
    lines = ['"' + '","'.join(cells[:-1]) + '"\n\n' for cells in rows]
    saved(HEADER.replace("\n", ",note\n") + "".join(lines) + "Source\n")
    assert cells_of(predict("t.csv", "--skip-footer", 1).stdout)[1:] == rows
    predict("t.csv", "--skip-footer", 1, "-o", "out.parquet")
    assert pq.read_table("out.parquet")["prediction"].to_pylist() == [cells[-1] for cells in rows]


@pytest.mark.usefixtures("small_batches")
def test_one_warning_counts_all_batches():
    done = predict(saved(HEADER + BODY.replace("Köln", "Bonn") * 9))
    assert done.stderr.count("warning") == 1
    assert '"Bonn" (18 rows)' in done.stderr


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet"])
def test_a_late_error_leaves_the_old_file(name):
    saved("old", name)
    done = predict(saved(HEADER + BODY * 9 + "Köln,lots,,,\n"), "-o", name, "--force", expect=2)
    assert "row 47, column income" in done.stderr
    assert Path(name).read_text() == "old"
    assert sorted(os.listdir()) == ["m.rules", name, "t.csv"]


@pytest.mark.slow
def test_an_input_is_never_the_output():
    Path("link.csv").symlink_to(saved(CSV))
    for output in ("t.csv", "./t.csv", "link.csv", "m.rules"):
        assert "is also an input" in predict("t.csv", "-o", output, expect=2).stderr
    with open("t.csv", "ab") as appended, open("t.csv", "rb") as source:
        done = subprocess.run([*PROCESS, "-"], stdin=source, stdout=appended, stderr=subprocess.PIPE)
    assert (done.returncode, b"is also an input" in done.stderr) == (2, True)
    assert Path("t.csv").read_bytes().decode() == CSV


def test_absent_paths_are_named():
    assert "nowhere.csv: No such file" in predict("nowhere.csv", "-o", "out.csv", expect=2).stderr
    assert "no/out.csv: No such file" in predict(saved(CSV), "-o", "no/out.csv", expect=2).stderr
    assert sorted(os.listdir()) == ["m.rules", "t.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl"])
def test_a_pipe_as_input(form):
    pq.write_table(pa.table(COLUMNS), "t.parquet")
    saved("".join(json.dumps(row, default=str) + "\n" for row in ROWS), "t.jsonl")
    saved(CSV)
    content = Path(f"t.{form}").read_bytes()
    done = subprocess.run([*PROCESS, "-", "--table-format", form], input=content, capture_output=True)
    assert (cells_of(done.stdout.decode()), done.stderr) == (SCORED, b"")


@pytest.mark.slow
def test_a_closed_pipe_is_silent():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        done = subprocess.run([*PROCESS, saved(CSV)], stdout=pipe, stderr=subprocess.PIPE)
    assert done.stderr == b""
    assert done.returncode == 141


@pytest.mark.slow
@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "-"])
def test_a_full_disk(output):
    """A limit on file size fails a write as a full disk does. Unbuffered, the first write is only short."""
    resource = pytest.importorskip("resource")
    with open("stdout", "wb") as stdout:
        done = subprocess.run(
            [sys.executable, "-uB", *PROCESS[1:], saved(CSV), "-o", output],
            stdout=stdout,
            stderr=subprocess.PIPE,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        )
    place = "standard output" if output == "-" else output
    assert (done.returncode, done.stderr.decode()) == (2, f"error: {place}: File too large\n")
    assert sorted(os.listdir()) == ["m.rules", "stdout", "t.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_rows_are_written_before_the_input_ends_and_an_interrupt_removes_them(ending):
    with subprocess.Popen(
        [*PROCESS, "-", "-o", "out.csv"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write((HEADER + BODY * (2 * batch_rows(5) // 5)).encode())
        process.stdin.flush()
        while not any(draft.stat().st_size for draft in Path().glob(".treegen-*")):
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(ending)
        assert (process.wait(), process.stderr.read().strip()) == (130, b"")
    assert os.listdir() == ["m.rules"]


def test_a_terminal_shows_progress():
    if not hasattr(os, "openpty"):
        absent("there are no pseudo-terminals")
    screen, terminal = os.openpty()
    done = subprocess.run(
        [*PROCESS, saved(CSV)], stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    shown = b""
    while b"100%" not in shown and select.select([screen], [], [], 0.2)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"Predicting" in shown
    assert b"100%" in shown
    assert cells_of(done.stdout.decode()) == SCORED


@pytest.mark.slow
def test_a_terminal_is_shown_escape_codes_and_a_pipe_gets_them_as_they_are():
    pty = pytest.importorskip("pty")
    path = saved(rewritten(lambda cells: [*cells, "\x1b[31mred\x07\x9b2J"]))
    assert command("predict", "m.rules", path).stdout.count("\x1b[31mred\x07\x9b2J") == 6
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as reader, open(terminal, "wb") as writer:
        subprocess.run([*PROCESS, path], stdout=writer, check=True)
        shown = reader.read(4096).decode()
    assert shown.count(r"\u001b[31mred\u0007\u009b2J") == 6
    assert "\x1b" not in shown
