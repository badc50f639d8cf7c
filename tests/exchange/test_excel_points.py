"""The sheet of a scorecard's points, unedited and edited."""

import random
import re

import openpyxl
import pytest

import treegen
from tests.exchange.scorecards import BY_HAND, CARD, PointsEditor, random_scorecard
from tests.scoring.samples import applicants
from tests.support import commands, oracle, programs
from tests.support.workbooks import (
    edited,
    editing,
    exported,
    from_cells_alone,
    rules_with,
    saved_by_libreoffice,
)
from tests.tables.samples import command
from treegen.rules import stamp

MODEL, WRITTEN = treegen.parse(CARD), treegen.parse(BY_HAND)
ignoring_warnings = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")


def with_points(folder, edit, model=MODEL, sheet="Points", name="rules"):
    return edited(folder, lambda table: edit(PointsEditor(table.book, sheet)), model, name)


def scores_of(model, rows):
    """The numbers of every score on each row, whether or not the rules read them."""
    program = model.program
    return [
        [oracle.score_numbers(score, oracle._named_values(program, row)) for score in program.scores]
        for row in rows
    ]


def test_the_first_sheet_is_the_table_of_points(tmp_path):
    book = openpyxl.load_workbook(exported(MODEL, tmp_path))
    assert [each.title for each in book if each.sheet_state == "visible"] == [
        "Points",
        "Rules",
        "Declarations",
    ]
    points = PointsEditor(book)
    assert [tuple(map(row.get, ("Input", "Band", "Points", "Cases"))) for row in points.rows()] == [
        ("(start)", None, -1.25, None),
        ("late_payments", "<= 0.5", -0.5, 310),
        ("late_payments", "> 0.5 and <= 2.5 or missing", 0.2, 235),
        ("late_payments", "> 2.5", 2.1, 55),
        ("burden", "<= 0.4", -0.4, 470),
        ("burden", "> 0.4", 1.3, 110),
        ("burden", "missing", 0.6, 20),
        ("home", "parents, rent", 0.3, 280),
        ("home", "otherwise", -0.2, 320),
        ("employed", "no", 1.1, 90),
        ("employed", "yes or missing", -0.2, 510),
    ]
    assert points.row(1)["Notes"] == "from the bureau\na clean record"
    assert points.row(3)["Reason"] == "Often late"
    assert points.sheet.auto_filter.ref == "A6:G17"
    assert "chance_bad is 1 / (1 + exp(-total))" in points.sheet["A3"].value


def test_a_written_scorecard_keeps_its_constants_and_parts(tmp_path):
    points = PointsEditor(openpyxl.load_workbook(exported(WRITTEN, tmp_path)), "Points for points")
    assert [tuple(map(row.get, ("Input", "Part", "Band"))) for row in points.rows()[1:]] == [
        ("age", "1", ">= senior"),
        ("age", "1", "30"),
        ("age", "1", ">= 25 and < 30 or > 30 and < senior"),
        ("age", "1", "< 25 or missing"),
        ("(always)", None, None),
        ("town", "1", "in near"),
        ("town", "1", "otherwise"),
        ("age", "2", "missing"),
        ("age", "2", "otherwise"),
        ("joined", "1", "< launch"),
        ("joined", "1", ">= launch or missing"),
        ("rent / pay", "1", "> 0.5"),
        ("rent / pay", "1", "<= 0.5 or missing"),
    ]


@pytest.mark.parametrize("model", [MODEL, WRITTEN], ids=["learned", "written"])
def test_it_comes_back_as_the_same_text(model, tmp_path):
    path = exported(model, tmp_path)
    assert treegen.import_file(path).to_text() == model.to_text()
    rows = programs.rows_for(model.program, infinities=False)
    assert list(map(from_cells_alone(path).predict_one, rows)) == list(map(model.predict_one, rows))


@ignoring_warnings
@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 40))]
)
def test_any_scorecard_comes_back_however_it_is_sorted(seed, tmp_path):
    model, chance = random_scorecard(seed), random.Random(seed)
    rows = programs.rows_for(model.program)
    path = exported(model, tmp_path)
    assert scores_of(from_cells_alone(path), rows) == scores_of(model, rows)
    with editing(path) as table:
        for sheet in table.book.sheetnames[: len(model.program.scores)]:
            PointsEditor(table.book, sheet).sort(lambda _: chance.random())
    assert treegen.import_file(path).to_text() == model.to_text()


def split_a_band(points):
    points.insert(4, points.row(3) | {"Band": "> 5", "Points": 3})
    points.type(3, {"Band": "> 2.5 and <= 5"})


def add_an_input(points):
    points.type(11, {"Input": "age", "Band": ">= 25 or missing", "Points": 0})
    points.type(12, {"Input": "age", "Band": "< 25", "Points": "+0.4", "Notes": "young"})


def merge_two_bands(points):
    points.delete(6)
    points.type(5, {"Band": "> 0.4 or missing"})


def move_a_threshold(points):
    points.type(1, {"Band": "<= 1"})
    points.type(2, {"Band": "> 1 and <= 2.5 or missing"})


def sort_and_edit(points):
    move_a_threshold(points)
    points.type(7, {"Band": "rent"})
    points.sort(lambda row: row["Points"])
    points.sheet.row_dimensions[points.header + 2].hidden = True


HOME = """    tree:
        if home in {"parents", "rent"}:
            return 0.3 rows 280
        else:
            return -0.2 rows 320
"""
EDITS = {
    "points": (
        lambda points: points.type(5, {"Points": 1.5}),
        {"1.3 rows": "1.5 rows"},
        "sheet Points, row 12, burden: Points: 1.3 → 1.5",
    ),
    "start": (
        lambda points: points.type(0, {"Points": -1}),
        {"from -1.25": "from -1"},
        "row 7, the start: Points: -1.25 → -1",
    ),
    "threshold": (move_a_threshold, {"<= 0.5": "<= 1"}, "row 8, late_payments: Band: <= 0.5 → <= 1"),
    "split": (
        split_a_band,
        {
            'else:\n            return 2.1 rows 55 because "Often late"': "elif late_payments <= 5:\n"
            '            return 2.1 rows 55 because "Often late"\n'
            '        else:\n            return 3 because "Often late"'
        },
        "row 11 is a new band: late_payments: > 5, with 3 points",
    ),
    "merged": (
        merge_two_bands,
        {"elif burden > 0.4:": "else:", "        else:\n            return 0.6 rows 20\n": ""},
        "a band is deleted: burden: missing, with 0.6 points",
    ),
    "inserted": (
        lambda points: points.insert(8, {"Band": "owner", "Points": -0.6}),
        {"rows 280\n": 'rows 280\n        elif home == "owner":\n            return -0.6\n'},
        "row 15 is a new band: home: owner, with -0.6 points",
    ),
    "new input": (
        add_an_input,
        {
            "rows 510\n": "rows 510\n    tree:\n        # young\n        if age < 25:\n"
            "            return 0.4\n        else:\n            return 0\n"
        },
        "row 19 is a new band: age: < 25, with 0.4 points",
    ),
    "input removed": (
        lambda points: [points.delete(7), points.delete(7)],
        {HOME: ""},
        "a band is deleted: home: otherwise, with -0.2 points",
    ),
    "other input": (
        lambda points: [points.type(band, {"Input": "debt / income"}) for band in (4, 5, 6)],
        {"if burden <=": "if debt / income <=", "elif burden >": "elif debt / income >"},
        "burden: Input: burden → debt / income",
    ),
    "cut-off": (
        lambda points: points.on("Rules").type(1, {"chance_bad": "> 30%"}),
        {"> 0.25": "> 0.3"},
        "rule 1: chance_bad: > 0.25 → > 0.3",
    ),
    "words": (
        lambda points: [
            points.type(1, {"Notes": "clean"}),
            points.type(9, {"Reason": "No job", "Cases": 91}),
        ],
        {
            "tree:  # from the bureau\n": "tree:\n        # clean\n",
            "  # a clean record": "",
            "rows 90": 'rows 91 because "No job"',
        },
        "employed: Reason: (empty) → No job; other evidence",
    ),
    "sorted": (
        sort_and_edit,
        {"<= 0.5": "<= 1", 'home in {"parents", "rent"}:': 'home == "rent":'},
        "home: Band: parents, rent → rent",
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_changes_just_what_was_meant(name, tmp_path):
    edit, replacements, words = EDITS[name]
    done = commands.treegen("import", with_points(tmp_path, edit), "-o", tmp_path / "new.rules")
    assert (tmp_path / "new.rules").read_text() == rules_with(CARD, replacements)
    assert words in done.stderr
    assert "warning" not in done.stderr


@ignoring_warnings
def test_libreoffice_changes_nothing(soffice, tmp_path):
    models = [MODEL, WRITTEN, *map(random_scorecard, range(12))]
    wanted = {exported(model, tmp_path, f"model{n}"): model.to_text() for n, model in enumerate(models)}
    for name, (edit, replacements, _) in EDITS.items():
        wanted[with_points(tmp_path, edit, name=name)] = rules_with(CARD, replacements)
    saved = saved_by_libreoffice(soffice, list(wanted), tmp_path / "saved")
    assert [treegen.import_file(path).to_text() for path in saved] == list(wanted.values())


@pytest.mark.parametrize(
    "flags",
    ["", "--positive bad --actions approve,refer,decline --cutoff 0.2,0.4"],
    ids=["classes", "actions"],
)
def test_a_learned_scorecard_takes_new_points_and_keeps_the_rest(flags, tmp_path):
    applicants().drop(columns="w").to_csv(table := tmp_path / "t.csv", index=False)
    fitted = command("fit", table, "--target", "status", "--algorithm", "scorecard", *flags.split())
    model = treegen.parse(fitted.stdout)
    back = treegen.import_file(with_points(tmp_path, lambda points: points.type(1, {"Points": 7.5}), model))
    pairs = zip(model.to_text().splitlines(), back.to_text().splitlines(), strict=False)
    ((old, new),) = [pair for pair in pairs if pair[0] != pair[1]]
    assert new == re.sub(r"return \S+", "return 7.5", old)
    assert len(back.program.scores[0].trees) == len(model.program.scores[0].trees) > 1


def test_edited_bands_leave_the_counts_out_of_date(tmp_path):
    counted = treegen.Model(stamp.counted(MODEL.program))
    same = treegen.import_file(with_points(tmp_path, lambda points: points.type(1, {"Notes": "a"}), counted))
    assert "stale-counts" not in [finding.code for finding in same.check()]
    moved = treegen.import_file(with_points(tmp_path, move_a_threshold, counted))
    assert "stale-counts" in [finding.code for finding in moved.check()]
    lines = [cell.value for cell in openpyxl.load_workbook(exported(moved, tmp_path))["Points"]["A"]]
    assert "The Cases were counted before the rules were edited." in lines


def test_constants_carry_into_the_bands_and_the_nesting_stays(tmp_path):
    def edit(points):
        points.type(2, {"Points for points": 12})
        for name, value in {"senior": 65, "near": "Ayr", "launch": "2021-01-01"}.items():
            points.declaration(name)[3].value = value

    changes = {"= 60": "= 65", ', "Perth"': "", "2020": "2021", "return 11": "return 12"}
    path = with_points(tmp_path, edit, WRITTEN, "Points for points")
    assert treegen.import_file(path).to_text() == rules_with(BY_HAND, changes)


def test_falling_bands_still_fall_after_an_edit(tmp_path):
    def edit(points):
        points.delete(2)
        points.type(2, {"Band": ">= 21 and < senior"})
        points.type(3, {"Band": "< 21 or missing"})

    text = treegen.import_file(with_points(tmp_path, edit, WRITTEN, "Points for points")).to_text()
    assert "if age >= senior: return 15 elif age >= 21: return 10 else: return 0" in " ".join(text.split())


def test_a_list_that_the_bands_spell_out_cannot_change_alone(tmp_path):
    first = 'if town == "Ayr":\n            return 9\n        elif town in near:'
    model = treegen.parse(BY_HAND.replace("if town in near:", first))

    def edit(points):
        points.declaration("near")[3].value = "Ayr, Perth, Oban"

    with pytest.raises(treegen.ModelImportError, match="the bands of town spell out near, which has changed"):
        treegen.import_file(with_points(tmp_path, edit, model, "Points for points"))


def test_the_sheet_and_the_score_may_be_renamed(tmp_path):
    def edit(points):
        points.sheet.title = "Card"
        points.on("Rules").cell(0, "chance_bad").value = "risk_bad"
        points.declaration("chance")[1].value = "risk"
        points.declaration("chance")[1].value = "risk"

    assert treegen.import_file(with_points(tmp_path, edit)).to_text() == MODEL.to_text().replace(
        "chance", "risk"
    )


@pytest.mark.parametrize("seed", range(6))
def test_bands_that_are_typed_anew_give_their_points(seed, tmp_path):
    chance = random.Random(seed)
    cuts = sorted(chance.sample(range(20), chance.randint(1, 5)))
    signs = [chance.choice([("<", ">="), ("<=", ">")]) for _ in cuts]
    uppers = [f"{below} {cut}" for (below, _), cut in zip(signs, cuts, strict=True)]
    lowers = [f"{above} {cut}" for (_, above), cut in zip(signs, cuts, strict=True)]
    bands = [" and ".join(filter(None, ends)) for ends in zip(["", *lowers], [*uppers, ""], strict=True)]
    bands[unknown := chance.randrange(len(bands))] += " or missing"

    def edit(points):
        for _ in range(3):
            points.delete(1)
        for place in chance.sample(range(len(bands)), len(bands)):
            cells = {"No.": chance.randint(1, 3), "Input": "late_payments", "Band": bands[place]}
            points.insert(chance.randint(0, 8), cells | {"Points": place})

    def band_of(value):
        if value is None:
            return unknown
        return sum(
            value > cut or (value == cut and sign == "<") for cut, (sign, _) in zip(cuts, signs, strict=True)
        )

    (score,) = treegen.import_file(with_points(tmp_path, edit)).program.scores
    values = [None, *(half / 2 for half in range(-2, 42))]
    reached = [oracle.reach(score.trees[0].root, {"late_payments": value}).value for value in values]
    assert reached == list(map(band_of, values))


def test_a_note_beside_the_classes_is_not_lost_unnoticed(tmp_path):
    path = with_points(tmp_path, lambda points: points.book["Declarations"].cell(12, 6, "as in May"))
    with pytest.warns(treegen.TreegenWarning, match="F12: this is not read; put it on the row of the score"):
        assert treegen.import_file(path) == MODEL


def typing(band, **cells):
    return lambda points: points.type(band, cells)


def copy_that_differs(points):
    points.book.copy_worksheet(points.sheet)
    points.type(1, {"Points": 9})


SLIPS = [
    (typing(1, Band="<= 1"), "C9: this band and that at Points!C8 both take late_payments: > 0.5 and <= 1;"),
    (typing(1, Band="< 0.5"), "C8: no band takes late_payments: 0.5; widen a band"),
    (typing(5, Band=">= 0.5"), "C11: no band takes burden: > 0.4 and < 0.5;"),
    (lambda points: points.delete(3), "C9: no band takes late_payments: > 2.5;"),
    (lambda points: points.delete(6), "C12: no band of burden takes a missing value;"),
    (typing(8, Band="owner or missing"), "C15: no band takes home: not parents, rent, owner; add a row with"),
    (typing(4, Band="<= 0.4 or missing"), "C13: this band and that at Points!C11 both take burden: missing;"),
    (typing(10, Band="yes, no or missing"), "C17: this band and that at Points!C16 both take employed: no;"),
    (typing(7, Band="otherwise"), "C15: home has a band for all other values already"),
    (
        typing(11, Input="burden", Band="otherwise", Points=1),
        "C18: the other bands of burden take every value",
    ),
    (typing(11, Input="burden", Band="> 3 and < 2", Points=1), "C18: no value is in this band"),
    (typing(7, Band="parents, rnet"), 'C14: "rnet" is not a listed value of home'),
    (typing(8, Band=None), "C15: the band is empty"),
    (typing(7, Input="hom"), "B14: hom is not on the sheet Declarations, nor a formula of what is; did you"),
    (typing(7, Input=None), "B14: the row names no input"),
    (typing(11, Input="age > 25", Band="yes", Points=1), "B18: this is a condition"),
    (typing(11, Input="chance_bad", Band="otherwise", Points=1), "B18: a tree cannot test chance_bad"),
    (typing(2, Points=None), "D9: the points are left out"),
    (typing(2, Points="0,2"), 'D9: "0,2" is not a number'),
    (typing(2, Points="missing"), 'D9: "missing" is not a number'),
    (typing(2, Points="=D8*2"), "D9: =D8*2 is a spreadsheet formula"),
    (typing(2, Points=True), "D9: the spreadsheet has made it the boolean true"),
    (typing(2, Cases=-1), "E9: rows and rates cannot be negative"),
    (typing(0, Band="> 3"), "C7: the row (start) has only points and notes"),
    (typing(11, Input="(start)", Points=1), "B18: row 7 is the (start) already"),
    (lambda points: points.delete(0), "B7: the row (start) is gone"),
    (lambda points: points.sheet.delete_rows(8, 10), "B7: there are no bands"),
    (lambda points: points.sheet.cell(9, 8, 0.4), "H6: the column has no heading"),
    (lambda points: points.add_column("Cases", "New points"), "E6: a column New points is not read"),
    (lambda points: points.sheet.move_range("A17:G17", -12), "D5: this row is above the headings"),
]


@pytest.mark.parametrize(("edit", "words"), SLIPS, ids=[words[:40] for _, words in SLIPS])
def test_a_slip_is_refused_at_its_cell(edit, words, tmp_path):
    with pytest.raises(treegen.ModelImportError, match=re.escape(f"rules.xlsx: Points!{words}")):
        treegen.import_file(with_points(tmp_path, edit))


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda points: points.book.remove(points.sheet), "no sheet has the headings Input, Band and Points"),
        (copy_that_differs, "Points Copy: this is a copy of the sheet Points that differs"),
        (lambda points: points.book["Declarations"].delete_rows(11), "there is no score chance"),
        (lambda points: points.book["Declarations"].delete_rows(11, 2), "Points: no score on the sheet"),
    ],
    ids=["sheet", "copy", "score", "score and classes"],
)
def test_a_score_and_its_sheet_go_together(edit, words, tmp_path):
    with pytest.raises(treegen.ModelImportError, match=words):
        treegen.import_file(with_points(tmp_path, edit))


@pytest.mark.parametrize(
    "change",
    [{"if not employed:": "if not employed and age < 30:"}, {"sigmoid of sum": "sigmoid of mean"}],
    ids=["two inputs", "mean"],
)
def test_an_ensemble_is_refused(change):
    with pytest.raises(treegen.ExportError, match="uses the ensemble score `chance`"):
        treegen.parse(rules_with(CARD, change)).to_xlsx()
