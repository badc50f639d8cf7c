"""Headers of several rows, and flags that say where the header is."""

import pickle

import pytest

import treegen
from tests.tables.samples import command, inferred, notices, refusal, saved

pytestmark = pytest.mark.usefixtures("scratch_folder")

BODY = "".join(f"{'ns'[row % 2]},{row}.5,{row},{row * 2},{2000 + row}\n" for row in range(20))
GROUPED = "Area,Rate,Sex,,Year\n,,Male,Female,\n"
NAMES = ["Area", "Rate", "Sex Male", "Sex Female", "Year"]
TWO_ROWS = {
    "a group": (GROUPED, NAMES),
    "a repeated title": ("Area,Rate,Sex,Sex,Year\n,,Male,Female,\n", NAMES),
    "years": ("Area,Rate,Count,,Year\n,,1990,1991,\n", ["Area", "Rate", "Count 1990", "Count 1991", "Year"]),
    "units": ("Area,Rate,Mass,Size,Year\n,,kg,cm,\n", ["Area", "Rate", "Mass kg", "Size cm", "Year"]),
}


@pytest.mark.parametrize("form", TWO_ROWS)
def test_a_header_of_two_rows_is_named_as_the_cause(form):
    header, names = TWO_ROWS[form]
    message = command("fit", saved(header + BODY), "--target", "Area", expect=2).stderr
    assert "the header seems to fill two rows, 1 and 2" in message
    assert "--header-rows 2" in message
    assert "--na" not in message
    read = inferred("t.csv", header_rows=2)
    assert list(read) == names
    assert read[names[3]] == list(range(0, 40, 2))


def test_commands_and_programs_join_the_rows_alike():
    path = saved(GROUPED + BODY)
    flags = ("--target", "Sex Female", "--ignore", "Rate", "--ignore", "Year", "--header-rows", 2)
    assert "input `Sex Male`: number" in command("fit", path, *flags, "-o", "-").stdout
    model = treegen.parse("input `Sex Male`: number\noutput y: number\nreturn `Sex Male` * 2\n")
    assert model.predict(path, treegen.ReadOptions(header_rows=2)).tolist() == list(range(0, 40, 2))


@pytest.mark.parametrize("title", ["Census\n", "Census,,,,\n\n"])
def test_a_title_is_no_part_of_a_header_of_two_rows(title):
    with pytest.warns(match="the text above it is skipped"):
        assert list(inferred(saved(title + GROUPED + BODY), header_rows=2)) == NAMES
        texts = inferred(saved(title + "a,b,c\nx,y,z\nk,l,m\nn,o,p\n"), header_rows=2)
    assert list(texts) == ["a x", "b y", "c z"]


def test_a_narrow_upper_row_is_part_of_it():
    path = saved(",,Sex,,\nArea,Rate,Male,Female,Year\n" + BODY)
    assert list(inferred(path, header_rows=2))[:4] == NAMES[:4]


def test_both_rows_are_skipped_where_they_come_again():
    with pytest.warns(match="the header appears again"):
        assert len(inferred(saved((GROUPED + BODY) * 2), header_rows=2)["Year"]) == 40


def test_one_header_row_may_be_insisted_on():
    path = saved("name,x,y\na,low,high\nb,1,2\nc,3,4\nd,5,6\n")
    assert "--header-rows 1 if it has only one" in refusal(inferred, path)
    assert inferred(path, header_rows=1, na=("low", "high"))["x"] == [None, 1, 3, 5]


def test_words_for_missing_in_the_first_row_are_no_header():
    path = saved("name,x,y\na,low,high\nb,1,2\nc,3,4\nd,5,6\n")
    assert inferred(path, na=("low", "high"))["y"] == [None, 2, 4, 6]
    assert inferred(saved("name,x,y\na,NA,?\nb,1,2\nc,3,4\nd,5,6\n"))["y"] == [None, 2, 4, 6]


def test_more_header_rows_than_there_are():
    assert "has 1 row, too few for --header-rows 2" in refusal(inferred, saved("a,b\n"), header_rows=2)
    assert "a count from 1 to 10" in refusal(inferred, "t.csv", header_rows=0)


def test_the_row_after_those_skipped_is_the_header_however_narrow():
    assert list(inferred(saved(GROUPED + BODY), skip_rows=1)) == ["Male", "Female"]
    path = saved("Census\nname,,,\na,b,c,d\ne,f,g,h\ni,j,k,l\n")
    with notices():
        assert list(inferred(path)) == list("abcd")
    assert inferred(path, skip_rows=1) == {"name": list("aei")}
    path = saved("Census\nname\na,b,c,d\ne,f,g,h\n")
    assert "where the header in row 2 has 1" in refusal(inferred, path, skip_rows=1, separator=",")


def test_skipping_no_rows_keeps_what_looks_like_a_title():
    assert inferred(saved("name,,\na,b,c\nd,e,f\ng,h,i\n"), skip_rows=0) == {"name": list("adg")}
    assert pickle.loads(pickle.dumps(treegen.ReadOptions(skip_rows=0))).skip_rows == 0
