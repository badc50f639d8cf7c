import datetime
import gc
import re

import pytest

from tests.support.places import CASES
from treegen.rules.ast.nodes import same_program
from treegen.rules.diagnostics import RuleError
from treegen.rules.syntax.expression_printer import format_expression
from treegen.rules.syntax.parser import parse_condition, parse_let, parse_program
from treegen.rules.syntax.printer import format_program

HEAD = """input age: number
input home: text in {"owner", "rent"}
input day: date
input ok: boolean
output status: text in {"bad", "good"}
"""
LOAN = (CASES / "valid" / "loan.rules").read_text(encoding="utf-8")
TREE = "    tree:\n        return 1\n"


def errors(text):
    with pytest.raises(RuleError) as caught:
        parse_program(text, "m.rules")
    return caught.value.diagnostics


@pytest.mark.parametrize("path", sorted((CASES / "invalid").glob("*.rules")), ids=lambda path: path.stem)
def test_shared_faulty_cases(path):
    text = path.read_text(encoding="utf-8")
    line, word = re.match(r"# line (\d+): (.*)", text).groups()
    (only,) = errors(text)
    assert only.line == int(line)
    assert word in only.message + only.fix


def test_a_diagnostic_shows_place_line_and_fix():
    (only,) = errors(HEAD + 'if agee < 18:\n    return "bad"\nreturn "good"')
    assert str(only).split("\n") == [
        "m.rules:6:4: error: unknown name agee",
        "    if agee < 18:",
        "       ^",
        "    fix: did you mean age?",
    ]


def test_every_error_is_reported_at_once():
    body = """if agee < 18 or home == "onwer":
    return "godo"
elif age > 3
    return "bad" counts {"bda": 1}
elif home in {"rent":
    retrun "bad"
else:
    return good
"""
    found = errors(HEAD + body)
    assert [(each.line, each.column) for each in found] == [
        (6, 4),
        (6, 25),
        (7, 12),
        (8, 13),
        (9, 26),
        (10, 21),
        (11, 5),
        (13, 12),
    ]
    assert all(each.fix for each in found)


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("age > 1 && ok", "write `and`"),
        ("age > 1 || ok", "write `or`"),
        ("age > 1 AND ok", "`and`"),
        ("!ok", "write `not`"),
        ("age <> 1", "`!=`"),
        ("age => 1", "`>=`"),
        ("age is null", "is missing"),
        ("age == missing", "is missing"),
        ("age > 1,000", "no other marks"),
        ("age > 50%", "no other marks"),
        ("age > 1e999", "finite"),
        ("age > day", "day is a date"),
        ("age", "compare it"),
        ("5 > age > 1", "low to high"),
        ("age ≤ 1", "`<=`"),
        ("age\u00a0< 1", "special space"),
        ("age < −1", "minus"),
        ("(age < 1", "close the parenthesis"),
        ("day > 2024-01-31", "quotes"),
        ('day > "31/01/2024"', "2024-01-31"),
        ('day > "2024-02-30"', "a date"),
        ('home in ["rent"]', "braces"),
        ("home in {}", "at least one"),
        ("home == 1", "quotes"),
        ('home == "rent', "closing quote"),
        (r'home == "a\d"', "backslash"),
        (r'home == "\ud800"', "surrogate"),
        ("ok == 1", "true or false"),
        ("ok == True", "true"),
        ("ok < true", "no order"),
        ("monthly income > 1", "backticks"),
        ("`age > 1", "backtick"),
    ],
)
def test_faulty_conditions(condition, words):
    (only,) = errors(f'{HEAD}if {condition}:\n    return "bad"\nelse:\n    return "good"\n')
    assert only.line == 6
    assert words in f"{only.message} {only.fix}"


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ('return "bad"\nreturn "good"', 7, "no row gets here"),
        (
            'if ok:\n return "bad"\nelse:\n return "good"\nif ok:\n return "bad"\nreturn "bad"',
            10,
            "no row gets here",
        ),
        ('else:\n return "bad"', 6, "follows no `if`"),
        ('if ok:\nreturn "bad"\nelse:\n return "good"', 7, "indented block"),
        ('if ok: return "bad"\nelse:\n return "good"', 6, "next line"),
        ('if ok:\n return "bad"\nelse if age > 1:\n return "bad"\nelse:\n return "good"', 8, "elif"),
        ('if ok:\n\tif ok:\n\t\treturn "bad"\n        return "bad"\nreturn "good"', 9, "tabs"),
        ('if ok:\n input x: number\n return "bad"\nreturn "good"', 7, "left margin"),
        ('treegen 1\nreturn "bad"', 6, "before any other"),
        ('input x: float\nreturn "bad"', 6, "number, text, boolean, date"),
        ('input x number\nif x > 1:\n return "bad"\nreturn "bad"', 6, "`:`"),
        ('input if: number\nreturn "bad"', 6, "backticks"),
        ('input status: text\nreturn "bad"', 5, "twice"),
        ('output status: text\nreturn "bad"', 6, "twice"),
        ('let a = b + 1\nreturn "bad"', 6, "unknown name b"),
        ('let a = home + 1\nreturn "bad"', 6, "home is text"),
        ('return "bad" counts {"bad": -1}', 6, "negative"),
        ('return "bad" counts {"bad": 1, "bad": 2}', 6, "twice"),
        ('return "bad" because "x', 6, "closing quote"),
        ('return "bad" because', 6, "text in quotes"),
        ('return "bad" becuase "x"', 6, "`because`"),
        ('return "bad"\nexpect "bad" when age = 1, age = 2', 7, "twice"),
        ('let a = 1\nreturn "bad"\nexpect "bad" when a = 1', 8, "computed"),
        ("", 5, "no rules"),
        (f"score s = sum:\n{TREE}return s", 9, "is a number"),
        (f'score s = softmax of sum:\n{TREE}return "bad"', 6, "needs labels"),
        (f'score s = sigmiod of sum:\n{TREE}return "bad"', 6, "sigmoid"),
        (f'score s in {{"bad", "good"}} = softmax of sum:\n{TREE}return s', 7, "tree for"),
        (
            f'score s in {{"bad", "good"}} = sigmoid of sum:\n{TREE}if s > 0.5:\n return "bad"\nreturn s',
            9,
            "s_",
        ),
        ('score s = sum:\n    tree:\n        learn\nreturn "bad"', 8, "learn"),
        ('score s = sum:\n    tree:\n        return 1e300\nreturn "bad"', 6, "limit"),
        (f'score age = sum:\n{TREE}return "bad"', 6, "twice"),
    ],
)
def test_faulty_statements(body, line, words):
    (only,) = errors(HEAD + body)
    assert only.line == line
    assert words in f"{only.message} {only.fix}"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + LOAN,
        LOAN.replace("\n", "\r\n"),
        LOAN.replace("\n", "\r"),
        LOAN.replace("    ", "\t"),
        LOAN.replace("    ", " "),
        LOAN.rstrip(),
        LOAN.replace("\n", "  \n \t\n"),
        LOAN.replace("treegen 1", ""),
        LOAN.replace('"', "'"),
        LOAN.replace("{", "{\n").replace("}", ",\n}"),
        LOAN.replace("elif burden > 0.4 or burden is missing", "if (burden > 0.4\nor burden is missing)"),
    ],
)
def test_layout_does_not_matter(saved):
    assert format_program(parse_program(saved)) == format_program(parse_program(LOAN))


@pytest.mark.parametrize(
    "name",
    [
        "date",
        "input",
        "rows",
        "return",
        "missing",
        "counts",
        "because",
        "score",
        "tree",
        "for",
        "of",
        "from",
        "learn",
        "iffy",
        "nota",
        "हिन्दी",
    ],
)
def test_only_ten_words_are_reserved(name):
    text = f"input {name}: number\nlet z = {name} -1\noutput y: number\n"
    text += f"if (z > 0 and\n{name} in {{1}}):\n return 1\nreturn 2"
    assert f"if z > 0 and {name} in {{1}}:" in format_program(parse_program(text))


def test_values():
    text = r"""input c: text in {'it\'s "so"', "\u00e9\n\/", "\ud83d\udc27"}
input d: date in {"2024-01-31"}
input n: number in {.5, 5., -1E+2, 007}
output y: boolean
return true"""
    assert [each.values for each in parse_program(text).inputs] == [
        ('it\'s "so"', "é\n/", "🐧"),
        (datetime.date(2024, 1, 31),),
        (0.5, 5.0, -100.0, 7.0),
    ]


def test_an_override_is_two_lines_at_the_top():
    tree = 'if ok:\n return "good"\nelse:\n return "bad"\n'
    chained = f'{HEAD}if age < 18:\n return "bad"\nel{tree}'
    assert same_program(parse_program(f'{HEAD}if age < 18:\n return "bad"\n{tree}'), parse_program(chained))


def test_parts_are_read_against_declarations():
    inputs = parse_program(HEAD + "learn").inputs
    (let,) = parse_let("twice = age*2", inputs)
    assert (let.name, format_expression(let.expression, {})) == ("twice", "age * 2")
    assert (
        format_expression(parse_condition("twice>1 and home='rent'", inputs, [let])[0], {})
        == 'twice > 1 and home == "rent"'
    )
    with pytest.raises(RuleError, match="taken"):
        parse_let("age = 1", inputs)


def test_escape_codes_in_a_faulty_line_are_not_obeyed():
    assert "\x1b" not in str(errors(HEAD + "\x1b[2J oops")[0])


def test_parsing_leaves_the_garbage_collector_as_it_was():
    with pytest.raises(RuleError):
        parse_program("return")
    assert gc.isenabled()
