"""Dotted names, optional inputs, and the `expect` of a `let`, as they are read and written."""

import json
import pickle
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treegen
from tests.support.programs import programs, programs_in_version_2
from tests.support.rule_text import rule_text
from treegen.rules.ast.nodes import same_program
from treegen.rules.json_writer import to_json
from treegen.rules.syntax.formatting import format_text
from treegen.rules.syntax.parser import parse_program
from treegen.rules.syntax.printer import format_program

PARTS = st.sampled_from(
    ["a", "in", "if", "true", "date", "when", "because", "optional", "e5", "体温", "हिन्दी"]
)
DOTTED_NAMES = st.lists(PARTS, min_size=2, max_size=3).map(".".join)
# As it was written when dotted names needed their backticks.
IRIS = """\
treegen 2

input `Petal.Length`: number
input `Petal.Width`: number

let `Petal.Area` = `Petal.Length` * `Petal.Width`

output Species: text

if `Petal.Length` / 2 < 2.5 or `Petal.Area` < 1:
    return "setosa" counts {"setosa": 1}
else:
    return "virginica" counts {"virginica": 1}

# Conditions as counted: 1e4ff8e875e6. If you change them, `treegen refit` renews the counts.
"""


def errors(text):
    with pytest.raises(treegen.RuleError) as caught:
        treegen.parse(text)
    return [f"{each.message}; {each.fix}" for each in caught.value.diagnostics]


def assert_reads_back(program):
    text = format_program(program)
    assert same_program(parse_program(text), program) and format_text(text) == text
    assert treegen.parse(to_json(program)).to_text() == text
    return text


@given(programs(names=DOTTED_NAMES, texts=st.text("a.b'\"#", max_size=4), scores=True))
def test_a_dotted_name_is_the_same_with_and_without_backticks(program):
    quoted, bare = (assert_reads_back(replace(program, bare_dots=is_bare)) for is_bare in (False, True))
    name = program.inputs[0].name
    assert f"\ninput `{name}`: " in quoted and not quoted.startswith("treegen 3")
    assert f"\ninput {name}: " in bare and bare.startswith("treegen 3")


@given(programs_in_version_2())
def test_optional_inputs_and_expected_lets_read_back(generated):
    program = parse_program(rule_text(generated))
    outputs = {output.name for output in program.outputs}
    lets = tuple((let.name, None) for let in program.lets if not let.anonymous and let.name not in outputs)
    inputs = tuple(replace(declared, optional=True) for declared in program.inputs)
    expects = tuple(replace(expect, lets=lets) for expect in program.expects)
    assert assert_reads_back(replace(program, inputs=inputs, expects=expects)).startswith("treegen 3")


@pytest.mark.parametrize(
    ("start", "version", "name"),
    [
        ("input a.b: number", 3, "a.b"),
        ("treegen 1\ninput a.b: number", 3, "a.b"),
        ("treegen 3\ninput `a.b`: number", 3, "a.b"),
        ("input `a.b`: number optional", 3, "a.b"),
        ("input `a.b`: number", 1, "`a.b`"),
        ("treegen 2\ninput `a.b`: number", 1, "`a.b`"),
        ("treegen 3\ninput `a.0`: number", 1, "`a.0`"),
        ("treegen 3\ninput optional: number", 1, "optional"),
    ],
)
def test_a_dotted_name_is_written_bare_in_version_3(start, version, name):
    text = format_text(f"{start}\noutput y: number\nreturn 1")
    assert text.startswith(f"treegen {version}\n\ninput {name}: number")


def test_an_earlier_file_keeps_its_text_and_its_checksums():
    assert format_text(IRIS) == IRIS
    for text in (IRIS, re.sub(r"`(Petal\S+)`", r"\1", IRIS)):
        model = treegen.parse(text)
        assert model == treegen.parse(IRIS) and not model.check()
    assert [each.code for each in treegen.parse(IRIS.replace("2.5", "2.6")).check()] == ["stale-counts"]


def test_a_number_may_still_follow_a_word_with_no_space():
    model = treegen.parse("input x: number\noutput y: number\nif x < 1 and.5 < x:\n    return.5\nreturn 1.e1")
    assert model.predict([{"x": 0.7}, {"x": 0}]).tolist() == [0.5, 10]


@pytest.mark.parametrize(
    "clauses", ['optional in {"a"} ask "?"', 'in {"a"} optional ask "?"', 'in {"a"} ask "?" optional']
)
def test_optional_may_stand_anywhere_after_the_type(clauses):
    model = treegen.parse(f"input optional: text {clauses}\noutput y: text\nreturn optional")
    assert 'input optional: text optional in {"a"} ask "?"\n' in model.to_text()
    assert pickle.loads(pickle.dumps(model.program)).inputs[0].optional


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("input a.: number", "single dots"),
        ("input a..b: number", "single dots"),
        ("input items.0.price: number", "backticks"),
        ("input a.b€: number", "write it in backticks: `a.b€`"),
        ("input c: text optinal", "did you mean `optional`?"),
        ("input c: text?", "write `optional` after the type"),
        ("input c?: text", "write `optional` after the type"),
        ("input c: optional text", "write `optional` after the type"),
        ("input optional c: text", "write `optional` after the type"),
        ('input c: text optional ask "?" optional', "`optional` is written twice"),
        ("output z: text optional", "not `optional`"),
        ("let n = order.cde", "unknown name order.cde; did you mean order.code?"),
        ("let n = order.code.lower()", "write lower(order.code)"),
        ("let n = order.code.length", "write length(order.code)"),
        ("let n = order.code.shout()", "values have no methods"),
        ("let n = order .code", "with no spaces"),
        ("expect codes = 1", "codes is a set, so it has no value to expect"),
        ('expect order.code = "a"', "inputs go after `when`"),
        ("expect sise = 1", "sise is not an output or a `let`; did you mean size?"),
        ('expect size = "a"', 'size is a number, and "a" is not'),
        ("expect size = 1, size = 2", "size is set twice"),
        ("let broken = nothing\nexpect broken = 1", "unknown name nothing"),
    ],
)
def test_an_error_says_what_to_write(line, words):
    head = 'input order.code: text\nlet codes = {"a"}\nlet size = length(order.code)\noutput y: number\n'
    (message,) = errors(f"{head}{line}\nreturn 1")
    assert words in message


def test_json_refuses_an_expected_let_that_would_be_read_as_the_output():
    model = treegen.parse("let y = 1\nlet z = 2\noutput y: number\nreturn y + z\nexpect z = 2")
    document = json.loads(model.to_json())
    document["expects"][0]["lets"] = {"y": 1}
    with pytest.raises(treegen.TreegenError, match="names an output"):
        treegen.parse(json.dumps(document))
