"""Folders and globs of Parquet files."""

import os
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.tables.samples import (
    ANSWERS,
    COLUMNS,
    cells_of,
    command,
    declared,
    inferred,
    notices,
    refusal,
    saved,
)
from treegen.tables.frame import as_frame

pytestmark = pytest.mark.usefixtures("scratch_folder")

TABLE = pa.table(COLUMNS | {"tier": ANSWERS})


def part(path, **columns):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path)


def by_arrow():
    parquet.write_to_dataset(TABLE, "lake", ["tier", "zip", "city", "joined", "member"])


def by_duckdb():
    duckdb.from_arrow(TABLE).query(
        "t", "COPY t TO 'lake' (FORMAT parquet, PARTITION_BY (tier, city, income))"
    )


@pytest.mark.parametrize("source", ["lake", "lake/**/*.parquet"])
@pytest.mark.parametrize("write", [by_arrow, by_duckdb])
def test_partitions_are_columns(write, source):
    write()
    saved("", "lake/_SUCCESS")
    saved("About", "lake/README.md")
    part("lake/_temporary/0.parquet", city=["Oslo"])
    with notices():
        assert declared(source) == COLUMNS
        assert inferred(source) == COLUMNS | {"tier": ANSWERS}
    assert [row[-1] for row in cells_of(command("predict", "m.rules", source).stdout)[1:]] == ANSWERS


def test_a_column_that_one_file_spells_otherwise_is_refused():
    part("lake/1.parquet", income=[1])
    part("lake/2.parquet", Income=[2])
    assert "1.parquet has a column income where other files have Income" in refusal(inferred, "lake")


def test_every_command_takes_a_folder():
    by_arrow()
    assert "5 of 5 right" in command("evaluate", "m.rules", "lake").stdout
    assert "name the column" in command("build", "lake", "--out", "out", expect=2).stderr
    command("build", "lake", "--target", "member", "--out", "out")
    assert "from 5 rows" in command("fit", "lake", "--target", "tier").stderr
    command("refit", "m.rules", "lake")
    command("splits", "lake", "--target", "tier")
    command("verify", "m.rules", "--data", "lake")
    command("diff", "m.rules", "m.rules", "--data", "lake")
    command("predict", "m.rules", "lake", "-o", "all.parquet")
    assert parquet.read_table("all.parquet")["prediction"].to_pylist() == ANSWERS


def test_files_may_gain_columns_and_wider_types():
    part("lake/a.parquet", x=[1, 2])
    part("lake/b.parquet", y=["new"], x=[2.5])
    part("lake/c.parquet", x=pa.array([], pa.int8()), y=pa.nulls(0))
    with pytest.warns(match="in 1 file; lake.a.parquet has no y"):
        assert inferred("lake") == {"x": [1, 2, 2.5], "y": [None, None, "new"]}
    part("lake/d.parquet", x=["a"])
    assert "d.parquet does not fit the files before it" in refusal(inferred, "lake")


def test_only_the_columns_that_are_used_are_read():
    part("t.parquet", x=[1.5], broken=["abc"])
    start = parquet.read_metadata("t.parquet").row_group(0).column(1).dictionary_page_offset
    with open("t.parquet", "r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 16)
    frame = as_frame("t.parquet")
    assert frame.column("x").to_values() == [1.5]
    assert "t.parquet cannot be read as Parquet" in refusal(frame.column, "broken")


def test_a_file_that_changes_between_columns():
    part("t.parquet", x=[1], y=[2])
    frame = as_frame("t.parquet")
    os.utime("t.parquet", (0, 0))
    assert "t.parquet changed" in refusal(frame.features, ["x", "y"])


def test_a_repeated_name_spares_the_other_columns():
    parquet.write_table(pa.table([[1], [2], [3]], ["a", "x", "a"]), "t.parquet")
    frame = as_frame("t.parquet")
    assert frame.column("x").to_values() == [2]
    assert [cells.to_list() for cells in frame.batch().columns] == [[1], [2], [3]]


def test_what_is_no_lake():
    assert "has no Parquet files" in refusal(inferred, Path(saved("x\n1\n")).parent)
    assert "*.csv has no Parquet files" in refusal(inferred, "*.csv")
    assert inferred(saved("x\n1\n", "t[1].csv")) == {"x": [1]}
    part("lake/a.parquet", x=[1])
    Path("lake/_delta_log").mkdir()
    for source in "lake", "lake/*.parquet":
        assert "Delta Lake, whose files include deleted rows" in refusal(inferred, source)


@pytest.mark.parametrize("name", ["wh.duckdb", "wh.sqlite"])
def test_a_database_is_no_table(name):
    message = command("fit", saved(b"\0\xff", name), "--target", "y", expect=2).stderr
    assert f"--db {name[3:]}:///{name}" in message
