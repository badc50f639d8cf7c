"""What a cell of a file means: missing values, exact digits, categories and types."""

import math
import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treegen
from tests.support.places import EXAMPLES
from tests.tables.samples import CSV, MODEL, cells_of, command, declared, inferred, notices, refusal, saved
from treegen.tables.frame import as_frame

pytestmark = pytest.mark.usefixtures("scratch_folder")


def column(*cells, **options):
    return inferred(saved("x,other\n" + "".join(f"{cell},a\n" for cell in cells)), **options)["x"]


@pytest.mark.parametrize("word", ["", " ", "NA", "N/A", "NaN", "null", "?", "n/a", " NULL ", "#N/A"])
def test_missing_words_are_missing_among_numbers(word):
    with notices() as told:
        assert column(1, word, word, word, 2.5) == [1, None, None, None, 2.5]
        assert declared(saved(CSV.replace("5000", word)))["income"][2] is None
    assert told == []


@pytest.mark.parametrize("word", ["NA", "N/A", "NaN", "null", "?", "None"])
def test_missing_words_are_text_among_text(word):
    with notices() as told:
        assert column("EU", word, "US") == ["EU", word, "US"]
        assert declared(saved(CSV.replace("8001", word)))["zip"][0] == word
    assert [f'"{word}" in 1 row, read as text; pass --na' in each for each in told] == [True, True]
    assert column("EU", word, "US", na=(word,)) == ["EU", None, "US"]


@pytest.mark.parametrize("mark", ["None", "--", "Unknown", "."])
def test_other_marks_are_missing_with_a_warning(mark):
    with pytest.warns(match=f'has "{mark}", read as missing'):
        assert column(1, mark, 2) == [1, None, 2]
    assert column(1, mark, 2, na=(mark,)) == [1, None, 2]


def test_a_missing_word_that_the_model_knows_needs_no_warning():
    model = treegen.parse(
        'input r: text in {"NA", "EU"}\noutput y: number\nif r == "NA":\n return 1\nreturn 0'
    )
    with notices() as told:
        assert model.predict(saved("r\nNA\nEU\n")).tolist() == [1, 0]
    assert told == []


def test_a_number_can_mean_missing():
    assert column(1, -999, "-999.0", na=("-999",)) == [1, None, None]


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=5), st.booleans())
def test_every_double_reads_back_exactly(numbers, decimal_comma):
    cells = [f'"{number:.16e}"'.replace(".", "," if decimal_comma else ".") for number in numbers]
    with notices():
        assert column(*cells, decimal="," if decimal_comma else None) == numbers


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["007", "12", "7"], "leading zero"),
        (["12345678901234567", "12345678901234568"], "more digits than a number keeps"),
        (["1", "2", "3+"], "bands"),
    ],
)
def test_codes_stay_text(cells, reason):
    with pytest.warns(match=reason):
        assert column(*cells) == cells


def test_a_declared_type_wins_over_appearance():
    read = declared(saved(CSV.replace("5000", "007").replace("8001", "12345678901234567")))
    assert (read["income"][2], read["zip"][0]) == (7, "12345678901234567")


@pytest.mark.parametrize("cells", [[*range(50), "oops"], ["oops"] * 50 + [1, 2, 3]], ids=["rare", "common"])
def test_a_stray_word_in_the_target_is_an_error(cells):
    message = refusal(column, *cells)
    assert 'column x: "oops" is not a number' in message
    assert "--type x=text" in message
    assert column(*cells, types={"x": "text"}) == list(map(str, cells))


def test_a_few_numbers_that_add_up_by_chance_are_no_totals():
    with notices() as told:
        assert column(*["NA"] * 9, 1, 2, 3)[-1] == 3
    assert told == []


def test_words_with_a_few_numbers_are_text():
    assert column("red", "blue", "7", "green") == ["red", "blue", "7", "green"]


def test_a_list_of_numbers_is_no_number():
    lists = [",".join(map(str, range(start, start + 9))) for start in (290, 300)]
    assert column(*(f'"{each}"' for each in lists)) == lists


def test_identifiers_are_sorted_as_other_text_is():
    cells = [f"k{row * 7919 % 10007}" for row in range(6000)]
    for more in (["k1", '""'], ["é"]):
        read = as_frame(saved("\n".join(["x", *cells, *more]))).column("x")
        assert read.to_values() == [*cells, *(each.strip('"') or None for each in more)]
        assert list(read.levels) == sorted(set(read.levels))


@pytest.mark.parametrize("form", ["k{}", "{}@example.com", "customer number {}"])
def test_identifiers_are_counted_exactly_however_they_end(form):
    cells = [form.format(row % 6000) for row in range(6500)] + [""]
    read = as_frame(saved("x,y\n" + "".join(f"{cell},1\n" for cell in cells))).column("x")
    assert (read.count_known(), read.has_distinct(6000), read.has_distinct(6001)) == (6500, True, False)


@pytest.mark.parametrize("kinds", [3, 400], ids=["repeating", "distinct"])
def test_late_cells_count_as_early_ones_do(kinds):
    numbers = [row % kinds for row in range(400)]
    assert column(*numbers, "NA", " 2.5 ") == [*numbers, None, 2.5]
    assert column(*numbers, -999, na=("-999",)) == [*numbers, None]
    assert "row 402" in refusal(column, *numbers, "nan(1)")
    with notices() as told:
        assert column(*numbers, "007")[-1] == "007"
    assert "leading zero" in told[0]


def test_infinities_are_numbers():
    assert column("inf", "-Infinity", "1e999") == [math.inf, -math.inf, math.inf]


def test_unseen_categories_are_counted_and_named():
    path = saved(CSV.replace("Zürich", "ZÜRICH").replace("New York", "Oslo"))
    with notices() as told:
        assert MODEL.predict(path).tolist() == ["d", "b", "c", "d", "e"]
    assert told == [
        't.csv: column city has 3 rows with a value unseen by the model: "ZÜRICH" (2 rows; the model has '
        '"Zürich", and text must match exactly), "Oslo" (1 row)'
    ]


@pytest.mark.parametrize(
    ("cell", "spelt"),
    [
        ("new york", "new york"),
        ("New York.", "New York."),
        ("New\u00a0York", r"New\u00a0York"),
        ("New York\u200b", r"New York\u200b"),
    ],
)
def test_a_lookalike_is_pointed_out(cell, spelt):
    unlisted = treegen.parse('input x: text\noutput y: number\nif x == "New York":\n return 1\nreturn 0')
    with notices() as told:
        assert column("New York", cell, "Oslo") == ["New York", cell, "Oslo"]
        assert unlisted.predict("t.csv").tolist() == [1, 0, 0]
    assert ['"New York"' in each and spelt in each and "Oslo" not in each for each in told] == [True, True]


def test_cleaning_never_parts_a_cell_from_a_listed_value():
    texts = ["a", "a ", " b", decomposed := unicodedata.normalize("NFD", "é")]
    listed = ", ".join(f'"{text}"' for text in texts)
    branches = "".join(f'if x == "{text}":\n return {place}\n' for place, text in enumerate(texts))
    model = treegen.parse(f"input x: text in {{{listed}}}\noutput y: number\n{branches}return -1")
    assert model.predict(saved(f"x\na\na \n b\nb\né\n{decomposed}\n")).tolist() == [0, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(("listed", "expected"), [("", "x"), (' in {"a", "a "}', "no")])
def test_the_texts_that_rules_test_do_not_change_how_a_cell_is_read(listed, expected):
    rules = 'if t == "a":\n return "x"\nelif t == "a ":\n return "no"\nelse:\n return "no"'
    model = treegen.parse(f"input t: text{listed}\noutput y: text\n{rules}")
    simple, path = model.simplify(), saved("t\na \n")
    assert model.predict(path).tolist() == simple.predict(path).tolist() == [expected]
    assert "quivalent" in str(model.diff(simple, path))


def test_fit_learns_the_same_tree_from_reordered_columns():
    flags = ("--target", "species", "--prune", "none")
    rows = cells_of((EXAMPLES / "penguins.csv").read_text())
    saved("".join(",".join(cells[::-1]) + "\n" for cells in rows))
    clean, reordered = (command("fit", path, *flags).stdout for path in (EXAMPLES / "penguins.csv", "t.csv"))
    trees = [re.findall(r"^ *(?:if|elif|else|return)\b.*", text, re.MULTILINE) for text in (clean, reordered)]
    assert trees[0] == trees[1] != []


@pytest.mark.parametrize("twin", ["BAD", "bad.", "ｂａｄ"])
def test_fit_points_out_a_label_spelt_in_two_ways(twin):
    saved("x,y\n" + "1,bad\n2,good\n" * 9 + f"1,{twin}\n")
    assert "column y has both" in command("fit", "t.csv", "--target", "y", "--prune", "none").stderr
