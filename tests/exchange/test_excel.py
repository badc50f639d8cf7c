"""A workbook that nobody edited: what it shows, and that it comes back as it went."""

import sys
import zipfile

import openpyxl
import pytest
from hypothesis import given

import treegen
from tests.support import commands, programs
from tests.support.places import EXAMPLES
from tests.support.policies import Policy
from tests.support.workbooks import Editor, editing, exported, from_cells_alone, saved_by_libreoffice
from treegen.rules.syntax.literals import format_name, format_value

PENGUINS, SHIPPING = (treegen.load(EXAMPLES / f"{name}.rules") for name in ("penguins", "shipping"))
AWKWARD = [
    *("007", "1-2", "15%", "=1+1", "+1", "-", "@a", "#N/A", "TRUE", "12345678901234567890", "1e5", "", " a "),
    *(
        "a, b",
        "a or b",
        "or",
        "not a",
        "in near",
        "missing",
        "Any",
        "> 3",
        "1 to 2",
        "'a",
        'a"b',
        "“a”",
        "a\\",
    ),
    *(
        "a\nb",
        "a\rb",
        "a\tb",
        "\0",
        "_x000D_",
        "x005F_",
        "⟦U+0041⟧",
        "⟦⟧",
        "\uffff",
        "\xa0",
        "日本",
        "😀",
        "<&>",
    ),
]
COMMENTED = """# Heading
treegen 2  # version

# About x
input x: number ask "How much?"  # in euros
let cap = 0.1  #no space
let band:  # a decision
    # inside
    if x > 1e300:
        return "a"  # the first
    else:
        return "b"
output y: number
require x is not missing because ""  # fail closed

# above the if
if not (x <= cap):  # beside the if
    # above the inner if
    if band == "a" and x != 0.30000000000000004:
        return 0.30000000000000004 rows 2.5  # beside the return
        # below it
    else:  # beside the else
        return -0 because "=A1"
else:
    return x / 3

expect 0 when x = 0  # an example
# The end
"""


def awkward_values():
    quoted = list(map(format_value, AWKWARD))
    rules = "".join(
        f"if t == {each}:\n    return {each} counts {{{each}: 1}} because {each}\n" for each in quoted
    )
    listed = "{" + ", ".join(quoted) + "}"
    return treegen.parse(
        f'input t: text in {listed}\nlet near = {{"x"}}\noutput y: text in {listed}\n{rules}'
        f"if t not in {listed}:\n    return t\nreturn missing"
    )


def awkward_names():
    names = [
        "Rule",
        "Then",
        "Reason",
        "Other conditions",
        "x + 1",
        "(x + 1)",
        "`",
        " x",
        "=A1",
        "a\tb",
        "7",
        "x",
    ]
    inputs = "".join(f"input {format_name(name)}: number\n" for name in names)
    tests = [*map(format_name, names), "x + 1"]
    rules = "".join(f"if {test} > {place}:\n    return {place}\n" for place, test in enumerate(tests))
    return treegen.parse(f"{inputs}output Notes: number\n{rules}return -1")


def long_lists():
    listed = "{" + ", ".join(f'"code, {code}"' for code in range(3_000)) + "}"
    return treegen.parse(f"input t: text\nlet codes = {listed}\noutput y: boolean\nreturn t in codes")


MODELS = {
    "penguins": lambda: PENGUINS,
    "shipping": lambda: SHIPPING,
    "income_tax": lambda: treegen.load(EXAMPLES / "income_tax.rules"),
    "comments": lambda: treegen.parse(COMMENTED),
    "values": awkward_values,
    "names": awkward_names,
    "lists": long_lists,
    "return": lambda: treegen.parse("input return: number\nlet x = return - 1\noutput y: number\nreturn x"),
    "constant": lambda: treegen.parse("output y: date\nreturn '2024-02-29'"),
}
pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in ("lists", "values"))) for name in MODELS]
)
def test_it_comes_back_as_the_same_text(name, tmp_path):
    model = MODELS[name]()
    path = exported(model, tmp_path)
    assert treegen.import_file(path).to_text() == model.to_text()
    assert model.diff(from_cells_alone(path)).equal


def test_it_comes_back_after_libreoffice_has_saved_it(soffice, tmp_path):
    models = {name: make() for name, make in MODELS.items()}
    models |= {f"policy{seed}": treegen.parse(Policy(seed).text) for seed in range(5)}
    paths = [exported(model, tmp_path, name) for name, model in models.items()]
    for model, path in zip(
        models.values(), saved_by_libreoffice(soffice, paths, tmp_path / "saved"), strict=True
    ):
        assert treegen.import_file(path).to_text() == model.to_text()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [*range(15), 26, 27, 46, 47, 52, 59])
def test_the_cells_alone_give_a_policys_answers(seed, tmp_path):
    policy = Policy(seed)
    model = treegen.parse(policy.text)
    path = exported(model, tmp_path)
    assert treegen.import_file(path).to_text() == model.to_text()
    flat = from_cells_alone(path)
    assert [flat.predict_one(row) for row in policy.rows()] == [
        model.predict_one(row) for row in policy.rows()
    ]


@pytest.mark.slow
@given(programs.programs())
def test_any_tree_comes_back(tmp_path_factory, program):
    model = treegen.Model(program)
    path = exported(model, tmp_path_factory.mktemp("any"))
    assert treegen.import_file(path) == model
    assert model.diff(from_cells_alone(path)).equal is not False


@pytest.mark.slow
def test_a_thousand_levels_come_back(tmp_path):
    lines = [f"{' ' * level}if x > {level}:" for level in range(1_000)]
    lines += [f"{' ' * level}return {level}" for level in range(1_000, -1, -1)]
    model = treegen.parse("\n".join(["input x: number", "output y: number", *lines]))
    assert treegen.import_file(exported(model, tmp_path)) == model


def test_the_first_sheet_is_the_table(tmp_path):
    book = openpyxl.load_workbook(exported(PENGUINS, tmp_path))
    table = Editor(book)
    assert [each.title for each in book if each.sheet_state == "visible"] == ["Rules", "Declarations"]
    assert table.sheet.freeze_panes == f"A{table.header + 1}"
    assert table.row(4) == {
        "Rule": 4,
        "bill_length_mm": "> 43.4",
        "island": "Biscoe, Torgersen",
        "species": "Adelie",
        "Cases": 4,
        "% Adelie": 0.75,
        "% Chinstrap": 0,
        "% Gentoo": 0.25,
    }
    assert table.cell(4, "% Adelie").number_format == "0.0%"
    assert table.cell(1, "island").number_format == "@"
    (offer,) = (
        each
        for each in table.sheet.data_validations.dataValidation
        if table.cell(30, "island").coordinate in each
    )
    offered = book["Choices"][offer.formula1.partition("!")[2].replace("$", "")]
    assert [cell.value for (cell,) in offered] == ["Biscoe", "Dream", "Torgersen"]
    assert not offer.showErrorMessage


def test_version_2_in_the_table(tmp_path):
    table = Editor(openpyxl.load_workbook(exported(SHIPPING, tmp_path)))
    assert table.row(1)["value > coalesce(cover, 100)"] == "yes"
    assert table.row(1)["price"] == "missing"
    assert table.row(4)["billed_kg"] == "> heaviest_by_post"
    assert table.row(6)["Other conditions"] == 'urgent or contents == "perishable"'
    assert table.row(8)["price"] == "= round(tariff, 2)"
    assert "3 requirements" in table.sheet["A5"].value


def test_many_formulas_do_not_make_as_many_columns(tmp_path):
    rules = "".join(f'if starts_with(t, "k{code}-"):\n    return {code}\n' for code in range(40))
    model = treegen.parse(f"input t: text\noutput y: number\n{rules}return -1")
    assert openpyxl.load_workbook(path := exported(model, tmp_path))["Rules"].max_column == 13
    assert treegen.import_file(path) == model


def test_many_classes_do_not_make_as_many_columns(tmp_path):
    rules = "".join(f'if x < {each}:\n    return "c{each}" counts {{"c{each}": 2}}\n' for each in range(51))
    model = treegen.parse(f'input x: number\noutput y: text\n{rules}return "other"')
    assert openpyxl.load_workbook(path := exported(model, tmp_path))["Rules"].max_column == 6
    assert treegen.import_file(path) == model


def test_no_text_becomes_a_formula(tmp_path):
    with zipfile.ZipFile(exported(awkward_values(), tmp_path)) as archive:
        sheets = b"".join(archive.read(name) for name in archive.namelist() if "worksheets/" in name)
    assert b"<c " in sheets and b"<f>" not in sheets and b't="e"' not in sheets


def test_an_edited_workbook_is_not_overwritten(tmp_path):
    path = tmp_path / "rules.xlsx"
    commands.treegen("export", EXAMPLES / "penguins.rules", "--to", "xlsx", "-o", path)
    export = ["export", EXAMPLES / "golf.rules", "--to", "xlsx", "-o"]
    commands.treegen(*export, path)
    with editing(path) as table:
        table.type(1, {"play": "yes"})
    assert "--force" in commands.treegen(*export, path, expect=2).stderr


def test_a_terminal_gets_no_workbook(monkeypatch, capsys):
    from treegen.cli.app import main

    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    with pytest.raises(SystemExit, match="2"):
        main(["export", str(EXAMPLES / "golf.rules"), "--to", "xlsx"])
    assert "add -o golf.xlsx" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("output y: number\nscore s = sum:\n    tree:\n        return 1\nreturn s", "ensemble score `s`"),
        ("output y: number\nscore s = sum:\n    tree:\n        return 1\nreturn 2", "unused score `s`"),
        ("output y: number\nlearn", "`learn` hole"),
        (f"output y: text\nreturn '{'a' * 40_000}'", "Rules!C7 would pass a cell's limit"),
    ],
    ids=["ensemble", "unused", "hole", "long"],
)
def test_what_a_workbook_cannot_hold_is_refused(text, words):
    with pytest.raises(treegen.TreegenError, match=words):
        treegen.parse(text).to_xlsx()


def test_other_files_and_options_are_refused(tmp_path):
    openpyxl.Workbook().save(path := tmp_path / "data.xlsx")
    with pytest.raises(treegen.ModelImportError, match=r"data\.xlsx: it has no sheet Declarations"):
        treegen.import_file(path)
    zipfile.ZipFile(tmp_path / "rules.ods", "w").close()
    with pytest.raises(treegen.ModelImportError, match=r"save it as \.xlsx"):
        treegen.import_file(tmp_path / "rules.ods")
    path.write_bytes(PENGUINS.to_xlsx()[:3_000])
    with pytest.raises(treegen.ModelImportError, match=r"data\.xlsx: it cannot be read as a workbook"):
        treegen.import_file(path)
    assert (
        "--target does not go with a workbook"
        in commands.treegen("import", path, "--target", "y", expect=2).stderr
    )


def test_without_openpyxl_it_says_what_to_install(tmp_path, monkeypatch):
    path = exported(PENGUINS, tmp_path)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    for work in (PENGUINS.to_xlsx, lambda: treegen.import_file(path)):
        with pytest.raises(treegen.TreegenError, match="pip install openpyxl"):
            work()
