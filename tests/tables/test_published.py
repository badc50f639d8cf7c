"""Tables as people publish them: each column settles its own format, and none but the target stops `fit`."""

import datetime
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treegen
from tests.tables.samples import cells_of, command, inferred, notices, refusal, saved
from treegen.data import read_inputs
from treegen.tables.frame import as_frame, stream_frames
from treegen.tables.input_reader import InputReader

pytestmark = pytest.mark.usefixtures("scratch_folder")

CASES = Path(__file__).parents[1] / "cases" / "tables"
DAYS = [datetime.date(2021, 1, 4), datetime.date(2021, 1, 17), datetime.date(2021, 1, 30)]
# The first values of x, and words of what fit says.
READ = {
    "date-month-first": (DAYS, '"1/4/21" is read as 2021-01-04'),
    "date-day-first": (DAYS, '"04.01.2021" is read as 2021-01-04'),
    "date-unpadded": (DAYS, "2021-01-04"),
    "date-month-name": (DAYS, "2021-01-04"),
    "date-with-time": (DAYS, "Learned 2 rules"),
    "percent": ([0.025, 0.065, 0.105], '"2.50%" is read as 0.025'),
    "currency": ([250, 500, 750, 1000], "is read as 250"),
    "thousands": ([90500, 181000], '"90,500" is read as 90500'),
    "decimal-comma": ([1.5, 2.5], '"1,5" is read as 1.5'),
    "missing-marks": ([10, 11, 12, None], '"--"'),
    "codes": (["01"], "--type x=text"),
    "title": ([10, 11], "the header is in row 3"),
    "repeated-header": ([10, 11], "note is left out: the header has note twice"),
}


def table(*cells):
    return saved("x;y\n" + "".join(f"{cell};a\n" for cell in cells))


def model_of(kind):
    test = 'x > "2024-03-15"' if kind == "date" else "x > 100"
    return saved(f"input x: {kind}\noutput y: number\nif {test}:\n return 1\nreturn 0\n", "m.rules")


@pytest.mark.parametrize("name", READ)
def test_fit_predict_and_evaluate_need_no_flag(name):
    path, (values, words) = CASES / f"{name}.csv", READ[name]
    assert words in command("fit", path, "--target", "y", "-o", "new.rules").stderr
    with notices():
        assert as_frame(path).features(["x"])["x"].to_values()[: len(values)] == values
        assert (
            read_inputs(treegen.load("new.rules").program, path).columns["x"].to_values()[: len(values)]
            == values
        )
    rows = cells_of(command("predict", "new.rules", path).stdout)[1:]
    wrong = [cells[0] for cells in rows if cells[-1] != cells[-2]]
    assert set(wrong) <= {"--", "**", "Unknown"}
    assert f"({24 - len(wrong)} of 24 right)" in command("evaluate", "new.rules", path).stdout


def test_dates_that_read_two_ways_are_never_guessed():
    path = CASES / "date-ambiguous.csv"
    fitted = command("fit", path, "--target", "y")
    assert "x is left out" in fitted.stderr
    assert "input x" not in fitted.stdout
    for message in fitted.stderr, command("predict", model_of("date"), path, expect=2).stderr:
        assert "--date-format %d/%m/%Y for 2021-02-01 or --date-format %m/%d/%Y for 2021-01-02" in message
    assert inferred(path, date_format="%m/%d/%Y")["x"][1] == datetime.date(2021, 1, 2)


def test_many_numbers_with_a_remark_are_left_out():
    flags = ("fit", CASES / "stray-text.csv", "--target", "y")
    assert 'x is left out: "see note" is not a number' in command(*flags).stderr
    assert "--na 'see note'" in command(*flags).stderr
    assert "input x: number" in command(*flags, "--na", "see note").stdout
    assert "row 7, column x" in command(*flags, "--keep", "x", expect=2).stderr
    assert "row 7, column x" in command(*flags, "--type", "x=number", expect=2).stderr


def test_a_few_numbers_with_a_remark_are_text_for_predict_too():
    saved("x,y\n" + "1,a\n2,a\n3,b\nsoon,b\n" * 9)
    assert "x is read as text" in command("fit", "t.csv", "--target", "y", "-o", "new.rules").stderr
    assert treegen.load("new.rules").predict("t.csv").tolist() == list("aabb") * 9


def test_a_model_that_needs_a_repeated_column_is_refused():
    saved('input note: text\noutput y: number\nif note == "a":\n return 1\nreturn 0', "m.rules")
    assert "note twice" in command("predict", "m.rules", CASES / "repeated-header.csv", expect=2).stderr


@pytest.mark.parametrize("call", [["fit"], ["splits"], ["build", "--out", "out"]])
def test_one_warning_or_one_strict_error_lists_every_column(call):
    rows = (f"{row % 9 + 1}/1/2024,0{row % 2},{row or 'soon'},{row}%,{'ab'[row % 2]}\n" for row in range(30))
    arguments = (*call, saved("day,code,n,share,y\n" + "".join(rows)), "--target", "y")
    error = command(*arguments, "--strict", expect=2).stderr
    assert [f"column {name}" in error for name in ("day", "code", "n", "share")] == [True, True, True, False]
    warning = command(*arguments).stderr
    assert warning.count("warning: t.csv") == 1
    for words in ("day is left out", "code is read as text", "n is left out", "share is in per cent"):
        assert words in warning


def test_estimators_take_the_same_options():
    path = saved("x,y\n" + "01,a\n02,b\n" * 10)
    with pytest.raises(treegen.TreegenError, match="leading zero"):
        treegen.TreeClassifier().fit(path, "y", options=treegen.ReadOptions(strict=True))
    options = treegen.ReadOptions(types={"x": "number"}, strict=True)
    assert "input x: number" in treegen.TreeClassifier().fit(path, "y", options=options).rules_.to_text()


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["007", "12"], "number", [7, 12]),
        (["1.50", "2"], "text", ["1.50", "2"]),
        (["20210104", "20210117"], "date", DAYS[:2]),
        (["Y", "n", ""], "boolean", [True, False, None]),
    ],
)
def test_a_given_type_overrides_inference(cells, kind, values):
    assert inferred(table(*cells), types={"X": kind})["x"] == values


def test_a_date_format_makes_dates_of_digits_that_fit_it():
    read = inferred(saved("day,id\n20210104,20219999\n20210117,20210101\n"), date_format="%Y%m%d")
    assert read == {"day": DAYS[:2], "id": [20219999, 20210101]}


def test_a_type_needs_a_column():
    assert "no column z" in refusal(inferred, table(1), types={"z": "text"})
    assert "COL=TYPE" in command("fit", "t.csv", "--target", "y", "--type", "text", expect=2).stderr


@pytest.mark.parametrize(
    ("separator", "values", "predictions"),
    [(",", [1.2, 12.5], "1100"), ("\t", [1.2, 12.5], "1100"), (";", [1200, 12500], "1111")],
)
def test_the_separator_decides_points_that_may_group_thousands(separator, values, predictions):
    path = saved("x,y\n800,a\n950,a\n1.200,a\n12.500,a\n".replace(",", separator))
    with pytest.warns(match="such as 1.200(?=.*--decimal . for 1.2)(?=.*--thousands . for 1200)"):
        assert inferred(path)["x"] == [800, 950, *values]
    done = command("predict", model_of("number"), path)
    assert "such as 1.200" in done.stderr
    assert [row[-1] for row in cells_of(done.stdout)[1:]] == list(predictions)
    with notices() as told:
        assert inferred(path, thousands=".")["x"] == [800, 950, 1200, 12500]
        assert inferred(path, decimal=".")["x"] == [800, 950, 1.2, 12.5]
        assert inferred(table("1.200", "0.125"))["x"] == [1.2, 0.125]
    assert told == []


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("separator", "cell", "other", "value"),
    [
        (";", "1.200", "2,5", 1200),
        ("\t", "1.200", "2,5", 1200),
        (";", "1.200 €", "2,5", 1200),
        (";", "1,200", "2,5", 1.2),
        (";", "1.200", "2.5", 1.2),
        ("\t", "1,200", "2.5", 1200),
    ],
)
@pytest.mark.parametrize("place", [0, 150, 299])
def test_another_column_shows_the_decimal_mark_wherever_it_does(separator, cell, other, value, place):
    rows = [("x", "rate"), *[("7", "3")] * 100, *[(cell, "3")] * 200]
    rows[place + 1] = rows[place + 1][0], other
    path = saved("".join(separator.join(row) + "\n" for row in rows))
    with notices():
        assert inferred(path)["x"][-1] == value
    done = command("predict", model_of("number"), path)
    assert cells_of(done.stdout)[-1][-1] == str(int(value > 100))
    is_doubtful = (separator, cell) == ("\t", "1.200")
    assert ("--decimal . for 1.2" in done.stderr, bool(done.stderr)) == (is_doubtful, is_doubtful)
    with notices():
        assert treegen.load("m.rules").predict(path)[-1] == (value > 100)


@pytest.mark.parametrize("others", [["none", "abc"], ['"1,2,4"', '"2,3"'], ["3", "4"]])
def test_a_column_that_is_not_of_numbers_shows_no_decimal_mark(others):
    cells = zip(["3.459", "2.999", "3.100", "2.100"], ['"1,2"', "7", *others], strict=True)
    path = saved("x,parts\n" + "".join(f"{x},{parts}\n" for x, parts in cells))
    model = treegen.parse("input x: number\noutput y: number\nreturn x")
    with notices():
        assert model.predict(path).tolist() == [3.459, 2.999, 3.1, 2.1]


def test_between_commas_a_column_full_of_decimal_commas_shows_the_mark():
    with notices():
        assert inferred(saved('x,rate\n1.200,"2,5"\n15.000,"3,25"\n800,4\n'))["x"] == [1200, 15000, 800]


def test_columns_that_show_both_marks_settle_nothing():
    path = saved("x;a;b\n1.200;2,5;2.5\n")
    assert "reads in more than one way" in command("predict", model_of("number"), path, expect=2).stderr


@pytest.mark.parametrize(("cell", "separator"), [("1,200", ";"), ("€1,200", ";"), ("1.200 €", "\t")])
def test_other_numbers_that_read_two_ways_are_refused(cell, separator):
    message = refusal(inferred, saved(f"x{separator}y\n{cell}{separator}a\n"))
    assert "--decimal" in message
    assert "--thousands" in message


@pytest.mark.parametrize("time", ["09:30", "12:00", "0:01:05.5", "9:30 PM", "23:59:59+02:00"])
def test_a_days_timestamps_are_each_checked(time):
    cells = [
        "1/17/2021 00:00",
        "1/17/2021 12:00 AM",
        f"1/17/2021 {time}",
        f"1/4/2021 {time}",
        f"1/17/2021 {time}",
    ]
    with pytest.warns(match="holds dates"):
        assert inferred(table(*cells))["x"] == [DAYS[1]] * 3 + DAYS[:2]
    for wrong in "25:30", "09:75", "09:30:75", "09:30:15:20":
        assert "row 7, column x" in refusal(inferred, table(*cells, f"1/17/2021 {wrong}"))


def test_each_column_has_its_own_format():
    path = saved("a;b;c;d\n1,5;1,200.5;3/4/2024;3/4/2024\n2;7;5/4/2024;3/24/2024\n")
    with notices() as told:
        first = [values[0] for values in inferred(path, date_format="%d/%m/%Y").values()]
    starts = ["a holds numbers", "b holds numbers", "d does not fit the format given"]
    assert all(f"column {start}" in notice for start, notice in zip(starts, told, strict=True))
    assert first == [1.5, 1200.5, datetime.date(2024, 4, 3), datetime.date(2024, 3, 4)]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("kind", "early", "late", "prediction"),
    [
        ("date", "3/4/2024", "24/3/2024", "1"),
        ("date", "3/4/2024", "3/24/2024", "0"),
        ("number", "1.200", "1.200.300", "1"),
        ("number", "1.200", "1.25", "0"),
        ("number", "1,200", "1,25", "0"),
    ],
)
def test_a_late_cell_settles_the_batches_before_it(kind, early, late, prediction):
    cells = [*[early] * 200, late, *[early] * 200]
    rows = cells_of(command("predict", model_of(kind), table(*cells)).stdout)[1:]
    assert [row[0] for row in rows] == cells
    assert {row[-1] for row in rows if row[0] == early} == {prediction}


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    ("kind", "early", "late"),
    [("date", "24/3/2024", "3/24/2024"), ("number", "1.5", "1,5"), ("number", "5", "5%")],
)
def test_a_stream_that_contradicts_itself_is_an_error(kind, early, late):
    for first, second in (early, late), (late, early):
        message = command("predict", model_of(kind), table(*[first] * 200, *[second] * 200), expect=2).stderr
        assert f'row 202, column x: "{second}"' in message
        assert f'than "{first}" above it' in message


@pytest.mark.usefixtures("small_batches")
@given(
    st.lists(
        st.tuples(
            st.sampled_from(
                ["7", "0", "", "--", "1.200", "1.5", "1,200", "1,5", "1.200,5", "$3", "4%", " 8"]
            ),
            st.sampled_from([1, 100]),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_stream_is_read_as_the_whole_file_is(runs):
    path = table(*(cell for cell, count in runs for _ in range(count)))
    program = treegen.load(model_of("number")).program

    def streamed():
        batches = InputReader.for_program(program).read_batches(stream_frames(path, treegen.ReadOptions()))
        return [value for _, batch in batches for value in batch.columns["x"].to_values()]

    with notices():
        try:
            whole = as_frame(path).column("x", "number").to_values()
        except treegen.TreegenError as error:
            assert refusal(streamed) == str(error)
        else:
            assert streamed() == whole


def test_the_target_is_read_alike_by_fit_and_evaluate():
    saved("x;y\n" + "1;1.000,50 €\n2;2.000,50 €\n" * 10)
    assert "return 2000.5" in command("fit", "t.csv", "--target", "y", "-o", "-").stdout
    command("fit", "t.csv", "--target", "y", "-o", "new.rules")
    assert treegen.load("new.rules").evaluate("t.csv").rmse == 0


@pytest.mark.slow
def test_predict_does_not_wait_for_pandas():
    code = "import atexit, sys, treegen.cli.app; atexit.register(lambda: print('pandas' in sys.modules))"
    code += "; treegen.cli.app.run()"
    saved("x,y\n" + '1.5,"a,b"\nNA,=1\n' * 100)
    arguments = ["predict", model_of("number"), "t.csv", "--explain", "-o", "out.csv"]
    assert subprocess.check_output([sys.executable, "-c", code, *arguments], text=True) == "False\n"
