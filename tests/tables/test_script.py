"""The emitted module's CSV mode gives the answers of `treegen predict`, or refuses."""

import os
import re
import subprocess
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import treegen
from tests.support.interpreters import find_python
from tests.support.places import absent
from tests.tables.samples import ANSWERS, CSV, MODEL, cells_of, command, rewritten, saved
from tests.tables.test_csv import ALIKE, BODY, HEADER, NEEDS_A_FLAG, SETTLED

pytestmark = pytest.mark.usefixtures("scratch_folder")

REFUSED = {
    "blank rows": "line 1: the header must come first",
    "separator-only rows": "line 1: the header must come first",
    "trailing separator": "end in a name",
    "spaces round quotes": "line 1",
    "minus sign": "line 3: column 'income' needs a number like -1234.5, not '−20'",
    "trailing separator on rows": "line 2: the row has 6 cell(s), and the header has 5",
    "trailing separator on header": "end in a name",
}


def script(content, model=MODEL, expect=0, python=sys.executable, stdout=subprocess.PIPE):
    saved(model.to_python(), "predict.py")
    content = content.encode() if isinstance(content, str) else content
    done = subprocess.run(
        [python, "-I", "-S", "predict.py"], input=content, stdout=stdout, stderr=subprocess.PIPE, check=False
    )
    message = done.stderr.decode()
    assert (done.returncode, "Traceback" in message, "Exception" in message) == (expect, False, False), (
        message
    )
    return cells_of((done.stdout or b"").decode()), message


def answers(rows):
    return [cells[-1] for cells in rows[1:]]


@pytest.mark.parametrize("form", ALIKE)
def test_harmless_differences(form):
    rows, message = script(ALIKE[form], expect=2 if form in REFUSED else 0)
    if form in REFUSED:
        assert REFUSED[form] in message
    else:
        assert (answers(rows), message) == (ANSWERS, "")


UNUSUAL = NEEDS_A_FLAG | SETTLED


@pytest.mark.parametrize("form", [form for form in UNUSUAL if form not in ("totals", "time of day")])
def test_what_is_not_plain_is_refused(form):
    assert re.search(r"(?m)^error: (line \d|the input is not UTF-8): ", script(UNUSUAL[form][0], expect=2)[1])


def test_a_timestamp_is_its_day():
    assert answers(script(UNUSUAL["time of day"][0])[0]) == ANSWERS


def test_a_row_of_totals_is_a_row():
    rows, message = script(UNUSUAL["totals"][0])
    assert answers(rows) == [*ANSWERS, "d"]
    assert "unseen values, such as 'Total'" in message


def test_blank_rows_below_the_header_are_skipped():
    assert answers(script(CSV.replace("\n", "\n\n  \n,,,,\n"))[0]) == ANSWERS


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CSV + CSV, "line 7: column 'income' needs a number"),
        (CSV.replace("zip", "income"), "name the column 'income' once"),
        (HEADER.upper() + BODY, "name the column 'city' once"),
        (CSV.replace("false", "maybe"), "line 4: column 'member' needs true or false, not 'maybe'"),
        (CSV.replace("2024-02-01", "2024-02-30"), "line 3: column 'joined' needs a date"),
        (CSV.replace(",8001", ', "8001"'), "space before the opening quote"),
        (rewritten(lambda cells: [*cells, "prediction"]), "no column named 'prediction'"),
        ("", "the header must come first"),
    ],
)
def test_errors(text, words):
    assert words in script(text, expect=2)[1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CSV.replace("New York", "New\u00a0York"), r"'city' has unseen values, such as 'New\xa0York'"),
        (CSV.replace("Köln", "KÖLN"), "'city' has unseen"),
    ],
)
def test_an_unseen_value_gets_one_warning(text, words):
    (warning,) = script(text)[1].splitlines()
    assert words in warning


def test_one_unseen_row_in_a_thousand_gets_none():
    header, *lines = CSV.splitlines(keepends=True)
    assert script("".join([header, *lines * 200, lines[0].replace("Köln", "Bonn")]))[1] == ""


def test_missing_words():
    assert answers(script(CSV.replace(",,", ",n/a,"))[0]) == ANSWERS


@pytest.mark.parametrize(
    "table", ["x;t\n1.200;a\n15.000;a\n", 'x,t\n1.200,"1,5"\n', "x\tt\n3\t1,5\n1.200\ta\n"]
)
def test_a_point_that_may_mark_thousands_is_refused(table):
    rows, message = script(table, LONE, expect=2)
    assert "a point may mark thousands in column 'x'" in message
    assert not any("1.200" in cells for cells in rows)


@pytest.mark.parametrize("table", ["x,t\n0,a\n1.200,a\n", "x;t\n0.5;1,5\n1.200;a\n"])
def test_any_other_point_is_a_decimal_point(table):
    assert answers(script(table, LONE)[0]) == ["0", "1e16"]


def test_cells_meet_listed_values_as_in_treegen():
    texts = ["a", "a ", " b", unicodedata.normalize("NFD", "é")]
    branches = "".join(f'if x == "{text}":\n return {place}\n' for place, text in enumerate(texts))
    listed = ", ".join(f'"{text}"' for text in texts)
    model = treegen.parse(
        f"input x: text in {{{listed}}}\noutput y: number\n{branches}if x is missing:\n return 8\nreturn 9"
    )
    table = 'x\na\na \n a\nb\né\n""\nz\n'
    expected = [0, 1, 0, 2, 3, 8, 9]
    assert list(map(float, answers(script(table, model)[0]))) == expected
    with pytest.warns(treegen.TreegenWarning, match='unseen by the model: "z"'):
        assert model.predict(saved(table)).tolist() == expected


@pytest.mark.parametrize("version", [None, "3.8"])
def test_own_cells_come_out_as_they_went_in(version):
    notes = iter(["note", "a\rb", 'say "x", y\n', " 007 ", "=1+1", "1.10"])
    text = rewritten(lambda cells: [*cells, next(notes)], quoting=1)
    rows, _ = script(text, python=find_python(version) if version else sys.executable)
    assert [cells[:-1] for cells in rows] == cells_of(text)
    assert answers(rows) == ANSWERS


LONE = treegen.parse("input x: number\noutput y: number\nif x > 1:\n return 1e16\nreturn 0")
MIXED = treegen.parse(
    'input x: number\ninput t: text in {"a", "b "}\noutput y: number\n'
    'if t == "a":\n return 1\nif t == "b ":\n return 2\nif t is missing:\n return 3\n'
    "if x > 2:\n return 4\nreturn 5"
)


def test_a_lone_column_loses_nothing_unannounced():
    assert "end in a name" in script("x,\n1,500\n", LONE, expect=2)[1]
    assert "line 3: the row is blank" in script("x\n2\n\n3\n", LONE, expect=2)[1]
    assert answers(script('x\n2\n""\n', LONE)[0]) == ["1e16", "0"]


def test_a_lone_text_is_not_taken_for_several_cells():
    model = treegen.parse('input t: text\noutput y: boolean\nreturn t == "a,b"')
    assert answers(script('t\n"a,b"\nc\n', model)[0]) == ["true", "false"]
    assert "may be several cells" in script("t\na;b\n", model, expect=2)[1]


def run_in_process(model, content):
    """The exit code and the rows of the script, without the time that an interpreter takes to start."""
    code = 0
    with open(saved(content)) as source, open("out", "w") as output, pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", source)
        patch.setattr(sys, "stdout", output)
        try:
            exec(model.to_python(), {"__name__": "__main__"})
        except SystemExit as ending:
            code = ending.code
    with open("out", newline="", encoding="utf-8") as output:
        return code, cells_of(output.read())


NUMBERS = ["1", "2", "3", "1.200", "2.5", "", " ", "NA", '""', '"3"']
ODD = [
    "a",
    "b",
    "b ",
    "x",
    "t",
    "1,5",
    '"1,5"',
    "a;b",
    "\t",
    ' "a"',
    '"a" ',
    '"a\nb"',
    "|",
    "--",
    '"',
]


@pytest.mark.slow
@settings(max_examples=300)
@given(st.data())
def test_the_script_scores_only_what_predict_scores_alike(data):
    headers = ["x", "x,", "x,t", "t,x", ",x,t", "X,t,x ", "x,t,a;b", "t,x,t", "x,t,Prediction", "\n,\nx,t"]
    header, separator = data.draw(st.sampled_from(headers)), data.draw(st.sampled_from(",;\t"))
    titles = header.split("\n")[-1].split(",")
    cells = [
        st.sampled_from(NUMBERS * 9 + ODD if "x" in each.lower() else ODD + ODD[:4] * 4) for each in titles
    ]
    lines = st.tuples(*cells).map(separator.join)
    body = data.draw(st.lists(lines | lines | lines | st.sampled_from(["", ",", ";;", header]), max_size=4))
    model = MIXED if "t" in titles else LONE
    code, rows = run_in_process(model, "\n".join([header.replace(",", separator), *body]) + "\n")
    if code == 0:
        # Of two separators in a header, the script can take only the one that sets the inputs' names apart.
        flags = ["--separator", separator.replace("\t", "tab")] if "a;b" in header else []
        assert cells_of(command("predict", saved(model.to_text(), "m.rules"), "t.csv", *flags).stdout) == rows


def test_a_closed_pipe_is_silent():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        assert script(CSV, expect=2, stdout=pipe)[1] == ""


def test_a_full_disk_is_named():
    if not os.path.exists("/dev/full"):
        absent("there is no /dev/full")
    with open("/dev/full", "wb") as full:
        assert "No space left" in script(CSV, expect=2, stdout=full)[1]


OPTIONAL = treegen.parse(
    "input customer.age: number optional\ninput bonus: number optional\noutput y: number\n"
    "return coalesce(customer.age, 100) + coalesce(bonus, 0)"
)


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        ("customer.age,bonus\n40,2\n,\t3\n", ["42", "103"]),
        ("id,customer.age\na,40\nb,\n", ["40", "100"]),
        ("bonus\n2\n", ["102"]),
        ("id,name\na,b\n", ["100"]),
    ],
)
def test_an_optional_column_may_be_absent(content, wanted):
    assert answers(script(content, OPTIONAL)[0]) == wanted
    assert OPTIONAL.predict(saved(content)).tolist() == list(map(float, wanted))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,Bonus\na,2\n", "name the column 'bonus' once"),
        ('id, "bonus"\na, 2\n', "name the column 'bonus' once"),
        ("bonus,bonus\n1,2\n", "name the column 'bonus' once"),
        ('id,customer\na,"{""age"": 40}"\n', "name the column 'customer.age' once"),
        ("id|bonus\na|2\n", "may be several cells"),
    ],
)
def test_an_optional_column_that_may_be_there_is_not_taken_for_absent(content, message):
    assert message in script(content, OPTIONAL, expect=2)[1]
