"""Importing DMN."""

import contextlib
import datetime
import itertools
import re
import warnings
import xml.etree.ElementTree as ElementTree

import pytest

import treegen
from tests.exchange.dmn_files import answers, decision, definitions, formula, run_on_feelin, table, text
from tests.support.commands import treegen as run
from treegen import ModelImportError, TreegenWarning

INPUTS = {"x": "number", "Other y": "number", "s": "string", "b": "boolean", "d": "date"}
DAY = datetime.date(2024, 2, 29)


@pytest.fixture
def imported(tmp_path):
    def read(*decisions, inputs=INPUTS, **options):
        whole = decisions[0].startswith(("<definitions", "<!", "<?"))
        xml = decisions[0] if whole else definitions(*decisions, inputs=inputs)
        (tmp_path / "file.dmn").write_text(xml, encoding="utf-8")
        return treegen.import_file(tmp_path / "file.dmn", **options)

    return read


def on(model, name, values):
    return answers(model, [{name: each} for each in values])


def test_the_cases_of_the_compatibility_kit(dmn_cases):
    def value(element):
        if parts := element.findall("{*}component"):
            return {each.get("name"): value(each) for each in parts}
        found = element.find("{*}value")
        kind = found.get("{http://www.w3.org/2001/XMLSchema-instance}type")
        return {"xsd:decimal": float, "xsd:boolean": "true".__eq__}.get(kind, str)(found.text)

    checked = 0
    for path in sorted(dmn_cases.glob("*.dmn")):
        if "ruleOrder" in path.name or "multi-collect" in path.name:
            with pytest.raises(ModelImportError, match=r"(RULE ORDER|COLLECT) gives a list"):
                treegen.import_file(path)
            continue
        model = treegen.import_file(path)
        for case in ElementTree.parse(path.with_name(f"{path.stem}-test-01.xml")).findall("{*}testCase"):
            row = {each.get("name"): value(each) for each in case.findall("{*}inputNode")}
            assert model.predict_one(row) == value(case.find("{*}resultNode/{*}expected")), path.name
            checked += 1
    assert checked >= 15


# For x = 1, 2, 3 and missing, and for s = "a", "b", 'é"' and missing.
CELLS = {
    "x": {
        "-": "1111",
        "": "1111",
        "2": "0100",
        "1, 3": "1010",
        "<= 2": "1100",
        "> -1.5": "1110",
        "[1..2]": "1100",
        "(1..3)": "0100",
        "]1..3]": "0110",
        "[1..3[": "1100",
        "< 2, null": "1001",
        "null": "0001",
        "not(null)": "1110",
        "not(2)": "1011",
        "not(< 2, 3)": "0100",
        "not(? < 2)": "0110",
        "cellInput > 2": "0010",
        "< 9223372036854775807": "1110",
        "!= 2": "1011",
        "(1 + 1)": "0100",
        "[1, 3]": "1010",
        "? > 1 and ? < 3": "0100",
        "modulo(?, 2) = 1": "1010",
        "x": "1111",
    },
    "s": {
        '"a","b"': "1100",
        'not("a")': "0111",
        'not("a", null)': "0110",
        r'"\u00e9\""': "0010",
        'starts with(?, "b")': "0100",
    },
}
VALUES = {"x": [1, 2, 3, None], "s": ["a", "b", 'é"', None]}


@pytest.mark.parametrize("name", CELLS)
def test_unary_tests(name, imported):
    for cell, wanted in CELLS[name].items():
        model = imported(decision("r", table([name], f'{cell}|"1"', '-|"0"')))
        assert "".join(on(model, name, VALUES[name])) == wanted, cell


EXPRESSIONS = [
    "x + Other y * 2 - -1",
    "x / Other y",
    "x = 1",
    "x != Other y",
    "not(x = 1 or b)",
    "b = (x > 1)",
    "b = false",
    "x = null",
    'if x > 1 then s else if b then "b" else null',
    'if not(s = "a") then 1 else 2',
    "(if b then x else 0) + 1",
    "if x != null then x else Other y",
    "if x between 1 and 1.5 then 1 else 0",
    "if x in (1, > 2) then 1 else 0",
    "if x in [1..2) then 1 else 0",
    's in ["a", "c"]',
    "abs(x) + floor(x) + ceiling(x) + round half up(x, 0)",
    "max(x, Other y, 2) + min([x, 1]) + sum(x, 1)",
    "modulo(x, 2)",
    'contains(s, "b") and ends with(s, "b")',
    "string length(s) // a comment",
    "d.year + d.month * d.day + d.weekday",
    '(d - date("2024-01-01")).days',
    'd >= @"2024-02-29"',
    'years and months duration(date("2000-03-01"), d).years',
]


def test_expressions_mean_what_they_do_on_feelin(imported, node, tmp_path):
    values = [1, 2, -2.5, None], [0, 2, None], ["a", "ab", None], [True, False, None], [DAY, None]
    rows = [dict(zip(INPUTS, each, strict=True)) for each in itertools.product(*values)][::5]
    files = [definitions(decision("r", formula(each)), inputs=INPUTS) for each in EXPRESSIONS]
    theirs = run_on_feelin(node, tmp_path, [(each, rows) for each in files])
    for expression, xml, wanted in zip(EXPRESSIONS, files, theirs, strict=True):
        assert answers(imported(xml), rows) == wanted, expression


@pytest.mark.parametrize(
    ("expression", "x", "wanted"),
    [
        ("x * 1.1 <= 110", 100, True),
        ("floor(x * 100)", 19.99, 1999),
        ("ceiling(x * 100)", 1.1, 110),
        ("x + 0.2 = 0.3", 0.1, True),
        ("modulo(x, 0.1)", 0.3, 0),
        ("round half up(x * 1.5, 2)", 0.67, 1.01),
    ],
)
def test_arithmetic_is_decimal(expression, x, wanted, imported):
    assert on(imported(decision("r", formula(expression))), "x", [x]) == [wanted]


def test_cells_and_totals_are_decimal(imported):
    logic = table(["x * 1.1"], "<= 110|0.1", "110|0.2", policy="COLLECT:SUM")
    assert on(imported(decision("r", logic)), "x", [100]) == [0.3]


def test_a_cell_reads_camundas_input_variable(imported):
    named = 'xmlns:camunda="http://camunda.org/schema/1.0/dmn" camunda:inputVariable="it"'
    logic = table(["x"], "it > 1|1").replace("<input>", f"<input {named}>")
    assert on(imported(decision("r", logic)), "x", [1, 2]) == [None, 1]


RULES = ("> 1|10", "> 2|30", "> 3|20")


@pytest.mark.parametrize(
    ("policy", "rules", "wanted"),
    [
        ("FIRST", RULES, [None, 10, 10, 10]),
        ("COLLECT:SUM", RULES, [None, 10, 40, 60]),
        ("COLLECT:COUNT", RULES, [None, 1, 2, 3]),
        ("COLLECT:MIN", RULES, [None, 10, 10, 10]),
        ("COLLECT:MAX", RULES, [None, 10, 30, 30]),
        ("COLLECT:MIN", ("> 1|x", "> 2|6.5 - x", "> 9|0"), [None, 2, 3, 2.5]),
        ("COLLECT:MAX", ("> 1|-x", "> 3|x"), [None, -2, -3, 4]),
        ("PRIORITY", RULES, [None, 10, 30, 20]),
    ],
)
def test_hit_policies(policy, rules, wanted, imported):
    listed = text("outputValues", "20, 30, 10")
    for default, fallback in (("", None), (text("defaultOutputEntry", "7"), 7)):
        logic = table(["x"], *rules, policy=policy, outputs=[f"<output>{listed}{default}</output>"])
        assert on(imported(decision("r", logic)), "x", [1, 2, 3, 4]) == [fallback, *wanted[1:]]


def test_overlaps_are_reported(imported):
    def read(policy, *rules, column="x"):
        return imported(decision("r", table([column], *rules, policy=policy)))

    with pytest.warns(TreegenWarning, match=r"(?s)file.dmn:2: .*UNIQUE.*\n  rules 1 and 3 both match x = 2$"):
        read("UNIQUE", "<= 2|1", "> 5|2", "[2..5]|1")
    with pytest.warns(TreegenWarning, match="(?s)ANY.*rules 2 and 3 both match x = 5$"):
        read("ANY", "<= 2|1", ">= 5|2", "[2..5]|1")
    with pytest.warns(TreegenWarning, match="and more$"):
        read("UNIQUE", *(f"> {each}|1" for each in range(30)))
    with warnings.catch_warnings(action="error", category=TreegenWarning):
        read("UNIQUE", *(f"[{each}..{each + 1})|1" for each in range(30)))
        column = "<input>" + text("inputExpression", "s") + text("inputValues", '"a", "b"') + "</input>"
        read("UNIQUE", 'not("a")|1', 'not("b")|2', column=column)


@pytest.mark.filterwarnings("ignore:.*forbids these overlaps")
@pytest.mark.parametrize("padding", [0, 6], ids=["few", "many"])
@pytest.mark.parametrize(
    ("policy", "rules", "wanted"),
    [
        ("UNIQUE", ["<= 2|1|1", "[2..3]|1|1", "[3..4]|2|1"], [1, None, None, 2]),
        ("ANY", ["<= 2|1|1", "[2..3]|1|1", "[3..4]|1|2"], [1, 1, None, 1]),
        ("ANY", ["<= 3|x|1", "[2..4]|2|1"], [1, 2, None, 2]),
        ("ANY", ["<= 3|1|null", "[2..4]|1|if x = 2 then null else 1"], [1, 1, None, 1]),
    ],
)
def test_a_forbidden_overlap_has_no_answer(policy, rules, wanted, padding, imported):
    rules = [*rules, *(f"> 9|{each}|0" for each in range(padding))]
    logic = table(["x"], *rules, policy=policy, outputs=['<output name="p"/>', '<output name="q"/>'])
    model = imported(decision("r", logic))
    assert [first for first, _ in on(model, "x", [1, 2, 3, 4])] == wanted
    assert f"which the hit policy {policy} forbids" in model.explain([{"x": 3}])[0]["reason"]
    fed = imported(decision("r", logic), decision("top", formula("r.p"), "r"))
    assert on(fed, "x", [1, 2, 3, 4]) == wanted


NETWORK = (
    decision("Offer", table(["Risk.Band", "Room left"], '"low"|> 0|Risk.Rate * 2'), "Risk", "Room left"),
    decision("Room left", formula("Applicant.Pay/loss - 100")),
    decision(
        "Risk",
        table(
            ["Applicant.Years in work"],
            '> 2|"low"|1',
            '-|"high"|5',
            outputs=['<output name="Band"/>', '<output name="Rate"/>'],
        ),
    ),
    '<itemDefinition name="tPerson"><itemComponent name="Years in work"><typeRef>number</typeRef>'
    '</itemComponent><itemComponent name="Pay/loss"><typeRef>number</typeRef></itemComponent>'
    "</itemDefinition>",
)


def test_decisions_feed_decisions(imported):
    row, inputs = {"Applicant.Years in work": 3, "Applicant.Pay/loss": 101}, {"Applicant": "tPerson"}
    model = imported(*NETWORK, inputs=inputs)
    assert (model.inputs, model.predict_one(row)) == (tuple(row), 2)
    assert "let `Room left` = `Applicant.Pay/loss` - 100" in model.to_text()
    assert imported(*NETWORK, inputs=inputs, target="Risk").predict_one(row) == {"Band": "low", "Rate": 1}
    assert imported(*NETWORK[1:], inputs=inputs).predict_one(row) == {
        "Room left": 1,
        "Band": "low",
        "Rate": 1,
    }
    both = imported(*NETWORK, inputs=inputs, target=["Offer", "Room left"])
    assert both.predict_one(row) == {"Offer": 2, "Room left": 1}
    with pytest.raises(ModelImportError, match="did you mean Risk"):
        imported(*NETWORK, inputs=inputs, target="Rsk")


@pytest.mark.parametrize(
    "namespace",
    [
        "http://www.omg.org/spec/DMN/20151101",
        "http://www.omg.org/spec/DMN/20151101/dmn.xsd",
        "http://www.omg.org/spec/DMN/20180521/MODEL/",
        *(f"https://www.omg.org/spec/DMN/{each}/MODEL/" for each in (20191111, 20211108, 20230324)),
    ],
)
def test_each_version_without_declared_inputs(namespace, imported):
    guests = '<input><inputExpression typeRef="feel:integer"><text>guests</text></inputExpression></input>'
    dish = table([guests], '< 5|"stew"', outputs=['<output name="meal" typeRef="string"/>'])
    drink = table(["meal"], '"stew"|"ale"').replace(
        "<rule>", "<rule><description>Both are dark</description>"
    )
    model = imported(
        definitions(decision("Dish", dish), decision("Drink", drink, "Dish"), namespace=namespace)
    )
    (explained,) = model.explain([{"guests": 2}])
    assert (explained["prediction"], explained["reason"]) == ("ale", "Both are dark")


def test_cells_as_flowable_writes_them(imported):
    rules = [
        """== "GOLD"|>= 2|-|'it\\'s free'""",
        """!= 'TIN'|== 1|< date:toDate('2024-02-01')|"half\"""",
        """-|-|-|'full'""",
    ]
    logic = table(["tier", "years", "since"], *rules)
    model = imported(definitions(decision("fee", logic), namespace="http://www.omg.org/spec/DMN/20151101"))
    rows = [("GOLD", 2, None), ("GOLD", 1, "2024-01-31"), ("GOLD", 1, "2024-02-01"), ("TIN", 1, "2024-01-31")]
    given = answers(model, [dict(zip(["tier", "years", "since"], row, strict=True)) for row in rows])
    assert given == ["it's free", "half", "full", "full"]
    with pytest.raises(ModelImportError, match="rule 1: it is written in JUEL"):
        imported(decision("fee", table(["x"], "${x > 1}|1")))


@pytest.mark.parametrize(
    ("form", "core", "wanted"),
    [("modulo({}, 7)", "x", 2), ("({}) = b", "b", True), ("({}) != true", "b", False)],
)
def test_nested_forms_that_repeat_an_operand(form, core, wanted, imported):
    for _ in range(30):
        core = form.format(core)
    model = imported(decision("y", formula(core)), inputs={"x": "number", "b": "boolean"})
    assert len(model.to_text()) < 10_000
    assert answers(model, [{"x": 23, "b": form == "({}) = b"}]) == [wanted]


@pytest.mark.parametrize("inputs", [{}, {"customer": "Any"}])
def test_a_path_is_an_input_without_a_declared_type(imported, inputs):
    paths = ["customer.age", "customer.car.year", "customer.car.make", "customer.born.year", "customer.born"]
    logic = table(paths, '> 17|< 2000|"VW"|2024|< date("2025-01-01")|1')
    model = imported(decision("y", logic), inputs=inputs)
    assert "input customer.age: number\ninput customer.car.year: number\n" in model.to_text()
    customer = {"age": 18, "car": {"year": 1999, "make": "VW"}, "born": DAY}
    assert model.predict_one({"customer": customer}) == 1


@pytest.mark.parametrize("part", ["year", "month", "day", "weekday", "days"])
@pytest.mark.parametrize("inputs", [{}, {"car": "Any"}])
def test_a_field_may_be_named_like_a_part_of_a_date(part, inputs, imported):
    model = imported(decision("y", formula(f"car.{part} + 1")), inputs=inputs)
    assert model.predict_one({"car": {part: 5}}) == 6


@pytest.mark.filterwarnings("ignore:.*nothing shows the type")
def test_what_shows_that_a_name_is_a_date(imported):
    def inputs(*decisions, **options):
        return set(imported(*decisions, **{"inputs": {}} | options).inputs)

    year = decision("y", formula("car.year + 1"))
    assert inputs(year, inputs={"car": "date"}) == {"car"}
    assert inputs(year, types={"car": "date"}) == {"car"}
    assert inputs(year, types={"car.year": "number"}) == {"car.year"}
    assert inputs(year, data=[{"car": DAY}]) == {"car"}
    assert inputs(year, data=[{"car.year": 1999}]) == {"car.year"}
    assert inputs(year, data=[{"car": {"year": 1999}}]) == {"car.year"}
    assert inputs(decision("y", formula("car.year + (sold - car).days"))) == {"car", "sold"}
    typed = '<input><inputExpression typeRef="date"><text>car</text></inputExpression></input>'
    assert inputs(decision("y", table([typed], "-|car.year"))) == {"car"}
    assert "car.year" in inputs(decision("y", table(["car"], "not(null)|car.year + 1")))
    assert "car.year" in inputs(decision("y", formula("car != null and car.year > 1")))
    assert inputs(decision("car", formula("date(made)")), decision("y", formula("car.year"), "car")) == {
        "made"
    }


BASE = decision("Base-rate", table(["x"], "> 0|10", "-|0", outputs=['<output name="rate"/>']))
MIDDLE = decision("Middle", formula("Base-rate + 1"), "Base-rate")


@pytest.mark.parametrize("inputs", [{}, {"x": "number"}])
@pytest.mark.parametrize("name", ["Base-rate", "rate"])
def test_a_decision_reads_one_that_it_requires_through_another(name, inputs, imported):
    model = imported(BASE, MIDDLE, decision("Top", formula(f"Middle + {name}"), "Middle"), inputs=inputs)
    assert (model.inputs, model.predict_one({"x": 1})) == (("x",), 21)


@pytest.mark.parametrize("name", ["Middle", "rate", "Middle.year"])
def test_a_decision_that_is_not_required_is_not_guessed(name, imported):
    decisions = BASE, MIDDLE, decision("Top", formula(f"{name} + 1"))
    with pytest.raises(ModelImportError, match=r"decision Top: it reads .* does not require; add the req"):
        imported(*decisions, inputs={})
    assert imported(*decisions, inputs={}, target="Top", data=[{name: 1}]).inputs == (name,)
    assert imported(*decisions, inputs={}, target="Top", types={name: "number"}).inputs == (name,)


@pytest.mark.parametrize(
    ("types", "message"),
    [({"x": "text"}, "declares x as number"), ({"z": "date"}, "names no input"), ({"x": "int"}, "not 'int'")],
)
def test_types_that_do_not_fit(types, message, imported):
    with pytest.raises(ModelImportError, match=message):
        imported(decision("y", formula("x + 1")), types=types)


def test_names_that_can_only_be_inputs(imported):
    first, second = decision("Net", formula("Net - Gross")), decision("Gross", formula("Net * 2"), "Net")
    with pytest.warns(TreegenWarning, match="the output is new_Gross"):
        assert imported(first, second, inputs={}).predict_one({"Net": 5, "Gross": 1}) == 8
    top = decision("Top", formula("rate"), "Base-rate")
    assert imported(BASE, top, inputs={"x": "number", "rate": "number"}).predict_one({"rate": 3}) == 3


def test_a_name_that_engines_read_differently_is_refused(imported):
    twin, top = BASE.replace("Base-rate", "Twin"), decision("Top", formula("rate"), "Base-rate", "Twin")
    with pytest.raises(ModelImportError, match="rate is a result of Base-rate and a result of Twin"):
        imported(BASE, twin, top, inputs={})
    with pytest.raises(ModelImportError, match="rate is an input and a result of Base-rate"):
        imported(BASE.replace(">x<", ">rate<"), decision("Top", formula("rate"), "Base-rate"), inputs={})


def test_a_decision_has_no_fields_but_its_outputs(imported):
    with pytest.raises(ModelImportError, match=r"cannot read trip.days .* write `\(b - a\).days`"):
        imported(decision("trip", formula("b - a")), decision("y", formula("trip.days"), "trip"), inputs={})


def test_a_word_without_quotes_is_reported(imported):
    with pytest.warns(TreegenWarning, match="file.dmn:3: decision r, rule 1: nothing declares gold"):
        imported(decision("r", table(["s"], "gold|1")))


@pytest.mark.parametrize(
    ("logic", "message"),
    [
        *((table(["x"], "1|1", policy=each), f"{each} gives a list") for each in ("COLLECT", "OUTPUT ORDER")),
        (table(["x"], "1|1", policy="BEST"), "no hit policy BEST"),
        (table(["x"], "1|1", policy="PRIORITY"), "lists its values"),
        (
            table(["x"], "1|1", "2|[1, 2]"),
            "file.dmn:4: decision r, rule 2: cannot import `[1, 2]`: rules cannot hold a list",
        ),
        (table(["x"], "1|1", '"a"|1'), 'rule 2: "a" is text, but x is a number'),
        (table(["x"], "1|1|1"), "one entry for each"),
        (table(["s"], '> "a"|1'), "order only numbers and dates"),
        (table(["x"], "[1..|1"), "ends too soon"),
        (formula("{a: 1}"), "a context"),
        (formula("x ** 2"), "a power"),
        (formula("d.hour"), "cannot read d.hour, since d is no structure"),
        (formula("when.year"), "when is a dateTime"),
        (table(["x"], "9007199254740993|1"), "float64 rounds 9007199254740993 to 9007199254740992"),
        (table(["b"], "b in (?)|1"), "what `?` means after `in`"),
        (formula("for i in 1..2 return i"), "a loop"),
        (formula("decimal(x, 2)"), "halves to even"),
        (formula('d > date and time("2024-01-01T00:00:00")'), "function `date and time`"),
        (formula('d > @"P1D"'), "no time or duration"),
        (formula("abs(x, x)"), "abs cannot take 2"),
        (formula("when > 1"), "when is a dateTime"),
        (formula("(" * 2000 + "1"), "nested too deeply"),
        ('<literalExpression expressionLanguage="juel"/>', "written in juel"),
        ("<invocation/>", "boxed `invocation`"),
        ("", "no table or expression"),
        ("<open>", "not well-formed XML"),
    ],
    ids=lambda each: each[-30:],
)
def test_refusals(logic, message, imported):
    with pytest.raises(ModelImportError, match=re.escape(message)):
        imported(decision("r", logic), inputs=INPUTS | {"when": "dateTime"})


def test_files_that_are_refused_whole(imported):
    for xml, message in {
        '<!DOCTYPE d [<!ENTITY a "1">]>' + definitions(decision("r", formula("1"))): "DOCTYPE",
        definitions(namespace="urn:other"): "not the `definitions` of DMN",
        definitions(): "no decision",
        definitions(decision("a", formula("1"), "b")): "#b is not in this file",
        definitions(
            '<import namespace="urn:other"/>',
            decision("a", formula("b"), "b").replace("#b", "urn:other#b"),
            decision("b", formula("1")),
        ): "urn:other#b is not in this file",
        definitions(decision("a", formula("b"), "b"), decision("b", formula("a"), "a")): "feed each other",
    }.items():
        with pytest.raises(ModelImportError, match=message):
            imported(xml)


def test_a_damaged_file_gets_an_error_and_no_traceback(imported):
    xml = definitions(*NETWORK, inputs={"Applicant": "tPerson"})
    pieces = list(re.finditer(r'\w+="[^"]*"|(?<=>)[^<\n]+|<(\w+)[^<>]*>[^<>]*</\1>', xml))
    for piece, other in itertools.product(pieces, ("", "Risk.")):
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ModelImportError):
            assert imported(xml[: piece.start()] + other + xml[piece.end() :]).to_text()


def test_the_command_says_how_to_make_a_name_a_date(tmp_path):
    (tmp_path / "a.dmn").write_text(definitions(decision("y", formula("born.year + 1"))))
    done = run("import", "a.dmn", "-o", "a.rules", cwd=tmp_path)
    assert "born is read as a structure. If it is a date, give --type born=date." in done.stderr + done.stdout
    run("import", "a.dmn", "--type", "born=date", "-o", "a.rules", cwd=tmp_path)
    assert "return year(born) + 1" in (tmp_path / "a.rules").read_text()


def test_the_command(tmp_path):
    (tmp_path / "a.dmn").write_text(definitions(*NETWORK, inputs={"Applicant": "tPerson"}))
    done = run("import", "a.dmn", "--target", "Risk", "-o", "a.rules", cwd=tmp_path)
    assert "Imported Risk from the DMN: 2 rules, 1 input." in done.stderr + done.stdout
