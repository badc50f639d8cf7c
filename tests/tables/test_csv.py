"""CSV files as people save them: the clean file's values, or a message that names the cause."""

import csv
import gzip
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treegen
from tests.tables.samples import COLUMNS, CSV, declared, inferred, notices, refusal, rewritten, saved
from treegen.tables.frame import as_frame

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


NEEDS_A_FLAG = {
    "cp1252": (CSV.encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
    "utf-16": (CSV.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
    "footnote": (CSV + "Source: the register\n", "--skip-footer", {"skip_footer": 1}),
    "own mark": (CSV.replace(",,", ",tbd,"), "--na tbd", {"na": ("tbd",)}),
    "short years": (with_dates("%d/%m/%y"), "--date-format %y/%m/%d", {"date_format": "%d/%m/%y"}),
}
# The file, the options that 0.1.0 needed for it, and what predict warns of without them.
SETTLED = {
    "decimal comma": (SEMICOLONS.replace(".", ","), {"decimal": ","}, None),
    "thousands comma": (CSV.replace("1234.75", '"1,234.75"'), {"thousands": ","}, None),
    "thousands point": (SEMICOLONS.replace(".", ",").replace("1234", "1.234"), {"thousands": "."}, None),
    "thousands space": (CSV.replace("1234", "1\u202f234"), {"thousands": " "}, None),
    "currency": (CSV.replace("5000", '"$5,000"').replace("-20", "($20)"), {}, None),
    "full-width digits": (CSV.replace("5000", "５０００"), {}, None),
    "bars": (CSV.replace(",", "|"), {"separator": "|"}, None),
    "title": ("Members\n\n" + CSV, {"skip_rows": 2}, "the header is in row 3"),
    "padded title": ("Members,,,,\n" + CSV, {"skip_rows": 1}, "the header is in row 2"),
    "title over semicolons": ("Members, all\n" + SEMICOLONS, {"skip_rows": 1}, "the header is in row 2"),
    "separator line": ("sep=;\n" + SEMICOLONS, {"skip_rows": 1}, "the header is in row 2"),
    "totals": (CSV + "Total,7449.25,,,\n", {"skip_footer": 1}, 'row 7, column city: "Total" marks a row'),
    "header again": (CSV + "\ufeff" + HEADER, {}, "row 7: the header appears again"),
    "time of day": (CSV.replace("2024-01-31", "2024-01-31T09:30"), {"drop_time": True}, None),
    "dash": (CSV.replace(",,", ",-,"), {"na": ("-",)}, "--na -"),
    "spreadsheet error": (CSV.replace(",,", ",#DIV/0!,"), {"na": ("#DIV/0!",)}, '"#DIV/0!", read as missing'),
    **{
        pattern: (with_dates(pattern), {"date_format": pattern}, None)
        for pattern in (
            *(
                "%d/%m/%Y",
                "%m/%d/%Y",
                "%d.%m.%Y",
                "%Y/%m/%d",
                "%d %b %Y",
                "%b %d, %Y",
                "%m/%d/%y",
                "%d.%m.%y",
            ),
            *("%d-%b-%y", "%A, %B %d, %Y", "%Y年%m月%d日", "%m/%d/%Y %I:%M %p"),
        )
    },
}


@pytest.mark.parametrize("read", [declared, inferred])
@pytest.mark.parametrize("form", NEEDS_A_FLAG)
def test_the_message_names_the_flag_that_fixes_it(form, read):
    content, words, options = NEEDS_A_FLAG[form]
    assert words in refusal(read, saved(content))
    with notices():
        assert read("t.csv", **options) == COLUMNS


@pytest.mark.parametrize("form", SETTLED)
def test_what_the_file_settles_needs_no_flag(form):
    content, options, warning = SETTLED[form]
    with notices() as told:
        assert declared(saved(content)) == COLUMNS
    assert [warning in each for each in told] == [True] * bool(warning)
    with notices() as told:
        assert declared("t.csv", **options) == COLUMNS
    assert not (told and options)
    with notices():
        assert inferred("t.csv") == COLUMNS


def test_utf16_without_a_mark():
    assert "--encoding utf-16-le" in refusal(inferred, saved("a,b\n1,2\n".encode("utf-16-le")))


def test_another_separator():
    assert "--separator" in refusal(declared, saved(CSV.replace(",", "^")))
    assert (
        declared("t.csv", separator="^") == declared(saved(CSV.replace(",", "§")), separator="§") == COLUMNS
    )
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


def test_a_backslash_escapes_a_quote_only_where_nothing_else_fits():
    lines = [r'"H. \"Barney\", Ewell \\ 2",1', r'"C:\dir\",2', r'"a\b",3']
    for above in (0, 60):
        read = inferred(saved("name,n\n" + "x,0\n" * above + "\n".join(lines)))
        assert read["name"][above:] == ['H. "Barney", Ewell \\ 2', "C:\\dir\\", "a\\b"]


def raw_cells_or_error():
    try:
        with notices() as told:
            raw = as_frame("t.csv").raw
    except treegen.TreegenError as error:
        return str(error)
    return [cells.to_list() for cells in raw.columns], raw.row_numbers.tolist(), told


@given(
    st.lists(st.text(',,"" a\n\r\ufeff', max_size=6) | st.sampled_from(["1,2\n", '"a\n",""\r\n', "x,y\n"]))
)
def test_arrow_reads_a_chunk_as_the_slow_path_does(pieces):
    saved("x,y\n" + "1,2\n" * 60 + "".join(pieces))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("treegen.tables.readers.grid.BATCH_CELLS", 2)
        fast = raw_cells_or_error()
        patch.setattr("treegen.tables.readers.csv._parse", lambda *arguments: None)
        assert fast == raw_cells_or_error()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "odd",
    [",é,{0}", "{0}", "1,2{0}3,4,5,6{0}", "1,2,3\r4,5,6{0}", "1,2,\r3{0}", "1,2,3\n", "1,2,3\r\n", "1,2,3"],
)
def test_arrow_reads_odd_line_ends_as_the_slow_path_does(odd, end, monkeypatch):
    saved(f"x,y,z{end}" + f"1,,abc{end}" * 60 + odd.format(end))
    fast = raw_cells_or_error()
    monkeypatch.setattr("treegen.tables.readers.csv._parse", lambda *arguments: None)
    assert fast == raw_cells_or_error()


def test_a_long_cell_changes_no_setting_of_the_process():
    limit = csv.field_size_limit()
    assert inferred(saved(f'x,y\n"{"a" * 2 * limit}",1\n'))["x"] == ["a" * 2 * limit]
    assert csv.field_size_limit() == limit


def test_a_row_of_data_is_not_taken_for_the_header():
    with notices():
        assert inferred(saved("1,,,,x\na,b,c,d,5\ne,f,g,h,6\n"))["x"] == [5, 6]
    assert "stands past the last column" in refusal(inferred, saved("x\n1,500\n2,500\n3,500\n"))
    assert "stands past the last column" in refusal(inferred, saved("x,y\na,1,2\nb,3,4\nc,5,6\n"))


@pytest.mark.parametrize("read", [declared, inferred])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CSV.replace("5000", "lots"), 'row 4, column income: "lots" is not a number'),
        (CSV.replace("5000", "$5000").replace("-20", "€2"), 'row 4, column income: "$5000" has another unit'),
        (CSV.replace("5000", "5%"), 'row 4, column income: "5%" has another unit than "1234.75"'),
        (CSV.replace("5000", '"5,5"'), 'row 4, column income: "5,5" is in another format than "1234.75"'),
        (CSV.replace("5000", "5_000"), "row 4, column income"),
        (CSV.replace("2024-02-01", "2024-02-30"), "row 3, column joined"),
        (CSV.replace("false,7", "maybe,7"), "row 5, column member"),
        (HEADER + ",EUR,,,\n" + BODY, "row 2, column income"),
        (
            CSV.replace(",false,007", ""),
            "row 4: 3 cells, where the header in row 1 has 5; the row ends before",
        ),
        (CSV.replace("New York", "New York, NY"), "row 4: 6 cells, where the header in row 1 has 5"),
        (CSV + "New York, NY,1,2024-01-01,true,\n", "row 7: 6 cells, where row 2 has 5"),
        (rewritten(lambda cells: [*cells, cells[1]]), "income twice, as columns 2 and 6"),
        (CSV.replace("New York", '"New York'), "row 4: a quoted cell does not end"),
        (
            CSV.replace(",-20", ', "-20"').replace("New York", '"New York'),
            "row 4: a quoted cell does not end",
        ),
        ("\n,,\n", "is empty"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_an_error_is_named_with_its_place(text, words, read):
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
@pytest.mark.parametrize("size", [2, 3, 10, 11, 70, 200])
def test_totals_are_noticed_wherever_the_batches_end(size):
    rows = "name,x\n" + "".join(f"n{row},{row + 1}\n" for row in range(size))
    total = size * (size + 1) // 2
    path, where = saved(f"{rows}Total,{total}\n"), f'row {size + 2}, column name: "Total"'
    assert inferred(path, skip_footer=0)["x"][size:] == [total]
    # Only a small table is added up, and only a sum proves that the row is no data.
    if size == 200:
        assert f"{where} may mark a row of totals" in refusal(inferred, path)
    else:
        with pytest.warns(match=f"{where} marks a row that sums"):
            assert len(inferred(path)["x"]) == size
    message = refusal(inferred, saved(f"{rows}Total,1\n"))
    assert "pass --skip-footer 1 to skip it, or --skip-footer 0 if it is data" in message
    assert len(inferred(path, skip_footer=1)["x"]) == size
    assert inferred(path, skip_footer=0)["x"][size:] == [1]
    with notices() as told:
        assert inferred(saved(f"{rows},500000\n"))["x"][size:] == [500000]
    assert told == []


def test_totals_above_a_footnote_are_skipped_with_it():
    with pytest.warns(match="marks a row that sums"):
        assert inferred(saved("name,x\na,1\nb,2\nTotal,3\nSource: us\n"), skip_footer=1)["x"] == [1, 2]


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
        ({"date_format": "%d/%M/%Y"}, "a pattern that names a day"),
        ({"date_format": "%d/%d/%Y"}, "a pattern that names a day"),
        ({"table_format": "xml"}, "--table-format"),
        ({"sheet": "1"}, "--sheet does not apply"),
        ({"types": {"zip": "integer"}}, "--type takes number, text"),
        ({"na": "NA"}, "takes a tuple"),
    ],
)
def test_unusable_options(options, words):
    assert words in refusal(declared, saved(CSV), **options)
