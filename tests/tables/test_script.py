"""The emitted module's CSV mode gives the answers of `treegen predict`, or refuses."""

import os
import subprocess
import sys
import unicodedata

import pytest

import treegen
from tests.support.interpreters import find_python
from tests.support.places import absent
from tests.tables.samples import ANSWERS, CSV, MODEL, cells_of, rewritten, saved
from tests.tables.test_delimited import ALIKE, BODY, HEADER, MENDED

pytestmark = pytest.mark.usefixtures("scratch_folder")

REFUSED = {
    "semicolons": "with commas between names",
    "tabs": "with commas between names",
    "spaces round quotes": "line 1",
    "minus sign": "line 3: column 'income'",
    "trailing separator on rows": "line 2: the row has 6 cells",
    "trailing separator on header": "line 2: the row has 5 cells",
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


@pytest.mark.parametrize("form", sorted(MENDED.keys() - {"totals"}))
def test_what_needs_a_flag_is_refused(form):
    assert script(MENDED[form][0], expect=2)[1].startswith("error: after reading line")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CSV + CSV, "line 7: the header appears again"),
        (CSV.replace("zip", "income"), "name 'income' once"),
        (CSV.replace(",8001", ', "8001"'), "space before its opening quote"),
        (rewritten(lambda cells: [*cells, "prediction"]), "already has a column 'prediction'"),
        ("", "the header must come first"),
    ],
)
def test_faults(text, words):
    assert words in script(text, expect=2)[1]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CSV + "Total,7449.25,,,\n", "the last row looks like totals"),
        (CSV.replace("New York", "New\u00a0York"), r"'city' has 1 unseen value(s), such as 'New\xa0York'"),
        (CSV.replace("Köln", "KÖLN"), "'city' has 2 unseen"),
        (CSV.replace("8001", "NA"), "'zip' has 1 unseen value(s), such as 'NA'"),
    ],
)
def test_doubtful_rows_get_a_warning(text, words):
    assert words in script(text)[1]


def test_header_case_and_gap_words():
    assert answers(script(HEADER.upper() + BODY.replace(",,", ",n/a,"))[0]) == ANSWERS


def test_cells_meet_the_models_spellings_as_in_treegen():
    texts = ["a", "a ", " b", unicodedata.normalize("NFD", "é")]
    arms = "".join(f'if x == "{text}":\n return {place}\n' for place, text in enumerate(texts))
    model = treegen.parse(f"input x: text\noutput y: number\n{arms}if x is missing:\n return 8\nreturn 9")
    table = 'x\na\na \n a\nb\né\n""\nz\n'
    expected = [0, 1, 0, 2, 3, 8, 9]
    assert list(map(float, answers(script(table, model)[0]))) == expected
    assert model.predict(saved(table)).tolist() == expected


@pytest.mark.parametrize("version", [None, "3.8"])
def test_own_cells_come_out_as_they_went_in(version):
    notes = iter(["note", "a\rb", 'say "x", y\n', " 007 ", "=1+1", "1.10"])
    text = rewritten(lambda cells: [*cells, next(notes)], quoting=1)
    rows, _ = script(text, python=find_python(version) if version else sys.executable)
    assert [cells[:-1] for cells in rows] == cells_of(text)
    assert answers(rows) == ANSWERS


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
