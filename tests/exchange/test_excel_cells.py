"""What people type in a cell, and what a spreadsheet makes of it."""

import datetime

import pytest

import treegen
from treegen.exchange.excel.cells import ColumnValues, read_answer, read_condition
from treegen.exchange.excel.grid import Cell, CellFault

NUMBER = ColumnValues("number", names={"cap": False})
INCOME = ColumnValues("number", (2.125, 9000.0))
TEXT = ColumnValues("text", ("rent", "007", "1-2", "15%", "True", "<5"), {"near": True})
DATE, BOOLEAN = ColumnValues("date"), ColumnValues("boolean")
JANUARY_2 = datetime.date(2025, 1, 2)
pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")


def read(value, domain, is_formula=False):
    return read_condition(Cell("Rules!B7", value, is_formula), "x", domain)


@pytest.mark.parametrize(
    ("domain", "typed", "meaning"),
    [
        (NUMBER, ">30", "x > 30"),
        (NUMBER, "≥ −1.5", "x >= -1.5"),
        (NUMBER, "=> ３０", "x >= 30"),
        (NUMBER, "10 TO 20", "10 <= x <= 20"),
        (NUMBER, "-5 to -1", "-5 <= x <= -1"),
        (NUMBER, "1-2", "1 <= x <= 2"),
        (NUMBER, "1.5..2", "1.5 <= x <= 2"),
        (NUMBER, "1e-2", "x == 0.01"),
        (NUMBER, "> 1 and < cap", "x > 1 and x < cap"),
        (NUMBER, "1, 2, 2", "x in {1, 2}"),
        (NUMBER, "1, cap", "x == 1 or x == cap"),
        (NUMBER, "< 1, 5, Missing", "x < 1 or x == 5 or x is missing"),
        (NUMBER, "<> 3", "x != 3"),
        (NUMBER, "not 1 to 2", "not (1 <= x <= 2)"),
        (NUMBER, "not missing", "not (x is missing)"),
        (NUMBER, "> 0.7%", "x > 0.007"),
        (NUMBER, "= 5", "x == 5"),
        (NUMBER, "0.12345678901234568", "x == 0.12345678901234568"),
        (NUMBER, 0.15, "x == 0.15"),
        (NUMBER, "< 18, > 65", "x < 18 or x > 65"),
        (NUMBER, "> 1.125", "x > 1.125"),
        (INCOME, "> 2.125", "x > 2.125"),
        (INCOME, "> 12.3450", "x > 12.345"),
        (TEXT, '"Rent", "a; b"', 'x in {"Rent", "a; b"}'),
        (TEXT, "rent and bills", 'x == "rent and bills"'),
        (NUMBER, "Any", None),
        (TEXT, "rent,parents", 'x in {"rent", "parents"}'),
        (TEXT, "rent\nparents", 'x in {"rent", "parents"}'),
        (TEXT, "not rent, parents or missing", 'x not in {"rent", "parents"} or x is missing'),
        (TEXT, '“a, b”, "c or d"', 'x in {"a, b", "c or d"}'),
        (TEXT, "not in near", "not (x in near)"),
        (TEXT, "in progress", 'x == "in progress"'),
        (TEXT, "not-for-profit", 'x == "not-for-profit"'),
        (TEXT, "door to door", 'x == "door to door"'),
        (TEXT, "'007", 'x == "007"'),
        (TEXT, "<5", 'x == "<5"'),
        (TEXT, 7.0, 'x == "007"'),
        (TEXT, 0.15, 'x == "15%"'),
        (TEXT, JANUARY_2, 'x == "1-2"'),
        (TEXT, True, 'x == "True"'),
        (DATE, "2024-01-01 to 2024-12-31", '"2024-01-01" <= x <= "2024-12-31"'),
        (DATE, JANUARY_2, 'x == "2025-01-02"'),
        (BOOLEAN, "No or missing", "not x or x is missing"),
        (BOOLEAN, "not no", "x"),
        (BOOLEAN, True, "x"),
        (BOOLEAN, 0.0, "not x"),
    ],
)
def test_a_cell_means(domain, typed, meaning):
    assert read(typed, domain) == meaning


@pytest.mark.parametrize(
    ("domain", "typed", "words"),
    [
        (NUMBER, JANUARY_2, "made it the date 2025-01-02.*1 to 2"),
        (NUMBER, datetime.time(1, 2), "made it a time"),
        (NUMBER, 1234567890123450.0, "only 15 digits"),
        (NUMBER, 0.123456789012345, "only 15 digits"),
        (NUMBER, "> 1,000", "one number or several"),
        (NUMBER, "1,5", "one number or several"),
        (NUMBER, ">= 18, < 25", "write `>= 18 and < 25`"),
        (NUMBER, "≤ 25\n> cap", "write `> cap and ≤ 25`"),
        (DATE, ">= 2024-01-01, < 2025-01-01", "a comma means `or`"),
        (NUMBER, "<= 1.500", "write 1500 or 1.5"),
        (NUMBER, "1.000 to 2", "write 1000 or 1"),
        (INCOME, "> 12.345", "write 12345 or 12.3450"),
        (TEXT, "Rent", "capitals count"),
        (TEXT, "owner; rent", "would be one text"),
        (TEXT, "except owner", "would be one text"),
        (TEXT, "all but rent", "would be one text"),
        (TEXT, "rent / 007", "would be one text"),
        (TEXT, "rent / boat", "would be one text"),
        (TEXT, "starts with HS", "would be one text"),
        (TEXT, "(blank)", "would be one text"),
        (NUMBER, "20 to 10", "lower end first"),
        (NUMBER, "thirty", "not a number"),
        (NUMBER, "> 1e999", "not a number"),
        (NUMBER, "> 10²", "not a number"),
        (NUMBER, "> 3 and 5", "not a number"),
        (NUMBER, True, "made it the boolean true"),
        (TEXT, 8.0, "made it the number 8.*as Text"),
        (TEXT, "> a", "no order"),
        (TEXT, '"a', "quotes"),
        (TEXT, "a,,b", "left out"),
        (TEXT, "not a, missing", "unclear"),
        (TEXT, "not a or b", "unclear"),
        (TEXT, "a, not b", "must come first"),
        (DATE, "1/2/2024", "like 2024-01-31"),
        (DATE, 45000.0, "made it the number"),
        (BOOLEAN, "maybe", "neither yes nor no"),
    ],
)
def test_a_cell_that_could_be_misread_is_refused(domain, typed, words):
    with pytest.raises(CellFault, match=words):
        read(typed, domain)


def test_a_formula_is_read_only_if_it_is_a_value():
    assert read("=30", NUMBER, is_formula=True) == "x == 30"
    assert read("=rent", TEXT, is_formula=True) == 'x == "rent"'
    assert read('="B7"', TEXT, is_formula=True) == 'x == "B7"'
    for domain in (NUMBER, TEXT):
        with pytest.raises(CellFault, match="spreadsheet formula"):
            read("=B7", domain, is_formula=True)


def test_a_value_that_the_spreadsheet_changed_is_named():
    with pytest.warns(treegen.TreegenWarning, match='Rules!B7: .*read as the value "007"'):
        read(7.0, TEXT)


@pytest.mark.parametrize("typed", ["= 1) because ('a'", "= 1 # 2", '= "a', None, "1,000", "kg * 2"])
def test_a_faulty_answer_is_refused(typed):
    with pytest.raises(CellFault):
        read_answer(Cell("Rules!B7", typed), NUMBER)
