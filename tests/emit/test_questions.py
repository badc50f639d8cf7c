import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.places import EXAMPLES
from tests.support.policies import Policy
from tests.support.programs import deep_program, programs, rows_for, wide_program
from tests.support.reader import Reader, rendered
from tests.support.stories import (
    ENSEMBLE,
    HOSTILE_TEXTS,
    LOOK_ALIKES,
    flags,
    numbered,
    one_rule_each,
    with_endings,
)
from treegen.emit.outline import to_outline
from treegen.emit.questions.html import to_html
from treegen.emit.questions.markdown import to_questions
from treegen.emit.svg import to_svg
from treegen.errors import ExportError, TreegenError
from treegen.rules.ast import queries
from treegen.rules.syntax.parser import parse_program


def assert_reader_agrees(program, rows=None):
    script = to_questions(program)
    reader = Reader(program, script)
    for row, answer, rule in with_endings(program, rows):
        assert reader.follow(row)[:2] == (answer, rule), row
    return script


def headings(program, lang="en"):
    return re.findall(r"^## \d+\. (.*)", to_questions(program, lang), re.MULTILINE)


@pytest.mark.slow
@given(programs())
@settings(max_examples=settings().max_examples * 2)
def test_reader_agrees_with_the_evaluator(program):
    assert_reader_agrees(program)


@pytest.mark.slow
@given(st.integers(0, 10**9))
@settings(max_examples=settings().max_examples * 2)
def test_reader_agrees_with_a_policys_oracle(seed):
    policy = Policy(seed)
    program = parse_program(policy.text)
    reader = Reader(program, to_questions(program))
    for row in policy.rows(12):
        ending = reader.follow(row)
        shown = reader.vocabulary.prediction(ending.answers, row)
        assert (ending.rule, shown) == (policy.decide(row).rule, policy.predict(row)), policy.text
    assert "rule 1" in to_outline(program) and "ルール1" in to_svg(program, lang="ja")


@pytest.mark.parametrize("texts", [HOSTILE_TEXTS, LOOK_ALIKES])
def test_awkward_categories_stay_text_and_stay_apart(texts):
    program = one_rule_each(texts)
    script = assert_reader_agrees(program, [{program.inputs[0].name: text} for text in [*texts, "unseen"]])
    assert not re.search("[\x00-\x09\x0b-\x1f\x9b\u202e\u2028]", script)


def test_ask_wording_and_reasons_stay_text():
    program = parse_program(
        'input x: number ask "<b>How *old*</b>|?"\noutput y: text\n'
        'if x < 1:\n    return "a" because "[see](x) <i>"\nreturn "b"'
    )
    blocks = rendered(to_questions(program))
    assert ("h2", "1. <b>How *old*</b>|?") in blocks
    assert blocks[3][1].endswith("(rule 1): [see](x) <i>")


def test_result_gives_its_confidence_support_and_reason():
    program = parse_program(
        "input x: number\noutput y: text\nif x < 1:\n"
        '    return "a" counts {"a": 999, "b": 1} because "Small"\nreturn "b" rows 1'
    )
    assert (
        "- Yes → **a** (rule 1, >99% of 1,000 cases): Small\n- No → **b** (rule 2, 1 case)\n"
        in to_questions(program)
    )


def test_many_way_choice_is_one_question():
    program = numbered('input sky: text in {"sun", "rain", "fog"}', ['sky == "rain"', 'sky == "sun"'])
    assert to_questions(program).endswith(
        "## 1. What is the sky?\n\n"
        "- sun → **2** (rule 2)\n"
        "- rain → **1** (rule 1)\n"
        "- fog or something else → **0** (rule 3)\n"
        "- Don't know → **0** (rule 3)\n"
    )


def test_columns_of_yes_and_no_are_asked_and_answered_by_name():
    program = parse_program(
        'input raining: text in {"no", "yes"}\noutput play: text\n'
        'if raining == "yes":\n    return "no"\nreturn "yes"'
    )
    script = assert_reader_agrees(program)
    assert script.startswith("# Play?\n")
    assert (
        '## 1. Raining?\n\n- "yes" → play: **no** (rule 1)\n- "no" or something else → play: **yes**'
        in script
    )


def test_thresholds_on_one_input_become_ranges():
    program = numbered(
        "input body_mass_g: number", ["body_mass_g < 0.1", "body_mass_g <= 0.30000000000000004"]
    )
    assert re.findall("- (.*) →", to_questions(program)) == [
        "Less than 0.1 g",
        "From 0.1 g to 0.30000000000000004 g inclusive",
        "More than 0.30000000000000004 g",
        "Don't know",
    ]
    assert headings(program) == ["What is the body mass in g?"]


@pytest.mark.parametrize(
    ("declaration", "condition", "english", "japanese"),
    [
        (
            "age: number",
            "18 <= age < 65",
            "Is the age at least 18 but less than 65?",
            "ageは18以上65未満ですか？",
        ),
        ("age: number", "age < 1 or age > 2", "Is the age from 1 to 2 inclusive?", "ageは1以上2以下ですか？"),
        ("age: number", "age != 3 or age is missing", "Is the age 3?", "ageは3ですか？"),
        ("age: number", "age is missing", "Do you know the age?", "ageはわかりますか？"),
        (
            "visits: number",
            "visits > 2",
            "Is the number of visits more than 2?",
            "visitsは2より大きいですか？",
        ),
        (
            "due: date",
            'due < "2024-03-01"',
            "Is the due date before 2024-03-01?",
            "dueは2024-03-01より前ですか？",
        ),
        (
            "`petal size (cm)`: number",
            "`petal size (cm)` > 2",
            "Is the petal size more than 2 cm?",
            "petal sizeは2cmより大きいですか？",
        ),
        (
            "fee_per_kg: number",
            "fee_per_kg > 2",
            "Is the fee per kg more than 2?",
            "fee per kgは2より大きいですか？",
        ),
        ("`seed-size`: text", '`seed-size` == "A"', "Is the seed size A?", "seed sizeはAですか？"),
        ("`Do you smoke?`: boolean", "`Do you smoke?`", "Do you smoke?", "Do you smoke?"),
        ("eGFR_low: boolean", "eGFR_low", "eGFR low?", "「eGFR low」に当てはまりますか？"),
        ("ﬁt: boolean", "ﬁt", "ﬁt?", "「ﬁt」に当てはまりますか？"),
        ("has_car: boolean", "not has_car", "Has car?", "「has car」に当てはまりますか？"),
        (
            "home: text",
            'home not in {"own", "rent"}',
            "What is the home?",
            "homeはどれですか？",
        ),
        ('ok: boolean ask "All well"', "ok", "All well?", "All well？"),
    ],
)
def test_questions_read_as_sentences(declaration, condition, english, japanese):
    program = numbered(f"input {declaration}", [condition])
    assert headings(program) + headings(program, "ja") == [english, japanese]


def test_names_and_questions_that_would_read_the_same_are_told_apart():
    inputs = (
        'input a_b: boolean\ninput `a b`: boolean\ninput p: boolean ask "Sure?"\ninput q: boolean ask "Sure?"'
    )
    program = numbered(inputs, ["a_b and `a b` and p and q"])
    assert headings(program) == ['"a_b"?', '"a b"?', "p: Sure?", "q: Sure?"]


def test_script_skips_what_the_way_there_has_settled():
    program = numbered(
        "input sky: text\ninput windy: boolean\ninput humid: boolean",
        ['sky == "sun" and humid', 'sky == "rain" and windy'],
    )
    assert headings(program) == ["What is the sky?", "Humid?", "Windy?"]
    assert Reader(program, assert_reader_agrees(program)).follow({"sky": "sun", "humid": False}).asked == 2


def test_let_is_explained_with_its_inputs_questions():
    inputs = 'input debt: number ask "What do you owe?"\ninput pay: number\nlet load = -debt / (pay * 12)'
    script = assert_reader_agrees(numbered(inputs, ["load > 1"]))
    assert "- load = -debt ÷ (pay × 12)\n- debt: What do you owe?\n" in script


def test_formula_gives_its_units():
    inputs = "input mass_kg: number\nlet dose_mg = mass_kg * 15"
    assert "- dose in mg = mass in kg × 15\n" in assert_reader_agrees(numbered(inputs, ["dose_mg > 500"]))


def test_animals_read_as_japanese_throughout():
    script = to_questions(parse_program((EXAMPLES / "animals.rules").read_text(encoding="utf-8")), "ja")
    assert script.startswith("# 分類は何ですか？")
    assert re.search("発生は.生ですか？", script)
    assert not re.search("[A-Za-z]", script)


def test_deep_tree():
    assert_reader_agrees(deep_program(), [{"x": x} for x in (None, 0.5, 499.5, 999.5, math.inf)])


@pytest.mark.slow
def test_big_tree_has_at_most_a_question_for_each_test():
    program = wide_program()
    rows = rows_for(program, 20)
    assert assert_reader_agrees(program, rows).count("\n## ") < 10_000


SHAPES = {
    "and of ors": lambda n: numbered(flags(2 * n), [" and ".join(f"(f{i} or f{n + i})" for i in range(n))]),
    "or of ands": lambda n: numbered(flags(2 * n), [" or ".join(f"f{i} and f{n + i}" for i in range(n))]),
    "one key": lambda n: numbered(flags(2, "number"), [f"f0 == {i} and f1 > {i}" for i in range(n)]),
    "two scales": lambda n: numbered(flags(2, "number"), [f"f0 < {i} and f1 > {i}" for i in range(n)]),
    "taking turns": lambda n: numbered(flags(2, "text"), [f'f{i % 2} == "v{i}"' for i in range(n)]),
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_script_has_a_few_lines_for_each_test(shape):
    program = SHAPES[shape](600)
    tests = sum(1 for _ in queries.tests_in(program.root))
    assert assert_reader_agrees(program, rows_for(program, 10)).count("\n- ") <= 6 * tests


def test_deepest_parentheses():
    condition = "f0"
    for level in range(1, 100):
        condition = f"f{level} {'and' if level % 2 else 'or'} not ({condition})"
    program = numbered(flags(100), [condition])
    assert_reader_agrees(program)
    assert "f0: " in to_outline(program)


@pytest.mark.parametrize("target", [to_questions, to_html, to_svg, to_outline])
def test_refusals(target):
    with pytest.raises(ExportError, match=r"suits a single tree.*`risk`"):
        target(parse_program(ENSEMBLE))
    with pytest.raises(TreegenError, match="`learn` hole"):
        target(parse_program("input x: number\noutput y: number\nlearn"))
    with pytest.raises(ExportError, match=r"'fr'.*en, ja"):
        target(deep_program(1), lang="fr")
