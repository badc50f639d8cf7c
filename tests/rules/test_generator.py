"""The generator of test programs reaches the whole language, and the parser reads the text that it writes."""

import datetime
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import treegen
from tests.support import oracle
from tests.support.policies import Policy
from tests.support.programs import programs, programs_in_version_2, rows_for
from tests.support.rule_text import rule_text

CONSTRUCTS = {
    "guard": r"^require ",
    "named constant": r"^let \w+ = [\d\"]",
    "named set": r" in v\d",
    "named decision": r"^let \w+:",
    "several outputs": r"return out0 = .*, out1 = ",
    "missing result": r"return missing",
    "range of names": r"\([xy] <=? [xy] <=? ",
    "constant on the left": r"\([\d.]+ >=? [xy]\)",
    "double not": r"\(not \(not ",
    "double minus": r"--\d",
    "lookup": r"lookup\(",
    "coalesce": r"coalesce\(",
}


def test_seeded_policies_use_every_function_and_construct():
    text = "".join(Policy(seed).text for seed in range(200))
    functions = {name for listed in oracle.FUNCTIONS.values() for name, _, _ in listed}
    assert functions <= set(re.findall(r"(\w+)\(", text))
    assert [name for name, pattern in CONSTRUCTS.items() if not re.search(pattern, text, re.MULTILINE)] == []


@given(st.floats(-700, 700))
def test_the_oracles_exp_is_within_one_unit_of_pythons(x):
    assert abs(oracle.exp(x) - math.exp(x)) <= math.ulp(math.exp(x))


@given(programs() | programs(scores=True))
def test_text_in_another_layout_reads_as_the_same_program(program):
    assert treegen.parse(rule_text(program)) == treegen.Model(program), rule_text(program)


@pytest.mark.filterwarnings("ignore::treegen.TreegenWarning")
@given(programs_in_version_2())
def test_both_versions_mixed_agree_with_the_oracle(program):
    text, rows = rule_text(program), rows_for(program, 30)
    model, module = treegen.parse(text), {}
    assert treegen.parse(model.to_text()) == model, text
    exec(model.to_python(script=False), module)
    for row, from_table in zip(rows, model.explain(rows), strict=True):
        decided = oracle.decide(program, row)
        expected = oracle.answer(program, row)[0], decided.rule, decided.reason
        for explained in (from_table, module["explain"](row)):
            assert (explained["prediction"], explained["rule"], explained["reason"]) == expected, (text, row)


def test_a_score_can_give_a_date_to_one_of_several_outputs():
    model = treegen.parse(
        "output d: date\n"
        "output n: number\n"
        'score s in {"2024-01-01"} = mean:\n'
        "    tree:\n"
        '        return "2024-01-01"\n'
        "return d = s, n = 1\n"
    )
    assert model.predict_one({}) == {"d": datetime.date(2024, 1, 1), "n": 1}
