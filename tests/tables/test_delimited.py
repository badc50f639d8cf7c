"""CSV files as people save them: the clean file's values, or a message that names the cause."""

import gzip
import unicodedata

import pytest

from tests.tables.samples import COLUMNS, CSV, declared, inferred, notices, refusal, rewritten, saved

pytestmark = pytest.mark.usefixtures("scratch_folder")

HEADER, *LINES = CSV.splitlines(keepends=True)
BODY = "".join(LINES)
SEMICOLONS = CSV.replace(",", ";")
ALIKE = {
    "clean": CSV,
    "byte-order mark": "\ufeff" + CSV,
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "mixed line ends": CSV.replace("\n", "\r\n", 2),
    "no last line end": CSV.rstrip(),
    "blank rows": "\n" + CSV.replace("\n", "\n\n  \n"),
    "separator-only rows": ",,,,\n" + CSV.replace("\n", "\n,,,,\n") + ",,\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator on rows": HEADER + BODY.replace("\n", ",\n"),
    "trailing separator on header": HEADER.replace("\n", ",\n") + BODY,
    "spaces": rewritten(lambda cells: [f" {cell}\u00a0 " for cell in cells]),
    "quotes": rewritten(quoting=1),
    "spaces round quotes": rewritten(quoting=1).replace(",", " , "),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
    "reordered": rewritten(lambda cells: cells[::-1]),
    "semicolons": SEMICOLONS,
    "tabs": CSV.replace(",", "\t"),
    "minus sign": CSV.replace("-20", "−20"),
    "exponent": CSV.replace("5000", "+5.0E+03"),
    "midnight": CSV.replace("2024-01-31", "2024-01-31 00:00:00"),
    "upper-case booleans": CSV.replace("true", "TRUE").replace("false", "False"),
}


@pytest.mark.parametrize("form", ALIKE)
def test_harmless_differences_give_the_clean_values(form):
    path = saved(ALIKE[form])
    with notices() as told:
        assert declared(path) == COLUMNS
    assert told == []
    with pytest.warns(match="zip is read as text"):
        assert inferred(path) == COLUMNS


@pytest.mark.parametrize(
    "text",
    [
        HEADER.upper() + BODY,
        rewritten(lambda cells: ["a;b\tc", *cells, "x,y"]).replace("a;b\tc", "note", 1),
        "," + HEADER + "".join(f"{number},{line}" for number, line in enumerate(LINES)),
        CSV.replace("true", "Yes").replace("false", "0"),
    ],
    ids=["header case", "added columns", "unnamed index", "boolean words"],
)
def test_the_model_finds_its_columns(text):
    with notices():
        assert declared(saved(text)) == COLUMNS


def test_gzip():
    packed = gzip.compress(CSV.encode())
    assert declared(saved(packed, "t.CSV.GZ")) == COLUMNS
    assert "t.csv.gz is a damaged gzip file" in refusal(declared, saved(packed[:-12], "t.csv.gz"))
    assert "must end in .gz" in refusal(declared, saved(packed))


def with_dates(pattern):
    text = CSV
    for day in COLUMNS["joined"]:
        text = text.replace(day.isoformat(), f'"{day.strftime(pattern)}"')
    return text


MENDED = {
    "cp1252": (CSV.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
    "utf-16": (CSV.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "decimal comma": (SEMICOLONS.replace(".", ","), "--decimal ,", {"decimal": ","}),
    "thousands comma": (CSV.replace("1234.75", '"1,234.75"'), "--thousands ,", {"thousands": ","}),
    "thousands point": (
        SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
        "--decimal , --thousands .",
        {"decimal": ",", "thousands": "."},
    ),
    "thousands space": (CSV.replace("1234", "1\u202f234"), "--thousands ' '", {"thousands": " "}),
    "title": ("Members\n\n" + CSV, "--skip-rows 2", {"skip_rows": 2}),
    "padded title": ("Members,,,,\n" + CSV, "--skip-rows 1", {"skip_rows": 1}),
    "title over semicolons": ("sep=;\n" + SEMICOLONS, "--skip-rows 1", {"skip_rows": 1}),
    "footnote": (CSV + "Source: the register\n", "--skip-footer", {"skip_footer": 1}),
    "totals": (CSV + "Total,7449.25,,,\n", "row 7, column city", {"skip_footer": 1}),
    "time of day": (CSV.replace("2024-01-31", "2024-01-31T09:30"), "--drop-time", {"drop_time": True}),
    "dash for a gap": (CSV.replace(",,", ",-,"), "--na -", {"na": ("-",)}),
    **{
        pattern: (with_dates(pattern), pattern, {"date_format": pattern})
        for pattern in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%b %d, %Y", "%d/%m/%y")
    },
}


@pytest.mark.parametrize("read", [declared, inferred])
@pytest.mark.parametrize("form", MENDED)
def test_the_message_names_the_flag_that_mends_it(form, read):
    content, words, options = MENDED[form]
    assert words in refusal(read, saved(content))
    with notices():
        assert read("t.csv", **options) == COLUMNS


def test_utf16_without_a_mark():
    assert "--encoding utf-16-le" in refusal(inferred, saved("a,b\n1,2\n".encode("utf-16-le")))


def test_other_cells_settle_the_order_of_day_and_month():
    both = refusal(inferred, saved("d,n\n01/02/2024,1\n03/04/2024,2\n"))
    assert both.count("--date-format") == 2
    settled = refusal(inferred, saved("d,n\n01/02/2024,1\n03/24/2024,2\n"))
    assert "%m/%d/%Y" in settled
    assert "%d/%m/%Y" not in settled


def test_another_separator():
    assert "--separator" in refusal(declared, saved(CSV.replace(",", "|")))
    assert declared("t.csv", separator="|") == COLUMNS
    assert "more than one separator" in refusal(inferred, saved("a,b;c\n1,2;3\n"))


def test_commas_in_titles_and_numbers_do_not_outvote_semicolons():
    path = saved("mass, kg;length, m\n1,5;2,5\n")
    assert "more than one separator" in refusal(inferred, path)
    assert inferred(path, decimal=",") == {"mass, kg": [1.5], "length, m": [2.5]}


def test_spaces_round_quotes_count_for_nothing_however_late_they_come():
    late = ['"x", y', '"x, y" , "z" ', '"x, "" ,\n, "" ,y" , "z"', '5" pipe, "big" one']
    read = inferred(saved("n, a, b\n" + "1, x, y\n" * 60 + "".join(f"2, {line}\n" for line in late)))
    assert read["a"][60:] == ["x", "x, y", 'x, " ,\n, " ,y', '5" pipe']
    assert read["b"][60:] == ["y", "z", "z", '"big" one']


def test_points_between_semicolons_may_group_thousands():
    path = saved("mass;n\n3.950;1\n4.100;2\n")
    with pytest.warns(match="mass has numbers such as 3.950.*--thousands"):
        assert inferred(path)["mass"] == [3.95, 4.1]
    assert inferred(path, thousands=".")["mass"] == [3950, 4100]


def test_a_thousands_mark_never_swallows_a_decimal_comma():
    assert '"1,5" is not a number' in refusal(inferred, saved("x;n\n1,5;1\n2;2\n"), thousands=",")


@pytest.mark.parametrize("read", [declared, inferred])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CSV.replace("5000", "lots"), 'row 4, column income: "lots" is not a number'),
        (CSV.replace("5000", "#DIV/0!"), "row 4, column income"),
        (CSV.replace("5000", "$5000"), "row 4, column income"),
        (CSV.replace("5000", "5_000"), "row 4, column income"),
        (CSV.replace("5000", "５０００"), "row 4, column income"),
        (CSV.replace("-20", "(20)"), "row 3, column income"),
        (CSV.replace("-20", "20-"), "row 3, column income"),
        (CSV.replace("2024-02-01", "2024-02-30"), "row 3, column joined"),
        (CSV.replace("false,7", "maybe,7"), "row 5, column member"),
        (HEADER + ",EUR,,,\n" + BODY, "row 2, column income"),
        (
            CSV.replace(",false,007", ""),
            "row 4: 3 cells, where the header in row 1 has 5; the row ends before",
        ),
        (CSV.replace("New York", "New York, NY"), "row 4: 6 cells, where the header in row 1 has 5"),
        (CSV + "New York, NY,1,2024-01-01,true,\n", "row 7: 6 cells, where row 2 has 5"),
        (CSV + CSV, 'row 7: the header appears again, from column "city"'),
        (CSV + "\ufeff" + CSV, "row 7: the header appears again"),
        (CSV.replace("zip", "income"), "income twice, as columns 2 and 5"),
        (CSV.replace("New York", '"New York'), "row 4: a quoted cell does not end"),
        (
            CSV.replace(",-20", ', "-20"').replace("New York", '"New York'),
            "row 4: a quoted cell does not end",
        ),
        ("\n,,\n", "is empty"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_fault_is_named_with_its_place(text, words, read):
    message = refusal(read, saved(text))
    assert message.startswith("t.csv")
    assert words in message


def test_an_absent_column_gets_the_nearest_name():
    assert "no column income; did you mean incme?" in refusal(declared, saved(CSV.replace("income", "incme")))
    assert "it has city, income, joined" in refusal(declared, saved(CSV.replace("zip", "area")))


def test_headers_that_differ_only_in_case():
    twice = rewritten(lambda cells: [*cells, cells[0].upper()])
    assert declared(saved(twice)) == COLUMNS
    assert "City and CITY could each be city" in refusal(declared, saved(twice.replace("city", "City")))


def test_a_lone_column_tells_a_missing_value_from_a_blank_line():
    with pytest.warns(match="row 4: blank rows are skipped"):
        assert inferred(saved('x\n1\n""\n\n2\n')) == {"x": [1, None, 2]}


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("size", [9, 10, 11, 19, 20, 40, 41])
def test_totals_are_noticed_wherever_the_batches_end(size):
    rows = "name,x\n" + "".join(f"n{row},{row + 1}\n" for row in range(size))
    total = size * (size + 1) // 2
    assert f'row {size + 2}, column name: "Total"' in refusal(inferred, saved(f"{rows}Total,{total}\n"))
    with pytest.warns(match=f"row {size + 2}, column x: a sum of the cells above"):
        inferred(saved(f"{rows},{total}\n"))
    with notices() as told:
        assert len(inferred(saved(rows))["x"]) == size
    assert told == []


def test_total_may_be_a_category():
    with notices() as told:
        assert inferred(saved("brand,x\nTotal,1\nShell,2\nTotal,3\n"))["x"] == [1, 2, 3]
    assert told == []


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"encoding": "klingon"}, "--encoding"),
        ({"encoding": "base64"}, "--encoding"),
        ({"separator": "||"}, "--separator"),
        ({"decimal": ";"}, "--decimal"),
        ({"decimal": ",", "thousands": ","}, "different marks"),
        ({"skip_rows": -1}, "--skip-rows"),
        ({"date_format": "%d/%M/%Y"}, "does not name a day"),
        ({"date_format": "%d/%d/%Y"}, "does not name a day"),
        ({"table_format": "xml"}, "--table-format"),
        ({"sheet": "1"}, "not a workbook"),
        ({"na": "NA"}, "takes a tuple"),
    ],
)
def test_unusable_options(options, words):
    assert words in refusal(declared, saved(CSV), **options)
