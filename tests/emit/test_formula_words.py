"""Every function of the language, in words."""

import re

import pytest

from treegen.emit.questions.markdown import to_questions
from treegen.emit.words.wording import Wording
from treegen.rules.ast.functions import COMPARISONS, WRITTEN_FUNCTIONS
from treegen.rules.syntax.parser import parse_program

INPUTS = "input x: number\ninput y: number\ninput s: text\ninput due_date: date\ninput d: date\n"
WORDS = {
    "abs(x - y)": "(x - y) without its sign",
    "abs(x) - y": "(x without its sign) - y",
    "floor(x)": "x rounded down",
    "ceil(x)": "x rounded up",
    "sqrt(x)": "the square root of x",
    "round(x)": "x rounded to a whole number",
    "round(x, 0)": "x rounded to a whole number",
    "round(x, 1)": "x rounded to 1 decimal place",
    "round(x * y, 2)": "(x × y) rounded to 2 decimal places",
    "min(x, y, 3)": "the least of x, y and 3",
    "max(x, y)": "the greatest of x and y",
    "min(d, due_date)": "the earliest of d and due date",
    "max(d, due_date)": "the latest of d and due date",
    "coalesce(x, y, 0)": "x (or y (or 0 if unknown) if unknown)",
    'lookup(s, {"a": 1, "b": 2}) * x': '(the entry for s in the list ("a" → 1, "b" → 2)) × x',
    'contains(s, "x")': 'whether s contains "x"',
    'not starts_with(upper(s), "A")': 'whether s in upper case does not start with "A"',
    'ends_with(lower(trim(s)), "a")': 'whether s without outer spaces in lower case ends with "a"',
    "length(s)": "the number of characters in s",
    "days(d, due_date)": "the number of days from d to due date",
    "years(d, due_date)": "the number of full years from d to due date",
    "year(d)": "the year of d",
    "month(d)": "the month number of d",
    "day(d)": "the day of the month of d",
    "weekday(d)": "the weekday (Monday 1, Sunday 7) of d",
    "x < y": "whether x is less than y",
    "not x <= y": "whether x is more than y",
    "d > due_date": "whether d is after due date",
    "d >= due_date": "whether d is on or after due date",
    "x == y": "whether x is the same as y",
    "x != y": "whether x is different from y",
    'x > 1 and (s in {"a", "b"} or y is missing)': (
        'whether x is more than 1, and (s is "a" or "b", or y is unknown)'
    ),
    'not (x == 1 or s in {"a", "b"})': 'whether x is not 1, and s is anything but "a" or "b"',
}


def with_let(text):
    return parse_program(f"{INPUTS}let v{text}\noutput out: boolean\nreturn v is missing\n")


def test_every_function_is_covered():
    assert {*WRITTEN_FUNCTIONS, *COMPARISONS} <= set(re.findall(r"\w+|[<>=!]+", " ".join(WORDS)))


@pytest.mark.parametrize("expression", WORDS)
def test_words(expression):
    program = with_let(f" = {expression}")
    assert Wording(program, "en").definitions(["v"]) == [f"v = {WORDS[expression]}"]
    (japanese,) = Wording(program, "ja").definitions(["v"])
    assert not re.search("[a-z]{2}", japanese.replace("due date", ""))


def test_a_decision_is_a_nested_list_on_paper():
    block = (
        ":\n    if x > 1:\n        if y > x:\n            return x * 2\n        return missing\n    return 0"
    )
    assert (
        "- v = the first of these that is known to apply:\n"
        "  - if x is more than 1 → …\n"
        "    - if y is more than x → x × 2\n"
        "    - otherwise → unknown\n"
        "  - otherwise → 0\n"
    ) in to_questions(with_let(block))


def test_the_script_gives_just_the_hints_that_its_formulas_need():
    script = to_questions(with_let(" = round(x)"))
    assert "a half goes away from zero" in script and "square root" not in script
    assert "**work out whether v is unknown** (rule 1)" in script


def test_a_class_that_reads_like_a_missing_answer_is_quoted():
    program = parse_program('input x: boolean\noutput y: text\nif x:\n    return "no answer"\nreturn missing')
    assert re.findall(r"\*\*(.*)\*\*", to_questions(program)) == ['"no answer"', "no answer", "no answer"]
