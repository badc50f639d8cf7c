"""Which sheet of a workbook is read, and what only a sheet can hold."""

import datetime
import re
import struct
import zipfile

import openpyxl
import pytest

import treegen
from tests.support.workbooks import saved_by_libreoffice
from tests.tables.samples import (
    ANSWERS,
    COLUMNS,
    GRID,
    MODEL,
    cells_of,
    command,
    declared,
    inferred,
    refusal,
    workbook,
)

pytestmark = pytest.mark.usefixtures("scratch_folder")

LABELLED = [["x", "y"], *([row, "ab"[row > 9]] for row in range(20))]
NOTES = {
    "a line": [["Read me"]],
    "prose": [["Read me"], [], ["Made in May", None, "by Ann"], ["x"], [1, 2, 3, 4, 5]],
    "a glossary": [["column", "meaning"], ["x", "A count"], ["y", "The class"], ["city", "Its seat"]],
    "one input": [["city", "people"], ["Köln", 1], ["Total", 5]],
}


def zipped(name, parts):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for part, content in parts.items():
            archive.writestr(part, content)
    return name


def merged(path, *areas):
    """By an edit of the XML, since openpyxl would make each cell of an area."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    tags = "".join(f'<mergeCell ref="{area}"/>' for area in areas)
    ending = f"</sheetData><mergeCells>{tags}</mergeCells>".encode()
    return zipped(path, {name: xml.replace(b"</sheetData>", ending) for name, xml in parts.items()})


def test_a_sheet_is_picked_by_name_or_number():
    path = workbook(Old=GRID[:2], Members=GRID)
    assert declared(path, sheet="Members") == declared(path, sheet="2") == COLUMNS
    assert 'did you mean "Members"?' in refusal(declared, path, sheet="member")
    assert "no column city" in refusal(declared, workbook(Notes=[["Read me"]], Members=GRID), sheet="1")


@pytest.mark.parametrize("notes", NOTES)
def test_learning_takes_the_sheet_with_the_target(notes):
    path = workbook(Notes=NOTES[notes], Data=LABELLED)
    done = command("fit", path, "--target", "y")
    assert "x > 9.5" in done.stdout
    assert "warning" not in done.stderr
    assert treegen.TreeClassifier().fit(path, "y").rules_.evaluate(path).accuracy == 1


@pytest.mark.parametrize("notes", NOTES)
def test_scoring_takes_the_sheet_with_the_inputs(notes):
    path = workbook(Notes=NOTES[notes], Members=GRID)
    assert MODEL.predict(path).tolist() == ANSWERS
    done = command("predict", "m.rules", path)
    assert ([row[-1] for row in cells_of(done.stdout)[1:]], done.stderr) == (ANSWERS, "")


def test_of_two_sheets_that_fit_the_first_is_read_and_the_other_named():
    path = workbook(Notes=[["Read me"]], May=GRID, June=GRID[:2])
    with pytest.warns(match='reading the sheet "May"; --sheet picks another: "June"$'):
        assert declared(path) == COLUMNS


def test_a_small_sheet_that_also_names_the_target_is_not_learned_from():
    path = workbook(Notes=[["Target", "y"], ["Owner", "Ann"]], Data=LABELLED)
    message = command("fit", path, "--target", "y", expect=2).stderr
    assert '"Notes" (2 rows) and "Data" (21 rows)' in message and "--sheet NAME" in message


def test_a_stray_cell_in_another_sheet_does_no_harm():
    book = openpyxl.load_workbook(workbook(Notes=[["Read me"]], Data=LABELLED))
    book["Notes"]["CQ1048576"] = 1
    book.save("t.xlsx")
    assert "x > 9.5" in command("fit", "t.xlsx", "--target", "y").stdout
    assert "CQ1048576" in command("fit", "t.xlsx", "--target", "z", expect=2).stderr


def test_merged_cells_and_bare_formulas_in_ods(soffice, tmp_path):
    rows = [["area", "x"], ["north", 1], [None, 2], ["south", 3]]
    path = merged(workbook(**{"A & B": rows}), "A2:A3")
    (path,) = saved_by_libreoffice(soffice, [tmp_path / path], tmp_path, "ods")
    assert inferred(path) == {"area": ["north", "north", "south"], "x": [1, 2, 3]}
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    cell = rb'<table:table-cell[^>]*office:value="2".*?</table:table-cell>'
    parts["content.xml"] = re.sub(cell, b'<table:table-cell table:formula="of:=1+1"/>', parts["content.xml"])
    assert "row 3, column x: a formula has no saved result" in refusal(inferred, zipped("bare.ods", parts))


def test_an_earlier_sheet_that_nearly_fits_is_named():
    path = workbook(June=[["town", *GRID[0][1:]], *GRID[1:]], May=GRID)
    with pytest.warns(match='reading the sheet "May"; --sheet picks another: "June"'):
        assert declared(path) == COLUMNS


@pytest.mark.parametrize("name", ["evaluate", "refit"])
def test_a_command_that_needs_the_target_takes_the_sheet_that_has_it(name):
    labelled = [[*row, answer] for row, answer in zip(GRID, ["tier", *ANSWERS], strict=True)]
    path = workbook(New=GRID[:3], Past=labelled)
    assert command(name, "m.rules", path).stdout == command(name, "m.rules", path, "--sheet", 2).stdout


def test_evaluating_passes_over_a_sheet_with_the_target_alone():
    labelled = [[*row, answer] for row, answer in zip(GRID, ["tier", *ANSWERS], strict=True)]
    done = command("evaluate", "m.rules", workbook(Tiers=[["tier", "fee"], ["a", 5]], Past=labelled))
    assert ("5 of 5 right" in done.stdout, done.stderr) == (True, "")


def test_where_no_sheet_fits_the_likeliest_and_the_others_are_named():
    path = workbook(Notes=[["Read me"]], Data=LABELLED)
    message = command("fit", path, "--target", "z", expect=2).stderr
    assert 'sheet "Data" has no column z' in message
    assert '--sheet picks another: "Notes"' in message


def test_an_error_is_missing_as_it_is_in_csv():
    path = workbook(data=[*GRID[:5], ["#DIV/0!" if cell is None else cell for cell in GRID[5]]])
    with pytest.warns(match='column income has "#DIV/0!", read as missing'):
        assert declared(path) == COLUMNS
    assert declared(path, na=("#DIV/0!",)) == COLUMNS


def test_a_formula_without_a_result_is_refused_only_in_a_column_that_is_needed():
    path = workbook(data=[*GRID[:5], ["=B2*2" if cell is None else cell for cell in GRID[5]]])
    assert "row 6, column income: a formula has no saved result" in refusal(declared, path)
    path = workbook(data=[[*GRID[0], "twice"], *([*row, "=B2*2"] for row in GRID[1:])])
    assert declared(path) == COLUMNS


def test_a_cell_merged_over_rows_holds_for_each():
    path = merged(workbook(data=[["area", "x"], ["north", 1], [None, 2], [None, 3], ["south", 4]]), "A2:A3")
    assert inferred(path)["area"] == ["north", "north", None, "south"]


def test_merged_titles_name_their_columns():
    rows = [
        ["Area", "Sex", None, None],
        [None, "Male", "Female", "Year"],
        ["n", 1, 2, 2020],
        ["s", 3, 4, 2021],
    ]
    path = merged(workbook(data=rows), "A1:A2", "B1:C1")
    assert "--header-rows 2" in refusal(inferred, path)
    assert list(inferred(path, header_rows=2)) == ["Area", "Sex Male", "Sex Female", "Year"]


def test_a_vast_merged_area_costs_nothing():
    assert declared(merged(workbook(data=GRID), "A20:XFD1048576")) == COLUMNS


@pytest.mark.parametrize("cell", ["CQ1048576", "E1048576", "XFD1000"])
def test_a_stray_cell_far_from_the_table_is_named(cell):
    book = openpyxl.load_workbook(workbook(data=GRID))
    book.active[cell].number_format = "0.0"
    book.save("t.xlsx")
    assert declared("t.xlsx") == COLUMNS
    book.active[cell] = 1
    book.save("t.xlsx")
    assert f"nearly empty; look at {cell}, and delete" in refusal(declared, "t.xlsx")


def test_a_stray_cell_in_the_other_zipped_formats():
    content = (
        '<table:table table:name="a"><table:table-row table:number-rows-repeated="1048575"/>'
        '<table:table-row><table:table-cell table:number-columns-repeated="94"/>'
        '<table:table-cell office:value-type="float" office:value="1"/></table:table-row></table:table>'
    )
    # Each record has its type and its size: a row's header, and then a cell with a number.
    records = struct.pack("<BBI", 0, 4, 1048575) + struct.pack("<BBIId", 5, 16, 94, 0, 1.0)
    assert "look at CQ1048576" in refusal(declared, zipped("t.ods", {"content.xml": content}))
    assert "look at CQ1048576" in refusal(declared, zipped("t.xlsb", {"xl/worksheets/sheet1.bin": records}))


def test_a_title_in_a_sheet():
    path = workbook(data=[["Members"], [], *GRID])
    with pytest.warns(match="the header is in row 3"):
        assert declared(path) == declared(path, skip_rows=2) == COLUMNS


def test_a_workbook_may_start_with_a_chart():
    book = openpyxl.load_workbook(workbook(data=GRID))
    book.create_chartsheet("Chart", 0).add_chart(openpyxl.chart.BarChart())
    book.save("t.xlsx")
    assert declared("t.xlsx") == COLUMNS


def test_a_timestamp_in_a_sheet_is_its_day():
    path = workbook(data=[*GRID, ["Köln", 1, datetime.datetime(2024, 1, 1, 9)]])
    assert declared(path)["joined"][5] == datetime.date(2024, 1, 1)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (["Köln", "lots"], 'row 7, column income: "lots" is not a number'),
        (["Köln", True], "row 7, column income: true is not a number"),
        (["Köln", 1, 45581], "row 7, column joined: 45581 is not a date; format the cells as dates"),
    ],
)
@pytest.mark.parametrize("read", [declared, inferred])
def test_an_error_in_a_sheet_has_the_sheets_row_number(row, words, read):
    assert words in refusal(read, workbook(data=[*GRID, row]))
