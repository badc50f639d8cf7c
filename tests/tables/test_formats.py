"""Excel, Parquet and JSON Lines."""

import gzip
import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.tables.samples import (
    COLUMNS,
    CSV,
    GRID,
    ROWS,
    declared,
    inferred,
    notices,
    refusal,
    saved,
    workbook,
)
from treegen.tables.frame import as_frame

pytestmark = pytest.mark.usefixtures("scratch_folder")

JSON_LINES = "".join(json.dumps(row, default=str) + "\n" for row in ROWS)


def parquet(columns):
    pq.write_table(pa.table(columns), "t.parquet")
    return "t.parquet"


@pytest.mark.parametrize(
    "write",
    [
        lambda: workbook(data=GRID),
        lambda: workbook(empty=[], data=[[], *([None, *row] for row in GRID)]),
        lambda: workbook(data=[line.split(",") for line in CSV.splitlines()]),
        lambda: parquet(COLUMNS),
        lambda: parquet(COLUMNS | {"city": pa.array(COLUMNS["city"]).dictionary_encode()}),
        lambda: saved(JSON_LINES, "t.jsonl"),
        lambda: saved("\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"), "t.ndjson"),
        lambda: saved(JSON_LINES.replace('"income": null, ', ""), "t.jsonl"),
        lambda: saved(gzip.compress(JSON_LINES.encode()), "t.jsonl.gz"),
    ],
)
def test_every_format_gives_the_same_values(write):
    path = write()
    with notices() as told:
        assert declared(path) == COLUMNS
    assert told == []
    with notices():
        assert inferred(path) == COLUMNS


def test_a_flag_names_the_format_where_the_name_does_not():
    path = saved(Path(parquet(COLUMNS)).read_bytes(), "t.dat")
    assert "--table-format" in refusal(declared, path)
    assert declared(path, table_format="parquet") == COLUMNS


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"city": ', "row 6: not valid JSON"),
        ("[1, 2]", "row 6: not a JSON object"),
        ('{"income": 1, "income": 2}', 'row 6: the key "income" appears twice'),
        ('{"city": "\\ud800"}', "row 6: not valid JSON"),
        ("[" * 100_000, "row 6: not valid JSON"),
        ('{"income": [1]}', "row 6, column income: [1] is not a number"),
        ('{"income": true}', "row 6, column income: true is not a number"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_in_json_lines(line, words):
    assert words in refusal(declared, saved(JSON_LINES + line, "t.jsonl"))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.jsonl"])
@pytest.mark.parametrize("content", [b"", CSV.encode(), b"PK\x03\x04\xff", b"PAR1\0\0\0\0PAR1"])
def test_a_file_that_is_not_what_its_name_says(name, content):
    assert refusal(declared, saved(content, name)).startswith(name)


def test_long_integers_are_exact_as_text():
    codes = [12345678901234567, None, 12345678901234569]
    lines = "".join(json.dumps({"id": code}) + "\n" for code in codes)
    for path in (parquet({"id": codes}), saved(lines, "t.jsonl")):
        texts = [code and str(code) for code in codes]
        assert as_frame(path).column("id", "text").to_values() == texts
        with pytest.warns(match="more digits than a number keeps"):
            assert inferred(path)["id"] == texts


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_of_objects(indent):
    text = json.dumps(ROWS, indent=indent, default=str)
    assert declared(saved(text, "t.json")) == COLUMNS
    assert "t.json: not valid JSON" in refusal(declared, saved(text[:-1], "t.json"))


def test_a_key_spelt_in_two_ways_is_one_column_unless_an_object_has_both():
    assert declared(saved(JSON_LINES.replace("income", "Income", 1), "t.jsonl")) == COLUMNS
    assert inferred(saved('{"n": 1}\n{"n": 2, "N": 3}\n', "t.jsonl")) == {"n": [1, 2], "N": [None, 3]}


def test_a_date_that_python_cannot_hold():
    path = parquet(COLUMNS | {"joined": pa.array([0, 1, 2**30, 3, 4], pa.date32())})
    assert "column joined" in refusal(declared, path)


@pytest.mark.usefixtures("small_batches")
def test_batches_join_into_whole_columns():
    columns = {"n": [None] * 12 + list(range(23)), "code": [str(row // 3) for row in range(35)]}
    assert inferred(parquet(columns | {"code": pa.array(columns["code"]).dictionary_encode()})) == columns
    lines = "".join(json.dumps({} if cell is None else {"n": cell}) + "\n" for cell in columns["n"])
    assert inferred(saved(lines, "t.jsonl")) == {"n": columns["n"]}


def test_an_absent_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    assert "pip install python-calamine" in refusal(declared, saved("", "t.xlsx"))
