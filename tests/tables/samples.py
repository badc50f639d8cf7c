"""A small table with every type, a model that uses each column, and quick ways to read and score them."""

import csv
import datetime
import io
import warnings
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import openpyxl
import pytest

import treegen
from treegen.cli.app import main
from treegen.data import read_inputs
from treegen.tables.frame import as_frame
from treegen.tables.options import ReadOptions

RULES = """\
input city: text in {"Köln", "New York", "Zürich"}
input income: number
input joined: date
input member: boolean
input zip: text
output tier: text in {"a", "b", "c", "d", "e"}

if income is missing:
    return "e" because "No income"
elif city == "Zürich" and income > 1234.5:
    return "a" counts {"a": 3, "b": 1}
elif zip == "007" and member:
    return "b"
elif joined >= "2024-03-01":
    return "c"
else:
    return "d"
"""
MODEL = treegen.parse(RULES)
CSV = """\
city,income,joined,member,zip
Zürich,1234.75,2024-01-31,true,8001
Köln,-20,2024-02-01,true,007
New York,5000,2024-03-02,false,007
Zürich,1234.5,2023-12-13,false,7
Köln,,2024-05-06,true,50667
"""
COLUMNS = {
    "city": ["Zürich", "Köln", "New York", "Zürich", "Köln"],
    "income": [1234.75, -20.0, 5000.0, 1234.5, None],
    "joined": [
        datetime.date.fromisoformat(day)
        for day in ("2024-01-31", "2024-02-01", "2024-03-02", "2023-12-13", "2024-05-06")
    ],
    "member": [True, True, False, False, True],
    "zip": ["8001", "007", "007", "7", "50667"],
}
ROWS = [dict(zip(COLUMNS, cells, strict=True)) for cells in zip(*COLUMNS.values(), strict=True)]
GRID = [list(COLUMNS), *(list(row.values()) for row in ROWS)]
ANSWERS = ["a", "b", "c", "d", "e"]


def saved(content, name="t.csv"):
    """Write to the current folder, which is a scratch one in these tests."""
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("t.xlsx")
    return "t.xlsx"


def cells_of(text, separator=","):
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))


def rewritten(change=lambda cells: cells, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(map(change, cells_of(CSV)))
    return text.getvalue()


@contextmanager
def notices():
    """Yields a list that holds the block's warnings once it has ended."""
    told = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield told
    told += [str(each.message) for each in caught if isinstance(each.message, treegen.TreegenWarning)]


def declared(data, **options):
    """The values as `predict` reads them, by the model's types."""
    table = read_inputs(MODEL.program, data, ReadOptions(**options))
    return {name: column.to_values() for name, column in table.columns.items()}


def inferred(data, **options):
    """The values as `fit` reads them, with no types given."""
    frame = as_frame(data, options=ReadOptions(**options))
    return {name: frame.column(name).to_values() for name in frame.names}


def refusal(read, *arguments, **options):
    with pytest.raises(treegen.TreegenError) as caught, notices():
        read(*arguments, **options)
    return str(caught.value)


class Done(NamedTuple):
    stdout: str
    stderr: str


def command(*arguments, expect=0):
    """Run `treegen` in this process, which saves starting pandas anew."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ending:
        main(list(map(str, arguments)))
    assert ending.value.code == expect, err.getvalue()
    return Done(out.buffer.getvalue().decode(), err.getvalue())
