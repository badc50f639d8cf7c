"""Counts that an edit has outdated: `check` reports them, displays mark them, and `refit` renews them."""

import io
from pathlib import Path

import openpyxl
import pytest

from tests.support.commands import treegen
from tests.support.places import EXAMPLES
from treegen import TreegenWarning, load, parse

LOANS = EXAMPLES / "loans.csv"
pytestmark = pytest.mark.usefixtures("scratch_folder")


@pytest.fixture(scope="module")
def learned():
    flags = ["--ignore", "id", "--derive", "burden = debt / income", "--max-leaves", 4]
    return treegen("fit", LOANS, "--target", "status", *flags).stdout


def changed(text, old, new):
    assert old in text
    return parse(text.replace(old, new, 1))


def is_stale(model):
    return "stale-counts" in [diagnostic.code for diagnostic in model.check()]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("> 2.5", "> 20"),
        ("debt / income", "debt / income / 12"),
        ("\nif ", '\nif debt > 90000:\n    return "bad"\nif '),
        ("\nif ", "\nrequire income > 0\nif "),
    ],
)
@pytest.mark.filterwarnings("ignore:no row of .* reaches")
def test_an_edit_that_moves_rows_outdates_the_counts(learned, old, new):
    edited = changed(learned, old, new)
    assert is_stale(edited)
    assert is_stale(parse(edited.to_json())) and is_stale(edited.simplify())
    assert is_stale(parse(edited.to_text() + "input note: text\n"))
    assert not is_stale(edited.refit(LOANS))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("> 2.5", ">   2.50"),
        ("> 2.5:", "> 2.5:  # agreed"),
        ('return "bad" counts', 'return "good" counts'),
        ("\noutput", "\ninput note: text\nlet spare = debt + 1\noutput"),
    ],
)
def test_any_other_edit_leaves_them_good(learned, old, new):
    assert not is_stale(changed(learned, old, new))


@pytest.mark.filterwarnings("ignore:(?s).*Probabilities change")
def test_simplify_keeps_good_counts_good_and_watched(learned):
    shorter = changed(learned, 'return "bad" counts', 'return "good" counts').simplify()
    assert "late_payments >" not in shorter.to_text() and not is_stale(shorter)
    assert is_stale(changed(shorter.to_text(), "0.448", "0.5"))


def test_every_display_marks_them(learned):
    fresh, edited = parse(learned), changed(learned, "> 2.5", "> 3.5")
    assert "before the" not in fresh.to_svg() and "before the conditions were edited" in edited.to_svg()
    for target in ("questions", "html"):
        assert "before the edit" not in fresh.export(target).replace("{} before the edit", "")
        assert "440 cases before the edit" in edited.export(target)
    assert "編集前の440件" in edited.to_questions("ja")
    assert "counted before the conditions were edited" in edited.report(LOANS).html
    lines = [cell.value for cell in openpyxl.load_workbook(io.BytesIO(edited.to_xlsx()))["Rules"]["A"]]
    assert "The Evidence was counted before the conditions were edited." in lines
    with pytest.warns(TreegenWarning, match="before the conditions were edited"):
        edited.to_table()


def test_the_commands_lead_from_the_edit_to_fresh_counts(learned):
    Path("m.rules").write_text(learned.replace("> 2.5", "> 3.5"))
    assert (
        "treegen refit m.rules TABLE -o m.rules" in treegen("check", "m.rules", "--strict", expect=1).stdout
    )
    assert "11% bad, 440 cases before the edit" in treegen("show", "m.rules").stdout
    treegen("build", "m.rules", "--out", "b", "--strict", expect=1)
    assert not Path("b").exists()
    treegen("refit", "m.rules", LOANS, "-o", "m.rules")
    treegen("build", "m.rules", "--out", "b", "--strict")
    rows = [row["rule"] for row in load("m.rules").explain(LOANS)].count(2)
    assert rows > 440 and f"bad, {rows} cases, rule 2" in treegen("show", "m.rules").stdout
