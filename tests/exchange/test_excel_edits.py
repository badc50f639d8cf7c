"""Edits as a person makes them, each with the edit of the rule file that means the same."""

import datetime
import random
import zipfile
from functools import partial

import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

import treegen
from tests.support import commands, workbooks
from tests.support.places import EXAMPLES
from tests.support.policies import Policy
from tests.support.workbooks import editing, exported, from_cells_alone, saved_by_libreoffice

TEXT = """treegen 2

input age: number
input home: text in {"owner", "parents", "rent"}
input debt: number
input income: number
let adult = 18
let burden = debt / income
output status: text in {"bad", "good"} costs {"bad": 5}
require income > 0 because "No income"

if age < adult:  # the law
    return "bad" because "Minor"
elif burden > 0.4:
    if home in {"parents", "rent"}:
        return "bad" counts {"bad": 120, "good": 31}
    else:
        return "good" counts {"bad": 4, "good": 95}
elif debt > 9000:
    return "bad"
else:
    return "good" counts {"bad": 52, "good": 610}

expect "bad" when age = 17, income = 1
"""
LOAN = treegen.parse(TEXT)
pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")


def declare(name, column, value):
    return lambda table: setattr(table.declaration(name)[column], "value", value)


def add_formula_column(table):
    table.add_column("status", "debt - income")
    table.type(4, {"debt - income": ">= 5"})


def add_input(table):
    table.book["Declarations"].insert_rows(9)
    for column, text in enumerate(["Input", "member", "Boolean"], 1):
        table.book["Declarations"].cell(9, column, text)
    table.add_column("age", "member")
    table.type(4, {"member": False})


def merge_downwards(table):
    table.sheet.merge_cells(f"{table.cell(2, 'burden').coordinate}:{table.cell(3, 'burden').coordinate}")


def renumber_and_space(table):
    for rule in range(1, 6):
        table.type(rule, {"Rule": 10 * rule})
    table.insert(2, {"Notes": "Affordability"})
    table.insert(2, {})


RULE_4 = 'elif debt > 9000:\n    return "bad"\n'
# The edit, the replacements in the rule file, and what the report says.
EDITS = {
    "answer": (
        lambda table: table.type(3, {"status": "bad", "Reason": "Too much debt"}),
        {'"good" counts {"bad": 4': '"bad" counts {"bad": 4', "95}": '95} because "Too much debt"'},
        "row 10, rule 3: status: good → bad; Reason: (empty) → Too much debt",
    ),
    "inner cell": (
        lambda table: table.type(2, {"home": "rent"}),
        {'home in {"parents", "rent"}:': 'home == "rent":'},
        "row 9, rule 2: home: parents, rent → rent",
    ),
    "block's threshold": (
        lambda table: [table.type(rule, {"burden": ">35%"}) for rule in (2, 3)],
        {"0.4": "0.35"},
        "row 10, rule 3: burden: > 0.4 → > 0.35",
    ),
    "half of a block's threshold": (
        lambda table: table.type(2, {"burden": "> 0.3"}),
        {
            "0.4:\n    if home": "0.3 and home",
            "    else:\n": "elif burden > 0.4:\n",
        },
        "The models differ in 1 region.",
    ),
    "override": (
        lambda table: table.insert(1, {"age": "70 to 120", "status": "bad", "Notes": "Agreed in May"}),
        {"if age <": '# Agreed in May\nif 70 <= age <= 120:\n    return "bad"\nelif age <'},
        "row 8 is a new rule: when age: 70 to 120, then status: bad",
    ),
    "copy in a block": (
        lambda table: table.insert(3, table.row(2) | {"home": "owner", "age": "> 80"}),
        {"    else:\n": '    elif age > 80 and home == "owner":\n        return "bad"\n    else:\n'},
        "row 10 is a new rule",
    ),
    "delete": (lambda table: table.delete(4), {RULE_4: ""}, "rule 4 is deleted: when debt: > 9000"),
    "move": (
        lambda table: table.insert(1, table.delete(4)),
        {RULE_4: "", "if age <": RULE_4[2:] + "elif age <"},
        "row 8, rule 4: moved",
    ),
    "rates": (
        lambda table: table.type(4, {"Cases": 200, "% bad": 0.85, "% good": "15%"}),
        {RULE_4: RULE_4[:-1] + ' counts {"bad": 170, "good": 30}\n'},
        "row 11, rule 4: other evidence",
    ),
    "note": (
        lambda table: table.type(1, {"Notes": "Act of 1974"}),
        {"if age < adult:  # the law": "# Act of 1974\nif age < adult:"},
        "The models are equivalent",
    ),
    "other conditions": (
        lambda table: (
            table.add_column("status", "Other conditions"),
            table.type(4, {"Other conditions": "age > 60 or home = “rent”"}),
        ),
        {"debt > 9000": 'debt > 9000 and (age > 60 or home == "rent")'},
        'Other conditions: (empty) → age > 60 or home == "rent"',
    ),
    "formula column": (add_formula_column, {"9000": "9000 and debt - income >= 5"}, "debt - income: (empty)"),
    "new input": (
        add_input,
        {"let adult": "input member: boolean\nlet adult", "debt > 9000": "not member and debt > 9000"},
        "input member is new",
    ),
    "constant": (declare("adult", 3, 21), {"= 18": "= 21"}, "constant adult, value: 18 → 21"),
    "requirement": (declare("income > 0", 3, "income >= 1"), {"income > 0": "income >= 1"}, "is deleted"),
    "merged cells": (merge_downwards, {}, "Nothing has changed"),
    "numbers and blank rows": (renumber_and_space, {}, "Nothing has changed"),
}


edited = partial(workbooks.edited, model=LOAN)
wanted = partial(workbooks.rules_with, TEXT)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (place > 4)) for place, name in enumerate(EDITS)]
)
def test_an_edit_changes_just_its_part_of_the_rule_file(name, tmp_path):
    edit, replacements, words = EDITS[name]
    done = commands.treegen("import", edited(tmp_path, edit))
    assert done.stdout == wanted(replacements)
    assert words in done.stderr


def test_edits_survive_libreoffice(soffice, tmp_path):
    paths = [edited(tmp_path, edit, name=str(place)) for place, (edit, _, _) in enumerate(EDITS.values())]
    paths.append(edited(tmp_path, lambda table: table.type(4, {"debt": datetime.date(2025, 1, 2)})))
    *saved, faulty = saved_by_libreoffice(soffice, paths, tmp_path / "saved")
    for path, (_, replacements, _) in zip(saved, EDITS.values(), strict=True):
        assert treegen.import_file(path).to_text() == wanted(replacements)
    with pytest.raises(treegen.ModelImportError, match="Rules!E11: the spreadsheet has made it the date"):
        treegen.import_file(faulty)


def test_version_2_answers_are_edited(tmp_path):
    shipping = treegen.load(EXAMPLES / "shipping.rules")
    path = edited(
        tmp_path, lambda table: table.type(7, {"price": "=kg*0.5", "days": "missing"}), model=shipping
    )
    with pytest.warns(
        treegen.TreegenWarning, match=r"Declarations!D\d+: expected price = 0, but rule 7 at Rules!"
    ):
        model = treegen.import_file(path)
    assert model.to_text() == shipping.to_text().replace(
        "0, days = usual_days b", "kg * 0.5, days = missing b"
    )


def test_a_rule_that_can_never_apply_is_named(tmp_path):
    path = edited(tmp_path, lambda table: table.insert(5, {"debt": "> 9500", "status": "good"}))
    with pytest.warns(treegen.TreegenWarning, match=r"rules\.xlsx: Rules!A12: "):
        treegen.import_file(path)


def test_a_value_that_no_cell_shows_can_leave_its_list(tmp_path):
    head = 'input t: text in {"a", "b", "c"}\noutput y: number\n'
    model = treegen.parse(
        head + 'if t in {"a", "b"}:\n  if t in {"b", "c"}:\n    return 1\n  return 2\nreturn 3'
    )
    imported = treegen.import_file(edited(tmp_path, declare("t", 3, "a, b"), model=model))
    assert '"c"' not in imported.to_text() and model.diff(imported).equal


def test_a_damaged_original_loses_no_answer(tmp_path):
    path = edited(tmp_path, lambda table: setattr(table.book["Original"]["A2"], "value", "AAAA"))
    with pytest.warns(treegen.TreegenWarning, match="Original is damaged"):
        assert LOAN.diff(treegen.import_file(path)).equal


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_nesting_never_changes_what_the_rows_say(seed, tmp_path):
    policy, chance = Policy(seed), random.Random(seed)
    model = treegen.parse(policy.text)

    def shuffle(table, answer):
        count = table.sheet.max_row - table.header - 1
        tests = [cell.value for cell in table.sheet[table.header]][1 : table.column(answer) - 1]
        for _ in range(3 * bool(count)):
            source, target = chance.randint(1, count), chance.randint(1, count)
            table.insert(target, table.delete(source))
            name = chance.choice(tests)
            if value := table.row(chance.randint(1, count)).get(name):
                table.type(chance.randint(1, count), {name: value})

    def shuffle_all(table):
        shuffle(table, model.outputs[0])
        for name in table.book.sheetnames[2:-2]:
            shuffle(table.on(name), name)

    path = edited(tmp_path, shuffle_all, model=model)
    nested, flat = treegen.import_file(path), from_cells_alone(path)
    assert [nested.predict_one(row) for row in policy.rows()] == [
        flat.predict_one(row) for row in policy.rows()
    ]


STRUCK_IN_A_LIST = CellRichText("parents, ", TextBlock(InlineFont(strike=True), "rent"))


def edit_a_copy_of(sheet, cell, value):
    return lambda table: setattr(table.book.copy_worksheet(table.book[sheet])[cell], "value", value)


def test_an_equal_copy_of_a_sheet_and_bold_words_change_nothing(tmp_path):
    def edit(table):
        table.type(2, {"home": CellRichText("parents, ", TextBlock(InlineFont(b=True), "rent"))})
        table.book.copy_worksheet(table.sheet)

    assert treegen.import_file(edited(tmp_path, edit)) == LOAN


def test_texts_that_look_like_conditions_read_back(tmp_path):
    model = treegen.parse(
        'input t: text\noutput y: text\nif t in {"a; b", "except"} or lower(t) == "all":\n'
        '    return "x | y"\nreturn "empty"'
    )
    assert model.diff(from_cells_alone(exported(model, tmp_path))).equal


def test_a_merge_over_a_whole_sheet_is_refused_before_it_is_opened(tmp_path):
    path = edited(tmp_path, lambda table: table.sheet.merge_cells("A20:B21"))
    with zipfile.ZipFile(path) as small, zipfile.ZipFile(tmp_path / "huge.xlsx", "w") as huge:
        for name in small.namelist():
            huge.writestr(name, small.read(name).replace(b"A20:B21", b"A20:XFD1048576"))
    with pytest.raises(treegen.ModelImportError, match="with A20:XFD1048576, more than 100,000 cells"):
        treegen.import_file(tmp_path / "huge.xlsx")


def test_the_visible_sheet_says_that_deleted_rules_stay_in_the_workbook(tmp_path):
    with editing(exported(LOAN, tmp_path)) as table:
        assert "Deleted rules stay readable in the hidden sheet Original" in table.sheet["A4"].value


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda table: table.type(2, {"home": "rnet"}), 'Rules!D9: "rnet" is not a listed value.*"rent"'),
        (lambda table: table.type(2, {"status": "goood", "age": "old"}), 'Rules!B9: "old" is not a number'),
        (lambda table: table.type(2, {"status": "goood"}), 'Rules!F9: "goood" is not a listed value'),
        (
            lambda table: table.type(1, {"age": "#NAME?", "status": None}),
            "Rules!B8: .*\n.*Rules!F8: .*no answer",
        ),
        (lambda table: table.type(1, {"status": "=B7"}), "Rules!F8: B7 is not a value"),
        (lambda table: table.type(1, {"Reason": "=B7"}), "Rules!G8: it is a spreadsheet formula"),
        (lambda table: table.type(2, {"% bad": 0.15}), "Rules!K9: the rates add up to 35.5%"),
        (lambda table: table.insert(6, {"age": "> 1", "status": "bad"}), "Rules!A12: .*move them above it"),
        (lambda table: table.delete(5), "Rules!A11: the last rule must have no conditions"),
        (lambda table: table.add_column("status", "incom"), "Rules!F7: .*did you mean income"),
        (lambda table: table.add_column("Reason", "income"), "Rules!G7: under Then"),
        (lambda table: table.sheet.cell(9, 20, "> 3"), "Rules!T7: the column has no heading"),
        (lambda table: table.sheet.delete_cols(6), "the row with When and Then is gone"),
        (lambda table: setattr(table.cell(4, "debt"), "font", Font(strike=True)), "Rules!E11: it is struck"),
        (lambda table: table.sheet.merge_cells("C9:D9"), "Rules!C9: it spans several columns"),
        (lambda table: table.type(2, {"home": STRUCK_IN_A_LIST}), 'Rules!D9: "rent" is struck through'),
        (lambda table: table.type(4, {"debt": "> 9.125"}), "Rules!E11: 9.125 reads in two ways"),
        (edit_a_copy_of("Rules", "B8", "< 21"), "Rules Copy: this is a copy of the sheet Rules"),
        (edit_a_copy_of("Declarations", "D9", "21"), "Declarations Copy: this is a copy"),
        (declare("adult", 3, "1.500"), "Declarations!D9: 1.500 reads in two ways"),
        (declare("burden", 3, "debt / incom"), "Declarations!D10: unknown name incom"),
        (declare("age", 2, "integer"), "Declarations!C5: the type must be"),
        (declare("age", 0, "in"), "Declarations!A5: the role must be"),
    ],
)
def test_an_error_names_the_sheet_and_the_cell(edit, words, tmp_path):
    with pytest.raises(treegen.ModelImportError, match=words):
        treegen.import_file(edited(tmp_path, edit))
