"""The sheets of named decisions and the cells of named constants, unedited and edited."""

import datetime
import re
import shutil
import warnings
from functools import partial

import openpyxl
import pytest

import treegen
from tests.support import commands, workbooks
from tests.support.places import EXAMPLES, ROOT
from tests.support.workbooks import Editor, editing, exported, from_cells_alone, saved_by_libreoffice
from treegen.rules.syntax.literals import format_name

TEXT = """treegen 3

input person.pay: number
input person.born: date
input region: text in {"north", "south"}
input gift: number optional  # may be left out

let full = 12570  # reviewed each April
let taper_from = 100000
let basic_rate = 0.2
let higher_rate = 0.4
let cheap = "north"
let rebates = true
let senior_before = "1958-04-06"

# One less for every two above the limit.
let allowance:
    if person.pay <= taper_from:
        if person.born < senior_before:  # seniors
            return full + 500
        else:
            return full
    else:
        return max(0, full - (person.pay - taper_from) / 2)

let taxable = max(0, person.pay - allowance - coalesce(gift, 0))

let tax:  # by band
    # Nothing is known.
    if taxable is missing:
        return missing
    elif taxable <= 37700:
        return taxable * basic_rate  # basic
    elif taxable <= 125140:
        return 7540 + (taxable - 37700) * higher_rate
    else:  # the top
        return 42516 + (taxable - 125140) * 0.45

let zone:
    if region == cheap:
        return "cheap"
    else:
        return "dear"

output tax: number

if zone == "cheap" and rebates:
    return round(tax * 0.99, 2) because "Rebate"
else:
    return round(tax, 2)

expect taxable = 0 when person.pay = 100  # too little
"""
TAX = treegen.parse(TEXT)
pytestmark = pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")


def band(rule, cells, sheet="tax"):
    return lambda table: table.on(sheet).type(rule, cells)


def declare(name, value, column=3, form=None):
    def edit(table):
        cell = table.declaration(name)[column]
        cell.value, cell.number_format = value, form or cell.number_format

    return edit


def rename(sheet, title):
    return lambda table: setattr(table.book[sheet], "title", title)


def each(*edits):
    return lambda table: [edit(table) for edit in edits]


def add_declaration(*cells):
    def edit(table):
        sheet, row = table.book["Declarations"], table.declaration("zone")[0].row + 1
        sheet.insert_rows(row)
        for column, value in enumerate(cells, 1):
            sheet.cell(row, column, value)

    return edit


def copy_zone_as_tier(table):
    table.book.copy_worksheet(table.book["zone"])
    table.on("zone Copy").type(0, {"zone": "tier"})


def delete_declaration(name):
    return lambda table: table.book["Declarations"].delete_rows(table.declaration(name)[0].row)


def delete_sheet(name):
    return lambda table: table.book.remove(table.book[name])


edited = partial(workbooks.edited, model=TAX)
wanted = partial(workbooks.rules_with, TEXT)


ZONE = 'let zone:\n    if region == cheap:\n        return "cheap"\n    else:\n        return "dear"\n'
NO_INCOME = "    # Nothing is known.\n    if taxable is missing:\n        return missing\n"
HIGHER = "    elif taxable <= 125140:\n        return 7540 + (taxable - 37700) * higher_rate\n"
# The edit, the replacements in the rule file, and what the report says.
EDITS = {
    "limit": (
        band(3, {"taxable": "<= 120000"}),
        {"<= 125140": "<= 120000"},
        "sheet tax, row 10, rule 3: taxable: <= 125140 → <= 120000",
    ),
    "rate in a formula": (
        band(4, {"tax": "= 42516 + (taxable - 125140) * 47.5%"}),
        {"0.45": "0.475"},
        "sheet tax, row 11, rule 4: tax: ",
    ),
    "new band": (
        lambda table: table.on("tax").insert(2, {"taxable": "<= 2000", "tax": 0, "Notes": "Starter"}),
        {NO_INCOME: NO_INCOME + "    # Starter\n    elif taxable <= 2000:\n        return 0\n"},
        "sheet tax, row 9 is a new rule: when taxable: <= 2000, then tax: 0",
    ),
    "deleted band": (lambda table: table.on("tax").delete(3), {HIGHER: ""}, "sheet tax, rule 3 is deleted"),
    "moved band": (
        lambda table: table.on("tax").insert(3, table.on("tax").delete(1)),
        {NO_INCOME + "    elif": "    if", HIGHER: HIGHER + NO_INCOME.replace("if", "elif")},
        "sheet tax, row 10, rule 1: moved",
    ),
    "new column": (
        each(lambda table: table.on("tax").add_column("tax", "region"), band(3, {"region": "south"})),
        {"<= 125140": '<= 125140 and region == "south"'},
        "region: (empty) → south",
    ),
    "inside a block": (
        band(1, {"person.born": "< 1960-01-01"}, "allowance"),
        {"< senior_before": '< "1960-01-01"'},
        "sheet allowance, row 8, rule 1: person.born: < senior_before → < 1960-01-01",
    ),
    "missing": (band(2, {"zone": "missing"}, "zone"), {'"dear"': "missing"}, "zone: dear → missing"),
    "number": (declare("full", 13000), {"12570": "13000"}, "constant full, value: 12570 → 13000"),
    "percent": (declare("basic_rate", 1.1 / 100, form="0.0%"), {"= 0.2": "= 0.011"}, "0.2 → 0.011"),
    "percent as text": (declare("basic_rate", "19%"), {"= 0.2": "= 0.19"}, "0.2 → 0.19"),
    "a formula that is a value": (declare("full", "=13000"), {"12570": "13000"}, "12570 → 13000"),
    "text": (declare("cheap", "south"), {'= "north"': '= "south"'}, "north → south"),
    "boolean": (declare("rebates", False), {"= true": "= false"}, "yes → no"),
    "date": (declare("senior_before", datetime.date(1959, 4, 6)), {"1958": "1959"}, "→ 1959-04-06"),
    "new constant": (
        each(add_declaration("constant", "top", "number", 0.5), band(4, {"tax": "= taxable * top"})),
        {"let tax:": "let top = 0.5\nlet tax:", "42516 + (taxable - 125140) * 0.45": "taxable * top"},
        "constant top is new",
    ),
    "constant to formula": (
        each(declare("full", "definition", 0), declare("full", "= 2 * 6000")),
        {"12570": "2 * 6000"},
        "definition full is new",
    ),
    "optional": (declare("gift", "number", 2), {" optional": ""}, "type: number optional → number"),
    "example": (
        declare("taxable = 0 when person.pay = 100", "taxable = 0 when person.pay = 200"),
        {"= 100 ": "= 200 "},
        "is new",
    ),
    "renamed sheets": (
        each(
            rename("tax", "Bands"), rename("Rules", "Main"), lambda table: table.book.move_sheet("Bands", -3)
        ),
        {},
        "Nothing has changed",
    ),
    "swapped names": (
        each(rename("tax", "x"), rename("zone", "tax"), rename("x", "zone"), band(2, {"tax": "0"}, "zone")),
        {"taxable * basic_rate": "0"},
        "sheet zone, row 9, rule 2",
    ),
    "sheets that say nothing new": (
        lambda table: [
            table.book.create_sheet("Workings").append(["When", "=1+1"]),
            *(table.book.copy_worksheet(table.book[name]) for name in ("Rules", "tax")),
        ],
        {},
        "Nothing has changed",
    ),
    "new decision": (
        each(copy_zone_as_tier, add_declaration("decision", "tier", "text")),
        {ZONE: ZONE + ZONE.replace("zone", "tier")},
        "decision tier is new\n    sheet zone Copy, row 8 is a new rule",
    ),
    "deleted decision": (
        each(
            delete_sheet("zone"),
            delete_declaration("zone"),
            lambda table: table.sheet.delete_cols(3),
            lambda table: table.type(0, {"zone": "region"}),
            lambda table: table.type(1, {"region": "north"}),
        ),
        {ZONE: "", 'zone == "cheap" and rebates': 'region == "north"'},
        "decision zone is deleted",
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_changes_just_its_part_of_the_rule_file(name, tmp_path):
    edit, replacements, words = EDITS[name]
    done = commands.treegen("import", edited(tmp_path, edit))
    assert done.stdout == wanted(replacements)
    assert words in done.stderr


def test_the_rule_file_is_updated_in_place(tmp_path):
    (rules := tmp_path / "tax.rules").write_text(TEXT, encoding="utf-8")
    path = edited(tmp_path, each(EDITS["limit"][0], EDITS["number"][0]))
    assert "The models differ" in commands.treegen("import", path, "-o", rules).stderr
    assert rules.read_text(encoding="utf-8") == wanted(EDITS["limit"][1] | EDITS["number"][1])


def test_what_the_sheets_show(tmp_path):
    book = openpyxl.load_workbook(exported(TAX, tmp_path))
    visible = [sheet.title for sheet in book if sheet.sheet_state == "visible"]
    assert visible == ["Rules", "Declarations", "allowance", "tax", "zone"]
    assert Editor(book, "tax").row(3) == {
        "Rule": 3,
        "taxable": "<= 125140",
        "tax": "= 7540 + (taxable - 37700) * higher_rate",
    }
    cells = [Editor(book).declaration(name)[3] for name in ("full", "cheap", "rebates", "senior_before")]
    assert [(cell.value, cell.data_type) for cell in cells] == [
        (12570, "n"),
        ("north", "s"),
        (True, "b"),
        (datetime.datetime(1958, 4, 6), "d"),
    ]


NAMES = [
    *("Rules", "rules", "Declarations", "Original", "Choices", "History", "band", "Band", "band 2", "Then"),
    *(
        "Notes",
        "Reason",
        "Rule",
        "a/b",
        "a:b",
        "[a]*?\\",
        "'a'",
        "a'b,c!",
        "?",
        " a\tb",
        "A1",
        "7",
        "=A1",
        "_x0041_",
    ),
    *("x" * 40, "x" * 41, "😀" * 20, "ß", "SS", "y", "x + 1"),
]
CONSTANTS = [
    *(
        "0",
        "-0",
        "-1.5",
        "1e-7",
        "0.30000000000000004",
        "123456789012345678",
        "99999999999999",
        "5e-324",
        "1e300",
    ),
    *(
        "1.125",
        "false",
        '""',
        '" a "',
        '"007"',
        '"15%"',
        '"TRUE"',
        '"=A1"',
        '"+1"',
        '"@a"',
        '"#N/A"',
        '"a, b"',
    ),
    *('"missing"', '"\'a"', '"a\\"b"', '"a\\nb"', '"all"', '"0001-01-01"', '"1900-02-28"', '"1900-03-01"'),
    *('"9999-12-31"', "c0", f'"{"long, " * 6000}"'),
]
BLOCKS = """input d: date
input x: number
input t: text
let lone:
    # above
    return 1  # beside
let day:
    if x > 2.125 or x > 9000:
        return d
    elif t == "a" or t == "A":
        return "2024-02-29"
    return missing
let late:
    if day > "2024-01-01":
        return x > 1.125
    return false
let word:
    if late:
        return "=A1"
    elif (x > 5) == false or (t == "b" and late) not in {true}:
        return "b"
    elif x > lone:
        return lower(t)
    return "5%"
output y: text
return word
"""


def awkward_decisions():
    blocks = "".join(
        f"let {format_name(name)}:\n    if x + 1 > {place}:\n        return {place}\n    return -1\n"
        for place, name in enumerate(NAMES)
    )
    return f"input x: number\n{blocks}output y: number\nreturn {' + '.join(map(format_name, NAMES))}"


TEXTS = {
    "tax": TEXT,
    "backticks": "treegen 2\ninput `a.b`: number\nlet c:\n  if `a.b` * 2 > 1:\n    return `a.b`\n  return 0\n"
    "output y: number\nrequire `a.b` > 0  # beside\nreturn c",
    "names": awkward_decisions(),
    "constants": "".join(f"let c{place} = {value}\n" for place, value in enumerate(CONSTANTS))
    + "output y: number\nreturn 1",
    "blocks": BLOCKS,
}


@pytest.mark.parametrize("name", TEXTS)
def test_it_comes_back_as_the_same_text(name, tmp_path):
    model = treegen.parse(TEXTS[name])
    path = exported(model, tmp_path)
    assert treegen.import_file(path).to_text() == model.to_text()
    alone = from_cells_alone(path)
    assert alone == model or model.diff(alone).equal is not False


def test_excel_takes_every_sheets_name(tmp_path):
    titles = openpyxl.load_workbook(exported(treegen.parse(TEXTS["names"]), tmp_path)).sheetnames
    assert len({title.upper() for title in titles}) == len(NAMES) + 4 and "History" not in titles
    for title in titles:
        assert 0 < len(title.encode("utf-16-le")) <= 62 and not set(title) & set("[]:*?/\\'")


def test_it_survives_libreoffice(soffice, tmp_path):
    models = {name: treegen.parse(text) for name, text in TEXTS.items()}
    paths = [exported(model, tmp_path, name) for name, model in models.items()]
    paths += [edited(tmp_path, edit, name=str(place)) for place, (edit, _, _) in enumerate(EDITS.values())]
    texts = [model.to_text() for model in models.values()]
    texts += [wanted(replacements) for _, replacements, _ in EDITS.values()]
    for path, text in zip(saved_by_libreoffice(soffice, paths, tmp_path / "saved"), texts, strict=True):
        assert treegen.import_file(path).to_text() == text


def test_a_band_that_can_never_apply_is_named(tmp_path):
    with pytest.warns(treegen.TreegenWarning, match=r"rules\.xlsx: tax!A10: "):
        treegen.import_file(edited(tmp_path, band(2, {"taxable": "<= 377000"})))


def test_a_workbook_with_decisions_in_cells_can_still_be_edited(tmp_path):
    stored = ROOT / "tests/compatibility/0.2.0/shipping"
    with editing(path := shutil.copy(stored.with_suffix(".xlsx"), tmp_path)) as table:
        cell = table.declaration("discount")[3]
        cell.value = cell.value.replace("0.1", "0.15")
        table.declaration("free_from")[3].value = "80"
    done = commands.treegen("import", path)
    text = treegen.load(stored.with_suffix(".rules")).to_text()
    assert done.stdout == text.replace("return 0.1\n", "return 0.15\n").replace("from = 75", "from = 80")
    assert "free_from, value: 75 → 80" in done.stderr
    assert re.search(r"definition discount, value: .*return 0\.1 .*→ .*return 0\.15 ", done.stderr)


@pytest.mark.slow
def test_the_shipping_policy_gets_a_new_zone(tmp_path):
    def edit(table):
        table.on("zone").insert(3, {"country": "CH, NO", "zone": "island"})
        table.on("discount").type(2, {"discount": "15%"})

    with warnings.catch_warnings(action="error"):
        model = treegen.import_file(edited(tmp_path, edit, model=treegen.load(EXAMPLES / "shipping.rules")))
    assert (
        '    elif country in {"CH", "NO"}:\n        return "island"\n    elif country in near'
        in model.to_text()
    )
    assert "return 0.15\n" in model.to_text()


def test_a_declaration_cell_that_is_not_read_gets_a_warning(tmp_path):
    def edit(table):
        table.declaration("basic_rate")[4].value = "From the budget"
        for name in ("basic_rate", "higher_rate"):
            table.book["Declarations"].cell(table.declaration(name)[0].row, 7, 0.25)

    with pytest.warns(treegen.TreegenWarning) as told:
        assert treegen.import_file(edited(tmp_path, edit)) == TAX
    beside, words = (str(warning.message) for warning in told)
    assert "Declarations!G10: this column is not read" in beside
    assert "Declarations!E10: this is not read" in words


def edit_a_copy_of(sheet, cell, value):
    return lambda table: setattr(table.book.copy_worksheet(table.book[sheet])[cell], "value", value)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (band(2, {"taxable": "<= 37,700"}), "tax!B9: 37,700 could be one number or several"),
        (band(2, {"tax": "= min(taxable, 37,700)"}), "tax!C9: 37,700 could be .* write 37700 or 37, 700"),
        (band(2, {"tax": "= taxable * basic_rat"}), "tax!C9: unknown name basic_rat; did you mean"),
        (band(2, {"tax": "= taxable - 37.700"}), "tax!C9: 37.700 reads in two ways; write 37700 or 37.7"),
        (declare("taxable", "min(person.pay, 37,700)"), "Declarations!D16: 37,700 could be one number"),
        (declare("taxable", "person.pay - 12.570"), "Declarations!D16: 12.570 reads in two ways"),
        (declare("taxable", "return min(person.pay, 37,700)"), "Declarations!D16: 37,700 could be one"),
        (add_declaration("requirement", None, None, "taxable < max(1,000, full)"), "D19: 1,000 could be"),
        (lambda table: table.on("tax").add_column("tax", "min(taxable, 1,000)"), "tax!C7: 1,000 could be"),
        (band(2, {"tax": "taxable * 0.1"}), "tax!C9: .* if it is a formula, put = before it"),
        (band(2, {"tax": "=taxable*Declarations!D10"}), "tax!C9: a formula cannot refer to a cell"),
        (band(2, {"tax": "=B9*D6"}), "tax!C9: .*B9"),
        (band(2, {"tax": None}), "tax!C9: the rule gives no answer"),
        (band(2, {"tax": "= region"}), "tax!C9: this gives text, but tax is a number$"),
        (band(2, {"allowance": "= taxable"}, "allowance"), r"Declarations!\w+: these `let`s form a cycle"),
        (band(1, {"zone": "Dear"}, "zone"), "zone!C8: .*capitals count"),
        (
            each(band(1, {"zone": "low"}, "zone"), lambda table: table.type(1, {"zone": "Low"})),
            "Rules!B7: .*capitals count",
        ),
        (
            each(band(2, {"tax": "x"}), band(1, {"person.pay": "x"}, "allowance")),
            "allowance!B8: .*\n.*tax!C9",
        ),
        (lambda table: table.on("tax").delete(4), "tax!A10: the last rule must have no conditions"),
        (lambda table: table.on("tax").add_column("tax", "regoin"), "tax!C7: .*did you mean region"),
        (band(0, {"Notes": "Reason"}), "tax!D7: a named decision gives just its value"),
        (band(0, {"tax": "taxes"}), "tax!C7: under Then, this decision has one column: tax"),
        (lambda table: table.book["tax"].delete_rows(6), "tax!A1: the row with When and Then is gone"),
        (delete_sheet("tax"), "Declarations!B17: no sheet has a column tax under Then"),
        (delete_sheet("Rules"), "Rules: this sheet is gone"),
        (copy_zone_as_tier, "zone Copy: the sheet Declarations has no decision tier; add a row"),
        (edit_a_copy_of("tax", "B9", "< 1"), "tax Copy: this is a copy of the sheet tax"),
        (edit_a_copy_of("Rules", "B7", "dear"), "Rules Copy: this is a copy of the sheet Rules"),
        (declare("allowance", "12570"), "Declarations!D15: a decision's rules are on its sheet"),
        (declare("allowance", None, 2), "Declarations!C15: the type must be"),
        (declare("allowance", None, 1), "Declarations!B15: the decision has no name"),
        (add_declaration("decision", "zone", "text"), "Declarations!B19: zone is declared twice"),
        (declare("full", "=D9*2"), r"Declarations!D8: =D9\*2 is a formula; type the value itself"),
        (declare("cheap", "=D9"), "Declarations!D12: =D9 is a formula"),
        (declare("full", None), "Declarations!D8: the constant has no value"),
        (declare("full", "£12,570"), "Declarations!D8: .* is not a number"),
        (declare("full", "12.500"), "Declarations!D8: 12.500 reads in two ways"),
        (declare("full", 1234567890123456), "Declarations!D8: .*only 15 digits"),
        (declare("full", 45000, form="yyyy-mm-dd"), "Declarations!D8: .*made it the date"),
        (declare("full", "number optional", 2), "Declarations!C8: only an input can be optional"),
        (declare("cheap", 7), "Declarations!D12: the spreadsheet has made it the number 7"),
        (declare("cheap", "north, south"), "Declarations!D12: a constant has one value"),
        (declare("rebates", "maybe"), "Declarations!D13: .*neither yes nor no"),
        (declare("senior_before", "6/4/58"), "Declarations!D14: .*is not a date"),
    ],
)
def test_an_error_names_the_sheet_and_the_cell(edit, words, tmp_path):
    with pytest.raises(treegen.ModelImportError, match=words):
        treegen.import_file(edited(tmp_path, edit))
