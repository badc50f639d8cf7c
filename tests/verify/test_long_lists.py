"""A long list, whose module is asked to go down its rules only once for all its functions."""

import pytest

from treegen import parse
from treegen.emit.code.python import to_python
from treegen.verify import verify

RULES = "".join(f'if x == {code}:\n    return "r{code % 3}"\n' for code in range(210))
LIST = f'input x: number\noutput y: text\n{RULES}if x > 300:\n    return "high"\nreturn "low"\n'


def test_a_long_list_with_guards_and_lets_passes():
    head = "output y: text\nlet twice = x * 2\nrequire x > -9\nrequire twice < 900\n"
    assert verify(parse(LIST.replace("output y: text\n", head)).program).agrees


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x > 300.0", "x >= 300.0"),
        ('else "high"', 'else "low"'),
        ('Rule(211, "high"', 'Rule(211, "low"'),
        ("step = step[0].after", "step = step[9].after"),
    ],
)
def test_a_fault_in_a_long_lists_module_is_caught(old, new):
    program = parse(LIST).program
    module = to_python(program)
    assert old in module
    assert not verify(program, python=module.replace(old, new)).agrees


def rate_table(indent):
    """Returns rules in runs that share a first test. The runs overlap, so that rows fall through them."""
    firsts = ['c == "a"', "x > 5", "not x > 7", '(c != "b" or x is missing)'] * 3
    conditions = [
        f"{first} and y == {run * 9 + row}" for run, first in enumerate(firsts) for row in range(18)
    ]
    lines = [f"{indent}if {each}:\n{indent}    return {rate}\n" for rate, each in enumerate(conditions)]
    return "".join(lines) + f"{indent}return 999\n"


@pytest.mark.parametrize("also", [(), pytest.param(("javascript",), marks=pytest.mark.browser)])
@pytest.mark.parametrize(
    "body",
    [
        f"output z: number\n{rate_table('')}",
        f"output z: number\nif y > 2:\n{rate_table('    ')}return -1\n",
        f"let rate:\n{rate_table('    ')}output z: number\nreturn rate\n",
    ],
    ids=["top", "block", "let"],
)
def test_rules_that_share_a_first_test_are_nested_under_it_and_fall_through(body, also):
    program = parse(f"input c: text\ninput x: number\ninput y: number\n{body}").program
    assert "if y == 20.0:" in to_python(program)
    report = verify(program, also=also)
    assert report.agrees, str(report)
